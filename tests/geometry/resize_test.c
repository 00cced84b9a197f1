/* Resizes and changes of mips beside the caller's recorded commands, on the simulated device. */
#include "base/bits.h"
#include "support/program.h"

enum {
    SIDE = 16,
    MIPS = 3
};

static uint8_t noise[4096];

static stow_buffer make_filled(VkBufferUsageFlags usage, bool is_slice)
{
    stow_buffer buffer;
    const stow_buffer_desc desc = {
        .size = 256, .usage = usage, .data = noise, .memory = {.name = "grid", .category = 2}};
    assert_ok((is_slice ? stow_slice_create : stow_buffer_create)(context, &desc, &buffer));
    return buffer;
}

static void an_open_frame_keeps_the_old_handle_and_gets_its_writes(void **state)
{
    (void)state;
    for (int is_slice = 0; is_slice < 2; is_slice++) {
        open_sim(NULL, BY_OWN_SEMAPHORE);
        const stow_buffer buffer = make_filled(VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, is_slice);
        const stow_buffer neighbour = make_filled(VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, is_slice);
        const stow_frame frame = begin_frame();
        uint8_t seen[256];
        stow_sim_use use = use_of_buffer(buffer);
        use.seen = seen;
        const VkCommandBuffer commands = record_use(&graphics, use);
        assert_ok(stow_buffer_resize(context, buffer, 512));
        /* Each of these reaches past the old size. */
        const stow_buffer_region region = {.buffer = buffer, .offset = 200, .size = 312};
        assert_ok(stow_clear_buffer(context, &region, 7, NULL));
        upload_bytes(buffer, 210, noise + 1000, 302);
        const stow_buffer_piece pieces[] = {{20, noise + 2000, 100}, {200, noise + 3000, 50}};
        assert_ok(stow_upload_pieces(context, &region, pieces, 2, 0, NULL));
        assert_ok(stow_copy_buffer(context, &(stow_buffer_region){.buffer = neighbour, .size = 100},
                                   &(stow_buffer_region){.buffer = buffer, .offset = 240}, NULL));
        end_frame_with(frame, commands);
        flush_and_wait();

        uint8_t expected[512];
        memcpy(expected, noise, 200);
        memcpy(expected + 200, (const uint32_t[]){7, 7, 7}, 12);
        memcpy(expected + 210, noise + 1000, 302);
        memcpy(expected + 220, noise + 2000, 100);
        memcpy(expected + 400, noise + 3000, 50);
        memcpy(expected + 240, noise, 100);
        assert_memory_equal(seen, expected, sizeof seen);
        assert_buffer_holds(buffer, expected, sizeof expected);
        assert_buffer_holds(neighbour, noise, 256);

        const char *name;
        assert_ok(stow_allocation_get_name(context, buffer_info(buffer).allocation, &name));
        assert_string_equal(name, "grid");
        stow_collect(context);
        stow_stats stats;
        stow_get_stats(context, &stats);
        assert_int_equal(stats.categories[2].allocations, 2);
        assert_ok(stow_buffer_destroy(context, buffer));
        assert_ok(stow_buffer_destroy(context, neighbour));
        close_sim();
    }
}

/* Commands that overwrite a buffer's first 128 bytes with the next 128. */
static VkCommandBuffer record_write(stow_buffer buffer)
{
    const VkDescriptorBufferInfo at = buffer_info(buffer).descriptor;
    const VkCommandBuffer commands = queue_record(&graphics);
    record_barrier(commands);
    vk.CmdCopyBuffer(commands, at.buffer, at.buffer, 1,
                     &(VkBufferCopy){at.offset + 128, at.offset, 128});
    return commands;
}

static void what_an_earlier_open_frame_may_write_is_not_resized(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_buffer written = make_filled(0, false);
    const stow_buffer unseen = make_filled(0, false);
    const stow_buffer read = make_filled(VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, false);
    const stow_frame earlier = begin_frame();
    buffer_info(read);
    const VkCommandBuffer commands = record_write(written);
    const stow_frame later = begin_frame();
    assert_ok(stow_buffer_resize(context, unseen, 128));
    assert_ok(stow_buffer_resize(context, read, 128));
    assert_refused(stow_buffer_resize(context, written, 128), INVALID_STATE, "earlier frame");
    end_frame_with(earlier, commands);
    assert_ok(stow_buffer_resize(context, written, 128));
    end_frame_with(later, VK_NULL_HANDLE);
    assert_buffer_holds(written, noise + 128, 128);
    assert_ok(stow_buffer_destroy(context, written));
    assert_ok(stow_buffer_destroy(context, unseen));
    assert_ok(stow_buffer_destroy(context, read));
    close_sim();
}

static void a_written_buffer_is_resized_at_the_start_of_each_frame(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_buffer buffer = make_filled(0, false);
    for (uint32_t number = 1; number <= 4; number++) {
        const stow_frame frame = begin_frame();
        stow_buffer_info info;
        assert_ok(stow_buffer_get_info(context, buffer, &info));
        assert_ok(stow_buffer_resize(context, buffer, info.descriptor.range + 64));
        assert_ok(stow_buffer_resize(context, buffer, info.descriptor.range + 32));
        upload_bytes(buffer, 128, noise + number, 128);
        const VkCommandBuffer commands = record_write(buffer);
        if (number == 2)
            assert_ok(stow_frame_abandon(context, frame));
        else
            end_frame_with(frame, commands);
    }
    assert_ok(stow_buffer_resize(context, buffer, 128));
    assert_buffer_holds(buffer, noise + 4, 128);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static stow_image make_chain(VkImageUsageFlags usage)
{
    const stow_texture_desc desc = {
        .image = {RGBA, SIDE, SIDE, .mip_count = MIPS, .usage = usage, .layout = LAYOUT(GENERAL)},
        .data = noise,
        .size = chain_size(SIDE, MIPS)};
    stow_image texture;
    assert_ok(stow_texture_create(context, &desc, &texture));
    return texture;
}

/* The copy can wait only for a job that is submitted, and has a semaphore. */
static void what_a_long_job_may_write_is_resized_only_behind_it(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_point job = {.value = 1};
    assert_ok(
        stow_timeline_create(context, &(stow_timeline_desc){.long_jobs = true}, &job.timeline));
    const stow_buffer buffer = make_filled(0, false);
    const stow_image texture = make_chain(VK_IMAGE_USAGE_STORAGE_BIT);
    assert_ok(stow_hold(context, &(stow_hold_desc){.point = job,
                                                   .buffers = &buffer,
                                                   .buffer_count = 1,
                                                   .images = &texture,
                                                   .image_count = 1}));
    buffer_info(buffer);
    run_frames(2);
    for (int is_submitted = 0; is_submitted < 2; is_submitted++) {
        assert_refused(stow_buffer_resize(context, buffer, 512), INVALID_STATE, "long job");
        assert_refused(stow_texture_set_first_mip(context, texture, 1, NULL), INVALID_STATE,
                       "long job");
        assert_ok((is_submitted ? stow_timeline_completed : stow_timeline_submitted)(context, job));
    }
    assert_ok(stow_buffer_resize(context, buffer, 512));
    assert_ok(stow_texture_set_first_mip(context, texture, 1, NULL));
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

static void a_volume_without_its_first_mips_is_resized_at_its_whole_depth(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, SIDE, .mip_count = MIPS},
                                    .first_mip = 2};
    stow_image volume;
    assert_ok(stow_texture_create(context, &desc, &volume));
    assert_ok(stow_image_resize(context, volume, 8, 8));
    assert_int_equal(image_info(volume).first_mip, 0);
    assert_int_equal(image_info(volume).extent.depth, SIDE);
    assert_ok(stow_image_destroy(context, volume));
    close_sim();
}

int main(void)
{
    fill_randomly(noise, sizeof noise, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_open_frame_keeps_the_old_handle_and_gets_its_writes),
        cmocka_unit_test(what_an_earlier_open_frame_may_write_is_not_resized),
        cmocka_unit_test(a_written_buffer_is_resized_at_the_start_of_each_frame),
        cmocka_unit_test(what_a_long_job_may_write_is_resized_only_behind_it),
        cmocka_unit_test(a_volume_without_its_first_mips_is_resized_at_its_whole_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
