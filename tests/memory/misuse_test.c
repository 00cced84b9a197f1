/* Bad arguments, stale ids and leaks, and the names that their messages carry. */
#include "memory/claims.h"

#include <math.h>

static void assert_not_created(stow_desc desc, stow_result error, const char *text)
{
    context = (stow_context *)&rig;
    assert_result(stow_create(&desc, &context), error);
    assert_null(context);
    assert_logged(&rig.host, text);
}

static PFN_vkVoidFunction VKAPI_CALL find_nothing(VkInstance instance, const char *name)
{
    (void)instance;
    (void)name;
    return NULL;
}

static void a_bad_description_makes_no_context(void **state)
{
    (void)state;
    prepare_sim(SIM(.api_version = VK_API_VERSION_1_0), UNTRACKED);
    stow_desc desc = rig.desc;
    desc.device = VK_NULL_HANDLE;
    assert_not_created(desc, STOW_ERROR_INVALID_ARGUMENT, "required");
    desc = rig.desc;
    desc.features = 1U << 30;
    assert_not_created(desc, STOW_ERROR_INVALID_ARGUMENT, "no features 0x40000000");
    stow_sim *sim;
    assert_refused(stow_sim_create(&(stow_sim_desc){.features = 1U << 31, .host = desc.host}, &sim),
                   INVALID_ARGUMENT, "unknown bit");
    desc = rig.desc;
    desc.host.release = NULL;
    assert_not_created(desc, STOW_ERROR_INVALID_ARGUMENT, "release");
    desc = rig.desc;
    desc.get_instance_proc_addr = find_nothing;
    assert_not_created(desc, STOW_ERROR_UNSUPPORTED, "vkGetDeviceProcAddr");
    desc = rig.desc;
    desc.features = STOW_FEATURE_DEDICATED_ALLOCATION;
    assert_not_created(desc, STOW_ERROR_UNSUPPORTED, "MemoryRequirements2");
    desc = rig.desc;
    desc.other_queue_families = (const uint32_t[]){0, 1, 2, 3, 4, 5, 6, 7, 8};
    desc.other_queue_family_count = 9;
    assert_not_created(desc, STOW_ERROR_OVER_LIMIT, "queue families");

    for (uint32_t other = STOW_HEADER_VERSION - 1; other <= STOW_HEADER_VERSION + 1; other += 2) {
        assert_refused(stow_create_versioned(other, &rig.desc, &context), UNSUPPORTED,
                       "and this library with");
    }

    static const stow_tuning tunings[] = {{.rounding_unit = 3000},
                                          {.slab_limit = STOW_MIB(1)},
                                          {.min_block_size = 2, .max_block_size = 1},
                                          {.max_block_size = UINT64_MAX},
                                          {.dedicated_count_percent = 101},
                                          {.sparse_block_percent = 101},
                                          {.budget_percent = 101}};
    for (size_t at = 0; at < STW_COUNT_OF(tunings); at++) {
        rig.tuning = tunings[at];
        assert_not_created(rig.desc, STOW_ERROR_INVALID_ARGUMENT, "tuning");
    }
    close_sim();
}

static void assert_invalid(const VkMemoryRequirements *needs, const stow_allocation_desc *desc,
                           const char *text)
{
    stow_allocation_info info;
    memset(&info, 0xFF, sizeof info);
    assert_refused(stow_allocate(context, needs, desc, &info), INVALID_ARGUMENT, text);
    assert_true(!info.allocation.id && !info.memory && !info.size && !info.mapped);
}

static void bad_requests_are_refused_after_good_ones_too(void **state)
{
    (void)state;
    OPEN(0);
    for (int round = 0; round < 2; round++) {
        assert_invalid(NEEDS(0, 256), NULL, "size");
        assert_invalid(NEEDS(256, 48), DESC(.name = "odd"), "\"odd\"");
        assert_invalid(NEEDS(256, 256), DESC(.domain = STOW_DOMAIN_COUNT), "domain");
        assert_invalid(NEEDS(256, 256), DESC(.category = STOW_MAX_CATEGORIES), "category");
        for (uint32_t bit = 9; bit < 32; bit++) {
            const stow_allocation_desc *desc = DESC(.flags = 1U << bit);
            stow_allocation_info info;
            assert_invalid(NEEDS(256, 256), desc, "no allocation flags");
            assert_refused(stow_allocate_slice(context, 256, 0, desc, &info), INVALID_ARGUMENT,
                           "no allocation flags");
            assert_refused(stow_allocate_for_buffer(context, VK_NULL_HANDLE, desc, &info),
                           INVALID_ARGUMENT, "no allocation flags");
            assert_refused(stow_allocate_for_image(context, VK_NULL_HANDLE, desc, &info),
                           INVALID_ARGUMENT, "no allocation flags");
        }
        assert_invalid(NEEDS(256, 256), DESC(.priority = -1), "priority");
        assert_invalid(NEEDS(256, 256), DESC(.priority = NAN), "priority");
        assert_invalid(&(VkMemoryRequirements){256, 256, 0xF},
                       DESC(.tiling = STOW_TILING_OPTIMAL + 1), "tiling");
        claimed items[2] = {take(256, NULL)};
        assert_ok(stow_allocate_slice(context, 256, 256, NULL, &items[1].info));
        give_many(items, 2);
    }
    assert_null(stow_domain_name(STOW_DOMAIN_COUNT));
    close_sim();
}

static void extreme_alignments_are_met(void **state)
{
    (void)state;
    OPEN(0);
    claimed items[2 * 65];
    VkDeviceSize live = 0;
    for (size_t at = 0; at < STW_COUNT_OF(items); at++) {
        const VkDeviceSize alignment = at / 2 < 64 ? UINT64_C(1) << at / 2 : 0;
        assert_ok(try_take(NEEDS(1 + at, alignment), GEOMETRY, &items[at]));
        live += 1 + at;
    }
    assert_int_equal(stats().total.live, live);
    assert_books_agree();
    give_many(items, STW_COUNT_OF(items));
    assert_int_equal(stats().total.live + stats().total.rounding, 0);
    close_sim();
}

static void assert_stale(stow_allocation id, VkBuffer buffer)
{
    const stow_mapped_range range = {id, 0, 1};
    if (id.id)
        assert_refused(stow_free(context, id), STALE_ID, "not live");
    assert_refused(stow_allocation_get_info(context, id, &(stow_allocation_info){0}), STALE_ID, "");
    assert_refused(stow_allocation_set_name(context, id, "name"), STALE_ID, "");
    assert_refused(stow_allocation_get_name(context, id, &(const char *){0}), STALE_ID, "");
    assert_refused(stow_allocation_set_user_data(context, id, &rig), STALE_ID, "");
    assert_refused(stow_allocation_get_user_data(context, id, &(void *){0}), STALE_ID, "");
    assert_refused(stow_bind_buffer(context, id, 0, buffer), STALE_ID, "");
    assert_refused(stow_flush_mapped(context, &range, 1), STALE_ID, "");
    assert_refused(stow_invalidate_mapped(context, &range, 1), STALE_ID, "");
    assert_refused(stow_export_fd(context, id, VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT,
                                  &(int){0}, &(VkDeviceSize){0}),
                   STALE_ID, "");
}

static void stale_ids_touch_nothing(void **state)
{
    (void)state;
    OPEN(0);
    VkBuffer buffer = create_buffer(16, 0, NULL);
    assert_ok(stow_free(context, (stow_allocation){0}));
    assert_stale((stow_allocation){0}, buffer);
    for (VkDeviceSize size = 256; size <= STOW_MIB(1); size *= 4096) {
        claimed item = take(size, NULL);
        const stow_allocation old = item.info.allocation;
        give(&item);
        assert_stale(old, buffer);
        item = take(size, NULL);
        assert_stale(old, buffer);
        for (uint32_t bit = 0; bit < 64; bit++)
            assert_stale((stow_allocation){item.info.allocation.id ^ UINT64_C(1) << bit}, buffer);
        assert_int_equal(stats().total.live, size);
        give(&item);
    }
    destroy_buffer(buffer);
    close_sim();
}

static void assert_label(stow_allocation id, const char *name, void *user_data)
{
    const char *seen_name;
    void *seen_data;
    assert_ok(stow_allocation_get_name(context, id, &seen_name));
    assert_ok(stow_allocation_get_user_data(context, id, &seen_data));
    assert_string_equal(seen_name ? seen_name : "(null)", name ? name : "(null)");
    assert_ptr_equal(seen_data, user_data);
}

static void names_are_copied_and_go_with_their_allocation(void **state)
{
    (void)state;
    OPEN(0);
    char name[] = "stone";
    claimed item = take(256, DESC(.name = name, .user_data = &rig));
    const stow_allocation id = item.info.allocation;
    name[0] = 'b';
    assert_label(id, "stone", &rig);
    const char *own;
    assert_ok(stow_allocation_get_name(context, id, &own));
    assert_ok(stow_allocation_set_name(context, id, own + 2));
    assert_ok(stow_allocation_set_user_data(context, id, name));
    assert_label(id, "one", name);
    assert_ok(stow_allocation_set_name(context, id, NULL));
    assert_label(id, NULL, name);
    give(&item);

    assert_refused(try_take(NEEDS(STOW_MIB(9), 256),
                            DESC(.name = "failed", .flags = STOW_ALLOCATION_NO_GROWTH), &item),
                   OUT_OF_DEVICE_MEMORY, "\"failed\"");
    item = take(256, NULL);
    assert_label(item.info.allocation, NULL, NULL);
    give(&item);
    close_sim();
}

static void assert_leaks(uint32_t warnings, const char *last)
{
    stow_destroy(context);
    context = NULL;
    assert_int_equal(stw_load(&rig.host.warnings), warnings);
    assert_logged(&rig.host, last);
    close_sim();
}

static void leaks_are_named_and_freed(void **state)
{
    (void)state;
    stow_allocation_info info;
    OPEN(0);
    assert_ok(stow_allocate_slice(context, 123, 0,
                                  DESC(.domain = STOW_DOMAIN_UNIFORM, .name = "camera"), &info));
    assert_leaks(1, "uniform allocation \"camera\" of 123 bytes");

    static char name[5000] = "two\nlines\x1B[2J";
    memset(name + strlen(name), 'x', 4000);
    OPEN(0);
    assert_ok(stow_allocate(context, NEEDS(77, 1), DESC(.name = name), &info));
    assert_leaks(1, "of 77 bytes");
    assert_null(strpbrk(rig.host.message, "\n\x1B"));

    OPEN(0);
    create_pool((stow_pool_desc){.name = "level", .min_size = STOW_MIB(1)});
    assert_leaks(1, "pool \"level\"");

    OPEN(0);
    for (stow_allocation_flags flags = 0; flags < 1000; flags++)
        assert_ok(stow_allocate(context, NEEDS(10, 1), DESC(.flags = flags % 2), &info));
    assert_leaks(33, "1000 allocations of 10000 bytes");
}

static PFN_vkGetInstanceProcAddr sim_instance_function;
static uint32_t calls_with_allocator;

static VkResult VKAPI_CALL allocate_memory(VkDevice on, const VkMemoryAllocateInfo *info,
                                           const VkAllocationCallbacks *allocator,
                                           VkDeviceMemory *memory)
{
    calls_with_allocator += allocator && allocator->pUserData == &rig;
    return vk.AllocateMemory(on, info, NULL, memory);
}

static void VKAPI_CALL free_memory(VkDevice on, VkDeviceMemory memory,
                                   const VkAllocationCallbacks *allocator)
{
    calls_with_allocator += allocator && allocator->pUserData == &rig;
    vk.FreeMemory(on, memory, NULL);
}

static PFN_vkVoidFunction VKAPI_CALL device_function(VkDevice on, const char *name)
{
    if (strcmp(name, "vkAllocateMemory") == 0)
        return (PFN_vkVoidFunction)allocate_memory;
    if (strcmp(name, "vkFreeMemory") == 0)
        return (PFN_vkVoidFunction)free_memory;
    return stow_sim_get_handles(rig.sim)->get_device_proc_addr(on, name);
}

static PFN_vkVoidFunction VKAPI_CALL instance_function(VkInstance instance, const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0 ? (PFN_vkVoidFunction)device_function
                                                    : sim_instance_function(instance, name);
}

static void vulkans_allocation_callbacks_are_copied_and_passed_on(void **state)
{
    (void)state;
    VkAllocationCallbacks callbacks = {.pUserData = &rig};
    prepare_sim(NULL, UNTRACKED);
    sim_instance_function = rig.desc.get_instance_proc_addr;
    rig.desc.get_instance_proc_addr = instance_function;
    rig.desc.vulkan_allocator = &callbacks;
    start_sim();
    callbacks.pUserData = NULL;
    claimed item = take(256, NULL);
    give(&item);
    close_sim();
    assert_int_equal(calls_with_allocator, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bad_description_makes_no_context),
        cmocka_unit_test(bad_requests_are_refused_after_good_ones_too),
        cmocka_unit_test(extreme_alignments_are_met),
        cmocka_unit_test(stale_ids_touch_nothing),
        cmocka_unit_test(names_are_copied_and_go_with_their_allocation),
        cmocka_unit_test(leaks_are_named_and_freed),
        cmocka_unit_test(vulkans_allocation_callbacks_are_copied_and_passed_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
