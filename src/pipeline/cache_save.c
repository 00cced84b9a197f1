/* Saving. A cache only gains entries, so it has changed when its size has. Its bytes would not
 * tell: drivers write the same entries in a different order from run to run. */
#include "pipeline/cache.h"

#include "base/bits.h"

#include <inttypes.h>

/* One slot, held as in use for the length of a save. */
typedef struct snapshot {
    VkPipelineCache handle;
    size_t stored_size;
    size_t size;
    uint8_t *buffer;
    size_t capacity;
} snapshot;

typedef struct saving {
    snapshot main;
    snapshot early;
    bool forced;
    /* Of the data being saved, the bytes that earlier runs added. */
    uint64_t inherited_size;
    stw_cache_parts parts;
    stw_file_contents old_file;
    bool written;
} saving;

static snapshot hold(stw_cache_slot *slot)
{
    if (slot->handle)
        slot->users++;
    return (snapshot){.handle = slot->handle, .stored_size = slot->stored_size};
}

static void let_go(stw_pipeline_cache *cache, const snapshot *held, bool written)
{
    /* Found again by handle, because a load that fails moves `early` to `main`. */
    stw_cache_slot *slot = stw_pipeline_cache_slot(cache, held->handle);
    if (!slot)
        return;
    STW_ASSERT(slot->users);
    slot->users--;
    if (written)
        slot->stored_size = held->size;
}

static stow_result measure(const stw_pipeline_driver *driver, snapshot *held)
{
    if (!held->handle)
        return STOW_OK;
    return stw_check_vulkan(
        &driver->host,
        stw_device_vk(&driver->device)
            ->GetPipelineCacheData(driver->device.handle, held->handle, &held->size, NULL),
        "vkGetPipelineCacheData");
}

static stow_result fetch(const stw_pipeline_cache *cache, snapshot *held, stw_cache_blob *blob)
{
    enum {
        ATTEMPTS = 64
    };
    const stw_pipeline_driver *driver = cache->driver;
    /* Other threads may add to the cache between measuring it and reading it. Spare space is no
     * answer: lavapipe, for one, does not report that it left any unused. */
    VkResult result = VK_INCOMPLETE;
    for (size_t attempt = 0; result == VK_INCOMPLETE && attempt < ATTEMPTS; attempt++) {
        const stow_result measured = attempt ? measure(driver, held) : STOW_OK;
        if (measured != STOW_OK)
            return measured;
        stw_release(&driver->host, held->buffer, held->capacity);
        held->capacity = (size_t)stw_max(held->size, 1);
        held->buffer = stw_alloc(&driver->host, held->capacity);
        if (!held->buffer)
            return stw_fail_host_memory(&driver->host, "the pipeline cache's data");
        *blob = (stw_cache_blob){held->buffer, held->size};
        result = stw_device_vk(&driver->device)
                     ->GetPipelineCacheData(driver->device.handle, held->handle, &blob->size,
                                            held->buffer);
    }
    if (result == VK_SUCCESS && !stw_cache_blob_fits(&cache->owner, *blob))
        return stw_fail(&driver->host, STOW_ERROR_DRIVER,
                        "vkGetPipelineCacheData gave %" PRIu64
                        " bytes without this device's header",
                        (uint64_t)blob->size);
    return stw_check_vulkan(&driver->host, result, "vkGetPipelineCacheData");
}

/* While the file is loading its data cannot come from the driver, so it is copied from the file. */
static stow_result carry_over(const stw_pipeline_cache *cache, saving *save)
{
    const stow_host *host = &cache->driver->host;
    stw_file_error error;
    if (!stw_pipeline_cache_read(cache, &save->old_file, &error))
        return error.missing || error.result == STOW_ERROR_OVER_LIMIT ? STOW_OK
                                                                      : stw_file_fail(host, &error);
    stw_cache_parts old;
    const char *fault =
        stw_cache_file_decode(&cache->owner, save->old_file.bytes, save->old_file.size, &old);
    if (!fault) {
        save->parts = (stw_cache_parts){.main = old.main, .largest_growth = old.largest_growth};
        save->inherited_size = old.main.size;
    }
    return STOW_OK;
}

static stow_result write_file(const stw_pipeline_cache *cache, const stw_cache_parts *parts)
{
    const stow_host *host = &cache->driver->host;
    const size_t size = stw_cache_file_size(parts);
    uint8_t *bytes = stw_alloc(host, size);
    if (!bytes)
        return stw_fail_host_memory(host, "the pipeline cache's file");
    stw_cache_file_encode(&cache->owner, parts, bytes);
    stw_file_error error;
    const bool written = stw_directory_create(cache->path.directory, &error) &&
                         stw_file_write(cache->path.file, bytes, size, &error);
    stw_release(host, bytes, size);
    return written ? STOW_OK : stw_file_fail(host, &error);
}

static stow_result save_if_changed(const stw_pipeline_cache *cache, saving *save)
{
    STW_ASSERT_HELD(&cache->save_lock);
    stow_result result = measure(cache->driver, &save->main);
    if (result == STOW_OK)
        result = measure(cache->driver, &save->early);
    if (result != STOW_OK || (!save->forced && save->main.size == save->main.stored_size &&
                              save->early.size == save->early.stored_size))
        return result;

    stw_cache_parts *parts = &save->parts;
    result = save->main.handle ? fetch(cache, &save->main, &parts->main) : carry_over(cache, save);
    if (result == STOW_OK && save->early.handle)
        result = fetch(cache, &save->early, parts->main.size ? &parts->extra : &parts->main);
    if (result != STOW_OK)
        return result;
    const uint64_t growth =
        stw_excess((uint64_t)parts->main.size + parts->extra.size, save->inherited_size);
    parts->largest_growth = stw_max(parts->largest_growth, growth);
    /* The extra part mostly repeats the main one, and must not be what costs the file its load. */
    if (parts->extra.size &&
        stw_cache_file_size(parts) > stw_pipeline_cache_limit(cache, parts->largest_growth)) {
        parts->extra.size = 0;
        if (!save->main.handle)
            return STOW_OK;
    }
    result = write_file(cache, parts);
    save->written = result == STOW_OK;
    return result;
}

stow_result stw_pipeline_cache_save(stw_pipeline_cache *cache)
{
    if (!cache->path.file[0])
        return STOW_OK;
    stw_mutex_lock(&cache->save_lock);

    stw_mutex_lock(&cache->lock);
    stw_pipeline_cache_merge_if_idle(cache);
    saving save = {.main = hold(&cache->main),
                   .early = hold(&cache->early),
                   .inherited_size = cache->bytes_loaded,
                   .parts.largest_growth = cache->loaded_growth};
    const bool loading = !save.main.handle;
    save.forced = !loading && (cache->file_state == STW_CACHE_FILE_WRONG ||
                               (cache->file_state == STW_CACHE_FILE_UNKNOWN && cache->used));
    stw_mutex_unlock(&cache->lock);

    const stow_result result = save_if_changed(cache, &save);

    stw_mutex_lock(&cache->lock);
    let_go(cache, &save.main, save.written);
    let_go(cache, &save.early, save.written);
    if (save.written) {
        cache->saves++;
        /* What was carried over is unproven, and lacks the old file's extra part. */
        cache->file_state = loading ? STW_CACHE_FILE_WRONG : STW_CACHE_FILE_CURRENT;
    }
    stw_mutex_unlock(&cache->lock);
    stw_mutex_unlock(&cache->save_lock);

    const stow_host *host = &cache->driver->host;
    stw_release(host, save.main.buffer, save.main.capacity);
    stw_release(host, save.early.buffer, save.early.capacity);
    stw_file_release(host, &save.old_file);
    return result;
}
