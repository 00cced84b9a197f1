/* Triangles on the host, on their way to a mesh. */
#ifndef TOOLS_DEMO_SHAPE_H
#define TOOLS_DEMO_SHAPE_H

#include "base/array.h"
#include "demo/vector.h"

/* Levels of detail, finest first. */
#define SHAPE_LEVELS 3U

typedef struct demo_vertex {
    vec3 position;
    float uv[2];
    int8_t normal[4];
    /* Alpha says how much the texture counts. */
    uint8_t color[4];
    uint8_t bones[2];
    /* Of the second bone, out of 255. */
    uint8_t weight;
    /* The side, in tenths of a metre, of the square that it spreads into, facing the viewer. */
    uint8_t spread;
} demo_vertex;

/* All zero is empty. */
typedef struct demo_shape {
    STW_ARRAY(demo_vertex) vertices;
    STW_ARRAY(uint16_t) indices;
    /* Where each level's indices end. */
    uint32_t level_ends[SHAPE_LEVELS];
    uint32_t level_count;
} demo_shape;

/* How a part is coloured. */
typedef struct demo_finish {
    vec3 color;
    /* Metres for one repeat of the texture. Zero is no texture. */
    float repeat;
} demo_finish;

demo_vertex shape_vertex(vec3 position, vec3 normal, float u, float v, demo_finish finish);
/* Returns its index. */
uint32_t shape_add(demo_shape *shape, demo_vertex vertex);
/* Joins four vertices, in order round the edge. */
void shape_join(demo_shape *shape, uint32_t a, uint32_t b, uint32_t c, uint32_t d);
void shape_end_level(demo_shape *shape);
void shape_release(demo_shape *shape);

/* A flat face, whose texture runs from `a` towards `b`. It returns the first of its vertices. */
uint32_t shape_face(demo_shape *shape, vec3 a, vec3 b, vec3 c, vec3 d, demo_finish finish);
/* Four walls and a top. */
void shape_box(demo_shape *shape, vec3 low, vec3 high, demo_finish finish);

typedef struct demo_ring {
    vec3 center;
    float radius;
    uint8_t bones[2];
    uint8_t weight;
} demo_ring;

/* A smooth skin over level rings. */
void shape_tube(demo_shape *shape, const demo_ring *rings, size_t count, demo_finish finish);

#endif
