/* What a description of an image means, and whether the device can make it. */
#ifndef STW_RESOURCE_IMAGE_DESC_H
#define STW_RESOURCE_IMAGE_DESC_H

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

stw_image_facts stw_facts_of(const stow_image_desc *desc, VkImage handle);

#endif
