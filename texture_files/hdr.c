/* Radiance HDR: a header of text, then scanlines of RGBE texels in either run-length coding. */
#include "picture.h"

#include <stdlib.h>

enum {
    LINE_SIZE = 128,
    TEXEL_SIZE = 4,
    /* Only scanlines of these widths can have the new coding. */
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

typedef enum scan_status {
    SCAN_OK,
    SCAN_TRUNCATED,
    SCAN_WRONG_WIDTH,
    SCAN_BAD_RUN
} scan_status;

/* A walk through the scanlines. */
typedef struct scanner {
    const uint8_t *at;
    const uint8_t *end;
    uint32_t width;
    /* Where the whole picture is written. NULL only checks the file. */
    uint8_t *texels;
} scanner;

/* The next `size` bytes, or NULL if the file ends before them. */
static const uint8_t *take(scanner *self, size_t size)
{
    if ((size_t)(self->end - self->at) < size)
        return NULL;
    self->at += size;
    return self->at - size;
}

static bool at_new_coding(const scanner *self)
{
    const uint8_t *at = self->at;
    return self->width >= NARROWEST_CODED && self->width <= WIDEST_CODED && self->end - at >= 4 &&
           at[0] == 2 && at[1] == 2 && at[2] < 0x80;
}

/* The new coding has the width, then each channel in turn. A code above 128 repeats the next byte
 * by its excess, and any other counts the bytes that follow. */
static scan_status scan_new_line(scanner *self, size_t first_texel)
{
    if (stw_be16(take(self, 4) + 2) != self->width)
        return SCAN_WRONG_WIDTH;
    for (size_t channel = 0; channel < TEXEL_SIZE; channel++) {
        for (size_t x = 0; x < self->width;) {
            const uint8_t *code = take(self, 1);
            if (!code)
                return SCAN_TRUNCATED;
            const bool repeats = *code > 128;
            const size_t count = repeats ? *code - 128U : *code;
            if (!count || count > self->width - x)
                return SCAN_BAD_RUN;
            const uint8_t *values = take(self, repeats ? 1 : count);
            if (!values)
                return SCAN_TRUNCATED;
            for (size_t i = 0; self->texels && i < count; i++)
                self->texels[(first_texel + x + i) * TEXEL_SIZE + channel] =
                    values[repeats ? 0 : i];
            x += count;
        }
    }
    return SCAN_OK;
}

/* The old coding has whole texels, among which (1, 1, 1, n) repeats the one before n times. Each
 * further such marker in a row is the next higher byte of the count. */
static scan_status scan_old_line(scanner *self, size_t first_texel)
{
    const size_t end = first_texel + self->width;
    uint32_t shift = 0;
    for (size_t next = first_texel; next < end;) {
        const uint8_t *texel = take(self, TEXEL_SIZE);
        if (!texel)
            return SCAN_TRUNCATED;
        uint64_t count = 1;
        if (memcmp(texel, "\1\1\1", 3) == 0) {
            count = (uint64_t)texel[3] << shift;
            if (!next || shift >= 32 || count > end - next)
                return SCAN_BAD_RUN;
            texel = self->texels ? self->texels + (next - 1) * TEXEL_SIZE : NULL;
            shift += 8;
        } else {
            shift = 0;
        }
        for (size_t i = 0; self->texels && i < count; i++)
            memcpy(self->texels + (next + i) * TEXEL_SIZE, texel, TEXEL_SIZE);
        next += (size_t)count;
    }
    return SCAN_OK;
}

static scan_status scan_lines(scanner *self, uint32_t height)
{
    scan_status status = SCAN_OK;
    for (size_t y = 0; y < height && status == SCAN_OK; y++) {
        if (at_new_coding(self))
            status = scan_new_line(self, y * self->width);
        else
            status = scan_old_line(self, y * self->width);
    }
    return status;
}

/* Walks the scanlines once to check them, so that a bad file allocates nothing, and once more to
 * decode them. */
static stow_result read_scanlines(stw_texture_load *load, const stw_picture *picture)
{
    const scanner start = {.at = load->bytes + picture->body_offset,
                           .end = load->bytes + load->size,
                           .width = picture->width};
    const size_t size = (size_t)picture->width * picture->height * TEXEL_SIZE;
    scanner walk = start;
    const scan_status status = scan_lines(&walk, picture->height);

    /* A writer that codes nothing may store a texel that looks like a marker. Such a file has the
     * length of its texels, and read as runs it goes wrong or ends early. */
    const bool runs_fit = status == SCAN_OK && walk.at == walk.end;
    if (!runs_fit && (size_t)(start.end - start.at) == size && !at_new_coding(&start))
        return stw_picture_convert(load, picture, start.at);

    switch (status) {
    case SCAN_OK: break;
    case SCAN_TRUNCATED: return stw_texture_truncated(load, "the image data");
    case SCAN_WRONG_WIDTH: return stw_texture_corrupt(load, "a scanline has a bad header");
    case SCAN_BAD_RUN: return stw_texture_corrupt(load, "a run does not fit its scanline");
    }
    walk = start;
    walk.texels = stw_alloc(&load->desc.host, size);
    if (!walk.texels)
        return stw_texture_out_of_memory(load);
    scan_lines(&walk, picture->height);
    const stow_result result = stw_picture_convert(load, picture, walk.texels);
    stw_release(&load->desc.host, walk.texels, size);
    return result;
}

stow_result stw_read_hdr(stw_texture_load *load)
{
    stw_picture picture = {.channels = 4, .rgbe = true};
    stow_result result = read_header(load, &picture);
    if (result == STOW_OK)
        result = stw_picture_plan(load, &picture);
    return result == STOW_OK ? read_scanlines(load, &picture) : result;
}
