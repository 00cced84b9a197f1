#include "bench.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

typedef struct section {
    const char *name;
    const char *title;
    void (*run)(const bench_input *input);
} section;

static const section sections[] = {
    {"held", "Memory held and driver calls, on each trace", bench_held},
    {"repeats", "Driver calls and memory held by workloads that repeat", bench_repeats},
    {"overdraft", "Unloading up to 100,000 textures while over budget", bench_overdraft},
    {"speed", "Allocate + free, with no driver cost", bench_speed},
    {"textures", "Creating 14,000 textures on this machine's device", bench_textures},
    {"uploads", "Creating and uploading 14,000 textures, and one large buffer", bench_uploads},
    {"small", "Thousands of small uploads and readbacks", bench_small_transfers},
    {"slices", "Creating and destroying slices and buffers", bench_slices},
    {"churn", "Replacing slices on 1 and 8 threads, beside a virtual block", bench_slice_churn},
    {"geometry", "A geometry arena: its speed, and what it holds once thinned out", bench_geometry},
    {"lookups", "Calls that are made for every draw, on 1 and 8 threads", bench_lookups},
    {"calls", "Each call for a draw or resource, in a small and a large scene", bench_each_call},
    {"stalls", "The slowest calls when cold and in a burst, and the least held", bench_stalls},
    {"files", "From cached DDS and KTX2 files to finished textures", bench_texture_files},
    {"push", "Pushing 64 bytes of per-frame data", bench_push},
    {"unload", "Unloading three quarters of the textures, and compacting the rest", bench_unload},
    {"addresses", "Compacting meshes that a shader reaches by address", bench_addresses},
    {"rays", "Building 2,000 acceleration structures, and the memory held for them", bench_rays},
    {"streaming", "Memory held while a world streams and is compacted", bench_streaming},
    {"groups", "Regions that load interleaved, with and without groups", bench_groups},
    {"drop-in", "Speed and memory held through VMA's functions", bench_drop_in},
    {"packing", "Packing by lifetime, beside largest first", bench_packing},
    {"transients", "The targets of a 4K deferred frame, aliased and not", bench_transients},
    {"host-memory", "Host memory per allocation", bench_host_memory},
    {"pipelines", "Creating 200 pipelines cold and warm on this machine's device", bench_pipelines},
};

static void print_help(FILE *stream)
{
    fputs("Usage: stowage_bench [SECTION...] TRACE_OR_FOLDER...\n\n"
          "Measures Stowage beside VMA. Runs every section unless some are named. Most need\n"
          "busy-region.trace, and `held` takes any traces. `packing` and `repeats` also read\n"
          ".csv files of id,lower,upper,size. A missed target does not change the exit status.\n\n",
          stream);
    for (size_t at = 0; at < STW_COUNT_OF(sections); at++)
        fprintf(stream, "  %-14s%s\n", sections[at].name, sections[at].title);
}

/* The list that a file belongs in by its extension, or NULL. */
static bench_files *list_for(bench_input *input, const char *path)
{
    const char *extension = strrchr(path, '.');
    if (extension && strcmp(extension, ".trace") == 0)
        return &input->traces;
    return extension && strcmp(extension, ".csv") == 0 ? &input->lifetimes : NULL;
}

/* Of files with the same name, the first counts. */
static void add_file(bench_files *files, const char *path)
{
    const char *slash = strrchr(path, '/');
    bench_trace trace = {bench_calloc(strlen(path) + 1, 1), bench_calloc(strlen(path) + 1, 1)};
    const char *file = slash ? slash + 1 : path;
    memcpy(trace.name, file, (size_t)(strrchr(file, '.') - file));
    memcpy(trace.path, path, strlen(path) + 1);
    for (size_t at = 0; at < files->count; at++) {
        if (strcmp(files->items[at].name, trace.name) == 0) {
            free(trace.name);
            free(trace.path);
            return;
        }
    }
    if (!stw_array_push(&bench_host, files, trace))
        bench_fail("out of host memory");
}

typedef struct folder_visit {
    bench_input *input;
    const char *folder;
} folder_visit;

static void add_from_folder(void *user, const char *name, int64_t age)
{
    (void)age;
    const folder_visit *visit = user;
    char path[STW_PATH_SIZE];
    bench_files *files = list_for(visit->input, name);
    if (files && stw_path_join(path, visit->folder, name))
        add_file(files, path);
}

static void add_path(bench_input *input, const char *path)
{
    stw_file_error error;
    if (list_for(input, path))
        add_file(list_for(input, path), path);
    else if (!stw_directory_list(path, add_from_folder, &(folder_visit){input, path}, &error))
        bench_fail("\"%s\" is not a section, a .trace or .csv file, or a folder: %s", path,
                   error.message);
}

static int compare_traces(const void *a, const void *b)
{
    return strcmp(((const bench_trace *)a)->name, ((const bench_trace *)b)->name);
}

static void sort_files(bench_files *files)
{
    if (files->count)
        qsort(files->items, files->count, sizeof *files->items, compare_traces);
}

static void release_files(bench_files *files)
{
    for (size_t at = 0; at < files->count; at++) {
        free(files->items[at].name);
        free(files->items[at].path);
    }
    stw_array_release(&bench_host, files);
}

/* The section's bit, or zero. */
static uint32_t find_section(const char *name)
{
    for (size_t at = 0; at < STW_COUNT_OF(sections); at++)
        if (strcmp(name, sections[at].name) == 0)
            return 1U << at;
    return 0;
}

int main(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "--help") == 0) {
        print_help(stdout);
        return 0;
    }
    if (count > 1 && strcmp(arguments[1], BENCH_PIPELINES_CHILD) == 0) {
        bench_pipelines_child();
        return 0;
    }
    bench_input input = {.program = arguments[0]};
    uint32_t chosen = 0;
    for (int at = 1; at < count; at++) {
        chosen |= find_section(arguments[at]);
        if (!find_section(arguments[at]))
            add_path(&input, arguments[at]);
    }
    const uint32_t traceless =
        find_section("repeats") | find_section("overdraft") | find_section("churn") |
        find_section("geometry") | find_section("calls") | find_section("lookups") |
        find_section("stalls") | find_section("files") | find_section("slices") |
        find_section("push") | find_section("packing") | find_section("pipelines");
    if (!input.traces.count && (!chosen || chosen & ~traceless)) {
        print_help(stderr);
        return 2;
    }
    sort_files(&input.traces);
    sort_files(&input.lifetimes);

    for (size_t at = 0; at < STW_COUNT_OF(sections); at++) {
        if (chosen && !(chosen >> at & 1))
            continue;
        printf("== %s: %s\n", sections[at].name, sections[at].title);
        fflush(stdout);
        sections[at].run(&input);
        putchar('\n');
    }
    bench_print_tally();

    release_files(&input.traces);
    release_files(&input.lifetimes);
    return 0;
}
