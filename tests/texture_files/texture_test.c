/* Textures made from files, as the simulated device sees them. */
#include "samples.h"
#include "support/fixture.h"

#include <math.h>
#include <string.h>

static sample file;
static VkFormat missing_format;

static void hide_format(void *user, VkFormat format, VkFormatProperties *properties)
{
    (void)user;
    if (format == missing_format)
        *properties = (VkFormatProperties){0};
}

static int open_rig(void **state)
{
    (void)state;
    file.size = 0;
    missing_format = VK_FORMAT_UNDEFINED;
    open_sim(NULL, UNTRACKED);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.format_properties = hide_format});
    return 0;
}

static int close_rig(void **state)
{
    (void)state;
    close_sim();
    return 0;
}

static stow_texture_file_desc source(void)
{
    return (stow_texture_file_desc){.path = "rock.bin",
                                    .bytes = file.bytes,
                                    .size = file.size,
                                    .linear = true,
                                    .host = rig.host.host};
}

/* Checks one subresource's bytes, and returns what the texture was. */
static stow_image_info load_and_check(const stow_texture_desc *desc, uint32_t mip, uint32_t layer,
                                      const void *expected, size_t size)
{
    const stow_texture_file_desc from = source();
    stow_image texture;
    stow_image_info info;
    assert_ok(stow_texture_load(context, &from, desc, &texture));
    assert_ok(stow_image_get_info(context, texture, &info));
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    uint8_t seen[16];
    const VkImageSubresource part = {VK_IMAGE_ASPECT_COLOR_BIT, mip, layer};
    assert_true(stow_sim_read_image(rig.sim, info.handle, part, seen, size));
    assert_memory_equal(seen, expected, size);
    assert_ok(stow_image_destroy(context, texture));
    return info;
}

static const stow_texture_desc with_mips = {.mips = STOW_MIPS_GENERATE};

static void keeps_a_cubes_faces_and_mips(void **state)
{
    (void)state;
    ktx2_make(&file,
              &(ktx2_desc){VK_FORMAT_R8_UNORM, 2, 2, .faces = 6, .levels = 2, .sizes = {24, 6}});
    const stow_image_info info = load_and_check(&with_mips, 1, 5, (uint8_t[]){16 + 5}, 1);
    assert_int_equal(info.layer_count, 6);
    assert_int_equal(info.mip_count, 2);
}

static void starts_at_a_later_mip(void **state)
{
    (void)state;
    static const ktx2_desc shapes[] = {
        {VK_FORMAT_R8_UNORM, 4, 4, .faces = 1, .levels = 3, .sizes = {16, 4, 1}},
        {VK_FORMAT_R8_UNORM, 5, 3, .layers = 3, .faces = 1, .levels = 3, .sizes = {45, 6, 3}},
        {VK_FORMAT_R8_UNORM, 4, 4, .faces = 6, .levels = 3, .sizes = {96, 24, 6}},
        {VK_FORMAT_R8_UNORM, 4, 4, 4, .faces = 1, .levels = 3, .sizes = {64, 8, 1}},
        {VK_FORMAT_BC4_UNORM_BLOCK, 8, 8, .faces = 1, .levels = 3, .sizes = {32, 8, 8}}};
    for (size_t at = 0; at < sizeof shapes / sizeof *shapes; at++) {
        file.size = 0;
        ktx2_make(&file, &shapes[at]);
        const uint32_t layers = shapes[at].faces * (shapes[at].layers ? shapes[at].layers : 1);
        for (uint32_t first = 1; first < 3; first++) {
            const uint32_t size = shapes[at].sizes[first] / layers;
            uint8_t last_layer[16];
            for (uint32_t i = 0; i < size; i++)
                last_layer[i] = (uint8_t)(16 * first + (layers - 1) * size + i);
            const stow_image_info info = load_and_check(&(stow_texture_desc){.first_mip = first}, 0,
                                                        layers - 1, last_layer, size);
            assert_int_equal(info.first_mip, first);
            assert_int_equal(info.mip_count, 3 - first);
        }
    }
}

static void refuses_a_first_mip_that_the_file_lacks(void **state)
{
    (void)state;
    /* With no levels, the file wants its mips generated. */
    for (uint32_t levels = 0; levels < 2; levels++) {
        file.size = 0;
        ktx2_make(&file, &(ktx2_desc){VK_FORMAT_R8_UNORM, 4, 4, .faces = 1, .levels = levels,
                                      .sizes = {16}});
        const stow_texture_file_desc from = source();
        const stow_texture_desc desc = {.mips = levels ? STOW_MIPS_GENERATE : STOW_MIPS_SUPPLIED,
                                        .first_mip = 1};
        stow_image texture;
        assert_result(stow_texture_load(context, &from, &desc, &texture),
                      STOW_ERROR_INVALID_ARGUMENT);
        assert_logged(&rig.host, "\"rock.bin\" cannot start at mip 1: its last supplied mip is 0");
    }
}

static void generates_the_mips_that_a_file_wants(void **state)
{
    (void)state;
    ktx2_make(&file, &(ktx2_desc){VK_FORMAT_R8G8_UNORM, 2, 2, .faces = 1, .sizes = {8}});
    assert_int_equal(load_and_check(NULL, 1, 0, (uint8_t[]){3, 4}, 2).mip_count, 2);
}

static void generates_mips_on_request_where_it_can(void **state)
{
    (void)state;
    png_begin(&file, 2, 1, 8, 0);
    png_end(&file, (uint8_t[]){0, 10, 30}, 3);
    assert_int_equal(load_and_check(NULL, 0, 0, (uint8_t[]){10, 30}, 2).mip_count, 1);
    assert_int_equal(load_and_check(&with_mips, 1, 0, (uint8_t[]){20}, 1).mip_count, 2);

    file.size = 0;
    dds_begin(&file, 4, 4, 1, "DXT1");
    put(&file, "abcdefgh", 8);
    assert_int_equal(load_and_check(&with_mips, 0, 0, "abcdefgh", 8).mip_count, 1);
}

static void uses_unorm16_only_where_the_device_has_it(void **state)
{
    (void)state;
    png_begin(&file, 1, 1, 16, 0);
    png_end(&file, (uint8_t[]){0, 0xFF, 0xFF}, 3);
    assert_int_equal(load_and_check(NULL, 0, 0, "\xFF\xFF", 2).format, VK_FORMAT_R16_UNORM);
    missing_format = VK_FORMAT_R16_UNORM;
    assert_int_equal(load_and_check(NULL, 0, 0, &(float){1}, 4).format, VK_FORMAT_R32_SFLOAT);
}

static void names_a_file_whose_format_the_device_lacks(void **state)
{
    (void)state;
    dds_begin(&file, 4, 4, 1, "DXT1");
    put(&file, "abcdefgh", 8);
    missing_format = VK_FORMAT_BC1_RGBA_UNORM_BLOCK;
    const stow_texture_file_desc from = source();
    stow_image texture = {1};
    assert_int_equal(stow_texture_load(context, &from, NULL, &texture), STOW_ERROR_UNSUPPORTED);
    assert_int_equal(texture.id, 0);
    assert_logged(&rig.host, "\"rock.bin\": not supported: the device cannot sample");
}

static PFN_vkGetDeviceProcAddr find_function;
static VkImageViewCreateInfo last_view;

static VKAPI_ATTR VkResult VKAPI_CALL create_view(VkDevice on, const VkImageViewCreateInfo *info,
                                                  const VkAllocationCallbacks *callbacks,
                                                  VkImageView *view)
{
    last_view = *info;
    return vk.CreateImageView(on, info, callbacks, view);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL watch_device(VkDevice on, const char *name)
{
    return strcmp(name, "vkCreateImageView") == 0 ? (PFN_vkVoidFunction)create_view
                                                  : find_function(on, name);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL watch_instance(VkInstance instance,
                                                               const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0
               ? (PFN_vkVoidFunction)watch_device
               : stow_sim_get_handles(rig.sim)->get_instance_proc_addr(instance, name);
}

static void gives_the_view_the_files_components_and_kind(void **state)
{
    (void)state;
    stow_destroy(context);
    find_function = stow_sim_get_handles(rig.sim)->get_device_proc_addr;
    rig.desc.get_instance_proc_addr = watch_instance;
    start_sim();
    ktx2_make(&file, &(ktx2_desc){VK_FORMAT_R8_UNORM, 1, 1, .faces = 6, .levels = 1,
                                  .swizzle = "rrr1", .sizes = {6}});
    load_and_check(NULL, 0, 2, (uint8_t[]){2}, 1);
    assert_int_equal(last_view.viewType, VK_IMAGE_VIEW_TYPE_CUBE);
    assert_int_equal(last_view.components.b, VK_COMPONENT_SWIZZLE_R);
    assert_int_equal(last_view.components.a, VK_COMPONENT_SWIZZLE_ONE);

    /* A shader that declares an array or a volume needs that view, however few images there are. */
    static const struct {
        ktx2_desc desc;
        VkImageViewType view_type;
    } singles[] = {
        {{VK_FORMAT_R8_UNORM, 1, 1, .sizes = {1}}, VK_IMAGE_VIEW_TYPE_2D},
        {{VK_FORMAT_R8_UNORM, 1, 1, .layers = 1, .sizes = {1}}, VK_IMAGE_VIEW_TYPE_2D_ARRAY},
        {{VK_FORMAT_R8_UNORM, 1, 1, 1, .sizes = {1}}, VK_IMAGE_VIEW_TYPE_3D},
        {{VK_FORMAT_R8_UNORM, 1, 1, .layers = 1, .faces = 6, .sizes = {6}},
         VK_IMAGE_VIEW_TYPE_CUBE_ARRAY}};
    for (size_t i = 0; i < STW_COUNT_OF(singles); i++) {
        ktx2_make(&file, &singles[i].desc);
        load_and_check(NULL, 0, 0, (uint8_t[]){0}, 1);
        assert_int_equal(last_view.viewType, singles[i].view_type);
    }
}

static double from_srgb(double value)
{
    return value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
}

/* What a shader reads from the first and the last channel of a texture's one texel. */
static void sample_texel(stow_image texture, double *red, double *last)
{
    stow_image_info info;
    assert_ok(stow_image_get_info(context, texture, &info));
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    union {
        uint8_t bytes[16];
        uint16_t words[8];
        float floats[4];
    } seen;
    const size_t size = (size_t)stow_format_region_size(info.format, 0, info.extent, 1);
    const VkImageSubresource part = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0};
    assert_true(stow_sim_read_image(rig.sim, info.handle, part, &seen, size));
    for (int end = 0; end < 2; end++) {
        const size_t at = end ? size - 1 : 0;
        const int word = seen.words[at / 2];
        double *value = end ? last : red;
        switch (info.format) {
        case VK_FORMAT_R8_UNORM:
        case VK_FORMAT_R8G8_UNORM:
        case VK_FORMAT_R8G8B8A8_UNORM: *value = seen.bytes[at] / 255.0; break;
        case VK_FORMAT_R8G8B8A8_SRGB:
            *value = end ? seen.bytes[at] / 255.0 : from_srgb(seen.bytes[at] / 255.0);
            break;
        case VK_FORMAT_R16_UNORM:
        case VK_FORMAT_R16G16_UNORM:
        case VK_FORMAT_R16G16B16A16_UNORM: *value = word / 65535.0; break;
        case VK_FORMAT_R16_SFLOAT:
        case VK_FORMAT_R16G16_SFLOAT:
        case VK_FORMAT_R16G16B16A16_SFLOAT:
            *value = word >> 10 ? ldexp(1024 + word % 1024, (word >> 10) - 25) : ldexp(word, -24);
            break;
        case VK_FORMAT_R32_SFLOAT:
        case VK_FORMAT_R32G32_SFLOAT:
        case VK_FORMAT_R32G32B32A32_SFLOAT: *value = (double)seen.floats[at / 4]; break;
        default: fail_msg("VkFormat %d", (int)info.format);
        }
    }
    assert_ok(stow_image_destroy(context, texture));
}

static void check_color_spaces(uint8_t level, bool has_alpha)
{
    for (uint32_t way = 0; way < 3 * 2 * 3; way++) {
        const stow_texture_desc desc = {.color_space = (stow_color_space)(way % 3)};
        stow_texture_file_desc from = source();
        from.linear = way / 3 % 2;
        from.allow_unorm16 = way / 6 == 1;
        stow_image texture;
        if (way / 6 == 2) {
            assert_ok(stow_texture_load(context, &from, &desc, &texture));
        } else {
            stow_texture_file *loaded;
            assert_ok(stow_texture_file_load(&from, &loaded));
            assert_ok(stow_texture_create_from_file(context, loaded, &desc, &texture));
            stow_texture_file_destroy(loaded);
        }
        const bool srgb =
            desc.color_space ? desc.color_space == STOW_COLOR_SPACE_SRGB : !from.linear;
        double red = 0;
        double last = 0;
        sample_texel(texture, &red, &last);
        assert_true(fabs(red - (srgb ? from_srgb(level / 255.0) : level / 255.0)) < 0.001);
        assert_true(!has_alpha || fabs(last - level / 255.0) < 0.001);
    }
}

static void gives_the_same_values_at_8_and_16_bits_in_every_color_space(void **state)
{
    (void)state;
    static const uint8_t color_types[] = {0, 4, 2, 6};
    static const uint8_t levels[] = {0, 1, 11, 128, 255};
    for (uint32_t channels = 1; channels <= 4; channels++) {
        for (size_t at = 0; at < 2 * sizeof levels; at++) {
            const size_t bytes = 1 + at % 2;
            uint8_t row[9] = {0};
            memset(row + 1, levels[at / 2], 8);
            file.size = 0;
            png_begin(&file, 1, 1, (uint8_t)(8 * bytes), color_types[channels - 1]);
            png_end(&file, row, 1 + channels * bytes);
            check_color_spaces(levels[at / 2], channels % 2 == 0);
        }
    }
}

static void keeps_every_bit_when_the_texture_asks_for_linear(void **state)
{
    (void)state;
    png_begin(&file, 1, 1, 16, 0);
    png_end(&file, (uint8_t[]){0, 0x80, 0x01}, 3);
    stow_texture_file_desc from = source();
    from.linear = false;
    stow_image texture;
    assert_ok(stow_texture_load(
        context, &from, &(stow_texture_desc){.color_space = STOW_COLOR_SPACE_LINEAR}, &texture));
    double red = 0;
    double last = 0;
    sample_texel(texture, &red, &last);
    assert_int_equal(lround(red * 65535), 0x8001);
}

#define ON_RIG(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_RIG(keeps_a_cubes_faces_and_mips),
        ON_RIG(starts_at_a_later_mip),
        ON_RIG(refuses_a_first_mip_that_the_file_lacks),
        ON_RIG(generates_the_mips_that_a_file_wants),
        ON_RIG(generates_mips_on_request_where_it_can),
        ON_RIG(uses_unorm16_only_where_the_device_has_it),
        ON_RIG(gives_the_same_values_at_8_and_16_bits_in_every_color_space),
        ON_RIG(keeps_every_bit_when_the_texture_asks_for_linear),
        ON_RIG(names_a_file_whose_format_the_device_lacks),
        ON_RIG(gives_the_view_the_files_components_and_kind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
