/* Giving memory back, or taking it over, where that needs more of it for a moment. */
#include "base/bits.h"
#include "base/clock.h"
#include "support/fixture.h"

enum {
    TEXTURES = 48,
    CATEGORY = 1,
    LAG = 2
};

static stow_image textures[TEXTURES];

static stow_frame begin_lagging_frame(void)
{
    advance(&graphics, stw_excess(stow_sim_get_pending(rig.sim, graphics.handle), LAG));
    return begin_frame();
}

static void submit_frame(stow_frame frame)
{
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
}

static void run_frames(int count)
{
    while (count--)
        submit_frame(begin_lagging_frame());
}

static void open_for_textures(const char *profile)
{
    open_sim(SIM(.profile_name = profile, .skip_contents = true,
                 .features = STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_DESCRIPTOR_INDEXING),
             BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
}

/* From 0.3 to 85 MiB. The quarter of the largest is more than any cap's headroom. */
static void create_textures(bool bindless)
{
    for (uint32_t at = 0; at < TEXTURES; at++) {
        const uint32_t side = at == 1 ? 4096 : 256U << at % 4;
        const stow_texture_desc desc = {.image = {.format = RGBA,
                                                  .width = side,
                                                  .height = side,
                                                  .mip_count = STOW_ALL_MIPS,
                                                  .memory.category = CATEGORY},
                                        .bindless = bindless};
        assert_ok(stow_texture_create(context, &desc, &textures[at]));
    }
}

static void destroy_textures(void)
{
    for (uint32_t at = 0; at < TEXTURES; at++)
        assert_ok(stow_image_destroy(context, textures[at]));
}

/* This pins them. */
static uint32_t count_local_textures(void)
{
    uint32_t count = 0;
    for (uint32_t at = 0; at < TEXTURES; at++)
        count += image_info(textures[at]).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    return count;
}

static VkDeviceSize video_memory(void)
{
    return books().heaps[0].held;
}

static void set_budget(VkDeviceSize budget)
{
    assert_ok(stow_sim_set_heap(rig.sim, 0, &(stow_sim_heap_state){.budget = budget}));
}

static void a_level_swap_strands_nothing_that_is_pinned_later(void **state)
{
    (void)state;
    for (int bindless = 0; bindless < 2; bindless++) {
        open_for_textures("discrete");
        create_textures(bindless);
        set_budget(video_memory() + video_memory() / 16);
        run_frames(4);
        const stow_frame frame = begin_lagging_frame();
        destroy_textures();
        create_textures(bindless);
        assert_int_equal(count_local_textures(), TEXTURES);
        submit_frame(frame);
        destroy_textures();
        close_sim();
    }
}

typedef enum limit {
    DOMAIN_CAP,
    CATEGORY_CAP,
    HEAP_CAP,
    BUDGET,
    LIMITS
} limit;

static void set_limit(limit kind, VkDeviceSize bytes)
{
    switch (kind) {
    case DOMAIN_CAP: assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, bytes)); break;
    case CATEGORY_CAP: assert_ok(stow_set_category_cap(context, CATEGORY, bytes)); break;
    case HEAP_CAP: assert_ok(stow_set_heap_cap(context, 0, bytes)); break;
    default: set_budget(bytes); break;
    }
}

static VkDeviceSize counted_by(limit kind)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    return kind == CATEGORY_CAP ? stats.total.live : video_memory();
}

static void drop_mips_under(limit kind)
{
    const VkDeviceSize before = counted_by(kind);
    const VkDeviceSize lowered = before / 2;
    const VkDeviceSize largest_image = STOW_MIB(22);
    VkDeviceSize most = before + STOW_MIB(16) + largest_image;
    for (uint32_t number = 0, dropped = 0; dropped < TEXTURES; number++) {
        assert_true(number < 20);
        /* Setting it again must not raise what drops may take. */
        set_limit(kind, lowered);
        const stow_frame frame = begin_lagging_frame();
        most = counted_by(kind) <= lowered ? lowered : most;
        dropped = 0;
        for (uint32_t at = 0; at < TEXTURES; at++) {
            const stow_result result = stow_texture_set_first_mip(context, textures[at], 1, NULL);
            assert_true(result == STOW_OK || result == STOW_TRY_AGAIN);
            assert_true(kind == BUDGET || counted_by(kind) <= most);
            dropped += result == STOW_OK;
        }
        submit_frame(frame);
    }
    run_frames(LAG + 2);
    assert_true(counted_by(kind) <= lowered);
}

static void mips_can_be_dropped_under_a_lowered_limit(void **state)
{
    (void)state;
    for (limit kind = 0; kind < LIMITS; kind++) {
        for (int unified = 0; unified < 2; unified++) {
            open_for_textures(unified ? "unified" : "discrete");
            create_textures(unified);
            run_frames(1);
            drop_mips_under(kind);
            assert_int_equal(count_local_textures(), TEXTURES);
            destroy_textures();
            close_sim();
        }
    }
}

static void a_lowered_cap_lets_in_only_what_shrinks(void **state)
{
    (void)state;
    open_for_textures("discrete");
    stow_image target;
    const stow_image_desc desc = {.format = RGBA, .width = 2048, .height = 2048};
    assert_ok(stow_target_create(context, &desc, &target));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TARGET, STOW_MIB(8)));
    assert_refused(stow_target_create(context, &desc, &(stow_image){0}), OVER_CAP, "of its cap");
    assert_refused(stow_image_resize(context, target, 2049, 2048), OVER_CAP, "of its cap");
    assert_ok(stow_image_resize(context, target, 1024, 1024));
    assert_ok(stow_image_destroy(context, target));
    close_sim();
}

static void a_texture_in_host_memory_stays_there_when_it_drops_mips(void **state)
{
    (void)state;
    open_for_textures("discrete");
    assert_ok(stow_set_heap_cap(context, 2, 1));
    assert_ok(stow_set_heap_cap(context, 0, 1));
    create_textures(false);
    assert_ok(stow_texture_set_first_mip(context, textures[1], 1, NULL));
    assert_int_equal(count_local_textures(), 0);
    destroy_textures();
    close_sim();
}

static void open_with_uniform_cap(tracking how, uint32_t wait_milliseconds)
{
    open_sim(SIM(.skip_contents = true, .tuning.staging_wait_milliseconds = wait_milliseconds),
             how);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_UNIFORM, STOW_MIB(48)));
}

static stow_result reserve(stow_frame frame, size_t size)
{
    return stow_frame_reserve(context, frame, NO_BINDING, size, 0, &(stow_push){0});
}

static void run_frame_with_pushes(size_t first, size_t second)
{
    const stow_frame frame = begin_frame();
    assert_ok(reserve(frame, first));
    assert_ok(reserve(frame, second));
    queue_submit(&graphics, VK_NULL_HANDLE);
    assert_ok(stow_frame_end(context, frame));
}

static void a_heap_that_is_too_small_makes_way_for_its_first_push(void **state)
{
    (void)state;
    open_with_uniform_cap(BY_SEMAPHORE, 0);
    for (int number = 0; number < 4; number++)
        run_frame_with_pushes(STOW_MIB(20), 64);
    run_frame_with_pushes(STOW_MIB(40), 64);
    close_sim();
}

static void a_spike_does_not_stand_in_the_way_of_the_next(void **state)
{
    (void)state;
    for (int between = 0; between < 4; between++) {
        open_with_uniform_cap(BY_SEMAPHORE, 0);
        run_frame_with_pushes(64, STOW_MIB(20));
        for (int number = 0; number < between; number++)
            run_frame_with_pushes(64, 64);
        run_frame_with_pushes(64, STOW_MIB(40));
        close_sim();
    }
}

static void finish_a_frame_once_awaited(void *given_up)
{
    while (!CALLS(WaitSemaphores) && !stw_load((stw_atomic_u32 *)given_up))
        stw_sleep_ns(STW_NS_PER_MS);
    stow_sim_advance(rig.sim, graphics.handle, 1);
}

static void a_push_waits_for_no_more_frames_than_it_needs(void **state)
{
    (void)state;
    open_with_uniform_cap(BY_SEMAPHORE, 60000);
    stow_sim_hold(rig.sim, true);
    run_frame_with_pushes(STOW_MIB(30), 64);
    run_frame_with_pushes(64, 64);
    stw_atomic_u32 given_up = 0;
    stw_thread gpu;
    assert_true(stw_thread_start(&gpu, finish_a_frame_once_awaited, (void *)&given_up));
    const stow_frame frame = begin_frame();
    const stow_result result = reserve(frame, STOW_MIB(30));
    stw_store(&given_up, 1);
    stw_thread_join(&gpu);
    assert_ok(result);
    assert_int_equal(stow_sim_get_pending(rig.sim, graphics.handle), 1);
    assert_ok(stow_frame_abandon(context, frame));
    close_sim();
}

static void pushes_wait_once_for_a_gpu_that_is_stuck(void **state)
{
    (void)state;
    open_with_uniform_cap(BY_SEMAPHORE, 20);
    stow_sim_hold(rig.sim, true);
    run_frame_with_pushes(STOW_MIB(30), 64);
    const stow_frame frame = begin_frame();
    assert_refused(reserve(frame, STOW_MIB(30)), OVER_CAP, "frame heap");
    const uint64_t waits = CALLS(WaitSemaphores);
    assert_refused(reserve(frame, STOW_MIB(30)), OVER_CAP, "frame heap");
    assert_int_equal(CALLS(WaitSemaphores), waits);
    assert_ok(stow_frame_abandon(context, frame));
    close_sim();
}

typedef struct job {
    stow_frame frame;
    stow_result result;
} job;

static void push_too_much(void *argument)
{
    job *work = argument;
    work->result = reserve(work->frame, STOW_MIB(30));
}

/* If it did wait, this would not end. */
static void a_push_does_not_wait_for_a_thread_that_waits_for_it(void **state)
{
    (void)state;
    for (int counter = 0; counter < 2; counter++) {
        open_with_uniform_cap(counter ? BY_COUNTER : BY_SEMAPHORE, UINT32_MAX);
        stow_sim_hold(rig.sim, true);
        const stow_frame earlier = begin_frame();
        assert_ok(reserve(earlier, STOW_MIB(30)));
        queue_submit(&graphics, VK_NULL_HANDLE);
        if (counter)
            assert_ok(stow_frame_end(context, earlier));
        job work = {.frame = begin_frame()};
        stw_thread worker;
        assert_true(stw_thread_start(&worker, push_too_much, &work));
        stw_thread_join(&worker);
        assert_result(work.result, STOW_ERROR_OVER_CAP);
        if (!counter)
            assert_ok(stow_frame_end(context, earlier));
        assert_ok(stow_frame_abandon(context, work.frame));
        close_sim();
    }
}

/* Each look through the backlog takes host memory, which is how they are counted. */
static void idle_collections_seldom_look_through_a_long_backlog(void **state)
{
    (void)state;
    open_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    const stow_buffer_region region = {.buffer = make_buffer(4)};
    for (uint32_t word = 0; word < 20000; word++)
        assert_ok(stow_clear_buffer(context, &region, word, NULL));
    stow_image images[2];
    for (int at = 0; at < 2; at++)
        assert_ok(stow_image_create(context, &(stow_image_desc){.format = RGBA, .width = 1},
                                    &images[at]));
    stow_readback readback;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = images[0]}, &readback));
    for (int at = 0; at < 2; at++)
        assert_ok(stow_image_destroy(context, images[at]));
    assert_int_equal(stow_collect_idle(context), 1);

    uint32_t looks = 0;
    for (int call = 0; call < 40; call++) {
        const uint64_t before = stw_load(&rig.host.allocations_made);
        stow_collect_idle(context);
        looks += stw_load(&rig.host.allocations_made) != before;
    }
    assert_in_range(looks, 0, 1);
    assert_ok(stow_readback_release(context, readback));
    assert_ok(stow_buffer_destroy(context, region.buffer));
    close_sim();
}

static bool count_shortage(void *asked, const stow_shortage *shortage)
{
    (void)shortage;
    ++*(uint32_t *)asked;
    return false;
}

static void open_near_a_cap(VkDeviceSize room, uint32_t *asked)
{
    prepare_sim(
        SIM(.profile_name = "mobile", .skip_contents = true, .tuning.staging_size = STOW_MIB(1)),
        BY_OWN_SEMAPHORE);
    rig.desc.evict = count_shortage;
    rig.desc.residency_user = asked;
    start_sim();
    stow_sim_hold(rig.sim, true);
    assert_ok(stow_set_heap_cap(context, 0, room));
}

static void a_past_spike_and_a_burst_of_uploads_evict_nothing(void **state)
{
    (void)state;
    uint32_t asked = 0;
    open_near_a_cap(STOW_MIB(160), &asked);
    for (int number = 0; number < 20; number++) {
        const stow_frame frame = begin_lagging_frame();
        assert_ok(stow_frame_reserve(context, frame, NO_BINDING, number == 5 ? 100 << 20 : 256, 0,
                                     &(stow_push){0}));
        submit_frame(frame);
    }
    close_sim();
    assert_int_equal(asked, 0);

    static const char zeros[4 << 20];
    open_near_a_cap(STOW_MIB(6), &asked);
    const stow_buffer_region whole = {.buffer = make_buffer(sizeof zeros)};
    buffer_info(whole.buffer);
    stow_upload_desc upload = {.data = zeros, .size = 1 << 16, .flags = STOW_UPLOAD_NO_WAIT};
    stow_result result;
    stow_buffer_region part = whole;
    while ((result = stow_upload_buffer(context, &part, &upload, NULL)) == STOW_OK)
        part.offset += 4;
    assert_result(result, STOW_TRY_AGAIN);
    assert_int_equal(asked, 0);
    assert_int_equal(stw_load(&rig.host.errors), 0);

    /* This one could never go through the ring alone. */
    stow_sim_hold(rig.sim, false);
    finish_transfers();
    stow_sim_hold(rig.sim, true);
    upload.size = sizeof zeros;
    assert_refused(stow_upload_buffer(context, &whole, &upload, NULL), OVER_CAP, "staging");
    assert_true(asked > 0);
    assert_ok(stow_buffer_destroy(context, whole.buffer));
    close_sim();
}

static void an_earlier_backlog_does_not_hold_up_a_window_drag(void **state)
{
    (void)state;
    open_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    stow_image target;
    assert_ok(stow_target_create(context, &(stow_image_desc){.format = RGBA, .width = 4}, &target));
    const stow_buffer_region word = {.buffer = make_buffer(4)};
    for (int at = 0; at < 4000; at++)
        assert_ok(stow_clear_buffer(context, &word, 0, NULL));
    assert_ok(stow_image_resize(context, target, 8, 8));
    assert_ok(stow_frame_abandon(context, begin_frame()));
    for (uint32_t number = 0; number < 10; number++) {
        const stow_frame frame = begin_frame();
        assert_in_range(LIVE(IMAGE), 1, 2);
        assert_ok(stow_image_resize(context, target, 2048 - number, 2048));
        assert_ok(stow_frame_abandon(context, frame));
    }
    assert_ok(stow_image_destroy(context, target));
    assert_ok(stow_buffer_destroy(context, word.buffer));
    close_sim();
}

static void a_target_that_shrinks_over_the_budget_stays_in_video_memory(void **state)
{
    (void)state;
    open_for_textures("discrete");
    stow_image target;
    assert_ok(stow_target_create(
        context, &(stow_image_desc){.format = RGBA, .width = 4096, .height = 4096}, &target));
    set_budget(STOW_MIB(32));
    run_frames(1);
    assert_ok(stow_image_resize(context, target, 2048, 2048));
    assert_true(image_info(target).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    assert_ok(stow_image_destroy(context, target));
    close_sim();
}

static bool lift_cap(void *user, const stow_shortage *shortage)
{
    (void)user;
    return stow_set_heap_cap(context, shortage->heap, 0) == STOW_OK;
}

static void at_a_cap_a_large_upload_gets_past_a_steady_stream(void **state)
{
    (void)state;
    static const char zeros[700 << 10];
    for (int evicts = 0; evicts < 2; evicts++) {
        prepare_sim(SIM(.profile_name = "mobile", .skip_contents = true,
                        .tuning.staging_size = STOW_MIB(1)),
                    BY_OWN_SEMAPHORE);
        rig.desc.evict = evicts ? lift_cap : NULL;
        start_sim();
        stow_sim_hold(rig.sim, true);
        const stow_buffer_region whole = {.buffer = make_buffer(sizeof zeros)};
        buffer_info(whole.buffer);
        uint64_t progress = 0;
        const stow_upload_desc small = {zeros, 200 << 10, .flags = STOW_UPLOAD_NO_WAIT};
        const stow_upload_desc large = {zeros, sizeof zeros, 0, STOW_UPLOAD_NO_WAIT,
                                        evicts ? NULL : &progress};
        stow_result result = STOW_TRY_AGAIN;
        for (int number = 0; number < 20 && result != STOW_OK; number++) {
            const stow_frame frame = begin_lagging_frame();
            assert_true(stow_upload_buffer(context, &whole, &small, NULL) >= STOW_OK);
            if (number == 0)
                assert_ok(stow_set_heap_cap(context, 0, books().heaps[0].held));
            if (number > LAG)
                result = stow_upload_buffer(context, &whole, &large, NULL);
            submit_frame(frame);
        }
        assert_ok(result);
        assert_ok(stow_buffer_destroy(context, whole.buffer));
        close_sim();
    }
}

static void a_refused_staging_buffer_is_no_reason_to_go_on_waiting(void **state)
{
    (void)state;
    static const char zeros[1 << 16];
    prepare_sim(
        SIM(.profile_name = "mobile", .skip_contents = true, .tuning.staging_size = STOW_MIB(1)),
        BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    stow_buffer_region whole = {.buffer = make_buffer(2 * sizeof zeros)};
    buffer_info(whole.buffer);
    assert_ok(stow_set_heap_cap(context, 0, STOW_MIB(5)));
    stow_result result;
    do {
        whole.offset += 4;
        result = stow_upload_buffer(context, &whole,
                                    &(stow_upload_desc){.data = zeros, .size = sizeof zeros}, NULL);
    } while (result == STOW_OK);
    assert_result(result, STOW_TRY_AGAIN);
    assert_true(activity().staging_held > STOW_MIB(1));
    assert_in_range(CALLS(CreateBuffer), 1, 32);
    assert_ok(stow_buffer_destroy(context, whole.buffer));
    close_sim();
}

static void a_resize_does_not_wait_for_frees_that_others_always_take(void **state)
{
    (void)state;
    open_for_textures("discrete");
    assert_ok(stow_set_heap_cap(context, 2, 1));
    stow_image target;
    assert_ok(stow_target_create(
        context, &(stow_image_desc){.format = RGBA, .width = 2560, .height = 1440}, &target));
    stow_buffer buffer = {0};
    for (int number = 0; number <= 20; number++) {
        const stow_frame frame = begin_lagging_frame();
        assert_ok(stow_buffer_destroy(context, buffer));
        buffer = make_buffer(STOW_MIB(6));
        if (number == 10)
            assert_ok(stow_set_heap_cap(context, 0, video_memory() + STOW_MIB(4)));
        if (number == 20)
            assert_ok(stow_image_resize(context, target, 1920, 1080));
        submit_frame(frame);
    }
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_image_destroy(context, target));
    close_sim();
}

static void small_textures_that_drop_mips_at_a_cap_stay_in_video_memory(void **state)
{
    (void)state;
    open_for_textures("discrete");
    assert_ok(stow_set_heap_cap(context, 2, 1));
    const stow_texture_desc desc = {
        .image = {.format = RGBA, .width = 256, .height = 256, .mip_count = STOW_ALL_MIPS}};
    for (uint32_t at = 0; at < TEXTURES; at++)
        assert_ok(stow_texture_create(context, &desc, &textures[at]));
    /* This leaves a hole, and a route by which the next drops need no new block. */
    assert_ok(stow_texture_set_first_mip(context, textures[0], 1, NULL));
    run_frames(30);
    assert_ok(stow_set_heap_cap(context, 0, video_memory()));
    uint32_t left = TEXTURES;
    for (int number = 0; left && number < 100; number++) {
        const stow_frame frame = begin_lagging_frame();
        left = 0;
        for (uint32_t at = 0; at < TEXTURES; at++)
            left += stow_texture_set_first_mip(context, textures[at], 1, NULL) != STOW_OK;
        submit_frame(frame);
    }
    assert_int_equal(left, 0);
    assert_int_equal(count_local_textures(), TEXTURES);
    destroy_textures();
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_level_swap_strands_nothing_that_is_pinned_later),
        cmocka_unit_test(mips_can_be_dropped_under_a_lowered_limit),
        cmocka_unit_test(a_lowered_cap_lets_in_only_what_shrinks),
        cmocka_unit_test(a_texture_in_host_memory_stays_there_when_it_drops_mips),
        cmocka_unit_test(a_heap_that_is_too_small_makes_way_for_its_first_push),
        cmocka_unit_test(a_spike_does_not_stand_in_the_way_of_the_next),
        cmocka_unit_test(a_push_waits_for_no_more_frames_than_it_needs),
        cmocka_unit_test(pushes_wait_once_for_a_gpu_that_is_stuck),
        cmocka_unit_test(a_push_does_not_wait_for_a_thread_that_waits_for_it),
        cmocka_unit_test(idle_collections_seldom_look_through_a_long_backlog),
        cmocka_unit_test(a_past_spike_and_a_burst_of_uploads_evict_nothing),
        cmocka_unit_test(an_earlier_backlog_does_not_hold_up_a_window_drag),
        cmocka_unit_test(a_target_that_shrinks_over_the_budget_stays_in_video_memory),
        cmocka_unit_test(at_a_cap_a_large_upload_gets_past_a_steady_stream),
        cmocka_unit_test(a_refused_staging_buffer_is_no_reason_to_go_on_waiting),
        cmocka_unit_test(a_resize_does_not_wait_for_frees_that_others_always_take),
        cmocka_unit_test(small_textures_that_drop_mips_at_a_cap_stay_in_video_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
