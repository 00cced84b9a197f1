#include "gpu/selection.h"

#include "base/compiler.h"

#include <string.h>

typedef struct feature_row {
    gpu_feature_bits feature;
    const char *name;
    stow_features stow_feature;
    /* Its extensions are usable from `since`, and needless from `core` (zero for never). */
    uint32_t since;
    uint32_t core;
    const char *extensions[3];
} feature_row;

#define V1_0 VK_API_VERSION_1_0
#define V1_1 VK_API_VERSION_1_1
#define V1_2 VK_API_VERSION_1_2
#define V1_3 VK_API_VERSION_1_3

/* clang-format off */
static const feature_row rows[] = {
    {GPU_MEMORY_BUDGET, "memory budget", STOW_FEATURE_MEMORY_BUDGET, V1_0, 0,
     {"VK_EXT_memory_budget"}},
    {GPU_MEMORY_PRIORITY, "memory priority", STOW_FEATURE_MEMORY_PRIORITY, V1_0, 0,
     {"VK_EXT_memory_priority"}},
    {GPU_PAGEABLE_MEMORY, "pageable memory", STOW_FEATURE_PAGEABLE_MEMORY, V1_0, 0,
     {"VK_EXT_pageable_device_local_memory"}},
    {GPU_DEDICATED_ALLOCATION, "dedicated allocation", STOW_FEATURE_DEDICATED_ALLOCATION, V1_0, V1_1,
     {"VK_KHR_dedicated_allocation", "VK_KHR_get_memory_requirements2"}},
    {GPU_DEVICE_ADDRESS, "device address", STOW_FEATURE_BUFFER_DEVICE_ADDRESS, V1_1, V1_2,
     {"VK_KHR_buffer_device_address"}},
    {GPU_EXTERNAL_FD, "external fd", STOW_FEATURE_EXTERNAL_MEMORY_FD, V1_1, 0,
     {"VK_KHR_external_memory_fd"}},
    {GPU_EXTERNAL_HOST, "external host memory", STOW_FEATURE_EXTERNAL_MEMORY_HOST, V1_1, 0,
     {"VK_EXT_external_memory_host"}},
    {GPU_TIMELINE_SEMAPHORE, "timeline semaphores", STOW_FEATURE_TIMELINE_SEMAPHORE, V1_0, V1_2,
     {"VK_KHR_timeline_semaphore"}},
    {GPU_DESCRIPTOR_INDEXING, "descriptor indexing", STOW_FEATURE_DESCRIPTOR_INDEXING, V1_1, V1_2,
     {"VK_EXT_descriptor_indexing"}},
    {GPU_DYNAMIC_RENDERING, "dynamic rendering", 0, V1_2, V1_3,
     {"VK_KHR_dynamic_rendering"}},
    {GPU_CREATION_FEEDBACK, "pipeline creation feedback", 0, V1_0, V1_3,
     {"VK_EXT_pipeline_creation_feedback"}},
    {GPU_MIN_MAX_FILTERS, "min/max filters", 0, V1_1, 0,
     {"VK_EXT_sampler_filter_minmax"}},
    {GPU_MESH_SHADERS, "mesh shaders", 0, V1_2, 0,
     {"VK_EXT_mesh_shader"}},
    {GPU_MULTI_DRAW_INDIRECT, "multi-draw indirect", 0, V1_0, V1_0, {NULL}},
    {GPU_BC_FORMATS, "BC formats", 0, V1_0, V1_0, {NULL}},
    {GPU_ANISOTROPY, "anisotropy", STOW_FEATURE_SAMPLER_ANISOTROPY, V1_0, V1_0, {NULL}},
    {GPU_CUBE_ARRAYS, "cube arrays", 0, V1_0, V1_0, {NULL}},
    {GPU_DEBUG_UTILS, "debug utils", STOW_FEATURE_DEBUG_UTILS, V1_0, V1_0, {NULL}},
    {GPU_PORTABILITY, "portability subset", 0, V1_0, 0,
     {"VK_KHR_portability_subset"}},
    {GPU_HOST_IMAGE_COPY, "host image copy", STOW_FEATURE_HOST_IMAGE_COPY, V1_3, 0,
     {VK_EXT_HOST_IMAGE_COPY_EXTENSION_NAME}},
    {GPU_SYNCHRONIZATION_2, "synchronization2", STOW_FEATURE_SYNCHRONIZATION_2, V1_1, V1_3,
     {"VK_KHR_synchronization2"}},
    {GPU_RAY_TRACING, "ray tracing", STOW_FEATURE_ACCELERATION_STRUCTURE, V1_2, 0,
     {"VK_KHR_acceleration_structure", "VK_KHR_ray_tracing_pipeline",
      "VK_KHR_deferred_host_operations"}},
};
/* clang-format on */

const char *gpu_feature_name(gpu_feature_bits feature)
{
    for (size_t at = 0; at < STW_COUNT_OF(rows); at++)
        if (rows[at].feature == feature)
            return rows[at].name;
    return "unknown";
}

stow_features gpu_stow_features(gpu_features features)
{
    stow_features result = 0;
    for (size_t at = 0; at < STW_COUNT_OF(rows); at++)
        if (features & rows[at].feature)
            result |= rows[at].stow_feature;
    return result;
}

bool gpu_extension_listed(const gpu_extension_list *list, const char *name)
{
    for (uint32_t at = 0; at < list->count; at++)
        if (strcmp(list->items[at].extensionName, name) == 0)
            return true;
    return false;
}

static uint32_t extensions_needed(const feature_row *row, uint32_t version)
{
    if (row->core && version >= row->core)
        return 0;
    uint32_t count = 1;
    while (count < STW_COUNT_OF(row->extensions) && row->extensions[count])
        count++;
    return count;
}

static bool is_offered(const feature_row *row, uint32_t version, const gpu_extension_list *offered)
{
    for (uint32_t at = 0; at < extensions_needed(row, version); at++)
        if (!gpu_extension_listed(offered, row->extensions[at]))
            return false;
    return version >= row->since;
}

static void link_if(gpu_selection *selection, gpu_features feature, void *link,
                    VkStructureType type)
{
    if (!(selection->features & feature))
        return;
    const VkBaseOutStructure header = {type, selection->chain};
    memcpy(link, &header, sizeof header);
    selection->chain = link;
}

/* Chains the feature structs of what is still selected. */
static void link_chain(gpu_selection *s)
{
    s->chain = NULL;
    link_if(s, GPU_MEMORY_PRIORITY, &s->priority,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PRIORITY_FEATURES_EXT);
    link_if(s, GPU_PAGEABLE_MEMORY, &s->pageable,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PAGEABLE_DEVICE_LOCAL_MEMORY_FEATURES_EXT);
    link_if(s, GPU_DEVICE_ADDRESS, &s->address,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES);
    link_if(s, GPU_TIMELINE_SEMAPHORE, &s->timeline,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES);
    link_if(s, GPU_DESCRIPTOR_INDEXING, &s->indexing,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_INDEXING_FEATURES);
    link_if(s, GPU_MESH_SHADERS, &s->mesh,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MESH_SHADER_FEATURES_EXT);
    link_if(s, GPU_DYNAMIC_RENDERING, &s->rendering,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DYNAMIC_RENDERING_FEATURES);
    link_if(s, GPU_RAY_TRACING, &s->structures,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_FEATURES_KHR);
    link_if(s, GPU_RAY_TRACING, &s->tracing,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_RAY_TRACING_PIPELINE_FEATURES_KHR);
    link_if(s, GPU_SYNCHRONIZATION_2, &s->synchronization,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES);
    link_if(s, GPU_HOST_IMAGE_COPY, &s->host_copy,
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_IMAGE_COPY_FEATURES_EXT);
}

static bool keep_if(gpu_selection *selection, gpu_features feature, bool supported)
{
    if (!supported)
        selection->features &= ~feature;
    return selection->features & feature;
}

static void keep_supported(gpu_selection *s, const VkPhysicalDeviceFeatures *core)
{
    const bool priority = keep_if(s, GPU_MEMORY_PRIORITY, s->priority.memoryPriority);
    keep_if(s, GPU_PAGEABLE_MEMORY, priority && s->pageable.pageableDeviceLocalMemory);
    keep_if(s, GPU_DEVICE_ADDRESS, s->address.bufferDeviceAddress);
    s->address.bufferDeviceAddressCaptureReplay = VK_FALSE;
    s->address.bufferDeviceAddressMultiDevice = VK_FALSE;
    keep_if(s, GPU_TIMELINE_SEMAPHORE, s->timeline.timelineSemaphore);
    keep_if(s, GPU_MESH_SHADERS, s->mesh.meshShader && s->mesh.taskShader);
    s->mesh.multiviewMeshShader = VK_FALSE;
    s->mesh.primitiveFragmentShadingRateMeshShader = VK_FALSE;
    keep_if(s, GPU_DYNAMIC_RENDERING, s->rendering.dynamicRendering);
    const bool traces =
        keep_if(s, GPU_RAY_TRACING,
                s->features & GPU_DEVICE_ADDRESS && s->structures.accelerationStructure &&
                    s->tracing.rayTracingPipeline);
    s->structures =
        (VkPhysicalDeviceAccelerationStructureFeaturesKHR){.accelerationStructure = traces};
    s->tracing = (VkPhysicalDeviceRayTracingPipelineFeaturesKHR){.rayTracingPipeline = traces};
    keep_if(s, GPU_SYNCHRONIZATION_2, s->synchronization.synchronization2);
    keep_if(s, GPU_HOST_IMAGE_COPY, s->host_copy.hostImageCopy);
    s->core.shaderSampledImageArrayDynamicIndexing = keep_if(
        s, GPU_DESCRIPTOR_INDEXING,
        core->shaderSampledImageArrayDynamicIndexing && s->indexing.runtimeDescriptorArray &&
            s->indexing.descriptorBindingPartiallyBound &&
            s->indexing.shaderSampledImageArrayNonUniformIndexing &&
            s->indexing.descriptorBindingSampledImageUpdateAfterBind &&
            s->indexing.descriptorBindingUpdateUnusedWhilePending);
    s->core.shaderStorageImageArrayDynamicIndexing =
        s->features & GPU_DESCRIPTOR_INDEXING && core->shaderStorageImageArrayDynamicIndexing;
    s->core.multiDrawIndirect = s->core.drawIndirectFirstInstance = keep_if(
        s, GPU_MULTI_DRAW_INDIRECT, core->multiDrawIndirect && core->drawIndirectFirstInstance);
    s->core.textureCompressionBC = keep_if(s, GPU_BC_FORMATS, core->textureCompressionBC);
    s->core.samplerAnisotropy = keep_if(s, GPU_ANISOTROPY, core->samplerAnisotropy);
    s->core.imageCubeArray = keep_if(s, GPU_CUBE_ARRAYS, core->imageCubeArray);
}

void gpu_select_features(const gpu_device *gpu, const gpu_extension_list *offered,
                         PFN_vkGetPhysicalDeviceFeatures2 get_features, gpu_features wanted,
                         gpu_selection *selection)
{
    *selection = (gpu_selection){.features = wanted | GPU_PORTABILITY};
    for (size_t at = 0; at < STW_COUNT_OF(rows); at++)
        keep_if(selection, rows[at].feature, is_offered(&rows[at], gpu->api_version, offered));
    keep_if(selection, GPU_MEMORY_BUDGET, get_features != NULL);

    link_chain(selection);
    VkPhysicalDeviceFeatures2 supported = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                           .pNext = selection->chain};
    if (get_features)
        get_features(gpu->physical_device, &supported);
    else
        vkGetPhysicalDeviceFeatures(gpu->physical_device, &supported.features);
    keep_supported(selection, &supported.features);
    link_chain(selection);

    for (size_t at = 0; at < STW_COUNT_OF(rows); at++) {
        if (!(selection->features & rows[at].feature))
            continue;
        for (uint32_t name = 0; name < extensions_needed(&rows[at], gpu->api_version); name++)
            selection->extensions[selection->extension_count++] = rows[at].extensions[name];
    }
}
