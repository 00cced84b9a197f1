#include "basis.h"

#include "vulkan/names.h"

/* clang-format off */
#define BLOCKS(name) VK_FORMAT_##name##_BLOCK

/* Each codec is a subset of its first block format, so nothing is lost there; the others follow
 * by quality. Every device samples the uncompressed format. */
static const struct {
    const char *name;
    VkFormat uncompressed;
    /* For opaque files, then for those with alpha. Each list ends with zero. */
    VkFormat blocks[2][5];
} codecs[] = {
    [STW_BASIS_ETC1S] = {"ETC1S", VK_FORMAT_R8G8B8A8_UNORM, {
        {BLOCKS(ETC2_R8G8B8_UNORM), BLOCKS(BC7_UNORM), BLOCKS(BC1_RGB_UNORM), BLOCKS(ASTC_4x4_UNORM)},
        {BLOCKS(ETC2_R8G8B8A8_UNORM), BLOCKS(BC7_UNORM), BLOCKS(BC3_UNORM), BLOCKS(ASTC_4x4_UNORM)}}},
    [STW_BASIS_UASTC] = {"UASTC", VK_FORMAT_R8G8B8A8_UNORM, {
        {BLOCKS(ASTC_4x4_UNORM), BLOCKS(BC7_UNORM), BLOCKS(ETC2_R8G8B8_UNORM), BLOCKS(BC1_RGB_UNORM)},
        {BLOCKS(ASTC_4x4_UNORM), BLOCKS(BC7_UNORM), BLOCKS(ETC2_R8G8B8A8_UNORM), BLOCKS(BC3_UNORM)}}},
    [STW_BASIS_UASTC_HDR_4X4] = {"UASTC HDR 4x4", VK_FORMAT_R16G16B16A16_SFLOAT, {
        {BLOCKS(ASTC_4x4_SFLOAT), BLOCKS(BC6H_UFLOAT)}}},
    [STW_BASIS_UASTC_HDR_6X6] = {"UASTC HDR 6x6", VK_FORMAT_R16G16B16A16_SFLOAT, {
        {BLOCKS(ASTC_6x6_SFLOAT), BLOCKS(BC6H_UFLOAT)}}}};
/* clang-format on */

VkFormat stw_basis_choose_format(const stw_texture_load *load, const stw_basis *basis)
{
    /* Blocks cannot be blitted to make mips, and few devices have volumes of them. */
    const bool blocks_suit = load->desc.context && !load->file->wants_mips && !load->file->volume;
    const VkFormat *choice = codecs[basis->codec].blocks[basis->has_alpha];
    for (; blocks_suit && *choice; choice++) {
        const VkFormat format = stw_format_in_color_space(*choice, basis->srgb);
        if (stw_device_can(load->desc.context, format, STW_FILTERED_SAMPLING))
            return format;
    }
    return stw_format_in_color_space(codecs[basis->codec].uncompressed, basis->srgb);
}

stow_result stw_basis_transcode(stw_texture_load *load, const stw_basis *basis)
{
    const stow_texture_file_desc *desc = &load->desc;
    const char *from = codecs[basis->codec].name;
    const char *to = stw_format_name(load->file->format);
    if (!desc->transcode)
        return stw_texture_unsupported(
            load,
            "Basis Universal (%s) needs a `transcode` callback, which would be asked for %s%s",
            from, to, desc->context ? " on this device" : ", since no `context` names a device");

    stow_result result = stw_texture_allocate(load);
    if (result != STOW_OK)
        return result;
    result = desc->transcode(desc->transcode_user, load->bytes, load->size, load->file);
    if (result == STOW_OK)
        return STOW_OK;
    return stw_texture_fail(load, result, "the `transcode` callback failed from %s to %s: %s", from,
                            to, stow_result_string(result));
}
