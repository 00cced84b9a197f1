/* Images behind their ids. */
#ifndef STW_RESOURCE_IMAGE_H
#define STW_RESOURCE_IMAGE_H

#include "resource/state.h"

/* Creates an image from a resolved description. It is in no layout yet: its first transfer must
 * take all of it from undefined to rest. */
stow_result stw_image_create_bare(stow_context *context, const stow_image_desc *desc,
                                  uint32_t asked_mips, VkSampler sampler, stow_image *image);

/* Ends an image whose creation has failed, and makes the id null. Accepts a null one. */
void stw_image_discard(stow_context *context, stow_image *image);

/* An op that takes all of the image from undefined to rest. */
stw_op stw_first_op(stw_op_kind kind, const stw_image_facts *image);

/* stw_image_create_bare, and that op. */
stow_result stw_image_create_empty(stow_context *context, const stow_image_desc *desc,
                                   uint32_t asked_mips, VkSampler sampler, stow_image *image);

/* Gives a locked image another body and description, once `op` has been committed on the new body.
 * The old one is destroyed when the GPU is done with it. On failure nothing changes, and the new
 * body is still the caller's. */
stow_result stw_image_replace_body(stow_context *context, stw_image *image,
                                   const stow_image_desc *desc, const stw_image_body *body,
                                   stw_op *op);

/* What it takes to make an image again. */
typedef struct stw_image_recipe {
    stow_image_desc desc;
    uint32_t asked_mips;
    /* A copy for the caller to release, or NULL. */
    char *name;
} stw_image_recipe;

stow_result stw_image_read_recipe(stow_context *context, stow_image image,
                                  stw_image_recipe *recipe);

/* The image is locked. */
VkDescriptorImageInfo stw_image_descriptor(const stw_image *image);

#endif
