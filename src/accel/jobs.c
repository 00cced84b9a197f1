/* A job's life: made, committed, perhaps replaced, and retired. */
#include "accel/state.h"

enum {
    /* Vertices, indices and a transform. */
    INPUTS_PER_GEOMETRY = 3,
    QUERIES_PER_POOL = 512
};

static uint64_t job_bytes(uint32_t geometry_count)
{
    const uint64_t each = sizeof(VkAccelerationStructureGeometryKHR) +
                          sizeof(VkAccelerationStructureBuildRangeInfoKHR) +
                          INPUTS_PER_GEOMETRY * sizeof(stw_backing *) + sizeof(uint32_t);
    return sizeof(stw_accel_job) + geometry_count * each;
}

stw_accel_job *stw_job_create(stow_context *context, uint32_t geometry_count)
{
    const uint64_t bytes = job_bytes(geometry_count);
    stw_accel_job *job = bytes == (size_t)bytes ? stw_alloc(&context->host, (size_t)bytes) : NULL;
    if (!job)
        return NULL;
    stw_list_init(&job->sibling_link);
    job->geometries = (void *)(job + 1);
    job->ranges = (void *)(job->geometries + geometry_count);
    job->inputs = (void *)(job->ranges + geometry_count);
    job->primitive_counts = (void *)(job->inputs + (size_t)INPUTS_PER_GEOMETRY * geometry_count);
    job->info.sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_GEOMETRY_INFO_KHR;
    job->info.geometryCount = geometry_count;
    job->info.pGeometries = job->geometries;
    return job;
}

static void leave_queries(stow_context *context, stw_size_queries *queries)
{
    stw_accels *accels = context->accels;
    STW_ASSERT_HELD(&accels->lock);
    accels->measuring--;
    if (--queries->users)
        return;
    if (accels->queries == queries)
        accels->queries = NULL;
    stw_vk(context)->DestroyQueryPool(context->device.handle, queries->pool,
                                      context->device.allocator);
    stw_release(&context->host, queries, sizeof *queries);
}

static void note_oldest_reader(stw_accels *accels)
{
    const stw_link *readers = &accels->arena_readers;
    uint64_t frame = 0;
    STW_ASSERT_HELD(&accels->lock);
    if (!stw_list_is_empty(readers))
        frame = STW_OWNER_OF(readers->next, stw_accel_job, reader_link)->frame;
    stw_store(&accels->oldest_reader_frame, frame);
}

void stw_job_guard_arenas(stow_context *context, stw_accel_job *job)
{
    if (!job || !job->reads_arena)
        return;
    job->frame = stw_current_frame(context);
    stw_list_push_back(&context->accels->arena_readers, &job->reader_link);
    note_oldest_reader(context->accels);
}

uint64_t stw_last_frame_clear_of_builds(const stow_context *context)
{
    const uint64_t frame = context->accels ? stw_load(&context->accels->oldest_reader_frame) : 0;
    return frame ? frame - 1 : UINT64_MAX;
}

void stw_job_destroy(stow_context *context, stw_accel_job *job)
{
    if (!job)
        return;
    stw_list_remove(&job->sibling_link);
    if (job->frame) {
        stw_list_remove(&job->reader_link);
        note_oldest_reader(context->accels);
    }
    for (uint32_t at = 0; at < job->input_count; at++)
        stw_backing_let_go(context, job->inputs[at]);
    if (job->queries)
        leave_queries(context, job->queries);
    stw_storage_let_go(context, job->instances);
    stw_release(&context->host, job, (size_t)job_bytes(job->info.geometryCount));
}

static stow_result add_query_pool(stow_context *context)
{
    const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                        .queryType =
                                            VK_QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR,
                                        .queryCount = QUERIES_PER_POOL};
    stw_size_queries *queries = stw_alloc(&context->host, sizeof *queries);
    if (!queries)
        return stw_fail_host_memory(&context->host, "an acceleration structure");
    const VkResult result = stw_vk(context)->CreateQueryPool(
        context->device.handle, &info, context->device.allocator, &queries->pool);
    if (result == VK_SUCCESS)
        context->accels->queries = queries;
    else
        stw_release(&context->host, queries, sizeof *queries);
    return stw_check_gpu(context, result, "vkCreateQueryPool");
}

stow_result stw_job_ask_for_size(stow_context *context, stw_accel_job *job)
{
    stw_accels *accels = context->accels;
    if (accels->queries && accels->queries->taken == QUERIES_PER_POOL)
        accels->queries = NULL;
    const stow_result result = accels->queries ? STOW_OK : add_query_pool(context);
    if (!accels->queries)
        return result;
    job->queries = accels->queries;
    job->query = job->queries->taken++;
    job->queries->users++;
    accels->measuring++;
    return STOW_OK;
}

/* The structure's latest job, if that writes its present storage and has a ticket above `after`; or
 * NULL. */
static stw_accel_job *find_latest_job(const stw_accel *accel, uint64_t after)
{
    if (stw_list_is_empty(&accel->jobs))
        return NULL;
    stw_accel_job *job = STW_OWNER_OF(accel->jobs.previous, stw_accel_job, sibling_link);
    return job->ticket > after && job->target == accel->storage ? job : NULL;
}

static void cancel_job(stow_context *context, stw_accel_job *job)
{
    job->target->ticket = job->earlier_ticket;
    stw_list_remove(&job->link);
    stw_job_destroy(context, job);
}

/* A refit overwrites a refit, and a top level's build its earlier one. */
static bool overwrites(const stw_accel_job *job, const stw_accel_job *earlier)
{
    return !job->source && !earlier->source && job->info.mode == earlier->info.mode;
}

void stw_job_commit(stow_context *context, stw_accel *accel, stw_accel_job *job)
{
    stw_accels *accels = context->accels;
    STW_ASSERT_HELD(&accels->lock);
    const stw_job_ticket ticket = stw_commit_job(context, job->reads_foreign);
    /* Frames that are abandoned would otherwise each leave their jobs to the first that is not. */
    stw_accel_job *earlier = find_latest_job(accel, 0);
    if (earlier && overwrites(job, earlier)) {
        if (earlier->ticket > ticket.last_closed)
            cancel_job(context, earlier);
        else
            accels->latest_overwritten = stw_max(accels->latest_overwritten, earlier->ticket);
    }

    job->owner = accel;
    job->ticket = ticket.batch;
    job->target = accel->storage;
    job->earlier_ticket = job->target->ticket;
    job->info.dstAccelerationStructure = job->target->handle;
    if (job->info.mode == VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR)
        job->info.srcAccelerationStructure = job->target->handle;
    /* Instances go with their last user, and so need no ticket. */
    stw_accel_storage *used[] = {job->target, job->source, job->scratch};
    for (size_t at = 0; at < STW_COUNT_OF(used); at++)
        if (used[at])
            used[at]->ticket = ticket.batch;

    stw_list_push_back(&accels->jobs, &job->link);
    stw_list_push_back(&accel->jobs, &job->sibling_link);
    accels->latest_ticket = ticket.batch;
    if (job->source)
        stw_store(&accels->latest_copy, ticket.batch);
    if (stw_is_top_level(accel))
        accel->refit_version = accels->refits;
    else if (job->info.mode == VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR)
        accel->refit_version = ++accels->refits;
    else if (accel->instanced)
        accel->version = ++accels->changes;
}

void stw_drop_overwritten_jobs(stow_context *context, uint64_t last_closed)
{
    stw_accels *accels = context->accels;
    if (accels->latest_overwritten <= last_closed)
        return;
    accels->latest_overwritten = last_closed;
    for (stw_link *link = accels->jobs.previous; link != &accels->jobs;) {
        stw_accel_job *job = STW_OWNER_OF(link, stw_accel_job, link);
        if (job->ticket <= last_closed)
            break;
        link = link->previous;
        if (!job->owner || job->sibling_link.next == &job->owner->jobs)
            continue;
        stw_accel_job *next = STW_OWNER_OF(job->sibling_link.next, stw_accel_job, sibling_link);
        if (!overwrites(next, job))
            continue;
        next->earlier_ticket = job->earlier_ticket;
        stw_list_remove(&job->link);
        stw_job_destroy(context, job);
    }
}

/* The ticket of the structure's latest job that is in a flush, or zero. */
static uint64_t latest_closed_ticket(const stw_accel *accel, uint64_t last_closed)
{
    for (stw_link *link = accel->jobs.previous; link != &accel->jobs; link = link->previous) {
        const uint64_t ticket = STW_OWNER_OF(link, stw_accel_job, sibling_link)->ticket;
        if (ticket <= last_closed)
            return ticket;
    }
    return 0;
}

bool stw_cancel_jobs(stow_context *context, stw_accel *accel, uint64_t last_closed)
{
    /* A job that comes back must still find its owner, and the later job that overwrites it. */
    const uint64_t closed = latest_closed_ticket(accel, last_closed);
    if (closed && closed > stw_last_submitted_batch(context))
        return false;
    for (stw_accel_job *job; (job = find_latest_job(accel, last_closed));)
        cancel_job(context, job);
    return true;
}

void stw_pass_on_jobs(stw_accel *accel, stw_accel *heir)
{
    while (!stw_list_is_empty(&accel->jobs)) {
        stw_link *link = accel->jobs.next;
        stw_list_remove(link);
        STW_OWNER_OF(link, stw_accel_job, sibling_link)->owner = heir;
        if (heir)
            stw_list_push_back(&heir->jobs, link);
        else
            stw_list_init(link);
    }
}

/* The compacted size that a complete job has written, or zero if the driver does not give it. */
static VkDeviceSize read_compacted_size(stow_context *context, const stw_accel_job *job)
{
    uint64_t size = 0;
    if (stw_is_device_lost(context))
        return 0;
    const VkResult result = stw_vk(context)->GetQueryPoolResults(
        context->device.handle, job->queries->pool, job->query, 1, sizeof size, &size, sizeof size,
        VK_QUERY_RESULT_64_BIT);
    if (result == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    return result == VK_SUCCESS ? size : 0;
}

/* A structure that is not going to be compacted leaves the batch, and stays as it was built. */
static void note_measured(stow_context *context, stw_accel *accel, const stw_accel_job *job)
{
    stw_accels *accels = context->accels;
    if (stw_is_accel_pinned(accels, accel))
        return;
    accel->compacted_size = read_compacted_size(context, job);
    if (accel->compacted_size) {
        stw_list_push_back(&accels->measured, &accel->link);
        return;
    }
    stw_storage_count_in(accel->storage, NULL);
    stw_accel_let_move(context, accel);
}

void stw_retire_jobs(stow_context *context)
{
    stw_accels *accels = context->accels;
    if (!stw_list_is_empty(&accels->jobs))
        stw_refresh(context);
    const uint64_t completed = stw_completed(context, STW_TIMELINE_TRANSFERS);
    while (!stw_list_is_empty(&accels->jobs)) {
        stw_accel_job *job = STW_OWNER_OF(accels->jobs.next, stw_accel_job, link);
        if (job->ticket > completed)
            break;
        if (job->queries && job->owner && stw_slot_is_live(&job->owner->slot))
            note_measured(context, job->owner, job);
        stw_list_remove(&job->link);
        stw_job_destroy(context, job);
    }
}
