/* Opening, tending and closing the module. */
#include "accel/state.h"

#include <inttypes.h>

enum {
    ACCEL_LEAKS_NAMED = 32
};

/* A completed job holds its inputs until it is retired. True if that has let anything go. */
static bool release_inputs(stow_context *context)
{
    if (!stw_accels_in_use(context))
        return false;
    stw_lock_accels(context);
    stw_retire_jobs(context);
    stw_end_departures(context, false);
    stw_unlock_accels(context);
    return stw_collect(context, (stw_collection){0}) > 0;
}

static stw_reclaimed reclaim_scratch(stow_context *context, const stw_account *account,
                                     VkDeviceSize lacking)
{
    (void)lacking;
    if (release_inputs(context))
        return (stw_reclaimed){.freed = true};
    /* Scratch is in no pool or category, and in the general domain. */
    const bool counts = account->kind == STW_ACCOUNT_HEAP || account->kind == STW_ACCOUNT_OBJECTS ||
                        account == stw_domain_account(context, STOW_DOMAIN_GENERAL);
    return (stw_reclaimed){.freed = counts && stw_release_idle_scratch(context)};
}

/* A refit and the rebuilds of its top levels must be in one flush, whenever the refit comes. */
static stow_result seal_jobs(stow_context *context)
{
    stw_lock_accels(context);
    return stw_follow_refits(context);
}

stow_result stw_accels_create(stow_context *context, const stow_desc *desc)
{
    const stw_device *device = &context->device;
    if (!(device->features & STOW_FEATURE_ACCELERATION_STRUCTURE) || device->vk.missing_for_accels)
        return STOW_OK;
    stw_accels *accels = stw_alloc(&context->host, sizeof *accels);
    if (!accels)
        return stw_fail_host_memory(&context->host, "the context");
    accels->limits.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ACCELERATION_STRUCTURE_PROPERTIES_KHR;
    VkPhysicalDeviceProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &accels->limits};
    stw_vk(context)->GetPhysicalDeviceProperties2(device->physical, &properties);
    accels->moved = desc->moved;
    accels->structures.item_size = sizeof(stw_accel);
    accels->scratch.cap_is_callers = desc->tuning && desc->tuning->accel_scratch_cap;
    stw_mutex_init_ranked(&accels->lock, STW_LOCK_ACCELS);
    stw_link *lists[] = {&accels->arriving,  &accels->waiting,         &accels->measured,
                         &accels->postponed, &accels->top_levels,      &accels->jobs,
                         &accels->replaced,  &accels->scratch.buffers, &accels->arena_readers,
                         &accels->departing};
    for (size_t at = 0; at < STW_COUNT_OF(lists); at++)
        stw_list_init(lists[at]);
    context->accels = accels;
    context->record_jobs = stw_record_accel_jobs;
    context->seal_jobs = seal_jobs;
    context->unseal_jobs = stw_unlock_accels;
    context->reclaimers[STW_RECLAIM_SCRATCH] = reclaim_scratch;
    return STOW_OK;
}

static void drop_leaked_accels(stow_context *context)
{
    const stw_slots *structures = &context->accels->structures;
    uint64_t leaks = 0;
    for (uint32_t index = 1; index < stw_load(&structures->end); index++) {
        stw_accel *accel = (stw_accel *)stw_slots_at(structures, index);
        if (!stw_slot_is_live(&accel->slot) || accel->destroyed)
            continue;
        if (leaks++ < ACCEL_LEAKS_NAMED)
            stw_warn(&context->host, "leaked acceleration structure \"%s\" of %" PRIu64 " bytes",
                     stw_name_or_unnamed(accel->memory.name),
                     accel->storage ? accel->storage->size : 0);
        accel->destroyed = true;
        stw_accel_drop(context, accel);
    }
    if (leaks > ACCEL_LEAKS_NAMED)
        stw_warn(&context->host, "leaked %" PRIu64 " acceleration structures in all", leaks);
}

void stw_accels_destroy(stow_context *context)
{
    stw_accels *accels = context->accels;
    const stow_host *host = &context->host;
    if (!accels)
        return;
    stw_lock_accels(context);
    drop_leaked_accels(context);
    stw_end_departures(context, true);
    /* With no top level left, this only retires the replaced storage. */
    stw_refresh_top_levels(context);
    while (!stw_list_is_empty(&accels->jobs)) {
        stw_accel_job *job = STW_OWNER_OF(accels->jobs.next, stw_accel_job, link);
        stw_list_remove(&job->link);
        stw_job_destroy(context, job);
    }
    stw_retire_all_scratch(context);
    stw_unlock_accels(context);
    stw_drain(context);

    context->accels = NULL;
    context->record_jobs = NULL;
    context->reclaimers[STW_RECLAIM_SCRATCH] = NULL;
    stw_array_release(host, &accels->wave_infos);
    stw_array_release(host, &accels->wave_ranges);
    stw_array_release(host, &accels->queried);
    stw_slots_release(&accels->structures, host);
    stw_mutex_destroy(&accels->lock);
    stw_release(host, accels, sizeof *accels);
}

void stw_tend_accels(stow_context *context)
{
    if (!stw_accels_in_use(context))
        return;
    stw_lock_accels(context);
    stw_retire_jobs(context);
    stw_end_departures(context, false);
    stw_refresh_top_levels(context);
    stw_age_scratch(context);
    stw_unlock_accels(context);
}

bool stw_are_accels_loading(stow_context *context)
{
    const stw_accels *accels = stw_accels_in_use(context);
    if (!accels)
        return false;
    stw_lock_accels(context);
    const bool loading = accels->waiting_count || accels->measuring ||
                         !stw_list_is_empty(&accels->measured) || stw_load(&accels->leaving_bytes);
    /* Originals cannot go while a top level points to them. */
    const bool can_go_on = !accels->top_levels_are_stuck;
    stw_unlock_accels(context);
    return loading && can_go_on;
}

void stw_get_accel_activity(stow_context *context, stow_activity *activity)
{
    const stw_accels *accels = stw_accels_in_use(context);
    if (!accels)
        return;
    stw_lock_accels(context);
    activity->accels_waiting = accels->waiting_count;
    activity->accel_bytes = accels->structure_bytes;
    activity->accel_bytes_saved = accels->saved_bytes;
    activity->accel_batch_bytes = stw_load(&accels->batch_bytes) + stw_load(&accels->leaving_bytes);
    activity->accel_scratch_held = stw_load(&accels->scratch.held);
    activity->accel_scratch_peak = accels->scratch.peak;
    stw_unlock_accels(context);
}
