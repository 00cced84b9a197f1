/* Giving a buffer's id a backing of another size. The id is not locked while that is made. */
#include "resource/addresses.h"
#include "resource/buffer.h"
#include "resource/mobility.h"
#include "vulkan/usage.h"

const char *stw_find_resize_flaw(const stw_buffer *buffer)
{
    if (buffer->base.head.backing->shares_memory)
        return "is exported, aliased or made with memory_next, since others rely on its memory";
    if (buffer->had_unknown_next)
        return "has a struct in `next` that Stowage cannot repeat";
    return NULL;
}

/* How a locked buffer would be made again at this size, but for its name. */
static stw_buffer_recipe recipe_for(const stw_buffer *buffer, VkDeviceSize size, stw_intent intent)
{
    const stw_buffer_placement *asked = &buffer->placement;
    stw_buffer_recipe recipe = {.size = size,
                                .usage = buffer->usage,
                                .flags = buffer->flags,
                                .next = buffer->next,
                                .kept_next = buffer->next,
                                .memory = {.domain = asked->domain,
                                           .flags = asked->flags,
                                           .required_flags = asked->required_flags,
                                           .preferred_flags = asked->preferred_flags,
                                           .priority = asked->priority,
                                           .category = asked->category,
                                           .pool = asked->pool,
                                           .group = asked->group},
                                .purpose = {.intent = intent,
                                            .library_moves = buffer->base.movable,
                                            .alignment = asked->alignment}};
    if (!buffer->base.movable) {
        recipe.memory.flags &= ~(stow_allocation_flags)STOW_ALLOCATION_MOVABLE;
        recipe.memory.flags |= STOW_ALLOCATION_PINNED;
    }
    if (intent == STW_INTENT_SHRINK)
        recipe.purpose.replaces = stw_allocation_of_resource(&buffer->base);
    return recipe;
}

stow_result stw_create_successor(stow_context *context, stow_buffer id, VkDeviceSize size,
                                 stw_intent intent, stw_buffer_backing **successor)
{
    *successor = NULL;
    stow_result result = stw_require_live_device(context);
    if (result != STOW_OK)
        return result;
    stw_buffer *buffer = (stw_buffer *)stw_lock_buffer(context, id);
    if (!buffer)
        return STOW_ERROR_STALE_ID;
    stw_buffer_recipe recipe = recipe_for(buffer, size, intent);
    const bool owns_handle = stw_buffer_backing_of(&buffer->base.head)->owns_handle;
    const VkDeviceSize address_alignment = buffer->placement.address_alignment;
    const char *name;
    stow_allocation_get_name(context, stw_allocation_of_resource(&buffer->base), &name);
    const uint8_t queues = buffer->base.head.backing->queues;
    const uint16_t simple_usage = stw_buffer_backing_of(&buffer->base.head)->simple_usage;
    char *own_name = name ? stw_copy_string(&context->host, name) : NULL;
    stw_resource_unlock(&buffer->base);

    stw_buffer_backing *made = name && !own_name ? NULL : stw_buffer_backing_take(context);
    if (made) {
        made->owns_handle = owns_handle;
        made->base.queues = queues;
        made->simple_usage = simple_usage;
        recipe.memory.name = own_name;
        result = stw_give_buffer_memory(context, &recipe, made);
    }
    stw_release_string(&context->host, own_name);
    if (!made)
        return stw_fail_host_memory(&context->host, "resizing a buffer");
    if (result == STOW_OK)
        result = stw_check_address_alignment(context, made, address_alignment);
    if (result == STOW_OK)
        *successor = made;
    else
        stw_backing_retire(context, &made->base);
    return result;
}

stow_result stw_fill_successor(stow_context *context, stow_buffer id, stw_buffer_backing *successor,
                               VkDeviceSize size)
{
    stw_resource_slot *buffer = stw_lock_buffer(context, id);
    if (!buffer)
        return STOW_ERROR_STALE_ID;
    const bool copied = stw_copy_ahead(context, buffer, successor, size);
    stw_slot_unlock(&buffer->slot);
    return copied ? STOW_OK : stw_fail_host_memory(&context->host, "resizing a buffer");
}

/* Refuses to give a locked buffer this size if shaders could write its present backing after the
 * copy, however the caller orders its own frame. An arena times its resizes itself. */
static stow_result refuse_late_writers(stow_context *context, const stw_buffer *buffer,
                                       VkDeviceSize size)
{
    /* Every buffer has TRANSFER_DST, which so says nothing of the caller's commands. */
    const VkFlags64 usage = buffer->usage & ~(VkFlags64)VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    const stw_buffer_backing *backing = stw_buffer_backing_of(&buffer->base.head);
    if (buffer->base.in_arena || !backing->base.exposed || !stw_usage_writes(usage))
        return STOW_OK;
    const char *when = NULL;
    if (stw_count_open_frames(context) > 1)
        when = "be resized while an earlier frame is open";
    else if (stw_get_job_stage(context, &backing->base) >= STW_JOB_ON_COUNTER)
        when = "be resized while a long job holds it that is unsubmitted, or on a counter";
    else if (size < backing->range.size && stw_is_in_open_table(context, buffer))
        when = "shrink while an open frame has the address table";
    if (!when)
        return STOW_OK;
    return stw_fail(
        &context->host, STOW_ERROR_INVALID_STATE,
        "a buffer whose usage lets shaders write, as the default does, cannot %s, since "
        "those commands' writes would be lost. Resize it afterwards, state "
        "a usage that only reads, or copy to a new buffer in your own commands",
        when);
}

/* The buffer is locked. */
static stow_result replace(stow_context *context, stw_buffer *buffer, stw_backing *successor)
{
    const stw_backing *old = buffer->base.head.backing;
    const stow_result result =
        refuse_late_writers(context, buffer, ((stw_buffer_backing *)successor)->range.size);
    if (result != STOW_OK)
        return result;
    /* Commands may use the rest of such a buffer, and would find the successor still empty. */
    if (stw_has_copy_in_background(context, old))
        return STOW_TRY_AGAIN;
    if (!stw_addresses_replace(context, buffer, (stw_buffer_backing *)successor))
        return stw_fail_host_memory(&context->host, "resizing a buffer");
    stw_store(&buffer->pinned_address, 0);
    buffer->last_move = stw_ticket_of(successor->last_transfer);
    stw_resource_pass_on(context, &buffer->base, old);
    return STOW_OK;
}

stow_result stw_install_successor(stow_context *context, stow_buffer id,
                                  stw_buffer_backing *successor, stw_backing **old)
{
    stw_buffer *buffer = (stw_buffer *)stw_lock_buffer(context, id);
    if (!buffer)
        return STOW_ERROR_STALE_ID;
    *old = buffer->base.head.backing;
    const stow_result result = replace(context, buffer, &successor->base);
    stw_resource_unlock(&buffer->base);
    return result;
}

stow_result stow_buffer_resize(stow_context *context, stow_buffer buffer, VkDeviceSize size)
{
    stw_buffer *found = (stw_buffer *)stw_lock_buffer(context, buffer);
    if (!found)
        return STOW_ERROR_STALE_ID;
    if (stw_refuses_as_transient(context, &found->base.head, "resized"))
        return STOW_ERROR_INVALID_ARGUMENT;
    const VkDeviceSize old_size = stw_buffer_backing_of(&found->base.head)->range.size;
    const char *flaw = found->base.in_arena ? "is a geometry arena's" : stw_find_resize_flaw(found);
    /* Asked before anything is evicted for the successor, and again when that is installed. */
    stow_result result =
        flaw || size == old_size ? STOW_OK : refuse_late_writers(context, found, size);
    stw_resource_unlock(&found->base);
    if (flaw)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cannot resize a buffer that %s", flaw);
    if (result != STOW_OK || size == old_size)
        return result;

    stw_buffer_backing *successor;
    const stw_intent intent = size < old_size ? STW_INTENT_SHRINK : STW_INTENT_NORMAL;
    result = stw_create_successor(context, buffer, size, intent, &successor);
    if (result != STOW_OK)
        return result;
    stw_backing *old;
    result = stw_install_successor(context, buffer, successor, &old);
    while (result == STOW_TRY_AGAIN) {
        result = stw_await_arrival(context, stw_lock_buffer(context, buffer));
        if (result == STOW_OK)
            result = stw_install_successor(context, buffer, successor, &old);
    }
    if (result == STOW_OK)
        stw_backing_retire(context, old);
    else
        stw_abandon_successor(context, successor);
    return result;
}
