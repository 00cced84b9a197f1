/* Uploads, copies, clears, mips and readback, batched until the next flush (see frame.h).
 *
 * They work on Stowage's resources and on the caller's own handles alike, may be called from any
 * thread, and take effect in the order of the calls, before all commands of the next submit.
 * Readbacks come after those commands, and so after all of that flush's other transfers. Every
 * call can fail with INVALID_ARGUMENT, STALE_ID, OUT_OF_HOST_MEMORY, DEVICE_LOST or, for a layout
 * whose feature is off, UNSUPPORTED, and those that take memory with the errors of stow_allocate.
 * The caller's own handles stay the caller's, and must last until the ticket is reached; stow_defer
 * waits for that. */
#ifndef STOWAGE_TRANSFER_H
#define STOWAGE_TRANSFER_H

#include <stowage/timeline.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Resources; see resource.h. Zero is null. */
typedef struct stow_buffer {
    uint64_t id;
} stow_buffer;

typedef struct stow_image {
    uint64_t id;
} stow_image;

/* A point by which a transfer has completed, or has been dropped since nothing could see it.
 * Transfers share tickets, whose values do not follow the order of the calls. Once a ticket is
 * ready (see stow_upload_ready), it needs no more than the main queue's next flush. A pointer that
 * receives one may be NULL. */
typedef stow_point stow_ticket;

typedef struct stow_buffer_region {
    stow_buffer buffer;
    /* Or the caller's own buffer, with the transfer usage that the call needs. The main queue's
     * family must own it or share it. */
    VkBuffer handle;
    VkDeviceSize offset;
    /* Zero or VK_WHOLE_SIZE is the rest of `buffer`. */
    VkDeviceSize size;
} stow_buffer_region;

typedef struct stow_image_state {
    VkImageLayout layout;
    /* `family` owns the image, and not the main queue's family. Stowage then records the main
     * queue's half of the ownership transfer, and the caller the other half, with `layout` as both
     * the old and the new one: over the whole of Stowage's image, or the region's mips and layers
     * of its own. Stowage submits no such transfer by itself: it waits for the caller's flush. */
    bool other_owner;
    uint32_t family;
} stow_image_state;

/* The caller's own image, with the transfer usage that the call needs. */
typedef struct stow_foreign_image {
    VkImage handle;
    VkFormat format;
    /* Zero in any of these counts as 1. */
    VkExtent3D extent;
    uint32_t mip_count;
    uint32_t layer_count;
} stow_foreign_image;

typedef struct stow_image_region {
    stow_image image;
    stow_foreign_image foreign;
    /* For copies, needed only where the format has several. For clears, zero is all. */
    VkImageAspectFlags aspect;
    /* A count of zero is the rest. */
    uint32_t first_mip;
    uint32_t mip_count;
    uint32_t first_layer;
    uint32_t layer_count;
    /* Part of one mip, in texels; `mip_count` then defaults to 1. A side of zero is the rest.
     * A subsampled plane counts in its own texels. A main queue that only transfers needs a box
     * that keeps to its minImageTransferGranularity. */
    VkOffset3D offset;
    VkExtent3D extent;
    /* The state of these mips and layers around the transfer. For Stowage's images, zero is the
     * resting state as of the flush. For a foreign one, an undefined `before` discards the
     * contents, so it is refused where they are read or kept in part; and an undefined `after` is
     * `before`, or failing that SHADER_READ_ONLY_OPTIMAL. */
    stow_image_state before;
    stow_image_state after;
} stow_image_region;

typedef enum stow_upload_flag_bits {
    /* With staging at its cap, returns STOW_TRY_AGAIN and does not wait. Smaller uploads make way
     * for one that keeps being refused; if even that finds it no room, it ends in OVER_CAP. */
    STOW_UPLOAD_NO_WAIT = 1 << 0,
    /* Uses the transfer queue, beside rendering. This applies to the data that resources are
     * created with, to whole colour mips of a foreign exclusive image with an undefined `before`,
     * and to foreign buffers that both families share; anything else uses the main queue. The GPU
     * must leave the region alone from the call until stow_upload_ready, and earlier transfers of
     * it must be complete. Later ones wait their turn and get a background ticket, except on a
     * foreign buffer, where they count as use. */
    STOW_UPLOAD_BACKGROUND = 1 << 1
} stow_upload_flag_bits;
typedef uint32_t stow_upload_flags;

typedef struct stow_upload_desc {
    /* Copied during the call. For an image: mip after mip, each with all its layers, packed. */
    const void *data;
    /* Exactly the region's. For a buffer, zero is the region's size, and a region without a size
     * takes this one; one of the two is needed. */
    size_t size;
    /* Bytes from one row of blocks to the next, for a single mip that is not packed. `size` then
     * need only reach the last row's end. */
    size_t row_pitch;
    stow_upload_flags flags;
    /* A large upload goes in pieces, and may have sent some when it returns STOW_TRY_AGAIN. Point
     * this at a zero, and repeat the call to go on from there. Without it, a repeat starts over.
     * Under a staging_cap of the caller's, an upload that could thus never finish is refused with
     * STOW_ERROR_OVER_CAP, as is one that acquires an image and cannot be staged in one piece. */
    uint64_t *progress;
} stow_upload_desc;

/* A buffer in host-visible memory that nothing can be using yet is written directly. */
STOW_API stow_result stow_upload_buffer(stow_context *context, const stow_buffer_region *region,
                                        const stow_upload_desc *desc, stow_ticket *ticket);

typedef struct stow_buffer_piece {
    /* From the start of the region. */
    VkDeviceSize offset;
    /* Copied during the call. */
    const void *data;
    /* May be zero. */
    size_t size;
} stow_buffer_piece;

/* The same as an upload of each piece in turn, at a fraction of the cost where they are small. Of
 * the flags only STOW_UPLOAD_NO_WAIT applies. INVALID_ARGUMENT has changed nothing. After any other
 * failure some pieces may be written, and a repeat starts over. */
STOW_API stow_result stow_upload_pieces(stow_context *context, const stow_buffer_region *region,
                                        const stow_buffer_piece *pieces, uint32_t count,
                                        stow_upload_flags flags, stow_ticket *ticket);

/* Depth and stencil need a main queue with graphics. A failure that gives a zero ticket has changed
 * nothing. With any other, some pieces are written and a foreign image may have left `before`, so
 * repeat the upload before any other use. */
STOW_API stow_result stow_upload_image(stow_context *context, const stow_image_region *region,
                                       const stow_upload_desc *desc, stow_ticket *ticket);

/* Whether commands in the next flush's submit may use what the ticket's upload wrote. That is at
 * once, except in the background. */
STOW_API bool stow_upload_ready(stow_context *context, stow_ticket ticket);

/* Staging memory to write in place. It holds up no flush, and ends with a commit or a cancel. */
typedef struct stow_reservation {
    uint64_t id;
    /* Write-only, and packed as for an upload. */
    void *data;
    size_t size;
} stow_reservation;

/* Of the flags only STOW_UPLOAD_NO_WAIT applies. An image region may be a chain of whole mips, but
 * a `mip_count` of zero counts as 1. Errors: OVER_CAP (larger than staging can ever hold),
 * UNSUPPORTED (a mip of depth or stencil, or on a queue that only transfers, would not start at a
 * multiple of 4 bytes). */
STOW_API stow_result stow_reserve_buffer(stow_context *context, const stow_buffer_region *region,
                                         stow_upload_flags flags, stow_reservation *reservation);
STOW_API stow_result stow_reserve_image(stow_context *context, const stow_image_region *region,
                                        stow_upload_flags flags, stow_reservation *reservation);
/* The upload takes its place in the order now. It follows its target through a move, a change of
 * mips, and a resize after which its region still fits. The reservation ends even on failure, as
 * when its target was destroyed meanwhile. */
STOW_API stow_result stow_reservation_commit(stow_context *context,
                                             const stow_reservation *reservation,
                                             stow_ticket *ticket);
/* A null id does nothing. */
STOW_API stow_result stow_reservation_cancel(stow_context *context,
                                             const stow_reservation *reservation);

/* Copies bytes from one region to another, which may be in the same buffer but must not overlap
 * it. Where only one of the two has a size, the other takes it; where neither has, it is the rest
 * of `from`. Either buffer may be destroyed right after the call. A frame's push is written by
 * then, and Stowage keeps it for as long as a copy or readback needs it.
 *
 * Like every transfer it comes before the next submit's commands, so it copies what earlier submits
 * wrote. If either end awaits a background upload, so does the copy, and so do later transfers of
 * both ends: see stow_upload_ready. But where the other end is a buffer of the caller's own, the
 * call waits for the transfer queue instead. */
STOW_API stow_result stow_copy_buffer(stow_context *context, const stow_buffer_region *from,
                                      const stow_buffer_region *to, stow_ticket *ticket);
/* The same between images, with no scaling or conversion. The counts and sides that `to` leaves
 * zero are those of `from`. The formats have blocks of one size in bytes, and the regions as many
 * blocks as each other; depth and stencil need equal formats. Regions that share a mip of a layer
 * name the same states. */
STOW_API stow_result stow_copy_image(stow_context *context, const stow_image_region *from,
                                     const stow_image_region *to, stow_ticket *ticket);

/* Fills with a repeated word. The offset and size are multiples of 4. A main queue that only
 * transfers needs Vulkan 1.1 or VK_KHR_maintenance1. */
STOW_API stow_result stow_clear_buffer(stow_context *context, const stow_buffer_region *region,
                                       uint32_t word, stow_ticket *ticket);
/* Clears whole mips and layers of an uncompressed colour, depth or stencil image.
 * Errors: UNSUPPORTED (the main queue only transfers). */
STOW_API stow_result stow_clear_image(stow_context *context, const stow_image_region *region,
                                      const VkClearValue *value, stow_ticket *ticket);

/* Fills the region's later mips from its first, by blits; sRGB is filtered in linear light. The
 * later mips of a foreign image that the main queue owns may be in any layout.
 * Errors: UNSUPPORTED (the format or the queue cannot blit). */
STOW_API stow_result stow_generate_mips(stow_context *context, const stow_image_region *region,
                                        stow_ticket *ticket);

/* Takes a region from `before` to `after`. Over the whole of Stowage's image, `after` becomes its
 * resting state. */
STOW_API stow_result stow_transition_image(stow_context *context, const stow_image_region *region,
                                           stow_ticket *ticket);

/* A copy for the host, taken after all commands of the next submit. It holds memory until the
 * caller gives it to stow_readback_release.
 * Errors: OVER_LIMIT (larger than the driver's largest buffer; use stow_readback_next). */
typedef struct stow_readback {
    uint64_t id;
    stow_ticket ticket;
} stow_readback;

STOW_API stow_result stow_readback_buffer(stow_context *context, const stow_buffer_region *region,
                                          stow_readback *readback);
/* One mip, packed as for an upload; a `mip_count` of zero counts as 1. Depth and stencil need a
 * main queue with graphics. */
STOW_API stow_result stow_readback_image(stow_context *context, const stow_image_region *region,
                                         stow_readback *readback);
/* The bytes, which last until the release; STOW_TRY_AGAIN until the ticket is reached.
 * Errors: DEVICE_LOST. */
STOW_API stow_result stow_readback_get_data(stow_context *context, stow_readback readback,
                                            const void **data, size_t *size);
/* Safe before the copy has happened. A null id does nothing. */
STOW_API stow_result stow_readback_release(stow_context *context, stow_readback readback);

/* A region of any size that is read back piece by piece, and holds two pieces' memory at a time.
 * Set one of the regions, and leave the rest zero. */
typedef struct stow_readback_pieces {
    stow_buffer_region buffer;
    /* One mip, which stays in its state. Its pieces are whole rows, and at least one. */
    stow_image_region image;
    /* The most bytes in a piece. Zero is 16 MiB. */
    VkDeviceSize piece_size;

    /* Written by stow_readback_next. The present piece, for stow_readback_get_data, has `size` of
     * the region's `total` bytes, from `offset` on. It is null after the last. */
    stow_readback piece;
    VkDeviceSize offset;
    VkDeviceSize size;
    VkDeviceSize total;
    /* The piece after it, which the GPU copies meanwhile. To stop early, release both. */
    stow_readback ahead;
} stow_readback_pieces;

/* Releases the present piece, and makes the first or the next one present. It never waits. Each
 * piece is a readback of its own, and shows the region as of the submit that carries it. After a
 * failure nothing is held, and a repeat goes on from `offset`.
 * Further errors: INVALID_STATE (the region's size has changed). */
STOW_API stow_result stow_readback_next(stow_context *context, stow_readback_pieces *pieces);

#ifdef __cplusplus
}
#endif
#endif
