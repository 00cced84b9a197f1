/* One allocation on its way through the allocator. */
#ifndef STW_MEMORY_REQUEST_H
#define STW_MEMORY_REQUEST_H

#include "memory/state.h"

/* A resource's tiling when it is a slice, or an image that may be linear or optimal. They lie far
 * from the public values, so that a caller's bad one matches no entry. */
#define STW_TILING_SLICE ((stow_tiling)0x51CE)
#define STW_TILING_IMAGE ((stow_tiling)0x51CF)

#define STW_PUBLIC_ALLOCATION_FLAGS (2U * STOW_ALLOCATION_PINNED - 1)
/* Flags of Stowage's own follow, which lie high to leave room for public ones. */

/* With STOW_ALLOCATION_MOVABLE: it is Stowage that moves it. */
#define STW_ALLOCATION_OWNED (1U << 23)
/* With that: the caller's commands may write it. */
#define STW_ALLOCATION_GPU_WRITES (1U << 22)
/* Something smaller would do, so a refusal is STOW_ERROR_NO_SPACE, and is not logged. */
#define STW_ALLOCATION_TENTATIVE (1U << 21)
/* With that: the size is a mere wish, worth neither an eviction nor a cap's headroom. */
#define STW_ALLOCATION_MODEST (1U << 20)
/* It replaces something larger, so it may use a cap's headroom, and a lowered cap's ceiling. */
#define STW_ALLOCATION_SHRINKS (1U << 19)
/* With that: what it replaces is device-local, so staying there relieves the heap in the end. */
#define STW_ALLOCATION_STAYS_LOCAL (1U << 18)
/* The caller can manage without, so nothing is evicted or collected for it. */
#define STW_ALLOCATION_NO_EVICTION (1U << 17)
/* In a resource's flags: the slot of the request's group, plus one. */
#define STW_GROUP_SHIFT 24

/* What the driver and the importer have to say of a request, beyond its size. */
typedef struct stw_resource_info {
    /* At most one; named to the driver if the memory turns out dedicated. */
    VkBuffer buffer;
    VkImage image;
    /* Dedication that the driver asks for. */
    stow_allocation_flags flags;
    /* Overrides the descriptor's, unless unknown. */
    stow_tiling tiling;
    /* An import struct for VkMemoryAllocateInfo's chain, whose pNext is ours to set. */
    void *import;
    /* Set to -1 when the driver takes the descriptor. */
    int *imported_fd;
} stw_resource_info;

typedef struct stw_request {
    const stow_allocation_desc *desc;
    const stw_resource_info *resource;
    /* As asked for. */
    VkDeviceSize size;
    /* At least `page_size`. */
    VkDeviceSize alignment;
    /* The granularity where neighbours could differ in tiling, and otherwise 1. */
    VkDeviceSize page_size;
    /* The descriptor's and the resource's, with what the pool and the size imply. */
    stow_allocation_flags flags;
    stw_pool *pool;
    stw_ranking ranking;
    /* Which of the pool's block lists of each type. */
    uint32_t variant;
    uint32_t allowed_types;
    uint32_t best_type;

    /* The rest is for a move's destination, which goes in its source's shard. */
    stw_shard *shard;
    /* A new block need be no larger than this, and must leave that much of the budget free. */
    VkDeviceSize growth_hint;
    VkDeviceSize keep_free;
} stw_request;

/* The bytes given to a request. */
typedef struct stw_place {
    stw_block *block;
    VkDeviceSize offset;
    VkDeviceSize size;
    /* As in stw_record. */
    uint32_t index;
    uint8_t position;
    bool in_slab;
} stw_place;

/* Its chain holds something of the caller's, so it can be neither retried nor shared. */
static inline bool stw_is_one_shot(const stw_request *request)
{
    return request->resource->import || request->desc->memory_next;
}

static inline stw_mover stw_mover_for(stow_allocation_flags flags)
{
    if (!(flags & STOW_ALLOCATION_MOVABLE) ||
        flags &
            (STOW_ALLOCATION_PINNED | STOW_ALLOCATION_ALIASED | STOW_ALLOCATION_REQUIRE_DEDICATED))
        return STW_MOVER_NOBODY;
    return flags & STW_ALLOCATION_OWNED ? STW_MOVER_LIBRARY : STW_MOVER_CALLER;
}

/* Refuses all but public flags. */
stow_result stw_check_allocation_flags(stow_context *context, stow_allocation_flags flags);

/* The public calls refuse with the second what the first finds. `desc` may be NULL for the first.
 */
static inline bool stw_has_unknown_flags(const stow_allocation_desc *desc)
{
    return desc && desc->flags & ~STW_PUBLIC_ALLOCATION_FLAGS;
}
stow_result stw_refuse_flags(stow_context *context, const stow_allocation_desc *desc,
                             stow_allocation_info *info);

/* Checks a request and works out where it should go. No lock is held. */
stow_result stw_request_init(stow_context *context, const VkMemoryRequirements *requirements,
                             const stow_allocation_desc *desc, const stw_resource_info *resource,
                             stw_request *request);

/* Requests like this one are placed in shared blocks up to the returned size, which may be zero. */
VkDeviceSize stw_request_shared_limit(const stow_context *context, const stw_request *request);

/* stow_allocate, for a resource. `desc` may be NULL. */
stow_result stw_allocate(stow_context *context, const VkMemoryRequirements *requirements,
                         const stow_allocation_desc *desc, const stw_resource_info *resource,
                         stow_allocation_info *info);

/* The same, with no regard for groups or category caps. */
stow_result stw_allocate_plainly(stow_context *context, const VkMemoryRequirements *requirements,
                                 const stow_allocation_desc *desc,
                                 const stw_resource_info *resource, stow_allocation_info *info);

/* stow_free, behind the observer's back. */
stow_result stw_free_unobserved(stow_context *context, stow_allocation allocation);

/* The same for a record whose shard is locked. */
void stw_free_and_unlock(stow_context *context, stw_shard *shard, stw_record *record,
                         uint32_t index);

/* Where a live allocation lies. The block lasts as long as the allocation. */
stow_result stw_locate(stow_context *context, stow_allocation allocation,
                       stow_allocation_info *info, const stw_block **block);

#endif
