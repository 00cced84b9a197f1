/* The planning of moves, for one mover. A step is one frame's worth.
 *
 * Compaction and residency each work in rounds: a scan of the records, spread over steps, fills a
 * queue of candidates, which later steps turn into moves. Nothing is remembered but ids, so
 * allocations and pools may come and go at any time. */
#ifndef STW_DEFRAG_PLANNER_H
#define STW_DEFRAG_PLANNER_H

#include "defrag/candidates.h"
#include "memory/destination.h"
#include "memory/request.h"

#include <stowage/moves.h>

typedef struct stw_scan {
    uint32_t shard;
    uint32_t record;
} stw_scan;

typedef enum stw_phase {
    STW_PHASE_IDLE,
    STW_PHASE_SCANNING,
    STW_PHASE_MOVING,
    /* For the old places to be freed. */
    STW_PHASE_WAITING
} stw_phase;

/* A mover has one round of compaction at a time, so plans for different pools take turns. */
typedef enum stw_turn {
    STW_TURN_OWN,
    /* The step leaves compaction to others, and has work of its own for later or has none. */
    STW_TURN_AWAITED,
    STW_TURN_UNWANTED
} stw_turn;

typedef struct stw_compaction {
    stw_phase phase;
    stw_turn turn;
    /* Another pool's plan has waited for this round. */
    bool awaited;
    stw_scan scan;
    stw_candidates queue;
    VkDeviceSize queued_bytes;
    /* Steps spent waiting, or holding back while the scene changed. */
    uint32_t delay;
    VkDeviceSize last_live;
    /* Bytes evicted and promoted before the round. */
    VkDeviceSize migrated_at_start;
    /* The latest step of a thorough run that is under way, or zero. */
    uint64_t thorough_at;
    /* This step has offered a move that was declined before, and awaits the answer. */
    bool probing;
} stw_compaction;

enum {
    /* One for what is cold, and sixteen steps of priority for what is in use. */
    STW_RANKS = 17
};

/* A round's view of one heap. */
typedef struct stw_heap_plan {
    /* What could be evicted, least needed first, and what belongs here, most needed first. */
    stw_candidates residents;
    stw_candidates exiles;
    /* Of the residents. */
    VkDeviceSize bytes_of_rank[STW_RANKS];
    /* Found by the scan to be on their way out. */
    VkDeviceSize leaving;
    /* What the heap will hold once the moves so far, and compaction, are done. */
    VkDeviceSize staying;
    VkDeviceSize limit;
    /* For exiles that wait for room, the latest of which has this rank and may fill this level. */
    VkDeviceSize set_aside;
    uint32_t claimant_rank;
    VkDeviceSize claimant_level;
    /* Evictions and promotions that found no place. */
    uint32_t refusals;
    uint32_t misses;
    /* It is under lasting pressure. */
    bool squeezing;
    /* Nothing comes back so soon after pressure. */
    bool closed;
} stw_heap_plan;

typedef struct stw_residency {
    stw_phase phase;
    stw_scan scan;
    uint64_t ended_at;
    bool moved;
    /* A bit for each heap in which something in use is waiting for room. */
    uint32_t crowded_heaps;
    stw_heap_plan heaps[VK_MAX_MEMORY_HEAPS];
} stw_residency;

/* The mover's block lists at the start of a step. */
typedef struct stw_census {
    VkDeviceSize live;
    VkDeviceSize slack;
    /* By heap: what compaction can be expected to give back. */
    VkDeviceSize reclaimable[VK_MAX_MEMORY_HEAPS];
    /* Some allocation is not in the heap that its domain prefers. */
    bool has_exiles;
} stw_census;

typedef struct stw_planner {
    stw_mover mover;
    stw_atomic_u32 busy;
    /* The frame of its last step. */
    stw_atomic_u32 frame;
    uint64_t steps;
    stow_moves_desc options;
    /* What is left of the step's bytes, and what an oversized move took from later steps. */
    VkDeviceSize allowance;
    VkDeviceSize debt;
    /* Candidates that the step may still consider. */
    uint32_t looks;
    stw_census census;
    stw_compaction compaction;
    stw_residency residency;
} stw_planner;

typedef struct stw_defrag {
    /* By mover; each is made at first use. */
    STW_ATOMIC(stw_planner *) planners[STW_MOVER_KINDS];
    /* A bit for each mover that has evacuating blocks. */
    stw_atomic_u32 evacuators;
} stw_defrag;

/* No lock is held for any of these. */

/* Starts a step. NULL if the mover has nothing to move, if a step of its is under way (`*busy`), or
 * when out of host memory. */
stw_planner *stw_planner_begin(stow_context *context, stw_mover mover,
                               const stow_moves_desc *options, bool *busy);
/* The step's next move, with its destination allocated; false if it has no more. */
bool stw_planner_next(stow_context *context, stw_planner *planner, stw_planned *planned);
/* Ends the step. True if later ones have more to do. */
bool stw_planner_end(stw_planner *planner);

/* Counts one candidate against the step's share. False once that is used up. */
static inline bool stw_may_look(stw_planner *planner)
{
    if (!planner->looks)
        return planner->options.thorough;
    planner->looks--;
    return true;
}

/* Calls `visit` for live records, with their shard locked, up to the step's share of them. True
 * once all have been seen. */
typedef void (*stw_visitor)(stow_context *context, stw_planner *planner, stw_shard *shard,
                            uint32_t record);
bool stw_scan_records(stow_context *context, stw_planner *planner, stw_scan *scan,
                      stw_visitor visit);

#endif
