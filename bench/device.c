#include "device.h"

#include "base/clock.h"

#include <stdlib.h>

enum {
    CPU_DIVISOR = 16
};

gpu_device *bench_open_gpu(gpu_features more)
{
    const gpu_features wanted =
        GPU_MEMORY_BUDGET | GPU_DEDICATED_ALLOCATION | GPU_BC_FORMATS | more;
    gpu_device *gpu;
    gpu_open(&(gpu_desc){.without = GPU_ALL_FEATURES & ~wanted,
                         .host = bench_host,
                         .ray_tracing = more & GPU_RAY_TRACING},
             &gpu);
    if (!gpu)
        bench_fail("this section needs a Vulkan device");
    return gpu;
}

/* A CPU device reports the whole system's use of memory. */
bool bench_reports_usage(const gpu_device *gpu)
{
    return (gpu->features & GPU_MEMORY_BUDGET) && gpu->api_version >= VK_API_VERSION_1_1 &&
           gpu->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
}

uint64_t bench_driver_usage(const gpu_device *gpu)
{
    if (!bench_reports_usage(gpu))
        return 0;
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 memory = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budget};
    vkGetPhysicalDeviceMemoryProperties2(gpu->physical_device, &memory);
    uint64_t usage = 0;
    for (uint32_t heap = 0; heap < memory.memoryProperties.memoryHeapCount; heap++)
        if (memory.memoryProperties.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
            usage += budget.heapUsage[heap];
    return usage;
}

void bench_stow(stow_result result)
{
    if (result != STOW_OK)
        bench_fail("a call of Stowage's gave: %s", stow_result_string(result));
}

void bench_vk(VkResult result)
{
    if (result != VK_SUCCESS)
        bench_fail("a call of the driver's or VMA's gave VkResult %d", (int)result);
}

static bench_buffer create_mapped(VmaAllocator vma, VkDeviceSize size, VkBufferUsageFlags usage,
                                  VmaAllocationCreateFlags access)
{
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
    const VmaAllocationCreateInfo memory = {.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT | access,
                                            .usage = VMA_MEMORY_USAGE_AUTO,
                                            .requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
    bench_buffer buffer;
    VmaAllocationInfo place;
    bench_vk(vmaCreateBuffer(vma, &info, &memory, &buffer.handle, &buffer.allocation, &place));
    buffer.data = place.pMappedData;
    return buffer;
}

bench_buffer bench_staging_create(VmaAllocator vma, VkDeviceSize size)
{
    return create_mapped(vma, size, VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
                         VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT);
}

void bench_buffer_destroy(VmaAllocator vma, bench_buffer buffer)
{
    vmaDestroyBuffer(vma, buffer.handle, buffer.allocation);
}

bench_device *bench_device_open(void)
{
    return bench_device_open_with(0);
}

bench_device *bench_device_open_with(gpu_features more)
{
    bench_device *device = bench_calloc(1, sizeof *device);
    device->gpu = bench_open_gpu(more | GPU_TIMELINE_SEMAPHORE | GPU_DESCRIPTOR_INDEXING |
                                 GPU_HOST_IMAGE_COPY);
    const VkPhysicalDeviceProperties *properties = &device->gpu->properties;
    device->divisor = properties->deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? CPU_DIVISOR : 1;
    stw_mutex_init(&device->queue_lock);
    device->own_vma = bench_vma_create(device);
    device->readback =
        create_mapped(device->own_vma, BENCH_READBACK_SIZE, VK_BUFFER_USAGE_TRANSFER_DST_BIT,
                      VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT);
    device->commands = bench_commands_create(device);
    printf("%s.\n", properties->deviceName);
    if (device->divisor > 1)
        printf("This is no GPU, so the work is cut to 1/%u and the targets do not apply.\n",
               device->divisor);
    return device;
}

void bench_device_close(bench_device *device)
{
    bench_commands_destroy(device, &device->commands);
    bench_buffer_destroy(device->own_vma, device->readback);
    vmaDestroyAllocator(device->own_vma);
    stw_mutex_destroy(&device->queue_lock);
    gpu_close(device->gpu);
    free(device);
}

VmaAllocator bench_vma_create(const bench_device *device)
{
    const gpu_device *gpu = device->gpu;
    const VmaVulkanFunctions functions = {.vkGetInstanceProcAddr = vkGetInstanceProcAddr,
                                          .vkGetDeviceProcAddr = vkGetDeviceProcAddr};
    const VmaAllocatorCreateInfo info = {
        .flags = gpu->features & GPU_MEMORY_BUDGET ? VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT : 0,
        .instance = gpu->instance,
        .physicalDevice = gpu->physical_device,
        .device = gpu->device,
        .vulkanApiVersion = gpu->api_version,
        .pVulkanFunctions = &functions};
    VmaAllocator vma;
    bench_vk(vmaCreateAllocator(&info, &vma));
    return vma;
}

static void lock_queue(void *lock, VkQueue queue)
{
    (void)queue;
    stw_mutex_lock(lock);
}

static void unlock_queue(void *lock, VkQueue queue)
{
    (void)queue;
    stw_mutex_unlock(lock);
}

stow_desc bench_context_desc(bench_device *device)
{
    stow_desc desc = gpu_stow_desc(device->gpu);
    desc.lock_queue = lock_queue;
    desc.unlock_queue = unlock_queue;
    desc.queue_user = &device->queue_lock;
    return desc;
}

stow_context *bench_context_create(bench_device *device,
                                   void (*moved)(void *user, const struct stow_moved *moved),
                                   void *user)
{
    stow_desc desc = bench_context_desc(device);
    desc.moved = moved;
    desc.residency_user = user;
    stow_context *context;
    bench_stow(stow_create(&desc, &context));
    return context;
}

void bench_context_finish(stow_context *context)
{
    stow_point done;
    bench_stow(stow_submit(context, NULL, VK_NULL_HANDLE, &done));
    bench_stow(stow_point_wait(context, done, UINT64_MAX));
}

bench_commands bench_commands_create(const bench_device *device)
{
    const gpu_device *gpu = device->gpu;
    bench_commands commands;
    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                          .queueFamilyIndex = gpu->graphics.family};
    bench_vk(vkCreateCommandPool(gpu->device, &pool, NULL, &commands.pool));
    const VkCommandBufferAllocateInfo buffer = {.sType =
                                                    VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                .commandPool = commands.pool,
                                                .commandBufferCount = 1};
    bench_vk(vkAllocateCommandBuffers(gpu->device, &buffer, &commands.buffer));
    const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO,
                                     .flags = VK_FENCE_CREATE_SIGNALED_BIT};
    bench_vk(vkCreateFence(gpu->device, &fence, NULL, &commands.fence));
    return commands;
}

void bench_commands_destroy(const bench_device *device, bench_commands *commands)
{
    vkDestroyFence(device->gpu->device, commands->fence, NULL);
    vkDestroyCommandPool(device->gpu->device, commands->pool, NULL);
}

VkCommandBuffer bench_commands_begin(const bench_device *device, bench_commands *commands)
{
    bench_commands_wait(device, commands);
    bench_vk(vkResetCommandPool(device->gpu->device, commands->pool, 0));
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                            .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    bench_vk(vkBeginCommandBuffer(commands->buffer, &begin));
    return commands->buffer;
}

void bench_commands_submit(bench_device *device, bench_commands *commands)
{
    bench_vk(vkEndCommandBuffer(commands->buffer));
    bench_vk(vkResetFences(device->gpu->device, 1, &commands->fence));
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .commandBufferCount = 1,
                                 .pCommandBuffers = &commands->buffer};
    stw_mutex_lock(&device->queue_lock);
    bench_vk(vkQueueSubmit(device->gpu->graphics.queue, 1, &submit, commands->fence));
    stw_mutex_unlock(&device->queue_lock);
}

void bench_commands_wait(const bench_device *device, const bench_commands *commands)
{
    bench_vk(vkWaitForFences(device->gpu->device, 1, &commands->fence, VK_TRUE, UINT64_MAX));
}

double bench_ms_between_stamps(const bench_device *device, VkQueryPool stamps, uint32_t first)
{
    uint64_t ticks[2];
    bench_vk(vkGetQueryPoolResults(device->gpu->device, stamps, first, 2, sizeof ticks, ticks,
                                   sizeof *ticks,
                                   VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    return (double)(ticks[1] - ticks[0]) * (double)device->gpu->properties.limits.timestampPeriod /
           (double)STW_NS_PER_MS;
}

void bench_full_barrier(VkCommandBuffer commands)
{
    const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT |
                                                      VK_ACCESS_MEMORY_WRITE_BIT |
                                                      VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &barrier, 0, NULL, 0, NULL);
}

const char *bench_finish_reading(bench_device *device)
{
    bench_full_barrier(device->commands.buffer);
    bench_commands_submit(device, &device->commands);
    bench_commands_wait(device, &device->commands);
    return device->readback.data;
}

const char *bench_read_buffer(bench_device *device, VkBuffer buffer, VkDeviceSize offset,
                              VkDeviceSize size)
{
    VkCommandBuffer commands = bench_commands_begin(device, &device->commands);
    bench_full_barrier(commands);
    vkCmdCopyBuffer(commands, buffer, device->readback.handle, 1, &(VkBufferCopy){offset, 0, size});
    return bench_finish_reading(device);
}
