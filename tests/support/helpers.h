/* Calls on the fixture's context and device that many tests make, checked and made short. */
#ifndef TESTS_SUPPORT_HELPERS_H
#define TESTS_SUPPORT_HELPERS_H

#include "support/shorthand.h"

#include <stowage/sim.h>
#include <stowage/stowage.h>

#define NO_BINDING ((stow_binding){0})

stow_frame begin_frame(void);
stow_buffer make_buffer(VkDeviceSize size);
stow_buffer make_slice(VkDeviceSize size);

stow_stats stats(void);
stow_activity activity(void);
uint64_t live_allocations(void);
stow_buffer_info buffer_info(stow_buffer buffer);
stow_image_info image_info(stow_image image);

void fill_randomly(void *bytes, size_t size, uint64_t seed);
/* Compares a completed readback, and releases it. */
void assert_read_back(stow_readback readback, const void *expected, size_t size);
/* These submit through stow_submit, and wait. */
void finish_transfers(void);
void assert_buffer_holds(stow_buffer buffer, const void *expected, size_t size);

/* The rest are for a simulated device. */
#define IS_LIVE(type, handle) stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_##type, STOW_HANDLE(handle))
#define LIVE(type) stow_sim_get_live_objects(rig.sim, VK_OBJECT_TYPE_##type)
#define CALLS(name) calls_of("vk" #name)

stow_sim_profile builtin(const char *name);
/* "mobile", with no coherent memory at all. */
const stow_sim_profile *incoherent_profile(void);
stow_sim_books books(void);
/* Fails the test on a name that the device does not count. */
uint64_t calls_of(const char *function);
void set_heap(uint32_t heap, stow_sim_heap_state state);
stow_sim_use use_of_buffer(stow_buffer buffer);
/* Fails the test if any of Vulkan's rules has been broken. */
void assert_no_violations(void);

#endif
