/* Finds a pipeline by its key, or has the driver compile it. */
#include "pipeline/stage.h"

typedef struct request {
    stow_pipelines *pipelines;
    stow_result (*create)(stow_pipelines *pipelines, const void *state, VkPipeline *pipeline);
    const void *state;
} request;

static stow_result build_pipeline(void *user, stw_state_entry *entry, uint64_t *handle)
{
    (void)entry;
    request *job = user;
    VkPipeline pipeline = VK_NULL_HANDLE;
    const stow_result result = job->create(job->pipelines, job->state, &pipeline);
    stw_fetch_add(&job->pipelines->misses, result == STOW_OK);
    *handle = (uint64_t)pipeline;
    return result;
}

stow_result stw_pipeline_get(stow_pipelines *pipelines, stw_state_table *table,
                             const stw_state_key *key,
                             stow_result (*create)(stow_pipelines *pipelines, const void *state,
                                                   VkPipeline *pipeline),
                             const void *state, VkPipeline *pipeline)
{
    request job = {pipelines, create, state};
    stw_state_object made;
    const stow_result result =
        stw_state_table_get(table, &pipelines->driver.host, key, build_pipeline, &job, &made);
    if (result != STOW_OK)
        return result;
    *pipeline = (VkPipeline)made.handle;
    return STOW_OK;
}

stow_result stw_pipeline_compile(stow_pipelines *pipelines,
                                 const VkGraphicsPipelineCreateInfo *graphics,
                                 const VkComputePipelineCreateInfo *compute, VkPipeline *pipeline)
{
    const stw_pipeline_driver *driver = &pipelines->driver;
    VkPipelineCreationFeedback feedback = {0};
    /* Not read, but the extension's first revision requires them. */
    VkPipelineCreationFeedback stage_feedback[STW_MAX_STAGES] = {{0}};
    const VkPipelineCreationFeedbackCreateInfo with_feedback = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
        .pNext = graphics ? graphics->pNext : compute->pNext,
        .pPipelineCreationFeedback = &feedback,
        .pipelineStageCreationFeedbackCount = graphics ? graphics->stageCount : 1,
        .pPipelineStageCreationFeedbacks = stage_feedback};
    const void *chain = driver->creation_feedback ? &with_feedback : with_feedback.pNext;

    const VkPipelineCache cache = stw_pipeline_cache_acquire(&pipelines->cache);
    VkResult result;
    if (graphics) {
        VkGraphicsPipelineCreateInfo info = *graphics;
        info.pNext = chain;
        result = stw_device_vk(&driver->device)
                     ->CreateGraphicsPipelines(driver->device.handle, cache, 1, &info,
                                               driver->device.allocator, pipeline);
    } else {
        VkComputePipelineCreateInfo info = *compute;
        info.pNext = chain;
        result = stw_device_vk(&driver->device)
                     ->CreateComputePipelines(driver->device.handle, cache, 1, &info,
                                              driver->device.allocator, pipeline);
    }
    stw_pipeline_cache_release(&pipelines->cache, cache);

    if (result == VK_SUCCESS && (feedback.flags & VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT)) {
        const bool hit =
            feedback.flags & VK_PIPELINE_CREATION_FEEDBACK_APPLICATION_PIPELINE_CACHE_HIT_BIT;
        stw_fetch_add(hit ? &pipelines->driver_hits : &pipelines->driver_misses, 1);
    }
    return stw_check_vulkan(&driver->host, result,
                            graphics ? "vkCreateGraphicsPipelines" : "vkCreateComputePipelines");
}
