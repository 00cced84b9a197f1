/* Textures that the host writes, and what becomes of them. */
#include "compaction/scene.h"

#include "vulkan/host_image_copy.h"

enum {
    SIDE = 128,
    SIZE = SIDE * SIDE * 4
};

static uint8_t texels[2 * SIZE];

static void prepare_with_host_copies(const char *profile, stow_tuning tuning)
{
    tuning.host_copy_size = tuning.host_copy_size ? tuning.host_copy_size : SIZE;
    fill_randomly(texels, sizeof texels, 1);
    prepare_scene(SIM(.profile_name = profile, .features = STOW_FEATURE_HOST_IMAGE_COPY,
                      .sim_features = STOW_SIM_FEATURE_HOST_IMAGE_COPY, .tuning = tuning),
                  BY_OWN_SEMAPHORE);
}

static void open_with_host_copies(const char *profile, stow_tuning tuning)
{
    prepare_with_host_copies(profile, tuning);
    start_sim();
}

static stow_texture_desc square(void)
{
    return (stow_texture_desc){
        .image = {.format = RGBA, .width = SIDE, .height = SIDE}, .data = texels, .size = SIZE};
}

static void assert_mip_holds(stow_image image, uint32_t mip, const void *expected, size_t size)
{
    stow_readback readback;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = image, .first_mip = mip},
                                  &readback));
    finish_transfers();
    assert_read_back(readback, expected, size);
}

/* Whether the host wrote it. */
static bool make_and_check(stow_texture_desc desc)
{
    const uint64_t copies = CALLS(CopyMemoryToImageEXT);
    stow_image image;
    assert_ok(stow_texture_create(context, &desc, &image));
    assert_mip_holds(image, 0, texels, SIZE);
    assert_ok(stow_image_destroy(context, image));
    return CALLS(CopyMemoryToImageEXT) > copies;
}

static void small_textures_need_no_staging_and_no_flush(void **state)
{
    (void)state;
    const char *const profiles[] = {"rebar", "unified", "mobile"};
    for (size_t at = 0; at < STW_COUNT_OF(profiles); at++) {
        open_with_host_copies(profiles[at], (stow_tuning){0});
        size_t bytes = 0;
        for (thing_kind kind = TEXTURE; kind <= VOLUME; kind++) {
            make_thing(&things[kind], kind, kind + at, 0);
            assert_int_equal(image_info(things[kind].image).ticket.value, 0);
            assert_intact(&things[kind]);
            bytes += things[kind].size;
        }
        assert_int_equal(CALLS(QueueSubmit), 0);
        assert_int_equal(activity().direct_bytes, bytes);
        assert_int_equal(activity().staged_bytes, 0);
        close_scene();
    }
}

static void a_small_bar_is_left_alone(void **state)
{
    (void)state;
    open_with_host_copies("discrete", (stow_tuning){0});
    assert_false(make_and_check(square()));
    assert_int_equal(held_in(2), 0);
    close_scene();
}

static void what_would_lose_by_it_is_staged(void **state)
{
    (void)state;
    open_with_host_copies("rebar", (stow_tuning){0});
    stow_texture_desc descs[5] = {square(), square(), square(), square(), square()};
    descs[0].image.usage = VK_IMAGE_USAGE_STORAGE_BIT;
    descs[1].image.layout = LAYOUT(READ_ONLY_OPTIMAL);
    descs[2].image.memory.flags = STOW_ALLOCATION_PREFER_DEDICATED;
    descs[3].image.memory.required_flags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    descs[4].image.memory.domain = STOW_DOMAIN_GEOMETRY;
    for (size_t at = 0; at < STW_COUNT_OF(descs); at++)
        assert_false(make_and_check(descs[at]));
    assert_true(make_and_check(square()));

    descs[0] = square();
    descs[0].size--;
    assert_refused(stow_texture_create(context, &descs[0], &(stow_image){0}), INVALID_ARGUMENT,
                   "takes 65536 bytes");
    close_scene();
}

static void large_textures_are_staged_until_that_would_wait(void **state)
{
    (void)state;
    open_with_host_copies(
        "rebar", (stow_tuning){.host_copy_size = SIZE - 1, .staging_size = (VkDeviceSize)8 * SIZE});
    stow_sim_hold(rig.sim, true);
    stow_image images[40];
    stow_texture_desc desc = square();
    for (size_t at = 0; at < STW_COUNT_OF(images); at++) {
        desc.data = texels + at;
        assert_ok(stow_texture_create(context, &desc, &images[at]));
    }
    assert_int_equal(activity().staged_bytes, 6 * SIZE);
    assert_int_equal(activity().staging_peak, 8 * SIZE);
    stow_sim_hold(rig.sim, false);
    for (size_t at = 0; at < STW_COUNT_OF(images); at++) {
        assert_mip_holds(images[at], 0, texels + at, SIZE);
        assert_ok(stow_image_destroy(context, images[at]));
    }
    assert_false(make_and_check(square()));
    close_scene();
}

static void a_load_that_the_host_can_write_buys_little_staging(void **state)
{
    (void)state;
    open_with_host_copies("rebar", (stow_tuning){.host_copy_size = SIZE - 1});
    stow_sim_hold(rig.sim, true);
    stow_image images[200];
    const stow_texture_desc desc = square();
    for (size_t at = 0; at < STW_COUNT_OF(images); at++)
        assert_ok(stow_texture_create(context, &desc, &images[at]));
    assert_in_range(activity().staging_peak, STOW_MIB(4), STOW_MIB(8));
    /* The GPU was given the first parts while the later ones were staged. */
    assert_in_range(CALLS(QueueSubmit), 2, 4);
    stow_sim_hold(rig.sim, false);
    assert_mip_holds(images[0], 0, texels, SIZE);
    assert_mip_holds(images[STW_COUNT_OF(images) - 1], 0, texels, SIZE);
    for (size_t at = 0; at < STW_COUNT_OF(images); at++)
        assert_ok(stow_image_destroy(context, images[at]));
    close_scene();
}

static void mips_are_generated_and_streamed_from_what_the_host_wrote(void **state)
{
    (void)state;
    open_with_host_copies("rebar", (stow_tuning){0});
    memset(texels, 77, SIZE);
    stow_texture_desc desc = square();
    desc.mips = STOW_MIPS_GENERATE;
    stow_image image;
    assert_ok(stow_texture_create(context, &desc, &image));
    assert_ok(stow_texture_set_first_mip(context, image, 1, NULL));
    finish_transfers();
    assert_ok(stow_texture_set_first_mip(context, image, 0,
                                         &(stow_upload_desc){.data = texels + SIZE, .size = SIZE}));
    assert_int_equal(activity().direct_bytes, 2 * SIZE);
    assert_mip_holds(image, 0, texels + SIZE, SIZE);
    assert_mip_holds(image, 1, texels, SIZE / 4);
    assert_ok(stow_image_destroy(context, image));
    close_scene();
}

static void they_are_compacted_evicted_and_promoted_intact(void **state)
{
    (void)state;
    open_with_host_copies("rebar", (stow_tuning){0});
    make_sparse_scene(MOST_THINGS);
    draw_frames(70, 3);
    uint32_t compacted = 0;
    FOR_EACH_THING(it)
    {
        compacted += it->kind == TEXTURE && stw_load(&it->moves);
    }
    assert_true(compacted > 0);
    for (uint32_t local = 0; local < 2; local++) {
        set_budget(LOCAL_HEAP, !local);
        draw_frames(120, 2);
        finish_work();
        /* One that starts in host memory comes to video memory like the rest. */
        if (!local)
            for (thing *it = things, *end = things + 3; it < end; it++)
                if (!it->shadow)
                    make_thing(it, TEXTURE, 1, 0);
        finish_work();
        FOR_EACH_THING(it)
        {
            if (it->image.id)
                assert_int_equal(image_info(it->image).memory_flags &
                                     VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
                                 local);
            assert_intact(it);
        }
    }
    close_scene();
}

static void under_a_cap_each_takes_the_room_that_another_left(void **state)
{
    (void)state;
    open_with_host_copies("rebar", (stow_tuning){0});
    stow_texture_desc desc = square();
    desc.image.memory.flags = STOW_ALLOCATION_PINNED;
    stow_image images[200];
    for (size_t at = 0; at < STW_COUNT_OF(images); at++)
        assert_ok(stow_texture_create(context, &desc, &images[at]));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_TEXTURE, held()));
    desc.data = NULL;
    for (size_t at = 0; at < STW_COUNT_OF(images); at++) {
        assert_ok(stow_image_destroy(context, images[at]));
        finish_transfers();
        assert_ok(stow_texture_create(context, &desc, &images[at]));
    }
    for (size_t at = 0; at < STW_COUNT_OF(images); at++)
        assert_ok(stow_image_destroy(context, images[at]));
    close_scene();
}

static void a_failure_of_any_driver_call_leaves_nothing(void **state)
{
    (void)state;
    for (int in_host_memory = 0; in_host_memory < 2; in_host_memory++) {
        uint64_t nth = 0;
        for (bool fired = true; fired;) {
            open_with_host_copies("rebar", (stow_tuning){0});
            set_budget(LOCAL_HEAP, (VkDeviceSize)in_host_memory);
            stow_memory_tick(context);
            assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = ++nth}));
            const stow_texture_desc desc = square();
            stow_image image;
            const stow_result result = stow_texture_create(context, &desc, &image);
            fired = stow_sim_get_faults_fired(rig.sim);
            assert_ok(stow_sim_fail(rig.sim, NULL));
            if (result == STOW_OK)
                assert_mip_holds(image, 0, texels, SIZE);
            else
                assert_true(fired && !image.id && !LIVE(IMAGE));
            assert_ok(stow_image_destroy(context, image));
            close_scene();
        }
        assert_true(nth > 6);
    }
}

static VKAPI_ATTR VkResult VKAPI_CALL
report_another_layout(VkPhysicalDevice physical, const VkPhysicalDeviceImageFormatInfo2 *asked,
                      VkImageFormatProperties2 *answer)
{
    const VkResult result =
        ((PFN_vkGetPhysicalDeviceImageFormatProperties2)rig.desc.get_instance_proc_addr(
            rig.desc.instance, "vkGetPhysicalDeviceImageFormatProperties2"))(physical, asked,
                                                                             answer);
    ((VkHostImageCopyDevicePerformanceQueryEXT *)answer->pNext)->identicalMemoryLayout = VK_FALSE;
    return result;
}

static PFN_vkVoidFunction find_reporter(void *user, const char *name)
{
    (void)user;
    return strstr(name, "ImageFormatProperties2") ? (PFN_vkVoidFunction)report_another_layout
                                                  : NULL;
}

static void another_memory_layout_rules_it_out_only_where_a_move_changes_the_usage(void **state)
{
    (void)state;
    for (int unified = 0; unified < 2; unified++) {
        prepare_with_host_copies(unified ? "unified" : "rebar", (stow_tuning){0});
        rig.desc.find_function = find_reporter;
        start_sim();
        assert_int_equal(make_and_check(square()), unified);
        close_scene();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_textures_need_no_staging_and_no_flush),
        cmocka_unit_test(a_small_bar_is_left_alone),
        cmocka_unit_test(what_would_lose_by_it_is_staged),
        cmocka_unit_test(large_textures_are_staged_until_that_would_wait),
        cmocka_unit_test(a_load_that_the_host_can_write_buys_little_staging),
        cmocka_unit_test(mips_are_generated_and_streamed_from_what_the_host_wrote),
        cmocka_unit_test(they_are_compacted_evicted_and_promoted_intact),
        cmocka_unit_test(under_a_cap_each_takes_the_room_that_another_left),
        cmocka_unit_test(a_failure_of_any_driver_call_leaves_nothing),
        cmocka_unit_test(another_memory_layout_rules_it_out_only_where_a_move_changes_the_usage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
