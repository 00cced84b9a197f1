#include "soak/sabotage.h"

#include "base/host.h"
#include "soak/chains.h"
#include "soak/compiler.h"
#include "soak/episode.h"

#include <string.h>

enum {
    /* A planted fault strikes one call in this many. */
    PLANT_ODDS = 16
};

sabotage_state sabotage;
static PFN_vkGetPhysicalDeviceMemoryProperties2 get_memory_properties;
static const stow_host c_heap;
static STW_THREAD_LOCAL bool copied_on_host;

static bool strikes(stw_atomic_u32 *odds, tally event)
{
    const uint32_t times = stw_load(odds);
    if (!times || !one_in(times))
        return false;
    note_injected(event);
    return true;
}

static bool is_planted(plant fault)
{
    return options.plant == fault && one_in(PLANT_ODDS);
}

static void *allocate(void *user, size_t size, size_t alignment)
{
    (void)user;
    if (strikes(&sabotage.host_odds, EVENT_host_failures))
        return NULL;
    void *memory = stw_alloc_aligned(&c_heap, size, alignment);
    require(memory, "the machine is out of memory");
    stw_fetch_add(&sabotage.host_bytes, size);
    /* A real allocator does not return zeros. */
    return memset(memory, 0xA5, size);
}

static void release(void *user, void *memory, size_t size)
{
    (void)user;
    if (options.plant != PLANT_CREEP)
        stw_fetch_sub(&sabotage.host_bytes, size);
    stw_release(&c_heap, memory, size);
}

bool driver_fails(void)
{
    return strikes(&sabotage.driver_odds, EVENT_driver_failures);
}

#define FAILING(name, parameters, ...)                                                             \
    static VKAPI_ATTR VkResult VKAPI_CALL name parameters                                          \
    {                                                                                              \
        return driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY : vk.name(__VA_ARGS__);              \
    }
#define FAILING_CREATE(Type)                                                                       \
    FAILING(Create##Type,                                                                          \
            (VkDevice owner, const Vk##Type##CreateInfo *info,                                     \
             const VkAllocationCallbacks *allocator, Vk##Type *made),                              \
            owner, info, allocator, made)
#define FAILING_BIND(Type)                                                                         \
    FAILING(Bind##Type##Memory,                                                                    \
            (VkDevice owner, Vk##Type bound, VkDeviceMemory memory, VkDeviceSize offset), owner,   \
            bound, memory, offset)

#define JUDGED_CREATE(Type, judge_info)                                                            \
    FAILING(Create##Type,                                                                          \
            (VkDevice owner, const Vk##Type##CreateInfo *info,                                     \
             const VkAllocationCallbacks *allocator, Vk##Type *made),                              \
            owner, (judge_info(info), info), allocator, made)

JUDGED_CREATE(Buffer, judge_buffer_info)
JUDGED_CREATE(Image, judge_image_info)
FAILING_CREATE(ImageView)
FAILING_CREATE(Sampler)
FAILING_CREATE(Fence)
FAILING_CREATE(Semaphore)
FAILING_CREATE(CommandPool)
FAILING_CREATE(DescriptorPool)
FAILING_CREATE(DescriptorSetLayout)
FAILING_CREATE(PipelineLayout)
FAILING_CREATE(ShaderModule)
FAILING_BIND(Buffer)
FAILING_BIND(Image)
FAILING(AllocateDescriptorSets,
        (VkDevice owner, const VkDescriptorSetAllocateInfo *info, VkDescriptorSet *sets), owner,
        info, sets)
FAILING(AllocateCommandBuffers,
        (VkDevice owner, const VkCommandBufferAllocateInfo *info, VkCommandBuffer *made), owner,
        info, made)
FAILING(BeginCommandBuffer, (VkCommandBuffer commands, const VkCommandBufferBeginInfo *info),
        commands, info)
FAILING(MapMemory,
        (VkDevice owner, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
         VkMemoryMapFlags flags, void **data),
        owner, memory, offset, size, flags, data)
FAILING(TransitionImageLayoutEXT,
        (VkDevice owner, uint32_t info_count, const VkHostImageLayoutTransitionInfoEXT *infos),
        owner, info_count, infos)

static VKAPI_ATTR VkResult VKAPI_CALL CopyMemoryToImageEXT(VkDevice owner,
                                                           const VkCopyMemoryToImageInfoEXT *info)
{
    if (driver_fails())
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    copied_on_host = true;
    return vk.CopyMemoryToImageEXT(owner, info);
}

bool has_copied_on_host(void)
{
    const bool copied = copied_on_host;
    copied_on_host = false;
    return copied;
}

static VKAPI_ATTR VkResult VKAPI_CALL QueueSubmit(VkQueue queue, uint32_t submit_count,
                                                  const VkSubmitInfo *submits, VkFence fence)
{
    return driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                          : vk.QueueSubmit(queue, submit_count, submits, fence);
}

static VKAPI_ATTR VkResult VKAPI_CALL QueueSubmit2(VkQueue queue, uint32_t submit_count,
                                                   const VkSubmitInfo2 *submits, VkFence fence)
{
    return driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                          : vk.QueueSubmit2(queue, submit_count, submits, fence);
}

static VKAPI_ATTR VkResult VKAPI_CALL AllocateMemory(VkDevice owner,
                                                     const VkMemoryAllocateInfo *info,
                                                     const VkAllocationCallbacks *allocator,
                                                     VkDeviceMemory *memory)
{
    const VkResult result = driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                           : vk.AllocateMemory(owner, info, allocator, memory);
    stw_fetch_add(&sabotage.memory_objects, result == VK_SUCCESS);
    return result;
}

static VKAPI_ATTR void VKAPI_CALL FreeMemory(VkDevice owner, VkDeviceMemory memory,
                                             const VkAllocationCallbacks *allocator)
{
    stw_fetch_sub(&sabotage.memory_objects, memory != VK_NULL_HANDLE);
    vk.FreeMemory(owner, memory, allocator);
}

static VKAPI_ATTR VkResult VKAPI_CALL FlushMappedMemoryRanges(VkDevice owner, uint32_t range_count,
                                                              const VkMappedMemoryRange *ranges)
{
    return is_planted(PLANT_FLUSH) ? VK_SUCCESS
                                   : vk.FlushMappedMemoryRanges(owner, range_count, ranges);
}

static VKAPI_ATTR void VKAPI_CALL CmdCopyBuffer(VkCommandBuffer commands, VkBuffer from,
                                                VkBuffer to, uint32_t region_count,
                                                const VkBufferCopy *regions)
{
    if (!is_planted(PLANT_COPY))
        vk.CmdCopyBuffer(commands, from, to, region_count, regions);
}

static VKAPI_ATTR void VKAPI_CALL
CmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                   VkDependencyFlags flags, uint32_t memory_count, const VkMemoryBarrier *memory,
                   uint32_t buffer_count, const VkBufferMemoryBarrier *buffers,
                   uint32_t image_count, const VkImageMemoryBarrier *images)
{
    /* Dropping one that changes a layout would be too easy to see. */
    if (image_count || !is_planted(PLANT_BARRIER))
        vk.CmdPipelineBarrier(commands, from, to, flags, memory_count, memory, buffer_count,
                              buffers, image_count, images);
}

static bool advance_lagging_gpu(uint64_t timeout)
{
    return timeout && device.sim && stow_sim_advance(device.sim, NULL, 1);
}

static VKAPI_ATTR VkResult VKAPI_CALL WaitForFences(VkDevice owner, uint32_t fence_count,
                                                    const VkFence *fences, VkBool32 all,
                                                    uint64_t timeout)
{
    while (vk.WaitForFences(owner, fence_count, fences, all, 0) == VK_TIMEOUT &&
           advance_lagging_gpu(timeout)) {
    }
    return vk.WaitForFences(owner, fence_count, fences, all, timeout);
}

static VKAPI_ATTR VkResult VKAPI_CALL WaitSemaphores(VkDevice owner,
                                                     const VkSemaphoreWaitInfo *info,
                                                     uint64_t timeout)
{
    while (vk.WaitSemaphores(owner, info, 0) == VK_TIMEOUT && advance_lagging_gpu(timeout)) {
    }
    return vk.WaitSemaphores(owner, info, timeout);
}

static VKAPI_ATTR VkResult VKAPI_CALL QueueWaitIdle(VkQueue queue)
{
    while (advance_lagging_gpu(UINT64_MAX) && stow_sim_get_pending(device.sim, queue)) {
    }
    return vk.QueueWaitIdle(queue);
}

VkResult wait_for_fence(VkFence fence, uint64_t timeout)
{
    return WaitForFences(device.handle, 1, &fence, VK_TRUE, timeout);
}

static VKAPI_ATTR void VKAPI_CALL report_budgets(VkPhysicalDevice physical_device,
                                                 VkPhysicalDeviceMemoryProperties2 *properties)
{
    get_memory_properties(physical_device, properties);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budgets = properties->pNext;
    for (uint32_t heap = 0; budgets && heap < device.memory.memoryHeapCount; heap++) {
        const uint64_t budget = stw_load(&sabotage.budgets[heap]);
        if (budget)
            budgets->heapBudget[heap] = budget;
    }
}

PFN_vkVoidFunction find_wrapper(const wrapper *wrappers, size_t wrapper_count, const char *name)
{
    for (size_t at = 0; at < wrapper_count; at++)
        if (strcmp(name, wrappers[at].name) == 0)
            return wrappers[at].function;
    return NULL;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_device(VkDevice owner, const char *name)
{
#define WRAP(function)                                                                             \
    {                                                                                              \
        "vk" #function, (PFN_vkVoidFunction)(function)                                             \
    }
    static const wrapper wrappers[] = {
        WRAP(CreateBuffer),
        WRAP(CreateImage),
        WRAP(CreateImageView),
        WRAP(CreateSampler),
        WRAP(CreateFence),
        WRAP(CreateSemaphore),
        WRAP(CreateCommandPool),
        WRAP(CreateDescriptorPool),
        WRAP(CreateDescriptorSetLayout),
        WRAP(CreatePipelineLayout),
        WRAP(CreateShaderModule),
        WRAP(BindBufferMemory),
        WRAP(BindImageMemory),
        WRAP(AllocateDescriptorSets),
        WRAP(AllocateCommandBuffers),
        WRAP(BeginCommandBuffer),
        WRAP(MapMemory),
        WRAP(TransitionImageLayoutEXT),
        WRAP(CopyMemoryToImageEXT),
        {"vkTransitionImageLayout", (PFN_vkVoidFunction)TransitionImageLayoutEXT},
        {"vkCopyMemoryToImage", (PFN_vkVoidFunction)CopyMemoryToImageEXT},
        WRAP(QueueSubmit),
        WRAP(QueueSubmit2),
        WRAP(QueueWaitIdle),
        WRAP(AllocateMemory),
        WRAP(FreeMemory),
        WRAP(FlushMappedMemoryRanges),
        WRAP(CmdCopyBuffer),
        WRAP(CmdPipelineBarrier),
        WRAP(WaitForFences),
        WRAP(WaitSemaphores)};
    const PFN_vkVoidFunction real = vk.GetDeviceProcAddr(owner, name);
    PFN_vkVoidFunction found = find_wrapper(wrappers, STW_COUNT_OF(wrappers), name);
    if (!found)
        found = find_compiler_function(name);
    return real && found ? found : real;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL find_for_instance(VkInstance instance,
                                                                  const char *name)
{
    const PFN_vkVoidFunction real = vk.GetInstanceProcAddr(instance, name);
    if (strcmp(name, "vkGetDeviceProcAddr") == 0)
        return (PFN_vkVoidFunction)find_for_device;
    if (!real || !strstr(name, "vkGetPhysicalDeviceMemoryProperties2"))
        return real;
    get_memory_properties = (PFN_vkGetPhysicalDeviceMemoryProperties2)real;
    return (PFN_vkVoidFunction)report_budgets;
}

void interpose(stow_desc *desc)
{
    desc->get_instance_proc_addr = find_for_instance;
    desc->host = (stow_host){.allocate = allocate, .release = release, .log = judge_message};
}
