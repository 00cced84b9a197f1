/* Giving a bottom level other storage: a smaller one that compacts it, or one at a move's
 * destination. A structure's bytes are the driver's and may hold addresses, so only Vulkan's own
 * copy of structures ever moves them. */
#include "accel/state.h"
#include "base/clock.h"

enum {
    /* Made whatever the time, so that a busy program's originals still go. */
    FEWEST_COMPACTIONS = 16
};

/* Commits a copy into `storage`, which becomes the structure's, and tells the caller, for which the
 * lock is given up. The earlier storage is retired only then, since a frame that another thread has
 * begun meanwhile may use it. */
static void copy_into(stow_context *context, stw_accel *accel, stw_accel_storage *storage,
                      stw_accel_job *job, stow_move_reason reason)
{
    stw_accels *accels = context->accels;
    stw_accel_storage *earlier = stw_accel_set_storage(accels, accel, storage);
    job->source = earlier;
    stw_job_commit(context, accel, job);
    stw_mark_pending(context, earlier->deferred.allocation);
    stw_accel_let_move(context, accel);
    const bool is_instanced = accel->instanced;
    const bool is_exposed = accel->exposed;
    stw_tell_of_accel_move(context, accel, reason);
    if (is_instanced)
        stw_list_push_back(&accels->replaced, &earlier->link);
    else
        stw_storage_retire(context, earlier, is_exposed);
}

/* ---- Moving ---- */

static stw_move_outcome move_storage(stow_context *context, stw_accel *accel, const stow_move *move)
{
    if (!accel || !accel->storage ||
        accel->storage->deferred.allocation.id != move->source.allocation.id)
        return STW_MOVE_IS_STALE;
    if (stw_is_accel_pinned(context->accels, accel))
        return STW_MOVE_DECLINED;
    stw_accel_job *job = stw_job_create(context, 0);
    stw_accel_storage *storage =
        job ? stw_storage_create_at(context, accel, &move->destination) : NULL;
    if (!storage) {
        stw_job_destroy(context, job);
        return STW_MOVE_DECLINED;
    }
    /* The two allocations trade places, so the structure keeps the id of its own. */
    stow_move_commit(context, move);
    storage->deferred.allocation = move->source.allocation;
    accel->storage->deferred.allocation = move->destination.allocation;
    job->copy_mode = VK_COPY_ACCELERATION_STRUCTURE_MODE_CLONE_KHR;
    copy_into(context, accel, storage, job, move->reason);
    return STW_MOVED;
}

stw_move_outcome stw_move_accel(stow_context *context, const stow_move *move, uint64_t owner)
{
    stw_lock_accels(context);
    stw_accel *accel = stw_find_accel(context->accels, owner & ~STW_ACCEL_OWNER);
    const stw_move_outcome outcome = move_storage(context, accel, move);
    stw_unlock_accels(context);
    return outcome;
}

bool stw_are_accel_copies_unflushed(stow_context *context)
{
    const stw_accels *accels = stw_accels_in_use(context);
    return accels && !stw_is_batch_flushed(context, stw_load(&accels->latest_copy));
}

/* ---- Compacting ---- */

/* Compaction gives back more than it takes, so it may use a cap's headroom as a move does, or else
 * exceed a budget. It costs the program nothing, and a refusal is no error. */
static stw_accel_storage *make_compact_storage(stow_context *context, const stw_accel *accel)
{
    static const stw_intent intents[] = {STW_INTENT_MOVE, STW_INTENT_OPTIONAL};
    stw_accel_storage *storage = NULL;
    for (size_t at = 0; !storage && at < STW_COUNT_OF(intents); at++)
        stw_storage_create(context, STW_STORAGE_BOTTOM_LEVEL, accel->compacted_size, &accel->memory,
                           intents[at], &storage);
    return storage;
}

static bool may_change_address(const stw_accels *accels, const stw_accel *accel,
                               stw_accel_occasion occasion)
{
    return !stw_is_accel_pinned(accels, accel) &&
           (!accel->exposed || occasion != STW_ACCELS_BETWEEN_FRAMES);
}

/* Compacts a structure that is in no list. False if it is as it was. */
static bool compact_accel(stow_context *context, stw_accel *accel, stw_accel_occasion occasion)
{
    stw_accels *accels = context->accels;
    if (!may_change_address(accels, accel, occasion))
        return false;
    stw_accel_job *job = stw_job_create(context, 0);
    if (!job)
        return false;
    const stw_pool_claim claim = stw_claim_pool(context, accel->memory.pool);
    stw_accel_storage *storage = make_compact_storage(context, accel);
    /* The lock was given up, so it may have been destroyed, or its address handed out. */
    const bool goes_ahead = storage && may_change_address(accels, accel, occasion);
    if (!goes_ahead)
        stw_storage_retire(context, storage, false);
    stw_end_pool_claim(claim);
    if (!goes_ahead) {
        stw_job_destroy(context, job);
        return false;
    }
    stw_storage_count_in(accel->storage, &accels->leaving_bytes);
    job->copy_mode = VK_COPY_ACCELERATION_STRUCTURE_MODE_COMPACT_KHR;
    accel->compacted = true;
    copy_into(context, accel, storage, job, STOW_MOVE_COMPACTION);
    return true;
}

/* Lists a structure that could not be compacted. It keeps its turn if originals are about to free
 * memory. Otherwise it leaves the batch, so that it holds up no build. */
static void put_off_compaction(stw_accels *accels, stw_accel *accel, stw_accel_occasion occasion)
{
    if (stw_is_accel_pinned(accels, accel))
        return;
    accels->compaction_is_starved = accel->storage->tally && stw_load(&accels->leaving_bytes) &&
                                    may_change_address(accels, accel, occasion);
    if (accels->compaction_is_starved) {
        stw_list_push_front(&accels->measured, &accel->link);
        return;
    }
    stw_storage_count_in(accel->storage, NULL);
    stw_list_push_back(&accels->postponed, &accel->link);
}

/* One call's share of compaction. */
typedef struct compaction_turn {
    stw_accel_occasion occasion;
    uint64_t deadline_ns;
    stw_moves_spent spent;
} compaction_turn;

/* A structure that is larger than the allowance goes alone. */
static bool can_afford(const stow_context *context, const compaction_turn *turn, VkDeviceSize size)
{
    const stw_moves_spent *spent = &turn->spent;
    if (turn->occasion == STW_ACCELS_THOROUGHLY || !spent->bytes)
        return true;
    const bool is_late =
        spent->count >= FEWEST_COMPACTIONS && turn->deadline_ns && stw_now_ns() > turn->deadline_ns;
    return !is_late && spent->count < context->tuning.moves_per_frame &&
           spent->bytes + size <= context->tuning.move_bytes_per_frame;
}

/* Compacts from the front of a list, until the turn is over or a structure has to stay listed. */
static void compact_list(stow_context *context, stw_link *list, compaction_turn *turn)
{
    stw_accels *accels = context->accels;
    bool goes_on = true;
    for (stw_accel *accel; goes_on && (accel = stw_first_accel(list)) &&
                           can_afford(context, turn, accel->compacted_size);) {
        stw_unlist_accel(accel);
        accel->references++;
        if (compact_accel(context, accel, turn->occasion)) {
            turn->spent.bytes += accel->compacted_size;
            turn->spent.count++;
        } else {
            put_off_compaction(accels, accel, turn->occasion);
            goes_on = list == &accels->measured && !accels->compaction_is_starved;
        }
        stw_accel_drop(context, accel);
    }
}

stw_moves_spent stw_compact_accels(stow_context *context, stw_accel_occasion occasion,
                                   uint64_t deadline_ns)
{
    stw_accels *accels = stw_accels_in_use(context);
    if (!accels || stw_is_device_lost(context))
        return (stw_moves_spent){0};
    stw_lock_accels(context);
    compaction_turn turn = {occasion, deadline_ns, {.bytes = accels->compaction_debt}};
    accels->compaction_is_starved = false;
    compact_list(context, &accels->measured, &turn);
    if (!accels->compaction_is_starved)
        compact_list(context, &accels->postponed, &turn);
    accels->compaction_debt = 0;
    if (occasion != STW_ACCELS_THOROUGHLY)
        accels->compaction_debt =
            stw_excess(turn.spent.bytes, context->tuning.move_bytes_per_frame);
    stw_unlock_accels(context);
    return turn.spent;
}
