/* KTX 2.0. Its mips are already laid out as ours, but lie in reverse order with padding, and each
 * may be compressed. Basis Universal goes to the caller's transcoder once its layout is checked. */
#include "basis.h"
#include "inflate.h"
#include "masks.h"
#include "source.h"
#include "vulkan/names.h"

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
    CODEBOOK_RANGE = 64,
    LEVEL_INDEX = 80
};

enum {
    LEVEL_ENTRY_SIZE = 24
};

/* Supercompression schemes. The codecs of Basis Universal have their own. */
enum {
    SCHEME_NONE,
    SCHEME_BASIS_LZ,
    SCHEME_ZSTD,
    SCHEME_ZLIB,
    SCHEME_UASTC_HDR_6X6
};

/* Offsets in the data format descriptor. */
enum {
    DESCRIPTOR_MODEL = 12,
    DESCRIPTOR_TRANSFER = 14,
    DESCRIPTOR_FLAGS = 15,
    DESCRIPTOR_FIRST_CHANNEL = 31,
    DESCRIPTOR_SECOND_CHANNEL = 47
};

/* Values in the data format descriptor. */
enum {
    MODEL_ETC1S = 163,
    MODEL_UASTC = 166,
    MODEL_UASTC_HDR_4X4 = 167,
    MODEL_UASTC_HDR_6X6 = 168,
    TRANSFER_SRGB = 2,
    FLAG_PREMULTIPLIED = 1,
    CHANNEL_BITS = 0xF,
    CHANNEL_UASTC_RGBA = 3,
    CHANNEL_UASTC_RRRG = 5
};

typedef struct ktx2 {
    /* What the mips hold once inflated. Undefined where only a transcoder knows their sizes. */
    VkFormat stored;
    uint32_t scheme;
    stw_basis basis;
} ktx2;

/* An entry of the level index. */
typedef struct level {
    uint64_t offset;
    uint64_t size;
    uint64_t inflated_size;
} level;

/* Few devices sample three-byte texels, so those are widened. NULL for other formats. */
static const stw_masks *masks_for(VkFormat format)
{
    static const stw_masks rgb = {3, {0x0000FF, 0x00FF00, 0xFF0000, 0}};
    static const stw_masks bgr = {3, {0xFF0000, 0x00FF00, 0x0000FF, 0}};
    const VkFormat unorm = stow_format_to_unorm(format);
    return unorm == VK_FORMAT_R8G8B8_UNORM ? &rgb : unorm == VK_FORMAT_B8G8R8_UNORM ? &bgr : NULL;
}

static bool is_inflated_here(const ktx2 *self)
{
    return self->scheme == SCHEME_ZSTD || self->scheme == SCHEME_ZLIB;
}

static stow_result read_shape(stw_texture_load *load)
{
    const uint8_t *header = load->bytes;
    stow_texture_file *file = load->file;
    const uint32_t faces = stw_le32(header + FACE_COUNT);
    const uint32_t elements = stw_le32(header + LAYER_COUNT);
    const uint32_t depth = stw_le32(header + DEPTH);
    if (faces != 1 && faces != 6)
        return stw_texture_corrupt(load, "it has %u faces", faces);
    file->width = stw_le32(header + WIDTH);
    file->height = (uint32_t)stw_or_default(stw_le32(header + HEIGHT), 1);
    file->depth = (uint32_t)stw_or_default(depth, 1);
    file->layer_count = (uint32_t)stw_min(stw_or_default(elements, 1) * faces, UINT32_MAX);
    file->cube = faces == 6;
    /* A count of zero says that the file lacks that dimension. Vulkan's images cannot have both, so
     * where a file claims both, the one that it needs stands. */
    file->array = elements && depth <= 1;
    file->volume = depth > 1 || (depth && !elements && !file->cube);
    file->wants_mips = !stw_le32(header + LEVEL_COUNT);
    file->mip_count = (uint32_t)stw_or_default(stw_le32(header + LEVEL_COUNT), 1);
    return STOW_OK;
}

/* Finds whether the file is Basis Universal, which only its descriptor says, and of which kind. */
static stow_result read_descriptor(stw_texture_load *load, ktx2 *self)
{
    const uint32_t offset = stw_le32(load->bytes + DESCRIPTOR_RANGE);
    const uint32_t size = stw_le32(load->bytes + DESCRIPTOR_RANGE + 4);
    if (!stw_texture_has(load, offset, size))
        return stw_texture_truncated(load, "the format descriptor");
    uint8_t descriptor[DESCRIPTOR_SECOND_CHANNEL + 1] = {0};
    memcpy(descriptor, load->bytes + offset, (size_t)stw_min(size, sizeof descriptor));
    load->file->premultiplied = descriptor[DESCRIPTOR_FLAGS] & FLAG_PREMULTIPLIED;

    const uint8_t model = descriptor[DESCRIPTOR_MODEL];
    const uint32_t channels = descriptor[DESCRIPTOR_FIRST_CHANNEL] & CHANNEL_BITS;
    stw_basis *basis = &self->basis;
    const bool stated_srgb = descriptor[DESCRIPTOR_TRANSFER] == TRANSFER_SRGB;
    basis->srgb =
        stw_texture_is_srgb(load, stated_srgb ? STW_COLOR_SPACE_SRGB : STW_COLOR_SPACE_LINEAR);
    if (model == MODEL_UASTC_HDR_4X4) {
        /* These blocks are valid ASTC, and need a transcoder only on a device without it. */
        self->stored = VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK;
        stow_context *context = load->desc.context;
        if (context && !stw_device_can(context, self->stored, STW_FILTERED_SAMPLING))
            basis->codec = STW_BASIS_UASTC_HDR_4X4;
    } else if (self->stored != VK_FORMAT_UNDEFINED) {
        return STOW_OK;
    } else if (model == MODEL_UASTC) {
        /* Its blocks have the size of ASTC's. */
        self->stored = VK_FORMAT_ASTC_4x4_UNORM_BLOCK;
        basis->codec = STW_BASIS_UASTC;
        basis->has_alpha = channels == CHANNEL_UASTC_RGBA || channels == CHANNEL_UASTC_RRRG;
    } else if (model == MODEL_ETC1S) {
        basis->codec = STW_BASIS_ETC1S;
        basis->has_alpha = size > DESCRIPTOR_SECOND_CHANNEL;
    } else if (model == MODEL_UASTC_HDR_6X6) {
        basis->codec = STW_BASIS_UASTC_HDR_6X6;
    } else {
        return stw_texture_unsupported(
            load, "it has no Vulkan format, and its colour model, %u, is not ETC1S or UASTC",
            model);
    }
    return STOW_OK;
}

static stow_result check_scheme(const stw_texture_load *load, const ktx2 *self)
{
    if (self->scheme > SCHEME_UASTC_HDR_6X6)
        return stw_texture_unsupported(load, "it is supercompressed with the unknown scheme %u",
                                       self->scheme);
    const bool is_a_codecs = self->scheme && !is_inflated_here(self);
    if (is_a_codecs != (self->stored == VK_FORMAT_UNDEFINED))
        return stw_texture_corrupt(load, "supercompression scheme %u does not go with its format",
                                   self->scheme);
    const uint8_t *codebook = load->bytes + CODEBOOK_RANGE;
    if (is_a_codecs && !stw_texture_has(load, stw_le64(codebook), stw_le64(codebook + 8)))
        return stw_texture_truncated(load, "the supercompression's global data");
    return STOW_OK;
}

static stow_result choose_format(stw_texture_load *load, const ktx2 *self)
{
    if (self->basis.codec) {
        load->file->format = stw_basis_choose_format(load, &self->basis);
        return STOW_OK;
    }
    const VkFormat stored = self->stored;
    stow_format_info info;
    stow_format_block block;
    if (!stow_format_get_info(stored, &info))
        return stw_texture_unsupported(load, "the unknown VkFormat %u", (uint32_t)stored);
    if (!stow_format_get_copy_block(stored, 0, &block))
        return stw_texture_unsupported(load, "%s has several planes or aspects",
                                       stw_format_name(stored));
    load->file->format = stw_format_in_color_space(
        masks_for(stored) ? VK_FORMAT_R8G8B8A8_UNORM : stored,
        stw_texture_is_srgb(load, info.srgb ? STW_COLOR_SPACE_SRGB : STW_COLOR_SPACE_LINEAR));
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

static level level_of(const stw_texture_load *load, const ktx2 *self, uint32_t mip)
{
    const uint8_t *entry = load->bytes + LEVEL_INDEX + (size_t)mip * LEVEL_ENTRY_SIZE;
    const uint64_t size = stw_le64(entry + 8);
    return (level){stw_le64(entry), size, self->scheme ? stw_le64(entry + 16) : size};
}

/* Of a mip whose level has been checked. */
static stw_stream stream_of(const stw_texture_load *load, const ktx2 *self, uint32_t mip)
{
    const level stored = level_of(load, self, mip);
    return (stw_stream){.compression = self->scheme == SCHEME_ZSTD ? STW_COMPRESSION_ZSTD
                                                                   : STW_COMPRESSION_ZLIB,
                        .bytes = load->bytes + stored.offset,
                        .size = (size_t)stored.size,
                        .inflated_size = (size_t)stored.inflated_size,
                        .mip = mip};
}

static stow_result check_level(const stw_texture_load *load, const ktx2 *self, uint32_t mip)
{
    const stow_texture_file *file = load->file;
    const uint64_t index_end = LEVEL_INDEX + (uint64_t)file->mip_count * LEVEL_ENTRY_SIZE;
    if (index_end > load->size)
        return stw_texture_truncated(load, "the level index");
    const level stored = level_of(load, self, mip);
    const uint64_t expected =
        stow_format_region_size(self->stored, 0, stw_texture_extent(file, mip), file->layer_count);
    if (self->stored != VK_FORMAT_UNDEFINED && stored.inflated_size != expected)
        return stw_texture_corrupt(load, "mip %u has %llu bytes, where its extent needs %llu", mip,
                                   (unsigned long long)stored.inflated_size,
                                   (unsigned long long)expected);
    if (stored.offset < index_end)
        return stw_texture_corrupt(load, "mip %u lies within the header", mip);
    if (!stw_texture_has(load, stored.offset, stored.size))
        return stw_texture_truncated(load, "the image data");
    if (!is_inflated_here(self))
        return STOW_OK;
    const stw_stream stream = stream_of(load, self, mip);
    return stw_stream_check(load, &stream);
}

static stow_result read_levels(stw_texture_load *load, const ktx2 *self)
{
    const stow_texture_file *file = load->file;
    stow_result result = stw_texture_allocate(load);
    const stw_masks *masks = masks_for(self->stored);
    uint8_t *to = file->data;
    for (uint32_t mip = 0; mip < file->mip_count && result == STOW_OK; mip++) {
        const stw_stream stream = stream_of(load, self, mip);
        const size_t size = (size_t)stow_format_region_size(
            file->format, 0, stw_texture_extent(file, mip), file->layer_count);
        /* Texels that will be widened go to the end of the mip's space, and spread from there. */
        uint8_t *stored = to + size - stream.inflated_size;
        if (is_inflated_here(self))
            result = stw_stream_inflate(load, &stream, stored);
        else
            memcpy(stored, stream.bytes, stream.size);
        if (masks && result == STOW_OK)
            stw_masks_unpack(masks, stored, stream.inflated_size / masks->size, to);
        to += size;
    }
    return result;
}

/* True if checking the file takes no more than its head. */
static bool is_described_in_head(const stw_texture_load *load, const ktx2 *self)
{
    const uint8_t *descriptor = load->bytes + DESCRIPTOR_RANGE;
    const uint8_t *metadata = load->bytes + METADATA_RANGE;
    return self->scheme == SCHEME_NONE &&
           stw_range_fits(stw_le32(descriptor), stw_le32(descriptor + 4), STW_HEAD_SIZE) &&
           stw_range_fits(stw_le32(metadata), stw_le32(metadata + 4), STW_HEAD_SIZE);
}

static void leave_in_file(const stw_texture_load *load, const ktx2 *self)
{
    for (uint32_t mip = 0; mip < load->file->mip_count; mip++) {
        const level stored = level_of(load, self, mip);
        load->source->mips[mip] =
            (stw_mip_runs){.offset = stored.offset, .size = stored.size, .count = 1};
    }
}

stow_result stw_read_ktx2(stw_texture_load *load)
{
    if (load->size < LEVEL_INDEX)
        return stw_texture_truncated(load, "the header");
    if (memcmp(load->bytes + 7, "\xBB\r\n\x1A\n", 5) != 0)
        return stw_texture_corrupt(load, "its line ends were converted as if it were text");
    ktx2 self = {.stored = (VkFormat)stw_le32(load->bytes + FORMAT),
                 .scheme = stw_le32(load->bytes + SUPERCOMPRESSION)};
    stow_result result = is_described_in_head(load, &self) ? STOW_OK : stw_read_past_head(load);
    if (result == STOW_OK)
        result = read_shape(load);
    if (result == STOW_OK)
        result = read_descriptor(load, &self);
    if (result == STOW_OK)
        result = check_scheme(load, &self);
    if (result == STOW_OK)
        result = choose_format(load, &self);
    if (result == STOW_OK)
        result = stw_texture_check_shape(load);
    for (uint32_t mip = 0; result == STOW_OK && mip < load->file->mip_count; mip++)
        result = check_level(load, &self, mip);
    if (result == STOW_OK)
        result = read_metadata(load);
    if (result != STOW_OK)
        return result;
    if (stw_may_leave_texels(load) && !self.basis.codec && !masks_for(self.stored)) {
        leave_in_file(load, &self);
        return STOW_OK;
    }
    result = stw_read_past_head(load);
    if (result != STOW_OK)
        return result;
    return self.basis.codec ? stw_basis_transcode(load, &self.basis) : read_levels(load, &self);
}
