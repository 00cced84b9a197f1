#include "support/fixture.h"

#include "support/descs.h"

sim_rig rig;
VkDevice device;
device_functions vk;
stow_context *context;
engine_queue graphics;

static stow_sim_features sim_features_for(stow_features features)
{
#define SAME(name)                                                                                 \
    {                                                                                              \
        STOW_FEATURE_##name, STOW_SIM_FEATURE_##name                                               \
    }
    static const uint32_t pairs[][2] = {
        SAME(MEMORY_BUDGET),        SAME(MEMORY_PRIORITY),        SAME(BUFFER_DEVICE_ADDRESS),
        SAME(PROTECTED_MEMORY),     SAME(DEVICE_COHERENT_MEMORY), SAME(EXTERNAL_MEMORY_FD),
        SAME(EXTERNAL_MEMORY_HOST), SAME(DEDICATED_ALLOCATION),   SAME(TIMELINE_SEMAPHORE),
        SAME(DEBUG_UTILS),          SAME(PAGEABLE_MEMORY),        SAME(DESCRIPTOR_INDEXING),
        SAME(SYNCHRONIZATION_2),    SAME(ACCELERATION_STRUCTURE)};
#undef SAME
    stow_sim_features enabled = 0;
    for (size_t at = 0; at < STW_COUNT_OF(pairs); at++)
        enabled |= features & pairs[at][0] ? pairs[at][1] : 0;
    return enabled;
}

static uint32_t graphics_family(const stow_sim_profile *profile)
{
    for (uint32_t family = 0; family < profile->queue_family_count; family++)
        if (profile->queue_families[family].queueFlags & VK_QUEUE_GRAPHICS_BIT)
            return family;
    return 0;
}

static void reset(tracking how)
{
    memset(&rig, 0, sizeof rig);
    test_host_init(&rig.host);
    test_host_init(&rig.sim_host);
    context = NULL;
    graphics = (engine_queue){.how = how};
}

static void use_device_of(const stow_desc *desc)
{
    const PFN_vkGetDeviceProcAddr find = (PFN_vkGetDeviceProcAddr)desc->get_instance_proc_addr(
        desc->instance, "vkGetDeviceProcAddr");
    device = desc->device;
#define LOAD(name) vk.name = (PFN_vk##name)find(device, "vk" #name);
    DEVICE_FUNCTIONS(LOAD)
#undef LOAD
}

void prepare_sim(const sim_rig_desc *desc, tracking how)
{
    static const sim_rig_desc defaults = {0};
    if (!desc)
        desc = &defaults;
    reset(how);
    const stow_features features = desc->features | features_for(how);
    stow_sim_profile named;
    if (desc->profile_name)
        assert_true(stow_sim_profile_builtin(desc->profile_name, &named));
    const stow_sim_desc wanted = {.profile = desc->profile_name ? &named : desc->profile,
                                  .api_version = desc->api_version,
                                  .features = sim_features_for(features) | desc->sim_features,
                                  .charge_step = desc->charge_step,
                                  .skip_contents = desc->skip_contents,
                                  .descriptor_limits = desc->descriptor_limits,
                                  .host = rig.sim_host.host};
    assert_ok(stow_sim_create(&wanted, &rig.sim));

    const uint32_t family = graphics_family(stow_sim_get_profile(rig.sim));
    rig.queue = stow_sim_get_queue(rig.sim, family, 0);
    rig.tuning = desc->tuning;
    rig.desc = desc_for_sim(rig.sim, rig.host.host);
    rig.desc.features = features;
    rig.desc.tuning = &rig.tuning;
    rig.desc.queue_family = family;
    rig.desc.queue = rig.queue;
    use_device_of(&rig.desc);
}

void prepare_real(const stow_desc *real, tracking how)
{
    reset(how);
    rig.desc = *real;
    rig.desc.host = rig.host.host;
    rig.desc.tuning = &rig.tuning;
    rig.queue = real->queue;
    use_device_of(real);
}

void lay_sim_over(const char *profile_name)
{
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin(profile_name, &profile));
    stow_desc *desc = &rig.desc;
    const stow_sim_handles real = {.instance = desc->instance,
                                   .physical_device = desc->physical_device,
                                   .device = desc->device,
                                   .get_instance_proc_addr = desc->get_instance_proc_addr};
    assert_ok(stow_sim_create(
        &(stow_sim_desc){.profile = &profile,
                         .api_version = desc->api_version,
                         .features = desc->features ? STOW_SIM_FEATURE_TIMELINE_SEMAPHORE : 0,
                         .host = rig.sim_host.host,
                         .real = &real},
        &rig.sim));
    const stow_sim_handles *handles = stow_sim_get_handles(rig.sim);
    desc->instance = handles->instance;
    desc->physical_device = handles->physical_device;
    desc->device = handles->device;
    desc->get_instance_proc_addr = handles->get_instance_proc_addr;
    rig.queue = desc->queue = stow_sim_get_queue(rig.sim, desc->queue_family, 0);
    desc->transfer_queue = stow_sim_get_queue(rig.sim, desc->transfer_queue_family, 0);
    use_device_of(desc);
}

stw_mutex *queue_lock(VkQueue queue)
{
    static stw_mutex locks[2];
    static bool made;
    if (!made) {
        stw_mutex_init(&locks[0]);
        stw_mutex_init(&locks[1]);
        made = true;
    }
    if (queue == rig.queue)
        return &locks[0];
    return queue == rig.desc.transfer_queue ? &locks[1] : NULL;
}

static void lock_queue(void *user, VkQueue queue)
{
    (void)user;
    if (queue_lock(queue))
        stw_mutex_lock(queue_lock(queue));
}

static void unlock_queue(void *user, VkQueue queue)
{
    (void)user;
    if (queue_lock(queue))
        stw_mutex_unlock(queue_lock(queue));
}

void lend_queue_locks(void)
{
    /* The first call makes the locks, and so must come before any thread's. */
    assert_non_null(queue_lock(rig.queue));
    rig.desc.lock_queue = lock_queue;
    rig.desc.unlock_queue = unlock_queue;
}

void engine_start(const stow_desc *desc)
{
    if (!rig.sim)
        use_device_of(desc);
    const stow_result result = stow_create(desc, &context);
    if (result != STOW_OK)
        fail_msg("no context: %s", stow_result_message(result));
}

void start_sim(void)
{
    engine_start(&rig.desc);
    if (graphics.how != UNTRACKED)
        queue_open(&graphics, rig.queue, rig.desc.queue_family, graphics.how);
}

void open_sim(const sim_rig_desc *desc, tracking how)
{
    prepare_sim(desc, how);
    start_sim();
}

void close_sim(void)
{
    if (context && graphics.pool) {
        if (rig.sim)
            stow_sim_hold(rig.sim, false);
        queue_close(&graphics);
    }
    const uint32_t warnings = stw_load(&rig.host.warnings);
    stow_destroy(context);
    context = NULL;
    if (stw_load(&rig.host.warnings) != warnings)
        fail_msg("on destroying the context: %s", rig.host.message);
    assert_int_equal(stw_load(&rig.host.bytes), 0);
    if (!rig.sim)
        return;

    assert_no_violations();
    if (stow_sim_destroy(rig.sim))
        fail_msg("on destroying the device: %s", rig.sim_host.message);
    rig.sim = NULL;
    assert_int_equal(stw_load(&rig.sim_host.bytes), 0);
}
