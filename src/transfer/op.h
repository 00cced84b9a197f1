/* One transfer, as it waits for a flush. */
#ifndef STW_TRANSFER_OP_H
#define STW_TRANSFER_OP_H

#include "base/array.h"
#include "transfer/backing.h"

#include <stowage/format.h>

/* An image's side fits in this many bits. */
#define STW_SIDE_BITS 21

typedef enum stw_op_kind {
    /* An op that has been cancelled, until its list is closed up. No flush sees one. */
    STW_OP_NOTHING,
    STW_OP_UPLOAD_BUFFER,
    /* A run of uploads to any buffers. It has no `backing` or `buffer` of its own. */
    STW_OP_UPLOAD_PIECES,
    STW_OP_FILL_BUFFER,
    STW_OP_MOVE_BUFFER,
    /* From any buffer to any other, where a move is between two backings of one id. */
    STW_OP_COPY_BUFFER,
    STW_OP_READ_BUFFER,
    /* From here on, an op has an image. This one only changes its state. */
    STW_OP_TRANSITION,
    STW_OP_UPLOAD_IMAGE,
    STW_OP_CLEAR_IMAGE,
    STW_OP_GENERATE_MIPS,
    STW_OP_MOVE_IMAGE,
    /* It follows a transition of its source, which speaks for the source's states. */
    STW_OP_COPY_IMAGE,
    STW_OP_READ_IMAGE
} stw_op_kind;

/* Bytes of staging memory, held until their op has completed. */
typedef struct stw_staging_range {
    /* NULL for none. */
    struct stw_staging_buffer *buffer;
    /* Which of its ring's spans. */
    uint64_t span;
    VkDeviceSize offset;
    VkDeviceSize size;
} stw_staging_range;

typedef struct stw_op {
    stw_op_kind kind;
    /* None of the caller's commands can have used the target, so there is nothing to wait for. */
    bool fresh;
    /* The host can read the buffer that it writes, or may be able to. */
    bool host_reads;
    /* The image is Stowage's, and changes owner as a whole. */
    bool own_image;
    /* `before`, or `after`, is the image's resting state, and is filled in by the flush. */
    bool rests_before;
    bool rests_after;
    /* `after` becomes the image's resting state. */
    bool sets_rest;
    /* It only gives a new image its first layout, which a declared state makes needless. */
    bool is_first_layout;
    /* It is half of the passing of an image from the transfer queue, whose other half is ours too.
     */
    bool is_handover;
    /* As of its stw_transfer_point. */
    bool needs_caller;
    /* Scratch for a submit on Stowage's own account: this op stays behind. */
    bool held_back;
    /* Scratch for a flush: the copy kernel writes this patch, in the layout GENERAL. */
    bool by_kernel;
    stow_image_state before;
    stow_image_state after;

    /* On the main stream, the batch number that stands for its completion. */
    uint64_t ticket;

    /* Whose `buffer` or `image` this is, and whose `with.other_buffer` or `with.other_image`. Each
     * is null for the caller's own handle. */
    stw_backing_ref backing;
    stw_backing_ref other;
    stw_buffer_range buffer;
    stw_image_facts image;
    VkImageSubresourceRange range;
    /* For a copy of one mip. A copy of several is of whole mips. */
    VkOffset3D offset;
    VkExtent3D extent;
    stw_block_shape block;

    /* If it is a run, its pieces, which stand in for `buffer`'s range or for the box; or NULL. */
    struct stw_run *run;
    stw_staging_range staging;
    union {
        struct {
            /* Each mip starts at a multiple of this in staging, the first so many bytes in. */
            VkDeviceSize mip_alignment;
            VkDeviceSize skipped;
        } upload;
        struct {
            uint32_t word;
            /* For part of an address that is patched in: the backing that has that address. */
            stw_backing_ref addressed;
        } fill;
        VkClearValue clear;
        VkFilter filter;
        /* With `sets_rest`. */
        struct {
            stow_image id;
            uint32_t number;
            /* What the flush found, to be restored if that is taken back. */
            stow_image_state displaced;
            uint32_t declarations;
        } transition;
        /* The source of a move or copy, or a readback's destination. */
        stw_buffer_range other_buffer;
        /* The source of a move or copy. */
        struct {
            stw_image_facts facts;
            uint32_t first_mip;
            uint32_t first_layer;
            VkOffset3D offset;
            VkImageAspectFlags aspect;
            /* The state that it is left in. With `rests`, the flush fills that in. */
            stow_image_state state;
            bool rests;
        } other_image;
    } with;
} stw_op;

typedef STW_ARRAY(stw_op) stw_op_list;

static inline bool stw_op_has_image(const stw_op *op)
{
    return op->kind >= STW_OP_TRANSITION;
}

static inline bool stw_op_is_read(const stw_op *op)
{
    return op->kind == STW_OP_READ_BUFFER || op->kind == STW_OP_READ_IMAGE;
}

static inline bool stw_op_is_move(const stw_op *op)
{
    return op->kind == STW_OP_MOVE_BUFFER || op->kind == STW_OP_MOVE_IMAGE;
}

static inline bool stw_op_is_copy(const stw_op *op)
{
    return op->kind == STW_OP_COPY_BUFFER || op->kind == STW_OP_COPY_IMAGE;
}

/* True for a move or a copy, which read `with.other_buffer` or `with.other_image`. */
static inline bool stw_op_reads_other(const stw_op *op)
{
    return stw_op_is_move(op) || stw_op_is_copy(op);
}

/* The backing that it writes, and the other one that it copies from. Either may be null. */
static inline stw_backing_ref stw_op_written(const stw_op *op)
{
    return stw_op_is_read(op) ? op->other : op->backing;
}

static inline stw_backing_ref stw_op_source(const stw_op *op)
{
    return stw_op_is_read(op) ? op->backing : op->other;
}

/* Its VkBuffer or VkImage as a number, which is zero for STW_OP_UPLOAD_PIECES. */
static inline uint64_t stw_op_handle(const stw_op *op)
{
    return stw_op_has_image(op) ? STW_HANDLE_BITS(op->image.handle)
                                : STW_HANDLE_BITS(op->buffer.handle);
}

/* The same of what a move or copy reads, and zero for other ops. */
static inline uint64_t stw_op_source_handle(const stw_op *op)
{
    if (!stw_op_reads_other(op))
        return 0;
    return stw_op_has_image(op) ? STW_HANDLE_BITS(op->with.other_image.facts.handle)
                                : STW_HANDLE_BITS(op->with.other_buffer.handle);
}

static inline bool stw_is_same_state(stow_image_state a, stow_image_state b)
{
    return a.layout == b.layout && a.other_owner == b.other_owner &&
           (!a.other_owner || a.family == b.family);
}

static inline bool stw_have_same_start(const stw_op *a, const stw_op *b)
{
    return a->rests_before == b->rests_before &&
           (a->rests_before || stw_is_same_state(a->before, b->before));
}

static inline bool stw_have_same_end(const stw_op *a, const stw_op *b)
{
    return a->rests_after == b->rests_after &&
           (a->rests_after || stw_is_same_state(a->after, b->after));
}

static inline bool stw_op_starts_undefined(const stw_op *op)
{
    return stw_op_has_image(op) && !op->rests_before && !op->before.layout;
}

/* True if the op itself names another queue family as the owner, before or after. */
static inline bool stw_op_names_owner(const stw_op *op)
{
    return (!op->rests_before && op->before.other_owner) ||
           (!op->rests_after && op->after.other_owner);
}

static inline bool stw_is_presented(stow_image_state state)
{
    return state.layout == VK_IMAGE_LAYOUT_PRESENT_SRC_KHR ||
           state.layout == VK_IMAGE_LAYOUT_SHARED_PRESENT_KHR;
}

/* True if the caller's semaphores guard it: it touches a swapchain's image, or is half of a change
 * of owner. */
static inline bool stw_op_is_guarded_by_caller(const stw_op *op)
{
    return (stw_op_names_owner(op) && !op->is_handover) ||
           (!op->backing.backing && (stw_is_presented(op->before) || stw_is_presented(op->after)));
}

/* True if it leaves its image's layout, owner and resting state as it found them. Always so for a
 * buffer. */
static inline bool stw_op_keeps_state(const stw_op *op)
{
    if (op->sets_rest)
        return false;
    if (op->rests_before || op->rests_after)
        return op->rests_before && op->rests_after;
    return op->before.layout == op->after.layout && !stw_op_names_owner(op);
}

/* True if it makes mips of a foreign image that may be in any layout so far, or in none. It then
 * gives them `after`, even where it keeps the state of the mip that it reads. */
static inline bool stw_op_lays_out_made_mips(const stw_op *op)
{
    return op->kind == STW_OP_GENERATE_MIPS && op->range.levelCount > 1 && !op->own_image &&
           !op->before.other_owner && op->range.aspectMask == op->image.aspects;
}

static inline VkImageSubresourceRange stw_whole_image(const stw_image_facts *image)
{
    return (VkImageSubresourceRange){image->aspects, 0, image->mip_count, 0, image->layer_count};
}

/* An op that takes all of an image from undefined to rest. */
stw_op stw_first_op(stw_op_kind kind, const stw_image_facts *image);

/* The extent of one aspect's mip, which for a chroma plane is less than the image's. */
VkExtent3D stw_plane_extent(const stw_image_facts *image, VkImageAspectFlags aspect, uint32_t mip);

/* What a copy covers of the `nth` of its mips. */
static inline VkExtent3D stw_op_mip_extent(const stw_op *op, uint32_t nth)
{
    const uint32_t mip = op->range.baseMipLevel + nth;
    const VkExtent3D *top = &op->image.extent;
    if (!nth)
        return op->extent;
    if (op->range.aspectMask > VK_IMAGE_ASPECT_PLANE_0_BIT)
        return stw_plane_extent(&op->image, op->range.aspectMask, mip);
    return (VkExtent3D){stw_or_default32(top->width >> mip, 1),
                        stw_or_default32(top->height >> mip, 1),
                        stw_or_default32(top->depth >> mip, 1)};
}

/* The bytes of one row of blocks in that. */
static inline VkDeviceSize stw_op_row_size(const stw_op *op, uint32_t nth)
{
    const uint32_t width = stw_op_mip_extent(op, nth).width;
    return (VkDeviceSize)((width + op->block.width - 1) / op->block.width) * op->block.size;
}

/* All its bytes when packed. */
static inline VkDeviceSize stw_op_mip_size(const stw_op *op, uint32_t nth)
{
    const VkExtent3D extent = stw_op_mip_extent(op, nth);

    const VkDeviceSize rows = (extent.height + op->block.height - 1) / op->block.height;
    return stw_op_row_size(op, nth) * rows * extent.depth * op->range.layerCount;
}

/* Of all its mips. */
VkDeviceSize stw_op_size(const stw_op *op);

/* The packed bytes of a mip, by the units into which it can be cut. */
typedef struct stw_mip_shape {
    VkDeviceSize row;
    VkDeviceSize slice;
    VkDeviceSize layer;
    VkDeviceSize all;
} stw_mip_shape;

stw_mip_shape stw_op_mip_shape(const stw_op *op, uint32_t nth);

/* Narrows a piece that starts `skip` bytes into one mip to as many whole layers, slices or rows as
 * fit, and returns its bytes. It takes at least one of the queue's `steps`; see stw_copy_steps. */
VkDeviceSize stw_op_cut_mip(stw_op *piece, VkDeviceSize skip, VkDeviceSize limit, VkExtent3D steps);

static inline VkImageSubresourceLayers stw_op_layers(const stw_op *op, uint32_t mip)
{
    return (VkImageSubresourceLayers){op->range.aspectMask, mip, op->range.baseArrayLayer,
                                      op->range.layerCount};
}

/* The region that copies its `nth` mip from or to a buffer. */
static inline VkBufferImageCopy stw_op_mip_copy(const stw_op *op, uint32_t nth,
                                                VkDeviceSize buffer_offset)
{
    return (VkBufferImageCopy){.bufferOffset = buffer_offset,
                               .imageSubresource = stw_op_layers(op, op->range.baseMipLevel + nth),
                               .imageOffset = op->offset,
                               .imageExtent = stw_op_mip_extent(op, nth)};
}

/* True if a copy covers all of each of its mips. */
bool stw_op_has_whole_mips(const stw_op *op);

/* True if a queue with these `steps` can copy the op's box in a mip of the extent `whole`. */
bool stw_op_box_fits(const stw_op *op, VkExtent3D whole, VkExtent3D steps);

/* True if two runs of one length, which start at `a` and at `b`, have something in common. */
static inline bool stw_runs_overlap(uint64_t a, uint64_t b, uint64_t length)
{
    return stw_max(a, b) - stw_min(a, b) < length;
}

/* True for a copy whose two ends share a mip of a layer, which must then be in the layout GENERAL.
 */
bool stw_op_copies_within_mip(const stw_op *op);

/* What a move or copy of an image reads. */
static inline VkImageSubresourceRange stw_op_source_range(const stw_op *op)
{
    return (VkImageSubresourceRange){op->with.other_image.aspect, op->with.other_image.first_mip,
                                     op->range.levelCount, op->with.other_image.first_layer,
                                     op->range.layerCount};
}

/* The region with which a move or copy of an image does its `nth` mip. */
VkImageCopy stw_op_image_copy(const stw_op *op, uint32_t nth);

/* True for an upload, or a copy from elsewhere, to part of a mip. */
static inline bool stw_op_is_patch(const stw_op *op)
{
    if (op->kind == STW_OP_COPY_IMAGE)
        return !stw_op_has_whole_mips(op) && !stw_op_copies_within_mip(op);
    return op->kind == STW_OP_UPLOAD_IMAGE && !stw_op_has_whole_mips(op);
}

typedef enum stw_retargeting {
    STW_RETARGETED,
    /* The image has none of the op's mips. */
    STW_MIPS_ARE_GONE,
    /* The buffer or image has been resized, and the op's region does not fit it. */
    STW_REGION_IS_GONE
} stw_retargeting;

/* Points an op, which was resolved against an earlier backing of the same id, at this one. `steps`
 * are those of the main queue. */
stw_retargeting stw_op_aim_at(stw_op *op, stw_backing *backing, VkExtent3D steps);
/* Turns a write that is aimed at an id's buffer into the same write to another version of it, as
 * far as that reaches. False if nothing of the write is left. */
bool stw_op_redirect(stw_op *op, stw_buffer_backing *version);

#endif
