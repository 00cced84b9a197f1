/* What a game meets when memory is tight, or when frames stop being drawn. */
#include "support/fixture.h"

static void submit_frame(stow_frame frame)
{
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
}

static stow_result reserve(stow_frame frame, size_t size)
{
    return stow_frame_reserve(context, frame, NO_BINDING, size, 0, &(stow_push){0});
}

static void open_with_uniform_cap(void)
{
    open_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_UNIFORM, STOW_MIB(48)));
    stow_sim_hold(rig.sim, true);
}

static void small_pushes_go_on_after_a_spike(void **state)
{
    (void)state;
    for (size_t spike = STOW_MIB(16); spike <= STOW_MIB(35); spike += STOW_MIB(1) / 3) {
        open_with_uniform_cap();
        for (int number = 0; number < 16; number++) {
            stow_sim_advance(rig.sim, NULL, number >= 3);
            const stow_frame frame = begin_frame();
            assert_ok(reserve(frame, number == 5 ? spike : 64));
            submit_frame(frame);
        }
        assert_in_range(books().total.held, 1, STOW_MIB(48));
        assert_int_equal(stw_load(&rig.host.errors), 0);
        close_sim();
    }
}

static void heaps_settle_where_only_the_demand_itself_fits(void **state)
{
    (void)state;
    open_with_uniform_cap();
    uint64_t buffers_made = 0;
    for (int number = 0; number < 16; number++) {
        stow_sim_advance(rig.sim, NULL, number >= 2);
        const stow_frame frame = begin_frame();
        for (int push = 0; push < (number ? 22 : 1); push++)
            assert_ok(reserve(frame, STOW_MIB(number ? 1 : 22)));
        submit_frame(frame);
        buffers_made = number == 8 ? CALLS(CreateBuffer) : buffers_made;
    }
    assert_int_equal(CALLS(CreateBuffer), buffers_made);
    close_sim();
}

static void idle_heaps_make_way_for_a_push(void **state)
{
    (void)state;
    open_with_uniform_cap();
    for (int number = 0; number < 3; number++) {
        const stow_frame frame = begin_frame();
        assert_ok(reserve(frame, STOW_MIB(10)));
        submit_frame(frame);
    }
    stow_sim_hold(rig.sim, false);
    const stow_frame frame = begin_frame();
    assert_ok(reserve(frame, STOW_MIB(30)));
    assert_int_equal(stw_load(&rig.host.errors), 0);
    assert_refused(reserve(frame, STOW_MIB(30)), OVER_CAP, "frame heap");
    submit_frame(frame);
    close_sim();
}

static void run_frames(int count)
{
    while (count--)
        submit_frame(begin_frame());
}

/* Leaves 24 MiB of temporary staging busy, and less than that free under the heap's cap. */
static stow_image fill_staging(stow_frame *frame)
{
    static char texels[STOW_MIB(4)];
    open_sim(SIM(.profile_name = "unified", .skip_contents = true,
                 .tuning = {.staging_size = STOW_MIB(8), .empty_block_milliseconds = 1000000}),
             BY_OWN_SEMAPHORE);
    stow_image image;
    assert_ok(stow_image_create(
        context,
        &(stow_image_desc){.format = RGBA, .width = 1024, .height = 1024, .layer_count = 8},
        &image));
    *frame = begin_frame();
    for (uint32_t at = 0; at < 8; at++)
        assert_ok(stow_upload_image(
            context, &(stow_image_region){.image = image, .first_layer = at, .layer_count = 1},
            &(stow_upload_desc){.data = texels, .size = sizeof texels}, NULL));
    assert_int_equal(activity().staging_held, STOW_MIB(32));
    assert_ok(stow_set_heap_cap(context, 0, books().heaps[0].held + STOW_MIB(1)));
    return image;
}

static void temporary_staging_makes_way(void **state)
{
    (void)state;
    stow_frame frame;
    const stow_image image = fill_staging(&frame);
    stow_buffer buffer;
    assert_result(stow_buffer_create(context, &(stow_buffer_desc){.size = STOW_MIB(20)}, &buffer),
                  STOW_TRY_AGAIN);
    assert_refused(stow_buffer_create(context, &(stow_buffer_desc){.size = STOW_MIB(30)}, &buffer),
                   OVER_CAP, "heap 0");
    submit_frame(frame);
    assert_ok(stow_buffer_destroy(context, make_buffer(STOW_MIB(20))));
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

static void compacting_gives_up_temporary_staging(void **state)
{
    (void)state;
    stow_frame frame;
    const stow_image image = fill_staging(&frame);
    submit_frame(frame);
    run_frames(2);
    assert_ok(stow_compact(context));
    assert_int_equal(activity().staging_held, STOW_MIB(8));
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

static void an_upload_waits_for_staging_that_cannot_grow(void **state)
{
    (void)state;
    static char texels[STOW_MIB(4)];
    stow_frame frame;
    const stow_image image = fill_staging(&frame);
    assert_ok(stow_upload_image(context, &(stow_image_region){.image = image, .layer_count = 1},
                                &(stow_upload_desc){.data = texels, .size = sizeof texels}, NULL));
    submit_frame(frame);
    assert_ok(stow_image_destroy(context, image));
    close_sim();
}

static const stow_texture_desc streamed = {
    .image = {.format = RGBA, .width = 512, .height = 512, .mip_count = STOW_ALL_MIPS},
    .bindless = true};

static void destroy_images(const stow_image *images, size_t count)
{
    for (size_t at = 0; at < count; at++)
        assert_ok(stow_image_destroy(context, images[at]));
}

static void mips_can_be_dropped_at_a_cap(void **state)
{
    (void)state;
    const VkDeviceSize cap = STOW_MIB(32);
    for (uint32_t category = 0; category < 2; category++) {
        open_sim(SIM(.skip_contents = true, .features = STOW_FEATURE_DESCRIPTOR_INDEXING),
                 BY_OWN_SEMAPHORE);
        assert_ok(category ? stow_set_category_cap(context, category, cap)
                           : stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, cap));
        stow_texture_desc desc = streamed;
        desc.image.memory.category = category;
        stow_image made[64];
        size_t count = 0;
        while (stow_texture_create(context, &desc, &made[count]) == STOW_OK)
            count++;
        const size_t whole = count;
        desc.first_mip = 1;
        while (stow_texture_create(context, &desc, &made[count]) == STOW_OK)
            count++;
        for (size_t at = 0; at < whole; at++) {
            run_frames(2);
            assert_ok(stow_texture_set_first_mip(context, made[at], 1, NULL));
            stow_stats stats;
            stow_get_stats(context, &stats);
            assert_in_range(category ? stats.total.live : books().total.held, 1, cap);
        }
        destroy_images(made, count);
        close_sim();
    }
}

static void dropping_mips_never_exceeds_a_cap(void **state)
{
    (void)state;
    open_sim(SIM(.skip_contents = true, .features = STOW_FEATURE_DESCRIPTOR_INDEXING),
             BY_OWN_SEMAPHORE);
    stow_texture_desc desc = streamed;
    desc.image.memory.flags = STOW_ALLOCATION_PREFER_DEDICATED;
    stow_image texture;
    assert_ok(stow_texture_create(context, &desc, &texture));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, books().total.held));
    assert_refused(stow_texture_set_first_mip(context, texture, 1, NULL), OVER_CAP, "of its cap");
    destroy_images(&texture, 1);
    close_sim();
}

static stow_image make_target(uint32_t width)
{
    stow_image target;
    assert_ok(stow_target_create(
        context, &(stow_image_desc){.format = RGBA, .width = width, .height = 1}, &target));
    return target;
}

static void clear_to_white(stow_image image)
{
    assert_ok(stow_clear_image(context, &(stow_image_region){.image = image},
                               &(VkClearValue){.color.float32 = {1, 1, 1, 1}}, NULL));
}

static void a_window_drag_keeps_no_old_images(void **state)
{
    (void)state;
    enum {
        RECREATES = 1,
        CLEARS = 2,
        TRANSITIONS = 4,
        CANCELS = 8,
        HABITS = 16
    };
    for (int habits = 0; habits < HABITS; habits++) {
        open_sim(NULL, BY_SEMAPHORE);
        stow_image target = make_target(64);
        stow_point last = queue_submit(&graphics, VK_NULL_HANDLE);
        for (uint32_t width = 63; width > 56; width--) {
            const stow_frame frame = begin_frame();
            if (habits & CANCELS)
                assert_ok(stow_flush(context, (stow_point){last.timeline, last.value + 1},
                                     &(stow_flushed){0}));
            assert_ok(stow_frame_abandon(context, frame));
            assert_ok(habits & RECREATES ? stow_image_destroy(context, target)
                                         : stow_image_resize(context, target, width, 1));
            target = habits & RECREATES ? make_target(width) : target;
            if (habits & CLEARS)
                clear_to_white(target);
            if (habits & TRANSITIONS)
                assert_ok(stow_transition_image(
                    context, &(stow_image_region){.image = target, .after.layout = LAYOUT(GENERAL)},
                    NULL));
            assert_int_equal(stow_collect_idle(context), 0);
            assert_int_equal(LIVE(IMAGE), 1);
        }
        queue_wait(&graphics, queue_submit(&graphics, VK_NULL_HANDLE));
        assert_int_equal(
            stow_sim_get_image_layout(rig.sim, image_info(target).handle,
                                      (VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT, 0, 0}),
            habits & TRANSITIONS ? LAYOUT(GENERAL) : LAYOUT(COLOR_ATTACHMENT_OPTIMAL));
        destroy_images(&target, 1);
        close_sim();
    }
}

static void unflushed_images_stay_while_something_can_see_them(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_image target = make_target(1);
    image_info(target);
    const stow_frame frame = begin_frame();
    assert_ok(stow_image_resize(context, target, 1, 1));
    assert_int_equal(stow_collect_idle(context), 1);
    assert_ok(stow_frame_abandon(context, frame));

    stow_readback readback;
    clear_to_white(target);
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = target}, &readback));
    assert_ok(stow_image_resize(context, target, 2, 1));
    destroy_images(&target, 1);
    stow_collect_idle(context);
    assert_int_equal(LIVE(IMAGE), 1);
    finish_transfers();
    assert_read_back(readback, "\xff\xff\xff\xff", 4);

    stow_ticket ticket;
    target = make_target(1);
    assert_ok(stow_upload_image(context, &(stow_image_region){.image = target},
                                &(stow_upload_desc){.data = "rgba", .size = 4}, &ticket));
    destroy_images(&target, 1);
    assert_int_equal(stow_collect_idle(context), 0);
    assert_int_equal(activity().ring_used, 0);
    finish_transfers();
    assert_true(stow_point_reached(context, ticket));

    const stow_image_desc aliased = {
        .format = RGBA, .width = 1, .memory.flags = STOW_ALLOCATION_ALIASED};
    assert_ok(stow_image_create(context, &aliased, &target));
    clear_to_white(target);
    destroy_images(&target, 1);
    assert_int_equal(stow_collect_idle(context), 1);
    close_sim();
}

enum {
    SCENE_TEXTURES = 96
};

static void open_for_scene(void)
{
    prepare_sim(SIM(.skip_contents = true, .features = STOW_FEATURE_DESCRIPTOR_INDEXING,
                    .tuning = {.move_bytes_per_frame = STOW_MIB(3), .min_block_size = STOW_MIB(8)}),
                BY_OWN_SEMAPHORE);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    start_sim();
}

static void thin_out(stow_image *scene)
{
    run_frames(3);
    for (size_t at = 0; at < SCENE_TEXTURES; at++) {
        if (at % 4) {
            destroy_images(&scene[at], 1);
            scene[at].id = 0;
        }
    }
}

static void open_sparse_scene(stow_image *scene)
{
    open_for_scene();
    for (size_t at = 0; at < SCENE_TEXTURES; at++)
        assert_ok(stow_texture_create(context, &streamed, &scene[at]));
    thin_out(scene);
}

static void close_if_compact(const stow_image *scene)
{
    stow_memory_trim(context);
    stow_stats stats;
    stow_get_stats(context, &stats);
    const stow_usage *textures = &stats.domains[STOW_DOMAIN_TEXTURE];
    assert_in_range(textures->held, 1, 2 * textures->live);
    destroy_images(scene, SCENE_TEXTURES);
    close_sim();
}

static void abandoned_frames_pile_up_no_moves(void **state)
{
    (void)state;
    stow_image scene[SCENE_TEXTURES];
    open_sparse_scene(scene);
    for (int number = 0; number < 200; number++)
        assert_ok(stow_frame_abandon(context, begin_frame()));
    const uint64_t copied = books().copied_bytes;
    run_frames(1);
    assert_true(books().copied_bytes - copied <= STOW_MIB(3));
    run_frames(100);
    close_if_compact(scene);
}

static void frames_begun_ahead_still_compact(void **state)
{
    (void)state;
    stow_image scene[SCENE_TEXTURES];
    open_sparse_scene(scene);
    stow_frame earlier = begin_frame();
    for (int number = 0; number < 100; number++) {
        const stow_frame ahead = begin_frame();
        submit_frame(earlier);
        earlier = ahead;
    }
    submit_frame(earlier);
    close_if_compact(scene);
}

static void streaming_in_the_background_pins_nothing(void **state)
{
    (void)state;
    static char texels[STOW_MIB(1)];
    stow_image scene[SCENE_TEXTURES];
    stow_texture_desc desc = streamed;
    desc.mips = STOW_MIPS_GENERATE;
    desc.data = texels;
    desc.size = sizeof texels;
    desc.upload_flags = STOW_UPLOAD_BACKGROUND;
    open_for_scene();
    for (size_t at = 0; at < SCENE_TEXTURES; at++) {
        stow_sim_hold(rig.sim, true);
        assert_ok(stow_texture_create(context, &desc, &scene[at]));
        stow_image_info info;
        assert_ok(stow_image_peek_info(context, scene[at], &info));
        assert_true(!info.handle && !info.view && !info.descriptor.imageView);
        assert_false(stow_upload_ready(context, info.ticket));
        assert_ok(stow_allocation_set_priority(context, info.allocation, 1));
        stow_sim_hold(rig.sim, false);
        run_frames(2);
        assert_true(stow_upload_ready(context, info.ticket));
    }
    const stow_image gone = scene[1];
    thin_out(scene);
    assert_refused(stow_image_peek_info(context, gone, &(stow_image_info){0}), STALE_ID, "image");
    assert_ok(stow_compact(context));
    close_if_compact(scene);
}

static void ignore_move(void *user, const stow_moved *moved)
{
    (void)user;
    (void)moved;
}

static void a_level_swap_strands_nothing_in_host_memory(void **state)
{
    (void)state;
    const stow_image_desc desc = {.format = RGBA,
                                  .width = 2048,
                                  .height = 2048,
                                  .memory.flags =
                                      STOW_ALLOCATION_PREFER_DEDICATED | STOW_ALLOCATION_MOVABLE};
    prepare_sim(SIM(.skip_contents = true, .features = STOW_FEATURE_MEMORY_BUDGET),
                BY_OWN_SEMAPHORE);
    rig.desc.moved = ignore_move;
    assert_ok(stow_sim_set_heap(rig.sim, 0, &(stow_sim_heap_state){.budget = STOW_MIB(164)}));
    start_sim();
    stow_image level[64];
    size_t fitting = 0;
    for (;; fitting++) {
        assert_ok(stow_image_create(context, &desc, &level[fitting]));
        if (!(image_info(level[fitting]).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
            break;
    }
    run_frames(2);
    const stow_frame frame = begin_frame();
    destroy_images(level, fitting + 1);
    /* The one that the old level's going makes no room for still keeps to the budget. */
    for (size_t at = 0; at <= fitting; at++) {
        assert_ok(stow_image_create(context, &desc, &level[at]));
        assert_int_equal(image_info(level[at]).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                         at < fitting);
    }
    submit_frame(frame);
    destroy_images(level, fitting + 1);
    close_sim();
}

static void heaps_settle_in_the_headroom_of_a_full_cap(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "mobile", .skip_contents = true), BY_OWN_SEMAPHORE);
    assert_ok(stow_set_heap_cap(context, 0, STOW_MIB(1024)));
    stow_sim_hold(rig.sim, true);
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_TEXTURE,
                                       .flags = STOW_ALLOCATION_MOVABLE};
    static stow_allocation_info filling[1025];
    size_t count = 0;
    while (stow_allocate(context, &(VkMemoryRequirements){STOW_MIB(1), 256, ~0U}, &desc,
                         &filling[count]) == STOW_OK)
        count++;
    uint64_t buffers_made = 0;
    for (int number = 0; number < 16; number++) {
        stow_sim_advance(rig.sim, NULL, number >= 2);
        const stow_frame frame = begin_frame();
        for (int push = 0; push < 1500; push++)
            assert_ok(reserve(frame, 4096));
        submit_frame(frame);
        buffers_made = number == 8 ? CALLS(CreateBuffer) : buffers_made;
    }
    assert_int_equal(CALLS(CreateBuffer), buffers_made);
    while (count)
        stow_free(context, filling[--count].allocation);
    close_sim();
}

static void pending_frees_count_from_their_deferral_to_their_collection(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "unified", .skip_contents = true), BY_OWN_SEMAPHORE);
    const stow_allocation_desc desc = {.flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
    const VkMemoryRequirements half = {STOW_MIB(4), 256, ~0U};
    const VkMemoryRequirements whole = {STOW_MIB(8), 256, ~0U};
    assert_ok(stow_set_heap_cap(context, 0, whole.size));
    for (int round = 0; round < 2; round++) {
        stow_allocation_info made[3];
        const stow_frame frame = begin_frame();
        for (int at = 0; at < 2; at++)
            assert_ok(stow_allocate(context, &half, &desc, &made[at]));
        for (int at = 0; at < 2; at++) {
            assert_refused(stow_allocate(context, &whole, &desc, &made[2]), OVER_CAP, "heap 0");
            assert_refused(stow_allocate(context, &whole, &desc, &made[2]), OVER_CAP, "heap 0");
            assert_ok(stow_defer_free(context, made[at].allocation));
        }
        assert_result(stow_allocate(context, &whole, &desc, &made[2]), STOW_TRY_AGAIN);
        submit_frame(frame);
    }
    close_sim();
}

static bool is_on_the_device(VkBuffer buffer, const void *bytes, size_t size, VkDeviceMemory memory,
                             VkDeviceSize offset)
{
    char seen[8];
    return !IS_LIVE(BUFFER, buffer) && stow_sim_read_memory(rig.sim, memory, offset, seen, size) &&
           memcmp(seen, bytes, size) == 0;
}

/* Dirty cache lines could otherwise be written back over what the GPU puts there later. */
static void what_was_never_flushed_is_not_left_to_the_next_owner(void **state)
{
    (void)state;
    open_sim(SIM(.profile = incoherent_profile(),
                 .tuning = {.frame_heap_size = STOW_KIB(4), .empty_block_frames = 1000}),
             BY_OWN_SEMAPHORE);
    const stow_frame frame = begin_frame();
    stow_push push;
    assert_ok(stow_frame_push(context, frame, NO_BINDING, "unsent", 7, &push));
    VkDeviceMemory memory;
    VkDeviceSize offset;
    assert_true(stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_BUFFER, STOW_HANDLE(push.buffer),
                                     &memory, &offset));
    /* A heap that has spilled is replaced. */
    assert_ok(reserve(frame, STOW_KIB(8)));
    assert_ok(stow_frame_abandon(context, frame));
    submit_frame(begin_frame());
    assert_true(is_on_the_device(push.buffer, "unsent", 7, memory, offset + push.offset));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_pushes_go_on_after_a_spike),
        cmocka_unit_test(heaps_settle_where_only_the_demand_itself_fits),
        cmocka_unit_test(idle_heaps_make_way_for_a_push),
        cmocka_unit_test(temporary_staging_makes_way),
        cmocka_unit_test(compacting_gives_up_temporary_staging),
        cmocka_unit_test(an_upload_waits_for_staging_that_cannot_grow),
        cmocka_unit_test(mips_can_be_dropped_at_a_cap),
        cmocka_unit_test(dropping_mips_never_exceeds_a_cap),
        cmocka_unit_test(a_window_drag_keeps_no_old_images),
        cmocka_unit_test(unflushed_images_stay_while_something_can_see_them),
        cmocka_unit_test(abandoned_frames_pile_up_no_moves),
        cmocka_unit_test(frames_begun_ahead_still_compact),
        cmocka_unit_test(streaming_in_the_background_pins_nothing),
        cmocka_unit_test(a_level_swap_strands_nothing_in_host_memory),
        cmocka_unit_test(heaps_settle_in_the_headroom_of_a_full_cap),
        cmocka_unit_test(pending_frees_count_from_their_deferral_to_their_collection),
        cmocka_unit_test(what_was_never_flushed_is_not_left_to_the_next_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
