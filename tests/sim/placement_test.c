/* Requirements, binding and claims. */
#include "sim/rig.h"

static VkMemoryRequirements needs_of(VkImage image)
{
    VkMemoryRequirements needs;
    vk.vkGetImageMemoryRequirements(rig.device, image, &needs);
    return needs;
}

static VkBuffer bind_new_buffer(VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size)
{
    VkBuffer buffer = create_buffer(size, COPY_BUFFER, NULL);
    vk.vkBindBufferMemory(rig.device, buffer, memory, offset);
    return buffer;
}

static void requirements_are_plausible(void **state)
{
    (void)state;
    rig_open("mobile", 0);
    assert_int_equal(needs_of(create_image(image_info(VK_FORMAT_BC7_UNORM_BLOCK, 4, 3))).size,
                     1536);
    assert_int_equal(needs_of(create_image(image_info(VK_FORMAT_BC1_RGB_UNORM_BLOCK, 256, 2))).size,
                     32768 + 8192);
    VkImageCreateInfo info = image_info(VK_FORMAT_D32_SFLOAT_S8_UINT, 64, 1);
    assert_int_equal(needs_of(create_image(info)).size, 64 * 64 * 5);
    assert_int_equal(needs_of(create_image(info)).memoryTypeBits, 3);
    info.usage =
        VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT | VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    VkMemoryRequirements2 *early =
        INFO(VkMemoryRequirements2, MEMORY_REQUIREMENTS_2, .pNext = NULL);
    vk.vkGetDeviceImageMemoryRequirements(rig.device,
                                          INFO(VkDeviceImageMemoryRequirements,
                                               DEVICE_IMAGE_MEMORY_REQUIREMENTS,
                                               .pCreateInfo = &info),
                                          early);
    assert_int_equal(early->memoryRequirements.memoryTypeBits, 3 | 1 << LAZY);
    assert_clean();

    info.usage |= VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    create_image(info);
    assert_broke(TRANSIENT_USAGE);
    VkImage image;
    info = image_info(VK_FORMAT_R8_UNORM, 4, 4);
    vk.vkCreateImage(rig.device, &info, NULL, &image);
    assert_broke(INVALID_PARAMETER);
    info = image_info(VK_FORMAT_BC7_UNORM_BLOCK, 4, 1);
    info.usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT;
    vk.vkCreateImage(rig.device, &info, NULL, &image);
    assert_broke(FORMAT_FEATURE);
    for (VkDeviceSize size = 0; size <= STOW_GIB(2); size += STOW_GIB(2)) {
        VkBuffer buffer;
        vk.vkCreateBuffer(rig.device,
                          INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = size, COPY_BUFFER),
                          NULL, &buffer);
        assert_broke(BUFFER_SIZE);
    }
    rig_close();
}

static void binding_is_checked(void **state)
{
    (void)state;
    rig_open("mobile", 0);
    VkDeviceMemory memory = allocate(0, STOW_KIB(64), NULL);
    VkBuffer first = bind_new_buffer(memory, 0, 256);
    bind_new_buffer(memory, 256, 256);
    assert_clean();
    VkDeviceMemory found;
    VkDeviceSize offset;
    assert_true(
        stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_BUFFER, (uint64_t)first, &found, &offset));
    assert_true(found == memory && offset == 0);

    vk.vkBindBufferMemory(rig.device, first, memory, 1024);
    assert_broke(BIND_TWICE);
    bind_new_buffer(memory, 1028, 16);
    assert_broke(BIND_ALIGNMENT);
    bind_new_buffer(memory, STOW_KIB(64) - 16, 32);
    assert_broke(BIND_RANGE);
    bind_new_buffer(allocate(LAZY, 64, NULL), 0, 64);
    assert_broke(BIND_TYPE);
    bind_new_buffer(memory, 496, 32);
    assert_broke(OVERLAP);
    vk.vkDestroyBuffer(rig.device, first, NULL);
    bind_new_buffer(memory, 0, 256);
    assert_clean();

    const VkImageCreateInfo info = image_info(VK_FORMAT_R8_UNORM, 4, 1);
    vk.vkBindImageMemory(rig.device, create_image(info), memory, 3072);
    assert_broke(GRANULARITY);
    vk.vkBindImageMemory(rig.device, create_image(info), memory, 9216);
    assert_clean();
    bind_new_buffer(memory, 8192, 16);
    assert_broke(GRANULARITY);
    stow_sim_allow_aliasing(rig.sim, memory);
    bind_new_buffer(memory, 0, STOW_KIB(64));
    rig_close();
}

static void aliases_may_overlap_only_each_other(void **state)
{
    (void)state;
    rig_open("mobile", 0);
    VkDeviceMemory memory = allocate(0, STOW_KIB(64), NULL);
    bind_new_buffer(memory, 2048, 256);
    stow_sim_bind_aliases(rig.sim, true);
    bind_new_buffer(memory, 0, 1024);
    bind_new_buffer(memory, 512, 1024);
    assert_clean();
    bind_new_buffer(memory, 0, 4096);
    assert_broke(OVERLAP);
    stow_sim_bind_aliases(rig.sim, false);
    bind_new_buffer(memory, 0, 256);
    assert_broke(OVERLAP);
    rig_close();
}

static void require_dedicated(void *user, const VkBufferCreateInfo *buffer,
                              const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)user;
    assert_true(buffer && !image);
    requirements->memory.size = 4096;
    requirements->requires_dedicated = true;
}

static void dedication_is_checked(void **state)
{
    (void)state;
    rig_open("discrete", 0);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = require_dedicated});
    VkBuffer buffer = create_buffer(64, COPY_BUFFER, NULL);
    VkMemoryDedicatedRequirements wishes = {.sType =
                                                VK_STRUCTURE_TYPE_MEMORY_DEDICATED_REQUIREMENTS};
    vk.vkGetBufferMemoryRequirements2(
        rig.device,
        INFO(VkBufferMemoryRequirementsInfo2, BUFFER_MEMORY_REQUIREMENTS_INFO_2, .buffer = buffer),
        INFO(VkMemoryRequirements2, MEMORY_REQUIREMENTS_2, .pNext = &wishes));
    assert_true(wishes.requiresDedicatedAllocation && wishes.prefersDedicatedAllocation);

    const VkMemoryDedicatedAllocateInfo *dedicated =
        INFO(VkMemoryDedicatedAllocateInfo, MEMORY_DEDICATED_ALLOCATE_INFO, .buffer = buffer);
    allocate(LOCAL, 8192, dedicated);
    assert_broke(DEDICATED_MISMATCH);
    bind_new_buffer(allocate(LOCAL, 4096, dedicated), 0, 64);
    assert_broke(DEDICATED_MISMATCH);
    bind_new_buffer(allocate(LOCAL, 4096, NULL), 0, 64);
    assert_broke(DEDICATED_REQUIRED);
    assert_vk(vk.vkBindBufferMemory2(rig.device, 1,
                                     INFO(VkBindBufferMemoryInfo, BIND_BUFFER_MEMORY_INFO,
                                          .buffer = buffer, allocate(LOCAL, 4096, dedicated))));
    rig_close();
}

static VkDeviceAddress address_of(VkBuffer buffer)
{
    return vk.vkGetBufferDeviceAddress(
        rig.device, INFO(VkBufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer));
}

static void device_addresses_are_checked(void **state)
{
    (void)state;
    rig_open("discrete", STOW_SIM_FEATURE_BUFFER_DEVICE_ADDRESS);
    VkBuffer buffers[3];
    for (int at = 0; at < 3; at++)
        buffers[at] = create_buffer(64, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, NULL);
    address_of(buffers[0]);
    assert_broke(NOT_BOUND);
    VkDeviceMemory memory = allocate(LOCAL, 4096,
                                     INFO(VkMemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO,
                                          .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT));
    vk.vkBindBufferMemory(rig.device, buffers[0], memory, 0);
    vk.vkBindBufferMemory(rig.device, buffers[1], memory, 512);
    assert_int_equal(address_of(buffers[1]) - address_of(buffers[0]), 512);
    assert_clean();
    vk.vkBindBufferMemory(rig.device, buffers[2], allocate(LOCAL, 64, NULL), 0);
    assert_broke(DEVICE_ADDRESS);
    address_of(bind_new_buffer(memory, 1024, 64));
    assert_broke(DEVICE_ADDRESS);
    rig_close();
}

static void claims_are_checked(void **state)
{
    (void)state;
    rig_open("mobile", 0);
    VkDeviceMemory memory = allocate(NON_COHERENT, 4096, NULL);
    const uint64_t first = stow_sim_claim(rig.sim, &(stow_sim_range){memory, 0, 100, 16, false});
    stow_sim_release(rig.sim, stow_sim_claim(rig.sim, &(stow_sim_range){memory, 256, 9, 0, false}));
    assert_clean();
    stow_sim_release(rig.sim, stow_sim_claim(rig.sim, &(stow_sim_range){memory, 128, 9, 0, false}));
    assert_broke(SHARED_ATOM);
    stow_sim_release(rig.sim,
                     stow_sim_claim(rig.sim, &(stow_sim_range){memory, 512, 9, 1024, false}));
    assert_broke(BIND_ALIGNMENT);
    stow_sim_release(rig.sim,
                     stow_sim_claim(rig.sim, &(stow_sim_range){memory, 512, UINT64_MAX, 0, false}));
    assert_broke(BIND_RANGE);
    assert_int_equal(stow_sim_get_books(rig.sim).claims, 1);
    vk.vkFreeMemory(rig.device, memory, NULL);
    assert_broke(FREED_UNDER_CLAIM);
    stow_sim_release(rig.sim, first);
    assert_clean();
    stow_sim_release(rig.sim, first);
    assert_broke(UNKNOWN_HANDLE);
    rig_close();
}

static stow_sim_rule rule_between(const stow_sim_range *a, const stow_sim_range *b)
{
    if (a->offset < b->offset + b->size && b->offset < a->offset + a->size)
        return STOW_SIM_RULE_OVERLAP;
    const bool same_page = a->offset / 1024 <= (b->offset + b->size - 1) / 1024 &&
                           b->offset / 1024 <= (a->offset + a->size - 1) / 1024;
    return same_page && a->optimal != b->optimal ? STOW_SIM_RULE_GRANULARITY : STOW_SIM_RULE_ANY;
}

static void random_claims_match_a_plain_model(void **state)
{
    (void)state;
    enum {
        SLOTS = 200,
        ROOM = 1 << 19
    };
    stow_sim_range ranges[SLOTS] = {0};
    uint64_t claims[SLOTS] = {0};
    uint64_t seen[STOW_SIM_RULE_COUNT] = {0};
    uint64_t seed = 1;
    rig_open("discrete", 0);
    VkDeviceMemory memory = allocate(LOCAL, ROOM + 16384, NULL);
    for (int step = 0; step < 10000; step++) {
        const uint64_t slot = random_below(&seed, SLOTS);
        stow_sim_release(rig.sim, claims[slot]);
        ranges[slot] = (stow_sim_range){.memory = memory, .offset = random_below(&seed, ROOM)};
        ranges[slot].size = random_size(&seed, 14);
        ranges[slot].optimal = random_below(&seed, 2);
        stow_sim_rule expected = STOW_SIM_RULE_ANY;
        for (uint64_t other = 0; other < SLOTS && expected != STOW_SIM_RULE_OVERLAP; other++)
            if (other != slot && claims[other] && rule_between(&ranges[slot], &ranges[other]))
                expected = rule_between(&ranges[slot], &ranges[other]);
        claims[slot] = stow_sim_claim(rig.sim, &ranges[slot]);
        assert_only_broken(expected, __FILE__, __LINE__);
        seen[expected]++;
    }
    assert_true(seen[STOW_SIM_RULE_ANY] && seen[STOW_SIM_RULE_OVERLAP] &&
                seen[STOW_SIM_RULE_GRANULARITY]);
    rig_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requirements_are_plausible),
        cmocka_unit_test(binding_is_checked),
        cmocka_unit_test(aliases_may_overlap_only_each_other),
        cmocka_unit_test(dedication_is_checked),
        cmocka_unit_test(device_addresses_are_checked),
        cmocka_unit_test(claims_are_checked),
        cmocka_unit_test(random_claims_match_a_plain_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
