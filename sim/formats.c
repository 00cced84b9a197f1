#include "formats.h"

#include "base/compiler.h"

#include <stddef.h>

/* Formats that are numbered one after another and differ only in how numbers are read. */
typedef struct format_run {
    VkFormat first;
    uint8_t count;
    uint8_t bytes;
    uint8_t block_side;
    uint8_t channels;
    bool blue_first;
} format_run;

static const format_run runs[] = {
    {VK_FORMAT_R4G4_UNORM_PACK8, 1, 1, 1, 0, false},
    {VK_FORMAT_R4G4B4A4_UNORM_PACK16, 7, 2, 1, 0, false},
    {VK_FORMAT_R8_UNORM, 7, 1, 1, 1, false},
    {VK_FORMAT_R8G8_UNORM, 7, 2, 1, 2, false},
    {VK_FORMAT_R8G8B8_UNORM, 7, 3, 1, 3, false},
    {VK_FORMAT_B8G8R8_UNORM, 7, 3, 1, 3, true},
    {VK_FORMAT_R8G8B8A8_UNORM, 7, 4, 1, 4, false},
    {VK_FORMAT_B8G8R8A8_UNORM, 7, 4, 1, 4, true},
    {VK_FORMAT_A8B8G8R8_UNORM_PACK32, 7, 4, 1, 4, false},
    {VK_FORMAT_A2R10G10B10_UNORM_PACK32, 12, 4, 1, 0, false},
    {VK_FORMAT_R16_UNORM, 7, 2, 1, 1, false},
    {VK_FORMAT_R16G16_UNORM, 7, 4, 1, 2, false},
    {VK_FORMAT_R16G16B16_UNORM, 7, 6, 1, 3, false},
    {VK_FORMAT_R16G16B16A16_UNORM, 7, 8, 1, 4, false},
    {VK_FORMAT_R32_UINT, 3, 4, 1, 1, false},
    {VK_FORMAT_R32G32_UINT, 3, 8, 1, 2, false},
    {VK_FORMAT_R32G32B32_UINT, 3, 12, 1, 3, false},
    {VK_FORMAT_R32G32B32A32_UINT, 3, 16, 1, 4, false},
    {VK_FORMAT_R64_UINT, 3, 8, 1, 0, false},
    {VK_FORMAT_R64G64_UINT, 3, 16, 1, 0, false},
    {VK_FORMAT_R64G64B64_UINT, 3, 24, 1, 0, false},
    {VK_FORMAT_R64G64B64A64_UINT, 3, 32, 1, 0, false},
    {VK_FORMAT_B10G11R11_UFLOAT_PACK32, 2, 4, 1, 0, false},
    {VK_FORMAT_BC1_RGB_UNORM_BLOCK, 4, 8, 4, 0, false},
    {VK_FORMAT_BC2_UNORM_BLOCK, 4, 16, 4, 0, false},
    {VK_FORMAT_BC4_UNORM_BLOCK, 2, 8, 4, 0, false},
    {VK_FORMAT_BC5_UNORM_BLOCK, 6, 16, 4, 0, false},
    {VK_FORMAT_ETC2_R8G8B8_UNORM_BLOCK, 4, 8, 4, 0, false},
    {VK_FORMAT_ETC2_R8G8B8A8_UNORM_BLOCK, 2, 16, 4, 0, false},
    {VK_FORMAT_EAC_R11_UNORM_BLOCK, 2, 8, 4, 0, false},
    {VK_FORMAT_EAC_R11G11_UNORM_BLOCK, 2, 16, 4, 0, false},
    {VK_FORMAT_A4R4G4B4_UNORM_PACK16, 2, 2, 1, 0, false},
};

static const sim_packing packings[] = {
    {VK_FORMAT_R4G4_UNORM_PACK8, VK_FORMAT_R4G4_UNORM_PACK8, "RG", {4, 4}},
    {VK_FORMAT_R4G4B4A4_UNORM_PACK16, VK_FORMAT_R4G4B4A4_UNORM_PACK16, "RGBA", {4, 4, 4, 4}},
    {VK_FORMAT_B4G4R4A4_UNORM_PACK16, VK_FORMAT_B4G4R4A4_UNORM_PACK16, "BGRA", {4, 4, 4, 4}},
    {VK_FORMAT_R5G6B5_UNORM_PACK16, VK_FORMAT_R5G6B5_UNORM_PACK16, "RGB", {5, 6, 5}},
    {VK_FORMAT_B5G6R5_UNORM_PACK16, VK_FORMAT_B5G6R5_UNORM_PACK16, "BGR", {5, 6, 5}},
    {VK_FORMAT_R5G5B5A1_UNORM_PACK16, VK_FORMAT_R5G5B5A1_UNORM_PACK16, "RGBA", {5, 5, 5, 1}},
    {VK_FORMAT_B5G5R5A1_UNORM_PACK16, VK_FORMAT_B5G5R5A1_UNORM_PACK16, "BGRA", {5, 5, 5, 1}},
    {VK_FORMAT_A1R5G5B5_UNORM_PACK16, VK_FORMAT_A1R5G5B5_UNORM_PACK16, "ARGB", {1, 5, 5, 5}},
    {VK_FORMAT_A2R10G10B10_UNORM_PACK32,
     VK_FORMAT_A2R10G10B10_SINT_PACK32,
     "ARGB",
     {2, 10, 10, 10}},
    {VK_FORMAT_A2B10G10R10_UNORM_PACK32,
     VK_FORMAT_A2B10G10R10_SINT_PACK32,
     "ABGR",
     {2, 10, 10, 10}},
    {VK_FORMAT_B10G11R11_UFLOAT_PACK32, VK_FORMAT_B10G11R11_UFLOAT_PACK32, "BGR", {10, 11, 11}},
    {VK_FORMAT_A4R4G4B4_UNORM_PACK16, VK_FORMAT_A4R4G4B4_UNORM_PACK16, "ARGB", {4, 4, 4, 4}},
    {VK_FORMAT_A4B4G4R4_UNORM_PACK16, VK_FORMAT_A4B4G4R4_UNORM_PACK16, "ABGR", {4, 4, 4, 4}},
};

const sim_packing *stw_sim_packing(VkFormat format)
{
    for (size_t at = 0; at < STW_COUNT_OF(packings); at++)
        if (format >= packings[at].first && format <= packings[at].last)
            return &packings[at];
    return NULL;
}

static sim_format astc_format(uint32_t shape)
{
    static const uint8_t sides[][2] = {{4, 4},  {5, 4},   {5, 5},   {6, 5},  {6, 6},
                                       {8, 5},  {8, 6},   {8, 8},   {10, 5}, {10, 6},
                                       {10, 8}, {10, 10}, {12, 10}, {12, 12}};
    return (sim_format){.aspects = VK_IMAGE_ASPECT_COLOR_BIT,
                        .bytes = 16,
                        .block_width = sides[shape][0],
                        .block_height = sides[shape][1]};
}

static sim_format depth_format(VkFormat format)
{
    static const uint8_t bytes[] = {2, 4, 4, 1, 2, 4, 4};
    const bool real = format == VK_FORMAT_D32_SFLOAT || format == VK_FORMAT_D32_SFLOAT_S8_UINT;
    return (sim_format){
        .aspects = (format != VK_FORMAT_S8_UINT ? (VkFlags)VK_IMAGE_ASPECT_DEPTH_BIT : 0) |
                   (format >= VK_FORMAT_S8_UINT ? (VkFlags)VK_IMAGE_ASPECT_STENCIL_BIT : 0),
        .bytes = bytes[format - VK_FORMAT_D16_UNORM],
        .block_width = 1,
        .block_height = 1,
        .number = real ? SIM_SFLOAT : SIM_UNORM};
}

static sim_number number_in_run(const format_run *run, uint32_t place)
{
    if (run->first == VK_FORMAT_A2R10G10B10_UNORM_PACK32)
        return (sim_number)(place % (SIM_SINT + 1));
    if (!run->channels)
        return run->first == VK_FORMAT_B10G11R11_UFLOAT_PACK32 ? SIM_SFLOAT : SIM_UNORM;
    if (run->count == 3)
        place += SIM_UINT;
    return place == SIM_SRGB && run->bytes > run->channels ? SIM_SFLOAT : (sim_number)place;
}

sim_format stw_sim_format(VkFormat format)
{
    if (format >= VK_FORMAT_D16_UNORM && format <= VK_FORMAT_D32_SFLOAT_S8_UINT)
        return depth_format(format);
    if (format >= VK_FORMAT_ASTC_4x4_UNORM_BLOCK && format <= VK_FORMAT_ASTC_12x12_SRGB_BLOCK)
        return astc_format((uint32_t)(format - VK_FORMAT_ASTC_4x4_UNORM_BLOCK) / 2);
    if (format >= VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK && format <= VK_FORMAT_ASTC_12x12_SFLOAT_BLOCK)
        return astc_format((uint32_t)(format - VK_FORMAT_ASTC_4x4_SFLOAT_BLOCK));
    for (const format_run *run = runs; run < runs + STW_COUNT_OF(runs); run++) {
        const uint32_t place = (uint32_t)format - (uint32_t)run->first;
        if (place < run->count)
            return (sim_format){VK_IMAGE_ASPECT_COLOR_BIT, run->bytes,    run->block_side,
                                run->block_side,           run->channels, run->blue_first,
                                number_in_run(run, place)};
    }
    return (sim_format){0};
}

VkFormatProperties stw_sim_format_support(VkFormat format)
{
    const sim_format facts = stw_sim_format(format);
    if (!facts.aspects)
        return (VkFormatProperties){0};
    VkFormatFeatureFlags features = VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT |
                                    VK_FORMAT_FEATURE_TRANSFER_SRC_BIT |
                                    VK_FORMAT_FEATURE_TRANSFER_DST_BIT;
    if (facts.number != SIM_UINT && facts.number != SIM_SINT)
        features |= VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT;
    if (stw_sim_is_compressed(&facts))
        return (VkFormatProperties){.optimalTilingFeatures = features};

    const VkFormatFeatureFlags blits =
        VK_FORMAT_FEATURE_BLIT_SRC_BIT | VK_FORMAT_FEATURE_BLIT_DST_BIT;
    if (facts.aspects != VK_IMAGE_ASPECT_COLOR_BIT)
        return (VkFormatProperties){.optimalTilingFeatures =
                                        features | blits |
                                        VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT};
    /* Blits are offered where texels can be decoded. */
    features |= VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT | (facts.channels ? blits : 0);
    if (facts.number != SIM_UINT && facts.number != SIM_SINT)
        features |= VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BLEND_BIT;
    if (facts.number != SIM_SRGB)
        features |= VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT;
    return (VkFormatProperties){features, features,
                                VK_FORMAT_FEATURE_UNIFORM_TEXEL_BUFFER_BIT |
                                    VK_FORMAT_FEATURE_STORAGE_TEXEL_BUFFER_BIT |
                                    VK_FORMAT_FEATURE_VERTEX_BUFFER_BIT};
}

bool stw_sim_supports_usage(VkFormatFeatureFlags features, VkImageUsageFlags usage)
{
    static const VkFlags needs[][2] = {
        {VK_IMAGE_USAGE_SAMPLED_BIT, VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT},
        {VK_IMAGE_USAGE_STORAGE_BIT, VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT},
        {VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT, VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT},
        {VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT,
         VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT}};
    for (size_t at = 0; at < STW_COUNT_OF(needs); at++)
        if (usage & needs[at][0] && !(features & needs[at][1]))
            return false;
    return features != 0;
}
