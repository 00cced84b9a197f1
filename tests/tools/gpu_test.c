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

static VkDeviceMemory back_buffer(const gpu_device *gpu, VkBuffer buffer)
{
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, buffer, &needs);
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .allocationSize = needs.size};
    while (!(needs.memoryTypeBits >> info.memoryTypeIndex & 1))
        info.memoryTypeIndex++;
    VkDeviceMemory memory;
    assert_int_equal(vkAllocateMemory(gpu->device, &info, NULL, &memory), VK_SUCCESS);
    assert_int_equal(vkBindBufferMemory(gpu->device, buffer, memory, 0), VK_SUCCESS);
    return memory;
}

static void hazards_are_counted(void **state)
{
    (void)state;
    test_host host;
    test_host_init(&host);
    gpu_device *gpu;
    assert_ok(gpu_open(&(gpu_desc){.validation = true, .host = host.host}, &gpu));
    const VkBufferCreateInfo buffer_info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                            .size = 256,
                                            .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    assert_int_equal(vkCreateBuffer(gpu->device, &buffer_info, NULL, &buffer), VK_SUCCESS);
    const VkDeviceMemory memory = back_buffer(gpu, buffer);

    const VkCommandPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                               .queueFamilyIndex = gpu->graphics.family};
    VkCommandBufferAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandBufferCount = 1};
    assert_int_equal(vkCreateCommandPool(gpu->device, &pool_info, NULL, &info.commandPool), 0);
    VkCommandBuffer commands;
    assert_int_equal(vkAllocateCommandBuffers(gpu->device, &info, &commands), VK_SUCCESS);
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    assert_int_equal(vkBeginCommandBuffer(commands, &begin), VK_SUCCESS);
    vkCmdFillBuffer(commands, buffer, 0, 256, 1);
    assert_int_equal(gpu_validation_messages(gpu), 0);
    vkCmdFillBuffer(commands, buffer, 0, 256, 2);
    assert_int_equal(gpu_validation_messages(gpu), 1);
    assert_logged(&host, "WRITE_AFTER_WRITE");

    vkDestroyCommandPool(gpu->device, info.commandPool, NULL);
    vkDestroyBuffer(gpu->device, buffer, NULL);
    vkFreeMemory(gpu->device, memory, NULL);
    assert_int_equal(gpu_close(gpu), 1);
    assert_int_equal(stw_load(&host.bytes), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_opens_cleanly),
        cmocka_unit_test(a_bare_device_has_nothing_enabled),
        cmocka_unit_test(hazards_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
