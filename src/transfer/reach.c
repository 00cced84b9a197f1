#include "transfer/reach.h"

#include "transfer/run.h"

#define STAGE(name) VK_PIPELINE_STAGE_2_##name##_BIT
#define ACCESS(name) VK_ACCESS_2_##name##_BIT
#define BUFFER(name) VK_BUFFER_USAGE_##name##_BUFFER_BIT

static void add_usage(stw_reach *reach, const stw_backing *backing)
{
    const VkImageUsageFlags simple = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_STORAGE_BIT |
                                     VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                                     VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    if (!backing || backing->shares_memory) {
        reach->has_any_usage = true;
    } else if (backing->is_image) {
        const stw_image_backing *image = (const stw_image_backing *)backing;
        reach->image_usage |= image->usage;
        /* A stencil aspect may have a usage of its own. */
        reach->has_any_usage |=
            image->usage & ~simple || image->facts.aspects & VK_IMAGE_ASPECT_STENCIL_BIT;
    } else {
        const uint16_t usage = ((const stw_buffer_backing *)backing)->simple_usage;
        reach->buffer_usage |= usage;
        reach->has_any_usage |= !usage;
    }
}

/* `backing` is NULL for a handle of the caller's. */
static void add_backing(stw_reach *reach, const stw_backing *backing, bool fresh, stow_queues queue)
{
    const stow_queues users = stw_or_default32(backing ? backing->queues : 0, STOW_QUEUE_ALL);
    reach->users |= users;
    if (!fresh)
        reach->earlier_users |= users;
    if (!(users & queue))
        reach->absent_users |= users;
    reach->is_held |= backing && stw_load(&backing->first_claim);
    add_usage(reach, backing);
}

static void add_targets(stw_reach *reach, const stw_op *op, stow_queues queue)
{
    const stw_run *run = op->run;
    for (size_t at = 0; at < run->targets.count; at++)
        if (run->targets.items[at].backing)
            add_backing(reach, run->targets.items[at].backing, op->fresh, queue);
}

static VkPipelineStageFlags2 stages_of(stw_op_kind kind)
{
    if (kind == STW_OP_GENERATE_MIPS)
        return STAGE(BLIT);
    /* A fill is a clear, but validation layers of 2023 take it for a copy. */
    if (kind == STW_OP_FILL_BUFFER)
        return STAGE(CLEAR) | STAGE(COPY);
    return kind == STW_OP_CLEAR_IMAGE ? STAGE(CLEAR) : STAGE(COPY);
}

stw_reach stw_reach_of(const stw_op_list *ops, stow_queues queue)
{
    stw_reach reach = {0};
    for (size_t at = 0; at < ops->count; at++) {
        const stw_op *op = &ops->items[at];
        reach.stages |= stages_of(op->kind);
        if (op->kind == STW_OP_UPLOAD_PIECES) {
            add_targets(&reach, op, queue);
            continue;
        }
        add_backing(&reach, op->backing.backing, op->fresh, queue);
        if (stw_op_reads_other(op))
            add_backing(&reach, op->other.backing, false, queue);
        /* Another queue family may have it, whatever the resource names. */
        reach.has_any_usage |= op->before.other_owner || op->after.other_owner;
    }
    return reach;
}

#define SHADERS (STAGE(PRE_RASTERIZATION_SHADERS) | STAGE(FRAGMENT_SHADER) | STAGE(COMPUTE_SHADER))

/* How commands use a resource through each of the simple usages. Transfers always can. */
static const struct {
    VkBufferUsageFlags buffer_usage;
    VkImageUsageFlags image_usage;
    VkPipelineStageFlags2 stages;
    VkAccessFlags2 reads;
    VkAccessFlags2 writes;
} uses[] = {
    {BUFFER(VERTEX), 0, STAGE(VERTEX_ATTRIBUTE_INPUT), ACCESS(VERTEX_ATTRIBUTE_READ), 0},
    {BUFFER(INDEX), 0, STAGE(INDEX_INPUT), ACCESS(INDEX_READ), 0},
    {BUFFER(INDIRECT), 0, STAGE(DRAW_INDIRECT), ACCESS(INDIRECT_COMMAND_READ), 0},
    {BUFFER(UNIFORM), 0, SHADERS, ACCESS(UNIFORM_READ), 0},
    {BUFFER(UNIFORM_TEXEL), VK_IMAGE_USAGE_SAMPLED_BIT, SHADERS, ACCESS(SHADER_SAMPLED_READ), 0},
    {BUFFER(STORAGE) | BUFFER(STORAGE_TEXEL), VK_IMAGE_USAGE_STORAGE_BIT, SHADERS,
     ACCESS(SHADER_STORAGE_READ), ACCESS(SHADER_STORAGE_WRITE)}};

static VkPipelineStageFlags2 stages_in(VkQueueFlags family_flags)
{
    VkPipelineStageFlags2 stages = 0;
    if (family_flags & VK_QUEUE_COMPUTE_BIT)
        stages |= STAGE(DRAW_INDIRECT) | STAGE(COMPUTE_SHADER);
    if (family_flags & VK_QUEUE_GRAPHICS_BIT)
        stages |= ~STAGE(COMPUTE_SHADER);
    return stages;
}

static bool may_have_usage(const stw_device *device, VkFlags64 usage)
{
    return !stw_find_disabled(device->capabilities, &(stw_needs){.buffer_usage = usage});
}

/* True if the device may have commands that read or write any buffer by its address, at stages of
 * their own. Each of their extensions brings one of these usages: acceleration structures, shader
 * enqueue, generated commands and decompression. */
static bool may_have_commands_by_address(const stw_device *device)
{
    static const uint8_t usage_bits[] = {20, 25, 31, 32};
    for (size_t at = 0; at < STW_COUNT_OF(usage_bits); at++)
        if (may_have_usage(device, UINT64_C(1) << usage_bits[at]))
            return true;
    return false;
}

/* Narrows the sides towards other commands. The stages stay whole where another queue may use a
 * resource, since the semaphores that the caller guards it with can be at any stage. */
static void narrow_to_usages(const stw_device *device, const stw_reach *reach, stow_queues queue,
                             VkQueueFlags family_flags, stw_batch_scopes *scopes)
{
    VkPipelineStageFlags2 stages = STAGE(ALL_TRANSFER);
    VkAccessFlags2 reads = ACCESS(TRANSFER_READ);
    VkAccessFlags2 writes = ACCESS(TRANSFER_WRITE);
    for (size_t at = 0; at < STW_COUNT_OF(uses); at++) {
        const VkPipelineStageFlags2 here = uses[at].stages & stages_in(family_flags);
        if (!here || !(uses[at].buffer_usage & reach->buffer_usage ||
                       uses[at].image_usage & reach->image_usage))
            continue;
        stages |= here;
        reads |= uses[at].reads;
        writes |= uses[at].writes;
    }
    const bool may_trace_rays =
        may_have_usage(device, VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR);
    if (reach->users != queue || (stages & SHADERS && may_trace_rays))
        stages = STAGE(ALL_COMMANDS);
    scopes->after_uses = (stw_scope){stages, writes};
    scopes->before_uses = (stw_scope){stages, reads | writes};
}

stw_batch_scopes stw_scopes_for(const stw_device *device, const stw_reach *reach, stow_queues queue,
                                VkQueueFlags family_flags)
{
    stw_batch_scopes scopes = {
        .after_uses = {STAGE(ALL_COMMANDS), ACCESS(MEMORY_WRITE)},
        .before_uses = {STAGE(ALL_COMMANDS), ACCESS(MEMORY_READ) | ACCESS(MEMORY_WRITE)},
        .after_transfers = {reach->stages, ACCESS(TRANSFER_WRITE)},
        .before_transfers = {reach->stages, ACCESS(TRANSFER_WRITE)}};
    if (reach->stages != STAGE(CLEAR))
        scopes.before_transfers.access |= ACCESS(TRANSFER_READ);
    /* The older barrier has no name for all the shader stages that are enabled.  */
    if (!(device->features & STOW_FEATURE_SYNCHRONIZATION_2) || reach->has_any_usage)
        return scopes;
    /* A buffer with an address counts as a storage buffer. */
    const bool may_be_addressed = device->features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS &&
                                  reach->buffer_usage & BUFFER(STORAGE);
    if (!may_be_addressed || !may_have_commands_by_address(device))
        narrow_to_usages(device, reach, queue, family_flags, &scopes);
    return scopes;
}
