/* Basis Universal: the format that the transcoder is asked for on each kind of device. */
#include "samples.h"
#include "support/fixture.h"

#include <string.h>

/* Families of compressed formats. */
enum {
    BC1_TO_5 = 1,
    BC6_AND_7 = 2,
    ETC2 = 4,
    ASTC = 8,
    ASTC_HDR = 16,
    DESKTOP = BC1_TO_5 | BC6_AND_7,
    PHONE = ETC2 | ASTC
};

static sample file;
static unsigned device_families;
static stow_result transcoder_result;
static unsigned transcoder_calls;

static unsigned family_of(VkFormat format)
{
    if (format >= VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK && format <= VK_FORMAT_ASTC_12x12_SFLOAT_BLOCK)
        return ASTC_HDR;
    if (format < VK_FORMAT_BC1_RGB_UNORM_BLOCK || format > VK_FORMAT_ASTC_12x12_SRGB_BLOCK)
        return 0;
    if (format >= VK_FORMAT_ASTC_4x4_UNORM_BLOCK)
        return ASTC;
    if (format >= VK_FORMAT_ETC2_R8G8B8_UNORM_BLOCK)
        return ETC2;
    return format >= VK_FORMAT_BC6H_UFLOAT_BLOCK ? BC6_AND_7 : BC1_TO_5;
}

static void hide_families(void *user, VkFormat format, VkFormatProperties *properties)
{
    (void)user;
    if (family_of(format) & ~device_families)
        *properties = (VkFormatProperties){0};
}

static void open_device(unsigned families)
{
    device_families = families;
    transcoder_result = STOW_OK;
    transcoder_calls = 0;
    prepare_sim(NULL, UNTRACKED);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.format_properties = hide_families});
    start_sim();
}

static stow_result transcode(void *user, const void *bytes, size_t size,
                             const stow_texture_file *target)
{
    ++*(unsigned *)user;
    assert_int_equal(size, file.size);
    assert_memory_equal(bytes, file.bytes, size);
    for (size_t i = 0; i < target->size; i++)
        ((uint8_t *)target->data)[i] = (uint8_t)(i + 100);
    return transcoder_result;
}

static stow_texture_file_desc source(ktx2_desc desc)
{
    desc.width = desc.height = 4;
    desc.sizes[0] = desc.sizes[1] = 16;
    ktx2_make(&file, &desc);
    return (stow_texture_file_desc){.path = "helmet.ktx2",
                                    .bytes = file.bytes,
                                    .size = file.size,
                                    .host = rig.host.host,
                                    .transcode = transcode,
                                    .transcode_user = &transcoder_calls};
}

#define ETC1S .scheme = KTX2_BASIS_LZ, .model = KTX2_MODEL_ETC1S
#define UASTC .scheme = KTX2_ZSTD, .model = KTX2_MODEL_UASTC
#define HDR_4X4 .format = VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK, .model = KTX2_MODEL_UASTC_HDR_4X4
#define HDR_6X6 .scheme = KTX2_UASTC_HDR_6X6, .model = KTX2_MODEL_UASTC_HDR_6X6
#define TO(name) VK_FORMAT_##name, "VK_FORMAT_" #name

static void the_device_decides_the_format_and_the_refusal_names_it(void **state)
{
    (void)state;
    static const struct {
        ktx2_desc desc;
        unsigned families;
        VkFormat format;
        const char *name;
    } cases[] = {{{ETC1S, .levels = 2, .srgb = true}, PHONE, TO(ETC2_R8G8B8_SRGB_BLOCK)},
                 {{ETC1S, .levels = 2, .alpha = true}, PHONE, TO(ETC2_R8G8B8A8_UNORM_BLOCK)},
                 {{ETC1S, .levels = 2, .srgb = true}, DESKTOP, TO(BC7_SRGB_BLOCK)},
                 {{ETC1S, .levels = 2}, BC1_TO_5, TO(BC1_RGB_UNORM_BLOCK)},
                 {{ETC1S, .levels = 2}, ASTC, TO(ASTC_4x4_UNORM_BLOCK)},
                 {{UASTC, .levels = 2, .srgb = true}, PHONE | DESKTOP, TO(ASTC_4x4_SRGB_BLOCK)},
                 {{UASTC, .levels = 2}, DESKTOP | ETC2, TO(BC7_UNORM_BLOCK)},
                 {{UASTC, .levels = 2, .alpha = true}, BC1_TO_5, TO(BC3_UNORM_BLOCK)},
                 {{UASTC, .levels = 2, .srgb = true}, 0, TO(R8G8B8A8_SRGB)},
                 /* Its mips are to be generated. */
                 {{UASTC, .levels = 0}, DESKTOP, TO(R8G8B8A8_UNORM)},
                 {{HDR_4X4, .levels = 2}, DESKTOP, TO(BC6H_UFLOAT_BLOCK)},
                 {{HDR_6X6, .levels = 2}, DESKTOP, TO(BC6H_UFLOAT_BLOCK)},
                 {{HDR_6X6, .levels = 2}, PHONE, TO(R16G16B16A16_SFLOAT)}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        open_device(cases[i].families);
        stow_texture_file_desc from = source(cases[i].desc);
        stow_image texture;
        stow_image_info info;
        assert_ok(stow_texture_load(context, &from, NULL, &texture));
        assert_int_equal(transcoder_calls, 1);
        assert_ok(stow_image_get_info(context, texture, &info));
        assert_int_equal(info.format, cases[i].format);
        assert_int_equal(info.mip_count, cases[i].desc.levels ? 2 : 3);

        assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
        uint8_t seen[128];
        const size_t size = (size_t)stow_format_region_size(info.format, 0, info.extent, 1);
        const VkImageSubresource top = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0};
        assert_true(stow_sim_read_image(rig.sim, info.handle, top, seen, size));
        for (size_t at = 0; at < size; at++)
            assert_int_equal(seen[at], at + 100);
        assert_ok(stow_image_destroy(context, texture));

        from.transcode = NULL;
        assert_refused(stow_texture_load(context, &from, NULL, &texture), UNSUPPORTED,
                       cases[i].name);
        assert_logged(&rig.host, "\"helmet.ktx2\": not supported: Basis Universal");
        close_sim();
    }
}

static VkFormat decoded_format(stow_texture_file_desc from, stow_context *asked)
{
    from.context = asked;
    stow_texture_file *loaded;
    assert_ok(stow_texture_file_load(&from, &loaded));
    const VkFormat format = loaded->format;
    stow_texture_file_destroy(loaded);
    return format;
}

static void decoding_alone_goes_by_the_context_if_there_is_one(void **state)
{
    (void)state;
    open_device(DESKTOP);
    stow_texture_file_desc from = source((ktx2_desc){UASTC, .levels = 1, .srgb = true});
    assert_int_equal(decoded_format(from, NULL), VK_FORMAT_R8G8B8A8_SRGB);
    assert_int_equal(decoded_format(from, context), VK_FORMAT_BC7_SRGB_BLOCK);
    from.linear = from.ignore_file_color_space = true;
    assert_int_equal(decoded_format(from, context), VK_FORMAT_BC7_UNORM_BLOCK);

    /* These blocks are ASTC already. */
    transcoder_calls = 0;
    from = source((ktx2_desc){HDR_4X4, .levels = 1, .scheme = KTX2_ZSTD});
    assert_int_equal(decoded_format(from, NULL), VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK);
    assert_int_equal(transcoder_calls, 0);
    close_sim();
}

static void the_transcoder_sees_only_checked_files_and_may_fail(void **state)
{
    (void)state;
    open_device(DESKTOP);
    stow_image texture;
    stow_texture_file_desc from = source((ktx2_desc){UASTC, .levels = 1, .surplus = 4096});
    assert_refused(stow_texture_load(context, &from, NULL, &texture), BAD_DATA, "more than");
    from = source((ktx2_desc){ETC1S, .levels = 1});
    from.size--;
    assert_refused(stow_texture_load(context, &from, NULL, &texture), BAD_DATA, "truncated");
    from.size++;
    from.max_size = 15;
    assert_refused(stow_texture_load(context, &from, NULL, &texture), OVER_LIMIT, "max_size");
    assert_int_equal(transcoder_calls, 0);

    from.max_size = 0;
    transcoder_result = STOW_ERROR_BAD_DATA;
    assert_refused(stow_texture_load(context, &from, NULL, &texture), BAD_DATA,
                   "failed from ETC1S to VK_FORMAT_BC7_UNORM_BLOCK");
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_device_decides_the_format_and_the_refusal_names_it),
        cmocka_unit_test(decoding_alone_goes_by_the_context_if_there_is_one),
        cmocka_unit_test(the_transcoder_sees_only_checked_files_and_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
