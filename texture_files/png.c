/* Walks a PNG file's chunks, for its shape and to see that it is whole. */
#include "picture.h"

#include <zlib.h>

enum {
    SIGNATURE_SIZE = 8,
    /* Length, type and checksum. */
    CHUNK_OVERHEAD = 12,
    HEADER_SIZE = 13,
    COLOR_GREY = 0,
    COLOR_GREY_ALPHA = 4,
    /* In the first letter of a chunk's type. */
    ANCILLARY_BIT = 0x20
};

static bool is(const uint8_t *type, const char *name)
{
    return !memcmp(type, name, 4);
}

/* stb_image reads no checksums. A zero one is taken as left out, as some writers leave it. */
static bool is_damaged(const uint8_t *type, uint32_t size)
{
    const uint32_t stated = stw_be32(type + 4 + size);
    return stated && stated != crc32_z(0, type, (size_t)size + 4);
}

stow_result stw_read_png(stw_texture_load *load)
{
    if (load->size < SIGNATURE_SIZE)
        return stw_texture_truncated(load, "the signature");
    if (memcmp(load->bytes + 4, "\r\n\x1A\n", 4) != 0)
        return stw_texture_corrupt(load, "its line ends were converted as if it were text");

    stw_picture picture = {0};
    bool damaged = false;
    for (size_t at = SIGNATURE_SIZE;;) {
        if (!stw_texture_has(load, at, CHUNK_OVERHEAD))
            return stw_texture_truncated(load, "the list of chunks");
        const uint32_t size = stw_be32(load->bytes + at);
        const uint8_t *type = load->bytes + at + 4;
        const uint8_t *data = type + 4;
        char name[5];
        if (!stw_texture_has(load, at + CHUNK_OVERHEAD, size))
            return stw_texture_truncated(load, stw_printable_code(type, name));
        at += (size_t)size + CHUNK_OVERHEAD;

        if (is(type, "IEND"))
            break;
        damaged = damaged || (!(type[0] & ANCILLARY_BIT) && is_damaged(type, size));
        if (is(type, "IHDR")) {
            if (size != HEADER_SIZE || picture.channels)
                return stw_texture_corrupt(load, "a bad or repeated IHDR chunk");
            picture.width = stw_be32(data);
            picture.height = stw_be32(data + 4);
            picture.type = data[8] == 16 ? STW_SAMPLE_16 : STW_SAMPLE_8;
            picture.channels = data[9] == COLOR_GREY ? 1 : data[9] == COLOR_GREY_ALPHA ? 2 : 4;
        } else if (is(type, "tRNS") && picture.channels == 1) {
            picture.channels = 2;
        } else if (is(type, "eXIf")) {
            picture.turn = stw_exif_turn(data, size);
        } else if (is(type, "CgBI")) {
            return stw_texture_unsupported(load, "Xcode's private form of PNG (CgBI)");
        } else if (!(type[0] & ANCILLARY_BIT) && !is(type, "IDAT") && !is(type, "PLTE")) {
            /* stb would name it through a buffer that all threads share. */
            return stw_texture_corrupt(load, "the unknown critical chunk %s",
                                       stw_printable_code(type, name));
        }
    }
    const stow_result result = stw_picture_plan(load, &picture);
    if (result != STOW_OK)
        return result;
    if (damaged)
        return stw_texture_corrupt(load, "a chunk does not match its checksum");
    return stw_picture_decode(load, &picture);
}
