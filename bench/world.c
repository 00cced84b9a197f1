#include "world.h"

#include "base/bits.h"

#include <stdlib.h>
#include <stowage/format.h>

enum {
    /* A prime, so that the sample follows no pattern in the textures. */
    CHECK_EVERY = 23
};

bench_world bench_world_open(const bench_input *input)
{
    bench_world world = {.device = bench_device_open()};
    world.count = BENCH_LIVE / world.device->divisor;
    world.textures = bench_texture_list(input, world.device->gpu->features & GPU_BC_FORMATS);
    world.offsets = bench_calloc(world.count + 1, sizeof *world.offsets);
    VkBufferImageCopy copies[BENCH_MOST_MIPS];
    for (uint32_t at = 0; at < world.count; at++)
        world.offsets[at + 1] =
            (size_t)bench_mip_copies(&world.textures[at], world.offsets[at], copies);
    world.texels = bench_noise(world.offsets[world.count]);
    printf("%u textures with full mip chains and %.1f MiB of texels.\n", world.count,
           bench_mib(world.offsets[world.count]));
    return world;
}

void bench_world_close(bench_world *world)
{
    free(world->texels);
    free(world->offsets);
    free(world->textures);
    bench_device_close(world->device);
}

VkDeviceSize bench_mip_copies(const bench_texture *texture, VkDeviceSize offset,
                              VkBufferImageCopy *copies)
{
    for (uint32_t mip = 0; mip < texture->mips; mip++) {
        const VkExtent3D extent =
            stow_mip_extent((VkExtent3D){texture->width, texture->height, 1}, mip);
        copies[mip] =
            (VkBufferImageCopy){.bufferOffset = offset,
                                .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, mip, 0, 1},
                                .imageExtent = extent};
        offset += stow_format_region_size(texture->format, VK_IMAGE_ASPECT_COLOR_BIT, extent, 1);
    }
    return offset;
}

static VkAccessFlags access_in(VkImageLayout layout)
{
    switch (layout) {
    case VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL: return VK_ACCESS_TRANSFER_WRITE_BIT;
    case VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL: return VK_ACCESS_TRANSFER_READ_BIT;
    case VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL: return VK_ACCESS_SHADER_READ_BIT;
    default: return 0;
    }
}

static VkPipelineStageFlags stage_of(VkAccessFlags access)
{
    if (access == VK_ACCESS_SHADER_READ_BIT)
        return VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT;
    return access ? VK_PIPELINE_STAGE_TRANSFER_BIT : VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT;
}

VkImageMemoryBarrier bench_image_barrier(VkImage image, VkImageLayout from, VkImageLayout to)
{
    return (VkImageMemoryBarrier){
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = access_in(from),
        .dstAccessMask = access_in(to),
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0, 1}};
}

void bench_record_barriers(VkCommandBuffer commands, const VkImageMemoryBarrier *barriers,
                           uint32_t count)
{
    vkCmdPipelineBarrier(commands, stage_of(barriers->srcAccessMask),
                         stage_of(barriers->dstAccessMask), 0, 0, NULL, 0, NULL, count, barriers);
}

static void check_texture(const bench_world *world, uint32_t texture, VkImage image,
                          uint32_t dropped)
{
    bench_device *device = world->device;
    bench_texture shape = world->textures[texture];
    dropped = (uint32_t)stw_min(dropped, shape.mips - 1);
    shape.width = (uint32_t)stw_max(shape.width >> dropped, 1);
    shape.height = (uint32_t)stw_max(shape.height >> dropped, 1);
    shape.mips -= dropped;
    VkBufferImageCopy copies[BENCH_MOST_MIPS];
    const size_t size = (size_t)bench_mip_copies(&shape, 0, copies);
    if (size > BENCH_READBACK_SIZE)
        bench_fail("texture %u is too large to check", texture);

    const VkImageLayout resting = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    const VkImageLayout reading = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    const VkImageMemoryBarrier there = bench_image_barrier(image, resting, reading);
    const VkImageMemoryBarrier back = bench_image_barrier(image, reading, resting);
    VkCommandBuffer commands = bench_commands_begin(device, &device->commands);
    bench_record_barriers(commands, &there, 1);
    vkCmdCopyImageToBuffer(commands, image, reading, device->readback.handle, shape.mips, copies);
    bench_record_barriers(commands, &back, 1);
    const char *expected = world->texels + world->offsets[texture + 1] - size;
    if (memcmp(bench_finish_reading(device), expected, size) != 0)
        bench_fail("texture %u does not hold its texels", texture);
}

void bench_world_check(const bench_world *world, const VkImage *images, uint32_t dropped)
{
    /* From the end, since the last upload is the likeliest to be left out. */
    uint32_t seen = 0;
    for (uint32_t at = world->count; at-- > 0;)
        if (images[at] && seen++ % CHECK_EVERY == 0)
            check_texture(world, at, images[at], dropped);
    if (!seen)
        bench_fail("there is no texture to check");
}

void bench_world_check_ours(const bench_world *world, stow_context *context,
                            const stow_image *images, uint32_t dropped)
{
    VkImage *handles = bench_calloc(world->count, sizeof *handles);
    for (uint32_t at = 0; at < world->count; at++) {
        stow_image_info info = {0};
        if (images[at].id)
            bench_stow(stow_image_get_info(context, images[at], &info));
        handles[at] = info.handle;
    }
    bench_world_check(world, handles, dropped);
    free(handles);
}

stow_image bench_world_create_texture(const bench_world *world, stow_context *context,
                                      uint32_t texture, uint64_t group)
{
    const bench_texture *shape = &world->textures[texture];
    const stow_texture_desc desc = {.image = {.format = shape->format,
                                              .width = shape->width,
                                              .height = shape->height,
                                              .mip_count = shape->mips,
                                              .memory.group = group},
                                    .data = world->texels + world->offsets[texture],
                                    .size = bench_world_bytes(world, texture)};
    stow_image image;
    bench_stow(stow_texture_create(context, &desc, &image));
    return image;
}
