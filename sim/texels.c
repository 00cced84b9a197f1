/* The values of texels, for clears and blits. Bytes are little-endian, as on every Vulkan host. */
#include "work.h"

#include <math.h>

typedef struct colour {
    double channels[4];
} colour;

static double clamp(double value, double low, double high)
{
    return value > high ? high : value >= low ? value : low;
}

static double from_half(uint32_t bits)
{
    const int exponent = (int)(bits >> 10 & 31);
    const double fraction = bits & 1023;
    const double size = exponent == 31 ? (bits & 1023 ? NAN : INFINITY)
                        : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                       : ldexp(fraction, -24);
    return bits & 0x8000 ? -size : size;
}

/* A float with five bits of exponent and no sign. */
static uint32_t to_small_float(double size, int fraction_bits)
{
    const uint32_t infinity = 31U << fraction_bits;
    if (!(size < 65536))
        return infinity + (isnan((float)size) ? 1U << (fraction_bits - 1) : 0);
    const int exponent = size < ldexp(1, -14) ? -14 : ilogb(size);
    /* The leading one carries into the exponent's field. */
    return ((uint32_t)(exponent + 14) << fraction_bits) +
           (uint32_t)rint(ldexp(size, fraction_bits - exponent));
}

static double from_srgb(double value)
{
    return value <= 0.04045 ? value / 12.92 : pow((value + 0.055) / 1.055, 2.4);
}

static double to_srgb(double value)
{
    return value <= 0.0031308 ? value * 12.92 : 1.055 * pow(value, 1 / 2.4) - 0.055;
}

static uint32_t encode_channel(sim_number number, uint32_t width, double value)
{
    const double top = (double)((UINT64_C(1) << width) - 1);
    const double half = (top - 1) / 2;
    switch (number) {
    case SIM_SRGB: return (uint32_t)(to_srgb(clamp(value, 0, 1)) * top + 0.5);
    case SIM_UNORM: return (uint32_t)(clamp(value, 0, 1) * top + 0.5);
    case SIM_SNORM: return (uint32_t)(int32_t)round(clamp(value, -1, 1) * half);
    case SIM_USCALED:
    case SIM_UINT: return (uint32_t)clamp(value, 0, top);
    case SIM_SSCALED:
    case SIM_SINT: return (uint32_t)(int32_t)clamp(value, -half - 1, half);
    default: break;
    }
    const float single = (float)value;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    if (width == 16)
        return (bits >> 16 & 0x8000) | to_small_float(fabs(value), 10);
    return width == 32 ? bits : to_small_float(value < 0 ? 0 : value, (int)width - 5);
}

static double decode_channel(sim_number number, uint32_t bytes, uint32_t bits)
{
    const double top = (double)((UINT64_C(1) << 8 * bytes) - 1);
    const double half = (top - 1) / 2;
    const double with_sign = bits > half ? bits - top - 1 : bits;
    switch (number) {
    case SIM_SRGB: return from_srgb(bits / top);
    case SIM_UNORM: return bits / top;
    case SIM_SNORM: return clamp(with_sign / half, -1, 1);
    case SIM_USCALED:
    case SIM_UINT: return bits;
    case SIM_SSCALED:
    case SIM_SINT: return with_sign;
    default: break;
    }
    float single;
    memcpy(&single, &bits, sizeof single);
    return bytes == 2 ? from_half(bits) : single;
}

static sim_number number_of(const sim_format *format, uint32_t channel)
{
    return format->number == SIM_SRGB && channel == 3 ? SIM_UNORM : format->number;
}

static size_t offset_of(const sim_format *format, uint32_t channel)
{
    const size_t place = format->blue_first && channel < 3 ? 2 - channel : channel;
    return place * format->bytes / format->channels;
}

static void encode(const sim_format *format, const colour *value, uint8_t *texel)
{
    const uint32_t bytes = (uint32_t)format->bytes / format->channels;
    for (uint32_t channel = 0; channel < format->channels; channel++) {
        const uint32_t bits =
            encode_channel(number_of(format, channel), 8 * bytes, value->channels[channel]);
        memcpy(texel + offset_of(format, channel), &bits, bytes);
    }
}

static colour decode(const sim_format *format, const uint8_t *texel)
{
    const uint32_t bytes = (uint32_t)format->bytes / format->channels;
    colour value = {{0, 0, 0, 1}};
    for (uint32_t channel = 0; channel < format->channels; channel++) {
        uint32_t bits = 0;
        memcpy(&bits, texel + offset_of(format, channel), bytes);
        value.channels[channel] = decode_channel(number_of(format, channel), bytes, bits);
    }
    return value;
}

static uint32_t encode_shared_exponent(const colour *value)
{
    double parts[3];
    double largest = ldexp(1, -16);
    for (int at = 0; at < 3; at++) {
        parts[at] = clamp(value->channels[at], 0, 65408);
        largest = fmax(largest, parts[at]);
    }
    int exponent = ilogb(largest) + 16;
    exponent += round(ldexp(largest, 24 - exponent)) == 512;
    uint32_t word = (uint32_t)exponent << 27;
    for (int at = 0; at < 3; at++)
        word |= (uint32_t)round(ldexp(parts[at], 24 - exponent)) << 9 * at;
    return word;
}

static uint32_t encode_packed(const sim_packing *packing, sim_number number, const colour *value)
{
    uint64_t word = 0;
    for (int at = 0; packing->order[at]; at++) {
        const char *const names = "RGBA";
        const uint32_t width = packing->widths[at];
        const double channel = value->channels[strchr(names, packing->order[at]) - names];
        const uint64_t mask = (UINT64_C(1) << width) - 1;
        word = word << width | (encode_channel(number, width, channel) & mask);
    }
    return (uint32_t)word;
}

static void encode_colour(const sim_image_shape *shape, const VkClearColorValue *value,
                          uint8_t *texel)
{
    const sim_format *format = &shape->facts;
    colour given;
    for (int at = 0; at < 4; at++)
        given.channels[at] = format->number == SIM_UINT   ? (double)value->uint32[at]
                             : format->number == SIM_SINT ? (double)value->int32[at]
                                                          : (double)value->float32[at];
    if (format->channels) {
        encode(format, &given, texel);
    } else if (format->bytes > sizeof(uint32_t)) {
        /* 64-bit channels take the value's bytes as they are. */
        memcpy(texel, value, sizeof *value);
    } else {
        const sim_packing *packing = stw_sim_packing(shape->format);
        const uint32_t word = packing ? encode_packed(packing, format->number, &given)
                                      : encode_shared_exponent(&given);
        memcpy(texel, &word, sizeof word);
    }
}

void stw_sim_encode_clear(const sim_image_shape *shape, VkImageAspectFlags aspect,
                          const VkClearValue *value, uint8_t texel[SIM_LARGEST_TEXEL])
{
    const sim_format *format = &shape->facts;
    memset(texel, 0, SIM_LARGEST_TEXEL);
    if (aspect == VK_IMAGE_ASPECT_STENCIL_BIT) {
        texel[0] = (uint8_t)value->depthStencil.stencil;
    } else if (aspect == VK_IMAGE_ASPECT_DEPTH_BIT) {
        const uint32_t bytes =
            format->number == SIM_UNORM && format->bytes == 4 ? 3 : format->bytes;
        const uint32_t bits = encode_channel(format->number, 8 * bytes, value->depthStencil.depth);
        memcpy(texel, &bits, bytes);
    } else {
        encode_colour(shape, &value->color, texel);
    }
}

/* The two texels of the source that one of the target lies between, on one axis. */
typedef struct taps {
    uint32_t at[2];
    double second_weight;
} taps;

static taps taps_for(uint32_t at, uint32_t from, uint32_t to, bool mirrored, bool linear)
{
    const double centre = (mirrored ? to - at - 0.5 : at + 0.5) * from / to;
    if (!linear)
        return (taps){{(uint32_t)centre, (uint32_t)centre}, 0};
    const double place = clamp(centre - 0.5, 0, from - 1);
    const uint32_t first = (uint32_t)place;
    return (taps){{first, (uint32_t)stw_min(first + 1, from - 1)}, place - first};
}

static colour filter(const sim_format *format, const sim_rows slices[2], const taps axes[3])
{
    colour sum = {{0}};
    for (int corner = 0; corner < 8; corner++) {
        double weight = 1;
        for (int axis = 0; axis < 3; axis++)
            weight *= corner >> axis & 1 ? axes[axis].second_weight : 1 - axes[axis].second_weight;
        if (weight == 0)
            continue;
        const sim_rows *rows = &slices[corner >> 2];
        const colour one = decode(format, rows->bytes + axes[1].at[corner >> 1 & 1] * rows->pitch +
                                              (size_t)axes[0].at[corner & 1] * format->bytes);
        for (int channel = 0; channel < 4; channel++)
            sum.channels[channel] += weight * one.channels[channel];
    }
    return sum;
}

void stw_sim_blit(stow_sim *sim, const sim_command *command, VkImageAspectFlags aspect)
{
    const sim_region *from = &command->images.from;
    const sim_region *to = &command->images.to;
    const sim_format *source = &from->image->shape.facts;
    const sim_format *target = &to->image->shape.facts;
    const bool *mirrored = command->images.mirrored;
    /* Texels that cannot be decoded are copied from the nearest, within one format. */
    const bool decodes = source->channels && target->channels;
    const bool linear = command->images.linear && decodes;
    if (!decodes &&
        (from->image->shape.format != to->image->shape.format || stw_sim_is_compressed(source)))
        return;
    const size_t bytes = stw_sim_block_bytes(target, aspect);
    for (uint32_t slice = 0; slice < stw_sim_slice_count(to); slice++) {
        taps axes[3];
        axes[2] = taps_for(slice % to->extent.depth, from->extent.depth, to->extent.depth,
                           mirrored[2], linear);
        const uint32_t layer_start = slice / to->extent.depth * from->extent.depth;
        const sim_rows out = stw_sim_region_rows(sim, to, aspect, slice);
        const sim_rows in[2] = {
            stw_sim_region_rows(sim, from, aspect, layer_start + axes[2].at[0]),
            stw_sim_region_rows(sim, from, aspect, layer_start + axes[2].at[1])};
        for (uint32_t y = 0; out.bytes && in[0].bytes && y < to->extent.height; y++) {
            axes[1] = taps_for(y, from->extent.height, to->extent.height, mirrored[1], linear);
            for (uint32_t x = 0; x < to->extent.width; x++) {
                axes[0] = taps_for(x, from->extent.width, to->extent.width, mirrored[0], linear);
                uint8_t *texel = out.bytes + y * out.pitch + x * bytes;
                if (decodes) {
                    const colour value = filter(source, in, axes);
                    encode(target, &value, texel);
                } else {
                    memmove(texel,
                            in[0].bytes + axes[1].at[0] * in[0].pitch + axes[0].at[0] * bytes,
                            bytes);
                }
            }
        }
    }
}

void stw_sim_repeat(uint8_t *to, uint64_t size, const void *pattern, size_t pattern_size)
{
    uint8_t page[4096];
    const size_t filled = (size_t)stw_min(size, sizeof page / pattern_size * pattern_size);
    for (size_t at = 0; at < filled; at += pattern_size)
        memcpy(page + at, pattern, pattern_size);
    for (uint64_t done = 0; done < size; done += filled)
        stw_sim_copy_sparsely(to + done, page, stw_min(filled, size - done));
}
