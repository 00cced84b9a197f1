/* Requests that need more than a place: those with a group, a capped category or an observer. */
#ifndef STW_MEMORY_INTENT_H
#define STW_MEMORY_INTENT_H

#include "memory/request.h"

static inline bool stw_has_intent(stow_context *context, const stow_allocation_desc *desc)
{
    return desc->group | (uintptr_t)context->observer |
           (stw_load(&context->memory->capped_categories) >> desc->category % STOW_MAX_CATEGORIES &
            1);
}

/* stw_allocate for those. No lock is held. */
stow_result stw_allocate_with_intent(stow_context *context,
                                     const VkMemoryRequirements *requirements,
                                     const stow_allocation_desc *desc,
                                     const stw_resource_info *resource, stow_allocation_info *info);

#endif
