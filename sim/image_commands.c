/* Commands that copy, blit and clear images. */
#include "work.h"

#define EACH_ASPECT(aspect, region)                                                                \
    for (VkImageAspectFlags aspect = 1; (aspect) <= (region)->layers.aspectMask; (aspect) <<= 1)   \
        if ((aspect) & (region)->layers.aspectMask)

static void require_feature(stow_sim *sim, const sim_resource *image, VkFormatFeatureFlags feature)
{
    SIM_REQUIRE(sim, image->format_features & feature, FORMAT_FEATURE,
                "format %d of %s lacks feature 0x%x", (int)image->shape.format, SIM_LABEL(image),
                feature);
}

static sim_resource *use_image(sim_recorder *recorder, VkImage handle, bool written)
{
    sim_resource *image = SIM_USE_RESOURCE(recorder, IMAGE, handle,
                                           written ? VK_IMAGE_USAGE_TRANSFER_DST_BIT
                                                   : VK_IMAGE_USAGE_TRANSFER_SRC_BIT);
    if (image && recorder->sim->handles.api_version >= VK_API_VERSION_1_1)
        require_feature(recorder->sim, image,
                        written ? VK_FORMAT_FEATURE_TRANSFER_DST_BIT
                                : VK_FORMAT_FEATURE_TRANSFER_SRC_BIT);
    return image;
}

static void copy_rows(stow_sim *sim, sim_rows to, sim_rows from)
{
    sim->books.copied_bytes += from.size * from.count;
    for (uint32_t row = 0; to.bytes && from.bytes && row < from.count; row++)
        stw_sim_copy_sparsely(to.bytes + row * to.pitch, from.bytes + row * from.pitch, from.size);
}

static void check_depths(stow_sim *sim, const sim_region *region, sim_rows rows)
{
    if (region->layers.aspectMask != VK_IMAGE_ASPECT_DEPTH_BIT ||
        region->image->shape.facts.number != SIM_SFLOAT)
        return;
    for (uint32_t row = 0; rows.bytes && row < rows.count; row++) {
        for (VkDeviceSize at = 0; at < rows.size; at += sizeof(float)) {
            float depth;
            memcpy(&depth, rows.bytes + row * rows.pitch + at, sizeof depth);
            if (!SIM_CHECK(sim, depth >= 0 && depth <= 1, INVALID_PARAMETER,
                           "%s is given the depth %g", SIM_LABEL(region->image), (double)depth))
                return;
        }
    }
}

static void run_packed_copy(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_region *region = &command->texels.region;
    const bool to_image = command->texels.to_image;
    sim_buffer_range part = command->texels.packed;
    uint8_t *buffer = stw_sim_moves_bytes(sim) ? stw_sim_resource_bytes(sim, part.buffer) : NULL;
    stw_sim_touch_region(sim, order, region, to_image);
    for (uint32_t slice = 0; slice < stw_sim_slice_count(region); slice++) {
        const sim_rows texels = stw_sim_region_rows(sim, region, region->layers.aspectMask, slice);
        const VkDeviceSize start =
            command->texels.packed.offset + slice * command->texels.slice_pitch;
        const sim_rows packed = {buffer ? buffer + start : NULL, command->texels.row_pitch,
                                 texels.size, texels.count};
        /* What lies between rows is not touched. */
        const uint32_t rows_at_once = packed.pitch == packed.size ? packed.count : 1;
        for (uint32_t row = 0; row < packed.count; row += rows_at_once) {
            part.offset = start + row * packed.pitch;
            part.size = packed.size * rows_at_once;
            stw_sim_touch_bytes(sim, order, &part, VK_PIPELINE_STAGE_TRANSFER_BIT, !to_image);
        }
        if (to_image)
            check_depths(sim, region, packed);
        copy_rows(sim, to_image ? texels : packed, to_image ? packed : texels);
    }
}

static void check_buffer_side(sim_recorder *recorder, const sim_region *region,
                              const VkBufferImageCopy *copy, bool to_image)
{
    stow_sim *sim = recorder->sim;
    const sim_image_shape *shape = &region->image->shape;
    const VkImageAspectFlags aspect = region->layers.aspectMask;
    const VkQueueFlags queue = stw_sim_family(recorder)->queueFlags;
    const bool colour = aspect == VK_IMAGE_ASPECT_COLOR_BIT;
    SIM_REQUIRE(sim, colour || !to_image || queue & VK_QUEUE_GRAPHICS_BIT, QUEUE_CAPABILITY,
                "depth and stencil of %s need a graphics queue", SIM_LABEL(region->image));
    const uint32_t block = colour ? shape->facts.bytes : 4;
    SIM_REQUIRE(sim,
                copy->bufferOffset % block == 0 &&
                    (queue & SIM_SHADER_QUEUE || copy->bufferOffset % 4 == 0),
                REGION_ALIGNMENT,
                "the buffer offset %" PRIu64
                " must be a multiple of %u, and of 4 on a transfer queue",
                copy->bufferOffset, block);
}

bool stw_sim_check_pitches(stow_sim *sim, const sim_region *region, uint32_t length,
                           uint32_t height, sim_pitches *pitches)
{
    const sim_format *format = &region->image->shape.facts;
    const VkImageAspectFlags aspect = region->layers.aspectMask;
    const uint64_t block = stw_sim_block_bytes(format, aspect);
    if (!SIM_CHECK(sim, stw_is_power_of_two(aspect) && region->image->shape.samples == 1,
                   REGION_MISMATCH, "rows take one aspect and one sample of %s",
                   SIM_LABEL(region->image)) ||
        !SIM_CHECK(sim,
                   (!length || length >= region->extent.width) &&
                       (!height || height >= region->extent.height) && length <= INT32_MAX / block,
                   REGION_BOUNDS, "rows of %ux%u texels cannot hold the region's %ux%u", length,
                   height, region->extent.width, region->extent.height) ||
        !SIM_CHECK(sim, length % format->block_width == 0 && height % format->block_height == 0,
                   REGION_ALIGNMENT, "rows of %ux%u texels are not whole blocks", length, height))
        return false;
    const uint64_t row_size =
        stw_round_up(region->extent.width, format->block_width) / format->block_width * block;
    const uint64_t rows =
        stw_round_up(region->extent.height, format->block_height) / format->block_height;
    pitches->row = stw_or_default(length / format->block_width * block, row_size);
    pitches->slice = pitches->row * stw_or_default(height / format->block_height, rows);
    /* Capped where it is past any buffer anyway, so that the sum cannot wrap. */
    pitches->size = (stw_sim_slice_count(region) - 1) * stw_min(pitches->slice, UINT64_C(1) << 48) +
                    (rows - 1) * pitches->row + row_size;
    return true;
}

static void add_packed_copy(sim_recorder *recorder, sim_resource *buffer, sim_region region,
                            const VkBufferImageCopy *copy, bool to_image)
{
    region.layers = copy->imageSubresource;
    region.offset = copy->imageOffset;
    region.extent = copy->imageExtent;
    if (!buffer || !stw_sim_check_region(recorder, &region, to_image))
        return;
    check_buffer_side(recorder, &region, copy, to_image);
    sim_pitches pitches;
    if (!stw_sim_check_pitches(recorder->sim, &region, copy->bufferRowLength,
                               copy->bufferImageHeight, &pitches))
        return;
    sim_command command = {.run = run_packed_copy,
                           .texels = {region,
                                      {buffer, copy->bufferOffset, pitches.size},
                                      pitches.row,
                                      pitches.slice,
                                      to_image}};
    if (stw_sim_check_bytes(recorder->sim, &command.texels.packed))
        stw_sim_emit(recorder, &command);
}

static VKAPI_ATTR void VKAPI_CALL copy_to_image(VkCommandBuffer handle, VkBuffer source,
                                                VkImage target, VkImageLayout layout,
                                                uint32_t count, const VkBufferImageCopy *regions)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdCopyBufferToImage, SIM_ANY_QUEUE);
    sim_resource *buffer =
        SIM_USE_RESOURCE(&recorder, BUFFER, source, VK_BUFFER_USAGE_TRANSFER_SRC_BIT);
    const sim_region region = {.image = use_image(&recorder, target, true), .layout = layout};
    for (uint32_t at = 0; at < count; at++)
        add_packed_copy(&recorder, buffer, region, &regions[at], true);
    SIM_FINISH(&recorder, vkCmdCopyBufferToImage, handle, source, target, layout, count, regions);
}

static VKAPI_ATTR void VKAPI_CALL copy_to_buffer(VkCommandBuffer handle, VkImage source,
                                                 VkImageLayout layout, VkBuffer target,
                                                 uint32_t count, const VkBufferImageCopy *regions)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdCopyImageToBuffer, SIM_ANY_QUEUE);
    const sim_region region = {.image = use_image(&recorder, source, false), .layout = layout};
    sim_resource *buffer =
        SIM_USE_RESOURCE(&recorder, BUFFER, target, VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    for (uint32_t at = 0; at < count; at++)
        add_packed_copy(&recorder, buffer, region, &regions[at], false);
    SIM_FINISH(&recorder, vkCmdCopyImageToBuffer, handle, source, layout, target, count, regions);
}

static void run_image_copy(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_region *from = &command->images.from;
    const sim_region *to = &command->images.to;
    stw_sim_touch_region(sim, order, from, false);
    stw_sim_touch_region(sim, order, to, true);
    EACH_ASPECT (aspect, from)
        for (uint32_t slice = 0; slice < stw_sim_slice_count(from); slice++)
            copy_rows(sim, stw_sim_region_rows(sim, to, aspect, slice),
                      stw_sim_region_rows(sim, from, aspect, slice));
}

/* An extent counts the source's texels, and as many blocks arrive, of which the last may be cut. */
static uint32_t arriving(uint32_t texels, uint32_t from_block, uint32_t to_block, int32_t offset,
                         uint32_t edge)
{
    if (from_block == to_block)
        return texels;
    const uint32_t whole = (texels + from_block - 1) / from_block * to_block;
    const uint32_t room = (uint32_t)stw_excess(edge, (uint32_t)offset);
    return whole > room && whole - room < to_block ? room : whole;
}

static void add_image_copy(sim_recorder *recorder, sim_region from, sim_region to)
{
    const sim_image_shape *source = &from.image->shape;
    const sim_image_shape *target = &to.image->shape;
    const bool from_volume = source->type == VK_IMAGE_TYPE_3D;
    const bool to_volume = target->type == VK_IMAGE_TYPE_3D;
    /* The depth counts layers on the side that is not a volume. */
    if (from_volume != to_volume)
        (from_volume ? &to : &from)->extent.depth = 1;
    if (!target->facts.aspects || !stw_sim_check_region(recorder, &from, false))
        return;
    const VkExtent3D edge =
        stw_sim_level_extent(target, (uint32_t)stw_min(to.layers.mipLevel, target->levels));
    to.extent.width = arriving(from.extent.width, source->facts.block_width,
                               target->facts.block_width, to.offset.x, edge.width);
    to.extent.height = arriving(from.extent.height, source->facts.block_height,
                                target->facts.block_height, to.offset.y, edge.height);
    if (stw_sim_check_region(recorder, &to, true) &&
        SIM_CHECK(recorder->sim,
                  source->facts.bytes == target->facts.bytes &&
                      source->samples == target->samples &&
                      from.layers.aspectMask == to.layers.aspectMask &&
                      stw_sim_slice_count(&from) == stw_sim_slice_count(&to),
                  REGION_MISMATCH, "%s and %s differ in block size, samples, aspects or slices",
                  SIM_LABEL(from.image), SIM_LABEL(to.image)))
        stw_sim_emit(recorder,
                     &(sim_command){.run = run_image_copy, .images = {.from = from, .to = to}});
}

static VKAPI_ATTR void VKAPI_CALL copy_image(VkCommandBuffer handle, VkImage source,
                                             VkImageLayout source_layout, VkImage target,
                                             VkImageLayout target_layout, uint32_t count,
                                             const VkImageCopy *regions)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdCopyImage, SIM_ANY_QUEUE);
    sim_resource *from = use_image(&recorder, source, false);
    sim_resource *to = use_image(&recorder, target, true);
    for (uint32_t at = 0; from && to && at < count; at++) {
        const VkImageCopy *copy = &regions[at];
        add_image_copy(
            &recorder,
            (sim_region){from, source_layout, copy->srcSubresource, copy->srcOffset, copy->extent},
            (sim_region){to, target_layout, copy->dstSubresource, copy->dstOffset, copy->extent});
    }
    SIM_FINISH(&recorder, vkCmdCopyImage, handle, source, source_layout, target, target_layout,
               count, regions);
}

static void run_blit(stow_sim *sim, sim_order *order, const sim_command *command)
{
    stw_sim_touch_region(sim, order, &command->images.from, false);
    stw_sim_touch_region(sim, order, &command->images.to, true);
    EACH_ASPECT (aspect, &command->images.from)
        stw_sim_blit(sim, command, aspect);
}

/* Sets the region from two corners, and flips `mirrored` on each axis where they are reversed. */
static void span_corners(const VkOffset3D corners[2], sim_region *region, bool mirrored[3])
{
    const int32_t ends[3][2] = {
        {corners[0].x, corners[1].x}, {corners[0].y, corners[1].y}, {corners[0].z, corners[1].z}};
    int32_t *offsets[] = {&region->offset.x, &region->offset.y, &region->offset.z};
    uint32_t *extents[] = {&region->extent.width, &region->extent.height, &region->extent.depth};
    for (int axis = 0; axis < 3; axis++) {
        const bool reversed = ends[axis][0] > ends[axis][1];
        mirrored[axis] ^= reversed;
        *offsets[axis] = ends[axis][reversed];
        *extents[axis] = (uint32_t)ends[axis][!reversed] - (uint32_t)ends[axis][reversed];
    }
}

static bool is_integer(const sim_image_shape *shape)
{
    return shape->facts.number == SIM_UINT || shape->facts.number == SIM_SINT;
}

static bool check_blittable(stow_sim *sim, const sim_resource *from, const sim_resource *to,
                            bool linear)
{
    require_feature(sim, from, VK_FORMAT_FEATURE_BLIT_SRC_BIT);
    require_feature(sim, to, VK_FORMAT_FEATURE_BLIT_DST_BIT);
    if (linear)
        require_feature(sim, from, VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT);
    const sim_image_shape *a = &from->shape;
    const sim_image_shape *b = &to->shape;
    const bool depth = (a->facts.aspects | b->facts.aspects) & ~(VkFlags)VK_IMAGE_ASPECT_COLOR_BIT;
    return SIM_CHECK(sim,
                     a->samples == 1 && b->samples == 1 &&
                         (!depth || (!linear && a->format == b->format)) &&
                         (!(is_integer(a) || is_integer(b)) || a->facts.number == b->facts.number),
                     REGION_MISMATCH,
                     "%s to %s: a blit takes one sample, like kinds of number, and for depth one "
                     "format and the nearest filter",
                     SIM_LABEL(from), SIM_LABEL(to));
}

static VKAPI_ATTR void VKAPI_CALL blit_image(VkCommandBuffer handle, VkImage source,
                                             VkImageLayout source_layout, VkImage target,
                                             VkImageLayout target_layout, uint32_t count,
                                             const VkImageBlit *regions, VkFilter filter)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdBlitImage, VK_QUEUE_GRAPHICS_BIT);
    sim_resource *from = use_image(&recorder, source, false);
    sim_resource *to = use_image(&recorder, target, true);
    const bool linear = filter != VK_FILTER_NEAREST;
    const bool possible = from && to && check_blittable(recorder.sim, from, to, linear);
    for (uint32_t at = 0; possible && at < count; at++) {
        const VkImageBlit *blit = &regions[at];
        sim_command command = {
            .run = run_blit,
            .images = {
                .from = {.image = from, .layout = source_layout, .layers = blit->srcSubresource},
                .to = {.image = to, .layout = target_layout, .layers = blit->dstSubresource},
                .linear = linear}};
        sim_region *a = &command.images.from;
        sim_region *b = &command.images.to;
        span_corners(blit->srcOffsets, a, command.images.mirrored);
        span_corners(blit->dstOffsets, b, command.images.mirrored);
        if (stw_sim_check_region(&recorder, a, false) && stw_sim_check_region(&recorder, b, true) &&
            SIM_CHECK(recorder.sim,
                      a->layers.aspectMask == b->layers.aspectMask &&
                          a->layers.layerCount == b->layers.layerCount,
                      REGION_MISMATCH, "the two sides differ in aspects or layers"))
            stw_sim_emit(&recorder, &command);
    }
    SIM_FINISH(&recorder, vkCmdBlitImage, handle, source, source_layout, target, target_layout,
               count, regions, filter);
}

static void run_clear(stow_sim *sim, sim_order *order, const sim_command *command)
{
    const sim_region *region = &command->clear.region;
    const sim_format *format = &region->image->shape.facts;
    stw_sim_touch_region(sim, order, region, true);
    EACH_ASPECT (aspect, region) {
        uint8_t texel[SIM_LARGEST_TEXEL];
        stw_sim_encode_clear(&region->image->shape, aspect, &command->clear.value, texel);
        for (uint32_t slice = 0; slice < stw_sim_slice_count(region); slice++) {
            const sim_rows rows = stw_sim_region_rows(sim, region, aspect, slice);
            if (rows.bytes)
                stw_sim_repeat(rows.bytes, rows.size * rows.count, texel,
                               stw_sim_block_bytes(format, aspect));
        }
    }
}

static void add_clears(sim_recorder *recorder, VkImage handle, VkImageLayout layout,
                       VkClearValue value, bool colour, uint32_t count,
                       const VkImageSubresourceRange *ranges)
{
    sim_resource *image = use_image(recorder, handle, true);
    for (uint32_t at = 0; at < count; at++) {
        sim_image_range range = {image, ranges[at]};
        if (!stw_sim_check_subresources(recorder->sim, &range) ||
            !SIM_CHECK(recorder->sim,
                       (image->shape.facts.aspects == VK_IMAGE_ASPECT_COLOR_BIT) == colour &&
                           !stw_sim_is_compressed(&image->shape.facts),
                       REGION_MISMATCH, "%s cannot be cleared this way", SIM_LABEL(image)))
            continue;
        for (sim_run run = {0}; stw_sim_next_run(&range, &run);) {
            sim_region region = {.image = image,
                                 .layout = layout,
                                 .layers = {run.first.aspectMask, run.first.mipLevel,
                                            run.first.arrayLayer, run.end - run.begin},
                                 .extent = stw_sim_level_extent(&image->shape, run.first.mipLevel)};
            if (stw_sim_check_region(recorder, &region, true))
                stw_sim_emit(recorder, &(sim_command){.run = run_clear, .clear = {region, value}});
        }
    }
}

static VKAPI_ATTR void VKAPI_CALL clear_colour(VkCommandBuffer handle, VkImage image,
                                               VkImageLayout layout, const VkClearColorValue *value,
                                               uint32_t count,
                                               const VkImageSubresourceRange *ranges)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdClearColorImage, SIM_SHADER_QUEUE);
    add_clears(&recorder, image, layout, (VkClearValue){.color = *value}, true, count, ranges);
    SIM_FINISH(&recorder, vkCmdClearColorImage, handle, image, layout, value, count, ranges);
}

static VKAPI_ATTR void VKAPI_CALL clear_depth(VkCommandBuffer handle, VkImage image,
                                              VkImageLayout layout,
                                              const VkClearDepthStencilValue *value, uint32_t count,
                                              const VkImageSubresourceRange *ranges)
{
    sim_recorder recorder = SIM_RECORD(handle, vkCmdClearDepthStencilImage, VK_QUEUE_GRAPHICS_BIT);
    SIM_REQUIRE(recorder.sim, value->depth >= 0 && value->depth <= 1, INVALID_PARAMETER,
                "the depth %g is outside 0 to 1", (double)value->depth);
    add_clears(&recorder, image, layout, (VkClearValue){.depthStencil = *value}, false, count,
               ranges);
    SIM_FINISH(&recorder, vkCmdClearDepthStencilImage, handle, image, layout, value, count, ranges);
}

void stw_sim_add_image_commands(sim_functions *table)
{
    table->vkCmdCopyBufferToImage = copy_to_image;
    table->vkCmdCopyImageToBuffer = copy_to_buffer;
    table->vkCmdCopyImage = copy_image;
    table->vkCmdBlitImage = blit_image;
    table->vkCmdClearColorImage = clear_colour;
    table->vkCmdClearDepthStencilImage = clear_depth;
}
