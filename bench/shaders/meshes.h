/* What meshes.comp reads, as the host lays it out. */
#ifndef BENCH_SHADERS_MESHES_H
#define BENCH_SHADERS_MESHES_H

#include <vulkan/vulkan_core.h>

typedef struct listed_mesh {
    VkDeviceAddress address;
    uint32_t index;
    uint32_t word_count;
    uint32_t seed;
    uint32_t unused;
} listed_mesh;

typedef struct check_constants {
    VkDeviceAddress table;
    VkDeviceAddress list;
    VkDeviceAddress right_counts;
    uint32_t first_word;
    uint32_t word_step;
} check_constants;

#endif
