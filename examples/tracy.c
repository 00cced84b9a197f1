/* Feeds Tracy's memory view from Stowage's allocation events, while textures stream in and out. */
#include "example.h"

#include <tracy/TracyC.h>

enum {
    FRAMES = 120,
    TEXTURES = 16
};

/* Tracy tells pools apart by the address of their name, so the names are static. */
static const char *pool_of(stow_domain domain, const stow_allocation_info *place)
{
    if (place->memory_flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
        return stow_domain_name(domain);
    return "GPU data in host memory";
}

/* GPU memory has no address on the host, so the id stands for one. A move is a free and an
 * allocation, which shows an eviction as a change of pool. */
static void tell_tracy(void *live_count, const stow_allocation_event *event)
{
    const void *address = (const void *)(uintptr_t)event->info->allocation.id;
    switch (event->kind) {
    case STOW_EVENT_ALLOCATED:
        TracyCAllocN(address, event->info->size, pool_of(event->domain, event->info));
        ++*(int *)live_count;
        break;
    case STOW_EVENT_MOVED:
        TracyCFreeN(address, pool_of(event->domain, event->previous));
        TracyCAllocN(address, event->info->size, pool_of(event->domain, event->info));
        break;
    case STOW_EVENT_FREED:
        TracyCFreeN(address, pool_of(event->domain, event->info));
        --*(int *)live_count;
        break;
    }
}

int main(int argument_count, char **arguments)
{
    (void)arguments;
    const example_device gpu = open_device(&(device_needs){.validation = argument_count > 1});
    int live_count = 0;
    stow_desc desc = describe_context(&gpu);
    desc.allocation_event = tell_tracy;
    desc.allocation_event_user = &live_count;
    stow_context *context;
    check(stow_create(&desc, &context));

    stow_image textures[TEXTURES] = {0};
    for (uint32_t number = 0; number < FRAMES; number++) {
        stow_frame frame;
        check(stow_frame_begin(context, &frame));
        stow_image *oldest = &textures[number % TEXTURES];
        stow_image_destroy(context, *oldest);
        const uint32_t side = 64U << number % 5;
        const stow_texture_desc texture = {
            .image = {.format = VK_FORMAT_R8G8B8A8_SRGB, .width = side, .height = side}};
        check(stow_texture_create(context, &texture, oldest));
        check(stow_frame_submit(context, frame, NULL, VK_NULL_HANDLE));
        check(stow_point_wait(context, frame.done, UINT64_MAX));
        TracyCFrameMark;
    }
    expect(live_count >= TEXTURES, "an event for each texture");

    for (uint32_t at = 0; at < TEXTURES; at++)
        stow_image_destroy(context, textures[at]);
    stow_destroy(context);
    expect(live_count == 0, "a free for each allocation");
    close_device(&gpu);
    return 0;
}
