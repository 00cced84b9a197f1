/* Stores a series of texts as the lines by which each differs from the one before. Snapshots have a
 * line for each allocation, so a page with many marks grows only with what changed between them. */
#ifndef TOOLS_REPORT_DELTA_H
#define TOOLS_REPORT_DELTA_H

#include <jansson.h>

/* Both texts are UTF-8, and end with a newline unless empty. Gives a new array whose items, joined,
 * spell `text`: a string stands for itself, and [FIRST, COUNT] for those lines of `before`. */
json_t *report_delta(const char *before, const char *text);

#endif
