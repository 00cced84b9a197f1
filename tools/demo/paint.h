/* Generated textures. Each can be painted at any size, so a mip needs no larger one. */
#ifndef TOOLS_DEMO_PAINT_H
#define TOOLS_DEMO_PAINT_H

#include "demo/vector.h"

#include <stddef.h>
#include <stdint.h>

typedef enum demo_pattern {
    PATTERN_GROUND,
    /* Four bays wide. Alpha falls where a window is lit. */
    PATTERN_FACADE,
    PATTERN_ROOF,
    PATTERN_STONE,
    /* A clump, cut out by its alpha. */
    PATTERN_LEAVES,
    PATTERN_CLOTH,
    /* Three unrelated noises, for shaders. */
    PATTERN_NOISE
} demo_pattern;

typedef struct demo_recipe {
    demo_pattern pattern;
    /* Of the largest mip; powers of two. */
    uint32_t width;
    uint32_t height;
    uint32_t seed;
    /* In sRGB. */
    vec3 color;
    /* The ground's corner. */
    vec3 origin;
    uint32_t floors;
} demo_recipe;

/* RGBA8 mips, packed, from the C heap. */
typedef struct demo_painting {
    uint8_t *texels;
    size_t size;
} demo_painting;

/* Paints `first_mip`, and averages the others from it. */
demo_painting paint(const demo_recipe *recipe, uint32_t first_mip, uint32_t mip_count);

#endif
