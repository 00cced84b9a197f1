/* Images in the bindless table: their own indices, those of their views, and placeholders. */
#ifndef STW_RESOURCE_BINDLESS_H
#define STW_RESOURCE_BINDLESS_H

#include "resource/state.h"

/* The image is locked for these four. Gives it an index if it has none. */
stow_result stw_bindless_enter(stow_context *context, stw_image *image);
/* Follows a change of the layout in which shaders sample it. */
void stw_bindless_update(stow_context *context, const stw_image *image);
/* Gives the body that is about to replace the image's each view that has an index. That can fail,
 * and changes nothing else. The second then points the entries to it, once it is the image's. */
stow_result stw_bindless_prepare(stow_context *context, const stw_image *image,
                                 stw_image_body *successor);
void stw_bindless_follow(stow_context *context, const stw_image *image, stw_image_body *old);

/* Has a new texture's index, which nobody has been given yet, show the placeholder. Unless it was
 * made `with_data`, that lasts until stow_bindless_end_placeholder. */
stow_result stw_bindless_show_placeholder(stow_context *context, stow_image texture,
                                          stow_image placeholder, bool with_data);

/* Ends a locked image's id. Its indices last as long as its body. */
void stw_bindless_end_image(stow_context *context, stw_image *image);
/* Frees the indices of a body that no frame in flight can use. */
void stw_bindless_leave(stow_context *context, stw_image_body *body);

#endif
