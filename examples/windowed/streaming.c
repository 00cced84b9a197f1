#include "streaming.h"

#include "example.h"

enum {
    SIDE = 256,
    /* The last is 8 x 8, a texel for each square. */
    MIPS = 6
};

/* Stands for reading a file: a chessboard, whose dark squares go from red to blue as it sharpens.
 */
static stow_upload_desc read_mip(uint32_t mip)
{
    static uint8_t texels[SIDE * SIDE][4];
    const uint32_t side = SIDE >> mip;
    for (uint32_t at = 0; at < side * side; at++) {
        const bool dark = (at % side * 8 / side + at / side * 8 / side) % 2;
        texels[at][0] = dark ? (uint8_t)(50 * mip) : 255;
        texels[at][1] = dark ? 0 : 255;
        texels[at][2] = dark ? (uint8_t)(255 - 50 * mip) : 255;
        texels[at][3] = 255;
    }
    return (stow_upload_desc){.data = texels, .size = sizeof *texels * side * side};
}

stow_image create_streamed_texture(stow_context *context)
{
    const stow_upload_desc smallest = read_mip(MIPS - 1);
    const stow_texture_desc desc = {.image = {.format = VK_FORMAT_R8G8B8A8_SRGB,
                                              .width = SIDE,
                                              .height = SIDE,
                                              .mip_count = MIPS},
                                    .data = smallest.data,
                                    .size = smallest.size,
                                    .first_mip = MIPS - 1};
    stow_image texture;
    check(stow_texture_create(context, &desc, &texture));
    return texture;
}

void stream_one_mip(stow_context *context, stow_image texture)
{
    stow_image_info info;
    check(stow_image_get_info(context, texture, &info));
    if (info.first_mip == 0)
        return;
    const uint32_t mip = info.first_mip - 1;
    const stow_upload_desc texels = read_mip(mip);
    /* Frames in flight go on sampling the old image, which lasts until they are done. */
    check(stow_texture_set_first_mip(context, texture, mip, &texels));
    printf("mip %u has arrived\n", mip);
}
