/* Built-in profiles, profiles of real devices, and what makes one sound. */
#include "profile.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LIMIT(name, member, worst, is_alignment)                                                   \
    {                                                                                              \
        name, offsetof(stow_sim_limits, member), worst, is_alignment                               \
    }

/* The specification bounds all but the optimal copy alignment, for which 256 is a cautious guess.
 */
const sim_limit stw_sim_limits[SIM_LIMIT_COUNT] = {
    LIMIT("bufferImageGranularity", buffer_image_granularity, STOW_KIB(128), true),
    LIMIT("nonCoherentAtomSize", non_coherent_atom_size, 256, true),
    LIMIT("maxMemoryAllocationCount", max_memory_allocation_count, 4096, false),
    LIMIT("maxMemoryAllocationSize", max_memory_allocation_size, STOW_GIB(1), false),
    LIMIT("maxBufferSize", max_buffer_size, STOW_GIB(1), false),
    LIMIT("minMemoryMapAlignment", min_memory_map_alignment, 64, true),
    LIMIT("minUniformBufferOffsetAlignment", min_uniform_buffer_offset_alignment, 256, true),
    LIMIT("minStorageBufferOffsetAlignment", min_storage_buffer_offset_alignment, 256, true),
    LIMIT("minTexelBufferOffsetAlignment", min_texel_buffer_offset_alignment, 256, true),
    LIMIT("optimalBufferCopyOffsetAlignment", optimal_buffer_copy_offset_alignment, 256, true),
    LIMIT("minImportedHostPointerAlignment", min_imported_host_pointer_alignment, STOW_KIB(64),
          true),
    LIMIT("maxUniformBufferRange", max_uniform_buffer_range, STOW_KIB(16), false),
    LIMIT("maxStorageBufferRange", max_storage_buffer_range, STOW_MIB(128), false),
    LIMIT("maxSamplerAllocationCount", max_sampler_allocation_count, 4000, false),
};

const char *const stw_sim_heap_flags[] = {"DEVICE_LOCAL", "MULTI_INSTANCE", "SEU_SAFE",
                                          "TILE_MEMORY_QCOM", NULL};
const char *const stw_sim_type_flags[] = {"DEVICE_LOCAL",        "HOST_VISIBLE",
                                          "HOST_COHERENT",       "HOST_CACHED",
                                          "LAZILY_ALLOCATED",    "PROTECTED",
                                          "DEVICE_COHERENT_AMD", "DEVICE_UNCACHED_AMD",
                                          "RDMA_CAPABLE_NV",     NULL};
const char *const stw_sim_queue_flags[] = {"GRAPHICS",       "COMPUTE",   "TRANSFER",
                                           "SPARSE_BINDING", "PROTECTED", "VIDEO_DECODE",
                                           "VIDEO_ENCODE",   NULL};
const char *const stw_sim_device_types[] = {
    "OTHER", "INTEGRATED_GPU", "DISCRETE_GPU", "VIRTUAL_GPU", "CPU", NULL};

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    LAZY = VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT,
    PROTECTED = VK_MEMORY_PROPERTY_PROTECTED_BIT,
    DEVICE_COHERENT =
        VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD | VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD,
    LOCAL_HEAP = VK_MEMORY_HEAP_DEVICE_LOCAL_BIT,
    TRANSFER = VK_QUEUE_TRANSFER_BIT,
    COMPUTE = TRANSFER | VK_QUEUE_COMPUTE_BIT,
    GRAPHICS = COMPUTE | VK_QUEUE_GRAPHICS_BIT
};

#define LIMITS(granularity, atom, count, size, uniform_alignment, storage_alignment, copy)         \
    {                                                                                              \
        .buffer_image_granularity = (granularity), .non_coherent_atom_size = (atom),               \
        .max_memory_allocation_count = (count), .max_memory_allocation_size = (size),              \
        .max_buffer_size = (size), .min_uniform_buffer_offset_alignment = (uniform_alignment),     \
        .min_storage_buffer_offset_alignment = (storage_alignment),                                \
        .min_texel_buffer_offset_alignment = (storage_alignment),                                  \
        .optimal_buffer_copy_offset_alignment = (copy),                                            \
        .min_imported_host_pointer_alignment = 4096, .max_uniform_buffer_range = STOW_KIB(64),     \
        .max_storage_buffer_range = STOW_GIB(1)                                                    \
    }

static const stow_sim_profile builtins[] = {
    {.name = "discrete",
     .device_type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
     .memory = {4,
                {{LOCAL, 0}, {COHERENT, 1}, {COHERENT | CACHED, 1}, {LOCAL | COHERENT, 2}},
                3,
                {{STOW_GIB(8), LOCAL_HEAP}, {STOW_GIB(16), 0}, {STOW_MIB(256), LOCAL_HEAP}}},
     .limits = LIMITS(1024, 64, UINT32_MAX, STOW_GIB(4), 64, 16, 1),
     .queue_family_count = 3,
     .queue_families = {{GRAPHICS, 4, 64, {1, 1, 1}},
                        {TRANSFER, 2, 64, {1, 1, 1}},
                        {COMPUTE, 2, 64, {1, 1, 1}}}},
    {.name = "rebar",
     .device_type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
     .memory = {4,
                {{LOCAL, 0}, {COHERENT, 1}, {COHERENT | CACHED, 1}, {LOCAL | COHERENT, 0}},
                2,
                {{STOW_GIB(16), LOCAL_HEAP}, {STOW_GIB(32), 0}}},
     .limits = LIMITS(1024, 64, UINT32_MAX, STOW_GIB(4), 64, 16, 1),
     .queue_family_count = 3,
     .queue_families = {{GRAPHICS, 4, 64, {1, 1, 1}},
                        {TRANSFER, 2, 64, {1, 1, 1}},
                        {COMPUTE, 2, 64, {1, 1, 1}}}},
    {.name = "limit-4096",
     .device_type = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
     .memory = {6,
                {{LOCAL, 0},
                 {COHERENT, 1},
                 {LOCAL | COHERENT, 2},
                 {COHERENT | CACHED, 1},
                 {LOCAL | DEVICE_COHERENT, 0},
                 {COHERENT | DEVICE_COHERENT, 1}},
                3,
                {{STOW_GIB(8), LOCAL_HEAP}, {STOW_GIB(16), 0}, {STOW_MIB(256), LOCAL_HEAP}}},
     .limits = LIMITS(1, 128, 4096, STOW_GIB(2), 16, 4, 1),
     .queue_family_count = 3,
     .queue_families = {{GRAPHICS, 1, 64, {1, 1, 1}},
                        {TRANSFER, 2, 64, {16, 16, 8}},
                        {COMPUTE, 2, 64, {1, 1, 1}}}},
    {.name = "unified",
     .device_type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
     .memory = {2,
                {{LOCAL | COHERENT, 0}, {LOCAL | COHERENT | CACHED, 0}},
                1,
                {{STOW_GIB(12), LOCAL_HEAP}}},
     .limits = LIMITS(1, 64, UINT32_MAX, STOW_GIB(4), 64, 64, 128),
     .queue_family_count = 1,
     .queue_families = {{GRAPHICS, 1, 64, {1, 1, 1}}}},
    {.name = "mobile",
     .device_type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
     .memory =
         {4,
          {{LOCAL | COHERENT, 0}, {LOCAL | CACHED, 0}, {LOCAL | LAZY, 0}, {LOCAL | PROTECTED, 1}},
          2,
          {{STOW_GIB(6), LOCAL_HEAP}, {STOW_MIB(128), LOCAL_HEAP}}},
     .limits = LIMITS(4096, 256, 4096, STOW_GIB(1), 256, 256, 64),
     .queue_family_count = 1,
     .queue_families = {{GRAPHICS | VK_QUEUE_PROTECTED_BIT, 2, 64, {1, 1, 1}}}},
};

bool stw_sim_flawed(sim_flaw *flaw, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(flaw->cause, sizeof flaw->cause, format, arguments);
    va_end(arguments);
    return false;
}

void stw_sim_profile_set_name(stow_sim_profile *profile, const char *name)
{
    memset(profile->name, 0, sizeof profile->name);
    for (size_t at = 0; name[at];) {
        uint32_t character;
        const size_t length = stw_utf8_decode((const uint8_t *)name + at, &character);
        const char *kept = length ? name + at : "?";
        const size_t step = length ? length : 1;
        if (at + step >= sizeof profile->name)
            return;
        memcpy(profile->name + at, kept, step);
        at += step;
    }
}

static bool settle_limits(stow_sim_limits *limits, sim_flaw *flaw)
{
    for (const sim_limit *limit = stw_sim_limits; limit < stw_sim_limits + SIM_LIMIT_COUNT;
         limit++) {
        uint64_t *value = stw_sim_limit_in(limits, limit);
        *value = stw_min(stw_or_default(*value, limit->worst), SIM_LARGEST_SIZE);
        *flaw = (sim_flaw){.section = "limits", .key = limit->name};
        if (limit->is_alignment && (!stw_is_power_of_two(*value) || *value > STOW_GIB(1)))
            return stw_sim_flawed(flaw, "%s is %" PRIu64 ", not a power of two up to 1 GiB",
                                  limit->name, *value);
    }
    return true;
}

static bool check_memory(const VkPhysicalDeviceMemoryProperties *memory, sim_flaw *flaw)
{
    *flaw = (sim_flaw){.section = "heaps"};
    if (!memory->memoryHeapCount || memory->memoryHeapCount > VK_MAX_MEMORY_HEAPS)
        return stw_sim_flawed(flaw, "\"heaps\" must list 1 to %u heaps", VK_MAX_MEMORY_HEAPS);
    for (; flaw->index < memory->memoryHeapCount; flaw->index++)
        if (memory->memoryHeaps[flaw->index].size >= SIM_LARGEST_SIZE)
            return stw_sim_flawed(flaw, "heap %zu has 8 PiB or more", flaw->index);

    *flaw = (sim_flaw){.section = "types"};
    if (!memory->memoryTypeCount || memory->memoryTypeCount > VK_MAX_MEMORY_TYPES)
        return stw_sim_flawed(flaw, "\"types\" must list 1 to %u memory types",
                              VK_MAX_MEMORY_TYPES);
    for (; flaw->index < memory->memoryTypeCount; flaw->index++) {
        const uint32_t heap = memory->memoryTypes[flaw->index].heapIndex;
        if (heap >= memory->memoryHeapCount)
            return stw_sim_flawed(flaw, "type %zu is in heap %u, but the last heap is %u",
                                  flaw->index, heap, memory->memoryHeapCount - 1);
    }
    return true;
}

bool stw_sim_profile_settle(stow_sim_profile *profile, sim_flaw *flaw)
{
    profile->name[sizeof profile->name - 1] = '\0';
    if (!profile->queue_family_count)
        profile->queue_families[profile->queue_family_count++] =
            (VkQueueFamilyProperties){GRAPHICS, 1, 64, {1, 1, 1}};
    *flaw = (sim_flaw){.section = "queueFamilies"};
    if (profile->queue_family_count > STOW_SIM_MAX_QUEUE_FAMILIES)
        return stw_sim_flawed(flaw, "there are more than %u queue families",
                              STOW_SIM_MAX_QUEUE_FAMILIES);
    return settle_limits(&profile->limits, flaw) && check_memory(&profile->memory, flaw);
}

const char *stow_sim_builtin_name(uint32_t index)
{
    return index < STW_COUNT_OF(builtins) ? builtins[index].name : NULL;
}

bool stow_sim_profile_builtin(const char *name, stow_sim_profile *profile)
{
    for (size_t at = 0; at < STW_COUNT_OF(builtins); at++) {
        if (strcmp(name, builtins[at].name) == 0) {
            *profile = builtins[at];
            return stw_sim_profile_settle(profile, &(sim_flaw){0});
        }
    }
    return false;
}

static void read_later_limits(PFN_vkGetPhysicalDeviceProperties2 get_properties,
                              VkPhysicalDevice device, uint32_t version, stow_sim_limits *limits)
{
    VkPhysicalDeviceMaintenance4Properties buffers = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES};
    VkPhysicalDeviceMaintenance3Properties allocations = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
        .pNext = version >= VK_API_VERSION_1_3 ? &buffers : NULL};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &allocations};
    get_properties(device, &all);
    limits->max_memory_allocation_size = allocations.maxMemoryAllocationSize;
    limits->max_buffer_size =
        stw_or_default(buffers.maxBufferSize, allocations.maxMemoryAllocationSize);
}

void stow_sim_profile_from_device(PFN_vkGetInstanceProcAddr get_instance_proc_addr,
                                  VkInstance instance, VkPhysicalDevice physical_device,
                                  uint32_t api_version, stow_sim_profile *profile)
{
#define FUNCTION(name) ((PFN_##name)get_instance_proc_addr(instance, #name))
    VkPhysicalDeviceProperties properties;
    FUNCTION(vkGetPhysicalDeviceProperties)(physical_device, &properties);
    const VkPhysicalDeviceLimits *limits = &properties.limits;
    *profile = (stow_sim_profile){
        .vendor_id = properties.vendorID,
        .device_type = properties.deviceType,
        .limits = {.buffer_image_granularity = limits->bufferImageGranularity,
                   .non_coherent_atom_size = limits->nonCoherentAtomSize,
                   .max_memory_allocation_count = limits->maxMemoryAllocationCount,
                   .min_memory_map_alignment = limits->minMemoryMapAlignment,
                   .min_uniform_buffer_offset_alignment = limits->minUniformBufferOffsetAlignment,
                   .min_storage_buffer_offset_alignment = limits->minStorageBufferOffsetAlignment,
                   .min_texel_buffer_offset_alignment = limits->minTexelBufferOffsetAlignment,
                   .optimal_buffer_copy_offset_alignment = limits->optimalBufferCopyOffsetAlignment,
                   .max_uniform_buffer_range = limits->maxUniformBufferRange,
                   .max_storage_buffer_range = limits->maxStorageBufferRange,
                   .max_sampler_allocation_count = limits->maxSamplerAllocationCount},
        .queue_family_count = STOW_SIM_MAX_QUEUE_FAMILIES};
    stw_sim_profile_set_name(profile, properties.deviceName);
    FUNCTION(vkGetPhysicalDeviceMemoryProperties)(physical_device, &profile->memory);
    const PFN_vkGetPhysicalDeviceQueueFamilyProperties get_families =
        FUNCTION(vkGetPhysicalDeviceQueueFamilyProperties);
    uint32_t families = 0;
    get_families(physical_device, &families, NULL);
    profile->queue_family_count = (uint32_t)stw_min(families, STOW_SIM_MAX_QUEUE_FAMILIES);
    get_families(physical_device, &profile->queue_family_count, profile->queue_families);
    const uint32_t version = (uint32_t)stw_min(api_version, properties.apiVersion);
    if (version >= VK_API_VERSION_1_1)
        read_later_limits(FUNCTION(vkGetPhysicalDeviceProperties2), physical_device, version,
                          &profile->limits);
    /* A driver's own flaws show when a simulated device is created from its profile. */
    stw_sim_profile_settle(profile, &(sim_flaw){0});
}
