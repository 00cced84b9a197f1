#include "resource/bindless.h"

#include "resource/view.h"

#include <inttypes.h>
#include <stowage/residency.h>

enum {
    WRITES_PER_CALL = 64
};

typedef struct entry {
    /* No view while the index is free. */
    VkDescriptorImageInfo descriptor;
    uint32_t next_free;
    /* Not about this index: the log is a ring of as many changes as there are entries. */
    uint32_t logged;
} entry;

typedef struct table_set {
    VkDescriptorPool pool;
    VkDescriptorSet handle;
    /* The frame that has it, or last had it. */
    stow_point frame;
    /* The log is applied up to here. */
    uint64_t position;
} table_set;

typedef struct stw_bindless {
    VkDescriptorSetLayout layout;
    uint32_t capacity;
    entry *entries;
    /* Indices from here on have never been used. */
    uint32_t end;
    uint32_t first_free;
    uint64_t log_end;
    STW_ARRAY(table_set) sets;
} stw_bindless;

static uint32_t device_limit(const stw_device *device)
{
    const PFN_vkGetPhysicalDeviceProperties2 get_properties =
        (PFN_vkGetPhysicalDeviceProperties2)stw_instance_function(device,
                                                                  "vkGetPhysicalDeviceProperties2");
    VkPhysicalDeviceDescriptorIndexingProperties limits = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DESCRIPTOR_INDEXING_PROPERTIES};
    if (!get_properties)
        return 0;
    get_properties(device->physical,
                   &(VkPhysicalDeviceProperties2){
                       .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &limits});
    const uint64_t lowest =
        stw_min(stw_min(limits.maxPerStageDescriptorUpdateAfterBindSamplers,
                        limits.maxPerStageDescriptorUpdateAfterBindSampledImages),
                stw_min(limits.maxDescriptorSetUpdateAfterBindSamplers,
                        limits.maxDescriptorSetUpdateAfterBindSampledImages));
    /* The caller's other sets count against the same limits. */
    return (uint32_t)stw_or_default(lowest - lowest / 8, UINT32_MAX);
}

static stow_result create_layout(stow_context *context, stw_bindless *table)
{
    const VkDescriptorBindingFlags flags = VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT |
                                           VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT |
                                           VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT;
    const VkDescriptorSetLayoutBindingFlagsCreateInfo binding_flags = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO,
        .bindingCount = 1,
        .pBindingFlags = &flags};
    const VkDescriptorSetLayoutBinding binding = {.descriptorType =
                                                      VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                                  .descriptorCount = table->capacity,
                                                  .stageFlags = VK_SHADER_STAGE_ALL};
    const VkDescriptorSetLayoutCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .pNext = &binding_flags,
        .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_UPDATE_AFTER_BIND_POOL_BIT,
        .bindingCount = 1,
        .pBindings = &binding};
    return stw_check_gpu(context,
                         stw_vk(context)->CreateDescriptorSetLayout(context->device.handle, &info,
                                                                    context->device.allocator,
                                                                    &table->layout),
                         "vkCreateDescriptorSetLayout");
}

static void release_table(const stow_host *host, stw_bindless *table)
{
    stw_array_release(host, &table->sets);
    stw_release(host, table->entries, table->capacity * sizeof(entry));
    stw_release(host, table, sizeof *table);
}

static stow_result create_table(stow_context *context)
{
    const stw_device *device = &context->device;
    stow_result result = stw_require_functions(context);
    if (result != STOW_OK)
        return result;
    const stw_needs indexing = {.features = STOW_FEATURE_DESCRIPTOR_INDEXING};
    const char *lacking = stw_find_disabled(device->capabilities, &indexing);
    if (!lacking && !(device->features & STOW_FEATURE_DESCRIPTOR_INDEXING))
        lacking = "STOW_FEATURE_DESCRIPTOR_INDEXING";
    if (!lacking && device->api_version < VK_API_VERSION_1_1)
        lacking = "Vulkan 1.1 in api_version";
    if (lacking)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED, "the bindless table needs %s",
                        lacking);
    stw_bindless *table = stw_alloc(&context->host, sizeof *table);
    if (!table)
        return stw_fail_host_memory(&context->host, "the bindless table");
    table->capacity = (uint32_t)stw_min(stw_min(context->tuning.bindless_capacity, 1U << 24),
                                        device_limit(device));
    table->entries = stw_alloc(&context->host, table->capacity * sizeof(entry));
    table->end = 1;
    result = table->entries ? create_layout(context, table)
                            : stw_fail_host_memory(&context->host, "the bindless table");
    if (result == STOW_OK)
        context->resources->bindless = table;
    else
        release_table(&context->host, table);
    return result;
}

/* Locks the table, made if need be. On failure it is left unlocked. */
static stow_result lock_table(stow_context *context, stw_bindless **table)
{
    stw_resources *resources = context->resources;
    stw_mutex_lock(&resources->bindless_lock);
    const stow_result result = resources->bindless ? STOW_OK : create_table(context);
    *table = resources->bindless;
    if (result != STOW_OK)
        stw_mutex_unlock(&resources->bindless_lock);
    return result;
}

static stow_result unlock_with(stow_context *context, stow_result result)
{
    stw_mutex_unlock(&context->resources->bindless_lock);
    return result;
}

static VkWriteDescriptorSet write_for(const stw_bindless *table, const table_set *set,
                                      uint32_t index)
{
    return (VkWriteDescriptorSet){.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = set->handle,
                                  .dstArrayElement = index,
                                  .descriptorCount = 1,
                                  .descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
                                  .pImageInfo = &table->entries[index].descriptor};
}

/* A set that has fallen a whole log behind is written from the entries instead. */
static void catch_up(stow_context *context, const stw_bindless *table, table_set *set)
{
    const bool from_log = table->log_end - set->position < table->end;
    const uint64_t count = from_log ? table->log_end - set->position : table->end;
    VkWriteDescriptorSet writes[WRITES_PER_CALL];
    uint32_t pending = 0;
    for (uint64_t at = 0; at < count; at++) {
        const uint32_t index =
            from_log ? table->entries[(set->position + at) % table->capacity].logged : (uint32_t)at;
        if (table->entries[index].descriptor.imageView)
            writes[pending++] = write_for(table, set, index);
        if (pending == WRITES_PER_CALL || (pending && at + 1 == count)) {
            stw_vk(context)->UpdateDescriptorSets(context->device.handle, pending, writes, 0, NULL);
            pending = 0;
        }
    }
    set->position = table->log_end;
}

static void change_entry(stw_bindless *table, uint32_t index, const stw_image *image)
{
    image->base.head.backing->exposed = true;
    table->entries[index].descriptor = stw_image_descriptor(image);
    table->entries[table->log_end++ % table->capacity].logged = index;
}

stow_result stw_bindless_enter(stow_context *context, stw_image *image)
{
    if (stw_load(&image->bindless_index))
        return STOW_OK;
    if (!image->sampler || !stw_image_descriptor(image).imageView)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "only a texture or a sampled target can be in the bindless table");
    stw_bindless *table;
    const stow_result result = lock_table(context, &table);
    if (result != STOW_OK)
        return result;
    if (!table->first_free && table->end >= table->capacity)
        return unlock_with(
            context, stw_fail(&context->host, STOW_ERROR_OVER_LIMIT,
                              "the bindless table's %u entries are taken; see bindless_capacity",
                              table->capacity));
    const uint32_t index = table->first_free ? table->first_free : table->end++;
    table->first_free = table->first_free ? table->entries[table->first_free].next_free : 0;
    change_entry(table, index, image);

    for (size_t at = 0; at < table->sets.count; at++) {
        table_set *set = &table->sets.items[at];
        if (!stw_frame_is_open(context, set->frame))
            continue;
        const VkWriteDescriptorSet write = write_for(table, set, index);
        stw_vk(context)->UpdateDescriptorSets(context->device.handle, 1, &write, 0, NULL);
        set->position += set->position + 1 == table->log_end;
    }
    /* Last, since another thread may draw with the index as soon as it can read it. */
    stw_store(&image->bindless_index, index);
    return unlock_with(context, STOW_OK);
}

void stw_bindless_update(stow_context *context, const stw_image *image)
{
    const uint32_t index = stw_load(&image->bindless_index);
    if (!index)
        return;
    stw_mutex_lock(&context->resources->bindless_lock);
    change_entry(context->resources->bindless, index, image);
    stw_mutex_unlock(&context->resources->bindless_lock);
}

void stw_bindless_leave(stow_context *context, uint32_t index)
{
    if (!index)
        return;
    stw_mutex_lock(&context->resources->bindless_lock);
    stw_bindless *table = context->resources->bindless;
    table->entries[index].descriptor = (VkDescriptorImageInfo){0};
    table->entries[index].next_free = table->first_free;
    table->first_free = index;
    stw_mutex_unlock(&context->resources->bindless_lock);
}

static stow_result add_set(stow_context *context, stw_bindless *table)
{
    const stw_functions *vk = stw_vk(context);
    const stw_device *device = &context->device;
    if (!stw_array_reserve(&context->host, &table->sets, 1))
        return stw_fail_host_memory(&context->host, "the bindless table");
    const VkDescriptorPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .flags = VK_DESCRIPTOR_POOL_CREATE_UPDATE_AFTER_BIND_BIT,
        .maxSets = 1,
        .poolSizeCount = 1,
        .pPoolSizes =
            &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, table->capacity}};
    table_set set = {0};
    VkResult result = vk->CreateDescriptorPool(device->handle, &pool, device->allocator, &set.pool);
    if (result != VK_SUCCESS)
        return stw_check_gpu(context, result, "vkCreateDescriptorPool");
    const VkDescriptorSetAllocateInfo info = {.sType =
                                                  VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                              .descriptorPool = set.pool,
                                              .descriptorSetCount = 1,
                                              .pSetLayouts = &table->layout};
    result = vk->AllocateDescriptorSets(device->handle, &info, &set.handle);
    if (result == VK_SUCCESS)
        table->sets.items[table->sets.count++] = set;
    else
        vk->DestroyDescriptorPool(device->handle, set.pool, device->allocator);
    return stw_check_gpu(context, result, "vkAllocateDescriptorSets");
}

/* The frame's own set, or else the idle one that is least behind, or NULL. */
static table_set *find_set(const stow_context *context, const stw_bindless *table, stow_point frame)
{
    table_set *best = NULL;
    for (size_t at = 0; at < table->sets.count; at++) {
        table_set *set = &table->sets.items[at];
        if (set->frame.value == frame.value)
            return set;
        if (set->frame.value <= stw_completed(context, STW_TIMELINE_FRAMES) &&
            (!best || set->position > best->position))
            best = set;
    }
    return best;
}

stow_result stow_bindless_get_set(stow_context *context, stow_frame frame, VkDescriptorSet *set)
{
    *set = VK_NULL_HANDLE;
    if (!stw_frame_is_open(context, frame.done))
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "frame %" PRIu64 " is not open",
                        frame.done.value);
    stw_bindless *table;
    stow_result result = lock_table(context, &table);
    if (result != STOW_OK)
        return result;
    if (!find_set(context, table, frame.done))
        result = add_set(context, table);
    table_set *found = find_set(context, table, frame.done);
    if (found && found->frame.value != frame.done.value) {
        found->frame = frame.done;
        catch_up(context, table, found);
    }
    *set = found ? found->handle : VK_NULL_HANDLE;
    return unlock_with(context, result);
}

stow_result stow_bindless_get_layout(stow_context *context, VkDescriptorSetLayout *layout)
{
    stw_bindless *table;
    const stow_result result = lock_table(context, &table);
    *layout = result == STOW_OK ? table->layout : VK_NULL_HANDLE;
    return result == STOW_OK ? unlock_with(context, result) : result;
}

static STW_NOINLINE stow_result enter_by_id(stow_context *context, stow_image image,
                                            uint32_t *index)
{
    *index = 0;
    stw_image *found = (stw_image *)stw_lock_image(context, image);
    if (!found)
        return STOW_ERROR_STALE_ID;
    const stow_result result = stw_bindless_enter(context, found);
    *index = stw_load(&found->bindless_index);
    stw_resource_unlock(&found->base);
    return result;
}

stow_result stow_bindless_get_index(stow_context *context, stow_image image, uint32_t *index)
{
    const stw_image *found =
        (const stw_image *)stw_slots_peek(&context->resources->images, image.id);
    *index = found ? stw_load(&found->bindless_index) : 0;
    if (*index && stw_slot_has_id(&found->base.head.slot, image.id))
        return STOW_OK;
    return enter_by_id(context, image, index);
}

void stw_bindless_destroy(stow_context *context)
{
    stw_bindless *table = context->resources->bindless;
    if (!table)
        return;
    const stw_device *device = &context->device;
    for (size_t at = 0; at < table->sets.count; at++)
        stw_vk(context)->DestroyDescriptorPool(device->handle, table->sets.items[at].pool,
                                               device->allocator);
    stw_vk(context)->DestroyDescriptorSetLayout(device->handle, table->layout, device->allocator);
    release_table(&context->host, table);
}
