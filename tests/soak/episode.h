/* An episode is the life of one context, in rounds that each end with everything destroyed. */
#ifndef TESTS_SOAK_EPISODE_H
#define TESTS_SOAK_EPISODE_H

#include "base/thread.h"
#include "soak/device.h"
#include "soak/dice.h"
#include "soak/options.h"
#include "soak/verdict.h"

enum {
    SMALLEST_RING = 64 * 1024,
    SAMPLERS = 10
};

#define SHARED_HANDLE_TYPE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

typedef enum tracking {
    BY_STOW_SUBMIT,
    BY_SEMAPHORE,
    BY_COUNTER,
    TRACKINGS
} tracking;

/* The kind of engine, and what is done to it. */
typedef struct episode_plan {
    tracking tracking;
    uint32_t frames_in_flight;
    bool bare;
    bool incoherent;
    /* With VK_EXT_host_image_copy, where the device has it. */
    bool host_copies;
    /* With synchronization2, where the device has it. */
    bool second_sync;
    bool default_tuning;
    bool lends_queue;
    bool lends_locks;
    /* Budgets shrink and caps come and go. */
    bool squeezed;
    /* Host and driver calls fail. */
    bool failing;
    bool loses_device;
    /* With the misuse checks on, of which none may fire. */
    bool checked;
    bool traced;
    /* It never calls stow_frame_begin, and a turn of the loop is one submit. */
    bool frameless;
    /* It once leaves a frame open while later ones come and go. */
    bool forgets_a_frame;
    bool pipelines_have_context;
} episode_plan;

typedef struct soak_episode {
    episode_plan plan;
    /* It has several rounds. */
    bool is_long;
    stow_context *context;
    /* Shared by all threads for one round. */
    stow_pool pool;
    /* Null where nothing can be exported. */
    stow_pool export_pool;
    /* Held around importing a descriptor on the machine's device. */
    stw_mutex import_lock;
    stow_binding binding;
    VkDescriptorSetLayout binding_layout;
    /* What the first thread to ask was given. */
    stw_atomic_u64 samplers[SAMPLERS];
    stw_atomic_u64 sampler_index;
    /* These three are as tuned, or zero. */
    VkDeviceSize host_copy_size;
    VkDeviceSize staging_size;
    VkDeviceSize staging_cap;
    bool bindless;
    bool imports_host_memory;
    bool closing;
    stw_atomic_u32 lost;
    /* Deferred callbacks that have yet to run. */
    stw_atomic_u64 callbacks_owed;
} soak_episode;

extern soak_episode episode;
/* Counts from 1. */
extern stw_atomic_u32 episode_number;
/* Advances with each frame, for the watchdog. */
extern stw_atomic_u64 heartbeat;

/* Set before the loss, so bytes that were read while this still gives false are good. */
static inline bool is_lost(void)
{
    return stw_load(&episode.lost);
}

void lock_queue(void *user, VkQueue queue);
void unlock_queue(void *user, VkQueue queue);

void run_episode(uint32_t number);

#endif
