/* Defragmentation passes. Stowage plans them. */
#include "census.h"
#include "pool.h"

#include <stowage/moves.h>

enum {
    /* Stowage may take some steps between moves, but after this many it has none. */
    MOST_IDLE_STEPS = 128
};

typedef struct open_move {
    stw_vma_record *source;
    stw_vma_record *twin;
    stow_move native;
} open_move;

struct VmaDefragmentationContext_T {
    VmaAllocator allocator;
    /* Its limits are not zero. */
    VmaDefragmentationInfo info;
    VmaDefragmentationStats stats;
    /* What the pool or allocator holds less than it did, counting only changes within these calls.
     */
    int64_t bytes_freed;
    int64_t blocks_freed;
    /* Moves that Stowage has planned and that no pass has taken yet. */
    STW_QUEUE(stow_move) planned;
    /* Blocks with something that the program would not move, which cannot be emptied. */
    stw_map stuck;
    /* The open pass, as kept and as shown. */
    STW_ARRAY(open_move) moves;
    STW_ARRAY(VmaDefragmentationMove) shown;
};

typedef VmaDefragmentationContext run;

/* Called with 1 before work that may free blocks, and with -1 after it. */
static void count_holdings(run job, int sign)
{
    VmaStatistics held = {.blockCount = stw_load(&job->allocator->blocks.count),
                          .blockBytes = stw_load(&job->allocator->blocks.bytes)};
    if (job->info.pool)
        vmaGetPoolStatistics(job->allocator, job->info.pool, &held);
    job->bytes_freed += sign * (int64_t)held.blockBytes;
    job->blocks_freed += sign * (int64_t)held.blockCount;
}

/* Returns the empty blocks of the job's pool, or of the default pools. */
static void trim_scope(run job)
{
    stow_pool_trim(job->allocator->context,
                   job->info.pool ? job->info.pool->shared : (stow_pool){0});
}

static bool is_stuck(run job, VkDeviceMemory memory)
{
    return stw_map_find(&job->stuck, STW_VMA_KEY(memory));
}

/* Whether the pass goes on, with room for one more move. A break leaves it at least one. */
static bool has_room(run job)
{
    const stow_host *host = stw_vma_host_of(job->allocator);
#ifdef STW_VMA_HAS_BREAK_CALLBACK
    if (job->moves.count && job->info.pfnBreakCallback &&
        job->info.pfnBreakCallback(job->info.pBreakCallbackUserData))
        return false;
#endif
    return job->moves.count < job->info.maxAllocationsPerPass &&
           stw_array_reserve(host, &job->moves, 1) && stw_array_reserve(host, &job->shown, 1);
}

static void add_move(run job, open_move move)
{
    job->moves.items[job->moves.count++] = move;
    job->shown.items[job->shown.count++] =
        (VmaDefragmentationMove){VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY,
                                 stw_vma_handle_of(move.source), stw_vma_handle_of(move.twin)};
}

/* A move's destination is mapped ahead where its source is, so that the commit cannot fail. */
static bool map_like(run job, stw_vma_record *twin, stw_vma_record *source)
{
    return !stw_vma_record_is_mapped(source) ||
           stw_vma_update_mapping(job->allocator, twin, 1) == VK_SUCCESS;
}

/* stow_plan_moves for the job's pool, or for the default pools. */
static stow_result plan_in_scope(run job, stow_moves_desc desc, uint32_t capacity, uint32_t *count)
{
    desc.only_domains = true;
    if (job->info.pool)
        desc.only_pool = job->info.pool->shared;
    stw_mutex_lock(&job->allocator->planning);
    const stow_result result =
        stow_plan_moves(job->allocator->context, &desc, job->planned.items, capacity, count);
    stw_mutex_unlock(&job->allocator->planning);
    return result;
}

/* Refills the empty queue, perhaps with nothing. False if the scope has nothing more to gain. */
static bool ask_stowage(run job)
{
    stow_stats stats;
    stow_get_stats(job->allocator->context, &stats);
    const uint32_t capacity =
        (uint32_t)stw_min(stats.total.allocations, job->info.maxAllocationsPerPass);
    const stow_moves_desc desc = {.max_bytes = job->info.maxBytesPerPass, .thorough = true};
    uint32_t count = 0;
    const bool more = stw_array_reserve(stw_vma_host_of(job->allocator), &job->planned, capacity) &&
                      plan_in_scope(job, desc, capacity, &count) == STOW_TRY_AGAIN;
    job->planned.count = count;
    return more;
}

/* NULL if the source is gone, or is not the drop-in's. */
static stw_vma_record *source_of(run job, const stow_move *move)
{
    stw_vma_record *source = stw_vma_record_at(&job->allocator->records, move->source.allocation);
    return source && stw_load(source->id) == move->source.allocation.id ? source : NULL;
}

static bool take_move(run job, const stow_move *move)
{
    VmaAllocator allocator = job->allocator;
    stw_vma_record *source = source_of(job, move);
    if (!source || is_stuck(job, move->source.memory))
        return false;
    stw_vma_record *twin = stw_vma_fresh_record(allocator, move->destination.allocation);
    if (!twin)
        return false;
    stw_vma_record_place(twin, &move->destination, 0);
    stw_vma_record_open_twin(twin, move->destination.allocation, source);
    if (!map_like(job, twin, source)) {
        stw_store(twin->id, 0);
        return false;
    }
    add_move(job, (open_move){source, twin, *move});
    return true;
}

static void plan_pass(run job)
{
    for (uint32_t idle = 0; !job->moves.count;) {
        if (!stw_queue_length(&job->planned) && (!ask_stowage(job) || ++idle > MOST_IDLE_STEPS) &&
            !stw_queue_length(&job->planned))
            return;
        while (stw_queue_length(&job->planned) && has_room(job)) {
            const stow_move move = job->planned.items[job->planned.first];
            stw_queue_pop(&job->planned);
            if (!take_move(job, &move))
                stow_move_decline(job->allocator->context, &move);
        }
        if (stw_queue_length(&job->planned))
            return;
    }
}

/* Makes the source lie where its twin does, and the twin where the source did. */
static void commit(run job, const open_move *move)
{
    const bool source_is_gone = !source_of(job, &move->native);
    if (source_is_gone)
        stw_vma_end_mapping(job->allocator, move->twin);
    stow_move_commit(job->allocator->context, &move->native);
    if (source_is_gone)
        return;
    stw_vma_record_trade_places(move->source, move->twin);
    /* The source may have been mapped or unmapped during the pass. */
    stw_vma_update_mapping(job->allocator, move->source, 0);
    job->stats.allocationsMoved++;
    job->stats.bytesMoved += stw_load(&move->source->size);
}

static void end_move(run job, const open_move *move, VmaDefragmentationMoveOperation operation)
{
    VmaAllocator allocator = job->allocator;
    if (operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY) {
        commit(job, move);
    } else if (operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY) {
        vmaFreeMemory(allocator, stw_vma_handle_of(move->source));
    } else {
        stw_map_put(&job->stuck, stw_vma_host_of(allocator),
                    STW_VMA_KEY(stw_load(&move->source->memory)), 1);
    }
    if (operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY) {
        vmaFreeMemory(allocator, stw_vma_handle_of(move->twin));
    } else {
        stw_vma_end_mapping(allocator, move->twin);
        stw_store(move->twin->id, 0);
        stow_move_decline(allocator->context, &move->native);
    }
}

/* Gives up a pass that the program did not end. */
static void abandon_pass(run job)
{
    for (size_t at = 0; at < job->moves.count; at++)
        end_move(job, &job->moves.items[at], VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE);
    job->moves.count = job->shown.count = 0;
}

/* Blocks that Stowage is emptying take no new requests until its round ends. */
static void end_round(run job)
{
    stow_context *context = job->allocator->context;
    for (; stw_queue_length(&job->planned); stw_queue_pop(&job->planned))
        stow_move_decline(context, stw_queue_front(&job->planned));
    uint32_t count;
    plan_in_scope(job, (stow_moves_desc){.stop = true}, 0, &count);
}

VkResult VMA_CALL_POST vmaBeginDefragmentation(VmaAllocator allocator,
                                               const VmaDefragmentationInfo *info,
                                               VmaDefragmentationContext *context)
{
    STW_VMA_CLEAR(context);
    if (STW_VMA_LACKS(allocator, info && context))
        return STW_VMA_MISUSE;
    const VmaDefragmentationFlags algorithm = info->flags & VMA_DEFRAGMENTATION_FLAG_ALGORITHM_MASK;
    if (algorithm & (algorithm - 1))
        return stw_vma_refuse(allocator, STW_VMA_MISUSE,
                              "defragmentation takes at most one ALGORITHM flag");
    if (info->pool && stw_vma_pool_is_linear(info->pool))
        return stw_vma_refuse(allocator, VK_ERROR_FEATURE_NOT_PRESENT,
                              "a linear pool cannot be defragmented");
    run job = stw_alloc(stw_vma_host_of(allocator), sizeof *job);
    if (!job)
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    job->allocator = allocator;
    job->info = *info;
    job->info.maxBytesPerPass = stw_or_default(info->maxBytesPerPass, UINT64_MAX);
    job->info.maxAllocationsPerPass = stw_or_default32(info->maxAllocationsPerPass, UINT32_MAX);
    *context = job;
    return VK_SUCCESS;
}

VkResult VMA_CALL_POST vmaBeginDefragmentationPass(VmaAllocator allocator,
                                                   VmaDefragmentationContext job,
                                                   VmaDefragmentationPassMoveInfo *pass)
{
    STW_VMA_CLEAR(pass);
    if (STW_VMA_LACKS(allocator, job && pass))
        return STW_VMA_MISUSE;
    count_holdings(job, 1);
    abandon_pass(job);
    trim_scope(job);
    plan_pass(job);
    if (!job->moves.count)
        trim_scope(job);
    count_holdings(job, -1);
    *pass = (VmaDefragmentationPassMoveInfo){(uint32_t)job->shown.count,
                                             job->shown.count ? job->shown.items : NULL};
    return job->shown.count ? VK_INCOMPLETE : VK_SUCCESS;
}

VkResult VMA_CALL_POST vmaEndDefragmentationPass(VmaAllocator allocator,
                                                 VmaDefragmentationContext job,
                                                 VmaDefragmentationPassMoveInfo *pass)
{
    if (STW_VMA_LACKS(allocator, job && pass && (pass->pMoves || !pass->moveCount)))
        return STW_VMA_MISUSE;
    const size_t count = job->moves.count;
    VkResult result = count ? VK_INCOMPLETE : VK_SUCCESS;
    count_holdings(job, 1);
    for (size_t at = 0; at < count; at++) {
        VmaDefragmentationMoveOperation operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
        if (at < pass->moveCount)
            operation = pass->pMoves[at].operation;
        if ((uint32_t)operation > VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY)
            result = stw_vma_refuse(allocator, STW_VMA_MISUSE,
                                    "move %zu has an unknown operation, and is ignored", at);
        end_move(job, &job->moves.items[at], operation);
    }
    job->moves.count = job->shown.count = 0;
    trim_scope(job);
    count_holdings(job, -1);
    return result;
}

void VMA_CALL_POST vmaEndDefragmentation(VmaAllocator allocator, VmaDefragmentationContext job,
                                         VmaDefragmentationStats *stats)
{
    STW_VMA_CLEAR(stats);
    if (STW_VMA_LACKS(allocator, job))
        return;
    const stow_host *host = stw_vma_host_of(allocator);
    count_holdings(job, 1);
    abandon_pass(job);
    end_round(job);
    trim_scope(job);
    count_holdings(job, -1);
    job->stats.bytesFreed = job->bytes_freed > 0 ? (VkDeviceSize)job->bytes_freed : 0;
    job->stats.deviceMemoryBlocksFreed = job->blocks_freed > 0 ? (uint32_t)job->blocks_freed : 0;
    if (stats)
        *stats = job->stats;
    stw_array_release(host, &job->planned);
    stw_array_release(host, &job->moves);
    stw_array_release(host, &job->shown);
    stw_map_release(&job->stuck, host);
    stw_release(host, job, sizeof *job);
}
