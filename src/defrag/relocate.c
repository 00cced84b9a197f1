#include "defrag/relocate.h"

#include "memory/destination.h"
#include "memory/request.h"
#include "resource/image.h"
#include "resource/image_body.h"
#include "resource/room.h"
#include "timeline/progress.h"
#include "transfer/commit.h"
#include "transfer/room.h"

typedef enum outcome {
    MOVED,
    /* It stays where it is. */
    DECLINED,
    /* Its allocation is on the way out anyway. */
    GONE
} outcome;

/* The resource, locked, if it is still what the move was planned for. */
static stw_resource *lock_subject(stw_slots *slots, const stw_planned *planned)
{
    stw_resource *resource = (stw_resource *)stw_slots_lock(slots, planned->owner);
    if (!resource || resource->target.allocation.id == planned->move.source.allocation.id)
        return resource;
    stw_target_unlock(&resource->target);
    return NULL;
}

/* An earlier frame that is still open may have recorded writes, which would follow the copy. */
static bool may_lose_writes(stow_context *context, const stw_resource *resource)
{
    if (!resource->gpu_writes)
        return false;
    stw_mutex_lock(&context->timelines->lock);
    const bool others_open = context->timelines->open_frames > 1;
    stw_mutex_unlock(&context->timelines->lock);
    return others_open;
}

/* A readback that has yet to be submitted would miss the uploads that then go to the new place. */
static bool is_free_to_move(stow_context *context, const stw_resource *resource)
{
    stw_transfers *room = context->transfers;
    const stw_target *target = &resource->target;
    stw_mutex_lock(&room->lock);
    const bool busy = target->marks.background > room->arrived ||
                      target->last_read.background > stw_completed(context, STW_LINE_BACKGROUND) ||
                      !stw_are_transfers_submitted(context, target->last_read.transfers);
    stw_mutex_unlock(&room->lock);
    return resource->movable && !busy && !may_lose_writes(context, resource);
}

static bool create_twin_buffer(stow_context *context, const stw_buffer *buffer,
                               const stow_allocation_info *place, VkBuffer *twin)
{
    const stw_device *device = &context->device;
    if (stw_create_shared_buffer(device, buffer->base.target.as.buffer.range.size, buffer->usage,
                                 NULL, twin) != VK_SUCCESS)
        return false;
    VkMemoryRequirements needed;
    stw_vk(context)->GetBufferMemoryRequirements(device->handle, *twin, &needed);
    if (!stw_suits_place(&needed, place) ||
        stw_vk(context)->BindBufferMemory(device->handle, *twin, place->memory, place->offset) !=
            VK_SUCCESS)
        return false;
    const char *name;
    stow_allocation_get_name(context, buffer->base.target.allocation, &name);
    stw_name_object(context, VK_OBJECT_TYPE_BUFFER, STW_HANDLE_BITS(*twin), name);
    return true;
}

static bool replace_buffer(stow_context *context, stw_buffer *buffer, const stow_move *move,
                           stw_buffer_range range)
{
    /* A slot without an id carries the old buffer until it can go. */
    stw_slots *slots = &context->resources->buffers;
    stw_buffer *remains = (stw_buffer *)stw_slots_take(slots, &context->host);
    if (!remains)
        return false;
    stw_target *target = &buffer->base.target;
    remains->is_slice = buffer->is_slice;
    remains->base.target.as.buffer = target->as.buffer;
    remains->base.target.allocation = move->destination.allocation;
    stw_op op = {
        .kind = STW_OP_MOVE_BUFFER, .buffer = range, .with.other_buffer = target->as.buffer.range};
    if (!stw_commit_and_defer(context, target, &op, move->destination.allocation, stw_buffer_retire,
                              &remains->base.retiree)) {
        stw_slots_put_back(slots, &remains->base.target.slot);
        return false;
    }
    stow_move_commit(context, move);
    target->as.buffer.range = range;
    target->as.buffer.mapped = move->destination.mapped;
    target->memory_flags = move->destination.memory_flags;
    buffer->last_move = stw_ticket_of(target->marks);
    return true;
}

static outcome move_buffer(stow_context *context, const stw_planned *planned, stow_moved *moved)
{
    stw_buffer *buffer = (stw_buffer *)lock_subject(&context->resources->buffers, planned);
    if (!buffer)
        return GONE;
    const stow_allocation_info *place = &planned->move.destination;
    VkBuffer twin = VK_NULL_HANDLE;
    bool done = is_free_to_move(context, &buffer->base) &&
                (buffer->is_slice || create_twin_buffer(context, buffer, place, &twin));
    const stw_buffer_range range = {twin ? twin : place->buffer, twin ? 0 : place->offset,
                                    buffer->base.target.as.buffer.range.size};
    done = done && replace_buffer(context, buffer, &planned->move, range);
    *moved = (stow_moved){.buffer = {planned->owner}, .user_data = buffer->base.user_data};
    stw_target_unlock(&buffer->base.target);
    if (!done && twin)
        stw_vk(context)->DestroyBuffer(context->device.handle, twin, context->device.allocator);
    return done ? MOVED : DECLINED;
}

static bool create_twin_body(stow_context *context, const stw_image *image,
                             const stow_allocation_info *place, stw_image_body *body)
{
    const char *name;
    stow_allocation_get_name(context, image->body.allocation, &name);
    body->suits_host_copy = image->body.suits_host_copy;
    return stw_body_create_at(context, &image->desc, place, body) == STOW_OK &&
           stw_body_finish(context, &image->desc, name, body) == STOW_OK;
}

/* The id of the allocation stays with the image, so the old body goes with the destination's. */
static bool replace_body(stow_context *context, stw_image *image, const stow_move *move,
                         stw_image_body body)
{
    const stw_image_facts facts = stw_facts_of(&image->desc, body.handle);
    stw_op op = stw_move_op(&image->base.target.as.image.facts, &facts);
    const stow_image_desc desc = image->desc;
    body.allocation = move->source.allocation;
    image->body.allocation = move->destination.allocation;
    if (stw_image_replace_body(context, image, &desc, &body, &op) != STOW_OK) {
        image->body.allocation = move->source.allocation;
        return false;
    }
    stow_move_commit(context, move);
    return true;
}

static outcome move_image(stow_context *context, const stw_planned *planned, stow_moved *moved)
{
    stw_image *image = (stw_image *)lock_subject(&context->resources->images, planned);
    if (!image)
        return GONE;
    stw_image_body body = {0};
    const bool done = is_free_to_move(context, &image->base) &&
                      !image->base.target.as.image.coming.other_owner &&
                      create_twin_body(context, image, &planned->move.destination, &body) &&
                      replace_body(context, image, &planned->move, body);
    *moved = (stow_moved){.image = {planned->owner}, .user_data = image->base.user_data};
    stw_target_unlock(&image->base.target);
    if (!done)
        stw_body_destroy(context, &body);
    return done ? MOVED : DECLINED;
}

bool stw_relocate(stow_context *context, const stw_planned *planned, stow_moved *moved)
{
    const outcome result = planned->is_image ? move_image(context, planned, moved)
                                             : move_buffer(context, planned, moved);
    if (result == DECLINED)
        stow_move_decline(context, &planned->move);
    else if (result == GONE)
        stw_move_withdraw(context, &planned->move);
    moved->reason = planned->move.reason;
    return result == MOVED;
}
