/* An engine that is tested on the simulated device brings its stow_pipelines along. */
#include "support/descs.h"
#include "support/scratch.h"
#include "support/test.h"

#include "flat.vert.h"

#include <stowage/pipeline.h>
#include <stowage/sim.h>
#include <string.h>

static PFN_vkVoidFunction find_by_name(void *sim, const char *name)
{
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    /* As in a program's own table, nothing leads on to other functions. */
    return strstr(name, "ProcAddr") ? NULL
                                    : handles->get_instance_proc_addr(handles->instance, name);
}

static stow_pipelines_stats build_one(stow_cache_loading loading, bool by_name)
{
    stow_sim *sim;
    /* Before Vulkan 1.2 the device's extensions are listed too. */
    assert_ok(stow_sim_create(
        &(stow_sim_desc){.api_version = VK_API_VERSION_1_0, .features = STOW_SIM_FEATURE_ALL},
        &sim));
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    const stow_pipelines_desc desc = {.instance = handles->instance,
                                      .physical_device = handles->physical_device,
                                      .device = handles->device,
                                      .get_instance_proc_addr =
                                          by_name ? NULL : handles->get_instance_proc_addr,
                                      .api_version = handles->api_version,
                                      .dynamic_rendering = true,
                                      .application_name = "simulated",
                                      .cache_loading = loading,
                                      .find_function = by_name ? find_by_name : NULL,
                                      .function_user = sim};
    stow_pipelines *pipelines;
    assert_ok(stow_pipelines_create(&desc, &pipelines));
    stow_graphics_pipeline_desc state = {0};
    assert_ok(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &state.vertex.shader));
    VkPipeline pipeline;
    assert_ok(stow_graphics_pipeline_get(pipelines, &state, &pipeline));
    assert_true(stow_sim_is_live(sim, VK_OBJECT_TYPE_PIPELINE, (uint64_t)pipeline));
    assert_ok(stow_pipelines_save(pipelines));
    stow_pipelines_stats stats;
    stow_pipelines_get_stats(pipelines, &stats);
    stow_pipelines_destroy(pipelines);
    assert_int_equal(stow_sim_get_calls(sim, "vkMergePipelineCaches"),
                     loading == STOW_CACHE_LOADING_BACKGROUND);
    assert_int_equal(stow_sim_get_calls(sim, "vkEnumerateDeviceExtensionProperties"), 2);
    assert_int_equal(stow_sim_destroy(sim), 0);
    return stats;
}

static void pipelines_are_built_saved_and_loaded(void **state)
{
    (void)state;
    scratch_enter();
    assert_int_equal(build_one(STOW_CACHE_LOADING_AT_ONCE, false).saves, 1);
    assert_int_equal(build_one(STOW_CACHE_LOADING_AT_ONCE, true).bytes_loaded,
                     sizeof(VkPipelineCacheHeaderVersionOne));
    build_one(STOW_CACHE_LOADING_BACKGROUND, false);
    scratch_remove();
}

static void dynamic_rendering_is_read_from_the_create_info(void **state)
{
    (void)state;
    stow_sim *sim;
    assert_ok(stow_sim_create(NULL, &sim));
    for (uint32_t way = 0; way < 4; way++) {
        const VkPhysicalDeviceVulkan13Features features = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
            .dynamicRendering = way % 2};
        const VkDeviceCreateInfo created = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                            .pNext = &features,
                                            .queueCreateInfoCount = 1,
                                            .pQueueCreateInfos =
                                                &(VkDeviceQueueCreateInfo){.queueCount = 1}};
        /* Either the context has the create info, or the pipelines' own descriptor. */
        stow_desc context_desc = desc_for_sim(sim, (stow_host){0});
        stow_pipelines_desc desc = {.application_name = "simulated", .cache_directory = "off"};
        *(way < 2 ? &context_desc.device_info : &desc.device_info) = &created;
        assert_ok(stow_create(&context_desc, &desc.context));
        stow_pipelines *pipelines;
        assert_ok(stow_pipelines_create(&desc, &pipelines));
        stow_graphics_pipeline_desc flat = {0};
        assert_ok(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &flat.vertex.shader));
        assert_result(stow_graphics_pipeline_get(pipelines, &flat, &(VkPipeline){0}),
                      features.dynamicRendering ? STOW_OK : STOW_ERROR_UNSUPPORTED);
        stow_pipelines_destroy(pipelines);
        stow_destroy(desc.context);
    }
    assert_int_equal(stow_sim_destroy(sim), 0);
}

static void state_whose_feature_is_off_is_refused(void **state)
{
    (void)state;
    const struct {
        const char *feature;
        stow_graphics_pipeline_desc desc;
    } cases[] = {{"depthClamp", {.depth_clamp = true}},
                 {"depthBiasClamp", {.depth_bias = 1, .depth_bias_clamp = 1}},
                 {"fillModeNonSolid", {.polygon_mode = VK_POLYGON_MODE_LINE}},
                 {"multiview", {.view_mask = 3}},
                 {"triangleFans", {.topology = STOW_TOPOLOGY_TRIANGLE_FAN}},
                 {"primitiveTopologyListRestart", {.primitive_restart = true}},
                 {"dualSrcBlend",
                  {.colors[0] = {.blend = STOW_BLEND_CUSTOM,
                                 .alpha.destination = VK_BLEND_FACTOR_SRC1_ALPHA}}},
                 {"independentBlend", {.colors[1].blend = STOW_BLEND_ALPHA}}};
    stow_sim *sim;
    assert_ok(stow_sim_create(NULL, &sim));
    const stow_sim_handles *handles = stow_sim_get_handles(sim);
    for (VkBool32 on = 0; on < 2; on++) {
        VkPhysicalDevicePrimitiveTopologyListRestartFeaturesEXT restart = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PRIMITIVE_TOPOLOGY_LIST_RESTART_FEATURES_EXT,
            .primitiveTopologyListRestart = VK_TRUE};
        VkPhysicalDeviceVulkan11Features eleven = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
            .pNext = on ? &restart : NULL,
            .multiview = on};
        const char *extension =
            on ? "VK_EXT_primitive_topology_list_restart" : "VK_KHR_portability_subset";
        const VkPhysicalDeviceVulkan13Features thirteen = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
            .pNext = &eleven,
            .dynamicRendering = VK_TRUE};
        const VkPhysicalDeviceFeatures core = {.independentBlend = on,
                                               .dualSrcBlend = on,
                                               .depthClamp = on,
                                               .depthBiasClamp = on,
                                               .fillModeNonSolid = on};
        const VkDeviceCreateInfo created = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                            .pNext = &thirteen,
                                            .enabledExtensionCount = 1,
                                            .ppEnabledExtensionNames = &extension,
                                            .pEnabledFeatures = &core};
        stow_pipelines *pipelines;
        assert_ok(stow_pipelines_create(
            &(stow_pipelines_desc){handles->instance, handles->physical_device, handles->device,
                                   handles->get_instance_proc_addr, .application_name = "simulated",
                                   .cache_directory = "off", .device_info = &created},
            &pipelines));
        for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
            stow_graphics_pipeline_desc desc = cases[at].desc;
            assert_ok(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &desc.vertex.shader));
            const stow_result result =
                stow_graphics_pipeline_get(pipelines, &desc, &(VkPipeline){0});
            assert_result(result, on ? STOW_OK : STOW_ERROR_UNSUPPORTED);
            assert_true(on || strstr(stow_result_message(result), cases[at].feature));
        }
        stow_graphics_pipeline_desc strips = {.topology = STOW_TOPOLOGY_LINE_STRIP,
                                              .primitive_restart = true};
        assert_ok(stow_shader_get(pipelines, flat_vert, sizeof flat_vert, &strips.vertex.shader));
        assert_ok(stow_graphics_pipeline_get(pipelines, &strips, &(VkPipeline){0}));
        stow_pipelines_destroy(pipelines);
    }
    assert_int_equal(stow_sim_destroy(sim), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pipelines_are_built_saved_and_loaded),
        cmocka_unit_test(dynamic_rendering_is_read_from_the_create_info),
        cmocka_unit_test(state_whose_feature_is_off_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
