#include "texture_list.h"

#include "base/bits.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SHAPES = 256
};

typedef struct shape_table {
    bench_texture items[MOST_SHAPES];
    size_t count;
} shape_table;

static VkFormat format_named(const char *row)
{
    if (strncmp(row, "BC7,", 4) == 0)
        return VK_FORMAT_BC7_UNORM_BLOCK;
    return strncmp(row, "BC1,", 4) == 0 ? VK_FORMAT_BC1_RGBA_UNORM_BLOCK : VK_FORMAT_R8G8B8A8_UNORM;
}

/* Rows start with format, width, height, mips and size. */
static void read_shapes(shape_table *table, bool compressed)
{
    table->count = 0;
    for (const char *row = strchr(bench_h200_images, '\n');
         row && row[1] && table->count < MOST_SHAPES; row = strchr(row + 1, '\n')) {
        bench_texture shape = {.format = format_named(row + 1)};
        char *comma = strchr(row, ',');
        shape.width = (uint32_t)strtoul(comma + 1, &comma, 10);
        shape.height = (uint32_t)strtoul(comma + 1, &comma, 10);
        shape.mips = (uint32_t)strtoul(comma + 1, &comma, 10);
        shape.size = strtoull(comma + 1, NULL, 10);
        if (compressed || shape.format == VK_FORMAT_R8G8B8A8_UNORM)
            table->items[table->count++] = shape;
    }
}

/* Any of the nearest, with equal chances. */
static bench_texture nearest_shape(const shape_table *table, uint64_t size, uint64_t *seed)
{
    bench_texture chosen = {0};
    uint64_t nearest = UINT64_MAX;
    size_t ties = 0;
    for (const bench_texture *shape = table->items; shape < table->items + table->count; shape++) {
        const uint64_t distance = stw_max(shape->size, size) - stw_min(shape->size, size);
        if (distance < nearest) {
            nearest = distance;
            ties = 0;
        }
        if (distance == nearest && bench_random_below(seed, ++ties) == 0)
            chosen = *shape;
    }
    return chosen;
}

bench_texture *bench_texture_list(const bench_input *input, bool compressed)
{
    shape_table table;
    read_shapes(&table, compressed);
    bench_request *requests = bench_busy_region(input);
    bench_texture *textures = bench_calloc(BENCH_LIVE, sizeof *textures);
    uint64_t seed = 1;
    for (size_t at = 0; at < BENCH_LIVE; at++)
        textures[at] = nearest_shape(&table, requests[at].size, &seed);
    free(requests);
    return textures;
}

VkImageCreateInfo bench_texture_image_info(const bench_texture *texture)
{
    return (VkImageCreateInfo){.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                               .imageType = VK_IMAGE_TYPE_2D,
                               .format = texture->format,
                               .extent = {texture->width, texture->height, 1},
                               .mipLevels = texture->mips,
                               .arrayLayers = 1,
                               .samples = VK_SAMPLE_COUNT_1_BIT,
                               .tiling = VK_IMAGE_TILING_OPTIMAL,
                               .usage =
                                   VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT};
}
