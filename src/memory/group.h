/* Groups: allocations that will leave together get pools of their own, so that their blocks empty
 * when they do. A group is only a hint, so wherever something runs out it is not followed. */
#ifndef STW_MEMORY_GROUP_H
#define STW_MEMORY_GROUP_H

#include "memory/state.h"

/* Counts a request toward its group. Returns the group's slot plus one, in which the domain has a
 * pool; or zero while the group is to use the domain's own blocks. No lock is held. */
uint32_t stw_group_enter(stow_context *context, uint64_t group, stow_domain domain,
                         VkDeviceSize size);

/* A slot's pools last as long as the context, and serve one group after another. */
stw_pool *stw_group_pool(stow_context *context, uint32_t slot, stow_domain domain);

/* True if the list is a group's, and groups have so many holes in its domain or heap that it should
 * take no more blocks. Each block ends in a hole that may fit nothing, so sharing holes only once a
 * limit is reached would be too late. No lock is held. */
bool stw_group_must_share(stow_context *context, const stw_block_list *block_list);

/* Gives a domain's own pool and then its groups', one a call, and NULL after the last or if there
 * have never been groups. `*cursor` starts at zero. No lock is held. */
stw_pool *stw_next_pool_of_domain(stow_context *context, stow_domain domain, uint32_t *cursor);

/* For the context's end. */
void stw_groups_release(stow_context *context);

#endif
