/* Which plans a set keeps, and whether its descriptions are taking turns. */
#include "base/hash.h"
#include "transient/state.h"

static bool is_recent(uint64_t then, uint64_t now)
{
    return then + STW_IDLE_PLAN_FRAMES > now;
}

static bool was_dropped_recently(const stw_transient_set *set, uint64_t hash, uint64_t frame)
{
    for (uint64_t at = 0; at < stw_min(set->past_count, STW_PAST_PLANS); at++)
        if (set->past[at].hash == hash && is_recent(set->past[at].frame, frame))
            return true;
    return false;
}

/* Puts a plan first. Those before `place` move up, over whatever was there. */
static void put_first(stw_transient_set *set, stw_plan *plan, uint32_t place)
{
    for (uint32_t at = place; at > 0; at--)
        set->plans[at] = set->plans[at - 1];
    set->plans[0] = plan;
}

static stow_result add_plan(stow_context *context, stw_transient_set *set, uint64_t frame,
                            const stow_transient_plan_desc *desc, bool tightening)
{
    const uint64_t hash = stw_hash(set->wishes.items, set->wishes.count * sizeof(stw_wish));
    if (!tightening && was_dropped_recently(set, hash, frame))
        set->alternates_until = frame + STW_IDLE_PLAN_FRAMES;
    stw_planning job = {.context = context,
                        .set = set,
                        .desc = desc,
                        .alternating = frame < set->alternates_until,
                        .tightening = tightening};
    const stow_result result = stw_build_plan(&job);
    if (result != STOW_OK)
        return result;
    job.plan->hash = hash;
    job.plan->took_turns = job.alternating;
    if (set->plan_count == STW_MOST_PLANS)
        stw_drop_plan(context, set, STW_MOST_PLANS - 1);
    put_first(set, job.plan, set->plan_count);
    set->plan_count++;
    return STOW_OK;
}

stow_result stw_get_plan(stow_context *context, stw_transient_set *set, uint64_t frame,
                         const stow_transient_plan_desc *desc)
{
    stow_result result = stw_read_wishes(context, set, desc);
    if (result != STOW_OK)
        return result;
    uint32_t place = 0;
    while (place < set->plan_count && !stw_plan_grants(set->plans[place], set))
        place++;
    if (place == set->plan_count) {
        result = add_plan(context, set, frame, desc, false);
    } else if (place > 0) {
        put_first(set, set->plans[place], place);
        set->alternates_until = frame + STW_IDLE_PLAN_FRAMES;
    } else if (set->plans[0]->took_turns && frame >= set->alternates_until) {
        /* There is one attempt, and the plan serves on if it fails. */
        set->plans[0]->took_turns = false;
        (void)add_plan(context, set, frame, desc, true);
    }
    if (result != STOW_OK)
        return result;

    set->plans[0]->frame = stw_max(set->plans[0]->frame, frame);
    while (!is_recent(set->plans[set->plan_count - 1]->frame, frame))
        stw_drop_plan(context, set, set->plan_count - 1);
    set->last_frame = stw_max(set->last_frame, frame);
    return STOW_OK;
}
