/* Custom pools. They are pools of Stowage's, but for linear ones, which take whole blocks from
 * Stowage and carve them themselves. */
#ifndef STW_VMA_POOL_H
#define STW_VMA_POOL_H

#include "allocate.h"
#include "space.h"

typedef struct stw_vma_block {
    VmaPool pool;
    stow_allocation_info place;
    stw_vma_space space;
    stw_link link;
} stw_vma_block;

/* An allocation in a carved block. */
typedef struct stw_vma_piece {
    stw_vma_record record;
    stw_atomic_u64 id;
    stw_vma_block *block;
    stw_vma_span span;
} stw_vma_piece;

struct VmaPool_T {
    /* Its maxBlockCount is not zero. */
    VmaPoolCreateInfo info;
    /* The size of the blocks that it counts, or zero if it sets neither a size nor a count. */
    VkDeviceSize block_size;
    /* Holds the shared blocks. Null in a linear pool. */
    stow_pool shared;
    /* Holds dedicated memory, which counts toward no block count. Null with a blockSize. */
    stow_pool dedicated;
    /* The chain for all of its memory: the info's, after `exported` if the type is exportable. */
    const void *memory_next;
    VkExportMemoryAllocateInfo exported;
    /* These three belong to the catalogue. */
    stw_link link;
    uint32_t number;
    STW_ATOMIC(char *) name;

    /* Guards the rest, which is for carving. */
    stw_mutex lock;
    /* Oldest first. */
    stw_link blocks;
    VmaStatistics statistics;
    /* The first that it met. Pieces of any other take whole pages. */
    stow_tiling tiling;
};

static inline bool stw_vma_pool_is_linear(VmaPool pool)
{
    return pool->info.flags & VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT;
}

static inline stw_vma_block *stw_vma_block_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_vma_block, link);
}

static inline stw_vma_piece *stw_vma_piece_of(stw_vma_span *span)
{
    return STW_OWNER_OF(span, stw_vma_piece, span);
}

/* Destroys a pool, with whatever it still holds. */
void stw_vma_destroy_pool(VmaAllocator allocator, VmaPool pool);

/* These lock the pool themselves. */
VkResult stw_vma_carve(VmaAllocator allocator, VmaPool pool, const stw_vma_request *request,
                       stw_vma_record **record);
void stw_vma_free_piece(VmaAllocator allocator, stw_vma_piece *piece);
VkResult stw_vma_take_minimum(VmaAllocator allocator, VmaPool pool);
/* Frees every piece and block. No other thread may be using the pool. */
void stw_vma_clear_pool(VmaAllocator allocator, VmaPool pool);

#endif
