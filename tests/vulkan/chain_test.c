/* A caller's memory_next beside Stowage's own structs, and Android's hardware buffers. The
 * simulated device faults a struct that comes twice, and a hardware buffer's image that is asked
 * too early. */
#include "support/descs.h"
#include "support/fixture.h"
#include "support/shorthand.h"

enum {
    OPAQUE_WIN32 = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT,
    WIN32_KMT = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT,
    HOST_POINTER = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
    HARDWARE_BUFFER = VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID,
    ADDRESS = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
    MASK = VK_MEMORY_ALLOCATE_DEVICE_MASK_BIT,
    SIDE = 64
};

#define DESC(...) (&(stow_allocation_desc){__VA_ARGS__})
#define FLAGS(...) INFO(VkMemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO, __VA_ARGS__)
#define EXPORT(...) INFO(VkExportMemoryAllocateInfo, EXPORT_MEMORY_ALLOCATE_INFO, __VA_ARGS__)
#define DEDICATE(...)                                                                              \
    INFO(VkMemoryDedicatedAllocateInfo, MEMORY_DEDICATED_ALLOCATE_INFO, __VA_ARGS__)
#define UNKNOWN(next)                                                                              \
    INFO(VkBaseInStructure, EXPORT_MEMORY_ALLOCATE_INFO_NV, .pNext = (void *)(next))

/* Stands for an AHardwareBuffer, and has the shape of the last two of its properties. */
typedef struct hardware_buffer {
    VkDeviceSize size;
    uint32_t type_bits;
} hardware_buffer;

typedef struct hardware_buffer_properties {
    VkBaseOutStructure header;
    hardware_buffer facts;
} hardware_buffer_properties;

typedef struct hardware_buffer_import {
    VkStructureType sType;
    const void *pNext;
    const hardware_buffer *buffer;
} hardware_buffer_import;

static VKAPI_ATTR VkResult VKAPI_CALL describe(VkDevice on, const hardware_buffer *buffer,
                                               hardware_buffer_properties *properties)
{
    (void)on;
    properties->facts.size = buffer->size;
    properties->facts.type_bits = buffer->type_bits;
    return VK_SUCCESS;
}

static PFN_vkVoidFunction find_androids_function(void *user, const char *name)
{
    (void)user;
    const bool ours = !strcmp(name, "vkGetAndroidHardwareBufferPropertiesANDROID");
    return ours ? (PFN_vkVoidFunction)describe : NULL;
}

static int open_rig(void **state)
{
    (void)state;
    prepare_sim(SIM(.features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS | STOW_FEATURE_MEMORY_PRIORITY |
                                STOW_FEATURE_EXTERNAL_MEMORY_FD |
                                STOW_FEATURE_EXTERNAL_MEMORY_HOST),
                UNTRACKED);
    rig.desc.find_function = find_androids_function;
    start_sim();
    return 0;
}

static int close_rig(void **state)
{
    (void)state;
    close_sim();
    return 0;
}

static VkBuffer create_buffer(VkExternalMemoryHandleTypeFlags types)
{
    VkBuffer buffer;
    const void *external = INFO(VkExternalMemoryBufferCreateInfo,
                                EXTERNAL_MEMORY_BUFFER_CREATE_INFO, .handleTypes = types);
    assert_vk(
        vk.CreateBuffer(device,
                        INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .pNext = external,
                             .size = 4096, .usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT),
                        NULL, &buffer));
    return buffer;
}

static VkImage make_image(VkExternalMemoryHandleTypeFlags types)
{
    VkImageCreateInfo info = square_image(SIDE, VK_IMAGE_USAGE_SAMPLED_BIT);
    info.pNext = INFO(VkExternalMemoryImageCreateInfo, EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                      .handleTypes = types);
    VkImage image;
    assert_vk(vk.CreateImage(device, &info, NULL, &image));
    return image;
}

/* What the driver was asked for. Frees the allocation. */
static stow_sim_memory_info release(const stow_allocation_info *info)
{
    stow_sim_memory_info memory;
    assert_true(stow_sim_get_memory(rig.sim, info->memory, &memory));
    assert_ok(stow_free(context, info->allocation));
    return memory;
}

/* Every subset of the caller's four structs, in random orders, with an unknown one at the end. */
static void any_chain_is_merged_and_left_as_it_was(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (uint32_t round = 0; round < 400; round++) {
        VkBuffer buffer = create_buffer(OPAQUE_WIN32 | WIN32_KMT);
        struct {
            VkMemoryAllocateFlagsInfo flags;
            VkExportMemoryAllocateInfo exported;
            VkMemoryPriorityAllocateInfoEXT priority;
            VkMemoryDedicatedAllocateInfo dedicated;
        } structs = {*FLAGS(.flags = MASK, .deviceMask = 1), *EXPORT(.handleTypes = WIN32_KMT),
                     *INFO(VkMemoryPriorityAllocateInfoEXT, MEMORY_PRIORITY_ALLOCATE_INFO_EXT,
                           .priority = 0.125F),
                     *DEDICATE(.buffer = random_below(&seed, 2) ? buffer : VK_NULL_HANDLE)};
        void *const links[] = {&structs.flags, &structs.exported, &structs.priority,
                               &structs.dedicated};
        const void *chain = UNKNOWN(NULL);
        uint32_t used = 0;
        for (uint32_t pick = 0; pick < round % 8; pick++) {
            const uint64_t at = random_below(&seed, STW_COUNT_OF(links));
            if (used >> at & 1)
                continue;
            used |= 1U << at;
            memcpy((char *)links[at] + offsetof(VkBaseInStructure, pNext), &chain, sizeof chain);
            chain = links[at];
        }
        unsigned char before[sizeof structs];
        memcpy(before, &structs, sizeof structs);

        stow_allocation_info info;
        assert_ok(stow_allocate_for_buffer(
            context, buffer,
            DESC(.priority = 0.75F, .export_handle_types = OPAQUE_WIN32, .memory_next = chain),
            &info));
        assert_memory_equal(before, &structs, sizeof structs);
        vk.DestroyBuffer(device, buffer, NULL);
        const stow_sim_memory_info memory = release(&info);
        assert_int_equal(memory.allocate_flags, ADDRESS | (used & 1 ? MASK : 0));
        assert_int_equal(memory.export_types, OPAQUE_WIN32 | (used & 2 ? WIN32_KMT : 0));
        assert_true(memory.priority == (used & 4 ? 0.125F : 0.75F));
        assert_true(memory.dedicated_buffer == buffer);
    }
}

static void a_chain_that_cannot_be_merged_is_refused(void **state)
{
    (void)state;
    VkBuffer buffer = create_buffer(0);
    VkBuffer other = create_buffer(0);
    stow_allocation_info info;
#define ALLOCATE(chain)                                                                            \
    stow_allocate_for_buffer(context, buffer, DESC(.memory_next = (chain)), &info)
    assert_refused(ALLOCATE(UNKNOWN(FLAGS(.flags = MASK))), INVALID_ARGUMENT,
                   "VkMemoryAllocateFlagsInfo");
    assert_refused(ALLOCATE(DEDICATE(.buffer = other)), INVALID_ARGUMENT, "another resource");
    assert_int_equal(books().allocate_calls, 0);

    /* Behind an unknown struct, those that need no change are passed on. */
    assert_ok(ALLOCATE(UNKNOWN(FLAGS(.pNext = DEDICATE(.buffer = buffer), .flags = ADDRESS))));
    assert_refused(stow_bind_buffer(context, info.allocation, 0, other), INVALID_ARGUMENT,
                   "another resource");
    vk.DestroyBuffer(device, buffer, NULL);
    vk.DestroyBuffer(device, other, NULL);
    assert_int_equal(release(&info).allocate_flags, ADDRESS);
}

static void a_resource_takes_its_handle_types_from_the_chain(void **state)
{
    (void)state;
    static _Alignas(4096) char page[4096];
    const void *import =
        INFO(VkImportMemoryHostPointerInfoEXT, IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
             .handleType = (VkExternalMemoryHandleTypeFlagBits)HOST_POINTER, .pHostPointer = page);
    const stow_buffer_desc desc = {
        .size = sizeof page, .memory = {.domain = STOW_DOMAIN_STAGING, .memory_next = import}};
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &desc, &buffer));
    assert_ok(stow_buffer_write(context, buffer, 0, "shared", 7));
    assert_string_equal(page, "shared");
    assert_ok(stow_buffer_destroy(context, buffer));

    const stow_import_desc source = {.handle_type =
                                         (VkExternalMemoryHandleTypeFlagBits)HOST_POINTER,
                                     .host_pointer = page,
                                     .size = sizeof page};
    stow_allocation_info info;
    assert_refused(stow_import(context, &source, DESC(.memory_next = import), &info),
                   INVALID_ARGUMENT, "one import");

    const stow_image_desc shape = {RGBA, SIDE, SIDE,
                                   .memory.memory_next = EXPORT(.handleTypes = OPAQUE_WIN32)};
    stow_image image;
    assert_ok(stow_image_create(context, &shape, &image));
    assert_ok(stow_image_destroy(context, image));
}

static VkDeviceSize size_of_plain_image(void)
{
    VkImage plain = make_image(0);
    VkMemoryRequirements needs;
    vk.GetImageMemoryRequirements(device, plain, &needs);
    vk.DestroyImage(device, plain, NULL);
    return needs.size;
}

static void the_device_faults_an_early_question(void **state)
{
    (void)state;
    VkImage image = make_image(HARDWARE_BUFFER);
    vk.GetImageMemoryRequirements(device, image, &(VkMemoryRequirements){0});
    assert_int_equal(stow_sim_get_violations(rig.sim, STOW_SIM_RULE_NOT_BOUND), 1);
    vk.DestroyImage(device, image, NULL);
    stow_sim_clear_violations(rig.sim);
    stw_store(&rig.sim_host.errors, 0);
}

static void a_hardware_buffer_is_exported_and_counted(void **state)
{
    (void)state;
    const stow_allocation_desc ways[] = {{.export_handle_types = HARDWARE_BUFFER},
                                         {.memory_next = EXPORT(.handleTypes = HARDWARE_BUFFER)}};
    for (size_t way = 0; way < STW_COUNT_OF(ways); way++) {
        VkImage image = make_image(HARDWARE_BUFFER);
        stow_allocation_info info;
        assert_ok(stow_allocate_for_image(context, image, &ways[way], &info));
        stow_stats stats;
        stow_get_stats(context, &stats);
        assert_int_equal(stats.total.held, books().total.requested);
        assert_int_equal(info.size, size_of_plain_image());
        VkDeviceMemory bound;
        assert_true(stow_sim_get_binding(rig.sim, VK_OBJECT_TYPE_IMAGE, STOW_HANDLE(image), &bound,
                                         &(VkDeviceSize){0}));
        assert_true(bound == info.memory);
        vk.DestroyImage(device, image, NULL);
        assert_true(release(&info).dedicated_image == image);

        stow_image own;
        const stow_image_desc shape = {RGBA, SIDE, SIDE, .memory = ways[way]};
        assert_ok(stow_image_create(context, &shape, &own));
        assert_ok(stow_image_destroy(context, own));
    }
}

static void a_refused_hardware_buffer_leaves_nothing(void **state)
{
    (void)state;
    VkImage image = make_image(HARDWARE_BUFFER);
    stow_allocation_info info;
#define EXPORT_IMAGE(...) stow_allocate_for_image(context, image, DESC(__VA_ARGS__), &info)
    stow_pool pool;
    assert_ok(stow_pool_create(context, &(stow_pool_desc){.export_handle_types = HARDWARE_BUFFER},
                               &pool));
    assert_refused(EXPORT_IMAGE(.pool = pool), INVALID_ARGUMENT, "custom pool");
    assert_ok(stow_pool_destroy(context, pool));
    assert_refused(
        EXPORT_IMAGE(.flags = STOW_ALLOCATION_NO_BIND, .export_handle_types = HARDWARE_BUFFER),
        INVALID_ARGUMENT, "unbound");
    const stow_import_desc source = {.handle_type =
                                         (VkExternalMemoryHandleTypeFlagBits)HARDWARE_BUFFER,
                                     .dedicated_image = image};
    assert_refused(stow_import(context, &source, NULL, &info), INVALID_ARGUMENT, "memory_next");

    assert_ok(stow_sim_fail(rig.sim, &(stow_sim_fault){.function = "vkBindImageMemory"}));
    assert_refused(EXPORT_IMAGE(.export_handle_types = HARDWARE_BUFFER), OUT_OF_DEVICE_MEMORY,
                   "vkBindImageMemory");
    assert_ok(stow_set_domain_cap(context, STOW_DOMAIN_GENERAL, 1024));
    assert_refused(EXPORT_IMAGE(.export_handle_types = HARDWARE_BUFFER), OVER_CAP, "cap");
    assert_int_equal(books().total.objects, 0);
    vk.DestroyImage(device, image, NULL);
}

/* A repeat would bind the image a second time. */
static void the_callers_hardware_buffer_image_is_not_told_to_try_again(void **state)
{
    (void)state;
    const VkMemoryRequirements whole_cap = {size_of_plain_image(), 1, UINT32_MAX};
    assert_ok(stow_set_category_cap(context, 1, whole_cap.size));
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &whole_cap, DESC(.category = 1), &info));
    assert_ok(stow_defer_free(context, info.allocation));
    VkImage image = make_image(HARDWARE_BUFFER);
    assert_refused(EXPORT_IMAGE(.category = 1, .export_handle_types = HARDWARE_BUFFER),
                   OUT_OF_DEVICE_MEMORY, "another image");
    vk.DestroyImage(device, image, NULL);
}

static void a_hardware_buffer_is_imported(void **state)
{
    (void)state;
    const hardware_buffer source = {size_of_plain_image(), 1U << 1};
    hardware_buffer_import import = {VK_STRUCTURE_TYPE_IMPORT_ANDROID_HARDWARE_BUFFER_INFO_ANDROID,
                                     NULL, &source};
    stow_image own;
    const stow_image_desc shape = {RGBA, SIDE, SIDE, .memory.memory_next = &import};
    assert_ok(stow_image_create(context, &shape, &own));
    assert_ok(stow_image_destroy(context, own));

    for (int in_one_call = 0; in_one_call < 2; in_one_call++) {
        VkImage image = make_image(HARDWARE_BUFFER);
        const void *dedicated = DEDICATE(.pNext = &import, .image = image);
        stow_allocation_info info;
        if (in_one_call) {
            assert_ok(stow_allocate_for_image(context, image, DESC(.memory_next = &import), &info));
        } else {
            assert_ok(stow_allocate(context,
                                    &(VkMemoryRequirements){source.size, 1, source.type_bits},
                                    DESC(.memory_next = dedicated), &info));
            assert_ok(stow_bind_image(context, info.allocation, 0, image));
        }
        assert_int_equal(info.memory_type, 1);
        vk.DestroyImage(device, image, NULL);
        assert_true(release(&info).dedicated_image == image);
    }
}

#define ON_RIG(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_RIG(any_chain_is_merged_and_left_as_it_was),
        ON_RIG(a_chain_that_cannot_be_merged_is_refused),
        ON_RIG(a_resource_takes_its_handle_types_from_the_chain),
        ON_RIG(the_device_faults_an_early_question),
        ON_RIG(a_hardware_buffer_is_exported_and_counted),
        ON_RIG(a_refused_hardware_buffer_leaves_nothing),
        ON_RIG(the_callers_hardware_buffer_image_is_not_told_to_try_again),
        ON_RIG(a_hardware_buffer_is_imported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
