#include "picture.h"

#include "color.h"

typedef enum conversion {
    COPY_8,
    COPY_16,
    UNPACK_MASKS,
    UNORM16_TO_FLOAT,
    SRGB16_TO_HALF,
    RGBE_TO_HALF
} conversion;

typedef struct recipe {
    conversion conversion;
    VkFormat format;
    /* In the result. */
    uint32_t channels;
} recipe;

/* Vulkan promises neither sRGB formats with under four channels, nor 16-bit UNORM ones. */
static recipe choose_recipe(const stw_texture_load *load, const stw_picture *picture)
{
    static const VkFormat unorm8[] = {VK_FORMAT_R8_UNORM, VK_FORMAT_R8G8_UNORM,
                                      VK_FORMAT_R8G8B8A8_UNORM};
    static const VkFormat unorm16[] = {VK_FORMAT_R16_UNORM, VK_FORMAT_R16G16_UNORM,
                                       VK_FORMAT_R16G16B16A16_UNORM};
    static const VkFormat float32[] = {VK_FORMAT_R32_SFLOAT, VK_FORMAT_R32G32_SFLOAT,
                                       VK_FORMAT_R32G32B32A32_SFLOAT};
    static const VkFormat half[] = {VK_FORMAT_R16_SFLOAT, VK_FORMAT_R16G16_SFLOAT,
                                    VK_FORMAT_R16G16B16A16_SFLOAT};
    const bool srgb = stw_texture_is_srgb(load, STW_COLOR_SPACE_UNSTATED);
    const uint32_t channels = picture->channels;
    if (picture->rgbe)
        return (recipe){RGBE_TO_HALF, VK_FORMAT_R16G16B16A16_SFLOAT, 4};
    if (picture->type == STW_SAMPLE_8) {
        const conversion how = picture->masks ? UNPACK_MASKS : COPY_8;
        return srgb ? (recipe){how, VK_FORMAT_R8G8B8A8_SRGB, 4}
                    : (recipe){how, unorm8[channels / 2], channels};
    }
    if (srgb)
        return (recipe){SRGB16_TO_HALF, half[channels / 2], channels};
    return load->desc.allow_unorm16 ? (recipe){COPY_16, unorm16[channels / 2], channels}
                                    : (recipe){UNORM16_TO_FLOAT, float32[channels / 2], channels};
}

stow_result stw_picture_plan(stw_texture_load *load, const stw_picture *picture)
{
    stow_texture_file *file = load->file;
    const recipe chosen = choose_recipe(load, picture);
    const bool transpose = picture->turn & STW_TURN_TRANSPOSE;
    file->format = chosen.format;
    if (picture->type == STW_SAMPLE_16)
        file->decoded_as =
            chosen.conversion == SRGB16_TO_HALF ? STOW_COLOR_SPACE_SRGB : STOW_COLOR_SPACE_LINEAR;
    file->width = transpose ? picture->height : picture->width;
    file->height = transpose ? picture->width : picture->height;
    if (chosen.channels < 4)
        stw_parse_swizzle(chosen.channels == 1 ? "rrr1" : "rrrg", &file->components);
    return stw_texture_check_shape(load);
}

typedef struct converter {
    recipe recipe;
    const stw_masks *masks;
    /* For SRGB16_TO_HALF: the result for each value met so far, or zero. */
    uint16_t *halves;
    uint64_t clamped;
} converter;

static void convert_srgb16(converter *self, const uint16_t *from, size_t samples, uint16_t *to)
{
    const size_t last = self->recipe.channels - 1;
    for (size_t i = 0; i < samples; i++) {
        const float value = (float)from[i] / UINT16_MAX;
        const bool is_alpha = last && (i & last) == last;
        if (!is_alpha && !self->halves[from[i]])
            self->halves[from[i]] = stw_to_half(stw_srgb_to_linear(value));
        to[i] = is_alpha ? stw_to_half(value) : self->halves[from[i]];
    }
}

/* Three mantissas of 8 bits share an exponent, which is biased by 128 and is zero for black. */
static void convert_rgbe(converter *self, const uint8_t *from, size_t texels, uint16_t *to)
{
    for (size_t i = 0; i < texels; i++, from += 4, to += 4) {
        const float scale = from[3] ? ldexpf(1, from[3] - 128 - 8) : 0;
        for (int c = 0; c < 3; c++) {
            const float value = (float)from[c] * scale;
            self->clamped += value > STW_LARGEST_HALF;
            to[c] = stw_to_half(fminf(value, STW_LARGEST_HALF));
        }
        to[3] = stw_to_half(1);
    }
}

static void convert(converter *self, const void *from, size_t texels, void *to)
{
    const size_t samples = texels * self->recipe.channels;
    switch (self->recipe.conversion) {
    case COPY_8: memcpy(to, from, samples); break;
    case COPY_16: memcpy(to, from, samples * sizeof(uint16_t)); break;
    case UNPACK_MASKS: stw_masks_unpack(self->masks, from, texels, to); break;
    case SRGB16_TO_HALF: convert_srgb16(self, from, samples, to); break;
    case UNORM16_TO_FLOAT:
        for (size_t i = 0; i < samples; i++)
            ((float *)to)[i] = (float)((const uint16_t *)from)[i] / UINT16_MAX;
        break;
    case RGBE_TO_HALF: convert_rgbe(self, from, texels, to); break;
    }
}

static void convert_upright(converter *self, const uint8_t *from, size_t from_size, uint32_t turn,
                            const stow_texture_file *file)
{
    const size_t width = file->width;
    const size_t height = file->height;
    if (!turn) {
        convert(self, from, width * height, file->data);
        return;
    }
    const size_t to_size = file->size / (width * height);
    uint8_t *to = file->data;
    for (size_t y = 0; y < height; y++) {
        const size_t row = turn & STW_TURN_MIRROR_Y ? height - 1 - y : y;
        for (size_t x = 0; x < width; x++, to += to_size) {
            const size_t column = turn & STW_TURN_MIRROR_X ? width - 1 - x : x;
            const size_t index =
                turn & STW_TURN_TRANSPOSE ? column * height + row : row * width + column;
            convert(self, from + index * from_size, 1, to);
        }
    }
}

static stow_result decode_with_head(const stw_texture_load *load, const stw_picture *picture,
                                    stw_stb_job job, void **texels)
{
    job.bytes = load->bytes + picture->body_offset;
    job.size = load->size - picture->body_offset;
    if (!picture->head)
        return stw_stb_decode(load, &job, texels);
    uint8_t *joined = stw_alloc(&load->desc.host, picture->head_size + job.size);
    if (!joined)
        return stw_texture_out_of_memory(load);
    memcpy(joined, picture->head, picture->head_size);
    memcpy(joined + picture->head_size, job.bytes, job.size);
    job.bytes = joined;
    job.size += picture->head_size;
    const stow_result result = stw_stb_decode(load, &job, texels);
    stw_release(&load->desc.host, joined, job.size);
    return result;
}

/* Of each texel that the decoder hands over. */
static uint32_t decoded_channels(const stw_texture_load *load, const stw_picture *picture)
{
    return picture->masks ? picture->masks->size : choose_recipe(load, picture).channels;
}

stow_result stw_picture_convert(stw_texture_load *load, const stw_picture *picture,
                                const uint8_t *texels)
{
    const stow_host *host = &load->desc.host;
    converter self = {.recipe = choose_recipe(load, picture), .masks = picture->masks};
    const stow_result result = stw_texture_allocate(load);
    if (result != STOW_OK)
        return result;
    if (self.recipe.conversion == SRGB16_TO_HALF) {
        self.halves = stw_alloc(host, STW_HALVES_SIZE);
        if (!self.halves)
            return stw_texture_out_of_memory(load);
    }
    const size_t texel_size = (size_t)decoded_channels(load, picture) << picture->type;
    convert_upright(&self, texels, texel_size, picture->turn, load->file);
    stw_release(host, self.halves, STW_HALVES_SIZE);
    if (self.clamped)
        stw_texture_report(load, STOW_OK,
                           "%llu values were lowered to 65504, the largest half float",
                           (unsigned long long)self.clamped);
    return STOW_OK;
}

stow_result stw_picture_decode(stw_texture_load *load, const stw_picture *picture)
{
    const stw_stb_job job = {.width = picture->width,
                             .height = picture->height,
                             .type = picture->type,
                             .channels = decoded_channels(load, picture)};
    void *texels = NULL;
    stow_result result = decode_with_head(load, picture, job, &texels);
    if (result == STOW_OK)
        result = stw_picture_convert(load, picture, texels);
    stw_sized_release(&load->desc.host, texels);
    return result;
}

uint32_t stw_exif_turn(const uint8_t *tiff, size_t size)
{
    enum {
        ORIENTATION_TAG = 0x112,
        ENTRY_SIZE = 12,
        T = STW_TURN_TRANSPOSE,
        X = STW_TURN_MIRROR_X,
        Y = STW_TURN_MIRROR_Y
    };
    static const uint8_t turns[] = {0, 0, X, X | Y, Y, T, T | X, T | X | Y, T | Y};
    if (size < 8)
        return 0;
    const bool little = tiff[0] == 'I';
    uint32_t (*const read16)(const uint8_t *) = little ? stw_le16 : stw_be16;
    uint64_t at = little ? stw_le32(tiff + 4) : stw_be32(tiff + 4);
    if (!stw_range_fits(at, 2, size))
        return 0;
    uint32_t entries = read16(tiff + at);
    for (at += 2; entries && stw_range_fits(at, ENTRY_SIZE, size); entries--, at += ENTRY_SIZE) {
        const uint32_t value = read16(tiff + at + 8);
        if (read16(tiff + at) == ORIENTATION_TAG && value < STW_COUNT_OF(turns))
            return turns[value];
    }
    return 0;
}
