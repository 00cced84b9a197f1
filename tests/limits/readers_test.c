/* Past the limits in docs/limits.md, a reader stops at once and names the cause. */
#include "base/file.h"
#include "report/reader.h"
#include "trace/trace.h"

#include <stowage/sim_profile.h>
#include <stowage/texture_file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Last, since the headers above have parameters named like its globals. */
#include "pipeline/setting.h"

/* `start`, then `piece` so many times. The caller frees it. */
static char *repeat(const char *start, const char *piece, size_t times)
{
    const size_t start_size = strlen(start);
    const size_t piece_size = strlen(piece);
    char *text = calloc(start_size + piece_size * times + 1, 1);
    assert_non_null(text);
    memcpy(text, start, start_size + 1);
    for (size_t at = 0; at < times; at++)
        memcpy(text + start_size + at * piece_size, piece, piece_size + 1);
    return text;
}

typedef struct trace_ending {
    stow_result result;
    uint64_t line;
    uint64_t bytes_read;
} trace_ending;

static trace_ending read_trace(FILE *file, const char *cause)
{
    assert_non_null(file);
    trace_reader *reader = trace_reader_create(file);
    assert_non_null(reader);
    trace_event event;
    trace_ending ending;
    do
        ending.result = trace_read(reader, &event);
    while (ending.result == STOW_OK && event.type != TRACE_END);
    assert_non_null(strstr(trace_error(reader), cause));
    ending.line = trace_line(reader);
    ending.bytes_read = trace_bytes_read(reader);
    trace_reader_destroy(reader);
    fclose(file);
    return ending;
}

static trace_ending read_repeated(const char *start, const char *piece, size_t times,
                                  const char *cause)
{
    char *text = repeat(start, piece, times);
    const trace_ending ending = read_trace(fmemopen(text, strlen(text), "rb"), cause);
    free(text);
    return ending;
}

static void no_line_of_a_trace_is_endless(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"trace 1\n#", "x"}, {"trace 1\n", " "}, {"trace 1\nframe", "\t"}, {"trace 1\nfree ", "0"}};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        const trace_ending ending = read_repeated(cases[at][0], cases[at][1],
                                                  (size_t)2 * TRACE_MAX_RAW_LINE, "longer than");
        assert_result(ending.result, STOW_ERROR_OVER_LIMIT);
        assert_int_equal(ending.line, 2);
        assert_true(ending.bytes_read <= TRACE_MAX_RAW_LINE + STOW_KIB(64));
    }
    assert_ok(read_repeated("trace 1\n", "#", TRACE_MAX_RAW_LINE, "").result);
    assert_true(read_trace(fopen("/dev/zero", "rb"), "a zero byte").bytes_read <= STOW_KIB(64));
}

static void marks_are_limited(void **state)
{
    (void)state;
    const trace_ending ending =
        read_repeated("trace 1\n", "mark a\n", TRACE_MAX_MARKS + 9, "more than 1048576 marks");
    assert_result(ending.result, STOW_ERROR_OVER_LIMIT);
    assert_int_equal(ending.line, 1 + TRACE_MAX_MARKS + 1);
}

static void deep_profiles_are_refused(void **state)
{
    (void)state;
    const char *const pieces[] = {"[", "{\"a\":"};
    for (size_t at = 0; at < STW_COUNT_OF(pieces); at++) {
        char *text = repeat("", pieces[at], 100000);
        stow_sim_profile profile;
        assert_result(stow_sim_profile_parse(&host.host, NULL, text, strlen(text), &profile),
                      STOW_ERROR_BAD_DATA);
        assert_logged(&host, "depth");
        free(text);
    }
}

/* By each reader of whole files, and with no memory taken for the contents. */
static void assert_refused_unread(const char *path, stow_result expected, const char *cause)
{
    const uint64_t allocations = stw_load(&host.allocations_made);
    stow_sim_profile profile;
    assert_result(stow_sim_profile_load(&host.host, path, &profile), expected);
    assert_logged(&host, cause);
    stow_shader shader;
    assert_result(stow_shader_load(pipelines, path, &shader), expected);
    assert_logged(&host, cause);
    assert_int_equal(stw_load(&host.allocations_made), allocations);
    report_error error;
    assert_null(report_read_file(path, &error));
    assert_non_null(strstr(error.cause, cause));
    stow_texture_file *texture;
    assert_result(stow_texture_file_load(&(stow_texture_file_desc){.path = path, .host = host.host},
                                         &texture),
                  expected);
    assert_logged(&host, cause);
}

static void make_sparse_file(const char *path)
{
    write_file(path, "", 0);
    assert_int_equal(truncate(path, (off_t)STOW_GIB(5)), 0);
}

static void huge_and_endless_files_are_not_read(void **state)
{
    (void)state;
    run(0, 1);
    make_sparse_file(cache_path);
    start();
    assert_logged(&host, "over the limit");

    make_sparse_file("huge");
    assert_refused_unread("huge", STOW_ERROR_OVER_LIMIT, "over the limit");
    assert_refused_unread("/dev/zero", STOW_ERROR_IO, "not a regular file");
    assert_int_equal(mkfifo("pipe", 0600), 0);
    assert_refused_unread("pipe", STOW_ERROR_IO, "not a regular file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_line_of_a_trace_is_endless),
        cmocka_unit_test(marks_are_limited),
        SETTING_TEST(deep_profiles_are_refused),
        SETTING_TEST(huge_and_endless_files_are_not_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
