#include "soak/weather.h"

#include "soak/sabotage.h"
#include "soak/worker.h"

enum {
    /* Each kind of weather changes about once in this many frames. */
    SPELL = 12,
    FRAMES_BEFORE_FAMINE = 12,
    FRAMES_BETWEEN_FAMINES = 600,
    /* Several times what an eviction takes, and a promotion. */
    LONGEST_FAMINE = 60,
    LONGEST_RECOVERY = 300,
    /* The window is minimised about once in so many frames, for up to 2^7. */
    FRAMES_BETWEEN_MINIMISINGS = 64,
    MINIMISED_BITS = 7
};

/* Nothing is promoted until its heap has been within its limit for 60 frames, which few items and
 * few spells of weather outlast. So a famine squeezes the heap until something is evicted, and the
 * recovery leaves it alone until something comes back, both in a lull. */
typedef enum season {
    ORDINARY,
    FAMINE,
    RECOVERY
} season;

static season present;
static uint32_t frames_left;
static bool owes_famine;
/* Evictions or promotions at the season's start. */
static uint64_t moves_before;
static bool lagging;
static uint32_t minimised_frames_left;

static void set_lag(bool lags)
{
    lagging = lags && device.sim;
    if (device.sim)
        stow_sim_hold(device.sim, lagging);
}

/* None, or from half of what is in use to half as much again. */
static uint64_t some_limit(uint64_t in_use)
{
    return one_in(2) ? 0 : in_use / 16 * (8 + below(16));
}

static void change_a_limit(void)
{
    stow_stats stats;
    ASK(get_stats, &stats);
    const uint32_t heap = one_in(4) ? below(stats.heap_count) : 0;
    const stow_domain domain = (stow_domain)below(STOW_DOMAIN_COUNT);
    const uint32_t category = 1 + below(CATEGORIES);
    switch (below(8)) {
    case 0: CALL(set_heap_cap, heap, some_limit(stats.heaps[heap].held)); break;
    case 1: CALL(set_domain_cap, domain, some_limit(stats.domains[domain].held)); break;
    case 2: CALL(set_category_cap, category, some_limit(stats.categories[category].live)); break;
    default: {
        /* The driver's usage may include much that is not Stowage's. */
        const uint64_t limit = some_limit(stats.heaps[heap].held);
        const uint64_t usage = stats.budgets[heap].usage;
        const uint64_t others = usage > stats.heaps[heap].held ? usage - stats.heaps[heap].held : 0;
        stw_store(&sabotage.budgets[heap], limit ? others + limit : 0);
    }
    }
}

static void lift_caps(void)
{
    for (uint32_t heap = 0; heap < device.memory.memoryHeapCount; heap++)
        MUST(set_heap_cap, heap, 0);
    for (stow_domain domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        MUST(set_domain_cap, domain, 0);
    for (uint32_t category = 1; category <= CATEGORIES; category++)
        MUST(set_category_cap, category, 0);
}

static uint32_t some_odds(void)
{
    return one_in(2) ? 0 : 2 + some_size(8);
}

static bool can_have_famine(void)
{
    return episode.plan.squeezed && device.has_host_heap;
}

static void lift_limits(void)
{
    for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++)
        stw_store(&sabotage.budgets[heap], 0);
    lift_caps();
}

static void enter(season next, uint32_t most_frames)
{
    present = next;
    frames_left = most_frames;
    moves_before = total_of(next == FAMINE ? EVENT_evictions : EVENT_promotions);
    set_lull(next != ORDINARY);
}

static void pass_season(void)
{
    const bool is_out = --frames_left == 0;
    if (present == ORDINARY && is_out) {
        lift_limits();
        stow_stats stats;
        ASK(get_stats, &stats);
        MUST(set_heap_cap, 0, stats.heaps[0].live / 2 + 1);
        enter(FAMINE, LONGEST_FAMINE);
    } else if (present == FAMINE && (is_out || total_of(EVENT_evictions) > moves_before)) {
        lift_limits();
        enter(RECOVERY, LONGEST_RECOVERY);
    } else if (present == RECOVERY && (is_out || total_of(EVENT_promotions) > moves_before)) {
        owes_famine = false;
        enter(ORDINARY, FRAMES_BETWEEN_FAMINES);
    }
}

void start_weather(uint32_t round)
{
    owes_famine = round == 0 && can_have_famine() && stw_load(&episode_number) % 4 != 0;
    enter(ORDINARY, owes_famine ? FRAMES_BEFORE_FAMINE : FRAMES_BETWEEN_FAMINES);
}

bool awaits_famine(void)
{
    return owes_famine;
}

bool is_minimised(void)
{
    return minimised_frames_left;
}

/* Moves wait for a flush, so a famine and its recovery keep the window up. */
static void change_window(void)
{
    if (present != ORDINARY || options.plant)
        minimised_frames_left = 0;
    else if (minimised_frames_left)
        minimised_frames_left--;
    else if (one_in(FRAMES_BETWEEN_MINIMISINGS))
        minimised_frames_left = some_size(MINIMISED_BITS);
}

void change_weather(void)
{
    if (can_have_famine())
        pass_season();
    change_window();
    const bool limits_change = episode.plan.squeezed && present == ORDINARY;
    if (one_in(SPELL))
        set_lag(one_in(2));
    if (lagging) {
        count(EVENT_lagging_frames);
        stow_sim_advance(device.sim, one_in(2) ? device.desc.queue : NULL, below(2));
    }
    if (limits_change && one_in(SPELL / 2))
        change_a_limit();
    if (limits_change && one_in(SPELL * 4))
        lift_caps();
    if (episode.plan.failing && one_in(SPELL / 2))
        stw_store(&sabotage.host_odds, some_odds());
    if (episode.plan.failing && one_in(SPELL / 2))
        stw_store(&sabotage.driver_odds, some_odds());
}

void calm_weather(void)
{
    set_lag(false);
    minimised_frames_left = 0;
    stw_store(&sabotage.host_odds, 0);
    stw_store(&sabotage.driver_odds, 0);
    if (episode.plan.squeezed)
        lift_limits();
}
