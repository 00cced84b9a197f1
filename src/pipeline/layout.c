/* Descriptor set layouts and pipeline layouts. */
#include "base/bits.h"
#include "pipeline/pipelines.h"

#include <string.h>

/* Its own key, up to the last binding in use. */
typedef struct set_state {
    VkDescriptorSetLayoutCreateFlags flags;
    uint32_t count;
    stow_set_binding bindings[STOW_MAX_SET_BINDINGS];
} set_state;
_Static_assert(sizeof(stow_set_binding) == 5 * sizeof(uint32_t), "a key has no padding");

static stow_result build_set_layout(void *user, stw_state_entry *entry, uint64_t *handle)
{
    stow_pipelines *pipelines = user;
    set_state state;
    memcpy(&state, entry->key, entry->size);
    VkDescriptorSetLayoutBinding bindings[STOW_MAX_SET_BINDINGS];
    VkDescriptorBindingFlags flags[STOW_MAX_SET_BINDINGS];
    VkDescriptorBindingFlags any_flags = 0;
    for (uint32_t i = 0; i < state.count; i++) {
        const stow_set_binding *from = &state.bindings[i];
        bindings[i] = (VkDescriptorSetLayoutBinding){from->binding, from->type, from->count,
                                                     from->stages, NULL};
        flags[i] = from->flags;
        any_flags |= from->flags;
    }
    const VkDescriptorSetLayoutBindingFlagsCreateInfo with_flags = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO,
        .bindingCount = state.count,
        .pBindingFlags = flags};
    const VkDescriptorSetLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .pNext = any_flags ? &with_flags : NULL,
        .flags = state.flags,
        .bindingCount = state.count,
        .pBindings = bindings};

    const stw_pipeline_driver *driver = &pipelines->driver;
    VkDescriptorSetLayout layout = VK_NULL_HANDLE;
    const VkResult result = stw_device_vk(&driver->device)
                                ->CreateDescriptorSetLayout(driver->device.handle, &info,
                                                            driver->device.allocator, &layout);
    entry->id = stw_pipelines_new_id(pipelines);
    *handle = (uint64_t)layout;
    return stw_check_vulkan(&driver->host, result, "vkCreateDescriptorSetLayout");
}

static stow_result resolve_set(const stow_host *host, const stow_set_layout_desc *desc,
                               set_state *state)
{
    bool numbered = false;
    for (uint32_t i = 0; i < desc->binding_count; i++)
        numbered |= desc->bindings[i].binding != 0;
    state->flags = desc->flags;
    state->count = desc->binding_count;
    for (uint32_t i = 0; i < desc->binding_count; i++) {
        stow_set_binding binding = desc->bindings[i];
        if (!numbered)
            binding.binding = i;
        if (!binding.count)
            binding.count = 1;
        if (!binding.stages)
            binding.stages = binding.type == VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT
                                 ? VK_SHADER_STAGE_FRAGMENT_BIT
                                 : VK_SHADER_STAGE_ALL;
        if (binding.flags & VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT)
            state->flags |= VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT;

        uint32_t at = i;
        for (; at && state->bindings[at - 1].binding > binding.binding; at--)
            state->bindings[at] = state->bindings[at - 1];
        if (at && state->bindings[at - 1].binding == binding.binding)
            return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT, "binding %u is given twice",
                            binding.binding);
        state->bindings[at] = binding;
    }
    return STOW_OK;
}

stow_result stow_set_layout_get(stow_pipelines *pipelines, const stow_set_layout_desc *desc,
                                stow_set_layout *layout)
{
    static const stow_set_layout_desc empty = {0};
    desc = desc ? desc : &empty;
    if (layout)
        *layout = (stow_set_layout){0};
    if (!pipelines || !layout || (desc->binding_count && !desc->bindings))
        return stw_pipelines_fail_null(pipelines, __func__);
    const stow_host *host = &pipelines->driver.host;
    set_state state;
    stow_result result = stw_pipelines_check_limit(pipelines, desc->binding_count,
                                                   STOW_MAX_SET_BINDINGS, "bindings");
    if (result == STOW_OK)
        result = resolve_set(host, desc, &state);
    if (result != STOW_OK)
        return result;

    const stw_state_key key = stw_state_key_of(&state, offsetof(set_state, bindings) +
                                                           state.count * sizeof *state.bindings);
    stw_state_object made;
    result = stw_state_table_get(&pipelines->set_layouts, host, &key, build_set_layout, pipelines,
                                 &made);
    if (result == STOW_OK)
        *layout = (stow_set_layout){(VkDescriptorSetLayout)made.handle, made.entry->id};
    return result;
}

/* Its own key. */
typedef struct layout_state {
    stow_set_layout sets[STOW_MAX_SETS];
    uint32_t set_count;
    VkPushConstantRange push_constants;
} layout_state;
_Static_assert(sizeof(layout_state) == 16 * STOW_MAX_SETS + 16, "a key has no padding");

static stow_result build_pipeline_layout(void *user, stw_state_entry *entry, uint64_t *handle)
{
    stow_pipelines *pipelines = user;
    layout_state state;
    memcpy(&state, entry->key, sizeof state);
    VkDescriptorSetLayout sets[STOW_MAX_SETS];
    for (uint32_t i = 0; i < state.set_count; i++)
        sets[i] = state.sets[i].handle;
    const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = state.set_count,
                                             .pSetLayouts = sets,
                                             .pushConstantRangeCount =
                                                 state.push_constants.size ? 1 : 0,
                                             .pPushConstantRanges = &state.push_constants};

    const stw_pipeline_driver *driver = &pipelines->driver;
    VkPipelineLayout layout = VK_NULL_HANDLE;
    const VkResult result =
        stw_device_vk(&driver->device)
            ->CreatePipelineLayout(driver->device.handle, &info, driver->device.allocator, &layout);
    entry->id = stw_pipelines_new_id(pipelines);
    *handle = (uint64_t)layout;
    return stw_check_vulkan(&driver->host, result, "vkCreatePipelineLayout");
}

static stow_result resolve_layout(stow_pipelines *pipelines, const stow_pipeline_layout_desc *desc,
                                  layout_state *state)
{
    for (uint32_t i = 0; i < STOW_MAX_SETS; i++)
        if (desc->sets[i].handle || desc->sets[i].id)
            state->set_count = i + 1;
    const uint32_t push_size = desc->push_constant_size;
    if (push_size % 4)
        return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                        "push_constant_size %u is not a multiple of 4", push_size);
    if (push_size)
        state->push_constants = (VkPushConstantRange){
            (uint32_t)stw_or_default(desc->push_constant_stages, VK_SHADER_STAGE_ALL), 0,
            push_size};

    const VkPhysicalDeviceLimits *limits = &pipelines->driver.properties.limits;
    stow_result result = stw_pipelines_check_limit(
        pipelines, push_size, limits->maxPushConstantsSize, "bytes of push constants");
    if (result == STOW_OK)
        result = stw_pipelines_check_limit(pipelines, state->set_count,
                                           limits->maxBoundDescriptorSets, "descriptor sets");
    for (uint32_t i = 0; result == STOW_OK && i < state->set_count; i++) {
        stow_set_layout *set = &state->sets[i];
        *set = desc->sets[i];
        result =
            stw_pipelines_check_id(pipelines, set->id, set->handle != VK_NULL_HANDLE, "set layout");
        if (result == STOW_OK && !set->id)
            result = stow_set_layout_get(pipelines, &(stow_set_layout_desc){0}, set);
    }
    return result;
}

stow_result stow_pipeline_layout_get(stow_pipelines *pipelines,
                                     const stow_pipeline_layout_desc *desc,
                                     stow_pipeline_layout *layout)
{
    static const stow_pipeline_layout_desc empty = {0};
    desc = desc ? desc : &empty;
    if (layout)
        *layout = (stow_pipeline_layout){0};
    if (!pipelines || !layout)
        return stw_pipelines_fail_null(pipelines, __func__);
    layout_state state = {0};
    stow_result result = resolve_layout(pipelines, desc, &state);
    if (result != STOW_OK)
        return result;

    const stw_state_key key = stw_state_key_of(&state, sizeof state);
    stw_state_object made;
    result = stw_state_table_get(&pipelines->pipeline_layouts, &pipelines->driver.host, &key,
                                 build_pipeline_layout, pipelines, &made);
    if (result == STOW_OK)
        *layout = (stow_pipeline_layout){(VkPipelineLayout)made.handle, made.entry->id};
    return result;
}

stow_result stw_pipeline_layout_resolve(stow_pipelines *pipelines, stow_pipeline_layout given,
                                        stow_pipeline_layout *layout)
{
    *layout = given;
    if (given.handle || given.id)
        return stw_pipelines_check_id(pipelines, given.id, given.handle != VK_NULL_HANDLE,
                                      "pipeline layout");
    const stw_state_entry *empty = stw_load(&pipelines->empty_layout);
    if (!empty) {
        const stw_state_key key = stw_state_key_of(&(layout_state){0}, sizeof(layout_state));
        stw_state_object made;
        const stow_result result =
            stw_state_table_get(&pipelines->pipeline_layouts, &pipelines->driver.host, &key,
                                build_pipeline_layout, pipelines, &made);
        if (result != STOW_OK)
            return result;
        empty = made.entry;
        stw_store(&pipelines->empty_layout, empty);
    }
    *layout = (stow_pipeline_layout){(VkPipelineLayout)stw_load(&empty->handle), empty->id};
    return STOW_OK;
}
