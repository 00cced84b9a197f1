/* Pipelines beside a context, and their file in awkward folders. It runs on Windows too. */
#include "base/file.h"
#include "support/fixture.h"

#include "sum.comp.h"

#include <stdio.h>
#include <string.h>

static stow_pipelines *open_pipelines(const char *folder)
{
    const stow_pipelines_desc desc = {
        .context = context, .application_name = "portable", .cache_directory = folder};
    stow_pipelines *pipelines;
    assert_ok(stow_pipelines_create(&desc, &pipelines));
    return pipelines;
}

static VkPipeline get_pipeline(stow_pipelines *pipelines, stow_shader *shader)
{
    assert_ok(stow_shader_get(pipelines, sum_comp, sizeof sum_comp, shader));
    const stow_compute_pipeline_desc desc = {.compute.shader = *shader};
    VkPipeline pipeline;
    assert_ok(stow_compute_pipeline_get(pipelines, &desc, &pipeline));
    return pipeline;
}

static bool is_live(VkPipeline pipeline)
{
    return stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_PIPELINE, (uint64_t)pipeline);
}

static void a_pipeline_outlives_the_frame_that_uses_it(void **state)
{
    (void)state;
    for (int whole = 0; whole < 2; whole++) {
        open_sim(NULL, UNTRACKED);
        stow_pipelines *pipelines = open_pipelines("off");
        stow_sim_hold(rig.sim, true);
        stow_frame frame;
        assert_ok(stow_frame_begin(context, &frame));
        stow_shader shader;
        const VkPipeline pipeline = get_pipeline(pipelines, &shader);
        if (whole)
            stow_pipelines_destroy(pipelines);
        else
            assert_int_equal(stow_pipelines_drop(pipelines, shader.id), 1);

        const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO};
        assert_ok(stow_frame_submit(context, frame, &work, VK_NULL_HANDLE));
        stow_collect(context);
        assert_true(is_live(pipeline));
        stow_sim_hold(rig.sim, false);
        stow_collect(context);
        assert_false(is_live(pipeline));
        if (!whole)
            stow_pipelines_destroy(pipelines);
        close_sim();
    }
}

static void the_context_may_be_destroyed_first(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    stow_pipelines *all[] = {open_pipelines("off"), open_pipelines("off"), open_pipelines("off")};
    stow_shader shader;
    for (size_t i = 0; i < STW_COUNT_OF(all); i++)
        get_pipeline(all[i], &shader);
    stow_pipelines_destroy(all[1]);
    stow_destroy(context);
    context = NULL;
    assert_int_equal(stow_pipelines_drop(all[2], shader.id), 1);
    stow_pipelines_destroy(all[0]);
    stow_pipelines_destroy(all[2]);
    close_sim();
}

static void destruction_leaks_nothing_when_host_memory_is_out(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    stow_pipelines *pipelines = open_pipelines("off");
    stow_shader shader;
    const VkPipeline pipeline = get_pipeline(pipelines, &shader);
    test_host_fail_after(&rig.host, 1);
    stow_pipelines_destroy(pipelines);
    assert_true(test_host_has_failed(&rig.host));
    /* Commands that have been recorded may still use it. */
    assert_true(is_live(pipeline));
    close_sim();
}

static void another_device_than_the_contexts_is_refused(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    stow_pipelines_desc desc = {
        .context = context, .application_name = "portable", .device = (VkDevice)&rig};
    stow_pipelines *pipelines;
    assert_refused(stow_pipelines_create(&desc, &pipelines), INVALID_ARGUMENT, "the context's");
    desc.device = device;
    desc.vulkan_allocator = &(VkAllocationCallbacks){.pUserData = &rig};
    assert_refused(stow_pipelines_create(&desc, &pipelines), INVALID_ARGUMENT, "the context's");
    close_sim();
}

static void ask_and_drop_under_new_ids(stow_pipelines *pipelines, uint32_t rounds)
{
    stow_pipeline_layout layout;
    assert_ok(stow_pipeline_layout_get(pipelines, NULL, &layout));
    stow_compute_pipeline_desc desc = {0};
    assert_ok(stow_shader_get(pipelines, sum_comp, sizeof sum_comp, &desc.compute.shader));
    for (uint32_t round = 0; round < rounds; round++) {
        desc.layout = stow_pipeline_layout_wrap(pipelines, layout.handle);
        assert_ok(stow_compute_pipeline_get(pipelines, &desc, &(VkPipeline){0}));
        assert_int_equal(stow_pipelines_drop(pipelines, desc.layout.id), 1);
        stow_collect(context);
    }
}

static void dropped_pipelines_leave_no_host_memory(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    stow_pipelines *pipelines = open_pipelines("off");
    ask_and_drop_under_new_ids(pipelines, 4);
    const uint64_t bytes = stw_load(&rig.host.bytes);
    ask_and_drop_under_new_ids(pipelines, 200);
    assert_int_equal(stw_load(&rig.host.bytes), bytes);
    stow_pipelines_destroy(pipelines);
    close_sim();
}

static void reload_repeatedly(void *pipelines)
{
    for (int round = 0; round < 300; round++) {
        stow_shader shader;
        assert_true(get_pipeline(pipelines, &shader) != VK_NULL_HANDLE);
        stow_pipelines_drop(pipelines, shader.id);
    }
}

static void threads_may_ask_for_what_others_drop(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    stow_pipelines *pipelines = open_pipelines("off");
    stw_thread threads[3];
    for (size_t i = 0; i < STW_COUNT_OF(threads); i++)
        assert_true(stw_thread_start(&threads[i], reload_repeatedly, pipelines));
    for (size_t i = 0; i < STW_COUNT_OF(threads); i++)
        stw_thread_join(&threads[i]);
    stow_pipelines_stats stats;
    stow_pipelines_get_stats(pipelines, &stats);
    assert_int_equal(stats.pipelines, 0);
    stow_pipelines_destroy(pipelines);
    close_sim();
}

/* Runs twice in the folder, with a file of an older driver there, which the second run removes. */
static void assert_cache_works_in(const char *folder)
{
    char file[STW_PATH_SIZE];
    char older[STW_PATH_SIZE];
    stw_file_error error;
    stow_pipelines *pipelines = open_pipelines(folder);
    stow_shader shader;
    get_pipeline(pipelines, &shader);
    assert_ok(stow_pipelines_save(pipelines));
    snprintf(file, sizeof file, "%s", stow_pipelines_get_cache_path(pipelines));
    stow_pipelines_destroy(pipelines);

    memcpy(older, file, sizeof older);
    char *last_digit = strrchr(older, '.') - 1;
    *last_digit = *last_digit == '0' ? '1' : '0';
    assert_true(stw_file_write(older, "", 0, &error));
    pipelines = open_pipelines(folder);
    stow_pipelines_stats stats;
    stow_pipelines_get_stats(pipelines, &stats);
    stow_pipelines_destroy(pipelines);
    assert_true(stats.bytes_loaded > 0);
    assert_false(stw_file_remove(older, &error));
    assert_true(error.missing);
    assert_true(stw_file_remove(file, &error));
    assert_int_equal(stw_load(&rig.host.warnings), 0);
}

#define SIXTY "/a folder with a name of sixty characters, as people give them"

static void folders_may_be_long_and_end_in_a_separator(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    assert_cache_works_in(SCRATCH_DIR "/cache/");
    assert_cache_works_in(SCRATCH_DIR "/cache/.//");
    assert_cache_works_in(SCRATCH_DIR "/cache" SIXTY SIXTY SIXTY SIXTY SIXTY SIXTY "/");
#ifdef _WIN32
    assert_cache_works_in(SCRATCH_DIR "\\cache\\inner\\");
    char extended[STW_PATH_SIZE] = "\\\\?\\";
    assert_non_null(_fullpath(extended + 4, SCRATCH_DIR "\\cache", sizeof extended - 4));
    assert_cache_works_in(extended);
#endif
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pipeline_outlives_the_frame_that_uses_it),
        cmocka_unit_test(the_context_may_be_destroyed_first),
        cmocka_unit_test(destruction_leaks_nothing_when_host_memory_is_out),
        cmocka_unit_test(another_device_than_the_contexts_is_refused),
        cmocka_unit_test(dropped_pipelines_leave_no_host_memory),
        cmocka_unit_test(threads_may_ask_for_what_others_drop),
        cmocka_unit_test(folders_may_be_long_and_end_in_a_separator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
