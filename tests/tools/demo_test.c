/* `stowage demo` on the machine's device, small and short. */
#include "run_tool.h"
#include "support/scratch.h"

#include <inttypes.h>
#include <stb_image_write.h>
#include <stowage/texture_file.h>
#include <string.h>

#define FLIGHT "demo", "--json", "--size", "160x90", "--frames", "40", "--validate"
#define STILL "demo", "--json", "--size", "64x36", "--frames", "1"

static int enter_scratch(void **state)
{
    (void)state;
    scratch_enter();
    return setenv("STOWAGE_PIPELINE_CACHE_DIR", "cache", 1);
}

static int leave_scratch(void **state)
{
    (void)state;
    scratch_remove();
    return 0;
}

static const json_t *run_cleanly(const char *const *arguments)
{
    const tool_run *run = run_tool("", arguments);
    assert_succeeded(run);
    return run->json;
}

static void assert_same_file(const char *first, const char *second)
{
    stw_file_contents a = read_file(first);
    stw_file_contents b = read_file(second);
    assert_int_equal(a.size, b.size);
    assert_memory_equal(a.bytes, b.bytes, a.size);
    release_file(&a);
    release_file(&b);
}

static stow_texture_file *load_picture(const char *path)
{
    stow_texture_file *picture;
    assert_ok(stow_texture_file_load(&(stow_texture_file_desc){.path = path}, &picture));
    return picture;
}

/* A blank frame, or one of stray triangles, would be the same every time too. */
static void assert_is_a_landscape(const char *path)
{
    stow_texture_file *picture = load_picture(path);
    assert_int_equal(picture->width, 160);
    assert_int_equal(picture->height, 90);
    const uint8_t *texels = picture->data;
    size_t edges = 0;
    for (size_t at = 4; at < picture->size; at += 4)
        edges += abs(texels[at] - texels[at - 4]) > 8;
    assert_in_range(edges, 160 * 90 / 10, 160 * 90 / 2);
    /* The sky, on the sun's side. */
    for (size_t x = 0; x < 30; x++)
        assert_in_range(texels[x * 4], 128, 255);
    stow_texture_file_destroy(picture);
}

static void note_identity(void *user, const char *path)
{
    *(uint64_t *)user = file_identity(path);
}

static uint64_t cache_identity(void)
{
    uint64_t identity = 0;
    stw_file_error error;
    assert_int_equal(count_files("cache"), 1);
    assert_true(stw_directory_walk("cache", note_identity, &identity, &error));
    return identity;
}

static void the_last_frame_is_the_same_whatever_moves_or_shares(void **state)
{
    (void)state;
    const json_t *result =
        run_cleanly(ARGUMENTS(FLIGHT, "--no-compact", "--no-aliasing", "--image", "off.png"));
    assert_int_equal(integer_at(result, "targets_held"), integer_at(result, "targets_unaliased"));
    assert_is_a_landscape("off.png");
    assert_int_equal(integer_at(result, "moved"), 0);
    assert_true(integer_at(result, "textures") >= 2000);
    assert_true(integer_at(result, "draws_per_frame") >= 500);
    assert_true(integer_at(result, "peak_held") >= integer_at(result, "peak_live"));
    assert_true(integer_at(result, "regions_unloaded") > 0);
    assert_true(integer_at(result, "mips_added") > 0 && integer_at(result, "mips_dropped") > 0);
    assert_int_equal(integer_at(result, "pipeline_cache_loaded"), 0);
    const uint64_t cache = cache_identity();

    result = run_cleanly(ARGUMENTS(FLIGHT, "--image", "on.png", "--report", "on.html"));
    stw_file_contents page = read_file("on.html");
    assert_contains((const char *)page.bytes, "\"kind\":\"peak\"");
    char peaks[96];
    snprintf(peaks, sizeof peaks, "\"peak_live\":%" PRIu64 ",\"peak_held\":%" PRIu64 ",",
             integer_at(result, "peak_live"), integer_at(result, "peak_held"));
    assert_contains((const char *)page.bytes, peaks);
    assert_contains((const char *)page.bytes, "bloom up 1");
    release_file(&page);
    assert_same_file("off.png", "on.png");
    assert_true(integer_at(result, "targets_held") < integer_at(result, "targets_unaliased"));
    assert_true(integer_at(result, "moved") > 0);
    assert_true(integer_at(result, "pipeline_cache_loaded") > 0);
    assert_int_equal(cache_identity(), cache);

    /* A loader may meet the cap before eviction has made room, which the library warns of once. */
    const tool_run *run = run_tool(
        "", ARGUMENTS(FLIGHT, "--device=discrete", "--budget=32MiB", "--image", "tight.png"));
    assert_int_equal(run->status, 0);
    if (*run->errors) {
        assert_contains(run->errors, "went to host memory");
        assert_string_equal(strchr(run->errors, '\n'), "\n");
    }
    result = run->json;
    assert_same_file("off.png", "tight.png");
    assert_true(integer_at(result, "moved") > 0);
    assert_in_range(integer_at(result, "peak_device_local"), STOW_MIB(16), STOW_MIB(32));
}

static void a_whole_flight_is_clean_with_every_check_on(void **state)
{
    (void)state;
    assert_int_equal(setenv("STOWAGE_CHECKS", "all", 1), 0);
    const json_t *result = run_cleanly(
        ARGUMENTS("demo", "--json", "--size", "32x18", "--frames", "100", "--device", "discrete"));
    assert_int_equal(unsetenv("STOWAGE_CHECKS"), 0);
    assert_true(integer_at(result, "moved") > 0 && integer_at(result, "regions_unloaded") > 0);
}

static void write_bytes(void *path, void *bytes, int size)
{
    write_file(path, bytes, (size_t)size);
}

static void write_magenta(char *path, int side)
{
    static uint8_t texels[128 * 128 * 3];
    for (size_t at = 0; at < sizeof texels; at++)
        texels[at] = at % 3 == 1 ? 0 : 255;
    assert_true(stbi_write_png_to_func(write_bytes, path, side, side, 3, texels, 0));
}

static void takes_every_image_under_a_folder(void **state)
{
    (void)state;
    stw_file_error error;
    assert_true(stw_directory_create("art/deep/er", &error));
    write_magenta("art/A.PNG", 3);
    write_magenta("art/deep/er/b.png", 128);
    write_file("art/deep/broken.png", "\x89PNG\r\n", 6);
    write_file("art/notes.txt", "text", 4);

    const tool_run *run =
        run_tool("", ARGUMENTS(STILL, "--validate", "--textures", "art", "--image", "art.png"));
    assert_int_equal(run->status, 0);
    assert_contains(run->errors, "art/deep/broken.png");
    assert_int_equal(integer_at(run->json, "textures"), 2);
    assert_int_equal(integer_at(run->json, "files_skipped"), 1);
    assert_true(integer_at(run->json, "mips_added") > 0);

    /* The same picture with poisoned targets, since this is the quickest world to load. */
    assert_int_equal(setenv("STOWAGE_CHECKS", "all", 1), 0);
    run =
        run_tool("", ARGUMENTS(STILL, "--validate", "--textures", "art", "--image", "poison.png"));
    assert_int_equal(unsetenv("STOWAGE_CHECKS"), 0);
    assert_int_equal(run->status, 0);
    assert_same_file("art.png", "poison.png");

    stow_texture_file *picture = load_picture("art.png");
    const uint8_t *texels = picture->data;
    size_t magenta = 0;
    for (size_t at = 0; at < picture->size; at += 4)
        magenta += texels[at] > 2 * texels[at + 1] && texels[at + 2] > 2 * texels[at + 1];
    assert_true(magenta > 64 * 36 / 10);

    /* Vertex buffers have another shader, which may round a few texels differently. */
    run = run_tool("", ARGUMENTS(STILL, "--validate", "--textures", "art", "--no-addresses",
                                 "--image", "bound.png"));
    assert_int_equal(run->status, 0);
    assert_true(json_is_false(json_object_get(run->json, "by_address")));
    stow_texture_file *bound = load_picture("bound.png");
    size_t unlike = 0;
    for (size_t at = 0; at < picture->size; at++)
        unlike += abs(texels[at] - ((const uint8_t *)bound->data)[at]) > 2;
    assert_in_range(unlike, 0, picture->size / 200);
    stow_texture_file_destroy(bound);
    stow_texture_file_destroy(picture);
}

static void fails_with_the_figures_when_nothing_fits(void **state)
{
    (void)state;
    const tool_run *run =
        run_tool("", ARGUMENTS(STILL, "--device", "unified", "--budget", "64MiB"));
    assert_int_equal(run->status, 1);
    assert_string_equal(run->output, "");
    assert_contains(run->errors, "cap");
    assert_string_equal(strchr(run->errors, '\n'), "\n");
}

static void rejects_bad_input(void **state)
{
    (void)state;
    stw_file_error error;
    assert_true(stw_directory_create("empty", &error));
    assert_rejected(run_tool("", ARGUMENTS("demo", "--textures", "empty")), "empty has no PNG");
    assert_rejected(run_tool("", ARGUMENTS("demo", "--textures", "absent")), "absent");
    assert_rejected(run_tool("", ARGUMENTS("demo", "--device", "absent")), "absent");
    assert_rejected(run_tool("", ARGUMENTS("demo", "--image", "absent/a.png")), "absent/a.png");
    const char *const counts[] = {"0", "-1", "1.5", "20001", "99999999999999999999", "many"};
    for (size_t at = 0; at < STW_COUNT_OF(counts); at++)
        assert_rejected(run_tool("", ARGUMENTS("demo", "--frames", counts[at])), "--frames");
    const char *const sizes[] = {"640", "640x", "x480", "0x480", "640x4097", "640x480x2"};
    for (size_t at = 0; at < STW_COUNT_OF(sizes); at++)
        assert_rejected(run_tool("", ARGUMENTS("demo", "--size", sizes[at])), "--size");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_frame_is_the_same_whatever_moves_or_shares),
        cmocka_unit_test(a_whole_flight_is_clean_with_every_check_on),
        cmocka_unit_test(takes_every_image_under_a_folder),
        cmocka_unit_test(fails_with_the_figures_when_nothing_fits),
        cmocka_unit_test(rejects_bad_input),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
