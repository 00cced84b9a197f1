#version 450
layout(constant_id = 0) const float gain = 1;
layout(location = 0) in vec4 shade;
layout(location = 0) out vec4 color;

void main()
{
    color = shade * gain;
}
