/* A small push of per-frame data, beside the least that a program could do by itself. */
#include "device.h"

#include "base/bits.h"
#include "base/clock.h"

#include <stdlib.h>

enum {
    PUSH_SIZE = 64,
    PUSHES = 8192,
    WARM_UP_FRAMES = 16,
    FRAMES = 256,
    CHECK_EVERY = 16,
    /* Each frame's data starts this many pushes further on, up to a limit. */
    SHIFTS = 61
};

typedef enum side {
    WRITER,
    ONE_SHOT,
    INLINE_BUMP,
    VMA_LINEAR,
    SIDES
} side;

/* What a draw needs to know of its data. */
typedef struct place {
    VkBuffer buffer;
    uint32_t offset;
} place;

typedef struct rig {
    bench_device *device;
    stow_context *context;
    stow_binding binding;
    uint32_t alignment;
    /* For the peers: memory of the domain that frame heaps are in. */
    stow_allocation_info heap;
    VmaVirtualBlock block;
    const char *data;
    place *places;
} rig;

static void push_by_writer(const rig *with, stow_frame frame)
{
    const rig r = *with;
    stow_writer writer = stow_frame_writer(r.context, frame, r.binding);
    for (size_t at = 0; at < PUSHES; at++) {
        stow_push push;
        if (stow_writer_push(&writer, r.data + at * PUSH_SIZE, PUSH_SIZE, &push) != STOW_OK)
            bench_fail("Stowage refused a push");
        r.places[at] = (place){push.buffer, push.offset};
    }
}

static void push_one_shot(const rig *with, stow_frame frame)
{
    const rig r = *with;
    for (size_t at = 0; at < PUSHES; at++) {
        stow_push push;
        if (stow_frame_push(r.context, frame, r.binding, r.data + at * PUSH_SIZE, PUSH_SIZE,
                            &push) != STOW_OK)
            bench_fail("Stowage refused a push");
        r.places[at] = (place){push.buffer, push.offset};
    }
}

static void push_inline(const rig *with, stow_frame frame)
{
    (void)frame;
    const rig r = *with;
    uint32_t cursor = 0;
    for (size_t at = 0; at < PUSHES; at++) {
        const uint32_t offset = (cursor + r.alignment - 1) & (0U - r.alignment);
        cursor = offset + PUSH_SIZE;
        if (cursor > r.heap.size)
            bench_fail("the inline heap is full");
        memcpy((char *)r.heap.mapped + offset, r.data + at * PUSH_SIZE, PUSH_SIZE);
        r.places[at] = (place){r.heap.buffer, (uint32_t)r.heap.offset + offset};
    }
}

static void push_by_vma(const rig *with, stow_frame frame)
{
    (void)frame;
    const rig r = *with;
    vmaClearVirtualBlock(r.block);
    const VmaVirtualAllocationCreateInfo info = {.size = PUSH_SIZE, .alignment = r.alignment};
    for (size_t at = 0; at < PUSHES; at++) {
        VmaVirtualAllocation allocation;
        VkDeviceSize offset;
        if (vmaVirtualAllocate(r.block, &info, &allocation, &offset) != VK_SUCCESS)
            bench_fail("VMA refused a push");
        memcpy((char *)r.heap.mapped + offset, r.data + at * PUSH_SIZE, PUSH_SIZE);
        r.places[at] = (place){r.heap.buffer, (uint32_t)(r.heap.offset + offset)};
    }
}

static void check(const rig *r)
{
    bench_device *device = r->device;
    VkCommandBuffer commands = bench_commands_begin(device, &device->commands);
    for (size_t at = CHECK_EVERY - 1; at < PUSHES; at += CHECK_EVERY)
        vkCmdCopyBuffer(commands, r->places[at].buffer, device->readback.handle, 1,
                        &(VkBufferCopy){r->places[at].offset, at * PUSH_SIZE, PUSH_SIZE});
    const char *seen = bench_finish_reading(device);
    for (size_t at = CHECK_EVERY - 1; at < PUSHES; at += CHECK_EVERY)
        if (memcmp(seen + at * PUSH_SIZE, r->data + at * PUSH_SIZE, PUSH_SIZE) != 0)
            bench_fail("the GPU does not see push %zu", at);
}

/* In nanoseconds a push. */
static double run_frame(const rig *r, side who, bool checked)
{
    static void (*const pushers[SIDES])(const rig *, stow_frame) = {push_by_writer, push_one_shot,
                                                                    push_inline, push_by_vma};
    stow_frame frame;
    bench_stow(stow_frame_begin(r->context, &frame));
    const uint64_t start = stw_now_ns();
    pushers[who](r, frame);
    const uint64_t spent = stw_now_ns() - start;
    bench_stow(stow_flush_mapped(r->context,
                                 &(stow_mapped_range){r->heap.allocation, 0, VK_WHOLE_SIZE}, 1));
    bench_context_finish(r->context);
    if (checked)
        check(r);
    bench_stow(stow_frame_end(r->context, frame));
    return (double)spent / PUSHES;
}

void bench_push(const bench_input *input)
{
    (void)input;
    rig r = {.device = bench_device_open(), .places = bench_calloc(PUSHES, sizeof(place))};
    r.context = bench_context_create(r.device, NULL, NULL);
    r.alignment = (uint32_t)r.device->gpu->properties.limits.minUniformBufferOffsetAlignment;
    VkDescriptorSetLayout layout;
    bench_stow(stow_binding_get(r.context, &(stow_binding_desc){0}, &r.binding, &layout));
    const VkDeviceSize size = PUSHES * stw_round_up(PUSH_SIZE, r.alignment);
    bench_stow(stow_allocate_slice(
        r.context, size, 0, &(stow_allocation_desc){.domain = STOW_DOMAIN_UNIFORM}, &r.heap));
    const VmaVirtualBlockCreateInfo block = {
        .size = size, .flags = VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT};
    bench_vk(vmaCreateVirtualBlock(&block, &r.block));
    const uint32_t frames = FRAMES / r.device->divisor;
    printf("%d pushes of %d bytes and one flush a frame, aligned to %u, into mapped %s memory.\n"
           "Nanoseconds a push: the median of %u frames, after %d of warm-up.\n\n",
           PUSHES, PUSH_SIZE, r.alignment,
           r.heap.memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT ? "device-local" : "host",
           frames, WARM_UP_FRAMES);

    char *noise = bench_noise((size_t)(PUSHES + SHIFTS) * PUSH_SIZE);
    double times[SIDES][WARM_UP_FRAMES + FRAMES];
    for (uint32_t frame = 0; frame < WARM_UP_FRAMES + frames; frame++) {
        for (side who = 0; who < SIDES; who++) {
            r.data = noise + (size_t)((frame * SIDES + who) % SHIFTS) * PUSH_SIZE;
            times[who][frame] = run_frame(&r, who, frame % CHECK_EVERY == 0);
        }
    }
    static const char *const names[SIDES] = {"stow_writer_push", "stow_frame_push",
                                             "Inline bump and memcpy", "VMA, linear virtual block"};
    double medians[SIDES];
    for (side who = 0; who < SIDES; who++)
        medians[who] = bench_median(times[who] + WARM_UP_FRAMES, frames);
    for (side who = 0; who < SIDES; who++)
        printf("%-26s %7.2f %7.2f x\n", names[who], medians[who],
               medians[who] / medians[INLINE_BUMP]);
    putchar('\n');
    bench_target(medians[WRITER] <= 2 * medians[INLINE_BUMP],
                 "a writer's push costs %.2f x an inline bump and memcpy, at most 2",
                 medians[WRITER] / medians[INLINE_BUMP]);

    free(noise);
    free(r.places);
    vmaClearVirtualBlock(r.block);
    vmaDestroyVirtualBlock(r.block);
    bench_stow(stow_free(r.context, r.heap.allocation));
    stow_destroy(r.context);
    bench_device_close(r.device);
}
