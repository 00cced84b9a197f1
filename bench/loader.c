#include "loader.h"

#include "base/bits.h"

#include <stdlib.h>

enum {
    QUARTERS = 4,
    /* Suits every format. */
    STAGING_ALIGNMENT = 16,
    /* Threads take this many textures at a time. */
    HANDFUL = 16,
    MOST_STAMPS = 4096
};

#define QUARTER_SIZE (BENCH_RING_SIZE / QUARTERS)
#define BLOCK_SIZE STOW_MIB(32)

const char *const bench_way_names[BENCH_WAYS] = {"Stowage", "All staged", "VMA", "Bare calls",
                                                 "One allocation each"};

/* A texture that Stowage did not make. */
typedef struct peer_texture {
    VkImageView view;
    VmaAllocation allocation;
    VkDeviceMemory own_memory;
} peer_texture;

typedef struct waiting_upload {
    uint32_t texture;
    /* With VMA, its own staging; otherwise where it lies in the ring. */
    bench_buffer staging;
    VkDeviceSize offset;
} waiting_upload;

/* One thread's state. */
typedef struct worker {
    bench_commands commands[QUARTERS];
    waiting_upload *waiting;
    VkImageMemoryBarrier *barriers;
    uint32_t waiting_count;
    bench_buffer ring;
    uint32_t quarter;
    VkDeviceSize quarter_used;
    STW_ARRAY(VkDeviceMemory) blocks;
    VkDeviceSize block_used;
    char gap[STW_CACHE_LINE];
} worker;

struct bench_loader {
    const bench_world *world;
    VkDevice device;
    bench_way way;
    uint32_t threads;
    stow_context *context;
    stow_image *ours;
    VmaAllocator vma;
    VkImage *images;
    peer_texture *peers;
    worker *workers;
    uint32_t count;
    stw_atomic_u32 next;
    /* A pair for each submit of the latest load. */
    VkQueryPool stamps;
    stw_atomic_u32 stamp_count;
};

bench_loader *bench_loader_create(const bench_world *world, bench_way way, uint32_t threads)
{
    bench_loader *loader = bench_calloc(1, sizeof *loader);
    loader->world = world;
    loader->device = world->device->gpu->device;
    loader->way = way;
    loader->threads = threads;
    if (way < BENCH_BY_VMA) {
        stow_desc desc = bench_context_desc(world->device);
        if (way == BENCH_BY_STOWAGE_STAGED)
            desc.features &= ~(stow_features)STOW_FEATURE_HOST_IMAGE_COPY;
        bench_stow(stow_create(&desc, &loader->context));
        loader->ours = bench_calloc(world->count, sizeof *loader->ours);
        return loader;
    }
    loader->vma = bench_vma_create(world->device);
    const VkQueryPoolCreateInfo stamps = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                          .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                          .queryCount = MOST_STAMPS};
    bench_vk(vkCreateQueryPool(loader->device, &stamps, NULL, &loader->stamps));
    loader->images = bench_calloc(world->count, sizeof *loader->images);
    loader->peers = bench_calloc(world->count, sizeof *loader->peers);
    loader->workers = bench_calloc(threads, sizeof *loader->workers);
    for (worker *self = loader->workers; self < loader->workers + threads; self++) {
        for (size_t at = 0; at < QUARTERS; at++)
            self->commands[at] = bench_commands_create(world->device);
        self->waiting = bench_calloc(world->count, sizeof *self->waiting);
        self->barriers = bench_calloc(world->count, sizeof *self->barriers);
        if (way != BENCH_BY_VMA)
            self->ring = bench_staging_create(loader->vma, BENCH_RING_SIZE);
    }
    return loader;
}

void bench_loader_destroy(bench_loader *loader)
{
    for (uint32_t at = 0; at < loader->world->count; at++)
        bench_loader_drop(loader, at);
    stow_destroy(loader->context);
    for (uint32_t thread = 0; loader->workers && thread < loader->threads; thread++) {
        worker *self = &loader->workers[thread];
        for (size_t at = 0; at < QUARTERS; at++)
            bench_commands_destroy(loader->world->device, &self->commands[at]);
        for (size_t at = 0; at < self->blocks.count; at++)
            vkFreeMemory(loader->device, self->blocks.items[at], NULL);
        stw_array_release(&bench_host, &self->blocks);
        bench_buffer_destroy(loader->vma, self->ring);
        free(self->waiting);
        free(self->barriers);
    }
    vkDestroyQueryPool(loader->device, loader->stamps, NULL);
    vmaDestroyAllocator(loader->vma);
    free(loader->workers);
    free(loader->peers);
    free(loader->images);
    free(loader->ours);
    free(loader);
}

static VkDeviceMemory allocate_memory(const bench_loader *loader, VkDeviceSize size, uint32_t types)
{
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .allocationSize = size};
    const VmaAllocationCreateInfo local = {.requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
    bench_vk(vmaFindMemoryTypeIndex(loader->vma, types, &local, &info.memoryTypeIndex));
    VkDeviceMemory memory;
    bench_vk(vkAllocateMemory(loader->device, &info, NULL, &memory));
    return memory;
}

static void place_by_hand(const bench_loader *loader, worker *self, VkImage image,
                          peer_texture *peer)
{
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(loader->device, image, &needs);
    if (loader->way == BENCH_BY_ALLOCATION_EACH) {
        peer->own_memory = allocate_memory(loader, needs.size, needs.memoryTypeBits);
        bench_vk(vkBindImageMemory(loader->device, image, peer->own_memory, 0));
        return;
    }
    VkDeviceSize offset = stw_round_up(self->block_used, needs.alignment);
    if (!self->blocks.count || offset + needs.size > BLOCK_SIZE) {
        VkDeviceMemory block = allocate_memory(loader, BLOCK_SIZE, needs.memoryTypeBits);
        if (!stw_array_push(&bench_host, &self->blocks, block))
            bench_fail("out of host memory");
        offset = 0;
    }
    self->block_used = offset + needs.size;
    bench_vk(vkBindImageMemory(loader->device, image, self->blocks.items[self->blocks.count - 1],
                               offset));
}

static void create_image(const bench_loader *loader, worker *self, uint32_t texture)
{
    VkImageCreateInfo info = bench_texture_image_info(&loader->world->textures[texture]);
    info.usage |= VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    VkImage *image = &loader->images[texture];
    peer_texture *peer = &loader->peers[texture];
    if (loader->way == BENCH_BY_VMA) {
        const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
        bench_vk(vmaCreateImage(loader->vma, &info, &memory, image, &peer->allocation, NULL));
    } else {
        bench_vk(vkCreateImage(loader->device, &info, NULL, image));
        place_by_hand(loader, self, *image, peer);
    }
    const VkImageViewCreateInfo view = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = *image,
        .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = info.format,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, info.mipLevels, 0, 1}};
    bench_vk(vkCreateImageView(loader->device, &view, NULL, &peer->view));
}

/* The uploads between one pair of barriers. */
static void record_uploads(const bench_loader *loader, worker *self, VkCommandBuffer commands,
                           const waiting_upload *uploads, uint32_t count)
{
    const VkImageLayout writing = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    for (uint32_t at = 0; at < count; at++)
        self->barriers[at] = bench_image_barrier(loader->images[uploads[at].texture],
                                                 VK_IMAGE_LAYOUT_UNDEFINED, writing);
    bench_record_barriers(commands, self->barriers, count);
    for (uint32_t at = 0; at < count; at++) {
        const bench_texture *shape = &loader->world->textures[uploads[at].texture];
        VkImage image = loader->images[uploads[at].texture];
        VkBufferImageCopy copies[BENCH_MOST_MIPS];
        bench_mip_copies(shape, uploads[at].offset, copies);
        vkCmdCopyBufferToImage(commands, uploads[at].staging.handle, image, writing, shape->mips,
                               copies);
        self->barriers[at] =
            bench_image_barrier(image, writing, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);
    }
    bench_record_barriers(commands, self->barriers, count);
}

static void submit_waiting(bench_loader *loader, worker *self)
{
    if (!self->waiting_count)
        return;
    bench_device *device = loader->world->device;
    const bool by_vma = loader->way == BENCH_BY_VMA;
    VkCommandBuffer commands = bench_commands_begin(device, &self->commands[self->quarter]);
    const uint32_t stamp = stw_fetch_add(&loader->stamp_count, 2);
    if (stamp >= MOST_STAMPS)
        bench_fail("the textures need too many submits");
    vkCmdResetQueryPool(commands, loader->stamps, stamp, 2);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, loader->stamps, stamp);
    const uint32_t together = by_vma ? 1 : self->waiting_count;
    for (uint32_t at = 0; at < self->waiting_count; at += together)
        record_uploads(loader, self, commands, &self->waiting[at], together);
    vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, loader->stamps, stamp + 1);
    bench_commands_submit(device, &self->commands[self->quarter]);

    self->quarter = by_vma ? 0 : (self->quarter + 1) % QUARTERS;
    bench_commands_wait(device, &self->commands[self->quarter]);
    for (uint32_t at = 0; by_vma && at < self->waiting_count; at++)
        bench_buffer_destroy(loader->vma, self->waiting[at].staging);
    self->waiting_count = 0;
    self->quarter_used = 0;
}

static void load_by_hand(bench_loader *loader, worker *self, uint32_t texture)
{
    const bench_world *world = loader->world;
    const size_t size = bench_world_bytes(world, texture);
    const bool by_vma = loader->way == BENCH_BY_VMA;
    if (size > QUARTER_SIZE)
        bench_fail("texture %u is too large for the ring", texture);
    if (by_vma ? self->waiting_count == BENCH_VMA_BATCH : self->quarter_used + size > QUARTER_SIZE)
        submit_waiting(loader, self);
    create_image(loader, self, texture);
    waiting_upload *upload = &self->waiting[self->waiting_count++];
    upload->texture = texture;
    upload->staging = by_vma ? bench_staging_create(loader->vma, size) : self->ring;
    upload->offset = by_vma ? 0 : self->quarter * QUARTER_SIZE + self->quarter_used;
    self->quarter_used += stw_round_up(size, STAGING_ALIGNMENT);
    memcpy(upload->staging.data + upload->offset, world->texels + world->offsets[texture], size);
}

static void load_share(void *user, uint32_t thread)
{
    bench_loader *loader = user;
    for (uint32_t first; (first = stw_fetch_add(&loader->next, HANDFUL)) < loader->count;) {
        for (uint32_t at = first; at < first + HANDFUL && at < loader->count; at++) {
            if (loader->context)
                loader->ours[at] =
                    bench_world_create_texture(loader->world, loader->context, at, 0);
            else
                load_by_hand(loader, &loader->workers[thread], at);
        }
    }
    if (loader->context)
        return;
    worker *self = &loader->workers[thread];
    submit_waiting(loader, self);
    for (size_t at = 0; at < QUARTERS; at++)
        bench_commands_wait(loader->world->device, &self->commands[at]);
}

double bench_load(bench_loader *loader, uint32_t count)
{
    loader->count = count;
    stw_store(&loader->next, 0);
    stw_store(&loader->stamp_count, 0);
    const uint64_t start = bench_in_parallel(loader->threads, load_share, loader);
    if (loader->context)
        bench_context_finish(loader->context);
    return bench_ms_since(start);
}

double bench_loader_gpu_ms(bench_loader *loader)
{
    double total = 0;
    for (uint32_t stamp = 0; stamp < stw_load(&loader->stamp_count); stamp += 2)
        total += bench_ms_between_stamps(loader->world->device, loader->stamps, stamp);
    return total;
}

void bench_loader_drop(bench_loader *loader, uint32_t texture)
{
    if (loader->context) {
        bench_stow(stow_image_destroy(loader->context, loader->ours[texture]));
        loader->ours[texture] = (stow_image){0};
        stow_collect(loader->context);
        return;
    }
    peer_texture *peer = &loader->peers[texture];
    vkDestroyImageView(loader->device, peer->view, NULL);
    vmaDestroyImage(loader->vma, loader->images[texture], peer->allocation);
    if (peer->own_memory)
        vkFreeMemory(loader->device, peer->own_memory, NULL);
    *peer = (peer_texture){0};
    loader->images[texture] = VK_NULL_HANDLE;
}

void bench_loader_check(const bench_loader *loader)
{
    if (loader->context)
        bench_world_check_ours(loader->world, loader->context, loader->ours, 0);
    else
        bench_world_check(loader->world, loader->images, 0);
}

stow_usage bench_loader_vma_usage(const bench_loader *loader)
{
    VmaAllocationInfo first;
    vmaGetAllocationInfo(loader->vma, loader->peers[0].allocation, &first);
    VmaTotalStatistics all;
    vmaCalculateStatistics(loader->vma, &all);
    const VmaStatistics *type = &all.memoryType[first.memoryType].statistics;
    return (stow_usage){.held = type->blockBytes, .live = type->allocationBytes};
}
