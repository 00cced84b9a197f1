// The sun, the air and the film.
layout(set = 3, binding = 0) uniform sampler2D noise_map;
layout(set = 3, binding = 1) uniform sampler2DShadow shadow_map;

const vec3 SUNLIGHT = vec3(5.2, 3.0, 1.35);

vec3 haze_color(vec3 ray)
{
    float toward = max(dot(ray, pass.sun), 0.0);
    float wide = toward * toward * toward;
    float near = wide * wide * wide * wide;
    return mix(vec3(0.46, 0.5, 0.66), vec3(1.3, 0.7, 0.34), wide * wide) + vec3(1.1, 0.5, 0.1) * near * near;
}

// What land fades to: bluer than the sky behind it, the higher it stands.
vec3 distant_color(vec3 ray, float blueness)
{
    return mix(haze_color(ray), vec3(0.13, 0.15, 0.3), blueness * smoothstep(-0.03, 0.05, ray.y));
}

// Complete at the distance where regions end.
float haze_amount(vec3 position)
{
    float range = length(position - pass.eye);
    float low = 1.0 / (1.0 + max(position.y, 0.0) / 110.0);
    float depth = range / 1150.0;
    return max(1.0 - exp(-depth * (0.15 + 1.15 * depth) * (0.5 + low)), smoothstep(800.0, 1150.0, range));
}

// The map holds a near cascade and a far one, side by side.
float sunlit(vec3 position, vec3 lift)
{
    vec3 near = pass.to_shadow[0] * vec4(position + lift, 1.0);
    vec3 far = pass.to_shadow[1] * vec4(position + 3.5 * lift, 1.0);
    bool is_near = max(abs(near.x), abs(near.y)) < 0.99;
    vec3 at = is_near ? near : far;
    float inside = step(max(abs(at.x), abs(at.y)), 0.99);
    at.xy = vec2(at.x * 0.25 + (is_near ? 0.25 : 0.75), at.y * 0.5 + 0.5);
    vec3 aside = vec3(0.25, 0.5, 0.0) * pass.shadow_texel;
    float lit = 0.5 * (textureLod(shadow_map, at + aside, 0.0) + textureLod(shadow_map, at - aside, 0.0));
    return mix(1.0, lit, inside);
}

vec3 expose(vec3 light)
{
    vec3 film = 1.0 - exp(-1.35 * light);
    return mix(film, film * film * (3.0 - 2.0 * film), 0.3);
}
