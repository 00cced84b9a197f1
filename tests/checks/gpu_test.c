/* Guards in a real device's memory, under validation. */
#include "support/gpu_fixture.h"

static stow_result check_guards(void)
{
    stow_result result;
    while ((result = stow_check_guards(context)) == STOW_TRY_AGAIN)
        finish_transfers();
    return result;
}

static void only_a_write_past_the_end_fires(void **state)
{
    (void)state;
    enum {
        SIZE = 4096
    };
    static uint8_t bytes[SIZE];
    stow_desc desc = open_gpu((gpu_desc){0});
    desc.checks = STOW_CHECK_ALL;
    desc.host.log = NULL;
    engine_start(&desc);
    stow_buffer buffer;
    stow_buffer slice;
    stow_image texture;
    const stow_buffer_desc filled = {.size = SIZE, .data = bytes};
    assert_ok(stow_buffer_create(context, &filled, &buffer));
    assert_ok(stow_slice_create(context, &filled, &slice));
    assert_ok(stow_texture_create(
        context,
        &(stow_texture_desc){.image = {.format = RGBA, .width = 32, .height = 32},
                             .mips = STOW_MIPS_GENERATE,
                             .data = bytes,
                             .size = SIZE},
        &texture));
    assert_buffer_holds(slice, bytes, SIZE);
    assert_ok(check_guards());

    const VkDescriptorBufferInfo range = buffer_info(slice).descriptor;
    assert_ok(stow_clear_buffer(
        context,
        &(stow_buffer_region){.handle = range.buffer, .offset = range.offset, .size = SIZE + 4}, 0,
        NULL));
    finish_transfers();
    assert_result(check_guards(), STOW_ERROR_CHECK_FAILED);
    assert_int_equal(stow_get_checks_fired(context), 1);
    assert_ok(stow_buffer_destroy(context, buffer));
    assert_ok(stow_buffer_destroy(context, slice));
    assert_ok(stow_image_destroy(context, texture));
    close_gpu();
}

int main(int argc, char **argv)
{
    read_gpu_options(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_write_past_the_end_fires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
