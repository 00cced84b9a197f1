/* A window's swapchain: plain Vulkan, but for how an old one ends. */
#ifndef EXAMPLES_WINDOWED_SWAPCHAIN_H
#define EXAMPLES_WINDOWED_SWAPCHAIN_H

#include "device.h"

enum {
    MOST_IMAGES = 16
};

/* Starts with only `surface` set. */
typedef struct swapchain {
    VkSurfaceKHR surface;
    VkSwapchainKHR handle;
    VkFormat format;
    VkExtent2D extent;
    /* Its images can be read back. */
    bool readable;
    uint32_t image_count;
    VkImage images[MOST_IMAGES];
    VkImageView views[MOST_IMAGES];
    /* One for each image, since only its next acquire tells that a present is done with this. */
    VkSemaphore drawn[MOST_IMAGES];
} swapchain;

/* Makes a swapchain for the window as it is now, and retires the old one without waiting for the
 * GPU. False, with nothing changed, while the window has no area. */
bool renew_swapchain(swapchain *chain, const example_device *gpu, stow_context *context,
                     VkExtent2D window_size);

/* Hands the swapchain to Stowage, which destroys it once its presents are done. */
void retire_swapchain(const swapchain *chain, const example_device *gpu, stow_context *context,
                      uint32_t successor_image_count);

VkSemaphore create_semaphore(const example_device *gpu);

#endif
