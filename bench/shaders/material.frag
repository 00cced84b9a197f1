#version 450
// A forward-lit material. Each combination of the constants compiles to different code.
layout(constant_id = 0) const int light_count = 1;
layout(constant_id = 1) const int shadow_radius = 0;
layout(constant_id = 2) const uint features = 0;
const uint NORMAL_MAP = 1, CUTOUT = 2, FOG = 4;

struct Light {
    mat4 to_shadow;
    vec4 position;
    vec4 color;
};

layout(set = 0, binding = 1) uniform Scene {
    vec4 eye;
    vec4 fog;
    Light lights[5];
};
layout(set = 0, binding = 2) uniform sampler2D maps[3];
layout(set = 0, binding = 3) uniform sampler2DArrayShadow shadows;

layout(location = 0) in vec3 world_position;
layout(location = 1) in vec3 world_normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 color;

float visibility(int light)
{
    vec4 at = lights[light].to_shadow * vec4(world_position, 1);
    at.xyz /= at.w;
    float sum = 0;
    for (int tap = -shadow_radius; tap <= shadow_radius; tap++)
        sum += texture(shadows, vec4(at.xy + vec2(tap, tap * tap % 3) / 2048, light, at.z));
    return sum / (2 * shadow_radius + 1);
}

vec3 reflectance(vec3 n, vec3 v, vec3 l, vec3 albedo, float roughness, float metal)
{
    vec3 h = normalize(v + l);
    float nl = max(dot(n, l), 0), nv = max(dot(n, v), 1e-4), nh = max(dot(n, h), 0);
    float a2 = pow(roughness, 4);
    float spread = a2 / (3.14159 * pow(nh * nh * (a2 - 1) + 1, 2));
    float masking = 0.5 / mix(2 * nl * nv, nl + nv, roughness * roughness);
    vec3 fresnel = mix(mix(vec3(0.04), albedo, metal), vec3(1), pow(1 - max(dot(v, h), 0), 5));
    return (albedo * (1 - metal) / 3.14159 + spread * masking * fresnel) * nl;
}

void main()
{
    vec4 albedo = texture(maps[0], uv);
    vec2 surface = texture(maps[1], uv).gb;
    vec3 n = normalize(world_normal);
    if ((features & NORMAL_MAP) != 0) {
        vec3 t = normalize(dFdx(world_position) * dFdy(uv).y - dFdy(world_position) * dFdx(uv).y);
        n = normalize(mat3(t, cross(n, t), n) * (texture(maps[2], uv).xyz * 2 - 1));
    }
    vec3 to_eye = eye.xyz - world_position;
    vec3 sum = vec3(0);
    for (int i = 0; i < light_count; i++) {
        vec3 to_light = lights[i].position.xyz - world_position;
        sum += lights[i].color.rgb / dot(to_light, to_light) * visibility(i) *
               reflectance(n, normalize(to_eye), normalize(to_light), albedo.rgb, surface.x,
                           surface.y);
    }
    if ((features & FOG) != 0)
        sum = mix(fog.rgb, sum, exp(-fog.a * length(to_eye)));
    if ((features & CUTOUT) != 0 && albedo.a < 0.5)
        discard;
    color = vec4(sum, albedo.a);
}
