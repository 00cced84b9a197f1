/* Busy-region's textures with texels, on the real device. */
#ifndef BENCH_WORLD_H
#define BENCH_WORLD_H

#include "device.h"
#include "texture_list.h"

#include <stowage/resource.h>

#define BENCH_MOST_MIPS 16U

typedef struct bench_world {
    bench_device *device;
    uint32_t count;
    bench_texture *textures;
    /* Each texture's mips lie packed at its offset; one more offset marks the end. */
    size_t *offsets;
    char *texels;
} bench_world;

/* Opens the device too. */
bench_world bench_world_open(const bench_input *input);
void bench_world_close(bench_world *world);

static inline size_t bench_world_bytes(const bench_world *world, uint32_t texture)
{
    return world->offsets[texture + 1] - world->offsets[texture];
}

/* One copy for each mip, between the image and packed texels at `offset`. Returns their end. */
VkDeviceSize bench_mip_copies(const bench_texture *texture, VkDeviceSize offset,
                              VkBufferImageCopy *copies);
/* A change of layout for all of an image, to or from use in transfers. */
VkImageMemoryBarrier bench_image_barrier(VkImage image, VkImageLayout from, VkImageLayout to);
void bench_record_barriers(VkCommandBuffer commands, const VkImageMemoryBarrier *barriers,
                           uint32_t count);

/* Reads back every mip of a sample of the textures, and fails unless they hold their texels.
 * `images` has a null for each one that is gone; the others may lack their top `dropped` mips. */
void bench_world_check(const bench_world *world, const VkImage *images, uint32_t dropped);
void bench_world_check_ours(const bench_world *world, stow_context *context,
                            const stow_image *images, uint32_t dropped);

stow_image bench_world_create_texture(const bench_world *world, stow_context *context,
                                      uint32_t texture, uint64_t group);

#endif
