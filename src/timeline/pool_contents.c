#include "timeline/pool_contents.h"

#include "timeline/state.h"

enum {
    /* Freed at a time, between which the queue is unlocked. */
    RUN_LENGTH = 32
};

struct stw_pool_contents {
    /* It has room for those that are expected too. */
    STW_ARRAY(uint64_t) due;
    /* How many entries of the deletion queue point here. */
    size_t expected;
    /* The pool has been destroyed, and this lasts only for those entries. */
    bool forgotten;
};

static stw_map *pools_of(stw_deletions *queue, VkObjectType type)
{
    if (type == VK_OBJECT_TYPE_DESCRIPTOR_POOL)
        return &queue->descriptor_pools;
    return type == VK_OBJECT_TYPE_COMMAND_POOL ? &queue->command_pools : NULL;
}

static stw_pool_contents *find_contents(stw_deletions *queue, VkObjectType type, uint64_t pool)
{
    STW_ASSERT_HELD(&queue->lock);
    const stw_map *pools = pools_of(queue, type);
    const uint64_t *address = pools && pool ? stw_map_find(pools, pool) : NULL;
    return address ? (stw_pool_contents *)(uintptr_t)*address : NULL;
}

static void release_contents(const stow_host *host, stw_pool_contents *contents)
{
    stw_array_release(host, &contents->due);
    stw_release(host, contents, sizeof *contents);
}

stw_pool_contents *stw_expect_from_pool(const stow_host *host, stw_deletions *queue,
                                        VkObjectType type, uint64_t pool)
{
    stw_pool_contents *contents = find_contents(queue, type, pool);
    if (!contents) {
        contents = stw_alloc(host, sizeof *contents);
        if (!contents || !stw_map_put(pools_of(queue, type), host, pool, (uintptr_t)contents)) {
            stw_release(host, contents, sizeof *contents);
            return NULL;
        }
    }
    if (!stw_array_reserve(host, &contents->due, contents->expected + 1))
        return NULL;
    contents->expected++;
    return contents;
}

void stw_add_due_to_pool(const stow_host *host, stw_deletions *queue, stw_pool_contents *contents,
                         uint64_t handle)
{
    STW_ASSERT_HELD(&queue->lock);
    contents->expected--;
    if (!contents->forgotten) {
        contents->due.items[contents->due.count++] = handle;
        queue->due_in_pools++;
    } else if (!contents->expected) {
        release_contents(host, contents);
    }
}

void stw_forget_pool(const stow_host *host, stw_deletions *queue, VkObjectType type, uint64_t pool)
{
    stw_pool_contents *contents = find_contents(queue, type, pool);
    if (!contents)
        return;
    stw_map_remove(pools_of(queue, type), pool);
    queue->due_in_pools -= contents->due.count;
    contents->forgotten = true;
    if (!contents->expected)
        release_contents(host, contents);
}

void stw_forget_all_pools(const stow_host *host, stw_deletions *queue)
{
    stw_map *maps[] = {&queue->descriptor_pools, &queue->command_pools};
    for (size_t map = 0; map < STW_COUNT_OF(maps); map++) {
        for (size_t at = 0; at < maps[map]->capacity; at++)
            if (maps[map]->entries[at].key)
                release_contents(host,
                                 (stw_pool_contents *)(uintptr_t)maps[map]->entries[at].value);
        stw_map_release(maps[map], host);
    }
}

/* Takes up to a run of a pool's due objects, and returns how many. The caller may destroy a pool
 * that has none left by itself, so it is then forgotten. */
static uint32_t take_due(stow_context *context, VkObjectType type, uint64_t pool, uint64_t *handles)
{
    stw_deletions *queue = context->timelines->deletions;
    uint32_t count = 0;
    stw_mutex_lock(&queue->lock);
    stw_pool_contents *contents = find_contents(queue, type, pool);
    while (contents && contents->due.count && count < RUN_LENGTH)
        handles[count++] = contents->due.items[--contents->due.count];
    queue->due_in_pools -= count;
    if (contents && !contents->due.count && !contents->expected)
        stw_forget_pool(&context->host, queue, type, pool);
    stw_mutex_unlock(&queue->lock);
    return count;
}

uint32_t stow_collect_pool(stow_context *context, VkObjectType type, uint64_t pool)
{
    const stw_functions *vk = stw_vk(context);
    const VkDevice device = context->device.handle;
    uint64_t handles[RUN_LENGTH];
    uint32_t freed = 0;
    for (uint32_t count; (count = take_due(context, type, pool, handles)); freed += count) {
        for (uint32_t at = 0; at < count; at++) {
            if (type == VK_OBJECT_TYPE_DESCRIPTOR_POOL)
                vk->FreeDescriptorSets(device, (VkDescriptorPool)pool, 1,
                                       &(VkDescriptorSet){(VkDescriptorSet)handles[at]});
            else
                vk->FreeCommandBuffers(device, (VkCommandPool)pool, 1,
                                       &(VkCommandBuffer){(VkCommandBuffer)(uintptr_t)handles[at]});
        }
    }
    return freed;
}
