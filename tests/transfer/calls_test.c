/* What each transfer call promises, and what it refuses. */
#include "transfer/shorthand.h"

#define assert_invalid(call, text) assert_refused(call, INVALID_ARGUMENT, text)

static stow_image make_image(stow_image_desc desc)
{
    stow_image image;
    assert_ok(stow_image_create(context, &desc, &image));
    return keep_image(image);
}

static VkImageLayout layout_of(VkImage image, uint32_t mip)
{
    return stow_sim_get_image_layout(rig.sim, image,
                                     (VkImageSubresource){VK_IMAGE_ASPECT_COLOR_BIT, mip, 0});
}

static void bad_buffer_regions_are_refused_and_change_nothing(void **state)
{
    (void)state;
    const stow_buffer buffer = keep_buffer(make_slice(64));
    const uint8_t *data = noise(128, 1);
    assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD(data, 64), NULL));

    stow_ticket ticket = {{1}, 1};
    assert_invalid(stow_upload_buffer(context, BUFFER(buffer), UPLOAD(data + 1, 65), &ticket),
                   "outside");
    assert_int_equal(ticket.value, 0);
    assert_invalid(stow_upload_buffer(context, BUFFER(buffer, .offset = UINT64_MAX - 3),
                                      UPLOAD(data, 8), NULL),
                   "outside");
    assert_invalid(stow_upload_buffer(context, BUFFER(buffer, .size = 8), UPLOAD(data, 9), NULL),
                   "takes 8");
    assert_invalid(stow_upload_buffer(context, BUFFER(buffer), UPLOAD(NULL, 8), NULL),
                   "data is NULL");
    assert_invalid(stow_upload_buffer(context, BUFFER(buffer), UPLOAD(data + 128, 0), NULL),
                   "has a size");
    assert_invalid(
        stow_upload_buffer(context, BUFFER(buffer), UPLOAD(data, 8, .row_pitch = 4), NULL),
        "pitch");
    assert_invalid(stow_upload_buffer(context, BUFFER(buffer),
                                      UPLOAD(data, 8, .progress = &(uint64_t){9}), NULL),
                   "progress");
    assert_invalid(stow_clear_buffer(context, BUFFER(buffer, .offset = 2, .size = 4), 0, NULL),
                   "words");
    assert_invalid(stow_clear_buffer(context, BUFFER(buffer, .offset = 64), 0, NULL), "empty");
    assert_invalid(stow_clear_buffer(context, BUFFER(buffer, (VkBuffer)(uintptr_t)1), 0, NULL),
                   "not both");
    assert_result(stow_clear_buffer(context, BUFFER({0}), 0, NULL), STOW_ERROR_STALE_ID);
    assert_range_holds(BUFFER(buffer), data, 64);
    assert_range_holds(BUFFER(buffer, .offset = 60), data + 60, 4);
}

static void unknown_flags_are_refused(void **state)
{
    (void)state;
    const uint8_t *data = noise(64, 1);
    const stow_buffer buffer = keep_buffer(make_buffer(64));
    const stow_image image = upload_texture(4, NULL, 0);
    stow_buffer no_buffer;
    stow_image no_image;
    stow_reservation none;
    for (uint32_t flag = STOW_UPLOAD_BACKGROUND << 1; flag; flag <<= 1) {
        const char *text = "no upload flags";
        const stow_upload_desc upload = {data, 64, .flags = flag};
        const stow_buffer_desc of_buffer = {.size = 64, .upload_flags = flag};
        const stow_texture_desc of_texture = {.image = {RGBA, .width = 4, .height = 4},
                                              .upload_flags = flag};
        assert_invalid(stow_upload_buffer(context, BUFFER(buffer), &upload, NULL), text);
        assert_invalid(stow_upload_image(context, IMAGE(image), &upload, NULL), text);
        assert_invalid(stow_reserve_buffer(context, BUFFER(buffer), flag, &none), text);
        assert_invalid(stow_reserve_image(context, IMAGE(image), flag, &none), text);
        assert_invalid(stow_texture_set_first_mip(context, image, 0, &upload), text);
        assert_invalid(stow_buffer_create(context, &of_buffer, &no_buffer), text);
        assert_invalid(stow_texture_create(context, &of_texture, &no_image), text);
    }
    for (uint32_t flag = STOW_ALLOCATION_UNMAPPED << 1; flag; flag <<= 1) {
        const char *text = "no allocation flags";
        const stow_buffer_desc of_buffer = {.size = 64, .memory.flags = flag};
        const stow_texture_desc of_texture = {.image = {RGBA, 4, 4, .memory.flags = flag}};
        assert_invalid(stow_buffer_create(context, &of_buffer, &no_buffer), text);
        assert_invalid(stow_slice_create(context, &of_buffer, &no_buffer), text);
        assert_invalid(stow_image_create(context, &of_texture.image, &no_image), text);
        assert_invalid(stow_target_create(context, &of_texture.image, &no_image), text);
        assert_invalid(stow_texture_create(context, &of_texture, &no_image), text);
    }
}

static void bad_image_regions_are_refused(void **state)
{
    (void)state;
    const uint8_t *data = noise(4096, 1);
    const stow_image bc = make_image((stow_image_desc){
        .format = VK_FORMAT_BC1_RGB_UNORM_BLOCK, 10, 10, .mip_count = 2, .layer_count = 2});
    const struct {
        stow_image_region region;
        const char *cause;
    } bad[] = {{{.image = bc, .first_mip = 2}, "outside the image"},
               {{.image = bc, .first_layer = 1, .layer_count = UINT32_MAX}, "outside the image"},
               {{.image = bc, .offset.x = 2}, "block"},
               {{.image = bc, .extent.height = 6}, "block"},
               {{.image = bc, .offset.y = -4}, "outside the mip"},
               {{.image = bc, .offset.x = 8, .extent.width = UINT32_MAX - 3}, "outside the mip"},
               {{.image = bc, .offset.x = 4, .mip_count = 2}, "one mip"},
               {{.image = bc, .aspect = VK_IMAGE_ASPECT_DEPTH_BIT}, "aspects"},
               {{.image = bc, .after.layout = LAYOUT(PREINITIALIZED)}, "preinitialized"},
               {{.image = bc, .mip_count = 1}, "takes 144 bytes"}};
    for (size_t at = 0; at < STW_COUNT_OF(bad); at++)
        assert_invalid(stow_upload_image(context, &bad[at].region, UPLOAD(data, 8), NULL),
                       bad[at].cause);
    const stow_image_region *mip = IMAGE(bc, .mip_count = 1);
    assert_invalid(stow_upload_image(context, mip, UPLOAD(data, 4096, .row_pitch = 23), NULL),
                   "pitch");
    assert_invalid(stow_upload_image(context, mip, UPLOAD(data, 183, .row_pitch = 32), NULL),
                   "pitch");
    assert_invalid(
        stow_upload_image(context, mip, UPLOAD(data, 144, .progress = &(uint64_t){143}), NULL),
        "progress");
    assert_invalid(stow_clear_image(context, mip, &(VkClearValue){0}, NULL), "compressed");
    assert_invalid(stow_readback_image(context, IMAGE(bc, .mip_count = 2), &(stow_readback){0}),
                   "one mip");

    const stow_image depth =
        make_image((stow_image_desc){.format = VK_FORMAT_D32_SFLOAT_S8_UINT, .width = 4});
    assert_invalid(stow_upload_image(context, IMAGE(depth), UPLOAD(data, 16), NULL), "aspects");
    assert_invalid(
        stow_clear_image(context, IMAGE(depth), &(VkClearValue){.depthStencil.depth = 2}, NULL),
        "from 0 to 1");
    assert_invalid(stow_clear_image(context, IMAGE(depth), NULL, NULL), "value is NULL");
    assert_int_equal(activity().staged_bytes, 0);
}

static void impossible_ycbcr_transfers_are_refused(void **state)
{
    (void)state;
    /* Nothing may reach the driver, so the handle's own format does not matter. */
    const VkImage handle = make_foreign_image(8, 1).handle;
    const VkFormat planar = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM;
    const struct {
        stow_foreign_image image;
        VkOffset3D offset;
        const char *cause;
    } bad[] = {{{handle, planar, {7, 8, 1}, 1, 1}, {0}, "even"},
               {{handle, planar, {8, 7, 1}, 1, 1}, {0}, "even"},
               {{handle, planar, {8, 8, 1}, 4, 1}, {0}, "one mip"},
               {{handle, planar, {8, 8, 2}, 1, 1}, {0}, "2D"},
               {{handle, planar, {8, 8, 1}, 1, 1}, {.x = 4}, "outside"}};
    for (size_t at = 0; at < STW_COUNT_OF(bad); at++) {
        const stow_image_region *chroma =
            FOREIGN(bad[at].image, .aspect = VK_IMAGE_ASPECT_PLANE_1_BIT, .offset = bad[at].offset,
                    .before.layout = SAMPLED);
        assert_invalid(stow_reserve_image(context, chroma, 0, &(stow_reservation){0}),
                       bad[at].cause);
        assert_invalid(stow_readback_image(context, chroma, &(stow_readback){0}), bad[at].cause);
    }
    stow_foreign_image packed = {handle, VK_FORMAT_G8B8G8R8_422_UNORM, {8, 8, 1}, 1, 1};
    assert_invalid(stow_readback_image(context,
                                       FOREIGN(packed, .offset.x = 1, .before.layout = SAMPLED),
                                       &(stow_readback){0}),
                   "block");
    packed.format = VK_FORMAT_R12X4G12X4B12X4A12X4_UNORM_4PACK16;
    assert_invalid(stow_clear_image(context, FOREIGN(packed), &(VkClearValue){0}, NULL), "YCbCr");
}

static void a_foreign_image_is_not_discarded_by_default(void **state)
{
    (void)state;
    const stow_foreign_image image = make_foreign_image(8, 2);
    const uint8_t *data = noise(256, 1);
    stow_ticket ticket;
    assert_ok(
        stow_upload_image(context, FOREIGN(image, .mip_count = 1), UPLOAD(data, 256), &ticket));
    finish(ticket);
    assert_int_equal(layout_of(image.handle, 0), SAMPLED);

    const stow_image_region *part = FOREIGN(image, .extent = {1, 1, 1});
    assert_invalid(stow_upload_image(context, part, UPLOAD(data, 4), NULL), "discard");
    assert_invalid(stow_reserve_image(context, part, 0, &(stow_reservation){0}), "discard");
    assert_invalid(stow_readback_image(context, FOREIGN(image), &(stow_readback){0}), "discard");
    assert_invalid(stow_generate_mips(context, FOREIGN(image), NULL), "discard");

    /* The second mip has never had a layout. */
    assert_ok(stow_generate_mips(context, FOREIGN(image, .before.layout = SAMPLED), NULL));
    assert_image_holds(FOREIGN(image, .before.layout = SAMPLED), data, 256);
    assert_int_equal(layout_of(image.handle, 1), SAMPLED);
}

static void mips_are_filtered_in_linear_light(void **state)
{
    (void)state;
    const uint8_t stripes[] = {0, 0, 0, 0, 255, 255, 255, 0};
    const stow_image image =
        make_image((stow_image_desc){.format = VK_FORMAT_R8G8B8A8_SRGB, 2, .mip_count = 2});
    assert_ok(stow_upload_image(context, IMAGE(image, .mip_count = 1), UPLOAD(stripes, 8), NULL));
    assert_ok(stow_generate_mips(context, IMAGE(image), NULL));
    assert_image_holds(IMAGE(image, .first_mip = 1), (uint8_t[]){188, 188, 188, 0}, 4);
}

static void without_filtering(void *user, VkFormat format, VkFormatProperties *properties)
{
    (void)user;
    if (format == VK_FORMAT_R32_SFLOAT)
        properties->optimalTilingFeatures &=
            ~(VkFormatFeatureFlags)VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
}

static void mips_that_cannot_be_made_name_the_cause(void **state)
{
    (void)state;
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.format_properties = without_filtering});
    const VkFormat formats[] = {VK_FORMAT_BC7_UNORM_BLOCK, VK_FORMAT_R5G6B5_UNORM_PACK16,
                                VK_FORMAT_R32_SFLOAT};
    const char *causes[] = {"compressed", "cannot blit", "cannot filter"};
    for (size_t at = 0; at < STW_COUNT_OF(formats); at++) {
        const stow_image image =
            make_image((stow_image_desc){.format = formats[at], 8, 8, .mip_count = 2});
        assert_result(stow_generate_mips(context, IMAGE(image), NULL), STOW_ERROR_UNSUPPORTED);
        assert_logged(&rig.host, causes[at]);
    }
}

static void only_a_whole_transition_changes_the_resting_state(void **state)
{
    (void)state;
    const stow_image image = make_image((stow_image_desc){.format = RGBA, 2, 2, .mip_count = 2});
    const VkImage handle = image_info(image).handle;
    const stow_image_state general = {.layout = LAYOUT(GENERAL)};
    stow_ticket ticket;
    assert_ok(
        stow_transition_image(context, IMAGE(image, .first_mip = 1, .after = general), &ticket));
    finish(ticket);
    assert_int_equal(layout_of(handle, 0), SAMPLED);
    assert_int_equal(layout_of(handle, 1), general.layout);

    assert_ok(
        stow_transition_image(context, IMAGE(image, .first_mip = 1, .before = general), NULL));
    finish(ticket);
    assert_int_equal(layout_of(handle, 1), SAMPLED);

    assert_ok(stow_transition_image(context, IMAGE(image, .after = general), NULL));
    finish(ticket);
    assert_ok(stow_clear_image(context, IMAGE(image), &(VkClearValue){0}, NULL));
    finish(ticket);
    assert_int_equal(layout_of(handle, 0), general.layout);
}

static void a_reservation_takes_its_place_when_committed(void **state)
{
    (void)state;
    const stow_buffer buffer = keep_buffer(make_buffer(64));
    const uint8_t *data = noise(128, 1);
    stow_reservation late;
    stow_reservation cancelled;
    assert_ok(stow_reserve_buffer(context, BUFFER(buffer), 0, &late));
    assert_ok(stow_reserve_buffer(context, BUFFER(buffer), 0, &cancelled));
    assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD(data, 64), NULL));
    assert_range_holds(BUFFER(buffer), data, 64);

    memcpy(late.data, data + 64, late.size);
    assert_ok(stow_clear_buffer(context, BUFFER(buffer), 0, NULL));
    assert_ok(stow_reservation_commit(context, &late, NULL));
    assert_ok(stow_reservation_cancel(context, &cancelled));
    assert_ok(stow_reservation_cancel(context, &(stow_reservation){0}));
    assert_result(stow_reservation_commit(context, &late, NULL), STOW_ERROR_STALE_ID);
    assert_result(stow_reservation_cancel(context, &cancelled), STOW_ERROR_STALE_ID);
    assert_range_holds(BUFFER(buffer), data + 64, 64);
    assert_int_equal(activity().ring_used, 0);
}

static void a_reservation_ends_when_its_target_has_gone_or_changed(void **state)
{
    (void)state;
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = 64}, &buffer));
    const stow_image image = upload_texture(8, NULL, 0);
    stow_reservation bytes;
    stow_reservation texels;
    assert_ok(stow_reserve_buffer(context, BUFFER(buffer), 0, &bytes));
    assert_ok(stow_reserve_image(context, IMAGE(image), 0, &texels));
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_image_resize(context, image, 4, 4));
    assert_result(stow_reservation_commit(context, &bytes, NULL), STOW_ERROR_STALE_ID);
    assert_result(stow_reservation_commit(context, &texels, NULL), STOW_ERROR_INVALID_STATE);
    assert_int_equal(activity().ring_used, 0);
}

static void a_readback_sees_the_submits_commands(void **state)
{
    (void)state;
    const stow_buffer buffer = keep_buffer(make_buffer(8));
    stow_readback readback;
    stow_readback unwanted;
    assert_ok(stow_readback_buffer(context, BUFFER(buffer), &readback));
    assert_ok(stow_readback_buffer(context, BUFFER(buffer), &unwanted));
    assert_ok(stow_readback_release(context, unwanted));
    assert_result(stow_readback_release(context, unwanted), STOW_ERROR_STALE_ID);
    assert_ok(stow_readback_release(context, (stow_readback){0}));

    /* Only now does the caller get a handle. */
    stow_buffer_info info;
    assert_ok(stow_buffer_get_info(context, buffer, &info));
    VkCommandBuffer work = queue_record(&graphics);
    vk.CmdFillBuffer(work, info.descriptor.buffer, 0, VK_WHOLE_SIZE, 0x41414141);
    hold(true);
    queue_submit(&graphics, work);
    const void *data;
    size_t size;
    assert_result(stow_readback_get_data(context, readback, &data, &size), STOW_TRY_AGAIN);
    assert_null(data);
    await_read_back(readback, "AAAAAAAA", 8);
}

static int open_engine(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    return 0;
}

static int close_engine(void **state)
{
    (void)state;
    close_transfers();
    return 0;
}

static void a_reservation_covers_a_packed_chain_of_mips(void **state)
{
    (void)state;
    /* No mip but the first starts at a multiple of 4. */
    const size_t sizes[] = {(size_t)11 * 7 * 3, (size_t)5 * 3 * 3, (size_t)2 * 3, 3};
    stow_texture_desc desc = {.image = {.format = VK_FORMAT_R8_UNORM,
                                        .width = 11,
                                        .height = 7,
                                        .layer_count = 3,
                                        .mip_count = 4}};
    stow_image image;
    assert_ok(stow_texture_create(context, &desc, &image));
    stow_reservation chain;
    assert_ok(stow_reserve_image(context, IMAGE(keep_image(image), .mip_count = 4), 0, &chain));
    assert_int_equal(chain.size, sizes[0] + sizes[1] + sizes[2] + sizes[3]);
    const uint8_t *texels = noise(chain.size, 7);
    memcpy(chain.data, texels, chain.size);
    assert_ok(stow_reservation_commit(context, &chain, NULL));
    for (uint32_t mip = 0; mip < 4; texels += sizes[mip++])
        assert_image_holds(IMAGE(image, .first_mip = mip, .mip_count = 1), texels, sizes[mip]);

    desc.image.format = VK_FORMAT_D16_UNORM;
    assert_ok(stow_texture_create(context, &desc, &image));
    assert_result(stow_reserve_image(context, IMAGE(keep_image(image), .mip_count = 2), 0, &chain),
                  STOW_ERROR_UNSUPPORTED);
    assert_logged(&rig.host, "multiple of 4");
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, open_engine, close_engine)
    const struct CMUnitTest tests[] = {
        TEST(bad_buffer_regions_are_refused_and_change_nothing),
        TEST(bad_image_regions_are_refused),
        TEST(unknown_flags_are_refused),
        TEST(impossible_ycbcr_transfers_are_refused),
        TEST(a_foreign_image_is_not_discarded_by_default),
        TEST(mips_are_filtered_in_linear_light),
        TEST(mips_that_cannot_be_made_name_the_cause),
        TEST(only_a_whole_transition_changes_the_resting_state),
        TEST(a_reservation_takes_its_place_when_committed),
        TEST(a_reservation_covers_a_packed_chain_of_mips),
        TEST(a_reservation_ends_when_its_target_has_gone_or_changed),
        TEST(a_readback_sees_the_submits_commands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
