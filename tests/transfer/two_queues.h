/* The fixture with a second queue, of the compute family, on a device that runs only when told. */
#ifndef TESTS_TRANSFER_TWO_QUEUES_H
#define TESTS_TRANSFER_TWO_QUEUES_H

#include "support/program.h"

enum {
    SIDE = 8,
    SIZE = SIDE * SIDE * TEXEL,
    BOTH = STOW_QUEUE_MAIN | STOW_QUEUE_COMPUTE
};

/* What the second queue's timeline is for. */
#define ASYNC ((stow_timeline_desc){.queue = STOW_QUEUE_COMPUTE, .family = COMPUTE_FAMILY})
#define JOBS ((stow_timeline_desc){.long_jobs = true})

extern engine_queue compute;
/* Random contents for resources, and room for what the device reads. */
extern uint8_t bytes[SIZE];
extern uint8_t seen[SIZE];

/* As prepare_sim, start_sim, open_sim and close_sim. The device starts out held. */
void prepare_two(tracking how, stow_features features);
void start_two(stow_timeline_desc desc);
void open_two(stow_timeline_desc desc);
void close_two(void);

/* A slice of SIZE bytes. `data` may be NULL. */
stow_buffer buffer_for(stow_queues queues, const void *data);
/* Commands that read a buffer. `into` may be NULL. */
VkCommandBuffer read_into(engine_queue *queue, stow_buffer buffer, void *into);
/* Makes and reports a submit on the second queue, after these waits and with no flush. */
void submit_after(const stow_waits *waits, VkCommandBuffer commands);
/* Lets one queue run. True if it finishes with no progress on the other. */
bool runs_alone(engine_queue *queue);

#endif
