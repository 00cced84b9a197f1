/* What the loader and the validation layer ask of a driver, and a simulated device is never asked.
 */
#ifndef TESTS_SIM_DRIVER_CAPABILITIES_H
#define TESTS_SIM_DRIVER_CAPABILITIES_H

#include <vulkan/vulkan_core.h>

typedef struct sim_driver_function {
    const char *name;
    PFN_vkVoidFunction function;
} sim_driver_function;

#define SIM_DRIVER_FUNCTION(name, function)                                                        \
    {                                                                                              \
        name, (PFN_vkVoidFunction)(function)                                                       \
    }

/* Ends with a null name. */
extern const sim_driver_function sim_driver_capabilities[];

#endif
