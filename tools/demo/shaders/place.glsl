// Placing a vertex of the prop that `draw` describes.
layout(location = 0) out vec3 out_position;
layout(location = 1) out vec2 out_uv;
layout(location = 2) out vec3 out_normal;
layout(location = 3) out vec4 out_color;
layout(location = 4) flat out uint out_texture_index;
layout(location = 5) flat out vec3 out_traits;

mat3x4 transform(uint index)
{
    return mat3x4(draw.rows[3 * index], draw.rows[3 * index + 1], draw.rows[3 * index + 2]);
}

// `rig` has two bones, the second's weight, and the spread.
void place(uint instance, vec3 position, vec2 uv, vec4 normal, vec4 color, uvec4 rig)
{
    mat3x4 placed = transform(instance + rig.x);
    if (rig.z > 0)
        placed += (transform(rig.y) - placed) * (rig.z / 255.0);
    float scale = length(placed[1].xyz);
    vec3 spread = (uv.x - 0.5) * normalize(pass.right) + (uv.y - 0.5) * normalize(pass.up);

    out_position = vec4(position, 1.0) * placed + spread * (0.1 * rig.w * scale);
    out_normal = vec4(normal.xyz, 0.0) * placed / scale + (rig.w > 0 ? spread : vec3(0.0));
    out_uv = uv;
    out_color = vec4(color.rgb * color.rgb, color.a);
    out_texture_index = draw.texture_index;
    out_traits = vec3(draw.ground, draw.window_glow, draw.skinned);
    gl_Position = pass.to_clip * vec4(out_position, 1.0);
}
