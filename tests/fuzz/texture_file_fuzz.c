/* A libFuzzer target for the DDS and KTX2 parsers. docs/texture-files.md says how to run it. */
#include <stdlib.h>
#include <stowage/format.h>
#include <stowage/texture_file.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static uint64_t packed_size(const stow_texture_file *file)
{
    const VkExtent3D extent = {file->width, file->height, file->depth};
    uint64_t size = 0;
    for (uint32_t mip = 0; mip < file->mip_count; mip++)
        size +=
            stow_format_region_size(file->format, 0, stow_mip_extent(extent, mip), file->layers);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < 4 || (memcmp(bytes, "DDS ", 4) != 0 && memcmp(bytes, "\xABKTX", 4) != 0))
        return 0;
    const stow_texture_file_desc desc = {.bytes = bytes, .size = size, .linear = size % 2};
    stow_texture_file *file;
    if (stow_texture_file_load(&desc, &file) != STOW_OK)
        return 0;
    /* Memory stays in proportion to the file, even where texels widen or mips overlap. */
    if (!file->size || file->size != packed_size(file) || file->size > 32 * size)
        abort();
    stow_texture_file_destroy(file);
    return 0;
}
