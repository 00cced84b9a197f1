#version 450
// Each workgroup samples random textures of a list at random places, which is hardest on a TLB.
#extension GL_EXT_nonuniform_qualifier : require
layout(local_size_x = 64) in;

layout(set = 0, binding = 0) uniform sampler2D textures[];
layout(set = 1, binding = 0) buffer Work {
    uint sums[1024];
    uint count;
    uint indices[];
};

float next(inout uint state)
{
    state = state * 1664525 + 1013904223;
    return float(state >> 8) / 16777216;
}

void main()
{
    uint which = gl_WorkGroupID.x;
    uint where = gl_GlobalInvocationID.x;
    uint sum = 0;
    for (int tap = 0; tap < 32; tap++) {
        uint index = indices[min(uint(next(which) * count), count - 1)];
        vec2 uv = vec2(next(where), next(where));
        sum += packUnorm4x8(textureLod(textures[nonuniformEXT(index)], uv, 0));
    }
    atomicAdd(sums[gl_GlobalInvocationID.x % 1024], sum);
}
