/* Staging at its cap: who waits, who is told to try again, and that every byte still arrives. */
#include "transfer/transfer.h"

#include "transfer/shorthand.h"

#include "base/clock.h"

enum {
    RING = 64 << 10,
    CAP = 4 * RING,
    LARGE = 4 * CAP,
    /* A needless wait takes this long, and the tests allow half of it. */
    WAIT_MS = 20000
};

static const uint8_t *data;
static stow_buffer large;
static uint64_t started;

static void open_with(transfers_desc desc)
{
    stow_tuning *tuning = &desc.device.tuning;
    tuning->staging_size = RING;
    tuning->staging_cap = tuning->staging_cap ? tuning->staging_cap : CAP;
    if (!tuning->staging_wait_milliseconds)
        tuning->staging_wait_milliseconds = WAIT_MS;
    open_transfers(desc);
    data = noise(LARGE, 1);
    large = keep_buffer(make_buffer(LARGE));
    started = stw_now_ns();
}

static void close_in_time(void)
{
    assert_true(stw_now_ns() - started < WAIT_MS / 2 * STW_NS_PER_MS);
    assert_true(activity().staging_peak <= rig.tuning.staging_cap);
    close_transfers();
}

static stow_result upload_large(stow_upload_flags flags, uint64_t *progress)
{
    return stow_upload_buffer(context, BUFFER(large),
                              UPLOAD(data, LARGE, .flags = flags, .progress = progress), NULL);
}

static void an_upload_that_cannot_wait_goes_on_from_its_progress(void **state)
{
    (void)state;
    for (int no_queue = 0; no_queue < 2; no_queue++) {
        open_with((transfers_desc){.no_queue = no_queue});
        const stow_upload_flags flags = no_queue ? 0 : STOW_UPLOAD_NO_WAIT;
        hold(true);
        assert_result(upload_large(flags, NULL), STOW_ERROR_OVER_CAP);
        assert_logged(&rig.host, "progress");
        uint64_t progress = 0;
        int tries = 1;
        for (; upload_large(flags, &progress) == STOW_TRY_AGAIN; tries++)
            finish(NO_TICKET);
        assert_int_equal(tries, LARGE / CAP);
        assert_int_equal(activity().staged_bytes, LARGE);
        assert_range_holds(BUFFER(large), data, LARGE);
        stow_collect_idle(context);
        assert_int_equal(activity().staging_held, RING);
        close_in_time();
    }
}

static void an_upload_that_starts_over_finds_the_layout_that_it_declares(void **state)
{
    (void)state;
    open_with((transfers_desc){.no_queue = true});
    const stow_foreign_image image = make_foreign_image(128, 1);
    const stow_image_state general = {.layout = LAYOUT(GENERAL)};
    const stow_image_region *region = FOREIGN(image, .before = general, .after.layout = SAMPLED);
    assert_ok(stow_transition_image(context, FOREIGN(image, .after = general), NULL));
    assert_ok(stow_upload_buffer(context, BUFFER(large), UPLOAD(data, CAP - RING / 2), NULL));
    assert_result(stow_upload_image(context, region, UPLOAD(data, RING), NULL), STOW_TRY_AGAIN);
    finish(NO_TICKET);
    assert_ok(stow_upload_image(context, region, UPLOAD(data, RING), NULL));
    assert_image_holds(FOREIGN(image, .before.layout = SAMPLED), data, RING);
    close_in_time();
}

static void a_thread_never_waits_for_its_own_unsubmitted_flush(void **state)
{
    (void)state;
    open_with((transfers_desc){0});
    assert_ok(stow_upload_buffer(context, BUFFER(large), UPLOAD(data, 4), NULL));
    const stow_flushed flushed = flush();
    uint64_t progress = 0;
    assert_result(upload_large(0, &progress), STOW_TRY_AGAIN);
    queue_submit_flushed(&graphics, &flushed, NULL);
    assert_ok(upload_large(0, &progress));
    assert_range_holds(BUFFER(large), data, LARGE);
    close_in_time();
}

static void a_counter_that_lags_holds_up_no_large_upload(void **state)
{
    (void)state;
    open_with((transfers_desc){.fences = true});
    assert_ok(stow_upload_buffer(context, BUFFER(large), UPLOAD(data, 4), NULL));
    queue_submit(&graphics, NULL);
    assert_ok(upload_large(0, NULL));
    assert_range_holds(BUFFER(large), data, LARGE);
    close_in_time();
}

static void an_open_reservation_pins_the_ring_and_uploads_go_round_it(void **state)
{
    (void)state;
    open_with((transfers_desc){0});
    stow_reservation open;
    assert_result(stow_reserve_buffer(context, BUFFER(large, .size = CAP), 0, &open),
                  STOW_ERROR_OVER_CAP);
    assert_ok(stow_reserve_buffer(context, BUFFER(large, .size = 4), 0, &open));
    assert_ok(upload_large(0, NULL));
    assert_ok(stow_reservation_cancel(context, &open));
    assert_range_holds(BUFFER(large), data, LARGE);

    /* Idle temporary buffers make way for one that is larger than the ring. */
    assert_ok(stow_reserve_buffer(context, BUFFER(large, .size = CAP - RING), 0, &open));
    memcpy(open.data, data + 1, open.size);
    assert_ok(stow_reservation_commit(context, &open, NULL));
    assert_range_holds(BUFFER(large, .size = open.size), data + 1, open.size);
    close_in_time();
}

static void reserve_twice(void *argument)
{
    stow_result *result = argument;
    stow_reservation first;
    *result = stow_reserve_buffer(context, BUFFER(large, .size = RING), 0, &first);
    if (*result != STOW_OK)
        return;
    *result = stow_upload_buffer(context, BUFFER(large), UPLOAD(data, 4), NULL);
    stow_reservation_cancel(context, &first);
}

static void upload_on_worker(void *result)
{
    *(stow_result *)result = upload_large(0, NULL);
}

static stow_result run_and_join(void (*run)(void *result))
{
    stw_thread worker;
    stow_result result;
    assert_true(stw_thread_start(&worker, run, &result));
    stw_thread_join(&worker);
    return result;
}

static void no_thread_waits_for_its_own_reservation(void **state)
{
    (void)state;
    for (int locks = 0; locks < 2; locks++) {
        open_with((transfers_desc){.queue_locks = locks, .device.tuning.staging_cap = RING});
        stow_result result;
        reserve_twice(&result);
        assert_result(result, STOW_TRY_AGAIN);
        assert_result(run_and_join(reserve_twice), STOW_TRY_AGAIN);
        close_in_time();
    }
}

static void a_worker_that_is_being_joined_submits_under_the_queue_lock(void **state)
{
    (void)state;
    for (int fences = 0; fences < 2; fences++) {
        open_with((transfers_desc){.queue_locks = true, .fences = fences});
        assert_ok(stow_upload_buffer(context, BUFFER(large), UPLOAD(data, 4), NULL));
        queue_submit(&graphics, NULL);
        stow_frame frame;
        assert_ok(stow_frame_begin(context, &frame));
        assert_ok(run_and_join(upload_on_worker));
        assert_ok(stow_frame_end(context, frame));
        assert_range_holds(BUFFER(large), data, LARGE);
        close_in_time();
    }
}

static void without_queue_locks_that_worker_gives_up_and_leaves_the_queue_alone(void **state)
{
    (void)state;
    open_with((transfers_desc){.device.tuning.staging_wait_milliseconds = 20});
    assert_result(run_and_join(upload_on_worker), STOW_TRY_AGAIN);
    assert_int_equal(CALLS(QueueSubmit), 0);
    close_in_time();
}

static void a_full_heap_is_a_lower_cap(void **state)
{
    (void)state;
    open_with((transfers_desc){0});
    assert_ok(stow_upload_buffer(context, BUFFER(large), UPLOAD(data, 4), NULL));
    assert_ok(stow_sim_fail(rig.sim,
                            &(stow_sim_fault){.function = "vkCreateBuffer", .persistent = true}));
    stow_frame frame;
    assert_ok(stow_frame_begin(context, &frame));
    assert_ok(upload_large(0, NULL));
    assert_result(
        stow_reserve_buffer(context, BUFFER(large, .size = RING + 1), 0, &(stow_reservation){0}),
        STOW_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_ok(stow_frame_end(context, frame));
    assert_ok(stow_sim_fail(rig.sim, NULL));
    assert_range_holds(BUFFER(large), data, LARGE);
    close_in_time();
}

/* The default cap gives way, and the caller's holds. */
static void an_upload_ends_while_the_driver_refuses_every_submit(void **state)
{
    (void)state;
    for (VkDeviceSize cap = 0; cap <= CAP; cap += CAP) {
        open_transfers((transfers_desc){.device.tuning = {.staging_size = RING, .staging_cap = cap},
                                        .fences = true});
        data = noise(LARGE, 1);
        large = keep_buffer(make_buffer(LARGE));
        assert_ok(stow_sim_fail(
            rig.sim, &(stow_sim_fault){.function = "vkQueueSubmit", .persistent = true}));
        uint64_t progress = 0;
        assert_result(upload_large(0, &progress), cap ? STOW_TRY_AGAIN : STOW_OK);
        assert_logged(&rig.host, "vkQueueSubmit");
        assert_ok(stow_sim_fail(rig.sim, NULL));
        assert_ok(upload_large(0, &progress));
        assert_range_holds(BUFFER(large), data, LARGE);
        close_transfers();
    }
}

typedef struct large_reservation {
    VkDeviceSize size;
    stow_result result;
    stw_atomic_u32 has_ended;
} large_reservation;

static void reserve_and_cancel(void *user)
{
    large_reservation *job = user;
    stow_reservation reservation;
    job->result = stow_reserve_buffer(context, BUFFER(large, .size = job->size), 0, &reservation);
    stow_reservation_cancel(context, &reservation);
    stw_store(&job->has_ended, 1);
}

/* Some staging is always in use, and some is released all the time. What can never fit under the
 * default cap does not wait at all. */
static void a_steady_stream_keeps_no_large_reservation_waiting(void **state)
{
    (void)state;
    for (VkDeviceSize cap = 0; cap <= RING; cap += RING) {
        const uint32_t wait_ms = cap ? 50 : WAIT_MS;
        open_transfers((transfers_desc){.device.tuning = {.staging_size = RING,
                                                          .staging_cap = cap,
                                                          .staging_wait_milliseconds = wait_ms}});
        large = keep_buffer(make_buffer(LARGE));
        const stow_upload_desc *piece = UPLOAD(noise(RING / 32, 1), RING / 32);
        assert_ok(stow_upload_buffer(context, BUFFER(large), piece, NULL));
        stow_flushed flushed = flush();
        large_reservation job = {.size = cap ? cap : LARGE};
        stw_thread thread;
        assert_true(stw_thread_start(&thread, reserve_and_cancel, &job));
        started = stw_now_ns();
        while (!stw_load(&job.has_ended) && stw_now_ns() - started < WAIT_MS / 2 * STW_NS_PER_MS) {
            assert_ok(stow_upload_buffer(context, BUFFER(large), piece, NULL));
            queue_submit_flushed(&graphics, &flushed, NULL);
            flushed = flush();
            stw_sleep_ns(STW_NS_PER_MS);
        }
        const bool ended_in_time = stw_load(&job.has_ended);
        queue_submit_flushed(&graphics, &flushed, NULL);
        stw_thread_join(&thread);
        assert_true(ended_in_time);
        assert_result(job.result, cap ? STOW_TRY_AGAIN : STOW_OK);
        close_transfers();
    }
}

static void only_one_range_at_a_time_outgrows_the_default_cap(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.device.tuning = {.staging_size = RING}});
    large = keep_buffer(make_buffer(LARGE));
    stow_reservation first, second;
    assert_ok(stow_reserve_buffer(context, BUFFER(large), STOW_UPLOAD_NO_WAIT, &first));
    assert_result(stow_reserve_buffer(context, BUFFER(large), STOW_UPLOAD_NO_WAIT, &second),
                  STOW_TRY_AGAIN);
    assert_ok(stow_reservation_cancel(context, &first));
    assert_ok(stow_reserve_buffer(context, BUFFER(large), STOW_UPLOAD_NO_WAIT, &second));
    assert_ok(stow_reservation_cancel(context, &second));
    assert_int_equal(activity().staging_peak, RING + LARGE);
    close_transfers();
}

static void a_larger_range_replaces_an_idle_one_past_the_default_cap(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.device.tuning = {.staging_size = RING}});
    large = keep_buffer(make_buffer(LARGE));
    for (VkDeviceSize size = LARGE / 2; size <= LARGE; size += RING) {
        stow_reservation open;
        assert_ok(stow_reserve_buffer(context, BUFFER(large, .size = size), 0, &open));
        assert_ok(stow_reservation_commit(context, &open, NULL));
        finish(NO_TICKET);
    }
    assert_int_equal(activity().staging_peak, RING + LARGE);
    close_transfers();
}

static void staging_grows_to_its_size_beside_a_range_past_the_default_cap(void **state)
{
    (void)state;
    const VkDeviceSize cap = STOW_MIB(256), size = STOW_MIB(32);
    open_transfers((transfers_desc){0});
    large = keep_buffer(make_buffer(cap));
    stow_reservation oversized, within, beyond;
    assert_ok(stow_reserve_buffer(context, BUFFER(large), 0, &oversized));
    const stow_buffer_region *half = BUFFER(large, .size = size / 2 + 1);
    assert_ok(stow_reserve_buffer(context, half, STOW_UPLOAD_NO_WAIT, &within));
    assert_result(stow_reserve_buffer(context, half, STOW_UPLOAD_NO_WAIT, &beyond), STOW_TRY_AGAIN);
    assert_ok(stow_reservation_cancel(context, &within));
    assert_ok(stow_reservation_cancel(context, &oversized));
    close_transfers();
}

static void open_with_buffer_limit(VkDeviceSize max_buffer_size, VkDeviceSize cap)
{
    const VkMemoryPropertyFlags coherent =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    static stow_sim_profile profile;
    profile = (stow_sim_profile){
        .memory = {2,
                   {{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0}, {coherent, 1}},
                   2,
                   {{STOW_GIB(4), VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {STOW_GIB(4), 0}}},
        .limits = {.max_memory_allocation_size = STOW_GIB(2), .max_buffer_size = max_buffer_size}};
    const sim_rig_desc limited = {.profile = &profile,
                                  .api_version = VK_API_VERSION_1_3,
                                  .skip_contents = true,
                                  .tuning = {.staging_size = RING, .staging_cap = cap}};
    open_transfers((transfers_desc){.device = limited});
}

static void no_transfer_makes_a_buffer_larger_than_the_driver_allows(void **state)
{
    (void)state;
    for (VkDeviceSize cap = 0; cap <= STOW_MIB(8); cap += STOW_MIB(8)) {
        open_with_buffer_limit(LARGE, cap);
        data = noise(LARGE, 1);
        large = keep_buffer(make_buffer(LARGE));
        const stow_buffer_piece twice[] = {{0, data, LARGE}, {0, data, LARGE}};
        assert_ok(stow_upload_pieces(context, BUFFER(large), twice, 2, STOW_UPLOAD_NO_WAIT, NULL));
        finish(NO_TICKET);

        assert_result(stow_reserve_image(context, FOREIGN(make_foreign_image(1024, 1)), 0,
                                         &(stow_reservation){0}),
                      STOW_ERROR_OVER_CAP);
        assert_logged(&rig.host, "the driver's limit");
        const stow_foreign_image huge = make_foreign_image(12288, 1);
        assert_result(stow_readback_image(context, FOREIGN(huge, .before.layout = SAMPLED),
                                          &(stow_readback){0}),
                      STOW_ERROR_OVER_LIMIT);
        assert_logged(&rig.host, "the driver's limit");
        close_transfers();
    }
}

static PFN_vkAllocateMemory driver_allocate;
static int slow_allocations_left;

/* Takes longer than idle staging is kept, and ages it meanwhile as another thread's frames do. */
static VKAPI_ATTR VkResult VKAPI_CALL allocate_slowly(VkDevice handle,
                                                      const VkMemoryAllocateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkDeviceMemory *memory)
{
    if (slow_allocations_left) {
        slow_allocations_left--;
        stw_staging_age(context);
        stw_sleep_ns(20 * STW_NS_PER_MS);
        stw_staging_age(context);
    }
    return driver_allocate(handle, info, allocator, memory);
}

static void an_upload_keeps_the_staging_that_it_has_while_it_buys_more(void **state)
{
    (void)state;
    open_with_buffer_limit(LARGE, 0);
    context->tuning.empty_block_milliseconds = 1;
    data = noise(LARGE, 1);
    large = keep_buffer(make_buffer(LARGE));
    stw_functions *functions = (stw_functions *)stw_vk(context);
    driver_allocate = functions->AllocateMemory;
    functions->AllocateMemory = allocate_slowly;
    slow_allocations_left = 40;
    const stow_buffer_piece twice[] = {{0, data, LARGE}, {0, data, LARGE}};
    assert_ok(stow_upload_pieces(context, BUFFER(large), twice, 2, STOW_UPLOAD_NO_WAIT, NULL));
    assert_true(slow_allocations_left > 0);
    functions->AllocateMemory = driver_allocate;
    close_transfers();
}

static PFN_vkDestroyBuffer driver_destroy;

/* Ages staging meanwhile, as another thread's collection does. */
static VKAPI_ATTR void VKAPI_CALL destroy_and_age(VkDevice handle, VkBuffer buffer,
                                                  const VkAllocationCallbacks *allocator)
{
    stw_staging_age(context);
    driver_destroy(handle, buffer, allocator);
}

static void destroying_idle_staging_does_not_make_the_rest_last_longer(void **state)
{
    (void)state;
    enum {
        BUFFERS = CAP / RING,
        LIFETIME_MS = 20
    };
    open_with((transfers_desc){0});
    stow_reservation open[BUFFERS];
    for (int at = 0; at < BUFFERS; at++)
        assert_ok(stow_reserve_buffer(context, BUFFER(large, .size = RING), 0, &open[at]));
    stw_staging_age(context);
    for (int at = 0; at < BUFFERS; at++)
        assert_ok(stow_reservation_cancel(context, &open[at]));
    assert_int_equal(activity().staging_held, CAP);

    stw_functions *functions = (stw_functions *)stw_vk(context);
    driver_destroy = functions->DestroyBuffer;
    functions->DestroyBuffer = destroy_and_age;
    context->tuning.empty_block_milliseconds = LIFETIME_MS;
    stw_sleep_ns(3 * STW_NS_PER_MS * LIFETIME_MS);
    for (int at = 0; at < BUFFERS; at++)
        stw_staging_age(context);
    functions->DestroyBuffer = driver_destroy;
    assert_int_equal(activity().staging_held, RING);
    close_transfers();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_upload_that_cannot_wait_goes_on_from_its_progress),
        cmocka_unit_test(an_upload_that_starts_over_finds_the_layout_that_it_declares),
        cmocka_unit_test(a_thread_never_waits_for_its_own_unsubmitted_flush),
        cmocka_unit_test(a_counter_that_lags_holds_up_no_large_upload),
        cmocka_unit_test(an_open_reservation_pins_the_ring_and_uploads_go_round_it),
        cmocka_unit_test(no_thread_waits_for_its_own_reservation),
        cmocka_unit_test(a_worker_that_is_being_joined_submits_under_the_queue_lock),
        cmocka_unit_test(without_queue_locks_that_worker_gives_up_and_leaves_the_queue_alone),
        cmocka_unit_test(a_full_heap_is_a_lower_cap),
        cmocka_unit_test(an_upload_ends_while_the_driver_refuses_every_submit),
        cmocka_unit_test(a_steady_stream_keeps_no_large_reservation_waiting),
        cmocka_unit_test(only_one_range_at_a_time_outgrows_the_default_cap),
        cmocka_unit_test(a_larger_range_replaces_an_idle_one_past_the_default_cap),
        cmocka_unit_test(staging_grows_to_its_size_beside_a_range_past_the_default_cap),
        cmocka_unit_test(no_transfer_makes_a_buffer_larger_than_the_driver_allows),
        cmocka_unit_test(an_upload_keeps_the_staging_that_it_has_while_it_buys_more),
        cmocka_unit_test(destroying_idle_staging_does_not_make_the_rest_last_longer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
