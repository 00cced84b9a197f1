/* Parts of buffers and images: checking them, and finding their bytes and layouts. */
#include "work.h"

bool stw_sim_check_bytes(stow_sim *sim, sim_buffer_range *range)
{
    if (!range->buffer)
        return false;
    const VkDeviceSize total = range->buffer->size;
    if (range->size == VK_WHOLE_SIZE)
        range->size = stw_excess(total, range->offset);
    return SIM_CHECK(sim, range->size && stw_range_fits(range->offset, range->size, total),
                     REGION_BOUNDS, "%" PRIu64 " bytes at %" PRIu64 " of %s, which has %" PRIu64,
                     range->size, range->offset, SIM_LABEL(range->buffer), total);
}

bool stw_sim_check_subresources(stow_sim *sim, sim_image_range *range)
{
    if (!range->image || !range->image->shape.facts.aspects)
        return false;
    const sim_image_shape *shape = &range->image->shape;
    VkImageSubresourceRange *part = &range->range;
    if (part->levelCount == VK_REMAINING_MIP_LEVELS)
        part->levelCount = (uint32_t)stw_excess(shape->levels, part->baseMipLevel);
    if (part->layerCount == VK_REMAINING_ARRAY_LAYERS)
        part->layerCount = (uint32_t)stw_excess(shape->layers, part->baseArrayLayer);
    return SIM_CHECK(sim, part->aspectMask && !(part->aspectMask & ~shape->facts.aspects),
                     REGION_MISMATCH, "%s has aspects 0x%x, not 0x%x", SIM_LABEL(range->image),
                     shape->facts.aspects, part->aspectMask) &&
           SIM_CHECK(sim,
                     part->levelCount && part->layerCount &&
                         stw_range_fits(part->baseMipLevel, part->levelCount, shape->levels) &&
                         stw_range_fits(part->baseArrayLayer, part->layerCount, shape->layers),
                     REGION_BOUNDS,
                     "%u levels from %u and %u layers from %u of %s, which has %u and %u",
                     part->levelCount, part->baseMipLevel, part->layerCount, part->baseArrayLayer,
                     SIM_LABEL(range->image), shape->levels, shape->layers);
}

sim_image_range stw_sim_range_of(const sim_region *region)
{
    const VkImageSubresourceLayers *layers = &region->layers;
    return (sim_image_range){
        region->image,
        {layers->aspectMask, layers->mipLevel, 1, layers->baseArrayLayer, layers->layerCount}};
}

/* A negative offset becomes one that is out of bounds. */
static sim_box box_of(const sim_region *region)
{
    const uint32_t x = (uint32_t)region->offset.x;
    const uint32_t y = (uint32_t)region->offset.y;
    const uint32_t z = (uint32_t)region->offset.z;
    return (sim_box){
        {x, y, z}, {x + region->extent.width, y + region->extent.height, z + region->extent.depth}};
}

static bool is_within(const sim_box *box, VkExtent3D level)
{
    const uint32_t edges[] = {level.width, level.height, level.depth};
    for (int axis = 0; axis < 3; axis++)
        if (box->low[axis] >= box->high[axis] || box->high[axis] > edges[axis])
            return false;
    return true;
}

/* A step of zero allows only the whole level. */
static bool is_in_steps(const sim_box *box, VkExtent3D level, VkExtent3D step)
{
    const uint32_t edges[] = {level.width, level.height, level.depth};
    const uint32_t steps[] = {step.width, step.height, step.depth};
    for (int axis = 0; axis < 3; axis++) {
        const uint32_t unit = steps[axis] ? steps[axis] : edges[axis];
        if (box->low[axis] % unit || (box->high[axis] % unit && box->high[axis] != edges[axis]))
            return false;
    }
    return true;
}

#define REGION_FORMAT "%ux%ux%u at (%d, %d, %d) in level %u of %s"
#define REGION_VALUES(region)                                                                      \
    (region)->extent.width, (region)->extent.height, (region)->extent.depth, (region)->offset.x,   \
        (region)->offset.y, (region)->offset.z, (region)->layers.mipLevel,                         \
        SIM_LABEL((region)->image)

bool stw_sim_check_texels(stow_sim *sim, sim_region *region)
{
    sim_image_range range = stw_sim_range_of(region);
    if (!stw_sim_check_subresources(sim, &range))
        return false;
    region->layers.layerCount = range.range.layerCount;
    const sim_format *format = &region->image->shape.facts;
    const VkExtent3D level = stw_sim_level_extent(&region->image->shape, region->layers.mipLevel);
    const sim_box box = box_of(region);
    const VkExtent3D block = {format->block_width, format->block_height, 1};
    return SIM_CHECK(sim, is_within(&box, level), REGION_BOUNDS,
                     REGION_FORMAT ", which is %ux%ux%u", REGION_VALUES(region), level.width,
                     level.height, level.depth) &&
           SIM_CHECK(sim, is_in_steps(&box, level, block), REGION_ALIGNMENT,
                     REGION_FORMAT " cuts blocks of %ux%u", REGION_VALUES(region), block.width,
                     block.height);
}

bool stw_sim_check_region(sim_recorder *recorder, sim_region *region, bool written)
{
    stow_sim *sim = recorder->sim;
    if (!stw_sim_check_texels(sim, region))
        return false;
    const VkImageLayout optimal =
        written ? VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    SIM_REQUIRE(sim, region->layout == optimal || region->layout == VK_IMAGE_LAYOUT_GENERAL, LAYOUT,
                "%s cannot be %s in layout %d", SIM_LABEL(region->image),
                written ? "written" : "read", (int)region->layout);

    const sim_format *format = &region->image->shape.facts;
    const VkExtent3D level = stw_sim_level_extent(&region->image->shape, region->layers.mipLevel);
    const sim_box box = box_of(region);
    const VkExtent3D step = stw_sim_family(recorder)->minImageTransferGranularity;
    const VkExtent3D texels = {step.width * format->block_width, step.height * format->block_height,
                               step.depth};
    SIM_REQUIRE(sim, is_in_steps(&box, level, texels), TRANSFER_GRANULARITY,
                REGION_FORMAT "; queue family %u takes steps of %ux%ux%u blocks",
                REGION_VALUES(region), recorder->family, step.width, step.height, step.depth);
    return true;
}

uint32_t stw_sim_slice_count(const sim_region *region)
{
    return region->layers.layerCount * region->extent.depth;
}

sim_rows stw_sim_region_rows(stow_sim *sim, const sim_region *region, VkImageAspectFlags aspect,
                             uint32_t slice)
{
    const sim_image_shape *shape = &region->image->shape;
    const uint32_t width = shape->facts.block_width;
    const uint32_t height = shape->facts.block_height;
    const uint64_t block = (uint64_t)stw_sim_block_bytes(&shape->facts, aspect) * shape->samples;
    const VkSubresourceLayout layout = stw_sim_subresource_layout(
        shape, (VkImageSubresource){aspect, region->layers.mipLevel,
                                    region->layers.baseArrayLayer + slice / region->extent.depth});
    const sim_box box = box_of(region);
    uint8_t *bytes = stw_sim_moves_bytes(sim) ? stw_sim_resource_bytes(sim, region->image) : NULL;
    if (bytes)
        bytes += layout.offset + (box.low[2] + slice % region->extent.depth) * layout.depthPitch +
                 box.low[1] / height * layout.rowPitch + box.low[0] / width * block;
    return (sim_rows){bytes, layout.rowPitch, (region->extent.width + width - 1) / width * block,
                      (region->extent.height + height - 1) / height};
}

bool stw_sim_next_run(const sim_image_range *range, sim_run *run)
{
    const VkImageSubresourceRange *part = &range->range;
    VkImageAspectFlags aspects = part->aspectMask;
    for (uint32_t done = run->step / part->levelCount; done; done--)
        aspects &= aspects - 1;
    if (!aspects)
        return false;
    run->first = (VkImageSubresource){1U << stw_lowest_bit(aspects),
                                      part->baseMipLevel + run->step++ % part->levelCount,
                                      part->baseArrayLayer};
    run->begin = stw_sim_subresource_index(&range->image->shape, run->first);
    run->end = run->begin + part->layerCount;
    return true;
}

static VkImageLayout layout_at(const sim_resource *image, uint32_t index)
{
    return image->layouts ? image->layouts[index] : image->initial_layout;
}

void stw_sim_check_layout(stow_sim *sim, const sim_resource *image, const sim_run *run,
                          VkImageLayout layout)
{
    for (uint32_t index = run->begin; index < run->end; index++)
        if (!SIM_CHECK(sim, layout_at(image, index) == layout, LAYOUT,
                       "level %u, layer %u of %s is in layout %d, not %d", run->first.mipLevel,
                       index % image->shape.layers, SIM_LABEL(image), (int)layout_at(image, index),
                       (int)layout))
            return;
}

VkImageLayout stow_sim_get_image_layout(stow_sim *sim, VkImage image,
                                        VkImageSubresource subresource)
{
    stw_sim_lock(sim, __func__);
    const sim_resource *found = stw_sim_peek(sim, VK_OBJECT_TYPE_IMAGE, SIM_ID(image));
    VkImageLayout layout = VK_IMAGE_LAYOUT_MAX_ENUM;
    if (found && !sim->over_real && stw_sim_has_subresource(&found->shape, subresource))
        layout = layout_at(found, stw_sim_subresource_index(&found->shape, subresource));
    stw_sim_unlock(sim);
    return layout;
}

void stw_sim_touch_bytes(stow_sim *sim, sim_order *order, const sim_buffer_range *range,
                         sim_stages stages, bool writes)
{
    if (!writes)
        stw_sim_check_flushed(sim, range->buffer, range->offset, range->size);
    stw_sim_access(sim, order, range->buffer, range->offset, range->offset + range->size,
                   &(sim_touch){.stages = stages, .writes = writes});
}

void stw_sim_touch_subresources(stow_sim *sim, sim_order *order, const sim_image_range *range,
                                VkImageLayout layout, const sim_touch *touch)
{
    for (sim_run run = {0}; !sim->over_real && stw_sim_next_run(range, &run);) {
        stw_sim_check_layout(sim, range->image, &run, layout);
        stw_sim_access(sim, order, range->image, run.begin, run.end, touch);
    }
}

void stw_sim_touch_region(stow_sim *sim, sim_order *order, const sim_region *region, bool writes)
{
    const VkExtent3D level = stw_sim_level_extent(&region->image->shape, region->layers.mipLevel);
    const bool whole = memcmp(&level, &region->extent, sizeof level) == 0;
    const sim_image_range range = stw_sim_range_of(region);
    const sim_touch touch = {VK_PIPELINE_STAGE_TRANSFER_BIT, writes,
                             whole ? (sim_box){{0}, {0}} : box_of(region)};
    stw_sim_touch_subresources(sim, order, &range, region->layout, &touch);
}
