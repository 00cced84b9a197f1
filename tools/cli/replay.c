#include "cli/replay.h"

#include "base/bits.h"
#include "cli/output.h"
#include "report/page.h"

#include <inttypes.h>
#include <stowage/moves.h>

static const stow_host heap = {0};

/* All zero where the slot is free, or its allocation was refused. */
typedef struct replay_resource {
    stow_allocation allocation;
    uint64_t id;
    uint64_t claim;
    uint64_t size;
    uint64_t alignment;
    bool optimal;
} replay_resource;

/* The place that a moved resource has left, which the GPU would still be using. */
typedef struct replay_remains {
    stow_allocation allocation;
    uint64_t claim;
    uint64_t free_at_frame;
} replay_remains;

enum {
    FRAMES_IN_FLIGHT = 2,
    MOVES_PER_FRAME = 1024
};

typedef struct replay_state {
    const replay_options *options;
    cli_device device;
    trace_reader *reader;
    /* By the trace's slots. */
    STW_ARRAY(replay_resource) resources;
    STW_QUEUE(replay_remains) remains;
    stow_move moves[MOVES_PER_FRAME];
    uint64_t live;
    bool has_freed;
    replay_result *result;
} replay_state;

static replay_reading take_reading(const replay_state *replay)
{
    stow_stats stats;
    stow_get_stats(replay->device.context, &stats);
    replay_reading reading = {
        .live = replay->live, .held = cli_device_books(&replay->device).held, .total = stats.total};
    reading.recorded_held = trace_get_recorded(replay->reader)->held;
    for (size_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        reading.domains[domain] = stats.domains[domain];
    return reading;
}

static void note_peak(replay_state *replay)
{
    replay_result *result = replay->result;
    result->peak_live = stw_max(result->peak_live, replay->live);
    const uint64_t held = cli_device_books(&replay->device).held;
    if (held > result->peak.held || (held == result->peak.held && replay->live > result->peak.live))
        result->peak = take_reading(replay);
}

static void note_failure(replay_state *replay)
{
    if (replay->result->failed++)
        return;
    replay->result->first_failed_line = trace_line(replay->reader);
    replay->result->first_failure = replay->device.last_error;
}

static uint64_t claim(replay_state *replay, const replay_resource *resource,
                      const stow_allocation_info *place)
{
    return cli_device_claim(&replay->device,
                            &(stow_sim_range){place->memory, place->offset, resource->size,
                                              resource->alignment, resource->optimal});
}

static void on_alloc(replay_state *replay, const trace_event *event)
{
    if (event->slot == replay->resources.count)
        cli_need_memory(stw_array_push(&heap, &replay->resources, (replay_resource){0}));
    replay->result->allocations++;

    const VkMemoryRequirements needs = {event->size, event->alignment,
                                        cli_device_all_types(&replay->device)};
    const bool movable = !replay->options->no_compact && (event->domain == STOW_DOMAIN_GEOMETRY ||
                                                          event->domain == STOW_DOMAIN_TEXTURE);
    const stow_allocation_desc desc = {.domain = event->domain,
                                       .tiling = event->tiling,
                                       .flags = movable ? STOW_ALLOCATION_MOVABLE : 0,
                                       .user_data =
                                           movable ? (void *)((uintptr_t)event->slot + 1) : NULL,
                                       .group = replay->options->groups ? event->group : 0};
    stow_allocation_info info;
    if (stow_allocate(replay->device.context, &needs, &desc, &info) != STOW_OK) {
        note_failure(replay);
        return;
    }
    replay_resource *resource = &replay->resources.items[event->slot];
    *resource = (replay_resource){.allocation = info.allocation,
                                  .id = event->id,
                                  .size = event->size,
                                  .alignment = event->alignment,
                                  .optimal = event->tiling == STOW_TILING_OPTIMAL};
    resource->claim = claim(replay, resource, &info);
    replay->live += event->size;
    note_peak(replay);
}

static void free_resource(replay_state *replay, replay_resource *resource)
{
    stow_sim_release(replay->device.sim, resource->claim);
    if (stow_free(replay->device.context, resource->allocation) != STOW_OK)
        note_failure(replay);
    replay->live -= resource->size;
    *resource = (replay_resource){0};
}

static void free_remains(replay_state *replay, uint64_t frame)
{
    const replay_remains *oldest;
    while ((oldest = stw_queue_front(&replay->remains)) && oldest->free_at_frame <= frame) {
        stow_sim_release(replay->device.sim, oldest->claim);
        if (stow_free(replay->device.context, oldest->allocation) != STOW_OK)
            note_failure(replay);
        stw_queue_pop(&replay->remains);
    }
}

static void carry_out_moves(replay_state *replay)
{
    replay_result *result = replay->result;
    uint32_t count;
    uint64_t moved = 0;
    stow_plan_moves(replay->device.context, NULL, replay->moves, MOVES_PER_FRAME, &count);
    for (const stow_move *move = replay->moves; move < replay->moves + count; move++) {
        replay_resource *resource = &replay->resources.items[(uintptr_t)move->user_data - 1];
        const replay_remains remains = {move->destination.allocation, resource->claim,
                                        result->frames + FRAMES_IN_FLIGHT};
        cli_need_memory(stw_array_push(&heap, &replay->remains, remains));
        resource->claim = claim(replay, resource, &move->destination);
        if (stow_move_commit(replay->device.context, move) != STOW_OK)
            note_failure(replay);
        moved += resource->size;
    }
    result->moved += moved;
    result->most_moved_in_a_frame = stw_max(result->most_moved_in_a_frame, moved);
    if (count)
        note_peak(replay);
}

static void on_frame(replay_state *replay)
{
    free_remains(replay, ++replay->result->frames);
    stow_memory_tick(replay->device.context);
    carry_out_moves(replay);
}

static void on_mark(replay_state *replay, const trace_event *event)
{
    const replay_mark mark = {stw_copy_string(&heap, event->label), take_reading(replay)};
    cli_need_memory(mark.label && stw_array_push(&heap, &replay->result->marks, mark));
}

/* Names last only for a snapshot, since named allocations are freed by another path, and a report
 * must not change the run. */
static void set_names(void *user, bool named)
{
    const replay_state *replay = user;
    for (size_t slot = 0; slot < replay->resources.count; slot++) {
        const replay_resource *resource = &replay->resources.items[slot];
        char name[32];
        if (!resource->allocation.id)
            continue;
        if (named)
            snprintf(name, sizeof name, "%s %" PRIu64, resource->optimal ? "image" : "buffer",
                     resource->id);
        cli_need_memory(stow_allocation_set_name(replay->device.context, resource->allocation,
                                                 named ? name : NULL) == STOW_OK);
    }
}

static void note_history(const replay_state *replay)
{
    report_history *history = replay->result->history;
    if (!history)
        return;
    const trace_recorded *recorded = trace_get_recorded(replay->reader);
    report_sample sample = {trace_line(replay->reader), replay->result->frames, replay->live,
                            cli_device_books(&replay->device).held, recorded->recent_peak_held};
    /* The recorded program may have taken memory and returned it between two events. */
    if (sample.recorded > recorded->held)
        report_history_sample(history, &sample);
    sample.recorded = recorded->held;
    report_history_sample(history, &sample);
}

static void on_event(replay_state *replay, const trace_event *event)
{
    report_history *history = replay->result->history;
    /* An allocation can have empty blocks returned, but there are none before some free. */
    if (event->type != TRACE_ALLOC || replay->has_freed)
        report_history_offer_peak(history);
    replay->has_freed |= event->type != TRACE_ALLOC;
    switch (event->type) {
    case TRACE_ALLOC: on_alloc(replay, event); break;
    case TRACE_FREE: free_resource(replay, &replay->resources.items[event->slot]); break;
    case TRACE_FRAME: on_frame(replay); break;
    case TRACE_MARK: on_mark(replay, event); break;
    case TRACE_END: break;
    }
    note_history(replay);
    if (event->type == TRACE_MARK)
        report_history_mark(history, event->label);
}

/* Bytes left to read, or zero where that is unknown, as in a pipe. */
static uint64_t measure(FILE *file)
{
    const long start = ftell(file);
    if (start < 0 || fseek(file, 0, SEEK_END) != 0)
        return 0;
    const long end = ftell(file);
    fseek(file, start, SEEK_SET);
    return end > start ? (uint64_t)(end - start) : 0;
}

static void show_progress(const replay_state *replay, cli_progress *progress, uint64_t file_size)
{
    char share[16] = "";
    if (file_size)
        snprintf(share, sizeof share, " (%u%%)",
                 (unsigned)stw_min(trace_bytes_read(replay->reader) * 100 / file_size, 100));
    cli_progress_show(progress, "line %" PRIu64 "%s: %s live, %s held", trace_line(replay->reader),
                      share, cli_size(replay->live).text,
                      cli_size(cli_device_books(&replay->device).held).text);
}

static stow_result run_events(replay_state *replay, uint64_t file_size)
{
    cli_progress progress = cli_progress_begin();
    trace_event event;
    stow_result read;
    while ((read = trace_read(replay->reader, &event)) == STOW_OK && event.type != TRACE_END) {
        on_event(replay, &event);
        if (cli_progress_due(&progress))
            show_progress(replay, &progress, file_size);
    }
    cli_progress_end(&progress);
    return read;
}

cli_status replay_run(const replay_options *options, FILE *file, const char *source,
                      replay_result *result)
{
    *result = (replay_result){0};
    replay_state replay = {.options = options, .result = result};
    const cli_status opened = cli_device_open(&replay.device, options->device, options->budget);
    if (opened != CLI_OK)
        return opened;
    result->profile = replay.device.profile;
    result->on_real_device = replay.device.gpu != NULL;
    replay.reader = trace_reader_create(file);
    cli_need_memory(replay.reader != NULL);
    /* The program's own objects are charged as ours are, so that the two compare. */
    trace_set_charge_step(replay.reader, result->on_real_device ? 1 : STOW_KIB(64));

    const report_subject subject = {.title = report_file_name(source),

                                    .simulated = !result->on_real_device,
                                    .effort = 2,
                                    .set_names = set_names,
                                    .user = &replay};
    if (options->report)
        result->history = report_history_create(replay.device.context, &subject);
    note_history(&replay);

    const stow_result read = run_events(&replay, measure(file));
    if (read == STOW_OK) {
        note_history(&replay);
        report_history_end(result->history);
    }
    if (read != STOW_OK)
        cli_error("%s:%" PRIu64 ": %s", source, trace_line(replay.reader),
                  trace_error(replay.reader));

    for (size_t slot = 0; slot < replay.resources.count; slot++)
        free_resource(&replay, &replay.resources.items[slot]);
    free_remains(&replay, UINT64_MAX);
    stw_array_release(&heap, &replay.remains);
    result->books = cli_device_close(&replay.device);
    result->recorded = *trace_get_recorded(replay.reader);
    result->first_violation = replay.device.first_violation;
    stw_array_release(&heap, &replay.resources);
    trace_reader_destroy(replay.reader);
    if (read == STOW_OK)
        return CLI_OK;
    return read == STOW_ERROR_OUT_OF_HOST_MEMORY ? CLI_FAILED : CLI_BAD_INPUT;
}

void replay_result_release(replay_result *result)
{
    report_history_destroy(result->history);
    for (size_t at = 0; at < result->marks.count; at++)
        stw_release_string(&heap, result->marks.items[at].label);
    stw_array_release(&heap, &result->marks);
}
