/* Resources on the machine's device, judged by bytes read back and by the validation layer. */
#include "resource/contents.h"
#include "support/gpu_fixture.h"

static void check_views_and_samplers(void)
{
    const VkImageUsageFlags storage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT;
    /* Vulkan 1.0 cannot take the storage usage from an sRGB view. */
    const stow_image image =
        make_image(IMAGE(.format = RGBA, .width = 8, .height = 8, .kind = STOW_IMAGE_CUBE,
                         .mutable_format = true,
                         .usage = gpu->api_version >= VK_API_VERSION_1_1 ? storage : 0));
    view_of(image, VIEW(.format = VK_FORMAT_R8G8B8A8_SRGB));
    view_of(image, VIEW(.format = VK_FORMAT_R32_UINT, .kind = STOW_IMAGE_ARRAY));
    assert_ok(stow_image_destroy(context, image));
    VkSampler sampler;
    assert_ok(stow_sampler_get(
        context, &(stow_sampler_desc){.anisotropy = 1000, .compare = VK_COMPARE_OP_LESS},
        &sampler));
}

static void check_addresses(void)
{
    for (int slice = 0; slice < 2; slice++) {
        stow_buffer buffer;
        VkDeviceAddress address;
        assert_ok(
            (slice ? stow_slice_create : stow_buffer_create)(context, BUFFER(.size = 64), &buffer));
        assert_ok(stow_buffer_get_address(context, buffer, &address));
        assert_true(address && address % 16 == 0);
        assert_ok(stow_buffer_destroy(context, buffer));
    }
}

static void check_everything(gpu_desc desc)
{
    const stow_desc stow = open_gpu(desc);
    engine_start(&stow);
    check_buffers_and_slices();
    check_textures_of_every_kind(gpu->features & GPU_BC_FORMATS, gpu->features & GPU_CUBE_ARRAYS);
    check_mips_are_filtered_in_linear_light();
    check_targets_and_resizing();
    check_views_and_samplers();
    if (gpu->features & GPU_DEVICE_ADDRESS)
        check_addresses();
    finish_transfers();
    assert_int_equal(stow_collect(context), 0);
    close_gpu();
}

static void resources_are_right_with_every_feature(void **state)
{
    (void)state;
    check_everything((gpu_desc){0});
}

static void resources_are_right_on_bare_vulkan_1_0(void **state)
{
    (void)state;
    check_everything(
        (gpu_desc){.max_api_version = VK_API_VERSION_1_0, .without = GPU_ALL_FEATURES});
}

static stow_image make_ycbcr_image(VkFormat format)
{
    const VkFormatFeatureFlags needed = VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT |
                                        VK_FORMAT_FEATURE_TRANSFER_SRC_BIT |
                                        VK_FORMAT_FEATURE_TRANSFER_DST_BIT;
    if (needed & ~stow_get_format_features(context, format))
        return (stow_image){0};
    const stow_image image = make_image(IMAGE(.format = format, .width = 8, .height = 8));
    assert_true(image_info(image).view == VK_NULL_HANDLE);
    return image;
}

static void a_plane_is_addressed_in_its_own_texels(void **state)
{
    (void)state;
    const stow_desc stow = open_gpu((gpu_desc){0});
    engine_start(&stow);
    assert_ok(stow_image_destroy(context, make_ycbcr_image(VK_FORMAT_G8B8G8R8_422_UNORM)));
    const stow_image image = make_ycbcr_image(VK_FORMAT_G8_B8R8_2PLANE_420_UNORM);
    if (image.id) {
        uint8_t chroma[4][4][2] = {0};
        const stow_image_region plane = {.image = image, .aspect = VK_IMAGE_ASPECT_PLANE_1_BIT};
        stow_image_region odd = plane;
        odd.offset = (VkOffset3D){1, 3, 0};
        assert_ok(stow_upload_image(
            context, &plane, &(stow_upload_desc){.data = chroma, .size = sizeof chroma}, NULL));
        assert_ok(stow_upload_image(context, &odd, &(stow_upload_desc){.data = "abcdef", 6}, NULL));
        memcpy(&chroma[3][1], "abcdef", 6);
        stow_readback readback;
        const void *seen;
        assert_ok(stow_readback_image(context, &plane, &readback));
        finish_transfers();
        assert_ok(stow_readback_get_data(context, readback, &seen, &(size_t){0}));
        assert_memory_equal(seen, chroma, sizeof chroma);
        assert_ok(stow_readback_release(context, readback));
        assert_ok(stow_image_destroy(context, image));
    }
    finish_transfers();
    close_gpu();
    if (!image.id)
        skip();
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resources_are_right_with_every_feature),
        cmocka_unit_test(resources_are_right_on_bare_vulkan_1_0),
        cmocka_unit_test(a_plane_is_addressed_in_its_own_texels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
