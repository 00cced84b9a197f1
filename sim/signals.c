/* Fences and semaphores. They exist only here, over a real device too. */
#include "work.h"

#include "base/clock.h"

enum {
    /* A wait for an older signal than these is credited with the oldest. */
    REMEMBERED_SIGNALS = 64,
    POLL_NS = 100000
};

static void release_history(stow_sim *sim, sim_object *object)
{
    stw_array_release(&sim->host, &((sim_semaphore *)object)->history);
}

static const sim_class fence_class = {VK_OBJECT_TYPE_FENCE, sizeof(sim_semaphore), NULL,
                                      release_history};
static const sim_class semaphore_class = {VK_OBJECT_TYPE_SEMAPHORE, sizeof(sim_semaphore), NULL,
                                          release_history};

static sim_semaphore *create(stow_sim *sim, const sim_class *class_of, uint64_t value)
{
    sim_semaphore *semaphore = stw_sim_create_object(sim, class_of, 0);
    if (!semaphore)
        return NULL;
    if (!stw_array_push(&sim->host, &semaphore->history, (sim_signal){.value = value})) {
        stw_sim_destroy_object(sim, &semaphore->object);
        return NULL;
    }
    semaphore->value = semaphore->promised = value;
    return semaphore;
}

void stw_sim_signal(stow_sim *sim, sim_semaphore *semaphore, uint64_t value, const sim_clock *clock)
{
    /* Binary signals from two queues may execute in either order. */
    if (!semaphore->timeline)
        value = stw_max(value, semaphore->value + 1);
    if (!SIM_CHECK(sim, value > semaphore->value, TIMELINE_ORDER,
                   "%s is at %" PRIu64 " and is signalled with %" PRIu64, SIM_LABEL(semaphore),
                   semaphore->value, value))
        return;
    SIM_REQUIRE(sim, sim->over_real || value - semaphore->value <= INT32_MAX, TIMELINE_ORDER,
                "%s jumps by more than maxTimelineSemaphoreValueDifference", SIM_LABEL(semaphore));
    semaphore->value = value;
    if (semaphore->history.count == (semaphore->timeline ? REMEMBERED_SIGNALS : 2) ||
        !stw_array_reserve(&sim->host, &semaphore->history, 1))
        memmove(semaphore->history.items, semaphore->history.items + 1,
                --semaphore->history.count * sizeof(sim_signal));
    semaphore->history.items[semaphore->history.count++] = (sim_signal){value, *clock};
    stw_condition_wake_all(&sim->progress);
}

const sim_clock *stw_sim_vouched(const sim_semaphore *semaphore, uint64_t value)
{
    size_t at = semaphore->history.count - 1;
    while (at > 0 && semaphore->history.items[at - 1].value >= value)
        at--;
    return &semaphore->history.items[at].clock;
}

bool stw_sim_await(stow_sim *sim, uint64_t deadline)
{
    const char *doing = sim->doing;
    const uint64_t left = stw_excess(deadline, stw_now_ns());
    if (deadline == UINT64_MAX) {
        stw_condition_wait(&sim->progress, &sim->mutex);
    } else if (left) {
        stw_sim_unlock(sim);
        stw_sleep_ns(stw_min(left, POLL_NS));
        stw_sim_lock(sim, doing);
    }
    sim->doing = doing;
    return left != 0;
}

static uint64_t deadline_after(uint64_t timeout)
{
    const uint64_t now = stw_now_ns();
    return now + stw_min(timeout, UINT64_MAX - now);
}

/* If the value has been reached, the host now knows of the work that it vouches for. */
static bool observe(stow_sim *sim, const sim_semaphore *semaphore, uint64_t value)
{
    if (semaphore->value < value)
        return false;
    stw_sim_merge_clock(sim, &sim->host_clock, stw_sim_vouched(semaphore, value));
    return true;
}

static sim_semaphore *find_timeline(stow_sim *sim, VkSemaphore handle)
{
    sim_semaphore *semaphore = SIM_FIND(sim, SEMAPHORE, handle);
    return semaphore && SIM_CHECK(sim, semaphore->timeline, SEMAPHORE_STATE, "%s is not a timeline",
                                  SIM_LABEL(semaphore))
               ? semaphore
               : NULL;
}

/* For either fences or the semaphores of `timelines`. */
static VkResult wait_for(stow_sim *sim, uint32_t count, const VkFence *fences,
                         const VkSemaphoreWaitInfo *timelines, bool all, uint64_t timeout)
{
    const uint64_t deadline = deadline_after(timeout);
    do {
        if (sim->lost)
            return VK_ERROR_DEVICE_LOST;
        uint32_t reached = 0;
        for (uint32_t at = 0; at < count; at++) {
            const sim_semaphore *one = timelines ? find_timeline(sim, timelines->pSemaphores[at])
                                                 : SIM_FIND(sim, FENCE, fences[at]);
            if (!one)
                return SIM_REFUSED;
            reached += observe(sim, one, timelines ? timelines->pValues[at] : one->consumed + 1);
        }
        if (reached >= (all ? count : 1))
            return VK_SUCCESS;
    } while (stw_sim_await(sim, deadline));
    return VK_TIMEOUT;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_fence(VkDevice device, const VkFenceCreateInfo *info,
                                                   const VkAllocationCallbacks *allocator,
                                                   VkFence *handle)
{
    (void)allocator;
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkCreateFence);
    const sim_semaphore *fence =
        fault ? NULL : create(sim, &fence_class, info->flags & VK_FENCE_CREATE_SIGNALED_BIT);
    if (!fence)
        return stw_sim_leave(sim, fault ? fault : VK_ERROR_OUT_OF_HOST_MEMORY);
    *handle = (VkFence)fence->object.id;
    return stw_sim_leave(sim, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL reset_fences(VkDevice device, uint32_t count,
                                                   const VkFence *handles)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER_ALONE(sim, vkResetFences, FENCE, count ? SIM_ID(*handles) : 0);
    for (uint32_t at = 0; at < count && !fault; at++) {
        sim_semaphore *fence = SIM_FIND(sim, FENCE, handles[at]);
        if (fence &&
            SIM_CHECK(sim, !fence->object.pending, FENCE_STATE, "%s is pending", SIM_LABEL(fence)))
            fence->consumed = fence->promised;
    }
    return stw_sim_leave(sim, fault);
}

static VKAPI_ATTR VkResult VKAPI_CALL get_fence_status(VkDevice device, VkFence fence)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkGetFenceStatus);
    const VkResult result = fault ? fault : wait_for(sim, 1, &fence, NULL, true, 0);
    return stw_sim_leave(sim, result == VK_TIMEOUT ? VK_NOT_READY : result);
}

static VKAPI_ATTR VkResult VKAPI_CALL wait_for_fences(VkDevice device, uint32_t count,
                                                      const VkFence *fences, VkBool32 all,
                                                      uint64_t timeout)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkWaitForFences);
    return stw_sim_leave(sim, fault ? fault : wait_for(sim, count, fences, NULL, all, timeout));
}

static VKAPI_ATTR VkResult VKAPI_CALL create_semaphore(VkDevice device,
                                                       const VkSemaphoreCreateInfo *info,
                                                       const VkAllocationCallbacks *allocator,
                                                       VkSemaphore *handle)
{
    (void)allocator;
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkCreateSemaphore);
    const VkSemaphoreTypeCreateInfo *type = SIM_CHAINED(info, SEMAPHORE_TYPE_CREATE_INFO);
    const bool timeline = type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE;
    if (timeline)
        SIM_REQUIRE_FEATURE(sim, TIMELINE_SEMAPHORE);
    sim_semaphore *semaphore =
        fault ? NULL : create(sim, &semaphore_class, timeline ? type->initialValue : 0);
    if (!semaphore)
        return stw_sim_leave(sim, fault ? fault : VK_ERROR_OUT_OF_HOST_MEMORY);
    semaphore->timeline = timeline;
    *handle = (VkSemaphore)semaphore->object.id;
    return stw_sim_leave(sim, VK_SUCCESS);
}

SIM_DEFINE_DESTROY(destroy_fence, vkDestroyFence, VkFence, FENCE)
SIM_DEFINE_DESTROY(destroy_semaphore, vkDestroySemaphore, VkSemaphore, SEMAPHORE)

static VKAPI_ATTR VkResult VKAPI_CALL get_counter(VkDevice device, VkSemaphore handle,
                                                  uint64_t *value)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkGetSemaphoreCounterValue);
    if (fault || sim->lost)
        return stw_sim_leave(sim, fault ? fault : VK_ERROR_DEVICE_LOST);
    const sim_semaphore *semaphore = find_timeline(sim, handle);
    if (!semaphore)
        return stw_sim_leave(sim, SIM_REFUSED);
    observe(sim, semaphore, semaphore->value);
    *value = semaphore->value;
    return stw_sim_leave(sim, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL wait_semaphores(VkDevice device,
                                                      const VkSemaphoreWaitInfo *info,
                                                      uint64_t timeout)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkWaitSemaphores);
    const bool all = !(info->flags & VK_SEMAPHORE_WAIT_ANY_BIT);
    return stw_sim_leave(
        sim, fault ? fault : wait_for(sim, info->semaphoreCount, NULL, info, all, timeout));
}

static VKAPI_ATTR VkResult VKAPI_CALL signal_semaphore(VkDevice device,
                                                       const VkSemaphoreSignalInfo *info)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkSignalSemaphore);
    sim_semaphore *semaphore = fault ? NULL : find_timeline(sim, info->semaphore);
    if (!semaphore)
        return stw_sim_leave(sim, fault ? fault : SIM_REFUSED);
    stw_sim_signal(sim, semaphore, info->value, &sim->host_clock);
    stw_sim_run_queues(sim);
    return stw_sim_leave(sim, VK_SUCCESS);
}

void stw_sim_add_signals(sim_functions *table)
{
    table->vkCreateFence = create_fence;
    table->vkDestroyFence = destroy_fence;
    table->vkResetFences = reset_fences;
    table->vkGetFenceStatus = get_fence_status;
    table->vkWaitForFences = wait_for_fences;
    table->vkCreateSemaphore = create_semaphore;
    table->vkDestroySemaphore = destroy_semaphore;
    table->vkGetSemaphoreCounterValue = get_counter;
    table->vkWaitSemaphores = wait_semaphores;
    table->vkSignalSemaphore = signal_semaphore;
}
