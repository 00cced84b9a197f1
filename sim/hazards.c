#include "work.h"

#include <stdio.h>

#define EACH_STAGE(stage, mask)                                                                    \
    for (uint32_t stage##_left = (mask), (stage) = 0;                                              \
         stage##_left && ((stage) = stw_lowest_bit(stage##_left), true);                           \
         stage##_left &= stage##_left - 1)
#define HOST_STAGE ((sim_stages)VK_PIPELINE_STAGE_HOST_BIT)
#define EVERY_STAGE ((1U << SIM_STAGE_COUNT) - 1)

/* An access that later ones may conflict with. */
struct sim_access {
    sim_span span;
    const char *command;
    const sim_order *queue;
    uint64_t time;
    /* A barrier that acts as a write has the stages of its second scope. */
    sim_touch touch;
    /* What barriers on this resource have added to those on all memory. */
    bool available;
    sim_stages visible[2];
    /* A read has stood between, and carries the order on to later writes. */
    bool was_read;
    /* Not zero while this is a release that awaits its acquire. */
    uint64_t transfer;
};

static void lift(uint64_t *time, uint64_t other)
{
    *time = stw_max(*time, other);
}

void stw_sim_merge_clock(const stow_sim *sim, sim_clock *clock, const sim_clock *other)
{
    for (uint32_t slot = 0; slot < sim->queue_count; slot++)
        lift(&clock->times[slot], other->times[slot]);
}

static sim_clock awaited_by(const stow_sim *sim, const sim_order *order, sim_stages stages)
{
    sim_clock clock = order->settled;
    EACH_STAGE (stage, stages)
        stw_sim_merge_clock(sim, &clock, &order->awaited[stage]);
    return clock;
}

sim_clock stw_sim_queue_clock(const stow_sim *sim, const sim_order *order)
{
    sim_clock clock = awaited_by(sim, order, EVERY_STAGE);
    clock.times[order->slot] = order->time;
    return clock;
}

void stw_sim_order_wait(const stow_sim *sim, sim_order *order, sim_stages stages,
                        const sim_clock *clock)
{
    EACH_STAGE (stage, stages)
        stw_sim_merge_clock(sim, &order->awaited[stage], clock);
}

void stw_sim_order_barrier(stow_sim *sim, sim_order *order, const sim_dependency *dependency)
{
    const sim_clock awaited = awaited_by(sim, order, dependency->before);
    stw_sim_order_wait(sim, order, dependency->after, &awaited);
    if (dependency->shown[0] & HOST_STAGE)
        stw_sim_merge_clock(sim, &sim->shown_to_host, &awaited);

    for (uint32_t source = 0; source < SIM_STAGE_COUNT; source++) {
        /* Work is in the first scope by its own stage, or through a chain of earlier barriers. */
        uint64_t time = dependency->before >> source & 1 ? order->time - 1 : 0;
        EACH_STAGE (link, time ? 0 : dependency->before)
            lift(&time, order->precedes[source][link]);
        EACH_STAGE (target, dependency->after)
            lift(&order->precedes[source][target], time);
        if (dependency->flushed >> source & 1)
            lift(&order->available[source], time);
        for (int writes = 0; writes < 2; writes++)
            EACH_STAGE (target, dependency->shown[writes])
                lift(&order->visible[writes][source][target], time);
    }
}

/* Whether a fence or semaphore has put it wholly before any of these stages. */
static bool is_done(const sim_order *order, const sim_access *past, sim_stages stages)
{
    const uint32_t slot = past->queue->slot;
    if (order->settled.times[slot] >= past->time)
        return true;
    EACH_STAGE (stage, stages)
        if (order->awaited[stage].times[slot] >= past->time)
            return true;
    return false;
}

static bool reaches(const uint64_t times[SIM_STAGE_COUNT][SIM_STAGE_COUNT], const sim_access *past,
                    sim_stages targets)
{
    EACH_STAGE (source, past->touch.stages)
        EACH_STAGE (target, targets)
            if (times[source][target] >= past->time)
                return true;
    return false;
}

static bool is_available(const sim_access *write)
{
    EACH_STAGE (stage, write->touch.stages)
        if (write->queue->available[stage] >= write->time)
            return true;
    return write->available;
}

/* On its own queue. */
static bool is_visible(const sim_access *write, sim_stages stages, bool to_writes)
{
    return write->visible[to_writes] & stages ||
           (is_available(write) && reaches(write->queue->visible[to_writes], write, stages));
}

static bool is_in_first_scope(const sim_order *order, const sim_access *past,
                              const sim_dependency *dependency)
{
    return past->queue == order && (past->touch.stages & dependency->before ||
                                    reaches(order->precedes, past, dependency->before));
}

static bool is_everything(const sim_box *box)
{
    return !box->high[0];
}

static bool boxes_meet(const sim_box *a, const sim_box *b)
{
    for (int axis = 0; axis < 3 && !is_everything(a) && !is_everything(b); axis++)
        if (a->high[axis] <= b->low[axis] || b->high[axis] <= a->low[axis])
            return false;
    return true;
}

static bool box_covers(const sim_box *outer, const sim_box *inner)
{
    for (int axis = 0; axis < 3 && !is_everything(outer); axis++)
        if (is_everything(inner) || inner->low[axis] < outer->low[axis] ||
            inner->high[axis] > outer->high[axis])
            return false;
    return true;
}

/* The part of one resource that a command or barrier concerns. */
typedef struct site {
    stow_sim *sim;
    sim_resource *resource;
    uint64_t begin, end;
} site;

static void report(const site *at, stow_sim_rule rule, const sim_access *past, const char *cause)
{
    const sim_image_shape *shape = &at->resource->shape;
    const uint64_t begin = stw_max(at->begin, past->span.begin);
    char place[64];
    if (stw_sim_is_image(at->resource))
        snprintf(place, sizeof place, "level %" PRIu64 ", layer %" PRIu64,
                 begin / shape->layers % shape->levels, begin % shape->layers);
    else
        snprintf(place, sizeof place, "bytes [%" PRIu64 ", %" PRIu64 ")", begin,
                 stw_min(at->end, past->span.end));
    stw_sim_report(at->sim, rule, "%s, %s: %s %s in queue family %u", SIM_LABEL(at->resource),
                   place, cause, past->command, past->queue->family);
}

/* Lists the accesses there apart from their tree, which can then be changed. */
static size_t gather(const site *at)
{
    stow_sim *sim = at->sim;
    sim->gathered.count = 0;
    for (sim_span *span = stw_sim_spans_first(&at->resource->accesses, at->begin, at->end); span;
         span = stw_sim_spans_next(span, at->begin, at->end))
        sim->broken |=
            !stw_array_push(&sim->host, &sim->gathered, STW_OWNER_OF(span, sim_access, span));
    return sim->gathered.count;
}

static void remember(const site *at, const sim_access *access, uint64_t begin, uint64_t end)
{
    if (begin >= end)
        return;
    sim_access *copy = stw_alloc(&at->sim->host, sizeof *copy);
    at->sim->broken |= !copy;
    if (!copy)
        return;
    *copy = *access;
    copy->span = (sim_span){.begin = begin, .end = end};
    stw_sim_spans_insert(&at->resource->accesses, &copy->span);
}

/* Forgets the part of an access that lies at the site. */
static void forget(const site *at, sim_access *past)
{
    stw_sim_spans_remove(&at->resource->accesses, &past->span);
    remember(at, past, past->span.begin, at->begin);
    remember(at, past, at->end, past->span.end);
    stw_release(&at->sim->host, past, sizeof *past);
}

void stw_sim_forget_accesses(stow_sim *sim, sim_resource *resource, uint64_t begin, uint64_t end)
{
    const site at = {sim, resource, begin, end};
    for (sim_span *span; (span = stw_sim_spans_first(&resource->accesses, begin, end));)
        forget(&at, STW_OWNER_OF(span, sim_access, span));
}

sim_clock stw_sim_work_on(const sim_resource *resource, uint64_t begin, uint64_t end)
{
    sim_clock work = {{0}};
    for (sim_span *span = stw_sim_spans_first(&resource->accesses, begin, end); span;
         span = stw_sim_spans_next(span, begin, end)) {
        const sim_access *past = STW_OWNER_OF(span, sim_access, span);
        lift(&work.times[past->queue->slot], past->time);
    }
    return work;
}

/* For whoever needs the contents that `past` left. */
static bool check_owner(const site *at, const sim_order *order, const sim_access *past)
{
    if (past->transfer)
        report(at, STOW_SIM_RULE_OWNERSHIP, past, "not acquired since its release by");
    else if (past->touch.writes && !at->resource->concurrent &&
             past->queue->family != order->family)
        report(at, STOW_SIM_RULE_OWNERSHIP, past, "not released and acquired since");
    else
        return true;
    return false;
}

static void check_access(const site *at, const sim_order *order, const sim_touch *touch,
                         const sim_access *past)
{
    if (!touch->writes && (!past->touch.writes || !check_owner(at, order, past)))
        return;
    const bool same_queue = past->queue == order;
    if (same_queue && past->time == order->time) {
        if (touch->stages == VK_PIPELINE_STAGE_TRANSFER_BIT)
            report(at, STOW_SIM_RULE_REGION_OVERLAP, past, "touched twice by one");
        return;
    }
    if (is_done(order, past, touch->stages))
        return;
    if (!past->touch.writes) {
        if (!same_queue || !reaches(order->precedes, past, touch->stages))
            report(at, STOW_SIM_RULE_WRITE_AFTER_READ, past, "nothing orders this after");
    } else if (!(touch->writes && past->was_read) &&
               !(same_queue && is_visible(past, touch->stages, touch->writes))) {
        report(at, touch->writes ? STOW_SIM_RULE_WRITE_AFTER_WRITE : STOW_SIM_RULE_READ_AFTER_WRITE,
               past, "no memory dependency on");
    }
}

static bool supersedes(const sim_order *order, const sim_touch *touch, const sim_access *past)
{
    const bool covers = box_covers(&touch->box, &past->touch.box);
    const bool settled = is_done(order, past, 0);
    if (past->touch.writes)
        return touch->writes && (covers || (settled && past->queue->family == order->family));
    return settled || (covers && (touch->writes ||
                                  (past->queue == order && past->touch.stages == touch->stages)));
}

void stw_sim_access(stow_sim *sim, sim_order *order, sim_resource *resource, uint64_t begin,
                    uint64_t end, const sim_touch *touch)
{
    if (sim->over_real)
        return;
    const site at = {sim, resource, begin, end};
    for (size_t index = 0, count = gather(&at); index < count; index++) {
        sim_access *past = sim->gathered.items[index];
        if (boxes_meet(&touch->box, &past->touch.box)) {
            check_access(&at, order, touch, past);
            past->was_read |= !touch->writes;
        }
        if (supersedes(order, touch, past))
            forget(&at, past);
    }
    resource->written |= touch->writes;
    const sim_access access = {
        .command = sim->doing, .queue = order, .time = order->time, .touch = *touch};
    remember(&at, &access, begin, end);
}

static void publish(const site *at, const sim_order *order, const sim_dependency *dependency,
                    sim_access *write)
{
    sim_access after = *write;
    if (is_done(order, write, dependency->before)) {
        after.visible[0] |= dependency->shown[0] & HOST_STAGE;
    } else if (is_in_first_scope(order, write, dependency) &&
               (write->touch.stages & dependency->flushed || is_available(write))) {
        after.available = true;
        after.visible[0] |= dependency->shown[0];
        after.visible[1] |= dependency->shown[1];
    }
    if (after.available == write->available && after.visible[0] == write->visible[0] &&
        after.visible[1] == write->visible[1])
        return;
    forget(at, write);
    remember(at, &after, stw_max(at->begin, after.span.begin), stw_min(at->end, after.span.end));
}

/* A transition or release reads what was written, and a transition writes too. */
static void check_replaced(const site *at, const sim_order *order, const sim_barrier *barrier,
                           const sim_access *past)
{
    const sim_dependency *dependency = &barrier->dependency;
    if ((!barrier->discards && !check_owner(at, order, past)) ||
        is_done(order, past, dependency->before))
        return;
    const bool ordered = is_in_first_scope(order, past, dependency);
    if (!past->touch.writes) {
        if (!ordered && barrier->changes_layout)
            report(at, STOW_SIM_RULE_WRITE_AFTER_READ, past, "the source stages leave out");
    } else if (!(past->was_read && barrier->changes_layout) &&
               !(ordered && (past->touch.stages & dependency->flushed || is_available(past)))) {
        report(at, STOW_SIM_RULE_WRITE_AFTER_WRITE, past, "the source masks leave out");
    }
}

static void check_acquired(const site *at, const sim_order *order, const sim_barrier *barrier,
                           const sim_access *past)
{
    if (past->transfer != barrier->transfer)
        report(at, STOW_SIM_RULE_OWNERSHIP, past,
               "no release with the same range, families and layouts; the last access was");
    else if (!is_done(order, past, EVERY_STAGE))
        report(at, STOW_SIM_RULE_OWNERSHIP, past, "no semaphore or fence since its release by");
}

void stw_sim_resource_barrier(stow_sim *sim, sim_order *order, sim_resource *resource,
                              uint64_t begin, uint64_t end, const sim_barrier *barrier)
{
    const site at = {sim, resource, begin, end};
    const sim_dependency *dependency = &barrier->dependency;
    const size_t count = gather(&at);
    SIM_REQUIRE(sim, count || barrier->kind != SIM_ACQUIRE, OWNERSHIP,
                "%s is acquired but was never released", SIM_LABEL(resource));
    for (size_t index = 0; index < count; index++) {
        sim_access *past = sim->gathered.items[index];
        if (barrier->kind == SIM_PLAIN_BARRIER) {
            if (past->touch.writes)
                publish(&at, order, dependency, past);
            continue;
        }
        if (barrier->kind == SIM_ACQUIRE)
            check_acquired(&at, order, barrier, past);
        else if (barrier->kind != SIM_ACQUIRE_EXTERNAL)
            check_replaced(&at, order, barrier, past);
        forget(&at, past);
    }
    if (barrier->kind == SIM_PLAIN_BARRIER)
        return;
    const sim_access access = {.command = sim->doing,
                               .queue = order,
                               .time = order->time,
                               .touch = {.stages = dependency->after, .writes = true},
                               .available = true,
                               .visible = {dependency->shown[0], dependency->shown[1]},
                               .transfer = barrier->kind == SIM_RELEASE ? barrier->transfer : 0};
    remember(&at, &access, begin, end);
}

typedef struct host_view {
    /* A write that the host may not read yet, if any. */
    site site;
    const sim_access *unseen;
    const char *cause;
    bool any_seen;
} host_view;

static void view_buffer(host_view *view, const site *at, bool must_have_waited)
{
    const stow_sim *sim = at->sim;
    for (size_t index = 0, count = gather(at); index < count; index++) {
        const sim_access *past = sim->gathered.items[index];
        const uint32_t slot = past->queue->slot;
        const bool shown =
            is_visible(past, HOST_STAGE, false) || sim->shown_to_host.times[slot] >= past->time;
        if (!past->touch.writes)
            continue;
        if (shown && (!must_have_waited || sim->host_clock.times[slot] >= past->time))
            view->any_seen = true;
        else
            *view = (host_view){
                *at, past, shown ? "the host has not waited for" : "no barrier to the host after",
                view->any_seen};
    }
}

void stw_sim_check_host_read(stow_sim *sim, const sim_memory *memory, uint64_t begin, uint64_t end,
                             bool certain)
{
    host_view view = {0};
    for (sim_span *span = stw_sim_spans_first(&memory->occupants[0], begin, end); span;
         span = stw_sim_spans_next(span, begin, end)) {
        sim_resource *buffer = (sim_resource *)STW_OWNER_OF(span, sim_occupant, span);
        if (buffer->occupant.object.class_of->type == VK_OBJECT_TYPE_BUFFER)
            view_buffer(&view,
                        &(site){sim, buffer, stw_excess(begin, span->begin), end - span->begin},
                        certain);
    }
    if (view.unseen && (certain || !view.any_seen))
        report(&view.site, STOW_SIM_RULE_HOST_READ, view.unseen, view.cause);
}
