/* What frames read on the GPU, and the comparison of what they saw with what they should have. */
#ifndef TESTS_SOAK_USES_H
#define TESTS_SOAK_USES_H

#include "soak/worker.h"

/* For the main thread. */
void open_uses(void);
void close_uses(void);
/* Between these two, workers add uses to the frame, and no handle changes. */
void start_recording(uint64_t number, stow_frame frame);
void stop_recording(void);
void record_uses(uint64_t number, VkCommandBuffer commands);
/* Once the frame's commands have completed. */
void compare_uses(uint64_t number);

/* For any worker. They do nothing between frames. */
void use_item(worker *self, item *subject);
void push_frame_data(worker *self, item *unused);

#endif
