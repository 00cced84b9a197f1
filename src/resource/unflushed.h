/* Ending images that only unflushed transfers keep. */
#ifndef STW_RESOURCE_UNFLUSHED_H
#define STW_RESOURCE_UNFLUSHED_H

#include "resource/state.h"

/* While nothing is flushed, as during a window drag, a destroyed or replaced image would wait for
 * its transfers without end. This drops those whose result nothing can see, so that the next
 * collection takes the image. No lock is held, and completed batches have been retired.
 * A long look that frees little makes some of the next calls do nothing, unless memory has grown.
 * A call with `idle` is held back only by earlier such calls. */
void stw_drop_unseen_transfers(stow_context *context, bool idle);

#endif
