/* Allocation, books, mapping and control. */
#include "sim/rig.h"

#include "base/clock.h"
#include "base/pages.h"

static stow_sim_memory_info facts_of(VkDeviceMemory memory)
{
    stow_sim_memory_info info;
    assert_true(stow_sim_get_memory(rig.sim, memory, &info));
    return info;
}

static void books_follow_allocations(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    VkDeviceMemory small = allocate(LOCAL, 100, NULL);
    VkDeviceMemory large = allocate(HOST, STOW_KIB(64) + 1, NULL);
    vk.vkFreeMemory(rig.device, large, NULL);
    stow_sim_books books = stow_sim_get_books(rig.sim);
    const stow_sim_usage expected = {STOW_KIB(64), STOW_KIB(192), 100, STOW_KIB(64) + 101, 1, 2};
    assert_memory_equal(&books.total, &expected, sizeof expected);
    assert_int_equal(books.heaps[1].peak_held, STOW_KIB(128));
    assert_int_equal(books.heaps[1].held, 0);
    assert_int_equal(books.allocate_calls, 2);
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkFreeMemory"), 1);
    assert_int_equal(stow_sim_get_calls(rig.sim, NULL), 3);
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkMisspelt"), UINT64_MAX);
    assert_int_equal(stow_sim_get_peak_objects(rig.sim, VK_OBJECT_TYPE_DEVICE_MEMORY), 2);
    assert_int_equal(facts_of(small).size, 100);
    stow_sim_reset_peaks(rig.sim);
    assert_int_equal(stow_sim_get_books(rig.sim).total.peak_held, STOW_KIB(64));
    vk.vkFreeMemory(rig.device, small, NULL);
    assert_int_equal(stow_sim_destroy(rig.sim), 0);

    rig_open_desc((stow_sim_desc){.charge_step = STOW_MIB(2)});
    allocate(LOCAL, 1, NULL);
    assert_int_equal(stow_sim_get_books(rig.sim).total.held, STOW_MIB(2));
    assert_int_equal(stow_sim_destroy(rig.sim), 1);
    assert_logged(&rig.host, "LEAK in stow_sim_destroy: memory");
}

static void bad_descriptions_are_refused(void **state)
{
    (void)state;
    stow_sim *sim;
    const stow_sim_profile empty = {0};
    assert_result(stow_sim_create(&(stow_sim_desc){.charge_step = 3}, &sim),
                  STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_sim_create(&(stow_sim_desc){.api_version = 2}, &sim),
                  STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_sim_create(&(stow_sim_desc){.profile = &empty}, &sim), STOW_ERROR_BAD_DATA);
    assert_null(sim);
}

static bool offers(const char *name)
{
    return stow_sim_get_handles(rig.sim)->get_device_proc_addr(rig.device, name) != NULL;
}

static void functions_follow_version_and_features(void **state)
{
    (void)state;
    rig_open_desc((stow_sim_desc){.api_version = VK_API_VERSION_1_0});
    assert_true(offers("vkAllocateMemory"));
    assert_false(offers("vkBindBufferMemory2") || offers("vkBindBufferMemory2KHR") ||
                 offers("vkGetMemoryFdKHR") || offers("vkGetPhysicalDeviceProperties"));
    rig_close();
    rig_open_desc((stow_sim_desc){.api_version = VK_API_VERSION_1_0,
                                  .features = STOW_SIM_FEATURE_DEDICATED_ALLOCATION});
    assert_true(offers("vkBindBufferMemory2KHR") && !offers("vkBindBufferMemory2"));
    rig_close();
    rig_open_desc((stow_sim_desc){.api_version = VK_API_VERSION_1_2});
    assert_true(offers("vkGetBufferDeviceAddress") &&
                !offers("vkGetDeviceImageMemoryRequirements"));
    rig_close();
}

static void limits_and_opt_in_types_are_checked(void **state)
{
    (void)state;
    VkDeviceMemory memory;
    rig_open("mobile", 0);
    allocate(PROTECTED, 1, NULL);
    assert_broke(TYPE_NOT_ENABLED);
    const VkDeviceSize sizes[] = {0, STOW_GIB(1) + 1, UINT64_MAX};
    for (size_t at = 0; at < STW_COUNT_OF(sizes); at++) {
        assert_int_equal(try_allocate(0, sizes[at], NULL, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
        assert_broke(ALLOCATION_SIZE);
    }
    try_allocate(4, 1, NULL, &memory);
    assert_broke(INVALID_PARAMETER);
    rig_close();

    rig_open("limit-4096", 0);
    try_allocate(2, STOW_MIB(257), NULL, &memory);
    assert_broke(ALLOCATION_SIZE);
    allocate(4, 1, NULL);
    assert_broke(TYPE_NOT_ENABLED);
    for (int count = 1; count < 4096; count++)
        allocate(LOCAL, 1, NULL);
    assert_clean();
    assert_int_equal(try_allocate(LOCAL, 1, NULL, &memory), VK_ERROR_TOO_MANY_OBJECTS);
    assert_broke(ALLOCATION_COUNT);
    rig_close();

    stow_sim_profile tiled;
    stow_sim_profile_builtin("mobile", &tiled);
    tiled.memory.memoryHeaps[0].flags |= 0x8;
    rig_open_desc((stow_sim_desc){.profile = &tiled, .features = STOW_SIM_FEATURE_ALL});
    allocate(PROTECTED, 1, NULL);
    assert_clean();
    allocate(0, 1, NULL);
    assert_broke(TYPE_NOT_ENABLED);
    rig_close();
}

static void priorities_are_kept_and_checked(void **state)
{
    (void)state;
    VkMemoryPriorityAllocateInfoEXT *priority =
        INFO(VkMemoryPriorityAllocateInfoEXT, MEMORY_PRIORITY_ALLOCATE_INFO_EXT, .priority = 1);
    rig_open("discrete", 0);
    allocate(LOCAL, 1, priority);
    assert_broke(FEATURE_NOT_ENABLED);
    rig_close();
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    VkDeviceMemory memory = allocate(LOCAL, 1, priority);
    assert_true(facts_of(memory).priority == 1);
    vk.vkSetDeviceMemoryPriorityEXT(rig.device, memory, 0.25F);
    assert_true(facts_of(memory).priority == 0.25F);
    assert_clean();
    priority->priority = 1.5F;
    allocate(LOCAL, 1, priority);
    assert_broke(PRIORITY_RANGE);
    rig_close();
}

static VkPhysicalDeviceMemoryBudgetPropertiesEXT budgets(void)
{
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    vk.vkGetPhysicalDeviceMemoryProperties2(stow_sim_get_handles(rig.sim)->physical_device,
                                            INFO(VkPhysicalDeviceMemoryProperties2,
                                                 PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                                 .pNext = &budget));
    return budget;
}

static void heaps_fill_up_and_can_refuse(void **state)
{
    (void)state;
    VkDeviceMemory memory;
    rig_open("discrete", STOW_SIM_FEATURE_MEMORY_BUDGET);
    allocate(BAR, STOW_MIB(200), NULL);
    assert_int_equal(try_allocate(BAR, STOW_MIB(57), NULL, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_int_equal(budgets().heapUsage[2], STOW_MIB(200));
    assert_int_equal(budgets().heapBudget[2], STOW_MIB(256));

    assert_ok(stow_sim_set_heap(rig.sim, 2, &(stow_sim_heap_state){.other_usage = STOW_MIB(50)}));
    assert_int_equal(budgets().heapBudget[2], STOW_MIB(206));
    assert_int_equal(try_allocate(BAR, STOW_MIB(7), NULL, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    stow_sim_set_heap(rig.sim, 2, &(stow_sim_heap_state){.budget = 1, .refuse_above = 10});
    assert_int_equal(budgets().heapBudget[2], 1);
    allocate(BAR, 10, NULL);
    assert_int_equal(try_allocate(BAR, 11, NULL, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    stow_sim_set_heap(rig.sim, 2, &(stow_sim_heap_state){.refuse_all = true});
    assert_int_equal(try_allocate(BAR, 1, NULL, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    allocate(LOCAL, 1, NULL);
    assert_result(stow_sim_set_heap(rig.sim, 3, NULL), STOW_ERROR_INVALID_ARGUMENT);
    rig_close();
}

static void calls_fail_on_demand(void **state)
{
    (void)state;
    VkDeviceMemory memory;
    rig_open("discrete", 0);
    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkAllocateMemory", .nth = 2}));
    VkDeviceMemory first = allocate(HOST, 1, NULL);
    map(first);
    assert_int_equal(try_allocate(HOST, 1, NULL, &memory), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    allocate(HOST, 1, NULL);
    assert_int_equal(stow_sim_get_books(rig.sim).total.objects, 2);

    stow_sim_fail(rig.sim, &(stow_sim_fault){.result = VK_ERROR_UNKNOWN, .persistent = true});
    assert_int_equal(flush(first, 0, 1), VK_ERROR_UNKNOWN);
    assert_int_equal(try_allocate(HOST, 1, NULL, &memory), VK_ERROR_UNKNOWN);
    assert_int_equal(stow_sim_get_faults_fired(rig.sim), 3);
    stow_sim_fail(rig.sim, NULL);
    allocate(HOST, 1, NULL);
    assert_result(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkFreeMemory"}),
                  STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkMisspelt"}),
                  STOW_ERROR_INVALID_ARGUMENT);

    assert_ok(stow_sim_delay(rig.sim, "vkAllocateMemory", 5 * STW_NS_PER_MS));
    const uint64_t start = stw_now_ns();
    allocate(HOST, 1, NULL);
    assert_true(stw_now_ns() - start >= 5 * STW_NS_PER_MS);
    rig_close();
}

static void mapping_is_checked(void **state)
{
    (void)state;
    void *bytes;
    rig_open("discrete", 0);
    VkDeviceMemory memory = allocate(HOST, 1000, NULL);
    vk.vkMapMemory(rig.device, allocate(LOCAL, 64, NULL), 0, 64, 0, &bytes);
    assert_broke(MAP_RANGE);
    vk.vkMapMemory(rig.device, memory, 512, 512, 0, &bytes);
    assert_broke(MAP_RANGE);
    flush(memory, 0, 64);
    assert_broke(NOT_MAPPED);
    vk.vkUnmapMemory(rig.device, memory);
    assert_broke(NOT_MAPPED);

    assert_int_equal((uintptr_t)map(memory) % 128, 64);
    assert_true(facts_of(memory).mapped);
    flush(memory, 960, 40);
    invalidate(memory, 64, VK_WHOLE_SIZE);
    assert_clean();
    vk.vkMapMemory(rig.device, memory, 0, 64, 0, &bytes);
    assert_broke(MAP_TWICE);
    flush(memory, 32, 32);
    assert_broke(ATOM_ALIGNMENT);
    invalidate(memory, 0, 100);
    assert_broke(ATOM_ALIGNMENT);
    flush(memory, 960, 64);
    assert_broke(NOT_MAPPED);

    vk.vkFreeMemory(rig.device, memory, NULL);
    vk.vkFreeMemory(rig.device, VK_NULL_HANDLE, NULL);
    assert_clean();
    vk.vkFreeMemory(rig.device, memory, NULL);
    assert_broke(UNKNOWN_HANDLE);
    rig_close();
}

static uint8_t device_byte(VkDeviceMemory memory, VkDeviceSize offset)
{
    uint8_t byte;
    assert_true(stow_sim_read_memory(rig.sim, memory, offset, &byte, 1));
    return byte;
}

static void non_coherent_memory_moves_by_whole_atoms(void **state)
{
    (void)state;
    rig_open("mobile", 0);
    VkDeviceMemory coherent = allocate(0, 1024, NULL);
    map(coherent)[5] = 9;
    assert_int_equal(device_byte(coherent, 5), 9);

    VkDeviceMemory memory = allocate(NON_COHERENT, 1024, NULL);
    uint8_t *bytes = map(memory);
    bytes[255] = bytes[256] = 1;
    assert_int_equal(device_byte(memory, 255), 0);
    flush(memory, 0, 256);
    assert_int_equal(device_byte(memory, 255), 1);
    assert_int_equal(device_byte(memory, 256), 0);

    assert_true(stow_sim_write_memory(rig.sim, memory, 300, "\7", 1));
    assert_int_equal(bytes[300], 0);
    invalidate(memory, 256, 256);
    assert_int_equal(bytes[300], 7);
    assert_int_equal(bytes[256], 0);

    bytes[600] = 1;
    vk.vkUnmapMemory(rig.device, memory);
    assert_int_equal(device_byte(memory, 600), 0);
    assert_false(stow_sim_write_memory(rig.sim, memory, 1024, "\7", 1));
    rig_close();
}

static void huge_memory_needs_none(void **state)
{
    (void)state;
    stow_sim_profile profile;
    stow_sim_profile_builtin("unified", &profile);
    profile.memory.memoryHeaps[0].size = STOW_GIB(128);
    rig_open_desc((stow_sim_desc){.profile = &profile});
    VkDeviceMemory memory = VK_NULL_HANDLE;
    for (int count = 0; count < 100; count++)
        memory = allocate(0, STOW_GIB(1), NULL);
    map(memory)[STOW_GIB(1) - 1] = 3;
    assert_int_equal(device_byte(memory, STOW_GIB(1) - 1), 3);
    assert_int_equal(stow_sim_get_books(rig.sim).total.held, STOW_GIB(100));
    assert_true(stw_load(&rig.host.bytes) < STOW_MIB(1));
    rig_close();
}

static void unmap(void *memory)
{
    vk.vkUnmapMemory(rig.device, *(VkDeviceMemory *)memory);
}

/* Has another thread unmap a memory while this one is inside vkFreeMemory. */
static void race(void *memory, const char *function)
{
    stw_thread thread;
    if (strcmp(function, "vkFreeMemory") == 0 && stw_thread_start(&thread, unmap, memory))
        stw_thread_join(&thread);
}

static void threads_may_not_share_a_memory(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    VkDeviceMemory memory = allocate(HOST, 64, NULL);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = race, .user = &memory});
    map(memory);
    vk.vkFreeMemory(rig.device, allocate(HOST, 64, NULL), NULL);
    assert_false(facts_of(memory).mapped);
    assert_clean();
    map(memory);
    vk.vkFreeMemory(rig.device, memory, NULL);
    assert_broke(CONCURRENT_USE);
    rig_close();
}

static void descriptors_carry_memory_between_devices(void **state)
{
    (void)state;
    const int probe = stw_shared_pages_create(1);
    if (probe < 0)
        skip();
    stw_shared_pages_close(probe);
    const VkExternalMemoryHandleTypeFlagBits opaque = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    VkImportMemoryFdInfoKHR *import =
        INFO(VkImportMemoryFdInfoKHR, IMPORT_MEMORY_FD_INFO_KHR, .handleType = opaque);
    VkMemoryGetFdInfoKHR *get = INFO(VkMemoryGetFdInfoKHR, MEMORY_GET_FD_INFO_KHR,
                                     .memory = allocate(HOST, 64, NULL), .handleType = opaque);
    vk.vkGetMemoryFdKHR(rig.device, get, &import->fd);
    assert_broke(EXTERNAL_HANDLE_TYPE);
    get->memory = allocate(
        HOST, 4096,
        INFO(VkExportMemoryAllocateInfo, EXPORT_MEMORY_ALLOCATE_INFO, .handleTypes = opaque));
    map(get->memory)[4095] = 42;
    assert_vk(vk.vkGetMemoryFdKHR(rig.device, get, &import->fd));
    rig_close();

    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    VkDeviceMemory memory;
    assert_int_equal(try_allocate(HOST, 2048, import, &memory), VK_ERROR_INVALID_EXTERNAL_HANDLE);
    assert_broke(EXTERNAL_IMPORT);
    try_allocate(LOCAL, 4096, import, &memory);
    assert_broke(EXTERNAL_IMPORT);
    assert_int_equal(stow_sim_get_books(rig.sim).total.held, 0);
    memory = allocate(HOST, 4096, import);
    assert_int_equal(map(memory)[4095], 42);
    vk.vkBindBufferMemory(
        rig.device,
        create_buffer(64, COPY_BUFFER,
                      INFO(VkExternalMemoryBufferCreateInfo, EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                           .handleTypes = opaque)),
        memory, 0);
    assert_clean();
    vk.vkBindBufferMemory(rig.device, create_buffer(64, COPY_BUFFER, NULL), memory, 64);
    assert_broke(EXTERNAL_HANDLE_TYPE);
    /* The import took the descriptor, and freeing closes it. */
    vk.vkFreeMemory(rig.device, memory, NULL);
    assert_int_equal(try_allocate(HOST, 4096, import, &memory), VK_ERROR_INVALID_EXTERNAL_HANDLE);
    rig_close();
}

static void host_pointers_are_imported(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_ALL);
    uint8_t *bytes = rig.host.host.allocate(&rig.host, 8192, 4096);
    VkImportMemoryHostPointerInfoEXT *import =
        INFO(VkImportMemoryHostPointerInfoEXT, IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
             .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT, bytes);
    VkDeviceMemory memory = allocate(HOST, 4096, import);
    bytes[9] = 5;
    assert_int_equal(device_byte(memory, 9), 5);
    assert_clean();
    try_allocate(HOST, 100, import, &memory);
    assert_broke(EXTERNAL_IMPORT);
    try_allocate(LOCAL, 4096, import, &memory);
    assert_broke(EXTERNAL_IMPORT);
    import->pHostPointer = bytes + 64;
    try_allocate(HOST, 4096, import, &memory);
    assert_broke(EXTERNAL_IMPORT);
    rig.host.host.release(&rig.host, bytes, 8192);
    rig_close();
}

static void a_destroyed_objects_host_memory_serves_the_next(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    const VkSamplerCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO};
    uint64_t after_first = 0;
    for (int round = 0; round < 3; round++) {
        VkSampler sampler;
        assert_int_equal(vk.vkCreateSampler(rig.device, &info, NULL, &sampler), VK_SUCCESS);
        vk.vkDestroySampler(rig.device, sampler, NULL);
        if (!round)
            after_first = stw_load(&rig.host.allocations_made);
    }
    assert_int_equal(stw_load(&rig.host.allocations_made), after_first);
    rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(books_follow_allocations),
        cmocka_unit_test(bad_descriptions_are_refused),
        cmocka_unit_test(functions_follow_version_and_features),
        cmocka_unit_test(limits_and_opt_in_types_are_checked),
        cmocka_unit_test(priorities_are_kept_and_checked),
        cmocka_unit_test(heaps_fill_up_and_can_refuse),
        cmocka_unit_test(calls_fail_on_demand),
        cmocka_unit_test(mapping_is_checked),
        cmocka_unit_test(non_coherent_memory_moves_by_whole_atoms),
        cmocka_unit_test(huge_memory_needs_none),
        cmocka_unit_test(threads_may_not_share_a_memory),
        cmocka_unit_test(descriptors_carry_memory_between_devices),
        cmocka_unit_test(host_pointers_are_imported),
        cmocka_unit_test(a_destroyed_objects_host_memory_serves_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
