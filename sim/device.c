/* The device's life and its books. */
#include "profile.h"
#include "work.h"

static stow_result take_desc(stow_sim *sim, const stow_sim_desc *desc)
{
    sim->host = desc->host;
    sim->features = desc->features;
    sim->skip_contents = desc->skip_contents;
    const stow_sim_descriptor_limits *given = &desc->descriptor_limits;
    const uint32_t usual = 1U << 20;
    sim->descriptor_limits =
        (stow_sim_descriptor_limits){stw_or_default32(given->samplers, usual),
                                     stw_or_default32(given->sampled_images, usual),
                                     stw_or_default32(given->storage_images, usual),
                                     stw_or_default32(given->per_stage_resources, usual),
                                     stw_or_default32(given->in_all_pools, usual),
                                     stw_or_default32(given->per_set, usual)};
    sim->charge_step = stw_or_default(desc->charge_step, STOW_KIB(64));
    if (!stw_is_power_of_two(sim->charge_step) || sim->charge_step > STOW_GIB(1))
        return stw_fail(&sim->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the charge step, %" PRIu64 ", is not a power of two up to 1 GiB",
                        sim->charge_step);
    const uint32_t version = desc->api_version ? desc->api_version : VK_API_VERSION_1_3;
    if (version < VK_API_VERSION_1_0)
        return stw_fail(&sim->host, STOW_ERROR_INVALID_ARGUMENT,
                        "api_version is %u; use a constant such as VK_API_VERSION_1_1", version);
    sim->handles.api_version = (uint32_t)stw_min(version, VK_API_VERSION_1_3);
    if (desc->profile)
        sim->profile = *desc->profile;
    else
        stow_sim_profile_builtin("discrete", &sim->profile);
    sim_flaw flaw;
    if (!stw_sim_profile_settle(&sim->profile, &flaw))
        return stw_fail(&sim->host, STOW_ERROR_BAD_DATA, "profile \"%s\": %s", sim->profile.name,
                        flaw.cause);
    return STOW_OK;
}

stow_result stow_sim_create_versioned(uint32_t header_version, const stow_sim_desc *desc,
                                      stow_sim **sim)
{
    const stow_sim_desc defaults = {0};
    desc = desc ? desc : &defaults;
    if (!sim)
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT, "`sim` is NULL");
    *sim = NULL;
    stow_result result = stw_host_check(&desc->host, header_version);
    if (result != STOW_OK)
        return result;
    if (desc->features &
        ~(stow_sim_features)(STOW_SIM_FEATURE_ALL | STOW_SIM_FEATURE_HOST_IMAGE_COPY |
                             STOW_SIM_FEATURE_ACCELERATION_STRUCTURE))
        return stw_fail(&desc->host, STOW_ERROR_INVALID_ARGUMENT,
                        "the features %#x have an unknown bit", desc->features);
    stow_sim *made = stw_alloc(&desc->host, sizeof *made);
    if (!made)
        return stw_fail_host_memory(&desc->host, "a simulated device");
    result = take_desc(made, desc);
    if (result == STOW_OK)
        result = stw_sim_dispatch_init(made, desc->real);
    if (result != STOW_OK) {
        stw_release(&desc->host, made, sizeof *made);
        return result;
    }
    stw_sim_properties_init(made);
    stw_mutex_init(&made->mutex);
    stw_condition_init(&made->progress);
    /* Above 4 GiB, so that an address cut to 32 bits is wrong. */
    made->next_address = STOW_GIB(256);
    *sim = made;
    return STOW_OK;
}

uint64_t stow_sim_destroy(stow_sim *sim)
{
    if (!sim)
        return 0;
    sim->doing = __func__;
    stw_sim_lose(sim);
    stw_sim_destroy_leaks(sim);
    stw_sim_release_command_handles(sim);
    stw_array_release(&sim->host, &sim->gathered);
    stw_sim_dispatch_finish(sim);
    stw_condition_destroy(&sim->progress);
    stw_mutex_destroy(&sim->mutex);
    const uint64_t violations = sim->rules[STOW_SIM_RULE_ANY].count;
    const stow_host host = sim->host;
    stw_release(&host, sim, sizeof *sim);
    return violations;
}

const stow_sim_handles *stow_sim_get_handles(const stow_sim *sim)
{
    return &sim->handles;
}

const stow_sim_profile *stow_sim_get_profile(const stow_sim *sim)
{
    return &sim->profile;
}

stow_sim_books stow_sim_get_books(stow_sim *sim)
{
    stw_sim_lock(sim, __func__);
    stow_sim_books books = sim->books;
    books.allocate_calls = sim->functions[SIM_vkAllocateMemory].calls;
    books.free_calls = sim->functions[SIM_vkFreeMemory].calls;
    books.claims = sim->live[SIM_OBJECT_CLAIM];
    books.violations = sim->rules[STOW_SIM_RULE_ANY].count;
    stw_sim_unlock(sim);
    return books;
}

static void reset_peak(stow_sim_usage *usage)
{
    usage->peak_held = usage->held;
    usage->peak_requested = usage->requested;
    usage->peak_objects = usage->objects;
}

void stow_sim_reset_peaks(stow_sim *sim)
{
    stw_sim_lock(sim, __func__);
    reset_peak(&sim->books.total);
    for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; heap++)
        reset_peak(&sim->books.heaps[heap]);
    memcpy(sim->peak, sim->live, sizeof sim->peak);
    stw_sim_unlock(sim);
}

static uint64_t read_counter(stow_sim *sim, const uint64_t *counter)
{
    stw_sim_lock(sim, __func__);
    const uint64_t value = *counter;
    stw_sim_unlock(sim);
    return value;
}

uint64_t stow_sim_get_calls(stow_sim *sim, const char *function)
{
    const sim_function index = function ? stw_sim_function_named(function) : SIM_FUNCTION_COUNT;
    if (function && index == SIM_FUNCTION_COUNT)
        return UINT64_MAX;
    return read_counter(sim, &sim->functions[index].calls);
}

uint64_t stow_sim_get_faults_fired(stow_sim *sim)
{
    return read_counter(sim, &sim->faults_fired);
}

static bool is_counted(VkObjectType type)
{
    return (uint32_t)type < SIM_OBJECT_CLAIM || type == VK_OBJECT_TYPE_ACCELERATION_STRUCTURE_KHR;
}

uint64_t stow_sim_get_live_objects(stow_sim *sim, VkObjectType type)
{
    return is_counted(type) ? read_counter(sim, &sim->live[stw_sim_own_type(type)]) : 0;
}

uint64_t stow_sim_get_peak_objects(stow_sim *sim, VkObjectType type)
{
    return is_counted(type) ? read_counter(sim, &sim->peak[stw_sim_own_type(type)]) : 0;
}

uint64_t stow_sim_get_violations(stow_sim *sim, stow_sim_rule rule)
{
    return (uint32_t)rule < STOW_SIM_RULE_COUNT ? read_counter(sim, &sim->rules[rule].count) : 0;
}

const char *stow_sim_get_violation_message(stow_sim *sim, stow_sim_rule rule)
{
    return stow_sim_get_violations(sim, rule) ? sim->rules[rule].message : "";
}

void stow_sim_clear_violations(stow_sim *sim)
{
    stw_sim_lock(sim, __func__);
    for (int rule = 0; rule < STOW_SIM_RULE_COUNT; rule++)
        sim->rules[rule].count = 0;
    stw_sim_unlock(sim);
}

const char *stow_sim_rule_name(stow_sim_rule rule)
{
#define NAME(name) #name,
    static const char *const names[] = {"ANY", STOW_SIM_RULES(NAME)};
    return (uint32_t)rule < STOW_SIM_RULE_COUNT ? names[rule] : "unknown";
}
