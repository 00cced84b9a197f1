#include "cli/command.h"
#include "cli/output.h"
#include "report/compare.h"
#include "report/page.h"
#include "report/reader.h"

#include <string.h>

typedef struct report_options {
    /* The second may be NULL. */
    const char *inputs[2];
    const char *page;
    bool json;
} report_options;

static cli_status refuse(const char *path, const report_error *error)
{
    if (error->result == STOW_ERROR_IO)
        cli_error("%s", error->cause);
    else if (error->line)
        cli_error("%s:%d: %s", path, error->line, error->cause);
    else
        cli_error("%s: %s", path, error->cause);
    return error->result == STOW_ERROR_OUT_OF_HOST_MEMORY ? CLI_FAILED : CLI_BAD_INPUT;
}

/* The file's name, with its folders only where the other's is the same. */
static const char *label_of(const report_options *options, size_t index)
{
    const char *name = report_file_name(options->inputs[index]);
    const char *other = options->inputs[!index];
    return other && strcmp(name, report_file_name(other)) == 0 ? options->inputs[index] : name;
}

static bool write_page(const report_options *options, const json_t *snapshots)
{
    json_t *moments = json_array();
    for (size_t at = 0; at < json_array_size(snapshots); at++)
        cli_json_append(moments,
                        json_pack("{s:s, s:I, s:o}", "kind", "snapshot", "at", (json_int_t)at,
                                  "label", cli_json_text(label_of(options, at))));
    json_t *outline = json_object();
    cli_json_set(outline, "moments", moments);
    const bool written = report_write_page(options->page, outline, snapshots);
    json_decref(outline);
    return written;
}

static void print_comparison(const report_options *options, const json_t *snapshots)
{
    const report_side from = report_side_of(label_of(options, 0), json_array_get(snapshots, 0));
    const report_side to = report_side_of(label_of(options, 1), json_array_get(snapshots, 1));
    json_t *comparison = report_compare(&from, &to);
    if (options->json)
        cli_json_print(json_incref(comparison));
    else
        report_print_comparison(comparison);
    json_decref(comparison);
}

static bool lacks_its_map(const json_t *snapshot)
{
    return cli_json_integer(json_object_get(snapshot, "total"), "blocks") &&
           !json_array_size(json_object_get(snapshot, "blocks"));
}

/* `snapshots` is an empty array, which receives them. */
static cli_status report(const report_options *options, json_t *snapshots)
{
    for (size_t at = 0; at < STW_COUNT_OF(options->inputs) && options->inputs[at]; at++) {
        report_error error;
        json_t *snapshot = report_read_file(options->inputs[at], &error);
        if (!snapshot)
            return refuse(options->inputs[at], &error);
        cli_json_append(snapshots, snapshot);
        if (options->inputs[1] && lacks_its_map(snapshot)) {
            cli_error("%s: it lists no allocations to compare; pass VK_TRUE as detailedMap to "
                      "vmaBuildStatsString",
                      options->inputs[at]);
            return CLI_BAD_INPUT;
        }
    }
    if (options->page && !write_page(options, snapshots))
        return CLI_BAD_INPUT;
    if (options->inputs[1])
        print_comparison(options, snapshots);
    return CLI_OK;
}

static cli_status run(char **arguments)
{
    report_options chosen = {0};
    const cli_option options[] = {
        {NULL, "SNAPSHOT.json", "From stow_write_snapshot, or from vmaBuildStatsString",
         .text = &chosen.inputs[0]},
        {NULL, "LATER.json", "A second one, to print what was added, freed and kept",
         .text = &chosen.inputs[1], .is_optional = true},
        {"-o", "FILE.html", "The page to write; needed with one snapshot", .text = &chosen.page,
         .is_output = true},
        {"--json", NULL, "Print the comparison as one JSON object, with sizes in bytes",
         .flag = &chosen.json},
    };
    cli_status status;
    if (!cli_parse(&cli_report_command, options, STW_COUNT_OF(options), arguments, &status))
        return status;
    if (!chosen.inputs[1] && (chosen.json || !chosen.page)) {
        cli_error("%s; see stowage report --help",
                  chosen.json ? "--json needs two snapshots" : "-o FILE.html is missing");
        return CLI_BAD_INPUT;
    }
    json_t *snapshots = json_array();
    status = report(&chosen, snapshots);
    json_decref(snapshots);
    return status;
}

const cli_command cli_report_command = {
    "report", "Show where memory goes, or what grew between two snapshots",
    "Writes one self-contained HTML page from a Stowage snapshot, or from a JSON dump\n"
    "of Vulkan Memory Allocator 3. Given two, it compares them.",
    run};
