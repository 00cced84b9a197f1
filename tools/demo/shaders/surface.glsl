// The body of surface.frag and surface_bindless.frag, which define TEXTURE.
#include "cutout.glsl"
#include "light.glsl"

layout(constant_id = 0) const bool LEAVES = false;
layout(location = 0) out vec4 result;

void main()
{
    vec4 texel = surface_texel(LEAVES);
    vec3 ray = normalize(position - pass.eye);
    vec3 normal = normalize(smooth_normal);
    vec3 albedo = texel.rgb * color.rgb;
    float ground = traits.x;
    float facing;
    vec3 lift;
    if (LEAVES) {
        float backlit = max(dot(ray, pass.sun), 0.0);
        facing = max(dot(normal, pass.sun) * 0.7 + 0.3, 0.0) + 0.45 * backlit * backlit;
        lift = 0.6 * pass.sun + 0.2 * normal;
    } else {
        // Built things have faces of no particular winding.
        normal = mix(faceforward(normal, ray, normal), normal, ground + traits.z);
        vec3 grain = textureLod(noise_map, (position.xz + position.y) / 70.0, 0.0).rgb;
        float rock = ground * smoothstep(0.2, 0.3, 1.0 - normal.y + 0.3 * (grain.g - 0.5));
        albedo = mix(albedo, vec3(0.27, 0.23, 0.19), rock) * (0.7 + 0.6 * grain.r);
        facing = max(dot(normal, pass.sun) + 0.08 * ground, 0.0);
        lift = 0.1 * pass.sun + 0.22 * normal;
    }
    vec3 sky = mix(vec3(0.27, 0.19, 0.14), vec3(0.33, 0.39, 0.56), normal.y * 0.5 + 0.5);
    vec3 light = albedo * (sky + SUNLIGHT * facing * sunlit(position, lift));
    light += albedo * (1.0 - texel.a) * traits.y;
    result = vec4(expose(mix(light, distant_color(ray, 0.68), haze_amount(position))), 1.0);
}
