#version 450
// A mesh with up to four bones for each vertex.
layout(constant_id = 0) const int bone_count = 0;

layout(set = 0, binding = 0) uniform Object {
    mat4 view_projection;
    mat4 model;
    mat4 bones[64];
};

layout(location = 0) in vec3 position;
layout(location = 1) in vec4 normal;
layout(location = 2) in vec2 coordinates;
layout(location = 3) in uvec4 joints;
layout(location = 4) in vec4 weights;

layout(location = 0) out vec3 world_position;
layout(location = 1) out vec3 world_normal;
layout(location = 2) out vec2 uv;

void main()
{
    mat4 pose = mat4(bone_count == 0 ? 1 : 0);
    for (int i = 0; i < bone_count; i++)
        pose += bones[joints[i]] * weights[i];
    world_position = (model * pose * vec4(position, 1)).xyz;
    world_normal = mat3(model * pose) * normal.xyz;
    uv = coordinates;
    gl_Position = view_projection * vec4(world_position, 1);
}
