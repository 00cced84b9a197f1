/* The device's format table and the library's were written apart, so each checks the other. */
#include "../../sim/formats.h"
#include "support/test.h"

#include <stowage/format.h>

static void compare(VkFormat first, VkFormat last)
{
    for (VkFormat format = first; format <= last; format++) {
        const sim_format ours = stw_sim_format(format);
        stow_format_info theirs;
        assert_true(stow_format_get_info(format, &theirs));
        assert_int_equal(ours.aspects, theirs.aspects);
        assert_int_equal(ours.block_width, theirs.block_width);
        assert_int_equal(ours.block_height, theirs.block_height);
        if (ours.channels) {
            assert_int_equal(ours.number == SIM_SRGB, theirs.srgb);
            assert_int_equal(ours.number == SIM_UINT, theirs.numeric == STOW_FORMAT_NUMERIC_UINT);
            assert_int_equal(ours.number == SIM_SINT, theirs.numeric == STOW_FORMAT_NUMERIC_SINT);
        }
        for (VkImageAspectFlags aspect = 1; aspect <= ours.aspects; aspect <<= 1) {
            if (!(aspect & ours.aspects))
                continue;
            stow_format_block block;
            assert_true(stow_format_get_copy_block(format, (VkImageAspectFlagBits)aspect, &block));
            assert_int_equal(stw_sim_block_bytes(&ours, aspect), block.size);
        }
    }
}

static void both_tables_agree(void **state)
{
    (void)state;
    compare(VK_FORMAT_R4G4_UNORM_PACK8, VK_FORMAT_ASTC_12x12_SRGB_BLOCK);
    compare(VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK, VK_FORMAT_ASTC_12x12_SFLOAT_BLOCK);
    compare(VK_FORMAT_A4R4G4B4_UNORM_PACK16, VK_FORMAT_A4B4G4R4_UNORM_PACK16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(both_tables_agree)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
