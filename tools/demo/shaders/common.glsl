// What every shader shares. The blocks match pass_data and draw_data in scene.h.
layout(set = 0, binding = 0) uniform Pass {
    layout(row_major) mat4 to_clip;
    layout(row_major) mat4x3 to_shadow[2];
    vec3 eye;
    float seconds;
    // Scaled to the edges of the picture.
    vec3 right;
    float shadow_texel;
    vec3 up;
    // Of the targets' width and height, how much is drawn.
    float drawn_share;
    vec3 forward;
    vec3 sun;
} pass;

layout(set = 1, binding = 0) uniform Draw {
    uint texture_index;
    float ground;
    float window_glow;
    float skinned;
    // One for each instance or bone.
    vec4 rows[3 * 20];
} draw;
