#include "resource/host_copy.h"

#include "resource/image_desc.h"

enum {
    TEXTURE_USAGE = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                    VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    OWN_MEMORY = STOW_ALLOCATION_PREFER_DEDICATED | STOW_ALLOCATION_REQUIRE_DEDICATED |
                 STOW_ALLOCATION_ALIASED
};

static bool takes_the_usage(const stow_context *context, const stow_image_desc *desc,
                            VkHostImageCopyDevicePerformanceQueryEXT *effects)
{
    const stw_functions *vk = stw_vk(context);
    VkFormatProperties3 features = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3};
    VkFormatProperties2 format = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2,
                                  .pNext = &features};
    vk->GetPhysicalDeviceFormatProperties2(context->device.physical, desc->format, &format);
    if (!(features.optimalTilingFeatures & VK_FORMAT_FEATURE_2_HOST_IMAGE_TRANSFER_BIT_EXT))
        return false;

    const VkPhysicalDeviceImageFormatInfo2 asked = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_FORMAT_INFO_2,
        .format = desc->format,
        .type = stw_image_type_of(desc),
        .tiling = VK_IMAGE_TILING_OPTIMAL,
        .usage = desc->usage | VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT,
        .flags = stw_image_flags_of(context, desc)};
    *effects = (VkHostImageCopyDevicePerformanceQueryEXT){
        .sType = VK_STRUCTURE_TYPE_HOST_IMAGE_COPY_DEVICE_PERFORMANCE_QUERY_EXT};
    VkImageFormatProperties2 answer = {.sType = VK_STRUCTURE_TYPE_IMAGE_FORMAT_PROPERTIES_2,
                                       .pNext = effects};
    const VkResult result =
        vk->GetPhysicalDeviceImageFormatProperties2(context->device.physical, &asked, &answer);
    return result == VK_SUCCESS && stw_is_within(desc, &answer.imageFormatProperties);
}

static bool is_plain_texture(const stow_image_desc *desc)
{
    const stow_allocation_desc *memory = &desc->memory;
    return desc->usage == TEXTURE_USAGE && !desc->flags && !desc->next &&
           memory->domain == STOW_DOMAIN_TEXTURE && !(memory->flags & OWN_MEMORY) &&
           !memory->required_flags && !memory->preferred_flags && !memory->pool.id &&
           !memory->export_handle_types && !memory->memory_next && stw_can_copy_image(desc) &&
           stw_facts_of(desc).aspects == VK_IMAGE_ASPECT_COLOR_BIT;
}

bool stw_suits_host_copy(const stow_context *context, const stow_image_desc *desc)
{
    const stw_host_copy *copy = &context->resources->host_copy;
    VkHostImageCopyDevicePerformanceQueryEXT effects;
    /* A move gives it the same size elsewhere, where it may have to do without the usage. */
    return copy->types && is_plain_texture(desc) && takes_the_usage(context, desc, &effects) &&
           effects.optimalDeviceAccess &&
           (effects.identicalMemoryLayout || !(copy->types & ~copy->writable_types));
}

static stow_result ask_types(stow_context *context, const stow_image_desc *desc, bool for_host,
                             uint32_t *types)
{
    const stw_device *device = &context->device;
    VkImage image;
    const stow_result result = stw_create_vulkan_image(context, desc, for_host, &image);
    if (result != STOW_OK)
        return result;
    VkMemoryRequirements needed;
    stw_vk(context)->GetImageMemoryRequirements(device->handle, image, &needed);
    stw_vk(context)->DestroyImage(device->handle, image, device->allocator);
    *types = stw_domain_allowed_types(context, STOW_DOMAIN_TEXTURE, needed.memoryTypeBits);
    return STOW_OK;
}

/* One memory type in the best heap keeps all textures in the same blocks, so that the room which
 * one leaves serves the next. */
static void choose_types(stow_context *context, uint32_t plain, uint32_t writable)
{
    const stw_device *device = &context->device;
    const uint32_t best = stw_domain_best_type(context, STOW_DOMAIN_TEXTURE, plain);
    const uint32_t best_writable = stw_domain_best_type(context, STOW_DOMAIN_TEXTURE, writable);
    if (stw_type_heap(device, best) != stw_type_heap(device, best_writable) ||
        stw_type_flags(device, best) & ~stw_type_flags(device, best_writable) &
            VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        return;
    stw_host_copy *copy = &context->resources->host_copy;
    copy->writable_types = writable;
    const uint32_t home = stw_types_beside(device, best);
    copy->types = (writable & home) | (plain & ~home);
}

static void read_layouts(stow_context *context)
{
    stw_host_copy *copy = &context->resources->host_copy;
    VkPhysicalDeviceHostImageCopyPropertiesEXT layouts = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_IMAGE_COPY_PROPERTIES_EXT,
        .copyDstLayoutCount = STW_COUNT_OF(copy->layouts),
        .pCopyDstLayouts = copy->layouts};
    VkPhysicalDeviceProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &layouts};
    stw_vk(context)->GetPhysicalDeviceProperties2(context->device.physical, &properties);
    copy->layout_count = layouts.copyDstLayoutCount;
}

stow_result stw_host_copy_init(stow_context *context)
{
    /* Colour images of one tiling all allow the same types, so one tells of the rest. */
    const stow_image_desc sample = {.format = VK_FORMAT_R8G8B8A8_UNORM,
                                    .width = 1,
                                    .height = 1,
                                    .depth = 1,
                                    .layer_count = 1,
                                    .mip_count = 1,
                                    .samples = VK_SAMPLE_COUNT_1_BIT,
                                    .usage = TEXTURE_USAGE};
    if (!(context->device.features & STOW_FEATURE_HOST_IMAGE_COPY) ||
        context->device.api_version < VK_API_VERSION_1_1 || context->device.vk.missing ||
        !takes_the_usage(context, &sample, &(VkHostImageCopyDevicePerformanceQueryEXT){0}))
        return STOW_OK;
    uint32_t plain = 0;
    uint32_t writable = 0;
    stow_result result = ask_types(context, &sample, false, &plain);
    if (result == STOW_OK)
        result = ask_types(context, &sample, true, &writable);
    if (plain && writable) {
        choose_types(context, plain, writable);
        read_layouts(context);
    }
    return result;
}

static bool can_write_in(const stw_host_copy *copy, VkImageLayout layout)
{
    for (uint32_t at = 0; at < copy->layout_count; at++)
        if (copy->layouts[at] == layout)
            return true;
    return false;
}

static VkDeviceSize mip_size(const stw_image_facts *image, uint32_t mip)
{
    return stow_format_region_size(image->format, VK_IMAGE_ASPECT_COLOR_BIT,
                                   stow_mip_extent(image->extent, mip), image->layer_count);
}

static stow_result copy_mips(stow_context *context, const stw_image_facts *image,
                             uint32_t mip_count, VkImageLayout layout, const char *data)
{
    const VkHostImageLayoutTransitionInfoEXT transition = {
        .sType = VK_STRUCTURE_TYPE_HOST_IMAGE_LAYOUT_TRANSITION_INFO_EXT,
        .image = image->handle,
        .newLayout = layout,
        .subresourceRange = {image->aspects, 0, mip_count, 0, image->layer_count}};
    const stow_result result = stw_check_gpu(
        context, stw_vk(context)->TransitionImageLayoutEXT(context->device.handle, 1, &transition),
        "vkTransitionImageLayout");
    if (result != STOW_OK)
        return result;

    VkMemoryToImageCopyEXT mips[STW_MOST_MIPS];
    for (uint32_t mip = 0; mip < mip_count; mip++) {
        mips[mip] = (VkMemoryToImageCopyEXT){
            .sType = VK_STRUCTURE_TYPE_MEMORY_TO_IMAGE_COPY_EXT,
            .pHostPointer = data,
            .imageSubresource = {image->aspects, mip, 0, image->layer_count},
            .imageExtent = stow_mip_extent(image->extent, mip)};
        data += mip_size(image, mip);
    }
    const VkCopyMemoryToImageInfoEXT copy = {.sType =
                                                 VK_STRUCTURE_TYPE_COPY_MEMORY_TO_IMAGE_INFO_EXT,
                                             .dstImage = image->handle,
                                             .dstImageLayout = layout,
                                             .regionCount = mip_count,
                                             .pRegions = mips};
    return stw_check_gpu(context,
                         stw_vk(context)->CopyMemoryToImageEXT(context->device.handle, &copy),
                         "vkCopyMemoryToImage");
}

/* The host takes about twice as long to write an image as to fill staging, but the GPU takes
 * microseconds for each mip however small. So large ones are staged while that needs no wait. */
static bool should_write_on_host(stow_context *context, const stw_image_body *body,
                                 uint32_t mip_count, const stow_upload_desc *desc)
{
    const stw_image_backing *image = &body->backing;
    if (!body->host_writable || !can_write_in(&context->resources->host_copy, image->state.layout))
        return false;
    VkDeviceSize size = 0;
    for (uint32_t mip = 0; mip < mip_count; mip++)
        size += mip_size(&image->facts, mip);
    return desc->data && desc->size == size && !desc->row_pitch &&
           (size <= context->tuning.host_copy_size || !stw_ring_has_room(context, size));
}

stow_result stw_write_new_mips(stow_context *context, stw_image_body *body, uint32_t mip_count,
                               const stow_upload_desc *desc, bool mips_follow)
{
    stw_image_backing *image = &body->backing;
    if (!should_write_on_host(context, body, mip_count, desc))
        return stw_fill_image(context, image, mip_count, desc, NULL, mips_follow);
    const stow_result result =
        copy_mips(context, &image->facts, mip_count, image->state.layout, desc->data);
    if (result == STOW_OK)
        stw_count_direct_bytes(context, desc->size);
    return result;
}
