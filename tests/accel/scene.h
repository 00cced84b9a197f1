/* A top level and its models on the simulated device, whose traces give the sum of what each
 * instance was built from, and which objects to a trace of anything that is stale, unordered or
 * gone. */
#ifndef TESTS_ACCEL_SCENE_H
#define TESTS_ACCEL_SCENE_H

#include "base/bits.h"
#include "support/program.h"

#define ACCELS (STOW_FEATURE_ACCELERATION_STRUCTURE | STOW_FEATURE_BUFFER_DEVICE_ADDRESS)
#define BUILD(name) VK_BUILD_ACCELERATION_STRUCTURE_##name##_BIT_KHR
#define NAMED(text) .memory.name = (text)

enum {
    TRIANGLE = 36,
    MOST_TRIANGLES = 8192,
    MOST_MODELS = 2000,
    IN_FLIGHT = 2
};

/* A bottom level, with what a trace of it must give. */
typedef struct model {
    stow_accel accel;
    uint32_t triangles;
    uint64_t sum;
} model;

/* Random words, from which all vertices are taken. */
extern uint32_t noise[MOST_TRIANGLES * TRIANGLE / 4 + 1024];
extern model models[MOST_MODELS];
extern stow_accel top;
extern uint64_t seed;

/* After prepare_sim. */
void start_scene(void);
void open_scene(stow_tuning tuning, tracking how);
void destroy_model(model *subject);
void close_scene(void);

uint64_t sum_of(const uint32_t *words, size_t size);
/* New vertices for a model, in a buffer that is the caller's. */
stow_accel_geometry upload_vertices(model *subject, stow_upload_flags flags);
/* Its input is destroyed at once, as a loader's would be. */
void create_model(model *empty, uint32_t triangles, VkFlags flags);
/* Under a scratch cap, the model may have to stay as it is. */
stow_result refit_model(model *subject);
stow_accel_info info_of(stow_accel accel);

/* Gives the top level the first `count` models, of which some may be null. */
void show(uint32_t count);
/* What a trace in the next submit must give, if those models are shown. */
uint64_t expected_sum(uint32_t count);
VkCommandBuffer record_trace(stow_accel accel, uint64_t *seen);
stow_flushed flush_for_next_submit(void);
/* Outside frames: creates and destroys models until Stowage submits on its own account. */
void load_until_submitted(void);
/* Ends the frame with a trace, and waits for what that gives. */
uint64_t trace(stow_frame frame, stow_accel accel);
void trace_frames(uint32_t frames, uint32_t shown);
/* Ends a frame on a held device, which stays IN_FLIGHT frames behind. */
void end_lagging_frame(stow_frame frame, VkCommandBuffer commands);

#endif
