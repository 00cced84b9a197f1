/* Structures behind ids: finding them, handing them out, and their end. */
#include "accel/state.h"

#include <inttypes.h>

stw_accel *stw_lock_accel(stow_context *context, stow_accel id)
{
    if (stw_accels_in_use(context)) {
        stw_lock_accels(context);
        stw_accel *accel = stw_find_accel(context->accels, id.id);
        if (accel && !accel->destroyed)
            return accel;
        stw_unlock_accels(context);
    }
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
               "acceleration structure %#" PRIx64
               " is not live: it was destroyed, or is not of this context",
               id.id);
    return NULL;
}

stw_accel_storage *stw_accel_set_storage(stw_accels *accels, stw_accel *accel,
                                         stw_accel_storage *storage)
{
    stw_accel_storage *earlier = accel->storage;
    accel->storage = storage;
    if (earlier) {
        accels->structure_bytes -= earlier->size;
        accels->saved_bytes -= stw_excess(accel->built_size, earlier->size);
    }
    if (storage) {
        accels->structure_bytes += storage->size;
        accels->saved_bytes += stw_excess(accel->built_size, storage->size);
    }
    return earlier;
}

void stw_accel_let_move(stow_context *context, const stw_accel *accel)
{
    if (accel->memory.flags & STOW_ALLOCATION_MOVABLE)
        stw_set_owner(context, accel->storage->deferred.allocation,
                      stw_slot_id(&accel->slot) | STW_ACCEL_OWNER, false);
}

void stw_tell_of_accel_move(stow_context *context, const stw_accel *accel, stow_move_reason reason)
{
    if (!accel->exposed || accel->destroyed)
        return;
    const stow_moved moved = {
        .accel.id = stw_slot_id(&accel->slot), .user_data = accel->user_data, .reason = reason};
    stw_unlock_accels(context);
    context->accels->moved(context->reclaim.user, &moved);
    stw_lock_accels(context);
}

/* Takes a bottom level out of compaction and moves. */
static void pin_storage(stow_context *context, stw_accel *accel)
{
    stow_allocation_pin(context, accel->storage->deferred.allocation);
    stw_storage_count_in(accel->storage, NULL);
    stw_unlist_accel(accel);
}

static void cancel_waiting_build(stow_context *context, stw_accel *accel)
{
    if (!accel->waiting_job)
        return;
    stw_job_destroy(context, accel->waiting_job);
    accel->waiting_job = NULL;
    context->accels->waiting_count--;
    stw_unlist_accel(accel);
}

/* A destroyed bottom level that still has references stays as it is: it is no longer built,
 * compacted or moved, and keeps no pool from being destroyed. */
static void freeze_destroyed(stow_context *context, stw_accel *accel)
{
    cancel_waiting_build(context, accel);
    if (accel->lingers || !accel->storage)
        return;
    accel->lingers = true;
    pin_storage(context, accel);
    stw_begin_lingering(context, accel->storage->deferred.allocation);
}

/* Ends a structure that has no references, and no instances of its own. */
static void end_accel(stow_context *context, stw_accel *accel)
{
    stw_accels *accels = context->accels;
    const bool is_visible = accel->exposed || accel->instanced;
    stw_disown_jobs(context, accel);
    if (accel->lingers)
        stw_end_lingering(context, accel->storage->deferred.allocation);
    /* If it is ever built, top levels may point to it until all their builds so far have run. */
    if (accel->instanced && accel->storage && accel->storage->ticket)
        accel->storage->ticket = accels->latest_ticket;
    stw_storage_retire(context, stw_accel_set_storage(accels, accel, NULL), is_visible);
    stw_storage_retire(context, accel->scratch, false);

    cancel_waiting_build(context, accel);
    stw_unlist_accel(accel);
    stw_release(&context->host, accel->shapes, accel->shape_count * sizeof *accel->shapes);
    stw_release_string(&context->host, (char *)accel->memory.name);
    stw_slot_next_generation(&accel->slot);
    stw_slots_put_back(&accels->structures, &accel->slot);
}

void stw_drop_instances(stow_context *context, stw_instance_list *instances)
{
    for (uint32_t at = 0; at < instances->count; at++) {
        stw_accel *accel = stw_instanced_accel(&instances->items[at]);
        if (!accel)
            continue;
        accel->read_until = stw_max(accel->read_until, instances->read_until);
        if (--accel->references == 0)
            end_accel(context, accel);
    }
    stw_release(&context->host, instances->items, instances->count * sizeof *instances->items);
    *instances = (stw_instance_list){0};
}

void stw_accel_drop(stow_context *context, stw_accel *accel)
{
    STW_ASSERT_HELD(&context->accels->lock);
    if (--accel->references) {
        if (accel->destroyed && !stw_is_top_level(accel))
            freeze_destroyed(context, accel);
        return;
    }
    if (accel->storage)
        accel->instances.read_until = accel->storage->ticket;
    stw_drop_instances(context, &accel->instances);
    end_accel(context, accel);
}

stow_result stow_accel_destroy(stow_context *context, stow_accel accel)
{
    if (!accel.id)
        return STOW_OK;
    stw_accel *found = stw_lock_accel(context, accel);
    if (!found)
        return STOW_ERROR_STALE_ID;
    found->destroyed = true;
    stw_accel_drop(context, found);
    stw_unlock_accels(context);
    return STOW_OK;
}

stow_result stw_report_failed_build(stow_context *context, const stw_accel *accel)
{
    if (accel->failure == STOW_OK)
        return STOW_OK;
    return stw_fail_accel(context, accel->memory.name, accel->failure, " could not be built: %s",
                          stow_result_string(accel->failure));
}

static void expose_accel(stow_context *context, stw_accel *accel)
{
    const bool was_exposed = accel->exposed;
    accel->exposed = true;
    if (was_exposed || stw_is_top_level(accel) || !stw_is_accel_pinned(context->accels, accel))
        return;
    pin_storage(context, accel);
}

stow_result stow_accel_get_handle(stow_context *context, stow_accel accel,
                                  VkAccelerationStructureKHR *handle, VkDeviceAddress *address)
{
    stw_accel *found = stw_lock_accel(context, accel);
    const stw_accel_storage *storage = found ? found->storage : NULL;
    if (handle)
        *handle = storage ? storage->handle : VK_NULL_HANDLE;
    if (address)
        *address = storage ? storage->address : 0;
    if (!found)
        return STOW_ERROR_STALE_ID;
    stow_result result = stw_report_failed_build(context, found);
    if (storage)
        expose_accel(context, found);
    else if (result == STOW_OK)
        result = STOW_TRY_AGAIN;
    stw_unlock_accels(context);
    return result;
}

stow_result stow_accel_get_info(stow_context *context, stow_accel accel, stow_accel_info *info)
{
    *info = (stow_accel_info){0};
    const stw_accel *found = stw_lock_accel(context, accel);
    if (!found)
        return STOW_ERROR_STALE_ID;
    info->compacted = found->compacted;
    info->built_size = found->built_size;
    info->user_data = found->user_data;
    if (found->storage) {
        info->ready = true;
        info->size = found->storage->size;
        info->allocation = found->storage->deferred.allocation;
        info->ticket = stw_point_on(STW_TIMELINE_TRANSFERS, found->storage->ticket);
    }
    const stow_result result = stw_report_failed_build(context, found);
    stw_unlock_accels(context);
    return result;
}
