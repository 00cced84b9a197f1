#include "resource/contents.h"
#include "support/fixture.h"

static stow_buffer make(bool slice, const stow_buffer_desc *desc)
{
    stow_buffer buffer;
    assert_ok((slice ? stow_slice_create : stow_buffer_create)(context, desc, &buffer));
    return buffer;
}

static void first_contents_arrive_on_every_device(void **state)
{
    (void)state;
    static const char *const profiles[] = {"discrete", "rebar",  "limit-4096",
                                           "unified",  "mobile", NULL};
    for (size_t at = 0; at < STW_COUNT_OF(profiles); at++) {
        open_sim(SIM(.profile_name = profiles[at], .profile = incoherent_profile()), BY_OWN_FENCES);
        check_buffers_and_slices();
        close_sim();
    }
}

static void unified_memory_is_filled_with_no_copy(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "unified"), BY_OWN_FENCES);
    const stow_buffer buffer = make(false, BUFFER(.size = 4, .data = "abc"));
    finish_transfers();
    char seen[4];
    assert_true(stow_sim_read_buffer(rig.sim, buffer_info(buffer).descriptor.buffer, 0, seen, 4));
    assert_string_equal(seen, "abc");
    assert_int_equal(books().copied_bytes + activity().ring_size, 0);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static void unified_memory_that_cannot_be_mapped_is_filled_through_staging(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "unified"), BY_OWN_FENCES);
    assert_ok(stow_prepare(context, 0));
    assert_ok(
        stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkMapMemory", .persistent = true}));
    for (int slice = 0; slice < 2; slice++) {
        const stow_buffer buffer = make(slice, BUFFER(.size = 4, .data = "abc"));
        finish_transfers();
        const VkDescriptorBufferInfo place = buffer_info(buffer).descriptor;
        char seen[4];
        assert_true(stow_sim_read_buffer(rig.sim, place.buffer, place.offset, seen, 4));
        assert_string_equal(seen, "abc");
        assert_result(stow_buffer_read(context, buffer, 0, seen, 4), STOW_ERROR_INVALID_ARGUMENT);
        assert_ok(stow_buffer_destroy(context, buffer));
    }
    assert_int_equal(books().copied_bytes, 8);
    close_sim();
}

static void pad_buffers(void *user, const VkBufferCreateInfo *buffer,
                        const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)user;
    (void)image;
    if (buffer)
        requirements->memory.size = (buffer->size + 16 + 255) / 256 * 256;
}

static void slices_cost_no_driver_call(void **state)
{
    (void)state;
    for (int padded = 0; padded < 2; padded++) {
        open_sim(NULL, BY_OWN_SEMAPHORE);
        stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = padded ? pad_buffers : NULL});
        const stow_buffer first = make(true, BUFFER(.size = 64));
        const uint64_t calls = stow_sim_get_calls(rig.sim, NULL);
        stow_buffer slices[1000];
        for (size_t at = 0; at < STW_COUNT_OF(slices); at++)
            slices[at] = make(true, BUFFER(.size = 64 + at % 100));
        for (size_t at = 0; at < STW_COUNT_OF(slices); at++) {
            assert_true(buffer_info(slices[at]).descriptor.buffer ==
                        buffer_info(first).descriptor.buffer);
            assert_ok(stow_buffer_destroy(context, slices[at]));
        }
        assert_int_equal(stow_collect(context), 0);
        assert_int_equal(stow_sim_get_calls(rig.sim, NULL), calls);

        check_buffers_and_slices();
        /* These fill blocks of their own to the last byte. */
        for (VkDeviceSize size = STOW_MIB(1); size <= STOW_MIB(256); size *= 2) {
            const stow_buffer large = make(true, BUFFER(.size = size));
            assert_ok(stow_clear_buffer(
                context, &(stow_buffer_region){.buffer = large, .offset = size - 4}, 1, NULL));
            assert_ok(stow_buffer_destroy(context, large));
        }
        finish_transfers();
        assert_ok(stow_buffer_destroy(context, first));
        close_sim();
    }
}

static void a_slice_is_aligned_for_its_usage_or_as_asked(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "mobile"), BY_COUNTER);
    const stow_buffer_desc descs[] = {{.size = 20, .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT},
                                      {.size = 20, .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT},
                                      {.size = 20},
                                      {.size = 20, .alignment = 4096}};
    const VkDeviceSize alignments[] = {16, 256, 256, 4096};
    for (size_t at = 0; at < 40; at++) {
        const stow_buffer slice = make(true, &descs[at % 4]);
        const VkDescriptorBufferInfo range = buffer_info(slice).descriptor;
        assert_true(range.offset % alignments[at % 4] == 0 && range.range == 20);
        assert_ok(stow_buffer_destroy(context, slice));
    }
    close_sim();
}

static void addresses_are_the_drivers_plus_the_offset(void **state)
{
    (void)state;
    open_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS), BY_COUNTER);
    VkDeviceAddress address;
    for (int at = 0; at < 4; at++) {
        const stow_buffer buffer = make(at, BUFFER(.size = 100));
        const VkDescriptorBufferInfo range = buffer_info(buffer).descriptor;
        assert_ok(stow_buffer_get_address(context, buffer, &address));
        assert_int_equal(address - range.offset,
                         vk.GetBufferDeviceAddress(device, INFO(VkBufferDeviceAddressInfo,
                                                                BUFFER_DEVICE_ADDRESS_INFO,
                                                                .buffer = range.buffer)));
        assert_ok(stow_buffer_destroy(context, buffer));
    }
    const stow_buffer plain =
        make(false, BUFFER(.size = 100, .usage = VK_BUFFER_USAGE_INDEX_BUFFER_BIT));
    assert_refused(stow_buffer_get_address(context, plain, &address), INVALID_ARGUMENT, "ADDRESS");
    assert_ok(stow_buffer_destroy(context, plain));
    close_sim();
}

static void mapped_access_flushes_and_invalidates(void **state)
{
    (void)state;
    for (int slice = 0; slice < 2; slice++) {
        open_sim(SIM(.profile = incoherent_profile()), BY_OWN_SEMAPHORE);
        uint8_t expected[1000];
        uint8_t seen[sizeof expected];
        const stow_buffer buffer =
            make(slice, BUFFER(.size = sizeof expected, .memory.domain = STOW_DOMAIN_UNIFORM));
        assert_ok(
            stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, 0x11111111, NULL));
        finish_transfers();
        memset(expected, 0x11, sizeof expected);

        /* The rest of the atoms at both ends keeps what the GPU wrote. */
        fill_randomly(expected + 100, 500, 1);
        assert_ok(stow_buffer_write(context, buffer, 100, expected + 100, 500));
        assert_buffer_holds(buffer, expected, sizeof expected);
        assert_ok(stow_buffer_read(context, buffer, 0, seen, sizeof seen));
        assert_memory_equal(seen, expected, sizeof expected);

        stow_span span;
        assert_ok(stow_buffer_map(context, buffer, 900, 0, &span));
        assert_int_equal(span.size, 100);
        fill_randomly(expected + 900, 100, 2);
        memcpy(span.data, expected + 900, 100);
        assert_ok(stow_flush_mapped(context, &span.range, 1));
        assert_ok(stow_buffer_write(context, buffer, 1000, NULL, 0));
        assert_buffer_holds(buffer, expected, sizeof expected);
        assert_refused(stow_buffer_write(context, buffer, 999, seen, 2), INVALID_ARGUMENT,
                       "outside");
        assert_refused(stow_buffer_write(context, buffer, 0, NULL, 2), INVALID_ARGUMENT, "NULL");
        assert_refused(stow_buffer_read(context, buffer, 0, NULL, 2), INVALID_ARGUMENT, "NULL");
        assert_refused(stow_buffer_read(context, buffer, UINT64_MAX, seen, 2), INVALID_ARGUMENT,
                       "outside");
        assert_ok(stow_buffer_destroy(context, buffer));
        close_sim();
    }
}

static void a_buffer_carries_its_name_user_data_and_ticket(void **state)
{
    (void)state;
    open_sim(SIM(.features = STOW_FEATURE_DEBUG_UTILS), BY_OWN_SEMAPHORE);
    const stow_buffer buffer =
        make(false, BUFFER(.size = 4, .usage = VK_BUFFER_USAGE_INDEX_BUFFER_BIT, .data = "abc",
                           .memory = {.name = "hull", .user_data = &rig}));
    const stow_buffer_info info = buffer_info(buffer);
    assert_string_equal(stow_sim_get_object_name(rig.sim, VK_OBJECT_TYPE_BUFFER,
                                                 STOW_HANDLE(info.descriptor.buffer)),
                        "hull");
    assert_ptr_equal(info.user_data, &rig);
    assert_int_equal(info.usage, VK_BUFFER_USAGE_INDEX_BUFFER_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_DST_BIT);
    assert_int_equal(info.memory_flags, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_int_equal(stats.domains[STOW_DOMAIN_GEOMETRY].allocations, 1);
    assert_false(stow_point_reached(context, info.ticket));
    finish_transfers();
    assert_true(stow_point_reached(context, info.ticket));
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

static void an_id_ends_at_once_and_stays_stale_when_its_slot_is_reused(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    const stow_buffer stale = make(false, BUFFER(.size = 4, .memory.domain = STOW_DOMAIN_UNIFORM));
    assert_ok(stow_buffer_destroy(context, stale));
    for (int round = 0; round < 2; round++) {
        const stow_buffer successor = make_buffer(4);
        stow_buffer_info info;
        stow_span span;
        VkDeviceAddress address;
        assert_refused(stow_buffer_destroy(context, stale), STALE_ID, "not live");
        assert_refused(stow_buffer_get_info(context, stale, &info), STALE_ID, "not live");
        assert_refused(stow_buffer_get_info(context, (stow_buffer){0}, &info), STALE_ID,
                       "not live");
        assert_refused(stow_buffer_get_address(context, stale, &address), STALE_ID, "not live");
        assert_refused(stow_buffer_map(context, stale, 0, 0, &span), STALE_ID, "not live");
        assert_refused(stow_buffer_write(context, stale, 0, &info, 4), STALE_ID, "not live");
        assert_refused(stow_buffer_read(context, stale, 0, &info, 4), STALE_ID, "not live");
        stow_collect(context);
        assert_ok(stow_buffer_destroy(context, successor));
    }
    assert_ok(stow_buffer_destroy(context, (stow_buffer){0}));
    close_sim();
}

static void bad_descriptions_are_refused_and_leave_nothing(void **state)
{
    (void)state;
    open_sim(SIM(.tuning = {.staging_size = STOW_KIB(4), .staging_cap = STOW_KIB(4)}), BY_COUNTER);
    static const char data[8192];
    const VkBufferUsageFlags addressed = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    stow_buffer id = {1};
    begin_frame();
    assert_refused(stow_buffer_create(context, BUFFER(.size = 0), &id), INVALID_ARGUMENT, "zero");
    assert_refused(stow_slice_create(context, BUFFER(.size = 0), &id), INVALID_ARGUMENT, "size");
    assert_refused(stow_buffer_create(context, BUFFER(.size = UINT64_MAX), &id), OVER_LIMIT,
                   "maxMemoryAllocationSize");
    assert_refused(stow_slice_create(context, BUFFER(.size = STOW_GIB(1)), &id), OVER_LIMIT,
                   "512 MiB");
    assert_refused(stow_buffer_create(context, BUFFER(.size = 4, .usage = addressed), &id),
                   UNSUPPORTED, "ADDRESS");
    assert_refused(stow_slice_create(context, BUFFER(.size = 4, .usage = addressed), &id),
                   UNSUPPORTED, "usage");
    assert_refused(stow_slice_create(context, BUFFER(.size = 4, .alignment = 12), &id),
                   INVALID_ARGUMENT, "12");
    assert_refused(stow_buffer_create(context,
                                      BUFFER(.size = sizeof data, .data = data,
                                             .upload_flags = STOW_UPLOAD_NO_WAIT),
                                      &id),
                   OVER_CAP, "cap");
    assert_int_equal(id.id + live_allocations(), 0);

    id = make_buffer(4);
    assert_refused(stow_buffer_write(context, id, 0, data, 4), INVALID_ARGUMENT,
                   "not host-visible");
    assert_ok(stow_buffer_destroy(context, id));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(first_contents_arrive_on_every_device),
        cmocka_unit_test(unified_memory_is_filled_with_no_copy),
        cmocka_unit_test(unified_memory_that_cannot_be_mapped_is_filled_through_staging),
        cmocka_unit_test(slices_cost_no_driver_call),
        cmocka_unit_test(a_slice_is_aligned_for_its_usage_or_as_asked),
        cmocka_unit_test(addresses_are_the_drivers_plus_the_offset),
        cmocka_unit_test(mapped_access_flushes_and_invalidates),
        cmocka_unit_test(a_buffer_carries_its_name_user_data_and_ticket),
        cmocka_unit_test(an_id_ends_at_once_and_stays_stale_when_its_slot_is_reused),
        cmocka_unit_test(bad_descriptions_are_refused_and_leave_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
