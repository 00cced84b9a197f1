/* The life of a run: taken, opened, closed and released. */
#include "transfer/state.h"

#include "base/clock.h"

enum {
    CHUNK_ALIGNMENT = 16
};

VkDeviceSize stw_chunk_size_for(stow_context *context, stw_piece_tally *tally, VkDeviceSize limit)
{
    const uint32_t pieces = stw_load(&tally->pieces);
    const uint32_t flushes = stw_load(&context->transfers->runs.flushes);
    const bool has_seen_a_flush = stw_load(&tally->flushes) != flushes;
    stw_store(&tally->flushes, flushes);
    if (pieces < STW_LEAST_RUN_PIECES) {
        if (has_seen_a_flush)
            stw_clear_tally(tally);
        return 0;
    }
    const VkDeviceSize room = stw_min(UINT64_C(2) * pieces, STW_MOST_RUN_PIECES);
    const VkDeviceSize size = room * stw_load(&tally->bytes) / pieces;
    return stw_align_down(stw_min(size, limit), CHUNK_ALIGNMENT);
}

stw_op stw_op_of_patch(const stw_op *op, size_t nth)
{
    STW_ASSERT(stw_op_has_image(op));
    const stw_patch_box box = op->run->pieces.items[nth].at.box;
    stw_op alone = *op;
    alone.run = NULL;
    alone.offset = (VkOffset3D){box.x, box.y, 0};
    alone.extent = (VkExtent3D){box.width, box.height, 1};
    return alone;
}

static stw_run *run_at(stw_link *link)
{
    return STW_OWNER_OF(link, stw_run, link);
}

static void move_to(stw_link *list, stw_run *run)
{
    stw_list_remove(&run->link);
    stw_list_push_front(list, &run->link);
}

void stw_runs_init(stw_runs *runs)
{
    stw_list_init(&runs->open);
    stw_list_init(&runs->closed);
    stw_list_init(&runs->spare);
}

static void release_lists(const stow_host *host, stw_run *run)
{
    stw_array_release(host, &run->pieces);
    stw_array_release(host, &run->targets);
}

void stw_runs_destroy(stw_runs *runs, const stow_host *host)
{
    stw_link *lists[] = {&runs->open, &runs->closed, &runs->spare};
    for (size_t at = 0; at < STW_COUNT_OF(lists); at++) {
        for (stw_link *link = lists[at]->next; link != lists[at];) {
            stw_run *run = run_at(link);
            link = link->next;
            release_lists(host, run);
            stw_release(host, run, sizeof *run);
        }
    }
}

static VkDeviceSize share_of_each_target(const stw_run *run)
{
    return run->targets.count ? stw_round_up(run->capacity, run->targets.count) / run->targets.count
                              : 0;
}

void stw_weigh_targets(stow_context *context, const stw_run *run)
{
    const VkDeviceSize share = share_of_each_target(run);
    for (size_t at = 0; at < run->targets.count; at++) {
        stw_backing *backing = stw_live_backing(stw_target_backing(&run->targets.items[at]));
        if (backing)
            backing->queued_weight += share;
        else
            context->transfers->backlog.dead_weight += share;
    }
}

void stw_unweigh_targets(const stw_run *run, uint64_t flushed_batch)
{
    const VkDeviceSize share = share_of_each_target(run);
    for (size_t at = 0; at < run->targets.count; at++) {
        stw_backing *backing = stw_live_backing(stw_target_backing(&run->targets.items[at]));
        if (!backing)
            continue;
        backing->queued_weight = stw_excess(backing->queued_weight, share);
        if (flushed_batch)
            backing->flushed_batch = flushed_batch;
    }
}

static void close_run(stow_context *context, stw_run *run)
{
    stw_transfers *transfers = context->transfers;
    stw_spinlock_lock(&run->lock);
    run->place = 0;
    stw_spinlock_unlock(&run->lock);
    move_to(&transfers->runs.closed, run);
    *(run->stages ? &transfers->staged_bytes : &transfers->read_back_bytes) +=
        run->used - run->padding_bytes;
    transfers->backlog.weight += stw_run_weight(run) - run->capacity;
    stw_weigh_targets(context, run);
}

void stw_close_runs(stow_context *context)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    stw_link *open = &context->transfers->runs.open;
    while (!stw_list_is_empty(open))
        close_run(context, run_at(open->next));
}

void stw_close_run_of(stow_context *context, const stw_backing *backing)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    if (backing->run && backing->run->place == backing->place)
        close_run(context, backing->run);
}

void stw_count_open_runs(stow_context *context, uint64_t *staged, uint64_t *read_back)
{
    const stw_link *open = &context->transfers->runs.open;
    for (stw_link *link = open->next; link != open; link = link->next) {
        stw_run *run = run_at(link);
        stw_spinlock_lock(&run->lock);
        *(run->stages ? staged : read_back) += run->used - run->padding_bytes;
        stw_spinlock_unlock(&run->lock);
    }
}

/* An empty run among the closed ones, or NULL when out of host memory. */
static stw_run *take_spare(stow_context *context)
{
    stw_runs *runs = &context->transfers->runs;
    if (stw_list_is_empty(&runs->spare)) {
        stw_run *made = stw_alloc(&context->host, sizeof *made);
        if (!made)
            return NULL;
        made->lock.rank = STW_LOCK_RUN;
        stw_list_push_front(&runs->spare, &made->link);
    }
    stw_run *run = run_at(runs->spare.next);
    move_to(&runs->closed, run);
    run->pieces.count = run->targets.count = 0;
    run->used = run->padding_bytes = 0;
    run->fresh = true;
    run->rewrites = false;
    runs->last_taken_ms = stw_coarse_now_ms();
    return run;
}

stw_run *stw_take_run(stow_context *context, const void *owner, stw_run *outgrown)
{
    stw_mutex_lock(&context->transfers->lock);
    if (outgrown && outgrown->place && outgrown->owner == owner)
        close_run(context, outgrown);
    stw_run *run = take_spare(context);
    if (run)
        run->owner = owner;
    stw_mutex_unlock(&context->transfers->lock);
    return run;
}

stw_run *stw_copy_run(stow_context *context, const stw_run *run)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    STW_ASSERT(!run->place && run->stages);
    stw_run *copy = take_spare(context);
    if (!copy)
        return NULL;
    if (!stw_array_reserve(&context->host, &copy->pieces, run->pieces.count) ||
        !stw_array_reserve(&context->host, &copy->targets, run->targets.count)) {
        stw_release_run(context, copy);
        return NULL;
    }
    for (size_t at = 0; at < run->pieces.count; at++)
        copy->pieces.items[copy->pieces.count++] = run->pieces.items[at];
    for (size_t at = 0; at < run->targets.count; at++)
        copy->targets.items[copy->targets.count++] = run->targets.items[at];
    copy->capacity = run->capacity;
    copy->used = run->used;
    copy->fresh = run->fresh;
    copy->rewrites = run->rewrites;
    copy->stages = true;
    copy->releases_seen = run->releases_seen;
    return copy;
}

void stw_open_run(stow_context *context, const stw_op *op, uint64_t ticket)
{
    stw_runs *runs = &context->transfers->runs;
    stw_run *run = op->run;
    STW_ASSERT_HELD(&context->transfers->lock);
    move_to(&runs->open, run);
    run->releases_seen = runs->releases;
    stw_spinlock_lock(&run->lock);
    run->place = runs->places;
    run->ticket = ticket;
    run->stages = !stw_op_is_read(op);
    stw_spinlock_unlock(&run->lock);
}

void stw_drop_dead_pieces(const stw_runs *runs, stw_run *run, bool some_are_empty)
{
    STW_ASSERT(!run->place);
    bool any = some_are_empty;
    const bool may_have_dead = run->releases_seen != runs->releases;
    run->releases_seen = runs->releases;
    for (size_t at = 0; may_have_dead && at < run->targets.count; at++) {
        stw_run_target *target = &run->targets.items[at];
        if (target->backing && !stw_live_backing(stw_target_backing(target))) {
            target->backing = NULL;
            any = true;
        }
    }
    if (!any)
        return;
    size_t kept = 0;
    for (size_t at = 0; at < run->pieces.count; at++) {
        const stw_run_piece piece = run->pieces.items[at];
        if (piece.size && (!run->targets.count || run->targets.items[piece.target].backing))
            run->pieces.items[kept++] = piece;
    }
    run->pieces.count = kept;
}

void stw_shrink_run_lists(const stow_host *host, stw_run *run)
{
    const size_t count = run->pieces.count;
    stw_run small = {0};
    if (count >= run->pieces.capacity / 4 || !stw_array_reserve(host, &small.pieces, count) ||
        !stw_array_reserve(host, &small.targets, (size_t)stw_min(count, run->targets.count))) {
        release_lists(host, &small);
        return;
    }
    for (size_t at = 0; at < count; at++) {
        stw_run_piece piece = run->pieces.items[at];
        if (run->targets.count && (!at || piece.target != run->pieces.items[at - 1].target))
            small.targets.items[small.targets.count++] = run->targets.items[piece.target];
        piece.target = (uint16_t)stw_excess(small.targets.count, 1);
        small.pieces.items[small.pieces.count++] = piece;
    }
    release_lists(host, run);
    run->pieces = small.pieces;
    run->targets = small.targets;
}

void stw_release_run(stow_context *context, stw_run *run)
{
    STW_ASSERT_HELD(&context->transfers->lock);
    STW_ASSERT(!run->place);
    move_to(&context->transfers->runs.spare, run);
}

void stw_abandon_run(stow_context *context, stw_run *run)
{
    stw_mutex_lock(&context->transfers->lock);
    stw_release_run(context, run);
    stw_mutex_unlock(&context->transfers->lock);
}

void stw_age_runs(stow_context *context)
{
    stw_runs *runs = &context->transfers->runs;
    stw_mutex_lock(&context->transfers->lock);
    /* Those without lists gather at the back. */
    stw_run *run = stw_list_is_empty(&runs->spare) ? NULL : run_at(runs->spare.next);
    if (run &&
        stw_coarse_now_ms() - runs->last_taken_ms >= context->tuning.empty_block_milliseconds) {
        release_lists(&context->host, run);
        stw_list_remove(&run->link);
        stw_list_push_back(&runs->spare, &run->link);
    }

    stw_mutex_unlock(&context->transfers->lock);
}
