#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "light.glsl"

layout(location = 0) in vec2 screen;
layout(location = 0) out vec4 result;

void main()
{
    vec3 ray = normalize(pass.forward + screen.x * pass.right - screen.y * pass.up);
    float height = max(ray.y, 0.0);
    float toward = max(dot(ray, pass.sun), 0.0);
    vec3 haze = haze_color(ray);
    vec3 light = mix(vec3(0.07, 0.24, 0.58), haze, exp(-height * height * 14.0));

    // Clouds are bright where they thin out towards the sun.
    vec2 at = ray.xz / (height + 0.09) * vec2(0.085, 0.11) + vec2(0.31 + pass.seconds * 0.001, 0.17);
    float cloud = textureLod(noise_map, at, 0.0).r;
    float edge = clamp(0.45 + 7.0 * (cloud - textureLod(noise_map, at + 0.007 * pass.sun.xz, 0.0).r), 0.0, 1.0);
    vec3 cloud_light = mix(vec3(0.36, 0.3, 0.42), vec3(1.8, 0.95, 0.55), edge) * (0.7 + 0.8 * pow(toward, 6.0));
    light = mix(light, cloud_light, smoothstep(0.47, 0.64, cloud) * smoothstep(0.05, 0.2, height) * 0.9);
    light += vec3(1.6, 1.1, 0.55) * pow(toward, 300.0) + vec3(9.0, 6.5, 3.5) * pow(toward, 6000.0);

    // Ranges beyond the last region, which rise out of the haze.
    float bearing = atan(ray.x, ray.z);
    for (int range = 0; range < 3; range++) {
        float crest = textureLod(noise_map, vec2(bearing * (0.42 - 0.06 * range), 0.29 * range + 0.1), 0.0).g;
        crest = crest * (0.17 - 0.035 * range) * (1.0 + 0.5 * bearing) + 0.03 - 0.016 * range;
        vec3 rock = distant_color(ray, 0.3 + 0.16 * range);
        light = mix(light, rock, smoothstep(-0.001, 0.001, crest - ray.y));
    }
    result = vec4(expose(light), 1.0);
}
