#version 460
#extension GL_EXT_ray_tracing : require

layout(location = 0) rayPayloadInEXT uint colour;

void main()
{
    colour = 0;
}
