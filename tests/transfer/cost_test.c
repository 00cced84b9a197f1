/* What transfers cost in barriers, driver calls, host allocations and time. */
#include "transfer/shorthand.h"

#include <time.h>

enum {
    MANY = 2048
};

static uint64_t barriers_of_submit(void)
{
    const uint64_t before = CALLS(CmdPipelineBarrier);
    queue_submit(&graphics, NULL);
    return CALLS(CmdPipelineBarrier) - before;
}

static void textures_share_a_barrier_for_each_mip(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const stow_texture_desc desc = {.image = {.format = RGBA, .width = 8, .height = 8},
                                    .mips = STOW_MIPS_GENERATE,
                                    .data = noise(256, 1),
                                    .size = 256};
    stow_image image;
    for (int at = 0; at < MANY; at++) {
        assert_ok(stow_texture_create(context, &desc, &image));
        keep_image(image);
    }
    assert_int_equal(barriers_of_submit(), 5);
    assert_image_holds(IMAGE(image), desc.data, 256);
    close_transfers();
}

static void slices_that_are_each_written_twice_share_barriers(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    stow_buffer slice;
    for (int at = 0; at < MANY; at++) {
        slice = keep_buffer(make_slice(8));
        assert_ok(stow_clear_buffer(context, BUFFER(slice), 0x2E2E2E2E, NULL));
        assert_ok(stow_upload_buffer(context, BUFFER(slice, .offset = 2), UPLOAD("mesh", 4), NULL));
    }
    assert_int_equal(barriers_of_submit(), 2);
    assert_true(CALLS(CmdCopyBuffer) <= MANY / 32);
    assert_range_holds(BUFFER(slice), "..mesh..", 8);
    close_transfers();
}

/* The atlas is 512 wide, and glyphs 4 x 4. */
static const stow_image_region *place_glyph(stow_image_region *region, int nth)
{
    region->offset = (VkOffset3D){nth % 128 * 4, nth / 128 * 4, 0};
    region->extent = (VkExtent3D){4, 4, 1};
    return region;
}

static void atlas_patches_share_barriers(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const uint8_t *data = noise(64 + MANY, 1);
    stow_image_region glyph = {.image = upload_texture(512, NULL, 0)};
    for (int at = 0; at < MANY; at++) {
        assert_ok(stow_upload_image(context, place_glyph(&glyph, at), UPLOAD(data, 64), NULL));
        assert_ok(stow_upload_image(context, &glyph, UPLOAD(data + at, 64), NULL));
    }
    assert_int_equal(barriers_of_submit(), 3);
    assert_true(CALLS(CmdCopyBufferToImage) <= MANY / 32);
    assert_image_holds(place_glyph(&glyph, 777), data + 777, 64);
    close_transfers();
}

/* Processor time to commit and record, at best. Scattered writes overlap their neighbours. */
static double time_for(int count)
{
    double best = 0;
    for (int attempt = 0; attempt < 3; attempt++) {
        open_transfers((transfers_desc){.device.skip_contents = true, .no_queue = true});
        const uint8_t *data = noise(64, 1);
        const stow_buffer buffer = keep_buffer(make_buffer(STOW_MIB(1)));
        stow_image_region glyph = {.image = upload_texture(512, NULL, 0)};
        assert_ok(stow_prepare(context, 0));
        const clock_t start = clock();
        for (int at = 0; at < count; at++) {
            const int place = at * 7919 % count;
            assert_ok(stow_upload_buffer(context, BUFFER(buffer, .offset = (uint64_t)place * 48),
                                         UPLOAD(data, 64), NULL));
            assert_ok(
                stow_upload_image(context, place_glyph(&glyph, place), UPLOAD(data, 64), NULL));
        }
        flush();
        const double taken = (double)(clock() - start);
        best = attempt && best < taken ? best : taken;
        assert_ok(stow_flush_cancel(context));
        close_transfers();
    }
    return best;
}

static void time_grows_with_the_number_of_transfers(void **state)
{
    (void)state;
    /* Sixteen times the work would take 256 times as long if any step were quadratic. */
    const double tick = (double)CLOCKS_PER_SEC / 1000;
    assert_true(time_for(16 * 1024) < 64 * (time_for(1024) + tick));
}

static void run_frames(int count, const stow_buffer *slices, stow_image image, const uint8_t *data)
{
    stow_readback readbacks[3] = {0};
    for (int number = 0; number < count; number++) {
        stow_frame frame;
        assert_ok(stow_frame_begin(context, &frame));
        for (int at = 0; at < 9; at++)
            assert_ok(stow_upload_buffer(context, BUFFER(slices[at]),
                                         UPLOAD(data + number, STOW_KIB(60)), NULL));
        assert_ok(stow_upload_image(context, IMAGE(image, .extent = {16, 16, 1}),
                                    UPLOAD(data, 1024), NULL));
        assert_ok(stow_readback_release(context, readbacks[number % 3]));
        assert_ok(stow_readback_buffer(context, BUFFER(slices[0]), &readbacks[number % 3]));
        stow_push push;
        assert_ok(stow_frame_push(context, frame, (stow_binding){0}, data, 256, &push));
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        while (stow_sim_get_pending(rig.sim, NULL) > 2)
            stow_sim_advance(rig.sim, NULL, 1);
    }
    wait_idle();
    for (int number = count - 3; number < count; number++)
        await_read_back(readbacks[number % 3], data + number, STOW_KIB(60));
}

static void steady_frames_allocate_nothing(void **state)
{
    (void)state;
    for (int fences = 0; fences < 2; fences++) {
        open_transfers((transfers_desc){.fences = fences,
                                        .device.profile_name = fences ? "mobile" : "discrete",
                                        .device.tuning.staging_size = STOW_MIB(4)});
        const uint8_t *data = noise(STOW_KIB(64), 1);
        stow_buffer slices[9];
        for (int at = 0; at < 9; at++) {
            slices[at] = keep_buffer(make_slice(STOW_KIB(60)));
            assert_ok(stow_clear_buffer(context, BUFFER(slices[at]), 0, NULL));
        }
        const stow_image image = upload_texture(64, NULL, 0);
        hold(true);
        run_frames(12, slices, image, data);

        const uint64_t allocations = stw_load(&rig.host.allocations_made);
        const uint64_t driver_allocations = CALLS(AllocateMemory);
        const uint64_t objects = stow_sim_get_live_objects(rig.sim, VK_OBJECT_TYPE_UNKNOWN);
        const uint64_t staged = activity().staged_bytes;
        run_frames(100, slices, image, data);
        assert_true(activity().staged_bytes - staged >= 900 * STOW_KIB(60));
        assert_int_equal(stw_load(&rig.host.allocations_made), allocations);
        assert_int_equal(CALLS(AllocateMemory), driver_allocations);
        assert_int_equal(stow_sim_get_live_objects(rig.sim, VK_OBJECT_TYPE_UNKNOWN), objects);
        assert_int_equal(activity().ring_used, 0);
        close_transfers();
    }
}

static void screenshots_reuse_their_memory(void **state)
{
    (void)state;
    const VkDeviceSize sizes[] = {STOW_MIB(8), STOW_MIB(32), STOW_MIB(128)};
    for (size_t at = 0; at < STW_COUNT_OF(sizes); at++) {
        open_transfers((transfers_desc){.device.skip_contents = true});
        const stow_buffer buffer = keep_buffer(make_buffer(sizes[at]));
        uint64_t allocations = 0;
        for (int number = 0; number < 20; number++) {
            allocations = number == 2 ? CALLS(AllocateMemory) : allocations;
            stow_frame frame;
            stow_readback readback;
            assert_ok(stow_frame_begin(context, &frame));
            assert_ok(stow_readback_buffer(context, BUFFER(buffer), &readback));
            assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
            assert_ok(stow_readback_release(context, readback));
        }
        assert_int_equal(CALLS(AllocateMemory), allocations);
        close_transfers();
    }
}

static void memory_that_is_not_coherent_is_flushed_once_a_submit(void **state)
{
    (void)state;
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    for (uint32_t type = 0; type < profile.memory.memoryTypeCount; type++)
        profile.memory.memoryTypes[type].propertyFlags &=
            ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    open_transfers(
        (transfers_desc){.device = {.profile = &profile, .tuning.staging_size = STOW_KIB(16)}});
    const uint8_t *data = noise(512, 1);
    for (int number = 0; number < 3; number++) {
        stow_frame frame;
        assert_ok(stow_frame_begin(context, &frame));
        stow_image image = {0};
        /* Enough to overflow the ring. */
        for (int at = 0; at < 100; at++)
            image = upload_texture(8, data + at, 0);
        stow_push push;
        assert_ok(stow_frame_push(context, frame, (stow_binding){0}, data, 100, &push));
        const uint64_t flushes = CALLS(FlushMappedMemoryRanges);
        assert_int_equal(flushes, number);
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        assert_image_holds(IMAGE(image), data + 99, 256);
        assert_int_equal(CALLS(FlushMappedMemoryRanges), flushes + 1);
    }
    close_transfers();
}

static void unified_memory_is_written_directly_until_it_may_be_in_use(void **state)
{
    (void)state;
    const char *profiles[] = {"unified", "mobile"};
    for (size_t at = 0; at < STW_COUNT_OF(profiles); at++) {
        open_transfers((transfers_desc){.device.profile_name = profiles[at]});
        stow_buffer mesh;
        assert_ok(
            stow_slice_create(context, &(stow_buffer_desc){.size = 8, .data = "vertices"}, &mesh));
        stow_ticket ticket;
        assert_ok(stow_upload_buffer(context, BUFFER(keep_buffer(mesh)), UPLOAD("V", 1), &ticket));
        assert_true(stow_point_reached(context, ticket));

        stow_buffer_info info;
        assert_ok(stow_buffer_get_info(context, mesh, &info));
        char seen[8];
        VkCommandBuffer work = queue_record(&graphics);
        stow_sim_cmd_use(work, &(stow_sim_use){.buffer = info.descriptor.buffer,
                                               .offset = info.descriptor.offset,
                                               .size = 8,
                                               .seen = seen});
        hold(true);
        queue_submit(&graphics, work);
        assert_int_equal(CALLS(CmdCopyBuffer), 0);
        assert_int_equal(activity().direct_bytes, 9);
        assert_int_equal(activity().ring_size, 0);

        assert_ok(stow_upload_buffer(context, BUFFER(mesh), UPLOAD("vort", 4), NULL));
        assert_range_holds(BUFFER(mesh), "vortices", 8);
        assert_memory_equal(seen, "Vertices", 8);

        /* A direct write would overtake the clear. */
        const stow_buffer cleared = keep_buffer(make_buffer(4));
        assert_ok(stow_clear_buffer(context, BUFFER(cleared), 0, NULL));
        assert_ok(stow_upload_buffer(context, BUFFER(cleared), UPLOAD("ab", 2), NULL));
        assert_range_holds(BUFFER(cleared), "ab\0", 4);
        close_transfers();
    }
}

static void the_lists_of_a_burst_are_returned(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = STOW_KIB(8)}, &buffer));
    uint64_t after_burst = 0;
    for (int frame = 0; frame < 8; frame++) {
        for (VkDeviceSize at = 0; at < (frame ? 1 : MANY); at++)
            assert_ok(stow_clear_buffer(
                context, &(stow_buffer_region){.buffer = buffer, .offset = 4 * at, .size = 4}, 0,
                NULL));
        queue_submit(&graphics, NULL);
        stow_collect(context);
        after_burst = frame ? after_burst : stw_load(&rig.host.bytes);
    }
    assert_in_range(stw_load(&rig.host.bytes), 0, after_burst - UINT64_C(100) * MANY);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_transfers();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(textures_share_a_barrier_for_each_mip),
        cmocka_unit_test(slices_that_are_each_written_twice_share_barriers),
        cmocka_unit_test(atlas_patches_share_barriers),
        cmocka_unit_test(time_grows_with_the_number_of_transfers),
        cmocka_unit_test(steady_frames_allocate_nothing),
        cmocka_unit_test(the_lists_of_a_burst_are_returned),
        cmocka_unit_test(screenshots_reuse_their_memory),
        cmocka_unit_test(memory_that_is_not_coherent_is_flushed_once_a_submit),
        cmocka_unit_test(unified_memory_is_written_directly_until_it_may_be_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
