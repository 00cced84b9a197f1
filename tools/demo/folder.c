#include "demo/folder.h"

#include "base/file.h"
#include "cli/output.h"

#include <ctype.h>
#include <stdlib.h>

static const stow_host heap = {0};

static bool is_image_name(const char *path)
{
    const char *dot = strrchr(path, '.');
    char lower[8] = "";
    for (size_t at = 0; dot && dot[at] && at + 1 < sizeof lower; at++)
        lower[at] = (char)tolower((unsigned char)dot[at]);
    const char *const endings[] = {".png", ".jpg", ".jpeg", ".tga", ".hdr", ".dds", ".ktx2"};
    for (size_t at = 0; at < STW_COUNT_OF(endings); at++)
        if (strcmp(lower, endings[at]) == 0)
            return true;
    return false;
}

static void add_file(void *user, const char *path)
{
    demo_folder *folder = user;
    if (!is_image_name(path))
        return;
    demo_texture *added = cli_allocate(1, sizeof *added);
    added->path = stw_copy_string(&heap, path);
    cli_need_memory(added->path && stw_array_push(&heap, &folder->textures, added));
}

static int by_path(const void *a, const void *b)
{
    return strcmp((*(demo_texture *const *)a)->path, (*(demo_texture *const *)b)->path);
}

bool folder_find(demo_folder *folder, const char *path)
{
    stw_file_error error;
    if (!stw_directory_walk(path, add_file, folder, &error)) {
        cli_error("%s", error.message);
        return false;
    }
    if (!folder->textures.count) {
        cli_error("%s has no PNG, JPEG, TGA, HDR, DDS or KTX2 file", path);
        return false;
    }
    qsort(folder->textures.items, folder->textures.count, sizeof(demo_texture *), by_path);
    return true;
}

static void release_texture(demo_texture *texture)
{
    stw_release_string(&heap, texture->path);
    free(texture);
}

size_t folder_load(demo_folder *folder, demo_jobs *jobs)
{
    const size_t found = folder->textures.count;
    for (size_t at = 0; at < found; at++)
        texture_post_file(jobs, folder->textures.items[at]);
    jobs_adopt(jobs, 0, true);

    folder->textures.count = 0;
    for (size_t at = 0; at < found; at++) {
        demo_texture *texture = folder->textures.items[at];
        if (texture->image.id)
            folder->textures.items[folder->textures.count++] = texture;
        else
            release_texture(texture);
    }
    return found - folder->textures.count;
}

void folder_release(demo_folder *folder, demo_engine *engine)
{
    for (size_t at = 0; at < folder->textures.count; at++) {
        if (folder->textures.items[at]->image.id)
            texture_destroy(engine, folder->textures.items[at]);
        release_texture(folder->textures.items[at]);
    }
    stw_array_release(&heap, &folder->textures);
}
