/* Where VMA asserts on an argument, the drop-in refuses the call, and says why if it has a log. */
#include "rig.h"

#include "support/test_host.h"

#include <stowage/vma.h>

#ifdef __clang__
/* vk_mem_alloc.h marks what may not be null, which is just what is tried here. */
#pragma clang diagnostic ignored "-Wnonnull"
#endif

/* NOLINTBEGIN(clang-analyzer-nullability.*) */
static test_host messages;

/* A call that gives nothing back must log an error with this text. */
#define assert_complains(call, text)                                                               \
    (messages.message[0] = 0, (void)(call), assert_logged(&messages, text))
#define assert_refuses(call, text) assert_complains(assert_true((call) < 0), text)
#define assert_null_refused(call) assert_refuses(call, "null")
#define assert_null_logged(call) assert_complains(call, "null")

static const VmaAllocationCreateInfo host = {.usage = VMA_MEMORY_USAGE_CPU_ONLY};
static const VkMemoryRequirements needs = {256, 256, UINT32_MAX};

static void start_with_log(rig *r)
{
    test_host_init(&messages);
    rig_stop(r);
    assert_success(
        stow_vma_create_allocator(&r->info, &(stow_desc){.host = messages.host}, &r->vma));
    vmaGetMemoryProperties(r->vma, &r->memory);
}

static void a_null_allocator_is_refused(rig *r)
{
    const VkBufferCreateInfo shape = buffer_info(256);
    const VkImageCreateInfo picture = square_image(8, VK_IMAGE_USAGE_SAMPLED_BIT);
    resource made = make_buffer(r, 256, host);
    resource out = made;
    VmaPool pool;
    VmaDefragmentationContext job;
    VmaDefragmentationPassMoveInfo pass = {0};
    uint32_t type;
    void *data;
    const VkResult results[] = {
        vmaCreatePool(NULL, &(VmaPoolCreateInfo){0}, &pool),
        vmaAllocateMemory(NULL, &needs, &host, &out.allocation, NULL),
        vmaAllocateMemoryPages(NULL, &needs, &host, 1, &out.allocation, NULL),
        vmaAllocateMemoryForBuffer(NULL, made.buffer, &host, &out.allocation, NULL),
        vmaCreateBuffer(NULL, &shape, &host, &out.buffer, &out.allocation, NULL),
        vmaCreateImage(NULL, &picture, &host, &out.image, &out.allocation, NULL),
        vmaCreateAliasingBuffer(NULL, made.allocation, &shape, &out.buffer),
        vmaCreateAliasingImage(NULL, made.allocation, &picture, &out.image),
        vmaBindBufferMemory(NULL, made.allocation, made.buffer),
        vmaFindMemoryTypeIndex(NULL, UINT32_MAX, &host, &type),
        vmaFindMemoryTypeIndexForBufferInfo(NULL, &shape, &host, &type),
        vmaFindMemoryTypeIndexForImageInfo(NULL, &picture, &host, &type),
        vmaMapMemory(NULL, made.allocation, &data),
        vmaFlushAllocation(NULL, made.allocation, 0, 1),
        vmaInvalidateAllocation(NULL, made.allocation, 0, 1),
        vmaCheckCorruption(NULL, UINT32_MAX),
        vmaBeginDefragmentation(NULL, &(VmaDefragmentationInfo){0}, &job),
        vmaBeginDefragmentationPass(NULL, NULL, &pass),
        vmaEndDefragmentationPass(NULL, NULL, &pass)};
    for (size_t at = 0; at < STW_COUNT_OF(results); at++)
        assert_vk(results[at], VK_ERROR_INITIALIZATION_FAILED);
    assert_true(!out.buffer && !out.allocation && !pool && !job && !data);

    VmaAllocatorInfo handles;
    VmaTotalStatistics total;
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    char *text;
    vmaGetAllocatorInfo(NULL, &handles);
    vmaGetAllocationInfo(NULL, made.allocation, &out.info);
    vmaCalculateStatistics(NULL, &total);
    vmaGetHeapBudgets(NULL, budgets);
    vmaBuildStatsString(NULL, &text, VK_TRUE);
    assert_true(!handles.device && !out.info.size && !total.total.statistics.blockCount && !text);
    vmaFreeStatsString(NULL, (char *)&handles);
    vmaSetCurrentFrameIndex(NULL, 1);
    vmaSetAllocationName(NULL, made.allocation, "name");
    vmaUnmapMemory(NULL, made.allocation);
    vmaFreeMemoryPages(NULL, 1, &made.allocation);
    vmaDestroyBuffer(NULL, made.buffer, made.allocation);
    assert_int_equal(total_of(r).allocationCount, 1);
    destroy(r, &made);
}

static void null_arguments_make_nothing(rig *r)
{
    start_with_log(r);
    VmaAllocator vma = r->vma;
    const VkBufferCreateInfo shape = buffer_info(256);
    const VkImageCreateInfo picture = square_image(8, VK_IMAGE_USAGE_SAMPLED_BIT);
    resource buffer = make_buffer(r, 256, host);
    resource image = make_image(r, 8, (VmaAllocationCreateInfo){0});
    resource out = {0};
    VmaPool pool;
    assert_null_refused(vmaCreatePool(vma, NULL, &pool));
    assert_null_refused(vmaCreatePool(vma, &(VmaPoolCreateInfo){0}, NULL));
    assert_null_refused(vmaAllocateMemory(vma, NULL, &host, &out.allocation, NULL));
    assert_null_refused(vmaAllocateMemory(vma, &needs, NULL, &out.allocation, NULL));
    assert_null_refused(vmaAllocateMemory(vma, &needs, &host, NULL, NULL));
    assert_null_refused(vmaAllocateMemoryPages(vma, NULL, &host, 1, &out.allocation, NULL));
    assert_null_refused(vmaAllocateMemoryPages(vma, &needs, NULL, 1, &out.allocation, NULL));
    assert_null_refused(vmaAllocateMemoryPages(vma, &needs, &host, 1, NULL, NULL));
    assert_null_refused(vmaAllocateMemoryForBuffer(vma, out.buffer, &host, &out.allocation, NULL));
    assert_null_refused(
        vmaAllocateMemoryForBuffer(vma, buffer.buffer, NULL, &out.allocation, NULL));
    assert_null_refused(vmaAllocateMemoryForBuffer(vma, buffer.buffer, &host, NULL, NULL));
    assert_null_refused(vmaAllocateMemoryForImage(vma, out.image, &host, &out.allocation, NULL));
    assert_null_refused(vmaAllocateMemoryForImage(vma, image.image, NULL, &out.allocation, NULL));
    assert_null_refused(vmaAllocateMemoryForImage(vma, image.image, &host, NULL, NULL));
    assert_null_refused(vmaCreateBuffer(vma, NULL, &host, &out.buffer, &out.allocation, NULL));
    assert_null_refused(vmaCreateBuffer(vma, &shape, NULL, &out.buffer, &out.allocation, NULL));
    assert_null_refused(vmaCreateBuffer(vma, &shape, &host, NULL, &out.allocation, NULL));
    assert_null_refused(vmaCreateBuffer(vma, &shape, &host, &out.buffer, NULL, NULL));
    assert_null_refused(vmaCreateImage(vma, NULL, &host, &out.image, &out.allocation, NULL));
    assert_null_refused(vmaCreateImage(vma, &picture, NULL, &out.image, &out.allocation, NULL));
    assert_null_refused(vmaCreateImage(vma, &picture, &host, NULL, &out.allocation, NULL));
    assert_null_refused(vmaCreateImage(vma, &picture, &host, &out.image, NULL, NULL));
    assert_null_refused(vmaCreateAliasingBuffer(vma, NULL, &shape, &out.buffer));
    assert_null_refused(vmaCreateAliasingBuffer(vma, buffer.allocation, NULL, &out.buffer));
    assert_null_refused(vmaCreateAliasingBuffer(vma, buffer.allocation, &shape, NULL));
    assert_null_refused(vmaCreateAliasingImage(vma, NULL, &picture, &out.image));
    assert_null_refused(vmaCreateAliasingImage(vma, image.allocation, NULL, &out.image));
    assert_null_refused(vmaCreateAliasingImage(vma, image.allocation, &picture, NULL));
    assert_null_refused(vmaBindBufferMemory(vma, NULL, buffer.buffer));
    assert_null_refused(vmaBindBufferMemory(vma, buffer.allocation, out.buffer));
    assert_null_refused(vmaBindImageMemory(vma, NULL, image.image));
    assert_null_refused(vmaBindImageMemory(vma, image.allocation, out.image));
    assert_int_equal(total_of(r).allocationCount, 2);
    destroy(r, &buffer);
    destroy(r, &image);

    VmaAllocator other = vma;
    assert_vk(vmaCreateAllocator(NULL, &other), VK_ERROR_INITIALIZATION_FAILED);
    assert_null(other);
    assert_vk(vmaCreateAllocator(&r->info, NULL), VK_ERROR_INITIALIZATION_FAILED);
}

static void null_arguments_to_queries_are_logged(rig *r)
{
    start_with_log(r);
    VmaAllocator vma = r->vma;
    const VkBufferCreateInfo shape = buffer_info(256);
    const VkImageCreateInfo picture = square_image(8, VK_IMAGE_USAGE_SAMPLED_BIT);
    VmaPool pool;
    VmaDetailedStatistics details;
    const char *name;
    uint32_t word;
    assert_success(vmaCreatePool(vma, &(VmaPoolCreateInfo){0}, &pool));
    assert_null_logged(vmaGetAllocatorInfo(vma, NULL));
    assert_null_logged(vmaGetPhysicalDeviceProperties(vma, NULL));
    assert_null_logged(vmaGetMemoryProperties(vma, NULL));
    assert_null_logged(vmaGetMemoryTypeProperties(vma, 0, NULL));
    assert_complains(vmaGetMemoryTypeProperties(vma, 99, &word), "no memory type 99");
    assert_null_logged(vmaCalculateStatistics(vma, NULL));
    assert_null_logged(vmaGetHeapBudgets(vma, NULL));
    assert_null_logged(vmaBuildStatsString(vma, NULL, VK_TRUE));
    assert_null_refused(vmaFindMemoryTypeIndex(vma, UINT32_MAX, NULL, &word));
    assert_null_refused(vmaFindMemoryTypeIndex(vma, UINT32_MAX, &host, NULL));
    assert_null_refused(vmaFindMemoryTypeIndexForBufferInfo(vma, NULL, &host, &word));
    assert_null_refused(vmaFindMemoryTypeIndexForBufferInfo(vma, &shape, NULL, &word));
    assert_null_refused(vmaFindMemoryTypeIndexForBufferInfo(vma, &shape, &host, NULL));
    assert_null_refused(vmaFindMemoryTypeIndexForImageInfo(vma, NULL, &host, &word));
    assert_null_refused(vmaFindMemoryTypeIndexForImageInfo(vma, &picture, NULL, &word));
    assert_null_refused(vmaFindMemoryTypeIndexForImageInfo(vma, &picture, &host, NULL));
    assert_null_logged(vmaGetPoolStatistics(vma, NULL, &details.statistics));
    assert_null_logged(vmaGetPoolStatistics(vma, pool, NULL));
    assert_null_logged(vmaCalculatePoolStatistics(vma, NULL, &details));
    assert_null_logged(vmaCalculatePoolStatistics(vma, pool, NULL));
    assert_null_refused(vmaCheckPoolCorruption(vma, NULL));
    assert_null_logged(vmaGetPoolName(vma, NULL, &name));
    assert_null_logged(vmaGetPoolName(vma, pool, NULL));
    assert_null_logged(vmaSetPoolName(vma, NULL, "name"));
    vmaDestroyPool(NULL, pool);
    vmaDestroyPool(vma, pool);
}

static void null_arguments_about_allocations_are_logged(rig *r)
{
    start_with_log(r);
    VmaAllocator vma = r->vma;
    resource made = make_buffer(r, 256, host);
    VmaAllocationInfo info;
    uint32_t word = 0;
    void *data;
    assert_null_logged(vmaGetAllocationInfo(vma, NULL, &info));
    assert_null_logged(vmaGetAllocationInfo(vma, made.allocation, NULL));
    assert_null_logged(vmaSetAllocationUserData(vma, NULL, &word));
    assert_null_logged(vmaSetAllocationName(vma, NULL, "name"));
    assert_null_logged(vmaGetAllocationMemoryProperties(vma, NULL, &word));
    assert_null_logged(vmaGetAllocationMemoryProperties(vma, made.allocation, NULL));
    assert_null_logged(vmaFreeMemoryPages(vma, 1, NULL));
    assert_null_refused(vmaMapMemory(vma, NULL, &data));
    assert_null_refused(vmaMapMemory(vma, made.allocation, NULL));
    assert_null_logged(vmaUnmapMemory(vma, NULL));
    assert_complains(vmaUnmapMemory(vma, made.allocation), "more often");
    assert_null_refused(vmaFlushAllocation(vma, NULL, 0, 1));
    assert_null_refused(vmaInvalidateAllocation(vma, NULL, 0, 1));
    assert_null_refused(vmaFlushAllocations(vma, 1, NULL, NULL, NULL));
    assert_null_refused(vmaInvalidateAllocations(vma, 1, NULL, NULL, NULL));
#ifdef STW_VMA_HAS_INFO_2
    VmaAllocationInfo2 more;
    assert_null_logged(vmaGetAllocationInfo2(vma, NULL, &more));
    assert_null_logged(vmaGetAllocationInfo2(vma, made.allocation, NULL));
#endif
#ifdef STW_VMA_HAS_COPIES
    assert_null_refused(vmaCopyMemoryToAllocation(vma, NULL, made.allocation, 0, 4));
    assert_null_refused(vmaCopyMemoryToAllocation(vma, &word, NULL, 0, 4));
    assert_null_refused(vmaCopyAllocationToMemory(vma, NULL, 0, &word, 4));
    assert_null_refused(vmaCopyAllocationToMemory(vma, made.allocation, 0, NULL, 4));
    assert_refuses(vmaCopyMemoryToAllocation(vma, &word, made.allocation, made.info.size, 4),
                   "outside");
#endif
    destroy(r, &made);
}

static void contradictory_requests_are_refused(rig *r)
{
    if (r->sim)
        r->info.flags |= VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT;
    start_with_log(r);
    VmaAllocationCreateInfo info = {.flags = RANDOM | SEQUENTIAL, .usage = VMA_MEMORY_USAGE_AUTO};
    resource made;
    assert_refuses(try_buffer(r, 256, info, &made), "not both");
    info.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT;
    assert_refuses(try_buffer(r, 256, info, &made), "ALLOW_TRANSFER_INSTEAD needs");
    info.flags = MAPPED;
    assert_refuses(try_buffer(r, 256, info, &made), "MAPPED with an automatic usage");
    info.flags = DEDICATED | VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT;
    assert_refuses(try_buffer(r, 256, info, &made), "without allocating");
    VmaPool pool;
    if (r->sim) {
        assert_refuses(
            try_buffer(r, 256, (VmaAllocationCreateInfo){.flags = DEDICATED, .priority = 2}, &made),
            "priority 2");
        assert_refuses(vmaCreatePool(r->vma, &(VmaPoolCreateInfo){.priority = -1}, &pool),
                       "priority -1");
    }
    VkBaseInStructure wiped = {0};
    assert_refuses(
        vmaCreatePool(r->vma, &(VmaPoolCreateInfo){.pMemoryAllocateNext = &wiped}, &pool), "sType");

    VkBufferCreateInfo shape = buffer_info(256);
    assert_refuses(vmaCreateBufferWithAlignment(r->vma, &shape, &host, 3, &made.buffer,
                                                &made.allocation, NULL),
                   "power-of-two");
    VkImageCreateInfo planes = square_image(8, VK_IMAGE_USAGE_SAMPLED_BIT);
    planes.format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM;
    planes.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
    uint32_t type;
    assert_refuses(vmaCreateImage(r->vma, &planes, &host, &made.image, &made.allocation, NULL),
                   "disjoint");
    assert_refuses(vmaFindMemoryTypeIndexForImageInfo(r->vma, &planes, &host, &type), "disjoint");
    assert_int_equal(total_of(r).allocationCount, 0);

    made = make_buffer(r, 256,
                       (VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST,
                                                 .requiredFlags = VISIBLE});
    void *data;
    assert_refuses(vmaMapMemory(r->vma, made.allocation, &data), "HOST_ACCESS");
    shape.size = made.info.size + 1;
    VkBuffer alias;
    assert_refuses(vmaCreateAliasingBuffer(r->vma, made.allocation, &shape, &alias), "outside");
    destroy(r, &made);

    rig_stop(r);
    const uint32_t versions[] = {VK_MAKE_API_VERSION(0, 2, 0, 0), VK_MAKE_API_VERSION(0, 1, 99, 0)};
    for (size_t at = 0; at < STW_COUNT_OF(versions); at++) {
        r->info.vulkanApiVersion = versions[at];
        assert_refuses(
            stow_vma_create_allocator(&r->info, &(stow_desc){.host = messages.host}, &r->vma),
            "vulkanApiVersion");
    }
}

static void a_flush_past_the_end_is_an_error_that_loses_no_write(rig *r)
{
    start_with_log(r);
    for (uint32_t type = 0; r->sim && type < r->memory->memoryTypeCount; type++) {
        const VmaAllocationCreateInfo info = {.flags = MAPPED, .memoryTypeBits = 1U << type};
        resource made;
        if ((r->memory->memoryTypes[type].propertyFlags & (VISIBLE | COHERENT)) != VISIBLE ||
            try_buffer(r, 256, info, &made) != VK_SUCCESS)
            continue;
        char *byte = made.info.pMappedData;
        *byte = 7;
        assert_refuses(vmaFlushAllocation(r->vma, made.allocation, 0, made.info.size + 1),
                       "outside");
        assert_refuses(
            vmaInvalidateAllocation(r->vma, made.allocation, made.info.size + 1, VK_WHOLE_SIZE),
            "outside");
        assert_success(vmaInvalidateAllocation(r->vma, made.allocation, 0, VK_WHOLE_SIZE));
        assert_int_equal(*byte, 7);
        destroy(r, &made);
    }
}

static void a_pool_with_allocations_is_not_destroyed(rig *r)
{
    start_with_log(r);
    for (VkDeviceSize block_size = 0; block_size <= STOW_MIB(1); block_size += STOW_MIB(1)) {
        const VmaPoolCreateInfo info = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY),
                                        .blockSize = block_size};
        VmaPool pool;
        assert_success(vmaCreatePool(r->vma, &info, &pool));
        resource made = make_buffer(r, 256, (VmaAllocationCreateInfo){.pool = pool});
        assert_complains(vmaDestroyPool(r->vma, pool), "with 1 allocations");
        assert_true(info_of(r, made.allocation).deviceMemory == made.info.deviceMemory);
        destroy(r, &made);
    }
}

static void bad_defragmentation_moves_nothing(rig *r)
{
    start_with_log(r);
    VmaAllocator vma = r->vma;
    const VmaPoolCreateInfo fixed = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY),
                                     .blockSize = STOW_MIB(1)};
    VmaDefragmentationInfo info = {.flags = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT |
                                            VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT};
    assert_success(vmaCreatePool(vma, &fixed, &info.pool));
    resource first = make_buffer(r, 256, (VmaAllocationCreateInfo){.pool = info.pool});
    resource second = make_buffer(r, 256, (VmaAllocationCreateInfo){.pool = info.pool});
    destroy(r, &first);

    VmaDefragmentationContext job;
    VmaDefragmentationPassMoveInfo pass;
    assert_refuses(vmaBeginDefragmentation(vma, &info, &job), "ALGORITHM");
    info.flags = 0;
    assert_null_refused(vmaBeginDefragmentation(vma, NULL, &job));
    assert_null_refused(vmaBeginDefragmentation(vma, &info, NULL));
    assert_success(vmaBeginDefragmentation(vma, &info, &job));
    assert_null_refused(vmaBeginDefragmentationPass(vma, NULL, &pass));
    assert_null_refused(vmaBeginDefragmentationPass(vma, job, NULL));
    assert_vk(vmaBeginDefragmentationPass(vma, job, &pass), VK_INCOMPLETE);
    assert_null_refused(vmaEndDefragmentationPass(vma, NULL, &pass));
    assert_null_refused(vmaEndDefragmentationPass(vma, job, NULL));
    assert_null_refused(
        vmaEndDefragmentationPass(vma, job, &(VmaDefragmentationPassMoveInfo){1, NULL}));
    pass.pMoves[0].operation = (VmaDefragmentationMoveOperation)3;
    assert_refuses(vmaEndDefragmentationPass(vma, job, &pass), "unknown operation");
    assert_null_logged(vmaEndDefragmentation(vma, NULL, NULL));
    vmaEndDefragmentation(vma, job, NULL);
    assert_int_equal(info_of(r, second.allocation).offset, second.info.offset);
    destroy(r, &second);
    vmaDestroyPool(vma, info.pool);
}

static void virtual_blocks_refuse_misuse(rig *r)
{
    (void)r;
    VmaVirtualBlock block;
    VmaVirtualAllocation made;
    VmaVirtualAllocationCreateInfo info = {.size = 8};
    assert_true(vmaCreateVirtualBlock(NULL, &block) < 0);
    assert_true(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){0}, &block) < 0);
    assert_true(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = 64}, NULL) < 0);
    assert_success(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = 64}, &block));
    assert_true(vmaVirtualAllocate(NULL, &info, &made, NULL) < 0);
    assert_true(vmaVirtualAllocate(block, NULL, &made, NULL) < 0);
    assert_true(vmaVirtualAllocate(block, &info, NULL, NULL) < 0);
    info.flags = VMA_VIRTUAL_ALLOCATION_CREATE_UPPER_ADDRESS_BIT;
    assert_true(vmaVirtualAllocate(block, &info, &made, NULL) < 0);
    info.flags = 0;
    assert_success(vmaVirtualAllocate(block, &info, &made, NULL));

    VmaVirtualAllocationInfo place;
    VmaDetailedStatistics details;
    char *text;
    vmaGetVirtualAllocationInfo(NULL, made, &place);
    vmaGetVirtualAllocationInfo(block, made, NULL);
    vmaSetVirtualAllocationUserData(NULL, made, NULL);
    vmaGetVirtualBlockStatistics(NULL, &details.statistics);
    vmaGetVirtualBlockStatistics(block, NULL);
    vmaCalculateVirtualBlockStatistics(NULL, &details);
    vmaCalculateVirtualBlockStatistics(block, NULL);
    vmaBuildVirtualBlockStatsString(NULL, &text, VK_TRUE);
    vmaBuildVirtualBlockStatsString(block, NULL, VK_TRUE);
    assert_true(!place.size && !details.statistics.blockCount && !text);
    vmaFreeVirtualBlockStatsString(NULL, (char *)&place);
    vmaVirtualFree(NULL, made);
    vmaClearVirtualBlock(NULL);
    assert_true(vmaIsVirtualBlockEmpty(NULL) && !vmaIsVirtualBlockEmpty(block));
    vmaDestroyVirtualBlock(block);
}
/* NOLINTEND(clang-analyzer-nullability.*) */

const promise misuse_promises[] = {PROMISE(a_null_allocator_is_refused),
                                   PROMISE(null_arguments_make_nothing),
                                   PROMISE(null_arguments_to_queries_are_logged),
                                   PROMISE(null_arguments_about_allocations_are_logged),
                                   PROMISE(contradictory_requests_are_refused),
                                   PROMISE(a_flush_past_the_end_is_an_error_that_loses_no_write),
                                   PROMISE(a_pool_with_allocations_is_not_destroyed),
                                   PROMISE(bad_defragmentation_moves_nothing),
                                   PROMISE(virtual_blocks_refuse_misuse),
                                   {0}};
