#include "demo/shape.h"

#include "cli/output.h"

static const stow_host heap = {0};

demo_vertex shape_vertex(vec3 position, vec3 normal, float u, float v, demo_finish finish)
{
    normal = v3_scale(v3_unit(normal), 127);
    return (demo_vertex){.position = position,
                         .uv = {u, v},
                         .normal = {(int8_t)normal.x, (int8_t)normal.y, (int8_t)normal.z},
                         .color = {(uint8_t)(saturate(finish.color.x) * 255),
                                   (uint8_t)(saturate(finish.color.y) * 255),
                                   (uint8_t)(saturate(finish.color.z) * 255),
                                   finish.repeat > 0 ? 255 : 0}};
}

uint32_t shape_add(demo_shape *shape, demo_vertex vertex)
{
    cli_need_memory(stw_array_push(&heap, &shape->vertices, vertex));
    return (uint32_t)shape->vertices.count - 1;
}

void shape_join(demo_shape *shape, uint32_t a, uint32_t b, uint32_t c, uint32_t d)
{
    const uint32_t corners[] = {a, b, c, a, c, d};
    for (size_t at = 0; at < STW_COUNT_OF(corners); at++)
        cli_need_memory(stw_array_push(&heap, &shape->indices, (uint16_t)corners[at]));
}

void shape_end_level(demo_shape *shape)
{
    shape->level_ends[shape->level_count++] = (uint32_t)shape->indices.count;
}

void shape_release(demo_shape *shape)
{
    stw_array_release(&heap, &shape->vertices);
    stw_array_release(&heap, &shape->indices);
}

uint32_t shape_face(demo_shape *shape, vec3 a, vec3 b, vec3 c, vec3 d, demo_finish finish)
{
    const vec3 corners[] = {a, b, c, d};
    const vec3 normal = v3_unit(v3_cross(v3_sub(c, a), v3_sub(d, b)));
    const float density = finish.repeat > 0 ? 1 / finish.repeat : 0;
    const vec3 along = v3_scale(v3_unit(v3_sub(b, a)), density);
    const vec3 across = v3_cross(along, normal);
    const uint32_t first = (uint32_t)shape->vertices.count;
    for (size_t at = 0; at < 4; at++)
        shape_add(shape, shape_vertex(corners[at], normal, v3_dot(corners[at], along),
                                      v3_dot(corners[at], across), finish));
    shape_join(shape, first, first + 1, first + 2, first + 3);
    return first;
}

void shape_box(demo_shape *shape, vec3 low, vec3 high, demo_finish finish)
{
    const vec3 top[] = {v3(low.x, high.y, low.z), v3(high.x, high.y, low.z), high,
                        v3(low.x, high.y, high.z)};
    for (size_t side = 0; side < 4; side++) {
        const vec3 a = top[side];
        const vec3 b = top[(side + 1) % 4];
        shape_face(shape, a, b, v3(b.x, low.y, b.z), v3(a.x, low.y, a.z), finish);
    }
    shape_face(shape, top[0], top[1], top[2], top[3], finish);
}

void shape_tube(demo_shape *shape, const demo_ring *rings, size_t count, demo_finish finish)
{
    enum {
        SIDES = 6
    };
    for (size_t at = 0; at < count; at++)
        for (uint32_t side = 0; side < SIDES; side++) {
            const float around = (float)side / SIDES;
            const vec3 out = v3(cosf(around * TURN), 0, sinf(around * TURN));
            demo_vertex corner =
                shape_vertex(v3_add(rings[at].center, v3_scale(out, rings[at].radius)), out, around,
                             rings[at].center.y, finish);
            memcpy(corner.bones, rings[at].bones, sizeof corner.bones);
            corner.weight = rings[at].weight;
            const uint32_t here = shape_add(shape, corner);
            const uint32_t next = here - side + (side + 1) % SIDES;
            if (at)
                shape_join(shape, here, next, next - SIDES, here - SIDES);
        }
}
