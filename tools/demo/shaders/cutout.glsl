// Reading a surface's texture, for shaders that define TEXTURE.
layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv;
layout(location = 2) in vec3 smooth_normal;
layout(location = 3) in vec4 color;
layout(location = 4) flat in uint texture_index;
// Whether it is the ground, how its windows glow, and whether it is skinned.
layout(location = 5) flat in vec3 traits;

vec4 surface_texel(bool cut_out)
{
    vec4 texel = mix(vec4(1.0), texture(TEXTURE, uv), color.a);
    // The circle rounds off pictures that have no alpha.
    if (cut_out && (texel.a < 0.45 || color.a * length(uv - 0.5) > 0.5))
        discard;
    return texel;
}
