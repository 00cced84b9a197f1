/* Each host allocation and each driver call fails in turn. */
#include "setting.h"

#include "flat.vert.h"

/* The call succeeds, or fails for lack of memory with one message and then succeeds. */
#define RETRY(call)                                                                                \
    do {                                                                                           \
        const uint32_t errors = host.errors;                                                       \
        const stow_result result = (call);                                                         \
        assert_int_equal(host.errors - errors, result != STOW_OK);                                 \
        if (result != STOW_OK) {                                                                   \
            assert_result(result, expected);                                                       \
            assert_ok(call);                                                                       \
        }                                                                                          \
    } while (0)

enum {
    STORED = 3,
    /* Enough to make a table grow. */
    USED = 20
};

static void use_everything(stow_result expected)
{
    RETRY(stow_pipelines_create(&desc, &pipelines));
    VkPipeline pipeline;
    RETRY(get_numbered(STORED, &pipeline));
    RETRY(stow_pipelines_save(pipelines));
    stw_store(&fake.load_gate.closed, 0);
    await_load();

    stow_shader shader;
    RETRY(stow_shader_load(pipelines, SHADER_DIR "/sum.comp.spv", &shader));
    stow_graphics_pipeline_desc graphics = {0};
    RETRY(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &graphics.vertex.shader));
    const stow_set_layout_desc set = {.bindings = &(stow_set_binding){0}, .binding_count = 1};
    stow_pipeline_layout_desc layout = {0};
    RETRY(stow_set_layout_get(pipelines, &set, &layout.sets[1]));
    RETRY(stow_pipeline_layout_get(pipelines, &layout, &graphics.layout));
    RETRY(stow_graphics_pipeline_get(pipelines, &graphics, &pipeline));
    for (uint32_t i = 0; i < USED; i++)
        RETRY(get_numbered(i, &pipeline));
    assert_int_equal(pipeline_stats().pipelines, USED + 1);
    RETRY(stow_pipelines_save(pipelines));
    stop();
}

static void fail_each(bool in_driver, stow_result expected)
{
    /* On Vulkan 1.1 the extensions are listed too. */
    desc.api_version = VK_API_VERSION_1_1;
    run(0, STORED);
    stw_file_contents stored = read_file(cache_path);
    for (int background = 0; background < 2; background++) {
        desc.cache_loading =
            background ? STOW_CACHE_LOADING_BACKGROUND : STOW_CACHE_LOADING_AT_ONCE;
        uint64_t nth = 0;
        for (bool failed = true; failed;) {
            write_file(cache_path, stored.bytes, stored.size);
            stw_store(&fake.load_gate.closed, (uint32_t)background);
            if (in_driver)
                fake.failing_call = fake.calls + ++nth;
            else
                test_host_fail_after(&host, ++nth);
            use_everything(expected);
            failed = in_driver ? fake.calls >= fake.failing_call : test_host_has_failed(&host);
            fake.failing_call = 0;
            stw_store(&host.failing_allocation, 0);
            /* At worst a failed merge has cost the one pipeline that was made before it. */
            assert_true(run(0, USED).bytes_loaded >= DATA_SIZE(USED - 1));
        }
        assert_true(nth > USED);
    }
    release_file(&stored);
}

static void each_host_allocation_fails(void **state)
{
    (void)state;
    fail_each(false, STOW_ERROR_OUT_OF_HOST_MEMORY);
}

static void each_driver_call_fails(void **state)
{
    (void)state;
    fail_each(true, STOW_ERROR_OUT_OF_DEVICE_MEMORY);
}

static void a_passing_failure_does_not_cost_the_file(void **state)
{
    (void)state;
    run(0, STORED);
    fake.load_result = VK_ERROR_OUT_OF_HOST_MEMORY;
    run(0, 0);
    fake.load_result = VK_SUCCESS;
    assert_int_equal(run(0, 0).bytes_loaded, DATA_SIZE(STORED));
}

static void assert_not_created(const stow_pipelines_desc *bad, stow_result result, const char *text)
{
    pipelines = (stow_pipelines *)&fake;
    const stow_result got = stow_pipelines_create(bad, &pipelines);
    assert_null(pipelines);
    assert_result(got, result);
    assert_logged(&host, text);
}

static void bad_descriptors_are_refused(void **state)
{
    (void)state;
    stow_pipelines_desc bad = desc;
    bad.device = VK_NULL_HANDLE;
    assert_not_created(&bad, STOW_ERROR_INVALID_ARGUMENT, "is required");
    bad = desc;
    bad.application_name = "";
    assert_not_created(&bad, STOW_ERROR_INVALID_ARGUMENT, "application_name");
    bad = desc;
    bad.cache_loading = (stow_cache_loading)3;
    assert_not_created(&bad, STOW_ERROR_INVALID_ARGUMENT, "cache_loading");
    assert_result(stow_pipelines_create_versioned(STOW_HEADER_VERSION + 1, &desc, &pipelines),
                  STOW_ERROR_UNSUPPORTED);
    const char *functions[] = {"vkGetDeviceProcAddr", "vkGetPhysicalDeviceProperties",
                               "vkMergePipelineCaches"};
    for (size_t i = 0; i < STW_COUNT_OF(functions); i++) {
        fake.missing_function = functions[i];
        assert_not_created(&desc, STOW_ERROR_UNSUPPORTED, functions[i]);
    }
    fake.missing_function = NULL;
    fake.failure = VK_ERROR_INITIALIZATION_FAILED;
    fake.failing_call = fake.calls + 1;
    assert_not_created(&desc, STOW_ERROR_DRIVER, "vkCreatePipelineCache failed");
    assert_logged(&host, "VK_ERROR_INITIALIZATION_FAILED");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTING_TEST(each_host_allocation_fails),
        SETTING_TEST(each_driver_call_fails),
        SETTING_TEST(a_passing_failure_does_not_cost_the_file),
        SETTING_TEST(bad_descriptors_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
