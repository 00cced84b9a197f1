/* Points and transforms, in metres: x is right, y is up, and the flight goes along z. */
#ifndef TOOLS_DEMO_VECTOR_H
#define TOOLS_DEMO_VECTOR_H

#include <math.h>

#define TURN 6.2831853F

typedef struct vec3 {
    float x, y, z;
} vec3;

/* One row of a matrix. */
typedef struct vec4 {
    vec3 xyz;
    float w;
} vec4;

typedef struct transform {
    vec4 rows[3];
} transform;

static inline float lerp(float a, float b, float share)
{
    return a + (b - a) * share;
}

static inline float saturate(float value)
{
    return value < 0 ? 0 : value > 1 ? 1 : value;
}

/* Eases from 0 at `from` to 1 at `to`, which may be the smaller. */
static inline float ease(float from, float to, float value)
{
    const float share = saturate((value - from) / (to - from));
    return share * share * (3 - 2 * share);
}

static inline float fraction(float value)
{
    return value - floorf(value);
}

static inline vec3 v3(float x, float y, float z)
{
    return (vec3){x, y, z};
}

static inline vec3 v3_add(vec3 a, vec3 b)
{
    return v3(a.x + b.x, a.y + b.y, a.z + b.z);
}

static inline vec3 v3_sub(vec3 a, vec3 b)
{
    return v3(a.x - b.x, a.y - b.y, a.z - b.z);
}

static inline vec3 v3_scale(vec3 a, float factor)
{
    return v3(a.x * factor, a.y * factor, a.z * factor);
}

static inline vec3 v3_lerp(vec3 a, vec3 b, float share)
{
    return v3_add(a, v3_scale(v3_sub(b, a), share));
}

static inline float v3_dot(vec3 a, vec3 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline vec3 v3_cross(vec3 a, vec3 b)
{
    return v3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

static inline float v3_length(vec3 a)
{
    return sqrtf(v3_dot(a, a));
}

static inline vec3 v3_unit(vec3 a)
{
    return v3_scale(a, 1 / (v3_length(a) + 1e-12F));
}

/* Scales, turns z towards x by `heading`, and moves. */
static inline transform transform_place(vec3 position, float heading, float scale)
{
    const float c = cosf(heading) * scale;
    const float s = sinf(heading) * scale;
    return (transform){
        {{{c, 0, s}, position.x}, {{0, scale, 0}, position.y}, {{-s, 0, c}, position.z}}};
}

/* `parent`, after a swing about the level axis across it at this height. */
static inline transform transform_swing(transform parent, float height, float angle)
{
    const float c = cosf(angle);
    const float s = sinf(angle);
    for (int at = 0; at < 3; at++) {
        vec4 *row = &parent.rows[at];
        const vec3 turned =
            v3(row->xyz.x, row->xyz.y * c + row->xyz.z * s, row->xyz.z * c - row->xyz.y * s);
        *row = (vec4){turned, row->w + (row->xyz.y - turned.y) * height};
    }
    return parent;
}

#endif
