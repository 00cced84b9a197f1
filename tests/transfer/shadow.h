/* The host's copy of a buffer or image, to which a test does what it asks of the GPU. */
#ifndef TESTS_TRANSFER_SHADOW_H
#define TESTS_TRANSFER_SHADOW_H

#include "transfer/shorthand.h"

/* A byte's value, or this where nothing says what it is. */
#define UNKNOWN_BYTE (-1)
typedef int16_t shadow_byte;

enum {
    SHADOW_MOST_MIPS = 8
};

/* A buffer is a row of 1-byte texels. */
typedef struct shadow {
    VkFormat format;
    VkExtent3D extent;
    uint32_t mip_count;
    uint32_t layer_count;
    /* By mip; the second is for stencil. */
    shadow_byte *bytes[2][SHADOW_MOST_MIPS];
} shadow;

/* A region with no defaults left in it. With several mips, it is all of each. */
typedef struct shadow_region {
    VkImageAspectFlagBits aspect;
    uint32_t first_mip;
    uint32_t mip_count;
    uint32_t first_layer;
    uint32_t layer_count;
    VkOffset3D offset;
    VkExtent3D extent;
} shadow_region;

/* Takes the shape that is filled in, with every byte unknown. */
void shadow_create(shadow *copy);
void shadow_destroy(shadow *copy);

shadow_region shadow_whole(const shadow *copy, VkImageAspectFlagBits aspect);
/* In bytes, when packed. */
size_t shadow_size(const shadow *copy, const shadow_region *region);
size_t shadow_row_size(const shadow *copy, const shadow_region *region);

void shadow_write(shadow *copy, const shadow_region *region, const uint8_t *packed);
void shadow_fill(shadow *copy, const shadow_region *region, shadow_byte value);
/* Packed, for the caller to free. */
shadow_byte *shadow_read(shadow *copy, const shadow_region *region);

#endif
