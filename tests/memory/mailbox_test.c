/* Frees of other threads' allocations, which wait in a shard's mailbox. Nothing may show that they
 * wait: not ids, statistics, caps, leak reports, or what is held after an unload. */
#include "base/clock.h"
#include "memory/cache.h"

#include <stowage/checks.h>

/* After the library's own header, whose parameters its globals would shadow. */
#include "memory/claims.h"

enum {
    /* Enough for a shard's bins to be busy. */
    MANY = 600,
    SMALL = 4096,
    THREADS = 4,
    STEPS = 20000
};

static claimed items[MANY];

static stw_shard *first_shard(void)
{
    return stw_shard_at(context, 0);
}

/* As after a free has met an allocation in the first shard: this thread is now a stranger there. */
static void become_stranger(void)
{
    stw_spinlock_lock(&first_shard()->lock);
    stw_mailbox_open(first_shard());
    stw_shard_unlock(first_shard());
    stw_shard_hint = 1;
}

static void assert_stale(stow_allocation allocation)
{
    stow_allocation_info info;
    assert_int_equal(stow_allocation_get_info(context, allocation, &info), STOW_ERROR_STALE_ID);
    assert_int_equal(stow_free(context, allocation), STOW_ERROR_STALE_ID);
}

static void free_first_item(void *result)
{
    *(stow_result *)result = try_give(&items[0]);
}

static void a_free_that_meets_an_allocation_opens_the_mailbox(void **state)
{
    (void)state;
    OPEN(0);
    take_many(items, MANY, SMALL, GEOMETRY);
    /* The other thread may be late, and find the shard free. */
    for (uint64_t pause = 100000; !stw_may_have_mail(first_shard()); pause *= 2) {
        assert_true(pause < 20000 * STW_NS_PER_MS);
        if (!items[0].info.size)
            items[0] = take(SMALL, GEOMETRY);
        stw_thread thread;
        stow_result result;
        assert_int_equal(stw_spinlock_try(&first_shard()->lock, STW_SHARD_ALLOCATING), 0);
        assert_true(stw_thread_start(&thread, free_first_item, &result));
        stw_sleep_ns(pause);
        stw_shard_unlock(first_shard());
        stw_thread_join(&thread);
        assert_ok(result);
    }
    assert_int_equal(stats().total.allocations, MANY - 1);
    give_many(items, MANY);
    close_sim();
}

static void an_unload_by_a_stranger_empties_every_block(void **state)
{
    (void)state;
    OPEN(0);
    take_many(items, MANY, STOW_KIB(100), GEOMETRY);
    become_stranger();
    give_many(items, MANY);
    assert_int_equal(stats().empty_block_bytes, books().total.held);
    close_sim();
}

static void dedicated_and_capped_memory_do_not_wait(void **state)
{
    (void)state;
    OPEN(0);
    assert_ok(stow_set_category_cap(context, 1, STOW_MIB(1)));
    claimed alone = take(SMALL, DESC(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED));
    claimed capped = take(STOW_KIB(400), DESC(.category = 1));
    claimed filler = take(STOW_KIB(400), DESC(.category = 1));
    const uint64_t objects = books().total.objects;
    become_stranger();
    give(&alone);
    assert_int_equal(books().total.objects, objects - 1);
    give(&capped);
    capped = take(STOW_KIB(400), DESC(.category = 1));
    give(&capped);
    give(&filler);
    close_sim();
}

static void mail_is_room_in_a_full_pool_and_no_leak(void **state)
{
    (void)state;
    OPEN(0);
    const stow_pool pool = create_pool(
        (stow_pool_desc){.max_size = STOW_MIB(1), .block_size = STOW_MIB(1), .fixed_blocks = true});
    take_many(items, 16, STOW_KIB(64), IN_POOL(pool));
    become_stranger();
    give(&items[5]);
    assert_int_equal(first_shard()->mailbox.count, 1);
    items[5] = take(STOW_KIB(64), IN_POOL(pool));
    become_stranger();
    give_many(items, 16);
    assert_ok(stow_pool_destroy(context, pool));

    items[0] = take(SMALL, GEOMETRY);
    become_stranger();
    give(&items[0]);
    close_sim();
}

static void allocate_in_second_shard(void *info)
{
    stw_shard_hint = 1;
    stow_allocate(context, NEEDS(STOW_KIB(128), 16), GEOMETRY, info);
}

static void mail_that_another_thread_takes_meanwhile_spares_a_spill(void **state)
{
    (void)state;
    OPEN(0);
    assert_ok(stow_set_heap_cap(context, 0, STOW_MIB(8)));
    size_t count = 0;
    while (!stats().spills)
        items[count++] = take(STOW_KIB(128), GEOMETRY);
    become_stranger();
    give(&items[5]);

    /* The request finds no hole, and has to wait for the first shard to look at its mail. */
    stw_thread thread;
    stow_allocation_info info;
    stw_spinlock_lock(&first_shard()->lock);
    assert_non_null(stw_shard_create(context, 1));
    assert_true(stw_thread_start(&thread, allocate_in_second_shard, &info));
    stw_sleep_ns(20 * STW_NS_PER_MS);
    stw_cache_drop(context, first_shard());
    stw_shard_unlock(first_shard());
    stw_thread_join(&thread);
    assert_int_equal(info.memory_type, items[0].info.memory_type);
    assert_ok(stow_free(context, info.allocation));
    give_many(items, count);
    close_sim();
}

static stow_allocation_desc random_desc(uint64_t *random)
{
    const uint64_t kind = random_below(random, 16);
    return (stow_allocation_desc){.domain = kind % 2 ? STOW_DOMAIN_STAGING : STOW_DOMAIN_GEOMETRY,
                                  .tiling = STOW_TILING_LINEAR,
                                  .name = kind % 5 ? NULL : "posted",
                                  .category = (uint32_t)kind % 3};
}

/* `live` includes rounding here. */
static stow_usage sum_of_blocks(void)
{
    static stow_block_info blocks[MANY];
    const uint32_t count = stow_get_blocks(context, blocks, MANY);
    assert_true(count <= MANY);
    stow_usage sum = {0};
    for (uint32_t at = 0; at < count; at++) {
        sum.allocations += blocks[at].allocations;
        sum.live += blocks[at].used;
    }
    return sum;
}

static void assert_live_is(const claimed *all, size_t count)
{
    VkDeviceSize live = 0;
    for (size_t at = 0; at < count; at++)
        live += all[at].info.size;
    assert_books_agree();
    const stow_usage total = stats().total;
    assert_int_equal(total.live, live);
    const stow_usage listed = sum_of_blocks();
    assert_int_equal(listed.allocations, total.allocations);
    assert_int_equal(listed.live, total.live + total.rounding);
    assert_ok(stow_check_structures(context));
}

/* One thread plays both the shard's own and a stranger, so that a seed repeats. */
static void random_programs_keep_ids_and_books_exact(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 4; seed++) {
        uint64_t random = seed;
        uint32_t most_waiting = 0;
        OPEN(0);
        for (uint32_t step = 0; step < 8000; step++) {
            claimed *item = &items[random_below(&random, MANY)];
            const stow_allocation old = item->info.allocation;
            stw_shard_hint = 0;
            if (random_below(&random, 4))
                become_stranger();
            give(item);
            if (old.id)
                assert_stale(old);
            most_waiting = (uint32_t)stw_max(most_waiting, first_shard()->mailbox.count);
            const stow_allocation_desc desc = random_desc(&random);
            if (step / 1000 % 4 != 3)
                *item = take(random_size(&random, 20), &desc);
            if (!random_below(&random, 100))
                assert_live_is(items, MANY);
            if (!random_below(&random, 500))
                tick(1);
        }
        assert_true(most_waiting >= STW_MAILBOX_SIZE / 2);
        give_many(items, MANY);
        tick(100);
        assert_int_equal(books().total.objects, 0);
        close_sim();
    }
}

/* Ids that threads exchange, and how many calls of each kind have succeeded. */
static stw_atomic_u64 shared_ids[THREADS * MANY];
static stw_atomic_u64 allocations;
static stw_atomic_u64 frees;

/* Some frees are of an id that stays in its place, so that another thread frees it too, perhaps at
 * the same moment. */
static void exchange_allocations(void *seed)
{
    uint64_t random = *(const uint64_t *)seed;
    for (uint32_t step = 0; step < STEPS; step++) {
        const stow_allocation_desc desc = random_desc(&random);
        stow_allocation_info info;
        if (stow_allocate(context, NEEDS(random_size(&random, 16), 16), &desc, &info) == STOW_OK)
            stw_fetch_add(&allocations, 1);
        stw_atomic_u64 *place = &shared_ids[random_below(&random, STW_COUNT_OF(shared_ids))];
        const stow_allocation old = {stw_exchange(place, info.allocation.id)};
        if (old.id && stow_free(context, old) == STOW_OK)
            stw_fetch_add(&frees, 1);
        if (step % 64 == 0 && stow_free(context, info.allocation) == STOW_OK)
            stw_fetch_add(&frees, 1);
        if (step % 1000 == 0) {
            stow_stats now;
            stow_get_stats(context, &now);
            become_stranger();
        }
        if (step % 5000 == 0)
            stow_memory_tick(context);
    }
}

/* Gives each thread the address of its seed. */
static void run_threads(void (*work)(void *seed))
{
    stw_thread threads[THREADS];
    uint64_t seeds[THREADS];
    for (size_t at = 0; at < THREADS; at++) {
        seeds[at] = at + 1;
        assert_true(stw_thread_start(&threads[at], work, &seeds[at]));
    }
    for (size_t at = 0; at < THREADS; at++)
        stw_thread_join(&threads[at]);
}

static void free_shared_ids(void)
{
    for (size_t at = 0; at < STW_COUNT_OF(shared_ids); at++)
        stow_free(context, (stow_allocation){stw_exchange(&shared_ids[at], 0)});
}

static void of_threads_that_free_one_id_exactly_one_succeeds(void **state)
{
    (void)state;
    OPEN(0);
    run_threads(exchange_allocations);
    assert_int_equal(stw_load(&allocations), THREADS * STEPS);
    assert_int_equal(stats().total.allocations, stw_load(&allocations) - stw_load(&frees));
    assert_books_agree();
    assert_ok(stow_check_structures(context));
    free_shared_ids();
    tick(100);
    assert_int_equal(books().total.objects, 0);
    close_sim();
}

static stow_pool full_pool;
static stw_atomic_u64 refusals;

/* Each request follows this thread's free of as much, so there is always room for it. */
static void replace_in_full_pool(void *seed)
{
    uint64_t random = *(const uint64_t *)seed;
    for (uint32_t step = 0; step < STEPS; step++) {
        stw_atomic_u64 *place = &shared_ids[random_below(&random, MANY)];
        const stow_allocation old = {stw_exchange(place, 0)};
        if (!old.id)
            continue;
        if (step % 16 == 0)
            become_stranger();
        stow_free(context, old);
        stow_allocation_info info;
        if (stow_allocate(context, NEEDS(SMALL, 16), IN_POOL(full_pool), &info) != STOW_OK)
            stw_fetch_add(&refusals, 1);
        stw_store(place, info.allocation.id);
    }
}

static void threads_that_keep_a_pool_full_are_never_refused(void **state)
{
    (void)state;
    OPEN(0);
    const VkDeviceSize size = (VkDeviceSize)MANY * SMALL;
    full_pool =
        create_pool((stow_pool_desc){.max_size = size, .block_size = size, .fixed_blocks = true});
    for (size_t at = 0; at < MANY; at++) {
        stow_allocation_info info;
        assert_ok(stow_allocate(context, NEEDS(SMALL, 16), IN_POOL(full_pool), &info));
        stw_store(&shared_ids[at], info.allocation.id);
    }
    run_threads(replace_in_full_pool);
    assert_int_equal(stw_load(&refusals), 0);
    free_shared_ids();
    assert_ok(stow_pool_destroy(context, full_pool));
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_free_that_meets_an_allocation_opens_the_mailbox),
        cmocka_unit_test(an_unload_by_a_stranger_empties_every_block),
        cmocka_unit_test(dedicated_and_capped_memory_do_not_wait),
        cmocka_unit_test(mail_is_room_in_a_full_pool_and_no_leak),
        cmocka_unit_test(mail_that_another_thread_takes_meanwhile_spares_a_spill),
        cmocka_unit_test(random_programs_keep_ids_and_books_exact),
        cmocka_unit_test(of_threads_that_free_one_id_exactly_one_succeeds),
        cmocka_unit_test(threads_that_keep_a_pool_full_are_never_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
