#include "cli/command.h"
#include "cli/output.h"
#include "report/page.h"
#include "report/reader.h"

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

static cli_status run(char **arguments)
{
    const char *input = NULL;
    const char *output = NULL;
    const cli_option options[] = {
        {NULL, "SNAPSHOT.json", "From stow_write_snapshot, or from vmaBuildStatsString",
         .text = &input},
        {"-o", "FILE.html", "The page to write", .text = &output, .is_output = true,
         .is_required = true},
    };
    cli_status status;
    if (!cli_parse(&cli_report_command, options, STW_COUNT_OF(options), arguments, &status))
        return status;
    if (!output) {
        cli_error("-o FILE.html is missing; see stowage report --help");
        return CLI_BAD_INPUT;
    }

    report_error error;
    json_t *snapshot = report_read_file(input, &error);
    if (!snapshot)
        return refuse(input, &error);
    json_t *outline =
        json_pack("{s:o, s:[{s:s, s:i}]}", "title", cli_json_text(report_file_name(input)),
                  "moments", "kind", "snapshot", "snapshot", 0);
    cli_need_memory(outline != NULL);
    const bool written =
        report_write_page(output, outline, &(report_snapshot){.parsed = snapshot}, 1);
    json_decref(outline);
    json_decref(snapshot);
    return written ? CLI_OK : CLI_BAD_INPUT;
}

const cli_command cli_report_command = {
    "report", "Make a page that shows where memory goes",
    "Writes one self-contained HTML page from a Stowage snapshot, or from a JSON dump\n"
    "of Vulkan Memory Allocator 3.",
    run};
