#version 460
#extension GL_EXT_ray_tracing : require
// Red is the height, green the custom index, blue tells primitives apart, and alpha instances.

layout(location = 0) rayPayloadInEXT uint colour;

void main()
{
    float height = 4.0 - gl_HitTEXT;
    vec3 numbers = vec3(gl_InstanceCustomIndexEXT, gl_PrimitiveID % 8 * 8, 255 - gl_InstanceID);
    colour = packUnorm4x8(vec4(height, numbers / 255.0));
}
