/* The pool of scratch memory; see stw_scratch_pool. */
#include "accel/state.h"
#include "base/clock.h"

#include <inttypes.h>

#define SMALLEST_SCRATCH STOW_KIB(256)

enum {
    /* A new buffer is this many times what the pool holds, so that few are needed. */
    SCRATCH_GROWTH = 3,
    /* A buffer that is this many times the recent demand is given up even if it is in use. */
    SCRATCH_OVERSIZE = 8
};

/* The buffer that follows `link`, or NULL. */
static stw_accel_storage *scratch_after(const stw_scratch_pool *pool, const stw_link *link)
{
    return link->next == &pool->buffers ? NULL : STW_OWNER_OF(link->next, stw_accel_storage, link);
}

static VkDeviceSize scratch_alignment(const stow_context *context)
{
    return stw_max(context->accels->limits.minAccelerationStructureScratchOffsetAlignment, 1);
}

VkDeviceSize stw_scratch_buffer_size(const stow_context *context, VkDeviceSize size)
{
    return size + scratch_alignment(context) - 1;
}

VkDeviceAddress stw_scratch_start(const stow_context *context, const stw_accel_storage *buffer,
                                  VkDeviceSize offset)
{
    return stw_round_up(buffer->address + offset, scratch_alignment(context));
}

static void start_scratch_round(stw_scratch_pool *pool)
{
    pool->cursor = NULL;
    pool->cursor_offset = 0;
    pool->round++;
}

static void unlist_scratch(stw_scratch_pool *pool, stw_accel_storage *buffer)
{
    stw_list_remove(&buffer->link);
    start_scratch_round(pool);
}

/* Gives the job the next range of this round. False if the round has no room for it. */
static bool take_from_round(stow_context *context, stw_accel_job *job)
{
    stw_scratch_pool *pool = &context->accels->scratch;
    stw_accel_storage *buffer = pool->cursor ? pool->cursor : scratch_after(pool, &pool->buffers);
    VkDeviceSize offset = pool->cursor_offset;
    for (; buffer; buffer = scratch_after(pool, &buffer->link), offset = 0) {
        const VkDeviceAddress start = stw_scratch_start(context, buffer, offset);
        if (!stw_range_fits(start - buffer->address, job->scratch_size, buffer->size))
            continue;
        job->info.scratchData.deviceAddress = start;
        job->scratch = buffer;
        job->scratch_round = pool->round;
        buffer->used = true;
        pool->cursor = buffer;
        pool->cursor_offset = start - buffer->address + job->scratch_size;
        return true;
    }
    return false;
}

/* The least size of a new buffer for a build that needs so many bytes. */
static VkDeviceSize least_scratch_size(const stw_scratch_pool *pool, VkDeviceSize needed)
{
    return stw_max(needed, pool->promised_size);
}

/* The size of the next buffer, or zero if the cap leaves no room for one of `needed` bytes. */
static VkDeviceSize next_scratch_size(stow_context *context, VkDeviceSize needed)
{
    const stw_scratch_pool *pool = &context->accels->scratch;
    const VkDeviceSize held = stw_load(&pool->held);
    const VkDeviceSize room = stw_excess(context->tuning.accel_scratch_cap, held);
    const VkDeviceSize wanted = stw_max(SMALLEST_SCRATCH, SCRATCH_GROWTH * held);
    const VkDeviceSize least = least_scratch_size(pool, needed);
    return least <= room ? stw_max(least, stw_min(wanted, room)) : 0;
}

static stow_result add_scratch(stow_context *context, VkDeviceSize size, stw_intent intent)
{
    /* Memory of its own goes back to the driver with it, and pins no block. */
    const stow_allocation_desc memory = {.flags = STOW_ALLOCATION_PREFER_DEDICATED,
                                         .name = "acceleration structure scratch"};
    stw_scratch_pool *pool = &context->accels->scratch;
    stw_accel_storage *buffer;
    pool->promised_size = 0;
    stw_fetch_add(&pool->held, size);
    const stow_result result =
        stw_storage_create(context, STW_STORAGE_SCRATCH, size, &memory, intent, &buffer);
    if (result != STOW_OK) {
        stw_fetch_sub(&pool->held, size);
        return result;
    }
    buffer->tally = &pool->held;
    pool->peak = stw_max(pool->peak, stw_load(&pool->held));
    stw_list_push_back(&pool->buffers, &buffer->link);
    return STOW_OK;
}

static void note_scratch_demand(stow_context *context, VkDeviceSize size)
{
    stw_scratch_pool *pool = &context->accels->scratch;
    const uint64_t batch = stw_open_batch_number(context);
    if (batch != pool->batch) {
        pool->batch = batch;
        pool->demand = 0;
        start_scratch_round(pool);
    }
    pool->demand += size;
    pool->peak_demand = stw_max(pool->peak_demand, pool->demand);
}

/* Retires all but the first buffers, which add up to `kept` bytes at most. */
static void retire_scratch_beyond(stow_context *context, VkDeviceSize kept)
{
    stw_scratch_pool *pool = &context->accels->scratch;
    VkDeviceSize sum = 0;
    for (stw_accel_storage *next = scratch_after(pool, &pool->buffers); next;) {
        stw_accel_storage *buffer = next;
        next = scratch_after(pool, &buffer->link);
        sum += buffer->size;
        if (sum <= kept)
            continue;
        unlist_scratch(pool, buffer);
        stw_storage_retire(context, buffer, false);
    }
}

/* For a build that fits none of the buffers: these make way, the idle ones at once, and the others
 * as far as the cap demands. */
static void make_way_for_scratch(stow_context *context, VkDeviceSize needed)
{
    stw_unlock_accels(context);
    stw_release_idle_scratch(context);
    stw_lock_accels(context);
    const VkDeviceSize least = least_scratch_size(&context->accels->scratch, needed);
    retire_scratch_beyond(context, stw_excess(context->tuning.accel_scratch_cap, least));
}

/* True if the build is to wait for buffers that are leaving. Under the default cap it does so only
 * while others are loading, since one that is larger than the cap would otherwise wait for ever. */
static bool waits_for_scratch(stow_context *context, VkDeviceSize needed, bool may_wait)
{
    const stw_accels *accels = context->accels;
    if (!stw_load(&accels->scratch.held) || next_scratch_size(context, needed))
        return false;
    return accels->scratch.cap_is_callers || (may_wait && accels->measuring);
}

/* For a build that has to pass the default cap. Its buffer gets room to spare, or builds of rising
 * sizes would each add their own before the GPU is done with any. */
static bool take_ample_scratch(stow_context *context, stw_accel_job *job, VkDeviceSize needed)
{
    const VkDeviceSize cap = context->tuning.accel_scratch_cap;
    if (needed > cap || next_scratch_size(context, needed))
        return false;
    const VkDeviceSize size = stw_min(SCRATCH_GROWTH * needed, cap);
    retire_scratch_beyond(context, cap - size);
    return add_scratch(context, size, STW_INTENT_WISH) == STOW_OK && take_from_round(context, job);
}

/* In order of preference, the job gets: room in this round; a further buffer, if one can be had at
 * no cost to others; the next round; or a buffer in place of others, of just its size if the cap
 * leaves room for that. */
stow_result stw_take_scratch(stow_context *context, stw_accel_job *job, stw_intent intent,
                             bool may_wait)
{
    stw_scratch_pool *pool = &context->accels->scratch;
    const VkDeviceSize needed = stw_scratch_buffer_size(context, job->scratch_size);
    note_scratch_demand(context, needed);
    if (take_from_round(context, job))
        return STOW_OK;

    const VkDeviceSize size = next_scratch_size(context, needed);
    if (size && add_scratch(context, size, STW_INTENT_WISH) == STOW_OK &&
        take_from_round(context, job))
        return STOW_OK;

    start_scratch_round(pool);
    if (take_from_round(context, job))
        return STOW_OK;

    if (!next_scratch_size(context, needed))
        make_way_for_scratch(context, needed);
    const VkDeviceSize least = least_scratch_size(pool, needed);
    if (waits_for_scratch(context, needed, may_wait)) {
        /* Or the small builds of each frame would take the room as it comes free. */
        if (pool->cap_is_callers)
            pool->promised_size = least;
        return STOW_TRY_AGAIN;
    }
    if (take_ample_scratch(context, job, needed))
        return STOW_OK;
    const stow_result result = add_scratch(context, least, intent);
    if (result == STOW_OK)
        take_from_round(context, job);
    STW_ASSERT(result != STOW_OK || job->scratch);
    return result;
}

stow_result stw_check_scratch_size(stow_context *context, const char *name, VkDeviceSize size)
{
    const VkDeviceSize cap = context->tuning.accel_scratch_cap;
    if (!context->accels->scratch.cap_is_callers || stw_scratch_buffer_size(context, size) <= cap)
        return STOW_OK;
    return stw_fail_accel(context, name, STOW_ERROR_OVER_CAP,
                          " needs %" PRIu64 " bytes of scratch, and accel_scratch_cap is %" PRIu64,
                          stw_scratch_buffer_size(context, size), cap);
}

void stw_age_scratch(stow_context *context)
{
    stw_scratch_pool *pool = &context->accels->scratch;
    const uint32_t frame = stw_load(&context->frame);
    const uint64_t now_ms = stw_coarse_now_ms();
    if (frame - pool->aged_at_frame < context->tuning.empty_block_frames &&
        now_ms - pool->aged_at_ms < context->tuning.empty_block_milliseconds)
        return;
    const VkDeviceSize largest = stw_max(SMALLEST_SCRATCH, SCRATCH_OVERSIZE * pool->peak_demand);
    const uint64_t last_closed = stw_last_closed_batch(context);
    for (stw_accel_storage *next = scratch_after(pool, &pool->buffers); next;) {
        stw_accel_storage *buffer = next;
        next = scratch_after(pool, &buffer->link);
        /* A buffer that an unflushed build has could not go, and another would join it. */
        const bool stays = buffer->used ? buffer->size <= largest : buffer->ticket > last_closed;
        buffer->used = false;
        if (stays)
            continue;
        unlist_scratch(pool, buffer);
        stw_storage_retire(context, buffer, false);
    }
    pool->aged_at_frame = frame;
    pool->aged_at_ms = now_ms;
    pool->peak_demand = 0;
}

void stw_retire_all_scratch(stow_context *context)
{
    retire_scratch_beyond(context, 0);
}

/* Takes a buffer that no job is using out of the pool. NULL if there is none. */
static stw_accel_storage *take_idle_scratch(stow_context *context)
{
    stw_scratch_pool *pool = &context->accels->scratch;
    stw_lock_accels(context);
    stw_accel_storage *buffer = scratch_after(pool, &pool->buffers);
    while (buffer && buffer->ticket > stw_completed(context, STW_TIMELINE_TRANSFERS))
        buffer = scratch_after(pool, &buffer->link);
    if (buffer)
        unlist_scratch(pool, buffer);
    stw_unlock_accels(context);
    return buffer;
}

bool stw_release_idle_scratch(stow_context *context)
{
    bool any = false;
    for (stw_accel_storage *buffer;
         stw_accels_in_use(context) && (buffer = take_idle_scratch(context)); any = true)
        stw_destroy_now(context, &buffer->deferred);
    return any;
}
