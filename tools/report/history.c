#include "report/history.h"

#include "base/array.h"
#include "base/bits.h"
#include "cli/output.h"
#include "report/page.h"

#include <stdlib.h>

static const stow_host heap = {0};

enum {
    MOST_POINTS = 2048,
    /* Time is counted in samples, so that a load within one frame can be seen. A frame counts as
     * this many, so that frames in which only the library works can be seen too. */
    SAMPLES_PER_FRAME = 32,
    MOST_MARKS = 1000,
    MOST_MARK_SNAPSHOTS = 8,
    MOST_MARK_SNAPSHOT_BYTES = 24 << 20,
    /* A snapshot's fixed part costs about as much as this many allocations. */
    SNAPSHOT_OVERHEAD = 256,
    /* Enough for a short run to have its very peak. */
    STARTING_CREDIT = 200000,
    PEAK_TOLERANCE_DIVISOR = 32
};

/* Stands for a run of samples: the first's place, the lowest budget, and the highest of the rest.
 */
typedef struct history_point {
    report_sample sample;
    /* Of the main heap. */
    uint64_t usage;
    uint64_t budget;
} history_point;

typedef struct history_moment {
    char *label;
    report_sample sample;
    uint64_t time;
    /* Empty at a mark without a snapshot. */
    STW_ARRAY(char) snapshot;
} history_moment;

struct report_history {
    stow_context *context;
    report_subject subject;
    history_point latest;
    uint64_t samples;
    uint64_t samples_per_point;
    history_point points[MOST_POINTS];
    /* The first at which most was held, and of those most was live. */
    report_sample highest;
    uint64_t credit;
    uint64_t snapshot_cost;
    history_moment peak;
    history_moment end;
    STW_ARRAY(history_moment) marks;
    uint64_t marks_met;
    size_t mark_snapshots;
    size_t mark_snapshot_bytes;
};

report_history *report_history_create(stow_context *context, const report_subject *subject)
{
    report_history *history = cli_allocate(1, sizeof *history);
    history->context = context;
    history->subject = *subject;
    history->samples_per_point = 1;
    history->credit = STARTING_CREDIT;
    return history;
}

static void release_moment(history_moment *moment)
{
    stw_release_string(&heap, moment->label);
    stw_array_release(&heap, &moment->snapshot);
}

void report_history_destroy(report_history *history)
{
    if (!history)
        return;
    release_moment(&history->peak);
    release_moment(&history->end);
    for (size_t at = 0; at < history->marks.count; at++)
        release_moment(&history->marks.items[at]);
    stw_array_release(&heap, &history->marks);
    free(history);
}

static history_point merge(history_point first, const history_point *second)
{
    first.sample.live = stw_max(first.sample.live, second->sample.live);
    first.sample.held = stw_max(first.sample.held, second->sample.held);
    first.sample.recorded = stw_max(first.sample.recorded, second->sample.recorded);
    first.usage = stw_max(first.usage, second->usage);
    first.budget = stw_min(first.budget, second->budget);
    return first;
}

static bool is_higher(const report_sample *a, const report_sample *b)
{
    return a->held != b->held ? a->held > b->held : a->live > b->live;
}

static void plot_latest(report_history *history)
{
    if (history->samples == MOST_POINTS * history->samples_per_point) {
        for (size_t at = 0; at < MOST_POINTS / 2; at++)
            history->points[at] = merge(history->points[2 * at], &history->points[2 * at + 1]);
        history->samples_per_point *= 2;
    }
    history_point *point = &history->points[history->samples / history->samples_per_point];
    *point = history->samples % history->samples_per_point ? merge(*point, &history->latest)
                                                           : history->latest;
    history->samples++;
}

void report_history_sample(report_history *history, const report_sample *sample)
{
    if (!history)
        return;
    history_point *latest = &history->latest;
    if (history->samples && sample->frame != latest->sample.frame)
        for (uint32_t repeat = 1; repeat < SAMPLES_PER_FRAME; repeat++)
            plot_latest(history);
    if (!history->samples || sample->held != latest->sample.held ||
        sample->frame != latest->sample.frame) {
        stow_readout readout;
        stow_get_readout(history->context, &readout);
        latest->usage = readout.main_budget.usage;
        latest->budget = readout.main_budget.budget;
    }
    latest->sample = *sample;
    if (is_higher(sample, &history->highest))
        history->highest = *sample;
    history->credit += history->subject.effort;
    plot_latest(history);
}

static bool append(void *user, const void *bytes, size_t size)
{
    history_moment *moment = user;
    if (!stw_array_reserve(&heap, &moment->snapshot, size))
        return false;
    memcpy(moment->snapshot.items + moment->snapshot.count, bytes, size);
    moment->snapshot.count += size;
    return true;
}

static void take_snapshot(report_history *history, history_moment *moment)
{
    const report_subject *subject = &history->subject;
    const stow_snapshot_desc desc = {.write = append,
                                     .user = moment,
                                     .category_names = subject->category_names,
                                     .category_name_count = subject->category_name_count};
    moment->sample = history->latest.sample;
    moment->time = history->samples - 1;
    moment->snapshot.count = 0;
    if (subject->set_names)
        subject->set_names(subject->user, true);
    cli_need_memory(stow_write_snapshot(history->context, &desc) == STOW_OK);
    if (subject->set_names)
        subject->set_names(subject->user, false);
}

/* Snapshots on credit cost time in proportion to the samples. The others are each 1/32 higher than
 * the one before, so there are few. */
void report_history_offer_peak(report_history *history)
{
    if (!history || !is_higher(&history->latest.sample, &history->peak.sample))
        return;
    const uint64_t kept = history->peak.sample.held;
    const uint64_t gain = history->latest.sample.held - kept;
    /* More live in the same blocks matters less, so it leaves credit for what matters more. */
    if (gain <= kept / PEAK_TOLERANCE_DIVISOR &&
        history->credit <
            (gain ? history->snapshot_cost : STARTING_CREDIT + 4 * history->snapshot_cost))
        return;
    stow_readout readout;
    stow_get_readout(history->context, &readout);
    history->snapshot_cost = readout.total.allocations + readout.total.blocks + SNAPSHOT_OVERHEAD;
    history->credit = stw_excess(history->credit, history->snapshot_cost);
    take_snapshot(history, &history->peak);
}

void report_history_mark(report_history *history, const char *label)
{
    if (!history || history->marks_met++ >= MOST_MARKS)
        return;
    history_moment mark = {.label = stw_copy_string(&heap, label),
                           .sample = history->latest.sample,
                           .time = history->samples - 1};
    if (history->mark_snapshots < MOST_MARK_SNAPSHOTS &&
        history->mark_snapshot_bytes < MOST_MARK_SNAPSHOT_BYTES) {
        take_snapshot(history, &mark);
        history->mark_snapshots++;
        history->mark_snapshot_bytes += mark.snapshot.count;
    }
    cli_need_memory(mark.label && stw_array_push(&heap, &history->marks, mark));
}

void report_history_end(report_history *history)
{
    if (!history)
        return;
    history->credit = UINT64_MAX;
    report_history_offer_peak(history);
    take_snapshot(history, &history->end);
    history->context = NULL;
}

static json_t *sample_json(const report_sample *sample)
{
    json_t *object = json_object();
    cli_json_set_integer(object, "line", sample->line);
    cli_json_set_integer(object, "frame", sample->frame);
    cli_json_set_integer(object, "live", sample->live);
    cli_json_set_integer(object, "held", sample->held);
    if (sample->recorded)
        cli_json_set_integer(object, "recorded", sample->recorded);
    return object;
}

static void add_point(json_t *points, const history_point *point, uint64_t time)
{
    json_t *object = sample_json(&point->sample);
    cli_json_set_integer(object, "at", time);
    cli_json_set_integer(object, "usage", point->usage);
    cli_json_set_integer(object, "budget", point->budget);
    cli_need_memory(json_array_append_new(points, object) == 0);
}

static json_t *history_json(const report_history *history)
{
    json_t *points = json_array();
    for (uint64_t at = 0; at * history->samples_per_point < history->samples; at++)
        add_point(points, &history->points[at], at * history->samples_per_point);
    add_point(points, &history->latest, history->samples);
    json_t *object = json_object();
    cli_json_set(object, "points", points);
    cli_json_set(object, "highest", sample_json(&history->highest));
    cli_json_set_integer(object, "marks_left_out", history->marks_met - history->marks.count);
    return object;
}

typedef struct moment_list {
    json_t *moments;
    report_snapshot snapshots[MOST_MARK_SNAPSHOTS + 2];
    size_t count;
} moment_list;

static void add_moment(moment_list *list, const char *kind, const history_moment *moment)
{
    json_t *object = sample_json(&moment->sample);
    cli_json_set_integer(object, "at", moment->time);
    cli_json_set(object, "kind", json_string(kind));
    if (moment->label)
        cli_json_set(object, "label", cli_json_text(moment->label));
    if (moment->snapshot.count) {
        cli_json_set_integer(object, "snapshot", list->count);
        list->snapshots[list->count++] =
            (report_snapshot){.text = moment->snapshot.items, .size = moment->snapshot.count};
    }
    cli_need_memory(json_array_append_new(list->moments, object) == 0);
}

bool report_history_write(const report_history *history, const char *path, uint64_t refused)
{
    if (!history)
        return true;
    moment_list list = {.moments = json_array()};
    if (history->peak.snapshot.count)
        add_moment(&list, "peak", &history->peak);
    for (size_t at = 0; at < history->marks.count; at++)
        add_moment(&list, "mark", &history->marks.items[at]);
    add_moment(&list, "end", &history->end);

    json_t *outline = json_object();
    cli_json_set(outline, "title", cli_json_text(history->subject.title));
    cli_json_set(outline, "simulated", json_boolean(history->subject.simulated));
    cli_json_set_integer(outline, "refused", refused);
    cli_json_set(outline, "history", history_json(history));
    cli_json_set(outline, "moments", list.moments);
    const bool written = report_write_page(path, outline, list.snapshots, list.count);
    json_decref(outline);
    return written;
}
