/* Memory for buffers and images: binding, dedication, aliasing, slices and optional features. */
#include "memory/claims.h"

enum {
    SAMPLED = VK_IMAGE_USAGE_SAMPLED_BIT,
    COLOUR = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
};

static void release(stow_allocation_info info)
{
    assert_ok(stow_free(context, info.allocation));
}

static void assert_bound(VkObjectType type, uint64_t handle, const stow_allocation_info *info,
                         VkDeviceSize within)
{
    VkDeviceMemory memory;
    VkDeviceSize offset;
    assert_true(stow_sim_get_binding(rig.sim, type, handle, &memory, &offset));
    assert_true(memory == info->memory);
    assert_int_equal(offset, info->offset + within);
}

/* Allocates for an image, and tells what memory it got and whether that was tied to it. */
static stow_sim_memory_info memory_for(VkImageCreateInfo shape, const stow_allocation_desc *desc)
{
    VkImage image = create_image(shape);
    stow_allocation_info info;
    assert_ok(stow_allocate_for_image(context, image, desc, &info));
    assert_bound(VK_OBJECT_TYPE_IMAGE, (uint64_t)image, &info, 0);
    const stow_sim_memory_info memory = memory_of(&info);
    assert_true(!memory.dedicated_image || memory.dedicated_image == image);
    destroy_image(image);
    release(info);
    return memory;
}

static void resources_are_bound_on_every_version(void **state)
{
    (void)state;
    static const sim_rig_desc devices[] = {
        {.api_version = VK_API_VERSION_1_0},
        {.api_version = VK_API_VERSION_1_0,
         .features = STOW_FEATURE_DEDICATED_ALLOCATION | STOW_FEATURE_MEMORY_BUDGET},
        {.api_version = VK_API_VERSION_1_1},
        {.api_version = VK_API_VERSION_1_3}};
    for (size_t at = 0; at < STW_COUNT_OF(devices); at++) {
        open_sim(&devices[at], UNTRACKED);
        assert_false(memory_for(square_image(64, SAMPLED), NULL).dedicated_image);
        prefer_dedicated();
        assert_int_equal(memory_for(square_image(64, SAMPLED), NULL).dedicated_image != 0, at > 0);
        const stow_allocation_desc *own = DESC(.flags = STOW_ALLOCATION_REQUIRE_DEDICATED);
        assert_int_equal(memory_for(square_image(64, SAMPLED), own).size, 64 * 64 * 4);

        VkBuffer buffer = create_buffer(1000, 0, NULL);
        stow_allocation_info info;
        assert_ok(stow_allocate_for_buffer(context, buffer, NULL, &info));
        assert_bound(VK_OBJECT_TYPE_BUFFER, (uint64_t)buffer, &info, 0);
        assert_int_equal(memory_of(&info).dedicated_buffer == buffer, at > 0);
        destroy_buffer(buffer);
        release(info);
        assert_ok(stow_allocate_slice(context, 100, 0, NULL, &info));
        release(info);
        tick(1);
        close_sim();
    }
}

static void large_targets_are_dedicated(void **state)
{
    (void)state;
    const stow_allocation_desc *target = DESC(.domain = STOW_DOMAIN_TARGET);
    OPEN(0);
    assert_false(memory_for(square_image(512, COLOUR), target).dedicated_image);
    assert_true(memory_for(square_image(1024, COLOUR), target).dedicated_image);
    assert_false(memory_for(square_image(1024, COLOUR), TEXTURE).dedicated_image);
    assert_true(
        memory_for(square_image(8, SAMPLED), DESC(.flags = STOW_ALLOCATION_PREFER_DEDICATED))
            .dedicated_image);
    close_sim();
    OPEN(.tuning = {.dedicated_target_size = STOW_MIB(1)});
    assert_true(memory_for(square_image(512, COLOUR), target).dedicated_image);
    assert_int_equal(books().total.objects, 0);
    close_sim();
}

static void required_dedication_is_binding(void **state)
{
    (void)state;
    OPEN(0);
    require_dedicated();
    VkImage image = create_image(square_image(16, SAMPLED));
    stow_allocation_info info;
    assert_refused(
        stow_allocate_for_image(context, image, DESC(.flags = STOW_ALLOCATION_ALIASED), &info),
        INVALID_ARGUMENT, "cannot be aliased");
    /* Memory of its own is not enough: the driver must have been told of the resource. */
    for (stow_allocation_flags flags = 0; flags <= STOW_ALLOCATION_REQUIRE_DEDICATED; flags += 2) {
        assert_ok(stow_allocate(context, NEEDS(1024, 1024), DESC(.flags = flags), &info));
        assert_refused(stow_bind_image(context, info.allocation, 0, image), INVALID_ARGUMENT,
                       "must have dedicated memory");
        release(info);
    }
    assert_ok(
        stow_allocate_for_image(context, image, DESC(.flags = STOW_ALLOCATION_NO_BIND), &info));
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkBindImageMemory"), 0);
    VkImage other = create_image(square_image(16, SAMPLED));
    assert_refused(stow_bind_image(context, info.allocation, 0, other), INVALID_ARGUMENT,
                   "another resource");
    assert_ok(stow_bind_image(context, info.allocation, 0, image));
    destroy_image(image);
    release(info);

    /* The caller may tell it, too. */
    const VkMemoryDedicatedAllocateInfo told = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, .image = other};
    assert_ok(stow_allocate(context, NEEDS(1024, 1024), DESC(.memory_next = &told), &info));
    assert_ok(stow_bind_image(context, info.allocation, 0, other));
    destroy_image(other);
    release(info);
    close_sim();
}

static void an_unsuitable_binding_never_reaches_the_driver(void **state)
{
    (void)state;
    OPEN(.profile_name = "mobile");
    VkBuffer buffer = create_buffer(1024, 0, NULL);
    stow_allocation_info info;
    assert_ok(stow_allocate(context, NEEDS(4096, 256), DESC(.required_flags = LAZY), &info));
    assert_refused(stow_bind_buffer(context, info.allocation, 0, buffer), INVALID_ARGUMENT,
                   "memory type");
    release(info);
    assert_ok(stow_allocate(context, NEEDS(4096, 256), TEXTURE, &info));
    assert_refused(stow_bind_buffer(context, info.allocation, 0, buffer), INVALID_ARGUMENT,
                   "optimal images");
    release(info);

    assert_ok(stow_allocate(context, NEEDS(4096, 256), NULL, &info));
    const stow_allocation id = info.allocation;
    assert_refused(stow_bind_buffer(context, id, 3088, buffer), INVALID_ARGUMENT, "not fit");
    assert_refused(stow_bind_buffer(context, id, UINT64_MAX - 15, buffer), INVALID_ARGUMENT,
                   "not fit");
    assert_refused(stow_bind_buffer(context, id, 4, buffer), INVALID_ARGUMENT, "not aligned");
    assert_refused(stow_bind_buffer(context, id, 0, VK_NULL_HANDLE), INVALID_ARGUMENT, "null");
    assert_ok(stow_bind_buffer(context, id, 3072, buffer));
    assert_bound(VK_OBJECT_TYPE_BUFFER, (uint64_t)buffer, &info, 3072);
    destroy_buffer(buffer);
    release(info);
    assert_refused(stow_allocate_for_image(context, VK_NULL_HANDLE, NULL, &info), INVALID_ARGUMENT,
                   "null");
    close_sim();
}

static void resources_can_alias(void **state)
{
    (void)state;
    const VkMemoryRequirements merged = stow_merge_requirements(
        (VkMemoryRequirements){100, 1024, 0x6}, (VkMemoryRequirements){200, 16, 0xC});
    assert_true(merged.size == 200 && merged.alignment == 1024 && merged.memoryTypeBits == 0x4);

    OPEN(0);
    prefer_dedicated();
    VkImage image = create_image(square_image(1024, COLOUR));
    VkBuffer buffer = create_buffer(1000, 0, NULL);
    stow_allocation_info info;
    assert_ok(stow_allocate_for_image(
        context, image, DESC(.domain = STOW_DOMAIN_TARGET, .flags = STOW_ALLOCATION_ALIASED),
        &info));
    stow_sim_allow_aliasing(rig.sim, info.memory);
    assert_ok(stow_bind_buffer(context, info.allocation, 2048, buffer));
    assert_bound(VK_OBJECT_TYPE_BUFFER, (uint64_t)buffer, &info, 2048);
    assert_int_equal(memory_of(&info).occupants, 2);
    destroy_buffer(buffer);
    destroy_image(image);
    release(info);
    close_sim();
}

static void an_image_of_unstated_tiling_may_be_linear(void **state)
{
    (void)state;
    OPEN(.profile_name = "mobile");
    static const stow_allocation_desc descs[] = {{.domain = STOW_DOMAIN_TEXTURE},
                                                 {.domain = STOW_DOMAIN_READBACK},
                                                 {.required_flags = VISIBLE}};
    for (size_t kind = 0; kind < STW_COUNT_OF(descs); kind++) {
        VkImage images[12];
        stow_allocation_info infos[12];
        for (size_t at = 0; at < STW_COUNT_OF(images); at++) {
            VkImageCreateInfo shape = square_image(16, VK_IMAGE_USAGE_TRANSFER_DST_BIT);
            stow_allocation_desc desc = descs[kind];
            shape.tiling = at % 3 ? VK_IMAGE_TILING_OPTIMAL : VK_IMAGE_TILING_LINEAR;
            desc.tiling = at % 3 == 1 ? STOW_TILING_OPTIMAL : STOW_TILING_UNKNOWN;
            images[at] = create_image(shape);
            assert_ok(stow_allocate_for_image(context, images[at], &desc, &infos[at]));
        }
        assert_no_violations();
        assert_int_equal(infos[0].mapped != NULL, kind > 0);
        for (size_t at = 0; at < STW_COUNT_OF(images); at++) {
            destroy_image(images[at]);
            release(infos[at]);
        }
    }
    close_sim();
}

static float priority_for(const stow_allocation_desc *desc)
{
    return memory_for(square_image(16, SAMPLED), desc).priority;
}

static void priorities_reach_the_driver(void **state)
{
    (void)state;
    OPEN(.features = STOW_FEATURE_MEMORY_PRIORITY);
    assert_true(priority_for(NULL) == 0.5F);
    assert_true(priority_for(DESC(.domain = STOW_DOMAIN_TARGET)) == 1);
    assert_true(priority_for(DESC(.priority = 0.01F)) == 0.25F);
    assert_true(priority_for(DESC(.priority = 0.4F)) == 0.5F);
    assert_true(priority_for(DESC(.priority = 0.7F)) == 0.5F);
    assert_true(priority_for(DESC(.priority = 0.8F)) == 1);
    assert_true(priority_for(DESC(.priority = 0.8F, .flags = STOW_ALLOCATION_PREFER_DEDICATED)) ==
                0.8F);
    close_sim();
    OPEN(0);
    assert_true(priority_for(DESC(.priority = 1)) == 0.5F);
    close_sim();
}

static void lazy_and_protected_images_get_their_memory(void **state)
{
    (void)state;
    OPEN(.profile_name = "mobile", .features = STOW_FEATURE_PROTECTED_MEMORY);
    const VkImageCreateInfo transient =
        square_image(64, COLOUR | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT);
    const stow_allocation_desc *lazily = DESC(.preferred_flags = LAZY);
    assert_false(memory_for(transient, NULL).properties & LAZY);
    assert_true(memory_for(transient, lazily).properties & LAZY);
    assert_true(memory_for(transient, lazily).dedicated_image);
    assert_false(memory_for(square_image(64, COLOUR), lazily).properties & LAZY);

    VkImageCreateInfo secret = square_image(64, SAMPLED);
    secret.flags = VK_IMAGE_CREATE_PROTECTED_BIT;
    assert_true(memory_for(secret, TEXTURE).properties & PROTECTED);
    close_sim();
}

static void any_buffer_can_have_a_device_address(void **state)
{
    (void)state;
    OPEN(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS);
    const stow_pool pool = create_pool((stow_pool_desc){0});
    const stow_allocation_desc descs[] = {
        {0}, {.flags = STOW_ALLOCATION_REQUIRE_DEDICATED}, {.pool = pool}};
    /* Its empty block has no address, and must not be taken for a buffer. */
    assert_int_equal(memory_for(square_image(256, SAMPLED), TEXTURE).allocate_flags, 0);
    stow_allocation_info info;
    for (size_t at = 0; at < STW_COUNT_OF(descs); at++) {
        VkBuffer buffer = create_buffer(100, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, NULL);
        assert_ok(stow_allocate_for_buffer(context, buffer, &descs[at], &info));
        assert_int_equal(memory_of(&info).allocate_flags, VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT);
        destroy_buffer(buffer);
        release(info);
    }
    assert_ok(stow_allocate_slice(context, 100, 0, NULL, &info));
    const VkBufferDeviceAddressInfo slice = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                             .buffer = info.buffer};
    assert_true(vk.GetBufferDeviceAddress(device, &slice));
    release(info);
    assert_ok(stow_pool_destroy(context, pool));
    close_sim();
}

static void pad_buffers(void *user, const VkBufferCreateInfo *buffer,
                        const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)user;
    (void)image;
    requirements->memory.alignment = 256;
    requirements->memory.size = stw_align_up(buffer->size, 256) + 256;
}

static void slices_share_a_buffer(void **state)
{
    (void)state;
    for (int padded = 0; padded < 2; padded++) {
        OPEN(0);
        stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = padded ? pad_buffers : NULL});
        stow_allocation_info slices[200];
        const stow_allocation_desc *uniform = DESC(.domain = STOW_DOMAIN_UNIFORM);
        uint64_t calls = 0;
        for (uint32_t at = 0; at < 198; at++) {
            assert_ok(stow_allocate_slice(context, sizeof at, 0, uniform, &slices[at]));
            assert_int_equal(slices[at].offset % 64, 0);
            assert_true(slices[at].buffer == slices[0].buffer);
            memcpy(slices[at].mapped, &at, sizeof at);
            calls = at ? calls : stow_sim_get_calls(rig.sim, "vkCreateBuffer");
        }
        assert_int_equal(stow_sim_get_calls(rig.sim, "vkCreateBuffer"), calls);
        for (uint32_t at = 0, seen; at < 198; at++) {
            assert_true(stow_sim_read_buffer(rig.sim, slices[at].buffer, slices[at].offset, &seen,
                                             sizeof seen));
            assert_int_equal(seen, at);
        }
        /* Their last bytes lie within their buffers. */
        for (size_t at = 198; at < 200; at++) {
            const VkDeviceSize size = at % 2 ? STOW_MIB(2) : STOW_MIB(7) + 1;
            assert_ok(stow_allocate_slice(context, size, 4096, NULL, &slices[at]));
            assert_true(stow_sim_read_buffer(rig.sim, slices[at].buffer,
                                             slices[at].offset + size - 1, &(char){0}, 1));
        }
        assert_books_agree();
        for (size_t at = 0; at < STW_COUNT_OF(slices); at++)
            release(slices[at]);
        stow_memory_trim(context);
        assert_int_equal(stow_sim_get_live_objects(rig.sim, VK_OBJECT_TYPE_BUFFER), 0);
        close_sim();
    }
}

static void bad_slices_are_refused(void **state)
{
    (void)state;
    OPEN(0);
    stow_allocation_info info;
    assert_ok(stow_allocate_slice(context, STOW_MAX_SLICE_SIZE, 0, NULL, &info));
    release(info);
    assert_refused(stow_allocate_slice(context, STOW_MAX_SLICE_SIZE + 1, 0, NULL, &info),
                   OVER_LIMIT, "512 MiB");
    assert_refused(stow_allocate_slice(context, 0, 0, NULL, &info), INVALID_ARGUMENT, "size");
    assert_refused(stow_allocate_slice(context, 16, 12, NULL, &info), INVALID_ARGUMENT,
                   "power-of-two");
    const stow_allocation_desc descs[] = {
        {.flags = STOW_ALLOCATION_PREFER_DEDICATED}, {.export_handle_types = 1}, {.pool = {1}}};
    for (size_t at = 0; at < STW_COUNT_OF(descs); at++)
        assert_refused(stow_allocate_slice(context, 16, 0, &descs[at], &info), INVALID_ARGUMENT,
                       "a slice cannot");
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resources_are_bound_on_every_version),
        cmocka_unit_test(large_targets_are_dedicated),
        cmocka_unit_test(required_dedication_is_binding),
        cmocka_unit_test(an_unsuitable_binding_never_reaches_the_driver),
        cmocka_unit_test(resources_can_alias),
        cmocka_unit_test(an_image_of_unstated_tiling_may_be_linear),
        cmocka_unit_test(priorities_reach_the_driver),
        cmocka_unit_test(lazy_and_protected_images_get_their_memory),
        cmocka_unit_test(any_buffer_can_have_a_device_address),
        cmocka_unit_test(slices_share_a_buffer),
        cmocka_unit_test(bad_slices_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
