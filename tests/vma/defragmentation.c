/* Defragmentation passes, carried out through mappings. */
#include "rig.h"

enum {
    BUFFERS = 192,
    KEPT_ONE_IN = 4,
    SIZE = 96 << 10,
    MOST_PASSES = 1000
};

typedef struct scene {
    rig *r;
    resource buffers[BUFFERS];
    /* By the buffer's number; NULL copies them all. */
    VmaDefragmentationMoveOperation (*decide)(size_t number);
    VmaDefragmentationStats done;
    uint32_t ignored;
    uint32_t destroyed;
} scene;

static void fragment(scene *s, VmaPool pool)
{
    for (size_t at = 0; at < BUFFERS; at++) {
        s->buffers[at] = make_buffer(s->r, SIZE,
                                     (VmaAllocationCreateInfo){.flags = MAPPED,
                                                               .usage = VMA_MEMORY_USAGE_CPU_ONLY,
                                                               .pool = pool,
                                                               .pUserData = &s->buffers[at]});
        vmaSetAllocationName(s->r->vma, s->buffers[at].allocation, "kept");
        memcpy(s->buffers[at].info.pMappedData, &at, sizeof at);
    }
    for (size_t at = 0; at < BUFFERS; at++)
        if (at % KEPT_ONE_IN)
            destroy(s->r, &s->buffers[at]);
}

static void carry_out(scene *s, VmaDefragmentationMove *move)
{
    rig *r = s->r;
    resource *subject = info_of(r, move->srcAllocation).pUserData;
    assert_int_equal(move->operation, VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY);
    if (s->decide)
        move->operation = s->decide((size_t)(subject - s->buffers));
    if (move->operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE) {
        s->ignored++;
        return;
    }
    vmaDestroyBuffer(r->vma, subject->buffer, NULL);
    if (move->operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY) {
        *subject = (resource){0};
        s->destroyed++;
        return;
    }
    const VkBufferCreateInfo shape = buffer_info(SIZE);
    void *destination;
    assert_success(
        vmaCreateAliasingBuffer(r->vma, move->dstTmpAllocation, &shape, &subject->buffer));
    assert_success(vmaMapMemory(r->vma, move->dstTmpAllocation, &destination));
    memcpy(destination, info_of(r, move->srcAllocation).pMappedData, sizeof(size_t));
    vmaUnmapMemory(r->vma, move->dstTmpAllocation);
    subject->info = info_of(r, move->dstTmpAllocation);
    s->done.allocationsMoved++;
    s->done.bytesMoved += subject->info.size;
}

static VmaDefragmentationStats defragment(scene *s, VmaDefragmentationInfo info, int passes)
{
    VmaAllocator vma = s->r->vma;
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
    s->done = (VmaDefragmentationStats){0};
    assert_success(vmaBeginDefragmentation(vma, &info, &context));
    int count = 0;
    while (count < passes && vmaBeginDefragmentationPass(vma, context, &pass) == VK_INCOMPLETE) {
        assert_true(++count < MOST_PASSES && pass.moveCount > 0);
        assert_true(!info.maxAllocationsPerPass || pass.moveCount <= info.maxAllocationsPerPass);
        assert_true(!info.maxBytesPerPass ||
                    (VkDeviceSize)pass.moveCount * SIZE <= info.maxBytesPerPass);
        for (uint32_t at = 0; at < pass.moveCount; at++)
            carry_out(s, &pass.pMoves[at]);
        if (vmaEndDefragmentationPass(vma, context, &pass) == VK_SUCCESS)
            break;
    }
    VmaDefragmentationStats stats;
    vmaEndDefragmentation(vma, context, &stats);
    return stats;
}

/* Each buffer lies where its last move put it, with all that it had. */
static void check_and_clear(scene *s)
{
    assert_int_equal(total_of(s->r).allocationCount, BUFFERS / KEPT_ONE_IN - s->destroyed);
    for (size_t at = 0; at < BUFFERS; at++) {
        resource *subject = &s->buffers[at];
        if (!subject->allocation)
            continue;
        const VmaAllocationInfo info = info_of(s->r, subject->allocation);
        assert_true(info.deviceMemory == subject->info.deviceMemory &&
                    info.offset == subject->info.offset && info.pUserData == subject);
        assert_string_equal(info.pName, "kept");
        assert_memory_equal(info.pMappedData, &at, sizeof at);
        destroy(s->r, subject);
    }
}

/* Runs `check` in the default pools, in a pool that leaves its blocks open, and in a fixed one. */
static void in_each_pool(rig *r, void (*check)(scene *s, VmaPool pool))
{
    r->info.preferredLargeHeapBlockSize = STOW_MIB(2);
    for (int kind = 0; kind < 3; kind++) {
        rig_restart(r);
        const VmaPoolCreateInfo shape = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_CPU_ONLY),
                                         .blockSize = kind == 2 ? STOW_MIB(1) : 0};
        VmaPool pool = NULL;
        if (kind)
            assert_success(vmaCreatePool(r->vma, &shape, &pool));
        scene s = {.r = r};
        fragment(&s, pool);
        check(&s, pool);
        check_and_clear(&s);
        vmaDestroyPool(r->vma, pool);
    }
}

static void copy_everything(scene *s, VmaPool pool)
{
    const VkDeviceSize before = stw_load(&s->r->block_bytes);
    const VmaDefragmentationStats stats = defragment(
        s, (VmaDefragmentationInfo){.pool = pool, .maxAllocationsPerPass = 7}, MOST_PASSES);
    const VkDeviceSize after = stw_load(&s->r->block_bytes);
    assert_int_equal(stats.allocationsMoved, s->done.allocationsMoved);
    assert_int_equal(stats.bytesMoved, s->done.bytesMoved);
    assert_true(after < before && stats.deviceMemoryBlocksFreed > 0 && stats.bytesFreed > 0);
#ifdef DROP_IN
    assert_int_equal(stats.bytesFreed, before - after);
    assert_true(after <= STOW_MIB(8));
#endif
}

static void copying_frees_blocks(rig *r)
{
    in_each_pool(r, copy_everything);
}

static VmaDefragmentationMoveOperation by_turns(size_t number)
{
    return (VmaDefragmentationMoveOperation)(number / KEPT_ONE_IN % 3);
}

static VmaDefragmentationMoveOperation never(size_t number)
{
    (void)number;
    return VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
}

static void refuse_and_then_mix(scene *s, VmaPool pool)
{
    s->decide = never;
    assert_int_equal(defragment(s, (VmaDefragmentationInfo){.pool = pool}, MOST_PASSES).bytesMoved,
                     0);
    assert_true(s->ignored > 0);
    s->decide = by_turns;
    defragment(s, (VmaDefragmentationInfo){.pool = pool, .maxBytesPerPass = STOW_MIB(1)},
               MOST_PASSES);
    assert_true(s->destroyed > 0 && s->done.allocationsMoved > 0);
}

static void moves_can_be_ignored_or_destroyed(rig *r)
{
    in_each_pool(r, refuse_and_then_mix);
}

#ifdef STW_VMA_HAS_BREAK_CALLBACK
static VKAPI_ATTR VkBool32 VKAPI_CALL break_at_third(void *calls)
{
    return ++*(int *)calls >= 3;
}
#endif

static void stop_early(scene *s, VmaPool pool)
{
    VmaDefragmentationInfo info = {.pool = pool, .maxAllocationsPerPass = 2};
    assert_int_equal(defragment(s, info, 1).allocationsMoved, 2);
#if defined(STW_VMA_HAS_BREAK_CALLBACK)
    int calls = 0;
    info = (VmaDefragmentationInfo){
        .pool = pool, .pfnBreakCallback = break_at_third, .pBreakCallbackUserData = &calls};
    assert_true(defragment(s, info, 1).allocationsMoved <= 3 && calls >= 3);
#endif
    /* The holes that it left can be filled. */
    const VkDeviceSize before = stw_load(&s->r->block_bytes);
    resource more[BUFFERS / 2];
    for (size_t at = 0; at < STW_COUNT_OF(more); at++)
        more[at] = make_buffer(
            s->r, SIZE,
            (VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_CPU_ONLY, .pool = pool});
    assert_int_equal(stw_load(&s->r->block_bytes), before);
    for (size_t at = 0; at < STW_COUNT_OF(more); at++)
        destroy(s->r, &more[at]);
}

static void a_defragmentation_can_stop_early(rig *r)
{
    in_each_pool(r, stop_early);
}

static void a_pool_of_one_block_is_packed(rig *r)
{
    const uint32_t type = type_for(r, VMA_MEMORY_USAGE_CPU_ONLY);
    /* Exportable memory moves too. */
    VkExternalMemoryHandleTypeFlags handle_types[VK_MAX_MEMORY_TYPES] = {0};
    handle_types[type] = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    r->info.pTypeExternalMemoryHandleTypes = r->sim ? handle_types : NULL;
    rig_restart(r);
    const VmaPoolCreateInfo shape = {
        .memoryTypeIndex = type, .blockSize = STOW_MIB(2), .minBlockCount = 1, .maxBlockCount = 1};
    VmaAllocationCreateInfo info = {0};
    assert_success(vmaCreatePool(r->vma, &shape, &info.pool));
    VmaAllocation pages[16];
    VkMemoryRequirements needs = {shape.blockSize / 16, 1, UINT32_MAX};
    assert_success(vmaAllocateMemoryPages(r->vma, &needs, &info, 16, pages, NULL));
    for (size_t at = 0; at < 16; at += 2) {
        vmaFreeMemory(r->vma, pages[at]);
        pages[at] = NULL;
    }
    needs.size = shape.blockSize / 2;
    assert_vk(vmaAllocateMemory(r->vma, &needs, &info, pages, NULL), VK_ERROR_OUT_OF_DEVICE_MEMORY);

    const VmaDefragmentationInfo full = {.flags = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT,
                                         .pool = info.pool};
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
    assert_success(vmaBeginDefragmentation(r->vma, &full, &context));
    for (int count = 0; vmaBeginDefragmentationPass(r->vma, context, &pass) == VK_INCOMPLETE;
         count++) {
        assert_true(count < MOST_PASSES);
        vmaEndDefragmentationPass(r->vma, context, &pass);
    }
    vmaEndDefragmentation(r->vma, context, NULL);
    assert_success(vmaAllocateMemory(r->vma, &needs, &info, pages, NULL));
    assert_int_equal(stw_load(&r->block_bytes), shape.blockSize);
    vmaFreeMemoryPages(r->vma, 16, pages);
    vmaDestroyPool(r->vma, info.pool);
}

const promise defragmentation_promises[] = {PROMISE(a_pool_of_one_block_is_packed),
                                            PROMISE(copying_frees_blocks),
                                            PROMISE(moves_can_be_ignored_or_destroyed),
                                            PROMISE(a_defragmentation_can_stop_early),
                                            {0}};
