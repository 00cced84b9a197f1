/* Transfers that go on frame after frame, while the GPU lags. */
#include "support/program.h"

enum {
    RING = 1 << 20,
    CAP = 8 * RING
};

static char zeros[2 * CAP];

static void open_with_transfer_queue(tracking how)
{
    prepare_sim(SIM(.tuning = {.staging_size = RING, .staging_cap = CAP}), how);
    rig.desc.queue = VK_NULL_HANDLE;
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    start_sim();
}

static void a_buffer_that_changes_every_frame_still_leaves_the_background(void **state)
{
    (void)state;
    open_with_transfer_queue(BY_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    stow_buffer_region region = {0};
    const stow_buffer_desc desc = {
        .size = 4, .data = zeros, .upload_flags = STOW_UPLOAD_BACKGROUND};
    assert_ok(stow_buffer_create(context, &desc, &region.buffer));
    const stow_ticket created = buffer_info(region.buffer).ticket;
    uint32_t draws = 0;
    for (uint32_t word = 1; word <= 20; word++) {
        const uint64_t earlier = stow_sim_get_pending(rig.sim, rig.desc.transfer_queue);
        const stow_frame frame = begin_frame();
        assert_ok(
            stow_upload_buffer(context, &region, &(stow_upload_desc){&word, .size = 4}, NULL));
        const bool ready = stow_upload_ready(context, created);
        uint32_t seen = 0;
        stow_sim_use use = use_of_buffer(region.buffer);
        use.seen = &seen;
        queue_submit(&graphics, ready ? record_use(&graphics, use) : VK_NULL_HANDLE);
        assert_ok(stow_frame_end(context, frame));
        stow_sim_advance(rig.sim, rig.desc.transfer_queue, word > 2 ? earlier : 0);
        advance(&graphics, 1);
        assert_int_equal(seen, ready ? word : 0);
        draws += ready;
    }
    assert_true(draws > 10);
    assert_ok(stow_buffer_destroy(context, region.buffer));
    close_sim();
}

static void the_transfer_queue_alone_takes_more_than_the_staging_cap(void **state)
{
    (void)state;
    open_with_transfer_queue(BY_SEMAPHORE);
    stow_buffer buffer;
    stow_buffer_desc desc = {.size = sizeof zeros, .data = zeros};
    assert_refused(stow_buffer_create(context, &desc, &buffer), OVER_CAP, "cannot wait");
    desc.upload_flags = STOW_UPLOAD_BACKGROUND;
    assert_ok(stow_buffer_create(context, &desc, &buffer));
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static stow_result create_of_size(bool image, size_t size, stow_buffer *buffer, stow_image *texture)
{
    const stow_texture_desc desc = {
        .image = {.format = RGBA, .width = 256, .height = (uint32_t)(size / 1024)},
        .data = zeros,
        .size = size};
    return image ? stow_texture_create(context, &desc, texture)
                 : stow_buffer_create(context, &(stow_buffer_desc){size, .data = zeros}, buffer);
}

/* The pieces of a try that is cut short fill the staging that the next try needs. */
static void flushing_and_trying_again_gets_an_upload_through(void **state)
{
    (void)state;
    const size_t sizes[] = {3 * (size_t)RING, 6 * (size_t)RING};
    for (int image = 0; image < 2; image++) {
        prepare_sim(SIM(.tuning.staging_size = RING, .skip_contents = true), BY_COUNTER);
        rig.desc.queue = VK_NULL_HANDLE;
        start_sim();
        stow_sim_hold(rig.sim, true);
        for (uint32_t made = 0, number = 0; made < STW_COUNT_OF(sizes); number++) {
            assert_true(number < 8);
            advance(&graphics, number >= 2);
            const stow_frame frame = begin_frame();
            stow_buffer buffer = {0};
            stow_image texture = {0};
            made += create_of_size(image, sizes[made], &buffer, &texture) == STOW_OK;
            queue_submit(&graphics, VK_NULL_HANDLE);
            assert_ok(stow_frame_end(context, frame));
            assert_ok(stow_buffer_destroy(context, buffer));
            assert_ok(stow_image_destroy(context, texture));
        }
        close_sim();
    }
}

static void count_move(void *moves, const stow_moved *moved)
{
    (void)moved;
    ++*(uint32_t *)moves;
}

static stow_buffer_region open_with_a_buffer_to_evict(tracking how, VkBufferUsageFlags usage,
                                                      uint32_t *moves)
{
    prepare_sim(SIM(.features = STOW_FEATURE_MEMORY_BUDGET), how);
    rig.desc.moved = count_move;
    rig.desc.residency_user = moves;
    start_sim();
    stow_buffer_region region = {0};
    const stow_buffer_desc desc = {
        .size = 4, .usage = usage, .memory.flags = STOW_ALLOCATION_MOVABLE};
    assert_ok(stow_buffer_create(context, &desc, &region.buffer));
    assert_ok(stow_sim_set_heap(rig.sim, 0, &(stow_sim_heap_state){.budget = 1}));
    assert_ok(stow_sim_set_heap(rig.sim, 2, &(stow_sim_heap_state){.budget = 1}));
    return region;
}

static void a_buffer_that_is_read_back_every_frame_can_move(void **state)
{
    (void)state;
    uint32_t moves = 0;
    const stow_buffer_region region =
        open_with_a_buffer_to_evict(BY_OWN_SEMAPHORE, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, &moves);
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < 20; number++) {
        advance(&graphics, number >= 2);
        const stow_frame frame = begin_frame();
        stow_readback readback;
        assert_ok(stow_readback_buffer(context, &region, &readback));
        assert_ok(stow_readback_release(context, readback));
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    }
    assert_int_equal(moves, 1);
    assert_ok(stow_buffer_destroy(context, region.buffer));
    close_sim();
}

static void a_readback_that_missed_a_flush_sees_later_transfers(void **state)
{
    (void)state;
    uint32_t moves = 0;
    const stow_buffer_region region =
        open_with_a_buffer_to_evict(BY_SEMAPHORE, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, &moves);
    for (uint32_t word = 1; word < 10; word++) {
        stow_readback readback;
        assert_ok(stow_readback_buffer(context, &region, &readback));
        const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
        assert_ok(stow_flush(context, next, &(stow_flushed){0}));
        assert_ok(stow_flush_cancel(context));
        const stow_frame frame = begin_frame();
        assert_ok(stow_clear_buffer(context, &region, word, NULL));
        finish_transfers();
        assert_ok(stow_frame_end(context, frame));
        assert_read_back(readback, &word, sizeof word);
    }
    for (int at = 0; at < 200; at++) {
        const stow_frame frame = begin_frame();
        finish_transfers();
        assert_ok(stow_frame_end(context, frame));
    }
    assert_int_equal(moves, 1);
    assert_ok(stow_buffer_destroy(context, region.buffer));
    close_sim();
}

static bool evict_buffer(void *victim, const stow_shortage *shortage)
{
    (void)shortage;
    stow_buffer *buffer = victim;
    const bool any = buffer->id;
    assert_ok(stow_buffer_destroy(context, *buffer));
    buffer->id = 0;
    return any;
}

static void busy_staging_does_not_stand_in_for_eviction(void **state)
{
    (void)state;
    stow_buffer victim;
    prepare_sim(SIM(.profile_name = "unified", .tuning.staging_size = RING, .skip_contents = true),
                BY_OWN_SEMAPHORE);
    rig.desc.evict = evict_buffer;
    rig.desc.residency_user = &victim;
    start_sim();
    const stow_buffer_desc desc = {.size = RING, .memory.flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
    assert_ok(stow_buffer_create(context, &desc, &victim));
    buffer_info(victim);
    const stow_frame frame = begin_frame();
    stow_image texture;
    assert_ok(create_of_size(true, CAP / 2, NULL, &texture));
    assert_true(activity().staging_held >= CAP / 2);
    assert_ok(stow_set_heap_cap(context, 0, books().heaps[0].held));
    stow_buffer buffer;
    assert_result(stow_buffer_create(context, &desc, &buffer), STOW_TRY_AGAIN);
    assert_int_equal(victim.id, 0);
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

static stow_result upload_zeros(stow_buffer buffer, size_t size)
{
    /* Each starts a word further on, so that none overwrites an earlier one whole. */
    static uint32_t calls;
    return stow_upload_buffer(
        context, &(stow_buffer_region){.buffer = buffer, .offset = calls++ % 64 * UINT64_C(4)},
        &(stow_upload_desc){.data = zeros, .size = size}, NULL);
}

static void an_upload_that_was_cut_short_gets_past_a_steady_stream(void **state)
{
    (void)state;
    prepare_sim(SIM(.tuning = {.staging_size = RING, .staging_cap = CAP}, .skip_contents = true),
                BY_COUNTER);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    stow_sim_hold(rig.sim, true);
    const stow_buffer buffer = make_buffer(CAP);
    buffer_info(buffer);
    for (uint32_t number = 0; number <= 10; number++) {
        advance(&graphics, number >= 3);
        const stow_frame frame = begin_frame();
        const stow_result small = upload_zeros(buffer, number ? RING / 3 : CAP / 4);
        assert_true(small == STOW_OK || number < 3);
        if (number % 10 == 0)
            assert_result(upload_zeros(buffer, CAP - CAP / 5), number ? STOW_OK : STOW_TRY_AGAIN);
        queue_submit(&graphics, VK_NULL_HANDLE);
        assert_ok(stow_frame_end(context, frame));
    }
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static void a_readback_of_a_replaced_image_finds_it_in_its_own_layout(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    const VkImageLayout layouts[] = {LAYOUT(GENERAL), LAYOUT(SHADER_READ_ONLY_OPTIMAL),
                                     LAYOUT(TRANSFER_SRC_OPTIMAL)};
    for (int cancels = 0; cancels < 2; cancels++) {
        stow_image image;
        assert_ok(
            stow_target_create(context, &(stow_image_desc){.format = RGBA, .width = 1}, &image));
        const stow_image_region whole = {.image = image};
        stow_readback readbacks[STW_COUNT_OF(layouts)];
        for (uint32_t at = 0; at < STW_COUNT_OF(layouts); at++) {
            assert_ok(stow_image_resize(context, image, 1 + at % 2, 1));
            assert_ok(stow_transition_image(
                context, &(stow_image_region){.image = image, .after.layout = layouts[at]}, NULL));
            assert_ok(stow_clear_image(context, &whole, &(VkClearValue){{{1, 1, 1, 1}}}, NULL));
            assert_ok(stow_readback_image(context, &whole, &readbacks[at]));
            if (cancels) {
                const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
                assert_ok(stow_flush(context, next, &(stow_flushed){0}));
                assert_ok(stow_flush_cancel(context));
            }
        }
        finish_transfers();
        for (uint32_t at = 0; at < STW_COUNT_OF(layouts); at++)
            assert_read_back(readbacks[at], &(uint64_t){UINT64_MAX}, (size_t)4 * (1 + at % 2));
        assert_ok(stow_image_destroy(context, image));
    }
    close_sim();
}

static void load_two_rings(void *buffer)
{
    for (int at = 0; at < 16; at++)
        if (upload_zeros(*(stow_buffer *)buffer, RING / 8) != STOW_OK)
            return;
}

/* The thread that flushes is waiting for the loader, so the ring never empties. */
static void a_loader_at_a_cap_gets_what_is_due_and_then_what_can_be_evicted(void **state)
{
    (void)state;
    for (int evicts = 0; evicts < 2; evicts++) {
        stow_buffer victim;
        prepare_sim(SIM(.profile_name = "unified",
                        .tuning = {.staging_size = RING, .staging_wait_milliseconds = 4000},
                        .skip_contents = true),
                    BY_SEMAPHORE);
        rig.desc.evict = evicts ? evict_buffer : NULL;
        rig.desc.residency_user = &victim;
        start_sim();
        const stow_buffer_desc desc = {.size = (VkDeviceSize)64 * RING,
                                       .memory.flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
        assert_ok(stow_buffer_create(context, &desc, &victim));
        stow_buffer buffer = make_buffer(RING);
        buffer_info(buffer);
        assert_ok(upload_zeros(buffer, 4));
        queue_wait(&graphics, queue_submit(&graphics, VK_NULL_HANDLE));
        assert_ok(stow_set_heap_cap(context, 0, books().heaps[0].held));
        if (!evicts) {
            buffer_info(victim);
            assert_ok(stow_buffer_destroy(context, victim));
            queue_wait(&graphics, queue_submit(&graphics, VK_NULL_HANDLE));
        }
        stw_thread loader;
        assert_true(stw_thread_start(&loader, load_two_rings, &buffer));
        stw_thread_join(&loader);
        assert_true(activity().staged_bytes > (uint64_t)2 * RING);
        assert_ok(stow_buffer_destroy(context, buffer));
        queue_wait(&graphics, queue_submit(&graphics, VK_NULL_HANDLE));
        close_sim();
    }
}

static void a_readback_from_before_a_frame_sees_what_the_frame_writes(void **state)
{
    (void)state;
    uint32_t moves = 0;
    const stow_buffer_region region =
        open_with_a_buffer_to_evict(BY_OWN_SEMAPHORE, VK_BUFFER_USAGE_TRANSFER_DST_BIT, &moves);
    for (uint32_t word = 1; word < 200; word++) {
        stow_readback readback;
        assert_ok(stow_readback_buffer(context, &region, &readback));
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        vk.CmdFillBuffer(commands, buffer_info(region.buffer).descriptor.buffer, 0, 4, word);
        end_frame_with(frame, commands);
        assert_ok(stow_point_wait(context, frame.done, UINT64_MAX));
        assert_read_back(readback, &word, sizeof word);
    }
    run_frames(200);
    assert_int_equal(moves, 1);
    assert_ok(stow_buffer_destroy(context, region.buffer));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_that_changes_every_frame_still_leaves_the_background),
        cmocka_unit_test(the_transfer_queue_alone_takes_more_than_the_staging_cap),
        cmocka_unit_test(flushing_and_trying_again_gets_an_upload_through),
        cmocka_unit_test(a_buffer_that_is_read_back_every_frame_can_move),
        cmocka_unit_test(a_readback_that_missed_a_flush_sees_later_transfers),
        cmocka_unit_test(busy_staging_does_not_stand_in_for_eviction),
        cmocka_unit_test(an_upload_that_was_cut_short_gets_past_a_steady_stream),
        cmocka_unit_test(a_readback_of_a_replaced_image_finds_it_in_its_own_layout),
        cmocka_unit_test(a_loader_at_a_cap_gets_what_is_due_and_then_what_can_be_evicted),
        cmocka_unit_test(a_readback_from_before_a_frame_sees_what_the_frame_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
