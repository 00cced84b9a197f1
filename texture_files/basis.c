#include "basis.h"

typedef struct target {
    VkFormat linear;
    VkFormat srgb;
    const char *linear_name;
    const char *srgb_name;
} target;

/* clang-format off */
#define TARGET(linear, srgb) {linear, srgb, #linear, #srgb}
#define BLOCKS(name) TARGET(VK_FORMAT_##name##_UNORM_BLOCK, VK_FORMAT_##name##_SRGB_BLOCK)
#define FLOATS(name) TARGET(VK_FORMAT_##name, VK_FORMAT_##name)

static const target astc = BLOCKS(ASTC_4x4), bc1 = BLOCKS(BC1_RGB), bc3 = BLOCKS(BC3),
    bc7 = BLOCKS(BC7), etc2_rgb = BLOCKS(ETC2_R8G8B8), etc2_rgba = BLOCKS(ETC2_R8G8B8A8),
    rgba8 = TARGET(VK_FORMAT_R8G8B8A8_UNORM, VK_FORMAT_R8G8B8A8_SRGB),
    astc_hdr_4x4 = FLOATS(ASTC_4x4_SFLOAT_BLOCK), astc_hdr_6x6 = FLOATS(ASTC_6x6_SFLOAT_BLOCK),
    bc6h = FLOATS(BC6H_UFLOAT_BLOCK), halves = FLOATS(R16G16B16A16_SFLOAT);

/* Each codec is a subset of its first block format, so nothing is lost there; the others follow
 * by quality. Every device samples the uncompressed format. */
static const struct {
    const char *name;
    const target *uncompressed;
    /* For opaque files, then for those with alpha. Each list ends with NULL. */
    const target *blocks[2][5];
} codecs[] = {
    [STW_BASIS_ETC1S] = {"ETC1S", &rgba8,
        {{&etc2_rgb, &bc7, &bc1, &astc}, {&etc2_rgba, &bc7, &bc3, &astc}}},
    [STW_BASIS_UASTC] = {"UASTC", &rgba8,
        {{&astc, &bc7, &etc2_rgb, &bc1}, {&astc, &bc7, &etc2_rgba, &bc3}}},
    [STW_BASIS_UASTC_HDR_4X4] = {"UASTC HDR 4x4", &halves, {{&astc_hdr_4x4, &bc6h}}},
    [STW_BASIS_UASTC_HDR_6X6] = {"UASTC HDR 6x6", &halves, {{&astc_hdr_6x6, &bc6h}}}};
/* clang-format on */

static VkFormat format_of(const target *choice, const stw_basis *basis)
{
    return basis->srgb ? choice->srgb : choice->linear;
}

static const target *choose_target(const stw_texture_load *load, const stw_basis *basis)
{
    /* Blocks cannot be blitted to make mips, and few devices have volumes of them. */
    const bool blocks_suit = load->desc.context && !load->file->wants_mips && !load->file->volume;
    const target *const *choice = codecs[basis->codec].blocks[basis->has_alpha];
    for (; blocks_suit && *choice; choice++)
        if (stw_device_can(load->desc.context, format_of(*choice, basis), STW_FILTERED_SAMPLING))
            return *choice;
    return codecs[basis->codec].uncompressed;
}

VkFormat stw_basis_choose_format(const stw_texture_load *load, const stw_basis *basis)
{
    return format_of(choose_target(load, basis), basis);
}

stow_result stw_basis_transcode(stw_texture_load *load, const stw_basis *basis)
{
    const stow_texture_file_desc *desc = &load->desc;
    const target *chosen = choose_target(load, basis);
    const char *from = codecs[basis->codec].name;
    const char *to = basis->srgb ? chosen->srgb_name : chosen->linear_name;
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
