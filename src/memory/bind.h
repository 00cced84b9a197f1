/* Buffers and images as the allocator sees them. */
#ifndef STW_MEMORY_BIND_H
#define STW_MEMORY_BIND_H

#include "memory/request.h"

/* Asks the driver about the resource's buffer or image, and adds its wishes to the resource. */
VkMemoryRequirements stw_requirements_of(const stw_device *device, stw_resource_info *resource);

/* Allocates, and binds the resource's buffer or image if it has one and `desc` allows. */
stow_result stw_allocate_and_bind(stow_context *context, const VkMemoryRequirements *requirements,
                                  const stow_allocation_desc *desc,
                                  const stw_resource_info *resource, stow_allocation_info *info);

/* The public calls, with flags of Stowage's own. */
stow_result stw_allocate_for_buffer(stow_context *context, VkBuffer buffer,
                                    const stow_allocation_desc *desc, stow_allocation_info *info);
stow_result stw_allocate_for_image(stow_context *context, VkImage image,
                                   const stow_allocation_desc *desc, stow_allocation_info *info);

bool stw_suits_place(const VkMemoryRequirements *needed, const stow_allocation_info *place);
stow_result stw_bind_memory(stow_context *context, const stw_resource_info *resource,
                            VkDeviceMemory memory, VkDeviceSize offset);

#endif
