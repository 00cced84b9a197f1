/* Files that are read from their path straight into staging give what loading them first does. */
#include "base/bits.h"
#include "base/file.h"
#include "samples.h"
#include "support/fixture.h"
#include "support/scratch.h"

#include <stdlib.h>
#include <string.h>

enum {
    DXGI_RGBA8 = 28,
    DXGI_BC1 = 71,
    KTX2_LEVEL_INDEX = 80,
    KTX2_LEVEL_ENTRY = 24,
    /* Small, so that mips are cut into pieces that end anywhere in the file. */
    STAGING_SIZE = 512 << 10
};

/* The loader's memory, apart from the context's. */
static test_host loader;
static sample head;

static int open_rig(void **state)
{
    (void)state;
    head.size = 0;
    test_host_init(&loader);
    open_sim(SIM(.tuning.staging_size = STAGING_SIZE), UNTRACKED);
    return 0;
}

static int close_rig(void **state)
{
    (void)state;
    assert_int_equal(stw_load(&loader.bytes), 0);
    close_sim();
    return 0;
}

/* Writes `head` and then noise, up to `size` bytes in all. */
static void write_texture(size_t size)
{
    uint8_t *bytes = malloc(size);
    assert_non_null(bytes);
    uint32_t noise = 1;
    for (size_t at = 0; at < size; at++) {
        noise = noise * 1664525 + 1013904223;
        bytes[at] = at < head.size ? head.bytes[at] : (uint8_t)(noise >> 24);
    }
    stw_file_error error;
    assert_true(stw_file_write("texture", bytes, size, &error));
    free(bytes);
}

static stow_texture_file_desc source(void)
{
    return (stow_texture_file_desc){.path = "texture", .host = loader.host};
}

/* Returns how often the loader allocated for stow_texture_load. */
static uint64_t assert_same_as_loaded(uint32_t first_mip)
{
    const stow_texture_file_desc from = source();
    const uint64_t before = stw_load(&loader.allocations_made);
    stow_image texture;
    assert_ok(
        stow_texture_load(context, &from, &(stow_texture_desc){.first_mip = first_mip}, &texture));
    const uint64_t allocations = stw_load(&loader.allocations_made) - before;
    stow_image_info info;
    assert_ok(stow_image_get_info(context, texture, &info));
    assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));

    stow_texture_file *file;
    assert_ok(stow_texture_file_load(&from, &file));
    assert_int_equal(info.format, file->format);
    const uint8_t *expected = file->data;
    uint8_t *seen = malloc(file->size);
    assert_non_null(seen);
    for (uint32_t mip = 0; mip < file->mip_count; mip++) {
        const VkExtent3D extent = stow_mip_extent((VkExtent3D){file->width, file->height, 1}, mip);
        const size_t size = (size_t)stow_format_region_size(file->format, 0, extent, 1);
        for (uint32_t layer = 0; layer < file->layer_count; layer++, expected += size) {
            if (mip < first_mip)
                continue;
            const VkImageSubresource part = {VK_IMAGE_ASPECT_COLOR_BIT, mip - first_mip, layer};
            assert_true(stow_sim_read_image(rig.sim, info.handle, part, seen, size));
            assert_true(memcmp(seen, expected, size) == 0);
        }
    }
    free(seen);
    stow_texture_file_destroy(file);
    assert_ok(stow_image_destroy(context, texture));
    return allocations;
}

static void a_dds_array_takes_no_copy_on_the_heap(void **state)
{
    (void)state;
    const uint32_t formats[] = {DXGI_RGBA8, DXGI_BC1};
    for (size_t at = 0; at < STW_COUNT_OF(formats); at++) {
        head.size = 0;
        dds_begin_dx10(&head, 203, 90, 8, formats[at]);
        patch32(&head, DDS_ARRAY_SIZE, 3);
        write_texture(STOW_KIB(400));
        /* The one allocation is the description. */
        for (uint32_t first_mip = 0; first_mip < 8; first_mip += 3)
            assert_int_equal(assert_same_as_loaded(first_mip), 1);
    }
}

/* Three mips of 201 x 120 texels, the smallest first and with gaps. Returns the file's size. */
static size_t make_ktx2(VkFormat format, uint32_t texel_size)
{
    head.size = 0;
    ktx2_make(&head, &(ktx2_desc){format, 201, 120, .faces = 1, .levels = 3, .sizes = {1, 1, 1}});
    uint32_t end = 1000;
    for (uint32_t mip = 3; mip-- > 0;) {
        const uint32_t size = (201U >> mip) * (120U >> mip) * texel_size;
        const size_t entry = KTX2_LEVEL_INDEX + (size_t)mip * KTX2_LEVEL_ENTRY;
        patch32(&head, entry, end + 12);
        patch32(&head, entry + 8, size);
        patch32(&head, entry + 16, size);
        end += 12 + size;
    }
    return end;
}

static void a_ktx2_file_takes_none_unless_it_is_widened(void **state)
{
    (void)state;
    write_texture(make_ktx2(VK_FORMAT_R8G8B8A8_UNORM, 4));
    assert_int_equal(assert_same_as_loaded(0), 1);
    assert_int_equal(assert_same_as_loaded(1), 1);
    write_texture(make_ktx2(VK_FORMAT_R8G8B8_UNORM, 3));
    assert_true(assert_same_as_loaded(0) > 1);
}

static void a_truncated_file_is_refused_before_anything_is_staged(void **state)
{
    (void)state;
    write_texture(make_ktx2(VK_FORMAT_R8G8B8A8_UNORM, 4) - 1);
    const stow_texture_file_desc from = source();
    stow_image texture;
    assert_result(stow_texture_load(context, &from, NULL, &texture), STOW_ERROR_BAD_DATA);
    assert_logged(&loader, "truncated");
    stow_activity activity;
    stow_get_activity(context, &activity);
    assert_int_equal(activity.staged_bytes, 0);
}

static stow_result fail_half_way(void *size_in_all, uint64_t offset, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    return offset < *(size_t *)size_in_all / 2 ? STOW_OK : STOW_ERROR_IO;
}

static void a_read_that_fails_leaves_nothing(void **state)
{
    (void)state;
    size_t size = STOW_KIB(256);
    const stow_texture_desc desc = {
        .image = {.format = VK_FORMAT_R8_UNORM, .width = 512, .height = 512},
        .size = size,
        .read = fail_half_way,
        .read_user = &size};
    stow_image texture;
    assert_result(stow_texture_create(context, &desc, &texture), STOW_ERROR_IO);
    assert_int_equal(texture.id, 0);
    assert_ok(stow_compact(context));
    stow_activity activity;
    stow_get_activity(context, &activity);
    assert_int_equal(activity.ring_used, 0);
    assert_int_equal(stow_sim_get_live_objects(rig.sim, VK_OBJECT_TYPE_IMAGE), 0);
}

#define ON_RIG(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_RIG(a_dds_array_takes_no_copy_on_the_heap),
        ON_RIG(a_ktx2_file_takes_none_unless_it_is_widened),
        ON_RIG(a_truncated_file_is_refused_before_anything_is_staged),
        ON_RIG(a_read_that_fails_leaves_nothing),
    };
    scratch_enter();
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    scratch_remove();
    return failures;
}
