/* Making and destroying the Vulkan objects of an image. */
#ifndef STW_RESOURCE_IMAGE_BODY_H
#define STW_RESOURCE_IMAGE_BODY_H

#include "resource/state.h"

/* Fills in a description's defaults and checks it against the device. */
stow_result stw_resolve_image_desc(stow_context *context, stow_image_desc *desc);

bool stw_can_rest_in(VkImageUsageFlags usage, VkImageLayout layout);

/* Whether one command can copy all of it to a twin. */
bool stw_can_copy_image(const stow_image_desc *desc);

/* `desc` is resolved, here and below. */
VkImageType stw_image_type_of(const stow_image_desc *desc);
VkImageCreateFlags stw_image_flags_of(const stow_context *context, const stow_image_desc *desc);
bool stw_is_within(const stow_image_desc *desc, const VkImageFormatProperties *most);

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
                            stw_image_body *body);

/* Accepts a body that is partly made. */
void stw_body_destroy(stow_context *context, stw_image_body *body);

stw_image_facts stw_facts_of(const stow_image_desc *desc, VkImage handle);

#endif
