/* One transfer, as it waits for a flush. */
#ifndef STW_TRANSFER_OP_H
#define STW_TRANSFER_OP_H

#include "base/array.h"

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

/* What a copy covers of the `nth` of its mips, and those bytes when packed. */
VkExtent3D stw_op_mip_extent(const stw_op *op, uint32_t nth);
VkDeviceSize stw_op_mip_size(const stw_op *op, uint32_t nth);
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
