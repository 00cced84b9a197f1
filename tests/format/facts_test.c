/* What the registry does not state: copy sizes of depth and stencil, arithmetic, and bad input. */
#include "support/test.h"

#include <stowage/format.h>

static const VkExtent3D one_texel = {1, 1, 1};

static void depth_and_stencil_copy_apart(void **state)
{
    (void)state;
    static const struct {
        VkFormat format;
        uint32_t depth, stencil, only;
    } cases[] = {
        {VK_FORMAT_D16_UNORM, 2, 0, 2},
        {VK_FORMAT_X8_D24_UNORM_PACK32, 4, 0, 4},
        {VK_FORMAT_D32_SFLOAT, 4, 0, 4},
        {VK_FORMAT_S8_UINT, 0, 1, 1},
        {VK_FORMAT_D16_UNORM_S8_UINT, 2, 1, 0},
        {VK_FORMAT_D24_UNORM_S8_UINT, 4, 1, 0},
        {VK_FORMAT_D32_SFLOAT_S8_UINT, 4, 1, 0},
        {VK_FORMAT_R8G8B8_UNORM, 0, 0, 3},
        {VK_FORMAT_G8_B8R8_2PLANE_420_UNORM, 0, 0, 0},
    };
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        const VkFormat format = cases[i].format;
        assert_int_equal(stow_format_region_size(format, VK_IMAGE_ASPECT_DEPTH_BIT, one_texel, 1),
                         cases[i].depth);
        assert_int_equal(stow_format_region_size(format, VK_IMAGE_ASPECT_STENCIL_BIT, one_texel, 1),
                         cases[i].stencil);
        assert_int_equal(stow_format_region_size(format, 0, one_texel, 1), cases[i].only);
        assert_int_equal(stow_format_region_size(format, VK_IMAGE_ASPECT_PLANE_2_BIT, one_texel, 1),
                         0);
    }
}

static void vulkan_1_4_formats_are_known(void **state)
{
    (void)state;
    assert_int_equal(stow_format_region_size((VkFormat)1000470000, 0, one_texel, 1), 2);
    assert_int_equal(stow_format_region_size((VkFormat)1000470001, 0, one_texel, 1), 1);
}

static void numbers_next_to_formats_are_unknown(void **state)
{
    (void)state;
    static const int32_t numbers[] = {-1,         0,          185,        1000053999,
                                      1000054008, 1000066014, 1000156034, 1000330004,
                                      1000340002, 1000470002, INT32_MAX};
    for (size_t i = 0; i < STW_COUNT_OF(numbers); i++) {
        const VkFormat format = (VkFormat)numbers[i];
        stow_format_info info = {.block_size = 1};
        assert_false(stow_format_get_info(format, &info));
        assert_int_equal(info.block_size, 0);
        assert_int_equal(stow_format_to_srgb(format), VK_FORMAT_UNDEFINED);
        assert_int_equal(stow_format_region_size(format, 0, one_texel, 1), 0);
    }
}

static void regions_round_up_and_never_wrap(void **state)
{
    (void)state;
    static const struct {
        VkFormat format;
        VkExtent3D extent;
        uint32_t layers;
        uint64_t size;
    } cases[] = {
        {VK_FORMAT_BC1_RGB_UNORM_BLOCK, {5, 1, 1}, 6, 96},
        {VK_FORMAT_ASTC_12x10_SRGB_BLOCK, {25, 10, 2}, 1, 96},
        {VK_FORMAT_G8B8G8R8_422_UNORM, {6, 3, 1}, 1, 36},
        {VK_FORMAT_R8_UNORM, {4, 0, 1}, 1, 0},
        {VK_FORMAT_R8_UNORM, {4, 4, 1}, 0, 0},
        {VK_FORMAT_BC7_SRGB_BLOCK, {UINT32_MAX, 1, 1}, 1, STOW_GIB(16)},
        {VK_FORMAT_R8_UNORM, {UINT32_MAX, UINT32_MAX, 1}, 1, UINT64_C(0xFFFFFFFE00000001)},
        {VK_FORMAT_R8G8_UNORM, {UINT32_MAX, UINT32_MAX, 1}, 1, 0},
        {VK_FORMAT_R8_UNORM, {UINT32_MAX, 3, UINT32_MAX}, 1, 0},
        {VK_FORMAT_R8_UNORM, {3, 1, UINT32_MAX}, UINT32_MAX, 0},
    };
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++)
        assert_int_equal(
            stow_format_region_size(cases[i].format, 0, cases[i].extent, cases[i].layers),
            cases[i].size);
}

static void mip_chains_halve_down_to_one_texel(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        const VkExtent3D base = {(uint32_t)random_size(&seed, 31), (uint32_t)random_size(&seed, 31),
                                 (uint32_t)random_size(&seed, 31)};
        VkExtent3D expected = base;
        uint32_t mip = 0;
        for (; expected.width > 1 || expected.height > 1 || expected.depth > 1; mip++) {
            const VkExtent3D extent = stow_mip_extent(base, mip);
            assert_memory_equal(&extent, &expected, sizeof extent);
            expected = (VkExtent3D){expected.width > 1 ? expected.width / 2 : 1,
                                    expected.height > 1 ? expected.height / 2 : 1,
                                    expected.depth > 1 ? expected.depth / 2 : 1};
        }
        assert_int_equal(stow_mip_count(base), mip + 1);
        const VkExtent3D beyond = stow_mip_extent(base, mip + 32);
        assert_memory_equal(&beyond, &one_texel, sizeof beyond);
    }
    assert_int_equal(stow_mip_count((VkExtent3D){0}), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(depth_and_stencil_copy_apart),
        cmocka_unit_test(vulkan_1_4_formats_are_known),
        cmocka_unit_test(numbers_next_to_formats_are_unknown),
        cmocka_unit_test(regions_round_up_and_never_wrap),
        cmocka_unit_test(mip_chains_halve_down_to_one_texel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
