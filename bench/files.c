/* Texture files that the system has cached, read straight into staging or by way of the heap. */
#include "loader.h"

#include "base/clock.h"
#include "base/file.h"

#include <stdlib.h>
#include <stowage/format.h>
#include <stowage/texture_file.h>
#include <string.h>

enum {
    /* BC7 with a full chain, 5.3 MiB a file. */
    SIDE = 2048,
    MIPS = 12,
    FILES = 48,
    RUNS = 3,
    DDS_HEADER_SIZE = 148,
    KTX2_HEADER_SIZE = 512
};

typedef enum route {
    /* stow_texture_load. */
    STRAIGHT,
    /* stow_texture_file_load, and then stow_texture_create_from_file. */
    LOADED_FIRST,
    /* One read into new memory, and stow_texture_create with no parsing at all. */
    BY_HAND,
    ROUTES
} route;

typedef struct file_set {
    stow_context *context;
    uint32_t count;
    char paths[FILES][STW_PATH_SIZE];
    size_t header_size;
    size_t data_size;
    const char *data;
    bench_buffer staging;
} file_set;

static size_t size_of_mip(uint32_t mip)
{
    return (size_t)stow_format_region_size(VK_FORMAT_BC7_UNORM_BLOCK, 0,
                                           stow_mip_extent((VkExtent3D){SIDE, SIDE, 1}, mip), 1);
}

static void put32(char *header, size_t offset, size_t value)
{
    for (size_t at = 0; at < 4; at++)
        header[offset + at] = (char)(value >> 8 * at);
}

static void write_dds_header(char *header)
{
    /* Offsets and values: the signature, sizes, flags, extent, mips, "DX10", BC7 and 2D. */
    static const uint32_t words[][2] = {{0, 0x20534444},  {4, 124},   {8, 0x21007}, {12, SIDE},
                                        {16, SIDE},       {28, MIPS}, {76, 32},     {80, 4},
                                        {84, 0x30315844}, {128, 98},  {132, 3},     {140, 1}};
    for (size_t at = 0; at < STW_COUNT_OF(words); at++)
        put32(header, words[at][0], words[at][1]);
}

/* The mips lie largest first, as in DDS, so that the same bytes serve by hand. */
static void write_ktx2_header(char *header)
{
    /* Offsets and values: the signature, the format, extent, faces and mips. */
    static const uint32_t words[][2] = {
        {0, 0x58544BAB}, {4, 0xBB303220}, {8, 0x0A1A0A0D}, {12, VK_FORMAT_BC7_UNORM_BLOCK},
        {16, 1},         {20, SIDE},      {24, SIDE},      {36, 1},
        {40, MIPS}};
    for (size_t at = 0; at < STW_COUNT_OF(words); at++)
        put32(header, words[at][0], words[at][1]);
    size_t offset = KTX2_HEADER_SIZE;
    for (uint32_t mip = 0; mip < MIPS; offset += size_of_mip(mip++)) {
        const size_t entry = 80 + (size_t)24 * mip;
        put32(header, entry, offset);
        put32(header, entry + 8, size_of_mip(mip));
        put32(header, entry + 16, size_of_mip(mip));
    }
}

static void write_files(file_set *set, bool is_dds)
{
    char folder[STW_PATH_SIZE];
    stw_file_error error;
    if (!stw_environment_get("TMPDIR", folder) && !stw_environment_get("TEMP", folder))
        snprintf(folder, sizeof folder, "/tmp");
    set->header_size = is_dds ? DDS_HEADER_SIZE : KTX2_HEADER_SIZE;
    char *bytes = bench_calloc(set->header_size + set->data_size, 1);
    (is_dds ? write_dds_header : write_ktx2_header)(bytes);
    memcpy(bytes + set->header_size, set->data, set->data_size);
    for (uint32_t at = 0; at < set->count; at++) {
        char name[64];
        snprintf(name, sizeof name, "stowage-bench-%llu", (unsigned long long)stw_now_ns());
        if (!stw_path_join(set->paths[at], folder, name))
            bench_fail("the temporary folder's path is too long");
        if (!stw_file_write(set->paths[at], bytes, set->header_size + set->data_size, &error))
            bench_fail("%s", error.message);
    }
    free(bytes);
}

static void read_file(const char *path, char *bytes, size_t size)
{
    FILE *file = fopen(path, "rb");
    if (!bytes || !file || fread(bytes, 1, size, file) != size)
        bench_fail("cannot read %s", path);
    fclose(file);
}

static void load_by_hand(const file_set *set, const char *path, stow_image *texture)
{
    const size_t size = set->header_size + set->data_size;
    char *bytes = malloc(size);
    read_file(path, bytes, size);
    const stow_texture_desc desc = {.image = {.format = VK_FORMAT_BC7_UNORM_BLOCK,
                                              .width = SIDE,
                                              .height = SIDE,
                                              .mip_count = MIPS},
                                    .data = bytes + set->header_size,
                                    .size = set->data_size};
    bench_stow(stow_texture_create(set->context, &desc, texture));
    free(bytes);
}

static void load(const file_set *set, route way, const char *path, stow_image *texture)
{
    const stow_texture_file_desc source = {.path = path, .host = bench_host};
    stow_texture_file *file;
    if (way == STRAIGHT) {
        bench_stow(stow_texture_load(set->context, &source, NULL, texture));
    } else if (way == LOADED_FIRST) {
        bench_stow(stow_texture_file_load(&source, &file));
        bench_stow(stow_texture_create_from_file(set->context, file, NULL, texture));
        stow_texture_file_destroy(file);
    } else {
        load_by_hand(set, path, texture);
    }
}

static void check_second_mip(const file_set *set, stow_image texture)
{
    stow_readback readback;
    const void *seen;
    size_t size;
    bench_stow(stow_readback_image(
        set->context, &(stow_image_region){.image = texture, .first_mip = 1, .mip_count = 1},
        &readback));
    bench_context_finish(set->context);
    bench_stow(stow_readback_get_data(set->context, readback, &seen, &size));
    if (size != size_of_mip(1) || memcmp(seen, set->data + size_of_mip(0), size) != 0)
        bench_fail("a texture does not hold what its file does");
    bench_stow(stow_readback_release(set->context, readback));
}

static double time_route(const file_set *set, route way)
{
    stow_image textures[FILES] = {0};
    const uint64_t start = stw_now_ns();
    for (uint32_t at = 0; at < set->count; at++)
        load(set, way, set->paths[at], &textures[at]);
    bench_context_finish(set->context);
    const double ms = bench_ms_since(start);
    check_second_mip(set, textures[0]);
    for (uint32_t at = 0; at < set->count; at++)
        bench_stow(stow_image_destroy(set->context, textures[at]));
    return ms;
}

/* What no loader on one thread can beat: the system's copy of each file into mapped memory. */
static double time_reading(const file_set *set)
{
    const size_t size = set->header_size + set->data_size;
    const uint64_t start = stw_now_ns();
    for (uint32_t at = 0; at < set->count; at++)
        read_file(set->paths[at], set->staging.data + at % (BENCH_RING_SIZE / size) * size, size);
    return bench_ms_since(start);
}

static void measure(file_set *set, const char *kind, bool is_dds)
{
    write_files(set, is_dds);
    double samples[ROUTES][1 + RUNS];
    double reading[1 + RUNS];
    double ms[ROUTES];
    for (size_t run = 0; run <= RUNS; run++) {
        for (route way = 0; way < ROUTES; way++)
            samples[way][run] = time_route(set, way);
        reading[run] = time_reading(set);
    }
    for (route way = 0; way < ROUTES; way++)
        ms[way] = bench_median(samples[way] + 1, RUNS);
    printf("%s: %.1f ms straight into staging, %.1f loaded first, %.1f by hand; the reads alone "
           "take %.1f\n",
           kind, ms[STRAIGHT], ms[LOADED_FIRST], ms[BY_HAND], bench_median(reading + 1, RUNS));
    bench_target(ms[BY_HAND] >= 3 * ms[STRAIGHT], "%s: %.1f x as fast as by hand, at least 3", kind,
                 ms[BY_HAND] / ms[STRAIGHT]);
    stw_file_error error;
    for (uint32_t at = 0; at < set->count; at++)
        stw_file_remove(set->paths[at], &error);
}

void bench_texture_files(const bench_input *input)
{
    (void)input;
    bench_device *device = bench_device_open();
    file_set *set = bench_calloc(1, sizeof *set);
    set->context = bench_context_create(device, NULL, NULL);
    set->count = (FILES + device->divisor - 1) / device->divisor;
    for (uint32_t mip = 0; mip < MIPS; mip++)
        set->data_size += size_of_mip(mip);
    char *data = bench_noise(set->data_size);
    set->data = data;
    set->staging = bench_staging_create(device->own_vma, BENCH_RING_SIZE);
    printf("%u files, %.0f MiB in all, on one thread until the GPU is done; the median of %d runs "
           "after one of\nwarm-up. "
           "By hand is malloc, one fread and stow_texture_create.\n\n",
           set->count, bench_mib((uint64_t)set->count * set->data_size), RUNS);
    if (stow_get_format_features(set->context, VK_FORMAT_BC7_UNORM_BLOCK)) {
        measure(set, "DDS", true);
        measure(set, "KTX2", false);
    } else {
        printf("The device has no BC7.\n");
    }
    bench_buffer_destroy(device->own_vma, set->staging);
    stow_destroy(set->context);
    free(data);
    free(set);
    bench_device_close(device);
}
