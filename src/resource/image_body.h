/* Making and destroying the Vulkan objects of an image. */
#ifndef STW_RESOURCE_IMAGE_BODY_H
#define STW_RESOURCE_IMAGE_BODY_H

#include "resource/image_desc.h"

/* A whole body, with memory and a name as the recipe says, which will rest in `state`. It is in no
 * layout yet: its first transfer must take all of it from undefined to rest. It ends with
 * stw_backing_retire. On failure nothing is left. */
stow_result stw_body_create(stow_context *context, const stw_image_recipe *recipe,
                            stow_image_state state, stw_image_body **made);

/* The same for a move: a body like the image's own, bound to `place`, which it does not own. NULL
 * on failure. The image is locked. */
stw_image_body *stw_body_create_at(stow_context *context, const stw_image *image,
                                   const stow_allocation_info *place);

/* A body with a VkImage that has no memory, and will not own any. On failure nothing is left. */
stow_result stw_body_create_unbound(stow_context *context, const stw_image_recipe *recipe,
                                    const stw_lease *lease, stw_image_body **made);
/* Gives a body whose image is bound its default views and its name. */
stow_result stw_body_finish(stow_context *context, const stow_image_desc *desc, const char *name,
                            stw_image_body *body);

#endif
