/* Reads a trace (docs/tools.md) one event at a time. Memory grows with the number of allocations
 * live at once, never with the trace's length. A reader belongs to one thread at a time. */
#ifndef TOOLS_TRACE_TRACE_H
#define TOOLS_TRACE_TRACE_H

#include <stdio.h>
#include <stowage/memory.h>

/* Bytes in an event, with each run of blanks as one; and in any line as it stands in the file. */
#define TRACE_MAX_LINE 4096U
#define TRACE_MAX_RAW_LINE (1U << 20)
/* Each is a reading that a replay keeps. */
#define TRACE_MAX_MARKS (1U << 20)
/* Allocations live at once. */
#define TRACE_MAX_LIVE (1U << 24)
/* A size with its alignment, and the sum of live sizes: the largest integer that JSON tools read.
 */
#define TRACE_MAX_BYTES ((uint64_t)INT64_MAX)

typedef enum trace_event_type {
    TRACE_END,
    TRACE_ALLOC,
    TRACE_FREE,
    TRACE_FRAME,
    TRACE_MARK
} trace_event_type;

typedef struct trace_event {
    trace_event_type type;
    /* Alloc and free. `slot` stands for the id while that is live: an index for the caller's own
     * array, either one that was freed or the lowest never used. */
    uint64_t id;
    uint32_t slot;
    uint64_t size;
    /* Alloc only. `group` is zero where the line has none. */
    uint64_t alignment;
    stow_tiling tiling;
    stow_domain domain;
    uint64_t group;
    /* Mark only: words with one space between them, in no known encoding. Lasts until the next
     * event. */
    const char *label;
} trace_event;

/* What the recorded program itself took from the driver, up to the last event read. It comes from
 * the `#driver` comments (docs/tools.md), and is all zero in a trace without them. */
typedef struct trace_recorded {
    bool present;
    /* Each object rounded up to the reader's charge step. */
    uint64_t held;
    uint64_t peak_held;
    /* The most held after an allocation since the event before; zero if there was none. */
    uint64_t recent_peak_held;
    /* The sizes as they were passed to the driver. */
    uint64_t requested;
    uint64_t peak_requested;
    uint64_t peak_objects;
    /* Two for each object: like the replay's own, what is live at the end counts as freed. */
    uint64_t driver_calls;
} trace_recorded;

typedef struct trace_reader trace_reader;

/* `file` stays the caller's. NULL when out of memory. */
trace_reader *trace_reader_create(FILE *file);
/* Accepts NULL. */
void trace_reader_destroy(trace_reader *reader);

/* Gives the next event, or TRACE_END. After a failure, only the calls below are allowed.
 * Errors: BAD_DATA, OVER_LIMIT, IO, OUT_OF_HOST_MEMORY. */
stow_result trace_read(trace_reader *reader, trace_event *event);

/* Before the first read. A power of two; 1 by default. */
void trace_set_charge_step(trace_reader *reader, uint64_t step);
/* Before the first read. Every byte read goes to `copy` too, so that a pipe can be read again. */
void trace_set_copy(trace_reader *reader, FILE *copy);
/* Lasts as long as the reader. */
const trace_recorded *trace_get_recorded(const trace_reader *reader);

/* The cause of the failure, in printable ASCII. */
const char *trace_error(const trace_reader *reader);
/* The line of the last event or of the failure, counting from 1. */
uint64_t trace_line(const trace_reader *reader);
uint64_t trace_bytes_read(const trace_reader *reader);

#endif
