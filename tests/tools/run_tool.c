#include "run_tool.h"

#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

/* NOLINTNEXTLINE(readability-redundant-declaration): only some C libraries declare it. */
extern char **environ;

pid_t start_tool(const char *const *arguments, int input, int output, int errors)
{
    char *command[16] = {STOWAGE_TOOL};
    for (size_t at = 0; arguments[at]; at++) {
        assert_true(at + 2 < STW_COUNT_OF(command));
        command[at + 1] = (char *)arguments[at];
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, 0);
    posix_spawn_file_actions_adddup2(&actions, output, 1);
    posix_spawn_file_actions_adddup2(&actions, errors, 2);
    pid_t process;
    assert_int_equal(posix_spawn(&process, command[0], &actions, NULL, command, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    return process;
}

int finish_tool(pid_t process)
{
    int status;
    assert_int_equal(waitpid(process, &status, 0), process);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static char *read_and_close(FILE *file)
{
    fseek(file, 0, SEEK_END);
    const size_t size = (size_t)ftell(file);
    char *text = calloc(size + 1, 1);
    assert_non_null(text);
    rewind(file);
    assert_int_equal(fread(text, 1, size, file), size);
    fclose(file);
    return text;
}

const tool_run *run_tool_on_bytes(const char *input, size_t size, const char *const *arguments)
{
    static tool_run run;
    FILE *in = tmpfile();
    FILE *out = tmpfile();
    FILE *errors = tmpfile();
    assert_true(in && out && errors);
    assert_int_equal(fwrite(input, 1, size, in), size);
    rewind(in);
    run.status = finish_tool(start_tool(arguments, fileno(in), fileno(out), fileno(errors)));
    fclose(in);
    free((char *)run.output);
    free((char *)run.errors);
    json_decref(run.json);
    run.output = read_and_close(out);
    run.errors = read_and_close(errors);
    run.json = json_loads(run.output, JSON_REJECT_DUPLICATES, NULL);
    return &run;
}

const tool_run *run_tool(const char *input, const char *const *arguments)
{
    return run_tool_on_bytes(input, strlen(input), arguments);
}

uint64_t integer_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_integer(value))
        fail_msg("no integer \"%s\"", key);
    return (uint64_t)json_integer_value(value);
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("\"%s\" is not in: %s", part, text);
}

void assert_succeeded(const tool_run *run)
{
    assert_string_equal(run->errors, "");
    assert_int_equal(run->status, 0);
}

void assert_rejected(const tool_run *run, const char *part)
{
    assert_contains(run->errors, part);
    assert_int_equal(run->status, 2);
    assert_string_equal(run->output, "");
    assert_int_equal(strcspn(run->errors, "\n") + 1, strlen(run->errors));
}
