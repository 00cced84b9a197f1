/* Giving a resource a backing at another place in memory. */
#include "resource/addresses.h"
#include "resource/buffer.h"
#include "resource/image.h"
#include "resource/image_body.h"

/* The thread is inside stow_desc::moved, which may begin a frame. */
static STW_THREAD_LOCAL bool is_telling;

static bool is_free_to_move(stow_context *context, const stw_resource *resource)
{
    const stw_backing *backing = resource->head.backing;
    /* An earlier frame that is still open may have recorded writes, which would follow the copy. */
    if (!resource->movable || (resource->gpu_writes && stw_count_open_frames(context) > 1))
        return false;
    /* The copy would make the frame wait for a long job. */
    if (stw_load(&backing->first_claim))
        return false;
    /* A readback that is waiting has to see what the next submit writes. */
    if (resource->gpu_writes && stw_has_unflushed_readback(context, backing))
        return false;
    if (backing->is_image &&
        stw_coming_state(context, (const stw_image_backing *)backing).other_owner)
        return false;
    return !stw_is_in_background(context, backing);
}

static bool create_buffer_at(stow_context *context, const stw_buffer *buffer,
                             const stow_allocation_info *place, VkBuffer *handle)
{
    const stw_device *device = &context->device;
    const stw_buffer_range *old = &stw_buffer_backing_of(&buffer->base.head)->range;
    VkFlags64 usage = buffer->usage;
    if (old->shader_reach)
        usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    if (stw_create_extended_buffer(device, old->size, usage, buffer->flags, buffer->next, handle) !=
        VK_SUCCESS)
        return false;
    VkMemoryRequirements needed;
    stw_vk(context)->GetBufferMemoryRequirements(device->handle, *handle, &needed);
    if (!stw_suits_place(&needed, place) ||
        stw_vk(context)->BindBufferMemory(device->handle, *handle, place->memory, place->offset) !=
            VK_SUCCESS)
        return false;
    const char *name;
    stow_allocation_get_name(context, stw_allocation_of_resource(&buffer->base), &name);
    stw_name_object(device, VK_OBJECT_TYPE_BUFFER, STW_HANDLE_BITS(*handle), name);
    return true;
}

/* These two give a locked resource a backing at `place`, which does not own its memory yet. */
static bool move_buffer(stow_context *context, stw_buffer *buffer,
                        const stow_allocation_info *place)
{
    const stw_buffer_backing *old = stw_buffer_backing_of(&buffer->base.head);
    stw_buffer_backing *backing = stw_buffer_backing_take(context);
    if (!backing)
        return false;
    backing->owns_handle = old->owns_handle;
    backing->base.queues = old->base.queues;
    backing->simple_usage = old->simple_usage;
    backing->range.shader_reach = old->range.shader_reach;
    stw_buffer_backing_place(backing, place, old->range.size);
    backing->base.deferred.allocation = (stow_allocation){0};
    if ((backing->owns_handle &&
         !create_buffer_at(context, buffer, place, &backing->range.handle)) ||
        !stw_has_aligned_address(context, backing, buffer->placement.address_alignment) ||
        !stw_addresses_replace(context, buffer, backing)) {
        stw_backing_destroy(context, &backing->base);
        return false;
    }
    buffer->last_move = stw_ticket_of(backing->base.last_transfer);
    return true;
}

static bool move_image(stow_context *context, stw_image *image, const stow_allocation_info *place)
{
    stw_image_body *body = stw_body_create_at(context, image, place);
    if (!body)
        return false;
    if (stw_image_replace_body(context, image, body, STW_KEEP_CONTENTS) == STOW_OK)
        return true;
    stw_backing_destroy(context, &body->backing.base);
    return false;
}

static stw_move_outcome move_locked(stow_context *context, stw_resource *resource,
                                    const stow_move *move)
{
    stw_backing *old = resource->head.backing;
    if (old->deferred.allocation.id != move->source.allocation.id)
        return STW_MOVE_IS_STALE;
    if (!is_free_to_move(context, resource))
        return STW_MOVE_DECLINED;
    const bool moved = old->is_image
                           ? move_image(context, (stw_image *)resource, &move->destination)
                           : move_buffer(context, (stw_buffer *)resource, &move->destination);
    if (!moved)
        return STW_MOVE_DECLINED;
    /* The two allocations trade places, so the resource keeps the id of its own. */
    stow_move_commit(context, move);
    resource->head.backing->deferred.allocation = move->source.allocation;
    old->deferred.allocation = move->destination.allocation;
    return STW_MOVED;
}

static stw_slots *slots_of(stw_resources *resources, bool is_image)
{
    return is_image ? &resources->images : &resources->buffers;
}

/* Unlocks a resource that has moved, and tells stow_desc::moved. */
static void unlock_and_tell(stow_context *context, stw_resource *resource, stow_move_reason reason)
{
    stow_moved moved = {.user_data = resource->user_data, .reason = reason};
    if (resource->head.backing->is_image)
        moved.image.id = stw_slot_id(&resource->head.slot);
    else
        moved.buffer.id = stw_slot_id(&resource->head.slot);
    stw_resource_unlock(resource);
    const bool was_telling = is_telling;
    is_telling = true;
    if (context->resources->moved)
        context->resources->moved(context->reclaim.user, &moved);
    is_telling = was_telling;
}

stw_move_outcome stw_move_resource(stow_context *context, const stow_move *move, uint64_t owner,
                                   bool is_image)
{
    stw_resources *resources = context->resources;
    /* Read first: afterwards the open batch could be a later one, which may stay empty for good. */
    const uint64_t batch = stw_open_batch_number(context);
    stw_resource *resource = (stw_resource *)stw_slots_lock(slots_of(resources, is_image), owner);
    if (!resource)
        return STW_MOVE_IS_STALE;
    /* Before the open frames are counted, so that each frame either stops the move or sees this. */
    if (resource->gpu_writes)
        stw_store(&resources->untold[is_image], owner);
    stw_backing *old = resource->head.backing;
    const stw_move_outcome outcome = move_locked(context, resource, move);
    if (outcome != STW_MOVED) {
        stw_store(&resources->untold[is_image], 0);
        stw_resource_unlock(resource);
        return outcome;
    }

    if (resource->gpu_writes)
        resources->untold_reason = move->reason;
    stw_store(&resources->last_moves_batch, batch);
    unlock_and_tell(context, resource, move->reason);
    stw_store(&resources->untold[is_image], 0);
    /* Only now, since a frame that another thread has begun meanwhile may use the old handles. */
    stw_backing_retire(context, old);
    return STW_MOVED;
}

void stw_tell_of_untold_move(stow_context *context)
{
    if (is_telling)
        return;
    stw_resources *resources = context->resources;
    for (size_t is_image = 0; is_image < STW_COUNT_OF(resources->untold); is_image++) {
        const uint64_t owner = stw_load(&resources->untold[is_image]);
        if (!owner)
            continue;
        /* With the lock, the move has been either made or given up. */
        stw_resource *resource =
            (stw_resource *)stw_slots_lock_to_read(slots_of(resources, is_image), owner);
        if (resource && stw_load(&resources->untold[is_image]) == owner)
            unlock_and_tell(context, resource, resources->untold_reason);
        else if (resource)
            stw_resource_unlock(resource);
    }
}

bool stw_are_moves_unflushed(stow_context *context)
{
    return !stw_is_batch_flushed(context, stw_load(&context->resources->last_moves_batch));
}
