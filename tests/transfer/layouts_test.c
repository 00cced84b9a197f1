/* Transfers on unusual heaps, at large offsets and with awkward texel sizes. */
#include "transfer/shorthand.h"

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define VISIBLE VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT
#define COHERENT (VISIBLE | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
#define LOCAL_HEAP VK_MEMORY_HEAP_DEVICE_LOCAL_BIT

static uint32_t heap_of(stow_buffer buffer)
{
    stow_buffer_info info;
    assert_ok(stow_buffer_get_info(context, buffer, &info));
    VkDeviceMemory memory;
    stow_sim_memory_info place;
    assert_true(stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_BUFFER,
                                     STOW_HANDLE(info.descriptor.buffer), &memory,
                                     &(VkDeviceSize){0}));
    assert_true(stow_sim_get_memory(rig.sim, memory, &place));
    return place.heap;
}

static void an_integrated_gpu_with_separate_heaps_is_staged(void **state)
{
    (void)state;
    const stow_sim_profile profile = {
        .device_type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        .memory = {3,
                   {{LOCAL, 0}, {COHERENT, 1}, {LOCAL | COHERENT, 2}},
                   3,
                   {{STOW_GIB(8), LOCAL_HEAP}, {STOW_GIB(4), 0}, {STOW_MIB(256), LOCAL_HEAP}}}};
    open_transfers((transfers_desc){.device.profile = &profile});
    const stow_buffer buffer = keep_buffer(make_buffer(STOW_MIB(512)));
    const stow_buffer_region *end = BUFFER(buffer, .offset = STOW_MIB(509));
    const uint8_t *data = noise(STOW_MIB(3), 1);
    assert_ok(stow_upload_buffer(context, end, UPLOAD(data, STOW_MIB(3)), NULL));
    assert_range_holds(end, data, STOW_MIB(3));
    assert_int_equal(heap_of(buffer), 0);
    assert_int_equal(activity().staged_bytes, STOW_MIB(3));
    assert_int_equal(books().heaps[2].peak_held, 0);
    close_transfers();
}

static void readback_takes_cached_memory_where_there_is_any(void **state)
{
    (void)state;
    for (uint32_t types = 1; types <= 2; types++) {
        const stow_sim_profile profile = {
            .memory = {
                types,
                {{LOCAL | COHERENT, 0}, {LOCAL | VISIBLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 0}},
                1,
                {{STOW_MIB(924), LOCAL_HEAP}}}};
        open_transfers((transfers_desc){.device.profile = &profile});
        const uint8_t *data = noise(100, 1);
        assert_image_holds(IMAGE(upload_texture(5, data, 0)), data, 100);
        assert_int_equal(CALLS(InvalidateMappedMemoryRanges), types - 1);
        close_transfers();
    }
}

static void offsets_above_4_gib_are_exact(void **state)
{
    (void)state;
    if (SIZE_MAX < STOW_GIB(8))
        skip();
    stow_sim_profile profile = {
        .memory = {2,
                   {{LOCAL, 0}, {COHERENT, 1}},
                   2,
                   {{STOW_GIB(24), LOCAL_HEAP}, {STOW_GIB(4), 0}}},
        .limits = {.max_memory_allocation_size = STOW_GIB(6), .max_buffer_size = STOW_GIB(6)}};
    open_transfers((transfers_desc){.device.profile = &profile});
    const stow_buffer buffer = keep_buffer(make_buffer(STOW_GIB(5)));
    const stow_buffer_region *low = BUFFER(buffer, .offset = STOW_MIB(512), .size = 4096);
    const stow_buffer_region *high = BUFFER(buffer, .offset = STOW_MIB(4608), .size = 4096);
    const uint8_t *data = noise(8192, 1);
    assert_ok(stow_upload_buffer(context, low, UPLOAD(data, 4096), NULL));
    assert_ok(stow_upload_buffer(context, high, UPLOAD(data + 4096, 4096), NULL));
    assert_range_holds(low, data, 4096);
    assert_range_holds(high, data + 4096, 4096);
    assert_int_equal(books().heaps[0].requested, STOW_GIB(5));
    assert_int_equal(activity().staged_bytes, 8192);
    assert_int_equal(activity().read_back_bytes, 8192);
    close_transfers();

    profile.limits.max_memory_allocation_size = STOW_GIB(4);
    open_transfers((transfers_desc){.device.profile = &profile});
    assert_result(
        stow_buffer_create(context, &(stow_buffer_desc){.size = STOW_GIB(5)}, &(stow_buffer){0}),
        STOW_ERROR_OVER_LIMIT);
    assert_logged(&rig.host, "maxMemoryAllocationSize");
    close_transfers();
}

static void awkward_texels_interleave_across_the_rings_end(void **state)
{
    (void)state;
    enum {
        MIPS = 3,
        RING = 16 << 10
    };
    const VkFormat formats[] = {VK_FORMAT_R8_UNORM, VK_FORMAT_R32G32B32_SFLOAT,
                                VK_FORMAT_R8G8_UNORM, VK_FORMAT_R8G8B8_UNORM,
                                VK_FORMAT_BC1_RGB_UNORM_BLOCK};
    open_transfers((transfers_desc){.no_queue = true,
                                    .device.tuning = {.staging_size = RING, .staging_cap = RING}});
    const uint8_t *data = noise(2048, 1);
    const VkExtent3D extent = {7, 5, 1};
    stow_image images[300];
    hold(true);
    for (size_t at = 0; at < STW_COUNT_OF(images); at++) {
        stow_texture_desc desc = {
            .image = {.format = formats[at % 5], extent.width, extent.height, .mip_count = MIPS},
            .data = data + at};
        for (uint32_t mip = 0; mip < MIPS; mip++)
            desc.size += (size_t)stow_format_region_size(desc.image.format, 0,
                                                         stow_mip_extent(extent, mip), 1);
        assert_ok(stow_texture_create(context, &desc, &images[at]));
        /* Something is always in flight, so the ring never starts over. */
        queue_submit(&graphics, NULL);
        stow_sim_advance(rig.sim, NULL, at >= 2);
    }
    assert_true(activity().staged_bytes > UINT64_C(3) * RING);
    for (size_t at = 0; at < STW_COUNT_OF(images); at++) {
        const uint8_t *expected = data + at;
        for (uint32_t mip = 0; mip < MIPS; mip++) {
            const size_t size = (size_t)stow_format_region_size(formats[at % 5], 0,
                                                                stow_mip_extent(extent, mip), 1);
            assert_image_holds(IMAGE(images[at], .first_mip = mip), expected, size);
            expected += size;
        }
        keep_image(images[at]);
    }
    close_transfers();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_integrated_gpu_with_separate_heaps_is_staged),
        cmocka_unit_test(readback_takes_cached_memory_where_there_is_any),
        cmocka_unit_test(offsets_above_4_gib_are_exact),
        cmocka_unit_test(awkward_texels_interleave_across_the_rings_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
