/* Freeing behind the observer's back. */
#ifndef STW_MEMORY_FREE_H
#define STW_MEMORY_FREE_H

#include "memory/state.h"

stow_result stw_free_unobserved(stow_context *context, stow_allocation allocation);

/* The same for a record whose shard is locked. */
void stw_free_and_unlock(stow_context *context, stw_shard *shard, stw_record *record,
                         uint32_t index);

#endif
