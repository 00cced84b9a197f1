/* Transfers on the machine's device, with validation, and on its transfer queue if it has one. The
 * first argument is how many seeds to try. */
#include "transfer/model.h"

#include "gpu/gpu.h"

static gpu_device *gpu;
static stow_desc real;
static uint64_t seeds = 1;

static void run_models(const char *profile)
{
    for (uint64_t seed = 0; seed < 2 * seeds; seed++) {
        run_model((engine_desc){.device.profile_name = profile,
                                .real = &real,
                                .fences = seed % 2,
                                .transfer_queue = true},
                  seed * 2 + (profile != NULL), 600);
        assert_int_equal(gpu_validation_messages(gpu), 0);
    }
}

static void the_model_holds(void **state)
{
    (void)state;
    run_models(NULL);
}

static void the_model_holds_with_memory_that_is_not_coherent(void **state)
{
    (void)state;
    run_models("mobile");
}

static void a_large_texture_streams_in_and_gets_its_mips(void **state)
{
    (void)state;
    enum {
        SIDE = 1024
    };
    engine_open((engine_desc){
        .real = &real, .transfer_queue = true, .device.tuning.staging_size = STOW_MIB(1)});
    /* Black and white columns, whose mean in linear light is 188 in sRGB. */
    const size_t size = (size_t)SIDE * SIDE * 4;
    uint8_t *stripes = noise(size, 0);
    for (size_t at = 0; at < size; at++)
        stripes[at] = at / 4 % 2 ? 255 : 0;
    stow_image image;
    assert_ok(stow_texture_create(
        context,
        &(stow_texture_desc){
            .image = {.format = VK_FORMAT_R8G8B8A8_SRGB, .width = SIDE, .height = SIDE},
            .mips = STOW_MIPS_GENERATE,
            .data = stripes,
            .size = size,
            .upload_flags = STOW_UPLOAD_BACKGROUND},
        &image));
    assert_image_holds(IMAGE(.image = keep_image(image)), stripes, size);
    assert_true(stow_upload_ready(context, info_of(image).ticket));

    stow_readback last;
    assert_ok(stow_readback_image(context, IMAGE(.image = image, .first_mip = 10), &last));
    finish(last.ticket);
    const void *texel;
    assert_ok(stow_readback_get(context, last, &texel, &(size_t){0}));
    assert_in_range(*(const uint8_t *)texel, 186, 190);
    assert_ok(stow_readback_release(context, last));
    engine_close();
    assert_int_equal(gpu_validation_messages(gpu), 0);
}

int main(int count, char **arguments)
{
    if (count > 1)
        seeds = strtoull(arguments[1], NULL, 10);
    if (gpu_open(&(gpu_desc){.validation = true}, &gpu) != STOW_OK)
        return 1;
    real = gpu_stow_desc(gpu);
    real.transfer_queue = gpu->transfer.queue;
    real.transfer_queue_family = gpu->transfer.family;
    print_message("%s: graphics family %u, transfer family %u%s\n", gpu->properties.deviceName,
                  gpu->graphics.family, gpu->transfer.family,
                  real.transfer_queue == real.queue ? " (the same queue)" : "");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_holds),
        cmocka_unit_test(the_model_holds_with_memory_that_is_not_coherent),
        cmocka_unit_test(a_large_texture_streams_in_and_gets_its_mips),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return gpu_close(gpu) || failures;
}
