/* Transfers on the machine's device, with validation, and on its transfer queue if it has one. The
 * first argument is how many seeds to try. */
#include "transfer/model.h"
#include "transfer/pieces.h"

#include "gpu/gpu.h"

static gpu_device *gpu;
static stow_desc real;
static bool validated;
static uint64_t seeds = 1;

/* The validation layer misplaces compressed blocks, and so sees hazards between copies to different
 * parts of an image. The model has such formats only in the run without it. */
static void run_models(const char *profile)
{
    for (uint64_t seed = 0; seed < 2 * seeds; seed++) {
        run_model((transfers_desc){.device.profile_name = profile,
                                   .device.tuning.kernel_pieces = (seed + validated) % 2,
                                   .real = &real,
                                   .fences = seed % 2,
                                   .transfer_queue = true},
                  !validated, seed * 2 + (profile != NULL), 300);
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

static void the_kernel_and_copy_commands_give_the_same_bytes(void **state)
{
    (void)state;
    const uint32_t thresholds[] = {1, UINT32_MAX};
    for (uint64_t run = 0; run < 4 * seeds; run++) {
        open_transfers((transfers_desc){.real = &real,
                                        .device.profile_name = run / 2 % 2 ? "mobile" : NULL,
                                        .device.tuning.kernel_pieces = thresholds[run % 2]});
        assert_ok(stow_prepare(context, 0));
        run_pieces(run);
        run_patches(run, RGBA, 4, VK_IMAGE_USAGE_SAMPLED_BIT);
        run_patches(run + 1, RGBA, 4, VK_IMAGE_USAGE_STORAGE_BIT);
        run_patches(run, VK_FORMAT_R8_UNORM, 1, VK_IMAGE_USAGE_STORAGE_BIT);
        if (rig.sim)
            assert_int_equal(CALLS(CmdDispatch) > 0, run % 2 == 0);
        close_transfers();
        assert_int_equal(gpu_validation_messages(gpu), 0);
    }
}

static void a_large_texture_streams_in_and_gets_its_mips(void **state)
{
    (void)state;
    enum {
        SIDE = 1024
    };
    open_transfers((transfers_desc){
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
    assert_image_holds(IMAGE(keep_image(image)), stripes, size);
    assert_true(stow_upload_ready(context, image_info(image).ticket));

    stow_readback last;
    assert_ok(stow_readback_image(context, IMAGE(image, .first_mip = 10), &last));
    finish(last.ticket);
    const void *texel;
    assert_ok(stow_readback_get_data(context, last, &texel, &(size_t){0}));
    assert_in_range(*(const uint8_t *)texel, 186, 190);
    assert_ok(stow_readback_release(context, last));
    close_transfers();
    assert_int_equal(gpu_validation_messages(gpu), 0);
}

static void compressed_mip_chains_share_a_flush(void **state)
{
    (void)state;
    enum {
        TEXTURES = 8,
        MIPS = 9,
        BLOCK = 16,
        /* 64 x 64 blocks and down, with three mips of one. */
        SIZE = (5461 + 2) * BLOCK
    };
    if (!(gpu->features & GPU_BC_FORMATS))
        skip();
    open_transfers((transfers_desc){
        .real = &real, .transfer_queue = true, .device.tuning.staging_size = STOW_KIB(512)});
    const uint8_t *data = noise(SIZE + TEXTURES, 1);
    stow_image images[TEXTURES];
    for (size_t at = 0; at < TEXTURES; at++)
        assert_ok(stow_texture_create(
            context,
            &(stow_texture_desc){.image = {.format = VK_FORMAT_BC7_UNORM_BLOCK,
                                           .width = 256,
                                           .height = 256,
                                           .mip_count = MIPS},
                                 .data = data + at,
                                 .size = SIZE,
                                 .upload_flags = at % 2 ? STOW_UPLOAD_BACKGROUND : 0},
            &images[at]));
    for (size_t at = 0; at < TEXTURES; at++) {
        assert_image_holds(IMAGE(keep_image(images[at]), .mip_count = 1), data + at,
                           (size_t)64 * 64 * BLOCK);
        assert_image_holds(IMAGE(images[at], .first_mip = MIPS - 1), data + at + SIZE - BLOCK,
                           BLOCK);
    }
    close_transfers();
    assert_int_equal(gpu_validation_messages(gpu), 0);
}

static int run_on_device(bool validation)
{
    if (gpu_open(&(gpu_desc){.validation = validation}, &gpu) != STOW_OK)
        return 1;
    validated = validation;
    real = gpu_stow_desc(gpu);
    real.transfer_queue = gpu->transfer.queue;
    real.transfer_queue_family = gpu->transfer.family;
    print_message("%s: graphics family %u, transfer family %u%s\n", gpu->properties.deviceName,
                  gpu->graphics.family, gpu->transfer.family,
                  real.transfer_queue == real.queue ? " (the same queue)" : "");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_holds),
        cmocka_unit_test(the_model_holds_with_memory_that_is_not_coherent),
        cmocka_unit_test(the_kernel_and_copy_commands_give_the_same_bytes),
        cmocka_unit_test(a_large_texture_streams_in_and_gets_its_mips),
        cmocka_unit_test(compressed_mip_chains_share_a_flush),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return gpu_close(gpu) || failures;
}

int main(int count, char **arguments)
{
    if (count > 1)
        seeds = strtoull(arguments[1], NULL, 10);
    const int failed = run_on_device(true);
    return run_on_device(false) || failed;
}
