/* Which of Vulkan's optional parts a device has on, as its VkDeviceCreateInfo tells. */
#ifndef STW_VULKAN_CAPABILITIES_H
#define STW_VULKAN_CAPABILITIES_H

#include <stowage/context.h>

/* Extensions number their formats and layouts from here on, a thousand to each. */
#define STW_FIRST_EXTENSION_ENUMERANT 1000000000

/* The buffer usages that only VkBufferUsageFlags2 has room for. */
#define STW_WIDE_USAGES (~UINT64_C(0) << 29)

/* Optional things that no format, layout, usage or handle type stands for. */
typedef enum stw_option_bits {
    STW_OPTION_CUBE_ARRAYS = 1 << 0,
    STW_OPTION_MULTISAMPLED_STORAGE = 1 << 1,
    STW_OPTION_YCBCR_ARRAYS = 1 << 2,
    STW_OPTION_MIRROR_CLAMP = 1 << 3,
    STW_OPTION_DYNAMIC_RENDERING = 1 << 4,
    STW_OPTION_CREATION_FEEDBACK = 1 << 5,
    STW_OPTION_GEOMETRY_SHADERS = 1 << 6,
    STW_OPTION_TESSELLATION = 1 << 7,
    STW_OPTION_DEPTH_CLAMP = 1 << 8,
    STW_OPTION_DEPTH_BIAS_CLAMP = 1 << 9,
    STW_OPTION_NON_SOLID_FILL = 1 << 10,
    STW_OPTION_INDEPENDENT_BLEND = 1 << 11,
    STW_OPTION_MULTIVIEW = 1 << 12,
    /* These are optional only under VK_KHR_portability_subset. */
    STW_OPTION_VIEW_REINTERPRETATION = 1 << 13,
    STW_OPTION_VIEW_SWIZZLE = 1 << 14,
    STW_OPTION_MULTISAMPLED_ARRAYS = 1 << 15,
    STW_OPTION_MUTABLE_COMPARISON_SAMPLERS = 1 << 16,
    STW_OPTION_LOD_BIAS = 1 << 17,
    STW_OPTION_TRIANGLE_FANS = 1 << 18,
    STW_OPTION_SLICE_VIEWS = 1 << 19,
    /* These are not. */
    STW_OPTION_MAINTENANCE_1 = 1 << 20,
    STW_OPTION_2D_VIEW_VOLUMES = 1 << 21,
    STW_OPTION_BLOCK_TEXEL_VIEWS = 1 << 22,
    STW_OPTION_FORMAT_LISTS = 1 << 23,
    STW_OPTION_MIN_MAX_FILTERS = 1 << 24,
    STW_OPTION_MESH_SHADERS = 1 << 25,
    STW_OPTION_TASK_SHADERS = 1 << 26,
    STW_OPTION_BINDLESS_STORAGE = 1 << 27,
    STW_OPTION_DUAL_SOURCE_BLEND = 1 << 28,
    STW_OPTION_LIST_RESTART = 1 << 29,
    STW_OPTION_PATCH_RESTART = 1 << 30
} stw_option_bits;

/* What an object or command is about to use. A zero field needs nothing. */
typedef struct stw_needs {
    stow_features features;
    /* stw_option_bits. */
    uint32_t options;
    VkFormat format;
    VkImageLayout layout;
    VkFlags64 buffer_usage;
    VkImageUsageFlags image_usage;
    VkExternalMemoryHandleTypeFlags handle_types;
} stw_needs;

/* All zero has nothing off. */
typedef struct stw_capabilities {
    /* One bit for each row of the table in capabilities.c. */
    uint64_t off[2];
    /* It was read from the create info, so what is not off is on. */
    bool certain;
} stw_capabilities;

/* These two take a descriptor's api_version and device_info, either of which may be unset. The
 * second gives the version that may be used on the device. */
stow_result stw_check_version_and_info(const stow_host *host, uint32_t api_version,
                                       const VkDeviceCreateInfo *info);
uint32_t stw_effective_version(uint32_t api_version, const VkDeviceCreateInfo *info,
                               uint32_t physical_version);

/* `api_version` is the effective one. */
stw_capabilities stw_read_capabilities(const VkDeviceCreateInfo *info, uint32_t api_version);

/* For a device whose create info is unknown. `offered` holds the physical device's extensions, its
 * Vulkan 1.0 features and its portability features; what those rule out is off, and all else is
 * taken on the caller's word. */
stw_capabilities stw_assume_capabilities(const VkDeviceCreateInfo *offered, uint32_t api_version);

/* The features that are on, but for STOW_FEATURE_DEBUG_UTILS, which is the instance's. */
stow_features stw_enabled_features(stw_capabilities capabilities);

/* Names a feature or extension that `needs` calls for and that is off, in words that can follow "it
 * needs". NULL if there is none. */
const char *stw_find_disabled(stw_capabilities capabilities, const stw_needs *needs);

/* The stw_option_bits that are off. */
uint32_t stw_disabled_options(stw_capabilities capabilities);

bool stw_lists_extension(const VkDeviceCreateInfo *info, const char *name);

#define STW_PORTABILITY_EXTENSION "VK_KHR_portability_subset"

/* VkPhysicalDevicePortabilitySubsetFeaturesKHR, which only Vulkan's beta header declares. */
#define STW_PORTABILITY_FEATURES_TYPE ((VkStructureType)1000163000)
typedef struct stw_portability_features {
    VkStructureType sType;
    void *pNext;
    VkBool32 flags[15];
} stw_portability_features;

#endif
