/* A private temporary folder, through which the loader finds the layer and the layer finds us. */
#ifndef TOOLS_CLI_RECORD_FOLDER_H
#define TOOLS_CLI_RECORD_FOLDER_H

#include <stdbool.h>

typedef struct record_folder {
    /* Short enough for a socket's address, and free of the loader's separator. */
    char path[96];
} record_folder;

/* Also sets the variables that put the layer into every program started from now on. False after a
 * message. */
bool record_folder_create(record_folder *folder);
void record_folder_remove(const record_folder *folder);

#endif
