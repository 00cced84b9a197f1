#include "support/sim_rig.h"

#include "support/descs.h"

#include <string.h>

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

void sim_rig_prepare(sim_rig *rig, const sim_rig_desc *desc)
{
    static const sim_rig_desc defaults = {0};
    if (!desc)
        desc = &defaults;
    memset(rig, 0, sizeof *rig);
    test_host_init(&rig->host);
    test_host_init(&rig->sim_host);
    stow_sim_profile named;
    if (desc->profile_name)
        assert_true(stow_sim_profile_builtin(desc->profile_name, &named));
    const stow_sim_desc device = {.profile = desc->profile_name ? &named : desc->profile,
                                  .api_version = desc->api_version,
                                  .features = sim_features_for(desc->features) | desc->sim_features,
                                  .charge_step = desc->charge_step,
                                  .skip_contents = desc->skip_contents,
                                  .descriptor_limits = desc->descriptor_limits,
                                  .host = rig->sim_host.host};
    assert_ok(stow_sim_create(&device, &rig->sim));

    const uint32_t family = graphics_family(stow_sim_get_profile(rig->sim));
    rig->device = stow_sim_get_handles(rig->sim)->device;
    rig->queue = stow_sim_get_queue(rig->sim, family, 0);
    rig->tuning = desc->tuning;
    rig->desc = desc_for_sim(rig->sim, rig->host.host);
    rig->desc.features = desc->features;
    rig->desc.tuning = &rig->tuning;
    rig->desc.queue_family = family;
    rig->desc.queue = rig->queue;
}

void sim_rig_start(sim_rig *rig)
{
    if (stow_create(&rig->desc, &rig->context) != STOW_OK)
        fail_msg("no context: %s", rig->host.message);
}

void sim_rig_open(sim_rig *rig, const sim_rig_desc *desc)
{
    sim_rig_prepare(rig, desc);
    sim_rig_start(rig);
}

void sim_rig_assert_clean(sim_rig *rig)
{
    if (stow_sim_get_violations(rig->sim, STOW_SIM_RULE_ANY))
        fail_msg("%s: %s", stow_sim_get_profile(rig->sim)->name,
                 stow_sim_get_violation_message(rig->sim, STOW_SIM_RULE_ANY));
}

void sim_rig_close(sim_rig *rig)
{
    const uint32_t warnings = stw_load(&rig->host.warnings);
    stow_destroy(rig->context);
    rig->context = NULL;
    if (stw_load(&rig->host.warnings) != warnings)
        fail_msg("on destroying the context: %s", rig->host.message);
    assert_int_equal(stw_load(&rig->host.bytes), 0);

    sim_rig_assert_clean(rig);
    if (stow_sim_destroy(rig->sim))
        fail_msg("on destroying the device: %s", rig->sim_host.message);
    rig->sim = NULL;
    assert_int_equal(stw_load(&rig->sim_host.bytes), 0);
}

PFN_vkVoidFunction sim_rig_function(sim_rig *rig, const char *name)
{
    const PFN_vkVoidFunction function =
        stow_sim_get_handles(rig->sim)->get_device_proc_addr(rig->device, name);
    if (!function)
        fail_msg("the simulated device has no %s", name);
    return function;
}
