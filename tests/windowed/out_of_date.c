/* Linked into the example in place of two calls. Software drivers scale a stale swapchain, or call
 * it suboptimal; this makes some acquires and presents out of date, as other drivers do. */
#include <stdio.h>
#include <vulkan/vulkan_core.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(vkAcquireNextImageKHR) __real_vkAcquireNextImageKHR, __wrap_vkAcquireNextImageKHR;
__typeof__(vkQueuePresentKHR) __real_vkQueuePresentKHR, __wrap_vkQueuePresentKHR;

/* Once out of date, a swapchain stays so. */
static VkSwapchainKHR stale;

/* The test follows the example's output through a file. */
__attribute__((constructor)) static void print_lines_at_once(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
}

VkResult __wrap_vkAcquireNextImageKHR(VkDevice device, VkSwapchainKHR swapchain, uint64_t timeout,
                                      VkSemaphore semaphore, VkFence fence, uint32_t *index)
{
    static unsigned calls;
    /* Seven in a row, which is more than Stowage keeps retired without waiting. */
    if (++calls == 9 || (calls >= 20 && calls < 27))
        stale = swapchain;
    if (swapchain == stale) {
        puts("an acquire is out of date");
        return VK_ERROR_OUT_OF_DATE_KHR;
    }
    stale = VK_NULL_HANDLE;
    return __real_vkAcquireNextImageKHR(device, swapchain, timeout, semaphore, fence, index);
}

VkResult __wrap_vkQueuePresentKHR(VkQueue queue, const VkPresentInfoKHR *info)
{
    static unsigned calls;
    const VkResult result = __real_vkQueuePresentKHR(queue, info);
    if (++calls != 15)
        return result;
    puts("a present is out of date");
    stale = info->pSwapchains[0];
    return VK_ERROR_OUT_OF_DATE_KHR;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
