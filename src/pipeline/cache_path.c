#include "pipeline/cache_path.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A name is APPLICATION-HASH-VENDOR-DEVICE-BITS-, then this, in which # is a hexadecimal digit:
 * driver id, driver version and cache UUID. */
#define DRIVER_PATTERN "########-########-################################.pipelines"
#define TEMPORARY_PATTERN DRIVER_PATTERN STW_FILE_TEMPORARY_MARK "################"

enum {
    DRIVER_ID_DIGITS = 8,
    READABLE_LENGTH = 24,
    NAME_SIZE = 160,
    /* A younger temporary may belong to a process that is still writing it. */
    ABANDONED_AFTER_SECONDS = 600
};

/* The start of the name is only for people; its hash is what tells applications apart. So it keeps
 * to characters that mean the same on every file system. */
static void make_readable(char readable[READABLE_LENGTH + 1], const char *name)
{
    size_t length = 0;
    for (; length < READABLE_LENGTH && name[length]; length++) {
        const char c = name[length];
        if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'))
            readable[length] = c;
        else
            readable[length] = (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : '_');
    }
    readable[length] = '\0';
}

static void make_name(char name[NAME_SIZE], const char *application, const stw_cache_owner *owner)
{
    char readable[READABLE_LENGTH + 1];
    make_readable(readable, application);
    char uuid[2 * VK_UUID_SIZE + 1];
    for (size_t i = 0; i < VK_UUID_SIZE; i++)
        snprintf(uuid + 2 * i, 3, "%02x", owner->uuid[i]);
    snprintf(name, NAME_SIZE, "%s-%016" PRIx64 "-%04x-%04x-%u-%08x-%08x-%s.pipelines", readable,
             owner->application, owner->vendor, owner->device, owner->pointer_bits,
             owner->driver_id, owner->driver_version, uuid);
}

static bool choose_directory(char directory[STW_PATH_SIZE], const stow_pipelines_desc *desc)
{
    if (stw_environment_get("STOWAGE_PIPELINE_CACHE_DIR", directory))
        return true;
    if (desc->cache_directory && *desc->cache_directory) {
        snprintf(directory, STW_PATH_SIZE, "%s", desc->cache_directory);
        return true;
    }
    char platform[STW_PATH_SIZE];
    return stw_cache_directory(platform) && stw_path_join(directory, platform, "stowage");
}

void stw_cache_path_choose(stw_cache_path *path, const stow_pipelines_desc *desc,
                           const stw_cache_owner *owner)
{
    char name[NAME_SIZE];
    make_name(name, desc->application_name, owner);
    if (!choose_directory(path->directory, desc))
        stw_warn(&desc->host, "pipelines will not be saved: the environment names no cache "
                              "directory; set cache_directory");
    else if (strcmp(path->directory, "off") == 0)
        stw_info(&desc->host, "the pipeline cache file is off");
    else if (!stw_path_join(path->file, path->directory, name))
        stw_warn(&desc->host, "pipelines will not be saved: the cache's path is over %d bytes",
                 STW_PATH_SIZE - 1);
    else
        return;
    path->file[0] = '\0';
}

static bool matches(const char *text, const char *pattern)
{
    for (; *text && *pattern; text++, pattern++)
        if (*pattern == '#' ? !strchr("0123456789abcdef", *text) : *text != *pattern)
            return false;
    return !*text && !*pattern;
}

typedef struct pruning {
    const stw_cache_path *path;
    const stow_host *host;
} pruning;

static bool is_obsolete(const char *own_name, const char *name, int64_t age)
{
    const size_t shared_length = strlen(own_name) - strlen(DRIVER_PATTERN);
    if (strncmp(name, own_name, shared_length) != 0)
        return false;
    const char *driver = name + shared_length;
    const char *own_driver = own_name + shared_length;
    if (matches(driver, TEMPORARY_PATTERN))
        return age >= ABANDONED_AFTER_SECONDS;
    /* Two makes of driver, such as RADV and AMDVLK, can serve one device side by side. Zero is one
     * from before the id could be asked for. */
    return matches(driver, DRIVER_PATTERN) && strcmp(driver, own_driver) != 0 &&
           (strncmp(driver, own_driver, DRIVER_ID_DIGITS) == 0 ||
            strspn(driver, "0") == DRIVER_ID_DIGITS);
}

static void prune_file(void *user, const char *name, int64_t age)
{
    const pruning *job = user;
    const char *own_name = job->path->file + strlen(job->path->directory) + 1;
    char file[STW_PATH_SIZE];
    stw_file_error error;
    if (is_obsolete(own_name, name, age) && stw_path_join(file, job->path->directory, name) &&
        !stw_file_remove(file, &error) && !error.missing)
        stw_warn(job->host, "%s", error.message);
}

void stw_cache_path_prune(const stw_cache_path *path, const stow_host *host)
{
    stw_file_error error;
    if (!stw_directory_list(path->directory, prune_file, &(pruning){path, host}, &error) &&
        !error.missing)
        stw_warn(host, "%s", error.message);
}
