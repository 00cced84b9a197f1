/* Exported and imported memory. */
#include "memory/claims.h"

#include <fcntl.h>

#define OPAQUE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define DMA_BUF VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
#define POINTER VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT
#define FEATURES (STOW_FEATURE_EXTERNAL_MEMORY_FD | STOW_FEATURE_EXTERNAL_MEMORY_HOST)

static _Alignas(4096) char pages[8192];

static stow_import_desc export_as(VkExternalMemoryHandleTypeFlagBits type,
                                  const stow_allocation_info *info, int *fd)
{
    stow_import_desc source = {
        .handle_type = type, .fd = fd, .memory_type_bits = 1U << info->memory_type};
    assert_ok(stow_export_fd(context, info->allocation, type, fd, &source.size));
    return source;
}

static void a_pools_blocks_are_shared_through_a_descriptor(void **state)
{
    (void)state;
    static const VkExternalMemoryHandleTypeFlagBits types[] = {OPAQUE, DMA_BUF};
    for (size_t at = 0; at < STW_COUNT_OF(types); at++) {
        OPEN(.features = FEATURES);
        const stow_pool pool = create_pool(
            (stow_pool_desc){.domain = STOW_DOMAIN_STAGING, .export_handle_types = types[at]});
        claimed items[3] = {take(256, IN_POOL(pool)), take(256, IN_POOL(pool))};
        assert_true(items[0].info.memory == items[1].info.memory);
        memcpy(items[1].info.mapped, "shared", 7);
        int fd;
        const stow_import_desc source = export_as(types[at], &items[1].info, &fd);
        assert_ok(stow_import(context, &source, NULL, &items[2].info));
        assert_int_equal(fd, -1);
        assert_string_equal((char *)items[2].info.mapped + items[1].info.offset, "shared");
        assert_books_agree();
        give_many(items, 3);
        /* Imported memory is never kept for reuse. */
        assert_int_equal(books().total.objects, 1);
        assert_ok(stow_pool_destroy(context, pool));
        close_sim();
    }
}

static void nothing_moves_in_a_pool_that_exports(void **state)
{
    (void)state;
    for (uint32_t exports = 0; exports < 2; exports++) {
        OPEN(.features = FEATURES);
        const stow_pool pool =
            create_pool((stow_pool_desc){.export_handle_types = exports ? OPAQUE : 0});
        claimed items[200];
        take_many(items, STW_COUNT_OF(items), STOW_KIB(128),
                  DESC(.pool = pool, .flags = STOW_ALLOCATION_MOVABLE));
        for (size_t at = 0; at < STW_COUNT_OF(items); at++)
            if (at % 4)
                give(&items[at]);
        stow_move move;
        uint32_t count;
        stow_plan_moves(context, &(stow_moves_desc){.thorough = true}, &move, 1, &count);
        assert_int_equal(count, !exports);
        if (count)
            assert_ok(stow_move_decline(context, &move));
        give_many(items, STW_COUNT_OF(items));
        assert_ok(stow_pool_destroy(context, pool));
        close_sim();
    }
}

static void a_pool_that_exports_ties_memory_only_where_it_must(void **state)
{
    (void)state;
    const VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = OPAQUE};
    for (uint32_t required = 0; required < 2; required++) {
        OPEN(.features = FEATURES);
        (required ? require_dedicated : prefer_dedicated)();
        const stow_pool pool = create_pool((stow_pool_desc){.export_handle_types = OPAQUE});
        VkBuffer buffer = create_buffer(4096, 0, &external);
        claimed item = {0};
        assert_ok(stow_allocate_for_buffer(context, buffer, IN_POOL(pool), &item.info));
        assert_int_equal(memory_of(&item.info).dedicated_buffer == buffer, required);
        destroy_buffer(buffer);
        give(&item);
        assert_ok(stow_pool_destroy(context, pool));
        close_sim();
    }
}

static void a_dedicated_buffer_is_shared_with_its_twin(void **state)
{
    (void)state;
    OPEN(.features = FEATURES);
    require_dedicated();
    const VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = OPAQUE};
    VkBuffer buffers[] = {create_buffer(1000, 0, &external), create_buffer(1000, 0, &external),
                          create_buffer(2000, 0, &external)};
    claimed items[2] = {0};
    assert_ok(stow_allocate_for_buffer(context, buffers[0], DESC(.export_handle_types = OPAQUE),
                                       &items[0].info));
    assert_true(stow_sim_write_memory(rig.sim, items[0].info.memory, 500, "twin", 5));
    int fd;
    stow_import_desc source = export_as(OPAQUE, &items[0].info, &fd);
    source.dedicated_buffer = buffers[2];
    assert_refused(stow_import(context, &source, NULL, &items[1].info), INVALID_ARGUMENT,
                   "needs 2000");
    source.dedicated_buffer = buffers[1];
    assert_ok(stow_import(context, &source, NULL, &items[1].info));
    char seen[5];
    assert_true(stow_sim_read_buffer(rig.sim, buffers[1], 500, seen, sizeof seen));
    assert_string_equal(seen, "twin");
    for (size_t at = 0; at < STW_COUNT_OF(buffers); at++)
        destroy_buffer(buffers[at]);
    give_many(items, 2);
    close_sim();
}

static void a_descriptor_has_one_owner_after_a_failure(void **state)
{
    (void)state;
    OPEN(.features = FEATURES);
    claimed item = take(4096, DESC(.domain = STOW_DOMAIN_STAGING, .export_handle_types = OPAQUE));
    int fd;
    const stow_import_desc source = export_as(OPAQUE, &item.info, &fd);
    const int exported = fd;
    stow_allocation_info info;
    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkAllocateMemory"}));
    assert_refused(stow_import(context, &source, NULL, &info), OUT_OF_DEVICE_MEMORY, "");
    assert_int_equal(books().allocate_calls, 2);
    assert_true(fd == exported && fcntl(exported, F_GETFD) >= 0);

    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkMapMemory"}));
    assert_refused(stow_import(context, &source, DESC(.required_flags = VISIBLE), &info),
                   OUT_OF_DEVICE_MEMORY, "");
    assert_true(fd == -1 && fcntl(exported, F_GETFD) < 0);
    assert_refused(stow_import(context, &source, NULL, &info), INVALID_ARGUMENT, "descriptor");

    VkDeviceSize size;
    assert_refused(stow_export_fd(context, item.info.allocation, DMA_BUF, &fd, &size),
                   INVALID_ARGUMENT, "can be exported as");
    assert_ok(stow_sim_fail(
        rig.sim, &(stow_sim_fault){.function = "vkGetMemoryFdKHR", .result = VK_ERROR_UNKNOWN}));
    assert_refused(stow_export_fd(context, item.info.allocation, OPAQUE, &fd, &size), DRIVER,
                   "vkGetMemoryFdKHR");
    assert_int_equal(fd, -1);
    give(&item);
    close_sim();
}

static void host_memory_is_imported(void **state)
{
    (void)state;
    OPEN(.features = FEATURES);
    stow_import_desc source = {.handle_type = POINTER, .host_pointer = pages, .size = sizeof pages};
    claimed item = {0};
    assert_ok(stow_import(context, &source, NULL, &item.info));
    assert_true(stow_sim_write_memory(rig.sim, item.info.memory, 5000, "host", 5));
    assert_string_equal(pages + 5000, "host");
    give(&item);

    source.dedicated_buffer = create_buffer(100, 0, NULL);
    assert_refused(stow_import(context, &source, NULL, &item.info), INVALID_ARGUMENT,
                   "cannot be dedicated");
    source.dedicated_image = create_image(square_image(1, VK_IMAGE_USAGE_SAMPLED_BIT));
    assert_refused(stow_import(context, &source, NULL, &item.info), INVALID_ARGUMENT, "not both");
    destroy_buffer(source.dedicated_buffer);
    destroy_image(source.dedicated_image);

    source = (stow_import_desc){.handle_type = POINTER, .host_pointer = pages, .size = 100};
    assert_refused(stow_import(context, &source, NULL, &item.info), INVALID_ARGUMENT,
                   "minImportedHostPointerAlignment");
    source = (stow_import_desc){.handle_type = POINTER, .host_pointer = pages + 64, .size = 4096};
    assert_refused(stow_import(context, &source, NULL, &item.info), INVALID_ARGUMENT,
                   "minImportedHostPointerAlignment");
    source.handle_type = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT;
    assert_refused(stow_import(context, &source, NULL, &item.info), INVALID_ARGUMENT,
                   "memory_next");
    close_sim();
}

static void sharing_needs_its_version_and_features(void **state)
{
    (void)state;
    claimed item;
    OPEN(.api_version = VK_API_VERSION_1_0);
    assert_refused(try_take(NEEDS(16, 16), DESC(.export_handle_types = OPAQUE), &item), UNSUPPORTED,
                   "Vulkan 1.1");
    close_sim();

    OPEN(.sim_features = STOW_SIM_FEATURE_ALL);
    const stow_import_desc source = {.handle_type = POINTER, .host_pointer = pages, .size = 4096};
    assert_refused(stow_import(context, &source, NULL, &item.info), UNSUPPORTED, "STOW_FEATURE");
    item = take(16, DESC(.export_handle_types = OPAQUE));
    assert_refused(
        stow_export_fd(context, item.info.allocation, OPAQUE, &(int){0}, &(VkDeviceSize){0}),
        UNSUPPORTED, "STOW_FEATURE");
    give(&item);
    close_sim();
}

static void the_callers_chain_is_tried_once(void **state)
{
    (void)state;
    OPEN(.features = FEATURES | STOW_FEATURE_MEMORY_PRIORITY);
    const VkExportMemoryAllocateInfo next = {.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                             .handleTypes = DMA_BUF};
    claimed items[] = {take(1000, NULL), take(1000, DESC(.memory_next = &next))};
    assert_int_equal(memory_of(&items[1].info).export_types, DMA_BUF);
    assert_int_equal(memory_of(&items[1].info).size, 1000);
    give_many(items, 2);
    set_heap(LOCAL_HEAP, (stow_sim_heap_state){.refuse_all = true});
    assert_refused(try_take(NEEDS(1000, 256), DESC(.memory_next = &next), items),
                   OUT_OF_DEVICE_MEMORY, "");
    assert_int_equal(books().allocate_calls, 3);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pools_blocks_are_shared_through_a_descriptor),
        cmocka_unit_test(nothing_moves_in_a_pool_that_exports),
        cmocka_unit_test(a_pool_that_exports_ties_memory_only_where_it_must),
        cmocka_unit_test(a_dedicated_buffer_is_shared_with_its_twin),
        cmocka_unit_test(a_descriptor_has_one_owner_after_a_failure),
        cmocka_unit_test(host_memory_is_imported),
        cmocka_unit_test(sharing_needs_its_version_and_features),
        cmocka_unit_test(the_callers_chain_is_tried_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
