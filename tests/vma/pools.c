/* Custom pools, heap limits and virtual blocks. */
#include "rig.h"

#define MIB STOW_MIB(1)
/* At least the granularity of every device. */
#define PAGE STOW_KIB(128)

static VmaPool make_pool(rig *r, VmaPoolCreateInfo info)
{
    VmaPool pool;
    info.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY);
    assert_success(vmaCreatePool(r->vma, &info, &pool));
    return pool;
}

static VkResult take(rig *r, VkDeviceSize size, VmaAllocationCreateInfo info, VmaAllocation *made)
{
    return vmaAllocateMemory(r->vma, &(VkMemoryRequirements){size, 1, UINT32_MAX}, &info, made,
                             NULL);
}

static VmaStatistics statistics_of(rig *r, VmaPool pool)
{
    VmaStatistics quick;
    VmaDetailedStatistics detailed;
    vmaGetPoolStatistics(r->vma, pool, &quick);
    vmaCalculatePoolStatistics(r->vma, pool, &detailed);
    assert_memory_equal(&quick, &detailed.statistics, sizeof quick);
    return quick;
}

static void a_fixed_pool_keeps_its_bounds(rig *r)
{
    VmaPool pool =
        make_pool(r, (VmaPoolCreateInfo){.blockSize = MIB, .minBlockCount = 1, .maxBlockCount = 2});
    const VmaAllocationCreateInfo info = {.pool = pool};
    const VkMemoryRequirements page = {PAGE, PAGE, UINT32_MAX};
    VmaAllocation pages[17];
    VmaAllocationInfo places[17];
    assert_int_equal(stw_load(&r->block_bytes), MIB);
    assert_vk(vmaAllocateMemoryPages(r->vma, &page, &info, 17, pages, places),
              VK_ERROR_OUT_OF_DEVICE_MEMORY);
    for (size_t at = 0; at < STW_COUNT_OF(pages); at++)
        assert_null(pages[at]);
    assert_vk(take(r, MIB + 1, info, pages), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_vk(take(r, 1, (VmaAllocationCreateInfo){.pool = pool, .flags = DEDICATED}, pages),
              VK_ERROR_FEATURE_NOT_PRESENT);

    assert_success(vmaAllocateMemoryPages(r->vma, &page, &info, 16, pages, places));
    const VmaStatistics full = statistics_of(r, pool);
    assert_memory_equal(&full, &((VmaStatistics){2, 16, 2 * MIB, 2 * MIB}), sizeof full);
    const VmaStatistics total = total_of(r);
    assert_memory_equal(&full, &total, sizeof full);
    assert_int_equal(places[15].offset, info_of(r, pages[15]).offset);
    vmaFreeMemoryPages(r->vma, 16, pages);
    assert_int_equal(statistics_of(r, pool).blockCount, 1);

    const char *name;
    vmaGetPoolName(r->vma, pool, &name);
    assert_null(name);
    vmaSetPoolName(r->vma, pool, "level");
    vmaGetPoolName(r->vma, pool, &name);
    assert_string_equal(name, "level");
    assert_vk(vmaCheckPoolCorruption(r->vma, pool), VK_ERROR_FEATURE_NOT_PRESENT);
    vmaDestroyPool(r->vma, pool);
    assert_int_equal(stw_load(&r->blocks), 0);

    assert_vk(vmaCreatePool(r->vma, &(VmaPoolCreateInfo){.memoryTypeIndex = 31}, &pool),
              VK_ERROR_FEATURE_NOT_PRESENT);
    assert_vk(
        vmaCreatePool(r->vma, &(VmaPoolCreateInfo){.minBlockCount = 2, .maxBlockCount = 1}, &pool),
        VK_ERROR_INITIALIZATION_FAILED);
}

static void dedicated_memory_is_beside_the_block_count(rig *r)
{
    r->info.preferredLargeHeapBlockSize = 2 * MIB;
    rig_restart(r);
    const VmaPoolCreateFlags algorithms[] = {0, VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT};
    for (size_t at = 0; at < STW_COUNT_OF(algorithms); at++) {
        VmaPool pool = make_pool(
            r,
            (VmaPoolCreateInfo){.flags = algorithms[at], .minBlockCount = 1, .maxBlockCount = 1});
        const VkDeviceSize block = stw_load(&r->block_bytes);
        const VmaAllocationCreateInfo within = {.pool = pool,
                                                .flags = VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT};
        VmaAllocation made[3];
        assert_success(
            take(r, MIB, (VmaAllocationCreateInfo){.pool = pool, .flags = DEDICATED}, &made[0]));
        assert_success(take(r, block, within, &made[1]));
        assert_vk(take(r, PAGE, within, &made[2]), VK_ERROR_OUT_OF_DEVICE_MEMORY);
        assert_success(take(r, PAGE, (VmaAllocationCreateInfo){.pool = pool}, &made[2]));
        const VmaStatistics full = statistics_of(r, pool);
        const VkDeviceSize bytes = block + MIB + PAGE;
        assert_memory_equal(&full, &((VmaStatistics){3, 3, bytes, bytes}), sizeof full);
        assert_int_equal(stw_load(&r->block_bytes), bytes);
        vmaFreeMemoryPages(r->vma, 3, made);
        assert_int_equal(stw_load(&r->block_bytes), block);
        vmaDestroyPool(r->vma, pool);
    }
}

static void a_pool_can_ignore_granularity(rig *r)
{
    VmaAllocation made[16];
    VmaPool pool = make_pool(
        r, (VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT,
                               .blockSize = 512 * STW_COUNT_OF(made),
                               .maxBlockCount = 1});
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        assert_success(take(r, 512, (VmaAllocationCreateInfo){.pool = pool}, &made[at]));
    vmaFreeMemoryPages(r->vma, STW_COUNT_OF(made), made);
    vmaDestroyPool(r->vma, pool);
}

static void a_block_count_alone_starts_small(rig *r)
{
    VmaPool pool = make_pool(r, (VmaPoolCreateInfo){.maxBlockCount = 4});
    VmaPool full = make_pool(r, (VmaPoolCreateInfo){.minBlockCount = 1});
    const VmaAllocationCreateInfo info = {.pool = pool};
    VmaAllocation made[3];
    assert_success(take(r, PAGE, info, &made[0]));
    assert_true(statistics_of(r, pool).blockBytes < statistics_of(r, full).blockBytes);
    assert_success(take(r, PAGE, info, &made[1]));
    const VkMemoryRequirements strict = {PAGE, 128 * MIB, UINT32_MAX};
    assert_success(vmaAllocateMemory(r->vma, &strict, &info, &made[2], NULL));
    assert_int_equal(info_of(r, made[2]).offset % strict.alignment, 0);
    vmaFreeMemoryPages(r->vma, 3, made);
    vmaDestroyPool(r->vma, full);
    vmaDestroyPool(r->vma, pool);
}

static void a_sized_pool_keeps_its_last_block(rig *r)
{
    VmaPool pool = make_pool(r, (VmaPoolCreateInfo){.blockSize = MIB});
    VmaPool other = make_pool(r, (VmaPoolCreateInfo){.blockSize = MIB});
    VmaAllocation made;
    assert_success(take(r, PAGE, (VmaAllocationCreateInfo){.pool = pool}, &made));
    vmaFreeMemory(r->vma, made);
    for (uint32_t frame = 0; frame < 200; frame++)
        vmaSetCurrentFrameIndex(r->vma, frame);
    VmaPool scopes[] = {other, NULL};
    for (size_t at = 0; at < 2; at++) {
        VmaDefragmentationContext job;
        VmaDefragmentationPassMoveInfo pass;
        assert_success(
            vmaBeginDefragmentation(r->vma, &(VmaDefragmentationInfo){.pool = scopes[at]}, &job));
        assert_success(vmaBeginDefragmentationPass(r->vma, job, &pass));
        vmaEndDefragmentation(r->vma, job, NULL);
    }
    const VmaAllocationCreateInfo within = {.pool = pool,
                                            .flags = VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT};
    assert_success(take(r, PAGE, within, &made));
    vmaFreeMemory(r->vma, made);
    vmaDestroyPool(r->vma, other);
    vmaDestroyPool(r->vma, pool);
}

static void the_end_of_a_block_needs_no_rounding(rig *r)
{
    VmaPool pool = make_pool(r, (VmaPoolCreateInfo){.blockSize = 3 * PAGE + 1024,
                                                    .maxBlockCount = 1,
                                                    .minAllocationAlignment = PAGE});
    const VmaAllocationCreateInfo info = {.pool = pool};
    VmaAllocation made[4];
    for (size_t at = 0; at < 3; at++)
        assert_success(take(r, PAGE, info, &made[at]));
    assert_vk(take(r, 1025, info, &made[3]), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_success(take(r, 1024, info, &made[3]));
    assert_int_equal(info_of(r, made[3]).offset, 3 * PAGE);
    vmaFreeMemoryPages(r->vma, 4, made);
    vmaDestroyPool(r->vma, pool);
}

static void defragmentation_leaves_other_pools_alone(rig *r)
{
    VmaPool pool = make_pool(r, (VmaPoolCreateInfo){0});
    VmaAllocation made;
    VmaDefragmentationContext job;
    assert_success(vmaBeginDefragmentation(r->vma, &(VmaDefragmentationInfo){0}, &job));
    assert_success(take(r, PAGE, (VmaAllocationCreateInfo){.pool = pool}, &made));
    vmaFreeMemory(r->vma, made);
    vmaEndDefragmentation(r->vma, job, NULL);
    assert_int_equal(statistics_of(r, pool).blockCount, 1);
    vmaDestroyPool(r->vma, pool);
}

static void check_mixed_pool(rig *r, VmaPoolCreateInfo shape)
{
    shape.minAllocationAlignment = 2048;
    shape.priority = 0.75F;
    VmaPool pool = make_pool(r, shape);
    resource live[24] = {0};
    uint64_t seed = 2;
    for (uint32_t step = 0; step < 100; step++) {
        resource *slot = &live[random_below(&seed, STW_COUNT_OF(live))];
        const VmaAllocationCreateInfo info = {
            .pool = pool, .flags = !shape.blockSize && step % 10 == 9 ? DEDICATED : 0};
        destroy(r, slot);
        *slot = step % 3 ? make_buffer(r, random_size(&seed, 16), info)
                         : make_image(r, (uint32_t)random_size(&seed, 7), info);
        assert_int_equal(slot->info.offset % 2048, 0);
        stow_sim_memory_info seen;
        if (r->sim && stow_sim_get_memory(r->sim, slot->info.deviceMemory, &seen)) {
            assert_true(seen.priority == 0.75F);
            assert_int_equal(seen.allocate_flags != 0, shape.pMemoryAllocateNext != NULL);
        }
    }
    VmaStatistics expected = {0};
    for (size_t at = 0; at < STW_COUNT_OF(live); at++) {
        expected.allocationCount += live[at].allocation != NULL;
        expected.allocationBytes += live[at].info.size;
    }
    assert_int_equal(statistics_of(r, pool).allocationCount, expected.allocationCount);
    assert_int_equal(statistics_of(r, pool).allocationBytes, expected.allocationBytes);
    assert_int_equal(statistics_of(r, pool).blockBytes, stw_load(&r->block_bytes));
    for (size_t at = 0; at < STW_COUNT_OF(live); at++)
        destroy(r, &live[at]);
    vmaDestroyPool(r->vma, pool);
}

static void pools_mix_resources_and_keep_their_settings(rig *r)
{
    VkMemoryAllocateFlagsInfo chain = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, NULL,
                                       VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT, 0};
    r->info.flags = r->sim ? VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT : 0;
    rig_restart(r);
    check_mixed_pool(r, (VmaPoolCreateInfo){0});
    check_mixed_pool(r, (VmaPoolCreateInfo){.blockSize = MIB});
    check_mixed_pool(r, (VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT});
    if (r->sim)
        check_mixed_pool(r, (VmaPoolCreateInfo){.pMemoryAllocateNext = &chain});
}

static void memory_types_can_be_exportable(rig *r)
{
    if (!r->sim)
        return;
    VkExternalMemoryHandleTypeFlags handle_types[VK_MAX_MEMORY_TYPES] = {0};
    handle_types[type_for(r, VMA_MEMORY_USAGE_GPU_ONLY)] =
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    r->info.pTypeExternalMemoryHandleTypes = handle_types;
    rig_restart(r);
    VmaAllocation made[3];
    for (size_t at = 0; at < STW_COUNT_OF(made); at++) {
        const VmaAllocationCreateInfo info = {.usage = VMA_MEMORY_USAGE_GPU_ONLY,
                                              .flags = at ? 0 : DEDICATED};
        stow_sim_memory_info seen;
        assert_success(take(r, 100, info, &made[at]));
        assert_true(stow_sim_get_memory(r->sim, info_of(r, made[at]).deviceMemory, &seen));
        assert_int_equal(seen.export_types, VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT);
    }
    assert_int_equal(stw_load(&r->blocks), 2);
    vmaFreeMemoryPages(r->vma, STW_COUNT_OF(made), made);
}

/* In pages, within a block of eight. */
typedef struct linear_step {
    enum {
        LOW,
        HIGH,
        FREE
    } action;
    uint32_t slot;
    uint32_t size;
    /* -1 is a refusal. */
    int offset;
} linear_step;

static const linear_step linear_steps[] = {
    /* Holes are not reused, but the top of the stack is. */
    {LOW, 0, 1, 0},
    {LOW, 1, 2, 1},
    {LOW, 2, 1, 3},
    {FREE, 1, 0, 0},
    {LOW, 1, 1, 4},
    {FREE, 1, 0, 0},
    {FREE, 2, 0, 0},
    {LOW, 1, 2, 1},
    /* Two stacks meet. */
    {HIGH, 2, 2, 6},
    {HIGH, 3, 2, 4},
    {LOW, 4, 2, -1},
    {HIGH, 4, 2, -1},
    {FREE, 3, 0, 0},
    {HIGH, 3, 3, 3},
    {FREE, 3, 0, 0},
    {FREE, 2, 0, 0},
    /* A ring wraps, and stops at its oldest. */
    {LOW, 2, 4, 3},
    {LOW, 3, 2, -1},
    {FREE, 0, 0, 0},
    {FREE, 1, 0, 0},
    {LOW, 3, 2, 0},
    {LOW, 4, 2, -1},
    {LOW, 4, 1, 2},
    {FREE, 2, 0, 0},
    {LOW, 0, 5, 3},
    /* Once empty, it starts again. */
    {FREE, 3, 0, 0},
    {FREE, 4, 0, 0},
    {FREE, 0, 0, 0},
    {LOW, 0, 8, 0},
    {FREE, 0, 0, 0}};

static void linear_pools_and_blocks_are_stacks_and_rings(rig *r)
{
    VmaPool pool = make_pool(r, (VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT,
                                                    .blockSize = 8 * PAGE,
                                                    .maxBlockCount = 1});
    VmaVirtualBlock block;
    assert_success(vmaCreateVirtualBlock(
        &(VmaVirtualBlockCreateInfo){8, VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT, NULL},
        &block));
    VmaAllocation real[5] = {0};
    VmaVirtualAllocation imagined[5] = {0};
    for (size_t at = 0; at < STW_COUNT_OF(linear_steps); at++) {
        const linear_step step = linear_steps[at];
        if (step.action == FREE) {
            vmaFreeMemory(r->vma, real[step.slot]);
            vmaVirtualFree(block, imagined[step.slot]);
            continue;
        }
        const VkFlags flags = step.action == HIGH ? VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT : 0;
        const VkResult expected = step.offset < 0 ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_SUCCESS;
        VkDeviceSize offset;
        assert_vk(take(r, step.size * PAGE, (VmaAllocationCreateInfo){.flags = flags, .pool = pool},
                       &real[step.slot]),
                  expected);
        assert_vk(vmaVirtualAllocate(
                      block, &(VmaVirtualAllocationCreateInfo){.size = step.size, .flags = flags},
                      &imagined[step.slot], &offset),
                  expected);
        assert_int_equal(offset, (uint64_t)(int64_t)step.offset);
        assert_true(expected || info_of(r, real[step.slot]).offset == offset * PAGE);
    }
    VmaDefragmentationContext context;
    assert_vk(vmaBeginDefragmentation(r->vma, &(VmaDefragmentationInfo){.pool = pool}, &context),
              VK_ERROR_FEATURE_NOT_PRESENT);
    vmaDestroyVirtualBlock(block);
    vmaDestroyPool(r->vma, pool);
}

static void virtual_blocks_never_overlap(rig *r)
{
    enum {
        SIZE = 1000
    };
    VmaVirtualBlock block;
    assert_success(
        vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){SIZE, 0, &r->host_callbacks}, &block));
    VmaVirtualAllocation live[32] = {0};
    bool taken[SIZE] = {0};
    VkDeviceSize bytes = 0;
    uint64_t seed = 3;
    for (int step = 0; step < 400; step++) {
        VmaVirtualAllocation *slot = &live[random_below(&seed, STW_COUNT_OF(live))];
        VmaVirtualAllocationInfo info = {0};
        if (*slot)
            vmaGetVirtualAllocationInfo(block, *slot, &info);
        assert_true(!*slot || info.pUserData == slot);
        memset(taken + info.offset, 0, (size_t)info.size);
        bytes -= info.size;
        vmaVirtualFree(block, *slot);

        const VmaVirtualAllocationCreateInfo wanted = {random_size(&seed, 8),
                                                       1U << random_below(&seed, 5), 0, NULL};
        VkDeviceSize offset;
        if (vmaVirtualAllocate(block, &wanted, slot, &offset) != VK_SUCCESS) {
            assert_true(!*slot && offset == UINT64_MAX);
            continue;
        }
        vmaSetVirtualAllocationUserData(block, *slot, slot);
        assert_true(offset % wanted.alignment == 0 && offset + wanted.size <= SIZE);
        assert_null(memchr(taken + offset, 1, (size_t)wanted.size));
        memset(taken + offset, 1, (size_t)wanted.size);
        bytes += wanted.size;
    }
    VmaStatistics quick;
    VmaDetailedStatistics detailed;
    vmaGetVirtualBlockStatistics(block, &quick);
    vmaCalculateVirtualBlockStatistics(block, &detailed);
    assert_true(quick.allocationBytes == bytes && quick.blockBytes == SIZE);
    assert_memory_equal(&quick, &detailed.statistics, sizeof quick);
    assert_false(vmaIsVirtualBlockEmpty(block));
    vmaClearVirtualBlock(block);
    assert_true(vmaIsVirtualBlockEmpty(block));
    assert_success(vmaVirtualAllocate(block, &(VmaVirtualAllocationCreateInfo){SIZE, 16, 0, NULL},
                                      live, NULL));
    vmaVirtualFree(block, live[0]);
    vmaDestroyVirtualBlock(block);
}

static void heap_limits_hold_and_can_be_reached(rig *r)
{
    const uint32_t type = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY);
    const uint32_t heap = r->memory->memoryTypes[type].heapIndex;
    VkDeviceSize limits[VK_MAX_MEMORY_HEAPS];
    for (uint32_t at = 0; at < VK_MAX_MEMORY_HEAPS; at++)
        limits[at] = at == heap ? 32 * MIB : VK_WHOLE_SIZE;
    r->info.pHeapSizeLimit = limits;
    rig_restart(r);
    assert_int_equal(r->memory->memoryHeaps[heap].size, 32 * MIB);

    VmaAllocation made[33];
    const VmaAllocationCreateInfo here = {.memoryTypeBits = 1U << type};
    for (size_t at = 0; at < 32; at++)
        assert_success(take(r, MIB, here, &made[at]));
    assert_vk(take(r, MIB, here, &made[32]), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_int_equal(stw_load(&r->block_bytes), 32 * MIB);

    /* A request that allows another heap goes there. */
    uint32_t elsewhere = 0;
    for (uint32_t at = 0; at < r->memory->memoryTypeCount; at++)
        if (r->memory->memoryTypes[at].heapIndex != heap &&
            r->memory->memoryTypes[at].propertyFlags <= (LOCAL | VISIBLE | COHERENT | CACHED))
            elsewhere |= 1U << at;
    const VmaAllocationCreateInfo anywhere = {.usage = VMA_MEMORY_USAGE_GPU_ONLY,
                                              .memoryTypeBits = elsewhere | 1U << type};
    assert_vk(take(r, MIB, anywhere, &made[32]),
              elsewhere ? VK_SUCCESS : VK_ERROR_OUT_OF_DEVICE_MEMORY);
    vmaFreeMemoryPages(r->vma, STW_COUNT_OF(made), made);
}

static void budgets_are_the_drivers(rig *r)
{
    if (!r->sim)
        return;
    r->info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    rig_restart(r);
    const uint32_t type = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY);
    const uint32_t heap = r->memory->memoryTypes[type].heapIndex;
    assert_ok(stow_sim_set_heap(r->sim, heap, &(stow_sim_heap_state){.budget = 40 * MIB}));
    vmaSetCurrentFrameIndex(r->vma, 1);

    VmaAllocation made[2];
    VmaAllocationCreateInfo info = {.flags = DEDICATED | VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT,
                                    .memoryTypeBits = 1U << type};
    assert_success(take(r, 30 * MIB, info, &made[0]));
    assert_vk(take(r, 30 * MIB, info, &made[1]), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    info.flags = DEDICATED;
    assert_success(take(r, 30 * MIB, info, &made[1]));
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(r->vma, budgets);
    assert_memory_equal(&budgets[heap],
                        &((VmaBudget){{2, 2, 60 * MIB, 60 * MIB}, 60 * MIB, 40 * MIB}),
                        sizeof *budgets);
    vmaFreeMemoryPages(r->vma, 2, made);
}

const promise pool_promises[] = {PROMISE(a_fixed_pool_keeps_its_bounds),
                                 PROMISE(pools_mix_resources_and_keep_their_settings),
                                 PROMISE(memory_types_can_be_exportable),
                                 PROMISE(linear_pools_and_blocks_are_stacks_and_rings),
                                 PROMISE(virtual_blocks_never_overlap),
                                 PROMISE(heap_limits_hold_and_can_be_reached),
                                 PROMISE(budgets_are_the_drivers),
                                 PROMISE(dedicated_memory_is_beside_the_block_count),
                                 PROMISE(a_pool_can_ignore_granularity),
                                 PROMISE(a_block_count_alone_starts_small),
                                 PROMISE(a_sized_pool_keeps_its_last_block),
                                 PROMISE(the_end_of_a_block_needs_no_rounding),
                                 PROMISE(defragmentation_leaves_other_pools_alone),
                                 {0}};
