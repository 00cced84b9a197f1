/* The model on every built-in profile. The first argument is how many seeds to try. */
#include "transfer/model.h"

static uint64_t seeds = 2;

static void run_profiles(bool fences)
{
    for (uint32_t profile = 0; stow_sim_builtin_name(profile); profile++)
        for (uint64_t seed = 0; seed < seeds; seed++)
            run_model((transfers_desc){.device.profile_name = stow_sim_builtin_name(profile),
                                       .device.tuning.kernel_pieces = (seed + fences) % 2,
                                       .fences = fences,
                                       .transfer_queue = seed % 4 != 1},
                      true, seed * 100 + (uint64_t)profile * 2 + fences, 600);
}

static void with_timeline_semaphores(void **state)
{
    (void)state;
    run_profiles(false);
}

static void with_fences(void **state)
{
    (void)state;
    run_profiles(true);
}

int main(int count, char **arguments)
{
    if (count > 1)
        seeds = strtoull(arguments[1], NULL, 10);
    const struct CMUnitTest tests[] = {cmocka_unit_test(with_timeline_semaphores),
                                       cmocka_unit_test(with_fences)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
