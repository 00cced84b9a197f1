/* How much the allocator holds for real workloads, with default settings: with nothing moved, and
 * with compaction, groups and a budget. */
#include "run_tool.h"

#include <stowage/sim.h>
#include <unistd.h>

/* Reports a miss and goes on, so that one run shows them all. */
static bool meets_targets(const char *trace, const char *device, bool compacts)
{
    const tool_run *run =
        compacts ? run_tool("", ARGUMENTS("replay", trace, "--json", "--device", device))
                 : run_tool("", ARGUMENTS("replay", trace, "--no-compact", "--json", "--device",
                                          device));
    const double live = (double)integer_at(run->json, "peak_live") / (double)STOW_MIB(1);
    const double held = (double)integer_at(run->json, "peak_held") / (double)STOW_MIB(1);
    const double allowed = live > 100 ? 8 : 3;
    const double bound = live > 1024 ? 1.04 * live : 1.08 * live + allowed;
    const uint64_t calls = integer_at(run->json, "driver_calls");
    if (run->status == 0 && live > 1 && held >= live && held <= bound && calls <= 600)
        return true;
    print_error("%s: %.1f MiB live, %.1f held (at most %.1f), %u driver calls (at most 600)\n%s",
                device, live, held, bound, (unsigned)calls, run->errors);
    return false;
}

static void check(const char *trace)
{
    bool met = meets_targets(trace, SOURCE_DIR "/bench/data/nvidia-h200.json", false);
    met &= meets_targets(trace, "discrete", true);
    for (uint32_t at = 0; stow_sim_builtin_name(at); at++)
        met &= meets_targets(trace, stow_sim_builtin_name(at), false);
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

static const char busy_region[] = BUNDLED_TRACE("busy-region");

static uint64_t at_mark(const tool_run *run, const char *mark, const char *key)
{
    return integer_at(json_object_get(json_object_get(run->json, "marks"), mark), key);
}

static void assert_tight_at_every_mark(const tool_run *run)
{
    const char *const marks[] = {"loaded", "streamed", "regions-left", "regions-entered",
                                 "thinned"};
    assert_succeeded(run);
    for (size_t at = 0; at < STW_COUNT_OF(marks); at++) {
        const uint64_t live = at_mark(run, marks[at], "live");
        assert_in_range(at_mark(run, marks[at], "held"), live, live + live / 10 + STOW_MIB(8));
    }
    assert_in_range(integer_at(run->json, "most_moved_in_a_frame"), 1, STOW_MIB(16));
}

static void compaction_keeps_busy_region_tight(void **state)
{
    (void)state;
    for (uint32_t at = 0; stow_sim_builtin_name(at); at++) {
        const tool_run *run = run_tool(
            "", ARGUMENTS("replay", busy_region, "--json", "--device", stow_sim_builtin_name(at)));
        assert_tight_at_every_mark(run);
        assert_in_range(integer_at(run->json, "moved"), 1, STOW_MIB(400));
    }
}

static void groups_leave_together(void **state)
{
    (void)state;
    const tool_run *run =
        run_tool("", ARGUMENTS("replay", busy_region, "--json", "--groups", "--no-compact"));
    assert_succeeded(run);
    assert_in_range(at_mark(run, "regions-left", "held"), 1,
                    at_mark(run, "regions-left", "live") * 135 / 100);
    assert_in_range(integer_at(run->json, "peak_held"), 1,
                    integer_at(run->json, "peak_live") * 125 / 100);
}

static void a_budget_is_kept(void **state)
{
    (void)state;
    const char *const budgets[] = {"128MiB", "256MiB"};
    for (size_t at = 0; at < STW_COUNT_OF(budgets); at++) {
        const tool_run *run =
            run_tool("", ARGUMENTS("replay", busy_region, "--json", "--budget", budgets[at]));
        assert_tight_at_every_mark(run);
        assert_int_equal(integer_at(run->json, "failed"), 0);
        assert_in_range(integer_at(run->json, "peak_device_local"), 1, STOW_MIB(128) << at);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"busy-region", bundled, .initial_state = BUNDLED_TRACE("busy-region")},
        {"supertuxkart", bundled, .initial_state = BUNDLED_TRACE("supertuxkart")},
        {"warzone2100", bundled, .initial_state = BUNDLED_TRACE("warzone2100")},
        {"ffmpeg-filters", bundled, .initial_state = BUNDLED_TRACE("ffmpeg-filters")},
        {"chromium-webgl", bundled, .initial_state = BUNDLED_TRACE("chromium-webgl")},
        {"bistro", if_present, .initial_state = SHARED_DIR "/traces/bistro.trace"},
        {"transformer-training", if_present,
         .initial_state = SHARED_DIR "/traces/transformer-training.trace"},
        cmocka_unit_test(compaction_keeps_busy_region_tight),
        cmocka_unit_test(groups_leave_together),
        cmocka_unit_test(a_budget_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
