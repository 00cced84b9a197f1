/* There is no window, so a submit that no timeline hears of stands in for a present. The device
 * complains if its semaphore or fence is destroyed before it has executed. */
#include "soak/presents.h"

typedef struct present {
    VkSemaphore semaphore;
    VkFence fence;
} present;

static void make_present(VkQueue queue, bool has_fence, present *made)
{
    *made = (present){.semaphore = make_semaphore(false)};
    if (has_fence)
        check_vk(vk.CreateFence(device.handle,
                                INFO(VkFenceCreateInfo, FENCE_CREATE_INFO, .flags = 0), NULL,
                                &made->fence));
    lock_queue(NULL, queue);
    const VkResult result =
        vk.QueueSubmit(queue, 1,
                       INFO(VkSubmitInfo, SUBMIT_INFO, .signalSemaphoreCount = 1,
                            .pSignalSemaphores = &made->semaphore),
                       made->fence);
    unlock_queue(NULL, queue);
    check_vk(result);
}

static void on_retired(void *unused)
{
    (void)unused;
    stw_fetch_sub(&episode.callbacks_owed, 1);
}

static void retire(const present *last)
{
    const stow_retired_swapchain retired = {.semaphores = &last->semaphore,
                                            .semaphore_count = 1,
                                            .fences = &last->fence,
                                            .fence_count = 1,
                                            .present_queue = device.desc.queue,
                                            .successor_image_count = below(4),
                                            .callback = on_retired};
    stw_fetch_add(&episode.callbacks_owed, 1);
    while (!TRY(swapchain_retire, &retired)) {
    }
}

void present_and_retire(void)
{
    const bool has_fence = one_in(2);
    present last;
    make_present(has_fence ? device.side.queue : device.desc.queue, has_fence, &last);
    if (!has_fence || one_in(2)) {
        retire(&last);
        return;
    }
    const stow_defer_desc desc = {.type = VK_OBJECT_TYPE_SEMAPHORE,
                                  .handle = STOW_HANDLE(last.semaphore),
                                  .fence = last.fence};
    while (!TRY(defer, &desc)) {
    }
}
