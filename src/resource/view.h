#ifndef STW_RESOURCE_VIEW_H
#define STW_RESOURCE_VIEW_H

#include "resource/state.h"

enum {
    STW_CUBE_FACES = 6,
    /* With either, a view can show a volume's slices. */
    STW_SLICE_FLAGS =
        VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT | VK_IMAGE_CREATE_2D_VIEW_COMPATIBLE_BIT_EXT
};

static inline bool stw_is_cube(stow_image_kind kind)
{
    return kind == STOW_IMAGE_CUBE || kind == STOW_IMAGE_CUBE_ARRAY;
}

/* Makes `view` and `depth_view`, where the image's usage and format allow them. */
stow_result stw_create_default_views(stow_context *context, const stow_image_desc *desc,
                                     stw_image_body *body);

/* The image is locked for these two. The first gives a further view of its body, or of one that is
 * about to replace that, which the body then owns. */
stow_result stw_find_or_add_view(stow_context *context, const stw_image *image,
                                 stw_image_body *body, stow_view_desc desc, VkImageView *view);
VkDescriptorImageInfo stw_image_descriptor(const stw_image *image);

/* The image's list of its views' formats, or NULL; and what is wrong with that list, or NULL. */
const VkImageFormatListCreateInfo *stw_format_list_of(const stow_image_desc *image);
const char *stw_find_format_list_flaw(const stow_image_desc *image);

VkImageViewType stw_default_view_type(const stow_image_desc *image);
/* The image's usages that a view has. Its defaults need not be filled in. */
VkImageUsageFlags stw_usage_of_view(const stow_context *context, const stow_image_desc *image,
                                    const stow_view_desc *view);

/* What is wrong with a mapping, or NULL. Unless a swizzle is `allowed`, it must be the identity. */
const char *stw_find_swizzle_flaw(VkComponentMapping components, bool allowed);

/* The stw_option_bits that a view needs. Its layer count, kind and format are filled in. */
uint32_t stw_view_options(const stow_image_desc *image, const stow_view_desc *view);

/* Every usage but those that a format with these features cannot have. */
VkImageUsageFlags stw_usage_allowed_by(VkFormatFeatureFlags features);

#endif
