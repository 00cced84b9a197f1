#include "pipeline/vertex.h"

#include "base/bits.h"

/* Zero for a format that a vertex cannot have. Formats of one size are numbered in runs. */
static uint32_t attribute_size(VkFormat format)
{
    const uint32_t number = (uint32_t)format;
    if (number > VK_FORMAT_E5B9G9R9_UFLOAT_PACK32)
        return 0;
    if (number >= VK_FORMAT_B10G11R11_UFLOAT_PACK32)
        return 4;
    /* One to four channels, each in three numeric types; or in seven, for 16 bits. */
    if (number >= VK_FORMAT_R64_UINT)
        return 8 * (1 + (number - VK_FORMAT_R64_UINT) / 3);
    if (number >= VK_FORMAT_R32_UINT)
        return 4 * (1 + (number - VK_FORMAT_R32_UINT) / 3);
    if (number >= VK_FORMAT_R16_UNORM)
        return 2 * (1 + (number - VK_FORMAT_R16_UNORM) / 7);
    if (number >= VK_FORMAT_R8G8B8A8_UNORM)
        return 4;
    if (number >= VK_FORMAT_R8G8B8_UNORM)
        return 3;
    if (number >= VK_FORMAT_R8G8_UNORM)
        return 2;
    return number >= VK_FORMAT_R8_UNORM || number == VK_FORMAT_R4G4_UNORM_PACK8 ? 1 : 2;
}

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

    uint32_t ends[STOW_MAX_VERTEX_BUFFERS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        VkVertexInputAttributeDescription *attribute = &layout->attributes[i];
        const uint32_t size = attribute_size(attribute->format);
        if (!size)
            return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                            "attribute %u has format %d, which is not one for vertices",
                            attribute->location, (int)attribute->format);
        uint32_t *end = &ends[attribute->binding];
        if (!(has_offsets >> attribute->binding & 1))
            attribute->offset = *end;
        *end = (uint32_t)stw_max(*end, attribute->offset + size);
    }

    for (layout->buffer_count = 0; used; used &= used - 1) {
        const uint32_t binding = stw_lowest_bit(used);
        const stow_vertex_buffer *given = &desc->buffers[binding];
        layout->buffers[layout->buffer_count++] = (VkVertexInputBindingDescription){
            binding, given->stride ? given->stride : ends[binding],
            given->per_instance ? VK_VERTEX_INPUT_RATE_INSTANCE : VK_VERTEX_INPUT_RATE_VERTEX};
    }
    return STOW_OK;
}
