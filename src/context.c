/* Opens and closes the rooms, in order. */
#include "memory/context.h"
#include "checks/observer.h"
#include "frame/frame.h"
#include "inspect/readout.h"
#include "residency/residency.h"
#include "resource/room.h"
#include "timeline/deferred.h"
#include "timeline/progress.h"
#include "timeline/wait.h"
#include "transfer/room.h"

stow_result stow_create_versioned(uint32_t header_version, const stow_desc *desc,
                                  stow_context **context)
{
    stow_result result = stw_memory_create(header_version, desc, context);
    if (result == STOW_OK)
        result = stw_timelines_create(*context);
    if (result == STOW_OK)
        result = stw_transfers_create(*context, desc);
    if (result == STOW_OK)
        result = stw_resources_create(*context, desc);
    if (result == STOW_OK)
        result = stw_frames_create(*context);
    if (result == STOW_OK)
        result = stw_checks_create(*context, desc);
    if (result == STOW_OK)
        result = stw_readouts_create(*context);
    if (result == STOW_OK) {
        stw_residency_init(*context);
        return result;
    }
    stow_destroy(*context);
    *context = NULL;
    return result;
}

void stow_destroy(stow_context *context)
{
    if (!context)
        return;
    if (context->timelines) {
        stw_wait_for_own_queues(context);
        /* The caller has promised as much, and the check of completion holds it to that. */
        stw_assume_idle(context);
        stw_drain(context);
        stw_checks_finish(context);
        stw_drain(context);
    }
    stw_readouts_destroy(context);
    stw_frames_destroy(context);
    stw_resources_destroy(context);
    stw_transfers_destroy(context);
    stw_checks_destroy(context);
    stw_timelines_destroy(context);
    stw_memory_destroy(context);
}
