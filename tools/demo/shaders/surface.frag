#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(set = 2, binding = 0) uniform sampler2D own_texture;
#define TEXTURE own_texture
#include "surface.glsl"
