/* The names and categories by which a report shows the demo's memory. */
#ifndef TOOLS_DEMO_LABEL_H
#define TOOLS_DEMO_LABEL_H

typedef enum demo_category {
    /* What Stowage takes for itself. */
    CATEGORY_STAGING_AND_FRAMES,
    CATEGORY_TARGETS,
    CATEGORY_LANDSCAPE,
    CATEGORY_BUILDINGS,
    CATEGORY_TREES,
    CATEGORY_TRAFFIC,
    CATEGORY_FILES,
    CATEGORY_COUNT
} demo_category;

typedef struct demo_label {
    demo_category category;
    char name[64];
} demo_label;

#endif
