#version 460
#extension GL_EXT_ray_tracing : require
// Red is the height, green tells instances apart, and blue their primitives.

layout(location = 0) rayPayloadInEXT uint colour;

void main()
{
    float height = 4.0 - gl_HitTEXT;
    colour = packUnorm4x8(vec4(height, gl_InstanceCustomIndexEXT / 255.0, gl_PrimitiveID % 8 / 32.0, 1.0));
}
