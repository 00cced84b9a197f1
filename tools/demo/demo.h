/* Flies over a streaming world, through the library's public API. */
#ifndef TOOLS_DEMO_DEMO_H
#define TOOLS_DEMO_DEMO_H

#include "cli/device.h"

/* Further on, a float no longer holds a position to the centimetre. */
#define DEMO_MOST_FRAMES 20000U
#define DEMO_LONGEST_SIDE 4096U

typedef struct demo_options {
    /* These four may be NULL. */
    const char *textures;
    const char *device;
    const char *image;
    const char *report;
    uint32_t frames;
    VkExtent2D size;
    uint64_t budget;
    bool no_compact;
    bool no_aliasing;
    bool no_addresses;
    bool validate;
} demo_options;

/* Over the frames, in milliseconds. */
typedef struct demo_timing {
    double mean;
    double p99;
    double worst;
} demo_timing;

typedef struct demo_result {
    char device_name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    /* The simulated layout that lay over the device, or NULL. */
    const char *layout;
    bool bindless;
    bool by_address;
    bool multi_draw;
    bool transfer_queue;
    /* The frames before the last were drafts. */
    bool drafts;

    uint64_t regions_loaded;
    uint64_t regions_unloaded;
    /* The most at once. */
    uint64_t textures;
    uint64_t files_skipped;
    uint64_t mips_added;
    uint64_t mips_dropped;
    /* The fewest in any frame. */
    uint64_t draws_per_frame;
    uint64_t peak_live;
    /* The transient targets: their memory, and the sum of their sizes. */
    uint64_t targets_held;
    uint64_t targets_unaliased;
    uint64_t compacted;
    uint64_t evicted;
    uint64_t promoted;
    cli_books books;
    uint64_t pipeline_cache_loaded;
    double loading_ms;
    demo_timing frame_ms;
    demo_timing library_ms;
    /* Of the last frame's texels. */
    uint64_t image_hash;
} demo_result;

/* Anything but CLI_OK has printed its message. */
cli_status demo_run(const demo_options *options, demo_result *result);

#endif
