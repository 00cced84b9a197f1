/* Compacting fully, by driving frames of Stowage's own. */
#include "defrag/defrag.h"
#include "timeline/deferred.h"
#include "timeline/frames.h"
#include "timeline/retirees.h"
#include "transfer/batch.h"
#include "transfer/staging.h"

static stow_result plan_in_own_frame(stow_context *context)
{
    uint64_t number;
    stow_result result = stw_frame_open(context, &number);
    if (result != STOW_OK)
        return result;
    result = stw_move_resources_thoroughly(context);
    stw_frame_close(context, stw_point_on(STW_LINE_FRAMES, number), false);
    return result;
}

/* Lets everything that is committed or deferred so far complete. */
static stow_result settle(stow_context *context)
{
    stow_point point;
    stow_result result = stow_submit(context, NULL, VK_NULL_HANDLE, &point);
    if (result == STOW_OK)
        result = stow_point_wait(context, point, UINT64_MAX);
    stw_mutex_lock(&context->timelines->lock);
    const uint64_t newest_frame = context->timelines->newest_frame;
    stw_mutex_unlock(&context->timelines->lock);
    if (result == STOW_OK)
        result = stow_point_wait(context, stw_point_on(STW_LINE_FRAMES, newest_frame), UINT64_MAX);
    return result;
}

/* Whether destroyed resources will leave holes once the GPU has caught up. */
static bool are_frees_coming(stow_context *context)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    const bool coming = !room->open_frames && stw_admit_retirees(room);
    stw_mutex_unlock(&room->lock);
    return coming;
}

stow_result stow_compact(stow_context *context)
{
    const bool can_wait = context->transfers->main.queue && !stw_any_frame_is_open(context);
    stow_result result = can_wait ? settle(context) : STOW_OK;
    while (result == STOW_OK) {
        stow_collect(context);
        result = plan_in_own_frame(context);
        if (result != STOW_TRY_AGAIN || !can_wait)
            break;
        result = settle(context);
    }
    stw_retire_batches(context);
    stw_staging_shrink(context, 0);
    stow_memory_trim(context);
    return result == STOW_OK && !can_wait && are_frees_coming(context) ? STOW_TRY_AGAIN : result;
}
