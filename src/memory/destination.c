#include "memory/destination.h"

#include "memory/caps.h"
#include "memory/evacuation.h"
#include "memory/guard.h"
#include "memory/pending.h"
#include "memory/pool.h"
#include "memory/record.h"
#include "memory/slow_path.h"

void stw_describe_source(const stow_context *context, const stw_place *place,
                         const stw_movement *movement, stw_source *source)
{
    const stw_block_list *block_list = place->block->block_list;
    const stw_ranking *ranking = &block_list->pool->ranking;
    const uint32_t type = block_list->traits.type;
    source->movement = *movement;
    source->allowed_types = stw_allowed_types(ranking, movement->type_bits);
    source->home_type =
        source->allowed_types ? stw_best_type(ranking, source->allowed_types) : type;
    source->heap = stw_type_heap(&context->device, type);
    source->list = block_list->number;
    source->home_list =
        stw_block_list_number(block_list->pool, source->home_type, block_list->variant);
    source->kind = stw_kind_of(block_list, movement);
    source->footprint = place->size;
}

bool stw_read_source(stow_context *context, stw_mover mover, stow_allocation allocation,
                     stw_source *source)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return false;
    const stw_movement *movement = stw_movement_of(shard, stw_record_index_of(allocation));
    const stw_place place = stw_record_place(shard, record);
    source->evacuating = stw_is_evacuating(place.block) && !stw_load(&place.block->blockers);
    const bool movable = stw_can_move(movement, mover);
    if (movable) {
        stw_describe_place(&place, allocation, place.size - record->rounding, &source->info);
        stw_skip_margin(&source->info, stw_margin_in(movement));
        stw_describe_source(context, &place, movement, source);
    } else if (source->evacuating && !stw_is_leaving(movement)) {
        stw_fetch_or(&place.block->blockers, STW_BLOCKER_STAYS);
    }
    stw_shard_unlock(shard);
    return movable;
}

void stw_note_blocker(stow_context *context, stow_allocation allocation, stw_blocker blocker)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return;
    stw_fetch_or(&stw_record_place(shard, record).block->blockers, (uint8_t)blocker);
    stw_shard_unlock(shard);
}

/* Fills in a request like the source's own, and counts it in its pool's `destinations_under_way`.
 * False if the source or its pool has gone. */
static bool describe_destination(stow_context *context, const stw_source *source, bool packing,
                                 stw_request *request, stow_allocation_desc *desc)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, source->info.allocation, &shard);
    if (!record)
        return false;
    const stw_place place = stw_record_place(shard, record);
    const stw_block_list *block_list = place.block->block_list;
    if (block_list->pool->abandoned) {
        stw_shard_unlock(shard);
        return false;
    }
    /* It may have been padded to whole pages for its neighbours' sake, if it looks so. The end of a
     * fixed block may have cut its last page short. */
    const bool cut =
        block_list->pool->fixed_blocks && place.offset + place.size == place.block->size;
    const VkDeviceSize extent = cut ? context->device.granularity : place.size;
    const VkDeviceSize apparent = UINT64_C(1) << stw_lowest_bit(place.offset | extent);
    const bool paged = apparent >= context->device.granularity || place.block->dedicated;
    request->alignment = stw_max(UINT64_C(1) << source->movement.alignment_bits,
                                 paged && block_list->traits.content != STW_CONTENT_SLICES
                                     ? context->device.granularity
                                     : 1);
    request->size = stw_guarded_size(source->info.size, stw_margin_in(&source->movement));
    request->pool = block_list->pool;
    request->ranking = block_list->pool->ranking;
    request->variant = block_list->variant;
    request->shard = shard;
    if (packing)
        request->before = stw_position_of(&place);
    desc->category = record->category;
    stw_fetch_add(&block_list->pool->destinations_under_way, 1);
    stw_shard_unlock(shard);
    return true;
}

/* A heap that is over its budget may need a small new block in order to give up large ones. */
static bool may_exceed_budget(stow_context *context, const stw_source *source,
                              const stw_destination_desc *wanted)
{
    return wanted->reason == STOW_MOVE_COMPACTION &&
           stw_account_is_over(stw_heap_account(context, source->heap));
}

static bool allocate_like(stow_context *context, const stw_source *source,
                          const stw_request *request, stow_allocation_info *info)
{
    stw_category_charge charge;
    if (stw_category_admit(context, request->desc, &request->terms, source->info.size, &charge) !=
        STOW_OK)
        return false;
    const stw_observed what = {.margin = stw_margin_in(&source->movement),
                               .linear = source->movement.flags & STW_MOVEMENT_LINEAR,
                               .in_custom_pool = request->pool->handle.id,
                               .no_device_guards = stw_bars_device_guards(request->pool)};
    const bool made = stw_allocate_destination(context, request, info) &&
                      stw_observe_new(context, &what, source->info.size, info) == STOW_OK;
    stw_category_settle(context, charge, made ? info->allocation : (stow_allocation){0});
    return made;
}

/* Ties a new destination to its source, or frees it if the source may no longer move. */
static bool link_to_source(stow_context *context, const stw_source *source, stw_planned *planned)
{
    stow_move *move = &planned->move;
    stw_shard *shard;
    const stw_record *destination_record =
        stw_record_lock(context, move->destination.allocation, &shard);
    if (!destination_record)
        return false;

    const uint32_t index = stw_record_index_of(source->info.allocation);
    stw_movement *stand_in =
        stw_movement_get(context, shard, stw_record_index_of(move->destination.allocation));
    stw_movement *original =
        stw_record_in(shard, source->info.allocation) ? stw_movement_of(shard, index) : NULL;
    const stw_mover mover = (stw_mover)source->movement.mover;
    const bool linked = stand_in && original && stw_can_move(original, mover);
    if (linked) {
        stand_in->flags |= STW_MOVEMENT_TRANSIENT;
        stand_in->owner = source->info.allocation.id;
        original->flags |= STW_MOVEMENT_MOVING;
        move->user_data = stw_label_of(shard, index).user_data;
        planned->owner = original->owner;
        planned->is_image = original->flags & STW_MOVEMENT_IMAGE;
        stw_block_list *block_list = stw_record_block_list(shard, destination_record);
        stw_fetch_or(&block_list->movers, 1U << mover);
        /* The caller does not know of Stowage's own moves, and may destroy the pool during one. */
        if (mover == STW_MOVER_LIBRARY) {
            stand_in->flags |= STW_MOVEMENT_LINGERING;
            stw_pool_add_departing(block_list->pool);
        }
    }
    stw_shard_unlock(shard);
    if (!linked)
        stow_free(context, move->destination.allocation);
    return linked;
}

bool stw_open_move(stow_context *context, const stw_source *source,
                   const stw_destination_desc *wanted, stw_planned *planned)
{
    static const stw_resource_info no_resource = {.admitted = true};
    stow_allocation_desc desc = {0};
    stw_request request = {.desc = &desc,
                           .resource = &no_resource,
                           .allowed_types = wanted->types,
                           .growth_hint = wanted->growth_hint,
                           .terms = {.intent = STW_INTENT_MOVE,
                                     .beyond_budget = may_exceed_budget(context, source, wanted),
                                     .keep_free = wanted->keep_free}};
    planned->move = (stow_move){.reason = wanted->reason, .source = source->info};
    if (!describe_destination(context, source, wanted->packing, &request, &desc))
        return false;
    /* Another block of a fixed size would undo what emptying one gains. */
    if (wanted->reason == STOW_MOVE_COMPACTION && request.pool->block_size)
        request.flags |= STOW_ALLOCATION_NO_GROWTH;
    const bool opened = allocate_like(context, source, &request, &planned->move.destination) &&
                        link_to_source(context, source, planned);
    stw_fetch_sub(&request.pool->destinations_under_way, 1);
    return opened;
}

typedef enum ending {
    COMMITTED,
    DECLINED,
    WITHDRAWN
} ending;

static stow_result end_move(stow_context *context, const stow_move *move, ending how)
{
    const stow_allocation destination = move->destination.allocation;
    stw_shard *shard;
    stw_record *destination_record = stw_record_lock(context, destination, &shard);
    if (!destination_record)
        return stw_fail_stale(context, destination);
    stw_movement *stand_in = stw_movement_of(shard, stw_record_index_of(destination));
    if (!stand_in || !(stand_in->flags & STW_MOVEMENT_TRANSIENT) || !stand_in->owner ||
        stand_in->owner != move->source.allocation.id ||
        (uint32_t)move->reason > STOW_MOVE_PROMOTION) {
        stw_shard_unlock(shard);
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the move was not planned, or has been committed already");
    }
    stand_in->owner = 0;
    const bool lingers = stand_in->flags & STW_MOVEMENT_LINGERING;
    stw_record *record = stw_record_in(shard, move->source.allocation);
    stw_movement *original =
        record ? stw_movement_of(shard, stw_record_index_of(move->source.allocation)) : NULL;
    if (original)
        original->flags &= (uint8_t) ~(STW_MOVEMENT_MOVING | STW_MOVEMENT_DECLINED);
    /* Its free waits only for the work of that time, and not for the copy into the new place. */
    if (original && original->flags & STW_MOVEMENT_DEFERRED)
        original = NULL;
    if (original && how == COMMITTED) {
        stw_record_trade_places(shard, record, destination_record);
        stw_fetch_add(&context->memory->moves, 1);
        stw_fetch_add(&context->memory->moved_bytes[move->reason], move->source.size);
    } else if (original && how == DECLINED) {
        original->flags |= STW_MOVEMENT_DECLINED;
        stw_fetch_or(&stw_record_place(shard, record).block->blockers, STW_BLOCKER_STAYS);
    }
    stw_shard_unlock(shard);
    if (lingers)
        stw_end_lingering(context, destination);
    if (original && how == COMMITTED && context->observer)
        context->observer->traded(context, move->source.allocation, destination);
    return how == COMMITTED ? STOW_OK : stow_free(context, destination);
}

stow_result stow_move_commit(stow_context *context, const stow_move *move)
{
    return end_move(context, move, COMMITTED);
}

stow_result stow_move_decline(stow_context *context, const stow_move *move)
{
    return end_move(context, move, DECLINED);
}

void stw_move_withdraw(stow_context *context, const stow_move *move)
{
    end_move(context, move, WITHDRAWN);
}
