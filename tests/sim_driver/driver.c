/* The simulated device as a driver that the Vulkan loader can load. Lavapipe has one queue, so only
 * this lets the validation layer judge transfer and compute queues where there is no GPU.
 *
 * Each instance is one device, of the built-in profile that STOWAGE_SIM_PROFILE names. A thread
 * executes its work, and its own violations end the process. */
#include "sim_driver/capabilities.h"

#include "base/clock.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>
#include <stowage/sim.h>
#include <string.h>

enum {
    GPU_STEP_NS = 100000,
    /* One submit in this many returns late, after its work has executed, as real ones can. */
    LATE_SUBMIT_PERIOD = 4
};

/* A driver is told nothing but handles. Tests have one instance at a time. */
static struct {
    stow_sim *sim;
    stow_sim_handles handles;
    PFN_vkQueueSubmit submit;
    stw_thread gpu;
    stw_atomic_u32 stopping;
    stw_atomic_u32 submits;
} driver;

static void abort_on_violation(void *user, stow_log_level level, stow_result result,
                               const char *message)
{
    (void)user;
    (void)result;
    if (level == STOW_LOG_INFO)
        return;
    fprintf(stderr, "simulated driver: %s\n", message);
    abort();
}

static void execute_work(void *unused)
{
    (void)unused;
    while (!stw_load(&driver.stopping))
        if (!stow_sim_advance(driver.sim, NULL, 1))
            stw_sleep_ns(GPU_STEP_NS);
}

static VKAPI_ATTR VkResult VKAPI_CALL queue_submit(VkQueue queue, uint32_t count,
                                                   const VkSubmitInfo *submits, VkFence fence)
{
    const VkResult result = driver.submit(queue, count, submits, fence);
    if (stw_fetch_add(&driver.submits, 1) % LATE_SUBMIT_PERIOD == 0)
        stw_sleep_ns(STW_NS_PER_MS);
    return result;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo *info,
                                                      const VkAllocationCallbacks *allocator,
                                                      VkInstance *instance)
{
    (void)info;
    (void)allocator;
    const char *name = getenv("STOWAGE_SIM_PROFILE");
    stow_sim_profile profile;
    const stow_sim_desc desc = {.profile = &profile,
                                .features = STOW_SIM_FEATURE_ALL | STOW_SIM_FEATURE_HOST_IMAGE_COPY,
                                .host.log = abort_on_violation};
    if (driver.sim || !stow_sim_profile_builtin(name ? name : "discrete", &profile) ||
        stow_sim_create(&desc, &driver.sim) != STOW_OK)
        return VK_ERROR_INITIALIZATION_FAILED;
    driver.handles = *stow_sim_get_handles(driver.sim);
    driver.submit = (PFN_vkQueueSubmit)driver.handles.get_device_proc_addr(driver.handles.device,
                                                                           "vkQueueSubmit");
    stow_sim_hold(driver.sim, true);
    stw_store(&driver.stopping, 0);
    if (!stw_thread_start(&driver.gpu, execute_work, NULL))
        abort();
    *instance = driver.handles.instance;
    return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL destroy_instance(VkInstance instance,
                                                   const VkAllocationCallbacks *allocator)
{
    (void)instance;
    (void)allocator;
    stw_store(&driver.stopping, 1);
    stw_thread_join(&driver.gpu);
    stow_sim_destroy(driver.sim);
    driver.sim = NULL;
}

static VKAPI_ATTR VkResult VKAPI_CALL list_devices(VkInstance instance, uint32_t *count,
                                                   VkPhysicalDevice *devices)
{
    (void)instance;
    if (devices && !*count)
        return VK_INCOMPLETE;
    if (devices)
        *devices = driver.handles.physical_device;
    *count = 1;
    return VK_SUCCESS;
}

static VKAPI_ATTR VkResult VKAPI_CALL create_device(VkPhysicalDevice physical_device,
                                                    const VkDeviceCreateInfo *info,
                                                    const VkAllocationCallbacks *allocator,
                                                    VkDevice *device)
{
    (void)physical_device;
    (void)info;
    (void)allocator;
    *device = driver.handles.device;
    return VK_SUCCESS;
}

/* The device lasts as long as the instance, which is when leaks are reported. */
static VKAPI_ATTR void VKAPI_CALL destroy_device(VkDevice device,
                                                 const VkAllocationCallbacks *allocator)
{
    (void)device;
    (void)allocator;
}

/* stow_sim_bind_aliases, for programs that have only the driver's functions. */
static VKAPI_ATTR void VKAPI_CALL bind_aliases(VkDevice device, VkBool32 on)
{
    (void)device;
    stow_sim_bind_aliases(driver.sim, on);
}

static PFN_vkVoidFunction look_up(const char *name);

static VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_device_proc_addr(VkDevice device,
                                                                     const char *name)
{
    (void)device;
    return look_up(name);
}

static PFN_vkVoidFunction look_up(const char *name)
{
    static const sim_driver_function functions[] = {
        SIM_DRIVER_FUNCTION("vkCreateInstance", create_instance),
        SIM_DRIVER_FUNCTION("vkDestroyInstance", destroy_instance),
        SIM_DRIVER_FUNCTION("vkEnumeratePhysicalDevices", list_devices),
        SIM_DRIVER_FUNCTION("vkCreateDevice", create_device),
        SIM_DRIVER_FUNCTION("vkDestroyDevice", destroy_device),
        SIM_DRIVER_FUNCTION("vkGetDeviceProcAddr", get_device_proc_addr),
        SIM_DRIVER_FUNCTION("vkQueueSubmit", queue_submit),
        SIM_DRIVER_FUNCTION("vkBindAliasesSIM", bind_aliases),
        {NULL, NULL}};
    const sim_driver_function *const tables[] = {functions, sim_driver_capabilities};
    for (size_t table = 0; table < STW_COUNT_OF(tables); table++)
        for (const sim_driver_function *at = tables[table]; at->name; at++)
            if (strcmp(name, at->name) == 0)
                return at->function;
    return driver.sim ? driver.handles.get_instance_proc_addr(driver.handles.instance, name) : NULL;
}

/* NOLINTBEGIN(readability-identifier-naming): the loader's names. */
#pragma GCC visibility push(default)
VKAPI_ATTR VkResult VKAPI_CALL vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version);
VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vk_icdGetInstanceProcAddr(VkInstance instance,
                                                                   const char *name);
#pragma GCC visibility pop

VKAPI_ATTR VkResult VKAPI_CALL vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version)
{
    /* From 5 on, the loader checks the program's API version for the driver. */
    *version = 5;
    return VK_SUCCESS;
}

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vk_icdGetInstanceProcAddr(VkInstance instance,
                                                                   const char *name)
{
    (void)instance;
    return look_up(name);
}
/* NOLINTEND(readability-identifier-naming) */
