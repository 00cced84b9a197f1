#include "resource/mobility.h"

enum {
    /* Far below the age at which anything counts as cold. */
    TOUCHES_PER_COLD_SPELL = 8
};

void stw_decide_mobility(stow_context *context, stow_allocation_desc *memory, bool bindless,
                         bool gpu_writes, stw_purpose *purpose)
{
    if (memory->pool.id)
        memory->export_handle_types |= stw_pool_export_types(context, memory->pool);
    const bool heard = context->resources->moved || bindless;
    const bool host_writes =
        memory->domain >= STOW_DOMAIN_UNIFORM ||
        (memory->required_flags | memory->preferred_flags) & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    const bool fixed = memory->flags & STOW_ALLOCATION_PINNED || stw_shares_memory(memory);
    const bool wanted = memory->flags & STOW_ALLOCATION_MOVABLE || !(gpu_writes || host_writes);
    const bool movable = heard && wanted && !fixed;
    memory->flags &= ~(stow_allocation_flags)STOW_ALLOCATION_MOVABLE;
    memory->flags |= movable ? STOW_ALLOCATION_MOVABLE : STOW_ALLOCATION_PINNED;
    *purpose = (stw_purpose){.library_moves = movable, .gpu_writes = gpu_writes};
}

void stw_resource_let_move(stow_context *context, stw_resource *resource)
{
    if (resource->movable)
        stw_set_owner(context, stw_allocation_of_resource(resource),
                      stw_slot_id(&resource->head.slot), resource->head.backing->is_image);
}

void stw_resource_pass_on(stow_context *context, stw_resource *resource, const stw_backing *old)
{
    const stow_allocation allocation = stw_allocation_of_resource(resource);
    stw_pass_on_priority(context, old->deferred.allocation, allocation);
    if (resource->movable)
        stw_resource_let_move(context, resource);
    else
        stow_allocation_pin(context, allocation);
}

void stw_resource_pin(stow_context *context, stw_resource *resource)
{
    if (resource->movable)
        stow_allocation_pin(context, stw_allocation_of_resource(resource));
    resource->movable = false;
    stw_store(&resource->next_touch, UINT32_MAX);
}

static STW_NOINLINE void pass_on_touch(stow_context *context, stw_slots *slots, uint64_t id)
{
    stw_resource *resource = (stw_resource *)stw_slots_lock_to_read(slots, id);
    if (!resource)
        return;
    const uint32_t frame = stw_load(&context->frame);
    if (resource->movable && frame >= stw_load(&resource->next_touch)) {
        const uint32_t rest =
            stw_or_default32(context->tuning.cold_frames / TOUCHES_PER_COLD_SPELL, 1);
        stw_store(&resource->next_touch, frame + rest);
        stow_touch_allocations(context, &resource->head.backing->deferred.allocation, 1);
    }
    stw_resource_unlock(resource);
}

/* A stale id may read another resource's `next_touch`, and is ignored whatever that says. */
static STW_ALWAYS_INLINE void touch(stow_context *context, stw_slots *slots, uint64_t id)
{
    const stw_resource *resource = (const stw_resource *)stw_slots_peek(slots, id);
    if (STW_UNLIKELY(resource && stw_load(&context->frame) >= stw_load(&resource->next_touch)))
        pass_on_touch(context, slots, id);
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
