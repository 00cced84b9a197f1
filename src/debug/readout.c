/* The modules below count since creation. A frame's counters are the difference across it. */
#include "debug/debugging.h"

#include "base/bits.h"
#include "memory/state.h"
#include "transfer/transfer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stowage/inspect.h>
#include <stowage/moves.h>

typedef struct stw_readouts {
    stw_mutex lock;
    uint64_t frames;
    stow_counters at_frame_start;
    stow_counters last_frame;
} stw_readouts;

static stow_counters read_counts(stow_context *context)
{
    stow_counters counts = {.evicted = stw_load(&context->memory->moved_bytes[STOW_MOVE_EVICTION]),
                            .driver_calls = stw_load(&context->memory->driver_calls)};
    counts.moved = counts.evicted + stw_load(&context->memory->moved_bytes[STOW_MOVE_COMPACTION]) +
                   stw_load(&context->memory->moved_bytes[STOW_MOVE_PROMOTION]);
    stow_activity activity;
    stw_get_transfer_activity(context, &activity);
    counts.uploaded = activity.staged_bytes + activity.direct_bytes;
    return counts;
}

static void end_frame(stow_context *context)
{
    stw_readouts *readouts = context->readouts;
    stw_mutex_lock(&readouts->lock);
    const stow_counters before = readouts->at_frame_start;
    stow_counters now = read_counts(context);
    const uint64_t slowest = stw_exchange(&context->memory->slowest_call_ns, 0);
    now.slowest_driver_call_ns = stw_max(slowest, before.slowest_driver_call_ns);
    readouts->last_frame = (stow_counters){.uploaded = now.uploaded - before.uploaded,
                                           .moved = now.moved - before.moved,
                                           .evicted = now.evicted - before.evicted,
                                           .driver_calls = now.driver_calls - before.driver_calls,
                                           .slowest_driver_call_ns = slowest};
    readouts->at_frame_start = now;
    readouts->frames++;
    stw_mutex_unlock(&readouts->lock);
}

stow_result stw_readouts_create(stow_context *context)
{
    context->readouts = stw_alloc(&context->host, sizeof *context->readouts);
    if (!context->readouts)
        return stw_fail_host_memory(&context->host, "the context");
    stw_mutex_init_ranked(&context->readouts->lock, STW_LOCK_READOUT);
    context->frame_ended = end_frame;
    return STOW_OK;
}

void stw_readouts_destroy(stow_context *context)
{
    if (!context->readouts)
        return;
    context->frame_ended = NULL;
    stw_mutex_destroy(&context->readouts->lock);
    stw_release(&context->host, context->readouts, sizeof *context->readouts);
}

static uint32_t find_main_heap(const VkPhysicalDeviceMemoryProperties *memory)
{
    uint32_t best = 0;
    VkDeviceSize largest = 0;
    for (uint32_t at = 0; at < memory->memoryHeapCount; at++) {
        const VkMemoryHeap *heap = &memory->memoryHeaps[at];
        if (heap->flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT && heap->size > largest) {
            best = at;
            largest = heap->size;
        }
    }
    return best;
}

void stow_get_readout(stow_context *context, stow_readout *readout)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    const uint32_t main_heap = find_main_heap(&context->device.memory);
    *readout = (stow_readout){.total = stats.total,
                              .block_limit = stats.block_limit,
                              .main_heap = main_heap,
                              .main_budget = stats.budgets[main_heap]};

    for (uint32_t heap = 0; heap < stats.heap_count; heap++)
        readout->foreign += stw_foreign_usage(context, heap);

    stw_readouts *readouts = context->readouts;
    stw_mutex_lock(&readouts->lock);
    readout->frames = readouts->frames;
    readout->last_frame = readouts->last_frame;
    readout->since_creation = read_counts(context);
    readout->since_creation.slowest_driver_call_ns =
        stw_max(stw_load(&context->memory->slowest_call_ns),
                readouts->at_frame_start.slowest_driver_call_ns);
    stw_mutex_unlock(&readouts->lock);
}

typedef struct size_text {
    char text[20];
} size_text;

/* One unit throughout, so that the line is steady on screen; and integers, whatever the locale. */
static size_text in_mib(uint64_t bytes)
{
    const uint64_t tenths = ((bytes >> 10) * 10 + 512) >> 10;
    size_text size;
    snprintf(size.text, sizeof size.text, "%" PRIu64 ".%u", tenths / 10, (unsigned)(tenths % 10));
    return size;
}

stow_readout_line stow_readout_describe(const stow_readout *readout)
{
    const stow_usage *total = &readout->total;
    stow_readout_line line;
    snprintf(line.text, sizeof line.text,
             "%s MiB live, %s MiB slack, %s MiB padding, %" PRIu32 "/%" PRIu32
             " objects, %s MiB other",
             in_mib(total->live).text, in_mib(total->slack).text,
             in_mib(total->rounding + total->padding).text, (uint32_t)total->blocks,
             readout->block_limit, in_mib(readout->foreign).text);
    return line;
}
