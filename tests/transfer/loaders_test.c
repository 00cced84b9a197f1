/* Loader threads, and uploads that go in pieces or will not wait. */
#include "base/clock.h"
#include "support/program.h"

enum {
    /* The default cap is eight rings. */
    RING = 128 * 1024,
    LOADERS = 3,
    EACH = 16,
    SIDE = 128,
    SIZE = SIDE * SIDE * TEXEL,
    LARGE_SIDE = 512,
    LARGE = LARGE_SIDE * LARGE_SIDE * TEXEL
};

/* Each asset is another window on this. */
static uint8_t noise[2 * LARGE];
static stow_image textures[LOADERS][EACH];
static stow_buffer meshes[LOADERS][EACH];
static stw_atomic_u32 loaders_done;

static const uint8_t *asset(uint32_t loader, uint32_t nth)
{
    return noise + (size_t)(loader * EACH + nth) * 4096;
}

/* Together the loaders stage six times the default cap. */
static stow_result load(uint32_t loader)
{
    stow_result result = STOW_OK;
    for (uint32_t nth = 0; nth < EACH && result == STOW_OK; nth++) {
        const stow_texture_desc texture = {
            .image = {RGBA, SIDE, .height = SIDE}, .data = asset(loader, nth), .size = SIZE};
        const stow_buffer_desc mesh = {.size = SIZE, .data = asset(loader, nth) + 1};
        result = stow_texture_create(context, &texture, &textures[loader][nth]);
        if (result == STOW_OK)
            result = stow_slice_create(context, &mesh, &meshes[loader][nth]);
    }
    stw_fetch_add(&loaders_done, 1);
    return result;
}

static void check_and_unload(void)
{
    run_frames(1);
    for (uint32_t loader = 0; loader < LOADERS; loader++)
        for (uint32_t nth = 0; nth < EACH; nth++) {
            assert_mip_has(image_info(textures[loader][nth]).handle, 0, asset(loader, nth), SIZE);
            assert_device_has(buffer_info(meshes[loader][nth]).descriptor, asset(loader, nth) + 1);
            assert_ok(stow_image_destroy(context, textures[loader][nth]));
            assert_ok(stow_buffer_destroy(context, meshes[loader][nth]));
        }
    assert_int_equal(stw_load(&rig.host.errors), 0);
    close_sim();
}

typedef enum lending {
    NOTHING_LENT,
    QUEUE_LENT,
    QUEUE_AND_LOCKS_LENT,
    LENDINGS
} lending;

static void open_for_loaders(lending lent)
{
    prepare_sim(SIM(.tuning = {.staging_size = RING, .staging_wait_milliseconds = 20}),
                lent == NOTHING_LENT ? BY_SEMAPHORE : BY_OWN_SEMAPHORE);
    if (lent == NOTHING_LENT)
        rig.desc.queue = VK_NULL_HANDLE;
    if (lent == QUEUE_AND_LOCKS_LENT)
        lend_queue_locks();
    start_sim();
    stw_store(&loaders_done, 0);
}

static void loaders_that_are_joined_before_any_flush_lose_nothing(void **state)
{
    (void)state;
    for (lending lent = 0; lent < LENDINGS; lent++)
        for (int in_frame = 0; in_frame < 2; in_frame++) {
            open_for_loaders(lent);
            const stow_frame frame = in_frame ? begin_frame() : (stow_frame){0};
            run_on_threads(LOADERS, load);
            if (in_frame)
                end_frame_with(frame, VK_NULL_HANDLE);
            check_and_unload();
        }
}

static stow_result load_or_abandon_frames(uint32_t thread)
{
    if (thread < LOADERS)
        return load(thread);
    stow_result result = STOW_OK;
    while (result == STOW_OK && stw_load(&loaders_done) < LOADERS) {
        stow_frame frame;
        result = stow_frame_begin(context, &frame);
        if (result == STOW_OK)
            result = stow_frame_abandon(context, frame);
        stw_sleep_ns(STW_NS_PER_MS);
    }
    return result;
}

static void loaders_lose_nothing_while_the_window_is_minimised(void **state)
{
    (void)state;
    for (lending lent = 0; lent < LENDINGS; lent++) {
        open_for_loaders(lent);
        run_frames(2);
        run_on_threads(LOADERS + 1, load_or_abandon_frames);
        check_and_unload();
    }
}

static stow_result expect_loss(stow_result result)
{
    return result == STOW_ERROR_DEVICE_LOST ? STOW_OK : STOW_ERROR_CHECK_FAILED;
}

static stow_result ask_a_lost_device(uint32_t way)
{
    const stow_buffer_region mesh = {.buffer = meshes[0][0]};
    const stow_image_region texture = {.image = textures[0][0]};
    const stow_upload_desc data = {noise, .size = SIZE};
    stow_reservation reservation;
    stow_buffer buffer;
    switch (way) {
    case 0: return expect_loss(stow_upload_buffer(context, &mesh, &data, NULL));
    case 1: return expect_loss(stow_upload_image(context, &texture, &data, NULL));
    case 2: return expect_loss(stow_reserve_image(context, &texture, 0, &reservation));
    case 3:
        return expect_loss(
            stow_buffer_create(context, &(stow_buffer_desc){.size = 16, .data = noise}, &buffer));
    default: return expect_loss(load(1));
    }
}

static void a_loaders_first_call_after_a_loss_tells_of_it(void **state)
{
    (void)state;
    for (lending lent = 0; lent < LENDINGS; lent++) {
        open_for_loaders(lent);
        meshes[0][0] = make_buffer(SIZE);
        textures[0][0] = make_texture(SIDE, 1, NULL);
        run_frames(1);
        stow_sim_lose_device(rig.sim);
        stow_report_device_lost(context);
        run_on_threads(5, ask_a_lost_device);
        assert_ok(stow_buffer_destroy(context, meshes[0][0]));
        assert_ok(stow_image_destroy(context, textures[0][0]));
        close_sim();
    }
}

static stow_result create_and_destroy(uint32_t loader)
{
    (void)loader;
    stow_buffer mesh;
    const stow_result result = stow_slice_create(context, &(stow_buffer_desc){.size = 16}, &mesh);
    return result == STOW_OK ? stow_buffer_destroy(context, mesh) : result;
}

static void loaders_that_come_and_go_leave_no_host_memory_behind(void **state)
{
    (void)state;
    open_for_loaders(QUEUE_LENT);
    uint64_t after_ten = 0;
    for (uint32_t ended = 1; ended <= 60; ended++) {
        run_on_threads(1, create_and_destroy);
        run_frames(1);
        if (ended == 10)
            after_ten = stw_load(&rig.host.bytes);
    }
    assert_in_range(stw_load(&rig.host.bytes), 1, after_ten + STOW_KIB(256));
    close_sim();
}

/* ---- Reservations that fill staging ---- */

static stow_reservation halves[2];
static void (*rig_lock)(void *user, VkQueue queue);

static stow_result reserve_half(stow_reservation *reservation)
{
    const stow_buffer_region half = {.buffer = meshes[0][0], .size = RING / 2};
    return stow_reserve_buffer(context, &half, 0, reservation);
}

static stow_result hold_half_and_ask_for_more(uint32_t loader)
{
    const stow_result held = reserve_half(&halves[loader]);
    stw_fetch_add(&loaders_done, 1);
    while (stw_load(&loaders_done) < 2)
        stw_sleep_ns(STW_NS_PER_MS);
    if (held != STOW_OK)
        return held;
    return reserve_half(&(stow_reservation){0}) == STOW_TRY_AGAIN ? STOW_OK
                                                                  : STOW_ERROR_CHECK_FAILED;
}

/* The wait has no end here, so a thread that begins it hangs the test. */
static void neither_its_holders_nor_the_flusher_wait_for_a_reservation(void **state)
{
    (void)state;
    prepare_sim(SIM(.tuning = {.staging_size = RING,
                               .staging_cap = RING,
                               .staging_wait_milliseconds = UINT32_MAX}),
                BY_OWN_SEMAPHORE);
    start_sim();
    stw_store(&loaders_done, 0);
    meshes[0][0] = make_buffer(RING);
    run_frames(1);
    run_on_threads(2, hold_half_and_ask_for_more);
    assert_int_equal(reserve_half(&(stow_reservation){0}), STOW_TRY_AGAIN);

    for (uint32_t loader = 0; loader < 2; loader++)
        assert_ok(stow_reservation_cancel(context, &halves[loader]));
    assert_ok(stow_buffer_destroy(context, meshes[0][0]));
    close_sim();
}

static void lock_and_cancel_half(void *user, VkQueue queue)
{
    rig_lock(user, queue);
    assert_ok(stow_reservation_cancel(context, &halves[0]));
    halves[0].id = 0;
}

/* The queue's lock stands for any moment at which another thread may act. */
static void an_upload_gets_the_staging_that_empties_as_it_is_refused(void **state)
{
    (void)state;
    prepare_sim(SIM(.tuning = {.staging_size = RING, .staging_cap = RING}), BY_OWN_SEMAPHORE);
    lend_queue_locks();
    rig_lock = rig.desc.lock_queue;
    rig.desc.lock_queue = lock_and_cancel_half;
    halves[0].id = 0;
    start_sim();
    meshes[0][0] = make_buffer(RING * 3 / 4);
    assert_ok(reserve_half(&halves[0]));
    const stow_upload_desc most = {noise, .size = RING * 3 / 4, .flags = STOW_UPLOAD_NO_WAIT};
    assert_ok(
        stow_upload_buffer(context, &(stow_buffer_region){.buffer = meshes[0][0]}, &most, NULL));
    assert_int_equal(halves[0].id, 0);
    assert_buffer_holds(meshes[0][0], noise, most.size);
    assert_ok(stow_buffer_destroy(context, meshes[0][0]));
    close_sim();
}

/* ---- Uploads that will not wait ---- */

typedef enum limit {
    DEFAULT_STAGING_CAP,
    CALLERS_STAGING_CAP,
    HEAP_CAP,
    LIMITS
} limit;

static void open_under(limit kind)
{
    const VkDeviceSize cap = kind == CALLERS_STAGING_CAP ? 6 * RING : 0;
    open_sim(SIM(.tuning = {SMALL_BLOCKS, .staging_size = RING, .staging_cap = cap}),
             BY_OWN_SEMAPHORE);
    assert_ok(stow_prepare(context, 0));
    /* The host can map every heap but the first. */
    const uint32_t heaps = stow_sim_get_profile(rig.sim)->memory.memoryHeapCount;
    for (uint32_t heap = 1; kind == HEAP_CAP && heap < heaps; heap++)
        assert_ok(stow_set_heap_cap(context, heap, (VkDeviceSize)6 * RING));
}

/* Tries once a frame, beside a steady stream and on a GPU that is two frames behind. */
static stow_result try_until_answered(limit kind, size_t size)
{
    open_under(kind);
    const stow_buffer stream = make_buffer(RING / 4);
    const stow_buffer_desc desc = {
        .size = size, .data = noise, .upload_flags = STOW_UPLOAD_NO_WAIT};
    stow_buffer buffer;
    stow_result result = STOW_TRY_AGAIN;
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < 100 && result == STOW_TRY_AGAIN; number++) {
        const stow_frame frame = begin_frame();
        const stow_upload_desc part = {noise, RING / 4, .flags = STOW_UPLOAD_NO_WAIT};
        assert_true(
            stow_upload_buffer(context, &(stow_buffer_region){.buffer = stream}, &part, NULL) >= 0);
        result = stow_buffer_create(context, &desc, &buffer);
        end_frame_with(frame, VK_NULL_HANDLE);
        while (stow_sim_get_pending(rig.sim, rig.queue) > 2)
            advance(&graphics, 1);
    }
    stow_sim_hold(rig.sim, false);
    if (result == STOW_OK)
        assert_device_has(buffer_info(buffer).descriptor, noise);
    else
        assert_int_equal(stw_load(&rig.host.errors), 1);
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_buffer_destroy(context, stream));
    close_sim();
    return result;
}

static void an_upload_that_will_not_wait_gets_through_if_it_can_fit(void **state)
{
    (void)state;
    for (limit kind = 0; kind < LIMITS; kind++)
        for (size_t rings = 1; rings <= 4; rings++)
            assert_ok(try_until_answered(kind, rings * RING));
    assert_ok(try_until_answered(DEFAULT_STAGING_CAP, sizeof noise));
}

static void an_upload_that_will_not_wait_and_cannot_fit_is_refused(void **state)
{
    (void)state;
    assert_result(try_until_answered(CALLERS_STAGING_CAP, LARGE), STOW_ERROR_OVER_CAP);
    assert_result(try_until_answered(HEAP_CAP, sizeof noise), STOW_ERROR_OVER_CAP);
}

static void set_some_cap(uint64_t *dice)
{
    const VkDeviceSize cap = RING + random_below(dice, (uint64_t)6 * RING);
    const uint32_t heaps = stow_sim_get_profile(rig.sim)->memory.memoryHeapCount;
    const bool on_heaps = random_below(dice, 2);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_STAGING, on_heaps ? 0 : cap));
    for (uint32_t heap = 1; heap < heaps; heap++)
        assert_ok(stow_set_heap_cap(context, heap, on_heaps ? cap : 0));
}

/* Idle staging makes way for new staging, so growing by what is lacking may gain nothing. An upload
 * that went on trading one for the other would run into the driver's fault. */
static void idle_staging_is_not_traded_for_ever_under_a_cap(void **state)
{
    (void)state;
    const stow_sim_fault guard = {"vkCreateBuffer", 100, VK_ERROR_OUT_OF_HOST_MEMORY, true};
    uint64_t dice = 1;
    open_under(DEFAULT_STAGING_CAP);
    const stow_buffer_region region = {.buffer = make_buffer(sizeof noise)};
    for (uint32_t round = 0; round < 300; round++) {
        if (round % 4 == 0)
            set_some_cap(&dice);
        const stow_upload_desc data = {noise, 1 + (size_t)random_below(&dice, (uint64_t)6 * RING),
                                       .flags = random_below(&dice, 4) ? STOW_UPLOAD_NO_WAIT : 0};
        assert_ok(stow_sim_fail(rig.sim, &guard));
        const stow_result result = stow_upload_buffer(context, &region, &data, NULL);
        assert_int_equal(stow_sim_get_faults_fired(rig.sim), 0);
        assert_true(result >= STOW_OK || result == STOW_ERROR_OVER_CAP);
        if (random_below(&dice, 3))
            flush_and_wait();
    }
    assert_ok(stow_buffer_destroy(context, region.buffer));
    close_sim();
}

/* ---- A replacement in the middle of an upload ---- */

static stow_image streamed;
static stow_result (*interruption)(uint32_t thread);

static void lock_nothing(void *user, VkQueue queue)
{
    (void)user;
    (void)queue;
}

/* An upload of many rings submits as it goes. Another thread gets its turn after the first. */
static void interrupt_once(void *user, VkQueue queue)
{
    stow_result (*const job)(uint32_t) = interruption;
    lock_nothing(user, queue);
    interruption = NULL;
    if (job)
        run_on_threads(1, job);
}

static stow_result drop_top_mip(uint32_t thread)
{
    (void)thread;
    return stow_texture_set_first_mip(context, streamed, 1, NULL);
}

static stow_result shrink(uint32_t thread)
{
    (void)thread;
    return stow_image_resize(context, streamed, 8, 8);
}

static stow_result upload_chain_with(stow_result (*job)(uint32_t))
{
    prepare_sim(SIM(.tuning = {.staging_size = RING}), BY_OWN_SEMAPHORE);
    rig.desc.lock_queue = lock_nothing;
    rig.desc.unlock_queue = interrupt_once;
    start_sim();
    streamed = make_texture(LARGE_SIDE, 3, NULL);
    flush_and_wait();
    interruption = job;
    const stow_upload_desc chain = {noise, .size = chain_size(LARGE_SIDE, 3)};
    const stow_result result =
        stow_upload_image(context, &(stow_image_region){.image = streamed}, &chain, NULL);
    assert_null(interruption);
    flush_and_wait();
    return result;
}

static void the_mips_that_stay_get_the_rest_of_an_upload(void **state)
{
    (void)state;
    assert_ok(upload_chain_with(drop_top_mip));
    const VkImage handle = image_info(streamed).handle;
    assert_mip_has(handle, 0, noise + LARGE, LARGE / 4);
    assert_mip_has(handle, 1, noise + LARGE + LARGE / 4, LARGE / 16);
    assert_ok(stow_image_destroy(context, streamed));
    close_sim();
}

static void an_upload_whose_region_is_resized_away_says_so(void **state)
{
    (void)state;
    assert_result(upload_chain_with(shrink), STOW_ERROR_INVALID_STATE);
    assert_logged(&rig.host, "changed its size");
    assert_int_equal(layout_on_device(image_info(streamed).handle),
                     LAYOUT(SHADER_READ_ONLY_OPTIMAL));
    assert_ok(stow_image_destroy(context, streamed));
    close_sim();
}

/* Each upload is cut short at the cap, and goes on in the next frame, after the moves. */
static void uploads_go_on_from_their_progress_across_moves(void **state)
{
    (void)state;
    prepare_sim(SIM(.tuning = {SMALL_BLOCKS, .staging_size = QUARTER, .staging_cap = QUARTER}),
                BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    allow_moves();
    start_sim();
    stow_buffer *const buffers = meshes[0];
    const stow_buffer_desc desc = {QUARTER, .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    const stow_buffer other = make_buffer(QUARTER);
    uint64_t progress[EACH] = {0};
    for (uint32_t nth = 0; nth < EACH; nth++) {
        add_ballast(false, true);
        assert_ok(stow_slice_create(context, &desc, &buffers[nth]));
    }
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t nth = 0; nth < EACH; nth++) {
            const stow_buffer_region region = {.buffer = buffers[nth]};
            const stow_upload_desc data = {asset(0, nth), QUARTER, .progress = &progress[nth]};
            if (pass == 0)
                upload_bytes(other, 0, noise, QUARTER / 2);
            assert_result(stow_upload_buffer(context, &region, &data, NULL),
                          pass ? STOW_OK : STOW_TRY_AGAIN);
            assert_true(progress[nth] > 0);
            flush_and_wait();
        }
        remove_ballast();
        while (stow_compact(context) == STOW_TRY_AGAIN)
            flush_and_wait();
        assert_true(moves_heard >= EACH / 2);
    }
    for (uint32_t nth = 0; nth < EACH; nth++) {
        assert_device_has(buffer_info(buffers[nth]).descriptor, asset(0, nth));
        assert_ok(stow_buffer_destroy(context, buffers[nth]));
    }
    assert_ok(stow_buffer_destroy(context, other));
    close_sim();
}

static stow_result load_without_waiting(uint32_t loader)
{
    stow_result result = STOW_OK;
    for (uint32_t nth = 0; nth < EACH && result >= 0; nth += result == STOW_OK) {
        const stow_buffer_desc mesh = {
            .size = RING, .data = asset(loader, nth), .upload_flags = STOW_UPLOAD_NO_WAIT};
        result = stow_buffer_create(context, &mesh, &meshes[loader][nth]);
    }
    return result;
}

static void a_joined_loader_that_will_not_wait_gets_through(void **state)
{
    (void)state;
    open_for_loaders(NOTHING_LENT);
    run_on_threads(1, load_without_waiting);
    run_frames(1);
    for (uint32_t nth = 0; nth < EACH; nth++) {
        assert_device_has(buffer_info(meshes[0][nth]).descriptor, asset(0, nth));
        assert_ok(stow_buffer_destroy(context, meshes[0][nth]));
    }
    close_sim();
}

int main(void)
{
    fill_randomly(noise, sizeof noise, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loaders_that_are_joined_before_any_flush_lose_nothing),
        cmocka_unit_test(loaders_lose_nothing_while_the_window_is_minimised),
        cmocka_unit_test(a_loaders_first_call_after_a_loss_tells_of_it),
        cmocka_unit_test(loaders_that_come_and_go_leave_no_host_memory_behind),
        cmocka_unit_test(neither_its_holders_nor_the_flusher_wait_for_a_reservation),
        cmocka_unit_test(an_upload_gets_the_staging_that_empties_as_it_is_refused),
        cmocka_unit_test(an_upload_that_will_not_wait_gets_through_if_it_can_fit),
        cmocka_unit_test(an_upload_that_will_not_wait_and_cannot_fit_is_refused),
        cmocka_unit_test(idle_staging_is_not_traded_for_ever_under_a_cap),
        cmocka_unit_test(the_mips_that_stay_get_the_rest_of_an_upload),
        cmocka_unit_test(an_upload_whose_region_is_resized_away_says_so),
        cmocka_unit_test(uploads_go_on_from_their_progress_across_moves),
        cmocka_unit_test(a_joined_loader_that_will_not_wait_gets_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
