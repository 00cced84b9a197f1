/* pNext chains: reading them, and merging a caller's memory_next with what Stowage adds. */
#ifndef STW_VULKAN_CHAIN_H
#define STW_VULKAN_CHAIN_H

#include <stowage/memory.h>

/* The first struct of this type in a chain, or NULL. */
const void *stw_find_in_chain(const void *chain, VkStructureType type);

#endif
