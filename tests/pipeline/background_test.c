/* Loading in the background, on a driver whose load lasts until the test lets it end. */
#include "base/clock.h"
#include "setting.h"

#ifndef _WIN32
#include <sys/resource.h>
#endif

enum {
    STORED = 20
};

/* Starts on MoltenVK with pipelines 0 to STORED - 1 in the file, and leaves the load stuck. */
static void start_loading(void)
{
    fake.id = VK_DRIVER_ID_MOLTENVK;
    run(0, STORED);
    stw_store(&fake.load_gate.closed, 1);
    start();
    fake_gate_await(&fake.load_gate, 1);
}

static void finish_loading(void)
{
    stw_store(&fake.load_gate.closed, 0);
    await_load();
}

/* What a run that began now, after a kill, would find. */
static void assert_file_holds(uint32_t count)
{
    static fake_driver other;
    fake_driver_init(&other);
    other.id = fake.id;
    stow_pipelines_desc other_desc = fake_driver_desc(&other);
    other_desc.application_name = desc.application_name;
    other_desc.cache_directory = desc.cache_directory;
    other_desc.cache_size_cap = desc.cache_size_cap;
    other_desc.cache_loading = STOW_CACHE_LOADING_AT_ONCE;
    stow_pipelines *second;
    assert_ok(stow_pipelines_create(&other_desc, &second));
    const VkPipelineCache cache = stow_pipelines_acquire_cache(second);
    for (uint32_t i = 0; i < FAKE_MOST_ENTRIES; i++)
        assert_int_equal(other.objects[(uint64_t)cache].entries[i], i < count);
    stow_pipelines_destroy(second);
    assert_null(other.violation);
    stw_mutex_destroy(&other.lock);
}

static void the_next_creation_merges_the_load(void **state)
{
    (void)state;
    start_loading();
    const uint64_t identity = file_identity(cache_path);
    assert_true(pipeline_stats().loading);
    assert_int_equal(pipeline_stats().bytes_loaded, 0);
    use_pipelines(0, 2);
    assert_int_equal(fake.compiles, 2);

    finish_loading();
    assert_int_equal(pipeline_stats().bytes_loaded, DATA_SIZE(STORED));
    assert_int_not_equal(fake.loading_thread, stw_thread_identity());
#ifdef __linux__
    const int niceness = getpriority(PRIO_PROCESS, 0);
    assert_true(fake.loading_niceness > niceness || niceness == 19);
#endif
    assert_int_equal(fake.merges, 0);
    use_pipelines(2, STORED - 2);
    assert_int_equal(fake.merges, 1);
    assert_int_equal(fake.compiles, 2);
    stop();
    assert_int_equal(file_identity(cache_path), identity);
}

static bool loads_in_background(void)
{
    run(0, 1);
    run(0, 1);
    assert_int_equal(fake.loads, 1);
    return fake.loading_thread != stw_thread_identity();
}

static void it_is_the_default_only_on_moltenvk(void **state)
{
    (void)state;
    assert_false(loads_in_background());
    desc.cache_loading = STOW_CACHE_LOADING_BACKGROUND;
    assert_true(loads_in_background());

    fake.id = VK_DRIVER_ID_MOLTENVK;
    fake.portability_subset = true;
    desc.cache_loading = STOW_CACHE_LOADING_AT_ONCE;
    assert_false(loads_in_background());
    desc.cache_loading = STOW_CACHE_LOADING_DEFAULT;
    for (uint32_t minor = 0; minor < 4; minor++) {
        desc.api_version = VK_MAKE_API_VERSION(0, 1, minor, 0);
        assert_true(loads_in_background());
    }
}

static void a_save_neither_waits_for_the_load_nor_loses_it(void **state)
{
    (void)state;
    start_loading();
    assert_ok(stow_pipelines_save(pipelines));
    assert_int_equal(pipeline_stats().saves, 0);
    for (uint32_t added = 1; added < 3; added++) {
        use_pipelines(STORED, added);
        assert_ok(stow_pipelines_save(pipelines));
        assert_ok(stow_pipelines_save(pipelines));
        assert_int_equal(pipeline_stats().saves, added);
        assert_file_holds(STORED + added);
    }
    assert_true(pipeline_stats().loading);
    finish_loading();
    stop();
    assert_int_equal(file_size(cache_path), FILE_HEADER_SIZE + DATA_SIZE(STORED + 2));
}

static void a_save_during_the_load_keeps_the_file_under_the_cap(void **state)
{
    (void)state;
    desc.cache_size_cap = FILE_HEADER_SIZE + DATA_SIZE(STORED);
    start_loading();
    use_pipelines(0, 1);
    assert_ok(stow_pipelines_save(pipelines));
    assert_file_holds(STORED);
}

static void end_load_soon(void *unused)
{
    (void)unused;
    stw_sleep_ns(20 * STW_NS_PER_MS);
    stw_store(&fake.load_gate.closed, 0);
}

static void shutdown_waits_for_the_load(void **state)
{
    (void)state;
    start_loading();
    use_pipelines(STORED, 1);
    stw_thread thread;
    assert_true(stw_thread_start(&thread, end_load_soon, NULL));
    stop();
    assert_int_equal(fake.loads, 1);
    stw_thread_join(&thread);
    assert_int_equal(file_size(cache_path), FILE_HEADER_SIZE + DATA_SIZE(STORED + 1));
}

static void a_held_cache_blocks_nobody_and_is_saved(void **state)
{
    (void)state;
    start_loading();
    const VkPipelineCache held = stow_pipelines_acquire_cache(pipelines);
    finish_loading();
    use_pipelines(0, STORED);
    assert_int_equal(fake.compiles, 0);
    fake_compile(&fake, held, STORED);
    assert_ok(stow_pipelines_save(pipelines));
    assert_file_holds(STORED + 1);
    fake_compile(&fake, held, STORED + 1);
    assert_int_equal(fake.merges, 0);
    stop();
    assert_file_holds(STORED + 2);
}

static void compile_one(void *result)
{
    VkPipeline pipeline;
    *(stow_result *)result = get_numbered(STORED, &pipeline);
}

static void the_merge_waits_for_a_slow_compile_and_nothing_else_does(void **state)
{
    (void)state;
    start_loading();
    stw_store(&fake.compile_gate.closed, 1);
    stw_thread thread;
    stow_result result;
    assert_true(stw_thread_start(&thread, compile_one, &result));
    fake_gate_await(&fake.compile_gate, 1);
    finish_loading();
    use_pipelines(0, STORED - 1);
    assert_int_equal(fake.merges, 0);
    stw_store(&fake.compile_gate.closed, 0);
    stw_thread_join(&thread);
    assert_ok(result);
    use_pipelines(STORED - 1, 1);
    assert_int_equal(fake.merges, 1);
    stop();
    assert_file_holds(STORED + 1);
}

enum {
    THREADS = 4,
    ALL = 120
};
static stw_atomic_u32 next_number;

static void create_and_save(void *unused)
{
    (void)unused;
    for (uint32_t number; (number = stw_fetch_add(&next_number, 1)) < ALL;) {
        VkPipeline pipeline;
        if (number % 3) {
            get_numbered(number, &pipeline);
        } else {
            const VkPipelineCache cache = stow_pipelines_acquire_cache(pipelines);
            fake_compile(&fake, cache, number);
            stow_pipelines_release_cache(pipelines, cache);
        }
        if (number % 40 == 30)
            stow_pipelines_save(pipelines);
        if (number == ALL / 3)
            stw_store(&fake.load_gate.closed, 0);
        stw_sleep_ns(STW_NS_PER_MS / 20);
    }
}

static void threads_create_and_save_across_the_merge(void **state)
{
    (void)state;
    for (int round = 0; round < 10; round++) {
        start_loading();
        stw_store(&next_number, 0);
        stw_thread threads[THREADS];
        for (int i = 0; i < THREADS; i++)
            assert_true(stw_thread_start(&threads[i], create_and_save, NULL));
        for (int i = 0; i < THREADS; i++)
            stw_thread_join(&threads[i]);
        stop();
        assert_int_equal(host.errors + host.warnings, 0);
        assert_int_equal(fake.merges, 1);
        assert_file_holds(ALL);
        assert_int_equal(remove(cache_path), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTING_TEST(the_next_creation_merges_the_load),
        SETTING_TEST(it_is_the_default_only_on_moltenvk),
        SETTING_TEST(a_save_neither_waits_for_the_load_nor_loses_it),
        SETTING_TEST(a_save_during_the_load_keeps_the_file_under_the_cap),
        SETTING_TEST(shutdown_waits_for_the_load),
        SETTING_TEST(a_held_cache_blocks_nobody_and_is_saved),
        SETTING_TEST(the_merge_waits_for_a_slow_compile_and_nothing_else_does),
        SETTING_TEST(threads_create_and_save_across_the_merge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
