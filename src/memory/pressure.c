#include "memory/pressure.h"

#include "memory/budget.h"
#include "memory/caps.h"
#include "memory/record.h"

enum {
    /* Bounds a request whose relief other threads keep taking. */
    MOST_ROUNDS = 64,
    RECOVERY_POINTS = 5,
    /* How long a callback that had nothing to give is left in peace by frames. */
    QUIET_FRAMES = 30
};

/* Holds no state of any context: only that this thread is inside an evict callback. */
static STW_THREAD_LOCAL bool is_evicting;

bool stw_is_evicting(void)
{
    return is_evicting;
}

VkDeviceSize stw_lasting_shortage(stow_context *context, const stow_shortage *shortage)
{
    return context->reclaim.doomed_bytes
               ? stw_excess(shortage->bytes, context->reclaim.doomed_bytes(context, shortage))
               : shortage->bytes;
}

bool stw_is_relief_pending(stow_context *context, const stow_shortage *shortage)
{
    return context->reclaim.staging_bytes && context->reclaim.staging_bytes(context, shortage) >=
                                                 stw_lasting_shortage(context, shortage);
}

static bool ask_caller(stow_context *context, const stow_shortage *shortage)
{
    if (!context->reclaim.evict || is_evicting)
        return false;
    stow_shortage rest = *shortage;
    rest.bytes = stw_lasting_shortage(context, shortage);
    if (!rest.bytes)
        return false;
    is_evicting = true;
    const bool freed = context->reclaim.evict(context->reclaim.user, &rest);
    is_evicting = false;
    return freed;
}

bool stw_relieve(stow_context *context, const stow_shortage *shortage, uint32_t round)
{
    return round < MOST_ROUNDS &&
           ((context->reclaim.collect && context->reclaim.collect(context, shortage)) ||
            (context->observer && context->observer->relieve(context)) ||
            ask_caller(context, shortage));
}

VkDeviceSize stw_relief_from(stow_context *context, stow_allocation allocation,
                             const stow_shortage *shortage)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return 0;
    const stw_block_list *block_list = shard->bins_by_list.items[record->block_list]->block_list;
    const VkDeviceSize size = stw_record_place(shard, record).size;
    bool counts = false;
    switch (shortage->kind) {
    case STOW_SHORTAGE_HEAP:
        counts = stw_type_heap(&context->device, block_list->traits.type) == shortage->heap;
        break;
    case STOW_SHORTAGE_DOMAIN_CAP:
        counts = block_list->pool->ranking.domain == shortage->domain;
        break;
    case STOW_SHORTAGE_CATEGORY_CAP: counts = record->category == shortage->category; break;
    case STOW_SHORTAGE_POOL_CAP: counts = block_list->pool->handle.id == shortage->pool.id; break;
    }
    stw_shard_unlock(shard);
    return counts ? size : 0;
}

static bool is_overdrawn_locked(const stow_context *context)
{
    const stw_block_registry *registry = &context->memory->registry;
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        if (stw_heap_is_overdrawn(&registry->heaps[heap]))
            return true;
    for (uint32_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        if (stw_domain_is_overdrawn(registry, (stow_domain)domain))
            return true;
    return false;
}

bool stw_is_overdrawn(stow_context *context)
{
    stw_mutex_lock(&context->memory->registry.lock);
    const bool overdrawn = is_overdrawn_locked(context);
    stw_mutex_unlock(&context->memory->registry.lock);
    return overdrawn;
}

/* Updates a heap's state for a new frame. True if its pressure has changed. */
static bool review_heap(stow_context *context, uint32_t number, stow_pressure *pressure)
{
    stw_heap *heap = &context->memory->registry.heaps[number];
    heap->overdrawn_frames = stw_heap_is_overdrawn(heap) ? heap->overdrawn_frames + 1 : 0;
    if (heap->overdrawn_frames)
        heap->overdrawn_at = context->memory->registry.frame;

    *pressure = (stow_pressure){
        .heap = number, .usage = heap->charged + heap->foreign, .budget = heap->budget};
    /* A cap counts only our own memory, and is what to report where it is the fuller of the two. */
    if (heap->cap &&
        (double)heap->charged * (double)heap->budget >= (double)pressure->usage * (double)heap->cap)
        *pressure = (stow_pressure){.heap = number, .usage = heap->charged, .budget = heap->cap};
    const uint64_t percent =
        stw_excess(context->tuning.pressure_percent, heap->high_pressure ? RECOVERY_POINTS : 0);
    pressure->high = pressure->usage > pressure->budget / 100 * percent;
    const bool changed = pressure->high != heap->high_pressure;
    heap->high_pressure = pressure->high;
    return changed;
}

/* Holes are for compaction to close, so only what is allocated counts as excess. */
static VkDeviceSize excess_of(const stow_usage *usage, VkDeviceSize limit)
{
    return stw_excess(usage->live + usage->rounding, limit);
}

/* Returns true if the caller was asked, and gave nothing. */
static bool ask_in_vain(stow_context *context, stow_shortage shortage)
{
    return shortage.bytes && stw_lasting_shortage(context, &shortage) &&
           !ask_caller(context, &shortage);
}

static bool ask_about_blocks(stow_context *context, const VkDeviceSize *heap_limits)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    bool in_vain = false;
    for (uint32_t heap = 0; heap < stats.heap_count; heap++)
        in_vain |= ask_in_vain(
            context, (stow_shortage){.kind = STOW_SHORTAGE_HEAP,
                                     .heap = heap,
                                     .bytes = excess_of(&stats.heaps[heap], heap_limits[heap])});
    for (uint32_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        if (stats.domain_caps[domain])
            in_vain |= ask_in_vain(context,
                                   (stow_shortage){.kind = STOW_SHORTAGE_DOMAIN_CAP,
                                                   .domain = (stow_domain)domain,
                                                   .bytes = excess_of(&stats.domains[domain],
                                                                      stats.domain_caps[domain])});
    return in_vain;
}

static bool ask_about_categories(stow_context *context)
{
    bool in_vain = false;
    for (uint64_t left = stw_load(&context->memory->capped_categories); left; left &= left - 1) {
        const uint32_t category = stw_lowest_bit(left);
        in_vain |=
            ask_in_vain(context, (stow_shortage){.kind = STOW_SHORTAGE_CATEGORY_CAP,
                                                 .category = category,
                                                 .bytes = stw_category_excess(context, category)});
    }
    return in_vain;
}

void stw_review_pressure(stow_context *context)
{
    stw_block_registry *registry = &context->memory->registry;
    stow_pressure changes[VK_MAX_MEMORY_HEAPS];
    uint32_t change_count = 0;
    /* Only of those under lasting pressure. */
    VkDeviceSize heap_limits[VK_MAX_MEMORY_HEAPS] = {0};
    stw_mutex_lock(&registry->lock);
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++) {
        change_count += review_heap(context, heap, &changes[change_count]);
        heap_limits[heap] = registry->heaps[heap].overdrawn_frames >= STW_LASTING_FRAMES
                                ? stw_heap_limit(&registry->heaps[heap])
                                : UINT64_MAX;
    }
    const bool overdrawn = is_overdrawn_locked(context);
    const bool may_ask =
        context->reclaim.evict && !is_evicting && registry->frame >= registry->ask_again_at;
    stw_mutex_unlock(&registry->lock);

    for (uint32_t at = 0; context->reclaim.pressure && at < change_count; at++)
        context->reclaim.pressure(context->reclaim.user, &changes[at]);
    bool in_vain = may_ask && overdrawn && ask_about_blocks(context, heap_limits);
    in_vain |= may_ask && ask_about_categories(context);
    if (in_vain) {
        stw_mutex_lock(&registry->lock);
        registry->ask_again_at = registry->frame + QUIET_FRAMES;
        stw_mutex_unlock(&registry->lock);
    }
}
