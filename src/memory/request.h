/* One allocation on its way through the allocator. */
#ifndef STW_MEMORY_REQUEST_H
#define STW_MEMORY_REQUEST_H

#include "memory/state.h"

/* A resource's tiling when it is a slice, or an image that may be linear or optimal. They lie far
 * from the public values, so that a caller's bad one matches nothing in the request cache. */
#define STW_TILING_SLICE ((stow_tiling)0x51CE)
#define STW_TILING_IMAGE ((stow_tiling)0x51CF)

#define STW_PUBLIC_ALLOCATION_FLAGS (2U * STOW_ALLOCATION_UNMAPPED - 1)

/* Orders the places in a block list: by arena, and then as stw_tlsf_node::address. */
typedef struct stw_position {
    uint32_t arena;
    uint64_t address;
} stw_position;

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
    stw_mover mover;
    stw_terms terms;
    stw_pool *pool;
    stw_ranking ranking;
    /* Which of the pool's block lists of each type. */
    uint32_t variant;
    uint32_t allowed_types;
    uint32_t best_type;
    /* It counts in its pool's `unpadded_requests`. */
    bool holds_tiling;

    /* The rest is for a move's destination, which goes in its source's shard. */
    stw_shard *shard;
    /* If not zero, a new block need be no larger than this. */
    VkDeviceSize growth_hint;
    /* If not zero, only a hole before this position will do; see stw_position_of. */
    stw_position before;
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

/* The place is allocated, so its address is not zero. */
static inline stw_position stw_position_of(const stw_place *place)
{
    return (stw_position){place->block->arena,
                          (uint64_t)place->block->region << STW_TLSF_OFFSET_BITS | place->offset};
}

/* The caller's chain for a block that is dedicated to the request. */
static inline const void *stw_memory_next_of(const stw_request *request)
{
    return request->desc->memory_next ? request->desc->memory_next : request->pool->memory_next;
}

/* True if the request's pNext chain holds something of the caller's. The driver may then be asked
 * only once, and for dedicated memory. */
static inline bool stw_is_one_shot(const stw_request *request)
{
    return request->resource->import || request->resource->adopted_memory ||
           request->desc->memory_next;
}

/* `flags` are all of the request's. */
static inline bool stw_is_movable(stow_allocation_flags flags)
{
    const stow_allocation_flags fixed =
        STOW_ALLOCATION_PINNED | STOW_ALLOCATION_ALIASED | STOW_ALLOCATION_REQUIRE_DEDICATED;
    return flags & STOW_ALLOCATION_MOVABLE && !(flags & fixed);
}

/* A public call refuses unknown flags with stw_refuse_flags. `desc` may be NULL. */
static inline bool stw_has_unknown_flags(const stow_allocation_desc *desc)
{
    return desc && desc->flags & ~STW_PUBLIC_ALLOCATION_FLAGS;
}

stow_result stw_refuse_flags(stow_context *context, const stow_allocation_desc *desc,
                             stow_allocation_info *info);

/* Checks a request and works out where it should go. No lock is held. Whatever the result,
 * stw_request_end follows. */
stow_result stw_request_init(stow_context *context, const VkMemoryRequirements *requirements,
                             const stow_allocation_desc *desc, const stw_resource_info *resource,
                             stw_request *request);

static inline void stw_request_end(const stw_request *request)
{
    if (request->holds_tiling)
        stw_fetch_sub(&request->pool->unpadded_requests, 1);
}

/* Requests like this one are placed in shared blocks up to the returned size, which may be zero. */
VkDeviceSize stw_request_shared_limit(const stow_context *context, const stw_request *request);

/* stow_allocate, for a resource. `desc` may be NULL. */
stow_result stw_allocate_for_resource(stow_context *context,
                                      const VkMemoryRequirements *requirements,
                                      const stow_allocation_desc *desc,
                                      const stw_resource_info *resource,
                                      stow_allocation_info *info);

/* The same, with none of the tracking in tracked.h. */
stow_result stw_allocate_plainly(stow_context *context, const VkMemoryRequirements *requirements,
                                 const stow_allocation_desc *desc,
                                 const stw_resource_info *resource, stow_allocation_info *info);

/* Where a live allocation lies. The block lasts as long as the allocation. */
stow_result stw_locate(stow_context *context, stow_allocation allocation,
                       stow_allocation_info *info, const stw_block **block);

#endif
