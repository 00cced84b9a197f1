#include "setting.h"

#include "base/clock.h"

#include "sum.comp.h"

test_host host;
fake_driver fake;
stow_pipelines_desc desc;
stow_pipelines *pipelines;
char cache_path[STW_PATH_SIZE];

int set_up(void **state)
{
    (void)state;
    scratch_enter();
    test_host_init(&host);
    fake_driver_init(&fake);
    desc = fake_driver_desc(&fake);
    desc.host = host.host;
    desc.application_name = "Test Game";
    desc.cache_directory = "cache";
    return 0;
}

int tear_down(void **state)
{
    (void)state;
    stw_store(&fake.load_gate.closed, 0);
    stw_store(&fake.compile_gate.closed, 0);
    stop();
    stw_mutex_destroy(&fake.lock);
    scratch_remove();
    return 0;
}

void start(void)
{
    stw_store(&host.errors, 0);
    stw_store(&host.warnings, 0);
    host.message[0] = '\0';
    fake.loads = fake.merges = fake.compiles = fake.cache_hits = 0;
    assert_ok(stow_pipelines_create(&desc, &pipelines));
    const char *path = stow_pipelines_get_cache_path(pipelines);
    snprintf(cache_path, sizeof cache_path, "%s", path ? path : "");
}

void stop(void)
{
    stow_pipelines_destroy(pipelines);
    pipelines = NULL;
    if (fake.violation)
        fail_msg("%s", fake.violation);
    assert_int_equal(fake.live_objects, 0);
    assert_int_equal(stw_load(&host.bytes), 0);
}

stow_result get_numbered(uint32_t number, VkPipeline *pipeline)
{
    stow_compute_pipeline_desc compute = {
        .compute = {.constants = &(stow_constant){.u32 = number}, .constant_count = 1}};
    const stow_result result =
        stow_shader_get(pipelines, sum_comp, sizeof sum_comp, &compute.compute.shader);
    return result == STOW_OK ? stow_compute_pipeline_get(pipelines, &compute, pipeline) : result;
}

void use_pipelines(uint32_t first, uint32_t count)
{
    VkPipeline pipeline;
    for (uint32_t i = 0; i < count; i++)
        assert_ok(get_numbered(first + i, &pipeline));
}

stow_pipelines_stats pipeline_stats(void)
{
    stow_pipelines_stats now;
    stow_pipelines_get_stats(pipelines, &now);
    return now;
}

void await_load(void)
{
    while (pipeline_stats().loading)
        stw_sleep_ns(STW_NS_PER_MS / 10);
}

stow_pipelines_stats run(uint32_t first, uint32_t count)
{
    start();
    await_load();
    use_pipelines(first, count);
    const stow_pipelines_stats last = pipeline_stats();
    stop();
    return last;
}
