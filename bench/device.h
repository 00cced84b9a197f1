/* The machine's real device, and plain Vulkan on it for the peers and for checking bytes. */
#ifndef BENCH_DEVICE_H
#define BENCH_DEVICE_H

#include "bench.h"
#include "gpu/gpu.h"

#include "base/thread.h"

#include <stowage/frame.h>

#define VMA_STATIC_VULKAN_FUNCTIONS 0
#include <vk_mem_alloc.h>

/* With budgets, dedicated allocations, BC formats and `more`, where it has them. */
gpu_device *bench_open_gpu(gpu_features more);
/* Whether the driver has a figure of its own for this process's memory, and that figure. */
bool bench_reports_usage(const gpu_device *gpu);
uint64_t bench_driver_usage(const gpu_device *gpu);

/* Each ends the program unless the result is success. */
void bench_stow(stow_result result);
void bench_vk(VkResult result);

/* Mapped, coherent memory of the kind that VMA picks for the use. */
typedef struct bench_buffer {
    VkBuffer handle;
    VmaAllocation allocation;
    char *data;
} bench_buffer;

bench_buffer bench_staging_create(VmaAllocator vma, VkDeviceSize size);
void bench_buffer_destroy(VmaAllocator vma, bench_buffer buffer);

/* A command buffer that one thread records and submits again and again. */
typedef struct bench_commands {
    VkCommandPool pool;
    VkCommandBuffer buffer;
    VkFence fence;
} bench_commands;

typedef struct bench_device {
    gpu_device *gpu;
    /* Work is divided by this: 1 on a GPU, and more where the CPU stands in for one. */
    uint32_t divisor;
    stw_mutex queue_lock;
    /* For checks, so that they go through neither side. */
    VmaAllocator own_vma;
    bench_buffer readback;
    bench_commands commands;
} bench_device;

#define BENCH_READBACK_SIZE STOW_MIB(16)

/* Prints the device's name, and whether work is scaled down. */
bench_device *bench_device_open(void);
/* The same with further features, where it has them. */
bench_device *bench_device_open_with(gpu_features more);
void bench_device_close(bench_device *device);

/* All with default settings. `moved` may be NULL. */
stow_desc bench_context_desc(bench_device *device);
VmaAllocator bench_vma_create(const bench_device *device);
stow_context *bench_context_create(bench_device *device,
                                   void (*moved)(void *user, const struct stow_moved *moved),
                                   void *user);
/* Submits what Stowage has waiting, and waits for it. */
void bench_context_finish(stow_context *context);

bench_commands bench_commands_create(const bench_device *device);
void bench_commands_destroy(const bench_device *device, bench_commands *commands);
/* Waits for the last submit first. */
VkCommandBuffer bench_commands_begin(const bench_device *device, bench_commands *commands);
void bench_commands_submit(bench_device *device, bench_commands *commands);
void bench_commands_wait(const bench_device *device, const bench_commands *commands);

/* From the timestamp `first` to the next. */
double bench_ms_between_stamps(const bench_device *device, VkQueryPool stamps, uint32_t first);

/* Orders everything before it with everything after it, the host's reads included. */
void bench_full_barrier(VkCommandBuffer commands);
/* Submits the device's own commands, waits, and gives what they copied to `readback`. */
const char *bench_finish_reading(bench_device *device);
/* The bytes of a buffer, which last until the next read. */
const char *bench_read_buffer(bench_device *device, VkBuffer buffer, VkDeviceSize offset,
                              VkDeviceSize size);

#endif
