/* What was added, freed and kept between two snapshots. page/compare.js applies the same rules to
 * the moments that a reader picks, and the page's tests hold the two to each other. */
#ifndef TOOLS_REPORT_COMPARE_H
#define TOOLS_REPORT_COMPARE_H

#include <jansson.h>
#include <stdint.h>

/* One of the two moments. */
typedef struct report_side {
    const char *label;
    /* Checked by the reader. */
    const json_t *snapshot;
    /* As the command gives them elsewhere. */
    uint64_t live;
    uint64_t held;
} report_side;

/* A side whose figures are the snapshot's own totals. */
report_side report_side_of(const char *label, const json_t *snapshot);

/* A new object, as docs/inspecting.md describes under "Finding a leak". */
json_t *report_compare(const report_side *from, const report_side *to);

/* Prints that object as tables, of which the long ones are cut to their largest rows. */
void report_print_comparison(const json_t *comparison);

#endif
