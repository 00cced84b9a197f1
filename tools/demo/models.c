#include "demo/models.h"

static const vec3 white = {1, 1, 1};

static void add_clump(demo_shape *tree, vec3 center, vec3 outward, float side, float light)
{
    const float corners[4][2] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}};
    const uint32_t first = (uint32_t)tree->vertices.count;
    for (size_t at = 0; at < 4; at++) {
        demo_vertex corner = shape_vertex(center, outward, corners[at][0], corners[at][1],
                                          (demo_finish){v3_scale(white, light), 1});
        corner.spread = (uint8_t)(side * 10);
        shape_add(tree, corner);
    }
    shape_join(tree, first, first + 1, first + 2, first + 3);
}

/* Clumps of leaves over an egg with this centre height and these radii. */
static demo_shape tree_shape(float height, float radius, float half_height, uint32_t fewest_clumps)
{
    demo_shape tree = {0};
    uint32_t dice = fewest_clumps;
    const uint32_t counts[SHAPE_LEVELS] = {110, 18, fewest_clumps};
    const float sides[SHAPE_LEVELS] = {0.62F, 1.2F, 1.9F};
    const float reaches[SHAPE_LEVELS] = {0.9F, 0.66F, 0.3F};
    const float thickness = fmaxf(sqrtf(radius * fminf(radius, half_height)), 1.5F);
    for (uint32_t level = 0; level < SHAPE_LEVELS; level++) {
        const demo_ring trunk[] = {{.center = {0, -1, 0}, .radius = 0.32F},
                                   {.center = {0.2F, height, 0}, .radius = 0.16F}};
        if (level + 1 < SHAPE_LEVELS)
            shape_tube(&tree, trunk, 2, (demo_finish){v3(0.36F, 0.28F, 0.22F), 0});
        for (uint32_t at = 0; at < counts[level]; at++) {
            const float up = 1 - 1.8F * ((float)at + 0.5F) / (float)counts[level];
            const float around = (float)at * 2.4F;
            const float taper = sqrtf(1 - up * up) * (1 - 0.25F * up);
            const vec3 out = v3(cosf(around) * taper, up, sinf(around) * taper);
            const float reach = radius * reaches[level] * chance_between(&dice, 0.7F, 1.2F);
            add_clump(&tree, v3(out.x * reach, height + up * half_height * 0.85F, out.z * reach),
                      out, thickness * sides[level] * (1 - 0.22F * up),
                      0.76F + 0.2F * up + chance_between(&dice, -0.07F, 0.07F));
        }
        shape_end_level(&tree);
    }
    return tree;
}

static demo_shape figure_shape(void)
{
    demo_shape figure = {0};
    const demo_finish clothes = {white, 1};
    const demo_ring body[] = {{.center = {0, 0.78F, 0}, .radius = 0.23F},
                              {.center = {0, 1.1F, 0}, .radius = 0.17F},
                              {.center = {0, 1.42F, 0}, .radius = 0.21F},
                              {.center = {0, 1.52F, 0}, .radius = 0.05F}};
    const demo_ring face[] = {{.center = {0, 1.5F, 0}, .radius = 0.06F},
                              {.center = {0, 1.6F, 0.02F}, .radius = 0.11F},
                              {.center = {0, 1.7F, 0.01F}, .radius = 0.115F}};
    const demo_ring hair[] = {{.center = {0, 1.67F, -0.02F}, .radius = 0.13F},
                              {.center = {0, 1.77F, 0}, .radius = 0.1F},
                              {.center = {0, 1.81F, 0}}};
    shape_tube(&figure, body, 4, clothes);
    shape_tube(&figure, face, 3, (demo_finish){v3(0.85F, 0.63F, 0.5F), 0});
    shape_tube(&figure, hair, 3, (demo_finish){v3(0.25F, 0.17F, 0.12F), 0});
    for (uint8_t thigh = 1; thigh < FIGURE_BONES; thigh += 3) {
        const float x = thigh == 1 ? -1.0F : 1.0F;
        const uint8_t shin = thigh + 1;
        const uint8_t upper_arm = thigh + 2;
        const demo_ring leg[] = {{{x * 0.1F, 0.9F, 0}, 0.1F, {0, thigh}, 128},
                                 {{x * 0.1F, 0.48F, 0}, 0.08F, {thigh, shin}, 128},
                                 {{x * 0.1F, 0, 0}, 0.06F, {shin, shin}, 0}};
        const demo_ring arm[] = {{{x * 0.22F, 1.44F, 0}, 0.07F, {0, upper_arm}, 128},
                                 {{x * 0.29F, 0.86F, 0}, 0.045F, {upper_arm, upper_arm}, 0}};
        shape_tube(&figure, leg, 3, (demo_finish){v3(0.22F, 0.24F, 0.32F), 0});
        shape_tube(&figure, arm, 2, clothes);
    }
    return figure;
}

void figure_pose(transform body, float metres_walked, transform bones[FIGURE_BONES])
{
    bones[0] = body;
    for (uint32_t thigh = 1; thigh < FIGURE_BONES; thigh += 3) {
        const float phase = (metres_walked / 1.5F + (thigh == 1 ? 0 : 0.5F)) * TURN;
        bones[thigh] = transform_swing(body, 0.9F, 0.5F * sinf(phase));
        bones[thigh + 1] = transform_swing(bones[thigh], 0.48F, 0.4F - 0.4F * cosf(phase));
        bones[thigh + 2] = transform_swing(body, 1.44F, -0.55F * sinf(phase));
    }
}

static demo_shape boat_shape(void)
{
    demo_shape boat = {0};
    const float beams[] = {0.7F, 1.05F, 1.1F, 0.75F, 0};
    const demo_finish wood = {v3(0.55F, 0.38F, 0.24F), 0};
    const demo_finish hull = {v3(0.92F, 0.9F, 0.84F), 0};
    for (int at = 0; at < 4; at++) {
        const float z = (float)at * 1.6F - 3;
        const vec3 a = v3(beams[at], 0.6F + 0.02F * z * z, z);
        const vec3 b = v3(beams[at + 1], 0.6F + 0.02F * (z + 1.6F) * (z + 1.6F), z + 1.6F);
        shape_face(&boat, a, b, v3(-b.x, b.y, b.z), v3(-a.x, a.y, a.z), wood);
        for (int side = -1; side <= 1; side += 2) {
            const float x = (float)side;
            shape_face(&boat, v3(a.x * x, a.y, a.z), v3(b.x * x, b.y, b.z),
                       v3(b.x * x * 0.7F, -0.2F, b.z * 0.88F),
                       v3(a.x * x * 0.7F, -0.2F, a.z * 0.88F), hull);
        }
    }
    shape_face(&boat, v3(-0.7F, 0.78F, -3), v3(0.7F, 0.78F, -3), v3(0.49F, -0.2F, -2.64F),
               v3(-0.49F, -0.2F, -2.64F), hull);
    shape_box(&boat, v3(-0.05F, 0.5F, 0.55F), v3(0.05F, 8, 0.65F), wood);
    const vec3 peak = v3(0, 7.8F, 0.6F);
    shape_face(&boat, v3(0, 1.4F, 0.5F), v3(0.9F, 1.4F, -2.8F), v3(0.7F, 5, -1.2F), peak,
               (demo_finish){white, 6});
    shape_face(&boat, v3(0.5F, 1.2F, 0.8F), v3(0, 1, 3.3F), peak, peak, hull);
    return boat;
}

demo_shape model_shared(demo_model model)
{
    switch (model) {
    case MODEL_OAK: return tree_shape(5.6F, 4, 3.4F, 3);
    case MODEL_CYPRESS: return tree_shape(6.8F, 1.15F, 7, 6);
    case MODEL_PINE: return tree_shape(8, 3, 6, 4);
    case MODEL_FIGURE: return figure_shape();
    default: return boat_shape();
    }
}

static vec3 eave_corner(const demo_house *house)
{
    return v3((float)house->bays[0] * BAY_WIDTH / 2, (float)house->floors * FLOOR_HEIGHT,
              (float)house->bays[1] * BAY_WIDTH / 2);
}

#define ROOF_PITCH 0.45F

demo_shape model_walls(const demo_house *house)
{
    demo_shape walls = {0};
    const vec3 top = eave_corner(house);
    shape_box(&walls, v3(-top.x, 0, -top.z), top, (demo_finish){white, 1});
    for (size_t at = 0; at < 16; at++) {
        const size_t side = at / 4;
        demo_vertex *corner = &walls.vertices.items[at];
        corner->uv[0] =
            (float)(side + (at % 4 == 1 || at % 4 == 2 ? house->bays[side % 2] : 0)) / 4;
        corner->uv[1] = 1 - corner->position.y / top.y;
    }
    /* Footings, for the slope. */
    shape_box(&walls, v3(-top.x - 0.1F, -7, -top.z - 0.1F), v3(top.x + 0.1F, 0.1F, top.z + 0.1F),
              (demo_finish){v3(0.6F, 0.55F, 0.47F), 0});
    if (house->tower)
        return walls;
    const demo_finish plaster = {v3_scale(house->color, 0.85F), 0};
    for (int end = -1; end <= 1; end += 2) {
        const float z = (float)end * top.z;
        const vec3 peak = v3(0, top.y + top.x * ROOF_PITCH, z);
        shape_face(&walls, v3(-top.x, top.y, z), v3(top.x, top.y, z), peak, peak, plaster);
    }
    const vec3 chimney = v3(top.x * 0.4F, top.y + top.x * ROOF_PITCH + 0.7F, top.z * 0.5F);
    shape_box(&walls, v3(chimney.x - 0.7F, top.y, chimney.z - 0.8F), chimney, plaster);
    return walls;
}

demo_shape model_roof(const demo_house *house)
{
    demo_shape roof = {0};
    const vec3 top = eave_corner(house);
    const float overhang = 0.6F;
    const float x = top.x + overhang;
    const float z = top.z + overhang;
    const float low = top.y + 0.1F - overhang * ROOF_PITCH;
    const float high = low + x * (house->tower ? 2.4F : ROOF_PITCH);
    const float ridge = house->tower ? 0 : z;
    const demo_finish tiles = {white, 7};
    for (int side = -1; side <= 1; side += 2) {
        const float s = (float)side;
        const vec3 a = v3(s * x, low, -z);
        const vec3 b = v3(s * x, low, z);
        shape_face(&roof, a, b, v3(0, high, ridge), v3(0, high, -ridge), tiles);
        if (house->tower)
            shape_face(&roof, v3(-x, low, s * z), v3(x, low, s * z), v3(0, high, 0), v3(0, high, 0),
                       tiles);
    }
    shape_box(&roof, v3(-0.15F, high - 0.2F, -ridge - 0.15F), v3(0.15F, high + 0.1F, ridge + 0.15F),
              (demo_finish){v3(0.72F, 0.5F, 0.38F), 0});
    return roof;
}

enum {
    CELLS = 32,
    /* With a skirt all round, which hides the cracks between levels of detail. */
    POINTS = CELLS + 3
};

static uint32_t within_skirt(uint32_t point)
{
    return point < 1 ? 1 : point > CELLS + 1 ? CELLS + 1 : point;
}

static uint32_t next_point(uint32_t point, uint32_t step)
{
    return point == within_skirt(point) && point <= CELLS ? point + step : point + 1;
}

demo_shape model_terrain(vec3 origin)
{
    const float cell = REGION_SIZE / CELLS;
    float heights[POINTS][POINTS];
    for (int row = 0; row < POINTS; row++) {
        const crossing line = crossing_at(origin.z + (float)(row - 1) * cell);
        for (int column = 0; column < POINTS; column++)
            heights[row][column] = ground_height(&line, origin.x + (float)(column - 1) * cell);
    }
    demo_shape terrain = {0};
    for (uint32_t row = 0; row < POINTS; row++)
        for (uint32_t column = 0; column < POINTS; column++) {
            const uint32_t z = within_skirt(row);
            const uint32_t x = within_skirt(column);
            const float u = (float)(x - 1) / CELLS;
            const float v = (float)(z - 1) / CELLS;
            const float y = heights[z][x] - (z == row && x == column ? 0.0F : 3.0F);
            const vec3 normal = v3(heights[z][x - 1] - heights[z][x + 1], 2 * cell,
                                   heights[z - 1][x] - heights[z + 1][x]);
            shape_add(&terrain, shape_vertex(v3(u * REGION_SIZE, y, v * REGION_SIZE), normal, u, v,
                                             (demo_finish){white, 1}));
        }
    for (uint32_t step = 1; terrain.level_count < SHAPE_LEVELS; step *= 2) {
        for (uint32_t z = 0; z + 1 < POINTS; z = next_point(z, step))
            for (uint32_t x = 0; x + 1 < POINTS; x = next_point(x, step)) {
                const uint32_t beyond = next_point(z, step) * POINTS;
                shape_join(&terrain, z * POINTS + x, z * POINTS + next_point(x, step),
                           beyond + next_point(x, step), beyond + x);
            }
        shape_end_level(&terrain);
    }
    return terrain;
}

demo_shape model_quay(vec3 origin, float side)
{
    /* Distances inland and heights, from under the water to the houses' doors. */
    const float profile[][2] = {{-2.2F, -0.5F},
                                {-2, QUAY_HEIGHT + 0.5F},
                                {-1.5F, QUAY_HEIGHT + 0.5F},
                                {-1.5F, QUAY_HEIGHT},
                                {13, QUAY_HEIGHT}};
    const float length = REGION_SIZE / 16;
    demo_shape quay = {0};
    for (int step = 0; step < 16; step++) {
        const crossing ends[] = {crossing_at(origin.z + (float)step * length),
                                 crossing_at(origin.z + (float)(step + 1) * length)};
        if (town_depth(&ends[0], ends[0].river_x) < 0)
            continue;
        for (size_t at = 0; at + 1 < STW_COUNT_OF(profile); at++) {
            vec3 corners[4];
            for (size_t corner = 0; corner < 4; corner++) {
                const crossing *line = &ends[corner == 1 || corner == 2];
                const float *point = profile[at + corner / 2];
                const float x = line->river_x + side * (line->half_width + point[0]);
                corners[corner] = v3_sub(v3(x, point[1], line->z), origin);
            }
            shape_face(&quay, corners[0], corners[1], corners[2], corners[3],
                       (demo_finish){v3_scale(white, at ? 1 : 0.85F), 5});
        }
    }
    return quay;
}

float bridge_deck_height(float x, float half_length)
{
    return QUAY_HEIGHT + 5.2F * (1 - x * x / (half_length * half_length));
}

static float arch_height(float x, float half_length)
{
    const float span = half_length * 0.33F;
    const float arch = roundf(x / span);
    const float across = (x / span - arch) / 0.42F;
    if (fabsf(arch) > 2 || fabsf(across) >= 1)
        return -0.5F;
    return (bridge_deck_height(arch * span, half_length) - 0.6F) * sqrtf(1 - across * across) -
           0.5F;
}

demo_shape model_bridge(float half_length)
{
    enum {
        STEPS = 180
    };
    demo_shape bridge = {0};
    const demo_finish blocks = {white, 6};
    for (int step = 0; step < STEPS; step++) {
        const float x0 = half_length * (2 * (float)step / STEPS - 1);
        const float x1 = half_length * (2 * (float)(step + 1) / STEPS - 1);
        const float deck0 = bridge_deck_height(x0, half_length);
        const float deck1 = bridge_deck_height(x1, half_length);
        const float arch0 = arch_height(x0, half_length);
        const float arch1 = arch_height(x1, half_length);
        shape_face(&bridge, v3(x0, deck0, -3), v3(x0, deck0, 3), v3(x1, deck1, 3),
                   v3(x1, deck1, -3), blocks);
        shape_face(&bridge, v3(x0, arch0, -3), v3(x0, arch0, 3), v3(x1, arch1, 3),
                   v3(x1, arch1, -3), (demo_finish){v3_scale(white, 0.8F), 6});
        for (int side = -1; side <= 1; side += 2) {
            const float z = 3 * (float)side;
            const uint32_t wall = shape_face(&bridge, v3(x0, deck0, z), v3(x1, deck1, z),
                                             v3(x1, arch1, z), v3(x0, arch0, z), blocks);
            /* The courses stay level under the sloping deck. */
            for (demo_vertex *corner = &bridge.vertices.items[wall];
                 corner < &bridge.vertices.items[wall + 4]; corner++) {
                corner->uv[0] = corner->position.x / blocks.repeat;
                corner->uv[1] = corner->position.y / blocks.repeat;
            }
            shape_box(&bridge, v3(x0, deck0 - 0.1F, z - 0.25F), v3(x1, deck0 + 0.55F, z + 0.25F),
                      (demo_finish){v3(0.9F, 0.84F, 0.72F), 0});
        }
    }
    return bridge;
}
