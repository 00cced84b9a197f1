/* Seeing where memory goes: a readout for an overlay, a snapshot for `stowage report`, and events
 * for a profiler. Any thread. Results are copies. docs/inspecting.md has the snapshot's format. */
#ifndef STOWAGE_INSPECT_H
#define STOWAGE_INSPECT_H

#include <stowage/stats.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A frame lasts from one stow_frame_begin or stow_memory_tick to the next. */
typedef struct stow_counters {
    /* Bytes, whether staged or written in place. */
    uint64_t uploaded;
    /* Bytes moved for any reason, and the part of them that went to host memory. */
    uint64_t moved;
    uint64_t evicted;
    /* Of vkAllocateMemory, refused ones too, and vkFreeMemory. */
    uint64_t driver_calls;
    /* The longest of those. An allocation's time includes its mapping. */
    uint64_t slowest_driver_call_ns;
} stow_counters;

typedef struct stow_readout {
    stow_usage total;
    /* The driver's maxMemoryAllocationCount, which total.blocks counts against. */
    uint32_t block_limit;
    /* What the driver reported beyond Stowage's memory at the last sample, such as swapchains and
     * pipelines. Zero without STOW_FEATURE_MEMORY_BUDGET. */
    VkDeviceSize foreign;
    /* The largest device-local heap. */
    uint32_t main_heap;
    stow_heap_budget main_budget;
    /* How many frames have ended. */
    uint64_t frames;
    /* Zero until one has. */
    stow_counters last_frame;
    stow_counters since_creation;
} stow_readout;

/* Does not allocate or call the driver. Its time does not depend on the number of allocations. */
STOW_API void stow_get_readout(stow_context *context, stow_readout *readout);

typedef struct stow_readout_line {
    char text[160];
} stow_readout_line;

/* Such as "412.3 MiB live, 21.0 MiB slack, 6.1 MiB padding, 87/4096 objects, 96.0 MiB other".
 * Padding here is rounding and the driver's padding together, so the sizes add up to what the
 * driver charges the process. Does not allocate. */
STOW_API stow_readout_line stow_readout_describe(const stow_readout *readout);

/* Raised only when a field changes its meaning or goes. New fields may appear without it. */
#define STOW_SNAPSHOT_VERSION 1U

/* Set either `path` or `write`. */
typedef struct stow_snapshot_desc {
    /* UTF-8. The file is replaced whole, or left as it was. */
    const char *path;
    /* Takes the next piece of text, and returns false to give up. It runs on the calling thread
     * with no lock held, and may call any function but stow_destroy. */
    bool (*write)(void *user, const void *bytes, size_t size);
    void *user;
    /* The report's heading. May be NULL. */
    const char *title;
    /* By stow_allocation_desc::category. Any of them may be NULL. */
    const char *const *category_names;
    uint32_t category_name_count;
} stow_snapshot_desc;

/* Writes everything that the context holds as JSON. Other threads go on meanwhile: the totals are
 * those of the call's start, and an allocation made or freed during it may be listed or not. Host
 * memory grows with the number of blocks, and not with that of allocations.
 * Errors: INVALID_ARGUMENT, IO (also when `write` gave up), OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_write_snapshot(stow_context *context, const stow_snapshot_desc *desc);

typedef enum stow_event_kind {
    STOW_EVENT_ALLOCATED,
    /* The memory is going now: for a deferred free, once the GPU has finished with it. Whatever
     * stow_destroy finds leaked is freed too. */
    STOW_EVENT_FREED,
    /* A move has been committed, by the caller or by Stowage. The id stays. The second place that a
     * move holds for a while has no events of its own. */
    STOW_EVENT_MOVED
} stow_event_kind;

/* What stow_desc::allocation_event is told, of the caller's allocations and of those that Stowage
 * makes for resources, staging and frames. Each id is allocated once and freed once, with its moves
 * in between. The pointers last for the call. */
typedef struct stow_allocation_event {
    stow_event_kind kind;
    /* The id and its place; after a move, the new one. */
    const stow_allocation_info *info;
    /* The place that a move has left. Otherwise NULL. */
    const stow_allocation_info *previous;
    /* As asked for, or the custom pool's domain. The same in all events of an id. */
    stow_domain domain;
    uint32_t category;
    /* The request's name, if it had one, for STOW_EVENT_ALLOCATED. Otherwise NULL. */
    const char *name;
} stow_allocation_event;

#ifdef __cplusplus
}
#endif
#endif
