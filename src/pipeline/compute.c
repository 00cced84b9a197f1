#include "pipeline/stage.h"

typedef struct compute_state {
    stw_stage stage;
    stow_pipeline_layout layout;
    VkPipelineCreateFlags flags;
    stw_flat_chain chain;
} compute_state;

static stow_result create(stow_pipelines *pipelines, const void *resolved, VkPipeline *pipeline)
{
    const compute_state *state = resolved;
    stw_stage_parts parts;
    VkComputePipelineCreateInfo info = {.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                        .flags = state->flags,
                                        .layout = state->layout.handle,
                                        .basePipelineIndex = -1};
    stw_flat_chain chain = state->chain;
    stw_link_chains(chain.bytes, chain.size, &(stw_chain_head){STW_EXTENDS_COMPUTE, &info.pNext},
                    1);
    const stow_result result = stw_stage_describe(pipelines, &state->stage, &parts, &info.stage);
    return result == STOW_OK ? stw_pipeline_compile(pipelines, NULL, &info, pipeline) : result;
}

stow_result stow_compute_pipeline_get(stow_pipelines *pipelines,
                                      const stow_compute_pipeline_desc *desc, VkPipeline *pipeline)
{
    if (pipeline)
        *pipeline = VK_NULL_HANDLE;
    if (!pipelines || !desc || !pipeline)
        return stw_pipelines_fail_null(pipelines, __func__);
    if (!stw_stage_is_given(&desc->compute))
        return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                        "a compute pipeline needs a compute shader");
    compute_state state;
    state.flags = desc->flags;
    stow_result result =
        stw_stage_resolve(pipelines, &desc->compute, VK_SHADER_STAGE_COMPUTE_BIT, &state.stage);
    if (result == STOW_OK)
        result = stw_flatten_chain(&pipelines->driver.host, desc->next, STW_EXTENDS_COMPUTE,
                                   &state.chain);
    if (result == STOW_OK)
        result = stw_pipeline_layout_resolve(pipelines, desc->layout, &state.layout);
    if (result != STOW_OK)
        return result;

    uint8_t bytes[STW_KEY_BEGINNING_SIZE(1) + sizeof state.flags + STW_MAX_CHAIN_SIZE];
    uint8_t *end = stw_key_begin(bytes, &state.stage, 1, state.layout.id, 0);
    end = stw_key_put(end, &state.flags, sizeof state.flags);
    end = stw_key_put_chain(end, &state.chain);
    const stw_state_key key = stw_state_key_of(bytes, (size_t)(end - bytes));
    return stw_pipeline_get(pipelines, &pipelines->compute, &key, create, &state, pipeline);
}
