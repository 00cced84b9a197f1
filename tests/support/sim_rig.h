/* A context on a simulated device, which must end with nothing broken and nothing left. */
#ifndef TESTS_SUPPORT_SIM_RIG_H
#define TESTS_SUPPORT_SIM_RIG_H

#include "support/test.h"
#include "support/test_host.h"

#include <stowage/sim.h>
#include <stowage/stowage.h>
#include <string.h>

/* All zero is "discrete" on Vulkan 1.3 with no features. */
typedef struct sim_rig_desc {
    /* A built-in profile's name, or else a profile. */
    const char *profile_name;
    const stow_sim_profile *profile;
    uint32_t api_version;
    /* Enabled on the device and declared to the context. */
    stow_features features;
    /* Enabled on the device only. */
    stow_sim_features sim_features;
    VkDeviceSize charge_step;
    bool skip_contents;
    stow_tuning tuning;
    stow_sim_descriptor_limits descriptor_limits;
} sim_rig_desc;

/* Must stay in place while open. */
typedef struct sim_rig {
    /* The context's host. The device has another, so failures and messages are the context's. */
    test_host host;
    test_host sim_host;
    stow_sim *sim;
    VkDevice device;
    VkQueue queue;
    /* These two may be changed between sim_rig_prepare and sim_rig_start. */
    stow_desc desc;
    stow_tuning tuning;
    stow_context *context;
} sim_rig;

/* Makes the device and fills in `rig->desc`, with the first graphics queue. `desc` may be NULL. */
void sim_rig_prepare(sim_rig *rig, const sim_rig_desc *desc);
/* Makes the context. */
void sim_rig_start(sim_rig *rig);
/* Both of the above. */
void sim_rig_open(sim_rig *rig, const sim_rig_desc *desc);

/* Fails the test if any of Vulkan's rules has been broken. */
void sim_rig_assert_clean(sim_rig *rig);
/* Destroys the context, if there is one, and the device. Fails the test on any violation, on a
 * leak that either reports, and on host memory not returned. */
void sim_rig_close(sim_rig *rig);

/* In a test whose rig is called `rig`: the call fails with this error and one message, which
 * contains `text` and is also kept for stow_result_message. */
#define assert_refused(call, error, text)                                                          \
    do {                                                                                           \
        const uint32_t errors_before = stw_load(&rig.host.errors);                                 \
        assert_result(call, STOW_ERROR_##error);                                                   \
        assert_int_equal(stw_load(&rig.host.errors), errors_before + 1);                           \
        assert_logged(&rig.host, text);                                                            \
        assert_non_null(strstr(stow_result_message(STOW_ERROR_##error), text));                    \
    } while (0)

/* A device function, as in SIM_RIG_VK(rig, vkCreateBuffer)(rig->device, ...). */
#define SIM_RIG_VK(rig, name) ((PFN_##name)sim_rig_function(rig, #name))
PFN_vkVoidFunction sim_rig_function(sim_rig *rig, const char *name);

#endif
