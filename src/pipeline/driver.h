/* The Vulkan functions that the pipeline room calls, and what it knows of their driver. */
#ifndef STW_PIPELINE_DRIVER_H
#define STW_PIPELINE_DRIVER_H

#include "base/host.h"

#include <stowage/pipeline_cache.h>

#define STW_PIPELINE_FUNCTIONS(X)                                                                  \
    X(CreatePipelineCache)                                                                         \
    X(DestroyPipelineCache)                                                                        \
    X(GetPipelineCacheData)                                                                        \
    X(MergePipelineCaches)                                                                         \
    X(CreateShaderModule)                                                                          \
    X(DestroyShaderModule)                                                                         \
    X(CreateDescriptorSetLayout)                                                                   \
    X(DestroyDescriptorSetLayout)                                                                  \
    X(CreatePipelineLayout)                                                                        \
    X(DestroyPipelineLayout)                                                                       \
    X(CreateGraphicsPipelines)                                                                     \
    X(CreateComputePipelines)                                                                      \
    X(DestroyPipeline)

/* Constant once opened. */
typedef struct stw_pipeline_driver {
    stow_host host;
    VkDevice device;
    /* NULL, or the copy below. */
    const VkAllocationCallbacks *allocator;
    VkAllocationCallbacks allocator_copy;
    VkPhysicalDeviceProperties properties;
    /* A VkDriverId, or zero where the driver cannot be asked. */
    uint32_t id;
    bool moltenvk;
    bool dynamic_rendering;
    bool creation_feedback;
#define STW_DECLARE(name) PFN_vk##name name;
    STW_PIPELINE_FUNCTIONS(STW_DECLARE)
#undef STW_DECLARE
} stw_pipeline_driver;

/* `driver` is zero, and stays in place. It holds nothing that needs releasing. */
stow_result stw_pipeline_driver_open(stw_pipeline_driver *driver, const stow_pipelines_desc *desc);

/* Turns what `function` returned into a result, and logs any but success. */
stow_result stw_pipeline_driver_check(const stw_pipeline_driver *driver, VkResult result,
                                      const char *function);

#endif
