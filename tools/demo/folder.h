/* The textures of every image file under a folder. */
#ifndef TOOLS_DEMO_FOLDER_H
#define TOOLS_DEMO_FOLDER_H

#include "demo/texture.h"

/* All zero is none. */
typedef struct demo_folder {
    /* In the order of their paths. */
    STW_ARRAY(demo_texture *) textures;
} demo_folder;

/* Finds the files. False, with a message, if there are none or a folder cannot be read. */
bool folder_find(demo_folder *folder, const char *path);
/* Reads them, and names and leaves out those of no use. Returns how many those were. */
size_t folder_load(demo_folder *folder, demo_jobs *jobs);
void folder_release(demo_folder *folder, demo_engine *engine);

#endif
