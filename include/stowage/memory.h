/* The allocator, for programs that make their own buffers and images.
 *
 * Every function here may be called from any thread at any time. Besides the errors it lists, one
 * that takes an id returns STOW_ERROR_STALE_ID for an id that is not live. */
#ifndef STOWAGE_MEMORY_H
#define STOWAGE_MEMORY_H

#include <stowage/context.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Ids belong to the context that issued them. Zero is null. */
typedef struct stow_allocation {
    uint64_t id;
} stow_allocation;

/* A number that no other live allocation of the context has, for tables kept beside Stowage's. A
 * move leaves it alone. Numbers come in a few dense runs, and are reused before new ones. */
static inline uint32_t stow_allocation_slot(stow_allocation allocation)
{
    return (uint32_t)allocation.id;
}

typedef struct stow_pool {
    uint64_t id;
} stow_pool;

/* What memory is for. Each domain has its own blocks and its own order of memory types. */
typedef enum stow_domain {
    /* No stated purpose: the request's flags decide, and without any it is device-local. */
    STOW_DOMAIN_GENERAL,
    /* These three are device-local, and stay out of a small BAR. */
    STOW_DOMAIN_GEOMETRY,
    STOW_DOMAIN_TEXTURE,
    STOW_DOMAIN_TARGET,
    /* Always mapped; device-local while that has room. */
    STOW_DOMAIN_UNIFORM,
    /* Always mapped; avoids device-local memory. */
    STOW_DOMAIN_STAGING,
    /* Always mapped; prefers cached memory. */
    STOW_DOMAIN_READBACK,
    STOW_DOMAIN_COUNT
} stow_domain;

/* "geometry", "texture" and so on, or NULL for no domain. The text is static. */
STOW_API const char *stow_domain_name(stow_domain domain);

/* What will be bound, which decides what may lie next to it (bufferImageGranularity). */
typedef enum stow_tiling {
    /* Anything, or several aliased things: padded to whole pages. */
    STOW_TILING_UNKNOWN,
    /* Buffers and linear images. */
    STOW_TILING_LINEAR,
    /* Optimal images. Their memory is mapped only in custom pools. */
    STOW_TILING_OPTIMAL
} stow_tiling;

typedef enum stow_allocation_flag_bits {
    /* A VkDeviceMemory of its own, while the driver's allocation count allows. */
    STOW_ALLOCATION_PREFER_DEDICATED = 1 << 0,
    /* A VkDeviceMemory of its own, or failure. */
    STOW_ALLOCATION_REQUIRE_DEDICATED = 1 << 1,
    /* Other resources will be bound too, so the memory is never tied to the first one. */
    STOW_ALLOCATION_ALIASED = 1 << 2,
    /* Allocating for a buffer or image leaves the binding to the caller. */
    STOW_ALLOCATION_NO_BIND = 1 << 3,
    /* Fails rather than call the driver for more memory. */
    STOW_ALLOCATION_NO_GROWTH = 1 << 4,
    /* Fails rather than exceed a heap's budget. */
    STOW_ALLOCATION_WITHIN_BUDGET = 1 << 5,
    /* Stowage may propose to move it: see moves.h. It has no effect on memory that is exported,
     * imported, aliased or required to be dedicated. */
    STOW_ALLOCATION_MOVABLE = 1 << 6,
    /* One of Stowage's resources never moves: see residency.h. */
    STOW_ALLOCATION_PINNED = 1 << 7,
    /* Stowage never maps its block, whatever the domain, and puts only such allocations there. The
     * caller may map the block, in agreement with their other owners; the mapping ends when the
     * block goes back to the driver. Not for slices or Stowage's resources. In a custom pool, its
     * `unmapped` applies instead. */
    STOW_ALLOCATION_UNMAPPED = 1 << 8
} stow_allocation_flag_bits;
typedef uint32_t stow_allocation_flags;

#define STOW_MAX_CATEGORIES 64U

/* All zero is a valid request, and so is a NULL pointer to one. */
typedef struct stow_allocation_desc {
    stow_domain domain;
    /* Read from the resource where that is a VkBuffer. An image left unknown is padded to whole
     * pages, and mapped only if its domain or flags ask for host-visible memory. */
    stow_tiling tiling;
    stow_allocation_flags flags;
    /* Added to the domain's, and ranked before them. Protected, lazily allocated and vendor types
     * are used only where named here, or where the resource allows nothing else. */
    VkMemoryPropertyFlags required_flags;
    VkMemoryPropertyFlags preferred_flags;
    /* Above 0 and at most 1, with STOW_FEATURE_MEMORY_PRIORITY. Zero is the domain's: 1 for
     * targets, otherwise 0.5. Shared blocks come in 0.25, 0.5 and 1, and the nearest is used. */
    float priority;
    /* Makes the memory exportable, and so dedicated. To export shared blocks, use a pool. */
    VkExternalMemoryHandleTypeFlags export_handle_types;
    /* The caller's own grouping for statistics, below STOW_MAX_CATEGORIES. */
    uint32_t category;
    /* A custom pool, whose own domain, memory flags, priority and handle types then apply. */
    stow_pool pool;
    /* Shown in messages and reports. Copied. */
    const char *name;
    void *user_data;
    /* Chained to VkMemoryAllocateInfo, for Win32 handles and the like. Where Stowage has the same
     * struct to add, flags and handle types are joined, and the chain's priority stands. The
     * allocation is then dedicated, and is tried once, in the best allowed type. */
    const void *memory_next;
    /* A hint that allocations with this number, if not zero, will be freed together, like a
     * region's. Once a group has a MiB, it gets blocks of its own, while groups leave at most
     * 1/32 of any limit unused. Not for custom pools. */
    uint64_t group;
} stow_allocation_desc;

/* Where an allocation lies. Only a committed move changes it. */
typedef struct stow_allocation_info {
    stow_allocation allocation;
    /* Owned by Stowage and shared with others: never free it, nor map or unmap it unless it is
     * STOW_ALLOCATION_UNMAPPED. */
    VkDeviceMemory memory;
    VkDeviceSize offset;
    /* As asked for. */
    VkDeviceSize size;
    /* The allocation's first byte, or NULL where the host cannot reach it. Only a mapped domain or
     * a required host flag promises one. Other host-visible memory has none if the driver refused
     * to map it or a 32-bit process holds over 512 MiB; `memory_flags` then lacks the host flags.
     */
    void *mapped;
    uint32_t memory_type;
    VkMemoryPropertyFlags memory_flags;
    /* For a slice, the shared buffer in which it lies at `offset`. Otherwise null. */
    VkBuffer buffer;
} stow_allocation_info;

/* Allocates memory that the caller owns until stow_free. On failure `*info` is zero.
 * budget.h tells what happens when memory is short, and when the result is STOW_TRY_AGAIN.
 * Errors: INVALID_ARGUMENT, NO_MEMORY_TYPE, OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY, OVER_CAP,
 * OVER_LIMIT (the driver's count or size limit), UNSUPPORTED, DRIVER. */
STOW_API stow_result stow_allocate(stow_context *context, const VkMemoryRequirements *requirements,
                                   const stow_allocation_desc *desc, stow_allocation_info *info);

/* Allocates for a resource, following the driver's wishes for dedicated memory, and binds it.
 * The resource stays the caller's. Errors: as stow_allocate. */
STOW_API stow_result stow_allocate_for_buffer(stow_context *context, VkBuffer buffer,
                                              const stow_allocation_desc *desc,
                                              stow_allocation_info *info);
STOW_API stow_result stow_allocate_for_image(stow_context *context, VkImage image,
                                             const stow_allocation_desc *desc,
                                             stow_allocation_info *info);

/* What the shared buffers behind slices can be used for; with STOW_FEATURE_BUFFER_DEVICE_ADDRESS,
 * for device addresses too. With stow_desc::device_info they also have the usages of ray tracing,
 * conditional rendering and transform feedback, as far as those are enabled and rule out no memory
 * type. */
#define STOW_SLICE_USAGE                                                                           \
    (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |                         \
     VK_BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT |         \
     VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |                     \
     VK_BUFFER_USAGE_INDEX_BUFFER_BIT | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT |                        \
     VK_BUFFER_USAGE_INDIRECT_BUFFER_BIT)
#define STOW_MAX_SLICE_SIZE STOW_MIB(512)

/* Allocates a range of a VkBuffer that Stowage owns and shares, so that no driver call is needed.
 * `alignment` is a power of two; zero suits every usage. A slice cannot be dedicated, exported or
 * in a custom pool. It ends with stow_free. Errors: as stow_allocate. */
STOW_API stow_result stow_allocate_slice(stow_context *context, VkDeviceSize size,
                                         VkDeviceSize alignment, const stow_allocation_desc *desc,
                                         stow_allocation_info *info);

/* Binds a resource at `offset` within an allocation. Several resources may be bound to the same
 * bytes. Errors: INVALID_ARGUMENT (the size, alignment, memory type or dedication does not suit
 * the resource), OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY, DRIVER. */
STOW_API stow_result stow_bind_buffer(stow_context *context, stow_allocation allocation,
                                      VkDeviceSize offset, VkBuffer buffer);
STOW_API stow_result stow_bind_image(stow_context *context, stow_allocation allocation,
                                     VkDeviceSize offset, VkImage image);

/* Requirements that suit both, for memory that two resources will alias. */
STOW_API VkMemoryRequirements stow_merge_requirements(VkMemoryRequirements a,
                                                      VkMemoryRequirements b);

/* Frees at once: the GPU must be done with the memory. A null id does nothing.
 * Errors: CHECK_FAILED (see checks.h; it is freed all the same). */
STOW_API stow_result stow_free(stow_context *context, stow_allocation allocation);

STOW_API stow_result stow_allocation_get_info(stow_context *context, stow_allocation allocation,
                                              stow_allocation_info *info);

/* Replaces the name with a copy of `name`; NULL removes it. Errors: OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_allocation_set_name(stow_context *context, stow_allocation allocation,
                                              const char *name);
/* `*name` is NULL if there is none, and lasts until the allocation is renamed or freed. */
STOW_API stow_result stow_allocation_get_name(stow_context *context, stow_allocation allocation,
                                              const char **name);
/* Errors: OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_allocation_set_user_data(stow_context *context,
                                                   stow_allocation allocation, void *user_data);
STOW_API stow_result stow_allocation_get_user_data(stow_context *context,
                                                   stow_allocation allocation, void **user_data);

/* Bytes within an allocation. `size` may be VK_WHOLE_SIZE, for the rest. Zero is no bytes, since an
 * invalidation of the rest by accident would discard writes. */
typedef struct stow_mapped_range {
    stow_allocation allocation;
    VkDeviceSize offset;
    VkDeviceSize size;
} stow_mapped_range;

/* Flush after the host writes; invalidate before it reads what the GPU wrote. Ranges are widened
 * to whole atoms, which no two allocations share. Coherent memory costs no driver call, and the
 * rest costs one in all. Errors: INVALID_ARGUMENT (not mapped, or out of range),
 * OUT_OF_HOST_MEMORY, OUT_OF_DEVICE_MEMORY. */
STOW_API stow_result stow_flush_mapped(stow_context *context, const stow_mapped_range *ranges,
                                       uint32_t count);
STOW_API stow_result stow_invalidate_mapped(stow_context *context, const stow_mapped_range *ranges,
                                            uint32_t count);

/* The memory types that a request would try, best first; `*count` of them.
 * Errors: INVALID_ARGUMENT, NO_MEMORY_TYPE. */
STOW_API stow_result stow_rank_memory_types(stow_context *context, uint32_t memory_type_bits,
                                            const stow_allocation_desc *desc,
                                            uint32_t types[VK_MAX_MEMORY_TYPES], uint32_t *count);

/* A pool keeps its allocations in blocks of its own, of whichever memory types they need. */
typedef struct stow_pool_desc {
    stow_domain domain;
    VkMemoryPropertyFlags required_flags;
    VkMemoryPropertyFlags preferred_flags;
    /* Zero allows every type. */
    uint32_t memory_type_bits;
    /* Zero lets blocks grow with the pool. A larger request gets a block of its own size. */
    VkDeviceSize block_size;
    /* The most that the pool may hold, over all its types. Zero is no cap. */
    VkDeviceSize max_size;
    /* Taken from the driver at creation, in the best type, and kept while the pool lives, unless
     * a request can get under `max_size` only in its place. */
    VkDeviceSize min_size;
    /* A power of two that every offset is a multiple of. */
    VkDeviceSize min_alignment;
    float priority;
    /* Makes every block exportable. Nothing in the pool then moves, and memory is tied to a
     * resource only where it is required to be dedicated. */
    VkExternalMemoryHandleTypeFlags export_handle_types;
    /* Copied. */
    const char *name;
    /* STOW_ALLOCATION_UNMAPPED for every block. Not with a mapped domain or a required host flag.
     */
    bool unmapped;
    /* Every block is exactly `block_size`, which must be set, so `min_size` and `max_size` count
     * blocks. A larger request gets OVER_LIMIT, and one that requires dedicated memory
     * INVALID_ARGUMENT. Beyond its minimum, the pool keeps one empty block, which only memory
     * pressure takes, and not even that if it has a `memory_next`. Its allocations have no guards,
     * and thorough plans pack them toward its start. */
    bool fixed_blocks;
    /* A pNext chain for every block's VkMemoryAllocateInfo, unless a request brings its own. It is
     * not copied, and must last as long as the pool's blocks. Stowage's resources in the pool get
     * the handle types that it exports, and do not move; the caller's movable allocations do. */
    const void *memory_next;
} stow_pool_desc;

/* The pool is the caller's until stow_pool_destroy. `desc` may be NULL.
 * Errors: INVALID_ARGUMENT, NO_MEMORY_TYPE, OUT_OF_HOST_MEMORY, OVER_LIMIT (4,000 pools), and
 * with a `min_size`, those of stow_allocate, and its STOW_TRY_AGAIN. */
STOW_API stow_result stow_pool_create(stow_context *context, const stow_pool_desc *desc,
                                      stow_pool *pool);
/* Ends the id at once. The pool's blocks go back to the driver as soon as its deferred allocations
 * and destroyed resources have gone. No other thread may be allocating from the pool or freeing to
 * it. A null id does nothing. Errors: INVALID_STATE (it has allocations that are neither freed nor
 * deferred). */
STOW_API stow_result stow_pool_destroy(stow_context *context, stow_pool pool);

/* Reports the end of a frame: samples budgets, closes sparse blocks, and returns a few aged empty
 * ones. Without it empty blocks age by the clock, but eviction and promotion (moves.h) need it. */
STOW_API void stow_memory_tick(stow_context *context);

/* Returns every empty block and thread cache at once, and gives the bytes returned. Pools keep
 * their `min_size`, and the one empty block of `fixed_blocks`. */
STOW_API VkDeviceSize stow_memory_trim(stow_context *context);
/* The same for one custom pool's blocks, or with a null id for those of no custom pool. */
STOW_API void stow_pool_trim(stow_context *context, stow_pool pool);

#ifdef __cplusplus
}
#endif
#endif
