/* Thousands of small uploads and readbacks, beside what an engine writes by hand: one large buffer
 * with a locked virtual block, lasting staging, and one copy command with many regions. */
#include "device.h"

#include "base/clock.h"

#include <stdlib.h>
#include <stowage/resource.h>

enum {
    RUNS = 5,
    /* Lists and staging take a few runs to reach their size. */
    WARM_UPS = 3,
    MOST_ITEMS = 50000,
    SMALLEST_SLICE = 96,
    LARGEST_SLICE = 2048,
    /* Pieces lie at distinct random multiples of their size in the buffer. */
    PIECE = 64,
    READ_SIZE = 16,
    ATLAS_SIDE = 2048,
    PATCH_SIDE = 16,
    PATCH_ROW = PATCH_SIDE * 4,
    PATCH_SIZE = PATCH_SIDE * PATCH_ROW,
    /* Of slices, every one of this many is checked. */
    CHECK_STEP = 97
};

#define SCATTERED_SIZE BENCH_READBACK_SIZE
#define POOL_SIZE STOW_MIB(64)

typedef enum work_kind {
    SLICES,
    UPLOADS,
    ONE_CALL,
    PATCHES,
    READBACKS
} work_kind;

typedef struct row {
    const char *name;
    work_kind kind;
    uint32_t count;
    uint32_t threads;
    VkImageUsageFlags usage;
    double target;
} row;

static const row rows[] = {
    {"slices with data, 1 thread", SLICES, 40000, 1, 0, 8},
    {"slices with data, 8 threads", SLICES, 40000, 8, 0, 20},
    {"scattered uploads of 64 B", UPLOADS, 50000, 1, 0, 40},
    {"the same in one call", ONE_CALL, 50000, 1, 0, 100},
    {"atlas patches of 16 x 16", PATCHES, 8000, 1, 0, 1},
    {"the same, storage image", PATCHES, 8000, 1, VK_IMAGE_USAGE_STORAGE_BIT, 8},
    {"readbacks of 16 B", READBACKS, 4000, 1, 0, 10},
};

/* One slice, piece, patch or readback. */
typedef struct item {
    uint32_t size;
    /* A piece's offset, or a patch's cell. */
    uint32_t place;
    const char *data;
    stow_buffer slice;
    stow_readback readback;
    VmaVirtualAllocation range;
    VkDeviceSize offset;
} item;

typedef struct job {
    bench_device *device;
    row row;
    item *items;
    /* What the readbacks gave. */
    char *read;

    stow_context *context;
    stow_buffer buffer;
    stow_image atlas;
    stow_buffer_piece *pieces;

    VmaAllocator vma;
    VkBuffer their_buffer;
    VmaAllocation their_memory;
    VkImage their_atlas;
    VmaAllocation their_atlas_memory;
    bench_buffer staging;
    bench_commands commands;
    /* Guards the four below. */
    stw_mutex lock;
    VmaVirtualBlock block;
    VkDeviceSize staged;
    uint32_t copy_count;
    VkBufferCopy *copies;
    VkBufferImageCopy *patches;
} job;

static VkOffset3D corner_of(const item *patch)
{
    const uint32_t across = ATLAS_SIDE / PATCH_SIDE;
    return (VkOffset3D){(int32_t)(patch->place % across * PATCH_SIDE),
                        (int32_t)(patch->place / across * PATCH_SIDE), 0};
}

static void call_stowage(void *user, uint32_t thread)
{
    job *work = user;
    const uint32_t share = work->row.count / work->row.threads;
    for (uint32_t at = thread * share; at < (thread + 1) * share; at++) {
        item *one = &work->items[at];
        const stow_buffer_region region = {work->buffer, VK_NULL_HANDLE, one->place, one->size};
        const stow_upload_desc upload = {.data = one->data, .size = one->size};
        if (work->row.kind == SLICES)
            bench_stow(stow_slice_create(work->context,
                                         &(stow_buffer_desc){.size = one->size, .data = one->data},
                                         &one->slice));
        else if (work->row.kind == UPLOADS)
            bench_stow(stow_upload_buffer(work->context, &region, &upload, NULL));
        else if (work->row.kind == ONE_CALL)
            work->pieces[at] = (stow_buffer_piece){one->place, one->data, one->size};
        else if (work->row.kind == READBACKS)
            bench_stow(stow_readback_buffer(work->context, &region, &one->readback));
        else
            bench_stow(
                stow_upload_image(work->context,
                                  &(stow_image_region){.image = work->atlas,
                                                       .offset = corner_of(one),
                                                       .extent = {PATCH_SIDE, PATCH_SIDE, 1}},
                                  &upload, NULL));
    }
    if (work->row.kind == ONE_CALL)
        bench_stow(stow_upload_pieces(work->context, &(stow_buffer_region){.buffer = work->buffer},
                                      work->pieces, share, 0, NULL));
}

static void finish_stowage(job *work)
{
    bench_context_finish(work->context);
    for (size_t at = 0; work->row.kind == READBACKS && at < work->row.count; at++) {
        const void *data;
        size_t size;
        bench_stow(stow_readback_get_data(work->context, work->items[at].readback, &data, &size));
        memcpy(work->read + at * READ_SIZE, data, size);
        bench_stow(stow_readback_release(work->context, work->items[at].readback));
    }
}

static void call_by_hand(void *user, uint32_t thread)
{
    job *work = user;
    const work_kind kind = work->row.kind;
    const uint32_t share = work->row.count / work->row.threads;
    for (uint32_t at = thread * share; at < (thread + 1) * share; at++) {
        item *one = &work->items[at];
        one->offset = one->place;
        if (kind == SLICES) {
            const VmaVirtualAllocationCreateInfo info = {.size = one->size, .alignment = 16};
            stw_mutex_lock(&work->lock);
            bench_vk(vmaVirtualAllocate(work->block, &info, &one->range, &one->offset));
        }
        const VkDeviceSize staged = work->staged;
        work->staged += one->size;
        if (kind == PATCHES)
            work->patches[work->copy_count++] =
                (VkBufferImageCopy){.bufferOffset = staged,
                                    .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                    .imageOffset = corner_of(one),
                                    .imageExtent = {PATCH_SIDE, PATCH_SIDE, 1}};
        else if (kind == READBACKS)
            work->copies[work->copy_count++] = (VkBufferCopy){one->offset, staged, one->size};
        else
            work->copies[work->copy_count++] = (VkBufferCopy){staged, one->offset, one->size};
        if (kind == SLICES)
            stw_mutex_unlock(&work->lock);
        if (kind != READBACKS)
            memcpy(work->staging.data + staged, one->data, one->size);
    }
}

static void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from,
                          VkImageLayout to)
{
    const VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT,
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
}

/* The hand-written side's atlas rests where it can be copied from. */
static void finish_by_hand(job *work)
{
    const VkImageLayout resting = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    const VkImageLayout writing = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    VkCommandBuffer commands = bench_commands_begin(work->device, &work->commands);
    if (work->row.kind == PATCHES) {
        change_layout(commands, work->their_atlas, resting, writing);
        vkCmdCopyBufferToImage(commands, work->staging.handle, work->their_atlas, writing,
                               work->copy_count, work->patches);
        change_layout(commands, work->their_atlas, writing, resting);
    } else if (work->row.kind == READBACKS) {
        vkCmdCopyBuffer(commands, work->their_buffer, work->device->readback.handle,
                        work->copy_count, work->copies);
    } else {
        vkCmdCopyBuffer(commands, work->staging.handle, work->their_buffer, work->copy_count,
                        work->copies);
    }
    bench_full_barrier(commands);
    bench_commands_submit(work->device, &work->commands);
    bench_commands_wait(work->device, &work->commands);
    if (work->row.kind == READBACKS)
        memcpy(work->read, work->device->readback.data, (size_t)work->staged);
    work->staged = work->copy_count = 0;
}

static void expect(const job *work, const char *found, const char *expected, size_t size)
{
    if (memcmp(found, expected, size) != 0)
        bench_fail("%s: wrong bytes", work->row.name);
}

static void check_atlas(const job *work, bool ours)
{
    stow_readback readback = {0};
    const void *texels;
    if (ours) {
        bench_stow(stow_readback_image(work->context, &(stow_image_region){.image = work->atlas},
                                       &readback));
        bench_context_finish(work->context);
        bench_stow(stow_readback_get_data(work->context, readback, &texels, &(size_t){0}));
    } else {
        const VkBufferImageCopy all = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                                       .imageExtent = {ATLAS_SIDE, ATLAS_SIDE, 1}};
        vkCmdCopyImageToBuffer(bench_commands_begin(work->device, &work->device->commands),
                               work->their_atlas, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
                               work->device->readback.handle, 1, &all);
        texels = bench_finish_reading(work->device);
    }
    for (const item *one = work->items; one < work->items + work->row.count; one++) {
        const VkOffset3D corner = corner_of(one);
        for (size_t y = 0; y < PATCH_SIDE; y++)
            expect(work,
                   (const char *)texels +
                       (((size_t)corner.y + y) * ATLAS_SIDE + (size_t)corner.x) * 4,
                   one->data + y * PATCH_ROW, PATCH_ROW);
    }
    bench_stow(stow_readback_release(work->context, readback));
}

/* Also ends the slices. */
static void check_slices(const job *work, bool ours)
{
    for (uint32_t at = 0; at < work->row.count; at++) {
        const item *one = &work->items[at];
        stow_buffer_info info = {.descriptor = {work->their_buffer, one->offset, one->size}};
        if (ours && at % CHECK_STEP == 0)
            bench_stow(stow_buffer_get_info(work->context, one->slice, &info));
        if (at % CHECK_STEP == 0)
            expect(work,
                   bench_read_buffer(work->device, info.descriptor.buffer, info.descriptor.offset,
                                     one->size),
                   one->data, one->size);
        if (ours)
            bench_stow(stow_buffer_destroy(work->context, one->slice));
        else
            vmaVirtualFree(work->block, one->range);
    }
}

static void check_buffer(const job *work, bool ours)
{
    stow_buffer_info info = {.descriptor.buffer = work->their_buffer};
    if (ours)
        bench_stow(stow_buffer_get_info(work->context, work->buffer, &info));
    const char *held = bench_read_buffer(work->device, info.descriptor.buffer, 0, SCATTERED_SIZE);
    for (size_t at = 0; at < work->row.count; at++) {
        const item *one = &work->items[at];
        expect(work, held + one->place,
               work->row.kind == READBACKS ? work->read + at * READ_SIZE : one->data, one->size);
    }
}

/* Milliseconds in the calls, and from the first of them until the GPU is done. */
typedef struct timing {
    double calls;
    double all;
} timing;

static timing run_side(job *work, bool ours)
{
    const uint64_t start =
        bench_in_parallel(work->row.threads, ours ? call_stowage : call_by_hand, work);
    timing taken = {.calls = bench_ms_since(start)};
    (ours ? finish_stowage : finish_by_hand)(work);
    taken.all = bench_ms_since(start);
    if (work->row.kind == SLICES)
        check_slices(work, ours);
    else if (work->row.kind == PATCHES)
        check_atlas(work, ours);
    else
        check_buffer(work, ours);
    if (ours) {
        bench_context_finish(work->context);
        stow_collect(work->context);
    }
    return taken;
}

/* Gives the items new sizes, distinct places and data. */
static void draw_items(job *work, const char *noise, uint64_t *seed)
{
    const work_kind kind = work->row.kind;
    const uint32_t step = kind == PATCHES ? 1 : PIECE;
    const size_t cells = kind == PATCHES ? (size_t)ATLAS_SIDE * ATLAS_SIDE * 4 / PATCH_SIZE
                                         : (size_t)SCATTERED_SIZE / PIECE;
    bool *taken = bench_calloc(cells, sizeof *taken);
    noise += (size_t)PIECE * bench_random_below(seed, 1024);
    for (item *one = work->items; one < work->items + work->row.count; one++) {
        uint32_t cell = bench_random_below(seed, cells);
        while (taken[cell])
            cell = bench_random_below(seed, cells);
        taken[cell] = true;
        const uint32_t sizes[] = {
            [SLICES] =
                SMALLEST_SLICE + (bench_random_below(seed, LARGEST_SLICE - SMALLEST_SLICE) & ~3U),
            [UPLOADS] = PIECE,
            [ONE_CALL] = PIECE,
            [PATCHES] = PATCH_SIZE,
            [READBACKS] = READ_SIZE};
        *one = (item){.size = sizes[kind], .place = cell * step, .data = noise};
        noise += one->size;
    }
    free(taken);
}

/* Both sides' buffers start with noise, for the readbacks. */
static void open_job(job *work, const char *noise)
{
    bench_device *device = work->device;
    work->items = bench_calloc(MOST_ITEMS, sizeof *work->items);
    work->read = bench_calloc(MOST_ITEMS, READ_SIZE);
    work->pieces = bench_calloc(MOST_ITEMS, sizeof *work->pieces);
    work->copies = bench_calloc(MOST_ITEMS, sizeof *work->copies);
    work->patches = bench_calloc(MOST_ITEMS, sizeof *work->patches);
    const VkImageUsageFlags usage = work->row.usage | VK_IMAGE_USAGE_SAMPLED_BIT |
                                    VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                    VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    work->context = bench_context_create(device, NULL, NULL);
    bench_stow(stow_prepare(work->context, 0));
    bench_stow(stow_buffer_create(
        work->context, &(stow_buffer_desc){.size = SCATTERED_SIZE, .data = noise}, &work->buffer));
    bench_stow(stow_image_create(work->context,
                                 &(stow_image_desc){.format = VK_FORMAT_R8G8B8A8_UNORM,
                                                    .width = ATLAS_SIDE,
                                                    .height = ATLAS_SIDE,
                                                    .usage = usage},
                                 &work->atlas));

    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    const VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = POOL_SIZE,
                                       .usage = STOW_SLICE_USAGE};
    const VkImageCreateInfo image = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                     .imageType = VK_IMAGE_TYPE_2D,
                                     .format = VK_FORMAT_R8G8B8A8_UNORM,
                                     .extent = {ATLAS_SIDE, ATLAS_SIDE, 1},
                                     .mipLevels = 1,
                                     .arrayLayers = 1,
                                     .samples = VK_SAMPLE_COUNT_1_BIT,
                                     .usage = usage};
    work->vma = bench_vma_create(device);
    bench_vk(vmaCreateBuffer(work->vma, &buffer, &memory, &work->their_buffer, &work->their_memory,
                             NULL));
    bench_vk(vmaCreateImage(work->vma, &image, &memory, &work->their_atlas,
                            &work->their_atlas_memory, NULL));
    bench_vk(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = POOL_SIZE}, &work->block));
    work->staging = bench_staging_create(work->vma, POOL_SIZE);
    work->commands = bench_commands_create(device);
    stw_mutex_init(&work->lock);
    memcpy(work->staging.data, noise, SCATTERED_SIZE);
    VkCommandBuffer commands = bench_commands_begin(device, &work->commands);
    vkCmdCopyBuffer(commands, work->staging.handle, work->their_buffer, 1,
                    &(VkBufferCopy){.size = SCATTERED_SIZE});
    change_layout(commands, work->their_atlas, VK_IMAGE_LAYOUT_UNDEFINED,
                  VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
    bench_full_barrier(commands);
    bench_commands_submit(device, &work->commands);
    bench_commands_wait(device, &work->commands);
    bench_context_finish(work->context);
}

static void close_job(job *work)
{
    bench_stow(stow_buffer_destroy(work->context, work->buffer));
    bench_stow(stow_image_destroy(work->context, work->atlas));
    stow_destroy(work->context);
    stw_mutex_destroy(&work->lock);
    bench_commands_destroy(work->device, &work->commands);
    bench_buffer_destroy(work->vma, work->staging);
    vmaDestroyVirtualBlock(work->block);
    vmaDestroyImage(work->vma, work->their_atlas, work->their_atlas_memory);
    vmaDestroyBuffer(work->vma, work->their_buffer, work->their_memory);
    vmaDestroyAllocator(work->vma);
    free(work->items);
    free(work->read);
    free(work->pieces);
    free(work->copies);
    free(work->patches);
}

/* How many times as fast as by hand. */
static double measure(bench_device *device, row what, const char *noise)
{
    job work = {.device = device, .row = what};
    work.row.count = what.count / device->divisor / what.threads * what.threads;
    open_job(&work, noise);
    double calls[WARM_UPS + RUNS];
    double ours[WARM_UPS + RUNS];
    double theirs[WARM_UPS + RUNS];
    uint64_t seed = 1;
    for (size_t run = 0; run < WARM_UPS + RUNS; run++) {
        draw_items(&work, noise, &seed);
        const timing taken = run_side(&work, true);
        calls[run] = taken.calls;
        ours[run] = taken.all;
        theirs[run] = run_side(&work, false).all;
    }
    close_job(&work);
    const double our_ms = bench_median(ours + WARM_UPS, RUNS);
    const double their_ms = bench_median(theirs + WARM_UPS, RUNS);
    printf("%6u %-28s %8.2f %9.2f %10.2f %9.2f\n", work.row.count, what.name, our_ms,
           bench_median(calls + WARM_UPS, RUNS), ours[0], their_ms);
    return their_ms / our_ms;
}

void bench_small_transfers(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    printf("Milliseconds from the first call until the GPU is done and readbacks are read: the "
           "median of %d runs\nafter %d of warm-up, on a prepared context. By hand is one buffer "
           "with a locked VMA virtual block,\nlasting staging, and one copy command.\n\n",
           RUNS, WARM_UPS);
    printf("%35s %8s %9s %10s %9s\n", "", "Stowage", "in calls", "first run", "by hand");
    char *noise = bench_noise(POOL_SIZE);
    double ratios[STW_COUNT_OF(rows)];
    for (size_t at = 0; at < STW_COUNT_OF(rows); at++)
        ratios[at] = measure(device, rows[at], noise);
    free(noise);
    putchar('\n');
    for (size_t at = 0; at < STW_COUNT_OF(rows); at++)
        bench_target(ratios[at] >= rows[at].target, "%s: %.1f x as fast as by hand, at least %.0f",
                     rows[at].name, ratios[at], rows[at].target);
    bench_device_close(device);
}
