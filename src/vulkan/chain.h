/* pNext chains: reading them, and merging a caller's memory_next with what Stowage has to add. */
#ifndef STW_VULKAN_CHAIN_H
#define STW_VULKAN_CHAIN_H

#include <stowage/memory.h>

#define STW_HARDWARE_BUFFER VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID

/* The first struct of this type in a chain, or NULL. */
const void *stw_find_in_chain(const void *chain, VkStructureType type);

/* What a memory_next says. What it does not say is zero. */
typedef struct stw_chain_facts {
    VkExternalMemoryHandleTypeFlags export_types;
    VkExternalMemoryHandleTypeFlags import_type;
    /* The AHardwareBuffer, if that is what it imports. */
    const void *hardware_buffer;
    VkBuffer dedicated_buffer;
    VkImage dedicated_image;
} stw_chain_facts;

stw_chain_facts stw_read_memory_chain(const void *memory_next);

/* The handle types with which a buffer or image is created, to be bound to such memory. */
static inline VkExternalMemoryHandleTypeFlags
stw_external_handle_types(const stow_allocation_desc *desc)
{
    if (!desc->memory_next)
        return desc->export_handle_types;
    const stw_chain_facts facts = stw_read_memory_chain(desc->memory_next);
    return desc->export_handle_types | facts.export_types | facts.import_type;
}

/* What Stowage wants of one VkDeviceMemory, and what the caller does. */
typedef struct stw_memory_terms {
    VkDeviceSize size;
    uint32_t type;
    bool device_address;
    /* Zero leaves it to the driver. */
    float priority;
    VkExternalMemoryHandleTypeFlags export_types;
    /* At most one, to which the memory is dedicated. */
    VkBuffer buffer;
    VkImage image;
    /* An import struct of Stowage's own, whose pNext is overwritten. May be NULL. */
    void *import;
    /* The caller's chain, which is never written. May be NULL. */
    const void *memory_next;
} stw_memory_terms;

/* Refuses a memory_next that cannot be merged with the rest of the terms. */
stow_result stw_check_memory_chain(const stow_host *host, const stw_memory_terms *terms);

struct stw_device;

/* vkAllocateMemory, with each struct in the chain once. The terms have passed the check above. */
VkResult stw_allocate_memory(const struct stw_device *device, const stw_memory_terms *terms,
                             VkDeviceMemory *memory);

#endif
