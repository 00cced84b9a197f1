/* The GPU's time for a compute pass that samples some of a scene's textures. */
#ifndef BENCH_SAMPLING_H
#define BENCH_SAMPLING_H

#include "scene.h"

typedef struct bench_sampling {
    /* The median of several frames, by timestamps. */
    double gpu_ms;
    /* Of what the shader read. */
    uint64_t hash;
} bench_sampling;

/* It needs descriptor indexing and timestamps. */
bool bench_can_sample(const bench_device *device);
/* Samples every `stride`th texture, from the first. */
bench_sampling bench_sample(bench_scene *scene, uint32_t stride);

#endif
