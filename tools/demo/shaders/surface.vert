#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(set = 1, binding = 0) uniform Draw {
#include "draw.glsl"
} draw;
#include "place.glsl"

layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv;
layout(location = 2) in vec4 normal;
layout(location = 3) in vec4 color;
layout(location = 4) in uvec4 rig;

void main()
{
    place(gl_InstanceIndex, position, uv, normal, color, rig);
}
