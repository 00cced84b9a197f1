#include "memory/evacuation.h"

#include "memory/arena.h"
#include "memory/cache.h"
#include "memory/shard.h"

static stw_tlsf *tlsf_of(const stw_block *block)
{
    return &stw_load(&block->block_list->arenas[block->arena])->tlsf;
}

static stw_slab *slab_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_slab, link);
}

stw_block *stw_next_shared_block(stw_block_list *list, stw_block_cursor *cursor)
{
    for (; cursor->arena < STW_MAX_SHARDS; cursor->arena++) {
        const stw_arena *arena = stw_load(&list->arenas[cursor->arena]);
        while (arena && ++cursor->region < stw_table_end(&arena->tlsf.regions)) {
            const stw_tlsf_region *region = stw_tlsf_region_at(&arena->tlsf, cursor->region);
            stw_block *block = region->owner;
            if (region->size && !block->dedicated)
                return block;
        }
        cursor->region = 0;
    }
    return NULL;
}

static void subtract_free_slots(stw_link *slabs)
{
    for (stw_link *link = slabs->next; link != slabs; link = link->next) {
        const stw_slab *slab = slab_at(link);
        stw_block *block = slab->owner;
        block->live_bytes -= (VkDeviceSize)stw_count_bits(slab->free_slots) * slab->slot_size;
    }
}

void stw_measure_blocks(stow_context *context, stw_block_list *list)
{
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        STW_ASSERT_HELD(&shard->lock);
        stw_shard_bins *bins = stw_shard_find_bins(shard, list->number);
        if (bins)
            stw_cache_drop_bins(context, shard, bins);
    }

    stw_block_cursor cursor = {0};
    for (stw_block *block; (block = stw_next_shared_block(list, &cursor));)
        block->live_bytes = stw_tlsf_region_at(tlsf_of(block), block->region)->used;

    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_shard_bins *bins = stw_shard_find_bins(shard, list->number);
        for (size_t size_class = 0; bins && size_class < STW_SLAB_CLASSES; size_class++) {
            subtract_free_slots(&bins->slab_bins[size_class].open);
            subtract_free_slots(&bins->parked[size_class]);
        }
    }
}

static bool set_access(stow_context *context, stw_block *block, stw_tlsf_access access)
{
    stw_arena *arena = stw_arena_lock(block->block_list, block->arena);
    const bool set = stw_tlsf_set_access(&arena->tlsf, &context->host, block->region, access);
    if (set)
        stw_store(&block->access, (uint8_t)access);
    stw_arena_unlock(block->block_list, block->arena, arena);
    return set;
}

bool stw_begin_evacuation(stow_context *context, stw_block *block)
{
    STW_ASSERT(!block->dedicated && !stw_is_evacuating(block));
    if (!set_access(context, block, STW_TLSF_SEALED))
        return false;
    stw_fetch_add(&block->block_list->evacuating_bytes, block->size);
    return true;
}

void stw_reopen(stow_context *context, stw_block *block)
{
    STW_ASSERT(stw_is_evacuating(block));
    /* Every block starts in the open index, so that index exists and this needs no memory. */
    const bool opened = set_access(context, block, STW_TLSF_OPEN);
    STW_ASSERT(opened);
    stw_fetch_sub(&block->block_list->evacuating_bytes, block->size);

    /* The slabs of other evacuating blocks are set aside again when a request next meets them. */
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        STW_ASSERT_HELD(&shard->lock);
        while (!stw_list_is_empty(&shard->evacuating_slabs)) {
            stw_slab *slab = slab_at(shard->evacuating_slabs.next);
            stw_list_remove(&slab->link);
            stw_list_push_back(&slab->bin->open, &slab->link);
        }
    }
}

static bool has_hole_of(const stw_block *block, VkDeviceSize size)
{
    const stw_tlsf *tlsf = tlsf_of(block);
    const stw_tlsf_region *region = stw_tlsf_region_at(tlsf, block->region);
    if (region->size - region->used < size)
        return false;
    for (uint32_t index = region->first_node; index;) {
        const stw_tlsf_node *node = stw_tlsf_node_at(tlsf, index);
        if (node->previous_hole != STW_TLSF_IN_USE && node->size >= size)
            return true;
        index = node->after;
    }
    return false;
}

/* The request has just set aside every evacuating slab of its class that has a free slot. */
static stw_block *find_free_slot(stow_context *context, const stw_block_list *list,
                                 VkDeviceSize size)
{
    stw_shard *shard;
    for (uint32_t number = 0; (shard = stw_shard_at(context, number)); number++) {
        stw_link *slabs = &shard->evacuating_slabs;
        for (stw_link *link = slabs->next; link != slabs; link = link->next) {
            stw_block *block = slab_at(link)->owner;
            if (block->block_list == list && slab_at(link)->size_class == stw_slab_class_of(size))
                return block;
        }
    }
    return NULL;
}

static stw_block *find_room(stow_context *context, stw_block_list *list, VkDeviceSize size)
{
    stw_block_cursor cursor = {0};
    for (stw_block *block; (block = stw_next_shared_block(list, &cursor));)
        if (stw_is_evacuating(block) && has_hole_of(block, size))
            return block;
    return size <= context->tuning.slab_limit ? find_free_slot(context, list, size) : NULL;
}

bool stw_reopen_for(stow_context *context, stw_block_list *list, VkDeviceSize size)
{
    if (!stw_load(&list->evacuating_bytes))
        return false;
    stw_freeze(context);
    stw_block *block = find_room(context, list, size);
    if (block)
        stw_reopen(context, block);
    stw_thaw(context);
    return block != NULL;
}
