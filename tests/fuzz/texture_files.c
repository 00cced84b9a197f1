/* DDS and KTX2, which are parsed here alone; and PNG, JPEG, TGA and HDR, whose structure is checked
 * here before stb_image decodes them. */
#include "support/test_host.h"
#include "targets.h"
#include "texture_files/samples.h"

#include <stowage/format.h>
#include <string.h>

static uint64_t packed_size(const stow_texture_file *file)
{
    const VkExtent3D extent = {file->width, file->height, file->depth};
    uint64_t size = 0;
    for (uint32_t mip = 0; mip < file->mip_count; mip++)
        size += stow_format_region_size(file->format, 0, stow_mip_extent(extent, mip),
                                        file->layer_count);
    return size;
}

/* The bytes of texels, or zero if the file is refused. */
static size_t load(const uint8_t *bytes, size_t size, uint32_t max_side)
{
    test_host host;
    test_host_init(&host);
    const stow_texture_file_desc desc = {
        .bytes = bytes, .size = size, .linear = size % 2, .max_side = max_side, .host = host.host};
    stow_texture_file *file;
    const bool accepted = stow_texture_file_load(&desc, &file) == STOW_OK;
    assert_int_equal(stw_load(&host.errors), !accepted);
    const size_t loaded = accepted ? file->size : 0;
    assert_true(!accepted || (loaded && loaded == packed_size(file)));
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
    /* Memory stays in proportion to the file, even where texels widen or mips overlap. */
    assert_true(loaded <= 32 * size);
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

    const ktx2_desc descs[] = {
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
    /* Larger pictures take longer and reach no other code. */
    const uint32_t max_side = 64;
    return !is_container(bytes, size) && load(bytes, size, max_side);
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
}

const fuzz_target fuzz_picture = {.name = "picture", .read = read_picture, .seed = seed_pictures};
