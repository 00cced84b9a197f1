/* Writes the report: the page's fixed text, then its data as JSON. */
#ifndef TOOLS_REPORT_PAGE_H
#define TOOLS_REPORT_PAGE_H

#include <jansson.h>
#include <stdbool.h>

/* A snapshot, either parsed or as text. */
typedef struct report_snapshot {
    const json_t *parsed;
    const char *text;
    size_t size;
} report_snapshot;

/* page/main.js describes `outline`, whose moments refer to the snapshots by index. A failure prints
 * its message, and leaves the file as it was. */
bool report_write_page(const char *path, const json_t *outline, const report_snapshot *snapshots,
                       size_t count);

/* Without its folders, for a title. */
const char *report_file_name(const char *path);

#endif
