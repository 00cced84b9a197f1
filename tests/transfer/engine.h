/* A small engine around one context, on a simulated device, a real one, or the first lying over the
 * second. It has its own timeline and vkQueueSubmit, and its own buffers and images. */
#ifndef TESTS_TRANSFER_ENGINE_H
#define TESTS_TRANSFER_ENGINE_H

#include "support/shorthand.h"
#include "support/sim_rig.h"

#define BUFFER(...) (&(stow_buffer_region){.buffer = __VA_ARGS__})
#define IMAGE(...) (&(stow_image_region){.image = __VA_ARGS__})
#define FOREIGN(...) (&(stow_image_region){.foreign = __VA_ARGS__})
#define UPLOAD(...) (&(stow_upload_desc){.data = __VA_ARGS__})
#define SAMPLED LAYOUT(SHADER_READ_ONLY_OPTIMAL)
#define NO_TICKET ((stow_ticket){{0}, 0})
/* A device function, as in VK(vkQueueWaitIdle)(queue). */
#define VK(name) ((PFN_##name)engine_function(#name))

typedef struct engine_desc {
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
} engine_desc;

/* One of the engine's queues. */
typedef struct engine_queue {
    VkQueue queue;
    uint32_t family;
    VkCommandPool pool;
    /* Null with fences. */
    VkSemaphore semaphore;
    /* Of its last submit. */
    stow_point point;
} engine_queue;

/* There is one engine at a time. `rig.sim` is NULL on a plain real device. */
extern sim_rig rig;
extern stow_context *context;
extern engine_queue main_queue;

void engine_open(engine_desc desc);
/* Fails the test on a violation or leak. What the helpers below made is destroyed here. */
void engine_close(void);
PFN_vkVoidFunction engine_function(const char *name);

/* The simulated device's compute queue, with a timeline. One call for each engine. */
engine_queue *open_compute_queue(void);
/* A command buffer that is recording, and that a submit ends. */
VkCommandBuffer begin_commands(engine_queue *queue);
/* Submits and reports. `work` may be null, and `flushed` NULL. */
void submit_on(engine_queue *queue, const stow_flushed *flushed, VkCommandBuffer work);
/* The flush for the main queue's next submit. */
stow_flushed flush(void);
/* Both of the above. */
void submit(VkCommandBuffer work);
/* Lets all that was submitted complete, and collects. A held device is held again. */
void wait_idle(void);
/* Submits and waits until `ticket` is reached, in the background too. */
void finish(stow_ticket ticket);
void hold(bool held);

/* Bytes that differ with `seed` and repeat nowhere. The engine owns them. */
uint8_t *noise(size_t size, uint64_t seed);
stow_buffer make_buffer(VkDeviceSize size);
stow_buffer make_slice(VkDeviceSize size);
/* RGBA, with one mip. `data` may be NULL. */
stow_image make_texture(uint32_t side, const void *data, stow_upload_flags flags);
/* Has the engine destroy these. */
stow_buffer keep_buffer(stow_buffer buffer);
stow_image keep_image(stow_image image);
stow_image_info info_of(stow_image image);

/* The engine's own, which stow_defer destroys. The buffer is shared with the transfer queue. */
VkBuffer create_foreign_buffer(VkDeviceSize size, stow_defer_desc *remains);
void create_foreign_image(stow_foreign_image *image, stow_defer_desc *remains);
/* RGBA, kept by the engine. */
stow_foreign_image make_foreign_image(uint32_t side, uint32_t mips);

/* These wait for a readback and compare it. The first releases it. */
void assert_read_back(stow_readback readback, const void *expected, size_t size);
void assert_buffer_holds(const stow_buffer_region *region, const void *expected, size_t size);
void assert_image_holds(const stow_image_region *region, const void *expected, size_t size);

stow_activity activity(void);
uint64_t calls(const char *function);

#endif
