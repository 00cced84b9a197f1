#include "resource/contents.h"

static uint8_t bytes[1 << 17];

stow_image make_image(const stow_image_desc *desc)
{
    stow_image image;
    assert_ok(stow_image_create(context, desc, &image));
    return image;
}

VkImageView view_of(stow_image image, const stow_view_desc *desc)
{
    VkImageView view;
    assert_ok(stow_image_get_view(context, image, desc, &view));
    assert_true(view != VK_NULL_HANDLE);
    return view;
}

void check_buffers_and_slices(void)
{
    static const stow_domain domains[] = {0, STOW_DOMAIN_UNIFORM, STOW_DOMAIN_READBACK};
    stow_buffer buffers[48];
    size_t sizes[STW_COUNT_OF(buffers)];
    uint64_t random = 1;
    for (size_t at = 0; at < STW_COUNT_OF(buffers); at++) {
        sizes[at] = (size_t)random_size(&random, 17);
        fill_randomly(bytes, sizes[at], at);
        const stow_buffer_desc *desc =
            BUFFER(.size = sizes[at], .data = bytes,
                   .memory = {.domain = domains[at % 3], .name = "mesh"});
        assert_ok((at % 2 ? stow_slice_create : stow_buffer_create)(context, desc, &buffers[at]));
    }
    for (size_t at = 0; at < STW_COUNT_OF(buffers); at++) {
        fill_randomly(bytes, sizes[at], at);
        assert_buffer_holds(buffers[at], bytes, sizes[at]);
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    }
}

static stow_readback read_mip(stow_image image, uint32_t mip, VkImageAspectFlags aspect)
{
    stow_readback readback;
    const stow_image_region region = {.image = image, .aspect = aspect, .first_mip = mip};
    assert_ok(stow_readback_image(context, &region, &readback));
    finish_transfers();
    return readback;
}

static size_t mip_size(const stow_image_desc *desc, uint32_t mip)
{
    const VkExtent3D extent = {desc->width, desc->height, desc->depth};
    return (size_t)stow_format_region_size(desc->format, 0, stow_mip_extent(extent, mip),
                                           desc->layer_count);
}

static void check_texture(stow_image_desc desc)
{
    const uint32_t mips = stow_mip_count((VkExtent3D){desc.width, desc.height, desc.depth});
    stow_texture_desc texture = {.image = desc, .data = bytes};
    texture.image.mip_count = STOW_ALL_MIPS;
    texture.image.memory.name = "texture";
    for (uint32_t mip = 0; mip < mips; mip++)
        texture.size += mip_size(&desc, mip);
    fill_randomly(bytes, texture.size, desc.width);
    stow_image image;
    assert_ok(stow_texture_create(context, &texture, &image));

    const stow_image_info info = image_info(image);
    assert_true(info.mip_count == mips && info.layer_count == desc.layer_count);
    assert_true(info.view && info.descriptor.imageView == info.view && info.descriptor.sampler);
    assert_int_equal(info.descriptor.imageLayout, LAYOUT(SHADER_READ_ONLY_OPTIMAL));
    const uint8_t *expected = bytes;
    for (uint32_t mip = 0; mip < mips; expected += mip_size(&desc, mip++)) {
        view_of(image, VIEW(.first_mip = mip, .mip_count = 1, .first_layer = desc.layer_count - 1));
        assert_read_back(read_mip(image, mip, 0), expected, mip_size(&desc, mip));
    }
    assert_ok(stow_image_destroy(context, image));
}

void check_textures_of_every_kind(bool compressed, bool cube_arrays)
{
    check_texture(
        (stow_image_desc){.format = RGBA, .width = 37, .height = 21, .depth = 1, .layer_count = 1});
    check_texture((stow_image_desc){
        .format = VK_FORMAT_R8_UNORM, .width = 1, .height = 1, .depth = 1, .layer_count = 1});
    check_texture((stow_image_desc){
        .format = VK_FORMAT_R8G8_UINT, .width = 19, .height = 33, .depth = 1, .layer_count = 5});
    check_texture((stow_image_desc){.format = RGBA,
                                    .width = 8,
                                    .height = 8,
                                    .depth = 1,
                                    .layer_count = 1,
                                    .kind = STOW_IMAGE_ARRAY});
    check_texture((stow_image_desc){.format = VK_FORMAT_R8G8B8A8_SRGB,
                                    .width = 16,
                                    .height = 16,
                                    .depth = 1,
                                    .layer_count = 6,
                                    .kind = STOW_IMAGE_CUBE});
    check_texture((stow_image_desc){.format = VK_FORMAT_R16G16B16A16_UINT,
                                    .width = 9,
                                    .height = 5,
                                    .depth = 17,
                                    .layer_count = 1});
    check_texture((stow_image_desc){.format = RGBA,
                                    .width = 100,
                                    .height = 1,
                                    .depth = 1,
                                    .layer_count = 3,
                                    .kind = STOW_IMAGE_1D});
    if (compressed)
        check_texture((stow_image_desc){.format = VK_FORMAT_BC1_RGBA_SRGB_BLOCK,
                                        .width = 30,
                                        .height = 18,
                                        .depth = 1,
                                        .layer_count = 2});
    if (cube_arrays)
        check_texture((stow_image_desc){.format = RGBA,
                                        .width = 8,
                                        .height = 8,
                                        .depth = 1,
                                        .layer_count = 12,
                                        .kind = STOW_IMAGE_CUBE});
}

/* The last mip of a cube with stripes of black and white, in its last face. */
static uint8_t grey_of_stripes(stow_color_space space, VkFormat given, VkFormat expected)
{
    const size_t size = (size_t)4 * 4 * 6 * 4;
    for (size_t at = 0; at < size; at++)
        bytes[at] = at / 4 % 2 ? UINT8_MAX : 0;
    const stow_texture_desc desc = {
        .image = {.format = given, .width = 4, .height = 4, .kind = STOW_IMAGE_CUBE},
        .color_space = space,
        .mips = STOW_MIPS_GENERATE,
        .data = bytes,
        .size = size};
    stow_image image;
    assert_ok(stow_texture_create(context, &desc, &image));
    assert_int_equal(image_info(image).format, expected);
    const stow_readback readback = read_mip(image, 2, 0);
    const void *texels;
    size_t got;
    assert_ok(stow_readback_get_data(context, readback, &texels, &got));
    const uint8_t grey = ((const uint8_t *)texels)[got - 4];
    assert_ok(stow_readback_release(context, readback));
    assert_ok(stow_image_destroy(context, image));
    return grey;
}

void check_mips_are_filtered_in_linear_light(void)
{
    const VkFormat srgb = VK_FORMAT_R8G8B8A8_SRGB;
    const uint8_t encoded = grey_of_stripes(STOW_COLOR_SPACE_SRGB, RGBA, srgb);
    const uint8_t plain = grey_of_stripes(STOW_COLOR_SPACE_LINEAR, srgb, RGBA);
    assert_in_range(encoded, 186, 189);
    assert_in_range(plain, 126, 129);
}

static void clear_and_check(stow_image image, VkClearValue value, uint32_t texel, size_t texels)
{
    assert_ok(stow_clear_image(context, &(stow_image_region){.image = image}, &value, NULL));
    for (size_t at = 0; at < texels; at++)
        memcpy(bytes + at * sizeof texel, &texel, sizeof texel);
    assert_read_back(read_mip(image, 0, 0), bytes, texels * sizeof texel);
}

void check_targets_and_resizing(void)
{
    stow_image colour;
    stow_image depth;
    stow_image multisampled;
    assert_ok(stow_target_create(
        context, IMAGE(.format = VK_FORMAT_R32_UINT, .width = 8, .height = 8), &colour));
    assert_ok(stow_target_create(
        context, IMAGE(.format = VK_FORMAT_D32_SFLOAT, .width = 8, .height = 8), &depth));
    assert_ok(stow_target_create(context,
                                 IMAGE(.format = RGBA, .width = 8, .height = 8,
                                       .samples = VK_SAMPLE_COUNT_4_BIT,
                                       .usage = VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT),
                                 &multisampled));
    for (uint32_t width = 1; width < 200; width *= 13) {
        assert_ok(stow_image_resize(context, colour, width, 50));
        assert_ok(stow_image_resize(context, depth, width, 50));
        assert_ok(stow_image_resize(context, multisampled, width, 50));
        clear_and_check(colour, (VkClearValue){.color.uint32 = {width}}, width, (size_t)width * 50);
        clear_and_check(depth, (VkClearValue){.depthStencil.depth = 0.5F}, 0x3F000000,
                        (size_t)width * 50);
    }
    assert_ok(stow_image_destroy(context, colour));
    assert_ok(stow_image_destroy(context, depth));
    assert_ok(stow_image_destroy(context, multisampled));
}
