/* Shorthand for recording and submitting on the rig's device. */
#ifndef TESTS_SIM_WORK_RIG_H
#define TESTS_SIM_WORK_RIG_H

#include "sim/rig.h"

/* The queue families of the built-in discrete profiles. */
enum {
    GRAPHICS_FAMILY,
    TRANSFER_FAMILY,
    COMPUTE_FAMILY
};

#define STAGE(name) VK_PIPELINE_STAGE_##name##_BIT
#define ACCESS(name) VK_ACCESS_##name##_BIT
#define COLOUR VK_IMAGE_ASPECT_COLOR_BIT

typedef struct test_commands {
    VkCommandPool pool;
    VkCommandBuffer buffer;
    VkQueue queue;
} test_commands;

typedef struct test_buffer {
    VkBuffer buffer;
    VkDeviceMemory memory;
    /* NULL unless the memory is host-visible. */
    uint8_t *bytes;
} test_buffer;

/* Source stage and access, then destination stage and access. */
typedef struct test_masks {
    VkPipelineStageFlags from;
    VkAccessFlags from_access;
    VkPipelineStageFlags to;
    VkAccessFlags to_access;
} test_masks;
extern const test_masks between_transfers, to_host, to_shader;

/* A new pool and command buffer, already begun. */
test_commands begin(uint32_t family);
/* Ends and submits. The semaphores may be null; values count for timelines only. */
VkResult submit_with(test_commands commands, VkSemaphore wait, uint64_t wait_value,
                     VkSemaphore signal, uint64_t signal_value, VkFence fence);
void submit(test_commands commands);
/* Submits and waits. */
void finish(test_commands commands);

test_buffer make_buffer(uint32_t type, VkDeviceSize size);
VkImage make_image(VkImageCreateInfo info);
VkImageView make_view(VkImage image, VkFormat format);
VkSemaphore make_semaphore(VkSemaphoreType type);
VkFence make_fence(void);

void copy(test_commands commands, test_buffer from, VkDeviceSize from_offset, test_buffer to,
          VkDeviceSize to_offset, VkDeviceSize size);
void barrier(test_commands commands, test_masks masks);
VkImageMemoryBarrier layout_change(VkImage image, VkImageLayout from, VkImageLayout to);
void image_barrier(test_commands commands, test_masks masks, VkImageMemoryBarrier change);
/* The whole of a colour image, between transfers. */
void transition(test_commands commands, VkImage image, VkImageLayout from, VkImageLayout to);
VkBufferImageCopy square(uint32_t level, int32_t corner, uint32_t side);
/* In TRANSFER_DST_OPTIMAL. */
void upload(test_commands commands, test_buffer from, VkImage to, VkBufferImageCopy region);

#endif
