#include "timeline/deferred.h"

#include "base/clock.h"
#include "memory/memory.h"
#include "timeline/frames.h"
#include "timeline/progress.h"
#include "timeline/retirees.h"

#include <inttypes.h>

enum {
    /* Taken at a time, between looks at the clock. */
    HANDFUL = 32,
    /* Whatever the deadline, this part of a backlog goes, so that none grows without bound. */
    BACKLOG_DIVISOR = 64,
    MOST_PARTS = 3,
    /* A callback may defer itself again, so collecting until nothing is left needs an end. */
    MOST_ROUNDS = 64
};

static bool are_done(const stow_context *context, stw_marks marks)
{
    return stw_marks_within(marks, stw_completed_marks(context));
}

void stw_mark_foreign(stow_context *context, stw_marks marks)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    room->foreign_marks = stw_later_marks(room->foreign_marks, marks);
    stw_mutex_unlock(&room->lock);
}

static stow_result describe_handle(stow_context *context, const stow_defer_desc *desc,
                                   stw_doom *doom)
{
    *doom = (stw_doom){.kind = STW_DOOM_HANDLE, .type = desc->type, .what.handle = desc->handle};
    if (desc->type == VK_OBJECT_TYPE_DESCRIPTOR_SET ||
        desc->type == VK_OBJECT_TYPE_COMMAND_BUFFER) {
        doom->kind = STW_DOOM_POOLED;
        doom->type = desc->type == VK_OBJECT_TYPE_DESCRIPTOR_SET ? VK_OBJECT_TYPE_DESCRIPTOR_POOL
                                                                 : VK_OBJECT_TYPE_COMMAND_POOL;
        doom->how.pool = desc->pool;
        return desc->pool ? stw_require_functions(context)
                          : stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                                     "a descriptor set or command buffer needs its pool");
    }
    doom->how.destructor = stw_find_destructor(&context->device, desc->type);
    if (!doom->how.destructor)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "there is no function to destroy VkObjectType %d; defer a callback",
                        (int)desc->type);
    return STOW_OK;
}

static stow_result enqueue_locked(stow_context *context, const stow_defer_desc *desc,
                                  stw_doom *parts, size_t count)
{
    stw_timelines *room = context->timelines;
    if (room->closed && desc->callback)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "callbacks have deferred further ones %d times over during shutdown",
                        MOST_ROUNDS);
    stw_pointed_doom pointed = {0};
    for (uint32_t at = 0; at < desc->point_count; at++) {
        pointed.points[at] = desc->points[at];
        if (desc->points[at].timeline.id &&
            stw_line_of_locked(room, desc->points[at].timeline) == STW_LINES)
            return stw_fail(&context->host, STOW_ERROR_STALE_ID,
                            "point %u is on a timeline that is not live", at);
    }
    const bool room_made =
        desc->point_count
            ? stw_array_reserve(&context->host, &room->doomed_at_points, count)
            : stw_array_reserve(&context->host, &room->doomed[STW_DOOMED_BY_CALLER], count);
    if (!room_made)
        return stw_fail_host_memory(&context->host, "a deferred destruction");

    const uint64_t frame = desc->point_count ? 0 : stw_current_frame_locked(context);
    for (size_t at = 0; at < count; at++) {
        pointed.doom = parts[at];
        pointed.doom.frame = frame;
        pointed.doom.marks = room->foreign_marks;
        if (parts[at].kind == STW_DOOM_CALLBACK && !desc->point_count)
            pointed.doom.marks = stw_later_marks(pointed.doom.marks, stw_pool_marks(room));
        if (desc->point_count)
            room->doomed_at_points.items[room->doomed_at_points.count++] = pointed;
        else
            room->doomed[STW_DOOMED_BY_CALLER].items[room->doomed[STW_DOOMED_BY_CALLER].count++] =
                pointed.doom;
    }
    return STOW_OK;
}

stow_result stow_defer(stow_context *context, const stow_defer_desc *desc)
{
    if (!desc)
        return STOW_OK;
    if (desc->point_count > STOW_MAX_DEFER_POINTS || (desc->point_count && !desc->points))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a destruction waits for an array of at most %u points, not %u%s",
                        STOW_MAX_DEFER_POINTS, desc->point_count, desc->points ? "" : " at NULL");
    stw_doom parts[MOST_PARTS];
    size_t count = 0;
    stow_result result = desc->handle ? describe_handle(context, desc, &parts[count++]) : STOW_OK;
    if (result == STOW_OK && desc->allocation.id) {
        if (!stw_mark_pending(context, desc->allocation))
            result = stw_fail(&context->host, STOW_ERROR_STALE_ID,
                              "allocation %#" PRIx64 " is not live, or is deferred already",
                              desc->allocation.id);
        parts[count++] = (stw_doom){.kind = STW_DOOM_ALLOCATION, .allocation = desc->allocation};
    }
    if (desc->callback)
        parts[count++] = (stw_doom){
            .kind = STW_DOOM_CALLBACK, .what.pointer = desc->user, .how.callback = desc->callback};
    if (result != STOW_OK)
        return result;

    stw_mutex_lock(&context->timelines->lock);
    result = enqueue_locked(context, desc, parts, count);
    stw_mutex_unlock(&context->timelines->lock);
    if (result != STOW_OK)
        stw_unmark_pending(context, desc->allocation);
    return result;
}

stow_result stow_defer_destroy(stow_context *context, VkObjectType type, uint64_t handle)
{
    return stow_defer(context, &(stow_defer_desc){.type = type, .handle = handle});
}

stow_result stow_defer_free(stow_context *context, stow_allocation allocation)
{
    return stow_defer(context, &(stow_defer_desc){.allocation = allocation});
}

static bool is_in_pool(const stw_doom *doom, VkObjectType type, uint64_t pool)
{
    return doom->kind == STW_DOOM_POOLED && doom->type == type && doom->how.pool == pool;
}

/* Takes up to `most` of a pool's due items from below `*end`, which it lowers past those looked at,
 * and returns how many. `handles` may be NULL. */
static size_t take_from_pool(stw_timelines *room, VkObjectType type, uint64_t pool, size_t *end,
                             uint64_t *handles, size_t most)
{
    size_t taken = 0;
    for (*end = (size_t)stw_min(*end, room->due_in_pools.count); *end && taken < most;) {
        stw_doom *doom = &room->due_in_pools.items[--*end];
        if (!is_in_pool(doom, type, pool))
            continue;
        if (handles)
            handles[taken] = doom->what.handle;
        taken++;
        *doom = room->due_in_pools.items[--room->due_in_pools.count];
    }
    return taken;
}

/* A pool takes its contents with it, and the driver may reuse its handle. */
static void forget_pool(stw_timelines *room, VkObjectType type, uint64_t pool)
{
    stw_mutex_lock(&room->lock);
    take_from_pool(room, type, pool, &(size_t){SIZE_MAX}, NULL, SIZE_MAX);
    for (size_t queue = 0; queue < STW_DOOM_QUEUES; queue++)
        for (size_t at = room->doomed[queue].first; at < room->doomed[queue].count; at++)
            if (is_in_pool(&room->doomed[queue].items[at], type, pool))
                room->doomed[queue].items[at].kind = STW_DOOM_NOTHING;
    for (size_t at = 0; at < room->doomed_at_points.count; at++)
        if (is_in_pool(&room->doomed_at_points.items[at].doom, type, pool))
            room->doomed_at_points.items[at].doom.kind = STW_DOOM_NOTHING;
    stw_mutex_unlock(&room->lock);
}

static void carry_out(stow_context *context, const stw_doom *doom)
{
    if (context->observer && doom->kind != STW_DOOM_NOTHING)
        context->observer->destroying(context, doom->allocation, doom->type,
                                      doom->kind == STW_DOOM_HANDLE ? doom->what.handle : 0);
    switch (doom->kind) {
    case STW_DOOM_HANDLE:
        if (doom->type == VK_OBJECT_TYPE_DESCRIPTOR_POOL ||
            doom->type == VK_OBJECT_TYPE_COMMAND_POOL)
            forget_pool(context->timelines, doom->type, doom->what.handle);
        stw_call_destructor(&context->device, doom->how.destructor, doom->type, doom->what.handle);
        break;
    case STW_DOOM_ALLOCATION: stow_free(context, doom->allocation); break;
    case STW_DOOM_CALLBACK: doom->how.callback(doom->what.pointer); break;
    default: break;
    }
}

static void retire_all(stow_context *context, stw_retiree *const *retirees, size_t count)
{
    for (size_t at = 0; at < count; at++) {
        if (context->observer)
            context->observer->destroying(context, retirees[at]->allocation, VK_OBJECT_TYPE_UNKNOWN,
                                          0);
        retirees[at]->retire(context, retirees[at]);
    }
}

typedef struct harvest {
    stow_context *context;
    stw_collection how;
    /* For the context's end. */
    bool regardless;
    /* A handful in all. */
    stw_retiree *retirees[HANDFUL];
    size_t retiree_count;
    stw_doom items[HANDFUL];
    size_t count;
} harvest;

static void reap_retirees(harvest *h)
{
    const uint64_t frame = stw_completed(h->context, STW_LINE_FRAMES);
    stw_timelines *room = h->context->timelines;
    /* Every time, so that none is overtaken by a callback that was deferred after it. */
    stw_admit_retirees(room);
    if (h->regardless)
        h->retiree_count = stw_take_retirees(room, UINT64_MAX, (stw_marks){UINT64_MAX, UINT64_MAX},
                                             h->retirees, HANDFUL);
    else if (frame >= h->how.lagging)
        h->retiree_count = stw_take_retirees(room, frame - h->how.lagging,
                                             stw_completed_marks(h->context), h->retirees, HANDFUL);
}

/* Takes the item if it is due and there is room. */
static bool reap(harvest *h, const stw_doom *doom)
{
    stow_context *context = h->context;
    if (h->retiree_count + h->count == HANDFUL ||
        (doom->kind == STW_DOOM_CALLBACK && h->how.no_callbacks))
        return false;
    if (!h->regardless && (doom->frame + h->how.lagging > stw_completed(context, STW_LINE_FRAMES) ||
                           !are_done(context, doom->marks)))
        return false;
    if (doom->kind == STW_DOOM_POOLED && !h->regardless)
        return stw_array_push(&context->host, &context->timelines->due_in_pools, *doom);
    h->items[h->count++] = *doom;
    return true;
}

static bool are_reached(const stow_context *context, const stow_point *points)
{
    for (size_t at = 0; at < STOW_MAX_DEFER_POINTS; at++)
        if (!stw_is_reached_locked(context, points[at]))
            return false;
    return true;
}

/* Items whose points are reached move to a queue, so that the rest are scanned once a call. */
static void admit_pointed(const harvest *h)
{
    stw_timelines *room = h->context->timelines;
    size_t kept = 0;
    /* After one that finds no memory the rest wait too, since a call's parts go in order. */
    bool admits = true;
    for (size_t at = 0; at < room->doomed_at_points.count; at++) {
        const stw_pointed_doom *item = &room->doomed_at_points.items[at];
        const bool due = h->regardless || (are_reached(h->context, item->points) &&
                                           are_done(h->context, item->doom.marks));
        if (due && admits)
            admits =
                stw_array_push(&h->context->host, &room->doomed[STW_DOOMED_AND_DUE], item->doom);
        if (!due || !admits)
            room->doomed_at_points.items[kept++] = *item;
    }
    room->doomed_at_points.count = kept;
}

static uint64_t count_locked(stw_timelines *room)
{
    uint64_t count = stw_admit_retirees(room) + room->doomed_at_points.count;
    for (size_t queue = 0; queue < STW_DOOM_QUEUES; queue++)
        count += stw_queue_length(&room->doomed[queue]);
    return count;
}

static uint64_t collect(harvest *h)
{
    stw_timelines *room = h->context->timelines;
    uint64_t done = 0;
    stw_mutex_lock(&room->lock);
    if (h->how.lagging || room->frame_owed)
        stw_current_frame_locked(h->context);
    stw_refresh_locked(h->context);
    if (room->collector) {
        stw_mutex_unlock(&room->lock);
        return 0;
    }
    room->collector = stw_thread_identity();
    admit_pointed(h);
    /* Callbacks may defer more, which is due at once where nothing is in flight. */
    const uint64_t backlog = count_locked(room);
    do {
        h->retiree_count = h->count = 0;
        reap_retirees(h);
        for (size_t queue = 0; queue < STW_DOOM_QUEUES; queue++)
            while (stw_queue_length(&room->doomed[queue]) &&
                   reap(h, stw_queue_front(&room->doomed[queue])))
                stw_queue_pop(&room->doomed[queue]);
        stw_mutex_unlock(&room->lock);
        retire_all(h->context, h->retirees, h->retiree_count);
        for (size_t at = 0; at < h->count; at++)
            carry_out(h->context, &h->items[at]);
        done += h->retiree_count + h->count;
        stw_mutex_lock(&room->lock);
    } while (h->retiree_count + h->count && done < backlog &&
             (!h->how.deadline_ns || done < backlog / BACKLOG_DIVISOR ||
              stw_now_ns() < h->how.deadline_ns));
    room->collector = 0;
    stw_mutex_unlock(&room->lock);
    return done;
}

uint64_t stw_collect(stow_context *context, stw_collection how)
{
    harvest h;
    h.context = context;
    h.how = how;
    h.regardless = false;
    return collect(&h);
}

void stw_collect_repeatedly(stow_context *context)
{
    for (int round = 0; round < MOST_ROUNDS && stw_collect(context, (stw_collection){0});)
        round++;
}

void stw_drain(stow_context *context)
{
    stw_timelines *room = context->timelines;
    harvest h = {.context = context, .regardless = true};
    for (uint64_t round = 0; count_locked(room); round++) {
        room->closed = round >= MOST_ROUNDS;
        /* Without host memory to move them to a queue, these go one by one. */
        if (!collect(&h) && room->doomed_at_points.count) {
            stw_pointed_doom *items = room->doomed_at_points.items;
            const stw_doom first = items->doom;
            memmove(items, items + 1, --room->doomed_at_points.count * sizeof *items);
            carry_out(context, &first);
        }
    }
}

uint64_t stw_doomed_count(stow_context *context)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    const uint64_t count = count_locked(room) + room->due_in_pools.count;
    stw_mutex_unlock(&room->lock);
    return count;
}

uint32_t stow_collect_pool(stow_context *context, VkObjectType type, uint64_t pool)
{
    stw_timelines *room = context->timelines;
    uint32_t freed = 0;
    size_t end = SIZE_MAX;
    for (size_t count = HANDFUL; count == HANDFUL; freed += (uint32_t)count) {
        uint64_t handles[HANDFUL];
        stw_mutex_lock(&room->lock);
        count = take_from_pool(room, type, pool, &end, handles, HANDFUL);
        stw_mutex_unlock(&room->lock);
        for (size_t at = 0; at < count; at++) {
            if (type == VK_OBJECT_TYPE_DESCRIPTOR_POOL)
                stw_vk(context)->FreeDescriptorSets(
                    context->device.handle, (VkDescriptorPool)pool, 1,
                    &(VkDescriptorSet){(VkDescriptorSet)handles[at]});
            else
                stw_vk(context)->FreeCommandBuffers(
                    context->device.handle, (VkCommandPool)pool, 1,
                    &(VkCommandBuffer){(VkCommandBuffer)(uintptr_t)handles[at]});
        }
    }
    return freed;
}
