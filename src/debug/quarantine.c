#include "debug/quarantine.h"

#include "debug/margins.h"
#include "memory/free.h"
#include "memory/guard.h"
#include "memory/request.h"
#include "transfer/transfer.h"

#include <stowage/frame.h>

#define MOST_HELD_BACK STOW_MIB(16)

/* A readback may call the evict callback, whose requests are the caller's. And the pump may run
 * inside that callback, which then is not called again. */
typedef struct pump_call {
    bool running;
    bool inside_evict;
} pump_call;

static STW_THREAD_LOCAL pump_call this_threads_pump;

bool stw_is_checks_own_request(void)
{
    return this_threads_pump.running && this_threads_pump.inside_evict == stw_is_evicting();
}

static stw_watch *watch_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_watch, link);
}

static void let_go(stow_context *context, stw_watch *watch)
{
    stw_guards_destroy(context, watch);
    if (watch->freed)
        stw_free_reissued(context, watch->info.allocation);
    else
        stw_free_unobserved(context, watch->info.allocation);
    stw_release(&context->host, watch, sizeof *watch);
}

static bool release_held_back_above(stow_context *context, VkDeviceSize kept)
{
    stw_checks *checks = context->checks;
    for (bool any = false;; any = true) {
        stw_mutex_lock(&checks->lock);
        stw_watch *oldest =
            checks->held_back_bytes > kept ? watch_at(checks->held_back.next) : NULL;
        if (oldest) {
            stw_list_remove(&oldest->link);
            checks->held_back_bytes -= oldest->info.size;
        }
        stw_mutex_unlock(&checks->lock);
        if (!oldest)
            return any;
        stw_verify_freed_pattern(context, &oldest->info);
        let_go(context, oldest);
    }
}

bool stw_release_held_back(stow_context *context)
{
    return release_held_back_above(context, 0);
}

/* The module is locked. */
static void want_readback(stw_checks *checks, stw_watch *watch)
{
    if (!watch->queued)
        stw_list_push_back(&checks->reading, &watch->link);
    watch->queued = watch->stale = true;
}

void stw_quarantine(stow_context *context, stw_watch *watch)
{
    stw_checks *checks = context->checks;
    const bool patterned =
        checks->chosen & STOW_CHECK_PATTERNS && watch->info.mapped && !watch->keeps_contents;
    if (patterned)
        stw_fill_pattern(context, &watch->info, STOW_FREED_BYTE);

    stw_mutex_lock(&checks->lock);
    /* What is held back can stay for good, and would keep a destroyed pool's blocks. */
    const bool kept =
        !checks->closed && (stw_has_device_guards(watch) || (patterned && !watch->in_custom_pool));
    if (kept) {
        watch->info.allocation = stw_reissue(context, watch->info.allocation);
        watch->freed = true;
    }
    if (kept && patterned) {
        stw_list_push_back(&checks->held_back, &watch->link);
        checks->held_back_bytes += watch->info.size;
    } else if (kept) {
        want_readback(checks, watch);
    }
    stw_mutex_unlock(&checks->lock);
    if (!kept)
        let_go(context, watch);
    release_held_back_above(context, MOST_HELD_BACK);
}

/* False if one is still on its way. Otherwise they are verified and released. */
static bool take_readbacks(stow_context *context, stw_watch *watch)
{
    const void *bytes[STW_SIDES] = {0};
    for (stw_side side = 0; side < STW_SIDES; side++) {
        size_t size;
        const stow_readback readback = watch->guards[side].readback;
        /* On a lost device a readback fails at once, while a flush may still name its buffer. */
        if (!stow_point_reached(context, readback.ticket))
            return false;
        if (readback.id)
            stow_readback_get_data(context, readback, &bytes[side], &size);
    }
    for (stw_side side = 0; side < STW_SIDES; side++) {
        /* Under the lock, the allocation's id cannot change or end. */
        stw_mutex_lock(&context->checks->lock);
        if (bytes[side])
            stw_verify_guard(context, watch, side, bytes[side]);
        stw_mutex_unlock(&context->checks->lock);
        stow_readback_release(context, watch->guards[side].readback);
        watch->guards[side].readback = (stow_readback){0};
    }
    return true;
}

/* False if memory is short, and they must be asked for again. */
static bool ask_for_readbacks(stow_context *context, stw_watch *watch)
{
    bool asked = true;
    for (stw_side side = 0; side < STW_SIDES; side++) {
        const stow_buffer_region region = stw_guard_region(watch, side);
        if (region.size)
            asked &=
                stow_readback_buffer(context, &region, &watch->guards[side].readback) == STOW_OK;
    }
    return asked;
}

/* Called with the module locked, which it unlocks meanwhile. Only the pump takes a watch off the
 * list, so the next link stays. */
static stw_link *pump_one(stow_context *context, stw_watch *watch)
{
    stw_checks *checks = context->checks;
    stw_mutex_unlock(&checks->lock);
    const bool arrived = take_readbacks(context, watch);
    stw_mutex_lock(&checks->lock);
    if (arrived && watch->stale) {
        watch->stale = false;
        stw_mutex_unlock(&checks->lock);
        const bool asked = ask_for_readbacks(context, watch);
        stw_mutex_lock(&checks->lock);
        watch->stale |= !asked;
        return watch->link.next;
    }
    stw_link *next = watch->link.next;
    if (!arrived)
        return next;
    stw_list_remove(&watch->link);
    watch->queued = watch->swept = false;
    if (watch->freed) {
        stw_mutex_unlock(&checks->lock);
        let_go(context, watch);
        stw_mutex_lock(&checks->lock);
    }
    return next;
}

void stw_pump_readbacks(stow_context *context)
{
    stw_checks *checks = context->checks;
    stw_mutex_lock(&checks->lock);
    if (!checks->pumping) {
        const pump_call outer = this_threads_pump;
        this_threads_pump = (pump_call){.running = true, .inside_evict = stw_is_evicting()};
        checks->pumping = true;
        /* What other threads add meanwhile waits, or there might be no end. */
        const stw_link *last = checks->reading.previous;
        stw_link *link = checks->reading.next;
        for (bool more = link != &checks->reading; more;) {
            more = link != last;
            link = pump_one(context, watch_at(link));
        }
        checks->pumping = false;
        this_threads_pump = outer;
    }
    stw_mutex_unlock(&checks->lock);
}

static void start_sweep(stow_context *context)
{
    stw_checks *checks = context->checks;
    checks->sweeping = true;
    checks->fired_before_sweep = stow_get_checks_fired(context);
    for (size_t at = 0; at < checks->watches.capacity; at++) {
        stw_watch *watch = (stw_watch *)(uintptr_t)checks->watches.entries[at].value;
        if (watch && stw_has_device_guards(watch))
            want_readback(checks, watch);
        else if (watch)
            stw_verify_mapped_guards(context, watch, false);
    }
}

static bool is_sweep_waiting(const stw_checks *checks)
{
    for (stw_link *link = checks->reading.next; link != &checks->reading; link = link->next)
        if (watch_at(link)->swept)
            return true;
    return false;
}

stow_result stow_check_guards(stow_context *context)
{
    stw_checks *checks = context->checks;
    if (!checks)
        return STOW_OK;
    stw_mutex_lock(&checks->lock);
    if (!checks->sweeping) {
        start_sweep(context);
        for (stw_link *link = checks->reading.next; link != &checks->reading; link = link->next)
            watch_at(link)->swept = true;
    }
    stw_mutex_unlock(&checks->lock);
    stw_release_held_back(context);
    stw_pump_readbacks(context);

    stw_mutex_lock(&checks->lock);
    checks->sweeping = is_sweep_waiting(checks);
    const bool waiting = checks->sweeping;
    const bool fired = stow_get_checks_fired(context) > checks->fired_before_sweep;
    stw_mutex_unlock(&checks->lock);
    if (waiting)
        return STOW_TRY_AGAIN;
    return fired ? STOW_ERROR_CHECK_FAILED : STOW_OK;
}

/* Transfers that were never flushed may name what is gone by now, so the last flush has only new
 * readbacks, of the guards that did get filled. */
static void start_afresh(stow_context *context)
{
    stw_checks *checks = context->checks;
    while (stw_cancel_flush(context, false))
        continue;
    stw_forget_unflushed(context);
    for (stw_link *link = checks->reading.next; link != &checks->reading; link = link->next) {
        stw_watch *watch = watch_at(link);
        watch->stale = true;
        for (stw_side side = 0; side < STW_SIDES; side++) {
            stw_guard *guard = &watch->guards[side];
            stow_readback_release(context, guard->readback);
            guard->readback = (stow_readback){0};
            guard->size = stow_point_reached(context, guard->filled) ? guard->size : 0;
        }
    }
}

void stw_quarantine_finish(stow_context *context)
{
    stw_checks *checks = context->checks;
    start_afresh(context);
    stow_point point;
    if (stw_has_main_queue(context) && !stw_list_is_empty(&checks->reading) &&
        stow_submit(context, NULL, VK_NULL_HANDLE, &point) == STOW_OK &&
        stow_point_wait(context, point, UINT64_MAX) == STOW_OK)
        stw_pump_readbacks(context);
    checks->closed = true;
    stw_release_held_back(context);
    for (stw_link *link = checks->reading.next; link != &checks->reading;) {
        stw_watch *watch = watch_at(link);
        link = link->next;
        for (stw_side side = 0; side < STW_SIDES; side++)
            stow_readback_release(context, watch->guards[side].readback);
        if (watch->freed)
            let_go(context, watch);
    }
    stw_list_init(&checks->reading);
}
