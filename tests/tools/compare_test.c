/* What was added, freed and kept: between two moments of a replay, and between two snapshots. */
#include "run_tool.h"
#include "support/scratch.h"
#include "vma_dump_sample.h"

#include <string.h>

static const char version_1[] = SOURCE_DIR "/tests/inspect/fixtures/snapshot-version-1.json";

static const char levels[] = "trace 1\n"
                             "alloc 1 1610612736 256 image target\n"
                             "alloc 2 1000 16 buffer geometry\n"
                             "mark menu\n"
                             "alloc 3 131072 1024 image texture\n"
                             "alloc 4 500000000 1024 image target\n"
                             "free 4\n"
                             "free 2\n"
                             "mark menu\n"
                             "alloc 5 64 16 buffer uniform\n";

static void assert_amount(const json_t *group, const char *fate, uint64_t count, uint64_t bytes)
{
    assert_int_equal(integer_at(json_object_get(group, fate), "count"), count);
    assert_int_equal(integer_at(json_object_get(group, fate), "bytes"), bytes);
}

static const json_t *first_of(const json_t *object, const char *list)
{
    return json_array_get(json_object_get(object, list), 0);
}

static void assert_text(const json_t *object, const char *key, const char *expected)
{
    assert_non_null(json_object_get(object, key));
    assert_string_equal(json_string_value(json_object_get(object, key)), expected);
}

static const json_t *compare_moments(const char *trace, const char *from, const char *to)
{
    const tool_run *run =
        run_tool(trace, ARGUMENTS("replay", "-", "--json", "--from", from, "--to", to));
    assert_succeeded(run);
    return json_object_get(run->json, "comparison");
}

static void any_two_moments_of_a_replay_compare(void **state)
{
    (void)state;
    const json_t *comparison = compare_moments(levels, "menu", "menu (2)");
    assert_amount(comparison, "added", 1, 131072);
    assert_amount(comparison, "freed", 1, 1000);
    assert_amount(comparison, "kept", 1, 1610612736);
    assert_int_equal(integer_at(comparison, "change"), 130072);
    assert_text(first_of(comparison, "categories"), "category", "texture");
    assert_text(first_of(comparison, "names"), "name", "image #");
    assert_text(first_of(comparison, "added_allocations"), "name", "image 3");
    assert_text(first_of(comparison, "freed_allocations"), "name", "buffer 2");

    assert_amount(compare_moments(levels, "peak", "end"), "freed", 2, 500001000);
    assert_amount(compare_moments(levels, "end", "menu"), "added", 1, 1000);
    assert_amount(compare_moments(levels, "menu", "menu"), "kept", 2, 1610613736);

    const tool_run *run = run_tool(levels, ARGUMENTS("replay", "-", "--from", "menu"));
    assert_succeeded(run);
    assert_contains(run->output, "\nmenu (2)            1536.1 MiB");
    assert_contains(run->output, "Live   +127.1 KiB, from 1536.0 MiB to 1536.1 MiB");
    assert_contains(run->output, "  uniform: buffer 5\n");
}

static void a_mark_goes_before_the_moment_of_its_name(void **state)
{
    (void)state;
    const char *trace = "trace 1\nmark end\nalloc 1 8 4 buffer uniform\n";
    const tool_run *run = run_tool(trace, ARGUMENTS("replay", "-", "--json", "--from", "end"));
    assert_amount(json_object_get(run->json, "comparison"), "added", 1, 8);
}

static void what_compaction_moves_is_kept(void **state)
{
    (void)state;
    static char trace[65536] = "trace 1\n";
    char *end = trace + strlen(trace);
    for (int id = 1; id <= 900; id++)
        end += sprintf(end, "alloc %d 200000 1024 image texture\n", id);
    for (int id = 1; id <= 900; id++)
        if (id % 3)
            end += sprintf(end, "free %d\n", id);
    end += sprintf(end, "mark thinned\n");
    for (int frame = 0; frame < 12; frame++)
        end += sprintf(end, "frame\nmark later\n");
    const char *const later[] = {"later", "later (3)", "later (6)", "end"};
    for (size_t at = 0; at < STW_COUNT_OF(later); at++) {
        const json_t *comparison = compare_moments(trace, "thinned", later[at]);
        assert_amount(comparison, "kept", 300, UINT64_C(300) * 200000);
        assert_amount(comparison, "added", 0, 0);
    }
    assert_true(integer_at(run_tool(trace, ARGUMENTS("replay", "-", "--json"))->json, "moved") > 0);
}

static void two_snapshots_compare(void **state)
{
    (void)state;
    json_t *later = json_load_file(version_1, 0, NULL);
    json_t *allocations = json_object_get(later, "allocations");
    /* A twin of the unnamed one, at a lower offset, and a name that must stay text. */
    json_array_append_new(allocations,
                          json_pack("{sisisi}", "block", 4, "offset", 8192, "size", 5000));
    json_array_append_new(allocations, json_pack("{sisisisiss}", "block", 4, "offset", 65536,
                                                 "size", 70, "category", 9, "name", "\x1b[2J 12"));
    json_array_remove(allocations, 0);
    assert_int_equal(json_dump_file(later, "later.json", 0), 0);
    json_decref(later);

    const tool_run *run = run_tool("", ARGUMENTS("report", version_1, "later.json", "--json"));
    assert_succeeded(run);
    assert_amount(run->json, "added", 2, 5070);
    assert_amount(run->json, "freed", 1, 6000000);
    assert_int_equal(integer_at(json_object_get(run->json, "kept"), "count"), 10);
    assert_int_equal(integer_at(first_of(run->json, "added_allocations"), "block"), 4);
    assert_text(run->json, "grouped_by", "category");

    run = run_tool("", ARGUMENTS("report", version_1, "later.json", "-o", "both.html"));
    assert_succeeded(run);
    assert_true(file_exists("both.html"));
    assert_contains(run->output, "From snapshot-version-1.json to later.json");
    assert_contains(run->output, "category 9: \\x1b[#J #\n");
    assert_contains(run->output, "no category: unnamed\n");

    write_file("vma.json", vma_dump, strlen(vma_dump));
    run = run_tool("", ARGUMENTS("report", "vma.json", "vma.json", "--json"));
    assert_amount(run->json, "kept", 2, 1100);
}

static void a_comparison_that_cannot_be_made_is_refused(void **state)
{
    (void)state;
    assert_rejected(
        run_tool(levels, ARGUMENTS("replay", "-", "--from", "menu (3)", "--report", "no.html")),
        "there is no mark \"menu (3)\"");
    assert_rejected(run_tool(levels, ARGUMENTS("replay", "-", "--to", "menu")), "needs --from");
    assert_rejected(run_tool("", ARGUMENTS("report", version_1, "--json")), "needs two snapshots");
    assert_rejected(run_tool("", ARGUMENTS("report", version_1, "none.json", "-o", "no.html")),
                    "none.json");
    assert_false(file_exists("no.html"));

    /* A dump without its map would otherwise seem to have lost every allocation. */
    write_file("brief.json", VMA_SUMMARY "}", strlen(VMA_SUMMARY "}"));
    assert_rejected(run_tool("", ARGUMENTS("report", version_1, "brief.json")),
                    "brief.json: it lists no allocations");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_two_moments_of_a_replay_compare),
        cmocka_unit_test(a_mark_goes_before_the_moment_of_its_name),
        cmocka_unit_test(what_compaction_moves_is_kept),
        cmocka_unit_test(two_snapshots_compare),
        cmocka_unit_test(a_comparison_that_cannot_be_made_is_refused),
    };
    scratch_enter();
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_remove();
    return failed;
}
