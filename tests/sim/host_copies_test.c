/* VK_EXT_host_image_copy. */
#include "sim/work_rig.h"

#define RGBA VK_FORMAT_R8G8B8A8_UNORM
#define BY_HOST (TEXTURE | VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT)
#define RESTING LAYOUT(SHADER_READ_ONLY_OPTIMAL)

static const uint32_t texels[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};

/* 4x4, with two levels and two layers. */
static VkImageCreateInfo info_for(VkFormat format, VkImageUsageFlags usage)
{
    VkImageCreateInfo info = image_info(format, 4, 2);
    info.arrayLayers = 2;
    info.usage = usage;
    return info;
}

static VkImage place(VkImageCreateInfo info, VkDeviceMemory memory, VkDeviceSize offset)
{
    VkImage image = create_image(info);
    assert_vk(vk.vkBindImageMemory(rig.device, image, memory, offset));
    return image;
}

static VkDeviceMemory bar(void)
{
    return allocate(BAR, STOW_KIB(64), NULL);
}

static VkResult change_levels(VkImage image, VkImageLayout from, VkImageLayout to, uint32_t first)
{
    return vk.vkTransitionImageLayoutEXT(
        rig.device, 1,
        INFO(VkHostImageLayoutTransitionInfoEXT, HOST_IMAGE_LAYOUT_TRANSITION_INFO_EXT,
             .image = image, from, to,
             {COLOUR, first, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS}));
}

static VkResult prepare(VkImage image)
{
    return change_levels(image, LAYOUT(UNDEFINED), RESTING, 0);
}

static VkMemoryToImageCopyEXT part(uint32_t level, int32_t corner, uint32_t side)
{
    return *INFO(VkMemoryToImageCopyEXT, MEMORY_TO_IMAGE_COPY_EXT, .pHostPointer = texels,
                 .imageSubresource = {COLOUR, level, 0, 1}, .imageOffset = {corner, corner, 0},
                 .imageExtent = {side, side, 1});
}

static VkResult put(VkImage image, VkImageLayout layout, VkMemoryToImageCopyEXT region)
{
    return vk.vkCopyMemoryToImageEXT(rig.device,
                                     INFO(VkCopyMemoryToImageInfoEXT, COPY_MEMORY_TO_IMAGE_INFO_EXT,
                                          .dstImage = image, layout, 1, &region));
}

static test_commands submit_use(uint32_t family, stow_sim_use use)
{
    const test_commands commands = begin(family);
    stow_sim_cmd_use(commands.buffer, &use);
    submit(commands);
    return commands;
}

static uint32_t types_for(VkImageUsageFlags usage)
{
    VkMemoryRequirements needs;
    vk.vkGetImageMemoryRequirements(rig.device, create_image(info_for(RGBA, usage)), &needs);
    return needs.memoryTypeBits;
}

static bool has_feature(VkFormat format)
{
    VkFormatProperties3 wide = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3};
    vk.vkGetPhysicalDeviceFormatProperties2(
        stow_sim_get_handles(rig.sim)->physical_device, format,
        INFO(VkFormatProperties2, FORMAT_PROPERTIES_2, .pNext = &wide));
    return wide.optimalTilingFeatures & VK_FORMAT_FEATURE_2_HOST_IMAGE_TRANSFER_BIT_EXT;
}

static bool is_fast(VkFormat format, VkImageUsageFlags usage, VkResult expected)
{
    VkHostImageCopyDevicePerformanceQueryEXT speed = {
        .sType = VK_STRUCTURE_TYPE_HOST_IMAGE_COPY_DEVICE_PERFORMANCE_QUERY_EXT};
    assert_int_equal(
        vk.vkGetPhysicalDeviceImageFormatProperties2(
            stow_sim_get_handles(rig.sim)->physical_device,
            INFO(VkPhysicalDeviceImageFormatInfo2, PHYSICAL_DEVICE_IMAGE_FORMAT_INFO_2,
                 .format = format, .type = VK_IMAGE_TYPE_2D, .usage = usage),
            INFO(VkImageFormatProperties2, IMAGE_FORMAT_PROPERTIES_2, .pNext = &speed)),
        expected);
    return speed.optimalDeviceAccess;
}

static void nothing_is_offered_without_the_feature(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    assert_null(vk.vkCopyMemoryToImageEXT);
    assert_null(vk.vkTransitionImageLayoutEXT);
    assert_false(has_feature(RGBA));
    assert_int_equal(types_for(TEXTURE), 0xF);
    assert_clean();
    create_image(info_for(RGBA, BY_HOST));
    assert_broke(FEATURE_NOT_ENABLED);
    rig_close();
}

static void formats_and_usages_differ(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_HOST_IMAGE_COPY);
    assert_true(has_feature(RGBA) && has_feature(VK_FORMAT_BC7_SRGB_BLOCK));
    assert_false(has_feature(VK_FORMAT_D32_SFLOAT) || has_feature(VK_FORMAT_S8_UINT) ||
                 has_feature(VK_FORMAT_G8_B8R8_2PLANE_420_UNORM));
    assert_true(is_fast(RGBA, BY_HOST, VK_SUCCESS));
    assert_false(is_fast(RGBA, BY_HOST | VK_IMAGE_USAGE_STORAGE_BIT, VK_SUCCESS));
    assert_false(is_fast(RGBA, BY_HOST | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, VK_SUCCESS));
    is_fast(VK_FORMAT_D32_SFLOAT, BY_HOST, VK_ERROR_FORMAT_NOT_SUPPORTED);
    assert_clean();
    is_fast(RGBA, TEXTURE, VK_SUCCESS);
    assert_broke(MISSING_USAGE);
    const VkImageCreateInfo depth = info_for(VK_FORMAT_D32_SFLOAT, BY_HOST);
    VkImage image;
    assert_int_equal(vk.vkCreateImage(rig.device, &depth, NULL, &image),
                     VK_ERROR_FORMAT_NOT_SUPPORTED);
    assert_broke(FORMAT_FEATURE);
    rig_close();
}

static void discrete_profiles_keep_the_types_apart(void **state)
{
    (void)state;
    static const struct {
        const char *profile;
        uint32_t type_count, plain, by_host;
    } cases[] = {{"discrete", 4, 0x7, 0x8},
                 {"rebar", 4, 0x7, 0x8},
                 {"discrete", 3, 0x7, 0x6},
                 {"unified", 2, 0x3, 0x3}};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        stow_sim_profile profile;
        assert_true(stow_sim_profile_builtin(cases[at].profile, &profile));
        profile.memory.memoryTypeCount = cases[at].type_count;
        rig_open_desc(
            (stow_sim_desc){.profile = &profile, .features = STOW_SIM_FEATURE_HOST_IMAGE_COPY});
        assert_int_equal(types_for(TEXTURE), cases[at].plain);
        assert_int_equal(types_for(BY_HOST), cases[at].by_host);
        VkImageLayout layouts[3] = {0};
        VkPhysicalDeviceHostImageCopyPropertiesEXT copies = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_IMAGE_COPY_PROPERTIES_EXT,
            .copyDstLayoutCount = 2,
            .pCopyDstLayouts = layouts};
        vk.vkGetPhysicalDeviceProperties2(
            stow_sim_get_handles(rig.sim)->physical_device,
            INFO(VkPhysicalDeviceProperties2, PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &copies));
        assert_int_equal(copies.identicalMemoryTypeRequirements,
                         cases[at].plain == cases[at].by_host);
        assert_int_equal(copies.copySrcLayoutCount, 4);
        assert_int_equal(copies.copyDstLayoutCount, 2);
        assert_true(layouts[0] == LAYOUT(GENERAL) && layouts[1] == RESTING && !layouts[2]);
        rig_close();
    }
}

static void the_gpu_sees_what_the_host_wrote(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_HOST_IMAGE_COPY);
    VkImage image = place(info_for(RGBA, BY_HOST), bar(), 1024);
    assert_vk(prepare(image));
    VkMemoryToImageCopyEXT padded = part(1, 0, 2);
    padded.memoryRowLength = padded.memoryImageHeight = 3;
    padded.imageSubresource.layerCount = 2;
    assert_vk(put(image, RESTING, padded));
    assert_vk(put(image, RESTING, part(1, 1, 1)));
    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkCopyMemoryToImageEXT"}));
    assert_int_equal(put(image, RESTING, part(1, 0, 2)), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkTransitionImageLayoutEXT"}));
    assert_int_equal(prepare(image), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_vk(change_levels(image, RESTING, LAYOUT(TRANSFER_SRC_OPTIMAL), 1));

    const test_buffer back = make_buffer(HOST, 32);
    const test_commands commands = begin(TRANSFER_FAMILY);
    VkBufferImageCopy both = square(1, 0, 2);
    both.imageSubresource.layerCount = 2;
    vk.vkCmdCopyImageToBuffer(commands.buffer, image, LAYOUT(TRANSFER_SRC_OPTIMAL), back.buffer, 1,
                              &both);
    finish(commands);
    const uint32_t expected[] = {1, 2, 4, 1, 10, 11, 13, 14};
    assert_memory_equal(back.bytes, expected, sizeof expected);

    assert_vk(prepare(image));
    uint32_t gone[4];
    assert_true(
        stow_sim_read_image(rig.sim, image, (VkImageSubresource){COLOUR, 1, 1}, gone, sizeof gone));
    assert_int_equal(gone[3], 0xCDCDCDCD);
    rig_close();
}

static void arguments_are_checked(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_HOST_IMAGE_COPY);
    prepare(create_image(info_for(RGBA, BY_HOST)));
    assert_broke(NOT_BOUND);
    prepare(make_image(info_for(RGBA, TEXTURE)));
    assert_broke(MISSING_USAGE);
    prepare(place(info_for(RGBA, VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT), bar(), 0));
    assert_broke(MISSING_USAGE);

    VkImage image = place(info_for(VK_FORMAT_BC1_RGB_UNORM_BLOCK, BY_HOST), bar(), 0);
    put(image, RESTING, part(0, 0, 4));
    assert_broke(LAYOUT);
    change_levels(image, LAYOUT(GENERAL), RESTING, 0);
    assert_broke(LAYOUT);
    /* In turn the new layout, the copy's and the old one are right, but not listed. */
    change_levels(image, RESTING, LAYOUT(READ_ONLY_OPTIMAL), 0);
    assert_broke(LAYOUT);
    put(image, LAYOUT(READ_ONLY_OPTIMAL), part(0, 0, 4));
    assert_broke(LAYOUT);
    change_levels(image, LAYOUT(READ_ONLY_OPTIMAL), RESTING, 0);
    assert_broke(LAYOUT);

    change_levels(image, RESTING, RESTING, 2);
    assert_broke(REGION_BOUNDS);
    put(image, RESTING, part(1, 0, 4));
    assert_broke(REGION_BOUNDS);
    put(image, RESTING, part(0, 0, 2));
    assert_broke(REGION_ALIGNMENT);
    VkMemoryToImageCopyEXT region = part(0, 0, 4);
    region.memoryRowLength = 2;
    put(image, RESTING, region);
    assert_broke(REGION_BOUNDS);
    region.pHostPointer = NULL;
    put(image, RESTING, region);
    assert_broke(INVALID_PARAMETER);
    vk.vkCopyMemoryToImageEXT(rig.device, INFO(VkCopyMemoryToImageInfoEXT,
                                               COPY_MEMORY_TO_IMAGE_INFO_EXT, .dstImage = image));
    assert_broke(INVALID_PARAMETER);
    vk.vkTransitionImageLayoutEXT(rig.device, 0, NULL);
    assert_broke(INVALID_PARAMETER);
    assert_vk(put(image, RESTING, part(1, 0, 2)));
    rig_close();
}

static void the_host_waits_for_work_on_the_image(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_HOST_IMAGE_COPY);
    VkImage image = place(info_for(RGBA, BY_HOST), bar(), 0);
    assert_vk(prepare(image));
    stow_sim_hold(rig.sim, true);
    const test_commands reads =
        submit_use(GRAPHICS_FAMILY, (stow_sim_use){.image = image, .range = {COLOUR, 0, 1, 0, 1}});
    put(image, RESTING, part(0, 0, 4));
    assert_broke(HOST_WRITE);
    stow_sim_hold(rig.sim, false);
    put(image, RESTING, part(0, 0, 4));
    assert_broke(HOST_WRITE);
    change_levels(image, RESTING, RESTING, 0);
    assert_broke(HOST_WRITE);
    put(image, RESTING, part(1, 0, 2));
    assert_clean();
    assert_vk(vk.vkQueueWaitIdle(reads.queue));
    put(image, RESTING, part(0, 0, 4));
    assert_clean();

    /* What the host discards and writes anew belongs to no queue family. */
    const test_commands writes = begin(GRAPHICS_FAMILY);
    transition(writes, image, RESTING, LAYOUT(GENERAL));
    finish(writes);
    assert_vk(prepare(image));
    submit_use(COMPUTE_FAMILY, (stow_sim_use){.image = image});
    rig_close();
}

static void the_host_waits_for_work_on_the_memory(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_HOST_IMAGE_COPY);
    const VkImageCreateInfo info = info_for(RGBA, BY_HOST);
    VkDeviceMemory memory = bar();
    VkImage old = place(info, memory, 0);
    assert_vk(prepare(old));
    const test_commands reads = submit_use(GRAPHICS_FAMILY, (stow_sim_use){.image = old});
    stow_sim_allow_aliasing(rig.sim, memory);
    VkImage over = place(info, memory, 1024);
    prepare(over);
    assert_broke(HOST_WRITE);
    vk.vkDestroyImage(rig.device, old, NULL);
    assert_clean();
    prepare(over);
    assert_broke(HOST_WRITE);
    prepare(place(info, memory, 2048));
    assert_clean();
    assert_vk(vk.vkQueueWaitIdle(reads.queue));
    prepare(over);
    assert_clean();

    const test_buffer buffer = make_buffer(BAR, 8192);
    stow_sim_allow_aliasing(rig.sim, buffer.memory);
    submit_use(GRAPHICS_FAMILY, (stow_sim_use){.buffer = buffer.buffer, .offset = 4096});
    prepare(place(info, buffer.memory, 2048));
    assert_clean();
    prepare(place(info, buffer.memory, 3072));
    assert_broke(HOST_WRITE);
    rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_offered_without_the_feature),
        cmocka_unit_test(formats_and_usages_differ),
        cmocka_unit_test(discrete_profiles_keep_the_types_apart),
        cmocka_unit_test(the_gpu_sees_what_the_host_wrote),
        cmocka_unit_test(arguments_are_checked),
        cmocka_unit_test(the_host_waits_for_work_on_the_image),
        cmocka_unit_test(the_host_waits_for_work_on_the_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
