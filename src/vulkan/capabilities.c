#include "vulkan/capabilities.h"

#include "base/bits.h"
#include "base/host.h"
#include "vulkan/chain.h"
#include "vulkan/host_image_copy.h"

#include <string.h>

/* Where a VkBool32 lies in a feature struct. An offset of zero is nowhere. */
typedef struct feature_flag {
    uint32_t struct_type;
    uint32_t offset;
} feature_flag;

/* One optional part of Vulkan. It is available through either extension or from the core version
 * on, and is then on if it has no feature flag, or if one of its flags is set. */
typedef struct capability {
    const char *name;
    const char *extension;
    const char *other_extension;
    /* Zero if it never became core. */
    uint32_t core_version;
    /* In the extension's own struct, and in that of the core version. */
    feature_flag own_flag;
    feature_flag core_flag;

    /* The rest says what needs it. Formats and layouts go by the extension's number in Vulkan's
     * registry, which is part of their values. */
    uint16_t formats_of;
    uint16_t layouts_of;
    stow_features features;
    uint32_t options;
    VkFlags64 buffer_usage;
    VkImageUsageFlags image_usage;
    VkExternalMemoryHandleTypeFlags handle_types;
} capability;

/* clang-format off */
#define VERSION(minor) VK_MAKE_API_VERSION(0, 1, minor, 0)
#define FLAG(Struct, TYPE, member) \
    {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE, offsetof(VkPhysicalDevice##Struct, member)}
/* For structs that Vulkan 1.3's first headers lack. */
#define NTH_FLAG(struct_type, nth) {struct_type, sizeof(VkBaseInStructure) + (nth) * sizeof(VkBool32)}
#define VULKAN_1_4_FEATURES 55

#define EXTENSION(id) .name = "VK_" #id, .extension = "VK_" #id
#define PROMOTED(id, minor) \
    .name = "VK_" #id " or an api_version of 1." #minor, .extension = "VK_" #id, \
    .core_version = VERSION(minor)
#define FEATURE_1_0(member) \
    .name = "the " #member " feature", .core_version = VK_API_VERSION_1_0, \
    .core_flag = FLAG(Features2, FEATURES_2, features.member)
#define FEATURE(member, id) .name = "the " #member " feature of VK_" #id, .extension = "VK_" #id
#define EXTENSION_FEATURE(member, id, Struct, TYPE) \
    FEATURE(member, id), .own_flag = FLAG(Struct, TYPE, member)
#define CORE(member, minor) \
    .name = "the " #member " feature", .core_version = VERSION(minor), \
    .core_flag = FLAG(Vulkan1##minor##Features, VULKAN_1_##minor##_FEATURES, member)
#define PROMOTED_FEATURE(member, id, minor, Struct, TYPE) \
    CORE(member, minor), .extension = "VK_" #id, .own_flag = FLAG(Struct, TYPE, member)
#define INDEXING(member) \
    PROMOTED_FEATURE(member, EXT_descriptor_indexing, 2, DescriptorIndexingFeatures, \
                     DESCRIPTOR_INDEXING_FEATURES), .features = STOW_FEATURE_DESCRIPTOR_INDEXING
#define RESTART(member) \
    EXTENSION_FEATURE(member, EXT_primitive_topology_list_restart, \
                      PrimitiveTopologyListRestartFeaturesEXT, \
                      PRIMITIVE_TOPOLOGY_LIST_RESTART_FEATURES_EXT)
#define PORTABILITY(member, nth) \
    FEATURE(member, KHR_portability_subset), .own_flag = NTH_FLAG(STW_PORTABILITY_FEATURES_TYPE, nth)
#define BIT(number) (1U << (number))
#define BITS(first, last) (2 * BIT(last) - BIT(first))
#define BIT_64(number) (UINT64_C(1) << (number))

/* The features textureCompressionBC, formatA4R4G4B4 and their like are not here. They only promise
 * support for a family of formats; what decides is the driver's answer for each format. */
static const capability table[] = {
    {EXTENSION(EXT_memory_budget), .features = STOW_FEATURE_MEMORY_BUDGET},
    {EXTENSION_FEATURE(memoryPriority, EXT_memory_priority, MemoryPriorityFeaturesEXT,
                       MEMORY_PRIORITY_FEATURES_EXT), .features = STOW_FEATURE_MEMORY_PRIORITY},
    {EXTENSION_FEATURE(pageableDeviceLocalMemory, EXT_pageable_device_local_memory,
                       PageableDeviceLocalMemoryFeaturesEXT,
                       PAGEABLE_DEVICE_LOCAL_MEMORY_FEATURES_EXT),
     .features = STOW_FEATURE_PAGEABLE_MEMORY},
    {EXTENSION_FEATURE(deviceCoherentMemory, AMD_device_coherent_memory, CoherentMemoryFeaturesAMD,
                       COHERENT_MEMORY_FEATURES_AMD),
     .features = STOW_FEATURE_DEVICE_COHERENT_MEMORY},
    {CORE(protectedMemory, 1),
     .own_flag = FLAG(ProtectedMemoryFeatures, PROTECTED_MEMORY_FEATURES, protectedMemory),
     .features = STOW_FEATURE_PROTECTED_MEMORY},
    {PROMOTED(KHR_dedicated_allocation, 1), .features = STOW_FEATURE_DEDICATED_ALLOCATION},
    {PROMOTED_FEATURE(bufferDeviceAddress, KHR_buffer_device_address, 2,
                      BufferDeviceAddressFeatures, BUFFER_DEVICE_ADDRESS_FEATURES),
     .features = STOW_FEATURE_BUFFER_DEVICE_ADDRESS,
     .buffer_usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
    {PROMOTED_FEATURE(timelineSemaphore, KHR_timeline_semaphore, 2, TimelineSemaphoreFeatures,
                      TIMELINE_SEMAPHORE_FEATURES), .features = STOW_FEATURE_TIMELINE_SEMAPHORE},
    {INDEXING(runtimeDescriptorArray)},
    {INDEXING(descriptorBindingPartiallyBound)},
    {INDEXING(descriptorBindingSampledImageUpdateAfterBind)},
    {INDEXING(descriptorBindingUpdateUnusedWhilePending)},
    {PROMOTED_FEATURE(descriptorBindingStorageImageUpdateAfterBind, EXT_descriptor_indexing, 2,
                      DescriptorIndexingFeatures, DESCRIPTOR_INDEXING_FEATURES),
     .options = STW_OPTION_BINDLESS_STORAGE},
    {FEATURE(hostImageCopy, EXT_host_image_copy), .core_version = VERSION(4),
     .own_flag = FLAG(HostImageCopyFeaturesEXT, HOST_IMAGE_COPY_FEATURES_EXT, hostImageCopy),
     .core_flag = NTH_FLAG(VULKAN_1_4_FEATURES, 19), .features = STOW_FEATURE_HOST_IMAGE_COPY,
     .image_usage = VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT},
    {EXTENSION_FEATURE(accelerationStructure, KHR_acceleration_structure,
                       AccelerationStructureFeaturesKHR, ACCELERATION_STRUCTURE_FEATURES_KHR),
     .features = STOW_FEATURE_ACCELERATION_STRUCTURE},
    {FEATURE_1_0(samplerAnisotropy), .features = STOW_FEATURE_SAMPLER_ANISOTROPY},

    {FEATURE_1_0(imageCubeArray), .options = STW_OPTION_CUBE_ARRAYS},
    {FEATURE_1_0(shaderStorageImageMultisample), .options = STW_OPTION_MULTISAMPLED_STORAGE},
    {EXTENSION_FEATURE(ycbcrImageArrays, EXT_ycbcr_image_arrays, YcbcrImageArraysFeaturesEXT,
                       YCBCR_IMAGE_ARRAYS_FEATURES_EXT), .options = STW_OPTION_YCBCR_ARRAYS},
    {CORE(samplerMirrorClampToEdge, 2), .extension = "VK_KHR_sampler_mirror_clamp_to_edge",
     .options = STW_OPTION_MIRROR_CLAMP},
    {PROMOTED_FEATURE(dynamicRendering, KHR_dynamic_rendering, 3, DynamicRenderingFeatures,
                      DYNAMIC_RENDERING_FEATURES), .options = STW_OPTION_DYNAMIC_RENDERING},
    {PROMOTED(EXT_pipeline_creation_feedback, 3), .options = STW_OPTION_CREATION_FEEDBACK},
    {FEATURE_1_0(geometryShader), .options = STW_OPTION_GEOMETRY_SHADERS},
    {FEATURE_1_0(tessellationShader), .options = STW_OPTION_TESSELLATION},
    {FEATURE_1_0(depthClamp), .options = STW_OPTION_DEPTH_CLAMP},
    {FEATURE_1_0(depthBiasClamp), .options = STW_OPTION_DEPTH_BIAS_CLAMP},
    {FEATURE_1_0(fillModeNonSolid), .options = STW_OPTION_NON_SOLID_FILL},
    {FEATURE_1_0(independentBlend), .options = STW_OPTION_INDEPENDENT_BLEND},
    {FEATURE_1_0(dualSrcBlend), .options = STW_OPTION_DUAL_SOURCE_BLEND},
    {RESTART(primitiveTopologyListRestart), .options = STW_OPTION_LIST_RESTART},
    {RESTART(primitiveTopologyPatchListRestart), .options = STW_OPTION_PATCH_RESTART},
    {PROMOTED_FEATURE(multiview, KHR_multiview, 1, MultiviewFeatures, MULTIVIEW_FEATURES),
     .options = STW_OPTION_MULTIVIEW},
    {PROMOTED(KHR_maintenance1, 1), .options = STW_OPTION_MAINTENANCE_1},
    {EXTENSION(EXT_image_2d_view_of_3d), .options = STW_OPTION_2D_VIEW_VOLUMES},
    {PROMOTED(KHR_image_format_list, 2), .options = STW_OPTION_FORMAT_LISTS},
    {CORE(samplerFilterMinmax, 2), .extension = "VK_EXT_sampler_filter_minmax",
     .options = STW_OPTION_MIN_MAX_FILTERS},
    {EXTENSION_FEATURE(meshShader, EXT_mesh_shader, MeshShaderFeaturesEXT,
                       MESH_SHADER_FEATURES_EXT), .options = STW_OPTION_MESH_SHADERS},
    {EXTENSION_FEATURE(taskShader, EXT_mesh_shader, MeshShaderFeaturesEXT,
                       MESH_SHADER_FEATURES_EXT), .options = STW_OPTION_TASK_SHADERS},
    {PORTABILITY(imageViewFormatReinterpretation, 2), .options = STW_OPTION_VIEW_REINTERPRETATION},
    {PORTABILITY(imageViewFormatSwizzle, 3), .options = STW_OPTION_VIEW_SWIZZLE},
    {PORTABILITY(imageView2DOn3DImage, 4), .options = STW_OPTION_SLICE_VIEWS},
    {PORTABILITY(multisampleArrayImage, 5), .options = STW_OPTION_MULTISAMPLED_ARRAYS},
    {PORTABILITY(mutableComparisonSamplers, 6), .options = STW_OPTION_MUTABLE_COMPARISON_SAMPLERS},
    {PORTABILITY(samplerMipLodBias, 8), .options = STW_OPTION_LOD_BIAS},
    {PORTABILITY(triangleFans, 13), .options = STW_OPTION_TRIANGLE_FANS},

    {EXTENSION(IMG_format_pvrtc), .formats_of = 55},
    {PROMOTED(EXT_texture_compression_astc_hdr, 3), .formats_of = 67},
    {PROMOTED(KHR_sampler_ycbcr_conversion, 1), .formats_of = 157},
    {PROMOTED(EXT_ycbcr_2plane_444_formats, 3), .formats_of = 331},
    {PROMOTED(EXT_4444_formats, 3), .formats_of = 341},
    {PROMOTED(KHR_maintenance5, 4), .formats_of = 471, .buffer_usage = STW_WIDE_USAGES},

    {EXTENSION(KHR_swapchain), .layouts_of = 2},
    {EXTENSION(KHR_shared_presentable_image), .layouts_of = 112},
    {PROMOTED(KHR_maintenance2, 1), .layouts_of = 118, .options = STW_OPTION_BLOCK_TEXEL_VIEWS},
    {FEATURE(dynamicRenderingLocalRead, KHR_dynamic_rendering_local_read),
     .core_version = VERSION(4), .own_flag = NTH_FLAG(1000232000, 0),
     .core_flag = NTH_FLAG(VULKAN_1_4_FEATURES, 14), .layouts_of = 233},
    {PROMOTED_FEATURE(separateDepthStencilLayouts, KHR_separate_depth_stencil_layouts, 2,
                      SeparateDepthStencilLayoutsFeatures, SEPARATE_DEPTH_STENCIL_LAYOUTS_FEATURES),
     .layouts_of = 242},
    {PROMOTED_FEATURE(synchronization2, KHR_synchronization2, 3, Synchronization2Features,
                      SYNCHRONIZATION_2_FEATURES),
     .features = STOW_FEATURE_SYNCHRONIZATION_2, .layouts_of = 315},
    {FEATURE(attachmentFeedbackLoopLayout, EXT_attachment_feedback_loop_layout),
     .own_flag = NTH_FLAG(1000339000, 0), .layouts_of = 340},

    {EXTENSION(EXT_attachment_feedback_loop_layout), .image_usage = BIT(19)},
    {EXTENSION(KHR_fragment_shading_rate), .other_extension = "VK_NV_shading_rate_image",
     .layouts_of = 165, .image_usage = VK_IMAGE_USAGE_FRAGMENT_SHADING_RATE_ATTACHMENT_BIT_KHR},
    {EXTENSION(EXT_fragment_density_map), .layouts_of = 219,
     .image_usage = VK_IMAGE_USAGE_FRAGMENT_DENSITY_MAP_BIT_EXT},
    {EXTENSION(KHR_video_decode_queue), .layouts_of = 25, .image_usage = BITS(10, 12),
     .buffer_usage = BITS(13, 14)},
    {EXTENSION(KHR_video_encode_queue), .layouts_of = 300, .image_usage = BITS(13, 15),
     .buffer_usage = BITS(15, 16)},
    {EXTENSION(HUAWEI_invocation_mask), .image_usage = BIT(18)},
    {EXTENSION(QCOM_image_processing), .image_usage = BITS(20, 21)},
    {EXTENSION(EXT_conditional_rendering), .buffer_usage = BIT(9)},
    {EXTENSION(KHR_ray_tracing_pipeline), .other_extension = "VK_NV_ray_tracing",
     .buffer_usage = BIT(10)},
    {EXTENSION(EXT_transform_feedback), .buffer_usage = BITS(11, 12)},
    {EXTENSION(KHR_acceleration_structure), .buffer_usage = BITS(19, 20)},
    {EXTENSION(EXT_descriptor_buffer), .buffer_usage = BITS(21, 22) | BIT(26)},
    {EXTENSION(EXT_opacity_micromap), .other_extension = "VK_KHR_opacity_micromap",
     .buffer_usage = BITS(23, 24)},
    {EXTENSION(AMDX_shader_enqueue), .buffer_usage = BIT(25)},
    {EXTENSION(QCOM_tile_memory_heap), .buffer_usage = BIT(27)},
    {EXTENSION(EXT_descriptor_heap), .buffer_usage = BIT(28)},
    {EXTENSION(ARM_data_graph), .buffer_usage = BIT(29)},
    {EXTENSION(EXT_device_generated_commands), .buffer_usage = BIT(31)},
    {EXTENSION(EXT_memory_decompression), .buffer_usage = BIT_64(32)},
    {EXTENSION(AMDX_dense_geometry_format), .buffer_usage = BIT_64(33)},

    {EXTENSION(KHR_external_memory_fd), .features = STOW_FEATURE_EXTERNAL_MEMORY_FD,
     .handle_types = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT},
    {EXTENSION(KHR_external_memory_win32), .handle_types = BITS(1, 6)},
    {EXTENSION(EXT_external_memory_host), .features = STOW_FEATURE_EXTERNAL_MEMORY_HOST,
     .handle_types = BITS(7, 8)},
    {EXTENSION(EXT_external_memory_dma_buf),
     .handle_types = VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT},
    {EXTENSION(ANDROID_external_memory_android_hardware_buffer),
     .handle_types = VK_EXTERNAL_MEMORY_HANDLE_TYPE_ANDROID_HARDWARE_BUFFER_BIT_ANDROID},
};
/* clang-format on */

_Static_assert(STW_COUNT_OF(table) <= 128, "stw_capabilities has a bit for each row");

static bool is_off(stw_capabilities capabilities, size_t row)
{
    return capabilities.off[row / 64] >> row % 64 & 1;
}

bool stw_lists_extension(const VkDeviceCreateInfo *info, const char *name)
{
    for (uint32_t at = 0; name && at < info->enabledExtensionCount; at++)
        if (strcmp(info->ppEnabledExtensionNames[at], name) == 0)
            return true;
    return false;
}

static bool is_set(const VkDeviceCreateInfo *info, feature_flag flag)
{
    if (!flag.offset)
        return false;
    const char *features = stw_find_in_chain(info->pNext, (VkStructureType)flag.struct_type);
    size_t offset = flag.offset;
    if (!features && flag.struct_type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2) {
        features = (const char *)info->pEnabledFeatures;
        offset -= offsetof(VkPhysicalDeviceFeatures2, features);
    }
    VkBool32 value = VK_FALSE;
    if (features)
        memcpy(&value, features + offset, sizeof value);
    return value;
}

static bool is_portability(const capability *row)
{
    return row->own_flag.struct_type == STW_PORTABILITY_FEATURES_TYPE;
}

static bool is_on(const capability *row, const VkDeviceCreateInfo *info, uint32_t api_version)
{
    const bool listed = stw_lists_extension(info, row->extension) ||
                        stw_lists_extension(info, row->other_extension);
    /* The portability subset only takes away. */
    if (is_portability(row) && !listed)
        return true;
    if (listed && !row->own_flag.offset)
        return true;
    if (!listed && (!row->core_version || api_version < row->core_version))
        return false;
    const bool has_flag = row->own_flag.offset || row->core_flag.offset;
    return !has_flag || is_set(info, row->own_flag) || is_set(info, row->core_flag);
}

/* The lowest version of Vulkan under which `info` is valid, as far as its features show. */
static uint32_t implied_version(const VkDeviceCreateInfo *info)
{
    if (stw_find_in_chain(info->pNext, (VkStructureType)VULKAN_1_4_FEATURES))
        return VERSION(4);
    uint32_t version = VK_API_VERSION_1_0;
    if (stw_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES))
        version = VK_API_VERSION_1_3;
    /* Both of these structs came with Vulkan 1.2. */
    else if (stw_find_in_chain(info->pNext,
                               VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES) ||
             stw_find_in_chain(info->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES))
        version = VK_API_VERSION_1_2;
    /* A feature that is asked for without its extension must be core. */
    for (const capability *row = table; row < table + STW_COUNT_OF(table); row++)
        if (is_set(info, row->own_flag) && !stw_lists_extension(info, row->extension))
            version = (uint32_t)stw_max(version, row->core_version);
    return version;
}

stow_result stw_check_version_and_info(const stow_host *host, uint32_t api_version,
                                       const VkDeviceCreateInfo *info)
{
    if (api_version && api_version < VK_API_VERSION_1_0)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "api_version is %u, and not a version such as VK_API_VERSION_1_3",
                        api_version);
    if (info && info->sType != VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO)
        return stw_fail(host, STOW_ERROR_INVALID_ARGUMENT,
                        "device_info's sType is not VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO");
    return STOW_OK;
}

uint32_t stw_effective_version(uint32_t api_version, const VkDeviceCreateInfo *info,
                               uint32_t physical_version)
{
    if (!api_version)
        api_version = info ? implied_version(info) : VK_API_VERSION_1_0;
    return (uint32_t)stw_min(api_version, physical_version);
}

stw_capabilities stw_read_capabilities(const VkDeviceCreateInfo *info, uint32_t api_version)
{
    stw_capabilities capabilities = {.certain = true};
    for (size_t at = 0; at < STW_COUNT_OF(table); at++)
        if (!is_on(&table[at], info, api_version))
            capabilities.off[at / 64] |= BIT_64(at % 64);
    return capabilities;
}

stw_capabilities stw_assume_capabilities(const VkDeviceCreateInfo *offered, uint32_t api_version)
{
    stw_capabilities capabilities = stw_read_capabilities(offered, api_version);
    capabilities.certain = false;
    for (size_t at = 0; at < STW_COUNT_OF(table); at++) {
        const capability *row = &table[at];
        const bool told = row->formats_of || is_portability(row) ||
                          (row->core_version == VK_API_VERSION_1_0 && offered->pEnabledFeatures);
        if (!told)
            capabilities.off[at / 64] &= ~BIT_64(at % 64);
    }
    return capabilities;
}

stow_features stw_enabled_features(stw_capabilities capabilities)
{
    stow_features known = 0;
    stow_features off = 0;
    for (size_t at = 0; at < STW_COUNT_OF(table); at++) {
        known |= table[at].features;
        if (is_off(capabilities, at))
            off |= table[at].features;
    }
    return known & ~off;
}

uint32_t stw_disabled_options(stw_capabilities capabilities)
{
    uint32_t options = 0;
    for (size_t at = 0; at < STW_COUNT_OF(table); at++)
        if (is_off(capabilities, at))
            options |= table[at].options;
    return options;
}

/* The registry number of the extension that brought an enumerant, or zero for Vulkan 1.0's own. */
static uint32_t extension_number(uint32_t enumerant)
{
    const uint32_t first = STW_FIRST_EXTENSION_ENUMERANT;
    return enumerant < first ? 0 : (enumerant - first) / 1000 + 1;
}

const char *stw_find_disabled(stw_capabilities capabilities, const stw_needs *needs)
{
    const uint32_t format = extension_number((uint32_t)needs->format);
    const uint32_t layout = extension_number((uint32_t)needs->layout);
    /* Most images need nothing beyond Vulkan 1.0, whose last usage this is. */
    if (!format && !layout && !needs->features && !needs->options && !needs->buffer_usage &&
        !needs->handle_types && needs->image_usage < 2 * VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT)
        return NULL;
    for (size_t word = 0; word < STW_COUNT_OF(capabilities.off); word++) {
        for (uint64_t left = capabilities.off[word]; left; left &= left - 1) {
            const capability *row = &table[64 * word + stw_lowest_bit(left)];
            if (row->features & needs->features || row->options & needs->options ||
                row->buffer_usage & needs->buffer_usage || row->image_usage & needs->image_usage ||
                row->handle_types & needs->handle_types || (format && format == row->formats_of) ||
                (layout && layout == row->layouts_of))
                return row->name;
        }
    }
    return NULL;
}
