/* Shorthand for allocating on the simulated device, which judges every placement. */
#ifndef TESTS_MEMORY_CLAIMS_H
#define TESTS_MEMORY_CLAIMS_H

#include "base/bits.h"
#include "support/descs.h"
#include "support/fixture.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    LAZY = VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT,
    PROTECTED = VK_MEMORY_PROPERTY_PROTECTED_BIT
};

/* The built-in "discrete". */
enum {
    LOCAL_TYPE = 0,
    HOST_TYPE = 1,
    CACHED_TYPE = 2,
    BAR_TYPE = 3
};

#define OPEN(...) open_sim(SIM(__VA_ARGS__), UNTRACKED)
#define DESC(...) (&(stow_allocation_desc){__VA_ARGS__})
#define GEOMETRY DESC(.domain = STOW_DOMAIN_GEOMETRY, .tiling = STOW_TILING_LINEAR)
#define TEXTURE DESC(.domain = STOW_DOMAIN_TEXTURE, .tiling = STOW_TILING_OPTIMAL)
#define IN_POOL(id) DESC(.pool = (id), .tiling = STOW_TILING_LINEAR)
#define NEEDS(size, alignment) (&(VkMemoryRequirements){size, alignment, UINT32_MAX})

/* An allocation, and its claim on the device. */
typedef struct claimed {
    stow_allocation_info info;
    uint64_t claim;
} claimed;

/* These two assert nothing, and so suit any thread. */
stow_result try_take(const VkMemoryRequirements *needs, const stow_allocation_desc *desc,
                     claimed *item);
stow_result try_give(claimed *item);

/* Allocates at an alignment of 256, or fails the test. */
claimed take(VkDeviceSize size, const stow_allocation_desc *desc);
void take_many(claimed *items, size_t count, VkDeviceSize size, const stow_allocation_desc *desc);
/* Frees and zeroes. Accepts a zeroed item. */
void give(claimed *item);
void give_many(claimed *items, size_t count);

stow_sim_memory_info memory_of(const stow_allocation_info *info);
stow_block_info block_of(const stow_allocation_info *info);
void tick(uint32_t frames);
stow_pool create_pool(stow_pool_desc desc);
stow_usage pool_usage(stow_pool pool);

/* Fails unless the statistics add up and equal the device's books, and no rule was broken. */
void assert_books_agree(void);

VkBuffer create_buffer(VkDeviceSize size, VkBufferUsageFlags usage, const void *next);
/* A square RGBA8 image of one level. */
VkImage create_image(VkImageCreateInfo info);
void destroy_buffer(VkBuffer buffer);
void destroy_image(VkImage image);

/* From now on every resource prefers, or requires, dedicated memory. */
void prefer_dedicated(void);
void require_dedicated(void);

#endif
