#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv;
layout(location = 2) in vec4 normal;
layout(location = 3) in vec4 color;
// Two bones, the second's weight, and the spread.
layout(location = 4) in uvec4 rig;

layout(location = 0) out vec3 out_position;
layout(location = 1) out vec2 out_uv;
layout(location = 2) out vec3 out_normal;
layout(location = 3) out vec4 out_color;

mat3x4 transform(uint index)
{
    return mat3x4(draw.rows[3 * index], draw.rows[3 * index + 1], draw.rows[3 * index + 2]);
}

void main()
{
    mat3x4 placed = transform(gl_InstanceIndex + rig.x);
    if (rig.z > 0)
        placed += (transform(rig.y) - placed) * (rig.z / 255.0);
    float scale = length(placed[1].xyz);
    vec3 spread = (uv.x - 0.5) * normalize(pass.right) + (uv.y - 0.5) * normalize(pass.up);

    out_position = vec4(position, 1.0) * placed + spread * (0.1 * rig.w * scale);
    out_normal = vec4(normal.xyz, 0.0) * placed / scale + (rig.w > 0 ? spread : vec3(0.0));
    out_uv = uv;
    out_color = vec4(color.rgb * color.rgb, color.a);
    gl_Position = pass.to_clip * vec4(out_position, 1.0);
}
