/* Allocators, memory types, resources and mapping. */
#include "rig.h"

#include "base/thread.h"

static const VmaAllocationCreateInfo automatic = {.usage = VMA_MEMORY_USAGE_AUTO};
static const VmaAllocationCreateInfo on_host = {.usage = VMA_MEMORY_USAGE_CPU_ONLY};

/* Whether an ordinary type has all of `wanted` and none of `unwanted`. */
static bool has_type(rig *r, VkMemoryPropertyFlags wanted, VkMemoryPropertyFlags unwanted)
{
    const resource probe = make_buffer(r, 16, automatic);
    VkMemoryRequirements needs;
    VK(r, vkGetBufferMemoryRequirements)(r->device, probe.buffer, &needs);
    vmaDestroyBuffer(r->vma, probe.buffer, probe.allocation);
    for (uint32_t type = 0; type < r->memory->memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = r->memory->memoryTypes[type].propertyFlags;
        if (needs.memoryTypeBits >> type & 1 && flags <= (LOCAL | VISIBLE | COHERENT | CACHED) &&
            (flags & wanted) == wanted && !(flags & unwanted))
            return true;
    }
    return false;
}

static void usages_get_their_documented_types(rig *r)
{
    static const struct {
        VmaAllocationCreateInfo info;
        VkMemoryPropertyFlags required, preferred, avoided;
    } cases[] = {
        {{.usage = VMA_MEMORY_USAGE_GPU_ONLY}, 0, LOCAL, 0},
        {{.usage = VMA_MEMORY_USAGE_CPU_ONLY}, VISIBLE | COHERENT, 0, 0},
        {{.usage = VMA_MEMORY_USAGE_CPU_TO_GPU}, VISIBLE, LOCAL, 0},
        {{.usage = VMA_MEMORY_USAGE_GPU_TO_CPU}, VISIBLE, CACHED, 0},
        {{.usage = VMA_MEMORY_USAGE_CPU_COPY}, 0, 0, LOCAL},
        {{.usage = VMA_MEMORY_USAGE_AUTO}, 0, LOCAL, 0},
        {{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE}, 0, LOCAL, 0},
        {{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST}, 0, 0, LOCAL},
        {{.usage = VMA_MEMORY_USAGE_AUTO, .flags = SEQUENTIAL}, VISIBLE, LOCAL, CACHED},
        {{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST, .flags = SEQUENTIAL},
         VISIBLE,
         0,
         LOCAL | CACHED},
        {{.usage = VMA_MEMORY_USAGE_AUTO, .flags = RANDOM}, VISIBLE, CACHED, 0},
        {{.usage = VMA_MEMORY_USAGE_AUTO,
          .flags = SEQUENTIAL | VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT},
         0,
         LOCAL | VISIBLE,
         CACHED},
        {{.requiredFlags = VISIBLE, .preferredFlags = COHERENT | CACHED},
         VISIBLE,
         COHERENT | CACHED,
         0}};
    for (size_t at = 0; at < STW_COUNT_OF(cases); at++) {
        resource made = make_buffer(r, 1000, cases[at].info);
        const VkMemoryPropertyFlags flags = flags_of(r, made.allocation);
        const VkMemoryPropertyFlags wanted = cases[at].required | cases[at].preferred;
        assert_int_equal(flags & cases[at].required, cases[at].required);
        if (has_type(r, wanted, cases[at].avoided))
            assert_int_equal(flags & (wanted | cases[at].avoided), wanted);

        const VkBufferCreateInfo shape = buffer_info(1000);
        uint32_t type;
        VkMemoryPropertyFlags by_index;
        assert_success(vmaFindMemoryTypeIndexForBufferInfo(r->vma, &shape, &cases[at].info, &type));
        assert_int_equal(type, made.info.memoryType);
        vmaGetMemoryTypeProperties(r->vma, type, &by_index);
        assert_int_equal(by_index, flags);
        destroy(r, &made);
    }
    const VkImageCreateInfo shape = square_image(64, VK_IMAGE_USAGE_SAMPLED_BIT);
    resource image = make_image(r, 64, automatic);
    uint32_t type;
    assert_success(vmaFindMemoryTypeIndexForImageInfo(r->vma, &shape, &automatic, &type));
    assert_int_equal(type, image.info.memoryType);
    assert_true(flags_of(r, image.allocation) & LOCAL);
    destroy(r, &image);
}

/* As on AMD's APUs, where only a small heap is both local and visible. */
static void integrated_gpus_put_visible_before_local(rig *r)
{
    if (r->gpu)
        return;
    stow_sim_profile apu;
    assert_true(stow_sim_profile_builtin("discrete", &apu));
    apu.device_type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    rig own;
    rig_open(&own, &apu, NULL, 0);
    rig_restart(&own);
    const VmaMemoryUsage usages[] = {VMA_MEMORY_USAGE_GPU_ONLY, VMA_MEMORY_USAGE_CPU_TO_GPU};
    for (size_t at = 0; at < 2 * STW_COUNT_OF(usages); at++) {
        const VkMemoryPropertyFlags wanted = at % 2 ? VISIBLE | LOCAL : VISIBLE;
        resource made = make_buffer(
            &own, 1000,
            (VmaAllocationCreateInfo){.usage = usages[at / 2], .preferredFlags = wanted});
        assert_int_equal(flags_of(&own, made.allocation) & (VISIBLE | LOCAL), wanted);
        destroy(&own, &made);
    }
    rig_close(&own);
}

static void special_types_are_had_only_as_documented(rig *r)
{
    const VkMemoryRequirements needs = {4096, 256, (1U << r->memory->memoryTypeCount) - 1};
    bool has_lazy_type = false;
    VmaAllocation allocation;
    for (uint32_t type = 0; type < r->memory->memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = r->memory->memoryTypes[type].propertyFlags;
        has_lazy_type |= (flags & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT) != 0;
        if (flags & VK_MEMORY_PROPERTY_PROTECTED_BIT)
            continue;
        const bool refused = flags & VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD;
        assert_vk(vmaAllocateMemory(r->vma, &needs,
                                    &(VmaAllocationCreateInfo){.memoryTypeBits = 1U << type},
                                    &allocation, NULL),
                  refused ? VK_ERROR_FEATURE_NOT_PRESENT : VK_SUCCESS);
        assert_true(refused || info_of(r, allocation).memoryType == type);
        vmaFreeMemory(r->vma, allocation);
    }
    const VmaAllocationCreateInfo lazy = {.usage = VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED};
    assert_vk(vmaAllocateMemory(r->vma, &needs, &lazy, &allocation, NULL),
              has_lazy_type ? VK_SUCCESS : VK_ERROR_FEATURE_NOT_PRESENT);
    vmaFreeMemory(r->vma, allocation);
}

static void bad_requests_get_their_errors(rig *r)
{
    const uint32_t never = VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT;
    resource made;
    uint32_t type;
    assert_vk(try_buffer(r, 64, (VmaAllocationCreateInfo){.flags = never}, &made),
              VK_ERROR_OUT_OF_DEVICE_MEMORY);
    assert_vk(try_buffer(r, 64, (VmaAllocationCreateInfo){.flags = never | DEDICATED}, &made),
              VK_ERROR_FEATURE_NOT_PRESENT);
    assert_vk(try_buffer(r, 64, (VmaAllocationCreateInfo){.requiredFlags = 1U << 20}, &made),
              VK_ERROR_FEATURE_NOT_PRESENT);
    assert_vk(try_buffer(r, 0, automatic, &made), VK_ERROR_INITIALIZATION_FAILED);
    assert_vk(vmaFindMemoryTypeIndex(r->vma, UINT32_MAX, &automatic, &type),
              VK_ERROR_FEATURE_NOT_PRESENT);
    assert_vk(vmaFindMemoryTypeIndex(r->vma, 0, &on_host, &type), VK_ERROR_FEATURE_NOT_PRESENT);
    assert_vk(vmaCheckCorruption(r->vma, UINT32_MAX), VK_ERROR_FEATURE_NOT_PRESENT);
    vmaDestroyBuffer(r->vma, VK_NULL_HANDLE, NULL);
    vmaDestroyImage(r->vma, VK_NULL_HANDLE, NULL);
    vmaDestroyPool(r->vma, NULL);
    assert_int_equal(total_of(r).blockCount, 0);
    if (!r->sim)
        return;
    static const char *const calls[] = {"vkCreateBuffer", "vkAllocateMemory", "vkBindBufferMemory"};
    for (size_t at = 0; at < STW_COUNT_OF(calls); at++) {
        stow_sim_fail(r->sim, &(stow_sim_fault){.function = calls[at], .persistent = true});
        assert_vk(try_buffer(r, 64, automatic, &made), VK_ERROR_OUT_OF_DEVICE_MEMORY);
        stow_sim_fail(r->sim, NULL);
        assert_int_equal(total_of(r).allocationCount, 0);
    }
}

/* The device judges overlap, alignment and granularity. */
static void churn(void *user)
{
    rig *r = user;
    resource live[48] = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 300; step++) {
        resource *slot = &live[random_below(&seed, STW_COUNT_OF(live))];
        const VmaAllocationCreateInfo info = {
            .usage = (VmaMemoryUsage)(1 + random_below(&seed, VMA_MEMORY_USAGE_GPU_TO_CPU))};
        destroy(r, slot);
        *slot = step % 3 ? make_buffer(r, random_size(&seed, 18), info)
                         : make_image(r, (uint32_t)random_size(&seed, 8), automatic);
        if (step % 5 == 0)
            vmaSetAllocationName(r->vma, slot->allocation, "churned");
    }
    for (size_t at = 0; at < STW_COUNT_OF(live); at++)
        destroy(r, &live[at]);
}

static void threads_share_an_allocator(rig *r)
{
    stw_thread threads[2];
    for (size_t at = 0; at < STW_COUNT_OF(threads); at++)
        assert_true(stw_thread_start(&threads[at], churn, r));
    for (uint32_t frame = 0; frame < 4; frame++) {
        char *text;
        vmaSetCurrentFrameIndex(r->vma, frame);
        vmaBuildStatsString(r->vma, &text, VK_TRUE);
        vmaFreeStatsString(r->vma, text);
    }
    for (size_t at = 0; at < STW_COUNT_OF(threads); at++)
        stw_thread_join(&threads[at]);
    assert_int_equal(total_of(r).allocationCount, 0);
}

static void vulkan_1_0_is_enough(rig *r)
{
    if (r->sim) {
        const stow_sim_profile *profile = r->profile;
        rig_close(r);
        rig_open(r, profile, NULL, VK_API_VERSION_1_0);
    }
    r->info.vulkanApiVersion = 0;
    rig_restart(r);
    resource alone = make_image(r, 16, (VmaAllocationCreateInfo){.flags = DEDICATED});
    const VkBaseInStructure chain = {0};
    assert_true(vmaBindImageMemory2(r->vma, alone.allocation, 0, alone.image, &chain) < 0);
    destroy(r, &alone);
    churn(r);
}

static void a_whole_table_needs_no_lookup(rig *r)
{
    VmaVulkanFunctions table = {0};
#define FROM_INSTANCE(name, suffix)                                                                \
    table.name##suffix = (PFN_##name)r->functions.vkGetInstanceProcAddr(r->info.instance, #name)
#define FROM_DEVICE(name, suffix) table.name##suffix = VK(r, name)
    FROM_INSTANCE(vkGetPhysicalDeviceProperties, );
    FROM_INSTANCE(vkGetPhysicalDeviceMemoryProperties, );
    FROM_INSTANCE(vkGetPhysicalDeviceMemoryProperties2, KHR);
    FROM_DEVICE(vkAllocateMemory, );
    FROM_DEVICE(vkFreeMemory, );
    FROM_DEVICE(vkMapMemory, );
    FROM_DEVICE(vkUnmapMemory, );
    FROM_DEVICE(vkFlushMappedMemoryRanges, );
    FROM_DEVICE(vkInvalidateMappedMemoryRanges, );
    FROM_DEVICE(vkBindBufferMemory, );
    FROM_DEVICE(vkBindImageMemory, );
    FROM_DEVICE(vkGetBufferMemoryRequirements, );
    FROM_DEVICE(vkGetImageMemoryRequirements, );
    FROM_DEVICE(vkCreateBuffer, );
    FROM_DEVICE(vkDestroyBuffer, );
    FROM_DEVICE(vkCreateImage, );
    FROM_DEVICE(vkDestroyImage, );
    FROM_DEVICE(vkCmdCopyBuffer, );
    FROM_DEVICE(vkGetBufferMemoryRequirements2, KHR);
    FROM_DEVICE(vkGetImageMemoryRequirements2, KHR);
    FROM_DEVICE(vkBindBufferMemory2, KHR);
    FROM_DEVICE(vkBindImageMemory2, KHR);
#if defined(VMA_GET_PHYSICAL_DEVICE_PROPERTIES2)
    FROM_INSTANCE(vkGetPhysicalDeviceProperties2, KHR);
#endif
    r->info.pVulkanFunctions = &table;
    r->info.vulkanApiVersion = VK_API_VERSION_1_1;
    rig_restart(r);
    /* It was copied. */
    memset(&table, 0, sizeof table);
    churn(r);

    VmaAllocatorInfo handles;
    const VkPhysicalDeviceProperties *properties;
    vmaGetAllocatorInfo(r->vma, &handles);
    vmaGetPhysicalDeviceProperties(r->vma, &properties);
    assert_true(handles.device == r->device && handles.instance == r->info.instance);
    assert_string_equal(properties->deviceName,
                        r->gpu ? r->gpu->properties.deviceName : r->profile->name);
}

static void maps_are_counted(rig *r)
{
    resource plain = make_buffer(r, 100, on_host);
    resource persistent = make_buffer(
        r, 100, (VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_CPU_ONLY, .flags = MAPPED});
    void *first;
    void *second;
    assert_null(plain.info.pMappedData);
    assert_success(vmaMapMemory(r->vma, plain.allocation, &first));
    assert_success(vmaMapMemory(r->vma, plain.allocation, &second));
    assert_ptr_equal(first, second);
    vmaUnmapMemory(r->vma, plain.allocation);
    assert_ptr_equal(info_of(r, plain.allocation).pMappedData, first);
    vmaUnmapMemory(r->vma, plain.allocation);
    assert_null(info_of(r, plain.allocation).pMappedData);

    assert_success(vmaMapMemory(r->vma, persistent.allocation, &first));
    vmaUnmapMemory(r->vma, persistent.allocation);
    assert_ptr_equal(persistent.info.pMappedData, first);
    assert_ptr_equal(info_of(r, persistent.allocation).pMappedData, first);
    destroy(r, &plain);
    destroy(r, &persistent);

    /* With the older usages, whatever is host-visible can be mapped. */
    for (uint32_t flags = 0; flags <= MAPPED; flags += MAPPED) {
        resource image = make_image(
            r, 16, (VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_GPU_ONLY, .flags = flags});
        const bool visible = flags_of(r, image.allocation) & VISIBLE;
        assert_int_equal(image.info.pMappedData != NULL, visible && flags);
        if (visible) {
            assert_success(vmaMapMemory(r->vma, image.allocation, &first));
            memset(first, 1, (size_t)image.info.size);
            assert_success(vmaFlushAllocation(r->vma, image.allocation, 0, VK_WHOLE_SIZE));
            vmaUnmapMemory(r->vma, image.allocation);
        }
        destroy(r, &image);
    }
}

static void check_bytes_cross(rig *r, const resource *made)
{
    char *mapped = made->info.pMappedData;
    char seen[6];
    memcpy(mapped + 71, "hello", 6);
    assert_success(vmaFlushAllocation(r->vma, made->allocation, 71, 6));
    assert_success(vmaFlushAllocation(r->vma, made->allocation, 3, 0));
    if (r->sim) {
        assert_true(stow_sim_read_buffer(r->sim, made->buffer, 71, seen, 6));
        assert_string_equal(seen, "hello");
        stow_sim_write_memory(r->sim, made->info.deviceMemory, made->info.offset + 295, "again", 6);
        assert_success(vmaInvalidateAllocations(r->vma, 1, &made->allocation, NULL, NULL));
        assert_string_equal(mapped + 295, "again");
    }
#ifdef STW_VMA_HAS_COPIES
    assert_success(vmaCopyMemoryToAllocation(r->vma, "there", made->allocation, 200, 6));
    assert_success(vmaCopyAllocationToMemory(r->vma, made->allocation, 200, seen, 6));
    assert_string_equal(seen, "there");
#endif
}

static void flushes_and_copies_reach_the_device(rig *r)
{
    for (uint32_t type = 0; type < r->memory->memoryTypeCount; type++) {
        const VkMemoryPropertyFlags flags = r->memory->memoryTypes[type].propertyFlags;
        if (!(flags & VISIBLE) || flags > (LOCAL | VISIBLE | COHERENT | CACHED))
            continue;
        resource made[3];
        for (size_t at = 0; at < STW_COUNT_OF(made); at++) {
            made[at] = make_buffer(r, 301,
                                   (VmaAllocationCreateInfo){.flags = MAPPED | (at ? 0 : DEDICATED),
                                                             .memoryTypeBits = 1U << type});
            check_bytes_cross(r, &made[at]);
        }
        for (size_t at = 0; at < STW_COUNT_OF(made); at++)
            destroy(r, &made[at]);
    }
}

static void names_and_user_data_are_kept(rig *r)
{
    char name[] = "first";
    resource plain = make_buffer(r, 64, (VmaAllocationCreateInfo){.pUserData = name});
    resource named = make_buffer(
        r, 64,
        (VmaAllocationCreateInfo){.flags = VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT,
                                  .pUserData = name});
    name[0] = 'w';
    assert_true(plain.info.pUserData == name && !plain.info.pName);
    assert_string_equal(named.info.pName, "first");
    vmaSetAllocationName(r->vma, plain.allocation, name);
    vmaSetAllocationUserData(r->vma, plain.allocation, r);
    vmaSetAllocationName(r->vma, named.allocation, NULL);
    name[0] = 'x';
    assert_string_equal(info_of(r, plain.allocation).pName, "wirst");
    assert_ptr_equal(info_of(r, plain.allocation).pUserData, r);
    assert_null(info_of(r, named.allocation).pName);
    destroy(r, &plain);
    destroy(r, &named);

    resource fresh = make_buffer(r, 64, (VmaAllocationCreateInfo){0});
    assert_true(!fresh.info.pName && !fresh.info.pUserData);
    destroy(r, &fresh);
}

static void the_program_can_bind_and_alias(rig *r)
{
    const VkBufferCreateInfo shape = buffer_info(1000);
    const VkImageCreateInfo picture = square_image(32, VK_IMAGE_USAGE_SAMPLED_BIT);
    const VmaAllocationCreateInfo plain = {.usage = VMA_MEMORY_USAGE_GPU_ONLY};
    resource made[6] = {0};
    made[0] = make_buffer(r, 1000,
                          (VmaAllocationCreateInfo){.flags = VMA_ALLOCATION_CREATE_DONT_BIND_BIT});
    assert_success(vmaBindBufferMemory(r->vma, made[0].allocation, made[0].buffer));
    assert_success(VK(r, vkCreateBuffer)(r->device, &shape, &r->host_callbacks, &made[1].buffer));
    assert_success(
        vmaAllocateMemoryForBuffer(r->vma, made[1].buffer, &plain, &made[1].allocation, NULL));
    assert_success(vmaBindBufferMemory2(r->vma, made[1].allocation, 0, made[1].buffer, NULL));
    assert_success(VK(r, vkCreateImage)(r->device, &picture, &r->host_callbacks, &made[2].image));
    assert_success(
        vmaAllocateMemoryForImage(r->vma, made[2].image, &plain, &made[2].allocation, NULL));
    assert_success(vmaBindImageMemory(r->vma, made[2].allocation, made[2].image));
    assert_success(vmaCreateBufferWithAlignment(r->vma, &shape, &plain, 1 << 17, &made[3].buffer,
                                                &made[3].allocation, &made[3].info));
    assert_int_equal(made[3].info.offset % (1 << 17), 0);

    made[4] = make_image(
        r, 64, (VmaAllocationCreateInfo){.flags = DEDICATED | VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT});
    if (r->sim)
        stow_sim_allow_aliasing(r->sim, made[4].info.deviceMemory);
    assert_success(vmaCreateAliasingImage(r->vma, made[4].allocation, &picture, &made[5].image));
    destroy(r, &made[5]);
    assert_success(vmaCreateAliasingBuffer(r->vma, made[4].allocation, &shape, &made[5].buffer));
#ifdef STW_VMA_HAS_ALIASING_2
    destroy(r, &made[5]);
    assert_success(
        vmaCreateAliasingBuffer2(r->vma, made[4].allocation, 4096, &shape, &made[5].buffer));
    VkDeviceMemory memory;
    VkDeviceSize offset;
    assert_true(!r->sim || (stow_sim_get_binding(r->sim, VK_OBJECT_TYPE_BUFFER,
                                                 (uint64_t)made[5].buffer, &memory, &offset) &&
                            memory == made[4].info.deviceMemory && offset == 4096));
#endif
    for (size_t at = STW_COUNT_OF(made); at--;)
        destroy(r, &made[at]);
}

static void require_dedicated_images(void *user, const VkBufferCreateInfo *buffer,
                                     const VkImageCreateInfo *image, stow_sim_requirements *needs)
{
    (void)user;
    needs->requires_dedicated = image != NULL;
    needs->prefers_dedicated = image || buffer->size == 777;
}

static void dedicated_memory_is_tied_and_has_its_priority(rig *r)
{
    if (r->sim) {
        r->info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT |
                        VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT;
        rig_restart(r);
        stow_sim_set_hooks(r->sim, &(stow_sim_hooks){.requirements = require_dedicated_images});
    }
    const VmaAllocationCreateInfo urgent = {.priority = 0.75F};
    resource made[] = {
        make_buffer(r, 500, (VmaAllocationCreateInfo){.flags = DEDICATED, .priority = 0.75F}),
        make_buffer(r, 777, urgent), make_image(r, 8, urgent), make_buffer(r, 500, urgent)};
#ifdef STW_VMA_HAS_INFO_2
    VmaAllocationInfo2 more;
    vmaGetAllocationInfo2(r->vma, made[0].allocation, &more);
    assert_true(more.dedicatedMemory && more.blockSize == made[0].info.size);
    vmaGetAllocationInfo2(r->vma, made[3].allocation, &more);
    assert_true(!more.dedicatedMemory && more.blockSize > made[3].info.size);
#endif
    assert_int_equal(made[0].info.offset, 0);
    for (size_t at = 0; at < STW_COUNT_OF(made); at++) {
        stow_sim_memory_info seen;
        if (r->sim && stow_sim_get_memory(r->sim, made[at].info.deviceMemory, &seen)) {
            const bool alone = at < 3;
            assert_true(seen.priority == (alone ? 0.75F : 0.5F));
            assert_true(seen.dedicated_buffer == (alone ? made[at].buffer : VK_NULL_HANDLE));
            assert_true(seen.dedicated_image == made[at].image);
            assert_true(alone || seen.allocate_flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT);
        }
        destroy(r, &made[at]);
    }
}

#ifdef STW_VMA_HAS_DEDICATED_CALLS
static void dedicated_calls_pass_their_chain(rig *r)
{
    VkMemoryAllocateFlagsInfo chain = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, NULL,
                                       VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT, 0};
    void *next = r->sim ? &chain : NULL;
    const VkBufferCreateInfo shape = buffer_info(100);
    const VkImageCreateInfo picture = square_image(8, VK_IMAGE_USAGE_SAMPLED_BIT);
    const VmaAllocationCreateInfo plain = {.usage = VMA_MEMORY_USAGE_GPU_ONLY};
    resource made[3] = {0};
    assert_success(vmaCreateDedicatedBuffer(r->vma, &shape, &plain, next, &made[0].buffer,
                                            &made[0].allocation, &made[0].info));
    assert_success(vmaCreateDedicatedImage(r->vma, &picture, &plain, next, &made[1].image,
                                           &made[1].allocation, &made[1].info));
    assert_success(vmaAllocateDedicatedMemory(r->vma, &(VkMemoryRequirements){100, 4, UINT32_MAX},
                                              &plain, next, &made[2].allocation, &made[2].info));
    assert_int_equal(total_of(r).blockCount, 3);
    for (size_t at = 0; at < STW_COUNT_OF(made); at++) {
        stow_sim_memory_info seen;
        assert_true(!r->sim || (stow_sim_get_memory(r->sim, made[at].info.deviceMemory, &seen) &&
                                seen.allocate_flags == chain.flags));
        destroy(r, &made[at]);
    }
    for (size_t at = 0; at < STW_COUNT_OF(made); at++)
        made[at] = make_buffer(r, 100, (VmaAllocationCreateInfo){.minAlignment = 1 << 14});
    for (size_t at = 0; at < STW_COUNT_OF(made); at++) {
        assert_int_equal(made[at].info.offset % (1 << 14), 0);
        destroy(r, &made[at]);
    }
}
#endif

static void mapped_means_a_pointer_or_an_error(rig *r)
{
    if (!r->sim)
        return;
    const VmaPoolCreateInfo growing = {.memoryTypeIndex = type_for(r, VMA_MEMORY_USAGE_CPU_ONLY)};
    VmaPoolCreateInfo fixed = growing;
    fixed.blockSize = STOW_MIB(1);
    VmaPool pools[2];
    assert_success(vmaCreatePool(r->vma, &growing, &pools[0]));
    assert_success(vmaCreatePool(r->vma, &fixed, &pools[1]));
    const VmaAllocationCreateInfo infos[] = {{MAPPED, .usage = VMA_MEMORY_USAGE_CPU_ONLY},
                                             {MAPPED, .requiredFlags = VISIBLE},
                                             {MAPPED | DEDICATED, .requiredFlags = VISIBLE},
                                             {MAPPED, .pool = pools[0]},
                                             {MAPPED, .pool = pools[1]}};
    for (size_t at = 0; at < 2 * STW_COUNT_OF(infos); at++) {
        const stow_sim_fault fault = {.function = "vkMapMemory",
                                      .result = VK_ERROR_MEMORY_MAP_FAILED,
                                      .persistent = at < STW_COUNT_OF(infos)};
        assert_ok(stow_sim_fail(r->sim, &fault));
        resource made;
        if (try_buffer(r, 4096, infos[at % STW_COUNT_OF(infos)], &made) == VK_SUCCESS) {
            assert_false(fault.persistent);
            assert_non_null(made.info.pMappedData);
            assert_ptr_equal(info_of(r, made.allocation).pMappedData, made.info.pMappedData);
            memset(made.info.pMappedData, 1, 4096);
        }
        destroy(r, &made);
    }
    assert_ok(stow_sim_fail(r->sim, NULL));
    vmaDestroyPool(r->vma, pools[0]);
    vmaDestroyPool(r->vma, pools[1]);
}

const promise allocation_promises[] = {PROMISE(usages_get_their_documented_types),
                                       PROMISE(integrated_gpus_put_visible_before_local),
                                       PROMISE(special_types_are_had_only_as_documented),
                                       PROMISE(bad_requests_get_their_errors),
                                       PROMISE(threads_share_an_allocator),
                                       PROMISE(vulkan_1_0_is_enough),
                                       PROMISE(a_whole_table_needs_no_lookup),
                                       PROMISE(maps_are_counted),
                                       PROMISE(mapped_means_a_pointer_or_an_error),
                                       PROMISE(flushes_and_copies_reach_the_device),
                                       PROMISE(names_and_user_data_are_kept),
                                       PROMISE(the_program_can_bind_and_alias),
                                       PROMISE(dedicated_memory_is_tied_and_has_its_priority),
#ifdef STW_VMA_HAS_DEDICATED_CALLS
                                       PROMISE(dedicated_calls_pass_their_chain),
#endif
                                       {0}};
