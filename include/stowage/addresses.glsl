// Stowage's address table, for GLSL. It needs the bufferDeviceAddress feature, and no other.
//
//     #include "stowage/addresses.glsl"
//     layout(buffer_reference, std430) readonly buffer Vertices { vec4 positions[]; };
//     layout(push_constant) uniform Draw { StowAddresses table; uint mesh; };
//     ... Vertices(table.addresses[mesh]).positions[gl_VertexIndex] ...
#ifndef STOWAGE_ADDRESSES_GLSL
#define STOWAGE_ADDRESSES_GLSL

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require

// What stow_addresses_get_table gives, indexed by what stow_addresses_get_index gives.
layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer StowAddresses {
    uvec2 addresses[];
};

#endif
