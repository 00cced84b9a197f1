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
    stw_atomic_u64 proving_frame;
    /* While UNPROVEN, it is among stw_frames::unproven_swapchains. */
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

static void prove_all(stw_frames *frames, uint64_t frame)
{
    STW_ASSERT_HELD(&frames->lock);
    while (!stw_list_is_empty(&frames->unproven_swapchains)) {
        retiree *oldest = STW_OWNER_OF(frames->unproven_swapchains.next, retiree, link);
        stw_list_remove(&oldest->link);
        stw_store(&oldest->proving_frame, frame);
    }
    frames->frames_to_proof = 0;
}

void stw_count_presented_frame(stow_context *context, uint64_t frame)
{
    stw_frames *frames = context->frames;
    stw_mutex_lock(&frames->lock);
    if (frames->frames_to_proof && frame > frames->retired_in_frame &&
        --frames->frames_to_proof == 0)
        prove_all(frames, frame);
    stw_mutex_unlock(&frames->lock);
}

void stw_assume_presents_done(stow_context *context)
{
    stw_mutex_lock(&context->frames->lock);
    prove_all(context->frames, 0);
    stw_mutex_unlock(&context->frames->lock);
}

static bool try_release(stow_context *context, stw_deferred *entry, bool regardless)
{
    const retiree *old = retiree_of(entry);
    const bool presented =
        stw_are_fences_signalled(context, old->parts.fences, old->parts.fence_count, regardless) &&
        (stw_load(&old->proving_frame) <= stw_completed(context, STW_TIMELINE_FRAMES) ||
         stw_is_device_lost(context));
    return regardless || (presented && old->transfers <= stw_completed_transfers(context).main);
}

static void destroy(stow_context *context, stw_deferred *entry)
{
    const stw_device *device = &context->device;
    retiree *old = retiree_of(entry);
    const stow_retired_swapchain *parts = &old->parts;
    /* The device is lost or the context is ending, which holds for the others too. */
    if (stw_load(&old->proving_frame) == UNPROVEN)
        stw_assume_presents_done(context);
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

/* Starts the count of frames anew, for the earlier swapchains too, whose successor this may be.
 * False if there is no successor, or too many are waiting. */
static bool await_frames(stow_context *context, retiree *old)
{
    stw_frames *frames = context->frames;
    const uint64_t newest_frame = stw_newest_frame(context);
    const uint32_t images = old->parts.successor_image_count;
    uint32_t waiting = 0;
    stw_mutex_lock(&frames->lock);
    const stw_link *head = &frames->unproven_swapchains;
    for (const stw_link *link = head->next; link != head; link = link->next)
        waiting++;
    const bool awaits = images && waiting < MOST_UNPROVEN;
    if (awaits) {
        stw_store(&old->proving_frame, UNPROVEN);
        stw_list_push_back(&frames->unproven_swapchains, &old->link);
        frames->frames_to_proof = (uint32_t)stw_max(frames->frames_to_proof, images + 1);
        frames->retired_in_frame = newest_frame;
    }
    stw_mutex_unlock(&frames->lock);
    return awaits;
}

/* Vouches for this swapchain, and for the earlier ones of the same queue. */
static stow_result await_queue(stow_context *context, VkQueue queue)
{
    stw_frames *frames = context->frames;
    const VkResult result = stw_wait_for_idle_queue(context, queue);
    if (result == VK_ERROR_DEVICE_LOST)
        stow_report_device_lost(context);
    else if (result != VK_SUCCESS)
        return stw_check_gpu(context, result, "vkQueueWaitIdle");
    stw_mutex_lock(&frames->lock);
    stw_link *head = &frames->unproven_swapchains;
    for (stw_link *link = head->next; link != head;) {
        retiree *earlier = STW_OWNER_OF(link, retiree, link);
        link = link->next;
        if (earlier->parts.present_queue != queue)
            continue;
        stw_list_remove(&earlier->link);
        stw_store(&earlier->proving_frame, 0);
    }
    stw_mutex_unlock(&frames->lock);
    return STOW_OK;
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
    if (has_fences(retired))
        result = stw_adopt_fences(context, retired->fences, retired->fence_count);
    else if (!await_frames(context, old))
        result = await_queue(context, retired->present_queue);
    if (result != STOW_OK) {
        stw_release(&context->host, old, size_for(retired));
        return result;
    }
    old->entry.frame = stw_current_frame(context);
    stw_defer(context, &old->entry);
    return STOW_OK;
}
