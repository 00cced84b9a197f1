#version 450
#extension GL_GOOGLE_include_directive : require
#include "stowage/addresses.glsl"
#include "common.glsl"

layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Draw {
#include "draw.glsl"
};
layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer DrawList {
    Draw draws[];
};
// Two views of a mesh, which has vertices of two elements each, and then 16-bit indices.
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Vertices {
    uvec4 halves[];
};
layout(buffer_reference, std430, buffer_reference_align = 4) readonly buffer Indices {
    uint pairs[];
};

Draw draw;
#include "place.glsl"

// INSTANCES_PER_DRAW in scene.h.
const uint INSTANCES_PER_DRAW = 32;

// The first instance says which draw this is, and the first vertex where its indices begin.
void main()
{
    draw = DrawList(pass.draw_list).draws[gl_InstanceIndex / INSTANCES_PER_DRAW];
    uvec2 mesh = StowAddresses(pass.address_table).addresses[draw.mesh_index];
    uint index = bitfieldExtract(Indices(mesh).pairs[gl_VertexIndex / 2], gl_VertexIndex % 2 * 16, 16);
    uvec4 first = Vertices(mesh).halves[2 * index];
    uvec4 second = Vertices(mesh).halves[2 * index + 1];
    place(gl_InstanceIndex % INSTANCES_PER_DRAW, uintBitsToFloat(first.xyz),
          uintBitsToFloat(uvec2(first.w, second.x)), unpackSnorm4x8(second.y),
          unpackUnorm4x8(second.z), uvec4(second.w) >> uvec4(0, 8, 16, 24) & 255);
}
