#include "demo/engine.h"

#include "base/bits.h"
#include "base/clock.h"
#include "cli/mirror.h"
#include "cli/output.h"

#include <inttypes.h>
#include <string.h>

enum {
    MOST_TRIES = 2000,
    MOST_WARNINGS = 10
};

/* Kept until the call's result shows whether it ends the flight. */
static _Thread_local cli_message last_error;

/* One fault in a draw would otherwise fill the screen. */
static void print_warning(demo_engine *engine, const char *message)
{
    if (stw_fetch_add(&engine->warnings, 1) < MOST_WARNINGS)
        cli_error("%s", message);
}

static void on_message(void *user, stow_log_level level, stow_result result, const char *message)
{
    demo_engine *engine = user;
    if (level == STOW_LOG_ERROR)
        snprintf(last_error.text, sizeof last_error.text, "%s", message);
    if (level == STOW_LOG_WARNING || result == STOW_ERROR_CHECK_FAILED)
        print_warning(engine, message);
    if (result == STOW_ERROR_CHECK_FAILED)
        stw_store(&engine->failed, 1);
}

static void on_violation(void *user, stow_log_level level, stow_result result, const char *message)
{
    (void)result;
    if (level == STOW_LOG_ERROR)
        print_warning(user, message);
}

bool engine_check(demo_engine *engine, stow_result result)
{
    if (result != STOW_OK && !stw_exchange(&engine->failed, 1))
        cli_error("%s", result < 0 ? last_error.text : "memory did not come free in time");
    return result == STOW_OK;
}

bool engine_check_vulkan(demo_engine *engine, VkResult result, const char *what)
{
    if (result != VK_SUCCESS && !stw_exchange(&engine->failed, 1))
        cli_error("%s failed with VkResult %d", what, result);
    return result == VK_SUCCESS;
}

bool engine_failed(demo_engine *engine)
{
    return stw_load(&engine->failed);
}

static bool is_worth_retrying(demo_engine *engine, stow_result result, uint32_t *tries)
{
    if (result == STOW_TRY_AGAIN && ++*tries < MOST_TRIES && !engine_failed(engine))
        return true;
    engine_check(engine, result);
    return false;
}

bool engine_retries(demo_engine *engine, stow_result result, uint32_t *tries)
{
    if (!is_worth_retrying(engine, result, tries))
        return false;
    stw_store(&engine->frame_wanted, 1);
    do
        stw_sleep_ns(STW_NS_PER_MS);
    while (stw_load(&engine->frame_wanted) && !engine_failed(engine));
    return true;
}

bool engine_retries_here(demo_engine *engine, stow_result result, uint32_t *tries)
{
    if (!is_worth_retrying(engine, result, tries))
        return false;
    engine_idle_frame(engine);
    return true;
}

static cli_books read_books(const demo_engine *engine)
{
    return cli_device_books(&(cli_device){.gpu = engine->simulated ? NULL : engine->gpu,
                                          .sim = engine->sim,
                                          .budget_heap = engine->budget_heap});
}

void engine_take_reading(demo_engine *engine)
{
    stow_stats stats;
    stow_get_stats(engine->context, &stats);
    demo_result *result = engine->result;
    result->peak_live = stw_max(result->peak_live, stats.total.live);
    result->compacted = stats.compacted_bytes;
    result->evicted = stats.evicted_bytes;
    result->promoted = stats.promoted_bytes;
    const cli_books books = read_books(engine);
    report_history_sample(engine->history, &(report_sample){.frame = engine->frames_drawn,
                                                            .live = stats.total.live,
                                                            .held = books.held,
                                                            .peak_held = books.peak_held});
}

void engine_idle_frame(demo_engine *engine)
{
    stow_frame frame;
    if (engine_check(engine, stow_frame_begin(engine->context, &frame)) &&
        engine_check(engine, stow_frame_submit(engine->context, frame, NULL, VK_NULL_HANDLE)))
        engine_check(engine, stow_point_wait(engine->context, frame.done, UINT64_MAX));
    stw_store(&engine->frame_wanted, 0);
    engine_take_reading(engine);
}

static stw_mutex *lock_of(demo_engine *engine, VkQueue queue)
{
    return &engine->queue_locks[queue == engine->main_queue ? 0 : 1];
}

static void lock_queue(void *user, VkQueue queue)
{
    stw_mutex_lock(lock_of(user, queue));
}

static void unlock_queue(void *user, VkQueue queue)
{
    stw_mutex_unlock(lock_of(user, queue));
}

static const char *choose_layout(const gpu_device *gpu, const demo_options *options)
{
    if (options->device)
        return strcmp(options->device, "gpu") == 0 ? NULL : options->device;
    /* A CPU driver has one heap, so a budget would leave it nowhere to evict to. */
    return options->budget && gpu->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU ? "discrete"
                                                                                        : NULL;
}

static stow_sim_features simulated_features(stow_features features)
{
    return STOW_SIM_FEATURE_MEMORY_BUDGET |
           (features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS ? STOW_SIM_FEATURE_BUFFER_DEVICE_ADDRESS
                                                          : 0) |
           (features & STOW_FEATURE_TIMELINE_SEMAPHORE ? STOW_SIM_FEATURE_TIMELINE_SEMAPHORE : 0) |
           (features & STOW_FEATURE_DESCRIPTOR_INDEXING ? STOW_SIM_FEATURE_DESCRIPTOR_INDEXING : 0);
}

/* Puts the simulated layout, or the mirror, between `desc` and the driver. */
static bool interpose(demo_engine *engine, stow_desc *desc)
{
    const stow_sim_handles real = {.instance = desc->instance,
                                   .physical_device = desc->physical_device,
                                   .device = desc->device,
                                   .get_instance_proc_addr = desc->get_instance_proc_addr};
    const stow_sim_profile layout =
        engine->simulated ? engine->profile : mirror_profile(&engine->profile);
    const stow_sim_desc sim_desc = {.profile = &layout,
                                    .api_version = desc->api_version,
                                    .features = simulated_features(desc->features),
                                    .host = {.log = on_violation, .user = engine},
                                    .real = engine->simulated ? &real : NULL};
    if (stow_sim_create(&sim_desc, &engine->sim) != STOW_OK)
        return false;
    if (!engine->simulated) {
        desc->get_instance_proc_addr = mirror_begin(engine->sim, &engine->profile, &sim_desc.host);
        return true;
    }
    const stow_sim_handles *handles = stow_sim_get_handles(engine->sim);
    desc->instance = handles->instance;
    desc->physical_device = handles->physical_device;
    desc->device = handles->device;
    desc->get_instance_proc_addr = handles->get_instance_proc_addr;
    desc->features &= STOW_FEATURE_TIMELINE_SEMAPHORE | STOW_FEATURE_DESCRIPTOR_INDEXING |
                      STOW_FEATURE_SAMPLER_ANISOTROPY | STOW_FEATURE_BUFFER_DEVICE_ADDRESS;
    /* The simulated device has budgets, whatever the real one enabled. */
    desc->features |= STOW_FEATURE_MEMORY_BUDGET;
    desc->device_info = NULL;
    return true;
}

static void load_functions(demo_engine *engine, const stow_desc *desc)
{
    const PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)desc->get_instance_proc_addr(
        desc->instance, "vkGetDeviceProcAddr");
    engine->device = desc->device;
#define LOAD(name) engine->vk.name = (PFN_vk##name)find(desc->device, "vk" #name);
    ENGINE_FUNCTIONS(LOAD)
#undef LOAD
}

static void add_queues(demo_engine *engine, stow_desc *desc)
{
    const gpu_device *gpu = engine->gpu;
    engine->vk.GetDeviceQueue(engine->device, gpu->graphics.family, 0, &desc->queue);
    engine->main_queue = desc->queue;
    if (gpu->transfer.family != gpu->graphics.family) {
        desc->transfer_queue_family = gpu->transfer.family;
        engine->vk.GetDeviceQueue(engine->device, gpu->transfer.family, 0, &desc->transfer_queue);
    }
    /* With locks, a worker that has filled the staging memory can submit for itself. */
    desc->lock_queue = lock_queue;
    desc->unlock_queue = unlock_queue;
    desc->queue_user = engine;
}

static bool create_context(demo_engine *engine, const stow_desc *desc, uint64_t budget)
{
    const stow_pipelines_desc pipelines = {.instance = desc->instance,
                                           .physical_device = desc->physical_device,
                                           .device = desc->device,
                                           .get_instance_proc_addr = desc->get_instance_proc_addr,
                                           .api_version = desc->api_version,
                                           .host = desc->host,
                                           .application_name = "stowage-demo"};
    engine->budget_heap = cli_budget_heap(&engine->profile.memory);
    stow_sim_set_heap(engine->sim, engine->budget_heap, &(stow_sim_heap_state){.budget = budget});
    return engine_check(engine, stow_create(desc, &engine->context)) &&
           engine_check(engine, stow_set_heap_cap(engine->context, engine->budget_heap, budget)) &&
           engine_check(engine, stow_pipelines_create(&pipelines, &engine->pipelines));
}

cli_status engine_open(demo_engine *engine, const demo_options *options,
                       void (*moved)(void *user, const stow_moved *moved), demo_result *result)
{
    memset(engine, 0, sizeof *engine);
    engine->result = result;
    const stow_host host = {.log = on_message, .user = engine};
    for (size_t at = 0; at < STW_COUNT_OF(engine->queue_locks); at++)
        stw_mutex_init(&engine->queue_locks[at]);
    const gpu_desc wanted = {.without = options->no_addresses ? GPU_DEVICE_ADDRESS : 0,
                             .validation = options->validate,
                             .host = host};
    if (!engine_check(engine, gpu_open(&wanted, &engine->gpu)))
        return CLI_FAILED;
    const gpu_device *gpu = engine->gpu;
    result->layout = choose_layout(gpu, options);
    engine->simulated = result->layout != NULL;
    if (!engine->simulated)
        stow_sim_profile_from_device(vkGetInstanceProcAddr, gpu->instance, gpu->physical_device,
                                     gpu->api_version, &engine->profile);
    else if (cli_find_profile(result->layout, &engine->profile) != CLI_OK)
        return CLI_BAD_INPUT;

    stow_desc desc = gpu_stow_desc(gpu);
    if (!interpose(engine, &desc))
        return CLI_FAILED;
    load_functions(engine, &desc);
    add_queues(engine, &desc);
    engine->compacts = !options->no_compact;
    engine->aliases = !options->no_aliasing;
    engine->bindless = desc.features & STOW_FEATURE_DESCRIPTOR_INDEXING;
    engine->by_address = desc.features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS;
    engine->multi_draw =
        engine->by_address && engine->bindless && gpu->features & GPU_MULTI_DRAW_INDIRECT;
    desc.moved = engine->compacts ? moved : NULL;
    desc.residency_user = engine;

    memcpy(result->device_name, gpu->properties.deviceName, sizeof result->device_name);
    result->bindless = engine->bindless;
    result->by_address = engine->by_address;
    result->multi_draw = engine->multi_draw;
    result->transfer_queue = desc.transfer_queue != VK_NULL_HANDLE;
    return create_context(engine, &desc, options->budget) ? CLI_OK : CLI_FAILED;
}

bool engine_close(demo_engine *engine, cli_books *books)
{
    if (engine->device)
        engine->vk.DeviceWaitIdle(engine->device);
    stow_destroy(engine->context);
    stow_pipelines_destroy(engine->pipelines);
    if (engine->sim) {
        *books = read_books(engine);
        const uint64_t before_leaks = stow_sim_get_violations(engine->sim, STOW_SIM_RULE_ANY);
        books->violations += stow_sim_destroy(engine->sim) - before_leaks;
    }
    mirror_end();
    books->violations += gpu_close(engine->gpu);
    for (size_t at = 0; at < STW_COUNT_OF(engine->queue_locks); at++)
        stw_mutex_destroy(&engine->queue_locks[at]);
    if (books->violations)
        cli_error("Vulkan's rules were broken %" PRIu64 " times", books->violations);
    return !books->violations && !engine_failed(engine);
}
