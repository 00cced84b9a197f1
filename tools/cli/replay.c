#include "cli/replay.h"

#include "base/bits.h"
#include "cli/output.h"
#include "report/page.h"

#include <errno.h>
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
    uint64_t size;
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
    /* The sum of the remains. */
    uint64_t vacated;
    replay_result *result;
} replay_state;

static report_sample take_sample(const replay_state *replay)
{
    const cli_books books = cli_device_books(&replay->device);
    return (report_sample){.line = trace_line(replay->reader),
                           .frame = replay->result->frames,
                           .live = replay->live,
                           .vacated = replay->vacated,
                           .held = books.held,
                           .peak_held = books.peak_held,
                           .recorded = trace_get_recorded(replay->reader)->held};
}

static replay_reading take_reading(const replay_state *replay)
{
    stow_stats stats;
    stow_get_stats(replay->device.context, &stats);
    replay_reading reading = {.sample = take_sample(replay), .total = stats.total};
    for (size_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        reading.domains[domain] = stats.domains[domain];
    return reading;
}

/* The summary and the report are given the same samples, and so find the same peak. */
static void note_sample(replay_state *replay)
{
    replay_result *result = replay->result;
    const report_sample sample = take_sample(replay);
    result->peak_live = stw_max(result->peak_live, sample.live);
    if (report_is_higher(&sample, &result->peak.sample))
        result->peak = take_reading(replay);
    report_history_sample(result->history, &sample);
}

/* The recorded program may have taken memory and returned it since the event before. */
static void note_recorded_spike(const replay_state *replay)
{
    const trace_recorded *recorded = trace_get_recorded(replay->reader);
    if (!replay->result->history || recorded->recent_peak_held <= recorded->held)
        return;
    report_sample spike = take_sample(replay);
    spike.recorded = recorded->recent_peak_held;
    report_history_sample(replay->result->history, &spike);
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
    const stow_result result = stow_allocate(replay->device.context, &needs, &desc, &info);
    /* That is no error, so the library has logged nothing; but a trace cannot wait. */
    if (result == STOW_TRY_AGAIN)
        replay->device.last_error = (cli_message){
            "no room within the budget until compaction has made some in later frames"};
    if (result != STOW_OK) {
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
        replay->vacated -= oldest->size;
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
                                        resource->size, result->frames + FRAMES_IN_FLIGHT};
        cli_need_memory(stw_array_push(&heap, &replay->remains, remains));
        resource->claim = claim(replay, resource, &move->destination);
        if (stow_move_commit(replay->device.context, move) != STOW_OK)
            note_failure(replay);
        moved += resource->size;
    }
    replay->vacated += moved;
    result->moved += moved;
    result->most_moved_in_a_frame = stw_max(result->most_moved_in_a_frame, moved);
}

static void on_frame(replay_state *replay)
{
    free_remains(replay, ++replay->result->frames);
    stow_memory_tick(replay->device.context);
    carry_out_moves(replay);
}

/* "LABEL", then "LABEL (2)" and so on. It lasts as long as `labels`, which gains it. */
static const char *unused_label(json_t *labels, const char *label)
{
    json_t *text = cli_json_text(label);
    cli_need_memory(text != NULL);
    json_t *repeats = json_object_get(labels, json_string_value(text));
    json_t *unused = json_incref(text);
    while (json_object_get(labels, json_string_value(unused))) {
        json_integer_set(repeats, json_integer_value(repeats) + 1);
        json_decref(unused);
        unused = json_sprintf("%s (%" JSON_INTEGER_FORMAT ")", json_string_value(text),
                              json_integer_value(repeats) + 1);
        cli_need_memory(unused != NULL);
    }
    cli_json_set_integer(labels, json_string_value(unused), 0);
    const char *kept = json_object_iter_key(json_object_iter_at(labels, json_string_value(unused)));
    json_decref(unused);
    json_decref(text);
    return kept;
}

static void on_mark(replay_state *replay, const trace_event *event)
{
    replay_result *result = replay->result;
    const replay_mark mark = {unused_label(result->labels, event->label), take_reading(replay)};
    cli_need_memory(stw_array_push(&heap, &result->marks, mark));
    report_history_mark(result->history, mark.label);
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

static void on_event(replay_state *replay, const trace_event *event)
{
    note_recorded_spike(replay);
    switch (event->type) {
    case TRACE_ALLOC: on_alloc(replay, event); break;
    case TRACE_FREE: free_resource(replay, &replay->resources.items[event->slot]); break;
    case TRACE_FRAME: on_frame(replay); break;
    case TRACE_MARK:
    case TRACE_END: break;
    }
    note_sample(replay);
    if (event->type == TRACE_MARK)
        on_mark(replay, event);
    if (event->type == TRACE_END)
        report_history_end(replay->result->history);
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
    while ((read = trace_read(replay->reader, &event)) == STOW_OK) {
        on_event(replay, &event);
        if (event.type == TRACE_END)
            break;
        if (cli_progress_due(&progress))
            show_progress(replay, &progress, file_size);
    }
    cli_progress_end(&progress);
    return read;
}

/* One run through a trace. */
typedef struct replay_pass {
    FILE *file;
    const char *source;
    /* Receives what is read, unless NULL. */
    FILE *copy;
    /* The peak of a rehearsal. Without one, no history is kept. */
    const report_sample *expected_peak;
} replay_pass;

static cli_status run_pass(const replay_options *options, const replay_pass *pass,
                           replay_result *result)
{
    *result = (replay_result){.labels = json_object()};
    replay_state replay = {.options = options, .result = result};
    const cli_status opened = cli_device_open(&replay.device, options->device, options->budget);
    if (opened != CLI_OK)
        return opened;
    result->profile = replay.device.profile;
    result->on_real_device = replay.device.gpu != NULL;
    replay.reader = trace_reader_create(pass->file);
    cli_need_memory(replay.reader != NULL);
    /* The program's own objects are charged as ours are, so that the two compare. */
    trace_set_charge_step(replay.reader, result->on_real_device ? 1 : STOW_KIB(64));
    trace_set_copy(replay.reader, pass->copy);

    if (pass->expected_peak) {
        const report_subject subject = {.title = report_file_name(pass->source),
                                        .page = options->report,
                                        .from = options->from,
                                        .to = options->to,
                                        .simulated = !result->on_real_device,
                                        .expected_peak = *pass->expected_peak,
                                        .set_names = set_names,
                                        .user = &replay};
        result->history = report_history_create(replay.device.context, &subject);
    }
    note_sample(&replay);

    const stow_result read = run_events(&replay, measure(pass->file));
    if (read != STOW_OK)
        cli_error("%s:%" PRIu64 ": %s", pass->source, trace_line(replay.reader),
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

/* A peak is known only once it has passed, and a snapshot of each candidate would take quadratic
 * time. So a replay with a report is rehearsed, which finds the peak's line, and then run again.
 * Every figure comes from the second run. */
cli_status replay_run(const replay_options *options, FILE *file, const char *source,
                      replay_result *result)
{
    replay_pass pass = {.file = file, .source = source};
    if (!options->report && !options->from)
        return run_pass(options, &pass, result);

    const long start = ftell(file);
    if (start < 0 && !(pass.copy = tmpfile())) {
        cli_error("%s: cannot keep a temporary copy: %s", source, strerror(errno));
        *result = (replay_result){0};
        return CLI_FAILED;
    }
    cli_status status = run_pass(options, &pass, result);
    if (status == CLI_OK) {
        const report_sample peak = result->peak.sample;
        const replay_pass again = {
            .file = pass.copy ? pass.copy : file, .source = source, .expected_peak = &peak};
        fseek(again.file, pass.copy ? 0 : start, SEEK_SET);
        replay_result_release(result);
        status = run_pass(options, &again, result);
    }
    if (pass.copy)
        fclose(pass.copy);
    return status;
}

void replay_result_release(replay_result *result)
{
    report_history_destroy(result->history);
    json_decref(result->labels);
    stw_array_release(&heap, &result->marks);
}
