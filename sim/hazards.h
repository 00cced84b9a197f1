/* Whether one access of the GPU's is ordered after another.
 *
 * Each queue counts the commands that it has executed; that is its time. A resource remembers the
 * latest accesses to each of its parts, with their queue and time. A barrier for all memory touches
 * no resource: it only raises the times up to which the queue's work is known to be ordered, so it
 * costs the same however many resources there are. Semaphores and fences carry such times between
 * queues and to the host. */
#ifndef STW_SIM_HAZARDS_H
#define STW_SIM_HAZARDS_H

#include "memory.h"

/* Vulkan 1.0's stage bits from TOP_OF_PIPE to HOST. */
typedef uint32_t sim_stages;
enum {
    SIM_STAGE_COUNT = 15
};

/* What a queue knows about the order of work. */
typedef struct sim_order {
    /* Its place in a sim_clock. */
    uint32_t slot;
    uint32_t family;
    uint64_t time;
    /* Work that the host had seen complete before it submitted. */
    sim_clock settled;
    /* Work that semaphores have put before each stage. */
    sim_clock awaited[SIM_STAGE_COUNT];
    /* Up to these times, its own work in stage [a] precedes stage [b]; its writes in stage [a] are
     * available; and they are visible to reads [0] or writes [1] in stage [b]. */
    uint64_t precedes[SIM_STAGE_COUNT][SIM_STAGE_COUNT];
    uint64_t available[SIM_STAGE_COUNT];
    uint64_t visible[2][SIM_STAGE_COUNT][SIM_STAGE_COUNT];
} sim_order;

typedef struct sim_dependency {
    /* The two synchronisation scopes, with the stages logically earlier and later. */
    sim_stages before, after;
    /* Stages whose writes become available, and whose reads [0] and writes [1] get to see them. */
    sim_stages flushed;
    sim_stages shown[2];
} sim_dependency;

typedef enum sim_barrier_kind {
    SIM_PLAIN_BARRIER,
    SIM_TRANSITION,
    SIM_RELEASE,
    SIM_ACQUIRE,
    SIM_ACQUIRE_EXTERNAL
} sim_barrier_kind;

typedef struct sim_barrier {
    sim_dependency dependency;
    sim_barrier_kind kind;
    bool discards;
    bool changes_layout;
    /* A hash of what a release and its acquire must have in common. */
    uint64_t transfer;
} sim_barrier;

/* Texels within a subresource, [low, high) on each axis. All zero is everything. */
typedef struct sim_box {
    uint32_t low[3], high[3];
} sim_box;

typedef struct sim_touch {
    sim_stages stages;
    bool writes;
    sim_box box;
} sim_touch;

/* ---- stages.c ---- */

/* Reduces any stage mask, synchronization2's too, to the stages that it names. */
sim_stages stw_sim_stages(VkPipelineStageFlags2 mask);
sim_stages stw_sim_later_stages(VkPipelineStageFlags2 mask);
/* Checks the stages against the queue family and the accesses against the stages. */
void stw_sim_check_scope(stow_sim *sim, uint32_t family, VkPipelineStageFlags2 stages,
                         VkAccessFlags2 accesses);
sim_dependency stw_sim_dependency(const VkMemoryBarrier2 *barrier);

/* ---- hazards.c ---- */

void stw_sim_merge_clock(const stow_sim *sim, sim_clock *clock, const sim_clock *other);
/* All the work that a signal from this queue would vouch for. */
sim_clock stw_sim_queue_clock(const stow_sim *sim, const sim_order *order);
void stw_sim_order_wait(const stow_sim *sim, sim_order *order, sim_stages stages,
                        const sim_clock *clock);
void stw_sim_order_barrier(stow_sim *sim, sim_order *order, const sim_dependency *dependency);

/* [begin, end) is in bytes for a buffer and in subresource indices for an image. */
void stw_sim_access(stow_sim *sim, sim_order *order, sim_resource *resource, uint64_t begin,
                    uint64_t end, const sim_touch *touch);
void stw_sim_resource_barrier(stow_sim *sim, sim_order *order, sim_resource *resource,
                              uint64_t begin, uint64_t end, const sim_barrier *barrier);

#endif
