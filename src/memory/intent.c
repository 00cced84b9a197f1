#include "memory/intent.h"

#include "memory/caps.h"
#include "memory/group.h"
#include "memory/movement.h"

static stow_result allocate_admitted(stow_context *context,
                                     const VkMemoryRequirements *requirements,
                                     const stow_allocation_desc *desc, const stw_subject *given,
                                     stow_allocation_info *info)
{
    stw_subject subject = *given;
    if (desc->memory_next || desc->export_handle_types || subject.import)
        subject.flags |= STOW_ALLOCATION_PINNED;
    if (desc->group && !desc->pool.id && (uint32_t)desc->domain < STOW_DOMAIN_COUNT)
        subject.flags |= stw_group_enter(context, desc->group, desc->domain, requirements->size)
                         << STW_GROUP_SHIFT;
    const stow_result result = stw_allocate_plainly(context, requirements, desc, &subject, info);

    const stw_mover mover = stw_mover_for(desc->flags | subject.flags);
    if (result != STOW_OK || mover == STW_MOVER_NOBODY ||
        requirements->alignment > STW_LARGEST_SHARED_ALIGNMENT ||
        context->device.lazy_types >> info->memory_type & 1 ||
        stw_make_movable(context, info, requirements, desc, mover))
        return result;
    stow_free(context, info->allocation);
    *info = (stow_allocation_info){0};
    return stw_fail_host_memory(&context->host, "an allocation's records");
}

stow_result stw_allocate_with_intent(stow_context *context,
                                     const VkMemoryRequirements *requirements,
                                     const stow_allocation_desc *desc, const stw_subject *subject,
                                     stow_allocation_info *info)
{
    if (desc->category >= STOW_MAX_CATEGORIES ||
        !(stw_load(&context->capped_categories) >> desc->category & 1))
        return allocate_admitted(context, requirements, desc, subject, info);

    const VkDeviceSize size = stw_min(requirements->size, context->device.max_allocation_size);
    stow_result result = stw_category_enter_or_fail(context, desc, size);
    if (result != STOW_OK) {
        *info = (stow_allocation_info){0};
        return result;
    }
    result = allocate_admitted(context, requirements, desc, subject, info);
    stw_category_entered(context, desc->category, size);
    return result;
}
