/* The device that pipelines are made on, and what the module knows of its driver. */
#ifndef STW_PIPELINE_DRIVER_H
#define STW_PIPELINE_DRIVER_H

#include "context.h"

#include <stowage/pipeline_cache.h>

/* Constant once opened. */
typedef struct stw_pipeline_driver {
    stow_host host;
    /* Has only the handles, the allocator, the version, the capabilities and the functions of this
     * module. */
    stw_device device;
    VkPhysicalDeviceProperties properties;
    /* A VkDriverId, or zero where the driver cannot be asked. */
    uint32_t id;
    /* Of the device's capabilities, kept apart so that a lookup need not search them. */
    uint32_t disabled_options;
    bool moltenvk;
    bool dynamic_rendering;
    bool creation_feedback;
} stw_pipeline_driver;

/* `driver` is zero, and stays in place. It holds nothing that needs releasing. */
stow_result stw_pipeline_driver_open(stw_pipeline_driver *driver, const stow_pipelines_desc *desc);

#endif
