#include "fake_driver.h"

#include "base/clock.h"
#include "base/hash.h"

#include <string.h>
#ifndef _WIN32
#include <sys/resource.h>
#endif

#define FAKE(handle) ((fake_driver *)(handle))
/* Hashes the fields of `*info` from `first` to `last`, between which is no padding. */
#define MIX_FIELDS(digest, info, first, last)                                                      \
    mix(digest, &(info)->first,                                                                    \
        (size_t)((const char *)(&(info)->last + 1) - (const char *)&(info)->first))
#define MIX_ARRAY(digest, items, count) mix(digest, items, (count) * sizeof *(items))

static const VkAllocationCallbacks callbacks = {.pUserData = (void *)&callbacks};

static void mix(uint64_t *digest, const void *bytes, size_t size)
{
    const uint64_t pair[] = {*digest, size ? stw_hash(bytes, size) : 0};
    *digest = stw_hash(pair, sizeof pair);
}

static void pass_gate(fake_gate *gate)
{
    stw_fetch_add(&gate->waiting, 1);
    while (stw_load(&gate->closed))
        stw_sleep_ns(STW_NS_PER_MS / 10);
    stw_fetch_sub(&gate->waiting, 1);
}

void fake_gate_await(fake_gate *gate, uint32_t waiting)
{
    while (stw_load(&gate->waiting) < waiting)
        stw_sleep_ns(STW_NS_PER_MS / 10);
}

static void require(fake_driver *fake, bool condition, const char *violation)
{
    if (!condition && !fake->violation)
        fake->violation = violation;
}

/* Takes the lock, unless this is the call that fails. */
static bool enter(fake_driver *fake)
{
    stw_mutex_lock(&fake->lock);
    if (++fake->calls != fake->failing_call)
        return true;
    stw_mutex_unlock(&fake->lock);
    return false;
}

static VkResult leave(fake_driver *fake, VkResult result)
{
    stw_mutex_unlock(&fake->lock);
    return result;
}

static fake_object *find(fake_driver *fake, uint64_t handle, VkObjectType type)
{
    fake_object *object = &fake->objects[handle % FAKE_MOST_OBJECTS];
    require(fake, object->type == type, "a handle is dead or of the wrong type");
    require(fake, !object->merging, "a cache was used during its merge");
    return object;
}

static void check_allocator(fake_driver *fake, const VkAllocationCallbacks *allocator)
{
    require(fake, allocator && allocator->pUserData == &callbacks, "the allocator was not passed");
}

static uint64_t add(fake_driver *fake, VkObjectType type, uint64_t digest,
                    const VkAllocationCallbacks *allocator)
{
    check_allocator(fake, allocator);
    uint64_t handle = 1;
    while (fake->objects[handle].type)
        handle++;
    fake->objects[handle] = (fake_object){.type = type, .digest = digest};
    fake->live_objects++;
    return handle;
}

#define DEFINE_DESTROY(name, Type, TYPE)                                                           \
    static VKAPI_ATTR void VKAPI_CALL name(VkDevice device, Type handle,                           \
                                           const VkAllocationCallbacks *allocator)                 \
    {                                                                                              \
        stw_mutex_lock(&FAKE(device)->lock);                                                       \
        check_allocator(FAKE(device), allocator);                                                  \
        fake_object *object = find(FAKE(device), (uint64_t)handle, VK_OBJECT_TYPE_##TYPE);         \
        require(FAKE(device), !object->users, "a cache was destroyed while in use");               \
        object->type = VK_OBJECT_TYPE_UNKNOWN;                                                     \
        FAKE(device)->live_objects--;                                                              \
        stw_mutex_unlock(&FAKE(device)->lock);                                                     \
    }
DEFINE_DESTROY(DestroyPipelineCache, VkPipelineCache, PIPELINE_CACHE)
DEFINE_DESTROY(DestroyShaderModule, VkShaderModule, SHADER_MODULE)
DEFINE_DESTROY(DestroyDescriptorSetLayout, VkDescriptorSetLayout, DESCRIPTOR_SET_LAYOUT)
DEFINE_DESTROY(DestroyPipelineLayout, VkPipelineLayout, PIPELINE_LAYOUT)
DEFINE_DESTROY(DestroyPipeline, VkPipeline, PIPELINE)

static void write_header(const fake_driver *fake, uint8_t *bytes)
{
    const uint32_t words[] = {FAKE_HEADER_SIZE, VK_PIPELINE_CACHE_HEADER_VERSION_ONE,
                              fake->properties.vendorID, fake->properties.deviceID};
    memcpy(bytes, words, sizeof words);
    memcpy(bytes + sizeof words, fake->properties.pipelineCacheUUID, VK_UUID_SIZE);
}

/* An entry is its number, repeated. */
static void read_entries(fake_driver *fake, const uint8_t *bytes, size_t size, bool *entries)
{
    uint8_t header[FAKE_HEADER_SIZE];
    write_header(fake, header);
    bool intact = (uintptr_t)bytes % 16 == 0 && size >= sizeof header &&
                  memcmp(bytes, header, sizeof header) == 0 &&
                  (size - sizeof header) % FAKE_ENTRY_SIZE == 0;
    for (size_t at = sizeof header; intact && at < size; at += FAKE_ENTRY_SIZE) {
        intact = memcmp(bytes + at, bytes + at + 1, FAKE_ENTRY_SIZE - 1) == 0;
        entries[bytes[at]] = !fake->ignores_data;
    }
    require(fake, intact, "the driver was given bad data");
}

static VKAPI_ATTR VkResult VKAPI_CALL CreatePipelineCache(VkDevice device,
                                                          const VkPipelineCacheCreateInfo *info,
                                                          const VkAllocationCallbacks *allocator,
                                                          VkPipelineCache *cache)
{
    fake_driver *fake = FAKE(device);
    if (info->pInitialData)
        pass_gate(&fake->load_gate);
    if (!enter(fake))
        return fake->failure;
    if (info->pInitialData) {
        fake->loads++;
        fake->loading_thread = stw_thread_identity();
#ifndef _WIN32
        fake->loading_niceness = getpriority(PRIO_PROCESS, 0);
#endif
        if (fake->load_result != VK_SUCCESS)
            return leave(fake, fake->load_result);
    }
    const uint64_t handle = add(fake, VK_OBJECT_TYPE_PIPELINE_CACHE, 0, allocator);
    if (info->pInitialData)
        read_entries(fake, info->pInitialData, info->initialDataSize,
                     fake->objects[handle].entries);
    *cache = (VkPipelineCache)handle;
    return leave(fake, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL GetPipelineCacheData(VkDevice device, VkPipelineCache handle,
                                                           size_t *size, void *data)
{
    fake_driver *fake = FAKE(device);
    if (!enter(fake))
        return fake->failure;
    fake_object *cache = find(fake, (uint64_t)handle, VK_OBJECT_TYPE_PIPELINE_CACHE);
    if (data && fake->growths)
        cache->entries[FAKE_MOST_ENTRIES - fake->growths--] = true;
    size_t end = FAKE_HEADER_SIZE;
    for (uint32_t i = 0; i < FAKE_MOST_ENTRIES; i++) {
        const uint8_t number = (uint8_t)(i ^ fake->order);
        if (!cache->entries[number])
            continue;
        if (data && end + FAKE_ENTRY_SIZE > *size) {
            *size = 0;
            return leave(fake, VK_INCOMPLETE);
        }
        if (data)
            memset((uint8_t *)data + end, number, FAKE_ENTRY_SIZE);
        end += FAKE_ENTRY_SIZE;
    }
    if (data) {
        write_header(fake, data);
        ((uint8_t *)data)[8] ^= fake->writes_wrong_header;
    } else {
        /* Like lavapipe, it does not say how much of a larger buffer it used. */
        *size = end;
    }
    return leave(fake, VK_SUCCESS);
}

/* Stricter than Vulkan, which lets a source be in use. */
static VKAPI_ATTR VkResult VKAPI_CALL MergePipelineCaches(VkDevice device, VkPipelineCache handle,
                                                          uint32_t count,
                                                          const VkPipelineCache *sources)
{
    fake_driver *fake = FAKE(device);
    if (!enter(fake))
        return fake->failure;
    fake_object *into = find(fake, (uint64_t)handle, VK_OBJECT_TYPE_PIPELINE_CACHE);
    fake_object *from = find(fake, (uint64_t)sources[0], VK_OBJECT_TYPE_PIPELINE_CACHE);
    require(fake, count == 1 && !into->users && !from->users, "a cache in use was merged");
    into->merging = from->merging = true;
    stw_mutex_unlock(&fake->lock);
    stw_sleep_ns(STW_NS_PER_MS);
    stw_mutex_lock(&fake->lock);
    into->merging = from->merging = false;
    for (size_t i = 0; i < FAKE_MOST_ENTRIES; i++)
        into->entries[i] |= from->entries[i];
    fake->merges++;
    return leave(fake, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL CreateShaderModule(VkDevice device,
                                                         const VkShaderModuleCreateInfo *info,
                                                         const VkAllocationCallbacks *allocator,
                                                         VkShaderModule *module)
{
    fake_driver *fake = FAKE(device);
    if (!enter(fake))
        return fake->failure;
    require(fake, (uintptr_t)info->pCode % 4 == 0, "SPIR-V is misaligned");
    *module = (VkShaderModule)add(fake, VK_OBJECT_TYPE_SHADER_MODULE,
                                  stw_hash(info->pCode, info->codeSize), allocator);
    return leave(fake, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL
CreateDescriptorSetLayout(VkDevice device, const VkDescriptorSetLayoutCreateInfo *info,
                          const VkAllocationCallbacks *allocator, VkDescriptorSetLayout *layout)
{
    fake_driver *fake = FAKE(device);
    if (!enter(fake))
        return fake->failure;
    uint64_t digest = info->flags;
    for (uint32_t i = 0; i < info->bindingCount; i++)
        MIX_FIELDS(&digest, &info->pBindings[i], binding, stageFlags);
    const VkDescriptorSetLayoutBindingFlagsCreateInfo *flags = info->pNext;
    for (uint32_t i = 0; flags && i < flags->bindingCount; i++)
        require(fake,
                !(flags->pBindingFlags[i] & VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT) ||
                    (info->flags & VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT),
                "an update-after-bind binding is in an ordinary layout");
    if (flags)
        MIX_ARRAY(&digest, flags->pBindingFlags, flags->bindingCount);
    *layout =
        (VkDescriptorSetLayout)add(fake, VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT, digest, allocator);
    return leave(fake, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL CreatePipelineLayout(VkDevice device,
                                                           const VkPipelineLayoutCreateInfo *info,
                                                           const VkAllocationCallbacks *allocator,
                                                           VkPipelineLayout *layout)
{
    fake_driver *fake = FAKE(device);
    if (!enter(fake))
        return fake->failure;
    uint64_t digest = 0;
    for (uint32_t i = 0; i < info->setLayoutCount; i++)
        require(fake, info->pSetLayouts[i] != VK_NULL_HANDLE, "a set layout is null");
    MIX_ARRAY(&digest, info->pSetLayouts, info->setLayoutCount);
    MIX_ARRAY(&digest, info->pPushConstantRanges, info->pushConstantRangeCount);
    *layout = (VkPipelineLayout)add(fake, VK_OBJECT_TYPE_PIPELINE_LAYOUT, digest, allocator);
    return leave(fake, VK_SUCCESS);
}

/* Returns the low byte of the stage's first constant. */
static uint8_t mix_stage(uint64_t *digest, const VkPipelineShaderStageCreateInfo *stage)
{
    MIX_FIELDS(digest, stage, flags, stage);
    mix(digest, &stage->module, sizeof stage->module);
    mix(digest, stage->pName, strlen(stage->pName));
    const VkSpecializationInfo *constants = stage->pSpecializationInfo;
    if (!constants)
        return 0;
    const uint8_t *values = constants->pData;
    for (uint32_t i = 0; i < constants->mapEntryCount; i++) {
        const VkSpecializationMapEntry *entry = &constants->pMapEntries[i];
        mix(digest, &entry->constantID, sizeof entry->constantID);
        mix(digest, values + entry->offset, entry->size);
    }
    return values[constants->pMapEntries[0].offset];
}

static const void *find_in_chain(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *link = chain;
    while (link && link->sType != type)
        link = link->pNext;
    return link;
}

static VkResult compile(fake_driver *fake, VkPipelineCache handle, const void *chain,
                        uint8_t number, uint64_t digest, const VkAllocationCallbacks *allocator,
                        VkPipeline *pipeline)
{
    *pipeline = VK_NULL_HANDLE;
    stw_mutex_lock(&fake->lock);
    fake_object *cache = find(fake, (uint64_t)handle, VK_OBJECT_TYPE_PIPELINE_CACHE);
    const bool hit = cache->entries[number];
    cache->users++;
    stw_mutex_unlock(&fake->lock);
    if (!hit)
        pass_gate(&fake->compile_gate);
    stw_mutex_lock(&fake->lock);
    cache->users--;
    if (++fake->calls == fake->failing_call)
        return leave(fake, fake->failure);

    cache->entries[number] = true;
    ++*(hit ? &fake->cache_hits : &fake->compiles);
    const VkPipelineCreationFeedbackCreateInfo *feedback =
        find_in_chain(chain, VK_STRUCTURE_TYPE_PIPELINE_CREATION_FEEDBACK_CREATE_INFO);
    if (feedback)
        feedback->pPipelineCreationFeedback->flags =
            VK_PIPELINE_CREATION_FEEDBACK_VALID_BIT |
            (hit ? VK_PIPELINE_CREATION_FEEDBACK_APPLICATION_PIPELINE_CACHE_HIT_BIT : 0);
    *pipeline = (VkPipeline)add(fake, VK_OBJECT_TYPE_PIPELINE, digest, allocator);
    return leave(fake, VK_SUCCESS);
}

static VKAPI_ATTR VkResult VKAPI_CALL CreateComputePipelines(
    VkDevice device, VkPipelineCache cache, uint32_t count, const VkComputePipelineCreateInfo *info,
    const VkAllocationCallbacks *allocator, VkPipeline *pipeline)
{
    (void)count;
    uint64_t digest = info->flags;
    mix(&digest, &info->layout, sizeof info->layout);
    const uint8_t number = mix_stage(&digest, &info->stage);
    return compile(FAKE(device), cache, info->pNext, number, digest, allocator, pipeline);
}

static VKAPI_ATTR VkResult VKAPI_CALL
CreateGraphicsPipelines(VkDevice device, VkPipelineCache cache, uint32_t count,
                        const VkGraphicsPipelineCreateInfo *info,
                        const VkAllocationCallbacks *allocator, VkPipeline *pipeline)
{
    (void)count;
    uint64_t digest = info->flags;
    for (uint32_t i = 0; i < info->stageCount; i++)
        mix_stage(&digest, &info->pStages[i]);
    const VkPipelineVertexInputStateCreateInfo *input = info->pVertexInputState;
    MIX_ARRAY(&digest, input->pVertexBindingDescriptions, input->vertexBindingDescriptionCount);
    MIX_ARRAY(&digest, input->pVertexAttributeDescriptions, input->vertexAttributeDescriptionCount);
    MIX_FIELDS(&digest, info->pInputAssemblyState, topology, primitiveRestartEnable);
    if (info->pTessellationState)
        MIX_FIELDS(&digest, info->pTessellationState, flags, patchControlPoints);
    MIX_FIELDS(&digest, info->pRasterizationState, depthClampEnable, lineWidth);
    MIX_FIELDS(&digest, info->pMultisampleState, flags, rasterizationSamples);
    MIX_FIELDS(&digest, info->pMultisampleState, alphaToCoverageEnable, alphaToOneEnable);
    MIX_FIELDS(&digest, info->pDepthStencilState, depthTestEnable, maxDepthBounds);
    MIX_ARRAY(&digest, info->pColorBlendState->pAttachments,
              info->pColorBlendState->attachmentCount);
    MIX_ARRAY(&digest, info->pDynamicState->pDynamicStates, info->pDynamicState->dynamicStateCount);
    MIX_FIELDS(&digest, info, layout, subpass);
    const VkPipelineRenderingCreateInfo *rendering =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_PIPELINE_RENDERING_CREATE_INFO);
    if (rendering) {
        MIX_FIELDS(&digest, rendering, viewMask, colorAttachmentCount);
        MIX_ARRAY(&digest, rendering->pColorAttachmentFormats, rendering->colorAttachmentCount);
        MIX_FIELDS(&digest, rendering, depthAttachmentFormat, stencilAttachmentFormat);
    }
    return compile(FAKE(device), cache, info->pNext, 0, digest, allocator, pipeline);
}

static VKAPI_ATTR void VKAPI_CALL GetPhysicalDeviceProperties(VkPhysicalDevice device,
                                                              VkPhysicalDeviceProperties *out)
{
    *out = FAKE(device)->properties;
}

static VKAPI_ATTR void VKAPI_CALL GetPhysicalDeviceProperties2(VkPhysicalDevice device,
                                                               VkPhysicalDeviceProperties2 *out)
{
    out->properties = FAKE(device)->properties;
    ((VkPhysicalDeviceDriverProperties *)out->pNext)->driverID = FAKE(device)->id;
}

static VKAPI_ATTR VkResult VKAPI_CALL EnumerateDeviceExtensionProperties(VkPhysicalDevice device,
                                                                         const char *layer,
                                                                         uint32_t *count,
                                                                         VkExtensionProperties *out)
{
    (void)layer;
    fake_driver *fake = FAKE(device);
    if (!enter(fake))
        return fake->failure;
    *count = fake->portability_subset ? 2 : 1;
    if (out)
        out[0] = (VkExtensionProperties){"VK_KHR_driver_properties", 1};
    if (out && fake->portability_subset)
        out[1] = (VkExtensionProperties){"VK_KHR_portability_subset", 1};
    return leave(fake, VK_SUCCESS);
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL GetDeviceProcAddr(VkDevice device, const char *name)
{
    if (FAKE(device)->missing_function && strcmp(name, FAKE(device)->missing_function) == 0)
        return NULL;
#define OFFER(function)                                                                            \
    if (strcmp(name, "vk" #function) == 0)                                                         \
    return (PFN_vkVoidFunction)(function)
    OFFER(GetDeviceProcAddr);
    OFFER(GetPhysicalDeviceProperties);
    OFFER(GetPhysicalDeviceProperties2);
    OFFER(EnumerateDeviceExtensionProperties);
    OFFER(CreatePipelineCache);
    OFFER(DestroyPipelineCache);
    OFFER(GetPipelineCacheData);
    OFFER(MergePipelineCaches);
    OFFER(CreateShaderModule);
    OFFER(DestroyShaderModule);
    OFFER(CreateDescriptorSetLayout);
    OFFER(DestroyDescriptorSetLayout);
    OFFER(CreatePipelineLayout);
    OFFER(DestroyPipelineLayout);
    OFFER(CreateGraphicsPipelines);
    OFFER(CreateComputePipelines);
    OFFER(DestroyPipeline);
    return NULL;
}

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL GetInstanceProcAddr(VkInstance instance,
                                                                    const char *name)
{
    return GetDeviceProcAddr((VkDevice)instance, name);
}

void fake_driver_init(fake_driver *fake)
{
    memset(fake, 0, sizeof *fake);
    fake->properties = (VkPhysicalDeviceProperties){.apiVersion = VK_API_VERSION_1_3,
                                                    .driverVersion = 0x01020003,
                                                    .vendorID = 0x1002,
                                                    .deviceID = 0x73BF,
                                                    .pipelineCacheUUID = "0123456789abcde",
                                                    .limits = {.maxPushConstantsSize = 128,
                                                               .maxBoundDescriptorSets = 4,
                                                               .maxColorAttachments = 4}};
    fake->id = VK_DRIVER_ID_MESA_RADV;
    fake->failure = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    stw_mutex_init(&fake->lock);
}

stow_pipelines_desc fake_driver_desc(fake_driver *fake)
{
    return (stow_pipelines_desc){.instance = (VkInstance)fake,
                                 .physical_device = (VkPhysicalDevice)fake,
                                 .device = (VkDevice)fake,
                                 .get_instance_proc_addr = GetInstanceProcAddr,
                                 .api_version = VK_API_VERSION_1_3,
                                 .dynamic_rendering = true,
                                 .vulkan_allocator = &callbacks};
}

uint64_t fake_digest(fake_driver *fake, uint64_t handle)
{
    return fake->objects[handle].digest;
}

void fake_compile(fake_driver *fake, VkPipelineCache cache, uint32_t number)
{
    VkPipeline pipeline;
    if (compile(fake, cache, NULL, (uint8_t)number, 0, &callbacks, &pipeline) == VK_SUCCESS)
        DestroyPipeline((VkDevice)fake, pipeline, &callbacks);
}
