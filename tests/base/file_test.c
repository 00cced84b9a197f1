#include "base/file.h"
#include "support/scratch.h"
#include "support/test.h"
#include "support/test_host.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static test_host host;
static stw_file_error error;

static int enter_new_folder(void **state)
{
    (void)state;
    test_host_init(&host);
    scratch_enter();
    return 0;
}

static int remove_folder(void **state)
{
    (void)state;
    scratch_remove();
    return stw_load(&host.bytes) != 0;
}

static void count_file(void *user, const char *name, int64_t age)
{
    (void)name;
    assert_in_range(age + 1, 0, 60);
    ++*(int *)user;
}

static void count_path(void *user, const char *path)
{
    assert_true(strcmp(path, "a/b/c/file") == 0 || strcmp(path, "a/b/loop") == 0);
    ++*(int *)user;
}

static void assert_holds(const char *path, const char *text)
{
    stw_file_contents contents;
    assert_true(stw_file_read(&host.host, path, strlen(text), &contents, &error));
    assert_int_equal(contents.size, strlen(text));
    assert_string_equal(contents.bytes, text);
    stw_file_release(&host.host, &contents);
}

static void assert_unreadable(const char *path, stow_result result, const char *cause)
{
    stw_file_contents contents;
    assert_false(stw_file_read(&host.host, path, 4, &contents, &error));
    assert_null(contents.bytes);
    assert_result(stw_file_fail(&host.host, &error), result);
    assert_logged(&host, cause);
}

static void writes_replaces_and_removes(void **state)
{
    (void)state;
    const char *name = "caf\xC3\xA9 100%s";
    assert_true(stw_file_write(name, "first", 5, &error));
    assert_holds(name, "first");
    assert_true(stw_file_write(name, NULL, 0, &error));
    assert_holds(name, "");
    assert_int_equal(count_files("."), 1);
    assert_true(stw_file_remove(name, &error));
    assert_false(stw_file_remove(name, &error));
    assert_true(error.missing);
}

static void names_why_it_cannot_read(void **state)
{
    (void)state;
    assert_unreadable("absent", STOW_ERROR_IO, "\"absent\": No such file");
    assert_true(error.missing);
    assert_unreadable(".", STOW_ERROR_IO, "not a regular file");
    assert_false(error.missing);
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_unreadable("pipe", STOW_ERROR_IO, "not a regular file");
    assert_true(stw_file_write("five", "12345", 5, &error));
    assert_unreadable("five", STOW_ERROR_OVER_LIMIT, "5 bytes are over the limit of 4");
    assert_true(stw_file_write("four", "1234", 4, &error));
    test_host_fail_after(&host, 1);
    assert_unreadable("four", STOW_ERROR_OUT_OF_HOST_MEMORY, "out of host memory");
    char long_name[2 * STW_PATH_SIZE] = {0};
    memset(long_name, 'x', sizeof long_name - 1);
    assert_unreadable(long_name, STOW_ERROR_IO, "too long");
}

static void a_failed_write_keeps_the_old_file(void **state)
{
    (void)state;
    assert_true(stw_file_write("file", "old", 3, &error));
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    const bool written = stw_file_write("file", "much longer", 11, &error);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_false(written);
    assert_holds("file", "old");
    assert_int_equal(count_files("."), 1);
}

static void writes_through_links_and_never_over_a_pipe(void **state)
{
    (void)state;
    assert_true(stw_file_write("file", "old", 3, &error));
    assert_int_equal(symlink("file", "link"), 0);
    assert_true(stw_file_write("link", "new", 3, &error));
    assert_holds("file", "new");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_false(stw_file_write("pipe", "new", 3, &error));
    assert_int_equal(count_files("."), 1);
}

static void a_link_to_a_file_that_is_yet_to_be_made_stays_a_link(void **state)
{
    (void)state;
    char whole[STW_PATH_SIZE];
    assert_true(stw_path_join(whole, scratch, "a/second"));
    assert_true(stw_directory_create("a/b", &error));
    assert_int_equal(symlink(whole, "a/first"), 0);
    assert_int_equal(symlink("b/file", "a/second"), 0);
    assert_true(stw_path_is_same("a/first", "a/b/file"));
    assert_true(stw_file_write("a/first", "new", 3, &error));
    assert_holds("a/b/file", "new");
    assert_int_equal(count_files("a"), 0);

    assert_int_equal(symlink("loop", "loop"), 0);
    assert_false(stw_file_write("loop", "new", 3, &error));
    assert_non_null(strstr(error.message, "symbolic links"));
    assert_int_equal(symlink("unmounted/file", "astray"), 0);
    assert_false(stw_file_write("astray", "new", 3, &error));
    assert_int_equal(count_files("."), 0);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status;
}

static void a_replaced_file_keeps_who_may_use_it(void **state)
{
    (void)state;
    const mode_t mask = umask(022);
    assert_true(stw_file_write("file", "old", 3, &error));
    assert_int_equal(status_of("file").st_mode & 0777, 0644);
    assert_int_equal(symlink("file", "link"), 0);
    /* Only the superuser may give a file away. */
    if (geteuid() == 0)
        assert_int_equal(chown("file", 1, 2), 0);
    const struct stat old = status_of("file");
    static const mode_t modes[] = {0600, 0664, 0440};
    for (size_t at = 0; at < STW_COUNT_OF(modes); at++) {
        assert_int_equal(chmod("file", modes[at]), 0);
        assert_true(stw_file_write(at % 2 ? "link" : "file", "new", 3, &error));
        const struct stat now = status_of("file");
        assert_int_equal(now.st_mode & 0777, modes[at]);
        assert_true(now.st_uid == old.st_uid && now.st_gid == old.st_gid);
    }
    umask(mask);
}

static void creates_directories(void **state)
{
    (void)state;
    char path[STW_PATH_SIZE];
    assert_true(stw_path_join(path, scratch, "a//b/c/"));
    assert_true(stw_directory_create(path, &error));
    assert_true(stw_directory_create("a/b", &error));
    assert_true(stw_file_write("a/b/c/file", "", 0, &error));
    assert_false(stw_directory_create("a/b/c/file/d", &error));
    assert_non_null(strstr(error.message, "Not a directory"));
    assert_false(stw_directory_create("", &error));
    int listed = 0;
    assert_true(stw_directory_list("a/b/c", count_file, &listed, &error));
    assert_int_equal(listed, 1);
    assert_false(stw_directory_list("absent", count_file, NULL, &error));

    int found = 0;
    assert_int_equal(symlink("..", "a/b/loop"), 0);
    assert_true(stw_directory_walk("a", count_path, &found, &error));
    assert_int_equal(found, 2);
    assert_int_equal(unlink("a/b/loop"), 0);
    assert_false(stw_directory_walk("absent", count_path, &found, &error));
}

static void finds_the_cache_directory(void **state)
{
    (void)state;
    char path[STW_PATH_SIZE];
    setenv("HOME", "/home/a", 1);
    setenv("XDG_CACHE_HOME", "/cache", 1);
    assert_true(stw_cache_directory(path));
    assert_string_equal(path, "/cache");
    setenv("XDG_CACHE_HOME", "relative", 1);
    assert_true(stw_cache_directory(path));
    assert_string_equal(path, "/home/a/.cache");
    setenv("HOME", "", 1);
    assert_false(stw_cache_directory(path));
}

static void links_lead_to_the_same_file(void **state)
{
    (void)state;
    assert_true(stw_directory_create("folder", &error));
    assert_int_equal(symlink("folder", "way"), 0);
    assert_true(stw_path_is_same("folder/file", "way/file"));
    write_file("folder/file", "", 0);
    assert_int_equal(symlink("way/file", "link"), 0);
    assert_true(stw_path_is_same("folder/file", "link"));
    assert_false(stw_path_is_same("folder/file", "file"));
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(writes_replaces_and_removes),
        IN_FOLDER(names_why_it_cannot_read),
        IN_FOLDER(a_failed_write_keeps_the_old_file),
        IN_FOLDER(writes_through_links_and_never_over_a_pipe),
        IN_FOLDER(a_link_to_a_file_that_is_yet_to_be_made_stays_a_link),
        IN_FOLDER(a_replaced_file_keeps_who_may_use_it),
        IN_FOLDER(creates_directories),
        IN_FOLDER(links_lead_to_the_same_file),
        cmocka_unit_test(finds_the_cache_directory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
