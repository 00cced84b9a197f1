/* Many threads in one context. Workers count what goes wrong, since cmocka is for one thread. */
#include "memory/claims.h"

#include "base/clock.h"

enum {
    WORKERS = 8,
    MAILBOXES = 256
};

typedef struct worker {
    stw_thread thread;
    uint32_t number;
    uint64_t random;
} worker;

static stw_atomic_u32 faults;
static stow_pool shared_pool;

static void expect(bool condition)
{
    if (!condition)
        stw_fetch_add(&faults, 1);
}

static void run_workers(void (*work)(void *self))
{
    worker workers[WORKERS];
    stw_store(&faults, 0);
    for (uint32_t at = 0; at < WORKERS; at++) {
        workers[at] = (worker){.number = at, .random = at};
        assert_true(stw_thread_start(&workers[at].thread, work, &workers[at]));
    }
    for (uint32_t at = 0; at < WORKERS; at++)
        stw_thread_join(&workers[at].thread);
    if (stw_load(&faults))
        fail_msg("%u faults; the last message was: %s", stw_load(&faults), rig.host.message);
    assert_books_agree();
}

static stow_host counting_host;

/* Makes threads meet in the middle of calls even on a machine with few cores. */
static void *allocate_slowly(void *user, size_t size, size_t alignment)
{
    stw_sleep_ns(20000);
    return counting_host.allocate(user, size, alignment);
}

static void open_contended(sim_rig_desc desc)
{
    prepare_sim(&desc, UNTRACKED);
    counting_host = rig.desc.host;
    rig.desc.host.allocate = allocate_slowly;
    start_sim();
    assert_ok(stow_sim_delay(rig.sim, "vkAllocateMemory", 100000));
    assert_ok(stow_sim_delay(rig.sim, "vkFreeMemory", 100000));
}

static struct {
    stw_spinlock lock;
    claimed item;
} mailboxes[MAILBOXES];

static void observe(worker *self)
{
    stow_stats now;
    stow_block_info blocks[64];
    stow_get_stats(context, &now);
    expect(now.total.live + now.total.rounding + now.empty_block_bytes <= now.total.held);
    expect(now.categories[1].live == now.total.live);
    const uint32_t count = stow_get_blocks(context, blocks, STW_COUNT_OF(blocks));
    for (uint32_t at = 0; at < count && at < STW_COUNT_OF(blocks); at++)
        expect(blocks[at].used <= blocks[at].size && !blocks[at].used == !blocks[at].allocations);
    if (self->number < 2)
        stow_memory_tick(context);
    if (self->number == 2)
        stow_memory_trim(context);
}

static void use_a_pool_briefly(void)
{
    stow_pool pool;
    claimed item;
    expect(stow_pool_create(context, &(stow_pool_desc){.min_size = 4096}, &pool) == STOW_OK);
    expect(try_take(NEEDS(100, 4), DESC(.pool = pool, .category = 1), &item) == STOW_OK);
    expect(try_give(&item) == STOW_OK);
    expect(stow_pool_destroy(context, pool) == STOW_OK);
}

static void trade(void *argument)
{
    worker *self = argument;
    for (uint32_t step = 0; step < 2000; step++) {
        const uint64_t kind = random_below(&self->random, 64);
        const stow_allocation_desc desc = {
            .domain = kind % 2 ? STOW_DOMAIN_STAGING : STOW_DOMAIN_GEOMETRY,
            .flags = kind == 0 ? STOW_ALLOCATION_PREFER_DEDICATED : 0,
            .pool = kind / 8 == 1 ? shared_pool : (stow_pool){0},
            .name = kind % 5 ? NULL : "traded",
            .category = 1};
        const VkDeviceSize size = 8 + random_size(&self->random, 20);
        claimed mine = {0};
        expect((kind / 8 == 2 ? stow_allocate_slice(context, size, 0, &desc, &mine.info)
                              : try_take(NEEDS(size, 16), &desc, &mine)) == STOW_OK);
        if (mine.info.mapped)
            memcpy(mine.info.mapped, &mine.info.allocation, 8);

        const uint64_t box = random_below(&self->random, MAILBOXES);
        stw_spinlock_lock(&mailboxes[box].lock);
        claimed theirs = mailboxes[box].item;
        mailboxes[box].item = mine;
        stw_spinlock_unlock(&mailboxes[box].lock);

        stow_allocation_info info = {0};
        if (theirs.info.size)
            expect(stow_allocation_get_info(context, theirs.info.allocation, &info) == STOW_OK);
        expect(info.offset == theirs.info.offset && info.size == theirs.info.size);
        expect(!info.mapped || memcmp(info.mapped, &info.allocation, 8) == 0);
        expect(try_give(&theirs) == STOW_OK);
        if (step % 50 == 0)
            observe(self);
        if (step % 200 == 0)
            use_a_pool_briefly();
    }
}

static void threads_free_each_others_allocations(void **state)
{
    (void)state;
    open_contended((sim_rig_desc){.features = STOW_FEATURE_MEMORY_BUDGET,
                                  .tuning = {.empty_block_frames = 2}});
    shared_pool = create_pool((stow_pool_desc){0});
    run_workers(trade);
    VkDeviceSize live = 0;
    for (size_t box = 0; box < MAILBOXES; box++)
        live += mailboxes[box].item.info.size;
    assert_int_equal(stats().total.live, live);
    for (size_t box = 0; box < MAILBOXES; box++)
        give(&mailboxes[box].item);
    assert_ok(stow_pool_destroy(context, shared_pool));
    tick(100);
    assert_int_equal(books().total.objects, 0);
    close_sim();
}

static void load_stream_and_unload(void *argument)
{
    enum {
        LIVE = 500
    };
    worker *self = argument;
    claimed items[LIVE] = {0};
    for (uint32_t step = 0; step < 6 * LIVE; step++) {
        claimed *item = &items[step < LIVE ? step : random_below(&self->random, LIVE)];
        expect(try_give(item) == STOW_OK);
        expect(try_take(NEEDS(random_size(&self->random, 19), 256), TEXTURE, item) == STOW_OK);
    }
    for (size_t at = 0; at < LIVE; at++)
        expect(try_give(&items[at]) == STOW_OK);
}

static void busy_threads_share_holes_and_leave_nothing(void **state)
{
    (void)state;
    open_contended((sim_rig_desc){0});
    run_workers(load_stream_and_unload);
    assert_int_equal(stats().total.allocations, 0);
    tick(100);
    assert_int_equal(books().total.objects, 0);
    close_sim();
}

enum {
    SHARE = 3
};
static VkDeviceSize share_size;

/* All workers' shares together fill the cap exactly. */
static void use_a_share(void *argument)
{
    worker *self = argument;
    const VkMemoryRequirements needs = {share_size, 256, 1 << LOCAL_TYPE | 1 << HOST_TYPE};
    for (uint32_t round = 0; round < 400; round++) {
        claimed items[SHARE];
        for (size_t at = 0; at < SHARE; at++)
            expect(try_take(&needs, DESC(.pool = shared_pool, .tiling = STOW_TILING_LINEAR),
                            &items[at]) == STOW_OK);
        if (!random_below(&self->random, 4))
            stw_sleep_ns(20000);
        for (size_t at = 0; at < SHARE; at++)
            expect(try_give(&items[at]) == STOW_OK);
        if (!random_below(&self->random, 100))
            stow_memory_trim(context);
    }
}

static void a_capped_pool_never_refuses_while_it_has_room(void **state)
{
    (void)state;
    for (uint32_t kind = 0; kind < 6; kind++) {
        open_contended((sim_rig_desc){0});
        share_size = kind % 2 ? STOW_KIB(256) : STOW_KIB(16);
        const VkDeviceSize cap = share_size * SHARE * WORKERS;
        shared_pool = create_pool((stow_pool_desc){
            .max_size = cap, .block_size = kind / 2 ? cap / 8 : 0, .fixed_blocks = kind >= 4});
        run_workers(use_a_share);
        assert_ok(stow_pool_destroy(context, shared_pool));
        close_sim();
    }
}

static void a_capped_heap_is_never_exceeded_or_left_early(void **state)
{
    (void)state;
    open_contended((sim_rig_desc){0});
    share_size = STOW_KIB(256);
    shared_pool = (stow_pool){0};
    assert_ok(stow_set_heap_cap(context, LOCAL_HEAP, share_size * SHARE * WORKERS));
    assert_ok(stow_set_heap_cap(context, HOST_HEAP, 1));
    run_workers(use_a_share);
    assert_true(books().total.peak_held <= share_size * SHARE * WORKERS);
    close_sim();
}

static stw_atomic_u32 stalled;
static stw_atomic_u32 resumed;

static void stall_in_the_driver(void *user, const char *function)
{
    (void)user;
    if (strcmp(function, "vkAllocateMemory") != 0 || stw_exchange(&stalled, 1))
        return;
    const uint64_t deadline = stw_now_ns() + 30 * STW_NS_PER_SECOND;
    while (!stw_load(&resumed) && stw_now_ns() < deadline)
        stw_sleep_ns(STW_NS_PER_MS);
    expect(stw_load(&resumed));
}

#define STAGING DESC(.domain = STOW_DOMAIN_STAGING, .category = 1)

static void take_a_new_block(void *item)
{
    expect(try_take(NEEDS(STOW_MIB(100), 256), STAGING, item) == STOW_OK);
}

static void write_in_the_old_block(void *argument)
{
    worker *self = argument;
    for (uint32_t round = 0; round < 200; round++) {
        claimed item;
        expect(try_take(NEEDS(random_size(&self->random, 17), 16), STAGING, &item) == STOW_OK);
        if (item.info.mapped)
            memset(item.info.mapped, (int)self->number, (size_t)item.info.size);
        expect(try_give(&item) == STOW_OK);
    }
    observe(self);
}

static void a_thread_stalled_in_the_driver_holds_nobody_up(void **state)
{
    (void)state;
    OPEN(.tuning = {.min_block_size = STOW_MIB(64)});
    claimed items[2] = {take(256, STAGING)};
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.before_call = stall_in_the_driver});
    stw_store(&faults, 0);
    worker workers[WORKERS];
    stw_thread grower;
    assert_true(stw_thread_start(&grower, take_a_new_block, &items[1]));
    while (!stw_load(&stalled))
        stw_sleep_ns(STW_NS_PER_MS);
    for (uint32_t at = 0; at < WORKERS; at++) {
        workers[at] = (worker){.number = at, .random = at};
        assert_true(stw_thread_start(&workers[at].thread, write_in_the_old_block, &workers[at]));
    }
    for (uint32_t at = 0; at < WORKERS; at++)
        stw_thread_join(&workers[at].thread);
    stw_store(&resumed, 1);
    stw_thread_join(&grower);

    assert_int_equal(stw_load(&faults), 0);
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkMapMemory"), books().allocate_calls);
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkUnmapMemory"), 0);
    give_many(items, 2);
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_free_each_others_allocations),
        cmocka_unit_test(busy_threads_share_holes_and_leave_nothing),
        cmocka_unit_test(a_capped_pool_never_refuses_while_it_has_room),
        cmocka_unit_test(a_capped_heap_is_never_exceeded_or_left_early),
        cmocka_unit_test(a_thread_stalled_in_the_driver_holds_nobody_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
