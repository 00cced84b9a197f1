/* Allocating and freeing memory. */
#include "memory.h"
#include "profile.h"

static void add_usage(stow_sim_usage *usage, VkDeviceSize held, VkDeviceSize requested)
{
    usage->held += held;
    usage->requested += requested;
    usage->objects++;
    usage->peak_held = stw_max(usage->peak_held, usage->held);
    usage->peak_requested = stw_max(usage->peak_requested, usage->requested);
    usage->peak_objects = stw_max(usage->peak_objects, usage->objects);
}

static void subtract_usage(stow_sim_usage *usage, VkDeviceSize held, VkDeviceSize requested)
{
    usage->held -= held;
    usage->requested -= requested;
    usage->objects--;
}

static void on_free(stow_sim *sim, sim_object *object)
{
    sim_memory *memory = (sim_memory *)object;
    SIM_REQUIRE(sim, !memory->claims, FREED_UNDER_CLAIM, "%s still has %" PRIu64 " claims",
                SIM_LABEL(memory), memory->claims);
    stw_sim_release_stores(sim, memory);
    stw_array_release(&sim->host, &memory->remains);
    /* An allocation that failed half-way was never charged. */
    if (!memory->address)
        return;
    const VkDeviceSize held = stw_align_up(memory->info.size, sim->charge_step);
    subtract_usage(&sim->books.total, held, memory->info.size);
    subtract_usage(&sim->books.heaps[memory->info.heap], held, memory->info.size);
}

static const sim_class memory_class = {VK_OBJECT_TYPE_DEVICE_MEMORY, sizeof(sim_memory), on_free,
                                       NULL};

static void check_priority(stow_sim *sim, float priority)
{
    SIM_REQUIRE(sim, priority >= 0 && priority <= 1, PRIORITY_RANGE,
                "the priority %g is outside 0 to 1", (double)priority);
}

static void check_opt_in(stow_sim *sim, const stow_sim_memory_info *facts)
{
    SIM_REQUIRE(sim,
                !(facts->properties & VK_MEMORY_PROPERTY_PROTECTED_BIT) ||
                    sim->features & STOW_SIM_FEATURE_PROTECTED_MEMORY,
                TYPE_NOT_ENABLED, "type %u is protected, and protectedMemory is off", facts->type);
    SIM_REQUIRE(sim,
                !(facts->properties & VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD) ||
                    sim->features & STOW_SIM_FEATURE_DEVICE_COHERENT_MEMORY,
                TYPE_NOT_ENABLED, "type %u is device-coherent, and deviceCoherentMemory is off",
                facts->type);
    SIM_REQUIRE(sim, !(sim->profile.memory.memoryHeaps[facts->heap].flags & SIM_TILE_HEAP_BIT),
                TYPE_NOT_ENABLED, "type %u is tile memory", facts->type);
}

static void read_dedication(stow_sim *sim, const VkMemoryDedicatedAllocateInfo *dedicated,
                            bool new_hardware_buffer, stow_sim_memory_info *facts)
{
    if (sim->handles.api_version < VK_API_VERSION_1_1)
        SIM_REQUIRE_FEATURE(sim, DEDICATED_ALLOCATION);
    facts->dedicated_buffer = dedicated->buffer;
    facts->dedicated_image = dedicated->image;
    SIM_REQUIRE(sim, !dedicated->buffer || !dedicated->image, DEDICATED_MISMATCH,
                "memory is dedicated to both a buffer and an image");
    const sim_resource *resource = dedicated->buffer  ? SIM_FIND(sim, BUFFER, dedicated->buffer)
                                   : dedicated->image ? SIM_FIND(sim, IMAGE, dedicated->image)
                                                      : NULL;
    if (resource && dedicated->image && new_hardware_buffer) {
        SIM_REQUIRE(sim, !facts->size, DEDICATED_MISMATCH,
                    "a new hardware buffer for %s is asked for with a size", SIM_LABEL(resource));
        facts->size = resource->requirements.memory.size;
    } else if (resource) {
        SIM_REQUIRE(sim, facts->size == resource->requirements.memory.size, DEDICATED_MISMATCH,
                    "%" PRIu64 " bytes are dedicated to %s, which requires %" PRIu64, facts->size,
                    SIM_LABEL(resource), resource->requirements.memory.size);
    }
}

static void check_chain(stow_sim *sim, const void *chain)
{
    for (VkBaseInStructure link; chain; chain = link.pNext) {
        memcpy(&link, chain, sizeof link);
        SIM_REQUIRE(sim, !stw_sim_chained(link.pNext, link.sType), INVALID_PARAMETER,
                    "a struct of sType %d is in the chain twice", (int)link.sType);
    }
}

static stow_sim_memory_info read_request(stow_sim *sim, const VkMemoryAllocateInfo *info)
{
    const VkMemoryType *type = &sim->profile.memory.memoryTypes[info->memoryTypeIndex];
    stow_sim_memory_info facts = {.type = info->memoryTypeIndex,
                                  .heap = type->heapIndex,
                                  .size = info->allocationSize,
                                  .priority = 0.5F,
                                  .properties = type->propertyFlags};
    check_chain(sim, info->pNext);
    check_opt_in(sim, &facts);
    const VkMemoryPriorityAllocateInfoEXT *priority =
        SIM_CHAINED(info, MEMORY_PRIORITY_ALLOCATE_INFO_EXT);
    if (priority) {
        SIM_REQUIRE_FEATURE(sim, MEMORY_PRIORITY);
        check_priority(sim, priority->priority);
        facts.priority = priority->priority;
    }
    const VkMemoryAllocateFlagsInfo *flags = SIM_CHAINED(info, MEMORY_ALLOCATE_FLAGS_INFO);
    facts.allocate_flags = flags ? flags->flags : 0;
    if (facts.allocate_flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        SIM_REQUIRE_FEATURE(sim, BUFFER_DEVICE_ADDRESS);
    const VkMemoryDedicatedAllocateInfo *dedicated =
        SIM_CHAINED(info, MEMORY_DEDICATED_ALLOCATE_INFO);
    const VkExportMemoryAllocateInfo *exported = SIM_CHAINED(info, EXPORT_MEMORY_ALLOCATE_INFO);
    const bool new_hardware_buffer =
        exported && exported->handleTypes & SIM_HARDWARE_BUFFER &&
        !SIM_CHAINED(info, IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID);
    if (dedicated)
        read_dedication(sim, dedicated, new_hardware_buffer, &facts);
    return facts;
}

static VkResult admit(stow_sim *sim, const stow_sim_memory_info *facts)
{
    const stow_sim_limits *limits = &sim->profile.limits;
    const VkDeviceSize size = facts->size;
    const VkDeviceSize heap_size = sim->profile.memory.memoryHeaps[facts->heap].size;
    if (!SIM_CHECK(sim, size && size <= stw_min(heap_size, limits->max_memory_allocation_size),
                   ALLOCATION_SIZE,
                   "%" PRIu64 " bytes asked for; heap %u has %" PRIu64
                   " and maxMemoryAllocationSize is %" PRIu64,
                   size, facts->heap, heap_size, limits->max_memory_allocation_size))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (!SIM_CHECK(sim, sim->books.total.objects < limits->max_memory_allocation_count,
                   ALLOCATION_COUNT, "maxMemoryAllocationCount is %" PRIu64,
                   limits->max_memory_allocation_count))
        return VK_ERROR_TOO_MANY_OBJECTS;
    const stow_sim_heap_state *state = &sim->heaps[facts->heap];
    const bool fits =
        stw_range_fits(sim->books.heaps[facts->heap].held, stw_align_up(size, sim->charge_step),
                       stw_excess(heap_size, state->other_usage));
    const bool refused = state->refuse_all || (state->refuse_above && size > state->refuse_above);
    return fits && !refused ? VK_SUCCESS : VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static VkResult allocate(stow_sim *sim, const VkMemoryAllocateInfo *info, VkDeviceMemory *handle)
{
    if (!SIM_CHECK(sim, info->memoryTypeIndex < sim->profile.memory.memoryTypeCount,
                   INVALID_PARAMETER, "there is no memory type %u", info->memoryTypeIndex))
        return SIM_REFUSED;
    const stow_sim_memory_info facts = read_request(sim, info);
    VkResult result = admit(sim, &facts);
    if (result != VK_SUCCESS)
        return result;
    sim_memory *memory = stw_sim_create_object(sim, &memory_class, 0);
    if (!memory)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    memory->info = facts;
    memory->descriptor = -1;
    result = stw_sim_share_memory(sim, memory, info);
    if (result != VK_SUCCESS) {
        stw_sim_destroy_object(sim, &memory->object);
        return result;
    }
    const VkDeviceSize held = stw_align_up(facts.size, sim->charge_step);
    add_usage(&sim->books.total, held, facts.size);
    add_usage(&sim->books.heaps[facts.heap], held, facts.size);
    memory->address = sim->next_address;
    sim->next_address += stw_align_up(held, STOW_MIB(2));
    *handle = (VkDeviceMemory)memory->object.id;
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice device,
                                                      const VkMemoryAllocateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkDeviceMemory *memory)
{
    (void)allocator;
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER(sim, vkAllocateMemory);
    return stw_sim_leave(sim, fault ? fault : allocate(sim, info, memory));
}

static VKAPI_ATTR void VKAPI_CALL free_memory(VkDevice device, VkDeviceMemory memory,
                                              const VkAllocationCallbacks *allocator)
{
    (void)allocator;
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER_ALONE(sim, vkFreeMemory, DEVICE_MEMORY, SIM_ID(memory));
    stw_sim_destroy_id(sim, VK_OBJECT_TYPE_DEVICE_MEMORY, SIM_ID(memory));
    stw_sim_unlock(sim);
}

static VKAPI_ATTR void VKAPI_CALL set_priority(VkDevice device, VkDeviceMemory handle,
                                               float priority)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkSetDeviceMemoryPriorityEXT);
    check_priority(sim, priority);
    sim_memory *memory = SIM_FIND(sim, DEVICE_MEMORY, handle);
    if (memory)
        memory->info.priority = priority;
    stw_sim_unlock(sim);
}

bool stow_sim_get_memory(stow_sim *sim, VkDeviceMemory memory, stow_sim_memory_info *info)
{
    stw_sim_lock(sim, __func__);
    const sim_memory *found = stw_sim_peek(sim, VK_OBJECT_TYPE_DEVICE_MEMORY, SIM_ID(memory));
    *info = found ? found->info : (stow_sim_memory_info){0};
    stw_sim_unlock(sim);
    return found != NULL;
}

void stw_sim_add_memory(sim_functions *table)
{
    table->vkAllocateMemory = allocate_memory;
    table->vkFreeMemory = free_memory;
    table->vkSetDeviceMemoryPriorityEXT = set_priority;
}
