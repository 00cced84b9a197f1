#include "debug/census.h"

#include "memory/movement.h"
#include "memory/record.h"

static size_t keep_text(stw_census *census, stw_census_texts *texts, const char *text)
{
    if (!text)
        return 0;
    const size_t size = strlen(text) + 1;
    if (!stw_array_reserve(&census->context->host, texts, size)) {
        census->out_of_memory = true;
        return 0;
    }
    memcpy(texts->items + texts->count, text, size);
    texts->count += size;
    return texts->count - size + 1;
}

/* The registry is locked, or the shard of an allocation in the block. */
static void add_block(stw_census *census, const stw_block *block)
{
    const stw_pool *pool = block->block_list->pool;
    const bool custom = stw_is_custom(pool);
    const stw_counted_block counted = {
        .serial = block->serial,
        .size = block->size,
        .type = block->traits.type,
        .domain = stw_domain_of(block->block_list),
        .dedicated = block->dedicated,
        .pool = custom ? (uint32_t)pool->handle.id + 1 : 0,
        .pool_name = keep_text(census, &census->pool_names, custom ? pool->name : NULL)};
    if (!stw_array_push(&census->context->host, &census->blocks, counted))
        census->out_of_memory = true;
}

static void remember_block(stw_census *census, uint64_t serial)
{
    if (!stw_map_put(&census->known_blocks, &census->context->host, serial, 0))
        census->out_of_memory = true;
}

void stw_census_begin(stw_census *census)
{
    stw_block_registry *registry = &census->context->memory->registry;
    const stw_link *lists[] = {&registry->used_blocks, &registry->empty_blocks};
    stw_mutex_lock(&registry->lock);
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++)
        for (stw_link *link = lists[list]->next; link != lists[list]; link = link->next)
            add_block(census, STW_OWNER_OF(link, stw_block, link));
    stw_mutex_unlock(&registry->lock);
    for (size_t at = 0; at < census->blocks.count; at++)
        remember_block(census, census->blocks.items[at].serial);
}

static void add_allocation(stw_census *census, const stw_shard *shard, uint32_t index)
{
    const stw_movement *movement = stw_movement_of(shard, index);
    /* The totals count it as freed. */
    if (movement && movement->owner == STW_OWNER_CHECKS)
        return;
    const stw_record *record = stw_record_at(shard, index);
    const stw_place place = stw_record_place(shard, record);
    if (!stw_map_find(&census->known_blocks, place.block->serial)) {
        add_block(census, place.block);
        remember_block(census, place.block->serial);
    }
    census->batch[census->batch_count++] = (stw_counted_allocation){
        .block = place.block->serial,
        .offset = place.offset,
        .size = place.size - record->rounding,
        .rounding = record->rounding,
        .category = record->category,
        .retiring = record->pending || (movement && movement->flags & STW_MOVEMENT_TRANSIENT),
        .name = keep_text(census, &census->names, stw_label_of(shard, index).name)};
}

bool stw_census_next(stw_census *census)
{
    stw_shard *shard = stw_shard_at(census->context, census->shard);
    if (!shard)
        return false;
    census->batch_count = 0;
    census->names.count = 0;
    stw_spinlock_lock(&shard->lock);
    if (!census->next_record)
        census->end_record = stw_table_end(&shard->records);
    const uint64_t end = stw_min(census->next_record + STW_TABLE_PAGE_ITEMS, census->end_record);
    for (; census->next_record < end; census->next_record++)
        if (stw_record_is_live(stw_record_at(shard, census->next_record)))
            add_allocation(census, shard, census->next_record);
    stw_shard_unlock(shard);
    if (census->next_record == census->end_record) {
        census->shard++;
        census->next_record = 0;
    }
    return !census->out_of_memory;
}

void stw_census_release(stw_census *census)
{
    const stow_host *host = &census->context->host;
    stw_array_release(host, &census->blocks);
    stw_array_release(host, &census->pool_names);
    stw_array_release(host, &census->names);
    stw_map_release(&census->known_blocks, host);
}
