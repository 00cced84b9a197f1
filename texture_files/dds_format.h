/* Turns the three ways in which DDS names a format into Vulkan's. */
#ifndef STW_TEXTURE_FILES_DDS_FORMAT_H
#define STW_TEXTURE_FILES_DDS_FORMAT_H

#include "load.h"
#include "masks.h"

/* With the signature, and without the DX10 extension. */
#define STW_DDS_HEADER_SIZE 128

/* Each sets the file's format, components and `premultiplied`. If the stored texels must be
 * widened to RGBA8, it also fills in `*masks`, which is otherwise left alone. */

/* `pixel_format` is the header's DDS_PIXELFORMAT. */
stow_result stw_dds_read_legacy_format(stw_texture_load *load, const uint8_t *pixel_format,
                                       stw_masks *masks);
/* `extension` is the DDS_HEADER_DXT10. */
stow_result stw_dds_read_dxgi_format(stw_texture_load *load, const uint8_t *extension,
                                     stw_masks *masks);

#endif
