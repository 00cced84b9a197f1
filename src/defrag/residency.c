#include "defrag/defrag.h"

#include "accel/accel.h"
#include "base/clock.h"
#include "defrag/planner.h"
#include "memory/destination.h"
#include "resource/resource.h"
#include "timeline/timeline.h"

enum {
    /* Made whatever the time, so that a busy program's memory still comes back. */
    FEWEST_MOVES = 4
};

static bool move_one(stow_context *context, stw_planner *planner)
{
    stw_planned planned;
    if (!stw_planner_next(context, planner, &planned))
        return false;
    const stw_move_outcome outcome =
        planned.owner & STW_ACCEL_OWNER
            ? stw_move_accel(context, &planned.move, planned.owner)
            : stw_move_resource(context, &planned.move, planned.owner, planned.is_image);
    if (outcome == STW_MOVE_DECLINED)
        stow_move_decline(context, &planned.move);
    else if (outcome == STW_MOVE_IS_STALE)
        stw_move_withdraw(context, &planned.move);
    return true;
}

VkDeviceSize stw_move_resources(stow_context *context, uint64_t deadline_ns)
{
    stw_tell_of_untold_move(context);
    /* Frames that are abandoned would otherwise leave all their copies to the first that is not. */
    if (stw_is_device_lost(context) || stw_are_moves_unflushed(context) ||
        stw_are_accel_copies_unflushed(context))
        return 0;
    /* The flush takes about as long to record a move's copy as it takes here to make its new
     * handles. */
    const uint64_t halfway_ns = deadline_ns - stw_excess(deadline_ns, stw_now_ns()) / 2;
    /* Compacting an acceleration structure gains the most for what it copies, so that is first. */
    const stw_moves_spent spent = stw_compact_accels(context, STW_ACCELS_IN_FRAME, halfway_ns);
    bool busy;
    stw_planner *planner =
        stw_planner_begin(context, STW_MOVER_LIBRARY, &(stow_moves_desc){0}, &busy);
    if (!planner)
        return busy ? 0 : stw_excess(context->tuning.move_bytes_per_frame, spent.bytes);
    planner->allowance = stw_excess(planner->allowance, spent.bytes);
    for (uint32_t count = spent.count; count < context->tuning.moves_per_frame; count++)
        if ((count - spent.count >= FEWEST_MOVES && stw_now_ns() > halfway_ns) ||
            !move_one(context, planner))
            break;
    const VkDeviceSize left = planner->allowance;
    stw_planner_end(planner);
    return left;
}

stow_result stw_move_resources_thoroughly(stow_context *context)
{
    if (stw_is_device_lost(context))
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
