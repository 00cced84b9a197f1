/* Seeing where memory goes: a readout for an overlay, and a snapshot for `stowage report`. Any
 * thread. Results are copies. docs/inspecting.md has the snapshot's format. */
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

#ifdef __cplusplus
}
#endif
#endif
