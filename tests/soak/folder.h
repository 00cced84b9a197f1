/* A temporary folder for the run's files, so that it touches no real pipeline cache. */
#ifndef TESTS_SOAK_FOLDER_H
#define TESTS_SOAK_FOLDER_H

#include "base/file.h"

extern char folder[STW_PATH_SIZE];

void make_folder(void);
/* With its files. It does what it can, and may be called on the way out of a failure. */
void remove_folder(void);

#endif
