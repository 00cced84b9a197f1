/* The one place that records barriers. They are described as for synchronization2, and translated
 * where the device lacks it. */
#ifndef STW_VULKAN_BARRIER_H
#define STW_VULKAN_BARRIER_H

#include "vulkan/device.h"

/* One side of a barrier. */
typedef struct stw_scope {
    VkPipelineStageFlags2 stages;
    VkAccessFlags2 access;
} stw_scope;

typedef struct stw_barrier {
    /* These make a barrier for all memory, unless neither has stages. They are also those of each
     * buffer and image that has no stages on either side. */
    stw_scope from;
    stw_scope to;
    /* Scratch: recording overwrites them. They need no sType. */
    VkBufferMemoryBarrier2 *buffers;
    size_t buffer_count;
    VkImageMemoryBarrier2 *images;
    size_t image_count;
} stw_barrier;

/* The stages of the older command that include these. */
VkPipelineStageFlags stw_old_stages(VkPipelineStageFlags2 stages);

/* Records one command. */
void stw_record_barrier(const stw_device *device, VkCommandBuffer commands,
                        const stw_barrier *barrier);

#endif
