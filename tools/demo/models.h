/* The shapes of what stands in the valley. */
#ifndef TOOLS_DEMO_MODELS_H
#define TOOLS_DEMO_MODELS_H

#include "demo/landscape.h"
#include "demo/shape.h"

#define FLOOR_HEIGHT 3.1F
#define BAY_WIDTH 2.9F

/* Those that every region shares. */
typedef enum demo_model {
    MODEL_OAK,
    MODEL_CYPRESS,
    MODEL_PINE,
    MODEL_FIGURE,
    MODEL_BOAT,
    MODEL_COUNT
} demo_model;

demo_shape model_shared(demo_model model);

/* The body, then a thigh, shin and arm for each side. */
#define FIGURE_BONES 7U
void figure_pose(transform body, float metres_walked, transform bones[FIGURE_BONES]);

typedef struct demo_house {
    /* Along x and z. The ridge runs along z. */
    uint32_t bays[2];
    uint32_t floors;
    /* A spire, and not a ridge. */
    bool tower;
    /* Of the plaster, in sRGB. */
    vec3 color;
} demo_house;

demo_shape model_walls(const demo_house *house);
demo_shape model_roof(const demo_house *house);

/* Relative to the region's corner. */
demo_shape model_terrain(vec3 origin);
/* One region's length of one bank's quay; `side` is 1 or -1. Relative to `origin`. */
demo_shape model_quay(vec3 origin, float side);
/* Along x, centred on the river. */
demo_shape model_bridge(float half_length);
float bridge_deck_height(float x, float half_length);

#endif
