/* Writing a new texture from the host, with no staging and no GPU work.
 *
 * An image needs a usage for that, and a driver may allow other memory types with it than without.
 * So such a texture's memory is chosen from both kinds, and its usage follows from where it lands.
 */
#ifndef STW_RESOURCE_HOST_COPY_H
#define STW_RESOURCE_HOST_COPY_H

#include "resource/state.h"

/* Leaves the module's `host_copy` zero without the feature, and where textures would have to leave
 * their best heap for it. */
stow_result stw_host_copy_init(stow_context *context);

/* Whether an image of this resolved description should get the usage. */
bool stw_suits_host_copy(const stow_context *context, const stow_image_desc *desc);

/* stw_fill_image for a body that nothing has used yet, by the host where that is better. */
stow_result stw_write_new_mips(stow_context *context, stw_image_body *body, uint32_t mip_count,
                               const stow_upload_desc *desc, bool mips_follow);

#endif
