#version 450
// Writes many small patches of a storage image. Each workgroup takes one patch, and each invocation
// every 64th texel of it. It is compiled once for each FORMAT, whose texels have TEXEL_SIZE bytes.
// After a change, run scripts/kernel. sim/kernel.c does the same on the simulated device.

layout(local_size_x = 64) in;

// The corner and the extent have x in their low half, and y in their high half.
struct Patch {
    uint source;
    uint corner;
    uint extent;
};

layout(binding = 0, std430) readonly buffer Table { Patch patches[]; };
layout(binding = 1, std430) readonly buffer Source { uint source_words[]; };
layout(binding = 2, FORMAT) writeonly uniform image2D target;

// Added to every patch's source, modulo 2^32.
layout(push_constant) uniform Biases { uint source_bias; };

void main()
{
    Patch entry = patches[gl_WorkGroupID.x];
    uvec2 corner = uvec2(entry.corner & 0xffff, entry.corner >> 16);
    uvec2 extent = uvec2(entry.extent & 0xffff, entry.extent >> 16);
    for (uint texel = gl_LocalInvocationID.x; texel < extent.x * extent.y; texel += 64) {
        uint offset = entry.source + source_bias + texel * TEXEL_SIZE;
        uint bits = source_words[offset / 4] >> 8 * (offset % 4);
        imageStore(target, ivec2(corner + uvec2(texel % extent.x, texel / extent.x)),
                   unpackUnorm4x8(bits));
    }
}
