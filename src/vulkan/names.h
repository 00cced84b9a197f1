/* Vulkan's enumerants and flags by name, for messages. */
#ifndef STW_VULKAN_NAMES_H
#define STW_VULKAN_NAMES_H

#include <vulkan/vulkan_core.h>

/* As Vulkan spells them. The text is static, and for a value that has no name here it says so. */
const char *stw_format_name(VkFormat format);
const char *stw_layout_name(VkImageLayout layout);
const char *stw_result_name(VkResult result);
const char *stw_object_type_name(VkObjectType type);

/* A mask in words, such as "SAMPLED | STORAGE" or "none". Bits that have no name here, or that do
 * not fit, follow in hexadecimal. A call's `.text` can go straight into a message. */
typedef struct stw_flag_names {
    char text[256];
} stw_flag_names;

stw_flag_names stw_buffer_usage_names(VkFlags64 usage);
stw_flag_names stw_image_usage_names(VkImageUsageFlags usage);
stw_flag_names stw_memory_property_names(VkMemoryPropertyFlags properties);
stw_flag_names stw_handle_type_names(VkExternalMemoryHandleTypeFlags types);

#endif
