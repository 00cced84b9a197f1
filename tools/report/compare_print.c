/* A comparison as text. Names come last in a row, so that a long one bends no column. */
#include "cli/output.h"
#include "report/compare.h"

#include <inttypes.h>

enum {
    MOST_ROWS = 20
};

static const char *const fates[] = {"added", "freed", "kept"};

static void print_figure(const char *title, const json_t *comparison, const char *key)
{
    const uint64_t from = cli_json_integer(json_object_get(comparison, "from"), key);
    const uint64_t to = cli_json_integer(json_object_get(comparison, "to"), key);
    printf("%-6s %s, from %s to %s\n", title, cli_size_change(from, to).text, cli_size(from).text,
           cli_size(to).text);
}

static uint64_t amount(const json_t *group, const char *fate, const char *unit)
{
    return cli_json_integer(json_object_get(group, fate), unit);
}

static void print_retiring(const json_t *comparison)
{
    const uint64_t from = cli_json_integer(json_object_get(comparison, "from"), "live") +
                          amount(comparison, "added", "bytes");
    const uint64_t to = cli_json_integer(json_object_get(comparison, "to"), "live") +
                        amount(comparison, "freed", "bytes");
    if (from != to)
        printf("Of the change in live, %s is in what waits for the GPU, which counts as freed.\n",
               cli_size_change(from, to).text);
}

static void print_amounts(const json_t *group)
{
    printf("%12s",
           cli_size_change(amount(group, "freed", "bytes"), amount(group, "added", "bytes")).text);
    for (size_t at = 0; at < STW_COUNT_OF(fates); at++)
        printf(" %11s %7" PRIu64, cli_size(amount(group, fates[at], "bytes")).text,
               amount(group, fates[at], "count"));
    fputs("  ", stdout);
}

/* Ends the row of a category, a family of names or an allocation. */
static void print_name(const json_t *row)
{
    cli_print_text(stdout, cli_json_string(row, "category"));
    if (json_object_get(row, "name")) {
        const char *name = cli_json_string(row, "name");
        fputs(": ", stdout);
        cli_print_text(stdout, *name ? name : "unnamed");
    }
    putchar('\n');
}

static void print_rest(size_t rows)
{
    if (rows > MOST_ROWS)
        printf("and %" PRIu64 " more, which --json lists\n", (uint64_t)(rows - MOST_ROWS));
}

static void print_heading(const char *title)
{
    printf("\n%12s", "change");
    for (size_t at = 0; at < STW_COUNT_OF(fates); at++)
        printf(" %11s %7s", fates[at], "count");
    printf("  %s\n", title);
}

static void print_categories(const json_t *comparison)
{
    const json_t *categories = json_object_get(comparison, "categories");
    print_heading(cli_json_string(comparison, "grouped_by"));
    for (size_t at = 0; at < json_array_size(categories); at++) {
        print_amounts(json_array_get(categories, at));
        print_name(json_array_get(categories, at));
    }
    print_amounts(comparison);
    puts("in all");
}

static void print_changed_names(const json_t *names)
{
    size_t rows = 0;
    for (size_t at = 0; at < json_array_size(names); at++) {
        const json_t *family = json_array_get(names, at);
        if (!amount(family, "added", "count") && !amount(family, "freed", "count"))
            continue;
        if (!rows)
            print_heading("name (# is a number)");
        if (rows++ < MOST_ROWS) {
            print_amounts(family);
            print_name(family);
        }
    }
    print_rest(rows);
}

static void print_allocations(const char *title, const json_t *list)
{
    if (json_array_size(list))
        printf("\n%12s %7s %11s  %s\n", "size", "block", "offset", title);
    for (size_t at = 0; at < json_array_size(list) && at < MOST_ROWS; at++) {
        const json_t *allocation = json_array_get(list, at);
        printf("%12s %7" PRIu64 " %11" PRIu64 "  ",
               cli_size(cli_json_integer(allocation, "size")).text,
               cli_json_integer(allocation, "block"), cli_json_integer(allocation, "offset"));
        print_name(allocation);
    }
    print_rest(json_array_size(list));
}

void report_print_comparison(const json_t *comparison)
{
    fputs("From ", stdout);
    cli_print_text(stdout, cli_json_string(json_object_get(comparison, "from"), "label"));
    fputs(" to ", stdout);
    cli_print_text(stdout, cli_json_string(json_object_get(comparison, "to"), "label"));
    puts("\n");
    print_figure("Live", comparison, "live");
    print_figure("Held", comparison, "held");
    print_retiring(comparison);
    print_categories(comparison);
    print_changed_names(json_object_get(comparison, "names"));
    print_allocations("added, largest first", json_object_get(comparison, "added_allocations"));
    print_allocations("freed, largest first", json_object_get(comparison, "freed_allocations"));
}
