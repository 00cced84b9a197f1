/* Checks by bytes read back, for any device whose context has its queue. */
#ifndef TESTS_RESOURCE_CONTENTS_H
#define TESTS_RESOURCE_CONTENTS_H

#include "support/fixture.h"

#define BUFFER(...) (&(stow_buffer_desc){__VA_ARGS__})
#define IMAGE(...) (&(stow_image_desc){__VA_ARGS__})
#define VIEW(...) (&(stow_view_desc){__VA_ARGS__})

stow_image make_image(const stow_image_desc *desc);
VkImageView view_of(stow_image image, const stow_view_desc *desc);

void check_buffers_and_slices(void);
/* Block-compressed ones and arrays of cubes need features. */
void check_textures_of_every_kind(bool compressed, bool cube_arrays);
void check_mips_are_filtered_in_linear_light(void);
void check_targets_and_resizing(void);

#endif
