/* The limits in docs/limits.md. Each is reached and then passed by one, which is refused with its
 * figure and leaves the driver's objects, earlier data and the context as they were. The pipelines'
 * limits are in pipeline/state_test.c. */
#include "support/fixture.h"

#include <stowage/range.h>

#define assert_past_limit(call, error, text)                                                       \
    do {                                                                                           \
        const uint64_t objects = LIVE(UNKNOWN);                                                    \
        assert_refused(call, error, text);                                                         \
        assert_int_equal(LIVE(UNKNOWN), objects);                                                  \
    } while (0)

static stow_buffer witness;

static void start_with_witness(void)
{
    start_sim();
    assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = 4, .data = "old"}, &witness));
}

static void open_with_witness(const sim_rig_desc *desc)
{
    prepare_sim(desc, BY_OWN_SEMAPHORE);
    start_with_witness();
}

static void close_if_intact(void)
{
    stow_buffer late;
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = 4, .data = "new"}, &late));
    assert_buffer_holds(witness, "old", 4);
    assert_buffer_holds(late, "new", 4);
    assert_ok(stow_buffer_destroy(context, witness));
    assert_ok(stow_buffer_destroy(context, late));
    assert_ok(stow_check_structures(context));
    close_sim();
}

static stow_result allocate(VkDeviceSize size, stow_allocation_desc desc,
                            stow_allocation_info *info)
{
    desc.tiling = STOW_TILING_LINEAR;
    return stow_allocate(context, &(VkMemoryRequirements){size, 256, ~0U}, &desc, info);
}

static void pools(void **state)
{
    (void)state;
    static stow_pool made[4000];
    open_with_witness(NULL);
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, &made[at]));
    stow_pool extra;
    assert_past_limit(stow_pool_create(context, &(stow_pool_desc){.min_size = 256}, &extra),
                      OVER_LIMIT, "4000 pools");
    assert_ok(stow_pool_destroy(context, made[3999]));
    assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, &made[3999]));
    stow_allocation_info info;
    assert_ok(allocate(256, (stow_allocation_desc){.pool = made[3999]}, &info));
    assert_ok(stow_free(context, info.allocation));
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        assert_ok(stow_pool_destroy(context, made[at]));
    close_if_intact();
}

static void categories(void **state)
{
    (void)state;
    open_with_witness(NULL);
    stow_allocation_info last;
    stow_allocation_info extra;
    assert_ok(stow_set_category_cap(context, 63, 256));
    assert_ok(allocate(256, (stow_allocation_desc){.category = 63}, &last));
    assert_past_limit(allocate(256, (stow_allocation_desc){.category = 64}, &extra),
                      INVALID_ARGUMENT, "the last is 63");
    assert_past_limit(stow_set_category_cap(context, 64, 256), INVALID_ARGUMENT, "1 to 63");
    assert_ok(stow_free(context, last.allocation));
    close_if_intact();
}

static void groups_past_the_last_with_blocks_share_one(void **state)
{
    (void)state;
    open_with_witness(SIM(.tuning = {.min_block_size = STOW_KIB(64), .group_size = 1}));
    /* The more is held, the more groups may have blocks. */
    stow_allocation_info ballast;
    assert_ok(
        allocate(STOW_GIB(1), (stow_allocation_desc){.domain = STOW_DOMAIN_TARGET}, &ballast));
    const uint64_t before = LIVE(DEVICE_MEMORY);
    stow_allocation_info made[300];
    for (uint64_t at = 0; at < STW_COUNT_OF(made); at++) {
        assert_ok(allocate(256, (stow_allocation_desc){.group = at + 1}, &made[at]));
        assert_int_equal(LIVE(DEVICE_MEMORY) - before, at < 255 ? at + 1 : 256);
    }
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        assert_ok(stow_free(context, made[at].allocation));
    assert_ok(stow_free(context, ballast.allocation));
    close_if_intact();
}

static void blocks_and_regions(void **state)
{
    (void)state;
    const VkDeviceSize too_large = STOW_GIB(16 << 10);
    stow_sim_profile vast;
    assert_true(stow_sim_profile_builtin("discrete", &vast));
    vast.memory.memoryHeaps[0].size = vast.limits.max_memory_allocation_size = 4 * too_large;
    open_with_witness(SIM(.profile = &vast));
    stow_allocation_info info;
    assert_past_limit(allocate(too_large, (stow_allocation_desc){0}, &info), OVER_LIMIT,
                      "17592186044415");
    assert_ok(allocate(too_large - 1, (stow_allocation_desc){0}, &info));
    assert_ok(stow_free(context, info.allocation));

    stow_ranges *ranges;
    stow_ranges_desc desc = {.size = too_large, .host = rig.host.host};
    assert_past_limit(stow_ranges_create(&desc, &ranges), OVER_LIMIT, "STOW_MAX_REGION_SIZE");
    desc.size--;
    assert_ok(stow_ranges_create(&desc, &ranges));
    assert_ok(stow_ranges_allocate(ranges, desc.size, 1, &(stow_range){0}));
    stow_ranges_destroy(ranges);
    close_if_intact();
}

static void slices_and_pushes(void **state)
{
    (void)state;
    open_with_witness(NULL);
    stow_buffer slice;
    stow_buffer_desc desc = {.size = STOW_MIB(512) + 1};
    assert_past_limit(stow_slice_create(context, &desc, &slice), OVER_LIMIT, "512 MiB");
    desc.size--;
    assert_ok(stow_slice_create(context, &desc, &slice));
    assert_ok(stow_buffer_destroy(context, slice));

    const stow_frame frame = begin_frame();
    stow_writer writer = stow_frame_writer(context, frame, NO_BINDING);
    stow_push push;
    assert_past_limit(stow_writer_reserve(&writer, STOW_MIB(512) + 1, 0, &push), OVER_LIMIT,
                      "512 MiB");
    assert_ok(stow_writer_reserve(&writer, STOW_MIB(512), 0, &push));
    char seen;
    ((char *)push.data)[STOW_MIB(512) - 1] = 'z';
    assert_true(
        stow_sim_read_buffer(rig.sim, push.buffer, push.offset + STOW_MIB(512) - 1, &seen, 1));
    assert_int_equal(seen, 'z');
    assert_ok(stow_frame_abandon(context, frame));
    close_if_intact();
}

static void timelines_and_bindings(void **state)
{
    (void)state;
    open_with_witness(NULL);
    stow_timeline last;
    for (int at = 0; at < 12; at++)
        assert_ok(stow_timeline_create(context, NULL, &last));
    assert_past_limit(stow_timeline_create(context, NULL, &(stow_timeline){0}), OVER_LIMIT,
                      "12 timelines");
    assert_ok(stow_timeline_destroy(context, last));
    assert_ok(stow_timeline_create(context, NULL, &last));

    stow_binding binding;
    VkDescriptorSetLayout layout;
    stow_binding_desc desc = {0};
    for (desc.range = 1; desc.range <= 16; desc.range++)
        assert_ok(stow_binding_get(context, &desc, &binding, &layout));
    assert_past_limit(stow_binding_get(context, &desc, &binding, &layout), OVER_LIMIT,
                      "16 bindings");
    desc.range--;
    assert_ok(stow_binding_get(context, &desc, &binding, &layout));
    const stow_frame frame = begin_frame();
    assert_ok(stow_frame_push(context, frame, binding, "a", 1, &(stow_push){0}));
    assert_ok(stow_frame_abandon(context, frame));
    close_if_intact();
}

static void queue_families(void **state)
{
    (void)state;
    static const uint32_t others[] = {1, 2, 3, 4, 5, 6, 7, 8};
    stow_sim_profile many;
    assert_true(stow_sim_profile_builtin("discrete", &many));
    while (many.queue_family_count < 9)
        many.queue_families[many.queue_family_count++] = many.queue_families[COMPUTE_FAMILY];
    prepare_sim(SIM(.profile = &many), BY_OWN_SEMAPHORE);
    rig.desc.other_queue_families = others;
    rig.desc.other_queue_family_count = 8;
    assert_past_limit(stow_create(&rig.desc, &context), OVER_LIMIT, "8 queue families");
    rig.desc.other_queue_family_count--;
    start_with_witness();
    close_if_intact();
}

static void bindless_images(void **state)
{
    (void)state;
    static stow_image made[32768];
    const uint32_t last = STW_COUNT_OF(made) - 1;
    open_with_witness(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING));
    stow_texture_desc desc = {.image = {.format = RGBA, .width = 1}, .bindless = true};
    for (uint32_t at = 0; at < last; at++)
        assert_ok(stow_texture_create(context, &desc, &made[at]));
    desc.bindless = false;
    assert_ok(stow_texture_create(context, &desc, &made[last]));
    uint32_t index;
    assert_past_limit(stow_bindless_get_index(context, made[last], &index), OVER_LIMIT, "32768");
    assert_ok(stow_image_destroy(context, made[0]));
    finish_transfers();
    stow_collect(context);
    assert_ok(stow_bindless_get_index(context, made[last], &index));
    assert_int_equal(index, 1);
    for (uint32_t at = 1; at <= last; at++)
        assert_ok(stow_image_destroy(context, made[at]));
    close_if_intact();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pools),
        cmocka_unit_test(categories),
        cmocka_unit_test(groups_past_the_last_with_blocks_share_one),
        cmocka_unit_test(blocks_and_regions),
        cmocka_unit_test(slices_and_pushes),
        cmocka_unit_test(timelines_and_bindings),
        cmocka_unit_test(queue_families),
        cmocka_unit_test(bindless_images),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
