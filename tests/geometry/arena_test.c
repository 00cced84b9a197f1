/* Geometry arenas on the simulated device, against a plain list of meshes. */
#include "base/bits.h"
#include "base/clock.h"
#include "support/program.h"

enum {
    MESHES = 4000,
    NOISE = 64 * 1024,
    IN_FLIGHT = 2,
    /* Of the tuning that scales an arena down to these tests. */
    ALLOWANCE = 64 * 1024,
    SLACK = 16 * 1024
};

#define SCALED                                                                                     \
    .move_bytes_per_frame = ALLOWANCE, .empty_block_allowance = SLACK, .empty_block_frames = 3,    \
    .rounding_unit = 1024, .frame_budget_microseconds = 1000000

typedef struct mesh {
    /* As the callback has last told it. */
    stow_mesh_info info;
    const uint8_t *bytes;
} mesh;

static uint8_t noise[2 * NOISE];
static mesh meshes[MESHES];
static stow_geometry_arena arena;
static uint64_t seed;
static uint32_t mesh_moves;
/* The copy kernel has a table in that domain. */
static VkDeviceSize held_without_arena;

static VkDeviceSize geometry_held(void)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    return stats.domains[STOW_DOMAIN_GEOMETRY].held;
}

static void follow_mesh(void *user, const stow_mesh_info *moved)
{
    mesh *it = moved->user_data;
    assert_int_equal(it->info.mesh.id, moved->mesh.id);
    it->info = *moved;
    ++*(uint32_t *)user;
}

static stow_geometry_arena_desc usual_desc(void)
{
    return (stow_geometry_arena_desc){
        .buffer.size = 4096, .moved = follow_mesh, .user = &mesh_moves};
}

static void open_arena(stow_geometry_arena_desc desc)
{
    memset(meshes, 0, sizeof meshes);
    mesh_moves = 0;
    assert_ok(stow_prepare(context, 0));
    held_without_arena = geometry_held();
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
}

static void open_scaled(void)
{
    seed = 1;
    open_sim(SIM(.tuning = {SCALED}), BY_OWN_SEMAPHORE);
    open_arena(usual_desc());
}

static void close_all(void)
{
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_sim();
}

static stow_geometry_arena_info arena_info(void)
{
    stow_geometry_arena_info info;
    assert_ok(stow_geometry_arena_get_info(context, arena, &info));
    return info;
}

static stow_result try_create(mesh *it, uint32_t count, uint32_t stride)
{
    it->bytes = noise + (size_t)(it - meshes) * 13 % NOISE;
    const stow_mesh_desc desc = {count, stride, it->bytes, .user_data = it};
    return stow_mesh_create(context, arena, &desc, &it->info);
}

static stow_result try_create_any(mesh *it, uint32_t bits)
{
    static const uint32_t strides[] = {1, 2, 4, 12, 20, 44, 64};
    const uint32_t stride = strides[random_below(&seed, STW_COUNT_OF(strides))];
    return try_create(it, 1 + (uint32_t)random_size(&seed, bits) / stride, stride);
}

static void destroy(mesh *it)
{
    assert_ok(stow_mesh_destroy(context, it->info.mesh));
    *it = (mesh){0};
}

static VkDescriptorBufferInfo range_of(const mesh *it)
{
    return (VkDescriptorBufferInfo){buffer_info(arena_info().buffer).descriptor.buffer,
                                    it->info.first * it->info.stride,
                                    (VkDeviceSize)it->info.count * it->info.stride};
}

static void assert_meshes_are_intact(void)
{
    flush_and_wait();
    uint64_t count = 0;
    for (const mesh *it = meshes; it < meshes + MESHES; it++) {
        if (!it->info.mesh.id)
            continue;
        stow_mesh_info now;
        assert_ok(stow_mesh_get_info(context, it->info.mesh, &now));
        assert_int_equal(now.first, it->info.first);
        assert_device_has(range_of(it), it->bytes);
        count++;
    }
    assert_int_equal(arena_info().meshes, count);
}

/* One frame on a GPU that stays two frames behind. Returns the bytes that the arena has copied. */
static VkDeviceSize run_lagging_frame(void)
{
    stow_sim_hold(rig.sim, true);
    advance(&graphics, stw_excess(stow_sim_get_pending(rig.sim, rig.queue), IN_FLIGHT));
    const VkDeviceSize before = arena_info().copied;
    end_frame_with(begin_frame(), VK_NULL_HANDLE);
    return arena_info().copied - before;
}

/* Runs frames until the arena is within its bound, and then for long enough to see that it rests.
 * Unless one mesh is larger, no frame copies more than the allowance. */
static void settle(uint32_t most_frames, VkDeviceSize most_copied)
{
    const VkDeviceSize live = arena_info().live;
    for (uint32_t frames = 0; arena_info().size > live + live / 10 + SLACK; frames++) {
        assert_in_range(frames, 0, most_frames);
        assert_in_range(run_lagging_frame(), 0, most_copied);
    }
    for (uint32_t frames = 0; frames < 40; frames++)
        assert_int_equal(run_lagging_frame(), 0);
    stow_sim_hold(rig.sim, false);
    assert_meshes_are_intact();
    assert_in_range(geometry_held() - held_without_arena, live, live + live / 10 + SLACK);
}

typedef enum departure {
    AT_RANDOM,
    THE_FIRST,
    THE_LAST,
    THE_MIDDLE,
    THE_SMALL,
    DEPARTURES
} departure;

static bool stays(departure how, size_t at)
{
    switch (how) {
    case AT_RANDOM: return !random_below(&seed, 5);
    case THE_FIRST: return at >= MESHES * 4 / 5;
    case THE_LAST: return at < MESHES / 5;
    case THE_MIDDLE: return at && (at < MESHES / 10 || at >= MESHES * 9 / 10);
    default: return at % 5 == 0;
    }
}

/* With THE_SMALL, no hole fits any mesh that stays. */
static void whichever_four_fifths_leave_the_rest_is_packed_within_the_allowance(void **state)
{
    (void)state;
    for (departure how = 0; how < DEPARTURES; how++) {
        open_scaled();
        for (size_t at = 0; at < MESHES; at++)
            assert_ok(how == THE_SMALL ? try_create(&meshes[at], at % 5 ? 8 : 50, 44)
                                       : try_create_any(&meshes[at], 13));
        assert_ok(stow_compact(context));
        for (size_t at = 0; at < MESHES; at++)
            if (!stays(how, at))
                destroy(&meshes[at]);
        const uint32_t copies = (uint32_t)(arena_info().live / ALLOWANCE);
        const stow_sim_books before = books();
        settle(6 * copies + 40, ALLOWANCE);
        assert_true(how == THE_LAST ? !mesh_moves : mesh_moves > MESHES / 20);
        assert_in_range(books().copied_bytes - before.copied_bytes, 0, 5 * arena_info().live);
        close_all();
    }
}

static void a_mesh_beyond_the_allowance_goes_alone_and_later_frames_pay(void **state)
{
    (void)state;
    open_sim(SIM(.tuning = {.move_bytes_per_frame = NOISE / 4,
                            .empty_block_allowance = SLACK,
                            .rounding_unit = 1024}),
             BY_OWN_SEMAPHORE);
    open_arena(usual_desc());
    for (size_t at = 0; at < 10; at++)
        assert_ok(try_create(&meshes[at], NOISE / 4, 4));
    for (size_t at = 0; at < 7; at++)
        destroy(&meshes[at]);
    uint32_t frames = 0;
    for (; !mesh_moves; frames++)
        run_lagging_frame();
    for (frames = 0; mesh_moves < 3; frames++)
        assert_in_range(run_lagging_frame(), 0, NOISE);
    assert_int_equal(frames, 8);
    settle(40, NOISE / 4);
    close_all();
}

static void a_stream_of_meshes_grows_the_buffer_within_the_allowance(void **state)
{
    (void)state;
    open_scaled();
    mesh *next = meshes;
    while (next < meshes + MESHES) {
        const stow_geometry_arena_info before = arena_info();
        run_lagging_frame();
        for (size_t left = 8; left; left--)
            assert_ok(try_create(next++, 50, 12));
        if (before.size > 2 * (VkDeviceSize)ALLOWANCE)
            assert_in_range(arena_info().copied - before.copied, 0, ALLOWANCE);
    }
    assert_in_range(arena_info().copied, 0, 4 * arena_info().live);
    assert_int_equal(mesh_moves, 0);
    stow_sim_hold(rig.sim, false);
    assert_meshes_are_intact();
    close_all();
}

static void a_place_is_reused_once_its_frame_is_complete_and_not_before(void **state)
{
    (void)state;
    open_scaled();
    stow_sim_hold(rig.sim, true);
    const stow_frame frame = begin_frame();
    assert_ok(try_create(&meshes[0], 10, 20));
    destroy(&meshes[0]);
    assert_ok(try_create(&meshes[1], 10, 20));
    end_frame_with(frame, VK_NULL_HANDLE);
    end_frame_with(begin_frame(), VK_NULL_HANDLE);
    assert_ok(try_create(&meshes[2], 10, 20));
    assert_int_equal(meshes[1].info.first, 10);
    assert_int_equal(meshes[2].info.first, 20);
    stow_sim_hold(rig.sim, false);
    flush_and_wait();
    assert_ok(try_create(&meshes[3], 10, 20));
    assert_int_equal(meshes[3].info.first, 0);
    close_all();
}

static stow_readback read_first_mesh_back(void)
{
    stow_readback readback;
    assert_ok(stow_readback_buffer(
        context, &(stow_buffer_region){.buffer = arena_info().buffer, .size = 200}, &readback));
    return readback;
}

static stow_flushed flush_graphics(void)
{
    stow_flushed flushed;
    const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
    assert_ok(stow_flush(context, next, &flushed));
    return flushed;
}

/* In each of these ways, a mesh's frame completes while a readback of it is still to come. */
typedef enum lateness {
    BY_ABANDONING,
    BY_AN_EARLIER_FLUSH,
    ACROSS_GROWTH,
    BY_CANCELLING,
    LATENESSES
} lateness;

static void a_readback_outlasts_its_mesh_and_its_frame(void **state)
{
    (void)state;
    for (lateness how = 0; how < LATENESSES; how++) {
        open_sim(NULL, BY_SEMAPHORE);
        open_arena(usual_desc());
        const stow_frame frame = begin_frame();
        assert_ok(try_create(&meshes[0], 10, 20));
        const uint8_t *bytes = meshes[0].bytes;
        const stow_flushed flushed =
            how == BY_AN_EARLIER_FLUSH ? flush_graphics() : (stow_flushed){0};
        const stow_readback readback = read_first_mesh_back();
        destroy(&meshes[0]);
        if (how == BY_AN_EARLIER_FLUSH) {
            queue_submit_flushed(&graphics, &flushed, VK_NULL_HANDLE);
            assert_ok(stow_frame_end(context, frame));
            queue_wait(&graphics, graphics.last);
        } else {
            assert_ok(stow_frame_abandon(context, frame));
        }

        const stow_frame next = begin_frame();
        if (how == ACROSS_GROWTH)
            assert_ok(try_create(&meshes[2], 2048, 4));
        if (how == BY_CANCELLING)
            flush_graphics();
        assert_ok(try_create(&meshes[1], 10, 20));
        if (how == BY_CANCELLING)
            assert_ok(stow_flush_cancel(context));
        end_frame_with(next, VK_NULL_HANDLE);
        assert_meshes_are_intact();
        assert_read_back(readback, bytes, 200);
        run_frames(1);
        assert_ok(try_create(&meshes[3], 10, 20));
        assert_int_equal(meshes[3].info.first, 0);
        close_all();
    }
}

static void places_are_reused_while_a_readback_is_always_under_way(void **state)
{
    (void)state;
    open_scaled();
    for (size_t number = 0; number < 100; number++) {
        assert_ok(try_create(&meshes[0], 10, 20));
        assert_in_range(meshes[0].info.first, 0, 100);
        const stow_readback readback = read_first_mesh_back();
        destroy(&meshes[0]);
        run_lagging_frame();
        assert_ok(stow_readback_release(context, readback));
    }
    stow_sim_hold(rig.sim, false);
    close_all();
}

static void without_a_callback_only_the_end_is_given_back(void **state)
{
    (void)state;
    prepare_sim(SIM(.tuning = {SCALED}), BY_OWN_SEMAPHORE);
    allow_moves();
    start_sim();
    stow_geometry_arena_desc desc = usual_desc();
    desc.moved = NULL;
    open_arena(desc);
    for (size_t at = 0; at < 100; at++)
        assert_ok(try_create(&meshes[at], 1024, 4));
    run_frames(1);
    assert_int_equal(moves_heard, 1);
    for (size_t at = 0; at < 100; at++)
        if (at != 49)
            destroy(&meshes[at]);
    run_frames(40);
    assert_in_range(arena_info().size, 50 * 4096, 52 * 4096);
    assert_int_equal(moves_heard, 2);
    assert_meshes_are_intact();
    close_all();
}

static void the_address_table_follows_the_buffer_through_growth_and_a_shrink(void **state)
{
    (void)state;
    open_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS, .tuning = {SCALED}),
             BY_OWN_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    desc.buffer.bindless = true;
    open_arena(desc);
    uint32_t index;
    assert_ok(stow_addresses_get_index(context, arena_info().buffer, &index));
    for (size_t number = 0; number < 80; number++) {
        const stow_frame frame = begin_frame();
        if (number < 40)
            assert_ok(try_create(&meshes[number], 200, 44));
        for (size_t at = 0; number == 40 && at < 30; at++)
            destroy(&meshes[at]);
        VkDeviceAddress table;
        assert_ok(stow_addresses_get_table(context, frame, &table));
        end_frame_with(frame, VK_NULL_HANDLE);
        queue_wait(&graphics, graphics.last);

        const mesh *newest = &meshes[stw_min(number, 39)];
        VkDeviceAddress start;
        uint8_t seen[200 * 44];
        assert_true(
            stow_sim_read_address(rig.sim, table + index * sizeof start, &start, sizeof start));
        assert_true(
            stow_sim_read_address(rig.sim, start + newest->info.first * 44, seen, sizeof seen));
        assert_memory_equal(seen, newest->bytes, sizeof seen);
    }
    assert_in_range(arena_info().size, 0, 11 * 200 * 44);
    close_all();
}

static void a_load_that_comes_and_goes_stops_changing_the_size(void **state)
{
    (void)state;
    open_scaled();
    for (size_t at = 0; at < 60; at++)
        assert_ok(try_create(&meshes[at], 1024, 4));
    VkDeviceSize copied = 0;
    for (uint32_t round = 0; round < 12; round++) {
        copied = arena_info().copied;
        for (size_t at = 60; at < 70; at++)
            assert_ok(try_create(&meshes[at], 1024, 4));
        run_frames(2);
        for (size_t at = 60; at < 70; at++)
            destroy(&meshes[at]);
        run_frames(16);
        if (round > 8)
            assert_int_equal(arena_info().copied, copied);
    }
    close_all();
}

/* A draw in a frame, with what it has to see. */
typedef struct witness {
    uint8_t seen[64];
    const uint8_t *expected;
    size_t size;
} witness;

static witness witnesses[4096];
static size_t witness_count;

static VkCommandBuffer draw_some(size_t population)
{
    const VkCommandBuffer commands = queue_record(&graphics);
    for (uint32_t left = 12; left; left--) {
        const mesh *it = &meshes[random_below(&seed, population)];
        if (!it->info.mesh.id)
            continue;
        const VkDescriptorBufferInfo range = range_of(it);
        const size_t skipped = (size_t)random_below(&seed, range.range);
        witness *next = &witnesses[witness_count++];
        *next = (witness){.expected = it->bytes + skipped,
                          .size = (size_t)stw_min(range.range - skipped, sizeof next->seen)};
        stow_sim_cmd_use(commands, &(stow_sim_use){.stage = VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
                                                   .buffer = range.buffer,
                                                   .offset = range.offset + skipped,
                                                   .size = next->size,
                                                   .seen = next->seen});
    }
    return commands;
}

static void change_some(size_t population, bool thinning)
{
    for (uint32_t left = (uint32_t)random_size(&seed, 6); left; left--) {
        mesh *it = &meshes[random_below(&seed, population)];
        if (!it->info.mesh.id && (!thinning || !random_below(&seed, 32))) {
            assert_ok(try_create_any(it, 13));
        } else if (it->info.mesh.id && !random_below(&seed, thinning ? 2 : 8)) {
            destroy(it);
        } else if (it->info.mesh.id) {
            it->bytes = noise + random_below(&seed, NOISE);
            const stow_upload_desc desc = {it->bytes, (size_t)it->info.count * it->info.stride, 0,
                                           0, NULL};
            assert_ok(stow_mesh_upload(context, it->info.mesh, 0, &desc, NULL));
        }
    }
}

/* Frames lag, are abandoned with and without a flush, and begin before the last is submitted. */
static void run_random_frames(void)
{
    enum {
        POPULATION = 400,
        FRAMES = 300
    };
    stow_sim_hold(rig.sim, true);
    stow_frame frame = begin_frame();
    for (uint32_t number = 0; number < FRAMES; number++) {
        advance(&graphics,
                stw_excess(stow_sim_get_pending(rig.sim, rig.queue), random_below(&seed, 4)));
        change_some(POPULATION, number / 75 % 2);
        const uint64_t roll = random_below(&seed, 10);
        stow_flushed flushed;
        if (roll == 0)
            assert_ok(stow_flush(
                context, (stow_point){graphics.last.timeline, graphics.last.value + 1}, &flushed));
        if (roll < 2) {
            assert_ok(stow_frame_abandon(context, frame));
            frame = begin_frame();
            continue;
        }
        const VkCommandBuffer commands = draw_some(POPULATION);
        const stow_frame next = roll < 5 ? begin_frame() : (stow_frame){0};
        end_frame_with(frame, commands);
        frame = roll < 5 ? next : begin_frame();
    }
    stow_sim_hold(rig.sim, false);
    end_frame_with(frame, VK_NULL_HANDLE);
}

static void every_draw_sees_its_mesh_whatever_the_frames_do(void **state)
{
    (void)state;
    for (uint64_t run = 0; run < 6; run++) {
        seed = run;
        witness_count = 0;
        open_sim(SIM(.profile_name = run % 3 ? NULL : "unified", .tuning = {SCALED}), BY_SEMAPHORE);
        stow_geometry_arena_desc desc = usual_desc();
        desc.buffer.usage = run % 2 ? 0 : VK_BUFFER_USAGE_VERTEX_BUFFER_BIT;
        open_arena(desc);
        run_random_frames();
        assert_meshes_are_intact();
        for (const witness *each = witnesses; each < witnesses + witness_count; each++)
            assert_memory_equal(each->seen, each->expected, each->size);
        assert_true(mesh_moves > 50);
        close_all();
    }
}

static void what_shaders_write_survives_packing(void **state)
{
    (void)state;
    open_sim(SIM(.tuning = {SCALED}), BY_OWN_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    desc.gpu_writes = true;
    open_arena(desc);
    for (size_t at = 0; at < 400; at++)
        assert_ok(try_create(&meshes[at], 1024, 4));
    for (size_t at = 0; at < 400; at++)
        if (at % 5 != 4)
            destroy(&meshes[at]);
    /* Each frame overwrites one mesh with another, and every other one is submitted late. */
    stow_frame frame = begin_frame();
    for (size_t number = 0; number < 79; number++) {
        mesh *to = &meshes[5 * number + 4];
        const mesh *from = to + 5;
        const VkCommandBuffer commands = queue_record(&graphics);
        record_barrier(commands);
        const VkBuffer buffer = range_of(to).buffer;
        vk.CmdCopyBuffer(commands, buffer, buffer, 1,
                         &(VkBufferCopy){range_of(from).offset, range_of(to).offset, 4096});
        to->bytes = from->bytes;
        const stow_frame next = number % 2 ? begin_frame() : (stow_frame){0};
        end_frame_with(frame, commands);
        frame = number % 2 ? next : begin_frame();
    }
    end_frame_with(frame, VK_NULL_HANDLE);
    assert_in_range(arena_info().size, 0, 90 * 4096);
    assert_meshes_are_intact();
    close_all();
}

static stow_result outgrow_from_afar(uint32_t thread)
{
    return try_create(&meshes[2 + thread], 4096, 4) == STOW_ERROR_NO_SPACE
               ? STOW_OK
               : STOW_ERROR_INVALID_STATE;
}

static void what_shaders_write_survives_another_threads_mesh(void **state)
{
    (void)state;
    open_sim(SIM(.tuning = {SCALED}), BY_OWN_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    desc.gpu_writes = true;
    open_arena(desc);
    for (size_t at = 0; at < 2; at++)
        assert_ok(try_create(&meshes[at], 1024, 4));
    stow_frame frame = begin_frame();
    const VkCommandBuffer commands = queue_record(&graphics);
    record_barrier(commands);
    const VkBuffer buffer = range_of(meshes).buffer;
    vk.CmdCopyBuffer(commands, buffer, buffer, 1, &(VkBufferCopy){4096, 0, 4096});
    meshes[0].bytes = meshes[1].bytes;
    run_on_threads(1, outgrow_from_afar);
    stw_store(&rig.host.errors, 0);
    for (uint32_t tries = 0; tries < 20; tries++)
        assert_refused(try_create(&meshes[2], 4096, 4), NO_SPACE, "gpu_writes");
    end_frame_with(frame, commands);

    frame = begin_frame();
    assert_ok(try_create(&meshes[2], 4096, 4));
    end_frame_with(frame, VK_NULL_HANDLE);
    assert_in_range(arena_info().size, 0, 2 * arena_info().live);
    assert_meshes_are_intact();
    close_all();
}

static stow_result load_meshes(uint32_t thread)
{
    stow_result result = STOW_OK;
    for (size_t at = thread; at < MESHES && result == STOW_OK; at += 4)
        result = try_create(&meshes[at], 20 + thread, 12 + 8 * thread);
    return result;
}

static void threads_fill_one_arena_and_a_loading_screen_packs_it(void **state)
{
    (void)state;
    open_scaled();
    run_on_threads(4, load_meshes);
    assert_meshes_are_intact();
    for (size_t at = 0; at < MESHES; at++)
        if (at % 5)
            destroy(&meshes[at]);
    assert_ok(stow_compact(context));
    settle(0, 0);
    close_all();
}

static void compacting_without_a_queue_ends_and_takes_over_from_the_frames(void **state)
{
    (void)state;
    prepare_sim(SIM(.tuning = {SCALED}), BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    open_arena(usual_desc());
    for (size_t at = 0; at < 400; at++)
        assert_ok(try_create(&meshes[at], 1024, 4));
    for (size_t at = 0; at < 400; at += 2)
        destroy(&meshes[at]);
    while (mesh_moves < 100)
        run_frames(1);
    /* These lie in what the frames have packed already. */
    for (size_t at = 1; at < 100; at += 2)
        destroy(&meshes[at]);
    for (uint32_t calls = 0; stow_compact(context) == STOW_TRY_AGAIN; calls++) {
        assert_in_range(calls, 0, 20);
        flush_and_wait();
    }
    settle(0, 0);
    close_all();
}

static void a_shortage_of_memory_loses_no_mesh(void **state)
{
    (void)state;
    open_scaled();
    uint32_t refusals = 0;
    for (size_t at = 0; at < 600; at++) {
        test_host_fail_after(&rig.host, 1 + at % 3);
        refusals += try_create_any(&meshes[at], 13) != STOW_OK;
        if (at % 3 == 0 && at > 100)
            destroy(&meshes[random_below(&seed, at)]);
    }
    stw_store(&rig.host.failing_allocation, 0);
    assert_true(refusals > 0);
    assert_meshes_are_intact();

    const stow_geometry_arena_info before = arena_info();
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GEOMETRY, 2 * before.size));
    stow_mesh_info info;
    assert_refused(stow_mesh_create(context, arena,
                                    &(stow_mesh_desc){.count = (uint32_t)before.size, .stride = 1},
                                    &info),
                   OVER_CAP, "cap");
    assert_int_equal(info.mesh.id, 0);
    assert_int_equal(arena_info().live, before.live);
    assert_int_equal(arena_info().size, before.size);
    assert_meshes_are_intact();
    close_all();
}

static void an_arena_fills_most_of_a_fixed_block(void **state)
{
    (void)state;
    open_sim(SIM(.tuning = {SCALED}), BY_OWN_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    const stow_pool_desc blocks = {
        .domain = STOW_DOMAIN_GEOMETRY, .fixed_blocks = true, .block_size = STOW_MIB(1)};
    assert_ok(stow_pool_create(context, &blocks, &desc.buffer.memory.pool));
    desc.buffer.size = STOW_KIB(768);
    open_arena(desc);
    for (size_t at = 0; at < 240; at++) {
        assert_ok(try_create(&meshes[at], 1024, 4));
        run_frames(1);
    }
    assert_refused(try_create(&meshes[240], NOISE, 4), OVER_LIMIT, "pool's blocks");
    assert_meshes_are_intact();
    assert_ok(stow_geometry_arena_destroy(context, arena));
    flush_and_wait();
    assert_ok(stow_pool_destroy(context, desc.buffer.memory.pool));
    close_sim();
}

/* The arena's pool, which a thread unloads with it while a frame makes it another buffer. */
static struct {
    stow_pool pool;
    stw_thread thread;
    stw_atomic_u32 is_going;
    stow_result result;
} level;

static void unload_level(void *unused)
{
    (void)unused;
    stow_geometry_arena_destroy(context, arena);
    stw_store(&level.is_going, 1);
    level.result = stow_pool_destroy(context, level.pool);
}

static void unload_before_binding(void *user, const char *function)
{
    (void)user;
    if (strncmp(function, "vkBindBufferMemory", strlen("vkBindBufferMemory")) != 0 ||
        stw_load(&level.is_going))
        return;
    assert_true(stw_thread_start(&level.thread, unload_level, NULL));
    while (!stw_load(&level.is_going))
        stw_sleep_ns(STW_NS_PER_MS);
    stw_sleep_ns(5 * STW_NS_PER_MS);
}

static void a_thread_may_unload_a_pool_while_a_frame_resizes_its_arena(void **state)
{
    (void)state;
    for (int grows = 0; grows < 2; grows++) {
        open_sim(SIM(.tuning = {SCALED}), BY_OWN_SEMAPHORE);
        memset(&level, 0, sizeof level);
        assert_ok(stow_pool_create(context, &(stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY},
                                   &level.pool));
        stow_geometry_arena_desc desc = usual_desc();
        desc.buffer.memory.pool = level.pool;
        desc.gpu_writes = grows;
        open_arena(desc);
        const stow_frame frame = begin_frame();
        const stow_mesh_desc large = {.count = NOISE, .stride = 4};
        if (grows) {
            assert_refused(stow_mesh_create(context, arena, &large, &meshes[0].info), NO_SPACE,
                           "gpu_writes");
        } else {
            assert_ok(stow_mesh_create(context, arena, &large, &meshes[0].info));
            destroy(&meshes[0]);
        }
        end_frame_with(frame, VK_NULL_HANDLE);
        stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = unload_before_binding});
        run_frames(12);
        assert_true(stw_load(&level.is_going));
        stw_thread_join(&level.thread);
        assert_ok(level.result);
        close_sim();
    }
}

static void bad_input_is_named_and_changes_nothing(void **state)
{
    (void)state;
    open_scaled();
    assert_ok(try_create(&meshes[0], 10, 12));
    assert_ok(try_create(&meshes[1], 10, 12));
    const stow_mesh live = meshes[0].info.mesh;
    const stow_mesh gone = meshes[1].info.mesh;
    destroy(&meshes[1]);
    assert_refused(try_create(&meshes[1], 0, 12), INVALID_ARGUMENT, "count is zero");
    assert_refused(try_create(&meshes[1], 12, 0), INVALID_ARGUMENT, "stride is zero");
    assert_refused(try_create(&meshes[1], UINT32_MAX, UINT32_MAX), OVER_LIMIT,
                   "larger than a buffer");
    stow_mesh_info info;
    assert_refused(
        stow_mesh_create(context, arena, &(stow_mesh_desc){1, 1, .upload_flags = 64}, &info),
        INVALID_ARGUMENT, "flags");
    assert_refused(stow_mesh_create(context, (stow_geometry_arena){0},
                                    &(stow_mesh_desc){.count = 1, .stride = 1}, &info),
                   STALE_ID, "geometry arena");
    assert_refused(stow_mesh_destroy(context, gone), STALE_ID, "mesh");
    assert_refused(stow_mesh_get_info(context, (stow_mesh){UINT64_MAX, arena}, &info), STALE_ID,
                   "mesh");
    assert_ok(stow_mesh_destroy(context, (stow_mesh){0}));
    const struct {
        uint32_t first;
        size_t size;
    } writes[] = {{0, 0}, {0, 13}, {9, 24}, {UINT32_MAX, 12}};
    for (size_t at = 0; at < STW_COUNT_OF(writes); at++)
        assert_refused(stow_mesh_upload(context, live, writes[at].first,
                                        &(stow_upload_desc){.data = noise, .size = writes[at].size},
                                        NULL),
                       INVALID_ARGUMENT, "whole elements");

    const stow_buffer buffer = arena_info().buffer;
    assert_refused(stow_buffer_destroy(context, buffer), INVALID_ARGUMENT, "geometry arena's");
    assert_refused(stow_buffer_resize(context, buffer, 1), INVALID_ARGUMENT, "geometry arena's");
    assert_refused(stow_buffer_write(context, buffer, 0, noise, 1), INVALID_ARGUMENT,
                   "geometry arena's");
    stow_geometry_arena other;
    assert_refused(stow_geometry_arena_create(
                       context, &(stow_geometry_arena_desc){.buffer.data = noise}, &other),
                   INVALID_ARGUMENT, "no data");
    assert_refused(stow_geometry_arena_create(
                       context,
                       &(stow_geometry_arena_desc){.buffer.memory.flags = STOW_ALLOCATION_ALIASED},
                       &other),
                   INVALID_ARGUMENT, "aliased");
    assert_int_equal(other.id, 0);
    assert_meshes_are_intact();
    assert_ok(stow_geometry_arena_destroy(context, arena));
    assert_refused(stow_mesh_get_info(context, live, &info), STALE_ID, "geometry arena");
    close_sim();
}

static void an_arena_may_end_or_leak_in_the_midst_of_a_shrink(void **state)
{
    (void)state;
    for (int leaks = 0; leaks < 2; leaks++) {
        open_scaled();
        for (size_t at = 0; at < 200; at++)
            assert_ok(try_create(&meshes[at], 1024, 4));
        for (size_t at = 100; at < 200; at++)
            destroy(&meshes[at]);
        for (const VkDeviceSize copied = arena_info().copied; arena_info().copied == copied;)
            run_frames(1);
        assert_true(arena_info().size > 200 * 4096 - 1);
        if (leaks) {
            stow_destroy(context);
            context = NULL;
            assert_int_equal(stw_exchange(&rig.host.warnings, 0), 2);
            vk.DestroyCommandPool(device, graphics.pool, NULL);
            close_sim();
        } else {
            close_all();
        }
    }
}

/* A reservation names an offset, and may be open for many frames while a file is read into it. */
static void a_mesh_stays_where_an_open_reservation_will_write_it(void **state)
{
    (void)state;
    open_scaled();
    for (size_t at = 0; at < 200; at++)
        assert_ok(try_create(&meshes[at], 256, 4));
    mesh *loading = &meshes[101];
    const VkDescriptorBufferInfo place = range_of(loading);
    const stow_buffer_region region = {
        .buffer = arena_info().buffer, .offset = place.offset, .size = place.range};
    stow_reservation reservation;
    assert_ok(stow_reserve_buffer(context, &region, 0, &reservation));
    for (size_t at = 0; at < 200; at += 2)
        destroy(&meshes[at]);
    run_frames(40);
    assert_ok(stow_compact(context));
    assert_true(mesh_moves >= 99);

    loading->bytes = noise + NOISE;
    memcpy(reservation.data, loading->bytes, reservation.size);
    assert_ok(stow_reservation_commit(context, &reservation, NULL));
    assert_meshes_are_intact();
    run_frames(100);
    settle(0, 0);
    close_all();
}

/* Each frame draws every mesh. Then the next frame begins and packs some, and only then does the
 * first upload what it draws, and submit. */
static void an_earlier_open_frame_gets_the_uploads_of_a_mesh_that_has_moved(void **state)
{
    (void)state;
    enum {
        POPULATION = 200,
        HALF = 32
    };
    open_scaled();
    for (size_t at = 0; at < POPULATION; at++)
        assert_ok(try_create(&meshes[at], 256, 4));
    for (size_t at = 0; at < POPULATION; at += 2)
        destroy(&meshes[at]);
    stow_frame frame = begin_frame();
    for (size_t number = 0; number < 30; number++) {
        uint8_t seen[POPULATION][2 * HALF];
        const VkCommandBuffer commands = queue_record(&graphics);
        for (size_t at = 1; at < POPULATION; at += 2) {
            const VkDescriptorBufferInfo range = range_of(&meshes[at]);
            stow_sim_cmd_use(commands, &(stow_sim_use){.stage = VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
                                                       .buffer = range.buffer,
                                                       .offset = range.offset,
                                                       .size = sizeof seen[at],
                                                       .seen = seen[at]});
        }
        const stow_frame next = begin_frame();
        for (size_t at = 1; at < POPULATION; at += 2) {
            const stow_upload_desc desc = {.data = noise + number + at, .size = HALF};
            assert_ok(stow_mesh_upload(context, meshes[at].info.mesh, HALF / 4, &desc, NULL));
        }
        end_frame_with(frame, commands);
        queue_wait(&graphics, graphics.last);
        for (size_t at = 1; at < POPULATION; at += 2) {
            assert_memory_equal(seen[at], meshes[at].bytes, HALF);
            assert_memory_equal(seen[at] + HALF, noise + number + at, HALF);
        }
        frame = next;
    }
    end_frame_with(frame, VK_NULL_HANDLE);
    assert_in_range(arena_info().size, 0, arena_info().live + arena_info().live / 10 + SLACK);
    close_all();
}

/* The refusal comes at each stage of packing and shrinking in turn. */
static void the_frame_after_a_refusal_has_room_for_the_mesh(void **state)
{
    (void)state;
    for (uint32_t delay = 0; delay < 16; delay++) {
        open_sim(SIM(.tuning = {SCALED}), BY_OWN_SEMAPHORE);
        stow_geometry_arena_desc desc = usual_desc();
        desc.gpu_writes = true;
        open_arena(desc);
        for (size_t at = 1; at <= 40; at++)
            assert_ok(try_create(&meshes[at], 256, 4));
        for (size_t at = 1; at <= 30; at++)
            destroy(&meshes[at]);
        run_frames(delay);
        stow_frame frame = begin_frame();
        assert_refused(try_create(&meshes[0], NOISE, 1), NO_SPACE, "gpu_writes");
        end_frame_with(frame, VK_NULL_HANDLE);
        frame = begin_frame();
        assert_ok(try_create(&meshes[0], NOISE, 1));
        end_frame_with(frame, VK_NULL_HANDLE);
        assert_meshes_are_intact();
        close_all();
    }
}

/* A frame that another thread begins, and records, just before it hears of a mesh's move. */
static struct {
    const mesh *drawn;
    /* Open when stow_compact is called, which then does not wait. */
    stow_frame earlier;
    stow_frame frame;
    VkCommandBuffer commands;
    uint8_t seen[1024];
} overtaking;

static void overtake_the_news(void *user, const stow_mesh_info *moved)
{
    if (!overtaking.drawn) {
        overtaking.drawn = moved->user_data;
        const VkDescriptorBufferInfo range = range_of(overtaking.drawn);
        assert_ok(stow_frame_abandon(context, overtaking.earlier));
        overtaking.frame = begin_frame();
        const stow_upload_desc end = {.data = noise + 768, .size = 256};
        assert_ok(stow_mesh_upload(context, moved->mesh, 192, &end, NULL));
        overtaking.commands = queue_record(&graphics);
        stow_sim_cmd_use(overtaking.commands,
                         &(stow_sim_use){.stage = VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
                                         .buffer = range.buffer,
                                         .offset = range.offset,
                                         .size = sizeof overtaking.seen,
                                         .seen = overtaking.seen});
    }
    follow_mesh(user, moved);
}

static void an_old_place_lasts_for_a_frame_that_begins_before_the_callback(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    desc.moved = overtake_the_news;
    open_arena(desc);
    for (size_t at = 0; at < 20; at++)
        assert_ok(try_create(&meshes[at], 256, 4));
    for (size_t at = 0; at < 19; at++)
        destroy(&meshes[at]);
    run_frames(2);
    overtaking.earlier = begin_frame();
    assert_int_equal(stow_compact(context), STOW_TRY_AGAIN);
    assert_non_null(overtaking.drawn);
    flush_and_wait();
    for (size_t at = 20; at < 60; at++)
        assert_ok(try_create(&meshes[at], 256, 4));
    const stow_upload_desc half = {.data = noise, .size = 512};
    assert_ok(stow_mesh_upload(context, overtaking.drawn->info.mesh, 0, &half, NULL));
    end_frame_with(overtaking.frame, overtaking.commands);
    queue_wait(&graphics, graphics.last);
    assert_memory_equal(overtaking.seen + 512, overtaking.drawn->bytes + 512, 256);
    assert_memory_equal(overtaking.seen + 768, noise + 768, 256);
    assert_memory_equal(overtaking.seen, noise, 512);
    close_all();
}

/* Stands for another thread, whose frame uploads to a mesh that it knows at its old place. */
static void upload_before_the_news(void *user, const stow_mesh_info *moved)
{
    mesh *it = moved->user_data;
    if (!mesh_moves) {
        const stow_frame frame = begin_frame();
        it->bytes = noise + NOISE;
        const stow_upload_desc all = {.data = it->bytes, .size = range_of(it).range};
        assert_ok(stow_mesh_upload(context, moved->mesh, 0, &all, NULL));
        flush_and_wait();
        assert_device_has(range_of(it), it->bytes);
        assert_ok(stow_frame_abandon(context, frame));
    }
    follow_mesh(user, moved);
}

/* The second mesh does not fit in the first one's hole, and so goes to the buffer's end. The sweep
 * then passes the third, and meets the second again beyond a hole that fits it. */
static void a_mesh_moves_no_further_until_its_move_is_told(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    desc.moved = upload_before_the_news;
    open_arena(desc);
    static const uint32_t sizes[] = {512, 1024, 65536, 16384, 1024};
    for (size_t at = 0; at < STW_COUNT_OF(sizes); at++)
        assert_ok(try_create(&meshes[at], sizes[at] / 4, 4));
    destroy(&meshes[0]);
    destroy(&meshes[3]);
    run_frames(2);
    assert_true(stow_compact(context) >= STOW_OK);
    assert_int_equal(mesh_moves, 3);
    assert_meshes_are_intact();
    close_all();
}

static void a_compaction_closes_the_holes_behind_an_unfinished_one(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    open_arena(usual_desc());
    for (size_t at = 0; at < 200; at++)
        assert_ok(try_create(&meshes[at], NOISE / 4, 4));
    for (size_t at = 150; at < 199; at++)
        destroy(&meshes[at]);
    run_frames(1);
    const stow_frame frame = begin_frame();
    assert_int_equal(stow_compact(context), STOW_TRY_AGAIN);
    end_frame_with(frame, VK_NULL_HANDLE);
    for (size_t at = 0; at < 120; at++)
        destroy(&meshes[at]);
    assert_ok(stow_compact(context));
    assert_in_range(arena_info().size, arena_info().live, arena_info().live * 11 / 10);
    assert_meshes_are_intact();
    close_all();
}

/* Calls stow_compact as a program that lends no queue does. */
static void compact_by_turns(void)
{
    for (uint32_t calls = 0; stow_compact(context) == STOW_TRY_AGAIN; calls++) {
        assert_in_range(calls, 0, 40);
        stow_sim_hold(rig.sim, false);
        flush_and_wait();
    }
}

static void open_packed_without_a_queue(stow_geometry_arena_desc desc)
{
    prepare_sim(NULL, BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    open_arena(desc);
    for (size_t at = 0; at < 200; at++)
        assert_ok(try_create(&meshes[at], NOISE / 4, 4));
    run_frames(40);
    compact_by_turns();
}

static void a_compaction_by_turns_goes_back_for_a_level_that_has_left(void **state)
{
    (void)state;
    open_packed_without_a_queue(usual_desc());
    for (size_t at = 185; at < 194; at++)
        destroy(&meshes[at]);
    run_frames(1);
    assert_int_equal(stow_compact(context), STOW_TRY_AGAIN);
    flush_and_wait();
    for (size_t at = 20; at < 180; at++)
        destroy(&meshes[at]);
    /* With these at the end, finishing the first sweep shrinks nothing. */
    for (size_t at = 200; at < 208; at++)
        assert_ok(try_create(&meshes[at], NOISE / 4, 4));
    compact_by_turns();
    assert_in_range(arena_info().size, arena_info().live, arena_info().live * 11 / 10);
    assert_meshes_are_intact();
    close_all();
}

static void a_compaction_from_within_frames_ends_as_those_frames_do(void **state)
{
    (void)state;
    open_packed_without_a_queue(usual_desc());
    for (size_t at = 0; at < 200; at += 2)
        destroy(&meshes[at]);
    stow_result result = STOW_TRY_AGAIN;
    for (uint32_t frames = 0; frames < 20 && result == STOW_TRY_AGAIN; frames++) {
        const stow_frame frame = begin_frame();
        result = stow_compact(context);
        end_frame_with(frame, VK_NULL_HANDLE);
        flush_and_wait();
    }
    assert_ok(result);
    assert_in_range(arena_info().size, arena_info().live, arena_info().live * 11 / 10);
    assert_meshes_are_intact();
    close_all();
}

static void without_a_callback_a_compaction_awaits_the_end_that_frames_still_read(void **state)
{
    (void)state;
    stow_geometry_arena_desc desc = usual_desc();
    desc.moved = NULL;
    open_packed_without_a_queue(desc);
    run_lagging_frame();
    for (size_t at = 0; at < 200; at++)
        if (at != 39)
            destroy(&meshes[at]);
    compact_by_turns();
    stow_sim_hold(rig.sim, false);
    assert_in_range(arena_info().size, 40 * NOISE, 44 * NOISE);
    assert_meshes_are_intact();
    close_all();
}

static void without_a_callback_a_compaction_ends_within_the_frame_that_holds_the_end(void **state)
{
    (void)state;
    stow_geometry_arena_desc desc = usual_desc();
    desc.moved = NULL;
    open_packed_without_a_queue(desc);
    const stow_frame frame = begin_frame();
    for (size_t at = 40; at < 200; at++)
        destroy(&meshes[at]);
    compact_by_turns();
    end_frame_with(frame, VK_NULL_HANDLE);
    compact_by_turns();
    assert_in_range(arena_info().size, 40 * NOISE, 44 * NOISE);
    assert_meshes_are_intact();
    close_all();
}

static void a_small_mesh_that_comes_and_goes_at_the_end_holds_up_no_compaction(void **state)
{
    (void)state;
    stow_geometry_arena_desc desc = usual_desc();
    desc.moved = NULL;
    open_packed_without_a_queue(desc);
    for (size_t at = 0; at < 200; at += 2)
        destroy(&meshes[at]);
    run_lagging_frame();
    /* It fits in no hole. Without data, it leaves no staging memory to wait for. */
    const stow_mesh_desc larger = {.count = NOISE / 4 + 1, .stride = 4};
    assert_ok(stow_mesh_create(context, arena, &larger, &meshes[0].info));
    destroy(&meshes[0]);
    assert_ok(stow_compact(context));
    stow_sim_hold(rig.sim, false);
    close_all();
}

/* Before its first news, another thread begins a frame that writes the mesh. */
static void write_before_the_news(void *user, const stow_mesh_info *moved)
{
    if (!mesh_moves++) {
        const stow_frame frame = begin_frame();
        const VkDescriptorBufferInfo range = range_of(moved->user_data);
        const VkCommandBuffer commands = queue_record(&graphics);
        vk.CmdFillBuffer(commands, range.buffer, range.offset, range.range, UINT32_MAX);
        end_frame_with(frame, commands);
    }
    follow_mesh(user, moved);
}

static void writes_of_a_frame_that_begins_before_the_callback_are_not_lost(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    desc.gpu_writes = true;
    desc.moved = write_before_the_news;
    open_arena(desc);
    for (size_t at = 0; at < 20; at++)
        assert_ok(try_create(&meshes[at], 256, 4));
    for (size_t at = 0; at < 19; at++)
        destroy(&meshes[at]);
    run_frames(2);
    assert_true(stow_compact(context) >= STOW_OK);
    uint8_t written[1024];
    memset(written, UINT8_MAX, sizeof written);
    meshes[19].bytes = written;
    assert_meshes_are_intact();
    close_all();
}

/* The arena's handle as stow_desc::moved has last told it, and as a frame knew it that another
 * thread began just before the news. */
static struct {
    VkBuffer known;
    bool is_overtaken;
    VkBuffer drawn_from;
} handles;

static void overtake_new_handle(void *user, const stow_moved *moved)
{
    (void)user;
    if (!handles.is_overtaken) {
        handles.is_overtaken = true;
        const stow_frame frame = begin_frame();
        handles.drawn_from = handles.known;
        assert_ok(stow_frame_abandon(context, frame));
    }
    handles.known = buffer_info(moved->buffer).descriptor.buffer;
}

static void a_frame_that_begins_beside_a_compaction_hears_of_the_new_handle(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_SEMAPHORE);
    rig.desc.moved = overtake_new_handle;
    start_sim();
    open_arena(usual_desc());
    handles.is_overtaken = true;
    assert_ok(stow_mesh_create(context, arena, &(stow_mesh_desc){.count = STOW_MIB(8), .stride = 4},
                               &meshes[0].info));
    destroy(&meshes[0]);
    run_frames(2);
    const VkBuffer grown = handles.known;
    handles.is_overtaken = false;
    assert_true(stow_compact(context) >= STOW_OK);
    assert_true(handles.known != grown);
    assert_true(handles.drawn_from == handles.known);
    close_all();
}

static void begin_a_frame_inside(void)
{
    static uint32_t depth;
    assert_in_range(++depth, 1, 2);
    assert_ok(stow_frame_abandon(context, begin_frame()));
    depth--;
}

static void begin_a_frame_for_handle(void *user, const stow_moved *moved)
{
    (void)user;
    handles.known = buffer_info(moved->buffer).descriptor.buffer;
    begin_a_frame_inside();
}

static void begin_a_frame_for_mesh(void *user, const stow_mesh_info *moved)
{
    follow_mesh(user, moved);
    begin_a_frame_inside();
}

static void callbacks_that_always_begin_a_frame_come_to_an_end(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_SEMAPHORE);
    rig.desc.moved = begin_a_frame_for_handle;
    start_sim();
    stow_geometry_arena_desc desc = usual_desc();
    desc.buffer.size = 4096;
    desc.gpu_writes = true;
    desc.moved = begin_a_frame_for_mesh;
    open_arena(desc);
    handles.known = VK_NULL_HANDLE;
    for (size_t at = 0; at < 20; at++)
        assert_ok(try_create(&meshes[at], 256, 4));
    for (size_t at = 0; at < 19; at++)
        destroy(&meshes[at]);
    run_frames(2);
    assert_true(stow_compact(context) >= STOW_OK);
    assert_true(handles.known && mesh_moves);
    assert_meshes_are_intact();
    close_all();
}

enum {
    FIRST_KEPT = 17,
    KEPT = 3
};

static void check_places_in_a_frame(void *user, const stow_mesh_info *moved)
{
    follow_mesh(user, moved);
    const stow_frame frame = begin_frame();
    for (const mesh *kept = meshes + FIRST_KEPT; kept < meshes + FIRST_KEPT + KEPT; kept++) {
        stow_mesh_info now;
        assert_ok(stow_mesh_get_info(context, kept->info.mesh, &now));
        assert_int_equal(kept->info.first, now.first);
    }
    assert_ok(stow_frame_abandon(context, frame));
}

static void every_frame_that_a_callback_begins_hears_of_all_moves(void **state)
{
    (void)state;
    open_sim(NULL, BY_SEMAPHORE);
    stow_geometry_arena_desc desc = usual_desc();
    desc.buffer.size = 4096;
    desc.gpu_writes = true;
    desc.moved = check_places_in_a_frame;
    open_arena(desc);
    for (size_t at = 0; at < FIRST_KEPT + KEPT; at++)
        assert_ok(try_create(&meshes[at], 256, 4));
    for (size_t at = 0; at < FIRST_KEPT; at++)
        destroy(&meshes[at]);
    run_frames(2);
    assert_true(stow_compact(context) >= STOW_OK);
    assert_true(mesh_moves >= KEPT);
    assert_meshes_are_intact();
    close_all();
}

int main(void)
{
    fill_randomly(noise, sizeof noise, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whichever_four_fifths_leave_the_rest_is_packed_within_the_allowance),
        cmocka_unit_test(a_mesh_beyond_the_allowance_goes_alone_and_later_frames_pay),
        cmocka_unit_test(a_stream_of_meshes_grows_the_buffer_within_the_allowance),
        cmocka_unit_test(a_place_is_reused_once_its_frame_is_complete_and_not_before),
        cmocka_unit_test(a_readback_outlasts_its_mesh_and_its_frame),
        cmocka_unit_test(places_are_reused_while_a_readback_is_always_under_way),
        cmocka_unit_test(without_a_callback_only_the_end_is_given_back),
        cmocka_unit_test(the_address_table_follows_the_buffer_through_growth_and_a_shrink),
        cmocka_unit_test(a_load_that_comes_and_goes_stops_changing_the_size),
        cmocka_unit_test(every_draw_sees_its_mesh_whatever_the_frames_do),
        cmocka_unit_test(what_shaders_write_survives_packing),
        cmocka_unit_test(the_frame_after_a_refusal_has_room_for_the_mesh),
        cmocka_unit_test(what_shaders_write_survives_another_threads_mesh),
        cmocka_unit_test(threads_fill_one_arena_and_a_loading_screen_packs_it),
        cmocka_unit_test(compacting_without_a_queue_ends_and_takes_over_from_the_frames),
        cmocka_unit_test(a_mesh_stays_where_an_open_reservation_will_write_it),
        cmocka_unit_test(an_earlier_open_frame_gets_the_uploads_of_a_mesh_that_has_moved),
        cmocka_unit_test(an_old_place_lasts_for_a_frame_that_begins_before_the_callback),
        cmocka_unit_test(a_mesh_moves_no_further_until_its_move_is_told),
        cmocka_unit_test(a_compaction_closes_the_holes_behind_an_unfinished_one),
        cmocka_unit_test(a_compaction_by_turns_goes_back_for_a_level_that_has_left),
        cmocka_unit_test(a_compaction_from_within_frames_ends_as_those_frames_do),
        cmocka_unit_test(without_a_callback_a_compaction_awaits_the_end_that_frames_still_read),
        cmocka_unit_test(without_a_callback_a_compaction_ends_within_the_frame_that_holds_the_end),
        cmocka_unit_test(a_small_mesh_that_comes_and_goes_at_the_end_holds_up_no_compaction),
        cmocka_unit_test(a_frame_that_begins_beside_a_compaction_hears_of_the_new_handle),
        cmocka_unit_test(writes_of_a_frame_that_begins_before_the_callback_are_not_lost),
        cmocka_unit_test(callbacks_that_always_begin_a_frame_come_to_an_end),
        cmocka_unit_test(every_frame_that_a_callback_begins_hears_of_all_moves),
        cmocka_unit_test(a_shortage_of_memory_loses_no_mesh),
        cmocka_unit_test(an_arena_fills_most_of_a_fixed_block),
        cmocka_unit_test(a_thread_may_unload_a_pool_while_a_frame_resizes_its_arena),
        cmocka_unit_test(bad_input_is_named_and_changes_nothing),
        cmocka_unit_test(an_arena_may_end_or_leak_in_the_midst_of_a_shrink),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
