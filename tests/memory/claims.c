#include "memory/claims.h"

#include <inttypes.h>

stow_result try_take(const VkMemoryRequirements *needs, const stow_allocation_desc *desc,
                     claimed *item)
{
    item->claim = 0;
    const stow_result result = stow_allocate(context, needs, desc, &item->info);
    if (result != STOW_OK)
        return result;
    /* Where the tiling is unknown, either may be bound. */
    const stow_tiling tiling = desc ? desc->tiling : STOW_TILING_UNKNOWN;
    const bool optimal = tiling ? tiling == STOW_TILING_OPTIMAL : item->info.allocation.id % 2;
    item->claim =
        stow_sim_claim(rig.sim, &(stow_sim_range){item->info.memory, item->info.offset, needs->size,
                                                  needs->alignment, optimal});
    return item->claim ? STOW_OK : STOW_ERROR_BAD_DATA;
}

stow_result try_give(claimed *item)
{
    stow_sim_release(rig.sim, item->claim);
    const stow_result result = stow_free(context, item->info.allocation);
    *item = (claimed){0};
    return result;
}

claimed take(VkDeviceSize size, const stow_allocation_desc *desc)
{
    claimed item;
    if (try_take(NEEDS(size, 256), desc, &item) != STOW_OK)
        fail_msg("%s: %" PRIu64 " bytes: %s", stow_sim_get_profile(rig.sim)->name, size,
                 rig.host.message);
    return item;
}

void take_many(claimed *items, size_t count, VkDeviceSize size, const stow_allocation_desc *desc)
{
    for (size_t at = 0; at < count; at++)
        items[at] = take(size, desc);
}

void give(claimed *item)
{
    assert_ok(try_give(item));
}

void give_many(claimed *items, size_t count)
{
    for (size_t at = 0; at < count; at++)
        give(&items[at]);
}

stow_sim_memory_info memory_of(const stow_allocation_info *info)
{
    stow_sim_memory_info memory;
    assert_true(stow_sim_get_memory(rig.sim, info->memory, &memory));
    return memory;
}

stow_block_info block_of(const stow_allocation_info *info)
{
    static stow_block_info blocks[4096];
    const uint32_t count = stow_get_blocks(context, blocks, STW_COUNT_OF(blocks));
    uint32_t at = 0;
    while (at < count && blocks[at].memory != info->memory)
        at++;
    assert_true(at < count);
    return blocks[at];
}

void tick(uint32_t frames)
{
    while (frames--)
        stow_memory_tick(context);
}

stow_pool create_pool(stow_pool_desc desc)
{
    stow_pool pool;
    assert_ok(stow_pool_create(context, &desc, &pool));
    return pool;
}

stow_usage pool_usage(stow_pool pool)
{
    stow_usage usage;
    assert_ok(stow_pool_get_usage(context, pool, &usage));
    return usage;
}

static void assert_parts_add_up(const stow_usage *total, const stow_usage *parts, size_t count)
{
    stow_usage sum = {0};
    for (const stow_usage *part = parts; part < parts + count; part++) {
        assert_true(part->live + part->rounding <= part->held);
        assert_int_equal(part->held, part->live + part->rounding + part->slack);
        sum.allocations += part->allocations;
        sum.blocks += part->blocks;
        sum.live += part->live;
        sum.rounding += part->rounding;
        sum.slack += part->slack;
        sum.held += part->held;
        sum.padding += part->padding;
    }
    assert_memory_equal(&sum, total, sizeof sum);
}

void assert_books_agree(void)
{
    /* This comes first, since a call of stow_get_stats would count waiting frees for it. */
    stow_heap_stats heaps[VK_MAX_MEMORY_HEAPS];
    const uint32_t heap_count = stow_get_heap_stats(context, heaps);
    const stow_stats ours = stats();
    const stow_sim_books theirs = books();
    assert_no_violations();
    assert_parts_add_up(&ours.total, ours.heaps, ours.heap_count);
    assert_parts_add_up(&ours.total, ours.types, ours.type_count);
    assert_parts_add_up(&ours.total, ours.domains, STOW_DOMAIN_COUNT);
    assert_int_equal(ours.blocks_taken - ours.blocks_returned, theirs.total.objects);
    assert_int_equal(heap_count, ours.heap_count);
    for (uint32_t heap = 0; heap < ours.heap_count; heap++) {
        assert_memory_equal(&heaps[heap].usage, &ours.heaps[heap], sizeof(stow_usage));
        assert_int_equal(heaps[heap].budget.budget, ours.budgets[heap].budget);
        assert_int_equal(ours.heaps[heap].blocks, theirs.heaps[heap].objects);
        assert_int_equal(ours.heaps[heap].held, theirs.heaps[heap].requested);
        assert_int_equal(ours.heaps[heap].held + ours.heaps[heap].padding, theirs.heaps[heap].held);
        assert_int_equal(ours.budgets[heap].usage, theirs.heaps[heap].held);
    }
}

VkBuffer create_buffer(VkDeviceSize size, VkBufferUsageFlags usage, const void *next)
{
    const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                     .pNext = next,
                                     .size = size,
                                     .usage = usage | VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    VkBuffer buffer;
    assert_int_equal(vk.CreateBuffer(device, &info, NULL, &buffer), VK_SUCCESS);
    return buffer;
}

VkImage create_image(VkImageCreateInfo info)
{
    VkImage image;
    assert_int_equal(vk.CreateImage(device, &info, NULL, &image), VK_SUCCESS);
    return image;
}

void destroy_buffer(VkBuffer buffer)
{
    vk.DestroyBuffer(device, buffer, NULL);
}

void destroy_image(VkImage image)
{
    vk.DestroyImage(device, image, NULL);
}

static void ask_for_dedication(void *required, const VkBufferCreateInfo *buffer,
                               const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)buffer;
    (void)image;
    requirements->prefers_dedicated = true;
    requirements->requires_dedicated = required != NULL;
}

void prefer_dedicated(void)
{
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = ask_for_dedication});
}

void require_dedicated(void)
{
    stow_sim_set_hooks(rig.sim,
                       &(stow_sim_hooks){.requirements = ask_for_dedication, .user = &rig});
}
