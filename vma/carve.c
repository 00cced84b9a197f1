/* Linear pools, which carve their own blocks. The pool is locked for every static function. */
#include "pool.h"

enum {
    /* Blocks of no stated size or number grow with the pool, by this share of it. */
    GROWTH_DIVISOR = 8,
    SMALLEST_BLOCK = 4 << 20
};

/* `sign` is 1 or -1; unsigned arithmetic wraps to the right answer. */
static void correct(VmaAllocator allocator, VmaPool pool, int sign, VkDeviceSize size)
{
    stw_vma_correction *correction = &allocator->corrections[pool->info.memoryTypeIndex];
    stw_fetch_add(&correction->allocations, (uint64_t)(int64_t)sign);
    stw_fetch_add(&correction->bytes, (uint64_t)(int64_t)sign * size);
}

static VkResult add_block(VmaAllocator allocator, VmaPool pool, VmaAllocationCreateFlags flags,
                          VkDeviceSize size)
{
    static const stw_vma_subject no_subject = {0};
    const stow_host *host = stw_vma_host_of(allocator);
    const uint32_t type = pool->info.memoryTypeIndex;
    stw_vma_block *block = stw_alloc(host, sizeof *block);
    if (!block)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    const stw_vma_request whole = {.subject = &no_subject, .flags = flags};
    const VkMemoryRequirements needs = {size, 1, 1U << type};
    stow_allocation_desc desc = {.priority = stw_vma_priority(pool->info.priority),
                                 .memory_next = pool->memory_next};
    const VkResult result =
        stw_vma_allocate_dedicated(allocator, &whole, &needs, &desc, &block->place);
    if (result != VK_SUCCESS) {
        stw_release(host, block, sizeof *block);
        return result;
    }
    block->pool = pool;
    stw_vma_space_init(&block->space, host, size, true);
    correct(allocator, pool, -1, size);
    stw_list_push_back(&pool->blocks, &block->link);
    pool->statistics.blockCount++;
    pool->statistics.blockBytes += size;
    return VK_SUCCESS;
}

static void remove_block(VmaAllocator allocator, stw_vma_block *block)
{
    VmaPool pool = block->pool;
    stw_list_remove(&block->link);
    pool->statistics.blockCount--;
    pool->statistics.blockBytes -= block->place.size;
    correct(allocator, pool, 1, block->place.size);
    stow_free(allocator->context, block->place.allocation);
    stw_release(stw_vma_host_of(allocator), block, sizeof *block);
}

/* Returns empty blocks, newest first, but for the pool's minimum. One stays, or a pool that is
 * emptied every frame would call the driver as often. */
static void remove_empty_blocks(VmaAllocator allocator, VmaPool pool)
{
    uint32_t empty = 0;
    for (stw_link *link = pool->blocks.previous; link != &pool->blocks;) {
        stw_vma_block *block = stw_vma_block_at(link);
        link = link->previous;
        if (stw_vma_space_is_empty(&block->space) && empty++ &&
            pool->statistics.blockCount > pool->info.minBlockCount)
            remove_block(allocator, block);
    }
}

/* The size of the pool's next block, which may be too small for `need`. */
static VkDeviceSize next_block_size(VmaAllocator allocator, VmaPool pool, VkDeviceSize need)
{
    const VkDeviceSize usual = stw_vma_usual_block_size(allocator, pool->info.memoryTypeIndex);
    if (pool->block_size)
        return pool->block_size;
    const VkDeviceSize step = stw_max(pool->statistics.blockBytes / GROWTH_DIVISOR, SMALLEST_BLOCK);
    return stw_min(stw_max(stw_align_up(step, SMALLEST_BLOCK), need), usual);
}

static stw_vma_fit fit_of(VmaAllocator allocator, VmaPool pool, const stw_vma_request *request)
{
    const VkPhysicalDeviceLimits *limits = &allocator->properties.limits;
    const stw_vma_kind kind = request->subject->kind;
    stow_tiling tiling = kind == STW_VMA_IMAGE_OPTIMAL ? STOW_TILING_OPTIMAL : STOW_TILING_LINEAR;
    if (kind == STW_VMA_UNKNOWN || kind == STW_VMA_IMAGE_UNKNOWN)
        tiling = STOW_TILING_UNKNOWN;
    if (!pool->tiling || !pool->statistics.allocationCount)
        pool->tiling = tiling;

    /* No other piece lies in the same page or atom. */
    VkDeviceSize unit = 1;
    if ((!tiling || tiling != pool->tiling) &&
        !(pool->info.flags & VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT))
        unit = stw_max(unit, limits->bufferImageGranularity);
    if ((stw_vma_type_flags(&allocator->types, pool->info.memoryTypeIndex) &
         (STW_VMA_VISIBLE | STW_VMA_COHERENT)) == STW_VMA_VISIBLE)
        unit = stw_max(unit, limits->nonCoherentAtomSize);
    const VkDeviceSize size = request->needs.size;
    /* One that fills its block has no neighbours. */
    const VkDeviceSize room = stw_max(stw_or_default(pool->info.blockSize, UINT64_MAX), size);
    return (stw_vma_fit){.size = stw_min(stw_max(stw_align_up(size, unit), size), room),
                         .alignment = stw_max(request->needs.alignment, unit),
                         .upper = request->flags & VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT,
                         .may_wrap = pool->info.maxBlockCount == 1};
}

static bool place_in(stw_link *link, const stw_vma_fit *fit, stw_vma_piece *piece)
{
    piece->block = stw_vma_block_at(link);
    return stw_vma_space_take(&piece->block->space, fit, &piece->span) == VK_SUCCESS;
}

/* The pool goes on in the newest block that it is using, in an empty one, or in a new one. */
static VkResult place(VmaAllocator allocator, VmaPool pool, const stw_vma_request *request,
                      stw_vma_piece *piece)
{
    const stw_vma_fit fit = fit_of(allocator, pool, request);
    stw_link *head = &pool->blocks;
    stw_link *link = head->previous;
    while (link != head->next && stw_vma_space_is_empty(&stw_vma_block_at(link)->space))
        link = link->previous;
    for (; link != head; link = link->next)
        if (place_in(link, &fit, piece))
            return VK_SUCCESS;

    const VkDeviceSize size = next_block_size(allocator, pool, fit.size);
    if (request->flags & VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT || fit.size > size ||
        pool->statistics.blockCount >= pool->info.maxBlockCount)
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    const VkResult result = add_block(allocator, pool, request->flags, size);
    if (result != VK_SUCCESS)
        return result;
    return place_in(head->previous, &fit, piece) ? VK_SUCCESS : VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

static void count_piece(VmaAllocator allocator, VmaPool pool, int sign, VkDeviceSize size)
{
    pool->statistics.allocationCount += (uint32_t)sign;
    pool->statistics.allocationBytes += (uint64_t)(int64_t)sign * size;
    correct(allocator, pool, sign, size);
}

VkResult stw_vma_carve(VmaAllocator allocator, VmaPool pool, const stw_vma_request *request,
                       stw_vma_record **record)
{
    stw_vma_piece *piece = stw_alloc(stw_vma_host_of(allocator), sizeof *piece);
    if (!piece)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    stw_mutex_lock(&pool->lock);
    const VkResult result = place(allocator, pool, request, piece);
    if (result == VK_SUCCESS) {
        const stow_allocation_info *whole = &piece->block->place;
        piece->record.id = &piece->id;
        stw_vma_record_place(&piece->record, whole, piece->span.offset);
        stw_vma_open_for(request, &piece->record, whole, STW_VMA_CARVED);
        stw_store(&piece->id, whole->allocation.id);
        count_piece(allocator, pool, 1, request->needs.size);
        *record = &piece->record;
    }
    stw_mutex_unlock(&pool->lock);
    if (result != VK_SUCCESS)
        stw_release(stw_vma_host_of(allocator), piece, sizeof *piece);
    return result;
}

static void release_piece(VmaAllocator allocator, stw_vma_piece *piece)
{
    stw_vma_end_mapping(allocator, &piece->record);
    stw_vma_space_give_back(&piece->block->space, &piece->span);
    count_piece(allocator, piece->block->pool, -1, stw_load(&piece->record.size));
    stw_release_string(stw_vma_host_of(allocator), stw_load(&piece->record.name));
    stw_release(stw_vma_host_of(allocator), piece, sizeof *piece);
}

void stw_vma_free_piece(VmaAllocator allocator, stw_vma_piece *piece)
{
    stw_vma_block *block = piece->block;
    VmaPool pool = block->pool;
    /* A census reads names after it has unlocked the pool, so the name goes under its lock. */
    if (stw_load(&piece->record.name))
        stw_vma_rename(allocator, &piece->record.name, NULL);
    stw_mutex_lock(&pool->lock);
    release_piece(allocator, piece);
    if (stw_vma_space_is_empty(&block->space))
        remove_empty_blocks(allocator, pool);
    stw_mutex_unlock(&pool->lock);
}

VkResult stw_vma_take_minimum(VmaAllocator allocator, VmaPool pool)
{
    VkResult result = VK_SUCCESS;
    stw_mutex_lock(&pool->lock);
    while (result == VK_SUCCESS && pool->statistics.blockCount < pool->info.minBlockCount)
        result = add_block(allocator, pool, 0, pool->block_size);
    stw_mutex_unlock(&pool->lock);
    return result;
}

void stw_vma_clear_pool(VmaAllocator allocator, VmaPool pool)
{
    if (pool->statistics.allocationCount)
        stw_warn(stw_vma_host_of(allocator), "a pool was destroyed with %u allocations",
                 pool->statistics.allocationCount);
    while (!stw_list_is_empty(&pool->blocks)) {
        stw_vma_block *block = stw_vma_block_at(pool->blocks.next);
        for (stw_vma_span *span; (span = stw_vma_space_next(&block->space, NULL));)
            release_piece(allocator, stw_vma_piece_of(span));
        remove_block(allocator, block);
    }
}
