#include "support/test.h"
#include "support/test_host.h"

#include "gpu/gpu.h"

static void every_version_opens_cleanly(void **state)
{
    (void)state;
    const uint32_t caps[] = {VK_API_VERSION_1_0, VK_API_VERSION_1_1, VK_API_VERSION_1_2,
                             VK_API_VERSION_1_3};
    for (size_t at = 0; at < STW_COUNT_OF(caps); at++) {
        gpu_device *gpu;
        assert_ok(gpu_open(&(gpu_desc){.max_api_version = caps[at], .validation = true}, &gpu));
        assert_in_range(gpu->api_version, VK_API_VERSION_1_0, caps[at]);
        assert_true(gpu->graphics.queue && gpu->compute.queue && gpu->transfer.queue);
        if (gpu->api_version >= VK_API_VERSION_1_2)
            assert_true(gpu->features & GPU_TIMELINE_SEMAPHORE);
        assert_int_equal(gpu_stow_desc(gpu).api_version, gpu->api_version);
        assert_int_equal(gpu_close(gpu), 0);
    }
}

static void a_bare_device_has_nothing_enabled(void **state)
{
    (void)state;
    gpu_device *gpu;
    assert_ok(gpu_open(&(gpu_desc){.without = GPU_ALL_FEATURES, .validation = true}, &gpu));
    assert_int_equal(gpu->features & ~(gpu_features)GPU_PORTABILITY, 0);
    assert_int_equal(gpu_stow_desc(gpu).features, 0);
    assert_int_equal(gpu_close(gpu), 0);
}

/* A mapped buffer, and a command buffer that is recording. */
typedef struct scene {
    VkBuffer buffer;
    VkDeviceMemory memory;
    void *mapped;
    VkCommandPool pool;
    VkCommandBuffer commands;
} scene;

static uint32_t find_coherent_type(const gpu_device *gpu, uint32_t allowed)
{
    VkPhysicalDeviceMemoryProperties layout;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical_device, &layout);
    uint32_t type = 0;
    while (!(allowed >> type & 1) ||
           !(layout.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT))
        type++;
    return type;
}

static scene begin_scene(const gpu_device *gpu, uint32_t family)
{
    scene made;
    const VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = 256,
                                       .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    assert_int_equal(vkCreateBuffer(gpu->device, &buffer, NULL, &made.buffer), VK_SUCCESS);
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, made.buffer, &needs);
    const VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                         find_coherent_type(gpu, needs.memoryTypeBits)};
    assert_int_equal(vkAllocateMemory(gpu->device, &memory, NULL, &made.memory), VK_SUCCESS);
    assert_int_equal(vkBindBufferMemory(gpu->device, made.buffer, made.memory, 0), VK_SUCCESS);
    assert_int_equal(vkMapMemory(gpu->device, made.memory, 0, 256, 0, &made.mapped), VK_SUCCESS);

    const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = family};
    assert_int_equal(vkCreateCommandPool(gpu->device, &pool, NULL, &made.pool), VK_SUCCESS);
    const VkCommandBufferAllocateInfo commands = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = made.pool,
        .commandBufferCount = 1};
    assert_int_equal(vkAllocateCommandBuffers(gpu->device, &commands, &made.commands), VK_SUCCESS);
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    assert_int_equal(vkBeginCommandBuffer(made.commands, &begin), VK_SUCCESS);
    return made;
}

static void destroy_scene(const gpu_device *gpu, const scene *made)
{
    vkDestroyCommandPool(gpu->device, made->pool, NULL);
    vkDestroyBuffer(gpu->device, made->buffer, NULL);
    vkFreeMemory(gpu->device, made->memory, NULL);
}

static void every_queue_runs_commands(void **state)
{
    (void)state;
    gpu_device *gpu;
    assert_ok(gpu_open(&(gpu_desc){.validation = true}, &gpu));
    const gpu_queue queues[] = {gpu->graphics, gpu->compute, gpu->transfer};
    for (uint32_t at = 0; at < STW_COUNT_OF(queues); at++) {
        const scene made = begin_scene(gpu, queues[at].family);
        const uint32_t word = 0xc0ffee + at;
        vkCmdUpdateBuffer(made.commands, made.buffer, 0, sizeof word, &word);
        const VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                         VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
        vkCmdPipelineBarrier(made.commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                             VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, NULL, 0, NULL);
        assert_int_equal(vkEndCommandBuffer(made.commands), VK_SUCCESS);
        const VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                     .commandBufferCount = 1,
                                     .pCommandBuffers = &made.commands};
        assert_int_equal(vkQueueSubmit(queues[at].queue, 1, &submit, VK_NULL_HANDLE), VK_SUCCESS);
        assert_int_equal(vkQueueWaitIdle(queues[at].queue), VK_SUCCESS);
        assert_memory_equal(made.mapped, &word, sizeof word);
        destroy_scene(gpu, &made);
    }
    assert_int_equal(gpu_close(gpu), 0);
}

static void a_hazard_is_reported_and_counted(void **state)
{
    (void)state;
    test_host host;
    test_host_init(&host);
    gpu_device *gpu;
    assert_ok(gpu_open(&(gpu_desc){.validation = true, .host = host.host}, &gpu));
    const scene made = begin_scene(gpu, gpu->graphics.family);
    vkCmdFillBuffer(made.commands, made.buffer, 0, 256, 1);
    assert_int_equal(gpu_validation_messages(gpu), 0);
    vkCmdFillBuffer(made.commands, made.buffer, 0, 256, 2);
    assert_int_equal(gpu_validation_messages(gpu), 1);
    assert_logged(&host, "WRITE_AFTER_WRITE");
    destroy_scene(gpu, &made);
    assert_int_equal(gpu_close(gpu), 1);
    assert_int_equal(stw_load(&host.bytes), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_opens_cleanly),
        cmocka_unit_test(a_bare_device_has_nothing_enabled),
        cmocka_unit_test(every_queue_runs_commands),
        cmocka_unit_test(a_hazard_is_reported_and_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
