/* Structures behind ids: finding them, handing them out, and their end. */
#include "accel/state.h"

#include <inttypes.h>

stw_accel *stw_accel_create(stow_context *context, const stow_allocation_desc *memory)
{
    stw_accel *accel = (stw_accel *)stw_slots_take(&context->accels->structures, &context->host);
    if (!accel)
        return NULL;
    memset(&accel->link, 0, sizeof *accel - offsetof(stw_accel, link));
    stw_list_init(&accel->link);
    stw_list_init(&accel->jobs);
    stw_slot_publish(&accel->slot);
    accel->references = 1;
    /* Until its id is returned, no stale id must find it. */
    accel->destroyed = true;
    accel->memory = *memory;
    if (!memory->name)
        return accel;
    accel->memory.name = stw_copy_string(&context->host, memory->name);
    if (accel->memory.name)
        return accel;
    stw_accel_drop(context, accel);
    return NULL;
}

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

/* For a structure that has lost its last reference. */
static void begin_departure(stow_context *context, stw_accel *accel)
{
    stw_slot_next_generation(&accel->slot);
    stw_list_push_back(&context->accels->departing, &accel->departure_link);
    cancel_waiting_build(context, accel);
    /* A top level that its last frame may trace has to follow its structures until then. */
    if (!accel->exposed || !accel->instances.count)
        stw_unlist_accel(accel);
    if (!accel->storage)
        return;
    accel->last_frame = stw_current_frame(context);
    accel->last_ticket = context->accels->latest_ticket;
    if (accel->lingers)
        stw_end_lingering(context, accel->storage->deferred.allocation);
    else
        stw_mark_pending(context, accel->storage->deferred.allocation);
    if (accel->scratch)
        stw_mark_pending(context, accel->scratch->deferred.allocation);
}

/* Drops a departing structure's jobs once no command can come that sees their results. True if
 * it has none that may yet be dropped, and will get no more. */
static bool wind_down(stow_context *context, stw_accel *accel, uint64_t last_closed)
{
    if (accel->references || accel->departing_instances)
        return false;
    const bool is_over = stw_has_frame_ended(context, accel->last_frame);
    if (is_over)
        stw_unlist_accel(accel);
    if ((is_over || !accel->exposed) && !stw_cancel_jobs(context, accel, last_closed))
        return false;
    return is_over || (stw_list_is_empty(&accel->jobs) && stw_list_is_empty(&accel->link));
}

static void release_instance_list(stow_context *context, stw_instance_list *instances)
{
    stw_release(&context->host, instances->items, instances->count * sizeof *instances->items);
    *instances = (stw_instance_list){0};
}

/* Leaves a departing structure's memory to the deletion queue. */
static void end_accel(stow_context *context, stw_accel *accel)
{
    stw_accels *accels = context->accels;
    stw_accel_storage *storage = stw_accel_set_storage(accels, accel, NULL);
    const uint64_t ticket = storage ? storage->ticket : 0;
    for (uint32_t at = 0; at < accel->instances.count; at++) {
        stw_accel *instanced = stw_instanced_accel(&accel->instances.items[at]);
        if (!instanced)
            continue;
        instanced->last_ticket = stw_max(instanced->last_ticket, ticket);
        instanced->departing_instances--;
    }
    release_instance_list(context, &accel->instances);
    stw_storage_let_go(context, accel->written_instances);
    stw_pass_on_jobs(accel, NULL);

    /* If it is ever built, top levels may point to it until all their builds so far have run. */
    if (ticket && accel->instanced)
        storage->ticket = accel->last_ticket;
    if (storage && (accel->exposed || accel->instanced))
        storage->deferred.frame = accel->last_frame;
    stw_storage_retire(context, storage, false);
    /* The jobs that were dropped have left their ticket on the scratch. */
    if (accel->scratch)
        accel->scratch->ticket = ticket;
    stw_storage_retire(context, accel->scratch, false);

    stw_unlist_accel(accel);
    stw_list_remove(&accel->departure_link);
    stw_release(&context->host, accel->shapes, accel->shape_count * sizeof *accel->shapes);
    stw_release_string(&context->host, (char *)accel->memory.name);
    stw_slots_put_back(&accels->structures, &accel->slot);
}

static void end_departures_from(stow_context *context, stw_link *link, bool regardless)
{
    stw_accels *accels = context->accels;
    const uint64_t last_closed = stw_last_closed_batch(context);
    /* A top level's overwritten build may read structures whose own builds are about to go. */
    stw_drop_overwritten_jobs(context, last_closed);
    while (link != &accels->departing) {
        stw_accel *accel = STW_OWNER_OF(link, stw_accel, departure_link);
        link = link->next;
        if (wind_down(context, accel, last_closed) || regardless)
            end_accel(context, accel);
    }
}

void stw_end_departures(stow_context *context, bool regardless)
{
    end_departures_from(context, context->accels->departing.next, regardless);
}

void stw_drop_instances(stow_context *context, stw_instance_list *instances)
{
    for (uint32_t at = 0; at < instances->count; at++) {
        stw_accel *accel = stw_instanced_accel(&instances->items[at]);
        if (!accel || --accel->references)
            continue;
        begin_departure(context, accel);
        end_departures_from(context, &accel->departure_link, false);
    }
    release_instance_list(context, instances);
}

void stw_accel_drop(stow_context *context, stw_accel *accel)
{
    STW_ASSERT_HELD(&context->accels->lock);
    if (--accel->references) {
        if (accel->destroyed && !stw_is_top_level(accel))
            freeze_destroyed(context, accel);
        return;
    }
    /* A thread may have been at work on a top level that was departing already. */
    if (!stw_slot_is_live(&accel->slot))
        return;
    begin_departure(context, accel);
    for (uint32_t at = 0; at < accel->instances.count; at++) {
        stw_accel *instanced = stw_instanced_accel(&accel->instances.items[at]);
        if (!instanced)
            continue;
        instanced->departing_instances++;
        if (--instanced->references == 0)
            begin_departure(context, instanced);
    }
    end_departures_from(context, &accel->departure_link, false);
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
