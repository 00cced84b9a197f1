#version 450
#extension GL_EXT_nonuniform_qualifier : require

/* Gives the one texel of a storage view the colour of a sampled one, with `mask` xor-ed in. */
layout(set = 0, binding = 1) uniform texture2D images[];
layout(set = 0, binding = 2) uniform sampler samplers[];
layout(set = 0, binding = 3, rgba8) uniform writeonly image2D storage_images[];

layout(push_constant) uniform Indices {
    uint source;
    uint filtering;
    uint destination;
    uint mask;
};

void main()
{
    const vec4 colour = textureLod(sampler2D(images[source], samplers[filtering]), vec2(0.7), 0);
    imageStore(storage_images[destination], ivec2(0), unpackUnorm4x8(packUnorm4x8(colour) ^ mask));
}
