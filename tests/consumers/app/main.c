/* Sends bytes to the device and back. */
#include "device.h"

#include <stowage/stowage.h>

int main(void)
{
    static const char text[] = "there and back again";
    const stow_desc device = open_device();
    stow_context *context;
    CHECK(stow_create(&device, &context) == STOW_OK);

    stow_buffer_region region = {0};
    const stow_buffer_desc desc = {.size = sizeof text, .data = text};
    CHECK(stow_buffer_create(context, &desc, &region.buffer) == STOW_OK);
    stow_readback readback;
    CHECK(stow_readback_buffer(context, &region, &readback) == STOW_OK);
    stow_point done;
    CHECK(stow_submit(context, NULL, VK_NULL_HANDLE, &done) == STOW_OK);
    CHECK(stow_point_wait(context, done, UINT64_MAX) == STOW_OK);

    const void *bytes;
    size_t size;
    CHECK(stow_readback_get_data(context, readback, &bytes, &size) == STOW_OK);
    CHECK(size == sizeof text && memcmp(bytes, text, size) == 0);

    stow_readback_release(context, readback);
    stow_buffer_destroy(context, region.buffer);
    stow_destroy(context);
    close_device(&device);
    return 0;
}
