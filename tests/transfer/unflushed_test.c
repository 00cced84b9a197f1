/* Programs that go a long time without a flush: a minimised window, and one that has no frames. */
#include "base/bits.h"
#include "base/hash.h"
#include "support/program.h"

enum {
    KEPT_SIZE = 256 * 1024,
    SIDE = 128,
    MIPS = 3,
    /* If nothing were dropped, any habit would by then hold several times the bound. */
    ROUNDS = 1500
};

#define MOST_GROWTH STOW_MIB(24)
/* What the first flush afterwards may have to copy. */
#define MOST_COPIED STOW_MIB(8)

static char zeros[KEPT_SIZE];
static stow_buffer kept;
static stow_image texture;
static stow_image target;
static own_image own;

/* ---- What a program asks for in each round, whether or not it gets to submit ---- */

static void use_scratch_buffer(uint32_t round)
{
    (void)round;
    stow_buffer scratch;
    const stow_buffer_desc desc = {.size = KEPT_SIZE, .data = zeros};
    assert_ok(stow_buffer_create(context, &desc, &scratch));
    buffer_info(scratch);
    assert_ok(stow_buffer_destroy(context, scratch));
}

static void use_scratch_texture(uint32_t round)
{
    const stow_image scratch = make_texture(SIDE, MIPS, zeros);
    if (round % 2)
        image_info(scratch);
    assert_ok(stow_image_destroy(context, scratch));
}

static void update_buffer(uint32_t round)
{
    for (uint32_t part = 0; part < 4; part++)
        upload_bytes(kept, (VkDeviceSize)part * 65536, zeros, 20000 + 4 * (size_t)(round % 3));
}

/* As particles in a ring, which seldom start at the same place twice. */
static void update_anywhere(uint32_t round)
{
    uint64_t dice = round;
    const size_t size = 1 + (size_t)random_below(&dice, KEPT_SIZE / 2);
    upload_bytes(kept, random_below(&dice, KEPT_SIZE - size), zeros, size);
}

/* As glyphs in an atlas. */
static void patch_anywhere(uint32_t round)
{
    uint64_t dice = round;
    const uint32_t width = SIDE / 2 + (uint32_t)random_below(&dice, SIDE / 2);
    const uint32_t height = SIDE / 2 + (uint32_t)random_below(&dice, SIDE / 2);
    const stow_image_region box = {.image = texture,
                                   .mip_count = 1,
                                   .offset = {(int32_t)random_below(&dice, SIDE - width + 1),
                                              (int32_t)random_below(&dice, SIDE - height + 1), 0},
                                   .extent = {width, height, 1}};
    const stow_upload_desc texels = {.data = zeros, .size = (size_t)width * height * TEXEL};
    assert_ok(stow_upload_image(context, &box, &texels, NULL));
}

static void update_texture_and_mips(uint32_t round)
{
    (void)round;
    const stow_upload_desc top = {.data = zeros, .size = chain_size(SIDE, 1)};
    assert_ok(
        stow_upload_image(context, &(stow_image_region){texture, .mip_count = 1}, &top, NULL));
    assert_ok(stow_generate_mips(context, &(stow_image_region){.image = texture}, NULL));
}

static void play_video(uint32_t round)
{
    (void)round;
    const stow_upload_desc picture = {.data = zeros, .size = chain_size(SIDE, 1)};
    assert_ok(
        stow_upload_image(context, &(stow_image_region){.foreign = own.foreign}, &picture, NULL));
}

static void update_between_transitions(uint32_t round)
{
    const stow_upload_desc chain = {.data = zeros, .size = chain_size(SIDE, MIPS)};
    stow_image_region whole = {.image = texture};
    assert_ok(stow_upload_image(context, &whole, &chain, NULL));
    whole.after.layout = round % 2 ? LAYOUT(GENERAL) : LAYOUT(SHADER_READ_ONLY_OPTIMAL);
    assert_ok(stow_transition_image(context, &whole, NULL));
}

static void ask_for_screenshot(uint32_t round)
{
    (void)round;
    stow_readback shot;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = target}, &shot));
    assert_ok(stow_readback_release(context, shot));
}

static void resize_and_clear(uint32_t round)
{
    assert_ok(stow_image_resize(context, target, SIDE + round % 7, SIDE));
    image_info(target);
    assert_ok(stow_clear_image(context, &(stow_image_region){.image = target},
                               &(VkClearValue){.color = {{0}}}, NULL));
}

static void stream_mips(uint32_t round)
{
    const stow_upload_desc top = {.data = zeros, .size = chain_size(SIDE, 1)};
    assert_ok(stow_texture_set_first_mip(context, texture, round % 2, &top));
}

static void generate_in_steps(stow_image_region region)
{
    region.mip_count = 1;
    const stow_upload_desc top = {.data = zeros, .size = chain_size(SIDE, 1)};
    assert_ok(stow_upload_image(context, &region, &top, NULL));
    region.mip_count = 2;
    for (; region.first_mip + 1 < MIPS; region.first_mip++)
        assert_ok(stow_generate_mips(context, &region, NULL));
}

static void update_texture_and_mips_in_steps(uint32_t round)
{
    (void)round;
    generate_in_steps((stow_image_region){.image = texture});
}

static void stream_mips_and_write(uint32_t round)
{
    stream_mips(round);
    const stow_image_region corner = {texture, .first_mip = 1 - round % 2, .extent = {8, 8, 1}};
    assert_ok(stow_upload_image(context, &corner, &(stow_upload_desc){zeros, .size = 256}, NULL));
    if (round % 3)
        image_info(texture);
}

static void stream_mips_and_generate(uint32_t round)
{
    stream_mips(round);
    assert_ok(stow_generate_mips(context, &(stow_image_region){texture, .mip_count = 2}, NULL));
}

/* The replaced image gets a copy of the made mips, so that each of the two reads the other. */
static void use_scratch_streamed_texture(uint32_t round)
{
    (void)round;
    const stow_image scratch = make_texture(SIDE, MIPS, zeros);
    assert_ok(stow_texture_set_first_mip(context, scratch, 1, NULL));
    assert_ok(stow_generate_mips(context, &(stow_image_region){.image = scratch}, NULL));
    image_info(scratch);
    const stow_upload_desc top = {.data = zeros, .size = chain_size(SIDE, 1)};
    assert_ok(stow_texture_set_first_mip(context, scratch, 0, &top));
    assert_ok(stow_generate_mips(context, &(stow_image_region){.image = scratch}, NULL));
    assert_ok(stow_image_destroy(context, scratch));
}

static void resize_buffer_and_write(uint32_t round)
{
    assert_ok(stow_buffer_resize(context, kept, round % 2 ? KEPT_SIZE : 1024));
    upload_bytes(kept, round % 1000, zeros, 16);
}

static void shrink_buffer_and_write(uint32_t round)
{
    assert_ok(stow_buffer_resize(context, kept, KEPT_SIZE - 1 - round));
    upload_bytes(kept, round, zeros, 16);
}

static void copy_within_kept(VkDeviceSize from, VkDeviceSize to, VkDeviceSize size)
{
    assert_ok(stow_copy_buffer(context, &(stow_buffer_region){kept, .offset = from, .size = size},
                               &(stow_buffer_region){kept, .offset = to}, NULL));
}

/* Small buffers share a VkBuffer, so this is also what copies between those come to. */
static void update_and_copy_twice(uint32_t round)
{
    (void)round;
    const size_t size = KEPT_SIZE / 4;
    upload_bytes(kept, 0, zeros, size);
    copy_within_kept(0, size, size);
    copy_within_kept(size, 2 * size, size);
}

static void update_and_copy_anywhere(uint32_t round)
{
    uint64_t dice = round;
    const size_t size = KEPT_SIZE / 4;
    upload_bytes(kept, 0, zeros, size);
    copy_within_kept(0, size + random_below(&dice, 2 * size), size);
}

static void update_texture_and_copy_anywhere(uint32_t round)
{
    uint64_t dice = round;
    const stow_upload_desc top = {.data = zeros, .size = chain_size(SIDE, 1)};
    assert_ok(
        stow_upload_image(context, &(stow_image_region){texture, .mip_count = 1}, &top, NULL));
    const uint32_t width = 1 + (uint32_t)random_below(&dice, SIDE);
    const stow_image_region to = {target,
                                  .offset.x = (int32_t)random_below(&dice, SIDE - width + 1)};
    assert_ok(stow_copy_image(context, &(stow_image_region){texture, .extent = {width, 1, 1}}, &to,
                              NULL));
}

typedef struct program_habit {
    const char *name;
    void (*ask)(uint32_t round);
} program_habit;

static const program_habit habits[] = {{"scratch buffers", use_scratch_buffer},
                                       {"scratch textures", use_scratch_texture},
                                       {"buffer updates", update_buffer},
                                       {"buffer updates anywhere", update_anywhere},
                                       {"patches anywhere", patch_anywhere},
                                       {"texture updates with mips", update_texture_and_mips},
                                       {"a video", play_video},
                                       {"updates between transitions", update_between_transitions},
                                       {"screenshots", ask_for_screenshot},
                                       {"resizes", resize_and_clear},
                                       {"streamed mips", stream_mips}};

/* In these, some of what is overwritten or replaced is read first. */
static const program_habit reading_habits[] = {
    {"mips made in steps", update_texture_and_mips_in_steps},
    {"streamed mips with writes", stream_mips_and_write},
    {"streamed mips with generations", stream_mips_and_generate},
    {"scratch streamed textures", use_scratch_streamed_texture},
    {"buffer resizes with writes", resize_buffer_and_write},
    {"a shrinking buffer with writes", shrink_buffer_and_write},
    {"chains of copies", update_and_copy_twice},
    {"buffer copies anywhere", update_and_copy_anywhere},
    {"image copies anywhere", update_texture_and_copy_anywhere}};

static void open_program(bool has_queue)
{
    prepare_sim(SIM(.skip_contents = true, .tuning = {.staging_size = STOW_MIB(4)}), BY_SEMAPHORE);
    rig.desc.queue = has_queue ? rig.queue : VK_NULL_HANDLE;
    start_sim();
    kept = make_buffer(KEPT_SIZE);
    texture = make_texture(SIDE, MIPS, zeros);
    assert_ok(stow_target_create(context, &(stow_image_desc){RGBA, SIDE, .height = SIDE}, &target));
    own = make_own_image((VkExtent3D){SIDE, SIDE, 1}, 1);
    buffer_info(kept);
    image_info(texture);
    run_frames(2);
}

static void close_program(void)
{
    assert_ok(stow_buffer_destroy(context, kept));
    assert_ok(stow_image_destroy(context, texture));
    assert_ok(stow_image_destroy(context, target));
    destroy_own_image(&own);
    close_sim();
}

static void go_without_flushes(const program_habit *habit, bool has_queue, bool has_frames)
{
    open_program(has_queue);
    const uint64_t before = bytes_held();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const stow_frame frame = has_frames ? begin_frame() : (stow_frame){0};
        habit->ask(round);
        if (has_frames)
            assert_ok(stow_frame_abandon(context, frame));
        else
            stow_collect(context);
        if (bytes_held() > before + MOST_GROWTH)
            fail_msg("%s pile up, by round %u", habit->name, (unsigned)round);
    }
    const uint64_t copied = books().copied_bytes;
    run_frames(1);
    assert_true(books().copied_bytes - copied <= MOST_COPIED);
    close_program();
}

static void try_every_habit(bool has_queue, bool has_frames)
{
    for (size_t habit = 0; habit < STW_COUNT_OF(habits); habit++)
        go_without_flushes(&habits[habit], has_queue, has_frames);
}

static void abandoned_frames_hold_bounded_memory(void **state)
{
    (void)state;
    try_every_habit(true, true);
}

static void abandoned_frames_hold_bounded_memory_without_a_queue(void **state)
{
    (void)state;
    try_every_habit(false, true);
}

static void a_program_that_only_collects_holds_bounded_memory(void **state)
{
    (void)state;
    try_every_habit(true, false);
}

static void a_program_that_only_collects_holds_bounded_memory_without_a_queue(void **state)
{
    (void)state;
    try_every_habit(false, false);
}

static void what_only_dropped_transfers_read_is_dropped_too(void **state)
{
    (void)state;
    for (size_t habit = 0; habit < STW_COUNT_OF(reading_habits); habit++)
        go_without_flushes(&reading_habits[habit], false, true);
}

/* No frame, flush or collection: only the uploads' own calls can keep things in bounds. */
static void uploads_alone_hold_bounded_memory(void **state)
{
    (void)state;
    for (int has_queue = 0; has_queue < 2; has_queue++) {
        open_program(has_queue);
        const uint64_t before = bytes_held();
        for (uint32_t round = 0; round < ROUNDS; round++) {
            update_buffer(round);
            play_video(round);
            use_scratch_texture(0);
            assert_true(bytes_held() <= before + MOST_GROWTH);
        }
        close_program();
    }
}

/* Deferrals wait for transfers on the caller's own handles, however few bytes those are, and for no
 * other op that has to stay behind. */
static void deferrals_go_while_frames_are_abandoned(void **state)
{
    (void)state;
    open_program(true);
    ask_for_screenshot(0);
    stow_readback screenshot;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = texture}, &screenshot));
    assert_ok(stow_image_resize(context, target, SIDE, 1));
    image_info(target);
    stow_image aliased;
    const stow_image_desc desc = {RGBA, SIDE, SIDE, .memory.flags = STOW_ALLOCATION_ALIASED};
    assert_ok(stow_target_create(context, &desc, &aliased));
    play_video(0);
    const uint64_t before = bytes_held();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const stow_frame frame = begin_frame();
        const own_image scratch = make_own_image((VkExtent3D){SIDE, SIDE, 1}, 1);
        destroy_own_image(&scratch);
        assert_ok(stow_frame_abandon(context, frame));
        assert_true(bytes_held() <= before + MOST_GROWTH);
    }
    assert_ok(stow_readback_release(context, screenshot));
    assert_ok(stow_image_destroy(context, aliased));
    close_program();
}

/* It could be a swapchain's, which only the semaphores of the caller's submit guard. */
static void an_own_image_that_is_no_texture_is_not_submitted_early(void **state)
{
    (void)state;
    const VkImageLayout layouts[] = {LAYOUT(GENERAL), LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
    static char picture[STOW_MIB(2)];
    for (size_t is_texture = 0; is_texture < 2; is_texture++) {
        open_program(true);
        const own_image large = make_own_image((VkExtent3D){1024, 512, 1}, 1);
        const uint64_t submits = CALLS(QueueSubmit);
        const stow_image_region whole = {.foreign = large.foreign,
                                         .after.layout = layouts[is_texture]};
        assert_ok(stow_upload_image(context, &whole,
                                    &(stow_upload_desc){picture, .size = sizeof picture}, NULL));
        assert_int_equal(CALLS(QueueSubmit) > submits, is_texture);
        destroy_own_image(&large);
        close_program();
    }
}

static void a_screenshot_that_is_never_flushed_is_a_leak_and_no_more(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_image image = make_texture(SIDE, 1, zeros);
    stow_readback screenshot;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = image}, &screenshot));
    assert_ok(stow_image_destroy(context, image));
    queue_close(&graphics);
    stow_destroy(context);
    context = NULL;
    assert_logged(&rig.host, "leaked a readback");
    close_sim();
}

static void a_released_readback_of_an_own_image_holds_up_no_deferral(void **state)
{
    (void)state;
    open_program(true);
    play_video(0);
    run_frames(1);
    stow_readback screenshot;
    const stow_image_region whole = {.foreign = own.foreign,
                                     .before.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
    assert_ok(stow_readback_image(context, &whole, &screenshot));
    assert_ok(stow_readback_release(context, screenshot));
    const uint64_t before = bytes_held();
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const stow_frame frame = begin_frame();
        const own_image scratch = make_own_image((VkExtent3D){SIDE, SIDE, 1}, 1);
        destroy_own_image(&scratch);
        assert_ok(stow_frame_abandon(context, frame));
        assert_true(bytes_held() <= before + MOST_GROWTH);
    }
    close_program();
}

enum {
    LAYERS = 2
};

/* What each mip of a texture should hold, layer after layer. */
static uint32_t model[MIPS][LAYERS * SIDE * SIDE];

static size_t mip_texels(uint32_t mip)
{
    return (size_t)LAYERS * (SIDE >> mip) * (SIDE >> mip);
}

/* Adds or drops mips. Those that it adds are filled with `word`. */
static void change_mips(uint32_t from, uint32_t to, uint32_t word)
{
    static uint32_t top[2 * LAYERS * SIDE * SIDE];
    size_t count = 0;
    for (uint32_t mip = to; mip < from; mip++)
        for (size_t at = 0; at < mip_texels(mip); at++)
            model[mip][at] = top[count++] = word + (uint32_t)at;
    const stow_upload_desc added = {.data = top, .size = count * TEXEL};
    assert_ok(stow_texture_set_first_mip(context, texture, to, &added));
}

static void patch_randomly(uint32_t first_mip, uint64_t *dice)
{
    static uint32_t texels[SIDE * SIDE];
    const uint32_t mip = first_mip + (uint32_t)random_below(dice, MIPS - first_mip);
    const uint32_t layer = (uint32_t)random_below(dice, LAYERS);
    const uint32_t side = SIDE >> mip;
    const uint32_t width = side / 4 * (1 + (uint32_t)random_below(dice, 4));
    const uint32_t height = 1 + (uint32_t)random_below(dice, side);
    const uint32_t x = (uint32_t)random_below(dice, side - width + 1);
    const uint32_t y = (uint32_t)random_below(dice, side - height + 1);
    const uint32_t word = (uint32_t)random_below(dice, UINT32_MAX);
    for (uint32_t at = 0; at < width * height; at++)
        model[mip][(layer * side + y + at / width) * side + x + at % width] = texels[at] = word;
    const stow_image_region box = {.image = texture,
                                   .first_mip = mip - first_mip,
                                   .mip_count = 1,
                                   .first_layer = layer,
                                   .layer_count = 1,
                                   .offset = {(int32_t)x, (int32_t)y, 0},
                                   .extent = {width, height, 1}};
    const stow_upload_desc data = {.data = texels, .size = (size_t)width * height * TEXEL};
    assert_ok(stow_upload_image(context, &box, &data, NULL));
}

static void what_is_dropped_or_skipped_changes_no_texel(void **state)
{
    (void)state;
    /* Of 32 rounds, this many change the mips and the rest patch. */
    const uint32_t changes[] = {0, 1, 28, 32};
    for (uint64_t habit = 0; habit < STW_COUNT_OF(changes); habit++) {
        prepare_sim(NULL, BY_SEMAPHORE);
        rig.desc.queue = VK_NULL_HANDLE;
        start_sim();
        const stow_texture_desc desc = {
            .image = {RGBA, SIDE, SIDE, .layer_count = LAYERS, .mip_count = MIPS},
            .first_mip = MIPS - 1};
        assert_ok(stow_texture_create(context, &desc, &texture));
        assert_ok(stow_clear_image(context, &(stow_image_region){.image = texture},
                                   &(VkClearValue){.color = {{0}}}, NULL));
        memset(model, 0, sizeof model);
        change_mips(MIPS - 1, 0, 0);
        uint32_t first_mip = 0;
        uint64_t dice = habit;
        for (uint32_t round = 0; round < 600; round++) {
            const stow_frame frame = begin_frame();
            if (random_below(&dice, 32) < changes[habit]) {
                const uint32_t next = (uint32_t)random_below(&dice, MIPS);
                change_mips(first_mip, next, round << 16);
                first_mip = next;
            } else {
                patch_randomly(first_mip, &dice);
            }
            assert_ok(stow_frame_abandon(context, frame));
        }
        for (uint32_t mip = first_mip; mip < MIPS; mip++) {
            stow_readback readback;
            const stow_image_region whole = {texture, .first_mip = mip - first_mip, .mip_count = 1};
            assert_ok(stow_readback_image(context, &whole, &readback));
            run_frames(1);
            assert_read_back(readback, model[mip], mip_texels(mip) * TEXEL);
        }
        assert_ok(stow_image_destroy(context, texture));
        close_sim();
    }
}

static void a_copy_keeps_the_patches_of_the_mip_and_layer_that_it_reads(void **state)
{
    (void)state;
    enum {
        ROW = SIDE >> (MIPS - 1)
    };
    static uint32_t rows[ROW][ROW];
    prepare_sim(NULL, BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    const stow_texture_desc desc = {
        .image = {RGBA, SIDE, SIDE, .layer_count = LAYERS, .mip_count = MIPS}};
    assert_ok(stow_texture_create(context, &desc, &texture));
    assert_ok(stow_clear_image(context, &(stow_image_region){.image = texture},
                               &(VkClearValue){.color = {{0}}}, NULL));
    memset(model, 0, sizeof model);
    const stow_image archive = make_texture(ROW, 1, zeros);
    uint64_t dice = 1;
    for (uint32_t row = 0; row < ROW; row++) {
        const stow_frame frame = begin_frame();
        for (int patch = 0; patch < 24; patch++)
            patch_randomly(0, &dice);
        const uint32_t mip = row % MIPS;
        const uint32_t layer = row % LAYERS;
        const size_t side = SIDE >> mip;
        memcpy(rows[row], &model[mip][(layer * side + side / 2) * side], sizeof *rows);
        const stow_image_region from = {texture,
                                        .first_mip = mip,
                                        .first_layer = layer,
                                        .layer_count = 1,
                                        .offset.y = (int32_t)side / 2,
                                        .extent = {ROW, 1, 1}};
        const stow_image_region to = {archive, .offset.y = (int32_t)row};
        assert_ok(stow_copy_image(context, &from, &to, NULL));
        assert_ok(stow_frame_abandon(context, frame));
    }
    stow_readback readback;
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = archive}, &readback));
    run_frames(1);
    assert_read_back(readback, rows, sizeof rows);
    assert_ok(stow_image_destroy(context, archive));
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

/* The first generation gives the later mips the layout that the uploads after it declare. */
static void dropped_generations_still_lay_out_the_mips_of_an_own_image(void **state)
{
    (void)state;
    open_program(false);
    const own_image chain = make_own_image((VkExtent3D){SIDE, SIDE, 1}, MIPS);
    const stow_image_region whole = {.foreign = chain.foreign,
                                     .before.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
    stow_image_region second = whole;
    second.first_mip = second.mip_count = 1;
    const stow_upload_desc texels = {.data = zeros, .size = chain_size(SIDE / 2, 1)};
    assert_ok(stow_clear_image(context,
                               &(stow_image_region){.foreign = chain.foreign, .mip_count = 1},
                               &(VkClearValue){.color = {{0}}}, NULL));
    const uint64_t before = stw_load(&rig.host.bytes);
    for (uint32_t round = 0; round < ROUNDS; round++) {
        const stow_frame frame = begin_frame();
        assert_ok(stow_generate_mips(context, &whole, NULL));
        assert_ok(stow_upload_image(context, &second, &texels, NULL));
        assert_ok(stow_frame_abandon(context, frame));
    }
    assert_in_range(stw_load(&rig.host.bytes), 0, before + STOW_KIB(256));
    assert_ok(stow_generate_mips(context, &whole, NULL));
    run_frames(1);
    destroy_own_image(&chain);
    close_program();
}

static const stow_image_state sampled = {.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
static const stow_image_state general = {.layout = LAYOUT(GENERAL)};

static void generate_in_steps_and_at_once(stow_image_region whole)
{
    whole.before = sampled;
    generate_in_steps(whole);
    assert_ok(stow_generate_mips(context, &whole, NULL));
}

static void upload_top_mip(stow_image_region region, stow_image_state before,
                           stow_image_state after)
{
    region.mip_count = 1;
    region.before = before;
    region.after = after;
    const stow_upload_desc top = {.data = zeros, .size = chain_size(SIDE, 1)};
    assert_ok(stow_upload_image(context, &region, &top, NULL));
}

static void transition_top_mip(stow_image_region region, stow_image_state before,
                               stow_image_state after)
{
    region.mip_count = 1;
    region.before = before;
    region.after = after;
    assert_ok(stow_transition_image(context, &region, NULL));
}

static void upload_and_generate_into_another_layout(stow_image_region whole)
{
    upload_top_mip(whole, (stow_image_state){0}, general);
    whole.before = general;
    whole.after = sampled;
    assert_ok(stow_generate_mips(context, &whole, NULL));
}

static void upload_and_change_back(stow_image_region whole)
{
    upload_top_mip(whole, sampled, general);
    transition_top_mip(whole, general, sampled);
}

static void upload_between_changes(stow_image_region whole)
{
    transition_top_mip(whole, sampled, general);
    upload_top_mip(whole, general, general);
    transition_top_mip(whole, general, sampled);
}

static void writes_that_change_the_layouts_of_an_own_image_do_not_pile_up(void **state)
{
    (void)state;
    void (*const updates[])(stow_image_region) = {generate_in_steps_and_at_once,
                                                  upload_and_generate_into_another_layout,
                                                  upload_and_change_back, upload_between_changes};
    for (size_t at = 0; at < STW_COUNT_OF(updates); at++) {
        open_program(false);
        const own_image chain = make_own_image((VkExtent3D){SIDE, SIDE, 1}, MIPS);
        const stow_image_region whole = {.foreign = chain.foreign};
        transition_top_mip(whole, (stow_image_state){0}, sampled);
        run_frames(1);
        const uint64_t before = stw_load(&rig.host.bytes);
        for (uint32_t round = 0; round < ROUNDS / 3; round++) {
            const stow_frame frame = begin_frame();
            updates[at](whole);
            assert_ok(stow_frame_abandon(context, frame));
        }
        assert_in_range(stw_load(&rig.host.bytes), 0, before + STOW_KIB(192));
        run_frames(1);
        assert_int_equal(layout_on_device(chain.foreign.handle), sampled.layout);
        destroy_own_image(&chain);
        close_program();
    }
}

static void update_two_layers_and_their_mips(void)
{
    for (uint32_t layer = 0; layer < LAYERS; layer++) {
        stow_image_region face = {.image = texture, .first_layer = layer, .layer_count = 1};
        stow_image_region top = face;
        top.mip_count = 1;
        const stow_upload_desc texels = {.data = zeros, .size = chain_size(SIDE, 1)};
        assert_ok(stow_upload_image(context, &top, &texels, NULL));
        assert_ok(stow_generate_mips(context, &face, NULL));
    }
}

static void replace_two_mips_of_own_image(void)
{
    for (uint32_t mip = 0; mip < 2; mip++) {
        const stow_image_region level = {.foreign = own.foreign, .first_mip = mip, .mip_count = 1};
        const stow_upload_desc texels = {.data = zeros, .size = chain_size(SIDE >> mip, 1)};
        assert_ok(stow_upload_image(context, &level, &texels, NULL));
    }
}

static void writes_to_one_mip_or_layer_keep_none_to_another(void **state)
{
    (void)state;
    void (*const updates[])(void) = {update_two_layers_and_their_mips,
                                     replace_two_mips_of_own_image};
    for (size_t at = 0; at < STW_COUNT_OF(updates); at++) {
        open_program(false);
        assert_ok(stow_image_destroy(context, texture));
        destroy_own_image(&own);
        const stow_texture_desc desc = {
            .image = {RGBA, SIDE, SIDE, .mip_count = MIPS, .layer_count = LAYERS}};
        assert_ok(stow_texture_create(context, &desc, &texture));
        own = make_own_image((VkExtent3D){SIDE, SIDE, 1}, MIPS);
        const uint64_t copied = books().copied_bytes;
        for (uint32_t round = 0; round < ROUNDS / 3; round++) {
            const stow_frame frame = begin_frame();
            updates[at]();
            assert_ok(stow_frame_abandon(context, frame));
        }
        run_frames(1);
        assert_in_range(books().copied_bytes - copied, 1, MOST_COPIED);
        close_program();
    }
}

enum {
    ENTRY_SIDE = 2,
    ENTRY_SIZE = ENTRY_SIDE * ENTRY_SIDE * TEXEL,
    ENTRIES = SIDE / ENTRY_SIDE * 8
};

/* Each frame overwrites a lot, in pieces of this size, and adds one entry to a buffer and one to a
 * texture. The entries lie in staging among all that is dropped. */
static void add_entries_among_updates(size_t piece_size, bool is_coherent)
{
    static uint8_t entries[ENTRIES][ENTRY_SIZE];
    static uint8_t picture[SIDE][SIDE][TEXEL];
    fill_randomly(entries, sizeof entries, piece_size);
    stow_sim_profile profile;
    assert_true(stow_sim_profile_builtin("discrete", &profile));
    for (uint32_t type = 0; !is_coherent && type < profile.memory.memoryTypeCount; type++)
        profile.memory.memoryTypes[type].propertyFlags &=
            ~(VkMemoryPropertyFlags)VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    prepare_sim(SIM(.profile = &profile), BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    kept = make_buffer(KEPT_SIZE);
    texture = make_texture(SIDE, 1, zeros);
    const stow_buffer log = make_buffer(sizeof entries);
    buffer_info(kept);
    buffer_info(log);
    run_frames(1);
    for (uint32_t nth = 0; nth < ENTRIES; nth++) {
        const stow_frame frame = begin_frame();
        for (size_t at = 0; at < STOW_KIB(32); at += piece_size) {
            upload_bytes(kept, at, zeros, piece_size);
            const stow_image_region rows = {
                texture, .offset.y = SIDE / 2,
                .extent = {SIDE, (uint32_t)piece_size / (SIDE * TEXEL), 1}};
            assert_ok(stow_upload_image(context, &rows,
                                        &(stow_upload_desc){zeros, .size = piece_size}, NULL));
        }
        upload_bytes(log, nth * sizeof *entries, entries[nth], ENTRY_SIZE);
        const uint32_t x = nth * ENTRY_SIDE % SIDE;
        const uint32_t y = nth * ENTRY_SIDE / SIDE * ENTRY_SIDE;
        const stow_image_region box = {texture, .offset = {(int32_t)x, (int32_t)y, 0},
                                       .extent = {ENTRY_SIDE, ENTRY_SIDE, 1}};
        assert_ok(stow_upload_image(context, &box,
                                    &(stow_upload_desc){entries[nth], .size = ENTRY_SIZE}, NULL));
        for (size_t row = 0; row < ENTRY_SIDE; row++)
            memcpy(picture[y + row][x], entries[nth] + row * ENTRY_SIZE / ENTRY_SIDE,
                   ENTRY_SIZE / ENTRY_SIDE);
        assert_ok(stow_frame_abandon(context, frame));
    }
    assert_in_range(activity().staging_peak, 0, STOW_MIB(10));
    stow_readback readbacks[2];
    assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = log}, &readbacks[0]));
    assert_ok(stow_readback_image(context, &(stow_image_region){.image = texture}, &readbacks[1]));
    run_frames(1);
    assert_read_back(readbacks[0], entries, sizeof entries);
    assert_read_back(readbacks[1], picture, sizeof picture);
    assert_ok(stow_buffer_destroy(context, log));
    assert_ok(stow_buffer_destroy(context, kept));
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

static void uploads_that_stay_keep_none_of_the_staging_around_them(void **state)
{
    (void)state;
    add_entries_among_updates(STOW_KIB(32), true);
    add_entries_among_updates(STOW_KIB(2), true);
    add_entries_among_updates(STOW_KIB(2), false);
}

static uint64_t host_peak;

static void *allocate_and_note_peak(void *user, size_t size, size_t alignment)
{
    host_peak = stw_max(host_peak, stw_load(&rig.host.bytes) + size);
    return rig.host.host.allocate(user, size, alignment);
}

/* As the columns of a spectrogram, of which the later ones overwrite the earlier. */
static void narrow_patches_are_pruned_at_a_cost_for_each_and_not_for_each_row(void **state)
{
    (void)state;
    const uint32_t width = 64;
    const uint32_t height = 2048;
    const uint32_t columns = 512;
    prepare_sim(SIM(.skip_contents = true), BY_SEMAPHORE);
    rig.desc.host.allocate = allocate_and_note_peak;
    start_sim();
    const stow_texture_desc desc = {.image = {RGBA, width, height, .mip_count = 1}};
    assert_ok(stow_texture_create(context, &desc, &texture));
    run_frames(1);
    const stow_frame frame = begin_frame();
    for (uint32_t nth = 0; nth < columns; nth++) {
        const stow_image_region column = {texture, .offset.x = (int32_t)(nth % width),
                                          .extent = {1, height - columns + nth, 1}};
        const stow_upload_desc texels = {zeros, .size = (size_t)column.extent.height * TEXEL};
        assert_ok(stow_upload_image(context, &column, &texels, NULL));
    }
    assert_ok(stow_frame_abandon(context, frame));
    const uint64_t before = host_peak = stw_load(&rig.host.bytes);
    const uint64_t copied = books().copied_bytes;
    for (int round = 0; round < 3; round++)
        assert_ok(stow_frame_abandon(context, begin_frame()));
    assert_in_range(host_peak - before, 0, columns * STOW_KIB(1));
    run_frames(1);
    assert_in_range(books().copied_bytes - copied, 1, 2 * width * height * TEXEL);
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

static void boxes_that_are_dropped_change_no_texel_of_a_volume(void **state)
{
    (void)state;
    enum {
        WIDTH = 150,
        HEIGHT = 5,
        DEPTH = 3
    };
    static uint32_t volume[DEPTH][HEIGHT][WIDTH];
    static uint32_t texels[DEPTH * HEIGHT * WIDTH];
    prepare_sim(NULL, BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    const stow_texture_desc desc = {.image = {RGBA, WIDTH, HEIGHT, .depth = DEPTH, .mip_count = 1}};
    assert_ok(stow_texture_create(context, &desc, &texture));
    const stow_image_region whole = {.image = texture};
    assert_ok(stow_clear_image(context, &whole, &(VkClearValue){.color = {{0}}}, NULL));
    uint64_t dice = 1;
    for (uint32_t word = 1; word <= 6000; word++) {
        const VkExtent3D size = {1 + (uint32_t)random_below(&dice, word % 64 ? 8 : WIDTH),
                                 1 + (uint32_t)random_below(&dice, 3),
                                 1 + (uint32_t)random_below(&dice, 2)};
        const VkOffset3D corner = {(int32_t)random_below(&dice, WIDTH - size.width + 1),
                                   (int32_t)random_below(&dice, HEIGHT - size.height + 1),
                                   (int32_t)random_below(&dice, DEPTH - size.depth + 1)};
        size_t count = 0;
        for (uint32_t z = 0; z < size.depth; z++)
            for (uint32_t y = 0; y < size.height; y++)
                for (uint32_t x = 0; x < size.width; x++)
                    (&volume[corner.z + (int32_t)z][corner.y + (int32_t)y][corner.x])[x] =
                        texels[count++] = word;
        const stow_image_region box = {texture, .offset = corner, .extent = size};
        assert_ok(stow_upload_image(context, &box,
                                    &(stow_upload_desc){texels, .size = count * TEXEL}, NULL));
        if (word % 600)
            continue;
        for (int round = 0; round < 3; round++)
            assert_ok(stow_frame_abandon(context, begin_frame()));
        stow_readback readback;
        assert_ok(stow_readback_image(context, &whole, &readback));
        run_frames(1);
        assert_read_back(readback, volume, sizeof volume);
    }
    assert_ok(stow_image_destroy(context, texture));
    close_sim();
}

static void generated_mips_reach_a_replaced_image_that_lacks_their_source(void **state)
{
    (void)state;
    static char white[SIDE * SIDE * TEXEL];
    memset(white, 0xFF, sizeof white);
    for (uint32_t first_mip = 1; first_mip < MIPS; first_mip++) {
        open_sim(NULL, BY_SEMAPHORE);
        texture = make_texture(SIDE, MIPS, zeros);
        assert_ok(stow_texture_set_first_mip(context, texture, first_mip, NULL));
        run_frames(1);
        const stow_frame frame = begin_frame();
        VkImage seen = image_info(texture).handle;
        const stow_upload_desc top = {.data = zeros, .size = chain_size(SIDE, first_mip)};
        assert_ok(stow_texture_set_first_mip(context, texture, 0, &top));
        assert_ok(stow_upload_image(context, &(stow_image_region){texture, .mip_count = 1},
                                    &(stow_upload_desc){white, .size = sizeof white}, NULL));
        assert_ok(stow_generate_mips(context, &(stow_image_region){.image = texture}, NULL));
        flush_and_wait();
        for (uint32_t mip = first_mip; mip < MIPS; mip++)
            assert_mip_has(seen, mip - first_mip, white, chain_size(SIDE >> mip, 1));
        end_frame_with(frame, VK_NULL_HANDLE);
        assert_ok(stow_image_destroy(context, texture));
        close_sim();
    }
}

/* The caller's commands have changed the layout, and a transition to that same one tells Stowage.
 */
static void a_transition_that_only_names_the_resting_state_is_not_dropped(void **state)
{
    (void)state;
    open_program(false);
    VkImage image = image_info(texture).handle;
    VkCommandBuffer commands = queue_record(&graphics);
    record_transition(commands, image, LAYOUT(SHADER_READ_ONLY_OPTIMAL), LAYOUT(GENERAL));
    end_frame_with(begin_frame(), commands);
    stow_image_region whole = {texture, .before.layout = LAYOUT(GENERAL),
                               .after.layout = LAYOUT(GENERAL)};
    assert_ok(stow_transition_image(context, &whole, NULL));
    whole = (stow_image_region){texture, .after.layout = LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
    assert_ok(stow_transition_image(context, &whole, NULL));
    stow_collect_idle(context);
    run_frames(1);
    assert_int_equal(layout_on_device(image), LAYOUT(SHADER_READ_ONLY_OPTIMAL));
    close_program();
}

static void released_readbacks_leave_only_their_change_of_layout(void **state)
{
    (void)state;
    open_program(true);
    play_video(0);
    run_frames(1);
    const VkImageLayout layouts[] = {LAYOUT(SHADER_READ_ONLY_OPTIMAL), LAYOUT(GENERAL)};
    const uint64_t before = bytes_held();
    const uint64_t host_before = stw_load(&rig.host.bytes);
    for (uint32_t round = 0; round < 2 * ROUNDS + 1; round++) {
        const stow_frame frame = begin_frame();
        const stow_image_region whole = {.foreign = own.foreign,
                                         .before.layout = layouts[round % 2],
                                         .after.layout = layouts[1 - round % 2]};
        stow_readback shot;
        assert_ok(stow_readback_image(context, &whole, &shot));
        assert_ok(stow_readback_release(context, shot));
        assert_ok(stow_frame_abandon(context, frame));
        assert_in_range(bytes_held(), 0, before + MOST_GROWTH);
    }
    assert_in_range(stw_load(&rig.host.bytes), 0, host_before + STOW_KIB(512));
    run_frames(1);
    assert_int_equal(layout_on_device(own.foreign.handle), LAYOUT(GENERAL));
    close_program();
}

/* Each pruning walks the whole backlog, and takes host memory for that. */
static void idle_collections_prune_only_now_and_then(void **state)
{
    (void)state;
    enum {
        TEXTURES = 400
    };
    stow_image textures[TEXTURES];
    open_program(false);
    for (size_t at = 0; at < TEXTURES; at++)
        textures[at] = make_texture(4, 1, NULL);
    stow_collect_idle(context);
    const uint64_t before = stw_load(&rig.host.allocations_made);
    for (size_t at = 0; at < TEXTURES; at++) {
        assert_ok(stow_image_destroy(context, textures[at]));
        stow_collect_idle(context);
    }
    assert_in_range(stw_load(&rig.host.allocations_made) - before, 0, TEXTURES);
    close_program();
}

/* ---- A random program, run once with a submit in each frame and once with hardly any ---- */

enum {
    SMALL_SIDE = 32,
    BUFFERS = 2,
    LARGEST_BUFFER = 16384,
    RANDOM_ROUNDS = 150
};

static struct {
    uint64_t dice;
    uint32_t first_mip;
    stow_buffer buffers[BUFFERS];
    VkDeviceSize sizes[BUFFERS];
    /* Of the mips of `own`. */
    stow_image_state states[MIPS];
    uint8_t noise[2 * LARGEST_BUFFER];
} play;

static uint32_t roll(uint64_t bound)
{
    return (uint32_t)random_below(&play.dice, bound);
}

static stow_upload_desc random_data(size_t size)
{
    return (stow_upload_desc){play.noise + roll(LARGEST_BUFFER), .size = size};
}

static stow_image_region random_box(uint32_t side)
{
    const uint32_t mip = roll(MIPS - play.first_mip);
    const uint32_t places = (SMALL_SIDE >> (play.first_mip + mip)) / side;
    stow_image_region box = {texture, .first_mip = mip, .layer_count = 1,
                             .extent = {side, side, 1}};
    box.first_layer = roll(LAYERS);
    box.offset.x = (int32_t)(roll(places) * side);
    return box;
}

static void change_mips_randomly(void)
{
    const uint32_t next = roll(MIPS);
    const uint32_t added = (uint32_t)stw_excess(play.first_mip, next);
    const stow_upload_desc top = random_data(LAYERS * chain_size(SMALL_SIDE >> next, added));
    assert_ok(stow_texture_set_first_mip(context, texture, next, &top));
    play.first_mip = next;
}

static void use_texture_randomly(void)
{
    stow_image_region box = random_box(4);
    const stow_image_region other = random_box(4);
    stow_image_region mips = {texture, .first_mip = box.first_mip, .first_layer = box.first_layer};
    mips.mip_count = 1 + roll(MIPS - play.first_mip - box.first_mip);
    const stow_image_region archived = {target, .offset.x = 4 * (int32_t)roll(2),
                                        .extent = {4, 4, 1}};
    const stow_upload_desc texels = random_data(chain_size(4, 1));
    const stow_image_state layout = {.layout = roll(2) ? LAYOUT(GENERAL)
                                                       : LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
    const VkClearValue color = {.color = {{(float)roll(256) / 255}}};
    switch (roll(12)) {
    case 0: assert_ok(stow_generate_mips(context, &mips, NULL)); break;
    case 1: assert_ok(stow_clear_image(context, &mips, &color, NULL)); break;
    case 2: assert_ok(stow_copy_image(context, &box, &archived, NULL)); break;
    case 3: assert_ok(stow_copy_image(context, &archived, &box, NULL)); break;
    case 4:
        box.offset.y = 4;
        assert_ok(stow_copy_image(context, &other, &box, NULL));
        break;
    case 5:
        assert_ok(
            stow_transition_image(context, &(stow_image_region){texture, .after = layout}, NULL));
        break;
    case 6: image_info(texture); break;
    case 7:
    case 8: assert_ok(stow_upload_image(context, &box, &texels, NULL)); break;
    default: change_mips_randomly();
    }
}

/* Whole mips of the program's own image, each of which is left in either of two layouts. */
static void use_own_image_randomly(void)
{
    const uint32_t mip = roll(MIPS);
    stow_image_region region = {.foreign = own.foreign,
                                .first_mip = mip,
                                .mip_count = 1,
                                .before = play.states[mip],
                                .after = roll(2) ? general : sampled};
    const stow_upload_desc texels = random_data(chain_size(SMALL_SIDE >> mip, 1));
    const uint32_t choice = roll(6);
    if (choice == 0) {
        region.mip_count += roll(MIPS - mip);
        assert_ok(stow_generate_mips(context, &region, NULL));
    } else if (choice == 1) {
        region.extent = (VkExtent3D){4, 4, 1};
        assert_ok(
            stow_copy_image(context, &region, &(stow_image_region){target, .offset.y = 4}, NULL));
    } else if (choice < 4) {
        assert_ok(stow_transition_image(context, &region, NULL));
    } else {
        if (choice == 4)
            region.before.layout = LAYOUT(UNDEFINED);
        assert_ok(stow_upload_image(context, &region, &texels, NULL));
    }
    for (uint32_t nth = 0; nth < region.mip_count; nth++)
        play.states[mip + nth] = region.after;
}

/* Gives a buffer a new size, and contents where it had none. */
static void resize_randomly(uint32_t which)
{
    const VkDeviceSize old_size = play.sizes[which];
    const VkDeviceSize size = play.sizes[which] = 1024 + roll(LARGEST_BUFFER - 1024);
    assert_ok(stow_buffer_resize(context, play.buffers[which], size));
    if (size > old_size)
        upload_bytes(play.buffers[which], old_size, random_data(0).data, (size_t)(size - old_size));
}

static stow_buffer_region random_words(uint32_t which, VkDeviceSize size)
{
    const VkDeviceSize offset = (VkDeviceSize)4 * roll((play.sizes[which] - size) / 4 + 1);
    return (stow_buffer_region){play.buffers[which], .offset = offset, .size = size};
}

static void use_buffers_randomly(void)
{
    const uint32_t which = roll(BUFFERS);
    const VkDeviceSize size = 4 + 4 * roll(256);
    const stow_buffer_region to = random_words(which, size);
    const stow_buffer_region from = random_words(roll(BUFFERS), size);
    const bool overlap = from.buffer.id == to.buffer.id && from.offset < to.offset + size &&
                         to.offset < from.offset + size;
    const stow_upload_desc bytes = random_data((size_t)size);
    const uint32_t choice = roll(10);
    if (choice < 3)
        resize_randomly(which);
    else if (choice == 3)
        assert_ok(stow_clear_buffer(context, &to, roll(UINT32_MAX), NULL));
    else if (choice == 4)
        buffer_info(to.buffer);
    else if (choice < 7 && !overlap)
        assert_ok(stow_copy_buffer(context, &from, &to, NULL));
    else
        assert_ok(stow_upload_buffer(context, &to, &bytes, NULL));
}

/* Enough small uploads to make runs of them. */
static void scatter_randomly(void)
{
    const bool to_texture = roll(2);
    stow_image_region box = random_box(2);
    for (uint32_t left = roll(64); left; left--) {
        box.offset.y = (int32_t)roll(7);
        const stow_upload_desc data = random_data(chain_size(2, 1));
        const stow_buffer_region words = random_words(roll(BUFFERS), data.size);
        assert_ok(to_texture ? stow_upload_image(context, &box, &data, NULL)
                             : stow_upload_buffer(context, &words, &data, NULL));
    }
}

/* Submits, and returns a hash of all that the program's resources hold. */
static uint64_t hash_results(void)
{
    stow_readback readbacks[BUFFERS + 2 * MIPS + 1];
    size_t count = 0;
    for (uint32_t mip = 0; mip < MIPS; mip++) {
        const stow_image_region level = {
            .foreign = own.foreign, .first_mip = mip, .before = play.states[mip]};
        assert_ok(stow_readback_image(context, &level, &readbacks[count++]));
    }
    for (size_t at = 0; at < BUFFERS; at++)
        assert_ok(stow_readback_buffer(context, &(stow_buffer_region){.buffer = play.buffers[at]},
                                       &readbacks[count++]));
    for (uint32_t mip = 0; mip < MIPS - play.first_mip; mip++)
        assert_ok(stow_readback_image(context, &(stow_image_region){texture, .first_mip = mip},
                                      &readbacks[count++]));
    assert_ok(
        stow_readback_image(context, &(stow_image_region){.image = target}, &readbacks[count++]));
    run_frames(1);
    uint64_t hash = 0;
    for (size_t at = 0; at < count; at++) {
        const void *data;
        size_t size;
        assert_ok(stow_readback_get_data(context, readbacks[at], &data, &size));
        hash = 31 * hash + stw_hash(data, size);
        assert_ok(stow_readback_release(context, readbacks[at]));
    }
    return hash;
}

/* Every other seed has a device on which the host writes new mips. */
static void start_playing(uint64_t seed)
{
    prepare_sim(seed % 2 ? SIM(.profile_name = "unified", .features = STOW_FEATURE_HOST_IMAGE_COPY,
                               .sim_features = STOW_SIM_FEATURE_HOST_IMAGE_COPY)
                         : NULL,
                BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    play.dice = seed;
    play.first_mip = 0;
    fill_randomly(play.noise, sizeof play.noise, seed);
    const stow_texture_desc desc = {
        .image = {RGBA, SMALL_SIDE, SMALL_SIDE, .layer_count = LAYERS, .mip_count = MIPS},
        .data = play.noise,
        .size = LAYERS * chain_size(SMALL_SIDE, MIPS)};
    assert_ok(stow_texture_create(context, &desc, &texture));
    target = make_texture(8, 1, zeros);
    own = make_own_image((VkExtent3D){SMALL_SIDE, SMALL_SIDE, 1}, MIPS);
    assert_ok(stow_clear_image(context, &(stow_image_region){.foreign = own.foreign},
                               &(VkClearValue){.color = {{0}}}, NULL));
    for (uint32_t mip = 0; mip < MIPS; mip++)
        play.states[mip] = sampled;
    for (uint32_t at = 0; at < BUFFERS; at++) {
        play.buffers[at] = make_buffer(4);
        play.sizes[at] = 0;
        resize_randomly(at);
    }
}

static uint64_t play_randomly(uint64_t seed, bool submits)
{
    start_playing(seed);
    uint64_t hash = 0;
    for (uint32_t round = 1; round <= RANDOM_ROUNDS; round++) {
        const stow_frame frame = begin_frame();
        use_texture_randomly();
        use_own_image_randomly();
        use_buffers_randomly();
        if (roll(8) == 0)
            scatter_randomly();
        const bool cancels_a_flush = roll(8) == 0;
        if (submits) {
            end_frame_with(frame, VK_NULL_HANDLE);
        } else {
            const stow_point next = {graphics.last.timeline, graphics.last.value + 1};
            if (cancels_a_flush)
                assert_ok(stow_flush(context, next, &(stow_flushed){0}));
            assert_ok(stow_frame_abandon(context, frame));
        }
        /* This prunes a backlog that is too light to be pruned otherwise. */
        if (roll(4) == 0) {
            /* Some of the prunings run out of host memory part of the way. */
            test_host_fail_after(&rig.host, 1 + roll(40));
            stow_collect_idle(context);
            stw_store(&rig.host.failing_allocation, 0);
        }
        if (round % 25 == 0)
            hash = 31 * hash + hash_results();
    }
    for (size_t at = 0; at < BUFFERS; at++)
        assert_ok(stow_buffer_destroy(context, play.buffers[at]));
    assert_ok(stow_image_destroy(context, texture));
    assert_ok(stow_image_destroy(context, target));
    destroy_own_image(&own);
    close_sim();
    return hash;
}

static void pruning_changes_no_result(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 20; seed++)
        assert_int_equal(play_randomly(seed, false), play_randomly(seed, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(abandoned_frames_hold_bounded_memory),
        cmocka_unit_test(abandoned_frames_hold_bounded_memory_without_a_queue),
        cmocka_unit_test(a_program_that_only_collects_holds_bounded_memory),
        cmocka_unit_test(a_program_that_only_collects_holds_bounded_memory_without_a_queue),
        cmocka_unit_test(what_only_dropped_transfers_read_is_dropped_too),
        cmocka_unit_test(a_transition_that_only_names_the_resting_state_is_not_dropped),
        cmocka_unit_test(released_readbacks_leave_only_their_change_of_layout),
        cmocka_unit_test(idle_collections_prune_only_now_and_then),
        cmocka_unit_test(pruning_changes_no_result),
        cmocka_unit_test(uploads_alone_hold_bounded_memory),
        cmocka_unit_test(deferrals_go_while_frames_are_abandoned),
        cmocka_unit_test(an_own_image_that_is_no_texture_is_not_submitted_early),
        cmocka_unit_test(a_screenshot_that_is_never_flushed_is_a_leak_and_no_more),
        cmocka_unit_test(a_released_readback_of_an_own_image_holds_up_no_deferral),
        cmocka_unit_test(what_is_dropped_or_skipped_changes_no_texel),
        cmocka_unit_test(a_copy_keeps_the_patches_of_the_mip_and_layer_that_it_reads),
        cmocka_unit_test(dropped_generations_still_lay_out_the_mips_of_an_own_image),
        cmocka_unit_test(writes_that_change_the_layouts_of_an_own_image_do_not_pile_up),
        cmocka_unit_test(writes_to_one_mip_or_layer_keep_none_to_another),
        cmocka_unit_test(uploads_that_stay_keep_none_of_the_staging_around_them),
        cmocka_unit_test(narrow_patches_are_pruned_at_a_cost_for_each_and_not_for_each_row),
        cmocka_unit_test(boxes_that_are_dropped_change_no_texel_of_a_volume),
        cmocka_unit_test(generated_mips_reach_a_replaced_image_that_lacks_their_source),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
