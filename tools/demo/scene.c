#include "demo/scene.h"

/* The tangent of half the field of view's height. */
#define LENS 0.41F
#define NEAREST 2.0F
#define FURTHEST 2400.0F

static const vec3 vertical = {0, 1, 0};

/* Measures along `axis`, from `origin`. */
static vec4 ruler(vec3 axis, vec3 origin, float scale, float offset)
{
    axis = v3_scale(axis, scale);
    return (vec4){axis, offset - v3_dot(axis, origin)};
}

static vec3 sun_right(vec3 sun)
{
    return v3_unit(v3_cross(sun, vertical));
}

static transform cascade_around(vec3 center, vec3 sun, float reach)
{
    const vec3 right = sun_right(sun);
    /* Under a low sun, level ground takes little of the map's height. */
    return (transform){{ruler(right, center, 1 / reach, 0),
                        ruler(v3_cross(right, sun), center, 1.8F / reach, 0),
                        ruler(sun, center, -1 / 1800.0F, 0.5F)}};
}

pass_data scene_view(uint32_t frame, float aspect, uint32_t cascade_size)
{
    const demo_camera camera = camera_at(frame);
    const vec3 right = v3_unit(v3_cross(vertical, camera.forward));
    const vec3 up = v3_cross(camera.forward, right);
    const vec3 sun = v3_unit(v3(-0.55F, 0.2F, 0.85F));
    const float depth_scale = FURTHEST / (FURTHEST - NEAREST);
    return (pass_data){
        .to_clip = {ruler(right, camera.eye, 1 / (LENS * aspect), 0),
                    ruler(up, camera.eye, -1 / LENS, 0),
                    ruler(camera.forward, camera.eye, depth_scale, -NEAREST * depth_scale),
                    ruler(camera.forward, camera.eye, 1, 0)},
        .to_shadow = {cascade_around(v3_add(camera.eye, v3_scale(camera.forward, 120)), sun, 135),
                      cascade_around(v3_add(camera.eye, v3(80, 50, 400)), sun, 560)},
        .eye = camera.eye,
        .seconds = (float)frame / 60,
        .right = v3_scale(right, LENS * aspect),
        .up = v3_scale(up, LENS),
        .drawn_share = 1,
        .forward.xyz = camera.forward,
        .shadow_texel = 1 / (float)cascade_size,
        .sun.xyz = sun};
}

pass_data scene_mirrored(pass_data view)
{
    for (int row = 0; row < 4; row++)
        view.to_clip[row].xyz.y *= -1;
    /* Height over distance grows along each ray from below, so it serves as depth, and what is
     * under the water is clipped. */
    view.to_clip[2] = (vec4){{0, 0.5F, 0}, 0};
    view.eye.y *= -1;
    view.up.y *= -1;
    view.forward.xyz.y *= -1;
    return view;
}

pass_data scene_from_sun(pass_data view, uint32_t cascade)
{
    memcpy(view.to_clip, &view.to_shadow[cascade], sizeof(transform));
    view.to_clip[3] = (vec4){.w = 1};
    view.right = sun_right(view.sun.xyz);
    view.up = v3_cross(view.right, view.sun.xyz);
    return view;
}

bool scene_sees(const pass_data *view, vec3 center, float radius)
{
    const vec4 *rows = view->to_clip;
    for (int edge = 0; edge < 4; edge++) {
        const float sign = edge % 2 ? 1.0F : -1.0F;
        const vec3 inward = v3_add(rows[3].xyz, v3_scale(rows[edge / 2].xyz, sign));
        if (v3_dot(inward, center) + rows[3].w + sign * rows[edge / 2].w <
            -radius * v3_length(inward))
            return false;
    }
    return true;
}

uint32_t scene_pose(const demo_prop *prop, float seconds, transform transforms[MOST_TRANSFORMS])
{
    if (prop->place_count) {
        memcpy(transforms, prop->places, prop->place_count * sizeof *transforms);
        return prop->place_count;
    }
    const float travelled = 1.4F * seconds + (float)(prop->recipe.seed % 1000);
    const float lap = fraction(travelled / (4 * v3_length(prop->stroll)));
    const vec3 place = v3_add(prop->center, v3_scale(prop->stroll, 1 - 4 * fabsf(lap - 0.5F)));
    const float heading = atan2f(prop->stroll.x, prop->stroll.z) + (lap < 0.5F ? 0 : TURN / 2);
    const transform body = transform_place(place, heading, 1.1F);
    if (prop->kind == PROP_BOAT) {
        transforms[0] = transform_swing(body, 0, 0.03F * sinf(travelled));
        return 1;
    }
    figure_pose(body, travelled, transforms);
    return FIGURE_BONES;
}
