#include "cli/output.h"
#include "cli/replay.h"
#include "report/compare.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

static cli_status report(const replay_options *options, const replay_result *result,
                         const char *source)
{
    const report_totals totals = {result->peak_live, result->books.peak_held, result->failed};
    json_t *comparison;
    if (!report_history_compare(result->history, &comparison) ||
        !report_history_write(result->history, &totals)) {
        json_decref(comparison);
        return CLI_BAD_INPUT;
    }
    if (options->json)
        replay_print_json(result, comparison);
    else
        replay_print_summary(result, source);
    if (comparison && !options->json) {
        putchar('\n');
        report_print_comparison(comparison);
    }
    json_decref(comparison);
    fflush(stdout);
    if (result->failed)
        cli_error("%s:%" PRIu64 ": %s (%" PRIu64 " refused in all)", source,
                  result->first_failed_line, result->first_failure.text, result->failed);
    if (result->books.violations)
        cli_error("a rule of Vulkan was broken: %s (%" PRIu64 " in all)",
                  result->first_violation.text, result->books.violations);
    return result->failed || result->books.violations ? CLI_FAILED : CLI_OK;
}

static cli_status run(char **arguments)
{
    replay_options chosen = {0};
    const cli_option options[] = {
        {NULL, "TRACE", "A trace file, or - for standard input", .text = &chosen.trace},
        {"--device", "DEVICE", CLI_DEVICE_HELP, .text = &chosen.device},
        {"--no-compact", NULL, "Move nothing", .flag = &chosen.no_compact},
        {"--groups", NULL, "Place each of the trace's groups together", .flag = &chosen.groups},
        {"--budget", "SIZE", "Cap the largest device-local heap, as in 256MiB or 1.5GiB",
         .size = &chosen.budget},
        {"--from", "MOMENT",
         "Show what was added, freed and kept since a moment: a mark's\n"
         "label as the summary spells it, or peak",
         .text = &chosen.from},
        {"--to", "MOMENT", "The moment to compare that with; end unless set", .text = &chosen.to},
        {"--json", NULL, "Print one JSON object, with sizes in bytes", .flag = &chosen.json},
        {"--report", "FILE.html", "Write a page that shows where memory went",
         .text = &chosen.report, .is_output = true},
    };
    cli_status status;
    if (!cli_parse(&cli_replay_command, options, STW_COUNT_OF(options), arguments, &status))
        return status;
    if (chosen.to && !chosen.from) {
        cli_error("--to needs --from; see stowage replay --help");
        return CLI_BAD_INPUT;
    }

    const bool from_stdin = strcmp(chosen.trace, "-") == 0;
    const char *source = from_stdin ? "standard input" : chosen.trace;
    FILE *file = from_stdin ? stdin : fopen(chosen.trace, "rb");
    if (!file) {
        cli_error("%s: cannot read: %s", source, strerror(errno));
        return CLI_BAD_INPUT;
    }
    replay_result result;
    status = replay_run(&chosen, file, source, &result);
    if (status == CLI_OK)
        status = report(&chosen, &result, source);
    replay_result_release(&result);
    if (!from_stdin)
        fclose(file);
    return status;
}

const cli_command cli_replay_command = {
    "replay", "Run a recorded workload and show the memory that it takes",
    "Runs a trace through the library with default settings, and compares the memory\n"
    "held with the bytes live. Exits with 1 if an allocation is refused or a rule of\n"
    "Vulkan is broken, and with 2 on bad input.",
    run};
