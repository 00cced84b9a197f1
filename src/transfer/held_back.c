#include "transfer/held_back.h"

/* True if the caller's last submit may have changed the image's layout. Its thread then declares
 * that before it asks for another transfer, but other threads cannot know whether it has yet. */
static bool may_await_declaration(const stow_context *context, const stw_image_backing *image)
{
    return stw_may_be_in_callers_use(context, image) && !stw_is_flusher(context);
}

/* Only a texture is sure not to be a swapchain's image. */
static bool may_be_presented(const stw_op *op)
{
    return op->image.mip_count == 1 && op->block.width <= 1 &&
           op->after.layout != VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL &&
           op->after.layout != VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL;
}

static bool must_await_caller(const stow_context *context, const stw_op *op, stw_flush_kind kind)
{
    const stw_image_backing *image = (stw_image_backing *)op->backing.backing;
    if (stw_op_is_guarded_by_caller(op))
        return true;
    if (!image)
        return kind == STW_FLUSH_EARLY && may_be_presented(op);
    /* Nothing needs a first layout yet, and another queue may be about to write the image. */
    return image->state.other_owner || (op->is_first_layout && !image->has_contents) ||
           may_await_declaration(context, image) ||
           may_await_declaration(context, (stw_image_backing *)op->other.backing);
}

/* An op also stays if an earlier one on its image does. Buffers never wait. */
size_t stw_hold_back_ops(stow_context *context, stw_flush_kind kind)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    stw_op_list *ops = &context->transfers->main.open.writes;
    stw_map held = {0};
    bool out_of_memory = false;
    size_t going = 0;
    for (size_t at = 0; at < ops->count; at++) {
        stw_op *op = &ops->items[at];
        const uint64_t image = STW_HANDLE_BITS(op->image.handle);
        const uint64_t source = stw_or_default(stw_op_source_handle(op), image);
        op->held_back = stw_op_has_image(op) &&
                        (out_of_memory || stw_map_find(&held, image) ||
                         stw_map_find(&held, source) || must_await_caller(context, op, kind));
        if (op->held_back)
            out_of_memory |= !stw_map_put(&held, &context->host, image, 0) ||
                             !stw_map_put(&held, &context->host, source, 0);
        going += !op->held_back;
    }
    stw_map_release(&held, &context->host);
    return going;
}
