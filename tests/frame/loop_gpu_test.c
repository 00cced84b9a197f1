/* The engine on the machine's device, with as many queues as that has. */
#include "frame/loop.h"
#include "support/gpu_fixture.h"

static void run_with(gpu_desc desc)
{
    loop_desc loop = {.stow = open_gpu(desc)};
    loop.how = gpu->features & GPU_TIMELINE_SEMAPHORE ? BY_SEMAPHORE : BY_COUNTER;
    loop.compute = gpu->compute.queue;
    loop.compute_family = gpu->compute.family;
    loop.stow.transfer_queue = gpu->transfer.queue;
    loop.stow.transfer_queue_family = gpu->transfer.family;
    run_engine(&loop);
    close_gpu();
}

static void runs_with_every_feature(void **state)
{
    (void)state;
    run_with((gpu_desc){0});
}

static void runs_with_fences_on_bare_vulkan_1_1(void **state)
{
    (void)state;
    run_with((gpu_desc){.max_api_version = VK_API_VERSION_1_1, .without = GPU_ALL_FEATURES});
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(runs_with_every_feature),
        cmocka_unit_test(runs_with_fences_on_bare_vulkan_1_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
