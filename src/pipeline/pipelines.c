#include "pipeline/pipelines.h"

#include "base/clock.h"
#include "pipeline/stage.h"

#include <inttypes.h>

static stow_result check_desc(const stow_pipelines_desc *desc)
{
    if (!desc->instance || !desc->physical_device || !desc->device ||
        !(desc->get_instance_proc_addr || desc->find_function))
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "instance, physical_device, device and get_instance_proc_addr or "
                        "find_function are required");
    if (!desc->application_name || !*desc->application_name)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "application_name is required, to name the pipeline cache's file");
    if ((uint32_t)desc->cache_loading > STOW_CACHE_LOADING_BACKGROUND)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cache_loading %u is not a stow_cache_loading",
                        (uint32_t)desc->cache_loading);
    return STOW_OK;
}

stow_result stow_pipelines_create_versioned(uint32_t header_version,
                                            const stow_pipelines_desc *desc,
                                            stow_pipelines **pipelines)
{
    if (pipelines)
        *pipelines = NULL;
    if (!desc)
        return stw_refuse_unlogged("stow_pipelines_create was given no descriptor");
    if (!pipelines)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "stow_pipelines_create was given NULL");
    stow_result result = stw_host_check(&desc->host, header_version);
    if (result == STOW_OK)
        result = check_desc(desc);
    if (result != STOW_OK)
        return result;

    stow_pipelines *made = stw_alloc_aligned(&desc->host, sizeof *made, STW_CACHE_LINE);
    if (!made)
        return stw_fail_host_memory(&desc->host, "a stow_pipelines");
    result = stw_pipeline_driver_open(&made->driver, desc);
    if (result == STOW_OK)
        result = stw_pipeline_cache_open(&made->cache, &made->driver, desc);
    if (result != STOW_OK) {
        stw_release(&desc->host, made, sizeof *made);
        return result;
    }
    stw_state_table_init(&made->graphics);
    stw_state_table_init(&made->compute);
    stw_state_table_init(&made->pipeline_layouts);
    stw_state_table_init(&made->set_layouts);
    stw_state_table_init(&made->shaders);
    stw_mutex_init(&made->shader_entries_lock);
    const uint64_t seed[] = {(uintptr_t)made, stw_now_ns()};
    made->first_id = stw_hash(seed, sizeof seed) / 2 + 1;
    stw_store(&made->next_id, made->first_id);
    *pipelines = made;
    return STOW_OK;
}

#define DEFINE_DROPPER(name, type)                                                                 \
    static bool name(void *user, const stw_state_entry *entry, uint64_t handle)                    \
    {                                                                                              \
        (void)entry;                                                                               \
        const stw_pipeline_driver *driver = user;                                                  \
        driver->Destroy##type(driver->device, (Vk##type)handle, driver->allocator);                \
        return true;                                                                               \
    }
DEFINE_DROPPER(drop_pipeline, Pipeline)
DEFINE_DROPPER(drop_pipeline_layout, PipelineLayout)
DEFINE_DROPPER(drop_set_layout, DescriptorSetLayout)
DEFINE_DROPPER(drop_shader, ShaderModule)

static void destroy_table(stw_pipeline_driver *driver, stw_state_table *table,
                          stw_state_dropper drop)
{
    stw_state_table_drop(table, drop, driver);
    stw_state_table_release(table, &driver->host);
}

void stow_pipelines_destroy(stow_pipelines *pipelines)
{
    if (!pipelines)
        return;
    stw_pipeline_driver *driver = &pipelines->driver;
    const stow_host host = driver->host;
    stw_pipeline_cache_close(&pipelines->cache);
    destroy_table(driver, &pipelines->graphics, drop_pipeline);
    destroy_table(driver, &pipelines->compute, drop_pipeline);
    destroy_table(driver, &pipelines->pipeline_layouts, drop_pipeline_layout);
    destroy_table(driver, &pipelines->set_layouts, drop_set_layout);
    destroy_table(driver, &pipelines->shaders, drop_shader);
    stw_map_release(&pipelines->shader_entries, &host);
    stw_mutex_destroy(&pipelines->shader_entries_lock);
    stw_release(&host, pipelines, sizeof *pipelines);
}

typedef struct dropping {
    stw_pipeline_driver *driver;
    uint64_t id;
} dropping;

static bool drop_if_built_from(void *user, const stw_state_entry *entry, uint64_t handle)
{
    const dropping *job = user;
    for (uint64_t i = 1; i <= entry->key[0]; i++)
        if (entry->key[i] == job->id)
            return drop_pipeline(job->driver, entry, handle);
    return false;
}

uint64_t stow_pipelines_drop(stow_pipelines *pipelines, uint64_t id)
{
    if (!id)
        return 0;
    dropping job = {&pipelines->driver, id};
    return stw_state_table_drop(&pipelines->graphics, drop_if_built_from, &job) +
           stw_state_table_drop(&pipelines->compute, drop_if_built_from, &job);
}

stow_result stow_pipelines_save(stow_pipelines *pipelines)
{
    return pipelines ? stw_pipeline_cache_save(&pipelines->cache) : STOW_ERROR_INVALID_ARGUMENT;
}

VkPipelineCache stow_pipelines_acquire_cache(stow_pipelines *pipelines)
{
    return stw_pipeline_cache_acquire(&pipelines->cache);
}

stow_result stow_pipelines_release_cache(stow_pipelines *pipelines, VkPipelineCache cache)
{
    if (stw_pipeline_cache_release(&pipelines->cache, cache))
        return STOW_OK;
    return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                    "the pipeline cache was released more often than it was acquired");
}

const char *stow_pipelines_get_cache_path(const stow_pipelines *pipelines)
{
    return pipelines->cache.path.file[0] ? pipelines->cache.path.file : NULL;
}

void stow_pipelines_get_stats(stow_pipelines *pipelines, stow_pipelines_stats *stats)
{
    *stats = (stow_pipelines_stats){.misses = stw_load(&pipelines->misses),
                                    .driver_hits = stw_load(&pipelines->driver_hits),
                                    .driver_misses = stw_load(&pipelines->driver_misses),
                                    .shaders = stw_load(&pipelines->shaders.object_count),
                                    .set_layouts = stw_load(&pipelines->set_layouts.object_count),
                                    .pipeline_layouts =
                                        stw_load(&pipelines->pipeline_layouts.object_count),
                                    .pipelines = stw_load(&pipelines->graphics.object_count) +
                                                 stw_load(&pipelines->compute.object_count)};
    for (size_t i = 0; i < STW_COUNT_OF(pipelines->hits); i++)
        stats->hits += stw_load(&pipelines->hits[i].count);
    stw_pipeline_cache_get_stats(&pipelines->cache, stats);
}

stow_render_pass stow_render_pass_wrap(stow_pipelines *pipelines, VkRenderPass handle)
{
    return (stow_render_pass){handle, handle ? stw_pipelines_new_id(pipelines) : 0};
}

stow_set_layout stow_set_layout_wrap(stow_pipelines *pipelines, VkDescriptorSetLayout handle)
{
    return (stow_set_layout){handle, handle ? stw_pipelines_new_id(pipelines) : 0};
}

stow_pipeline_layout stow_pipeline_layout_wrap(stow_pipelines *pipelines, VkPipelineLayout handle)
{
    return (stow_pipeline_layout){handle, handle ? stw_pipelines_new_id(pipelines) : 0};
}

stow_result stw_pipelines_check_id(stow_pipelines *pipelines, uint64_t id, bool has_handle,
                                   const char *what)
{
    if (has_handle ? id >= pipelines->first_id && id < stw_load(&pipelines->next_id) : !id)
        return STOW_OK;
    return stw_fail(&pipelines->driver.host, STOW_ERROR_STALE_ID,
                    "the %s was neither made nor wrapped by this stow_pipelines", what);
}

stow_result stw_pipelines_fail_limit(const stow_pipelines *pipelines, uint64_t count,
                                     uint64_t limit, const char *what)
{
    return stw_fail(&pipelines->driver.host, STOW_ERROR_OVER_LIMIT,
                    "%" PRIu64 " %s are over the limit of %" PRIu64, count, what, limit);
}

stow_result stw_pipelines_fail_null(const stow_pipelines *pipelines, const char *function)
{
    if (!pipelines)
        return stw_refuse_unlogged("%s was given no stow_pipelines", function);
    return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT, "%s was given NULL",
                    function);
}

typedef struct request {
    stow_pipelines *pipelines;
    stow_result (*create)(stow_pipelines *pipelines, const void *state, VkPipeline *pipeline);
    const void *state;
    bool built;
} request;

static stow_result build_pipeline(void *user, stw_state_entry *entry, uint64_t *handle)
{
    (void)entry;
    request *job = user;
    VkPipeline pipeline = VK_NULL_HANDLE;
    const stow_result result = job->create(job->pipelines, job->state, &pipeline);
    job->built = true;
    *handle = (uint64_t)pipeline;
    return result;
}

static stw_atomic_u64 *own_hit_counter(stow_pipelines *pipelines)
{
    const uint64_t thread = stw_thread_identity();
    return &pipelines->hits[stw_hash(&thread, sizeof thread) >> (64 - STW_HIT_COUNTER_BITS)].count;
}

stow_result stw_pipeline_get(stow_pipelines *pipelines, stw_state_table *table,
                             const stw_state_key *key,
                             stow_result (*create)(stow_pipelines *pipelines, const void *state,
                                                   VkPipeline *pipeline),
                             const void *state, VkPipeline *pipeline)
{
    request job = {pipelines, create, state, false};
    const stw_state_entry *entry;
    const stow_result result =
        stw_state_table_get(table, &pipelines->driver.host, key, build_pipeline, &job, &entry);
    if (result != STOW_OK)
        return result;
    *pipeline = (VkPipeline)stw_load(&entry->handle);
    stw_fetch_add(job.built ? &pipelines->misses : own_hit_counter(pipelines), 1);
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
        result = driver->CreateGraphicsPipelines(driver->device, cache, 1, &info, driver->allocator,
                                                 pipeline);
    } else {
        VkComputePipelineCreateInfo info = *compute;
        info.pNext = chain;
        result = driver->CreateComputePipelines(driver->device, cache, 1, &info, driver->allocator,
                                                pipeline);
    }
    stw_pipeline_cache_release(&pipelines->cache, cache);

    if (result == VK_SUCCESS && (feedback.flags & VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT)) {
        const bool hit =
            feedback.flags & VK_PIPELINE_CREATION_FEEDBACK_APPLICATION_PIPELINE_CACHE_HIT_BIT;
        stw_fetch_add(hit ? &pipelines->driver_hits : &pipelines->driver_misses, 1);
    }
    return stw_pipeline_driver_check(
        driver, result, graphics ? "vkCreateGraphicsPipelines" : "vkCreateComputePipelines");
}
