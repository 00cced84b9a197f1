#include "timeline/frames.h"

#include <inttypes.h>

enum {
    FRAME_STEPS = STW_LINE_FRAMES - STW_QUEUE_LINES
};

static stw_step *add_frame(stow_context *context)
{
    stw_timelines *room = context->timelines;
    const stw_step step = {.value = room->newest_frame + 1, .open = true, .named = true};
    if (!stw_array_push(&context->host, &room->steps[FRAME_STEPS], step))
        return NULL;
    room->newest_frame++;
    room->open_frames++;
    room->frame_owed = false;
    stw_store(&room->known_frame, 0);
    return stw_queue_back(&room->steps[FRAME_STEPS]);
}

static void end_frame(stw_timelines *room, stw_step *frame)
{
    /* Not the transfer queue: streaming runs beside frames, and its targets carry marks. */
    for (size_t line = 0; line <= STW_LINE_MAIN_QUEUE; line++)
        frame->needs[line] = stw_max(room->queues[line].promised, room->queues[line].submitted);
    frame->open = false;
    room->open_frames--;
    room->reported_since_frame = false;
}

static stw_step *find_open_frame(stw_timelines *room, stow_point frame)
{
    const stw_step *oldest = stw_queue_front(&room->steps[FRAME_STEPS]);
    if (!oldest || frame.timeline.id != stw_point_on(STW_LINE_FRAMES, 1).timeline.id ||
        frame.value < oldest->value || frame.value > room->newest_frame)
        return NULL;
    stw_step *step = stw_queue_front(&room->steps[FRAME_STEPS]) + (frame.value - oldest->value);
    return step->open ? step : NULL;
}

stow_result stw_frame_open(stow_context *context, uint64_t *frame)
{
    stw_mutex_lock(&context->timelines->lock);
    const stw_step *step = add_frame(context);
    *frame = step ? step->value : 0;
    stw_mutex_unlock(&context->timelines->lock);
    return *frame ? STOW_OK : stw_fail_host_memory(&context->host, "a frame");
}

stow_result stw_frame_close(stow_context *context, stow_point frame, bool submitted)
{
    stw_timelines *room = context->timelines;
    stw_mutex_lock(&room->lock);
    stw_step *step = find_open_frame(room, frame);
    bool trackable = !submitted;
    for (size_t line = 0; line <= STW_LINE_MAIN_QUEUE; line++)
        trackable |= room->queues[line].id != 0;
    if (step && trackable)
        end_frame(room, step);
    stw_mutex_unlock(&room->lock);

    if (!step)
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

bool stw_any_frame_is_open(stow_context *context)
{
    stw_mutex_lock(&context->timelines->lock);
    const bool open = context->timelines->open_frames > 0;
    stw_mutex_unlock(&context->timelines->lock);
    return open;
}

uint32_t stw_frames_in_flight(stow_context *context)
{
    stw_timelines *room = context->timelines;
    uint32_t count = 0;
    stw_mutex_lock(&room->lock);
    for (size_t at = room->steps[FRAME_STEPS].first; at < room->steps[FRAME_STEPS].count; at++)
        count += room->steps[FRAME_STEPS].items[at].named;
    stw_mutex_unlock(&room->lock);
    return count;
}

uint64_t stw_current_frame_locked(stow_context *context)
{
    stw_timelines *room = context->timelines;
    if (!room->open_frames && room->reported_since_frame) {
        stw_step *unnamed = add_frame(context);
        if (!unnamed) {
            /* Whichever frame comes next covers all that has been reported. */
            room->frame_owed = true;
            return room->newest_frame + 1;
        }
        unnamed->named = false;
        end_frame(room, unnamed);
    }
    stw_store(&room->known_frame, room->newest_frame + 1);
    return room->newest_frame;
}

uint64_t stw_ask_current_frame(stow_context *context)
{
    stw_mutex_lock(&context->timelines->lock);
    const uint64_t frame = stw_current_frame_locked(context);
    stw_mutex_unlock(&context->timelines->lock);
    return frame;
}
