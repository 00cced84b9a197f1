/* A failure's message: that it can be fetched, and how it names Vulkan's values. */
#include "base/thread.h"
#include "support/descs.h"
#include "support/test.h"
#include "vulkan/names.h"

#include <stowage/stowage.h>
#include <string.h>

static void assert_says(stow_result result, const char *text)
{
    assert_true(result < STOW_OK);
    const char *message = stow_result_message(result);
    if (!strstr(message, text))
        fail_msg("\"%s\" lacks \"%s\"", message, text);
}

static void a_cause_is_fetched_without_a_log(void **state)
{
    (void)state;
    stow_context *context;
    assert_says(stow_create(&(stow_desc){0}, &context), "instance");
    stow_pipelines *pipelines;
    assert_says(stow_pipelines_create(&(stow_pipelines_desc){0}, &pipelines), "instance");
    assert_says(stow_pipelines_create(NULL, &pipelines), "no descriptor");
    assert_says(stow_bump_allocate(&(stow_bump){0}, 0, 1, &(uint64_t){0}), "size is zero");

    stow_sim *sim;
    assert_ok(stow_sim_create(NULL, &sim));
    const stow_desc desc = desc_for_sim(sim, (stow_host){0});
    assert_ok(stow_create(&desc, &context));
    assert_ok(stow_sim_fail(
        sim, &(stow_sim_fault){.function = "vkCreateSampler", .result = VK_ERROR_UNKNOWN}));
    VkSampler sampler;
    const stow_result failure = stow_sampler_get(context, NULL, &sampler);
    assert_says(failure, "vkCreateSampler failed with VK_ERROR_UNKNOWN");

    /* The message outlasts calls that succeed, and the context itself. */
    assert_ok(stow_sampler_get(context, NULL, &sampler));
    stow_destroy(context);
    assert_says(failure, "vkCreateSampler");
    assert_int_equal(stow_sim_destroy(sim), 0);
}

static void a_result_never_gets_the_message_of_another(void **state)
{
    (void)state;
    stow_context *context;
    assert_says(stow_create(&(stow_desc){0}, &context), "instance");
    const stow_result others[] = {STOW_OK, STOW_TRY_AGAIN, STOW_ERROR_NO_SPACE, STOW_ERROR_IO};
    for (size_t at = 0; at < STW_COUNT_OF(others); at++)
        assert_string_equal(stow_result_message(others[at]), stow_result_string(others[at]));
}

typedef struct other_thread {
    bool started_without_a_message;
    bool got_its_own;
} other_thread;

static void fail_otherwise(void *argument)
{
    other_thread *seen = argument;
    const stow_result error = STOW_ERROR_INVALID_ARGUMENT;
    seen->started_without_a_message = stow_result_message(error) == stow_result_string(error);
    const stow_desc desc = {.tuning = &(stow_tuning){.rounding_unit = 3}};
    stow_context *context;
    seen->got_its_own = strstr(stow_result_message(stow_create(&desc, &context)), "rounding_unit");
}

static void each_thread_has_its_own(void **state)
{
    (void)state;
    stow_context *context;
    const stow_result failure = stow_create(&(stow_desc){0}, &context);
    other_thread seen = {0};
    stw_thread thread;
    assert_true(stw_thread_start(&thread, fail_otherwise, &seen));
    stw_thread_join(&thread);
    assert_true(seen.started_without_a_message && seen.got_its_own);
    assert_says(failure, "instance");
}

static void flags_are_named_from_the_lowest_up(void **state)
{
    (void)state;
    assert_string_equal(stw_image_usage_names(0).text, "none");
    assert_string_equal(stw_memory_property_names(VK_MEMORY_PROPERTY_HOST_CACHED_BIT |
                                                  VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | 0x3000)
                            .text,
                        "DEVICE_LOCAL | HOST_CACHED | 0x3000");
    assert_string_equal(
        stw_buffer_usage_names(VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT | 1U << 18 |
                               VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR)
            .text,
        "SHADER_DEVICE_ADDRESS | ACCELERATION_STRUCTURE_STORAGE | 0x40000");
    assert_string_equal(
        stw_image_usage_names(VK_IMAGE_USAGE_FRAGMENT_DENSITY_MAP_BIT_EXT | 1U << 22).text,
        "FRAGMENT_DENSITY_MAP | HOST_TRANSFER");
    assert_string_equal(stw_memory_property_names(VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD).text,
                        "DEVICE_UNCACHED");
    assert_string_equal(stw_handle_type_names(VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT).text,
                        "DMA_BUF");

    /* What does not fit is still there, as a number. */
    const stw_flag_names all = stw_buffer_usage_names(UINT32_MAX);
    assert_int_equal(strlen(strstr(all.text, "| 0xff")), strlen("| 0xffffffff"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cause_is_fetched_without_a_log),
        cmocka_unit_test(a_result_never_gets_the_message_of_another),
        cmocka_unit_test(each_thread_has_its_own),
        cmocka_unit_test(flags_are_named_from_the_lowest_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
