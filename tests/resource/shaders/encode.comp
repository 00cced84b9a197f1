#version 450
layout(set = 0, binding = 0, rg32ui) uniform writeonly uimage2D blocks;

// A BC1 block whose texels all take its first colour: red in the left column, and green elsewhere.
void main()
{
    uint color = gl_WorkGroupID.x == 0 ? 0xF800 : 0x07E0;
    imageStore(blocks, ivec2(gl_WorkGroupID.xy), uvec4(color, 0, 0, 0));
}
