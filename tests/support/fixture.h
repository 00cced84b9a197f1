/* The tests' one fixture: a context on a simulated device, a real one, or the first lying over the
 * second. It must end with nothing broken and nothing left. One is open at a time. */
#ifndef TESTS_SUPPORT_FIXTURE_H
#define TESTS_SUPPORT_FIXTURE_H

#include "support/helpers.h"
#include "support/queue.h"
#include "support/test_host.h"

#include <string.h>

#define SIM(...) (&(sim_rig_desc){__VA_ARGS__})

/* clang-format off */
#define DEVICE_FUNCTIONS(X)                                                                        \
    X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(AllocateMemory) X(BeginCommandBuffer)    \
    X(CmdBindDescriptorSets) X(CmdClearColorImage) X(CmdCopyBuffer) X(CmdCopyImageToBuffer)        \
    X(CmdFillBuffer) X(CmdPipelineBarrier) X(CmdPipelineBarrier2) X(CreateBuffer)                  \
    X(CreateCommandPool) X(CreateComputePipelines) X(CreateDescriptorPool) X(CreateFence)          \
    X(CreateGraphicsPipelines) X(CreateImage) X(CreateImageView) X(CreatePipelineLayout)           \
    X(CreateSampler) X(CreateSemaphore) X(DestroyBuffer) X(DestroyCommandPool)                     \
    X(DestroyDescriptorPool) X(DestroyDescriptorSetLayout) X(DestroyFence) X(DestroyImage)         \
    X(DestroySemaphore) X(DeviceWaitIdle) X(EndCommandBuffer) X(FreeMemory)                        \
    X(GetBufferDeviceAddress) X(GetBufferMemoryRequirements) X(GetFenceStatus)                     \
    X(GetImageMemoryRequirements) X(QueueSubmit) X(QueueSubmit2) X(QueueWaitIdle)                  \
    X(UpdateDescriptorSets) X(WaitForFences)
/* clang-format on */

#define DEVICE_FUNCTION_MEMBER(name) PFN_vk##name name;
typedef struct device_functions {
    DEVICE_FUNCTIONS(DEVICE_FUNCTION_MEMBER)
} device_functions;

/* Of the built-in discrete profiles. */
enum {
    TRANSFER_FAMILY = 1,
    COMPUTE_FAMILY = 2,
    LOCAL_HEAP = 0,
    HOST_HEAP = 1,
    BAR_HEAP = 2
};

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

typedef struct sim_rig {
    /* The context's host. The device has another, so failures and messages are the context's. */
    test_host host;
    test_host sim_host;
    /* NULL on a plain real device. */
    stow_sim *sim;
    VkQueue queue;
    /* These two may be changed between prepare_sim and start_sim. */
    stow_desc desc;
    stow_tuning tuning;
} sim_rig;

extern sim_rig rig;
extern VkDevice device;
/* NULL where the device lacks one. On a simulated device they bypass any loader that the test has
 * put in `rig.desc`. */
extern device_functions vk;
/* A test that destroys it sets it to NULL. */
extern stow_context *context;
/* The main queue. */
extern engine_queue graphics;

/* Makes the device, with the features that `how` needs, and fills in `rig.desc`, with the first
 * graphics queue. `desc` may be NULL. */
void prepare_sim(const sim_rig_desc *desc, tracking how);
/* The same on the device that `real` describes, which stays the caller's. */
void prepare_real(const stow_desc *real, tracking how);
/* After prepare_real: puts a simulated device with this built-in profile over the real one. */
void lay_sim_over(const char *profile_name);
/* After either: gives the context locks for the main queue and the transfer queue. */
void lend_queue_locks(void);
/* The lock that is lent for one of those two. */
stw_mutex *queue_lock(VkQueue queue);

/* Makes the context from `rig.desc`, and opens `graphics` unless that is UNTRACKED. */
void start_sim(void);
/* Makes a context from any description, and opens no queue. */
void engine_start(const stow_desc *desc);
/* prepare_sim and start_sim. */
void open_sim(const sim_rig_desc *desc, tracking how);

/* Lets the GPU finish, and destroys whichever of `graphics`, the context and the simulated device
 * are left. Fails the test on any violation, on a leak that either reports, and on host memory not
 * returned. */
void close_sim(void);

/* The call fails with this error and one message, which
 * contains `text` and is also kept for stow_result_message. */
#define assert_refused(call, error, text)                                                          \
    do {                                                                                           \
        const uint32_t errors_before = stw_load(&rig.host.errors);                                 \
        assert_result(call, STOW_ERROR_##error);                                                   \
        assert_int_equal(stw_load(&rig.host.errors), errors_before + 1);                           \
        assert_logged(&rig.host, text);                                                            \
        assert_non_null(strstr(stow_result_message(STOW_ERROR_##error), text));                    \
    } while (0)

#endif
