/* The machine's Vulkan device, without a window: for the command line, tests and benchmarks. */
#ifndef TOOLS_GPU_GPU_H
#define TOOLS_GPU_GPU_H

#include <stowage/context.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gpu_feature_bits {
    GPU_MEMORY_BUDGET = 1 << 0,
    GPU_MEMORY_PRIORITY = 1 << 1,
    GPU_PAGEABLE_MEMORY = 1 << 2,
    GPU_DEDICATED_ALLOCATION = 1 << 3,
    GPU_DEVICE_ADDRESS = 1 << 4,
    GPU_EXTERNAL_FD = 1 << 5,
    GPU_EXTERNAL_HOST = 1 << 6,
    GPU_TIMELINE_SEMAPHORE = 1 << 7,
    /* Runtime arrays of sampled images: partially bound, indexed non-uniformly, updated after
     * binding and while pending. The device's other indexing features are enabled with these. */
    GPU_DESCRIPTOR_INDEXING = 1 << 8,
    GPU_DYNAMIC_RENDERING = 1 << 9,
    GPU_CREATION_FEEDBACK = 1 << 10,
    /* With drawIndirectFirstInstance. */
    GPU_MULTI_DRAW_INDIRECT = 1 << 11,
    GPU_BC_FORMATS = 1 << 12,
    GPU_ANISOTROPY = 1 << 13,
    GPU_CUBE_ARRAYS = 1 << 14,
    GPU_DEBUG_UTILS = 1 << 15,
    /* Vulkan requires this wherever it is offered, so it cannot be left out. */
    GPU_PORTABILITY = 1 << 16,
    /* Left off under a validation layer that is too old to know it. */
    GPU_HOST_IMAGE_COPY = 1 << 17,
    GPU_SYNCHRONIZATION_2 = 1 << 18,
    /* Left off under an old validation layer, which takes their extension for off. */
    GPU_MIN_MAX_FILTERS = 1 << 19,
    /* With task shaders. */
    GPU_MESH_SHADERS = 1 << 20,
    GPU_ALL_FEATURES = (1 << 21) - 1,
    /* Acceleration structures and ray-tracing pipelines, which gpu_desc::ray_tracing asks for. */
    GPU_RAY_TRACING = 1 << 30
} gpu_feature_bits;
typedef uint32_t gpu_features;

/* All zero, or NULL, is the best device with everything that it offers. */
typedef struct gpu_desc {
    /* Such as VK_API_VERSION_1_0. Zero is 1.3. */
    uint32_t max_api_version;
    /* Left disabled even where offered; GPU_ALL_FEATURES gives a bare device. */
    gpu_features without;
    /* Requires the Khronos validation layer, and turns on its synchronisation checks. Layers
     * before 1.4 find hazards only within one command buffer. */
    bool validation;
    /* Leaves shaders' accesses out of those checks, as layers do by default. They take a shader to
     * touch all that its descriptors cover. */
    bool trust_shaders;
    /* Leaves out the layer's advice on speed, which the ways round an injected failure can earn. */
    bool ignore_performance;
    /* Receives errors and the layer's messages. Without a log callback they go to stderr. */
    stow_host host;
    /* Enables GPU_RAY_TRACING where it is offered. */
    bool ray_tracing;
} gpu_desc;

typedef struct gpu_queue {
    VkQueue queue;
    uint32_t family;
} gpu_queue;

/* Read-only for the caller. */
typedef struct gpu_device {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    /* The lowest of the loader's version, the device's and the cap, without a patch number. */
    uint32_t api_version;
    /* What was enabled. */
    gpu_features features;
    VkPhysicalDeviceProperties properties;
    /* Compute and transfer get a family of their own where there is one, else another queue of the
     * graphics family, else the graphics queue itself. */
    gpu_queue graphics;
    gpu_queue compute;
    gpu_queue transfer;
    /* What vkCreateDevice was given. */
    VkDeviceCreateInfo info;
} gpu_device;

/* Opens a discrete GPU, else an integrated one, else a virtual one, else the CPU. On failure
 * `*gpu` is NULL and one message says why. Errors: UNSUPPORTED (no driver, device or layer),
 * DRIVER, OUT_OF_HOST_MEMORY. */
stow_result gpu_open(const gpu_desc *desc, gpu_device **gpu);

/* Waits for the device and destroys it. Returns the final gpu_validation_messages, which includes
 * the layer's complaints about objects left alive. Accepts NULL. */
uint32_t gpu_close(gpu_device *gpu);

/* The validation layer's warnings and errors so far. Any thread. */
uint32_t gpu_validation_messages(const gpu_device *gpu);

/* What stow_create needs for this device, with the gpu_desc's host and the graphics queue. It also
 * spells out the features and the queue's family, for tools that read or narrow them. */
stow_desc gpu_stow_desc(const gpu_device *gpu);

/* "memory budget" and so on, for one bit. The text is static. */
const char *gpu_feature_name(gpu_feature_bits feature);

#ifdef __cplusplus
}
#endif
#endif
