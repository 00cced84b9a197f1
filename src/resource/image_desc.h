/* What a description of an image means, and whether the device can make it. */
#ifndef STW_RESOURCE_IMAGE_DESC_H
#define STW_RESOURCE_IMAGE_DESC_H

#include "resource/state.h"

#include <stowage/format.h>

/* Fills in a description's defaults and checks it against the device. `bindless` is as in a
 * stow_texture_desc. */
stow_result stw_resolve_image_desc(stow_context *context, const stow_image_desc *desc,
                                   bool bindless, stw_image_recipe *recipe);
/* The check alone, for a resolved description that has been changed. */
stow_result stw_check_image_desc(stow_context *context, const stow_image_desc *desc);

/* Makes a recipe one for the mips of its chain from this one on. */
void stw_start_at_mip(stw_image_recipe *recipe, uint32_t first_mip);

/* Whether one command can copy all of it to another. */
bool stw_can_copy_image(const stow_image_desc *desc);

/* `desc` is resolved, here and below. */
VkImageType stw_image_type_of(const stow_image_desc *desc);
VkImageCreateFlags stw_image_flags_of(const stow_context *context, const stow_image_desc *desc);
bool stw_is_within(const stow_image_desc *desc, const VkImageFormatProperties *most);

/* All but the handle, and the image's place in its id's history. */
stw_image_facts stw_facts_of(const stow_image_desc *desc);

/* A VkImage with no memory yet. `for_host` adds the usage for host copies. */
stow_result stw_create_vulkan_image(stow_context *context, const stow_image_desc *desc,
                                    bool for_host, VkImage *image);

#endif
