/* PNG, JPEG, TGA and HDR. */
#include "checks.h"

#include <math.h>
#include <stb_image_write.h>
#include <stdio.h>

static sample file;

/* A picture of 3 × 2, numbered 1 to 6 as stored, in each of Exif's orientations once upright. */
static const uint8_t upright[8][6] = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                      {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                      {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};

static double from_half(uint16_t half)
{
    const int exponent = half >> 10;
    return exponent ? ldexp(1024 + (half & 1023), exponent - 25) : ldexp(half, -24);
}

static void assert_random_texels(const uint8_t *texels, size_t count, size_t channels)
{
    uint8_t rgba[17 * 17 * 4];
    for (size_t i = 0; i < count; i++) {
        const uint8_t *texel = texels + i * channels;
        for (size_t c = 0; c < 3; c++)
            rgba[4 * i + c] = texel[channels < 3 ? 0 : c];
        rgba[4 * i + 3] = channels % 2 ? 255 : texel[channels - 1];
    }
    const stow_texture_file *loaded = load(&file, AS_COLOR);
    assert_format(loaded, VK_FORMAT_R8G8B8A8_SRGB, "rgba");
    assert_data(loaded, rgba, 4 * count);

    loaded = load(&file, AS_DATA);
    if (channels < 3) {
        assert_format(loaded, channels == 1 ? VK_FORMAT_R8_UNORM : VK_FORMAT_R8G8_UNORM,
                      channels == 1 ? "rrr1" : "rrrg");
        assert_data(loaded, texels, channels * count);
    } else {
        assert_format(loaded, VK_FORMAT_R8G8B8A8_UNORM, "rgba");
        assert_data(loaded, rgba, 4 * count);
    }
}

static void png_and_tga_of_any_size_and_channels(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        const int width = 1 + (int)random_below(&seed, 17);
        const int height = 1 + (int)random_below(&seed, 17);
        const int channels = 1 + round % 4;
        const size_t count = (size_t)width * (size_t)height;
        uint8_t texels[17 * 17 * 4];
        for (size_t i = 0; i < sizeof texels; i++)
            texels[i] = (uint8_t)(random_below(&seed, 3) * 100);

        file.size = 0;
        stbi_write_png_to_func(put_from_stb, &file, width, height, channels, texels, 0);
        assert_random_texels(texels, count, (size_t)channels);
        file.size = 0;
        stbi_write_tga_with_rle = round / 4 % 2;
        stbi_write_tga_to_func(put_from_stb, &file, width, height, channels, texels);
        assert_random_texels(texels, count, (size_t)channels);
        const stow_texture_file *loaded = load(&file, AS_COLOR);
        assert_shape(loaded, (uint32_t)width, (uint32_t)height, 1, 1, 1);
    }
}

static void png_palettes_and_colour_keys(void **state)
{
    (void)state;
    png_begin(&file, 3, 1, 2, 3);
    png_chunk(&file, "PLTE", "\1\2\3\4\5\6\7\10\11", 9);
    png_chunk(&file, "tRNS", "\0\x80", 2);
    png_end(&file, "\0\x90", 2);
    assert_texels(load(&file, AS_COLOR), uint8_t, 7, 8, 9, 255, 4, 5, 6, 128, 1, 2, 3, 0);

    png_begin(&file, 3, 1, 4, 0);
    png_chunk(&file, "tRNS", "\0\1", 2);
    png_end(&file, "\0\x01\xF0", 3);
    assert_texels(load(&file, AS_DATA), uint8_t, 0, 255, 17, 0, 255, 255);
    assert_texels(load(&file, AS_COLOR), uint8_t, 0, 0, 0, 255, 17, 17, 17, 0, 255, 255, 255, 255);
}

static void linear_16_bit_png_loses_nothing(void **state)
{
    (void)state;
    png_begin(&file, 2, 1, 16, 0);
    png_end(&file, "\0\xFF\xFE\x12\x34", 5);
    const stow_texture_file *loaded = load(&file, AS_DATA);
    assert_format(loaded, VK_FORMAT_R32_SFLOAT, "rrr1");
    assert_texels(loaded, float, 0xFFFE / 65535.0F, 0x1234 / 65535.0F);

    png_begin(&file, 1, 1, 16, 2);
    png_end(&file, "\0\1\2\3\4\5\6", 7);
    loaded = load(&file, (stow_texture_file_desc){.linear = true, .allow_unorm16 = true});
    assert_format(loaded, VK_FORMAT_R16G16B16A16_UNORM, "rgba");
    assert_texels(loaded, uint16_t, 0x0102, 0x0304, 0x0506, 0xFFFF);
}

static void srgb_16_bit_png_becomes_linear_light(void **state)
{
    (void)state;
    for (uint8_t color_type = 4; color_type <= 6; color_type += 2) {
        const size_t channels = color_type == 4 ? 2 : 4;
        static sample row;
        row.size = 0;
        PUT_BYTES(&row, 0);
        for (size_t i = 0; i < 256 * channels; i++)
            put_be(&row, i / channels * 257, 2);
        png_begin(&file, 256, 1, 16, color_type);
        png_end(&file, row.bytes, row.size);

        const stow_texture_file *loaded = load(&file, AS_COLOR);
        assert_format(loaded,
                      channels == 2 ? VK_FORMAT_R16G16_SFLOAT : VK_FORMAT_R16G16B16A16_SFLOAT,
                      channels == 2 ? "rrrg" : "rgba");
        for (size_t i = 0; i < 256 * channels; i++) {
            const size_t x = i / channels;
            const double stored = (double)x / 255;
            const double light =
                stored <= 0.04045 ? stored / 12.92 : pow((stored + 0.055) / 1.055, 2.4);
            const double expected = i % channels == channels - 1 ? stored : light;
            assert_true(fabs(from_half(((uint16_t *)loaded->data)[i]) - expected) <=
                        expected / 2040);
        }
    }
}

static void bad_png_is_named(void **state)
{
    (void)state;
    png_begin(&file, 1, 1, 8, 0);
    png_chunk(&file, "AB\nD", "", 0);
    assert_refused(&file, STOW_ERROR_BAD_DATA, "chunk AB?D");

    png_begin(&file, 2, 2, 8, 0);
    png_end(&file, "\0\1\2", 3);
    assert_refused(&file, STOW_ERROR_BAD_DATA, "not enough pixels");

    static const uint8_t zeros[1200000];
    png_begin(&file, 1, 1, 8, 0);
    png_end(&file, zeros, sizeof zeros);
    assert_refused(&file, STOW_ERROR_BAD_DATA, "unpacks to far more");
}

static void exif_turns_pictures_upright(void **state)
{
    (void)state;
    for (uint32_t i = 0; i < 8; i++) {
        const uint32_t width = i < 4 ? 24 : 16;
        jpeg_make(&file, &(jpeg_desc){3, 2, 1, upright[0], .orientation = i + 1,
                                      .little_endian_exif = i % 2});
        const stow_texture_file *loaded = load(&file, AS_DATA);
        assert_shape(loaded, width, 40 - width, 1, 1, 1);
        for (uint32_t at = 0; at < 24 * 16; at++)
            assert_int_equal(((uint8_t *)loaded->data)[at],
                             upright[i][at / width / 8 * (width / 8) + at % width / 8]);

        static sample exif;
        exif.size = 0;
        put_exif(&exif, i + 1, false);
        png_begin(&file, 3, 2, 8, 0);
        png_chunk(&file, "eXIf", exif.bytes, exif.size);
        png_end(&file, "\0\1\2\3\0\4\5\6", 8);
        assert_data(load(&file, AS_DATA), upright[i], 6);
    }
}

static void jpeg_grey_colour_and_cmyk(void **state)
{
    (void)state;
    static const struct {
        uint32_t components;
        bool adobe_segment;
        uint8_t stored[4];
        uint8_t rgba[4];
    } cases[] = {{1, false, {77}, {77, 77, 77, 255}},
                 {3, false, {100, 128, 178}, {170, 64, 100, 255}},
                 {3, true, {10, 20, 30}, {10, 20, 30, 255}},
                 {4, true, {255, 100, 0, 51}, {51, 20, 0, 255}},
                 {4, false, {255, 100, 0, 51}, {51, 20, 0, 255}}};
    for (size_t i = 0; i < 2 * STW_COUNT_OF(cases); i++) {
        jpeg_make(&file,
                  &(jpeg_desc){1, 1, cases[i / 2].components, cases[i / 2].stored,
                               .progressive = i % 2, .adobe_segment = cases[i / 2].adobe_segment});
        put(&file, "appended by a camera", 20);
        const stow_texture_file *loaded = load(&file, AS_COLOR);
        assert_format(loaded, VK_FORMAT_R8G8B8A8_SRGB, "rgba");
        for (size_t texel = 0; texel < 64; texel++)
            assert_memory_equal((uint8_t *)loaded->data + 4 * texel, cases[i / 2].rgba, 4);
    }
    jpeg_make(&file, &(jpeg_desc){1, 1, 1, .values = upright[0]});
    file.bytes[72] = 0xC9;
    assert_refused(&file, STOW_ERROR_UNSUPPORTED, "arithmetic");
    file.bytes[72] = 0xC0;
    file.bytes[104] = 255;
    assert_refused(&file, STOW_ERROR_BAD_DATA, "a bad Huffman table");
}

static void tga_origins(void **state)
{
    (void)state;
    static const uint8_t descriptors[] = {0x20, 0x30, 0x10, 0x00};
    for (size_t i = 0; i < 4; i++) {
        tga_begin(&file, 3, 3, 2, 8, descriptors[i]);
        put(&file, upright[0], 6);
        assert_data(load(&file, AS_DATA), upright[i], 6);
    }
}

static void tga_palettes(void **state)
{
    (void)state;
    /* An id of one byte, and two 24-bit entries from index 5. */
    tga_begin(&file, 1, 2, 1, 8, 0);
    memcpy(file.bytes, (uint8_t[]){1, 1, 1, 5, 0, 2, 0, 24}, 8);
    PUT_BYTES(&file, 'x', 3, 2, 1, 6, 5, 4);
    PUT_BYTES(&file, 6, 5);
    assert_texels(load(&file, AS_COLOR), uint8_t, 4, 5, 6, 255, 1, 2, 3, 255);

    /* True colour may come with a palette that it does not use. */
    file.bytes[2] = 2;
    file.bytes[16] = 24;
    PUT_BYTES(&file, 4, 9, 8, 7);
    assert_texels(load(&file, AS_COLOR), uint8_t, 4, 5, 6, 255, 7, 8, 9, 255);
}

static void tga_alpha(void **state)
{
    (void)state;
    tga_begin(&file, 10, 2, 1, 16, 1);
    PUT_BYTES(&file, 1, 0x03, 0xFC, 0xE0, 0x03);
    assert_texels(load(&file, AS_COLOR), uint8_t, 255, 0, 25, 255, 0, 255, 0, 0);
    file.bytes[17] = 0;
    assert_texels(load(&file, AS_COLOR), uint8_t, 255, 0, 25, 255, 0, 255, 0, 255);

    tga_begin(&file, 2, 1, 1, 32, 8);
    PUT_BYTES(&file, 3, 2, 1, 0);
    assert_texels(load(&file, AS_COLOR), uint8_t, 1, 2, 3, 0);
    file.bytes[17] = 0;
    assert_texels(load(&file, AS_COLOR), uint8_t, 1, 2, 3, 255);
    file.bytes[21] = 9;
    assert_texels(load(&file, AS_COLOR), uint8_t, 1, 2, 3, 9);
}

static void hdr_flat_and_coded(void **state)
{
    (void)state;
    for (int width = 7; width <= 9; width++) {
        float values[9 * 3 * 3];
        for (int i = 0; i < 9 * 3 * 3; i++)
            values[i] = ldexpf((float)(1 + i % 3), i / 3 - 20);
        file.size = 0;
        stbi_write_hdr_to_func(put_from_stb, &file, width, 3, 3, values);
        const stow_texture_file *loaded = load(&file, AS_COLOR);
        assert_format(loaded, VK_FORMAT_R16G16B16A16_SFLOAT, "rgba");
        assert_shape(loaded, (uint32_t)width, 3, 1, 1, 1);
        for (int i = 0; i < width * 3 * 4; i++)
            assert_true(from_half(((uint16_t *)loaded->data)[i]) ==
                        (i % 4 == 3 ? 1 : values[i / 4 * 3 + i % 4]));
    }
}

static void hdr_begin(const char *header)
{
    file.size = 0;
    put(&file, header, strlen(header));
}

static void hdr_orientations(void **state)
{
    (void)state;
    static const char *const resolutions[] = {"-Y 2 +X 3", "-Y 2 -X 3", "+Y 2 -X 3", "+Y 2 +X 3",
                                              "+X 2 -Y 3", "-X 2 -Y 3", "-X 2 +Y 3", "+X 2 +Y 3"};
    for (size_t i = 0; i < 8; i++) {
        char header[64];
        snprintf(header, sizeof header, "#?Exporter\r\nGAMMA=1\r\n\r\n%s\r\n", resolutions[i]);
        hdr_begin(header);
        for (size_t texel = 0; texel < 6; texel++)
            PUT_BYTES(&file, upright[0][texel], 0, 0, 136);
        const stow_texture_file *loaded = load(&file, AS_COLOR);
        assert_int_equal(loaded->width, i < 4 ? 3 : 2);
        for (size_t texel = 0; texel < 6; texel++)
            assert_true(from_half(((uint16_t *)loaded->data)[4 * texel]) == upright[i][texel]);
    }
    hdr_begin("#?RADIANCE\nFORMAT=32-bit_rle_xyze\n\n-Y 1 +X 1\nabcd");
    assert_refused(&file, STOW_ERROR_UNSUPPORTED, "FORMAT");
}

/* With an exponent of 136, a mantissa is its value. */
static void assert_reds(const stow_texture_file *loaded, size_t first, size_t count, float red)
{
    for (size_t texel = first; texel < first + count; texel++)
        assert_true(from_half(((uint16_t *)loaded->data)[4 * texel]) == red);
}

static void hdr_old_runs(void **state)
{
    (void)state;
    hdr_begin("#?RADIANCE\n\n-Y 3 +X 300\n");
    /* 1 + (2 + 1 * 256) texels, then 1 + 40. */
    PUT_BYTES(&file, 200, 0, 0, 136, 1, 1, 1, 2, 1, 1, 1, 1, 130, 0, 0, 136, 1, 1, 1, 40);
    /* A run may go on from the line before. */
    PUT_BYTES(&file, 1, 1, 1, 44, 1, 1, 1, 1);
    /* And each line has a coding of its own. */
    PUT_BYTES(&file, 2, 2, 1, 44);
    const uint8_t channels[] = {150, 0, 0, 136};
    for (size_t c = 0; c < 4; c++)
        PUT_BYTES(&file, 228, channels[c], 228, channels[c], 228, channels[c]);
    const stow_texture_file *loaded = load(&file, AS_COLOR);
    assert_reds(loaded, 0, 259, 200);
    assert_reds(loaded, 259, 341, 130);
    assert_reds(loaded, 600, 300, 150);

    /* A run of one leaves the file as long as a flat one. */
    hdr_begin("#?RADIANCE\n\n-Y 1 +X 2\n\xC8\1\1\x88\1\1\1\1");
    assert_reds(load(&file, AS_COLOR), 0, 2, 200);
    /* A flat file's dim grey is no run. */
    hdr_begin("#?RADIANCE\n\n-Y 1 +X 2\n\xC8\1\1\x88\1\1\1\x88");
    assert_reds(load(&file, AS_COLOR), 1, 1, 1);

    hdr_begin("#?RADIANCE\n\n-Y 1 +X 9\nabcd\1\1\1\11");
    assert_refused(&file, STOW_ERROR_BAD_DATA, "a run does not fit");
    hdr_begin("#?RADIANCE\n\n-Y 1 +X 9\n\1\1\1\11");
    assert_refused(&file, STOW_ERROR_BAD_DATA, "a run does not fit");
    hdr_begin("#?RADIANCE\n\n-Y 1 +X 9\nabcd");
    for (int marker = 0; marker < 10; marker++)
        PUT_BYTES(&file, 1, 1, 1, 0);
    assert_refused(&file, STOW_ERROR_BAD_DATA, "a run does not fit");
    hdr_begin("#?RADIANCE\n\n-Y 2 +X 9\nabcd\1\1\1\10");
    assert_refused(&file, STOW_ERROR_BAD_DATA, "truncated");
}

static void png_damage_is_seen(void **state)
{
    (void)state;
    file.size = 0;
    stbi_write_png_to_func(put_from_stb, &file, 4, 1, 4, "abcdefghijklmnop", 0);
    assert_data(load(&file, AS_COLOR), "abcdefghijklmnop", 16);
    /* Within the compressed texels, where stb_image would decode other colours. */
    file.bytes[46] ^= 0x10;
    assert_refused(&file, STOW_ERROR_BAD_DATA, "checksum");
}

static void hdr_sun_stays_finite(void **state)
{
    (void)state;
    hdr_begin("#?RADIANCE\n\n-Y 1 +X 1\n\xFF\x01\x02\x96");
    test_host host;
    test_host_init(&host);
    stow_texture_file *loaded;
    assert_ok(try_load(&host, &file, AS_COLOR, &loaded));
    assert_texels(loaded, uint16_t, 0x7BFF, 0x7400, 0x7800, 0x3C00);
    assert_logged(&host, "1 values were lowered to 65504");
    stow_texture_file_destroy(loaded);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(png_and_tga_of_any_size_and_channels),
        cmocka_unit_test(png_palettes_and_colour_keys),
        cmocka_unit_test(linear_16_bit_png_loses_nothing),
        cmocka_unit_test(srgb_16_bit_png_becomes_linear_light),
        cmocka_unit_test(bad_png_is_named),
        cmocka_unit_test(exif_turns_pictures_upright),
        cmocka_unit_test(jpeg_grey_colour_and_cmyk),
        cmocka_unit_test(tga_origins),
        cmocka_unit_test(tga_palettes),
        cmocka_unit_test(tga_alpha),
        cmocka_unit_test(hdr_flat_and_coded),
        cmocka_unit_test(hdr_orientations),
        cmocka_unit_test(hdr_old_runs),
        cmocka_unit_test(png_damage_is_seen),
        cmocka_unit_test(hdr_sun_stays_finite),
    };
    return cmocka_run_group_tests(tests, NULL, forget_loaded);
}
