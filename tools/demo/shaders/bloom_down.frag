#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// For the first level, which keeps only what is bright.
layout(constant_id = 0) const bool from_scene = false;

layout(set = 3, binding = 3) uniform sampler2D larger;
layout(location = 0) in vec2 screen;
layout(location = 0) out vec4 result;

// Four filtered reads average four by four texels.
void main()
{
    vec2 center = (screen * 0.5 + 0.5) * pass.drawn_share;
    vec2 texel = 1.0 / vec2(textureSize(larger, 0));
    vec3 sum = vec3(0.0);
    for (int corner = 0; corner < 4; corner++) {
        vec2 side = vec2(corner & 1, corner >> 1) * 2.0 - 1.0;
        vec3 color = textureLod(larger, center + side * texel, 0.0).rgb;
        float brightness = dot(color, vec3(0.2126, 0.7152, 0.0722));
        sum += from_scene ? color * smoothstep(0.55, 0.95, brightness) : color;
    }
    result = vec4(sum * 0.25, 1.0);
}
