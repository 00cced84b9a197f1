/* Allocating: the paths that take tens of nanoseconds.
 *
 * Each shard has a request cache, which remembers where requests of one kind went before, so that
 * the next needs no checks and no ranking of memory types. */
#include "memory/caps.h"
#include "memory/guard.h"
#include "memory/movement.h"
#include "memory/record.h"
#include "memory/slow_path.h"
#include "memory/tracked.h"
#include "memory/upkeep.h"

enum {
    /* In a key, the group and the mover lie above the public flags. */
    KEY_PLACING_SHIFT = 23
};

static const stow_allocation_desc default_desc = {0};
static const stw_resource_info no_resource = {0};

static inline uint64_t pair(uint32_t low, uint32_t high)
{
    return low | (uint64_t)high << 32;
}

static STW_ALWAYS_INLINE stw_request_key request_key(const VkMemoryRequirements *asked,
                                                     const stow_allocation_desc *desc,
                                                     const stw_resource_info *resource)
{
    uint32_t priority;
    memcpy(&priority, &desc->priority, sizeof priority);
    const uint32_t placing = resource->group_slot << 1 | resource->purpose.library_moves;
    const uint32_t flags = desc->flags | resource->flags | placing << KEY_PLACING_SHIFT;
    /* No pair is of neighbours: one wide load would stall on the caller's two narrow stores. */
    return (stw_request_key){{pair(desc->domain, priority),
                              pair(flags, resource->tiling ? resource->tiling : desc->tiling),
                              pair(desc->required_flags, asked->memoryTypeBits),
                              pair(desc->export_handle_types, desc->preferred_flags),
                              desc->pool.id}};
}

/* A key's entry is at this index or the one beside it. */
static STW_ALWAYS_INLINE uint32_t home_of(const stw_request_key *key)
{
    const uint64_t *words = key->words;
    const uint64_t folded = words[0] + words[1] * 8 + (words[2] + words[3] + words[4]) * 64;
    return (uint32_t)(folded * UINT64_C(0x9E3779B97F4A7C15) >> (64 - STW_REQUEST_CACHE_BITS));
}

static STW_ALWAYS_INLINE bool has_key(const stw_request_entry *entry, const stw_request_key *key)
{
    const uint64_t *a = entry->key.words;
    const uint64_t *b = key->words;
    return !((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3]) | (a[4] ^ b[4]));
}

static STW_ALWAYS_INLINE const stw_request_entry *
find_entry(const stw_shard *shard, const stw_request_key *key, uint32_t home)
{
    if (has_key(&shard->request_cache[home], key))
        return &shard->request_cache[home];
    return has_key(&shard->request_cache[home ^ 1], key) ? &shard->request_cache[home ^ 1] : NULL;
}

static void remember_request(stow_context *context, const VkMemoryRequirements *asked,
                             const stw_request *request)
{
    const VkDeviceSize max_size = stw_request_shared_limit(context, request);
    if (!max_size)
        return;
    const stw_request_key key = request_key(asked, request->desc, request->resource);
    stw_shard *shard = stw_shard_acquire(context);
    stw_shard_bins *bins = stw_shard_find_bins(
        shard, stw_block_list_number(request->pool, request->best_type, request->variant));
    const uint32_t home = home_of(&key);
    const stw_request_entry *known = find_entry(shard, &key, home);
    if (bins && !(known && known->bins)) {
        if (shard->request_cache[home].bins)
            shard->request_cache[home ^ 1] = shard->request_cache[home];
        shard->request_cache[home] = (stw_request_entry){
            key, bins, stw_max(bins->min_alignment, request->page_size), max_size,
            stw_mobility_in(context, bins->block_list, request, asked->memoryTypeBits)};
    }
    stw_shard_unlock(shard);
}

static stow_result fail_to_make_movable(stow_context *context, stow_allocation_info *info)
{
    stow_free(context, info->allocation);
    *info = (stow_allocation_info){0};
    return stw_fail_host_memory(&context->host, "an allocation's records");
}

static STW_NOINLINE stow_result allocate_slowly(stow_context *context,
                                                const VkMemoryRequirements *asked,
                                                const stow_allocation_desc *desc,
                                                const stw_resource_info *resource,
                                                stow_allocation_info *info)
{
    *info = (stow_allocation_info){0};
    stw_request request;
    stow_result result = stw_request_init(context, asked, desc, resource, &request);
    if (result == STOW_OK)
        result = stw_allocate_anywhere(context, &request, info);
    if (result == STOW_OK && !stw_make_movable(context, info, asked, &request))
        result = fail_to_make_movable(context, info);
    if (result == STOW_OK)
        remember_request(context, asked, &request);
    stw_request_end(&request);
    stw_run_upkeep_if_due(context);
    return result;
}

/* Ends an allocation that the request cache has placed: records its movement, and unlocks. A thread
 * that never frees takes its mail here. */
static stow_result finish_with_movement(stow_context *context, stw_shard *shard,
                                        const stw_request_entry *entry, VkDeviceSize alignment,
                                        stow_allocation_info *info)
{
    if (entry->mobility.mover != STW_MOVER_NOBODY) {
        const uint32_t index = stw_record_index_of(info->allocation);
        stw_movement *movement = stw_movement_slot(shard, index);
        if (!movement && !(movement = stw_movement_get(context, shard, index))) {
            stw_shard_unlock(shard);
            return fail_to_make_movable(context, info);
        }
        stw_movement_open(context, movement, info->allocation, entry->mobility, alignment);
    }
    const stow_result result = stw_unlock_and_poll(context, shard, entry->bins);
    if (STW_UNLIKELY(stw_mailbox_state_of(shard) == STW_MAILBOX_DUE))
        stw_take_mail(context, shard, STW_MAILBOX_OPEN);
    return result;
}

/* Serves a request from the blocks that its block list already has. */
static STW_NOINLINE bool allocate_in_block_list(stow_context *context, stw_shard *shard,
                                                stw_shard_bins *bins, VkDeviceSize size,
                                                VkDeviceSize alignment,
                                                const stow_allocation_desc *desc,
                                                stow_allocation_info *info)
{
    if (stw_bins_are_crowded(bins) || !stw_record_prepare(context, shard, desc))
        return false;
    const stw_tlsf_query query = {.size = stw_align_up(size, alignment), .alignment = alignment};
    stw_slab *slab = stw_ready_slab(context, bins, query.size, alignment);
    if (slab) {
        const stw_place slot = stw_place_of_slot(slab, stw_slab_take_slot(slab));
        stw_record_commit(shard, bins, &slot, size, desc->category, info);
        return true;
    }
    stw_place place;
    if (stw_place_in_block_list(context, shard, bins, &query, &place) != STOW_OK) {
        stw_record_abandon(context, shard);
        return false;
    }
    stw_record_commit(shard, bins, &place, size, desc->category, info);
    return true;
}

static STW_ALWAYS_INLINE void reuse(stw_shard *shard, stw_shard_bins *bins, stw_cached **first,
                                    VkDeviceSize size, uint32_t category,
                                    stow_allocation_info *info)
{
    const stw_cached range = **first;
    stw_cache_remove(&shard->cache, first);
    const stw_place place = {.block = range.block, .offset = range.offset, .size = range.size};
    stw_record_open(shard, bins, range.record, range.index, &place, size, category, info);
}

static STW_ALWAYS_INLINE bool allocate_from_cache(stow_context *context, stw_shard *shard,
                                                  stw_shard_bins *bins, VkDeviceSize size,
                                                  VkDeviceSize alignment,
                                                  const stow_allocation_desc *desc,
                                                  stow_allocation_info *info)
{
    const VkDeviceSize rounded = stw_align_up(size, alignment);
    if (rounded > STW_LARGEST_CACHED)
        return false;
    stw_cached **first = &bins->cached[stw_slab_class_of(rounded)];
    if (!stw_cached_fits(*first, size, alignment) ||
        ((desc->name || desc->user_data) &&
         !stw_label_set(context, shard, (*first)->index, desc->name, desc->user_data)))
        return false;
    reuse(shard, bins, first, size, desc->category, info);
    return true;
}

/* Whether a request is sound in the parts that an entry does not vouch for. */
static STW_ALWAYS_INLINE bool is_cacheable(const VkMemoryRequirements *asked,
                                           const stow_allocation_desc *desc,
                                           const stw_resource_info *resource)
{
    return !(asked->alignment & (asked->alignment - 1)) &&
           asked->alignment <= STW_LARGEST_SHARED_ALIGNMENT &&
           desc->category < STOW_MAX_CATEGORIES && !desc->memory_next && !resource->import;
}

/* Serves a cacheable request, given its entry or NULL. The thread's shard is locked, and is left
 * unlocked. The shard is looked up, since a seventh argument would rule out tail calls. */
static STW_NOINLINE stow_result allocate_by_entry(
    stow_context *context, const VkMemoryRequirements *asked, const stow_allocation_desc *desc,
    const stw_resource_info *resource, stow_allocation_info *info, const stw_request_entry *entry)
{
    stw_shard *shard = stw_load(&context->memory->shards[stw_shard_hint]);
    STW_ASSERT_HELD(&shard->lock);
    if (entry && asked->size - 1 < entry->max_size) {
        stw_shard_bins *bins = entry->bins;
        const VkDeviceSize alignment = stw_max(asked->alignment, entry->min_alignment);
        if (allocate_from_cache(context, shard, bins, asked->size, alignment, desc, info) ||
            allocate_in_block_list(context, shard, bins, asked->size, alignment, desc, info)) {
            stw_category_catch_up(context, shard, desc->category, resource, info->allocation);
            return finish_with_movement(context, shard, entry, asked->alignment, info);
        }
    }
    stw_shard_unlock(shard);
    return allocate_slowly(context, asked, desc, resource, info);
}

/* Serves any cacheable request. No lock is held. */
static STW_NOINLINE stow_result allocate_with_care(stow_context *context,
                                                   const VkMemoryRequirements *asked,
                                                   const stow_allocation_desc *desc,
                                                   const stw_resource_info *resource,
                                                   stow_allocation_info *info)
{
    const stw_shard *shard = stw_shard_acquire_contended(context);
    const stw_request_key key = request_key(asked, desc, resource);
    const stw_request_entry *entry = find_entry(shard, &key, home_of(&key));
    return allocate_by_entry(context, asked, desc, resource, info, entry);
}

/* Serves an unnamed request from the cache. It has no call but in tail position, so that its values
 * stay in registers. */
static STW_ALWAYS_INLINE stow_result allocate(stow_context *context,
                                              const VkMemoryRequirements *asked,
                                              const stow_allocation_desc *desc,
                                              const stw_resource_info *resource,
                                              stow_allocation_info *info)
{
    stw_shard *shard = stw_load(&context->memory->shards[stw_shard_hint]);
    desc = desc ? desc : &default_desc;
    if (STW_UNLIKELY(stw_is_tracked(context, desc, resource)))
        return stw_allocate_tracked(context, asked, desc, resource, info);
    if (STW_UNLIKELY(!is_cacheable(asked, desc, resource)))
        return allocate_slowly(context, asked, desc, resource, info);
    /* Loads wait for the lock, so the longer sums come before it. */
    const stw_request_key key = request_key(asked, desc, resource);
    const uint32_t home = home_of(&key);
    const uint32_t size_class = stw_slab_class_of(stw_align_up(asked->size, asked->alignment));
    if (STW_UNLIKELY(!shard || stw_spinlock_try(&shard->lock, STW_SHARD_ALLOCATING)))
        return allocate_with_care(context, asked, desc, resource, info);

    const stw_request_key reread = request_key(asked, desc, resource);
    const stw_request_entry *entry = find_entry(shard, &reread, home);
    if (STW_UNLIKELY(!entry || asked->size - 1 >= entry->max_size ||
                     asked->alignment < entry->min_alignment || size_class >= STW_CACHE_CLASSES ||
                     desc->name || stw_is_watched(context, desc->category)))
        return allocate_by_entry(context, asked, desc, resource, info, entry);
    stw_shard_bins *bins = entry->bins;
    const stw_cached *range = bins->cached[size_class];
    if (STW_UNLIKELY(!stw_cached_fits(range, asked->size, asked->alignment) ||
                     (desc->user_data && !stw_label_try_user_data(shard, range->record,
                                                                  range->index, desc->user_data))))
        return allocate_by_entry(context, asked, desc, resource, info, entry);
    const bool movable = entry->mobility.mover != STW_MOVER_NOBODY;
    stw_movement *movement = movable ? stw_movement_slot(shard, range->index) : NULL;
    reuse(shard, bins, &bins->cached[size_class], asked->size, desc->category, info);
    if (movement)
        stw_movement_open(context, movement, info->allocation, entry->mobility, asked->alignment);
    else if (STW_UNLIKELY(movable))
        return finish_with_movement(context, shard, entry, asked->alignment, info);
    return stw_unlock_and_poll(context, shard, bins);
}

stow_result stow_allocate(stow_context *context, const VkMemoryRequirements *requirements,
                          const stow_allocation_desc *desc, stow_allocation_info *info)
{
    if (STW_UNLIKELY(stw_has_unknown_flags(desc)))
        return stw_refuse_flags(context, desc, info);
    return allocate(context, requirements, desc, &no_resource, info);
}

stow_result stw_allocate(stow_context *context, const VkMemoryRequirements *requirements,
                         const stow_allocation_desc *desc, stw_purpose purpose,
                         stow_allocation_info *info)
{
    const stw_resource_info resource = {.purpose = purpose};
    return stw_allocate_for_resource(context, requirements, desc, &resource, info);
}

stow_result stw_allocate_for_resource(stow_context *context,
                                      const VkMemoryRequirements *requirements,
                                      const stow_allocation_desc *desc,
                                      const stw_resource_info *resource, stow_allocation_info *info)
{
    return allocate(context, requirements, desc, resource, info);
}

stow_result stw_allocate_plainly(stow_context *context, const VkMemoryRequirements *requirements,
                                 const stow_allocation_desc *desc,
                                 const stw_resource_info *resource, stow_allocation_info *info)
{
    return is_cacheable(requirements, desc, resource)
               ? allocate_with_care(context, requirements, desc, resource, info)
               : allocate_slowly(context, requirements, desc, resource, info);
}

stow_result stw_locate(stow_context *context, stow_allocation allocation,
                       stow_allocation_info *info, const stw_block **block)
{
    stw_shard *shard;
    const stw_record *record = stw_record_lock(context, allocation, &shard);
    if (!record) {
        *info = (stow_allocation_info){0};
        return stw_fail_stale(context, allocation);
    }
    const stw_place place = stw_record_place(shard, record);
    stw_describe_place(&place, allocation, place.size - record->rounding, info);
    stw_skip_margin(info, stw_margin_in(stw_movement_of(shard, stw_record_index_of(allocation))));
    *block = place.block;
    stw_shard_unlock(shard);
    return STOW_OK;
}

stow_result stow_allocation_get_info(stow_context *context, stow_allocation allocation,
                                     stow_allocation_info *info)
{
    const stw_block *block;
    return stw_locate(context, allocation, info, &block);
}
