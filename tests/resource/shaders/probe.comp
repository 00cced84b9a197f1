#version 450
layout(set = 0, binding = 0) uniform sampler2D picture;
layout(set = 0, binding = 1) buffer Answer { vec4 answer; };
layout(push_constant) uniform Place { vec2 uv; float lod; };

void main()
{
    answer = textureLod(picture, uv, lod);
}
