/* A simulated device with its functions loaded, and shorthand for making things on it. */
#ifndef TESTS_SIM_RIG_H
#define TESTS_SIM_RIG_H

#include "../../sim/functions.h"
#include "support/shorthand.h"
#include "support/test_host.h"

#include <stowage/sim.h>
#include <string.h>

/* The types of the built-in "discrete" and "mobile". */
enum {
    LOCAL = 0,
    HOST = 1,
    BAR = 3,
    NON_COHERENT = 1,
    LAZY = 2,
    PROTECTED = 3
};

enum {
    COPY_BUFFER = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    ANY_BUFFER = COPY_BUFFER | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
    TEXTURE = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
              VK_IMAGE_USAGE_SAMPLED_BIT
};

/* The one device that a test is using. */
typedef struct test_rig {
    test_host host;
    stow_sim *sim;
    VkDevice device;
} test_rig;
extern test_rig rig;
extern sim_functions vk;

/* A pointer to a Vulkan structure with its sType. */

void rig_open_desc(stow_sim_desc desc);
void rig_open(const char *profile, stow_sim_features features);
/* Fails on any violation but a leak, and on host memory not returned. */
void rig_close(void);

/* Fails unless this rule, and no other, has been broken since the last call. */
#define assert_broke(rule) assert_only_broken(STOW_SIM_RULE_##rule, __FILE__, __LINE__)
#define assert_clean() assert_only_broken(STOW_SIM_RULE_ANY, __FILE__, __LINE__)
void assert_only_broken(stow_sim_rule rule, const char *file, int line);

VkResult try_allocate(uint32_t type, VkDeviceSize size, const void *next, VkDeviceMemory *memory);
VkDeviceMemory allocate(uint32_t type, VkDeviceSize size, const void *next);
uint8_t *map(VkDeviceMemory memory);
VkResult flush(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size);
VkResult invalidate(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size);

VkBuffer create_buffer(VkDeviceSize size, VkBufferUsageFlags usage, const void *next);
VkImageCreateInfo image_info(VkFormat format, uint32_t side, uint32_t levels);
VkImage create_image(VkImageCreateInfo info);

#endif
