/* What stands in a region: a pure function of its place, worked out on the host. */
#ifndef TOOLS_DEMO_LAYOUT_H
#define TOOLS_DEMO_LAYOUT_H

#include "demo/models.h"
#include "demo/paint.h"

/* The instances or bones of one draw. */
#define MOST_TRANSFORMS 20U

typedef enum prop_kind {
    PROP_GROUND,
    PROP_BUILT,
    PROP_GROVE,
    PROP_FIGURE,
    PROP_BOAT
} prop_kind;

/* One draw's worth. */
typedef struct demo_prop {
    prop_kind kind;
    /* Its own shape if that has vertices, and otherwise the model. */
    demo_shape shape;
    demo_model model;
    demo_recipe recipe;
    /* A sphere around it. */
    vec3 center;
    float radius;
    /* Figures and boats go to and fro, this far to each side of the centre. */
    vec3 stroll;
    transform places[MOST_TRANSFORMS];
    uint32_t place_count;
} demo_prop;

typedef STW_ARRAY(demo_prop) prop_list;

/* The caller releases the list and its shapes. */
prop_list lay_out_region(int32_t column, int32_t row);

#endif
