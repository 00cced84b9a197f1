#version 450
layout(constant_id = 0) const uint first = 1;
layout(constant_id = 7) const int second = 20;
layout(constant_id = 3) const bool doubled = false;
layout(push_constant) uniform Push { uint third; };
layout(set = 1, binding = 1) buffer Result { uint sum; };

uint scale(uint value)
{
    return doubled ? 2 * value : value;
}

void main()
{
    sum = scale(first + uint(second) + third);
}
