/* A state that the caller declares is believed, and every way to state a layout is checked alike.
 */
#include "support/program.h"

enum {
    SIDE = 16,
    SIZE = SIDE * SIDE * TEXEL,
    RING = 256 * 1024
};

#define SAMPLED LAYOUT(SHADER_READ_ONLY_OPTIMAL)

static uint8_t pixels[RING];

static void declare(stow_image image, VkImageLayout layout)
{
    assert_ok(stow_image_set_state(context, image, (stow_image_state){.layout = layout}));
}

static void assert_rests_in(stow_image image, VkImageLayout layout)
{
    const stow_image_info info = image_info(image);
    assert_int_equal(layout_on_device(info.handle), layout);
    assert_int_equal(info.descriptor.imageLayout, layout);
}

/* Another queue takes the new image from undefined and makes it white. */
static void whiten_on(engine_queue *queue, stow_image image)
{
    const VkImage handle = image_info(image).handle;
    const VkCommandBuffer commands = queue_record(queue);
    record_transition(commands, handle, LAYOUT(UNDEFINED), LAYOUT(TRANSFER_DST_OPTIMAL));
    vk.CmdClearColorImage(commands, handle, LAYOUT(TRANSFER_DST_OPTIMAL),
                          &(VkClearColorValue){.float32 = {1, 1, 1, 1}}, 1,
                          &(VkImageSubresourceRange)EVERY_MIP(COLOR));
    record_transition(commands, handle, LAYOUT(TRANSFER_DST_OPTIMAL), SAMPLED);
    queue_submit_beside(queue, commands, NO_POINT);
}

/* Between that write and its declaration, Stowage may submit other uploads by itself. */
static void first_write_on_another_queue(bool resized, bool uploads_meanwhile, bool minimised)
{
    static engine_queue compute;
    const uint32_t family = COMPUTE_FAMILY;
    prepare_sim(SIM(.tuning = {.staging_size = RING}), BY_OWN_SEMAPHORE);
    rig.desc.other_queue_families = &family;
    rig.desc.other_queue_family_count = 1;
    start_sim();
    queue_open(&compute, stow_sim_get_queue(rig.sim, family, 0), family, BY_SEMAPHORE);
    const stow_buffer level = make_buffer(RING);
    const stow_image_desc desc = {RGBA, resized ? 4 : SIDE, SIDE, .concurrent = true,
                                  .usage = VK_IMAGE_USAGE_STORAGE_BIT | VK_IMAGE_USAGE_SAMPLED_BIT};
    stow_image image;
    assert_ok(stow_image_create(context, &desc, &image));
    if (resized) {
        flush_and_wait();
        assert_ok(stow_image_resize(context, image, SIDE, SIDE));
    }
    stow_readback readback;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = image}, &readback));
    /* Enough ops for Stowage to submit them when frames are abandoned. */
    for (uint32_t nth = 0; minimised && nth < 2000; nth++)
        assert_ok(stow_clear_buffer(
            context, &(stow_buffer_region){level, .offset = 4ULL * nth, .size = 4}, 0, NULL));
    const uint64_t earlier_submits = CALLS(QueueSubmit);
    for (uint32_t nth = 0; minimised && nth < 3; nth++)
        assert_ok(stow_frame_abandon(context, begin_frame()));
    assert_int_equal(CALLS(QueueSubmit) > earlier_submits, minimised);
    assert_int_equal(layout_on_device(image_info(image).handle), LAYOUT(UNDEFINED));
    whiten_on(&compute, image);
    const uint64_t submits = CALLS(QueueSubmit);
    if (uploads_meanwhile)
        upload_bytes(level, 0, pixels, RING);
    assert_int_equal(CALLS(QueueSubmit) > submits, uploads_meanwhile);
    declare(image, SAMPLED);
    flush_and_wait();

    uint8_t white[SIZE];
    memset(white, UINT8_MAX, SIZE);
    assert_mip_has(image_info(image).handle, 0, white, SIZE);
    assert_rests_in(image, SAMPLED);
    assert_read_back(readback, white, SIZE);
    assert_ok(stow_image_destroy(context, image));
    assert_ok(stow_buffer_destroy(context, level));
    queue_close(&compute);
    close_sim();
}

static void no_first_transition_wipes_what_another_queue_wrote(void **state)
{
    (void)state;
    for (int resized = 0; resized < 2; resized++)
        for (int route = 0; route < 3; route++)
            first_write_on_another_queue(resized, route == 1, route == 2);
}

/* The transition was never submitted, so it still comes, after whatever has been declared. */
static void a_cancelled_flush_leaves_the_descriptor_true(void **state)
{
    (void)state;
    for (uint32_t cancels = 1; cancels <= 2; cancels++) {
        open_sim(SIM(.features = STOW_FEATURE_DESCRIPTOR_INDEXING), BY_SEMAPHORE);
        const stow_image texture = make_texture(SIDE, 1, pixels);
        stow_sim_use sample = {.element_count = 1};
        assert_ok(stow_bindless_get_index(context, texture, &sample.first_element));
        image_info(texture);
        flush_and_wait();

        const stow_image_region whole = {texture, .after.layout = LAYOUT(GENERAL)};
        assert_ok(stow_transition_image(context, &whole, NULL));
        stow_flushed flushed;
        for (uint32_t nth = 1; nth <= cancels; nth++)
            assert_ok(stow_flush(context,
                                 (stow_point){graphics.last.timeline, graphics.last.value + nth},
                                 &flushed));
        declare(texture, SAMPLED);
        for (uint32_t nth = 1; nth <= cancels; nth++)
            assert_ok(stow_flush_cancel(context));

        const stow_frame frame = begin_frame();
        assert_ok(stow_bindless_get_set(context, frame, &sample.set));
        end_frame_with(frame, record_use(&graphics, sample));
        assert_rests_in(texture, LAYOUT(GENERAL));
        assert_ok(stow_image_destroy(context, texture));
        close_sim();
    }
}

static stow_image atlas;
static stow_buffer bulk;

/* The bulk is several rings, so the loader has to submit. */
static stow_result patch_atlas_and_load(uint32_t thread)
{
    (void)thread;
    stow_result result = stow_upload_image(context, &(stow_image_region){.image = atlas},
                                           &(stow_upload_desc){pixels, .size = SIZE}, NULL);
    for (uint32_t nth = 0; nth < 12 && result == STOW_OK; nth++)
        result = stow_upload_buffer(
            context, &(stow_buffer_region){.buffer = bulk, .offset = (VkDeviceSize)nth * RING},
            &(stow_upload_desc){pixels, .size = RING}, NULL);
    return result;
}

static void no_loader_slips_between_a_submit_and_its_declaration(void **state)
{
    (void)state;
    for (tracking how = 0; how < TRACKINGS; how++) {
        prepare_sim(SIM(.tuning = {.staging_size = RING}), how);
        lend_queue_locks();
        start_sim();
        atlas = make_texture(SIDE, 1, NULL);
        bulk = make_buffer((VkDeviceSize)12 * RING);
        const VkImage handle = image_info(atlas).handle;
        const VkCommandBuffer commands = queue_record(&graphics);
        record_transition(commands, handle, SAMPLED, LAYOUT(GENERAL));
        queue_wait(&graphics, queue_submit(&graphics, commands));

        const uint64_t submits = CALLS(QueueSubmit);
        run_on_threads(1, patch_atlas_and_load);
        assert_true(CALLS(QueueSubmit) > submits);
        declare(atlas, LAYOUT(GENERAL));
        flush_and_wait();
        assert_mip_has(handle, 0, pixels, SIZE);
        assert_rests_in(atlas, LAYOUT(GENERAL));
        assert_ok(stow_image_destroy(context, atlas));
        assert_ok(stow_buffer_destroy(context, bulk));
        close_sim();
    }
}

typedef enum replacement {
    RESIZE,
    DROP_MIP,
    MOVE,
    REPLACEMENTS
} replacement;

/* Gives the second of two textures another image. */
static void replace_image(stow_image texture, replacement how)
{
    if (how == RESIZE)
        assert_ok(stow_image_resize(context, texture, SIDE / 2, SIDE / 2));
    else if (how == DROP_MIP)
        assert_ok(stow_texture_set_first_mip(context, texture, 1, NULL));
    else
        assert_result(stow_compact(context), STOW_TRY_AGAIN);
}

/* The caller's commands use the old image, and its declaration names the id. The replacement comes
 * after their submit, with or without a look at the new handles. */
static void declare_after(replacement how, bool looks)
{
    stow_image textures[2];
    prepare_sim(SIM(.tuning = {SMALL_BLOCKS}), BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    allow_moves();
    start_sim();
    const VkCommandBuffer commands = queue_record(&graphics);
    for (size_t at = 0; at < 2; at++) {
        add_ballast(true, false);
        textures[at] = make_texture(SIDE, 2, pixels);
        record_transition(commands, image_info(textures[at]).handle, SAMPLED, LAYOUT(GENERAL));
    }
    remove_ballast();
    queue_wait(&graphics, queue_submit(&graphics, commands));
    replace_image(textures[1], how);
    assert_int_equal(moves_heard, how == MOVE);
    for (size_t at = 0; at < 2; at++) {
        if (looks)
            image_info(textures[at]);
        declare(textures[at], LAYOUT(GENERAL));
    }
    flush_and_wait();
    for (size_t at = 0; at < 2; at++) {
        const stow_image_info info = image_info(textures[at]);
        assert_rests_in(textures[at], LAYOUT(GENERAL));
        if (how != RESIZE)
            assert_mip_has(info.handle, 1 - info.first_mip, pixels + SIZE, SIZE / 4);
        assert_ok(stow_image_destroy(context, textures[at]));
    }
    close_sim();
}

/* Once the caller has the handles of a resized image, a declaration is about that one. */
static void a_declaration_finds_the_image_that_the_commands_used(void **state)
{
    (void)state;
    for (replacement how = 0; how < REPLACEMENTS; how++) {
        declare_after(how, false);
        if (how != RESIZE)
            declare_after(how, true);
    }
}

static void assert_every_way_refuses(stow_image image, stow_image_desc desc, VkImageLayout layout)
{
    const stow_result wrong = STOW_ERROR_INVALID_ARGUMENT;
    const stow_image_state bad = {.layout = layout};
    const stow_image_region regions[] = {{image, .before = bad}, {image, .after = bad}};
    const stow_upload_desc data = {pixels, .size = SIZE};
    stow_image other;
    desc.layout = layout;
    assert_result(stow_image_create(context, &desc, &other), wrong);
    assert_result(stow_texture_create(context, &(stow_texture_desc){.image = desc}, &other), wrong);
    assert_result(stow_image_set_state(context, image, bad), wrong);
    for (const stow_image_region *region = regions; region < regions + 2; region++) {
        stow_readback readback;
        stow_reservation reservation;
        assert_result(stow_transition_image(context, region, NULL), wrong);
        assert_result(stow_upload_image(context, region, &data, NULL), wrong);
        assert_result(stow_clear_image(context, region, &(VkClearValue){.color = {{0}}}, NULL),
                      wrong);
        assert_result(stow_readback_image(context, region, &readback), wrong);
        assert_result(stow_reserve_image(context, region, 0, &reservation), wrong);
    }
}

static void every_way_to_state_a_layout_checks_it_alike(void **state)
{
    (void)state;
    static const struct {
        VkFormat format;
        VkImageLayout layout;
    } misfits[] = {{RGBA, LAYOUT(COLOR_ATTACHMENT_OPTIMAL)},
                   {RGBA, LAYOUT(DEPTH_READ_ONLY_OPTIMAL)},
                   {RGBA, LAYOUT(PREINITIALIZED)},
                   {RGBA, (VkImageLayout)12345},
                   {VK_FORMAT_D32_SFLOAT, LAYOUT(DEPTH_STENCIL_ATTACHMENT_OPTIMAL)},
                   {VK_FORMAT_D32_SFLOAT, LAYOUT(STENCIL_READ_ONLY_OPTIMAL)}};
    open_sim(NULL, BY_OWN_SEMAPHORE);
    for (size_t at = 0; at < STW_COUNT_OF(misfits); at++) {
        const stow_image_desc desc = {misfits[at].format, SIDE, .height = SIDE};
        stow_image image;
        assert_ok(stow_image_create(context, &desc, &image));
        assert_every_way_refuses(image, desc, misfits[at].layout);
        flush_and_wait();
        assert_ok(stow_image_destroy(context, image));
    }
    close_sim();
}

int main(void)
{
    fill_randomly(pixels, sizeof pixels, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_first_transition_wipes_what_another_queue_wrote),
        cmocka_unit_test(a_cancelled_flush_leaves_the_descriptor_true),
        cmocka_unit_test(no_loader_slips_between_a_submit_and_its_declaration),
        cmocka_unit_test(a_declaration_finds_the_image_that_the_commands_used),
        cmocka_unit_test(every_way_to_state_a_layout_checks_it_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
