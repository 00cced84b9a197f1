/* Statistics and the JSON dump. */
#include "rig.h"

#include <jansson.h>

static const char awkward_name[] = "a \"quote\", a \\, a\ttab and a\nline";

static uint64_t integer(const json_t *object, const char *key)
{
    assert_true(json_is_integer(json_object_get(object, key)));
    return (uint64_t)json_integer_value(json_object_get(object, key));
}

static const char *text(const json_t *object, const char *key)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : "";
}

/* What a dump's map adds up to. */
typedef struct tally {
    VmaStatistics counts;
    uint32_t named;
    uint32_t images;
} tally;

static void count_allocation(tally *sum, const json_t *entry)
{
    sum->counts.allocationCount++;
    sum->counts.allocationBytes += integer(entry, "Size");
    sum->named += strcmp(text(entry, "Name"), awkward_name) == 0;
    sum->images += strcmp(text(entry, "Type"), "IMAGE_OPTIMAL") == 0 &&
                   integer(entry, "Usage") == VK_IMAGE_USAGE_SAMPLED_BIT;
}

static void count_block(tally *sum, const json_t *block)
{
    const VmaStatistics before = sum->counts;
    uint64_t end = 0;
    size_t at;
    json_t *entry;
    json_array_foreach(json_object_get(block, "Suballocations"), at, entry)
    {
        assert_int_equal(integer(entry, "Offset"), end);
        end += integer(entry, "Size");
        if (strcmp(text(entry, "Type"), "FREE") != 0)
            count_allocation(sum, entry);
    }
    assert_int_equal(end, integer(block, "TotalBytes"));
    assert_int_equal(sum->counts.allocationCount - before.allocationCount,
                     integer(block, "Allocations"));
    assert_int_equal(sum->counts.allocationBytes - before.allocationBytes,
                     end - integer(block, "UnusedBytes"));
    sum->counts.blockCount++;
    sum->counts.blockBytes += end;
}

static void count_pool(tally *sum, const json_t *pool)
{
    const char *key;
    size_t at;
    json_t *item;
    assert_true(integer(pool, "PreferredBlockSize") > 0);
    json_object_foreach(json_object_get(pool, "Blocks"), key, item) count_block(sum, item);
    json_array_foreach(json_object_get(pool, "DedicatedAllocations"), at, item)
    {
        count_allocation(sum, item);
        sum->counts.blockCount++;
        sum->counts.blockBytes += integer(item, "Size");
    }
}

static void assert_counts(const json_t *stats, VmaStatistics expected)
{
    assert_int_equal(integer(stats, "BlockCount"), expected.blockCount);
    assert_int_equal(integer(stats, "BlockBytes"), expected.blockBytes);
    assert_int_equal(integer(stats, "AllocationCount"), expected.allocationCount);
    assert_int_equal(integer(stats, "AllocationBytes"), expected.allocationBytes);
}

static json_t *dump(rig *r, VkBool32 detailed)
{
    char *written;
    vmaBuildStatsString(r->vma, &written, detailed);
    json_t *root = json_loads(written, JSON_REJECT_DUPLICATES, NULL);
    vmaFreeStatsString(r->vma, written);
    assert_non_null(root);
    return root;
}

static void check_dump(rig *r, const VmaTotalStatistics *statistics)
{
    json_t *root = dump(r, VK_FALSE);
    assert_null(json_object_get(root, "DefaultPools"));
    json_decref(root);
    root = dump(r, VK_TRUE);
    assert_string_equal(text(json_object_get(root, "General"), "API"), "Vulkan");
    assert_counts(json_object_get(root, "Total"), statistics->total.statistics);
    const json_t *heaps = json_object_get(root, "MemoryInfo");
    assert_int_equal(json_object_size(heaps), r->memory->memoryHeapCount);
    assert_counts(json_object_get(json_object_get(heaps, "Heap 0"), "Stats"),
                  statistics->memoryHeap[0].statistics);

    tally sum = {0};
    uint32_t named_pools = 0;
    const char *key;
    size_t at;
    json_t *pools;
    json_t *pool;
    json_object_foreach(json_object_get(root, "DefaultPools"), key, pool) count_pool(&sum, pool);
    json_object_foreach(json_object_get(root, "CustomPools"), key, pools)
    {
        json_array_foreach(pools, at, pool)
        {
            count_pool(&sum, pool);
            named_pools += strstr(text(pool, "Name"), awkward_name) != NULL;
        }
    }
    assert_memory_equal(&sum.counts, &statistics->total.statistics, sizeof sum.counts);
    assert_true(sum.named == 3 && sum.images == 3 && named_pools == 1);
    json_decref(root);
}

static void statistics_and_the_dump_agree_with_the_program(rig *r)
{
    VmaPool pools[3] = {0};
    VmaPoolCreateInfo shape = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY)};
    assert_success(vmaCreatePool(r->vma, &shape, &pools[1]));
    shape.blockSize = STOW_MIB(2);
    assert_success(vmaCreatePool(r->vma, &shape, &pools[2]));
    vmaSetPoolName(r->vma, pools[2], awkward_name);

    resource made[15];
    VmaDetailedStatistics expected = {.allocationSizeMin = VK_WHOLE_SIZE};
    for (uint32_t at = 0; at < STW_COUNT_OF(made); at++) {
        const VmaAllocationCreateInfo info = {.flags = at == 3 || at == 4 ? DEDICATED : 0,
                                              .usage = at < 9 ? VMA_MEMORY_USAGE_GPU_ONLY
                                                              : VMA_MEMORY_USAGE_CPU_ONLY,
                                              .pool = pools[at % 3],
                                              .pUserData = r};
        made[at] = at < 3 ? make_image(r, 32, info) : make_buffer(r, at * STOW_KIB(3), info);
        if (at >= 12)
            vmaSetAllocationName(r->vma, made[at].allocation, awkward_name);
        expected.statistics.allocationBytes += made[at].info.size;
        expected.allocationSizeMin = stw_min(expected.allocationSizeMin, made[at].info.size);
        expected.allocationSizeMax = stw_max(expected.allocationSizeMax, made[at].info.size);
    }
    VmaTotalStatistics statistics;
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaCalculateStatistics(r->vma, &statistics);
    vmaGetHeapBudgets(r->vma, budgets);
    const VmaDetailedStatistics *total = &statistics.total;
    assert_int_equal(total->statistics.allocationCount, STW_COUNT_OF(made));
    assert_int_equal(total->statistics.allocationBytes, expected.statistics.allocationBytes);
    assert_int_equal(total->statistics.blockCount, stw_load(&r->blocks));
    assert_int_equal(total->statistics.blockBytes, stw_load(&r->block_bytes));
    assert_int_equal(total->allocationSizeMin, expected.allocationSizeMin);
    assert_int_equal(total->allocationSizeMax, expected.allocationSizeMax);
    assert_true(total->unusedRangeCount >= 3 &&
                total->unusedRangeSizeMin <= total->unusedRangeSizeMax);
    for (uint32_t heap = 0; heap < r->memory->memoryHeapCount; heap++) {
        assert_memory_equal(&budgets[heap].statistics, &statistics.memoryHeap[heap].statistics,
                            sizeof(VmaStatistics));
        assert_int_equal(budgets[heap].usage, budgets[heap].statistics.blockBytes);
        assert_true(budgets[heap].budget <= r->memory->memoryHeaps[heap].size);
    }
    check_dump(r, &statistics);

    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        destroy(r, &made[at]);
    vmaDestroyPool(r->vma, pools[1]);
    vmaDestroyPool(r->vma, pools[2]);
    vmaCalculateStatistics(r->vma, &statistics);
    assert_true(total->allocationSizeMin == VK_WHOLE_SIZE && !total->allocationSizeMax);
}

static void a_virtual_block_has_a_dump(rig *r)
{
    VmaVirtualBlock block;
    VmaVirtualAllocation made[3];
    assert_success(
        vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){100, 0, &r->host_callbacks}, &block));
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        assert_success(vmaVirtualAllocate(block, &(VmaVirtualAllocationCreateInfo){10, 0, 0, r},
                                          &made[at], NULL));
    vmaVirtualFree(block, made[1]);
    char *written;
    vmaBuildVirtualBlockStatsString(block, &written, VK_TRUE);
    json_t *root = json_loads(written, JSON_REJECT_DUPLICATES, NULL);
    vmaFreeVirtualBlockStatsString(block, written);
    tally sum = {0};
    count_block(&sum, json_object_get(root, "Details"));
    assert_int_equal(sum.counts.allocationBytes, 20);
    assert_counts(json_object_get(root, "Stats"), sum.counts);
    json_decref(root);
    vmaClearVirtualBlock(block);
    vmaDestroyVirtualBlock(block);
}

const promise report_promises[] = {PROMISE(statistics_and_the_dump_agree_with_the_program),
                                   PROMISE(a_virtual_block_has_a_dump),
                                   {0}};
