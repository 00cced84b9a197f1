/* Trimming one pool. The drop-in includes this too, so it needs none of the allocator's state. */
#ifndef STW_MEMORY_TRIM_H
#define STW_MEMORY_TRIM_H

#include <stowage/memory.h>

/* stow_memory_trim for one custom pool's blocks, or with a null id for those of no custom pool. */
void stw_trim_pool(stow_context *context, stow_pool pool);

#endif
