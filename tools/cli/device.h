/* The device that --device names, with a context on it and an observer on the driver's side. */
#ifndef TOOLS_CLI_DEVICE_H
#define TOOLS_CLI_DEVICE_H

#include "cli/command.h"
#include "gpu/gpu.h"

#include <stowage/sim.h>
#include <stowage/stowage.h>

#define CLI_DEVICE_HELP                                                                            \
    "gpu for this machine's Vulkan device, a PROFILE.json, a file\n"                               \
    "with what vulkaninfo prints, or a built-in profile: discrete\n"                               \
    "(the default), rebar, limit-4096, unified or mobile"

typedef struct cli_message {
    char text[1024];
} cli_message;

/* Must stay in place while open. */
typedef struct cli_device {
    stow_sim_profile profile;
    /* NULL unless the device is real. */
    gpu_device *gpu;
    /* The device itself, or the mirror of a real one. */
    stow_sim *sim;
    stow_context *context;
    /* The largest device-local heap. */
    uint32_t budget_heap;
    /* Kept and not printed, so that a command decides what its one message is. */
    cli_message last_error;
    cli_message first_violation;
} cli_device;

/* What the driver saw. Held is as charged by a simulated device, and as passed to a real one. */
typedef struct cli_books {
    uint64_t held;
    uint64_t peak_held;
    uint64_t peak_objects;
    uint64_t peak_device_local;
    uint64_t driver_calls;
    uint64_t violations;
} cli_books;

/* A built-in profile, or one from a file. A failure prints its message. */
cli_status cli_find_profile(const char *name, stow_sim_profile *profile);
/* The largest device-local heap. */
uint32_t cli_budget_heap(const VkPhysicalDeviceMemoryProperties *memory);

/* `name` may be NULL, and `budget` zero. A failure prints its message and leaves nothing open. */
cli_status cli_device_open(cli_device *device, const char *name, uint64_t budget);
/* Returns the final books, which include the context's last frees and its leaks. */
cli_books cli_device_close(cli_device *device);

cli_books cli_device_books(const cli_device *device);

/* Has a placement judged. Returns an id for stow_sim_release. */
uint64_t cli_device_claim(const cli_device *device, const stow_sim_range *range);

/* A memoryTypeBits that allows every type. */
uint32_t cli_device_all_types(const cli_device *device);

#endif
