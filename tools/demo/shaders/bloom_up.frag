#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(set = 3, binding = 3) uniform sampler2D same_size;
layout(set = 3, binding = 4) uniform sampler2D smaller;
layout(location = 0) in vec2 screen;
layout(location = 0) out vec4 result;

// Blurs the smaller level as it is enlarged, and mixes it with this one.
void main()
{
    vec2 center = (screen * 0.5 + 0.5) * pass.drawn_share;
    vec2 texel = 1.0 / vec2(textureSize(smaller, 0));
    vec3 wide = vec3(0.0);
    for (int corner = 0; corner < 4; corner++) {
        vec2 side = vec2(corner & 1, corner >> 1) - 0.5;
        wide += 0.25 * textureLod(smaller, center + side * texel, 0.0).rgb;
    }
    result = vec4(mix(textureLod(same_size, center, 0.0).rgb, wide, 0.7), 1.0);
}
