/* A subcommand of `stowage`, and the parsing of its arguments. */
#ifndef TOOLS_CLI_COMMAND_H
#define TOOLS_CLI_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum cli_status {
    CLI_OK = 0,
    /* An allocation was refused, or a check did not hold. */
    CLI_FAILED = 1,
    /* Bad usage or input. */
    CLI_BAD_INPUT = 2
} cli_status;

/* Set one of the three pointers, which receives the option's value. */
typedef struct cli_option {
    /* With its dashes. NULL for an operand, which is text. */
    const char *name;
    /* The value's name in the help. */
    const char *value_name;
    const char *help;
    bool *flag;
    const char **text;
    /* Above zero, in bytes, KiB, MiB or GiB. */
    uint64_t *size;
    /* The text names a file to be replaced. Its folder must exist, and no other argument may name
     * it. */
    bool is_output;
    /* For the help. The command itself says what is missing. */
    bool is_required;
    /* An operand that may be left out. It comes after those that may not. */
    bool is_optional;
} cli_option;

typedef struct cli_command {
    const char *name;
    const char *summary;
    /* The paragraph under the usage line. */
    const char *description;
    /* `arguments` are those after the command's name, up to a NULL. */
    cli_status (*run)(char **arguments);
} cli_command;

extern const cli_command cli_demo_command;
extern const cli_command cli_info_command;
extern const cli_command cli_record_command;
extern const cli_command cli_replay_command;
extern const cli_command cli_report_command;

/* False if the command should now end with `*status`, after --help or a message. */
bool cli_parse(const cli_command *command, const cli_option *options, size_t count,
               char **arguments, cli_status *status);

#endif
