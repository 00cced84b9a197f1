#include "report/chart.h"

#include "base/bits.h"
#include "cli/output.h"

enum {
    /* Each sample is a step of time, so that a load within one frame can be seen. A frame takes
     * this many, so that frames in which only the library works can be seen too. */
    STEPS_PER_FRAME = 32
};

static chart_point merge(chart_point first, const chart_point *second)
{
    first.sample.live = stw_max(first.sample.live, second->sample.live);
    first.sample.held = stw_max(first.sample.held, second->sample.held);
    first.sample.recorded = stw_max(first.sample.recorded, second->sample.recorded);
    first.usage = stw_max(first.usage, second->usage);
    first.budget = stw_min(first.budget, second->budget);
    return first;
}

static void plot(report_chart *chart, const chart_point *step)
{
    if (chart->steps >> chart->halvings == CHART_MOST_POINTS) {
        for (size_t at = 0; at < CHART_MOST_POINTS / 2; at++)
            chart->points[at] = merge(chart->points[2 * at], &chart->points[2 * at + 1]);
        chart->halvings++;
    }
    const uint64_t index = chart->steps >> chart->halvings;
    const bool starts_point = index << chart->halvings == chart->steps;
    chart->points[index] = starts_point ? *step : merge(chart->points[index], step);
    chart->steps++;
}

void report_chart_add(report_chart *chart, stow_context *context, const report_sample *sample)
{
    chart_point *latest = &chart->latest;
    const report_sample before = latest->sample;
    if (chart->steps && sample->frame != before.frame)
        for (uint32_t repeat = 1; repeat < STEPS_PER_FRAME; repeat++)
            plot(chart, latest);
    if (!chart->steps || sample->held != before.held || sample->frame != before.frame) {
        stow_readout readout;
        stow_get_readout(context, &readout);
        latest->usage = readout.main_budget.usage;
        latest->budget = readout.main_budget.budget;
    }
    latest->sample = *sample;
    /* A peak that came and went since the sample before. */
    if (sample->peak_held > stw_max(before.peak_held, sample->held)) {
        chart_point spike = *latest;
        spike.sample.held = sample->peak_held;
        plot(chart, &spike);
    }
    plot(chart, latest);
}

json_t *report_sample_json(const report_sample *sample, uint64_t time)
{
    json_t *object = json_object();
    cli_json_set_integer(object, "at", time);
    cli_json_set_integer(object, "line", sample->line);
    cli_json_set_integer(object, "frame", sample->frame);
    cli_json_set_integer(object, "live", sample->live);
    cli_json_set_integer(object, "held", sample->held);
    if (sample->recorded)
        cli_json_set_integer(object, "recorded", sample->recorded);
    return object;
}

static json_t *point_json(const chart_point *point, uint64_t time)
{
    json_t *object = report_sample_json(&point->sample, time);
    cli_json_set_integer(object, "usage", point->usage);
    cli_json_set_integer(object, "budget", point->budget);
    return object;
}

json_t *report_chart_json(const report_chart *chart)
{
    json_t *points = json_array();
    for (uint64_t at = 0; at << chart->halvings < chart->steps; at++)
        cli_json_append(points, point_json(&chart->points[at], at << chart->halvings));
    cli_json_append(points, point_json(&chart->latest, chart->steps));
    return points;
}
