#include "defrag/levels.h"

#include "budget/budget.h"

enum {
    /* Eviction goes this part of the limit below it. */
    MARGIN_DIVISOR = 32,
    /* What may be filled of a limit that is still new, or by what is cold. */
    ROOMY_PERCENT = 85,
    /* In frames, before any doubling. A low water remembers for one to two of its periods. */
    SHORT_PERIOD = 30,
    LONG_PERIOD = 240,
    CLOSED_AFTER_PRESSURE = 60,
    /* Pressure this soon after a promotion is a bounce. */
    BOUNCE_FRAMES = 600,
    MOST_BOUNCES = 4
};

void stw_levels_init(stw_defrag *defrag)
{
    const stw_low_water unknown = {.lowest = {UINT64_MAX, UINT64_MAX}};
    defrag->lock.rank = STW_LOCK_HEAP_HISTORY;
    for (size_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++)
        defrag->heaps[heap] = (stw_heap_history){.short_term = unknown,
                                                 .long_term = unknown,
                                                 .since_pressure = UINT32_MAX,
                                                 .since_promotion = UINT32_MAX};
}

static void note_value(stw_low_water *water, VkDeviceSize value, uint32_t period)
{
    if (++water->frames_in_period >= period)
        *water = (stw_low_water){.lowest = {value, water->lowest[0]}};
    water->lowest[0] = stw_min(water->lowest[0], value);
}

static VkDeviceSize lowest_of(const stw_low_water *water, VkDeviceSize present)
{
    return stw_min(stw_min(water->lowest[0], water->lowest[1]), present);
}

static VkDeviceSize limit_of(stow_context *context, uint32_t heap)
{
    return stw_min(stw_account_limit(stw_heap_account(context, heap)),
                   context->device.memory.memoryHeaps[heap].size);
}

void stw_levels_tick(stow_context *context)
{
    stw_spinlock_lock(&context->defrag->lock);
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++) {
        stw_heap_history *history = &context->defrag->heaps[heap];
        const VkDeviceSize limit = limit_of(context, heap);
        note_value(&history->short_term, limit, (uint32_t)SHORT_PERIOD << history->bounces);
        note_value(&history->long_term, limit, (uint32_t)LONG_PERIOD << history->bounces);
        history->since_pressure += history->since_pressure < UINT32_MAX;
        history->since_promotion += history->since_promotion < UINT32_MAX;
    }
    stw_spinlock_unlock(&context->defrag->lock);
}

static VkDeviceSize less_margin(VkDeviceSize limit)
{
    return limit - limit / MARGIN_DIVISOR;
}

stw_levels stw_levels_of(stow_context *context, uint32_t heap)
{
    stw_spinlock_lock(&context->defrag->lock);
    const stw_heap_history history = context->defrag->heaps[heap];
    stw_spinlock_unlock(&context->defrag->lock);

    const VkDeviceSize limit = limit_of(context, heap);
    stw_levels levels = {.limit = limit, .after_eviction = less_margin(limit)};
    levels.closed = history.since_pressure < (uint32_t)CLOSED_AFTER_PRESSURE << history.bounces;

    const VkDeviceSize recent = lowest_of(&history.short_term, limit);
    const VkDeviceSize trusted =
        history.pressed_limit ? lowest_of(&history.long_term, limit) : recent;
    /* Under the limit that caused an eviction, promotion stops short of where that eviction did. */
    VkDeviceSize full = trusted - stw_headroom(trusted);
    if (less_margin(trusted) <= history.pressed_limit)
        full = less_margin(less_margin(trusted));
    levels.rising = recent < less_margin(limit);
    levels.for_cold = recent / 100 * ROOMY_PERCENT;
    levels.for_in_use = stw_max(full, levels.for_cold);
    return levels;
}

void stw_note_eviction_under_pressure(stow_context *context, uint32_t heap)
{
    stw_heap_history *history = &context->defrag->heaps[heap];
    stw_spinlock_lock(&context->defrag->lock);
    if (history->since_promotion < history->since_pressure) {
        const bool bounced = history->since_promotion < (uint32_t)BOUNCE_FRAMES << history->bounces;
        history->bounces = bounced ? (uint32_t)stw_min(history->bounces + 1, MOST_BOUNCES) : 0;
    }
    history->since_pressure = 0;
    history->pressed_limit = limit_of(context, heap);
    stw_spinlock_unlock(&context->defrag->lock);
}

void stw_note_promotion(stow_context *context, uint32_t heap)
{
    stw_spinlock_lock(&context->defrag->lock);
    context->defrag->heaps[heap].since_promotion = 0;
    stw_spinlock_unlock(&context->defrag->lock);
}
