#include "demo/layout.h"

#include "cli/output.h"

#define LOT_LENGTH 12.0F
#define FIRST_STREET 15.0F
#define STREET_SPACING 17.0F
#define PICK(dice, array) ((array)[(size_t)(chance(dice) * 0x1p16F) * STW_COUNT_OF(array) >> 16])

static const stow_host heap = {0};

typedef struct demo_plot {
    vec3 origin;
    uint32_t dice;
    prop_list props;
} demo_plot;

static bool owns(const demo_plot *plot, float x)
{
    return x >= plot->origin.x && x < plot->origin.x + REGION_SIZE;
}

static float x_inland(const crossing *line, float side, float distance)
{
    return line->river_x + side * (line->half_width + distance);
}

/* Valid until the next is added. */
static demo_prop *add_prop(demo_plot *plot, prop_kind kind, demo_recipe recipe, vec3 center,
                           float radius)
{
    recipe.seed = (uint32_t)(chance(&plot->dice) * 0x1p24F);
    cli_need_memory(
        stw_array_push(&heap, &plot->props,
                       (demo_prop){kind, .recipe = recipe, .center = center, .radius = radius}));
    return &plot->props.items[plot->props.count - 1];
}

static void give_shape(demo_prop *prop, demo_shape shape, transform place)
{
    prop->shape = shape;
    prop->places[prop->place_count++] = place;
}

static void add_ground(demo_plot *plot)
{
    const crossing middle = crossing_at(plot->origin.z + REGION_SIZE / 2);
    const float x = plot->origin.x + REGION_SIZE / 2;
    demo_prop *ground =
        add_prop(plot, PROP_GROUND, (demo_recipe){PATTERN_GROUND, 256, 256, .origin = plot->origin},
                 v3(x, ground_height(&middle, x), middle.z), REGION_SIZE);
    give_shape(ground, model_terrain(plot->origin), transform_place(plot->origin, 0, 1));
}

/* Trees keep to woods, gardens and the river's edge. */
static bool suits_tree(const crossing *line, float x, demo_model species)
{
    const float distance = inland(line, x);
    const float between_streets = fraction((distance - FIRST_STREET) / STREET_SPACING);
    if (town_depth(line, x) > -0.05F)
        return distance > FIRST_STREET && fabsf(between_streets - 0.5F) < 0.12F &&
               species != MODEL_PINE;
    if (species == MODEL_CYPRESS)
        return distance > 4 && distance < 200;
    return distance > 3 && (forest_depth(line, x) > 0 || (species == MODEL_OAK && distance < 24));
}

static void add_grove(demo_plot *plot, demo_model species)
{
    const vec3 oaks[] = {{0.36F, 0.47F, 0.16F}, {0.45F, 0.52F, 0.17F}, {0.3F, 0.42F, 0.17F},
                         {0.4F, 0.49F, 0.2F},   {0.66F, 0.55F, 0.17F}, {0.68F, 0.4F, 0.15F}};
    const vec3 evergreens[] = {{0.19F, 0.32F, 0.16F}, {0.24F, 0.36F, 0.17F}};
    uint32_t *dice = &plot->dice;
    const vec3 color = species == MODEL_OAK ? PICK(dice, oaks) : PICK(dice, evergreens);
    const uint32_t side = chance(dice) < 0.5F ? 64 : 128;
    demo_prop *grove =
        add_prop(plot, PROP_GROVE, (demo_recipe){PATTERN_LEAVES, side, side, .color = color},
                 plot->props.items[0].center, REGION_SIZE);
    grove->model = species;
    const uint32_t tries = species == MODEL_CYPRESS ? 7 : MOST_TRANSFORMS;
    for (uint32_t at = 0; at < tries; at++) {
        const crossing line = crossing_at(plot->origin.z + chance(dice) * REGION_SIZE);
        const float x = plot->origin.x + chance(dice) * REGION_SIZE;
        const float heading = chance(dice) * TURN;
        if (suits_tree(&line, x, species))
            grove->places[grove->place_count++] = transform_place(
                v3(x, ground_height(&line, x), line.z), heading, chance_between(dice, 0.7F, 1.3F));
    }
    if (!grove->place_count)
        plot->props.count--;
}

static void add_house(demo_plot *plot, const demo_house *house, vec3 place, float heading)
{
    const vec3 tiles[] = {
        {0.76F, 0.39F, 0.23F}, {0.68F, 0.33F, 0.22F}, {0.8F, 0.48F, 0.29F}, {0.58F, 0.33F, 0.25F}};
    const transform placed = transform_place(place, heading, 1);
    const float height = (float)house->floors * FLOOR_HEIGHT;
    const vec3 center = v3_add(place, v3(0, height / 2, 0));
    const demo_recipe facade = {PATTERN_FACADE, 256, house->floors > 2 ? 256 : 128,
                                .color = house->color, .floors = house->floors};
    give_shape(add_prop(plot, PROP_BUILT, facade, center, 9 + height), model_walls(house), placed);
    const demo_recipe roof = {PATTERN_ROOF, 128, 64, .color = PICK(&plot->dice, tiles)};
    give_shape(add_prop(plot, PROP_BUILT, roof, center, 9 + height), model_roof(house), placed);
}

static void add_lot(demo_plot *plot, float z, float side, int street)
{
    const vec3 plasters[] = {{0.93F, 0.85F, 0.68F}, {0.93F, 0.74F, 0.42F}, {0.9F, 0.6F, 0.46F},
                             {0.93F, 0.9F, 0.83F},  {0.8F, 0.44F, 0.33F},  {0.94F, 0.82F, 0.55F},
                             {0.7F, 0.78F, 0.8F},   {0.92F, 0.73F, 0.64F}};
    const crossing line = crossing_at(z);
    const float x = x_inland(&line, side, FIRST_STREET + STREET_SPACING * (float)street);
    if (!owns(plot, x))
        return;
    uint32_t *dice = &plot->dice;
    const float depth = town_depth(&line, x);
    const bool tower =
        side > 0 && street == 2 && line.past_bridge > 24 && line.past_bridge < 24 + LOT_LENGTH;
    if (!tower && depth < chance(dice) * (street ? 0.4F : 0.05F))
        return;
    demo_house house = {.color = tower ? plasters[0] : PICK(dice, plasters), .tower = tower};
    house.bays[0] = tower ? 2 : 3;
    house.bays[1] = tower ? 2 : 3 + (chance(dice) < 0.6F ? 1U : 0U);
    house.floors = tower ? 9 : 2 + (uint32_t)(chance(dice) * (1.3F + 2 * depth));
    const crossing next = crossing_at(z + 1);
    float heading = atanf(x_inland(&next, side, 0) - x_inland(&line, side, 0));
    if (street)
        heading += chance_between(dice, -0.2F, 0.2F);
    if (house.bays[1] == 3 && chance(dice) < 0.6F)
        heading += TURN / 4;
    add_house(plot, &house, v3(x, fmaxf(ground_height(&line, x), QUAY_HEIGHT), z), heading);
}

static void add_stroller(demo_plot *plot, prop_kind kind, vec3 from, vec3 to)
{
    const vec3 dyes[] = {{0.85F, 0.2F, 0.16F}, {0.2F, 0.4F, 0.75F}, {0.95F, 0.93F, 0.86F},
                         {0.95F, 0.72F, 0.2F}, {0.2F, 0.55F, 0.5F}, {0.96F, 0.9F, 0.78F}};
    const uint32_t side = kind == PROP_BOAT ? 64 : 16;
    const demo_recipe cloth = {PATTERN_CLOTH, side, side, .color = PICK(&plot->dice, dyes)};
    demo_prop *stroller =
        add_prop(plot, kind, cloth, v3_lerp(from, to, 0.5F), kind == PROP_BOAT ? 22 : 7);
    stroller->model = kind == PROP_BOAT ? MODEL_BOAT : MODEL_FIGURE;
    stroller->stroll = v3_sub(to, stroller->center);
}

static void add_waterfront(demo_plot *plot, float z, float side)
{
    const crossing line = crossing_at(z);
    const crossing further = crossing_at(z + 8);
    const bool has_quay = town_depth(&line, line.river_x) > 0.08F;
    if (!owns(plot, x_inland(&line, side, 0)))
        return;
    for (int walker = 0; has_quay && walker < 3; walker++) {
        const float distance = chance_between(&plot->dice, -0.8F, 7);
        add_stroller(plot, PROP_FIGURE, v3(x_inland(&line, side, distance), QUAY_HEIGHT, z),
                     v3(x_inland(&further, side, distance), QUAY_HEIGHT, further.z));
    }
    const bool clear_of_bridge =
        line.past_bridge > 16 || line.past_bridge < -110 || fabsf(line.past_bridge + 24) < 7;
    if (clear_of_bridge && chance(&plot->dice) < 0.25F) {
        const float out = -6 - chance(&plot->dice) * (line.half_width - 14);
        add_stroller(plot, PROP_BOAT, v3(x_inland(&line, side, out), 0, z),
                     v3(x_inland(&further, side, out - 5), 0, further.z));
    }
}

static const demo_recipe masonry = {PATTERN_STONE, 128, 128, .color = {0.8F, 0.72F, 0.6F}};

static void add_quay(demo_plot *plot, float side)
{
    const crossing middle = crossing_at(plot->origin.z + REGION_SIZE / 2);
    const vec3 center = v3(x_inland(&middle, side, 0), 0, middle.z);
    if (!owns(plot, center.x))
        return;
    const demo_shape quay = model_quay(plot->origin, side);
    if (quay.vertices.count)
        give_shape(add_prop(plot, PROP_BUILT, masonry, center, REGION_SIZE), quay,
                   transform_place(plot->origin, 0, 1));
}

static void add_bridge(demo_plot *plot)
{
    const crossing line = crossing_at(plot->origin.z - crossing_at(plot->origin.z).past_bridge);
    if (line.z < plot->origin.z || line.z >= plot->origin.z + REGION_SIZE ||
        !owns(plot, line.river_x))
        return;
    const float half = line.half_width + 4;
    const vec3 center = v3(line.river_x, 0, line.z);
    give_shape(add_prop(plot, PROP_BUILT, masonry, center, half + 5), model_bridge(half),
               transform_place(center, 0, 1));
    for (int walker = 0; walker < 22; walker++) {
        const float x = chance_between(&plot->dice, -half, half - 8);
        const float z = chance_between(&plot->dice, -2.2F, 2.2F);
        add_stroller(plot, PROP_FIGURE, v3_add(center, v3(x, bridge_deck_height(x, half), z)),
                     v3_add(center, v3(x + 8, bridge_deck_height(x + 8, half), z)));
    }
}

prop_list lay_out_region(int32_t column, int32_t row)
{
    demo_plot plot = {.origin = v3((float)column * REGION_SIZE, 0, (float)row * REGION_SIZE),
                      .dice = (uint32_t)(chance_at(column, row, 5) * 0x1p31F)};
    add_ground(&plot);
    for (int grove = 0; grove < 10; grove++)
        add_grove(&plot, grove < 6 ? MODEL_OAK : grove < 8 ? MODEL_PINE : MODEL_CYPRESS);
    for (int bank = -1; bank <= 1; bank += 2) {
        add_quay(&plot, (float)bank);
        for (int lot = 0; lot < (int)(REGION_SIZE / LOT_LENGTH); lot++) {
            const float z = plot.origin.z + ((float)lot + 0.5F) * LOT_LENGTH;
            for (int street = 0; street < 7; street++)
                add_lot(&plot, z, (float)bank, street);
            add_waterfront(&plot, z, (float)bank);
        }
    }
    add_bridge(&plot);
    return plot.props;
}
