/* Memory that is an Android hardware buffer. Vulkan forbids asking an image of that handle type for
 * its requirements before it is bound, so these take the place of the usual order. */
#ifndef STW_MEMORY_HARDWARE_BUFFER_H
#define STW_MEMORY_HARDWARE_BUFFER_H

#include "memory/request.h"

/* What an AHardwareBuffer requires of the memory that imports it. */
stow_result stw_hardware_buffer_requirements(stow_context *context, const void *hardware_buffer,
                                             VkMemoryRequirements *requirements);

/* Allocates a new hardware buffer for the resource's image, and binds it. */
stow_result stw_export_hardware_buffer(stow_context *context, const stw_resource_info *resource,
                                       const stow_allocation_desc *desc,
                                       stow_allocation_info *info);

#endif
