#include "debug/completion.h"

#include "timeline/timeline.h"
#include "vulkan/names.h"

#include <inttypes.h>

void stw_note_use(stow_context *context, stw_watch *watch, stow_point point)
{
    stow_point *uses = watch->used_until;
    for (size_t at = 0; at < STW_MOST_USES; at++) {
        if (uses[at].timeline.id == point.timeline.id) {
            uses[at].value = stw_max(uses[at].value, point.value);
            return;
        }
    }
    size_t at = 0;
    while (at < STW_MOST_USES - 1 && !stow_point_reached(context, uses[at]))
        at++;
    uses[at] = point;
}

static bool is_use_complete(stow_context *context, const stw_watch *watch, stow_point point)
{
    const bool complete = !point.value || stw_is_truly_reached(context, point);
    if (!complete)
        stw_fire(context, &watch->info, "was freed while the GPU uses it until value %" PRIu64,
                 point.value);
    return complete;
}

bool stw_are_uses_complete(stow_context *context, const stw_watch *watch)
{
    for (size_t at = 0; at < STW_MOST_USES; at++)
        if (!is_use_complete(context, watch, watch->used_until[at]))
            return false;
    return true;
}

void stw_check_destruction(stow_context *context, stow_allocation allocation, VkObjectType type,
                           uint64_t handle)
{
    uint64_t reached;
    uint64_t believed;
    if (!(context->checks->chosen & STOW_CHECK_COMPLETION) ||
        stw_is_progress_true(context, &reached, &believed))
        return;

    stow_allocation_info info;
    if (allocation.id && stow_allocation_get_info(context, allocation, &info) == STOW_OK) {
        stw_fire(context, &info,
                 "was destroyed with a queue at value %" PRIu64 " of %" PRIu64
                 ": the device was not idle",
                 reached, believed);
        return;
    }
    stw_fetch_add(&context->checks_fired, 1);
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_CHECK_FAILED,
               "object %#" PRIx64 " of %s was destroyed with a queue at value %" PRIu64
               " of %" PRIu64 ": the device was not idle",
               handle, stw_object_type_name(type), reached, believed);
}
