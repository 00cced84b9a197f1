/* Each check fires on the misuse that it is for, names the allocation, and is quiet otherwise. */
#include "support/fixture.h"

#include <stdlib.h>
#include <string.h>

enum {
    SIZE = 1000
};

static void open_checked(const sim_rig_desc *desc, tracking how, uint32_t checks)
{
    prepare_sim(desc, how);
    rig.desc.checks = checks;
    start_sim();
}

static void close_after_firing(uint64_t times)
{
    assert_int_equal(stow_get_checks_fired(context), times);
    close_sim();
    assert_int_equal(stw_load(&rig.host.errors), times);
}

static stow_allocation_info allocate(stow_domain domain, stow_tiling tiling, VkDeviceSize size)
{
    stow_allocation_info info;
    assert_ok(stow_allocate(
        context, &(VkMemoryRequirements){size, 16, ~0U},
        &(stow_allocation_desc){.domain = domain, .tiling = tiling, .name = "victim"}, &info));
    return info;
}

static stow_allocation_info allocate_mapped(void)
{
    return allocate(STOW_DOMAIN_STAGING, STOW_TILING_LINEAR, SIZE);
}

static void write_as_gpu(const stow_allocation_info *info, int64_t offset)
{
    assert_true(
        stow_sim_write_memory(rig.sim, info->memory, info->offset + (uint64_t)offset, "x", 1));
}

static stow_result check_guards(void)
{
    stow_result result;
    for (int round = 0; (result = stow_check_guards(context)) == STOW_TRY_AGAIN; round++) {
        assert_in_range(round, 0, 2);
        finish_transfers();
    }
    return result;
}

static void a_free_finds_one_byte_written_beside_mapped_memory(void **state)
{
    (void)state;
    const struct {
        int offset;
        const char *message;
    } writes[] = {{SIZE, "\"victim\" (1000 bytes) was written past its end, at offset 1000"},
                  {SIZE + 255, "past its end, at offset 1255"},
                  {-1, "\"victim\" (1000 bytes) was written before its start, at offset -1"},
                  {-256, "before its start, at offset -256"}};
    for (int coherent = 0; coherent < 2; coherent++) {
        open_checked(SIM(.profile = coherent ? NULL : incoherent_profile()), BY_OWN_FENCES,
                     STOW_CHECK_GUARDS);
        for (size_t at = 0; at < STW_COUNT_OF(writes); at++) {
            stow_allocation_info info = allocate_mapped();
            memset(info.mapped, 1, SIZE);
            assert_ok(
                stow_flush_mapped(context, &(stow_mapped_range){info.allocation, 0, SIZE}, 1));
            assert_ok(stow_free(context, info.allocation));

            info = allocate_mapped();
            ((char *)info.mapped)[writes[at].offset] = 0;
            assert_refused(stow_free(context, info.allocation), CHECK_FAILED, writes[at].message);

            info = allocate_mapped();
            write_as_gpu(&info, writes[at].offset);
            assert_refused(stow_free(context, info.allocation), CHECK_FAILED, writes[at].message);
        }
        assert_int_equal(live_allocations(), 0);
        /* Discarding the host's stray byte is what the device objects to. */
        stow_sim_clear_violations(rig.sim);
        close_after_firing(2 * STW_COUNT_OF(writes));
    }
}

static void a_request_finds_damage_to_what_is_still_live_and_reports_it_once(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_GUARDS);
    const stow_allocation_info info = allocate_mapped();
    assert_ok(stow_check_guards(context));
    ((char *)info.mapped)[SIZE] = 0;
    assert_refused(stow_check_guards(context), CHECK_FAILED, "\"victim\"");
    assert_ok(stow_check_guards(context));
    assert_ok(stow_free(context, info.allocation));
    close_after_firing(1);
}

static void margins_are_rounding_and_keep_the_alignment(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_GUARDS);
    stow_allocation_info info;
    stow_allocation_info again;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){SIZE, 1 << 16, ~0U},
                            &(stow_allocation_desc){.domain = STOW_DOMAIN_UNIFORM}, &info));
    assert_ok(stow_allocation_get_info(context, info.allocation, &again));
    assert_memory_equal(&info, &again, sizeof info);
    assert_int_equal(info.offset % (1 << 16), 0);
    assert_int_equal(info.size, SIZE);
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_int_equal(stats.total.live, SIZE);
    assert_int_equal(stats.total.rounding, (3 << 16) - SIZE);
    assert_ok(stow_free(context, info.allocation));

    assert_refused(stow_allocate(context, &(VkMemoryRequirements){0, 4, ~0U}, NULL, &info),
                   INVALID_ARGUMENT, "");
    assert_refused(stow_allocate(context, &(VkMemoryRequirements){4, 3, ~0U}, NULL, &info),
                   INVALID_ARGUMENT, "");
    close_sim();
}

static void margins_keep_a_pools_alignment(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_GUARDS);
    stow_allocation_desc desc = {.tiling = STOW_TILING_LINEAR};
    assert_ok(stow_pool_create(
        context, &(stow_pool_desc){.domain = STOW_DOMAIN_STAGING, .min_alignment = 1 << 14},
        &desc.pool));
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){SIZE, 16, ~0U}, &desc, &info));
    assert_int_equal(info.offset % (1 << 14), 0);
    ((char *)info.mapped)[-1] = 0;
    assert_refused(stow_free(context, info.allocation), CHECK_FAILED, "before its start");
    assert_ok(stow_pool_destroy(context, desc.pool));
    close_after_firing(1);
}

static stow_allocation_info info_of(stow_allocation allocation)
{
    stow_allocation_info info;
    assert_ok(stow_allocation_get_info(context, allocation, &info));
    return info;
}

static void readback_finds_damage_in_device_memory(void **state)
{
    (void)state;
    for (tracking how = BY_OWN_SEMAPHORE; how < TRACKINGS; how++) {
        open_checked(NULL, how, STOW_CHECK_DEVICE_GUARDS);
        stow_buffer slice;
        stow_buffer buffer;
        stow_image image;
        assert_ok(stow_slice_create(
            context, &(stow_buffer_desc){.size = SIZE, .memory.name = "slice"}, &slice));
        assert_ok(stow_buffer_create(
            context, &(stow_buffer_desc){.size = 1024, .memory.name = "buffer"}, &buffer));
        assert_ok(stow_image_create(
            context,
            &(stow_image_desc){.format = RGBA, .width = 64, .height = 64, .memory.name = "image"},
            &image));
        assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = slice}, 1, NULL));
        assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, 1, NULL));
        assert_ok(check_guards());

        /* As a shader would, through the shared buffer. */
        const VkDescriptorBufferInfo range = buffer_info(slice).descriptor;
        assert_ok(stow_clear_buffer(
            context,
            &(stow_buffer_region){.handle = range.buffer, .offset = range.offset, .size = SIZE + 4},
            0, NULL));
        assert_refused(check_guards(), CHECK_FAILED,
                       "\"slice\" (1000 bytes) was written past its end, at offset 1000");

        stow_allocation_info info = info_of(image_info(image).allocation);
        write_as_gpu(&info, -1);
        assert_refused(check_guards(), CHECK_FAILED, "\"image\"");

        info = info_of(buffer_info(buffer).allocation);
        write_as_gpu(&info, 1024);
        assert_ok(stow_buffer_destroy(context, buffer));
        for (int frame = 0; frame < 4; frame++) {
            const stow_frame open = begin_frame();
            finish_transfers();
            assert_ok(stow_frame_end(context, open));
        }
        assert_logged(&rig.host, "\"buffer\" (1024 bytes) was written past its end");
        assert_ok(stow_buffer_destroy(context, slice));
        assert_ok(stow_image_destroy(context, image));
        close_after_firing(3);
    }
}

static void the_end_of_the_context_verifies_what_was_freed_last(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_DEVICE_GUARDS);
    const stow_allocation_info info = allocate(STOW_DOMAIN_GEOMETRY, STOW_TILING_LINEAR, 1024);
    finish_transfers();
    write_as_gpu(&info, 1024);
    assert_ok(stow_free(context, info.allocation));

    /* Neither this one's transfer nor its margins are ever flushed. */
    const stow_buffer unflushed = make_buffer(1024);
    assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = unflushed}, 0, NULL));
    assert_ok(stow_buffer_destroy(context, unflushed));
    close_sim();
    assert_int_equal(stw_load(&rig.host.errors), 1);
    assert_logged(&rig.host, "\"victim\" (1024 bytes) was written past its end");
}

static void margins_outlast_their_readbacks_on_a_lost_device(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_DEVICE_GUARDS);
    const stow_allocation_info info = allocate(STOW_DOMAIN_GEOMETRY, STOW_TILING_LINEAR, 1024);
    assert_ok(stow_free(context, info.allocation));
    assert_result(stow_check_guards(context), STOW_TRY_AGAIN);
    stow_sim_lose_device(rig.sim);
    stow_report_device_lost(context);
    assert_result(stow_submit(context, NULL, VK_NULL_HANDLE, NULL), STOW_ERROR_DEVICE_LOST);
    assert_ok(stow_check_guards(context));
    close_sim();
}

static stow_allocation_info allocate_in(stow_pool pool)
{
    stow_allocation_info info;
    assert_ok(stow_allocate(
        context, &(VkMemoryRequirements){1024, 16, ~0U},
        &(stow_allocation_desc){.pool = pool, .tiling = STOW_TILING_LINEAR, .name = "victim"},
        &info));
    return info;
}

static void a_pool_has_device_guards_and_goes_once_they_are_read(void **state)
{
    (void)state;
    for (int by_shutdown = 0; by_shutdown < 2; by_shutdown++) {
        open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_DEVICE_GUARDS);
        stow_pool pool;
        assert_ok(stow_pool_create(context, &(stow_pool_desc){0}, &pool));
        const stow_allocation_info first = allocate_in(pool);
        const stow_allocation_info second = allocate_in(pool);
        finish_transfers();
        write_as_gpu(&second, 1024);
        assert_ok(stow_free(context, first.allocation));
        stow_usage usage;
        assert_ok(stow_pool_get_usage(context, pool, &usage));
        assert_true(usage.allocations == 1 && usage.live == 1024);
        assert_refused(stow_pool_destroy(context, pool), INVALID_STATE, "still has 1 ");
        assert_ok(stow_free(context, second.allocation));
        assert_ok(stow_pool_destroy(context, pool));
        assert_refused(stow_pool_destroy(context, pool), STALE_ID, "not live");
        assert_true(IS_LIVE(DEVICE_MEMORY, second.memory));
        if (!by_shutdown) {
            assert_result(check_guards(), STOW_ERROR_CHECK_FAILED);
            assert_false(IS_LIVE(DEVICE_MEMORY, second.memory));
        }
        close_sim();
        assert_logged(&rig.host, "\"victim\" (1024 bytes) was written past its end");
    }
}

static void no_guard_buffer_is_bound_to_exportable_memory(void **state)
{
    (void)state;
    open_checked(SIM(.features = STOW_FEATURE_EXTERNAL_MEMORY_FD), BY_OWN_SEMAPHORE,
                 STOW_CHECK_DEVICE_GUARDS);
    stow_pool pool;
    assert_ok(stow_pool_create(
        context,
        &(stow_pool_desc){.export_handle_types = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT},
        &pool));
    assert_ok(stow_free(context, allocate_in(pool).allocation));
    assert_int_equal(CALLS(BindBufferMemory), 0);
    assert_ok(stow_pool_destroy(context, pool));
    close_after_firing(0);
}

/* Leaves no room in which to read guards back. Returns what takes the room. */
static stow_allocation fill_readback_to_a_cap(void)
{
    const stow_allocation_desc desc = {.domain = STOW_DOMAIN_READBACK,
                                       .flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
    stow_allocation_info info;
    assert_ok(
        stow_allocate(context, &(VkMemoryRequirements){STOW_MIB(8), 1, UINT32_MAX}, &desc, &info));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_READBACK, STOW_MIB(8)));
    return info.allocation;
}

static bool allocate_on_being_asked(void *user, const stow_shortage *shortage)
{
    stow_allocation_info *made = user;
    assert_int_equal(shortage->domain, STOW_DOMAIN_READBACK);
    *made = allocate_mapped();
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_READBACK, 0));
    return true;
}

static void what_an_evict_callback_makes_during_a_readback_is_watched(void **state)
{
    (void)state;
    stow_allocation_info made = {0};
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.checks = STOW_CHECK_GUARDS | STOW_CHECK_DEVICE_GUARDS;
    rig.desc.evict = allocate_on_being_asked;
    rig.desc.residency_user = &made;
    start_sim();
    const stow_allocation filler = fill_readback_to_a_cap();
    assert_ok(
        stow_free(context, allocate(STOW_DOMAIN_GEOMETRY, STOW_TILING_LINEAR, 1024).allocation));
    assert_ok(check_guards());
    assert_ok(stow_free(context, filler));
    assert_non_null(made.mapped);
    ((char *)made.mapped)[SIZE] = 0;
    assert_refused(stow_free(context, made.allocation), CHECK_FAILED, "past its end");
    close_after_firing(1);
}

/* Everything movable in video memory is wanted out of it. */
static uint32_t plan_evictions(void)
{
    stow_move move;
    uint32_t count = 0;
    assert_ok(stow_set_heap_cap(context, 0, 1));
    for (int frame = 0; frame < 20 && !count; frame++) {
        stow_memory_tick(context);
        stow_plan_moves(context, NULL, &move, 1, &count);
    }
    if (count)
        assert_ok(stow_move_decline(context, &move));
    return count;
}

/* As another thread might, while the allocation's guards are being made. */
static void plan_meanwhile(void *user, const char *function)
{
    if (strcmp(function, "vkCreateBuffer") != 0)
        return;
    stow_sim_set_hooks(rig.sim, NULL);
    *(uint32_t *)user = plan_evictions();
}

static void an_allocation_moves_only_once_it_is_watched(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_DEVICE_GUARDS);
    uint32_t early = UINT32_MAX;
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = plan_meanwhile, .user = &early});
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){1024, 16, ~0U},
                            &(stow_allocation_desc){.flags = STOW_ALLOCATION_MOVABLE}, &info));
    assert_int_equal(early, 0);
    assert_int_equal(plan_evictions(), 1);
    assert_ok(stow_free(context, info.allocation));
    close_after_firing(0);
}

static void ignore_move(void *user, const stow_moved *moved)
{
    (void)user;
    (void)moved;
}

static void margins_follow_a_resource_that_moves(void **state)
{
    (void)state;
    enum {
        COUNT = 96,
        KEPT_EVERY = 8,
        BYTES = 200 << 10
    };
    static uint8_t bytes[BYTES];
    stow_buffer buffers[COUNT];
    VkDeviceMemory was[COUNT];
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.checks = STOW_CHECK_ALL;
    rig.desc.moved = ignore_move;
    start_sim();
    const stow_buffer_desc desc = {.size = BYTES,
                                   .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                   .data = bytes,
                                   .memory.name = "mover"};
    for (uint64_t at = 0; at < COUNT; at++) {
        fill_randomly(bytes, BYTES, at);
        assert_ok(stow_buffer_create(context, &desc, &buffers[at]));
        was[at] = info_of(buffer_info(buffers[at]).allocation).memory;
    }
    for (size_t at = 0; at < COUNT; at++)
        if (at % KEPT_EVERY)
            assert_ok(stow_buffer_destroy(context, buffers[at]));
    finish_transfers();
    stow_collect(context);
    assert_ok(check_guards());
    assert_ok(stow_compact(context));
    assert_ok(check_guards());

    uint64_t moved = 0;
    for (uint64_t at = 0; at < COUNT; at += KEPT_EVERY) {
        fill_randomly(bytes, BYTES, at);
        assert_buffer_holds(buffers[at], bytes, BYTES);
        const stow_allocation_info info = info_of(buffer_info(buffers[at]).allocation);
        if (info.memory != was[at]) {
            moved++;
            write_as_gpu(&info, BYTES);
            assert_refused(check_guards(), CHECK_FAILED,
                           "\"mover\" (204800 bytes) was written past");
        }
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    }
    assert_true(moved > 0);
    close_after_firing(moved);
}

static void assert_filled(const void *mapped, uint8_t byte)
{
    uint8_t expected[SIZE];
    memset(expected, byte, SIZE);
    assert_memory_equal(mapped, expected, SIZE);
}

static void fresh_and_freed_memory_have_patterns_and_a_late_write_is_found(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_PATTERNS);
    const stow_allocation_info info = allocate_mapped();
    assert_filled(info.mapped, STOW_FRESH_BYTE);
    assert_ok(stow_free(context, info.allocation));
    assert_filled(info.mapped, STOW_FREED_BYTE);
    assert_refused(stow_free(context, info.allocation), STALE_ID, "");

    ((char *)info.mapped)[7] = 0;
    assert_ok(stow_free(
        context, allocate(STOW_DOMAIN_STAGING, STOW_TILING_LINEAR, STOW_MIB(16)).allocation));
    assert_logged(&rig.host, "\"victim\" (1000 bytes) was written after it was freed, at offset 7");
    assert_int_equal(stow_get_checks_fired(context), 1);
    close_sim();
}

static void assert_only_rounding(const stow_usage *usage, VkDeviceSize rounding)
{
    assert_int_equal(usage->allocations, 0);
    assert_int_equal(usage->live, 0);
    assert_int_equal(usage->rounding, rounding);
}

static void memory_that_is_held_back_counts_as_rounding(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_PATTERNS);
    const stow_allocation_desc desc = {
        .domain = STOW_DOMAIN_STAGING, .tiling = STOW_TILING_LINEAR, .category = 1};
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){1024, 16, ~0U}, &desc, &info));
    assert_ok(stow_free(context, info.allocation));
    for (int released = 0; released < 2; released++) {
        const VkDeviceSize held_back = released ? 0 : 1024;
        stow_stats stats;
        stow_get_stats(context, &stats);
        assert_only_rounding(&stats.total, held_back);
        assert_only_rounding(&stats.categories[0], 0);
        assert_only_rounding(&stats.categories[1], held_back);
        stow_heap_stats heaps[VK_MAX_MEMORY_HEAPS];
        for (uint32_t heap = stow_get_heap_stats(context, heaps); heap--;)
            assert_only_rounding(&heaps[heap].usage, stats.heaps[heap].rounding);
        assert_ok(check_guards());
    }
    close_sim();
}

static void memory_that_is_held_back_fails_no_request(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_PATTERNS);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_STAGING, STOW_MIB(8)));
    for (int round = 0; round < 3; round++)
        assert_ok(stow_free(
            context, allocate(STOW_DOMAIN_STAGING, STOW_TILING_LINEAR, STOW_MIB(6)).allocation));
    close_after_firing(0);
}

static void a_free_before_the_declared_use_has_completed_is_caught(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_checked(NULL, how, STOW_CHECK_COMPLETION);
        const stow_allocation early = allocate_mapped().allocation;
        const stow_allocation timely = allocate_mapped().allocation;
        stow_sim_hold(rig.sim, true);
        const stow_point point = queue_submit(&graphics, queue_record(&graphics));
        stow_check_use(context, early, point);
        stow_check_use(context, timely, point);
        assert_refused(stow_free(context, early), CHECK_FAILED,
                       "\"victim\" (1000 bytes) was freed while the GPU uses it");
        advance(&graphics, UINT64_MAX);
        assert_ok(stow_free(context, timely));
        close_after_firing(1);
    }
}

static void a_completed_use_hides_no_other(void **state)
{
    (void)state;
    open_checked(NULL, BY_SEMAPHORE, STOW_CHECK_COMPLETION);
    stow_timeline timelines[2];
    for (size_t at = 0; at < STW_COUNT_OF(timelines); at++) {
        assert_ok(stow_timeline_create(context, NULL, &timelines[at]));
        assert_ok(stow_timeline_submitted(context, (stow_point){timelines[at], 2}));
        assert_ok(stow_timeline_completed(context, (stow_point){timelines[at], 1}));
    }
    for (size_t at = 0; at < STW_COUNT_OF(timelines); at++) {
        const stow_allocation allocation = allocate_mapped().allocation;
        stow_check_use(context, allocation, (stow_point){timelines[0], 2});
        stow_check_use(context, allocation, (stow_point){timelines[at], 1});
        assert_refused(stow_free(context, allocation), CHECK_FAILED, "uses it until value 2");
    }
    close_after_firing(2);
}

static void a_false_claim_of_idleness_is_caught_at_the_destruction(void **state)
{
    (void)state;
    open_checked(NULL, BY_SEMAPHORE, STOW_CHECK_COMPLETION);
    const stow_allocation allocation = allocate_mapped().allocation;
    stow_sim_hold(rig.sim, true);
    queue_submit(&graphics, queue_record(&graphics));
    assert_ok(stow_defer_free(context, allocation));
    assert_int_equal(stow_collect(context), 1);
    assert_int_equal(stow_collect_idle(context), 0);
    assert_logged(&rig.host, "\"victim\" (1000 bytes) was destroyed with a queue at value");
    close_after_firing(1);
}

static void the_environment_switches_them_all_on(void **state)
{
    (void)state;
    assert_int_equal(setenv("STOWAGE_CHECKS", "all", 1), 0);
    open_sim(NULL, BY_OWN_SEMAPHORE);
    assert_int_equal(unsetenv("STOWAGE_CHECKS"), 0);
    const stow_allocation_info info = allocate_mapped();
    assert_filled(info.mapped, STOW_FRESH_BYTE);
    assert_int_equal(((uint8_t *)info.mapped)[SIZE], STOW_GUARD_BYTE);
    assert_ok(stow_free(context, info.allocation));
    close_after_firing(0);
}

static void a_host_out_of_memory_fires_nothing_and_leaks_nothing(void **state)
{
    (void)state;
    for (uint64_t nth = 1, failed = true; failed; nth++) {
        open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_ALL);
        test_host_fail_after(&rig.host, nth);
        for (stow_domain domain = STOW_DOMAIN_TARGET; domain <= STOW_DOMAIN_UNIFORM; domain++) {
            stow_buffer buffer;
            stow_buffer_create(context, &(stow_buffer_desc){.size = SIZE, .memory.domain = domain},
                               &buffer);
            stow_check_guards(context);
            assert_ok(stow_buffer_destroy(context, buffer));
        }
        failed = test_host_has_failed(&rig.host);
        stw_store(&rig.host.failing_allocation, 0);
        assert_ok(check_guards());
        assert_int_equal(stow_get_checks_fired(context), 0);
        close_sim();
    }
}

static void a_capped_pool_has_its_room_back_at_once(void **state)
{
    (void)state;
    open_checked(NULL, BY_OWN_SEMAPHORE, STOW_CHECK_ALL);
    stow_allocation_desc desc = {.tiling = STOW_TILING_LINEAR};
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.max_size = STOW_MIB(16)}, &desc.pool));
    for (int round = 0; round < 2; round++) {
        stow_allocation_info info;
        assert_ok(
            stow_allocate(context, &(VkMemoryRequirements){STOW_MIB(10), 256, 1}, &desc, &info));
        assert_ok(stow_free(context, info.allocation));
    }
    assert_ok(stow_pool_destroy(context, desc.pool));
    close_after_firing(0);
}

/* Stands for another thread that frees as fast as guards are read back. */
static bool free_one_more(void *frees, const stow_shortage *shortage)
{
    (void)shortage;
    if (*(uint32_t *)frees < 1000) {
        ++*(uint32_t *)frees;
        assert_ok(stow_free(context,
                            allocate(STOW_DOMAIN_GEOMETRY, STOW_TILING_LINEAR, 1024).allocation));
    }
    return true;
}

static void a_poll_does_not_chase_what_is_freed_during_it(void **state)
{
    (void)state;
    uint32_t frees = 0;
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.checks = STOW_CHECK_DEVICE_GUARDS;
    rig.desc.evict = free_one_more;
    rig.desc.residency_user = &frees;
    start_sim();
    const stow_allocation filler = fill_readback_to_a_cap();
    free_one_more(&frees, NULL);
    stow_collect(context);
    assert_in_range(frees, 2, 500);
    assert_ok(stow_free(context, filler));
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_READBACK, 0));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_finds_one_byte_written_beside_mapped_memory),
        cmocka_unit_test(a_request_finds_damage_to_what_is_still_live_and_reports_it_once),
        cmocka_unit_test(margins_are_rounding_and_keep_the_alignment),
        cmocka_unit_test(margins_keep_a_pools_alignment),
        cmocka_unit_test(readback_finds_damage_in_device_memory),
        cmocka_unit_test(the_end_of_the_context_verifies_what_was_freed_last),
        cmocka_unit_test(margins_outlast_their_readbacks_on_a_lost_device),
        cmocka_unit_test(a_pool_has_device_guards_and_goes_once_they_are_read),
        cmocka_unit_test(no_guard_buffer_is_bound_to_exportable_memory),
        cmocka_unit_test(what_an_evict_callback_makes_during_a_readback_is_watched),
        cmocka_unit_test(an_allocation_moves_only_once_it_is_watched),
        cmocka_unit_test(margins_follow_a_resource_that_moves),
        cmocka_unit_test(fresh_and_freed_memory_have_patterns_and_a_late_write_is_found),
        cmocka_unit_test(memory_that_is_held_back_counts_as_rounding),
        cmocka_unit_test(memory_that_is_held_back_fails_no_request),
        cmocka_unit_test(a_free_before_the_declared_use_has_completed_is_caught),
        cmocka_unit_test(a_completed_use_hides_no_other),
        cmocka_unit_test(a_false_claim_of_idleness_is_caught_at_the_destruction),
        cmocka_unit_test(the_environment_switches_them_all_on),
        cmocka_unit_test(a_host_out_of_memory_fires_nothing_and_leaks_nothing),
        cmocka_unit_test(a_capped_pool_has_its_room_back_at_once),
        cmocka_unit_test(a_poll_does_not_chase_what_is_freed_during_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
