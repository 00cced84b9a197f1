/* Random use of resources while they move, against a shadow copy; on one thread and on several. */
#include "base/bits.h"
#include "base/clock.h"
#include "compaction/scene.h"

enum {
    WORKERS = 4,
    MOST_OPEN_FRAMES = 3
};

/* Acts on its own share of the things. */
typedef struct actor {
    thing *first;
    uint32_t count;
    uint64_t seed;
    /* One readback at a time, whose thing is not written until it has been checked. */
    const thing *being_read;
    stow_readback readback;
    uint8_t *expected;
    size_t size;
    uint32_t checked;
} actor;

static void poll_readback(actor *self)
{
    if (!self->being_read || !stow_point_reached(context, self->readback.ticket))
        return;
    assert_read_back(self->readback, self->expected, self->size);
    free(self->expected);
    self->being_read = NULL;
    self->checked++;
}

static void start_readback(actor *self, const thing *it, const part *where)
{
    self->being_read = it;
    self->readback = read_back(where);
    self->size = where->size;
    self->expected = malloc(where->size);
    assert_non_null(self->expected);
    memcpy(self->expected, where->shadow, where->size);
}

/* Things come and go in tides, so that blocks keep thinning out. */
static void act(actor *self, bool ebbing)
{
    poll_readback(self);
    thing *it = &self->first[random_below(&self->seed, self->count)];
    const uint64_t choice = random_below(&self->seed, 10);
    const uint64_t seed = random_next(&self->seed);
    if (!it->shadow) {
        if (!ebbing)
            make_thing(it, (thing_kind)(seed % THING_KINDS), seed,
                       choice < 3 ? STOW_UPLOAD_BACKGROUND : 0);
        return;
    }
    const part where = part_of(it, seed);
    if (choice < (ebbing ? 4U : 1U)) {
        destroy_thing(it);
    } else if (choice < 7 && it != self->being_read) {
        rewrite(&where, seed, choice % 2);
    } else if (choice == 7 && !self->being_read) {
        start_readback(self, it, &where);
    } else {
        stow_touch_buffers(context, &it->buffer, 1);
        stow_touch_images(context, &it->image, 1);
    }
}

static void finish_acting(actor *self)
{
    finish_work();
    poll_readback(self);
    assert_null(self->being_read);
}

static void sway_budget(uint64_t frame)
{
    if (frame % 120 == 10 || frame % 120 == 25)
        set_budget(LOCAL_HEAP, frame % 120 == 10 ? STOW_KIB(300) : 0);
}

static void open_with_transfer_queue(const sim_rig_desc *desc, tracking how)
{
    prepare_scene(desc, how);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    start_sim();
}

static void run_model(uint64_t seed)
{
    open_with_transfer_queue(SIM(.profile_name = seed % 3 ? "discrete" : "limit-4096",
                                 .tuning = {.moves_per_frame = 1 + (uint32_t)seed * 4}),
                             (tracking)(seed % TRACKINGS));
    actor self = {.first = things, .count = 128, .seed = seed};
    stow_frame frames[MOST_OPEN_FRAMES];
    VkCommandBuffer commands[MOST_OPEN_FRAMES];
    uint32_t begun = 0;
    stow_sim_hold(rig.sim, true);
    for (uint32_t ended = 0; ended < 240; ended++) {
        sway_budget(ended);
        for (const uint64_t open = 1 + random_below(&seed, MOST_OPEN_FRAMES);
             begun < stw_min(ended + open, 240); begun++) {
            frames[begun % MOST_OPEN_FRAMES] = begin_frame();
            commands[begun % MOST_OPEN_FRAMES] = queue_record(&graphics);
            for (uint32_t turn = 0; turn < 16; turn++) {
                act(&self, begun / 24 % 2);
                const thing *drawn = &things[random_below(&seed, self.count)];
                if (drawn->shadow)
                    record_draw(commands[begun % MOST_OPEN_FRAMES], drawn);
            }
        }
        queue_submit(&graphics, commands[ended % MOST_OPEN_FRAMES]);
        assert_ok(stow_frame_end(context, frames[ended % MOST_OPEN_FRAMES]));
        stow_sim_advance(rig.sim, NULL, random_below(&seed, 4));
        queue_poll(&graphics);
    }
    finish_acting(&self);
    assert_true(self.checked > 10);
    assert_true(stats().compacted_bytes && stats().evicted_bytes && stats().promoted_bytes);
    close_scene();
}

static void bytes_survive_any_order_of_calls(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= TRACKINGS; seed++)
        run_model(seed);
}

static stw_atomic_u32 frames_done;
static stw_atomic_u32 turns_taken;

/* Keeps the frames and the workers within reach of each other, however they are scheduled. */
static void wait_for(stw_atomic_u32 *counter, uint32_t value)
{
    while (stw_load(counter) < value)
        stw_sleep_ns(20000);
}

enum {
    FRAMES = 240,
    TURNS_PER_FRAME = 4
};

static void use_resources(void *self)
{
    for (uint32_t turn = 0; turn < FRAMES * TURNS_PER_FRAME; turn++) {
        wait_for(&frames_done, turn / TURNS_PER_FRAME);
        act(self, turn / TURNS_PER_FRAME / 24 % 2);
        stw_fetch_add(&turns_taken, 1);
    }
}

static void run_workers(actor *actors, void (*work)(void *), void (*run_frame)(void))
{
    stw_thread threads[WORKERS];
    stw_store(&frames_done, 0);
    stw_store(&turns_taken, 0);
    for (uint32_t at = 0; at < WORKERS; at++) {
        actors[at] = (actor){.first = &things[(size_t)at * 32], .count = 32, .seed = at};
        assert_true(stw_thread_start(&threads[at], work, &actors[at]));
    }
    for (uint32_t frame = 0; frame < FRAMES; frame++) {
        sway_budget(frame);
        stw_store(&frames_done, frame + 1);
        wait_for(&turns_taken, frame * TURNS_PER_FRAME * WORKERS + 1);
        run_frame();
    }
    for (uint32_t at = 0; at < WORKERS; at++)
        stw_thread_join(&threads[at]);
}

static void move_resources(void)
{
    assert_ok(stow_frame_submit(context, begin_frame(), NULL, VK_NULL_HANDLE));
    if (stw_load(&frames_done) % 50 == 0)
        assert_true(stow_compact(context) >= STOW_OK);
}

static void bytes_survive_other_threads(void **state)
{
    (void)state;
    open_with_transfer_queue(NULL, BY_OWN_SEMAPHORE);
    actor actors[WORKERS];
    run_workers(actors, use_resources, move_resources);
    for (uint32_t at = 0; at < WORKERS; at++)
        finish_acting(&actors[at]);
    assert_true(stats().compacted_bytes && stats().evicted_bytes);
    close_scene();
}

/* A program's own resource. Its lock covers its contents and place, but not the planning. */
typedef struct own_resource {
    stw_mutex lock;
    stow_allocation_info place;
    uint64_t claim;
} own_resource;

static own_resource own[WORKERS * 32];

static uint64_t claim(const stow_allocation_info *place)
{
    return stow_sim_claim(rig.sim,
                          &(stow_sim_range){place->memory, place->offset, place->size, 256, false});
}

static void free_own(own_resource *it)
{
    uint64_t stamp;
    stow_allocation_info now;
    assert_ok(stow_allocation_get_info(context, it->place.allocation, &now));
    assert_true(stow_sim_read_memory(rig.sim, now.memory, now.offset, &stamp, sizeof stamp));
    assert_int_equal(stamp, it->place.allocation.id);
    stow_sim_release(rig.sim, it->claim);
    assert_ok(stow_free(context, it->place.allocation));
    it->place = (stow_allocation_info){0};
}

static void use_allocations(void *argument)
{
    actor *self = argument;
    for (uint32_t turn = 0; turn < FRAMES * TURNS_PER_FRAME; turn++) {
        wait_for(&frames_done, turn / TURNS_PER_FRAME);
        own_resource *it = &own[random_below(&self->seed, STW_COUNT_OF(own))];
        const VkMemoryRequirements needs = {8 + random_size(&self->seed, 16), 256, UINT32_MAX};
        const stow_allocation_desc desc = {STOW_DOMAIN_GEOMETRY, STOW_TILING_LINEAR,
                                           STOW_ALLOCATION_MOVABLE, .user_data = it};
        stw_mutex_lock(&it->lock);
        if (it->place.size) {
            free_own(it);
        } else {
            assert_ok(stow_allocate(context, &needs, &desc, &it->place));
            it->claim = claim(&it->place);
            assert_true(stow_sim_write_memory(rig.sim, it->place.memory, it->place.offset,
                                              &it->place.allocation.id, sizeof(uint64_t)));
        }
        stw_mutex_unlock(&it->lock);
        stw_fetch_add(&turns_taken, 1);
    }
}

static void move_allocations(void)
{
    stow_move moves[32];
    uint32_t count;
    stow_memory_tick(context);
    stow_plan_moves(context, &(stow_moves_desc){.thorough = stw_load(&frames_done) % 120 > 60},
                    moves, STW_COUNT_OF(moves), &count);
    for (const stow_move *move = moves; move < moves + count; move++) {
        own_resource *it = move->user_data;
        uint64_t stamp;
        stw_mutex_lock(&it->lock);
        if (it->place.allocation.id == move->source.allocation.id) {
            const uint64_t new_claim = claim(&move->destination);
            assert_true(stow_sim_read_memory(rig.sim, move->source.memory, move->source.offset,
                                             &stamp, sizeof stamp));
            assert_true(stow_sim_write_memory(rig.sim, move->destination.memory,
                                              move->destination.offset, &stamp, sizeof stamp));
            stow_sim_release(rig.sim, it->claim);
            it->claim = new_claim;
        }
        assert_ok(stow_move_commit(context, move));
        stw_mutex_unlock(&it->lock);
        assert_ok(stow_free(context, move->destination.allocation));
    }
}

static void plans_survive_other_threads(void **state)
{
    (void)state;
    open_scene(NULL, BY_SEMAPHORE);
    for (size_t at = 0; at < STW_COUNT_OF(own); at++)
        stw_mutex_init(&own[at].lock);
    actor actors[WORKERS];
    run_workers(actors, use_allocations, move_allocations);
    assert_true(stats().compacted_bytes > 0);
    for (size_t at = 0; at < STW_COUNT_OF(own); at++) {
        if (own[at].place.size)
            free_own(&own[at]);
        stw_mutex_destroy(&own[at].lock);
    }
    assert_int_equal(live_allocations(), 0);
    close_scene();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_survive_any_order_of_calls),
        cmocka_unit_test(bytes_survive_other_threads),
        cmocka_unit_test(plans_survive_other_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
