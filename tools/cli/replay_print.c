#include "cli/output.h"
#include "cli/replay.h"

#include <inttypes.h>

enum {
    LABEL_WIDTH = 18
};

/* Gives the padding up to the first column. A long label gets a line of its own, so that the
 * columns stay straight. */
static int end_label(int label_width)
{
    if (label_width <= LABEL_WIDTH)
        return LABEL_WIDTH - label_width;
    putchar('\n');
    return LABEL_WIDTH;
}

/* Leaves the line open, for the change at a mark. */
static void print_row(int label_width, uint64_t live, uint64_t held, const stow_usage *usage)
{
    char ratio[32] = "-";
    if (live)
        snprintf(ratio, sizeof ratio, "%.2f", (double)held / (double)live);
    printf("%*s %11s %11s %6s %10s %10s %10s", end_label(label_width), "", cli_size(live).text,
           cli_size(held).text, ratio, cli_size(usage->rounding).text, cli_size(usage->slack).text,
           cli_size(usage->padding).text);
}

/* `before` is the mark before this one, or NULL. */
static void print_reading(const replay_result *result, const char *label,
                          const replay_reading *reading, const replay_reading *before)
{
    print_row(cli_print_text(stdout, label), reading->sample.live, reading->sample.held,
              &reading->total);
    if (before)
        printf(" %12s", cli_size_change(before->sample.live, reading->sample.live).text);
    putchar('\n');
    size_t domains_in_use = 0;
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        domains_in_use += result->peak.domains[domain].held || reading->domains[domain].held;
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT && domains_in_use > 1; domain++) {
        const stow_usage *usage = &reading->domains[domain];
        if (!usage->held)
            continue;
        print_row(printf("  %s", stow_domain_name(domain)), usage->live,
                  usage->held + (result->on_real_device ? 0 : usage->padding), usage);
        putchar('\n');
    }
}

static void print_pair(int label_width, const char *recorded, const char *replayed)
{
    printf("%*s %12s %12s\n", end_label(label_width), "", recorded, replayed);
}

static void print_counts(const char *label, uint64_t recorded, uint64_t replayed)
{
    printf("%-*s %12" PRIu64 " %12" PRIu64 "\n", LABEL_WIDTH, label, recorded, replayed);
}

static void print_recorded(const replay_result *result)
{
    const trace_recorded *recorded = &result->recorded;
    print_pair(0, "as recorded", "on Stowage");
    print_pair(printf("Peak held"), cli_size(recorded->peak_held).text,
               cli_size(result->books.peak_held).text);
    print_counts("Memory objects", recorded->peak_objects, result->books.peak_objects);
    print_counts("Driver calls", recorded->driver_calls, result->books.driver_calls);
    for (size_t at = 0; at < result->marks.count; at++) {
        const replay_mark *mark = &result->marks.items[at];
        const int width = printf("At ");
        print_pair(width + cli_print_text(stdout, mark->label),
                   cli_size(mark->reading.sample.recorded).text,
                   cli_size(mark->reading.sample.held).text);
    }
    if (result->failed)
        puts("Stowage's figures leave out the refused allocations.");
    putchar('\n');
}

void replay_print_summary(const replay_result *result, const char *source)
{
    const cli_books *books = &result->books;
    cli_print_text(stdout, source);
    fputs(" on ", stdout);
    cli_print_text(stdout, result->profile.name);
    printf("%s\n\n", result->on_real_device ? "" : " (simulated)");

    printf("Peak live     %s\n", cli_size(result->peak_live).text);
    printf("Peak held     %s", cli_size(books->peak_held).text);
    if (result->peak_live)
        printf(", %.2f x peak live", (double)books->peak_held / (double)result->peak_live);
    printf("\nDevice-local  %s at most\n", cli_size(books->peak_device_local).text);
    printf("Allocations   %" PRIu64 " in %" PRIu64 " frames, %" PRIu64 " refused\n",
           result->allocations, result->frames, result->failed);
    printf("Driver        %" PRIu64 " calls, at most %" PRIu64 " memory objects, %" PRIu64
           " violations\n\n",
           books->driver_calls, books->peak_objects, books->violations);
    if (result->recorded.present)
        print_recorded(result);

    printf("%*s %11s %11s %6s %10s %10s %10s%s\n", LABEL_WIDTH, "", "live", "held", "ratio",
           "rounding", "slack", "padding", result->marks.count > 1 ? "       change" : "");
    print_reading(result, "When most was held", &result->peak, NULL);
    const replay_reading *before = NULL;
    for (size_t at = 0; at < result->marks.count; at++) {
        const replay_mark *mark = &result->marks.items[at];
        print_reading(result, mark->label, &mark->reading, before);
        before = &mark->reading;
    }
    printf("\nrounding  added to requests by alignment and size classes\n"
           "slack     unused in blocks: holes, free slots and empty blocks\n"
           "padding   added to blocks by the driver%s\n",
           result->on_real_device ? "; an estimate, and not part of held" : "");
    if (result->marks.count > 1)
        puts("change    of live since the mark before; --from and --to show what it was made of");
}

static json_t *usage_json(const stow_usage *usage)
{
    json_t *object = json_object();
    cli_json_set_integer(object, "live", usage->live);
    cli_json_set_integer(object, "rounding", usage->rounding);
    cli_json_set_integer(object, "slack", usage->slack);
    cli_json_set_integer(object, "padding", usage->padding);
    return object;
}

static json_t *breakdown_json(const replay_reading *reading)
{
    json_t *domains = json_object();
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        if (reading->domains[domain].held)
            cli_json_set(domains, stow_domain_name(domain), usage_json(&reading->domains[domain]));
    return domains;
}

static json_t *reading_json(const replay_result *result, const replay_reading *reading)
{
    json_t *object = json_object();
    cli_json_set_integer(object, "live", reading->sample.live);
    cli_json_set_integer(object, "held", reading->sample.held);
    if (result->recorded.present)
        cli_json_set_integer(object, "recorded_held", reading->sample.recorded);
    return object;
}

static json_t *recorded_json(const trace_recorded *recorded)
{
    json_t *object = json_object();
    cli_json_set_integer(object, "peak_held", recorded->peak_held);
    cli_json_set_integer(object, "peak_requested", recorded->peak_requested);
    cli_json_set_integer(object, "peak_objects", recorded->peak_objects);
    cli_json_set_integer(object, "driver_calls", recorded->driver_calls);
    return object;
}

static json_t *marks_json(const replay_result *result)
{
    json_t *marks = json_object();
    for (size_t at = 0; at < result->marks.count; at++) {
        const replay_mark *mark = &result->marks.items[at];
        cli_json_set(marks, mark->label, reading_json(result, &mark->reading));
    }
    return marks;
}

void replay_print_json(const replay_result *result, json_t *comparison)
{
    json_t *root = json_object();
    cli_json_set(root, "marks", marks_json(result));
    cli_json_set_integer(root, "peak_live", result->peak_live);
    cli_json_set_integer(root, "peak_held", result->books.peak_held);
    cli_json_set_integer(root, "peak_objects", result->books.peak_objects);
    cli_json_set_integer(root, "driver_calls", result->books.driver_calls);
    cli_json_set_integer(root, "moved", result->moved);
    cli_json_set_integer(root, "most_moved_in_a_frame", result->most_moved_in_a_frame);
    cli_json_set_integer(root, "peak_device_local", result->books.peak_device_local);
    cli_json_set_integer(root, "failed", result->failed);
    cli_json_set_integer(root, "violations", result->books.violations);
    cli_json_set_integer(root, "allocations", result->allocations);
    cli_json_set_integer(root, "frames", result->frames);
    cli_json_set(root, "domains_at_peak", breakdown_json(&result->peak));
    if (result->recorded.present)
        cli_json_set(root, "recorded", recorded_json(&result->recorded));
    if (comparison)
        cli_json_set(root, "comparison", json_incref(comparison));
    cli_json_print(root);
}
