/* Turns the layer's events into the lines of a trace. One thread. */
#ifndef TOOLS_CLI_RECORD_BOOKS_H
#define TOOLS_CLI_RECORD_BOOKS_H

#include "base/map.h"
#include "cli/record_output.h"
#include "layer/channel.h"

/* Shared by all recorded processes. Set `output`, and leave the rest zero. */
typedef struct record_books {
    record_output *output;
    /* So far. The first three are also the last ids given out. */
    uint64_t devices;
    uint64_t allocations;
    uint64_t memory_objects;
    uint64_t frames;
    /* Allocations whose usage is ambiguous, and whose domain no use has settled. */
    uint64_t unknown_domains;
    /* Live devices that have had a swapchain. While there is none, submits end frames. */
    uint32_t presenting_devices;
} record_books;

/* All zero at first. */
typedef struct record_process {
    stw_map devices;
} record_process;

/* An event about an unknown object, such as a null handle, is ignored. */
void record_books_apply(record_books *books, record_process *process, const channel_event *event);
/* Frees whatever the process left behind, as the system does. */
void record_books_end_process(record_books *books, record_process *process);

#endif
