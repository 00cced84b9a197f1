#include "base/file.h"

#include "base/bits.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* Each platform supplies the same few calls, which report failure through errno. */

typedef struct file_facts {
    bool regular;
    bool directory;
    uint64_t size;
} file_facts;

/* A link's facts are its own: it is neither regular nor a directory. */
typedef void (*entry_visitor)(void *user, const char *name, file_facts facts,
                              int64_t seconds_since_written);

#ifdef _WIN32
#include <direct.h>
#include <io.h>
#include <windows.h>

#define SEPARATORS "/\\"

typedef struct wide_text {
    wchar_t text[STW_PATH_SIZE];
} wide_text;

static bool widen(const char *text, wide_text *wide)
{
    errno = EINVAL;
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide->text,
                               STW_PATH_SIZE) != 0;
}

/* Windows takes a path longer than MAX_PATH only in its extended form, as \\?\C:\a or
 * \\?\UNC\server\a. It then tidies nothing, so the path is first made absolute and plain. */
static bool widen_path(const char *path, wide_text *extended)
{
    static const wchar_t drive_prefix[] = L"\\\\?\\";
    static const wchar_t share_prefix[] = L"\\\\?\\UNC";
    wide_text given;
    if (!widen(path, &given))
        return false;
    wchar_t *full = extended->text;
    const DWORD capacity = STW_PATH_SIZE - (DWORD)STW_COUNT_OF(share_prefix);
    const DWORD length = GetFullPathNameW(given.text, capacity, full, NULL);
    errno = length ? ENAMETOOLONG : ENOENT;
    if (!length || length >= capacity)
        return false;

    const bool is_share = full[0] == L'\\';
    const bool has_prefix = is_share && (full[2] == L'?' || full[2] == L'.') && full[3] == L'\\';
    if (has_prefix)
        return true;
    const wchar_t *prefix = is_share ? share_prefix : drive_prefix;
    /* A share keeps one of its two leading separators. */
    const wchar_t *rest = full + is_share;
    memmove(full + wcslen(prefix), rest, (wcslen(rest) + 1) * sizeof *rest);
    memcpy(full, prefix, wcslen(prefix) * sizeof *prefix);
    return true;
}

static bool narrow(const wchar_t *wide, char text[STW_PATH_SIZE])
{
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, STW_PATH_SIZE, NULL, NULL) != 0;
}

static int open_path(const char *path, int flags)
{
    wide_text wide;
    return widen_path(path, &wide)
               ? _wopen(wide.text, flags | _O_BINARY | _O_NOINHERIT, _S_IREAD | _S_IWRITE)
               : -1;
}

static file_facts facts_from(const struct _stat64 *status)
{
    return (file_facts){(status->st_mode & _S_IFMT) == _S_IFREG,
                        (status->st_mode & _S_IFMT) == _S_IFDIR, (uint64_t)status->st_size};
}

static file_facts facts_of_file(int file)
{
    struct _stat64 status;
    return _fstat64(file, &status) == 0 ? facts_from(&status) : (file_facts){0};
}

/* The C library's stat refuses both an extended path and a separator at the end. */
static bool facts_of_path(const char *path, file_facts *facts)
{
    wide_text wide;
    WIN32_FILE_ATTRIBUTE_DATA data;
    if (!widen_path(path, &wide) || !GetFileAttributesExW(wide.text, GetFileExInfoStandard, &data))
        return false;
    const bool directory = data.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    *facts =
        (file_facts){!directory, directory, (uint64_t)data.nFileSizeHigh << 32 | data.nFileSizeLow};
    return true;
}

static int64_t read_some(int file, void *bytes, uint32_t size)
{
    return _read(file, bytes, size);
}

static bool seek_to(int file, uint64_t offset)
{
    return _lseeki64(file, (int64_t)offset, SEEK_SET) >= 0;
}

static int64_t write_some(int file, const void *bytes, uint32_t size)
{
    return _write(file, bytes, size);
}

static bool flush_file(int file)
{
    return _commit(file) == 0;
}

static bool close_file(int file)
{
    return _close(file) == 0;
}

static const char *follow_links(const char *path, char resolved[STW_PATH_SIZE])
{
    (void)resolved;
    return path;
}

/* A new file has its folder's access list. */
static void copy_access(const char *path, int file)
{
    (void)path;
    (void)file;
}

static bool is_same_place(const char *a, const char *b)
{
    wide_text full[2];
    return widen_path(a, &full[0]) && widen_path(b, &full[1]) &&
           CompareStringOrdinal(full[0].text, -1, full[1].text, -1, TRUE) == CSTR_EQUAL;
}

static bool replace_path(const char *from, const char *to)
{
    enum {
        ATTEMPTS = 20,
        PAUSE_MS = 10
    };
    wide_text wide_from;
    wide_text wide_to;
    if (!widen_path(from, &wide_from) || !widen_path(to, &wide_to))
        return false;
    /* Windows refuses while anyone, such as a virus scanner, has either file open. */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        if (MoveFileExW(wide_from.text, wide_to.text, MOVEFILE_REPLACE_EXISTING))
            return true;
        Sleep(PAUSE_MS);
    }
    errno = EACCES;
    return false;
}

static bool remove_path(const char *path)
{
    wide_text wide;
    return widen_path(path, &wide) && _wunlink(wide.text) == 0;
}

static bool make_directory(const char *path)
{
    wide_text wide;
    return widen_path(path, &wide) && _wmkdir(wide.text) == 0;
}

static bool list_directory(const char *path, entry_visitor visit, void *user)
{
    char text[STW_PATH_SIZE];
    wide_text pattern;
    struct _wfinddata64_t entry;
    errno = ENAMETOOLONG;
    if (!stw_path_join(text, path, "*") || !widen_path(text, &pattern))
        return false;
    const intptr_t search = _wfindfirst64(pattern.text, &entry);
    if (search == -1)
        return false;
    do {
        const bool link = entry.attrib & FILE_ATTRIBUTE_REPARSE_POINT;
        const bool directory = entry.attrib & FILE_ATTRIBUTE_DIRECTORY;
        if (narrow(entry.name, text))
            visit(user, text,
                  (file_facts){.regular = !link && !directory, .directory = !link && directory},
                  _time64(NULL) - entry.time_write);
    } while (_wfindnext64(search, &entry) == 0);
    _findclose(search);
    return true;
}

static uint64_t process_number(void)
{
    return GetCurrentProcessId();
}

bool stw_environment_get(const char *name, char value[STW_PATH_SIZE])
{
    wide_text wide_name;
    const wchar_t *wide = widen(name, &wide_name) ? _wgetenv(wide_name.text) : NULL;
    if (!wide || !*wide)
        return false;
    if (!narrow(wide, value)) {
        memset(value, '?', STW_PATH_SIZE - 1);
        value[STW_PATH_SIZE - 1] = '\0';
    }
    return true;
}

bool stw_cache_directory(char path[STW_PATH_SIZE])
{
    return stw_environment_get("LOCALAPPDATA", path);
}

#else
#include <dirent.h>
#include <unistd.h>

#define SEPARATORS "/"

static int open_path(const char *path, int flags)
{
    /* Without O_NONBLOCK, opening a pipe waits for its other end. */
    return open(path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
}

static file_facts facts_from(const struct stat *status)
{
    return (file_facts){S_ISREG(status->st_mode), S_ISDIR(status->st_mode),
                        (uint64_t)status->st_size};
}

static file_facts facts_of_file(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 ? facts_from(&status) : (file_facts){0};
}

static bool facts_of_path(const char *path, file_facts *facts)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *facts = facts_from(&status);
    return true;
}

static int64_t read_some(int file, void *bytes, uint32_t size)
{
    return read(file, bytes, size);
}

static bool seek_to(int file, uint64_t offset)
{
    return lseek(file, (off_t)offset, SEEK_SET) >= 0;
}

static int64_t write_some(int file, const void *bytes, uint32_t size)
{
    return write(file, bytes, size);
}

static bool flush_file(int file)
{
#ifdef F_BARRIERFSYNC
    /* Apple's fsync lets the drive reorder writes. Some file systems refuse the barrier. */
    if (fcntl(file, F_BARRIERFSYNC) == 0)
        return true;
#endif
    return fsync(file) == 0;
}

static bool close_file(int file)
{
    return close(file) == 0;
}

/* The name at the end of any symbolic links, or NULL. It need not exist, as realpath would demand.
 */
static const char *follow_links(const char *path, char resolved[STW_PATH_SIZE])
{
    enum {
        MOST_LINKS = 64
    };
    /* A link that the system refuses to follow is not followed here either. */
    struct stat status;
    if (stat(path, &status) != 0 && errno != ENOENT)
        return NULL;
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[STW_PATH_SIZE] = {0};
        if (readlink(path, target, sizeof target - 1) < 0)
            return path;
        /* A relative target starts in the link's folder. */
        const char *slash = strrchr(path, '/');
        const size_t folder_size = slash && target[0] != '/' ? (size_t)(slash - path) + 1 : 0;
        const size_t target_size = strlen(target) + 1;
        errno = ENAMETOOLONG;
        if (folder_size + target_size > STW_PATH_SIZE)
            return NULL;
        path = memmove(resolved, path, folder_size);
        memcpy(resolved + folder_size, target, target_size);
    }
    errno = ELOOP;
    return NULL;
}

/* Gives a new file the permissions and owners of the one at `path`, if there is one, as far as this
 * user and the file system allow. */
static void copy_access(const char *path, int file)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return;
    fchmod(file, old.st_mode & 0777);
    /* A user who cannot give the file away may still belong to its group. */
    const uid_t owners[] = {old.st_uid, geteuid()};
    for (size_t at = 0; at < STW_COUNT_OF(owners); at++)
        if (fchown(file, owners[at], old.st_gid) == 0)
            return;
}

/* The name that writing would replace, or NULL if it has no folder. It need not exist yet. */
static const char *place_of(const char *path, char resolved[STW_PATH_SIZE], struct stat *folder)
{
    path = follow_links(path, resolved);
    if (!path)
        return NULL;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char parent[STW_PATH_SIZE];
    const int length = snprintf(parent, sizeof parent, "%.*s.", (int)(name - path), path);
    return length < STW_PATH_SIZE && stat(parent, folder) == 0 ? name : NULL;
}

static bool is_same_place(const char *a, const char *b)
{
    char resolved[2][STW_PATH_SIZE];
    struct stat folders[2];
    a = place_of(a, resolved[0], &folders[0]);
    b = place_of(b, resolved[1], &folders[1]);
    return a && b && strcmp(a, b) == 0 && folders[0].st_dev == folders[1].st_dev &&
           folders[0].st_ino == folders[1].st_ino;
}

static bool replace_path(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

static bool remove_path(const char *path)
{
    return unlink(path) == 0;
}

static bool make_directory(const char *path)
{
    return mkdir(path, 0700) == 0;
}

static bool list_directory(const char *path, entry_visitor visit, void *user)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (const struct dirent *entry = readdir(directory); entry; entry = readdir(directory)) {
        struct stat status;
        if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            visit(user, entry->d_name, facts_from(&status),
                  (int64_t)time(NULL) - (int64_t)status.st_mtime);
    }
    closedir(directory);
    return true;
}

static uint64_t process_number(void)
{
    return (uint64_t)getpid();
}

bool stw_environment_get(const char *name, char value[STW_PATH_SIZE])
{
    const char *text = getenv(name);
    return text && snprintf(value, STW_PATH_SIZE, "%s", text) > 0;
}

bool stw_cache_directory(char path[STW_PATH_SIZE])
{
#ifdef __APPLE__
    const char *under_home = "Library/Caches";
#else
    const char *under_home = ".cache";
    /* The XDG specification says to ignore a relative path. */
    if (stw_environment_get("XDG_CACHE_HOME", path) && path[0] == '/')
        return true;
#endif
    char home[STW_PATH_SIZE];
    return stw_environment_get("HOME", home) && stw_path_join(path, home, under_home);
}
#endif

enum {
    LARGEST_TRANSFER = 1 << 30,
    LONGEST_QUOTED_PATH = 600
};

/* A long path loses its start, so that the file's name and the cause still fit. */
static bool fail(stw_file_error *error, stow_result result, const char *verb, const char *path,
                 const char *cause)
{
    const size_t cut = (size_t)stw_excess(strlen(path), LONGEST_QUOTED_PATH);
    error->result = result;
    error->missing = false;
    snprintf(error->message, sizeof error->message, "cannot %s \"%s%.*s\": %s", verb,
             cut ? "..." : "", LONGEST_QUOTED_PATH, path + cut, cause);
    return false;
}

static bool fail_with_code(stw_file_error *error, const char *verb, const char *path, int code)
{
    fail(error, STOW_ERROR_IO, verb, path, strerror(code));
    error->missing = code == ENOENT;
    return false;
}

static bool check_readable(stw_open_file *file, uint64_t max_size, stw_file_error *error)
{
    const file_facts facts = facts_of_file(file->descriptor);
    if (!facts.regular)
        return fail(error, STOW_ERROR_IO, "read", file->path, "it is not a regular file");
    max_size = stw_min(max_size, SIZE_MAX / 2);
    if (facts.size > max_size) {
        char cause[96];
        snprintf(cause, sizeof cause, "its %" PRIu64 " bytes are over the limit of %" PRIu64,
                 facts.size, max_size);
        return fail(error, STOW_ERROR_OVER_LIMIT, "read", file->path, cause);
    }
    file->size = (size_t)facts.size;
    return true;
}

bool stw_file_open(const char *path, uint64_t max_size, stw_open_file *file, stw_file_error *error)
{
    *file = (stw_open_file){.path = path, .descriptor = open_path(path, O_RDONLY)};
    if (file->descriptor < 0)
        return fail_with_code(error, "read", path, errno);
    if (check_readable(file, max_size, error))
        return true;
    stw_file_close(file);
    return false;
}

bool stw_file_read_at(stw_open_file *file, uint64_t offset, void *bytes, size_t size,
                      stw_file_error *error)
{
    if (offset != file->position && !seek_to(file->descriptor, offset))
        return fail_with_code(error, "read", file->path, errno);
    file->position = offset;
    while (file->position - offset < size) {
        const size_t done = (size_t)(file->position - offset);
        const int64_t got = read_some(file->descriptor, (char *)bytes + done,
                                      (uint32_t)stw_min(size - done, LARGEST_TRANSFER));
        if (got > 0)
            file->position += (uint64_t)got;
        else if (got == 0)
            return fail(error, STOW_ERROR_IO, "read", file->path, "it shrank while being read");
        else if (errno != EINTR)
            return fail_with_code(error, "read", file->path, errno);
    }
    return true;
}

void stw_file_close(stw_open_file *file)
{
    close_file(file->descriptor);
    file->descriptor = -1;
}

bool stw_file_read(const stow_host *host, const char *path, uint64_t max_size,
                   stw_file_contents *contents, stw_file_error *error)
{
    *contents = (stw_file_contents){0};
    stw_open_file file;
    if (!stw_file_open(path, max_size, &file, error))
        return false;
    *contents = (stw_file_contents){stw_alloc(host, file.size + 1), file.size};
    const bool complete =
        contents->bytes
            ? stw_file_read_at(&file, 0, contents->bytes, file.size, error)
            : fail(error, STOW_ERROR_OUT_OF_HOST_MEMORY, "read", path, "out of host memory");
    stw_file_close(&file);
    if (!complete)
        stw_file_release(host, contents);
    return complete;
}

bool stw_file_read_start(const char *path, void *bytes, uint32_t size)
{
    const int file = open_path(path, O_RDONLY);
    if (file < 0)
        return false;
    const bool complete = facts_of_file(file).regular && read_some(file, bytes, size) == size;
    close_file(file);
    return complete;
}

void stw_file_release(const stow_host *host, stw_file_contents *contents)
{
    stw_release(host, contents->bytes, contents->size + 1);
    *contents = (stw_file_contents){0};
}

/* O_EXCL is what makes the name ours; the number only makes a second attempt unlikely. */
static int create_temporary(const char *target, char temporary[STW_PATH_SIZE])
{
    enum {
        ATTEMPTS = 16
    };
    for (uint64_t attempt = 0; attempt < ATTEMPTS; attempt++) {
        const uint64_t seed[] = {process_number(), stw_thread_identity(), stw_now_ns(), attempt};
        if (snprintf(temporary, STW_PATH_SIZE, "%s" STW_FILE_TEMPORARY_MARK "%016" PRIx64, target,
                     stw_hash(seed, sizeof seed)) >= STW_PATH_SIZE) {
            errno = ENAMETOOLONG;
            break;
        }
        const int file = open_path(temporary, O_WRONLY | O_CREAT | O_EXCL);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
    return -1;
}

static bool write_all(int file, const uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        const int64_t put =
            write_some(file, bytes + done, (uint32_t)stw_min(size - done, LARGEST_TRANSFER));
        if (put >= 0)
            done += (size_t)put;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

typedef struct open_file {
    int descriptor;
    /* The errno of the first write that failed. */
    int code;
} open_file;

static bool write_piece(void *user, const void *bytes, size_t size)
{
    open_file *file = user;
    if (!file->code && !write_all(file->descriptor, bytes, size))
        file->code = errno;
    return !file->code;
}

bool stw_file_stream(const char *path, stw_file_producer produce, void *user, stw_file_error *error)
{
    file_facts facts;
    if (facts_of_path(path, &facts) && !facts.regular)
        return fail(error, STOW_ERROR_IO, "write", path, "it is not a regular file");
    char resolved[STW_PATH_SIZE];
    char temporary[STW_PATH_SIZE];
    const char *target = follow_links(path, resolved);
    const int file = target ? create_temporary(target, temporary) : -1;
    if (file < 0)
        return fail_with_code(error, "write", path, errno);
    copy_access(target, file);

    open_file output = {file, 0};
    const bool produced = produce(user, write_piece, &output);
    int code = produced || output.code ? output.code : ECANCELED;
    /* Flushed first, or a power cut could leave the new name on contents that never arrived. */
    if (!code && !flush_file(file))
        code = errno;
    if (!close_file(file) && !code)
        code = errno;
    if (!code && !replace_path(temporary, target))
        code = errno;
    if (!code)
        return true;
    remove_path(temporary);
    return fail_with_code(error, "write", path, code);
}

typedef struct whole_contents {
    const void *bytes;
    size_t size;
} whole_contents;

static bool produce_whole(void *user, stw_file_sink sink, void *file)
{
    const whole_contents *contents = user;
    return sink(file, contents->bytes, contents->size);
}

bool stw_file_write(const char *path, const void *bytes, size_t size, stw_file_error *error)
{
    return stw_file_stream(path, produce_whole, &(whole_contents){bytes, size}, error);
}

bool stw_file_remove(const char *path, stw_file_error *error)
{
    return remove_path(path) || fail_with_code(error, "remove", path, errno);
}

bool stw_directory_create(const char *path, stw_file_error *error)
{
    char part[STW_PATH_SIZE];
    if (snprintf(part, sizeof part, "%s", path) >= STW_PATH_SIZE)
        return fail_with_code(error, "create", path, ENAMETOOLONG);
    /* A parent may refuse because it exists, or is a drive or a share: only the last one counts. */
    int code = ENOENT;
    for (size_t end = 0; path[end];) {
        end += strcspn(path + end, SEPARATORS);
        part[end] = '\0';
        if (end && !make_directory(part) && (code == ENOENT || code == EEXIST))
            code = errno;
        part[end] = path[end];
        end += strspn(path + end, SEPARATORS);
    }
    file_facts facts;
    return (facts_of_path(path, &facts) && facts.directory) ||
           fail_with_code(error, "create", path, code);
}

typedef struct listing {
    stw_file_visitor visit;
    void *user;
} listing;

static void list_entry(void *user, const char *name, file_facts facts, int64_t age)
{
    const listing *list = user;
    if (facts.regular)
        list->visit(list->user, name, age);
}

bool stw_directory_list(const char *path, stw_file_visitor visit, void *user, stw_file_error *error)
{
    return list_directory(path, list_entry, &(listing){visit, user}) ||
           fail_with_code(error, "list", path, errno);
}

typedef struct walk {
    const char *directory;
    stw_path_visitor visit;
    void *user;
    stw_file_error *error;
    bool failed;
} walk;

static void walk_entry(void *user, const char *name, file_facts facts, int64_t age)
{
    (void)age;
    walk *state = user;
    char path[STW_PATH_SIZE];
    if (state->failed || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return;
    if (!stw_path_join(path, state->directory, name))
        state->failed = !fail_with_code(state->error, "list", state->directory, ENAMETOOLONG);
    else if (facts.directory)
        state->failed = !stw_directory_walk(path, state->visit, state->user, state->error);
    else
        state->visit(state->user, path);
}

bool stw_directory_walk(const char *path, stw_path_visitor visit, void *user, stw_file_error *error)
{
    walk state = {path, visit, user, error, false};
    return list_directory(path, walk_entry, &state) ? !state.failed
                                                    : fail_with_code(error, "list", path, errno);
}

bool stw_path_is_same(const char *a, const char *b)
{
    return strcmp(a, b) == 0 || is_same_place(a, b);
}

bool stw_path_join(char path[STW_PATH_SIZE], const char *directory, const char *name)
{
    return snprintf(path, STW_PATH_SIZE, "%s/%s", directory, name) < STW_PATH_SIZE;
}
