/* Busy-region's world as real textures. */
#ifndef BENCH_TEXTURE_LIST_H
#define BENCH_TEXTURE_LIST_H

#include "bench.h"

typedef struct bench_texture {
    VkFormat format;
    uint32_t width;
    uint32_t height;
    uint32_t mips;
    /* What the H200's driver requires for it. */
    uint64_t size;
} bench_texture;

/* BENCH_LIVE textures: for each of the trace's first sizes, a shape that takes as much on an H200,
 * or the nearest. They are BC7, BC1 and RGBA8, or all RGBA8. Release them with free. */
bench_texture *bench_texture_list(const bench_input *input, bool compressed);

/* For a sampled image that can be uploaded to. */
VkImageCreateInfo bench_texture_image_info(const bench_texture *texture);

#endif
