#include "setting.h"

#include "flat.frag.h"
#include "sum.comp.h"

#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

static stow_shader load(const char *path)
{
    stow_shader shader;
    assert_ok(stow_shader_load(pipelines, path, &shader));
    return shader;
}

static void equal_code_is_one_module(void **state)
{
    (void)state;
    start();
    uint8_t unaligned[sizeof sum_comp + 1];
    memcpy(unaligned + 1, sum_comp, sizeof sum_comp);
    stow_shader first;
    assert_ok(stow_shader_get(pipelines, unaligned + 1, sizeof sum_comp, &first));
    assert_int_equal(fake_digest(&fake, (uint64_t)first.handle),
                     stw_hash(sum_comp, sizeof sum_comp));
    memset(unaligned, 0, sizeof unaligned);

    assert_int_equal(mkdir("folder", 0700), 0);
    write_file("a.spv", sum_comp, sizeof sum_comp);
    assert_int_equal(symlink("a.spv", "link.spv"), 0);
    const char *compiled = SHADER_DIR "/sum.comp.spv";
    const char *paths[] = {"a.spv", "./a.spv", "folder//../a.spv", "link.spv", compiled};
    for (size_t i = 0; i < STW_COUNT_OF(paths); i++) {
        const stow_shader again = load(paths[i]);
        assert_memory_equal(&again, &first, sizeof first);
    }
    assert_int_equal(pipeline_stats().shaders, 1);
}

static void a_changed_file_is_a_new_module(void **state)
{
    (void)state;
    start();
    stow_shader shaders[2];
    uint32_t code[STW_COUNT_OF(sum_comp)];
    memcpy(code, sum_comp, sizeof code);
    for (uint32_t i = 0; i < 2; i++) {
        /* Only the generator's number differs: not the size, the time or the inode. */
        code[2] = i;
        write_file("a.spv", code, sizeof code);
        assert_int_equal(utime("a.spv", &(struct utimbuf){1, 1}), 0);
        shaders[i] = load("a.spv");
    }
    assert_int_not_equal((uint64_t)shaders[0].handle, (uint64_t)shaders[1].handle);
    assert_int_not_equal(shaders[0].id, shaders[1].id);
}

static void assert_bad(const void *code, size_t size, const char *cause)
{
    stow_shader shader = {.id = 1};
    assert_result(stow_shader_get(pipelines, code, size, &shader), STOW_ERROR_BAD_DATA);
    assert_logged(&host, cause);
    assert_int_equal(shader.id, 0);
}

static void bad_code_gets_a_clear_error(void **state)
{
    (void)state;
    start();
    assert_bad("#version 450\n", 13, "wrong magic number");
    assert_bad((uint32_t[5]){0x03022307}, 20, "byte order");
    assert_bad((uint32_t[6]){0x07230203}, 24, "bad length");
    for (size_t size = 0; size < sizeof sum_comp; size++)
        assert_bad(sum_comp, size, size % 4 ? "multiple of 4" : size < 20 ? "header" : "truncated");

    stow_shader shader;
    write_file("cut.spv", sum_comp, 102);
    assert_result(stow_shader_load(pipelines, "cut.spv", &shader), STOW_ERROR_BAD_DATA);
    assert_logged(&host, "cut.spv (102 bytes)");
    assert_int_equal(truncate("cut.spv", (off_t)STOW_MAX_SHADER_SIZE + 4), 0);
    assert_result(stow_shader_load(pipelines, "cut.spv", &shader), STOW_ERROR_OVER_LIMIT);
    assert_result(stow_shader_load(pipelines, "absent.spv", &shader), STOW_ERROR_IO);
    assert_logged(&host, "\"absent.spv\": No such file");
    assert_result(stow_shader_load(pipelines, ".", &shader), STOW_ERROR_IO);
    assert_result(stow_shader_load(pipelines, NULL, &shader), STOW_ERROR_INVALID_ARGUMENT);
    assert_result(stow_shader_get(pipelines, NULL, 20, &shader), STOW_ERROR_INVALID_ARGUMENT);
    assert_int_equal(pipeline_stats().shaders, 0);
}

static void a_missing_entry_point_never_reaches_the_driver(void **state)
{
    (void)state;
    start();
    VkPipeline pipeline;
    stow_compute_pipeline_desc compute = {0};
    assert_ok(stow_shader_get(pipelines, flat_frag, sizeof flat_frag, &compute.compute.shader));
    assert_result(stow_compute_pipeline_get(pipelines, &compute, &pipeline),
                  STOW_ERROR_INVALID_ARGUMENT);
    assert_logged(&host, "no compute entry point \"main\"");
    assert_ok(stow_shader_get(pipelines, sum_comp, sizeof sum_comp, &compute.compute.shader));
    const char *names[] = {"mai", "main2", "scale", ""};
    for (size_t i = 0; i < STW_COUNT_OF(names); i++) {
        compute.compute.entry = names[i];
        assert_result(stow_compute_pipeline_get(pipelines, &compute, &pipeline),
                      STOW_ERROR_INVALID_ARGUMENT);
    }
    assert_int_equal(fake.compiles, 0);

    uint32_t renamed[STW_COUNT_OF(sum_comp)];
    char *name = memmem(memcpy(renamed, sum_comp, sizeof renamed), sizeof renamed, "main", 5);
    assert_non_null(name);
    name[0] = 'g';
    compute.compute.entry = "gain";
    assert_ok(stow_shader_get(pipelines, renamed, sizeof renamed, &compute.compute.shader));
    assert_ok(stow_compute_pipeline_get(pipelines, &compute, &pipeline));
    compute.compute.entry = NULL;
    assert_result(stow_compute_pipeline_get(pipelines, &compute, &pipeline),
                  STOW_ERROR_INVALID_ARGUMENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SETTING_TEST(equal_code_is_one_module),
        SETTING_TEST(a_changed_file_is_a_new_module),
        SETTING_TEST(bad_code_gets_a_clear_error),
        SETTING_TEST(a_missing_entry_point_never_reaches_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
