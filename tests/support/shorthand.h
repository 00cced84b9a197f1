/* Short ways to write Vulkan in a test. */
#ifndef TESTS_SUPPORT_SHORTHAND_H
#define TESTS_SUPPORT_SHORTHAND_H

#include "support/test.h"

#include <vulkan/vulkan_core.h>

#define INFO(Struct, type, ...) (&(Struct){.sType = VK_STRUCTURE_TYPE_##type, __VA_ARGS__})
#define LAYOUT(name) VK_IMAGE_LAYOUT_##name
#define RGBA VK_FORMAT_R8G8B8A8_UNORM
#define assert_vk(call) assert_int_equal(call, VK_SUCCESS)

#endif
