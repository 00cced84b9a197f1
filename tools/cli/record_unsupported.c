/* Stands in for the recorder where it is not built. */
#include "cli/command.h"
#include "cli/output.h"

static cli_status run(char **arguments)
{
    (void)arguments;
    cli_error("recording needs Linux; a trace recorded there replays on any system");
    return CLI_FAILED;
}

const cli_command cli_record_command = {"record", "Write a trace of a Vulkan program (Linux only)",
                                        "", run};
