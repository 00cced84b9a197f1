/* Copies between two of the caller's regions.
 *
 * The source is resolved as for a readback, and the target as for an upload. With both ids locked,
 * each is then aimed at its present backing, and the two become one op. */
#include "transfer/commit.h"
#include "transfer/region.h"
#include "vulkan/names.h"

#include <inttypes.h>

/* One end of a copy. */
typedef struct copy_end {
    stw_transfer transfer;
    /* While its id is locked. NULL for a foreign handle. */
    stw_resource_slot *resource;
} copy_end;

static uint64_t id_of(const copy_end *end)
{
    return stw_or_default(end->transfer.buffer.id, end->transfer.image.id);
}

/* False after reporting a stale id. */
static bool lock_end(stow_context *context, copy_end *end)
{
    if (end->transfer.buffer.id)
        end->resource = stw_lock_buffer(context, end->transfer.buffer);
    else if (end->transfer.image.id)
        end->resource = stw_lock_image(context, end->transfer.image);
    return end->resource || !id_of(end);
}

static void unlock_ends(const copy_end *from, const copy_end *to)
{
    if (from->resource)
        stw_slot_unlock(&from->resource->slot);
    if (to->resource && to->resource != from->resource)
        stw_slot_unlock(&to->resource->slot);
}

/* Two ids are locked in the order of their slots. unlock_ends follows, even after a failure. */
static stow_result lock_ends(stow_context *context, copy_end *from, copy_end *to)
{
    const bool in_order = (uint32_t)id_of(from) <= (uint32_t)id_of(to);
    copy_end *first = in_order ? from : to;
    copy_end *second = in_order ? to : from;
    if (!lock_end(context, first))
        return STOW_ERROR_STALE_ID;
    if (!first->resource || first->resource->slot.index != (uint32_t)id_of(second))
        return lock_end(context, second) ? STOW_OK : STOW_ERROR_STALE_ID;
    if (id_of(first) != id_of(second))
        return stw_fail(&context->host, STOW_ERROR_STALE_ID,
                        "one end of the copy was destroyed during the call");
    second->resource = first->resource;
    return STOW_OK;
}

/* The buffer of Stowage's whose background upload would take a buffer of the caller's along into
 * the background, or a null id. Both ends are locked. */
static stow_buffer find_late_end(stow_context *context, const copy_end *from, const copy_end *to)
{
    const copy_end *own = from->resource ? from : to;
    if (!from->resource == !to->resource || !stw_is_in_background(context, own->resource->backing))
        return (stow_buffer){0};
    return own->transfer.buffer;
}

/* As lock_ends. A buffer of the caller's is known only by its handle, so to have it follow a
 * background upload would delay the transfers of all its other regions. The call waits instead. */
static stow_result lock_ends_on_time(stow_context *context, copy_end *from, copy_end *to)
{
    for (;;) {
        stow_result result = lock_ends(context, from, to);
        if (result != STOW_OK)
            return result;
        const stow_buffer late = find_late_end(context, from, to);
        if (!late.id)
            return STOW_OK;
        unlock_ends(from, to);
        from->resource = to->resource = NULL;
        result = stw_await_arrival(context, stw_lock_buffer(context, late));
        if (result != STOW_OK)
            return result;
    }
}

/* An end that has lost mips since it was resolved no longer matches the other. */
static stow_result aim_end(stow_context *context, copy_end *end)
{
    stw_op *op = &end->transfer.op;
    const uint32_t mip_count = op->range.levelCount;
    const VkExtent3D steps = stw_copy_steps(&context->transfers->main);
    if (end->resource && (stw_op_aim_at(op, end->resource->backing, steps) != STW_RETARGETED ||
                          op->range.levelCount != mip_count))
        return stw_fail_region_is_gone(context, op);
    return STOW_OK;
}

/* Makes the op of `to` the copy, and commits it. Both ends are locked and aimed. */
typedef stow_result (*join_ends)(stow_context *context, copy_end *from, copy_end *to,
                                 stw_transfer_point *point);

static stow_result commit_copy(stow_context *context, copy_end *from, copy_end *to, join_ends join,
                               stow_ticket *ticket)
{
    stw_transfer_point point = {0};
    stow_result result = stw_require_live_device(context);
    if (result == STOW_OK)
        result = lock_ends_on_time(context, from, to);
    if (result == STOW_OK)
        result = aim_end(context, from);
    if (result == STOW_OK)
        result = aim_end(context, to);
    if (result == STOW_OK)
        result = join(context, from, to, &point);
    unlock_ends(from, to);
    stw_set_ticket(ticket, point);
    return result;
}

static stow_result join_buffers(stow_context *context, copy_end *from, copy_end *to,
                                stw_transfer_point *point)
{
    const stw_buffer_range *source = &from->transfer.op.buffer;
    stw_op *copy = &to->transfer.op;
    if (source->handle == copy->buffer.handle &&
        stw_runs_overlap(source->offset, copy->buffer.offset, source->size))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the two ends of a copy of %" PRIu64 " bytes overlap", source->size);
    copy->other = from->transfer.op.backing;
    copy->with.other_buffer = *source;
    return stw_commit_copy_locked(context, from->resource, NULL, to->resource, copy, point);
}

stow_result stow_copy_buffer(stow_context *context, const stow_buffer_region *from,
                             const stow_buffer_region *to, stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    copy_end source = {0};
    copy_end target = {0};
    /* The rest of `to` is known only once it is resolved, so then that comes first. */
    stow_result result = STOW_OK;
    if (to->size)
        result = stw_resolve_buffer_region(context, to, STW_OP_COPY_BUFFER, 0, &target.transfer);
    if (result == STOW_OK)
        result = stw_resolve_buffer_region(context, from, STW_OP_READ_BUFFER,
                                           target.transfer.op.buffer.size, &source.transfer);
    const VkDeviceSize size = source.transfer.op.buffer.size;
    if (result == STOW_OK && !to->size)
        result = stw_resolve_buffer_region(context, to, STW_OP_COPY_BUFFER, size, &target.transfer);
    if (result != STOW_OK)
        return result;
    if (target.transfer.op.buffer.size != size)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cannot copy %" PRIu64 " bytes to a region of %" PRIu64, size,
                        target.transfer.op.buffer.size);
    return commit_copy(context, &source, &target, join_buffers, ticket);
}

static uint32_t count_blocks(uint32_t texels, uint32_t block)
{
    return (texels + block - 1) / block;
}

/* One side of a target whose source has this many texels. The target's edge may cut its last block
 * short, unless the source's blocks are as large and then have to end as they do. */
static uint32_t matching_side(uint32_t texels, uint32_t source_block, uint32_t block, uint32_t rest)
{
    if (source_block == block)
        return texels;
    const uint32_t blocks = count_blocks(texels, source_block);
    return count_blocks(rest, block) == blocks ? rest : blocks * block;
}

/* Resolves the target, with the source's counts and sides where it has none. */
static stow_result resolve_target(stow_context *context, const stw_op *source,
                                  stow_image_region region, stw_transfer *target)
{
    region.mip_count = stw_or_default32(region.mip_count, source->range.levelCount);
    region.layer_count = stw_or_default32(region.layer_count, source->range.layerCount);
    /* The first pass finds the target's blocks, and how far it reaches. */
    const stow_result result =
        stw_resolve_image_region(context, &region, STW_OP_UPLOAD_IMAGE, false, target);
    if (result != STOW_OK || region.mip_count > 1)
        return result;
    const stw_op *rest = &target->op;
    VkExtent3D *extent = &region.extent;
    extent->width =
        stw_or_default32(extent->width, matching_side(source->extent.width, source->block.width,
                                                      rest->block.width, rest->extent.width));
    extent->height =
        stw_or_default32(extent->height, matching_side(source->extent.height, source->block.height,
                                                       rest->block.height, rest->extent.height));
    extent->depth = stw_or_default32(extent->depth, source->extent.depth);
    return stw_resolve_image_region(context, &region, STW_OP_UPLOAD_IMAGE, false, target);
}

static bool have_same_blocks(const stw_op *from, const stw_op *to, uint32_t nth)
{
    const VkExtent3D a = stw_op_mip_extent(from, nth);
    const VkExtent3D b = stw_op_mip_extent(to, nth);
    if (from->block.width == to->block.width && from->block.height == to->block.height)
        return a.width == b.width && a.height == b.height && a.depth == b.depth;
    return count_blocks(a.width, from->block.width) == count_blocks(b.width, to->block.width) &&
           count_blocks(a.height, from->block.height) == count_blocks(b.height, to->block.height) &&
           a.depth == b.depth;
}

/* What keeps the texels of one region from being those of the other, or NULL. */
static const char *find_mismatch(const stw_op *from, const stw_op *to)
{
    const VkImageAspectFlags depth_or_stencil =
        VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT;
    if ((from->image.aspects | to->image.aspects) & depth_or_stencil &&
        (from->image.format != to->image.format || from->range.aspectMask != to->range.aspectMask))
        return "depth and stencil need the same format and aspect at both ends";
    if (from->block.size != to->block.size)
        return "the formats' blocks differ in bytes";
    if (from->block.width > 1 && to->block.width > 1 &&
        (from->block.width != to->block.width || from->block.height != to->block.height))
        return "the formats' blocks differ in texels";
    if (from->range.levelCount != to->range.levelCount ||
        from->range.layerCount != to->range.layerCount)
        return "the regions differ in their numbers of mips or layers";
    for (uint32_t nth = 0; nth < from->range.levelCount; nth++)
        if (!have_same_blocks(from, to, nth))
            return "the regions differ in size";
    return NULL;
}

/* Of a foreign image, the type is not known. */
static const char *find_type_flaw(const stow_context *context, const copy_end *from,
                                  const copy_end *to)
{
    if (!from->resource || !to->resource)
        return NULL;
    const VkImageType a = stw_image_backing_of(from->resource)->type;
    const VkImageType b = stw_image_backing_of(to->resource)->type;
    if (a == b)
        return NULL;
    if (a == VK_IMAGE_TYPE_1D || b == VK_IMAGE_TYPE_1D)
        return "only one of the images is 1D";
    if (context->device.api_version < VK_API_VERSION_1_1)
        return "a copy between a 2D and a 3D image needs Vulkan 1.1";
    return NULL;
}

static const char *find_flaw_within_mip(const stw_op *source, const stw_op *copy)
{
    if (!stw_op_copies_within_mip(copy))
        return NULL;
    if (!stw_have_same_start(source, copy) || !stw_have_same_end(source, copy))
        return "the regions share a mip, and name different states for it";
    const bool overlap =
        source->range.aspectMask == copy->range.aspectMask &&
        stw_runs_overlap((uint32_t)source->offset.x, (uint32_t)copy->offset.x,
                         copy->extent.width) &&
        stw_runs_overlap((uint32_t)source->offset.y, (uint32_t)copy->offset.y,
                         copy->extent.height) &&
        stw_runs_overlap((uint32_t)source->offset.z, (uint32_t)copy->offset.z, copy->extent.depth);
    return overlap ? "the regions overlap" : NULL;
}

/* The source's op becomes a transition, which takes it from `before` to `after` even if the copy
 * is dropped with its target. */
static stow_result join_images(stow_context *context, copy_end *from, copy_end *to,
                               stw_transfer_point *point)
{
    stw_op *source = &from->transfer.op;
    stw_op *copy = &to->transfer.op;
    source->kind = STW_OP_TRANSITION;
    copy->kind = STW_OP_COPY_IMAGE;
    copy->other = source->backing;
    copy->with.other_image.facts = source->image;
    copy->with.other_image.first_mip = source->range.baseMipLevel;
    copy->with.other_image.first_layer = source->range.baseArrayLayer;
    copy->with.other_image.offset = source->offset;
    copy->with.other_image.aspect = source->range.aspectMask;
    copy->with.other_image.state = source->after;
    copy->with.other_image.rests = source->rests_after;

    const char *flaw = find_mismatch(source, copy);
    if (!flaw)
        flaw = find_type_flaw(context, from, to);
    if (!flaw)
        flaw = find_flaw_within_mip(source, copy);
    if (!flaw)
        return stw_commit_copy_locked(context, from->resource, source, to->resource, copy, point);
    return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                    "cannot copy %u x %u x %u of %s to %u x %u x %u of %s: %s",
                    source->extent.width, source->extent.height, source->extent.depth,
                    stw_format_name(source->image.format), copy->extent.width, copy->extent.height,
                    copy->extent.depth, stw_format_name(copy->image.format), flaw);
}

stow_result stow_copy_image(stow_context *context, const stow_image_region *from,
                            const stow_image_region *to, stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    copy_end source = {0};
    copy_end target = {0};
    stow_result result =
        stw_resolve_image_region(context, from, STW_OP_READ_IMAGE, false, &source.transfer);
    if (result == STOW_OK)
        result = resolve_target(context, &source.transfer.op, *to, &target.transfer);
    return result == STOW_OK ? commit_copy(context, &source, &target, join_images, ticket) : result;
}
