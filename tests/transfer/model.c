#include "transfer/model.h"

#include "transfer/subject.h"

#include <inttypes.h>

enum {
    SUBJECTS = 6,
    MOST_READS = 12,
    RING = 16 << 10,
    CAP = 4 * RING
};

typedef struct pending_read {
    stow_readback readback;
    subject *of;
    shadow_region region;
    size_t size;
    /* NULL until the submit that takes the copy. */
    shadow_byte *expected;
} pending_read;

typedef struct open_reservation {
    stow_reservation reservation;
    /* NULL for none. */
    subject *of;
    shadow_region region;
    uint8_t *data;
} open_reservation;

static struct {
    uint64_t first_seed;
    uint64_t seed;
    uint32_t step;
    bool held;
    /* There are stand-ins for draws. */
    bool draws;
    bool compressed;
    subject subjects[SUBJECTS];
    pending_read reads[MOST_READS];
    uint32_t read_count;
    open_reservation open;
    uint64_t compared;
} model;

static uint32_t below(uint32_t bound)
{
    return (uint32_t)random_below(&model.seed, bound);
}

static bool is_foreign(const subject *of)
{
    return !of->buffer.id && !of->image.id;
}

/* A wait for a held device would last until it timed out. */
static stow_upload_flags wait_flags(void)
{
    return model.held || below(2) ? STOW_UPLOAD_NO_WAIT : 0;
}

/* With NULL, of every subject. */
static void fix_expectations(const subject *of)
{
    for (pending_read *read = model.reads; read < model.reads + model.read_count; read++)
        if (!read->expected && (!of || read->of == of))
            read->expected = shadow_read(&read->of->copy, &read->region);
}

static void draw_with(VkCommandBuffer commands, const subject *of)
{
    stow_sim_use use = {.buffer = of->foreign_buffer, .image = of->foreign_image.handle};
    stow_buffer_info info;
    if (of->buffer.id) {
        assert_ok(stow_buffer_get_info(context, of->buffer, &info));
        use.buffer = info.descriptor.buffer;
        use.offset = info.descriptor.offset;
        use.size = info.descriptor.range;
    } else if (of->image.id) {
        use.image = image_info(of->image).handle;
    }
    use.layout = of->layout;
    stow_sim_cmd_use(commands, &use);
}

static void submit_frame(void)
{
    VkCommandBuffer work = model.draws ? queue_record(&graphics) : NULL;
    for (const subject *of = model.subjects; work && of < model.subjects + SUBJECTS; of++)
        if (of->layout && !below(3) && stow_upload_ready(context, of->ticket))
            draw_with(work, of);
    fix_expectations(NULL);
    queue_submit(&graphics, work);
}

static void compare(const pending_read *read, const uint8_t *data, size_t size)
{
    assert_int_equal(size, read->size);
    if (rig.sim) {
        stow_sim_get_host_reads(rig.sim, data, size);
        assert_no_violations();
    }
    for (size_t at = 0; at < size; at++) {
        if (read->expected[at] != UNKNOWN_BYTE && read->expected[at] != data[at])
            fail_msg("seed %" PRIu64 ", step %u: byte %zu of %zu in mip %u of VkFormat %d is %d, "
                     "not %d",
                     model.first_seed, model.step, at, size, read->region.first_mip,
                     (int)read->of->copy.format, data[at], read->expected[at]);
        model.compared += read->expected[at] != UNKNOWN_BYTE;
    }
}

static void check_reads(void)
{
    for (uint32_t at = model.read_count; at-- > 0;) {
        pending_read *read = &model.reads[at];
        const void *data;
        size_t size;
        const stow_result result = stow_readback_get_data(context, read->readback, &data, &size);
        if (result == STOW_TRY_AGAIN)
            continue;
        assert_ok(result);
        assert_non_null(read->expected);
        compare(read, data, size);
        assert_ok(stow_readback_release(context, read->readback));
        free(read->expected);
        *read = model.reads[--model.read_count];
    }
}

static void catch_up(void)
{
    submit_frame();
    wait_idle();
    check_reads();
}

static void end_reservation(bool commit)
{
    open_reservation *open = &model.open;
    if (!open->of)
        return;
    if (commit) {
        memcpy(open->reservation.data, open->data, open->reservation.size);
        assert_ok(stow_reservation_commit(context, &open->reservation, &open->of->ticket));
        shadow_write(&open->of->copy, &open->region, open->data);
    } else {
        assert_ok(stow_reservation_cancel(context, &open->reservation));
    }
    free(open->data);
    open->of = NULL;
}

/* Whether the call is to be repeated, for which this makes room. Readbacks that are taken meanwhile
 * see part of the upload, so nothing is known of its region. */
static bool must_retry(stow_result result, subject *of, const shadow_region *region, int *tries)
{
    if (result != STOW_TRY_AGAIN) {
        assert_ok(result);
        return false;
    }
    assert_true(++*tries < 100);
    shadow_fill(&of->copy, region, UNKNOWN_BYTE);
    catch_up();
    return true;
}

static void await_ready(const subject *of)
{
    for (int tries = 0; !stow_upload_ready(context, of->ticket); tries++) {
        assert_true(tries < 100);
        catch_up();
    }
}

static uint8_t *spread_rows(const uint8_t *packed, size_t row, stow_upload_desc *desc)
{
    const size_t rows = desc->size / row;
    desc->row_pitch = row + below(20);
    desc->size = (rows - 1) * desc->row_pitch + row;
    uint8_t *spread = calloc(desc->size, 1);
    assert_non_null(spread);
    for (size_t at = 0; at < rows; at++)
        memcpy(spread + at * desc->row_pitch, packed + at * row, row);
    desc->data = spread;
    return spread;
}

static void upload(subject *of, shadow_region region, stow_upload_flags flags)
{
    const size_t size = shadow_size(&of->copy, &region);
    uint8_t *data = random_texels(&model.seed, region.aspect, size);
    uint64_t progress = 0;
    stow_upload_desc desc = {.data = data, .size = size, .progress = &progress};
    desc.flags = flags | wait_flags();
    uint8_t *spread = !of->is_buffer && region.mip_count == 1 && !below(3)
                          ? spread_rows(data, shadow_row_size(&of->copy, &region), &desc)
                          : NULL;
    const stow_buffer_region bytes = buffer_region(of, &region);
    const stow_image_region texels = image_region(of, &region);
    stow_ticket ticket;
    for (int tries = 0;
         must_retry(of->is_buffer ? stow_upload_buffer(context, &bytes, &desc, &ticket)
                                  : stow_upload_image(context, &texels, &desc, &ticket),
                    of, &region, &tries);) {
    }
    assert_int_equal(progress, size);
    of->ticket = ticket;
    shadow_write(&of->copy, &region, data);
    free(data);
    free(spread);
}

static void create_foreign(subject *of, stow_upload_flags flags)
{
    const shadow *shape = &of->copy;
    if (of->is_buffer) {
        of->foreign_buffer = create_foreign_buffer(shape->extent.width, &of->remains);
    } else {
        of->foreign_image = (stow_foreign_image){VK_NULL_HANDLE, shape->format, shape->extent,
                                                 shape->mip_count, shape->layer_count};
        create_foreign_image(&of->foreign_image, &of->remains);
    }
    if (of->is_buffer || (of->format.aspects == VK_IMAGE_ASPECT_COLOR_BIT && below(4)))
        upload(of, shadow_whole(shape, VK_IMAGE_ASPECT_COLOR_BIT), flags);
    else
        assert_ok(stow_transition_image(context, FOREIGN(of->foreign_image), &of->ticket));
    await_ready(of);
}

static stow_result create_own(subject *of, const uint8_t *data, size_t size,
                              stow_upload_flags flags)
{
    const shadow *shape = &of->copy;
    const stow_buffer_desc buffer = {.size = size, .data = data, .upload_flags = flags};
    if (of->is_buffer)
        return (below(2) ? stow_slice_create : stow_buffer_create)(context, &buffer, &of->buffer);
    const stow_texture_desc texture = {
        .image = {.format = shape->format,
                  .width = shape->extent.width,
                  .height = shape->extent.height,
                  .depth = shape->extent.depth > 1 ? shape->extent.depth : 0,
                  .layer_count = shape->layer_count,
                  .mip_count = shape->mip_count,
                  .kind = of->is_cube ? STOW_IMAGE_CUBE : STOW_IMAGE_AUTO,
                  .concurrent = !below(4)},
        .data = data,
        .size = size,
        .upload_flags = flags};
    return stow_texture_create(context, &texture, &of->image);
}

static void create(subject *of)
{
    *of = random_subject(&model.seed, model.compressed);
    const stow_upload_flags flags = below(2) ? STOW_UPLOAD_BACKGROUND : 0;
    if (!below(3)) {
        create_foreign(of, flags);
        of->layout = SAMPLED;
        return;
    }
    const shadow_region whole = shadow_whole(&of->copy, random_aspect(&model.seed, of));
    const size_t size = shadow_size(&of->copy, &whole);
    const bool filled = size <= RING && !(of->format.aspects & VK_IMAGE_ASPECT_STENCIL_BIT);
    uint8_t *data = filled ? random_texels(&model.seed, whole.aspect, size) : NULL;
    for (int tries = 0;
         must_retry(create_own(of, data, size, flags | wait_flags()), of, &whole, &tries);) {
    }
    if (data)
        shadow_write(&of->copy, &whole, data);
    free(data);
    of->layout = SAMPLED;
    stow_buffer_info info;
    if (flags && of->is_buffer)
        assert_ok(stow_buffer_get_info(context, of->buffer, &info));
    if (flags)
        of->ticket = of->is_buffer ? info.ticket : image_info(of->image).ticket;
}

static void destroy(subject *of)
{
    if (model.open.of == of)
        end_reservation(below(2));
    fix_expectations(of);
    assert_ok(stow_buffer_destroy(context, of->buffer));
    assert_ok(stow_image_destroy(context, of->image));
    assert_ok(stow_defer(context, &of->remains));
    shadow_destroy(&of->copy);
}

static void reserve(subject *of)
{
    end_reservation(below(4));
    open_reservation open = {.of = of, .region = random_region(&model.seed, of, true)};
    const size_t size = shadow_size(&of->copy, &open.region);
    const stow_buffer_region bytes = buffer_region(of, &open.region);
    const stow_image_region texels = image_region(of, &open.region);
    if (size > RING)
        return;
    const stow_result result =
        of->is_buffer ? stow_reserve_buffer(context, &bytes, wait_flags(), &open.reservation)
                      : stow_reserve_image(context, &texels, wait_flags(), &open.reservation);
    if (result == STOW_TRY_AGAIN)
        return;
    assert_ok(result);
    assert_int_equal(open.reservation.size, size);
    open.data = random_texels(&model.seed, open.region.aspect, size);
    model.open = open;
}

static void clear_buffer(subject *of, uint8_t byte)
{
    shadow_region region = random_region(&model.seed, of, true);
    region.offset.x &= ~3;
    region.extent.width &= ~3U;
    const stow_buffer_region bytes = buffer_region(of, &region);
    if (!bytes.size)
        return;
    assert_ok(stow_clear_buffer(context, &bytes, byte * 0x01010101U, &of->ticket));
    shadow_fill(&of->copy, &region, byte);
}

/* Mips made from one colour have that colour, whatever the filter. */
static void clear(subject *of, bool by_mips)
{
    const uint8_t byte = (uint8_t)(0x10 + below(0x2F));
    if (of->is_buffer)
        clear_buffer(of, byte);
    if (of->is_buffer || of->format.compressed)
        return;
    shadow_region region = random_region(&model.seed, of, false);
    stow_image_region all = image_region(of, &region);
    by_mips &= of->can_blit;
    /* Lavapipe blits depth and stencil together, whichever is named. */
    if (by_mips)
        all.aspect = 0;
    stow_image_region cleared = all;
    if (by_mips)
        cleared.mip_count = 1;
    const VkClearValue value = clear_to(of, byte);
    assert_ok(stow_clear_image(context, &cleared, &value, &of->ticket));
    if (by_mips)
        assert_ok(stow_generate_mips(context, &all, &of->ticket));
    for (uint32_t aspect = 1; aspect <= VK_IMAGE_ASPECT_STENCIL_BIT; aspect *= 2) {
        region.aspect = (VkImageAspectFlagBits)aspect;
        if (aspect & (by_mips ? of->format.aspects : all.aspect))
            shadow_fill(&of->copy, &region, byte);
    }
}

static void transition(subject *of)
{
    if (of->is_buffer)
        return;
    /* These have named the foreign image's present layout. */
    if (is_foreign(of)) {
        end_reservation(true);
        submit_frame();
    }
    const shadow_region whole = shadow_whole(&of->copy, random_aspect(&model.seed, of));
    stow_image_region region = image_region(of, &whole);
    region.after.layout = of->layout = of->layout == SAMPLED ? LAYOUT(GENERAL) : SAMPLED;
    assert_ok(stow_transition_image(context, &region, &of->ticket));
}

static void read_back(subject *of, shadow_region region)
{
    if (model.read_count == MOST_READS)
        catch_up();
    await_ready(of);
    pending_read read = {.of = of, .region = region, .size = shadow_size(&of->copy, &region)};
    const stow_buffer_region bytes = buffer_region(of, &region);
    const stow_image_region texels = image_region(of, &region);
    assert_ok(of->is_buffer ? stow_readback_buffer(context, &bytes, &read.readback)
                            : stow_readback_image(context, &texels, &read.readback));
    if (below(10))
        model.reads[model.read_count++] = read;
    else
        assert_ok(stow_readback_release(context, read.readback));
}

static void pass_time(void)
{
    switch (below(8)) {
    case 0:
        flush();
        assert_ok(stow_flush_cancel(context));
        break;
    case 1:
        fix_expectations(NULL);
        assert_ok(stow_submit(context, NULL, VK_NULL_HANDLE, NULL));
        break;
    case 2:
        model.held = rig.sim && below(2);
        hold(model.held);
        break;
    case 3:
        if (rig.sim)
            stow_sim_advance(rig.sim, NULL, 1);
        break;
    case 4: catch_up(); break;
    case 5: submit_frame(); break;
    default: stow_collect(context); check_reads();
    }
}

static void take_step(void)
{
    subject *of = &model.subjects[below(SUBJECTS)];
    const uint32_t roll = below(100);
    if (roll < 35) {
        upload(of, random_region(&model.seed, of, of->is_buffer || below(4)), 0);
    } else if (roll < 42) {
        reserve(of);
    } else if (roll < 52) {
        clear(of, below(2));
    } else if (roll < 57) {
        transition(of);
    } else if (roll < 77) {
        read_back(of, random_region(&model.seed, of, true));
    } else if (roll < 82) {
        destroy(of);
        create(of);
    } else {
        pass_time();
    }
}

void run_model(transfers_desc desc, bool compressed, uint64_t seed, uint32_t steps)
{
    desc.device.tuning.staging_size = RING;
    desc.device.tuning.staging_cap = CAP;
    open_transfers(desc);
    if (desc.device.tuning.kernel_pieces)
        assert_ok(stow_prepare(context, 0));
    memset(&model, 0, sizeof model);
    model.first_seed = model.seed = seed;
    model.draws = !desc.real;
    model.compressed = compressed;
    for (subject *of = model.subjects; of < model.subjects + SUBJECTS; of++)
        create(of);
    for (; model.step < steps; model.step++)
        take_step();

    end_reservation(true);
    for (subject *of = model.subjects; of < model.subjects + SUBJECTS; of++) {
        for (uint32_t mip = 0; mip < of->copy.mip_count; mip++) {
            shadow_region region = shadow_whole(&of->copy, random_aspect(&model.seed, of));
            region.first_mip = mip;
            region.mip_count = 1;
            region.extent = stow_mip_extent(region.extent, mip);
            read_back(of, region);
        }
    }
    for (int round = 0; round < 3; round++)
        catch_up();
    assert_int_equal(model.read_count, 0);
    assert_true(model.compared > steps);
    assert_int_equal(activity().ring_used, 0);
    assert_true(activity().staging_peak <= CAP);
    assert_int_equal(stw_load(&rig.host.errors), 0);
    for (subject *of = model.subjects; of < model.subjects + SUBJECTS; of++)
        destroy(of);
    close_transfers();
}
