/* The trace file of a recording. Whenever the recorder is killed, it ends with a whole line. */
#ifndef TOOLS_CLI_RECORD_OUTPUT_H
#define TOOLS_CLI_RECORD_OUTPUT_H

#include "base/array.h"

typedef struct record_output {
    const char *path;
    int file;
    bool is_regular;
    /* There was no such file before. */
    bool is_new;
    /* The file's old contents have been given up. */
    bool started;
    /* A write failed, and a message said so. Later lines are dropped. */
    bool failed;
    uint64_t written;
    STW_ARRAY(char) pending;
} record_output;

/* An existing file keeps its contents until record_output_start; any other is started at once.
 * False after a message. */
bool record_output_open(record_output *output, const char *path);
/* Empties the file, the first time. Until then lines are only gathered. */
void record_output_start(record_output *output);
/* Adds the newline. */
STW_PRINTF(2, 3) void record_output_line(record_output *output, const char *format, ...);
/* The position after the last line's newline. */
uint64_t record_output_position(const record_output *output);
/* Overwrites part of one line. False if that has gone down a pipe, or the write fails. */
bool record_output_revise(record_output *output, uint64_t position, const char *text);
void record_output_flush(record_output *output);
void record_output_close(record_output *output);
/* Closes, and removes the file if it is new. */
void record_output_abandon(record_output *output);

#endif
