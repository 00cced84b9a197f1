/* Follows a run for its report: figures over time, and snapshots at the peak, the marks and the
 * end. Every call accepts a NULL history, for a run without a report. One thread at a time. */
#ifndef TOOLS_REPORT_HISTORY_H
#define TOOLS_REPORT_HISTORY_H

#include <jansson.h>
#include <stowage/inspect.h>

/* One instant of a run, in the figures that its command prints. */
typedef struct report_sample {
    /* Of the trace, or zero. */
    uint64_t line;
    uint64_t frame;
    uint64_t live;
    /* The places that moves have left: live to the library, but no part of `live`. */
    uint64_t vacated;
    /* On the driver's side: now, and at most so far, which may have been between two samples. */
    uint64_t held;
    uint64_t peak_held;
    /* What the recorded program held itself, or zero. */
    uint64_t recorded;
} report_sample;

/* The peak is the first sample at which most is held, and of those most is live. */
static inline bool report_is_higher(const report_sample *a, const report_sample *b)
{
    return a->held != b->held ? a->held > b->held : a->live > b->live;
}

/* The strings must outlast the history. */
typedef struct report_subject {
    const char *title;
    /* The page to write, or NULL. */
    const char *page;
    /* The moments to compare, or NULL: a mark's label, or else "peak" or "end". A NULL `to` is the
     * end. */
    const char *from;
    const char *to;
    bool simulated;
    /* The peak of a rehearsal. Only a sample at its line, or above it, costs a snapshot. Left zero,
     * every new peak costs one. */
    report_sample expected_peak;
    /* Called before and after each snapshot, so that names need exist only then. May be NULL. */
    void (*set_names)(void *user, bool named);
    void *user;
    const char *const *category_names;
    uint32_t category_name_count;
} report_subject;

/* Of the whole run, as its command prints them. */
typedef struct report_totals {
    uint64_t peak_live;
    uint64_t peak_held;
    /* Allocations that the figures lack. */
    uint64_t refused;
} report_totals;

typedef struct report_history report_history;

/* The context must last until report_history_end. */
report_history *report_history_create(stow_context *context, const report_subject *subject);
void report_history_destroy(report_history *history);

/* Ignored after the end. */
void report_history_sample(report_history *history, const report_sample *sample);
/* These two are about the latest sample, since which the context must not have changed. Labels are
 * UTF-8, and no two are alike. */
void report_history_mark(report_history *history, const char *label);
void report_history_end(report_history *history);

/* These two follow the end, and do nothing unless the subject asks for it. A failure prints its
 * message. `*comparison` is left NULL, or is the caller's, from report_compare. */
bool report_history_compare(const report_history *history, json_t **comparison);
bool report_history_write(const report_history *history, const report_totals *totals);

#endif
