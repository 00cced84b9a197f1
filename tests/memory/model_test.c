/* Random use, with every figure compared to a plain list of the allocations and to the device. */
#include "memory/claims.h"

enum {
    SLOTS = 600,
    POOLS = 3,
    STEPS = 4000,
    MAX_BLOCKS = 2048
};

typedef struct entry {
    claimed item;
    stow_domain domain;
    uint32_t category;
    stow_pool pool;
} entry;

typedef struct model {
    uint64_t random;
    entry entries[SLOTS];
    stow_pool pools[POOLS];
    stow_pool_desc pool_descs[POOLS];
    uint64_t fallbacks;
    /* As the callbacks tell it. */
    stow_usage told[VK_MAX_MEMORY_TYPES];
} model;

static model m;

static uint32_t pick(uint32_t bound)
{
    return (uint32_t)random_below(&m.random, bound);
}

static void tell(stow_usage *told, VkDeviceMemory memory, uint32_t type, VkDeviceSize size,
                 uint64_t sign)
{
    const stow_sim_memory_info facts = memory_of(&(stow_allocation_info){.memory = memory});
    assert_true(facts.type == type && facts.size == size);
    assert_true(stats().type_count > type);
    told[type].blocks += sign;
    told[type].held += sign * size;
}

static void taken(void *told, VkDeviceMemory memory, uint32_t type, VkDeviceSize size)
{
    tell(told, memory, type, size, 1);
}

static void returned(void *told, VkDeviceMemory memory, uint32_t type, VkDeviceSize size)
{
    tell(told, memory, type, size, UINT64_MAX);
}

static void renew_pool(uint32_t at)
{
    for (entry *e = m.entries; e < m.entries + SLOTS; e++)
        if (e->pool.id == m.pools[at].id && e->pool.id)
            give(&e->item);
    assert_ok(stow_pool_destroy(context, m.pools[at]));
    stow_pool_desc *desc = &m.pool_descs[at];
    *desc = (stow_pool_desc){.domain = (stow_domain)pick(STOW_DOMAIN_COUNT)};
    desc->block_size = pick(2) ? 0 : 1 + pick(1 << 21);
    desc->min_size = pick(2) ? 0 : pick(1 << 22);
    desc->max_size = pick(2) ? 0 : STOW_MIB(4) + pick(1 << 22);
    desc->min_alignment = pick(2) ? 0 : UINT64_C(1) << pick(14);
    m.pools[at] = create_pool(*desc);
}

static stow_allocation_desc random_desc(void)
{
    static const stow_allocation_flags flags[] = {
        STOW_ALLOCATION_PREFER_DEDICATED, STOW_ALLOCATION_REQUIRE_DEDICATED,
        STOW_ALLOCATION_ALIASED, STOW_ALLOCATION_NO_GROWTH, STOW_ALLOCATION_WITHIN_BUDGET};
    stow_allocation_desc desc = {0};
    /* Half of them are alike, as in real programs. */
    if (pick(2))
        return *GEOMETRY;
    desc.domain = (stow_domain)pick(STOW_DOMAIN_COUNT);
    desc.tiling = (stow_tiling)pick(3);
    desc.flags = pick(4) ? 0 : flags[pick(STW_COUNT_OF(flags))];
    desc.preferred_flags = pick(8) ? 0 : pick(16);
    desc.priority = pick(8) ? 0 : (float)pick(11) / 10;
    desc.category = pick(STOW_MAX_CATEGORIES);
    desc.name = pick(8) ? NULL : "name";
    return desc;
}

static void allocate(entry *e)
{
    stow_allocation_desc desc = random_desc();
    VkMemoryRequirements needs = {.size = random_size(&m.random, 22), .memoryTypeBits = UINT32_MAX};
    needs.alignment = UINT64_C(1) << pick(pick(8) ? 9 : 19);
    const uint32_t pool = pick(4 * POOLS);
    const bool slice = pool >= 3 * POOLS && desc.flags % 4 == 0;
    *e = (entry){.domain = desc.domain, .category = desc.category};
    if (pool < POOLS) {
        e->pool = desc.pool = m.pools[pool];
        e->domain = m.pool_descs[pool].domain;
    }
    stow_allocation_info *info = &e->item.info;
    const stow_result result =
        slice ? stow_allocate_slice(context, needs.size, needs.alignment, &desc, info)
              : try_take(&needs, &desc, &e->item);
    if (result == STOW_ERROR_OVER_CAP && pool < POOLS && m.pool_descs[pool].max_size)
        return;
    if (result != STOW_OK && desc.flags & STOW_ALLOCATION_NO_GROWTH)
        return;
    assert_ok(result);

    assert_int_equal(info->size, needs.size);
    assert_int_equal(info->offset % needs.alignment, 0);
    assert_int_equal(info->buffer != VK_NULL_HANDLE, slice);
    if (pool < POOLS && m.pool_descs[pool].min_alignment)
        assert_int_equal(info->offset % m.pool_descs[pool].min_alignment, 0);
    if (desc.flags & STOW_ALLOCATION_REQUIRE_DEDICATED)
        assert_int_equal(memory_of(info).size, needs.size);
    uint32_t types[VK_MAX_MEMORY_TYPES];
    assert_ok(stow_rank_memory_types(context, UINT32_MAX, &desc, types, &(uint32_t){0}));
    m.fallbacks += info->memory_type != types[0];
}

static void count(stow_usage *usage, const entry *e)
{
    usage->allocations++;
    usage->live += e->item.info.size;
}

static void assert_counted(const stow_usage *reported, const stow_usage *counted, size_t parts)
{
    for (size_t at = 0; at < parts; at++) {
        assert_int_equal(reported[at].allocations, counted[at].allocations);
        assert_int_equal(reported[at].live, counted[at].live);
    }
}

static void check_statistics(const stow_stats *reported)
{
    stow_stats counted = {0};
    stow_usage in_pools[POOLS] = {0};
    for (const entry *e = m.entries; e < m.entries + SLOTS; e++) {
        const stow_allocation_info *info = &e->item.info;
        if (!info->size)
            continue;
        count(&counted.heaps[memory_of(info).heap], e);
        count(&counted.types[info->memory_type], e);
        count(&counted.domains[e->domain], e);
        count(&counted.categories[e->category], e);
        for (size_t at = 0; at < POOLS; at++)
            if (e->pool.id == m.pools[at].id)
                count(&in_pools[at], e);
        stow_allocation_info again;
        assert_ok(stow_allocation_get_info(context, info->allocation, &again));
        assert_true(again.memory == info->memory && again.offset == info->offset &&
                    again.size == info->size && again.mapped == info->mapped &&
                    again.buffer == info->buffer && again.memory_type == info->memory_type);
    }
    assert_counted(reported->heaps, counted.heaps, VK_MAX_MEMORY_HEAPS);
    assert_counted(reported->types, counted.types, VK_MAX_MEMORY_TYPES);
    assert_counted(reported->domains, counted.domains, STOW_DOMAIN_COUNT);
    assert_counted(reported->categories, counted.categories, STOW_MAX_CATEGORIES);
    for (size_t at = 0; at < POOLS; at++) {
        const stow_usage usage = pool_usage(m.pools[at]);
        assert_counted(&usage, &in_pools[at], 1);
        assert_true(!m.pool_descs[at].max_size || usage.held <= m.pool_descs[at].max_size);
        assert_true(m.pool_descs[at].max_size || usage.held >= m.pool_descs[at].min_size);
    }
    VkDeviceSize rounding = 0;
    for (size_t at = 0; at < STOW_MAX_CATEGORIES; at++)
        rounding += reported->categories[at].rounding;
    assert_int_equal(rounding, reported->total.rounding);
    for (size_t type = 0; type < VK_MAX_MEMORY_TYPES; type++) {
        assert_int_equal(reported->types[type].blocks, m.told[type].blocks);
        assert_int_equal(reported->types[type].held, m.told[type].held);
    }
    assert_int_equal(reported->fallbacks, m.fallbacks);
    assert_int_equal(reported->peak_held, books().total.peak_requested);
}

/* Slices have no claims, as they lie within a buffer, so overlaps are looked for here too. */
static void check_block(const stow_block_info *block, stow_stats *counted)
{
    static const stow_allocation_info *inside[SLOTS];
    stow_usage usage = {0};
    for (const entry *e = m.entries; e < m.entries + SLOTS; e++) {
        const stow_allocation_info *info = &e->item.info;
        if (info->memory != block->memory)
            continue;
        assert_true(block->domain == e->domain && block->pool.id == e->pool.id);
        assert_true(info->offset + info->size <= block->size);
        for (size_t at = 0; info->buffer && at < usage.allocations; at++)
            assert_true(info->offset + info->size <= inside[at]->offset ||
                        inside[at]->offset + inside[at]->size <= info->offset);
        inside[usage.allocations] = info;
        count(&usage, e);
        counted->categories[e->category].blocks += block->dedicated;
    }
    const stow_sim_memory_info memory = memory_of(&(stow_allocation_info){.memory = block->memory});
    assert_true(block->size == memory.size && block->memory_type == memory.type);
    assert_int_equal(block->allocations, usage.allocations);
    assert_in_range(block->used, usage.live, usage.allocations ? block->size : 0);
    assert_true(!block->dedicated || block->allocations == 1);
    counted->total.rounding += block->used - usage.live;
    counted->empty_block_bytes += block->allocations ? 0 : block->size;
}

static void check(void)
{
    static stow_block_info blocks[MAX_BLOCKS];
    const stow_stats reported = stats();
    assert_books_agree();
    check_statistics(&reported);

    const uint32_t block_count = stow_get_blocks(context, NULL, 0);
    assert_int_equal(block_count, books().total.objects);
    assert_true(block_count <= MAX_BLOCKS);
    blocks[block_count / 2].size = 0;
    assert_int_equal(stow_get_blocks(context, blocks, block_count / 2), block_count);
    assert_int_equal(blocks[block_count / 2].size, 0);
    stow_get_blocks(context, blocks, block_count);
    stow_stats counted = {0};
    for (uint32_t at = 0; at < block_count; at++)
        check_block(&blocks[at], &counted);
    assert_int_equal(counted.total.rounding, reported.total.rounding);
    assert_true(reported.empty_block_bytes <= counted.empty_block_bytes);
    for (size_t at = 0; at < STOW_MAX_CATEGORIES; at++)
        assert_int_equal(reported.categories[at].blocks, counted.categories[at].blocks);
}

static void step(uint32_t number, bool frames)
{
    /* The population swells and shrinks. */
    const bool filling = number / 1000 % 2 == 0;
    entry *e = &m.entries[pick(SLOTS)];
    if (!e->item.info.size && (filling || !pick(8)))
        allocate(e);
    else if (!filling || !pick(4))
        give(&e->item);

    const uint32_t event = pick(1000);
    if (event < 30 && frames)
        tick(1 + pick(5));
    else if (event == 30)
        stow_memory_trim(context);
    else if (event < 34 && event > 30)
        renew_pool(pick(POOLS));
    else if (event < 38 && event > 33 && stats().heap_count > 2)
        set_heap(pick(2) ? LOCAL_HEAP : BAR_HEAP,
                 (stow_sim_heap_state){.refuse_above = STOW_MIB(8), .budget = pick(1 << 26)});
}

/* Replaces allocations with like ones and does nothing else, as threads' caches want. */
static void churn(void)
{
    for (uint32_t number = 0; number < STEPS; number++) {
        entry *e = &m.entries[pick(SLOTS)];
        give(&e->item);
        *e = (entry){.domain = STOW_DOMAIN_GEOMETRY, .category = pick(4)};
        stow_allocation_desc desc = *GEOMETRY;
        desc.category = e->category;
        desc.user_data = pick(4) ? NULL : e;
        const VkDeviceSize size = (UINT64_C(1024) << 3 * pick(4)) - pick(100);
        assert_ok(try_take(NEEDS(size, UINT64_C(1) << pick(12)), &desc, &e->item));
        void *user_data;
        assert_ok(stow_allocation_get_user_data(context, e->item.info.allocation, &user_data));
        assert_ptr_equal(user_data, desc.user_data);
    }
}

static void run(uint64_t seed, sim_rig_desc desc)
{
    m = (model){.random = seed};
    prepare_sim(&desc, UNTRACKED);
    rig.desc.block_taken = taken;
    rig.desc.block_returned = returned;
    rig.desc.block_user = m.told;
    start_sim();
    for (uint32_t at = 0; at < POOLS; at++)
        renew_pool(at);
    churn();
    check();
    for (uint32_t number = 0; number < STEPS; number++) {
        step(number, seed % 4);
        if (number % 200 == 199)
            check();
    }
    for (entry *e = m.entries; e < m.entries + SLOTS; e++)
        give(&e->item);
    for (size_t at = 0; at < POOLS; at++)
        assert_ok(stow_pool_destroy(context, m.pools[at]));
    stow_memory_trim(context);
    assert_int_equal(books().total.objects, 0);
    close_sim();
}

static void every_profile_follows_the_model(void **state)
{
    (void)state;
    for (uint32_t seed = 0; stow_sim_builtin_name(seed / 2); seed++)
        run(seed, (sim_rig_desc){.profile_name = stow_sim_builtin_name(seed / 2),
                                 .features = seed % 2 ? 0
                                                      : STOW_FEATURE_MEMORY_BUDGET |
                                                            STOW_FEATURE_MEMORY_PRIORITY |
                                                            STOW_FEATURE_BUFFER_DEVICE_ADDRESS});
}

static void any_tuning_follows_the_model(void **state)
{
    (void)state;
    stow_sim_profile coarse = builtin("mobile");
    coarse.limits.buffer_image_granularity = STOW_KIB(128);
    static const stow_tuning tunings[] = {
        {.slab_limit = 1, .rounding_unit = 1, .max_block_size = 1},
        {.slab_limit = STOW_KIB(256), .slab_size = STOW_GIB(1), .rounding_unit = STOW_MIB(2)},
        {.slab_size = 1, .sparse_block_percent = 100, .empty_block_frames = 1},
        {.sparse_block_percent = 100, .thread_cache_size = UINT64_MAX, .min_block_size = 5000},
        {.heap_block_divisor = UINT32_MAX, .empty_block_cap = 1, .release_per_frame = 1},
        {.block_growth_divisor = 1, .dedicated_target_size = 1, .empty_block_milliseconds = 1}};
    for (uint32_t at = 0; at < STW_COUNT_OF(tunings); at++)
        run(101 + at, (sim_rig_desc){.profile = at % 2 ? &coarse : NULL,
                                     .charge_step = tunings[at].rounding_unit,
                                     .tuning = tunings[at]});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_profile_follows_the_model),
        cmocka_unit_test(any_tuning_follows_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
