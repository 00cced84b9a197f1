#include "pipeline/destroy.h"

#include "base/list.h"

#include <stowage/timeline.h>

void stw_pipelines_attach(stow_pipelines *pipelines, stow_context *context)
{
    stw_spinlock_lock(&context->dependents_lock);
    pipelines->link = (stw_dependent){.context = context, .next = context->dependents};
    context->dependents = &pipelines->link;
    stw_spinlock_unlock(&context->dependents_lock);
}

static void detach(stow_pipelines *pipelines)
{
    stow_context *context = pipelines->link.context;
    if (!context)
        return;
    stw_spinlock_lock(&context->dependents_lock);
    stw_dependent **place = &context->dependents;
    while (*place != &pipelines->link)
        place = &(*place)->next;
    *place = pipelines->link.next;
    stw_spinlock_unlock(&context->dependents_lock);
}

typedef struct dropping {
    stow_pipelines *pipelines;
    VkObjectType type;
    /* The id that stow_pipelines_drop was given. */
    uint64_t source;
} dropping;

static void destroy_at_once(const stw_device *device, VkObjectType type, uint64_t handle)
{
    const stw_functions *vk = stw_device_vk(device);
    if (type == VK_OBJECT_TYPE_PIPELINE)
        vk->DestroyPipeline(device->handle, (VkPipeline)handle, device->allocator);
    else if (type == VK_OBJECT_TYPE_PIPELINE_LAYOUT)
        vk->DestroyPipelineLayout(device->handle, (VkPipelineLayout)handle, device->allocator);
    else if (type == VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT)
        vk->DestroyDescriptorSetLayout(device->handle, (VkDescriptorSetLayout)handle,
                                       device->allocator);
    else
        vk->DestroyShaderModule(device->handle, (VkShaderModule)handle, device->allocator);
}

/* False if the context could not take the object, which it has then logged. The object lives on,
 * since the GPU may be using it. */
static bool destroy(void *user, uint64_t handle)
{
    const dropping *job = user;
    stow_context *context = job->pipelines->link.context;
    /* No command refers to a shader module. */
    if (context && job->type != VK_OBJECT_TYPE_SHADER_MODULE)
        return stow_defer_destroy(context, job->type, handle) == STOW_OK;
    destroy_at_once(&job->pipelines->driver.device, job->type, handle);
    return true;
}

/* False if any of its objects is left. */
static bool destroy_all(stow_pipelines *pipelines, stw_state_table *table, VkObjectType type)
{
    dropping job = {.pipelines = pipelines, .type = type};
    stw_state_table_drop(table, &pipelines->driver.host,
                         &(stw_state_dropper){.destroy = destroy, .user = &job});
    return !stw_load(&table->object_count);
}

static void release(stow_pipelines *pipelines)
{
    const stow_host host = pipelines->driver.host;
    stw_state_table_release(&pipelines->graphics, &host);
    stw_state_table_release(&pipelines->compute, &host);
    stw_state_table_release(&pipelines->pipeline_layouts, &host);
    stw_state_table_release(&pipelines->set_layouts, &host);
    stw_state_table_release(&pipelines->shaders, &host);
    stw_map_release(&pipelines->shader_entries, &host);
    stw_map_release(&pipelines->last_loads, &host);
    stw_mutex_destroy(&pipelines->shader_entries_lock);
    stw_release(&host, pipelines, sizeof *pipelines);
}

/* Destroys every object, and then the stow_pipelines. If the context has no memory to take them
 * all, the stow_pipelines stays on its list with the rest, and stow_destroy calls this again. */
static void finish(stw_dependent *link)
{
    stow_pipelines *pipelines = STW_OWNER_OF(link, stow_pipelines, link);
    bool empty = destroy_all(pipelines, &pipelines->graphics, VK_OBJECT_TYPE_PIPELINE);
    empty &= destroy_all(pipelines, &pipelines->compute, VK_OBJECT_TYPE_PIPELINE);
    empty &= destroy_all(pipelines, &pipelines->pipeline_layouts, VK_OBJECT_TYPE_PIPELINE_LAYOUT);
    empty &= destroy_all(pipelines, &pipelines->set_layouts, VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT);
    empty &= destroy_all(pipelines, &pipelines->shaders, VK_OBJECT_TYPE_SHADER_MODULE);
    if (!empty) {
        link->finish = finish;
        return;
    }
    detach(pipelines);
    release(pipelines);
}

void stow_pipelines_destroy(stow_pipelines *pipelines)
{
    if (!pipelines)
        return;
    stw_pipeline_cache_close(&pipelines->cache);
    finish(&pipelines->link);
}

static bool is_built_from_source(void *user, const stw_state_entry *entry)
{
    const dropping *job = user;
    const uint64_t id_count = entry->key[0];
    for (uint64_t i = 1; i <= id_count; i++)
        if (entry->key[i] == job->source)
            return true;
    return false;
}

uint64_t stow_pipelines_drop(stow_pipelines *pipelines, uint64_t id)
{
    if (!id || stw_shader_survives_drop(pipelines, id))
        return 0;
    dropping job = {pipelines, VK_OBJECT_TYPE_PIPELINE, id};
    const stw_state_dropper dropper = {is_built_from_source, destroy, &job};
    const stow_host *host = &pipelines->driver.host;
    return stw_state_table_drop(&pipelines->graphics, host, &dropper) +
           stw_state_table_drop(&pipelines->compute, host, &dropper);
}
