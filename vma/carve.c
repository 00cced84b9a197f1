/* Pools that carve their own blocks. The pool is locked for every static function. */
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

/* A block of `size` bytes for pieces, or else one that is dedicated to the request. */
static VkResult add_block(VmaAllocator allocator, VmaPool pool, const stw_vma_request *request,
                          VkDeviceSize size, stw_vma_block **added)
{
    static const stw_vma_subject no_subject = {0};
    const stow_host *host = stw_vma_host_of(allocator);
    const uint32_t type = pool->info.memoryTypeIndex;
    stw_vma_block *block = stw_alloc(host, sizeof *block);
    if (!block)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    block->pool = pool;
    block->dedicated = !size;
    const stw_vma_request whole = {.subject = size ? &no_subject : request->subject,
                                   .flags = request->flags};
    const VkMemoryRequirements needs = {stw_or_default(size, request->needs.size), 1, 1U << type};
    stow_allocation_desc desc = {.tiling = STOW_TILING_LINEAR,
                                 .priority = stw_vma_priority(pool->info.priority),
                                 .export_handle_types = allocator->export_types[type],
                                 .memory_next = pool->info.pMemoryAllocateNext};
    const VkResult result =
        stw_vma_space_init(&block->space, host, needs.size,
                           block->dedicated || stw_vma_pool_is_linear(pool))
            ? stw_vma_allocate_dedicated(allocator, &whole, &needs, &desc, &block->place)
            : VK_ERROR_OUT_OF_HOST_MEMORY;
    if (result != VK_SUCCESS) {
        stw_vma_space_release(&block->space);
        stw_release(host, block, sizeof *block);
        return result;
    }
    correct(allocator, pool, -1, needs.size);
    stw_list_push_back(size ? &pool->shared_blocks : &pool->dedicated_blocks, &block->link);
    pool->shared_count += !block->dedicated;
    pool->statistics.blockCount++;
    pool->statistics.blockBytes += needs.size;
    *added = block;
    return VK_SUCCESS;
}

static void remove_block(VmaAllocator allocator, stw_vma_block *block)
{
    VmaPool pool = block->pool;
    stw_list_remove(&block->link);
    pool->shared_count -= !block->dedicated;
    pool->statistics.blockCount--;
    pool->statistics.blockBytes -= block->place.size;
    correct(allocator, pool, 1, block->place.size);
    stow_free(allocator->context, block->place.allocation);
    stw_vma_space_release(&block->space);
    stw_release(stw_vma_host_of(allocator), block, sizeof *block);
}

/* Returns empty blocks, newest first, but for `spare` of them and the pool's minimum. */
static void remove_empty_blocks(VmaAllocator allocator, VmaPool pool, uint32_t spare)
{
    uint32_t empty = 0;
    for (stw_link *link = pool->shared_blocks.previous; link != &pool->shared_blocks;) {
        stw_vma_block *block = stw_vma_block_at(link);
        link = link->previous;
        if (stw_vma_space_is_empty(&block->space) && empty++ >= spare &&
            pool->shared_count > pool->info.minBlockCount)
            remove_block(allocator, block);
    }
}

/* The size of the pool's next block, which may be too small for `need`. */
static VkDeviceSize next_block_size(VmaAllocator allocator, VmaPool pool, VkDeviceSize need)
{
    const VkDeviceSize usual = stw_vma_usual_block_size(allocator, pool->info.memoryTypeIndex);
    if (pool->info.blockSize || pool->info.minBlockCount || pool->info.maxBlockCount != SIZE_MAX)
        return stw_or_default(pool->info.blockSize, usual);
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

static VkResult place_in(stw_vma_block *block, const stw_vma_fit *fit, stw_vma_piece *piece)
{
    piece->record.id = &piece->id;
    piece->block = block;
    piece->alignment = fit->alignment;
    return stw_vma_space_take(&block->space, fit, &piece->span);
}

/* A linear pool goes on in the newest block that it is using, or in an empty one. */
static stw_link *first_candidate(VmaPool pool)
{
    stw_link *head = &pool->shared_blocks;
    if (stw_vma_pool_is_linear(pool))
        for (stw_link *link = head->previous; link != head; link = link->previous)
            if (!stw_vma_space_is_empty(&stw_vma_block_at(link)->space))
                return link;
    return head->next;
}

static VkResult place_in_present_blocks(VmaPool pool, const stw_vma_fit *fit, stw_vma_piece *piece)
{
    stw_link *head = &pool->shared_blocks;
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    for (stw_link *link = first_candidate(pool);
         link != head && result == VK_ERROR_OUT_OF_DEVICE_MEMORY; link = link->next)
        result = place_in(stw_vma_block_at(link), fit, piece);
    return result;
}

/* `size` is as for add_block. */
static VkResult place_in_new_block(VmaAllocator allocator, VmaPool pool,
                                   const stw_vma_request *request, VkDeviceSize size,
                                   const stw_vma_fit *fit, stw_vma_piece *piece)
{
    const stw_vma_fit alone = {.size = request->needs.size, .alignment = 1};
    stw_vma_block *block;
    VkResult result = add_block(allocator, pool, request, size, &block);
    if (result != VK_SUCCESS)
        return result;
    result = place_in(block, size ? fit : &alone, piece);
    if (result != VK_SUCCESS)
        remove_block(allocator, block);
    return result;
}

static VkResult place(VmaAllocator allocator, VmaPool pool, const stw_vma_request *request,
                      stw_vma_piece *piece)
{
    const stw_vma_fit fit = fit_of(allocator, pool, request);
    const bool fixed = pool->info.blockSize;
    if (request->flags & VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT)
        return fixed ? stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                                      "a pool with a blockSize has no dedicated memory")
                     : place_in_new_block(allocator, pool, request, 0, &fit, piece);
    if (!fixed && stw_vma_may_dedicate(allocator, request) &&
        place_in_new_block(allocator, pool, request, 0, &fit, piece) == VK_SUCCESS)
        return VK_SUCCESS;

    VkResult result = place_in_present_blocks(pool, &fit, piece);
    if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY ||
        request->flags & VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT)
        return result;
    const VkDeviceSize size = next_block_size(allocator, pool, fit.size);
    if (fit.size <= size && pool->shared_count < pool->info.maxBlockCount)
        result = place_in_new_block(allocator, pool, request, size, &fit, piece);
    if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY && !fixed)
        result = place_in_new_block(allocator, pool, request, 0, &fit, piece);
    return result;
}

static void count_piece(VmaAllocator allocator, VmaPool pool, int sign, VkDeviceSize size)
{
    pool->statistics.allocationCount += (uint32_t)sign;
    pool->statistics.allocationBytes += (uint64_t)(int64_t)sign * size;
    correct(allocator, pool, sign, size);
}

static void settle(stw_vma_piece *piece)
{
    stw_vma_record_place(&piece->record, &piece->block->place, piece->span.offset);
    stw_store(piece->record.id, piece->block->place.allocation.id);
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
        settle(piece);
        stw_vma_open_for(request, &piece->record, &piece->block->place,
                         STW_VMA_CARVED | (piece->block->dedicated ? STW_VMA_DEDICATED : 0));
        count_piece(allocator, pool, 1, request->needs.size);
        *record = &piece->record;
    }
    stw_mutex_unlock(&pool->lock);
    if (result != VK_SUCCESS)
        stw_release(stw_vma_host_of(allocator), piece, sizeof *piece);
    return result;
}

void stw_vma_release_piece(VmaAllocator allocator, stw_vma_piece *piece)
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
    stw_mutex_lock(&pool->lock);
    stw_vma_release_piece(allocator, piece);
    /* One empty block stays, or a pool that is emptied every frame would call the driver as often.
     */
    if (block->dedicated)
        remove_block(allocator, block);
    else if (stw_vma_space_is_empty(&block->space))
        remove_empty_blocks(allocator, pool, 1);
    stw_mutex_unlock(&pool->lock);
}

VkResult stw_vma_take_minimum(VmaAllocator allocator, VmaPool pool)
{
    const stw_vma_request nothing = {0};
    stw_vma_block *block;
    VkResult result = VK_SUCCESS;
    stw_mutex_lock(&pool->lock);
    while (result == VK_SUCCESS && pool->shared_count < pool->info.minBlockCount)
        result = add_block(allocator, pool, &nothing, next_block_size(allocator, pool, 0), &block);
    stw_mutex_unlock(&pool->lock);
    return result;
}

void stw_vma_trim_pool(VmaAllocator allocator, VmaPool pool)
{
    stw_mutex_lock(&pool->lock);
    remove_empty_blocks(allocator, pool, 0);
    stw_mutex_unlock(&pool->lock);
}

void stw_vma_clear_pool(VmaAllocator allocator, VmaPool pool)
{
    if (pool->statistics.allocationCount)
        stw_warn(stw_vma_host_of(allocator), "a pool was destroyed with %u allocations",
                 pool->statistics.allocationCount);
    stw_link *lists[] = {&pool->shared_blocks, &pool->dedicated_blocks};
    for (size_t list = 0; list < STW_COUNT_OF(lists); list++) {
        while (!stw_list_is_empty(lists[list])) {
            stw_vma_block *block = stw_vma_block_at(lists[list]->next);
            for (stw_vma_span *span; (span = stw_vma_space_next(&block->space, NULL));)
                stw_vma_release_piece(allocator, stw_vma_piece_of(span));
            remove_block(allocator, block);
        }
    }
}

stw_vma_piece *stw_vma_carve_twin(VmaAllocator allocator, stw_vma_piece *source)
{
    VmaPool pool = source->block->pool;
    const stw_vma_fit fit = {.size = source->span.size, .alignment = source->alignment};
    stw_vma_piece *twin = stw_alloc(stw_vma_host_of(allocator), sizeof *twin);
    for (stw_link *link = pool->shared_blocks.next; twin; link = link->next) {
        stw_vma_block *block = stw_vma_block_at(link);
        const bool placed = place_in(block, &fit, twin) == VK_SUCCESS;
        if (placed && (block != source->block || twin->span.offset < source->span.offset)) {
            settle(twin);
            stw_vma_record_open_twin(&twin->record, block->place.allocation, &source->record);
            count_piece(allocator, pool, 1, stw_load(&twin->record.size));
            return twin;
        }
        if (placed)
            stw_vma_space_give_back(&block->space, &twin->span);
        if (block == source->block)
            break;
    }
    stw_release(stw_vma_host_of(allocator), twin, sizeof *twin);
    return NULL;
}

static void occupy(stw_vma_piece *piece, stw_vma_block *block, stw_vma_span span)
{
    piece->block = block;
    piece->span = span;
    stw_list_push_back(&block->space.lower, &piece->span.link);
    stw_store(piece->record.id, block->place.allocation.id);
}

void stw_vma_trade_places(stw_vma_piece *piece, stw_vma_piece *twin)
{
    stw_list_remove(&piece->span.link);
    stw_list_remove(&twin->span.link);
    stw_vma_block *old_block = piece->block;
    const stw_vma_span old_span = piece->span;
    occupy(piece, twin->block, twin->span);
    occupy(twin, old_block, old_span);
    stw_vma_record_trade_places(&piece->record, &twin->record);
}
