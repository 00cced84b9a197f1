#include "defrag/defrag.h"

#include "base/clock.h"
#include "defrag/relocate.h"
#include "resource/state.h"
#include "timeline/deferred.h"
#include "transfer/batch.h"
#include "transfer/staging.h"

enum {
    /* Made whatever the time, so that a busy program's memory still comes back. */
    FEWEST_MOVES = 4
};

static stw_reclaimed collect_due(stow_context *context, const stw_account *account,
                                 VkDeviceSize lacking)
{
    (void)account;
    (void)lacking;
    return (stw_reclaimed){.freed = stw_collect(context, (stw_collection){.no_callbacks = true})};
}

/* Staging's own requests come here too, with the transfer module unlocked. */
static stw_reclaimed give_up_staging(stow_context *context, const stw_account *account,
                                     VkDeviceSize lacking)
{
    (void)lacking;
    stw_retire_batches(context);
    if (stw_staging_relieve(context, account))
        return (stw_reclaimed){.freed = true};
    return (stw_reclaimed){.promised = stw_staging_temporary_bytes(context, account)};
}

void stw_residency_init(stow_context *context)
{
    context->reclaimers[STW_RECLAIM_DELETIONS] = collect_due;
    context->reclaimers[STW_RECLAIM_STAGING] = give_up_staging;
}

static bool move_one(stow_context *context, stw_planner *planner)
{
    stw_planned planned;
    stow_moved moved;
    if (!stw_planner_next(context, planner, &planned))
        return false;
    /* Read first: afterwards the open batch could be a later one, which may stay empty for good. */
    const uint64_t batch = stw_open_batch_number(context);
    if (!stw_relocate(context, &planned, &moved))
        return true;
    stw_store(&context->resources->last_moves_batch, batch);
    if (context->resources->moved)
        context->resources->moved(context->reclaim.user, &moved);
    return true;
}

void stw_move_resources(stow_context *context, uint64_t deadline_ns)
{
    /* Frames that are abandoned would otherwise leave all their copies to the first that is not. */
    if (stw_load(&context->timelines->lost) ||
        !stw_is_batch_flushed(context, stw_load(&context->resources->last_moves_batch)))
        return;
    bool busy;
    stw_planner *planner =
        stw_planner_begin(context, STW_MOVER_LIBRARY, &(stow_moves_desc){0}, &busy);
    if (!planner)
        return;
    /* The flush takes about as long to record a move's copy as it takes here to make the twin. */
    const uint64_t halfway_ns = deadline_ns - stw_excess(deadline_ns, stw_now_ns()) / 2;
    for (uint32_t count = 0; count < context->tuning.moves_per_frame; count++)
        if ((count >= FEWEST_MOVES && stw_now_ns() > halfway_ns) || !move_one(context, planner))
            break;
    stw_planner_end(planner);
}

stow_result stw_move_resources_thoroughly(stow_context *context)
{
    if (stw_load(&context->timelines->lost))
        return stw_fail(&context->host, STOW_ERROR_DEVICE_LOST,
                        "nothing can be moved on a lost device");
    bool busy;
    stw_planner *planner =
        stw_planner_begin(context, STW_MOVER_LIBRARY, &(stow_moves_desc){.thorough = true}, &busy);
    if (busy)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "resources are being moved already");
    if (!planner)
        return STOW_OK;
    while (move_one(context, planner)) {
    }
    return stw_planner_end(planner) ? STOW_TRY_AGAIN : STOW_OK;
}
