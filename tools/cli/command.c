#include "cli/command.h"

#include "base/file.h"
#include "cli/output.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    HELP_COLUMN = 20
};

static int print_spelling(const cli_option *option)
{
    if (option->name && option->value_name)
        return printf("%s %s", option->name, option->value_name);
    return printf("%s", option->name ? option->name : option->value_name);
}

static void print_help(const cli_command *command, const cli_option *options, size_t count)
{
    printf("Usage: stowage %s", command->name);
    for (size_t at = 0; at < count; at++) {
        const bool optional = options[at].name ? !options[at].is_required : options[at].is_optional;
        fputs(optional ? " [" : " ", stdout);
        print_spelling(&options[at]);
        fputs(optional ? "]" : "", stdout);
    }
    printf("\n\n%s\n\n", command->description);
    for (size_t at = 0; at < count; at++) {
        fputs("  ", stdout);
        const int gap = HELP_COLUMN - 2 - print_spelling(&options[at]);
        printf("%s%*s", gap > 0 ? "" : "\n", gap > 0 ? gap : HELP_COLUMN, "");
        for (const char *letter = options[at].help; *letter; letter++)
            printf("%c%*s", *letter, *letter == '\n' ? HELP_COLUMN : 0, "");
        putchar('\n');
    }
}

/* Zero for an unknown unit. */
static double unit_size(const char *unit)
{
    char lower[4] = "";
    if (strlen(unit) >= sizeof lower)
        return 0;
    for (size_t at = 0; unit[at]; at++)
        lower[at] = (char)tolower((unsigned char)unit[at]);
    const char *const units[] = {"b", "kib", "mib", "gib"};
    for (size_t at = 0; at < STW_COUNT_OF(units); at++)
        if (!*lower || strcmp(lower, units[at]) == 0)
            return (double)(UINT64_C(1) << (10 * at));
    return 0;
}

static bool parse_size(const char *text, uint64_t *size)
{
    char *end;
    const double number = strtod(text, &end);
    const double bytes = number * unit_size(end + strspn(end, " "));
    /* strtod also reads signs, exponents and hexadecimal; a double is exact up to 2^53. */
    if (end != text + strspn(text, "0123456789.") || !(bytes >= 1 && bytes <= 0x1p53))
        return false;
    *size = (uint64_t)bytes;
    return true;
}

static const cli_option *find_option(const cli_option *options, size_t count, const char *argument)
{
    const size_t length = strcspn(argument, "=");
    for (size_t at = 0; at < count; at++)
        if (options[at].name && strlen(options[at].name) == length &&
            strncmp(options[at].name, argument, length) == 0)
            return &options[at];
    return NULL;
}

static const cli_option *find_empty_operand(const cli_option *options, size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (!options[at].name && !*options[at].text)
            return &options[at];
    return NULL;
}

/* Moves `*cursor` on if the value is the next argument. */
static bool read_option(const cli_option *option, char ***cursor)
{
    const char *equals = strchr(**cursor, '=');
    if (option->flag) {
        if (equals)
            cli_error("%s takes no value", option->name);
        *option->flag = true;
        return !equals;
    }
    const char *value = equals ? equals + 1 : *++*cursor;
    if (!value || !*value) {
        cli_error("%s needs a value: %s", option->name, option->value_name);
        return false;
    }
    /* Or a forgotten value would make a file of the next option. */
    if (!equals && value[0] == '-' && !isdigit((unsigned char)value[1])) {
        cli_error("%s needs a value: %s, not \"%s\"", option->name, option->value_name, value);
        return false;
    }
    if (option->text) {
        *option->text = value;
    } else if (!parse_size(value, option->size)) {
        cli_error("%s: \"%s\" is not a size from 1 byte to 8388608GiB, such as 65536, 512KiB, "
                  "256MiB or 1.5GiB",
                  option->name, value);
        return false;
    }
    return true;
}

static void ignore_file(void *user, const char *name, int64_t age)
{
    (void)user;
    (void)name;
    (void)age;
}

/* So that a mistyped folder is found before a long run, and not after it. */
static bool has_folder(const char *path)
{
    char folder[STW_PATH_SIZE];
    snprintf(folder, sizeof folder, "%s", path);
    char *slash = strrchr(folder, '/');
    if (!slash)
        return true;
    slash[1] = '\0';
    stw_file_error error;
    if (stw_directory_list(folder, ignore_file, NULL, &error) || !error.missing)
        return true;
    cli_error("cannot write \"%s\": its folder does not exist", path);
    return false;
}

static bool may_write(const cli_option *output, const cli_option *options, size_t count)
{
    const char *path = *output->text;
    for (const cli_option *other = options; other < options + count; other++) {
        if (other == output || !other->text || !*other->text)
            continue;
        const bool is_stdin = strcmp(*other->text, "-") == 0;
        if (stw_path_is_same(path, is_stdin ? "/dev/stdin" : *other->text)) {
            cli_error("%s: %s would replace the file of %s; give it another name", path,
                      output->name, other->name ? other->name : other->value_name);
            return false;
        }
    }
    return has_folder(path);
}

bool cli_parse(const cli_command *command, const cli_option *options, size_t count,
               char **arguments, cli_status *status)
{
    *status = CLI_BAD_INPUT;
    bool options_ended = false;
    for (; *arguments; arguments++) {
        const char *argument = *arguments;
        const bool is_option = !options_ended && argument[0] == '-' && argument[1];
        if (is_option && strcmp(argument, "--") == 0) {
            options_ended = true;
            continue;
        }
        if (is_option && (strcmp(argument, "--help") == 0 || strcmp(argument, "-h") == 0)) {
            print_help(command, options, count);
            *status = CLI_OK;
            return false;
        }
        const cli_option *option =
            is_option ? find_option(options, count, argument) : find_empty_operand(options, count);
        if (!option) {
            cli_error("%s \"%s\"; see stowage %s --help",
                      is_option ? "unknown option" : "unexpected argument", argument,
                      command->name);
            return false;
        }
        if (!is_option)
            *option->text = argument;
        else if (!read_option(option, &arguments))
            return false;
    }
    const cli_option *missing = find_empty_operand(options, count);
    if (missing && !missing->is_optional) {
        cli_error("%s is missing; see stowage %s --help", missing->value_name, command->name);
        return false;
    }
    for (size_t at = 0; at < count; at++)
        if (options[at].is_output && *options[at].text && !may_write(&options[at], options, count))
            return false;
    return true;
}
