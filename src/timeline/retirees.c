#include "timeline/retirees.h"

#include "memory/memory.h"
#include "timeline/frames.h"

static void append(stw_retiree_list *list, stw_retiree_list more)
{
    *(list->count ? &list->last->next : &list->first) = more.first;
    list->last = more.last;
    list->count += more.count;
}

void stw_retire_later(stow_context *context, stw_retiree *retiree, stw_marks marks,
                      stow_allocation allocation, stw_retire_function retire)
{
    stw_timelines *room = context->timelines;
    *retiree = (stw_retiree){NULL, stw_current_frame(context), marks, allocation, retire};
    stw_mark_pending(context, allocation);
    const bool in_transfer = !stw_marks_within(marks, stw_completed_marks(context));
    const bool holds_pool = in_transfer && stw_is_in_custom_pool(context, allocation);
    stw_spinlock_lock(&room->arrivals_lock);
    append(&room->arrivals[in_transfer], (stw_retiree_list){retiree, retiree, 1});
    if (in_transfer)
        room->latest_marks = stw_later_marks(room->latest_marks, marks);
    if (holds_pool)
        room->pool_marks = room->latest_marks;
    stw_spinlock_unlock(&room->arrivals_lock);
}

stw_marks stw_pool_marks(stw_timelines *room)
{
    stw_spinlock_lock(&room->arrivals_lock);
    const stw_marks marks = room->pool_marks;
    stw_spinlock_unlock(&room->arrivals_lock);
    return marks;
}

uint64_t stw_admit_retirees(stw_timelines *room)
{
    uint64_t count = 0;
    stw_spinlock_lock(&room->arrivals_lock);
    for (size_t list = 0; list < STW_RETIREE_LISTS; list++) {
        if (room->arrivals[list].count)
            append(&room->retirees[list], room->arrivals[list]);
        room->arrivals[list] = (stw_retiree_list){0};
        count += room->retirees[list].count;
    }
    stw_spinlock_unlock(&room->arrivals_lock);
    return count;
}

size_t stw_take_retirees(stw_timelines *room, uint64_t frame, stw_marks done, stw_retiree **taken,
                         size_t most)
{
    size_t count = 0;
    for (stw_retiree_list *list = room->retirees; list < room->retirees + STW_RETIREE_LISTS; list++)
        for (; list->count && count < most && list->first->frame <= frame &&
               stw_marks_within(list->first->marks, done);
             list->count--) {
            taken[count++] = list->first;
            list->first = list->first->next;
        }
    return count;
}
