/* Random render graphs, whose every byte is known, on any device. */
#ifndef TESTS_TRANSIENT_GRAPH_H
#define TESTS_TRANSIENT_GRAPH_H

#include "support/fixture.h"

enum {
    GRAPH_MOST = 24,
    GRAPH_PASSES = 12,
    /* Of one transient, in bytes. */
    GRAPH_LARGEST = 48 * 48 * 4
};

/* Each transient is filled in its first pass with a word of its own, but for its first texel, which
 * it copies from another that is live then. Its last pass copies all of it to a picture. */
typedef struct graph {
    stow_transient_desc transients[GRAPH_MOST];
    uint32_t count;
    bool no_aliasing;
} graph;

/* With `two_queues`, the odd passes may be another queue's. Such a graph cannot be drawn. */
graph random_graph(uint64_t *seed, bool two_queues);
/* Adds, removes or changes one transient, or resizes them all. */
void change_graph(graph *subject, uint64_t *seed, bool two_queues);

const stow_transient_plan *plan_graph(stow_transients set, stow_frame frame, const graph *subject);

/* One frame's result, on its way. */
typedef struct drawing {
    stow_buffer picture;
    stow_readback readback;
    uint32_t expected[GRAPH_MOST][GRAPH_LARGEST / 4];
} drawing;

/* Finds the device's functions. `merges` takes the barriers and records them as synchronization2.
 */
void start_drawing(const stow_desc *desc, bool merges);
/* Records the passes, and asks for the picture. `salt` makes it differ from other frames'. */
void draw_graph(const graph *subject, const stow_transient_plan *plan, uint32_t salt,
                VkCommandBuffer commands, drawing *result);
/* Once the frame is complete. */
void assert_drawn(const drawing *result);

/* Draws seeded graphs that keep changing, with two frames in flight. */
void draw_changing_graphs(engine_queue *queue, uint64_t seed, uint32_t frames, bool no_aliasing);
/* For a context with STOW_CHECK_TRANSIENTS. */
void assert_unwritten_transients_hold_poison(engine_queue *queue);

#endif
