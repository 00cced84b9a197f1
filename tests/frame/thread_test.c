/* Pushing, creating, destroying and collecting from several threads. */
#include "base/clock.h"
#include "support/fixture.h"

enum {
    THREADS = 4,
    PUSHES = 400,
    SHARED = 8,
    ROUNDS = 3000
};

typedef struct worker {
    stw_thread thread;
    uint64_t random;
    stow_writer writer;
    stow_push pushes[PUSHES];
    uint64_t seeds[PUSHES];
} worker;

static worker workers[THREADS];

static void start_workers(void (*work)(void *worker))
{
    for (size_t at = 0; at < THREADS; at++) {
        workers[at].random += at;
        assert_true(stw_thread_start(&workers[at].thread, work, &workers[at]));
    }
}

static void join_workers(void)
{
    for (size_t at = 0; at < THREADS; at++)
        stw_thread_join(&workers[at].thread);
}

static size_t size_for(uint64_t seed)
{
    return 1 + (size_t)(seed % 300);
}

static void push_many(void *argument)
{
    worker *w = argument;
    for (size_t at = 0; at < PUSHES; at++) {
        const uint64_t seed = w->seeds[at] = random_next(&w->random);
        assert_ok(stow_writer_reserve(&w->writer, size_for(seed), at % 2 ? 12 : 0, &w->pushes[at]));
        fill_randomly(w->pushes[at].data, size_for(seed), seed);
    }
}

static void threads_push_into_one_heap_as_it_spills(void **state)
{
    (void)state;
    open_sim(SIM(.profile = incoherent_profile(), .tuning.frame_heap_size = 4096),
             BY_OWN_SEMAPHORE);
    assert_ok(stow_sim_delay(rig.sim, "vkCreateBuffer", 200000));
    stow_binding binding;
    VkDescriptorSetLayout layout;
    assert_ok(stow_binding_get(context, &(stow_binding_desc){.range = 512}, &binding, &layout));
    for (int number = 0; number < 6; number++) {
        const stow_frame frame = begin_frame();
        for (size_t at = 0; at < THREADS; at++)
            workers[at].writer = stow_frame_writer(context, frame, at % 2 ? binding : NO_BINDING);
        start_workers(push_many);
        join_workers();
        assert_ok(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        for (const worker *w = workers; w < workers + THREADS; w++) {
            for (size_t at = 0; at < PUSHES; at++) {
                uint8_t expected[300];
                uint8_t seen[sizeof expected];
                const size_t size = size_for(w->seeds[at]);
                fill_randomly(expected, size, w->seeds[at]);
                assert_true(stow_sim_read_buffer(rig.sim, w->pushes[at].buffer,
                                                 w->pushes[at].offset, seen, size));
                assert_memory_equal(seen, expected, size);
            }
        }
    }
    assert_true(activity().frame_heap_spills > 0);
    close_sim();
}

static stw_atomic_u64 buffers[SHARED], images[SHARED];
static stw_atomic_u32 callbacks_due, working;

static void pay(void *unused)
{
    (void)unused;
    stw_fetch_sub(&callbacks_due, 1);
}

static uint64_t swap(stw_atomic_u64 *place, uint64_t id)
{
    uint64_t old = stw_load(place);
    while (!stw_compare_exchange(place, &old, id)) {
    }
    return old;
}

/* Another thread may have destroyed the resource, at any moment. */
static void assert_ok_or_stale(stow_result result)
{
    assert_true(result == STOW_OK || result == STOW_ERROR_STALE_ID);
}

static void do_anything(worker *w)
{
    static const uint8_t data[256];
    const size_t at = (size_t)random_below(&w->random, SHARED);
    stow_buffer buffer = {stw_load(&buffers[at])};
    stow_image image = {stw_load(&images[at])};
    VkImageView view;
    stow_frame frame;
    stow_push push;
    switch (random_below(&w->random, 8)) {
    case 0:
        assert_ok(stow_slice_create(context,
                                    &(stow_buffer_desc){.size = sizeof data,
                                                        .data = data,
                                                        .memory.domain = STOW_DOMAIN_UNIFORM},
                                    &buffer));
        assert_ok(stow_buffer_destroy(context, (stow_buffer){swap(&buffers[at], buffer.id)}));
        break;
    case 1:
        assert_ok(stow_texture_create(
            context,
            &(stow_texture_desc){
                .image = {.format = RGBA, .width = 8, .height = 8, .memory.name = "t"},
                .data = data,
                .size = sizeof data},
            &image));
        assert_ok(stow_image_destroy(context, (stow_image){swap(&images[at], image.id)}));
        break;
    case 2: assert_ok_or_stale(stow_buffer_write(context, buffer, 0, data, sizeof data)); break;
    case 3: assert_ok_or_stale(stow_image_get_view(context, image, NULL, &view)); break;
    case 4: assert_ok_or_stale(stow_image_resize(context, image, 4 + (uint32_t)at, 4)); break;
    case 5:
        stw_fetch_add(&callbacks_due, 1);
        assert_ok(stow_defer(context, &(stow_defer_desc){.callback = pay}));
        break;
    case 6:
        frame = begin_frame();
        assert_ok(stow_frame_push(context, frame, NO_BINDING, data, sizeof data, &push));
        assert_ok(stow_frame_abandon(context, frame));
        break;
    default: stow_collect(context);
    }
}

static void churn(void *argument)
{
    for (int round = 0; round < ROUNDS; round++)
        do_anything(argument);
    stw_fetch_sub(&working, 1);
}

static void anything_is_destroyed_at_any_time_from_any_thread(void **state)
{
    (void)state;
    for (tracking how = BY_OWN_SEMAPHORE; how < TRACKINGS; how++) {
        open_sim(SIM(.tuning.frame_heap_size = 4096), how);
        stw_store(&working, THREADS);
        start_workers(churn);
        while (stw_load(&working)) {
            assert_ok(stow_frame_submit(context, begin_frame(), NULL, VK_NULL_HANDLE));
            stw_sleep_ns(50000);
        }
        join_workers();
        for (size_t at = 0; at < SHARED; at++) {
            assert_ok(stow_buffer_destroy(context, (stow_buffer){swap(&buffers[at], 0)}));
            assert_ok(stow_image_destroy(context, (stow_image){swap(&images[at], 0)}));
        }
        finish_transfers();
        assert_int_equal(stow_collect(context), 0);
        assert_int_equal(stw_load(&callbacks_due) + LIVE(IMAGE) + LIVE(IMAGE_VIEW), 0);
        close_sim();
    }
}

static void destroy_and_collect(void *buffer)
{
    assert_ok(stow_buffer_destroy(context, *(stow_buffer *)buffer));
    stow_collect(context);
}

static void destroy_meanwhile(void *buffer, const char *function)
{
    if (strcmp(function, "vkInvalidateMappedMemoryRanges") != 0)
        return;
    assert_true(stw_thread_start(&workers[0].thread, destroy_and_collect, buffer));
    stw_sleep_ns(10 * STW_NS_PER_MS);
    assert_int_equal(LIVE(BUFFER), 1);
}

static void a_buffer_outlasts_host_access_that_is_under_way(void **state)
{
    (void)state;
    for (int writes = 0; writes < 2; writes++) {
        open_sim(SIM(.profile = incoherent_profile()), BY_COUNTER);
        stow_buffer buffer;
        char byte = 0;
        assert_ok(stow_buffer_create(
            context, &(stow_buffer_desc){.size = 64, .memory.domain = STOW_DOMAIN_UNIFORM},
            &buffer));
        stow_sim_set_hooks(rig.sim,
                           &(stow_sim_hooks){.before_call = destroy_meanwhile, .user = &buffer});
        assert_ok(writes ? stow_buffer_write(context, buffer, 1, &byte, 1)
                         : stow_buffer_read(context, buffer, 1, &byte, 1));
        stw_thread_join(&workers[0].thread);
        close_sim();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_push_into_one_heap_as_it_spills),
        cmocka_unit_test(a_buffer_outlasts_host_access_that_is_under_way),
        cmocka_unit_test(anything_is_destroyed_at_any_time_from_any_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
