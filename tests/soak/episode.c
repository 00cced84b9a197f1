#include "soak/episode.h"

#include "base/clock.h"
#include "soak/frames.h"
#include "soak/pipelines.h"
#include "soak/sabotage.h"
#include "soak/trace.h"
#include "soak/weather.h"
#include "soak/worker.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ROUNDS = 8,
    /* For each thread. In a shorter episode, tables are still growing at the end. */
    OPERATIONS_TO_SETTLE = 80000,
    FRAMES_AFTER_LOSS = 4
};

soak_episode episode;
stw_atomic_u32 episode_number;
stw_atomic_u64 heartbeat;

static stw_mutex queue_locks[3];

static stw_mutex *lock_of(VkQueue queue)
{
    return &queue_locks[queue == device.desc.queue ? 0 : queue == device.side.queue ? 1 : 2];
}

void lock_queue(void *user, VkQueue queue)
{
    (void)user;
    stw_mutex_lock(lock_of(queue));
}

void unlock_queue(void *user, VkQueue queue)
{
    (void)user;
    stw_mutex_unlock(lock_of(queue));
}

/* What must come up in any twelve episodes follows from the number, and the rest from the seed. */
static episode_plan make_plan(uint32_t number)
{
    episode_plan plan = {.tracking = (tracking)(number % TRACKINGS),
                         .squeezed = number % 4 != 3,
                         .failing = number % 4 == 1 || number % 4 == 0,
                         .checked = number % 5 == 1 || number % 12 == 8,
                         .traced = number % 12 == 6 || number % 12 == 8,
                         .default_tuning = number % 7 == 0,
                         .frameless = number % 12 == 3 || number % 12 == 11,
                         .forgets_a_frame = number % 12 == 7,
                         .pipelines_have_context = number % 3 != 0 && number % 5 != 0,
                         .loses_device = !options.gpu && number % 4 == 0};
    plan.frames_in_flight = 1 + below(MOST_FRAMES_IN_FLIGHT);
    plan.bare = plan.tracking != BY_SEMAPHORE && number % 5 >= 3;
    plan.incoherent = one_in(2);
    plan.lends_queue = plan.tracking == BY_STOW_SUBMIT || one_in(2);
    plan.lends_locks = !one_in(3);
    plan.host_copies = !plan.bare && (number % 12 == 1 || number % 12 == 10 || one_in(2));
    plan.second_sync = !plan.bare && number % 5 != 2;
    if (options.plant)
        plan = (episode_plan){.tracking = BY_SEMAPHORE, .frames_in_flight = 3, .incoherent = true};
    return plan;
}

/* Scaled down with the resources, so that blocks, rings and heaps fill as often as in a game. */
static stow_tuning make_tuning(void)
{
    /* At a cap, each upload of a loader waits this long for a flush or a GPU that the soak may be
     * holding back. A few dozen waits of the default length would look like a hang. */
    const uint32_t wait_milliseconds = 10;
    if (episode.plan.default_tuning)
        return (stow_tuning){.staging_wait_milliseconds =
                                 episode.plan.squeezed ? wait_milliseconds : 0};
    stow_tuning tuning = {.slab_size = STOW_KIB(64),
                          .min_block_size = STOW_KIB(128),
                          .dedicated_target_size = STOW_KIB(32),
                          .empty_block_allowance = STOW_KIB(256),
                          .staging_wait_milliseconds = wait_milliseconds,
                          .frame_heap_size = STOW_KIB(32),
                          .cold_frames = 8,
                          .group_size = STOW_KIB(32),
                          .address_capacity = MOST_THREADS * ITEMS * 2,
                          .bindless_capacity = MOST_THREADS * ITEMS * 3};
    tuning.slab_limit = one_in(3) ? 1 : STOW_KIB(1) << below(5);
    tuning.thread_cache_size = one_in(4) ? 1 : STOW_KIB(64);
    tuning.empty_block_frames = 1 + below(8);
    tuning.staging_size = (VkDeviceSize)SMALLEST_RING << below(3);
    tuning.staging_cap = one_in(2) ? 0 : tuning.staging_size * (2 + below(6));
    tuning.kernel_pieces = 1 + below(2);
    tuning.host_copy_size = (VkDeviceSize)128 << below(6);
    tuning.move_bytes_per_frame = one_in(3) ? STOW_KIB(128) : 0;
    return tuning;
}

static bool has_coherent_memory(void)
{
    VkMemoryPropertyFlags flags = 0;
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; type++)
        flags |= device.memory.memoryTypes[type].propertyFlags;
    return flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
}

static void open_context(void)
{
    const stow_tuning tuning = make_tuning();
    stow_desc desc = device.desc;
    desc.tuning = &tuning;
    episode.host_copy_size = tuning.host_copy_size;
    episode.staging_size = tuning.staging_size;
    episode.staging_cap = tuning.staging_cap;
    desc.checks = episode.plan.checked ? STOW_CHECK_ALL : 0;
    /* A walk in every frame takes longer than all the rest. */
    if (stw_load(&episode_number) % USUAL_EPISODES != 6)
        desc.checks &= ~(uint32_t)STOW_CHECK_STRUCTURES;
    if (!one_in(4))
        desc.features &= ~(stow_features)STOW_FEATURE_PAGEABLE_MEMORY;
    if (!episode.plan.lends_queue)
        desc.queue = VK_NULL_HANDLE;
    if (episode.plan.lends_locks) {
        desc.lock_queue = lock_queue;
        desc.unlock_queue = unlock_queue;
    }
    desc.bindless_arrays = STOW_BINDLESS_COMBINED | STOW_BINDLESS_SEPARATE;
    set_residency_callbacks(&desc);
    start_trace(&desc);
    interpose(&desc);
    /* Each try is likelier to get further. */
    for (uint32_t odds = 2; !episode.context; odds++) {
        stw_store(&sabotage.host_odds, episode.plan.failing ? odds : 0);
        judge(OP_create, stow_create(&desc, &episode.context));
    }
    stw_store(&sabotage.host_odds, 0);
    episode.bindless = desc.features & STOW_FEATURE_DESCRIPTOR_INDEXING;
    episode.imports_host_memory =
        desc.features & STOW_FEATURE_EXTERNAL_MEMORY_HOST && has_coherent_memory();
    MUST(binding_get, &(stow_binding_desc){.range = 1024}, &episode.binding,
         &episode.binding_layout);
    if (stw_load(&episode_number) % 2)
        MUST(prepare, 2);
}

static void close_context(void)
{
    episode.closing = true;
    count(OP_destroy);
    stow_destroy(episode.context);
    finish_trace();
    require(!stw_load(&sabotage.host_bytes), "leak: %" PRIu64 " bytes of host memory",
            stw_load(&sabotage.host_bytes));
    require(!stw_load(&sabotage.memory_objects), "leak: %" PRIu64 " blocks of device memory",
            stw_load(&sabotage.memory_objects));
    require(!stw_load(&episode.callbacks_owed), "a deferred callback did not run exactly once");
}

/* Memory with guards is freed only once a flush has read them back. */
static void sweep_guards(void)
{
    for (uint32_t tries = 0; stow_check_guards(episode.context) == STOW_TRY_AGAIN; tries++) {
        require(tries < 4, "hang: the guards are never read back");
        finish_frames();
        stow_collect(episode.context);
    }
}

/* With every resource destroyed, lets all work complete and returns what can be returned. */
static void come_to_rest(void)
{
    finish_frames();
    release_workers_pipelines();
    close_pipelines();
    stow_collect_idle(episode.context);
    /* The first may only finish a sweep that began before the last frees. */
    sweep_guards();
    sweep_guards();
    count(OP_collect_idle);
    const uint64_t waiting = stow_collect_idle(episode.context);
    require(!waiting, "leak: %" PRIu64 " destructions wait on an idle device", waiting);
    MUST(pool_destroy, episode.pool);
    MUST(pool_destroy, episode.export_pool);
    stow_memory_trim(episode.context);
    stow_stats stats;
    ASK(get_stats, &stats);
    for (uint32_t category = 1; category <= CATEGORIES; category++)
        require(!stats.categories[category].held, "leak: %" PRIu64 " bytes",
                stats.categories[category].held);
    require(stats.total.blocks == stw_load(&sabotage.memory_objects),
            "the statistics have %" PRIu64 " blocks, and the driver %" PRIu64, stats.total.blocks,
            stw_load(&sabotage.memory_objects));
}

static void run_round(uint32_t round, uint32_t rounds)
{
    const bool loses_device = episode.plan.loses_device && round + 1 == rounds;
    const uint64_t share = options.episodes * rounds;
    const uint64_t last_operation = operations_handed_in() + options.operations / share;
    const uint64_t deadline = stw_now_ns() + options.seconds * STW_NS_PER_SECOND / share;
    seed_dice(stw_load(&episode_number), round, 0);
    MUST(pool_create, &(stow_pool_desc){.domain = STOW_DOMAIN_GEOMETRY, .name = "shared"},
         &episode.pool);
    if (device.desc.features & STOW_FEATURE_EXTERNAL_MEMORY_FD)
        MUST(pool_create,
             &(stow_pool_desc){.export_handle_types = SHARED_HANDLE_TYPE, .name = "exported"},
             &episode.export_pool);
    open_pipelines();
    start_weather(round);
    start_workers(round);
    for (uint32_t after_loss = 0; after_loss < FRAMES_AFTER_LOSS; after_loss += is_lost()) {
        const bool is_over =
            operations_handed_in() > last_operation && stw_now_ns() >= deadline && !awaits_famine();
        if (is_over && !loses_device)
            break;
        change_weather();
        turn_frame();
        work_for_a_frame();
        if (is_over && !stw_exchange(&episode.lost, true)) {
            count(EVENT_losses);
            stow_sim_lose_device(device.sim);
        }
    }
    calm_weather();
    stop_workers();
    come_to_rest();
}

/* Tables and arrays keep their largest size, so the bytes at rest level off rather than stand
 * still. Memory that is lost with each operation would grow as much in the second half as in the
 * first. */
static void require_no_creep(const uint64_t *at_rest, uint64_t operations)
{
    const uint64_t halfway = at_rest[ROUNDS / 2 - 1];
    const uint64_t last = at_rest[ROUNDS - 1];
    printf("Episode %2u: host KiB at rest", (unsigned)stw_load(&episode_number));
    for (uint32_t round = 0; round < ROUNDS; round++)
        printf(" %5" PRIu64, at_rest[round] / 1024);
    printf("%s\n", is_lost() ? "  lost" : "");
    fflush(stdout);
    require(operations < OPERATIONS_TO_SETTLE * options.threads ||
                last <= halfway + halfway / 2 + STOW_KIB(256),
            "creep: host memory at rest grew from %" PRIu64 " to %" PRIu64 " bytes", halfway, last);
}

void run_episode(uint32_t number)
{
    stw_store(&episode_number, number);
    seed_dice(number, ROUNDS, 0);
    const bool is_long =
        options.seconds || options.operations / options.episodes >= OPERATIONS_TO_SETTLE;
    episode = (soak_episode){.plan = make_plan(number), .is_long = is_long};
    for (size_t at = 0; at < STW_COUNT_OF(queue_locks); at++)
        stw_mutex_init(&queue_locks[at]);
    stw_mutex_init(&episode.import_lock);
    open_device(episode.plan.bare);
    open_context();
    open_frames();

    uint64_t at_rest[ROUNDS];
    const uint64_t first_operation = operations_handed_in();
    const uint32_t rounds = episode.is_long ? ROUNDS : 1;
    for (uint32_t round = 0; round < rounds; round++) {
        run_round(round, rounds);
        at_rest[round] = stw_load(&sabotage.host_bytes);
    }
    if (rounds == ROUNDS)
        require_no_creep(at_rest, operations_handed_in() - first_operation);
    close_context();
    close_frames();
    close_device();
    stw_mutex_destroy(&episode.import_lock);
    for (size_t at = 0; at < STW_COUNT_OF(queue_locks); at++)
        stw_mutex_destroy(&queue_locks[at]);
    hand_in_counts();
}
