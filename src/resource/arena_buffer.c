/* What a geometry arena does with its buffer, beyond the public calls and resizing. */
#include "resource/buffer.h"

stow_result stw_fail_for_arena(stow_context *context, const char *deed)
{
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "the buffer is a geometry arena's, and cannot be %s", deed);
}

stow_result stw_create_arena_buffer(stow_context *context, const stow_buffer_desc *desc,
                                    stow_buffer *id)
{
    const stow_result result = stow_buffer_create(context, desc, id);
    stw_buffer *buffer = result == STOW_OK ? (stw_buffer *)stw_lock_buffer(context, *id) : NULL;
    if (!buffer)
        return result;
    const char *flaw = stw_find_resize_flaw(buffer);
    buffer->base.in_arena = !flaw;
    stw_resource_unlock(&buffer->base);
    if (!flaw)
        return STOW_OK;
    stow_buffer_destroy(context, *id);
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "a geometry arena cannot resize a buffer that %s", flaw);
}

stow_result stw_destroy_arena_buffer(stow_context *context, stow_buffer id)
{
    stw_resource *buffer = (stw_resource *)stw_lock_buffer(context, id);
    if (!buffer)
        return STOW_ERROR_STALE_ID;
    buffer->in_arena = false;
    stw_resource_unlock(buffer);
    return stow_buffer_destroy(context, id);
}

stw_buffer_waits stw_get_buffer_waits(stow_context *context, stow_buffer id)
{
    stw_slot *slot = stw_slots_lock_to_read(&context->resources->buffers, id.id);
    if (!slot)
        return (stw_buffer_waits){0};
    const stw_backing *backing = ((stw_resource_slot *)slot)->backing;
    const stw_buffer_waits waits = {.for_reader = stw_has_unflushed_readback(context, backing),
                                    .in_background = stw_is_in_background(context, backing),
                                    .job = stw_get_job_stage(context, backing)};
    stw_slot_unlock(slot);
    return waits;
}

stw_transfer_point stw_point_after_buffers_readbacks(stow_context *context, stow_buffer id)
{
    stw_slot *slot = stw_slots_lock_to_read(&context->resources->buffers, id.id);
    if (!slot)
        return (stw_transfer_point){0};
    const stw_transfer_point point =
        stw_point_after_readbacks(context, ((stw_resource_slot *)slot)->backing);
    stw_slot_unlock(slot);
    return point;
}

void stw_announce_new_handle(stow_context *context, stow_buffer id)
{
    stw_resources *resources = context->resources;
    stw_resource *buffer = (stw_resource *)stw_slots_lock_to_read(&resources->buffers, id.id);
    if (!buffer)
        return;
    const stow_moved moved = {
        .buffer = id, .user_data = buffer->user_data, .reason = STOW_MOVE_COMPACTION};
    stw_resource_unlock(buffer);
    if (resources->moved)
        resources->moved(context->reclaim.user, &moved);
}
