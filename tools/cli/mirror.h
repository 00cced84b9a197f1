/* Watches a real driver from outside the library. Each VkDeviceMemory gets a twin on a simulated
 * device of the same layout, whose books count it and whose checks judge what is placed in it.
 * Vulkan's functions carry no user pointer, so one mirror exists at a time. */
#ifndef TOOLS_CLI_MIRROR_H
#define TOOLS_CLI_MIRROR_H

#include <stowage/sim.h>

/* The layout for the twins' device. Real drivers overcommit, so its heaps have no end. */
stow_sim_profile mirror_profile(const stow_sim_profile *real);

/* Returns the vkGetInstanceProcAddr to give the library. `real` must last until mirror_end. */
PFN_vkGetInstanceProcAddr mirror_begin(stow_sim *sim, const stow_sim_profile *real,
                                       const stow_host *host);
void mirror_end(void);

/* Null for memory that the driver does not have. */
VkDeviceMemory mirror_twin(VkDeviceMemory memory);

/* Adds what only the real driver saw: the calls that it refused, and sizes beyond a heap. */
void mirror_complete_books(stow_sim_books *books);

#endif
