/* What the drop-in promises beyond VMA. */
#include "rig.h"

#include "base/clock.h"
#include "base/thread.h"
#include "support/test_host.h"
#include "trace/trace.h"

#include <jansson.h>
#include <stdlib.h>
#include <stowage/stowage.h>
#include <stowage/vma.h>

static const VmaAllocationCreateInfo automatic = {.usage = VMA_MEMORY_USAGE_AUTO};

static void start_with(rig *r, const stow_desc *extras)
{
    rig_stop(r);
    assert_success(stow_vma_create_allocator(&r->info, extras, &r->vma));
    vmaGetMemoryProperties(r->vma, &r->memory);
}

static void the_context_is_within_reach(rig *r)
{
    test_host log;
    test_host_init(&log);
    start_with(r, &(stow_desc){.host = log.host});
    stow_context *context = stow_vma_get_context(r->vma);
    resource made[] = {
        make_buffer(r, 100, automatic), make_image(r, 8, automatic),
        make_buffer(r, 100,
                    (VmaAllocationCreateInfo){.flags = RANDOM, .usage = VMA_MEMORY_USAGE_AUTO})};
    stow_stats stats;
    stow_get_stats(context, &stats);
    assert_int_equal(stats.domains[STOW_DOMAIN_GEOMETRY].allocations, 1);
    assert_int_equal(stats.domains[STOW_DOMAIN_TEXTURE].allocations, 1);
    assert_int_equal(stats.domains[STOW_DOMAIN_READBACK].allocations, 1);

    stow_allocation_info native;
    const char *name;
    vmaSetAllocationName(r->vma, made[1].allocation, "grass");
    assert_ok(
        stow_allocation_get_info(context, stow_vma_get_allocation(made[1].allocation), &native));
    assert_true(native.memory == made[1].info.deviceMemory && native.offset == made[1].info.offset);
    assert_ok(stow_allocation_get_name(context, native.allocation, &name));
    assert_string_equal(name, "grass");

    assert_ok(stow_allocate_slice(context, 64, 0, NULL, &native));
    assert_int_equal(total_of(r).allocationCount, 4);
    assert_ok(stow_free(context, native.allocation));
    destroy(r, &made[0]);
    assert_vk(try_buffer(r, 0, automatic, &made[0]), VK_ERROR_INITIALIZATION_FAILED);
    assert_logged(&log, "the buffer is empty");

    if (sizeof(void *) == sizeof(uint64_t)) {
        const VmaAllocation freed = made[2].allocation;
        destroy(r, &made[2]);
        vmaFreeMemory(r->vma, freed);
        assert_logged(&log, "not live");
    }

    /* What is leaked is named, and freed all the same. */
    destroy(r, &made[2]);
    vmaDestroyImage(r->vma, made[1].image, NULL);
    rig_stop(r);
    assert_logged(&log, "grass");
}

static void uploads_can_be_adopted(rig *r)
{
    if (!r->gpu)
        return;
    start_with(
        r, &(stow_desc){.queue = r->gpu->graphics.queue, .queue_family = r->gpu->graphics.family});
    stow_context *context = stow_vma_get_context(r->vma);
    VkBufferCreateInfo shape = buffer_info(8);
    shape.usage |= VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    resource target = {0};
    assert_success(
        vmaCreateBuffer(r->vma, &shape, &automatic, &target.buffer, &target.allocation, NULL));
    const stow_buffer_region region = {.handle = target.buffer, .size = 8};
    stow_readback readback;
    const void *bytes;
    size_t size;
    assert_ok(stow_upload_buffer(context, &region, &(stow_upload_desc){.data = "stowage"}, NULL));
    assert_ok(stow_readback_buffer(context, &region, &readback));
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
    assert_ok(stow_point_wait(context, readback.ticket, UINT64_MAX));
    assert_ok(stow_readback_get_data(context, readback, &bytes, &size));
    assert_string_equal(bytes, "stowage");
    assert_ok(stow_readback_release(context, readback));
    assert_success(vkQueueWaitIdle(r->gpu->graphics.queue));
    destroy(r, &target);
}

static void no_table_means_the_loader(rig *r)
{
    if (!r->gpu)
        return;
    r->info.pVulkanFunctions = NULL;
    rig_restart(r);
    resource made = make_image(r, 8, automatic);
    assert_int_equal(total_of(r).allocationBytes, made.info.size);
    destroy(r, &made);
}

static void memory_comes_back_without_frames(rig *r)
{
    if (!r->sim)
        return;
    const VkMemoryRequirements needs = {STOW_MIB(1), 256, UINT32_MAX};
    VmaAllocation made[160];
    assert_success(vmaAllocateMemoryPages(r->vma, &needs, &(VmaAllocationCreateInfo){0},
                                          STW_COUNT_OF(made), made, NULL));
    vmaFreeMemoryPages(r->vma, STW_COUNT_OF(made), made);
    assert_true(stow_sim_get_books(r->sim).total.held <= STOW_MIB(64));
}

/* Gives the peak of what was live. */
static VkDeviceSize replay(rig *r, const char *path)
{
    static const VmaMemoryUsage host_usages[STOW_DOMAIN_COUNT] = {
        [STOW_DOMAIN_UNIFORM] = VMA_MEMORY_USAGE_CPU_TO_GPU,
        [STOW_DOMAIN_STAGING] = VMA_MEMORY_USAGE_CPU_ONLY,
        [STOW_DOMAIN_READBACK] = VMA_MEMORY_USAGE_GPU_TO_CPU};
    static VmaAllocation slots[1 << 15];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    trace_reader *reader = trace_reader_create(file);
    VkDeviceSize live = 0;
    VkDeviceSize peak = 0;
    trace_event event;
    do {
        assert_ok(trace_read(reader, &event));
        if (event.type == TRACE_ALLOC) {
            const VkMemoryRequirements needs = {event.size, event.alignment, UINT32_MAX};
            const VmaMemoryUsage usage = host_usages[event.domain];
            const VmaAllocationCreateInfo info = {.usage =
                                                      usage ? usage : VMA_MEMORY_USAGE_GPU_ONLY};
            assert_true(event.slot < STW_COUNT_OF(slots));
            assert_success(vmaAllocateMemory(r->vma, &needs, &info, &slots[event.slot], NULL));
            live += event.size;
            peak = stw_max(peak, live);
        } else if (event.type == TRACE_FREE) {
            vmaFreeMemory(r->vma, slots[event.slot]);
            slots[event.slot] = NULL;
            live -= event.size;
        } else if (event.type == TRACE_FRAME) {
            vmaSetCurrentFrameIndex(r->vma, 0);
        }
    } while (event.type != TRACE_END);
    vmaFreeMemoryPages(r->vma, STW_COUNT_OF(slots), slots);
    memset(slots, 0, sizeof slots);
    trace_reader_destroy(reader);
    fclose(file);
    return peak;
}

static void traces_stay_within_the_native_bound(rig *r)
{
    static const char *const paths[] = {SOURCE_DIR "/traces/busy-region.trace",
                                        SOURCE_DIR "/traces/supertuxkart.trace",
                                        SOURCE_DIR "/traces/warzone2100.trace"};
    if (!r->sim || strcmp(r->profile->name, "discrete") != 0)
        return;
    for (size_t at = 0; at < STW_COUNT_OF(paths); at++) {
        rig_restart(r);
        stow_sim_reset_peaks(r->sim);
        const VkDeviceSize live = replay(r, paths[at]);
        assert_in_range(stow_sim_get_books(r->sim).total.peak_held, live,
                        live * 108 / 100 + STOW_MIB(8));
    }
}

static void any_name_makes_valid_json(rig *r)
{
    resource made = make_buffer(r, 8, automatic);
    vmaSetAllocationName(r->vma, made.allocation, "\x01 \xC3\xA9 \xFF \xED\xA0\x80 \xE2\x82");
    char *text;
    vmaBuildStatsString(r->vma, &text, VK_TRUE);
    json_t *root = json_loads(text, 0, NULL);
    assert_non_null(root);
    assert_non_null(strstr(text, "\\u0001 \xC3\xA9 \\ufffd "));
    json_decref(root);
    vmaFreeStatsString(r->vma, text);
    destroy(r, &made);
}

enum {
    NAMED_PIECES = 64
};

/* A thread that frees one more piece for each host allocation that a dump makes. */
static struct {
    PFN_vkAllocationFunction allocate;
    VmaAllocation pieces[NAMED_PIECES];
    stw_atomic_u32 dumping;
    stw_atomic_u32 turns;
} freer;

static VKAPI_ATTR void *VKAPI_CALL give_freer_a_turn(void *user, size_t size, size_t alignment,
                                                     VkSystemAllocationScope scope)
{
    if (stw_load(&freer.dumping)) {
        stw_fetch_add(&freer.turns, 1);
        stw_sleep_ns(STW_NS_PER_MS / 4);
    }
    return freer.allocate(user, size, alignment, scope);
}

static void free_in_turns(void *vma)
{
    for (uint32_t at = 0; at < NAMED_PIECES; at++) {
        while (stw_load(&freer.turns) <= at)
            stw_sleep_ns(STW_NS_PER_MS / 20);
        vmaFreeMemory(vma, freer.pieces[at]);
    }
}

static void a_dump_outlasts_frees_in_a_linear_pool(rig *r)
{
    rig_stop(r);
    freer.allocate = r->host_callbacks.pfnAllocation;
    r->host_callbacks.pfnAllocation = give_freer_a_turn;
    rig_restart(r);
    const VmaPoolCreateInfo linear = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY),
                                      .flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT};
    VmaAllocationCreateInfo info = {0};
    assert_success(vmaCreatePool(r->vma, &linear, &info.pool));
    for (size_t at = 0; at < NAMED_PIECES; at++) {
        assert_success(vmaAllocateMemory(r->vma, &(VkMemoryRequirements){64, 1, UINT32_MAX}, &info,
                                         &freer.pieces[at], NULL));
        vmaSetAllocationName(r->vma, freer.pieces[at], "particles");
    }
    stw_thread thread;
    char *text;
    stw_store(&freer.turns, 0);
    assert_true(stw_thread_start(&thread, free_in_turns, r->vma));
    stw_store(&freer.dumping, 1);
    vmaBuildStatsString(r->vma, &text, VK_TRUE);
    stw_store(&freer.dumping, 0);
    stw_store(&freer.turns, NAMED_PIECES);
    stw_thread_join(&thread);
    assert_non_null(strstr(text, "particles"));
    assert_null(strstr(text, "\\ufffd"));
    vmaFreeStatsString(r->vma, text);
    vmaDestroyPool(r->vma, info.pool);
}

static void names_from_before_reach_the_context(rig *r)
{
    resource made[] = {make_buffer(r, 8, automatic), make_buffer(r, 8, automatic)};
    const char *const names[] = {"before", "after"};
    vmaSetAllocationName(r->vma, made[0].allocation, names[0]);
    vmaSetAllocationName(r->vma, made[1].allocation, names[0]);
    stow_context *context = stow_vma_get_context(r->vma);
    vmaSetAllocationName(r->vma, made[1].allocation, names[1]);
    for (size_t at = 0; at < STW_COUNT_OF(made); at++) {
        const char *name;
        assert_ok(
            stow_allocation_get_name(context, stow_vma_get_allocation(made[at].allocation), &name));
        assert_string_equal(name, names[at]);
        destroy(r, &made[at]);
    }
}

/* A thread that takes statistics while a block callback reaches for the context. */
static struct {
    PFN_vmaAllocateDeviceMemoryFunction block_taken;
    stw_thread thread;
} onlooker;

static void take_statistics(void *r)
{
    total_of(r);
}

static VKAPI_ATTR void VKAPI_CALL reach_for_context(VmaAllocator vma, uint32_t type,
                                                    VkDeviceMemory memory, VkDeviceSize size,
                                                    void *r)
{
    onlooker.block_taken(vma, type, memory, size, r);
    assert_true(stw_thread_start(&onlooker.thread, take_statistics, r));
    stw_sleep_ns(2 * STW_NS_PER_MS);
    assert_non_null(stow_vma_get_context(vma));
}

static void a_block_callback_can_reach_the_context(rig *r)
{
    onlooker.block_taken = r->memory_callbacks.pfnAllocate;
    r->memory_callbacks.pfnAllocate = reach_for_context;
    rig_restart(r);
    const VmaPoolCreateInfo linear = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_GPU_ONLY),
                                      .flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT};
    VmaAllocationCreateInfo info = {0};
    assert_success(vmaCreatePool(r->vma, &linear, &info.pool));
    resource made = make_buffer(r, 64, info);
    stw_thread_join(&onlooker.thread);
    destroy(r, &made);
    vmaDestroyPool(r->vma, info.pool);
}

static void assert_overrun_is_found(rig *r)
{
    resource made = make_buffer(
        r, 64, (VmaAllocationCreateInfo){.flags = MAPPED, .usage = VMA_MEMORY_USAGE_CPU_ONLY});
    assert_success(vmaCheckCorruption(r->vma, UINT32_MAX));
    ((char *)made.info.pMappedData)[made.info.size] = 0;
    assert_vk(vmaCheckCorruption(r->vma, UINT32_MAX), VK_ERROR_UNKNOWN);
    destroy(r, &made);
}

static void guards_stand_in_for_corruption_checks(rig *r)
{
    start_with(r, &(stow_desc){.checks = STOW_CHECK_GUARDS});
    assert_overrun_is_found(r);
}

static void the_environment_turns_guards_on(rig *r)
{
    assert_int_equal(setenv("STOWAGE_CHECKS", "all", 1), 0);
    rig_restart(r);
    assert_int_equal(unsetenv("STOWAGE_CHECKS"), 0);
    assert_overrun_is_found(r);
}

static void what_the_checks_hold_back_counts_as_freed(rig *r)
{
    start_with(r, &(stow_desc){.checks = STOW_CHECK_PATTERNS});
    resource made =
        make_buffer(r, 64, (VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_CPU_ONLY});
    destroy(r, &made);
    VmaTotalStatistics all;
    vmaCalculateStatistics(r->vma, &all);
    assert_int_equal(all.total.statistics.allocationCount, 0);
    assert_int_equal(all.total.statistics.allocationBytes, 0);
}

/* Goes through most calls that allocate. Each succeeds, or says that the host is out of memory. */
static void use_everything(rig *r)
{
#define assert_success_or_no_memory(call)                                                          \
    assert_true((result = (call)) == VK_SUCCESS || result == VK_ERROR_OUT_OF_HOST_MEMORY)
    VkResult result;
    assert_success_or_no_memory(vmaCreateAllocator(&r->info, &r->vma));
    if (!r->vma)
        return;
    VmaPool pools[3] = {0};
    resource made[6];
    assert_success_or_no_memory(vmaCreatePool(r->vma, &(VmaPoolCreateInfo){0}, &pools[1]));
    assert_success_or_no_memory(vmaCreatePool(
        r->vma, &(VmaPoolCreateInfo){.blockSize = STOW_MIB(1), .minBlockCount = 1}, &pools[2]));
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        assert_success_or_no_memory(try_buffer(
            r, 64,
            (VmaAllocationCreateInfo){.flags = VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT,
                                      .pool = pools[at % 3],
                                      .pUserData = "name"},
            &made[at]));
    char *text;
    vmaBuildStatsString(r->vma, &text, VK_TRUE);
    vmaFreeStatsString(r->vma, text);
    for (size_t at = 0; at < STW_COUNT_OF(pools); at++) {
        VmaDefragmentationContext context;
        VmaDefragmentationPassMoveInfo pass;
        destroy(r, &made[at]);
        assert_success_or_no_memory(vmaBeginDefragmentation(
            r->vma, &(VmaDefragmentationInfo){.pool = pools[at]}, &context));
        if (context) {
            vmaBeginDefragmentationPass(r->vma, context, &pass);
            vmaEndDefragmentation(r->vma, context, NULL);
        }
    }
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        destroy(r, &made[at]);
    vmaDestroyPool(r->vma, pools[1]);
    vmaDestroyPool(r->vma, pools[2]);
}

static void host_memory_may_run_out_anywhere(rig *r)
{
    if (!r->sim || strcmp(r->profile->name, "discrete") != 0)
        return;
    rig_stop(r);
    for (uint64_t nth = 1; !stw_load(&r->failure_countdown); nth++) {
        stw_store(&r->failure_countdown, nth);
        use_everything(r);
        rig_stop(r);
    }
}

const promise drop_in_promises[] = {PROMISE(the_context_is_within_reach),
                                    PROMISE(uploads_can_be_adopted),
                                    PROMISE(no_table_means_the_loader),
                                    PROMISE(memory_comes_back_without_frames),
                                    PROMISE(traces_stay_within_the_native_bound),
                                    PROMISE(any_name_makes_valid_json),
                                    PROMISE(a_dump_outlasts_frees_in_a_linear_pool),
                                    PROMISE(names_from_before_reach_the_context),
                                    PROMISE(guards_stand_in_for_corruption_checks),
                                    PROMISE(the_environment_turns_guards_on),
                                    PROMISE(what_the_checks_hold_back_counts_as_freed),
                                    PROMISE(a_block_callback_can_reach_the_context),
                                    PROMISE(host_memory_may_run_out_anywhere),
                                    {0}};
