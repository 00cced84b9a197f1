#include "demo/world.h"

#include "base/bits.h"
#include "base/clock.h"
#include "cli/output.h"

#include <stdio.h>
#include <stdlib.h>

/* The frames that a worker has for a job. */
#define LEAD_FRAMES 8U
/* Regions are in memory within a circle that lies ahead of the camera. */
#define CIRCLE_AHEAD 520.0F
#define CIRCLE_RADIUS 760.0F

static const stow_host heap = {0};

static const demo_label model_labels[MODEL_COUNT] = {[MODEL_OAK] = {CATEGORY_TREES, "oak"},
                                                     [MODEL_CYPRESS] = {CATEGORY_TREES, "cypress"},
                                                     [MODEL_PINE] = {CATEGORY_TREES, "pine"},
                                                     [MODEL_FIGURE] = {CATEGORY_TRAFFIC, "figure"},
                                                     [MODEL_BOAT] = {CATEGORY_TRAFFIC, "boat"}};

/* Of the props that have shapes of their own. */
static const demo_label pattern_labels[] = {[PATTERN_GROUND] = {CATEGORY_LANDSCAPE, "ground"},
                                            [PATTERN_FACADE] = {CATEGORY_BUILDINGS, "walls"},
                                            [PATTERN_ROOF] = {CATEGORY_BUILDINGS, "roof"},
                                            [PATTERN_STONE] = {CATEGORY_BUILDINGS, "masonry"}};

static uint32_t slot_of(int32_t column, int32_t row)
{
    return (uint32_t)row % WORLD_GRID * WORLD_GRID + (uint32_t)column % WORLD_GRID;
}

/* Such as "roof texture 12 of region 7", by the region's place in the grid. */
static demo_label label_prop(const demo_region *region, size_t index, const char *part)
{
    const demo_prop *prop = &region->props.items[index];
    const demo_label *kind = prop->kind == PROP_GROUND || prop->kind == PROP_BUILT
                                 ? &pattern_labels[prop->recipe.pattern]
                                 : &model_labels[prop->model];
    demo_label label = {.category = kind->category};
    snprintf(label.name, sizeof label.name, "%.16s %.8s %u of region %u", kind->name, part,
             (unsigned)index, (unsigned)slot_of(region->column, region->row));
    return label;
}

/* Takes over the shape. */
static void create_mesh(demo_engine *engine, demo_shape *shape, demo_label label, demo_mesh *mesh)
{
    if (!shape->level_count)
        shape_end_level(shape);
    mesh->level_count = shape->level_count;
    memcpy(mesh->level_ends, shape->level_ends, sizeof mesh->level_ends);
    const size_t vertex_bytes = shape->vertices.count * sizeof(demo_vertex);
    const size_t index_bytes = shape->indices.count * sizeof(uint16_t);
    /* Shaders read whole words. */
    const size_t size = stw_align_up(vertex_bytes + index_bytes, sizeof(uint32_t));
    mesh->index_offset = vertex_bytes;
    uint8_t *bytes = cli_allocate(1, size);
    memcpy(bytes, shape->vertices.items, vertex_bytes);
    memcpy(bytes + vertex_bytes, shape->indices.items, index_bytes);

    const VkBufferUsageFlags bound =
        VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_INDEX_BUFFER_BIT;
    const stow_buffer_desc desc = {
        .size = size,
        .usage = engine->by_address ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : bound,
        .data = bytes,
        .upload_flags = STOW_UPLOAD_BACKGROUND,
        .memory = {.name = label.name, .category = label.category},
        .bindless = engine->by_address && engine->compacts};
    for (uint32_t tries = 0;
         engine_retries(engine, stow_slice_create(engine->context, &desc, &mesh->slice), &tries);)
        continue;
    free(bytes);
    shape_release(shape);
}

/* Waits until the main queue may use what the transfer queue is bringing. */
static void await_upload(demo_engine *engine, stow_ticket ticket)
{
    while (!stow_upload_ready(engine->context, ticket) && !engine_failed(engine)) {
        const stow_result waited = stow_point_wait(engine->context, ticket, STW_NS_PER_MS);
        if (waited == STOW_TRY_AGAIN)
            stw_sleep_ns(STW_NS_PER_MS / 10);
        else
            engine_check(engine, waited);
    }
}

static void await_assets(demo_engine *engine, const demo_mesh *mesh, stow_image image)
{
    stow_buffer_info buffer_info;
    if (mesh->slice.id &&
        engine_check(engine, stow_buffer_peek_info(engine->context, mesh->slice, &buffer_info)))
        await_upload(engine, buffer_info.ticket);
    stow_image_info image_info;
    if (image.id && engine_check(engine, stow_image_get_info(engine->context, image, &image_info)))
        await_upload(engine, image_info.ticket);
}

static void load_region(demo_engine *engine, void *subject)
{
    demo_region *region = subject;
    if (engine_failed(engine))
        return;
    const demo_folder *folder = region->world->folder;
    region->props = lay_out_region(region->column, region->row);
    region->assets = cli_allocate(region->props.count, sizeof *region->assets);

    for (size_t at = 0; at < region->props.count; at++) {
        demo_prop *prop = &region->props.items[at];
        prop_assets *assets = &region->assets[at];
        assets->mesh = &region->world->models[prop->model];
        if (prop->shape.vertices.count) {
            assets->mesh = &assets->own_mesh;
            create_mesh(engine, &prop->shape, label_prop(region, at, "mesh"), &assets->own_mesh);
        }
        if (folder->textures.count) {
            assets->texture = folder->textures.items[prop->recipe.seed % folder->textures.count];
        } else {
            assets->texture = &assets->own_texture;
            assets->texture->recipe = prop->recipe;
            assets->texture->label = label_prop(region, at, "texture");
            texture_create(engine, assets->texture, region->first_distance);
        }
    }
    for (size_t at = 0; at < region->props.count; at++)
        await_assets(engine, &region->assets[at].own_mesh, region->assets[at].own_texture.image);
}

static void adopt_region(demo_engine *engine, void *subject)
{
    (void)engine;
    ((demo_region *)subject)->loaded = true;
}

/* Frames in flight may still be drawing it. */
static void unload_region(demo_engine *engine, void *subject)
{
    demo_region *region = subject;
    for (size_t at = 0; at < region->props.count; at++) {
        engine_check(engine,
                     stow_buffer_destroy(engine->context, region->assets[at].own_mesh.slice));
        texture_destroy(engine, &region->assets[at].own_texture);
    }
}

static void forget_region(demo_engine *engine, void *subject)
{
    (void)engine;
    demo_region *region = subject;
    free(region->assets);
    stw_array_release(&heap, &region->props);
    free(region);
}

static void post_unload(demo_world *world, demo_region **slot, uint32_t due_frame)
{
    demo_region *region = *slot;
    for (size_t at = 0; at < region->props.count; at++) {
        region->assets[at].own_texture.abandoned = true;
        texture_forget_set(world->jobs.engine, &region->assets[at].own_texture);
    }
    jobs_post(&world->jobs,
              (demo_job){unload_region, forget_region, region, .due_frame = due_frame});
    *slot = NULL;
}

/* From the eye to a region's middle, on the level. */
static vec3 offset_of(int32_t column, int32_t row, vec3 eye)
{
    return v3(((float)column + 0.5F) * REGION_SIZE - eye.x, 0,
              ((float)row + 0.5F) * REGION_SIZE - eye.z);
}

static bool is_in_circle(vec3 offset)
{
    return v3_length(v3_sub(offset, v3(0, 0, CIRCLE_AHEAD))) < CIRCLE_RADIUS;
}

/* In mips to do without. What has been passed counts as further away. */
static uint32_t distance_of(vec3 offset)
{
    const float metres = hypotf(offset.x, offset.z < -REGION_SIZE ? 3 * offset.z : offset.z);
    return metres < 290 ? 0 : metres < 560 ? 1 : 2;
}

static void post_loads(demo_world *world, vec3 eye, uint32_t due_frame)
{
    const int32_t reach = (int32_t)(CIRCLE_RADIUS / REGION_SIZE) + 1;
    const int32_t middle_column = (int32_t)floorf(eye.x / REGION_SIZE);
    const int32_t middle_row = (int32_t)floorf((eye.z + CIRCLE_AHEAD) / REGION_SIZE);
    for (int32_t row = middle_row - reach; row <= middle_row + reach; row++)
        for (int32_t column = middle_column - reach; column <= middle_column + reach; column++) {
            demo_region **slot = &world->regions[slot_of(column, row)];
            const vec3 offset = offset_of(column, row, eye);
            if (*slot || !is_in_circle(offset))
                continue;
            *slot = cli_allocate(1, sizeof **slot);
            **slot = (demo_region){world, column, row, .first_distance = distance_of(offset)};
            jobs_post(&world->jobs,
                      (demo_job){load_region, adopt_region, *slot, .due_frame = due_frame});
            world->result->regions_loaded++;
        }
}

/* Starts what is needed to have the world right for the camera of `due_frame`. */
static void plan(demo_world *world, uint32_t due_frame)
{
    const vec3 eye = camera_at(due_frame).eye;
    const demo_folder *folder = world->folder;
    uint64_t textures = folder->textures.count;
    for (size_t slot = 0; slot < STW_COUNT_OF(world->regions); slot++) {
        demo_region *region = world->regions[slot];
        if (!region || !region->loaded)
            continue;
        const vec3 offset = offset_of(region->column, region->row, eye);
        if (!is_in_circle(offset)) {
            post_unload(world, &world->regions[slot], due_frame);
            world->result->regions_unloaded++;
            continue;
        }
        const uint32_t distance = distance_of(offset);
        for (size_t at = 0; at < region->props.count; at++) {
            demo_texture *texture = region->assets[at].texture;
            texture->distance = (uint32_t)stw_min(texture->distance, distance);
            if (!texture->path) {
                texture_stream(&world->jobs, texture, due_frame, world->result);
                textures++;
            }
        }
    }
    for (size_t at = 0; at < folder->textures.count; at++)
        texture_stream(&world->jobs, folder->textures.items[at], due_frame, world->result);
    world->result->textures = stw_max(world->result->textures, textures);
    post_loads(world, eye, due_frame);
}

static void load_models(demo_engine *engine, void *subject)
{
    demo_mesh *models = subject;
    for (demo_model model = 0; model < MODEL_COUNT; model++) {
        demo_shape shape = model_shared(model);
        create_mesh(engine, &shape, model_labels[model], &models[model]);
        await_assets(engine, &models[model], (stow_image){0});
    }
}

bool world_open(demo_world *world, demo_engine *engine, demo_folder *folder, demo_result *result)
{
    *world = (demo_world){.folder = folder, .result = result};
    jobs_start(&world->jobs, engine);
    result->files_skipped = folder_load(folder, &world->jobs);
    if (result->files_skipped && !folder->textures.count && !engine_failed(engine)) {
        cli_error("none of the image files can be used");
        return false;
    }
    jobs_post(&world->jobs, (demo_job){load_models, .subject = world->models});
    /* The first round loads the regions, and the second the mips that they want of files. */
    for (int round = 0; round < 2 && !engine_failed(engine); round++) {
        plan(world, 0);
        jobs_adopt(&world->jobs, 0, true);
    }
    return true;
}

void world_advance(demo_world *world, uint32_t frame)
{
    jobs_adopt(&world->jobs, frame, false);
    if (!engine_failed(world->jobs.engine))
        plan(world, frame + LEAD_FRAMES);
}

void world_close(demo_world *world)
{
    demo_engine *engine = world->jobs.engine;
    jobs_adopt(&world->jobs, UINT32_MAX, false);
    for (size_t slot = 0; slot < STW_COUNT_OF(world->regions); slot++)
        if (world->regions[slot])
            post_unload(world, &world->regions[slot], 0);
    jobs_stop(&world->jobs);
    for (demo_model model = 0; model < MODEL_COUNT; model++)
        engine_check(engine, stow_buffer_destroy(engine->context, world->models[model].slice));
}
