#include "report/history.h"

#include "base/array.h"
#include "cli/output.h"
#include "report/chart.h"
#include "report/compare.h"
#include "report/delta.h"
#include "report/page.h"
#include "report/reader.h"

#include <inttypes.h>
#include <stdlib.h>

/* A page takes no more marks once it has this many, or once their snapshots have come to this much
 * text, which bounds the time that they take. */
#define MOST_MARKS 10000U
#define MOST_MARK_TEXT STOW_GIB(2)

static const stow_host heap = {0};

/* All zero is a moment that has not come. */
typedef struct history_moment {
    report_sample sample;
    uint64_t time;
    /* Its count leaves out the zero byte that follows it. */
    STW_ARRAY(char) snapshot;
} history_moment;

struct report_history {
    /* NULL after the end. */
    stow_context *context;
    report_subject subject;
    report_chart chart;
    history_moment peak;
    history_moment end;
    /* The marks that subject.from and subject.to name. */
    history_moment from;
    history_moment to;

    /* The page's moments and their snapshots, each of which is a delta from the one before. */
    json_t *moments;
    json_t *deltas;
    history_moment latest_on_page;
    uint64_t text_on_page;
    uint64_t marks_left_out;
};

report_history *report_history_create(stow_context *context, const report_subject *subject)
{
    report_history *history = cli_allocate(1, sizeof *history);
    history->context = context;
    history->subject = *subject;
    history->moments = json_array();
    history->deltas = json_array();
    return history;
}

void report_history_destroy(report_history *history)
{
    if (!history)
        return;
    history_moment *const moments[] = {&history->peak, &history->end, &history->from, &history->to,
                                       &history->latest_on_page};
    for (size_t at = 0; at < STW_COUNT_OF(moments); at++)
        stw_array_release(&heap, &moments[at]->snapshot);
    json_decref(history->moments);
    json_decref(history->deltas);
    free(history);
}

static bool append(void *user, const void *bytes, size_t size)
{
    history_moment *moment = user;
    if (!stw_array_reserve(&heap, &moment->snapshot, size + 1))
        return false;
    memcpy(moment->snapshot.items + moment->snapshot.count, bytes, size);
    moment->snapshot.count += size;
    moment->snapshot.items[moment->snapshot.count] = '\0';
    return true;
}

/* Makes `moment` that of the latest sample. */
static void capture(report_history *history, history_moment *moment)
{
    const report_subject *subject = &history->subject;
    const stow_snapshot_desc desc = {.write = append,
                                     .user = moment,
                                     .category_names = subject->category_names,
                                     .category_name_count = subject->category_name_count};
    moment->sample = history->chart.latest.sample;
    moment->time = history->chart.steps - 1;
    moment->snapshot.count = 0;
    if (subject->set_names)
        subject->set_names(subject->user, true);
    cli_need_memory(stow_write_snapshot(history->context, &desc) == STOW_OK);
    if (subject->set_names)
        subject->set_names(subject->user, false);
}

void report_history_sample(report_history *history, const report_sample *sample)
{
    if (!history || !history->context)
        return;
    report_chart_add(&history->chart, history->context, sample);
    const report_sample *expected = &history->subject.expected_peak;
    const bool may_be_the_peak =
        sample->line == expected->line || report_is_higher(sample, expected);
    if (may_be_the_peak && report_is_higher(sample, &history->peak.sample))
        capture(history, &history->peak);
}

/* `label` is NULL unless the moment is a mark. */
static void put_on_page(report_history *history, const char *kind, const char *label,
                        const history_moment *moment)
{
    json_t *object = report_sample_json(&moment->sample, moment->time);
    cli_json_set_integer(object, "vacated", moment->sample.vacated);
    cli_json_set(object, "kind", json_string(kind));
    if (label)
        cli_json_set(object, "label", json_string(label));
    cli_json_append(history->moments, object);

    history_moment *latest = &history->latest_on_page;
    const char *before = latest->snapshot.count ? latest->snapshot.items : "";
    cli_json_append(history->deltas, report_delta(before, moment->snapshot.items));
    latest->snapshot.count = 0;
    cli_need_memory(append(latest, moment->snapshot.items, moment->snapshot.count));
    history->text_on_page += moment->snapshot.count;
}

static bool is_named(const char *name, const char *label)
{
    return name && strcmp(name, label) == 0;
}

void report_history_mark(report_history *history, const char *label)
{
    if (!history)
        return;
    if (is_named(history->subject.from, label))
        capture(history, &history->from);
    if (is_named(history->subject.to, label))
        capture(history, &history->to);
    if (!history->subject.page)
        return;
    if (json_array_size(history->moments) == MOST_MARKS || history->text_on_page > MOST_MARK_TEXT) {
        history->marks_left_out++;
        return;
    }
    history_moment mark = {0};
    capture(history, &mark);
    put_on_page(history, "mark", label, &mark);
    stw_array_release(&heap, &mark.snapshot);
}

void report_history_end(report_history *history)
{
    if (!history)
        return;
    capture(history, &history->end);
    /* A run that never held anything is at its peak throughout. */
    if (!history->peak.snapshot.count)
        capture(history, &history->peak);
    history->context = NULL;
    if (history->subject.page) {
        put_on_page(history, "end", NULL, &history->end);
        put_on_page(history, "peak", NULL, &history->peak);
    }
}

/* Gives the side a snapshot of its own, or prints a message. `mark` is the one that `name` labels,
 * if there was one. */
static json_t *read_side(const report_history *history, const char *name,
                         const history_moment *mark, report_side *side)
{
    const history_moment *moment = mark;
    if (!mark->snapshot.count) {
        if (!name || is_named(name, "end") || is_named(name, "End")) {
            moment = &history->end;
        } else if (is_named(name, "peak") || is_named(name, "Peak")) {
            moment = &history->peak;
        } else {
            cli_error("%s: there is no mark \"%s\"; give peak, end, or a label as the summary "
                      "spells it, such as \"loaded\" or \"loaded (2)\"",
                      history->subject.title, name);
            return NULL;
        }
    }
    report_error error;
    json_t *snapshot = report_read_bytes(moment->snapshot.items, moment->snapshot.count, &error);
    *side = (report_side){name ? name : "end", snapshot, moment->sample.live, moment->sample.held};
    if (!snapshot)
        cli_error("%s: cannot compare \"%s\": its snapshot is %s", history->subject.title,
                  side->label, error.cause);
    return snapshot;
}

bool report_history_compare(const report_history *history, json_t **comparison)
{
    *comparison = NULL;
    if (!history || !history->subject.from)
        return true;
    report_side from;
    report_side to;
    json_t *earlier = read_side(history, history->subject.from, &history->from, &from);
    json_t *later = earlier ? read_side(history, history->subject.to, &history->to, &to) : NULL;
    if (later)
        *comparison = report_compare(&from, &to);
    json_decref(earlier);
    json_decref(later);
    return *comparison != NULL;
}

bool report_history_write(const report_history *history, const report_totals *totals)
{
    if (!history || !history->subject.page)
        return true;
    json_t *run = json_object();
    cli_json_set(run, "simulated", json_boolean(history->subject.simulated));
    cli_json_set_integer(run, "peak_live", totals->peak_live);
    cli_json_set_integer(run, "peak_held", totals->peak_held);
    cli_json_set_integer(run, "refused", totals->refused);
    cli_json_set_integer(run, "marks_left_out", history->marks_left_out);
    cli_json_set(run, "points", report_chart_json(&history->chart));

    json_t *outline = json_object();
    cli_json_set(outline, "title", cli_json_text(history->subject.title));
    cli_json_set(outline, "run", run);
    cli_json_set(outline, "moments", json_incref(history->moments));
    const bool written = report_write_page(history->subject.page, outline, history->deltas);
    json_decref(outline);
    if (written && history->marks_left_out)
        cli_error("%s: the page has no room for the last %" PRIu64
                  " marks; --from and --to can still compare them",
                  history->subject.page, history->marks_left_out);
    return written;
}
