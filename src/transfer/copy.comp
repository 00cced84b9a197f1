#version 450
// Copies many small pieces from one buffer to another, at any alignment. Each workgroup takes one
// piece, and each invocation every 64th word of the target that the piece touches.
// After a change, run scripts/kernel. sim/kernel.c does the same on the simulated device.

layout(local_size_x = 64) in;

struct Piece {
    uint source;
    uint target;
    uint size;
};

layout(binding = 0, std430) readonly buffer Table { Piece pieces[]; };
layout(binding = 1, std430) readonly buffer Source { uint source_words[]; };
layout(binding = 2, std430) buffer Target { uint target_words[]; };

// Added to the offsets of every piece, modulo 2^32.
layout(push_constant) uniform Biases {
    uint source_bias;
    uint target_bias;
};

// One to four bytes, in the low bits. It reads no word that holds none of them.
uint read_bytes(uint offset, uint count)
{
    uint skipped = offset % 4;
    uint bits = source_words[offset / 4] >> 8 * skipped;
    if (skipped + count > 4)
        bits |= source_words[offset / 4 + 1] << 32 - 8 * skipped;
    return bits;
}

void main()
{
    Piece piece = pieces[gl_WorkGroupID.x];
    uint start = piece.target + target_bias;
    uint end = start + piece.size;
    for (uint word = start / 4 + gl_LocalInvocationID.x; 4 * word < end; word += 64) {
        uint first = max(4 * word, start);
        uint count = min(4 * word + 4, end) - first;
        uint bits = read_bytes(piece.source + source_bias + first - start, count);
        if (count == 4) {
            target_words[word] = bits;
        } else {
            // Other pieces may be writing the rest of this word.
            uint shift = 8 * (first % 4);
            uint mask = (1u << 8 * count) - 1 << shift;
            atomicAnd(target_words[word], ~mask);
            atomicOr(target_words[word], bits << shift & mask);
        }
    }
}
