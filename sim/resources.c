/* Buffers and images, and what memory they require. */
#include "memory.h"

static void on_destroy(stow_sim *sim, sim_object *object)
{
    sim_resource *resource = (sim_resource *)object;
    stw_sim_leave_remains(sim, resource);
    stw_sim_vacate(sim, object);
    stw_sim_forget_accesses(sim, resource, 0, UINT64_MAX);
    stw_sim_recycle(sim, resource->layouts,
                    stw_sim_subresource_count(&resource->shape) * sizeof *resource->layouts);
    resource->layouts = NULL;
    if (resource->real_memory)
        sim->real.vkFreeMemory(sim->handles.device, resource->real_memory, NULL);
}

static const sim_class buffer_class = {VK_OBJECT_TYPE_BUFFER, sizeof(sim_resource), on_destroy,
                                       NULL};
static const sim_class image_class = {VK_OBJECT_TYPE_IMAGE, sizeof(sim_resource), on_destroy, NULL};

static uint32_t allowed_types(stow_sim *sim, bool is_protected, bool transient)
{
    if (is_protected)
        SIM_REQUIRE_FEATURE(sim, PROTECTED_MEMORY);
    uint32_t bits = 0;
    for (uint32_t type = 0; type < sim->profile.memory.memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = sim->profile.memory.memoryTypes[type].propertyFlags;
        if (!(flags & VK_MEMORY_PROPERTY_PROTECTED_BIT) == !is_protected &&
            (transient || !(flags & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT)))
            bits |= 1U << type;
    }
    return bits;
}

static VkDeviceSize buffer_alignment(const stow_sim_limits *limits, VkBufferUsageFlags usage)
{
    VkDeviceSize alignment = 16;
    if (usage & VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT)
        alignment = stw_max(alignment, limits->min_uniform_buffer_offset_alignment);
    if (usage & VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        alignment = stw_max(alignment, limits->min_storage_buffer_offset_alignment);
    if (usage &
        (VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT))
        alignment = stw_max(alignment, limits->min_texel_buffer_offset_alignment);
    return alignment;
}

static VkResult describe_buffer(stow_sim *sim, const VkBufferCreateInfo *info, sim_resource *buffer)
{
    const stow_sim_limits *limits = &sim->profile.limits;
    if (!SIM_CHECK(sim, info->size && info->size <= limits->max_buffer_size, BUFFER_SIZE,
                   "%" PRIu64 " bytes asked for; maxBufferSize is %" PRIu64, info->size,
                   limits->max_buffer_size))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    SIM_REQUIRE(sim, info->usage, INVALID_PARAMETER, "a buffer has no usage");
    if (info->usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
        SIM_REQUIRE_FEATURE(sim, BUFFER_DEVICE_ADDRESS);
    const VkExternalMemoryBufferCreateInfo *external =
        SIM_CHAINED(info, EXTERNAL_MEMORY_BUFFER_CREATE_INFO);
    *buffer = (sim_resource){
        .requirements.memory = {stw_align_up(info->size, 4), buffer_alignment(limits, info->usage),
                                allowed_types(sim, info->flags & VK_BUFFER_CREATE_PROTECTED_BIT,
                                              false)},
        .usage = info->usage,
        .flags = info->flags,
        .external_types = external ? external->handleTypes : 0,
        .concurrent = info->sharingMode == VK_SHARING_MODE_CONCURRENT,
        .size = info->size};
    return VK_SUCCESS;
}

static bool check_image_shape(stow_sim *sim, const VkImageCreateInfo *info)
{
    const VkPhysicalDeviceLimits *limits = &sim->properties.limits;
    const VkExtent3D extent = info->extent;
    const bool volume = info->imageType == VK_IMAGE_TYPE_3D;
    const uint64_t longest = stw_max(stw_max(extent.width, extent.height), extent.depth);
    const bool cube = info->flags & VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT;
    return SIM_CHECK(
        sim,
        extent.width && extent.height && extent.depth && info->mipLevels && info->arrayLayers &&
            longest <= (volume ? limits->maxImageDimension3D : limits->maxImageDimension2D) &&
            info->mipLevels <= stw_highest_bit(longest) + 1 &&
            info->arrayLayers <= (volume ? 1 : limits->maxImageArrayLayers) &&
            (volume || extent.depth == 1) &&
            (info->imageType != VK_IMAGE_TYPE_1D || extent.height == 1) &&
            (!cube || (extent.width == extent.height && info->arrayLayers >= 6)) &&
            stw_is_power_of_two((VkFlags)info->samples) &&
            info->samples <= VK_SAMPLE_COUNT_64_BIT &&
            (info->samples == VK_SAMPLE_COUNT_1_BIT || info->mipLevels == 1),
        INVALID_PARAMETER, "no %dD image can be %ux%ux%u with %u levels, %u layers and %u samples",
        (int)info->imageType + 1, extent.width, extent.height, extent.depth, info->mipLevels,
        info->arrayLayers, (unsigned)info->samples);
}

static VkResult describe_image(stow_sim *sim, const VkImageCreateInfo *info, sim_resource *image)
{
    if (!check_image_shape(sim, info))
        return SIM_REFUSED;
    const VkFormatFeatureFlags features = stw_sim_format_features(sim, info->format, info->tiling);
    const sim_format format = stw_sim_format(info->format);
    if (!SIM_CHECK(sim,
                   (format.aspects || sim->over_real) &&
                       stw_sim_allows_image(sim, info->format, features, info->usage, info->flags),
                   FORMAT_FEATURE, "format %d does not support usage 0x%x", (int)info->format,
                   info->usage))
        return VK_ERROR_FORMAT_NOT_SUPPORTED;
    SIM_REQUIRE(sim, info->usage, INVALID_PARAMETER, "an image has no usage");
    const bool transient = info->usage & VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;
    const VkImageUsageFlags attachments =
        VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
        VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT | VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT;
    SIM_REQUIRE(sim, !transient || !(info->usage & ~attachments), TRANSIENT_USAGE,
                "a transient image has usage 0x%x", info->usage);

    const VkExternalMemoryImageCreateInfo *external =
        SIM_CHAINED(info, EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    *image = (sim_resource){.occupant.optimal = info->tiling != VK_IMAGE_TILING_LINEAR,
                            .usage = info->usage,
                            .flags = info->flags,
                            .external_types = external ? external->handleTypes : 0,
                            .concurrent = info->sharingMode == VK_SHARING_MODE_CONCURRENT,
                            .shape = {info->imageType, info->format, format, info->extent,
                                      info->mipLevels, info->arrayLayers, (uint32_t)info->samples},
                            .format_features = features,
                            .initial_layout = info->initialLayout};
    image->size = stw_sim_image_size(&image->shape);
    image->requirements.memory = (VkMemoryRequirements){
        image->size, image->occupant.optimal ? 1024 : 256,
        stw_sim_host_copy_types(
            sim, info, allowed_types(sim, info->flags & VK_IMAGE_CREATE_PROTECTED_BIT, transient))};
    return VK_SUCCESS;
}

/* Lets the real device, whose answer is `real`, and then the hook have their say. */
static void settle_requirements(stow_sim *sim, const VkBufferCreateInfo *buffer,
                                const VkImageCreateInfo *image, const VkMemoryRequirements *real,
                                stow_sim_requirements *requirements)
{
    if (sim->over_real) {
        requirements->memory.size = real->size;
        requirements->memory.alignment = stw_max(requirements->memory.alignment, real->alignment);
    }
    const stow_sim_hooks hooks = sim->hooks;
    if (!hooks.requirements)
        return;
    const char *doing = sim->doing;
    stw_sim_unlock(sim);
    hooks.requirements(hooks.user, buffer, image, requirements);
    stw_sim_lock(sim, doing);
    requirements->prefers_dedicated |= requirements->requires_dedicated;
}

/* `*id` is the real handle or zero, and becomes the new object's. */
static bool adopt(stow_sim *sim, const sim_class *class_of, sim_resource *described, uint64_t *id)
{
    sim_resource *resource = stw_sim_create_object(sim, class_of, *id);
    if (!resource)
        return false;
    described->occupant.object = resource->occupant.object;
    *resource = *described;
    *id = resource->occupant.object.id;
    return true;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_buffer(VkDevice device, const VkBufferCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkBuffer *handle)
{
    stow_sim *sim = stw_sim_of(device);
    sim_resource buffer;
    VkBuffer real = VK_NULL_HANDLE;
    VkResult result = SIM_ENTER(sim, vkCreateBuffer);
    if (result == VK_SUCCESS)
        result = describe_buffer(sim, info, &buffer);
    if (result == VK_SUCCESS)
        result = SIM_FORWARD_RESULT(sim, vkCreateBuffer, device, info, allocator, &real);
    if (result != VK_SUCCESS)
        return stw_sim_leave(sim, result);
    VkMemoryRequirements needs = {0};
    SIM_FORWARD(sim, vkGetBufferMemoryRequirements, device, real, &needs);
    settle_requirements(sim, info, NULL, &needs, &buffer.requirements);
    uint64_t id = SIM_ID(real);
    if (!adopt(sim, &buffer_class, &buffer, &id)) {
        SIM_FORWARD(sim, vkDestroyBuffer, device, real, allocator);
        return stw_sim_leave(sim, VK_ERROR_OUT_OF_HOST_MEMORY);
    }
    *handle = (VkBuffer)id;
    return stw_sim_leave(sim, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL create_image(VkDevice device, const VkImageCreateInfo *info,
                                                   const VkAllocationCallbacks *allocator,
                                                   VkImage *handle)
{
    stow_sim *sim = stw_sim_of(device);
    sim_resource image;
    VkImage real = VK_NULL_HANDLE;
    VkResult result = SIM_ENTER(sim, vkCreateImage);
    if (result == VK_SUCCESS)
        result = describe_image(sim, info, &image);
    if (result == VK_SUCCESS)
        result = SIM_FORWARD_RESULT(sim, vkCreateImage, device, info, allocator, &real);
    if (result != VK_SUCCESS)
        return stw_sim_leave(sim, result);
    VkMemoryRequirements needs = {0};
    SIM_FORWARD(sim, vkGetImageMemoryRequirements, device, real, &needs);
    settle_requirements(sim, NULL, info, &needs, &image.requirements);
    uint64_t id = SIM_ID(real);
    if (!adopt(sim, &image_class, &image, &id)) {
        SIM_FORWARD(sim, vkDestroyImage, device, real, allocator);
        return stw_sim_leave(sim, VK_ERROR_OUT_OF_HOST_MEMORY);
    }
    *handle = (VkImage)id;
    return stw_sim_leave(sim, VK_SUCCESS);
}

SIM_DEFINE_DESTROY(destroy_buffer, vkDestroyBuffer, VkBuffer, BUFFER)
SIM_DEFINE_DESTROY(destroy_image, vkDestroyImage, VkImage, IMAGE)

static void answer(const stow_sim_requirements *requirements, VkMemoryRequirements2 *out)
{
    out->memoryRequirements = requirements->memory;
    VkMemoryDedicatedRequirements *dedicated = SIM_CHAINED(out, MEMORY_DEDICATED_REQUIREMENTS);
    if (dedicated) {
        dedicated->prefersDedicatedAllocation = requirements->prefers_dedicated;
        dedicated->requiresDedicatedAllocation = requirements->requires_dedicated;
    }
}

static stow_sim_requirements requirements_of(VkDevice device, sim_function function,
                                             VkObjectType type, uint64_t id)
{
    stow_sim *sim = stw_sim_of(device);
    stw_sim_enter(sim, function, VK_OBJECT_TYPE_UNKNOWN, 0);
    const sim_resource *resource = stw_sim_find(sim, type, id);
    if (resource && type == VK_OBJECT_TYPE_IMAGE && resource->external_types & SIM_HARDWARE_BUFFER)
        SIM_REQUIRE(
            sim, stw_sim_memory_of(resource), NOT_BOUND,
            "%s is for an Android hardware buffer, and has no requirements until it is bound",
            SIM_LABEL(resource));
    const stow_sim_requirements found =
        resource ? resource->requirements : (stow_sim_requirements){0};
    stw_sim_unlock(sim);
    return found;
}

static VKAPI_ATTR void VKAPI_CALL get_buffer_requirements(VkDevice device, VkBuffer buffer,
                                                          VkMemoryRequirements *out)
{
    *out = requirements_of(device, SIM_vkGetBufferMemoryRequirements, VK_OBJECT_TYPE_BUFFER,
                           SIM_ID(buffer))
               .memory;
}

static VKAPI_ATTR void VKAPI_CALL get_image_requirements(VkDevice device, VkImage image,
                                                         VkMemoryRequirements *out)
{
    *out = requirements_of(device, SIM_vkGetImageMemoryRequirements, VK_OBJECT_TYPE_IMAGE,
                           SIM_ID(image))
               .memory;
}

static VKAPI_ATTR void VKAPI_CALL get_buffer_requirements_2(
    VkDevice device, const VkBufferMemoryRequirementsInfo2 *info, VkMemoryRequirements2 *out)
{
    const stow_sim_requirements found = requirements_of(
        device, SIM_vkGetBufferMemoryRequirements2, VK_OBJECT_TYPE_BUFFER, SIM_ID(info->buffer));
    answer(&found, out);
}

static VKAPI_ATTR void VKAPI_CALL get_image_requirements_2(
    VkDevice device, const VkImageMemoryRequirementsInfo2 *info, VkMemoryRequirements2 *out)
{
    const stow_sim_requirements found = requirements_of(device, SIM_vkGetImageMemoryRequirements2,
                                                        VK_OBJECT_TYPE_IMAGE, SIM_ID(info->image));
    answer(&found, out);
}

static VKAPI_ATTR void VKAPI_CALL get_device_buffer_requirements(
    VkDevice device, const VkDeviceBufferMemoryRequirements *info, VkMemoryRequirements2 *out)
{
    stow_sim *sim = stw_sim_of(device);
    sim_resource buffer = {0};
    SIM_ENTER(sim, vkGetDeviceBufferMemoryRequirements);
    if (describe_buffer(sim, info->pCreateInfo, &buffer) == VK_SUCCESS) {
        SIM_FORWARD(sim, vkGetDeviceBufferMemoryRequirements, device, info, out);
        settle_requirements(sim, info->pCreateInfo, NULL, &out->memoryRequirements,
                            &buffer.requirements);
    }
    stw_sim_unlock(sim);
    answer(&buffer.requirements, out);
}

static VKAPI_ATTR void VKAPI_CALL get_device_image_requirements(
    VkDevice device, const VkDeviceImageMemoryRequirements *info, VkMemoryRequirements2 *out)
{
    stow_sim *sim = stw_sim_of(device);
    sim_resource image = {0};
    SIM_ENTER(sim, vkGetDeviceImageMemoryRequirements);
    if (describe_image(sim, info->pCreateInfo, &image) == VK_SUCCESS) {
        SIM_FORWARD(sim, vkGetDeviceImageMemoryRequirements, device, info, out);
        settle_requirements(sim, NULL, info->pCreateInfo, &out->memoryRequirements,
                            &image.requirements);
    }
    stw_sim_unlock(sim);
    answer(&image.requirements, out);
}

static VKAPI_ATTR void VKAPI_CALL get_subresource_layout(VkDevice device, VkImage handle,
                                                         const VkImageSubresource *subresource,
                                                         VkSubresourceLayout *layout)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetImageSubresourceLayout);
    const sim_resource *image = SIM_FIND(sim, IMAGE, handle);
    *layout = (VkSubresourceLayout){0};
    if (image && sim->over_real)
        sim->real.vkGetImageSubresourceLayout(device, handle, subresource, layout);
    else if (image &&
             SIM_CHECK(sim,
                       !image->occupant.optimal &&
                           stw_sim_has_subresource(&image->shape, *subresource),
                       REGION_BOUNDS, "%s has no such linear subresource", SIM_LABEL(image)))
        *layout = stw_sim_subresource_layout(&image->shape, *subresource);
    stw_sim_unlock(sim);
}

void stw_sim_add_resources(sim_functions *table)
{
    table->vkCreateBuffer = create_buffer;
    table->vkCreateImage = create_image;
    table->vkDestroyBuffer = destroy_buffer;
    table->vkDestroyImage = destroy_image;
    table->vkGetBufferMemoryRequirements = get_buffer_requirements;
    table->vkGetImageMemoryRequirements = get_image_requirements;
    table->vkGetBufferMemoryRequirements2 = get_buffer_requirements_2;
    table->vkGetImageMemoryRequirements2 = get_image_requirements_2;
    table->vkGetDeviceBufferMemoryRequirements = get_device_buffer_requirements;
    table->vkGetDeviceImageMemoryRequirements = get_device_image_requirements;
    table->vkGetImageSubresourceLayout = get_subresource_layout;
}
