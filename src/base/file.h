/* Files, directories and the environment. Paths are UTF-8 on every platform, and may pass
 * Windows' MAX_PATH. Nothing here logs: a call that returns false fills in a stw_file_error, and
 * the caller decides how grave it is. */
#ifndef STW_BASE_FILE_H
#define STW_BASE_FILE_H

#include "base/host.h"

/* Bytes in the longest path, with its terminator. */
#define STW_PATH_SIZE 4096

/* A temporary's name is its target's, then this, then 16 hexadecimal digits. */
#define STW_FILE_TEMPORARY_MARK ".tmp-"

typedef struct stw_file_error {
    /* IO, OVER_LIMIT (larger than the caller allows) or OUT_OF_HOST_MEMORY. */
    stow_result result;
    /* There is no such file or directory. */
    bool missing;
    /* Such as: cannot read "a.spv": No such file or directory */
    char message[768];
} stw_file_error;

/* Logs the error and yields its result: `return stw_file_fail(host, &error)`. */
#define stw_file_fail(host, error) stw_fail(host, (error)->result, "%s", (error)->message)

typedef struct stw_file_contents {
    /* Aligned to 16, and followed by a zero byte that `size` does not count. */
    uint8_t *bytes;
    size_t size;
} stw_file_contents;

/* Reads a whole regular file. A directory, pipe or device is refused without waiting on it, and a
 * file over `max_size` without reading it. On failure `*contents` is empty. */
bool stw_file_read(const stow_host *host, const char *path, uint64_t max_size,
                   stw_file_contents *contents, stw_file_error *error);
/* Reads the first `size` bytes of a regular file. False if it cannot, for whatever reason. */
bool stw_file_read_start(const char *path, void *bytes, uint32_t size);
/* Accepts empty contents, and leaves them empty. */
void stw_file_release(const stow_host *host, stw_file_contents *contents);

/* A regular file that is read in parts, by one thread at a time. */
typedef struct stw_open_file {
    /* The caller's string, which must outlast it. */
    const char *path;
    int descriptor;
    /* As it was when opened. */
    size_t size;
    uint64_t position;
} stw_open_file;

/* Refuses what stw_file_read does. On failure there is nothing to close. */
bool stw_file_open(const char *path, uint64_t max_size, stw_open_file *file, stw_file_error *error);
/* Reads exactly `size` bytes. */
bool stw_file_read_at(stw_open_file *file, uint64_t offset, void *bytes, size_t size,
                      stw_file_error *error);
void stw_file_close(stw_open_file *file);

/* Creates or replaces a regular file through a temporary beside it, so that a reader, another
 * writer or a kill at any point meets either the old contents or the new. Except on Windows, a
 * symbolic link is written through, and the file keeps its permissions and owners. */
bool stw_file_write(const char *path, const void *bytes, size_t size, stw_file_error *error);

/* Takes the next bytes of a file. False once writing has failed. */
typedef bool (*stw_file_sink)(void *file, const void *bytes, size_t size);
/* Gives all of a file's contents to `sink`. False abandons the file. */
typedef bool (*stw_file_producer)(void *user, stw_file_sink sink, void *file);

/* As stw_file_write, for contents that come in pieces. */
bool stw_file_stream(const char *path, stw_file_producer produce, void *user,
                     stw_file_error *error);

bool stw_file_remove(const char *path, stw_file_error *error);

/* Creates the directory and any parents that it lacks, for this user only. */
bool stw_directory_create(const char *path, stw_file_error *error);

/* `name` has no directory in it. The file may be removed from within the call. */
typedef void (*stw_file_visitor)(void *user, const char *name, int64_t seconds_since_written);

/* Visits the regular files directly in a directory; links are left out. */
bool stw_directory_list(const char *path, stw_file_visitor visit, void *user,
                        stw_file_error *error);

typedef void (*stw_path_visitor)(void *user, const char *path);

/* Visits all that is not a directory, at any depth and in no particular order. Links are visited,
 * and never entered. */
bool stw_directory_walk(const char *path, stw_path_visitor visit, void *user,
                        stw_file_error *error);

/* Whether writing to one would replace the other; neither need exist. On Windows no links are
 * followed, and elsewhere names that differ in case count as different. */
bool stw_path_is_same(const char *a, const char *b);

/* False if the result is too long. `path` is neither of the parts. */
bool stw_path_join(char path[STW_PATH_SIZE], const char *directory, const char *name);

/* False if the variable is unset or empty. A value that is too long is cut to STW_PATH_SIZE - 1
 * bytes, to which no name can be joined. */
bool stw_environment_get(const char *name, char value[STW_PATH_SIZE]);

/* The user's cache directory: $XDG_CACHE_HOME or ~/.cache, ~/Library/Caches, or %LOCALAPPDATA%.
 * It may not exist yet. False where the environment names none, as in an Android application. */
bool stw_cache_directory(char path[STW_PATH_SIZE]);

#endif
