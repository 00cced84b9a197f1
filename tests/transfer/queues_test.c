/* Transfers beside other queues: their readers, their ownership, and the transfer queue. */
#include "support/program.h"
#include "transfer/shorthand.h"

enum {
    SIDE = 64,
    SIZE = SIDE * SIDE * 4
};

static void a_partial_upload_waits_for_readers_and_keeps_the_rest(void **state)
{
    (void)state;
    for (int on_compute = 0; on_compute < 2; on_compute++) {
        open_transfers((transfers_desc){0});
        engine_queue *reader = on_compute ? open_compute_queue() : &graphics;
        const stow_buffer buffer = keep_buffer(make_buffer(8));
        stow_image image;
        assert_ok(stow_texture_create(
            context,
            &(stow_texture_desc){
                .image = {.format = RGBA, 2, .concurrent = true}, .data = "old old ", 8},
            &image));
        assert_ok(stow_upload_buffer(context, BUFFER(buffer), UPLOAD("old old ", 8), NULL));
        finish(NO_TICKET);

        stow_buffer_info info;
        assert_ok(stow_buffer_get_info(context, buffer, &info));
        char seen[8];
        VkCommandBuffer work = queue_record(reader);
        stow_sim_cmd_use(work, &(stow_sim_use){.buffer = info.descriptor.buffer, .seen = seen});
        stow_sim_cmd_use(work, &(stow_sim_use){.image = image_info(keep_image(image)).handle});
        hold(true);
        queue_submit_flushed(reader, NULL, work);

        /* Something new has no readers to wait for. */
        upload_texture(1, "new ", 0);
        stow_flushed flushed = flush();
        assert_int_equal(flushed.wait_count, 0);
        queue_submit_flushed(&graphics, &flushed, NULL);

        assert_ok(
            stow_upload_buffer(context, BUFFER(buffer, .offset = 4), UPLOAD("new ", 4), NULL));
        assert_ok(stow_upload_image(context, IMAGE(image, .offset.x = 1), UPLOAD("new ", 4), NULL));
        flushed = flush();
        assert_int_equal(flushed.wait_count, on_compute);
        queue_submit_flushed(&graphics, &flushed, NULL);
        stow_sim_advance(rig.sim, graphics.handle, UINT64_MAX);
        assert_range_holds(BUFFER(buffer), "old new ", 8);
        assert_image_holds(IMAGE(image), "old new ", 8);
        assert_memory_equal(seen, "old old ", 8);
        close_transfers();
    }
}

/* How a buffer gets its contents, and what comes between a flush and the buffer's clear. */
typedef enum history {
    CLEARED_BEFORE,
    READ_BACK,
    COPIED_TO_A_DEAD_BUFFER,
    READ_BACK_AND_PATCHED_IN_A_RUN,
    FILLED_IN_BACKGROUND,
    FILLED_DIRECTLY,
    HISTORIES
} history;

static void write_with_history(stow_buffer buffer, history kind)
{
    stow_readback readback = {0};
    if (kind == READ_BACK || kind == READ_BACK_AND_PATCHED_IN_A_RUN)
        assert_ok(stow_readback_buffer(context, BUFFER(buffer), &readback));
    assert_ok(stow_readback_release(context, readback));
    if (kind == COPIED_TO_A_DEAD_BUFFER) {
        const stow_buffer dead = make_buffer(8);
        assert_ok(stow_copy_buffer(context, BUFFER(buffer), BUFFER(dead), NULL));
        assert_ok(stow_buffer_destroy(context, dead));
    }
    stow_buffer_piece pieces[32];
    for (size_t at = 0; at < STW_COUNT_OF(pieces); at++)
        pieces[at] = (stow_buffer_piece){at % 8, "n", 1};
    if (kind == READ_BACK_AND_PATCHED_IN_A_RUN) {
        assert_ok(stow_upload_pieces(context, BUFFER(buffer), pieces, 32, 0, NULL));
        return;
    }
    for (int times = kind == CLEARED_BEFORE ? 2 : 1; times > 0; times--)
        assert_ok(stow_clear_buffer(context, BUFFER(buffer), 'n' * 0x01010101U, NULL));
    if (kind == CLEARED_BEFORE)
        stow_collect_idle(context);
}

/* A loader writes between a flush and its submit, whose commands are the first to use the buffer.
 */
static void a_write_waits_for_readers_that_got_the_handle_after_it(void **state)
{
    (void)state;
    for (history kind = 0; kind < HISTORIES; kind++) {
        open_transfers((transfers_desc){.transfer_queue = true});
        stow_buffer_desc desc = {.size = 8, .data = "old old "};
        if (kind == FILLED_IN_BACKGROUND)
            desc.upload_flags = STOW_UPLOAD_BACKGROUND;
        if (kind == FILLED_DIRECTLY)
            desc.memory.domain = STOW_DOMAIN_READBACK;
        stow_buffer buffer;
        assert_ok(stow_buffer_create(context, &desc, &buffer));
        if (kind == FILLED_IN_BACKGROUND)
            wait_idle();
        hold(true);
        const stow_flushed flushed = flush();
        write_with_history(keep_buffer(buffer), kind);
        char seen[8];
        const stow_sim_use use = {.buffer = buffer_info(buffer).descriptor.buffer, .seen = seen};
        queue_submit_flushed(&graphics, &flushed, record_use(&graphics, use));
        assert_range_holds(BUFFER(buffer), "nnnnnnnn", 8);
        assert_memory_equal(seen, "old old ", 8);
        close_transfers();
    }
}

/* Only a buffer that is older than the flush is ready for its submit. A newer one needs no wait. */
static void a_first_write_waits_for_the_submit_whose_flush_it_missed(void **state)
{
    (void)state;
    for (int variant = 0; variant < 4; variant++) {
        const bool is_older = variant & 1;
        const uint32_t piece_count = variant & 2 ? 32 : 1;
        open_transfers((transfers_desc){0});
        engine_queue *compute = open_compute_queue();
        stow_buffer buffer = keep_buffer(make_buffer(8));
        hold(true);
        queue_submit_flushed(compute, NULL, NULL);
        const stow_flushed missed = flush();
        if (!is_older)
            buffer = keep_buffer(make_buffer(8));
        stow_buffer_piece pieces[32];
        for (size_t at = 0; at < STW_COUNT_OF(pieces); at++)
            pieces[at] = (stow_buffer_piece){0, "new new ", 8};
        assert_ok(stow_upload_pieces(context, BUFFER(buffer), pieces, piece_count, 0, NULL));
        const VkDescriptorBufferInfo range = buffer_info(buffer).descriptor;
        const stow_sim_use use = {
            .writes = true, .buffer = range.buffer, .offset = range.offset, .size = 8};
        queue_submit_flushed(&graphics, &missed, is_older ? record_use(&graphics, use) : NULL);
        const stow_flushed next = flush();
        queue_submit_flushed(&graphics, &next, NULL);
        assert_range_holds(BUFFER(buffer), "new new ", 8);
        close_transfers();
        assert_int_equal(next.wait_count, is_older);
    }
}

/* The compute queue's half of an ownership transfer, of one mip or of all. */
static void pass_image(engine_queue *compute, VkImage image, uint32_t mip, uint32_t mips,
                       bool to_compute)
{
    const VkImageMemoryBarrier *barrier = INFO(
        VkImageMemoryBarrier, IMAGE_MEMORY_BARRIER, NULL, VK_ACCESS_MEMORY_WRITE_BIT,
        VK_ACCESS_MEMORY_READ_BIT, SAMPLED, SAMPLED, to_compute ? graphics.family : compute->family,
        to_compute ? compute->family : graphics.family, image,
        {VK_IMAGE_ASPECT_COLOR_BIT, mip, mips, 0, 1});
    VkCommandBuffer work = queue_record(compute);
    vk.CmdPipelineBarrier(work, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                          VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0, NULL, 0, NULL, 1, barrier);
    if (to_compute)
        stow_sim_cmd_use(work, &(stow_sim_use){.image = image, .range = barrier->subresourceRange});
    const stow_flushed after_main = {.wait_count = 1,
                                     .wait_semaphores = {graphics.semaphore},
                                     .wait_values = {graphics.last.value},
                                     .wait_stages = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT}};
    queue_submit_flushed(compute, &after_main, work);
}

static void an_image_that_rests_with_another_family_is_borrowed_once_a_flush(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.device.tuning.staging_size = STOW_KIB(16)});
    engine_queue *compute = open_compute_queue();
    const stow_image_state theirs = {SAMPLED, true, compute->family};
    const uint8_t *data = noise(SIZE + 4, 1);
    const stow_image image = upload_texture(SIDE, NULL, 0);
    const VkImage handle = image_info(image).handle;
    assert_ok(stow_transition_image(context, IMAGE(image, .after = theirs), NULL));
    queue_submit(&graphics, NULL);
    pass_image(compute, handle, 0, 1, true);

    /* Enough that it would submit itself, ahead of the release. */
    assert_ok(stow_upload_image(context, IMAGE(image), UPLOAD(data + 4, SIZE), NULL));
    flush();
    assert_ok(stow_flush_cancel(context));
    assert_ok(stow_upload_image(context, IMAGE(image), UPLOAD(data, SIZE), NULL));
    hold(true);
    pass_image(compute, handle, 0, 1, false);
    queue_submit(&graphics, NULL);
    pass_image(compute, handle, 0, 1, true);

    pass_image(compute, handle, 0, 1, false);
    assert_ok(stow_transition_image(context, IMAGE(image, .after.layout = SAMPLED), NULL));
    assert_image_holds(IMAGE(image), data, SIZE);
    close_transfers();
}

static void a_foreign_image_changes_owner_by_its_regions(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.device.tuning.staging_size = STOW_KIB(16)});
    engine_queue *compute = open_compute_queue();
    const stow_image_state theirs = {SAMPLED, true, compute->family};
    const stow_image_state ours = {.layout = SAMPLED};
    const uint8_t *data = noise(STOW_KIB(32), 1);
    const stow_foreign_image image = make_foreign_image(SIDE, 2);
    const size_t both = SIZE + SIZE / 4;
    assert_ok(
        stow_upload_image(context, FOREIGN(image, .after = theirs), UPLOAD(data + 8, both), NULL));
    queue_submit(&graphics, NULL);
    pass_image(compute, image.handle, 0, 2, true);

    /* The second upload finds one of its mips acquired already. */
    hold(true);
    pass_image(compute, image.handle, 0, 1, false);
    pass_image(compute, image.handle, 1, 1, false);
    assert_ok(stow_upload_image(context,
                                FOREIGN(image, .mip_count = 1, .before = theirs, .after = ours),
                                UPLOAD(data + 4, SIZE), NULL));
    assert_ok(stow_upload_image(context, FOREIGN(image, .before = theirs, .after = ours),
                                UPLOAD(data, both), NULL));
    assert_image_holds(FOREIGN(image, .first_mip = 1, .before = ours), data + SIZE, SIZE / 4);
    close_transfers();
}

static void an_upload_that_acquires_goes_whole_or_not_at_all(void **state)
{
    (void)state;
    open_transfers((transfers_desc){
        .no_queue = true, .device.tuning = {.staging_size = SIZE, .staging_cap = SIZE + SIZE / 4}});
    engine_queue *compute = open_compute_queue();
    const stow_image_state theirs = {SAMPLED, true, compute->family};
    const uint8_t *data = noise(SIZE, 1);
    const stow_foreign_image image = make_foreign_image(SIDE, 1);
    assert_ok(stow_transition_image(context, FOREIGN(image, .after = theirs), NULL));
    queue_submit(&graphics, NULL);
    pass_image(compute, image.handle, 0, 1, true);

    const stow_image_region *region = FOREIGN(image, .before = theirs, .after.layout = SAMPLED);
    upload_texture(1, "pins", 0);
    assert_result(stow_upload_image(context, region, UPLOAD(data, SIZE), NULL), STOW_TRY_AGAIN);
    finish(NO_TICKET);
    assert_ok(stow_upload_image(context, region, UPLOAD(data, SIZE), NULL));
    pass_image(compute, image.handle, 0, 1, false);
    assert_image_holds(FOREIGN(image, .before.layout = SAMPLED), data, SIZE);
    close_transfers();
}

static void a_background_upload_runs_beside_the_main_queue(void **state)
{
    (void)state;
    for (int fences = 0; fences < 2; fences++) {
        open_transfers((transfers_desc){.transfer_queue = true, .fences = fences});
        const uint8_t *data = noise(SIZE, 1);
        hold(true);
        const stow_image image = upload_texture(SIDE, data, STOW_UPLOAD_BACKGROUND);
        const stow_ticket ticket = image_info(image).ticket;
        assert_int_equal(stow_sim_get_pending(rig.sim, rig.desc.transfer_queue), 1);
        const stow_flushed flushed = flush();
        assert_true(!flushed.before && !flushed.wait_count);
        queue_submit_flushed(&graphics, &flushed, NULL);
        assert_int_equal(stow_sim_advance(rig.sim, graphics.handle, 1), 1);
        assert_false(stow_upload_ready(context, ticket));

        stow_sim_advance(rig.sim, rig.desc.transfer_queue, 1);
        assert_true(stow_upload_ready(context, ticket));
        assert_false(stow_point_reached(context, ticket));
        VkCommandBuffer work = queue_record(&graphics);
        stow_sim_cmd_use(work, &(stow_sim_use){.image = image_info(image).handle});
        const stow_flushed arrival = flush();
        assert_int_equal(arrival.wait_count, !fences);
        queue_submit_flushed(&graphics, &arrival, work);
        assert_image_holds(IMAGE(image), data, SIZE);
        assert_true(stow_point_reached(context, ticket));
        close_transfers();
    }
}

static void polling_alone_brings_background_uploads_in(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.transfer_queue = true});
    hold(true);
    upload_texture(1, "1st ", STOW_UPLOAD_BACKGROUND);
    const stow_ticket second = image_info(upload_texture(1, "2nd ", STOW_UPLOAD_BACKGROUND)).ticket;
    hold(false);
    for (int polls = 0; !stow_upload_ready(context, second); polls++)
        assert_true(polls < 3);
    close_transfers();
}

static void transfers_and_destruction_queue_up_behind_a_background_upload(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.transfer_queue = true});
    hold(true);
    const stow_image image = upload_texture(2, "one two threfour", STOW_UPLOAD_BACKGROUND);
    stow_ticket patched;
    stow_readback readback;
    assert_ok(
        stow_upload_image(context, IMAGE(image, .offset = {1, 1, 0}), UPLOAD("last", 4), &patched));
    assert_ok(stow_readback_image(context, IMAGE(image), &readback));

    stow_buffer doomed;
    assert_ok(stow_buffer_create(
        context,
        &(stow_buffer_desc){.size = 4, .data = "gone", .upload_flags = STOW_UPLOAD_BACKGROUND},
        &doomed));
    stow_buffer_info info;
    assert_ok(stow_buffer_get_info(context, doomed, &info));
    assert_ok(stow_clear_buffer(context, BUFFER(doomed), 0, NULL));
    assert_ok(stow_buffer_destroy(context, doomed));
    const uint64_t handle = STOW_HANDLE(info.descriptor.buffer);
    for (int frame = 0; frame < 3; frame++) {
        queue_submit(&graphics, NULL);
        stow_sim_advance(rig.sim, graphics.handle, 1);
        stow_collect(context);
    }
    assert_false(stow_upload_ready(context, patched));
    assert_true(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_BUFFER, handle));
    await_read_back(readback, "one two threlast", 16);
    finish(info.ticket);
    finish(info.ticket);
    assert_false(stow_sim_is_live(rig.sim, VK_OBJECT_TYPE_BUFFER, handle));

    /* The context's end waits for what it has submitted. */
    upload_texture(1, "late", STOW_UPLOAD_BACKGROUND);
    close_transfers();
}

static void a_release_behind_a_background_upload_holds_up_no_other_ticket(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.transfer_queue = true});
    const uint32_t family = open_compute_queue()->family;
    hold(true);
    const stow_image given = upload_texture(1, "1st ", STOW_UPLOAD_BACKGROUND);
    stow_ticket released;
    assert_ok(
        stow_transition_image(context, IMAGE(given, .after = {SAMPLED, true, family}), &released));
    hold(false);
    for (int polls = 0; !stow_upload_ready(context, released); polls++)
        assert_true(polls < 3);
    const stow_ticket other = image_info(upload_texture(1, "2nd ", 0)).ticket;
    assert_ok(stow_get_waits(context, &other, 1, &(stow_waits){0}));
    assert_ok(stow_point_wait(context, other, UINT64_MAX));
    assert_false(stow_point_reached(context, released));
    assert_false(stow_point_reached(context, image_info(given).ticket));
    finish(released);
    assert_true(stow_point_reached(context, released));
    close_transfers();
}

static void a_write_to_another_familys_image_holds_up_no_other_ticket(void **state)
{
    (void)state;
    for (int is_release_flushed = 0; is_release_flushed < 2; is_release_flushed++) {
        open_transfers((transfers_desc){0});
        engine_queue *compute = open_compute_queue();
        const stow_image given = upload_texture(1, "1st ", 0);
        VkImage handle = image_info(given).handle;
        finish(NO_TICKET);
        assert_ok(stow_transition_image(
            context, IMAGE(given, .after = {SAMPLED, true, compute->family}), NULL));
        if (is_release_flushed) {
            queue_submit(&graphics, NULL);
            pass_image(compute, handle, 0, 1, true);
        }
        stow_ticket written;
        assert_ok(stow_upload_image(context, IMAGE(given), UPLOAD("2nd ", 4), &written));
        const stow_ticket other = image_info(upload_texture(1, "3rd ", 0)).ticket;
        assert_ok(stow_get_waits(context, &other, 1, &(stow_waits){0}));
        assert_ok(stow_point_wait(context, other, UINT64_MAX));
        assert_false(stow_point_reached(context, written));
        if (is_release_flushed)
            pass_image(compute, handle, 0, 1, false);
        finish(written);
        close_transfers();
    }
}

static void a_write_behind_a_foreign_images_acquire_holds_up_no_other_ticket(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    engine_queue *compute = open_compute_queue();
    const stow_foreign_image image = make_foreign_image(1, 1);
    const stow_image_state given = {SAMPLED, true, compute->family};
    const stow_image_region own = {.foreign = image, .before.layout = SAMPLED};
    stow_ticket written;
    assert_ok(stow_upload_image(context, FOREIGN(image, .after = given), UPLOAD("1st ", 4), NULL));
    queue_submit(&graphics, NULL);
    pass_image(compute, image.handle, 0, 1, true);
    assert_ok(
        stow_transition_image(context, FOREIGN(image, .before = given, .after = own.before), NULL));
    assert_ok(stow_upload_image(context, &own, UPLOAD("2nd ", 4), &written));
    const stow_ticket other = image_info(upload_texture(1, "3rd ", 0)).ticket;
    assert_ok(stow_get_waits(context, &other, 1, &(stow_waits){0}));
    assert_ok(stow_point_wait(context, other, UINT64_MAX));
    assert_false(stow_point_reached(context, written));
    pass_image(compute, image.handle, 0, 1, false);
    finish(written);

    /* Once it is acquired, its writes need no flush, not even behind a readback. */
    stow_readback readback;
    assert_ok(stow_readback_image(context, &own, &readback));
    assert_ok(stow_upload_image(context, &own, UPLOAD("4th ", 4), &written));
    assert_ok(stow_get_waits(context, &written, 1, &(stow_waits){0}));
    await_read_back(readback, "4th ", 4);
    close_transfers();
}

/* The copy and the upload share a ticket with the write that stays, but not a batch. */
static void an_image_outlasts_a_foreign_write_that_shares_a_submitted_ones_ticket(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    engine_queue *compute = open_compute_queue();
    const stow_foreign_image lent = make_foreign_image(1, 1);
    const stow_image_state given = {SAMPLED, true, compute->family};
    const stow_image source = upload_texture(1, "1st ", 0);
    const stow_image target = make_texture(1, 1, "old ");
    assert_non_null(image_info(source).handle);
    stow_image_region named = {.foreign = lent, .before.layout = SAMPLED};
    named.foreign.handle = image_info(target).handle;
    assert_ok(stow_upload_image(context, FOREIGN(lent, .after = given), UPLOAD("2nd ", 4), NULL));
    queue_submit(&graphics, NULL);
    pass_image(compute, lent.handle, 0, 1, true);
    assert_ok(stow_transition_image(context,
                                    FOREIGN(lent, .before = given, .after.layout = SAMPLED), NULL));
    assert_ok(stow_upload_image(context, FOREIGN(lent, .before.layout = SAMPLED), UPLOAD("3rd ", 4),
                                NULL));

    stow_ticket written;
    assert_ok(stow_copy_image(context, IMAGE(source), &named, &written));
    assert_int_equal(stow_get_waits(context, &written, 1, &(stow_waits){0}), STOW_TRY_AGAIN);
    assert_ok(stow_upload_image(context, &named, UPLOAD("4th ", 4), &written));
    wait_idle();
    assert_ok(stow_image_destroy(context, target));
    wait_idle();
    pass_image(compute, lent.handle, 0, 1, false);
    finish(written);
    close_transfers();
}

/* The large upload is submitted early with the first write, and the second stays behind. */
static void an_image_outlasts_a_foreign_write_that_an_early_submit_left(void **state)
{
    (void)state;
    open_transfers((transfers_desc){0});
    const stow_image target = make_texture(1, 1, "old ");
    stow_image_region named = {.foreign = make_foreign_image(1, 1), .before.layout = SAMPLED};
    named.foreign.handle = image_info(target).handle;
    finish(NO_TICKET);
    stow_ticket written;
    assert_ok(stow_upload_image(context, &named, UPLOAD("1st ", 4), NULL));
    named.after.layout = LAYOUT(GENERAL);
    assert_ok(stow_upload_image(context, &named, UPLOAD("2nd ", 4), &written));
    upload_texture(1024, noise(STOW_MIB(4), 1), 0);
    wait_idle();
    assert_ok(stow_image_destroy(context, target));
    wait_idle();
    finish(written);
    close_transfers();
}

static stow_image patched_texture;
static stow_ticket patch_ticket;
static stow_buffer loaded_buffer;

static stow_result patch_texture(void)
{
    return stow_upload_image(context, IMAGE(patched_texture), UPLOAD("2nd ", 4), &patch_ticket);
}

static stow_result load_and_wait(uint32_t thread)
{
    (void)thread;
    stow_result result = patch_ticket.value ? STOW_OK : patch_texture();
    stow_ticket other;
    if (result == STOW_OK)
        result = stow_upload_buffer(context, BUFFER(loaded_buffer), UPLOAD("3rd ", 4), &other);
    if (result == STOW_OK)
        result = stow_get_waits(context, &other, 1, &(stow_waits){0});
    return result == STOW_OK ? stow_point_wait(context, other, UINT64_MAX) : result;
}

/* The flusher waits for a loader, whose own submit must leave the texture alone. */
static void a_write_to_a_texture_in_use_holds_up_no_other_ticket(void **state)
{
    (void)state;
    for (int by_flusher = 0; by_flusher < 2; by_flusher++) {
        open_transfers((transfers_desc){.queue_locks = true});
        patched_texture = upload_texture(1, "1st ", 0);
        assert_non_null(image_info(patched_texture).handle);
        queue_submit(&graphics, NULL);
        stow_readback readback;
        assert_ok(stow_readback_image(context, IMAGE(patched_texture), &readback));
        patch_ticket = NO_TICKET;
        if (by_flusher)
            assert_ok(patch_texture());
        loaded_buffer = keep_buffer(make_buffer(4));
        run_on_threads(1, load_and_wait);
        assert_false(stow_point_reached(context, patch_ticket));

        /* The flusher may submit it, although the readback still awaits a flush. */
        assert_ok(stow_get_waits(context, &patch_ticket, 1, &(stow_waits){0}));
        assert_ok(stow_point_wait(context, patch_ticket, UINT64_MAX));
        await_read_back(readback, "2nd ", 4);
        close_transfers();
    }
}

static stow_result load_and_wait_often(uint32_t thread)
{
    stow_result result = STOW_OK;
    for (int load = 0; result == STOW_OK && load < 16; load++)
        result = load_and_wait(thread);
    return result;
}

/* Leaves `patched_texture` with its handle given out. A background upload is held on its way. */
static void open_with_texture(uint32_t side, stow_upload_flags flags)
{
    open_transfers((transfers_desc){.queue_locks = true, .transfer_queue = true});
    hold(flags & STOW_UPLOAD_BACKGROUND);
    loaded_buffer = keep_buffer(make_buffer(4));
    patched_texture = upload_texture(side, noise((size_t)side * side * 4, 1), flags);
    assert_non_null(image_info(patched_texture).handle);
    patch_ticket = NO_TICKET;
}

/* The numbers that are left for a loader's submits must not depend on those used before. */
static void a_write_to_a_texture_in_use_holds_up_no_ticket_after_many_flushes(void **state)
{
    (void)state;
    open_with_texture(1, 0);
    for (int flushes = 0; flushes < 4090; flushes++) {
        assert_ok(stow_upload_buffer(context, BUFFER(loaded_buffer), UPLOAD("1st ", 4), NULL));
        queue_submit(&graphics, NULL);
    }
    run_on_threads(1, load_and_wait_often);
    assert_false(stow_point_reached(context, patch_ticket));
    close_transfers();
}

static void the_arrival_of_a_texture_in_use_holds_up_no_other_ticket(void **state)
{
    (void)state;
    open_with_texture(64, STOW_UPLOAD_BACKGROUND);
    patch_ticket = image_info(patched_texture).ticket;
    queue_submit(&graphics, NULL);
    hold(false);
    while (!stow_upload_ready(context, patch_ticket)) {
    }
    run_on_threads(1, load_and_wait);
    assert_false(stow_point_reached(context, patch_ticket));
    finish(patch_ticket);
    close_transfers();
}

enum {
    LARGE_SIDE = 512,
    LARGE_ROW = LARGE_SIDE * 4,
    LARGE_SIZE = LARGE_SIDE * LARGE_ROW
};

static const uint8_t *texels;

static stow_result overwrite_texture(uint32_t thread)
{
    (void)thread;
    return stow_upload_image(context, IMAGE(patched_texture), UPLOAD(texels, LARGE_SIZE), NULL);
}

static stow_result submit_as_loader(uint32_t thread)
{
    (void)thread;
    const stow_result result = stow_get_waits(context, &patch_ticket, 1, &(stow_waits){0});
    return result == STOW_TRY_AGAIN ? STOW_OK : result;
}

/* The second write stays behind in the loader's submit, so it cannot stand in for the first. */
static void an_overwritten_write_is_not_complete_before_either_has_run(void **state)
{
    (void)state;
    for (uint32_t rows = LARGE_SIDE - 1; rows <= LARGE_SIDE; rows++) {
        open_with_texture(LARGE_SIDE, 0);
        texels = noise(LARGE_SIZE, 2);
        const stow_flushed missed = flush();
        assert_ok(stow_upload_image(context,
                                    IMAGE(patched_texture, .extent = {LARGE_SIDE, rows, 1}),
                                    UPLOAD(texels, (size_t)rows * LARGE_ROW), &patch_ticket));
        queue_submit_flushed(&graphics, &missed, NULL);
        run_on_threads(1, overwrite_texture);
        for (int collections = 0; collections < 3; collections++)
            stow_collect(context);
        run_on_threads(1, submit_as_loader);
        assert_false(stow_point_reached(context, patch_ticket));
        assert_image_holds(IMAGE(patched_texture), texels, LARGE_SIZE);
        close_transfers();
    }
}

static stow_result load_without_waiting(uint32_t thread)
{
    const stow_result result =
        stow_upload_buffer(context, BUFFER(loaded_buffer), UPLOAD("3rd ", 4), &patch_ticket);
    return result == STOW_OK ? submit_as_loader(thread) : result;
}

/* The write has its ticket before the submit that puts its texture in use. */
static void the_next_flush_reaches_a_ticket_that_a_write_left_behind_shares(void **state)
{
    (void)state;
    open_with_texture(1, 0);
    const stow_flushed missed = flush();
    assert_ok(patch_texture());
    queue_submit_flushed(&graphics, &missed, NULL);
    run_on_threads(1, load_without_waiting);
    queue_submit(&graphics, NULL);
    wait_idle();
    assert_true(stow_point_reached(context, patch_ticket));
    assert_image_holds(IMAGE(patched_texture), "2nd ", 4);
    close_transfers();
}

static void a_readback_behind_a_background_upload_holds_up_no_other_ticket(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.transfer_queue = true});
    hold(true);
    const stow_image read = upload_texture(1, "1st ", STOW_UPLOAD_BACKGROUND);
    const stow_ticket first = image_info(read).ticket;
    stow_readback readback;
    assert_ok(stow_readback_image(context, IMAGE(read), &readback));
    assert_false(stow_upload_ready(context, readback.ticket));
    const stow_ticket second = image_info(upload_texture(1, "2nd ", STOW_UPLOAD_BACKGROUND)).ticket;
    hold(false);
    for (int polls = 0; !stow_upload_ready(context, second); polls++)
        assert_true(polls < 3);
    /* This has Stowage submit what it can by itself. */
    assert_ok(stow_get_waits(context, &second, 1, &(stow_waits){0}));
    assert_ok(stow_point_wait(context, second, UINT64_MAX));
    assert_true(stow_point_reached(context, first));
    assert_false(stow_point_reached(context, readback.ticket));
    const void *data;
    size_t size;
    assert_result(stow_readback_get_data(context, readback, &data, &size), STOW_TRY_AGAIN);
    await_read_back(readback, "1st ", 4);
    close_transfers();
}

static void a_foreign_images_mips_wait_for_its_background_upload(void **state)
{
    (void)state;
    open_transfers((transfers_desc){.transfer_queue = true});
    const stow_foreign_image image = make_foreign_image(2, 2);
    const stow_image_state sampled = {.layout = SAMPLED};
    hold(true);
    assert_ok(stow_upload_image(context, FOREIGN(image, .mip_count = 1),
                                UPLOAD("greygreygreygrey", 16, .flags = STOW_UPLOAD_BACKGROUND),
                                NULL));
    stow_ticket ticket;
    assert_ok(stow_generate_mips(context, FOREIGN(image, .before = sampled), &ticket));
    queue_submit(&graphics, NULL);
    stow_sim_advance(rig.sim, graphics.handle, 1);
    assert_false(stow_upload_ready(context, ticket));
    assert_image_holds(FOREIGN(image, .first_mip = 1, .before = sampled), "grey", 4);

    assert_ok(stow_generate_mips(context, FOREIGN(image, .before = sampled), &ticket));
    assert_true(stow_upload_ready(context, ticket));
    close_transfers();
}

static void a_coarse_transfer_queue_gets_whole_mips_or_nothing(void **state)
{
    (void)state;
    const uint32_t grains[] = {16, 0};
    for (size_t at = 0; at < STW_COUNT_OF(grains); at++) {
        stow_sim_profile profile;
        assert_true(stow_sim_profile_builtin("discrete", &profile));
        profile.queue_families[1].minImageTransferGranularity =
            (VkExtent3D){grains[at], grains[at], grains[at]};
        open_transfers((transfers_desc){
            .device = {.profile = &profile, .tuning.staging_size = SIZE}, .transfer_queue = true});
        const uint8_t *data = noise(STOW_KIB(64), 1);
        hold(true);
        const stow_image fits = upload_texture(50, data, STOW_UPLOAD_BACKGROUND);
        assert_false(stow_upload_ready(context, image_info(fits).ticket));
        hold(false);
        const stow_image too_large = upload_texture(100, data, STOW_UPLOAD_BACKGROUND);
        assert_true(stow_upload_ready(context, image_info(too_large).ticket));
        assert_image_holds(IMAGE(fits), data, 10000);
        assert_image_holds(IMAGE(too_large), data, 40000);
        close_transfers();
    }
}

static void an_upload_that_is_repeated_after_a_failure_acquires_once(void **state)
{
    (void)state;
    /* Earlier transfers bring each of the upload's ops in turn to the end of its list's room. */
    for (uint32_t variant = 0; variant < 15; variant++) {
        open_transfers((transfers_desc){.device.tuning.staging_size = (VkDeviceSize)8 * SIZE});
        engine_queue *compute = open_compute_queue();
        const stow_image_state theirs = {SAMPLED, true, compute->family};
        const uint8_t *data = noise(SIZE, 1);
        const stow_foreign_image image = make_foreign_image(SIDE, 1);
        const stow_buffer buffer = keep_buffer(make_buffer(4));
        assert_ok(
            stow_upload_image(context, FOREIGN(image, .after = theirs), UPLOAD(data, SIZE), NULL));
        queue_submit(&graphics, NULL);
        pass_image(compute, image.handle, 0, 1, true);
        pass_image(compute, image.handle, 0, 1, false);
        for (uint32_t at = 0; at < variant % 5; at++)
            assert_ok(stow_clear_buffer(context, BUFFER(buffer), 0, NULL));

        const stow_image_region *region = FOREIGN(image, .before = theirs, .after.layout = SAMPLED);
        uint64_t progress = 0;
        stow_ticket ticket;
        test_host_fail_after(&rig.host, 1 + variant / 5);
        const stow_result result =
            stow_upload_image(context, region, UPLOAD(data, SIZE, .progress = &progress), &ticket);
        stw_store(&rig.host.failing_allocation, 0);
        assert_int_equal(!progress, !ticket.value);
        if (result != STOW_OK) {
            finish(NO_TICKET);
            assert_ok(stow_upload_image(context, region, UPLOAD(data, SIZE, .progress = &progress),
                                        NULL));
        }
        assert_image_holds(FOREIGN(image, .before.layout = SAMPLED), data, SIZE);
        close_transfers();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_partial_upload_waits_for_readers_and_keeps_the_rest),
        cmocka_unit_test(a_write_waits_for_readers_that_got_the_handle_after_it),
        cmocka_unit_test(a_first_write_waits_for_the_submit_whose_flush_it_missed),
        cmocka_unit_test(an_image_that_rests_with_another_family_is_borrowed_once_a_flush),
        cmocka_unit_test(a_foreign_image_changes_owner_by_its_regions),
        cmocka_unit_test(an_upload_that_acquires_goes_whole_or_not_at_all),
        cmocka_unit_test(a_background_upload_runs_beside_the_main_queue),
        cmocka_unit_test(polling_alone_brings_background_uploads_in),
        cmocka_unit_test(transfers_and_destruction_queue_up_behind_a_background_upload),
        cmocka_unit_test(a_release_behind_a_background_upload_holds_up_no_other_ticket),
        cmocka_unit_test(a_write_to_another_familys_image_holds_up_no_other_ticket),
        cmocka_unit_test(a_write_behind_a_foreign_images_acquire_holds_up_no_other_ticket),
        cmocka_unit_test(an_image_outlasts_a_foreign_write_that_shares_a_submitted_ones_ticket),
        cmocka_unit_test(an_image_outlasts_a_foreign_write_that_an_early_submit_left),
        cmocka_unit_test(a_write_to_a_texture_in_use_holds_up_no_other_ticket),
        cmocka_unit_test(a_write_to_a_texture_in_use_holds_up_no_ticket_after_many_flushes),
        cmocka_unit_test(the_arrival_of_a_texture_in_use_holds_up_no_other_ticket),
        cmocka_unit_test(an_overwritten_write_is_not_complete_before_either_has_run),
        cmocka_unit_test(the_next_flush_reaches_a_ticket_that_a_write_left_behind_shares),
        cmocka_unit_test(a_readback_behind_a_background_upload_holds_up_no_other_ticket),
        cmocka_unit_test(a_foreign_images_mips_wait_for_its_background_upload),
        cmocka_unit_test(a_coarse_transfer_queue_gets_whole_mips_or_nothing),
        cmocka_unit_test(an_upload_that_is_repeated_after_a_failure_acquires_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
