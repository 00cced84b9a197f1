/* The snapshot's format, which docs/inspecting.md describes. Stored snapshots must keep opening, so
 * fields may be added here, but never renamed or given another meaning. */
#include "debug/census.h"
#include "debug/json_writer.h"
#include "debug/tenancies.h"

#include <stowage/frame.h>
#include <stowage/inspect.h>

/* Too large for a job system's stack. */
typedef struct snapshot_job {
    stow_context *context;
    const stow_snapshot_desc *desc;
    stow_stats stats;
    stw_census census;
    stw_json json;
} snapshot_job;

static void write_usage(stw_json *json, const stow_usage *usage)
{
    stw_json_number(json, "allocations", usage->allocations);
    stw_json_number(json, "blocks", usage->blocks);
    stw_json_number(json, "live", usage->live);
    stw_json_number(json, "rounding", usage->rounding);
    stw_json_number(json, "slack", usage->slack);
    stw_json_number(json, "held", usage->held);
    stw_json_number(json, "padding", usage->padding);
}

static void write_name(stw_json *json, const char *key, const char *name)
{
    if (name)
        stw_json_text(json, key, name);
}

static void write_if_set(stw_json *json, const char *key, uint64_t value)
{
    if (value)
        stw_json_number(json, key, value);
}

static void write_flag(stw_json *json, const char *key, bool value)
{
    if (value)
        stw_json_bool(json, key, true);
}

static void write_device(snapshot_job *job)
{
    stw_json *json = &job->json;
    const stw_device *device = &job->context->device;
    const PFN_vkGetPhysicalDeviceProperties get_properties =
        (PFN_vkGetPhysicalDeviceProperties)stw_instance_function(device,
                                                                 "vkGetPhysicalDeviceProperties");
    VkPhysicalDeviceProperties properties;
    get_properties(device->physical, &properties);
    stw_json_open(json, "device", '{');
    stw_json_text(json, "name", properties.deviceName);
    stw_json_number(json, "block_limit", job->stats.block_limit);
    stw_json_number(json, "rounding_unit", job->stats.rounding_unit);
    stw_json_bool(json, "reports_budget", device->features & STOW_FEATURE_MEMORY_BUDGET);
    stw_json_close(json, '}');
}

static void write_total(snapshot_job *job)
{
    stw_json *json = &job->json;
    stw_json_open(json, "total", '{');
    write_usage(json, &job->stats.total);
    stw_json_number(json, "empty", job->stats.empty_block_bytes);
    stw_json_number(json, "peak_held", job->stats.peak_held);
    stw_json_number(json, "fallbacks", job->stats.fallbacks);
    stw_json_close(json, '}');
}

static void write_heaps_and_types(snapshot_job *job)
{
    stw_json *json = &job->json;
    const stow_stats *stats = &job->stats;
    const VkPhysicalDeviceMemoryProperties *memory = &job->context->device.memory;
    stw_json_open(json, "heaps", '[');
    for (uint32_t at = 0; at < stats->heap_count; at++) {
        stw_json_open(json, NULL, '{');
        stw_json_number(json, "size", memory->memoryHeaps[at].size);
        stw_json_number(json, "flags", memory->memoryHeaps[at].flags);
        stw_json_number(json, "budget", stats->budgets[at].budget);
        stw_json_number(json, "usage", stats->budgets[at].usage);
        write_if_set(json, "cap", stats->budgets[at].cap);
        write_usage(json, &stats->heaps[at]);
        stw_json_close(json, '}');
    }
    stw_json_close(json, ']');
    stw_json_open(json, "types", '[');
    for (uint32_t at = 0; at < stats->type_count; at++) {
        stw_json_open(json, NULL, '{');
        stw_json_number(json, "heap", memory->memoryTypes[at].heapIndex);
        stw_json_number(json, "flags", memory->memoryTypes[at].propertyFlags);
        write_usage(json, &stats->types[at]);
        stw_json_close(json, '}');
    }
    stw_json_close(json, ']');
}

static void write_domains_and_categories(snapshot_job *job)
{
    stw_json *json = &job->json;
    const stow_stats *stats = &job->stats;
    stw_json_open(json, "domains", '[');
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++) {
        stw_json_open(json, NULL, '{');
        stw_json_text(json, "name", stow_domain_name(domain));
        write_if_set(json, "cap", stats->domain_caps[domain]);
        write_usage(json, &stats->domains[domain]);
        stw_json_close(json, '}');
    }
    stw_json_close(json, ']');
    stw_json_open(json, "categories", '[');
    for (uint32_t at = 0; at < STOW_MAX_CATEGORIES; at++) {
        const char *name =
            at < job->desc->category_name_count ? job->desc->category_names[at] : NULL;
        if (!name && !stats->categories[at].allocations && !stats->category_caps[at])
            continue;
        stw_json_open(json, NULL, '{');
        stw_json_number(json, "id", at);
        write_name(json, "name", name);
        write_if_set(json, "cap", stats->category_caps[at]);
        write_usage(json, &stats->categories[at]);
        stw_json_close(json, '}');
    }
    stw_json_close(json, ']');
}

static void write_counters(stw_json *json, const char *key, const stow_counters *counters)
{
    stw_json_open(json, key, '{');
    stw_json_number(json, "uploaded", counters->uploaded);
    stw_json_number(json, "moved", counters->moved);
    stw_json_number(json, "evicted", counters->evicted);
    stw_json_number(json, "driver_calls", counters->driver_calls);
    stw_json_number(json, "slowest_driver_call_ns", counters->slowest_driver_call_ns);
    stw_json_close(json, '}');
}

static void write_activity(snapshot_job *job)
{
    stw_json *json = &job->json;
    stow_activity activity;
    stow_readout readout;
    stow_get_activity(job->context, &activity);
    stow_get_readout(job->context, &readout);
    stw_json_open(json, "activity", '{');
    stw_json_number(json, "frames", readout.frames);
    stw_json_number(json, "frames_in_flight", activity.frames_in_flight);
    stw_json_number(json, "ring_size", activity.ring_size);
    stw_json_number(json, "ring_used", activity.ring_used);
    stw_json_number(json, "staging_held", activity.staging_held);
    stw_json_number(json, "staging_peak", activity.staging_peak);
    stw_json_number(json, "frame_heap_buffers", activity.frame_heap_buffers);
    stw_json_number(json, "frame_heap_held", activity.frame_heap_held);
    stw_json_number(json, "frame_heap_peak", activity.frame_heap_peak);
    stw_json_number(json, "frame_heap_spills", activity.frame_heap_spills);
    stw_json_number(json, "pending_destructions", activity.pending_destructions);
    stw_json_close(json, '}');
    write_counters(json, "last_frame", &readout.last_frame);
    write_counters(json, "since_creation", &readout.since_creation);
}

static void write_allocations(stw_json *json, stw_census *census)
{
    stw_json_open(json, "allocations", '[');
    while (!json->failed && stw_census_next(census)) {
        for (uint32_t at = 0; at < census->batch_count; at++) {
            const stw_counted_allocation *allocation = &census->batch[at];
            stw_json_open(json, NULL, '{');
            stw_json_number(json, "block", allocation->block);
            stw_json_number(json, "offset", allocation->offset);
            stw_json_number(json, "size", allocation->size);
            write_if_set(json, "rounding", allocation->rounding);
            write_if_set(json, "category", allocation->category);
            write_flag(json, "retiring", allocation->retiring);
            write_name(json, "name", stw_census_text(&census->names, allocation->name));
            stw_json_close(json, '}');
        }
    }
    stw_json_close(json, ']');
}

static void write_blocks(stw_json *json, const stw_census *census)
{
    stw_json_open(json, "blocks", '[');
    for (size_t at = 0; at < census->blocks.count; at++) {
        const stw_counted_block *block = &census->blocks.items[at];
        stw_json_open(json, NULL, '{');
        stw_json_number(json, "id", block->serial);
        stw_json_number(json, "size", block->size);
        stw_json_number(json, "type", block->type);
        stw_json_number(json, "domain", block->domain);
        write_flag(json, "dedicated", block->dedicated);
        write_if_set(json, "pool", block->pool);
        write_name(json, "pool_name", stw_census_text(&census->pool_names, block->pool_name));
        stw_json_close(json, '}');
    }
    stw_json_close(json, ']');
}

static bool write_snapshot(void *user, stw_file_sink sink, void *sink_user)
{
    snapshot_job *job = user;
    stw_json *json = &job->json;
    json->sink = sink;
    json->user = sink_user;
    stow_get_stats(job->context, &job->stats);
    stw_census_begin(&job->census);

    stw_json_open(json, NULL, '{');
    stw_json_number(json, "stowage_snapshot", STOW_SNAPSHOT_VERSION);
    write_name(json, "title", job->desc->title);
    write_device(job);
    write_total(job);
    write_activity(job);
    write_heaps_and_types(job);
    write_domains_and_categories(job);
    job->census.out_of_memory |= !stw_write_tenancies(job->context, json);
    write_allocations(json, &job->census);
    /* Left unclosed, a snapshot with gaps cannot pass for a whole one. */
    if (job->census.out_of_memory)
        return false;
    /* Last, so that they include every block that an allocation names. */
    write_blocks(json, &job->census);
    stw_json_close(json, '}');
    return stw_json_finish(json);
}

stow_result stow_write_snapshot(stow_context *context, const stow_snapshot_desc *desc)
{
    const stow_host *host = &context->host;
    if (!desc || !desc->path == !desc->write)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "a snapshot needs either a path or a write callback");
    if (desc->category_name_count && !desc->category_names)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "a snapshot has a count of category names, but no names");
    snapshot_job *job = stw_alloc(host, sizeof *job);
    if (!job)
        return stw_fail_host_memory(host, "a snapshot");
    job->context = job->census.context = context;
    job->desc = desc;

    stw_file_error error = {.result = STOW_ERROR_IO,
                            .message = "the snapshot's write callback gave up"};
    const bool written = desc->path ? stw_file_stream(desc->path, write_snapshot, job, &error)
                                    : write_snapshot(job, desc->write, desc->user);
    const bool out_of_memory = job->census.out_of_memory;
    stw_census_release(&job->census);
    stw_release(host, job, sizeof *job);
    if (out_of_memory)
        return stw_fail_host_memory(host, "a snapshot");
    return written ? STOW_OK : stw_file_fail(host, &error);
}
