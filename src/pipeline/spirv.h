/* Enough of SPIR-V to refuse the wrong file, a cut one, and a missing entry point. */
#ifndef STW_PIPELINE_SPIRV_H
#define STW_PIPELINE_SPIRV_H

#include <stdbool.h>
#include <stddef.h>
#include <vulkan/vulkan_core.h>

/* NULL, or what is wrong. `code` may have any alignment. */
const char *stw_spirv_fault(const void *code, size_t size);

/* For code without a fault. */
bool stw_spirv_has_entry(const void *code, size_t size, VkShaderStageFlagBits stage,
                         const char *name);

#endif
