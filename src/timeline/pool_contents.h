/* Deferred descriptor sets and command buffers. Their pools are the caller's to lock, so those that
 * are due wait here for stow_collect_pool. The deletion queue is locked for these. */
#ifndef STW_TIMELINE_POOL_CONTENTS_H
#define STW_TIMELINE_POOL_CONTENTS_H

#include "timeline/deletion.h"

typedef struct stw_pool_contents stw_pool_contents;

/* Notes that one more of a pool's objects is in the queue. `type` is the pool's. NULL when out of
 * host memory. */
stw_pool_contents *stw_expect_from_pool(const stow_host *host, stw_deletions *queue,
                                        VkObjectType type, uint64_t pool);
/* An expected object is due. It cannot fail. */
void stw_add_due_to_pool(const stow_host *host, stw_deletions *queue, stw_pool_contents *contents,
                         uint64_t handle);

/* A pool takes its contents with it, and the driver may reuse its handle. Does nothing for another
 * type of object. */
void stw_forget_pool(const stow_host *host, stw_deletions *queue, VkObjectType type, uint64_t pool);
void stw_forget_all_pools(const stow_host *host, stw_deletions *queue);

#endif
