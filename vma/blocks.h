/* What the drop-in knows of each VkDeviceMemory: its size, its lock and its mapping.
 *
 * A block is mapped when an allocation in it first is. When none is any more, the mapping is idle:
 * it is kept for the next time, until address space runs short. Only with checks does Stowage map
 * blocks itself, for good. */
#ifndef STW_VMA_BLOCKS_H
#define STW_VMA_BLOCKS_H

#include "base/map.h"
#include "base/thread.h"
#include "record.h"

enum {
    /* Of VkExternalMemoryHandleTypeFlagBits, up to the last of Windows's. */
    STW_VMA_HANDLE_TYPES = 7,
    STW_VMA_STRIPE_BITS = 4
};

/* The same on 32-bit and 64-bit targets. */
#define STW_VMA_KEY(memory) ((uint64_t)(memory))

/* The blocks whose handles hash alike. Its maps are by STW_VMA_KEY. */
typedef struct stw_vma_stripe {
    /* Held around every bind, map and unmap, since VMA promises that those never overlap on one
     * VkDeviceMemory. It also guards the next two. */
    _Alignas(STW_CACHE_LINE) stw_mutex lock;
    stw_map sizes;
    stw_map win32_handles[STW_VMA_HANDLE_TYPES];

    /* Guards the rest, and the mapping of each record in these blocks. It is never held across a
     * driver call, so a map of a block that is mapped waits for none. */
    _Alignas(STW_CACHE_LINE) stw_spinlock mapping_lock;
    /* The addresses of structs that are private to blocks.c. Adding or removing one, or changing
     * its address, takes both locks. */
    stw_map mappings;
    /* The one of those that was last looked up, or NULL. An unmap mostly follows its map. */
    struct stw_vma_mapping *latest;
    /* The size of its idle mappings. It is read with no lock. */
    stw_atomic_u64 idle_bytes;
} stw_vma_stripe;

typedef struct stw_vma_blocks {
    stw_vma_stripe stripes[1 << STW_VMA_STRIPE_BITS];
    stw_atomic_u32 count;
    stw_atomic_u64 bytes;
} stw_vma_blocks;

void stw_vma_blocks_init(stw_vma_blocks *blocks);
void stw_vma_blocks_release(stw_vma_blocks *blocks, const stow_host *host);

/* For stow_desc::block_taken and block_returned. `user` is the VmaAllocator. */
void stw_vma_block_taken(void *user, VkDeviceMemory memory, uint32_t type, VkDeviceSize size);
void stw_vma_block_returned(void *user, VkDeviceMemory memory, uint32_t type, VkDeviceSize size);

/* Locks the block's stripe, for the caller to unlock. */
stw_vma_stripe *stw_vma_lock_block(VmaAllocator allocator, VkDeviceMemory memory);

/* Zero if the host had no memory to note it. */
VkDeviceSize stw_vma_block_size(VmaAllocator allocator, VkDeviceMemory memory);

/* Adds `change`, which is 1, 0 or -1, to the map count of a record in host-visible memory. The
 * record then has an address if it is mapped, and otherwise holds no mapping of the drop-in's. On
 * failure nothing has changed; a negative change cannot fail. */
VkResult stw_vma_update_mapping(VmaAllocator allocator, stw_vma_record *record, int change);

/* Ends all of a record's maps, the persistent one too. */
void stw_vma_end_mapping(VmaAllocator allocator, stw_vma_record *record);

/* Closes what vmaGetMemoryWin32Handle keeps of a block. Its stripe is locked. */
void stw_vma_close_win32_handles(stw_vma_stripe *stripe, VkDeviceMemory memory);

#endif
