/* Small transfers that join runs: their order against every other op, on any number of threads. */
#include "transfer/pieces.h"

#include "base/clock.h"

enum {
    THREADS = 4,
    TURNS = 60,
    BUFFERS = 5,
    ATLASES = 2,
    SIDE = 64,
    /* Of each buffer, and of each atlas. */
    SIZE = SIDE * SIDE * 4,
    LONGEST_BURST = 70,
    MANY = 3000
};

/* A buffer or an atlas, and what it must hold. Whoever has the lock makes the next calls on it, so
 * their order is known although they come from any thread. */
typedef struct shared {
    stw_mutex lock;
    stow_buffer buffer;
    stow_image atlas;
    uint8_t expected[SIZE];
} shared;

typedef struct writer {
    stw_thread thread;
    uint64_t seed;
    /* Calls that failed, and readbacks that had other bytes. */
    uint32_t failures;
    uint32_t wrong;
} writer;

static shared targets[BUFFERS + ATLASES];
static const uint8_t *data;
static stw_atomic_u32 running;

static void expect_ok(writer *self, stow_result result)
{
    self->failures += result != STOW_OK;
}

/* Waits for another thread's flush. */
static void compare(writer *self, stow_readback readback, const uint8_t *expected)
{
    const void *bytes;
    size_t size;
    stow_result result;
    while ((result = stow_readback_get_data(context, readback, &bytes, &size)) == STOW_TRY_AGAIN)
        stw_sleep_ns(STW_NS_PER_MS / 20);
    expect_ok(self, result);
    self->wrong += result == STOW_OK && memcmp(bytes, expected, size) != 0;
    expect_ok(self, stow_readback_release(context, readback));
}

static stow_buffer_piece write_some(writer *self, shared *target)
{
    const size_t size = 1 + draw_below(&self->seed, draw_below(&self->seed, 8) ? 40 : 600);
    const stow_buffer_piece piece = {draw_below(&self->seed, SIZE - size + 1),
                                     data + draw_below(&self->seed, SIZE), size};
    memcpy(target->expected + piece.offset, piece.data, size);
    return piece;
}

static void upload_burst(writer *self, shared *target)
{
    stow_buffer_piece pieces[LONGEST_BURST];
    const uint32_t count = draw_below(&self->seed, LONGEST_BURST);
    const uint32_t singly = draw_below(&self->seed, 2) * count;
    for (uint32_t at = 0; at < count; at++)
        pieces[at] = write_some(self, target);
    for (uint32_t at = 0; at < singly; at++)
        expect_ok(self,
                  stow_upload_buffer(context, BUFFER(target->buffer, .offset = pieces[at].offset),
                                     UPLOAD(pieces[at].data, pieces[at].size), NULL));
    expect_ok(self,
              stow_upload_pieces(context, BUFFER(target->buffer), pieces, count - singly, 0, NULL));
}

/* Some of the readbacks are released unread, so that a run may lose all of its own. */
static void read_burst(writer *self, const shared *target)
{
    stow_readback readbacks[LONGEST_BURST];
    uint32_t offsets[LONGEST_BURST];
    const uint32_t count = draw_below(&self->seed, LONGEST_BURST);
    const uint32_t unread = draw_below(&self->seed, 2) * draw_below(&self->seed, LONGEST_BURST);
    for (uint32_t at = 0; at < count; at++) {
        const uint32_t size = 1 + draw_below(&self->seed, 50);
        offsets[at] = draw_below(&self->seed, SIZE - size + 1);
        expect_ok(self, stow_readback_buffer(
                            context, BUFFER(target->buffer, .offset = offsets[at], .size = size),
                            &readbacks[at]));
        if (at < unread)
            expect_ok(self, stow_readback_release(context, readbacks[at]));
    }
    for (uint32_t at = unread; at < count; at++)
        compare(self, readbacks[at], target->expected + offsets[at]);
}

/* New slices, most of which go before any flush and leave their memory to the next. */
static void copy_from_new_slices(writer *self, shared *target)
{
    for (int at = 0; at < 30; at++) {
        const bool is_copied = !draw_below(&self->seed, 10);
        const stow_buffer_piece piece =
            is_copied ? write_some(self, target) : (stow_buffer_piece){0, data, 40};
        stow_buffer slice;
        expect_ok(self, stow_slice_create(
                            context, &(stow_buffer_desc){.size = piece.size, .data = piece.data},
                            &slice));
        if (is_copied)
            expect_ok(self, stow_copy_buffer(context, BUFFER(slice),
                                             BUFFER(target->buffer, .offset = piece.offset), NULL));
        expect_ok(self, stow_buffer_destroy(context, slice));
    }
}

static void change_buffer(writer *self, shared *target)
{
    const uint32_t offset = 4 * draw_below(&self->seed, SIZE / 16);
    const stow_buffer_region *quarter = BUFFER(target->buffer, .offset = offset, .size = SIZE / 4);
    switch (draw_below(&self->seed, 10)) {
    case 0:
        memset(target->expected + offset, 0x5a, SIZE / 4);
        expect_ok(self, stow_clear_buffer(context, quarter, 0x5a5a5a5a, NULL));
        break;
    case 1:
        memcpy(target->expected + SIZE / 2, target->expected + offset, SIZE / 4);
        expect_ok(self, stow_copy_buffer(context, quarter,
                                         BUFFER(target->buffer, .offset = SIZE / 2), NULL));
        break;
    case 2: {
        /* The same buffer, named as one of the caller's own. */
        stow_buffer_info info;
        expect_ok(self, stow_buffer_get_info(context, target->buffer, &info));
        const stow_buffer_region by_handle = {.handle = info.descriptor.buffer,
                                              .offset = info.descriptor.offset + offset};
        memcpy(target->expected + offset, data, SIZE / 4);
        expect_ok(self, stow_upload_buffer(context, &by_handle, UPLOAD(data, SIZE / 4), NULL));
        break;
    }
    case 3: read_burst(self, target); break;
    case 4: copy_from_new_slices(self, target); break;
    default: upload_burst(self, target);
    }
}

static void change_atlas(writer *self, shared *target)
{
    if (!draw_below(&self->seed, 8)) {
        memset(target->expected, 0, SIZE);
        expect_ok(self, stow_clear_image(context, IMAGE(target->atlas), &(VkClearValue){0}, NULL));
    }
    for (uint32_t left = draw_below(&self->seed, LONGEST_BURST); left; left--) {
        const VkExtent3D extent = {1 + draw_below(&self->seed, 6), 1 + draw_below(&self->seed, 6),
                                   1};
        const uint32_t x = draw_below(&self->seed, SIDE - extent.width + 1);
        const uint32_t y = draw_below(&self->seed, SIDE - extent.height + 1);
        const size_t row = (size_t)4 * extent.width;
        const size_t pitch = row + draw_below(&self->seed, 2) * (size_t)20;
        const uint8_t *texels = data + draw_below(&self->seed, SIZE);
        for (size_t nth = 0; nth < extent.height; nth++)
            memcpy(target->expected + ((y + nth) * SIDE + x) * 4, texels + nth * pitch, row);
        expect_ok(self,
                  stow_upload_image(
                      context,
                      IMAGE(target->atlas, .offset = {(int32_t)x, (int32_t)y, 0}, .extent = extent),
                      UPLOAD(texels, pitch * extent.height, .row_pitch = pitch > row ? pitch : 0),
                      NULL));
    }
}

static void take_turns(void *argument)
{
    writer *self = argument;
    for (int turn = 0; turn < TURNS; turn++) {
        shared *target = &targets[draw_below(&self->seed, STW_COUNT_OF(targets))];
        stw_mutex_lock(&target->lock);
        (target->atlas.id ? change_atlas : change_buffer)(self, target);
        stw_mutex_unlock(&target->lock);
    }
    stw_fetch_sub(&running, 1);
}

static void make_targets(void)
{
    for (size_t at = 0; at < STW_COUNT_OF(targets); at++) {
        shared *target = &targets[at];
        *target = (shared){0};
        stw_mutex_init(&target->lock);
        memcpy(target->expected, data + at, SIZE);
        if (at < BUFFERS) {
            target->buffer =
                at % 2 ? keep_buffer(make_buffer(SIZE)) : keep_buffer(make_slice(SIZE));
            assert_ok(
                stow_upload_buffer(context, BUFFER(target->buffer), UPLOAD(data + at, SIZE), NULL));
            continue;
        }
        const stow_texture_desc atlas = {
            .image = {.format = RGBA,
                      SIDE,
                      .height = SIDE,
                      .usage = at % 2 ? VK_IMAGE_USAGE_STORAGE_BIT : 0},
            .data = data + at,
            .size = SIZE};
        assert_ok(stow_texture_create(context, &atlas, &target->atlas));
        keep_image(target->atlas);
    }
}

/* Meanwhile this thread flushes, and takes some flushes back. */
static void write_on_threads(uint64_t seed)
{
    data = noise((size_t)2 * SIZE, seed);
    make_targets();
    writer writers[THREADS];
    stw_store(&running, THREADS);
    for (size_t at = 0; at < THREADS; at++) {
        writers[at] = (writer){.seed = seed * THREADS + at};
        assert_true(stw_thread_start(&writers[at].thread, take_turns, &writers[at]));
    }
    while (stw_load(&running)) {
        if (!draw_below(&seed, 4)) {
            flush();
            assert_ok(stow_flush_cancel(context));
        }
        stw_sleep_ns(draw_below(&seed, STW_NS_PER_MS / 2));
        queue_submit(&graphics, NULL);
        wait_idle();
    }
    for (size_t at = 0; at < THREADS; at++)
        stw_thread_join(&writers[at].thread);
    for (size_t at = 0; at < THREADS; at++) {
        assert_int_equal(writers[at].failures, 0);
        assert_int_equal(writers[at].wrong, 0);
    }
    for (shared *target = targets; target < targets + STW_COUNT_OF(targets); target++) {
        if (target->atlas.id)
            assert_image_holds(IMAGE(target->atlas), target->expected, SIZE);
        else
            assert_range_holds(BUFFER(target->buffer), target->expected, SIZE);
        stw_mutex_destroy(&target->lock);
    }
}

static void threads_that_take_turns_keep_the_order_of_their_calls(void **state)
{
    (void)state;
    for (uint32_t profile = 0; stow_sim_builtin_name(profile); profile++) {
        open_transfers((transfers_desc){
            .no_queue = true,
            .device = {.profile_name = stow_sim_builtin_name(profile),
                       .tuning = {.kernel_pieces = profile % 2,
                                  .staging_size = profile % 3 ? 0 : STOW_KIB(128)}}});
        assert_ok(stow_prepare(context, 0));
        write_on_threads(profile);
        close_transfers();
    }
}

static void pieces_that_overlap_nothing_add_no_barriers(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.device.tuning.kernel_pieces = UINT32_MAX});
    uint8_t *expected = noise((size_t)MANY * 8, 1);
    const stow_buffer buffer = keep_buffer(make_buffer((VkDeviceSize)MANY * 8));
    for (size_t at = 0; at < MANY; at++) {
        /* Each run's pieces are spread over the whole buffer, and the clears cut runs short. */
        const size_t offset = at * 7 % MANY * 8;
        if (at % 100) {
            assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = offset),
                                         UPLOAD(expected + offset, 8), NULL));
            continue;
        }
        memset(expected + offset, 0, 8);
        assert_ok(stow_clear_buffer(context, BUFFER(buffer, .offset = offset, .size = 8), 0, NULL));
    }
    assert_int_equal(activity().staged_bytes, (MANY - MANY / 100) * 8);
    queue_submit(&graphics, NULL);
    assert_in_range(CALLS(CmdPipelineBarrier) + CALLS(CmdPipelineBarrier2), 1, 2);
    assert_range_holds(BUFFER(buffer), expected, (size_t)MANY * 8);
    close_transfers();
}

static void a_new_slices_data_comes_before_its_later_writes(void **state)
{
    (void)state;
    enum {
        SLICES = 200
    };
    open_transfers((transfers_desc){.device.tuning.kernel_pieces = 1});
    assert_ok(stow_prepare(context, 0));
    const uint8_t *bytes = noise(SLICES + 48, 1);
    stow_buffer slices[SLICES];
    for (size_t at = 0; at < SLICES; at++) {
        assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = 48, .data = bytes + at},
                                    &slices[at]));
        keep_buffer(slices[at]);
    }
    for (size_t at = 0; at < SLICES; at += 9)
        assert_ok(stow_clear_buffer(context, BUFFER(slices[at]), 0, NULL));
    for (size_t at = 0; at < SLICES; at++)
        assert_range_holds(BUFFER(slices[at]), at % 9 ? bytes + at : (uint8_t[48]){0}, 48);
    close_transfers();
}

static void bad_transfers_are_refused_amid_a_run(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const uint8_t *bytes = noise(SIZE, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(64));
    const stow_image atlas = upload_texture(SIDE, bytes, 0);
    const stow_image_region *texel = IMAGE(atlas, .extent = {1, 1, 1});
    stow_readback readbacks[20];
    for (size_t at = 0; at < STW_COUNT_OF(readbacks); at++) {
        assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD(bytes, 64), NULL));
        assert_ok(stow_upload_image(context, texel, UPLOAD(bytes, 4), NULL));
        assert_ok(stow_readback_buffer(context, BUFFER(buffer, .size = 64), &readbacks[at]));
    }
    const stow_result results[] = {
        stow_upload_buffer(context, BUFFER(buffer, .offset = 61), UPLOAD("abcd", 4), NULL),
        stow_upload_buffer(context, BUFFER(buffer, .offset = UINT64_MAX), UPLOAD("abcd", 4), NULL),
        stow_upload_buffer(context, BUFFER(buffer, .size = 3), UPLOAD("abcd", 4), NULL),
        stow_upload_buffer(context, BUFFER(buffer), UPLOAD("abcd", 4, .flags = 64), NULL),
        stow_upload_buffer(context, BUFFER(buffer), UPLOAD(NULL, 4), NULL),
        stow_upload_image(context, texel, UPLOAD("abc", 3), NULL),
        stow_upload_image(context, texel, UPLOAD("abcd", 4, .row_pitch = 3), NULL),
        stow_upload_image(context, IMAGE(atlas, .offset.x = SIDE, .extent = {1, 1, 1}),
                          UPLOAD("abcd", 4), NULL),
        stow_upload_image(context, IMAGE(atlas, .offset.y = -1, .extent = {1, 1, 1}),
                          UPLOAD("abcd", 4), NULL),
        stow_upload_image(context, IMAGE(atlas, .first_mip = 1, .extent = {1, 1, 1}),
                          UPLOAD("abcd", 4), NULL),
        stow_readback_buffer(context, BUFFER(buffer, .offset = 61, .size = 4),
                             &(stow_readback){0})};
    for (size_t at = 0; at < STW_COUNT_OF(results); at++)
        assert_int_equal(results[at], STOW_ERROR_INVALID_ARGUMENT);
    for (size_t at = 0; at < STW_COUNT_OF(readbacks); at++)
        await_read_back(readbacks[at], bytes, 64);
    assert_image_holds(IMAGE(atlas), bytes, SIZE);
    close_transfers();
}

static void a_runs_ticket_is_reached_only_with_its_bytes(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const uint8_t *bytes = noise(100, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(100));
    stow_ticket ticket;
    for (size_t at = 0; at < 100; at++) {
        assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = at), UPLOAD(bytes + at, 1),
                                     &ticket));
        assert_false(stow_point_reached(context, ticket));
        if (at % 7)
            continue;
        queue_submit(&graphics, NULL);
        wait_idle();
        assert_true(stow_point_reached(context, ticket));
    }
    assert_range_holds(BUFFER(buffer), bytes, 100);
    close_transfers();
}

static void small_writes_that_nothing_can_see_do_not_pile_up(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.no_queue = true, .device.tuning.staging_size = STOW_KIB(256)});
    const uint8_t *bytes = noise(4096 + MANY, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(1024));
    const stow_image atlas = upload_texture(32, bytes, 0);
    const stow_image_region *corner = IMAGE(atlas, .extent = {16, 16, 1});
    for (size_t at = 0; at < MANY; at++)
        assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD(bytes + at, 1024), NULL));
    for (size_t at = 0; at < MANY; at++)
        assert_ok(stow_upload_image(context, corner, UPLOAD(bytes + at, 1024), NULL));
    for (size_t at = 0; at < MANY; at++) {
        stow_buffer slice;
        assert_ok(
            stow_slice_create(context, &(stow_buffer_desc){.size = 1024, .data = bytes}, &slice));
        assert_ok(stow_buffer_destroy(context, slice));
    }
    assert_in_range(activity().staging_peak, 1, STOW_KIB(512));
    assert_range_holds(BUFFER(buffer), bytes + MANY - 1, 1024);
    assert_image_holds(corner, bytes + MANY - 1, 1024);
    close_transfers();
}

/* Their bytes would fit into staging_size many times over, and one call would then prune them all.
 */
static void tiny_rewrites_are_pruned_while_they_are_few(void **state)
{
    (void)state;
    enum {
        ROUNDS = 300,
        PIECE = 16
    };
    open_transfers((transfers_desc){.no_queue = true});
    const uint8_t *bytes = noise(SIZE + ROUNDS, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(SIZE));
    for (size_t round = 0; round <= ROUNDS; round++)
        for (size_t offset = 0; offset < SIZE; offset += PIECE)
            assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = offset),
                                         UPLOAD(bytes + round + offset, PIECE), NULL));
    assert_in_range(activity().staging_peak, 1, STOW_MIB(2));
    assert_range_holds(BUFFER(buffer), bytes + ROUNDS, SIZE);
    close_transfers();
}

static void small_readbacks_outlive_their_buffer_and_each_other(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const uint8_t *bytes = noise(MANY + 5, 1);
    stow_buffer buffer;
    assert_ok(
        stow_buffer_create(context, &(stow_buffer_desc){.size = MANY + 5, .data = bytes}, &buffer));
    static stow_readback readbacks[MANY];
    for (size_t at = 0; at < MANY; at++)
        assert_ok(
            stow_readback_buffer(context, BUFFER(buffer, .offset = at, .size = 5), &readbacks[at]));
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_int_equal(activity().read_back_bytes, MANY * 5);
    for (size_t at = 0; at < MANY; at += 2)
        assert_ok(stow_readback_release(context, readbacks[at]));
    for (size_t at = 1; at < MANY; at += 2)
        await_read_back(readbacks[at], bytes + at, 5);
    close_transfers();
}

static void steady_frames_of_runs_allocate_nothing(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    assert_ok(stow_prepare(context, 0));
    const uint8_t *bytes = noise(SIZE, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(SIZE));
    uint64_t allocations = 0;
    for (int number = 0; number < 40; number++) {
        if (number == 20)
            allocations = stw_load(&rig.host.allocations_made);
        stow_frame frame;
        assert_ok(stow_frame_begin(context, &frame));
        for (size_t offset = 0; offset < SIZE; offset += 64)
            assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = offset),
                                         UPLOAD(bytes, 32), NULL));
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        wait_idle();
    }
    assert_int_equal(stw_load(&rig.host.allocations_made), allocations);
    close_transfers();
}

/* With one fault armed, nothing fails twice. */
#define AT_MOST_TWICE(call) assert_true((call) == STOW_OK || (call) == STOW_OK)

static void runs_lose_nothing_when_host_memory_fails(void **state)
{
    (void)state;
    enum {
        EACH = 40
    };
    uint64_t nth = 0;
    for (bool fired = true; fired;) {
        open_transfers((transfers_desc){.device.tuning.staging_size = STOW_KIB(256)});
        const uint8_t *bytes = noise(SIZE, 1);
        const stow_buffer buffer = keep_buffer(make_buffer(SIZE));
        const stow_image atlas = upload_texture(SIDE, NULL, 0);
        stow_readback readbacks[EACH];
        test_host_fail_after(&rig.host, ++nth);
        for (size_t at = 0; at < EACH; at++) {
            const stow_buffer_region *word = BUFFER(buffer, .offset = 4 * at, .size = 4);
            const stow_image_region *texel =
                IMAGE(atlas, .offset.x = (int32_t)at, .extent = {1, 1, 1});
            AT_MOST_TWICE(stow_upload_buffer(context, word, UPLOAD(bytes + 4 * at), NULL));
            AT_MOST_TWICE(stow_upload_image(context, texel, UPLOAD(bytes + 4 * at, 4), NULL));
            AT_MOST_TWICE(stow_readback_buffer(context, word, &readbacks[at]));
        }
        AT_MOST_TWICE(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
        fired = test_host_has_failed(&rig.host);
        stw_store(&rig.host.failing_allocation, 0);
        for (size_t at = 0; at < EACH; at++)
            await_read_back(readbacks[at], bytes + 4 * at, 4);
        assert_image_holds(IMAGE(atlas, .extent = {EACH, 1, 1}), bytes, (size_t)4 * EACH);
        close_transfers();
    }
    assert_true(nth > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_take_turns_keep_the_order_of_their_calls),
        cmocka_unit_test(pieces_that_overlap_nothing_add_no_barriers),
        cmocka_unit_test(a_new_slices_data_comes_before_its_later_writes),
        cmocka_unit_test(bad_transfers_are_refused_amid_a_run),
        cmocka_unit_test(a_runs_ticket_is_reached_only_with_its_bytes),
        cmocka_unit_test(small_writes_that_nothing_can_see_do_not_pile_up),
        cmocka_unit_test(tiny_rewrites_are_pruned_while_they_are_few),
        cmocka_unit_test(small_readbacks_outlive_their_buffer_and_each_other),
        cmocka_unit_test(steady_frames_of_runs_allocate_nothing),
        cmocka_unit_test(runs_lose_nothing_when_host_memory_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
