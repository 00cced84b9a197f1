/* Mapped memory, and flushing it where it is not coherent. */
#include "memory/claims.h"

#include <stowage/stowage.h>

/* On "mobile" this is cached and not coherent, in atoms of 256 bytes. */
#define READBACK(...)                                                                              \
    DESC(.domain = STOW_DOMAIN_READBACK, .tiling = STOW_TILING_LINEAR, __VA_ARGS__)
#define RANGE(item, offset, size) (&(stow_mapped_range){(item).info.allocation, offset, size})

static uint8_t byte_on_device(const claimed *item, VkDeviceSize offset)
{
    uint8_t byte;
    assert_true(
        stow_sim_read_memory(rig.sim, item->info.memory, item->info.offset + offset, &byte, 1));
    return byte;
}

static void a_neighbours_invalidation_loses_no_write(void **state)
{
    (void)state;
    OPEN(.profile_name = "mobile");
    claimed a;
    claimed b;
    assert_ok(try_take(NEEDS(100, 4), READBACK(), &a));
    assert_ok(try_take(NEEDS(100, 4), READBACK(), &b));
    assert_true(a.info.memory == b.info.memory);
    assert_false(a.info.memory_flags & COHERENT);

    memset(a.info.mapped, 0x11, 100);
    assert_true(stow_sim_write_memory(rig.sim, b.info.memory, b.info.offset + 99, "\x22", 1));
    assert_int_not_equal(byte_on_device(&a, 99), 0x11);
    assert_ok(stow_invalidate_mapped(context, RANGE(b, 0, VK_WHOLE_SIZE), 1));
    assert_ok(stow_flush_mapped(context, RANGE(a, 0, VK_WHOLE_SIZE), 1));
    assert_int_equal(byte_on_device(&a, 99), 0x11);
    assert_int_equal(((uint8_t *)b.info.mapped)[99], 0x22);
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkMapMemory"), 1);
    give(&a);
    give(&b);
    close_sim();
}

static void any_ranges_are_flushed_in_one_call(void **state)
{
    (void)state;
    enum {
        COUNT = 100
    };
    OPEN(.profile_name = "mobile");
    /* Blocks of a pool, and dedicated memory, can end in the middle of an atom. */
    const stow_pool pool =
        create_pool((stow_pool_desc){.domain = STOW_DOMAIN_READBACK, .block_size = 5001});
    claimed items[COUNT];
    stow_mapped_range ranges[COUNT];
    uint64_t seed = 7;
    for (size_t at = 0; at < COUNT; at++) {
        const VkDeviceSize size = random_size(&seed, 13);
        const stow_allocation_desc *descs[] = {
            READBACK(), READBACK(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED), IN_POOL(pool)};
        assert_ok(try_take(NEEDS(size, 1), descs[at % 3], &items[at]));
        const VkDeviceSize offset = random_below(&seed, size);
        ranges[at] = *RANGE(items[at], offset, at % 2 ? VK_WHOLE_SIZE : size - offset);
        memset((char *)items[at].info.mapped + offset, (int)at + 1, (size_t)(size - offset));
    }
    assert_ok(stow_flush_mapped(context, ranges, COUNT));
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkFlushMappedMemoryRanges"), 1);
    for (size_t at = 0; at < COUNT; at++) {
        assert_int_equal(byte_on_device(&items[at], ranges[at].offset), at + 1);
        assert_int_equal(byte_on_device(&items[at], items[at].info.size - 1), at + 1);
    }
    give_many(items, COUNT);
    assert_ok(stow_pool_destroy(context, pool));
    close_sim();
}

static void coherent_empty_and_bad_ranges_cost_no_call(void **state)
{
    (void)state;
    OPEN(.profile_name = "mobile");
    claimed items[] = {take(100, GEOMETRY), take(100, READBACK()), take(100, TEXTURE)};
    assert_ok(stow_flush_mapped(context, RANGE(items[0], 0, 100), 1));
    assert_ok(stow_flush_mapped(context, RANGE(items[1], 100, VK_WHOLE_SIZE), 1));
    assert_ok(stow_flush_mapped(context, NULL, 0));
    assert_refused(stow_flush_mapped(context, RANGE(items[1], 1, 100), 1), INVALID_ARGUMENT,
                   "outside");
    assert_refused(stow_flush_mapped(context, RANGE(items[1], 101, VK_WHOLE_SIZE), 1),
                   INVALID_ARGUMENT, "outside");
    assert_refused(stow_flush_mapped(context, RANGE(items[1], 8, UINT64_MAX - 1), 1),
                   INVALID_ARGUMENT, "outside");
    const stow_mapped_range both[] = {*RANGE(items[1], 0, 1), *RANGE(items[2], 0, 1)};
    assert_refused(stow_flush_mapped(context, both, 2), INVALID_ARGUMENT, "not mapped");
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkFlushMappedMemoryRanges"), 0);
    give_many(items, 3);
    close_sim();
}

static void refuse_to_map(void)
{
    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkMapMemory",
                                                       .result = VK_ERROR_MEMORY_MAP_FAILED,
                                                       .persistent = true}));
}

static void a_refused_mapping_fails_only_what_needs_a_pointer(void **state)
{
    (void)state;
    OPEN(.profile_name = "unified");
    const stow_pool pools[] = {create_pool((stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY}),
                               create_pool((stow_pool_desc){.required_flags = VISIBLE})};
    refuse_to_map();
    const stow_allocation_desc *content[] = {
        GEOMETRY, DESC(.domain = STOW_DOMAIN_TEXTURE), DESC(.preferred_flags = VISIBLE),
        DESC(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED), IN_POOL(pools[0])};
    claimed items[STW_COUNT_OF(content)];
    for (size_t at = 0; at < STW_COUNT_OF(content); at++) {
        items[at] = take(1000, content[at]);
        assert_null(items[at].info.mapped);
        assert_int_equal(items[at].info.memory_flags, LOCAL);
    }
    assert_int_equal(books().allocate_calls, STW_COUNT_OF(content));

    /* These could otherwise lie in the blocks above: first beside others, then once empty. */
    const stow_allocation_desc *needy[] = {
        DESC(.domain = STOW_DOMAIN_GEOMETRY, .tiling = STOW_TILING_LINEAR,
             .required_flags = VISIBLE),
        DESC(.required_flags = COHERENT), DESC(.domain = STOW_DOMAIN_STAGING), IN_POOL(pools[1])};
    for (int round = 0; round < 2; round++) {
        for (size_t at = 0; at < STW_COUNT_OF(needy); at++)
            assert_refused(try_take(NEEDS(1000, 4), needy[at], &(claimed){0}), OUT_OF_HOST_MEMORY,
                           "refused");
        give_many(items, STW_COUNT_OF(items));
    }
    assert_ok(stow_sim_fail(rig.sim, NULL));
    for (size_t at = 0; at < STW_COUNT_OF(needy); at++) {
        claimed item = take(1000, needy[at]);
        memset(item.info.mapped, 7, 1000);
        assert_int_equal(byte_on_device(&item, 999), 7);
        give(&item);
    }
    for (size_t at = 0; at < STW_COUNT_OF(pools); at++)
        assert_ok(stow_pool_destroy(context, pools[at]));
    close_sim();
}

static void geometry_leaves_a_32_bit_process_its_address_space(void **state)
{
    (void)state;
    OPEN(.profile_name = "unified");
    claimed items[48];
    take_many(items, STW_COUNT_OF(items), STOW_MIB(128), GEOMETRY);
    size_t mapped = 0;
    for (size_t at = 0; at < STW_COUNT_OF(items); at++)
        mapped += memory_of(&items[at].info).mapped;
    assert_int_equal(mapped, sizeof(void *) == 4 ? 4 : STW_COUNT_OF(items));
    claimed staging = take(STOW_MIB(256), DESC(.domain = STOW_DOMAIN_STAGING));
    assert_non_null(staging.info.mapped);
    give(&staging);
    give_many(items, STW_COUNT_OF(items));
    close_sim();
}

static void unmapped_allocations_keep_to_blocks_that_are_not_mapped(void **state)
{
    (void)state;
    OPEN(.profile_name = "unified");
    const stow_buffer_desc resource = {.size = 16,
                                       .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                       .memory.flags = STOW_ALLOCATION_UNMAPPED};
    assert_refused(stow_buffer_create(context, &resource, &(stow_buffer){0}), INVALID_ARGUMENT,
                   "not for Stowage's own resources");
    assert_refused(
        stow_allocate_slice(context, 16, 0, &resource.memory, &(stow_allocation_info){0}),
        INVALID_ARGUMENT, "cannot be unmapped");
    stow_pool pool;
    assert_refused(
        stow_pool_create(context,
                         &(stow_pool_desc){.domain = STOW_DOMAIN_STAGING, .unmapped = true}, &pool),
        INVALID_ARGUMENT, "unmapped pool");
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.unmapped = true}, &pool));
    claimed item = take(1000, DESC(.pool = pool));
    assert_true(!item.info.mapped && !memory_of(&item.info).mapped);
    give(&item);
    assert_ok(stow_pool_destroy(context, pool));

    /* Each request meets the empty blocks of those before it. */
    for (uint32_t round = 0; round < 2 * STOW_DOMAIN_COUNT; round++) {
        const bool unmapped = round % 2;
        item = take(STOW_MIB(1), DESC(.domain = (stow_domain)(round / 2), .required_flags = VISIBLE,
                                      .flags = unmapped ? STOW_ALLOCATION_UNMAPPED : 0));
        assert_int_equal(item.info.mapped == NULL, unmapped);
        assert_int_equal(memory_of(&item.info).mapped, !unmapped);
        give(&item);
    }
    close_sim();
}

static void any_required_host_flag_maps_a_linear_image(void **state)
{
    (void)state;
    OPEN(0);
    const VkMemoryPropertyFlags flags[] = {VISIBLE, COHERENT, CACHED};
    for (size_t at = 0; at < STW_COUNT_OF(flags); at++) {
        VkImageCreateInfo shape = square_image(64, VK_IMAGE_USAGE_TRANSFER_DST_BIT);
        shape.tiling = VK_IMAGE_TILING_LINEAR;
        const VkImage image = create_image(shape);
        stow_allocation_info info;
        assert_ok(
            stow_allocate_for_image(context, image, DESC(.required_flags = flags[at]), &info));
        assert_non_null(info.mapped);
        destroy_image(image);
        assert_ok(stow_free(context, info.allocation));
    }
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_neighbours_invalidation_loses_no_write),
        cmocka_unit_test(any_ranges_are_flushed_in_one_call),
        cmocka_unit_test(coherent_empty_and_bad_ranges_cost_no_call),
        cmocka_unit_test(a_refused_mapping_fails_only_what_needs_a_pointer),
        cmocka_unit_test(geometry_leaves_a_32_bit_process_its_address_space),
        cmocka_unit_test(unmapped_allocations_keep_to_blocks_that_are_not_mapped),
        cmocka_unit_test(any_required_host_flag_maps_a_linear_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
