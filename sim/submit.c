/* Turns a submit into batches that hold everything which it uses. */
#include "batch.h"

typedef struct submission {
    stow_sim *sim;
    sim_queue *queue;
    VkResult result;
    stw_link batches;
    /* The last of them. */
    sim_batch *batch;
} submission;

static void start_batch(submission *submit)
{
    sim_batch *batch = submit->result ? NULL : stw_alloc(&submit->sim->host, sizeof *batch);
    if (!batch) {
        submit->result = submit->result ? submit->result : VK_ERROR_OUT_OF_HOST_MEMORY;
        return;
    }
    batch->settled = submit->sim->host_clock;
    batch->stamp = ++submit->sim->last_stamp;
    stw_list_push_back(&submit->batches, &batch->link);
    submit->batch = batch;
}

static void add_step(submission *submit, sim_step step)
{
    if (submit->result)
        return;
    if (!step.object || !stw_array_push(&submit->sim->host, &submit->batch->steps, step)) {
        submit->result = step.object ? VK_ERROR_OUT_OF_HOST_MEMORY : SIM_REFUSED;
        return;
    }
    stw_sim_retain(step.object);
    step.object->pending++;
    if (step.descriptor)
        step.descriptor->pending++;
}

/* Holds an object and all that it rests on. */
static void hold(submission *submit, sim_object *object)
{
    for (; object && object->stamp != submit->batch->stamp; object = object->base) {
        object->stamp = submit->batch->stamp;
        SIM_REQUIRE(submit->sim, !object->dead, USES_DESTROYED, "%s is gone", SIM_LABEL(object));
        add_step(submit, (sim_step){.kind = SIM_HOLD, .object = object});
    }
}

static void hold_descriptors(submission *submit, const sim_use *use)
{
    stow_sim *sim = submit->sim;
    const sim_set *set = (sim_set *)use->object;
    SIM_REQUIRE(sim, set->version == use->version, DESCRIPTOR_IN_USE,
                "%s was updated after it was recorded", SIM_LABEL(set));
    uint32_t cursor = 0;
    for (sim_descriptor *one;
         (one = stw_sim_next_descriptor(set, use->first, use->count, &cursor));) {
        SIM_REQUIRE(sim, !use->must_be_written || one->resource || one->sampler, USES_DESTROYED,
                    "descriptor %td of %s was never written", one - set->descriptors,
                    SIM_LABEL(set));
        add_step(submit, (sim_step){.kind = SIM_HOLD, .object = use->object, .descriptor = one});
        hold(submit, one->resource);
        hold(submit, one->sampler);
    }
}

static void add_commands(submission *submit, VkCommandBuffer handle)
{
    if (submit->result)
        return;
    sim_recording *recording =
        stw_sim_executable(submit->sim, handle, submit->queue->family, false);
    add_step(submit, (sim_step){.kind = SIM_RUN, .object = (sim_object *)recording});
    for (size_t at = 0; recording && at < recording->uses.count; at++) {
        const sim_use *use = &recording->uses.items[at];
        hold(submit, use->object);
        if (use->object->class_of->type == VK_OBJECT_TYPE_DESCRIPTOR_SET)
            hold_descriptors(submit, use);
    }
}

/* `value` is NULL where none was given. */
static void add_semaphore(submission *submit, sim_step_kind kind, VkSemaphore handle,
                          const uint64_t *value, VkPipelineStageFlags2 stages)
{
    if (submit->result)
        return;
    stow_sim *sim = submit->sim;
    sim_semaphore *semaphore = SIM_FIND(sim, SEMAPHORE, handle);
    if (semaphore && !SIM_CHECK(sim, value || !semaphore->timeline, SEMAPHORE_STATE,
                                "%s is a timeline and has no value", SIM_LABEL(semaphore)))
        semaphore = NULL;
    stw_sim_check_scope(sim, submit->queue->family, stages, 0);
    add_step(submit, (sim_step){kind, stw_sim_later_stages(stages), (sim_object *)semaphore,
                                value ? *value : 0, NULL});
}

/* What cannot be undone waits until the submit is sure to succeed. */
static void commit_step(stow_sim *sim, sim_step *step)
{
    if (step->kind == SIM_RUN)
        ((sim_recording *)step->object)->submitted = true;
    if (step->kind != SIM_WAIT && step->kind != SIM_SIGNAL)
        return;
    sim_semaphore *semaphore = (sim_semaphore *)step->object;
    if (semaphore->timeline)
        return;
    const bool signalled = semaphore->promised > semaphore->consumed;
    if (step->kind == SIM_WAIT) {
        SIM_REQUIRE(sim, signalled, SEMAPHORE_STATE, "no signal of %s has been submitted",
                    SIM_LABEL(semaphore));
        step->value = semaphore->consumed = semaphore->promised;
        return;
    }
    if (signalled)
        stw_sim_report(sim,
                       step->object->class_of->type == VK_OBJECT_TYPE_FENCE
                           ? STOW_SIM_RULE_FENCE_STATE
                           : STOW_SIM_RULE_SEMAPHORE_STATE,
                       "%s is signalled or pending already", SIM_LABEL(semaphore));
    step->value = ++semaphore->promised;
}

static void begin(submission *submit, VkQueue handle, sim_function function)
{
    stow_sim *sim = stw_sim_of(handle);
    *submit = (submission){.sim = sim};
    stw_list_init(&submit->batches);
    submit->result = stw_sim_enter(sim, function, VK_OBJECT_TYPE_QUEUE, SIM_POINTER_ID(handle));
    submit->queue = stw_sim_find(sim, VK_OBJECT_TYPE_QUEUE, SIM_POINTER_ID(handle));
    if (!submit->result && (sim->lost || !submit->queue))
        submit->result = sim->lost ? VK_ERROR_DEVICE_LOST : SIM_REFUSED;
}

static VkResult finish(submission *submit, VkFence fence)
{
    stow_sim *sim = submit->sim;
    if (!submit->batch)
        start_batch(submit);
    if (fence && !submit->result)
        add_step(submit, (sim_step){.kind = SIM_SIGNAL, .object = SIM_FIND(sim, FENCE, fence)});
    while (!stw_list_is_empty(&submit->batches)) {
        sim_batch *batch = STW_OWNER_OF(submit->batches.next, sim_batch, link);
        if (submit->result) {
            stw_sim_release_batch(sim, batch);
            continue;
        }
        for (size_t at = 0; at < batch->steps.count; at++)
            commit_step(sim, &batch->steps.items[at]);
        batch->ends_submit = batch == submit->batch;
        stw_list_remove(&batch->link);
        stw_list_push_back(&submit->queue->batches, &batch->link);
    }
    if (!submit->result) {
        submit->queue->pending_submits++;
        stw_sim_run_queues(sim);
    }
    return stw_sim_leave(sim, submit->result);
}

static VKAPI_ATTR VkResult VKAPI_CALL queue_submit(VkQueue queue, uint32_t count,
                                                   const VkSubmitInfo *infos, VkFence fence)
{
    submission submit;
    begin(&submit, queue, SIM_vkQueueSubmit);
    for (uint32_t index = 0; index < count; index++) {
        const VkSubmitInfo *info = &infos[index];
        const VkTimelineSemaphoreSubmitInfo none = {0};
        const VkTimelineSemaphoreSubmitInfo *values =
            SIM_CHAINED(info, TIMELINE_SEMAPHORE_SUBMIT_INFO);
        values = values ? values : &none;
        const bool wait_values = values->waitSemaphoreValueCount == info->waitSemaphoreCount;
        const bool signal_values = values->signalSemaphoreValueCount == info->signalSemaphoreCount;
        start_batch(&submit);
        for (uint32_t at = 0; at < info->waitSemaphoreCount; at++)
            add_semaphore(&submit, SIM_WAIT, info->pWaitSemaphores[at],
                          wait_values ? &values->pWaitSemaphoreValues[at] : NULL,
                          info->pWaitDstStageMask[at]);
        for (uint32_t at = 0; at < info->commandBufferCount; at++)
            add_commands(&submit, info->pCommandBuffers[at]);
        for (uint32_t at = 0; at < info->signalSemaphoreCount; at++)
            add_semaphore(&submit, SIM_SIGNAL, info->pSignalSemaphores[at],
                          signal_values ? &values->pSignalSemaphoreValues[at] : NULL, 0);
    }
    return finish(&submit, fence);
}

static void add_semaphores(submission *submit, sim_step_kind kind, uint32_t count,
                           const VkSemaphoreSubmitInfo *infos)
{
    for (uint32_t at = 0; at < count; at++)
        add_semaphore(submit, kind, infos[at].semaphore, &infos[at].value, infos[at].stageMask);
}

static VKAPI_ATTR VkResult VKAPI_CALL queue_submit_2(VkQueue queue, uint32_t count,
                                                     const VkSubmitInfo2 *infos, VkFence fence)
{
    submission submit;
    begin(&submit, queue, SIM_vkQueueSubmit2);
    SIM_REQUIRE_FEATURE(submit.sim, SYNCHRONIZATION_2);
    for (uint32_t index = 0; index < count; index++) {
        const VkSubmitInfo2 *info = &infos[index];
        start_batch(&submit);
        add_semaphores(&submit, SIM_WAIT, info->waitSemaphoreInfoCount, info->pWaitSemaphoreInfos);
        for (uint32_t at = 0; at < info->commandBufferInfoCount; at++)
            add_commands(&submit, info->pCommandBufferInfos[at].commandBuffer);
        add_semaphores(&submit, SIM_SIGNAL, info->signalSemaphoreInfoCount,
                       info->pSignalSemaphoreInfos);
    }
    return finish(&submit, fence);
}

void stw_sim_add_submit(sim_functions *table)
{
    table->vkQueueSubmit = queue_submit;
    table->vkQueueSubmit2 = queue_submit_2;
}
