/* Sends bytes to the device and back, from a buffer whose owner is gone before the submit. */
#include "device.h"

#include <stowage/stowage.hpp>

static const char text[] = "there and back again";

static stow_readback send(stow_context *context)
{
    stow_buffer_desc desc = {};
    desc.size = sizeof text;
    desc.data = text;
    stow::buffer buffer;
    CHECK(stow_buffer_create(context, &desc, buffer.put(context)) == STOW_OK);
    stow_buffer_region region = {};
    region.buffer = buffer.get();
    stow_readback readback;
    CHECK(stow_readback_buffer(context, &region, &readback) == STOW_OK);
    return readback;
}

int main()
{
    const stow_desc device = open_device();
    stow::context context;
    CHECK(stow::create(device, context) == STOW_OK);

    const stow_readback readback = send(context.get());
    stow_point done;
    CHECK(stow_submit(context.get(), nullptr, VK_NULL_HANDLE, &done) == STOW_OK);
    CHECK(stow_point_wait(context.get(), done, UINT64_MAX) == STOW_OK);
    const void *bytes;
    size_t size;
    CHECK(stow_readback_get_data(context.get(), readback, &bytes, &size) == STOW_OK);
    CHECK(size == sizeof text && memcmp(bytes, text, size) == 0);

    stow_readback_release(context.get(), readback);
    context.reset();
    close_device(&device);
}
