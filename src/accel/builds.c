/* Creating structures, and starting the builds and refits of bottom levels. */
#include "accel/state.h"
#include "base/clock.h"

#define ALLOWS_COMPACTION VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_COMPACTION_BIT_KHR
#define ALLOWS_UPDATE VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_UPDATE_BIT_KHR
#define PREFERS_TRACE VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR
#define PREFERS_BUILD VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_BUILD_BIT_KHR

enum {
    /* Started whatever the time, so that a busy program's structures still come. */
    FEWEST_BUILDS = 16,
    /* The memory that a waiting build is promised may be that of the inputs which it holds itself.
     * So it fails once it has been told to try again this often, and the next one after a few
     * more, which give the memory of those inputs time to go. */
    MOST_REFUSALS = 120,
    FURTHER_REFUSALS = 8,
    /* VK_KHR_ray_tracing_position_fetch's flag, which Vulkan 1.3's first headers lack. */
    ALLOWS_DATA_ACCESS = 0x800,
    KNOWN_BUILD_FLAGS = ALLOWS_COMPACTION | ALLOWS_UPDATE | PREFERS_TRACE | PREFERS_BUILD |
                        VK_BUILD_ACCELERATION_STRUCTURE_LOW_MEMORY_BIT_KHR | ALLOWS_DATA_ACCESS
};

/* ---- Starting builds ---- */

static bool have_inputs_arrived(stow_context *context, const stw_accel_job *job)
{
    return !job->awaited_batch || job->awaited_batch <= stw_last_arrived_batch(context);
}

static VkDeviceSize bytes_of_originals(const stw_accels *accels)
{
    return stw_load(&accels->batch_bytes) + stw_load(&accels->leaving_bytes);
}

static bool is_its_turn(const stow_context *context, const stw_accel *accel)
{
    const VkDeviceSize others = bytes_of_originals(context->accels);
    if (!accel->takes_turns || !others)
        return true;
    return !context->accels->compaction_is_starved &&
           others + accel->built_size <= context->tuning.accel_batch_size;
}

/* Makes the storage that a bottom level is built in. An original counts in the batch from before
 * the lock is given up, so that threads cannot overfill that together. */
static stow_result make_build_storage(stow_context *context, const stw_accel *accel,
                                      stw_intent intent, stw_accel_storage **storage)
{
    stw_accels *accels = context->accels;
    const bool is_original = accel->flags & ALLOWS_COMPACTION;
    const stw_storage_use use = is_original ? STW_STORAGE_ORIGINAL : STW_STORAGE_BOTTOM_LEVEL;
    const VkDeviceSize counted = is_original ? accel->built_size : 0;
    stw_fetch_add(&accels->batch_bytes, counted);
    const stow_result result =
        stw_storage_create(context, use, accel->built_size, &accel->memory, intent, storage);
    if (result == STOW_OK && counted)
        stw_storage_count_in(*storage, &accels->batch_bytes);
    stw_fetch_sub(&accels->batch_bytes, counted);
    return result;
}

/* Gives a bottom level its memory, and commits `job`. The lock is given up meanwhile. Except with
 * STOW_OK, the job stays the caller's. */
static stow_result start_build(stow_context *context, stw_accel *accel, stw_accel_job *job,
                               stw_intent intent)
{
    stw_accels *accels = context->accels;
    if (!is_its_turn(context, accel))
        return STOW_TRY_AGAIN;
    /* While originals are on their way out, nothing else is given up for another. */
    if (accel->takes_turns && bytes_of_originals(accels))
        intent = STW_INTENT_OPTIONAL;

    stw_accel_storage *storage;
    stow_result result = make_build_storage(context, accel, intent, &storage);
    if (result == STOW_OK)
        result = stw_take_scratch(context, job, intent, accel->takes_turns);
    if (result == STOW_OK && accel->flags & ALLOWS_COMPACTION)
        result = stw_job_ask_for_size(context, job);
    if (result != STOW_OK) {
        if (storage)
            stw_storage_count_in(storage, NULL);
        stw_storage_retire(context, storage, false);
        return result == STOW_ERROR_NO_SPACE ? STOW_TRY_AGAIN : result;
    }
    stw_accel_set_storage(accels, accel, storage);
    stw_job_commit(context, accel, job);
    if (!(accel->flags & ALLOWS_COMPACTION))
        stw_accel_let_move(context, accel);
    return STOW_OK;
}

/* The list is the module's `arriving` or `waiting`. */
static void make_wait(stw_accels *accels, stw_accel *accel, stw_accel_job *job, stw_link *list,
                      bool at_front)
{
    accel->waiting_job = job;
    accels->waiting_count++;
    if (at_front)
        stw_list_push_front(list, &accel->link);
    else
        stw_list_push_back(list, &accel->link);
}

/* Moves the structures whose inputs have arrived to the waiting. On a lost device that is all of
 * them, which then fail there. */
static void admit_arrivals(stow_context *context)
{
    stw_accels *accels = context->accels;
    const uint64_t arrived =
        stw_is_device_lost(context) ? UINT64_MAX : stw_last_arrived_batch(context);
    for (stw_link *link = accels->arriving.next; link != &accels->arriving;) {
        stw_accel *accel = STW_OWNER_OF(link, stw_accel, link);
        link = link->next;
        if (accel->waiting_job->awaited_batch > arrived)
            continue;
        stw_unlist_accel(accel);
        accels->waiting_count--;
        make_wait(accels, accel, accel->waiting_job, &accels->waiting, !accel->takes_turns);
    }
}

/* False if the GPU is busy, and has completed nothing since the last refusal. */
static bool is_new_refusal(stow_context *context)
{
    const uint64_t frames = stw_completed(context, STW_TIMELINE_FRAMES);
    const uint64_t transfers = stw_completed(context, STW_TIMELINE_TRANSFERS);
    const bool is_idle =
        frames >= stw_newest_frame(context) && transfers >= stw_last_closed_batch(context);
    const bool has_advanced = frames + transfers != context->accels->progress_at_refusal;
    context->accels->progress_at_refusal = frames + transfers;
    return is_idle || has_advanced;
}

/* Turns STOW_TRY_AGAIN into an error once it is plain that waiting will not help. */
static stow_result limit_refusals(stow_context *context, const stw_accel *accel, stow_result result)
{
    stw_accels *accels = context->accels;
    if (result != STOW_TRY_AGAIN || bytes_of_originals(accels)) {
        accels->refusals = 0;
        return result;
    }
    if (!is_new_refusal(context) || ++accels->refusals < MOST_REFUSALS)
        return result;
    accels->refusals -= FURTHER_REFUSALS;
    return stw_fail_accel(context, accel->memory.name, STOW_ERROR_OUT_OF_DEVICE_MEMORY,
                          " has waited in vain for %s", "memory to be freed");
}

/* Starts or fails the first waiting build. False if it has to wait on. */
static bool start_first_waiting(stow_context *context, stw_intent intent)
{
    stw_accels *accels = context->accels;
    stw_accel *accel = stw_first_accel(&accels->waiting);
    stw_accel_job *job = accel->waiting_job;
    stw_unlist_accel(accel);
    accel->waiting_job = NULL;
    accel->references++;
    const stw_pool_claim claim = stw_claim_pool(context, accel->memory.pool);

    stow_result result = STOW_ERROR_DEVICE_LOST;
    if (!stw_is_device_lost(context))
        result = limit_refusals(context, accel, start_build(context, accel, job, intent));
    accels->waiting_count--;
    if (result == STOW_TRY_AGAIN) {
        make_wait(accels, accel, job, &accels->waiting, true);
    } else if (result != STOW_OK) {
        accel->failure = result;
        stw_job_destroy(context, job);
    }
    stw_accel_drop(context, accel);
    stw_end_pool_claim(claim);
    return result != STOW_TRY_AGAIN;
}

void stw_start_waiting_builds(stow_context *context, bool may_evict, uint64_t deadline_ns)
{
    stw_accels *accels = stw_accels_in_use(context);
    if (!accels)
        return;
    const stw_intent intent = may_evict ? STW_INTENT_NORMAL : STW_INTENT_OPTIONAL;
    stw_lock_accels(context);
    admit_arrivals(context);
    for (uint32_t count = 0; !stw_list_is_empty(&accels->waiting); count++)
        if ((count >= FEWEST_BUILDS && deadline_ns && stw_now_ns() > deadline_ns) ||
            !start_first_waiting(context, intent))
            break;
    if (stw_list_is_empty(&accels->waiting))
        accels->refusals = 0;
    stw_unlock_accels(context);
}

/* ---- Creating ---- */

static stow_result require_accels(stow_context *context, const char *name)
{
    const stow_result result = stw_require_live_device(context);
    if (result != STOW_OK)
        return result;
    const stw_device *device = &context->device;
    const char *lacking = device->vk.missing_for_accels;
    if (!stw_can_main_queue_compute(context))
        lacking = "a main queue that can compute";
    if (!(device->features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS))
        lacking = "STOW_FEATURE_BUFFER_DEVICE_ADDRESS";
    if (!(device->features & STOW_FEATURE_ACCELERATION_STRUCTURE))
        lacking = "STOW_FEATURE_ACCELERATION_STRUCTURE";
    if (lacking)
        return stw_fail_accel(context, name, STOW_ERROR_UNSUPPORTED, " needs %s", lacking);
    return STOW_OK;
}

/* What is wrong with a description, in words that follow the structure's name; or NULL. */
static const char *find_accel_flaw(const stow_accel_desc *desc)
{
    const stow_allocation_desc *memory = &desc->memory;
    if (!desc->geometry_count == !desc->max_instances)
        return "needs either geometries or max_instances";
    if (desc->flags & ~(VkFlags)KNOWN_BUILD_FLAGS)
        return "has build flags that Stowage does not know";
    if (desc->flags & PREFERS_TRACE && desc->flags & PREFERS_BUILD)
        return "cannot prefer both a fast trace and a fast build";
    if (desc->max_instances && desc->flags & (ALLOWS_COMPACTION | ALLOWS_UPDATE))
        return "is a top level, which is rebuilt and so neither compacted nor updated";
    if (memory->flags & (STOW_ALLOCATION_ALIASED | STOW_ALLOCATION_NO_BIND) ||
        memory->export_handle_types || memory->memory_next)
        return "cannot be aliased, exported or left unbound, or have a memory_next";
    return NULL;
}

static stow_allocation_desc resolve_accel_memory(const stow_accel_desc *desc)
{
    stow_allocation_desc memory = desc->memory;
    memory.user_data = NULL;
    if (!memory.domain && !memory.pool.id)
        memory.domain = STOW_DOMAIN_GEOMETRY;
    /* Every ray may read it, so it is never evicted. */
    memory.required_flags |= VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    memory.flags &= ~(stow_allocation_flags)STOW_ALLOCATION_MOVABLE;
    if (!desc->max_instances && !(memory.flags & STOW_ALLOCATION_PINNED))
        memory.flags |= STOW_ALLOCATION_MOVABLE;
    return memory;
}

/* A structure may get its memory long after this call, so the request is checked now. */
static stow_result check_accel_desc(stow_context *context, const stow_accel_desc *desc)
{
    const char *flaw = find_accel_flaw(desc);
    if (flaw)
        return stw_fail_accel(context, desc->memory.name, STOW_ERROR_INVALID_ARGUMENT, " %s", flaw);
    const stow_allocation_desc memory = resolve_accel_memory(desc);
    uint32_t types[VK_MAX_MEMORY_TYPES];
    uint32_t count;
    const stow_result result = stw_check_allocation_flags(context, memory.flags);
    if (result != STOW_OK)
        return result;
    return stow_rank_memory_types(context, UINT32_MAX, &memory, types, &count);
}

/* A structure with one reference and nothing else yet, or NULL when out of host memory. */
static stw_accel *new_accel(stow_context *context, const stow_accel_desc *desc)
{
    const stow_allocation_desc memory = resolve_accel_memory(desc);
    stw_accel *accel = stw_accel_create(context, &memory);
    if (!accel)
        return NULL;
    accel->type = VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR;
    accel->flags = stw_or_default32(desc->flags, PREFERS_TRACE | ALLOWS_COMPACTION);
    if (desc->max_instances) {
        accel->type = VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR;
        accel->flags &= ~(VkFlags)ALLOWS_COMPACTION;
    }
    accel->user_data = desc->memory.user_data;
    return accel;
}

static stow_result keep_shapes(stow_context *context, stw_accel *accel, const stw_accel_job *job)
{
    accel->shapes = stw_alloc(&context->host, job->info.geometryCount * sizeof *accel->shapes);
    if (!accel->shapes)
        return stw_fail_host_memory(&context->host, "an acceleration structure");
    accel->shape_count = job->info.geometryCount;
    for (uint32_t at = 0; at < accel->shape_count; at++)
        accel->shapes[at] = stw_shape_of(job, at);
    return STOW_OK;
}

/* Starts a new bottom level's build, or has it wait. Except with STOW_OK, the job stays the
 * caller's. */
static stow_result start_bottom_level(stow_context *context, stw_accel *accel, stw_accel_job *job,
                                      bool urgent)
{
    stw_accels *accels = context->accels;
    job->info.flags = accel->flags;
    accel->built_size = stw_measure_job(context, job);
    accel->takes_turns =
        (accel->flags & (ALLOWS_COMPACTION | ALLOWS_UPDATE)) == ALLOWS_COMPACTION && !urgent &&
        !job->reads_foreign;
    stow_result result = stw_check_scratch_size(context, accel->memory.name, job->scratch_size);
    if (result == STOW_OK && accel->flags & ALLOWS_UPDATE)
        result = keep_shapes(context, accel, job);
    if (result != STOW_OK)
        return result;

    const bool has_arrived = have_inputs_arrived(context, job);
    const bool others_come_first = accel->takes_turns && !stw_list_is_empty(&accels->waiting);
    result = STOW_TRY_AGAIN;
    if (has_arrived && !others_come_first)
        result = start_build(context, accel, job, STW_INTENT_NORMAL);
    /* Stowage cannot keep the caller's own memory for a build that waits. */
    if (result != STOW_TRY_AGAIN || job->reads_foreign)
        return result;
    make_wait(accels, accel, job, has_arrived ? &accels->waiting : &accels->arriving,
              !accel->takes_turns);
    return STOW_OK;
}

stow_result stow_accel_create(stow_context *context, const stow_accel_desc *desc, stow_accel *accel)
{
    const char *name = desc->memory.name;
    stw_accel_job *job = NULL;
    *accel = (stow_accel){0};
    stow_result result = require_accels(context, name);
    if (result == STOW_OK)
        result = check_accel_desc(context, desc);
    if (result == STOW_OK && desc->geometry_count)
        result =
            stw_describe_geometries(context, name, desc->geometries, desc->geometry_count, &job);
    if (result != STOW_OK)
        return result;

    stw_store(&context->accels->in_use, 1);
    stw_lock_accels(context);
    stw_job_guard_arenas(context, job);
    stw_accel *made = new_accel(context, desc);
    if (!made)
        result = stw_fail_host_memory(&context->host, "an acceleration structure");
    else if (job)
        result = start_bottom_level(context, made, job, desc->urgent);
    else
        result = stw_start_top_level(context, made, desc->max_instances);

    if (result == STOW_OK) {
        made->destroyed = false;
        accel->id = stw_slot_id(&made->slot);
    } else {
        stw_job_destroy(context, job);
        if (made)
            stw_accel_drop(context, made);
    }
    const bool has_begun = result == STOW_OK && job && made->storage;
    stw_unlock_accels(context);
    if (has_begun)
        stw_keep_jobs_moving(context);
    return result;
}

/* ---- Refitting ---- */

static stow_result check_same_shapes(stow_context *context, const stw_accel *accel,
                                     const stw_accel_job *job)
{
    const char *name = accel->memory.name;
    if (job->info.geometryCount != accel->shape_count)
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT,
                              " has %u geometries, and its update %u", accel->shape_count,
                              job->info.geometryCount);
    for (uint32_t at = 0; at < accel->shape_count; at++) {
        const stw_geometry_shape shape = stw_shape_of(job, at);
        if (memcmp(&shape, &accel->shapes[at], sizeof shape) != 0)
            return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT,
                                  ", geometry %u: an update cannot change counts, formats or "
                                  "flags, or add or drop indices or a transform",
                                  at);
    }
    return STOW_OK;
}

/* The lock is given up meanwhile. `*job` is the caller's to destroy, except with STOW_OK. */
static stow_result refit(stow_context *context, stw_accel *accel,
                         const stow_accel_geometry *geometries, uint32_t count, stw_accel_job **job)
{
    const char *name = accel->memory.name;
    if (!(accel->flags & ALLOWS_UPDATE))
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT,
                              " was not created with %s", "ALLOW_UPDATE");
    stw_unlock_accels(context);
    stow_result result = stw_describe_geometries(context, name, geometries, count, job);
    stw_lock_accels(context);
    stw_job_guard_arenas(context, *job);
    if (result == STOW_OK)
        result = check_same_shapes(context, accel, *job);
    if (result == STOW_OK)
        result = stw_report_failed_build(context, accel);
    if (result != STOW_OK)
        return result;
    if (!accel->storage || !have_inputs_arrived(context, *job))
        return STOW_TRY_AGAIN;

    (*job)->info.flags = accel->flags;
    (*job)->info.mode = VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR;
    stw_measure_job(context, *job);
    result = stw_check_scratch_size(context, name, (*job)->scratch_size);
    if (result == STOW_OK)
        result = stw_take_scratch(context, *job, STW_INTENT_NORMAL, false);
    if (result == STOW_OK)
        stw_job_commit(context, accel, *job);
    return result;
}

stow_result stow_accel_update(stow_context *context, stow_accel accel,
                              const stow_accel_geometry *geometries, uint32_t count)
{
    stow_result result = stw_require_live_device(context);
    if (result != STOW_OK)
        return result;
    stw_accel *found = stw_lock_accel(context, accel);
    if (!found)
        return STOW_ERROR_STALE_ID;
    found->references++;
    stw_accel_job *job = NULL;
    result = refit(context, found, geometries, count, &job);
    if (result != STOW_OK)
        stw_job_destroy(context, job);
    stw_accel_drop(context, found);
    stw_unlock_accels(context);
    return result;
}
