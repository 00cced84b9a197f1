#include "transfer/record.h"

#include "transfer/buffer_copies.h"
#include "transfer/image_uploads.h"
#include "transfer/state.h"
#include "vulkan/barrier.h"

#define READING VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
#define WRITING VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL

typedef struct recorder {
    const stw_device *device;
    const stw_functions *vk;
    VkCommandBuffer commands;
    const stw_batch_scopes *scopes;
    stw_copier copier;
    stw_uploader uploader;
} recorder;

static void barrier(const recorder *r, stw_scope from, stw_scope to, VkImageMemoryBarrier2 *images,
                    size_t image_count)
{
    stw_record_barrier(
        r->device, r->commands,
        &(stw_barrier){.from = from, .to = to, .images = images, .image_count = image_count});
}

/* The last barrier of a batch: all later work sees its writes, and the host those that it may read.
 */
static void closing_barrier(const recorder *r, const stw_plan *plan, VkImageMemoryBarrier2 *images,
                            size_t image_count)
{
    stw_barrier closing = {.from = r->scopes->after_transfers,
                           .to = r->scopes->before_uses,
                           .buffers = plan->host_barriers.items,
                           .buffer_count = plan->host_barriers.count,
                           .images = images,
                           .image_count = image_count};
    if (plan->host_reads_image) {
        closing.to.stages |= VK_PIPELINE_STAGE_2_HOST_BIT;
        closing.to.access |= VK_ACCESS_2_HOST_READ_BIT;
    }
    stw_record_barrier(r->device, r->commands, &closing);
}

static void copy_image(const recorder *r, const stw_op *op)
{
    VkImageCopy copies[STW_MOST_MIPS];
    for (uint32_t nth = 0; nth < op->range.levelCount; nth++)
        copies[nth] = stw_op_image_copy(op, nth);
    r->vk->CmdCopyImage(r->commands, op->with.other_image.facts.handle, stw_op_reading_layout(op),
                        op->image.handle, stw_op_writing_layout(op), op->range.levelCount, copies);
}

static VkOffset3D far_corner(const stw_op *op, uint32_t mip)
{
    const VkExtent3D extent = stow_mip_extent(op->image.extent, mip);
    return (VkOffset3D){(int32_t)extent.width, (int32_t)extent.height, (int32_t)extent.depth};
}

static void blit_mip(const recorder *r, const stw_op *op, uint32_t mip)
{
    const VkImageBlit blit = {.srcSubresource = stw_op_layers(op, mip - 1),
                              .srcOffsets[1] = far_corner(op, mip - 1),
                              .dstSubresource = stw_op_layers(op, mip),
                              .dstOffsets[1] = far_corner(op, mip)};
    r->vk->CmdBlitImage(r->commands, op->image.handle, READING, op->image.handle, WRITING, 1, &blit,
                        op->with.filter);
}

static void clear_image(const recorder *r, const stw_op *op)
{
    if (op->image.aspects & VK_IMAGE_ASPECT_COLOR_BIT)
        r->vk->CmdClearColorImage(r->commands, op->image.handle, WRITING, &op->with.clear.color, 1,
                                  &op->range);
    else
        r->vk->CmdClearDepthStencilImage(r->commands, op->image.handle, WRITING,
                                         &op->with.clear.depthStencil, 1, &op->range);
}

static void record_command(recorder *r, const stw_op *op, const stw_command *command)
{
    switch (op->kind) {
    case STW_OP_UPLOAD_BUFFER:
    case STW_OP_UPLOAD_PIECES:
    case STW_OP_MOVE_BUFFER:
    case STW_OP_COPY_BUFFER:
    case STW_OP_READ_BUFFER: stw_copy_buffer(&r->copier, op, command->pieces); break;
    case STW_OP_FILL_BUFFER:
        r->vk->CmdFillBuffer(r->commands, op->buffer.handle, op->buffer.offset, op->buffer.size,
                             op->with.fill.word);
        break;
    case STW_OP_READ_IMAGE: {
        const VkBufferImageCopy copy = stw_op_mip_copy(op, 0, op->with.other_buffer.offset);
        r->vk->CmdCopyImageToBuffer(r->commands, op->image.handle, READING,
                                    op->with.other_buffer.handle, 1, &copy);
        break;
    }
    case STW_OP_UPLOAD_IMAGE: stw_upload_to_image(&r->uploader, op, command->pieces); break;
    case STW_OP_MOVE_IMAGE:
    case STW_OP_COPY_IMAGE: copy_image(r, op); break;
    case STW_OP_GENERATE_MIPS: blit_mip(r, op, command->mip); break;
    case STW_OP_CLEAR_IMAGE: clear_image(r, op); break;
    case STW_OP_NOTHING:
    case STW_OP_TRANSITION: break;
    }
}

void stw_record_plan(stow_context *context, VkCommandBuffer commands, stw_plan *plan,
                     const stw_op_list *ops, const stw_batch_scopes *scopes, stw_kernel_sets *sets)
{
    stw_dispatcher dispatcher = {.context = context, .commands = commands, .sets = sets};
    recorder r = {.device = &context->device,
                  .vk = stw_vk(context),
                  .commands = commands,
                  .scopes = scopes,
                  .copier.dispatcher = &dispatcher,
                  .uploader.dispatcher = &dispatcher};
    size_t next = 0;
    /* The caller's wait for the release may be at any stage. */
    if (plan->acquires.count)
        barrier(&r, (stw_scope){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0}, scopes->before_transfers,
                plan->acquires.items, plan->acquires.count);

    for (size_t number = 0; number < plan->groups.count; number++) {
        const stw_barrier_group *group = &plan->groups.items[number];
        /* A batch of new resources need not wait for the frames before it. */
        const bool waits = number == 0 && plan->in_use;
        VkImageMemoryBarrier2 *images =
            group->barrier_count ? &plan->barriers.items[group->first_barrier] : NULL;
        if (number + 1 == plan->groups.count)
            closing_barrier(&r, plan, images, group->barrier_count);
        else if (number > 0 || waits || images)
            barrier(&r, waits ? scopes->after_uses : scopes->after_transfers,
                    scopes->before_transfers, images, group->barrier_count);
        for (; next < plan->order.count && plan->order.items[next].key == number; next++) {
            const stw_command *command = &plan->commands.items[plan->order.items[next].index];
            record_command(&r, &ops->items[command->op], command);
        }
        stw_finish_uploads(&r.uploader);
        stw_finish_copies(&r.copier);
    }
    stw_note_missed_pieces(context, plan->missed_patches + dispatcher.missed_pieces);
    if (plan->releases.count)
        barrier(&r, scopes->after_uses, (stw_scope){VK_PIPELINE_STAGE_2_NONE, 0},
                plan->releases.items, plan->releases.count);
}
