#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(location = 0) out vec3 position;

// One level triangle that reaches past the haze on every side.
void main()
{
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0;
    position = vec3(pass.eye.x + corner.x * 1200.0, 0.0, pass.eye.z + corner.y * 1200.0);
    gl_Position = pass.to_clip * vec4(position, 1.0);
}
