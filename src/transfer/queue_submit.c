#include "transfer/queue_submit.h"

static stw_work_chain read_chain(const VkSubmitInfo *work)
{
    stw_work_chain chain = {0};
    for (const VkBaseInStructure *link = work->pNext; link; link = link->pNext) {
        if (link->sType == VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO)
            chain.values = *(const VkTimelineSemaphoreSubmitInfo *)link;
        else if (link->sType == VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO)
            chain.group = *(const VkDeviceGroupSubmitInfo *)link;
        else if (link->sType == VK_STRUCTURE_TYPE_PROTECTED_SUBMIT_INFO)
            chain.protection = *(const VkProtectedSubmitInfo *)link;
        else
            chain.has_others = true;
    }
    return chain;
}

/* Links the structs that are there, and returns the first. */
static const void *link_chain(stw_work_chain *chain)
{
    chain->protection.pNext = NULL;
    chain->group.pNext = chain->protection.sType ? &chain->protection : NULL;
    chain->values.pNext = chain->group.sType ? &chain->group : chain->group.pNext;
    return chain->values.sType ? &chain->values : chain->values.pNext;
}

/* A device mask for each command buffer, or protection, leaves no place for Stowage's among them.
 */
static bool is_exclusive(const stw_work_chain *chain)
{
    return chain->group.sType || chain->protection.protectedSubmit;
}

static bool has_semaphores(const VkSubmitInfo *work)
{
    return work && (work->waitSemaphoreCount || work->signalSemaphoreCount);
}

static stow_result prepare_for_1(stow_context *context, stw_submit_room *room,
                                 const VkSubmitInfo *work)
{
    if (!has_semaphores(work))
        return STOW_OK;
    const stw_work_chain chain = read_chain(work);
    if (is_exclusive(&chain) && chain.has_others)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "the semaphores of a protected or device group submit with further structs "
                        "in its chain cannot cover Stowage's commands; use stow_flush");
    if (!stw_array_reserve(&context->host, &room->commands, (size_t)work->commandBufferCount + 2))
        return stw_fail_host_memory(&context->host, "a submit");
    return STOW_OK;
}

static stow_result prepare_for_2(stow_context *context, stw_submit_room *room,
                                 const VkSubmitInfo2 *work)
{
    if (!stw_vk(context)->QueueSubmit2)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "a VkSubmitInfo2 needs STOW_FEATURE_SYNCHRONIZATION_2");
    const size_t count = work ? work->commandBufferInfoCount : 0;
    const size_t signals = work ? work->signalSemaphoreInfoCount : 0;
    if (!stw_array_reserve(&context->host, &room->commands2, count + 2) ||
        !stw_array_reserve(&context->host, &room->signals2, signals))
        return stw_fail_host_memory(&context->host, "a submit");
    return STOW_OK;
}

static const char *find_flaw(stw_work work)
{
    const VkSubmitInfo *one = work.info;
    const VkSubmitInfo2 *two = work.info2;
    if (one && one->sType == VK_STRUCTURE_TYPE_SUBMIT_INFO_2)
        return "it is a VkSubmitInfo2, which goes to the calls that end in 2";
    if (two && two->sType != VK_STRUCTURE_TYPE_SUBMIT_INFO_2)
        return "its sType is not VK_STRUCTURE_TYPE_SUBMIT_INFO_2";
    if ((one && one->commandBufferCount && !one->pCommandBuffers) ||
        (two && two->commandBufferInfoCount && !two->pCommandBufferInfos))
        return "it counts command buffers, and their array is NULL";
    if ((one && one->waitSemaphoreCount && !(one->pWaitSemaphores && one->pWaitDstStageMask)) ||
        (two && two->waitSemaphoreInfoCount && !two->pWaitSemaphoreInfos))
        return "it counts waits, and their array is NULL";
    if ((one && one->signalSemaphoreCount && !one->pSignalSemaphores) ||
        (two && two->signalSemaphoreInfoCount && !two->pSignalSemaphoreInfos))
        return "it counts signals, and their array is NULL";
    return NULL;
}

stow_result stw_prepare_submit_room(stow_context *context, stw_submit_room *room, stw_work work)
{
    const char *flaw = find_flaw(work);
    if (flaw)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "cannot submit the work: %s",
                        flaw);
    return work.is_2 ? prepare_for_2(context, room, work.info2)
                     : prepare_for_1(context, room, work.info);
}

void stw_submit_room_release(stw_submit_room *room, const stow_host *host)
{
    stw_array_release(host, &room->commands);
    stw_array_release(host, &room->commands2);
    stw_array_release(host, &room->signals2);
}

/* The work with Stowage's command buffers around its own, and its chain as it is. */
static VkSubmitInfo wrap_work(stw_submit_room *room, const VkSubmitInfo *work)
{
    const stw_flush_result *flushed = &room->flush;
    VkCommandBuffer *commands = room->commands.items;
    VkSubmitInfo wrapped = *work;
    wrapped.pCommandBuffers = commands;
    if (flushed->before)
        *commands++ = flushed->before;
    for (uint32_t at = 0; at < work->commandBufferCount; at++)
        *commands++ = work->pCommandBuffers[at];
    if (flushed->after)
        *commands++ = flushed->after;
    wrapped.commandBufferCount = (uint32_t)(commands - wrapped.pCommandBuffers);
    return wrapped;
}

/* Cuts exclusive work in three: its waits with `before`, its commands, and `after` with its
 * signals. `chains` receives the three chains. */
static void split_work(const stw_flush_result *flushed, const VkSubmitInfo *work,
                       stw_work_chain *chains, VkSubmitInfo *parts)
{
    const VkCommandBuffer *ours[] = {&flushed->before, NULL, &flushed->after};
    static const uint32_t first_device_mask = 1;
    for (size_t at = 0; at < STW_COUNT_OF(ours); at++) {
        VkSubmitInfo *part = &parts[at];
        stw_work_chain *chain = &chains[at];
        *part = *work;
        *chain = read_chain(work);
        if (at != 0)
            part->waitSemaphoreCount = chain->values.waitSemaphoreValueCount =
                chain->group.waitSemaphoreCount = 0;
        if (at != 2)
            part->signalSemaphoreCount = chain->values.signalSemaphoreValueCount =
                chain->group.signalSemaphoreCount = 0;
        if (ours[at]) {
            part->commandBufferCount = chain->group.commandBufferCount = *ours[at] != NULL;
            part->pCommandBuffers = ours[at];
            chain->group.pCommandBufferDeviceMasks = &first_device_mask;
            chain->protection.protectedSubmit = VK_FALSE;
        }
        part->pNext = link_chain(chain);
    }
}

/* A wait covers the later batches of a submit, and a signal the earlier ones. So Stowage's own
 * semaphores get batches at the two ends, which also carry its commands if the work has none. */
static uint32_t arrange_1(stw_submit_room *room, const VkSubmitInfo *work)
{
    const stw_flush_result *flushed = &room->flush;
    const stow_waits *waits = &flushed->waits;
    room->wait_values =
        (VkTimelineSemaphoreSubmitInfo){.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                        .waitSemaphoreValueCount = waits->count,
                                        .pWaitSemaphoreValues = waits->values};
    room->signal_value =
        (VkTimelineSemaphoreSubmitInfo){.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                        .signalSemaphoreValueCount = 1,
                                        .pSignalSemaphoreValues = &room->signal.value};
    const bool inside = has_semaphores(work) && (flushed->before || flushed->after);
    const bool opens = flushed->before && !inside;
    const bool closes = flushed->after && !inside;
    const bool signals = room->signal.semaphore != VK_NULL_HANDLE;

    VkSubmitInfo *batches = room->batches;
    uint32_t count = 0;
    if (opens || waits->count)
        batches[count++] = (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                          .pNext = waits->count ? &room->wait_values : NULL,
                                          .waitSemaphoreCount = waits->count,
                                          .pWaitSemaphores = waits->semaphores,
                                          .pWaitDstStageMask = waits->stages,
                                          .commandBufferCount = opens,
                                          .pCommandBuffers = &flushed->before};
    if (inside) {
        const stw_work_chain chain = read_chain(work);
        if (is_exclusive(&chain)) {
            split_work(flushed, work, room->chains, &batches[count]);
            count += 3;
        } else {
            batches[count++] = wrap_work(room, work);
        }
    } else if (work) {
        batches[count++] = *work;
    }
    if (closes || signals)
        batches[count++] = (VkSubmitInfo){.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                          .pNext = signals ? &room->signal_value : NULL,
                                          .commandBufferCount = closes,
                                          .pCommandBuffers = &flushed->after,
                                          .signalSemaphoreCount = signals,
                                          .pSignalSemaphores = &room->signal.semaphore};
    return count;
}

/* Appends one of Stowage's command buffers, unless it is null. Returns how many that was. */
static uint32_t put_commands(VkCommandBufferSubmitInfo *at, VkCommandBuffer commands)
{
    *at = (VkCommandBufferSubmitInfo){.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
                                      .commandBuffer = commands};
    return commands != VK_NULL_HANDLE;
}

/* The same order, with Stowage's commands among the work's. Protected work is cut in three. */
static uint32_t arrange_2(stw_submit_room *room, const VkSubmitInfo2 *work)
{
    const VkSubmitInfo2 empty = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2};
    const stw_flush_result *flushed = &room->flush;
    VkCommandBufferSubmitInfo *commands = room->commands2.items;
    const uint32_t before = put_commands(commands, flushed->before);
    const uint32_t callers = work->commandBufferInfoCount;
    for (uint32_t at = 0; at < callers; at++)
        commands[before + at] = work->pCommandBufferInfos[at];
    const uint32_t after = put_commands(&commands[before + callers], flushed->after);

    VkSubmitInfo2 *next = room->batches2;
    if (flushed->waits.count)
        *next++ = (VkSubmitInfo2){.sType = empty.sType,
                                  .waitSemaphoreInfoCount = flushed->waits.count,
                                  .pWaitSemaphoreInfos = flushed->waits.infos};
    if (work->flags & VK_SUBMIT_PROTECTED_BIT && before + after) {
        *next++ = (VkSubmitInfo2){.sType = empty.sType,
                                  .waitSemaphoreInfoCount = work->waitSemaphoreInfoCount,
                                  .pWaitSemaphoreInfos = work->pWaitSemaphoreInfos,
                                  .commandBufferInfoCount = before,
                                  .pCommandBufferInfos = commands};
        *next = *work;
        next->waitSemaphoreInfoCount = next->signalSemaphoreInfoCount = 0;
        next++;
        *next++ = (VkSubmitInfo2){.sType = empty.sType,
                                  .commandBufferInfoCount = after,
                                  .pCommandBufferInfos = &commands[before + callers],
                                  .signalSemaphoreInfoCount = work->signalSemaphoreInfoCount,
                                  .pSignalSemaphoreInfos = work->pSignalSemaphoreInfos};
    } else {
        *next = *work;
        next->commandBufferInfoCount = before + callers + after;
        next->pCommandBufferInfos = commands;
        next++;
    }
    if (room->signal.semaphore)
        *next++ = (VkSubmitInfo2){.sType = empty.sType,
                                  .signalSemaphoreInfoCount = 1,
                                  .pSignalSemaphoreInfos = &room->signal};
    return (uint32_t)(next - room->batches2);
}

/* True if the work itself takes the semaphore as far as `value`. */
static bool is_signalled_by_1(const VkSubmitInfo *work, VkSemaphore semaphore, uint64_t value)
{
    const VkTimelineSemaphoreSubmitInfo values = read_chain(work).values;
    const uint64_t count = stw_min(work->signalSemaphoreCount, values.signalSemaphoreValueCount);
    for (size_t at = 0; at < count; at++)
        if (work->pSignalSemaphores[at] == semaphore && values.pSignalSemaphoreValues[at] >= value)
            return true;
    return false;
}

/* The same, and gives `work` a copy of its signals in which those come after all commands: a point
 * stands for the whole submit, whose transfers a narrower stage would leave out. */
static bool widen_signals_2(stw_submit_room *room, VkSubmitInfo2 *work, VkSemaphore semaphore,
                            uint64_t value)
{
    bool found = false;
    for (uint32_t at = 0; at < work->signalSemaphoreInfoCount; at++) {
        VkSemaphoreSubmitInfo *signal = &room->signals2.items[at];
        *signal = work->pSignalSemaphoreInfos[at];
        if (signal->semaphore != semaphore || signal->value < value)
            continue;
        signal->stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
        found = true;
    }
    work->pSignalSemaphoreInfos = room->signals2.items;
    return found;
}

stw_batches stw_arrange_batches(stw_submit_room *room, stw_work work, VkSemaphore semaphore,
                                uint64_t value)
{
    room->signal = (VkSemaphoreSubmitInfo){.sType = VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO,
                                           .value = value,
                                           .stageMask = VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
    if (!work.is_2) {
        if (!work.info || !is_signalled_by_1(work.info, semaphore, value))
            room->signal.semaphore = semaphore;
        return (stw_batches){.count = arrange_1(room, work.info), .infos = room->batches};
    }
    VkSubmitInfo2 widened = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2};
    if (work.info2)
        widened = *work.info2;
    if (!widen_signals_2(room, &widened, semaphore, value))
        room->signal.semaphore = semaphore;
    return (stw_batches){.count = arrange_2(room, &widened), .infos2 = room->batches2};
}
