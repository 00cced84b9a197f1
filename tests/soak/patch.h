/* Parts of items: where they lie in the shadow, and how Stowage is told of them. */
#ifndef TESTS_SOAK_PATCH_H
#define TESTS_SOAK_PATCH_H

#include "soak/item.h"

/* Bytes of a buffer; or a box in one layer of an image; or all of either. */
typedef struct patch {
    bool whole;
    /* Of its first byte in the shadow. */
    uint32_t offset;
    uint32_t size;
    /* Of blocks, `pitch` bytes apart in the shadow. Zero for what is not a box. */
    uint32_t rows;
    uint32_t pitch;
    /* The box is all of a mip's layer, which is what a layout belongs to. */
    bool is_subresource;
    uint32_t mip;
    uint32_t layer;
    /* In texels. */
    uint32_t x;
    uint32_t y;
    uint32_t width;
    uint32_t height;
} patch;

uint32_t side_at(uint32_t side, uint32_t mip);
/* Where a mip starts in the shadow. */
uint32_t mip_offset(const item *subject, uint32_t mip);

patch whole_patch(const item *subject);
/* `unit` divides a buffer's offset and size, which may make it empty. */
patch some_patch(const item *subject, uint32_t unit);
patch some_layer(const item *subject);

stow_buffer_region buffer_region(const item *subject, const patch *part);
/* One that leaves the layout as it is. */
stow_image_region image_region(const item *subject, const patch *part);
VkImageAspectFlags aspect_of(const item *subject);

/* `packed` is laid out as for an upload. */
void write_shadow(item *subject, const patch *part, const uint8_t *packed);
void read_shadow(const item *subject, const patch *part, uint8_t *packed);
/* For a patch without gaps. */
void fill_shadow(item *subject, const patch *part, const uint8_t *pattern, uint32_t period);
/* What clears an image to this texel. */
VkClearValue clear_value(const item *subject, const uint8_t *texel);

#endif
