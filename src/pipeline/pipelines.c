#include "pipeline/pipelines.h"

#include "base/bits.h"
#include "base/clock.h"
#include "pipeline/destroy.h"

#include <inttypes.h>
#include <string.h>

/* Fills in what the descriptor leaves to its context. */
static stow_result borrow_from_context(stow_pipelines_desc *desc)
{
    const stow_context *context = desc->context;
    const stw_device *device = &context->device;
    if (!desc->host.allocate && !desc->host.log)
        desc->host = context->host;
    /* The context destroys the objects, and Vulkan asks for the callbacks that made them. */
    const VkAllocationCallbacks *allocator = desc->vulkan_allocator;
    if ((desc->device && desc->device != device->handle) ||
        (allocator && memcmp(allocator, &device->allocator_copy, sizeof *allocator) != 0))
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "device and vulkan_allocator must be the context's, or zero");
    desc->instance = device->instance;
    desc->physical_device = device->physical;
    desc->device = device->handle;
    desc->vulkan_allocator = device->allocator;
    if (!desc->api_version)
        desc->api_version = device->api_version;
    if (!desc->get_instance_proc_addr)
        desc->get_instance_proc_addr = device->vk.GetInstanceProcAddr;
    if (!desc->find_function) {
        desc->find_function = device->vk.find;
        desc->function_user = device->vk.find_user;
    }
    return STOW_OK;
}

static stow_result check_desc(const stow_pipelines_desc *desc)
{
    const char *null_field =
        stw_find_null_field(desc->instance, desc->physical_device, desc->device,
                            desc->get_instance_proc_addr || desc->find_function);
    if (null_field)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "stow_pipelines_desc::%s is required", null_field);
    if (!desc->application_name || !*desc->application_name)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "application_name is required, to name the pipeline cache's file");
    if ((uint32_t)desc->cache_loading > STOW_CACHE_LOADING_BACKGROUND)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "cache_loading %u is not a stow_cache_loading",
                        (uint32_t)desc->cache_loading);
    return STOW_OK;
}

static stow_result create(const stow_pipelines_desc *desc, stow_pipelines **pipelines)
{
    stow_pipelines *made = stw_alloc_aligned(&desc->host, sizeof *made, STW_CACHE_LINE);
    if (!made)
        return stw_fail_host_memory(&desc->host, "a stow_pipelines");
    stow_result result = stw_pipeline_driver_open(&made->driver, desc);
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
    stw_mutex_init_ranked(&made->shader_entries_lock, STW_LOCK_PIPELINE_TABLE);
    const uint64_t seed[] = {(uintptr_t)made, stw_now_ns()};
    made->first_id = stw_hash(seed, sizeof seed) / 2 + 1;
    stw_store(&made->next_id, made->first_id);
    if (desc->context)
        stw_pipelines_attach(made, desc->context);
    *pipelines = made;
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
    if (result != STOW_OK)
        return result;
    stow_pipelines_desc whole = *desc;
    if (whole.context)
        result = borrow_from_context(&whole);
    if (result == STOW_OK)
        result = check_desc(&whole);
    return result == STOW_OK ? create(&whole, pipelines) : result;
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
    stats->hits = stw_state_table_count_hits(&pipelines->graphics) +
                  stw_state_table_count_hits(&pipelines->compute);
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
