/* Writes the report: the page's fixed text, then its data as JSON. */
#ifndef TOOLS_REPORT_PAGE_H
#define TOOLS_REPORT_PAGE_H

#include <jansson.h>
#include <stdbool.h>

/* page/main.js describes `outline`, and `snapshots` is an array with one for each of its moments. A
 * failure prints its message, and leaves the file as it was. */
bool report_write_page(const char *path, const json_t *outline, const json_t *snapshots);

/* Without its folders, for a title. */
const char *report_file_name(const char *path);

#endif
