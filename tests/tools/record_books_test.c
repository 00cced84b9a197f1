/* From the layer's events to a trace, and from its #driver lines to the replay's figures. */
#include "run_tool.h"

#include "cli/record_books.h"
#include "cli/record_domain.h"
#include "trace/trace.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct recording {
    char path[32];
    record_output output;
    record_books books;
    record_process process;
    char text[1 << 18];
} recording;

static void apply(recording *rig, channel_event event)
{
    event.device = 1;
    record_books_apply(&rig->books, &rig->process, &event);
}

static void happen(recording *rig, channel_event_type type, uint64_t handle)
{
    apply(rig, (channel_event){.type = (uint8_t)type, .handle = handle});
}

static void bind_buffer(recording *rig, uint64_t handle, uint64_t offset, uint64_t size)
{
    happen(rig, CHANNEL_RESOURCE_CREATED, handle);
    apply(rig, (channel_event){.type = CHANNEL_RESOURCE_BOUND,
                               .handle = handle,
                               .binding = {1, offset, size, 4, 0}});
}

/* One device, with memory 1. */
static int begin(void **state)
{
    recording *rig = *state = calloc(1, sizeof *rig);
    assert_non_null(rig);
    snprintf(rig->path, sizeof rig->path, "recording-XXXXXX");
    close(mkstemp(rig->path));
    assert_true(record_output_open(&rig->output, rig->path));
    rig->books.output = &rig->output;
    apply(rig, (channel_event){.type = CHANNEL_DEVICE_CREATED, .device_name = "a\nfree 1"});
    apply(rig, (channel_event){
                   .type = CHANNEL_MEMORY_ALLOCATED, .handle = 1, .memory = {.size = 1 << 20}});
    return 0;
}

static int end(void **state)
{
    recording *rig = *state;
    unlink(rig->path);
    free(rig);
    return 0;
}

/* The lines after those of `begin`. */
static const char *finish(recording *rig)
{
    record_books_end_process(&rig->books, &rig->process);
    record_output_close(&rig->output);
    FILE *file = fopen(rig->path, "rb");
    assert_non_null(file);
    assert_in_range(fread(rig->text, 1, sizeof rig->text, file), 1, sizeof rig->text - 1);
    fclose(file);
    const char *start = "# Device 1: a?free 1\n#driver alloc 1 1048576 0\n";
    assert_contains(rig->text, start);
    return strstr(rig->text, start) + strlen(start);
}

static void aliases_count_once(void **state)
{
    recording *rig = *state;
    bind_buffer(rig, 1, 0, 100);
    bind_buffer(rig, 2, 20, 40);
    bind_buffer(rig, 3, 100, 100);
    happen(rig, CHANNEL_RESOURCE_DESTROYED, 1);
    bind_buffer(rig, 4, 80, 40);
    happen(rig, CHANNEL_RESOURCE_DESTROYED, 2);
    happen(rig, CHANNEL_RESOURCE_DESTROYED, 4);
    happen(rig, CHANNEL_SUBMITTED, 0);
    happen(rig, CHANNEL_RESOURCE_DESTROYED, 3);
    bind_buffer(rig, 1, 0, 8);
    assert_string_equal(finish(rig), "alloc 1 100 4 buffer geometry\n"
                                     "alloc 2 100 4 buffer geometry\n"
                                     "free 1\nfree 2\n"
                                     "alloc 3 200 4 buffer geometry\n"
                                     "frame\nmark frame 1\n"
                                     "free 3\n"
                                     "alloc 4 8 4 buffer geometry\n"
                                     "free 4\n#driver free 1\n");
}

static void live_bytes_cover_the_bound_ones_and_fit_the_memory(void **state)
{
    enum {
        SPAN = 512,
        BUFFERS = 12,
        STEPS = 3000
    };
    recording *rig = *state;
    uint64_t seed = 7;
    uint64_t ranges[BUFFERS][2] = {{0}};
    uint64_t covered[STEPS] = {0};
    for (size_t step = 0; step < STEPS; step++) {
        const uint64_t handle = 1 + random_below(&seed, BUFFERS);
        uint64_t *range = ranges[handle - 1];
        if (range[1]) {
            happen(rig, CHANNEL_RESOURCE_DESTROYED, handle);
            range[1] = 0;
        } else {
            range[0] = random_below(&seed, SPAN - 128);
            range[1] = random_size(&seed, 7);
            bind_buffer(rig, handle, range[0], range[1]);
        }
        bool bound[SPAN] = {0};
        for (size_t at = 0; at < BUFFERS; at++)
            memset(bound + ranges[at][0], true, (size_t)ranges[at][1]);
        for (size_t at = 0; at < SPAN; at++)
            covered[step] += bound[at];
        happen(rig, CHANNEL_PRESENTED, 0);
    }
    finish(rig);

    const size_t size = strlen(rig->text);
    for (size_t page_end = 4096; page_end < size; page_end += 4096)
        assert_int_equal(rig->text[page_end - 1], '\n');
    FILE *file = fopen(rig->path, "rb");
    trace_reader *reader = trace_reader_create(file);
    uint64_t live = 0;
    size_t frames = 0;
    trace_event event;
    do {
        assert_ok(trace_read(reader, &event));
        live += event.type == TRACE_ALLOC ? event.size : 0;
        live -= event.type == TRACE_FREE ? event.size : 0;
        if (event.type == TRACE_FRAME)
            assert_in_range(live, covered[frames++], SPAN);
    } while (event.type != TRACE_END);
    assert_int_equal(frames, STEPS);
    assert_int_equal(live, 0);
    trace_reader_destroy(reader);
    fclose(file);
}

static void with_a_swapchain_only_presents_end_frames(void **state)
{
    recording *rig = *state;
    happen(rig, CHANNEL_SWAPCHAIN_CREATED, 0);
    happen(rig, CHANNEL_SUBMITTED, 0);
    happen(rig, CHANNEL_PRESENTED, 0);
    happen(rig, CHANNEL_DEVICE_DESTROYED, 0);
    happen(rig, CHANNEL_DEVICE_CREATED, 0);
    happen(rig, CHANNEL_SUBMITTED, 0);
    assert_string_equal(finish(rig), "frame\nmark frame 1\n#driver free 1\n# Device 2: \nframe\n");
}

static void a_failed_write_leaves_whole_lines(void **state)
{
    recording *rig = *state;
    for (uint64_t at = 0; at < 100; at++)
        bind_buffer(rig, at + 1, at * 8, 8);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){150, usual.rlim_max});
    record_output_flush(&rig->output);
    setrlimit(RLIMIT_FSIZE, &usual);
    clearerr(stderr);
    assert_true(rig->output.failed);
    assert_string_equal(finish(rig), "alloc 1 8 4 buffer geometry\n");
}

/* Buffers 1 and 2 lie on the same mapped bytes and have every usage, as zink makes them. Their line
 * has left the recorder by the time that the second is drawn from. */
static void draw_from_an_alias(recording *rig)
{
    const uint32_t flags =
        VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    apply(rig,
          (channel_event){.type = CHANNEL_MEMORY_ALLOCATED, .handle = 2, .memory = {64, 0, flags}});
    for (uint64_t handle = 1; handle <= 2; handle++) {
        apply(rig, (channel_event){
                       .type = CHANNEL_RESOURCE_CREATED, .handle = handle, .resource = {0x1ff, 0}});
        apply(rig, (channel_event){.type = CHANNEL_RESOURCE_BOUND,
                                   .handle = handle,
                                   .binding = {2, 0, 64, 4, 0}});
    }
    record_output_flush(&rig->output);
    assert_int_equal(rig->books.unknown_domains, 1);
    apply(rig, (channel_event){.type = CHANNEL_RESOURCE_USED,
                               .handle = 2,
                               .resource = {VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, 0}});
}

static void a_use_revises_a_line_that_is_written(void **state)
{
    recording *rig = *state;
    draw_from_an_alias(rig);
    assert_int_equal(rig->books.unknown_domains, 0);
    assert_contains(finish(rig), "\nalloc 1 64 4 buffer geometry\n");
}

static void a_line_that_went_down_a_pipe_stays_unknown(void **state)
{
    recording *rig = *state;
    record_output_flush(&rig->output);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[1], rig->output.file), rig->output.file);
    draw_from_an_alias(rig);
    assert_int_equal(rig->books.unknown_domains, 1);
    assert_false(rig->output.failed);
    finish(rig);
    close(ends[0]);
    close(ends[1]);
}

static void domains_follow_usage_and_memory(void **state)
{
    (void)state;
    enum {
        LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
        MAPPED = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
        CACHED = MAPPED | VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
        /* The same bits for images. */
        FROM = VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
        TO = VK_BUFFER_USAGE_TRANSFER_DST_BIT
    };
    const uint32_t buffers[][3] = {
        {VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | TO, LOCAL, STOW_DOMAIN_GEOMETRY},
        {VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, LOCAL | MAPPED, STOW_DOMAIN_UNIFORM},
        {VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, LOCAL | CACHED, STOW_DOMAIN_GEOMETRY},
        {VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, MAPPED, STOW_DOMAIN_UNIFORM},
        {VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, CACHED, STOW_DOMAIN_READBACK},
        {FROM | TO, LOCAL | CACHED, STOW_DOMAIN_STAGING},
        {FROM | TO, CACHED, STOW_DOMAIN_READBACK},
    };
    for (size_t at = 0; at < STW_COUNT_OF(buffers); at++)
        assert_int_equal(record_buffer_domain(buffers[at][0], buffers[at][1]), buffers[at][2]);
    assert_int_equal(record_image_domain(TO, false, MAPPED), STOW_DOMAIN_READBACK);
    assert_int_equal(record_image_domain(FROM, false, MAPPED), STOW_DOMAIN_STAGING);
    assert_int_equal(record_image_domain(FROM, true, LOCAL | MAPPED), STOW_DOMAIN_TEXTURE);
}

static void the_replay_shows_what_the_program_held(void **state)
{
    (void)state;
    const char *trace = "trace 1\r\n#DRIVER\tversion  1\r\n#driver alloc 1 1000 0\n"
                        "#driver alloc 2 131072 3\n#driver of the year\n#driver free 1\nmark m";
    const tool_run *run = run_tool(trace, ARGUMENTS("replay", "-", "--json"));
    assert_succeeded(run);
    const json_t *recorded = json_object_get(run->json, "recorded");
    assert_int_equal(integer_at(recorded, "peak_held"), STOW_KIB(192));
    assert_int_equal(integer_at(recorded, "peak_requested"), 132072);
    assert_int_equal(integer_at(recorded, "peak_objects"), 2);
    assert_int_equal(integer_at(recorded, "driver_calls"), 4);
    const json_t *mark = json_object_get(json_object_get(run->json, "marks"), "m");
    assert_int_equal(integer_at(mark, "recorded_held"), STOW_KIB(128));
    assert_contains(run_tool(trace, ARGUMENTS("replay", "-"))->output,
                    "Peak held             192.0 KiB          0 B\n");
}

static void driver_lines_are_comments_unless_their_version_is_known(void **state)
{
    (void)state;
    const tool_run *run = run_tool("trace 1\n#driver free 9\n#driver version 2\n#driver alloc x\n",
                                   ARGUMENTS("replay", "-", "--json"));
    assert_succeeded(run);
    assert_null(json_object_get(run->json, "recorded"));

    const char *const faults[][2] = {
        {"#driver free 9", ":4: #driver id 9 is unknown"},
        {"#driver alloc 1 1 0", ":4: #driver id 1 is repeated"},
        {"#driver alloc 2 1", ":4: the memory type"},
        {"#driver alloc 2 9223372036854775807 0", ":4: the sum of the #driver sizes overflows"},
    };
    for (size_t at = 0; at < STW_COUNT_OF(faults); at++) {
        char trace[128];
        snprintf(trace, sizeof trace, "trace 1\n#driver version 1\n#driver alloc 1 1 0\n%s",
                 faults[at][0]);
        assert_rejected(run_tool(trace, ARGUMENTS("replay", "-")), faults[at][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(aliases_count_once, begin, end),
        cmocka_unit_test_setup_teardown(live_bytes_cover_the_bound_ones_and_fit_the_memory, begin,
                                        end),
        cmocka_unit_test_setup_teardown(with_a_swapchain_only_presents_end_frames, begin, end),
        cmocka_unit_test_setup_teardown(a_failed_write_leaves_whole_lines, begin, end),
        cmocka_unit_test_setup_teardown(a_use_revises_a_line_that_is_written, begin, end),
        cmocka_unit_test_setup_teardown(a_line_that_went_down_a_pipe_stays_unknown, begin, end),
        cmocka_unit_test(domains_follow_usage_and_memory),
        cmocka_unit_test(the_replay_shows_what_the_program_held),
        cmocka_unit_test(driver_lines_are_comments_unless_their_version_is_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
