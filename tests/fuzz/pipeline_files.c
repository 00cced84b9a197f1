/* Pipeline cache files and SPIR-V, on the pipeline tests' fake driver. */
#include "pipeline/setting.h"
#include "targets.h"

#include "flat.vert.h"
#include "sum.comp.h"

enum {
    CHECKSUM_AT = 12,
    CHECKSUM_SIZE = 8,
    CHECKED_FROM = CHECKSUM_AT + CHECKSUM_SIZE
};

static int set_up_cache(void **state)
{
    set_up(state);
    run(0, 1);
    return 0;
}

static bool read_cache(const uint8_t *bytes, size_t size)
{
    uint8_t *file = malloc(size + 1);
    assert_non_null(file);
    memcpy(file, bytes, size);
    /* No mutation would get past the checksum by chance, so most have it put right. */
    if (size >= CHECKED_FROM && file[CHECKSUM_AT] != 0xFF) {
        const uint64_t checksum = stw_hash(file + CHECKED_FROM, size - CHECKED_FROM);
        for (size_t at = 0; at < CHECKSUM_SIZE; at++)
            file[CHECKSUM_AT + at] = (uint8_t)(checksum >> 8 * at);
    }
    write_file(cache_path, file, size);
    free(file);
    start();
    const bool accepted = fake.loads > 0;
    /* The fake driver objects to damage within its data, of which only the header can be known. */
    fake.violation = NULL;
    if (accepted)
        assert_memory_equal(bytes + FILE_HEADER_SIZE + FAKE_HEADER_SIZE - VK_UUID_SIZE,
                            fake.properties.pipelineCacheUUID, VK_UUID_SIZE);
    assert_true(accepted || stw_load(&host.warnings) == 1);
    assert_true(pipeline_stats().bytes_loaded <= size);
    stop();
    return accepted;
}

static void seed_caches(fuzz_sink sink)
{
    char path[STW_PATH_SIZE];
    snprintf(path, sizeof path, SOURCE_DIR "/tests/pipeline/fixtures/version-1-%zu-bit.bin",
             8 * sizeof(void *));
    const char *const paths[] = {path, cache_path};
    for (size_t at = 0; at < STW_COUNT_OF(paths); at++) {
        stw_file_contents file = read_file(paths[at]);
        sink(file.bytes, file.size);
        release_file(&file);
    }
}

const fuzz_target fuzz_pipeline_cache = {"pipeline_cache", read_cache, seed_caches, set_up_cache,
                                         tear_down};

static bool read_spirv(const uint8_t *bytes, size_t size)
{
    desc.cache_directory = "off";
    start();
    stow_compute_pipeline_desc compute = {0};
    const bool accepted =
        stow_shader_get(pipelines, bytes, size, &compute.compute.shader) == STOW_OK;
    VkPipeline pipeline;
    const bool built =
        accepted && stow_compute_pipeline_get(pipelines, &compute, &pipeline) == STOW_OK;
    assert_int_equal(stw_load(&host.errors), !built);
    stop();
    return accepted;
}

static void seed_spirv(fuzz_sink sink)
{
    sink(sum_comp, sizeof sum_comp);
    sink(flat_vert, sizeof flat_vert);
}

const fuzz_target fuzz_spirv = {"spirv", read_spirv, seed_spirv, set_up, tear_down};
