#include "screenshot.h"

#include "example.h"

void request_screenshot(screenshot *shot, stow_context *context, const swapchain *chain,
                        uint32_t image)
{
    expect(chain->readable, "a window whose images can be read");
    check(stow_readback_release(context, shot->readback));
    shot->source = (stow_foreign_image){.handle = chain->images[image],
                                        .format = chain->format,
                                        .extent = {chain->extent.width, chain->extent.height, 1}};
    /* Stowage copies it after the frame's commands, and before the present. */
    const stow_image_region region = {.foreign = shot->source,
                                      .before.layout = VK_IMAGE_LAYOUT_PRESENT_SRC_KHR};
    check(stow_readback_image(context, &region, &shot->readback));
}

void save_screenshot_if_ready(screenshot *shot, stow_context *context)
{
    if (!shot->readback.id || !stow_point_reached(context, shot->readback.ticket))
        return;
    const void *bytes;
    size_t size;
    check(stow_readback_get_data(context, shot->readback, &bytes, &size));

    FILE *file = fopen(shot->path, "wb");
    expect(file, "the screenshot's path to be writable");
    fprintf(file, "P6\n%u %u\n255\n", shot->source.extent.width, shot->source.extent.height);
    const size_t red = shot->source.format == VK_FORMAT_B8G8R8A8_SRGB ? 2 : 0;
    for (size_t at = 0; at < size; at += 4) {
        const uint8_t *texel = (const uint8_t *)bytes + at;
        fwrite((uint8_t[]){texel[red], texel[1], texel[2 - red]}, 1, 3, file);
    }
    expect(!ferror(file) && fclose(file) == 0, "the screenshot to be written");
    printf("saved %s\n", shot->path);

    check(stow_readback_release(context, shot->readback));
    shot->readback = (stow_readback){0};
}
