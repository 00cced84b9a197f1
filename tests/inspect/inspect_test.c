#include "base/bits.h"
#include "base/clock.h"
#include "base/file.h"
#include "report/reader.h"
#include "support/fixture.h"

#include <string.h>

typedef struct text_sink {
    char *text;
    size_t size;
    size_t pieces;
    /* Called before each piece is taken; false gives up. */
    bool (*meanwhile)(struct text_sink *sink);
    stow_allocation *allocations;
} text_sink;

static bool collect(void *user, const void *bytes, size_t size)
{
    text_sink *sink = user;
    sink->pieces++;
    if (sink->meanwhile && !sink->meanwhile(sink))
        return false;
    char *grown = realloc(sink->text, sink->size + size + 1);
    assert_non_null(grown);
    sink->text = grown;
    memcpy(sink->text + sink->size, bytes, size);
    sink->text[sink->size += size] = '\0';
    return true;
}

/* Valid for Jansson as it stands, and for the report's reader. */
static json_t *snapshot_through(text_sink *sink)
{
    const char *const categories[] = {NULL, "terrain"};
    assert_ok(stow_write_snapshot(context, &(stow_snapshot_desc){.write = collect,
                                                                 .user = sink,
                                                                 .title = "a title",
                                                                 .category_names = categories,
                                                                 .category_name_count = 2}));
    assert_null(strchr(sink->text, '<'));
    json_t *snapshot = json_loads(sink->text, JSON_REJECT_DUPLICATES, NULL);
    assert_non_null(snapshot);
    report_error error;
    json_decref(report_read_bytes(sink->text, sink->size, &error));
    assert_string_equal(error.cause, "");
    free(sink->text);
    return snapshot;
}

static json_t *snapshot_of(void)
{
    return snapshot_through(&(text_sink){0});
}

static uint64_t number(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "(none)";
}

static json_t *item(const json_t *object, const char *list, size_t index)
{
    json_t *found = json_array_get(json_object_get(object, list), index);
    assert_non_null(found);
    return found;
}

static size_t length(const json_t *object, const char *list)
{
    return json_array_size(json_object_get(object, list));
}

static stow_allocation_info allocate(uint64_t size, stow_allocation_desc desc)
{
    stow_allocation_info info = {0};
    desc.tiling = STOW_TILING_LINEAR;
    stow_allocate(context, &(VkMemoryRequirements){size, 16, UINT32_MAX}, &desc, &info);
    return info;
}

static void free_all(const stow_allocation *allocations, size_t count)
{
    for (size_t at = 0; at < count; at++)
        assert_ok(stow_free(context, allocations[at]));
}

static const json_t *block_of(const json_t *snapshot, const json_t *allocation)
{
    size_t at = 0;
    while (number(item(snapshot, "blocks", at), "id") != number(allocation, "block"))
        at++;
    return item(snapshot, "blocks", at);
}

static void a_snapshot_agrees_with_the_driver(void **state)
{
    (void)state;
    enum {
        COUNT = 1500
    };
    static stow_allocation_info made[COUNT];
    open_sim(SIM(.skip_contents = true), UNTRACKED);
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.name = "cache"}, &pool));
    uint64_t seed = 7;
    for (uint32_t at = 0; at < 3 * COUNT; at++) {
        const uint32_t slot = (uint32_t)random_below(&seed, COUNT);
        char name[16];
        snprintf(name, sizeof name, "%u", slot);
        assert_ok(stow_free(context, made[slot].allocation));
        made[slot] = allocate(random_size(&seed, 21),
                              (stow_allocation_desc){
                                  .domain = (stow_domain)(slot % 4),
                                  .category = slot % 3,
                                  .name = name,
                                  .pool = slot % 7 ? (stow_pool){0} : pool,
                                  .flags = slot % 101 == 1 ? STOW_ALLOCATION_PREFER_DEDICATED : 0});
    }
    json_t *snapshot = snapshot_of();
    const stow_sim_usage device_books = books().total;
    const json_t *total = json_object_get(snapshot, "total");
    assert_int_equal(number(total, "held"), device_books.requested);
    assert_int_equal(number(total, "held") + number(total, "padding"), device_books.held);
    assert_int_equal(length(snapshot, "blocks"), device_books.objects);
    assert_string_equal(text(snapshot, "title"), "a title");
    assert_string_equal(text(item(snapshot, "categories", 1), "name"), "terrain");
    assert_string_equal(text(json_object_get(snapshot, "device"), "name"), "discrete");

    uint64_t live = 0;
    uint64_t rounding = 0;
    for (size_t at = 0; at < length(snapshot, "allocations"); at++) {
        const json_t *allocation = item(snapshot, "allocations", at);
        const json_t *block = block_of(snapshot, allocation);
        const uint64_t slot = strtoul(text(allocation, "name"), NULL, 10);
        stow_sim_memory_info memory;
        assert_true(stow_sim_get_memory(rig.sim, made[slot].memory, &memory));
        assert_int_equal(number(block, "size"), memory.size);
        assert_int_equal(number(block, "type"), made[slot].memory_type);
        assert_string_equal(text(block, "pool_name"), slot % 7 ? "(none)" : "cache");
        assert_int_equal(number(block, "domain"), slot % 7 ? slot % 4 : 0);
        assert_int_equal(number(allocation, "offset"), made[slot].offset);
        assert_int_equal(number(allocation, "size"), made[slot].size);
        assert_int_equal(number(allocation, "category"), slot % 3);
        live += made[slot].size;
        rounding += number(allocation, "rounding");
        assert_ok(stow_free(context, made[slot].allocation));
    }
    assert_int_equal(number(total, "live"), live);
    assert_int_equal(number(total, "rounding"), rounding);
    json_decref(snapshot);
    /* This fails if the snapshot missed anything. */
    assert_ok(stow_pool_destroy(context, pool));
    close_sim();
}

static void what_the_checks_hold_back_is_not_listed(void **state)
{
    (void)state;
    prepare_sim(NULL, UNTRACKED);
    rig.desc.checks = STOW_CHECK_PATTERNS;
    start_sim();
    const stow_allocation_desc mapped = {.domain = STOW_DOMAIN_STAGING};
    assert_ok(stow_free(context, allocate(64, mapped).allocation));
    json_t *snapshot = snapshot_of();
    assert_int_equal(length(snapshot, "allocations"), 0);
    assert_int_equal(number(json_object_get(snapshot, "total"), "allocations"), 0);
    json_decref(snapshot);
    close_sim();
}

static void any_name_stays_text(void **state)
{
    (void)state;
    static char long_name[40000];
    memset(long_name, '"', sizeof long_name - 1);
    const char *const names[][2] = {{"</script><!-- \"a\" \\ \n\t\x01\x7f", NULL},
                                    {"caf\xc3\xa9 \xe2\x80\xa8 \xc2\x9b \xf0\x9f\x8c\xb2", NULL},
                                    {"", NULL},
                                    {long_name, NULL},
                                    {"caf\xe9", "caf\\xe9"},
                                    {"\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80",
                                     "\\xc0\\xaf \\xed\\xa0\\x80 \\xf4\\x90\\x80\\x80"},
                                    {"\xc3\xa9\xe2\x80", "\xc3\xa9\\xe2\\x80"}};
    open_sim(NULL, UNTRACKED);
    for (size_t at = 0; at < STW_COUNT_OF(names); at++) {
        const stow_allocation made =
            allocate(64, (stow_allocation_desc){.name = names[at][0]}).allocation;
        json_t *snapshot = snapshot_of();
        assert_string_equal(text(item(snapshot, "allocations", 0), "name"),
                            names[at][names[at][1] != NULL]);
        json_decref(snapshot);
        free_all(&made, 1);
    }
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        const uint64_t noise[] = {random_next(&seed), random_next(&seed) | 0x8080808080808080U, 0};
        const stow_allocation made =
            allocate(64, (stow_allocation_desc){.name = (const char *)noise}).allocation;
        json_decref(snapshot_of());
        free_all(&made, 1);
    }
    close_sim();
}

enum {
    MANY = 3000
};

static stow_allocation *allocate_many(void)
{
    static stow_allocation made[MANY];
    for (size_t at = 0; at < MANY; at++)
        made[at] = allocate(1000, (stow_allocation_desc){.name = "first"}).allocation;
    return made;
}

static bool replace_the_last(text_sink *sink)
{
    stow_allocation *last = &sink->allocations[MANY - 1];
    if (sink->pieces == 1) {
        free_all(last, 1);
        *last = allocate(5000, (stow_allocation_desc){.name = "late",
                                                      .flags = STOW_ALLOCATION_REQUIRE_DEDICATED})
                    .allocation;
    }
    return true;
}

static void the_callback_may_use_the_context(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    text_sink sink = {.meanwhile = replace_the_last, .allocations = allocate_many()};
    json_t *snapshot = snapshot_through(&sink);
    assert_true(sink.pieces > 5);
    size_t at = 0;
    while (strcmp(text(item(snapshot, "allocations", at), "name"), "late") != 0)
        at++;
    assert_int_equal(number(block_of(snapshot, item(snapshot, "allocations", at)), "size"), 5000);
    json_decref(snapshot);
    free_all(sink.allocations, MANY);
    close_sim();
}

typedef struct churner {
    uint64_t seed;
    stw_atomic_u32 stop;
    stw_thread thread;
} churner;

static void churn(void *user)
{
    churner *job = user;
    stow_allocation made[200] = {{0}};
    for (uint32_t step = 0; !stw_load(&job->stop); step++) {
        stow_allocation *slot = &made[random_below(&job->seed, STW_COUNT_OF(made))];
        stow_free(context, *slot);
        *slot = allocate(random_size(&job->seed, 23),
                         (stow_allocation_desc){.name = step % 2 ? "churn" : NULL})
                    .allocation;
        if (step % 64 == 0)
            stow_memory_tick(context);
    }
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        stow_free(context, made[at]);
}

static void snapshots_are_valid_while_threads_work(void **state)
{
    (void)state;
    open_sim(SIM(.skip_contents = true), UNTRACKED);
    churner jobs[2] = {{.seed = 1}, {.seed = 2}};
    for (size_t at = 0; at < 2; at++)
        assert_true(stw_thread_start(&jobs[at].thread, churn, &jobs[at]));
    for (int busy_snapshots = 0; busy_snapshots < 20;) {
        json_t *snapshot = snapshot_of();
        busy_snapshots += length(snapshot, "allocations") > 100;
        json_decref(snapshot);
    }
    for (size_t at = 0; at < 2; at++) {
        stw_store(&jobs[at].stop, 1);
        stw_thread_join(&jobs[at].thread);
    }
    close_sim();
}

static bool give_up(text_sink *sink)
{
    (void)sink;
    return false;
}

static void a_failure_is_one_message_and_loses_nothing(void **state)
{
    (void)state;
    open_sim(NULL, UNTRACKED);
    const stow_allocation *made = allocate_many();
    text_sink sink = {.meanwhile = give_up};
    assert_result(
        stow_write_snapshot(context, &(stow_snapshot_desc){.write = collect, .user = &sink}),
        STOW_ERROR_IO);
    assert_int_equal(sink.pieces, 1);
    assert_result(stow_write_snapshot(context, NULL), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(
        stow_write_snapshot(context, &(stow_snapshot_desc){.path = "a", .write = collect}),
        STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_write_snapshot(context, &(stow_snapshot_desc){.path = "no-folder/a.json"}),
                  STOW_ERROR_IO);
    assert_logged(&rig.host, "no-folder/a.json");
    assert_int_equal(stw_load(&rig.host.errors), 4);

    const stow_snapshot_desc to_file = {.path = "inspect_test.json"};
    assert_ok(stow_write_snapshot(context, &to_file));
    const uint64_t host_bytes = stw_load(&rig.host.bytes);
    stow_result result = STOW_ERROR_OUT_OF_HOST_MEMORY;
    for (uint32_t nth = 1; result != STOW_OK; nth++) {
        test_host_fail_after(&rig.host, nth);
        result = stow_write_snapshot(context, &to_file);
        assert_result(result,
                      test_host_has_failed(&rig.host) ? STOW_ERROR_OUT_OF_HOST_MEMORY : STOW_OK);
        assert_int_equal(stw_load(&rig.host.errors), 4 + nth - (result == STOW_OK));
        assert_int_equal(stw_load(&rig.host.bytes), host_bytes);
        report_error error;
        json_t *stored = report_read_file(to_file.path, &error);
        assert_int_equal(length(stored, "allocations"), MANY);
        json_decref(stored);
    }
    stw_store(&rig.host.failing_allocation, 0);
    assert_true(stw_file_remove(to_file.path, &(stw_file_error){0}));
    free_all(made, MANY);
    close_sim();
}

static stow_readout next_frame(void)
{
    stow_frame frame;
    assert_ok(stow_frame_begin(context, &frame));
    stow_readout readout;
    const uint64_t host_calls = stw_load(&rig.host.allocations_made);
    stow_get_readout(context, &readout);
    assert_int_equal(stw_load(&rig.host.allocations_made), host_calls);
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    return readout;
}

static void counters_tell_of_the_last_frame(void **state)
{
    (void)state;
    static const char contents[65536];
    open_sim(NULL, UNTRACKED);
    assert_ok(stow_sim_delay(rig.sim, "vkAllocateMemory", 3 * STW_NS_PER_MS));
    stow_buffer buffer;
    assert_ok(stow_buffer_create(
        context,
        &(stow_buffer_desc){.size = sizeof contents, .data = contents, .memory.name = "mesh"},
        &buffer));
    const uint64_t driver_calls = books().allocate_calls;

    const stow_readout busy = next_frame();
    assert_int_equal(busy.frames, 1);
    assert_int_equal(busy.last_frame.uploaded, sizeof contents);
    assert_int_equal(busy.last_frame.driver_calls, driver_calls);
    assert_true(busy.last_frame.slowest_driver_call_ns >= 3 * STW_NS_PER_MS);
    const stow_readout calm = next_frame();
    assert_memory_equal(&calm.last_frame, &(stow_counters){0}, sizeof(stow_counters));
    assert_memory_equal(&calm.since_creation, &busy.last_frame, sizeof(stow_counters));

    stow_sim_hold(rig.sim, true);
    next_frame();
    const stow_allocation_desc old = {.domain = STOW_DOMAIN_GEOMETRY, .name = "old"};
    assert_ok(stow_defer_free(context, allocate(64, old).allocation));
    assert_ok(stow_buffer_get_info(context, buffer, &(stow_buffer_info){0}));
    assert_ok(stow_buffer_destroy(context, buffer));
    /* Its first body is retiring, and its second is not. */
    stow_image target;
    assert_ok(stow_target_create(
        context, &(stow_image_desc){.format = VK_FORMAT_R8G8B8A8_UNORM, 64, 64}, &target));
    stow_image_info first;
    assert_ok(stow_image_get_info(context, target, &first));
    assert_ok(stow_image_resize(context, target, 32, 32));
    assert_ok(stow_allocation_set_name(context, first.allocation, "old"));
    json_t *snapshot = snapshot_of();
    const json_t *activity = json_object_get(snapshot, "activity");
    assert_int_equal(number(activity, "ring_size"), STOW_KIB(256));
    assert_int_equal(number(activity, "pending_destructions"), 3);
    assert_int_equal(length(snapshot, "allocations"), 5);
    for (size_t at = 0; at < 5; at++) {
        const json_t *allocation = item(snapshot, "allocations", at);
        assert_int_equal(json_is_true(json_object_get(allocation, "retiring")),
                         !strcmp(text(allocation, "name"), "old") ||
                             !strcmp(text(allocation, "name"), "mesh"));
    }
    json_decref(snapshot);
    assert_ok(stow_image_destroy(context, target));
    stow_sim_hold(rig.sim, false);
    close_sim();
}

static void counters_tell_of_moves_and_frees(void **state)
{
    (void)state;
    open_sim(SIM(.skip_contents = true), UNTRACKED);
    stow_allocation made[64];
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        made[at] = allocate(STOW_MIB(1), (stow_allocation_desc){.flags = STOW_ALLOCATION_MOVABLE})
                       .allocation;
    assert_ok(stow_set_heap_cap(context, 0, STOW_MIB(32)));
    uint64_t evicted_in_all = 0;
    stow_readout readout;
    for (int frame = 0; frame < 100; frame++) {
        stow_move moves[8];
        uint32_t count;
        stow_counters expected = {0};
        stow_plan_moves(context, NULL, moves, 8, &count);
        for (const stow_move *move = moves; move < moves + count; move++) {
            expected.moved += move->source.size;
            expected.evicted += move->reason == STOW_MOVE_EVICTION ? move->source.size : 0;
            assert_ok(stow_move_commit(context, move));
            assert_ok(stow_free(context, move->destination.allocation));
        }
        stow_memory_tick(context);
        stow_get_readout(context, &readout);
        assert_int_equal(readout.last_frame.moved, expected.moved);
        assert_int_equal(readout.last_frame.evicted, expected.evicted);
        evicted_in_all += expected.evicted;
    }
    const stow_sim_books device_books = books();
    assert_true(evicted_in_all && device_books.free_calls);
    assert_int_equal(readout.since_creation.driver_calls,
                     device_books.allocate_calls + device_books.free_calls);
    free_all(made, STW_COUNT_OF(made));
    close_sim();
}

static void the_line_adds_up_to_what_the_driver_reports(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "limit-4096", .features = STOW_FEATURE_MEMORY_BUDGET,
                 .skip_contents = true),
             UNTRACKED);
    const stow_allocation_info made = allocate(
        STOW_MIB(10) + 16, (stow_allocation_desc){.flags = STOW_ALLOCATION_REQUIRE_DEDICATED});
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = STOW_KIB(3584),
                                       .memoryTypeIndex = made.memory_type};
    VkDeviceMemory foreign;
    assert_int_equal(vk.AllocateMemory(device, &info, NULL, &foreign), VK_SUCCESS);
    stow_memory_tick(context);
    stow_readout readout;
    stow_get_readout(context, &readout);
    assert_string_equal(
        stow_readout_describe(&readout).text,
        "10.0 MiB live, 0.0 MiB slack, 0.1 MiB padding, 1/4096 objects, 3.5 MiB other");
    assert_int_equal(readout.main_budget.usage, books().total.held);
    vk.FreeMemory(device, foreign, NULL);
    free_all(&made.allocation, 1);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_snapshot_agrees_with_the_driver),
        cmocka_unit_test(what_the_checks_hold_back_is_not_listed),
        cmocka_unit_test(any_name_stays_text),
        cmocka_unit_test(the_callback_may_use_the_context),
        cmocka_unit_test(snapshots_are_valid_while_threads_work),
        cmocka_unit_test(a_failure_is_one_message_and_loses_nothing),
        cmocka_unit_test(counters_tell_of_the_last_frame),
        cmocka_unit_test(counters_tell_of_moves_and_frees),
        cmocka_unit_test(the_line_adds_up_to_what_the_driver_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
