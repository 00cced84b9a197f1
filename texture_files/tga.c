/* Checks that a TGA file is whole, and restates its header in the form that stb_image reads
 * rightly: it ignores right-to-left rows and 1-bit alpha, and misplaces offset palettes. */
#include "picture.h"

/* Offsets in the header. */
enum {
    ID_SIZE = 0,
    HAS_PALETTE = 1,
    IMAGE_TYPE = 2,
    PALETTE_FIRST = 3,
    PALETTE_COUNT = 5,
    PALETTE_BITS = 7,
    WIDTH = 12,
    HEIGHT = 14,
    TEXEL_BITS = 16,
    DESCRIPTOR = 17,
    HEADER_SIZE = 18
};

enum {
    TYPE_PALETTED = 1,
    TYPE_COLOR = 2,
    TYPE_GREY = 3,
    TYPE_RUN_LENGTH_BIT = 8
};

enum {
    DESCRIPTOR_ALPHA_BITS = 0x0F,
    DESCRIPTOR_RIGHT_TO_LEFT = 0x10,
    DESCRIPTOR_INTERLEAVED = 0xC0
};

static uint32_t type_of(const uint8_t *header)
{
    return header[IMAGE_TYPE] & ~(uint32_t)TYPE_RUN_LENGTH_BIT;
}

static bool is_color_depth(uint32_t bits)
{
    return bits == 15 || bits == 16 || bits == 24 || bits == 32;
}

static size_t bytes_for(uint32_t bits)
{
    return (bits + 7) / 8;
}

bool stw_looks_like_tga(const stw_texture_load *load)
{
    const uint8_t *header = load->bytes;
    if (load->size < HEADER_SIZE || header[HAS_PALETTE] > 1)
        return false;
    const uint32_t bits = header[TEXEL_BITS];
    switch (type_of(header)) {
    case TYPE_PALETTED:
        return header[HAS_PALETTE] && is_color_depth(header[PALETTE_BITS]) &&
               (bits == 8 || bits == 16);
    case TYPE_COLOR: return is_color_depth(bits);
    case TYPE_GREY: return bits == 8 || bits == 16;
    default: return false;
    }
}

static bool has_all_texels(const stw_texture_load *load, const stw_picture *picture)
{
    const uint64_t texel_size = bytes_for(load->bytes[TEXEL_BITS]);
    uint64_t left = (uint64_t)picture->width * picture->height;
    uint64_t at = picture->body_offset;
    if (!(load->bytes[IMAGE_TYPE] & TYPE_RUN_LENGTH_BIT))
        return stw_texture_has(load, at, left * texel_size);
    while (left && at < load->size) {
        const uint8_t packet = load->bytes[at];
        const uint64_t count = stw_min((packet & 0x7FU) + 1, left);
        at += 1 + (packet & 0x80 ? 1 : count) * texel_size;
        left -= count;
    }
    return !left && at <= load->size;
}

/* Exporters store real alpha in bits that they do not declare, and leave 1-bit alpha clear without
 * meaning it. In those cases alpha counts only if it leaves something to see. */
static void show_if_invisible(const stow_texture_file *file)
{
    uint8_t *bytes = file->data;
    for (size_t at = 3; at < file->size; at += 4)
        if (bytes[at])
            return;
    for (size_t at = 3; at < file->size; at += 4)
        bytes[at] = UINT8_MAX;
}

stow_result stw_read_tga(stw_texture_load *load)
{
    static const stw_masks a1r5g5b5 = {2, {0x7C00, 0x03E0, 0x001F, 0x8000}};
    static const stw_masks x1r5g5b5 = {2, {0x7C00, 0x03E0, 0x001F, 0}};
    const uint8_t *header = load->bytes;
    const uint32_t type = type_of(header);
    const uint32_t bits = header[TEXEL_BITS];
    const uint32_t alpha_bits = header[DESCRIPTOR] & DESCRIPTOR_ALPHA_BITS;
    if (header[DESCRIPTOR] & DESCRIPTOR_INTERLEAVED)
        return stw_texture_unsupported(load, "interleaved rows");

    const size_t entry_size = header[HAS_PALETTE] ? bytes_for(header[PALETTE_BITS]) : 0;
    const size_t palette_offset = (size_t)HEADER_SIZE + header[ID_SIZE];
    const size_t palette_size = stw_le16(header + PALETTE_COUNT) * entry_size;
    stw_picture picture = {.width = stw_le16(header + WIDTH),
                           .height = stw_le16(header + HEIGHT),
                           .channels = type == TYPE_GREY ? bits / 8 : 4,
                           .turn = header[DESCRIPTOR] & DESCRIPTOR_RIGHT_TO_LEFT ? STW_TURN_MIRROR_X
                                                                                 : 0,
                           .body_offset = palette_offset + palette_size};
    if (type == TYPE_COLOR && bits <= 16)
        picture.masks = bits == 16 && alpha_bits ? &a1r5g5b5 : &x1r5g5b5;
    stow_result result = stw_picture_plan(load, &picture);
    if (result != STOW_OK)
        return result;
    if (!has_all_texels(load, &picture))
        return stw_texture_truncated(load, "the image data");

    /* The new header has no id, and a palette only if it is used, padded to start at index 0. */
    const size_t first = stw_le16(header + PALETTE_FIRST);
    const size_t entries = type == TYPE_PALETTED ? first + stw_le16(header + PALETTE_COUNT) : 0;
    if (entries > UINT16_MAX)
        return stw_texture_corrupt(load, "its palette ends past entry 65535");
    picture.head_size = HEADER_SIZE + entries * entry_size;
    uint8_t *head = stw_alloc(&load->desc.host, picture.head_size);
    if (!head)
        return stw_texture_out_of_memory(load);
    memcpy(head + WIDTH, header + WIDTH, HEADER_SIZE - WIDTH);
    head[IMAGE_TYPE] = header[IMAGE_TYPE];
    if (type == TYPE_PALETTED) {
        head[HAS_PALETTE] = 1;
        head[PALETTE_COUNT] = (uint8_t)entries;
        head[PALETTE_COUNT + 1] = (uint8_t)(entries >> 8);
        head[PALETTE_BITS] = header[PALETTE_BITS];
        memcpy(head + HEADER_SIZE + first * entry_size, header + palette_offset, palette_size);
    } else if (picture.masks) {
        /* As grey and alpha, the two bytes come through untouched. */
        head[IMAGE_TYPE] |= TYPE_GREY;
        head[TEXEL_BITS] = 16;
    }
    picture.head = head;
    result = stw_picture_decode(load, &picture);
    stw_release(&load->desc.host, head, picture.head_size);
    if (result == STOW_OK && type != TYPE_GREY && (!alpha_bits || picture.masks))
        show_if_invisible(load->file);
    return result;
}
