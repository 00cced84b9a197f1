/* DDS, which stores each layer with all its mips. Exporters fill in the header's sizes, pitch and
 * flags carelessly, so those are ignored, and the file's length settles what is in doubt. */
#include "dds_format.h"
#include "source.h"

/* Offsets in the file. */
enum {
    FLAGS = 8,
    HEIGHT = 12,
    WIDTH = 16,
    DEPTH = 24,
    MIP_COUNT = 28,
    PIXEL_FORMAT = 76,
    FOURCC = 84,
    CAPS2 = 112,
    EXTENSION = STW_DDS_HEADER_SIZE,
    DIMENSION = 132,
    MISC_FLAGS = 136,
    ARRAY_SIZE = 140,
    EXTENSION_END = 148
};

enum {
    FLAG_MIP_COUNT = 0x20000,
    FLAG_DEPTH = 0x800000,
    CAPS2_CUBE = 0x200,
    CAPS2_FACES = 0xFC00,
    CAPS2_VOLUME = 0x200000,
    DIMENSION_1D = 2,
    DIMENSION_3D = 4,
    MISC_CUBE = 0x4,
    MOST_MIPS = 32
};

typedef struct dds {
    const stow_texture_file *file;
    /* Of size zero unless the texels are widened. */
    stw_masks masks;
    size_t data_offset;
    /* May be more than the file's: some exporters go on after 1 × 1. */
    uint32_t stored_mips;
    uint32_t row_alignment;
} dds;

typedef struct surface {
    /* Rows of blocks, through all of a volume's slices. */
    uint64_t rows;
    uint64_t row_size;
    uint64_t stored_row_size;
} surface;

static surface surface_of(const dds *self, uint32_t mip)
{
    const VkExtent3D extent = stw_texture_extent(self->file, mip);
    const VkFormat format = self->file->format;
    const uint64_t row_size =
        stow_format_region_size(format, 0, (VkExtent3D){extent.width, 1, 1}, 1);
    const uint64_t stored = self->masks.size ? (uint64_t)extent.width * self->masks.size : row_size;
    return (surface){stow_format_region_size(format, 0, extent, 1) / row_size, row_size,
                     stw_align_up(stored, self->row_alignment)};
}

static uint64_t stored_layer_size(const dds *self)
{
    uint64_t size = 0;
    for (uint32_t mip = 0; mip < self->stored_mips; mip++) {
        const surface level = surface_of(self, mip);
        size += level.rows * level.stored_row_size;
    }
    return size;
}

static stow_result read_header(stw_texture_load *load, dds *self)
{
    const uint8_t *header = load->bytes;
    stow_texture_file *file = load->file;
    const bool extended = load->size >= EXTENSION && !memcmp(header + FOURCC, "DX10", 4);
    self->data_offset = extended ? EXTENSION_END : EXTENSION;
    if (load->size < self->data_offset)
        return stw_texture_truncated(load, "the header");

    const uint32_t caps2 = stw_le32(header + CAPS2);
    const uint32_t faces = caps2 & CAPS2_FACES;
    if (caps2 & CAPS2_CUBE && faces && faces != CAPS2_FACES)
        return stw_texture_unsupported(load, "a cube with %u of its six faces",
                                       stw_count_bits(faces));
    file->cube = caps2 & CAPS2_CUBE || (extended && stw_le32(header + MISC_FLAGS) & MISC_CUBE);
    const bool volume =
        extended ? stw_le32(header + DIMENSION) == DIMENSION_3D
                 : !file->cube && (caps2 & CAPS2_VOLUME || stw_le32(header + FLAGS) & FLAG_DEPTH);
    const uint64_t elements = extended ? stw_or_default(stw_le32(header + ARRAY_SIZE), 1) : 1;
    file->width = stw_le32(header + WIDTH);
    if (!extended || stw_le32(header + DIMENSION) != DIMENSION_1D)
        file->height = stw_le32(header + HEIGHT);
    if (volume)
        file->depth = (uint32_t)stw_or_default(stw_le32(header + DEPTH), 1);
    file->layer_count = (uint32_t)stw_min(elements * (file->cube ? 6 : 1), UINT32_MAX);
    /* Exporters set a legacy header's depth flag on flat images too. */
    file->volume = file->depth > 1 || (extended && volume && file->layer_count == 1);
    self->stored_mips =
        (uint32_t)stw_min(stw_or_default(stw_le32(header + MIP_COUNT), 1), MOST_MIPS);
    file->mip_count =
        (uint32_t)stw_min(self->stored_mips, stow_mip_count(stw_texture_extent(file, 0)));
    return extended ? stw_dds_read_dxgi_format(load, header + EXTENSION, &self->masks)
                    : stw_dds_read_legacy_format(load, header + PIXEL_FORMAT, &self->masks);
}

/* Where the header can be read in two ways, takes the one that matches the file's length. */
static stow_result settle_layout(stw_texture_load *load, dds *self)
{
    stow_texture_file *file = load->file;
    const uint64_t available = load->size - self->data_offset;
    if (stored_layer_size(self) * file->layer_count > available)
        self->stored_mips = file->mip_count;

    dds other = *self;
    other.row_alignment = 4;
    if (stored_layer_size(&other) * file->layer_count == available)
        *self = other;
    if (stored_layer_size(self) * file->layer_count <= available)
        return STOW_OK;

    /* The array size counts faces, not cubes. */
    if (file->cube && file->layer_count % 36 == 0 &&
        stored_layer_size(self) * (file->layer_count / 6) == available) {
        file->layer_count /= 6;
        return stw_texture_check_shape(load);
    }
    /* The mip count is left over from something else, and not flagged as valid. */
    other = *self;
    other.stored_mips = 1;
    if (!(stw_le32(load->bytes + FLAGS) & FLAG_MIP_COUNT) &&
        stored_layer_size(&other) * file->layer_count == available) {
        self->stored_mips = file->mip_count = 1;
        return stw_texture_check_shape(load);
    }
    return stw_texture_fail(load, STOW_ERROR_BAD_DATA,
                            "truncated: it has %llu bytes of image data, and needs %llu",
                            (unsigned long long)available,
                            (unsigned long long)(stored_layer_size(self) * file->layer_count));
}

static void copy_surfaces(const dds *self, const uint8_t *mip_start)
{
    const size_t layer_size = (size_t)stored_layer_size(self);
    uint8_t *to = self->file->data;
    for (uint32_t mip = 0; mip < self->file->mip_count; mip++) {
        const surface level = surface_of(self, mip);
        for (size_t layer = 0; layer < self->file->layer_count; layer++) {
            const uint8_t *from = mip_start + layer * layer_size;
            for (uint64_t row = 0; row < level.rows; row++) {
                if (self->masks.size)
                    stw_masks_unpack(&self->masks, from, (size_t)level.row_size / 4, to);
                else
                    memcpy(to, from, (size_t)level.row_size);
                from += level.stored_row_size;
                to += level.row_size;
            }
        }
        mip_start += level.rows * level.stored_row_size;
    }
}

/* Notes where each mip lies. False if the texels cannot be uploaded as they are stored. */
static bool leave_in_file(const dds *self, stw_texture_source *source)
{
    const uint64_t layer_size = stored_layer_size(self);
    uint64_t offset = self->data_offset;
    for (uint32_t mip = 0; mip < self->file->mip_count; mip++) {
        const surface level = surface_of(self, mip);
        if (self->masks.size || level.stored_row_size != level.row_size)
            return false;
        source->mips[mip] = (stw_mip_runs){offset, level.rows * level.row_size, layer_size,
                                           self->file->layer_count};
        offset += source->mips[mip].size;
    }
    return true;
}

stow_result stw_read_dds(stw_texture_load *load)
{
    dds self = {.file = load->file, .row_alignment = 1};
    stow_result result = read_header(load, &self);
    if (result == STOW_OK)
        result = stw_texture_check_shape(load);
    if (result == STOW_OK)
        result = settle_layout(load, &self);
    if (result != STOW_OK)
        return result;
    /* DDS has no way to tell an array of one from a single image. */
    load->file->array = load->file->layer_count > (load->file->cube ? 6 : 1);
    if (stw_may_leave_texels(load) && leave_in_file(&self, load->source))
        return STOW_OK;
    result = stw_read_past_head(load);
    if (result == STOW_OK)
        result = stw_texture_allocate(load);
    if (result == STOW_OK)
        copy_surfaces(&self, load->bytes + self.data_offset);
    return result;
}
