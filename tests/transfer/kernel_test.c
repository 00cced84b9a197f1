/* The copy kernel, and uploads of many pieces, on the simulated device. */
#include "transfer/pieces.h"

#include "base/clock.h"

enum {
    MANY = 6000,
    STRIDE = 32
};

static void open_prepared(transfers_desc desc)
{
    open_transfers(desc);
    assert_ok(stow_prepare(context, 0));
}

/* One call each, for pieces with gaps between them. */
static void upload_apart(stow_buffer buffer, const uint8_t *data, size_t count)
{
    for (size_t at = 0; at < count; at++)
        assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = at * STRIDE),
                                     UPLOAD(data + at, 8), NULL));
}

static void both_paths_give_the_same_bytes(void **state)
{
    (void)state;
    const uint32_t thresholds[] = {1, 0, UINT32_MAX};
    for (uint32_t profile = 0; stow_sim_builtin_name(profile); profile++) {
        for (uint32_t at = 0; at < STW_COUNT_OF(thresholds); at++) {
            open_prepared((transfers_desc){
                .fences = profile % 2,
                .device = {.profile_name = stow_sim_builtin_name(profile),
                           .tuning = {.kernel_pieces = thresholds[at],
                                      .staging_size = profile % 3 ? 0 : STOW_KIB(64)}}});
            run_pieces(profile * 3 + at);
            assert_int_equal(CALLS(CmdDispatch) > 0, thresholds[at] != UINT32_MAX);
            close_transfers();
        }
    }
}

static void patches_keep_their_order(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        open_prepared((transfers_desc){0});
        run_patches(seed, RGBA, 4, VK_IMAGE_USAGE_SAMPLED_BIT);
        assert_int_equal(CALLS(CmdDispatch), 0);
        run_patches(seed, seed / 2 ? RGBA : VK_FORMAT_R8_UNORM, seed / 2 ? 4 : 1,
                    VK_IMAGE_USAGE_STORAGE_BIT);
        assert_true(CALLS(CmdDispatch) > 0);
        close_transfers();
    }
}

static void many_pieces_take_few_dispatches_and_few_take_none(void **state)
{
    (void)state;
    open_prepared((transfers_desc){0});
    const uint8_t *data = noise(MANY + 8, 1);
    const stow_buffer buffer = keep_buffer(make_buffer((VkDeviceSize)MANY * STRIDE));
    upload_apart(buffer, data, MANY);
    queue_submit(&graphics, NULL);
    assert_int_equal(CALLS(CmdDispatch), 2);
    assert_int_equal(CALLS(CmdCopyBuffer), 0);
    upload_apart(buffer, data, 3);
    assert_range_holds(BUFFER(buffer, .offset = (VkDeviceSize)(MANY - 1) * STRIDE, .size = 8),
                       data + MANY - 1, 8);
    assert_int_equal(CALLS(CmdDispatch), 2);
    close_transfers();
}

static void neighbours_become_one_copy(void **state)
{
    (void)state;
    open_prepared((transfers_desc){0});
    const size_t size = (size_t)MANY * STRIDE;
    const uint8_t *data = noise(size, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(size));
    for (size_t at = 0; at < size; at += STRIDE)
        assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = at),
                                     UPLOAD(data + at, STRIDE), NULL));
    queue_submit(&graphics, NULL);
    assert_int_equal(CALLS(CmdCopyBuffer), 1);
    assert_int_equal(CALLS(CmdDispatch), 0);
    assert_range_holds(BUFFER(buffer), data, size);
    close_transfers();
}

static void pieces_further_apart_than_a_descriptor_reaches_arrive(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    profile.limits.max_storage_buffer_range = STOW_MIB(128);
    open_prepared((transfers_desc){.device = {.profile = &profile, .tuning.kernel_pieces = 1}});
    const stow_buffer buffer = keep_buffer(make_buffer(STOW_MIB(400)));
    const uint8_t *data = noise(64, 1);
    stow_buffer_piece pieces[24];
    for (size_t at = 0; at < STW_COUNT_OF(pieces); at++) {
        pieces[at] = (stow_buffer_piece){(at + 1) * STOW_MIB(16) - 3, data + at, 7};
        assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = pieces[at].offset + 7),
                                     UPLOAD(data + at + 7, 5), NULL));
    }
    assert_ok(stow_upload_pieces(context, BUFFER(buffer), pieces, STW_COUNT_OF(pieces), 0, NULL));
    for (size_t at = 0; at < STW_COUNT_OF(pieces); at++)
        assert_range_holds(BUFFER(buffer, .offset = pieces[at].offset, .size = 12), data + at, 12);
    assert_int_equal(CALLS(CmdCopyBuffer), 0);
    close_transfers();
}

static void the_kernel_comes_only_once_it_is_needed(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const uint8_t *data = noise(1024, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(STOW_KIB(16)));
    for (int frame = 0; frame < 5; frame++) {
        upload_apart(buffer, data, 20);
        queue_submit(&graphics, NULL);
        wait_idle();
    }
    assert_int_equal(CALLS(CreateComputePipelines), 0);

    const uint64_t deadline = stw_now_ns() + 30000 * STW_NS_PER_MS;
    while (!CALLS(CmdDispatch) && stw_now_ns() < deadline) {
        upload_apart(buffer, data, 200);
        assert_range_holds(BUFFER(buffer, .offset = STRIDE, .size = 8), data + 1, 8);
    }
    assert_true(CALLS(CmdDispatch) > 0);
    assert_in_range(CALLS(CreateComputePipelines), 1, 3);
    close_transfers();
}

static void copies_stand_in_for_whatever_the_driver_refuses(void **state)
{
    (void)state;
    const char *functions[] = {"vkCreateDescriptorSetLayout", "vkCreatePipelineLayout",
                               "vkCreateShaderModule",        "vkCreateComputePipelines",
                               "vkCreateDescriptorPool",      "vkAllocateDescriptorSets"};
    for (size_t at = 0; at < STW_COUNT_OF(functions); at++) {
        open_transfers((transfers_desc){0});
        assert_ok(stow_sim_fail(rig.sim,
                                &(stow_sim_fault){.function = functions[at], .persistent = true}));
        assert_ok(stow_prepare(context, 0));
        run_pieces(at);
        assert_true(calls_of(functions[at]) > 0);
        assert_int_equal(CALLS(CmdDispatch), 0);
        close_transfers();
    }
}

static void a_bad_piece_changes_nothing(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const stow_buffer buffer = keep_buffer(make_buffer(8));
    assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD("original", 8), NULL));
    const stow_buffer_piece bad[] = {{5, "ab", 2}, {UINT64_MAX, "ab", 2}, {0, NULL, 1}};
    for (size_t at = 0; at < STW_COUNT_OF(bad); at++) {
        const stow_buffer_piece pieces[] = {{0, "xy", 2}, bad[at]};
        assert_int_equal(
            stow_upload_pieces(context, BUFFER(buffer, .offset = 2), pieces, 2, 0, NULL),
            STOW_ERROR_INVALID_ARGUMENT);
    }
    assert_ok(stow_upload_pieces(context, BUFFER(buffer), NULL, 0, 0, NULL));
    const stow_buffer_piece good[] = {{4, "AL", 2}, {1, NULL, 0}, {0, "I", 1}};
    stow_ticket ticket;
    assert_ok(stow_upload_pieces(context, BUFFER(buffer, .offset = 2), good, 3, 0, &ticket));
    assert_false(stow_point_reached(context, ticket));
    assert_range_holds(BUFFER(buffer), "orIginAL", 8);
    assert_true(stow_point_reached(context, ticket));
    close_transfers();
}

/* Pruning drops a write only if a later one covers it, which the same two ends do not show. */
static void scatters_with_the_same_ends_all_arrive(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.no_queue = true, .device.tuning.staging_size = STOW_KIB(16)});
    const uint8_t *data = noise(1024, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(1024));
    for (size_t at = 1; at < 1023; at++) {
        const stow_buffer_piece pieces[] = {
            {0, data, 1}, {at, data + at, 1}, {1023, data + 1023, 1}};
        assert_ok(stow_upload_pieces(context, BUFFER(buffer), pieces, 3, 0, NULL));
    }
    assert_range_holds(BUFFER(buffer), data, 1024);
    close_transfers();
}

static void scatters_of_abandoned_frames_do_not_pile_up(void **state)
{
    (void)state;
    enum {
        FRAMES = 600,
        PIECES = 64,
        SIZE = 1024
    };
    open_transfers((transfers_desc){.no_queue = true});
    const uint8_t *data = noise(SIZE + FRAMES, 1);
    const stow_buffer buffer = keep_buffer(make_buffer((VkDeviceSize)2 * PIECES * SIZE));
    const stow_buffer_piece between[] = {{SIZE, "kept", 4}, {(VkDeviceSize)2 * SIZE, "lost", 4}};
    assert_ok(stow_upload_pieces(context, BUFFER(buffer), between, 2, 0, NULL));
    for (size_t number = 0; number < FRAMES; number++) {
        stow_buffer_piece pieces[PIECES];
        for (size_t at = 0; at < PIECES; at++)
            pieces[at] = (stow_buffer_piece){2 * at * SIZE, data + number, SIZE};
        stow_frame frame;
        assert_ok(stow_frame_begin(context, &frame));
        assert_ok(stow_upload_pieces(context, BUFFER(buffer), pieces, PIECES, 0, NULL));
        assert_ok(stow_frame_abandon(context, frame));
    }
    assert_in_range(activity().staging_peak, 1, STOW_MIB(8));
    assert_range_holds(BUFFER(buffer, .offset = SIZE, .size = 4), "kept", 4);
    assert_range_holds(BUFFER(buffer, .offset = (VkDeviceSize)2 * SIZE, .size = SIZE),
                       data + FRAMES - 1, SIZE);
    close_transfers();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_paths_give_the_same_bytes),
        cmocka_unit_test(patches_keep_their_order),
        cmocka_unit_test(many_pieces_take_few_dispatches_and_few_take_none),
        cmocka_unit_test(neighbours_become_one_copy),
        cmocka_unit_test(pieces_further_apart_than_a_descriptor_reaches_arrive),
        cmocka_unit_test(the_kernel_comes_only_once_it_is_needed),
        cmocka_unit_test(copies_stand_in_for_whatever_the_driver_refuses),
        cmocka_unit_test(a_bad_piece_changes_nothing),
        cmocka_unit_test(scatters_of_abandoned_frames_do_not_pile_up),
        cmocka_unit_test(scatters_with_the_same_ends_all_arrive),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
