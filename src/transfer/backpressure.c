#include "transfer/backpressure.h"

#include "base/clock.h"
#include "transfer/backlog.h"
#include "transfer/staging.h"
#include "transfer/submit.h"

#include <inttypes.h>

enum {

    /* The longest wait for the GPU before staging outgrows staging_size. Where the GPU is what is
     * slow, as when it takes 6 ms for a quarter of a ring of small mips, more gains nothing. */
    PATIENCE_NS = 20000000,
    /* At the default cap, the longest wait for another thread to flush. */
    FLUSH_PATIENCE_NS = 1000000000,
    /* Between looks at whether another thread has freed something. */
    GLANCE_NS = 1000000,
    NAP_NS = 100000,
    /* After this part of the longest wait without progress, the evict callback is asked. */
    STALLS_PER_WAIT = 16,
    /* Smaller uploads make way for one that has been refused this often, and after the second
     * number of refusals its answer is taken never to change. */
    REFUSALS_BEFORE_PRIORITY = 2,
    MOST_REFUSALS = 32,
    /* An upload that has not tried again for this long has been given up. */
    FORGET_STARVING_MS = 1000
};

/* What is under way that could free staging. */
typedef struct outlook {
    /* The oldest work that holds staging, on each stream. Zero where there is none. */
    stow_point points[2];
    uint64_t uncommitted_ranges;
    uint64_t committed_ranges;
    VkDeviceSize taken_bytes;
    uint32_t unsettled_buffers;
    uint64_t releases;
    uint64_t changes;
} outlook;

static outlook look_ahead(stow_context *context)
{
    stw_transfers *transfers = context->transfers;
    const stw_staging *staging = &transfers->staging;
    stw_mutex_lock(&transfers->lock);
    const outlook seen = {.points = {stw_oldest_in_flight(&transfers->main),
                                     stw_oldest_in_flight(&transfers->background)},
                          .uncommitted_ranges = staging->uncommitted_ranges,
                          .committed_ranges = staging->ranges - staging->uncommitted_ranges,
                          .taken_bytes = staging->taken_bytes,
                          .unsettled_buffers = staging->unsettled_buffers,
                          .releases = staging->releases,
                          .changes = staging->changes};
    stw_mutex_unlock(&transfers->lock);
    return seen;
}

/* True if something has happened between two looks that gives a waiting upload a new prospect. A
 * submit that the driver refused has not: it would be tried, and count, in every round. */
static bool has_changed(const outlook *before, const outlook *now)
{
    return now->changes != before->changes || now->points[0].value != before->points[0].value ||
           now->points[1].value != before->points[1].value;
}

bool stw_ring_has_room(stow_context *context, VkDeviceSize size)
{
    /* The margin is for the ring's wrap, and for other threads that are asking now. */
    const VkDeviceSize working = stw_working_size(context, 4 * size);
    const VkDeviceSize usable = working - working / 4;
    if (look_ahead(context).taken_bytes + size <= usable)
        return true;
    stw_retire_batches(context);
    return look_ahead(context).taken_bytes + size <= usable;
}

static bool may_wait(const stw_staging_demand *demand)
{
    return !(demand->flags & STOW_UPLOAD_NO_WAIT) && !stw_is_evicting();
}

/* Waits a little for the GPU. False if it has nothing that can complete without this thread. */
static bool wait_for_gpu(stow_context *context, const outlook *seen)
{
    for (size_t at = 0; at < STW_COUNT_OF(seen->points); at++) {
        if (seen->points[at].value &&
            stw_wait_for(context, seen->points[at], GLANCE_NS) != STW_FUTILE)
            return true;
    }
    return false;
}

/* True if there are uncommitted ranges that this thread can wait for. Those that Stowage is filling
 * are soon committed, but a reservation lasts as long as its holder likes. The holder may itself be
 * waiting, for the flusher or for another reservation, so neither of those waits for one. */
static bool are_others_writing(stow_context *context, const outlook *seen)
{
    stw_slots *slots = &context->transfers->reservations;
    uint64_t reserved = 0;
    bool is_awaited = stw_is_flusher(context);
    for (uint32_t index = 1; index < stw_load(&slots->end); index++) {
        stw_reservation_slot *reservation = (void *)stw_slots_at(slots, index);
        stw_spinlock_lock(&reservation->slot.lock);
        if (stw_slot_is_live(&reservation->slot)) {
            reserved++;
            is_awaited |= reservation->thread == stw_thread_identity();
        }
        stw_slot_unlock(&reservation->slot);
    }
    return seen->uncommitted_ranges > (is_awaited ? reserved : 0);
}

/* Naps if something that another thread does could free staging, and otherwise gives false. */
static bool wait_for_others(stow_context *context, const outlook *seen)
{
    /* What other threads are still writing can be submitted next. */
    const bool others_write = are_others_writing(context, seen);
    const bool another_flushes =
        !stw_is_flusher(context) && (others_write || seen->committed_ranges);
    const bool will_submit =
        others_write && stw_may_use_main_queue(context) && !seen->points[0].value;
    if (!seen->unsettled_buffers && !another_flushes && !will_submit)
        return false;
    stw_sleep_ns(NAP_NS);
    return true;
}

/* ---- Uploads that are refused again and again ---- */

static bool is_still_trying(const stw_starving_upload *starving)
{
    return stw_load(&starving->size) &&
           stw_coarse_now_ms() - starving->last_try_ms < FORGET_STARVING_MS;
}

/* Notes a refusal of `size` bytes, where staging can hold `capacity` at most. True if it has been
 * refused so often that the answer is not going to change. */
static bool note_refusal(stow_context *context, VkDeviceSize size, VkDeviceSize capacity)
{
    stw_staging *staging = &context->transfers->staging;
    stw_starving_upload *starving = &staging->starving;
    stw_mutex_lock(&context->transfers->lock);
    const VkDeviceSize known = stw_load(&starving->size);
    if (size > known || (size < known && !is_still_trying(starving))) {
        stw_store(&starving->size, size);
        starving->refusals = 0;
    }
    bool starved = false;
    if (size == stw_load(&starving->size)) {
        starving->refusals += starving->releases_at_last_try != staging->releases;
        starving->releases_at_last_try = staging->releases;
        starving->last_try_ms = stw_coarse_now_ms();
        starving->room_for_others = stw_excess(capacity, size + size / 8);
        starved = starving->refusals > MOST_REFUSALS;
    }
    if (starved)
        stw_store(&starving->size, 0);
    stw_mutex_unlock(&context->transfers->lock);
    return starved;
}

static void note_served(stow_context *context, VkDeviceSize size)
{
    stw_atomic_u64 *starving = &context->transfers->staging.starving.size;
    uint64_t known = stw_load(starving);
    if (known && size >= known)
        stw_compare_exchange(starving, &known, 0);
}

bool stw_must_make_way(stow_context *context, VkDeviceSize size, VkDeviceSize whole)
{
    const stw_staging *staging = &context->transfers->staging;
    const stw_starving_upload *starving = &staging->starving;
    if (stw_load(&starving->size) <= whole)
        return false;
    stw_mutex_lock(&context->transfers->lock);
    const bool must = is_still_trying(starving) && starving->refusals >= REFUSALS_BEFORE_PRIORITY &&
                      staging->taken_bytes &&
                      staging->taken_bytes + size > starving->room_for_others;
    stw_mutex_unlock(&context->transfers->lock);
    return must;
}

/* Lets the GPU free what the smaller uploads hold. False if this one has to try again. */
static bool make_way(stow_context *context, const stw_staging_demand *demand, VkDeviceSize size)
{
    while (stw_must_make_way(context, size, stw_max(size, demand->indivisible))) {
        const outlook seen = look_ahead(context);
        stw_retire_batches(context);
        if (look_ahead(context).releases != seen.releases)
            continue;
        if (!may_wait(demand))
            return false;
        if (!wait_for_gpu(context, &seen))
            break;
    }
    return true;
}

/* ---- Getting more staging ---- */

/* How much of staging_size has been taken from the driver so far. */
static VkDeviceSize grown_size(stow_context *context)
{
    return stw_min(stw_staging_held(context), stw_ring_size(context));
}

/* Pieces do not pack staging perfectly, so an upload needs some margin below the cap. */
static bool exceeds_cap(const stow_context *context, VkDeviceSize size)
{
    return size > context->tuning.staging_cap - context->tuning.staging_cap / 8;
}

static bool has_memory_cap(const stow_context *context)
{
    bool any = stw_account_cap(stw_domain_account(context, STOW_DOMAIN_STAGING));
    for (uint32_t heap = 0; heap < context->device.memory.memoryHeapCount; heap++)
        any |= stw_account_cap(stw_heap_account(context, heap)) != 0;
    return any;
}

static uint64_t longest_wait_ns(const stow_context *context)
{
    return context->tuning.staging_wait_milliseconds * STW_NS_PER_MS;
}

/* The default cap gives way once uploads have been at it for `patience_ns` while the main
 * stream has not freed a piece's worth of staging. All of them share that one wait. */
static bool does_cap_give_way(stow_context *context, stw_growth growth, uint64_t patience_ns)
{
    stw_transfers *transfers = context->transfers;
    stw_staging *staging = &transfers->staging;
    if (growth != STW_AT_STAGING_CAP || staging->cap_is_callers)
        return false;
    const uint64_t now_ns = stw_now_ns();
    stw_mutex_lock(&transfers->lock);
    const uint64_t progress = 1 + transfers->main.retired_staging / stw_piece_limit(context);
    if (progress != staging->seen_progress)
        staging->seen_progress_ns = now_ns;
    staging->seen_progress = progress;
    const bool stalled = now_ns >= staging->seen_progress_ns + patience_ns;
    stw_mutex_unlock(&transfers->lock);
    return stalled;
}

/* For a call that lacks `lacking` bytes of staging, and has waited as long as it can. `growth` is
 * why staging did not grow, and `before` was seen before the call looked for room. Gives
 * STOW_OK if it should look again. */
static stow_result last_resort(stow_context *context, const stw_staging_demand *demand,
                               VkDeviceSize lacking, stw_growth growth, const outlook *before)
{
    const stw_staging *staging = &context->transfers->staging;
    const VkDeviceSize whole = stw_or_default(demand->indivisible, lacking);
    const VkDeviceSize cap = context->tuning.staging_cap;
    const outlook seen = look_ahead(context);
    const bool at_callers_cap =
        growth == STW_AT_STAGING_CAP ? staging->cap_is_callers : has_memory_cap(context);
    const bool under_way = seen.taken_bytes || seen.unsettled_buffers;
    const bool never_fits =
        !staging->cap_is_callers && exceeds_cap(context, whole) && seen.taken_bytes < cap;
    const bool impatient =
        !may_wait(demand) &&
        (stw_is_flusher(context) || !does_cap_give_way(context, growth, longest_wait_ns(context)));
    if (under_way && !never_fits && (at_callers_cap || impatient) &&
        !note_refusal(context, whole,
                      growth == STW_AT_STAGING_CAP ? cap : stw_staging_held(context)))
        return STOW_TRY_AGAIN;

    const stow_result result = stw_staging_insist(context, lacking);
    if (result != STOW_ERROR_NO_SPACE)
        return result;
    /* Idle staging proves that the upload cannot fit only if it was idle all along. */
    const outlook now = look_ahead(context);
    if (!under_way && (has_changed(before, &now) || now.taken_bytes || now.unsettled_buffers))
        return STOW_OK;
    return stw_fail(&context->host, STOW_ERROR_OVER_CAP,
                    "an upload of %" PRIu64 " bytes finds no room beside the others under the "
                    "staging cap of %" PRIu64 "; let it wait, pass `progress`, or raise the cap",
                    whole, cap);
}

/* Frees what staging it can without a wait. True if there was any. */
static bool prune(stow_context *context, VkDeviceSize slack)
{
    stw_mutex_lock(&context->transfers->lock);
    const bool freed = stw_prune_backlog(context, slack);
    stw_mutex_unlock(&context->transfers->lock);
    return freed;
}

/* True if only this call's own thread could submit what it stages, and Stowage cannot for it. */
static bool is_cut_short_at_cap(const stow_context *context, const stw_staging_demand *demand)
{
    return !may_wait(demand) ||
           (!demand->background && stw_is_flusher(context) && !stw_may_use_main_queue(context) &&
            (context->transfers->staging.cap_is_callers || has_memory_cap(context)));
}

stow_result stw_admit_upload(stow_context *context, const stw_staging_demand *demand)
{
    const VkDeviceSize total = demand->indivisible;
    const VkDeviceSize piece = stw_piece_limit(context);
    if (total <= piece || !is_cut_short_at_cap(context, demand))
        return STOW_OK;
    if (context->transfers->staging.cap_is_callers && exceeds_cap(context, total))
        return stw_fail(
            &context->host, STOW_ERROR_OVER_CAP,
            "an upload of %" PRIu64 " bytes cannot wait, and does not fit the staging cap of "
            "%" PRIu64 "; set stow_desc::queue, or pass `progress` and flush between tries",
            total, context->tuning.staging_cap);
    /* Pieces can spread over several buffers, so none need come near the driver's limit. */
    const VkDeviceSize largest_step =
        stw_max(context->device.max_buffer_size / 2, stw_ring_size(context));
    stow_result result = stw_staging_ensure_ring(context);
    if (result == STOW_OK && !make_way(context, demand, total))
        return STOW_TRY_AGAIN;
    while (result == STOW_OK && stw_staging_room(context, piece) < total) {
        stw_retire_batches(context);
        prune(context, 0);
        const outlook before = look_ahead(context);
        const VkDeviceSize lacking = stw_excess(total, stw_staging_room(context, piece));
        const VkDeviceSize step = stw_min(lacking + piece, largest_step);
        /* Nothing of the caller's is given up for what the ring will soon have room for. */
        const bool outgrows_ring = total + piece > grown_size(context);
        stw_growth growth = STW_GROWN;
        if (lacking)
            result = stw_staging_grow(
                context, step, outgrows_ring ? STW_INTENT_TENTATIVE : STW_INTENT_OPTIONAL, &growth);
        if (result != STOW_OK || growth == STW_GROWN)
            continue;
        stw_submit_what_is_allowed(context, STW_FLUSH_ALONE);
        result = last_resort(context, demand, step, growth, &before);
    }
    return result;
}

void stw_finish_upload(stow_context *context, const stw_staging_demand *demand)
{
    note_served(context, demand->indivisible);
}

/* One wait for a range of staging. */
typedef struct waiting {
    stow_context *context;
    const stw_staging_demand *demand;
    uint64_t start_ns;
    /* When the wait last came nearer to its end. */
    uint64_t progress_ns;
    /* The releases at the last look, and the least that any look has found taken. */
    uint64_t releases;
    VkDeviceSize least_taken;
} waiting;

/* Before staging outgrows staging_size, the GPU gets a moment to free some. A thread that runs a
 * frame would be waiting behind the frames in flight, so it does not. */
static bool wait_before_growing(const waiting *w, VkDeviceSize size)
{
    stow_context *context = w->context;
    const bool in_frame = stw_count_open_frames(context) > 0;
    if (!may_wait(w->demand) || size > context->tuning.staging_size ||
        stw_staging_held(context) + size <= stw_ring_size(context) ||
        (in_frame && stw_is_flusher(context)) || stw_now_ns() - w->start_ns >= PATIENCE_NS)
        return false;
    if (in_frame)
        stw_submit_background(context);
    else
        stw_submit_what_is_allowed(context, STW_FLUSH_EARLY);
    const outlook seen = look_ahead(context);
    return wait_for_gpu(context, &seen);
}

/* Any release may make room for a piece. But other threads can take and release staging for ever
 * without leaving room for a large range, so for that one only emptier staging is progress. */
static void note_progress(waiting *w, VkDeviceSize size, const outlook *seen)
{
    const bool is_large = size > stw_min(stw_piece_limit(w->context), grown_size(w->context) / 4);
    if (is_large ? seen->taken_bytes < w->least_taken : seen->releases != w->releases)
        w->progress_ns = stw_now_ns();
    w->releases = seen->releases;
    w->least_taken = stw_min(w->least_taken, seen->taken_bytes);
}

/* Where staging cannot grow. False once no more waiting is any use. */
static bool wait_when_full(waiting *w, VkDeviceSize size, stw_growth growth)
{
    stow_context *context = w->context;
    outlook seen = look_ahead(context);
    note_progress(w, size, &seen);
    if (!may_wait(w->demand) || stw_now_ns() - w->progress_ns > longest_wait_ns(context))
        return false;
    const uint64_t patience_ns = seen.points[0].value
                                     ? longest_wait_ns(context)
                                     : stw_min(FLUSH_PATIENCE_NS, longest_wait_ns(context));
    if (!does_cap_give_way(context, growth, patience_ns))
        return wait_for_gpu(context, &seen) || wait_for_others(context, &seen);
    seen.points[0].value = 0;
    return wait_for_gpu(context, &seen);
}

/* Nothing of the caller's is given up for a range that the ring will soon have room for. */
static stw_intent intent_for(const waiting *w, VkDeviceSize size)
{
    const bool stalled =
        stw_now_ns() - w->progress_ns > longest_wait_ns(w->context) / STALLS_PER_WAIT;
    return stalled || size > grown_size(w->context) / 4 ? STW_INTENT_TENTATIVE
                                                        : STW_INTENT_OPTIONAL;
}

/* Each round tries for the range, and then for the cheapest way to make room that is left: pruning,
 * a short wait, growth within the cap, a long wait, and the last resort. */
static stow_result take_under_pressure(waiting *w, VkDeviceSize size, VkDeviceSize alignment,
                                       stw_staging_range *range)
{
    stow_context *context = w->context;
    stw_growth growth = STW_GROWN;
    stw_intent refused_intent = STW_INTENT_COUNT;
    for (;;) {
        stw_retire_batches(context);
        const outlook before = look_ahead(context);
        stow_result result = stw_require_live_device(context);
        if (result == STOW_OK)
            result = stw_staging_try_take(context, size, alignment, range);
        if (result != STOW_ERROR_NO_SPACE)
            return result;
        if (prune(context, stw_ring_size(context) / 2) || wait_before_growing(w, size))
            continue;

        const stw_intent intent = intent_for(w, size);
        result =
            intent == refused_intent ? STOW_OK : stw_staging_grow(context, size, intent, &growth);
        if (result != STOW_OK)
            return result;
        refused_intent = growth == STW_OUT_OF_MEMORY ? intent : STW_INTENT_COUNT;
        if (growth == STW_GROWN)
            continue;

        stw_submit_what_is_allowed(context, STW_FLUSH_ALONE);
        if (wait_when_full(w, size, growth))
            continue;
        stw_retire_batches(context);
        const outlook seen = look_ahead(context);
        if (has_changed(&before, &seen) && (may_wait(w->demand) || seen.releases != w->releases))
            continue;
        result = last_resort(context, w->demand, size, growth, &before);
        if (result != STOW_OK)
            return result;
    }
}

stow_result stw_take_staging(stow_context *context, const stw_staging_demand *demand,
                             VkDeviceSize size, VkDeviceSize alignment, stw_staging_range *range)
{
    if (stw_is_device_lost(context))
        return stw_require_live_device(context);
    if (!make_way(context, demand, size))
        return STOW_TRY_AGAIN;
    stow_result result = stw_staging_try_take(context, size, alignment, range);
    if (result == STOW_ERROR_NO_SPACE) {
        if (size > stw_staging_largest_range(context))
            return stw_fail(&context->host, STOW_ERROR_OVER_CAP,
                            "%" PRIu64 " bytes cannot be staged in one piece: the ring has %" PRIu64
                            ", staging_cap is %" PRIu64 " and the driver's limit %" PRIu64,
                            size, context->tuning.staging_size, context->tuning.staging_cap,
                            context->device.max_buffer_size);
        const uint64_t now = stw_now_ns();
        const outlook seen = look_ahead(context);
        waiting w = {context, demand, now, now, seen.releases, seen.taken_bytes};
        result = stw_staging_ensure_ring(context);
        if (result == STOW_OK)
            result = take_under_pressure(&w, size, alignment, range);
    }
    if (result == STOW_OK)
        note_served(context, size);
    return result;
}
