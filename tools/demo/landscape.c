#include "demo/landscape.h"

#include "base/hash.h"

#define TOWN_SPACING 720.0F
#define FIRST_BRIDGE 96.0F
#define METRES_PER_FRAME 6.0F

float chance_at(int32_t x, int32_t y, uint32_t seed)
{
    const uint64_t key = (uint64_t)seed << 32 | (uint32_t)(uint16_t)x << 16 | (uint16_t)y;
    return (float)(stw_hash(&key, sizeof key) >> 40) * 0x1p-24F;
}

float chance(uint32_t *state)
{
    return chance_at(0, 0, (*state)++);
}

float chance_between(uint32_t *state, float low, float high)
{
    return lerp(low, high, chance(state));
}

float noise(float x, float y, uint32_t period, uint32_t seed)
{
    const float left = floorf(x);
    const float top = floorf(y);
    const int32_t mask = (int32_t)period - 1;
    const int32_t x0 = (int32_t)left & mask;
    const int32_t y0 = (int32_t)top & mask;
    const int32_t x1 = (x0 + 1) & mask;
    const int32_t y1 = (y0 + 1) & mask;
    const float across = ease(0, 1, x - left);
    return lerp(lerp(chance_at(x0, y0, seed), chance_at(x1, y0, seed), across),
                lerp(chance_at(x0, y1, seed), chance_at(x1, y1, seed), across),
                ease(0, 1, y - top));
}

crossing crossing_at(float z)
{
    const float past_bridge =
        (fraction((z - FIRST_BRIDGE) / TOWN_SPACING + 0.5F) - 0.5F) * TOWN_SPACING;
    return (crossing){.z = z,
                      .river_x = 46 * sinf(z / 170 + 3.5F) + 110 * sinf(z / 480 + 0.3F),
                      .half_width = 33 + 70 * ease(50, 340, fabsf(past_bridge)),
                      .past_bridge = past_bridge};
}

float inland(const crossing *line, float x)
{
    return fabsf(x - line->river_x) - line->half_width;
}

static float ridges(float x, float z)
{
    float sum = 0;
    float weight = 0.58F;
    for (uint32_t octave = 0; octave < 4; octave++) {
        sum += weight * (1 - fabsf(2 * noise(x, z, 0, 10 + octave) - 1));
        const float turned = 1.7F * x + 1.1F * z;
        z = 1.7F * z - 1.1F * x;
        x = turned;
        weight *= 0.42F;
    }
    return sum;
}

float ground_height(const crossing *line, float x)
{
    const float distance = inland(line, x);
    if (distance < 0)
        return fmaxf(distance * 0.4F, -3);
    /* The sun's side stays low, so that light reaches the river. */
    const float relief = x > line->river_x ? 1 : 0.3F;
    const float hills =
        ease(0, 170, distance - 8) * (26 + 36 * noise(x / 130, line->z / 130, 0, 1));
    const float mountains = ease(130, 560, distance) * 190 * ridges(x / 420, line->z / 420);
    return (QUAY_HEIGHT - 0.3F) * ease(0, 6, distance) + relief * (hills + mountains);
}

float town_depth(const crossing *line, float x)
{
    const float along = (line->past_bridge - 35) / 175;
    const float across = fmaxf(inland(line, x), 0) / (x > line->river_x ? 125.0F : 42.0F);
    return 1 - sqrtf(along * along + across * across);
}

float forest_depth(const crossing *line, float x)
{
    const float patches = noise(x / 85, line->z / 85, 0, 2) - 0.55F;
    return fminf(patches + 0.3F * ease(120, 380, inland(line, x)), -town_depth(line, x));
}

demo_camera camera_at(uint32_t frame)
{
    const float z = (float)frame * METRES_PER_FRAME;
    const vec3 eye = v3(crossing_at(z).river_x - 4, 21, z);
    const vec3 target = v3(crossing_at(z + 150).river_x + 16, 10, z + 150);
    return (demo_camera){eye, v3_unit(v3_sub(target, eye))};
}
