#include "support/scratch.h"

#include "support/test.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

char scratch[STW_PATH_SIZE];
static const stow_host c_heap;

#ifdef _WIN32
#include <direct.h>
#include <windows.h>

static void create_home(void)
{
    assert_true(stw_path_join(scratch, getenv("TEMP"), "stowage-test-XXXXXX"));
    assert_non_null(_mktemp(scratch));
    assert_int_equal(_mkdir(scratch), 0);
    _putenv_s("LOCALAPPDATA", scratch);
    _putenv_s("STOWAGE_PIPELINE_CACHE_DIR", "");
}

/* Windows' stat leaves st_ino zero. */
uint64_t file_identity(const char *path)
{
    const HANDLE file = CreateFileA(path, 0, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
    BY_HANDLE_FILE_INFORMATION facts;
    assert_true(GetFileInformationByHandle(file, &facts));
    CloseHandle(file);
    return (uint64_t)facts.nFileIndexHigh << 32 | facts.nFileIndexLow;
}
#else
static void create_home(void)
{
    char parent[STW_PATH_SIZE];
    char name[STW_PATH_SIZE];
    assert_true(stw_path_join(name, stw_environment_get("TMPDIR", parent) ? parent : "/tmp",
                              "stowage-test-XXXXXX"));
    assert_non_null(mkdtemp(name));
    assert_non_null(realpath(name, scratch));
    setenv("HOME", scratch, 1);
    unsetenv("XDG_CACHE_HOME");
    unsetenv("STOWAGE_PIPELINE_CACHE_DIR");
}

uint64_t file_identity(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status.st_ino;
}
#endif

void scratch_enter(void)
{
    /* A failed assertion skips the rest of its set-up or tear-down. */
    static bool registered;
    registered = registered || atexit(scratch_remove) == 0;
    scratch_remove();
    create_home();
    assert_int_equal(chdir(scratch), 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)walk;
    return kind == FTW_DP ? rmdir(path) : remove(path);
}

void scratch_remove(void)
{
    if (!scratch[0])
        return;
    /* Windows does not remove a working directory. */
    const int result = chdir("/") || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    scratch[0] = '\0';
    assert_int_equal(result, 0);
}

stw_file_contents read_file(const char *path)
{
    stw_file_contents contents;
    stw_file_error error;
    assert_true(stw_file_read(&c_heap, path, STOW_GIB(1), &contents, &error));
    return contents;
}

void release_file(stw_file_contents *contents)
{
    stw_file_release(&c_heap, contents);
}

void write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

bool file_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

uint64_t file_size(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (uint64_t)status.st_size;
}

static void count_file(void *count, const char *name, int64_t age)
{
    (void)name, (void)age;
    ++*(int *)count;
}

int count_files(const char *directory)
{
    int count = 0;
    stw_file_error error;
    assert_true(stw_directory_list(directory, count_file, &count, &error) || error.missing);
    return count;
}
