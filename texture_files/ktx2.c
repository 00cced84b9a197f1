/* KTX 2.0. Its mips are already laid out as ours, but lie in reverse order with padding. */
#include "load.h"
#include "masks.h"

/* Offsets in the file. */
enum {
    FORMAT = 12,
    WIDTH = 20,
    HEIGHT = 24,
    DEPTH = 28,
    LAYER_COUNT = 32,
    FACE_COUNT = 36,
    LEVEL_COUNT = 40,
    SUPERCOMPRESSION = 44,
    DESCRIPTOR_RANGE = 48,
    METADATA_RANGE = 56,
    LEVEL_INDEX = 80
};

enum {
    LEVEL_ENTRY_SIZE = 24,
    /* In the data format descriptor. */
    DESCRIPTOR_FLAGS = 15,
    FLAG_PREMULTIPLIED = 1
};

/* Few devices sample three-byte texels, so those are widened. NULL for other formats. */
static const stw_masks *masks_for(VkFormat format)
{
    static const stw_masks rgb = {3, {0x0000FF, 0x00FF00, 0xFF0000, 0}};
    static const stw_masks bgr = {3, {0xFF0000, 0x00FF00, 0x0000FF, 0}};
    const VkFormat unorm = stow_format_to_unorm(format);
    return unorm == VK_FORMAT_R8G8B8_UNORM ? &rgb : unorm == VK_FORMAT_B8G8R8_UNORM ? &bgr : NULL;
}

static stow_result read_format(stw_texture_load *load, VkFormat stored)
{
    static const char *const schemes[] = {"", "BasisLZ", "Zstandard", "zlib"};
    const uint32_t scheme = stw_le32(load->bytes + SUPERCOMPRESSION);
    if (scheme)
        return stw_texture_unsupported(
            load, "it is supercompressed with %s (scheme %u)",
            scheme < STW_COUNT_OF(schemes) ? schemes[scheme] : "an unknown method", scheme);
    if (stored == VK_FORMAT_UNDEFINED)
        return stw_texture_unsupported(load, "it has no Vulkan format; transcode UASTC first");
    stow_format_info info;
    stow_format_block block;
    if (!stow_format_get_info(stored, &info))
        return stw_texture_unsupported(load, "the unknown VkFormat %u", (uint32_t)stored);
    if (!stow_format_get_copy_block(stored, 0, &block))
        return stw_texture_unsupported(load, "VkFormat %u has several planes or aspects",
                                       (uint32_t)stored);
    load->file->format = stw_format_in_color_space(
        masks_for(stored) ? VK_FORMAT_R8G8B8A8_UNORM : stored,
        stw_texture_is_srgb(load, info.srgb ? STW_COLOR_SPACE_SRGB : STW_COLOR_SPACE_LINEAR));
    return STOW_OK;
}

static stow_result read_shape(stw_texture_load *load)
{
    const uint8_t *header = load->bytes;
    stow_texture_file *file = load->file;
    const uint32_t faces = stw_le32(header + FACE_COUNT);
    if (faces != 1 && faces != 6)
        return stw_texture_corrupt(load, "it has %u faces", faces);
    file->width = stw_le32(header + WIDTH);
    file->height = (uint32_t)stw_or_default(stw_le32(header + HEIGHT), 1);
    file->depth = (uint32_t)stw_or_default(stw_le32(header + DEPTH), 1);
    file->layer_count =
        (uint32_t)stw_min(stw_or_default(stw_le32(header + LAYER_COUNT), 1) * faces, UINT32_MAX);
    file->cube = faces == 6;
    file->wants_mips = !stw_le32(header + LEVEL_COUNT);
    file->mip_count = (uint32_t)stw_or_default(stw_le32(header + LEVEL_COUNT), 1);
    return stw_texture_check_shape(load);
}

static stow_result read_descriptor(stw_texture_load *load)
{
    const uint32_t offset = stw_le32(load->bytes + DESCRIPTOR_RANGE);
    const uint32_t size = stw_le32(load->bytes + DESCRIPTOR_RANGE + 4);
    if (!stw_texture_has(load, offset, size))
        return stw_texture_truncated(load, "the format descriptor");
    if (size > DESCRIPTOR_FLAGS)
        load->file->premultiplied = load->bytes[offset + DESCRIPTOR_FLAGS] & FLAG_PREMULTIPLIED;
    return STOW_OK;
}

static stow_result read_metadata(stw_texture_load *load)
{
    static const char key[] = "KTXswizzle";
    uint64_t at = stw_le32(load->bytes + METADATA_RANGE);
    const uint64_t end = at + stw_le32(load->bytes + METADATA_RANGE + 4);
    if (end > load->size)
        return stw_texture_truncated(load, "the metadata");
    while (at + 4 <= end) {
        const uint32_t size = stw_le32(load->bytes + at);
        const char *entry = (const char *)load->bytes + at + 4;
        if (!stw_range_fits(at + 4, size, end))
            return stw_texture_corrupt(load, "an entry runs past the end of the metadata");
        if (size >= sizeof key && !memcmp(entry, key, sizeof key) &&
            (size < sizeof key + 4 ||
             !stw_parse_swizzle(entry + sizeof key, &load->file->components)))
            return stw_texture_corrupt(load, "KTXswizzle is not four of r, g, b, a, 0 and 1");
        at += 4 + stw_align_up(size, 4);
    }
    return STOW_OK;
}

static const uint8_t *level_entry(const stw_texture_load *load, uint32_t mip)
{
    return load->bytes + LEVEL_INDEX + (size_t)mip * LEVEL_ENTRY_SIZE;
}

static stow_result check_levels(const stw_texture_load *load, VkFormat stored)
{
    const stow_texture_file *file = load->file;
    const uint64_t index_end = LEVEL_INDEX + (uint64_t)file->mip_count * LEVEL_ENTRY_SIZE;
    if (index_end > load->size)
        return stw_texture_truncated(load, "the level index");
    for (uint32_t mip = 0; mip < file->mip_count; mip++) {
        const uint64_t offset = stw_le64(level_entry(load, mip));
        const uint64_t size = stw_le64(level_entry(load, mip) + 8);
        const uint64_t expected =
            stow_format_region_size(stored, 0, stw_texture_extent(file, mip), file->layer_count);
        if (size != expected)
            return stw_texture_corrupt(load, "mip %u has %llu bytes, where its extent needs %llu",
                                       mip, (unsigned long long)size, (unsigned long long)expected);
        if (offset < index_end)
            return stw_texture_corrupt(load, "mip %u lies within the header", mip);
        if (!stw_texture_has(load, offset, size))
            return stw_texture_truncated(load, "the image data");
    }
    return STOW_OK;
}

static void copy_levels(const stw_texture_load *load, const stw_masks *masks)
{
    uint8_t *to = load->file->data;
    for (uint32_t mip = 0; mip < load->file->mip_count; mip++) {
        const uint8_t *from = load->bytes + stw_le64(level_entry(load, mip));
        const size_t size = (size_t)stw_le64(level_entry(load, mip) + 8);
        if (masks)
            stw_masks_unpack(masks, from, size / masks->size, to);
        else
            memcpy(to, from, size);
        to += masks ? size / masks->size * 4 : size;
    }
}

stow_result stw_read_ktx2(stw_texture_load *load)
{
    if (load->size < LEVEL_INDEX)
        return stw_texture_truncated(load, "the header");
    if (memcmp(load->bytes + 7, "\xBB\r\n\x1A\n", 5) != 0)
        return stw_texture_corrupt(load, "its line ends were converted as if it were text");
    const VkFormat stored = (VkFormat)stw_le32(load->bytes + FORMAT);
    stow_result result = read_format(load, stored);
    if (result == STOW_OK)
        result = read_shape(load);
    if (result == STOW_OK)
        result = check_levels(load, stored);
    if (result == STOW_OK)
        result = read_descriptor(load);
    if (result == STOW_OK)
        result = read_metadata(load);
    if (result == STOW_OK)
        result = stw_texture_allocate(load);
    if (result == STOW_OK)
        copy_levels(load, masks_for(stored));
    return result;
}
