/* Top levels. Each keeps its instances, so that it can be rebuilt when their structures change. */
#include "accel/state.h"

#include <inttypes.h>

enum {
    INSTANCE_INDEX_MASK = (1 << 24) - 1,
    INSTANCE_BYTE_MASK = UINT8_MAX,
    FORCED_OPACITIES =
        VK_GEOMETRY_INSTANCE_FORCE_OPAQUE_BIT_KHR | VK_GEOMETRY_INSTANCE_FORCE_NO_OPAQUE_BIT_KHR
};

/* A job that builds the top level from so many instances. NULL when out of host memory. */
static stw_accel_job *make_top_job(stow_context *context, const stw_accel *top, uint32_t count)
{
    stw_accel_job *job = stw_job_create(context, 1);
    if (!job)
        return NULL;
    job->info.type = top->type;
    job->info.flags = top->flags;
    job->geometries->sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_KHR;
    job->geometries->geometryType = VK_GEOMETRY_TYPE_INSTANCES_KHR;
    job->geometries->geometry.instances.sType =
        VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_INSTANCES_DATA_KHR;
    job->ranges->primitiveCount = count;
    job->primitive_counts[0] = count;
    return job;
}

static void give_instances(stw_accel_job *job, stw_accel_storage *instances)
{
    instances->users++;
    job->instances = instances;
    job->geometries->geometry.instances.data.deviceAddress = instances->address;
}

/* Takes the memory for the instances of one build. The lock is given up meanwhile. `*job`
 * is the caller's to commit or destroy, even on failure. */
static stow_result prepare_top_job(stow_context *context, const stw_accel *top, uint32_t count,
                                   stw_intent intent, stw_accel_job **job)
{
    const stow_allocation_desc memory = {.domain = STOW_DOMAIN_UNIFORM, .name = top->memory.name};
    *job = make_top_job(context, top, count);
    if (!*job)
        return stw_fail_host_memory(&context->host, "a top level");
    const VkDeviceSize size = stw_max(count, 1) * sizeof(VkAccelerationStructureInstanceKHR);
    stw_accel_storage *instances;
    const stow_result result =
        stw_storage_create(context, STW_STORAGE_INSTANCES, size, &memory, intent, &instances);
    if (result == STOW_OK)
        give_instances(*job, instances);
    return result;
}

/* The instance as Vulkan reads it. Its reference is zero if its structure has no address. */
static VkAccelerationStructureInstanceKHR with_address(VkAccelerationStructureInstanceKHR instance)
{
    const stw_accel *accel = stw_instanced_accel(&instance);
    instance.accelerationStructureReference = accel && accel->storage ? accel->storage->address : 0;
    return instance;
}

/* Lavapipe 26 crashes on a top level with an instance that is inactive or has no mask. On a CPU
 * such a one is replaced by this: the first that is ready, further away than any ray could hit it.
 * Its reference is zero if none is ready. */
static VkAccelerationStructureInstanceKHR find_stand_in(const stw_instance_list *instances)
{
    static const VkTransformMatrixKHR out_of_reach = {
        {{1, 0, 0, 1.1e15F}, {0, 1, 0, 1.3e15F}, {0, 0, 1, 1.7e15F}}};
    VkAccelerationStructureInstanceKHR stand_in = {0};
    for (uint32_t at = 0; at < instances->count && !stand_in.accelerationStructureReference; at++)
        stand_in = with_address(instances->items[at]);
    stand_in.transform = out_of_reach;
    return stand_in;
}

/* An instance whose structure has no address is inactive, and keeps its place so that
 * gl_InstanceID is the caller's index. If all are, the build has none. */
static stow_result write_instances(stow_context *context, const stw_instance_list *instances,
                                   stw_accel_job *job)
{
    const VkAccelerationStructureInstanceKHR stand_in = find_stand_in(instances);
    if (!stand_in.accelerationStructureReference)
        job->ranges->primitiveCount = 0;
    char *mapped = job->instances->mapped;
    for (uint32_t at = 0; at < job->ranges->primitiveCount; at++) {
        VkAccelerationStructureInstanceKHR instance = with_address(instances->items[at]);
        if (!instance.accelerationStructureReference && context->device.is_cpu)
            instance = stand_in;
        memcpy(mapped + at * sizeof instance, &instance, sizeof instance);
    }
    const stow_mapped_range written = {job->instances->deferred.allocation, 0, VK_WHOLE_SIZE};
    return stow_flush_mapped(context, &written, 1);
}

static void commit_top_job(stow_context *context, stw_accel *top, stw_accel_job *job)
{
    job->scratch = top->scratch;
    job->info.scratchData.deviceAddress = stw_scratch_start(context, top->scratch, 0);
    stw_job_commit(context, top, job);
}

static bool can_any_be_refitted(const stw_instance_list *instances)
{
    for (uint32_t at = 0; at < instances->count; at++) {
        const stw_accel *accel = stw_instanced_accel(&instances->items[at]);
        if (accel && accel->shapes && accel->storage)
            return true;
    }
    return false;
}

/* Commits a job into which the top level's instances have just been written. */
static void commit_written_job(stow_context *context, stw_accel *top, stw_accel_job *job)
{
    commit_top_job(context, top, job);
    top->version = context->accels->changes;
    stw_storage_let_go(context, top->written_instances);
    top->written_instances = NULL;
    if (!can_any_be_refitted(&top->instances))
        return;
    top->written_instances = job->instances;
    job->instances->users++;
}

/* The storage and scratch of a top level, and the instances that they have room for. */
typedef struct top_room {
    stw_accel_storage *storage;
    stw_accel_storage *scratch;
    uint32_t max_instances;
} top_room;

/* Makes room for `count` instances, and for at least twice as many as the top level has room for,
 * so that growing is rare. The lock is given up meanwhile. `*room` is the caller's to retire, even
 * on failure. */
static stow_result make_top_room(stow_context *context, const stw_accel *top, uint32_t count,
                                 top_room *room)
{
    const uint64_t most = context->accels->limits.maxInstanceCount;

    room->max_instances = (uint32_t)stw_max(
        count, stw_min(2 * (uint64_t)top->max_instances, stw_min(most, UINT32_MAX)));
    stw_accel_job *fullest = make_top_job(context, top, room->max_instances);
    if (!fullest)
        return stw_fail_host_memory(&context->host, "a top level");
    const VkDeviceSize size = stw_measure_job(context, fullest);
    const VkDeviceSize scratch_size = stw_scratch_buffer_size(context, fullest->scratch_size);
    stw_job_destroy(context, fullest);
    const stow_result result = stw_storage_create(context, STW_STORAGE_TOP_LEVEL, size,
                                                  &top->memory, STW_INTENT_NORMAL, &room->storage);
    if (result != STOW_OK)
        return result;
    return stw_storage_create(context, STW_STORAGE_SCRATCH, scratch_size, &top->memory,
                              STW_INTENT_NORMAL, &room->scratch);
}

/* Gives a top level's room, with its instances and jobs, to a new one that is the caller's to drop:
 * frames may have recorded traces of it. NULL when out of host memory. */
static stw_accel *leave_room(stow_context *context, stw_accel *top)
{
    stw_accels *accels = context->accels;
    stw_accel *outgrown = stw_accel_create(context, &top->memory);
    if (!outgrown)
        return NULL;
    outgrown->type = top->type;
    outgrown->flags = top->flags;
    outgrown->exposed = top->exposed;
    outgrown->version = top->version;
    outgrown->refit_version = top->refit_version;
    outgrown->built_size = top->built_size;
    stw_accel_set_storage(accels, outgrown, stw_accel_set_storage(accels, top, NULL));
    outgrown->scratch = top->scratch;
    outgrown->instances = top->instances;
    outgrown->written_instances = top->written_instances;
    top->instances = (stw_instance_list){0};
    top->written_instances = NULL;
    stw_pass_on_jobs(top, outgrown);
    stw_list_push_back(&accels->top_levels, &outgrown->link);
    return outgrown;
}

static void move_into_room(stow_context *context, stw_accel *top, top_room room)
{
    top->scratch = room.scratch;
    top->built_size = room.storage->size;
    top->max_instances = room.max_instances;
    stw_accel_set_storage(context->accels, top, room.storage);
}

/* Builds the top level from these instances, which then take the place of its own, with room for
 * `room_for` of them. All that can fail comes before anything changes. */
static stow_result replace_instances(stow_context *context, stw_accel *top,
                                     stw_instance_list *instances, uint32_t room_for)
{
    top_room room = {0};
    stw_accel_job *job = NULL;
    stow_result result = STOW_OK;
    if (room_for > top->max_instances)
        result = make_top_room(context, top, room_for, &room);
    if (result == STOW_OK)
        result = prepare_top_job(context, top, instances->count, STW_INTENT_NORMAL, &job);
    if (result == STOW_OK)
        result = write_instances(context, instances, job);

    /* Another thread may have given it room meanwhile. */
    const bool grows = result == STOW_OK && room_for > top->max_instances;
    stw_accel *outgrown = NULL;
    if (grows && top->storage) {
        outgrown = leave_room(context, top);
        if (!outgrown)
            result = stw_fail_host_memory(&context->host, "a top level");
    }
    if (grows && result == STOW_OK) {
        move_into_room(context, top, room);
    } else {
        stw_storage_retire(context, room.storage, false);
        stw_storage_retire(context, room.scratch, false);
    }
    if (result != STOW_OK) {
        stw_job_destroy(context, job);
        return result;
    }
    const stw_instance_list earlier = top->instances;
    top->instances = *instances;
    *instances = earlier;
    commit_written_job(context, top, job);
    if (grows)
        stw_tell_of_accel_move(context, top, STOW_MOVE_GROWTH);
    /* Only now, since a frame that another thread has begun meanwhile may trace the old handle. */
    if (outgrown)
        stw_accel_drop(context, outgrown);
    return STOW_OK;
}

static stow_result check_instance_count(stow_context *context, const stw_accel *top, uint32_t count)
{
    const uint64_t most = context->accels->limits.maxInstanceCount;
    if (count <= most)
        return STOW_OK;
    return stw_fail_accel(context, top->memory.name, STOW_ERROR_OVER_LIMIT,
                          " is for %u instances, and maxInstanceCount is %" PRIu64, count, most);
}

stow_result stw_start_top_level(stow_context *context, stw_accel *top, uint32_t max_instances)
{
    stow_result result = check_instance_count(context, top, max_instances);
    if (result == STOW_OK)
        result = replace_instances(context, top, &(stw_instance_list){0}, max_instances);
    if (result == STOW_OK)
        stw_list_push_back(&context->accels->top_levels, &top->link);
    return result;
}

static VkTransformMatrixKHR transform_or_identity(const VkTransformMatrixKHR *transform)
{
    for (size_t row = 0; row < STW_COUNT_OF(transform->matrix); row++)
        for (size_t column = 0; column < STW_COUNT_OF(transform->matrix[row]); column++)
            if (transform->matrix[row][column] != 0)
                return *transform;
    return (VkTransformMatrixKHR){{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
}

/* Checks the caller's instance number `at`, and copies it with a reference to its structure. */
static stow_result copy_instance(stow_context *context, const stw_accel *top,
                                 const stow_accel_instance *given, uint32_t at,
                                 VkAccelerationStructureInstanceKHR *copy)
{
    const char *name = top->memory.name;
    stw_accel *accel = stw_find_accel(context->accels, given->accel.id);
    if (given->accel.id && (!accel || accel->destroyed))
        return stw_fail_accel(context, name, STOW_ERROR_STALE_ID,
                              ", instance %u: its structure is not live", at);
    if (accel && stw_is_top_level(accel))
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT,
                              ", instance %u: \"%.200s\" is no bottom level", at,
                              stw_name_or_unnamed(accel->memory.name));
    if ((given->custom_index | given->hit_group) > INSTANCE_INDEX_MASK ||
        (given->mask | given->flags) > INSTANCE_BYTE_MASK)
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT,
                              ", instance %u: custom_index and hit_group have 24 bits, and mask "
                              "and flags 8",
                              at);
    if ((given->flags & FORCED_OPACITIES) == FORCED_OPACITIES)
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT,
                              ", instance %u: it cannot be forced to be both opaque and not", at);
    *copy = (VkAccelerationStructureInstanceKHR){
        .transform = transform_or_identity(&given->transform),
        .instanceCustomIndex = given->custom_index & INSTANCE_INDEX_MASK,
        .mask = stw_or_default32(given->mask, INSTANCE_BYTE_MASK) & INSTANCE_BYTE_MASK,
        .instanceShaderBindingTableRecordOffset = given->hit_group & INSTANCE_INDEX_MASK,
        .flags = given->flags & INSTANCE_BYTE_MASK,
        .accelerationStructureReference = (uintptr_t)accel};
    if (accel) {
        accel->references++;
        accel->instanced = true;
    }
    return STOW_OK;
}

/* `*list` is the caller's to drop, even on failure. */
static stow_result copy_instances(stow_context *context, const stw_accel *top,
                                  const stow_accel_instance *instances, uint32_t count,
                                  stw_instance_list *list)
{
    const char *name = top->memory.name;
    if (!stw_is_top_level(top))
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT, " is no %s", "top level");
    stow_result result = check_instance_count(context, top, count);
    if (result != STOW_OK)
        return result;
    if (count > top->max_instances && !context->accels->moved)
        return stw_fail_accel(context, name, STOW_ERROR_OVER_LIMIT,
                              " is given %u instances, and its max_instances is %u; it grows only "
                              "if stow_desc::moved is set",
                              count, top->max_instances);
    if (!count)
        return STOW_OK;
    if (!instances)
        return stw_fail_accel(context, name, STOW_ERROR_INVALID_ARGUMENT,
                              " is given NULL for %u instances", count);
    list->items = stw_alloc(&context->host, count * sizeof *list->items);
    if (!list->items)
        return stw_fail_host_memory(&context->host, "a top level's instances");
    list->count = count;
    for (uint32_t at = 0; result == STOW_OK && at < count; at++)
        result = copy_instance(context, top, &instances[at], at, &list->items[at]);
    return result;
}

stow_result stow_accel_set_instances(stow_context *context, stow_accel top_level,
                                     const stow_accel_instance *instances, uint32_t count)
{
    stow_result result = stw_require_live_device(context);
    if (result != STOW_OK)
        return result;
    stw_accel *top = stw_lock_accel(context, top_level);
    if (!top)
        return STOW_ERROR_STALE_ID;
    top->references++;
    stw_instance_list list = {0};
    result = copy_instances(context, top, instances, count, &list);
    if (result == STOW_OK)
        result = replace_instances(context, top, &list, count);
    stw_drop_instances(context, &list);
    stw_accel_drop(context, top);
    stw_unlock_accels(context);
    return result;
}

static bool has_changed_instances(const stw_accel *top)
{
    for (uint32_t at = 0; at < top->instances.count; at++) {
        const stw_accel *accel = stw_instanced_accel(&top->instances.items[at]);
        if (accel && accel->version > top->version)
            return true;
    }
    return false;
}

/* Brings a top level up to `version`. False if there is no memory for that now. This may be inside
 * a flush, so the evict callback is not asked. */
static bool refresh_top_level(stow_context *context, stw_accel *top, uint64_t version)
{
    if (top->version < version && !has_changed_instances(top))
        top->version = context->accels->changes;
    if (top->version >= version)
        return true;
    stw_accel_job *job;
    const stow_result result =
        prepare_top_job(context, top, top->instances.count, STW_INTENT_OPTIONAL, &job);
    /* Another thread may have rebuilt it meanwhile, from other instances. */
    if (result != STOW_OK || top->version >= version ||
        write_instances(context, &top->instances, job) != STOW_OK)
        stw_job_destroy(context, job);
    else
        commit_written_job(context, top, job);
    return top->version >= version;
}

void stw_refresh_top_levels(stow_context *context)
{
    stw_accels *accels = context->accels;
    const uint64_t version = accels->changes;
    if (accels->changes_applied == version && stw_list_is_empty(&accels->replaced))
        return;
    bool all = true;
    for (stw_link *link = accels->top_levels.next; link != &accels->top_levels;) {
        stw_accel *top = STW_OWNER_OF(link, stw_accel, link);
        top->references++;
        const stw_pool_claim claim = stw_claim_pool(context, top->memory.pool);
        all &= refresh_top_level(context, top, version);
        link = link->next;
        stw_accel_drop(context, top);
        stw_end_pool_claim(claim);
    }
    if (!all && !accels->top_levels_are_stuck)
        stw_warn(&context->host, "there is no memory to rebuild a top level, which shows its "
                                 "structures as they were until there is");
    accels->top_levels_are_stuck = !all;
    /* Changes that came meanwhile leave all of the replaced storage to the next call. */
    if (!all || accels->changes != version)
        return;
    accels->changes_applied = version;
    while (!stw_list_is_empty(&accels->replaced)) {
        stw_accel_storage *storage = STW_OWNER_OF(accels->replaced.next, stw_accel_storage, link);
        stw_list_remove(&storage->link);
        storage->ticket = accels->latest_ticket;
        stw_storage_retire(context, storage, true);
    }
}

static bool has_refitted_instances(const stw_accel *top)
{
    for (uint32_t at = 0; at < top->instances.count; at++) {
        const stw_accel *accel = stw_instanced_accel(&top->instances.items[at]);
        if (accel && accel->refit_version > top->refit_version)
            return true;
    }
    return false;
}

/* A refit changes no address, so the instances that were last written still serve. */
stow_result stw_follow_refits(stow_context *context)
{
    stw_accels *accels = context->accels;
    if (accels->refits_applied == accels->refits)
        return STOW_OK;
    for (stw_link *link = accels->top_levels.next; link != &accels->top_levels; link = link->next) {
        stw_accel *top = STW_OWNER_OF(link, stw_accel, link);
        if (!top->written_instances || top->refit_version == accels->refits ||
            !has_refitted_instances(top))
            continue;
        stw_accel_job *job = make_top_job(context, top, top->instances.count);
        if (!job)
            return stw_fail_host_memory(&context->host, "a flush");
        give_instances(job, top->written_instances);
        commit_top_job(context, top, job);
    }
    accels->refits_applied = accels->refits;
    return STOW_OK;
}
