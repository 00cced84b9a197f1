/* Runs a trace's events through the library's public API, and takes readings. */
#ifndef TOOLS_CLI_REPLAY_H
#define TOOLS_CLI_REPLAY_H

#include "base/array.h"
#include "cli/device.h"
#include "report/history.h"
#include "trace/trace.h"

typedef struct replay_options {
    const char *trace;
    const char *device;
    const char *report;
    /* The moments to compare, as in report_subject. */
    const char *from;
    const char *to;
    uint64_t budget;
    bool no_compact;
    bool groups;
    bool json;
} replay_options;

/* One instant. */
typedef struct replay_reading {
    /* From the trace, and from the driver. */
    report_sample sample;
    /* The library's own account of the difference between live and held. */
    stow_usage total;
    stow_usage domains[STOW_DOMAIN_COUNT];
} replay_reading;

typedef struct replay_mark {
    /* UTF-8, and unlike every other: a repeat of LABEL is "LABEL (2)", and so on. */
    const char *label;
    replay_reading reading;
} replay_mark;

typedef struct replay_result {
    stow_sim_profile profile;
    bool on_real_device;
    uint64_t allocations;
    uint64_t frames;
    uint64_t failed;
    uint64_t peak_live;
    uint64_t moved;
    uint64_t most_moved_in_a_frame;
    cli_books books;
    trace_recorded recorded;
    /* The highest reading between events, by report_is_higher. */
    replay_reading peak;
    STW_ARRAY(replay_mark) marks;
    /* Its keys are the marks' labels, and its values how often each has been repeated. */
    json_t *labels;
    uint64_t first_failed_line;
    cli_message first_failure;
    cli_message first_violation;
    /* NULL without a report or a comparison. */
    report_history *history;
} replay_result;

/* CLI_OK means that the trace ran to its end, whatever was refused; otherwise a message has been
 * printed. `source` names the file in it. Release the result either way. */
cli_status replay_run(const replay_options *options, FILE *file, const char *source,
                      replay_result *result);
void replay_result_release(replay_result *result);

void replay_print_summary(const replay_result *result, const char *source);
/* `comparison` may be NULL. */
void replay_print_json(const replay_result *result, json_t *comparison);

#endif
