/* Loading and saving, and every way in which the file can be wrong. */
#include "setting.h"

#include <unistd.h>
#ifndef _WIN32
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#endif

static void a_second_run_is_warm_and_writes_nothing(void **state)
{
    (void)state;
    stow_pipelines_stats last = run(0, 5);
    assert_int_equal(last.bytes_loaded, 0);
    assert_int_equal(last.driver_misses, 5);
    assert_int_equal(file_size(cache_path), FILE_HEADER_SIZE + DATA_SIZE(5));
    const uint64_t identity = file_identity(cache_path);

    fake.order = 0xFF;
    last = run(0, 5);
    assert_int_equal(last.bytes_loaded, DATA_SIZE(5));
    assert_int_equal(last.driver_hits, 5);
    assert_int_equal(last.driver_misses, 0);
    assert_int_equal(fake.compiles, 0);
    assert_int_equal(fake.loading_thread, stw_thread_identity());
    assert_int_equal(file_identity(cache_path), identity);
    assert_int_equal(host.warnings + host.errors, 0);

    run(5, 1);
    run(0, 6);
    assert_int_equal(fake.compiles, 0);
}

static void feedback_is_used_only_where_it_is_enabled(void **state)
{
    (void)state;
    desc.api_version = VK_API_VERSION_1_2;
    assert_int_equal(run(0, 1).driver_misses, 0);
    desc.creation_feedback = true;
    assert_int_equal(run(0, 1).driver_hits, 1);
}

static void saves_on_request_only_after_a_change(void **state)
{
    (void)state;
    start();
    assert_ok(stow_pipelines_save(pipelines));
    assert_false(file_exists(cache_path));
    for (uint32_t count = 1; count < 3; count++) {
        use_pipelines(0, count);
        assert_ok(stow_pipelines_save(pipelines));
        assert_ok(stow_pipelines_save(pipelines));
        assert_int_equal(pipeline_stats().saves, count);
        assert_int_equal(file_size(cache_path), FILE_HEADER_SIZE + DATA_SIZE(count));
    }
    const uint64_t identity = file_identity(cache_path);
    stop();
    assert_int_equal(file_identity(cache_path), identity);
}

static void own_create_infos_share_the_cache(void **state)
{
    (void)state;
    for (uint32_t warm = 0; warm < 2; warm++) {
        start();
        const VkPipelineCache cache = stow_pipelines_acquire_cache(pipelines);
        fake_compile(&fake, cache, 9);
        assert_int_equal(fake.cache_hits, warm);
        assert_ok(stow_pipelines_release_cache(pipelines, cache));
        assert_result(stow_pipelines_release_cache(pipelines, cache), STOW_ERROR_INVALID_ARGUMENT);
        stop();
    }
}

static void assert_refused_and_repaired(const void *bytes, size_t size, const char *cause)
{
    write_file(cache_path, bytes, size);
    assert_int_equal(run(0, 0).bytes_loaded, 0);
    assert_int_equal(fake.loads, 0);
    assert_int_equal(host.warnings, 1);
    assert_logged(&host, cause);
    assert_int_equal(run(0, 0).bytes_loaded, DATA_SIZE(0));
    assert_int_equal(host.warnings, 0);
}

static void damage_never_reaches_the_driver(void **state)
{
    (void)state;
    run(0, 2);
    stw_file_contents good = read_file(cache_path);
    assert_refused_and_repaired("", 0, "is empty");
    assert_refused_and_repaired(good.bytes, good.size + 1, "wrong length");
    assert_refused_and_repaired(good.bytes + FILE_HEADER_SIZE, good.size - FILE_HEADER_SIZE,
                                "is not a Stowage pipeline cache");
    assert_refused_and_repaired((uint8_t[200]){0}, 200, "is not a Stowage pipeline cache");
    for (size_t size = 1; size < good.size; size += 3)
        assert_refused_and_repaired(good.bytes, size, "is truncated");
    for (size_t at = 0; at < good.size; at++) {
        good.bytes[at] ^= (uint8_t)(1U << at % 8);
        assert_refused_and_repaired(good.bytes, good.size,
                                    at >= FILE_HEADER_SIZE ? "checksum"
                                    : at / 4 == 2          ? "format version"
                                                           : "start cold");
        good.bytes[at] ^= (uint8_t)(1U << at % 8);
    }
    release_file(&good);
}

static void a_foreign_file_with_a_right_checksum_is_refused(void **state)
{
    (void)state;
    run(0, 2);
    stw_file_contents file = read_file(cache_path);
    /* Application, vendor, device, pointer size, driver, its version, UUID; then Vulkan's header.
     */
    const size_t fields[] = {20, 28, 32, 36, 40, 44, 63, 80, 83, 84, 88, 92, 111};
    for (size_t i = 0; i < STW_COUNT_OF(fields); i++) {
        file.bytes[fields[i]] ^= 0x20;
        const uint64_t checksum = stw_hash(file.bytes + 20, file.size - 20);
        memcpy(file.bytes + 12, &checksum, sizeof checksum);
        assert_refused_and_repaired(file.bytes, file.size,
                                    fields[i] < FILE_HEADER_SIZE ? "belongs to another"
                                                                 : "without this device's header");
        file.bytes[fields[i]] ^= 0x20;
    }
    release_file(&file);
}

static void data_that_the_driver_rejects_is_dropped(void **state)
{
    (void)state;
    run(0, 3);
    for (int way = 0; way < 4; way++) {
        desc.cache_loading = way / 2 ? STOW_CACHE_LOADING_BACKGROUND : STOW_CACHE_LOADING_AT_ONCE;
        fake.ignores_data = way % 2;
        fake.load_result = way % 2 ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED;
        const uint64_t identity = file_identity(cache_path);
        assert_int_equal(run(0, 3).bytes_loaded, 0);
        assert_logged(&host, "the driver rejected");
        assert_int_equal(fake.compiles, 3);
        assert_int_not_equal(file_identity(cache_path), identity);
    }
}

static void a_file_over_the_cap_shrinks_to_the_working_set(void **state)
{
    (void)state;
    desc.cache_size_cap = FILE_HEADER_SIZE + DATA_SIZE(10);
    run(0, 10);
    assert_int_equal(run(10, 1).bytes_loaded, DATA_SIZE(10));
    assert_int_equal(run(0, 2).bytes_loaded, 0);
    assert_int_equal(fake.loads, 0);
    assert_logged(&host, "over the limit");
    assert_int_equal(run(0, 2).bytes_loaded, DATA_SIZE(2));
}

static void a_working_set_over_the_cap_starts_warm(void **state)
{
    (void)state;
    desc.cache_size_cap = FILE_HEADER_SIZE + DATA_SIZE(10);
    for (uint32_t way = 0; way < 2; way++) {
        desc.cache_loading = way ? STOW_CACHE_LOADING_BACKGROUND : STOW_CACHE_LOADING_AT_ONCE;
        /* A visit to the menu, and then the whole game, which gains a little each time. */
        run(0, 1);
        run(0, 40);
        for (uint32_t count = 40; count < 50; count++) {
            run(0, count + 1);
            assert_int_equal(fake.compiles, 1);
        }
        assert_int_equal(unlink(cache_path), 0);
    }
}

static void stale_pipelines_are_shed_whatever_the_working_set(void **state)
{
    (void)state;
    desc.cache_size_cap = FILE_HEADER_SIZE + DATA_SIZE(10);
    uint64_t seed = 7;
    for (uint32_t working_set = 4; working_set <= 32; working_set *= 2) {
        /* Each patch replaces some of the game's pipelines. */
        for (uint32_t first = 0; first + working_set < FAKE_MOST_ENTRIES;) {
            run(first, working_set);
            const uint64_t one_run = FILE_HEADER_SIZE + DATA_SIZE(working_set);
            assert_true(file_size(cache_path) <= 3 * one_run);
            first += 1 + (uint32_t)random_below(&seed, working_set);
        }
        assert_int_equal(unlink(cache_path), 0);
    }
}

static void the_default_cap_depends_on_the_driver(void **state)
{
    (void)state;
    const char *messages[] = {"limit of 67108864", "limit of 4194304"};
    for (int moltenvk = 0; moltenvk < 2; moltenvk++) {
        fake.id = moltenvk ? VK_DRIVER_ID_MOLTENVK : VK_DRIVER_ID_MESA_RADV;
        run(0, 1);
        assert_int_equal(truncate(cache_path, (off_t)STOW_MIB(moltenvk ? 4 : 64) + 1), 0);
        run(0, 1);
        assert_logged(&host, messages[moltenvk]);
    }
}

static void io_errors_are_not_fatal(void **state)
{
    (void)state;
    write_file("cache", "", 0);
    start();
#ifndef _WIN32
    /* To Windows, a path through a file is only missing. */
    assert_logged(&host, "Not a directory");
#endif
    use_pipelines(0, 2);
    assert_result(stow_pipelines_save(pipelines), STOW_ERROR_IO);
    assert_int_equal(host.errors, 1);
    assert_int_equal(unlink("cache"), 0);
    stop();
    assert_int_equal(run(0, 2).bytes_loaded, DATA_SIZE(2));

#ifndef _WIN32
    assert_int_equal(unlink(cache_path), 0);
    assert_int_equal(mkfifo(cache_path, 0600), 0);
    run(0, 2);
    assert_logged(&host, "not a regular file");
#endif
}

static void the_drivers_data_is_checked_before_it_is_written(void **state)
{
    (void)state;
    run(0, 1);
    start();
    use_pipelines(1, 1);
    fake.writes_wrong_header = true;
    assert_result(stow_pipelines_save(pipelines), STOW_ERROR_DRIVER);
    stop();
    assert_int_equal(run(0, 0).bytes_loaded, DATA_SIZE(1));
}

static void a_cache_that_grows_during_a_save_is_saved_whole(void **state)
{
    (void)state;
    start();
    use_pipelines(0, 1);
    fake.growths = 2;
    assert_ok(stow_pipelines_save(pipelines));
    assert_int_equal(file_size(cache_path), FILE_HEADER_SIZE + DATA_SIZE(3));
}

#ifndef _WIN32
static void kill_self(int signal_number)
{
    (void)signal_number;
    raise(SIGKILL);
}

static void a_kill_during_a_save_leaves_the_old_file(void **state)
{
    (void)state;
    run(0, 2);
    int kills = 0;
    for (rlim_t size = 0; size < FILE_HEADER_SIZE + DATA_SIZE(4); size += 31) {
        const pid_t child = fork();
        if (!child) {
            signal(SIGXFSZ, kill_self);
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size});
            run(0, 4);
            _exit(0);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status));
        assert_int_equal(count_files("cache"), 1 + ++kills);
        assert_int_equal(run(0, 2).bytes_loaded, DATA_SIZE(2));
    }
    run(0, 4);
    assert_int_equal(run(0, 4).bytes_loaded, DATA_SIZE(4));
}

static void two_processes_can_save_at_once(void **state)
{
    (void)state;
    enum {
        SAVES = 30
    };
    run(0, 1);
    for (uint32_t process = 0; process < 2; process++) {
        if (fork())
            continue;
        start();
        for (uint32_t i = 0; i < SAVES; i++) {
            use_pipelines(1 + process * SAVES + i, 1);
            stow_pipelines_save(pipelines);
        }
        stop();
        _exit(host.errors || host.warnings);
    }
    for (int running = 2; running;) {
        assert_true(run(0, 1).bytes_loaded >= DATA_SIZE(1));
        assert_int_equal(host.warnings, 0);
        int status;
        if (waitpid(-1, &status, WNOHANG) > 0) {
            assert_int_equal(status, 0);
            running--;
        }
    }
    assert_true(run(0, 1).bytes_loaded >= DATA_SIZE(1 + SAVES));
    assert_int_equal(count_files("cache"), 1);
}
#endif

/* The fixtures stand for files on users' disks: add to them, and never change them. */
static void version_1_files_load(void **state)
{
    (void)state;
    char name[200];
    char path[STW_PATH_SIZE];
    snprintf(name, sizeof name,
             "test_game-201992ab6ed1d702-1002-73bf-%zu-00000003-01020003-"
             "30313233343536373839616263646500.pipelines",
             8 * sizeof(void *));
    char source[STW_PATH_SIZE];
    snprintf(source, sizeof source, SOURCE_DIR "/tests/pipeline/fixtures/version-1-%zu-bit.bin",
             8 * sizeof(void *));
    stw_file_contents fixture = read_file(source);
    assert_true(stw_directory_create("cache", &(stw_file_error){0}));
    assert_true(stw_path_join(path, "cache", name));
    write_file(path, fixture.bytes, fixture.size);
    release_file(&fixture);

    /* Pipelines 1 to 3 in the main part, and 4 in the extra one. No cap keeps them out. */
    for (desc.cache_size_cap = 0; desc.cache_size_cap < 2; desc.cache_size_cap++) {
        assert_int_equal(run(1, 4).bytes_loaded, DATA_SIZE(3) + DATA_SIZE(1));
        assert_int_equal(fake.cache_hits, 4);
    }
    run(1, 5);
    run(1, 5);
    assert_int_equal(fake.cache_hits, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTING_TEST(a_second_run_is_warm_and_writes_nothing),
        SETTING_TEST(feedback_is_used_only_where_it_is_enabled),
        SETTING_TEST(saves_on_request_only_after_a_change),
        SETTING_TEST(own_create_infos_share_the_cache),
        SETTING_TEST(damage_never_reaches_the_driver),
        SETTING_TEST(a_foreign_file_with_a_right_checksum_is_refused),
        SETTING_TEST(data_that_the_driver_rejects_is_dropped),
        SETTING_TEST(a_file_over_the_cap_shrinks_to_the_working_set),
        SETTING_TEST(a_working_set_over_the_cap_starts_warm),
        SETTING_TEST(stale_pipelines_are_shed_whatever_the_working_set),
        SETTING_TEST(the_default_cap_depends_on_the_driver),
        SETTING_TEST(io_errors_are_not_fatal),
        SETTING_TEST(the_drivers_data_is_checked_before_it_is_written),
        SETTING_TEST(a_cache_that_grows_during_a_save_is_saved_whole),
#ifndef _WIN32
        SETTING_TEST(a_kill_during_a_save_leaves_the_old_file),
        SETTING_TEST(two_processes_can_save_at_once),
#endif
        SETTING_TEST(version_1_files_load),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
