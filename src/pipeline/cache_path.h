/* Where the cache file lies, and the removal of its predecessors. */
#ifndef STW_PIPELINE_CACHE_PATH_H
#define STW_PIPELINE_CACHE_PATH_H

#include "base/file.h"
#include "pipeline/cache_file.h"

typedef struct stw_cache_path {
    char directory[STW_PATH_SIZE];
    /* Empty when there is to be no file. */
    char file[STW_PATH_SIZE];
} stw_cache_path;

/* Warns if a file is wanted and has nowhere to go. */
void stw_cache_path_choose(stw_cache_path *path, const stow_pipelines_desc *desc,
                           const stw_cache_owner *owner);

/* Removes the files that other versions of the driver left for this application and device, and
 * this application's abandoned temporaries. */
void stw_cache_path_prune(const stw_cache_path *path, const stow_host *host);

#endif
