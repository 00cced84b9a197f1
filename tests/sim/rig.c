#include "sim/rig.h"

test_rig rig;
sim_functions vk;

void rig_open_desc(stow_sim_desc desc)
{
    test_host_init(&rig.host);
    desc.host = rig.host.host;
    assert_ok(stow_sim_create(&desc, &rig.sim));
    const stow_sim_handles *handles = stow_sim_get_handles(rig.sim);
    rig.device = handles->device;
#define LOAD(name, ...)                                                                            \
    vk.vk##name = (PFN_vk##name)handles->get_instance_proc_addr(handles->instance, "vk" #name);
    SIM_FUNCTIONS(LOAD)
}

void rig_open(const char *profile, stow_sim_features features)
{
    stow_sim_profile builtin;
    assert_true(stow_sim_profile_builtin(profile, &builtin));
    rig_open_desc((stow_sim_desc){.profile = &builtin, .features = features});
}

void rig_close(void)
{
    assert_clean();
    stow_sim_destroy(rig.sim);
    assert_int_equal(stw_load(&rig.host.bytes), 0);
}

void assert_only_broken(stow_sim_rule rule, const char *file, int line)
{
    for (stow_sim_rule other = STOW_SIM_RULE_ANY + 1; other < STOW_SIM_RULE_COUNT; other++) {
        if ((stow_sim_get_violations(rig.sim, other) > 0) != (other == rule)) {
            print_error("%s %s %s\n", other == rule ? "missed" : "unexpected",
                        stow_sim_rule_name(other), stow_sim_get_violation_message(rig.sim, other));
            _fail(file, line);
        }
    }
    stow_sim_clear_violations(rig.sim);
}

VkResult try_allocate(uint32_t type, VkDeviceSize size, const void *next, VkDeviceMemory *memory)
{
    return vk.vkAllocateMemory(rig.device,
                               INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .pNext = next,
                                    .allocationSize = size, .memoryTypeIndex = type),
                               NULL, memory);
}

VkDeviceMemory allocate(uint32_t type, VkDeviceSize size, const void *next)
{
    VkDeviceMemory memory;
    assert_vk(try_allocate(type, size, next, &memory));
    return memory;
}

uint8_t *map(VkDeviceMemory memory)
{
    void *bytes;
    assert_vk(vk.vkMapMemory(rig.device, memory, 0, VK_WHOLE_SIZE, 0, &bytes));
    return bytes;
}

VkResult flush(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size)
{
    return vk.vkFlushMappedMemoryRanges(
        rig.device, 1,
        INFO(VkMappedMemoryRange, MAPPED_MEMORY_RANGE, .memory = memory, offset, size));
}

VkResult invalidate(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size)
{
    return vk.vkInvalidateMappedMemoryRanges(
        rig.device, 1,
        INFO(VkMappedMemoryRange, MAPPED_MEMORY_RANGE, .memory = memory, offset, size));
}

VkBuffer create_buffer(VkDeviceSize size, VkBufferUsageFlags usage, const void *next)
{
    VkBuffer buffer;
    assert_vk(vk.vkCreateBuffer(
        rig.device,
        INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .pNext = next, .size = size, .usage = usage),
        NULL, &buffer));
    return buffer;
}

VkImageCreateInfo image_info(VkFormat format, uint32_t side, uint32_t levels)
{
    return *INFO(VkImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,
                 .format = format, .extent = {side, side, 1}, .mipLevels = levels, .arrayLayers = 1,
                 .samples = VK_SAMPLE_COUNT_1_BIT, .usage = TEXTURE);
}

VkImage create_image(VkImageCreateInfo info)
{
    VkImage image;
    assert_vk(vk.vkCreateImage(rig.device, &info, NULL, &image));
    return image;
}
