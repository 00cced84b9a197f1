/* What a VmaAllocator points to. Locks are taken in the order catalogue, pool, blocks. */
#ifndef STW_VMA_ALLOCATOR_H
#define STW_VMA_ALLOCATOR_H

#include "base/list.h"
#include "base/map.h"
#include "base/thread.h"
#include "choice.h"
#include "functions.h"
#include "host.h"

enum {
    /* Of VkExternalMemoryHandleTypeFlagBits, up to the last of Windows's. */
    STW_VMA_HANDLE_TYPES = 7
};

/* What is known of each VkDeviceMemory, by its handle. */
typedef struct stw_vma_blocks {
    stw_mutex lock;
    stw_map sizes;
    /* Mappings that the drop-in made, of blocks that Stowage leaves unmapped. */
    stw_map addresses;
    stw_map win32_handles[STW_VMA_HANDLE_TYPES];
    stw_atomic_u32 count;
    stw_atomic_u64 bytes;
} stw_vma_blocks;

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
    bool has_guards;
    /* Until something is named, a new allocation need not wait to see its record's old name. */
    stw_atomic_u8 has_names;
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

/* The same on 32-bit and 64-bit targets. */
#define STW_VMA_KEY(memory) ((uint64_t)(memory))

/* Logs why a call is refused, and yields `result`. */
#define stw_vma_refuse(allocator, result, ...)                                                     \
    (stw_report(stw_vma_host_of(allocator), STOW_LOG_ERROR, STOW_ERROR_INVALID_ARGUMENT,           \
                __VA_ARGS__),                                                                      \
     result)

VkResult stw_vma_result_of(VmaAllocator allocator, stow_result result);

/* Zero if the host had no memory to note it. */
VkDeviceSize stw_vma_block_size(VmaAllocator allocator, VkDeviceMemory memory);

/* The size of a block that VMA would take in this type. */
VkDeviceSize stw_vma_usual_block_size(VmaAllocator allocator, uint32_t type);

/* Gives a record its address, mapping its block if nothing has. */
VkResult stw_vma_ensure_address(VmaAllocator allocator, stw_vma_record *record);

/* Closes what vmaGetMemoryWin32Handle keeps of a block. The blocks are locked. */
void stw_vma_close_win32_handles(VmaAllocator allocator, VkDeviceMemory memory);

#endif
