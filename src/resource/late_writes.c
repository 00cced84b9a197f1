#include "resource/late_writes.h"

#include "resource/addresses.h"
#include "resource/bindless.h"

void stw_note_writable_lookup(stow_context *context, stw_resource *resource, uint64_t id)
{
    const uint64_t frame = stw_current_frame(context);
    uint64_t noted = stw_load(&resource->looked_up_in);
    while (noted < frame && stw_slot_has_id(&resource->head.slot, id) &&
           !stw_compare_exchange(&resource->looked_up_in, &noted, frame)) {
    }
}

/* Why commands that are not submitted yet may have the resource's handle, or NULL. */
static const char *find_holder_of_handle(stow_context *context, stw_resource *resource)
{
    /* Adding zero orders this with a lookup that takes no lock: either that is seen here, or it
     * finds the slot's summary withdrawn, and waits for the lock. */
    const uint64_t looked_up_in = stw_fetch_add(&resource->looked_up_in, 0);
    if (stw_count_open_frames(context) > 1)
        return "while an earlier frame is open. Do so once that has ended";
    if (!stw_has_frame_ended(context, looked_up_in))
        return "once its handle or address has been looked up for coming commands. Do so before "
               "the frame's first lookup (peek_info is none), or after the frame's end or, outside "
               "frames, the submit";
    if (stw_get_job_stage(context, resource->head.backing) >= STW_JOB_ON_COUNTER)
        return "while a long job holds it that is unsubmitted, or on a counter. Do so after that";
    return NULL;
}

static bool may_be_written(const stw_resource *resource)
{
    return resource->gpu_writes && resource->head.backing->exposed && !resource->in_arena;
}

/* `when` may be NULL, which is success. */
static stow_result refuse(stow_context *context, const char *what, const char *when)
{
    if (!when)
        return STOW_OK;
    return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                    "recorded writes would be lost: %s %s; or state a usage that only reads", what,
                    when);
}

stow_result stw_refuse_late_buffer_writes(stow_context *context, stw_buffer *buffer,
                                          VkDeviceSize size)
{
    if (!may_be_written(&buffer->base))
        return STOW_OK;
    /* Lookups that come from now on wait for the lock. */
    stw_store(&buffer->address, 0);
    stw_store(&buffer->pinned_address, 0);
    const char *when = find_holder_of_handle(context, &buffer->base);
    /* A buffer that grows is patched into the open frames' tables, so no command finds the old one
     * there. */
    const bool shrinks = size < stw_buffer_backing_of(&buffer->base.head)->range.size;
    if (!when && shrinks && stw_is_in_open_table(context, buffer))
        when = "to a smaller size while an open frame has the address table. Do so once that has "
               "ended";
    return refuse(context, "a buffer that commands may write, as by default, cannot be resized",
                  when);
}

stow_result stw_refuse_late_image_writes(stow_context *context, stw_image *image)
{
    if (!may_be_written(&image->base))
        return STOW_OK;
    const char *when = find_holder_of_handle(context, &image->base);
    if (!when && stw_is_storage_in_open_set(context, image))
        when = "while an open frame's bindless set has it as storage. Do so once that has ended";
    return refuse(context, "a texture that commands may write cannot change its mips", when);
}
