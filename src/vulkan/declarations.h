/* What a stow_desc declares about its device, by its own fields or through its device_info. */
#ifndef STW_VULKAN_DECLARATIONS_H
#define STW_VULKAN_DECLARATIONS_H

#include "vulkan/device.h"

/* Sets the device's version, capabilities and features. It needs only the first functions. */
stow_result stw_read_features(stw_device *device, const stow_desc *desc, uint32_t physical_version);

/* Sets the device's queue families, and those of the two queues in `desc`. */
stow_result stw_read_queue_families(stw_device *device, stow_desc *desc);

#endif
