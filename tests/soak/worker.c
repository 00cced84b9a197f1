#include "soak/worker.h"

#include "base/clock.h"
#include "soak/frames.h"

enum {
    /* On average. Each worker then waits, so that what collects for one frame is bounded. */
    STEPS_PER_FRAME = 128,
    STEPS_IN_A_LULL = 3,
    NAP_NS = 50000,
    FRAMES_PER_LOADER = 48,
    /* The default cap on staging is eight rings. */
    BULK_RINGS = 10
};

static worker workers[MOST_THREADS];
static stw_atomic_u32 stopping;
static stw_atomic_u32 in_lull;
static STW_THREAD_LOCAL worker *current;

static void keep_spare(worker *self, item *unused)
{
    (void)unused;
    stow_allocation_info info;
    if (!self->spare.id && TRY(allocate_slice, 32768, 0,
                               &(stow_allocation_desc){.category = 1 + below(CATEGORIES)}, &info))
        self->spare = info.allocation;
}

static void destroy_now_and_then(worker *self, item *subject)
{
    if (self->shrinking || one_in(6))
        destroy_item(self, subject);
}

static const struct {
    void (*take)(worker *self, item *subject);
    uint32_t weight;
} steps[] = {{destroy_now_and_then, 240},
             {use_item, 120},
             {draw_to_item, 50},
             {use_on_the_side, 130},
             {push_frame_data, 50},
             {upload, 140},
             {clear, 30},
             {copy, 70},
             {resize, 30},
             {read_next_piece, 10},
             {work_on_meshes, 40},
             {work_on_accels, 30},
             {change_layout, 50},
             {reserve_or_commit, 30},
             {read_back, 60},
             {write_mapped, 80},
             {read_mapped, 80},
             {export_and_import, 120},
             {touch, 60},
             {use_transients, 12},
             {use_tables, 80},
             {inspect_item, 70},
             {reshape_image, 30},
             {inspect_context, 9},
             {bind_pipeline, 12},
             {save_pipelines, 2},
             {defer_pooled, 6},
             {keep_spare, 6},
             {renew_pool, 4},
             {move_own_allocations, 16},
             {churn, 2}};
static uint32_t total_weight;

static void take_step(worker *self)
{
    if (self->live > ITEMS * 3 / 4 || self->live < ITEMS / 8)
        self->shrinking = self->live > ITEMS / 2;
    item *subject = &self->items[below(ITEMS)];
    if (subject->kind == NOTHING) {
        if (!self->shrinking)
            create_item(self, subject);
        return;
    }
    uint32_t roll = below(total_weight);
    size_t at = 0;
    for (; roll >= steps[at].weight; at++)
        roll -= steps[at].weight;
    steps[at].take(self, subject);
}

static void take_steps(worker *self)
{
    for (uint32_t left = below(2 * (stw_load(&in_lull) ? STEPS_IN_A_LULL : STEPS_PER_FRAME)); left;
         left--)
        take_step(self);
    hand_in_counts();
}

static bool free_spare(worker *self)
{
    const stow_allocation spare = self->spare;
    self->spare.id = 0;
    if (spare.id)
        MUST(free, spare);
    return spare.id;
}

static void clean_up(worker *self)
{
    for (item *subject = self->items; subject < self->items + ITEMS; subject++)
        if (subject->kind != NOTHING)
            destroy_item(self, subject);
    finish_transfers(self);
    stop_reading_pieces(self);
    close_arena(self);
    close_scene(self);
    close_pools(self);
    close_graph(self);
    free_spare(self);
    MUST(pool_destroy, self->pool);
    self->pool.id = 0;
    hand_in_counts();
}

static void run_worker(void *argument)
{
    current = argument;
    seed_dice(stw_load(&episode_number), current->round, current->index);
    while (!stw_load(&stopping)) {
        const uint64_t frame = stw_load(&frames.begun);
        take_steps(current);
        while (stw_load(&frames.begun) == frame && !stw_load(&stopping))
            stw_sleep_ns(NAP_NS);
    }
    clean_up(current);
}

void start_workers(uint32_t round)
{
    stw_store(&stopping, false);
    current = &workers[0];
    total_weight = 0;
    for (size_t at = 0; at < STW_COUNT_OF(steps); at++)
        total_weight += steps[at].weight;
    for (uint32_t index = 0; index < options.threads; index++) {
        worker *self = &workers[index];
        self->index = index;
        self->round = round;
        self->group = (uint64_t)index << 32;
        open_pools(self);
        require(!index || stw_thread_start(&self->thread, run_worker, self), "no thread");
    }
}

/* Takes the main worker's steps, between the pieces of more than staging holds by default. */
static void run_loader(void *bulk)
{
    const VkDeviceSize size = episode.staging_size;
    current = &workers[0];
    seed_dice(stw_load(&episode_number), current->round,
              MOST_THREADS + (uint32_t)stw_load(&frames.begun));
    stow_buffer_region region = {.buffer = *(stow_buffer *)bulk};
    for (; region.buffer.id && region.offset < BULK_RINGS * size; region.offset += size) {
        note_upload_at_once((size_t)size);
        note_patient_upload();
        CALL(upload_buffer, &region, &(stow_upload_desc){some_bytes(), .size = (size_t)size}, NULL);
        for (uint32_t left = STEPS_PER_FRAME / BULK_RINGS; left; left--)
            take_step(current);
    }
    take_steps(current);
}

/* The main thread does nothing but wait for the loader, so nothing is flushed meanwhile. */
static void join_a_loader(void)
{
    stow_buffer bulk = {0};
    if (episode.staging_size)
        CALL(buffer_create, &(stow_buffer_desc){.size = BULK_RINGS * episode.staging_size}, &bulk);
    stw_thread loader;
    require(stw_thread_start(&loader, run_loader, &bulk), "no thread");
    stw_thread_join(&loader);
    MUST(buffer_destroy, bulk);
    count(EVENT_joined_loaders);
}

void work_for_a_frame(void)
{
    if (!stw_load(&in_lull) && one_in(FRAMES_PER_LOADER))
        join_a_loader();
    take_steps(&workers[0]);
}

worker *main_worker(void)
{
    return &workers[0];
}

void stop_workers(void)
{
    stw_store(&stopping, true);
    clean_up(&workers[0]);
    for (uint32_t index = 1; index < options.threads; index++)
        stw_thread_join(&workers[index].thread);
}

void release_workers_pipelines(void)
{
    for (uint32_t index = 0; index < options.threads; index++)
        release_own_pipelines(&workers[index]);
}

void set_lull(bool lull)
{
    stw_store(&in_lull, lull);
}

static bool on_shortage(void *user, const stow_shortage *shortage)
{
    (void)user;
    (void)shortage;
    count(EVENT_evict_callbacks);
    return current && free_spare(current);
}

static void on_pressure(void *user, const stow_pressure *pressure)
{
    (void)user;
    require(pressure->heap < device.memory.memoryHeapCount, "pressure on a heap that is not there");
    count(EVENT_pressure_callbacks);
}

static void on_moved(void *user, const stow_moved *moved)
{
    (void)user;
    stw_store((stw_atomic_u32 *)moved->user_data, true);
    if (moved->reason == STOW_MOVE_GROWTH) {
        count(EVENT_grown_top_levels);
        return;
    }
    count(moved->reason == STOW_MOVE_COMPACTION ? EVENT_compactions
          : moved->reason == STOW_MOVE_EVICTION ? EVENT_evictions
                                                : EVENT_promotions);
    worker *owner =
        &workers[(size_t)((char *)moved->user_data - (char *)workers) / sizeof *workers];
    if (stw_load(&owner->host_copied[(stw_atomic_u32 *)moved->user_data - owner->moved]))
        count(moved->reason == STOW_MOVE_COMPACTION ? EVENT_host_copies_compacted
              : moved->reason == STOW_MOVE_EVICTION ? EVENT_host_copies_evicted
                                                    : EVENT_host_copies_promoted);
}

void set_residency_callbacks(stow_desc *desc)
{
    desc->evict = on_shortage;
    desc->pressure = on_pressure;
    desc->moved = on_moved;
}
