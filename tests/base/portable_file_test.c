/* What files do alike on every platform. It uses no POSIX call, so it runs on Windows too. */
#include "base/file.h"
#include "support/test.h"

#include <string.h>

#define FOLDER SCRATCH_DIR "/caf\xC3\xA9/\xE5\x80\x89 100%s"
#define NAME "\xD1\x84.bin"

static stw_file_error error;

static void count_file(void *count, const char *name, int64_t age)
{
    assert_string_equal(name, NAME);
    assert_in_range(age + 1, 0, 60);
    ++*(int *)count;
}

static void bytes_and_names_come_back_unchanged(void **state)
{
    (void)state;
    /* Text mode on Windows would change the line ends, and stop at the 0x1A. */
    static const char bytes[] = "one\ntwo\r\n\x1A\0three";
    assert_true(stw_directory_create(FOLDER "/inner", &error));
    assert_true(stw_file_write(FOLDER "/" NAME, "to be replaced by less", 22, &error));
    assert_true(stw_file_write(FOLDER "/" NAME, bytes, sizeof bytes, &error));

    const stow_host host = {0};
    stw_file_contents contents;
    assert_true(stw_file_read(&host, FOLDER "/" NAME, sizeof bytes, &contents, &error));
    assert_int_equal(contents.size, sizeof bytes);
    assert_memory_equal(contents.bytes, bytes, sizeof bytes);
    stw_file_release(&host, &contents);

    int count = 0;
    assert_true(stw_directory_list(FOLDER, count_file, &count, &error));
    assert_int_equal(count, 1);
    assert_false(stw_file_write(FOLDER "/inner", "", 0, &error));

    assert_true(stw_file_remove(FOLDER "/" NAME, &error));
    assert_false(stw_file_read(&host, FOLDER "/" NAME, sizeof bytes, &contents, &error));
    assert_true(error.missing);
    assert_false(stw_directory_list(FOLDER "/absent", count_file, &count, &error));
    assert_true(error.missing);
}

static void spellings_of_a_file_that_does_not_exist_are_the_same(void **state)
{
    (void)state;
    assert_true(stw_directory_create(FOLDER "/inner", &error));
    assert_true(stw_path_is_same("absent", "./absent"));
    assert_true(stw_path_is_same(FOLDER "/absent", FOLDER "/inner/..//absent"));
    assert_false(stw_path_is_same(FOLDER "/absent", FOLDER "/inner/absent"));
    assert_false(stw_path_is_same(FOLDER "/absent", FOLDER "/missing"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_and_names_come_back_unchanged),
        cmocka_unit_test(spellings_of_a_file_that_does_not_exist_are_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
