#include "cli/command.h"
#include "cli/output.h"
#include "cli/record_program.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#define UNKNOWN_DOMAINS                                                                            \
    "the domain is unknown, and guessed from usage flags, for %" PRIu64 " of the allocations"

typedef struct recording_outcome {
    int wait_status;
    bool saw_vulkan;
    bool missed_a_process;
} recording_outcome;

static cli_status record(char **command, record_books *books, recording_outcome *outcome)
{
    record_folder folder;
    if (!record_folder_create(&folder))
        return CLI_FAILED;
    cli_status status = CLI_FAILED;
    record_receiver receiver;
    if (record_receiver_open(&receiver, &folder, books)) {
        status =
            record_run_program(command, &receiver, &outcome->wait_status) ? CLI_OK : CLI_BAD_INPUT;
        outcome->saw_vulkan = receiver.saw_vulkan;
        outcome->missed_a_process = receiver.failed;
        record_receiver_close(&receiver);
    }
    record_folder_remove(&folder);
    return status;
}

static void summarise(const char *program, const record_books *books,
                      const recording_outcome *outcome)
{
    const record_output *output = books->output;
    if (WIFSIGNALED(outcome->wait_status))
        cli_error("%s was ended by a signal: %s", program,
                  strsignal(WTERMSIG(outcome->wait_status)));
    const char *fate = output->started ? "holds no allocations" : "is left as it was";
    if (output->failed)
        cli_error("%s ends where the write failed", output->path);
    else if (books->memory_objects)
        cli_error("%s: recorded %" PRIu64 " allocations and %" PRIu64 " memory objects in %" PRIu64
                  " frames",
                  output->path, books->allocations, books->memory_objects, books->frames);
    else if (outcome->saw_vulkan)
        cli_error("%s used Vulkan but allocated no device memory; %s %s", program, output->path,
                  fate);
    else
        cli_error("%s never used Vulkan, or did so where the layer cannot follow (a sandbox, a "
                  "32-bit process or a cleared environment); %s %s",
                  program, output->path, fate);
}

/* Where the program's name is, or would be. What follows that is not ours to parse. */
static char **find_command(char **arguments)
{
    for (; *arguments && **arguments == '-'; arguments++) {
        if (strcmp(*arguments, "--") == 0)
            return arguments + 1;
        if (strcmp(*arguments, "-o") == 0 && arguments[1])
            arguments++;
    }
    return arguments;
}

static bool parse(char **arguments, char **command, const char **path, cli_status *status)
{
    const char *program = NULL;
    const cli_option options[] = {
        {"-o", "TRACE", "The file to write", .text = path, .is_required = true},
        {NULL, "-- PROGRAM", "The program or its launcher, and then its arguments",
         .text = &program},
    };
    char **rest = *command ? command + 1 : command;
    char *first_of_rest = *rest;
    *rest = NULL;
    const bool parsed =
        cli_parse(&cli_record_command, options, STW_COUNT_OF(options), arguments, status);
    *rest = first_of_rest;
    if (parsed && !*path) {
        cli_error("-o TRACE is missing before the program; see stowage record --help");
        *status = CLI_BAD_INPUT;
    }
    return parsed && *path;
}

static cli_status run(char **arguments)
{
    char **command = find_command(arguments);
    const char *path = NULL;
    cli_status status;
    if (!parse(arguments, command, &path, &status))
        return status;
    record_output output;
    if (!record_output_open(&output, path))
        return CLI_BAD_INPUT;

    record_books books = {.output = &output};
    recording_outcome outcome = {0};
    status = record(command, &books, &outcome);
    if (status != CLI_OK) {
        record_output_abandon(&output);
        return status;
    }
    if (books.unknown_domains)
        record_output_line(&output, "# " UNKNOWN_DOMAINS ".", books.unknown_domains);
    record_output_close(&output);

    summarise(command[0], &books, &outcome);
    if (books.unknown_domains)
        cli_error(UNKNOWN_DOMAINS, books.unknown_domains);
    const int program_status = record_pass_on_status(outcome.wait_status);
    if (program_status)
        return (cli_status)program_status;
    /* Success promises that the file describes this run, and not an earlier one. */
    return output.started && !output.failed && !outcome.missed_a_process ? CLI_OK : CLI_FAILED;
}

const cli_command cli_record_command = {
    "record", "Run any Vulkan program and write a trace of its memory",
    "Runs the program under a Vulkan layer, and writes its buffers, its images and what\n"
    "it took from the driver. stowage replay TRACE then compares that with Stowage.\n"
    "Passes on signals and the program's exit status.",
    run};
