#include "frame/binding.h"

#include "vulkan/usage.h"

#include <inttypes.h>

static VkDescriptorType type_of(const stow_binding_desc *desc)
{
    return desc->storage ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC
                         : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
}

uint32_t stw_binding_alignment(const stow_context *context, const stw_binding *binding)
{
    /* Views of texel buffers are not made for a frame's data. */
    VkFlags64 usage =
        context->device.push_usage & ~(VkFlags64)(VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT |
                                                  VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT);
    if (binding && binding->desc.storage)
        usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    else if (binding)
        usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
    return (uint32_t)stw_usage_alignment(&context->device, usage);
}

static stow_result add_binding(stow_context *context, const stow_binding_desc *desc)
{
    stw_frames *frames = context->frames;
    if (frames->binding_count == STOW_MAX_BINDINGS)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT, "a context has at most %u bindings",
                        STOW_MAX_BINDINGS);
    const VkDescriptorSetLayoutBinding only = {
        .descriptorType = type_of(desc), .descriptorCount = 1, .stageFlags = desc->stages};
    const VkDescriptorSetLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = 1,
        .pBindings = &only};
    stw_binding *binding = &frames->bindings[frames->binding_count];
    binding->desc = *desc;
    const stow_result result = stw_check_gpu(
        context,
        stw_vk(context)->CreateDescriptorSetLayout(context->device.handle, &info,
                                                   context->device.allocator, &binding->layout),
        "vkCreateDescriptorSetLayout");
    frames->binding_count += result == STOW_OK;
    return result;
}

stow_result stow_binding_get(stow_context *context, const stow_binding_desc *desc,
                             stow_binding *binding, VkDescriptorSetLayout *layout)
{
    static const stow_binding_desc defaults = {0};
    desc = desc ? desc : &defaults;
    stw_frames *frames = context->frames;
    const VkPhysicalDeviceLimits *limits = &context->device.limits;
    const stow_binding_desc wanted = {desc->storage, stw_or_default(desc->range, STOW_KIB(16)),
                                      stw_or_default32(desc->stages, VK_SHADER_STAGE_ALL)};
    const VkDeviceSize longest =
        stw_min(wanted.storage ? limits->maxStorageBufferRange : limits->maxUniformBufferRange,
                STOW_MAX_PUSH_SIZE / 2);
    *binding = (stow_binding){0};
    *layout = VK_NULL_HANDLE;
    stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    if (wanted.range > longest)
        return stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                        "a binding's range is at most %" PRIu64 " here, not %" PRIu64, longest,
                        wanted.range);

    stw_mutex_lock(&frames->lock);
    uint32_t at = 0;
    while (at < frames->binding_count && (frames->bindings[at].desc.storage != wanted.storage ||
                                          frames->bindings[at].desc.range != wanted.range ||
                                          frames->bindings[at].desc.stages != wanted.stages))
        at++;
    if (at == frames->binding_count)
        result = add_binding(context, &wanted);
    if (result == STOW_OK) {
        binding->id = at + 1;
        *layout = frames->bindings[at].layout;
    }
    stw_mutex_unlock(&frames->lock);
    return result;
}

static VkResult create_pool(stow_context *context, stw_heap_buffer *buffer)
{
    const VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, STOW_MAX_BINDINGS},
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, STOW_MAX_BINDINGS}};
    const VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                             .maxSets = STOW_MAX_BINDINGS,
                                             .poolSizeCount = STW_COUNT_OF(sizes),
                                             .pPoolSizes = sizes};
    VkDescriptorPool pool;
    const VkResult result = stw_vk(context)->CreateDescriptorPool(context->device.handle, &info,
                                                                  context->device.allocator, &pool);
    if (result == VK_SUCCESS)
        buffer->pool = pool;
    return result;
}

stow_result stw_binding_prepare_set(stow_context *context, stw_heap_buffer *buffer,
                                    uint32_t binding)
{
    if (buffer->sets[binding])
        return STOW_OK;
    const stw_binding *entry = &context->frames->bindings[binding];
    VkResult result = buffer->pool ? VK_SUCCESS : create_pool(context, buffer);
    const VkDescriptorSetAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                              .descriptorPool = buffer->pool,
                                              .descriptorSetCount = 1,
                                              .pSetLayouts = &entry->layout};
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .descriptorCount = 1,
                                  .descriptorType = type_of(&entry->desc),
                                  .pBufferInfo = &(VkDescriptorBufferInfo){
                                      buffer->base.backing->range.handle, 0, entry->desc.range}};
    if (result == VK_SUCCESS)
        result =
            stw_vk(context)->AllocateDescriptorSets(context->device.handle, &info, &write.dstSet);
    if (result == VK_SUCCESS) {
        stw_vk(context)->UpdateDescriptorSets(context->device.handle, 1, &write, 0, NULL);
        buffer->sets[binding] = write.dstSet;
    }
    return stw_check_gpu(context, result, "making a frame heap's descriptor set");
}

void stw_bindings_destroy(stow_context *context)
{
    for (uint32_t at = 0; at < context->frames->binding_count; at++)
        stw_vk(context)->DestroyDescriptorSetLayout(context->device.handle,
                                                    context->frames->bindings[at].layout,
                                                    context->device.allocator);
}
