/* A 4K deferred frame's targets and scratch buffers, on this machine's device. */
#include "device.h"

#include "base/bits.h"
#include "base/clock.h"

#include <stowage/stowage.h>

enum {
    WIDTH = 3840,
    HEIGHT = 2160,
    BLOOM_LEVELS = 6,
    MOST_TRANSIENTS = 64,
    RUNS = 101
};

typedef enum pass {
    SKINNING,
    DEPTH,
    DEPTH_PYRAMID,
    CULLING,
    SUN_SHADOWS,
    SPOT_SHADOWS,
    GEOMETRY,
    DECALS,
    OCCLUSION,
    OCCLUSION_BLUR,
    OCCLUSION_UPSAMPLE,
    SHADOW_MASK,
    LIGHT_BINNING,
    FOG_INJECTION,
    FOG_INTEGRATION,
    LIGHTING,
    SUBSURFACE,
    REFLECTION_TRACE,
    REFLECTION_RESOLVE,
    COMPOSITE,
    PARTICLES,
    TRANSLUCENCY,
    ANTIALIASING,
    FOCUS_SETUP,
    FOCUS_GATHER,
    FOCUS_COMBINE,
    MOTION_TILES,
    MOTION_BLUR,
    EXPOSURE,
    BLOOM_DOWN,
    BLOOM_UP = BLOOM_DOWN + BLOOM_LEVELS,
    TONE_MAPPING = BLOOM_UP + BLOOM_LEVELS - 1,
    INTERFACE,
    PRESENT,
    PASSES
} pass;

#define HALF4 VK_FORMAT_R16G16B16A16_SFLOAT
#define HALF2 VK_FORMAT_R16G16_SFLOAT
#define PACKED VK_FORMAT_B10G11R11_UFLOAT_PACK32
#define BYTE4 VK_FORMAT_R8G8B8A8_UNORM

/* An image at a fraction of the screen's size, or one of a fixed size, or a buffer. */
static const struct {
    const char *name;
    pass first;
    pass last;
    VkFormat format;
    uint32_t divisor;
    VkExtent3D extent;
    uint32_t mip_count;
    VkDeviceSize bytes;
} rows[] = {
    {"skinned vertices", SKINNING, GEOMETRY, .bytes = STOW_MIB(24)},
    {"depth", DEPTH, MOTION_BLUR, VK_FORMAT_D32_SFLOAT, .divisor = 1},
    {"depth pyramid", DEPTH_PYRAMID, REFLECTION_TRACE, VK_FORMAT_R32_SFLOAT, 2, .mip_count = 8},
    {"visible draws", CULLING, GEOMETRY, .bytes = STOW_MIB(6)},
    {"draw counts", CULLING, GEOMETRY, .bytes = 4096},
    {"sun shadows", SUN_SHADOWS, FOG_INJECTION, VK_FORMAT_D32_SFLOAT, .extent = {4096, 4096, 1}},
    {"spot shadows", SPOT_SHADOWS, TRANSLUCENCY, VK_FORMAT_D16_UNORM, .extent = {4096, 4096, 1}},
    {"albedo", GEOMETRY, COMPOSITE, BYTE4, .divisor = 1},
    {"normals", GEOMETRY, COMPOSITE, VK_FORMAT_A2B10G10R10_UNORM_PACK32, .divisor = 1},
    {"material", GEOMETRY, COMPOSITE, BYTE4, .divisor = 1},
    {"emission", GEOMETRY, LIGHTING, PACKED, .divisor = 1},
    {"velocity", GEOMETRY, MOTION_BLUR, HALF2, .divisor = 1},
    {"decal normals", DECALS, LIGHTING, BYTE4, .divisor = 1},
    {"raw occlusion", OCCLUSION, OCCLUSION_BLUR, HALF2, .divisor = 2},
    {"blurred occlusion", OCCLUSION_BLUR, OCCLUSION_UPSAMPLE, HALF2, .divisor = 2},
    {"occlusion", OCCLUSION_UPSAMPLE, COMPOSITE, VK_FORMAT_R8_UNORM, .divisor = 1},
    {"shadow mask", SHADOW_MASK, LIGHTING, VK_FORMAT_R8G8_UNORM, .divisor = 1},
    {"light grid", LIGHT_BINNING, TRANSLUCENCY, .bytes = STOW_KIB(1530)},
    {"light lists", LIGHT_BINNING, TRANSLUCENCY, .bytes = STOW_MIB(12)},
    {"fog density", FOG_INJECTION, FOG_INTEGRATION, HALF4, .extent = {240, 135, 64}},
    {"fog", FOG_INTEGRATION, TRANSLUCENCY, HALF4, .extent = {240, 135, 64}},
    {"diffuse light", LIGHTING, SUBSURFACE, PACKED, .divisor = 1},
    {"specular light", LIGHTING, COMPOSITE, PACKED, .divisor = 1},
    {"scattered light", SUBSURFACE, COMPOSITE, PACKED, .divisor = 1},
    {"reflection hits", REFLECTION_TRACE, REFLECTION_RESOLVE, HALF4, .divisor = 2},
    {"reflections", REFLECTION_RESOLVE, COMPOSITE, HALF4, .divisor = 1},
    {"scene", COMPOSITE, ANTIALIASING, HALF4, .divisor = 1},
    {"particles", PARTICLES, TRANSLUCENCY, HALF4, .divisor = 2},
    {"refraction source", TRANSLUCENCY, TRANSLUCENCY, PACKED, 2, .mip_count = 5},
    {"antialiased", ANTIALIASING, FOCUS_COMBINE, HALF4, .divisor = 1},
    {"circle of confusion", FOCUS_SETUP, FOCUS_COMBINE, VK_FORMAT_R16_SFLOAT, .divisor = 1},
    {"near field", FOCUS_GATHER, FOCUS_COMBINE, HALF4, .divisor = 2},
    {"far field", FOCUS_GATHER, FOCUS_COMBINE, HALF4, .divisor = 2},
    {"focused", FOCUS_COMBINE, MOTION_BLUR, HALF4, .divisor = 1},
    {"motion tiles", MOTION_TILES, MOTION_BLUR, HALF2, .divisor = 16},
    {"blurred", MOTION_BLUR, TONE_MAPPING, HALF4, .divisor = 1},
    {"histogram", EXPOSURE, TONE_MAPPING, .bytes = 1024},
    {"graded", TONE_MAPPING, PRESENT, VK_FORMAT_A2B10G10R10_UNORM_PACK32, .divisor = 1},
    {"interface", INTERFACE, PRESENT, BYTE4, .divisor = 1}};

typedef struct graph {
    stow_transient_desc transients[MOST_TRANSIENTS];
    uint32_t count;
} graph;

static void add_bloom_level(graph *frame, uint32_t level, uint32_t first, uint32_t last)
{
    frame->transients[frame->count++] = (stow_transient_desc){
        .image = {PACKED, WIDTH >> (level + 1), HEIGHT >> (level + 1), .memory.name = "bloom"},
        .first_pass = first,
        .last_pass = last};
}

static graph deferred_frame(void)
{
    graph frame = {0};
    for (size_t at = 0; at < STW_COUNT_OF(rows); at++) {
        stow_transient_desc *desc = &frame.transients[frame.count++];
        *desc = (stow_transient_desc){.first_pass = rows[at].first, .last_pass = rows[at].last};
        VkExtent3D extent = rows[at].extent;
        if (rows[at].divisor)
            extent = (VkExtent3D){WIDTH / rows[at].divisor, HEIGHT / rows[at].divisor, 1};
        if (rows[at].bytes)
            desc->buffer = (stow_buffer_desc){rows[at].bytes, .memory.name = rows[at].name};
        else
            desc->image = (stow_image_desc){rows[at].format,
                                            extent.width,
                                            extent.height,
                                            extent.depth,
                                            .mip_count = rows[at].mip_count,
                                            .memory.name = rows[at].name};
        if (extent.depth > 1)
            desc->image.usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT;
    }
    /* Each level on the way up adds the one below to its twin on the way down. */
    for (uint32_t level = 0; level < BLOOM_LEVELS; level++) {
        const uint32_t up = TONE_MAPPING - 1 - level;
        const bool smallest = level + 1 == BLOOM_LEVELS;
        add_bloom_level(&frame, level, BLOOM_DOWN + level, smallest ? BLOOM_UP : up);
        if (!smallest)
            add_bloom_level(&frame, level, up, up + 1);
    }
    return frame;
}

/* The most that is live in one pass, by the driver's own sizes. */
static VkDeviceSize bound_of(const bench_device *device, stow_context *context, const graph *frame,
                             const stow_transient_plan *plan)
{
    VkDeviceSize loads[PASSES] = {0};
    VkDeviceSize bound = 0;
    for (uint32_t at = 0; at < frame->count; at++) {
        VkMemoryRequirements needed;
        if (plan->transients[at].image.id) {
            stow_image_info info;
            bench_stow(stow_image_get_info(context, plan->transients[at].image, &info));
            vkGetImageMemoryRequirements(device->gpu->device, info.handle, &needed);
        } else {
            stow_buffer_info info;
            bench_stow(stow_buffer_get_info(context, plan->transients[at].buffer, &info));
            vkGetBufferMemoryRequirements(device->gpu->device, info.descriptor.buffer, &needed);
        }
        const stow_transient_desc *desc = &frame->transients[at];
        for (uint32_t live = desc->first_pass; live <= desc->last_pass; live++) {
            loads[live] += needed.size;
            bound = stw_max(bound, loads[live]);
        }
    }
    return bound;
}

typedef struct planned {
    double microseconds;
    /* By the context, which has nothing else. */
    VkDeviceSize held;
    VkDeviceSize bound;
} planned;

static planned plan_frame(const bench_device *device, stow_context *context, stow_transients set,
                          const graph *wanted, bool no_aliasing)
{
    stow_frame frame;
    bench_stow(stow_frame_begin(context, &frame));
    const stow_transient_plan_desc desc = {wanted->transients, wanted->count, no_aliasing};
    const stow_transient_plan *plan;
    const uint64_t start = stw_now_ns();
    bench_stow(stow_transients_plan(context, set, frame, &desc, &plan));
    const double microseconds = 1000 * bench_ms_since(start);
    stow_stats stats;
    stow_get_stats(context, &stats);
    const planned result = {microseconds, stats.total.held + stats.total.padding,
                            bound_of(device, context, wanted, plan)};
    bench_stow(stow_frame_abandon(context, frame));
    return result;
}

/* The median time of a call, once `count` descriptions have settled into taking turns. */
static double time_turns(const bench_device *device, stow_context *context, stow_transients set,
                         const graph *graphs, uint32_t count)
{
    double samples[RUNS];
    for (uint32_t run = 0; run < 2 * count; run++)
        plan_frame(device, context, set, &graphs[run % count], false);
    for (uint32_t run = 0; run < RUNS; run++)
        samples[run] = plan_frame(device, context, set, &graphs[run % count], false).microseconds;
    return bench_median(samples, RUNS);
}

void bench_transients(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    /* The others keep a target longer, as an optional effect would. */
    graph graphs[] = {deferred_frame(), deferred_frame(), deferred_frame()};
    graphs[1].transients[graphs[1].count - 1].last_pass = PRESENT;
    graphs[2].transients[graphs[2].count - 2].last_pass = PRESENT;

    stow_context *context = bench_context_create(device, NULL, NULL);
    stow_transients set;
    bench_stow(stow_transients_create(context, NULL, &set));
    const planned apart = plan_frame(device, context, set, &graphs[0], true);
    bench_stow(stow_transients_destroy(context, set));
    stow_destroy(context);

    context = bench_context_create(device, NULL, NULL);
    bench_stow(stow_transients_create(context, NULL, &set));
    const planned first = plan_frame(device, context, set, &graphs[0], false);
    const double same = time_turns(device, context, set, graphs, 1);
    const planned changed = plan_frame(device, context, set, &graphs[1], false);
    const double turns = time_turns(device, context, set, graphs, STW_COUNT_OF(graphs));
    bench_stow(stow_transients_destroy(context, set));
    stow_destroy(context);
    bench_device_close(device);

    printf("%u transients in %d passes at %d x %d.\n\n", graphs[0].count, PASSES, WIDTH, HEIGHT);
    printf("  Most live at once       %8.1f MiB\n", bench_mib(first.bound));
    printf("  Held                    %8.1f MiB\n", bench_mib(first.held));
    printf("  Held without aliasing   %8.1f MiB\n", bench_mib(apart.held));
    printf("  The first plan          %8.1f us\n", first.microseconds);
    printf("  One lifetime changed    %8.1f us\n", changed.microseconds);
    printf("  The same again          %8.1f us, the median of %d\n", same, RUNS);
    printf("  Three that take turns   %8.1f us\n\n", turns);
    const double ratio = (double)first.held / (double)first.bound;
    bench_target(ratio <= 1.05, "held: %.3f x the bound, at most 1.05; %.2f x without aliasing",
                 ratio, (double)apart.held / (double)first.bound);
    bench_target(same <= 10 && turns <= 10, "a repeated description: %.1f and %.1f us, at most 10",
                 same, turns);
}
