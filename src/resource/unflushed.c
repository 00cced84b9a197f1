#include "resource/unflushed.h"

#include "memory/memory.h"
#include "resource/room.h"
#include "timeline/progress.h"
#include "timeline/retirees.h"
#include "transfer/staging.h"

enum {
    /* A look at an op or a retiree is a step. Calls and freed bytes pay for the steps, and the next
     * sweep waits until they have. */
    STEPS_PER_CALL = 128,
    STEPS_PER_IDLE_CALL = 4096,
    BYTES_PER_STEP = 64
};

/* Everything here is under the main stream's flush lock, the transfer module's and the timelines',
 * with no batch in flight. So every transfer that is not complete is in one of these lists. */
typedef struct sweep {
    stow_context *context;
    /* By handle: the images that nothing else keeps, each with the address of its resting state. */
    stw_map unseen;
    /* Addresses of the resting states that the remaining ops will read. */
    stw_map states;
    bool out_of_memory;
} sweep;

typedef void (*list_visitor)(sweep *s, stw_op_list *ops);

static void visit_unflushed(sweep *s, list_visitor visit)
{
    stw_stream *stream = &s->context->transfers->main;
    for (stw_link *link = stream->returned.next; link != &stream->returned; link = link->next) {
        visit(s, &STW_OWNER_OF(link, stw_batch, link)->ops.writes);
        visit(s, &STW_OWNER_OF(link, stw_batch, link)->ops.later);
    }
    visit(s, &stream->open.writes);
    visit(s, &stream->open.later);
}

/* The retiree's image, if it waits only for the main stream and shares its memory with nothing. */
static const stw_image *candidate_in(const stow_context *context, const stw_retiree *retiree)
{
    if (retiree->retire != stw_image_retire || retiree->marks.background ||
        retiree->marks.transfers <= stw_completed(context, STW_LINE_TRANSFERS))
        return NULL;
    const stw_image *image = STW_OWNER_OF(retiree, stw_image, base.retiree);
    return image->shares_memory ? NULL : image;
}

static bool is_past_its_frame(const stow_context *context, const stw_retiree *retiree)
{
    return retiree && retiree->frame <= stw_completed(context, STW_LINE_FRAMES);
}

static uint64_t state_address(const stw_image *image)
{
    return (uintptr_t)&image->base.target.as.image.resting;
}

static void spare_what_is_seen(sweep *s, stw_op_list *ops)
{
    s->context->resources->sweep_debt += ops->count;
    for (size_t at = 0; at < ops->count; at++) {
        const stw_op *op = &ops->items[at];
        if (op->kind == STW_OP_MOVE_IMAGE)
            stw_map_remove(&s->unseen, STW_HANDLE_BITS(op->with.other_image.facts.handle));
        if (stw_op_has_image(op) &&
            (op->kind == STW_OP_MOVE_IMAGE || stw_op_is_read(op) || !op->own_image ||
             op->before.other_owner || op->after.other_owner || op->resting->other_owner))
            stw_map_remove(&s->unseen, STW_HANDLE_BITS(op->image.handle));
    }
}

static void drop_unseen(sweep *s, stw_op_list *ops)
{
    size_t kept = 0;
    for (size_t at = 0; at < ops->count; at++) {
        stw_op op = ops->items[at];
        const uint64_t *own_state = stw_op_has_image(&op)
                                        ? stw_map_find(&s->unseen, STW_HANDLE_BITS(op.image.handle))
                                        : NULL;
        if (own_state && op.staging.buffer)
            stw_staging_release_locked(s->context, &op.staging);
        /* A change of resting state holds for the image that has replaced this one. */
        if (own_state && op.sets_rest && (uintptr_t)op.resting != *own_state) {
            op.kind = STW_OP_NOTHING;
            op.image = (stw_image_facts){0};
        } else if (own_state) {
            continue;
        }
        s->out_of_memory |=
            op.resting && !stw_map_put(&s->states, &s->context->host, (uintptr_t)op.resting, 1);
        ops->items[kept++] = op;
    }
    /* The batch still has tickets to complete. */
    if (ops->count && !kept)
        ops->items[kept++] = (stw_op){.kind = STW_OP_NOTHING, .fresh = true};
    ops->count = kept;
}

static VkDeviceSize size_of(stow_context *context, stow_allocation allocation)
{
    stow_allocation_info info = {0};
    if (allocation.id)
        stow_allocation_get_info(context, allocation, &info);
    return info.size;
}

/* Moves the unseen images to the front of those that wait for no transfer. */
static void release_unseen(const sweep *s, stw_retiree_list *waiting, stw_retiree_list *ready)
{
    stw_retiree *previous = NULL;
    for (stw_retiree **link = &waiting->first; is_past_its_frame(s->context, *link);) {
        stw_retiree *retiree = *link;
        const stw_image *image = candidate_in(s->context, retiree);
        if (!image || !stw_map_find(&s->unseen, STW_HANDLE_BITS(image->body.handle)) ||
            stw_map_find(&s->states, state_address(image))) {
            previous = retiree;
            link = &retiree->next;
            continue;
        }
        uint64_t *debt = &s->context->resources->sweep_debt;
        *debt = stw_excess(*debt, size_of(s->context, retiree->allocation) / BYTES_PER_STEP);
        *link = retiree->next;
        waiting->last = waiting->last == retiree ? previous : waiting->last;
        waiting->count--;
        retiree->marks = (stw_marks){0};
        retiree->next = ready->first;
        ready->first = retiree;
        ready->last = ready->count++ ? ready->last : retiree;
    }
}

/* The transfer room and the timelines are locked. The first retiree that is worth a look, or NULL.
 */
static const stw_retiree *first_candidate(stow_context *context)
{
    if (!stw_list_is_empty(&context->transfers->main.in_flight))
        return NULL;
    stw_admit_retirees(context->timelines);
    const stw_retiree *retiree = context->timelines->retirees[1].first;
    if (retiree)
        stw_refresh_locked(context);
    for (; is_past_its_frame(context, retiree); retiree = retiree->next) {
        if (candidate_in(context, retiree))
            return retiree;
        context->resources->sweep_debt++;
    }
    return NULL;
}

static void sweep_locked(stow_context *context)
{
    sweep s = {.context = context};
    for (const stw_retiree *retiree = first_candidate(context); is_past_its_frame(context, retiree);
         retiree = retiree->next) {
        const stw_image *image = candidate_in(context, retiree);
        if (image && !stw_map_put(&s.unseen, &context->host, STW_HANDLE_BITS(image->body.handle),
                                  state_address(image)))
            break;
    }
    context->resources->sweep_debt = context->timelines->retirees[1].count;
    visit_unflushed(&s, spare_what_is_seen);
    if (s.unseen.count)
        visit_unflushed(&s, drop_unseen);
    if (!s.out_of_memory)
        release_unseen(&s, &context->timelines->retirees[1], &context->timelines->retirees[0]);
    stw_map_release(&s.unseen, &context->host);
    stw_map_release(&s.states, &context->host);
}

static void lock_rooms(stow_context *context)
{
    stw_mutex_lock(&context->transfers->lock);
    stw_mutex_lock(&context->timelines->lock);
}

static void unlock_rooms(stow_context *context)
{
    stw_mutex_unlock(&context->timelines->lock);
    stw_mutex_unlock(&context->transfers->lock);
}

/* The modules are locked. Pays this call's share, and says whether that was all. */
static bool pay(stw_resources *room, uint64_t blocks, bool idle)
{
    room->sweep_debt = stw_excess(room->sweep_debt, STEPS_PER_CALL);
    if (idle)
        room->idle_sweep_debt = stw_excess(room->idle_sweep_debt, STEPS_PER_IDLE_CALL);
    /* New memory may be for images whose forerunners a sweep would free. */
    if (blocks != room->blocks_at_sweep || (idle && !room->idle_sweep_debt))
        room->sweep_debt = 0;
    room->blocks_at_sweep = blocks;
    return !room->sweep_debt;
}

void stw_drop_unseen_transfers(stow_context *context, bool idle)
{
    stw_resources *room = context->resources;
    const uint64_t blocks = stw_blocks_taken(context);
    /* The flush lock may be held for a whole submit, so it is not taken for nothing. */
    lock_rooms(context);
    const bool paid = pay(room, blocks, idle);
    if (paid && first_candidate(context)) {
        unlock_rooms(context);
        stw_mutex_lock(&context->transfers->main.flush_lock);
        lock_rooms(context);
        sweep_locked(context);
        stw_mutex_unlock(&context->transfers->main.flush_lock);
    }
    if (paid && idle)
        room->idle_sweep_debt = room->sweep_debt;
    unlock_rooms(context);
}
