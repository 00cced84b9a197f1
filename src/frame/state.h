/* The frame module's data. The lock of its heaps is held across no allocation of device memory, and
 * is taken after a stream's flush lock and before the transfer lock. */
#ifndef STW_FRAME_STATE_H
#define STW_FRAME_STATE_H

#include "transfer/transfer.h"

#include <stowage/frame.h>

typedef struct stw_heap_buffer {
    /* The one that filled up before it, in the same frame. */
    struct stw_heap_buffer *earlier;
    stw_push_buffer base;
    VkDeviceSize size;
    VkDeviceSize used;
    /* Made at first use; a set for each binding, written once. */
    VkDescriptorPool pool;
    VkDescriptorSet sets[STOW_MAX_BINDINGS];
} stw_heap_buffer;

/* The per-frame data of one frame in flight. */
typedef struct stw_frame_heap {
    stw_link link;
    /* The frame that has it, or last had it. */
    uint64_t frame;
    /* The same while it takes pushes, and then zero. Writers read it without the lock, so a heap
     * lasts as long as the context. */
    uint64_t open_for;
    uint64_t idle_since;
    /* How many requests are making its next buffer. */
    uint32_t growing;
    /* The newest first. NULL until needed. */
    stw_heap_buffer *buffer;
    /* Bytes taken, and the longest range that a binding may read past one of them. */
    VkDeviceSize used;
    VkDeviceSize reach;
} stw_frame_heap;

typedef struct stw_binding {
    stow_binding_desc desc;
    VkDescriptorSetLayout layout;
} stw_binding;

typedef struct stw_frames {
    /* No two contexts at one address have the same. */
    uint64_t born_ns;
    char padding[STW_CACHE_LINE];

    stw_mutex lock;
    stw_condition grown;
    /* Heaps of frames that are open or in flight, and the rest, most recently used first. */
    stw_link busy;
    stw_link idle;
    uint64_t begun;
    /* As many heaps as the caller asked for stay, even when idle. */
    uint32_t prepared;
    /* No heap is made or kept smaller while memory lasts. At most frame_heap_size. */
    VkDeviceSize least_size;
    /* The size that heaps last shrank to, until demand outgrows that; otherwise zero. */
    VkDeviceSize shrunk_to;
    /* The most that a frame has needed in this stretch of frames, and in the one before. */
    VkDeviceSize demand[2];
    /* The same since the latest frame began, and in the frame before. */
    VkDeviceSize latest_demand[2];
    stw_binding bindings[STOW_MAX_BINDINGS];
    uint32_t binding_count;

    uint32_t buffers;
    VkDeviceSize held;
    VkDeviceSize peak;
    uint64_t spills;
    /* stow_frame_begin has been called, so a flush must not take long over destruction. */
    stw_atomic_u32 in_use;
    /* The frame that a push has last waited for in vain, so that the next ones need not. */
    stw_atomic_u64 overdue;

    /* Guards the rest, and is taken inside the deletion queue's lock. */
    stw_mutex swapchains_lock;
    /* Retired swapchains that have not been released, oldest first. */
    stw_link swapchains;
    /* For those without fences to be proven done, it takes so many more submitted frames that are
     * later than `retired_in_frame`. */
    uint32_t frames_to_proof;
    uint64_t retired_in_frame;
} stw_frames;

#endif
