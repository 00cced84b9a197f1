/* Pipeline barriers. The older form is read as the newer. */
#include "work.h"

#include "base/hash.h"

/* What discarded texels turn into, so that code which counts on them gets wrong bytes. */
#define DISCARDED 0xCD

static void run_global(stow_sim *sim, sim_order *order, const sim_command *command)
{
    stw_sim_order_barrier(sim, order, &command->barrier.barrier.dependency);
}

static void run_buffer(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_buffer_range *range = &command->barrier.bytes;
    stw_sim_resource_barrier(sim, order, range->buffer, range->offset, range->offset + range->size,
                             &command->barrier.barrier);
}

bool stw_sim_reserve_layouts(stow_sim *sim, sim_resource *image)
{
    if (image->layouts)
        return true;
    const uint32_t count = stw_sim_subresource_count(&image->shape);
    image->layouts = stw_sim_alloc(sim, count * sizeof *image->layouts);
    for (uint32_t index = 0; image->layouts && index < count; index++)
        image->layouts[index] = image->initial_layout;
    return image->layouts != NULL;
}

void stw_sim_set_layout(stow_sim *sim, sim_resource *image, const sim_run *run,
                        VkImageLayout layout)
{
    sim->broken |= !stw_sim_reserve_layouts(sim, image);
    for (uint32_t index = run->begin; image->layouts && index < run->end; index++)
        image->layouts[index] = layout;
}

void stw_sim_discard(stow_sim *sim, const sim_resource *image, const sim_run *run)
{
    uint8_t *bytes =
        image->written && stw_sim_moves_bytes(sim) ? stw_sim_resource_bytes(sim, image) : NULL;
    const VkSubresourceLayout layout = stw_sim_subresource_layout(&image->shape, run->first);
    if (bytes)
        memset(bytes + layout.offset, DISCARDED,
               (size_t)(layout.arrayPitch * (run->end - run->begin)));
}

static void run_image(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_barrier *barrier = &command->barrier.barrier;
    sim_resource *image = command->barrier.subresources.image;
    for (sim_run run = {0}; stw_sim_next_run(&command->barrier.subresources, &run);) {
        stw_sim_resource_barrier(sim, order, image, run.begin, run.end, barrier);
        /* A transfer's one transition has happened with its release. */
        if (barrier->kind == SIM_ACQUIRE)
            continue;
        if (barrier->discards)
            stw_sim_discard(sim, image, &run);
        else if (barrier->kind != SIM_ACQUIRE_EXTERNAL &&
                 command->barrier.old_layout != VK_IMAGE_LAYOUT_UNDEFINED)
            stw_sim_check_layout(sim, image, &run, command->barrier.old_layout);
        if (barrier->changes_layout || barrier->kind == SIM_ACQUIRE_EXTERNAL)
            stw_sim_set_layout(sim, image, &run, command->barrier.new_layout);
    }
}

static bool is_external(uint32_t family)
{
    return family == VK_QUEUE_FAMILY_EXTERNAL || family == VK_QUEUE_FAMILY_FOREIGN_EXT;
}

static sim_barrier_kind kind_of(sim_recorder *recorder, const sim_resource *resource, uint32_t from,
                                uint32_t to, bool changes_layout)
{
    if (from == to || resource->concurrent ||
        !SIM_CHECK(recorder->sim,
                   (from == recorder->family || to == recorder->family) &&
                       from != VK_QUEUE_FAMILY_IGNORED && to != VK_QUEUE_FAMILY_IGNORED,
                   OWNERSHIP, "queue family %u cannot pass %s from %d to %d", recorder->family,
                   SIM_LABEL(resource), (int)from, (int)to))
        return changes_layout ? SIM_TRANSITION : SIM_PLAIN_BARRIER;
    return from == recorder->family ? SIM_RELEASE
           : is_external(from)      ? SIM_ACQUIRE_EXTERNAL
                                    : SIM_ACQUIRE;
}

static sim_dependency checked_dependency(sim_recorder *recorder, const VkMemoryBarrier2 *masks,
                                         sim_barrier_kind kind)
{
    /* A release ignores its destination accesses, and an acquire its source's. */
    const bool acquires = kind == SIM_ACQUIRE || kind == SIM_ACQUIRE_EXTERNAL;
    stw_sim_check_scope(recorder->sim, recorder->family, masks->srcStageMask,
                        acquires ? 0 : masks->srcAccessMask);
    stw_sim_check_scope(recorder->sim, recorder->family, masks->dstStageMask,
                        kind == SIM_RELEASE ? 0 : masks->dstAccessMask);
    return stw_sim_dependency(masks);
}

/* Either form of barrier, as masks. */
#define MASKS(barrier, source, target)                                                             \
    ((VkMemoryBarrier2){.srcStageMask = (source),                                                  \
                        .srcAccessMask = (barrier).srcAccessMask,                                  \
                        .dstStageMask = (target),                                                  \
                        .dstAccessMask = (barrier).dstAccessMask})
#define MASKS_2(barrier) MASKS(barrier, (barrier).srcStageMask, (barrier).dstStageMask)

/* Over a real device, where draws change layouts unseen, a barrier only keeps its resource alive.
 */
static bool is_modelled(const sim_recorder *recorder)
{
    return recorder->recording && !recorder->sim->over_real;
}

static void add_global(sim_recorder *recorder, VkMemoryBarrier2 masks)
{
    if (is_modelled(recorder))
        stw_sim_emit(recorder, &(sim_command){.run = run_global,
                                              .barrier.barrier.dependency = checked_dependency(
                                                  recorder, &masks, SIM_PLAIN_BARRIER)});
}

static void add_buffer(sim_recorder *recorder, VkMemoryBarrier2 masks,
                       const VkBufferMemoryBarrier *info)
{
    sim_buffer_range range = {SIM_USE_RESOURCE(recorder, BUFFER, info->buffer, 0), info->offset,
                              info->size};
    if (!is_modelled(recorder) || !stw_sim_check_bytes(recorder->sim, &range))
        return;
    const uint64_t shared[] = {info->srcQueueFamilyIndex, info->dstQueueFamilyIndex, range.offset,
                               range.size};
    sim_barrier barrier = {.kind = kind_of(recorder, range.buffer, info->srcQueueFamilyIndex,
                                           info->dstQueueFamilyIndex, false),
                           .transfer = stw_hash(shared, sizeof shared) | 1};
    barrier.dependency = checked_dependency(recorder, &masks, barrier.kind);
    stw_sim_emit(recorder, &(sim_command){.run = run_buffer,
                                          .barrier = {.bytes = range, .barrier = barrier}});
}

static VkImageUsageFlags usage_for(VkImageLayout layout)
{
    switch (layout) {
    case VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL: return VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    case VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL: return VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    case VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL: return VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    case VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL:
        return VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    case VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL:
        return VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
    default: return ~0U;
    }
}

void stw_sim_check_layout_usage(stow_sim *sim, const sim_resource *image, VkImageLayout from,
                                VkImageLayout to)
{
    SIM_REQUIRE(sim, image->usage & usage_for(from) && image->usage & usage_for(to), MISSING_USAGE,
                "%s lacks the usage for layout %d or %d", SIM_LABEL(image), (int)from, (int)to);
}

static void add_image(sim_recorder *recorder, VkMemoryBarrier2 masks,
                      const VkImageMemoryBarrier *info)
{
    stow_sim *sim = recorder->sim;
    sim_image_range range = {SIM_USE_RESOURCE(recorder, IMAGE, info->image, 0),
                             info->subresourceRange};
    if (!is_modelled(recorder) || !stw_sim_check_subresources(sim, &range))
        return;
    const sim_resource *image = range.image;
    const VkImageLayout from = info->oldLayout;
    const VkImageLayout to = info->newLayout;
    SIM_REQUIRE(sim, range.range.aspectMask == image->shape.facts.aspects, REGION_MISMATCH,
                "a barrier on %s must name both depth and stencil", SIM_LABEL(image));
    SIM_REQUIRE(sim,
                from == to ||
                    (to != VK_IMAGE_LAYOUT_UNDEFINED && to != VK_IMAGE_LAYOUT_PREINITIALIZED),
                LAYOUT, "%s cannot go to layout %d", SIM_LABEL(image), (int)to);
    stw_sim_check_layout_usage(sim, image, from, to);

    const uint64_t shared[] = {info->srcQueueFamilyIndex, info->dstQueueFamilyIndex, (uint64_t)from,
                               (uint64_t)to, stw_hash(&range.range, sizeof range.range)};
    sim_barrier barrier = {.kind = kind_of(recorder, image, info->srcQueueFamilyIndex,
                                           info->dstQueueFamilyIndex, from != to),
                           .discards = from == VK_IMAGE_LAYOUT_UNDEFINED && from != to,
                           .changes_layout = from != to,
                           .transfer = stw_hash(shared, sizeof shared) | 1};
    barrier.dependency = checked_dependency(recorder, &masks, barrier.kind);
    stw_sim_emit(recorder, &(sim_command){.run = run_image,
                                          .barrier = {.subresources = range,
                                                      .old_layout = from,
                                                      .new_layout = to,
                                                      .barrier = barrier}});
}

/* Resources go first, so that they meet the order as it was before this command. */
static VKAPI_ATTR void VKAPI_CALL
pipeline_barrier(VkCommandBuffer handle, VkPipelineStageFlags source, VkPipelineStageFlags target,
                 VkDependencyFlags flags, uint32_t global_count, const VkMemoryBarrier *globals,
                 uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                 const VkImageMemoryBarrier *images)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdPipelineBarrier, SIM_ANY_QUEUE);
    if (!source || !target)
        SIM_REQUIRE_FEATURE(recorder.sim, SYNCHRONIZATION_2);
    for (uint32_t at = 0; at < buffer_count; at++)
        add_buffer(&recorder, MASKS(buffers[at], source, target), &buffers[at]);
    for (uint32_t at = 0; at < image_count; at++)
        add_image(&recorder, MASKS(images[at], source, target), &images[at]);
    for (uint32_t at = 0; at < global_count; at++)
        add_global(&recorder, MASKS(globals[at], source, target));
    if (!global_count)
        add_global(&recorder, (VkMemoryBarrier2){.srcStageMask = source, .dstStageMask = target});
    SIM_FINISH(&recorder, vkCmdPipelineBarrier, handle, source, target, flags, global_count,
               globals, buffer_count, buffers, image_count, images);
}

#define STAGES_ONLY(barrier)                                                                       \
    ((VkMemoryBarrier2){.srcStageMask = (barrier).srcStageMask,                                    \
                        .dstStageMask = (barrier).dstStageMask})

static VKAPI_ATTR void VKAPI_CALL pipeline_barrier_2(VkCommandBuffer handle,
                                                     const VkDependencyInfo *info)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdPipelineBarrier2, SIM_ANY_QUEUE);
    SIM_REQUIRE_FEATURE(recorder.sim, SYNCHRONIZATION_2);
    for (uint32_t at = 0; at < info->bufferMemoryBarrierCount; at++) {
        const VkBufferMemoryBarrier2 *one = &info->pBufferMemoryBarriers[at];
        add_buffer(&recorder, MASKS_2(*one),
                   &(VkBufferMemoryBarrier){.srcQueueFamilyIndex = one->srcQueueFamilyIndex,
                                            .dstQueueFamilyIndex = one->dstQueueFamilyIndex,
                                            .buffer = one->buffer,
                                            .offset = one->offset,
                                            .size = one->size});
    }
    for (uint32_t at = 0; at < info->imageMemoryBarrierCount; at++) {
        const VkImageMemoryBarrier2 *one = &info->pImageMemoryBarriers[at];
        add_image(&recorder, MASKS_2(*one),
                  &(VkImageMemoryBarrier){.oldLayout = one->oldLayout,
                                          .newLayout = one->newLayout,
                                          .srcQueueFamilyIndex = one->srcQueueFamilyIndex,
                                          .dstQueueFamilyIndex = one->dstQueueFamilyIndex,
                                          .image = one->image,
                                          .subresourceRange = one->subresourceRange});
    }
    for (uint32_t at = 0; at < info->memoryBarrierCount; at++)
        add_global(&recorder, info->pMemoryBarriers[at]);
    for (uint32_t at = 0; at < info->bufferMemoryBarrierCount; at++)
        add_global(&recorder, STAGES_ONLY(info->pBufferMemoryBarriers[at]));
    for (uint32_t at = 0; at < info->imageMemoryBarrierCount; at++)
        add_global(&recorder, STAGES_ONLY(info->pImageMemoryBarriers[at]));
    SIM_FINISH(&recorder, vkCmdPipelineBarrier2, handle, info);
}

void stw_sim_add_barriers(sim_functions *table)
{
    table->vkCmdPipelineBarrier = pipeline_barrier;
    table->vkCmdPipelineBarrier2 = pipeline_barrier_2;
}
