/* One transfer, as it waits for a flush. */
#ifndef STW_TRANSFER_OP_H
#define STW_TRANSFER_OP_H

#include "base/array.h"
#include "base/bits.h"

#include <stowage/format.h>
#include <stowage/transfer.h>

/* An image's side fits in this many bits. */
#define STW_SIDE_BITS 21
/* Whatever a driver allows, a side has 32 bits. */
#define STW_MOST_MIPS 32

typedef enum stw_op_kind {
    /* No command, but the batch's barriers are wanted. */
    STW_OP_NOTHING,
    STW_OP_UPLOAD_BUFFER,
    STW_OP_FILL_BUFFER,
    STW_OP_MOVE_BUFFER,
    STW_OP_READ_BUFFER,
    /* From here on, an op has an image. This one only changes its state. */
    STW_OP_TRANSITION,
    STW_OP_UPLOAD_IMAGE,
    STW_OP_CLEAR_IMAGE,
    STW_OP_GENERATE_MIPS,
    STW_OP_MOVE_IMAGE,
    STW_OP_READ_IMAGE
} stw_op_kind;

/* Bytes of staging memory, held until their op has completed. */
typedef struct stw_claim {
    /* NULL for no claim. */
    struct stw_staging_buffer *buffer;
    /* Which of the ring's spans. */
    uint64_t span;
    VkDeviceSize offset;
    VkDeviceSize size;
} stw_claim;

typedef struct stw_image_facts {
    VkImage handle;
    VkFormat format;
    VkImageAspectFlags aspects;
    VkExtent3D extent;
    uint32_t mip_count;
    uint32_t layer_count;
} stw_image_facts;

typedef struct stw_buffer_range {
    VkBuffer handle;
    VkDeviceSize offset;
    VkDeviceSize size;
} stw_buffer_range;

/* Of a format's blocks, in texels and bytes. */
typedef struct stw_block_shape {
    uint8_t width;
    uint8_t height;
    uint8_t size;
} stw_block_shape;

typedef struct stw_op {
    stw_op_kind kind;
    /* None of the caller's commands can have used the target, so there is nothing to wait for. */
    bool fresh;
    /* The image is Stowage's, and changes owner as a whole. */
    bool own_image;
    /* These states are `*resting` as of the flush. */
    bool rests_before;
    bool rests_after;
    /* `after` becomes `*resting`. */
    bool sets_rest;
    /* With `resting`: how often the image's VkImage had been replaced. */
    uint32_t replacements;
    stow_image_state *resting;
    stow_image_state before;
    stow_image_state after;

    stw_buffer_range buffer;
    stw_image_facts image;
    VkImageSubresourceRange range;
    /* For a copy of one mip. A copy of several is of whole mips. */
    VkOffset3D offset;
    VkExtent3D extent;
    stw_block_shape block;

    stw_claim staging;
    union {
        /* Where each mip of an upload starts in staging. */
        VkDeviceSize mip_alignment;
        uint32_t word;
        VkClearValue clear;
        VkFilter filter;
        /* With `sets_rest`. */
        struct {
            /* What to restore if the flush is taken back. */
            stow_image_state displaced;
            /* Scratch while a batch closes. */
            const struct stw_op *next;
        } rest_change;
        /* A move's source, or a readback's destination. */
        stw_buffer_range other_buffer;
        /* A move's source, which rests as the target does. */
        struct {
            stw_image_facts facts;
            uint32_t first_mip;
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

static inline bool stw_is_same_state(stow_image_state a, stow_image_state b)
{
    return a.layout == b.layout && a.other_owner == b.other_owner &&
           (!a.other_owner || a.family == b.family);
}

static inline VkImageSubresourceRange stw_whole_image(const stw_image_facts *image)
{
    return (VkImageSubresourceRange){image->aspects, 0, image->mip_count, 0, image->layer_count};
}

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

/* Those bytes when packed. */
static inline VkDeviceSize stw_op_mip_size(const stw_op *op, uint32_t nth)
{
    const VkExtent3D extent = stw_op_mip_extent(op, nth);
    const VkDeviceSize columns = (extent.width + op->block.width - 1) / op->block.width;
    const VkDeviceSize rows = (extent.height + op->block.height - 1) / op->block.height;
    return columns * rows * op->block.size * extent.depth * op->range.layerCount;
}

/* Of all its mips. */
VkDeviceSize stw_op_size(const stw_op *op);

static inline VkImageSubresourceLayers stw_op_layers(const stw_op *op, uint32_t mip)
{
    return (VkImageSubresourceLayers){op->range.aspectMask, mip, op->range.baseArrayLayer,
                                      op->range.layerCount};
}

/* Whether a copy covers all of each of its mips. */
bool stw_op_has_whole_mips(const stw_op *op);

#endif
