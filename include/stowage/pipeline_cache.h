/* stow_pipelines: a device's pipeline cache and its file. It needs no stow_context. The shader
 * modules, layouts and pipelines that it builds are in pipeline.h. */
#ifndef STOWAGE_PIPELINE_CACHE_H
#define STOWAGE_PIPELINE_CACHE_H

#include <stowage/base.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct stow_pipelines stow_pipelines;

/* When the driver is given the cache file's contents. */
typedef enum stow_cache_loading {
    /* In the background on MoltenVK, which compiles every cached shader; otherwise at once. */
    STOW_CACHE_LOADING_DEFAULT,
    STOW_CACHE_LOADING_AT_ONCE,
    /* On a low-priority thread, which also runs the host's and Vulkan's callbacks. Pipelines
     * created before it ends are compiled cold. */
    STOW_CACHE_LOADING_BACKGROUND
} stow_cache_loading;

typedef struct stow_pipelines_desc {
    /* These four are required without a `context`. The handles must outlive the object. */
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    /* The instance's VkApplicationInfo::apiVersion. Zero is the lowest that the features in
     * `device_info` call for, and otherwise Vulkan 1.0. */
    uint32_t api_version;
    /* The device's dynamicRendering feature is enabled. */
    bool dynamic_rendering;
    /* VK_EXT_pipeline_creation_feedback is enabled. Vulkan 1.3 always has it. */
    bool creation_feedback;
    stow_host host;
    /* Passed to every Vulkan call that takes them. Copied. May be NULL. */
    const VkAllocationCallbacks *vulkan_allocator;
    /* Required, and any text: it keeps this program's file apart from others'. */
    const char *application_name;
    /* Where the file goes, in UTF-8, or "off" for no file. NULL means `stowage` in the user's cache
     * directory. The environment variable STOWAGE_PIPELINE_CACHE_DIR overrides this. */
    const char *cache_directory;
    /* A file that many runs have grown past this starts afresh, which sheds stale pipelines. One
     * that a single run fills past it is kept. 64 MiB, or 4 MiB on MoltenVK. */
    uint64_t cache_size_cap;
    stow_cache_loading cache_loading;
    /* For a program that has a table of Vulkan's functions. It is asked first for each, by name,
     * and where it gives NULL, get_instance_proc_addr is asked, which may then be NULL itself. */
    PFN_vkVoidFunction (*find_function)(void *user, const char *name);
    void *function_user;
    /* With a context, pipelines are destroyed once the GPU is done with them, as with stow_defer.
     * It also gives the handles, functions, version, allocator and host, which may then be left
     * zero. Either of the two may be destroyed first. */
    struct stow_context *context;
    /* What vkCreateDevice was given. It stands for `dynamic_rendering` and `creation_feedback`.
     * NULL is the context's, if any. */
    const VkDeviceCreateInfo *device_info;
} stow_pipelines_desc;

/* The part of stow_pipelines_create that is not inline. */
STOW_API stow_result stow_pipelines_create_versioned(uint32_t header_version,
                                                     const stow_pipelines_desc *desc,
                                                     stow_pipelines **pipelines);

/* Creates the object and loads its file. A file that is unreadable, damaged or refused by the
 * driver costs a warning and a cold start. Nothing in `desc` is kept. Any thread. The object is the
 * caller's until stow_pipelines_destroy; on failure `*pipelines` is NULL.
 * Errors: INVALID_ARGUMENT, UNSUPPORTED (a Vulkan function is missing), OUT_OF_HOST_MEMORY,
 * OUT_OF_DEVICE_MEMORY, DRIVER. */
static inline stow_result stow_pipelines_create(const stow_pipelines_desc *desc,
                                                stow_pipelines **pipelines)
{
    return stow_pipelines_create_versioned(STOW_HEADER_VERSION, desc, pipelines);
}

/* Waits for a background load, saves, and destroys every module, layout and pipeline that the
 * object made: with a context once the GPU is done with them, and without one at once, as Vulkan
 * would. What the context has no host memory to take goes in stow_destroy, which then calls this
 * object's host. It is the last call on the object, from any thread. Accepts NULL. */
STOW_API void stow_pipelines_destroy(stow_pipelines *pipelines);

/* Writes the file, unless it is off or nothing has changed. Waits for neither a background load
 * nor threads that are creating pipelines. Any thread. After a failure the old file stands and all
 * else works on. Errors: IO, OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY, DRIVER. */
STOW_API stow_result stow_pipelines_save(stow_pipelines *pipelines);

/* The cache, for the caller's own vkCreate*Pipelines calls; do not destroy it or merge into it. It
 * is valid until it is released or the object is destroyed, and holding it blocks nobody. Acquire
 * it for each batch: one taken during a background load stays cold. Any thread; never fails. */
STOW_API VkPipelineCache stow_pipelines_acquire_cache(stow_pipelines *pipelines);
/* Once for each acquire, from any thread. Errors: INVALID_ARGUMENT (it is not held). */
STOW_API stow_result stow_pipelines_release_cache(stow_pipelines *pipelines, VkPipelineCache cache);

/* The file's path, valid until the object is destroyed, or NULL if it is off. Any thread. */
STOW_API const char *stow_pipelines_get_cache_path(const stow_pipelines *pipelines);

typedef struct stow_pipelines_stats {
    /* Bytes from the file that the driver took. Zero while `loading`. */
    uint64_t bytes_loaded;
    /* A background load is running. */
    bool loading;
    /* Times that the file was written. */
    uint64_t saves;
    /* Requests for a pipeline that returned one already made, and that made a new one. */
    uint64_t hits;
    uint64_t misses;
    /* Of the misses, those that the driver found in the cache, and those that it compiled. Both
     * stay zero without creation feedback. */
    uint64_t driver_hits;
    uint64_t driver_misses;
    /* Objects that exist now. */
    uint64_t shaders;
    uint64_t set_layouts;
    uint64_t pipeline_layouts;
    uint64_t pipelines;
} stow_pipelines_stats;

/* Any thread. */
STOW_API void stow_pipelines_get_stats(stow_pipelines *pipelines, stow_pipelines_stats *stats);

#ifdef __cplusplus
}
#endif
#endif
