/* A screenshot that holds up no frame: it is asked for in one, and saved when it has arrived. */
#ifndef EXAMPLES_WINDOWED_SCREENSHOT_H
#define EXAMPLES_WINDOWED_SCREENSHOT_H

#include "swapchain.h"

/* Starts with only `path` set. */
typedef struct screenshot {
    const char *path;
    stow_readback readback;
    stow_foreign_image source;
    /* The latest one to arrive is in its file. */
    bool saved;
} screenshot;

/* Call it before the submit that draws the image. It replaces a screenshot that is under way. */
void request_screenshot(screenshot *shot, stow_context *context, const swapchain *chain,
                        uint32_t image);

/* Writes a PPM file if a screenshot has arrived. A failure is printed, and the program goes on. */
void save_screenshot_if_ready(screenshot *shot, stow_context *context);

#endif
