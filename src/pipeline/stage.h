/* Shader stages, as part of a pipeline's key and of its create-info. */
#ifndef STW_PIPELINE_STAGE_H
#define STW_PIPELINE_STAGE_H

#include "pipeline/pipelines.h"
#include "vulkan/create_chain.h"

#include <string.h>

#define STW_MAX_STAGES 5

/* A constant with its size resolved and its value's unused bytes zero. */
typedef struct stw_constant {
    uint32_t id;
    uint32_t size;
    uint8_t value[8];
} stw_constant;

/* A stage with its defaults filled in and its constants in order of id. */
typedef struct stw_stage {
    stow_shader shader;
    VkShaderStageFlagBits kind;
    const char *entry;
    uint32_t entry_length;
    uint32_t constant_count;
    stw_constant constants[STOW_MAX_CONSTANTS];
    VkPipelineShaderStageCreateFlags flags;
    stw_flat_chain chain;
} stw_stage;

/* Enough for what stw_key_begin writes. */
#define STW_KEY_BEGINNING_SIZE(stages)                                                             \
    (3 * sizeof(uint64_t) + (stages) * (sizeof(stw_stage) + STOW_MAX_ENTRY_LENGTH))

/* Appends to a key, and returns its new end. What is put has no padding and no pointers. */
static inline uint8_t *stw_key_put(uint8_t *end, const void *bytes, size_t size)
{
    return (uint8_t *)memcpy(end, bytes, size) + size;
}

/* A chain's structs tell their own lengths, so at the end of a key it needs no count. */
static inline uint8_t *stw_key_put_chain(uint8_t *end, const stw_flat_chain *chain)
{
    return chain->size ? stw_key_put(end, chain->bytes, chain->size) : end;
}

static inline bool stw_stage_is_given(const stow_shader_stage *desc)
{
    return desc->shader.handle || desc->shader.id;
}

stow_result stw_stage_resolve(const stow_pipelines *pipelines, const stow_shader_stage *desc,
                              VkShaderStageFlagBits kind, stw_stage *stage);

/* Starts a pipeline's key: the ids that it is built from, then its stages. Returns the end. */
uint8_t *stw_key_begin(uint8_t *key, const stw_stage *stages, uint32_t stage_count,
                       uint64_t layout_id, uint64_t render_pass_id);

/* What a stage's create-info points to. */
typedef struct stw_stage_parts {
    VkSpecializationInfo specialization;
    VkSpecializationMapEntry entries[STOW_MAX_CONSTANTS];
    stw_flat_chain chain;
} stw_stage_parts;

stow_result stw_stage_describe(stow_pipelines *pipelines, const stw_stage *stage,
                               stw_stage_parts *parts, VkPipelineShaderStageCreateInfo *info);

#endif
