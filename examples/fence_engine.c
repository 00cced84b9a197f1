/* An engine with its own vkQueueSubmit and a fence for each frame in flight. Stowage is never given
 * the queue: it hands over command buffers, and is told how far the GPU has come. */
#include "example.h"

enum {
    IN_FLIGHT = 2,
    FRAMES = 8
};

typedef struct engine_state {
    const example_device *gpu;
    stow_context *context;
    /* Frame n reaches the value n + 1. */
    stow_timeline progress;
    VkFence fences[IN_FLIGHT];
    /* A word for each frame. */
    stow_buffer results;
} engine_state;

/* The frame's own work: a copy from a buffer that is made, filled and destroyed within it. */
static VkCommandBuffer record(const engine_state *engine, uint32_t number)
{
    const uint32_t word = 100 + number;
    stow_buffer source;
    stow_buffer_info from;
    stow_buffer_info to;
    check(stow_slice_create(engine->context,
                            &(stow_buffer_desc){.size = sizeof word, .data = &word}, &source));
    check(stow_buffer_get_info(engine->context, source, &from));
    check(stow_buffer_get_info(engine->context, engine->results, &to));

    VkCommandPool pool;
    VkCommandBuffer commands = begin_commands(engine->gpu, &pool);
    const VkBufferCopy copy = {from.descriptor.offset, to.descriptor.offset + number * sizeof word,
                               sizeof word};
    vkCmdCopyBuffer(commands, from.descriptor.buffer, to.descriptor.buffer, 1, &copy);
    check(vkEndCommandBuffer(commands));

    /* Both last until this frame's fence has been seen. */
    check(stow_buffer_destroy(engine->context, source));
    check(stow_defer_destroy(engine->context, VK_OBJECT_TYPE_COMMAND_POOL, STOW_HANDLE(pool)));
    return commands;
}

static void submit(const engine_state *engine, uint32_t number, VkCommandBuffer own)
{
    const stow_point point = {engine->progress, number + 1};
    stow_flushed flushed;
    check(stow_flush(engine->context, point, &flushed));
    VkCommandBuffer buffers[3];
    VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .pCommandBuffers = buffers};
    if (flushed.before)
        buffers[info.commandBufferCount++] = flushed.before;
    buffers[info.commandBufferCount++] = own;
    if (flushed.after)
        buffers[info.commandBufferCount++] = flushed.after;
    check(vkQueueSubmit(engine->gpu->queue, 1, &info, engine->fences[number % IN_FLIGHT]));
    check(stow_timeline_submitted(engine->context, point));
}

static void wait_for_frame(const engine_state *engine, uint32_t number)
{
    const VkFence *fence = &engine->fences[number % IN_FLIGHT];
    check(vkWaitForFences(engine->gpu->device, 1, fence, VK_TRUE, UINT64_MAX));
    check(vkResetFences(engine->gpu->device, 1, fence));
    check(stow_timeline_completed(engine->context, (stow_point){engine->progress, number + 1}));
}

int main(int argument_count, char **arguments)
{
    (void)arguments;
    const example_device gpu = open_device(&(device_needs){.validation = argument_count > 1});
    engine_state engine = {.gpu = &gpu};
    stow_desc desc = describe_context(engine.gpu);
    desc.queue = VK_NULL_HANDLE;
    desc.queue_family = engine.gpu->queue_family;
    check(stow_create(&desc, &engine.context));
    stow_context *context = engine.context;
    check(stow_timeline_create(context, NULL, &engine.progress));
    check(stow_buffer_create(context, &(stow_buffer_desc){.size = FRAMES * sizeof(uint32_t)},
                             &engine.results));
    const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    for (int at = 0; at < IN_FLIGHT; at++)
        check(vkCreateFence(engine.gpu->device, &fence, NULL, &engine.fences[at]));

    stow_readback readback = {0};
    for (uint32_t number = 0; number < FRAMES; number++) {
        if (number >= IN_FLIGHT)
            wait_for_frame(&engine, number - IN_FLIGHT);
        stow_frame frame;
        check(stow_frame_begin(context, &frame));
        if (number == FRAMES - 1)
            check(stow_readback_buffer(context, &(stow_buffer_region){.buffer = engine.results},
                                       &readback));
        submit(&engine, number, record(&engine, number));
        check(stow_frame_end(context, frame));
    }
    for (uint32_t number = FRAMES - IN_FLIGHT; number < FRAMES; number++)
        wait_for_frame(&engine, number);

    const void *words;
    size_t size;
    check(stow_readback_get_data(context, readback, &words, &size));
    for (uint32_t number = 0; number < FRAMES; number++)
        expect(((const uint32_t *)words)[number] == 100 + number, "each frame's word");
    check(stow_readback_release(context, readback));
    check(stow_buffer_destroy(context, engine.results));
    expect(stow_collect(context) == 0, "nothing left waiting");
    printf("%d frames, %d in flight\n", FRAMES, IN_FLIGHT);

    stow_destroy(context);
    for (int at = 0; at < IN_FLIGHT; at++)
        vkDestroyFence(engine.gpu->device, engine.fences[at], NULL);
    close_device(engine.gpu);
    return EXIT_SUCCESS;
}
