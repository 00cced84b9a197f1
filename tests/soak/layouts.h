/* The layouts that images are in, which for its own images only the caller knows. */
#ifndef TESTS_SOAK_LAYOUTS_H
#define TESTS_SOAK_LAYOUTS_H

#include "soak/patch.h"

/* One that every image of the soak's can be in. */
VkImageLayout some_layout(void);
bool shaders_read(VkImageLayout layout);

/* Undefined where the patch has more than one. */
VkImageLayout layout_of(const item *subject, const patch *part);
/* Follows the call that makes the change. */
void note_layout(item *subject, const patch *part, VkImageLayout layout);

/* For a transfer that replaces the patch's bytes. The caller's own image may end in another layout,
 * have its old contents discarded, and come back from the side queue on the way. */
stow_image_region region_to_write(const item *subject, const patch *part);
/* Follows its success. */
void note_written(item *subject, const patch *part, const stow_image_region *region);

/* The state of an image that is the side queue's. */
stow_image_state on_the_side(VkImageLayout layout);

#endif
