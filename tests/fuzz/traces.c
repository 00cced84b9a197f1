/* Traces: any text through the reader, and any legal trace through the replay. */
#include "base/bits.h"
#include "cli/replay.h"
#include "targets.h"

#include <inttypes.h>
#include <string.h>

static FILE *open_text(const void *text, size_t size)
{
    FILE *file = fmemopen((void *)text, size, "rb");
    assert_non_null(file);
    return file;
}

/* Whether no allocation was refused. */
static bool replay(const void *text, size_t size, const replay_options *options)
{
    FILE *file = open_text(text, size);
    replay_result result;
    assert_int_equal(replay_run(options, file, "input", &result), CLI_OK);
    fclose(file);
    if (result.books.violations)
        fail_msg("%s", result.first_violation.text);
    assert_int_equal(result.books.held, 0);
    assert_true(result.peak_live <= result.books.peak_held);
    assert_true(!result.failed || result.first_failure.text[0]);
    for (size_t at = 0; at < result.marks.count; at++) {
        const replay_reading *reading = &result.marks.items[at].reading;
        assert_in_range(reading->total.live, reading->sample.live, reading->sample.held);
    }
    replay_result_release(&result);
    return !result.failed;
}

static bool read_text(const uint8_t *bytes, size_t size)
{
    if (!size)
        return false;
    FILE *file = open_text(bytes, size);
    trace_reader *reader = trace_reader_create(file);
    assert_non_null(reader);
    trace_event event;
    stow_result result;
    do
        result = trace_read(reader, &event);
    while (result == STOW_OK && event.type != TRACE_END);
    assert_int_equal(result == STOW_OK, !*trace_error(reader));
    for (const char *at = trace_error(reader); *at; at++)
        assert_in_range(*at, ' ', '~');
    assert_in_range(trace_line(reader), 1, size + 1);
    trace_reader_destroy(reader);
    fclose(file);
    if (result == STOW_OK)
        replay(bytes, size, &(replay_options){.groups = true});
    return result == STOW_OK;
}

static void seed_text(fuzz_sink sink)
{
    const char *const traces[] = {
        "trace 1\n# A comment.\nalloc 7 1000 256 buffer geometry\n"
        "alloc 18446744073709551615 5000000 1024 image texture 3\nmark Level one\nfree 7\nframe\n"
        "alloc 7 30 4 buffer staging\nalloc 8 9223372036854775 1 buffer readback\nmark end\n",
        "\xef\xbb\xbfTRACE\t1\r\n#driver version 1\r\n#driver alloc 1 65536 0\r\n"
        "Alloc 1 64 64 BUFFER uniform\r\n\r\n#driver free 1\r\nalloc 2 99 1 image target"};
    for (size_t at = 0; at < STW_COUNT_OF(traces); at++)
        sink(traces[at], strlen(traces[at]));
}

const fuzz_target fuzz_trace = {.name = "trace", .read = read_text, .seed = seed_text};

/* Few mutations of text are legal, so this target spells a legal trace from any bytes: a header
 * that chooses the options, then one step after another. */

enum {
    HEADER_SIZE = 2,
    STEP_SIZE = 6,
    IDS = 64
};

static void write_step(FILE *trace, const uint8_t *step, bool live[IDS])
{
    const unsigned id = step[0] % IDS;
    if (step[0] >= 3 * IDS) {
        /* Frames cost the most, so few steps have enough to age blocks. */
        for (unsigned frame = 0; frame <= (id % 16 == 15 ? 40 : id % 3); frame++)
            fputs("frame\n", trace);
        fputs("mark reading\n", trace);
        return;
    }
    live[id] = !live[id];
    if (!live[id]) {
        fprintf(trace, "free %u\n", id + 1);
        return;
    }
    /* Mostly what a device can hold; the top values go as far as the format allows. */
    const unsigned size_bits = step[1] < 224 ? step[1] % 27U : step[1] - 200U;
    const unsigned alignment_bits = step[3] < 212 ? step[3] % 17U : step[3] - 195U;
    const uint64_t size = (UINT64_C(1) << size_bits) + ((uint64_t)step[2] << size_bits >> 8);
    fprintf(trace, "alloc %u %" PRIu64 " %" PRIu64 " %s %s %u\n", id + 1,
            stw_max(size - (step[4] >> 7), 1), UINT64_C(1) << alignment_bits,
            step[4] & 64 ? "image" : "buffer",
            stow_domain_name((stow_domain)(STOW_DOMAIN_GEOMETRY + step[4] % 64 % 6)), step[5] + 1U);
}

static bool read_steps(const uint8_t *bytes, size_t size)
{
    if (size < HEADER_SIZE)
        return false;
    const replay_options options = {.device = stow_sim_builtin_name(bytes[0] % 8U),
                                    .groups = bytes[0] & 8,
                                    .no_compact = bytes[0] >= 224,
                                    .budget = STOW_MIB(1) * bytes[1]};
    char *text;
    size_t length;
    FILE *trace = open_memstream(&text, &length);
    assert_non_null(trace);
    fputs("trace 1\n", trace);
    bool live[IDS] = {0};
    for (size_t at = HEADER_SIZE; at + STEP_SIZE <= size; at += STEP_SIZE)
        write_step(trace, bytes + at, live);
    fclose(trace);
    const bool whole = replay(text, length, &options);
    free(text);
    return whole;
}

static void seed_steps(fuzz_sink sink)
{
    for (uint64_t device = 0; stow_sim_builtin_name((uint32_t)device); device++) {
        uint8_t bytes[HEADER_SIZE + 60 * STEP_SIZE] = {(uint8_t)(device + device % 2 * 8)};
        uint64_t random = device;
        for (size_t at = HEADER_SIZE; at < sizeof bytes; at++)
            bytes[at] = (uint8_t)random_below(&random, 212);
        sink(bytes, sizeof bytes);
    }
}

const fuzz_target fuzz_replay = {.name = "replay", .read = read_steps, .seed = seed_steps};
