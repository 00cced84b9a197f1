#include "pipeline/cache.h"

#include "base/bits.h"
#include "vulkan/names.h"

#include <inttypes.h>

#define DEFAULT_SIZE_CAP STOW_MIB(64)
#define MOLTENVK_SIZE_CAP STOW_MIB(4)

static VkResult create_slot(const stw_pipeline_driver *driver, stw_cache_blob blob,
                            stw_cache_slot *slot)
{
    const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                            .initialDataSize = blob.size,
                                            .pInitialData = blob.bytes};
    VkPipelineCache handle;
    const VkResult result =
        stw_device_vk(&driver->device)
            ->CreatePipelineCache(driver->device.handle, &info, driver->device.allocator, &handle);
    if (result == VK_SUCCESS)
        slot->handle = handle;
    return result;
}

static VkResult measure_slot(const stw_pipeline_driver *driver, stw_cache_slot *slot)
{
    return stw_device_vk(&driver->device)
        ->GetPipelineCacheData(driver->device.handle, slot->handle, &slot->stored_size, NULL);
}

static void destroy_slot(const stw_pipeline_driver *driver, stw_cache_slot *slot)
{
    if (slot->handle)
        stw_device_vk(&driver->device)
            ->DestroyPipelineCache(driver->device.handle, slot->handle, driver->device.allocator);
    *slot = (stw_cache_slot){0};
}

static VkResult create_loaded_slot(const stw_pipeline_driver *driver, const stw_cache_parts *parts,
                                   stw_cache_slot *slot)
{
    stw_cache_slot extra = {0};
    VkResult result = create_slot(driver, parts->main, slot);
    if (result == VK_SUCCESS && parts->extra.size)
        result = create_slot(driver, parts->extra, &extra);
    if (extra.handle)
        result = stw_device_vk(&driver->device)
                     ->MergePipelineCaches(driver->device.handle, slot->handle, 1, &extra.handle);
    destroy_slot(driver, &extra);
    if (result == VK_SUCCESS)
        result = measure_slot(driver, slot);
    if (result != VK_SUCCESS)
        destroy_slot(driver, slot);
    return result;
}

static void start_cold(stw_pipeline_cache *cache, stw_cache_file_state file_state)
{
    STW_ASSERT(cache->early.handle && !cache->main.handle);
    cache->main = cache->early;
    cache->early = (stw_cache_slot){0};
    cache->file_state = file_state;
}

static void load(stw_pipeline_cache *cache)
{
    const stow_host *host = &cache->driver->host;
    const stw_cache_parts parts = cache->file_parts;
    stw_cache_slot loaded = {0};
    const VkResult result = create_loaded_slot(cache->driver, &parts, &loaded);
    stw_file_release(host, &cache->file);

    /* The specification's way to reject data is to succeed with an empty cache. */
    const bool ignored = result == VK_SUCCESS && loaded.stored_size <= cache->empty_size &&
                         parts.main.size > cache->empty_size;
    const uint64_t size = (uint64_t)parts.main.size + parts.extra.size;
    if (result != VK_SUCCESS || ignored)
        stw_warn(host, "pipelines start cold: the driver rejected the data in \"%s\" with %s",
                 cache->path.file, stw_result_name(result));
    else
        stw_info(host, "loaded %" PRIu64 " bytes from \"%s\"", size, cache->path.file);

    stw_mutex_lock(&cache->lock);
    if (result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
        start_cold(cache, STW_CACHE_FILE_UNKNOWN);
    else if (result != VK_SUCCESS)
        start_cold(cache, STW_CACHE_FILE_WRONG);
    else
        cache->main = loaded;
    if (ignored)
        cache->file_state = STW_CACHE_FILE_WRONG;
    if (result == VK_SUCCESS && !ignored) {
        cache->bytes_loaded = size;
        cache->loaded_growth = parts.largest_growth;
    }
    stw_mutex_unlock(&cache->lock);
}

static void load_in_background(void *cache)
{
    stw_thread_lower_priority();
    load(cache);
}

/* A driver's cache never says which of its entries are still used, so stale ones can only be shed
 * by starting cold. That is worth it once most of the file may be stale. What one run added was all
 * in use together, so a file within twice that is kept, and the file stays within a few working
 * sets. A cap that the caller chose gives way only to a run that does not fit it. */
uint64_t stw_pipeline_cache_limit(const stw_pipeline_cache *cache, uint64_t largest_growth)
{
    const uint64_t working_set = STW_CACHE_HEADER_SIZE + stw_min(largest_growth, UINT64_MAX / 4);
    if (cache->cap_is_given && working_set <= cache->size_cap)
        return cache->size_cap;
    return stw_max(cache->size_cap, 2 * working_set);
}

bool stw_pipeline_cache_read(const stw_pipeline_cache *cache, stw_file_contents *contents,
                             stw_file_error *error)
{
    uint8_t header[STW_CACHE_HEADER_SIZE];
    const bool has_header = stw_file_read_start(cache->path.file, header, sizeof header);
    const uint64_t limit =
        stw_pipeline_cache_limit(cache, has_header ? stw_cache_header_growth(header) : 0);
    return stw_file_read(&cache->driver->host, cache->path.file, limit, contents, error);
}

/* The file is CURRENT if it is fit for the driver. */
static stw_cache_file_state read_file(stw_pipeline_cache *cache)
{
    const stow_host *host = &cache->driver->host;
    stw_file_error error;
    if (!stw_pipeline_cache_read(cache, &cache->file, &error)) {
        if (!error.missing)
            stw_warn(host, "pipelines start cold: %s", error.message);
        return error.result == STOW_ERROR_OVER_LIMIT ? STW_CACHE_FILE_WRONG
                                                     : STW_CACHE_FILE_UNKNOWN;
    }
    const char *fault = stw_cache_file_decode(&cache->owner, cache->file.bytes, cache->file.size,
                                              &cache->file_parts);
    if (!fault)
        return STW_CACHE_FILE_CURRENT;
    stw_warn(host, "pipelines start cold: \"%s\" %s", cache->path.file, fault);
    stw_file_release(host, &cache->file);
    return STW_CACHE_FILE_WRONG;
}

stow_result stw_pipeline_cache_open(stw_pipeline_cache *cache, const stw_pipeline_driver *driver,
                                    const stow_pipelines_desc *desc)
{
    stow_result result =
        stw_check_vulkan(&driver->host, create_slot(driver, (stw_cache_blob){0}, &cache->early),
                         "vkCreatePipelineCache");
    if (result == STOW_OK)
        result = stw_check_vulkan(&driver->host, measure_slot(driver, &cache->early),
                                  "vkGetPipelineCacheData");
    if (result != STOW_OK) {
        destroy_slot(driver, &cache->early);
        return result;
    }
    cache->driver = driver;
    cache->empty_size = cache->early.stored_size;
    cache->size_cap = stw_or_default(desc->cache_size_cap,
                                     driver->moltenvk ? MOLTENVK_SIZE_CAP : DEFAULT_SIZE_CAP);
    cache->cap_is_given = desc->cache_size_cap != 0;
    cache->owner = stw_cache_owner_of(driver, desc->application_name);
    stw_mutex_init_ranked(&cache->lock, STW_LOCK_PIPELINE_CACHE);
    stw_mutex_init_ranked(&cache->save_lock, STW_LOCK_PIPELINE_SAVE);

    stw_cache_file_state file_state = STW_CACHE_FILE_UNKNOWN;
    stw_cache_path_choose(&cache->path, desc, &cache->owner);
    if (cache->path.file[0]) {
        stw_cache_path_prune(&cache->path, &driver->host);
        file_state = read_file(cache);
    }
    if (file_state != STW_CACHE_FILE_CURRENT) {
        start_cold(cache, file_state);
        return STOW_OK;
    }
    if (desc->cache_loading == STOW_CACHE_LOADING_BACKGROUND ||
        (desc->cache_loading == STOW_CACHE_LOADING_DEFAULT && driver->moltenvk))
        cache->has_loader = stw_thread_start(&cache->loader, load_in_background, cache);
    if (!cache->has_loader) {
        load(cache);
        destroy_slot(driver, &cache->early);
    }
    return STOW_OK;
}

void stw_pipeline_cache_close(stw_pipeline_cache *cache)
{
    if (cache->has_loader)
        stw_thread_join(&cache->loader);
    cache->early.users = cache->main.users = 0;
    stw_pipeline_cache_save(cache);
    destroy_slot(cache->driver, &cache->early);
    destroy_slot(cache->driver, &cache->main);
    stw_mutex_destroy(&cache->lock);
    stw_mutex_destroy(&cache->save_lock);
}

void stw_pipeline_cache_merge_if_idle(stw_pipeline_cache *cache)
{
    STW_ASSERT_HELD(&cache->lock);
    if (!cache->early.handle || !cache->main.handle || cache->early.users || cache->main.users)
        return;
    /* The small one into the large, so that the lock is held briefly. */
    const stw_pipeline_driver *driver = cache->driver;
    const VkResult result = stw_device_vk(&driver->device)
                                ->MergePipelineCaches(driver->device.handle, cache->main.handle, 1,
                                                      &cache->early.handle);
    if (result != VK_SUCCESS)
        stw_warn(&driver->host,
                 "pipelines made during the load will not be saved: vkMergePipelineCaches failed "
                 "with %s",
                 stw_result_name(result));
    destroy_slot(driver, &cache->early);
}

stw_cache_slot *stw_pipeline_cache_slot(stw_pipeline_cache *cache, VkPipelineCache handle)
{
    STW_ASSERT_HELD(&cache->lock);
    if (!handle)
        return NULL;
    if (handle == cache->main.handle)
        return &cache->main;
    return handle == cache->early.handle ? &cache->early : NULL;
}

VkPipelineCache stw_pipeline_cache_acquire(stw_pipeline_cache *cache)
{
    stw_mutex_lock(&cache->lock);
    stw_pipeline_cache_merge_if_idle(cache);
    stw_cache_slot *slot = cache->main.handle ? &cache->main : &cache->early;
    slot->users++;
    cache->used = true;
    const VkPipelineCache handle = slot->handle;
    stw_mutex_unlock(&cache->lock);
    return handle;
}

bool stw_pipeline_cache_release(stw_pipeline_cache *cache, VkPipelineCache handle)
{
    stw_mutex_lock(&cache->lock);
    stw_cache_slot *slot = stw_pipeline_cache_slot(cache, handle);
    const bool held = slot && slot->users;
    if (held)
        slot->users--;
    stw_mutex_unlock(&cache->lock);
    return held;
}

void stw_pipeline_cache_get_stats(stw_pipeline_cache *cache, stow_pipelines_stats *stats)
{
    stw_mutex_lock(&cache->lock);
    stats->bytes_loaded = cache->bytes_loaded;
    stats->loading = !cache->main.handle;
    stats->saves = cache->saves;
    stw_mutex_unlock(&cache->lock);
}
