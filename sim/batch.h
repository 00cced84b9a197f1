/* Submitted work, between vkQueueSubmit and its execution. */
#ifndef STW_SIM_BATCH_H
#define STW_SIM_BATCH_H

#include "work.h"

typedef enum sim_step_kind {
    SIM_WAIT,
    SIM_RUN,
    SIM_HOLD,
    SIM_SIGNAL
} sim_step_kind;

/* Each step has a reference to its object, and counts as pending on it. */
typedef struct sim_step {
    sim_step_kind kind;
    sim_stages stages;
    sim_object *object;
    uint64_t value;
    /* Where it holds one descriptor of a set. */
    sim_descriptor *descriptor;
} sim_step;

/* One VkSubmitInfo. */
typedef struct sim_batch {
    stw_link link;
    /* Waits come first and signals last. */
    STW_ARRAY(sim_step) steps;
    /* What the host had seen complete when it submitted. */
    sim_clock settled;
    uint64_t stamp;
    bool ends_submit;
} sim_batch;

/* Takes it off its list too. */
void stw_sim_release_batch(stow_sim *sim, sim_batch *batch);

#endif
