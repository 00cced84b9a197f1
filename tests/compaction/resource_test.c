/* Stowage's own buffers and images moving by themselves. */
#include "compaction/scene.h"

#define READ_ONLY VK_BUFFER_USAGE_VERTEX_BUFFER_BIT

static VkDeviceSize movable_slack(void)
{
    const stow_stats now = stats();
    return now.domains[STOW_DOMAIN_GEOMETRY].slack + now.domains[STOW_DOMAIN_TEXTURE].slack;
}

static void assert_tight(void)
{
    /* A block each for buffers, slices and images, where a sparse scene has over 1.8 MB. */
    assert_in_range(movable_slack(), 0, 3 * STOW_KIB(128));
}

static bool is_in_video_memory(const thing *it)
{
    return (it->buffer.id ? buffer_info(it->buffer).memory_flags
                          : image_info(it->image).memory_flags) &
           VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
}

/* Everything that can move will, three frames from now. */
static void squeeze(void)
{
    set_budget(LOCAL_HEAP, 1);
    set_budget(2, 1);
}

static void every_kind_is_compacted_intact_while_the_gpu_lags(void **state)
{
    (void)state;
    const sim_rig_desc devices[TRACKINGS] = {{.features = STOW_FEATURE_DEBUG_UTILS},
                                             {.profile_name = "unified"},
                                             {.profile = incoherent_profile()},
                                             {.api_version = VK_API_VERSION_1_1}};
    for (tracking how = 0; how < TRACKINGS; how++) {
        open_scene(&devices[how], how);
        make_sparse_scene(MOST_THINGS);
        draw_frames(70, 3);
        assert_tight();
        uint32_t kinds = 0;
        uint32_t told = 0;
        FOR_EACH_THING(it)
        {
            kinds |= (uint32_t)(stw_load(&it->moves) > 0) << it->kind;
            told += stw_load(&it->moves);
        }
        assert_int_equal(kinds, (1U << THING_KINDS) - 1);
        draw_frames(10, 3);
        assert_int_equal(stats().moves, told);
        close_scene();
    }
}

static uint32_t reasons_heard[STOW_MOVE_PROMOTION + 1];

static void count_reason(const stow_moved *moved)
{
    reasons_heard[moved->reason]++;
}

static void every_kind_is_evicted_and_promoted_with_its_names_and_views(void **state)
{
    (void)state;
    open_scene(SIM(.features = STOW_FEATURE_DEBUG_UTILS), BY_SEMAPHORE);
    on_moved = count_reason;
    for (thing_kind kind = 0; kind < THING_KINDS; kind++)
        make_thing(&things[kind], kind, kind, 0);
    const stow_image cube = things[COMPRESSED_CUBE].image;
    const stow_view_desc face = {.first_layer = 3, .layer_count = 1};
    for (uint32_t local = 0; local < 2; local++) {
        VkImageView before;
        VkImageView after;
        assert_ok(stow_image_get_view(context, cube, &face, &before));
        set_budget(LOCAL_HEAP, !local);
        draw_frames(90, 2);
        finish_work();
        FOR_EACH_THING(it)
        {
            assert_int_equal(is_in_video_memory(it), local);
            assert_intact(it);
        }
        assert_int_equal(reasons_heard[STOW_MOVE_EVICTION + local], THING_KINDS);
        assert_ok(stow_image_get_view(context, cube, &face, &after));
        assert_true(IS_LIVE(IMAGE_VIEW, after) && !IS_LIVE(IMAGE_VIEW, before));
    }
    assert_string_equal(stow_sim_get_object_name(rig.sim, VK_OBJECT_TYPE_IMAGE,
                                                 STOW_HANDLE(image_info(cube).handle)),
                        "thing");
    assert_string_equal(
        stow_sim_get_object_name(rig.sim, VK_OBJECT_TYPE_BUFFER,
                                 STOW_HANDLE(buffer_info(things[BUFFER].buffer).descriptor.buffer)),
        "thing");
    close_scene();
}

static void a_frame_moves_no_more_than_its_share(void **state)
{
    (void)state;
    const stow_tuning limits[] = {{.moves_per_frame = 3, .move_bytes_per_frame = STOW_MIB(1)},
                                  {.moves_per_frame = 99, .move_bytes_per_frame = STOW_KIB(48)}};
    for (size_t at = 0; at < STW_COUNT_OF(limits); at++) {
        open_scene(SIM(.tuning = limits[at]), BY_SEMAPHORE);
        make_sparse_scene(MOST_THINGS);
        finish_work();
        for (uint32_t frame = 0; frame < 90; frame++) {
            const uint64_t moves = stats().moves;
            const uint64_t copied = books().copied_bytes;
            draw_frames(1, 0);
            assert_in_range(stats().moves - moves, 0, limits[at].moves_per_frame);
            assert_in_range(books().copied_bytes - copied, 0, limits[at].move_bytes_per_frame);
        }
        assert_tight();
        close_scene();
    }
}

static void destroyed_resources_use_up_no_moves(void **state)
{
    (void)state;
    open_scene(SIM(.tuning = {.moves_per_frame = 1}), BY_SEMAPHORE);
    const stow_frame keeps_them = begin_frame();
    for (uint32_t at = 0; at < 60; at++)
        make_thing(&things[at], (thing_kind)(at % THING_KINDS), at, 0);
    draw_frames(1, 0);
    make_thing(&things[60], TEXTURE, 60, 0);
    for (uint32_t at = 0; at < 60; at++)
        destroy_thing(&things[at]);
    squeeze();
    draw_frames(8, 0);
    assert_false(is_in_video_memory(&things[60]));
    assert_ok(stow_frame_end(context, keeps_them));
    close_scene();
}

static void what_is_pinned_stays(void **state)
{
    (void)state;
    const VkMemoryPropertyFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
    const stow_allocation_flags movable = STOW_ALLOCATION_MOVABLE;
    enum {
        NOTHING,
        ADDRESS,
        POINTER
    };
    const struct {
        VkBufferUsageFlags usage;
        stow_allocation_desc memory;
        int taken;
        bool moves;
    } cases[] = {
        {READ_ONLY, {0}, NOTHING, true},
        {0, {0}, NOTHING, false},
        {VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, {0}, NOTHING, false},
        {VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, {.flags = movable}, NOTHING, true},
        {READ_ONLY | VK_BUFFER_USAGE_TRANSFER_DST_BIT, {0}, NOTHING, false},
        {READ_ONLY, {.flags = movable | STOW_ALLOCATION_PINNED}, NOTHING, false},
        {READ_ONLY, {.flags = movable | STOW_ALLOCATION_ALIASED}, NOTHING, false},
        {READ_ONLY,
         {.flags = movable, .export_handle_types = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT},
         NOTHING,
         false},
        {READ_ONLY, {.domain = STOW_DOMAIN_UNIFORM}, NOTHING, false},
        {READ_ONLY, {.domain = STOW_DOMAIN_UNIFORM, .flags = movable}, NOTHING, true},
        {READ_ONLY, {.required_flags = visible}, NOTHING, false},
        {READ_ONLY, {0}, POINTER, false},
        {VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, {0}, NOTHING, true},
        {VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, {0}, ADDRESS, false},
    };
    for (size_t at = 0; at <= STW_COUNT_OF(cases); at++) {
        /* The last turn is the first again, with no callback. */
        const size_t nth = at % STW_COUNT_OF(cases);
        prepare_scene(
            SIM(.profile_name = "unified",
                .features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS | STOW_FEATURE_EXTERNAL_MEMORY_FD),
            BY_OWN_SEMAPHORE);
        rig.desc.moved = at == nth ? rig.desc.moved : NULL;
        start_sim();
        stow_buffer buffers[32];
        const stow_buffer_desc desc = {STOW_KIB(15), cases[nth].usage, .memory = cases[nth].memory};
        for (size_t each = 0; each < STW_COUNT_OF(buffers); each++) {
            assert_ok(stow_buffer_create(context, &desc, &buffers[each]));
            if (cases[nth].taken == ADDRESS)
                assert_ok(stow_buffer_get_address(context, buffers[each], &(VkDeviceAddress){0}));
            if (cases[nth].taken == POINTER)
                assert_ok(stow_buffer_map(context, buffers[each], 0, 0, &(stow_span){0}));
        }
        for (size_t each = 0; each < STW_COUNT_OF(buffers); each++)
            if (each % 4)
                assert_ok(stow_buffer_destroy(context, buffers[each]));
        assert_ok(stow_compact(context));
        assert_int_equal(stats().moves > 0, cases[nth].moves && at == nth);
        for (size_t each = 0; each < STW_COUNT_OF(buffers); each += 4)
            assert_ok(stow_buffer_destroy(context, buffers[each]));
        close_scene();
    }
}

static void images_that_others_may_write_or_own_stay(void **state)
{
    (void)state;
    open_scene(NULL, BY_SEMAPHORE);
    const VkImageUsageFlags usages[] = {VK_IMAGE_USAGE_STORAGE_BIT,
                                        VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, 0};
    stow_image images[STW_COUNT_OF(usages)];
    for (size_t at = 0; at < STW_COUNT_OF(usages); at++)
        assert_ok(stow_image_create(context, &(stow_image_desc){RGBA, 16, .usage = usages[at]},
                                    &images[at]));
    finish_work();
    assert_ok(stow_image_set_state(
        context, images[2],
        (stow_image_state){LAYOUT(SHADER_READ_ONLY_OPTIMAL), true, COMPUTE_FAMILY}));
    squeeze();
    draw_frames(20, 0);
    assert_int_equal(stats().moves, 0);
    for (size_t at = 0; at < STW_COUNT_OF(usages); at++)
        assert_ok(stow_image_destroy(context, images[at]));
    close_scene();
}

/* The caller records against the state that it asked for, before or after any flush. */
static void an_image_stays_in_the_state_that_its_caller_awaits(void **state)
{
    (void)state;
    open_scene(NULL, BY_SEMAPHORE);
    const stow_image_state afters[] = {{LAYOUT(SHADER_READ_ONLY_OPTIMAL), true, COMPUTE_FAMILY},
                                       {.layout = LAYOUT(GENERAL)},
                                       {.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)}};
    stow_image images[STW_COUNT_OF(afters)];
    VkImage handles[STW_COUNT_OF(afters)];
    /* In a block that a pinned image keeps, eviction would free nothing. */
    const stow_image_desc desc = {RGBA, 16, .mip_count = 2,
                                  .memory.flags = STOW_ALLOCATION_PREFER_DEDICATED};
    for (size_t at = 0; at < STW_COUNT_OF(afters); at++) {
        assert_ok(stow_image_create(context, &desc, &images[at]));
        handles[at] = image_info(images[at]).handle;
    }
    finish_work();
    /* All of the first, and one mip of the others. */
    for (size_t at = 0; at < STW_COUNT_OF(afters); at++)
        assert_ok(stow_transition_image(
            context, &(stow_image_region){images[at], .mip_count = at > 0, .after = afters[at]},
            NULL));
    squeeze();
    for (int frame = 0; frame < 20; frame++)
        assert_ok(stow_frame_abandon(context, begin_frame()));
    for (size_t at = 0; at < STW_COUNT_OF(afters); at++)
        assert_int_equal(image_info(images[at]).handle != handles[at], at == 2);

    /* Ownership too changes in the order of the calls. */
    assert_result(stow_texture_set_first_mip(context, images[0], 1, NULL),
                  STOW_ERROR_INVALID_STATE);
    assert_ok(
        stow_transition_image(context, &(stow_image_region){images[0], .after = afters[2]}, NULL));
    assert_ok(stow_texture_set_first_mip(context, images[0], 1, NULL));
    for (size_t at = 0; at < STW_COUNT_OF(afters); at++)
        assert_ok(stow_image_destroy(context, images[at]));
    close_scene();
}

static void writes_recorded_in_an_open_frame_are_not_lost(void **state)
{
    (void)state;
    open_scene(NULL, BY_SEMAPHORE);
    make_thing(&things[0], BUFFER, 1, 0);
    thing *source = &things[0];
    stow_buffer written;
    assert_ok(stow_buffer_create(
        context, &(stow_buffer_desc){source->size, .memory.flags = STOW_ALLOCATION_MOVABLE},
        &written));
    const stow_frame earlier = begin_frame();
    const VkCommandBuffer commands = queue_record(&graphics);
    vk.CmdCopyBuffer(commands, buffer_info(source->buffer).descriptor.buffer,
                     buffer_info(written).descriptor.buffer, 1,
                     &(VkBufferCopy){.size = source->size});
    squeeze();
    draw_frames(10, 0);
    assert_true(stw_load(&source->moves) > 0);
    queue_submit(&graphics, commands);
    assert_ok(stow_frame_end(context, earlier));
    draw_frames(10, 0);
    assert_false(buffer_info(written).memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    assert_buffer_holds(written, source->shadow, source->size);
    assert_ok(stow_buffer_destroy(context, written));
    close_scene();
}

static void a_move_waits_for_other_queues(void **state)
{
    (void)state;
    prepare_scene(NULL, BY_SEMAPHORE);
    rig.desc.other_queue_families = &(uint32_t){COMPUTE_FAMILY};
    rig.desc.other_queue_family_count = 1;
    start_sim();
    static engine_queue compute;
    queue_open(&compute, stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0), COMPUTE_FAMILY,
               BY_SEMAPHORE);
    stow_image shared;
    assert_ok(
        stow_image_create(context, &(stow_image_desc){RGBA, 16, .concurrent = true}, &shared));
    finish_work();
    const VkImage old = image_info(shared).handle;
    stow_sim_hold(rig.sim, true);
    queue_submit_beside(&compute, record_use(&compute, (stow_sim_use){.image = old}),
                        graphics.last);
    squeeze();
    draw_frames(10, 1);
    assert_int_equal(stats().moves, 1);
    assert_true(IS_LIVE(IMAGE, old) && stow_sim_get_pending(rig.sim, graphics.handle) > 1);
    finish_work();
    queue_close(&compute);
    stow_collect(context);
    assert_false(IS_LIVE(IMAGE, old));
    assert_ok(stow_image_destroy(context, shared));
    close_scene();
}

static void transfers_that_span_a_move_find_their_bytes(void **state)
{
    (void)state;
    open_scene(NULL, BY_OWN_SEMAPHORE);
    make_sparse_scene(120);
    finish_work();
    static struct {
        part where;
        stow_reservation reservation;
        stow_readback readback;
    } open[MOST_THINGS];
    FOR_EACH_THING(it)
    {
        const size_t at = (size_t)(it - things);
        const part where = open[at].where = part_of(it, at);
        assert_ok(it->image.id
                      ? stow_reserve_image(context, &where.image, 0, &open[at].reservation)
                      : stow_reserve_buffer(context, &where.buffer, 0, &open[at].reservation));
        rewrite(&where, at, false);
        open[at].readback = read_back(&where);
    }
    squeeze();
    draw_frames(20, 8);
    finish_work();
    FOR_EACH_THING(it)
    {
        const size_t at = (size_t)(it - things);
        const part *where = &open[at].where;
        assert_true(stw_load(&it->moves) > 0);
        assert_read_back(open[at].readback, where->shadow, where->size);
        fill_randomly(where->shadow, where->size, ~at);
        memcpy(open[at].reservation.data, where->shadow, where->size);
        assert_ok(stow_reservation_commit(context, &open[at].reservation, NULL));
    }
    close_scene();
}

static void host_access_waits_for_a_move(void **state)
{
    (void)state;
    open_scene(SIM(.profile = incoherent_profile()), BY_SEMAPHORE);
    make_sparse_scene(120);
    finish_work();
    stow_collect(context);
    stow_sim_hold(rig.sim, true);
    const stow_frame frame = begin_frame();
    assert_result(stow_compact(context), STOW_TRY_AGAIN);
    thing *it = things;
    while (!it->shadow || !it->buffer.id || !stw_load(&it->moves))
        assert_true(++it < things + MOST_THINGS);
    assert_result(stow_buffer_write(context, it->buffer, 0, "x", 1), STOW_TRY_AGAIN);
    finish_work();
    stow_span span;
    assert_ok(stow_buffer_map(context, it->buffer, 0, 0, &span));
    assert_ok(stow_invalidate_mapped(context, &span.range, 1));
    stow_sim_get_host_reads(rig.sim, span.data, span.size);
    assert_memory_equal(span.data, it->shadow, it->size);
    assert_ok(stow_buffer_write(context, it->buffer, 0, "x", 1));
    it->shadow[0] = 'x';
    assert_ok(stow_frame_end(context, frame));
    close_scene();
}

/* How many of the 24 things that are in use, and of low priority, stay under pressure. */
static uint32_t touched_things_staying(uint32_t cold_frames)
{
    open_scene(SIM(.tuning = {.cold_frames = cold_frames}), BY_SEMAPHORE);
    for (uint32_t at = 0; at < 180; at++)
        make_thing(&things[at], (thing_kind)(at % THING_KINDS), at, 0);
    for (const thing *it = things; it < things + 24; it++)
        assert_ok(stow_allocation_set_priority(context,
                                               it->buffer.id ? buffer_info(it->buffer).allocation
                                                             : image_info(it->image).allocation,
                                               0.1F));
    for (uint32_t frame = 0; frame < 120; frame++) {
        if (frame == 70)
            set_budget(LOCAL_HEAP, held_in(LOCAL_HEAP) / 2);
        for (uint32_t at = 0; at < 24; at++) {
            stow_touch_buffers(context, &things[at].buffer, 1);
            stow_touch_images(context, &things[at].image, 1);
        }
        assert_ok(stow_frame_abandon(context, begin_frame()));
        queue_submit(&graphics, VK_NULL_HANDLE);
    }
    assert_in_range(held_in(LOCAL_HEAP), 1, stats().budgets[LOCAL_HEAP].budget);
    uint32_t staying = 0;
    for (uint32_t at = 0; at < 24; at++)
        staying += is_in_video_memory(&things[at]);
    close_scene();
    return staying;
}

static void touched_resources_stay_once_the_rest_are_cold(void **state)
{
    (void)state;
    assert_int_equal(touched_things_staying(0), 24);
    assert_int_equal(touched_things_staying(1000), 0);
}

static bool destroy_first_thing(void *user, const stow_shortage *shortage)
{
    (void)user;
    (void)shortage;
    FOR_EACH_THING(it)
    {
        destroy_thing(it);
        return true;
    }
    return false;
}

static void the_evict_callback_is_not_asked_for_what_is_on_its_way(void **state)
{
    (void)state;
    prepare_scene(NULL, BY_SEMAPHORE);
    rig.desc.evict = destroy_first_thing;
    start_sim();
    for (uint32_t at = 0; at < 100; at++)
        make_thing(&things[at], BUFFER, at, 0);
    draw_frames(1, 0);
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GEOMETRY, held_in(LOCAL_HEAP)));
    const stow_frame frame = begin_frame();
    const stow_buffer_desc desc = {STOW_KIB(100), .usage = READ_ONLY};
    stow_buffer buffer;
    for (uint32_t tries = 0; tries < 50; tries++)
        assert_result(stow_buffer_create(context, &desc, &buffer), STOW_TRY_AGAIN);
    assert_true(!things[0].shadow && things[25].shadow);
    assert_ok(stow_frame_abandon(context, frame));
    stow_result result;
    for (uint32_t tries = 0; (result = stow_buffer_create(context, &desc, &buffer)) > STOW_OK;
         tries++) {
        assert_true(tries < 40);
        draw_frames(1, 0);
    }
    assert_ok(result);
    assert_non_null(things[60].shadow);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_scene();
}

static void one_call_compacts_fully(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        prepare_scene(NULL, how);
        rig.desc.queue = how <= BY_COUNTER ? VK_NULL_HANDLE : rig.desc.queue;
        start_sim();
        assert_ok(stow_compact(context));
        make_sparse_scene(MOST_THINGS);
        uint32_t calls = 1;
        stow_result result;
        for (; (result = stow_compact(context)) == STOW_TRY_AGAIN; calls++) {
            assert_true(calls < 20);
            finish_work();
        }
        assert_ok(result);
        assert_int_equal(calls > 1, how <= BY_COUNTER);
        assert_tight();
        assert_int_equal(stats().empty_block_bytes, 0);
        close_scene();
    }
}

static void without_a_queue_compacting_is_not_done_while_frees_are_coming(void **state)
{
    (void)state;
    prepare_scene(NULL, BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    /* It is pinned, so there is never a move to wait for. */
    const stow_buffer buffer = make_buffer(STOW_MIB(1));
    stow_sim_hold(rig.sim, true);
    queue_submit(&graphics, record_use(&graphics, use_of_buffer(buffer)));
    assert_ok(stow_compact(context));
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_result(stow_compact(context), STOW_TRY_AGAIN);
    assert_true(held_in(LOCAL_HEAP) > 0);
    finish_work();
    assert_ok(stow_compact(context));
    assert_int_equal(held_in(LOCAL_HEAP), 0);
    close_scene();
}

static void compacting_inside_frames_ends(void **state)
{
    (void)state;
    open_scene(NULL, BY_OWN_SEMAPHORE);
    make_sparse_scene(MOST_THINGS);
    assert_ok(stow_allocation_pin(context, buffer_info(things[0].buffer).allocation));
    finish_work();
    for (stow_result result = STOW_TRY_AGAIN; result != STOW_OK;) {
        const stow_frame frame = begin_frame();
        result = stow_compact(context);
        assert_true(result >= STOW_OK && frame.done.value < 100);
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
    }
    assert_tight();
    close_scene();
}

static void call_everything(const stow_moved *moved)
{
    thing *it = moved->user_data;
    const uint64_t seed = stats().moves;
    const stow_frame frame = begin_frame();
    assert_ok(stow_frame_push(context, frame, NO_BINDING, &seed, sizeof seed, &(stow_push){0}));
    assert_refused(stow_compact(context), INVALID_STATE, "being moved already");
    const part where = part_of(it, seed);
    rewrite(&where, seed, seed % 2);
    const VkCommandBuffer commands = queue_record(&graphics);
    record_draw(commands, it);
    queue_submit(&graphics, commands);
    assert_ok(stow_frame_end(context, frame));
    if (seed % 3 == 0) {
        destroy_thing(it);
        make_thing(it, it->kind, seed, 0);
    }
}

static void the_moved_callback_may_call_back(void **state)
{
    (void)state;
    open_scene(NULL, BY_OWN_SEMAPHORE);
    make_sparse_scene(MOST_THINGS);
    on_moved = call_everything;
    draw_frames(10, 0);
    squeeze();
    draw_frames(10, 2);
    assert_true(stats().compacted_bytes && stats().evicted_bytes);
    close_scene();
}

static void run_frames_in_staging(void *user, const char *function)
{
    static bool inside;
    if (inside || strcmp(function, "vkCreateBuffer") != 0 || live_allocations() != 1)
        return;
    inside = true;
    squeeze();
    for (uint32_t frame = 0; frame < 10; frame++)
        assert_ok(stow_frame_abandon(context, begin_frame()));
    *(uint64_t *)user = stats().moves + 1;
    inside = false;
}

/* The hook runs when the resource has its memory, and its first upload makes the staging ring. */
static void a_half_built_resource_is_never_chosen(void **state)
{
    (void)state;
    for (thing_kind kind = BUFFER; kind <= TEXTURE; kind++) {
        open_scene(NULL, BY_SEMAPHORE);
        uint64_t moves_and_one = 0;
        stow_sim_set_hooks(rig.sim,
                           &(stow_sim_hooks){run_frames_in_staging, .user = &moves_and_one});
        make_thing(&things[0], kind, 1, 0);
        stow_sim_set_hooks(rig.sim, NULL);
        assert_int_equal(moves_and_one, 1);
        draw_frames(10, 0);
        assert_int_equal(stats().moves, 1);
        close_scene();
    }
}

/* Returns whether the failure happened. */
static bool move_with_failure(bool of_host, bool evicting, uint64_t nth)
{
    open_scene(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING,
                   .tuning = {.staging_size = STOW_MIB(1), .bindless_capacity = 16}),
               BY_OWN_SEMAPHORE);
    make_sparse_scene(evicting ? THING_KINDS : 60);
    assert_ok(stow_bindless_get_index(context, things[TEXTURE].image, &(uint32_t){0}));
    finish_work();
    if (evicting)
        squeeze();
    if (of_host)
        test_host_fail_after(&rig.host, nth);
    else
        assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.nth = nth}));
    for (uint32_t count = 0; evicting && count < 6; count++) {
        stow_frame frame;
        if (stow_frame_begin(context, &frame) == STOW_OK)
            stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE);
    }
    if (!evicting)
        stow_compact(context);
    const bool failed =
        of_host ? test_host_has_failed(&rig.host) : stow_sim_get_faults_fired(rig.sim);
    stw_store(&rig.host.failing_allocation, 0);
    assert_ok(stow_sim_fail(rig.sim, NULL));
    assert_true(failed || stats().moves > 0);
    if (evicting) {
        draw_frames(12, 0);
        assert_int_equal(held_in(LOCAL_HEAP), 0);
    }
    close_scene();
    return failed;
}

static void a_failure_at_any_step_of_a_move_loses_nothing(void **state)
{
    (void)state;
    for (uint32_t variant = 0; variant < 4; variant++) {
        uint64_t nth = 1;
        while (move_with_failure(variant & 1, variant & 2, nth))
            nth++;
        assert_true(nth > 3);
    }
}

static void losing_the_device_ends_moves_and_leaks_nothing(void **state)
{
    (void)state;
    for (uint32_t frames = 1; frames < 8; frames++) {
        open_scene(NULL, BY_OWN_SEMAPHORE);
        make_sparse_scene(60);
        squeeze();
        draw_frames(frames, 2);
        stow_sim_lose_device(rig.sim);
        assert_result(stow_compact(context), STOW_ERROR_DEVICE_LOST);
        const uint64_t moves = stats().moves;
        const stow_frame frame = begin_frame();
        assert_result(stow_compact(context), STOW_ERROR_DEVICE_LOST);
        assert_ok(stow_frame_abandon(context, frame));
        assert_int_equal(stats().moves, moves);
        FOR_EACH_THING(it)
        {
            destroy_thing(it);
        }
        close_sim();
    }
}

/* A frame that another thread begins, and records, just before it hears of a buffer's move. */
static struct {
    VkDescriptorBufferInfo known[MOST_THINGS];
    stow_frame frame;
    VkCommandBuffer commands;
} overtaking;

static void overtake_the_news(const stow_moved *moved)
{
    if (overtaking.commands || !moved->buffer.id)
        return;
    const VkDescriptorBufferInfo range = overtaking.known[(const thing *)moved->user_data - things];
    overtaking.frame = begin_frame();
    overtaking.commands = queue_record(&graphics);
    stow_sim_cmd_use(overtaking.commands,
                     &(stow_sim_use){.stage = VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
                                     .buffer = range.buffer,
                                     .offset = range.offset,
                                     .size = range.range});
}

static void an_old_handle_lasts_for_a_frame_that_begins_before_the_callback(void **state)
{
    (void)state;
    open_scene(NULL, BY_SEMAPHORE);
    for (uint32_t at = 0; at < MOST_THINGS; at++) {
        make_thing(&things[at], BUFFER, at, 0);
        overtaking.known[at] = buffer_info(things[at].buffer).descriptor;
    }
    for (uint32_t at = 0; at < MOST_THINGS; at++)
        if (at % 3)
            destroy_thing(&things[at]);
    finish_work();
    on_moved = overtake_the_news;
    const stow_frame earlier = begin_frame();
    assert_ok(stow_frame_abandon(context, earlier));
    assert_non_null(overtaking.commands);
    stow_collect(context);
    queue_wait(&graphics, queue_submit(&graphics, VK_NULL_HANDLE));
    stow_collect(context);
    queue_submit(&graphics, overtaking.commands);
    assert_ok(stow_frame_end(context, overtaking.frame));
    close_scene();
}

/* A buffer that commands write, as the callback has last told it, and a frame that another thread
 * begins just before the news. */
static struct {
    VkBuffer known;
    bool is_overtaken;
} writing;

static void write_in_a_frame(void *unused)
{
    (void)unused;
    const stow_frame frame = begin_frame();
    const VkCommandBuffer commands = queue_record(&graphics);
    vk.CmdFillBuffer(commands, writing.known, 0, 4, UINT32_MAX);
    queue_submit(&graphics, commands);
    assert_ok(stow_frame_end(context, frame));
}

static void write_before_the_news(void *user, const stow_moved *moved)
{
    (void)user;
    if (!writing.is_overtaken) {
        writing.is_overtaken = true;
        stw_thread other;
        assert_true(stw_thread_start(&other, write_in_a_frame, NULL));
        stw_thread_join(&other);
    }
    assert_int_equal(moved->reason, STOW_MOVE_EVICTION);
    writing.known = buffer_info(moved->buffer).descriptor.buffer;
}

static void write_in_the_callback(void *user, const stow_moved *moved)
{
    (void)user;
    assert_false(writing.is_overtaken);
    writing.is_overtaken = true;
    writing.known = buffer_info(moved->buffer).descriptor.buffer;
    write_in_a_frame(NULL);
}

static void evict_a_written_buffer(void (*moved)(void *user, const stow_moved *moved))
{
    writing.is_overtaken = false;
    prepare_scene(NULL, BY_SEMAPHORE);
    rig.desc.moved = moved;
    start_sim();
    const stow_buffer_desc desc = {4, .data = &(uint32_t){0},
                                   .memory.flags = STOW_ALLOCATION_MOVABLE};
    stow_buffer written;
    assert_ok(stow_buffer_create(context, &desc, &written));
    writing.known = buffer_info(written).descriptor.buffer;
    squeeze();
    draw_frames(10, 0);
    assert_true(writing.is_overtaken);
    assert_buffer_holds(written, &(uint32_t){UINT32_MAX}, 4);
    assert_ok(stow_buffer_destroy(context, written));
    close_scene();
}

static void writes_of_a_frame_that_begins_before_the_callback_are_not_lost(void **state)
{
    (void)state;
    evict_a_written_buffer(write_before_the_news);
}

static void a_frame_that_the_callback_begins_does_not_call_it_again(void **state)
{
    (void)state;
    evict_a_written_buffer(write_in_the_callback);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_is_compacted_intact_while_the_gpu_lags),
        cmocka_unit_test(every_kind_is_evicted_and_promoted_with_its_names_and_views),
        cmocka_unit_test(a_frame_moves_no_more_than_its_share),
        cmocka_unit_test(destroyed_resources_use_up_no_moves),
        cmocka_unit_test(what_is_pinned_stays),
        cmocka_unit_test(images_that_others_may_write_or_own_stay),
        cmocka_unit_test(an_image_stays_in_the_state_that_its_caller_awaits),
        cmocka_unit_test(writes_recorded_in_an_open_frame_are_not_lost),
        cmocka_unit_test(a_move_waits_for_other_queues),
        cmocka_unit_test(transfers_that_span_a_move_find_their_bytes),
        cmocka_unit_test(host_access_waits_for_a_move),
        cmocka_unit_test(touched_resources_stay_once_the_rest_are_cold),
        cmocka_unit_test(the_evict_callback_is_not_asked_for_what_is_on_its_way),
        cmocka_unit_test(one_call_compacts_fully),
        cmocka_unit_test(without_a_queue_compacting_is_not_done_while_frees_are_coming),
        cmocka_unit_test(compacting_inside_frames_ends),
        cmocka_unit_test(the_moved_callback_may_call_back),
        cmocka_unit_test(an_old_handle_lasts_for_a_frame_that_begins_before_the_callback),
        cmocka_unit_test(writes_of_a_frame_that_begins_before_the_callback_are_not_lost),
        cmocka_unit_test(a_frame_that_the_callback_begins_does_not_call_it_again),
        cmocka_unit_test(a_half_built_resource_is_never_chosen),
        cmocka_unit_test(a_failure_at_any_step_of_a_move_loses_nothing),
        cmocka_unit_test(losing_the_device_ends_moves_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
