/* Squares numbers on the GPU: the upload, the dispatch and the readback share one submit. */
#include "example.h"
#include "square.comp.h"

enum {
    COUNT = 1024
};

int main(int argument_count, char **arguments)
{
    (void)arguments;
    const example_device gpu = open_device(&(device_needs){.validation = argument_count > 1});
    const stow_desc desc = describe_context(&gpu);
    stow_context *context;
    check(stow_create(&desc, &context));

    uint32_t numbers[COUNT];
    for (uint32_t at = 0; at < COUNT; at++)
        numbers[at] = at;
    stow_buffer buffer;
    stow_buffer_info info;
    check(stow_buffer_create(context,
                             &(stow_buffer_desc){.size = sizeof numbers,
                                                 .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
                                                 .data = numbers},
                             &buffer));
    check(stow_buffer_get_info(context, buffer, &info));

    stow_pipelines *pipelines = create_pipelines(context, "compute example");
    const stow_set_binding binding = {.type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER};
    stow_pipeline_layout_desc layout = {0};
    stow_compute_pipeline_desc state = {0};
    VkPipeline pipeline;
    check(stow_set_layout_get(pipelines, &(stow_set_layout_desc){&binding, .binding_count = 1},
                              &layout.sets[0]));
    check(stow_pipeline_layout_get(pipelines, &layout, &state.layout));
    check(stow_shader_get(pipelines, square_comp, sizeof square_comp, &state.compute.shader));
    check(stow_compute_pipeline_get(pipelines, &state, &pipeline));

    VkDescriptorPool set_pool;
    VkCommandPool command_pool;
    const VkWriteDescriptorSet write = {.descriptorType = binding.type,
                                        .pBufferInfo = &info.descriptor};
    VkDescriptorSet set = create_set(&gpu, layout.sets[0].handle, write, &set_pool);
    VkCommandBuffer commands = begin_commands(&gpu, &command_pool);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, state.layout.handle, 0, 1,
                            &set, 0, NULL);
    vkCmdDispatch(commands, COUNT / 64, 1, 1);
    check(vkEndCommandBuffer(commands));

    /* The upload goes before these commands and the readback after, with their barriers. */
    stow_readback readback;
    check(stow_readback_buffer(context, &(stow_buffer_region){.buffer = buffer}, &readback));
    const VkSubmitInfo work = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    check(stow_submit(context, &work, VK_NULL_HANDLE, NULL));

    /* These are safe while the GPU is still at work. */
    check(stow_buffer_destroy(context, buffer));
    check(stow_defer_destroy(context, VK_OBJECT_TYPE_COMMAND_POOL, STOW_HANDLE(command_pool)));
    check(stow_defer_destroy(context, VK_OBJECT_TYPE_DESCRIPTOR_POOL, STOW_HANDLE(set_pool)));

    const void *bytes;
    size_t size;
    check(stow_point_wait(context, readback.ticket, UINT64_MAX));
    check(stow_readback_get_data(context, readback, &bytes, &size));
    const uint32_t *squares = bytes;
    for (uint32_t at = 0; at < COUNT; at++)
        expect(squares[at] == at * at, "each number's square");
    printf("%d squared is %u\n", COUNT - 1, squares[COUNT - 1]);
    check(stow_readback_release(context, readback));

    stow_pipelines_destroy(pipelines);
    stow_destroy(context);
    close_device(&gpu);
    return EXIT_SUCCESS;
}
