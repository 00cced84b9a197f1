/* Making and destroying the Vulkan objects of an image. */
#ifndef STW_RESOURCE_IMAGE_BODY_H
#define STW_RESOURCE_IMAGE_BODY_H

#include "resource/state.h"

/* Fills in a description's defaults and checks it against the device. */
stow_result stw_resolve_image_desc(stow_context *context, stow_image_desc *desc);

bool stw_can_rest_in(VkImageUsageFlags usage, VkImageLayout layout);

/* Whether one command can copy all of it to a twin. */
bool stw_can_copy_image(const stow_image_desc *desc);

/* A VkImage with no memory yet. `desc` is resolved, here and below. */
stow_result stw_create_vulkan_image(stow_context *context, const stow_image_desc *desc,
                                    VkImage *image);

/* Gives a body whose image is bound its default views and its name. */
stow_result stw_body_finish(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body);

/* All of the above, with memory as `desc->memory` says. On failure nothing is left. */
stow_result stw_body_create(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body);

/* Accepts a body that is partly made. */
void stw_body_destroy(stow_context *context, stw_image_body *body);

stw_image_facts stw_facts_of(const stow_image_desc *desc, VkImage handle);

#endif
