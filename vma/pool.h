/* Custom pools. One that leaves its blocks to the library is a pool of Stowage's. One that states
 * their size, number, chain or order takes whole blocks from Stowage and carves them itself. */
#ifndef STW_VMA_POOL_H
#define STW_VMA_POOL_H

#include "allocate.h"
#include "space.h"

typedef struct stw_vma_block {
    VmaPool pool;
    stow_allocation_info place;
    stw_vma_space space;
    bool dedicated;
    stw_link link;
} stw_vma_block;

/* An allocation in a carved block. */
typedef struct stw_vma_piece {
    stw_vma_record record;
    stw_atomic_u64 id;
    stw_vma_block *block;
    stw_vma_span span;
    VkDeviceSize alignment;
} stw_vma_piece;

struct VmaPool_T {
    /* Its maxBlockCount is not zero. */
    VmaPoolCreateInfo info;
    /* Null in a pool that carves. */
    stow_pool native;
    /* These three belong to the catalogue. */
    stw_link link;
    uint32_t number;
    STW_ATOMIC(char *) name;

    /* Guards the rest, which is for carving. */
    stw_mutex lock;
    /* Oldest first. */
    stw_link shared_blocks;
    stw_link dedicated_blocks;
    size_t shared_count;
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
/* Returns empty blocks beyond the minimum. */
void stw_vma_trim_pool(VmaAllocator allocator, VmaPool pool);
/* Frees every piece and block. No other thread may be using the pool. */
void stw_vma_clear_pool(VmaAllocator allocator, VmaPool pool);

/* For defragmentation, with the pool locked. A second piece like `source`, in an older block or
 * lower in its own; or NULL. */
stw_vma_piece *stw_vma_carve_twin(VmaAllocator allocator, stw_vma_piece *source);
/* Frees a piece, and leaves its block even if that is now empty. */
void stw_vma_release_piece(VmaAllocator allocator, stw_vma_piece *piece);
/* Exchanges the places of a piece and its twin. */
void stw_vma_trade_places(stw_vma_piece *piece, stw_vma_piece *twin);

#endif
