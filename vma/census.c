#include "census.h"

#include "pool.h"

#include <stdlib.h>

/* False when out of host memory, with some blocks or none to be found. */
static bool list_blocks(VmaAllocator allocator, stw_vma_block_list *list)
{
    const stow_host *host = stw_vma_host_of(allocator);
    uint32_t count = stw_load(&allocator->blocks.count);
    do {
        if (!stw_array_reserve(host, &list->all, count))
            return false;
        count = stow_get_blocks(allocator->context, list->all.items, (uint32_t)list->all.capacity);
    } while (count > list->all.capacity);
    list->all.count = count;
    for (uint32_t at = 0; at < count; at++)
        if (!stw_map_put(&list->places, host, STW_VMA_KEY(list->all.items[at].memory), at))
            return false;
    return true;
}

static stow_block_info *find_block(const stw_vma_block_list *list, VkDeviceMemory memory)
{
    const uint64_t *place = stw_map_find(&list->places, STW_VMA_KEY(memory));
    return place ? &list->all.items[*place] : NULL;
}

static void release_blocks(VmaAllocator allocator, stw_vma_block_list *list)
{
    stw_array_release(stw_vma_host_of(allocator), &list->all);
    stw_map_release(&list->places, stw_vma_host_of(allocator));
}

/* Passes over one that is made or freed meanwhile. */
static void enter(void *user, stw_vma_record *record)
{
    stw_vma_census *census = user;
    const uint64_t id = stw_load(record->id);
    const stow_block_info *block =
        id ? find_block(&census->blocks, stw_load(&record->memory)) : NULL;
    if (!block)
        return;
    const stw_vma_entry entry = {.block = (size_t)(block - census->blocks.all.items),
                                 .offset = stw_load(&record->offset),
                                 .size = stw_load(&record->size),
                                 .kind =
                                     (stw_vma_kind)(stw_load(&record->traits) & STW_VMA_KIND_MASK),
                                 .usage = stw_load(&record->usage),
                                 .mapped = stw_vma_record_is_mapped(record),
                                 .user_data = stw_load(&record->user_data),
                                 .name = stw_load(&record->name)};
    if (stw_load(record->id) == id &&
        !stw_array_push(stw_vma_host_of(census->allocator), &census->entries, entry))
        census->failed = true;
}

static void enter_carved_blocks(stw_vma_census *census, VmaPool pool)
{
    const stw_link *head = &pool->blocks;
    for (stw_link *link = head->next; link != head; link = link->next) {
        const stw_vma_block *block = stw_vma_block_at(link);
        stow_block_info *listed = find_block(&census->blocks, block->place.memory);
        if (!listed)
            continue;
        listed->dedicated = false;
        census->layouts.items[listed - census->blocks.all.items].pool = pool;
        for (stw_vma_span *span = NULL; (span = stw_vma_space_next(&block->space, span));)
            enter(census, &stw_vma_piece_of(span)->record);
    }
}

static void enter_pools(stw_vma_census *census)
{
    const stow_host *host = stw_vma_host_of(census->allocator);
    const stw_link *head = &census->allocator->pools;
    stw_map by_native_id = {0};
    for (stw_link *link = head->next; link != head; link = link->next) {
        VmaPool pool = STW_OWNER_OF(link, struct VmaPool_T, link);
        const uint64_t ids[] = {pool->shared.id, pool->dedicated.id};
        for (size_t at = 0; at < STW_COUNT_OF(ids); at++)
            if (ids[at] && !stw_map_put(&by_native_id, host, ids[at], (uintptr_t)pool))
                census->failed = true;
        stw_mutex_lock(&pool->lock);
        enter_carved_blocks(census, pool);
        stw_mutex_unlock(&pool->lock);
    }
    for (size_t at = 0; at < census->layouts.count; at++) {
        const uint64_t id = census->blocks.all.items[at].pool.id;
        const uint64_t *pool = id ? stw_map_find(&by_native_id, id) : NULL;
        if (pool)
            census->layouts.items[at].pool = (VmaPool)(uintptr_t)*pool;
    }
    stw_map_release(&by_native_id, host);
}

static int compare_entries(const void *left, const void *right)
{
    const stw_vma_entry *a = left;
    const stw_vma_entry *b = right;
    if (a->block != b->block)
        return a->block < b->block ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

void stw_vma_sort_entries(stw_vma_entries *entries)
{
    if (entries->count)
        qsort(entries->items, entries->count, sizeof *entries->items, compare_entries);
}

/* Other threads go on during a census, so it may have seen two that held one place in turn. */
static void lay_out(stw_vma_census *census)
{
    stw_vma_sort_entries(&census->entries);
    stw_vma_entry *kept = census->entries.items;
    for (size_t at = 0; at < census->layouts.count; at++)
        census->layouts.items[at].size = census->blocks.all.items[at].size;
    for (size_t at = 0; at < census->entries.count; at++) {
        const stw_vma_entry entry = census->entries.items[at];
        stw_vma_layout *layout = &census->layouts.items[entry.block];
        if ((layout->count && entry.offset < kept[-1].offset + kept[-1].size) ||
            !stw_range_fits(entry.offset, entry.size, layout->size))
            continue;
        if (!layout->count++)
            layout->entries = kept;
        *kept++ = entry;
    }
}

void stw_vma_census_begin(VmaAllocator allocator, stw_vma_census *census)
{
    *census = (stw_vma_census){.allocator = allocator};
    stw_mutex_lock(&allocator->catalogue);
    census->failed =
        !list_blocks(allocator, &census->blocks) ||
        !stw_array_reserve(stw_vma_host_of(allocator), &census->layouts, census->blocks.all.count);
    if (census->failed)
        return;
    census->layouts.count = census->blocks.all.count;
    stw_vma_records_visit(&allocator->records, enter, census);
    enter_pools(census);
    lay_out(census);
    if (census->failed)
        census->layouts.count = 0;
}

void stw_vma_census_end(stw_vma_census *census)
{
    stw_mutex_unlock(&census->allocator->catalogue);
    release_blocks(census->allocator, &census->blocks);
    stw_array_release(stw_vma_host_of(census->allocator), &census->layouts);
    stw_array_release(stw_vma_host_of(census->allocator), &census->entries);
}
