/* Shader modules. The key is the SPIR-V itself, so a file's path and age play no part.
 *
 * Each get or load holds its shader, and each drop ends one hold. So after a reload that gives the
 * same shader, the drop of the old id only ends the old hold. */
#include "pipeline/pipelines.h"
#include "pipeline/spirv.h"

#include <inttypes.h>
#include <string.h>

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

/* NULL if the id is not a shader's. */
static stw_state_entry *find_shader(stow_pipelines *pipelines, uint64_t id)
{
    STW_ASSERT_HELD(&pipelines->shader_entries_lock);
    const uint64_t *address = stw_map_find(&pipelines->shader_entries, id);
    return address ? (void *)(uintptr_t)*address : NULL;
}

static bool is_in_a_file(const stw_map *last_loads, uint64_t shader)
{
    for (size_t at = 0; at < last_loads->capacity; at++)
        if (last_loads->entries[at].key && last_loads->entries[at].value == shader)
            return true;
    return false;
}

/* Notes what a file holds now. A program may poll a file, and drop only when it has changed: so
 * once no file has a shader any more, one drop ends all its holds. False when out of memory. */
static bool note_load(stow_pipelines *pipelines, const char *path, uint64_t shader)
{
    STW_ASSERT_HELD(&pipelines->shader_entries_lock);
    const uint64_t path_key = stw_hash(path, strlen(path)) | 1;
    uint64_t *last = stw_map_find(&pipelines->last_loads, path_key);
    if (!last)
        return stw_map_put(&pipelines->last_loads, &pipelines->driver.host, path_key, shader);
    const uint64_t replaced = *last;
    *last = shader;
    if (replaced != shader && !is_in_a_file(&pipelines->last_loads, replaced))
        find_shader(pipelines, replaced)->holds = 0;
    return true;
}

/* `path` is NULL for code from memory. */
static stow_result get_shader(stow_pipelines *pipelines, const void *code, size_t size,
                              const char *path, stow_shader *shader)
{
    const stow_host *host = &pipelines->driver.host;
    const char *fault = stw_spirv_fault(code, size);
    if (fault)
        return stw_fail(host, STOW_ERROR_BAD_DATA, "the shader in %s (%" PRIu64 " bytes) %s",
                        path ? path : "memory", (uint64_t)size, fault);
    const stw_state_key key = stw_state_key_of(code, size);
    stw_state_object made;
    const stow_result result =
        stw_state_table_get(&pipelines->shaders, host, &key, build_shader, pipelines, &made);
    if (result != STOW_OK)
        return result;

    const uint64_t id = made.entry->id;
    stw_mutex_lock(&pipelines->shader_entries_lock);
    const bool noted = !path || note_load(pipelines, path, id);
    if (noted)
        find_shader(pipelines, id)->holds++;
    stw_mutex_unlock(&pipelines->shader_entries_lock);
    if (!noted)
        return stw_fail_host_memory(host, "a shader");
    *shader = (stow_shader){(VkShaderModule)made.handle, id};
    return STOW_OK;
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
    return result == STOW_OK ? get_shader(pipelines, code, size, NULL, shader) : result;
}

bool stw_shader_survives_drop(stow_pipelines *pipelines, uint64_t id)
{
    stw_mutex_lock(&pipelines->shader_entries_lock);
    stw_state_entry *shader = find_shader(pipelines, id);
    if (shader && shader->holds)
        shader->holds--;
    const bool survives = shader && shader->holds;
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
    return result;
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
    const stw_state_entry *code = find_shader(pipelines, shader.id);
    stw_mutex_unlock(&pipelines->shader_entries_lock);

    if (!code || stw_load(&code->handle) != (uint64_t)shader.handle)
        return stw_fail(&pipelines->driver.host, STOW_ERROR_STALE_ID,
                        "the %s shader was not made by this stow_pipelines", stage_name(stage));
    if (!stw_spirv_has_entry(code->key, code->size, stage, entry))
        return stw_fail(&pipelines->driver.host, STOW_ERROR_INVALID_ARGUMENT,
                        "the shader has no %s entry point \"%s\"", stage_name(stage), entry);
    return STOW_OK;
}
