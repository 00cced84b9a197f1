/* A set of transients on the simulated device, and what that device sees of them. */
#ifndef TESTS_TRANSIENT_SET_H
#define TESTS_TRANSIENT_SET_H

#include "base/bits.h"
#include "support/program.h"
#include "transient/graph.h"

#define TARGET(side, first, last, label)                                                           \
    {                                                                                              \
        .image = {.format = VK_FORMAT_R8G8B8A8_UNORM,                                              \
                  .width = (side),                                                                 \
                  .height = (side),                                                                \
                  .memory.name = (label)},                                                         \
        .first_pass = (first), .last_pass = (last)                                                 \
    }

extern stow_transients set;

/* After prepare_sim. */
void start_with_set(void);
void open_with_set(const sim_rig_desc *desc);
void close_with_set(void);

/* Where the driver has a transient. */
typedef struct place {
    VkDeviceMemory memory;
    VkDeviceSize begin;
    VkDeviceSize end;
    VkImage image;
} place;

place place_of(stow_transient transient);
/* An image and a buffer also meet if they touch one page. */
bool meet(place a, place b);

/* What a frame got, which outlasts it. */
typedef struct outcome {
    stow_transient ids[GRAPH_MOST];
    place places[GRAPH_MOST];
    VkDeviceSize held;
    uint64_t serial;
} outcome;

outcome outcome_of(const stow_transient_plan *plan);
/* One frame, in which the GPU takes each transient through its barriers. */
outcome run_graph(const graph *subject);
VkDeviceSize live_targets(void);
/* Each feeds the next, so two are live at once. */
graph chain_of(uint32_t count, uint32_t side);

#endif
