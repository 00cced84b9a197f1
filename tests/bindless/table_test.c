/* Textures in the bindless table, as frames, moves and streaming mips change them. */
#include "bindless/sets.h"

#include "base/clock.h"

static void open_table(bool with_callback)
{
    prepare_table(with_callback);
    start_sim();
}

static void assert_has_mips_from(stow_image texture, uint32_t first_mip)
{
    finish_work();
    const stow_image_info info = image_info(texture);
    assert_int_equal(info.first_mip, first_mip);
    assert_int_equal(info.mip_count, MIPS - first_mip);
    assert_int_equal(info.extent.width, SIDE >> first_mip);
    uint8_t seen[SIDE * SIDE * 4];
    for (uint32_t mip = first_mip; mip < MIPS; mip++) {
        const size_t size = (offset_of_mip(mip + 1) - offset_of_mip(mip)) / LAYERS;
        for (uint32_t layer = 0; layer < LAYERS; layer++) {
            const VkImageSubresource cell = {VK_IMAGE_ASPECT_COLOR_BIT, mip - first_mip, layer};
            assert_true(stow_sim_read_image(rig.sim, info.handle, cell, seen, size));
            assert_memory_equal(seen, chain + offset_of_mip(mip) + layer * size, size);
        }
    }
}

static void assert_shows(VkDescriptorSet set, stow_image texture)
{
    const VkDescriptorImageInfo shown = contents_of(set)[index_of(texture)];
    const VkDescriptorImageInfo right = image_info(texture).descriptor;
    assert_true(shown.imageView == right.imageView && shown.sampler == right.sampler);
    assert_int_equal(shown.imageLayout, right.imageLayout);
}

static void indices_show_their_images_through_every_change(void **state)
{
    (void)state;
    struct {
        stow_image image;
        uint32_t index, first_mip;
    } textures[40] = {0};
    uint64_t seed = 1;
    open_table(true);
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < 300; number++) {
        if (number % 100 == 20 || number % 100 == 30)
            set_budget(LOCAL_HEAP, number % 100 == 20);
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        const VkDescriptorSet set = set_of(frame);
        for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
            const uint32_t mip = (uint32_t)random_below(&seed, MIPS);
            if (!textures[at].image.id) {
                textures[at].image = make_texture(mip);
                textures[at].index = index_of(textures[at].image);
                textures[at].first_mip = mip;
            }
            assert_int_equal(index_of(textures[at].image), textures[at].index);
            assert_shows(set, textures[at].image);
            sample(commands, set, textures[at].index);
            const uint64_t change = random_below(&seed, 100);
            if (change == 0) {
                assert_ok(stow_image_destroy(context, textures[at].image));
                textures[at].image.id = 0;
            } else if (change < 4) {
                assert_ok(set_first_mip(textures[at].image, textures[at].first_mip, mip));
                textures[at].first_mip = mip;
            }
        }
        assert_true(set_of(frame) == set);
        finish_frame(frame, commands);
    }
    assert_true(stats().compacted_bytes && stats().evicted_bytes && stats().promoted_bytes);
    assert_in_range(LIVE(DESCRIPTOR_SET), 3, 4);
    /* Far fewer than each texture in each frame. */
    assert_in_range(descriptor_writes, 1, 300 * STW_COUNT_OF(textures) / 2);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
        if (textures[at].image.id)
            assert_has_mips_from(textures[at].image, textures[at].first_mip);
        assert_ok(stow_image_destroy(context, textures[at].image));
    }
    close_scene();
}

static void open_frames_keep_their_own_view_of_the_table(void **state)
{
    (void)state;
    open_table(true);
    const stow_image texture = make_texture(0);
    const stow_frame first = begin_frame();
    const VkCommandBuffer commands = queue_record(&graphics);
    sample(commands, set_of(first), index_of(texture));
    const VkImageView old = image_info(texture).view;
    /* More changes than the log holds. */
    for (uint32_t turn = 0; turn <= 2 * CAPACITY; turn++)
        assert_ok(set_first_mip(texture, turn % 2, 1 - turn % 2));
    const stow_frame second = begin_frame();
    assert_shows(set_of(second), texture);
    const stow_image late = make_texture(2);
    assert_shows(set_of(first), late);
    assert_shows(set_of(second), late);
    finish_frame(second, VK_NULL_HANDLE);
    draw_frames(3, 0);
    assert_true(contents_of(set_of(first))[index_of(texture)].imageView == old);
    finish_frame(first, commands);
    assert_refused(stow_bindless_get_set(context, first, &(VkDescriptorSet){0}), STALE_ID, "open");

    const stow_frame frames[] = {begin_frame(), begin_frame()};
    for (size_t at = 0; at < STW_COUNT_OF(frames); at++)
        assert_shows(set_of(frames[at]), texture);
    for (size_t at = 0; at < STW_COUNT_OF(frames); at++)
        finish_frame(frames[at], VK_NULL_HANDLE);
    assert_int_equal(LIVE(DESCRIPTOR_SET), 2);
    assert_ok(stow_image_destroy(context, texture));
    assert_ok(stow_image_destroy(context, late));
    close_scene();
}

static void the_table_follows_layouts_and_sizes(void **state)
{
    (void)state;
    open_table(true);
    stow_image target;
    assert_ok(stow_target_create(context, &(stow_image_desc){RGBA, 8, .height = 8}, &target));
    const uint32_t index = index_of(target);
    for (uint32_t change = 0; change < 4; change++) {
        if (change == 1)
            assert_ok(stow_image_resize(context, target, 16, 16));
        if (change == 2)
            assert_ok(stow_transition_image(
                context, &(stow_image_region){target, .after.layout = LAYOUT(GENERAL)}, NULL));
        if (change == 3)
            assert_ok(stow_image_set_state(
                context, target, (stow_image_state){.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)}));
        const stow_frame frame = begin_frame();
        assert_shows(set_of(frame), target);
        assert_int_equal(index_of(target), index);
        finish_frame(frame, VK_NULL_HANDLE);
    }
    assert_ok(stow_image_destroy(context, target));
    close_scene();
}

static void bindless_textures_move_without_a_callback_until_their_handles_are_taken(void **state)
{
    (void)state;
    open_table(false);
    /* In a block that a pinned texture keeps, eviction would free nothing. */
    stow_image textures[3];
    for (uint32_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(try_texture_with(0, STOW_ALLOCATION_PREFER_DEDICATED, &textures[at]));
    image_info(textures[1]);
    assert_ok(stow_image_get_view(context, textures[2], NULL, &(VkImageView){0}));
    assert_ok(set_first_mip(textures[0], 0, 1));
    assert_ok(set_first_mip(textures[1], 0, 1));
    set_budget(LOCAL_HEAP, 1);
    draw_frames(10, 0);
    for (uint32_t at = 0; at < STW_COUNT_OF(textures); at++) {
        assert_int_equal(
            image_info(textures[at]).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, at > 0);
        assert_has_mips_from(textures[at], at < 2);
        assert_ok(stow_image_destroy(context, textures[at]));
    }
    close_scene();
}

static void dropping_mips_gives_memory_back_and_keeps_priority(void **state)
{
    (void)state;
    open_table(true);
    stow_image textures[40];
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        textures[at] = make_texture(0);
    const VkDeviceSize whole = held_in(LOCAL_HEAP);
    assert_ok(stow_allocation_set_priority(context, image_info(textures[0]).allocation, 1));
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
        assert_ok(set_first_mip(textures[at], 0, 1));
        draw_frames(1, 0);
    }
    assert_ok(stow_compact(context));
    assert_in_range(held_in(LOCAL_HEAP), 1, whole / 2);
    set_budget(LOCAL_HEAP, STOW_KIB(160));
    draw_frames(30, 0);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++) {
        if (at < 2)
            assert_int_equal(
                image_info(textures[at]).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, !at);
        assert_ok(stow_image_destroy(context, textures[at]));
    }
    close_scene();
}

static void a_failed_change_of_mips_changes_nothing(void **state)
{
    (void)state;
    for (uint32_t of_host = 0; of_host < 2; of_host++) {
        stow_result result = STOW_TRY_AGAIN;
        for (uint64_t nth = 1; result != STOW_OK || nth < 12; nth++) {
            open_table(true);
            const stow_image texture = make_texture(2);
            if (of_host)
                test_host_fail_after(&rig.host, nth);
            else
                assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = nth}));
            result = set_first_mip(texture, 2, 0);
            stw_store(&rig.host.failing_allocation, 0);
            assert_ok(stow_sim_fail(rig.sim, NULL));
            assert_has_mips_from(texture, result == STOW_OK ? 0 : 2);
            assert_ok(stow_image_destroy(context, texture));
            close_scene();
        }
    }
}

static void misuse_is_refused(void **state)
{
    (void)state;
    stow_image image;
    uint32_t index;
    open_scene(NULL, BY_SEMAPHORE);
    assert_refused(stow_bindless_get_layout(context, &(VkDescriptorSetLayout){0}), UNSUPPORTED,
                   "DESCRIPTOR_INDEXING");
    assert_refused(try_texture(0, &image), UNSUPPORTED, "DESCRIPTOR_INDEXING");
    close_scene();

    open_table(true);
    assert_ok(stow_image_create(context, &(stow_image_desc){RGBA, .width = 1}, &image));
    assert_refused(stow_bindless_get_index(context, image, &index), INVALID_ARGUMENT, "texture");
    assert_ok(stow_image_destroy(context, image));
    assert_result(stow_bindless_get_index(context, image, &index), STOW_ERROR_STALE_ID);
    assert_result(set_first_mip(image, 0, 1), STOW_ERROR_STALE_ID);
    stow_image textures[CAPACITY - 1];
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        textures[at] = make_texture(4);
    assert_refused(try_texture(4, &image), OVER_LIMIT, "64 entries");
    assert_refused(stow_texture_set_first_mip(context, textures[0], MIPS, NULL), INVALID_ARGUMENT,
                   "mips 4 to 5 cannot start at 6");
    assert_refused(stow_texture_set_first_mip(context, textures[0], 3, NULL), INVALID_ARGUMENT,
                   "without their data");
    assert_result(set_first_mip(textures[0], 3, 2), STOW_ERROR_INVALID_ARGUMENT);
    assert_has_mips_from(textures[0], 4);
    for (size_t at = 0; at < STW_COUNT_OF(textures); at++)
        assert_ok(stow_image_destroy(context, textures[at]));
    close_scene();
}

static stw_atomic_u32 stop_streaming;

static void stream_mips(void *texture)
{
    for (uint32_t turn = 0; !stw_load(&stop_streaming) && turn < 4000; turn++)
        assert_true(set_first_mip(*(stow_image *)texture, 4 + turn % 2, 5 - turn % 2) == STOW_OK);
    stw_store(&stop_streaming, 1);
}

static void frames_never_get_a_view_that_another_thread_retires(void **state)
{
    (void)state;
    open_table(true);
    stow_image texture = make_texture(4);
    const uint32_t index = index_of(texture);
    stow_sim_hold(rig.sim, true);
    stw_thread thread;
    assert_true(stw_thread_start(&thread, stream_mips, &texture));
    for (uint32_t count = 0; count < 1500 && !stw_load(&stop_streaming); count++) {
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        sample(commands, set_of(frame), index);
        finish_frame(frame, commands);
    }
    stw_store(&stop_streaming, 1);
    stw_thread_join(&thread);
    assert_has_mips_from(texture, image_info(texture).first_mip);
    assert_ok(stow_image_destroy(context, texture));
    close_scene();
}

typedef struct race {
    stow_image texture;
    uint32_t first_mip;
    stw_thread thread;
    stw_atomic_u32 started;
    stw_atomic_u32 has_new_view;
    stow_result result;
    stow_frame later_frame;
    stw_thread opener;
} race;

static void drop_a_mip(void *argument)
{
    race *self = argument;
    self->result = stow_texture_set_first_mip(context, self->texture, self->first_mip, NULL);
}

static void open_later_frame(void *argument)
{
    ((race *)argument)->later_frame = begin_frame();
}

/* While a set is being written, the table is locked. That holds up the other thread's change of the
 * entry, and gives it time to defer the old view, if it would, before a later frame opens. */
static void race_inside_the_table(void *user, const char *function)
{
    race *self = user;
    if (strcmp(function, "vkCreateImageView") == 0)
        stw_store(&self->has_new_view, 1);
    if (strcmp(function, "vkUpdateDescriptorSets") != 0 || stw_fetch_add(&self->started, 1))
        return;
    assert_true(stw_thread_start(&self->thread, drop_a_mip, self));
    while (!stw_load(&self->has_new_view))
        stw_sleep_ns(STW_NS_PER_MS);
    for (int naps = 0; naps < 20 && !activity().pending_destructions; naps++)
        stw_sleep_ns(STW_NS_PER_MS);
    assert_true(stw_thread_start(&self->opener, open_later_frame, self));
    stw_thread_join(&self->opener);
}

static void a_frame_that_opens_during_a_change_keeps_what_its_set_shows(void **state)
{
    (void)state;
    open_table(true);
    const stow_image texture = make_texture(0);
    const uint32_t index = index_of(texture);
    for (uint32_t first_mip = 1; first_mip < MIPS; first_mip++) {
        /* A change for every set to catch up with. */
        assert_ok(stow_image_set_state(
            context, texture, (stow_image_state){.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)}));
        finish_work();
        assert_int_equal(stow_collect(context), 0);
        race self = {.texture = texture, .first_mip = first_mip};
        const stow_frame frame = begin_frame();
        stow_sim_set_hooks(rig.sim,
                           &(stow_sim_hooks){.before_call = race_inside_the_table, .user = &self});
        set_of(frame);
        VkDescriptorSet set = set_of(self.later_frame);
        stw_thread_join(&self.thread);
        stow_sim_set_hooks(rig.sim, NULL);
        assert_ok(self.result);

        finish_frame(frame, VK_NULL_HANDLE);
        finish_work();
        stow_collect(context);
        assert_true(IS_LIVE(IMAGE_VIEW, contents_of(set)[index].imageView));
        finish_frame(self.later_frame, VK_NULL_HANDLE);
    }
    assert_ok(stow_image_destroy(context, texture));
    close_scene();
}

static PFN_vkVoidFunction find_by_name(void *user, const char *name)
{
    const stow_sim_handles *handles = stow_sim_get_handles(user);
    /* As in a program's own table, nothing leads on to other functions. */
    return strstr(name, "ProcAddr") ? NULL
                                    : handles->get_instance_proc_addr(handles->instance, name);
}

static bool count_text(void *total, const void *bytes, size_t size)
{
    (void)bytes;
    *(size_t *)total += size;
    return true;
}

static void find_function_alone_serves_the_whole_context(void **state)
{
    (void)state;
    prepare_scene(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING | STOW_FEATURE_MEMORY_BUDGET |
                                  STOW_FEATURE_DEBUG_UTILS | STOW_FEATURE_BUFFER_DEVICE_ADDRESS),
                  BY_SEMAPHORE);
    start_sim();
    stow_destroy(context);
    stow_desc desc = rig.desc;
    desc.get_instance_proc_addr = NULL;
    desc.find_function = find_by_name;
    desc.function_user = rig.sim;
    assert_ok(stow_create(&desc, &context));
    assert_ok(stow_timeline_create(context, &(stow_timeline_desc){.semaphore = graphics.semaphore},
                                   &graphics.last.timeline));

    make_sparse_scene(60);
    const stow_image texture = make_texture(0);
    const uint32_t index = index_of(texture);
    const stow_frame frame = begin_frame();
    stow_push push;
    assert_ok(stow_frame_push(context, frame, NO_BINDING, &index, sizeof index, &push));
    const VkCommandBuffer commands = queue_record(&graphics);
    sample(commands, set_of(frame), index);
    finish_frame(frame, commands);
    draw_frames(3, 0);
    assert_has_mips_from(texture, 0);

    size_t written = 0;
    assert_ok(
        stow_write_snapshot(context, &(stow_snapshot_desc){.write = count_text, .user = &written}));
    assert_true(written > 1000);
    assert_ok(stow_image_destroy(context, texture));
    close_scene();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(indices_show_their_images_through_every_change),
        cmocka_unit_test(open_frames_keep_their_own_view_of_the_table),
        cmocka_unit_test(the_table_follows_layouts_and_sizes),
        cmocka_unit_test(bindless_textures_move_without_a_callback_until_their_handles_are_taken),
        cmocka_unit_test(dropping_mips_gives_memory_back_and_keeps_priority),
        cmocka_unit_test(a_failed_change_of_mips_changes_nothing),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(find_function_alone_serves_the_whole_context),
        cmocka_unit_test(frames_never_get_a_view_that_another_thread_retires),
        cmocka_unit_test(a_frame_that_opens_during_a_change_keeps_what_its_set_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
