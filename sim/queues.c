/* Queues, and the execution of what was submitted to them. */
#include "batch.h"

static const sim_class queue_class = {VK_OBJECT_TYPE_QUEUE, sizeof(sim_queue), NULL, NULL};

static VkQueue handle_of(const sim_queue *queue)
{
    return (VkQueue)(uintptr_t)queue->object.id;
}

/* Queues are made when first asked for, since a device may offer dozens. */
static VkQueue get_queue(stow_sim *sim, uint32_t family, uint32_t index)
{
    for (uint32_t slot = 0; slot < sim->queue_count; slot++)
        if (sim->queues[slot]->family == family && sim->queues[slot]->index == index)
            return handle_of(sim->queues[slot]);
    if (family >= sim->profile.queue_family_count ||
        index >= sim->profile.queue_families[family].queueCount ||
        sim->queue_count == SIM_MAX_QUEUES)
        return NULL;
    const uint32_t slot = sim->queue_count;
    sim->queue_handles[slot] = stw_sim_dispatchable(sim);
    VkQueue handle = (VkQueue)&sim->queue_handles[slot];
    SIM_FORWARD(sim, vkGetDeviceQueue, sim->handles.device, family, index, &handle);
    sim_queue *queue = stw_sim_create_object(sim, &queue_class, SIM_POINTER_ID(handle));
    if (!queue)
        return NULL;
    queue->family = queue->order.family = family;
    queue->index = index;
    queue->order.slot = slot;
    stw_list_init(&queue->batches);
    sim->queues[sim->queue_count++] = queue;
    return handle;
}

VkQueue stow_sim_get_queue(stow_sim *sim, uint32_t family, uint32_t index)
{
    stw_sim_lock(sim, __func__);
    VkQueue queue = get_queue(sim, family, index);
    stw_sim_unlock(sim);
    return queue;
}

static VKAPI_ATTR void VKAPI_CALL get_device_queue(VkDevice device, uint32_t family, uint32_t index,
                                                   VkQueue *queue)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetDeviceQueue);
    *queue = get_queue(sim, family, index);
    SIM_REQUIRE(sim, *queue, INVALID_PARAMETER, "there is no queue %u in family %u", index, family);
    stw_sim_unlock(sim);
}

void stw_sim_release_batch(stow_sim *sim, sim_batch *batch)
{
    for (size_t at = 0; at < batch->steps.count; at++) {
        const sim_step *step = &batch->steps.items[at];
        if (step->descriptor)
            step->descriptor->pending--;
        step->object->pending--;
        stw_sim_drop(sim, step->object);
    }
    stw_list_remove(&batch->link);
    stw_array_release(&sim->host, &batch->steps);
    stw_release(&sim->host, batch, sizeof *batch);
}

static sim_batch *next_batch(const sim_queue *queue)
{
    return stw_list_is_empty(&queue->batches) ? NULL
                                              : STW_OWNER_OF(queue->batches.next, sim_batch, link);
}

void stw_sim_lose(stow_sim *sim)
{
    sim->lost = true;
    for (uint32_t slot = 0; slot < sim->queue_count; slot++) {
        sim_queue *queue = sim->queues[slot];
        for (sim_batch *batch; (batch = next_batch(queue));)
            stw_sim_release_batch(sim, batch);
        queue->pending_submits = 0;
    }
    stw_condition_wake_all(&sim->progress);
}

static bool is_ready(const sim_batch *batch)
{
    for (size_t at = 0; at < batch->steps.count && batch->steps.items[at].kind == SIM_WAIT; at++) {
        const sim_step *step = &batch->steps.items[at];
        if (((sim_semaphore *)step->object)->value < step->value)
            return false;
    }
    return true;
}

static bool uses_the_dead(const sim_batch *batch)
{
    for (size_t at = 0; at < batch->steps.count; at++)
        if (batch->steps.items[at].object->dead)
            return true;
    return false;
}

static void run_recording(stow_sim *sim, sim_queue *queue, const sim_recording *recording)
{
    const char *doing = sim->doing;
    for (size_t at = 0; at < recording->commands.count; at++) {
        const sim_command *command = &recording->commands.items[at];
        queue->order.time += command->first;
        sim->doing = command->name;
        command->run(sim, &queue->order, command);
    }
    sim->doing = doing;
    if (!sim->over_real)
        return;
    VkCommandBuffer commands = (VkCommandBuffer)(uintptr_t)recording->object.id;
    const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                 .commandBufferCount = 1,
                                 .pCommandBuffers = &commands};
    sim->broken |= sim->real.vkQueueSubmit(handle_of(queue), 1, &submit, VK_NULL_HANDLE) != 0;
}

static void execute(stow_sim *sim, sim_queue *queue, const sim_batch *batch)
{
    /* That was reported when it happened, and would crash a real driver. */
    const bool runnable = !uses_the_dead(batch);
    stw_sim_merge_clock(sim, &queue->order.settled, &batch->settled);
    for (size_t at = 0; at < batch->steps.count; at++) {
        const sim_step *step = &batch->steps.items[at];
        if (step->kind == SIM_WAIT)
            stw_sim_order_wait(sim, &queue->order, step->stages,
                               stw_sim_vouched((sim_semaphore *)step->object, step->value));
        else if (step->kind == SIM_RUN && runnable)
            run_recording(sim, queue, (sim_recording *)step->object);
    }
    sim->broken |= SIM_FORWARD_RESULT(sim, vkQueueWaitIdle, handle_of(queue)) != VK_SUCCESS;
    const sim_clock clock = stw_sim_queue_clock(sim, &queue->order);
    for (size_t at = 0; at < batch->steps.count; at++) {
        const sim_step *step = &batch->steps.items[at];
        if (step->kind == SIM_SIGNAL)
            stw_sim_signal(sim, (sim_semaphore *)step->object, step->value, &clock);
    }
}

/* Executes up to `submits` on one queue, or on each for NULL. */
static uint64_t advance(stow_sim *sim, const sim_queue *only, uint64_t submits)
{
    uint64_t done[SIM_MAX_QUEUES] = {0};
    uint64_t total = 0;
    for (bool progress = true; progress && !sim->broken;) {
        progress = false;
        for (uint32_t slot = 0; slot < sim->queue_count; slot++) {
            sim_queue *queue = sim->queues[slot];
            sim_batch *batch = next_batch(queue);
            if (!batch || (only && queue != only) || done[slot] == submits || !is_ready(batch))
                continue;
            execute(sim, queue, batch);
            queue->pending_submits -= batch->ends_submit;
            done[slot] += batch->ends_submit;
            total += batch->ends_submit;
            stw_sim_release_batch(sim, batch);
            progress = true;
        }
    }
    if (sim->broken)
        stw_sim_lose(sim);
    stw_condition_wake_all(&sim->progress);
    return total;
}

void stw_sim_run_queues(stow_sim *sim)
{
    if (!sim->held)
        advance(sim, NULL, UINT64_MAX);
}

void stow_sim_hold(stow_sim *sim, bool held)
{
    stw_sim_lock(sim, __func__);
    sim->held = held;
    stw_sim_run_queues(sim);
    stw_sim_unlock(sim);
}

static sim_queue *find_queue(stow_sim *sim, VkQueue handle)
{
    return stw_sim_find(sim, VK_OBJECT_TYPE_QUEUE, SIM_POINTER_ID(handle));
}

uint64_t stow_sim_advance(stow_sim *sim, VkQueue queue, uint64_t submits)
{
    stw_sim_lock(sim, __func__);
    const sim_queue *only = queue ? find_queue(sim, queue) : NULL;
    const uint64_t done = only || !queue ? advance(sim, only, submits) : 0;
    stw_sim_unlock(sim);
    return done;
}

/* Here and below, NULL is every queue. */
static bool is_meant(const sim_queue *queue, VkQueue handle)
{
    return !handle || handle_of(queue) == handle;
}

static uint64_t pending_on(const stow_sim *sim, VkQueue handle)
{
    uint64_t pending = 0;
    for (uint32_t slot = 0; slot < sim->queue_count; slot++)
        pending += is_meant(sim->queues[slot], handle) ? sim->queues[slot]->pending_submits : 0;
    return pending;
}

uint64_t stow_sim_get_pending(stow_sim *sim, VkQueue queue)
{
    stw_sim_lock(sim, __func__);
    const uint64_t pending = pending_on(sim, queue);
    stw_sim_unlock(sim);
    return pending;
}

static VkResult wait_idle(stow_sim *sim, VkQueue handle)
{
    /* The queues are the caller's alone for as long as it waits. */
    const uint32_t count = sim->queue_count;
    for (uint32_t slot = 0; slot < count; slot++)
        if (is_meant(sim->queues[slot], handle))
            stw_sim_monopolise(sim, &sim->queues[slot]->object);
    while (pending_on(sim, handle))
        stw_sim_await(sim, UINT64_MAX);
    for (uint32_t slot = 0; slot < count; slot++) {
        sim_queue *queue = sim->queues[slot];
        if (!is_meant(queue, handle))
            continue;
        queue->object.callers--;
        const sim_clock clock = stw_sim_queue_clock(sim, &queue->order);
        stw_sim_merge_clock(sim, &sim->host_clock, &clock);
    }
    return sim->lost ? VK_ERROR_DEVICE_LOST : VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL queue_wait_idle(VkQueue queue)
{
    stow_sim *sim = stw_sim_of(queue);
    const VkResult fault = SIM_ENTER_ALONE(sim, vkQueueWaitIdle, QUEUE, SIM_POINTER_ID(queue));
    return stw_sim_leave(sim, fault ? fault : wait_idle(sim, queue));
}

static VKAPI_ATTR VkResult VKAPI_CALL device_wait_idle(VkDevice device)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkDeviceWaitIdle);
    return stw_sim_leave(sim, fault ? fault : wait_idle(sim, NULL));
}

void stw_sim_add_queues(sim_functions *table)
{
    table->vkGetDeviceQueue = get_device_queue;
    table->vkQueueWaitIdle = queue_wait_idle;
    table->vkDeviceWaitIdle = device_wait_idle;
}
