/* Pictures traced on the machine's device, under validation, while structures are built, compacted,
 * moved and refitted. Skipped where the device has no ray tracing. */
#include "support/gpu_fixture.h"
#include "tracer.h"

#define BUILD(name) VK_BUILD_ACCELERATION_STRUCTURE_##name##_BIT_KHR

enum {
    /* A tile is a unit square, at the height of its number. Every fourth one stays to the end. */
    TILES_PER_SIDE = 8,
    TILES = TILES_PER_SIDE * TILES_PER_SIDE,
    STRIPS = 48,
    TILE_VERTICES = STRIPS * 6,
    BALL_TILE = 8,
    MOST_FRAMES = 200
};

static stow_accel_instance tiles[TILES];
static uint32_t heights[TILES];
static stow_accel top;
static tracer rays;
static uint32_t picture[PICTURE_PIXELS];

/* The buffer is the caller's. */
static stow_accel_geometry shape_tile(uint32_t tile, uint32_t height)
{
    static const float corners[6][2] = {{0, 0}, {1, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 1}};
    float positions[TILE_VERTICES][3];
    for (uint32_t at = 0; at < TILE_VERTICES; at++) {
        const uint32_t strip = at / 6;
        positions[at][0] = ((float)strip + corners[at % 6][0]) / STRIPS * 1.01F;
        positions[at][1] = corners[at % 6][1];
        positions[at][2] = (float)height / 255;
    }
    heights[tile] = height;
    const stow_buffer_desc desc = {sizeof positions, STOW_ACCEL_INPUT_USAGE, .data = positions};
    stow_accel_geometry geometry = {.vertex_count = TILE_VERTICES,
                                    .flags = VK_GEOMETRY_OPAQUE_BIT_KHR};
    assert_ok(stow_buffer_create(context, &desc, &geometry.vertices.buffer));
    return geometry;
}

static stow_accel_geometry shape_ball(void)
{
    const VkAabbPositionsKHR box = {0, 0, 0, 1, 1, 1};
    const stow_buffer_desc desc = {sizeof box, STOW_ACCEL_INPUT_USAGE, .data = &box};
    stow_accel_geometry geometry = {.box_count = 1};
    assert_ok(stow_slice_create(context, &desc, &geometry.boxes.buffer));
    return geometry;
}

static void create_tile(uint32_t tile, VkFlags flags)
{
    const bool is_ball = tile == BALL_TILE;
    const stow_accel_geometry geometry = is_ball ? shape_ball() : shape_tile(tile, 10 + tile);
    const uint32_t row = tile / TILES_PER_SIDE;
    const float x = 2.0F * (float)(tile % TILES_PER_SIDE);
    tiles[tile] = (stow_accel_instance){
        .transform = {{{1, 0, 0, x}, {0, 1, 0, 2.0F * (float)row}, {0, 0, 1, 0}}},
        .custom_index = tile,
        .hit_group = is_ball};
    assert_ok(stow_accel_create(context, &(stow_accel_desc){&geometry, 1, .flags = flags},
                                &tiles[tile].accel));
    assert_ok(
        stow_buffer_destroy(context, is_ball ? geometry.boxes.buffer : geometry.vertices.buffer));
}

static stow_accel_info info_of(uint32_t tile)
{
    stow_accel_info info = {0};
    if (tiles[tile].accel.id)
        assert_ok(stow_accel_get_info(context, tiles[tile].accel, &info));
    return info;
}

/* Traces a frame, and checks a pixel near the middle of each tile: red is its height, and green and
 * alpha give its number, as custom index and as gl_InstanceID. */
static void trace_frame(stow_frame frame)
{
    const uint32_t pitch = PICTURE_SIDE / TILES_PER_SIDE;
    trace_picture(&rays, frame, picture);
    for (uint32_t tile = 0; tile < TILES; tile++) {
        const uint32_t x = tile % TILES_PER_SIDE * pitch + pitch / 4;
        const uint32_t y = tile / TILES_PER_SIDE * pitch + pitch / 4;
        const uint32_t pixel = picture[y * PICTURE_SIDE + x];
        if (!info_of(tile).ready) {
            assert_int_equal(pixel, 0);
            continue;
        }
        assert_int_equal(255 - (pixel >> 24), tile);
        if (tile == BALL_TILE)
            assert_in_range(pixel & 0xFFFF, tile << 8 | 250, tile << 8 | 255);
        else
            assert_int_equal(pixel & 0xFFFF, tile << 8 | heights[tile]);
    }
}

static void open_scene(stow_tuning tuning)
{
    stow_desc desc = open_gpu((gpu_desc){.ray_tracing = true});
    if (!(gpu->features & GPU_RAY_TRACING)) {
        gpu_close(gpu);
        skip();
    }
    tuning.slab_limit = tuning.thread_cache_size = 1;
    tuning.min_block_size = tuning.max_block_size = STOW_KIB(64);
    desc.tuning = &tuning;
    engine_start(&desc);
    VkAccelerationStructureKHR handle;
    assert_ok(stow_accel_create(context, &(stow_accel_desc){.max_instances = TILES}, &top));
    assert_ok(stow_accel_get_handle(context, top, &handle, NULL));
    rays = open_tracer(context, &desc, handle);
    memset(tiles, 0, sizeof tiles);
}

static void destroy_tile(uint32_t tile)
{
    assert_ok(stow_accel_destroy(context, tiles[tile].accel));
    tiles[tile].accel = (stow_accel){0};
}

static void close_scene(void)
{
    for (uint32_t tile = 0; tile < TILES; tile++)
        destroy_tile(tile);
    assert_ok(stow_accel_destroy(context, top));
    close_tracer(&rays);
    close_gpu();
}

static uint64_t moves_so_far(void)
{
    stow_stats stats;
    stow_get_stats(context, &stats);
    return stats.moves;
}

/* Traces frames for as long as `is_done` is false, each of which must give the picture that the one
 * before did. */
static void assert_picture_stays(bool (*is_done)(void))
{
    static uint32_t before[PICTURE_PIXELS];
    memcpy(before, picture, sizeof before);
    for (int frames = 0; !is_done(); frames++) {
        assert_true(frames < MOST_FRAMES);
        trace_frame(begin_frame());
        assert_true(memcmp(before, picture, sizeof before) == 0);
    }
}

static bool are_all_compacted(void)
{
    return !activity().accels_waiting && !activity().accel_batch_bytes;
}

static uint64_t earlier_moves;

static bool are_moves_over(void)
{
    return moves_so_far() > earlier_moves && !activity().pending_destructions;
}

static void thin_out(void)
{
    for (uint32_t tile = 0; tile < TILES; tile++)
        if (tile % 4)
            destroy_tile(tile);
    assert_ok(stow_accel_set_instances(context, top, tiles, TILES));
}

static void the_picture_is_the_same_after_compaction_and_moves(void **state)
{
    (void)state;
    open_scene((stow_tuning){0});
    trace_frame(begin_frame());
    const stow_frame frame = begin_frame();
    for (uint32_t tile = 0; tile < TILES; tile++)
        create_tile(tile, 0);
    assert_ok(stow_accel_set_instances(context, top, tiles, TILES));
    trace_frame(frame);
    assert_false(info_of(0).compacted);
    assert_picture_stays(are_all_compacted);
    for (uint32_t tile = 0; tile < TILES; tile++)
        assert_true(info_of(tile).compacted);

    thin_out();
    trace_frame(begin_frame());
    /* No buffer can move without a callback, so the moves are those of structures. */
    earlier_moves = moves_so_far();
    assert_picture_stays(are_moves_over);
    close_scene();
}

static void structures_appear_in_turn_and_follow_their_refits(void **state)
{
    (void)state;
    open_scene(
        (stow_tuning){.accel_batch_size = STOW_KIB(128), .accel_scratch_cap = STOW_KIB(256)});
    for (uint32_t tile = 0; tile < TILES; tile++) {
        const VkFlags compaction = tile % 8 ? 0 : BUILD(ALLOW_COMPACTION);
        create_tile(tile, tile % 4 || tile == BALL_TILE ? 0 : BUILD(ALLOW_UPDATE) | compaction);
    }
    assert_true(activity().accels_waiting > 0);
    assert_ok(stow_accel_set_instances(context, top, tiles, TILES));
    bool thinned = false;
    for (uint32_t frames = 0; !thinned || !moves_so_far(); frames++) {
        assert_true(frames < MOST_FRAMES);
        const stow_frame frame = begin_frame();
        for (uint32_t tile = 0; tile < TILES; tile += 4) {
            if (tile == BALL_TILE)
                continue;
            const stow_accel_geometry geometry = shape_tile(tile, 1 + (tile + 7 * frames) % 250);
            assert_ok(stow_accel_update(context, tiles[tile].accel, &geometry, 1));
            assert_ok(stow_buffer_destroy(context, geometry.vertices.buffer));
        }
        trace_frame(frame);
        if (!thinned && are_all_compacted()) {
            thin_out();
            thinned = true;
        }
    }
    assert_in_range(activity().accel_scratch_peak, 1, STOW_KIB(256));
    close_scene();
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_picture_is_the_same_after_compaction_and_moves),
        cmocka_unit_test(structures_appear_in_turn_and_follow_their_refits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
