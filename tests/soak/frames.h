/* The engine's frame loop. The functions are for the main thread. */
#ifndef TESTS_SOAK_FRAMES_H
#define TESTS_SOAK_FRAMES_H

#include "soak/episode.h"

enum {
    MOST_FRAMES_IN_FLIGHT = 3,
    /* One more is begun before the last is submitted. */
    FRAME_SLOTS = MOST_FRAMES_IN_FLIGHT + 1
};

/* Frames are numbered from 1 in each episode. */
typedef struct frame_clock {
    stw_atomic_u64 begun;
    /* Every flush after this one's comes too late for what was asked before it began. */
    stw_atomic_u64 submitted;
    /* Seen complete through the soak's own fence. */
    stw_atomic_u64 retired;
} frame_clock;

extern frame_clock frames;

/* What one submit of a frame needs, on either queue. */
typedef struct command_slot {
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
} command_slot;

command_slot open_command_slot(uint32_t family);
void close_command_slot(const command_slot *slot);
/* Records a frame's uses for one of the queues, and returns whether there were any. */
bool record_command_slot(const command_slot *slot, uint64_t frame, bool on_the_side);
/* Waits for its submit. False if the device is lost. */
bool await_command_slot(const command_slot *slot);

/* Submits it with a flush, as either kind of submit. False if that fails. */
bool submit_around(VkQueue queue, const command_slot *slot, stow_point point);

void open_frames(void);
/* After the context is gone. */
void close_frames(void);
/* Submits the frame that is open, if any, and opens the next. */
void turn_frame(void);
/* Submits everything, and waits for the device. */
void finish_frames(void);

#endif
