/* Recording a flush's jobs, in waves of jobs that have nothing in common. A wave's builds are one
 * command, which lets the GPU run them side by side, and a barrier follows each wave. */
#include "accel/state.h"
#include "vulkan/barrier.h"

/* The jobs of one flush: from `first` up to, but without, `end`. */
typedef struct job_run {
    const stw_link *first;
    const stw_link *end;
    size_t count;
} job_run;

static stw_accel_job *job_at(const stw_link *link)
{
    return STW_OWNER_OF(link, stw_accel_job, link);
}

static job_run find_job_run(const stw_accels *accels, uint64_t after, uint64_t last)
{
    job_run run = {.end = &accels->jobs};
    while (run.end->previous != &accels->jobs && job_at(run.end->previous)->ticket > last)
        run.end = run.end->previous;
    run.first = run.end;
    for (; run.first->previous != &accels->jobs && job_at(run.first->previous)->ticket > after;
         run.count++)
        run.first = run.first->previous;
    return run;
}

/* Inputs may have been written, and structures may be traced, by any stage. */
static void order_all_commands(stow_context *context, VkCommandBuffer commands)
{
    const stw_barrier barrier = {
        .from = {VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, VK_ACCESS_2_MEMORY_WRITE_BIT},
        .to = {VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
               VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT}};
    stw_record_barrier(&context->device, commands, &barrier);
}

static void end_wave(stow_context *context, VkCommandBuffer commands)
{
    stw_accels *accels = context->accels;
    if (accels->wave_infos.count)
        stw_vk(context)->CmdBuildAccelerationStructuresKHR(
            commands, (uint32_t)accels->wave_infos.count, accels->wave_infos.items,
            accels->wave_ranges.items);
    order_all_commands(context, commands);
    accels->wave_infos.count = accels->wave_ranges.count = 0;
    accels->wave++;
}

/* True if the job must follow the wave, of which `previous` is the latest job. `round` is the
 * scratch round of the wave's builds. */
static bool needs_next_wave(const stw_accels *accels, const stw_accel_job *job,
                            const stw_accel_job *previous, uint64_t round)
{
    /* A top level's build reads bottom levels. */
    if (!job->instances != !previous->instances)
        return true;
    if (job->source)
        return job->source->wave == accels->wave;
    return job->target->wave == accels->wave ||
           (accels->wave_infos.count && job->scratch_round != round);
}

static void record_waves(stow_context *context, VkCommandBuffer commands, job_run run)
{
    stw_accels *accels = context->accels;
    uint64_t round = 0;
    /* The first barrier ends the wave of all that came before this flush. */
    end_wave(context, commands);
    for (const stw_link *link = run.first; link != run.end; link = link->next) {
        const stw_accel_job *job = job_at(link);
        if (link != run.first && needs_next_wave(accels, job, job_at(link->previous), round))
            end_wave(context, commands);
        job->target->wave = accels->wave;
        if (job->source) {
            const VkCopyAccelerationStructureInfoKHR copy = {
                .sType = VK_STRUCTURE_TYPE_COPY_ACCELERATION_STRUCTURE_INFO_KHR,
                .src = job->source->handle,
                .dst = job->target->handle,
                .mode = job->copy_mode};
            stw_vk(context)->CmdCopyAccelerationStructureKHR(commands, &copy);
        } else {
            accels->wave_infos.items[accels->wave_infos.count++] = job->info;
            accels->wave_ranges.items[accels->wave_ranges.count++] = job->ranges;
            round = job->scratch_round;
        }
    }
    end_wave(context, commands);
}

/* Writes the sizes of the gathered structures to the queries that begin with `first`'s. */
static void write_sizes(stow_context *context, VkCommandBuffer commands, const stw_accel_job *first)
{
    stw_accels *accels = context->accels;
    const uint32_t count = (uint32_t)accels->queried.count;
    stw_vk(context)->CmdResetQueryPool(commands, first->queries->pool, first->query, count);
    stw_vk(context)->CmdWriteAccelerationStructuresPropertiesKHR(
        commands, count, accels->queried.items,
        VK_QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR, first->queries->pool,
        first->query);
    accels->queried.count = 0;
}

/* Consecutive queries share a command. */
static void record_queries(stow_context *context, VkCommandBuffer commands, job_run run)
{
    stw_accels *accels = context->accels;
    const stw_accel_job *first = NULL;
    for (const stw_link *link = run.first; link != run.end; link = link->next) {
        const stw_accel_job *job = job_at(link);
        if (!job->queries)
            continue;
        if (first &&
            (job->queries != first->queries || job->query != first->query + accels->queried.count))
            write_sizes(context, commands, first);
        if (!accels->queried.count)
            first = job;
        accels->queried.items[accels->queried.count++] = job->target->handle;
    }
    if (first)
        write_sizes(context, commands, first);
}

stow_result stw_record_accel_jobs(stow_context *context, VkCommandBuffer commands, uint64_t after,
                                  uint64_t last)
{
    stw_accels *accels = context->accels;
    const stow_host *host = &context->host;
    stw_lock_accels(context);
    const job_run run = find_job_run(accels, after, last);
    const bool has_room = stw_array_reserve(host, &accels->wave_infos, run.count) &&
                          stw_array_reserve(host, &accels->wave_ranges, run.count) &&
                          stw_array_reserve(host, &accels->queried, run.count);
    if (has_room && run.count) {
        record_waves(context, commands, run);
        record_queries(context, commands, run);
    }
    stw_unlock_accels(context);
    return has_room ? STOW_OK : stw_fail_host_memory(host, "a flush");
}
