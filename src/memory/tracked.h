/* Requests that somebody keeps track of, and which so need more than a place: those with a group, a
 * watched category, an intent or an observer. */
#ifndef STW_MEMORY_TRACKED_H
#define STW_MEMORY_TRACKED_H

#include "memory/request.h"

static inline bool stw_is_tracked(const stow_context *context, const stow_allocation_desc *desc,
                                  const stw_resource_info *resource)
{
    return desc->group | (uintptr_t)context->observer | resource->purpose.intent |
           stw_is_watched(context, desc->category);
}

/* stw_allocate_for_resource, for a tracked request. No lock is held. */
stow_result stw_allocate_tracked(stow_context *context, const VkMemoryRequirements *requirements,
                                 const stow_allocation_desc *desc,
                                 const stw_resource_info *resource, stow_allocation_info *info);

#endif
