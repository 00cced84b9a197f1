/* Half floats, the sRGB curve, and changing the colour space of a decoded file. */
#ifndef STW_TEXTURE_FILES_COLOR_H
#define STW_TEXTURE_FILES_COLOR_H

#include "load.h"

#include <math.h>

#define STW_LARGEST_HALF 65504.0F
/* Of a table with a half float for each 16-bit value. */
#define STW_HALVES_SIZE (sizeof(uint16_t) << 16)

/* `value` is from 0 to STW_LARGEST_HALF. Rounds to the nearest. */
static inline uint16_t stw_to_half(float value)
{
    if (value < 0x1p-14F)
        return (uint16_t)lrintf(value * 0x1p24F);
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    const uint32_t exponent_bias_difference = (127U - 15U) << 23;
    return (uint16_t)((bits - exponent_bias_difference + 0x1000U) >> 13);
}

static inline float stw_srgb_to_linear(float value)
{
    return value <= 0.04045F ? value / 12.92F : powf((value + 0.055F) / 1.055F, 2.4F);
}

/* Where no twin of its format would show `*file` in that colour space, points it at a converted
 * copy of the data, which the caller releases through its host. `*space` becomes what is left for
 * stow_texture_create to do. */
stow_result stw_texture_recolor(stow_texture_file *file, stow_color_space *space);

/* False if stw_texture_recolor never reads this file's `data`. */
bool stw_may_recolor_texels(const stow_texture_file *file);

#endif
