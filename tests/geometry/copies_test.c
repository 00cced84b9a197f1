/* Copies on the simulated device, among resizes and uploads, against plain arrays. */
#include "base/bits.h"
#include "support/program.h"

enum {
    LARGEST = 8192,
    BUFFERS = 6,
    SIDE = 16,
    MIPS = 3,
    IMAGES = 4
};

static uint8_t noise[2 * LARGEST];
static uint64_t seed;

static uint32_t below(uint64_t bound)
{
    return (uint32_t)random_below(&seed, bound);
}

/* Stowage's buffer or slice; or with no id, the caller's own. */
typedef struct model_buffer {
    stow_buffer id;
    stow_allocation_info own;
    uint32_t size;
    uint8_t bytes[LARGEST];
    /* It has been an end of a copy. */
    bool was_copied;
} model_buffer;

typedef struct model_image {
    stow_image id;
    own_image own;
    VkImageLayout layout;
    /* Each mip lies in the corner of a square of SIDE. */
    uint32_t texels[MIPS][SIDE][SIDE];
} model_image;

static model_buffer buffers[BUFFERS];
static model_image images[IMAGES];

static stow_buffer_region bytes_of(const model_buffer *buffer, uint32_t offset, uint32_t size)
{
    return (stow_buffer_region){buffer->id, buffer->own.buffer, buffer->own.offset + offset, size};
}

static void write_noise(model_buffer *buffer, uint32_t offset, uint32_t size)
{
    const stow_buffer_region region = bytes_of(buffer, offset, size);
    const stow_buffer_piece piece = {0, noise + below(LARGEST), size};
    if (below(2))
        assert_ok(
            stow_upload_buffer(context, &region, &(stow_upload_desc){.data = piece.data}, NULL));
    else
        assert_ok(stow_upload_pieces(context, &region, &piece, 1, 0, NULL));
    memcpy(buffer->bytes + offset, piece.data, size);
}

static void renew_buffer(model_buffer *buffer)
{
    assert_ok(stow_buffer_destroy(context, buffer->id));
    const stow_buffer_desc desc = {.size = 1 + below(LARGEST),
                                   .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                   .data = noise + below(LARGEST),
                                   .upload_flags = below(3) ? 0 : STOW_UPLOAD_BACKGROUND};
    assert_ok((below(2) ? stow_slice_create : stow_buffer_create)(context, &desc, &buffer->id));
    buffer->size = (uint32_t)desc.size;
    buffer->was_copied = false;
    memcpy(buffer->bytes, desc.data, buffer->size);
    if (below(2))
        buffer_info(buffer->id);
}

/* Comes before a call that waits for the background, which a held GPU would never finish. */
static void let_arrive(const model_buffer *buffer)
{
    stow_buffer_info info;
    assert_ok(stow_buffer_peek_info(context, buffer->id, &info));
    if (!stow_upload_ready(context, info.ticket))
        stow_sim_hold(rig.sim, false);
}

static void resize_buffer(model_buffer *buffer)
{
    const uint32_t old_size = buffer->size;
    const uint32_t size = 1 + below(LARGEST);
    if (buffer->was_copied)
        let_arrive(buffer);
    assert_ok(stow_buffer_resize(context, buffer->id, size));
    buffer->size = size;
    if (size > old_size)
        write_noise(buffer, old_size, size - old_size);
}

static void copy_bytes(model_buffer *from, model_buffer *to)
{
    const uint32_t size = 1 + below(stw_min(from->size, to->size));
    const uint32_t source = below(from->size - size + 1);
    const uint32_t target = below(to->size - size + 1);
    const stow_buffer_region read = bytes_of(from, source, size);
    const stow_buffer_region written = bytes_of(to, target, below(2) ? size : 0);
    if (from == to && source < target + size && target < source + size) {
        assert_refused(stow_copy_buffer(context, &read, &written, NULL), INVALID_ARGUMENT,
                       "overlap");
        return;
    }
    if (!from->id.id != !to->id.id)
        let_arrive(from->id.id ? from : to);
    assert_ok(stow_copy_buffer(context, &read, &written, NULL));
    memcpy(to->bytes + target, from->bytes + source, size);
    from->was_copied = to->was_copied = true;
}

static stow_image_region texels_of(const model_image *image)
{
    return (stow_image_region){
        .image = image->id, .foreign = image->own.foreign, .before.layout = image->layout};
}

/* Packs its mips, or unpacks them. */
static void exchange_texels(model_image *image, uint8_t *packed, bool unpacks)
{
    for (uint32_t mip = 0; mip < MIPS; mip++) {
        const size_t row = (size_t)(SIDE >> mip) * TEXEL;
        for (uint32_t y = 0; y < (uint32_t)SIDE >> mip; y++, packed += row)
            memcpy(unpacks ? (void *)image->texels[mip][y] : packed,
                   unpacks ? packed : (void *)image->texels[mip][y], row);
    }
}

static void renew_image(model_image *image)
{
    assert_ok(stow_image_destroy(context, image->id));
    uint8_t *data = noise + below(LARGEST);
    const stow_texture_desc desc = {.image = {RGBA, SIDE, SIDE, .mip_count = MIPS},
                                    .data = data,
                                    .size = chain_size(SIDE, MIPS),
                                    .upload_flags = below(3) ? 0 : STOW_UPLOAD_BACKGROUND};
    assert_ok(stow_texture_create(context, &desc, &image->id));
    exchange_texels(image, data, true);
    if (below(2))
        image_info(image->id);
}

/* The caller's own image changes its layout on the way, at either end. */
static void copy_whole_image(model_image *from, model_image *to)
{
    static const VkImageLayout layouts[] = {LAYOUT(GENERAL), LAYOUT(TRANSFER_SRC_OPTIMAL),
                                            LAYOUT(SHADER_READ_ONLY_OPTIMAL)};
    stow_image_region source = texels_of(from);
    stow_image_region target = texels_of(to);
    if (!from->id.id)
        from->layout = source.after.layout = layouts[below(3)];
    if (!to->id.id)
        to->layout = target.after.layout = layouts[below(3)];
    assert_ok(stow_copy_image(context, &source, &target, NULL));
    memcpy(to->texels, from->texels, sizeof to->texels);
}

static void copy_box(const model_image *from, model_image *to)
{
    stow_image_region ends[] = {texels_of(from), texels_of(to)};
    const uint32_t width = 1 + below(SIDE >> (MIPS - 1));
    const uint32_t height = 1 + below(SIDE >> (MIPS - 1));
    for (stow_image_region *end = ends; end < ends + 2; end++) {
        end->first_mip = below(MIPS);
        end->offset.x = (int32_t)below((SIDE >> end->first_mip) - width + 1);
        end->offset.y = (int32_t)below((SIDE >> end->first_mip) - height + 1);
    }
    ends[0].extent = (VkExtent3D){width, height, 1};
    const VkOffset3D a = ends[0].offset;
    const VkOffset3D b = ends[1].offset;
    if (from == to && ends[0].first_mip == ends[1].first_mip && (uint32_t)abs(a.x - b.x) < width &&
        (uint32_t)abs(a.y - b.y) < height) {
        assert_refused(stow_copy_image(context, &ends[0], &ends[1], NULL), INVALID_ARGUMENT,
                       "overlap");
        return;
    }
    assert_ok(stow_copy_image(context, &ends[0], &ends[1], NULL));
    for (int32_t y = 0; y < (int32_t)height; y++)
        memcpy(&to->texels[ends[1].first_mip][b.y + y][b.x],
               &from->texels[ends[0].first_mip][a.y + y][a.x], (size_t)width * TEXEL);
}

static void take_step(void)
{
    model_buffer *buffer = &buffers[below(BUFFERS)];
    model_image *image = &images[below(IMAGES)];
    model_image *other = &images[below(IMAGES)];
    const uint32_t offset = below(buffer->size);
    const uint32_t roll = below(16);
    if (roll < 5)
        copy_bytes(&buffers[below(BUFFERS)], buffer);
    else if (roll < 7)
        write_noise(buffer, offset, 1 + below(buffer->size - offset));
    else if (roll < 9 && buffer->id.id)
        resize_buffer(buffer);
    else if (roll == 9 && buffer->id.id)
        renew_buffer(buffer);
    else if (roll == 10 && image->id.id)
        renew_image(image);
    else if (roll == 11 && image != other)
        copy_whole_image(other, image);
    else
        copy_box(other, image);
}

static void end_frame_somehow(stow_frame frame)
{
    const uint32_t roll = below(8);
    stow_flushed flushed;
    if (roll < 2)
        assert_ok(stow_flush(context, (stow_point){graphics.last.timeline, graphics.last.value + 1},
                             &flushed));
    for (uint32_t left = below(4); roll < 2 && left; left--)
        take_step();
    if (roll == 0)
        assert_ok(stow_flush_cancel(context));
    if (roll == 0 || roll > 3)
        end_frame_with(frame, VK_NULL_HANDLE);
    else
        assert_ok(stow_frame_abandon(context, frame));
}

static void assert_all_as_modelled(void)
{
    stow_sim_hold(rig.sim, false);
    run_frames(3);
    for (const model_buffer *it = buffers; it < buffers + BUFFERS; it++)
        assert_device_has(it->id.id
                              ? buffer_info(it->id).descriptor
                              : (VkDescriptorBufferInfo){it->own.buffer, it->own.offset, it->size},
                          it->bytes);
    for (model_image *it = images; it < images + IMAGES; it++) {
        const VkImage handle = it->id.id ? image_info(it->id).handle : it->own.foreign.handle;
        uint8_t packed[sizeof it->texels];
        exchange_texels(it, packed, false);
        for (uint32_t mip = 0; mip < MIPS; mip++)
            assert_mip_has(handle, mip, packed + chain_size(SIDE, mip), chain_size(SIDE >> mip, 1));
        assert_int_equal(layout_on_device(handle),
                         it->id.id ? LAYOUT(SHADER_READ_ONLY_OPTIMAL) : it->layout);
    }
}

/* The first buffer and the first image are the caller's own. */
static void open_model(const char *profile)
{
    prepare_sim(SIM(.profile_name = profile, .tuning = {SMALL_BLOCKS, .kernel_pieces = 2}),
                BY_SEMAPHORE);
    allow_moves();
    if (!profile) {
        rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
        rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    }
    start_sim();
    memset(buffers, 0, sizeof buffers);
    memset(images, 0, sizeof images);
    for (size_t at = 1; at < BUFFERS; at++)
        renew_buffer(&buffers[at]);
    for (size_t at = 1; at < IMAGES; at++)
        renew_image(&images[at]);
    buffers->size = LARGEST;
    assert_ok(stow_allocate_slice(context, LARGEST, 0, NULL, &buffers->own));
    write_noise(buffers, 0, LARGEST);
    images->own = make_own_image((VkExtent3D){SIDE, SIDE, 1}, MIPS);
    copy_whole_image(&images[1], images);
}

static void close_model(void)
{
    for (size_t at = 1; at < BUFFERS; at++)
        assert_ok(stow_buffer_destroy(context, buffers[at].id));
    for (size_t at = 1; at < IMAGES; at++)
        assert_ok(stow_image_destroy(context, images[at].id));
    assert_ok(stow_free(context, buffers->own.allocation));
    destroy_own_image(&images->own);
    close_sim();
}

static void calls_take_effect_in_their_order(void **state)
{
    (void)state;
    uint32_t moves = 0;
    for (uint64_t run = 0; run < 24; run++) {
        seed = run;
        open_model(run % 4 ? NULL : "unified");
        for (uint32_t number = 1; number <= 80; number++) {
            stow_sim_hold(rig.sim, below(3));
            const stow_frame frame = begin_frame();
            for (uint32_t left = below(4) ? 0 : below(40); left; left--)
                take_step();
            end_frame_somehow(frame);
            if (number % 16 == 0)
                assert_all_as_modelled();
        }
        moves += moves_heard;
        close_model();
    }
    assert_true(moves > 0);
}

static stow_buffer make_filled(VkDeviceSize size, bool is_slice)
{
    stow_buffer buffer;
    const stow_buffer_desc desc = {
        .size = size, .data = noise, .memory = {.name = "grid", .category = 2}};
    assert_ok((is_slice ? stow_slice_create : stow_buffer_create)(context, &desc, &buffer));
    return buffer;
}

static void many_small_copies_share_a_dispatch_and_a_barrier(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    assert_ok(stow_prepare(context, 0));
    const stow_buffer from = make_filled(LARGEST, false);
    const stow_buffer to = make_filled(LARGEST, false);
    const stow_image tile = make_texture(1, 1, noise);
    const stow_image atlas = make_texture(SIDE, 1, noise);
    flush_and_wait();
    const uint64_t barriers = CALLS(CmdPipelineBarrier);
    const uint64_t copies = CALLS(CmdCopyBuffer);
    /* They all read the same bytes, and the same texel. */
    for (uint32_t at = 0; at < SIDE * SIDE; at++) {
        assert_ok(stow_copy_buffer(
            context, &(stow_buffer_region){.buffer = from, .size = 7},
            &(stow_buffer_region){.buffer = to, .offset = 9 * (VkDeviceSize)at}, NULL));
        const VkOffset3D place = {(int32_t)(at % SIDE), (int32_t)(at / SIDE), 0};
        assert_ok(stow_copy_image(context, &(stow_image_region){.image = tile},
                                  &(stow_image_region){.image = atlas, .offset = place}, NULL));
    }
    flush_and_wait();
    assert_int_equal(CALLS(CmdDispatch), 1);
    assert_int_equal(CALLS(CmdCopyBuffer), copies);
    assert_in_range(CALLS(CmdPipelineBarrier) - barriers, 0, 4);
    assert_ok(stow_buffer_destroy(context, from));
    assert_ok(stow_buffer_destroy(context, to));
    assert_ok(stow_image_destroy(context, tile));
    assert_ok(stow_image_destroy(context, atlas));
    close_sim();
}

static void a_copy_that_nothing_can_see_keeps_nothing(void **state)
{
    (void)state;
    prepare_sim(NULL, BY_SEMAPHORE);
    rig.desc.queue = VK_NULL_HANDLE;
    start_sim();
    const stow_buffer ends[] = {make_filled(LARGEST, false), make_filled(LARGEST, false)};
    const VkBuffer source = buffer_info(ends[0]).descriptor.buffer;
    assert_ok(stow_copy_buffer(context, &(stow_buffer_region){.buffer = ends[0]},
                               &(stow_buffer_region){.buffer = ends[1]}, NULL));
    assert_ok(stow_buffer_destroy(context, ends[0]));
    stow_collect_idle(context);
    assert_true(IS_LIVE(BUFFER, source));
    assert_ok(stow_buffer_destroy(context, ends[1]));
    stow_collect_idle(context);
    assert_int_equal(stow_collect_idle(context), 0);
    assert_false(IS_LIVE(BUFFER, source));
    close_sim();
}

static void bad_buffer_calls_are_named_and_change_nothing(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_buffer_region small = {.buffer = make_filled(100, true)};
    const stow_buffer_region large = {.buffer = make_filled(200, false)};
    const stow_buffer_region none = {0};
    assert_refused(stow_copy_buffer(context, &large, &small, NULL), INVALID_ARGUMENT,
                   "outside its buffer");
    assert_refused(stow_copy_buffer(context,
                                    &(stow_buffer_region){.buffer = large.buffer, .size = 8},
                                    &(stow_buffer_region){.buffer = small.buffer, .size = 9}, NULL),
                   INVALID_ARGUMENT, "8 bytes to a region of 9");
    assert_refused(stow_copy_buffer(context, &none, &small, NULL), STALE_ID, "buffer");
    assert_refused(stow_copy_buffer(context, &small, &none, NULL), STALE_ID, "buffer");
    assert_refused(stow_buffer_resize(context, none.buffer, 1), STALE_ID, "buffer");
    assert_refused(stow_buffer_resize(context, large.buffer, 0), INVALID_ARGUMENT, "zero");
    assert_refused(stow_buffer_resize(context, small.buffer, 0), INVALID_ARGUMENT, "zero");
    assert_refused(stow_buffer_resize(context, large.buffer, UINT64_MAX), OVER_LIMIT, "bytes");
    assert_refused(stow_buffer_resize(context, small.buffer, UINT64_MAX), OVER_LIMIT, "bytes");
    assert_refused(
        stow_readback_next(context, &(stow_readback_pieces){.buffer = small, .offset = 101}),
        INVALID_ARGUMENT, "starts at 101");

    /* A reservation and a readback whose regions a shrink has cut. */
    stow_reservation reservation;
    stow_readback_pieces pieces = {.buffer = large, .piece_size = 10};
    assert_ok(stow_reserve_buffer(context, &large, 0, &reservation));
    assert_ok(stow_readback_next(context, &pieces));
    assert_ok(stow_buffer_resize(context, large.buffer, 150));
    assert_refused(stow_reservation_commit(context, &reservation, NULL), INVALID_STATE,
                   "changed its size");
    assert_refused(stow_readback_next(context, &pieces), INVALID_STATE, "has become one of 150");
    assert_int_equal(pieces.piece.id | pieces.ahead.id, 0);

    assert_buffer_holds(small.buffer, noise, 100);
    assert_buffer_holds(large.buffer, noise, 150);
    assert_ok(stow_buffer_destroy(context, small.buffer));
    assert_ok(stow_buffer_destroy(context, large.buffer));
    close_sim();
}

static void images_that_do_not_match_are_refused(void **state)
{
    (void)state;
    open_sim(NULL, BY_OWN_SEMAPHORE);
    const stow_image_region from = {.image = make_texture(SIDE, 1, noise), .extent = {8, 1, 1}};
    const struct {
        stow_image_desc image;
        stow_image_region region;
        const char *text;
    } targets[] = {
        {{VK_FORMAT_R8_UNORM, SIDE, .height = SIDE}, {.first_mip = 0}, "differ in bytes"},
        {{VK_FORMAT_D32_SFLOAT, SIDE, .height = SIDE}, {.first_mip = 0}, "depth and stencil"},
        {{RGBA, 4, .height = 4}, {.first_mip = 0}, "outside"},
        {{RGBA, SIDE, .height = SIDE}, {.extent.width = 9}, "differ in size"},
        {{RGBA, SIDE, SIDE, .layer_count = 2}, {.layer_count = 2}, "mips or layers"},
        {{RGBA, SIDE, .kind = STOW_IMAGE_1D}, {.first_mip = 0}, "1D"}};
    for (size_t at = 0; at < STW_COUNT_OF(targets); at++) {
        stow_image_region to = targets[at].region;
        assert_ok(stow_image_create(context, &targets[at].image, &to.image));
        assert_refused(stow_copy_image(context, &from, &to, NULL), INVALID_ARGUMENT,
                       targets[at].text);
        assert_ok(stow_image_destroy(context, to.image));
    }
    const stow_image_region relaid = {
        .image = from.image, .offset.x = 8, .after.layout = LAYOUT(GENERAL)};
    assert_refused(stow_copy_image(context, &from, &relaid, NULL), INVALID_ARGUMENT,
                   "different states");
    assert_refused(stow_readback_next(context, &(stow_readback_pieces){.image = relaid}),
                   INVALID_ARGUMENT, "layout or owner");
    flush_and_wait();
    assert_mip_has(image_info(from.image).handle, 0, noise, chain_size(SIDE, 1));
    assert_ok(stow_image_destroy(context, from.image));
    close_sim();
}

static void open_with_transfer_queue(void)
{
    prepare_sim(NULL, BY_OWN_SEMAPHORE);
    rig.desc.transfer_queue = stow_sim_get_queue(rig.sim, TRANSFER_FAMILY, 0);
    rig.desc.transfer_queue_family = TRANSFER_FAMILY;
    start_sim();
}

/* Puts the first bytes of `target` behind a background upload that has yet to arrive. */
static void copy_from_background(stow_buffer target)
{
    const stow_buffer_desc desc = {
        .size = 64, .data = noise + 1, .upload_flags = STOW_UPLOAD_BACKGROUND};
    stow_buffer source;
    assert_ok(stow_buffer_create(context, &desc, &source));
    assert_ok(stow_copy_buffer(context, &(stow_buffer_region){.buffer = source},
                               &(stow_buffer_region){.buffer = target}, NULL));
    assert_ok(stow_buffer_destroy(context, source));
}

/* The smaller mesh fits, and the larger one grows the arena. */
static void a_mesh_is_ready_for_the_next_submit_behind_a_background_copy(void **state)
{
    (void)state;
    for (uint32_t size = 64; size <= 512; size *= 8) {
        open_with_transfer_queue();
        stow_geometry_arena arena;
        stow_geometry_arena_info scene;
        stow_mesh_info info;
        assert_ok(stow_geometry_arena_create(
            context, &(stow_geometry_arena_desc){.buffer.size = 256}, &arena));
        assert_ok(stow_geometry_arena_get_info(context, arena, &scene));
        assert_ok(stow_mesh_create(context, arena, &(stow_mesh_desc){64, 1, .data = NULL}, &info));
        stow_sim_hold(rig.sim, true);
        copy_from_background(scene.buffer);
        stow_mesh_desc desc = {size, 1, noise, .upload_flags = STOW_UPLOAD_NO_WAIT};
        assert_result(stow_mesh_create(context, arena, &desc, &info), STOW_TRY_AGAIN);
        assert_int_equal(info.mesh.id, 0);

        stow_sim_hold(rig.sim, false);
        desc.upload_flags = 0;
        assert_ok(stow_mesh_create(context, arena, &desc, &info));
        stow_sim_hold(rig.sim, true);
        queue_submit(&graphics, VK_NULL_HANDLE);
        advance(&graphics, UINT64_MAX);
        const VkBuffer handle = buffer_info(scene.buffer).descriptor.buffer;
        assert_device_has((VkDescriptorBufferInfo){handle, 0, 64}, noise + 1);
        assert_device_has((VkDescriptorBufferInfo){handle, info.first, size}, noise);
        assert_ok(stow_geometry_arena_destroy(context, arena));
        close_sim();
    }
}

static void run_transfer_queue_when_awaited(void *user, const char *function)
{
    (void)user;
    if (strcmp(function, "vkWaitSemaphores") == 0 || strcmp(function, "vkWaitForFences") == 0)
        stow_sim_advance(rig.sim, rig.desc.transfer_queue, UINT64_MAX);
}

/* Slices of the caller's own share a VkBuffer, and a copy to or from one must not delay another. */
static void a_copy_behind_a_background_upload_leaves_other_slices_on_time(void **state)
{
    (void)state;
    for (int reads_slice = 0; reads_slice < 2; reads_slice++) {
        open_with_transfer_queue();
        stow_sim_hold(rig.sim, true);
        stow_sim_set_hooks(rig.sim,
                           &(stow_sim_hooks){.before_call = run_transfer_queue_when_awaited});
        stow_allocation_info slices[2];
        stow_buffer_region regions[2];
        for (size_t at = 0; at < 2; at++) {
            assert_ok(stow_allocate_slice(context, 64, 0, NULL, &slices[at]));
            regions[at] = (stow_buffer_region){
                .handle = slices[at].buffer, .offset = slices[at].offset, .size = 64};
        }
        assert_true(slices[0].buffer == slices[1].buffer);
        assert_ok(
            stow_upload_buffer(context, &regions[0], &(stow_upload_desc){.data = noise}, NULL));
        const stow_buffer_desc desc = {
            .size = 64, .data = noise + 1, .upload_flags = STOW_UPLOAD_BACKGROUND};
        stow_buffer_region loading = {0};
        assert_ok(stow_buffer_create(context, &desc, &loading.buffer));
        if (reads_slice)
            assert_ok(stow_copy_buffer(context, &regions[0], &loading, NULL));
        else
            assert_ok(stow_copy_buffer(context, &loading, &regions[0], NULL));

        assert_ok(
            stow_upload_buffer(context, &regions[1], &(stow_upload_desc){.data = noise + 2}, NULL));
        queue_submit(&graphics, VK_NULL_HANDLE);
        advance(&graphics, UINT64_MAX);
        assert_device_has((VkDescriptorBufferInfo){slices[1].buffer, slices[1].offset, 64},
                          noise + 2);
        const uint8_t *copied = reads_slice ? noise : noise + 1;
        assert_device_has((VkDescriptorBufferInfo){slices[0].buffer, slices[0].offset, 64}, copied);
        assert_device_has(buffer_info(loading.buffer).descriptor, copied);

        for (size_t at = 0; at < 2; at++)
            assert_ok(stow_defer_free(context, slices[at].allocation));
        assert_ok(stow_buffer_destroy(context, loading.buffer));
        close_sim();
    }
}

/* Commands may go on using the rest of an atlas while a copy from or to it waits. */
static void a_texture_that_changes_its_mips_behind_a_background_copy_stays_usable(void **state)
{
    (void)state;
    for (int way = 0; way < 4; way++) {
        const bool reads_atlas = way & 1;
        const uint32_t first_mip = way & 2 ? 0 : 2;
        open_with_transfer_queue();
        stow_image_region atlas = {.image = make_texture(16, 3, noise), .mip_count = 1};
        assert_ok(stow_texture_set_first_mip(context, atlas.image, 1, NULL));
        flush_and_wait();
        stow_sim_hold(rig.sim, true);
        stow_sim_set_hooks(rig.sim,
                           &(stow_sim_hooks){.before_call = run_transfer_queue_when_awaited});
        const stow_texture_desc desc = {.image = {RGBA, 8, 8, .mip_count = 1},
                                        .data = noise + 1,
                                        .size = chain_size(8, 1),
                                        .upload_flags = STOW_UPLOAD_BACKGROUND};
        stow_image_region decal = {0};
        assert_ok(stow_texture_create(context, &desc, &decal.image));
        if (reads_atlas)
            assert_ok(stow_copy_image(context, &atlas, &decal, NULL));
        else
            assert_ok(stow_copy_image(context, &decal, &atlas, NULL));

        stow_upload_desc top = {.data = noise, .size = chain_size(16, 1)};
        top.flags = STOW_UPLOAD_NO_WAIT;
        assert_result(stow_texture_set_first_mip(context, atlas.image, first_mip, &top),
                      STOW_TRY_AGAIN);
        assert_int_equal(image_info(atlas.image).first_mip, 1);
        top.flags = 0;
        assert_ok(stow_texture_set_first_mip(context, atlas.image, first_mip, &top));
        const VkImage handle = image_info(atlas.image).handle;
        queue_submit(&graphics, VK_NULL_HANDLE);
        advance(&graphics, UINT64_MAX);
        assert_mip_has(handle, 2 - first_mip, noise + chain_size(16, 2), chain_size(4, 1));
        assert_int_equal(layout_on_device(handle), VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL);

        assert_ok(stow_image_destroy(context, atlas.image));
        assert_ok(stow_image_destroy(context, decal.image));
        close_sim();
    }
}

int main(void)
{
    fill_randomly(noise, sizeof noise, 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_take_effect_in_their_order),
        cmocka_unit_test(many_small_copies_share_a_dispatch_and_a_barrier),
        cmocka_unit_test(a_copy_that_nothing_can_see_keeps_nothing),
        cmocka_unit_test(bad_buffer_calls_are_named_and_change_nothing),
        cmocka_unit_test(images_that_do_not_match_are_refused),
        cmocka_unit_test(a_texture_that_changes_its_mips_behind_a_background_copy_stays_usable),
        cmocka_unit_test(a_copy_behind_a_background_upload_leaves_other_slices_on_time),
        cmocka_unit_test(a_mesh_is_ready_for_the_next_submit_behind_a_background_copy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
