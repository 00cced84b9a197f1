/* A further queue with a timeline of its own, as for async compute. Each of its submits belongs to
 * a frame, and follows that frame's on the main queue. Only the main thread submits. */
#ifndef TESTS_SOAK_SIDE_QUEUE_H
#define TESTS_SOAK_SIDE_QUEUE_H

#include "soak/frames.h"

void open_side_queue(void);
/* After the context is gone. */
void close_side_queue(void);

/* For any thread: whether it has a semaphore, on which flushes wait. Otherwise it is a counter. */
bool side_is_waited_for(void);

/* `main_point` is what the frame's submit on the main queue will reach. */
void submit_on_the_side(uint64_t frame, stow_point main_point);
/* Waits for the frame's submit, if it had one. False if the device was lost first. */
bool retire_on_the_side(uint64_t frame);

#endif
