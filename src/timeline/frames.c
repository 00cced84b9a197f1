/* Frames as dependencies on a timeline. What a frame waits for is known when it ends. */
#include "timeline/state.h"

#include <inttypes.h>

enum {
    /* A frame that is still open when this many later ones have begun has been forgotten. */
    FORGOTTEN_AFTER_FRAMES = 64
};

static stw_dependency_queue *frames_of(stw_timelines *timelines)
{
    return stw_dependencies_of(timelines, STW_TIMELINE_FRAMES);
}

/* NULL if the frame is complete, or has not begun. */
static stw_dependency *find_frame(stw_timelines *timelines, uint64_t number)
{
    stw_dependency *oldest = stw_queue_front(frames_of(timelines));
    if (!oldest || number < oldest->value || number > timelines->newest_frame)
        return NULL;
    return oldest + (number - oldest->value);
}

static stw_dependency *find_open_frame(stw_timelines *timelines, stow_point frame)
{
    if (frame.timeline.id != stw_point_on(STW_TIMELINE_FRAMES, 1).timeline.id)
        return NULL;
    stw_dependency *found = find_frame(timelines, frame.value);
    return found && found->open ? found : NULL;
}

/* NULL when out of host memory. */
static stw_dependency *begin_frame(stow_context *context)
{
    stw_timelines *timelines = context->timelines;
    const stw_dependency frame = {.value = timelines->newest_frame + 1, .open = true};
    if (!stw_array_push(&context->host, frames_of(timelines), frame))
        return NULL;
    timelines->newest_frame++;
    timelines->open_frames++;
    stw_store(&timelines->current_frame, frame.value);
    return stw_queue_back(frames_of(timelines));
}

static void end_frame(stw_timelines *timelines, stw_dependency *frame)
{
    for (size_t index = 0; index < STW_QUEUE_TIMELINES; index++)
        if (stw_is_of_frames(timelines, index))
            frame->needs[index] =
                stw_max(timelines->queues[index].promised, timelines->queues[index].submitted);
    frame->open = false;
    if (--timelines->open_frames == 0)
        stw_store(&timelines->current_frame, timelines->newest_frame + 1);

    uint64_t ended = stw_load(&timelines->ended_frame);
    const stw_dependency *next;
    while ((next = find_frame(timelines, ended + 1)) && !next->open)
        ended++;
    stw_store(&timelines->ended_frame, ended);
}

/* Without host memory the implicit frame stays open, and the next frame takes over its number. */
void stw_close_implicit_frame_locked(stow_context *context)
{
    stw_timelines *timelines = context->timelines;
    if (timelines->open_frames || stw_load(&timelines->awaited_frame) <= timelines->newest_frame)
        return;
    stw_dependency *frame = begin_frame(context);
    if (!frame)
        return;
    frame->implicit = true;
    end_frame(timelines, frame);
}

void stw_close_implicit_frame(stow_context *context)
{
    stw_mutex_lock(&context->timelines->lock);
    stw_close_implicit_frame_locked(context);
    stw_mutex_unlock(&context->timelines->lock);
}

void stw_name_forgotten_frame(stow_context *context, stw_dependency *frame, const char *evidence)
{
    if (!frame->reported)
        stw_warn(&context->host,
                 "frame %" PRIu64 " was begun and never ended, and %s. No later frame completes "
                 "and nothing is destroyed while it is open: end a frame that is skipped, as after "
                 "a failed acquire, with stow_frame_abandon",
                 frame->value, evidence);
    frame->reported = true;
}

stow_result stw_frame_open(stow_context *context, uint64_t *frame)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    stw_dependency *oldest_open = find_frame(timelines, stw_load(&timelines->ended_frame) + 1);
    if (oldest_open && timelines->newest_frame - oldest_open->value >=
                           timelines->open_frames + FORGOTTEN_AFTER_FRAMES)
        stw_name_forgotten_frame(context, oldest_open, "many later frames have ended");
    const stw_dependency *begun = begin_frame(context);
    *frame = begun ? begun->value : 0;
    stw_mutex_unlock(&timelines->lock);
    return *frame ? STOW_OK : stw_fail_host_memory(&context->host, "a frame");
}

stow_result stw_frame_close(stow_context *context, stow_point frame, bool submitted)
{
    stw_timelines *timelines = context->timelines;
    stw_mutex_lock(&timelines->lock);
    stw_dependency *found = find_open_frame(timelines, frame);
    bool trackable = !submitted;
    for (size_t index = 0; index < STW_QUEUE_TIMELINES; index++)
        trackable |= stw_is_of_frames(timelines, index);
    if (found && trackable)
        end_frame(timelines, found);
    stw_mutex_unlock(&timelines->lock);

    if (!found)
        return stw_fail(&context->host, STOW_ERROR_STALE_ID, "frame %" PRIu64 " is not open",
                        frame.value);
    if (!trackable)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "nothing can tell when the frame completes: create a timeline and report "
                        "submits on it, or use stow_submit");
    return STOW_OK;
}

bool stw_frame_is_open(stow_context *context, stow_point frame)
{
    stw_mutex_lock(&context->timelines->lock);
    const bool open = find_open_frame(context->timelines, frame) != NULL;
    stw_mutex_unlock(&context->timelines->lock);
    return open;
}

uint32_t stw_count_open_frames(stow_context *context)
{
    stw_mutex_lock(&context->timelines->lock);
    const uint32_t count = context->timelines->open_frames;
    stw_mutex_unlock(&context->timelines->lock);
    return count;
}

uint32_t stw_frames_in_flight(stow_context *context)
{
    uint32_t count = 0;
    stw_mutex_lock(&context->timelines->lock);
    const stw_dependency_queue *frames = frames_of(context->timelines);
    for (size_t at = frames->first; at < frames->count; at++)
        count += !frames->items[at].implicit;
    stw_mutex_unlock(&context->timelines->lock);
    return count;
}

uint64_t stw_newest_frame(stow_context *context)
{
    stw_mutex_lock(&context->timelines->lock);
    const uint64_t newest = context->timelines->newest_frame;
    stw_mutex_unlock(&context->timelines->lock);
    return newest;
}

uint64_t stw_current_frame(stow_context *context)
{
    stw_timelines *timelines = context->timelines;
    const uint64_t frame = stw_load(&timelines->current_frame);
    uint64_t awaited = stw_load(&timelines->awaited_frame);
    while (awaited < frame && !stw_compare_exchange(&timelines->awaited_frame, &awaited, frame)) {
    }
    return frame;
}

bool stw_has_frame_ended(const stow_context *context, uint64_t frame)
{
    return frame <= stw_load(&context->timelines->ended_frame);
}
