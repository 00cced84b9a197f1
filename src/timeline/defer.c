/* The caller's own handles, allocations and callbacks as entries of the deletion queue. */
#include "base/list.h"
#include "memory/memory.h"
#include "timeline/pool_contents.h"
#include "timeline/state.h"
#include "vulkan/names.h"

#include <inttypes.h>

static stw_deferral *deferral_of(stw_deferred *entry)
{
    return STW_OWNER_OF(entry, stw_deferral, entry);
}

static bool are_points_reached(stow_context *context, const stw_deferral *deferral)
{
    bool reached = true;
    stw_mutex_lock(&context->timelines->lock);
    for (size_t at = 0; at < STOW_MAX_DEFER_POINTS; at++)
        reached &= stw_is_reached_locked(context, deferral->points[at]);
    stw_mutex_unlock(&context->timelines->lock);
    return reached;
}

static bool try_release(stow_context *context, stw_deferred *entry, bool regardless)
{
    stw_deletions *queue = context->timelines->deletions;
    const stw_deferral *deferral = deferral_of(entry);
    const bool due = stw_are_fences_signalled(context, &deferral->fence, 1, regardless) &&
                     stw_is_within_point(deferral->transfers, queue->transfers_done) &&
                     (!entry->has_points || are_points_reached(context, deferral));
    if (!due && !regardless)
        return false;
    if (deferral->pool)
        stw_add_due_to_pool(&context->host, queue, deferral->pool, deferral->handle);
    else
        stw_forget_pool(&context->host, queue, deferral->type, deferral->handle);
    return true;
}

static void destroy(stow_context *context, stw_deferred *entry)
{
    stw_deferral *deferral = deferral_of(entry);
    if (context->observer && !entry->allocation.id && !deferral->pool)
        context->observer->destroying(context, entry->allocation, deferral->type, deferral->handle);
    if (deferral->destructor)
        stw_call_destructor(&context->device, deferral->destructor, deferral->type,
                            deferral->handle);
    stw_destroy_fences(context, &deferral->fence, 1);
    if (!entry->has_callback)
        stw_slots_put_back(&context->timelines->deletions->deferrals, &deferral->slot);
}

static void call(stow_context *context, stw_deferred *entry)
{
    stw_deferral *deferral = deferral_of(entry);
    deferral->callback(deferral->user);
    stw_slots_put_back(&context->timelines->deletions->deferrals, &deferral->slot);
}

static const stw_deferred_kind deferral_kind = {try_release, destroy, call};

/* The type of the pool that such an object comes from, or VK_OBJECT_TYPE_UNKNOWN. */
static VkObjectType pool_type_of(VkObjectType type)
{
    if (type == VK_OBJECT_TYPE_DESCRIPTOR_SET)
        return VK_OBJECT_TYPE_DESCRIPTOR_POOL;
    return type == VK_OBJECT_TYPE_COMMAND_BUFFER ? VK_OBJECT_TYPE_COMMAND_POOL
                                                 : VK_OBJECT_TYPE_UNKNOWN;
}

/* Leaves `*destructor` NULL where there is no handle, or it goes back to a pool. */
static stow_result check_handle(stow_context *context, const stow_defer_desc *desc,
                                PFN_vkVoidFunction *destructor)
{
    if (!desc->handle)
        return STOW_OK;
    if (desc->type == VK_OBJECT_TYPE_FENCE && desc->handle == STW_HANDLE_BITS(desc->fence))
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "`fence` is destroyed anyway, so it cannot be the handle too");
    if (pool_type_of(desc->type) && !desc->pool)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a descriptor set or command buffer needs its pool");
    if (pool_type_of(desc->type))
        return stw_require_functions(context);
    *destructor = stw_find_destructor(&context->device, desc->type);
    if (!*destructor)
        return stw_fail(&context->host, STOW_ERROR_UNSUPPORTED,
                        "there is no function to destroy %s (%d); defer a callback",
                        stw_object_type_name(desc->type), (int)desc->type);
    return STOW_OK;
}

static stow_result check_points(stow_context *context, const stow_defer_desc *desc)
{
    if (desc->point_count > STOW_MAX_DEFER_POINTS)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a destruction waits for at most %u points, not %u", STOW_MAX_DEFER_POINTS,
                        desc->point_count);
    if (desc->point_count && !desc->points)
        return stw_fail(&context->host, STOW_ERROR_INVALID_ARGUMENT,
                        "point_count is %u, and points is NULL", desc->point_count);
    for (uint32_t at = 0; at < desc->point_count; at++) {
        const stow_timeline timeline = desc->points[at].timeline;
        stw_mutex_lock(&context->timelines->lock);
        const bool live = stw_index_of(context->timelines, timeline) != STW_TIMELINES;
        stw_mutex_unlock(&context->timelines->lock);
        if (timeline.id && !live)
            return stw_fail(&context->host, STOW_ERROR_STALE_ID,
                            "point %u is on a timeline that is not live", at);
    }
    return STOW_OK;
}

/* False for a pipeline, a view and the like. An allocation may hold a handle that a transfer uses,
 * and a callback may destroy one. */
static bool may_be_transferred(const stow_defer_desc *desc)
{
    switch (desc->type) {
    case VK_OBJECT_TYPE_BUFFER:
    case VK_OBJECT_TYPE_IMAGE:
    case VK_OBJECT_TYPE_DEVICE_MEMORY:
    case VK_OBJECT_TYPE_SWAPCHAIN_KHR:
    case VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR: return true;
    default: return desc->allocation.id || desc->callback;
    }
}

/* The queue is locked. */
static stow_result enqueue(stow_context *context, const stow_defer_desc *desc,
                           PFN_vkVoidFunction destructor)
{
    stw_deletions *queue = context->timelines->deletions;
    if (queue->closed && desc->callback)
        return stw_fail(&context->host, STOW_ERROR_INVALID_STATE,
                        "callbacks have deferred further ones %d times over during shutdown",
                        STW_MOST_COLLECTION_ROUNDS);
    stw_deferral *deferral = (stw_deferral *)stw_slots_take(&queue->deferrals, &context->host);
    if (!deferral)
        return stw_fail_host_memory(&context->host, "a deferred destruction");
    deferral->pool = NULL;
    if (desc->handle && !destructor) {
        deferral->pool =
            stw_expect_from_pool(&context->host, queue, pool_type_of(desc->type), desc->pool);
        if (!deferral->pool) {
            stw_slots_put_back(&queue->deferrals, &deferral->slot);
            return stw_fail_host_memory(&context->host, "a deferred destruction");
        }
    }
    deferral->transfers = (stw_transfer_point){0};
    if (may_be_transferred(desc))
        deferral->transfers =
            (stw_transfer_point){.main = stw_load(&queue->foreign_main),
                                 .background = stw_load(&queue->foreign_background)};
    deferral->type = desc->type;
    deferral->handle = desc->handle;
    deferral->destructor = destructor;
    deferral->callback = desc->callback;
    deferral->user = desc->user;
    deferral->fence = desc->fence;
    for (uint32_t at = 0; at < STOW_MAX_DEFER_POINTS; at++)
        deferral->points[at] = at < desc->point_count ? desc->points[at] : (stow_point){{0}, 0};
    deferral->entry = (stw_deferred){.kind = &deferral_kind,
                                     .frame = desc->point_count ? 0 : stw_current_frame(context),
                                     .allocation = desc->allocation,
                                     .has_callback = desc->callback != NULL,
                                     .has_points = desc->point_count > 0 || desc->fence};
    stw_defer_in_order(queue, &deferral->entry);
    return STOW_OK;
}

static stow_result mark_and_enqueue(stow_context *context, const stow_defer_desc *desc,
                                    PFN_vkVoidFunction destructor)
{
    if (desc->allocation.id && !stw_mark_pending(context, desc->allocation))
        return stw_fail(&context->host, STOW_ERROR_STALE_ID,
                        "allocation %#" PRIx64 " is not live, or is deferred already",
                        desc->allocation.id);
    stw_mutex_lock(&context->timelines->deletions->lock);
    const stow_result result = enqueue(context, desc, destructor);
    stw_mutex_unlock(&context->timelines->deletions->lock);
    if (result != STOW_OK)
        stw_unmark_pending(context, desc->allocation);
    return result;
}

stow_result stow_defer(stow_context *context, const stow_defer_desc *desc)
{
    if (!desc)
        return STOW_OK;
    PFN_vkVoidFunction destructor = NULL;
    stow_result result = check_points(context, desc);
    if (result == STOW_OK)
        result = check_handle(context, desc, &destructor);
    if (result != STOW_OK ||
        !(desc->handle || desc->allocation.id || desc->callback || desc->fence))
        return result;
    result = stw_adopt_fences(context, &desc->fence, 1);
    if (result != STOW_OK)
        return result;
    result = mark_and_enqueue(context, desc, destructor);
    if (result != STOW_OK)
        stw_disown_fences(context, &desc->fence, 1);
    return result;
}

stow_result stow_defer_destroy(stow_context *context, VkObjectType type, uint64_t handle)
{
    return stow_defer(context, &(stow_defer_desc){.type = type, .handle = handle});
}

stow_result stow_defer_free(stow_context *context, stow_allocation allocation)
{
    return stow_defer(context, &(stow_defer_desc){.allocation = allocation});
}
