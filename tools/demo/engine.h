/* The device and the context, and what all of the demo's threads share. */
#ifndef TOOLS_DEMO_ENGINE_H
#define TOOLS_DEMO_ENGINE_H

#include "base/thread.h"
#include "demo/demo.h"
#include "demo/label.h"
#include "report/history.h"

/* A simulated layout must see every call, so none goes straight to the loader. */
/* clang-format off */
#define ENGINE_FUNCTIONS(X)                                                                        \
    X(AllocateCommandBuffers) X(AllocateDescriptorSets) X(BeginCommandBuffer)                      \
    X(CmdBeginRenderPass) X(CmdBindDescriptorSets) X(CmdBindIndexBuffer) X(CmdBindPipeline)        \
    X(CmdBindVertexBuffers) X(CmdDraw) X(CmdDrawIndexed) X(CmdDrawIndexedIndirect)                 \
    X(CmdDrawIndirect) X(CmdEndRenderPass) X(CmdSetScissor) X(CmdSetViewport)                      \
    X(CreateCommandPool) X(CreateDescriptorPool) X(CreateFramebuffer) X(CreateRenderPass)          \
    X(DeviceWaitIdle) X(EndCommandBuffer) X(GetDeviceQueue) X(UpdateDescriptorSets)
/* clang-format on */

#define ENGINE_FUNCTION_MEMBER(name) PFN_vk##name name;

/* Must stay in place while open. */
typedef struct demo_engine {
    gpu_device *gpu;
    /* The layout over the device if `simulated`, and otherwise its mirror. */
    stow_sim *sim;
    bool simulated;
    stow_sim_profile profile;
    uint32_t budget_heap;
    VkDevice device;
    struct {
        ENGINE_FUNCTIONS(ENGINE_FUNCTION_MEMBER)
    } vk;
    stow_context *context;
    stow_pipelines *pipelines;
    demo_result *result;
    /* NULL without a report. It is given every reading. */
    report_history *history;
    uint32_t frames_drawn;
    bool compacts;
    bool aliases;
    bool bindless;
    /* Shaders fetch vertices through the address table, and then one call may draw many meshes. */
    bool by_address;
    bool multi_draw;
    /* Of the textures' own descriptor sets, which only the main thread touches. */
    VkDescriptorPool set_pool;
    VkQueue main_queue;
    /* For the main queue, and for the transfer queue. */
    stw_mutex queue_locks[2];
    /* The main thread's time in the library's frame and streaming calls. */
    uint64_t library_ns;

    stw_atomic_u32 warnings;
    stw_atomic_u32 failed;
    /* A worker was told to try again, which only a frame can bring about. */
    stw_atomic_u32 frame_wanted;
} demo_engine;

/* Fills in what `result` says of the device. Close the engine even after a failure. */
cli_status engine_open(demo_engine *engine, const demo_options *options,
                       void (*moved)(void *user, const stow_moved *moved), demo_result *result);
/* False if anything failed, or a rule of Vulkan was broken; that has been printed. */
bool engine_close(demo_engine *engine, cli_books *books);

/* Whether the call succeeded. The first failure is printed, and ends the flight. Any thread. */
bool engine_check(demo_engine *engine, stow_result result);
bool engine_check_vulkan(demo_engine *engine, VkResult result, const char *what);
bool engine_failed(demo_engine *engine);

/* For a worker's `do result = ...; while (engine_retries(engine, result, &tries))`: waits for a
 * frame if the result is STOW_TRY_AGAIN, and checks any other. `tries` starts at zero. */
bool engine_retries(demo_engine *engine, stow_result result, uint32_t *tries);
/* The same on the main thread, between frames. */
bool engine_retries_here(demo_engine *engine, stow_result result, uint32_t *tries);

/* Notes the library's statistics in the result and the history. Main thread, between frames. */
void engine_take_reading(demo_engine *engine);

/* Runs a frame that draws nothing, so that uploads land and freed memory returns. */
void engine_idle_frame(demo_engine *engine);

/* Has a Vulkan object destroyed when the GPU is done with it. */
#define engine_retire(engine, type, handle)                                                        \
    engine_check(                                                                                  \
        engine, stow_defer_destroy((engine)->context, VK_OBJECT_TYPE_##type, STOW_HANDLE(handle)))

#endif
