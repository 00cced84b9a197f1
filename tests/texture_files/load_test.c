/* What holds for every kind of file: truncation, damage, limits, host memory, threads, paths. */
#include "checks.h"

#include "base/file.h"

#include <stb_image_write.h>

enum {
    PNG,
    PNG_16,
    JPEG,
    JPEG_PROGRESSIVE,
    TGA,
    TGA_CODED,
    HDR,
    HDR_CODED,
    DDS,
    KTX2,
    KTX2_WITH_ZSTD,
    KTX2_WITH_ZLIB,
    SAMPLE_COUNT
};

/* Each is at least 4 texels wide and takes at least 16 bytes once loaded. */
static sample samples[SAMPLE_COUNT];
static sample file;

static int make_samples(void **state)
{
    (void)state;
    uint8_t bytes[8 * 2 * 4];
    float floats[sizeof bytes];
    for (size_t i = 0; i < sizeof bytes; i++)
        floats[i] = bytes[i] = (uint8_t)(i / 20 * 50);
    stbi_write_png_to_func(put_from_stb, &samples[PNG], 8, 2, 4, bytes, 0);
    png_begin(&samples[PNG_16], 4, 2, 16, 0);
    png_end(&samples[PNG_16], bytes, 18);
    jpeg_make(&samples[JPEG], &(jpeg_desc){4, 2, 3, bytes, .orientation = 6});
    jpeg_make(&samples[JPEG_PROGRESSIVE], &(jpeg_desc){4, 2, 4, bytes, .progressive = true});
    for (int coded = 0; coded < 2; coded++) {
        stbi_write_tga_with_rle = coded;
        stbi_write_tga_to_func(put_from_stb, &samples[TGA + coded], 8, 2, 3, bytes);
        stbi_write_hdr_to_func(put_from_stb, &samples[HDR + coded], 7 + coded, 2, 3, floats);
    }
    dds_begin_dx10(&samples[DDS], 8, 4, 2, 98);
    put(&samples[DDS], bytes, 48);
    const uint32_t schemes[] = {0, KTX2_ZSTD, KTX2_ZLIB};
    for (size_t i = 0; i < STW_COUNT_OF(schemes); i++)
        ktx2_make(&samples[KTX2 + i],
                  &(ktx2_desc){VK_FORMAT_R8G8B8_SRGB, 4, 2, .levels = 2, .swizzle = "bgra",
                               .sizes = {24, 6}, .scheme = schemes[i]});
    return 0;
}

static void every_truncation_is_refused(void **state)
{
    (void)state;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        load(&samples[i], AS_COLOR);
        for (file = samples[i]; file.size--;)
            assert_refused(&file, STOW_ERROR_BAD_DATA, file.size >= 18 ? "truncated" : "");
    }
}

static void damaged_containers_load_or_are_refused(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        file = samples[round % 2 ? DDS : KTX2];
        for (int i = 0; i < 3; i++)
            patch32(&file, 4 * (size_t)random_below(&seed, 37),
                    (uint32_t)(random_size(&seed, 32) - 1));
        test_host host;
        test_host_init(&host);
        stow_texture_file *loaded;
        const stow_result result = try_load(&host, &file, AS_COLOR, &loaded);
        assert_int_equal(stw_load(&host.errors), result != STOW_OK);
        assert_true(!loaded || loaded->size <= 4 * file.size);
        stow_texture_file_destroy(loaded);
        assert_int_equal(stw_load(&host.bytes), 0);
    }
}

static void limits_apply_before_texels_are_allocated(void **state)
{
    (void)state;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        const stow_texture_file *whole = load(&samples[i], AS_COLOR);
        const uint32_t side = whole->width > whole->height ? whole->width : whole->height;
        const stow_texture_file_desc over[] = {{.max_side = side - 1},
                                               {.max_size = whole->size - 1}};
        load(&samples[i], (stow_texture_file_desc){.max_side = side, .max_size = whole->size});
        for (size_t limit = 0; limit < 2; limit++) {
            test_host host;
            test_host_init(&host);
            stow_texture_file *loaded;
            assert_result(try_load(&host, &samples[i], over[limit], &loaded),
                          STOW_ERROR_OVER_LIMIT);
            assert_logged(&host, limit ? "max_size" : "max_side");
            /* The struct. */
            assert_int_equal(stw_load(&host.allocations_made), 1);
        }
    }
    png_begin(&file, 16385, 1, 8, 0);
    png_end(&file, "", 1);
    assert_refused(&file, STOW_ERROR_OVER_LIMIT, "16385 x 1 x 1 texels, and max_side is 16384");
    dds_begin_dx10(&file, 16384, 16384, 1, 2);
    assert_refused(&file, STOW_ERROR_OVER_LIMIT, "1073741824 bytes");
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        bool failed = true;
        for (uint64_t nth = 1; failed; nth++) {
            test_host host;
            test_host_init(&host);
            test_host_fail_after(&host, nth);
            stow_texture_file *loaded;
            const stow_result result = try_load(&host, &samples[i], AS_COLOR, &loaded);
            failed = test_host_has_failed(&host);
            assert_result(result, failed ? STOW_ERROR_OUT_OF_HOST_MEMORY : STOW_OK);
            stow_texture_file_destroy(loaded);
            assert_int_equal(stw_load(&host.bytes), 0);
        }
    }
}

typedef struct worker {
    stw_thread thread;
    test_host host;
    uint64_t digest;
} worker;

static void load_all(void *argument)
{
    worker *self = argument;
    for (int round = 0; round < 50 * SAMPLE_COUNT; round++) {
        stow_texture_file *loaded;
        if (try_load(&self->host, &samples[round % SAMPLE_COUNT], AS_COLOR, &loaded) == STOW_OK)
            self->digest += stw_hash(loaded->data, loaded->size);
        stow_texture_file_destroy(loaded);
    }
}

static void threads_keep_to_their_own_hosts(void **state)
{
    (void)state;
    static worker workers[4];
    for (size_t i = 0; i < STW_COUNT_OF(workers); i++)
        test_host_init(&workers[i].host);
    load_all(&workers[0]);
    for (size_t i = 1; i < STW_COUNT_OF(workers); i++)
        assert_true(stw_thread_start(&workers[i].thread, load_all, &workers[i]));
    for (size_t i = 1; i < STW_COUNT_OF(workers); i++) {
        stw_thread_join(&workers[i].thread);
        assert_int_equal(workers[i].digest, workers[0].digest);
        assert_int_equal(stw_load(&workers[i].host.errors), 0);
        assert_int_equal(stw_load(&workers[i].host.bytes), 0);
        assert_int_equal(stw_load(&workers[i].host.allocations_made),
                         stw_load(&workers[0].host.allocations_made));
    }
}

static void paths_are_read_by_content(void **state)
{
    (void)state;
    test_host host;
    test_host_init(&host);
    const stow_texture_file_desc desc = {.path = "gr\xC3\xBCn 100%s.jpg", .host = host.host};
    stw_file_error error;
    assert_true(stw_file_write(desc.path, samples[DDS].bytes, samples[DDS].size, &error));
    stow_texture_file *loaded;
    assert_ok(stow_texture_file_load(&desc, &loaded));
    assert_format(loaded, VK_FORMAT_BC7_UNORM_BLOCK, "rgba");
    assert_data(loaded, samples[DDS].bytes + 148, 48);
    stow_texture_file_destroy(loaded);

    assert_true(stw_file_remove(desc.path, &error));
    assert_result(stow_texture_file_load(&desc, &loaded), STOW_ERROR_IO);
    assert_logged(&host, desc.path);
    assert_result(stow_texture_file_load(&(stow_texture_file_desc){0}, &loaded),
                  STOW_ERROR_INVALID_ARGUMENT);
    assert_int_equal(stw_load(&host.bytes), 0);
}

static void other_files_are_named(void **state)
{
    (void)state;
    static const struct {
        const char *start;
        stow_result result;
        const char *cause;
    } cases[] = {{"", STOW_ERROR_BAD_DATA, "empty"},
                 {"<!DOCTYPE html><title>404</title>", STOW_ERROR_BAD_DATA, "are not PNG, JPEG"},
                 {"\x89PNG\n\x1A\n and so on", STOW_ERROR_BAD_DATA, "line ends"},
                 {"\xABKTX 11\xBB", STOW_ERROR_UNSUPPORTED, "KTX 1 file"},
                 {"version https://git-lfs", STOW_ERROR_UNSUPPORTED, "Git LFS pointer"}};
    for (size_t i = 0; i < STW_COUNT_OF(cases); i++) {
        file.size = 0;
        put(&file, cases[i].start, strlen(cases[i].start));
        assert_refused(&file, cases[i].result, cases[i].cause);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(damaged_containers_load_or_are_refused),
        cmocka_unit_test(limits_apply_before_texels_are_allocated),
        cmocka_unit_test(any_allocation_may_fail),
        cmocka_unit_test(threads_keep_to_their_own_hosts),
        cmocka_unit_test(paths_are_read_by_content),
        cmocka_unit_test(other_files_are_named),
    };
    return cmocka_run_group_tests(tests, make_samples, forget_loaded);
}
