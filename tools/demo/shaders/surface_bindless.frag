#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_nonuniform_qualifier : require
#include "common.glsl"

layout(set = 2, binding = 0) uniform sampler2D textures[];
#define TEXTURE textures[nonuniformEXT(texture_index)]
#include "surface.glsl"
