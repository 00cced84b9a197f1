/* Placing resources and claims in memory, and the rules for where they may lie. */
#include "memory.h"

/* The device on which this thread binds aliases, or NULL. */
static STW_THREAD_LOCAL const stow_sim *binding_aliases;

/* A live occupant of this tiling that touches the units in which `occupant` lies, and may not; or
 * NULL. */
static const sim_occupant *neighbour(const sim_memory *memory, bool optimal,
                                     const sim_occupant *occupant, uint64_t unit)
{
    const uint64_t begin = stw_align_down(occupant->span.begin, unit);
    const uint64_t end = stw_align_up(occupant->span.end, unit);
    for (sim_span *span = stw_sim_spans_first(&memory->occupants[optimal], begin, end); span;
         span = stw_sim_spans_next(span, begin, end)) {
        const sim_occupant *other = STW_OWNER_OF(span, sim_occupant, span);
        if (!occupant->is_alias || !other->is_alias)
            return other;
    }
    return NULL;
}

static void report_clash(stow_sim *sim, stow_sim_rule rule, const sim_occupant *occupant,
                         const sim_occupant *other, const char *what, uint64_t unit)
{
    stw_sim_report(sim, rule,
                   "%s at [%" PRIu64 ", %" PRIu64 ") and %s at [%" PRIu64 ", %" PRIu64
                   ") of %s share %s %" PRIu64,
                   SIM_LABEL(occupant), occupant->span.begin, occupant->span.end, SIM_LABEL(other),
                   other->span.begin, other->span.end, SIM_LABEL(occupant->object.base), what,
                   unit);
}

static void check_neighbours(stow_sim *sim, const sim_memory *memory, const sim_occupant *occupant)
{
    const sim_span *span = &occupant->span;
    const sim_occupant *other = neighbour(memory, false, occupant, 1);
    other = other ? other : neighbour(memory, true, occupant, 1);
    if (other) {
        report_clash(sim, STOW_SIM_RULE_OVERLAP, occupant, other, "byte",
                     stw_max(span->begin, other->span.begin));
        return;
    }
    const uint64_t page = sim->profile.limits.buffer_image_granularity;
    other = neighbour(memory, !occupant->optimal, occupant, page);
    if (other)
        report_clash(sim, STOW_SIM_RULE_GRANULARITY, occupant, other, "a page of", page);

    if (occupant->object.class_of->type != SIM_OBJECT_CLAIM || !stw_sim_is_non_coherent(memory))
        return;
    /* The host never flushes an optimal image, so two of those may share an atom. */
    const uint64_t atom = sim->profile.limits.non_coherent_atom_size;
    other = neighbour(memory, false, occupant, atom);
    if (!other && !occupant->optimal)
        other = neighbour(memory, true, occupant, atom);
    if (other)
        report_clash(sim, STOW_SIM_RULE_SHARED_ATOM, occupant, other, "an atom of", atom);
}

static bool check_fit(stow_sim *sim, const sim_memory *memory, const sim_occupant *occupant,
                      VkDeviceSize offset, VkDeviceSize size)
{
    return SIM_CHECK(sim, size && stw_range_fits(offset, size, memory->info.size), BIND_RANGE,
                     "%s needs %" PRIu64 " bytes at %" PRIu64 ", and %s has %" PRIu64,
                     SIM_LABEL(occupant), size, offset, SIM_LABEL(memory), memory->info.size);
}

static void occupy(stow_sim *sim, sim_memory *memory, sim_occupant *occupant, VkDeviceSize offset,
                   VkDeviceSize size, VkDeviceSize alignment)
{
    SIM_REQUIRE(sim, offset % stw_max(alignment, 1) == 0, BIND_ALIGNMENT,
                "%s lies at %" PRIu64 ", which is not a multiple of %" PRIu64, SIM_LABEL(occupant),
                offset, alignment);
    occupant->object.base = stw_sim_retain(memory);
    occupant->span.begin = offset;
    occupant->span.end = offset + size;
    occupant->is_alias = binding_aliases == sim;
    if (!sim->aliasing_allowed && !memory->aliasing_allowed)
        check_neighbours(sim, memory, occupant);
    stw_sim_spans_insert(&memory->occupants[occupant->optimal], &occupant->span);
    memory->info.occupants++;
    memory->claims += occupant->object.class_of->type == SIM_OBJECT_CLAIM;
}

void stw_sim_vacate(stow_sim *sim, sim_object *occupant)
{
    (void)sim;
    sim_memory *memory = (sim_memory *)occupant->base;
    sim_occupant *placed = (sim_occupant *)occupant;
    if (!memory)
        return;
    stw_sim_spans_remove(&memory->occupants[placed->optimal], &placed->span);
    memory->info.occupants--;
    memory->claims -= occupant->class_of->type == SIM_OBJECT_CLAIM;
}

static void check_suitable(stow_sim *sim, const sim_memory *memory, const sim_resource *resource,
                           VkDeviceSize offset)
{
    const stow_sim_memory_info *info = &memory->info;
    const uint32_t types = resource->requirements.memory.memoryTypeBits;
    SIM_REQUIRE(sim, types >> info->type & 1, BIND_TYPE, "%s allows types 0x%x, and %s is type %u",
                SIM_LABEL(resource), types, SIM_LABEL(memory), info->type);

    const bool image = stw_sim_is_image(resource);
    const bool dedicated = info->dedicated_buffer || info->dedicated_image;
    const uint64_t owner = image ? SIM_ID(info->dedicated_image) : SIM_ID(info->dedicated_buffer);
    SIM_REQUIRE(sim, dedicated || !resource->requirements.requires_dedicated, DEDICATED_REQUIRED,
                "%s requires dedicated memory", SIM_LABEL(resource));
    SIM_REQUIRE(sim, !dedicated || (owner == resource->occupant.object.id && offset == 0),
                DEDICATED_MISMATCH, "%s is not dedicated to %s at offset %" PRIu64,
                SIM_LABEL(memory), SIM_LABEL(resource), offset);

    SIM_REQUIRE(sim,
                image || !(resource->usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT) ||
                    info->allocate_flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
                DEVICE_ADDRESS, "%s has a device address, and %s was allocated without one",
                SIM_LABEL(resource), SIM_LABEL(memory));
    SIM_REQUIRE(sim,
                (!info->export_types || info->export_types & resource->external_types) &&
                    (!info->import_type || info->import_type & resource->external_types),
                EXTERNAL_HANDLE_TYPE, "%s has handle types 0x%x, and %s has 0x%x",
                SIM_LABEL(resource), resource->external_types, SIM_LABEL(memory),
                info->export_types | info->import_type);
}

/* The real device may allow optimal images in none of the types that the host can reach. Their
 * bytes are opaque anyway, so each gets real memory apart. */
static VkResult bind_real_apart(stow_sim *sim, sim_resource *image)
{
    VkDevice device = sim->handles.device;
    VkImage handle = (VkImage)image->occupant.object.id;
    VkMemoryRequirements needs;
    sim->real.vkGetImageMemoryRequirements(device, handle, &needs);
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = needs.size,
                                       .memoryTypeIndex = stw_lowest_bit(needs.memoryTypeBits)};
    VkDeviceMemory memory = image->real_memory;
    const VkResult result =
        memory ? VK_SUCCESS : sim->real.vkAllocateMemory(device, &info, NULL, &memory);
    if (result != VK_SUCCESS)
        return result;
    image->real_memory = memory;
    return sim->real.vkBindImageMemory(device, handle, memory, 0);
}

static VkResult bind_real(stow_sim *sim, sim_memory *memory, sim_resource *resource,
                          VkDeviceSize offset)
{
    if (resource->occupant.optimal)
        return bind_real_apart(sim, resource);
    if (!stw_sim_device_bytes(sim, memory))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    const uint64_t id = resource->occupant.object.id;
    return stw_sim_is_image(resource)
               ? sim->real.vkBindImageMemory(sim->handles.device, (VkImage)id, memory->real, offset)
               : sim->real.vkBindBufferMemory(sim->handles.device, (VkBuffer)id, memory->real,
                                              offset);
}

static VkResult bind_resource(stow_sim *sim, sim_resource *resource, VkDeviceMemory handle,
                              VkDeviceSize offset)
{
    sim_memory *memory = SIM_FIND(sim, DEVICE_MEMORY, handle);
    if (!resource || !memory)
        return SIM_REFUSED;
    const VkMemoryRequirements *needs = &resource->requirements.memory;
    if (!SIM_CHECK(sim, !stw_sim_memory_of(resource), BIND_TWICE, "%s is bound already",
                   SIM_LABEL(resource)) ||
        !check_fit(sim, memory, &resource->occupant, offset, needs->size))
        return SIM_REFUSED;
    check_suitable(sim, memory, resource, offset);
    const VkResult result = sim->over_real ? bind_real(sim, memory, resource, offset) : VK_SUCCESS;
    if (result == VK_SUCCESS)
        occupy(sim, memory, &resource->occupant, offset, needs->size, needs->alignment);
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_buffer(VkDevice device, VkBuffer buffer,
                                                  VkDeviceMemory memory, VkDeviceSize offset)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER_ALONE(sim, vkBindBufferMemory, BUFFER, SIM_ID(buffer));
    return stw_sim_leave(
        sim, fault ? fault : bind_resource(sim, SIM_FIND(sim, BUFFER, buffer), memory, offset));
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_image(VkDevice device, VkImage image,
                                                 VkDeviceMemory memory, VkDeviceSize offset)
{
    stow_sim *sim = stw_sim_of(device);
    const VkResult fault = SIM_ENTER_ALONE(sim, vkBindImageMemory, IMAGE, SIM_ID(image));
    return stw_sim_leave(
        sim, fault ? fault : bind_resource(sim, SIM_FIND(sim, IMAGE, image), memory, offset));
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_buffers(VkDevice device, uint32_t count,
                                                   const VkBindBufferMemoryInfo *infos)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result =
        SIM_ENTER_ALONE(sim, vkBindBufferMemory2, BUFFER, count ? SIM_ID(infos->buffer) : 0);
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++)
        result = bind_resource(sim, SIM_FIND(sim, BUFFER, infos[at].buffer), infos[at].memory,
                               infos[at].memoryOffset);
    return stw_sim_leave(sim, result);
}

static VKAPI_ATTR VkResult VKAPI_CALL bind_images(VkDevice device, uint32_t count,
                                                  const VkBindImageMemoryInfo *infos)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result =
        SIM_ENTER_ALONE(sim, vkBindImageMemory2, IMAGE, count ? SIM_ID(infos->image) : 0);
    for (uint32_t at = 0; at < count && result == VK_SUCCESS; at++)
        result = bind_resource(sim, SIM_FIND(sim, IMAGE, infos[at].image), infos[at].memory,
                               infos[at].memoryOffset);
    return stw_sim_leave(sim, result);
}

static VKAPI_ATTR VkDeviceAddress VKAPI_CALL get_address(VkDevice device,
                                                         const VkBufferDeviceAddressInfo *info)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetBufferDeviceAddress);
    const sim_resource *buffer = SIM_FIND(sim, BUFFER, info->buffer);
    VkDeviceAddress address = 0;
    if (buffer &&
        SIM_CHECK(sim, buffer->usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, DEVICE_ADDRESS,
                  "%s lacks the device address usage", SIM_LABEL(buffer)) &&
        SIM_CHECK(sim, stw_sim_memory_of(buffer), NOT_BOUND, "%s has no memory", SIM_LABEL(buffer)))
        address = sim->over_real ? sim->real.vkGetBufferDeviceAddress(device, info)
                                 : stw_sim_memory_of(buffer)->address + buffer->occupant.span.begin;
    stw_sim_unlock(sim);
    return address;
}

uint64_t stow_sim_claim(stow_sim *sim, const stow_sim_range *range)
{
    static const sim_class claim_class = {SIM_OBJECT_CLAIM, sizeof(sim_occupant), stw_sim_vacate,
                                          NULL};
    stw_sim_lock(sim, __func__);
    sim_memory *memory = SIM_FIND(sim, DEVICE_MEMORY, range->memory);
    sim_occupant *claim = memory ? stw_sim_create_object(sim, &claim_class, 0) : NULL;
    if (claim && check_fit(sim, memory, claim, range->offset, range->size)) {
        claim->optimal = range->optimal;
        occupy(sim, memory, claim, range->offset, range->size, range->alignment);
    }
    const uint64_t id = claim ? claim->object.id : 0;
    stw_sim_unlock(sim);
    return id;
}

void stow_sim_release(stow_sim *sim, uint64_t claim)
{
    stw_sim_lock(sim, __func__);
    stw_sim_destroy_id(sim, SIM_OBJECT_CLAIM, claim);
    stw_sim_unlock(sim);
}

void stow_sim_allow_aliasing(stow_sim *sim, VkDeviceMemory memory)
{
    stw_sim_lock(sim, __func__);
    sim_memory *found = memory ? SIM_FIND(sim, DEVICE_MEMORY, memory) : NULL;
    if (found)
        found->aliasing_allowed = true;
    sim->aliasing_allowed |= !memory;
    stw_sim_unlock(sim);
}

void stow_sim_bind_aliases(stow_sim *sim, bool on)
{
    binding_aliases = on ? sim : NULL;
}

bool stow_sim_get_binding(stow_sim *sim, VkObjectType type, uint64_t handle, VkDeviceMemory *memory,
                          VkDeviceSize *offset)
{
    stw_sim_lock(sim, __func__);
    const sim_occupant *occupant = type == VK_OBJECT_TYPE_BUFFER || type == VK_OBJECT_TYPE_IMAGE
                                       ? stw_sim_peek(sim, type, handle)
                                       : NULL;
    const bool bound = occupant && occupant->object.base && !occupant->object.base->dead;
    *memory = bound ? (VkDeviceMemory)occupant->object.base->id : VK_NULL_HANDLE;
    *offset = bound ? occupant->span.begin : 0;
    stw_sim_unlock(sim);
    return bound;
}

void stw_sim_add_binding(sim_functions *table)
{
    table->vkBindBufferMemory = bind_buffer;
    table->vkBindImageMemory = bind_image;
    table->vkBindBufferMemory2 = bind_buffers;
    table->vkBindImageMemory2 = bind_images;
    table->vkGetBufferDeviceAddress = get_address;
}
