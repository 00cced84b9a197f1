/* An endless river valley with towns, and the flight along it. All of it is pure functions. */
#ifndef TOOLS_DEMO_LANDSCAPE_H
#define TOOLS_DEMO_LANDSCAPE_H

#include "demo/vector.h"

#include <stdint.h>

/* The side of a region. */
#define REGION_SIZE 96.0F
/* The water is at height zero. */
#define QUAY_HEIGHT 2.2F

/* From 0 to 1, and the same for the same arguments. */
float chance_at(int32_t x, int32_t y, uint32_t seed);
/* The next of a sequence of those. */
float chance(uint32_t *state);
float chance_between(uint32_t *state, float low, float high);
/* Smooth, from 0 to 1. It repeats after `period`, a power of two, unless that is zero. */
float noise(float x, float y, uint32_t period, uint32_t seed);

/* A line across the valley. */
typedef struct crossing {
    float z;
    float river_x;
    float half_width;
    /* From the nearest town's bridge. */
    float past_bridge;
} crossing;

crossing crossing_at(float z);
/* The distance from the water's edge, which is negative in the river. */
float inland(const crossing *line, float x);
float ground_height(const crossing *line, float x);
/* These are positive inside, and grow towards the middle. */
float town_depth(const crossing *line, float x);
float forest_depth(const crossing *line, float x);

typedef struct demo_camera {
    vec3 eye;
    vec3 forward;
} demo_camera;

demo_camera camera_at(uint32_t frame);

#endif
