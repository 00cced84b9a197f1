/* The calls that section `calls` times, and the scene that they act on. */
#ifndef BENCH_CALLS_H
#define BENCH_CALLS_H

#include <stowage/stowage.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a scene has many of. */
typedef struct bench_things {
    stow_allocation allocation;
    /* In host-visible memory. */
    stow_buffer mapped;
    stow_buffer slice;
    stow_buffer buffer;
    stow_image texture;
    stow_image target;
    stow_mesh mesh;
    stow_range_id range;
} bench_things;

typedef struct bench_call_scene {
    stow_context *context;
    stow_frame frame;
    stow_geometry_arena arena;
    stow_ranges *ranges;
    /* For a second end of a copy. */
    bench_things spare;
    /* A number that rises with each frame. */
    uint32_t round;
} bench_call_scene;

typedef struct bench_call {
    const char *name;
    /* Makes the call on one of the things, and leaves them all live. Failure ends the program. */
    void (*make)(bench_call_scene *scene, bench_things *things);
    stow_features needs;
} bench_call;

/* It ends with a NULL name. */
extern const bench_call bench_calls[];

void bench_things_create(bench_call_scene *scene, bench_things *things);
void bench_things_destroy(bench_call_scene *scene, const bench_things *things);

/* Replaces a slice through stowage.hpp's owner. */
stow_result bench_replace_by_owner(stow_context *context, const stow_buffer_desc *desc,
                                   stow_buffer *slice);

/* The same kind of list for VMA's functions, which is compiled against both libraries. */
typedef struct bench_vma_timing {
    const char *name;
    double ns;
} bench_vma_timing;

enum {
    BENCH_VMA_CALLS = 9
};

void bench_time_vma(const stow_desc *desc, uint32_t live, bench_vma_timing *timings);
void bench_time_drop_in(const stow_desc *desc, uint32_t live, bench_vma_timing *timings);

#ifdef __cplusplus
}
#endif
#endif
