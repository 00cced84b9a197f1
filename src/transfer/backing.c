/* The lives of backings, and finding them by id. */
#include "transfer/orphans.h"

#include <inttypes.h>

static stw_resource_slot *lock_resource(stow_context *context, stw_slots *slots, uint64_t id,
                                        const char *what)
{
    stw_resource_slot *resource = (stw_resource_slot *)stw_slots_lock(slots, id);
    if (STW_UNLIKELY(!resource))
        stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_STALE_ID,
                   "%s %#" PRIx64 " is not live: it was destroyed, or is not of this context", what,
                   id);
    return resource;
}

stw_resource_slot *stw_lock_buffer(stow_context *context, stow_buffer buffer)
{
    return lock_resource(context, context->transfers->buffers, buffer.id, "buffer");
}

stw_resource_slot *stw_lock_image(stow_context *context, stow_image image)
{
    return lock_resource(context, context->transfers->images, image.id, "image");
}

bool stw_refuses_as_transient(stow_context *context, stw_resource_slot *resource, const char *what)
{
    const stw_backing *backing = resource->backing;
    if (!backing->lease)
        return false;
    stw_report(&context->host, STOW_LOG_ERROR, STOW_ERROR_INVALID_ARGUMENT,
               "%s \"%.200s\" is a transient, which only its passes may use: it cannot be %s",
               backing->is_image ? "image" : "buffer", stw_name_or_unnamed(backing->lease->name),
               what);
    stw_slot_unlock(&resource->slot);
    return true;
}

stw_backing *stw_backing_take(stow_context *context, stw_slots *table,
                              const stw_deferred_kind *kind)
{
    stw_backing *backing = (stw_backing *)stw_slots_take(table, &context->host);
    if (!backing)
        return NULL;
    memset(&backing->deferred, 0, table->item_size - offsetof(stw_backing, deferred));
    backing->deferred.kind = kind;
    backing->flushes_at_birth = stw_load(&context->transfers->callers_flushes);
    stw_list_init(&backing->versions);
    return backing;
}

static void destroy_buffer(stow_context *context, stw_deferred *entry)
{
    stw_buffer_backing *buffer = STW_OWNER_OF(entry, stw_buffer_backing, base.deferred);
    if (buffer->owns_handle && buffer->range.handle)
        stw_vk(context)->DestroyBuffer(context->device.handle, buffer->range.handle,
                                       context->device.allocator);
    stw_slots_put_back(&context->transfers->buffer_backings, &buffer->base.slot);
}

static const stw_deferred_kind buffer_kind = {stw_backing_try_release, destroy_buffer, NULL};

stw_buffer_backing *stw_buffer_backing_take(stow_context *context)
{
    return (stw_buffer_backing *)stw_backing_take(context, &context->transfers->buffer_backings,
                                                  &buffer_kind);
}

void stw_buffer_backing_place(stw_buffer_backing *buffer, const stow_allocation_info *memory,
                              VkDeviceSize size)
{
    buffer->base.deferred.allocation = memory->allocation;
    buffer->base.memory_flags = memory->memory_flags;
    buffer->mapped = memory->mapped;
    buffer->range.size = size;
    if (!buffer->owns_handle) {
        buffer->range.handle = memory->buffer;
        buffer->range.offset = memory->offset;
        /* A slice's VkBuffer is of whole words. */
        buffer->range.shader_reach = stw_align_up(memory->offset + memory->size, 4);
    }
}

/* The latest batch that has the backing's handle as one of the caller's own, or zero. */
static uint64_t foreign_use(const stw_transfers *transfers, const stw_backing *backing)
{
    if (!transfers->foreign_in_main.count || !backing->exposed)
        return 0;
    const uint64_t handle =
        backing->is_image ? STW_HANDLE_BITS(((const stw_image_backing *)backing)->facts.handle)
                          : STW_HANDLE_BITS(((const stw_buffer_backing *)backing)->range.handle);
    const uint64_t *batch = stw_map_find(&transfers->foreign_in_main, handle);
    return batch ? *batch : 0;
}

static bool may_be_seen_after_its_end(const stw_backing *backing)
{
    return backing->shares_memory &&
           (!backing->is_image || ((const stw_image_backing *)backing)->has_contents);
}

/* True if a transfer keeps the backing even once it has no `readers`. An unflushed write does not,
 * since nothing could see what it wrote. */
static bool is_needed_unread(const stow_context *context, const stw_backing *backing)
{
    const stw_transfers *transfers = context->transfers;
    const stw_transfer_point completed = stw_completed_transfers(context);
    return backing->last_transfer.background > transfers->background.retired ||
           backing->flushed_batch > stw_max(transfers->main.retired, completed.main) ||
           foreign_use(transfers, backing) > completed.main ||
           (may_be_seen_after_its_end(backing) &&
            !stw_is_within_point(backing->last_transfer, completed));
}

bool stw_is_orphan(const stow_context *context, const stw_backing *backing)
{
    return backing->is_due && !backing->shares_memory && !is_needed_unread(context, backing);
}

/* True if no transfer can keep the backing. The caller may have named an exposed one's handle in a
 * transfer, as one of its own. */
static bool is_clear_of_transfers(const stow_context *context, const stw_backing *backing)
{
    STW_ASSERT(!backing->settled || (!backing->readers && !backing->queued_weight &&
                                     stw_list_is_empty(&backing->versions)));
    return backing->settled && (!backing->exposed || stw_latest_foreign_batch(context) <=
                                                         stw_completed_transfers(context).main);
}

bool stw_backing_try_release(stow_context *context, stw_deferred *entry, bool regardless)
{
    stw_transfers *transfers = context->transfers;
    stw_backing *backing = STW_OWNER_OF(entry, stw_backing, deferred);
    if (!regardless && stw_load(&backing->holders))
        return false;
    if (is_clear_of_transfers(context, backing)) {
        stw_slot_next_generation(&backing->slot);
        return true;
    }
    stw_mutex_lock(&transfers->lock);
    const bool released = regardless || (!backing->readers && !is_needed_unread(context, backing));
    /* A frame heap's backing is used again once it is released. */
    backing->is_due = !released;
    if (released) {
        stw_close_run_of(context, backing);
        transfers->runs.releases++;
        stw_backing *source = stw_live_backing(backing->source);
        if (source && --source->readers == 0)
            stw_reconsider_deletions(context);
        stw_slot_next_generation(&backing->slot);
        stw_list_remove(&backing->versions);
        transfers->backlog.dead_weight += backing->queued_weight;
        backing->queued_weight = 0;
    }
    stw_mutex_unlock(&transfers->lock);
    return released;
}

/* Of a slice that no transfer can keep, only the memory has to wait for the frame. True if that
 * has been deferred, and the backing is gone. */
static bool defer_memory_alone(stow_context *context, stw_backing *backing)
{
    stw_deferred *entry = &backing->deferred;
    if (entry->kind != &buffer_kind || ((stw_buffer_backing *)backing)->owns_handle ||
        stw_load(&backing->holders) || !is_clear_of_transfers(context, backing) ||
        !stw_defer_allocation(context, entry->allocation, entry->frame))
        return false;
    stw_slot_next_generation(&backing->slot);
    destroy_buffer(context, entry);
    return true;
}

void stw_backing_retire(stow_context *context, stw_backing *backing)
{
    stw_deferred *entry = &backing->deferred;
    if (backing->exposed || backing->shares_memory) {
        entry->frame = stw_current_frame(context);
        stw_store(&backing->visible_until, entry->frame);
        if (!defer_memory_alone(context, backing))
            stw_defer(context, entry);
    } else if (stw_backing_try_release(context, entry, false)) {
        stw_destroy_now(context, entry);
    } else {
        stw_defer(context, entry);
    }
}

void stw_abandon_successor(stow_context *context, stw_buffer_backing *successor)
{
    stw_store(&successor->base.visible_until, 0);
    stw_backing_retire(context, &successor->base);
}

void stw_backing_destroy(stow_context *context, stw_backing *backing)
{
    stw_backing_try_release(context, &backing->deferred, true);
    stw_destroy_now(context, &backing->deferred);
}

bool stw_is_in_background(stow_context *context, const stw_backing *backing)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    const bool on_the_way = backing->last_transfer.background > transfers->background.retired;
    stw_mutex_unlock(&transfers->lock);
    return on_the_way;
}

bool stw_has_copy_in_background(stow_context *context, const stw_backing *backing)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    const bool waits = backing->last_copy.background > transfers->background.retired;
    stw_mutex_unlock(&transfers->lock);
    return waits;
}

bool stw_awaits_move(stow_context *context, const stw_backing *backing)
{
    stw_mutex_lock(&context->transfers->lock);
    const bool awaits = stw_live_backing(backing->source) != NULL;
    stw_mutex_unlock(&context->transfers->lock);
    return awaits;
}

bool stw_has_unflushed_readback(stow_context *context, const stw_backing *backing)
{
    stw_transfers *transfers = context->transfers;
    stw_mutex_lock(&transfers->lock);
    const bool any = backing->readers != 0;
    stw_mutex_unlock(&transfers->lock);
    return any;
}

stw_transfer_point stw_point_after_readbacks(stow_context *context, const stw_backing *backing)
{
    stw_transfer_point point = {0};
    stw_mutex_lock(&context->transfers->lock);
    const uint64_t completed = stw_completed_transfers(context).main;
    const stw_backing *version = backing;
    do {
        /* A readback that was dropped leaves its ticket behind, which only a flush completes. */
        if (version->readers || version->flushed_batch > completed) {
            point.main = stw_max(point.main, version->last_readback.main);
            point.background = stw_max(point.background, version->last_readback.background);
        }
        version = STW_OWNER_OF(version->versions.next, stw_backing, versions);
    } while (version != backing);
    stw_mutex_unlock(&context->transfers->lock);
    return point;
}
