/* Random descriptions on the machine's driver: each is either refused with a message, or made
 * without a word from the validation layer. */
#include "gpu/gpu.h"
#include "support/test.h"

#include <stowage/stowage.h>
#include <string.h>

#define PICK(seed, ...)                                                                            \
    ((const uint32_t[]){__VA_ARGS__}[random_below(seed, sizeof((const uint32_t[]){__VA_ARGS__}) /  \
                                                            sizeof(uint32_t))])

enum {
    ROUNDS = 3000
};

typedef struct tally {
    uint32_t images;
    uint32_t views_in_other_formats;
    uint32_t unsupported;
} tally;

static bool succeeds(stow_result result, tally *counts)
{
    if (result != STOW_OK)
        assert_string_not_equal(stow_result_message(result), stow_result_string(result));
    counts->unsupported += result == STOW_ERROR_UNSUPPORTED;
    return result == STOW_OK;
}

static VkFormat random_format(uint64_t *seed, bool optional_parts)
{
    const uint32_t of_1_0 = 1 + (uint32_t)random_below(seed, VK_FORMAT_ASTC_12x12_SRGB_BLOCK);
    if (optional_parts && !random_below(seed, 4))
        return PICK(seed, VK_FORMAT_A4R4G4B4_UNORM_PACK16, VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK,
                    VK_FORMAT_G8_B8R8_2PLANE_420_UNORM, VK_FORMAT_G8_B8R8_2PLANE_444_UNORM,
                    VK_FORMAT_PVRTC1_2BPP_UNORM_BLOCK_IMG, 1000470000, 1000470001);
    return PICK(seed, of_1_0, of_1_0, VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_R8G8B8A8_SRGB,
                VK_FORMAT_R32_UINT, VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, VK_FORMAT_D32_SFLOAT);
}

/* Without `optional_parts` it asks by name for nothing that a device can have off. */
static stow_image_desc random_image(uint64_t *seed, bool optional_parts)
{
    stow_image_desc desc = {.format = random_format(seed, optional_parts),
                            .width = 8,
                            .height = 8,
                            .mip_count = PICK(seed, 0, 0, 2),
                            .kind = PICK(seed, 0, 0, STOW_IMAGE_CUBE, STOW_IMAGE_3D),
                            .usage = PICK(seed, 0, VK_IMAGE_USAGE_SAMPLED_BIT) |
                                     PICK(seed, 0, 0, VK_IMAGE_USAGE_STORAGE_BIT,
                                          VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT,
                                          VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT,
                                          VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT),
                            .mutable_format = random_below(seed, 2)};
    if (!optional_parts)
        return desc;
    desc.layer_count = PICK(seed, 0, 0, 12);
    desc.samples = PICK(seed, 0, 0, 0, VK_SAMPLE_COUNT_4_BIT);
    if (!random_below(seed, 8))
        desc.usage |= 1U << PICK(seed, 8, 9, 10, 13, 18, 19, 20);
    if (!random_below(seed, 8))
        desc.layout = PICK(seed, VK_IMAGE_LAYOUT_READ_ONLY_OPTIMAL, VK_IMAGE_LAYOUT_PRESENT_SRC_KHR,
                           VK_IMAGE_LAYOUT_DEPTH_READ_ONLY_OPTIMAL, 1000232000, 1000339000);
    return desc;
}

static void try_random_buffer(stow_context *context, uint64_t *seed, tally *counts)
{
    /* Bit 18 has no usage. Host pointers, at 7 and 8, can only be imported. */
    const stow_buffer_desc desc = {
        .size = 256,
        .usage = 1U << PICK(seed, (uint32_t)random_below(seed, 18), 19, 20, 21, 23),
        .memory.export_handle_types = PICK(seed, 0, 1U << 0, 1U << 1, 1U << 9, 1U << 10)};
    stow_buffer buffer;
    if (succeeds(stow_buffer_create(context, &desc, &buffer), counts))
        assert_ok(stow_buffer_destroy(context, buffer));
}

static void try_random_descriptions(const stow_desc *desc, bool optional_parts)
{
    stow_context *context;
    assert_ok(stow_create(desc, &context));
    uint64_t seed = desc->api_version + optional_parts;
    tally counts = {0};
    for (uint32_t round = 0; round < ROUNDS; round++) {
        if (optional_parts && round % 8 == 0)
            try_random_buffer(context, &seed, &counts);
        const stow_image_desc shape = random_image(&seed, optional_parts);
        stow_image image;
        if (!succeeds(stow_image_create(context, &shape, &image), &counts))
            continue;
        counts.images++;
        stow_get_format_features(context, random_format(&seed, true));
        const stow_view_desc view = {.format = random_format(&seed, optional_parts),
                                     .kind = optional_parts ? PICK(&seed, 0, STOW_IMAGE_CUBE_ARRAY)
                                                            : STOW_IMAGE_AUTO};
        if (succeeds(stow_image_get_view(context, image, &view, &(VkImageView){0}), &counts))
            counts.views_in_other_formats += view.format != shape.format;
        const stow_sampler_desc sampler = {
            .address_v = (VkSamplerAddressMode)random_below(&seed, 4 + optional_parts),
            .anisotropy = (float)random_below(&seed, 3)};
        succeeds(stow_sampler_get(context, &sampler, &(VkSampler){0}), &counts);
        /* The image's first transition is recorded too. */
        stow_point done;
        assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, &done));
        assert_ok(stow_point_wait(context, done, UINT64_MAX));
        assert_ok(stow_image_destroy(context, image));
    }
    stow_destroy(context);
    assert_true(counts.images > 100 && counts.views_in_other_formats > 5 &&
                counts.unsupported > 100);
}

static stow_desc bare_desc(const gpu_device *gpu)
{
    return (stow_desc){.instance = gpu->instance,
                       .physical_device = gpu->physical_device,
                       .device = gpu->device,
                       .get_instance_proc_addr = vkGetInstanceProcAddr,
                       .queue_family = gpu->graphics.family,
                       .queue = gpu->graphics.queue};
}

static void nothing_invalid_is_recorded(void **state)
{
    (void)state;
    const gpu_desc devices[] = {
        {.validation = true},
        {.validation = true, .without = GPU_ALL_FEATURES},
        {.validation = true, .without = GPU_ALL_FEATURES, .max_api_version = VK_API_VERSION_1_0}};
    for (size_t at = 0; at < STW_COUNT_OF(devices); at++) {
        gpu_device *gpu;
        assert_ok(gpu_open(&devices[at], &gpu));
        stow_desc desc = bare_desc(gpu);
        try_random_descriptions(&desc, false);
        desc.device_info = &gpu->info;
        desc.api_version = at ? gpu->api_version : 0;
        try_random_descriptions(&desc, true);
        assert_int_equal(gpu_close(gpu), 0);
    }
}

static void a_storage_image_is_sampled_as_srgb_where_vulkan_can(void **state)
{
    (void)state;
    gpu_device *gpu;
    assert_ok(gpu_open(&(gpu_desc){.validation = true}, &gpu));
    for (int told = 0; told < 2; told++) {
        stow_desc desc = bare_desc(gpu);
        desc.api_version = told ? gpu->api_version : 0;
        stow_context *context;
        assert_ok(stow_create(&desc, &context));
        const VkFormat srgb = VK_FORMAT_R8G8B8A8_SRGB;
        const bool must_narrow =
            !(stow_get_format_features(context, srgb) & VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT);
        const stow_image_desc shape = {.format = VK_FORMAT_R8G8B8A8_UNORM,
                                       .width = 4,
                                       .usage =
                                           VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT,
                                       .mutable_format = true};
        stow_image image;
        assert_ok(stow_image_create(context, &shape, &image));
        const stow_result result = stow_image_get_view(
            context, image, &(stow_view_desc){.format = srgb}, &(VkImageView){0});
        if (must_narrow && !told) {
            assert_result(result, STOW_ERROR_UNSUPPORTED);
            assert_non_null(strstr(stow_result_message(result), "api_version"));
        } else {
            assert_ok(result);
        }
        assert_ok(stow_image_destroy(context, image));
        stow_destroy(context);
    }
    assert_int_equal(gpu_close(gpu), 0);
}

static void a_callers_chain_never_doubles_a_struct(void **state)
{
    (void)state;
    gpu_device *gpu;
    assert_ok(gpu_open(&(gpu_desc){.validation = true}, &gpu));
    const stow_desc desc = gpu_stow_desc(gpu);
    stow_context *context;
    assert_ok(stow_create(&desc, &context));
    const VkExternalMemoryHandleTypeFlags types =
        gpu->features & GPU_EXTERNAL_FD ? VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT : 0;
    const VkMemoryDedicatedAllocateInfo empty = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO};
    const VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, &empty,
                                             VK_MEMORY_ALLOCATE_DEVICE_MASK_BIT, 1};
    const VkExportMemoryAllocateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                                 &flags, types};
    for (int twice = 0; twice < 2; twice++) {
        const stow_allocation_desc memory = {.export_handle_types = twice ? types : 0,
                                             .memory_next = &exported};
        stow_buffer buffer;
        assert_ok(stow_buffer_create(context, &(stow_buffer_desc){.size = 64, .memory = memory},
                                     &buffer));
        assert_ok(stow_buffer_destroy(context, buffer));
        const stow_image_desc shape = {VK_FORMAT_R8G8B8A8_UNORM, 4, 4, .memory = memory};
        stow_image image;
        assert_ok(stow_image_create(context, &shape, &image));
        assert_ok(stow_image_destroy(context, image));
    }
    stow_destroy(context);
    assert_int_equal(gpu_close(gpu), 0);
}

static PFN_vkVoidFunction note_naming(void *asked, const char *name)
{
    *(bool *)asked |= !strcmp(name, "vkSetDebugUtilsObjectNameEXT");
    return NULL;
}

static void objects_are_named_only_where_the_instance_allows(void **state)
{
    (void)state;
    for (int enabled = 0; enabled < 2; enabled++) {
        gpu_device *gpu;
        assert_ok(gpu_open(&(gpu_desc){.without = enabled ? 0 : GPU_DEBUG_UTILS}, &gpu));
        bool asked = false;
        stow_desc desc = bare_desc(gpu);
        desc.device_info = &gpu->info;
        desc.find_function = note_naming;
        desc.function_user = &asked;
        stow_context *context;
        assert_ok(stow_create(&desc, &context));
        assert_int_equal(asked, (gpu->features & GPU_DEBUG_UTILS) != 0);
        stow_destroy(context);
        gpu_close(gpu);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_invalid_is_recorded),
        cmocka_unit_test(a_storage_image_is_sampled_as_srgb_where_vulkan_can),
        cmocka_unit_test(a_callers_chain_never_doubles_a_struct),
        cmocka_unit_test(objects_are_named_only_where_the_instance_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
