/* The fixture as most tests of transfers want it: every queue family declared, flushes made by
 * hand, and buffers and images that last until it closes. */
#ifndef TESTS_TRANSFER_SHORTHAND_H
#define TESTS_TRANSFER_SHORTHAND_H

#include "support/fixture.h"

#define BUFFER(...) (&(stow_buffer_region){.buffer = __VA_ARGS__})
#define IMAGE(...) (&(stow_image_region){.image = __VA_ARGS__})
#define FOREIGN(...) (&(stow_image_region){.foreign = __VA_ARGS__})
#define UPLOAD(...) (&(stow_upload_desc){.data = __VA_ARGS__})
#define SAMPLED LAYOUT(SHADER_READ_ONLY_OPTIMAL)
#define NO_TICKET ((stow_ticket){{0}, 0})

typedef struct transfers_desc {
    /* With `real`, a profile name puts the simulated device over it. */
    sim_rig_desc device;
    /* A real device's handles, features and queues. */
    const stow_desc *real;
    /* No timeline semaphores. */
    bool fences;
    /* A second queue, where the device has one. */
    bool transfer_queue;
    bool queue_locks;
    /* Stowage is not given the main queue. */
    bool no_queue;
} transfers_desc;

void open_transfers(transfers_desc desc);
/* Fails the test on a violation or leak. What is kept is destroyed here. */
void close_transfers(void);

/* The simulated device's compute queue, with a timeline. One call for each opening. */
engine_queue *open_compute_queue(void);
/* The flush for the main queue's next submit. */
stow_flushed flush(void);
/* Lets all that was submitted complete, and collects. A held device is held again. */
void wait_idle(void);
/* Submits and waits until `ticket` is reached, in the background too. */
void finish(stow_ticket ticket);
void hold(bool held);

/* Bytes that differ with `seed` and repeat nowhere. They are kept. */
uint8_t *noise(size_t size, uint64_t seed);
/* RGBA, with one mip, and kept. `data` may be NULL. */
stow_image upload_texture(uint32_t side, const void *data, stow_upload_flags flags);
/* Has close_transfers destroy these. */
stow_buffer keep_buffer(stow_buffer buffer);
stow_image keep_image(stow_image image);

/* The program's own, which stow_defer destroys. The buffer is shared with the transfer queue. */
VkBuffer create_foreign_buffer(VkDeviceSize size, stow_defer_desc *remains);
void create_foreign_image(stow_foreign_image *image, stow_defer_desc *remains);
/* RGBA, and kept. */
stow_foreign_image make_foreign_image(uint32_t side, uint32_t mips);

/* These wait for a readback and compare it. The first releases it. */
void await_read_back(stow_readback readback, const void *expected, size_t size);
void assert_range_holds(const stow_buffer_region *region, const void *expected, size_t size);
void assert_image_holds(const stow_image_region *region, const void *expected, size_t size);

#endif
