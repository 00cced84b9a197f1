/* The one way into stb_image. */
#ifndef STW_TEXTURE_FILES_STB_H
#define STW_TEXTURE_FILES_STB_H

#include "load.h"

/* Each value is the base-2 logarithm of the bytes in a sample. */
typedef enum stw_sample_type {
    STW_SAMPLE_8,
    STW_SAMPLE_16
} stw_sample_type;

/* A file whose structure has been checked, and what its header says. */
typedef struct stw_stb_job {
    const uint8_t *bytes;
    size_t size;
    uint32_t width;
    uint32_t height;
    /* How the texels are wanted. */
    stw_sample_type type;
    uint32_t channels;
} stw_stb_job;

/* `*texels` has the job's extent, and goes to stw_sized_release. */
stow_result stw_stb_decode(const stw_texture_load *load, const stw_stb_job *job, void **texels);

#endif
