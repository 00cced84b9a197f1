/* Transients on the machine's device, with synchronisation validation. */
#include "support/gpu_fixture.h"
#include "transient/graph.h"

enum {
    SEED = 11,
    FRAMES = 12
};

static void open_with(gpu_desc wanted, uint32_t checks, bool merges)
{
    stow_desc desc = open_gpu(wanted);
    desc.checks = checks;
    engine_start(&desc);
    const tracking how = gpu->features & GPU_TIMELINE_SEMAPHORE ? BY_SEMAPHORE : BY_COUNTER;
    queue_open(&graphics, desc.queue, desc.queue_family, how);
    start_drawing(&desc, merges && gpu->features & GPU_SYNCHRONIZATION_2);
}

static void close_all(void)
{
    queue_close(&graphics);
    close_gpu();
}

/* Each run is compared with the same model, and so with the others. */
static void pictures_are_the_same_with_and_without_aliasing(void **state)
{
    (void)state;
    open_with((gpu_desc){0}, 0, true);
    draw_changing_graphs(&graphics, SEED, FRAMES, false);
    draw_changing_graphs(&graphics, SEED, FRAMES, true);
    close_all();
}

static void pictures_are_the_same_with_poison(void **state)
{
    (void)state;
    open_with((gpu_desc){0}, STOW_CHECK_TRANSIENTS, true);
    draw_changing_graphs(&graphics, SEED, FRAMES, false);
    assert_unwritten_transients_hold_poison(&graphics);
    close_all();
}

static void pictures_are_the_same_on_bare_vulkan_1_0(void **state)
{
    (void)state;
    open_with((gpu_desc){.max_api_version = VK_API_VERSION_1_0, .without = GPU_ALL_FEATURES}, 0,
              false);
    draw_changing_graphs(&graphics, SEED, FRAMES, false);
    close_all();
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pictures_are_the_same_with_and_without_aliasing),
        cmocka_unit_test(pictures_are_the_same_with_poison),
        cmocka_unit_test(pictures_are_the_same_on_bare_vulkan_1_0),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
