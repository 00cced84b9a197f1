/* STOW_CHECK_TRANSIENTS: each transient begins with contents that nobody could mistake for right.
 * That shows a read before the first write, and a read of the previous tenant after its end. */
#include "transient/state.h"

#include <stowage/checks.h>

enum {
    /* An image that one queue uses in these ways shows that the queue can clear it. */
    DRAWN_USAGES = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                   VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT | VK_IMAGE_USAGE_STORAGE_BIT
};

/* A queue other than the main one may only be able to transfer, and then cannot clear an image. */
bool stw_can_poison(const stw_stay *stay)
{
    const stw_draft *draft = &stay->tenant->draft;
    const bool queue_can = draft->buffer.id || stay->queues == STOW_QUEUE_MAIN ||
                           (stw_is_power_of_two(stay->queues) && draft->usage & DRAWN_USAGES);
    return draft->can_be_cleared && queue_can;
}

void stw_record_poison(stow_context *context, const stw_opening *opening, VkCommandBuffer commands)
{
    const stw_functions *vk = stw_vk(context);
    const VkImageLayout layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    const VkClearColorValue magenta = {.float32 = {1, 0, 1, 1}};
    const VkClearDepthStencilValue halfway = {.depth = 0.5F, .stencil = STOW_FRESH_BYTE};
    for (uint32_t at = 0; at < opening->stay_count; at++) {
        const stw_draft *draft = &opening->stays[at]->tenant->draft;
        if (!stw_can_poison(opening->stays[at]))
            continue;
        if (draft->buffer.id)
            vk->CmdFillBuffer(commands, draft->resource.buffer, 0, VK_WHOLE_SIZE,
                              STOW_FRESH_BYTE * 0x01010101U);
        else if (draft->range.aspectMask & VK_IMAGE_ASPECT_COLOR_BIT)
            vk->CmdClearColorImage(commands, draft->resource.image, layout, &magenta, 1,
                                   &draft->range);
        else
            vk->CmdClearDepthStencilImage(commands, draft->resource.image, layout, &halfway, 1,
                                          &draft->range);
    }
}
