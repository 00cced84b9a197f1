/* Flushes for a queue beside the main one, with both kinds of submit. */
#include "transfer/two_queues.h"

#include "base/clock.h"

static stow_image texture_for(stow_queues queues, stow_mips mips)
{
    const stow_texture_desc desc = {
        .image = {RGBA, SIDE, SIDE, .queues = queues}, .mips = mips, .data = bytes, .size = SIZE};
    stow_image texture;
    assert_ok(stow_texture_create(context, &desc, &texture));
    return texture;
}

static stow_ticket patch(stow_image image)
{
    stow_ticket ticket;
    assert_ok(stow_upload_image(context, &(stow_image_region){.image = image, .extent = {2, 2, 1}},
                                &(stow_upload_desc){.data = bytes, .size = (size_t)4 * TEXEL},
                                &ticket));
    return ticket;
}

static VkCommandBuffer sample(engine_queue *queue, stow_image image)
{
    return record_use(queue, (stow_sim_use){.image = image_info(image).handle});
}

static void a_patch_waits_only_for_the_queues_that_use_its_image(void **state)
{
    (void)state;
    const stow_queues users[] = {STOW_QUEUE_MAIN, BOTH, 0};
    for (size_t at = 0; at < 2 * STW_COUNT_OF(users); at++) {
        const stow_queues queues = users[at / 2];
        open_two(at % 2 ? ASYNC : (stow_timeline_desc){0});
        const stow_image atlas = texture_for(queues, STOW_MIPS_SUPPLIED);
        queue_submit(&graphics, sample(&graphics, atlas));
        assert_true(runs_alone(&graphics));
        queue_submit_beside(&compute, queues == BOTH ? sample(&compute, atlas) : NULL,
                            graphics.last);
        patch(atlas);
        queue_submit(&graphics, sample(&graphics, atlas));
        assert_int_equal(runs_alone(&graphics), queues == STOW_QUEUE_MAIN);
        assert_ok(stow_image_destroy(context, atlas));
        close_two();
    }
}

static void compute_gets_its_uploads_with_no_main_submit(void **state)
{
    (void)state;
    open_two(ASYNC);
    const stow_buffer particles = buffer_for(STOW_QUEUE_COMPUTE, bytes);
    const stow_image noise = texture_for(STOW_QUEUE_COMPUTE, STOW_MIPS_SUPPLIED);
    const stow_ticket ticket = patch(noise);
    const VkCommandBuffer commands = read_into(&compute, particles, seen);
    stow_sim_cmd_use(commands, &(stow_sim_use){.image = image_info(noise).handle});
    queue_submit(&compute, commands);
    assert_int_equal(stow_sim_get_pending(rig.sim, graphics.handle), 0);
    /* The main queue neither waits for those transfers nor vouches for them. */
    queue_submit(&graphics, NULL);
    assert_true(runs_alone(&graphics));
    stow_collect(context);
    assert_true(!stow_point_reached(context, ticket) && activity().ring_used > 0);
    assert_true(runs_alone(&compute) && stow_point_reached(context, ticket));
    assert_memory_equal(seen, bytes, SIZE);
    assert_ok(stow_buffer_destroy(context, particles));
    assert_ok(stow_image_destroy(context, noise));
    close_two();
}

static void what_compute_cannot_do_stays_for_the_main_queue(void **state)
{
    (void)state;
    open_two(ASYNC);
    const stow_image mipped = texture_for(BOTH, STOW_MIPS_GENERATE);
    patch(mipped);
    const stow_buffer unnamed = buffer_for(0, bytes);
    const stow_buffer shared = buffer_for(BOTH, bytes);
    const stow_ticket ticket = buffer_info(shared).ticket;
    queue_submit(&compute, NULL);
    queue_submit(&graphics, read_into(&graphics, shared, seen));
    assert_false(runs_alone(&graphics));
    assert_true(runs_alone(&compute));
    assert_false(stow_point_reached(context, ticket));
    /* Now it is compute that waits, for the mips. */
    queue_submit(&compute, sample(&compute, mipped));
    assert_false(runs_alone(&compute));
    assert_true(runs_alone(&graphics) && runs_alone(&compute));
    assert_true(stow_point_reached(context, ticket));
    assert_memory_equal(seen, bytes, SIZE);
    assert_device_has(buffer_info(unnamed).descriptor, bytes);
    assert_ok(stow_image_destroy(context, mipped));
    assert_ok(stow_buffer_destroy(context, unnamed));
    assert_ok(stow_buffer_destroy(context, shared));
    close_two();
}

/* Two textures, or without a format two meshes, in blocks that are left nearly empty. */
static void create_two_to_be_moved(VkFormat format, const stow_texture_desc *texture,
                                   const stow_buffer_desc *mesh, stow_image textures[2],
                                   stow_buffer meshes[2])
{
    for (size_t at = 0; at < 2; at++) {
        add_ballast(format, false);
        assert_ok(format ? stow_texture_create(context, texture, &textures[at])
                         : stow_buffer_create(context, mesh, &meshes[at]));
    }
    run_frames(1);
    remove_ballast();
}

/* Two meshes, or two textures of this format, of which one is soon moved beside the other. */
static void read_on_compute_through_a_move(VkFormat format, stow_queues queues,
                                           bool after_foreign_copy)
{
    static const uint8_t zeros[SIZE];
    const stow_buffer_desc mesh = {
        .size = SIZE, .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, .data = zeros, .queues = queues};
    const stow_texture_desc texture = {
        .image = {format, SIDE, SIDE, .concurrent = true, .queues = queues}, .data = zeros, SIZE};
    const stow_buffer neighbour = buffer_for(STOW_QUEUE_MAIN, zeros);
    stow_buffer source;
    assert_ok(stow_buffer_create(
        context,
        &(stow_buffer_desc){.size = SIZE, .data = zeros, .memory.flags = STOW_ALLOCATION_PINNED},
        &source));
    stow_buffer meshes[2] = {0};
    stow_image textures[2] = {0};
    create_two_to_be_moved(format, &texture, &mesh, textures, meshes);
    /* Only the main queue takes a copy from a buffer of the caller's, and what follows on it. */
    const VkDescriptorBufferInfo foreign = buffer_info(source).descriptor;
    if (after_foreign_copy)
        assert_ok(stow_copy_buffer(
            context, &(stow_buffer_region){.handle = foreign.buffer, foreign.offset, SIZE},
            &(stow_buffer_region){.buffer = neighbour}, NULL));
    /* These may share a run, which the move has to follow. */
    for (size_t piece = 0; !format && piece < SIZE; piece += 4) {
        upload_bytes(neighbour, piece, bytes + piece, 4);
        upload_bytes(meshes[0], piece, bytes + piece, 4);
        upload_bytes(meshes[1], piece, bytes + piece, 4);
    }
    assert_result(stow_compact(context), STOW_TRY_AGAIN);
    assert_true(moves_heard > 0);
    for (size_t at = 0; at < 2; at++) {
        queue_submit(&compute, format ? sample(&compute, textures[at])
                                      : read_into(&compute, meshes[at], seen));
        if (!format)
            assert_memory_equal(seen, bytes, SIZE);
    }
    queue_submit(&graphics, read_into(&graphics, neighbour, seen));
    assert_memory_equal(seen, format ? zeros : bytes, SIZE);
    assert_ok(stow_buffer_destroy(context, source));
    assert_ok(stow_buffer_destroy(context, neighbour));
    for (size_t at = 0; at < 2; at++) {
        assert_ok(stow_buffer_destroy(context, meshes[at]));
        assert_ok(stow_image_destroy(context, textures[at]));
    }
}

/* Nobody asks for a move, so nobody has its ticket to wait on. */
static void compute_sees_what_has_moved_although_it_flushes_first(void **state)
{
    (void)state;
    const VkFormat formats[] = {VK_FORMAT_UNDEFINED, VK_FORMAT_UNDEFINED, RGBA,
                                VK_FORMAT_D32_SFLOAT};
    for (size_t at = 0; at < 2 * STW_COUNT_OF(formats); at++) {
        prepare_two(BY_SEMAPHORE, STOW_FEATURE_SYNCHRONIZATION_2);
        rig.desc.queue = VK_NULL_HANDLE;
        allow_moves();
        start_two(ASYNC);
        stow_sim_hold(rig.sim, false);
        read_on_compute_through_a_move(formats[at / 2], at % 2 ? BOTH : 0, at < 2);
        close_two();
    }
}

/* Reads a mesh, or a texture of this format, on compute. Two copies out of it are waiting for the
 * main queue when it is moved. */
static void read_on_compute_behind_copies(VkFormat format, stow_queues queues)
{
    const stow_buffer_desc mesh = {
        .size = SIZE, .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, .data = bytes, .queues = queues};
    const stow_texture_desc texture = {
        .image = {RGBA, SIDE, SIDE, .concurrent = true, .queues = queues}, .data = bytes, SIZE};
    stow_buffer copy;
    assert_ok(stow_buffer_create(
        context, &(stow_buffer_desc){.size = SIZE, .memory.flags = STOW_ALLOCATION_PINNED}, &copy));
    const VkDescriptorBufferInfo own = buffer_info(copy).descriptor;
    const own_image own_copy = make_own_image((VkExtent3D){SIDE, SIDE, 1}, 1);
    stow_buffer meshes[2] = {0};
    stow_image textures[2] = {0};
    create_two_to_be_moved(format, &texture, &mesh, textures, meshes);
    for (size_t at = 0; at < 4; at++)
        assert_ok(
            format ? stow_copy_image(context, &(stow_image_region){.image = textures[at % 2]},
                                     &(stow_image_region){.foreign = own_copy.foreign}, NULL)
                   : stow_copy_buffer(context, &(stow_buffer_region){.buffer = meshes[at % 2]},
                                      &(stow_buffer_region){.handle = own.buffer, own.offset, SIZE},
                                      NULL));
    assert_result(stow_compact(context), STOW_TRY_AGAIN);
    assert_true(moves_heard > 0);
    for (size_t at = 0; at < 2; at++) {
        queue_submit(&compute, format ? sample(&compute, textures[at])
                                      : read_into(&compute, meshes[at], seen));
        if (format)
            assert_mip_has(image_info(textures[at]).handle, 0, bytes, SIZE);
        else
            assert_memory_equal(seen, bytes, SIZE);
    }
    flush_and_wait();
    if (format)
        assert_mip_has(own_copy.foreign.handle, 0, bytes, SIZE);
    else
        assert_device_has(own, bytes);
    destroy_own_image(&own_copy);
    assert_ok(stow_buffer_destroy(context, copy));
    for (size_t at = 0; at < 2; at++) {
        assert_ok(stow_buffer_destroy(context, meshes[at]));
        assert_ok(stow_image_destroy(context, textures[at]));
    }
}

static void a_copy_that_stays_does_not_keep_its_source_from_moving(void **state)
{
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        prepare_two(BY_SEMAPHORE, 0);
        rig.desc.queue = VK_NULL_HANDLE;
        allow_moves();
        start_two(ASYNC);
        stow_sim_hold(rig.sim, false);
        read_on_compute_behind_copies(variant / 2 ? RGBA : VK_FORMAT_UNDEFINED,
                                      variant % 2 ? BOTH : 0);
        close_two();
    }
}

/* Compute's flushes take what they can of copies, writes and moves, out of their order. */
static void transfers_take_effect_in_order_whichever_queue_takes_them(void **state)
{
    (void)state;
    enum {
        BUFFERS = 4,
        CELL = 64,
        CELLS = SIZE / CELL
    };
    static const stow_queues users[BUFFERS] = {BOTH, STOW_QUEUE_COMPUTE, STOW_QUEUE_MAIN, 0};
    for (uint64_t seed = 1; seed <= 400; seed++) {
        open_two(ASYNC);
        stow_buffer buffers[BUFFERS];
        uint8_t contents[BUFFERS][SIZE];
        for (size_t at = 0; at < BUFFERS; at++) {
            fill_randomly(contents[at], SIZE, seed * BUFFERS + at);
            buffers[at] = buffer_for(users[at], contents[at]);
        }
        uint64_t dice = seed;
        for (size_t step = 0; step < 16; step++) {
            const uint64_t roll = random_next(&dice) >> 8;
            const uint64_t action = roll % 12;
            const size_t to = (roll >> 8) % BUFFERS;
            const size_t from = action < 3 ? to : (roll >> 12) % BUFFERS;
            const size_t target = (roll >> 16) % CELLS * CELL;
            const size_t source = (target + (1 + (roll >> 24) % (CELLS - 1)) * CELL) % SIZE;
            if (action < 7) {
                memcpy(contents[to] + target, contents[from] + source, CELL);
                assert_ok(stow_copy_buffer(
                    context,
                    &(stow_buffer_region){.buffer = buffers[from], .offset = source, .size = CELL},
                    &(stow_buffer_region){.buffer = buffers[to], .offset = target}, NULL));
            } else if (action == 7) {
                fill_randomly(contents[to] + target, CELL, roll);
                upload_bytes(buffers[to], target, contents[to] + target, CELL);
            } else if (action == 8) {
                assert_ok(stow_buffer_resize(context, buffers[to], SIZE + 4 * step));
            } else {
                queue_submit(action == 9 ? &graphics : &compute, NULL);
            }
        }
        stow_sim_hold(rig.sim, false);
        flush_and_wait();
        for (size_t at = 0; at < BUFFERS; at++) {
            VkDescriptorBufferInfo start = buffer_info(buffers[at]).descriptor;
            start.range = SIZE;
            assert_device_has(start, contents[at]);
            assert_ok(stow_buffer_destroy(context, buffers[at]));
        }
        close_two();
    }
}

/* As when an arena is packed and then grows. */
static void a_copy_to_unread_bytes_goes_ahead_with_what_follows_it(void **state)
{
    (void)state;
    open_two(ASYNC);
    stow_sim_hold(rig.sim, false);
    const stow_buffer source = buffer_for(BOTH, bytes);
    const stow_buffer copy = buffer_for(STOW_QUEUE_MAIN, NULL);
    const stow_buffer_region first_half = {.buffer = source, .size = SIZE / 2};
    assert_ok(stow_copy_buffer(context, &first_half, &(stow_buffer_region){.buffer = copy}, NULL));
    assert_ok(stow_copy_buffer(context, &first_half,
                               &(stow_buffer_region){.buffer = source, .offset = SIZE / 2}, NULL));
    assert_ok(stow_buffer_resize(context, source, SIZE - 4));
    queue_submit(&compute, read_into(&compute, source, seen));
    assert_memory_equal(seen + SIZE / 2, bytes, SIZE / 2 - 4);
    flush_and_wait();
    VkDescriptorBufferInfo copied = buffer_info(copy).descriptor;
    copied.range = SIZE / 2;
    assert_device_has(copied, bytes);
    assert_ok(stow_buffer_destroy(context, source));
    assert_ok(stow_buffer_destroy(context, copy));
    close_two();
}

static void count_move(void *user, const stow_mesh_info *mesh)
{
    (void)mesh;
    ++*(uint32_t *)user;
}

/* Each frame begins with a copy out of the arena, which only the main queue can make. */
static void compute_finds_a_mesh_wherever_packing_has_put_it(void **state)
{
    (void)state;
    open_two(ASYNC);
    stow_sim_hold(rig.sim, false);
    uint32_t moves = 0;
    const stow_geometry_arena_desc desc = {
        .buffer = {.size = SIZE, .queues = BOTH}, .moved = count_move, .user = &moves};
    stow_geometry_arena arena;
    stow_geometry_arena_info info;
    stow_mesh_info gone;
    stow_mesh_info kept;
    assert_ok(stow_geometry_arena_create(context, &desc, &arena));
    assert_ok(stow_mesh_create(context, arena,
                               &(stow_mesh_desc){.count = 16 * 1024, .stride = 1024}, &gone));
    assert_ok(stow_mesh_create(context, arena, &(stow_mesh_desc){SIZE, 1, .data = bytes}, &kept));
    assert_ok(stow_geometry_arena_get_info(context, arena, &info));
    assert_ok(stow_mesh_destroy(context, gone.mesh));
    const stow_buffer copy = buffer_for(STOW_QUEUE_MAIN, NULL);
    for (int at = 0; at < 200 && !moves; at++) {
        const stow_buffer_region from = {.buffer = info.buffer, .offset = kept.first, .size = SIZE};
        assert_ok(stow_copy_buffer(context, &from, &(stow_buffer_region){.buffer = copy}, NULL));
        const stow_frame frame = begin_frame();
        assert_ok(stow_mesh_get_info(context, kept.mesh, &kept));
        const stow_sim_use use = {.buffer = buffer_info(info.buffer).descriptor.buffer,
                                  .offset = kept.first,
                                  .size = SIZE,
                                  .seen = seen};
        queue_submit(&compute, record_use(&compute, use));
        assert_memory_equal(seen, bytes, SIZE);
        end_frame_with(frame, NULL);
    }
    assert_int_equal(moves, 1);
    assert_ok(stow_buffer_destroy(context, copy));
    assert_ok(stow_geometry_arena_destroy(context, arena));
    close_two();
}

/* As for culling against the last frame's depth, in the first frame. */
static void compute_gives_a_depth_image_its_layouts(void **state)
{
    (void)state;
    open_two(ASYNC);
    stow_sim_hold(rig.sim, false);
    stow_image depth;
    assert_ok(stow_image_create(
        context, &(stow_image_desc){VK_FORMAT_D32_SFLOAT, SIDE, SIDE, .queues = BOTH}, &depth));
    queue_submit(&compute, sample(&compute, depth));
    assert_ok(stow_transition_image(
        context, &(stow_image_region){.image = depth, .after.layout = VK_IMAGE_LAYOUT_GENERAL},
        NULL));
    queue_submit(&compute, NULL);
    const VkImageSubresource plane = {VK_IMAGE_ASPECT_DEPTH_BIT, 0, 0};
    assert_int_equal(stow_sim_get_image_layout(rig.sim, image_info(depth).handle, plane),
                     VK_IMAGE_LAYOUT_GENERAL);
    assert_ok(stow_image_destroy(context, depth));
    close_two();
}

static VkQueue locked_by_test;

static void refuse_second_lock(void *user, VkQueue queue)
{
    (void)user;
    assert_ptr_not_equal(queue, locked_by_test);
}

/* A device with no queue to spare has its background uploads on the compute queue. */
static void the_transfer_queue_flushes_under_its_own_lock(void **state)
{
    (void)state;
    prepare_two(BY_OWN_SEMAPHORE, 0);
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0);
    rig.desc.transfer_queue_family = COMPUTE_FAMILY;
    rig.desc.lock_queue = rig.desc.unlock_queue = refuse_second_lock;
    start_two(ASYNC);
    const stow_buffer particles = buffer_for(STOW_QUEUE_COMPUTE, bytes);
    locked_by_test = compute.handle;
    queue_submit(&compute, read_into(&compute, particles, seen));
    locked_by_test = VK_NULL_HANDLE;
    assert_true(runs_alone(&compute));
    assert_memory_equal(seen, bytes, SIZE);
    assert_ok(stow_buffer_destroy(context, particles));
    close_two();
}

static void a_queue_waits_on_frames_and_tickets(void **state)
{
    (void)state;
    open_two(ASYNC);
    stow_waits waits;
    const stow_frame frame = begin_frame();
    assert_result(stow_get_waits(context, &frame.done, 1, &waits), STOW_TRY_AGAIN);
    end_frame_with(frame, NULL);
    assert_ok(stow_get_waits(context, &frame.done, 1, &waits));
    assert_true(waits.count == 1 && waits.values[0] == graphics.last.value);

    /* Nobody has flushed this one. */
    const stow_buffer mesh = buffer_for(0, bytes);
    const stow_point points[] = {frame.done, buffer_info(mesh).ticket, NO_POINT};
    assert_ok(stow_get_waits(context, points, STW_COUNT_OF(points), &waits));
    assert_int_equal(waits.count, 1);
    submit_after(&waits, read_into(&compute, mesh, seen));
    advance(&graphics, 1);
    assert_false(runs_alone(&compute));
    assert_true(runs_alone(&graphics) && runs_alone(&compute));
    assert_memory_equal(seen, bytes, SIZE);
    assert_ok(stow_get_waits(context, points, STW_COUNT_OF(points), &waits));
    assert_int_equal(waits.count, 0);
    assert_refused(stow_get_waits(context, NULL, 1, &waits), INVALID_ARGUMENT, "points is NULL");
    assert_ok(stow_buffer_destroy(context, mesh));
    close_two();
}

static void flush_around_and_submit(engine_queue *queue, VkCommandBuffer commands, bool second,
                                    bool signals)
{
    assert_vk(vk.EndCommandBuffer(commands));
    queue->last.value++;
    uint32_t count;
    if (second) {
        const VkSubmitInfo2 *batches;
        const VkSubmitInfo2 *work = INFO(
            VkSubmitInfo2, SUBMIT_INFO_2, NULL, queue->last.value % 3 ? 0 : VK_SUBMIT_PROTECTED_BIT,
            0, NULL, 1,
            INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO, .commandBuffer = commands),
            signals,
            INFO(VkSemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO, .semaphore = queue->semaphore,
                 .value = queue->last.value));
        assert_ok(stow_flush_around2(context, queue->last, work, &batches, &count));
        assert_vk(vk.QueueSubmit2(queue->handle, count, batches, VK_NULL_HANDLE));
    } else {
        const VkSubmitInfo *batches;
        const void *values = INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                  NULL, 0, NULL, signals, &queue->last.value);
        const VkSubmitInfo *work = INFO(VkSubmitInfo, SUBMIT_INFO, values, 0, NULL, NULL, 1,
                                        &commands, signals, &queue->semaphore);
        assert_ok(stow_flush_around(context, queue->last, work, &batches, &count));
        assert_vk(vk.QueueSubmit(queue->handle, count, batches, VK_NULL_HANDLE));
    }
    assert_ok(stow_timeline_submitted(context, queue->last));
}

/* Any order of writes, flushes and progress: each read sees all that was asked for before it, and
 * the device finds no hazard. */
static void both_queues_read_what_was_last_written(void **state)
{
    (void)state;
    enum {
        STEPS = 300,
        KINDS = 3
    };
    static const stow_queues users[KINDS] = {STOW_QUEUE_MAIN, STOW_QUEUE_COMPUTE, BOTH};
    static uint8_t expected[2 * STEPS][SIZE];
    static uint8_t found[2 * STEPS][SIZE];
    for (uint64_t seed = 1; seed <= 24; seed++) {
        const bool has_2 = seed % 2;
        prepare_two(BY_SEMAPHORE, has_2 ? STOW_FEATURE_SYNCHRONIZATION_2 : 0);
        start_two(ASYNC);
        stow_buffer buffers[KINDS];
        stow_image images[KINDS];
        uint8_t contents[KINDS][SIZE];
        for (size_t kind = 0; kind < KINDS; kind++) {
            buffers[kind] = buffer_for(users[kind], bytes);
            images[kind] = texture_for(users[kind], STOW_MIPS_SUPPLIED);
            memcpy(contents[kind], bytes, SIZE);
        }
        const stow_buffer unnamed = buffer_for(0, bytes);
        queue_submit(&graphics, NULL);
        uint64_t dice = seed;
        size_t reads = 0;
        for (int step = 0; step < STEPS; step++) {
            const uint64_t roll = random_next(&dice) >> 8;
            const size_t kind = roll % KINDS;
            const bool beside = kind == 1 || (kind == 2 && roll & 0x100);
            engine_queue *queue = beside ? &compute : &graphics;
            const uint64_t action = (roll >> 16) % 9;
            if (action < 2) {
                /* Enough pieces to be gathered into runs. */
                fill_randomly(contents[kind], SIZE, roll);
                for (size_t at = 0, piece = action ? 4 : SIZE; at < SIZE; at += piece)
                    upload_bytes(buffers[kind], at, contents[kind] + at, piece);
            } else if (action == 2) {
                patch(images[kind]);
            } else if (action == 3) {
                advance(queue, 1 + roll % 2);
                stow_collect(context);
            } else if (action == 4) {
                const stow_point next = {queue->last.timeline, queue->last.value + 1};
                assert_ok(stow_flush(context, next, &(stow_flushed){0}));
                assert_ok(stow_flush_cancel(context));
            } else if (action == 5) {
                /* A flush on compute then takes the other buffers' uploads too. */
                assert_ok(stow_buffer_resize(context, unnamed, SIZE + 4 * (VkDeviceSize)step));
            } else {
                memcpy(expected[reads], contents[kind], SIZE);
                const VkCommandBuffer commands = read_into(queue, buffers[kind], found[reads++]);
                stow_sim_use moved = use_of_buffer(unnamed);
                moved.size = SIZE;
                moved.seen = found[reads];
                memcpy(expected[reads++], bytes, SIZE);
                stow_sim_cmd_use(commands, &moved);
                stow_sim_cmd_use(commands,
                                 &(stow_sim_use){.image = image_info(images[kind]).handle});
                flush_around_and_submit(queue, commands, has_2 && roll & 0x200, roll & 0x400);
            }
        }
        for (size_t kind = 0; kind < KINDS; kind++) {
            assert_ok(stow_buffer_destroy(context, buffers[kind]));
            assert_ok(stow_image_destroy(context, images[kind]));
        }
        assert_ok(stow_buffer_destroy(context, unnamed));
        close_two();
        assert_memory_equal(found, expected, reads * SIZE);
    }
}

static stow_buffer threads_buffers[2];

static stow_result feed_own_queue(uint32_t thread)
{
    stow_result result = STOW_OK;
    for (uint32_t round = 1; result == STOW_OK && round <= 200; round++) {
        result = stow_clear_buffer(
            context, &(stow_buffer_region){.buffer = threads_buffers[thread]}, round, NULL);
        if (result == STOW_OK && thread == 0)
            result = stow_submit(context, NULL, VK_NULL_HANDLE, NULL);
        else if (result == STOW_OK)
            queue_submit(&compute, NULL);
    }
    return result;
}

static void two_threads_flush_for_a_queue_each(void **state)
{
    (void)state;
    prepare_two(BY_OWN_SEMAPHORE, 0);
    lend_queue_locks();
    start_two(ASYNC);
    stow_sim_hold(rig.sim, false);
    threads_buffers[0] = buffer_for(BOTH, NULL);
    threads_buffers[1] = buffer_for(STOW_QUEUE_COMPUTE, NULL);
    run_on_threads(2, feed_own_queue);
    uint32_t last[SIZE / sizeof(uint32_t)];
    for (size_t at = 0; at < STW_COUNT_OF(last); at++)
        last[at] = 200;
    for (int at = 0; at < 2; at++) {
        assert_buffer_holds(threads_buffers[at], last, SIZE);
        assert_ok(stow_buffer_destroy(context, threads_buffers[at]));
    }
    close_two();
}

static stow_image changed_image;
static stw_atomic_u32 steps_taken;

static void await_step(uint32_t step)
{
    while (stw_load(&steps_taken) < step)
        stw_sleep_ns(STW_NS_PER_MS);
}

/* The first thread's submit changes an image's layout, and the second patches it at once. */
static stow_result declare_or_patch(uint32_t thread)
{
    if (thread) {
        await_step(1);
        patch(changed_image);
        stw_store(&steps_taken, 2);
        return stow_submit(context, NULL, VK_NULL_HANDLE, NULL);
    }
    const VkCommandBuffer commands = queue_record(&graphics);
    record_transition(commands, image_info(changed_image).handle,
                      VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL, VK_IMAGE_LAYOUT_GENERAL);
    assert_vk(vk.EndCommandBuffer(commands));
    const VkSubmitInfo *work =
        INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands);
    const VkSubmitInfo *batches;
    uint32_t count;
    graphics.last.value++;
    assert_ok(stow_flush_around(context, graphics.last, work, &batches, &count));
    assert_vk(vk.QueueSubmit(graphics.handle, count, batches, VK_NULL_HANDLE));
    stw_store(&steps_taken, 1);
    await_step(2);
    stw_sleep_ns(5 * STW_NS_PER_MS);
    assert_ok(stow_image_set_state(context, changed_image,
                                   (stow_image_state){.layout = VK_IMAGE_LAYOUT_GENERAL}));
    return stow_timeline_submitted(context, graphics.last);
}

static void a_submit_waits_for_another_threads_report(void **state)
{
    (void)state;
    prepare_two(BY_SEMAPHORE, 0);
    lend_queue_locks();
    start_sim();
    changed_image = texture_for(0, STOW_MIPS_SUPPLIED);
    run_on_threads(2, declare_or_patch);
    assert_int_equal(layout_on_device(image_info(changed_image).handle), VK_IMAGE_LAYOUT_GENERAL);
    assert_ok(stow_image_destroy(context, changed_image));
    close_sim();
}

/* One flush and submit on the main queue, for `queue`'s timeline, which is not reported. */
static void submit_unreported(engine_queue *queue)
{
    const VkSubmitInfo *batches;
    uint32_t count;
    queue->last.value++;
    assert_ok(stow_flush_around(context, queue->last, NULL, &batches, &count));
    assert_vk(vk.QueueSubmit(queue->handle, count, batches, VK_NULL_HANDLE));
}

static engine_queue second_timeline;

static stow_result report_late_or_submit_twice(uint32_t thread)
{
    if (thread) {
        await_step(1);
        submit_unreported(&second_timeline);
        assert_ok(stow_timeline_submitted(context, second_timeline.last));
        stw_store(&steps_taken, 2);
        return stow_submit(context, NULL, VK_NULL_HANDLE, NULL);
    }
    submit_unreported(&graphics);
    stw_store(&steps_taken, 1);
    await_step(2);
    stw_sleep_ns(20 * STW_NS_PER_MS);
    return stow_timeline_submitted(context, graphics.last);
}

static void a_submit_waits_for_a_report_from_before_its_threads_own(void **state)
{
    (void)state;
    prepare_two(BY_SEMAPHORE, 0);
    start_sim();
    queue_open(&second_timeline, graphics.handle, 0, BY_SEMAPHORE);
    stw_store(&steps_taken, 0);
    run_on_threads(2, report_late_or_submit_twice);
    queue_close(&second_timeline);
    close_sim();
}

/* The latest barriers that Stowage recorded for all memory. */
static VkMemoryBarrier2 barriers[8];
static uint32_t barrier_count;

static VKAPI_ATTR void VKAPI_CALL watch_barrier(VkCommandBuffer commands,
                                                const VkDependencyInfo *info)
{
    barriers[barrier_count++ % STW_COUNT_OF(barriers)] = *info->pMemoryBarriers;
    vk.CmdPipelineBarrier2(commands, info);
}

static PFN_vkVoidFunction find_watcher(void *user, const char *name)
{
    (void)user;
    return strcmp(name, "vkCmdPipelineBarrier2") ? NULL : (PFN_vkVoidFunction)watch_barrier;
}

static void assert_barrier(uint32_t nth, VkPipelineStageFlags2 from, VkAccessFlags2 written,
                           VkPipelineStageFlags2 to, VkAccessFlags2 used)
{
    assert_int_equal(barriers[nth].srcStageMask, from);
    assert_int_equal(barriers[nth].srcAccessMask, written);
    assert_int_equal(barriers[nth].dstStageMask, to);
    assert_int_equal(barriers[nth].dstAccessMask, used);
}

static void barriers_name_only_what_can_touch_a_resource(void **state)
{
    (void)state;
    const VkAccessFlags2 write = VK_ACCESS_2_TRANSFER_WRITE_BIT;
    const VkAccessFlags2 transfer = VK_ACCESS_2_TRANSFER_READ_BIT | write;
    for (stow_queues queues = 0; queues <= STOW_QUEUE_MAIN; queues++) {
        prepare_two(BY_OWN_SEMAPHORE, STOW_FEATURE_SYNCHRONIZATION_2);
        rig.desc.find_function = find_watcher;
        start_two(ASYNC);
        const stow_buffer_desc desc = {
            .size = SIZE, .usage = VK_BUFFER_USAGE_INDEX_BUFFER_BIT, .queues = queues};
        stow_buffer indices;
        assert_ok(stow_buffer_create(context, &desc, &indices));
        stow_sim_use use = use_of_buffer(indices);
        use.stage = VK_PIPELINE_STAGE_VERTEX_INPUT_BIT;
        for (int round = 0; round < 2; round++) {
            upload_bytes(indices, 0, bytes, SIZE);
            const VkCommandBuffer commands = record_use(&graphics, use);
            assert_vk(vk.EndCommandBuffer(commands));
            const VkSubmitInfo2 *work = INFO(
                VkSubmitInfo2, SUBMIT_INFO_2, .commandBufferInfoCount = 1,
                .pCommandBufferInfos = INFO(VkCommandBufferSubmitInfo, COMMAND_BUFFER_SUBMIT_INFO,
                                            .commandBuffer = commands));
            barrier_count = 0;
            assert_ok(stow_frame_submit2(context, begin_frame(), work, VK_NULL_HANDLE));
        }
        const VkPipelineStageFlags2 others =
            queues ? VK_PIPELINE_STAGE_2_INDEX_INPUT_BIT | VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT
                   : VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT;
        assert_int_equal(barrier_count, 2);
        assert_barrier(0, others, write, VK_PIPELINE_STAGE_2_COPY_BIT, transfer);
        assert_barrier(1, VK_PIPELINE_STAGE_2_COPY_BIT, write, others,
                       transfer | VK_ACCESS_2_INDEX_READ_BIT);
        assert_int_equal(CALLS(CmdPipelineBarrier) + CALLS(QueueSubmit), 0);
        assert_ok(stow_buffer_destroy(context, indices));
        close_two();
    }
}

/* A build reads its indirect ranges, and writes its scratch, at a stage and with accesses that no
 * usage of those buffers stands for. */
static void barriers_stay_whole_where_commands_take_addresses(void **state)
{
    (void)state;
    prepare_two(BY_OWN_SEMAPHORE, STOW_FEATURE_SYNCHRONIZATION_2 |
                                      STOW_FEATURE_BUFFER_DEVICE_ADDRESS |
                                      STOW_FEATURE_ACCELERATION_STRUCTURE);
    rig.desc.find_function = find_watcher;
    start_two(ASYNC);
    const stow_buffer_desc desc = {.size = SIZE,
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                            VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT,
                                   .queues = STOW_QUEUE_MAIN};
    stow_buffer scratch;
    assert_ok(stow_buffer_create(context, &desc, &scratch));
    buffer_info(scratch);
    upload_bytes(scratch, 0, bytes, SIZE);
    barrier_count = 0;
    queue_submit(&graphics, NULL);
    assert_barrier(1, VK_PIPELINE_STAGE_2_COPY_BIT, VK_ACCESS_2_TRANSFER_WRITE_BIT,
                   VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT,
                   VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT);
    assert_ok(stow_buffer_destroy(context, scratch));
    close_two();
}

/* The work signals the timeline itself: at an early stage, or with an earlier value. */
static void a_point_is_signalled_after_all_of_its_submit(void **state)
{
    (void)state;
    open_two(ASYNC);
    stow_sim_hold(rig.sim, false);
    for (int variant = 0; variant < 3; variant++) {
        compute.last.value += 2;
        const uint64_t value = compute.last.value - (variant > 0);
        uint32_t count;
        if (variant < 2) {
            const VkSubmitInfo2 *batches;
            const VkSubmitInfo2 *work = INFO(
                VkSubmitInfo2, SUBMIT_INFO_2, .signalSemaphoreInfoCount = 1,
                .pSignalSemaphoreInfos = INFO(VkSemaphoreSubmitInfo, SEMAPHORE_SUBMIT_INFO,
                                              .semaphore = compute.semaphore, .value = value,
                                              .stageMask = VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT));
            assert_ok(stow_flush_around2(context, compute.last, work, &batches, &count));
            assert_int_equal(batches[count - 1].pSignalSemaphoreInfos->stageMask,
                             VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT);
            assert_vk(vk.QueueSubmit2(compute.handle, count, batches, VK_NULL_HANDLE));
        } else {
            const VkSubmitInfo *batches;
            const void *values = INFO(VkTimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                      NULL, 0, NULL, 1, &value);
            const VkSubmitInfo *work = INFO(VkSubmitInfo, SUBMIT_INFO, values, 0, NULL, NULL, 0,
                                            NULL, 1, &compute.semaphore);
            assert_ok(stow_flush_around(context, compute.last, work, &batches, &count));
            assert_vk(vk.QueueSubmit(compute.handle, count, batches, VK_NULL_HANDLE));
        }
        assert_ok(stow_timeline_submitted(context, compute.last));
        assert_true(stow_point_reached(context, compute.last));
    }
    close_two();
}

static void a_readback_that_awaits_the_caller_holds_up_nothing_else(void **state)
{
    (void)state;
    prepare_two(BY_OWN_SEMAPHORE, 0);
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    start_two(ASYNC);
    const own_image own = make_own_image((VkExtent3D){SIDE, SIDE, 1}, 1);
    stow_image_region region = {.foreign = own.foreign};
    const stow_upload_desc upload = {bytes, SIZE, .flags = STOW_UPLOAD_BACKGROUND};
    assert_ok(stow_upload_image(context, &region, &upload, NULL));
    region.before.layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
    stow_readback readback;
    assert_ok(stow_readback_image(context, &region, &readback));
    stow_sim_hold(rig.sim, false);
    assert_true(stow_upload_ready(context, readback.ticket));

    const stow_buffer other = buffer_for(0, bytes);
    const stow_ticket ticket = buffer_info(other).ticket;
    assert_ok(stow_get_waits(context, &ticket, 1, &(stow_waits){0}));
    assert_true(stow_point_reached(context, ticket));
    VkSampler sampler;
    assert_vk(vk.CreateSampler(device, INFO(VkSamplerCreateInfo, SAMPLER_CREATE_INFO, .flags = 0),
                               NULL, &sampler));
    destroy_own_image(&own);
    assert_ok(stow_defer_destroy(context, VK_OBJECT_TYPE_SAMPLER, STOW_HANDLE(sampler)));
    assert_int_equal(stow_collect(context), 1);
    assert_true(IS_LIVE(IMAGE, own.foreign.handle));
    assert_false(stow_point_reached(context, readback.ticket));

    finish_transfers();
    assert_read_back(readback, bytes, SIZE);
    assert_ok(stow_buffer_destroy(context, other));
    close_two();
}

static void refuse_timeline(stow_timeline_desc desc, const char *text)
{
    stow_timeline timeline;
    assert_refused(stow_timeline_create(context, &desc, &timeline), INVALID_ARGUMENT, text);
}

static void bad_names_are_refused(void **state)
{
    (void)state;
    open_two(ASYNC);
    refuse_timeline((stow_timeline_desc){.queue = BOTH}, "not one bit");
    refuse_timeline((stow_timeline_desc){.queue = 256}, "not one bit");
    refuse_timeline((stow_timeline_desc){.family = COMPUTE_FAMILY}, "names no queue");
    refuse_timeline((stow_timeline_desc){.queue = STOW_QUEUE_COMPUTE, .family = 7}, "its family");
    refuse_timeline((stow_timeline_desc){.queue = STOW_QUEUE_MAIN, .family = 1}, "queue_family");
    refuse_timeline((stow_timeline_desc){.queue = STOW_QUEUE_MAIN, .long_jobs = true}, "behind");
    assert_refused(stow_buffer_create(context, &(stow_buffer_desc){.size = 4, .queues = 256},
                                      &(stow_buffer){0}),
                   INVALID_ARGUMENT, "STOW_QUEUE_ALL");
    assert_refused(
        stow_image_create(context, &(stow_image_desc){RGBA, 4, .queues = 256}, &(stow_image){0}),
        INVALID_ARGUMENT, "STOW_QUEUE_ALL");
    close_two();
}

static void a_refused_flush_or_submit_keeps_its_transfers(void **state)
{
    (void)state;
    prepare_two(BY_OWN_SEMAPHORE, 0);
    start_two(ASYNC);
    const stow_buffer buffer = buffer_for(BOTH, bytes);
    const stow_point next = {compute.last.timeline, 1};
    stow_flushed flushed;
    assert_refused(stow_submit2(context, NULL, VK_NULL_HANDLE, NULL), UNSUPPORTED,
                   "SYNCHRONIZATION_2");
    assert_refused(
        stow_submit(context,
                    INFO(VkSubmitInfo, SUBMIT_INFO_2, NULL, 0, NULL, NULL, 0, NULL, 0, NULL),
                    VK_NULL_HANDLE, NULL),
        INVALID_ARGUMENT, "end in 2");
    assert_refused(stow_submit(context, INFO(VkSubmitInfo, SUBMIT_INFO, .commandBufferCount = 1),
                               VK_NULL_HANDLE, NULL),
                   INVALID_ARGUMENT, "command buffers");
    assert_ok(stow_flush(context, next, &flushed));
    assert_refused(stow_submit(context, NULL, VK_NULL_HANDLE, NULL), INVALID_STATE,
                   "earlier flush");
    assert_ok(stow_flush_cancel(context));

    stow_point counter = {.value = 1};
    assert_ok(stow_timeline_create(
        context, &(stow_timeline_desc){.queue = 4, .family = TRANSFER_FAMILY}, &counter.timeline));
    assert_refused(stow_flush(context, counter, &flushed), UNSUPPORTED, "neither compute");
    assert_refused(stow_flush(context, next, &flushed), UNSUPPORTED, "counter");
    assert_refused(stow_get_waits(context, &counter, 1, &(stow_waits){0}), UNSUPPORTED, "counter");
    assert_ok(stow_timeline_destroy(context, counter.timeline));

    queue_submit(&compute, read_into(&compute, buffer, seen));
    assert_true(runs_alone(&compute));
    assert_memory_equal(seen, bytes, SIZE);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_two();
}

/* The other buffer's copy is the main queue's to make, so its entry has to wait for that. */
static void a_flush_that_grows_a_buffer_patches_its_address(void **state)
{
    (void)state;
    prepare_two(BY_OWN_SEMAPHORE, STOW_FEATURE_BUFFER_DEVICE_ADDRESS);
    start_two(ASYNC);
    stow_sim_hold(rig.sim, false);
    const stow_queues users[] = {STOW_QUEUE_MAIN, BOTH};
    stow_buffer buffers[STW_COUNT_OF(users)];
    for (size_t at = 0; at < STW_COUNT_OF(users); at++) {
        const stow_buffer_desc desc = {.size = SIZE, .bindless = true, .queues = users[at]};
        assert_ok(stow_buffer_create(context, &desc, &buffers[at]));
    }
    const stow_frame frame = begin_frame();
    VkDeviceAddress table;
    assert_ok(stow_addresses_get_table(context, frame, &table));
    for (size_t at = 0; at < STW_COUNT_OF(users); at++)
        assert_ok(stow_buffer_resize(context, buffers[at], (VkDeviceSize)2 * SIZE));
    queue_wait(&compute, queue_submit(&compute, VK_NULL_HANDLE));
    for (size_t at = 0; at < STW_COUNT_OF(users); at++) {
        uint32_t index;
        VkDeviceAddress entry;
        VkDeviceAddress address;
        assert_ok(stow_addresses_get_index(context, buffers[at], &index));
        assert_ok(stow_buffer_get_address(context, buffers[at], &address));
        assert_true(
            stow_sim_read_address(rig.sim, table + index * sizeof entry, &entry, sizeof entry));
        assert_int_equal(entry == address, users[at] == BOTH);
        assert_ok(stow_buffer_destroy(context, buffers[at]));
    }
    end_frame_with(frame, VK_NULL_HANDLE);
    close_two();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_patch_waits_only_for_the_queues_that_use_its_image),
        cmocka_unit_test(compute_gets_its_uploads_with_no_main_submit),
        cmocka_unit_test(what_compute_cannot_do_stays_for_the_main_queue),
        cmocka_unit_test(compute_sees_what_has_moved_although_it_flushes_first),
        cmocka_unit_test(a_copy_that_stays_does_not_keep_its_source_from_moving),
        cmocka_unit_test(transfers_take_effect_in_order_whichever_queue_takes_them),
        cmocka_unit_test(a_copy_to_unread_bytes_goes_ahead_with_what_follows_it),
        cmocka_unit_test(compute_finds_a_mesh_wherever_packing_has_put_it),
        cmocka_unit_test(compute_gives_a_depth_image_its_layouts),
        cmocka_unit_test(the_transfer_queue_flushes_under_its_own_lock),
        cmocka_unit_test(a_queue_waits_on_frames_and_tickets),
        cmocka_unit_test(both_queues_read_what_was_last_written),
        cmocka_unit_test(two_threads_flush_for_a_queue_each),
        cmocka_unit_test(a_submit_waits_for_another_threads_report),
        cmocka_unit_test(a_submit_waits_for_a_report_from_before_its_threads_own),
        cmocka_unit_test(barriers_name_only_what_can_touch_a_resource),
        cmocka_unit_test(barriers_stay_whole_where_commands_take_addresses),
        cmocka_unit_test(a_point_is_signalled_after_all_of_its_submit),
        cmocka_unit_test(a_readback_that_awaits_the_caller_holds_up_nothing_else),
        cmocka_unit_test(bad_names_are_refused),
        cmocka_unit_test(a_refused_flush_or_submit_keeps_its_transfers),
        cmocka_unit_test(a_flush_that_grows_a_buffer_patches_its_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
