/* Transfers that carry no data. */
#include "transfer/commit.h"
#include "transfer/region.h"
#include "vulkan/names.h"

#include <inttypes.h>

stow_result stow_clear_buffer(stow_context *context, const stow_buffer_region *region,
                              uint32_t word, stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    stw_transfer fill;
    const stow_result result =
        stw_resolve_buffer_region(context, region, STW_OP_FILL_BUFFER, 0, &fill);
    if (result != STOW_OK)
        return result;
    if ((fill.op.buffer.offset | fill.op.buffer.size) % 4)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a clear of %" PRIu64 " bytes at %" PRIu64 " is not of whole 4-byte words",
                        fill.op.buffer.size, fill.op.buffer.offset);
    if (stw_only_transfers(&context->transfers->main) &&
        stw_disabled_options(context->device.capabilities) & STW_OPTION_MAINTENANCE_1)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "a clear on a main queue that only transfers needs Vulkan 1.1 or "
                        "VK_KHR_maintenance1");
    fill.op.with.fill.word = word;
    fill.op.with.fill.addressed = (stw_backing_ref){0};
    return stw_commit_for_ticket(context, &fill, ticket);
}

stow_result stow_clear_image(stow_context *context, const stow_image_region *region,
                             const VkClearValue *value, stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    if (!value)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "a clear's value is NULL");
    stw_transfer clear;
    const stow_result result =
        stw_resolve_image_region(context, region, STW_OP_CLEAR_IMAGE, false, &clear);
    if (result != STOW_OK)
        return result;
    stow_format_info format;
    stow_format_get_info(clear.op.image.format, &format);
    if (format.compressed || format.ycbcr)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "%s is %s, and cannot be cleared", stw_format_name(clear.op.image.format),
                        format.ycbcr ? "YCbCr" : "compressed");
    if (stw_only_transfers(&context->transfers->main))
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "cannot clear an image, since the main queue only transfers");
    if (clear.op.range.aspectMask & VK_IMAGE_ASPECT_DEPTH_BIT &&
        !(value->depthStencil.depth >= 0 && value->depthStencil.depth <= 1))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a depth is from 0 to 1, not %g", (double)value->depthStencil.depth);
    clear.op.with.clear = *value;
    return stw_commit_for_ticket(context, &clear, ticket);
}

VkFormatFeatureFlags stw_format_features(const stow_context *context, VkFormat format)
{
    /* The driver may be asked only about formats that it knows. */
    if (format > VK_FORMAT_ASTC_12x12_SRGB_BLOCK &&
        stw_find_disabled(context->device.capabilities, &(stw_needs){.format = format}))
        return 0;
    VkFormatProperties properties = {0};
    stw_vk(context)->GetPhysicalDeviceFormatProperties(context->device.physical, format,
                                                       &properties);
    return properties.optimalTilingFeatures;
}

stow_result stw_choose_mip_filter(stow_context *context, VkFormat format, VkFilter *filter)
{
    const VkFormatFeatureFlags blits =
        VK_FORMAT_FEATURE_BLIT_SRC_BIT | VK_FORMAT_FEATURE_BLIT_DST_BIT;
    const VkFormatFeatureFlags features = stw_format_features(context, format);
    stow_format_info info;
    stow_format_get_info(format, &info);
    /* Vulkan allows integers and depth no other filter, and averaging them would mean little. */
    const bool averaged =
        info.numeric == STOW_FORMAT_NUMERIC_FLOAT && info.aspects == VK_IMAGE_ASPECT_COLOR_BIT;
    *filter = averaged ? VK_FILTER_LINEAR : VK_FILTER_NEAREST;

    const char *reason = NULL;
    if (info.compressed)
        reason = "it is compressed";
    else if (blits & ~features)
        reason = "the device cannot blit it";
    else if (averaged && !(features & VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT))
        reason = "the device cannot filter it";
    else if (!(context->transfers->main.properties.queueFlags & VK_QUEUE_GRAPHICS_BIT))
        reason = "the main queue has no graphics";
    if (reason)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "cannot generate mips of %s, since %s; supply them",
                        stw_format_name(format), reason);
    return STOW_OK;
}

stow_result stow_generate_mips(stow_context *context, const stow_image_region *region,
                               stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    stw_transfer blits;
    stow_result result =
        stw_resolve_image_region(context, region, STW_OP_GENERATE_MIPS, false, &blits);
    if (result == STOW_OK && blits.op.range.levelCount > 1)
        result = stw_choose_mip_filter(context, blits.op.image.format, &blits.op.with.filter);
    return result == STOW_OK ? stw_commit_for_ticket(context, &blits, ticket) : result;
}

stow_result stow_transition_image(stow_context *context, const stow_image_region *region,
                                  stow_ticket *ticket)
{
    stw_set_ticket(ticket, (stw_transfer_point){0});
    stw_transfer change;
    const stow_result result =
        stw_resolve_image_region(context, region, STW_OP_TRANSITION, false, &change);
    if (result != STOW_OK)
        return result;
    stw_op *op = &change.op;
    op->sets_rest = change.image.id && !op->rests_after &&
                    op->range.levelCount == op->image.mip_count &&
                    op->range.layerCount == op->image.layer_count;
    return stw_commit_for_ticket(context, &change, ticket);
}
