/* Each worker's acceleration structures. */
#ifndef TESTS_SOAK_ACCELS_H
#define TESTS_SOAK_ACCELS_H

#include "soak/frames.h"

enum {
    MOST_ACCELS = 24
};

typedef struct soak_accel {
    stow_accel id;
    uint32_t triangles;
    bool updatable;
    /* What the simulated device's trace of it gives. */
    uint64_t sum;
} soak_accel;

/* The simulated device writes `seen` if the frame is submitted. */
typedef struct soak_trace {
    uint64_t frame;
    uint64_t expected;
    uint64_t seen;
} soak_trace;

typedef struct soak_scene {
    stow_accel top;
    /* It changes only when the moved callback sets `has_grown`. */
    VkAccelerationStructureKHR handle;
    stw_atomic_u32 has_grown;
    soak_accel accels[MOST_ACCELS];
    /* The top level has all of them as they are now, and all are ready. */
    bool is_shown;
    soak_trace trace;
} soak_scene;

#endif
