#include "allocate.h"

#include "pool.h"

#include <float.h>
#include <inttypes.h>

typedef struct outcome {
    stw_vma_record *record;
    VmaAllocation handle;
} outcome;

static const stw_vma_subject no_subject = {0};

VkResult stw_vma_check_priority(VmaAllocator allocator, float priority)
{
    if (!(allocator->flags & VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT) ||
        (priority >= 0 && priority <= 1))
        return VK_SUCCESS;
    return stw_vma_refuse(allocator, STW_VMA_MISUSE, "the priority %g is not from 0 to 1",
                          (double)priority);
}

float stw_vma_priority(float priority)
{
    if (priority >= 1)
        return 1;
    return priority > 0 ? priority : FLT_MIN;
}

static STW_ALWAYS_INLINE stow_allocation_flags flags_of(VmaAllocator allocator,
                                                        const stw_vma_request *request)
{
    stow_allocation_flags flags = 0;
    /* The drop-in maps on demand, but Stowage's checks reach memory through mappings of its own. */
    if (!allocator->checks)
        flags |= STOW_ALLOCATION_UNMAPPED;
    if (request->flags & VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT)
        flags |= STOW_ALLOCATION_NO_GROWTH;
    if (request->flags & VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT)
        flags |= STOW_ALLOCATION_WITHIN_BUDGET;
    return flags;
}

/* Whether dedicated memory that the driver only prefers is worth trying. */
static bool may_dedicate(VmaAllocator allocator, const stw_vma_request *request)
{
    return request->subject->prefers_dedicated &&
           !(request->flags & VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT) &&
           stw_load(&allocator->blocks.count) <
               allocator->properties.limits.maxMemoryAllocationCount / 2;
}

VkResult stw_vma_allocate_dedicated(VmaAllocator allocator, const stw_vma_request *request,
                                    const VkMemoryRequirements *needs, stow_allocation_desc *desc,
                                    stow_allocation_info *place)
{
    const stw_vma_subject *subject = request->subject;
    const void *next = subject->memory_next ? subject->memory_next : desc->memory_next;
    const VkMemoryDedicatedAllocateInfo tie = {.sType =
                                                   VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               .pNext = next,
                                               .image = subject->image,
                                               .buffer = subject->buffer};
    const bool tied =
        allocator->vk.GetImageMemoryRequirements2 && (subject->buffer || subject->image) &&
        (subject->requires_dedicated || !(request->flags & VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT));
    desc->flags = flags_of(allocator, request) | STOW_ALLOCATION_REQUIRE_DEDICATED;
    desc->memory_next = tied ? &tie : next;
    /* Whatever is bound to untied memory may need a device address. */
    desc->tiling = tied ? desc->tiling : STOW_TILING_LINEAR;
    const stow_result result = stow_allocate(allocator->context, needs, desc, place);
    desc->memory_next = NULL;
    return stw_vma_result_with_chain(allocator, result, next);
}

static STW_ALWAYS_INLINE stow_domain device_domain(const stw_vma_subject *subject)
{
    if (subject->kind <= STW_VMA_BUFFER)
        return subject->kind == STW_VMA_BUFFER ? STOW_DOMAIN_GEOMETRY : STOW_DOMAIN_GENERAL;
    return subject->usage & (VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT |
                             VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT)
               ? STOW_DOMAIN_TARGET
               : STOW_DOMAIN_TEXTURE;
}

static STW_ALWAYS_INLINE stow_tiling tiling_of(const stw_vma_request *request, bool for_host)
{
    const stw_vma_kind kind = request->subject->kind;
    if (request->ignores_granularity)
        return STOW_TILING_LINEAR;
    if (request->flags & VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT)
        return STOW_TILING_UNKNOWN;
    if (kind == STW_VMA_BUFFER || kind == STW_VMA_IMAGE_LINEAR)
        return STOW_TILING_LINEAR;
    /* Stowage does not keep optimal images to whole non-coherent atoms, as the host needs, but in
     * pools. */
    return kind == STW_VMA_IMAGE_OPTIMAL && (!for_host || request->info->pool)
               ? STOW_TILING_OPTIMAL
               : STOW_TILING_UNKNOWN;
}

static STW_NOINLINE VkResult allocate_alone(VmaAllocator allocator, const stw_vma_request *request,
                                            const VkMemoryRequirements *needs,
                                            stow_allocation_desc desc, stow_allocation_info *place)
{
    const bool required = request->flags & VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
    if (!required && !may_dedicate(allocator, request))
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (request->info->pool) {
        desc.memory_next = request->info->pool->memory_next;
    } else {
        desc.pool = (stow_pool){0};
        desc.export_handle_types = allocator->export_types[stw_lowest_bit(needs->memoryTypeBits)];
        desc.priority = stw_vma_priority(request->info->priority);
    }
    return stw_vma_allocate_dedicated(allocator, request, needs, &desc, place);
}

/* Movable requests stop short of a cap, but VMA's limits can be reached. */
static STW_NOINLINE VkResult recover(VmaAllocator allocator, VmaPool pool, stow_result result,
                                     const VkMemoryRequirements *needs, stow_allocation_desc *desc,
                                     stow_allocation_info *place)
{
    desc->flags &= ~(stow_allocation_flags)STOW_ALLOCATION_MOVABLE;
    if (result == STOW_ERROR_OVER_CAP)
        result = stow_allocate(allocator->context, needs, desc, place);
    return stw_vma_result_with_chain(allocator, result, pool ? pool->memory_next : NULL);
}

/* On failure the allocation is freed. */
static STW_NOINLINE VkResult map_persistently(VmaAllocator allocator, outcome *made)
{
    if (!(stw_vma_type_flags(&allocator->types, stw_load(&made->record->type)) & STW_VMA_VISIBLE))
        return VK_SUCCESS;
    stw_vma_record_set(made->record, STW_VMA_PERSISTENTLY_MAPPED);
    const VkResult result = stw_vma_update_mapping(allocator, made->record, 0);
    if (result != VK_SUCCESS) {
        vmaFreeMemory(allocator, made->handle);
        *made = (outcome){0};
    }
    return result;
}

static STW_ALWAYS_INLINE VkResult map_if_asked(VmaAllocator allocator,
                                               const stw_vma_request *request, outcome *made)
{
    if (request->flags & VMA_ALLOCATION_CREATE_MAPPED_BIT && !stw_load(&made->record->address))
        return map_persistently(allocator, made);
    return VK_SUCCESS;
}

static STW_ALWAYS_INLINE VkResult allocate_in_type(VmaAllocator allocator,
                                                   const stw_vma_request *request, uint32_t type,
                                                   stow_domain host_domain, stow_pool pool,
                                                   outcome *made)
{
    const bool visible = stw_vma_type_flags(&allocator->types, type) & STW_VMA_VISIBLE;
    const bool for_host =
        visible && (host_domain || request->flags & VMA_ALLOCATION_CREATE_MAPPED_BIT);
    stow_allocation_desc desc = {.domain = visible && host_domain ? host_domain
                                                                  : device_domain(request->subject),
                                 .tiling = tiling_of(request, for_host),
                                 .flags = flags_of(allocator, request) | STOW_ALLOCATION_MOVABLE,
                                 .priority = 0.5F,
                                 .pool = pool};
    const VkMemoryRequirements needs = {request->needs.size, request->needs.alignment, 1U << type};
    stow_allocation_info place;
    uint32_t traits = 0;

    const bool dedicated = request->flags & VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
    if (STW_UNLIKELY(dedicated || request->subject->prefers_dedicated)) {
        const VkResult result = allocate_alone(allocator, request, &needs, desc, &place);
        if (result != VK_SUCCESS && dedicated)
            return result;
        traits = result == VK_SUCCESS ? STW_VMA_DEDICATED : 0;
    }
    if (!traits) {
        const stow_result shared = stow_allocate(allocator->context, &needs, &desc, &place);
        const VkResult result =
            STW_UNLIKELY(shared != STOW_OK)
                ? recover(allocator, request->info->pool, shared, &needs, &desc, &place)
                : VK_SUCCESS;
        if (result != VK_SUCCESS)
            return result;
    }

    stw_vma_page *page = stw_vma_page_of(&allocator->records, place.allocation);
    if (STW_UNLIKELY(!page || stw_load(&allocator->has_names))) {
        if (!stw_vma_fresh_record(allocator, place.allocation)) {
            stow_free(allocator->context, place.allocation);
            return VK_ERROR_OUT_OF_HOST_MEMORY;
        }
        page = stw_vma_page_of(&allocator->records, place.allocation);
    }
    const uint32_t at = stw_vma_place_in_page(place.allocation);
    stw_vma_record *record = &page->records[at];
    stw_vma_record_place(record, &place, 0);
    stw_vma_open_for(request, record, &place, traits);
    stw_store(&page->ids[at], place.allocation.id);
    *made = (outcome){record, stw_vma_pack(record, place.allocation)};
    return map_if_asked(allocator, request, made);
}

static VkResult allocate_in_shared_block(VmaAllocator allocator, stw_vma_request request,
                                         outcome *made)
{
    VmaPool pool = request.info->pool;
    if (stw_vma_pool_is_linear(pool)) {
        const VkResult result = stw_vma_carve(allocator, pool, &request, &made->record);
        made->handle = (VmaAllocation)made->record;
        return made->record ? map_if_asked(allocator, &request, made) : result;
    }
    stw_vma_subject subject = *request.subject;
    subject.prefers_dedicated = false;
    request.subject = &subject;
    request.ignores_granularity =
        pool->block_size && pool->info.flags & VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT;
    return allocate_in_type(allocator, &request, pool->info.memoryTypeIndex, STOW_DOMAIN_GENERAL,
                            pool->shared, made);
}

/* Tries dedicated memory where that is called for, then the shared blocks, and where those are
 * limited, dedicated memory after all. */
static STW_NOINLINE VkResult allocate_in_pool(VmaAllocator allocator, stw_vma_request request,
                                              outcome *made)
{
    VmaPool pool = request.info->pool;
    const uint32_t type = pool->info.memoryTypeIndex;
    const bool double_stack = stw_vma_pool_is_linear(pool) && pool->info.maxBlockCount == 1;
    if (request.subject->kind != STW_VMA_UNKNOWN && !(request.needs.memoryTypeBits >> type & 1))
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "the resource does not allow the pool's memory type %u", type);
    if (request.flags & VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT && !double_stack)
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "an upper address needs a linear pool of one block");
    request.needs.alignment = stw_max(request.needs.alignment, pool->info.minAllocationAlignment);
    const bool required = request.flags & VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
    if (required && !pool->dedicated.id)
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "a pool with a blockSize has no dedicated memory");
    if (!pool->dedicated.id || request.flags & VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT)
        return allocate_in_shared_block(allocator, request, made);

    stw_vma_request alone = request;
    alone.flags |= VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
    const bool only_alone = required || (pool->block_size && request.needs.size > pool->block_size);
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    if (only_alone || may_dedicate(allocator, &request))
        result =
            allocate_in_type(allocator, &alone, type, STOW_DOMAIN_GENERAL, pool->dedicated, made);
    if (result == VK_SUCCESS || only_alone)
        return result;
    result = allocate_in_shared_block(allocator, request, made);
    if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY || pool->shared.id == pool->dedicated.id)
        return result;
    return allocate_in_type(allocator, &alone, type, STOW_DOMAIN_GENERAL, pool->dedicated, made);
}

static STW_ALWAYS_INLINE VkResult allocate_anywhere(VmaAllocator allocator,
                                                    const stw_vma_request *request, outcome *made)
{
    const VmaAllocationCreateInfo *info = request->info;
    stw_vma_wish wish;
    if (STW_UNLIKELY(!stw_vma_wish_of(&allocator->types, info, request->subject, &wish)))
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "usage %d is unknown, or needs the resource's create info",
                              (int)info->usage);
    /* Whatever keeps one type from serving, the next may not have it. The first failure is given.
     */
    VkResult failure = VK_SUCCESS;
    uint32_t left = stw_vma_allowed_types(info, request->needs.memoryTypeBits);
    for (uint32_t type; (type = stw_vma_best_type(&allocator->types, wish, left)) != UINT32_MAX;
         left &= ~(1U << type)) {
        const VkResult result = allocate_in_type(allocator, request, type, wish.host_domain,
                                                 allocator->export_pools[type], made);
        if (result == VK_SUCCESS)
            return result;
        if (failure == VK_SUCCESS)
            failure = result;
    }
    if (failure != VK_SUCCESS)
        return failure;
    return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                          "none of the memory types %#x has the flags %#x", left, wish.required);
}

static STW_ALWAYS_INLINE void describe(stw_vma_record *record, VmaAllocationInfo *info)
{
    *info = (VmaAllocationInfo){
        .memoryType = stw_load(&record->type),
        .deviceMemory = stw_load(&record->memory),
        .offset = stw_load(&record->offset),
        .size = stw_load(&record->size),
        .pMappedData = stw_vma_record_is_mapped(record) ? stw_load(&record->address) : NULL,
        .pUserData = stw_load(&record->user_data),
        .pName = stw_load(&record->name)};
}

bool stw_vma_rename(VmaAllocator allocator, STW_ATOMIC(char *) * name, const char *text)
{
    char *copy = text ? stw_copy_string(stw_vma_host_of(allocator), text) : NULL;
    if (text && !copy)
        return false;
    if (!stw_load(&allocator->has_names))
        stw_store(&allocator->has_names, 1);
    stw_mutex_lock(&allocator->catalogue);
    char *old = stw_load(name);
    stw_store(name, copy);
    stw_mutex_unlock(&allocator->catalogue);
    stw_release_string(stw_vma_host_of(allocator), old);
    return true;
}

stw_vma_record *stw_vma_fresh_record(VmaAllocator allocator, stow_allocation allocation)
{
    stw_vma_record *record = stw_vma_record_at(&allocator->records, allocation);
    if (!record)
        record = stw_vma_record_make(&allocator->records, stw_vma_host_of(allocator), allocation);
    if (record && stw_load(&record->name))
        stw_vma_rename(allocator, &record->name, NULL);
    return record;
}

/* Gives Stowage a copy of a record's name, for its own reports. False when out of host memory. */
static bool share_name(VmaAllocator allocator, stw_vma_record *record)
{
    return stw_load(&record->traits) & STW_VMA_CARVED ||
           stow_allocation_set_name(allocator->context, (stow_allocation){stw_load(record->id)},
                                    stw_load(&record->name)) == STOW_OK;
}

static void share_name_if_any(void *allocator, stw_vma_record *record)
{
    if (stw_load(&record->name))
        share_name(allocator, record);
}

void stw_vma_share_names(VmaAllocator allocator)
{
    if (stw_load(&allocator->shares_names))
        return;
    stw_mutex_lock(&allocator->catalogue);
    if (!stw_load(&allocator->shares_names))
        stw_vma_records_visit(&allocator->records, share_name_if_any, allocator);
    stw_store(&allocator->shares_names, 1);
    stw_mutex_unlock(&allocator->catalogue);
}

static bool set_name(VmaAllocator allocator, stw_vma_record *record, const char *name)
{
    if (!stw_vma_rename(allocator, &record->name, name))
        return false;
    return !stw_load(&allocator->shares_names) || share_name(allocator, record);
}

/* Refuses the combinations of flags on which VMA asserts. */
static STW_ALWAYS_INLINE VkResult check_flags(VmaAllocator allocator,
                                              const stw_vma_request *request)
{
    const VmaAllocationCreateFlags flags = request->flags;
    const VmaAllocationCreateFlags access = flags & STW_VMA_HOST_ACCESS;
    if (STW_UNLIKELY(access == STW_VMA_HOST_ACCESS))
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "host access is either SEQUENTIAL_WRITE or RANDOM, not both");
    if (STW_UNLIKELY(!access &&
                     flags & VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT))
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "ALLOW_TRANSFER_INSTEAD needs SEQUENTIAL_WRITE or RANDOM");
    if (STW_UNLIKELY(!access && flags & VMA_ALLOCATION_CREATE_MAPPED_BIT &&
                     stw_vma_is_automatic(request->info)))
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "MAPPED with an automatic usage needs SEQUENTIAL_WRITE or RANDOM");
    if (!(flags & VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT))
        return VK_SUCCESS;
    if (flags & VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT)
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "dedicated memory cannot be had without allocating");
    if (request->info->pool)
        return VK_SUCCESS;
    return stw_vma_check_priority(allocator, request->info->priority);
}

static STW_ALWAYS_INLINE VkResult allocate(VmaAllocator allocator,
                                           const VkMemoryRequirements *needs,
                                           const VmaAllocationCreateInfo *info,
                                           const stw_vma_subject *subject,
                                           VmaAllocation *allocation, VmaAllocationInfo *described)
{
    stw_vma_request request = {
        info, subject, info->flags, {needs->size, needs->alignment, needs->memoryTypeBits}, false};
#ifdef STW_VMA_HAS_MIN_ALIGNMENT
    request.needs.alignment = stw_vma_both_alignments(request.needs.alignment, info->minAlignment);
#endif
    request.needs.alignment = stw_max(request.needs.alignment, 1);
    if (subject->requires_dedicated ||
        (info->usage == VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED && !info->pool))
        request.flags |= VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
    if (STW_UNLIKELY(!needs->size || !stw_is_power_of_two(request.needs.alignment)))
        return stw_vma_refuse(allocator, VK_ERROR_INITIALIZATION_FAILED,
                              "an allocation needs a size and a power-of-two alignment, not "
                              "%" PRIu64 " and %" PRIu64,
                              needs->size, request.needs.alignment);
    VkResult result = check_flags(allocator, &request);
    if (STW_UNLIKELY(result != VK_SUCCESS))
        return result;

    outcome made = {0};
    result = STW_UNLIKELY(info->pool) ? allocate_in_pool(allocator, request, &made)
                                      : allocate_anywhere(allocator, &request, &made);
    if (STW_UNLIKELY(!made.record))
        return result;
    if (STW_UNLIKELY(info->flags & VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT) &&
        !set_name(allocator, made.record, info->pUserData)) {
        vmaFreeMemory(allocator, made.handle);
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    *allocation = made.handle;
    if (described)
        describe(made.record, described);
    return VK_SUCCESS;
}

VkResult stw_vma_allocate(VmaAllocator allocator, const VkMemoryRequirements *needs,
                          const VmaAllocationCreateInfo *info, const stw_vma_subject *subject,
                          VmaAllocation *allocation, VmaAllocationInfo *result)
{
    return allocate(allocator, needs, info, subject, allocation, result);
}

VkResult VMA_CALL_POST vmaAllocateMemory(VmaAllocator allocator, const VkMemoryRequirements *needs,
                                         const VmaAllocationCreateInfo *info,
                                         VmaAllocation *allocation, VmaAllocationInfo *result)
{
    STW_VMA_CLEAR(allocation);
    if (STW_VMA_LACKS(allocator, needs && info && allocation))
        return STW_VMA_MISUSE;
    return allocate(allocator, needs, info, &no_subject, allocation, result);
}

#ifdef STW_VMA_HAS_DEDICATED_CALLS
VkResult VMA_CALL_POST vmaAllocateDedicatedMemory(VmaAllocator allocator,
                                                  const VkMemoryRequirements *needs,
                                                  const VmaAllocationCreateInfo *info,
                                                  void *memory_next, VmaAllocation *allocation,
                                                  VmaAllocationInfo *result)
{
    STW_VMA_CLEAR(allocation);
    if (STW_VMA_LACKS(allocator, needs && info && allocation))
        return STW_VMA_MISUSE;
    const stw_vma_subject subject = {.requires_dedicated = true, .memory_next = memory_next};
    return stw_vma_allocate(allocator, needs, info, &subject, allocation, result);
}
#endif

VkResult VMA_CALL_POST vmaAllocateMemoryPages(VmaAllocator allocator,
                                              const VkMemoryRequirements *needs,
                                              const VmaAllocationCreateInfo *info, size_t count,
                                              VmaAllocation *allocations,
                                              VmaAllocationInfo *results)
{
    if (!count)
        return VK_SUCCESS;
    for (size_t at = 0; allocations && at < count; at++)
        allocations[at] = NULL;
    if (STW_VMA_LACKS(allocator, needs && info && allocations))
        return STW_VMA_MISUSE;
    /* They all take the type of the first. If that fails, they start again without it. */
    VkResult failure = VK_SUCCESS;
    for (uint32_t types = needs->memoryTypeBits;;) {
        VkMemoryRequirements page = {needs->size, needs->alignment, types};
        VkResult result = VK_SUCCESS;
        for (size_t at = 0; at < count && result == VK_SUCCESS; at++) {
            result = vmaAllocateMemory(allocator, &page, info, &allocations[at],
                                       results ? &results[at] : NULL);
            page.memoryTypeBits =
                allocations[0] ? 1U << stw_load(&stw_vma_record_of(allocator, allocations[0])->type)
                               : 0;
        }
        if (result == VK_SUCCESS)
            return result;
        vmaFreeMemoryPages(allocator, count, allocations);
        for (size_t at = 0; at < count; at++)
            allocations[at] = NULL;
        failure = failure ? failure : result;
        if (!page.memoryTypeBits || info->pool)
            return failure;
        types &= ~page.memoryTypeBits;
    }
}

void VMA_CALL_POST vmaFreeMemory(VmaAllocator allocator, VmaAllocation allocation)
{
    if (!allocator || !allocation)
        return;
    stw_vma_record *record = stw_vma_address_in(allocation);
    if (STW_UNLIKELY(record && stw_load(&record->traits) & STW_VMA_CARVED)) {
        stw_vma_free_piece(allocator, STW_OWNER_OF(record, stw_vma_piece, record));
        return;
    }
    const stow_allocation native = stw_vma_id_of(allocation);
    stw_vma_page *page = stw_vma_page_of(&allocator->records, native);
    const uint32_t at = stw_vma_place_in_page(native);
    /* The record is the next owner's as soon as the allocation is freed, which is likely to be
     * soon. A second free leaves it alone, and is reported by Stowage. */
    if (page && stw_load(&page->ids[at]) == native.id) {
        STW_PREFETCH(&page->records[at]);
        if (stw_load(&allocator->has_mappings))
            stw_vma_end_mapping(allocator, &page->records[at]);
        stw_store(&page->ids[at], 0);
    }
    stow_free(allocator->context, native);
}

void VMA_CALL_POST vmaFreeMemoryPages(VmaAllocator allocator, size_t count,
                                      const VmaAllocation *allocations)
{
    if (STW_VMA_LACKS(allocator, allocations || !count))
        return;
    while (count--)
        vmaFreeMemory(allocator, allocations[count]);
}

stow_allocation stow_vma_get_allocation(VmaAllocation allocation)
{
    return allocation ? stw_vma_id_of(allocation) : (stow_allocation){0};
}

void VMA_CALL_POST vmaGetAllocationInfo(VmaAllocator allocator, VmaAllocation allocation,
                                        VmaAllocationInfo *info)
{
    STW_VMA_CLEAR(info);
    if (STW_VMA_LACKS(allocator, allocation && info))
        return;
    describe(stw_vma_record_of(allocator, allocation), info);
}

#ifdef STW_VMA_HAS_INFO_2
void VMA_CALL_POST vmaGetAllocationInfo2(VmaAllocator allocator, VmaAllocation allocation,
                                         VmaAllocationInfo2 *info)
{
    STW_VMA_CLEAR(info);
    if (STW_VMA_LACKS(allocator, allocation && info))
        return;
    const VmaAllocationInfo *basic = &info->allocationInfo;
    describe(stw_vma_record_of(allocator, allocation), &info->allocationInfo);
    info->blockSize = stw_or_default(stw_vma_block_size(allocator, basic->deviceMemory),
                                     basic->offset + basic->size);
    info->dedicatedMemory =
        (stw_load(&stw_vma_record_of(allocator, allocation)->traits) & STW_VMA_DEDICATED) != 0;
}
#endif

void VMA_CALL_POST vmaSetAllocationUserData(VmaAllocator allocator, VmaAllocation allocation,
                                            void *user_data)
{
    if (STW_VMA_LACKS(allocator, allocation))
        return;
    stw_store(&stw_vma_record_of(allocator, allocation)->user_data, user_data);
}

void VMA_CALL_POST vmaSetAllocationName(VmaAllocator allocator, VmaAllocation allocation,
                                        const char *name)
{
    if (STW_VMA_LACKS(allocator, allocation))
        return;
    set_name(allocator, stw_vma_record_of(allocator, allocation), name);
}

void VMA_CALL_POST vmaGetAllocationMemoryProperties(VmaAllocator allocator,
                                                    VmaAllocation allocation,
                                                    VkMemoryPropertyFlags *flags)
{
    STW_VMA_CLEAR(flags);
    if (STW_VMA_LACKS(allocator, allocation && flags))
        return;
    *flags = stw_vma_type_flags(&allocator->types,
                                stw_load(&stw_vma_record_of(allocator, allocation)->type));
}
