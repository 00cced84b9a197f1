#include "cli/command.h"
#include "cli/output.h"

#include <errno.h>
#include <string.h>

static const cli_command *const commands[] = {
    &cli_demo_command,   &cli_replay_command, &cli_record_command,
    &cli_report_command, &cli_info_command,
};

static void print_help(FILE *stream)
{
    fputs("Usage: stowage COMMAND [OPTIONS]\n\n"
          "The tools of Stowage, a GPU memory library for Vulkan programs.\n\n",
          stream);
    for (size_t at = 0; at < STW_COUNT_OF(commands); at++)
        fprintf(stream, "  %-11s%s\n", commands[at]->name, commands[at]->summary);
    fputs("  --version  Print the version\n\n"
          "stowage COMMAND --help lists a command's options.\n"
          "Exit status: 0 success, 1 the work failed, 2 bad usage or input.\n",
          stream);
}

static cli_status run(char **arguments)
{
    const char *name = arguments[0];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return CLI_OK;
    }
    if (strcmp(name, "--version") == 0) {
        puts("stowage " STOWAGE_VERSION);
        return CLI_OK;
    }
    for (size_t at = 0; at < STW_COUNT_OF(commands); at++)
        if (strcmp(name, commands[at]->name) == 0)
            return commands[at]->run(arguments + 1);
    cli_error("unknown command \"%s\"; see stowage --help", name);
    return CLI_BAD_INPUT;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_help(stderr);
        return CLI_BAD_INPUT;
    }
    const cli_status status = run(arguments + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        cli_error("cannot write to standard output: %s", strerror(errno));
        return CLI_FAILED;
    }
    return (int)status;
}
