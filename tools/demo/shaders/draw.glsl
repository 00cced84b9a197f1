// The members of a block that describes one prop, which match draw_data in scene.h.
uint texture_index;
float ground;
float window_glow;
float skinned;
uint mesh_index;
// One for each instance or bone.
vec4 rows[3 * 20];
