/* The allocator's data. docs/architecture.md draws it.
 *
 * A pool has one block list for each kind of block that it needs. A block list's blocks are spread
 * over arenas, one per shard. A shard belongs to one allocating thread at a time and holds that
 * thread's records, slabs, cache and counts.
 *
 * Locks are taken in the order shard, mailbox or arena, registry, and none is held across a driver
 * call. Arenas are touched only under some shard's lock, so holding every shard ("freezing") stops
 * everything. Data marked "frozen" is written only then, and so may be read under any one shard.
 * Data marked "registry" is guarded by the registry's lock.
 */
#ifndef STW_MEMORY_STATE_H
#define STW_MEMORY_STATE_H

#include "memory/memory.h"
#include "memory/types.h"
#include "range/slab.h"
#include "range/tlsf.h"

#include <stowage/stats.h>

enum {
    STW_SHARD_BITS = 5,
    STW_MAX_SHARDS = 1 << STW_SHARD_BITS,
    STW_RECORD_INDEX_BITS = 32 - STW_SHARD_BITS,
    STW_ROUNDING_BITS = 27,
    STW_ROUNDING_MASK = (1 << STW_ROUNDING_BITS) - 1,
    STW_POSITION_BITS = 7,
    STW_POSITION_MASK = (1 << STW_POSITION_BITS) - 1,
    STW_REQUEST_CACHE_BITS = 5,
    STW_REQUEST_CACHE_SIZE = 1 << STW_REQUEST_CACHE_BITS,
    STW_CACHED_RANGES = 512,
    STW_MAILBOX_SIZE = 64,
    STW_LARGEST_CACHED_BITS = 19,
    STW_LARGEST_CACHED = 1 << STW_LARGEST_CACHED_BITS,
    /* The slabs' classes, continued. */
    STW_CACHE_CLASSES =
        STW_SLAB_CLASSES + ((STW_LARGEST_CACHED_BITS - STW_SLAB_LIMIT_BITS) << STW_SLAB_CLASS_BITS),
    STW_CACHE_WARM_UP = 256,
    STW_FEW_ALLOCATIONS = 8,
    STW_BUSY_ALLOCATIONS = 256,
    STW_CONTENDED_COLLISIONS = 16,
    STW_PRIORITY_LEVELS = 3,
    STW_MOVER_KINDS = 3,
    /* The values of stw_list_kind. */
    STW_LIST_KINDS = 6
};

/* Who may move an allocation. Each kind has blocks of its own, so that none pins another's. */
typedef enum stw_mover {
    STW_MOVER_NOBODY,
    STW_MOVER_CALLER,
    STW_MOVER_LIBRARY
} stw_mover;

/* What a block holds. */
typedef enum stw_content {
    STW_CONTENT_ANY,
    /* Optimal images, which need neither a mapping nor a device address. */
    STW_CONTENT_IMAGES,
    /* Ranges of one VkBuffer that covers the block. */
    STW_CONTENT_SLICES
} stw_content;

/* What the driver requires of the buffers behind slices. */
typedef struct stw_slice_facts {
    /* Zero until the driver has been asked, and set last. */
    stw_atomic_u32 type_bits;
    VkDeviceSize size_multiple;
    /* Bytes of memory that a buffer needs beyond its size. */
    VkDeviceSize overhead;
    VkDeviceSize default_alignment;
} stw_slice_facts;

/* The narrow count in the middle keeps compilers from updating two fields with one wide load,
 * which would stall on the narrow stores before it. */
typedef struct stw_allocation_stats {
    uint64_t live;
    uint32_t allocations;
    uint64_t rounding;
} stw_allocation_stats;

typedef struct stw_block_stats {
    uint64_t blocks;
    uint64_t held;
    uint64_t padding;
} stw_block_stats;

/* A heap's sum of those, written under the registry's lock and read with none. */
typedef struct stw_heap_blocks {
    stw_atomic_u64 blocks;
    stw_atomic_u64 held;
    stw_atomic_u64 padding;
} stw_heap_blocks;

/* What a block was allocated with. Blocks with equal traits can stand in for each other. */
typedef struct stw_traits {
    uint32_t type;
    float priority;
    VkExternalMemoryHandleTypeFlags export_handle_types;
    stw_content content;
    /* Mapping it is left to the caller. */
    bool unmapped;
} stw_traits;

/* A domain's own blocks, a group's in one domain, or a custom pool. */
typedef struct stw_pool {
    stow_pool handle;
    stw_ranking ranking;
    uint32_t type_bits;
    float priority;
    VkExternalMemoryHandleTypeFlags export_handle_types;
    VkDeviceSize block_size;
    VkDeviceSize max_size;
    VkDeviceSize min_size;
    VkDeviceSize min_alignment;
    bool unmapped;
    bool fixed_blocks;
    /* Nothing in the pool moves. */
    bool pinned;
    const void *memory_next;
    /* Frozen. With `fixed_blocks`: the first known tiling that was asked for since the pool was
     * last idle. Others take whole pages. */
    stow_tiling main_tiling;
    /* Requests that count on `main_tiling` until they are placed. Raised under a shard. */
    stw_atomic_u32 unpadded_requests;
    char *name;
    /* Destinations that a planner is allocating, whose sources may be freed meanwhile. */
    stw_atomic_u32 destinations_under_way;
    /* See stw_claim_pool. Raised under a shard. */
    stw_atomic_u32 claims;
    /* Those of them whose thread is inside the evict callback. */
    stw_atomic_u32 evicting_claims;
    /* Of a custom pool's allocations, those that are lingering, reissued or pending. Changed under
     * the allocation's shard. */
    stw_atomic_u32 departing;
    /* Frozen. The caller has destroyed the pool, which goes with its last departing allocation. */
    bool abandoned;
    /* Frozen. The first of its block lists, of which it needs only a few. */
    struct stw_block_list *block_lists;
    stw_account account;
    /* Registry. The blocks that are not dedicated, which are what `min_size` counts. */
    VkDeviceSize shared_held;
    /* Registry. A custom pool's empty blocks; see stw_adoptable_blocks. */
    stw_link empty_blocks;
} stw_pool;

/* How far the search for sparse blocks has come: a pass over the closed ones, then the open. */
typedef struct stw_review {
    bool at_open;
    uint32_t regions_seen;
    /* The free space that is not yet promised to a closed block's contents. */
    uint64_t room;
} stw_review;

/* The blocks that one shard has added to a block list. Other shards may borrow their holes. */
typedef struct stw_arena {
    stw_spinlock lock;
    uint8_t published_bound;
    /* A copy of the TLSF's free bytes, for reading unlocked. */
    stw_atomic_u64 free;
    /* The size of its anchors: the few small blocks that a cache may keep alive when all else is
     * freed. */
    VkDeviceSize anchor_bytes;
    stw_tlsf tlsf;
    stw_review review;
    /* Every free of a range reads these, on whichever thread has borrowed it. They repeat what the
     * TLSF has on lines that each carve writes: its pages of nodes, and each region's block. */
    _Alignas(STW_CACHE_LINE) STW_ATOMIC(char **) node_pages;
    stw_table blocks;
} stw_arena;

/* A point in time, by both measures that empty blocks age by. */
typedef struct stw_moment {
    uint64_t frame;
    uint64_t ms;
} stw_moment;

/* What a block list has learned from buying back blocks that it had returned; see retention.h. */
typedef struct stw_demand {
    /* Bytes that it has returned lately and not bought back, and when the latest became empty. */
    VkDeviceSize returned;
    stw_moment idle_since;
    /* Bytes that it has bought back since the last long pause. */
    VkDeviceSize bought_back;
    /* How often in that time it has turned from returning to buying back, and which it did last. */
    uint32_t turns;
    bool returning;
    /* Bytes that it has bought back or taken from empty blocks. Falls as its own age unused. */
    VkDeviceSize turnover;
    /* The most that it has had in use. */
    VkDeviceSize peak;
    /* Up to this many bytes of its empty blocks are kept, for so many usual lifetimes. */
    VkDeviceSize kept;
    uint32_t lifetimes;
} stw_demand;

/* The same for dedicated memory, which cannot be kept for another resource. */
typedef struct stw_dedicated_demand {
    /* How often the list has asked for some after returning some, and which it did last. */
    uint32_t turns;
    bool returning;
    /* When it last returned some, or did without. */
    stw_moment latest;
} stw_dedicated_demand;

/* A pool's blocks of one memory type and one variant; see stw_variant_of. */
typedef struct stw_block_list {
    uint16_t number;
    uint8_t variant;
    /* False if a block that could not be mapped will do. */
    bool needs_pointer;
    stw_pool *pool;
    struct stw_block_list *next_in_pool;
    stw_traits traits;
    STW_ATOMIC(stw_arena *) arenas[STW_MAX_SHARDS];
    /* A bit for each stw_mover that has had allocations here. */
    stw_atomic_u32 movers;
    /* The size of its evacuating blocks and, frozen, whose moves are emptying them. */
    stw_atomic_u64 evacuating_bytes;
    stw_mover evacuator;
    /* Each arena's stw_tlsf_hole_bound, so that borrowers pass over full ones unlocked. */
    _Alignas(STW_CACHE_LINE) stw_atomic_u8 hole_bounds[STW_MAX_SHARDS];
    /* Registry. */
    _Alignas(STW_CACHE_LINE) stw_block_stats block_stats;
    VkDeviceSize shared_in_use;
    VkDeviceSize dedicated_held;
    /* Bytes of empty blocks, and the part of those that neither the pool nor demand calls for. */
    VkDeviceSize empty;
    VkDeviceSize surplus;
    stw_demand demand;
    stw_dedicated_demand dedicated_demand;
    /* Blocks that a thread has, or is getting, and has not yet put in an arena. */
    uint32_t arriving;
    stw_atomic_u32 arrivals;
} stw_block_list;

/* Why an allocation could not leave its block. */
typedef enum stw_blocker {
    /* It is pinned, or its move was declined. */
    STW_BLOCKER_STAYS = 1 << 0,
    STW_BLOCKER_NO_ROOM = 1 << 1
} stw_blocker;

/* One VkDeviceMemory. */
typedef struct stw_block {
    VkDeviceMemory memory;
    char *mapped;
    /* Only with STW_CONTENT_SLICES. */
    VkBuffer buffer;
    VkDeviceSize size;
    stw_traits traits;
    VkMemoryPropertyFlags flags;
    /* A copy of its region's stw_tlsf_access, for slabs to read without the arena's lock. */
    stw_atomic_u8 access;
    bool dedicated;
    /* Android's, through memory_next. */
    bool imports_hardware_buffer;
    bool anchor;
    uint8_t arena;
    uint8_t category;
    /* Zero while the block is in no arena. */
    uint32_t region;
    /* Its present or, while empty, last user. Once it is dismissed, only the pool is known. */
    stw_pool *last_pool;
    stw_block_list *block_list;
    /* The buffer or image that the driver was told of, or zero. */
    uint64_t dedicated_to;
    /* Counts from 1. The driver may reuse a handle, but this never repeats. */
    uint64_t serial;
    /* Registry: in the list of blocks in use, of empty ones or of dismissed ones. */
    stw_link link;
    /* Registry, while it is empty: see stw_adoptable_blocks. */
    stw_link adoption_link;
    stw_moment empty_since;
    /* Registry: compaction emptied the block. */
    bool evacuated;
    /* Registry: the driver has been told that the block does not matter. */
    bool demoted;
    /* Registry: threads that are setting its priority, which it must outlive. */
    uint32_t priority_calls;
    /* Scratch under a freeze: what stw_measure_blocks found, and its place in a listing. */
    VkDeviceSize live_bytes;
    uint32_t listing_index;
    /* The stw_blocker bits that have been found in it since compaction last took note. */
    stw_atomic_u8 blockers;
    /* Frozen. Compaction has found it stuck so many times, and passes it over until this step or
     * until its list has this much slack. */
    uint8_t times_stuck;
    uint64_t stuck_until;
    VkDeviceSize stuck_below_slack;
} stw_block;

/* One allocation. Its id is the generation, then the shard, then the record's index. */
typedef struct stw_record {
    /* A slab of the shard, or a node of an arena. */
    uint32_t place;
    /* Odd while the allocation lives, and with STW_CLAIMED; see stw_record_generation. */
    stw_atomic_u32 generation;
    uint32_t rounding : STW_ROUNDING_BITS;
    uint32_t in_slab : 1;
    uint32_t labelled : 1;
    /* The record's label owns a string. Any other label is ended by clearing `labelled`. */
    uint32_t named : 1;
    /* The allocation waits in the deletion queue; see pending.h. */
    uint32_t pending : 1;
    /* The allocation counts in its category's account; see caps.h. */
    uint32_t charged : 1;
    uint16_t block_list;
    /* The slot in the slab, or else the arena. */
    uint8_t position : STW_POSITION_BITS;
    /* Its place is too large for a cache, or is dedicated memory. */
    uint8_t bulky : 1;
    uint8_t category;
} stw_record;

/* Above a record's generation: a free has ended the id, and the record has yet to be closed. */
#define STW_CLAIMED (UINT32_C(1) << 31)

_Static_assert(sizeof(stw_record) == 16, "every allocation pays for a record");

/* Larger alignments get dedicated memory, which keeps a record's rounding within its field. */
#define STW_LARGEST_SHARED_ALIGNMENT STOW_MIB(64)

typedef struct stw_label {
    char *name;
    void *user_data;
} stw_label;

#define STW_LABEL_PAGE_SIZE (STW_TABLE_PAGE_ITEMS * sizeof(stw_label))

typedef enum stw_movement_bits {
    /* A move's destination, or the place that it left. */
    STW_MOVEMENT_TRANSIENT = 1 << 0,
    /* Waits for the GPU, and is then freed. */
    STW_MOVEMENT_DEFERRED = 1 << 1,
    /* The source of an open move. */
    STW_MOVEMENT_MOVING = 1 << 2,
    STW_MOVEMENT_IMAGE = 1 << 3,
    /* It has margins as wide as its alignment; see guard.h. */
    STW_MOVEMENT_GUARDED = 1 << 4,
    /* A guarded one that is certainly no optimal image. */
    STW_MOVEMENT_LINEAR = 1 << 5,
    /* Its latest move was declined. */
    STW_MOVEMENT_DECLINED = 1 << 6,
    /* The destination of one of Stowage's own moves, which lingers until the move ends; see
     * stw_begin_lingering. */
    STW_MOVEMENT_LINGERING = 1 << 7
} stw_movement_bits;

/* What it takes to move an allocation, kept beside its record. */
typedef struct stw_movement {
    /* It holds only while this is the record's, so a free need not touch it. */
    uint32_t generation;
    uint32_t type_bits;
    /* A frame number. */
    uint32_t last_used;
    uint8_t mover;
    uint8_t alignment_bits;
    uint8_t priority;
    uint8_t flags;
    /* The id of its resource once that is whole; or for an open move's destination, the source. */
    uint64_t owner;
} stw_movement;

/* The owner of what the caller has freed and the checks still hold; see stw_reissue. */
#define STW_OWNER_CHECKS UINT64_MAX

#define STW_MOVEMENT_PAGE_SIZE (STW_TABLE_PAGE_ITEMS * sizeof(stw_movement))

/* The part of a movement that follows from the kind of request. */
typedef struct stw_mobility {
    uint32_t type_bits;
    uint8_t mover;
    uint8_t priority;
    uint8_t flags;
} stw_mobility;

/* A range that was freed and is kept for the next request of its class. */
typedef struct stw_cached {
    struct stw_cached *next;
    stw_block *block;
    VkDeviceSize offset;
    /* Not live, but still names the place. */
    stw_record *record;
    uint32_t index;
    uint32_t size;
} stw_cached;

typedef struct stw_cache {
    VkDeviceSize bytes;
    /* Zero until the shard has shown that it frees often. */
    VkDeviceSize limit;
    /* Frees that the cache has not taken since it was last dropped. */
    uint64_t refusals;
    stw_cached *unused;
} stw_cache;

/* A shard's part of a block list: its slabs and cached ranges by size class, and its counts. */
typedef struct stw_shard_bins {
    stw_block_list *block_list;
    uint16_t block_list_number;
    /* The pool's minimum, or the atom size in non-coherent memory. */
    VkDeviceSize min_alignment;
    stw_allocation_stats stats;
    /* The tallies of the list's heap and domain in the shard's ledger. */
    stw_tally *heap_tally;
    stw_tally *domain_tally;
    /* The count of allocations at which frees have become an unload. See cache.h. */
    uint64_t cache_floor;
    /* True if the bins had more than a few allocations lately. If they now have none, an unload
     * has just ended. */
    bool stocked;
    /* The arena that was last asked for a snug hole. */
    uint32_t lender;
    /* How often the shard has found another's arena locked. */
    uint32_t collisions;
    /* By class, latest first. */
    stw_cached *cached[STW_CACHE_CLASSES];
    stw_slab_bin slab_bins[STW_SLAB_CLASSES];
    /* By class: slabs with free slots that were passed over because their block is draining. */
    stw_link parked[STW_SLAB_CLASSES];
    /* The part of `stats` that the caller has freed and the checks still hold; see stw_reissue. */
    stw_allocation_stats reissued;
} stw_shard_bins;

/* Everything in a request that decides where it goes, but for its size and alignment. */
typedef struct stw_request_key {
    uint64_t words[5];
} stw_request_key;

/* Where such requests went before, so that the next needs no checks and no ranking. */
typedef struct stw_request_entry {
    stw_request_key key;
    stw_shard_bins *bins;
    VkDeviceSize min_alignment;
    /* Larger requests take the slow path. Zero in an unused entry. */
    VkDeviceSize max_size;
    /* What the movements of such requests have in common. */
    stw_mobility mobility;
} stw_request_entry;

typedef enum stw_mailbox_state {
    STW_MAILBOX_SHUT,
    STW_MAILBOX_OPEN,
    /* Open, and with enough in it for the shard's own thread to take. */
    STW_MAILBOX_DUE
} stw_mailbox_state;

/* Other threads' frees of a shard's allocations; see mailbox.h. */
typedef struct stw_mailbox {
    /* Every free reads these three, and they seldom change. The state changes under the mailbox's
     * lock. The other two repeat what the table of records has on a line that the shard writes. */
    _Alignas(STW_CACHE_LINE) stw_atomic_u32 state;
    stw_atomic_u32 record_end;
    STW_ATOMIC(char **) record_pages;

    /* Guards the rest. */
    _Alignas(STW_CACHE_LINE) stw_spinlock lock;
    uint32_t count;
    /* The records of so many at the front have been closed already. */
    uint32_t closed;
    stow_allocation allocations[STW_MAILBOX_SIZE];
} stw_mailbox;

/* What one allocating thread works in, so that threads seldom share a lock. */
typedef struct stw_shard {
    stw_spinlock lock;
    uint32_t number;
    uint32_t unpolled_calls;
    /* Beside the lock, since whoever takes one writes the other. */
    stw_cache cache;
    _Alignas(STW_CACHE_LINE) stw_table records;
    stw_table slabs;
    /* By block list number; the count is always the capacity. */
    STW_ARRAY(stw_shard_bins *) bins_by_list;
    /* Parallel to the pages of `records`, and NULL for a page without labels. */
    STW_ARRAY(stw_label *) label_pages;
    /* The same for movements. */
    STW_ARRAY(stw_movement *) movement_pages;
    /* Slabs with free slots in blocks that are being evacuated. */
    stw_link evacuating_slabs;
    _Alignas(STW_CACHE_LINE) stw_request_entry request_cache[STW_REQUEST_CACHE_SIZE];
    /* Category zero is not counted: it is what the others leave of the total. */
    stw_allocation_stats categories[STOW_MAX_CATEGORIES];
    stw_allocation_stats reissued_by_category[STOW_MAX_CATEGORIES];
    stw_ledger ledger;
    stw_cached cache_ranges[STW_CACHED_RANGES];
    stw_mailbox mailbox;
} stw_shard;

/* Every block, under one lock that only the taking and returning of blocks needs. */
typedef struct stw_block_registry {
    stw_mutex lock;
    /* Signalled when a block has arrived in an arena or has been returned, or its priority is set.
     */
    stw_condition changed;
    stw_link used_blocks;
    /* Oldest first. */
    stw_link empty_blocks;
    /* Those of them that are in no custom pool. */
    stw_link domains_empty_blocks;
    stw_link dismissed_blocks;
    /* By type: the smallest size that the driver has refused lately, or zero. */
    VkDeviceSize refused[VK_MAX_MEMORY_TYPES];
    stw_block_stats dedicated_by_category[STOW_MAX_CATEGORIES];
    stw_heap_blocks heaps[VK_MAX_MEMORY_HEAPS];
    /* Bytes of blocks that are in use or empty, of empty ones, and of the block lists' surplus. */
    VkDeviceSize held;
    VkDeviceSize empty;
    VkDeviceSize surplus;
    /* Bytes of blocks that have been dismissed, until the driver has them back. */
    VkDeviceSize leaving;
    VkDeviceSize peak_held;
    VkDeviceSize peak_in_use;
    uint64_t blocks_taken;
    uint64_t blocks_returned;
    /* The same as `blocks_returned`, for reading unlocked. */
    stw_atomic_u32 departures;
    uint64_t frame;
    uint64_t frame_ms;
} stw_block_registry;

typedef struct stw_pool_slot {
    stw_pool *pool;
    uint32_t generation;
} stw_pool_slot;

typedef struct stw_memory {
    /* Shards are made in order, under the first one's lock, and last as long as the context. */
    STW_ATOMIC(stw_shard *) shards[STW_MAX_SHARDS];
    /* When a call should next age empty blocks, unless a frame comes first; or zero. */
    stw_atomic_u64 upkeep_due_ms;
    stw_atomic_u32 reports_frames;
    /* The size at which a list's blocks start, to grow to stow_tuning::min_block_size. */
    VkDeviceSize first_block_size;
    stw_slice_facts slices;
    stow_block_callback block_taken;
    stow_block_callback block_returned;
    void *block_user;
    /* Frozen. Block lists are by number, with NULL for a free number and for zero. */
    STW_ARRAY(stw_block_list *) block_lists;
    STW_ARRAY(stw_pool_slot) pools;
    stw_pool domains[STOW_DOMAIN_COUNT];
    /* Frozen. No lower number is free among the block lists, or among the pools. */
    size_t first_free_block_list;
    size_t first_free_pool;
    /* Made at first use. */
    STW_ATOMIC(struct stw_groups *) groups;
    /* The kinds of allocation that the program has ever touched; see stw_kind_of. */
    stw_atomic_u32 touched_kinds;
    /* A bit for each stw_mover that has had allocations. */
    stw_atomic_u32 movers;
    /* Committed moves, and their bytes by stow_move_reason. */
    stw_atomic_u64 moves;
    stw_atomic_u64 moved_bytes[3];
    /* As in stow_stats, and a bit for each heap whose first spill has been logged. */
    stw_atomic_u64 fallbacks;
    stw_atomic_u64 spills;
    stw_atomic_u32 spilled_heaps;
    /* Calls to allocate and free memory, refused ones too, and the longest in this frame. */
    stw_atomic_u64 driver_calls;
    stw_atomic_u64 slowest_call_ns;

    _Alignas(STW_CACHE_LINE) stw_block_registry registry;
} stw_memory;

static inline bool stw_is_custom(const stw_pool *pool)
{
    return pool->handle.id != 0;
}

/* The number of one of a pool's block lists, or zero until it is needed. Some shard is locked. */
static inline uint16_t stw_block_list_number(const stw_pool *pool, uint32_t type, uint32_t variant)
{
    for (const stw_block_list *list = pool->block_lists; list; list = list->next_in_pool)
        if (list->traits.type == type && list->variant == variant)
            return list->number;
    return 0;
}

/* The empty blocks that a pool may reuse. Domains and groups take each other's, and a custom pool
 * keeps to its own. The registry is locked. */
static inline stw_link *stw_adoptable_blocks(const stow_context *context, stw_pool *pool)
{
    if (stw_is_custom(pool))
        return &pool->empty_blocks;
    return &context->memory->registry.domains_empty_blocks;
}

/* The driver may have room again for what it has refused. */
static inline void stw_forget_refusals(stw_block_registry *registry)
{
    STW_ASSERT_HELD(&registry->lock);
    memset(registry->refused, 0, sizeof registry->refused);
}

/* Only an external buffer can be bound to exportable memory. And freed memory that waits for its
 * guards to be read would take room under a cap or in fixed blocks. */
static inline bool stw_bars_device_guards(const stw_pool *pool)
{
    return pool->export_handle_types || pool->memory_next || pool->fixed_blocks ||
           (stw_is_custom(pool) && pool->max_size);
}

static inline stow_domain stw_domain_of(const stw_block_list *block_list)
{
    return block_list->pool->ranking.domain;
}

/* The free bytes in the list's blocks that are in use. It needs no lock. */
static inline VkDeviceSize stw_bytes_in_holes(const stow_context *context,
                                              stw_block_list *block_list)
{
    VkDeviceSize bytes = 0;
    for (uint32_t number = 0; number < STW_MAX_SHARDS && stw_load(&context->memory->shards[number]);
         number++) {
        stw_arena *arena = stw_load(&block_list->arenas[number]);
        if (arena)
            bytes += stw_load(&arena->free);
    }
    return bytes;
}

static inline bool stw_is_mapped(const stw_device *device, const stw_traits *traits)
{
    return traits->content != STW_CONTENT_IMAGES &&
           stw_type_flags(device, traits->type) & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
}

/* True if the bins hold many allocations. */
static inline bool stw_bins_are_busy(const stw_shard_bins *bins)
{
    return bins->stats.allocations > STW_BUSY_ALLOCATIONS;
}

/* True if the shard keeps having to wait for other shards' arenas. */
static inline bool stw_bins_are_contended(const stw_shard_bins *bins)
{
    return bins->collisions >= STW_CONTENDED_COLLISIONS;
}

static inline void stw_count_allocation(stw_allocation_stats *counts, uint64_t live,
                                        uint64_t rounding)
{
    counts->allocations++;
    counts->live += live;
    counts->rounding += rounding;
}

static inline void stw_uncount_allocation(stw_allocation_stats *counts, uint64_t live,
                                          uint64_t rounding)
{
    counts->allocations--;
    counts->live -= live;
    counts->rounding -= rounding;
}

#endif
