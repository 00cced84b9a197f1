/* A graphics pipeline's vertex layout, with its offsets and strides worked out. */
#ifndef STW_PIPELINE_VERTEX_H
#define STW_PIPELINE_VERTEX_H

#include "pipeline/pipelines.h"

/* Only the attributes and buffers in use, in order. */
typedef struct stw_vertex_layout {
    uint32_t attribute_count;
    uint32_t buffer_count;
    VkVertexInputAttributeDescription attributes[STOW_MAX_VERTEX_ATTRIBUTES];
    VkVertexInputBindingDescription buffers[STOW_MAX_VERTEX_BUFFERS];
} stw_vertex_layout;

stow_result stw_vertex_layout_resolve(const stow_pipelines *pipelines,
                                      const stow_graphics_pipeline_desc *desc,
                                      stw_vertex_layout *layout);

#endif
