/* Making and destroying the Vulkan objects of an image. */
#ifndef STW_RESOURCE_IMAGE_BODY_H
#define STW_RESOURCE_IMAGE_BODY_H

#include "resource/image_desc.h"

/* A VkImage with no memory yet. `for_host` adds the usage for host copies. */
stow_result stw_create_vulkan_image(stow_context *context, const stow_image_desc *desc,
                                    bool for_host, VkImage *image);

/* Gives a body a VkImage that is bound to `place`, which stays the caller's. STOW_ERROR_NO_SPACE,
 * not logged, if it does not suit. */
stow_result stw_body_create_at(stow_context *context, const stow_image_desc *desc,
                               const stow_allocation_info *place, stw_image_body *body);

/* Gives a body whose image is bound its default views and its name. */
stow_result stw_body_finish(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body);

/* A whole body, with memory as `desc->memory` says. On failure nothing is left. */
stow_result stw_body_create(stow_context *context, const stow_image_desc *desc, const char *name,
                            stow_allocation replaces, stw_image_body *body);

/* Accepts a body that is partly made. */
void stw_body_destroy(stow_context *context, stw_image_body *body);

#endif
