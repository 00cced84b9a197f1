#include "transfer/dispatch.h"

#include "transfer/state.h"
#include "vulkan/barrier.h"

static bool create_set_pool(stow_context *context, stw_kernel_variant variant, stw_set_pool *pool)
{
    const stw_device *device = &context->device;
    VkDescriptorPoolSize sizes[STW_KERNEL_BINDINGS];
    for (uint32_t at = 0; at < STW_KERNEL_BINDINGS; at++)
        sizes[at] = (VkDescriptorPoolSize){stw_kernel_binding_type(variant, at), STW_SETS_PER_POOL};
    const VkDescriptorPoolCreateInfo pool_info = {.sType =
                                                      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                                  .maxSets = STW_SETS_PER_POOL,
                                                  .poolSizeCount = STW_KERNEL_BINDINGS,
                                                  .pPoolSizes = sizes};
    if (device->vk.CreateDescriptorPool(device->handle, &pool_info, device->allocator,
                                        &pool->handle) != VK_SUCCESS)
        return false;
    VkDescriptorSetLayout layouts[STW_SETS_PER_POOL];
    for (size_t at = 0; at < STW_SETS_PER_POOL; at++)
        layouts[at] = context->transfers->kernel.pipelines[variant].set_layout;
    const VkDescriptorSetAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                              .descriptorPool = pool->handle,
                                              .descriptorSetCount = STW_SETS_PER_POOL,
                                              .pSetLayouts = layouts};
    if (device->vk.AllocateDescriptorSets(device->handle, &info, pool->sets) == VK_SUCCESS)
        return true;
    device->vk.DestroyDescriptorPool(device->handle, pool->handle, device->allocator);
    return false;
}

VkDescriptorSet stw_take_kernel_set(const stw_dispatcher *dispatcher, stw_kernel_variant variant)
{
    stow_context *context = dispatcher->context;
    stw_kernel_sets *sets = dispatcher->sets;
    if (!sets || !context->transfers->kernel.pipelines[variant].handle)
        return VK_NULL_HANDLE;
    const size_t pool = sets->used[variant] / STW_SETS_PER_POOL;
    if (pool == sets->pools[variant].count) {
        if (!stw_array_reserve(&context->host, &sets->pools[variant], 1) ||
            !create_set_pool(context, variant, &sets->pools[variant].items[pool]))
            return VK_NULL_HANDLE;
        sets->pools[variant].count++;
    }
    return sets->pools[variant].items[pool].sets[sets->used[variant]++ % STW_SETS_PER_POOL];
}

VkImageView stw_take_kernel_view(const stw_dispatcher *dispatcher, const stw_op *op)
{
    stow_context *context = dispatcher->context;
    const stw_device *device = &context->device;
    const stw_image_backing *image = (const stw_image_backing *)op->backing.backing;
    if (image->storage_view)
        return image->storage_view;
    const VkImageViewCreateInfo info = {.sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
                                        .image = op->image.handle,
                                        .viewType = VK_IMAGE_VIEW_TYPE_2D,
                                        .format = op->image.format,
                                        .subresourceRange = op->range};
    stw_kernel_sets *sets = dispatcher->sets;
    VkImageView view;
    if (!stw_array_reserve(&context->host, &sets->views, 1) ||
        device->vk.CreateImageView(device->handle, &info, device->allocator, &view) != VK_SUCCESS)
        return VK_NULL_HANDLE;
    sets->views.items[sets->views.count++] = view;
    return view;
}

void stw_reuse_kernel_sets(stow_context *context, stw_kernel_sets *sets)
{
    const stw_device *device = &context->device;
    for (size_t at = 0; at < sets->views.count; at++)
        device->vk.DestroyImageView(device->handle, sets->views.items[at], device->allocator);
    sets->views.count = 0;
    memset(sets->used, 0, sizeof sets->used);
}

void stw_kernel_sets_destroy(stow_context *context, stw_kernel_sets *sets)
{
    const stw_device *device = &context->device;
    stw_reuse_kernel_sets(context, sets);
    stw_array_release(&context->host, &sets->views);
    for (size_t variant = 0; variant < STW_KERNEL_VARIANTS; variant++) {
        for (size_t at = 0; at < sets->pools[variant].count; at++)
            device->vk.DestroyDescriptorPool(device->handle, sets->pools[variant].items[at].handle,
                                             device->allocator);
        stw_array_release(&context->host, &sets->pools[variant]);
    }
}

VkDescriptorBufferInfo stw_record_table(const stw_dispatcher *dispatcher, const stw_piece *table,
                                        size_t entries)
{
    const stw_kernel *kernel = &dispatcher->context->transfers->kernel;
    const VkDeviceSize size = entries * sizeof(stw_piece);
    STW_ASSERT(entries && entries <= STW_TABLE_ENTRIES);
    stw_vk(dispatcher->context)
        ->CmdUpdateBuffer(dispatcher->commands, kernel->table, 0, size, table);
    return (VkDescriptorBufferInfo){kernel->table, 0, size};
}

/* The whole words that hold a window, from an offset at which a descriptor may start. */
static VkDescriptorBufferInfo describe_window(const stw_device *device,
                                              const stw_kernel_window *window)
{
    const VkDeviceSize alignment = stw_max(device->limits.minStorageBufferOffsetAlignment, 4);
    const VkDeviceSize start = stw_align_down(window->start, alignment);
    return (VkDescriptorBufferInfo){window->buffer, start, stw_align_up(window->end, 4) - start};
}

static void stage_barrier(const stw_dispatcher *dispatcher, VkPipelineStageFlags from,
                          VkAccessFlags writes, VkPipelineStageFlags to, VkAccessFlags accesses)
{
    stw_record_barrier(&dispatcher->context->device, dispatcher->commands,
                       &(stw_barrier){.from = {from, writes}, .to = {to, accesses}});
}

/* A barrier on each side chains the dispatch to the transfer stage, so whatever orders the batch's
 * copies orders it too. They also guard the table, and keep the dispatch apart from other commands,
 * since validation takes it to touch all that its descriptors cover. */
void stw_record_dispatch(const stw_dispatcher *dispatcher, const stw_dispatch *dispatch)
{
    const stw_device *device = &dispatcher->context->device;
    const stw_kernel_pipeline *pipeline =
        &dispatcher->context->transfers->kernel.pipelines[dispatch->variant];
    const VkDescriptorBufferInfo buffers[STW_KERNEL_BINDINGS] = {
        dispatch->table, describe_window(device, &dispatch->source),
        describe_window(device, &dispatch->target)};
    const VkDescriptorImageInfo image = {VK_NULL_HANDLE, dispatch->image, VK_IMAGE_LAYOUT_GENERAL};
    /* Each write reads only the information that its type calls for. */
    VkWriteDescriptorSet writes[STW_KERNEL_BINDINGS];
    for (uint32_t at = 0; at < STW_KERNEL_BINDINGS; at++)
        writes[at] =
            (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = dispatch->set,
                                   .dstBinding = at,
                                   .descriptorCount = 1,
                                   .descriptorType = stw_kernel_binding_type(dispatch->variant, at),
                                   .pImageInfo = &image,
                                   .pBufferInfo = &buffers[at]};
    device->vk.UpdateDescriptorSets(device->handle, STW_KERNEL_BINDINGS, writes, 0, NULL);

    const uint32_t biases[] = {(uint32_t)(dispatch->source.origin - buffers[1].offset),
                               (uint32_t)(dispatch->target.origin - buffers[2].offset)};
    VkCommandBuffer commands = dispatcher->commands;
    stage_barrier(dispatcher, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT,
                  VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                  VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
    device->vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
    device->vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0,
                                     1, &dispatch->set, 0, NULL);
    device->vk.CmdPushConstants(commands, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                sizeof biases, biases);
    device->vk.CmdDispatch(commands, (uint32_t)(dispatch->table.range / sizeof(stw_piece)), 1, 1);
    stage_barrier(dispatcher, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
                  VK_PIPELINE_STAGE_TRANSFER_BIT,
                  VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT);
}
