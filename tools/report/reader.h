/* Reads a Stowage snapshot or a JSON dump of Vulkan Memory Allocator 3. Either becomes a checked
 * snapshot (docs/inspecting.md), which is all that the page knows how to show. */
#ifndef TOOLS_REPORT_READER_H
#define TOOLS_REPORT_READER_H

#include <jansson.h>
#include <stowage/base.h>

/* Input past any of these is refused before it is parsed. */
#define REPORT_MAX_BYTES STOW_MIB(256)
#define REPORT_MAX_VALUES 10000000U
#define REPORT_MAX_DEPTH 32U

typedef struct report_error {
    /* BAD_DATA, OVER_LIMIT, IO or OUT_OF_HOST_MEMORY. */
    stow_result result;
    /* Zero where the cause has no one line. */
    int line;
    /* May quote the input. */
    char cause[768];
} report_error;

/* The caller's to json_decref, or NULL with `*error` set. Takes UTF-8 and UTF-16. */
json_t *report_read_bytes(const void *bytes, size_t size, report_error *error);
/* A file that cannot be read, or is too large to, gives IO and a cause that names it. */
json_t *report_read_file(const char *path, report_error *error);

#endif
