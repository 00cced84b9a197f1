/* Views, samplers, and objects of which only the lifetime matters. */
#include "work.h"

#define PLAIN_CLASS(type)                                                                          \
    {                                                                                              \
        VK_OBJECT_TYPE_##type, sizeof(sim_object), NULL, NULL                                      \
    }

static VkResult check_nothing(stow_sim *sim, const void *info)
{
    (void)sim;
    (void)info;
    return VK_SUCCESS;
}

static bool fill_nothing(stow_sim *sim, void *object, const void *info)
{
    (void)object;
    return check_nothing(sim, info) == VK_SUCCESS;
}

#define DEFINE_PLAIN(name, Name, type)                                                             \
    static const sim_class name##_class = PLAIN_CLASS(type);                                       \
    SIM_DEFINE_CREATE(create_##name, Name, name##_class, check_nothing, fill_nothing)              \
    SIM_DEFINE_DESTROY(destroy_##name, vkDestroy##Name, Vk##Name, type)

DEFINE_PLAIN(render_pass, RenderPass, RENDER_PASS)
DEFINE_PLAIN(event, Event, EVENT)
DEFINE_PLAIN(shader_module, ShaderModule, SHADER_MODULE)
DEFINE_PLAIN(pipeline_layout, PipelineLayout, PIPELINE_LAYOUT)
DEFINE_PLAIN(pipeline_cache, PipelineCache, PIPELINE_CACHE)
SIM_DEFINE_CREATE_AS(create_render_pass_2, vkCreateRenderPass2, VkRenderPassCreateInfo2, RenderPass,
                     render_pass_class, check_nothing, fill_nothing)

static const sim_class sampler_class = PLAIN_CLASS(SAMPLER);

static VkResult check_sampler(stow_sim *sim, const VkSamplerCreateInfo *info)
{
    (void)info;
    const uint64_t most = sim->profile.limits.max_sampler_allocation_count;
    return SIM_CHECK(sim, sim->live[VK_OBJECT_TYPE_SAMPLER] < most, SAMPLER_COUNT,
                     "maxSamplerAllocationCount is %" PRIu64, most)
               ? VK_SUCCESS
               : VK_ERROR_TOO_MANY_OBJECTS;
}

SIM_DEFINE_CREATE(create_sampler, Sampler, sampler_class, check_sampler, fill_nothing)
SIM_DEFINE_DESTROY(destroy_sampler, vkDestroySampler, VkSampler, SAMPLER)

static sim_resource *find_bound(stow_sim *sim, VkObjectType type, uint64_t id)
{
    sim_resource *resource = stw_sim_find(sim, type, id);
    return resource && SIM_CHECK(sim, stw_sim_memory_of(resource), NOT_BOUND, "%s has no memory",
                                 SIM_LABEL(resource))
               ? resource
               : NULL;
}

static bool suits_type(const sim_resource *image, VkImageViewType type, uint32_t layers)
{
    switch (type) {
    case VK_IMAGE_VIEW_TYPE_1D: return image->shape.type == VK_IMAGE_TYPE_1D && layers == 1;
    case VK_IMAGE_VIEW_TYPE_1D_ARRAY: return image->shape.type == VK_IMAGE_TYPE_1D;
    case VK_IMAGE_VIEW_TYPE_2D: return image->shape.type == VK_IMAGE_TYPE_2D && layers == 1;
    case VK_IMAGE_VIEW_TYPE_2D_ARRAY: return image->shape.type == VK_IMAGE_TYPE_2D;
    case VK_IMAGE_VIEW_TYPE_3D: return image->shape.type == VK_IMAGE_TYPE_3D;
    default:
        return image->flags & VK_IMAGE_CREATE_CUBE_COMPATIBLE_BIT &&
               (type == VK_IMAGE_VIEW_TYPE_CUBE ? layers == 6 : layers % 6 == 0);
    }
}

/* A flat view of a volume counts its slices as layers, and is taken to use them all. */
static bool is_flattened(const sim_resource *image, const VkImageViewCreateInfo *info)
{
    return image->flags & VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT &&
           (info->viewType == VK_IMAGE_VIEW_TYPE_2D ||
            info->viewType == VK_IMAGE_VIEW_TYPE_2D_ARRAY);
}

static sim_image_range viewed_range(sim_resource *image, const VkImageViewCreateInfo *info)
{
    sim_image_range range = {image, info->subresourceRange};
    if (is_flattened(image, info)) {
        range.range.baseArrayLayer = 0;
        range.range.layerCount = 1;
    }
    return range;
}

static VkResult check_view(stow_sim *sim, const VkImageViewCreateInfo *info)
{
    const VkFormatFeatureFlags features =
        stw_sim_format_features(sim, info->format, VK_IMAGE_TILING_OPTIMAL);
    sim_resource *image = find_bound(sim, VK_OBJECT_TYPE_IMAGE, SIM_ID(info->image));
    if (!image)
        return SIM_REFUSED;
    sim_image_range range = viewed_range(image, info);
    if (!stw_sim_check_subresources(sim, &range))
        return image->shape.facts.aspects ? SIM_REFUSED : VK_SUCCESS;

    const VkImageViewUsageCreateInfo *narrowed = SIM_CHAINED(info, IMAGE_VIEW_USAGE_CREATE_INFO);
    const VkImageUsageFlags usage = narrowed ? narrowed->usage : image->usage;
    const VkImageUsageFlags transfers =
        VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    SIM_REQUIRE(sim, image->usage & ~transfers && !(usage & ~image->usage), MISSING_USAGE,
                "%s has usage 0x%x, which allows no such view", SIM_LABEL(image), image->usage);
    SIM_REQUIRE(sim, !image->occupant.optimal || stw_sim_supports_usage(features, usage),
                FORMAT_FEATURE, "format %d does not support the view's usage 0x%x",
                (int)info->format, usage);
    SIM_REQUIRE(sim,
                info->format == image->shape.format ||
                    (image->flags & VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT &&
                     stw_sim_format(info->format).bytes == image->shape.facts.bytes),
                VIEW_MISMATCH, "%s cannot be viewed as format %d", SIM_LABEL(image),
                (int)info->format);
    SIM_REQUIRE(
        sim, is_flattened(image, info) || suits_type(image, info->viewType, range.range.layerCount),
        VIEW_MISMATCH, "%u layers of %s cannot be viewed as type %d", range.range.layerCount,
        SIM_LABEL(image), (int)info->viewType);
    return VK_SUCCESS;
}

static bool fill_view(stow_sim *sim, sim_view *view, const VkImageViewCreateInfo *info)
{
    sim_image_range range = viewed_range(SIM_FIND(sim, IMAGE, info->image), info);
    view->object.base = stw_sim_retain(range.image);
    if (stw_sim_check_subresources(sim, &range))
        view->range = range.range;
    return true;
}

static const sim_class view_class = {VK_OBJECT_TYPE_IMAGE_VIEW, sizeof(sim_view), NULL, NULL};
SIM_DEFINE_CREATE(create_view, ImageView, view_class, check_view, fill_view)
SIM_DEFINE_DESTROY(destroy_view, vkDestroyImageView, VkImageView, IMAGE_VIEW)

static VkResult check_buffer_view(stow_sim *sim, const VkBufferViewCreateInfo *info)
{
    sim_buffer_range range = {find_bound(sim, VK_OBJECT_TYPE_BUFFER, SIM_ID(info->buffer)),
                              info->offset, info->range};
    if (!stw_sim_check_bytes(sim, &range))
        return SIM_REFUSED;
    SIM_REQUIRE(sim, info->offset % sim->profile.limits.min_texel_buffer_offset_alignment == 0,
                DESCRIPTOR_RANGE, "the offset %" PRIu64 " ignores minTexelBufferOffsetAlignment",
                info->offset);
    return VK_SUCCESS;
}

static bool fill_buffer_view(stow_sim *sim, sim_object *view, const VkBufferViewCreateInfo *info)
{
    view->base = stw_sim_retain(SIM_FIND(sim, BUFFER, info->buffer));
    return true;
}

static const sim_class buffer_view_class = PLAIN_CLASS(BUFFER_VIEW);
SIM_DEFINE_CREATE(create_buffer_view, BufferView, buffer_view_class, check_buffer_view,
                  fill_buffer_view)
SIM_DEFINE_DESTROY(destroy_buffer_view, vkDestroyBufferView, VkBufferView, BUFFER_VIEW)

static void release_framebuffer(stow_sim *sim, sim_object *object)
{
    sim_framebuffer *framebuffer = (sim_framebuffer *)object;
    for (size_t at = 0; at < framebuffer->views.count; at++)
        stw_sim_drop(sim, framebuffer->views.items[at]);
    stw_array_release(&sim->host, &framebuffer->views);
}

static bool fill_framebuffer(stow_sim *sim, sim_framebuffer *framebuffer,
                             const VkFramebufferCreateInfo *info)
{
    const bool imageless = info->flags & VK_FRAMEBUFFER_CREATE_IMAGELESS_BIT;
    for (uint32_t at = 0; !imageless && at < info->attachmentCount; at++) {
        sim_object *view = SIM_FIND(sim, IMAGE_VIEW, info->pAttachments[at]);
        if (view && !stw_array_push(&sim->host, &framebuffer->views, stw_sim_retain(view)))
            return false;
    }
    return true;
}

static const sim_class framebuffer_class = {VK_OBJECT_TYPE_FRAMEBUFFER, sizeof(sim_framebuffer),
                                            NULL, release_framebuffer};
SIM_DEFINE_CREATE(create_framebuffer, Framebuffer, framebuffer_class, check_nothing,
                  fill_framebuffer)
SIM_DEFINE_DESTROY(destroy_framebuffer, vkDestroyFramebuffer, VkFramebuffer, FRAMEBUFFER)

/* Some of a call's pipelines may exist while others have failed. `compute` is NULL for graphics.
 * Leaves the call. */
static VkResult add_pipelines(stow_sim *sim, VkResult result, uint32_t count,
                              const VkComputePipelineCreateInfo *compute,
                              const VkAllocationCallbacks *allocator, VkPipeline *pipelines)
{
    static const sim_class pipeline_class = {VK_OBJECT_TYPE_PIPELINE, sizeof(sim_pipeline), NULL,
                                             NULL};
    for (uint32_t at = 0; at < count; at++) {
        if (sim->over_real ? !pipelines[at] : result != VK_SUCCESS)
            continue;
        sim_pipeline *made = stw_sim_create_object(sim, &pipeline_class, SIM_ID(pipelines[at]));
        if (!made) {
            SIM_FORWARD(sim, vkDestroyPipeline, sim->handles.device, pipelines[at], allocator);
            result = VK_ERROR_OUT_OF_HOST_MEMORY;
        } else if (compute && compute[at].stage.pName) {
            made->kernel = stw_sim_kernel_named(compute[at].stage.pName);
        }
        pipelines[at] = made ? (VkPipeline)made->object.id : VK_NULL_HANDLE;
    }
    return stw_sim_leave(sim, result);
}

#define DEFINE_CREATE_PIPELINES(name, Kind, compute)                                               \
    static VKAPI_ATTR VkResult VKAPI_CALL name(                                                    \
        VkDevice device, VkPipelineCache cache, uint32_t count,                                    \
        const Vk##Kind##PipelineCreateInfo *infos, const VkAllocationCallbacks *allocator,         \
        VkPipeline *pipelines)                                                                     \
    {                                                                                              \
        stow_sim *sim = stw_sim_of(device);                                                        \
        memset(pipelines, 0, count * sizeof *pipelines);                                           \
        VkResult result = SIM_ENTER(sim, vkCreate##Kind##Pipelines);                               \
        if (result == VK_SUCCESS)                                                                  \
            result = SIM_FORWARD_RESULT(sim, vkCreate##Kind##Pipelines, device, cache, count,      \
                                        infos, allocator, pipelines);                              \
        return add_pipelines(sim, result, count, compute, allocator, pipelines);                   \
    }

DEFINE_CREATE_PIPELINES(create_graphics_pipelines, Graphics, NULL)
DEFINE_CREATE_PIPELINES(create_compute_pipelines, Compute, infos)
SIM_DEFINE_DESTROY(destroy_pipeline, vkDestroyPipeline, VkPipeline, PIPELINE)

/* Nothing is compiled, so a cache's data is its header alone. */
static VkResult write_cache_header(const stow_sim *sim, size_t *size, void *data)
{
    VkPipelineCacheHeaderVersionOne header = {.headerSize = sizeof header,
                                              .headerVersion = VK_PIPELINE_CACHE_HEADER_VERSION_ONE,
                                              .vendorID = sim->properties.vendorID,
                                              .deviceID = sim->properties.deviceID};
    memcpy(header.pipelineCacheUUID, sim->properties.pipelineCacheUUID, VK_UUID_SIZE);
    *size = data && *size < sizeof header ? 0 : sizeof header;
    if (data)
        memcpy(data, &header, *size);
    return *size ? VK_SUCCESS : VK_INCOMPLETE;
}

static VKAPI_ATTR VkResult VKAPI_CALL get_cache_data(VkDevice device, VkPipelineCache cache,
                                                     size_t *size, void *data)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkGetPipelineCacheData);
    if (fault || !SIM_FIND(sim, PIPELINE_CACHE, cache))
        return stw_sim_leave(sim, fault ? fault : SIM_REFUSED);
    return stw_sim_leave(sim, sim->over_real
                                  ? sim->real.vkGetPipelineCacheData(device, cache, size, data)
                                  : write_cache_header(sim, size, data));
}

static VKAPI_ATTR VkResult VKAPI_CALL merge_caches(VkDevice device, VkPipelineCache into,
                                                   uint32_t count, const VkPipelineCache *caches)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault =
        SIM_ENTER_ALONE(sim, vkMergePipelineCaches, PIPELINE_CACHE, SIM_ID(into));
    bool live = !fault && SIM_FIND(sim, PIPELINE_CACHE, into);
    for (uint32_t at = 0; live && at < count; at++)
        live = SIM_FIND(sim, PIPELINE_CACHE, caches[at]);
    if (!live)
        return stw_sim_leave(sim, fault ? fault : SIM_REFUSED);
    return stw_sim_leave(
        sim, SIM_FORWARD_RESULT(sim, vkMergePipelineCaches, device, into, count, caches));
}

void stw_sim_add_handles(sim_functions *table)
{
#define ADD(name, Name)                                                                            \
    (table->vkCreate##Name = create_##name, table->vkDestroy##Name = destroy_##name)
    ADD(render_pass, RenderPass);
    ADD(event, Event);
    ADD(shader_module, ShaderModule);
    ADD(pipeline_layout, PipelineLayout);
    ADD(pipeline_cache, PipelineCache);
    ADD(sampler, Sampler);
    ADD(view, ImageView);
    ADD(buffer_view, BufferView);
    ADD(framebuffer, Framebuffer);
    table->vkCreateRenderPass2 = create_render_pass_2;
    table->vkGetPipelineCacheData = get_cache_data;
    table->vkMergePipelineCaches = merge_caches;
    table->vkCreateGraphicsPipelines = create_graphics_pipelines;
    table->vkCreateComputePipelines = create_compute_pipelines;
    table->vkDestroyPipeline = destroy_pipeline;
}
