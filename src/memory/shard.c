#include "memory/shard.h"

#include <inttypes.h>

STW_THREAD_LOCAL uint32_t stw_shard_hint;

stw_shard *stw_shard_create(stow_context *context, uint32_t number)
{
    stw_shard *shard = stw_alloc_aligned(&context->host, sizeof *shard, STW_CACHE_LINE);
    if (!shard)
        return NULL;
    shard->lock.rank = STW_LOCK_SHARD;
    shard->mailbox.lock.rank = STW_LOCK_ARENA;
    shard->number = number;
    stw_list_init(&shard->evacuating_slabs);
    for (size_t at = 0; at < STW_CACHED_RANGES; at++) {
        shard->cache_ranges[at].next = shard->cache.unused;
        shard->cache.unused = &shard->cache_ranges[at];
    }
    stw_add_ledger(context, &shard->ledger);
    stw_store(&context->memory->shards[number], shard);
    return shard;
}

void stw_shard_destroy(stow_context *context, stw_shard *shard)
{
    const stow_host *host = &context->host;
    /* Every allocation has been freed, so no label owns a name. */
    for (size_t page = 0; page < shard->label_pages.count; page++)
        stw_release(host, shard->label_pages.items[page], STW_LABEL_PAGE_SIZE);
    stw_array_release(host, &shard->label_pages);
    for (size_t page = 0; page < shard->movement_pages.count; page++)
        stw_release(host, shard->movement_pages.items[page], STW_MOVEMENT_PAGE_SIZE);
    stw_array_release(host, &shard->movement_pages);
    for (size_t block_list = 0; block_list < shard->bins_by_list.count; block_list++)
        stw_release(host, shard->bins_by_list.items[block_list], sizeof(stw_shard_bins));
    stw_array_release(host, &shard->bins_by_list);
    stw_table_release(&shard->records, host, sizeof(stw_record));
    stw_table_release(&shard->slabs, host, sizeof(stw_slab));
    stw_release(host, shard, sizeof *shard);
}

/* The shard after `shard`, made if need be. A freeze holds shard 0 from start to end, so making
 * shards under that lock keeps it from missing one. */
static stw_shard *shard_after(stow_context *context, const stw_shard *shard)
{
    stw_shard *first = stw_shard_at(context, 0);
    const uint32_t number = (shard->number + 1) % STW_MAX_SHARDS;
    stw_shard *next = stw_shard_at(context, number);
    if (next)
        return next;
    stw_spinlock_lock(&first->lock);
    next = stw_shard_at(context, number);
    if (!next)
        next = stw_shard_create(context, number);
    stw_shard_unlock(first);
    return next ? next : first;
}

stw_shard *stw_shard_acquire_contended(stow_context *context)
{
    stw_shard *shard = stw_shard_at(context, stw_shard_hint);
    if (!shard)
        shard = stw_shard_at(context, 0);
    for (uint32_t hops = 0;;) {
        const uint32_t holder = stw_spinlock_try(&shard->lock, STW_SHARD_ALLOCATING);
        if (!holder)
            break;
        if (holder == STW_SHARD_ALLOCATING && hops++ < STW_MAX_SHARDS)
            shard = shard_after(context, shard);
        else
            stw_spinlock_wait(&shard->lock);
    }
    stw_shard_hint = shard->number;
    return shard;
}

stw_shard_bins *stw_shard_get_bins(stow_context *context, stw_shard *shard,
                                   stw_block_list *block_list)
{
    STW_ASSERT_HELD(&shard->lock);
    stw_shard_bins *bins = stw_shard_find_bins(shard, block_list->number);
    if (bins)
        return bins;
    if (!stw_array_reserve(&context->host, &shard->bins_by_list,
                           (size_t)stw_excess(block_list->number + 1U, shard->bins_by_list.count)))
        return NULL;
    shard->bins_by_list.count = shard->bins_by_list.capacity;
    bins = stw_alloc_aligned(&context->host, sizeof *bins, STW_CACHE_LINE);
    if (!bins)
        return NULL;

    const stw_device *device = &context->device;
    const bool in_atoms =
        stw_is_mapped(device, &block_list->traits) &&
        !(stw_type_flags(device, block_list->traits.type) & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    bins->block_list = block_list;
    bins->block_list_number = block_list->number;
    bins->min_alignment =
        stw_max(block_list->pool->min_alignment, in_atoms ? device->atom_size : 1);
    const uint32_t heap = stw_type_heap(device, block_list->traits.type);
    bins->heap_tally = &shard->ledger.rows[STW_FIRST_HEAP_ROW + heap];
    bins->domain_tally = &shard->ledger.rows[STW_FIRST_DOMAIN_ROW + stw_domain_of(block_list)];
    stw_slab_bins_init(bins->slab_bins);
    for (uint32_t size_class = 0; size_class < STW_SLAB_CLASSES; size_class++)
        stw_list_init(&bins->parked[size_class]);
    shard->bins_by_list.items[block_list->number] = bins;
    return bins;
}

void stw_report_stale(stow_context *context, stow_allocation allocation)
{
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
               "allocation %#" PRIx64 " is not live: it was freed, or is not of this context",
               allocation.id);
}
