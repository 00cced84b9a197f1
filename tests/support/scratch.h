/* A temporary folder that stands in for the user's home, so that no test touches a real cache. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include "base/file.h"

extern char scratch[STW_PATH_SIZE];

/* Creates the folder and makes it the working directory and HOME. It is removed at the
 * latest by the next call, or on exit. */
void scratch_enter(void);
void scratch_remove(void);

/* Release the contents with release_file. */
stw_file_contents read_file(const char *path);
void release_file(stw_file_contents *contents);
void write_file(const char *path, const void *bytes, size_t size);
bool file_exists(const char *path);
uint64_t file_size(const char *path);
/* Changes whenever the file is replaced. */
uint64_t file_identity(const char *path);
int count_files(const char *directory);

#endif
