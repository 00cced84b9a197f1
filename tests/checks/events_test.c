/* The events that a profiler gets, held against what the calls themselves report. */
#include "support/fixture.h"

#include <stdio.h>

enum {
    MOST_EVENTS = 256
};

typedef struct seen_event {
    stow_event_kind kind;
    stow_allocation_info info;
    stow_allocation_info previous;
    stow_domain domain;
    uint32_t category;
    char name[16];
} seen_event;

static seen_event seen[MOST_EVENTS];
static size_t seen_count;

static void remember(void *user, const stow_allocation_event *event)
{
    assert_ptr_equal(user, seen);
    assert_true(seen_count < MOST_EVENTS);
    assert_int_equal(event->previous != NULL, event->kind == STOW_EVENT_MOVED);
    seen_event *copy = &seen[seen_count++];
    *copy = (seen_event){.kind = event->kind,
                         .info = *event->info,
                         .domain = event->domain,
                         .category = event->category};
    if (event->previous)
        copy->previous = *event->previous;
    snprintf(copy->name, sizeof copy->name, "%s", event->name ? event->name : "");
}

static void open_watched(uint32_t checks)
{
    seen_count = 0;
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.allocation_event = remember;
    rig.desc.allocation_event_user = seen;
    rig.desc.checks = checks;
    start_sim();
}

static void assert_same_place(const stow_allocation_info *a, const stow_allocation_info *b)
{
    assert_true(a->memory == b->memory);
    assert_int_equal(a->offset, b->offset);
    assert_int_equal(a->size, b->size);
    assert_int_equal(a->memory_type, b->memory_type);
}

static void assert_last_is(stow_event_kind kind, stow_allocation id,
                           const stow_allocation_info *place)
{
    assert_true(seen_count > 0);
    assert_int_equal(seen[seen_count - 1].kind, kind);
    assert_int_equal(seen[seen_count - 1].info.allocation.id, id.id);
    assert_same_place(&seen[seen_count - 1].info, place);
}

static void a_request_has_two_events_whatever_is_checked(void **state)
{
    (void)state;
    for (int checked = 0; checked < 2; checked++) {
        open_watched(checked ? STOW_CHECK_ALL : 0);
        const stow_allocation_desc desc = {
            .domain = STOW_DOMAIN_STAGING, .category = 9, .name = "rocks"};
        stow_allocation_info info;
        assert_refused(stow_allocate(context, &(VkMemoryRequirements){100, 3, ~0U}, &desc, &info),
                       INVALID_ARGUMENT, "");
        assert_ok(stow_allocate(context, &(VkMemoryRequirements){100, 64, ~0U}, &desc, &info));
        assert_last_is(STOW_EVENT_ALLOCATED, info.allocation, &info);
        assert_ok(stow_free(context, info.allocation));
        assert_last_is(STOW_EVENT_FREED, info.allocation, &info);
        assert_refused(stow_free(context, info.allocation), STALE_ID, "");
        close_sim();

        assert_int_equal(seen_count, 2);
        assert_string_equal(seen[0].name, "rocks");
        for (size_t at = 0; at < seen_count; at++) {
            assert_int_equal(seen[at].domain, STOW_DOMAIN_STAGING);
            assert_int_equal(seen[at].category, 9);
        }
    }
}

static void a_move_is_one_event_from_the_old_place_to_the_new(void **state)
{
    (void)state;
    open_watched(0);
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_GEOMETRY,
                                       .tiling = STOW_TILING_LINEAR,
                                       .flags = STOW_ALLOCATION_MOVABLE,
                                       .category = 4};
    stow_allocation_info made[96];
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        assert_ok(stow_allocate(context, &(VkMemoryRequirements){STOW_KIB(400), 256, ~0U}, &desc,
                                &made[at]));
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        if (at % 6)
            assert_ok(stow_free(context, made[at].allocation));

    const size_t before = seen_count;
    stow_move move;
    uint32_t count = 0;
    for (int round = 0; round < 100 && !count; round++)
        stow_plan_moves(context, &(stow_moves_desc){.thorough = true}, &move, 1, &count);
    assert_int_equal(count, 1);
    assert_ok(stow_move_commit(context, &move));
    assert_ok(stow_free(context, move.destination.allocation));
    assert_int_equal(seen_count, before + 1);
    assert_last_is(STOW_EVENT_MOVED, move.source.allocation, &move.destination);
    assert_same_place(&seen[before].previous, &move.source);

    assert_ok(stow_free(context, move.source.allocation));
    assert_last_is(STOW_EVENT_FREED, move.source.allocation, &move.destination);
    assert_int_equal(seen[seen_count - 1].category, 4);
    for (size_t at = 0; at < STW_COUNT_OF(made); at += 6)
        if (made[at].allocation.id != move.source.allocation.id)
            assert_ok(stow_free(context, made[at].allocation));
    close_sim();
    assert_int_equal(seen_count, 2 * STW_COUNT_OF(made) + 1);
}

static void a_leak_is_freed_with_the_context(void **state)
{
    (void)state;
    open_watched(0);
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){100, 64, ~0U}, NULL, &info));
    queue_close(&graphics);
    stow_destroy(context);
    context = NULL;
    close_sim();
    assert_int_equal(seen_count, 2);
    assert_last_is(STOW_EVENT_FREED, info.allocation, &info);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_has_two_events_whatever_is_checked),
        cmocka_unit_test(a_move_is_one_event_from_the_old_place_to_the_new),
        cmocka_unit_test(a_leak_is_freed_with_the_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
