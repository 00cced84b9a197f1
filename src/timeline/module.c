#include "timeline/deletion.h"
#include "timeline/state.h"

stow_result stw_timelines_create(stow_context *context)
{
    stw_timelines *timelines = stw_alloc(&context->host, sizeof *timelines);
    if (!timelines)
        return stw_fail_host_memory(&context->host, "the context");
    timelines->deletions = stw_deletions_create(context);
    if (!timelines->deletions) {
        stw_release(&context->host, timelines, sizeof *timelines);
        return stw_fail_host_memory(&context->host, "the context");
    }
    stw_mutex_init_ranked(&timelines->lock, STW_LOCK_TIMELINES);
    stw_store(&timelines->current_frame, 1);
    context->timelines = timelines;
    stw_become_flusher(context);
    return STOW_OK;
}

void stw_timelines_destroy(stow_context *context)
{
    stw_timelines *timelines = context->timelines;
    if (!timelines)
        return;
    stw_deletions_destroy(context, timelines->deletions);
    stw_own_queue_destroy(context, STW_TIMELINE_MAIN_QUEUE);
    stw_own_queue_destroy(context, STW_TIMELINE_TRANSFER_QUEUE);
    for (size_t at = 0; at < STW_COUNT_OF(timelines->dependencies); at++)
        stw_array_release(&context->host, &timelines->dependencies[at]);
    stw_map_release(&timelines->adopted_fences, &context->host);
    stw_mutex_destroy(&timelines->lock);
    stw_release(&context->host, timelines, sizeof *timelines);
}
