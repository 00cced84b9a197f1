#version 450
// Each work group sums one mesh's words, each weighted by its position in the mesh.

layout(local_size_x = 64) in;

struct Draw {
    uint first;
    uint count;
    uint stride;
    uint sum;
};

layout(binding = 0, std430) readonly buffer Arena { uint words[]; };
layout(binding = 1, std430) buffer Draws { Draw draws[]; };

void main()
{
    uint mesh = gl_WorkGroupID.x;
    uint start = draws[mesh].first * draws[mesh].stride / 4;
    uint word_count = draws[mesh].count * draws[mesh].stride / 4;
    uint sum = 0;
    for (uint at = gl_LocalInvocationID.x; at < word_count; at += 64)
        sum += words[start + at] * (2 * at + 1);
    atomicAdd(draws[mesh].sum, sum);
}
