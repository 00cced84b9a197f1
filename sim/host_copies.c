/* VK_EXT_host_image_copy: the host writes an image's texels and changes its layout. */
#include "work.h"

/* For sources and destinations alike. */
static const VkImageLayout layouts[] = {
    VK_IMAGE_LAYOUT_GENERAL, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
    VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL};

bool stw_sim_host_can_copy(VkFormat format, VkFormatFeatureFlags features)
{
    return features && stw_sim_format(format).aspects == VK_IMAGE_ASPECT_COLOR_BIT;
}

static bool keeps_types_apart(const stow_sim *sim)
{
    return sim->features & STOW_SIM_FEATURE_HOST_IMAGE_COPY &&
           sim->profile.device_type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

static uint32_t types_with(const stow_sim *sim, VkMemoryPropertyFlags flag)
{
    uint32_t types = 0;
    for (uint32_t type = 0; type < sim->profile.memory.memoryTypeCount; type++)
        if (sim->profile.memory.memoryTypes[type].propertyFlags & flag)
            types |= 1U << type;
    return types;
}

uint32_t stw_sim_host_copy_types(const stow_sim *sim, const VkImageCreateInfo *info, uint32_t types)
{
    if (!keeps_types_apart(sim))
        return types;
    const uint32_t visible = types & types_with(sim, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
    const uint32_t local = types & types_with(sim, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    if (info->usage & VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT)
        return visible & local ? visible & local : visible ? visible : types;
    /* Every image must allow some device-local type. */
    return info->tiling != VK_IMAGE_TILING_LINEAR && local & ~visible ? types & ~(visible & local)
                                                                      : types;
}

static void list_layouts(uint32_t *count, VkImageLayout *out)
{
    *count = (uint32_t)stw_min(out ? *count : UINT32_MAX, STW_COUNT_OF(layouts));
    if (out)
        memcpy(out, layouts, *count * sizeof *out);
}

void stw_sim_host_copy_properties(const stow_sim *sim,
                                  VkPhysicalDeviceHostImageCopyPropertiesEXT *out)
{
    list_layouts(&out->copySrcLayoutCount, out->pCopySrcLayouts);
    list_layouts(&out->copyDstLayoutCount, out->pCopyDstLayouts);
    memset(out->optimalTilingLayoutUUID, 0, VK_UUID_SIZE);
    out->identicalMemoryTypeRequirements = !keeps_types_apart(sim);
}

static bool is_seen_complete(const stow_sim *sim, sim_clock work)
{
    for (uint32_t slot = 0; slot < sim->queue_count && !sim->lost; slot++)
        if (work.times[slot] > sim->host_clock.times[slot])
            return false;
    return true;
}

void stw_sim_leave_remains(stow_sim *sim, const sim_resource *resource)
{
    sim_memory *memory = stw_sim_memory_of(resource);
    if (!(sim->features & STOW_SIM_FEATURE_HOST_IMAGE_COPY) || !memory || memory->object.dead)
        return;
    const sim_remains remains = {resource->occupant.span.begin, resource->occupant.span.end,
                                 stw_sim_work_on(resource, 0, UINT64_MAX)};
    if (is_seen_complete(sim, remains.work))
        return;
    size_t kept = 0;
    for (size_t at = 0; at < memory->remains.count; at++)
        if (!is_seen_complete(sim, memory->remains.items[at].work))
            memory->remains.items[kept++] = memory->remains.items[at];
    memory->remains.count = kept;
    sim->broken |= !stw_array_push(&sim->host, &memory->remains, remains);
}

/* [begin, end) is of `user`, in the units of stw_sim_access. */
static void check_idle(stow_sim *sim, const sim_resource *image, const sim_resource *user,
                       uint64_t begin, uint64_t end)
{
    const bool pending = user->occupant.object.pending;
    SIM_REQUIRE(sim, !pending && is_seen_complete(sim, stw_sim_work_on(user, begin, end)),
                HOST_WRITE, "the host writes %s, and %s %s", SIM_LABEL(image),
                pending ? "submitted work still uses" : "has not waited for work on",
                SIM_LABEL(user));
}

/* The rest of what lies or lay in the image's bytes. */
static void check_memory_idle(stow_sim *sim, const sim_resource *image)
{
    const sim_memory *memory = stw_sim_memory_of(image);
    const uint64_t begin = image->occupant.span.begin;
    const uint64_t end = image->occupant.span.end;
    for (int optimal = 0; optimal < 2; optimal++) {
        for (sim_span *span = stw_sim_spans_first(&memory->occupants[optimal], begin, end); span;
             span = stw_sim_spans_next(span, begin, end)) {
            const sim_occupant *occupant = STW_OWNER_OF(span, sim_occupant, span);
            const sim_resource *alias = (const sim_resource *)occupant;
            if (alias == image || occupant->object.class_of->type == SIM_OBJECT_CLAIM)
                continue;
            if (stw_sim_is_image(alias))
                check_idle(sim, image, alias, 0, UINT64_MAX);
            else
                check_idle(sim, image, alias, stw_excess(begin, span->begin), end - span->begin);
        }
    }
    for (size_t at = 0; at < memory->remains.count; at++) {
        const sim_remains *remains = &memory->remains.items[at];
        SIM_REQUIRE(sim,
                    remains->end <= begin || end <= remains->begin ||
                        is_seen_complete(sim, remains->work),
                    HOST_WRITE,
                    "the host writes %s, and has not waited for work on what lay at [%" PRIu64
                    ", %" PRIu64 ") of %s",
                    SIM_LABEL(image), remains->begin, remains->end, SIM_LABEL(memory));
    }
}

/* NULL if it is not live and bound to live memory. */
static sim_resource *take_image(stow_sim *sim, VkImage handle)
{
    sim_resource *image = SIM_FIND(sim, IMAGE, handle);
    const sim_memory *memory = image ? stw_sim_memory_of(image) : NULL;
    if (!image || !SIM_CHECK(sim, memory && !memory->object.dead, NOT_BOUND, "%s has no memory",
                             SIM_LABEL(image)))
        return NULL;
    SIM_REQUIRE(sim, image->usage & VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT, MISSING_USAGE,
                "%s lacks the host transfer usage", SIM_LABEL(image));
    check_memory_idle(sim, image);
    return image;
}

static void check_listed(stow_sim *sim, const sim_resource *image, VkImageLayout layout)
{
    size_t at = 0;
    while (at < STW_COUNT_OF(layouts) && layouts[at] != layout)
        at++;
    SIM_REQUIRE(sim, at < STW_COUNT_OF(layouts), LAYOUT, "the host cannot have %s in layout %d",
                SIM_LABEL(image), (int)layout);
}

static bool transition(stow_sim *sim, const VkHostImageLayoutTransitionInfoEXT *info)
{
    sim_image_range range = {take_image(sim, info->image), info->subresourceRange};
    if (!stw_sim_check_subresources(sim, &range))
        return false;
    sim_resource *image = range.image;
    const bool discards = info->oldLayout == VK_IMAGE_LAYOUT_UNDEFINED;
    if (!discards && info->oldLayout != VK_IMAGE_LAYOUT_PREINITIALIZED)
        check_listed(sim, image, info->oldLayout);
    check_listed(sim, image, info->newLayout);
    stw_sim_check_layout_usage(sim, image, info->oldLayout, info->newLayout);
    for (sim_run run = {0}; stw_sim_next_run(&range, &run);) {
        check_idle(sim, image, image, run.begin, run.end);
        if (discards) {
            stw_sim_discard(sim, image, &run);
            /* No queue family owns what is gone. */
            stw_sim_forget_accesses(sim, image, run.begin, run.end);
        } else {
            stw_sim_check_layout(sim, image, &run, info->oldLayout);
        }
        stw_sim_set_layout(sim, image, &run, info->newLayout);
    }
    return true;
}

static VKAPI_ATTR VkResult VKAPI_CALL
transition_layouts(VkDevice device, uint32_t count, const VkHostImageLayoutTransitionInfoEXT *infos)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result = SIM_ENTER(sim, vkTransitionImageLayoutEXT);
    SIM_REQUIRE(sim, count, INVALID_PARAMETER, "there are no transitions");
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++) {
        /* Out of host memory now, the call fails, and the device is not lost for it. */
        sim_resource *image = stw_sim_peek(sim, VK_OBJECT_TYPE_IMAGE, SIM_ID(infos[at].image));
        if (image && !stw_sim_reserve_layouts(sim, image))
            result = VK_ERROR_OUT_OF_HOST_MEMORY;
        else if (!transition(sim, &infos[at]))
            result = SIM_REFUSED;
    }
    return stw_sim_leave(sim, result);
}

static bool copy_region(stow_sim *sim, sim_resource *image, VkImageLayout layout,
                        const VkMemoryToImageCopyEXT *copy)
{
    sim_region region = {image, layout, copy->imageSubresource, copy->imageOffset,
                         copy->imageExtent};
    sim_pitches pitches;
    if (!SIM_CHECK(sim, copy->pHostPointer, INVALID_PARAMETER, "a region has no host pointer") ||
        !stw_sim_check_texels(sim, &region) ||
        !stw_sim_check_pitches(sim, &region, copy->memoryRowLength, copy->memoryImageHeight,
                               &pitches))
        return false;
    const sim_image_range range = stw_sim_range_of(&region);
    for (sim_run run = {0}; stw_sim_next_run(&range, &run);) {
        check_idle(sim, image, image, run.begin, run.end);
        stw_sim_check_layout(sim, image, &run, layout);
    }
    image->written = true;
    for (uint32_t slice = 0; slice < stw_sim_slice_count(&region); slice++) {
        const sim_rows to = stw_sim_region_rows(sim, &region, region.layers.aspectMask, slice);
        const uint8_t *from = (const uint8_t *)copy->pHostPointer + slice * pitches.slice;
        for (uint32_t row = 0; to.bytes && row < to.count; row++)
            stw_sim_copy_sparsely(to.bytes + row * to.pitch, from + row * pitches.row, to.size);
    }
    return true;
}

static bool copy_regions(stow_sim *sim, const VkCopyMemoryToImageInfoEXT *info)
{
    sim_resource *image = take_image(sim, info->dstImage);
    if (!image || !SIM_CHECK(sim, info->regionCount && !info->flags, INVALID_PARAMETER,
                             "%u regions with flags 0x%x; it takes some regions and no flags",
                             info->regionCount, info->flags))
        return false;
    check_listed(sim, image, info->dstImageLayout);
    for (uint32_t at = 0; at < info->regionCount; at++)
        if (!copy_region(sim, image, info->dstImageLayout, &info->pRegions[at]))
            return false;
    return true;
}

static VKAPI_ATTR VkResult VKAPI_CALL copy_to_image(VkDevice device,
                                                    const VkCopyMemoryToImageInfoEXT *info)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkCopyMemoryToImageEXT);
    return stw_sim_leave(sim, fault ? fault : copy_regions(sim, info) ? VK_SUCCESS : SIM_REFUSED);
}

void stw_sim_add_host_copies(sim_functions *table)
{
    table->vkTransitionImageLayoutEXT = transition_layouts;
    table->vkCopyMemoryToImageEXT = copy_to_image;
}
