/* Meshes that shaders reach by address or by the address table move, with frames in flight. */
#include "base/bits.h"
#include "support/program.h"

enum {
    MESHES = 1000,
    KEPT_ONE_IN = 5,
    LARGEST = 96 * 1024,
    FRAMES = 200
};

typedef struct mesh {
    stow_buffer buffer;
    /* As the program's shaders have it. */
    VkDeviceAddress address;
} mesh;

static mesh meshes[MESHES];
static uint8_t vertices[LARGEST + MESHES];

static void refresh_address(void *moves, const stow_moved *moved)
{
    mesh *it = moved->user_data;
    assert_ok(stow_buffer_peek_address(context, it->buffer, &it->address));
    ++*(uint32_t *)moves;
}

static void assert_addresses_are_true(void)
{
    for (const mesh *it = meshes; it < meshes + MESHES; it += KEPT_ONE_IN) {
        const VkDescriptorBufferInfo range = buffer_info(it->buffer).descriptor;
        const VkDeviceAddress start = vk.GetBufferDeviceAddress(
            device,
            INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = range.buffer));
        assert_int_equal(it->address, start + range.offset);
    }
}

static void load_and_thin_out(bool slices)
{
    uint64_t seed = 1;
    for (size_t at = 0; at < MESHES; at++) {
        const stow_buffer_desc desc = {.size = 1024 + random_below(&seed, LARGEST - 1024),
                                       .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                       .data = vertices + at,
                                       .memory.user_data = &meshes[at]};
        assert_ok(
            (slices ? stow_slice_create : stow_buffer_create)(context, &desc, &meshes[at].buffer));
        assert_ok(stow_buffer_peek_address(context, meshes[at].buffer, &meshes[at].address));
    }
    run_frames(1);
    for (size_t at = 0; at < MESHES; at++)
        if (at % KEPT_ONE_IN)
            assert_ok(stow_buffer_destroy(context, meshes[at].buffer));
}

static void peeked_addresses_follow_compaction(void **state)
{
    (void)state;
    fill_randomly(vertices, sizeof vertices, 1);
    for (int slices = 0; slices < 2; slices++) {
        uint32_t moves = 0;
        prepare_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS), BY_OWN_SEMAPHORE);
        rig.desc.moved = refresh_address;
        rig.desc.residency_user = &moves;
        start_sim();
        load_and_thin_out(slices);
        stow_sim_hold(rig.sim, true);
        for (uint32_t number = 0; number < FRAMES; number++) {
            advance(&graphics, number >= 2);
            const stow_frame frame = begin_frame();
            assert_addresses_are_true();
            end_frame_with(frame, VK_NULL_HANDLE);
        }
        stow_sim_hold(rig.sim, false);
        run_frames(1);
        assert_true(moves > MESHES / KEPT_ONE_IN / 2);

        stow_stats stats;
        stow_get_stats(context, &stats);
        const stow_usage *geometry = &stats.domains[STOW_DOMAIN_GEOMETRY];
        assert_true(geometry->held <= geometry->live + geometry->live / 10 + STOW_MIB(8));
        for (size_t at = 0; at < MESHES; at += KEPT_ONE_IN) {
            assert_device_has(buffer_info(meshes[at].buffer).descriptor, vertices + at);
            assert_ok(stow_buffer_destroy(context, meshes[at].buffer));
        }
        VkDeviceAddress stale;
        assert_result(stow_buffer_peek_address(context, meshes[0].buffer, &stale),
                      STOW_ERROR_STALE_ID);
        assert_int_equal(stale, 0);
        close_sim();
    }
}

#define ADDRESSES STOW_FEATURE_BUFFER_DEVICE_ADDRESS

enum {
    SLOTS = 48,
    IN_FLIGHT = 3
};

typedef struct entered_mesh {
    stow_buffer buffer;
    uint32_t index;
    /* Where in `vertices` its contents begin. */
    uint32_t start;
} entered_mesh;

/* What a frame's shaders read, which must stay so until the frame completes. */
typedef struct frame_view {
    VkDeviceAddress table;
    entered_mesh meshes[SLOTS];
} frame_view;

static stow_result enter_mesh(entered_mesh *it, uint32_t start)
{
    *it = (entered_mesh){.start = start};
    const stow_buffer_desc desc = {.size = QUARTER, .data = vertices + start, .bindless = true};
    const stow_result result =
        (start % 2 ? stow_slice_create : stow_buffer_create)(context, &desc, &it->buffer);
    return result == STOW_OK ? stow_addresses_get_index(context, it->buffer, &it->index) : result;
}

static VkDeviceAddress table_of(stow_frame frame)
{
    VkDeviceAddress table;
    assert_ok(stow_addresses_get_table(context, frame, &table));
    return table;
}

static VkDeviceAddress entry_of(VkDeviceAddress table, uint32_t index)
{
    VkDeviceAddress entry;
    assert_true(stow_sim_read_address(rig.sim, table + index * sizeof entry, &entry, sizeof entry));
    return entry;
}

static void assert_shaders_read(const frame_view *view)
{
    for (const entered_mesh *it = view->meshes; it < view->meshes + SLOTS; it++) {
        uint8_t seen[256];
        if (!it->index)
            continue;
        assert_true(
            stow_sim_read_address(rig.sim, entry_of(view->table, it->index), seen, sizeof seen));
        assert_memory_equal(seen, vertices + it->start, sizeof seen);
    }
}

/* Meshes come after the frame has its table, and go after it has drawn them. */
static void run_changing_frame(entered_mesh *scene, frame_view *view, bool growing, uint64_t *seed)
{
    const stow_frame frame = begin_frame();
    view->table = table_of(frame);
    for (entered_mesh *it = scene; growing && it < scene + SLOTS; it++)
        if (!it->index && random_below(seed, 4) == 0)
            assert_ok(enter_mesh(it, (uint32_t)random_below(seed, MESHES)));
    memcpy(view->meshes, scene, sizeof view->meshes);
    for (entered_mesh *it = scene; it < scene + SLOTS; it++) {
        if (random_below(seed, 12))
            continue;
        assert_ok(stow_buffer_destroy(context, it->buffer));
        *it = (entered_mesh){0};
    }
    end_frame_with(frame, VK_NULL_HANDLE);
}

static void a_frame_reads_its_meshes_through_the_table_whatever_follows(void **state)
{
    (void)state;
    fill_randomly(vertices, sizeof vertices, 2);
    for (uint64_t round = 0; round < 4; round++) {
        open_sim(SIM(.profile = round % 2 ? incoherent_profile() : NULL, .features = ADDRESSES,
                     .tuning = {SMALL_BLOCKS, .frame_budget_microseconds = 1000000,
                                .address_capacity = 2 * SLOTS}),
                 BY_OWN_SEMAPHORE);
        entered_mesh scene[SLOTS] = {0};
        frame_view views[IN_FLIGHT];
        uint64_t seed = round + 1;
        stow_sim_hold(rig.sim, true);
        for (uint32_t number = 0; number < FRAMES; number++) {
            frame_view *view = &views[number % IN_FLIGHT];
            if (number >= IN_FLIGHT) {
                advance(&graphics, 1);
                assert_shaders_read(view);
            }
            run_changing_frame(scene, view, number % 30 < 10, &seed);
        }
        stow_stats stats;
        stow_get_stats(context, &stats);
        assert_true(stats.compacted_bytes > (VkDeviceSize)SLOTS * QUARTER / 2);
        for (const entered_mesh *it = scene; it < scene + SLOTS; it++)
            assert_ok(stow_buffer_destroy(context, it->buffer));
        close_sim();
    }
}

/* Two meshes that each have a block almost to themselves. */
static void enter_sparse_meshes(entered_mesh pair[2])
{
    open_sim(
        SIM(.features = ADDRESSES, .tuning = {SMALL_BLOCKS, .frame_budget_microseconds = 1000000}),
        BY_OWN_SEMAPHORE);
    entered_mesh all[24];
    for (size_t at = 0; at < STW_COUNT_OF(all); at++)
        assert_ok(enter_mesh(&all[at], 1));
    for (size_t at = 0; at < STW_COUNT_OF(all); at++)
        if (at % 12)
            assert_ok(stow_buffer_destroy(context, all[at].buffer));
    pair[0] = all[0];
    pair[1] = all[12];
}

static void a_handle_pins_and_a_peek_does_not(void **state)
{
    (void)state;
    entered_mesh pair[2];
    enter_sparse_meshes(pair);
    VkDeviceAddress addresses[2];
    buffer_info(pair[0].buffer);
    assert_ok(stow_buffer_peek_address(context, pair[1].buffer, &addresses[1]));
    assert_ok(stow_buffer_peek_address(context, pair[0].buffer, &addresses[0]));
    assert_ok(stow_compact(context));
    stow_frame frame = begin_frame();
    for (size_t at = 0; at < 2; at++) {
        assert_int_equal(entry_of(table_of(frame), pair[at].index), addresses[at]);
        assert_ok(stow_buffer_destroy(context, pair[at].buffer));
    }
    end_frame_with(frame, VK_NULL_HANDLE);
    close_sim();

    enter_sparse_meshes(pair);
    for (size_t at = 0; at < 2; at++) {
        stow_buffer_info info;
        assert_ok(stow_buffer_peek_info(context, pair[at].buffer, &info));
        assert_true(!info.descriptor.buffer && info.descriptor.range == QUARTER &&
                    info.ticket.value);
    }
    assert_ok(stow_compact(context));
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_true(stats.compacted_bytes >= QUARTER);
    for (size_t at = 0; at < 2; at++)
        assert_ok(stow_buffer_destroy(context, pair[at].buffer));
    close_sim();
}

static void a_settled_scene_has_one_copy_of_the_table(void **state)
{
    (void)state;
    entered_mesh pair[2];
    enter_sparse_meshes(pair);
    VkDeviceSize most = 0;
    stow_stats stats;
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < FRAMES; number++) {
        advance(&graphics, number >= IN_FLIGHT);
        const stow_frame frame = begin_frame();
        table_of(frame);
        if (number == 2 * IN_FLIGHT)
            stow_compact(context);
        end_frame_with(frame, VK_NULL_HANDLE);
        stow_get_stats(context, &stats);
        most = stw_max(most, stats.domains[STOW_DOMAIN_UNIFORM].live);
    }
    assert_true(most > STOW_KIB(512));
    assert_int_equal(stats.domains[STOW_DOMAIN_UNIFORM].live, STOW_KIB(512));
    for (size_t at = 0; at < 2; at++)
        assert_ok(stow_buffer_destroy(context, pair[at].buffer));
    close_sim();
}

static void assert_entry_has(VkDeviceAddress table, entered_mesh it, size_t size)
{
    static uint8_t seen[sizeof vertices];
    assert_true(stow_sim_read_address(rig.sim, entry_of(table, it.index), seen, size));
    assert_memory_equal(seen, vertices + it.start, size);
}

/* Every table must reach all the bytes that the buffer has had since the frame got that table. */
static void open_frames_tables_follow_a_buffer_that_grows(void **state)
{
    (void)state;
    fill_randomly(vertices, sizeof vertices, 3);
    uint64_t seed = 1;
    open_sim(SIM(.profile = incoherent_profile(), .features = ADDRESSES), BY_OWN_SEMAPHORE);
    entered_mesh it;
    assert_ok(enter_mesh(&it, 3));
    size_t size = QUARTER;
    stow_sim_hold(rig.sim, true);
    for (uint32_t number = 0; number < FRAMES; number++) {
        VkDeviceAddress tables[3];
        size_t reaches[3];
        const stow_frame frame = begin_frame();
        for (size_t asked = 0; asked < STW_COUNT_OF(tables); asked++) {
            tables[asked] = table_of(frame);
            reaches[asked] = size;
            size = 4 + random_below(&seed, LARGEST);
            assert_ok(stow_buffer_resize(context, it.buffer, size));
            upload_bytes(it.buffer, 0, vertices + it.start, size);
            for (size_t at = 0; at <= asked; at++)
                reaches[at] = stw_max(reaches[at], size);
        }
        if (random_below(&seed, 4) == 0) {
            assert_ok(stow_frame_abandon(context, frame));
            continue;
        }
        end_frame_with(frame, VK_NULL_HANDLE);
        advance(&graphics, UINT64_MAX);
        for (size_t at = 0; at < STW_COUNT_OF(tables); at++)
            assert_entry_has(tables[at], it, reaches[at]);
    }
    assert_ok(stow_buffer_destroy(context, it.buffer));
    close_sim();
}

static void a_submitted_frame_does_not_see_a_later_resize(void **state)
{
    (void)state;
    open_sim(SIM(.features = ADDRESSES), BY_OWN_SEMAPHORE);
    entered_mesh it;
    assert_ok(enter_mesh(&it, 3));
    stow_sim_hold(rig.sim, true);
    stow_frame frame = begin_frame();
    const VkDeviceAddress table = table_of(frame);
    const VkDeviceAddress before = entry_of(table, it.index);
    end_frame_with(frame, VK_NULL_HANDLE);
    frame = begin_frame();
    assert_int_equal(table_of(frame), table);
    assert_ok(stow_buffer_resize(context, it.buffer, (VkDeviceSize)2 * QUARTER));
    end_frame_with(frame, VK_NULL_HANDLE);

    advance(&graphics, 1);
    assert_int_equal(entry_of(table, it.index), before);
    advance(&graphics, 1);
    assert_int_not_equal(entry_of(table, it.index), before);
    assert_entry_has(table, it, QUARTER);
    assert_ok(stow_buffer_destroy(context, it.buffer));
    close_sim();
}

static void abandoned_frames_leave_no_copies_of_the_table_behind(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = ADDRESSES), BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    entered_mesh it;
    assert_ok(enter_mesh(&it, 3));
    run_frames(1);
    for (VkDeviceSize number = 1; number <= 40; number++) {
        const stow_frame frame = begin_frame();
        table_of(frame);
        assert_ok(stow_buffer_resize(context, it.buffer, QUARTER + 256 * number));
        const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
        if (number % 2)
            assert_ok(stow_flush(context, next, &(stow_flushed){0}));
        assert_ok(stow_frame_abandon(context, frame));
    }
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_in_range(stats.domains[STOW_DOMAIN_UNIFORM].live, 1, STOW_MIB(1));

    /* No abandoned frame's patch may land on the entry that this frame is given. */
    assert_ok(stow_buffer_resize(context, it.buffer, (VkDeviceSize)2 * QUARTER));
    const stow_frame frame = begin_frame();
    const VkDeviceAddress table = table_of(frame);
    end_frame_with(frame, VK_NULL_HANDLE);
    run_frames(1);
    VkDeviceAddress address;
    assert_ok(stow_buffer_peek_address(context, it.buffer, &address));
    assert_int_equal(entry_of(table, it.index), address);
    assert_entry_has(table, it, QUARTER);
    assert_ok(stow_buffer_destroy(context, it.buffer));
    close_sim();
}

static void a_resize_without_host_memory_leaves_the_entry(void **state)
{
    (void)state;
    bool has_failed = true;
    for (uint64_t nth = 1; has_failed; nth++) {
        open_sim(SIM(.features = ADDRESSES), BY_OWN_SEMAPHORE);
        entered_mesh it;
        assert_ok(enter_mesh(&it, 3));
        stow_sim_hold(rig.sim, true);
        const stow_frame frame = begin_frame();
        const VkDeviceAddress table = table_of(frame);
        const VkDeviceAddress before = entry_of(table, it.index);
        test_host_fail_after(&rig.host, nth);
        const stow_result result =
            stow_buffer_resize(context, it.buffer, (VkDeviceSize)2 * QUARTER);
        has_failed = test_host_has_failed(&rig.host);
        stw_store(&rig.host.failing_allocation, 0);
        end_frame_with(frame, VK_NULL_HANDLE);
        advance(&graphics, 1);
        assert_int_equal(entry_of(table, it.index) != before, result == STOW_OK);
        assert_entry_has(table, it, QUARTER);
        assert_ok(stow_buffer_destroy(context, it.buffer));
        close_sim();
    }
}

static void a_mesh_that_grows_its_arena_is_in_the_frames_table(void **state)
{
    (void)state;
    fill_randomly(vertices, sizeof vertices, 4);
    open_sim(SIM(.features = ADDRESSES), BY_OWN_SEMAPHORE);
    stow_geometry_arena arena;
    stow_geometry_arena_info info;
    const stow_geometry_arena_desc desc = {.buffer = {.size = 256, .bindless = true}};
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
    assert_ok(stow_geometry_arena_get_info(context, arena, &info));
    entered_mesh all = {.buffer = info.buffer};
    assert_ok(stow_addresses_get_index(context, all.buffer, &all.index));

    stow_sim_hold(rig.sim, true);
    const stow_frame frame = begin_frame();
    const VkDeviceAddress table = table_of(frame);
    stow_mesh_info made;
    assert_ok(stow_mesh_create(
        context, arena, &(stow_mesh_desc){.count = LARGEST, .stride = 1, .data = vertices}, &made));
    end_frame_with(frame, VK_NULL_HANDLE);
    advance(&graphics, 1);
    assert_int_equal(made.first, 0);
    assert_entry_has(table, all, LARGEST);
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_sim();
}

static void what_the_table_cannot_do_is_refused_by_name(void **state)
{
    (void)state;
    uint32_t index;
    VkDeviceAddress table;
    entered_mesh only;
    entered_mesh another;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    stow_frame frame = begin_frame();
    assert_refused(stow_addresses_get_table(context, frame, &table), UNSUPPORTED,
                   "BUFFER_DEVICE_ADDRESS");
    assert_refused(enter_mesh(&only, 1), UNSUPPORTED, "BUFFER_DEVICE_ADDRESS");
    end_frame_with(frame, VK_NULL_HANDLE);
    close_sim();

    open_sim(SIM(.features = ADDRESSES, .tuning.address_capacity = 2), BY_OWN_SEMAPHORE);
    stow_buffer plain;
    assert_ok(stow_buffer_create(
        context, &(stow_buffer_desc){.size = 4, .usage = VK_BUFFER_USAGE_INDEX_BUFFER_BIT},
        &plain));
    assert_refused(stow_addresses_get_index(context, plain, &index), INVALID_ARGUMENT,
                   "DEVICE_ADDRESS");
    assert_ok(stow_buffer_destroy(context, plain));
    assert_refused(stow_addresses_get_index(context, plain, &index), STALE_ID, "not live");

    /* An index stays taken while a frame may read it. */
    frame = begin_frame();
    assert_ok(enter_mesh(&only, 0));
    assert_ok(stow_buffer_destroy(context, only.buffer));
    assert_refused(enter_mesh(&another, 0), OVER_LIMIT, "address_capacity");
    assert_int_equal(another.buffer.id, 0);
    end_frame_with(frame, VK_NULL_HANDLE);
    assert_refused(stow_addresses_get_table(context, frame, &table), STALE_ID, "not open");
    assert_ok(enter_mesh(&another, 0));
    assert_int_equal(another.index, only.index);
    assert_ok(stow_buffer_destroy(context, another.buffer));
    close_sim();
}

/* These have an address without asking for one, and may want only their offset aligned. Of memory
 * objects at multiples of 2 MiB, one in two gives an aligned address. */
static void an_address_that_was_not_asked_for_is_aligned_or_refused(void **state)
{
    (void)state;
    const stow_buffer_desc desc = {.size = STOW_KIB(2),
                                   .alignment = STOW_MIB(4),
                                   .memory.flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
    open_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS), BY_OWN_SEMAPHORE);
    stow_buffer buffers[4];
    for (size_t at = 0; at < STW_COUNT_OF(buffers); at++)
        assert_ok(stow_buffer_create(context, &desc, &buffers[at]));
    uint32_t refusals = 0;
    for (size_t at = 0; at < STW_COUNT_OF(buffers); at++) {
        VkDeviceAddress address;
        const stow_result result = stow_buffer_peek_address(context, buffers[at], &address);
        assert_int_equal(address % desc.alignment, 0);
        assert_result(stow_addresses_get_index(context, buffers[at], &(uint32_t){0}), result);
        refusals += result == STOW_ERROR_UNSUPPORTED;
        for (VkDeviceSize step = 1; result == STOW_OK && step <= 2; step++) {
            /* Ends the implicit frame, whose commands could write through that address. */
            stow_collect(context);
            const stow_result resized = stow_buffer_resize(context, buffers[at], desc.size << step);
            assert_true(resized == STOW_OK || resized == STOW_ERROR_UNSUPPORTED);
            assert_ok(stow_buffer_peek_address(context, buffers[at], &address));
            assert_int_equal(address % desc.alignment, 0);
        }
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    }
    assert_int_equal(refusals, 2);
    close_sim();
}

static void what_shaders_write_does_not_shrink_under_a_frames_table(void **state)
{
    (void)state;
    open_sim(SIM(.features = ADDRESSES), BY_OWN_SEMAPHORE);
    const stow_buffer_desc desc = {
        .size = QUARTER, .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, .bindless = true};
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &desc, &buffer));
    const stow_frame frame = begin_frame();
    assert_ok(stow_buffer_resize(context, buffer, 512));
    table_of(frame);
    assert_ok(stow_buffer_resize(context, buffer, 1024));
    assert_refused(stow_buffer_resize(context, buffer, 256), INVALID_STATE, "address table");
    assert_int_equal(buffer_info(buffer).descriptor.range, 1024);
    end_frame_with(frame, VK_NULL_HANDLE);
    assert_ok(stow_buffer_resize(context, buffer, 256));
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

/* The simulated device's memory objects start at multiples of 2 MiB, so one in two will do. */
static void an_address_stays_as_aligned_as_was_asked(void **state)
{
    (void)state;
    const stow_buffer_desc desc = {.size = STOW_KIB(2),
                                   .alignment = STOW_MIB(4),
                                   .bindless = true,
                                   .memory.flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
    open_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS), BY_OWN_SEMAPHORE);
    stow_buffer buffer;
    if (stow_buffer_create(context, &desc, &buffer) != STOW_OK)
        assert_ok(stow_buffer_create(context, &desc, &buffer));
    uint32_t refusals = 0;
    for (VkDeviceSize step = 1; step <= 4; step++) {
        const stow_result result = stow_buffer_resize(context, buffer, desc.size + 256 * step);
        assert_true(result == STOW_OK || result == STOW_ERROR_UNSUPPORTED);
        refusals += result != STOW_OK;
        VkDeviceAddress address;
        assert_ok(stow_buffer_peek_address(context, buffer, &address));
        assert_int_equal(address % desc.alignment, 0);
    }
    assert_in_range(refusals, 1, 3);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

/* A spacer puts the second block, the only one to move to, at an odd multiple of 2 MiB. */
static void a_move_keeps_an_address_as_aligned_as_was_asked(void **state)
{
    (void)state;
    enum {
        /* The first takes as much room as it is aligned to. */
        PER_BLOCK = 13,
        BUFFERS = PER_BLOCK + 6
    };
    const VkDeviceSize block_size = STOW_MIB(16);
    open_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS, .skip_contents = true,
                 .tuning = {.min_block_size = block_size, .max_block_size = block_size}),
             BY_OWN_SEMAPHORE);
    const stow_buffer_desc own = {.size = 256, .memory.flags = STOW_ALLOCATION_REQUIRE_DEDICATED};
    stow_buffer spacer = {0};
    stow_buffer buffers[BUFFERS];
    for (size_t at = 0; at < BUFFERS; at++) {
        const stow_buffer_desc desc = {
            .size = STOW_MIB(1), .alignment = at ? 0 : STOW_MIB(4), .bindless = true};
        assert_ok(stow_buffer_create(context, &desc, &buffers[at]));
        if (!at)
            assert_ok(stow_buffer_create(context, &own, &spacer));
    }
    assert_ok(stow_buffer_destroy(context, spacer));
    for (size_t at = 1; at < PER_BLOCK; at++)
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    run_frames(2);
    assert_ok(stow_compact(context));
    VkDeviceAddress address;
    assert_ok(stow_buffer_peek_address(context, buffers[0], &address));
    assert_int_equal(address % STOW_MIB(4), 0);
    assert_ok(stow_buffer_destroy(context, buffers[0]));
    for (size_t at = PER_BLOCK; at < BUFFERS; at++)
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peeked_addresses_follow_compaction),
        cmocka_unit_test(a_frame_reads_its_meshes_through_the_table_whatever_follows),
        cmocka_unit_test(open_frames_tables_follow_a_buffer_that_grows),
        cmocka_unit_test(a_submitted_frame_does_not_see_a_later_resize),
        cmocka_unit_test(abandoned_frames_leave_no_copies_of_the_table_behind),
        cmocka_unit_test(a_resize_without_host_memory_leaves_the_entry),
        cmocka_unit_test(a_mesh_that_grows_its_arena_is_in_the_frames_table),
        cmocka_unit_test(a_handle_pins_and_a_peek_does_not),
        cmocka_unit_test(a_settled_scene_has_one_copy_of_the_table),
        cmocka_unit_test(what_the_table_cannot_do_is_refused_by_name),
        cmocka_unit_test(an_address_stays_as_aligned_as_was_asked),
        cmocka_unit_test(a_move_keeps_an_address_as_aligned_as_was_asked),
        cmocka_unit_test(an_address_that_was_not_asked_for_is_aligned_or_refused),
        cmocka_unit_test(what_shaders_write_does_not_shrink_under_a_frames_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
