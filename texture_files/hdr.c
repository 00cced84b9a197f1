/* Reads a Radiance file's header, of which stb_image knows one spelling and one orientation, and
 * checks the scanlines, since it loops for ever on a file that ends within one. */
#include "picture.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LINE_SIZE = 128,
    /* Only scanlines of these widths can be run-length coded. */
    NARROWEST_CODED = 8,
    WIDEST_CODED = 0x7FFF
};

/* Copies the start of the line at `*at`, without trailing space. False if it has no end. */
static bool read_line(const stw_texture_load *load, size_t *at, char line[LINE_SIZE])
{
    const uint8_t *start = load->bytes + *at;
    const uint8_t *end = memchr(start, '\n', load->size - *at);
    if (!end)
        return false;
    *at = (size_t)(end - load->bytes) + 1;
    while (end > start && end[-1] <= ' ')
        end--;
    const size_t length = (size_t)stw_min((size_t)(end - start), LINE_SIZE - 1);
    memcpy(line, start, length);
    line[length] = '\0';
    return true;
}

/* Reads one half of a line such as "-Y 512 +X 1024". Returns its letter, or zero. */
static char read_axis(char **text, uint32_t *length, uint32_t *turn)
{
    const char *at = *text + strspn(*text, " \t");
    if ((at[0] != '+' && at[0] != '-') || (at[1] != 'X' && at[1] != 'Y'))
        return 0;
    *length = (uint32_t)stw_min(strtoull(at + 2, text, 10), UINT32_MAX);
    /* Radiance's Y points up. */
    if (!strncmp(at, "+Y", 2))
        *turn |= STW_TURN_MIRROR_Y;
    if (!strncmp(at, "-X", 2))
        *turn |= STW_TURN_MIRROR_X;
    return at[1];
}

static stow_result read_header(const stw_texture_load *load, stw_picture *picture)
{
    char line[LINE_SIZE];
    do {
        if (!read_line(load, &picture->body_offset, line))
            return stw_texture_truncated(load, "the header");
        if (!strncmp(line, "FORMAT=", 7) && !strstr(line, "32-bit_rle_rgbe"))
            return stw_texture_unsupported(load, "a FORMAT other than 32-bit_rle_rgbe");
    } while (line[0]);
    if (!read_line(load, &picture->body_offset, line))
        return stw_texture_truncated(load, "the header");

    char *text = line;
    const char across_rows = read_axis(&text, &picture->height, &picture->turn);
    const char along_rows = read_axis(&text, &picture->width, &picture->turn);
    if (!across_rows || !along_rows || across_rows == along_rows)
        return stw_texture_corrupt(load, "no resolution line follows the header");
    if (across_rows == 'X')
        picture->turn |= STW_TURN_TRANSPOSE;
    return STOW_OK;
}

static bool starts_coded_line(const uint8_t *at)
{
    return at[0] == 2 && at[1] == 2 && at[2] < 0x80;
}

static stow_result check_coded_line(const stw_texture_load *load, uint32_t width, size_t *at)
{
    if (!stw_texture_has(load, *at, 4))
        return stw_texture_truncated(load, "the image data");
    if (!starts_coded_line(load->bytes + *at) || stw_be16(load->bytes + *at + 2) != width)
        return stw_texture_corrupt(load, "a scanline has a bad header");
    *at += 4;
    for (int channel = 0; channel < 4; channel++) {
        for (uint32_t left = width; left;) {
            if (*at >= load->size)
                return stw_texture_truncated(load, "the image data");
            const uint32_t code = load->bytes[*at];
            const uint32_t count = code > 128 ? code - 128 : code;
            if (!count || count > left)
                return stw_texture_corrupt(load, "a run does not fit its scanline");
            *at += 1 + (code > 128 ? 1 : count);
            left -= count;
        }
    }
    return *at <= load->size ? STOW_OK : stw_texture_truncated(load, "the image data");
}

static stow_result check_scanlines(const stw_texture_load *load, const stw_picture *picture)
{
    size_t at = picture->body_offset;
    if (picture->width >= NARROWEST_CODED && picture->width <= WIDEST_CODED &&
        stw_texture_has(load, at, 4) && starts_coded_line(load->bytes + at)) {
        stow_result result = STOW_OK;
        for (uint32_t y = 0; y < picture->height && result == STOW_OK; y++)
            result = check_coded_line(load, picture->width, &at);
        return result;
    }
    const uint64_t size = (uint64_t)picture->width * picture->height * 4;
    if (stw_texture_has(load, at, size))
        return STOW_OK;
    for (; stw_texture_has(load, at, 4); at += 4)
        if (!memcmp(load->bytes + at, "\1\1\1", 3))
            return stw_texture_unsupported(load, "Radiance's old run-length coding");
    return stw_texture_truncated(load, "the image data");
}

stow_result stw_read_hdr(stw_texture_load *load)
{
    stw_picture picture = {.type = STW_SAMPLE_FLOAT, .channels = 4};
    stow_result result = read_header(load, &picture);
    if (result == STOW_OK)
        result = stw_picture_plan(load, &picture);
    if (result == STOW_OK)
        result = check_scanlines(load, &picture);
    if (result != STOW_OK)
        return result;
    char head[LINE_SIZE];
    snprintf(head, sizeof head, "#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y %u +X %u\n",
             picture.height, picture.width);
    picture.head = (const uint8_t *)head;
    picture.head_size = strlen(head);
    return stw_picture_decode(load, &picture);
}
