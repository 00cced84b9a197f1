/* Records record_subject.c with the real tool, in a scratch folder. */
#include "run_tool.h"
#include "support/scratch.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACE "a \"game's\": $1.trace"
#define RECORD(...) run_tool("", ARGUMENTS("record", "-o", TRACE, "--", __VA_ARGS__))
/* In the script, $0 is the subject and $1 the tool. */
#define RECORD_SCRIPT(script) RECORD("sh", "-c", script, SUBJECT, STOWAGE_TOOL)

static const stow_host heap = {0};
static const char old_trace[] = "trace 1\nmark precious\n";

/* Lasts until the next call. */
static const char *trace_text(void)
{
    static stw_file_contents contents;
    stw_file_error error;
    stw_file_release(&heap, &contents);
    return stw_file_read(&heap, TRACE, UINT32_MAX, &contents, &error) ? (char *)contents.bytes : "";
}

static size_t count_in_trace(const char *part)
{
    size_t count = 0;
    const size_t length = strlen(part);
    for (const char *at = trace_text(); *at; at++)
        count += *at == *part && strncmp(at, part, length) == 0;
    return count;
}

static void write_old_trace(void)
{
    stw_file_error error;
    assert_true(stw_file_write(TRACE, old_trace, strlen(old_trace), &error));
}

static const json_t *replay(void)
{
    const tool_run *run = run_tool("", ARGUMENTS("replay", TRACE, "--json"));
    assert_succeeded(run);
    return run->json;
}

static void assert_replay(uint64_t allocations, uint64_t peak_live, uint64_t recorded_peak)
{
    const json_t *json = replay();
    assert_int_equal(integer_at(json, "allocations"), allocations);
    assert_int_equal(integer_at(json, "peak_live"), peak_live);
    assert_int_equal(integer_at(json_object_get(json, "recorded"), "peak_held"), recorded_peak);
}

/* The trace's allocations are the lines that the subject printed, and each is freed. */
static void assert_as_printed(const tool_run *run)
{
    assert_int_equal(run->status, 0);
    char found[1024] = "";
    for (const char *at = trace_text(); (at = strstr(at, "\nalloc ")) != NULL;) {
        at = strchr(at + strlen("\nalloc "), ' ') + 1;
        strncat(found, at, strcspn(at, "\n") + 1);
    }
    assert_string_equal(found, run->output);
    assert_int_equal(count_in_trace("\nfree "), count_in_trace("\nalloc "));
}

/* The shell's exit status. In the script, $0 is the subject, $1 the tool and $2 the trace. */
static int shell(const char *script)
{
    const pid_t id = fork();
    if (!id) {
        execl("/bin/sh", "sh", "-c", script, SUBJECT, STOWAGE_TOOL, TRACE, (char *)NULL);
        _exit(127);
    }
    return finish_tool(id);
}

static void every_kind_of_bind_has_the_drivers_figures(void **state)
{
    (void)state;
    assert_as_printed(RECORD(SUBJECT, "open", "binds", "submit", "submit", "close"));
    const json_t *json = replay();
    assert_int_equal(integer_at(json, "allocations"), 6);
    assert_int_equal(integer_at(json, "frames"), 2);
    assert_int_equal(integer_at(json_object_get(json, "recorded"), "driver_calls"), 12);
    assert_int_equal(integer_at(json_object_get(json, "recorded"), "peak_objects"), 1);
}

static void uses_tell_apart_what_has_every_usage(void **state)
{
    (void)state;
    const tool_run *run = RECORD(SUBJECT, "open", "uses", "quit");
    assert_as_printed(run);
    assert_contains(run->errors, "the domain is unknown, and guessed from usage flags, for 1 of");
    assert_int_equal(count_in_trace("\n# the domain is unknown"), 1);
    assert_int_equal(integer_at(replay(), "allocations"), 10);
}

/* `*state` is a step that needs a feature. */
static void an_optional_kind_of_bind(void **state)
{
    const tool_run *run = RECORD(SUBJECT, "open", "binds", "close");
    const size_t without = strlen(run->output);
    run = RECORD(SUBJECT, "open", "binds", *state, "close");
    assert_as_printed(run);
    if (strlen(run->output) == without)
        skip();
}

static void threads_lose_nothing(void **state)
{
    (void)state;
    assert_int_equal(RECORD(SUBJECT, "open", "threads", "close")->status, 0);
    assert_int_equal(count_in_trace("\nfree "), 20000);
    const json_t *json = replay();
    assert_int_equal(integer_at(json, "allocations"), 20000);
    assert_in_range(integer_at(json, "peak_live"), 4096, 4 * UINT64_C(4096));
}

static void devices_add_up_and_instances_follow_each_other(void **state)
{
    (void)state;
    assert_int_equal(
        RECORD(SUBJECT, "open", "devices", "close", "open", "devices", "close")->status, 0);
    assert_int_equal(count_in_trace("\n# Device "), 4);
    assert_replay(4, STOW_MIB(3), STOW_MIB(8));
}

static void a_launchers_children_share_the_trace(void **state)
{
    (void)state;
    const tool_run *run =
        RECORD_SCRIPT("cd /; \"$0\" open hold quit; \"$0\" open hold quit; exit 7");
    assert_int_equal(run->status, 7);
    assert_replay(4, STOW_MIB(3), STOW_MIB(8));

    /* One waits on the pipe until the other has ended. */
    const char *together = "mkfifo ready; (read -r line <ready; \"$0\" open hold quit) | "
                           "\"$0\" open hold wait quit >ready";
    run = RECORD_SCRIPT(together);
    assert_int_equal(run->status, 0);
    assert_replay(4, STOW_MIB(6), STOW_MIB(16));

    assert_int_equal(RECORD_SCRIPT("(sleep 0.1; \"$0\" open hold quit) &")->status, 0);
    assert_replay(2, STOW_MIB(3), STOW_MIB(8));
}

static void a_killed_program_loses_nothing(void **state)
{
    (void)state;
    assert_int_equal(RECORD(SUBJECT, "open", "hold", "die")->status, 128 + SIGKILL);
    assert_replay(2, STOW_MIB(3), STOW_MIB(8));
}

typedef struct waiting_recorder {
    pid_t id;
    int input;
    FILE *output;
} waiting_recorder;

/* Returns once the script's subject has reached its `wait`. */
static waiting_recorder start_waiting(const char *script)
{
    int input[2];
    int output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    const pid_t id = start_tool(ARGUMENTS("record", "-o", TRACE, "sh", "-c", script, SUBJECT),
                                input[0], output[1], output[1]);
    close(input[0]);
    close(output[1]);
    const waiting_recorder recorder = {id, input[1], fdopen(output[0], "r")};
    char line[256] = "";
    while (strcmp(line, "waiting\n") != 0)
        assert_non_null(fgets(line, sizeof line, recorder.output));
    return recorder;
}

static int signal_recorder(const waiting_recorder *recorder, int number)
{
    int status;
    kill(recorder->id, number);
    assert_int_equal(waitpid(recorder->id, &status, 0), recorder->id);
    return status;
}

static void signals_reach_the_program_and_leave_a_trace(void **state)
{
    (void)state;
    waiting_recorder recorder = start_waiting("exec \"$0\" open hold wait");
    assert_rejected(RECORD("true"), "another recording");
    int status = signal_recorder(&recorder, SIGINT);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
    assert_replay(2, STOW_MIB(3), STOW_MIB(8));
    close(recorder.input);
    fclose(recorder.output);

    /* This launcher passes nothing on. */
    recorder = start_waiting("trap : TERM; \"$0\" open hold hold wait; exit 5");
    status = signal_recorder(&recorder, SIGTERM);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 5);
    assert_replay(4, STOW_MIB(6), STOW_MIB(16));
    close(recorder.input);
    fclose(recorder.output);
}

static void a_late_recorder_still_sees_processes_overlap(void **state)
{
    (void)state;
    /* The younger holds its memory, and both end, while the recorder is stopped. */
    const char *script =
        "mkfifo older younger; exec 3<>older 4<>younger; mkfifo a b; "
        "\"$0\" open hold wait quit <a >older & exec 5>a; read -r line <&3; "
        "\"$0\" open wait hold quit <b >younger 5>&- & exec 6>b; read -r line <&4; "
        "kill -STOP $PPID; exec 6>&-; wait $!; exec 5>&-; wait; kill -CONT $PPID";
    assert_int_equal(RECORD_SCRIPT(script)->status, 0);
    assert_replay(4, STOW_MIB(6), STOW_MIB(16));
}

static void the_program_and_the_trace_survive_a_killed_recorder(void **state)
{
    (void)state;
    write_old_trace();
    const waiting_recorder recorder = start_waiting("\"$0\" open hold wait threads quit; echo $?");
    while (count_in_trace("\nalloc ") < 2)
        stw_sleep_ns(STW_NS_PER_MS);
    signal_recorder(&recorder, SIGKILL);
    close(recorder.input);
    char line[256] = "";
    assert_non_null(fgets(line, sizeof line, recorder.output));
    assert_string_equal(line, "0\n");
    fclose(recorder.output);
    assert_replay(2, STOW_MIB(3), STOW_MIB(8));
}

static void a_failed_start_keeps_the_old_trace(void **state)
{
    (void)state;
    write_old_trace();
    assert_rejected(RECORD("./no-such-game"), "./no-such-game: cannot start: No such file");
    assert_rejected(RECORD("/"), "/: cannot start");
    const tool_run *run = RECORD_SCRIPT("exit 3");
    assert_int_equal(run->status, 3);
    assert_contains(run->errors, "sh never used Vulkan");
    run = RECORD(SUBJECT, "open", "close");
    assert_int_equal(run->status, 1);
    assert_contains(run->errors, "allocated no device memory");
    assert_string_equal(trace_text(), old_trace);

    unlink(TRACE);
    assert_rejected(RECORD("./no-such-game"), "cannot start");
    assert_int_equal(access(TRACE, F_OK), -1);
    assert_int_equal(RECORD("true")->status, 0);
    assert_replay(0, 0, 0);
}

static void bad_usage_and_bad_output_are_named(void **state)
{
    (void)state;
    assert_rejected(run_tool("", ARGUMENTS("record", "--", "true")), "-o TRACE is missing");
    assert_rejected(run_tool("", ARGUMENTS("record", "-o", TRACE, "--")), "PROGRAM is missing");
    assert_rejected(run_tool("", ARGUMENTS("record", "-o")), "-o needs a value");
    assert_rejected(run_tool("", ARGUMENTS("record", "-o", "no/such", "echo", "ran")),
                    "no/such: cannot write");
    assert_rejected(run_tool("", ARGUMENTS("record", "-o", "/dev/full", "echo", "ran")),
                    "/dev/full: cannot write: No space");
}

static void the_users_layers_and_arguments_are_kept(void **state)
{
    (void)state;
    assert_int_equal(shell("VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LOADER_DEBUG=layer "
                           "\"$1\" record -o \"$2\" \"$0\" open devices close >log 2>&1 && "
                           "grep -q 'Insert.*layer.*KHRONOS_validation' log && ! grep VUID log"),
                     0);
    assert_replay(2, STOW_MIB(3), STOW_MIB(8));
    assert_int_equal(
        shell("VK_LAYER_PATH=/mine \"$1\" record -o \"$2\" sh -c "
              "'[ ${VK_LAYER_PATH#*:} = /mine ] && \"$0\" open hold quit' \"$0\" 2>log"),
        0);
    assert_string_equal(RECORD("printf", "%s|", "-o", "--help", "a b", "--")->output,
                        "-o|--help|a b|--|");
}

static void an_installed_tree_works_wherever_it_is_moved(void **state)
{
    (void)state;
    assert_int_equal(
        shell("DESTDIR=$PWD/stage " INSTALL_TOOLS " >log && "
              "mv stage 'a: \"b' && mkdir tmp && "
              "ln -s \"$(find \"$PWD\"/a:\\ *b -type f -name stowage)\" link && "
              "TMPDIR=$PWD/tmp ./link record -o \"$2\" \"$0\" open hold hold quit 2>log "
              "&& rmdir tmp"),
        0);
    assert_replay(4, STOW_MIB(6), STOW_MIB(16));
    assert_int_equal(shell("cp \"$1\" alone && ./alone record -o \"$2\" true 2>log; "
                           "[ $? = 1 ] && grep -q 'cannot find the recording layer' log"),
                     0);
}

static void vkcube_has_a_frame_for_each_present(void **state)
{
    (void)state;
    /* A sanitized layer loads only into a sanitized program. */
    if (*SANITIZERS || shell("command -v vkcube >log && command -v xvfb-run >log") != 0)
        skip();
    assert_int_equal(shell("xvfb-run -a \"$1\" record -o \"$2\" vkcube --c 10 >log 2>&1"), 0);
    assert_int_equal(integer_at(replay(), "frames"), 10);
    assert_int_equal(count_in_trace(" image target\n"), 1);
}

static int enter_scratch(void **state)
{
    (void)state;
    /* ThreadSanitizer would wait a second for each subject that quits with the driver running. */
    setenv("TSAN_OPTIONS", "atexit_sleep_ms=0", 0);
    scratch_enter();
    /* A killed recorder leaves its folder. */
    return setenv("TMPDIR", scratch, 1) || signal(SIGINT, SIG_DFL) == SIG_ERR;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_bind_has_the_drivers_figures),
        cmocka_unit_test(uses_tell_apart_what_has_every_usage),
        {"disjoint_planes_count_apart", an_optional_kind_of_bind, .initial_state = "planes"},
        {"sparse_pages_count_as_their_memory", an_optional_kind_of_bind, .initial_state = "sparse"},
        cmocka_unit_test(threads_lose_nothing),
        cmocka_unit_test(devices_add_up_and_instances_follow_each_other),
        cmocka_unit_test(a_launchers_children_share_the_trace),
        cmocka_unit_test(a_late_recorder_still_sees_processes_overlap),
        cmocka_unit_test(a_killed_program_loses_nothing),
        cmocka_unit_test(signals_reach_the_program_and_leave_a_trace),
        cmocka_unit_test(the_program_and_the_trace_survive_a_killed_recorder),
        cmocka_unit_test(a_failed_start_keeps_the_old_trace),
        cmocka_unit_test(bad_usage_and_bad_output_are_named),
        cmocka_unit_test(the_users_layers_and_arguments_are_kept),
        cmocka_unit_test(an_installed_tree_works_wherever_it_is_moved),
        cmocka_unit_test(vkcube_has_a_frame_for_each_present),
    };
    return cmocka_run_group_tests(tests, enter_scratch, NULL);
}
