/* The readers, and the data that the commands put in a page. tests/report_page has the page's own.
 */
#include "base/bits.h"
#include "report/reader.h"
#include "run_tool.h"
#include "support/scratch.h"
#include "vma_dump_sample.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* As the first release wrote it. Never regenerate it: add another for a new version. */
static const char version_1[] = SOURCE_DIR "/tests/inspect/fixtures/snapshot-version-1.json";

static json_t *read_well(const void *bytes, size_t size)
{
    report_error error;
    json_t *snapshot = report_read_bytes(bytes, size, &error);
    assert_string_equal(error.cause, "");
    return snapshot;
}

static report_error read_badly(const char *text, stow_result result, const char *cause)
{
    report_error error;
    assert_null(report_read_bytes(text, strlen(text), &error));
    assert_contains(error.cause, cause);
    assert_result(error.result, result);
    return error;
}

/* Lasts until the next call. */
static const char *replaced(const char *text, const char *old, const char *replacement)
{
    static char changed[16384];
    const char *at = strstr(text, old);
    assert_non_null(at);
    snprintf(changed, sizeof changed, "%.*s%s%s", (int)(at - text), text, replacement,
             at + strlen(old));
    return changed;
}

static void assert_json(const json_t *object, const char *key, const char *expected)
{
    char *text = json_dumps(json_object_get(object, key), JSON_COMPACT | JSON_ENCODE_ANY);
    assert_string_equal(text, expected);
    free(text);
}

static json_t *item(const json_t *object, const char *list, size_t index)
{
    return json_array_get(json_object_get(object, list), index);
}

static size_t length(const json_t *object, const char *list)
{
    return json_array_size(json_object_get(object, list));
}

/* The outline, then the snapshots. */
static json_t *read_page(void)
{
    static const char opening[] = "<script type=\"application/json\">";
    stw_file_contents page = read_file("page.html");
    json_t *data = json_array();
    for (const char *at = strstr((const char *)page.bytes, opening); at; at = strstr(at, opening)) {
        at += strlen(opening);
        assert_int_equal(json_array_append_new(data, json_loadb(at, strcspn(at, "<"), 0, NULL)), 0);
    }
    release_file(&page);
    return data;
}

/* The snapshot of a run's moment, spelled from its delta and from those before it. */
static json_t *snapshot_at(const json_t *page, size_t moment)
{
    json_t *lines = json_array();
    for (size_t at = 0; at <= moment; at++) {
        const json_t *delta = json_array_get(page, 1 + at);
        json_t *before = lines;
        lines = json_array();
        for (size_t index = 0; index < json_array_size(delta); index++) {
            const json_t *piece = json_array_get(delta, index);
            const char *text = json_string_value(piece);
            for (; text && *text; text = strchr(text, '\n') + 1)
                json_array_append_new(lines, json_stringn(text, strcspn(text, "\n")));
            const json_int_t first = json_integer_value(json_array_get(piece, 0));
            for (json_int_t line = 0; line < json_integer_value(json_array_get(piece, 1)); line++)
                json_array_append(lines, json_array_get(before, (size_t)(first + line)));
        }
        json_decref(before);
    }
    FILE *text = tmpfile();
    for (size_t at = 0; at < json_array_size(lines); at++)
        fputs(json_string_value(json_array_get(lines, at)), text);
    rewind(text);
    json_t *snapshot = json_loadf(text, 0, NULL);
    assert_non_null(snapshot);
    fclose(text);
    json_decref(lines);
    return snapshot;
}

static void a_version_1_snapshot_opens(void **state)
{
    (void)state;
    assert_succeeded(run_tool("", ARGUMENTS("report", version_1, "-o", "page.html")));
    json_t *page = read_page();
    json_t *stored = json_load_file(version_1, 0, NULL);
    assert_true(json_equal(json_array_get(page, 1), stored));
    assert_int_equal(length(stored, "allocations"), 12);
    json_decref(stored);
    json_decref(page);
}

static void a_vma_dump_becomes_a_snapshot(void **state)
{
    (void)state;
    json_t *snapshot = read_well(vma_dump, strlen(vma_dump));
    assert_json(snapshot, "total",
                "{\"allocations\":2,\"blocks\":3,\"live\":1100,\"rounding\":0,\"slack\":5900,"
                "\"held\":7000,\"padding\":0,\"empty\":2000}");
    assert_json(
        snapshot, "blocks",
        "[{\"id\":1,\"size\":4000,\"type\":0},{\"id\":2,\"size\":1000,\"type\":0,\"dedicated\":"
        "true},{\"id\":3,\"size\":2000,\"type\":0,\"pool\":1,\"pool_name\":\"0 - ui\"}]");
    assert_json(snapshot, "allocations",
                "[{\"block\":1,\"offset\":3900,\"size\":100,\"category\":1,\"name\":"
                "\"caf\xc3\xa9\"},{\"block\":2,\"offset\":0,\"size\":1000,\"category\":2}]");
    assert_json(item(snapshot, "heaps", 0), "budget", "8000");
    assert_json(item(snapshot, "heaps", 0), "flags", "1");
    assert_json(item(snapshot, "types", 0), "flags", "10");
    json_decref(snapshot);

    snapshot = read_well(VMA_SUMMARY "}", strlen(VMA_SUMMARY "}"));
    assert_json(snapshot, "blocks", "[]");
    assert_json(json_object_get(snapshot, "total"), "held", "7000");
    json_decref(snapshot);

    const char *in_code_page = replaced(vma_dump, "\xc3\xa9", "\xe9");
    snapshot = read_well(in_code_page, strlen(in_code_page));
    assert_json(item(snapshot, "allocations", 0), "name", "\"caf\\\\xe9\"");
    json_decref(snapshot);
}

static void the_vma_sample_adds_up(void **state)
{
    (void)state;
    const char *path = SHARED_DIR "/traces/vma-dump-sample.json";
    if (!file_exists(path))
        skip();
    report_error error;
    json_t *snapshot = report_read_file(path, &error);
    assert_int_equal(length(snapshot, "blocks"), 69);
    assert_int_equal(length(snapshot, "allocations"), 132);
    uint64_t live = 0;
    for (size_t at = 0; at < 132; at++)
        live += integer_at(item(snapshot, "allocations", at), "size");
    assert_int_equal(live, 73401500);
    json_decref(snapshot);
}

/* With CRLF and a terminator. `high_byte` is UTF-16's. */
static size_t encode(uint8_t *output, bool marked, size_t unit, size_t high_byte)
{
    size_t size = 0;
    if (marked && unit == 1) {
        memcpy(output, (const uint8_t[]){0xef, 0xbb, 0xbf}, size = 3);
    } else if (marked) {
        output[high_byte] = 0xfe;
        output[!high_byte] = 0xff;
        size = 2;
    }
    const char *text = unit == 1 ? vma_dump : replaced(vma_dump, "\xc3\xa9", "\xe9");
    for (size_t at = 0; at <= strlen(text); at++) {
        for (int part = text[at] != '\n'; part < 2; part++, size += unit) {
            output[size + high_byte] = 0;
            output[size + (unit == 2 && !high_byte)] = part ? (uint8_t)text[at] : '\r';
        }
    }
    return size;
}

static void the_encoding_changes_nothing(void **state)
{
    (void)state;
    json_t *clean = read_well(vma_dump, strlen(vma_dump));
    for (size_t form = 0; form < 6; form++) {
        uint8_t bytes[4 * sizeof vma_dump];
        json_t *snapshot = read_well(bytes, encode(bytes, form & 1, form < 2 ? 1 : 2, form >= 4));
        assert_true(json_equal(snapshot, clean));
        json_decref(snapshot);
    }
    json_decref(clean);
}

static void bad_input_is_refused_with_its_cause(void **state)
{
    (void)state;
    stw_file_contents file = read_file(version_1);
    const char *stored = (const char *)file.bytes;
    const char *const cases[][4] = {
        {stored, "snapshot\":1", "snapshot\":2", "is of version 2"},
        {stored, "\"total\"", "\"other\"", "\"total\" is missing"},
        {stored, "\"block\":2", "\"block\":99", "allocations[1]: there is no block 99"},
        {stored, "\"offset\":0", "\"offset\":1", "allocations[0]: it runs past the end of block 1"},
        {stored, "\"offset\":0", "\"offset\":-1", "\"offset\" is negative"},
        {stored, "\"offset\":0", "\"offset\":\"0\"", "\"offset\" is not a whole number"},
        {stored, "\"type\":0", "\"type\":6", "blocks[0]: \"type\" is 6, but there are only 6"},
        {stored, "{\"id\":2,\"size\"", "{\"id\":1,\"size\"", "the id 1 is used twice"},
        {vma_dump, "\"Size\":100,", "\"Size\":101,",
         "DefaultPools, Type 0: the allocation at offset 3900"},
        {vma_dump, "Heap 0", "Heap 7", "MemoryInfo, Heap 7: expected"},
        {vma_dump, "TypeCount\":1", "TypeCount\":2", "\"Type 1\" is missing"},
        {vma_dump, "Vulkan", "Direct3D 12", "the dump is of Direct3D 12"},
        {"x", "x", "{\"Total\":{},\"Heap 0\":{}}", "VMA 2"},
        {"x", "x", "[1]", "neither a Stowage snapshot nor a VMA dump"},
        {"x", "x", "{\"a\":[", "cut short"},
        {"x", "x", "", "empty"}};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++)
        read_badly(replaced(cases[at][0], cases[at][1], cases[at][2]), STOW_ERROR_BAD_DATA,
                   cases[at][3]);

    write_file("bad.json", "{\n\n,}", 5);
    assert_rejected(run_tool("", ARGUMENTS("report", "bad.json", "-o", "no.html")),
                    "bad.json:3: not valid JSON");
    assert_rejected(run_tool("", ARGUMENTS("report", "none.json", "-o", "no.html")), "none.json");
    assert_rejected(run_tool("", ARGUMENTS("report", version_1)), "-o FILE.html is missing");
    assert_rejected(run_tool("", ARGUMENTS("report", version_1, "-o", "none/a.html")),
                    "none/a.html");
    assert_rejected(run_tool("trace 1\nfree 1\n", ARGUMENTS("replay", "-", "--report", "no.html")),
                    ":2:");
    assert_false(file_exists("no.html"));
    release_file(&file);
}

static void an_output_replaces_no_other_argument(void **state)
{
    (void)state;
    static const char trace[] = "trace 1\n";
    write_file("kept", trace, strlen(trace));
    const char *const *const commands[] = {
        ARGUMENTS("report", "kept", "-o", "./kept"),
        ARGUMENTS("replay", "kept", "--report", "kept"),
        ARGUMENTS("replay", "-", "--device", "kept", "--report", "./kept"),
        ARGUMENTS("demo", "--device", "kept", "--image", "kept"),
        ARGUMENTS("demo", "--device", "kept", "--report", "kept"),
        ARGUMENTS("demo", "--image", "new", "--report", "new"),
        ARGUMENTS("demo", "--image", "new", "--report", "./new")};
    for (size_t at = 0; at < STW_COUNT_OF(commands); at++)
        assert_rejected(run_tool(trace, commands[at]), "would replace the file of");

    const int input = open("kept", O_RDONLY);
    const int nowhere = open("/dev/null", O_WRONLY);
    const pid_t process =
        start_tool(ARGUMENTS("replay", "-", "--report", "kept"), input, nowhere, nowhere);
    assert_int_equal(finish_tool(process), 2);
    close(input);
    close(nowhere);
    stw_file_contents kept = read_file("kept");
    assert_string_equal((const char *)kept.bytes, trace);
    release_file(&kept);

    assert_rejected(run_tool("not read", ARGUMENTS("replay", "-", "--report", "none/a.html")),
                    "its folder does not exist");
}

static void a_recorded_spike_between_events_is_charted(void **state)
{
    (void)state;
    static const char trace[] = "trace 1\n#driver version 1\n#driver alloc 1 65536 0\n"
                                "#driver alloc 2 655360 0\n#driver free 2\nframe\nframe\n"
                                "#driver alloc 3 131072 0\n#driver free 3\n";
    assert_succeeded(run_tool(trace, ARGUMENTS("replay", "-", "--report", "page.html")));
    stw_file_contents page = read_file("page.html");
    assert_contains((const char *)page.bytes, "\"recorded\":720896");
    assert_contains((const char *)page.bytes, "\"recorded\":196608");
    release_file(&page);
}

static void input_past_a_limit_is_refused(void **state)
{
    (void)state;
    char *text = calloc(REPORT_MAX_VALUES + 2, 1);
    assert_non_null(text);
    memset(text, '[', REPORT_MAX_DEPTH);
    read_badly(text, STOW_ERROR_BAD_DATA, "cut short");
    text[REPORT_MAX_DEPTH] = '[';
    read_badly(text, STOW_ERROR_OVER_LIMIT, "32 levels of nesting");
    read_badly(replaced(text, "[", "\"\\\"["), STOW_ERROR_BAD_DATA, "cut short");
    memset(text, ',', REPORT_MAX_VALUES + 1);
    read_badly(text, STOW_ERROR_OVER_LIMIT, "10000000 JSON values");
    report_error error;
    assert_null(report_read_bytes(text, (size_t)REPORT_MAX_BYTES + 1, &error));
    assert_result(error.result, STOW_ERROR_OVER_LIMIT);
    free(text);
}

static void damage_gives_a_snapshot_or_a_cause(void **state)
{
    (void)state;
    stw_file_contents file = read_file(version_1);
    uint64_t seed = 3;
    for (int round = 0; round < 600; round++) {
        char text[16384];
        const size_t size = (size_t)snprintf(text, sizeof text, "%s",
                                             round % 3 ? vma_dump : (const char *)file.bytes);
        text[random_below(&seed, size)] = "019-x{[\"\xff"[random_below(&seed, 10)];
        report_error error;
        json_t *snapshot = report_read_bytes(text, size, &error);
        assert_int_equal(snapshot == NULL, error.cause[0] != '\0');
        json_decref(snapshot);
    }
    release_file(&file);
}

static void a_report_has_the_very_peak_and_leaves_the_replay_as_it_was(void **state)
{
    (void)state;
    const char *trace = BUNDLED_TRACE("busy-region");
    json_t *plain = json_incref(run_tool("", ARGUMENTS("replay", trace, "--json"))->json);
    const tool_run *run =
        run_tool("", ARGUMENTS("replay", trace, "--json", "--report", "page.html"));
    assert_succeeded(run);
    assert_true(json_equal(run->json, plain));

    json_t *page = read_page();
    const json_t *outline = json_array_get(page, 0);
    const json_t *chart = json_object_get(outline, "run");
    uint64_t live = 0;
    uint64_t held = 0;
    for (size_t at = 0; at < length(chart, "points"); at++) {
        live = stw_max(live, integer_at(item(chart, "points", at), "live"));
        held = stw_max(held, integer_at(item(chart, "points", at), "held"));
    }
    assert_in_range(length(chart, "points"), 1024, 2049);
    assert_int_equal(live, integer_at(plain, "peak_live"));
    assert_int_equal(held, integer_at(plain, "peak_held"));

    json_t *peak = snapshot_at(page, length(outline, "moments") - 1);
    const json_t *printed = json_object_get(plain, "domains_at_peak");
    for (size_t at = 0; at < length(peak, "domains"); at++) {
        const json_t *domain = item(peak, "domains", at);
        const char *name = json_string_value(json_object_get(domain, "name"));
        const char *const keys[] = {"live", "rounding", "slack", "padding"};
        for (size_t key = 0; key < STW_COUNT_OF(keys) && integer_at(domain, "held"); key++)
            assert_int_equal(integer_at(domain, keys[key]),
                             integer_at(json_object_get(printed, name), keys[key]));
    }
    assert_true(length(peak, "allocations") > 0);
    json_decref(peak);
    json_decref(page);
    json_decref(plain);
}

static void a_replay_reports_its_marks_budget_and_recording(void **state)
{
    (void)state;
    char trace[1024] = "trace 1\n#driver version 1\n#driver alloc 1 67108864 0\n"
                       "alloc 7 5242880 256 image target\nalloc 9 100 4 buffer geometry\nfree 7\n"
                       "frame\nmark </script>\xff\n";
    for (int mark = 0; mark < 10; mark++)
        snprintf(trace + strlen(trace), sizeof trace - strlen(trace), "mark again\n");
    assert_succeeded(
        run_tool(trace, ARGUMENTS("replay", "-", "--budget", "64MiB", "--report", "page.html")));
    json_t *page = read_page();
    const json_t *outline = json_array_get(page, 0);
    assert_int_equal(length(outline, "moments"), 11 + 2);
    assert_json(item(outline, "moments", 0), "label", "\"</script>\\\\xff\"");
    assert_json(item(outline, "moments", 0), "recorded", "67108864");
    assert_json(item(outline, "moments", 10), "label", "\"again (10)\"");
    assert_json(item(outline, "moments", 12), "line", "5");
    assert_json(item(json_object_get(outline, "run"), "points", 1), "budget", "67108864");
    json_t *last_mark = snapshot_at(page, 10);
    assert_int_equal(length(last_mark, "allocations"), 1);
    assert_json(item(last_mark, "allocations", 0), "name", "\"buffer 9\"");
    json_decref(last_mark);
    json_decref(page);
}

/* The size of the page of 2,000 allocations, of which one is replaced before each mark. */
static size_t size_of_page(int marks)
{
    FILE *trace = fopen("marks.trace", "w");
    fputs("trace 1\n", trace);
    for (int id = 1; id <= 2000; id++)
        fprintf(trace, "alloc %d 4096 16 buffer uniform\n", id);
    for (int id = 1; id <= marks; id++)
        fprintf(trace, "free %d\nalloc %d 1024 16 buffer uniform\nmark m\n", id, id);
    fclose(trace);
    assert_succeeded(run_tool("", ARGUMENTS("replay", "marks.trace", "--report", "page.html")));
    stw_file_contents page = read_file("page.html");
    const size_t size = page.size;
    release_file(&page);
    return size;
}

static void a_mark_costs_the_page_only_what_changed(void **state)
{
    (void)state;
    const size_t with_one = size_of_page(1);
    assert_in_range(size_of_page(51), 0, with_one + 50 * STOW_KIB(4));
}

static void a_pipe_gives_the_same_page_as_a_file(void **state)
{
    (void)state;
    static const char trace[] = "trace 1\nalloc 1 9000000 4 buffer geometry\nfree 1\nmark m\n";
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], trace, strlen(trace)), strlen(trace));
    close(ends[1]);
    const int nowhere = open("/dev/null", O_WRONLY);
    const pid_t process =
        start_tool(ARGUMENTS("replay", "-", "--report", "page.html"), ends[0], nowhere, nowhere);
    assert_int_equal(finish_tool(process), 0);
    close(ends[0]);
    close(nowhere);
    json_t *piped = read_page();
    assert_succeeded(run_tool(trace, ARGUMENTS("replay", "-", "--report", "page.html")));
    json_t *page = read_page();
    assert_true(json_equal(json_array_get(piped, 0), json_array_get(page, 0)));
    json_decref(piped);
    json_decref(page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_1_snapshot_opens),
        cmocka_unit_test(a_vma_dump_becomes_a_snapshot),
        cmocka_unit_test(the_vma_sample_adds_up),
        cmocka_unit_test(the_encoding_changes_nothing),
        cmocka_unit_test(bad_input_is_refused_with_its_cause),
        cmocka_unit_test(an_output_replaces_no_other_argument),
        cmocka_unit_test(a_recorded_spike_between_events_is_charted),
        cmocka_unit_test(input_past_a_limit_is_refused),
        cmocka_unit_test(damage_gives_a_snapshot_or_a_cause),
        cmocka_unit_test(a_report_has_the_very_peak_and_leaves_the_replay_as_it_was),
        cmocka_unit_test(a_mark_costs_the_page_only_what_changed),
        cmocka_unit_test(a_pipe_gives_the_same_page_as_a_file),
        cmocka_unit_test(a_replay_reports_its_marks_budget_and_recording),
    };
    scratch_enter();
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_remove();
    return failed;
}
