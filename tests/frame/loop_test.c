/* The engine on simulated devices, whose queues lag behind it. */
#include "base/clock.h"
#include "frame/loop.h"
#include "support/fixture.h"

static stw_atomic_u32 finished;

static void play_gpu(void *unused)
{
    (void)unused;
    while (!stw_load(&finished)) {
        stw_sleep_ns(200000);
        stow_sim_advance(rig.sim, NULL, 1);
    }
}

static void run_on(const sim_rig_desc *desc, bool several_families)
{
    for (tracking how = BY_SEMAPHORE; how <= BY_COUNTER; how++) {
        prepare_sim(desc, how);
        loop_desc loop = {.stow = rig.desc, .how = how, .compute = rig.queue};
        if (several_families) {
            loop.compute = stow_sim_get_queue(rig.sim, COMPUTE_FAMILY, 0);
            loop.compute_family = COMPUTE_FAMILY;
            loop.stow.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
            loop.stow.transfer_queue_family = TRANSFER_FAMILY;
        }
        stw_thread gpu;
        stw_store(&finished, 0);
        stow_sim_hold(rig.sim, true);
        assert_true(stw_thread_start(&gpu, play_gpu, NULL));
        run_engine(&loop);
        stw_store(&finished, 1);
        stw_thread_join(&gpu);
        /* Both are the engine's, as it shuts down. */
        assert_int_equal(CALLS(QueueWaitIdle) + CALLS(DeviceWaitIdle), 2);
        close_sim();
    }
}

static void runs_on_three_queue_families(void **state)
{
    (void)state;
    run_on(SIM(.profile_name = "discrete"), true);
    run_on(SIM(.profile_name = "limit-4096"), true);
}

static void runs_on_one_queue_with_unified_memory(void **state)
{
    (void)state;
    run_on(SIM(.profile_name = "unified"), false);
}

static void runs_with_no_coherent_memory_on_vulkan_1_1(void **state)
{
    (void)state;
    run_on(SIM(.profile = incoherent_profile(), .api_version = VK_API_VERSION_1_1), false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_on_three_queue_families),
        cmocka_unit_test(runs_on_one_queue_with_unified_memory),
        cmocka_unit_test(runs_with_no_coherent_memory_on_vulkan_1_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
