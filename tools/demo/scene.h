/* What shaders are told about a frame: its views, and where each prop stands. */
#ifndef TOOLS_DEMO_SCENE_H
#define TOOLS_DEMO_SCENE_H

#include "demo/layout.h"

/* Where meshes are drawn by address, a draw's first instance is its number times this. */
#define INSTANCES_PER_DRAW 32U
_Static_assert(MOST_TRANSFORMS <= INSTANCES_PER_DRAW, "instances would run into the next draw's");

/* These two match shaders/common.glsl and shaders/draw.glsl. */
typedef struct pass_data {
    vec4 to_clip[4];
    transform to_shadow[2];
    vec3 eye;
    float seconds;
    vec3 right;
    float shadow_texel;
    vec3 up;
    float drawn_share;
    vec4 forward;
    vec4 sun;
    uint64_t address_table;
    uint64_t draw_list;
} pass_data;

typedef struct draw_data {
    uint32_t texture_index;
    float ground;
    float window_glow;
    float skinned;
    uint32_t mesh_index;
    uint32_t unused[3];
    transform transforms[MOST_TRANSFORMS];
} draw_data;

/* The camera's own view, over the whole of each target. */
pass_data scene_view(uint32_t frame, float aspect, uint32_t cascade_size);
/* The same from under the water, and from the sun. */
pass_data scene_mirrored(pass_data view);
pass_data scene_from_sun(pass_data view, uint32_t cascade);

/* Whether any of the sphere can be in the view. */
bool scene_sees(const pass_data *view, vec3 center, float radius);

/* Writes the prop's instances or bones, and returns how many. */
uint32_t scene_pose(const demo_prop *prop, float seconds, transform transforms[MOST_TRANSFORMS]);

#endif
