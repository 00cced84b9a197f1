/* Cold and warm creation of pipelines, and finding one that exists. Each start is a new process
 * with the driver's own disk cache off, so that only Stowage's file can make one faster than
 * another. */
#include "bench.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/thread.h"
#include "gpu/gpu.h"

#include "material.frag.h"
#include "material.vert.h"

#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <stowage/pipeline.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PIPELINES = 200,
    ROUNDS = 3,
    HIT_SAMPLES = 5,
    HITS_PER_SAMPLE = 200000,
    MOST_THREADS = 16
};

typedef struct material {
    stow_graphics_pipeline_desc desc;
    stow_constant vertex[1];
    stow_constant fragment[3];
} material;

typedef struct program {
    gpu_device *gpu;
    stow_pipelines *pipelines;
    material materials[PIPELINES];
    /* From before the file is read until the last pipeline exists. */
    double start_ms;
} program;

/* What a child process leaves for its parent, in the file "report". */
typedef struct report {
    double start_ms;
    stow_pipelines_stats stats;
} report;

static void require(stow_result result)
{
    if (result != STOW_OK)
        bench_fail("the pipelines section cannot go on: %s", stow_result_string(result));
}

static stow_graphics_pipeline_desc describe_mesh(stow_pipelines *pipelines)
{
    const stow_set_binding bindings[] = {
        {.type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER},
        {.type = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER},
        {.type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, .count = 3},
        {.type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER}};
    const stow_set_layout_desc set = {.bindings = bindings,
                                      .binding_count = STW_COUNT_OF(bindings)};
    stow_pipeline_layout_desc layout = {0};
    stow_graphics_pipeline_desc desc = {.attributes = {{.format = VK_FORMAT_R32G32B32_SFLOAT},
                                                       {.format = VK_FORMAT_R8G8B8A8_SNORM},
                                                       {.format = VK_FORMAT_R16G16_SFLOAT},
                                                       {.format = VK_FORMAT_R8G8B8A8_UINT},
                                                       {.format = VK_FORMAT_R8G8B8A8_UNORM}},
                                        .cull = VK_CULL_MODE_BACK_BIT,
                                        .colors[0].format = VK_FORMAT_R16G16B16A16_SFLOAT,
                                        .depth_format = VK_FORMAT_D32_SFLOAT};
    require(stow_set_layout_get(pipelines, &set, &layout.sets[0]));
    require(stow_pipeline_layout_get(pipelines, &layout, &desc.layout));
    require(stow_shader_get(pipelines, material_vert, sizeof material_vert, &desc.vertex.shader));
    require(stow_shader_get(pipelines, material_frag, sizeof material_frag, &desc.fragment.shader));
    return desc;
}

static program *start_program(void)
{
    program *self = bench_calloc(1, sizeof *self);
    require(gpu_open(&(gpu_desc){.host = bench_host}, &self->gpu));
    const gpu_device *gpu = self->gpu;
    const uint64_t start = stw_now_ns();
    require(stow_pipelines_create(
        &(stow_pipelines_desc){.instance = gpu->instance,
                               .physical_device = gpu->physical_device,
                               .device = gpu->device,
                               .get_instance_proc_addr = vkGetInstanceProcAddr,
                               .api_version = gpu->api_version,
                               .dynamic_rendering = gpu->features & GPU_DYNAMIC_RENDERING,
                               .creation_feedback = gpu->features & GPU_CREATION_FEEDBACK,
                               .host = bench_host,
                               .application_name = "stowage_bench",
                               .cache_directory = "off",
                               .cache_loading = STOW_CACHE_LOADING_AT_ONCE},
        &self->pipelines));
    const stow_graphics_pipeline_desc mesh = describe_mesh(self->pipelines);
    /* 5 numbers of lights, 5 shadow filters and 8 sets of features; 5 numbers of bones. */
    for (uint32_t i = 0; i < PIPELINES; i++) {
        material *m = &self->materials[i];
        *m = (material){
            mesh,
            {{.u32 = i / 40}},
            {{.id = 0, .u32 = 1 + i % 5}, {.id = 1, .u32 = i / 5 % 5}, {.id = 2, .u32 = i / 25}}};
        m->desc.vertex.constants = m->vertex;
        m->desc.vertex.constant_count = STW_COUNT_OF(m->vertex);
        m->desc.fragment.constants = m->fragment;
        m->desc.fragment.constant_count = STW_COUNT_OF(m->fragment);
        VkPipeline pipeline;
        require(stow_graphics_pipeline_get(self->pipelines, &m->desc, &pipeline));
    }
    self->start_ms = (double)(stw_now_ns() - start) / (double)STW_NS_PER_MS;
    return self;
}

static void stop_program(program *self)
{
    stow_pipelines_destroy(self->pipelines);
    gpu_close(self->gpu);
    free(self);
}

static void report_path(char path[STW_PATH_SIZE])
{
    char folder[STW_PATH_SIZE];
    if (!stw_environment_get("STOWAGE_PIPELINE_CACHE_DIR", folder) ||
        !stw_path_join(path, folder, "report"))
        bench_fail(BENCH_PIPELINES_CHILD " is for the pipelines section's own use");
}

void bench_pipelines_child(void)
{
    char path[STW_PATH_SIZE];
    report_path(path);
    program *self = start_program();
    report made = {.start_ms = self->start_ms};
    require(stow_pipelines_save(self->pipelines));
    stow_pipelines_get_stats(self->pipelines, &made.stats);
    stop_program(self);
    stw_file_error error;
    if (!stw_file_write(path, &made, sizeof made, &error))
        bench_fail("%s", error.message);
}

static report run_child(char *self, const char *label)
{
    char flag[] = BENCH_PIPELINES_CHILD;
    pid_t child;
    int status;
    fflush(stdout);
    if (posix_spawnp(&child, self, NULL, NULL, (char *[]){self, flag, NULL}, environ) != 0 ||
        waitpid(child, &status, 0) != child || status != 0)
        bench_fail("%s " BENCH_PIPELINES_CHILD " failed", self);

    char path[STW_PATH_SIZE];
    report_path(path);
    report got;
    stw_file_contents file;
    stw_file_error error;
    if (!stw_file_read(&bench_host, path, sizeof got, &file, &error))
        bench_fail("%s", error.message);
    memcpy(&got, file.bytes, sizeof got);
    stw_file_release(&bench_host, &file);
    printf("%-6s %10.1f %10" PRIu64 " %13" PRIu64 " %12" PRIu64 " %8s\n", label, got.start_ms,
           got.stats.pipelines, got.stats.bytes_loaded, got.stats.driver_hits,
           got.stats.saves ? "yes" : "no");
    return got;
}

static void remove_file(void *folder, const char *name, int64_t age)
{
    (void)age;
    char path[STW_PATH_SIZE];
    stw_file_error error;
    if (stw_path_join(path, folder, name) && !stw_file_remove(path, &error))
        bench_fail("%s", error.message);
}

static void measure_starts(char *self)
{
    printf("Milliseconds to load the file and create the pipelines, each in a new process.\n"
           "%-6s %10s %10s %13s %12s %8s\n",
           "", "ms", "pipelines", "bytes loaded", "driver hits", "written");
    double cold[ROUNDS];
    double warm[ROUNDS];
    uint64_t rewrites = 0;
    for (size_t round = 0; round < ROUNDS; round++) {
        char folder[] = "/tmp/stowage-bench-XXXXXX";
        if (!mkdtemp(folder))
            bench_fail("cannot create a folder in /tmp");
        setenv("STOWAGE_PIPELINE_CACHE_DIR", folder, 1);
        cold[round] = run_child(self, "cold").start_ms;
        const report second = run_child(self, "warm");
        warm[round] = second.start_ms;
        rewrites += second.stats.saves;
        stw_file_error error;
        stw_directory_list(folder, remove_file, folder, &error);
        rmdir(folder);
    }
    unsetenv("STOWAGE_PIPELINE_CACHE_DIR");
    const double cold_ms = bench_median(cold, ROUNDS);
    const double warm_ms = bench_median(warm, ROUNDS);
    bench_target(cold_ms >= 5 * warm_ms, "medians: cold %.1f ms, warm %.1f ms: %.1f x, at least 5",
                 cold_ms, warm_ms, cold_ms / warm_ms);
    bench_target(!rewrites, "warm runs that wrote the file: %" PRIu64 ", at most 0", rewrites);
}

static void find_pipelines(void *argument)
{
    const program *self = argument;
    /* The step shares no factor with PIPELINES, so every one is visited. */
    for (uint32_t i = 0; i < HITS_PER_SAMPLE; i++) {
        VkPipeline pipeline;
        require(stow_graphics_pipeline_get(self->pipelines,
                                           &self->materials[i * 77 % PIPELINES].desc, &pipeline));
    }
}

static double measure_hit_ns(program *self, uint32_t thread_count)
{
    double samples[HIT_SAMPLES];
    for (size_t sample = 0; sample < HIT_SAMPLES; sample++) {
        stw_thread threads[MOST_THREADS];
        const uint64_t start = stw_now_ns();
        for (uint32_t i = 0; i < thread_count; i++)
            if (!stw_thread_start(&threads[i], find_pipelines, self))
                bench_fail("a thread could not be started");
        for (uint32_t i = 0; i < thread_count; i++)
            stw_thread_join(&threads[i]);
        samples[sample] = (double)(stw_now_ns() - start) / HITS_PER_SAMPLE;
    }
    return bench_median(samples, HIT_SAMPLES);
}

void bench_pipelines(const bench_input *input)
{
    setenv("__GL_SHADER_DISK_CACHE", "0", 1);
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
    measure_starts(input->program);

    program *self = start_program();
    printf(
        "\nNanoseconds for each thread to find one of the %d by its descriptor, the median of %d\n"
        "samples. It stays level while there are cores to spare. Device: %s\n%7s %10s\n",
        PIPELINES, HIT_SAMPLES, self->gpu->properties.deviceName, "threads", "ns");
    const uint32_t thread_counts[] = {1, 2, 8, MOST_THREADS};
    double ns[STW_COUNT_OF(thread_counts)];
    for (size_t row = 0; row < STW_COUNT_OF(thread_counts); row++) {
        ns[row] = measure_hit_ns(self, thread_counts[row]);
        printf("%7u %10.1f\n", thread_counts[row], ns[row]);
    }
    bench_target(ns[0] < 200, "a hit: %.1f ns, under 200", ns[0]);
    stop_program(self);
}
