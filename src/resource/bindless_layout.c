#include "resource/bindless_layout.h"

enum {
    MOST_ENTRIES = 1 << 24,
    /* No program has more distinct samplers, and many devices allow no more. */
    MOST_SAMPLERS = 4096,
    /* Sets for so many frames must fit the limit on all pools together. */
    PLANNED_SETS = 4,
    /* An array of this length has one usable index. */
    LEAST_CAPACITY = 2
};

/* By binding number. */
static const struct {
    stow_bindless_arrays array;
    VkDescriptorType type;
    stw_index_kind kind;
} possible_bindings[STW_MOST_BINDLESS_BINDINGS] = {
    {STOW_BINDLESS_COMBINED, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, STW_INDEX_SAMPLED},
    {STOW_BINDLESS_SEPARATE, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, STW_INDEX_SAMPLED},
    {STOW_BINDLESS_SEPARATE, VK_DESCRIPTOR_TYPE_SAMPLER, STW_INDEX_SAMPLER},
    {STOW_BINDLESS_STORAGE, VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, STW_INDEX_STORAGE}};

/* What the table needs and the device lacks, in words, or NULL. */
static const char *find_lacking(const stw_device *device, stow_bindless_arrays arrays)
{
    stw_needs needs = {.features = STOW_FEATURE_DESCRIPTOR_INDEXING};
    if (arrays & STOW_BINDLESS_STORAGE)
        needs.options = STW_OPTION_BINDLESS_STORAGE;
    const char *disabled = stw_find_disabled(device->capabilities, &needs);
    if (disabled)
        return disabled;
    if (!(device->features & STOW_FEATURE_DESCRIPTOR_INDEXING))
        return "STOW_FEATURE_DESCRIPTOR_INDEXING";
    if (device->api_version < VK_API_VERSION_1_1)
        return "Vulkan 1.1 in api_version";
    return NULL;
}

/* The table's share of the lower of two limits, since the caller's other sets count against them
 * too. A limit that the driver leaves at zero is none. */
static uint64_t share_of(uint32_t limit, uint32_t other_limit)
{
    const uint64_t lower =
        stw_min(stw_or_default32(limit, UINT32_MAX), stw_or_default32(other_limit, UINT32_MAX));
    return lower - lower / 8;
}

static void list_bindings(stow_bindless_arrays arrays, stw_bindless_layout *layout)
{
    layout->binding_count = 0;
    for (uint32_t number = 0; number < STW_MOST_BINDLESS_BINDINGS; number++) {
        if (!(arrays & possible_bindings[number].array))
            continue;
        const stw_index_kind kind = possible_bindings[number].kind;
        layout->kinds[layout->binding_count] = kind;
        layout->bindings[layout->binding_count++] =
            (VkDescriptorSetLayoutBinding){.binding = number,
                                           .descriptorType = possible_bindings[number].type,
                                           .descriptorCount = layout->capacities[kind],
                                           .stageFlags = VK_SHADER_STAGE_ALL};
    }
}

/* Lowers each array to the limits on its own type of descriptor. A combined descriptor counts as a
 * sampler and as a sampled image. */
static void fit_types(const stow_context *context,
                      const VkPhysicalDeviceDescriptorIndexingProperties *limits,
                      uint32_t capacities[STW_INDEX_KINDS])
{
    const stow_bindless_arrays arrays = context->resources->bindless_arrays;
    const bool combined = arrays & STOW_BINDLESS_COMBINED;
    const bool separate = arrays & STOW_BINDLESS_SEPARATE;
    const uint64_t wanted = stw_min(context->tuning.bindless_capacity, MOST_ENTRIES);
    const uint64_t samplers = share_of(limits->maxPerStageDescriptorUpdateAfterBindSamplers,
                                       limits->maxDescriptorSetUpdateAfterBindSamplers);
    uint64_t sampled = share_of(limits->maxPerStageDescriptorUpdateAfterBindSampledImages,
                                limits->maxDescriptorSetUpdateAfterBindSampledImages);
    const uint64_t storage = share_of(limits->maxPerStageDescriptorUpdateAfterBindStorageImages,
                                      limits->maxDescriptorSetUpdateAfterBindStorageImages);
    uint64_t own_samplers = separate ? stw_min(stw_min(wanted, MOST_SAMPLERS), samplers) : 0;
    if (combined && separate) {
        own_samplers = stw_min(own_samplers, samplers / 4);
        sampled /= 2;
    }
    if (combined)
        sampled = stw_min(sampled, samplers - own_samplers);
    capacities[STW_INDEX_SAMPLED] = (uint32_t)stw_min(wanted, sampled);
    capacities[STW_INDEX_SAMPLER] = (uint32_t)own_samplers;
    if (arrays & STOW_BINDLESS_STORAGE)
        capacities[STW_INDEX_STORAGE] = (uint32_t)stw_min(wanted, storage);
}

/* Samplers by themselves are not among what Vulkan counts as a stage's resources. */
static uint64_t count_descriptors(const stw_bindless_layout *layout, bool with_samplers)
{
    uint64_t count = 0;
    for (uint32_t at = 0; at < layout->binding_count; at++)
        if (with_samplers || layout->kinds[at] != STW_INDEX_SAMPLER)
            count += layout->bindings[at].descriptorCount;
    return count;
}

static bool has_useless_array(const stw_bindless_layout *layout)
{
    for (uint32_t at = 0; at < layout->binding_count; at++)
        if (layout->bindings[at].descriptorCount < LEAST_CAPACITY)
            return true;
    return false;
}

/* Takes an eighth off the longest array. */
static void shorten(stow_bindless_arrays arrays, stw_bindless_layout *layout)
{
    uint32_t *longest = layout->capacities;
    for (stw_index_kind kind = 0; kind < STW_INDEX_KINDS; kind++)
        if (layout->capacities[kind] > *longest)
            longest = &layout->capacities[kind];
    *longest -= (*longest + 7) / 8;
    list_bindings(arrays, layout);
}

/* The limits on descriptors of all types together, and those that only the driver knows. */
static bool fits_whole(const stow_context *context,
                       const VkPhysicalDeviceDescriptorIndexingProperties *limits,
                       const stw_bindless_layout *layout,
                       const VkDescriptorSetLayoutCreateInfo *info)
{
    if (count_descriptors(layout, false) >
            share_of(limits->maxPerStageUpdateAfterBindResources, 0) ||
        PLANNED_SETS * count_descriptors(layout, true) >
            share_of(limits->maxUpdateAfterBindDescriptorsInAllPools, 0))
        return false;
    /* A caller's own table of functions need not have this one. */
    const PFN_vkGetDescriptorSetLayoutSupport ask =
        (PFN_vkGetDescriptorSetLayoutSupport)stw_device_function(&context->device,
                                                                 "vkGetDescriptorSetLayoutSupport");
    VkDescriptorSetLayoutSupport answer = {.sType =
                                               VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_SUPPORT};
    if (ask)
        ask(context->device.handle, info, &answer);
    return !ask || answer.supported;
}

/* Starts from the lengths that each type's limits allow, and shortens the arrays until the device
 * can have them together. */
stow_result stw_bindless_layout_create(stow_context *context, stw_bindless_layout *layout)
{
    const stw_device *device = &context->device;
    const stow_bindless_arrays arrays = context->resources->bindless_arrays;
    const char *lacking = find_lacking(device, arrays);
    if (lacking)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED, "the bindless table needs %s",
                        lacking);
    VkPhysicalDeviceDescriptorIndexingProperties limits = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_INDEXING_PROPERTIES};
    VkPhysicalDeviceProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &limits};
    stw_vk(context)->GetPhysicalDeviceProperties2(device->physical, &properties);
    *layout = (stw_bindless_layout){0};
    fit_types(context, &limits, layout->capacities);
    list_bindings(arrays, layout);

    VkDescriptorBindingFlags flags[STW_MOST_BINDLESS_BINDINGS];
    for (size_t at = 0; at < STW_COUNT_OF(flags); at++)
        flags[at] = VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT |
                    VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT |
                    VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT;
    const VkDescriptorSetLayoutBindingFlagsCreateInfo binding_flags = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO,
        .bindingCount = layout->binding_count,
        .pBindingFlags = flags};
    const VkDescriptorSetLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .pNext = &binding_flags,
        .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
        .bindingCount = layout->binding_count,
        .pBindings = layout->bindings};
    while (!has_useless_array(layout) && !fits_whole(context, &limits, layout, &info))
        shorten(arrays, layout);
    if (has_useless_array(layout))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "bindless_capacity and the device's update-after-bind limits leave no room "
                        "for the bindless table");
    layout->most_sets =
        (uint32_t)(stw_or_default32(limits.maxUpdateAfterBindDescriptorsInAllPools, UINT32_MAX) /
                   count_descriptors(layout, true));
    return stw_check_gpu(context,
                         stw_vk(context)->CreateDescriptorSetLayout(
                             device->handle, &info, device->allocator, &layout->handle),
                         "vkCreateDescriptorSetLayout");
}

stow_result stw_bindless_allocate_set(stow_context *context, const stw_bindless_layout *layout,
                                      VkDescriptorPool *pool, VkDescriptorSet *set)
{
    const stw_functions *vk = stw_vk(context);
    const stw_device *device = &context->device;
    VkDescriptorPoolSize sizes[STW_MOST_BINDLESS_BINDINGS];
    for (uint32_t at = 0; at < layout->binding_count; at++)
        sizes[at] = (VkDescriptorPoolSize){layout->bindings[at].descriptorType,
                                           layout->bindings[at].descriptorCount};
    const VkDescriptorPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .flags = VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT,
        .maxSets = 1,
        .poolSizeCount = layout->binding_count,
        .pPoolSizes = sizes};
    VkResult result = vk->CreateDescriptorPool(device->handle, &pool_info, device->allocator, pool);
    if (result != VK_SUCCESS)
        return stw_check_gpu(context, result, "vkCreateDescriptorPool");
    const VkDescriptorSetAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                              .descriptorPool = *pool,
                                              .descriptorSetCount = 1,
                                              .pSetLayouts = &layout->handle};
    result = vk->AllocateDescriptorSets(device->handle, &info, set);
    if (result != VK_SUCCESS)
        vk->DestroyDescriptorPool(device->handle, *pool, device->allocator);
    return stw_check_gpu(context, result, "vkAllocateDescriptorSets");
}
