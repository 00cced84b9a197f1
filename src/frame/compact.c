/* Compacting fully, by driving frames of Stowage's own. */
#include "accel/accel.h"
#include "defrag/defrag.h"
#include "geometry/geometry.h"
#include "transfer/transfer.h"

static stow_result plan_in_own_frame(stow_context *context, bool is_first, bool can_wait)
{
    uint64_t number;
    stow_result result = stw_frame_open(context, &number);
    if (result != STOW_OK)
        return result;
    stw_compact_accels(context, STW_ACCELS_THOROUGHLY, 0);
    stw_start_waiting_builds(context, true, 0);
    /* Moving anything is wasted while acceleration structures are still coming and going. */
    const bool is_loading = !stw_is_device_lost(context) && stw_are_accels_loading(context);
    result = is_loading ? STOW_TRY_AGAIN : stw_move_resources_thoroughly(context);
    if (result >= STOW_OK && stw_compact_geometry(context, number, is_first, can_wait))
        result = STOW_TRY_AGAIN;
    stw_frame_close(context, stw_point_on(STW_TIMELINE_FRAMES, number), false);
    return result;
}

/* Lets everything that is committed or deferred so far complete. */
static stow_result settle(stow_context *context)
{
    stow_point point;
    stow_result result = stow_submit(context, NULL, VK_NULL_HANDLE, &point);
    if (result == STOW_OK)
        result = stow_point_wait(context, point, UINT64_MAX);
    const uint64_t newest_frame = stw_newest_frame(context);
    if (result == STOW_OK)
        result =
            stow_point_wait(context, stw_point_on(STW_TIMELINE_FRAMES, newest_frame), UINT64_MAX);
    return result;
}

stow_result stow_compact(stow_context *context)
{
    const bool can_wait = stw_has_main_queue(context) && !stw_count_open_frames(context);
    stow_result result = can_wait ? settle(context) : STOW_OK;
    for (bool is_first = true; result == STOW_OK; is_first = false) {
        stow_collect(context);
        result = plan_in_own_frame(context, is_first, can_wait);
        if (result != STOW_TRY_AGAIN || !can_wait)
            break;
        result = settle(context);
    }
    stw_retire_batches(context);
    stw_staging_shrink(context, 0);
    stw_release_idle_scratch(context);
    stow_memory_trim(context);
    /* Destroyed resources will leave holes once the GPU has caught up. */
    const bool frees_are_coming =
        !can_wait && !stw_count_open_frames(context) && stw_are_deletions_coming(context);
    return result == STOW_OK && frees_are_coming ? STOW_TRY_AGAIN : result;
}
