/* From a VmaAllocationCreateInfo to memory. */
#ifndef STW_VMA_ALLOCATE_H
#define STW_VMA_ALLOCATE_H

#include "allocator.h"

typedef struct stw_vma_request {
    const VmaAllocationCreateInfo *info;
    const stw_vma_subject *subject;
    /* The info's, with what the usage and the driver imply. */
    VmaAllocationCreateFlags flags;
    /* Its alignment is a power of two. */
    VkMemoryRequirements needs;
    /* The program has promised that its neighbours are all of its own tiling. */
    bool ignores_granularity;
} stw_vma_request;

/* An alignment that meets both, of which either may be zero. If one is not a power of two, that one
 * is returned, for the request to be refused. */
static inline VkDeviceSize stw_vma_both_alignments(VkDeviceSize a, VkDeviceSize b)
{
    if (a & (a - 1))
        return a;
    return b & (b - 1) ? b : stw_max(a, b);
}

/* On failure `*allocation` is left alone. `result` may be NULL. */
VkResult stw_vma_allocate(VmaAllocator allocator, const VkMemoryRequirements *needs,
                          const VmaAllocationCreateInfo *info, const stw_vma_subject *subject,
                          VmaAllocation *allocation, VmaAllocationInfo *result);

/* Gets a VkDeviceMemory of its own for the request, in the type that `needs` names. `desc` has the
 * domain, pool, priority and handle types, and is changed. */
VkResult stw_vma_allocate_dedicated(VmaAllocator allocator, const stw_vma_request *request,
                                    const VkMemoryRequirements *needs, stow_allocation_desc *desc,
                                    stow_allocation_info *place);

/* An error, which is logged, for a priority outside 0 to 1 where priorities are enabled. */
VkResult stw_vma_check_priority(VmaAllocator allocator, float priority);

/* One of VMA's priorities as one of Stowage's, where zero is the default. */
float stw_vma_priority(float priority);

/* A new allocation's record, without its last owner's name. NULL when out of host memory. */
stw_vma_record *stw_vma_fresh_record(VmaAllocator allocator, stow_allocation allocation);

/* stw_vma_record_open for a request. */
static inline void stw_vma_open_for(const stw_vma_request *request, stw_vma_record *record,
                                    const stow_allocation_info *place, uint32_t traits)
{
    if (request->flags & VMA_ALLOCATION_CREATE_MAPPED_BIT && place->mapped)
        traits |= STW_VMA_PERSISTENTLY_MAPPED;
    if (stw_vma_is_automatic(request->info) && !(request->flags & STW_VMA_HOST_ACCESS))
        traits |= STW_VMA_NO_HOST_ACCESS;
    const bool is_name = request->flags & VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT;
    stw_vma_record_open(record, request->needs.size, traits | request->subject->kind,
                        (uint32_t)request->subject->usage,
                        is_name ? NULL : request->info->pUserData);
}

/* Replaces a name of an allocation or pool with a copy. False when out of host memory. */
bool stw_vma_rename(VmaAllocator allocator, STW_ATOMIC(char *) * name, const char *text);

/* Gives Stowage the allocations' names, now and from now on. */
void stw_vma_share_names(VmaAllocator allocator);

#endif
