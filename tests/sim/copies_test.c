/* Commands move the right bytes, and their arguments are checked. */
#include "sim/work_rig.h"

static void assert_texels(VkImage image, VkImageAspectFlags aspect, uint32_t level,
                          const void *expected, size_t size)
{
    uint8_t bytes[256];
    assert_true(
        stow_sim_read_image(rig.sim, image, (VkImageSubresource){aspect, level, 0}, bytes, size));
    assert_memory_equal(bytes, expected, size);
}

static VkImage ready_image(test_commands commands, VkImageCreateInfo info)
{
    VkImage image = make_image(info);
    transition(commands, image, LAYOUT(UNDEFINED), LAYOUT(TRANSFER_DST_OPTIMAL));
    return image;
}

static void buffers_are_copied_filled_and_updated(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const test_buffer host = make_buffer(HOST, 16);
    const test_buffer local = make_buffer(LOCAL, 18);
    memcpy(host.bytes, "abc", 4);
    const test_commands commands = begin(TRANSFER_FAMILY);
    char word[] = "wxyz";
    copy(commands, host, 1, local, 2, 2);
    vk.vkCmdUpdateBuffer(commands.buffer, local.buffer, 4, 4, word);
    word[0] = '!';
    vk.vkCmdFillBuffer(commands.buffer, local.buffer, 8, VK_WHOLE_SIZE, 0x34333231);
    finish(commands);
    char bytes[18];
    assert_true(stow_sim_read_buffer(rig.sim, local.buffer, 0, bytes, sizeof bytes));
    assert_memory_equal(bytes, "\0\0bcwxyz12341234\0", sizeof bytes);
    assert_int_equal(stow_sim_get_books(rig.sim).copied_bytes, 2);
    rig_close();
}

static void buffer_arguments_are_checked(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const test_buffer a = make_buffer(LOCAL, 64);
    test_buffer b = {.buffer = create_buffer(64, VK_BUFFER_USAGE_TRANSFER_SRC_BIT, NULL)};
    test_commands commands = begin(GRAPHICS_FAMILY);
    copy(commands, b, 0, a, 0, 4);
    assert_broke(NOT_BOUND);
    vk.vkBindBufferMemory(rig.device, b.buffer, allocate(LOCAL, 64, NULL), 0);
    copy(commands, a, 0, b, 0, 4);
    assert_broke(MISSING_USAGE);
    copy(commands, b, 32, a, 0, 33);
    assert_broke(REGION_BOUNDS);
    vk.vkCmdFillBuffer(commands.buffer, a.buffer, 2, 4, 0);
    assert_broke(REGION_ALIGNMENT);

    commands = begin(GRAPHICS_FAMILY);
    copy(commands, a, 0, a, 8, 16);
    finish(commands);
    assert_broke(REGION_OVERLAP);
    commands = begin(GRAPHICS_FAMILY);
    vk.vkCmdCopyBuffer(commands.buffer, b.buffer, a.buffer, 2,
                       (VkBufferCopy[]){{0, 0, 8}, {8, 7, 8}});
    finish(commands);
    assert_broke(REGION_OVERLAP);
    rig_close();
}

static void images_take_regions_with_padded_rows(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const test_buffer host = make_buffer(HOST, 64);
    memcpy(host.bytes, "ab.cd", 6);
    const test_commands commands = begin(GRAPHICS_FAMILY);
    VkImage first = ready_image(commands, image_info(VK_FORMAT_R8_UNORM, 7, 2));
    VkImage second = ready_image(commands, image_info(VK_FORMAT_R8_UINT, 3, 1));
    VkBufferImageCopy region = square(1, 1, 2);
    region.bufferRowLength = 3;
    upload(commands, host, first, region);
    transition(commands, first, LAYOUT(TRANSFER_DST_OPTIMAL), LAYOUT(TRANSFER_SRC_OPTIMAL));
    vk.vkCmdCopyImage(
        commands.buffer, first, LAYOUT(TRANSFER_SRC_OPTIMAL), second, LAYOUT(TRANSFER_DST_OPTIMAL),
        1, &(VkImageCopy){{COLOUR, 1, 0, 1}, {1, 1, 0}, {COLOUR, 0, 0, 1}, {0, 1, 0}, {2, 2, 1}});
    region.bufferOffset = 32;
    region.bufferRowLength = 0;
    vk.vkCmdCopyImageToBuffer(commands.buffer, first, LAYOUT(TRANSFER_SRC_OPTIMAL), host.buffer, 1,
                              &region);
    finish(commands);
    assert_texels(first, COLOUR, 1, "\0\0\0\0ab\0cd", 9);
    assert_texels(second, COLOUR, 0, "\0\0\0ab\0cd", 9);
    assert_memory_equal(host.bytes + 32, "abcd", 4);
    assert_int_equal(stow_sim_get_image_layout(rig.sim, first, (VkImageSubresource){COLOUR, 1, 0}),
                     LAYOUT(TRANSFER_SRC_OPTIMAL));

    const test_commands later = begin(GRAPHICS_FAMILY);
    transition(later, second, LAYOUT(UNDEFINED), LAYOUT(GENERAL));
    finish(later);
    assert_texels(second, COLOUR, 0, "\xCD\xCD\xCD\xCD\xCD\xCD\xCD\xCD\xCD", 9);
    rig_close();
}

static void compressed_regions_are_whole_blocks(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const test_buffer host = make_buffer(HOST, 80);
    for (int at = 0; at < 80; at++)
        host.bytes[at] = (uint8_t)at;
    const test_commands commands = begin(GRAPHICS_FAMILY);
    VkImage image = ready_image(commands, image_info(VK_FORMAT_BC7_UNORM_BLOCK, 12, 4));
    upload(commands, host, image, square(1, 0, 6));
    upload(commands, host, image, square(3, 0, 1));
    assert_clean();
    upload(commands, host, image, square(0, 2, 2));
    assert_broke(REGION_ALIGNMENT);
    upload(commands, host, image, square(0, 0, 6));
    assert_broke(REGION_ALIGNMENT);
    upload(commands, host, image, square(3, 0, 4));
    assert_broke(REGION_BOUNDS);
    upload(commands, host, image, square(4, 0, 1));
    assert_broke(REGION_BOUNDS);
    upload(commands, host, image, square(0, 0, 12));
    assert_broke(REGION_BOUNDS);
    VkBufferImageCopy region = square(0, 0, 4);
    region.bufferRowLength = 6;
    upload(commands, host, image, region);
    assert_broke(REGION_ALIGNMENT);
    region = square(0, 0, 4);
    region.bufferOffset = 8;
    upload(commands, host, image, region);
    assert_broke(REGION_ALIGNMENT);
    finish(commands);
    assert_texels(image, COLOUR, 1, host.bytes, 64);
    assert_texels(image, COLOUR, 3, host.bytes, 16);
    rig_close();
}

static void clears_encode_their_format(void **state)
{
    (void)state;
    static const struct {
        VkFormat format;
        const char *texel;
        size_t size;
    } cases[] = {{RGBA, "\xFF\x80\0\x80", 4},
                 {VK_FORMAT_B8G8R8A8_SRGB, "\0\xBC\xFF\x80", 4},
                 {VK_FORMAT_R16G16B16_SFLOAT, "\0\x3C\0\x38\0\xC0", 6},
                 {VK_FORMAT_R8G8B8_SNORM, "\x7F\x40\x81", 3},
                 {VK_FORMAT_R5G6B5_UNORM_PACK16, "\0\xFC", 2},
                 {VK_FORMAT_A2B10G10R10_UNORM_PACK32, "\xFF\x03\x08\x80", 4},
                 {VK_FORMAT_B10G11R11_UFLOAT_PACK32, "\xC0\x03\x1C\0", 4},
                 {VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, "\0\x01\x01\x80", 4},
                 {VK_FORMAT_R32_SFLOAT, "\0\0\x80\x3F", 4}};
    rig_open("discrete", 0);
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        const test_commands commands = begin(COMPUTE_FAMILY);
        VkImage image = ready_image(commands, image_info(cases[at].format, 2, 2));
        vk.vkCmdClearColorImage(commands.buffer, image, LAYOUT(TRANSFER_DST_OPTIMAL),
                                &(VkClearColorValue){{1, 0.5F, -2, 0.5F}}, 1,
                                &(VkImageSubresourceRange){COLOUR, 0, 2, 0, 1});
        finish(commands);
        assert_texels(image, COLOUR, 1, cases[at].texel, cases[at].size);
    }
    rig_close();
}

static void depth_and_stencil_are_kept_apart(void **state)
{
    (void)state;
    const VkImageAspectFlags both = VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT;
    rig_open("discrete", 0);
    test_commands commands = begin(GRAPHICS_FAMILY);
    VkImage image = make_image(image_info(VK_FORMAT_D32_SFLOAT_S8_UINT, 1, 1));
    VkImageMemoryBarrier change =
        layout_change(image, LAYOUT(UNDEFINED), LAYOUT(TRANSFER_DST_OPTIMAL));
    change.subresourceRange.aspectMask = both;
    image_barrier(commands, between_transfers, change);
    vk.vkCmdClearDepthStencilImage(commands.buffer, image, LAYOUT(TRANSFER_DST_OPTIMAL),
                                   &(VkClearDepthStencilValue){0.25F, 7}, 1,
                                   &change.subresourceRange);
    finish(commands);
    assert_texels(image, VK_IMAGE_ASPECT_DEPTH_BIT, 0, &(float){0.25F}, 4);
    assert_texels(image, VK_IMAGE_ASPECT_STENCIL_BIT, 0, "\7", 1);
    assert_clean();

    const test_buffer host = make_buffer(HOST, 8);
    memcpy(host.bytes, &(float){2}, 4);
    VkBufferImageCopy region = square(0, 0, 1);
    region.imageSubresource.aspectMask = both;
    commands = begin(GRAPHICS_FAMILY);
    upload(commands, host, image, region);
    assert_broke(REGION_MISMATCH);
    region.imageSubresource.aspectMask = VK_IMAGE_ASPECT_DEPTH_BIT;
    upload(commands, host, image, region);
    finish(commands);
    assert_broke(INVALID_PARAMETER);
    upload(begin(COMPUTE_FAMILY), host, image, region);
    assert_broke(QUEUE_CAPABILITY);
    change.subresourceRange.aspectMask = VK_IMAGE_ASPECT_DEPTH_BIT;
    image_barrier(begin(GRAPHICS_FAMILY), between_transfers, change);
    assert_broke(REGION_MISMATCH);
    rig_close();
}

static void halve(test_commands commands, VkImage image)
{
    vk.vkCmdBlitImage(
        commands.buffer, image, LAYOUT(GENERAL), image, LAYOUT(GENERAL), 1,
        &(VkImageBlit){
            {COLOUR, 0, 0, 1}, {{0, 0, 0}, {2, 2, 1}}, {COLOUR, 1, 0, 1}, {{0, 0, 0}, {1, 1, 1}}},
        VK_FILTER_LINEAR);
}

static void assert_halves(VkFormat format, const void *four, const void *one, size_t size)
{
    const test_buffer host = make_buffer(HOST, 4 * size);
    memcpy(host.bytes, four, 4 * size);
    const test_commands commands = begin(GRAPHICS_FAMILY);
    VkImage image = ready_image(commands, image_info(format, 2, 2));
    upload(commands, host, image, square(0, 0, 2));
    transition(commands, image, LAYOUT(TRANSFER_DST_OPTIMAL), LAYOUT(GENERAL));
    halve(commands, image);
    finish(commands);
    assert_texels(image, COLOUR, 1, one, size);
}

static void forbid_filtering(void *user, VkFormat format, VkFormatProperties *properties)
{
    (void)user;
    if (format == RGBA)
        properties->optimalTilingFeatures &=
            ~(VkFlags)VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
}

static void blits_average_in_linear_light(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    assert_halves(VK_FORMAT_R8_UNORM, "\0\x10\x20\x50", "\x20", 1);
    assert_halves(VK_FORMAT_R8_SRGB, "\0\xFF\0\xFF", "\xBC", 1);
    assert_halves(VK_FORMAT_R32_SFLOAT, (float[]){1, 2, 3, 10}, &(float){4}, 4);
    assert_halves(VK_FORMAT_R16_SFLOAT, (uint16_t[]){0x3C00, 0x3C00, 0, 0}, &(uint16_t){0x3800}, 2);
    assert_clean();
    halve(begin(COMPUTE_FAMILY), make_image(image_info(RGBA, 2, 2)));
    assert_broke(QUEUE_CAPABILITY);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.format_properties = forbid_filtering});
    halve(begin(GRAPHICS_FAMILY), make_image(image_info(RGBA, 2, 2)));
    assert_broke(FORMAT_FEATURE);
    rig_close();
}

static void transfer_queues_have_limits(void **state)
{
    (void)state;
    rig_open("limit-4096", 0);
    const test_buffer host = make_buffer(HOST, 2048);
    const test_commands commands = begin(TRANSFER_FAMILY);
    VkImage image = ready_image(commands, image_info(VK_FORMAT_R8_UNORM, 40, 1));
    upload(commands, host, image, square(0, 16, 24));
    assert_clean();
    upload(commands, host, image, square(0, 8, 16));
    assert_broke(TRANSFER_GRANULARITY);
    VkBufferImageCopy region = square(0, 0, 16);
    region.bufferOffset = 2;
    upload(commands, host, image, region);
    assert_broke(REGION_ALIGNMENT);
    barrier(commands, to_shader);
    assert_broke(QUEUE_CAPABILITY);
    barrier(commands, (test_masks){STAGE(TRANSFER), ACCESS(SHADER_WRITE), STAGE(TRANSFER), 0});
    assert_broke(BARRIER_ACCESS);
    rig_close();
}

static void layouts_are_followed_by_subresource(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const test_buffer host = make_buffer(HOST, 64);
    VkImage image = make_image(image_info(RGBA, 2, 2));
    test_commands commands = begin(GRAPHICS_FAMILY);
    VkImageMemoryBarrier change =
        layout_change(image, LAYOUT(UNDEFINED), LAYOUT(TRANSFER_DST_OPTIMAL));
    change.subresourceRange.levelCount = 1;
    image_barrier(commands, between_transfers, change);
    upload(commands, host, image, square(0, 0, 2));
    finish(commands);
    assert_clean();
    commands = begin(GRAPHICS_FAMILY);
    upload(commands, host, image, square(1, 0, 1));
    finish(commands);
    assert_broke(LAYOUT);
    commands = begin(GRAPHICS_FAMILY);
    transition(commands, image, LAYOUT(TRANSFER_DST_OPTIMAL), LAYOUT(GENERAL));
    finish(commands);
    assert_broke(LAYOUT);
    transition(begin(GRAPHICS_FAMILY), image, LAYOUT(GENERAL), LAYOUT(COLOR_ATTACHMENT_OPTIMAL));
    assert_broke(MISSING_USAGE);
    rig_close();
}

static void views_and_samplers_are_checked(void **state)
{
    (void)state;
    stow_sim_profile profile;
    stow_sim_profile_builtin("discrete", &profile);
    profile.limits.max_sampler_allocation_count = 1;
    rig_open_desc((stow_sim_desc){.profile = &profile});
    VkImageCreateInfo info = image_info(RGBA, 4, 1);
    make_view(make_image(info), VK_FORMAT_R8G8B8A8_SRGB);
    assert_broke(VIEW_MISMATCH);
    info.flags = VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT;
    make_view(make_image(info), VK_FORMAT_R8G8B8A8_SRGB);
    assert_clean();
    info.usage |= VK_IMAGE_USAGE_STORAGE_BIT;
    make_view(make_image(info), VK_FORMAT_R8G8B8A8_SRGB);
    assert_broke(FORMAT_FEATURE);

    VkSampler sampler;
    const VkSamplerCreateInfo plain = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO};
    assert_vk(vk.vkCreateSampler(rig.device, &plain, NULL, &sampler));
    assert_int_equal(vk.vkCreateSampler(rig.device, &plain, NULL, &sampler),
                     VK_ERROR_TOO_MANY_OBJECTS);
    assert_broke(SAMPLER_COUNT);
    rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_are_copied_filled_and_updated),
        cmocka_unit_test(buffer_arguments_are_checked),
        cmocka_unit_test(images_take_regions_with_padded_rows),
        cmocka_unit_test(compressed_regions_are_whole_blocks),
        cmocka_unit_test(clears_encode_their_format),
        cmocka_unit_test(depth_and_stencil_are_kept_apart),
        cmocka_unit_test(blits_average_in_linear_light),
        cmocka_unit_test(transfer_queues_have_limits),
        cmocka_unit_test(layouts_are_followed_by_subresource),
        cmocka_unit_test(views_and_samplers_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
