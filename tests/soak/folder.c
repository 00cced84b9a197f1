#include "soak/folder.h"

#include "soak/verdict.h"

#include <stdio.h>
#include <stdlib.h>

char folder[STW_PATH_SIZE];
static bool made;

void make_folder(void)
{
    char parent[STW_PATH_SIZE];
    made = stw_path_join(folder, stw_environment_get("TMPDIR", parent) ? parent : "/tmp",
                         "stowage-soak-XXXXXX") &&
           mkdtemp(folder);
    require(made, "no temporary folder");
    unsetenv("STOWAGE_PIPELINE_CACHE_DIR");
}

static void remove_file(void *user, const char *path)
{
    (void)user;
    remove(path);
}

void remove_folder(void)
{
    stw_file_error error;
    if (made && stw_directory_walk(folder, remove_file, NULL, &error))
        remove(folder);
}
