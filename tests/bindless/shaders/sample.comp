#version 450
#extension GL_EXT_nonuniform_qualifier : require

/* Replaces each index by the colours of that texture's first and last mips, xor-ed. */
layout(set = 0, binding = 0) uniform sampler2D textures[];
layout(set = 1, binding = 0) buffer Words { uint words[]; };

void main()
{
    const uint index = words[gl_GlobalInvocationID.x];
    if (index == 0)
        return;
    words[gl_GlobalInvocationID.x] =
        packUnorm4x8(textureLod(textures[nonuniformEXT(index)], vec2(0.7), 0)) ^
        packUnorm4x8(textureLod(textures[nonuniformEXT(index)], vec2(0.7), 99));
}
