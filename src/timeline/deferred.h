/* Destruction that waits for the GPU. */
#ifndef STW_TIMELINE_DEFERRED_H
#define STW_TIMELINE_DEFERRED_H

#include "timeline/state.h"

/* Tells of a transfer on one of the caller's handles, which its stow_defer must then wait for. */
void stw_mark_foreign(stow_context *context, stw_marks marks);

typedef struct stw_collection {
    /* Work stops here, once a share of the backlog is done. Zero is never. */
    uint64_t deadline_ns;
    /* For a thread that is inside some other call: the caller's callbacks wait. */
    bool no_callbacks;
    /* Waits for one more submit than it must. At a flush, the coming one may use what was destroyed
     * while it was being recorded. */
    bool lagging;
} stw_collection;

/* Destroys what is due, and returns how many that was. */
uint64_t stw_collect(stow_context *context, stw_collection how);

/* The same again for what callbacks defer in turn, but not for ever. */
void stw_collect_repeatedly(stow_context *context);

/* Destroys everything, for the context's end. */
void stw_drain(stow_context *context);

uint64_t stw_doomed_count(stow_context *context);

#endif
