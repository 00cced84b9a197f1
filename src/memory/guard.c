#include "memory/guard.h"

#include "memory/free.h"
#include "memory/pool.h"
#include "memory/record.h"

static void move_to_rounding(stw_allocation_stats *counts, VkDeviceSize bytes)
{
    counts->live -= bytes;
    counts->rounding += bytes;
}

static bool narrow(stow_context *context, const stw_observed *what, VkDeviceSize size,
                   stow_allocation_info *info)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, info->allocation, &shard);
    if (!record)
        return false;
    stw_movement *movement =
        stw_movement_get(context, shard, stw_record_index_of(info->allocation));
    if (movement) {
        const VkDeviceSize margins = info->size - size;
        movement->flags |= STW_MOVEMENT_GUARDED | (what->linear ? STW_MOVEMENT_LINEAR : 0);
        movement->alignment_bits = (uint8_t)stw_lowest_bit(what->margin);
        record->rounding = (record->rounding + margins) & STW_ROUNDING_MASK;
        move_to_rounding(&shard->bins_by_list.items[record->block_list]->stats, margins);
        if (record->category)
            move_to_rounding(&shard->categories[record->category], margins);
        if (record->charged)
            stw_account_release(stw_category_account(context, record->category), margins);
        info->size = size;
        stw_skip_margin(info, what->margin);
    }
    stw_shard_unlock(shard);
    return movement != NULL;
}

static void let_move(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    if (!stw_record_lock(context, allocation, &shard))
        return;
    stw_movement *movement = stw_movement_of(shard, stw_record_index_of(allocation));
    if (movement)
        movement->flags &= (uint8_t)~STW_MOVEMENT_MOVING;
    stw_shard_unlock(shard);
}

stow_result stw_observe_new(stow_context *context, const stw_observed *what, VkDeviceSize size,
                            stow_allocation_info *info)
{
    if (!context->observer)
        return STOW_OK;
    const stow_result result = what->margin && !narrow(context, what, size, info)
                                   ? stw_fail_host_memory(&context->host, "an allocation's margins")
                                   : context->observer->allocated(context, what, info);
    if (result == STOW_OK) {
        let_move(context, info->allocation);
    } else {
        stw_free_unobserved(context, info->allocation);
        *info = (stow_allocation_info){0};
    }
    return result;
}

stow_allocation stw_reissue(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return (stow_allocation){0};
    const uint32_t index = stw_record_index_of(allocation);
    stw_movement *movement = stw_movement_get(context, shard, index);
    const uint32_t generation = stw_record_advance(record, 2);
    stw_shard_bins *bins = shard->bins_by_list.items[record->block_list];
    const VkDeviceSize size = stw_record_size(shard, record);
    stw_count_allocation(&bins->reissued, size, 0);
    stw_count_allocation(&shard->reissued_by_category[record->category], size, 0);
    if (!record->pending)
        stw_pool_add_departing(bins->block_list->pool);
    if (movement) {
        movement->generation = generation;
        movement->flags |= STW_MOVEMENT_DEFERRED;
        movement->owner = STW_OWNER_CHECKS;
    }
    const stow_allocation reissued = stw_allocation_at(shard, index);
    stw_shard_unlock(shard);
    return reissued;
}

void stw_free_reissued(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return;
    stw_shard_bins *bins = shard->bins_by_list.items[record->block_list];
    const VkDeviceSize size = stw_record_size(shard, record);
    stw_uncount_allocation(&bins->reissued, size, 0);
    stw_uncount_allocation(&shard->reissued_by_category[record->category], size, 0);
    stw_pool *pool = bins->block_list->pool;
    /* The free itself counts one that is pending. */
    const bool last = !record->pending && stw_pool_remove_departing(pool);
    stw_free_and_unlock(context, shard, record, stw_record_index_of(allocation));
    if (last)
        stw_pool_end_abandoned(context, pool);
}
