#include "checks.h"

static sample file;
static sample expected;

/* Appends surfaces in DDS order, each filled with its own number, and builds what should load. */
static void put_surfaces(uint32_t layers, const uint32_t *sizes, uint32_t mips)
{
    for (uint32_t layer = 0; layer < layers; layer++)
        for (uint32_t mip = 0; mip < mips; mip++)
            put_repeated(&file, (uint8_t)(16 * layer + mip), sizes[mip]);
    expected.size = 0;
    for (uint32_t mip = 0; mip < mips; mip++)
        for (uint32_t layer = 0; layer < layers; layer++)
            put_repeated(&expected, (uint8_t)(16 * layer + mip), sizes[mip]);
}

static const stow_texture_file *load_expected(stow_texture_file_desc desc)
{
    const stow_texture_file *loaded = load(&file, desc);
    assert_data(loaded, expected.bytes, expected.size);
    return loaded;
}

static void begin_masks(uint32_t width, uint32_t height, uint32_t flags, uint32_t bits,
                        const uint32_t masks[4])
{
    dds_begin(&file, width, height, 0, "\0\0\0");
    patch32(&file, DDS_FORMAT_FLAGS, flags);
    patch32(&file, DDS_BITS, bits);
    for (size_t c = 0; c < 4; c++)
        patch32(&file, DDS_MASKS + 4 * c, masks[c]);
}

static void fourcc_formats(void **state)
{
    (void)state;
    static const struct {
        char code[5];
        VkFormat format;
        uint32_t size;
        const char *swizzle;
    } cases[] = {{"DXT1", VK_FORMAT_BC1_RGBA_SRGB_BLOCK, 8, "rgba"},
                 {"DXT2", VK_FORMAT_BC2_SRGB_BLOCK, 16, "rgba"},
                 {"DXT3", VK_FORMAT_BC2_SRGB_BLOCK, 16, "rgba"},
                 {"DXT5", VK_FORMAT_BC3_SRGB_BLOCK, 16, "rgba"},
                 {"RXGB", VK_FORMAT_BC3_UNORM_BLOCK, 16, "agb1"},
                 {"ATI1", VK_FORMAT_BC4_UNORM_BLOCK, 8, "rgba"},
                 {"BC5S", VK_FORMAT_BC5_SNORM_BLOCK, 16, "rgba"},
                 {{113}, VK_FORMAT_R16G16B16A16_SFLOAT, 8, "rgba"}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        dds_begin(&file, 1, 1, 1, cases[i].code);
        put_surfaces(1, &cases[i].size, 1);
        const stow_texture_file *loaded = load_expected(AS_COLOR);
        assert_format(loaded, cases[i].format, cases[i].swizzle);
        assert_int_equal(loaded->premultiplied, i == 1);
    }
    dds_begin(&file, 1, 1, 1, "YUY2");
    assert_refused(&file, STOW_ERROR_UNSUPPORTED, "FourCC YUY2");
}

static void dxgi_formats(void **state)
{
    (void)state;
    static const struct {
        uint32_t number;
        VkFormat format;
        uint32_t size;
    } cases[] = {{2, VK_FORMAT_R32G32B32A32_SFLOAT, 16},
                 {13, VK_FORMAT_R16G16B16A16_SNORM, 8},
                 {26, VK_FORMAT_B10G11R11_UFLOAT_PACK32, 4},
                 {28, VK_FORMAT_R8G8B8A8_UNORM, 4},
                 {29, VK_FORMAT_R8G8B8A8_SRGB, 4},
                 {35, VK_FORMAT_R16G16_UNORM, 4},
                 {42, VK_FORMAT_R32_UINT, 4},
                 {56, VK_FORMAT_R16_UNORM, 2},
                 {61, VK_FORMAT_R8_UNORM, 1},
                 {71, VK_FORMAT_BC1_RGBA_UNORM_BLOCK, 8},
                 {75, VK_FORMAT_BC2_SRGB_BLOCK, 16},
                 {77, VK_FORMAT_BC3_UNORM_BLOCK, 16},
                 {81, VK_FORMAT_BC4_SNORM_BLOCK, 8},
                 {83, VK_FORMAT_BC5_UNORM_BLOCK, 16},
                 {91, VK_FORMAT_B8G8R8A8_SRGB, 4},
                 {95, VK_FORMAT_BC6H_UFLOAT_BLOCK, 16},
                 {96, VK_FORMAT_BC6H_SFLOAT_BLOCK, 16},
                 {97, VK_FORMAT_BC7_SRGB_BLOCK, 16},
                 {98, VK_FORMAT_BC7_UNORM_BLOCK, 16},
                 {99, VK_FORMAT_BC7_SRGB_BLOCK, 16}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        dds_begin_dx10(&file, 1, 1, 1, cases[i].number);
        put_surfaces(1, &cases[i].size, 1);
        assert_format(load_expected(AS_COLOR), cases[i].format, "rgba");
    }
    dds_begin_dx10(&file, 1, 1, 1, 85);
    put_le(&file, 0xF801, 2);
    assert_texels(load(&file, AS_COLOR), uint8_t, 255, 0, 8, 255);
    dds_begin_dx10(&file, 2, 2, 1, 103);
    assert_refused(&file, STOW_ERROR_UNSUPPORTED, "DXGI format 103");
}

static void the_file_decides_colour_space_where_it_says(void **state)
{
    (void)state;
    dds_begin(&file, 4, 4, 1, "DXT1");
    put_repeated(&file, 0, 8);
    assert_int_equal(load(&file, AS_DATA)->format, VK_FORMAT_BC1_RGBA_UNORM_BLOCK);
    patch32(&file, DDS_FORMAT_FLAGS, 0x80000004);
    assert_int_equal(load(&file, AS_COLOR)->format, VK_FORMAT_BC1_RGBA_UNORM_BLOCK);

    dds_begin_dx10(&file, 4, 4, 1, 99);
    put_repeated(&file, 0, 16);
    assert_int_equal(load(&file, AS_DATA)->format, VK_FORMAT_BC7_SRGB_BLOCK);
    patch32(&file, 128, 98);
    patch32(&file, DDS_ALPHA_MODE, 2);
    const stow_texture_file *loaded =
        load(&file, (stow_texture_file_desc){.ignore_file_color_space = true});
    assert_int_equal(loaded->format, VK_FORMAT_BC7_SRGB_BLOCK);
    assert_true(loaded->premultiplied);
}

static void masks_are_widened(void **state)
{
    (void)state;
    static const struct {
        uint32_t flags, bits, masks[4], texel;
        uint8_t rgba[4];
    } cases[] = {{0x40, 24, {0xFF0000, 0xFF00, 0xFF}, 0x010203, {1, 2, 3, 255}},
                 {0x40, 24, {0xFF, 0xFF00, 0xFF0000}, 0x010203, {3, 2, 1, 255}},
                 {0x40, 32, {0xFF0000, 0xFF00, 0xFF, 0xFF000000}, 0x010203, {1, 2, 3, 255}},
                 {0x41, 32, {0xFF000000, 0xFF0000, 0xFF00, 0xFF}, 0x01020304, {1, 2, 3, 4}},
                 {0x40, 16, {0xF800, 0x7E0, 0x1F}, 0x841F, {132, 130, 255, 255}},
                 {0x41, 16, {0x7C00, 0x3E0, 0x1F, 0x8000}, 0x7C01, {255, 0, 8, 0}},
                 {0x41, 16, {0xF00, 0xF0, 0xF, 0xF000}, 0x1234, {34, 51, 68, 17}},
                 {0x40, 8, {0xE0, 0x1C, 0x3}, 0xE5, {255, 36, 85, 255}},
                 {0x20000, 8, {0xFF}, 7, {7, 7, 7, 255}},
                 {0x20000, 8, {0xFF000000}, 7, {7, 7, 7, 255}},
                 {0x40, 8, {0xFF}, 7, {7, 7, 7, 255}},
                 {0x20001, 16, {0xFF, 0, 0, 0xFF00}, 0x0907, {7, 7, 7, 9}},
                 {0x20001, 8, {0xFF, 0, 0, 0xFF00}, 0x0907, {7, 7, 7, 9}},
                 {0x20001, 16, {0xFF, 0xFF, 0xFF, 0xFF000000}, 0x0907, {7, 7, 7, 9}},
                 {0x20001, 8, {0x0F, 0, 0, 0xF0}, 0x21, {17, 17, 17, 34}}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        begin_masks(1, 1, cases[i].flags, cases[i].bits, cases[i].masks);
        put_le(&file, cases[i].texel, 4);
        const stow_texture_file *loaded = load(&file, AS_COLOR);
        assert_format(loaded, VK_FORMAT_R8G8B8A8_SRGB, "rgba");
        assert_data(loaded, cases[i].rgba, 4);
    }
    begin_masks(1, 1, 0x40, 16, (uint32_t[4]){0x505, 0xF0, 0xA});
    assert_refused(&file, STOW_ERROR_UNSUPPORTED, "masks 505, F0, A and 0");
}

static void masks_that_vulkan_has_are_kept(void **state)
{
    (void)state;
    static const struct {
        uint32_t flags, size, masks[4];
        VkFormat format;
        const char *swizzle;
    } cases[] = {{0x41, 4, {0xFF0000, 0xFF00, 0xFF, 0xFF000000}, VK_FORMAT_B8G8R8A8_UNORM, "rgba"},
                 {0x20000, 1, {0xFF}, VK_FORMAT_R8_UNORM, "rrr1"},
                 {0x20000, 2, {0xFFFF}, VK_FORMAT_R16_UNORM, "rrr1"},
                 {0x20001, 2, {0xFF, 0, 0, 0xFF00}, VK_FORMAT_R8G8_UNORM, "rrrg"},
                 {0x2, 1, {0, 0, 0, 0xFF}, VK_FORMAT_R8_UNORM, "000r"},
                 {0x80000, 2, {0xFF, 0xFF00}, VK_FORMAT_R8G8_SNORM, "rgba"}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        begin_masks(1, 1, cases[i].flags, 8 * cases[i].size, cases[i].masks);
        put_surfaces(1, &cases[i].size, 1);
        assert_format(load_expected(AS_DATA), cases[i].format, cases[i].swizzle);
    }
}

/* Whichever mask is called red, Direct3D's tools mean the other one. */
static void ten_bit_masks_are_exchanged(void **state)
{
    (void)state;
    static const struct {
        uint32_t flags, red_mask;
        const char *swizzle;
    } cases[] = {{0x41, 0x3FF00000, "rgba"},
                 {0x40, 0x3FF00000, "rgb1"},
                 {0x41, 0x3FF, "bgra"},
                 {0x40, 0x3FF, "bgr1"}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        const uint32_t red = cases[i].red_mask;
        begin_masks(1, 1, cases[i].flags, 32,
                    (uint32_t[4]){red, 0xFFC00, red ^ 0x3FF003FF, 0xC0000000});
        put_surfaces(1, (uint32_t[]){4}, 1);
        assert_format(load_expected(AS_COLOR), VK_FORMAT_A2B10G10R10_UNORM_PACK32,
                      cases[i].swizzle);
    }
    /* A D3DFORMAT number means what it says. */
    for (char number = 31; number <= 35; number += 4) {
        dds_begin(&file, 1, 1, 1, (char[4]){number});
        put_surfaces(1, (uint32_t[]){4}, 1);
        assert_format(load_expected(AS_COLOR), VK_FORMAT_A2B10G10R10_UNORM_PACK32,
                      number == 31 ? "rgba" : "bgra");
    }
}

static void astc_of_every_block_size(void **state)
{
    (void)state;
    static const uint8_t sides[][2] = {{4, 4},  {5, 4},   {5, 5},   {6, 5},  {6, 6},
                                       {8, 5},  {8, 6},   {8, 8},   {10, 5}, {10, 6},
                                       {10, 8}, {10, 10}, {12, 10}, {12, 12}};
    for (uint32_t i = 0; i < STW_COUNT_OF(sides); i++) {
        const VkFormat unorm = (VkFormat)(VK_FORMAT_ASTC_4x4_UNORM_BLOCK + 2 * i);
        const VkFormat srgb = (VkFormat)(unorm + 1);
        const uint32_t width = sides[i][0] + 1U;
        const uint32_t height = sides[i][1];
        const uint32_t sizes[] = {32, 16};
        /* Typeless, UNORM and sRGB. */
        for (uint32_t member = 0; member < 3; member++) {
            dds_begin_dx10(&file, width, height, 2, 133 + 4 * i + member);
            put_surfaces(1, sizes, 2);
            assert_format(load_expected(AS_COLOR), member == 1 ? unorm : srgb, "rgba");
        }
        const char *const alphabets[] = {"0123456789ABC", "0123456789:;<"};
        for (size_t at = 0; at < 2; at++) {
            const char *digits = alphabets[at];
            dds_begin(&file, width, height, 2,
                      (char[4]){'A', 'S', digits[sides[i][0]], digits[sides[i][1]]});
            put_surfaces(1, sizes, 2);
            assert_format(load_expected(AS_DATA), unorm, "rgba");
        }
    }
}

static void arrays_cubes_and_volumes(void **state)
{
    (void)state;
    dds_begin_dx10(&file, 9, 5, 4, 98);
    patch32(&file, DDS_ARRAY_SIZE, 3);
    put_surfaces(3, (uint32_t[]){96, 16, 16, 16}, 4);
    const stow_texture_file *loaded = load_expected(AS_COLOR);
    assert_shape(loaded, 9, 5, 1, 3, 4);
    assert_false(loaded->cube);

    dds_begin(&file, 8, 8, 2, "DXT1");
    patch32(&file, DDS_CAPS2, 0xFE00);
    put_surfaces(6, (uint32_t[]){32, 8}, 2);
    loaded = load_expected(AS_COLOR);
    assert_shape(loaded, 8, 8, 1, 6, 2);
    assert_true(loaded->cube);
    patch32(&file, DDS_HEIGHT, 4);
    assert_refused(&file, STOW_ERROR_BAD_DATA, "faces are 8 x 4");
    patch32(&file, DDS_CAPS2, 0x7E00);
    assert_refused(&file, STOW_ERROR_UNSUPPORTED, "5 of its six faces");

    dds_begin_dx10(&file, 2, 2, 2, 28);
    patch32(&file, DDS_MISC, 4);
    patch32(&file, DDS_ARRAY_SIZE, 2);
    put_surfaces(12, (uint32_t[]){16, 4}, 2);
    loaded = load_expected(AS_COLOR);
    assert_shape(loaded, 2, 2, 1, 12, 2);
    /* Some exporters count faces. */
    patch32(&file, DDS_ARRAY_SIZE, 12);
    assert_int_equal(load_expected(AS_COLOR)->layer_count, 12);

    for (int extended = 0; extended < 2; extended++) {
        if (extended)
            dds_begin_dx10(&file, 5, 2, 3, 71);
        else
            dds_begin(&file, 5, 2, 3, "DXT1");
        patch32(&file, extended ? DDS_DIMENSION : DDS_CAPS2, extended ? 4 : 0x200000);
        patch32(&file, DDS_DEPTH, 7);
        put_surfaces(1, (uint32_t[]){112, 24, 8}, 3);
        loaded = load_expected(AS_COLOR);
        assert_shape(loaded, 5, 2, 7, 1, 3);
    }
}

static void careless_headers(void **state)
{
    (void)state;
    static const uint32_t faults[][2] = {
        {4, 24},        {76, 0},       {DDS_FLAGS, 0},        {20, 12345},
        {DDS_DEPTH, 9}, {DDS_MIPS, 5}, {DDS_FORMAT_FLAGS, 0}, {DDS_FORMAT_FLAGS, 0x45}};
    for (size_t i = 0; i < STW_COUNT_OF(faults); i++) {
        dds_begin(&file, 4, 4, 3, "DXT5");
        patch32(&file, faults[i][0], faults[i][1]);
        put_surfaces(1, (uint32_t[]){16, 16, 16}, 3);
        put(&file, "tail", 4);
        assert_int_equal(load_expected(AS_COLOR)->mip_count, 3);
    }

    dds_begin(&file, 4, 4, 3, "DXT5");
    put_surfaces(1, (uint32_t[]){16}, 1);
    assert_refused(&file, STOW_ERROR_BAD_DATA, "has 16 bytes of image data, and needs 48");
    patch32(&file, DDS_FLAGS, 0x1007);
    assert_int_equal(load_expected(AS_COLOR)->mip_count, 1);

    /* Mips after 1 × 1 are stepped over. */
    dds_begin_dx10(&file, 1, 1, 2, 61);
    patch32(&file, DDS_ARRAY_SIZE, 2);
    PUT_BYTES(&file, 1, 2, 3, 4);
    assert_texels(load(&file, AS_COLOR), uint8_t, 1, 3);

    /* Grey with the bit count and masks of colour. */
    begin_masks(2, 1, 0x20000, 24, (uint32_t[4]){0xFF0000, 0xFF00, 0xFF});
    PUT_BYTES(&file, 1, 2);
    assert_texels(load(&file, AS_COLOR), uint8_t, 1, 1, 1, 255, 2, 2, 2, 255);
    begin_masks(2, 1, 0x20001, 32, (uint32_t[4]){0xFF0000, 0xFF00, 0xFF, 0xFF000000});
    PUT_BYTES(&file, 1, 2, 3, 4);
    assert_texels(load(&file, AS_COLOR), uint8_t, 1, 1, 1, 2, 3, 3, 3, 4);

    /* Rows padded to four bytes. */
    begin_masks(1, 2, 0x40, 24, (uint32_t[4]){0xFF, 0xFF00, 0xFF0000});
    PUT_BYTES(&file, 1, 2, 3, 0, 4, 5, 6, 0);
    assert_texels(load(&file, AS_COLOR), uint8_t, 1, 2, 3, 255, 4, 5, 6, 255);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fourcc_formats),
        cmocka_unit_test(dxgi_formats),
        cmocka_unit_test(the_file_decides_colour_space_where_it_says),
        cmocka_unit_test(masks_are_widened),
        cmocka_unit_test(masks_that_vulkan_has_are_kept),
        cmocka_unit_test(ten_bit_masks_are_exchanged),
        cmocka_unit_test(astc_of_every_block_size),
        cmocka_unit_test(arrays_cubes_and_volumes),
        cmocka_unit_test(careless_headers),
    };
    return cmocka_run_group_tests(tests, NULL, forget_loaded);
}
