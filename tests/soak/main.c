/* Drives the public API at random against a shadow of every byte. See docs/soak.md. */
#include "base/clock.h"
#include "soak/episode.h"
#include "soak/folder.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_EXTRA_EPISODES = 240,
    HANG_SECONDS = 60,
    GLANCES_PER_SECOND = 50
};

static stw_atomic_u32 finished;
/* What any episode's device had. */
static stow_features features;
static bool has_transfer_queue;
static bool has_host_heap;
static bool has_vulkan_1_2;
static bool has_side_family;
static bool suits_host_copies;

/* A worker that hangs stops the frames too, when its round ends. */
static void watch(void *unused)
{
    (void)unused;
    uint64_t seen = 0;
    for (uint32_t still = 0; !stw_load(&finished); still++) {
        stw_sleep_ns(STW_NS_PER_SECOND / GLANCES_PER_SECOND);
        const uint64_t beat = stw_load(&heartbeat);
        still = beat == seen ? still : 0;
        seen = beat;
        require(still < HANG_SECONDS * GLANCES_PER_SECOND, "hang: no frame for %d seconds",
                HANG_SECONDS);
    }
}

static void note_device(void)
{
    features |= device.desc.features;
    has_transfer_queue |= device.desc.transfer_queue != NULL;
    has_vulkan_1_2 |= device.desc.api_version >= VK_API_VERSION_1_2;
    has_host_heap |= device.has_host_heap;
    suits_host_copies |= device.suits_host_copies;
    has_side_family |= device.side.family != device.desc.queue_family;
}

static bool is_possible(tally what)
{
    switch (what) {
    case OP_export_fd:
    case EVENT_dedicated_imports:
    case EVENT_block_imports: return features & STOW_FEATURE_EXTERNAL_MEMORY_FD;
    case EVENT_host_imports: return features & STOW_FEATURE_EXTERNAL_MEMORY_HOST;
    case OP_import:
        return features & (STOW_FEATURE_EXTERNAL_MEMORY_FD | STOW_FEATURE_EXTERNAL_MEMORY_HOST);
    case OP_addresses_get_table:
    case OP_addresses_get_index:
    case OP_buffer_peek_address:
    case OP_buffer_get_address: return features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS;
    case OP_accel_create:
    case OP_accel_update:
    case OP_accel_set_instances:
    case OP_accel_get_handle:
    case OP_accel_get_info:
    case EVENT_grown_top_levels:
    case EVENT_compacted_accels: return features & STOW_FEATURE_ACCELERATION_STRUCTURE;
    case OP_submit2:
    case OP_frame_submit2:
    case OP_flush_around2: return features & STOW_FEATURE_SYNCHRONIZATION_2;
    case OP_get_waits:
    case OP_hold:
    case EVENT_side_flushes:
    case EVENT_side_writes: return features & STOW_FEATURE_TIMELINE_SEMAPHORE;
    case EVENT_acquiring_writes:
    case EVENT_acquiring_transitions:
        return has_side_family && features & STOW_FEATURE_TIMELINE_SEMAPHORE;
    case OP_bindless_get_layout:
    case OP_bindless_get_view_index:
    case OP_bindless_get_sampler_index:
    case OP_bindless_end_placeholder:
    case OP_bindless_get_set:
    case OP_bindless_get_index: return features & STOW_FEATURE_DESCRIPTOR_INDEXING;
    case EVENT_foreign_in_background:
    case EVENT_background_uploads: return has_transfer_queue;
    case EVENT_evictions:
    case EVENT_promotions: return has_host_heap;
    case EVENT_small_host_copies:
    case EVENT_overflow_host_copies:
    case EVENT_host_copied_mips:
    case EVENT_host_copies_restreamed:
    case EVENT_host_copies_compacted: return suits_host_copies;
    case EVENT_host_copies_evicted:
    case EVENT_host_copies_promoted: return suits_host_copies && has_host_heap;
    case EVENT_chained_images:
    case EVENT_chained_buffers: return has_vulkan_1_2;
    case OP_report_device_lost:
    case EVENT_traces:
    case EVENT_lagging_frames:
    case EVENT_losses: return !options.gpu;
    default: return true;
    }
}

/* What is rare may need a few more episodes than were asked for. */
static void run_episodes(void)
{
    const char *missing = NULL;
    for (uint32_t number = 1; number <= options.episodes || missing; number++) {
        stw_store(&episode_number, 0);
        require(number <= options.episodes + MOST_EXTRA_EPISODES, "the run had no %s", missing);
        if (number > options.episodes)
            printf("One more episode, for want of %s\n", missing);
        run_episode(number);
        note_device();
        missing = options.episodes >= USUAL_EPISODES ? find_missing(is_possible) : NULL;
    }
}

int main(int argc, char **argv)
{
    if (argc < 1 || !read_options(argv + 1))
        return 2;
    make_noise();
    make_folder();
    stw_thread watchdog;
    require(stw_thread_start(&watchdog, watch, NULL), "no thread");
    /* A crash or a sanitizer's report leaves no chance to say it later. */
    printf("Seed %" PRIu64 "\n", options.seed);
    fflush(stdout);
    const uint64_t start = stw_now_ns();
    if (options.only_episode)
        run_episode((uint32_t)options.only_episode);
    else
        run_episodes();
    stw_store(&finished, true);
    stw_thread_join(&watchdog);

    remove_folder();
    print_counts();
    printf("Passed: %" PRIu64 " operations in %.1f s\n", operations_handed_in(),
           (double)(stw_now_ns() - start) / (double)STW_NS_PER_SECOND);
    return 0;
}
