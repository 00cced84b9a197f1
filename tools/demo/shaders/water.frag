#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "light.glsl"

layout(set = 3, binding = 2) uniform sampler2D reflection;
layout(location = 0) in vec3 position;
layout(location = 0) out vec4 result;

void main()
{
    vec3 ray = normalize(position - pass.eye);
    vec2 drift = vec2(0.0, pass.seconds * 0.004);
    vec2 slope = texture(noise_map, position.xz / vec2(60.0, 24.0) + drift).gb +
                 0.7 * texture(noise_map, position.xz / vec2(19.0, 9.0) - drift).rb - 0.85;

    vec4 clip = pass.to_clip * vec4(position, 1.0);
    vec2 at = clip.xy / clip.w * 0.5 + 0.5 + slope * vec2(0.03, 0.11) * (0.1 - ray.y);
    vec3 mirrored = textureLod(reflection, at, 0.0).rgb;

    vec3 normal = normalize(vec3(slope.x * 0.45, 1.0, slope.y * 0.45));
    float fresnel = 0.24 + 0.76 * pow(clamp(1.0 + dot(ray, normal), 0.0, 1.0), 3.0);
    float lit = sunlit(position, vec3(0.0, 0.2, 0.0));
    float glint = pow(max(dot(reflect(ray, normal), pass.sun), 0.0), 700.0) * lit;
    vec3 deep = mix(vec3(0.006, 0.075, 0.11) * (0.7 + 0.5 * lit), haze_color(ray), haze_amount(position));
    vec3 seen = mix(expose(deep), mirrored, fresnel) + glint * vec3(1.3, 0.9, 0.45);
    result = vec4(mix(seen, expose(haze_color(ray)), smoothstep(700.0, 1150.0, clip.w)), 1.0);
}
