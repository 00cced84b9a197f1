/* Descriptor sets and command buffers, which are deferred and then freed into a worker's pools. */
#include "soak/uses.h"

enum {
    MOST_POOLED = 8
};

void open_pools(worker *self)
{
    self->pools = (own_pools){.commands = make_command_pool(device.desc.queue_family)};
    check_vk(vk.CreateDescriptorPool(
        device.handle,
        INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
             .flags = VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT, .maxSets = MOST_POOLED,
             .poolSizeCount = 1,
             .pPoolSizes =
                 &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, MOST_POOLED}),
        NULL, &self->pools.sets));
}

/* With whatever still waits in them. */
void close_pools(const worker *self)
{
    destroy_when_done(VK_OBJECT_TYPE_DESCRIPTOR_POOL, STOW_HANDLE(self->pools.sets));
    destroy_when_done(VK_OBJECT_TYPE_COMMAND_POOL, STOW_HANDLE(self->pools.commands));
}

/* The pool holds no more than is counted, so the driver confirms that what was freed is gone. */
static uint64_t use_new_set(const worker *self)
{
    VkDescriptorSet set;
    check_vk(
        vk.AllocateDescriptorSets(device.handle,
                                  INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                                       .descriptorPool = self->pools.sets, .descriptorSetCount = 1,
                                       .pSetLayouts = &episode.binding_layout),
                                  &set));
    recorder *pen = take_recorder(self);
    if (pen) {
        add_object(pen, VK_OBJECT_TYPE_DESCRIPTOR_SET, STOW_HANDLE(set));
        put_recorder(pen);
    }
    return STOW_HANDLE(set);
}

void defer_pooled(worker *self, item *unused)
{
    (void)unused;
    own_pools *pools = &self->pools;
    const bool is_set = one_in(2);
    const uint64_t pool = is_set ? STOW_HANDLE(pools->sets) : STOW_HANDLE(pools->commands);
    uint32_t *waiting = &pools->waiting[is_set];
    const uint32_t freed = ASK(
        collect_pool, is_set ? VK_OBJECT_TYPE_DESCRIPTOR_POOL : VK_OBJECT_TYPE_COMMAND_POOL, pool);
    require(freed <= *waiting, "more was freed into a pool than was deferred");
    if (freed)
        count(EVENT_pooled_frees);
    *waiting -= freed;
    if (*waiting == MOST_POOLED)
        return;
    const stow_defer_desc desc = {
        .type = is_set ? VK_OBJECT_TYPE_DESCRIPTOR_SET : VK_OBJECT_TYPE_COMMAND_BUFFER,
        .handle = is_set ? use_new_set(self) : (uintptr_t)make_command_buffer(pools->commands),
        .pool = pool};
    while (!TRY(defer, &desc)) {
    }
    ++*waiting;
}
