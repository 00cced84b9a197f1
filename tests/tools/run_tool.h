/* Runs the real `stowage` program. */
#ifndef TESTS_TOOLS_RUN_TOOL_H
#define TESTS_TOOLS_RUN_TOOL_H

#include "support/test.h"

#include <jansson.h>
#include <sys/types.h>

#define BUNDLED_TRACE(name) SOURCE_DIR "/traces/" name ".trace"
#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct tool_run {
    int status;
    const char *output;
    const char *errors;
    /* NULL unless the output is one JSON value. */
    json_t *json;
} tool_run;

/* `input` goes to standard input. The result lasts until the next run. */
const tool_run *run_tool_on_bytes(const char *input, size_t size, const char *const *arguments);
const tool_run *run_tool(const char *input, const char *const *arguments);

/* For other kinds of stream. Wait with finish_tool, which gives the exit status. */
pid_t start_tool(const char *const *arguments, int input, int output, int errors);
int finish_tool(pid_t process);

/* Fails the test unless the object has this integer. */
uint64_t integer_at(const json_t *object, const char *key);

void assert_contains(const char *text, const char *part);
/* Exit status 0, and nothing on standard error. */
void assert_succeeded(const tool_run *run);
/* Exit status 2, no output, and one line of message that contains `part`. */
void assert_rejected(const tool_run *run, const char *part);

#endif
