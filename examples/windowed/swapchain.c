#include "swapchain.h"

#include "example.h"

VkSemaphore create_semaphore(const example_device *gpu)
{
    const VkSemaphoreCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    VkSemaphore semaphore;
    check(vkCreateSemaphore(gpu->device, &info, NULL, &semaphore));
    return semaphore;
}

static VkFormat choose_format(const example_device *gpu, VkSurfaceKHR surface)
{
    VkSurfaceFormatKHR offered[256];
    uint32_t count = sizeof offered / sizeof *offered;
    check(vkGetPhysicalDeviceSurfaceFormatsKHR(gpu->physical_device, surface, &count, offered));
    VkFormat format = VK_FORMAT_UNDEFINED;
    for (uint32_t at = 0; at < count && !format; at++)
        if (offered[at].colorSpace == VK_COLOR_SPACE_SRGB_NONLINEAR_KHR &&
            (offered[at].format == VK_FORMAT_B8G8R8A8_SRGB ||
             offered[at].format == VK_FORMAT_R8G8B8A8_SRGB))
            format = offered[at].format;
    expect(format, "a window with 8-bit sRGB");
    return format;
}

static uint32_t clamp(uint32_t value, uint32_t least, uint32_t most)
{
    if (value < least)
        return least;
    return value > most ? most : value;
}

static void create_views_and_semaphores(swapchain *chain, const example_device *gpu)
{
    chain->image_count = MOST_IMAGES;
    check(vkGetSwapchainImagesKHR(gpu->device, chain->handle, &chain->image_count, chain->images));
    for (uint32_t at = 0; at < chain->image_count; at++) {
        const VkImageViewCreateInfo view = {
            .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
            .image = chain->images[at],
            .viewType = VK_IMAGE_VIEW_TYPE_2D,
            .format = chain->format,
            .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
        check(vkCreateImageView(gpu->device, &view, NULL, &chain->views[at]));
        chain->drawn[at] = create_semaphore(gpu);
    }
}

bool renew_swapchain(swapchain *chain, const example_device *gpu, stow_context *context,
                     VkExtent2D window_size)
{
    VkSurfaceCapabilitiesKHR offered;
    check(
        vkGetPhysicalDeviceSurfaceCapabilitiesKHR(gpu->physical_device, chain->surface, &offered));
    /* Most window systems allow only the present size. Wayland leaves it to the swapchain. */
    const VkExtent2D extent = {
        clamp(window_size.width, offered.minImageExtent.width, offered.maxImageExtent.width),
        clamp(window_size.height, offered.minImageExtent.height, offered.maxImageExtent.height)};
    if (!extent.width || !extent.height)
        return false;

    const swapchain old = *chain;
    const VkImageUsageFlags readable =
        offered.supportedUsageFlags & VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    chain->format = choose_format(gpu, chain->surface);
    chain->extent = extent;
    chain->readable = readable;
    /* The lowest bit, which is OPAQUE wherever that is offered. */
    const VkCompositeAlphaFlagsKHR alphas = offered.supportedCompositeAlpha;
    const VkCompositeAlphaFlagBitsKHR alpha = (VkCompositeAlphaFlagBitsKHR)(alphas & (~alphas + 1));
    const VkSwapchainCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
        .surface = chain->surface,
        .minImageCount = clamp(3, offered.minImageCount,
                               offered.maxImageCount ? offered.maxImageCount : MOST_IMAGES),
        .imageFormat = chain->format,
        .imageExtent = extent,
        .imageArrayLayers = 1,
        .imageUsage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | readable,
        .preTransform = offered.currentTransform,
        .compositeAlpha = alpha,
        .presentMode = VK_PRESENT_MODE_FIFO_KHR,
        .oldSwapchain = old.handle};
    check(vkCreateSwapchainKHR(gpu->device, &info, NULL, &chain->handle));
    create_views_and_semaphores(chain, gpu);
    if (old.handle)
        retire_swapchain(&old, gpu, context, chain->image_count);
    printf("swapchain of %u x %u\n", extent.width, extent.height);
    return true;
}

void retire_swapchain(const swapchain *chain, const example_device *gpu, stow_context *context,
                      uint32_t successor_image_count)
{
    check(stow_swapchain_retire(
        context, &(stow_retired_swapchain){.swapchain = chain->handle,
                                           .views = chain->views,
                                           .view_count = chain->image_count,
                                           .semaphores = chain->drawn,
                                           .semaphore_count = chain->image_count,
                                           .present_queue = gpu->queue,
                                           .successor_image_count = successor_image_count}));
}
