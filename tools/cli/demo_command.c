#include "cli/output.h"
#include "demo/demo.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static uint64_t bytes_moved(const demo_result *result)
{
    return result->compacted + result->evicted + result->promoted;
}

static json_t *timing_json(demo_timing timing)
{
    return json_pack("{sfsfsf}", "mean", timing.mean, "p99", timing.p99, "worst", timing.worst);
}

static void print_json(const demo_options *options, const demo_result *result)
{
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {{"frames", options->frames},
                  {"width", options->size.width},
                  {"height", options->size.height},
                  {"textures", result->textures},
                  {"files_skipped", result->files_skipped},
                  {"regions_loaded", result->regions_loaded},
                  {"regions_unloaded", result->regions_unloaded},
                  {"mips_added", result->mips_added},
                  {"mips_dropped", result->mips_dropped},
                  {"draws_per_frame", result->draws_per_frame},
                  {"peak_live", result->peak_live},
                  {"peak_held", result->books.peak_held},
                  {"peak_device_local", result->books.peak_device_local},
                  {"peak_objects", result->books.peak_objects},
                  {"driver_calls", result->books.driver_calls},
                  {"targets_held", result->targets_held},
                  {"targets_unaliased", result->targets_unaliased},
                  {"moved", bytes_moved(result)},
                  {"evicted", result->evicted},
                  {"promoted", result->promoted},
                  {"pipeline_cache_loaded", result->pipeline_cache_loaded}};
    json_t *object = json_object();
    cli_json_set(object, "device", cli_json_text(result->device_name));
    cli_json_set(object, "layout", result->layout ? cli_json_text(result->layout) : json_null());
    cli_json_set(object, "bindless", json_boolean(result->bindless));
    cli_json_set(object, "by_address", json_boolean(result->by_address));
    cli_json_set(object, "multi_draw", json_boolean(result->multi_draw));
    cli_json_set(object, "transfer_queue", json_boolean(result->transfer_queue));
    cli_json_set(object, "drafts", json_boolean(result->drafts));
    for (size_t at = 0; at < STW_COUNT_OF(counts); at++)
        cli_json_set_integer(object, counts[at].key, counts[at].value);
    cli_json_set(object, "loading_ms", json_real(result->loading_ms));
    cli_json_set(object, "frame_ms", timing_json(result->frame_ms));
    cli_json_set(object, "library_ms", timing_json(result->library_ms));
    cli_json_set(object, "image_hash", json_sprintf("%016" PRIx64, result->image_hash));
    cli_json_print(object);
}

static void print_timing(const char *label, demo_timing timing)
{
    printf("  %-12s%.2f ms mean, %.2f ms at the 99th percentile, %.2f ms worst\n", label,
           timing.mean, timing.p99, timing.worst);
}

static void print_summary(const demo_options *options, const demo_result *result)
{
    printf("Drew %u frame%s at %u x %u on ", options->frames, options->frames == 1 ? "" : "s",
           options->size.width, options->size.height);
    cli_print_text(stdout, result->device_name);
    if (result->layout) {
        fputs(", with the simulated layout ", stdout);
        cli_print_text(stdout, result->layout);
    }
    puts(result->drafts
             ? ".\nThis driver draws on the CPU, so the frames before the last were small drafts.\n"
             : ".\n");

    printf("  Regions     %" PRIu64 " loaded and %" PRIu64
           " unloaded by workers, through the %s queue\n",
           result->regions_loaded, result->regions_unloaded,
           result->transfer_queue ? "transfer" : "main");
    printf("  Textures    %" PRIu64 " at once, %s; %" PRIu64 " mips added, %" PRIu64 " dropped\n",
           result->textures,
           result->bindless ? "in the bindless table" : "with a descriptor set each",
           result->mips_added, result->mips_dropped);
    if (result->files_skipped)
        printf("  Skipped     %" PRIu64 " of the files\n", result->files_skipped);
    printf("  Draws       at least %" PRIu64 " a frame, %s%s\n", result->draws_per_frame,
           result->by_address ? "by address" : "from vertex buffers",
           result->multi_draw ? ", in multi-draws" : "");
    printf("  Peak memory %s live, %s held in %" PRIu64 " driver allocations\n",
           cli_size(result->peak_live).text, cli_size(result->books.peak_held).text,
           result->books.peak_objects);
    printf("  Targets     %s, held in %s\n", cli_size(result->targets_unaliased).text,
           cli_size(result->targets_held).text);
    if (options->budget)
        printf("  Budget      %s, of which at most %s was held\n", cli_size(options->budget).text,
               cli_size(result->books.peak_device_local).text);
    printf("  Moved       %s to compact, %s to host memory, %s back\n",
           cli_size(result->compacted).text, cli_size(result->evicted).text,
           cli_size(result->promoted).text);
    printf("  Pipelines   %s loaded from the cache file\n",
           cli_size(result->pipeline_cache_loaded).text);
    printf("  Loading     %.0f ms\n", result->loading_ms);
    print_timing("Frame time", result->frame_ms);
    print_timing("In Stowage", result->library_ms);
    if (options->image) {
        fputs("\nThe last frame is in ", stdout);
        cli_print_text(stdout, options->image);
        putchar('\n');
    }
}

/* Reads digits up to the character `end`, and moves past that. Zero unless from 1 to `most`. */
static uint32_t read_count(const char **text, char end, uint32_t most)
{
    const size_t digits = strspn(*text, "0123456789");
    const unsigned long long count = (*text)[digits] == end ? strtoull(*text, NULL, 10) : 0;
    if (!count || count > most)
        return 0;
    *text += digits + 1;
    return (uint32_t)count;
}

static bool read_numbers(const char *frames, const char *size, demo_options *options)
{
    const char *rest = frames;
    options->frames = read_count(&rest, '\0', DEMO_MOST_FRAMES);
    if (!options->frames) {
        cli_error("--frames: \"%s\" is not a whole number from 1 to %u", frames, DEMO_MOST_FRAMES);
        return false;
    }
    rest = size;
    options->size.width = read_count(&rest, 'x', DEMO_LONGEST_SIDE);
    options->size.height = read_count(&rest, '\0', DEMO_LONGEST_SIDE);
    if (!options->size.width || !options->size.height) {
        cli_error("--size: \"%s\" is not a size such as 1920x1080, with sides from 1 to %u", size,
                  DEMO_LONGEST_SIDE);
        return false;
    }
    return true;
}

static cli_status run(char **arguments)
{
    demo_options chosen = {0};
    const char *frames = "120";
    const char *size = "1280x720";
    bool json = false;
    const cli_option options[] = {
        {"--textures", "DIR", "Use every image under DIR, and generate none",
         .text = &chosen.textures},
        {"--frames", "N", "Frames to draw; 120 unless set", .text = &frames},
        {"--size", "WxH", "The picture's size; 1280x720 unless set", .text = &size},
        {"--image", "FILE.png", "Write the last frame", .text = &chosen.image, .is_output = true},
        {"--no-compact", NULL, "Move nothing", .flag = &chosen.no_compact},
        {"--no-aliasing", NULL, "Give each render target memory of its own",
         .flag = &chosen.no_aliasing},
        {"--no-addresses", NULL, "Draw from vertex buffers, as a device without addresses does",
         .flag = &chosen.no_addresses},
        {"--budget", "SIZE", "Cap the largest device-local heap, as in 96MiB",
         .size = &chosen.budget},
        {"--device", "DEVICE",
         "Lay a simulated memory layout over the device: a PROFILE.json,\n"
         "discrete, rebar, limit-4096, unified or mobile; gpu for none.\n"
         "With --budget on a CPU driver, discrete unless set",
         .text = &chosen.device},
        {"--validate", NULL, "Run under the validation layer; any message is a failure",
         .flag = &chosen.validate},
        {"--json", NULL, "Print one JSON object, with sizes in bytes", .flag = &json},
        {"--report", "FILE.html", "Write a page that shows where memory went",
         .text = &chosen.report, .is_output = true},
    };
    cli_status status;
    if (!cli_parse(&cli_demo_command, options, STW_COUNT_OF(options), arguments, &status))
        return status;
    if (!read_numbers(frames, size, &chosen))
        return CLI_BAD_INPUT;

    demo_result result;
    status = demo_run(&chosen, &result);
    if (status == CLI_OK && json)
        print_json(&chosen, &result);
    else if (status == CLI_OK)
        print_summary(&chosen, &result);
    return status;
}

const cli_command cli_demo_command = {
    "demo", "Fly over a streaming world on this machine's device",
    "Draws a world whose regions load and unload as the camera flies, without a\n"
    "window. The same options give the same last frame, whatever was moved.",
    run};
