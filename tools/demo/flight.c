/* The demo from start to end: loading, the frames, and the last one's picture. */
#include "base/bits.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "cli/output.h"
#include "demo/renderer.h"

#include <stb_image_write.h>
#include <stdlib.h>

static const char *const category_names[CATEGORY_COUNT] = {[CATEGORY_STAGING_AND_FRAMES] =
                                                               "staging and frames",
                                                           [CATEGORY_TARGETS] = "render targets",
                                                           [CATEGORY_LANDSCAPE] = "landscape",
                                                           [CATEGORY_BUILDINGS] = "buildings",
                                                           [CATEGORY_TREES] = "trees",
                                                           [CATEGORY_TRAFFIC] = "people and boats",
                                                           [CATEGORY_FILES] = "texture files"};

static double milliseconds_since(uint64_t start)
{
    return (double)(stw_now_ns() - start) / STW_NS_PER_MS;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static demo_timing summarise(double *times, uint32_t count)
{
    qsort(times, count, sizeof *times, ascending);
    double sum = 0;
    for (uint32_t at = 0; at < count; at++)
        sum += times[at];
    return (demo_timing){sum / count, times[(count * 99 + 99) / 100 - 1], times[count - 1]};
}

static void fly(demo_renderer *renderer, demo_world *world, uint32_t frames, demo_result *result)
{
    demo_engine *engine = renderer->engine;
    double *const frame_ms = cli_allocate(2 * (size_t)frames, sizeof *frame_ms);
    double *const library_ms = frame_ms + frames;
    cli_progress progress = cli_progress_begin();
    result->drafts =
        frames > 1 && engine->gpu->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    result->draws_per_frame = UINT64_MAX;
    for (uint32_t frame = 0; frame < frames && !engine_failed(engine); frame++) {
        const uint64_t start = stw_now_ns();
        const bool last = frame + 1 == frames;
        engine->library_ns = 0;
        world_advance(world, frame);
        if (engine_failed(engine))
            break;
        /* Beginning the frame may return blocks, so the most is often held just before it. */
        engine_take_reading(engine);
        renderer_draw(renderer, world, frame, result->drafts && !last);
        if (last && !engine_failed(engine))
            engine_check(engine,
                         stow_point_wait(engine->context, renderer->done[frame % FRAMES_IN_FLIGHT],
                                         UINT64_MAX));
        frame_ms[frame] = milliseconds_since(start);
        library_ms[frame] = (double)engine->library_ns / STW_NS_PER_MS;
        result->draws_per_frame = stw_min(result->draws_per_frame, renderer->draw_count);
        engine->frames_drawn++;
        engine_take_reading(engine);
        if (cli_progress_due(&progress))
            cli_progress_show(&progress, "frame %u of %u", frame + 1, frames);
    }
    cli_progress_end(&progress);
    result->frame_ms = summarise(frame_ms, frames);
    result->library_ms = summarise(library_ms, frames);
    free(frame_ms);
}

typedef struct picture_file {
    const char *path;
    bool written;
    stw_file_error error;
} picture_file;

static void write_png(void *user, void *bytes, int size)
{
    picture_file *file = user;
    file->written = stw_file_write(file->path, bytes, (size_t)size, &file->error);
}

static cli_status save_picture(const char *path, const void *texels, VkExtent2D size)
{
    picture_file file = {.path = path};
    cli_need_memory(
        stbi_write_png_to_func(write_png, &file, (int)size.width, (int)size.height, 4, texels, 0));
    if (!file.written)
        cli_error("%s", file.error.message);
    return file.written ? CLI_OK : CLI_BAD_INPUT;
}

static cli_status take_picture(demo_renderer *renderer, const demo_options *options,
                               demo_result *result)
{
    demo_engine *engine = renderer->engine;
    stow_context *context = engine->context;
    const stow_image_region picture = {.image = renderer->stage.picture};
    stow_readback readback = {0};
    for (uint32_t tries = 0;
         engine_retries_here(engine, stow_readback_image(context, &picture, &readback), &tries);)
        continue;
    engine_take_reading(engine);
    const void *texels;
    size_t size;
    cli_status status = CLI_FAILED;
    if (readback.id && engine_check(engine, stow_submit(context, NULL, VK_NULL_HANDLE, NULL)) &&
        engine_check(engine, stow_point_wait(context, readback.ticket, UINT64_MAX)) &&
        engine_check(engine, stow_readback_get_data(context, readback, &texels, &size))) {
        result->image_hash = stw_hash(texels, size);
        status = options->image ? save_picture(options->image, texels, options->size) : CLI_OK;
    }
    engine_check(engine, stow_readback_release(context, readback));
    return status;
}

static cli_status run_world(demo_renderer *renderer, demo_folder *folder,
                            const demo_options *options, demo_result *result)
{
    demo_engine *engine = renderer->engine;
    const uint64_t start = stw_now_ns();
    demo_world world;
    cli_status status = CLI_BAD_INPUT;
    if (world_open(&world, engine, folder, result)) {
        result->loading_ms = milliseconds_since(start);
        engine_take_reading(engine);
        report_history_mark(engine->history, "Loaded");
        fly(renderer, &world, options->frames, result);
        status = engine_failed(engine) ? CLI_FAILED : take_picture(renderer, options, result);
        /* Loads for frames that will not come may still set the peak. */
        jobs_adopt(&world.jobs, UINT32_MAX, false);
        engine_take_reading(engine);
        report_history_end(engine->history);
    }
    world_close(&world);
    return status;
}

static cli_status run_engine(demo_engine *engine, demo_folder *folder, const demo_options *options,
                             demo_result *result)
{
    const report_subject subject = {.title = "stowage demo",
                                    .page = options->report,
                                    .simulated = engine->simulated,
                                    .category_names = category_names,
                                    .category_name_count = CATEGORY_COUNT};
    if (options->report)
        engine->history = report_history_create(engine->context, &subject);
    demo_renderer renderer;
    const cli_status status = renderer_open(&renderer, engine, options->size)
                                  ? run_world(&renderer, folder, options, result)
                                  : CLI_FAILED;
    renderer_close(&renderer);
    stow_pipelines_stats stats;
    stow_pipelines_get_stats(engine->pipelines, &stats);
    result->pipeline_cache_loaded = stats.bytes_loaded;
    return status;
}

cli_status demo_run(const demo_options *options, demo_result *result)
{
    *result = (demo_result){0};
    demo_folder folder = {0};
    if (options->textures && !folder_find(&folder, options->textures)) {
        folder_release(&folder, NULL);
        return CLI_BAD_INPUT;
    }
    demo_engine engine;
    cli_status status = engine_open(&engine, options, texture_on_moved, result);
    if (status == CLI_OK)
        status = run_engine(&engine, &folder, options, result);
    folder_release(&folder, &engine);
    const bool clean = engine_close(&engine, &result->books);
    const report_totals totals = {.peak_live = result->peak_live,
                                  .peak_held = result->books.peak_held};
    if (status == CLI_OK && !report_history_write(engine.history, &totals))
        status = CLI_BAD_INPUT;
    report_history_destroy(engine.history);
    return status == CLI_OK && !clean ? CLI_FAILED : status;
}
