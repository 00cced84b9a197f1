#include "memory/lane.h"

#include "memory/cache.h"
#include "memory/label.h"
#include "memory/movement.h"

#include <inttypes.h>

STW_THREAD_LOCAL uint32_t stw_lane_hint;

stw_lane *stw_lane_create(stow_context *context, uint32_t number)
{
    stw_lane *lane = stw_alloc_aligned(&context->host, sizeof *lane, STW_CACHE_LINE);
    if (!lane)
        return NULL;
    lane->number = number;
    stw_list_init(&lane->sealed_slabs);
    stw_cache_init(lane);
    stw_store(&context->lanes[number], lane);
    return lane;
}

void stw_lane_destroy(stow_context *context, stw_lane *lane)
{
    const stow_host *host = &context->host;
    stw_labels_release(context, lane);
    stw_movements_release(context, lane);
    for (size_t store = 0; store < lane->shelves.count; store++)
        stw_release(host, lane->shelves.items[store], sizeof(stw_shelf));
    stw_array_release(host, &lane->shelves);
    stw_table_release(&lane->records, host, sizeof(stw_record));
    stw_table_release(&lane->slabs, host, sizeof(stw_slab));
    stw_release(host, lane, sizeof *lane);
}

/* The lane after `lane`, made if need be. A freeze holds lane 0 from start to end, so making lanes
 * under that lock keeps it from missing one. */
static stw_lane *lane_after(stow_context *context, const stw_lane *lane)
{
    stw_lane *first = stw_lane_at(context, 0);
    const uint32_t number = (lane->number + 1) % STW_MAX_LANES;
    stw_lane *next = stw_lane_at(context, number);
    if (next)
        return next;
    stw_spinlock_lock(&first->lock);
    next = stw_lane_at(context, number);
    if (!next)
        next = stw_lane_create(context, number);
    stw_lane_unlock(first);
    return next ? next : first;
}

stw_lane *stw_lane_acquire_contended(stow_context *context)
{
    stw_lane *lane = stw_lane_at(context, stw_lane_hint);
    if (!lane)
        lane = stw_lane_at(context, 0);
    for (uint32_t hops = 0;;) {
        const uint32_t holder = stw_spinlock_try(&lane->lock, STW_LANE_ALLOCATING);
        if (!holder)
            break;
        if (holder == STW_LANE_ALLOCATING && hops++ < STW_MAX_LANES)
            lane = lane_after(context, lane);
        else
            stw_spinlock_wait(&lane->lock);
    }
    stw_lane_hint = lane->number;
    return lane;
}

void stw_freeze(stow_context *context)
{
    stw_lane *lane;
    for (uint32_t number = 0; (lane = stw_lane_at(context, number)); number++)
        stw_spinlock_lock(&lane->lock);
}

void stw_thaw(stow_context *context)
{
    stw_lane *lane;
    for (uint32_t number = 1; (lane = stw_lane_at(context, number)); number++)
        stw_lane_unlock(lane);
    stw_lane_unlock(stw_lane_at(context, 0));
}

stw_shelf *stw_lane_get_shelf(stow_context *context, stw_lane *lane, stw_store *store)
{
    stw_shelf *shelf = stw_lane_find_shelf(lane, store->number);
    if (shelf)
        return shelf;
    if (!stw_array_reserve(&context->host, &lane->shelves,
                           (size_t)stw_excess(store->number + 1U, lane->shelves.count)))
        return NULL;
    lane->shelves.count = lane->shelves.capacity;
    shelf = stw_alloc_aligned(&context->host, sizeof *shelf, STW_CACHE_LINE);
    if (!shelf)
        return NULL;

    const stw_device *device = &context->device;
    const bool in_atoms =
        stw_is_mapped(device, &store->traits) &&
        !(stw_type_flags(device, store->traits.type) & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    shelf->store = store;
    shelf->store_number = store->number;
    shelf->min_alignment = stw_max(store->pool->min_alignment, in_atoms ? device->atom_size : 1);
    stw_slab_bins_init(shelf->bins);
    for (uint32_t size_class = 0; size_class < STW_SLAB_CLASSES; size_class++)
        stw_list_init(&shelf->parked[size_class]);
    lane->shelves.items[store->number] = shelf;
    return shelf;
}

void stw_report_stale(stow_context *context, stow_allocation allocation)
{
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
               "allocation %#" PRIx64 " is not live: it was freed, or is not of this context",
               allocation.id);
}
