/* What frames do on the GPU. Workers add uses to a list, from which the main thread records. */
#ifndef TESTS_SOAK_USES_H
#define TESTS_SOAK_USES_H

#include "soak/frames.h"
#include "soak/worker.h"

enum {
    /* For one thread in one frame. */
    MOST_USES = 128,
    SEEN_BYTES = 64 * 1024,
    LONGEST_READ = 16 * 1024
};

typedef enum use_kind {
    /* What a draw would touch, which only the simulated device can be told. */
    USE_IN_DRAW,
    /* These two copy to the witness. */
    READ_BUFFER,
    READ_IMAGE,
    FILL_BUFFER,
    CLEAR_IMAGE,
    BEGIN_PASS,
    BIND_PIPELINE
} use_kind;

/* Who gives an image to the side queue's family, which gives it back after the use. */
typedef enum giver {
    NOBODY,
    STOWAGE,
    THE_FRAME
} giver;

typedef struct use {
    use_kind kind;
    const char *what;
    stow_sim_use access;
    /* On the side queue, after the frame's commands on the main one. */
    bool on_the_side;
    giver giver;
    VkImageSubresourceRange whole;
    VkBufferImageCopy copy;
    /* A fill has the first word of it. */
    VkClearValue value;
    VkPipelineBindPoint bind_point;
    const stow_transient_plan *plan;
    uint32_t pass;
    /* What an image is left in. Stowage is told so after the submit, if `image` is set. */
    stow_image_state after;
    stow_image image;
    /* Where in the witness its bytes arrive. With no size, none do. */
    uint32_t seen_at;
    uint32_t size;
    uint64_t expected_hash;
    bool is_unjudged;
} use;

typedef struct use_list {
    use uses[MOST_USES];
    uint32_t count;
    uint32_t next_seen;
    uint32_t seen_end;
} use_list;

/* One worker's share of the open frame. */
typedef struct recorder {
    stw_mutex lock;
    /* NULL between frames. */
    use_list *list;
    uint64_t number;
    stow_frame frame;
    /* The frame will be submitted whatever fails, so its uses may change things. */
    bool firm;
    stow_writer writer;
    use_list lists[FRAME_SLOTS];
} recorder;

/* For any worker: its recorder, locked; or NULL between frames, or without room for two uses. */
recorder *take_recorder(const worker *self);
void put_recorder(recorder *pen);
/* `expected` is what the use should read, if `size` is not zero. */
use *add_use(const recorder *pen, use added, const uint8_t *expected, uint32_t size);
/* The same for a use that only keeps an object alive. */
use *add_object(const recorder *pen, VkObjectType type, uint64_t handle);

/* draws.c. The first gives the recorder, if the item can be used in its frame. `added` may be NULL.
 */
recorder *begin_use(const worker *self, item *subject);
void end_use(recorder *pen, item *subject, const use *added);

/* The rest is for the main thread. */
void open_uses(void);
void close_uses(void);
/* Between these two, workers add uses to the frame, and no handle changes. */
void start_recording(uint64_t number, stow_frame frame, bool firm);
void stop_recording(void);
/* Records the uses for one of the two queues, and returns whether there were any. */
bool record_uses(uint64_t number, bool on_the_side, VkCommandBuffer commands);
/* After the frame's submits, and before the next flush. */
void declare_states(uint64_t number);
/* Once the frame's commands have completed. */
void compare_uses(uint64_t number);

/* commands.c */
void record_use(VkCommandBuffer commands, const use *given, VkBuffer witness);
/* The main queue's part in a use on the side. */
void record_release(VkCommandBuffer commands, const use *given);

#endif
