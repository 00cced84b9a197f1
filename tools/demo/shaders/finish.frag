#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(set = 3, binding = 3) uniform sampler2D scene;
layout(set = 3, binding = 4) uniform sampler2D glow;
layout(location = 0) in vec2 screen;
layout(location = 0) out vec4 result;

// The scene has twice the picture's size, so one filtered read averages four samples.
void main()
{
    vec2 place = (screen * 0.5 + 0.5) * pass.drawn_share;
    vec3 color = textureLod(scene, place, 0.0).rgb;
    // The glow fills part of what is left below white, so a bright sky keeps its clouds.
    color += 0.45 * textureLod(glow, place, 0.0).rgb * (1.0 - color);
    result = vec4(color * (1.0 - 0.06 * dot(screen, screen)), 1.0);
}
