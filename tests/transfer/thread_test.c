/* Eight threads uploading beside one that flushes. */
#include "transfer/shorthand.h"

#include "base/clock.h"

enum {
    WORKERS = 8,
    ROUNDS = 60
};

typedef struct worker {
    stw_thread thread;
    uint32_t number;
    stow_buffer buffer;
    stow_image image;
    stow_result result;
    /* Readbacks that had other bytes than were last written. */
    uint32_t wrong;
} worker;

static worker workers[WORKERS];
static stw_atomic_u32 running;
static const uint8_t *data;
/* The ring is this many bytes, and the other sizes follow from it. */
static size_t ring = STOW_KIB(256);

static void start_workers(void (*run)(void *worker))
{
    stw_store(&running, WORKERS);
    for (worker *self = workers; self < workers + WORKERS; self++) {
        self->number = (uint32_t)(self - workers);
        self->result = STOW_OK;
        self->wrong = 0;
        assert_true(stw_thread_start(&self->thread, run, self));
    }
}

static void run_frames_and_join(void)
{
    while (stw_load(&running)) {
        stow_frame frame;
        assert_ok(stow_frame_begin(context, &frame));
        queue_submit(&graphics, NULL);
        assert_ok(stow_frame_end(context, frame));
        if (!graphics.semaphore)
            wait_idle();
        stw_sleep_ns(STW_NS_PER_MS / 10);
    }
    for (worker *self = workers; self < workers + WORKERS; self++)
        stw_thread_join(&self->thread);
    for (worker *self = workers; self < workers + WORKERS; self++) {
        assert_ok(self->result);
        assert_int_equal(self->wrong, 0);
    }
}

static void offer_everything(void *argument)
{
    worker *self = argument;
    const stow_upload_desc *desc = UPLOAD(data + self->number, 8 * ring);
    self->result = self->image.id ? stow_upload_image(context, IMAGE(self->image), desc, NULL)
                                  : stow_upload_buffer(context, BUFFER(self->buffer), desc, NULL);
    stw_fetch_sub(&running, 1);
}

/* Together they offer 64 rings, which is eight times the cap. */
static void stall_and_release(transfers_desc desc)
{
    desc.device.tuning = (stow_tuning){.staging_size = ring, .staging_wait_milliseconds = 60000};
    open_transfers(desc);
    data = noise(8 * ring + WORKERS, 1);
    for (int at = 0; at < WORKERS; at++)
        workers[at] = (worker){.buffer = keep_buffer(make_buffer(at ? 8 * ring : 4))};
    const stow_image_desc image = {.format = RGBA, (uint32_t)(ring / 2048), .height = 4096};
    assert_ok(stow_image_create(context, &image, &workers[0].image));
    keep_image(workers[0].image);
    hold(true);
    start_workers(offer_everything);
    while (activity().staged_bytes < 7 * ring)
        stw_sleep_ns(STW_NS_PER_MS);
    for (int frame = 0; frame < 20; frame++) {
        queue_submit(&graphics, NULL);
        stw_sleep_ns(STW_NS_PER_MS);
    }
    const uint32_t blocked = stw_load(&running);
    const uint64_t staged = activity().staged_bytes;
    const uint64_t host_memory = books().heaps[1].held;
    hold(false);
    run_frames_and_join();
    assert_true(blocked >= WORKERS - 1);
    assert_true(staged <= 8 * ring);
    assert_in_range(host_memory, 7 * ring, 8 * ring);
    assert_true(activity().staging_peak <= 8 * ring);

    assert_image_holds(IMAGE(workers[0].image), data, 8 * ring);
    for (int at = 1; at < WORKERS; at++)
        assert_range_holds(BUFFER(workers[at].buffer), data + at, 8 * ring);
    assert_int_equal(activity().ring_used, 0);
    close_transfers();
}

static void a_stalled_gpu_holds_uploads_at_the_cap(void **state)
{
    (void)state;
    stall_and_release((transfers_desc){.queue_locks = true});
    stall_and_release((transfers_desc){.no_queue = true});
    stall_and_release((transfers_desc){.fences = true});
}

static stow_result check(worker *self, stow_readback readback, const uint8_t *expected)
{
    const void *bytes;
    size_t size;
    stow_result result;
    while ((result = stow_readback_get_data(context, readback, &bytes, &size)) == STOW_TRY_AGAIN)
        stow_point_wait(context, readback.ticket, STW_NS_PER_MS);
    self->wrong += result == STOW_OK && memcmp(bytes, expected, size) != 0;
    return result == STOW_OK ? stow_readback_release(context, readback) : result;
}

static stow_result stream_texture(worker *self, const uint8_t *texels, stow_upload_flags flags)
{
    stow_image image;
    stow_readback readback;
    stow_reservation patch;
    stow_result result =
        stow_texture_create(context,
                            &(stow_texture_desc){.image = {.format = RGBA, 64, .height = 64},
                                                 .mips = STOW_MIPS_GENERATE,
                                                 .data = texels,
                                                 .size = STOW_KIB(16),
                                                 .upload_flags = flags},
                            &image);
    if (result == STOW_OK)
        result = stow_reserve_image(context, IMAGE(image, .offset.y = 32), 0, &patch);
    if (result != STOW_OK)
        return result;
    memcpy(patch.data, texels + patch.size, patch.size);
    result = stow_reservation_commit(context, &patch, NULL);
    if (result == STOW_OK)
        result = stow_readback_image(context, IMAGE(image), &readback);
    if (result == STOW_OK)
        result = stow_image_destroy(context, image);
    return result == STOW_OK ? check(self, readback, texels) : result;
}

static stow_result stream_mesh(worker *self, const uint8_t *bytes, stow_upload_flags flags)
{
    stow_buffer slice;
    stow_readback readback;
    stow_result result = stow_slice_create(
        context, &(stow_buffer_desc){.size = 30000, .data = bytes, .upload_flags = flags}, &slice);
    if (result == STOW_OK)
        result = stow_readback_buffer(context, BUFFER(slice), &readback);
    if (result == STOW_OK)
        result = stow_buffer_destroy(context, slice);
    return result == STOW_OK ? check(self, readback, bytes) : result;
}

static void stream(void *argument)
{
    worker *self = argument;
    uint64_t seed = self->number;
    for (int round = 0; round < ROUNDS && self->result == STOW_OK; round++) {
        const uint8_t *bytes = data + random_below(&seed, 1000);
        const stow_upload_flags flags = random_below(&seed, 2) ? STOW_UPLOAD_BACKGROUND : 0;
        self->result = (random_below(&seed, 2) ? stream_texture : stream_mesh)(self, bytes, flags);
    }
    stw_fetch_sub(&running, 1);
}

static void workers_stream_while_frames_run(void **state)
{
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        open_transfers(
            (transfers_desc){.device = {.profile_name = variant == 3 ? "mobile" : "discrete",
                                        .tuning = {.staging_size = STOW_KIB(32),
                                                   .staging_cap = STOW_KIB(64),
                                                   .staging_wait_milliseconds = 60000}},
                             .transfer_queue = true,
                             .queue_locks = variant != 0,
                             .fences = variant == 2});
        data = noise(STOW_KIB(32), 1);
        start_workers(stream);
        run_frames_and_join();
        close_transfers();
    }
}

static void upload_and_wait(void *argument)
{
    worker *self = argument;
    stow_ticket ticket;
    self->result =
        stow_upload_buffer(context, BUFFER(self->buffer), UPLOAD(data + self->number, 64), &ticket);
    if (self->result == STOW_OK)
        self->result = stow_point_wait(context, ticket, UINT64_MAX);
}

static void loaders_that_wait_for_their_tickets_can_be_joined(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.queue_locks = true});
    data = noise(64 + WORKERS, 1);
    for (int at = 0; at < WORKERS; at++)
        workers[at] = (worker){.buffer = keep_buffer(make_buffer(64))};
    /* These two have to wait for this thread's flush. */
    stow_image target;
    stow_readback readback;
    assert_ok(stow_target_create(context, &(stow_image_desc){RGBA, 8, .height = 8}, &target));
    keep_image(target);
    assert_ok(stow_readback_buffer(context, BUFFER(workers[0].buffer), &readback));
    start_workers(upload_and_wait);
    for (int at = 0; at < WORKERS; at++)
        stw_thread_join(&workers[at].thread);
    assert_false(stow_point_reached(context, readback.ticket));
    assert_false(stow_point_reached(context, image_info(target).ticket));
    await_read_back(readback, data, 64);
    assert_true(stow_point_reached(context, image_info(target).ticket));
    for (int at = 0; at < WORKERS; at++) {
        assert_ok(workers[at].result);
        assert_range_holds(BUFFER(workers[at].buffer), data + at, 64);
    }
    close_transfers();
}

static void wait_for_ticket(void *ticket)
{
    workers[0].result = stow_point_wait(context, *(stow_ticket *)ticket, UINT64_MAX);
}

/* All the while, a new target's first transition waits for a flush that does not come. */
static void a_joined_thread_gets_any_ticket_past_a_new_target(void **state)
{
    (void)state;
    enum {
        IN_BACKGROUND,
        OF_A_DESTROYED_BUFFER,
        AFTER_A_CANCEL,
        ROUTES
    };
    for (int route = 0; route < ROUTES; route++) {
        open_transfers((transfers_desc){.queue_locks = true, .transfer_queue = true});
        stow_image target;
        assert_ok(stow_target_create(context, &(stow_image_desc){RGBA, 8, .height = 8}, &target));
        keep_image(target);
        if (route == AFTER_A_CANCEL) {
            flush();
            assert_ok(stow_flush_cancel(context));
        }
        const stow_buffer_desc desc = {.size = 64,
                                       .data = noise(64, 1),
                                       .upload_flags =
                                           route == IN_BACKGROUND ? STOW_UPLOAD_BACKGROUND : 0};
        stow_buffer buffer;
        stow_buffer_info info;
        assert_ok(stow_buffer_create(context, &desc, &buffer));
        assert_ok(stow_buffer_get_info(context, buffer, &info));
        assert_true(info.ticket.value);
        if (route == OF_A_DESTROYED_BUFFER) {
            assert_ok(stow_buffer_destroy(context, buffer));
            stow_collect(context);
        } else {
            keep_buffer(buffer);
        }
        assert_true(stw_thread_start(&workers[0].thread, wait_for_ticket, &info.ticket));
        stw_thread_join(&workers[0].thread);
        assert_ok(workers[0].result);
        assert_false(stow_point_reached(context, image_info(target).ticket));
        close_transfers();
    }
}

/* The first argument is the stalled ring's size in MiB; 32 makes the offer 2 GiB. */
int main(int count, char **arguments)
{
    if (count > 1)
        ring = (size_t)STOW_MIB(strtoul(arguments[1], NULL, 10));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stalled_gpu_holds_uploads_at_the_cap),
        cmocka_unit_test(workers_stream_while_frames_run),
        cmocka_unit_test(loaders_that_wait_for_their_tickets_can_be_joined),
        cmocka_unit_test(a_joined_thread_gets_any_ticket_past_a_new_target),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
