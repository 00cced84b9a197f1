/* The model's buffers and images: their random shapes and regions, and their shadows. */
#ifndef TESTS_TRANSFER_SUBJECT_H
#define TESTS_TRANSFER_SUBJECT_H

#include "transfer/shadow.h"

typedef struct subject {
    shadow copy;
    bool is_buffer;
    bool is_cube;
    stow_format_info format;
    bool can_blit;
    /* One of these four is set. */
    stow_buffer buffer;
    VkBuffer foreign_buffer;
    stow_image image;
    stow_foreign_image foreign_image;
    stow_defer_desc remains;
    VkImageLayout layout;
    /* Of its latest transfer. */
    stow_ticket ticket;
} subject;

/* A shape that the device supports, with its shadow and no handles. */
subject random_subject(uint64_t *seed, bool compressed);
VkImageAspectFlagBits random_aspect(uint64_t *seed, const subject *of);
/* Whole mips, or with `box` any part of one. */
shadow_region random_region(uint64_t *seed, const subject *of, bool box);
/* Valid texels, for the caller to free. */
uint8_t *random_texels(uint64_t *seed, VkImageAspectFlagBits aspect, size_t size);
/* The clear that sets every byte to `byte`, which is from 0x10 to 0x3E. */
VkClearValue clear_to(const subject *of, uint8_t byte);

stow_buffer_region buffer_region(const subject *of, const shadow_region *region);
stow_image_region image_region(const subject *of, const shadow_region *region);

#endif
