/* Creating, describing and destroying buffers and slices. */
#include "resource/buffer.h"

#include "resource/addresses.h"
#include "resource/chains.h"
#include "resource/mobility.h"
#include "vulkan/chain.h"
#include "vulkan/names.h"
#include "vulkan/usage.h"

#include <inttypes.h>

static stow_result keep_flags_and_chain(stow_context *context, const stow_buffer_desc *desc,
                                        stw_buffer_recipe *recipe)
{
    const stow_result invalid = STOW_ERROR_INVALID_ARGUMENT;
    if (desc->flags & (VK_BUFFER_CREATE_SPARSE_BINDING_BIT | VK_BUFFER_CREATE_SPARSE_RESIDENCY_BIT |
                       VK_BUFFER_CREATE_SPARSE_ALIASED_BIT | VK_BUFFER_CREATE_PROTECTED_BIT))
        return stw_fail(&context->host, invalid,
                        "a buffer's flags make it sparse or protected, which is for buffers of the "
                        "caller's own");
    if (desc->flags & VK_BUFFER_CREATE_DEVICE_ADDRESS_CAPTURE_REPLAY_BIT &&
        !stw_find_in_chain(desc->memory.memory_next, VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO))
        return stw_fail(&context->host, invalid,
                        "a buffer with the flag DEVICE_ADDRESS_CAPTURE_REPLAY needs the same in a "
                        "VkMemoryAllocateFlagsInfo in memory_next");
    recipe->flags = desc->flags;
    recipe->next = desc->next;
    return stw_keep_chain(context, STW_EXTENDS_BUFFER, &recipe->next, &recipe->kept_next);
}

static stow_result resolve(stow_context *context, const stow_buffer_desc *desc,
                           stw_buffer_recipe *recipe)
{
    /* Field by field, since clearing the whole recipe first would show in a slice's time. */
    recipe->size = desc->size;
    recipe->memory = desc->memory;
    recipe->flags = 0;
    recipe->next = NULL;
    recipe->kept_next = NULL;
    const stow_result result =
        desc->flags || desc->next ? keep_flags_and_chain(context, desc, recipe) : STOW_OK;
    if (result != STOW_OK)
        return result;
    VkFlags64 asked = desc->usage | desc->usage2;
    if (desc->bindless)
        asked |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    asked = stw_or_default(asked, stw_plain_usage(&context->device));
    recipe->usage = asked | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    stow_allocation_desc *memory = &recipe->memory;
    memory->user_data = NULL;
    if (stw_is_unplaced(memory))
        memory->domain = STOW_DOMAIN_GEOMETRY;
    if (recipe->next != recipe->kept_next)
        memory->flags |= STOW_ALLOCATION_PINNED;
    stw_decide_mobility(context, memory, desc->bindless, stw_usage_writes(asked), &recipe->purpose);
    recipe->purpose.alignment = desc->alignment;
    /* A driver's requirements for a whole buffer need not cover what its address is used for. */
    if (asked & ~stw_plain_usage(&context->device))
        recipe->purpose.alignment =
            stw_max(desc->alignment, stw_usage_alignment(&context->device, asked));
    if (context->resources->unified && memory->domain == STOW_DOMAIN_GEOMETRY)
        memory->preferred_flags |=
            VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    return STOW_OK;
}

static stow_result allocate_slice(stow_context *context, const stw_buffer_recipe *recipe,
                                  stow_allocation_info *place)
{
    const VkDeviceSize alignment =
        stw_max(recipe->purpose.alignment, stw_usage_alignment(&context->device, recipe->usage));
    return stw_allocate_slice(context, recipe->size, alignment, &recipe->memory, &recipe->purpose,
                              place);
}

/* Asks the driver whether it can share the buffer as each of these handle types. */
static stow_result check_shareable(stow_context *context, const stw_buffer_recipe *recipe,
                                   VkExternalMemoryHandleTypeFlags types)
{
    const stw_device *device = &context->device;
    const stow_result result =
        stw_check_export_types(device, &context->host, recipe->memory.export_handle_types);
    if (result != STOW_OK)
        return result;
    const PFN_vkGetPhysicalDeviceExternalBufferProperties ask =
        (PFN_vkGetPhysicalDeviceExternalBufferProperties)stw_instance_function_of_1_1(
            device, "vkGetPhysicalDeviceExternalBufferProperties");
    for (VkFlags left = types; ask && left; left &= left - 1) {
        const VkPhysicalDeviceExternalBufferInfo buffer = {
            .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO,
            .flags = recipe->flags,
            .usage = (VkBufferUsageFlags)(recipe->usage & ~STW_WIDE_USAGES),
            .handleType = (VkExternalMemoryHandleTypeFlagBits)(1U << stw_lowest_bit(left))};
        VkExternalBufferProperties answer = {.sType = VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
        ask(device->physical, &buffer, &answer);
        const VkExternalMemoryProperties *sharing = &answer.externalMemoryProperties;
        if (!sharing->externalMemoryFeatures || types & ~sharing->compatibleHandleTypes)
            return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                            "the device cannot share a buffer with usage %s as %s",
                            stw_buffer_usage_names(recipe->usage).text,
                            stw_handle_type_names(types).text);
    }
    return STOW_OK;
}

static stow_result create_handle(stow_context *context, const stw_buffer_recipe *recipe,
                                 stw_buffer_range *range)
{
    const stw_device *device = &context->device;
    if (!recipe->size)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT, "a buffer's size is zero");
    if (recipe->size > device->max_buffer_size)
        return stw_fail(
            &context->host, STOW_ERROR_OVER_LIMIT,
            "a buffer of %" PRIu64 " bytes is over the driver's %s of %" PRIu64, recipe->size,
            device->max_buffer_size < device->max_allocation_size ? "maxBufferSize"
                                                                  : "maxMemoryAllocationSize",
            device->max_buffer_size);
    const VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
        .pNext = recipe->next,
        .handleTypes = stw_external_handle_types(&recipe->memory)};
    const VkExternalMemoryBufferCreateInfo *given = stw_find_in_chain(recipe->next, external.sType);
    if (given && external.handleTypes & ~given->handleTypes)
        return stw_fail(
            &context->host, STOW_ERROR_INVALID_ARGUMENT,
            "a buffer's VkExternalMemoryBufferCreateInfo lacks a handle type that its memory has");
    stow_result result = stw_check_buffer_usage(device, &context->host, recipe->usage, "a buffer");
    if (result == STOW_OK && external.handleTypes)
        result = check_shareable(context, recipe, external.handleTypes);
    if (result != STOW_OK)
        return result;
    /* The copy kernel needs this, but a pool's memory type, an external handle or a chain may not
     * allow it.
     */
    VkFlags64 usage = recipe->usage;
    if (!recipe->memory.pool.id && !external.handleTypes && !recipe->next)
        usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
    if (usage & VK_BUFFER_USAGE_STORAGE_BUFFER_BIT)
        range->shader_reach = stw_align_down(recipe->size, 4);
    VkBuffer *handle = &range->handle;
    const VkResult created = stw_create_extended_buffer(
        device, recipe->size, usage, recipe->flags,
        external.handleTypes && !given ? &external : recipe->next, handle);
    if (created != VK_SUCCESS)
        return stw_check_gpu(context, created, "vkCreateBuffer");
    stw_name_object(device, VK_OBJECT_TYPE_BUFFER, STW_HANDLE_BITS(*handle), recipe->memory.name);
    return STOW_OK;
}

/* The range's handle is the caller's to destroy, even on failure. */
static stow_result allocate_buffer(stow_context *context, const stw_buffer_recipe *recipe,
                                   stw_buffer_range *range, stow_allocation_info *place)
{
    const stow_result result = create_handle(context, recipe, range);
    if (result != STOW_OK)
        return result;
    return stw_allocate_for_buffer(context, range->handle, &recipe->memory, recipe->purpose, place);
}

VkDeviceSize stw_address_alignment(const stow_buffer_desc *desc)
{
    const bool by_address =
        desc->bindless || (desc->usage | desc->usage2) & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    return by_address ? desc->alignment : 0;
}

stow_result stw_give_buffer_memory(stow_context *context, const stw_buffer_recipe *recipe,
                                   stw_buffer_backing *backing)
{
    stow_allocation_info place;
    const stow_result result = backing->owns_handle
                                   ? allocate_buffer(context, recipe, &backing->range, &place)
                                   : allocate_slice(context, recipe, &place);
    if (result != STOW_OK)
        return result;
    stw_buffer_backing_place(backing, &place, recipe->size);
    backing->base.shares_memory = stw_shares_memory(&recipe->memory);
    return STOW_OK;
}

/* Gives a new buffer's backing its memory and its first contents. */
static stow_result fill_backing(stow_context *context, const stow_buffer_desc *desc,
                                const stw_buffer_recipe *recipe, stw_buffer_backing *backing)
{
    stow_result result = stw_give_buffer_memory(context, recipe, backing);
    if (result != STOW_OK)
        return result;
    result = stw_check_address_alignment(context, backing, stw_address_alignment(desc));
    if (result != STOW_OK || !desc->data)
        return result;
    return stw_fill_buffer(context, backing,
                           &(stow_upload_desc){.data = desc->data, .flags = desc->upload_flags});
}

static stw_buffer_placement placement_of(const stw_buffer_recipe *recipe)
{
    const stow_allocation_desc *memory = &recipe->memory;
    return (stw_buffer_placement){.domain = memory->domain,
                                  .flags = memory->flags,
                                  .required_flags = memory->required_flags,
                                  .preferred_flags = memory->preferred_flags,
                                  .priority = memory->priority,
                                  .category = memory->category,
                                  .pool = memory->pool,
                                  .group = memory->group,
                                  .alignment = recipe->purpose.alignment};
}

static stow_result check_desc(stow_context *context, const stow_buffer_desc *desc)
{
    stow_result result = stw_require_live_device(context);
    if (result == STOW_OK)
        result = stw_check_allocation_flags(context, desc->memory.flags);
    if (result == STOW_OK)
        result = stw_check_upload_flags(context, desc->upload_flags);
    if (result == STOW_OK && desc->queues & ~(stow_queues)STOW_QUEUE_ALL)
        result = stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                          "a buffer's queues has bits outside STOW_QUEUE_ALL");
    if (result == STOW_OK && desc->memory.flags & STOW_ALLOCATION_NO_BIND)
        result = stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                          "STOW_ALLOCATION_NO_BIND is for buffers of the caller's own");
    if (result == STOW_OK && desc->alignment && !stw_is_power_of_two(desc->alignment))
        result = stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                          "a buffer's alignment is a power of two, not %" PRIu64, desc->alignment);
    return result;
}

/* Checks and resolves a description, and takes an empty backing for it. */
static STW_ALWAYS_INLINE stow_result begin_buffer(stow_context *context,
                                                  const stow_buffer_desc *desc,
                                                  stw_buffer_recipe *recipe,
                                                  stw_buffer_backing **backing)
{
    stow_result result = check_desc(context, desc);
    if (result == STOW_OK)
        result = resolve(context, desc, recipe);
    if (result != STOW_OK)
        return result;
    *backing = stw_buffer_backing_take(context);
    return *backing ? STOW_OK : stw_fail_host_memory(&context->host, "a buffer");
}

static stw_buffer *lock_buffer(stow_context *context, stow_buffer id)
{
    return (stw_buffer *)stw_lock_buffer(context, id);
}

/* Gives a new buffer its index and lets it move; or on failure ends it. */
static stow_result enter_new_buffer(stow_context *context, stow_buffer *id)
{
    stw_buffer *buffer = lock_buffer(context, *id);
    const stow_result result = stw_addresses_enter(context, buffer);
    if (result == STOW_OK) {
        stw_resource_let_move(context, &buffer->base);
        stw_resource_unlock(&buffer->base);
    } else {
        stw_resource_end(context, &context->resources->buffers, &buffer->base);
        *id = (stow_buffer){0};
    }
    return result;
}

/* Gives a backing an id, or on failure retires it. */
static STW_ALWAYS_INLINE stow_result publish_buffer(stow_context *context,
                                                    const stow_buffer_desc *desc,
                                                    const stw_buffer_recipe *recipe,
                                                    stw_buffer_backing *backing, stow_buffer *id)
{
    stw_buffer *buffer = (stw_buffer *)stw_slots_take(&context->resources->buffers, &context->host);
    if (!buffer) {
        stw_backing_retire(context, &backing->base);
        return stw_fail_host_memory(&context->host, "a buffer");
    }
    stw_resource_init(&buffer->base, &backing->base, recipe->purpose, desc->memory.user_data);
    buffer->usage = recipe->usage;
    buffer->flags = recipe->flags;
    buffer->next = recipe->kept_next;
    buffer->had_unknown_next = recipe->next != recipe->kept_next;
    buffer->placement = placement_of(recipe);
    buffer->placement.asked_alignment = desc->alignment;
    buffer->placement.address_alignment = stw_address_alignment(desc);
    buffer->last_move = (stow_ticket){{0}, 0};
    stw_store(&buffer->address, 0);
    stw_store(&buffer->pinned_address, 0);
    id->id = stw_slot_publish(&buffer->base.head.slot);
    return STOW_OK;
}

static stow_result create(stow_context *context, const stow_buffer_desc *desc, bool is_slice,
                          stow_buffer *id)
{
    *id = (stow_buffer){0};
    stw_buffer_recipe recipe;
    stw_buffer_backing *backing = NULL;
    stow_result result = begin_buffer(context, desc, &recipe, &backing);
    if (result != STOW_OK)
        return result;
    backing->owns_handle =
        !is_slice || recipe.flags || recipe.next || recipe.usage & ~context->device.slice_usage;
    backing->base.queues = (uint8_t)desc->queues;
    backing->simple_usage =
        stw_simple_usage(backing->owns_handle ? recipe.usage : context->device.slice_usage);
    result = fill_backing(context, desc, &recipe, backing);
    if (result != STOW_OK) {
        stw_backing_retire(context, &backing->base);
        return result;
    }
    const stow_allocation allocation = backing->base.deferred.allocation;
    result = publish_buffer(context, desc, &recipe, backing, id);
    if (result != STOW_OK)
        return result;
    if (desc->bindless)
        return enter_new_buffer(context, id);
    if (recipe.purpose.library_moves)
        stw_set_owner(context, allocation, id->id, false);
    return STOW_OK;
}

stow_result stw_create_unbound_buffer(stow_context *context, const stow_buffer_desc *desc,
                                      const stw_lease *lease, stow_allocation_desc *memory,
                                      stw_resource_info *resource, stow_buffer *id)
{
    stw_buffer_recipe recipe;
    stw_buffer_backing *backing = NULL;
    stow_result result = begin_buffer(context, desc, &recipe, &backing);
    if (result != STOW_OK)
        return result;
    backing->owns_handle = true;
    backing->base.lease = lease;
    backing->range.size = recipe.size;
    result = create_handle(context, &recipe, &backing->range);
    if (result != STOW_OK) {
        stw_backing_retire(context, &backing->base);
        return result;
    }
    *memory = recipe.memory;
    *resource = (stw_resource_info){
        .buffer = backing->range.handle, .tiling = STOW_TILING_LINEAR, .purpose = recipe.purpose};
    return publish_buffer(context, desc, &recipe, backing, id);
}

stow_result stow_buffer_create(stow_context *context, const stow_buffer_desc *desc,
                               stow_buffer *buffer)
{
    return create(context, desc, false, buffer);
}

stow_result stow_slice_create(stow_context *context, const stow_buffer_desc *desc,
                              stow_buffer *slice)
{
    return create(context, desc, true, slice);
}

stow_result stow_buffer_destroy(stow_context *context, stow_buffer buffer)
{
    if (!buffer.id)
        return STOW_OK;
    stw_buffer *found = lock_buffer(context, buffer);
    if (!found)
        return STOW_ERROR_STALE_ID;
    /* The thread's next buffer is likely to get this backing, and writes all of it. */
    stw_slot_prefetch(&found->base.head.backing->slot, sizeof(stw_buffer_backing));
    if (STW_UNLIKELY(found->base.in_arena)) {
        stw_resource_unlock(&found->base);
        return stw_fail_for_arena(context, "destroyed without the arena");
    }
    if (stw_refuses_as_transient(context, &found->base.head, "destroyed"))
        return STOW_ERROR_INVALID_ARGUMENT;
    stw_addresses_leave(context, found);
    stw_resource_end(context, &context->resources->buffers, &found->base);
    return STOW_OK;
}

/* Notes that the caller has the handle or address of a locked buffer. */
static void expose(stow_context *context, stw_buffer *buffer)
{
    buffer->base.head.backing->exposed = true;
    if (!context->resources->moved)
        stw_resource_pin(context, &buffer->base);
}

/* With the handle, it also leaves a summary for later calls. */
static STW_NOINLINE stow_result describe_buffer(stow_context *context, stow_buffer buffer,
                                                bool with_handle, stow_buffer_info *info)
{
    stw_buffer *found = lock_buffer(context, buffer);
    if (!found) {
        *info = (stow_buffer_info){0};
        return STOW_ERROR_STALE_ID;
    }
    stw_buffer_backing *backing = stw_buffer_backing_of(&found->base.head);
    const stw_buffer_range *range = &backing->range;
    *info = (stow_buffer_info){.descriptor.range = range->size,
                               .usage = (VkBufferUsageFlags)found->usage,
                               .memory_flags = backing->base.memory_flags,
                               .allocation = stw_allocation_of_resource(&found->base),
                               .user_data = found->base.user_data,
                               .ticket = stw_ticket_of(backing->base.last_transfer)};
    if (with_handle) {
        expose(context, found);
        info->descriptor.buffer = range->handle;
        info->descriptor.offset = range->offset;
        stw_slot_write_summary(&found->base.head.slot, found->info, info, sizeof *info);
    }
    stw_resource_unlock(&found->base);
    return STOW_OK;
}

static const stw_buffer *peek_buffer(const stow_context *context, stow_buffer id)
{
    return (const stw_buffer *)stw_slots_peek(&context->resources->buffers, id.id);
}

static STW_ALWAYS_INLINE bool read_buffer_summary(const stow_context *context, stow_buffer id,
                                                  stow_buffer_info *info)
{
    const stw_buffer *found = peek_buffer(context, id);
    return found &&
           stw_slot_read_summary(&found->base.head.slot, id.id, found->info, info, sizeof *info);
}

stow_result stow_buffer_get_info(stow_context *context, stow_buffer buffer, stow_buffer_info *info)
{
    if (read_buffer_summary(context, buffer, info))
        return STOW_OK;
    return describe_buffer(context, buffer, true, info);
}

stow_result stow_buffer_peek_info(stow_context *context, stow_buffer buffer, stow_buffer_info *info)
{
    if (!read_buffer_summary(context, buffer, info))
        return describe_buffer(context, buffer, false, info);
    info->descriptor.buffer = VK_NULL_HANDLE;
    info->descriptor.offset = 0;
    return STOW_OK;
}

stow_result stw_hold_buffer(stow_context *context, stow_buffer id, stw_held_buffer *held)
{
    stw_buffer *found = (stw_buffer *)stw_slots_lock(&context->resources->buffers, id.id);
    if (!found)
        return STOW_ERROR_STALE_ID;
    stw_buffer_backing *backing = stw_buffer_backing_of(&found->base.head);
    if (backing->base.lease) {
        stw_resource_unlock(&found->base);
        return STOW_ERROR_INVALID_ARGUMENT;
    }
    /* A job reads it as the caller's commands would, so later writes have to wait for that. */
    backing->base.exposed = true;
    stw_fetch_add(&backing->base.holders, 1);
    *held = (stw_held_buffer){&backing->base, found->usage, backing->range.size,
                              .is_arena = found->base.in_arena};
    if (!backing->owns_handle)
        held->usage |= context->device.slice_usage;
    if (held->usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT)
        held->address = stw_backing_address(context, backing);
    stw_resource_unlock(&found->base);
    return STOW_OK;
}

static STW_NOINLINE stow_result hand_out_address(stow_context *context, stow_buffer buffer,
                                                 bool pins, VkDeviceAddress *address)
{
    *address = 0;
    stw_buffer *found = lock_buffer(context, buffer);
    if (!found)
        return STOW_ERROR_STALE_ID;
    const stow_result result = stw_require_address(context, found);
    if (result == STOW_OK) {
        expose(context, found);
        if (pins)
            stw_resource_pin(context, &found->base);
        *address = stw_backing_address(context, stw_buffer_backing_of(&found->base.head));
        stw_store(pins ? &found->pinned_address : &found->address, *address);
    }
    stw_resource_unlock(&found->base);
    return result;
}

static STW_ALWAYS_INLINE stow_result look_up_address(stow_context *context, stow_buffer buffer,
                                                     bool pins, VkDeviceAddress *address)
{
    const stw_buffer *found = peek_buffer(context, buffer);
    *address = found ? stw_load(pins ? &found->pinned_address : &found->address) : 0;
    if (*address && stw_slot_has_id(&found->base.head.slot, buffer.id))
        return STOW_OK;
    return hand_out_address(context, buffer, pins, address);
}

stow_result stow_buffer_get_address(stow_context *context, stow_buffer buffer,
                                    VkDeviceAddress *address)
{
    return look_up_address(context, buffer, true, address);
}

stow_result stow_buffer_peek_address(stow_context *context, stow_buffer buffer,
                                     VkDeviceAddress *address)
{
    return look_up_address(context, buffer, false, address);
}
