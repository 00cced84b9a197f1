#include "vulkan/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Each name is also a case label, so the compiler checks its spelling. Values that Vulkan 1.3's
 * first headers lack are given by number. */
/* clang-format off */
#define NAME(enumerant) case enumerant: return #enumerant;

#define FORMAT(name) NAME(VK_FORMAT_##name)
#define INTEGERS(bits, pack) FORMAT(bits##_UINT##pack) FORMAT(bits##_SINT##pack)
#define FIXED(bits, pack) \
    FORMAT(bits##_UNORM##pack) FORMAT(bits##_SNORM##pack) FORMAT(bits##_USCALED##pack) \
    FORMAT(bits##_SSCALED##pack) INTEGERS(bits, pack)
#define FAMILY_8(bits) FIXED(bits, ) FORMAT(bits##_SRGB)
#define FAMILY_16(bits) FIXED(bits, ) FORMAT(bits##_SFLOAT)
#define FAMILY_WIDE(bits) INTEGERS(bits, ) FORMAT(bits##_SFLOAT)
#define SRGB_PAIR(scheme) FORMAT(scheme##_UNORM_BLOCK) FORMAT(scheme##_SRGB_BLOCK)
#define SIGNED_PAIR(scheme) FORMAT(scheme##_UNORM_BLOCK) FORMAT(scheme##_SNORM_BLOCK)
#define ASTC(block) SRGB_PAIR(ASTC_##block) FORMAT(ASTC_##block##_SFLOAT_BLOCK)
#define PVRTC(scheme) FORMAT(scheme##_UNORM_BLOCK_IMG) FORMAT(scheme##_SRGB_BLOCK_IMG)
#define PLANAR(bits, chroma, pack) \
    FORMAT(G##bits##_B##bits##_R##bits##_3PLANE_##chroma##_UNORM##pack) \
    FORMAT(G##bits##_B##bits##R##bits##_2PLANE_##chroma##_UNORM##pack)
#define YCBCR(bits, three, four) \
    FORMAT(G##bits##B##bits##G##bits##R##bits##_422_UNORM##four) \
    FORMAT(B##bits##G##bits##R##bits##G##bits##_422_UNORM##four) \
    PLANAR(bits, 420, three) PLANAR(bits, 422, three) PLANAR(bits, 444, three)
#define PADDED(bits) \
    FORMAT(R##bits##_UNORM_PACK16) FORMAT(R##bits##G##bits##_UNORM_2PACK16) \
    FORMAT(R##bits##G##bits##B##bits##A##bits##_UNORM_4PACK16) YCBCR(bits, _3PACK16, _4PACK16)

const char *stw_format_name(VkFormat format)
{
    switch ((uint32_t)format) {
    FORMAT(UNDEFINED) FORMAT(R4G4_UNORM_PACK8) FORMAT(R4G4B4A4_UNORM_PACK16)
    FORMAT(B4G4R4A4_UNORM_PACK16) FORMAT(A4R4G4B4_UNORM_PACK16) FORMAT(A4B4G4R4_UNORM_PACK16)
    FORMAT(R5G6B5_UNORM_PACK16) FORMAT(B5G6R5_UNORM_PACK16) FORMAT(R5G5B5A1_UNORM_PACK16)
    FORMAT(B5G5R5A1_UNORM_PACK16) FORMAT(A1R5G5B5_UNORM_PACK16)
    FAMILY_8(R8) FAMILY_8(R8G8) FAMILY_8(R8G8B8) FAMILY_8(B8G8R8) FAMILY_8(R8G8B8A8)
    FAMILY_8(B8G8R8A8) FIXED(A8B8G8R8, _PACK32) FORMAT(A8B8G8R8_SRGB_PACK32)
    FIXED(A2R10G10B10, _PACK32) FIXED(A2B10G10R10, _PACK32)
    FAMILY_16(R16) FAMILY_16(R16G16) FAMILY_16(R16G16B16) FAMILY_16(R16G16B16A16)
    FAMILY_WIDE(R32) FAMILY_WIDE(R32G32) FAMILY_WIDE(R32G32B32) FAMILY_WIDE(R32G32B32A32)
    FAMILY_WIDE(R64) FAMILY_WIDE(R64G64) FAMILY_WIDE(R64G64B64) FAMILY_WIDE(R64G64B64A64)
    FORMAT(B10G11R11_UFLOAT_PACK32) FORMAT(E5B9G9R9_UFLOAT_PACK32)
    FORMAT(D16_UNORM) FORMAT(X8_D24_UNORM_PACK32) FORMAT(D32_SFLOAT) FORMAT(S8_UINT)
    FORMAT(D16_UNORM_S8_UINT) FORMAT(D24_UNORM_S8_UINT) FORMAT(D32_SFLOAT_S8_UINT)
    SRGB_PAIR(BC1_RGB) SRGB_PAIR(BC1_RGBA) SRGB_PAIR(BC2) SRGB_PAIR(BC3) SIGNED_PAIR(BC4)
    SIGNED_PAIR(BC5) FORMAT(BC6H_UFLOAT_BLOCK) FORMAT(BC6H_SFLOAT_BLOCK) SRGB_PAIR(BC7)
    SRGB_PAIR(ETC2_R8G8B8) SRGB_PAIR(ETC2_R8G8B8A1) SRGB_PAIR(ETC2_R8G8B8A8)
    SIGNED_PAIR(EAC_R11) SIGNED_PAIR(EAC_R11G11)
    ASTC(4x4) ASTC(5x4) ASTC(5x5) ASTC(6x5) ASTC(6x6) ASTC(8x5) ASTC(8x6) ASTC(8x8) ASTC(10x5)
    ASTC(10x6) ASTC(10x8) ASTC(10x10) ASTC(12x10) ASTC(12x12)
    PVRTC(PVRTC1_2BPP) PVRTC(PVRTC1_4BPP) PVRTC(PVRTC2_2BPP) PVRTC(PVRTC2_4BPP)
    YCBCR(8, , ) PADDED(10X6) PADDED(12X4) YCBCR(16, , )
    case 1000470000: return "VK_FORMAT_A1B5G5R5_UNORM_PACK16";
    case 1000470001: return "VK_FORMAT_A8_UNORM";
    default: return "an unknown format";
    }
}

#define LAYOUT(name) NAME(VK_IMAGE_LAYOUT_##name)
#define OPTIMAL(name) NAME(VK_IMAGE_LAYOUT_##name##_OPTIMAL)

const char *stw_layout_name(VkImageLayout layout)
{
    switch ((uint32_t)layout) {
    LAYOUT(UNDEFINED) LAYOUT(GENERAL) LAYOUT(PREINITIALIZED) LAYOUT(PRESENT_SRC_KHR)
    LAYOUT(SHARED_PRESENT_KHR) LAYOUT(FRAGMENT_DENSITY_MAP_OPTIMAL_EXT)
    LAYOUT(FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL_KHR)
    OPTIMAL(COLOR_ATTACHMENT) OPTIMAL(DEPTH_STENCIL_ATTACHMENT) OPTIMAL(DEPTH_STENCIL_READ_ONLY)
    OPTIMAL(SHADER_READ_ONLY) OPTIMAL(TRANSFER_SRC) OPTIMAL(TRANSFER_DST)
    OPTIMAL(DEPTH_READ_ONLY_STENCIL_ATTACHMENT) OPTIMAL(DEPTH_ATTACHMENT_STENCIL_READ_ONLY)
    OPTIMAL(DEPTH_ATTACHMENT) OPTIMAL(DEPTH_READ_ONLY) OPTIMAL(STENCIL_ATTACHMENT)
    OPTIMAL(STENCIL_READ_ONLY) OPTIMAL(READ_ONLY) OPTIMAL(ATTACHMENT)
    case 1000024000: return "VK_IMAGE_LAYOUT_VIDEO_DECODE_DST_KHR";
    case 1000024001: return "VK_IMAGE_LAYOUT_VIDEO_DECODE_SRC_KHR";
    case 1000024002: return "VK_IMAGE_LAYOUT_VIDEO_DECODE_DPB_KHR";
    case 1000232000: return "VK_IMAGE_LAYOUT_RENDERING_LOCAL_READ";
    case 1000299000: return "VK_IMAGE_LAYOUT_VIDEO_ENCODE_DST_KHR";
    case 1000299001: return "VK_IMAGE_LAYOUT_VIDEO_ENCODE_SRC_KHR";
    case 1000299002: return "VK_IMAGE_LAYOUT_VIDEO_ENCODE_DPB_KHR";
    case 1000339000: return "VK_IMAGE_LAYOUT_ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT";
    default: return "an unknown layout";
    }
}

#define FAILURE(name) NAME(VK_ERROR_##name)

const char *stw_result_name(VkResult result)
{
    switch (result) {
    NAME(VK_SUCCESS) NAME(VK_NOT_READY) NAME(VK_TIMEOUT) NAME(VK_INCOMPLETE)
    NAME(VK_PIPELINE_COMPILE_REQUIRED) FAILURE(OUT_OF_HOST_MEMORY) FAILURE(OUT_OF_DEVICE_MEMORY)
    FAILURE(INITIALIZATION_FAILED) FAILURE(DEVICE_LOST) FAILURE(MEMORY_MAP_FAILED)
    FAILURE(EXTENSION_NOT_PRESENT) FAILURE(FEATURE_NOT_PRESENT) FAILURE(TOO_MANY_OBJECTS)
    FAILURE(FORMAT_NOT_SUPPORTED) FAILURE(FRAGMENTED_POOL) FAILURE(UNKNOWN)
    FAILURE(OUT_OF_POOL_MEMORY) FAILURE(INVALID_EXTERNAL_HANDLE) FAILURE(FRAGMENTATION)
    FAILURE(INVALID_OPAQUE_CAPTURE_ADDRESS) FAILURE(VALIDATION_FAILED_EXT)
    FAILURE(INVALID_SHADER_NV)
    default: return "an unknown result";
    }
}

#define OBJECT(name) NAME(VK_OBJECT_TYPE_##name)

const char *stw_object_type_name(VkObjectType type)
{
    switch (type) {
    OBJECT(UNKNOWN) OBJECT(INSTANCE) OBJECT(PHYSICAL_DEVICE) OBJECT(DEVICE) OBJECT(QUEUE)
    OBJECT(SEMAPHORE) OBJECT(COMMAND_BUFFER) OBJECT(FENCE) OBJECT(DEVICE_MEMORY) OBJECT(BUFFER)
    OBJECT(IMAGE) OBJECT(EVENT) OBJECT(QUERY_POOL) OBJECT(BUFFER_VIEW) OBJECT(IMAGE_VIEW)
    OBJECT(SHADER_MODULE) OBJECT(PIPELINE_CACHE) OBJECT(PIPELINE_LAYOUT) OBJECT(RENDER_PASS)
    OBJECT(PIPELINE) OBJECT(DESCRIPTOR_SET_LAYOUT) OBJECT(SAMPLER) OBJECT(DESCRIPTOR_POOL)
    OBJECT(DESCRIPTOR_SET) OBJECT(FRAMEBUFFER) OBJECT(COMMAND_POOL)
    OBJECT(SAMPLER_YCBCR_CONVERSION) OBJECT(DESCRIPTOR_UPDATE_TEMPLATE) OBJECT(PRIVATE_DATA_SLOT)
    OBJECT(SURFACE_KHR) OBJECT(SWAPCHAIN_KHR) OBJECT(ACCELERATION_STRUCTURE_KHR)
    default: return "an unknown object type";
    }
}
/* clang-format on */

/* `words` names the bits from the lowest up, with a space after each. A dash is a bit without a
 * name. */
static stw_flag_names name_flags(VkFlags64 flags, const char *words)
{
    stw_flag_names names = {"none"};
    const size_t room = sizeof names.text - sizeof " | 0xffffffffffffffff";
    const char *separator = "";
    size_t used = 0;
    for (VkFlags64 bit = 1; *words; bit <<= 1) {
        const size_t length = strcspn(words, " ");
        if (flags & bit && *words != '-' && used + strlen(separator) + length <= room) {
            used += (size_t)snprintf(names.text + used, sizeof names.text - used, "%s%.*s",
                                     separator, (int)length, words);
            separator = " | ";
            flags &= ~bit;
        }
        words += length + 1;
    }
    if (flags)
        snprintf(names.text + used, sizeof names.text - used, "%s%#" PRIx64, separator, flags);
    return names;
}

stw_flag_names stw_buffer_usage_names(VkFlags64 usage)
{
    return name_flags(usage,
                      "TRANSFER_SRC TRANSFER_DST UNIFORM_TEXEL_BUFFER STORAGE_TEXEL_BUFFER "
                      "UNIFORM_BUFFER STORAGE_BUFFER INDEX_BUFFER VERTEX_BUFFER INDIRECT_BUFFER "
                      "CONDITIONAL_RENDERING SHADER_BINDING_TABLE TRANSFORM_FEEDBACK_BUFFER "
                      "TRANSFORM_FEEDBACK_COUNTER_BUFFER VIDEO_DECODE_SRC VIDEO_DECODE_DST "
                      "VIDEO_ENCODE_DST VIDEO_ENCODE_SRC SHADER_DEVICE_ADDRESS - "
                      "ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY ACCELERATION_STRUCTURE_STORAGE "
                      "SAMPLER_DESCRIPTOR_BUFFER RESOURCE_DESCRIPTOR_BUFFER "
                      "MICROMAP_BUILD_INPUT_READ_ONLY MICROMAP_STORAGE EXECUTION_GRAPH_SCRATCH "
                      "PUSH_DESCRIPTORS_DESCRIPTOR_BUFFER TILE_MEMORY DESCRIPTOR_HEAP "
                      "DATA_GRAPH_FOREIGN_DESCRIPTOR - PREPROCESS_BUFFER MEMORY_DECOMPRESSION "
                      "COMPRESSED_DATA_DGF1 ");
}

stw_flag_names stw_image_usage_names(VkImageUsageFlags usage)
{
    return name_flags(usage, "TRANSFER_SRC TRANSFER_DST SAMPLED STORAGE COLOR_ATTACHMENT "
                             "DEPTH_STENCIL_ATTACHMENT TRANSIENT_ATTACHMENT INPUT_ATTACHMENT "
                             "FRAGMENT_SHADING_RATE_ATTACHMENT FRAGMENT_DENSITY_MAP "
                             "VIDEO_DECODE_DST VIDEO_DECODE_SRC VIDEO_DECODE_DPB VIDEO_ENCODE_DST "
                             "VIDEO_ENCODE_SRC VIDEO_ENCODE_DPB - - INVOCATION_MASK "
                             "ATTACHMENT_FEEDBACK_LOOP SAMPLE_WEIGHT SAMPLE_BLOCK_MATCH "
                             "HOST_TRANSFER ");
}

stw_flag_names stw_memory_property_names(VkMemoryPropertyFlags properties)
{
    return name_flags(properties, "DEVICE_LOCAL HOST_VISIBLE HOST_COHERENT HOST_CACHED "
                                  "LAZILY_ALLOCATED PROTECTED DEVICE_COHERENT DEVICE_UNCACHED "
                                  "RDMA_CAPABLE ");
}

stw_flag_names stw_handle_type_names(VkExternalMemoryHandleTypeFlags types)
{
    return name_flags(types,
                      "OPAQUE_FD OPAQUE_WIN32 OPAQUE_WIN32_KMT D3D11_TEXTURE "
                      "D3D11_TEXTURE_KMT D3D12_HEAP D3D12_RESOURCE HOST_ALLOCATION "
                      "HOST_MAPPED_FOREIGN_MEMORY DMA_BUF ANDROID_HARDWARE_BUFFER ZIRCON_VMO "
                      "RDMA_ADDRESS ");
}
