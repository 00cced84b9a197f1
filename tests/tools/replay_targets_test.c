/* How much the allocator holds for real workloads, with default settings and nothing moved. */
#include "run_tool.h"

#include <stowage/sim.h>
#include <unistd.h>

/* Reports a miss and goes on, so that one run shows them all. */
static bool meets_targets(const char *trace, const char *device)
{
    const tool_run *run =
        run_tool("", ARGUMENTS("replay", trace, "--no-compact", "--json", "--device", device));
    const double live = (double)integer_at(run->json, "peak_live") / (double)STOW_MIB(1);
    const double held = (double)integer_at(run->json, "peak_held") / (double)STOW_MIB(1);
    const double bound = live > 1024 ? 1.04 * live : 1.08 * live + 8;
    const uint64_t calls = integer_at(run->json, "driver_calls");
    if (run->status == 0 && live > 100 && held >= live && held <= bound && calls <= 600)
        return true;
    print_error("%s: %.1f MiB live, %.1f held (at most %.1f), %u driver calls (at most 600)\n%s",
                device, live, held, bound, (unsigned)calls, run->errors);
    return false;
}

static void check(const char *trace)
{
    bool met = meets_targets(trace, SOURCE_DIR "/bench/data/nvidia-h200.json");
    for (uint32_t at = 0; stow_sim_builtin_name(at); at++)
        met &= meets_targets(trace, stow_sim_builtin_name(at));
    assert_true(met);
}

static void bundled(void **state)
{
    check(*state);
}

static void if_present(void **state)
{
    if (access(*state, R_OK) != 0)
        skip();
    check(*state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"busy-region", bundled, .initial_state = BUNDLED_TRACE("busy-region")},
        {"supertuxkart", bundled, .initial_state = BUNDLED_TRACE("supertuxkart")},
        {"warzone2100", bundled, .initial_state = BUNDLED_TRACE("warzone2100")},
        {"bistro", if_present, .initial_state = SHARED_DIR "/traces/bistro.trace"},
        {"transformer-training", if_present,
         .initial_state = SHARED_DIR "/traces/transformer-training.trace"},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
