// What every shader shares. The block matches pass_data in scene.h.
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
    float unused;
    // Where meshes are drawn by address: Stowage's table, and the address of each draw's data.
    uvec2 address_table;
    uvec2 draw_list;
} pass;
