/* Buffer usages: those that shared buffers have, and what each demands. Usages are kept in the 64
 * bits of VkBufferUsageFlags2, whose lower bits are those of VkBufferUsageFlags. */
#ifndef STW_VULKAN_USAGE_H
#define STW_VULKAN_USAGE_H

#include "vulkan/device.h"

/* STOW_SLICE_USAGE, and device addresses where they are enabled. */
VkFlags64 stw_plain_usage(const stw_device *device);

/* Sets the device's `slice_usage` and `push_usage`. Its queue families are known by now. */
stow_result stw_choose_shared_usages(stw_device *device, const stow_desc *desc);

/* Refuses a usage whose feature or extension is known to be off. `what` begins the message. */
stow_result stw_check_buffer_usage(const stw_device *device, const stow_host *host, VkFlags64 usage,
                                   const char *what);

/* What the offset and address of a range with this usage must be multiples of. At least 16. */
VkDeviceSize stw_usage_alignment(const stw_device *device, VkFlags64 usage);

/* True if commands can write a buffer through this usage. */
bool stw_usage_writes(VkFlags64 usage);

#endif
