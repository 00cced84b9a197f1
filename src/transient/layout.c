/* Where each transient of a new plan lies. A tenant is bound for good, so its id survives only at
 * the same offset of the same heap: the choice is between keeping that and packing tightly. */
#include "transient/state.h"

#include <stdlib.h>
#include <stowage/range.h>

enum {
    /* Heaps are tight if they exceed a fresh packing by no more than this part of it. */
    SLACK_DIVISOR = 32
};

typedef STW_ARRAY(stw_stay *) stay_list;

/* The stays that may share with each other, and the scratch memory to arrange them. */
typedef struct sharers {
    const stw_planning *job;
    stw_stay **stays;
    uint32_t count;
    /* The earlier plans' heaps that suit them all. */
    stw_alias_heaps heaps;
    /* Those that have a place in one of these, by offset. */
    stay_list placed;
    /* The rest, and their latest packing. */
    stay_list homeless;
    STW_ARRAY(stow_pack_item) packed;
} sharers;

static stow_result fail_layout_memory(const sharers *group)
{
    return stw_fail_host_memory(&group->job->context->host, "a plan of transients");
}

/* Among images, a buffer takes whole pages of bufferImageGranularity. */
static void measure_stays(const sharers *group)
{
    bool has_images = false;
    for (uint32_t at = 0; at < group->count; at++)
        has_images |= group->stays[at]->tenant->draft.image.id != 0;
    for (uint32_t at = 0; at < group->count; at++) {
        stw_stay *stay = group->stays[at];
        const stw_draft *draft = &stay->tenant->draft;
        const VkDeviceSize page =
            has_images && draft->buffer.id ? group->job->context->device.granularity : 1;
        stay->size = stw_align_up(draft->requirements.size, page);
        stay->alignment = stw_max(draft->requirements.alignment, page);
    }
}

static bool suits_all(const sharers *group, const stw_alias_heap *heap)
{
    const stw_heap_key *key = &group->stays[0]->tenant->heap_key;
    if (heap->exclusive || memcmp(&heap->key, key, sizeof *key) != 0)
        return false;
    for (uint32_t at = 0; at < group->count; at++) {
        const stw_stay *stay = group->stays[at];
        if (heap->place.offset % stay->alignment ||
            !(stay->tenant->draft.requirements.memoryTypeBits >> heap->place.memory_type & 1))
            return false;
    }
    return true;
}

static bool has_heap(const sharers *group, const stw_alias_heap *heap)
{
    for (size_t at = 0; at < group->heaps.count; at++)
        if (group->heaps.items[at] == heap)
            return true;
    return false;
}

/* False when out of host memory. */
static bool gather_heaps(sharers *group)
{
    const stw_transient_set *set = group->job->set;
    group->heaps.count = 0;
    for (uint32_t place = 0; place < set->plan_count; place++) {
        const stw_alias_heaps *heaps = &set->plans[place]->heaps;
        for (size_t at = 0; at < heaps->count; at++)
            if (suits_all(group, heaps->items[at]) && !has_heap(group, heaps->items[at]) &&
                !stw_array_push(&group->job->context->host, &group->heaps, heaps->items[at]))
                return false;
    }
    return true;
}

/* The lowest offset from `start` on at which the stay meets none that is placed in the heap. */
static VkDeviceSize find_gap(const sharers *group, const stw_stay *stay, const stw_alias_heap *heap,
                             VkDeviceSize start)
{
    VkDeviceSize offset = stw_align_up(start, stay->alignment);
    for (size_t at = 0; at < group->placed.count; at++) {
        const stw_stay *other = group->placed.items[at];
        if (other->offset >= offset + stay->size)
            break;
        if (other->heap == heap && other->first_pass <= stay->last_pass &&
            stay->first_pass <= other->last_pass)
            offset = stw_max(offset, stw_align_up(other->offset + other->size, stay->alignment));
    }
    return offset;
}

/* False if the stay would reach beyond the heap. */
static bool place_stay(sharers *group, stw_stay *stay, stw_alias_heap *heap, VkDeviceSize offset)
{
    if (!stw_range_fits(offset, stay->size, heap->size))
        return false;
    stay->heap = heap;
    stay->offset = offset;
    size_t at = group->placed.count++;
    for (; at > 0 && group->placed.items[at - 1]->offset > offset; at--)
        group->placed.items[at] = group->placed.items[at - 1];
    group->placed.items[at] = stay;
    return true;
}

/* Leaves each tenant where it is, unless another is there by now. Returns whether most of the
 * stays' bytes were left so. */
static bool keep_places(sharers *group)
{
    VkDeviceSize kept = 0;
    VkDeviceSize all = 0;
    group->placed.count = 0;
    for (uint32_t at = 0; at < group->count; at++) {
        stw_stay *stay = group->stays[at];
        const stw_tenant *tenant = stay->tenant;
        all += stay->size;
        if (has_heap(group, tenant->heap) &&
            find_gap(group, stay, tenant->heap, tenant->offset) == tenant->offset &&
            place_stay(group, stay, tenant->heap, tenant->offset))
            kept += stay->size;
    }
    return kept > all / 2;
}

/* Puts the others into the first gaps that fit, and lists those for which there is none. */
static void fill_gaps(sharers *group)
{
    group->homeless.count = 0;
    for (uint32_t at = 0; at < group->count; at++) {
        stw_stay *stay = group->stays[at];
        for (size_t next = 0; !stay->heap && next < group->heaps.count; next++) {
            stw_alias_heap *heap = group->heaps.items[next];
            place_stay(group, stay, heap, find_gap(group, stay, heap, 0));
        }
        if (!stay->heap)
            group->homeless.items[group->homeless.count++] = stay;
    }
}

static void evict_all(sharers *group)
{
    group->homeless.count = 0;
    for (uint32_t at = 0; at < group->count; at++) {
        group->stays[at]->heap = NULL;
        group->homeless.items[group->homeless.count++] = group->stays[at];
    }
}

static stow_result pack_homeless(sharers *group, VkDeviceSize *total)
{
    for (size_t at = 0; at < group->homeless.count; at++) {
        const stw_stay *stay = group->homeless.items[at];
        group->packed.items[at] = (stow_pack_item){.size = stay->size,
                                                   .alignment = stay->alignment,
                                                   .first_use = stay->first_pass,
                                                   .last_use = stay->last_pass};
    }
    return stow_pack(&group->job->context->host, group->packed.items,
                     (uint32_t)group->homeless.count, total);
}

/* Gives the homeless their packed places in a heap. Those that end beyond `limit` stay homeless. */
static void settle_packed(sharers *group, stw_alias_heap *heap, VkDeviceSize limit)
{
    size_t left = 0;
    for (size_t at = 0; at < group->homeless.count; at++) {
        stw_stay *stay = group->homeless.items[at];
        stay->offset = group->packed.items[at].offset;
        if (stay->offset + stay->size <= limit)
            stay->heap = heap;
        else
            group->homeless.items[left++] = stay;
    }
    group->homeless.count = left;
}

/* Packs the homeless into a new heap of at least `least` bytes, or into several where one
 * allocation cannot hold them. */
static stow_result add_heaps(sharers *group, VkDeviceSize least)
{
    const stw_planning *job = group->job;
    const VkDeviceSize largest = stw_largest_alias_heap(job->context);
    while (group->homeless.count) {
        VkDeviceSize total = 0;
        const stow_result result = pack_homeless(group, &total);
        if (result != STOW_OK)
            return result;
        /* What lies at the bottom always goes in, so each round settles at least one. */
        VkDeviceSize size = total <= largest ? stw_min(least, largest) : 0;
        for (size_t at = 0; at < group->homeless.count; at++) {
            const stow_pack_item *item = &group->packed.items[at];
            if (item->offset + item->size <= largest || item->offset == 0)
                size = stw_max(size, item->offset + item->size);
        }
        stw_alias_heap *heap =
            stw_plan_add_heap(job->context, job->plan, size, group->stays[0]->tenant);
        if (!heap)
            return fail_layout_memory(group);
        settle_packed(group, heap, size);
        least = 0;
    }
    return STOW_OK;
}

/* The size of the earlier heaps that would stay if the placed stays remained in them. */
static VkDeviceSize size_retained(const sharers *group)
{
    VkDeviceSize size = 0;
    for (size_t at = 0; at < group->heaps.count; at++) {
        const stw_alias_heap *heap = group->heaps.items[at];
        bool stays = group->job->alternating;
        for (size_t other = 0; !stays && other < group->placed.count; other++)
            stays = group->placed.items[other]->heap == heap;
        if (stays)
            size += heap->size;
    }
    return size;
}

static bool is_tight(VkDeviceSize size, VkDeviceSize needed)
{
    return size <= needed + needed / SLACK_DIVISOR;
}

/* Takes the first of these that will do, measured against a fresh packing:
 * 1. The earlier heaps, with tenants left in place and the rest in the gaps. The heaps may be up to
 *    half empty for a change of a few transients, but not after a resize, which keeps few anyway.
 * 2. The fresh packing in an earlier heap.
 * 3. The first again, with a further heap for what found no gap.
 * 4. The fresh packing in a new heap, which replaces the earlier ones.
 * While descriptions take turns no heap is too large, so they end up in one that fits them all. */
static stow_result arrange(sharers *group)
{
    const stw_planning *job = group->job;
    evict_all(group);
    if (!group->heaps.count)
        return add_heaps(group, 0);
    VkDeviceSize needed = 0;
    stow_result result = pack_homeless(group, &needed);
    if (result != STOW_OK)
        return result;

    const bool is_small_change = keep_places(group) && !job->tightening;
    fill_gaps(group);
    const VkDeviceSize retained = size_retained(group);
    if (!group->homeless.count && (job->alternating || is_tight(retained, needed) ||
                                   (is_small_change && retained / 2 <= needed)))
        return STOW_OK;

    for (size_t at = 0; at < group->heaps.count; at++) {
        stw_alias_heap *heap = group->heaps.items[at];
        if (heap->size >= needed && (job->alternating || is_tight(heap->size, needed))) {
            evict_all(group);
            settle_packed(group, heap, heap->size);
            return STOW_OK;
        }
    }

    VkDeviceSize further = 0;
    result = pack_homeless(group, &further);
    if (result != STOW_OK)
        return result;
    const bool fits_no_heap = needed > stw_largest_alias_heap(job->context);
    if (is_tight(retained + further, needed) || (job->alternating && fits_no_heap))
        return add_heaps(group, 0);

    for (size_t at = 0; at < group->heaps.count; at++)
        group->heaps.items[at]->outgrown_by = job->plan->shown.serial;
    evict_all(group);
    return add_heaps(group, job->alternating ? retained : 0);
}

static stow_result lay_out_group(sharers *group)
{
    measure_stays(group);
    stw_stay *first = group->stays[0];
    if (!first->tenant->exclusive)
        return gather_heaps(group) ? arrange(group) : fail_layout_memory(group);
    first->heap = first->tenant->heap;
    if (first->heap)
        return STOW_OK;
    evict_all(group);
    return add_heaps(group, 0);
}

/* Those that may share come together, with the largest first. */
static int compare_sharers(const void *a, const void *b)
{
    const stw_stay *first = *(stw_stay *const *)a;
    const stw_stay *second = *(stw_stay *const *)b;
    const stw_tenant *one = first->tenant;
    const stw_tenant *other = second->tenant;
    if (one->exclusive != other->exclusive)
        return one->exclusive - other->exclusive;
    const int by_key = memcmp(&one->heap_key, &other->heap_key, sizeof one->heap_key);
    if (by_key)
        return by_key;
    if (one->draft.requirements.size != other->draft.requirements.size)
        return one->draft.requirements.size > other->draft.requirements.size ? -1 : 1;
    return (int)first->index - (int)second->index;
}

static bool may_share(const stw_tenant *one, const stw_tenant *other)
{
    return !one->exclusive && !other->exclusive &&
           memcmp(&one->heap_key, &other->heap_key, sizeof one->heap_key) == 0;
}

static stow_result lay_out_groups(sharers *group, stw_stay **sorted)
{
    stw_plan *plan = group->job->plan;
    const size_t count = plan->stays.count;
    for (size_t at = 0; at < count; at++)
        sorted[at] = &plan->stays.items[at];
    qsort(sorted, count, sizeof(stw_stay *), compare_sharers);
    for (size_t start = 0; start < count; start += group->count) {
        group->stays = sorted + start;
        group->count = 1;
        while (start + group->count < count &&
               may_share(sorted[start]->tenant, sorted[start + group->count]->tenant))
            group->count++;
        const stow_result result = lay_out_group(group);
        if (result != STOW_OK)
            return result;
    }
    for (size_t at = 0; at < count; at++)
        stw_plan_use_heap(plan, sorted[at]->heap);
    return STOW_OK;
}

stow_result stw_lay_out(const stw_planning *job)
{
    const stow_host *host = &job->context->host;
    const size_t count = job->plan->stays.count;
    sharers group = {.job = job};
    stay_list sorted = {0};
    const bool has_scratch = stw_array_reserve(host, &sorted, count) &&
                             stw_array_reserve(host, &group.placed, count) &&
                             stw_array_reserve(host, &group.homeless, count) &&
                             stw_array_reserve(host, &group.packed, count);
    const stow_result result =
        has_scratch ? lay_out_groups(&group, sorted.items) : fail_layout_memory(&group);
    stw_array_release(host, &sorted);
    stw_array_release(host, &group.heaps);
    stw_array_release(host, &group.placed);
    stw_array_release(host, &group.homeless);
    stw_array_release(host, &group.packed);
    return result;
}
