/* The buffers of structures, scratch and instances, and their deferred destruction. */
#include "accel/state.h"

enum {
    /* Vulkan's rule for a structure's offset, which is also enough for instances. */
    STORAGE_ALIGNMENT = 256,
    /* A block for originals is at least this part of those that exceed the batch. */
    BURST_GROWTH_DIVISOR = 4
};

static bool are_jobs_complete(stow_context *context, stw_deferred *entry, bool regardless)
{
    const stw_accel_storage *storage = STW_OWNER_OF(entry, stw_accel_storage, deferred);
    return regardless || storage->ticket <= stw_completed(context, STW_TIMELINE_TRANSFERS);
}

static void destroy_storage(stow_context *context, stw_deferred *entry)
{
    stw_accel_storage *storage = STW_OWNER_OF(entry, stw_accel_storage, deferred);
    const stw_device *device = &context->device;
    if (storage->handle)
        stw_vk(context)->DestroyAccelerationStructureKHR(device->handle, storage->handle,
                                                         device->allocator);
    if (storage->buffer)
        stw_vk(context)->DestroyBuffer(device->handle, storage->buffer, device->allocator);
    stw_storage_count_in(storage, NULL);
    stw_release(&context->host, storage, sizeof *storage);
}

static const stw_deferred_kind storage_kind = {are_jobs_complete, destroy_storage, NULL};

static VkBufferUsageFlags usage_for(stw_storage_use use)
{
    if (use == STW_STORAGE_INSTANCES)
        return STOW_ACCEL_INPUT_USAGE;
    if (use == STW_STORAGE_SCRATCH)
        return VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    return VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR |
           VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
}

/* Storage with no buffer yet, or NULL when out of host memory. */
static stw_accel_storage *new_storage(stow_context *context, VkDeviceSize size)
{
    stw_accel_storage *storage = stw_alloc(&context->host, sizeof *storage);
    if (storage)
        *storage = (stw_accel_storage){.deferred.kind = &storage_kind, .size = size};
    return storage;
}

/* Gives storage whose buffer is bound its address, and its structure if it is for one. */
static VkResult furnish_storage(stow_context *context, stw_accel_storage *storage,
                                stw_storage_use use, const char *name)
{
    const stw_device *device = &context->device;
    const stw_functions *vk = stw_vk(context);
    stw_name_object(device, VK_OBJECT_TYPE_BUFFER, STW_HANDLE_BITS(storage->buffer), name);
    if (use == STW_STORAGE_SCRATCH || use == STW_STORAGE_INSTANCES) {
        const VkBufferDeviceAddressInfo asked = {
            .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = storage->buffer};
        storage->address = vk->GetBufferDeviceAddress(device->handle, &asked);
        return VK_SUCCESS;
    }
    const VkAccelerationStructureCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_CREATE_INFO_KHR,
        .buffer = storage->buffer,
        .size = storage->size,
        .type = use == STW_STORAGE_TOP_LEVEL ? VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR
                                             : VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR};
    VkAccelerationStructureDeviceAddressInfoKHR asked = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_DEVICE_ADDRESS_INFO_KHR};
    const VkResult result = vk->CreateAccelerationStructureKHR(
        device->handle, &info, device->allocator, &asked.accelerationStructure);
    if (result != VK_SUCCESS)
        return result;
    storage->handle = asked.accelerationStructure;
    storage->address = vk->GetAccelerationStructureDeviceAddressKHR(device->handle, &asked);
    stw_name_object(device, VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR,
                    STW_HANDLE_BITS(storage->handle), name);
    return VK_SUCCESS;
}

static stow_result fill_storage(stow_context *context, stw_accel_storage *storage,
                                stw_storage_use use, const stow_allocation_desc *asked,
                                stw_intent intent)
{
    stow_allocation_desc memory = *asked;
    stw_purpose purpose = {.intent = intent,
                           .library_moves = memory.flags & STOW_ALLOCATION_MOVABLE,
                           .alignment = STORAGE_ALIGNMENT};
    if (use == STW_STORAGE_ORIGINAL) {
        /* Originals come and go together. Among lasting things they would leave holes, and a burst
         * of urgent ones need not grow by the small steps that keep lasting things tight. */
        const VkDeviceSize burst =
            stw_excess(stw_load(&context->accels->batch_bytes), context->tuning.accel_batch_size);
        memory.group = (uintptr_t)context->accels;
        purpose.least_growth = burst / BURST_GROWTH_DIVISOR;
    }
    stow_allocation_info place;
    stow_result result =
        stw_check_gpu(context,
                      stw_create_shared_buffer(&context->device, storage->size, usage_for(use),
                                               NULL, &storage->buffer),
                      "vkCreateBuffer");
    if (result == STOW_OK)
        result = stw_allocate_for_buffer(context, storage->buffer, &memory, purpose, &place);
    if (result != STOW_OK)
        return result;
    storage->deferred.allocation = place.allocation;
    storage->mapped = place.mapped;
    return stw_check_gpu(context, furnish_storage(context, storage, use, memory.name),
                         "vkCreateAccelerationStructureKHR");
}

stow_result stw_storage_create(stow_context *context, stw_storage_use use, VkDeviceSize size,
                               const stow_allocation_desc *memory, stw_intent intent,
                               stw_accel_storage **storage)
{
    *storage = new_storage(context, size);
    if (!*storage)
        return stw_fail_host_memory(&context->host, "an acceleration structure");
    stw_unlock_accels(context);
    const stow_result result = fill_storage(context, *storage, use, memory, intent);
    if (result != STOW_OK) {
        stw_destroy_now(context, &(*storage)->deferred);
        *storage = NULL;
    }
    stw_lock_accels(context);
    return result;
}

static bool bind_at(stow_context *context, VkBuffer buffer, const stow_allocation_info *place)
{
    const VkDevice device = context->device.handle;
    VkMemoryRequirements needed;
    stw_vk(context)->GetBufferMemoryRequirements(device, buffer, &needed);
    return stw_suits_place(&needed, place) &&
           stw_vk(context)->BindBufferMemory(device, buffer, place->memory, place->offset) ==
               VK_SUCCESS;
}

stw_accel_storage *stw_storage_create_at(stow_context *context, const stw_accel *accel,
                                         const stow_allocation_info *place)
{
    const stw_storage_use use = STW_STORAGE_BOTTOM_LEVEL;
    stw_accel_storage *storage = new_storage(context, accel->storage->size);
    if (!storage)
        return NULL;
    if (stw_create_shared_buffer(&context->device, storage->size, usage_for(use), NULL,
                                 &storage->buffer) == VK_SUCCESS &&
        bind_at(context, storage->buffer, place) &&
        furnish_storage(context, storage, use, accel->memory.name) == VK_SUCCESS)
        return storage;
    destroy_storage(context, &storage->deferred);
    return NULL;
}

void stw_storage_count_in(stw_accel_storage *storage, stw_atomic_u64 *tally)
{
    if (tally)
        stw_fetch_add(tally, storage->size);
    if (storage->tally)
        stw_fetch_sub(storage->tally, storage->size);
    storage->tally = tally;
}

void stw_storage_retire(stow_context *context, stw_accel_storage *storage, bool is_visible)
{
    if (!storage)
        return;
    if (is_visible)
        storage->deferred.frame = stw_current_frame(context);
    stw_defer(context, &storage->deferred);
}

void stw_storage_let_go(stow_context *context, stw_accel_storage *instances)
{
    if (instances && --instances->users == 0)
        stw_storage_retire(context, instances, false);
}
