#version 450
// A triangle over the whole target, in the colour that the vertex buffer holds.
layout(location = 0) in vec4 colour;
layout(location = 0) out vec4 passed;

void main()
{
    gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
    passed = colour;
}
