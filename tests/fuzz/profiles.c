/* Device profiles, and a context on each device that they describe. */
#include "support/descs.h"
#include "support/test_host.h"
#include "targets.h"

#include <stowage/sim.h>
#include <stowage/stowage.h>
#include <string.h>

enum {
    LONGEST_PROFILE = 32768
};

static void allocate_in_each_domain(stow_sim *sim, stow_context *context)
{
    const VkDeviceSize sizes[] = {100, 70000, 5000000};
    stow_allocation allocations[STOW_DOMAIN_COUNT * STW_COUNT_OF(sizes) * 2];
    uint64_t claims[STW_COUNT_OF(allocations)] = {0};
    for (size_t at = 0; at < STW_COUNT_OF(allocations); at++) {
        const bool optimal = at % 2;
        const VkMemoryRequirements needs = {sizes[at / 2 % STW_COUNT_OF(sizes)], 16, UINT32_MAX};
        const stow_allocation_desc desc = {.domain = (stow_domain)(at / 2 / STW_COUNT_OF(sizes)),
                                           .tiling =
                                               optimal ? STOW_TILING_OPTIMAL : STOW_TILING_LINEAR};
        stow_allocation_info info;
        if (stow_allocate(context, &needs, &desc, &info) == STOW_OK)
            claims[at] = stow_sim_claim(
                sim, &(stow_sim_range){info.memory, info.offset, needs.size, 16, optimal});
        allocations[at] = info.allocation;
    }
    stow_memory_tick(context);
    for (size_t at = 0; at < STW_COUNT_OF(allocations); at++) {
        stow_sim_release(sim, claims[at]);
        assert_ok(stow_free(context, allocations[at]));
    }
}

static void use_device(const stow_sim_profile *profile)
{
    test_host host;
    test_host sim_host;
    test_host_init(&host);
    test_host_init(&sim_host);
    stow_sim *sim;
    assert_ok(stow_sim_create(
        &(stow_sim_desc){.profile = profile, .skip_contents = true, .host = sim_host.host}, &sim));
    const stow_desc desc = desc_for_sim(sim, host.host);
    stow_context *context;
    if (stow_create(&desc, &context) == STOW_OK)
        allocate_in_each_domain(sim, context);
    stow_destroy(context);
    if (stow_sim_destroy(sim))
        fail_msg("%s", sim_host.message);
    assert_int_equal(stw_load(&host.bytes), 0);
}

static size_t write_profile(const stow_sim_profile *profile, char text[LONGEST_PROFILE])
{
    const size_t length = stow_sim_profile_write(profile, text, LONGEST_PROFILE);
    assert_in_range(length, 1, LONGEST_PROFILE - 1);
    return length;
}

static bool read_profile(const uint8_t *bytes, size_t size)
{
    test_host host;
    test_host_init(&host);
    stow_sim_profile profile;
    const bool accepted =
        stow_sim_profile_parse(&host.host, "input", (const char *)bytes, size, &profile) == STOW_OK;
    assert_int_equal(stw_load(&host.errors), !accepted);
    if (!accepted)
        return false;
    static char text[LONGEST_PROFILE];
    stow_sim_profile again;
    assert_ok(stow_sim_profile_parse(NULL, NULL, text, write_profile(&profile, text), &again));
    assert_string_equal(again.name, profile.name);
    assert_memory_equal(&again.limits, &profile.limits, sizeof again.limits);
    use_device(&profile);
    return true;
}

static void seed_profiles(fuzz_sink sink)
{
    static char text[LONGEST_PROFILE];
    const char *name;
    for (uint32_t at = 0; (name = stow_sim_builtin_name(at)); at++) {
        stow_sim_profile profile;
        assert_true(stow_sim_profile_builtin(name, &profile));
        sink(text, write_profile(&profile, text));
    }
    const char *least = "{\"heaps\":[{\"size\":9999999}],\"types\":[{\"heap\":0,\"flags\":["
                        "\"HOST_VISIBLE\"]}],\"limits\":{\"maxMemoryAllocationSize\":999999,"
                        "\"nonCoherentAtomSize\":1024,\"maxMemoryAllocationCount\":9}}";
    sink(least, strlen(least));
    const char *report =
        "VULKANINFO\nVkPhysicalDeviceProperties:\ndeviceType = DISCRETE_GPU\ndeviceName = A\n"
        "VkPhysicalDeviceLimits:\nnonCoherentAtomSize = 0x40\nqueueProperties[0]:\nqueueCount = 1\n"
        "minImageTransferGranularity = (1,1,1)\nqueueFlags = QUEUE_GRAPHICS | QUEUE_TRANSFER\n"
        "VkPhysicalDeviceMemoryProperties:\nmemoryHeaps: count = 1\nmemoryHeaps[0]:\n"
        "size = 99999999 (0x5f5e0ff)\nMEMORY_HEAP_DEVICE_LOCAL_BIT\nmemoryTypes: count = 1\n"
        "memoryTypes[0]:\nheapIndex = 0\npropertyFlags = 0x0007: count = 3\n";
    sink(report, strlen(report));
}

const fuzz_target fuzz_profile = {.name = "profile", .read = read_profile, .seed = seed_profiles};
