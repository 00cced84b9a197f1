#include "checks.h"

static sample file;

static const ktx2_desc codings[] = {{.scheme = 0},
                                    {.scheme = KTX2_ZSTD},
                                    {.scheme = KTX2_ZSTD, .unsized_frames = true},
                                    {.scheme = KTX2_ZLIB}};

static const ktx2_desc *coded(ktx2_desc *desc, size_t coding)
{
    desc->scheme = codings[coding].scheme;
    desc->unsized_frames = codings[coding].unsized_frames;
    return desc;
}

static const stow_texture_file *round_trip(ktx2_desc desc)
{
    static sample expected;
    expected.size = 0;
    for (size_t level = 0; level < STW_COUNT_OF(desc.sizes); level++)
        for (size_t i = 0; i < desc.sizes[level]; i++)
            put_le(&expected, 16 * level + i, 1);
    const stow_texture_file *loaded = NULL;
    for (size_t i = 0; i < STW_COUNT_OF(codings); i++) {
        ktx2_make(&file, coded(&desc, i));
        loaded = load(&file, AS_COLOR);
        assert_data(loaded, expected.bytes, expected.size);
    }
    assert_int_equal(loaded->array, desc.layers > 0);
    assert_int_equal(loaded->volume, desc.depth > 0);
    assert_format(loaded, desc.format, desc.swizzle ? desc.swizzle : "rgba");
    assert_int_equal(loaded->cube, desc.faces == 6);
    assert_int_equal(loaded->wants_mips, desc.levels == 0);
    assert_int_equal(loaded->premultiplied, desc.premultiplied);
    return loaded;
}

static void every_shape(void **state)
{
    (void)state;
    const stow_texture_file *loaded = round_trip(
        (ktx2_desc){VK_FORMAT_BC7_UNORM_BLOCK, 9, 5, .levels = 4, .sizes = {96, 16, 16, 16}});
    assert_shape(loaded, 9, 5, 1, 1, 4);
    loaded = round_trip((ktx2_desc){VK_FORMAT_ASTC_6x6_SRGB_BLOCK, 7, 7, .layers = 2, .faces = 6,
                                    .levels = 2, .sizes = {768, 192}});
    assert_shape(loaded, 7, 7, 1, 12, 2);
    loaded = round_trip((ktx2_desc){VK_FORMAT_R8_UNORM, 3, 2, 5, .levels = 3, .sizes = {30, 2, 1}});
    assert_shape(loaded, 3, 2, 5, 1, 3);
    loaded = round_trip((ktx2_desc){VK_FORMAT_D16_UNORM, 5, .layers = 3, .sizes = {30}});
    assert_shape(loaded, 5, 1, 1, 3, 1);
    round_trip((ktx2_desc){VK_FORMAT_R8_UNORM, 2, 2, .layers = 1, .sizes = {4}});
    round_trip((ktx2_desc){VK_FORMAT_R8_UNORM, 1, 1, .layers = 1, .faces = 6, .sizes = {6}});
    round_trip((ktx2_desc){VK_FORMAT_R8_UNORM, 2, 2, 1, .sizes = {4}});
}

static void swizzle_and_premultiplied_alpha(void **state)
{
    (void)state;
    round_trip((ktx2_desc){VK_FORMAT_R8G8_UNORM, 1, .swizzle = "rrrg", .sizes = {2}});
    round_trip((ktx2_desc){VK_FORMAT_R8G8B8A8_SRGB, 1, .swizzle = "ab01", .premultiplied = true,
                           .sizes = {4}});
    ktx2_make(&file, &(ktx2_desc){VK_FORMAT_R8_UNORM, 1, .swizzle = "rgb", .sizes = {1}});
    assert_refused(&file, STOW_ERROR_BAD_DATA, "KTXswizzle");
}

static void three_byte_texels_are_widened(void **state)
{
    (void)state;
    ktx2_desc desc = {VK_FORMAT_R8G8B8_SRGB, 3, 1, .levels = 2, .sizes = {9, 3}};
    for (size_t i = 0; i < STW_COUNT_OF(codings); i++) {
        ktx2_make(&file, coded(&desc, i));
        const stow_texture_file *loaded = load(&file, AS_DATA);
        assert_format(loaded, VK_FORMAT_R8G8B8A8_SRGB, "rgba");
        assert_texels(loaded, uint8_t, 0, 1, 2, 255, 3, 4, 5, 255, 6, 7, 8, 255, 16, 17, 18, 255);
    }
    ktx2_make(&file, &(ktx2_desc){VK_FORMAT_B8G8R8_UNORM, 1, .sizes = {3}});
    assert_texels(load(&file, AS_COLOR), uint8_t, 2, 1, 0, 255);
}

static void each_refusal_has_its_cause(void **state)
{
    (void)state;
    static const struct {
        uint32_t offset, value;
        stow_result result;
        const char *cause;
    } cases[] = {{44, 1, STOW_ERROR_BAD_DATA, "scheme 1 does not go with its format"},
                 {44, 2, STOW_ERROR_BAD_DATA, "Zstandard says"},
                 {44, 3, STOW_ERROR_BAD_DATA, "zlib says"},
                 {44, 0x10000, STOW_ERROR_UNSUPPORTED, "unknown scheme 65536"},
                 {12, 0, STOW_ERROR_UNSUPPORTED, "is not ETC1S or UASTC"},
                 {12, 999, STOW_ERROR_UNSUPPORTED, "unknown VkFormat 999"},
                 {12, VK_FORMAT_G8_B8R8_2PLANE_420_UNORM, STOW_ERROR_UNSUPPORTED, "several planes"},
                 {20, 0, STOW_ERROR_BAD_DATA, "extent is 0 x 2 x 1"},
                 {28, 2, STOW_ERROR_UNSUPPORTED, "arrays of 3D"},
                 {32, 2049, STOW_ERROR_OVER_LIMIT, "2049 layers"},
                 {36, 5, STOW_ERROR_BAD_DATA, "5 faces"},
                 {40, 3, STOW_ERROR_BAD_DATA, "3 mips, where a full chain has 2"},
                 {80, 0, STOW_ERROR_BAD_DATA, "within the header"},
                 {84, UINT32_MAX, STOW_ERROR_BAD_DATA, "truncated"},
                 {88, 7, STOW_ERROR_BAD_DATA, "mip 0 has 7 bytes, where its extent needs 8"}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        ktx2_make(&file, &(ktx2_desc){VK_FORMAT_R8_UNORM, 2, 2, .layers = 2, .sizes = {8}});
        patch32(&file, cases[i].offset, cases[i].value);
        assert_refused(&file, cases[i].result, cases[i].cause);
    }
}

static void a_stream_must_give_its_declared_size(void **state)
{
    (void)state;
    for (size_t i = 1; i < STW_COUNT_OF(codings); i++) {
        const int surpluses[] = {-1, 1, 1 << 20};
        for (size_t at = 0; at < STW_COUNT_OF(surpluses); at++) {
            ktx2_desc desc = {VK_FORMAT_R8_UNORM, 8, 8, .sizes = {64}, .surplus = surpluses[at]};
            ktx2_make(&file, coded(&desc, i));
            assert_refused(&file, STOW_ERROR_BAD_DATA,
                           desc.surplus < 0 ? "fewer than its declared 64 bytes"
                                            : "more than its declared 64 bytes");
        }
        ktx2_desc desc = {VK_FORMAT_R8_UNORM, 8, 8, .sizes = {64}};
        ktx2_make(&file, coded(&desc, i));
        patch32(&file, 88, file.bytes[88] - 1U);
        assert_refused(&file, STOW_ERROR_BAD_DATA, "of mip 0");
    }
    /* zlib's checksum. */
    file.bytes[88]++;
    file.bytes[file.size - 1] ^= 1;
    assert_refused(&file, STOW_ERROR_BAD_DATA, "incorrect data check");
}

static void a_header_alone_claims_no_memory(void **state)
{
    (void)state;
    for (size_t i = 1; i < STW_COUNT_OF(codings); i++) {
        for (uint32_t layers = 1; layers <= 8; layers *= 8) {
            ktx2_desc desc = {VK_FORMAT_R8_UNORM, 16384, 16384, .layers = layers, .sizes = {64}};
            ktx2_make(&file, coded(&desc, i));
            patch32(&file, 96, layers << 28);
            test_host host;
            test_host_init(&host);
            stow_texture_file *loaded;
            assert_result(try_load(&host, &file, AS_COLOR, &loaded),
                          layers == 1 ? STOW_ERROR_BAD_DATA : STOW_ERROR_OVER_LIMIT);
            /* The stow_texture_file itself. */
            assert_int_equal(stw_load(&host.allocations_made), 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_shape),
        cmocka_unit_test(swizzle_and_premultiplied_alpha),
        cmocka_unit_test(three_byte_texels_are_widened),
        cmocka_unit_test(each_refusal_has_its_cause),
        cmocka_unit_test(a_stream_must_give_its_declared_size),
        cmocka_unit_test(a_header_alone_claims_no_memory),
    };
    return cmocka_run_group_tests(tests, NULL, forget_loaded);
}
