/* Transfers of a swapchain's images, judged by the validation layer. It needs a driver with
 * headless surfaces, such as the lavapipe of scripts/with-new-vulkan, and skips without one. */
#include "support/fixture.h"

#include <stdio.h>

enum {
    SIDE = 32,
    SIZE = SIDE * SIDE * 4,
    FRAMES = 12,
    MOST_IMAGES = 16
};

#define FORMAT VK_FORMAT_B8G8R8A8_UNORM
#define INSTANCE_VK(name) ((PFN_vk##name)vkGetInstanceProcAddr(instance, "vk" #name))

static VkInstance instance;
static VkDebugUtilsMessengerEXT messenger;
static VkSurfaceKHR surface;
static VkSwapchainKHR swapchain;
static VkImage images[MOST_IMAGES];
static VkQueue queue;
static stw_atomic_u32 complaints;

static VKAPI_ATTR VkBool32 VKAPI_CALL complain(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                               VkDebugUtilsMessageTypeFlagsEXT types,
                                               const VkDebugUtilsMessengerCallbackDataEXT *data,
                                               void *user)
{
    (void)severity;
    (void)types;
    (void)user;
    printf("%s\n", data->pMessage);
    stw_fetch_add(&complaints, 1);
    return VK_FALSE;
}

/* False where the layer or headless surfaces are missing. */
static bool open_surface(void)
{
    const char *const layer = "VK_LAYER_KHRONOS_validation";
    const char *const extensions[] = {"VK_EXT_debug_utils", "VK_EXT_validation_features",
                                      "VK_KHR_surface", "VK_EXT_headless_surface"};
    const VkValidationFeatureEnableEXT hazards =
        VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
    const VkInstanceCreateInfo *info = INFO(
        VkInstanceCreateInfo, INSTANCE_CREATE_INFO,
        .pNext = INFO(VkValidationFeaturesEXT, VALIDATION_FEATURES_EXT,
                      .enabledValidationFeatureCount = 1, .pEnabledValidationFeatures = &hazards),
        .pApplicationInfo =
            INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1),
        .enabledLayerCount = 1, .ppEnabledLayerNames = &layer,
        .enabledExtensionCount = STW_COUNT_OF(extensions), .ppEnabledExtensionNames = extensions);
    if (vkCreateInstance(info, NULL, &instance) != VK_SUCCESS)
        return false;
    assert_vk(INSTANCE_VK(CreateDebugUtilsMessengerEXT)(
        instance,
        INFO(VkDebugUtilsMessengerCreateInfoEXT, DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
             .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
             .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
             .pfnUserCallback = complain),
        NULL, &messenger));
    assert_vk(INSTANCE_VK(CreateHeadlessSurfaceEXT)(
        instance,
        INFO(VkHeadlessSurfaceCreateInfoEXT, HEADLESS_SURFACE_CREATE_INFO_EXT, .flags = 0), NULL,
        &surface));
    return true;
}

static void close_surface(void)
{
    vkDestroySurfaceKHR(instance, surface, NULL);
    INSTANCE_VK(DestroyDebugUtilsMessengerEXT)(instance, messenger, NULL);
    vkDestroyInstance(instance, NULL);
}

/* False if the first device cannot present to the surface. */
static bool open_swapchain(void)
{
    VkPhysicalDevice physical = VK_NULL_HANDLE;
    VkBool32 presents = VK_FALSE;
    if (vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical) >= 0 && physical)
        vkGetPhysicalDeviceSurfaceSupportKHR(physical, 0, surface, &presents);
    if (!presents)
        return false;
    const char *const extension = "VK_KHR_swapchain";
    const VkDeviceCreateInfo *info =
        INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
             .pQueueCreateInfos = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO,
                                       .queueCount = 1, .pQueuePriorities = &(float){1}),
             .enabledExtensionCount = 1, .ppEnabledExtensionNames = &extension);
    assert_vk(vkCreateDevice(physical, info, NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    engine_start(&(stow_desc){instance, physical, device, vkGetInstanceProcAddr, VK_API_VERSION_1_1,
                              .queue = queue, .device_info = info});

    VkSurfaceCapabilitiesKHR offered;
    assert_vk(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(physical, surface, &offered));
    assert_vk(vkCreateSwapchainKHR(
        device,
        INFO(VkSwapchainCreateInfoKHR, SWAPCHAIN_CREATE_INFO_KHR, .surface = surface,
             .minImageCount = offered.minImageCount, .imageFormat = FORMAT,
             .imageExtent = {SIDE, SIDE}, .imageArrayLayers = 1,
             .imageUsage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT,
             .preTransform = offered.currentTransform,
             .compositeAlpha = VK_COMPOSITE_ALPHA_OPAQUE_BIT_KHR,
             .presentMode = VK_PRESENT_MODE_FIFO_KHR),
        NULL, &swapchain));
    assert_vk(vkGetSwapchainImagesKHR(device, swapchain, &(uint32_t){MOST_IMAGES}, images));
    return true;
}

/* As a video player that also takes screenshots: it has no commands of its own. Its wait names only
 * the stage that programs usually give for an acquired image. */
static stow_readback show(const uint8_t *picture, const VkSemaphore *acquired,
                          const VkSemaphore *drawn)
{
    const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT;
    const stow_frame frame = begin_frame();
    uint32_t index;
    assert_vk(
        vkAcquireNextImageKHR(device, swapchain, UINT64_MAX, *acquired, VK_NULL_HANDLE, &index));
    stow_image_region region = {.foreign = {images[index], FORMAT, .extent = {SIDE, SIDE, 1}},
                                .after.layout = LAYOUT(PRESENT_SRC_KHR)};
    assert_ok(
        stow_upload_image(context, &region, &(stow_upload_desc){picture, .size = SIZE}, NULL));
    region.before = region.after;
    stow_readback shot;
    assert_ok(stow_readback_image(context, &region, &shot));
    assert_ok(stow_frame_submit(context, frame,
                                INFO(VkSubmitInfo, SUBMIT_INFO, .waitSemaphoreCount = 1,
                                     .pWaitSemaphores = acquired, .pWaitDstStageMask = &stage,
                                     .signalSemaphoreCount = 1, .pSignalSemaphores = drawn),
                                VK_NULL_HANDLE));
    assert_vk(
        vkQueuePresentKHR(queue, INFO(VkPresentInfoKHR, PRESENT_INFO_KHR, .waitSemaphoreCount = 1,
                                      .pWaitSemaphores = drawn, .swapchainCount = 1,
                                      .pSwapchains = &swapchain, .pImageIndices = &index)));
    return shot;
}

static void an_upload_and_a_screenshot_lie_between_acquire_and_present(void **state)
{
    (void)state;
    static uint8_t pictures[FRAMES][SIZE];
    VkSemaphore semaphores[FRAMES][2];
    stow_readback shots[FRAMES];
    if (!open_surface())
        skip();
    if (!open_swapchain()) {
        close_surface();
        skip();
    }
    for (size_t number = 0; number < FRAMES; number++) {
        for (size_t at = 0; at < 2; at++)
            assert_vk(vkCreateSemaphore(
                device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO, .flags = 0), NULL,
                &semaphores[number][at]));
        fill_randomly(pictures[number], SIZE, number);
        shots[number] = show(pictures[number], &semaphores[number][0], &semaphores[number][1]);
    }
    assert_vk(vkDeviceWaitIdle(device));
    for (size_t number = 0; number < FRAMES; number++)
        assert_read_back(shots[number], pictures[number], SIZE);

    stow_destroy(context);
    vkDestroySwapchainKHR(device, swapchain, NULL);
    for (size_t at = 0; at < (size_t)FRAMES * 2; at++)
        vkDestroySemaphore(device, semaphores[at / 2][at % 2], NULL);
    vkDestroyDevice(device, NULL);
    close_surface();
    assert_int_equal(stw_load(&complaints), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_upload_and_a_screenshot_lie_between_acquire_and_present),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
