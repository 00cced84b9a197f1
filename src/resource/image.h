/* Images behind their ids. */
#ifndef STW_RESOURCE_IMAGE_H
#define STW_RESOURCE_IMAGE_H

#include "resource/state.h"

/* Gives a body that has been filled an id, after which it may move. On failure the body is retired.
 * The recipe is the one that it was made from. */
stow_result stw_image_publish(stow_context *context, const stw_image_recipe *recipe,
                              stw_image_body *body, VkSampler sampler, bool bindless,
                              stow_image *id);

/* Makes a body with no data from the recipe, and publishes it. */
stow_result stw_image_create_empty(stow_context *context, const stw_image_recipe *recipe,
                                   VkSampler sampler, bool bindless, stow_image *id);

/* Resolves the description of a target, and finds its sampler if it is sampled. `attaches` adds the
 * attachment usage that the format suggests. */
stow_result stw_resolve_target(stow_context *context, const stow_image_desc *desc, bool attaches,
                               stw_image_recipe *recipe, VkSampler *sampler);

/* Points a locked image's id to another body, and the bindless table too. The caller then retires
 * the old body.
 * On failure nothing has changed. */
stow_result stw_image_replace_body(stow_context *context, stw_image *image, stw_image_body *body,
                                   stw_succession how);

#endif
