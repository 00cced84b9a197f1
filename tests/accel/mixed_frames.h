/* A property test of top_level_test.c. */
#ifndef TESTS_ACCEL_MIXED_FRAMES_H
#define TESTS_ACCEL_MIXED_FRAMES_H

void mixed_frames_trace_what_was_asked_in_bounded_memory(void **state);

#endif
