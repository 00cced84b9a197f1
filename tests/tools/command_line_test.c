#include "run_tool.h"

#include "base/clock.h"

#include <fcntl.h>
#include <stowage/sim.h>
#include <string.h>
#include <unistd.h>

static const char game[] = BUNDLED_TRACE("supertuxkart");

static void help_and_version_succeed(void **state)
{
    (void)state;
    const tool_run *run = run_tool("", ARGUMENTS("--help"));
    assert_succeeded(run);
    assert_contains(run->output, "replay");
    run = run_tool("", ARGUMENTS("--version"));
    assert_succeeded(run);
    assert_contains(run->output, "stowage 0.");
    run = run_tool("", ARGUMENTS("replay", "--help"));
    assert_succeeded(run);
    assert_contains(run->output, "--budget SIZE ");
    assert_contains(run->output, "--report FILE.html\n ");
    for (uint32_t at = 0; stow_sim_builtin_name(at); at++)
        assert_contains(run->output, stow_sim_builtin_name(at));
}

static void bad_usage_names_the_cause(void **state)
{
    (void)state;
    assert_int_equal(run_tool("", ARGUMENTS(NULL))->status, 2);
    assert_rejected(run_tool("", ARGUMENTS("reply")), "unknown command \"reply\"");
    assert_rejected(run_tool("", ARGUMENTS("\x1b[2J\n")), "\"\\x1b[2J\\x0a\"");
    assert_rejected(run_tool("", ARGUMENTS("replay")), "TRACE is missing");
    assert_rejected(run_tool("", ARGUMENTS("replay", game, "more")), "unexpected argument");
    assert_rejected(run_tool("", ARGUMENTS("replay", game, "--jso")), "unknown option");
    assert_rejected(run_tool("", ARGUMENTS("replay", game, "--json=no")), "takes no value");
    assert_rejected(run_tool("", ARGUMENTS("replay", game, "--device")), "needs a value");
    assert_rejected(run_tool("", ARGUMENTS("replay", game, "--report", "--json")), "needs a value");
    assert_rejected(run_tool("", ARGUMENTS("record", "-o", "--", "true")), "needs a value");
    assert_rejected(run_tool("", ARGUMENTS("report", game, "-o", "-")), "needs a value");
    assert_rejected(run_tool("", ARGUMENTS("replay", "--", "--json")), "--json: cannot read");
    assert_rejected(run_tool("", ARGUMENTS("replay", SOURCE_DIR)), "cannot read");
    assert_rejected(run_tool("", ARGUMENTS("info", "--device=discret")), "built-in profile");
    assert_rejected(run_tool("", ARGUMENTS("info", "--device", game)), "supertuxkart.trace:1");
    const char *const sizes[] = {"0",    "-1",  "256MB",  "MiB",   "1e9",
                                 "0x10", "nan", "1,5GiB", "1.2.3", "99999999999999GiB"};
    for (size_t at = 0; at < STW_COUNT_OF(sizes); at++)
        assert_rejected(run_tool("", ARGUMENTS("replay", game, "--budget", sizes[at])),
                        "is not a size");
}

static void every_spelling_of_a_budget_caps_the_heap(void **state)
{
    (void)state;
    const char trace[] = "trace 1\nalloc 1 268435456 256 image texture\n"
                         "alloc 2 268435456 256 image texture\nalloc 3 268435456 256 image texture";
    const char *const spellings[] = {"--budget=536870912", "--budget=524288KiB", "--budget=512 mib",
                                     "--budget=0.5GiB"};
    for (size_t at = 0; at < STW_COUNT_OF(spellings); at++) {
        const tool_run *run =
            run_tool(trace, ARGUMENTS("replay", "-", "--no-compact", "--json", spellings[at]));
        assert_succeeded(run);
        assert_int_equal(integer_at(run->json, "peak_device_local"), STOW_MIB(512));
        assert_int_equal(integer_at(run->json, "peak_held"), STOW_MIB(768));
    }
}

static void info_is_a_profile_that_replays_alike(void **state)
{
    (void)state;
    for (uint32_t at = 0; stow_sim_builtin_name(at); at++) {
        const char *name = stow_sim_builtin_name(at);
        const tool_run *run = run_tool("", ARGUMENTS("info", "--device", name, "--json"));
        assert_succeeded(run);
        assert_true(integer_at(json_array_get(json_object_get(run->json, "heaps"), 0), "budget"));
        assert_true(
            json_array_size(json_object_get(json_object_get(run->json, "domains"), "staging")));
        char path[] = "profile-XXXXXX";
        const int file = mkstemp(path);
        assert_int_equal(json_dumpfd(run->json, file, 0), 0);
        close(file);

        json_t *described = json_incref(run->json);
        assert_true(json_equal(described,
                               run_tool("", ARGUMENTS("info", "--device", path, "--json"))->json));
        json_t *expected =
            json_incref(run_tool("", ARGUMENTS("replay", game, "--device", name, "--json"))->json);
        run = run_tool("", ARGUMENTS("replay", game, "--device", path, "--json"));
        unlink(path);
        assert_succeeded(run);
        assert_true(json_equal(expected, run->json));
        json_decref(described);
        json_decref(expected);
    }
    const tool_run *run = run_tool("", ARGUMENTS("info"));
    assert_succeeded(run);
    assert_contains(run->output, "HOST_VISIBLE");
    assert_contains(run->output, "readback  type ");
}

static void output_that_cannot_be_written_is_a_failure(void **state)
{
    (void)state;
    const int read_only = open("/dev/null", O_RDONLY);
    assert_int_equal(
        finish_tool(start_tool(ARGUMENTS("info", "--json"), read_only, read_only, read_only)), 1);
    close(read_only);
}

/* Feeds a trace that pauses midway for longer than progress takes to appear. */
static void replay_slowly(int errors)
{
    int trace[2];
    assert_int_equal(pipe(trace), 0);
    fcntl(trace[1], F_SETFD, FD_CLOEXEC);
    const int nowhere = open("/dev/null", O_WRONLY);
    const pid_t process = start_tool(ARGUMENTS("replay", "-"), trace[0], nowhere, errors);
    close(trace[0]);
    /* More than a pipe holds, so the replay has begun once this is written. */
    static char blank_lines[1 << 20];
    memset(blank_lines, '\n', sizeof blank_lines);
    assert_int_equal(write(trace[1], blank_lines, sizeof blank_lines), sizeof blank_lines);
    stw_sleep_ns(150 * STW_NS_PER_MS);
    const char rest[] = "trace 1\nframe\n";
    assert_int_equal(write(trace[1], rest, strlen(rest)), strlen(rest));
    close(trace[1]);
    assert_int_equal(finish_tool(process), 0);
    close(nowhere);
}

static void progress_shows_on_a_terminal_only(void **state)
{
    (void)state;
    char shown[256] = "";
    int errors[2];
    assert_int_equal(pipe(errors), 0);
    replay_slowly(errors[1]);
    close(errors[1]);
    assert_int_equal(read(errors[0], shown, sizeof shown - 1), 0);
    close(errors[0]);

    const int screen = posix_openpt(O_RDWR | O_NOCTTY);
    if (screen < 0)
        skip();
    assert_true(grantpt(screen) == 0 && unlockpt(screen) == 0);
    const int terminal = open(ptsname(screen), O_WRONLY | O_NOCTTY);
    replay_slowly(terminal);
    close(terminal);
    assert_true(read(screen, shown, sizeof shown - 1) > 0);
    close(screen);
    assert_contains(shown, "\rline 1048578: 0 B live");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(help_and_version_succeed),
        cmocka_unit_test(bad_usage_names_the_cause),
        cmocka_unit_test(every_spelling_of_a_budget_caps_the_heap),
        cmocka_unit_test(info_is_a_profile_that_replays_alike),
        cmocka_unit_test(output_that_cannot_be_written_is_a_failure),
        cmocka_unit_test(progress_shows_on_a_terminal_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
