#include "soak/worker.h"

#include "base/clock.h"
#include "soak/frames.h"
#include "soak/uses.h"

enum {
    /* On average. Each worker then waits, so that what collects for one frame is bounded. */
    STEPS_PER_FRAME = 128,
    NAP_NS = 50000
};

static worker workers[MOST_THREADS];
static stw_atomic_u32 stopping;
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
             {push_frame_data, 60},
             {upload, 100},
             {clear, 20},
             {reserve_or_commit, 30},
             {read_back, 50},
             {write_mapped, 90},
             {read_mapped, 90},
             {touch, 100},
             {inspect_item, 80},
             {reshape_image, 20},
             {inspect_context, 6},
             {keep_spare, 6},
             {renew_pool, 4},
             {move_own_allocations, 6},
             {churn, 2}};

enum {
    TOTAL_WEIGHT = 1024
};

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
    uint32_t roll = below(TOTAL_WEIGHT);
    size_t at = 0;
    for (; at + 1 < STW_COUNT_OF(steps) && roll >= steps[at].weight; at++)
        roll -= steps[at].weight;
    steps[at].take(self, subject);
}

static void take_steps(worker *self, uint32_t step_count)
{
    while (step_count--)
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
        take_steps(current, below(STEPS_PER_FRAME * 2));
        while (stw_load(&frames.begun) == frame && !stw_load(&stopping))
            stw_sleep_ns(NAP_NS);
    }
    clean_up(current);
}

void start_workers(uint32_t round)
{
    stw_store(&stopping, false);
    current = &workers[0];
    for (uint32_t index = 0; index < options.threads; index++) {
        worker *self = &workers[index];
        self->index = index;
        self->round = round;
        self->group = (uint64_t)index << 32;
        require(!index || stw_thread_start(&self->thread, run_worker, self), "no thread");
    }
}

void work_for_a_frame(void)
{
    take_steps(&workers[0], below(STEPS_PER_FRAME * 2));
}

void stop_workers(void)
{
    stw_store(&stopping, true);
    clean_up(&workers[0]);
    for (uint32_t index = 1; index < options.threads; index++)
        stw_thread_join(&workers[index].thread);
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
    count(moved->reason == STOW_MOVE_COMPACTION ? EVENT_compactions
          : moved->reason == STOW_MOVE_EVICTION ? EVENT_evictions
                                                : EVENT_promotions);
}

void set_residency_callbacks(stow_desc *desc)
{
    desc->evict = on_shortage;
    desc->pressure = on_pressure;
    desc->moved = on_moved;
}
