/* Retired swapchains as entries of the deletion queue.
 *
 * No timeline sees a present. With VK_EXT_swapchain_maintenance1 its fence does. Without, the only
 * sign is that an image of the next swapchain has been presented and then acquired again, which
 * must have happened once one more frame has been drawn than that swapchain has images. */
#include "frame/swapchain.h"

enum {
    /* A window that is resized in every frame never gives the sign, and would pile them up. */
    MOST_UNPROVEN = 4
};

#define UNPROVEN UINT64_MAX

typedef struct retiree {
    stw_deferred entry;
    /* The frame whose completion shows its presents to be done, or UNPROVEN. */
    uint64_t proving_frame;
    /* Among stw_frames::swapchains, whose lock guards this and `proving_frame`. */
    stw_link link;
    /* The latest batch that could have a transfer of one of its images. */
    uint64_t transfers;
    PFN_vkVoidFunction destructor;
    /* Its arrays point into `handles`. */
    stow_retired_swapchain parts;
    uint64_t handles[];
} retiree;

static size_t size_for(const stow_retired_swapchain *parts)
{
    const size_t handles = (size_t)parts->view_count + parts->semaphore_count + parts->fence_count;
    return sizeof(retiree) + handles * sizeof(uint64_t);
}

static retiree *retiree_of(stw_deferred *entry)
{
    return STW_OWNER_OF(entry, retiree, entry);
}

static retiree *retiree_at(stw_link *link)
{
    return STW_OWNER_OF(link, retiree, link);
}

/* Gives `frame` to the unproven swapchains that presented on `queue`, or to all if that is null. */
static void prove(stw_frames *frames, VkQueue queue, uint64_t frame)
{
    STW_ASSERT_HELD(&frames->swapchains_lock);
    for (stw_link *link = frames->swapchains.next; link != &frames->swapchains; link = link->next) {
        retiree *old = retiree_at(link);
        if (old->proving_frame == UNPROVEN && (!queue || old->parts.present_queue == queue))
            old->proving_frame = frame;
    }
}

void stw_count_presented_frame(stow_context *context, uint64_t frame)
{
    stw_frames *frames = context->frames;
    stw_mutex_lock(&frames->swapchains_lock);
    if (frames->frames_to_proof && frame > frames->retired_in_frame &&
        --frames->frames_to_proof == 0)
        prove(frames, VK_NULL_HANDLE, frame);
    stw_mutex_unlock(&frames->swapchains_lock);
}

void stw_assume_presents_done(stow_context *context)
{
    stw_frames *frames = context->frames;
    stw_mutex_lock(&frames->swapchains_lock);
    prove(frames, VK_NULL_HANDLE, 0);
    frames->frames_to_proof = 0;
    stw_mutex_unlock(&frames->swapchains_lock);
}

/* True if an earlier swapchain is left, which may be of the surface that this one's callback
 * destroys. Once a window has closed, those that are unproven are other windows'. */
static bool follows_another(stw_frames *frames, const retiree *old)
{
    for (stw_link *link = frames->swapchains.next; link != &old->link; link = link->next)
        if (retiree_at(link)->proving_frame != UNPROVEN)
            return true;
    return false;
}

static bool try_release(stow_context *context, stw_deferred *entry, bool regardless)
{
    stw_frames *frames = context->frames;
    retiree *old = retiree_of(entry);
    const bool idle =
        stw_are_fences_signalled(context, old->parts.fences, old->parts.fence_count, regardless) &&
        old->transfers <= stw_completed_transfers(context).main;
    stw_mutex_lock(&frames->swapchains_lock);
    const bool proven = old->proving_frame <= stw_completed(context, STW_TIMELINE_FRAMES) ||
                        stw_is_device_lost(context);
    const bool released =
        regardless || (idle && proven && !(entry->has_callback && follows_another(frames, old)));
    if (released)
        stw_list_remove(&old->link);
    stw_mutex_unlock(&frames->swapchains_lock);
    return released;
}

static void destroy(stow_context *context, stw_deferred *entry)
{
    const stw_device *device = &context->device;
    retiree *old = retiree_of(entry);
    const stow_retired_swapchain *parts = &old->parts;
    for (uint32_t at = 0; at < parts->view_count; at++)
        stw_vk(context)->DestroyImageView(device->handle, parts->views[at], device->allocator);
    if (parts->swapchain)
        stw_call_destructor(device, old->destructor, VK_OBJECT_TYPE_SWAPCHAIN_KHR,
                            STW_HANDLE_BITS(parts->swapchain));
    for (uint32_t at = 0; at < parts->semaphore_count; at++)
        stw_vk(context)->DestroySemaphore(device->handle, parts->semaphores[at], device->allocator);
    stw_destroy_fences(context, parts->fences, parts->fence_count);
    if (!entry->has_callback)
        stw_release(&context->host, old, size_for(parts));
}

static void call(stow_context *context, stw_deferred *entry)
{
    retiree *old = retiree_of(entry);
    old->parts.callback(old->parts.user);
    stw_release(&context->host, old, size_for(&old->parts));
}

static const stw_deferred_kind retiree_kind = {
    .try_release = try_release, .destroy = destroy, .call = call};

static bool has_fences(const stow_retired_swapchain *retired)
{
    for (uint32_t at = 0; at < retired->fence_count; at++)
        if (retired->fences[at])
            return true;
    return false;
}

static const char *find_flaw(const stow_retired_swapchain *retired)
{
    enum {
        MOST_HANDLES = 1 << 16
    };
    if (retired->view_count > MOST_HANDLES || retired->semaphore_count > MOST_HANDLES ||
        retired->fence_count > MOST_HANDLES || retired->successor_image_count > MOST_HANDLES)
        return "one of its counts is above 65536";
    if (retired->view_count && !retired->views)
        return "view_count is set, and views is NULL";
    if (retired->semaphore_count && !retired->semaphores)
        return "semaphore_count is set, and semaphores is NULL";
    if (retired->fence_count && !retired->fences)
        return "fence_count is set, and fences is NULL";
    if (!has_fences(retired) && !retired->present_queue)
        return "it has neither fences nor a present_queue";
    return NULL;
}

/* Copies an array of handles to `*room`, moves that on, and returns the copy. */
static const void *keep_handles(uint64_t **room, const void *handles, uint32_t count)
{
    uint64_t *copy = *room;
    if (count)
        memcpy(copy, handles, count * sizeof *copy);
    *room += count;
    return copy;
}

/* NULL when out of host memory. */
static retiree *make_retiree(stow_context *context, const stow_retired_swapchain *retired)
{
    retiree *old = stw_alloc(&context->host, size_for(retired));
    if (!old)
        return NULL;
    uint64_t *room = old->handles;
    old->parts = *retired;
    old->parts.views = keep_handles(&room, retired->views, retired->view_count);
    old->parts.semaphores = keep_handles(&room, retired->semaphores, retired->semaphore_count);
    old->parts.fences = keep_handles(&room, retired->fences, retired->fence_count);
    old->transfers = stw_latest_foreign_batch(context);
    old->entry = (stw_deferred){
        .kind = &retiree_kind, .has_callback = retired->callback != NULL, .has_points = true};
    return old;
}

static uint32_t count_unproven(stw_frames *frames)
{
    uint32_t count = 0;
    stw_mutex_lock(&frames->swapchains_lock);
    for (stw_link *link = frames->swapchains.next; link != &frames->swapchains; link = link->next)
        count += retiree_at(link)->proving_frame == UNPROVEN;
    stw_mutex_unlock(&frames->swapchains_lock);
    return count;
}

/* Vouches for the presents so far on one queue. */
static stow_result await_queue(stow_context *context, VkQueue queue)
{
    stw_frames *frames = context->frames;
    const VkResult result = stw_wait_for_idle_queue(context, queue);
    if (result == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    else if (result != VK_SUCCESS)
        return stw_check_gpu(context, result, "vkQueueWaitIdle");
    stw_mutex_lock(&frames->swapchains_lock);
    prove(frames, queue, 0);
    stw_mutex_unlock(&frames->swapchains_lock);
    return STOW_OK;
}

/* Decides what shows the swapchain's presents to be done: its fences, frames to come, or a wait for
 * the queue, here and now. */
static stow_result arrange_proof(stow_context *context, retiree *old)
{
    const stow_retired_swapchain *parts = &old->parts;
    const uint32_t unproven = count_unproven(context->frames);
    if (!has_fences(parts)) {
        if (!parts->successor_image_count || unproven >= MOST_UNPROVEN)
            return await_queue(context, parts->present_queue);
        old->proving_frame = UNPROVEN;
        return STOW_OK;
    }
    /* No frame may come to prove the earlier swapchains of a window that is closing. */
    const bool closes = parts->callback && !parts->successor_image_count;
    const stow_result result = closes && unproven && parts->present_queue
                                   ? await_queue(context, parts->present_queue)
                                   : STOW_OK;
    return result == STOW_OK ? stw_adopt_fences(context, parts->fences, parts->fence_count)
                             : result;
}

/* An unproven one starts the count of frames anew, for the earlier swapchains too, whose successor
 * it may be. */
static void enqueue(stow_context *context, retiree *old)
{
    stw_frames *frames = context->frames;
    const uint64_t newest_frame = stw_newest_frame(context);
    stw_mutex_lock(&frames->swapchains_lock);
    stw_list_push_back(&frames->swapchains, &old->link);
    if (old->proving_frame == UNPROVEN) {
        frames->frames_to_proof =
            (uint32_t)stw_max(frames->frames_to_proof, old->parts.successor_image_count + 1);
        frames->retired_in_frame = newest_frame;
    }
    stw_mutex_unlock(&frames->swapchains_lock);
    /* Unlike stw_defer, this keeps the order of swapchains that different threads retire. */
    stw_defer_until(context, &old->entry, stw_current_frame(context));
}

stow_result stow_swapchain_retire(stow_context *context, const stow_retired_swapchain *retired)
{
    stow_result result = stw_require_functions(context);
    if (result != STOW_OK || !retired)
        return result;
    const char *flaw = find_flaw(retired);
    if (flaw)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cannot retire the swapchain: %s", flaw);
    const PFN_vkVoidFunction destructor =
        stw_find_destructor(&context->device, VK_OBJECT_TYPE_SWAPCHAIN_KHR);
    if ((retired->swapchain && !destructor) || !stw_vk(context)->QueueWaitIdle)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "retiring a swapchain needs vkDestroySwapchainKHR and vkQueueWaitIdle");
    retiree *old = make_retiree(context, retired);
    if (!old)
        return stw_fail_host_memory(&context->host, "a retired swapchain");
    old->destructor = destructor;
    result = arrange_proof(context, old);
    if (result != STOW_OK) {
        stw_release(&context->host, old, size_for(retired));
        return result;
    }
    enqueue(context, old);
    return STOW_OK;
}
