/* What a VmaAllocator points to. Locks are taken in the order catalogue, pool, stripe,
 * stripe's mappings; and planning before stripe. */
#ifndef STW_VMA_ALLOCATOR_H
#define STW_VMA_ALLOCATOR_H

#include "base/list.h"
#include "blocks.h"
#include "choice.h"
#include "functions.h"
#include "host.h"

/* Stowage counts a carved block as one allocation. Adding these, which wrap around, counts its
 * pieces instead. */
typedef struct stw_vma_correction {
    stw_atomic_u64 allocations;
    stw_atomic_u64 bytes;
} stw_vma_correction;

struct VmaAllocator_T {
    stw_vma_host heap;
    stow_context *context;
    VmaAllocatorInfo handles;
    VmaAllocatorCreateFlags flags;
    uint32_t checks;
    /* Until something is named, a new allocation need not wait to see its record's old name. */
    stw_atomic_u8 has_names;
    /* Until the program has given extras or asked for the context, it cannot see Stowage's reports,
     * which then need no copy of each name. */
    stw_atomic_u8 shares_names;
    /* Until the drop-in has mapped a block, a free need not wait to see its record either. */
    stw_atomic_u8 has_mappings;
    VkDeviceSize large_block_size;
    stw_vma_types types;
    /* By type. Its shared blocks are exportable only in a pool. */
    VkExternalMemoryHandleTypeFlags export_types[VK_MAX_MEMORY_TYPES];
    stow_pool export_pools[VK_MAX_MEMORY_TYPES];
    stw_vma_functions vk;
    VkPhysicalDeviceProperties properties;
    VmaDeviceMemoryCallbacks callbacks;
    stow_block_callback block_taken;
    stow_block_callback block_returned;
    void *block_user;
    stw_vma_records records;

    /* Guards the list of pools, and every name. */
    _Alignas(STW_CACHE_LINE) stw_mutex catalogue;
    stw_link pools;
    uint32_t pools_made;
    /* Held around stow_plan_moves, which plans nothing while another thread is in it. */
    stw_mutex planning;
    stw_vma_blocks blocks;
    stw_vma_correction corrections[VK_MAX_MEMORY_TYPES];
};

static inline const stow_host *stw_vma_host_of(VmaAllocator allocator)
{
    return &allocator->heap.host;
}

static inline stw_vma_record *stw_vma_record_of(VmaAllocator allocator, VmaAllocation handle)
{
    return stw_vma_record_in(&allocator->records, handle);
}

/* Logs why a call is refused. The second also yields `result`. */
#define stw_vma_complain(allocator, ...)                                                           \
    stw_report(stw_vma_host_of(allocator), STOW_LOG_ERROR, STOW_ERROR_INVALID_ARGUMENT, __VA_ARGS__)
#define stw_vma_refuse(allocator, result, ...) (stw_vma_complain(allocator, __VA_ARGS__), result)

/* Whether the allocator is null or `given` is false, which is logged. `given` joins the other
 * arguments that may not be null with &&. */
#define STW_VMA_LACKS(allocator, given)                                                            \
    (STW_UNLIKELY(!((allocator) && (given))) &&                                                    \
     (stw_vma_report_null(allocator, __func__, #given), true))

/* `allocator` may be NULL, and there is then no log. */
void stw_vma_report_null(VmaAllocator allocator, const char *function, const char *arguments);

VkResult stw_vma_result_of(VmaAllocator allocator, stow_result result);

/* The same for memory that was allocated with this chain, which may be NULL. A bad handle is all
 * that vkAllocateMemory can hold against a chain, short of capture and replay. */
static inline VkResult stw_vma_result_with_chain(VmaAllocator allocator, stow_result result,
                                                 const void *memory_next)
{
    return result == STOW_ERROR_DRIVER && memory_next ? VK_ERROR_INVALID_EXTERNAL_HANDLE
                                                      : stw_vma_result_of(allocator, result);
}

/* The size of a block that VMA would take in this type. */
VkDeviceSize stw_vma_usual_block_size(VmaAllocator allocator, uint32_t type);

#endif
