#include "cli/record_folder.h"

#include "base/file.h"
#include "cli/output.h"
#include "layer/channel.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER_TEMPLATE "/stowage-record-XXXXXX"

/* It names a link beside it, so the layer's own path may hold any character. The layer passes on
 * what it does not know; an older version here would only draw the loader's warnings. */
static const char manifest[] =
    "{\"file_format_version\": \"1.1.2\", \"layer\": {\"name\": \"" CHANNEL_LAYER_NAME "\", "
    "\"type\": \"GLOBAL\", \"library_path\": \"./" STOWAGE_LAYER_FILE "\", "
    "\"api_version\": \"1.4.0\", \"implementation_version\": \"1\", "
    "\"description\": \"Records memory use for stowage record\"}}\n";

/* Beside the executable in a build tree; in the library folder once installed. */
static bool find_layer(char layer[STW_PATH_SIZE])
{
    char executable[STW_PATH_SIZE] = "";
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0) {
        cli_error("cannot find the recording layer: /proc/self/exe: %s", strerror(errno));
        return false;
    }
    const char *home = dirname(executable);
    const char *const places[] = {STOWAGE_LAYER_FILE, STOWAGE_LAYER_FOLDER "/" STOWAGE_LAYER_FILE};
    for (size_t at = 0; at < STW_COUNT_OF(places); at++)
        if (stw_path_join(layer, home, places[at]) && access(layer, R_OK) == 0)
            return true;
    cli_error("cannot find the recording layer: %s is in neither %s nor %s/%s", STOWAGE_LAYER_FILE,
              home, home, STOWAGE_LAYER_FOLDER);
    return false;
}

static bool make_folder(record_folder *folder)
{
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strchr(parent, ':') ||
        strlen(parent) + sizeof FOLDER_TEMPLATE > sizeof folder->path)
        parent = "/tmp";
    snprintf(folder->path, sizeof folder->path, "%s" FOLDER_TEMPLATE, parent);
    if (mkdtemp(folder->path))
        return true;
    cli_error("cannot create a temporary folder in %s: %s", parent, strerror(errno));
    return false;
}

static bool fill_folder(const record_folder *folder, const char *layer)
{
    char path[STW_PATH_SIZE];
    stw_path_join(path, folder->path, STOWAGE_LAYER_FILE);
    if (symlink(layer, path) != 0) {
        cli_error("%s: cannot write: %s", path, strerror(errno));
        return false;
    }
    stw_path_join(path, folder->path, "layer.json");
    stw_file_error error;
    if (stw_file_write(path, manifest, strlen(manifest), &error))
        return true;
    cli_error("%s", error.message);
    return false;
}

/* First is nearest to the program, where other layers' own allocations are not seen. */
static void prepend(const char *variable, const char *item)
{
    const char *old = getenv(variable);
    char *value;
    cli_need_memory(asprintf(&value, "%s%s%s", item, old && *old ? ":" : "", old ? old : "") >= 0);
    cli_need_memory(setenv(variable, value, 1) == 0);
    free(value);
}

bool record_folder_create(record_folder *folder)
{
    char layer[STW_PATH_SIZE];
    if (!find_layer(layer) || !make_folder(folder))
        return false;
    if (!fill_folder(folder, layer)) {
        record_folder_remove(folder);
        return false;
    }
    /* VK_LAYER_PATH replaces every other place, so it is extended but never introduced. */
    if (getenv("VK_LAYER_PATH"))
        prepend("VK_LAYER_PATH", folder->path);
    prepend("VK_ADD_LAYER_PATH", folder->path);
    prepend("VK_INSTANCE_LAYERS", CHANNEL_LAYER_NAME);
    cli_need_memory(setenv(CHANNEL_FOLDER_VARIABLE, folder->path, 1) == 0);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

void record_folder_remove(const record_folder *folder)
{
    nftw(folder->path, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}
