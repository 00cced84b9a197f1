/* The points of the report's chart: a run of any length in a fixed number, with no spike lost. */
#ifndef TOOLS_REPORT_CHART_H
#define TOOLS_REPORT_CHART_H

#include "report/history.h"

#define CHART_MOST_POINTS 2048U

/* Stands for a run of samples: the first's place, the lowest budget, and the highest of the rest.
 */
typedef struct chart_point {
    report_sample sample;
    /* Of the main heap. */
    uint64_t usage;
    uint64_t budget;
} chart_point;

/* All zero is empty. */
typedef struct report_chart {
    chart_point latest;
    /* The length of the time axis. The latest sample lies just before it. */
    uint64_t steps;
    /* A point stands for two to this power of steps. */
    uint32_t halvings;
    chart_point points[CHART_MOST_POINTS];
} report_chart;

void report_chart_add(report_chart *chart, stow_context *context, const report_sample *sample);

/* A new array of the points, and a new object of a sample at the step `time`. page/main.js
 * describes both. */
json_t *report_chart_json(const report_chart *chart);
json_t *report_sample_json(const report_sample *sample, uint64_t time);

#endif
