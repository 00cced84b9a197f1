/* Every kind of limit, crossed with every kind of request and every kind of help. */
#include "base/bits.h"
#include "support/fixture.h"

enum {
    FILLERS = 16,
    FILLER_SIZE = 8 << 20,
    FULL = FILLERS * FILLER_SIZE,
    /* Every request is for about this much. */
    SIZE = 4 << 20,
    SIDE = 1024,
    HEADROOM = FULL / 32,
    CATEGORY = 3
};

typedef enum limit {
    HEAP_CAP,
    DOMAIN_CAP,
    CATEGORY_CAP,
    POOL_CAP,
    BUDGET,
    GUESSED_BUDGET,
    DRIVER,
    LIMITS
} limit;

typedef enum request {
    ALLOCATION,
    DEDICATED,
    SLICE,
    BUFFER,
    IMAGE,
    REQUESTS
} request;

/* What can make room. */
typedef enum help {
    NOTHING,
    PENDING_FREES,
    CALLBACK,
    /* Both, so the callback is not needed. */
    FREES_AND_CALLBACK,
    HELPS
} help;

typedef enum outcome {
    IN_VIDEO_MEMORY,
    /* In host memory, with a warning and a count. */
    SPILLS,
    /* What can move goes to host memory quietly, and what cannot stays in video memory. */
    AWAY_IF_MOVABLE,
    /* Is told to try again, and then gets video memory. */
    WAITS,
    OVER_CAP
} outcome;

/* clang-format off */
static const outcome outcomes[LIMITS][HELPS] = {
    /*                  nothing          pending frees    callback         both */
    [HEAP_CAP]       = {SPILLS,          SPILLS,          WAITS,           WAITS},
    [DOMAIN_CAP]     = {OVER_CAP,        WAITS,           WAITS,           WAITS},
    [CATEGORY_CAP]   = {OVER_CAP,        WAITS,           WAITS,           WAITS},
    [POOL_CAP]       = {OVER_CAP,        WAITS,           WAITS,           WAITS},
    [BUDGET]         = {AWAY_IF_MOVABLE, IN_VIDEO_MEMORY, IN_VIDEO_MEMORY, IN_VIDEO_MEMORY},
    [GUESSED_BUDGET] = {IN_VIDEO_MEMORY, IN_VIDEO_MEMORY, IN_VIDEO_MEMORY, IN_VIDEO_MEMORY},
    [DRIVER]         = {SPILLS,          SPILLS,          WAITS,           WAITS},
};
/* clang-format on */

static struct {
    stow_allocation_desc memory;
    stow_allocation fillers[FILLERS];
    uint32_t given_up;
    uint32_t times_asked;
    /* The callback has nothing to give. */
    bool declines;
    stow_shortage shortage;
} scene;

static void give_up_a_filler(void)
{
    assert_ok(stow_defer_free(context, scene.fillers[scene.given_up++]));
}

static bool evict(void *user, const stow_shortage *shortage)
{
    (void)user;
    scene.times_asked++;
    scene.shortage = *shortage;
    if (scene.declines)
        return false;
    give_up_a_filler();
    return true;
}

static void ignore_move(void *user, const stow_moved *moved)
{
    (void)user;
    (void)moved;
}

static stow_result allocate(VkDeviceSize size, const stow_allocation_desc *desc,
                            stow_allocation_info *info)
{
    return stow_allocate(context, &(VkMemoryRequirements){size, 256, UINT32_MAX}, desc, info);
}

/* A discrete GPU whose video memory is filled exactly to the limit. */
static void open_full(limit kind, bool with_callback)
{
    memset(&scene, 0, sizeof scene);
    prepare_sim(SIM(.skip_contents = true, .tuning.budget_percent = 1,
                    .features = kind == GUESSED_BUDGET ? 0 : STOW_FEATURE_MEMORY_BUDGET),
                BY_OWN_SEMAPHORE);
    rig.desc.evict = with_callback ? evict : NULL;
    rig.desc.moved = ignore_move;
    stow_sim_heap_state heap = {.budget = kind == BUDGET ? FULL : 0};
    if (kind == DRIVER)
        heap = (stow_sim_heap_state){.budget = STOW_GIB(8), .other_usage = STOW_GIB(8) - FULL};
    assert_ok(stow_sim_set_heap(rig.sim, 0, &heap));
    start_sim();

    scene.memory = (stow_allocation_desc){.domain = STOW_DOMAIN_GEOMETRY, .category = CATEGORY};
    if (kind == POOL_CAP)
        assert_ok(stow_pool_create(
            context, &(stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY, .max_size = FULL},
            &scene.memory.pool));
    for (uint32_t at = 0; at < FILLERS; at++) {
        stow_allocation_info info;
        assert_ok(allocate(FILLER_SIZE, &scene.memory, &info));
        scene.fillers[at] = info.allocation;
    }
    assert_ok(stow_set_heap_cap(context, 0, kind == HEAP_CAP ? FULL : 0));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GEOMETRY, kind == DOMAIN_CAP ? FULL : 0));
    assert_ok(stow_set_category_cap(context, CATEGORY, kind == CATEGORY_CAP ? FULL : 0));
}

static void close_scene(void)
{
    while (scene.given_up < FILLERS)
        give_up_a_filler();
    finish_transfers();
    stow_collect_idle(context);
    assert_ok(stow_pool_destroy(context, scene.memory.pool));
    close_sim();
}

/* One of the three ids is set after a success. */
typedef struct made {
    stow_allocation allocation;
    stow_buffer buffer;
    stow_image image;
    VkMemoryPropertyFlags flags;
} made;

static stow_result make(request kind, bool movable, made *thing)
{
    stow_allocation_desc memory = scene.memory;
    memory.flags = movable ? STOW_ALLOCATION_MOVABLE : STOW_ALLOCATION_PINNED;
    if (kind == DEDICATED)
        memory.flags |= STOW_ALLOCATION_PREFER_DEDICATED;
    const stow_buffer_desc buffer = {.size = SIZE, .memory = memory};
    const stow_image_desc image = {.format = RGBA, .width = SIDE, .height = SIDE, .memory = memory};
    stow_allocation_info info = {0};
    stow_result result;
    *thing = (made){0};
    switch (kind) {
    case SLICE: result = stow_slice_create(context, &buffer, &thing->buffer); break;
    case BUFFER: result = stow_buffer_create(context, &buffer, &thing->buffer); break;
    case IMAGE: result = stow_image_create(context, &image, &thing->image); break;
    default: result = allocate(SIZE, &memory, &info);
    }
    thing->allocation = info.allocation;
    thing->flags = info.memory_flags;
    if (thing->buffer.id)
        thing->flags = buffer_info(thing->buffer).memory_flags;
    if (thing->image.id)
        thing->flags = image_info(thing->image).memory_flags;
    return result;
}

static void destroy(const made *thing)
{
    assert_ok(stow_free(context, thing->allocation));
    assert_ok(stow_buffer_destroy(context, thing->buffer));
    assert_ok(stow_image_destroy(context, thing->image));
}

static void submit(stow_frame frame)
{
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
}

static void check_callback(limit kind, help helper)
{
    const bool needed = helper == CALLBACK && kind != GUESSED_BUDGET;
    assert_int_equal(scene.times_asked, needed);
    if (!needed)
        return;
    static const stow_shortage_kind kinds[LIMITS] = {[DOMAIN_CAP] = STOW_SHORTAGE_DOMAIN_CAP,
                                                     [CATEGORY_CAP] = STOW_SHORTAGE_CATEGORY_CAP,
                                                     [POOL_CAP] = STOW_SHORTAGE_POOL_CAP};
    assert_int_equal(scene.shortage.kind, kinds[kind]);
    assert_in_range(scene.shortage.bytes, SIZE, SIZE + HEADROOM);
}

static void check_cell(limit kind, request asked, bool movable, help helper)
{
    const outcome expected = outcomes[kind][helper];
    open_full(kind, helper >= CALLBACK);
    stow_frame frame = begin_frame();
    if (helper == PENDING_FREES || helper == FREES_AND_CALLBACK)
        give_up_a_filler();

    made thing;
    stow_result result = make(asked, movable, &thing);
    if (expected == WAITS) {
        assert_result(result, STOW_TRY_AGAIN);
        submit(frame);
        frame = begin_frame();
        result = make(asked, movable, &thing);
    }
    assert_result(result, expected == OVER_CAP ? STOW_ERROR_OVER_CAP : STOW_OK);
    const bool away = expected == SPILLS || (expected == AWAY_IF_MOVABLE && movable);
    if (result == STOW_OK)
        assert_int_equal(!(thing.flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT), away);
    assert_int_equal(stats().spills, expected == SPILLS);
    assert_int_equal(stw_load(&rig.host.warnings), expected == SPILLS);
    assert_int_equal(stw_load(&rig.host.errors), expected == OVER_CAP);
    check_callback(kind, helper);
    if (kind == HEAP_CAP || kind == DOMAIN_CAP || kind == POOL_CAP)
        assert_int_equal(books().heaps[0].peak_held, FULL);

    destroy(&thing);
    submit(frame);
    close_scene();
}

static void every_request_meets_every_limit(void **state)
{
    const limit kind = *(const limit *)*state;
    for (request asked = 0; asked < REQUESTS; asked++) {
        if (asked == SLICE && kind == POOL_CAP)
            continue;
        for (help helper = 0; helper < HELPS; helper++) {
            check_cell(kind, asked, false, helper);
            check_cell(kind, asked, true, helper);
        }
    }
}

static void only_the_first_spill_is_logged(void **state)
{
    (void)state;
    open_full(HEAP_CAP, false);
    made things[3];
    for (size_t at = 0; at < STW_COUNT_OF(things); at++)
        assert_ok(make(BUFFER, false, &things[at]));
    assert_int_equal(stats().spills, STW_COUNT_OF(things));
    assert_int_equal(stw_load(&rig.host.warnings), 1);
    assert_logged(&rig.host, "went to host memory: heap 0 holds 134217728 of its cap of 134217728");
    for (size_t at = 0; at < STW_COUNT_OF(things); at++)
        destroy(&things[at]);
    close_scene();
}

static void spill_up_to_a_domains_cap(limit kind, VkDeviceSize size, stow_allocation_flags flags)
{
    open_full(kind, false);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GEOMETRY, FULL + size));
    scene.memory.flags = flags;
    stow_allocation_info info;
    assert_ok(allocate(size, &scene.memory, &info));
    assert_int_equal(stats().spills, 1);
    stow_allocation_info refused;
    assert_result(allocate(size, &scene.memory, &refused), STOW_ERROR_OVER_CAP);
    assert_ok(stow_free(context, info.allocation));
    close_scene();
}

/* The odd size meets the cap in memory of its own, but not once it is rounded up to a block. */
static void a_full_heap_spills_for_as_long_as_the_domains_cap_has_room(void **state)
{
    (void)state;
    const limit kinds[] = {HEAP_CAP, DRIVER};
    for (size_t at = 0; at < STW_COUNT_OF(kinds); at++) {
        spill_up_to_a_domains_cap(kinds[at], SIZE, 0);
        spill_up_to_a_domains_cap(kinds[at], SIZE, STOW_ALLOCATION_REQUIRE_DEDICATED);
        spill_up_to_a_domains_cap(kinds[at], SIZE + 4, STOW_ALLOCATION_PREFER_DEDICATED);
    }
    spill_up_to_a_domains_cap(BUDGET, SIZE + 4,
                              STOW_ALLOCATION_PREFER_DEDICATED | STOW_ALLOCATION_WITHIN_BUDGET);
}

static void wait_for_a_hole_in_a_fixed_block(limit kind, help helper)
{
    memset(&scene, 0, sizeof scene);
    prepare_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    rig.desc.evict = helper >= CALLBACK ? evict : NULL;
    start_sim();
    const stow_pool_desc pool = {
        .block_size = FULL, .max_size = kind == POOL_CAP ? FULL : 0, .fixed_blocks = true};
    assert_ok(stow_pool_create(context, &pool, &scene.memory.pool));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GENERAL, kind == DOMAIN_CAP ? FULL : 0));
    stow_allocation_info info;
    for (uint32_t at = 0; at < FILLERS; at++) {
        assert_ok(allocate(FILLER_SIZE, &scene.memory, &info));
        scene.fillers[at] = info.allocation;
    }
    const stow_frame frame = begin_frame();
    if (helper != CALLBACK)
        give_up_a_filler();
    assert_result(allocate(SIZE, &scene.memory, &info), STOW_TRY_AGAIN);
    assert_int_equal(scene.given_up, 1);
    submit(frame);
    assert_ok(allocate(SIZE, &scene.memory, &info));
    assert_ok(stow_free(context, info.allocation));
    close_scene();
}

static void a_full_pool_of_fixed_blocks_lacks_only_a_hole(void **state)
{
    (void)state;
    for (help helper = PENDING_FREES; helper < HELPS; helper++) {
        wait_for_a_hole_in_a_fixed_block(POOL_CAP, helper);
        wait_for_a_hole_in_a_fixed_block(DOMAIN_CAP, helper);
    }
}

static void a_request_waits_for_whichever_heap_will_have_room(void **state)
{
    (void)state;
    const limit kinds[] = {HEAP_CAP, BUDGET, DRIVER};
    for (size_t at = 0; at < STW_COUNT_OF(kinds); at++) {
        for (int at_home = 0; at_home < 2; at_home++) {
            open_full(kinds[at], false);
            scene.memory.flags = STOW_ALLOCATION_WITHIN_BUDGET;
            assert_ok(stow_set_heap_cap(context, 1, SIZE));
            assert_ok(stow_set_heap_cap(context, 2, 1));
            stow_allocation_info spilled;
            assert_ok(allocate(SIZE, &scene.memory, &spilled));
            const stow_frame frame = begin_frame();
            if (at_home)
                give_up_a_filler();
            else
                assert_ok(stow_defer_free(context, spilled.allocation));
            stow_allocation_info info;
            assert_result(allocate(SIZE, &scene.memory, &info), STOW_TRY_AGAIN);
            submit(frame);
            assert_ok(allocate(SIZE, &scene.memory, &info));
            assert_ok(stow_free(context, info.allocation));
            if (at_home)
                assert_ok(stow_free(context, spilled.allocation));
            close_scene();
        }
    }
}

static void nothing_is_evicted_or_awaited_for_a_bad_request(void **state)
{
    (void)state;
    for (limit kind = HEAP_CAP; kind <= POOL_CAP; kind++) {
        open_full(kind, true);
        stow_allocation_info info;
        assert_refused(stow_allocate(context, &(VkMemoryRequirements){SIZE, 3, UINT32_MAX},
                                     &scene.memory, &info),
                       INVALID_ARGUMENT, "power-of-two");
        assert_refused(
            stow_allocate(context, &(VkMemoryRequirements){SIZE, 256, 0}, &scene.memory, &info),
            NO_MEMORY_TYPE, "none of the memory types");
        assert_int_equal(scene.times_asked, 0);
        close_scene();
    }
}

/* Each turn frees a filler and makes another in its place, before the waiting request can. Gives
 * the request's last result. */
static stow_result compete_with_a_filler(uint32_t *turns)
{
    stow_allocation_info filler = {.allocation = scene.fillers[scene.given_up++]};
    stow_result result = STOW_TRY_AGAIN;
    for (*turns = 0; result == STOW_TRY_AGAIN; ++*turns) {
        assert_true(*turns < 100);
        const stow_frame frame = begin_frame();
        if (*turns)
            assert_ok(allocate(FILLER_SIZE, &scene.memory, &filler));
        assert_ok(stow_defer_free(context, filler.allocation));
        /* A request for other memory is not the one that waits, although it is as large. */
        stow_allocation_info bystander;
        assert_ok(
            allocate(SIZE, &(stow_allocation_desc){.domain = STOW_DOMAIN_STAGING}, &bystander));
        assert_ok(stow_free(context, bystander.allocation));
        made thing;
        result = make(ALLOCATION, false, &thing);
        destroy(&thing);
        submit(frame);
    }
    return result;
}

static void trying_again_ends_although_others_always_take_the_room(void **state)
{
    (void)state;
    for (limit kind = DOMAIN_CAP; kind <= POOL_CAP; kind++) {
        for (int with_callback = 0; with_callback < 2; with_callback++) {
            open_full(kind, with_callback);
            scene.declines = true;
            uint32_t turns;
            assert_result(compete_with_a_filler(&turns), STOW_ERROR_OVER_CAP);
            assert_true(turns > 10);
            close_scene();
        }
    }
}

static void frees_that_others_take_do_not_keep_a_request_from_the_callback(void **state)
{
    (void)state;
    const limit kinds[] = {HEAP_CAP, DOMAIN_CAP, CATEGORY_CAP, POOL_CAP, DRIVER};
    for (size_t at = 0; at < STW_COUNT_OF(kinds); at++) {
        open_full(kinds[at], true);
        uint32_t turns;
        assert_ok(compete_with_a_filler(&turns));
        assert_int_equal(turns, 3);
        assert_int_equal(scene.times_asked, 1);
        assert_int_equal(stats().spills, 0);
        close_scene();
    }
}

static void a_request_spills_soon_if_the_callback_has_nothing(void **state)
{
    (void)state;
    const limit kinds[] = {HEAP_CAP, DRIVER};
    for (size_t at = 0; at < STW_COUNT_OF(kinds); at++) {
        open_full(kinds[at], true);
        scene.declines = true;
        uint32_t turns;
        assert_ok(compete_with_a_filler(&turns));
        assert_int_equal(turns, 2);
        assert_int_equal(stats().spills, 1);
        close_scene();
    }
}

/* The budget lacks less than the driver does, which has no use for the 3 MiB that are left. */
static void the_callback_is_asked_again_when_the_driver_refuses_beyond_a_budget(void **state)
{
    (void)state;
    open_full(BUDGET, true);
    const stow_sim_heap_state nearly_full = {.other_usage = STOW_GIB(8) - FULL - STOW_MIB(3)};
    assert_ok(stow_sim_set_heap(rig.sim, 0, &nearly_full));
    stow_frame frame = begin_frame();
    stow_allocation_info info;
    assert_result(allocate(STOW_MIB(10), &scene.memory, &info), STOW_TRY_AGAIN);
    submit(frame);
    frame = begin_frame();
    assert_ok(allocate(STOW_MIB(10), &scene.memory, &info));
    assert_int_equal(stats().spills, 0);
    assert_ok(stow_free(context, info.allocation));
    submit(frame);
    close_scene();
}

static void a_request_in_a_dip_asks_the_callback_only_for_itself(void **state)
{
    (void)state;
    for (int movable = 0; movable < 2; movable++) {
        open_full(BUDGET, true);
        submit(begin_frame());
        assert_ok(stow_sim_set_heap(rig.sim, 0, &(stow_sim_heap_state){.budget = FULL / 2}));
        const stow_frame frame = begin_frame();
        made thing;
        assert_ok(make(ALLOCATION, movable, &thing));
        assert_true(thing.flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
        assert_int_equal(scene.given_up, 1);
        assert_in_range(scene.shortage.bytes, SIZE, SIZE + HEADROOM);
        submit(frame);
        /* Once the fall has lasted, all of it is made up for. */
        for (int number = 0; number < 20; number++)
            submit(begin_frame());
        assert_in_range(stats().heaps[0].live, 1, FULL / 2);
        destroy(&thing);
        close_scene();
    }
}

static void nothing_is_evicted_for_what_is_larger_than_the_cap(void **state)
{
    (void)state;
    for (limit kind = HEAP_CAP; kind <= POOL_CAP; kind++) {
        open_full(kind, true);
        stow_allocation_info info;
        assert_result(allocate(FULL + SIZE, &scene.memory, &info),
                      kind == HEAP_CAP ? STOW_OK : STOW_ERROR_OVER_CAP);
        assert_int_equal(scene.times_asked, 0);
        assert_ok(stow_free(context, info.allocation));
        close_scene();
    }
}

enum {
    CRUMBS = 512,
    CRUMB_SIZE = 32 << 10
};

static stow_allocation crumbs[CRUMBS];

static bool free_one_crumb(void *user, const stow_shortage *shortage)
{
    (void)user;
    (void)shortage;
    assert_ok(stow_free(context, crumbs[scene.times_asked++]));
    return true;
}

static void a_callback_may_give_up_one_small_thing_a_call(void **state)
{
    (void)state;
    memset(&scene, 0, sizeof scene);
    prepare_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    rig.desc.evict = free_one_crumb;
    start_sim();
    const stow_allocation_desc memory = {.category = CATEGORY};
    assert_ok(stow_set_category_cap(context, CATEGORY, (VkDeviceSize)CRUMBS * CRUMB_SIZE));
    stow_allocation_info info;
    for (size_t at = 0; at < CRUMBS; at++) {
        assert_ok(allocate(CRUMB_SIZE, &memory, &info));
        crumbs[at] = info.allocation;
    }
    assert_ok(allocate((VkDeviceSize)CRUMBS * CRUMB_SIZE, &memory, &info));
    assert_int_equal(scene.times_asked, CRUMBS);
    assert_ok(stow_free(context, info.allocation));
    close_sim();
}

static void frees_count_for_a_pool_that_takes_its_minimum(void **state)
{
    (void)state;
    const limit kinds[] = {HEAP_CAP, DOMAIN_CAP, DRIVER};
    for (size_t at = 0; at < STW_COUNT_OF(kinds); at++) {
        open_full(kinds[at], false);
        const stow_pool_desc desc = {
            .domain = STOW_DOMAIN_GEOMETRY, .min_size = FILLER_SIZE, .block_size = SIZE};
        const stow_frame frame = begin_frame();
        give_up_a_filler();
        assert_result(stow_pool_create(context, &desc, &scene.memory.pool), STOW_TRY_AGAIN);
        submit(frame);
        assert_ok(stow_pool_create(context, &desc, &scene.memory.pool));
        close_scene();
    }
}

static void a_budget_sends_no_frame_heap_to_host_memory(void **state)
{
    (void)state;
    open_sim(
        SIM(.profile_name = "rebar", .skip_contents = true, .features = STOW_FEATURE_MEMORY_BUDGET),
        BY_OWN_SEMAPHORE);
    assert_ok(stow_sim_set_heap(rig.sim, 0, &(stow_sim_heap_state){.budget = STOW_MIB(1)}));
    for (int number = 0; number < 8; number++) {
        const stow_frame frame = begin_frame();
        stow_writer writer = stow_frame_writer(context, frame, (stow_binding){0});
        for (int push = 0; push < 10; push++)
            assert_ok(stow_writer_reserve(&writer, STOW_MIB(1), 0, &(stow_push){0}));
        submit(frame);
    }
    assert_int_equal(stats().fallbacks, 0);
    close_sim();
}

static void a_stream_that_gets_served_may_wait_for_ever(void **state)
{
    (void)state;
    open_full(DOMAIN_CAP, false);
    give_up_a_filler();
    for (int number = 0; number < 300; number++) {
        const stow_frame frame = begin_frame();
        made things[3];
        assert_ok(make(ALLOCATION, false, &things[0]));
        assert_ok(make(ALLOCATION, false, &things[1]));
        assert_ok(stow_defer_free(context, things[0].allocation));
        assert_ok(stow_defer_free(context, things[1].allocation));
        assert_result(make(ALLOCATION, false, &things[2]), STOW_TRY_AGAIN);
        submit(frame);
    }
    close_scene();
}

static void asking_often_while_the_gpu_works_is_no_strike(void **state)
{
    (void)state;
    open_full(DOMAIN_CAP, false);
    const stow_frame frame = begin_frame();
    give_up_a_filler();
    made thing;
    for (int tries = 0; tries < 3000; tries++) {
        assert_result(make(ALLOCATION, false, &thing), STOW_TRY_AGAIN);
        stow_collect(context);
    }
    submit(frame);
    assert_ok(make(ALLOCATION, false, &thing));
    destroy(&thing);
    close_scene();
}

static void request_meanwhile(void *result)
{
    made thing;
    *(stow_result *)result = make(ALLOCATION, false, &thing);
    stow_free(context, thing.allocation);
}

/* Runs in the middle of a collection, when the frees after it have been taken from the queue. */
static void request_on_another_thread(void *result)
{
    stw_thread thread;
    assert_true(stw_thread_start(&thread, request_meanwhile, result));
    stw_thread_join(&thread);
}

static void frees_that_another_thread_is_carrying_out_count(void **state)
{
    (void)state;
    for (limit kind = HEAP_CAP; kind <= POOL_CAP; kind++) {
        open_full(kind, true);
        stow_result meanwhile = STOW_ERROR_INVALID_STATE;
        const stow_frame frame = begin_frame();
        assert_ok(stow_defer(context, &(stow_defer_desc){.callback = request_on_another_thread,
                                                         .user = &meanwhile}));
        give_up_a_filler();
        submit(frame);
        stow_collect(context);
        assert_true(meanwhile >= STOW_OK);
        assert_int_equal(scene.times_asked, 0);
        close_scene();
    }
}

static void frees_that_frames_had_no_time_for_come_before_a_new_block(void **state)
{
    (void)state;
    enum {
        BATCH = 250,
        BATCHES_ALIVE = 2
    };
    prepare_sim(SIM(.skip_contents = true, .tuning.frame_budget_microseconds = 1),
                BY_OWN_SEMAPHORE);
    start_sim();
    for (int number = 0; number < 20; number++) {
        const stow_frame frame = begin_frame();
        for (int at = 0; at < BATCH; at++) {
            stow_allocation_info info;
            assert_ok(allocate(STOW_MIB(1), NULL, &info));
            assert_ok(stow_defer_free(context, info.allocation));
        }
        submit(frame);
    }
    assert_in_range(books().total.peak_held, 0, STOW_MIB(BATCH) * BATCHES_ALIVE * 11 / 10);
    close_sim();
}

static void a_cap_counts_what_its_category_had_before(void **state)
{
    (void)state;
    open_full(CATEGORY_CAP, false);
    for (int round = 0; round < 2; round++) {
        made thing;
        assert_ok(stow_set_category_cap(context, CATEGORY, 0));
        assert_ok(make(ALLOCATION, false, &thing));
        assert_ok(stow_set_category_cap(context, CATEGORY, FULL + SIZE));
        assert_refused(make(ALLOCATION, false, &(made){0}), OVER_CAP, "category 3 has 138412032");
        destroy(&thing);
        assert_ok(make(ALLOCATION, false, &thing));
        destroy(&thing);
    }
    close_scene();
}

static void an_integrated_gpu_uses_its_other_heaps_before_the_callback(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    profile.device_type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    profile.memory.memoryHeaps[0].size = STOW_GIB(1);
    memset(&scene, 0, sizeof scene);
    prepare_sim(SIM(.profile = &profile, .skip_contents = true), BY_OWN_SEMAPHORE);
    rig.desc.evict = evict;
    start_sim();
    for (uint32_t at = 0; at < FILLERS; at++) {
        stow_allocation_info info;
        assert_ok(allocate(STOW_MIB(128), NULL, &info));
        scene.fillers[at] = info.allocation;
    }
    assert_int_equal(stats().fallbacks, FILLERS / 2);
    assert_int_equal(scene.times_asked + stats().spills + stw_load(&rig.host.warnings), 0);
    close_scene();
}

#define AT(kind)                                                                                   \
    {                                                                                              \
#kind, every_request_meets_every_limit, .initial_state = &(limit)                          \
        {                                                                                          \
            kind                                                                                   \
        }                                                                                          \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        AT(HEAP_CAP),
        AT(DOMAIN_CAP),
        AT(CATEGORY_CAP),
        AT(POOL_CAP),
        AT(BUDGET),
        AT(GUESSED_BUDGET),
        AT(DRIVER),
        cmocka_unit_test(only_the_first_spill_is_logged),
        cmocka_unit_test(a_full_heap_spills_for_as_long_as_the_domains_cap_has_room),
        cmocka_unit_test(a_full_pool_of_fixed_blocks_lacks_only_a_hole),
        cmocka_unit_test(a_request_waits_for_whichever_heap_will_have_room),
        cmocka_unit_test(nothing_is_evicted_or_awaited_for_a_bad_request),
        cmocka_unit_test(trying_again_ends_although_others_always_take_the_room),
        cmocka_unit_test(frees_that_others_take_do_not_keep_a_request_from_the_callback),
        cmocka_unit_test(a_request_spills_soon_if_the_callback_has_nothing),
        cmocka_unit_test(the_callback_is_asked_again_when_the_driver_refuses_beyond_a_budget),
        cmocka_unit_test(a_request_in_a_dip_asks_the_callback_only_for_itself),
        cmocka_unit_test(nothing_is_evicted_for_what_is_larger_than_the_cap),
        cmocka_unit_test(a_callback_may_give_up_one_small_thing_a_call),
        cmocka_unit_test(frees_count_for_a_pool_that_takes_its_minimum),
        cmocka_unit_test(a_budget_sends_no_frame_heap_to_host_memory),
        cmocka_unit_test(a_stream_that_gets_served_may_wait_for_ever),
        cmocka_unit_test(asking_often_while_the_gpu_works_is_no_strike),
        cmocka_unit_test(frees_that_another_thread_is_carrying_out_count),
        cmocka_unit_test(frees_that_frames_had_no_time_for_come_before_a_new_block),
        cmocka_unit_test(a_cap_counts_what_its_category_had_before),
        cmocka_unit_test(an_integrated_gpu_uses_its_other_heaps_before_the_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
