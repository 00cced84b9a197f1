#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(set = 3, binding = 3) uniform sampler2D scene;
layout(location = 0) in vec2 screen;
layout(location = 0) out vec4 result;

// The scene has twice the picture's size, so one filtered read averages four samples.
void main()
{
    vec3 color = textureLod(scene, (screen * 0.5 + 0.5) * pass.drawn_share, 0.0).rgb;
    result = vec4(color * (1.0 - 0.06 * dot(screen, screen)), 1.0);
}
