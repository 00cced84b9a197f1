/* Destroying in the orders that ordinary programs have, and frames that are never ended. */
#include "base/clock.h"
#include "support/program.h"

enum {
    RING = 256 * 1024
};

static char zeros[RING];

static void open_with_small_ring(tracking how, bool has_queue)
{
    prepare_sim(SIM(.tuning = {.staging_size = RING}, .skip_contents = true), how);
    rig.desc.queue = has_queue ? rig.queue : VK_NULL_HANDLE;
    start_sim();
}

/* Ways in which a handle that commands use comes to its end. */
typedef enum ending {
    DESTROY_BUFFER,
    DESTROY_IMAGE,
    RESIZE_IMAGE,
    DROP_MIPS,
    DEFER_OWN_IMAGE,
    ENDINGS
} ending;

typedef struct doomed {
    VkCommandBuffer commands;
    VkObjectType type;
    uint64_t handle;
    /* What outlives the ending, if anything. */
    stow_image survivor;
} doomed;

static doomed record_and_end(ending how)
{
    if (how == DESTROY_BUFFER) {
        const stow_buffer buffer = make_buffer(1024);
        const stow_sim_use use = use_of_buffer(buffer);
        const doomed made = {record_use(&graphics, use), VK_OBJECT_TYPE_BUFFER,
                             .handle = STOW_HANDLE(use.buffer)};
        assert_ok(stow_buffer_destroy(context, buffer));
        return made;
    }
    const own_image own = make_own_image((VkExtent3D){8, 8, 1}, 1);
    const stow_upload_desc texels = {.data = zeros, .size = chain_size(8, 1)};
    assert_ok(
        stow_upload_image(context, &(stow_image_region){.foreign = own.foreign}, &texels, NULL));
    stow_image texture = make_texture(32, 3, zeros);
    const VkImage used = how == DEFER_OWN_IMAGE ? own.foreign.handle : image_info(texture).handle;
    const VkCommandBuffer commands = record_use(&graphics, (stow_sim_use){.image = used});
    destroy_own_image(&own);
    if (how == RESIZE_IMAGE) {
        assert_ok(stow_image_resize(context, texture, 48, 48));
    } else if (how == DROP_MIPS) {
        assert_ok(stow_texture_set_first_mip(context, texture, 1, NULL));
    } else {
        assert_ok(stow_image_destroy(context, texture));
        texture = (stow_image){0};
    }
    return (doomed){commands, VK_OBJECT_TYPE_IMAGE, STOW_HANDLE(used), texture};
}

/* The uploads fill the ring several times, so with a queue Stowage submits and collects by itself
 * between the destruction and the caller's submit. */
static void record_end_upload_submit(tracking how, bool has_queue, bool in_frame, ending end)
{
    open_with_small_ring(how, has_queue);
    const stow_buffer level = make_buffer(STOW_MIB(1));
    const stow_frame frame = in_frame ? begin_frame() : (stow_frame){0};
    const doomed object = record_and_end(end);
    for (VkDeviceSize offset = 0; offset < STOW_MIB(1); offset += RING / 4)
        upload_bytes(level, offset, zeros, RING / 4);
    assert_true(in_frame || !has_queue || CALLS(QueueSubmit) > 0);

    stow_sim_hold(rig.sim, true);
    queue_submit(&graphics, object.commands);
    if (in_frame)
        assert_ok(stow_frame_end(context, frame));
    stow_collect(context);
    assert_true(stow_sim_is_live(rig.sim, object.type, object.handle));

    stow_sim_hold(rig.sim, false);
    queue_wait(&graphics, graphics.last);
    assert_int_equal(stow_collect(context), 0);
    assert_false(stow_sim_is_live(rig.sim, object.type, object.handle));
    assert_ok(stow_buffer_destroy(context, level));
    assert_ok(stow_image_destroy(context, object.survivor));
    close_sim();
}

static void what_is_recorded_outlasts_the_next_submit_and_then_goes(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++)
        for (ending end = 0; end < ENDINGS; end++)
            for (int in_frame = 0; in_frame < 2; in_frame++) {
                record_end_upload_submit(how, true, in_frame, end);
                if (how <= BY_COUNTER)
                    record_end_upload_submit(how, false, in_frame, end);
            }
}

static void what_no_command_can_use_goes_in_its_destroy_call(void **state)
{
    (void)state;
    open_with_small_ring(BY_OWN_SEMAPHORE, true);
    const stow_frame frame = begin_frame();
    const stow_image texture = make_texture(32, 3, zeros);
    assert_int_equal(LIVE(IMAGE), 1);
    assert_ok(stow_image_destroy(context, texture));
    assert_int_equal(LIVE(IMAGE), 0);
    end_frame_with(frame, VK_NULL_HANDLE);
    assert_int_equal(books().copied_bytes, 0);
    close_sim();
}

static void a_flushed_upload_keeps_what_no_command_can_use(void **state)
{
    (void)state;
    open_with_small_ring(BY_OWN_FENCES, true);
    const stow_image texture = make_texture(32, 3, zeros);
    stow_sim_hold(rig.sim, true);
    queue_submit(&graphics, VK_NULL_HANDLE);
    assert_ok(stow_image_destroy(context, texture));
    assert_int_equal(stow_collect(context), 1);
    advance(&graphics, 1);
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(LIVE(IMAGE), 0);
    close_sim();
}

static void count_call(void *calls)
{
    stw_fetch_add((stw_atomic_u32 *)calls, 1);
}

/* Its submits may not run callbacks, since the caller could be holding its queue's lock. */
static void callbacks_hold_up_nothing_in_a_program_that_only_submits(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_sim(NULL, how);
        stw_atomic_u32 calls = 0;
        for (uint32_t job = 0; job < 40; job++) {
            const stow_buffer scratch = make_buffer(STOW_KIB(300));
            const VkCommandBuffer commands = record_use(&graphics, use_of_buffer(scratch));
            assert_ok(
                stow_defer(context, &(stow_defer_desc){.callback = count_call, .user = &calls}));
            assert_ok(stow_buffer_destroy(context, scratch));
            queue_wait(&graphics, queue_submit(&graphics, commands));
            assert_int_equal(LIVE(BUFFER), 1);
        }
        assert_int_equal(stw_load(&calls), 0);
        assert_int_equal(stow_collect(context), 0);
        assert_int_equal(stw_load(&calls), 40);
        close_sim();
    }
}

enum {
    CALLBACK_ENTERED = 1,
    CALLBACK_MAY_RETURN
};

static void dawdle(void *stage)
{
    stw_store((stw_atomic_u32 *)stage, CALLBACK_ENTERED);
    while (stw_load((stw_atomic_u32 *)stage) != CALLBACK_MAY_RETURN)
        stw_sleep_ns(STW_NS_PER_MS);
}

static void collect_once(void *unused)
{
    (void)unused;
    stow_collect(context);
}

static void a_slow_callback_on_another_thread_holds_up_no_frame(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    static stw_atomic_u32 stage;
    assert_ok(stow_defer(context, &(stow_defer_desc){.callback = dawdle, .user = &stage}));
    stw_thread collector;
    assert_true(stw_thread_start(&collector, collect_once, NULL));
    while (stw_load(&stage) != CALLBACK_ENTERED)
        stw_sleep_ns(STW_NS_PER_MS);

    for (uint32_t number = 0; number < 10; number++) {
        const stow_frame frame = begin_frame();
        const stow_buffer scratch = make_buffer(4096);
        const VkCommandBuffer commands = record_use(&graphics, use_of_buffer(scratch));
        assert_ok(stow_buffer_destroy(context, scratch));
        end_frame_with(frame, commands);
    }
    const uint64_t buffers = LIVE(BUFFER);
    stw_store(&stage, CALLBACK_MAY_RETURN);
    stw_thread_join(&collector);
    assert_int_equal(buffers, 1);
    close_sim();
}

static void a_callback_that_waits_for_a_far_point_holds_up_nothing(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_point far = {.value = 1};
    assert_ok(stow_timeline_create(context, NULL, &far.timeline));
    stw_atomic_u32 early = 0;
    stw_atomic_u32 late = 0;
    assert_ok(stow_defer(
        context, &(stow_defer_desc){
                     .callback = count_call, .user = &early, .points = &far, .point_count = 1}));
    assert_ok(stow_defer(context, &(stow_defer_desc){.callback = count_call, .user = &late}));
    assert_int_equal(stow_collect(context), 1);
    assert_int_equal(stw_load(&late), 1);
    assert_int_equal(stw_load(&early), 0);
    assert_ok(stow_timeline_destroy(context, far.timeline));
    assert_int_equal(stow_collect(context), 0);
    assert_int_equal(stw_load(&early), 1);
    close_sim();
}

/* Every other pool is deferred after its set, and the rest have their sets freed into them. */
static void thousands_of_pools_each_end_with_their_own_sets(void **state)
{
    (void)state;
    enum {
        POOLS = 3000
    };
    static VkDescriptorPool pools[POOLS];
    open_sim(NULL, BY_OWN_SEMAPHORE);
    VkDescriptorSetLayout layout;
    stow_binding binding;
    assert_ok(stow_binding_get(context, NULL, &binding, &layout));
    const stow_frame frame = begin_frame();
    for (size_t at = 0; at < POOLS; at++) {
        const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
        assert_vk(
            vk.CreateDescriptorPool(device,
                                    INFO(VkDescriptorPoolCreateInfo, DESCRIPTOR_POOL_CREATE_INFO,
                                         .flags = VK_DESCRIPTOR_POOL_CREATE_FREE_DESCRIPTOR_SET_BIT,
                                         .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size),
                                    NULL, &pools[at]));
        VkDescriptorSet set;
        assert_vk(vk.AllocateDescriptorSets(
            device,
            INFO(VkDescriptorSetAllocateInfo, DESCRIPTOR_SET_ALLOCATE_INFO,
                 .descriptorPool = pools[at], .descriptorSetCount = 1, .pSetLayouts = &layout),
            &set));
        assert_ok(stow_defer(context, &(stow_defer_desc){.type = VK_OBJECT_TYPE_DESCRIPTOR_SET,
                                                         .handle = STOW_HANDLE(set),
                                                         .pool = STOW_HANDLE(pools[at])}));
    }
    for (size_t at = 0; at < POOLS; at += 2)
        assert_ok(
            stow_defer_destroy(context, VK_OBJECT_TYPE_DESCRIPTOR_POOL, STOW_HANDLE(pools[at])));
    end_frame_with(frame, VK_NULL_HANDLE);
    assert_int_equal(stow_collect(context), POOLS / 2);
    for (size_t at = 0; at < POOLS; at++) {
        const uint64_t pool = STOW_HANDLE(pools[at]);
        assert_int_equal(IS_LIVE(DESCRIPTOR_POOL, pools[at]), at % 2);
        assert_int_equal(stow_collect_pool(context, VK_OBJECT_TYPE_DESCRIPTOR_POOL, pool), at % 2);
        if (at % 2)
            assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_DESCRIPTOR_POOL, pool));
    }
    assert_int_equal(stow_collect(context), 0);
    close_sim();
}

static void a_forgotten_frame_is_named_once_by_later_frames(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    run_frames(6);
    const stow_frame forgotten = begin_frame();
    const stow_buffer buffer = make_buffer(64);
    const VkBuffer handle = buffer_info(buffer).descriptor.buffer;
    assert_ok(stow_buffer_destroy(context, buffer));
    run_frames(8);
    assert_int_equal(stw_load(&rig.host.warnings), 0);
    run_frames(200);
    assert_int_equal(stw_load(&rig.host.warnings), 1);
    assert_logged(&rig.host, "frame 7 was begun and never ended");

    assert_true(IS_LIVE(BUFFER, handle));
    assert_ok(stow_frame_abandon(context, forgotten));
    run_frames(1);
    assert_false(IS_LIVE(BUFFER, handle));
    close_sim();
}

static void a_wait_behind_a_skipped_frame_names_it_and_leaves_it_open(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    run_frames(2);
    const stow_frame skipped = begin_frame();
    const stow_frame next = begin_frame();
    end_frame_with(next, VK_NULL_HANDLE);
    assert_int_equal(stow_point_wait(context, next.done, 2300 * STW_NS_PER_MS), STOW_TRY_AGAIN);
    assert_logged(&rig.host, "frame 3 was begun and never ended");
    assert_ok(stow_frame_abandon(context, skipped));
    assert_ok(stow_point_wait(context, next.done, UINT64_MAX));
    close_sim();
}

static void a_spill_names_the_frees_that_wait_for_a_submit(void **state)
{
    (void)state;
    open_sim(SIM(.skip_contents = true), BY_OWN_SEMAPHORE);
    assert_ok(stow_set_heap_cap(context, 0, STOW_MIB(96)));
    for (int turn = 0; turn < 2; turn++) {
        const stow_buffer buffer = make_buffer(STOW_MIB(64));
        buffer_info(buffer);
        assert_ok(stow_buffer_destroy(context, buffer));
    }
    assert_logged(&rig.host, "67108864 wait for the GPU, a submit or stow_collect");
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_recorded_outlasts_the_next_submit_and_then_goes),
        cmocka_unit_test(what_no_command_can_use_goes_in_its_destroy_call),
        cmocka_unit_test(a_flushed_upload_keeps_what_no_command_can_use),
        cmocka_unit_test(callbacks_hold_up_nothing_in_a_program_that_only_submits),
        cmocka_unit_test(a_slow_callback_on_another_thread_holds_up_no_frame),
        cmocka_unit_test(a_callback_that_waits_for_a_far_point_holds_up_nothing),
        cmocka_unit_test(thousands_of_pools_each_end_with_their_own_sets),
        cmocka_unit_test(a_forgotten_frame_is_named_once_by_later_frames),
        cmocka_unit_test(a_wait_behind_a_skipped_frame_names_it_and_leaves_it_open),
        cmocka_unit_test(a_spill_names_the_frees_that_wait_for_a_submit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
