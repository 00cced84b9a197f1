/* Texels described by bit masks, for layouts that devices cannot be relied on to sample. */
#ifndef STW_TEXTURE_FILES_MASKS_H
#define STW_TEXTURE_FILES_MASKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct stw_masks {
    /* Bytes in a little-endian texel, 1 to 4. */
    uint32_t size;
    /* Red, green, blue and alpha. Without a mask a colour is 0, and alpha is opaque. */
    uint32_t channel[4];
} stw_masks;

/* Whether each mask is one run of at most 8 bits within the texel, and there is one at all. */
bool stw_masks_are_valid(const stw_masks *masks);

/* Widens `count` texels to RGBA8, each value to the nearest. `from` may lie at the end of `to`. */
void stw_masks_unpack(const stw_masks *masks, const uint8_t *from, size_t count, uint8_t *to);

#endif
