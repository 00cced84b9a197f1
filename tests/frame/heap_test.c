/* Per-frame data. */
#include "base/bits.h"
#include "support/fixture.h"

enum {
    IN_FLIGHT = 3,
    PUSH_SIZE = 64,
    ARENA_SIZE = 4 << 20
};

static stow_binding binding_of(stow_binding_desc desc)
{
    stow_binding binding;
    VkDescriptorSetLayout layout;
    assert_ok(stow_binding_get(context, &desc, &binding, &layout));
    return binding;
}

static stow_push push_seeded(stow_writer *writer, size_t size, uint32_t alignment, uint64_t seed)
{
    stow_push push;
    assert_ok(stow_writer_reserve(writer, size, alignment, &push));
    fill_randomly(push.data, size, seed);
    return push;
}

static void assert_gpu_sees(const stow_push *push, size_t size, uint64_t seed)
{
    char *bytes = malloc(2 * size);
    assert_non_null(bytes);
    fill_randomly(bytes, size, seed);
    assert_true(stow_sim_read_buffer(rig.sim, push->buffer, push->offset, bytes + size, size));
    assert_true(memcmp(bytes, bytes + size, size) == 0);
    free(bytes);
}

/* On a held device: lets the oldest frame complete if too many are in flight, and begins one. */
static stow_frame next_frame(void)
{
    advance(&graphics, stow_sim_get_pending(rig.sim, NULL) >= IN_FLIGHT);
    return begin_frame();
}

static void run_frames(int count, size_t bytes_each)
{
    for (int number = 0; number < count; number++) {
        const stow_frame frame = next_frame();
        stow_writer writer = stow_frame_writer(context, frame, NO_BINDING);
        stow_push push;
        for (size_t at = 0; at < bytes_each; at += 1024)
            assert_ok(stow_writer_reserve(&writer, 1024, 0, &push));
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    }
}

/* Has the device check that the set's range fits its buffer from the push's offset. */
static void bind(VkCommandBuffer commands, const stow_push *push)
{
    VkPipelineLayout layout;
    assert_vk(vk.CreatePipelineLayout(
        device, INFO(VkPipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO, .flags = 0), NULL,
        &layout));
    vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_GRAPHICS, layout, 0, 1, &push->set, 1,
                             &push->offset);
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_PIPELINE_LAYOUT, STOW_HANDLE(layout)));
}

static void pushes_of_any_size_and_alignment_survive_spills(void **state)
{
    (void)state;
    enum {
        PUSHES = 300
    };
    for (uint64_t seed = 0; seed < 8; seed++) {
        open_sim(SIM(.profile = incoherent_profile(),
                     .features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS,
                     .tuning.frame_heap_size = 5000),
                 BY_OWN_SEMAPHORE);
        const stow_frame frame = begin_frame();
        stow_writer writers[] = {
            stow_frame_writer(context, frame, NO_BINDING),
            stow_frame_writer(context, frame, binding_of((stow_binding_desc){0})),
            stow_frame_writer(context, frame,
                              binding_of((stow_binding_desc){.storage = true, .range = 1000}))};
        const VkCommandBuffer commands = queue_record(&graphics);
        stow_push pushes[PUSHES];
        size_t sizes[PUSHES];
        uint64_t random = seed;
        for (size_t at = 0; at < PUSHES; at++) {
            stow_writer *writer = &writers[random_below(&random, STW_COUNT_OF(writers))];
            const uint32_t alignment =
                random_below(&random, 2)
                    ? (uint32_t)random_size(&random, writer == writers ? 16 : 8)
                    : 0;
            sizes[at] = (size_t)random_size(&random, 13);
            const stow_push push = pushes[at] = push_seeded(writer, sizes[at], alignment, at);
            assert_int_equal(push.offset % (alignment ? alignment : 256), 0);
            assert_int_equal(push.address - push.offset,
                             vk.GetBufferDeviceAddress(device, INFO(VkBufferDeviceAddressInfo,
                                                                    BUFFER_DEVICE_ADDRESS_INFO,
                                                                    .buffer = push.buffer)));
            assert_int_equal(!push.set, writer == writers);
            if (push.set)
                bind(commands, &push);
        }
        queue_submit(&graphics, commands);
        assert_int_equal(CALLS(FlushMappedMemoryRanges), 1);
        assert_in_range(activity().frame_heap_spills, 3, 20);
        for (size_t at = 0; at < PUSHES; at++)
            assert_gpu_sees(&pushes[at], sizes[at], at);
        close_sim();
    }
}

static void frame_with_uploads(stow_binding binding, stow_buffer target)
{
    static const char data[4096];
    const stow_frame frame = next_frame();
    stow_writer writer = stow_frame_writer(context, frame, binding);
    stow_push push;
    for (int at = 0; at < 10; at++) {
        assert_ok(stow_upload_buffer(context, &(stow_buffer_region){.buffer = target},
                                     &(stow_upload_desc){.data = data, .size = sizeof data}, NULL));
        assert_ok(stow_writer_push(&writer, data, sizeof data, &push));
    }
    stow_buffer slice;
    assert_ok(stow_slice_create(context, &(stow_buffer_desc){.size = 100}, &slice));
    assert_ok(stow_buffer_destroy(context, slice));
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
}

static void a_warm_loop_allocates_nothing_and_flushes_once_a_submit(void **state)
{
    (void)state;
    for (int at = 0; at < 4; at++) {
        const bool coherent = at % 2;
        open_sim(SIM(.profile = coherent ? NULL : incoherent_profile()),
                 at / 2 ? BY_OWN_FENCES : BY_OWN_SEMAPHORE);
        stow_sim_hold(rig.sim, true);
        const stow_binding binding = binding_of((stow_binding_desc){0});
        const stow_buffer target = make_buffer(4096);
        buffer_info(target);
        for (int number = 0; number < 10; number++)
            frame_with_uploads(binding, target);
        const uint64_t allocations = CALLS(AllocateMemory) + CALLS(CreateBuffer) +
                                     CALLS(CreateFence) + CALLS(CreateCommandPool);
        const uint64_t host_allocations = stw_load(&rig.host.allocations_made);
        const uint64_t flushes = CALLS(FlushMappedMemoryRanges);
        for (int number = 0; number < 100; number++)
            frame_with_uploads(binding, target);
        assert_int_equal(CALLS(AllocateMemory) + CALLS(CreateBuffer) + CALLS(CreateFence) +
                             CALLS(CreateCommandPool),
                         allocations);
        assert_int_equal(stw_load(&rig.host.allocations_made), host_allocations);
        assert_int_equal(CALLS(FlushMappedMemoryRanges) - flushes, coherent ? 0 : 100);
        assert_int_equal(CALLS(UpdateDescriptorSets), IN_FLIGHT);
        assert_int_equal(activity().frame_heap_buffers, IN_FLIGHT);
        stow_sim_hold(rig.sim, false);
        stow_collect(context);
        assert_int_equal(activity().ring_used, 0);
        assert_ok(stow_buffer_destroy(context, target));
        close_sim();
    }
}

static void there_is_one_buffer_per_frame_in_flight_and_no_copy(void **state)
{
    (void)state;
    open_sim(SIM(.profile_name = "unified"), BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    run_frames(5, 0);
    assert_int_equal(CALLS(AllocateMemory), 0);
    run_frames(20, STOW_KIB(100));
    assert_int_equal(CALLS(CreateBuffer), IN_FLIGHT);
    assert_int_equal(CALLS(BeginCommandBuffer), 0);
    const stow_activity now = activity();
    assert_in_range(now.frame_heap_peak, STOW_KIB(100), STOW_KIB(164));
    assert_int_equal(now.frame_heap_held, IN_FLIGHT * STOW_KIB(256));
    assert_int_equal(now.frames_in_flight, IN_FLIGHT);
    close_sim();
}

static void a_writers_chunk_is_flushed_again_for_each_submit(void **state)
{
    (void)state;
    open_sim(SIM(.profile = incoherent_profile()), BY_COUNTER);
    stow_writer writer = stow_frame_writer(context, begin_frame(), NO_BINDING);
    for (uint64_t submit = 1; submit <= 20; submit++) {
        const stow_push push = push_seeded(&writer, 100, 0, submit);
        queue_submit(&graphics, NULL);
        assert_gpu_sees(&push, 100, submit);
        assert_int_equal(CALLS(FlushMappedMemoryRanges), submit);
    }
    close_sim();
}

static void heaps_grow_with_demand_and_shrink_after_it(void **state)
{
    (void)state;
    open_sim(SIM(.tuning.frame_heap_size = STOW_KIB(64)), BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    run_frames(10, STOW_KIB(1));
    run_frames(10, STOW_MIB(1));
    const stow_activity grown = activity();
    const uint64_t buffers = CALLS(CreateBuffer);
    assert_true(grown.frame_heap_spills > 0 && grown.frame_heap_buffers == IN_FLIGHT);
    /* A lull between heavy frames costs nothing. */
    run_frames(100, STOW_KIB(1));
    run_frames(10, STOW_MIB(1));
    assert_int_equal(CALLS(CreateBuffer), buffers);
    assert_int_equal(activity().frame_heap_spills, grown.frame_heap_spills);
    run_frames(610, STOW_KIB(1));
    assert_int_equal(activity().frame_heap_held, IN_FLIGHT * STOW_KIB(64));
    run_frames(310, 0);
    assert_int_equal(LIVE(BUFFER), 0);
    close_sim();
}

static void a_spike_that_keeps_coming_back_stops_calling_the_driver(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    uint64_t buffers = 0;
    for (int spike = 0; spike < 4; spike++) {
        buffers = CALLS(CreateBuffer);
        run_frames(5, STOW_MIB(1));
        run_frames(700, STOW_KIB(1));
        if (!spike)
            assert_int_equal(activity().frame_heap_held, IN_FLIGHT * STOW_KIB(256));
    }
    assert_int_equal(CALLS(CreateBuffer), buffers);
    close_sim();
}

static void a_40_mb_push_works(void **state)
{
    (void)state;
    const size_t size = 40000000;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_writer writer =
        stow_frame_writer(context, begin_frame(), binding_of((stow_binding_desc){.storage = true}));
    const stow_push before = push_seeded(&writer, 64, 0, 1);
    const stow_push large = push_seeded(&writer, size, 0, 2);
    const stow_push after = push_seeded(&writer, 64, 0, 3);
    finish_transfers();
    assert_true(before.buffer != large.buffer && before.set != large.set);
    assert_gpu_sees(&before, 64, 1);
    assert_gpu_sees(&large, size, 2);
    assert_gpu_sees(&after, 64, 3);
    assert_true(activity().frame_heap_peak > size);
    close_sim();
}

static void a_writer_kept_past_its_frame_writes_nothing(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_frame frame = begin_frame();
    stow_writer kept = stow_frame_writer(context, frame, NO_BINDING);
    for (uint64_t at = 0; at < 2; at++)
        push_seeded(&kept, 16, 0, at);
    stow_writer copies[] = {kept, kept, kept};
    assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    stow_push push;
    assert_refused(stow_writer_push(&copies[0], "old", 4, &push), STALE_ID, "not open");

    stow_writer next = stow_frame_writer(context, begin_frame(), NO_BINDING);
    const stow_push successor = push_seeded(&next, 4096, 0, 9);
    assert_refused(stow_writer_push(&copies[1], "old", 4, &push), STALE_ID, "not open");
    assert_refused(stow_writer_reserve(&copies[2], 4, 4, &push), STALE_ID, "not open");
    assert_refused(stow_frame_push(context, frame, NO_BINDING, "old", 4, &push), STALE_ID,
                   "not open");
    assert_gpu_sees(&successor, 4096, 9);
    close_sim();
}

static stow_push push_seeded_for_thread(stow_frame frame, stow_binding binding, uint64_t seed)
{
    stow_push push;
    assert_ok(stow_frame_reserve(context, frame, binding, 48, 0, &push));
    fill_randomly(push.data, 48, seed);
    return push;
}

static void a_threads_writers_follow_the_context_the_frame_and_the_binding(void **state)
{
    (void)state;
    for (uint64_t round = 0, dice = 1; round < 4; round++) {
        open_sim(NULL, BY_OWN_SEMAPHORE);
        const stow_binding bindings[] = {NO_BINDING, binding_of((stow_binding_desc){0}),
                                         binding_of((stow_binding_desc){.storage = true})};
        const stow_frame frames[] = {begin_frame(), begin_frame()};
        stow_push pushes[600];
        VkBuffer heaps[2] = {0};
        for (size_t at = 0; at < STW_COUNT_OF(pushes); at++) {
            const size_t which = at / 100 % 3 == 1;
            const stow_binding binding = bindings[random_below(&dice, 3)];
            pushes[at] = push_seeded_for_thread(frames[which], binding, round + at);
            assert_int_equal(pushes[at].set != VK_NULL_HANDLE, binding.id != 0);
            assert_true(pushes[at].buffer != heaps[!which]);
            heaps[which] = pushes[at].buffer;
        }
        assert_ok(stow_frame_submit(context, frames[0], NULL, VK_NULL_HANDLE));
        assert_refused(stow_frame_push(context, frames[0], NO_BINDING, "old", 4, &(stow_push){0}),
                       STALE_ID, "not open");
        for (size_t at = 0; at < STW_COUNT_OF(pushes); at++)
            assert_gpu_sees(&pushes[at], 48, round + at);
        assert_ok(stow_frame_submit(context, frames[1], NULL, VK_NULL_HANDLE));
        close_sim();
    }
}

/* Gives every context the same address, and leaves what the last one freed as it was. */
static struct {
    char *bytes;
    size_t used;
} arena;

static void *allocate_in_arena(void *user, size_t size, size_t alignment)
{
    (void)user;
    const uintptr_t start = (uintptr_t)arena.bytes;
    const size_t offset = (size_t)(stw_align_up(start + arena.used, alignment) - start);
    arena.used = offset + size;
    assert_true(arena.used <= ARENA_SIZE);
    return arena.bytes + offset;
}

static void release_nothing(void *user, void *memory, size_t size)
{
    (void)user, (void)memory, (void)size;
}

static void a_later_context_at_the_same_address_inherits_no_writer(void **state)
{
    (void)state;
    arena.bytes = malloc(ARENA_SIZE);
    for (uint64_t round = 0; round < 2; round++) {
        prepare_sim(NULL, UNTRACKED);
        arena.used = 0;
        rig.desc.host = (stow_host){.allocate = allocate_in_arena, .release = release_nothing};
        start_sim();
        const stow_frame frame = begin_frame();
        for (uint64_t at = 0; at < 3; at++) {
            const stow_push push = push_seeded_for_thread(frame, NO_BINDING, at);
            assert_true(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_BUFFER, STOW_HANDLE(push.buffer)));
        }
        close_sim();
    }
    free(arena.bytes);
}

static void prepared_heaps_and_ring_need_no_more_memory_and_stay(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    assert_ok(stow_prepare(context, IN_FLIGHT));
    assert_ok(stow_prepare(context, IN_FLIGHT));
    assert_int_equal(activity().ring_size, STOW_MIB(32));
    run_frames(400, 0);
    run_frames(10, STOW_MIB(1));
    /* The heaps, the ring and the copy kernel's table. */
    assert_int_equal(CALLS(CreateBuffer), IN_FLIGHT + 2);
    close_sim();
}

static void preparing_more_heaps_than_a_cap_holds_fails(void **state)
{
    (void)state;
    for (int frames = 0; frames <= 4; frames += 4) {
        open_sim(SIM(.tuning.frame_heap_size = STOW_MIB(4)), BY_OWN_SEMAPHORE);
        assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_UNIFORM, STOW_MIB(10)));
        run_frames(frames, 0);
        assert_result(stow_prepare(context, 3), STOW_ERROR_OVER_CAP);
        assert_ok(stow_prepare(context, 2));
        assert_int_equal(activity().frame_heap_buffers, 2);
        close_sim();
    }
}

static void a_bar_that_refuses_everything_falls_back_to_host_memory(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const VkPhysicalDeviceMemoryProperties *memory = &stow_sim_get_profile(rig.sim)->memory;
    for (uint32_t heap = 0; heap < memory->memoryHeapCount; heap++)
        if (memory->memoryHeaps[heap].size < STOW_GIB(1))
            assert_ok(stow_sim_set_heap(rig.sim, heap, &(stow_sim_heap_state){.refuse_all = true}));
    stow_buffer uniforms;
    assert_ok(stow_slice_create(
        context, &(stow_buffer_desc){.size = 64, .memory.domain = STOW_DOMAIN_UNIFORM}, &uniforms));
    assert_false(buffer_info(uniforms).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    stow_writer writer = stow_frame_writer(context, begin_frame(), NO_BINDING);
    const stow_push push = push_seeded(&writer, 64, 0, 1);
    finish_transfers();
    assert_gpu_sees(&push, 64, 1);
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_int_equal(stats.fallbacks, 2);
    assert_ok(stow_buffer_destroy(context, uniforms));
    close_sim();
}

static void limits_are_errors_and_an_empty_push_is_none(void **state)
{
    (void)state;
    open_sim(NULL, BY_COUNTER);
    const stow_binding usual = binding_of((stow_binding_desc){0});
    assert_int_equal(
        binding_of((stow_binding_desc){.range = STOW_KIB(16), .stages = VK_SHADER_STAGE_ALL}).id,
        usual.id);
    stow_binding binding;
    VkDescriptorSetLayout layout;
    assert_ok(stow_binding_get(context, NULL, &binding, &layout));
    assert_int_equal(binding.id, usual.id);
    assert_refused(
        stow_binding_get(context, &(stow_binding_desc){.range = VK_WHOLE_SIZE}, &binding, &layout),
        OVER_LIMIT, "range");
    for (VkDeviceSize range = 1; range < STOW_MAX_BINDINGS; range++)
        binding_of((stow_binding_desc){.range = range});
    assert_refused(
        stow_binding_get(context, &(stow_binding_desc){.storage = true}, &binding, &layout),
        OVER_LIMIT, "16 bindings");

    const stow_frame frame = begin_frame();
    stow_push push;
    for (uint32_t id = 1; id <= STOW_MAX_BINDINGS; id++) {
        assert_ok(stow_frame_push(context, frame, (stow_binding){id}, NULL, 0, &push));
        assert_true(push.buffer && push.set && !push.address);
    }
    assert_refused(stow_frame_push(context, frame, (stow_binding){17}, "a", 1, &push), STALE_ID,
                   "binding 17");
    stow_writer writer = stow_frame_writer(context, frame, usual);
    push_seeded(&writer, 4, 0, 1);
    assert_refused(stow_writer_reserve(&writer, 4, 65537, &push), INVALID_ARGUMENT, "65537");
    assert_refused(stow_writer_reserve(&writer, SIZE_MAX, 0, &push), OVER_LIMIT, "512 MiB");
    close_sim();
}

static stow_buffer_region push_region(stow_frame frame, uint64_t seed)
{
    stow_writer writer = stow_frame_writer(context, frame, NO_BINDING);
    const stow_push push = push_seeded(&writer, PUSH_SIZE, 0, seed);
    return (stow_buffer_region){.handle = push.buffer, .offset = push.offset, .size = PUSH_SIZE};
}

static void a_transfer_from_a_push_outlasts_abandoned_frames(void **state)
{
    (void)state;
    for (int at = 0; at < 4; at++) {
        const bool copies = at % 2;
        open_sim(SIM(.profile = at < 2 ? NULL : incoherent_profile()), BY_OWN_SEMAPHORE);
        const stow_buffer_region target = {.buffer = make_buffer(PUSH_SIZE)};
        stow_frame frame = begin_frame();
        const stow_buffer_region pushed = push_region(frame, 1);
        stow_readback readback = {0};
        assert_ok(copies ? stow_copy_buffer(context, &pushed, &target, NULL)
                         : stow_readback_buffer(context, &pushed, &readback));
        assert_ok(stow_frame_abandon(context, frame));

        frame = begin_frame();
        push_region(frame, 2);
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        finish_transfers();
        char expected[PUSH_SIZE];
        fill_randomly(expected, PUSH_SIZE, 1);
        if (copies)
            assert_buffer_holds(target.buffer, expected, PUSH_SIZE);
        else
            assert_read_back(readback, expected, PUSH_SIZE);
        assert_ok(stow_buffer_destroy(context, target.buffer));
        close_sim();
    }
}

static void a_write_to_an_abandoned_push_spoils_no_later_one(void **state)
{
    (void)state;
    for (int flushed = 0; flushed < 2; flushed++) {
        open_sim(NULL, BY_OWN_SEMAPHORE);
        stow_sim_hold(rig.sim, true);
        stow_frame frame = begin_frame();
        const stow_buffer_region pushed = push_region(frame, 1);
        stow_ticket ticket;
        assert_ok(stow_clear_buffer(context, &pushed, 0, &ticket));
        assert_ok(stow_frame_abandon(context, frame));
        if (flushed)
            assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));

        frame = begin_frame();
        const stow_buffer_region later = push_region(frame, 2);
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        advance(&graphics, UINT64_MAX);
        assert_true(stow_point_reached(context, ticket));
        assert_gpu_sees(&(stow_push){.buffer = later.handle, .offset = (uint32_t)later.offset},
                        PUSH_SIZE, 2);
        close_sim();
    }
}

static void a_write_to_a_push_in_a_reused_heap_outlasts_pruning(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    for (uint64_t round = 0; round < 3; round++) {
        const stow_frame frame = begin_frame();
        const stow_buffer_region pushed = push_region(frame, 1);
        char written[PUSH_SIZE];
        fill_randomly(written, PUSH_SIZE, 2 + round);
        assert_ok(stow_upload_buffer(context, &pushed, &(stow_upload_desc){.data = written}, NULL));
        stow_collect_idle(context);
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        finish_transfers();
        assert_gpu_sees(&(stow_push){.buffer = pushed.handle, .offset = (uint32_t)pushed.offset},
                        PUSH_SIZE, 2 + round);
    }
    close_sim();
}

/* As in a minimised window, with and without a queue that Stowage may submit to. */
static void transfers_from_pushes_pile_up_no_heaps(void **state)
{
    (void)state;
    for (int has_queue = 0; has_queue < 2; has_queue++) {
        prepare_sim(NULL, BY_SEMAPHORE);
        rig.desc.queue = has_queue ? rig.desc.queue : VK_NULL_HANDLE;
        start_sim();
        const stow_buffer_region target = {.buffer = make_buffer(PUSH_SIZE)};
        for (uint64_t turn = 0; turn < 200; turn++) {
            const stow_frame frame = begin_frame();
            const stow_buffer_region pushed = push_region(frame, turn);
            stow_readback readback;
            assert_ok(stow_copy_buffer(context, &pushed, &target, NULL));
            assert_ok(stow_readback_buffer(context, &pushed, &readback));
            assert_ok(stow_readback_release(context, readback));
            assert_ok(stow_frame_abandon(context, frame));
            assert_in_range(live_allocations(), 1, 12);
        }
        assert_ok(stow_buffer_destroy(context, target.buffer));
        close_sim();
    }
}

static void a_heap_is_used_again_once_its_transfers_are_complete(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    const stow_buffer_region target = {.buffer = make_buffer(PUSH_SIZE)};
    uint64_t made = 0;
    for (uint64_t turn = 0; turn < 20; turn++) {
        const stow_frame frame = next_frame();
        const stow_buffer_region pushed = push_region(frame, turn);
        assert_ok(stow_copy_buffer(context, &pushed, &target, NULL));
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        made = turn == IN_FLIGHT ? CALLS(CreateBuffer) : made;
    }
    assert_int_equal(CALLS(CreateBuffer), made);
    assert_ok(stow_buffer_destroy(context, target.buffer));
    close_sim();
}

static void preparing_under_a_cap_replaces_small_heaps_and_piles_up_nothing(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_UNIFORM, STOW_MIB(8)));
    run_frames(1, 64);
    assert_vk(vk.DeviceWaitIdle(device));
    stow_collect_idle(context);
    assert_ok(stow_prepare(context, 2));
    assert_int_equal(activity().frame_heap_held, STOW_MIB(8));
    assert_result(stow_prepare(context, 3), STOW_ERROR_OVER_CAP);
    const uint64_t host_bytes = stw_load(&rig.host.bytes);
    for (int tries = 0; tries < 10; tries++)
        assert_result(stow_prepare(context, 3), STOW_ERROR_OVER_CAP);
    assert_int_equal(stw_load(&rig.host.bytes), host_bytes);
    close_sim();
}

static void preparing_after_a_spike_makes_every_heap_or_fails(void **state)
{
    (void)state;
    for (int light_frames = 0; light_frames <= 3; light_frames++) {
        for (uint32_t count = 6; count <= 12; count += 2) {
            open_sim(NULL, BY_OWN_SEMAPHORE);
            assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_UNIFORM, STOW_MIB(40)));
            const stow_frame frame = begin_frame();
            assert_ok(
                stow_frame_reserve(context, frame, NO_BINDING, STOW_MIB(9), 0, &(stow_push){0}));
            assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
            run_frames(light_frames, 64);
            const stow_result result = stow_prepare(context, count);
            /* Two light frames show the spike to be over, and the cap holds ten usual heaps. */
            if (light_frames >= 2 && count <= 10)
                assert_ok(result);
            if (result == STOW_OK)
                assert_int_equal(activity().frame_heap_buffers, count);
            else
                assert_result(result, STOW_ERROR_OVER_CAP);
            close_sim();
        }
    }
}

static void preparing_counts_a_frame_that_has_spilled_as_one(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_sim_hold(rig.sim, true);
    run_frames(1, STOW_MIB(1));
    assert_true(activity().frame_heap_buffers >= IN_FLIGHT);
    assert_ok(stow_prepare(context, IN_FLIGHT));
    const uint64_t buffers = CALLS(CreateBuffer);
    run_frames(IN_FLIGHT - 1, STOW_MIB(1));
    assert_int_equal(CALLS(CreateBuffer), buffers);
    stow_sim_hold(rig.sim, false);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pushes_of_any_size_and_alignment_survive_spills),
        cmocka_unit_test(a_warm_loop_allocates_nothing_and_flushes_once_a_submit),
        cmocka_unit_test(there_is_one_buffer_per_frame_in_flight_and_no_copy),
        cmocka_unit_test(a_writers_chunk_is_flushed_again_for_each_submit),
        cmocka_unit_test(heaps_grow_with_demand_and_shrink_after_it),
        cmocka_unit_test(a_spike_that_keeps_coming_back_stops_calling_the_driver),
        cmocka_unit_test(a_40_mb_push_works),
        cmocka_unit_test(a_writer_kept_past_its_frame_writes_nothing),
        cmocka_unit_test(a_threads_writers_follow_the_context_the_frame_and_the_binding),
        cmocka_unit_test(a_later_context_at_the_same_address_inherits_no_writer),
        cmocka_unit_test(prepared_heaps_and_ring_need_no_more_memory_and_stay),
        cmocka_unit_test(preparing_more_heaps_than_a_cap_holds_fails),
        cmocka_unit_test(preparing_under_a_cap_replaces_small_heaps_and_piles_up_nothing),
        cmocka_unit_test(preparing_after_a_spike_makes_every_heap_or_fails),
        cmocka_unit_test(preparing_counts_a_frame_that_has_spilled_as_one),
        cmocka_unit_test(a_bar_that_refuses_everything_falls_back_to_host_memory),
        cmocka_unit_test(limits_are_errors_and_an_empty_push_is_none),
        cmocka_unit_test(a_transfer_from_a_push_outlasts_abandoned_frames),
        cmocka_unit_test(a_write_to_an_abandoned_push_spoils_no_later_one),
        cmocka_unit_test(a_write_to_a_push_in_a_reused_heap_outlasts_pruning),
        cmocka_unit_test(transfers_from_pushes_pile_up_no_heaps),
        cmocka_unit_test(a_heap_is_used_again_once_its_transfers_are_complete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
