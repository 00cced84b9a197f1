#include "memory/movement.h"

#include "memory/record.h"
#include "memory/registry.h"

#include <stowage/moves.h>

stw_movement *stw_movement_get(stow_context *context, stw_shard *shard, uint32_t record)
{
    stw_movement *movement = stw_movement_of(shard, record);
    if (movement)
        return movement;
    const size_t page = record / STW_TABLE_PAGE_ITEMS;
    if (!stw_array_reserve(&context->host, &shard->movement_pages,
                           (size_t)stw_excess(page + 1, shard->movement_pages.count)))
        return NULL;
    shard->movement_pages.count = shard->movement_pages.capacity;
    if (!shard->movement_pages.items[page])
        shard->movement_pages.items[page] = stw_alloc(&context->host, STW_MOVEMENT_PAGE_SIZE);
    if (!shard->movement_pages.items[page])
        return NULL;
    movement = &shard->movement_pages.items[page][record % STW_TABLE_PAGE_ITEMS];
    *movement = (stw_movement){.generation = stw_record_generation(stw_record_at(shard, record))};
    return movement;
}

static uint8_t priority_byte(float priority)
{
    return (uint8_t)(priority * UINT8_MAX);
}

bool stw_may_change_type(const stw_request *request)
{
    const stw_ranking *asked = &request->ranking;
    const VkMemoryPropertyFlags either =
        VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    return asked->domain < STOW_DOMAIN_UNIFORM && !asked->required &&
           !(asked->preferred & ~either) && asked->preferred != VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
}

static bool is_image(const stw_request *request)
{
    const stow_tiling tiling =
        request->resource->tiling ? request->resource->tiling : request->desc->tiling;
    return tiling == STOW_TILING_OPTIMAL || tiling == STW_TILING_IMAGE;
}

stw_mobility stw_mobility_in(stow_context *context, stw_block_list *block_list,
                             const stw_request *request, uint32_t type_bits)
{
    const stow_allocation_desc *desc = request->desc;
    const stw_mover mover = request->mover;
    if (mover != STW_MOVER_NOBODY && !(stw_load(&block_list->movers) >> mover & 1)) {
        stw_fetch_or(&block_list->movers, 1U << mover);
        stw_fetch_or(&context->memory->movers, 1U << mover);
    }
    stw_mobility mobility = {.type_bits = 1U << block_list->traits.type,
                             .mover = (uint8_t)mover,
                             .priority = priority_byte(
                                 desc->priority > 0 ? desc->priority : block_list->pool->priority)};
    if (stw_may_change_type(request))
        mobility.type_bits = type_bits & block_list->pool->type_bits;
    if (mover == STW_MOVER_CALLER && is_image(request))
        mobility.flags |= STW_MOVEMENT_IMAGE;
    /* An observer must see the allocation before it moves; stw_observe_new clears this. */
    if (context->observer)
        mobility.flags |= STW_MOVEMENT_MOVING;
    return mobility;
}

bool stw_make_movable(stow_context *context, const stow_allocation_info *info,
                      const VkMemoryRequirements *requirements, const stw_request *request)
{
    if (request->mover == STW_MOVER_NOBODY || context->device.lazy_types >> info->memory_type & 1)
        return true;
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, info->allocation, &shard);
    if (!record)
        return true;
    stw_movement *movement =
        stw_movement_get(context, shard, stw_record_index_of(info->allocation));
    if (movement)
        stw_movement_open(context, movement, info->allocation,
                          stw_mobility_in(context,
                                          shard->bins_by_list.items[record->block_list]->block_list,
                                          request, requirements->memoryTypeBits),
                          requirements->alignment);
    stw_shard_unlock(shard);
    return movement != NULL;
}

/* A live allocation's movement with its shard locked, or NULL with nothing locked. */
static stw_movement *lock_movement(stow_context *context, stow_allocation allocation,
                                   stw_shard **shard)
{
    if (!stw_record_lock(context, allocation, shard))
        return NULL;
    stw_movement *movement = stw_movement_of(*shard, stw_record_index_of(allocation));
    if (!movement)
        stw_shard_unlock(*shard);
    return movement;
}

void stw_set_owner(stow_context *context, stow_allocation allocation, uint64_t owner, bool is_image)
{
    stw_shard *shard;
    stw_movement *movement = lock_movement(context, allocation, &shard);
    if (!movement)
        return;
    movement->owner = owner;
    movement->flags |= is_image ? STW_MOVEMENT_IMAGE : 0;
    stw_shard_unlock(shard);
}

void stw_pass_on_priority(stow_context *context, stow_allocation allocation,
                          stow_allocation successor)
{
    stw_shard *shard;
    stw_movement *movement = lock_movement(context, allocation, &shard);
    if (!movement)
        return;
    const uint8_t priority = movement->priority;
    stw_shard_unlock(shard);
    movement = lock_movement(context, successor, &shard);
    if (!movement)
        return;
    movement->priority = priority;
    stw_shard_unlock(shard);
}

stow_result stow_allocation_pin(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return stw_fail_stale(context, allocation);
    stw_movement *movement = stw_movement_of(shard, stw_record_index_of(allocation));
    if (movement && movement->mover != STW_MOVER_NOBODY) {
        movement->mover = STW_MOVER_NOBODY;
        stw_fetch_or(&stw_record_place(shard, record).block->blockers, STW_BLOCKER_STAYS);
    }
    stw_shard_unlock(shard);
    return STOW_OK;
}

static void touch(stow_context *context, stow_allocation allocation)
{
    stw_shard *shard;
    stw_movement *movement = lock_movement(context, allocation, &shard);
    if (!movement)
        return;
    movement->last_used = stw_load(&context->frame);
    const stw_record *record = stw_record_at(shard, stw_record_index_of(allocation));
    const uint32_t kind =
        stw_kind_of(shard->bins_by_list.items[record->block_list]->block_list, movement);
    if (movement->mover != STW_MOVER_NOBODY && !(stw_load(&context->memory->touched_kinds) & kind))
        stw_fetch_or(&context->memory->touched_kinds, kind);
    stw_shard_unlock(shard);
}

void stow_touch_allocations(stow_context *context, const stow_allocation *allocations,
                            uint32_t count)
{
    for (uint32_t at = 0; at < count; at++)
        touch(context, allocations[at]);
}

stow_result stow_allocation_set_priority(stow_context *context, stow_allocation allocation,
                                         float priority)
{
    if (!(priority >= 0 && priority <= 1))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a priority is from 0 to 1, not %g", (double)priority);
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record)
        return stw_fail_stale(context, allocation);
    stw_movement *movement = stw_movement_of(shard, stw_record_index_of(allocation));
    if (movement)
        movement->priority = priority_byte(priority);
    stw_block *block = stw_record_place(shard, record).block;
    const bool tell_driver =
        block->dedicated && context->device.features & STOW_FEATURE_PAGEABLE_MEMORY;
    if (tell_driver)
        stw_block_hold_for_priority(context, block);
    stw_shard_unlock(shard);
    if (tell_driver)
        stw_block_set_priority(context, block, priority);
    return STOW_OK;
}
