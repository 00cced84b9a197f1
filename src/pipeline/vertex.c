#include "pipeline/vertex.h"

#include "base/bits.h"
#include "vulkan/names.h"

#include <stowage/format.h>

/* An attribute's alignment, in Vulkan as in C: the size of one component, or of the whole where
 * they are packed into one word. Zero for a format that a vertex cannot have. */
static uint32_t alignment_of(VkFormat format)
{
    /* Formats are numbered in runs, and each row is the last of one. */
    static const struct {
        VkFormat last;
        uint32_t alignment;
    } runs[] = {{VK_FORMAT_R4G4_UNORM_PACK8, 1},    {VK_FORMAT_A1R5G5B5_UNORM_PACK16, 2},
                {VK_FORMAT_B8G8R8A8_SRGB, 1},       {VK_FORMAT_A2B10G10R10_SINT_PACK32, 4},
                {VK_FORMAT_R16G16B16A16_SFLOAT, 2}, {VK_FORMAT_R32G32B32A32_SFLOAT, 4},
                {VK_FORMAT_R64G64B64A64_SFLOAT, 8}, {VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, 4}};
    for (size_t i = 0; i < STW_COUNT_OF(runs); i++)
        if ((uint32_t)format <= (uint32_t)runs[i].last)
            return runs[i].alignment;
    return 0;
}

/* Of the struct that a buffer's attributes make. */
typedef struct vertex_shape {
    uint32_t end;
    uint32_t alignment;
} vertex_shape;

stow_result stw_vertex_layout_resolve(const stow_pipelines *pipelines,
                                      const stow_graphics_pipeline_desc *desc,
                                      stw_vertex_layout *layout)
{
    /* One bit for each buffer. */
    uint32_t used = 0;
    uint32_t has_offsets = 0;
    uint32_t count = 0;
    for (uint32_t location = 0; location < STOW_MAX_VERTEX_ATTRIBUTES; location++) {
        const stow_vertex_attribute *given = &desc->attributes[location];
        if (!given->format)
            continue;
        if (given->buffer >= STOW_MAX_VERTEX_BUFFERS)
            return stw_pipelines_check_limit(pipelines, (uint64_t)given->buffer + 1,
                                             STOW_MAX_VERTEX_BUFFERS, "vertex buffers");
        used |= 1U << given->buffer;
        has_offsets |= (given->offset ? 1U : 0U) << given->buffer;
        layout->attributes[count++] = (VkVertexInputAttributeDescription){
            location, given->buffer, given->format, given->offset};
    }
    layout->attribute_count = count;

    vertex_shape shapes[STOW_MAX_VERTEX_BUFFERS] = {{0}};
    for (uint32_t i = 0; i < count; i++) {
        VkVertexInputAttributeDescription *attribute = &layout->attributes[i];
        const uint32_t alignment = alignment_of(attribute->format);
        stow_format_info format;
        if (!alignment || !stow_format_get_info(attribute->format, &format))
            return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                            "attribute %u has %s, which is not a format for vertices",
                            attribute->location, stw_format_name(attribute->format));
        vertex_shape *shape = &shapes[attribute->binding];
        if (!(has_offsets >> attribute->binding & 1))
            attribute->offset = (uint32_t)stw_align_up(shape->end, alignment);
        shape->end = (uint32_t)stw_max(shape->end, attribute->offset + format.block_size);
        shape->alignment = (uint32_t)stw_max(shape->alignment, alignment);
    }

    for (layout->buffer_count = 0; used; used &= used - 1) {
        const uint32_t binding = stw_lowest_bit(used);
        const stow_vertex_buffer *given = &desc->buffers[binding];
        const uint64_t size = stw_align_up(shapes[binding].end, shapes[binding].alignment);
        layout->buffers[layout->buffer_count++] = (VkVertexInputBindingDescription){
            binding, (uint32_t)stw_or_default(given->stride, size),
            given->per_instance ? VK_VERTEX_INPUT_RATE_INSTANCE : VK_VERTEX_INPUT_RATE_VERTEX};
    }
    return STOW_OK;
}
