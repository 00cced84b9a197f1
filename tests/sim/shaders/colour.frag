#version 450
layout(location = 0) in vec4 passed;
layout(location = 0) out vec4 target;

void main()
{
    target = passed;
}
