/* KTX2 files of Basis Universal: the format that each becomes, and the caller's transcoder. */
#ifndef STW_TEXTURE_FILES_BASIS_H
#define STW_TEXTURE_FILES_BASIS_H

#include "load.h"

typedef enum stw_basis_codec {
    STW_BASIS_NONE,
    STW_BASIS_ETC1S,
    STW_BASIS_UASTC,
    STW_BASIS_UASTC_HDR_4X4,
    STW_BASIS_UASTC_HDR_6X6
} stw_basis_codec;

typedef struct stw_basis {
    stw_basis_codec codec;
    bool has_alpha;
    bool srgb;
} stw_basis;

/* The best format that the device samples, for a file whose shape has been read. */
VkFormat stw_basis_choose_format(const stw_texture_load *load, const stw_basis *basis);

/* Allocates the data of a checked shape and has the callback fill it in. Without a callback, the
 * refusal names the format that it would be asked for. */
stow_result stw_basis_transcode(stw_texture_load *load, const stw_basis *basis);

#endif
