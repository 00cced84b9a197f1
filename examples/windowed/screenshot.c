#include "screenshot.h"

#include "example.h"

#include <errno.h>
#include <string.h>

void request_screenshot(screenshot *shot, stow_context *context, const swapchain *chain,
                        uint32_t image)
{
    if (!chain->readable) {
        fputs("no screenshot: this window's images cannot be read\n", stderr);
        return;
    }
    check(stow_readback_release(context, shot->readback));
    shot->source = (stow_foreign_image){.handle = chain->images[image],
                                        .format = chain->format,
                                        .extent = {chain->extent.width, chain->extent.height, 1}};
    /* Stowage copies it after the frame's commands, and before the present. */
    const stow_image_region region = {.foreign = shot->source,
                                      .before.layout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR};
    check(stow_readback_image(context, &region, &shot->readback));
}

static bool write_ppm(const screenshot *shot, const uint8_t *texels, size_t size)
{
    FILE *file = fopen(shot->path, "wb");
    if (!file)
        return false;
    fprintf(file, "P6\n%u %u\n255\n", shot->source.extent.width, shot->source.extent.height);
    const size_t red = shot->source.format == VK_FORMAT_B8G8R8A8_SRGB ? 2 : 0;
    for (const uint8_t *texel = texels; texel < texels + size; texel += 4)
        fwrite((uint8_t[]){texel[red], texel[1], texel[2 - red]}, 1, 3, file);
    const bool written = !ferror(file);
    return fclose(file) == 0 && written;
}

void save_screenshot_if_ready(screenshot *shot, stow_context *context)
{
    if (!shot->readback.id || !stow_point_reached(context, shot->readback.ticket))
        return;
    const void *bytes;
    size_t size;
    check(stow_readback_get_data(context, shot->readback, &bytes, &size));
    shot->saved = write_ppm(shot, bytes, size);
    if (shot->saved)
        printf("saved %s\n", shot->path);
    else
        fprintf(stderr, "cannot save %s: %s\n", shot->path, strerror(errno));

    check(stow_readback_release(context, shot->readback));
    shot->readback = (stow_readback){0};
}
