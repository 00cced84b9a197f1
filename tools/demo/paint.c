#include "demo/paint.h"

#include "cli/output.h"
#include "demo/landscape.h"

#include <stdlib.h>
#include <stowage/format.h>

static vec4 opaque(vec3 color, float brightness)
{
    return (vec4){v3_scale(color, brightness), 1};
}

static float cell_chance(float x, float y, uint32_t seed)
{
    return chance_at((int32_t)floorf(x), (int32_t)floorf(y), seed);
}

static vec3 field_color(float x, float z)
{
    static const vec3 crops[] = {{0.47F, 0.55F, 0.22F}, {0.76F, 0.66F, 0.33F},
                                 {0.39F, 0.5F, 0.2F},   {0.58F, 0.6F, 0.25F},
                                 {0.68F, 0.56F, 0.3F},  {0.43F, 0.53F, 0.24F}};
    const float row = (0.9F * z - 0.4F * x) / 44;
    const float column = (0.9F * x + 0.4F * z) / 58 + cell_chance(row, 0, 3);
    const float crop = cell_chance(column, row, 4);
    const float furrows = crop > 0.5F ? fabsf(fraction(row * 14) - 0.5F) * 0.36F : 0.09F;
    const float edge = fmaxf(fabsf(fraction(row) - 0.5F), fabsf(fraction(column) - 0.5F));
    return v3_lerp(v3_scale(crops[(int)(crop * 6)], 0.9F + furrows), v3(0.25F, 0.34F, 0.15F),
                   ease(0.465F, 0.485F, edge));
}

static vec4 ground(const demo_recipe *recipe, const crossing *line, float u)
{
    const float x = recipe->origin.x + u * REGION_SIZE;
    const float distance = inland(line, x);
    const vec3 shore = v3(0.62F, 0.56F, 0.42F);
    if (distance < 0)
        return opaque(shore, 0.7F);
    const float town = town_depth(line, x);
    vec3 color = v3_lerp(field_color(x, line->z), v3(0.44F, 0.52F, 0.22F),
                         ease(30, 10, distance) + ease(240, 330, distance));
    color = v3_lerp(color, v3(0.22F, 0.3F, 0.14F), ease(-0.04F, 0.06F, forest_depth(line, x)));
    color = v3_lerp(color, v3(0.5F, 0.48F, 0.33F), ease(0, 0.3F, town));
    color =
        v3_lerp(color, shore, ease(3.5F, 1.5F, distance) + ease(2.2F, 1.2F, fabsf(distance - 9)));
    return opaque(color, 1);
}

static vec4 facade(const demo_recipe *recipe, float u, float v)
{
    const float bay = u * 4;
    const float storey = (1 - v) * (float)recipe->floors;
    const float x = fabsf(fraction(bay) - 0.5F);
    const float y = fraction(storey);
    const float luck = cell_chance(bay, storey, recipe->seed);
    const vec3 trim = v3(0.93F, 0.89F, 0.8F);
    const vec3 shutters[] = {{0.2F, 0.38F, 0.3F}, {0.4F, 0.26F, 0.17F}, {0.27F, 0.4F, 0.5F}};
    const vec3 shutter = shutters[recipe->seed % 3];

    if (storey < 1 && luck > 0.4F) {
        const float arch = hypotf(x, fmaxf(y - 0.52F, 0));
        if (arch < 0.25F)
            return luck > 0.75F ? (vec4){v3(1, 0.7F, 0.34F), 0.45F} : opaque(shutter, 0.6F);
        if (arch < 0.31F)
            return opaque(trim, 0.9F);
    } else if (y > 0.26F && y < 0.76F && x < 0.3F) {
        if (x > 0.15F || (luck > 0.2F && luck < 0.36F))
            return opaque(shutter, 0.85F + 0.3F * fraction(y * 14));
        if (x < 0.015F || x > 0.13F || fabsf(y - 0.58F) < 0.012F)
            return opaque(trim, 0.75F);
        return luck < 0.14F ? (vec4){v3(1, 0.76F, 0.4F), 0.2F}
                            : opaque(v3(0.15F, 0.19F, 0.25F), 1.5F - y);
    } else if (y > 0.2F && y < 0.81F && x < 0.2F) {
        return opaque(trim, 1);
    }
    const float stains = 0.92F + 0.12F * noise(u * 16, v * 5, 16, recipe->seed);
    const float eaves = 1 - 0.35F * ease(0.5F, 0, (float)recipe->floors - storey);
    return opaque(storey > 1 && y < 0.04F ? trim : recipe->color,
                  stains * eaves * (0.72F + 0.28F * ease(0, 0.9F, storey)));
}

static vec4 roof(const demo_recipe *recipe, float u, float v)
{
    const float column = u * 16;
    const float row = v * 8;
    const float curve = 1 - 2 * fabsf(fraction(column) - 0.5F);
    return opaque(recipe->color, 0.66F + 0.24F * curve + 0.08F * fraction(row) +
                                     0.22F * cell_chance(column, row, recipe->seed));
}

static vec4 stone(const demo_recipe *recipe, float u, float v)
{
    const float row = v * 8;
    const float column = fraction(u + floorf(row) * 0.37F) * 4;
    const bool joint = fraction(row) < 0.1F || fraction(column) < 0.05F;
    return opaque(recipe->color,
                  joint ? 0.72F : 0.86F + 0.2F * cell_chance(column, row, recipe->seed));
}

static vec4 leaves(const demo_recipe *recipe, float u, float v)
{
    const float leaf = noise(u * 13, v * 13, 0, recipe->seed);
    const float reach = 2 * hypotf(u - 0.5F, v - 0.5F);
    return (vec4){v3_scale(recipe->color, 0.72F + 0.5F * leaf),
                  ease(1, 0.9F, reach + 0.62F * (1 - leaf) * reach)};
}

static vec4 cloth(const demo_recipe *recipe, float v)
{
    const bool stripe = recipe->seed % 3 == 0 && fraction(v * 4) < 0.5F;
    return opaque(stripe ? v3(0.96F, 0.94F, 0.88F) : recipe->color, 1);
}

static float tiling_noise(float u, float v, uint32_t seed)
{
    float sum = 0;
    float weight = 0.52F;
    for (uint32_t period = 8; period <= 128; period *= 2) {
        sum += weight * noise(u * (float)period, v * (float)period, period, seed + period);
        weight /= 2;
    }
    return sum;
}

static vec4 texel(const demo_recipe *recipe, const crossing *line, float u, float v)
{
    switch (recipe->pattern) {
    case PATTERN_GROUND: return ground(recipe, line, u);
    case PATTERN_FACADE: return facade(recipe, u, v);
    case PATTERN_ROOF: return roof(recipe, u, v);
    case PATTERN_STONE: return stone(recipe, u, v);
    case PATTERN_LEAVES: return leaves(recipe, u, v);
    case PATTERN_CLOTH: return cloth(recipe, v);
    case PATTERN_NOISE: break;
    }
    return opaque(v3(tiling_noise(u, v, 1), tiling_noise(u, v, 2), tiling_noise(u, v, 3)), 1);
}

static uint8_t *paint_mip(const demo_recipe *recipe, VkExtent3D extent, uint8_t *out)
{
    for (uint32_t y = 0; y < extent.height; y++) {
        const float v = ((float)y + 0.5F) / (float)extent.height;
        const crossing line = crossing_at(recipe->origin.z + v * REGION_SIZE);
        for (uint32_t x = 0; x < extent.width; x++) {
            const vec4 color = texel(recipe, &line, ((float)x + 0.5F) / (float)extent.width, v);
            *out++ = (uint8_t)(saturate(color.xyz.x) * 255);
            *out++ = (uint8_t)(saturate(color.xyz.y) * 255);
            *out++ = (uint8_t)(saturate(color.xyz.z) * 255);
            *out++ = (uint8_t)(color.w * 255);
        }
    }
    return out;
}

static uint8_t *halve(const uint8_t *source, VkExtent3D extent, uint8_t *out)
{
    const VkExtent3D half = stow_mip_extent(extent, 1);
    const size_t right = extent.width > 1 ? 4 : 0;
    const size_t below = extent.height > 1 ? (size_t)extent.width * 4 : 0;
    for (size_t y = 0; y < half.height; y++)
        for (size_t x = 0; x < half.width; x++) {
            const uint8_t *at = source + 2 * (y * below + x * right);
            for (int channel = 0; channel < 4; channel++, at++)
                *out++ = (uint8_t)((at[0] + at[right] + at[below] + at[below + right] + 2) / 4);
        }
    return out;
}

demo_painting paint(const demo_recipe *recipe, uint32_t first_mip, uint32_t mip_count)
{
    const VkExtent3D top =
        stow_mip_extent((VkExtent3D){recipe->width, recipe->height, 1}, first_mip);
    size_t size = (size_t)top.width * top.height * 4;
    for (uint32_t mip = 1; mip < mip_count; mip++)
        size += (size_t)stow_format_region_size(VK_FORMAT_R8G8B8A8_UNORM, 0,
                                                stow_mip_extent(top, mip), 1);
    uint8_t *const texels = cli_allocate(size, 1);

    const uint8_t *larger = texels;
    uint8_t *next = paint_mip(recipe, top, texels);
    for (uint32_t mip = 1; mip < mip_count; mip++) {
        uint8_t *const end = halve(larger, stow_mip_extent(top, mip - 1), next);
        larger = next;
        next = end;
    }
    return (demo_painting){texels, size};
}
