#version 450
#extension GL_GOOGLE_include_directive : require
#include "stowage/addresses.glsl"

// One workgroup for each mesh counts its words that are right, of those from `first_word` on at
// steps of `word_step`. Word N of a mesh is right if it is N * 2654435761 + the mesh's seed.
layout(local_size_x = 16) in;

struct Mesh {
    // With an index of zero, the mesh is reached by this.
    uvec2 address;
    uint index;
    uint word_count;
    uint seed;
    uint unused;
};

layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer Meshes {
    Mesh meshes[];
};
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words {
    uint words[];
};

layout(push_constant) uniform Check {
    StowAddresses table;
    Meshes list;
    Words right_counts;
    uint first_word;
    uint word_step;
};

void main()
{
    const Mesh mesh = list.meshes[gl_WorkGroupID.x];
    uvec2 address = mesh.address;
    if (mesh.index != 0)
        address = table.addresses[mesh.index];
    uint right = 0;
    for (uint at = first_word + word_step * gl_LocalInvocationID.x; at < mesh.word_count;
         at += word_step * gl_WorkGroupSize.x)
        right += uint(Words(address).words[at] == at * 2654435761u + mesh.seed);
    atomicAdd(right_counts.words[gl_WorkGroupID.x], right);
}
