/* The planners' data.
 *
 * Each mover has a planner, which works in steps: one call of stow_plan_moves, or one frame's
 * moves. Compaction and eviction both work in rounds. A scan of the records, spread over steps,
 * fills a queue of candidates, which later steps turn into moves. Only ids and numbers are kept
 * between steps, so allocations and pools may come and go at any time.
 *
 * A planner belongs to the thread whose step is under way. Other threads use only what is atomic,
 * and what is marked "frozen", which is read and written with the allocator frozen. */
#ifndef STW_DEFRAG_STATE_H
#define STW_DEFRAG_STATE_H

#include "base/map.h"
#include "defrag/candidates.h"
#include "memory/state.h"

#include <stowage/moves.h>

typedef enum stw_phase {
    STW_PHASE_IDLE,
    STW_PHASE_SCANNING,
    STW_PHASE_MOVING,
    /* Every move has been planned, and the old places have yet to be freed. */
    STW_PHASE_WAITING
} stw_phase;

/* The next record that a scan will visit. */
typedef struct stw_scan {
    uint32_t shard;
    uint32_t record;
} stw_scan;

/* How hard a round of compaction tries. */
typedef enum stw_effort {
    /* The scene has more slack than stow_tuning::compaction_percent allows. */
    STW_EFFORT_ROUTINE,
    /* The heap or domain is over its limit, or something in use is waiting to come back. */
    STW_EFFORT_URGENT,
    /* A request has been refused, and was promised the list's slack. */
    STW_EFFORT_DEMANDED,
    STW_EFFORT_THOROUGH,
    STW_EFFORT_COUNT
} stw_effort;

/* The bytes of a block list's blocks that are in use. */
typedef struct stw_list_usage {
    VkDeviceSize held;
    VkDeviceSize live;
    /* What the list keeps, empty or not, for its pool's `min_size`; and what that pool holds beyond
     * it. */
    VkDeviceSize reserved;
    VkDeviceSize returnable;
    /* The part of `held` that is not live and could be returned. */
    VkDeviceSize slack;
} stw_list_usage;

/* After a try that gained little, a list is left alone until its slack has grown or one of its
 * stuck blocks may be tried again. All zero is no rest. */
typedef struct stw_rest {
    /* The least slack since the try. */
    VkDeviceSize slack;
    /* A step of the list's plan. */
    uint64_t until;
} stw_rest;

/* A round of compaction in one block list. */
typedef struct stw_compaction_round {
    stw_phase phase;
    stw_effort effort;
    /* The number of the scan that finds the contents of its blocks. */
    uint64_t scan;
    /* What was in the blocks when they were chosen, and what of that is still to move. */
    VkDeviceSize bytes_chosen;
    VkDeviceSize bytes_left;
    stw_list_usage usage_at_start;
    /* Bytes that had been evicted and promoted when the round began. */
    VkDeviceSize migrated_at_start;
    uint32_t steps_waited;
    bool met_stuck_block;
    /* It empties no block, but moves what it can toward the list's start; see packing.h. Its
     * `bytes_chosen` are those of the moves so far. */
    bool packing;
} stw_compaction_round;

/* A series of thorough steps. All zero while there is none. */
typedef struct stw_thorough_run {
    uint64_t latest_step;
    /* The least that the list has held after a round, and the rounds since then. */
    VkDeviceSize least_held;
    uint32_t fruitless_rounds;
    /* The rounds of packing that have ended, and whether the latest found nothing to move. */
    uint32_t packing_rounds;
    bool packed;
} stw_thorough_run;

/* What a round of eviction knows of one block list. */
typedef struct stw_list_residency {
    /* The size of the blocks that something pinned keeps from being returned. */
    VkDeviceSize pinned_blocks;
    /* The bytes that the list will hold beyond those blocks, once it is compacted. Eviction frees
     * memory only while this is positive, and promotion costs none while it is negative. */
    int64_t surplus;
    VkDeviceSize cold;
    /* Moves out of the list that found no destination. */
    uint32_t refusals;
} stw_list_residency;

/* What one planner knows of one block list. */
typedef struct stw_list_plan {
    /* A list's number is reused once its pool is destroyed, so the two together name it. */
    uint16_t number;
    stow_pool pool;
    uint32_t heap;

    /* Frozen. The steps that have had the list in their scope, and the frame of the latest. */
    uint64_t steps;
    uint32_t planned_at;
    /* Frozen. Ordinary steps are being made, so more can be expected. */
    bool ongoing;
    /* Frozen. Bytes that a refused request has been promised since the latest step. */
    VkDeviceSize demand;
    /* Frozen. */
    stw_rest rests[STW_EFFORT_COUNT];

    stw_list_usage usage;
    /* The latest round left sparse blocks for the next one. */
    bool unfinished;
    stw_compaction_round round;
    stw_thorough_run thorough;
    /* The allocations in its evacuating blocks, or while packing, in all its blocks. */
    stw_candidates evacuees;

    stw_list_residency residency;
    /* Evictions and promotions that were decided in a step for other pools, keyed by reason. */
    stw_candidates assigned;
    VkDeviceSize assigned_bytes;
} stw_list_plan;

/* Sums over block lists. */
typedef struct stw_census {
    VkDeviceSize live;
    /* Of the lists that are not resting. */
    VkDeviceSize slack;
    /* By heap: what urgent compaction can be expected to give back. */
    VkDeviceSize compactable[VK_MAX_MEMORY_HEAPS];
    /* Some allocation is outside the heap that its pool prefers. */
    bool any_evicted;
} stw_census;

/* What the lists' rounds of compaction share. One scan serves all that began before it. */
typedef struct stw_compaction {
    stw_scan scan;
    uint64_t scans_begun;
    uint64_t scans_done;
    uint64_t scans_wanted;
    /* The steps that the latest scan took, or has taken so far. */
    uint32_t scan_steps;
    /* Places in the step's scope: the list that is first offered a round, and the one that is
     * moving. */
    size_t first_offered;
    size_t moving;
    /* The step has offered a move of that list which was declined before, and awaits the answer. */
    bool probing;
    /* Scratch, for sorting a list's blocks. */
    stw_candidates blocks;
} stw_compaction;

enum {
    /* One for what is cold, and sixteen steps of priority for what is in use. */
    STW_RANKS = 17
};

/* How full a heap may be, in bytes. See levels.h. */
typedef struct stw_levels {
    VkDeviceSize limit;
    /* Under pressure, eviction goes on down to this. */
    VkDeviceSize after_eviction;
    /* What is in use, and what is cold, comes back up to these. */
    VkDeviceSize for_in_use;
    VkDeviceSize for_cold;
    /* Nothing comes back so soon after an eviction under pressure. */
    bool closed;
    /* The limit has just risen, so the levels are about to. */
    bool rising;
} stw_levels;

/* A round of eviction's view of one heap. */
typedef struct stw_heap_plan {
    /* What could be evicted, least needed first; and what belongs here, most needed first. */
    stw_candidates local;
    stw_candidates evicted;
    /* Sums over `local`. */
    VkDeviceSize bytes_of_rank[STW_RANKS];
    /* Places that moves will soon give up, and that the heap's account does not know of. */
    VkDeviceSize leaving;
    /* Free space in pinned blocks that the census took for compactable. */
    VkDeviceSize stranded;
    /* What the heap will hold once compaction and the round's moves so far are done. */
    VkDeviceSize staying;
    /* What it would hold if everything were evicted. No level is below this. */
    VkDeviceSize floor;
    stw_levels levels;
    /* Room that is being made for evicted allocations and refused requests. The least needed of
     * those has this rank, and may fill the heap to this level. */
    VkDeviceSize claimed;
    uint32_t claimant_rank;
    VkDeviceSize claimant_level;
    /* Tries at a hole that found none. */
    uint32_t misses;
    /* The highest rank of anything that could not come back. */
    uint32_t rank_left_out;
    /* The heap has been over its limit for several frames. */
    bool under_pressure;
} stw_heap_plan;

typedef struct stw_eviction {
    stw_phase phase;
    stw_scan scan;
    /* The frame in which the latest round ended, and whether that round planned anything. */
    uint32_t ended_at;
    bool moved;
    /* A bit for each heap in which something in use is waiting for room. */
    uint32_t crowded_heaps;
    /* The serials of the pinned blocks that the scan has counted. */
    stw_map pinned_blocks;
    stw_heap_plan heaps[VK_MAX_MEMORY_HEAPS];
    /* By heap: the cold bytes whose eviction would free memory, as of the latest round; and what
     * refused requests have been promised of them since. */
    stw_atomic_u64 cold[VK_MAX_MEMORY_HEAPS];
    stw_atomic_u64 demand[VK_MAX_MEMORY_HEAPS];
} stw_eviction;

typedef struct stw_planner {
    stw_mover mover;
    /* A step is under way. */
    stw_atomic_u32 busy;
    /* Frozen. By block list number, and NULL for a list that has no plan. */
    STW_ARRAY(stw_list_plan *) plans;
    /* Of all the mover's lists, and the frame in which it was taken. */
    stw_census census;
    stw_atomic_u32 census_frame;
    /* What moves that were larger than a step have taken from later steps. */
    VkDeviceSize debt;
    stw_compaction compaction;
    stw_eviction eviction;

    /* The rest is of the step that is under way. Its options have their defaults filled in. */
    stow_moves_desc options;
    /* The plans of the lists in which it may move things. */
    STW_ARRAY(stw_list_plan *) scope;
    /* The first plan in the scope that may have assigned moves. */
    size_t next_assigned;
    /* The bytes that it may still move, and the candidates that it may still consider. */
    VkDeviceSize allowance;
    uint32_t looks;
} stw_planner;

/* The lowest of a figure's recent values: those of this period and of the one before. */
typedef struct stw_low_water {
    VkDeviceSize lowest[2];
    uint32_t frames_in_period;
} stw_low_water;

/* How a heap's limit has behaved, and what was moved because of it. */
typedef struct stw_heap_history {
    stw_low_water short_term;
    stw_low_water long_term;
    /* How many times promotions were soon undone. Each doubles the waits. */
    uint32_t bounces;
    /* The limit at the latest eviction under pressure, or zero. */
    VkDeviceSize pressed_limit;
    /* Frames since that eviction and since the latest promotion. They stop at UINT32_MAX. */
    uint32_t since_pressure;
    uint32_t since_promotion;
} stw_heap_history;

typedef struct stw_defrag {
    /* By mover. Each is made at first use. */
    STW_ATOMIC(stw_planner *) planners[STW_MOVER_KINDS];
    /* Guards `heaps`. No other lock is taken under it. */
    stw_spinlock lock;
    stw_heap_history heaps[VK_MAX_MEMORY_HEAPS];
} stw_defrag;

#endif
