/* What the command line writes. Text from users and their files goes through here, so that it can
 * neither steer a terminal nor break JSON. */
#ifndef TOOLS_CLI_OUTPUT_H
#define TOOLS_CLI_OUTPUT_H

#include "base/compiler.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* One line on standard error. */
STW_PRINTF(1, 2) void cli_error(const char *format, ...);

/* Ends the program with a message unless `succeeded`: for the tool's own host memory. */
void cli_need_memory(bool succeeded);
/* As calloc, but it ends the program likewise. */
void *cli_allocate(size_t count, size_t size);

/* Writes control characters, and the high bytes of text that is not UTF-8, as \xNN. Returns the
 * number of characters written. */
int cli_print_text(FILE *stream, const char *text);

/* A new string. In text that is not UTF-8, high bytes become \xNN. */
json_t *cli_json_text(const char *text);
/* Takes over `value`, which may be the NULL of a failed constructor. */
void cli_json_set(json_t *object, const char *key, json_t *value);
void cli_json_set_integer(json_t *object, const char *key, uint64_t value);
/* Takes over `value` likewise. */
void cli_json_append(json_t *array, json_t *value);
/* A member's value; zero or "" if there is none of that type. */
uint64_t cli_json_integer(const json_t *object, const char *key);
const char *cli_json_string(const json_t *object, const char *key);
/* Prints the object and releases it. */
void cli_json_print(json_t *object);

typedef struct cli_size_text {
    char text[24];
} cli_size_text;

/* Such as "12.5 MiB", as the report's page writes it. GiB are not used, since they would hide a
 * small change in a large size. Within one expression: printf("%s", cli_size(bytes).text). */
cli_size_text cli_size(uint64_t bytes);
/* Such as "+12.5 MiB", "-64 B" or "0 B". */
cli_size_text cli_size_change(uint64_t from, uint64_t to);

/* A status line on standard error, shown only on a terminal and once the work has taken a while. */
typedef struct cli_progress {
    bool on_terminal;
    uint64_t next_update_ns;
    int width;
} cli_progress;

cli_progress cli_progress_begin(void);
/* Whether it is time to show the line again. */
bool cli_progress_due(const cli_progress *progress);
STW_PRINTF(2, 3) void cli_progress_show(cli_progress *progress, const char *format, ...);
/* Wipes the line. */
void cli_progress_end(cli_progress *progress);

#endif
