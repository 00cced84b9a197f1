/* Shader modules. The key is the SPIR-V itself, so a file's path and age play no part. */
#include "pipeline/pipelines.h"
#include "pipeline/spirv.h"

#include <inttypes.h>
#include <string.h>

/* In `last_loads`, in place of a shader. No shader has this id. */
#define DROPPED UINT64_MAX

static stow_result build_shader(void *user, stw_state_entry *entry, uint64_t *handle)
{
    stow_pipelines *pipelines = user;
    const stw_pipeline_driver *driver = &pipelines->driver;
    if (!entry->id)
        entry->id = stw_pipelines_new_id(pipelines);
    stw_mutex_lock(&pipelines->shader_entries_lock);
    const bool listed =
        stw_map_put(&pipelines->shader_entries, &driver->host, entry->id, (uintptr_t)entry);
    stw_mutex_unlock(&pipelines->shader_entries_lock);
    if (!listed)
        return stw_fail_host_memory(&driver->host, "a shader");

    const VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = entry->size,
                                           .pCode = (const void *)entry->key};
    VkShaderModule module = VK_NULL_HANDLE;
    const VkResult result =
        stw_device_vk(&driver->device)
            ->CreateShaderModule(driver->device.handle, &info, driver->device.allocator, &module);
    *handle = (uint64_t)module;
    return stw_check_vulkan(&driver->host, result, "vkCreateShaderModule");
}

static stow_result get_shader(stow_pipelines *pipelines, const void *code, size_t size,
                              const char *source, stow_shader *shader)
{
    const stow_host *host = &pipelines->driver.host;
    const char *fault = stw_spirv_fault(code, size);
    if (fault)
        return stw_fail(host, STOW_ERROR_BAD_DATA, "the shader in %s (%" PRIu64 " bytes) %s",
                        source, (uint64_t)size, fault);
    const stw_state_key key = stw_state_key_of(code, size);
    stw_state_object made;
    const stow_result result =
        stw_state_table_get(&pipelines->shaders, host, &key, build_shader, pipelines, &made);
    if (result == STOW_OK)
        *shader = (stow_shader){(VkShaderModule)made.handle, made.entry->id};
    return result;
}

stow_result stow_shader_get(stow_pipelines *pipelines, const void *code, size_t size,
                            stow_shader *shader)
{
    if (shader)
        *shader = (stow_shader){0};
    if (!pipelines || !code || !shader)
        return stw_pipelines_fail_null(pipelines, __func__);
    const stow_result result =
        stw_pipelines_check_limit(pipelines, size, STOW_MAX_SHADER_SIZE, "bytes of SPIR-V");
    return result == STOW_OK ? get_shader(pipelines, code, size, "memory", shader) : result;
}

/* Notes what a file holds now. False when out of memory. */
static bool note_load(stow_pipelines *pipelines, const char *path, uint64_t shader)
{
    const stow_host *host = &pipelines->driver.host;
    const uint64_t path_key = stw_hash(path, strlen(path)) | 1;
    stw_mutex_lock(&pipelines->shader_entries_lock);
    const uint64_t *last = stw_map_find(&pipelines->last_loads, path_key);
    bool noted;
    if (last && *last == shader) {
        const uint64_t *count = stw_map_find(&pipelines->unchanged_loads, shader);
        noted = stw_map_put(&pipelines->unchanged_loads, host, shader, count ? *count + 1 : 1);
    } else {
        if (last)
            stw_map_remove(&pipelines->unchanged_loads, *last);
        noted = stw_map_put(&pipelines->last_loads, host, path_key, shader);
    }
    stw_mutex_unlock(&pipelines->shader_entries_lock);
    return noted;
}

bool stw_shader_survives_drop(stow_pipelines *pipelines, uint64_t id)
{
    stw_mutex_lock(&pipelines->shader_entries_lock);
    uint64_t *count = stw_map_find(&pipelines->unchanged_loads, id);
    const bool survives = count && *count;
    if (survives)
        --*count;
    /* After a drop that takes effect, a file's next load is a first one again. */
    stw_map *loads = &pipelines->last_loads;
    for (size_t i = 0; !survives && i < loads->capacity; i++)
        if (loads->entries[i].value == id)
            loads->entries[i].value = DROPPED;
    stw_mutex_unlock(&pipelines->shader_entries_lock);
    return survives;
}

stow_result stow_shader_load(stow_pipelines *pipelines, const char *path, stow_shader *shader)
{
    if (shader)
        *shader = (stow_shader){0};
    if (!pipelines || !path || !shader)
        return stw_pipelines_fail_null(pipelines, __func__);
    const stow_host *host = &pipelines->driver.host;
    stw_file_contents file;
    stw_file_error error;
    if (!stw_file_read(host, path, STOW_MAX_SHADER_SIZE, &file, &error))
        return stw_file_fail(host, &error);
    const stow_result result = get_shader(pipelines, file.bytes, file.size, path, shader);
    stw_file_release(host, &file);
    if (result != STOW_OK || note_load(pipelines, path, shader->id))
        return result;
    *shader = (stow_shader){0};
    return stw_fail_host_memory(host, "a shader");
}

static const char *stage_name(VkShaderStageFlagBits stage)
{
    switch (stage) {
    case VK_SHADER_STAGE_VERTEX_BIT: return "vertex";
    case VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT: return "tessellation control";
    case VK_SHADER_STAGE_TESSELLATION_EVALUATION_BIT: return "tessellation evaluation";
    case VK_SHADER_STAGE_GEOMETRY_BIT: return "geometry";
    case VK_SHADER_STAGE_FRAGMENT_BIT: return "fragment";
    case VK_SHADER_STAGE_TASK_BIT_EXT: return "task";
    case VK_SHADER_STAGE_MESH_BIT_EXT: return "mesh";
    default: return "compute";
    }
}

stow_result stw_shader_check_entry(stow_pipelines *pipelines, stow_shader shader,
                                   VkShaderStageFlagBits stage, const char *entry)
{
    stw_mutex_lock(&pipelines->shader_entries_lock);
    const uint64_t *address = stw_map_find(&pipelines->shader_entries, shader.id);
    const stw_state_entry *code = address ? (const void *)(uintptr_t)*address : NULL;
    stw_mutex_unlock(&pipelines->shader_entries_lock);

    if (!code || stw_load(&code->handle) != (uint64_t)shader.handle)
        return stw_fail(&pipelines->driver.host, STOW_ERROR_STALE_ID,
                        "the %s shader was not made by this stow_pipelines", stage_name(stage));
    if (!stw_spirv_has_entry(code->key, code->size, stage, entry))
        return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                        "the shader has no %s entry point \"%s\"", stage_name(stage), entry);
    return STOW_OK;
}
