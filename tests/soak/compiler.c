#include "soak/compiler.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "soak/episode.h"
#include "soak/sabotage.h"

enum {
    /* An early one, the loaded one, and the file's extra part. */
    MOST_CACHES = 3,
    /* Long enough for another thread to ask for the same pipeline meanwhile. */
    BUILD_NS = 200000,
    /* A load in the background waits this many of those for pipelines to be built without it. */
    LONGEST_LOAD = 50
};

typedef struct cache_shadow {
    VkPipelineCache handle;
    uint64_t entries;
    /* Calls in progress. */
    uint32_t users;
} cache_shadow;

static const stow_host c_heap;
static uintptr_t opener;
static stw_mutex lock;
static compiler_books books;
static cache_shadow caches[MOST_CACHES];
/* From a live pipeline to its recipe's hash, and back. */
static stw_map recipes;
static stw_map handles;
/* The pipelines of the context's copy kernel, which are not the program's. */
static stw_atomic_u64 kernels[3];

void open_compiler(void)
{
    stw_mutex_init(&lock);
    opener = stw_thread_identity();
    books = (compiler_books){0};
}

compiler_books close_compiler(void)
{
    require(!books.live, "leak: %zu pipelines", recipes.count);
    for (size_t at = 0; at < MOST_CACHES; at++)
        require(!caches[at].handle, "leak: a pipeline cache");
    stw_map_release(&recipes, &c_heap);
    stw_map_release(&handles, &c_heap);
    stw_mutex_destroy(&lock);
    return books;
}

compiler_books read_compiler_books(void)
{
    stw_mutex_lock(&lock);
    const compiler_books copy = books;
    stw_mutex_unlock(&lock);
    return copy;
}

static uint64_t hash_of(const recipe *state)
{
    return stw_hash(state, sizeof *state) | 1;
}

bool is_built_from(VkPipeline pipeline, const recipe *wanted)
{
    stw_mutex_lock(&lock);
    const uint64_t *found = pipeline ? stw_map_find(&recipes, STOW_HANDLE(pipeline)) : NULL;
    const bool is_right = found && *found == hash_of(wanted);
    stw_mutex_unlock(&lock);
    return is_right;
}

/* The lock is held. A null handle finds a free one. */
static cache_shadow *find_cache(VkPipelineCache handle)
{
    for (cache_shadow *cache = caches; cache < caches + MOST_CACHES; cache++)
        if (cache->handle == handle)
            return cache;
    fail("violation: a pipeline cache is not live, or is one too many");
}

/* Gives its entries. */
static uint64_t enter_cache(VkPipelineCache handle)
{
    require(handle, "a pipeline is built without the cache");
    stw_mutex_lock(&lock);
    cache_shadow *cache = find_cache(handle);
    cache->users++;
    const uint64_t entries = cache->entries;
    stw_mutex_unlock(&lock);
    return entries;
}

static void leave_cache(VkPipelineCache handle, uint64_t added)
{
    stw_mutex_lock(&lock);
    cache_shadow *cache = find_cache(handle);
    cache->users--;
    cache->entries |= added;
    books.compiled |= added;
    stw_mutex_unlock(&lock);
}

static recipe recipe_for(const VkPipelineShaderStageCreateInfo *stage, VkPipelineLayout layout)
{
    recipe state = {.shader = stage->module, .layout = layout};
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    for (uint32_t at = 0; at < constants->mapEntryCount; at++)
        if (constants->pMapEntries[at].constantID == 0)
            memcpy(&state.constant,
                   (const char *)constants->pData + constants->pMapEntries[at].offset,
                   sizeof state.constant);
    require(state.constant < CACHE_ENTRIES, "a pipeline has a constant that nobody gave");
    return state;
}

static VkResult finish_build(VkResult result, VkPipelineCache cache, const recipe *state,
                             VkPipeline pipeline)
{
    if (one_in(2))
        stw_sleep_ns(BUILD_NS);
    leave_cache(cache, result == VK_SUCCESS ? UINT64_C(1) << state->constant : 0);
    if (result != VK_SUCCESS)
        return result;
    stw_mutex_lock(&lock);
    require(!stw_map_find(&handles, hash_of(state)), "a pipeline is built twice");
    require(stw_map_put(&handles, &c_heap, hash_of(state), STOW_HANDLE(pipeline)) &&
                stw_map_put(&recipes, &c_heap, STOW_HANDLE(pipeline), hash_of(state)),
            "the machine is out of memory");
    books.built++;
    books.live++;
    stw_mutex_unlock(&lock);
    return result;
}

/* False if `kernels` does not hold `old`. */
static bool exchange_kernel(uint64_t old, uint64_t replacement)
{
    for (size_t at = 0; at < STW_COUNT_OF(kernels); at++)
        if (stw_compare_exchange(&kernels[at], &(uint64_t){old}, replacement))
            return true;
    return false;
}

VKAPI_ATTR VkResult VKAPI_CALL build_compute(VkDevice owner, VkPipelineCache cache, uint32_t count,
                                             const VkComputePipelineCreateInfo *info,
                                             const VkAllocationCallbacks *allocator,
                                             VkPipeline *pipeline)
{
    if (strncmp(info->stage.pName, "stowage_", strlen("stowage_")) == 0) {
        const VkResult made =
            vk.CreateComputePipelines(owner, cache, count, info, allocator, pipeline);
        require(exchange_kernel(0, STOW_HANDLE(*pipeline)), "leak: the copy kernel");
        return made;
    }
    const recipe state = recipe_for(&info->stage, info->layout);
    *pipeline = VK_NULL_HANDLE;
    enter_cache(cache);
    const VkResult result =
        driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                       : vk.CreateComputePipelines(owner, cache, count, info, allocator, pipeline);
    return finish_build(result, cache, &state, *pipeline);
}

static VKAPI_ATTR VkResult VKAPI_CALL build_graphics(VkDevice owner, VkPipelineCache cache,
                                                     uint32_t count,
                                                     const VkGraphicsPipelineCreateInfo *info,
                                                     const VkAllocationCallbacks *allocator,
                                                     VkPipeline *pipeline)
{
    recipe state = recipe_for(&info->pStages[info->stageCount - 1], info->layout);
    state.pass = info->renderPass;
    state.chained = info->pRasterizationState->pNext != NULL;
    state.cull = info->pRasterizationState->cullMode;
    state.topology = info->pInputAssemblyState->topology;
    state.blends = info->pColorBlendState->pAttachments->blendEnable;
    *pipeline = VK_NULL_HANDLE;
    enter_cache(cache);
    const VkResult result =
        driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                       : vk.CreateGraphicsPipelines(owner, cache, count, info, allocator, pipeline);
    return finish_build(result, cache, &state, *pipeline);
}

VKAPI_ATTR void VKAPI_CALL destroy_pipeline(VkDevice owner, VkPipeline pipeline,
                                            const VkAllocationCallbacks *allocator)
{
    if (exchange_kernel(STOW_HANDLE(pipeline), 0)) {
        vk.DestroyPipeline(owner, pipeline, allocator);
        return;
    }
    stw_mutex_lock(&lock);
    const uint64_t *hash = stw_map_find(&recipes, STOW_HANDLE(pipeline));
    require(hash, "violation: a pipeline is destroyed that is not live");
    stw_map_remove(&handles, *hash);
    stw_map_remove(&recipes, STOW_HANDLE(pipeline));
    books.live--;
    stw_mutex_unlock(&lock);
    vk.DestroyPipeline(owner, pipeline, allocator);
}

/* The driver's data is followed by a byte for each entry, and one that counts them. */
static VKAPI_ATTR VkResult VKAPI_CALL get_cache_data(VkDevice owner, VkPipelineCache cache,
                                                     size_t *size, void *data)
{
    const uint64_t entries = enter_cache(cache);
    uint8_t tail[CACHE_ENTRIES + 1];
    size_t length = 0;
    for (uint32_t entry = 0; entry < CACHE_ENTRIES; entry++)
        if (entries >> entry & 1)
            tail[length++] = (uint8_t)entry;
    tail[length] = (uint8_t)length;
    length++;

    size_t own = 0;
    VkResult result = driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                     : vk.GetPipelineCacheData(owner, cache, &own, NULL);
    if (result == VK_SUCCESS && data)
        result = own + length > *size ? VK_INCOMPLETE
                                      : vk.GetPipelineCacheData(owner, cache, &own, data);
    if (result == VK_SUCCESS && data)
        memcpy((uint8_t *)data + own, tail, length);
    *size = result == VK_SUCCESS ? own + length : 0;
    leave_cache(cache, 0);
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_cache(VkDevice owner,
                                                   const VkPipelineCacheCreateInfo *info,
                                                   const VkAllocationCallbacks *allocator,
                                                   VkPipelineCache *cache)
{
    for (uint32_t waits = 0;
         stw_thread_identity() != opener && waits < LONGEST_LOAD && read_compiler_books().built < 3;
         waits++)
        stw_sleep_ns(BUILD_NS);
    VkPipelineCacheCreateInfo own = *info;
    const uint8_t *data = own.pInitialData;
    uint64_t entries = 0;
    for (size_t left = own.initialDataSize ? data[--own.initialDataSize] : 0; left; left--)
        entries |= UINT64_C(1) << data[--own.initialDataSize];
    const VkResult result = driver_fails() ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                                           : vk.CreatePipelineCache(owner, &own, allocator, cache);
    if (result != VK_SUCCESS)
        return result;
    stw_mutex_lock(&lock);
    *find_cache(VK_NULL_HANDLE) = (cache_shadow){*cache, entries, 0};
    books.loaded |= entries;
    stw_mutex_unlock(&lock);
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL merge_caches(VkDevice owner, VkPipelineCache into,
                                                   uint32_t count, const VkPipelineCache *from)
{
    if (driver_fails())
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    stw_mutex_lock(&lock);
    cache_shadow *cache = find_cache(into);
    require(!cache->users, "violation: a pipeline cache is merged into while in use");
    for (uint32_t at = 0; at < count; at++)
        cache->entries |= find_cache(from[at])->entries;
    stw_mutex_unlock(&lock);
    return vk.MergePipelineCaches(owner, into, count, from);
}

static VKAPI_ATTR void VKAPI_CALL destroy_cache(VkDevice owner, VkPipelineCache handle,
                                                const VkAllocationCallbacks *allocator)
{
    stw_mutex_lock(&lock);
    cache_shadow *cache = find_cache(handle);
    require(!cache->users, "violation: a pipeline cache is destroyed while in use");
    *cache = (cache_shadow){0};
    stw_mutex_unlock(&lock);
    vk.DestroyPipelineCache(owner, handle, allocator);
}

PFN_vkVoidFunction find_compiler_function(const char *name)
{
    static const wrapper wrappers[] = {
        {"vkCreateComputePipelines", (PFN_vkVoidFunction)build_compute},
        {"vkCreateGraphicsPipelines", (PFN_vkVoidFunction)build_graphics},
        {"vkDestroyPipeline", (PFN_vkVoidFunction)destroy_pipeline},
        {"vkGetPipelineCacheData", (PFN_vkVoidFunction)get_cache_data},
        {"vkCreatePipelineCache", (PFN_vkVoidFunction)create_cache},
        {"vkMergePipelineCaches", (PFN_vkVoidFunction)merge_caches},
        {"vkDestroyPipelineCache", (PFN_vkVoidFunction)destroy_cache}};
    return find_wrapper(wrappers, STW_COUNT_OF(wrappers), name);
}
