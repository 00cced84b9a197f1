/* What PNG, JPEG, TGA and HDR share: one 2D image, decoded, turned upright and converted. */
#ifndef STW_TEXTURE_FILES_PICTURE_H
#define STW_TEXTURE_FILES_PICTURE_H

#include "masks.h"
#include "stb.h"

/* What turns the stored rows upright, in this order. */
typedef enum stw_turn_bits {
    STW_TURN_TRANSPOSE = 1 << 0,
    STW_TURN_MIRROR_X = 1 << 1,
    STW_TURN_MIRROR_Y = 1 << 2
} stw_turn_bits;

typedef struct stw_picture {
    /* As stored. */
    uint32_t width;
    uint32_t height;
    stw_sample_type type;
    /* 1 for grey, 2 for grey and alpha, 4 for any colour. */
    uint32_t channels;
    /* The four 8-bit channels are Radiance's: three mantissas and an exponent. */
    bool rgbe;
    uint32_t turn;
    /* If set, the decoder hands over the stored bytes as channels, and these unpack them. */
    const stw_masks *masks;
    /* The decoder reads `head`, if any, and then the file from `body_offset`. That is how a header
     * that it would misread is replaced. */
    const uint8_t *head;
    size_t head_size;
    size_t body_offset;
} stw_picture;

/* Chooses the format and checks the limits. Allocates nothing. */
stow_result stw_picture_plan(stw_texture_load *load, const stw_picture *picture);
/* Each fills in the data of a planned picture: through stb_image, or from texels in the order in
 * which the file stores them. */
stow_result stw_picture_decode(stw_texture_load *load, const stw_picture *picture);
stow_result stw_picture_convert(stw_texture_load *load, const stw_picture *picture,
                                const uint8_t *texels);

/* The stw_turn_bits for the orientation in an Exif block. Zero if it has none or is damaged. */
uint32_t stw_exif_turn(const uint8_t *tiff, size_t size);

#endif
