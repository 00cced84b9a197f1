/* Follows a run for its report: figures over time, and snapshots at the peak, the marks and the
 * end. Every call accepts a NULL history, for a run without a report. One thread at a time. */
#ifndef TOOLS_REPORT_HISTORY_H
#define TOOLS_REPORT_HISTORY_H

#include <stowage/inspect.h>

/* The strings must outlast the history. */
typedef struct report_subject {
    const char *title;
    bool simulated;
    /* How many of a snapshot's items may be written for each sample, on average. */
    uint32_t effort;
    /* Called before and after each snapshot, so that names need exist only then. May be NULL. */
    void (*set_names)(void *user, bool named);
    void *user;
    const char *const *category_names;
    uint32_t category_name_count;
} report_subject;

typedef struct report_sample {
    /* Of the trace, or zero. */
    uint64_t line;
    uint64_t frame;
    uint64_t live;
    uint64_t held;
    /* What the recorded program held itself, or zero. */
    uint64_t recorded;
} report_sample;

typedef struct report_history report_history;

/* The context must last until report_history_end. */
report_history *report_history_create(stow_context *context, const report_subject *subject);
void report_history_destroy(report_history *history);

void report_history_sample(report_history *history, const report_sample *sample);

/* The next three are about the latest sample, since which the context must not have changed.
 *
 * Call this before anything that could lower the figures. It keeps a snapshot at the peak or,
 * where that would take more than the subject's effort, within 1/32 of it. */
void report_history_offer_peak(report_history *history);
/* The first few marks keep a snapshot. */
void report_history_mark(report_history *history, const char *label);
void report_history_end(report_history *history);

/* `refused` counts allocations that the figures lack. A failure prints its message. */
bool report_history_write(const report_history *history, const char *path, uint64_t refused);

#endif
