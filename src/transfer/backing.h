/* A backing is one VkBuffer, VkImage or slice, with its memory and all that transfers know of it.
 *
 * An id points to one backing at a time. A move, a resize and a change of mips each give the id
 * another, and the old one lives on in the deletion queue. Part of transfer.h. */
#ifndef STW_TRANSFER_BACKING_H
#define STW_TRANSFER_BACKING_H

#include "base/bits.h"
#include "base/list.h"
#include "base/slots.h"
#include "timeline/timeline.h"

#include <stowage/transfer.h>

typedef struct stw_backing stw_backing;

/* How an op names a backing, which may be released before the op is flushed. */
typedef struct stw_backing_ref {
    stw_backing *backing;
    uint32_t generation;
} stw_backing_ref;

/* The small transfers since a run was last opened for them; see run.h. */
typedef struct stw_piece_tally {
    stw_atomic_u32 pieces;
    stw_atomic_u32 bytes;
    /* How many flushes there had been when it was last asked for a run. */
    stw_atomic_u32 flushes;
} stw_piece_tally;

/* What a backing that does not own its memory has in place of an allocation of its own. */
typedef struct stw_lease {
    /* May be NULL. */
    char *name;
    /* The one that it lies in. */
    stow_allocation allocation;
} stw_lease;

struct stw_backing {
    /* Backings lie in slots, so their memory stays readable. The transfer lock guards the
     * generation, which changes when the backing is released. */
    stw_slot slot;
    /* Holds the allocation. */
    stw_deferred deferred;
    /* Set for a transient, whose memory is at times another's. No op ever names it. */
    const stw_lease *lease;
    VkMemoryPropertyFlags memory_flags;
    /* The stow_queues that its resource names, or zero for any. */
    uint8_t queues;
    bool is_image;
    /* What is written to it may be seen after its end, as in aliased or exported memory. */
    bool shares_memory;
    /* The caller has been given a way to reach it from commands. Under its id's lock. */
    bool exposed;
    /* It took over or passed on contents, and may be in a ring of versions. Under its id's
     * lock. */
    bool inherited;
    /* Its id ended when no unfinished op and no other backing referred to it. */
    bool settled;
    /* stw_transfers::callers_flushes when it was made. */
    uint32_t flushes_at_birth;
    /* Once it is replaced: the last frame whose commands may still use it. */
    stw_atomic_u64 visible_until;
    /* Jobs that will read it, which keep it from being released. Raised under its id's lock,
     * or for a frame heap's under the transfer lock. */
    stw_atomic_u32 holders;
    /* Zero unless some are the caller's long jobs, which its transfers wait for; see holds.c. */
    stw_atomic_u32 first_claim;

    /* While an id points here, these four are under that id's lock.
     *
     * Its latest transfer, and the furthest of those before, which may wait for a later batch. */
    stw_transfer_point last_transfer;
    stw_transfer_point earlier_transfers;
    /* The place of the latest op that a write must follow, and that op's run or NULL; see run.h. */
    uint64_t place;
    struct stw_run *run;

    /* The rest is under the transfer lock. */
    stw_transfer_point last_readback;
    stw_transfer_point last_copy;
    /* The latest batch on the main queue that uses it and has been flushed. */
    uint64_t flushed_batch;
    /* How many unflushed ops copy out of it. */
    uint32_t readers;
    /* Its id and the frames are done with it, and only transfers have put off its release. */
    bool is_due;
    /* What the unflushed move or readback into it reads. */
    stw_backing_ref source;
    /* What its unflushed ops add to the backlog's weight. */
    VkDeviceSize queued_weight;
    /* A ring, newest first, with the backings whose contents this one has taken over. */
    stw_link versions;
};

static inline void stw_set_last_transfer(stw_backing *backing, stw_transfer_point point)
{
    stw_transfer_point *earlier = &backing->earlier_transfers;
    earlier->main = stw_max(earlier->main, backing->last_transfer.main);
    earlier->background = stw_max(earlier->background, backing->last_transfer.background);
    backing->last_transfer = point;
}

typedef struct stw_buffer_range {
    VkBuffer handle;
    VkDeviceSize offset;
    VkDeviceSize size;
    /* A shader can access `handle` up to this offset, which is a whole word. Zero if not at all. */
    VkDeviceSize shader_reach;
} stw_buffer_range;

typedef struct stw_buffer_backing {
    stw_backing base;
    stw_buffer_range range;
    char *mapped;
    /* While it is a successor: how many of its first bytes have been copied to it ahead of time. */
    VkDeviceSize copied_ahead;
    /* False for a slice, whose VkBuffer is the allocator's. */
    bool owns_handle;
    /* How many readbacks have their bytes in it. */
    stw_atomic_u32 readbacks;
    /* Its handle's usage, as stw_simple_usage gives it. */
    uint16_t simple_usage;
} stw_buffer_backing;

/* A buffer's usage in Vulkan 1.0's bits, where an address counts as storage; or zero if it has
 * others, through which any command may reach it. */
static inline uint16_t stw_simple_usage(VkFlags64 usage)
{
    if (usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
        usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    usage &= ~(VkFlags64)VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    return usage < UINT64_C(2) * VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT ? (uint16_t)usage : 0;
}

/* An image's handle and unchanging shape. */
typedef struct stw_image_facts {
    VkImage handle;
    VkFormat format;
    VkImageAspectFlags aspects;
    VkExtent3D extent;
    uint32_t mip_count;
    uint32_t layer_count;
    /* Which mip of its texture's whole chain is this image's mip 0. */
    uint32_t first_mip;
    /* How often its id had been resized. Texels of backings that differ here do not correspond. */
    uint32_t resizes;
    /* A volume with the flag 2D_ARRAY_COMPATIBLE, whose slices a barrier may count as layers. */
    bool slices_are_layers;
} stw_image_facts;

/* Of a format's blocks, in texels and bytes. */
typedef struct stw_block_shape {
    uint8_t width;
    uint8_t height;
    uint8_t size;
} stw_block_shape;

/* The one mip and layer that a run of patches writes. The rest is zero until it has had one. */
typedef struct stw_patched_mip {
    uint32_t number;
    uint32_t layer;
    uint32_t width;
    uint32_t height;
    stw_block_shape block;
} stw_patched_mip;

typedef struct stw_image_backing {
    stw_backing base;
    stw_image_facts facts;
    VkImageUsageFlags usage;
    VkImageType type;
    VkSampleCountFlagBits samples;
    bool concurrent;
    /* If it is a plain 2D storage image with one mip and layer: a view of all of it. */
    VkImageView storage_view;
    /* Zero until the caller has its VkImage or a view, and so can change its layout. Then one more
     * than the number of submits that the caller had made by that time. */
    stw_atomic_u64 handed_out_at;
    /* The layout of stw_coming_state, for descriptors to read without the transfer lock. */
    stw_atomic_u32 coming_layout;
    /* Under its id's lock: where its latest patches went, and how many since its last run. */
    stw_patched_mip patched;
    stw_piece_tally patches;

    /* The rest is under the transfer lock.
     *
     * The state in which it rests as of the last flush, or as the caller has declared since. */
    stow_image_state state;
    uint32_t declarations;
    /* Its changes of resting state are numbered from one. These are the latest that was asked for,
     * with the state that it leads to, and the latest that was flushed. */
    uint32_t queued_transition;
    stow_image_state queued_state;
    uint32_t flushed_transition;
    /* It has had a write other than the transition that gives it its first layout. */
    bool has_contents;
    /* How many of its last mips came from its predecessor, or zero once another op has changed it.
     */
    uint32_t mips_as_moved;
} stw_image_backing;

/* True if the caller has submitted commands that may have changed the image's layout. `image` may
 * be NULL. */
static inline bool stw_may_be_in_callers_use(const stow_context *context,
                                             const stw_image_backing *image)
{
    const uint64_t handed_out_at = image ? stw_load(&image->handed_out_at) : 0;
    return handed_out_at && handed_out_at <= stw_count_callers_submits(context);
}

/* The head of the slot behind the id of a buffer or image. The slot's lock guards it. */
typedef struct stw_resource_slot {
    stw_slot slot;
    stw_backing *backing;
} stw_resource_slot;

static inline stw_buffer_backing *stw_buffer_backing_of(const stw_resource_slot *buffer)
{
    return (stw_buffer_backing *)buffer->backing;
}

static inline stw_image_backing *stw_image_backing_of(const stw_resource_slot *image)
{
    return (stw_image_backing *)image->backing;
}

#endif
