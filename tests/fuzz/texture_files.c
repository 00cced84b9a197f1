/* DDS and KTX2, which are parsed here alone; and PNG, JPEG, TGA and HDR, of which stb_image
 * decodes all but the last; and the textures that are made of them all. */
#include "base/bits.h"
#include "support/scratch.h"
#include "targets.h"
#include "texture_files/samples.h"

#include <stowage/format.h>

/* Last, since the headers above have parameters named like its globals. */
#include "support/fixture.h"

/* Larger pictures take longer and reach no other code. */
#define SMALL_SIDE 64U

static uint64_t packed_size(const stow_texture_file *file, uint32_t first_mip)
{
    const VkExtent3D extent = {file->width, file->height, file->depth};
    uint64_t size = 0;
    for (uint32_t mip = first_mip; mip < file->mip_count; mip++)
        size += stow_format_region_size(file->format, 0, stow_mip_extent(extent, mip),
                                        file->layer_count);
    return size;
}

/* Stands in for a transcoder. It writes all that it is asked for, where the sanitiser watches. */
static stow_result transcode(void *user, const void *bytes, size_t size,
                             const stow_texture_file *file)
{
    (void)user;
    memset(file->data, ((const uint8_t *)bytes)[size - 1], (size_t)packed_size(file, 0));
    return STOW_OK;
}

/* The bytes of texels, or zero if the file is refused. */
static size_t load(const uint8_t *bytes, size_t size, uint32_t max_side)
{
    test_host host;
    test_host_init(&host);
    const stow_texture_file_desc desc = {.bytes = bytes,
                                         .size = size,
                                         .linear = size % 2,
                                         .max_side = max_side,
                                         .max_size = STOW_MIB(4),
                                         .host = host.host,
                                         .transcode = transcode};
    stow_texture_file *file;
    const bool accepted = stow_texture_file_load(&desc, &file) == STOW_OK;
    assert_int_equal(stw_load(&host.errors), !accepted);
    const size_t loaded = accepted ? file->size : 0;
    assert_true(!accepted || (loaded && loaded == packed_size(file, 0)));
    stow_texture_file_destroy(file);
    assert_int_equal(stw_load(&host.bytes), 0);
    return loaded;
}

static bool is_container(const uint8_t *bytes, size_t size)
{
    return size >= 4 && (memcmp(bytes, "DDS ", 4) == 0 || memcmp(bytes, "\xABKTX", 4) == 0);
}

static bool read_container(const uint8_t *bytes, size_t size)
{
    const size_t loaded = is_container(bytes, size) ? load(bytes, size, 0) : 0;
    /* Without supercompression, memory stays in proportion to the file, even where texels widen or
     * mips overlap. */
    const bool supercompressed = loaded && bytes[0] != 'D' && bytes[44];
    assert_true(supercompressed || loaded <= 32 * size);
    return loaded != 0;
}

static void seed_containers(fuzz_sink sink)
{
    static sample file;
    dds_begin(&file, 8, 8, 4, "DXT1");
    put_repeated(&file, 1, 56);
    sink(file.bytes, file.size);

    const uint32_t dxgi_rgba8 = 28;
    dds_begin_dx10(&file, 2, 2, 2, dxgi_rgba8);
    patch32(&file, DDS_MISC, 4);
    put_repeated(&file, 2, 120);
    sink(file.bytes, file.size);

    dds_begin(&file, 3, 2, 1, "\0\0\0");
    patch32(&file, DDS_FORMAT_FLAGS, 0x40);
    patch32(&file, DDS_BITS, 24);
    for (uint32_t channel = 0; channel < 3; channel++)
        patch32(&file, DDS_MASKS + 4 * channel, 0xFF0000U >> 8 * channel);
    put_repeated(&file, 3, 18);
    sink(file.bytes, file.size);

    const uint32_t dxgi_astc_6x5 = 146;
    dds_begin_dx10(&file, 7, 5, 2, dxgi_astc_6x5);
    put_repeated(&file, 4, 48);
    sink(file.bytes, file.size);

    const ktx2_desc descs[] = {
        {VK_FORMAT_R8G8B8_UNORM, 16, 16, .levels = 2, .sizes = {768, 192}, .scheme = KTX2_ZSTD},
        {VK_FORMAT_R8_UNORM, 32, 32, .sizes = {1024}, .scheme = KTX2_ZSTD, .unsized_frames = true},
        {VK_FORMAT_B8G8R8_SRGB, 16, 16, .layers = 1, .sizes = {768}, .scheme = KTX2_ZLIB},
        {.width = 8, 8, .sizes = {9}, .scheme = KTX2_BASIS_LZ, .model = KTX2_MODEL_ETC1S},
        {.width = 8, 4, .sizes = {32}, .scheme = KTX2_ZSTD, .model = KTX2_MODEL_UASTC},
        {VK_FORMAT_R8G8B8A8_SRGB, 4, 2, .levels = 3, .swizzle = "bgr1", .sizes = {32, 8, 4}},
        {VK_FORMAT_BC7_UNORM_BLOCK, 4, 4, .faces = 6, .levels = 1, .sizes = {96}}};
    for (size_t at = 0; at < STW_COUNT_OF(descs); at++) {
        ktx2_make(&file, &descs[at]);
        sink(file.bytes, file.size);
    }
}

const fuzz_target fuzz_dds_ktx2 = {
    .name = "dds_ktx2", .read = read_container, .seed = seed_containers};

static bool read_picture(const uint8_t *bytes, size_t size)
{
    return !is_container(bytes, size) && load(bytes, size, SMALL_SIDE);
}

static void seed_pictures(fuzz_sink sink)
{
    static sample file;
    png_begin(&file, 2, 1, 8, 2);
    png_end(&file, "\0abcdef", 7);
    sink(file.bytes, file.size);

    png_begin(&file, 1, 1, 16, 4);
    png_end(&file, "\0abcd", 5);
    sink(file.bytes, file.size);

    jpeg_make(&file, &(jpeg_desc){2, 1, 3, (const uint8_t *)"abcdef", .orientation = 6});
    sink(file.bytes, file.size);

    tga_begin(&file, 10, 3, 1, 24, 0);
    PUT_BYTES(&file, 0x81, 1, 2, 3, 0, 4, 5, 6);
    sink(file.bytes, file.size);

    const char radiance[] = "#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 8\n"
                            "\2\2\0\10\210a\210b\210c\204\200\4\200\201\202\203";
    sink(radiance, sizeof radiance - 1);
    const char old_runs[] = "#?RADIANCE\n\n-Y 2 +X 9\nabcd\1\1\1\10\1\1\1\3efgh\1\1\1\5";
    sink(old_runs, sizeof old_runs - 1);
}

const fuzz_target fuzz_picture = {.name = "picture", .read = read_picture, .seed = seed_pictures};

/* The texture target's first byte. The file follows it. */
enum {
    COLOR_SPACE_BITS = 0x03,
    FIRST_MIP_BITS = 0x0C,
    FIRST_MIP_SHIFT = 2,
    GENERATES_MIPS = 0x10,
    LOADS_LINEAR = 0x20,
    ALLOWS_UNORM16 = 0x40,
    IN_ONE_CALL = 0x80
};

/* Whether a texture of this format holds the file's bytes unchanged. */
static bool is_twin(VkFormat format, const stow_texture_file *file)
{
    return format == file->format || format == stow_format_to_srgb(file->format) ||
           format == stow_format_to_unorm(file->format);
}

static void check_texture(stow_image texture, const stow_texture_desc *desc,
                          const stow_texture_file *file, bool made_of_file)
{
    stow_image_info info;
    assert_ok(stow_image_get_info(context, texture, &info));
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    const VkExtent3D extent =
        stow_mip_extent((VkExtent3D){file->width, file->height, file->depth}, desc->first_mip);
    assert_true(desc->first_mip < file->mip_count);
    assert_memory_equal(&info.extent, &extent, sizeof extent);
    assert_int_equal(info.layer_count, file->layer_count);
    if (desc->color_space && stow_format_to_srgb(info.format))
        assert_int_equal(info.format == stow_format_to_srgb(info.format),
                         desc->color_space == STOW_COLOR_SPACE_SRGB);

    const bool converted =
        file->decoded_as && desc->color_space && desc->color_space != file->decoded_as;
    if (!made_of_file || converted || !is_twin(info.format, file))
        return;
    stow_format_info format;
    assert_true(stow_format_get_info(info.format, &format));
    const size_t size = (size_t)stow_format_region_size(info.format, 0, extent, 1);
    uint8_t *seen = malloc(size);
    assert_non_null(seen);
    const VkImageSubresource top = {format.aspects, 0, 0};
    assert_true(stow_sim_read_image(rig.sim, info.handle, top, seen, size));
    const size_t skipped = file->size - (size_t)packed_size(file, desc->first_mip);
    assert_memory_equal(seen, (const uint8_t *)file->data + skipped, size);
    free(seen);
}

static bool make_texture(stow_texture_file_desc source, const stow_texture_file *file,
                         uint8_t choices)
{
    open_sim(SIM(.tuning = {.staging_size = STOW_KIB(256), .min_block_size = STOW_KIB(64)}),
             UNTRACKED);
    const stow_texture_desc desc = {
        .color_space = (stow_color_space)(choices & COLOR_SPACE_BITS),
        .first_mip = (uint32_t)(choices & FIRST_MIP_BITS) >> FIRST_MIP_SHIFT,
        .mips = choices & GENERATES_MIPS ? STOW_MIPS_GENERATE : STOW_MIPS_SUPPLIED};
    source.host = rig.host.host;
    stow_image texture;
    const bool made = (choices & IN_ONE_CALL ? stow_texture_load(context, &source, &desc, &texture)
                                             : stow_texture_create_from_file(context, file, &desc,
                                                                             &texture)) == STOW_OK;
    assert_int_equal(stw_load(&rig.host.errors), !made);
    if (made)
        check_texture(texture, &desc, file, !(choices & IN_ONE_CALL));
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
    return made;
}

/* Puts a container on disk, padded to the size from which its texels go straight into staging. */
static void move_to_disk(stow_texture_file_desc *source)
{
    const size_t size = (size_t)stw_max(source->size, STOW_KIB(64));
    uint8_t *padded = calloc(size, 1);
    assert_non_null(padded);
    memcpy(padded, source->bytes, source->size);
    source->path = "texture";
    write_file(source->path, padded, size);
    free(padded);
    source->bytes = NULL;
    source->size = 0;
}

static bool read_texture(const uint8_t *bytes, size_t size)
{
    if (size < 2)
        return false;
    test_host host;
    test_host_init(&host);
    stow_texture_file_desc source = {.bytes = bytes + 1,
                                     .size = size - 1,
                                     .linear = bytes[0] & LOADS_LINEAR,
                                     .allow_unorm16 = bytes[0] & ALLOWS_UNORM16,
                                     .max_side = SMALL_SIDE,
                                     .host = host.host,
                                     .transcode = transcode};
    if (bytes[0] & IN_ONE_CALL && is_container(bytes + 1, size - 1))
        move_to_disk(&source);
    stow_texture_file *file;
    const bool made =
        stow_texture_file_load(&source, &file) == STOW_OK && make_texture(source, file, bytes[0]);
    stow_texture_file_destroy(file);
    assert_int_equal(stw_load(&host.bytes), 0);
    return made;
}

static void sink_with_choices(fuzz_sink sink, const sample *file, unsigned choices)
{
    static uint8_t input[1 + sizeof file->bytes];
    input[0] = (uint8_t)choices;
    memcpy(input + 1, file->bytes, file->size);
    sink(input, 1 + file->size);
}

static void seed_textures(fuzz_sink sink)
{
    static sample file;
    dds_begin(&file, 8, 8, 4, "DXT1");
    put_repeated(&file, 1, 32);
    put_repeated(&file, 2, 24);
    sink_with_choices(sink, &file, 1 << FIRST_MIP_SHIFT | STOW_COLOR_SPACE_LINEAR);
    sink_with_choices(sink, &file, IN_ONE_CALL | 1 << FIRST_MIP_SHIFT);

    ktx2_make(&file, &(ktx2_desc){VK_FORMAT_R8_UNORM, 4, 4, .faces = 6, .levels = 3,
                                  .swizzle = "rrr1", .sizes = {96, 24, 6}});
    sink_with_choices(sink, &file, 2 << FIRST_MIP_SHIFT);
    sink_with_choices(sink, &file, 1 << FIRST_MIP_SHIFT | STOW_COLOR_SPACE_SRGB);

    ktx2_make(&file, &(ktx2_desc){VK_FORMAT_BC7_UNORM_BLOCK, 8, 8, .layers = 2, .levels = 2,
                                  .sizes = {128, 32}});
    sink_with_choices(sink, &file, IN_ONE_CALL);

    ktx2_make(&file, &(ktx2_desc){.width = 8,
                                  4,
                                  .layers = 1,
                                  .levels = 2,
                                  .sizes = {32, 16},
                                  .model = KTX2_MODEL_UASTC,
                                  .alpha = true});
    sink_with_choices(sink, &file, IN_ONE_CALL | STOW_COLOR_SPACE_SRGB);

    png_begin(&file, 2, 1, 8, 4);
    png_end(&file, "\0abcd", 5);
    sink_with_choices(sink, &file, LOADS_LINEAR | GENERATES_MIPS | STOW_COLOR_SPACE_SRGB);

    png_begin(&file, 1, 1, 16, 4);
    png_end(&file, "\0abcd", 5);
    sink_with_choices(sink, &file, STOW_COLOR_SPACE_LINEAR);
    sink_with_choices(sink, &file, LOADS_LINEAR | STOW_COLOR_SPACE_SRGB);
    sink_with_choices(sink, &file, LOADS_LINEAR | ALLOWS_UNORM16 | STOW_COLOR_SPACE_SRGB);
    sink_with_choices(sink, &file, IN_ONE_CALL | STOW_COLOR_SPACE_LINEAR);
}

static int enter_scratch(void **state)
{
    (void)state;
    scratch_enter();
    return 0;
}

static int remove_scratch(void **state)
{
    (void)state;
    scratch_remove();
    return 0;
}

const fuzz_target fuzz_texture = {.name = "texture",
                                  .read = read_texture,
                                  .seed = seed_textures,
                                  .set_up = enter_scratch,
                                  .tear_down = remove_scratch};
