/* Walks a JPEG file's segments, for its shape and orientation and to see that it is whole. */
#include "picture.h"

enum {
    BASELINE_FRAME = 0xC0,
    PROGRESSIVE_FRAME = 0xC2,
    HUFFMAN_TABLES = 0xC4,
    LAST_FRAME_KIND = 0xCF,
    FIRST_RESTART = 0xD0,
    LAST_RESTART = 0xD7,
    END_OF_IMAGE = 0xD9,
    START_OF_SCAN = 0xDA,
    EXIF = 0xE1,
    ADOBE = 0xEE
};

typedef struct jpeg {
    stw_picture picture;
    uint32_t components;
    bool has_adobe_segment;
    bool has_scan;
} jpeg;

/* Moves `*at` past the next marker, over any coded data. Zero at the end of the file. */
static uint8_t next_marker(const stw_texture_load *load, size_t *at)
{
    while (stw_texture_has(load, *at, 2)) {
        const uint8_t *found = memchr(load->bytes + *at, 0xFF, load->size - *at - 1);
        if (!found)
            break;
        const uint8_t marker = found[1];
        *at = (size_t)(found - load->bytes) + 1;
        if (marker && marker != 0xFF && (marker < FIRST_RESTART || marker > LAST_RESTART)) {
            ++*at;
            return marker;
        }
    }
    return 0;
}

/* stb_image before 2.28 writes past its arrays for a table with over 256 codes. */
static bool huffman_tables_fit(const uint8_t *data, size_t size)
{
    enum {
        TABLE_HEADER_SIZE = 17
    };
    size_t at = 0;
    while (at + TABLE_HEADER_SIZE <= size) {
        size_t codes = 0;
        for (size_t i = 1; i < TABLE_HEADER_SIZE; i++)
            codes += data[at + i];
        if (codes > 256)
            return false;
        at += TABLE_HEADER_SIZE + codes;
    }
    return at == size;
}

static stow_result read_segment(const stw_texture_load *load, jpeg *self, uint8_t marker,
                                const uint8_t *data, size_t size)
{
    if (marker == HUFFMAN_TABLES) {
        if (!huffman_tables_fit(data, size))
            return stw_texture_corrupt(load, "a bad Huffman table");
    } else if (marker >= BASELINE_FRAME && marker <= LAST_FRAME_KIND) {
        if (marker > PROGRESSIVE_FRAME)
            return stw_texture_unsupported(load, "arithmetic, lossless or hierarchical coding");
        if (size < 6 || self->components)
            return stw_texture_corrupt(load, "a bad or repeated frame header");
        if (data[0] != 8)
            return stw_texture_unsupported(load, "%u bits a sample", data[0]);
        self->picture.height = stw_be16(data + 1);
        self->picture.width = stw_be16(data + 3);
        self->components = data[5];
    } else if (marker == EXIF && size >= 6 && !memcmp(data, "Exif\0", 5) && !self->picture.turn) {
        self->picture.turn = stw_exif_turn(data + 6, size - 6);
    } else if (marker == ADOBE) {
        self->has_adobe_segment = true;
    } else if (marker == START_OF_SCAN) {
        self->has_scan = true;
    }
    return STOW_OK;
}

stow_result stw_read_jpeg(stw_texture_load *load)
{
    jpeg self = {0};
    size_t at = 2;
    for (uint8_t marker; (marker = next_marker(load, &at)) != END_OF_IMAGE;) {
        if (!marker || !stw_texture_has(load, at, 2) ||
            !stw_texture_has(load, at, stw_be16(load->bytes + at)))
            return stw_texture_truncated(load, self.has_scan ? "the image data" : "the headers");
        const size_t size = stw_be16(load->bytes + at);
        if (size < 2)
            return stw_texture_corrupt(load, "a segment is shorter than its length field");
        const stow_result result =
            read_segment(load, &self, marker, load->bytes + at + 2, size - 2);
        if (result != STOW_OK)
            return result;
        at += size;
    }
    if (!self.has_scan)
        return stw_texture_corrupt(load, "it has no image data");

    /* Four components are CMYK, but stb_image takes them so only after an Adobe segment. */
    static const uint8_t cmyk_head[] = {0xFF, 0xD8, 0xFF, ADOBE, 0, 14, 'A', 'd', 'o',
                                        'b',  'e',  0,    100,   0, 0,  0,   0,   0};
    if (self.components == 4 && !self.has_adobe_segment) {
        self.picture.head = cmyk_head;
        self.picture.head_size = sizeof cmyk_head;
        self.picture.body_offset = 2;
    }
    self.picture.channels = self.components == 1 ? 1 : 4;
    const stow_result result = stw_picture_plan(load, &self.picture);
    return result == STOW_OK ? stw_picture_decode(load, &self.picture) : result;
}
