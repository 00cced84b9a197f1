/* Images behind their ids. */
#ifndef STW_RESOURCE_IMAGE_H
#define STW_RESOURCE_IMAGE_H

#include "resource/state.h"

/* Creates an image from a resolved description. It is in no layout yet: its first transfer must
 * take all of it from undefined to rest. */
stow_result stw_image_create_bare(stow_context *context, const stow_image_desc *desc,
                                  uint32_t asked_mips, VkSampler sampler, stow_allocation replaces,
                                  stow_image *id);

/* Ends an image whose creation has failed, and makes the id null. Accepts a null one. */
void stw_image_discard(stow_context *context, stow_image *image);

/* An op that takes all of the image from undefined to rest. */
stw_op stw_first_op(stw_op_kind kind, const stw_image_facts *image);

/* stw_image_create_bare, and that op. */
stow_result stw_image_create_empty(stow_context *context, const stow_image_desc *desc,
                                   uint32_t asked_mips, VkSampler sampler, stow_image *image);

/* The last step of a creation, after which the image may move. `texture` is NULL for other images.
 * On failure the image is discarded. */
stow_result stw_image_finish(stow_context *context, const stow_image_desc *desc,
                             const stow_texture_desc *texture, stow_image *id);

/* Gives a locked image another body and description, once `op` has been committed on the new body.
 * The old one is destroyed when the GPU is done with it. On failure nothing changes, and the new
 * body is still the caller's. */
stow_result stw_image_replace_body(stow_context *context, stw_image *image,
                                   const stow_image_desc *desc, const stw_image_body *body,
                                   stw_op *op);

/* The same with the body of another locked image, whose id ends. */
stow_result stw_image_swap_bodies(stow_context *context, stw_image *image, stw_image *other,
                                  const stow_image_desc *desc, stw_op *op);

/* An op that copies the mips that two images have in common, which are their last. */
stw_op stw_move_op(const stw_image_facts *from, const stw_image_facts *to);

/* The image is locked. Notes that the caller has its handles. */
void stw_image_expose(stow_context *context, stw_image *image);

/* What it takes to make an image again. */
typedef struct stw_image_recipe {
    stow_image_desc desc;
    uint32_t asked_mips;
    VkExtent3D whole_extent;
    uint32_t first_mip;
    uint32_t shape;
    VkImageLayout layout;
    stow_allocation allocation;
    /* A copy for the caller to release, or NULL. */
    char *name;
} stw_image_recipe;

stow_result stw_image_read_recipe(stow_context *context, stow_image image,
                                  stw_image_recipe *recipe);

/* The image is locked. */
VkDescriptorImageInfo stw_image_descriptor(const stw_image *image);

#endif
