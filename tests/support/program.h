/* What ordinary programs do with Stowage on the simulated device, and what the driver sees of it.
 */
#ifndef TESTS_SUPPORT_PROGRAM_H
#define TESTS_SUPPORT_PROGRAM_H

#include "support/fixture.h"

#define COLOR VK_IMAGE_ASPECT_COLOR_BIT
#define EVERY_MIP(aspect)                                                                          \
    {                                                                                              \
        aspect, 0, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS                           \
    }

enum {
    /* The bytes of an RGBA texel. */
    TEXEL = 4,
    /* A quarter of a small block. */
    QUARTER = 32 * 1024
};

/* Blocks of one small size and no slabs, so that a few resources give compaction work to do. */
#define SMALL_BLOCKS                                                                               \
    .slab_limit = 1, .thread_cache_size = 1, .min_block_size = STOW_KIB(128),                      \
    .max_block_size = STOW_KIB(128)

/* Goes between prepare_sim and start_sim. Counts moves from zero, and has the driver ask for whole
 * quarters for each buffer and image. */
void allow_moves(void);
extern uint32_t moves_heard;

/* Runs `job` on `count` new threads, and joins them. Fails the test unless each gives STOW_OK. */
void run_on_threads(uint32_t count, stow_result (*job)(uint32_t thread));

/* Submits on the main queue and ends the frame. `commands` may be null. */
void end_frame_with(stow_frame frame, VkCommandBuffer commands);
/* Empty frames, each of them waited for. */
void run_frames(uint32_t count);
/* One submit on the main queue outside any frame, waited for. */
void flush_and_wait(void);
/* From now on the simulated device works only when the host waits on a timeline semaphore. */
void work_only_when_awaited(void);

/* A square RGBA texture. `data` may be NULL. */
stow_image make_texture(uint32_t side, uint32_t mip_count, const void *data);
size_t chain_size(uint32_t side, uint32_t mip_count);
void upload_bytes(stow_buffer buffer, VkDeviceSize offset, const void *data, size_t size);

/* Takes three quarters of a small block of images, slices or buffers, until remove_ballast. What is
 * made after each such call then has a block almost to itself, and so is worth moving. */
void add_ballast(bool for_image, bool for_slice);
void remove_ballast(void);

/* An RGBA image of the caller's own, in memory from Stowage. */
typedef struct own_image {
    stow_foreign_image foreign;
    stow_allocation memory;
} own_image;

own_image make_own_image(VkExtent3D extent, uint32_t mip_count);
void destroy_own_image(const own_image *image);

/* Changes the layout of a whole colour image, in order with everything before and after. */
void record_transition(VkCommandBuffer commands, VkImage image, VkImageLayout from,
                       VkImageLayout to);

/* These compare with the device's memory as it is now, with no help from Stowage. */
void assert_device_has(VkDescriptorBufferInfo range, const void *expected);
void assert_mip_has(VkImage image, uint32_t mip, const void *expected, size_t size);
VkImageLayout layout_on_device(VkImage image);
/* The context's device memory and host memory together. */
uint64_t bytes_held(void);

#endif
