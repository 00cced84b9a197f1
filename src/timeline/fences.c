/* Fences that the caller has handed over with something to destroy. */
#include "base/clock.h"
#include "timeline/state.h"

#include <inttypes.h>

/* A fence that takes longer than this at the context's end was never submitted. */
#define LAST_WAIT_NS STW_NS_PER_SECOND

static stow_result adopt(stow_context *context, VkFence fence)
{
    stw_timelines *timelines = context->timelines;
    const uint64_t key = STW_HANDLE_BITS(fence);
    stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    stw_mutex_lock(&timelines->lock);
    if (stw_map_find(&timelines->adopted_fences, key))
        result = stw_fail(&context->host, STOW_ERROR_STALE_ID,
                          "fence %#" PRIx64 " is deferred already", key);
    else if (!stw_map_put(&timelines->adopted_fences, &context->host, key, 0))
        result = stw_fail_host_memory(&context->host, "a deferred fence");
    stw_mutex_unlock(&timelines->lock);
    return result;
}

stow_result stw_adopt_fences(stow_context *context, const VkFence *fences, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++) {
        const stow_result result = fences[at] ? adopt(context, fences[at]) : STOW_OK;
        if (result != STOW_OK) {
            stw_disown_fences(context, fences, at);
            return result;
        }
    }
    return STOW_OK;
}

void stw_disown_fences(stow_context *context, const VkFence *fences, uint32_t count)
{
    stw_timelines *timelines = context->timelines;
    for (uint32_t at = 0; at < count; at++) {
        if (!fences[at])
            continue;
        stw_mutex_lock(&timelines->lock);
        stw_map_remove(&timelines->adopted_fences, STW_HANDLE_BITS(fences[at]));
        stw_mutex_unlock(&timelines->lock);
    }
}

void stw_destroy_fences(stow_context *context, const VkFence *fences, uint32_t count)
{
    /* This comes first, since the driver may give a destroyed fence's handle to the next. */
    stw_disown_fences(context, fences, count);
    for (uint32_t at = 0; at < count; at++)
        if (fences[at])
            stw_vk(context)->DestroyFence(context->device.handle, fences[at],
                                          context->device.allocator);
}

bool stw_are_fences_signalled(stow_context *context, const VkFence *fences, uint32_t count,
                              bool last_chance)
{
    for (uint32_t at = 0; at < count && !stw_is_device_lost(context); at++) {
        if (!fences[at])
            continue;
        const VkResult result = stw_vk(context)->WaitForFences(
            context->device.handle, 1, &fences[at], VK_TRUE, last_chance ? LAST_WAIT_NS : 0);
        if (result == VK_ERROR_DEVICE_LOST)
            stow_report_device_lost(context);
        else if (result != VK_SUCCESS)
            return false;
    }
    return true;
}
