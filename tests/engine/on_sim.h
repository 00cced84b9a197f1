/* The engine's parts on a simulated device. */
#ifndef TESTS_ENGINE_ON_SIM_H
#define TESTS_ENGINE_ON_SIM_H

#include "engine/parts.h"
#include "support/sim_rig.h"

#define SIM(...) (&(sim_rig_desc){__VA_ARGS__})
#define VK(name) SIM_RIG_VK(&rig, vk##name)
#define IS_LIVE(type, handle) stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_##type, STOW_HANDLE(handle))
#define LIVE(type) stow_sim_get_live_objects(rig.sim, VK_OBJECT_TYPE_##type)
#define CALLS(name) stow_sim_get_calls(rig.sim, "vk" #name)

/* Of the built-in discrete profiles. */
enum {
    TRANSFER_FAMILY = 1,
    COMPUTE_FAMILY = 2
};

extern sim_rig rig;
/* The main queue. */
extern engine_queue graphics;

/* Adds the features that `how` needs to `desc`, which may be NULL. `rig.desc` may be changed
 * between the two steps, which open_sim takes together. */
void prepare_sim(const sim_rig_desc *desc, tracking how);
void start_sim(void);
void open_sim(const sim_rig_desc *desc, tracking how);
/* Lets the GPU finish, and fails the test as sim_rig_close does. */
void close_sim(void);

/* "mobile", with no coherent memory at all. */
const stow_sim_profile *incoherent_profile(void);

/* Lets a held queue execute some submits, and polls it. */
void advance(engine_queue *queue, uint64_t submits);
/* A command buffer with one stand-in for a draw. */
VkCommandBuffer record_use(engine_queue *queue, stow_sim_use use);
stow_sim_use use_of_buffer(stow_buffer buffer);
stow_buffer make_buffer(VkDeviceSize size);

#endif
