/* What the physical device says about itself. */
#include "device.h"
#include "formats.h"

enum {
    MAX_EXTENT = 16384,
    MAX_VOLUME_EXTENT = 2048,
    MAX_LAYERS = 2048,
    MAX_DESCRIPTORS = 1 << 20,
    SAMPLE_COUNTS = VK_SAMPLE_COUNT_1_BIT | VK_SAMPLE_COUNT_2_BIT | VK_SAMPLE_COUNT_4_BIT |
                    VK_SAMPLE_COUNT_8_BIT
};

/* What profiles leave unsaid. */
static const VkPhysicalDeviceLimits other_limits = {
    .maxImageDimension1D = MAX_EXTENT,
    .maxImageDimension2D = MAX_EXTENT,
    .maxImageDimension3D = MAX_VOLUME_EXTENT,
    .maxImageDimensionCube = MAX_EXTENT,
    .maxImageArrayLayers = MAX_LAYERS,
    .maxTexelBufferElements = 1 << 27,
    .maxPushConstantsSize = 128,
    .maxBoundDescriptorSets = 8,
    .maxPerStageDescriptorSamplers = MAX_DESCRIPTORS,
    .maxPerStageDescriptorUniformBuffers = MAX_DESCRIPTORS,
    .maxPerStageDescriptorStorageBuffers = MAX_DESCRIPTORS,
    .maxPerStageDescriptorSampledImages = MAX_DESCRIPTORS,
    .maxPerStageDescriptorStorageImages = MAX_DESCRIPTORS,
    .maxPerStageResources = MAX_DESCRIPTORS,
    .maxDescriptorSetSamplers = MAX_DESCRIPTORS,
    .maxDescriptorSetUniformBuffers = MAX_DESCRIPTORS,
    .maxDescriptorSetUniformBuffersDynamic = 8,
    .maxDescriptorSetStorageBuffers = MAX_DESCRIPTORS,
    .maxDescriptorSetStorageBuffersDynamic = 4,
    .maxDescriptorSetSampledImages = MAX_DESCRIPTORS,
    .maxDescriptorSetStorageImages = MAX_DESCRIPTORS,
    .maxVertexInputAttributes = 16,
    .maxVertexInputBindings = 16,
    .maxVertexInputAttributeOffset = 2047,
    .maxVertexInputBindingStride = 2048,
    .maxVertexOutputComponents = 64,
    .maxFragmentInputComponents = 64,
    .maxFragmentOutputAttachments = 8,
    .maxFragmentCombinedOutputResources = MAX_DESCRIPTORS,
    .maxComputeSharedMemorySize = 16384,
    .maxComputeWorkGroupCount = {65535, 65535, 65535},
    .maxComputeWorkGroupInvocations = 128,
    .maxComputeWorkGroupSize = {128, 128, 64},
    .maxViewports = 16,
    .maxSamplerLodBias = 16,
    .maxSamplerAnisotropy = 16,
    .maxFramebufferWidth = MAX_EXTENT,
    .maxFramebufferHeight = MAX_EXTENT,
    .maxFramebufferLayers = MAX_LAYERS,
    .framebufferColorSampleCounts = SAMPLE_COUNTS,
    .framebufferDepthSampleCounts = SAMPLE_COUNTS,
    .framebufferStencilSampleCounts = SAMPLE_COUNTS,
    .sampledImageColorSampleCounts = SAMPLE_COUNTS,
    .sampledImageDepthSampleCounts = SAMPLE_COUNTS,
    .maxColorAttachments = 8,
    .optimalBufferCopyRowPitchAlignment = 1};

/* The real device must accept whatever the program does, so the stricter limit stands where the
 * real one matters, and its queues are the only ones. */
static void meet_real_device(stow_sim *sim)
{
    stow_sim_profile real;
    stow_sim_profile_from_device(sim->real_handles.get_instance_proc_addr, sim->handles.instance,
                                 sim->handles.physical_device, sim->handles.api_version, &real);
    stow_sim_limits *limits = &sim->profile.limits;
#define STRICTER(pick, limit) (limits->limit = pick(limits->limit, real.limits.limit))
    STRICTER(stw_max, min_uniform_buffer_offset_alignment);
    STRICTER(stw_max, min_storage_buffer_offset_alignment);
    STRICTER(stw_max, min_texel_buffer_offset_alignment);
    STRICTER(stw_min, min_memory_map_alignment);
    STRICTER(stw_min, max_memory_allocation_size);
    STRICTER(stw_min, max_buffer_size);
    STRICTER(stw_min, max_uniform_buffer_range);
    STRICTER(stw_min, max_storage_buffer_range);
    STRICTER(stw_min, max_sampler_allocation_count);
    sim->profile.queue_family_count = real.queue_family_count;
    memcpy(sim->profile.queue_families, real.queue_families, sizeof real.queue_families);
    sim->real.vkGetPhysicalDeviceProperties(sim->handles.physical_device, &sim->properties);
}

static uint32_t narrow(uint64_t value)
{
    return (uint32_t)stw_min(value, UINT32_MAX);
}

void stw_sim_properties_init(stow_sim *sim)
{
    VkPhysicalDeviceProperties *properties = &sim->properties;
    properties->limits = other_limits;
    properties->vendorID = sim->profile.vendor_id;
    if (sim->over_real)
        meet_real_device(sim);
    properties->apiVersion = sim->handles.api_version;
    properties->deviceType = sim->profile.device_type;
    memcpy(properties->deviceName, sim->profile.name, sizeof properties->deviceName);

    const stow_sim_limits *from = &sim->profile.limits;
    VkPhysicalDeviceLimits *limits = &properties->limits;
    limits->bufferImageGranularity = from->buffer_image_granularity;
    limits->nonCoherentAtomSize = from->non_coherent_atom_size;
    limits->maxMemoryAllocationCount = narrow(from->max_memory_allocation_count);
    limits->minMemoryMapAlignment = narrow(from->min_memory_map_alignment);
    limits->minUniformBufferOffsetAlignment = from->min_uniform_buffer_offset_alignment;
    limits->minStorageBufferOffsetAlignment = from->min_storage_buffer_offset_alignment;
    limits->minTexelBufferOffsetAlignment = from->min_texel_buffer_offset_alignment;
    limits->optimalBufferCopyOffsetAlignment = from->optimal_buffer_copy_offset_alignment;
    limits->maxUniformBufferRange = narrow(from->max_uniform_buffer_range);
    limits->maxStorageBufferRange = narrow(from->max_storage_buffer_range);
    limits->maxSamplerAllocationCount = narrow(from->max_sampler_allocation_count);
}

static VKAPI_ATTR void VKAPI_CALL get_properties(VkPhysicalDevice device,
                                                 VkPhysicalDeviceProperties *properties)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetPhysicalDeviceProperties);
    *properties = sim->properties;
    stw_sim_unlock(sim);
}

/* The two structures that have these limits name them alike. */
#define SET_INDEXING_LIMITS(limits, own)                                                           \
    do {                                                                                           \
        (limits)->maxUpdateAfterBindDescriptorsInAllPools = (own)->in_all_pools;                   \
        (limits)->maxPerStageUpdateAfterBindResources = (own)->per_stage_resources;                \
        (limits)->maxPerStageDescriptorUpdateAfterBindSamplers = (own)->samplers;                  \
        (limits)->maxPerStageDescriptorUpdateAfterBindSampledImages = (own)->sampled_images;       \
        (limits)->maxPerStageDescriptorUpdateAfterBindStorageImages = (own)->storage_images;       \
        (limits)->maxPerStageDescriptorUpdateAfterBindUniformBuffers = MAX_DESCRIPTORS;            \
        (limits)->maxPerStageDescriptorUpdateAfterBindStorageBuffers = MAX_DESCRIPTORS;            \
        (limits)->maxDescriptorSetUpdateAfterBindSamplers = (own)->samplers;                       \
        (limits)->maxDescriptorSetUpdateAfterBindSampledImages = (own)->sampled_images;            \
        (limits)->maxDescriptorSetUpdateAfterBindStorageImages = (own)->storage_images;            \
        (limits)->maxDescriptorSetUpdateAfterBindUniformBuffers = MAX_DESCRIPTORS;                 \
        (limits)->maxDescriptorSetUpdateAfterBindStorageBuffers = MAX_DESCRIPTORS;                 \
        (limits)->maxDescriptorSetUpdateAfterBindUniformBuffersDynamic =                           \
            other_limits.maxDescriptorSetUniformBuffersDynamic;                                    \
        (limits)->maxDescriptorSetUpdateAfterBindStorageBuffersDynamic =                           \
            other_limits.maxDescriptorSetStorageBuffersDynamic;                                    \
    } while (0)

static void fill_unprofiled(const stow_sim *sim, VkPhysicalDeviceProperties2 *out)
{
    VkPhysicalDeviceVulkan12Properties *core =
        SIM_CHAINED(out, PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
    VkPhysicalDeviceDescriptorIndexingProperties *indexing =
        SIM_CHAINED(out, PHYSICAL_DEVICE_DESCRIPTOR_INDEXING_PROPERTIES);
    VkPhysicalDeviceTimelineSemaphoreProperties *timeline =
        SIM_CHAINED(out, PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_PROPERTIES);
    if (core) {
        SET_INDEXING_LIMITS(core, &sim->descriptor_limits);
        core->maxTimelineSemaphoreValueDifference = INT32_MAX;
    }
    if (indexing)
        SET_INDEXING_LIMITS(indexing, &sim->descriptor_limits);
    if (timeline)
        timeline->maxTimelineSemaphoreValueDifference = INT32_MAX;
}

static VKAPI_ATTR void VKAPI_CALL get_properties_2(VkPhysicalDevice device,
                                                   VkPhysicalDeviceProperties2 *out)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetPhysicalDeviceProperties2);
    fill_unprofiled(sim, out);
    void *host_copies = SIM_CHAINED(out, PHYSICAL_DEVICE_HOST_IMAGE_COPY_PROPERTIES_EXT);
    if (host_copies && sim->features & STOW_SIM_FEATURE_HOST_IMAGE_COPY)
        stw_sim_host_copy_properties(sim, host_copies);
    void *accels = SIM_CHAINED(out, PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_PROPERTIES_KHR);
    if (accels && sim->features & STOW_SIM_FEATURE_ACCELERATION_STRUCTURE)
        stw_sim_accel_properties(accels);
    SIM_FORWARD(sim, vkGetPhysicalDeviceProperties2, device, out);
    out->properties = sim->properties;
    const stow_sim_limits *limits = &sim->profile.limits;
#define FILL(Struct, type, member, value)                                                          \
    do {                                                                                           \
        void *found = SIM_CHAINED(out, type);                                                      \
        if (found)                                                                                 \
            ((Struct *)found)->member = limits->value;                                             \
    } while (0)
    FILL(VkPhysicalDeviceMaintenance3Properties, PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
         maxMemoryAllocationSize, max_memory_allocation_size);
    FILL(VkPhysicalDeviceVulkan11Properties, PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
         maxMemoryAllocationSize, max_memory_allocation_size);
    FILL(VkPhysicalDeviceMaintenance4Properties, PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES,
         maxBufferSize, max_buffer_size);
    FILL(VkPhysicalDeviceVulkan13Properties, PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES, maxBufferSize,
         max_buffer_size);
    FILL(VkPhysicalDeviceExternalMemoryHostPropertiesEXT,
         PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT, minImportedHostPointerAlignment,
         min_imported_host_pointer_alignment);
    stw_sim_unlock(sim);
}

static VKAPI_ATTR void VKAPI_CALL get_memory_properties(VkPhysicalDevice device,
                                                        VkPhysicalDeviceMemoryProperties *out)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetPhysicalDeviceMemoryProperties);
    *out = sim->profile.memory;
    stw_sim_unlock(sim);
}

static VKAPI_ATTR void VKAPI_CALL get_memory_properties_2(VkPhysicalDevice device,
                                                          VkPhysicalDeviceMemoryProperties2 *out)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetPhysicalDeviceMemoryProperties2);
    out->memoryProperties = sim->profile.memory;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget =
        SIM_CHAINED(out, PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
    if (budget) {
        SIM_REQUIRE_FEATURE(sim, MEMORY_BUDGET);
        for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++) {
            const stow_sim_heap_state *state = &sim->heaps[heap];
            const VkDeviceSize size = sim->profile.memory.memoryHeaps[heap].size;
            budget->heapBudget[heap] =
                stw_or_default(state->budget, stw_excess(size, state->other_usage));
            budget->heapUsage[heap] = sim->books.heaps[heap].held;
        }
    }
    stw_sim_unlock(sim);
}

static VKAPI_ATTR void VKAPI_CALL get_queue_families(VkPhysicalDevice device, uint32_t *count,
                                                     VkQueueFamilyProperties *families)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetPhysicalDeviceQueueFamilyProperties);
    *count = (uint32_t)stw_min(families ? *count : UINT32_MAX, sim->profile.queue_family_count);
    if (families)
        memcpy(families, sim->profile.queue_families, *count * sizeof *families);
    stw_sim_unlock(sim);
}

static VkFormatProperties format_properties(stow_sim *sim, VkFormat format)
{
    VkFormatProperties properties = stw_sim_format_support(format);
    SIM_FORWARD(sim, vkGetPhysicalDeviceFormatProperties, sim->handles.physical_device, format,
                &properties);
    const stow_sim_hooks hooks = sim->hooks;
    if (hooks.format_properties) {
        const char *doing = sim->doing;
        stw_sim_unlock(sim);
        hooks.format_properties(hooks.user, format, &properties);
        stw_sim_lock(sim, doing);
    }
    return properties;
}

VkFormatFeatureFlags stw_sim_format_features(stow_sim *sim, VkFormat format, VkImageTiling tiling)
{
    const VkFormatProperties properties = format_properties(sim, format);
    return tiling == VK_IMAGE_TILING_LINEAR ? properties.linearTilingFeatures
                                            : properties.optimalTilingFeatures;
}

bool stw_sim_allows_image(stow_sim *sim, VkFormat format, VkFormatFeatureFlags features,
                          VkImageUsageFlags usage, VkImageCreateFlags flags)
{
    if (usage & VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT) {
        SIM_REQUIRE_FEATURE(sim, HOST_IMAGE_COPY);
        if (!stw_sim_host_can_copy(format, features))
            return false;
    }
    return stw_sim_supports_usage(features, flags & VK_IMAGE_CREATE_EXTENDED_USAGE_BIT ? 0 : usage);
}

static VkFormatFeatureFlags2 widen(const stow_sim *sim, VkFormat format,
                                   VkFormatFeatureFlags features)
{
    const bool copies =
        sim->features & STOW_SIM_FEATURE_HOST_IMAGE_COPY && stw_sim_host_can_copy(format, features);
    return features | (copies ? VK_FORMAT_FEATURE_2_HOST_IMAGE_TRANSFER_BIT_EXT : 0);
}

static VKAPI_ATTR void VKAPI_CALL get_format_properties(VkPhysicalDevice device, VkFormat format,
                                                        VkFormatProperties *out)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetPhysicalDeviceFormatProperties);
    *out = format_properties(sim, format);
    stw_sim_unlock(sim);
}

static VKAPI_ATTR void VKAPI_CALL get_format_properties_2(VkPhysicalDevice device, VkFormat format,
                                                          VkFormatProperties2 *out)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetPhysicalDeviceFormatProperties2);
    SIM_FORWARD(sim, vkGetPhysicalDeviceFormatProperties2, device, format, out);
    const VkFormatProperties found = out->formatProperties = format_properties(sim, format);
    VkFormatProperties3 *wide = SIM_CHAINED(out, FORMAT_PROPERTIES_3);
    if (wide && !sim->over_real) {
        wide->linearTilingFeatures = widen(sim, format, found.linearTilingFeatures);
        wide->optimalTilingFeatures = widen(sim, format, found.optimalTilingFeatures);
        wide->bufferFeatures = found.bufferFeatures;
    }
    stw_sim_unlock(sim);
}

static VkResult image_limits(stow_sim *sim, VkFormat format, VkImageType type, VkImageTiling tiling,
                             VkImageUsageFlags usage, VkImageCreateFlags flags,
                             VkImageFormatProperties *out)
{
    if (!stw_sim_allows_image(sim, format, stw_sim_format_features(sim, format, tiling), usage,
                              flags))
        return VK_ERROR_FORMAT_NOT_SUPPORTED;
    const bool volume = type == VK_IMAGE_TYPE_3D;
    const uint32_t side = volume ? MAX_VOLUME_EXTENT : MAX_EXTENT;
    *out = (VkImageFormatProperties){
        .maxExtent = {side, type == VK_IMAGE_TYPE_1D ? 1 : side, volume ? side : 1},
        .maxMipLevels = stw_highest_bit(side) + 1,
        .maxArrayLayers = volume ? 1 : MAX_LAYERS,
        .sampleCounts = type == VK_IMAGE_TYPE_2D ? SAMPLE_COUNTS : 1,
        .maxResourceSize = STOW_GIB(1024)};
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL get_image_format_properties(
    VkPhysicalDevice device, VkFormat format, VkImageType type, VkImageTiling tiling,
    VkImageUsageFlags usage, VkImageCreateFlags flags, VkImageFormatProperties *out)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result = SIM_ENTER(sim, vkGetPhysicalDeviceImageFormatProperties);
    *out = (VkImageFormatProperties){0};
    if (result == VK_SUCCESS)
        result = image_limits(sim, format, type, tiling, usage, flags, out);
    if (result == VK_SUCCESS)
        result = SIM_FORWARD_RESULT(sim, vkGetPhysicalDeviceImageFormatProperties, device, format,
                                    type, tiling, usage, flags, out);
    return stw_sim_leave(sim, result);
}

static VKAPI_ATTR VkResult VKAPI_CALL
get_image_format_properties_2(VkPhysicalDevice device, const VkPhysicalDeviceImageFormatInfo2 *info,
                              VkImageFormatProperties2 *out)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result = SIM_ENTER(sim, vkGetPhysicalDeviceImageFormatProperties2);
    out->imageFormatProperties = (VkImageFormatProperties){0};
    if (result == VK_SUCCESS)
        result = image_limits(sim, info->format, info->type, info->tiling, info->usage, info->flags,
                              &out->imageFormatProperties);
    VkHostImageCopyDevicePerformanceQueryEXT *speed =
        SIM_CHAINED(out, HOST_IMAGE_COPY_DEVICE_PERFORMANCE_QUERY_EXT);
    if (speed) {
        SIM_REQUIRE(sim, info->usage & VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT, MISSING_USAGE,
                    "the speed of host copies is asked for usage 0x%x", info->usage);
        /* GPUs compress what they write, and the host cannot. */
        speed->optimalDeviceAccess = speed->identicalMemoryLayout =
            !(info->usage & (VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                             VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT));
    }
    if (result == VK_SUCCESS)
        result =
            SIM_FORWARD_RESULT(sim, vkGetPhysicalDeviceImageFormatProperties2, device, info, out);
    /* Any image can be shared, as any handle types. */
    VkExternalImageFormatProperties *sharing = SIM_CHAINED(out, EXTERNAL_IMAGE_FORMAT_PROPERTIES);
    if (sharing)
        sharing->externalMemoryProperties = (VkExternalMemoryProperties){
            VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT | VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT,
            UINT32_MAX, UINT32_MAX};
    return stw_sim_leave(sim, result);
}

/* Those of the features that are enabled. */
static VkResult write_extensions(const stow_sim *sim, uint32_t *count, VkExtensionProperties *out)
{
    static const struct {
        stow_sim_features feature;
        const char *name;
    } all[] = {{STOW_SIM_FEATURE_MEMORY_BUDGET, "VK_EXT_memory_budget"},
               {STOW_SIM_FEATURE_MEMORY_PRIORITY, "VK_EXT_memory_priority"},
               {STOW_SIM_FEATURE_BUFFER_DEVICE_ADDRESS, "VK_KHR_buffer_device_address"},
               {STOW_SIM_FEATURE_DEVICE_COHERENT_MEMORY, "VK_AMD_device_coherent_memory"},
               {STOW_SIM_FEATURE_EXTERNAL_MEMORY_FD, "VK_KHR_external_memory_fd"},
               {STOW_SIM_FEATURE_EXTERNAL_MEMORY_HOST, "VK_EXT_external_memory_host"},
               {STOW_SIM_FEATURE_DEDICATED_ALLOCATION, "VK_KHR_dedicated_allocation"},
               {STOW_SIM_FEATURE_DEDICATED_ALLOCATION, "VK_KHR_get_memory_requirements2"},
               {STOW_SIM_FEATURE_DEDICATED_ALLOCATION, "VK_KHR_bind_memory2"},
               {STOW_SIM_FEATURE_PAGEABLE_MEMORY, "VK_EXT_pageable_device_local_memory"},
               {STOW_SIM_FEATURE_TIMELINE_SEMAPHORE, "VK_KHR_timeline_semaphore"},
               {STOW_SIM_FEATURE_SYNCHRONIZATION_2, "VK_KHR_synchronization2"},
               {STOW_SIM_FEATURE_MAINTENANCE_4, "VK_KHR_maintenance4"},
               {STOW_SIM_FEATURE_DESCRIPTOR_INDEXING, "VK_EXT_descriptor_indexing"},
               {STOW_SIM_FEATURE_ACCELERATION_STRUCTURE, "VK_KHR_acceleration_structure"},
               {STOW_SIM_FEATURE_HOST_IMAGE_COPY, "VK_EXT_host_image_copy"}};
    const uint32_t room = out ? *count : UINT32_MAX;
    *count = 0;
    for (size_t at = 0; at < STW_COUNT_OF(all); at++) {
        if (!(sim->features & all[at].feature))
            continue;
        if (*count == room)
            return VK_INCOMPLETE;
        if (out) {
            out[*count] = (VkExtensionProperties){.specVersion = 1};
            memcpy(out[*count].extensionName, all[at].name, strlen(all[at].name));
        }
        ++*count;
    }
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL list_extensions(VkPhysicalDevice device, const char *layer,
                                                      uint32_t *count, VkExtensionProperties *out)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkEnumerateDeviceExtensionProperties);
    if (fault)
        return stw_sim_leave(sim, fault);
    if (sim->over_real)
        return stw_sim_leave(
            sim, sim->real.vkEnumerateDeviceExtensionProperties(device, layer, count, out));
    return stw_sim_leave(sim,
                         layer ? VK_ERROR_LAYER_NOT_PRESENT : write_extensions(sim, count, out));
}

void stw_sim_add_properties(sim_functions *table)
{
    table->vkEnumerateDeviceExtensionProperties = list_extensions;
    table->vkGetPhysicalDeviceProperties = get_properties;
    table->vkGetPhysicalDeviceProperties2 = get_properties_2;
    table->vkGetPhysicalDeviceMemoryProperties = get_memory_properties;
    table->vkGetPhysicalDeviceMemoryProperties2 = get_memory_properties_2;
    table->vkGetPhysicalDeviceQueueFamilyProperties = get_queue_families;
    table->vkGetPhysicalDeviceFormatProperties = get_format_properties;
    table->vkGetPhysicalDeviceFormatProperties2 = get_format_properties_2;
    table->vkGetPhysicalDeviceImageFormatProperties = get_image_format_properties;
    table->vkGetPhysicalDeviceImageFormatProperties2 = get_image_format_properties_2;
}
