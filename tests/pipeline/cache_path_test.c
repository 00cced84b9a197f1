/* Where the file goes, what it is called, and what is pruned. */
#include "setting.h"

#include <time.h>
#include <utime.h>

static void assert_saved_in(const char *folder)
{
    char directory[STW_PATH_SIZE];
    assert_true(stw_path_join(directory, scratch, folder));
    run(0, 1);
    assert_int_equal(count_files(directory), 1);
}

static void the_directory_follows_the_environment(void **state)
{
    (void)state;
    desc.cache_directory = NULL;
    assert_saved_in(".cache/stowage");
    char xdg[STW_PATH_SIZE];
    assert_true(stw_path_join(xdg, scratch, "xdg"));
    setenv("XDG_CACHE_HOME", xdg, 1);
    assert_saved_in("xdg/stowage");
    desc.cache_directory = "own/d\xC3\xA9j\xC3\xA0 vu/";
    setenv("STOWAGE_PIPELINE_CACHE_DIR", "", 1);
    assert_saved_in("own/d\xC3\xA9j\xC3\xA0 vu");
    setenv("STOWAGE_PIPELINE_CACHE_DIR", "override", 1);
    assert_saved_in("override");
}

static void assert_no_file(uint32_t warnings)
{
    start();
    assert_null(stow_pipelines_get_cache_path(pipelines));
    use_pipelines(0, 1);
    assert_ok(stow_pipelines_save(pipelines));
    stop();
    assert_int_equal(host.warnings, warnings);
    assert_false(file_exists("off") || file_exists("cache") || file_exists(".cache"));
}

static void it_can_be_off(void **state)
{
    (void)state;
    setenv("STOWAGE_PIPELINE_CACHE_DIR", "off", 1);
    assert_no_file(0);
    unsetenv("STOWAGE_PIPELINE_CACHE_DIR");
    desc.cache_directory = "off";
    assert_no_file(0);

    static char long_path[2 * STW_PATH_SIZE];
    desc.cache_directory = memset(long_path, 'x', sizeof long_path - 1);
    assert_no_file(1);
    desc.cache_directory = NULL;
    unsetenv("HOME");
    assert_no_file(1);
    assert_logged(&host, "set cache_directory");
}

static void any_name_stays_in_the_directory_and_apart(void **state)
{
    (void)state;
    static char long_names[2][5000];
    memset(long_names[0], 'n', sizeof long_names[0] - 1);
    memset(long_names[1], 'n', sizeof long_names[1] - 2);
    const char *names[] = {"game",   "Game",        "game.",       "game ",        ".",
                           "..",     "../game",     "a/b",         "a\\b",         "a_b",
                           "C:game", "CON",         "%s%n\n",      "\xE9\x81\x8A", "\xE6\x88\xAF",
                           "\xFF",   long_names[0], long_names[1], scratch};
    for (uint32_t i = 0; i < STW_COUNT_OF(names); i++) {
        desc.application_name = names[i];
        assert_int_equal(run(i, 1).bytes_loaded, 0);
        assert_int_equal(count_files("cache"), i + 1);
        const char *name = cache_path + strlen("cache/");
        assert_int_equal(strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-"),
                         strlen(name) - strlen(".pipelines"));
    }
    assert_int_equal(count_files("."), 0);
    for (uint32_t i = 0; i < STW_COUNT_OF(names); i++) {
        desc.application_name = names[i];
        assert_int_equal(run(i, 1).driver_hits, 1);
    }
}

static void a_new_driver_prunes_its_predecessor(void **state)
{
    (void)state;
    desc.api_version = VK_API_VERSION_1_0;
    run(0, 1);
    for (int change = 0; change < 3; change++) {
        char old_path[STW_PATH_SIZE];
        memcpy(old_path, cache_path, sizeof old_path);
        /* From here on the driver's id is known. */
        desc.api_version = VK_API_VERSION_1_1;
        fake.properties.driverVersion += change == 1;
        fake.properties.pipelineCacheUUID[15] = change == 2;
        assert_int_equal(run(0, 1).bytes_loaded, 0);
        assert_false(file_exists(old_path));
        assert_int_equal(count_files("cache"), 1);
        assert_int_equal(host.warnings, 0);
    }
}

/* Creates a file named like the cache's, and returns its path. */
static const char *add_beside(const char *suffix, time_t age)
{
    static char path[2 * STW_PATH_SIZE];
    snprintf(path, sizeof path, "%s%s", cache_path, suffix);
    write_file(path, "", 0);
    assert_int_equal(utime(path, &(struct utimbuf){0, time(NULL) - age}), 0);
    return path;
}

static void nothing_else_is_pruned(void **state)
{
    (void)state;
    enum {
        DAY = 86400
    };
    run(0, 1);
    fake.properties.vendorID++;
    run(0, 1);
    fake.properties.deviceID++;
    run(0, 1);
    fake.id = VK_DRIVER_ID_AMD_OPEN_SOURCE;
    run(0, 1);
    desc.application_name = "Test Game 2";
    run(0, 1);
    add_beside(".tmp-0123456789abcdef", DAY);
    desc.application_name = "test game 2";
    run(0, 1);
    add_beside(".bak", DAY);
    add_beside(".tmp-mine", DAY);
    add_beside(".tmp-0123456789abcdef", 0);
    write_file("cache/notes.txt", "", 0);
    char other_bits[STW_PATH_SIZE];
    memcpy(other_bits, cache_path, sizeof other_bits);
    char *bits = strstr(other_bits, "-73c0-") + 6;
    bits[0] = '1';
    write_file(other_bits, "", 0);
    assert_int_equal(count_files("cache"), 12);

    /* Of all these, one file is this driver's. */
    const char *abandoned = add_beside(".tmp-fedcba9876543210", DAY);
    fake.properties.driverVersion++;
    run(0, 1);
    assert_false(file_exists(abandoned));
    assert_int_equal(count_files("cache"), 12);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTING_TEST(the_directory_follows_the_environment),
        SETTING_TEST(it_can_be_off),
        SETTING_TEST(any_name_stays_in_the_directory_and_apart),
        SETTING_TEST(a_new_driver_prunes_its_predecessor),
        SETTING_TEST(nothing_else_is_pruned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
