/* Opens and closes the modules, in order. */
#include "accel/accel.h"
#include "debug/debugging.h"
#include "defrag/defrag.h"
#include "frame/frame.h"
#include "geometry/geometry.h"
#include "memory/memory.h"
#include "resource/resource.h"
#include "timeline/timeline.h"
#include "transfer/transfer.h"
#include "tuning.h"

static stow_result create_modules(stow_context *context, stow_desc *desc)
{
    stow_result result = stw_resolve_tuning(&context->host, &context->tuning);
    if (result == STOW_OK)
        result = stw_device_init(&context->device, desc);
    if (result == STOW_OK)
        result = stw_budget_create(context);
    if (result == STOW_OK)
        result = stw_memory_create(context, desc);
    if (result == STOW_OK)
        result = stw_defrag_create(context);
    if (result == STOW_OK)
        result = stw_timelines_create(context);
    if (result == STOW_OK)
        result = stw_transfers_create(context, desc);
    if (result == STOW_OK)
        result = stw_resources_create(context, desc);
    if (result == STOW_OK)
        result = stw_accels_create(context, desc);
    if (result == STOW_OK)
        result = stw_geometry_create(context);
    if (result == STOW_OK)
        result = stw_frames_create(context, desc);
    if (result == STOW_OK)
        result = stw_checks_create(context, desc);
    if (result == STOW_OK)
        result = stw_readouts_create(context);
    return result;
}

stow_result stow_create_versioned(uint32_t header_version, const stow_desc *desc,
                                  stow_context **context)
{
    *context = NULL;
    stow_result result = stw_host_check(&desc->host, header_version);
    if (result != STOW_OK)
        return result;
    stow_context *made = stw_alloc_aligned(&desc->host, sizeof *made, STW_CACHE_LINE);
    if (!made)
        return stw_fail_host_memory(&desc->host, "the context");
    made->host = desc->host;
    if (desc->tuning)
        made->tuning = *desc->tuning;
    made->reclaim = (stw_reclaim_hooks){
        .evict = desc->evict, .pressure = desc->pressure, .user = desc->residency_user};
    made->dependents_lock.rank = STW_LOCK_DEPENDENTS;
    made->transients_lock.rank = STW_LOCK_TRANSIENTS;
    made->driver_turn.rank = STW_LOCK_DRIVER_TURN;

    stow_desc resolved = *desc;
    result = create_modules(made, &resolved);
    if (result == STOW_OK)
        *context = made;
    else
        stow_destroy(made);
    return result;
}

/* The GPU is idle. */
static void release_dependents(stow_context *context)
{
    while (context->dependents) {
        stw_dependent *dependent = context->dependents;
        context->dependents = dependent->next;
        dependent->context = NULL;
        if (dependent->finish)
            dependent->finish(dependent);
    }
}

/* The caller has promised that its own submits are done, and the check of completion holds it to
 * that. */
static void finish_gpu_work(stow_context *context)
{
    if (context->transfers)
        stw_forget_holds(context);
    stw_wait_for_own_queues(context);
    stw_assume_idle(context);
}

void stow_destroy(stow_context *context)
{
    if (!context)
        return;
    if (context->timelines) {
        context->finish_gpu_work = finish_gpu_work;
        finish_gpu_work(context);
        release_dependents(context);
        stw_drain(context);
        /* Only now is it clear which sets no callback destroys. */
        if (context->destroy_leaked_transients)
            context->destroy_leaked_transients(context);
        stw_drain(context);
        stw_checks_finish(context);
        stw_drain(context);
    }
    stw_accels_destroy(context);
    stw_readouts_destroy(context);
    stw_frames_destroy(context);
    stw_geometry_destroy(context);
    stw_resources_destroy(context);
    stw_transfers_destroy(context);
    stw_checks_destroy(context);
    stw_timelines_destroy(context);
    stw_defrag_destroy(context);
    stw_memory_destroy(context);
    stw_budget_destroy(context);
    const stow_host host = context->host;
    stw_release(&host, context, sizeof *context);
}
