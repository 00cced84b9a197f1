#include "resource/mobility.h"

#include "memory/memory.h"

#include <stowage/residency.h>

enum {
    /* Far below the age at which anything counts as cold. */
    TOUCHES_PER_COLD_SPELL = 8
};

void stw_decide_mobility(stow_context *context, stow_allocation_desc *memory, bool gpu_writes)
{
    if (memory->pool.id)
        memory->export_handle_types |= stw_pool_export_types(context, memory->pool);
    const bool heard = context->resources->moved || memory->flags & STW_ALLOCATION_OWNED;
    const bool host_writes =
        memory->domain >= STOW_DOMAIN_UNIFORM ||
        (memory->required_flags | memory->preferred_flags) & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    const bool fixed = memory->flags & (STOW_ALLOCATION_PINNED | STOW_ALLOCATION_ALIASED) ||
                       memory->export_handle_types || memory->memory_next;
    const bool wanted = memory->flags & STOW_ALLOCATION_MOVABLE || !(gpu_writes || host_writes);
    memory->flags &= ~(stow_allocation_flags)(STOW_ALLOCATION_MOVABLE | STW_ALLOCATION_OWNED);
    if (heard && wanted && !fixed)
        memory->flags |= STOW_ALLOCATION_MOVABLE | STW_ALLOCATION_OWNED |
                         (gpu_writes ? STW_ALLOCATION_GPU_WRITES : 0);
    else
        memory->flags |= STOW_ALLOCATION_PINNED;
}

void stw_resource_let_move(stow_context *context, stw_resource *resource, bool is_image)
{
    if (resource->movable)
        stw_set_owner(context, resource->target.allocation, stw_slot_id(&resource->target.slot),
                      is_image);
}

void stw_resource_pin(stow_context *context, stw_resource *resource)
{
    if (resource->movable)
        stow_allocation_pin(context, resource->target.allocation);
    resource->movable = false;
}

static void touch(stow_context *context, stw_slots *slots, uint64_t id)
{
    stw_resource *resource = (stw_resource *)stw_slots_lock(slots, id);
    if (!resource)
        return;
    const uint32_t frame = stw_load(&context->frame);
    if (resource->movable && frame >= resource->next_touch) {
        resource->next_touch = frame + context->tuning.cold_frames / TOUCHES_PER_COLD_SPELL;
        stow_touch_allocations(context, &resource->target.allocation, 1);
    }
    stw_target_unlock(&resource->target);
}

void stow_touch_buffers(stow_context *context, const stow_buffer *buffers, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++)
        touch(context, &context->resources->buffers, buffers[at].id);
}

void stow_touch_images(stow_context *context, const stow_image *images, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++)
        touch(context, &context->resources->images, images[at].id);
}
