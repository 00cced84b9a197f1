/* An orphan is a backing that no id or frame has any more, and that only unflushed ops keep, by
 * reading it. While nothing is flushed, every resize and change of mips leaves one. */
#ifndef STW_TRANSFER_ORPHANS_H
#define STW_TRANSFER_ORPHANS_H

#include "transfer/state.h"

/* Cancels the writes to orphans that nothing reads. An orphan that only passes contents on from one
 * version to the next is bypassed: the later version gets its writes, and it can then be released.
 * The transfer lock is held, and dead ops have just been dropped. Without host memory, nothing
 * changes. */
void stw_relieve_orphans(stow_context *context);

/* True if nothing but its `readers` keeps the backing. The transfer lock is held. */
bool stw_is_orphan(const stow_context *context, const stw_backing *backing);

#endif
