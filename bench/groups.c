/* Regions whose textures arrive interleaved and leave together, with the group hint and without. */
#include "loader.h"
#include "sampling.h"

#include "base/clock.h"

#include <stdlib.h>

enum {
    REGIONS = 8,
    REGIONS_KEPT = 2
};

typedef struct regions {
    bench_world world;
    /* The textures of the regions that leave, region by region. */
    uint32_t *victims;
    uint32_t victim_count;
} regions;

typedef struct outcome {
    stow_usage loaded;
    stow_usage left;
    uint64_t moved;
    double unload_ms;
    bench_sampling sampling;
} outcome;

static outcome run_ours(const regions *work, bool grouped, bool moves)
{
    bench_scene *scene = bench_scene_load(&work->world, moves, grouped ? REGIONS : 0);
    const stow_stats before = bench_scene_stats(scene);
    outcome result = {.loaded = before.domains[STOW_DOMAIN_TEXTURE]};
    if (bench_can_sample(work->world.device))
        result.sampling = bench_sample(scene, REGIONS);
    bench_scene_unload(scene, work->victims, work->victim_count);
    const stow_stats after = bench_scene_stats(scene);
    result.left = after.domains[STOW_DOMAIN_TEXTURE];
    result.moved = after.compacted_bytes;
    result.unload_ms = bench_scene_total_ms(scene);
    printf("%-10s %-11s %8.1f %8.1f %8.1f %8.1f %8.1f %9.1f %6zu",
           grouped ? "Grouped" : "Ungrouped", moves ? "compacted" : "unmoved",
           bench_mib(result.loaded.held), bench_mib(result.loaded.live),
           bench_mib(result.left.held), bench_mib(result.left.live), bench_mib(result.moved),
           result.unload_ms, scene->frame_ms.count);
    if (bench_can_sample(work->world.device))
        printf(" %8.4f", result.sampling.gpu_ms);
    putchar('\n');
    fflush(stdout);
    bench_scene_destroy(scene);
    return result;
}

static void run_vma(const regions *work)
{
    bench_loader *loader = bench_loader_create(&work->world, BENCH_BY_VMA, 1);
    bench_load(loader, work->world.count);
    const stow_usage loaded = bench_loader_vma_usage(loader);
    const uint64_t start = stw_now_ns();
    for (uint32_t at = 0; at < work->victim_count; at++)
        bench_loader_drop(loader, work->victims[at]);
    const double ms = bench_ms_since(start);
    const stow_usage left = bench_loader_vma_usage(loader);
    printf("%-10s %-11s %8.1f %8.1f %8.1f %8.1f %8.1f %9.1f %6d\n", "VMA", "unmoved",
           bench_mib(loaded.held), bench_mib(loaded.live), bench_mib(left.held),
           bench_mib(left.live), 0.0, ms, 1);
    bench_loader_check(loader);
    bench_loader_destroy(loader);
}

/* Vulkan's one way to a GPU's counters. */
static bool has_performance_queries(const gpu_device *gpu)
{
    uint32_t count = 0;
    bench_vk(vkEnumerateDeviceExtensionProperties(gpu->physical_device, NULL, &count, NULL));
    VkExtensionProperties *extensions = bench_calloc(count + 1, sizeof *extensions);
    bench_vk(vkEnumerateDeviceExtensionProperties(gpu->physical_device, NULL, &count, extensions));
    bool found = false;
    for (uint32_t at = 0; at < count; at++)
        found |= !strcmp(extensions[at].extensionName, VK_KHR_PERFORMANCE_QUERY_EXTENSION_NAME);
    free(extensions);
    return found;
}

static double held_over_live(stow_usage usage)
{
    return (double)usage.held / (double)usage.live;
}

void bench_groups(const bench_input *input)
{
    regions work = {.world = bench_world_open(input)};
    const bench_device *device = work.world.device;
    work.victims = bench_calloc(work.world.count, sizeof *work.victims);
    for (uint32_t region = REGIONS_KEPT; region < REGIONS; region++)
        for (uint32_t at = region; at < work.world.count; at += REGIONS)
            work.victims[work.victim_count++] = at;
    printf("%d regions load in turn, a texture each, through %.0f MiB of staging, which is all the "
           "warm-up.\nThen %d leave in one frame; frames are timed as in `unload`, with one flush "
           "each. Sizes are MiB of\ntexture memory. GPU ms is a compute pass that samples one "
           "region at random while all are loaded.\n\n",
           REGIONS, bench_mib(BENCH_RING_SIZE), REGIONS - REGIONS_KEPT);
    printf("%-22s %8s %8s %8s %8s %8s %9s %6s %8s\n", "", "held", "live", "then held", "live",
           "moved", "unload ms", "frames", "GPU ms");
    const outcome apart = run_ours(&work, false, false);
    const outcome together = run_ours(&work, true, false);
    const outcome compacted_apart = run_ours(&work, false, true);
    const outcome compacted_together = run_ours(&work, true, true);
    run_vma(&work);

    const uint64_t hash = apart.sampling.hash;
    if (together.sampling.hash != hash || compacted_apart.sampling.hash != hash ||
        compacted_together.sampling.hash != hash)
        bench_fail("the compute pass read different texels from run to run");
    printf("\nGrouped over ungrouped: %.2f x the memory held afterwards if nothing moves, and "
           "%.2f x the unload time\nwith compaction. ",
           (double)together.left.held / (double)apart.left.held,
           compacted_together.unload_ms / compacted_apart.unload_ms);
    if (bench_can_sample(device))
        printf("The pass takes %.3f x the GPU time.\n",
               (together.sampling.gpu_ms + compacted_together.sampling.gpu_ms) /
                   (apart.sampling.gpu_ms + compacted_apart.sampling.gpu_ms));
    else
        puts("The pass was skipped: it needs descriptor indexing and timestamps.");
    puts(has_performance_queries(device->gpu)
             ? "TLB counters are not read here, though the driver has VK_KHR_performance_query."
             : "TLB counters cannot be read through Vulkan: there is no VK_KHR_performance_query.");
    bench_target(held_over_live(together.loaded) <= 1.25,
                 "grouped and unmoved, held is %.2f x live when loaded, at most 1.25",
                 held_over_live(together.loaded));
    bench_target(held_over_live(together.left) <= 1.35,
                 "grouped and unmoved, held is %.2f x live afterwards, at most 1.35",
                 held_over_live(together.left));
    free(work.victims);
    bench_world_close(&work.world);
}
