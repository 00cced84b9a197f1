/* The driver's budget for each heap, and what a frame does about pressure. */
#include "base/clock.h"
#include "budget/internal.h"

enum {
    STALE_MS = 100,
    /* Pressure ends this many points of percent below where it starts. */
    RECOVERY_POINTS = 5,
    /* How long frames leave a callback in peace that had nothing to give. */
    QUIET_FRAMES = 30
};

/* All zero without the extension. */
static VkPhysicalDeviceMemoryBudgetPropertiesEXT ask_driver(const stow_context *context)
{
    VkPhysicalDeviceMemoryBudgetPropertiesEXT budgets = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
    VkPhysicalDeviceMemoryProperties2 properties = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = &budgets};
    if (context->device.features & STOW_FEATURE_MEMORY_BUDGET)
        stw_vk(context)->GetPhysicalDeviceMemoryProperties2(context->device.physical, &properties);
    return budgets;
}

VkDeviceSize stw_query_heap_usage(const stow_context *context, uint32_t heap)
{
    return ask_driver(context).heapUsage[heap];
}

static void set_budget(const stow_context *context, stw_account *account, VkDeviceSize budget)
{
    const VkDeviceSize fallen = stw_excess(stw_load(&account->budget), budget);
    const VkDeviceSize excess = stw_excess(stw_account_used(account), budget);
    /* Only frames can tell that a fall has lasted, so without them it is believed at once. */
    if (stw_load(&context->frame))
        stw_store(&account->dip, stw_min(stw_load(&account->dip) + fallen, excess));
    stw_store(&account->budget, budget);
}

void stw_sample_budgets(stow_context *context)
{
    const VkPhysicalDeviceMemoryProperties *layout = &context->device.memory;
    stw_budget *budget = context->budget;
    VkDeviceSize used_before[VK_MAX_MEMORY_HEAPS];
    for (uint32_t at = 0; at < VK_MAX_MEMORY_HEAPS; at++)
        used_before[at] = stw_account_used(stw_heap_account(context, at));
    const VkPhysicalDeviceMemoryBudgetPropertiesEXT reported = ask_driver(context);

    stw_mutex_lock(&budget->lock);
    for (uint32_t at = 0; at < layout->memoryHeapCount; at++) {
        stw_heap *heap = &budget->heaps[at];
        const VkDeviceSize size = layout->memoryHeaps[at].size;
        /* A block that came or went during the query is still ours. Drivers have reported zero,
         * and more than the heap, for both figures. */
        const VkDeviceSize ours = stw_max(stw_account_used(&heap->account), used_before[at]);
        VkDeviceSize foreign = stw_excess(reported.heapUsage[at], ours);
        if (foreign > size)
            foreign = 0;
        stw_store(&heap->foreign_usage, foreign);

        /* A guess is good enough to report pressure, but places nothing. */
        VkDeviceSize placing_budget = size;
        VkDeviceSize reported_budget = size / 100 * context->tuning.budget_percent;
        if (reported.heapBudget[at])
            placing_budget = reported_budget = stw_min(reported.heapBudget[at], size);
        stw_store(&heap->reported_budget, reported_budget);
        set_budget(context, &heap->account, stw_excess(placing_budget, foreign));
    }
    stw_store(&budget->sampled_ms, stw_coarse_now_ms());
    stw_mutex_unlock(&budget->lock);
}

bool stw_sample_budgets_if_stale(stow_context *context)
{
    const uint64_t sampled_ms = stw_load(&context->budget->sampled_ms);
    if (stw_coarse_now_ms() - sampled_ms <= STALE_MS)
        return false;
    stw_sample_budgets(context);
    return true;
}

stow_heap_budget stw_heap_budget(stow_context *context, uint32_t heap)
{
    const stw_heap *found = &context->budget->heaps[heap];
    return (stow_heap_budget){
        .budget = stw_min(stw_load(&found->reported_budget), stw_load(&found->account.cap)),
        .usage = stw_account_used(&found->account) + stw_load(&found->foreign_usage),
        .cap = stw_account_cap(&found->account),
        .high_pressure = stw_load(&found->high_pressure)};
}

VkDeviceSize stw_foreign_usage(stow_context *context, uint32_t heap)
{
    return stw_load(&context->budget->heaps[heap].foreign_usage);
}

bool stw_is_overdrawn(stow_context *context)
{
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        if (stw_account_is_over(stw_heap_account(context, heap)))
            return true;
    for (uint32_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++)
        if (stw_account_is_over(stw_domain_account(context, (stow_domain)domain)))
            return true;
    return false;
}

/* Updates a heap's state for a new frame. True if its pressure has changed. */
static bool review_heap(stow_context *context, stw_heap *heap, stow_pressure *pressure)
{
    stw_account *account = &heap->account;
    STW_ASSERT_HELD(&context->budget->lock);
    if (stw_account_is_over(account)) {
        stw_fetch_add(&account->frames_over, 1);
        stw_store(&account->last_frame_over, stw_load(&context->frame));
    } else {
        stw_store(&account->frames_over, 0);
    }
    if (stw_load(&account->frames_over) >= STW_LASTING_FRAMES)
        stw_store(&account->dip, 0);

    const VkDeviceSize used = stw_account_used(account);
    const VkDeviceSize cap = stw_account_cap(account);
    *pressure = (stow_pressure){.heap = (uint32_t)account->number,
                                .usage = used + stw_load(&heap->foreign_usage),
                                .budget = stw_load(&heap->reported_budget)};
    /* A cap counts only our own memory, and is what to report where it is the fuller of the two. */
    if (cap && (double)used * (double)pressure->budget >= (double)pressure->usage * (double)cap) {
        pressure->usage = used;
        pressure->budget = cap;
    }
    uint64_t percent = context->tuning.pressure_percent;
    const bool was_high = stw_load(&heap->high_pressure);
    if (was_high)
        percent = stw_excess(percent, RECOVERY_POINTS);
    pressure->high = pressure->usage > pressure->budget / 100 * percent;
    stw_store(&heap->high_pressure, pressure->high);
    return pressure->high != was_high;
}

/* Asks the caller for what is allocated beyond the account's limit, and will neither be freed nor
 * moved out. Holes are for compaction to close. True if the caller was asked and gave nothing. */
static bool ask_in_vain(stow_context *context, const stw_account *account, VkDeviceSize allocated)
{
    const VkDeviceSize staying = stw_excess(allocated, stw_account_pending(account));
    VkDeviceSize lacking = stw_excess(staying, stw_account_limit(account));
    const stw_reclaimer move_out = context->reclaimers[STW_RECLAIM_EVICTION];
    if (lacking && move_out)
        lacking = stw_excess(lacking, move_out(context, account, lacking).promised);
    return lacking && !stw_ask_caller(context, account, lacking).freed;
}

static bool ask_about_blocks(stow_context *context, const stow_stats *stats)
{
    bool in_vain = false;
    for (uint32_t heap = 0; heap < stats->heap_count; heap++) {
        const stw_account *account = stw_heap_account(context, heap);
        const stow_usage *usage = &stats->heaps[heap];
        if (stw_load(&account->frames_over) >= STW_LASTING_FRAMES)
            in_vain |= ask_in_vain(context, account, usage->live + usage->rounding);
    }
    for (uint32_t domain = 0; domain < STOW_DOMAIN_COUNT; domain++) {
        const stow_usage *usage = &stats->domains[domain];
        in_vain |= ask_in_vain(context, stw_domain_account(context, (stow_domain)domain),
                               usage->live + usage->rounding);
    }
    return in_vain;
}

void stw_review_pressure(stow_context *context, void (*read_stats)(stow_context *, stow_stats *))
{
    stw_budget *budget = context->budget;
    stow_pressure changes[VK_MAX_MEMORY_HEAPS];
    uint32_t change_count = 0;
    stw_mutex_lock(&budget->lock);
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        change_count += review_heap(context, &budget->heaps[heap], &changes[change_count]);
    stw_mutex_unlock(&budget->lock);
    for (uint32_t at = 0; context->reclaim.pressure && at < change_count; at++)
        context->reclaim.pressure(context->reclaim.user, &changes[at]);

    const uint32_t frame = stw_load(&context->frame);
    if (!context->reclaim.evict || stw_is_evicting() || frame < stw_load(&budget->ask_again_at))
        return;
    bool in_vain = false;
    if (stw_is_overdrawn(context)) {
        stow_stats stats;
        read_stats(context, &stats);
        in_vain = ask_about_blocks(context, &stats);
    }
    for (uint64_t left = stw_load(&budget->capped_categories); left; left &= left - 1) {
        const stw_account *account = stw_category_account(context, stw_lowest_bit(left));
        in_vain |= ask_in_vain(context, account, stw_account_used(account));
    }
    if (in_vain)
        stw_store(&budget->ask_again_at, frame + QUIET_FRAMES);
}
