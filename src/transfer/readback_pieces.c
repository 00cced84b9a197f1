/* A large region read back as a series of ordinary readbacks. All its state is the caller's. */
#include "transfer/region.h"

#include <inttypes.h>

/* Large enough that a submit's latency is small beside the copy. */
#define USUAL_PIECE_SIZE STOW_MIB(16)

static bool reads_image(const stow_readback_pieces *pieces)
{
    return pieces->image.image.id || pieces->image.foreign.handle;
}

/* Resolves the whole region, and sets `total`. */
static stow_result resolve_whole(stow_context *context, stow_readback_pieces *pieces,
                                 stw_transfer *whole)
{
    const bool is_image = reads_image(pieces);
    if (is_image && (pieces->buffer.buffer.id || pieces->buffer.handle))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a readback in pieces has a buffer or an image, not both");
    const stow_result result =
        is_image
            ? stw_resolve_image_region(context, &pieces->image, STW_OP_READ_IMAGE, true, whole)
            : stw_resolve_buffer_region(context, &pieces->buffer, STW_OP_READ_BUFFER, 0, whole);
    if (result != STOW_OK)
        return result;
    const stw_op *op = &whole->op;
    const VkDeviceSize total = is_image ? stw_op_mip_size(op, 0) : op->buffer.size;
    if (!stw_op_keeps_state(op))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a readback in pieces cannot change its image's layout or owner");
    if (pieces->total && pieces->total != total)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "a region of %" PRIu64 " bytes has become one of %" PRIu64
                        " during its readback",
                        pieces->total, total);
    if (pieces->offset > total || (is_image && pieces->offset % stw_op_mip_shape(op, 0).row))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "no piece of a readback of %" PRIu64 " bytes starts at %" PRIu64, total,
                        pieces->offset);
    pieces->total = total;
    return STOW_OK;
}

/* Asks for the piece that starts at `offset`, unless `*readback` is that already, and gives its
 * size. At the region's end there is none. */
static stow_result ask_for_piece(stow_context *context, const stow_readback_pieces *pieces,
                                 const stw_op *whole, VkDeviceSize offset, stow_readback *readback,
                                 VkDeviceSize *size)
{
    const VkDeviceSize most = stw_or_default(pieces->piece_size, USUAL_PIECE_SIZE);
    *size = stw_min(pieces->total - offset, most);
    if (!*size)
        return STOW_OK;
    if (!reads_image(pieces)) {
        stow_buffer_region region = pieces->buffer;
        region.offset += offset;
        region.size = *size;
        return readback->id ? STOW_OK : stow_readback_buffer(context, &region, readback);
    }
    stw_op part = *whole;
    *size = stw_op_cut_mip(&part, offset, most, stw_copy_steps(&context->transfers->main));
    stow_image_region region = pieces->image;
    region.first_layer = part.range.baseArrayLayer;
    region.layer_count = part.range.layerCount;
    region.offset = part.offset;
    region.extent = part.extent;
    return readback->id ? STOW_OK : stow_readback_image(context, &region, readback);
}

stow_result stow_readback_next(stow_context *context, stow_readback_pieces *pieces)
{
    stow_result result = stow_readback_release(context, pieces->piece);
    pieces->offset += pieces->size;
    pieces->size = 0;
    pieces->piece = pieces->ahead;
    pieces->ahead = (stow_readback){0};
    if (result == STOW_OK && pieces->total && pieces->offset == pieces->total)
        return STOW_OK;

    stw_transfer whole;
    VkDeviceSize size = 0;
    VkDeviceSize size_ahead;
    if (result == STOW_OK)
        result = resolve_whole(context, pieces, &whole);
    if (result == STOW_OK)
        result = ask_for_piece(context, pieces, &whole.op, pieces->offset, &pieces->piece, &size);
    if (result == STOW_OK)
        result = ask_for_piece(context, pieces, &whole.op, pieces->offset + size, &pieces->ahead,
                               &size_ahead);
    if (result == STOW_OK) {
        pieces->size = size;
        return STOW_OK;
    }
    stow_readback_release(context, pieces->piece);
    pieces->piece = (stow_readback){0};
    return result;
}
