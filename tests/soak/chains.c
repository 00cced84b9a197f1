#include "soak/chains.h"

#include "soak/worker.h"
#include "vulkan/chain.h"

/* No other buffer has just these. */
#define CHAINED_USAGE                                                                              \
    (VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |                      \
     VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT)
#define TWIN_FORMAT VK_FORMAT_A8B8G8R8_SRGB_PACK32

bool has_chains(void)
{
    return device.desc.api_version >= VK_API_VERSION_1_2;
}

void extend_image(stow_image_desc *desc, chain_links *links)
{
    if (desc->format != CHAINED_FORMAT || !has_chains())
        return;
    *links = (chain_links){.formats = {CHAINED_FORMAT, TWIN_FORMAT},
                           .list = {.sType = VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO,
                                    .viewFormatCount = 2,
                                    .pViewFormats = links->formats}};
    desc->next = &links->list;
    if (desc->depth > 1)
        desc->flags = VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT;
}

void extend_buffer(stow_buffer_desc *desc, chain_links *links)
{
    if (!has_chains() || !one_in(16))
        return;
    *links = (chain_links){.external.sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO};
    desc->usage = CHAINED_USAGE;
    desc->next = &links->external;
}

void judge_image_info(const VkImageCreateInfo *info)
{
    if (info->format != CHAINED_FORMAT || !has_chains())
        return;
    count(EVENT_chained_images);
    const VkImageFormatListCreateInfo *list =
        stw_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_IMAGE_FORMAT_LIST_CREATE_INFO);
    require(list && list->viewFormatCount == 2 && list->pViewFormats[1] == TWIN_FORMAT,
            "an image has lost its format list");
    require(info->imageType != VK_IMAGE_TYPE_3D ||
                info->flags & VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT,
            "a volume has lost its flags");
}

void judge_buffer_info(const VkBufferCreateInfo *info)
{
    if ((info->usage & (CHAINED_USAGE | VK_BUFFER_USAGE_INDEX_BUFFER_BIT)) != CHAINED_USAGE)
        return;
    count(EVENT_chained_buffers);
    require(stw_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO),
            "a buffer has lost its chain");
}

void inspect_chained_views(stow_image image)
{
    stow_image_info before;
    MUST(image_get_info, image, &before);
    if (before.format != CHAINED_FORMAT || !has_chains())
        return;
    const VkImageViewUsageCreateInfo sampled = {.sType =
                                                    VK_STRUCTURE_TYPE_IMAGE_VIEW_USAGE_CREATE_INFO,
                                                .usage = VK_IMAGE_USAGE_SAMPLED_BIT};
    const VkImageViewUsageCreateInfo again = sampled;
    const void *const chains[] = {NULL, &sampled, &again};
    VkImageView views[3];
    stow_view_desc desc = {.format = TWIN_FORMAT};
    if (before.extent.depth > 1) {
        desc.kind = STOW_IMAGE_2D;
        desc.first_layer = below(before.extent.depth);
    }
    for (size_t at = 0; at < STW_COUNT_OF(chains); at++) {
        desc.next = chains[at];
        if (!TRY(image_get_view, image, &desc, &views[at]))
            return;
    }
    stow_image_info after;
    MUST(image_get_info, image, &after);
    /* Each move gives the image other views, and a later ticket. */
    if (after.handle == before.handle && after.ticket.value == before.ticket.value)
        require(views[0] != views[1] && views[1] == views[2],
                "views are not told apart by their chains");
}
