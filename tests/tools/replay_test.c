#include "run_tool.h"

#include <stdio.h>
#include <string.h>

static const char clean[] = "trace 1\n"
                            "# A comment.\n"
                            "alloc 7 1000 256 buffer geometry\n"
                            "alloc 18446744073709551615 5000 1024 image texture 3\n"
                            "mark Level one\n"
                            "free 7\n"
                            "frame\n"
                            "alloc 7 30 4 buffer staging\n"
                            "mark end\n";

static const tool_run *replay(const char *trace)
{
    return run_tool(trace, ARGUMENTS("replay", "-", "--json"));
}

static const json_t *mark(const tool_run *run, const char *label)
{
    return json_object_get(json_object_get(run->json, "marks"), label);
}

static void readings_follow_the_trace(void **state)
{
    (void)state;
    const tool_run *run =
        run_tool(clean, ARGUMENTS("replay", "--no-compact", "--groups", "--json", "-"));
    assert_succeeded(run);
    assert_int_equal(integer_at(mark(run, "Level one"), "live"), 6000);
    assert_int_equal(integer_at(mark(run, "end"), "live"), 5030);
    assert_int_equal(integer_at(run->json, "peak_live"), 6000);
    assert_in_range(integer_at(mark(run, "end"), "held"), 5030, integer_at(run->json, "peak_held"));
    const char *const zeros[] = {"moved", "most_moved_in_a_frame", "failed", "violations"};
    for (size_t at = 0; at < STW_COUNT_OF(zeros); at++)
        assert_int_equal(integer_at(run->json, zeros[at]), 0);

    run = run_tool(clean, ARGUMENTS("replay", "-"));
    assert_succeeded(run);
    assert_contains(run->output, "Peak live     5.9 KiB");
    assert_contains(run->output, "\nLevel one ");
    assert_contains(run->output, "\n  staging ");
}

static void the_driver_counts_calls_and_charges_whole_steps(void **state)
{
    (void)state;
    const tool_run *run = replay("trace 1\nalloc 1 104857601 1 image target\n"
                                 "alloc 2 104857600 1 buffer staging\n");
    assert_succeeded(run);
    assert_int_equal(integer_at(run->json, "peak_held"), STOW_MIB(200) + STOW_KIB(64));
    assert_int_equal(integer_at(run->json, "peak_device_local"), STOW_MIB(100) + STOW_KIB(64));
    assert_int_equal(integer_at(run->json, "peak_objects"), 2);
    assert_int_equal(integer_at(run->json, "driver_calls"), 4);
}

static void frames_let_empty_blocks_go(void **state)
{
    (void)state;
    char trace[1024];
    size_t length = (size_t)sprintf(trace, "trace 1\nalloc 1 300000 16 buffer geometry\nfree 1\n");
    for (int frame = 0; frame < 100; frame++)
        length += (size_t)sprintf(trace + length, "frame\n");
    sprintf(trace + length, "mark later");
    assert_int_equal(integer_at(mark(replay(trace), "later"), "held"), 0);
}

static void an_allocation_that_would_have_to_wait_is_refused_with_that_cause(void **state)
{
    (void)state;
    static char trace[16384];
    size_t length = (size_t)sprintf(trace, "trace 1\n");
    for (int id = 1; id <= 200; id++)
        length += (size_t)sprintf(trace + length, "alloc %d 100000 256 image texture\n", id);
    for (int id = 1; id <= 200; id++)
        if (id % 4)
            length += (size_t)sprintf(trace + length, "free %d\n", id);
    sprintf(trace + length, "frame\nalloc 1 14000000 256 image target\n");
    const tool_run *run =
        run_tool(trace, ARGUMENTS("replay", "-", "--device", "mobile", "--budget", "32MiB"));
    assert_int_equal(run->status, 1);
    assert_contains(run->errors, ":353: no room within the budget until compaction");
}

static void the_way_a_file_is_saved_changes_nothing(void **state)
{
    (void)state;
    json_t *expected = json_incref(replay(clean)->json);
    const char *const endings[] = {"\n", "\r\n", "\r", " \t\r\n\n  # note\n"};
    for (size_t at = 0; at < STW_COUNT_OF(endings); at++) {
        const char *const lines[] = {"TRACE\t1",
                                     "  Alloc  007 1000\t256 BUFFER Geometry",
                                     "alloc 18446744073709551615 5000 1024 IMAGE TEXTURE 3",
                                     "MARK \tLevel\t one",
                                     "FREE 7",
                                     "Frame",
                                     "alloc 7 30 4 buffer staging",
                                     "mark end"};
        char trace[1024];
        size_t length = (size_t)sprintf(trace, "\xef\xbb\xbf");
        for (size_t line = 0; line < STW_COUNT_OF(lines); line++)
            length += (size_t)sprintf(trace + length, "%s%s", line ? endings[at] : "", lines[line]);
        const tool_run *run = replay(trace);
        assert_succeeded(run);
        assert_true(json_equal(expected, run->json));
    }
    json_decref(expected);
}

static void a_malformed_line_is_named(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"allocate 2 16 16 buffer geometry", "the event \"allocate\""},
        {"alloc 2 16", "the alignment is missing"},
        {"alloc 0 16 16 buffer geometry", "the id is zero"},
        {"alloc 1 16 16 buffer geometry", "id 1 is repeated"},
        {"alloc 2 0 16 buffer geometry", "the size is zero"},
        {"alloc 2 -16 16 buffer geometry", "the size \"-16\" is not"},
        {"alloc 2 1,024 16 buffer geometry", "the size \"1,024\" is not"},
        {"alloc 2 18446744073709551616 1 buffer geometry",
         "the size 18446744073709551616 overflows"},
        {"alloc 2 18446744073709551615 1 buffer geometry", "the size 18446744073709551615 with"},
        {"alloc 2 16 9223372036854775808 buffer geometry", "the size 16 with alignment"},
        {"alloc 2 9223372036854775800 1 buffer geometry", "the sum of the live sizes overflows"},
        {"alloc 2 16 0 buffer geometry", "the alignment is zero"},
        {"alloc 2 16 24 buffer geometry", "the alignment 24 is not a power of two"},
        {"alloc 2 16 16 texture geometry", "the kind \"texture\""},
        {"alloc 2 16 16 buffer general", "the domain \"general\""},
        {"alloc 2 16 16 buffer geometry 0", "the group is zero"},
        {"alloc 2 16 16 buffer geometry 1 2", "unexpected \"2\""},
        {"free 2", "id 2 is unknown"},
        {"free 1 1", "unexpected \"1\""},
        {"frame \x1b[2J\xff", "unexpected \"\\x1b[2J\\xff\""},
        {"mark ", "the mark has no label"},
        {"trace 1", "the event \"trace\""},
    };
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        char trace[256];
        char message[256];
        sprintf(trace, "trace 1\r\n\r\nalloc 1 16 16 buffer geometry\r\n%s\nframe\n", cases[at][0]);
        sprintf(message, "standard input:4: %s", cases[at][1]);
        assert_rejected(replay(trace), message);
    }
    assert_rejected(replay("trace 1\nalloc 1 1 1 image target\nfree 1\nfree 1"), ":4: id 1 is unk");
}

static void other_kinds_of_file_are_named(void **state)
{
    (void)state;
    assert_rejected(replay(""), ":1: the file is empty");
    assert_rejected(replay("frame\n"), ":1: a trace starts with");
    assert_rejected(replay("trace 2\n"), ":1: this is a version 2 trace");
    assert_rejected(replay("\xff\xfet"), "UTF-16");
    assert_rejected(replay("\x1f\x8b\x08"), "gzip");
    const char with_zero[] = "trace 1\nmark a\0b\n";
    assert_rejected(run_tool_on_bytes(with_zero, sizeof with_zero - 1, ARGUMENTS("replay", "-")),
                    ":2: a zero byte");
}

static void comments_may_be_longer_than_events(void **state)
{
    (void)state;
    static char trace[200000];
    sprintf(trace, "trace 1\n#%0150000d\nmark %04091d\n", 0, 0);
    assert_succeeded(replay(trace));
    sprintf(trace, "trace 1\nmark %04092d\n", 0);
    assert_rejected(replay(trace), ":2: the line is longer than 4096 bytes");
}

static void labels_stay_text_and_none_is_lost(void **state)
{
    (void)state;
    const char trace[] = "trace 1\nmark a\nmark a (2)\nalloc 1 9 1 buffer uniform\nmark a\nmark a\n"
                         "mark \"q\" \\ %s # \x1b[2J\xc2\x9b\nmark caf\xc3\xa9\nmark caf\xe9\n";
    const tool_run *run = replay(trace);
    assert_succeeded(run);
    assert_int_equal(json_object_size(json_object_get(run->json, "marks")), 7);
    assert_int_equal(integer_at(mark(run, "a"), "live"), 0);
    assert_int_equal(integer_at(mark(run, "a (2)"), "live"), 0);
    const char *const later[] = {"a (3)", "a (4)", "\"q\" \\ %s # \x1b[2J\xc2\x9b", "caf\xc3\xa9",
                                 "caf\\xe9"};
    for (size_t at = 0; at < STW_COUNT_OF(later); at++)
        assert_int_equal(integer_at(mark(run, later[at]), "live"), 9);

    run = run_tool(trace, ARGUMENTS("replay", "-"));
    assert_contains(run->output, "%s # \\x1b[2J\\x9b");
    assert_contains(run->output, "caf\xc3\xa9");
    assert_contains(run->output, "caf\\xe9");
}

static void a_refused_allocation_is_counted_and_can_be_freed(void **state)
{
    (void)state;
    const tool_run *run = replay("trace 1\nalloc 1 4611686018427387904 16 buffer geometry\n"
                                 "alloc 2 100 4 buffer geometry\nmark m\nfree 1\n"
                                 "alloc 1 50 4 buffer geometry\n");
    assert_int_equal(run->status, 1);
    assert_contains(run->errors, "standard input:2: ");
    assert_int_equal(integer_at(run->json, "failed"), 1);
    assert_int_equal(integer_at(run->json, "violations"), 0);
    assert_int_equal(integer_at(mark(run, "m"), "live"), 100);
    assert_int_equal(integer_at(run->json, "peak_live"), 150);
    assert_rejected(replay("trace 1\nalloc 1 4611686018427387904 16 buffer geometry\nfree 2\n"),
                    ":3: id 2 is unknown");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_follow_the_trace),
        cmocka_unit_test(the_driver_counts_calls_and_charges_whole_steps),
        cmocka_unit_test(frames_let_empty_blocks_go),
        cmocka_unit_test(an_allocation_that_would_have_to_wait_is_refused_with_that_cause),
        cmocka_unit_test(the_way_a_file_is_saved_changes_nothing),
        cmocka_unit_test(a_malformed_line_is_named),
        cmocka_unit_test(other_kinds_of_file_are_named),
        cmocka_unit_test(comments_may_be_longer_than_events),
        cmocka_unit_test(labels_stay_text_and_none_is_lost),
        cmocka_unit_test(a_refused_allocation_is_counted_and_can_be_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
