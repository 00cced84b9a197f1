#version 450
// Each work group adds one pushed word to a pushed constant.

layout(set = 0, binding = 0) uniform Draw { uint first; uint addend; };
layout(set = 1, binding = 0) readonly buffer Words { uint words[]; };
layout(set = 2, binding = 0) writeonly buffer Sums { uint sums[]; };

void main()
{
    sums[first + gl_WorkGroupID.x] = words[gl_WorkGroupID.x] + addend;
}
