/* The ways in which a program can load a world's textures, each with a view, behind one interface.
 */
#ifndef BENCH_LOADER_H
#define BENCH_LOADER_H

#include "world.h"

#include <stowage/stats.h>

typedef enum bench_way {
    BENCH_BY_STOWAGE,
    /* As on a device without host image copies. */
    BENCH_BY_STOWAGE_STAGED,
    /* A staging buffer and two barriers each, and a submit and wait per BENCH_VMA_BATCH. */
    BENCH_BY_VMA,
    /* Nothing but the driver's calls and one memcpy: images side by side in blocks that are never
     * reused, and for each thread a ring of its own, with two barriers and a submit a quarter. */
    BENCH_BY_BARE_CALLS,
    /* The same with a VkDeviceMemory for each texture. */
    BENCH_BY_ALLOCATION_EACH,
    BENCH_WAYS
} bench_way;

extern const char *const bench_way_names[BENCH_WAYS];

#define BENCH_VMA_BATCH 500U
#define BENCH_RING_SIZE STOW_MIB(32)

typedef struct bench_loader bench_loader;

bench_loader *bench_loader_create(const bench_world *world, bench_way way, uint32_t threads);
/* Destroys the textures that are left. */
void bench_loader_destroy(bench_loader *loader);

/* Loads the first `count` textures, and returns the milliseconds until the GPU has finished. */
double bench_load(bench_loader *loader, uint32_t count);
/* How long the GPU worked on the latest load, by timestamps. Zero for Stowage. */
double bench_loader_gpu_ms(bench_loader *loader);
/* Frees a texture, if it is loaded, without deferring. */
void bench_loader_drop(bench_loader *loader, uint32_t texture);
void bench_loader_check(const bench_loader *loader);
/* What VMA holds and has live, in the memory type of the first texture. */
stow_usage bench_loader_vma_usage(const bench_loader *loader);

#endif
