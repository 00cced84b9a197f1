/* What a context learns from its device's create info, judged by the simulated device's books. */
#include "support/fixture.h"
#include "support/shorthand.h"
#include "vulkan/capabilities.h"

static VkDeviceCreateInfo created;

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define FEATURES(Struct, type, ...)                                                                \
    INFO(VkPhysicalDevice##Struct, PHYSICAL_DEVICE_##type, __VA_ARGS__)
#define CORE(minor, ...)                                                                           \
    FEATURES(Vulkan1##minor##Features, VULKAN_1_##minor##_FEATURES, __VA_ARGS__)
#define IMAGE(...) (&(stow_image_desc){.format = RGBA, .width = 4, .height = 4, __VA_ARGS__})

static const VkDeviceQueueCreateInfo queues[] = {{.queueFamilyIndex = 0, .queueCount = 1},
                                                 {.queueFamilyIndex = 1, .queueCount = 1},
                                                 {.queueFamilyIndex = 2, .queueCount = 1}};

/* A Vulkan 1.3 device that can do everything, and a description that declares only `created`. */
static void prepare(uint32_t api_version, const void *features, const char *const *extensions)
{
    prepare_sim(SIM(.sim_features = STOW_SIM_FEATURE_ALL | STOW_SIM_FEATURE_HOST_IMAGE_COPY),
                UNTRACKED);
    created = (VkDeviceCreateInfo){.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = features,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = queues,
                                   .ppEnabledExtensionNames = extensions};
    while (extensions && extensions[created.enabledExtensionCount])
        created.enabledExtensionCount++;
    rig.desc.api_version = api_version;
    rig.desc.device_info = &created;
}

static void open_with(uint32_t api_version, const void *features, const char *const *extensions)
{
    prepare(api_version, features, extensions);
    start_sim();
}

static stow_result try_image(const stow_image_desc *desc)
{
    stow_image image;
    const stow_result result = stow_image_create(context, desc, &image);
    stow_image_destroy(context, image);
    return result;
}

static stow_result try_view(const stow_image_desc *desc, stow_view_desc view)
{
    stow_image image;
    assert_ok(stow_image_create(context, desc, &image));
    const stow_result result = stow_image_get_view(context, image, &view, &(VkImageView){0});
    assert_ok(stow_image_destroy(context, image));
    return result;
}

static stow_result try_sampler(stow_sampler_desc desc)
{
    return stow_sampler_get(context, &desc, &(VkSampler){0});
}

/* Of the features that show on the driver's side, those that the context uses. Closes the rig. */
static stow_features features_in_use(void)
{
    stow_allocation_info info;
    assert_ok(stow_allocate(context, &(VkMemoryRequirements){16, 16, UINT32_MAX},
                            &(stow_allocation_desc){.priority = 1}, &info));
    stow_sim_memory_info memory;
    assert_true(stow_sim_get_memory(rig.sim, info.memory, &memory));
    assert_ok(stow_free(context, info.allocation));
    stow_features used = 0;
    if (memory.allocate_flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)
        used |= STOW_FEATURE_BUFFER_DEVICE_ADDRESS;
    if (memory.priority == 1)
        used |= STOW_FEATURE_MEMORY_PRIORITY;
    if (stow_sim_get_calls(rig.sim, "vkGetPhysicalDeviceMemoryProperties2"))
        used |= STOW_FEATURE_MEMORY_BUDGET;

    stow_image texture;
    const stow_texture_desc desc = {.image = *IMAGE(), .data = (char[64]){0}, .size = 64};
    assert_ok(stow_texture_create(context, &desc, &texture));
    if (stow_sim_get_calls(rig.sim, "vkCopyMemoryToImageEXT"))
        used |= STOW_FEATURE_HOST_IMAGE_COPY;
    if (stow_bindless_get_index(context, texture, &(uint32_t){0}) == STOW_OK)
        used |= STOW_FEATURE_DESCRIPTOR_INDEXING;
    assert_ok(stow_image_destroy(context, texture));
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, &(stow_point){0}));
    if (!stow_sim_get_calls(rig.sim, "vkCreateFence"))
        used |= STOW_FEATURE_TIMELINE_SEMAPHORE;
    close_sim();
    return used;
}

static void features_are_read_from_core_structs(void **state)
{
    (void)state;
    open_with(VK_API_VERSION_1_3, NULL, NULL);
    assert_int_equal(features_in_use(), 0);

    VkPhysicalDeviceVulkan12Features *twelve = CORE(
        2, .timelineSemaphore = 1, .bufferDeviceAddress = 1, .runtimeDescriptorArray = 1,
        .descriptorBindingPartiallyBound = 1, .descriptorBindingSampledImageUpdateAfterBind = 1);
    const stow_features two = STOW_FEATURE_TIMELINE_SEMAPHORE | STOW_FEATURE_BUFFER_DEVICE_ADDRESS;
    open_with(VK_API_VERSION_1_3, twelve, NULL);
    assert_int_equal(features_in_use(), two);

    /* The struct itself tells of Vulkan 1.2, unless api_version says otherwise. */
    twelve->descriptorBindingUpdateUnusedWhilePending = 1;
    open_with(0, FEATURES(Features2, FEATURES_2, .pNext = twelve), NULL);
    assert_int_equal(features_in_use(), two | STOW_FEATURE_DESCRIPTOR_INDEXING);
    open_with(VK_API_VERSION_1_1, twelve, NULL);
    assert_int_equal(features_in_use(), 0);
}

static void an_extension_counts_only_with_its_feature(void **state)
{
    (void)state;
    const char *const *extensions = NAMES("VK_EXT_memory_budget", "VK_EXT_memory_priority",
                                          "VK_KHR_timeline_semaphore", "VK_EXT_host_image_copy");
    void *timelines =
        FEATURES(TimelineSemaphoreFeatures, TIMELINE_SEMAPHORE_FEATURES, .timelineSemaphore = 1);
    void *priority = FEATURES(MemoryPriorityFeaturesEXT, MEMORY_PRIORITY_FEATURES_EXT,
                              .pNext = timelines, .memoryPriority = 1);
    open_with(VK_API_VERSION_1_1, NULL, extensions);
    assert_int_equal(features_in_use(), STOW_FEATURE_MEMORY_BUDGET);
    open_with(VK_API_VERSION_1_1, priority, NULL);
    assert_int_equal(features_in_use(), 0);
    open_with(0, priority, extensions);
    assert_int_equal(features_in_use(), STOW_FEATURE_MEMORY_BUDGET | STOW_FEATURE_MEMORY_PRIORITY |
                                            STOW_FEATURE_TIMELINE_SEMAPHORE);
    /* Without its extension, the feature can only be the core one. */
    open_with(0, timelines, NULL);
    assert_int_equal(features_in_use(), STOW_FEATURE_TIMELINE_SEMAPHORE);
}

static void vulkan_1_4_has_host_copies_and_more_formats(void **state)
{
    (void)state;
    struct {
        VkBaseInStructure header;
        VkBool32 before[19];
        VkBool32 hostImageCopy;
        VkBool32 pushDescriptor;
    } fourteen = {.header.sType = (VkStructureType)55, .hostImageCopy = 1};
    const VkDeviceCreateInfo info = {.pNext = &fourteen};
    const uint32_t version = stw_effective_version(0, &info, UINT32_MAX);
    assert_int_equal(version, VK_MAKE_API_VERSION(0, 1, 4, 0));
    assert_true(stw_enabled_features(stw_read_capabilities(&info, version)) &
                STOW_FEATURE_HOST_IMAGE_COPY);
    const stw_needs alpha_only = {.format = (VkFormat)1000470001};
    assert_null(stw_find_disabled(stw_read_capabilities(&info, version), &alpha_only));
    assert_non_null(
        stw_find_disabled(stw_read_capabilities(&info, VK_API_VERSION_1_3), &alpha_only));
}

static void declared_features_narrow_and_are_checked(void **state)
{
    (void)state;
    const void *twelve = CORE(2, .timelineSemaphore = 1, .bufferDeviceAddress = 1);
    prepare(0, twelve, NULL);
    rig.desc.features = STOW_FEATURE_MEMORY_BUDGET;
    assert_refused(stow_create(&rig.desc, &context), INVALID_ARGUMENT, "VK_EXT_memory_budget");
    rig.desc.features = STOW_FEATURE_TIMELINE_SEMAPHORE;
    rig.desc.api_version = 13;
    assert_refused(stow_create(&rig.desc, &context), INVALID_ARGUMENT, "api_version is 13");
    rig.desc.api_version = 0;
    created.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
    assert_refused(stow_create(&rig.desc, &context), INVALID_ARGUMENT, "sType");
    created.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO;
    start_sim();
    assert_int_equal(features_in_use(), STOW_FEATURE_TIMELINE_SEMAPHORE);
}

static void what_is_off_is_refused_by_name(void **state)
{
    (void)state;
    const stow_image_desc *cubes = IMAGE(.kind = STOW_IMAGE_CUBE, .layer_count = 12);
    const stow_image_desc *samples = IMAGE(.samples = 4, .usage = VK_IMAGE_USAGE_STORAGE_BIT);
    const stow_image_desc *read_only = IMAGE(.layout = LAYOUT(READ_ONLY_OPTIMAL));
    const stow_image_desc *nibbles =
        &(stow_image_desc){.format = VK_FORMAT_A4R4G4B4_UNORM_PACK16, .width = 4};
    const stow_sampler_desc mirror = {.address_w = VK_SAMPLER_ADDRESS_MODE_MIRROR_CLAMP_TO_EDGE};
    const stow_image_desc *cube = IMAGE(.kind = STOW_IMAGE_CUBE);
    const stow_view_desc as_array = {.kind = STOW_IMAGE_CUBE_ARRAY};

    open_with(VK_API_VERSION_1_2, NULL, NULL);
    assert_refused(try_image(cubes), UNSUPPORTED, "imageCubeArray");
    assert_refused(try_view(cube, as_array), UNSUPPORTED, "imageCubeArray");
    assert_refused(try_image(samples), UNSUPPORTED, "shaderStorageImageMultisample");
    assert_refused(try_image(read_only), UNSUPPORTED, "synchronization2");
    assert_refused(try_image(nibbles), UNSUPPORTED, "VK_EXT_4444_formats or an api_version of 1.3");
    assert_refused(try_image(IMAGE(.usage = VK_IMAGE_USAGE_FRAGMENT_DENSITY_MAP_BIT_EXT)),
                   UNSUPPORTED, "VK_EXT_fragment_density_map");
    assert_refused(try_sampler(mirror), UNSUPPORTED, "samplerMirrorClampToEdge");
    assert_ok(try_image(&(stow_image_desc){.format = VK_FORMAT_BC7_SRGB_BLOCK, .width = 4}));
    close_sim();

    /* The same are made once they are on, in either way, and on the caller's word. */
    const VkPhysicalDeviceFeatures core = {.imageCubeArray = 1, .shaderStorageImageMultisample = 1};
    void *synchronization =
        FEATURES(Synchronization2Features, SYNCHRONIZATION_2_FEATURES, .synchronization2 = 1);
    void *later = CORE(2, .pNext = CORE(3, .synchronization2 = 1), .samplerMirrorClampToEdge = 1);
    const void *all = FEATURES(Features2, FEATURES_2, .pNext = later, .features = core);
    const char *const *extensions = NAMES("VK_KHR_synchronization2", "VK_EXT_4444_formats",
                                          "VK_KHR_sampler_mirror_clamp_to_edge");
    for (int way = 0; way < 3; way++) {
        if (way == 0) {
            prepare(VK_API_VERSION_1_1, synchronization, extensions);
            created.pEnabledFeatures = &core;
        } else {
            prepare(0, all, NULL);
        }
        if (way == 2)
            rig.desc.device_info = NULL;
        start_sim();
        assert_ok(try_image(cubes));
        assert_ok(try_view(cube, as_array));
        assert_ok(try_image(samples));
        assert_ok(try_image(read_only));
        assert_ok(try_image(nibbles));
        assert_ok(try_sampler(mirror));
        close_sim();
    }
}

static stow_result try_buffer(VkBufferUsageFlags usage, stow_allocation_desc memory)
{
    stow_buffer buffer;
    const stow_result result = stow_buffer_create(
        context, &(stow_buffer_desc){.size = 4, .usage = usage, .memory = memory}, &buffer);
    stow_buffer_destroy(context, buffer);
    return result;
}

static void buffers_and_states_need_what_they_use(void **state)
{
    (void)state;
    const stow_allocation_desc anywhere = {0};
    const stow_allocation_desc exported = {.export_handle_types =
                                               VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT};
    const VkBufferUsageFlags ray_tracing = VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR;
    const stow_image_state presented = {.layout = LAYOUT(PRESENT_SRC_KHR)};
    stow_image image;

    open_with(VK_API_VERSION_1_2, NULL, NULL);
    assert_refused(try_buffer(ray_tracing, anywhere), UNSUPPORTED,
                   "ACCELERATION_STRUCTURE_STORAGE needs VK_KHR_acceleration_structure");
    assert_refused(try_buffer(VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, anywhere), UNSUPPORTED,
                   "bufferDeviceAddress");
    assert_refused(try_buffer(0, exported), UNSUPPORTED, "VK_KHR_external_memory_win32");
    assert_refused(try_image(IMAGE(.memory = exported)), UNSUPPORTED, "OPAQUE_WIN32");
    assert_refused(try_buffer(0, (stow_allocation_desc){.flags = STOW_ALLOCATION_NO_BIND}),
                   INVALID_ARGUMENT, "NO_BIND");
    assert_int_equal(stow_sim_get_calls(rig.sim, "vkCreateBuffer"), 0);
    assert_int_equal(stow_get_format_features(context, VK_FORMAT_A4R4G4B4_UNORM_PACK16), 0);

    assert_ok(stow_image_create(context, IMAGE(), &image));
    const stow_image_region region = {.image = image, .after = presented};
    const char *const swapchain = "VK_IMAGE_LAYOUT_PRESENT_SRC_KHR needs VK_KHR_swapchain";
    assert_refused(stow_image_set_state(context, image, presented), UNSUPPORTED, swapchain);
    assert_refused(stow_transition_image(context, &region, NULL), UNSUPPORTED, swapchain);
    assert_refused(stow_image_set_state(context, image, (stow_image_state){.layout = 99}),
                   INVALID_ARGUMENT, "no such layout");
    assert_refused(
        stow_image_set_state(context, image, (stow_image_state){LAYOUT(GENERAL), true, 1}),
        INVALID_ARGUMENT, "owner's family");
    assert_refused(stow_bindless_get_layout(context, &(VkDescriptorSetLayout){0}), UNSUPPORTED,
                   "runtimeDescriptorArray");
    assert_ok(stow_image_destroy(context, image));
    close_sim();

    open_with(
        VK_API_VERSION_1_3, NULL,
        NAMES("VK_KHR_acceleration_structure", "VK_KHR_external_memory_win32", "VK_KHR_swapchain"));
    assert_ok(try_buffer(ray_tracing, exported));
    assert_int_not_equal(stow_get_format_features(context, VK_FORMAT_A4R4G4B4_UNORM_PACK16), 0);
    assert_ok(try_image(IMAGE(.layout = presented.layout, .memory = exported)));
    close_sim();
}

static VKAPI_ATTR VkResult VKAPI_CALL list_portability(VkPhysicalDevice physical, const char *layer,
                                                       uint32_t *count, VkExtensionProperties *out)
{
    (void)physical;
    (void)layer;
    *count = 1;
    if (out)
        *out = (VkExtensionProperties){STW_PORTABILITY_EXTENSION, 1};
    return VK_SUCCESS;
}

static VKAPI_ATTR void VKAPI_CALL get_no_features(VkPhysicalDevice physical,
                                                  VkPhysicalDeviceFeatures *features)
{
    (void)physical;
    *features = (VkPhysicalDeviceFeatures){0};
}

/* The structs come zeroed. */
static VKAPI_ATTR void VKAPI_CALL get_no_features_2(VkPhysicalDevice physical,
                                                    VkPhysicalDeviceFeatures2 *features)
{
    get_no_features(physical, &features->features);
}

/* A physical device of the portability subset, with no optional feature. */
static PFN_vkVoidFunction find_frugal_function(void *user, const char *name)
{
    (void)user;
    if (!strcmp(name, "vkEnumerateDeviceExtensionProperties"))
        return (PFN_vkVoidFunction)list_portability;
    if (!strcmp(name, "vkGetPhysicalDeviceFeatures"))
        return (PFN_vkVoidFunction)get_no_features;
    if (!strcmp(name, "vkGetPhysicalDeviceFeatures2"))
        return (PFN_vkVoidFunction)get_no_features_2;
    return NULL;
}

static void the_portability_subset_takes_things_away(void **state)
{
    (void)state;
    const stow_image_desc *mutable_image = IMAGE(.mutable_format = true);
    const stow_image_desc *swizzled = IMAGE(.components.a = VK_COMPONENT_SWIZZLE_ONE);
    const stow_image_desc *layers = IMAGE(.samples = 4, .layer_count = 2);
    const stow_view_desc one_word = {.format = VK_FORMAT_R32_UINT};
    for (int bare = 0; bare < 2; bare++) {
        prepare(0, NULL, NAMES(STW_PORTABILITY_EXTENSION));
        rig.desc.find_function = find_frugal_function;
        rig.desc.device_info = bare ? NULL : &created;
        start_sim();
        assert_refused(try_image(swizzled), UNSUPPORTED, "imageViewFormatSwizzle");
        assert_refused(try_image(layers), UNSUPPORTED, "multisampleArrayImage");
        assert_refused(try_view(mutable_image, one_word), UNSUPPORTED, "Reinterpretation");
        assert_refused(try_sampler((stow_sampler_desc){.lod_bias = 1}), UNSUPPORTED,
                       "samplerMipLodBias");
        assert_refused(try_image(IMAGE(.kind = STOW_IMAGE_CUBE_ARRAY)), UNSUPPORTED,
                       "imageCubeArray");
        const stow_texture_desc shadow = {.image = *IMAGE(), .sampler.compare = VK_COMPARE_OP_LESS};
        assert_refused(stow_texture_create(context, &shadow, &(stow_image){0}), UNSUPPORTED,
                       "mutableComparisonSamplers");
        assert_ok(try_sampler(shadow.sampler));
        assert_ok(try_view(mutable_image, (stow_view_desc){.format = VK_FORMAT_B8G8R8A8_SRGB}));
        assert_ok(try_image(IMAGE(.components.a = VK_COMPONENT_SWIZZLE_A)));
        close_sim();
    }

    const stw_portability_features four = {.sType = STW_PORTABILITY_FEATURES_TYPE,
                                           .flags = {[2] = 1, [3] = 1, [5] = 1, [8] = 1}};
    open_with(0, &four, NAMES(STW_PORTABILITY_EXTENSION));
    assert_ok(try_image(swizzled));
    assert_ok(try_image(layers));
    assert_ok(try_view(mutable_image, one_word));
    assert_ok(try_sampler((stow_sampler_desc){.lod_bias = 1}));
    close_sim();
}

static void note_sharing(void *families, const VkBufferCreateInfo *buffer,
                         const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)image;
    (void)requirements;
    for (uint32_t at = 0; buffer && at < buffer->queueFamilyIndexCount; at++)
        *(uint32_t *)families |= 1U << buffer->pQueueFamilyIndices[at];
}

static void queue_families_are_found(void **state)
{
    (void)state;
    prepare(0, NULL, NULL);
    rig.desc.queue = stow_sim_get_queue(rig.sim, 2, 0);
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, 1, 0);
    assert_true(rig.desc.queue && rig.desc.transfer_queue);
    rig.desc.queue_family = 2;
    assert_refused(stow_create(&rig.desc, &context), INVALID_ARGUMENT, "no queue of family 2");
    created.queueCreateInfoCount = 3;
    rig.desc.queue_family = 1;
    assert_refused(stow_create(&rig.desc, &context), INVALID_ARGUMENT,
                   "queue_family is 1, but queue is of family 2");

    /* The device faults a command buffer that is submitted to a queue of another family. */
    rig.desc.queue_family = 0;
    start_sim();
    uint32_t families = 0;
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = note_sharing, .user = &families});
    const stow_buffer_desc desc = {
        .size = 4, .data = "abc", .upload_flags = STOW_UPLOAD_BACKGROUND};
    stow_buffer buffer;
    assert_ok(stow_buffer_create(context, &desc, &buffer));
    assert_int_equal(families, 7);
    assert_ok(stow_clear_buffer(context, &(stow_buffer_region){.buffer = buffer}, 0, NULL));
    for (int round = 0; round < 2; round++)
        assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, &(stow_point){0}));
    assert_true(stow_sim_get_calls(rig.sim, "vkQueueSubmit") >= 2);
    assert_ok(stow_buffer_destroy(context, buffer));
    close_sim();
}

#define RAY_INPUT VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_BIT_KHR
#define RAY_STORAGE VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR
#define RAY_TABLE VK_BUFFER_USAGE_SHADER_BINDING_TABLE_BIT_KHR
#define DESCRIPTORS VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT
#define DECOMPRESSION (UINT64_C(1) << 32)

/* Of the latest buffer that the driver was asked for. */
static VkFlags64 created_usage;

/* `confined` points to usages that the driver allows in its first memory type alone. */
static void note_usage(void *confined, const VkBufferCreateInfo *buffer,
                       const VkImageCreateInfo *image, stow_sim_requirements *requirements)
{
    (void)image;
    const struct {
        VkBaseInStructure header;
        VkFlags64 usage;
    } *wide = buffer->pNext;
    created_usage = wide && wide->header.sType == 1000470006 ? wide->usage : buffer->usage;
    if (created_usage & *(VkFlags64 *)confined)
        requirements->memory.memoryTypeBits = 1;
}

static void open_for_usages(VkFlags64 *confined, VkFlags64 push_usage)
{
    static const char *const extensions[] = {
        "VK_KHR_acceleration_structure", "VK_KHR_ray_tracing_pipeline", "VK_EXT_descriptor_buffer",
        "VK_KHR_maintenance5",           "VK_EXT_memory_decompression", NULL};
    prepare(VK_API_VERSION_1_3, CORE(2, .bufferDeviceAddress = true), extensions);
    stow_sim_set_hooks(rig.sim, &(stow_sim_hooks){.requirements = note_usage, .user = confined});
    rig.desc.push_usage = push_usage;
    start_sim();
}

/* Whether two slices of this usage share a VkBuffer. Checks its usage, and their alignment. */
static bool are_slices_shared(VkFlags64 usage, VkDeviceSize alignment)
{
    stow_buffer slices[2];
    stow_buffer_info infos[2];
    for (size_t at = 0; at < 2; at++) {
        const stow_buffer_desc desc = {.size = 20,
                                       .usage2 = usage | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
        assert_ok(stow_slice_create(context, &desc, &slices[at]));
        assert_int_equal(created_usage & usage, usage);
        assert_ok(stow_buffer_get_info(context, slices[at], &infos[at]));
        VkDeviceAddress address;
        assert_ok(stow_buffer_peek_address(context, slices[at], &address));
        assert_int_equal(address % alignment, 0);
    }
    for (size_t at = 0; at < 2; at++)
        assert_ok(stow_buffer_destroy(context, slices[at]));
    return infos[0].descriptor.buffer == infos[1].descriptor.buffer;
}

static void slices_have_any_usage_that_is_enabled(void **state)
{
    (void)state;
    VkFlags64 confined = 0;
    open_for_usages(&confined, 0);
    assert_true(are_slices_shared(RAY_INPUT, 16));
    assert_true(are_slices_shared(RAY_TABLE, 64));
    assert_true(are_slices_shared(RAY_STORAGE, 256));
    assert_false(are_slices_shared(DESCRIPTORS, 256));
    assert_false(are_slices_shared(DECOMPRESSION, 16));
    const stow_buffer_desc generated = {.size = 4, .usage2 = UINT64_C(1) << 31};
    assert_refused(stow_slice_create(context, &generated, &(stow_buffer){0}), UNSUPPORTED,
                   "PREPROCESS_BUFFER needs VK_EXT_device_generated_commands");
    close_sim();

    /* One usage's narrow choice of memory does not become that of every slice. */
    confined = RAY_STORAGE;
    open_for_usages(&confined, 0);
    assert_true(are_slices_shared(RAY_INPUT, 16));
    assert_false(created_usage & RAY_STORAGE);
    assert_false(are_slices_shared(RAY_STORAGE, 256));
    close_sim();
}

static void pushes_have_the_enabled_inputs_and_what_is_asked_for(void **state)
{
    (void)state;
    VkFlags64 confined = 0;
    open_for_usages(&confined, DESCRIPTORS | DECOMPRESSION);
    stow_frame frame;
    assert_ok(stow_frame_begin(context, &frame));
    for (int round = 0; round < 3; round++) {
        stow_push push;
        assert_ok(stow_frame_push(context, frame, (stow_binding){0}, "abc", 3, &push));
        assert_true(push.address && push.address % 256 == 0);
    }
    const VkFlags64 wanted = RAY_INPUT | RAY_TABLE | DESCRIPTORS | DECOMPRESSION;
    assert_int_equal(created_usage & wanted, wanted);
    assert_ok(stow_frame_abandon(context, frame));
    close_sim();

    prepare(VK_API_VERSION_1_3, NULL, NULL);
    rig.desc.push_usage = DECOMPRESSION;
    assert_refused(stow_create(&rig.desc, &context), UNSUPPORTED,
                   "a push with usage MEMORY_DECOMPRESSION needs VK_KHR_maintenance5");
    close_sim();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(features_are_read_from_core_structs),
        cmocka_unit_test(an_extension_counts_only_with_its_feature),
        cmocka_unit_test(vulkan_1_4_has_host_copies_and_more_formats),
        cmocka_unit_test(declared_features_narrow_and_are_checked),
        cmocka_unit_test(what_is_off_is_refused_by_name),
        cmocka_unit_test(buffers_and_states_need_what_they_use),
        cmocka_unit_test(slices_have_any_usage_that_is_enabled),
        cmocka_unit_test(pushes_have_the_enabled_inputs_and_what_is_asked_for),
        cmocka_unit_test(the_portability_subset_takes_things_away),
        cmocka_unit_test(queue_families_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
