/* Device profiles: a GPU's heaps, memory types, limits and queues. Any thread. Wherever a `host` is
 * taken it may be NULL; its log callback gets the message of a failure. */
#ifndef STOWAGE_SIM_PROFILE_H
#define STOWAGE_SIM_PROFILE_H

#include <stowage/base.h>
#include <vulkan/vulkan_core.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STOW_SIM_MAX_QUEUE_FAMILIES 16U
/* Bytes of JSON. Real profiles have a few thousand. */
#define STOW_SIM_MAX_PROFILE_SIZE (1U << 20)
/* Bytes of vulkaninfo's text, which can list every format of several GPUs. */
#define STOW_SIM_MAX_VULKANINFO_SIZE (16U << 20)

/* Named after Vulkan's limits. Zero is the worst case that the specification allows. */
typedef struct stow_sim_limits {
    uint64_t buffer_image_granularity;
    uint64_t non_coherent_atom_size;
    uint64_t max_memory_allocation_count;
    uint64_t max_memory_allocation_size;
    uint64_t max_buffer_size;
    uint64_t min_memory_map_alignment;
    uint64_t min_uniform_buffer_offset_alignment;
    uint64_t min_storage_buffer_offset_alignment;
    uint64_t min_texel_buffer_offset_alignment;
    uint64_t optimal_buffer_copy_offset_alignment;
    uint64_t min_imported_host_pointer_alignment;
    uint64_t max_uniform_buffer_range;
    uint64_t max_storage_buffer_range;
    uint64_t max_sampler_allocation_count;
} stow_sim_limits;

/* Plain data: copy it and change what a test needs. */
typedef struct stow_sim_profile {
    char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    uint32_t vendor_id;
    VkPhysicalDeviceType device_type;
    VkPhysicalDeviceMemoryProperties memory;
    stow_sim_limits limits;
    /* With none, the device has one queue that can do everything. */
    uint32_t queue_family_count;
    VkQueueFamilyProperties queue_families[STOW_SIM_MAX_QUEUE_FAMILIES];
} stow_sim_profile;

/* "discrete", "rebar", "limit-4096", "unified", "mobile", then NULL. The text is static. */
STOW_API const char *stow_sim_builtin_name(uint32_t index);
/* False if no built-in profile has this name. */
STOW_API bool stow_sim_profile_builtin(const char *name, stow_sim_profile *profile);

/* Reads JSON, or the text that vulkaninfo prints with any lines around it. Of several GPUs there,
 * it takes a discrete one before an integrated one, and names it in a warning. `source` names the
 * text in messages, as in "SOURCE:LINE: cause". On failure `*profile` is unchanged. Errors:
 * BAD_DATA, OVER_LIMIT. */
STOW_API stow_result stow_sim_profile_parse(const stow_host *host, const char *source,
                                            const char *text, size_t size,
                                            stow_sim_profile *profile);
/* The same from a file. Further errors: IO, OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_sim_profile_load(const stow_host *host, const char *path,
                                           stow_sim_profile *profile);

/* Writes one JSON object and a terminator, if `capacity` is greater than the length, which is
 * returned either way. Zero when out of memory. */
STOW_API size_t stow_sim_profile_write(const stow_sim_profile *profile, char *text,
                                       size_t capacity);

/* Describes a real device. `api_version` is the instance's; zero is 1.0. */
STOW_API void stow_sim_profile_from_device(PFN_vkGetInstanceProcAddr get_instance_proc_addr,
                                           VkInstance instance, VkPhysicalDevice physical_device,
                                           uint32_t api_version, stow_sim_profile *profile);

#ifdef __cplusplus
}
#endif
#endif
