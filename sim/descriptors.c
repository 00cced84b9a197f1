/* Descriptor layouts, pools and sets. */
#include "work.h"

#include <stdlib.h>

#define MOST_DESCRIPTORS (1U << 24)

typedef struct set_layout {
    sim_object object;
    STW_ARRAY(sim_binding) bindings;
} set_layout;

static bool is_uniform(VkDescriptorType type)
{
    return type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER ||
           type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC;
}

static void release_layout(stow_sim *sim, sim_object *object)
{
    stw_array_release(&sim->host, &((set_layout *)object)->bindings);
}

static VkDescriptorBindingFlags flags_of(const VkDescriptorSetLayoutCreateInfo *info, uint32_t at)
{
    const VkDescriptorSetLayoutBindingFlagsCreateInfo *flags =
        SIM_CHAINED(info, DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO);
    return flags && at < flags->bindingCount ? flags->pBindingFlags[at] : 0;
}

static uint64_t count_of(const VkDescriptorSetLayoutCreateInfo *info, VkDescriptorType first,
                         VkDescriptorType last)
{
    uint64_t count = 0;
    for (uint32_t at = 0; at < info->bindingCount; at++)
        if (info->pBindings[at].descriptorType >= first &&
            info->pBindings[at].descriptorType <= last)
            count += info->pBindings[at].descriptorCount;
    return count;
}

static bool is_supported(const stow_sim *sim, const VkDescriptorSetLayoutCreateInfo *info)
{
    return count_of(info, VK_DESCRIPTOR_TYPE_SAMPLER, VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT) <=
           sim->descriptor_limits.per_set;
}

/* Takes every binding to be visible to one stage. No pipeline layout could hold a set beyond these.
 */
static bool is_within_limits(const stow_sim *sim, const VkDescriptorSetLayoutCreateInfo *info)
{
    const stow_sim_descriptor_limits *limits = &sim->descriptor_limits;
    const VkDescriptorType combined = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER;
    const VkDescriptorType storage = VK_DESCRIPTOR_TYPE_STORAGE_IMAGE;
    return is_supported(sim, info) &&
           count_of(info, VK_DESCRIPTOR_TYPE_SAMPLER, combined) <= limits->samplers &&
           count_of(info, combined, VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE) <= limits->sampled_images &&
           count_of(info, storage, storage) <= limits->storage_images &&
           count_of(info, combined, VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT) <=
               limits->per_stage_resources;
}

static VKAPI_ATTR void VKAPI_CALL get_layout_support(VkDevice device,
                                                     const VkDescriptorSetLayoutCreateInfo *info,
                                                     VkDescriptorSetLayoutSupport *support)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkGetDescriptorSetLayoutSupport);
    support->supported = is_supported(sim, info);
    if (support->supported)
        SIM_FORWARD(sim, vkGetDescriptorSetLayoutSupport, device, info, support);
    stw_sim_unlock(sim);
}

static VkResult check_layout(stow_sim *sim, const VkDescriptorSetLayoutCreateInfo *info)
{
    uint64_t total = 0;
    VkDescriptorBindingFlags flags = 0;
    bool dynamic = false;
    for (uint32_t at = 0; at < info->bindingCount; at++) {
        total += info->pBindings[at].descriptorCount;
        flags |= flags_of(info, at);
        dynamic |= stw_sim_is_dynamic(info->pBindings[at].descriptorType);
    }
    if (flags)
        SIM_REQUIRE_FEATURE(sim, DESCRIPTOR_INDEXING);
    SIM_REQUIRE(sim, !dynamic || !(flags & VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT),
                INVALID_PARAMETER, "dynamic buffers cannot share a layout with update-after-bind");
    SIM_REQUIRE(
        sim, !(flags & VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT) || is_within_limits(sim, info),
        INVALID_PARAMETER, "the layout is beyond the update-after-bind limits");
    return total <= MOST_DESCRIPTORS ? VK_SUCCESS : VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static int by_number(const void *a, const void *b)
{
    const uint32_t first = ((const sim_binding *)a)->number;
    const uint32_t second = ((const sim_binding *)b)->number;
    return (first > second) - (first < second);
}

static bool fill_layout(stow_sim *sim, set_layout *layout,
                        const VkDescriptorSetLayoutCreateInfo *info)
{
    for (uint32_t at = 0; at < info->bindingCount; at++) {
        const VkDescriptorSetLayoutBinding *given = &info->pBindings[at];
        const sim_binding binding = {.number = given->binding,
                                     .type = given->descriptorType,
                                     .flags = flags_of(info, at),
                                     .immutable_samplers = given->pImmutableSamplers != NULL,
                                     .count = given->descriptorCount};
        if (!stw_array_push(&sim->host, &layout->bindings, binding))
            return false;
    }
    if (layout->bindings.count)
        qsort(layout->bindings.items, layout->bindings.count, sizeof(sim_binding), by_number);
    return true;
}

static const sim_class layout_class = {VK_OBJECT_TYPE_DESCRIPTOR_SET_LAYOUT, sizeof(set_layout),
                                       NULL, release_layout};
SIM_DEFINE_CREATE(create_layout, DescriptorSetLayout, layout_class, check_layout, fill_layout)
SIM_DEFINE_DESTROY(destroy_layout, vkDestroyDescriptorSetLayout, VkDescriptorSetLayout,
                   DESCRIPTOR_SET_LAYOUT)

static VkResult check_pool(stow_sim *sim, const VkDescriptorPoolCreateInfo *info)
{
    return SIM_CHECK(sim, info->maxSets, INVALID_PARAMETER, "maxSets is zero") ? VK_SUCCESS
                                                                               : SIM_REFUSED;
}

static bool fill_pool(stow_sim *sim, sim_pool *pool, const VkDescriptorPoolCreateInfo *info)
{
    (void)sim;
    pool->flags = info->flags;
    pool->sets_left = info->maxSets;
    stw_list_init(&pool->members);
    return true;
}

static const sim_class pool_class = {VK_OBJECT_TYPE_DESCRIPTOR_POOL, sizeof(sim_pool),
                                     stw_sim_empty_pool, NULL};
SIM_DEFINE_CREATE(create_pool, DescriptorPool, pool_class, check_pool, fill_pool)
SIM_DEFINE_DESTROY(destroy_pool, vkDestroyDescriptorPool, VkDescriptorPool, DESCRIPTOR_POOL)

static VKAPI_ATTR VkResult VKAPI_CALL reset_pool(VkDevice device, VkDescriptorPool handle,
                                                 VkDescriptorPoolResetFlags flags)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER_ALONE(sim, vkResetDescriptorPool, DESCRIPTOR_POOL, SIM_ID(handle));
    sim_object *pool = SIM_FIND(sim, DESCRIPTOR_POOL, handle);
    if (!pool)
        return stw_sim_leave(sim, SIM_REFUSED);
    stw_sim_empty_pool(sim, pool);
    return stw_sim_leave(sim,
                         SIM_FORWARD_RESULT(sim, vkResetDescriptorPool, device, handle, flags));
}

static void leave_pool(stow_sim *sim, sim_object *object)
{
    (void)sim;
    stw_list_remove(&((sim_member *)object)->link);
    ((sim_pool *)object->base)->sets_left++;
}

static void release_set(stow_sim *sim, sim_object *object)
{
    sim_set *set = (sim_set *)object;
    for (uint32_t at = 0; set->descriptors && at < set->descriptor_count; at++) {
        stw_sim_drop(sim, set->descriptors[at].resource);
        stw_sim_drop(sim, set->descriptors[at].sampler);
    }
    stw_release(&sim->host, set->descriptors, set->descriptor_count * sizeof *set->descriptors);
    stw_array_release(&sim->host, &set->bindings);
}

static bool fill_set(stow_sim *sim, sim_set *set, const set_layout *layout, uint32_t variable_count)
{
    for (size_t at = 0; at < layout->bindings.count; at++) {
        sim_binding binding = layout->bindings.items[at];
        if (binding.flags & VK_DESCRIPTOR_BINDING_VARIABLE_DESCRIPTOR_COUNT_BIT)
            binding.count = (uint32_t)stw_min(binding.count, variable_count);
        binding.first = set->descriptor_count;
        set->descriptor_count += binding.count;
        if (!stw_array_push(&sim->host, &set->bindings, binding))
            return false;
    }
    if (set->descriptor_count)
        set->descriptors = stw_alloc(&sim->host, set->descriptor_count * sizeof *set->descriptors);
    return set->descriptors || !set->descriptor_count;
}

/* Over a real device `*handle` is given, and otherwise made here. */
static bool add_set(stow_sim *sim, sim_pool *pool, const VkDescriptorSetAllocateInfo *info,
                    uint32_t at, VkDescriptorSet *handle)
{
    static const sim_class set_class = {VK_OBJECT_TYPE_DESCRIPTOR_SET, sizeof(sim_set), leave_pool,
                                        release_set};
    sim_set *set = stw_sim_create_object(sim, &set_class, sim->over_real ? SIM_ID(*handle) : 0);
    if (!set)
        return false;
    stw_sim_join_pool(pool, &set->member);
    pool->sets_left--;
    *handle = (VkDescriptorSet)set->member.object.id;
    const VkDescriptorSetVariableDescriptorCountAllocateInfo *counts =
        SIM_CHAINED(info, DESCRIPTOR_SET_VARIABLE_DESCRIPTOR_COUNT_ALLOCATE_INFO);
    if (fill_set(sim, set, SIM_FIND(sim, DESCRIPTOR_SET_LAYOUT, info->pSetLayouts[at]),
                 counts && at < counts->descriptorSetCount ? counts->pDescriptorCounts[at] : 0))
        return true;
    stw_sim_destroy_object(sim, &set->member.object);
    return false;
}

static VkResult allocate(stow_sim *sim, const VkDescriptorSetAllocateInfo *info,
                         VkDescriptorSet *handles)
{
    sim_pool *pool = SIM_FIND(sim, DESCRIPTOR_POOL, info->descriptorPool);
    if (!pool)
        return SIM_REFUSED;
    for (uint32_t at = 0; at < info->descriptorSetCount; at++)
        if (!SIM_FIND(sim, DESCRIPTOR_SET_LAYOUT, info->pSetLayouts[at]))
            return SIM_REFUSED;
    if (pool->sets_left < info->descriptorSetCount)
        return VK_ERROR_OUT_OF_POOL_MEMORY;
    const VkResult result =
        SIM_FORWARD_RESULT(sim, vkAllocateDescriptorSets, sim->handles.device, info, handles);
    for (uint32_t made = 0; result == VK_SUCCESS && made < info->descriptorSetCount; made++) {
        if (add_set(sim, pool, info, made, &handles[made]))
            continue;
        /* Real sets stay in their pool until it is reset or destroyed. */
        while (made--)
            stw_sim_destroy_id(sim, VK_OBJECT_TYPE_DESCRIPTOR_SET, SIM_ID(handles[made]));
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL allocate_sets(VkDevice device,
                                                    const VkDescriptorSetAllocateInfo *info,
                                                    VkDescriptorSet *handles)
{
    stow_sim *sim = stw_sim_of(device);
    VkResult result = SIM_ENTER_ALONE(sim, vkAllocateDescriptorSets, DESCRIPTOR_POOL,
                                      SIM_ID(info->descriptorPool));
    result = result ? result : allocate(sim, info, handles);
    if (result != VK_SUCCESS)
        memset(handles, 0, info->descriptorSetCount * sizeof *handles);
    return stw_sim_leave(sim, result);
}

static VKAPI_ATTR VkResult VKAPI_CALL free_sets(VkDevice device, VkDescriptorPool pool,
                                                uint32_t count, const VkDescriptorSet *handles)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER_ALONE(sim, vkFreeDescriptorSets, DESCRIPTOR_POOL, SIM_ID(pool));
    for (uint32_t at = 0; at < count; at++) {
        sim_object *set = handles[at] ? SIM_FIND(sim, DESCRIPTOR_SET, handles[at]) : NULL;
        if (!set ||
            !SIM_CHECK(sim,
                       set->base->id == SIM_ID(pool) &&
                           ((sim_pool *)set->base)->flags &
                               VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT,
                       INVALID_PARAMETER, "%s cannot be freed to this pool", SIM_LABEL(set)))
            continue;
        stw_sim_destroy_object(sim, set);
        SIM_FORWARD(sim, vkFreeDescriptorSets, device, pool, 1, &handles[at]);
    }
    return stw_sim_leave(sim, VK_SUCCESS);
}

const sim_binding *stw_sim_find_elements(stow_sim *sim, const sim_set *set, uint32_t number,
                                         uint32_t element, uint32_t count)
{
    const sim_binding *binding = NULL;
    for (size_t at = 0; at < set->bindings.count; at++)
        if (set->bindings.items[at].number == number)
            binding = &set->bindings.items[at];
    /* Elements may run on into the following bindings. */
    return SIM_CHECK(sim,
                     binding && element < binding->count &&
                         stw_range_fits(binding->first + element, count, set->descriptor_count),
                     INVALID_PARAMETER, "%s has no %u elements from %u in binding %u",
                     SIM_LABEL(set), count, element, number)
               ? binding
               : NULL;
}

sim_descriptor *stw_sim_next_descriptor(const sim_set *set, uint32_t first, uint32_t count,
                                        uint32_t *cursor)
{
    if (count)
        return *cursor < count ? &set->descriptors[first + (*cursor)++] : NULL;
    for (size_t at = 0; at < set->bindings.count; at++) {
        const sim_binding *binding = &set->bindings.items[at];
        if (binding->flags & VK_DESCRIPTOR_BINDING_PARTIALLY_BOUND_BIT ||
            (binding->immutable_samplers && binding->type == VK_DESCRIPTOR_TYPE_SAMPLER))
            continue;
        const uint32_t next = (uint32_t)stw_max(*cursor, binding->first);
        if (next < binding->first + binding->count) {
            *cursor = next + 1;
            return &set->descriptors[next];
        }
    }
    return NULL;
}

static void replace(stow_sim *sim, sim_set *set, const sim_binding *binding, uint32_t element,
                    sim_descriptor fresh)
{
    sim_descriptor *slot = &set->descriptors[binding->first + element];
    const bool while_pending =
        binding->flags & VK_DESCRIPTOR_BINDING_UPDATE_UNUSED_WHILE_PENDING_BIT;
    SIM_REQUIRE(sim, !(while_pending ? slot->pending : set->member.object.pending),
                DESCRIPTOR_IN_USE, "submitted work still uses element %u in binding %u of %s",
                element, binding->number, SIM_LABEL(set));
    set->version +=
        !while_pending && !(binding->flags & VK_DESCRIPTOR_BINDING_UPDATE_AFTER_BIND_BIT);
    stw_sim_retain(fresh.resource);
    stw_sim_retain(fresh.sampler);
    stw_sim_drop(sim, slot->resource);
    stw_sim_drop(sim, slot->sampler);
    fresh.pending = slot->pending;
    *slot = fresh;
}

void stw_sim_check_descriptor_range(stow_sim *sim, const sim_descriptor *descriptor,
                                    VkDeviceSize dynamic_offset)
{
    const stow_sim_limits *limits = &sim->profile.limits;
    const bool uniform = is_uniform(descriptor->type);
    const uint64_t alignment = uniform ? limits->min_uniform_buffer_offset_alignment
                                       : limits->min_storage_buffer_offset_alignment;
    const uint64_t longest =
        uniform ? limits->max_uniform_buffer_range : limits->max_storage_buffer_range;
    const sim_resource *buffer = (sim_resource *)descriptor->resource;
    const VkDeviceSize offset = descriptor->offset + dynamic_offset;
    SIM_REQUIRE(sim,
                offset % alignment == 0 && descriptor->range && descriptor->range <= longest &&
                    stw_range_fits(offset, descriptor->range, buffer->size),
                DESCRIPTOR_RANGE,
                "%" PRIu64 " bytes at %" PRIu64 " of %s, which has %" PRIu64
                "; the alignment is %" PRIu64 " and the longest range %" PRIu64,
                descriptor->range, offset, SIM_LABEL(buffer), buffer->size, alignment, longest);
}

static void require_usage(stow_sim *sim, const sim_resource *resource, VkFlags usage)
{
    SIM_REQUIRE(sim, resource->usage & usage, MISSING_USAGE, "%s lacks usage 0x%x",
                SIM_LABEL(resource), usage);
}

static void read_buffer(stow_sim *sim, const VkDescriptorBufferInfo *info, sim_descriptor *fresh)
{
    sim_resource *buffer = SIM_FIND(sim, BUFFER, info->buffer);
    if (!buffer || !SIM_CHECK(sim, stw_sim_memory_of(buffer), NOT_BOUND, "%s has no memory",
                              SIM_LABEL(buffer)))
        return;
    require_usage(sim, buffer,
                  is_uniform(fresh->type) ? VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
                                          : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    fresh->resource = &buffer->occupant.object;
    fresh->offset = info->offset;
    fresh->range =
        info->range == VK_WHOLE_SIZE ? stw_excess(buffer->size, info->offset) : info->range;
    stw_sim_check_descriptor_range(sim, fresh, 0);
}

static sim_descriptor read_write(stow_sim *sim, const sim_binding *binding,
                                 const VkWriteDescriptorSet *write, uint32_t at)
{
    const VkDescriptorType type = write->descriptorType;
    sim_descriptor fresh = {.type = type};
    if (type <= VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER && !binding->immutable_samplers)
        fresh.sampler = SIM_FIND(sim, SAMPLER, write->pImageInfo[at].sampler);
    if (type == VK_DESCRIPTOR_TYPE_SAMPLER)
        return fresh;
    if (type <= VK_DESCRIPTOR_TYPE_STORAGE_IMAGE || type == VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT) {
        fresh.resource = SIM_FIND(sim, IMAGE_VIEW, write->pImageInfo[at].imageView);
        fresh.layout = write->pImageInfo[at].imageLayout;
        if (fresh.resource && type != VK_DESCRIPTOR_TYPE_INPUT_ATTACHMENT)
            require_usage(sim, (sim_resource *)fresh.resource->base,
                          type == VK_DESCRIPTOR_TYPE_STORAGE_IMAGE ? VK_IMAGE_USAGE_STORAGE_BIT
                                                                   : VK_IMAGE_USAGE_SAMPLED_BIT);
    } else if (type <= VK_DESCRIPTOR_TYPE_STORAGE_TEXEL_BUFFER) {
        fresh.resource = SIM_FIND(sim, BUFFER_VIEW, write->pTexelBufferView[at]);
    } else if (type <= VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC) {
        read_buffer(sim, &write->pBufferInfo[at], &fresh);
    }
    return fresh;
}

static void apply_write(stow_sim *sim, const VkWriteDescriptorSet *write)
{
    sim_set *set = SIM_FIND(sim, DESCRIPTOR_SET, write->dstSet);
    const sim_binding *binding =
        set ? stw_sim_find_elements(sim, set, write->dstBinding, write->dstArrayElement,
                                    write->descriptorCount)
            : NULL;
    if (!binding || !SIM_CHECK(sim, binding->type == write->descriptorType, INVALID_PARAMETER,
                               "binding %u of %s has type %d, not %d", binding->number,
                               SIM_LABEL(set), (int)binding->type, (int)write->descriptorType))
        return;
    for (uint32_t at = 0; at < write->descriptorCount; at++)
        replace(sim, set, binding, write->dstArrayElement + at,
                read_write(sim, binding, write, at));
}

static void apply_copy(stow_sim *sim, const VkCopyDescriptorSet *copy)
{
    const sim_set *from = SIM_FIND(sim, DESCRIPTOR_SET, copy->srcSet);
    sim_set *to = SIM_FIND(sim, DESCRIPTOR_SET, copy->dstSet);
    if (!from || !to)
        return;
    const sim_binding *source = stw_sim_find_elements(sim, from, copy->srcBinding,
                                                      copy->srcArrayElement, copy->descriptorCount);
    const sim_binding *target = stw_sim_find_elements(sim, to, copy->dstBinding,
                                                      copy->dstArrayElement, copy->descriptorCount);
    for (uint32_t at = 0; source && target && at < copy->descriptorCount; at++)
        replace(sim, to, target, copy->dstArrayElement + at,
                from->descriptors[source->first + copy->srcArrayElement + at]);
}

static VKAPI_ATTR void VKAPI_CALL update_sets(VkDevice device, uint32_t write_count,
                                              const VkWriteDescriptorSet *writes,
                                              uint32_t copy_count,
                                              const VkCopyDescriptorSet *copies)
{
    stow_sim *sim = stw_sim_of(device);
    SIM_ENTER(sim, vkUpdateDescriptorSets);
    const uint64_t unknown = sim->rules[STOW_SIM_RULE_UNKNOWN_HANDLE].count;
    for (uint32_t at = 0; at < write_count; at++)
        apply_write(sim, &writes[at]);
    for (uint32_t at = 0; at < copy_count; at++)
        apply_copy(sim, &copies[at]);
    if (sim->rules[STOW_SIM_RULE_UNKNOWN_HANDLE].count == unknown)
        SIM_FORWARD(sim, vkUpdateDescriptorSets, device, write_count, writes, copy_count, copies);
    stw_sim_unlock(sim);
}

void stw_sim_add_descriptors(sim_functions *table)
{
    table->vkCreateDescriptorSetLayout = create_layout;
    table->vkDestroyDescriptorSetLayout = destroy_layout;
    table->vkGetDescriptorSetLayoutSupport = get_layout_support;
    table->vkCreateDescriptorPool = create_pool;
    table->vkDestroyDescriptorPool = destroy_pool;
    table->vkResetDescriptorPool = reset_pool;
    table->vkAllocateDescriptorSets = allocate_sets;
    table->vkFreeDescriptorSets = free_sets;
    table->vkUpdateDescriptorSets = update_sets;
}
