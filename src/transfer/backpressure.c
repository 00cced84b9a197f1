#include "transfer/backpressure.h"

#include "base/clock.h"
#include "memory/memory.h"
#include "timeline/deferred.h"
#include "timeline/frames.h"
#include "timeline/wait.h"
#include "transfer/batch.h"
#include "transfer/staging.h"
#include "transfer/submit.h"

#include <inttypes.h>

enum {
    /* The longest wait for the GPU before staging grows. A temporary buffer takes about 5 ms to get
     * and holds up other threads' driver calls meanwhile; and where the GPU is what is slow, as
     * when it takes 6 ms for a quarter of a ring of small mips, more staging gains nothing. */
    PATIENCE_NS = 20000000,
    /* Between looks at whether another thread has freed something. */
    GLANCE_NS = 1000000,
    NAP_NS = 100000,
    /* Unflushed uploads are submitted when they fill this part of the ring. */
    SUBMITS_PER_RING = 4,
    /* After this part of the longest wait without progress, the ring is not going to serve. */
    STALLS_PER_WAIT = 16
};

static bool is_flusher(const stow_context *context)
{
    return stw_load(&context->timelines->flusher) == stw_thread_identity();
}

static bool may_use_main_queue(const stow_context *context)
{
    return context->transfers->main.queue &&
           (context->transfers->lock_queue || is_flusher(context));
}

static bool is_background_idle(stw_transfers *room)
{
    stw_mutex_lock(&room->lock);
    const bool idle = stw_list_is_empty(&room->background.in_flight);
    stw_mutex_unlock(&room->lock);
    return idle;
}

void stw_keep_streams_moving(stow_context *context)
{
    stw_transfers *room = context->transfers;
    const VkDeviceSize enough = context->tuning.staging_size / SUBMITS_PER_RING;
    const bool main_is_due = stw_load(&room->main.open_staged) >= enough;
    const VkDeviceSize in_background = stw_load(&room->background.open_staged);
    if (in_background >= enough || (in_background && is_background_idle(room)))
        stw_submit_transfers(context, &room->background);
    /* Within a frame a flush is coming anyway. */
    if (main_is_due && may_use_main_queue(context) && !stw_any_frame_is_open(context))
        stw_submit_transfers(context, &room->main);
}

static void submit_what_is_allowed(stow_context *context, bool main_too)
{
    stw_submit_transfers(context, &context->transfers->background);
    if (main_too && may_use_main_queue(context))
        stw_submit_transfers(context, &context->transfers->main);
}

static VkDeviceSize claimed_bytes(stow_context *context)
{
    stw_mutex_lock(&context->transfers->lock);
    const VkDeviceSize claimed = context->transfers->staging.claimed_bytes;
    stw_mutex_unlock(&context->transfers->lock);
    return claimed;
}

bool stw_ring_has_room(stow_context *context, VkDeviceSize size)
{
    /* The margin is for the ring's wrap, and for other threads that are asking now. */
    const VkDeviceSize usable = stw_ring_size(context) - stw_ring_size(context) / SUBMITS_PER_RING;
    if (claimed_bytes(context) + size <= usable)
        return true;
    stw_retire_batches(context);
    return claimed_bytes(context) + size <= usable;
}

stow_result stw_admit_upload(stow_context *context, VkDeviceSize total, stow_upload_flags *flags,
                             bool background)
{
    if (!(*flags & STOW_UPLOAD_NO_WAIT) &&
        (background || may_use_main_queue(context) || !is_flusher(context)))
        return STOW_OK;
    /* Pieces do not pack staging perfectly, so an upload needs some margin below the cap. */
    const VkDeviceSize cap = context->tuning.staging_cap;
    const VkDeviceSize usable = cap - cap / 8;
    if (total > usable)
        return stw_fail(
            &context->host, STOW_ERROR_OVER_CAP,
            "an upload of %" PRIu64 " bytes cannot wait, and does not fit the staging cap of "
            "%" PRIu64 "; set stow_desc::queue, or pass `progress` and flush between tries",
            total, cap);
    if (total > stw_ring_size(context))
        *flags |= STW_UPLOAD_OUTGROWS_RING;
    stw_transfers *room = context->transfers;
    const VkDeviceSize restarting = stw_load(&room->staging.restarting);
    if (!restarting || total < restarting)
        return STOW_OK;
    /* One of this size has been cut short, so the ring's other traffic leaves it no room. */
    *flags |= STW_UPLOAD_OUTGROWS_RING;
    stw_retire_batches(context);
    const bool fits = claimed_bytes(context) <= cap - total;
    if (fits)
        stw_store(&room->staging.restarting, 0);
    else
        submit_what_is_allowed(context, true);
    return fits ? STOW_OK : STOW_TRY_AGAIN;
}

void stw_note_cut_short(stow_context *context, VkDeviceSize total)
{
    stw_store(&context->transfers->staging.restarting, total);
}

typedef struct outlook {
    /* The oldest work that holds staging, on each stream. Zero where there is none. */
    stow_point points[2];
    uint64_t loose_claims;
    uint64_t committed_claims;
    uint32_t unsettled_buffers;
    uint64_t releases;
    uint64_t changes;
} outlook;

static stow_point oldest_in_flight(const stw_stream *stream)
{
    if (stw_list_is_empty(&stream->in_flight))
        return (stow_point){{0}, 0};
    const stw_batch *oldest = STW_OWNER_OF(stream->in_flight.next, stw_batch, link);
    return oldest->covered_by.value ? oldest->covered_by : oldest->point;
}

static outlook look_ahead(stow_context *context)
{
    stw_transfers *room = context->transfers;
    const stw_staging *staging = &room->staging;
    stw_mutex_lock(&room->lock);
    const outlook seen = {
        .points = {oldest_in_flight(&room->main), oldest_in_flight(&room->background)},
        .loose_claims = staging->loose_claims,
        .committed_claims = staging->claims - staging->loose_claims,
        .unsettled_buffers = staging->unsettled_buffers,
        .releases = staging->releases,
        .changes = staging->changes};
    stw_mutex_unlock(&room->lock);
    return seen;
}

/* Waits a little for one of the points. False if none can come about without this thread. */
static bool wait_briefly(stow_context *context, const outlook *seen)
{
    for (size_t at = 0; at < STW_COUNT_OF(seen->points); at++) {
        if (seen->points[at].value && !stw_is_up_to_this_thread(context, seen->points[at])) {
            stw_wait(context, seen->points[at], GLANCE_NS);
            return true;
        }
    }
    return false;
}

static uint64_t count_own_reservations(stow_context *context)
{
    stw_slots *slots = &context->transfers->reservations;
    uint64_t count = 0;
    for (uint32_t index = 1; index < stw_load(&slots->end); index++) {
        stw_reservation_slot *reservation = (void *)stw_slots_at(slots, index);
        stw_spinlock_lock(&reservation->slot.lock);
        count +=
            stw_slot_is_live(&reservation->slot) && reservation->thread == stw_thread_identity();
        stw_slot_unlock(&reservation->slot);
    }
    return count;
}

/* At the cap. False if nothing that another thread or the GPU does could free any staging. */
static bool wait_at_cap(stow_context *context, const outlook *seen)
{
    if (wait_briefly(context, seen))
        return true;
    const bool another_flushes = !is_flusher(context);
    /* What other threads are still writing can be submitted next. */
    const bool others_write = seen->loose_claims > count_own_reservations(context);
    if (seen->unsettled_buffers || (another_flushes && (others_write || seen->committed_claims)) ||
        (others_write && may_use_main_queue(context) && !seen->points[0].value)) {
        stw_sleep_ns(NAP_NS);
        return true;
    }
    /* They may have committed since the last look. */
    submit_what_is_allowed(context, true);
    return false;
}

static stow_result try_claim(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                             stw_claim *claim)
{
    const stow_result result = stw_staging_try_claim(context, size, alignment, claim);
    return result == STOW_ERROR_OUT_OF_HOST_MEMORY
               ? stw_fail_host_memory(&context->host, "an upload")
               : result;
}

static bool has_changed(stow_context *context, uint64_t changes)
{
    stw_retire_batches(context);
    return look_ahead(context).changes != changes;
}

static uint64_t longest_wait_ns(const stow_context *context)
{
    return context->tuning.staging_wait_milliseconds * STW_NS_PER_MS;
}

static stow_result claim_under_pressure(stow_context *context, VkDeviceSize size,
                                        VkDeviceSize alignment, stow_upload_flags flags,
                                        stw_claim *claim)
{
    const bool may_wait = !(flags & STOW_UPLOAD_NO_WAIT);
    /* Nothing of the caller's is given up for a claim that the ring will soon have room for. */
    bool may_evict =
        flags & STW_UPLOAD_OUTGROWS_RING || size > stw_ring_size(context) / SUBMITS_PER_RING;
    /* The thread that runs a frame would be waiting behind the frames in flight. */
    const bool patient = may_wait && size <= context->tuning.staging_size &&
                         !(is_flusher(context) && stw_any_frame_is_open(context));
    const uint64_t start = stw_now_ns();
    uint64_t last_progress = start;
    uint64_t releases = 0;
    /* Where the device has no memory for another buffer, what is held now is the cap. */
    stow_result refusal = STOW_OK;
    for (bool hopeless = false;;) {
        stw_retire_batches(context);
        const uint64_t changes = look_ahead(context).changes;
        stow_result result = try_claim(context, size, alignment, claim);
        if (result != STOW_ERROR_NO_SPACE)
            return result;
        if (hopeless)
            return refusal != STOW_OK && size > stw_ring_size(context) ? refusal : STOW_TRY_AGAIN;

        if (patient && stw_now_ns() - start < PATIENCE_NS) {
            submit_what_is_allowed(context, !stw_any_frame_is_open(context));
            const outlook soon = look_ahead(context);
            if (wait_briefly(context, &soon))
                continue;
        }
        result = refusal != STOW_OK ? refusal : stw_staging_grow(context, size, may_evict);
        if (result == STOW_OK)
            continue;
        if (result == STOW_ERROR_OUT_OF_DEVICE_MEMORY || result == STOW_ERROR_OVER_CAP)
            refusal = result;
        else if (result != STOW_ERROR_NO_SPACE)
            return result;
        /* Spare staging has asked for no relief, but what is due costs the caller nothing. */
        if (refusal != STOW_OK && !may_evict) {
            may_evict = may_wait && context->reclaim.evict &&
                        stw_now_ns() - last_progress > longest_wait_ns(context) / STALLS_PER_WAIT;
            if (stw_collect(context, (stw_collection){.no_callbacks = true}) || may_evict) {
                refusal = STOW_OK;
                continue;
            }
        }

        submit_what_is_allowed(context, true);
        const outlook seen = look_ahead(context);
        if (seen.releases != releases)
            last_progress = stw_now_ns();
        releases = seen.releases;
        hopeless = !may_wait || stw_now_ns() - last_progress > longest_wait_ns(context) ||
                   (!wait_at_cap(context, &seen) && !has_changed(context, changes));
    }
}

stow_result stw_claim_staging(stow_context *context, VkDeviceSize size, VkDeviceSize alignment,
                              stow_upload_flags flags, stw_claim *claim)
{
    stow_result result = try_claim(context, size, alignment, claim);
    if (result != STOW_ERROR_NO_SPACE)
        return result;
    if (size > stw_staging_largest_claim(context))
        return stw_fail(&context->host, STOW_ERROR_OVER_CAP,
                        "%" PRIu64 " bytes cannot be staged in one piece: the ring has %" PRIu64
                        " and staging_cap is %" PRIu64,
                        size, context->tuning.staging_size, context->tuning.staging_cap);
    const bool nested = stw_is_evicting();
    const uint64_t deadline = nested ? 0 : stw_now_ns() + longest_wait_ns(context);
    while ((result = stw_staging_ensure_ring(context)) == STOW_TRY_AGAIN && stw_now_ns() < deadline)
        stw_sleep_ns(NAP_NS);
    if (result != STOW_OK)
        return result;
    return claim_under_pressure(context, size, alignment,
                                flags | (nested ? STOW_UPLOAD_NO_WAIT : 0), claim);
}
