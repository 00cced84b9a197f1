/* The barriers that a change of tenant needs.
 *
 * A transient waits for the stages of those that had its bytes earlier in the plan. Where it is the
 * plan's first tenant of some bytes it waits for all commands, since anything may have been there:
 * the last tenant of the frame before, one of another plan, or one of a frame that was given up. */
#include "transient/state.h"
#include "vulkan/barrier.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    READ_AND_WRITE = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
    IMAGES_PER_COMMAND = 32
};

static int compare_first_passes(const void *a, const void *b)
{
    const stw_stay *first = *(stw_stay *const *)a;
    const stw_stay *second = *(stw_stay *const *)b;
    if (first->first_pass != second->first_pass)
        return first->first_pass < second->first_pass ? -1 : 1;
    return (int)first->index - (int)second->index;
}

stow_result stw_find_openings(const stw_planning *job)
{
    stw_plan *plan = job->plan;
    stw_stay **sorted = plan->by_first_pass.items;
    for (size_t at = 0; at < plan->stays.count; at++)
        sorted[plan->by_first_pass.count++] = &plan->stays.items[at];
    qsort(sorted, plan->stays.count, sizeof(stw_stay *), compare_first_passes);
    stw_opening *opening = NULL;
    /* The opening's first stay that names one queue, and so the pass's. */
    const stw_stay *leader = NULL;
    for (size_t at = 0; at < plan->stays.count; at++) {
        const stw_stay *stay = sorted[at];
        if (!opening || opening->pass != stay->first_pass) {
            opening = &plan->openings.items[plan->openings.count++];
            *opening = (stw_opening){.pass = stay->first_pass, .stays = sorted + at};
            leader = NULL;
        }
        opening->stay_count++;
        if (stw_is_power_of_two(stay->queues) && !leader)
            leader = stay;
        else if (stw_is_power_of_two(stay->queues) && stay->queues != leader->queues)
            return stw_fail(&job->context->host, STOW_ERROR_INVALID_ARGUMENT,
                            "%s and %s begin in pass %" PRIu32 ", but on different queues",
                            stw_label_transient(job->desc, leader->index).text,
                            stw_label_transient(job->desc, stay->index).text, opening->pass);
    }
    return STOW_OK;
}

static int compare_offsets(const void *a, const void *b)
{
    const VkDeviceSize first = (*(const stw_stay *const *)a)->offset;
    const VkDeviceSize second = (*(const stw_stay *const *)b)->offset;
    return (first > second) - (first < second);
}

static VkPipelineStageFlags stages_awaited(const stw_stay *stay, stw_stay *const *by_offset,
                                           size_t count)
{
    const VkDeviceSize end = stay->offset + stay->size;
    VkPipelineStageFlags stages = 0;
    /* Earlier tenants have had all of its bytes up to here. */
    VkDeviceSize covered = stay->offset;
    for (size_t at = 0; at < count && by_offset[at]->offset < end; at++) {
        const stw_stay *other = by_offset[at];
        if (other->heap != stay->heap || other->last_pass >= stay->first_pass ||
            other->offset + other->size <= stay->offset)
            continue;
        stages |= other->stages;
        if (other->offset <= covered)
            covered = stw_max(covered, other->offset + other->size);
    }
    return covered >= end ? stages : VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
}

/* False when out of host memory. */
static bool find_awaited_stages(const stow_host *host, stw_plan *plan)
{
    const size_t count = plan->stays.count;
    stw_stay **by_offset = stw_alloc(host, count * sizeof(stw_stay *));
    if (!by_offset)
        return false;
    memcpy(by_offset, plan->by_first_pass.items, count * sizeof(stw_stay *));
    qsort(by_offset, count, sizeof(stw_stay *), compare_offsets);
    for (size_t at = 0; at < count; at++)
        by_offset[at]->awaited = stages_awaited(by_offset[at], by_offset, count);
    stw_release(host, by_offset, count * sizeof(stw_stay *));
    return true;
}

typedef enum handover_kind {
    PLAIN,
    BEFORE_POISON,
    AFTER_POISON,
    HANDOVER_KINDS
} handover_kind;

/* The memory barrier is for buffers, and for what earlier tenants wrote through other handles. The
 * plan has room for the images' barriers. */
static stw_handover add_handover(stw_plan *plan, const stw_opening *opening, handover_kind kind)
{
    VkMemoryBarrier2 memory = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
                               .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                               .dstAccessMask = READ_AND_WRITE};
    for (uint32_t at = 0; at < opening->stay_count; at++) {
        memory.srcStageMask |= opening->stays[at]->awaited;
        memory.dstStageMask |= opening->stays[at]->stages;
    }
    if (kind == BEFORE_POISON)
        memory.dstStageMask = VK_PIPELINE_STAGE_TRANSFER_BIT;
    if (kind == AFTER_POISON)
        memory.srcStageMask |= VK_PIPELINE_STAGE_TRANSFER_BIT;

    VkImageMemoryBarrier2 *images = plan->image_barriers.items + plan->image_barriers.count;
    uint32_t count = 0;
    for (uint32_t at = 0; at < opening->stay_count; at++) {
        const stw_draft *draft = &opening->stays[at]->tenant->draft;
        const bool poisoned = kind != PLAIN && stw_can_poison(opening->stays[at]);
        if (!draft->image.id || (kind == BEFORE_POISON && !poisoned))
            continue;
        VkImageMemoryBarrier2 *barrier = &images[count++];
        *barrier = (VkImageMemoryBarrier2){.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2,
                                           .srcStageMask = memory.srcStageMask,
                                           .srcAccessMask = memory.srcAccessMask,
                                           .dstStageMask = memory.dstStageMask,
                                           .dstAccessMask = memory.dstAccessMask,
                                           .oldLayout = VK_IMAGE_LAYOUT_UNDEFINED,
                                           .newLayout = draft->layout,
                                           .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                           .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
                                           .image = draft->resource.image,
                                           .subresourceRange = draft->range};
        if (kind == BEFORE_POISON)
            barrier->newLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
        else if (poisoned)
            barrier->oldLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    }
    plan->image_barriers.count += count;
    return (stw_handover){memory, images, count};
}

stow_result stw_derive_barriers(const stw_planning *job)
{
    const stow_host *host = &job->context->host;
    stw_plan *plan = job->plan;
    const bool poisons = job->context->poisons_transients;
    const size_t kinds = poisons ? HANDOVER_KINDS : 1;
    if (!find_awaited_stages(host, plan) ||
        !stw_array_reserve(host, &plan->image_barriers, kinds * plan->stays.count))
        return stw_fail_host_memory(host, "a plan of transients");
    for (size_t at = 0; at < plan->openings.count; at++) {
        stw_opening *opening = &plan->openings.items[at];
        opening->plain = add_handover(plan, opening, PLAIN);
        if (!poisons)
            continue;
        opening->before_poison = add_handover(plan, opening, BEFORE_POISON);
        opening->after_poison = add_handover(plan, opening, AFTER_POISON);
    }
    return STOW_OK;
}

/* Recording overwrites the images' barriers, and other threads may be reading the plan's. */
static void record_handover(stow_context *context, const stw_handover *handover,
                            VkCommandBuffer commands)
{
    const VkMemoryBarrier2 *memory = &handover->memory;
    size_t done = 0;
    do {
        VkImageMemoryBarrier2 images[IMAGES_PER_COMMAND];
        stw_barrier barrier = {.from = {memory->srcStageMask, memory->srcAccessMask},
                               .to = {memory->dstStageMask, memory->dstAccessMask},
                               .images = images};
        while (done < handover->image_count && barrier.image_count < IMAGES_PER_COMMAND)
            images[barrier.image_count++] = handover->images[done++];
        stw_record_barrier(&context->device, commands, &barrier);
    } while (done < handover->image_count);
}

static int compare_pass_to_opening(const void *key, const void *element)
{
    const uint32_t pass = *(const uint32_t *)key;
    const stw_opening *opening = element;
    return (pass > opening->pass) - (pass < opening->pass);
}

void stow_transients_begin_pass(stow_context *context, const stow_transient_plan *plan,
                                uint32_t pass, VkCommandBuffer commands, VkDependencyInfo *merge)
{
    const stw_plan *whole = (const stw_plan *)plan;
    if (merge)
        *merge = (VkDependencyInfo){.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO};
    if (!whole->openings.count)
        return;
    const stw_opening *opening = bsearch(&pass, whole->openings.items, whole->openings.count,
                                         sizeof *opening, compare_pass_to_opening);
    if (!opening)
        return;
    const stw_handover *handover = &opening->plain;
    if (context->poisons_transients && commands) {
        record_handover(context, &opening->before_poison, commands);
        stw_record_poison(context, opening, commands);
        handover = &opening->after_poison;
    }
    if (!merge) {
        record_handover(context, handover, commands);
        return;
    }
    merge->memoryBarrierCount = 1;
    merge->pMemoryBarriers = &handover->memory;
    merge->imageMemoryBarrierCount = handover->image_count;
    merge->pImageMemoryBarriers = handover->images;
}
