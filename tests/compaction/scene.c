#include "compaction/scene.h"

#include "base/bits.h"

thing things[MOST_THINGS];
void (*on_moved)(const stow_moved *moved);

static void note_move(void *user, const stow_moved *moved)
{
    assert_ptr_equal(user, things);
    assert_true(!moved->buffer.id != !moved->image.id);
    if (moved->user_data)
        stw_fetch_add(&((thing *)moved->user_data)->moves, 1);
    if (on_moved)
        on_moved(moved);
}

void prepare_scene(const sim_rig_desc *desc, tracking how)
{
    sim_rig_desc full = desc ? *desc : (sim_rig_desc){0};
    full.features |= STOW_FEATURE_MEMORY_BUDGET;
    full.tuning.min_block_size = STOW_KIB(64);
    full.tuning.slab_limit = STOW_KIB(4);
    full.tuning.slab_size = STOW_KIB(16);
    full.tuning.frame_budget_microseconds = 60000000;
    memset(things, 0, sizeof things);
    on_moved = NULL;
    prepare_sim(&full, how);
    rig.desc.moved = note_move;
    rig.desc.residency_user = things;
}

void open_scene(const sim_rig_desc *desc, tracking how)
{
    prepare_scene(desc, how);
    start_sim();
}

void finish_work(void)
{
    stow_sim_hold(rig.sim, false);
    /* The second takes what has arrived from the transfer queue. */
    for (uint32_t round = 0; round < 2; round++)
        queue_wait(&graphics, queue_submit(&graphics, VK_NULL_HANDLE));
}

void close_scene(void)
{
    finish_work();
    FOR_EACH_THING(it)
    {
        assert_intact(it);
        destroy_thing(it);
    }
    close_sim();
}

static stow_image_desc shape_of(thing_kind kind, uint32_t width, uint32_t height)
{
    switch (kind) {
    case COMPRESSED_CUBE:
        return (stow_image_desc){VK_FORMAT_BC1_RGBA_UNORM_BLOCK, width, width, 1, 6,
                                 .kind = STOW_IMAGE_CUBE};
    case VOLUME: return (stow_image_desc){VK_FORMAT_R8_UNORM, width, height, 5, .layer_count = 1};
    case DEPTH_STENCIL_ARRAY:
        return (stow_image_desc){VK_FORMAT_D16_UNORM_S8_UINT, width, height, 1, .layer_count = 2};
    default: return (stow_image_desc){RGBA, width, height, 1, 1, .layout = LAYOUT(GENERAL)};
    }
}

static VkExtent3D extent_of(const thing *it)
{
    return (VkExtent3D){it->shape.width, it->shape.height, it->shape.depth};
}

static uint32_t part_count(const thing *it)
{
    return it->shape.mip_count * (it->kind == DEPTH_STENCIL_ARRAY ? 2 : 1);
}

static VkImageAspectFlagBits aspect_of(const thing *it, uint32_t nth)
{
    if (it->kind != DEPTH_STENCIL_ARRAY)
        return VK_IMAGE_ASPECT_COLOR_BIT;
    return nth < it->shape.mip_count ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_STENCIL_BIT;
}

static size_t offset_of(const thing *it, uint32_t nth)
{
    size_t offset = 0;
    while (nth--)
        offset += (size_t)stow_format_region_size(
            it->shape.format, aspect_of(it, nth),
            stow_mip_extent(extent_of(it), nth % it->shape.mip_count), it->shape.layer_count);
    return offset;
}

static part image_part(const thing *it, uint32_t nth)
{
    return (part){.image = {.image = it->image,
                            .aspect = aspect_of(it, nth),
                            .first_mip = nth % it->shape.mip_count,
                            .mip_count = 1},
                  .shadow = it->shadow + offset_of(it, nth),
                  .size = offset_of(it, nth + 1) - offset_of(it, nth)};
}

part part_of(const thing *it, uint64_t seed)
{
    if (it->image.id)
        return image_part(it, (uint32_t)random_below(&seed, part_count(it)));
    const size_t offset = (size_t)random_below(&seed, it->size);
    const size_t size = 1 + (size_t)random_below(&seed, it->size - offset);
    return (part){.buffer = {.buffer = it->buffer, .offset = offset, .size = size},
                  .shadow = it->shadow + offset,
                  .size = size};
}

void make_thing(thing *it, thing_kind kind, uint64_t seed, stow_upload_flags flags)
{
    const stow_allocation_desc memory = {.user_data = it, .name = "thing"};
    it->kind = kind;
    it->buffer.id = it->image.id = 0;
    stw_store(&it->moves, 0);
    it->shape = shape_of(kind, 4 + (uint32_t)random_below(&seed, 60), 1 + (uint32_t)(seed >> 58));
    it->shape.mip_count = stow_mip_count(extent_of(it));
    it->shape.memory = memory;
    it->size = kind > SLICE ? offset_of(it, part_count(it))
                            : 1 + (size_t)random_below(&seed, seed % 2 ? 3000 : 40000);
    it->shadow = malloc(it->size + 1);
    assert_non_null(it->shadow);
    fill_randomly(it->shadow, it->size, seed);
    if (kind <= SLICE) {
        const stow_buffer_desc desc = {.size = it->size,
                                       .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                       .data = it->shadow,
                                       .upload_flags = flags,
                                       .memory = memory};
        assert_ok(
            (kind == SLICE ? stow_slice_create : stow_buffer_create)(context, &desc, &it->buffer));
        return;
    }
    const bool in_parts = kind == DEPTH_STENCIL_ARRAY;
    const stow_texture_desc desc = {.image = it->shape,
                                    .data = in_parts ? NULL : it->shadow,
                                    .size = it->size,
                                    .upload_flags = flags};
    assert_ok(stow_texture_create(context, &desc, &it->image));
    for (uint32_t nth = 0; in_parts && nth < part_count(it); nth++) {
        const part where = image_part(it, nth);
        rewrite(&where, seed + nth, false);
    }
}

void destroy_thing(thing *it)
{
    assert_ok(stow_buffer_destroy(context, it->buffer));
    assert_ok(stow_image_destroy(context, it->image));
    free(it->shadow);
    it->shadow = NULL;
}

void make_sparse_scene(uint32_t count)
{
    for (uint32_t at = 0; at < count; at++)
        make_thing(&things[at], (thing_kind)(at % THING_KINDS), at, 0);
    for (uint32_t at = 0; at < count; at++)
        if (at / THING_KINDS % 3)
            destroy_thing(&things[at]);
}

void rewrite(const part *where, uint64_t seed, bool reserved)
{
    const bool is_image = where->image.image.id;
    const stow_upload_desc desc = {.data = where->shadow, .size = where->size};
    fill_randomly(where->shadow, where->size, seed);
    if (!reserved) {
        assert_ok(is_image ? stow_upload_image(context, &where->image, &desc, NULL)
                           : stow_upload_buffer(context, &where->buffer, &desc, NULL));
        return;
    }
    stow_reservation reservation;
    assert_ok(is_image ? stow_reserve_image(context, &where->image, 0, &reservation)
                       : stow_reserve_buffer(context, &where->buffer, 0, &reservation));
    memcpy(reservation.data, where->shadow, where->size);
    assert_ok(stow_reservation_commit(context, &reservation, NULL));
}

stow_readback read_back(const part *where)
{
    stow_readback readback;
    assert_ok(where->image.image.id ? stow_readback_image(context, &where->image, &readback)
                                    : stow_readback_buffer(context, &where->buffer, &readback));
    return readback;
}

void record_draw(VkCommandBuffer commands, const thing *it)
{
    stow_sim_use use = {0};
    stow_ticket ticket;
    if (it->buffer.id) {
        use = use_of_buffer(it->buffer);
        ticket = buffer_info(it->buffer).ticket;
    } else {
        const stow_image_info info = image_info(it->image);
        use.view = info.descriptor.imageView;
        use.layout = info.descriptor.imageLayout;
        ticket = info.ticket;
    }
    if (stow_upload_ready(context, ticket))
        stow_sim_cmd_use(commands, &use);
}

void assert_intact(const thing *it)
{
    uint8_t *seen = malloc(it->size);
    assert_non_null(seen);
    if (it->buffer.id) {
        const VkDescriptorBufferInfo range = buffer_info(it->buffer).descriptor;
        assert_true(stow_sim_read_buffer(rig.sim, range.buffer, range.offset, seen, it->size));
    }
    for (uint32_t nth = 0; it->image.id && nth < part_count(it); nth++) {
        const stow_image_info info = image_info(it->image);
        const part where = image_part(it, nth);
        const size_t size = where.size / info.layer_count;
        for (uint32_t layer = 0; layer < info.layer_count; layer++) {
            const VkImageSubresource cell = {where.image.aspect, where.image.first_mip, layer};
            assert_true(stow_sim_read_image(rig.sim, info.handle, cell,
                                            seen + offset_of(it, nth) + layer * size, size));
            assert_int_equal(stow_sim_get_image_layout(rig.sim, info.handle, cell),
                             info.descriptor.imageLayout);
        }
    }
    assert_true(memcmp(seen, it->shadow, it->size) == 0);
    free(seen);
}

void draw_frames(uint32_t count, uint32_t lag)
{
    stow_sim_hold(rig.sim, lag > 0);
    while (count--) {
        const stow_frame frame = begin_frame();
        const VkCommandBuffer commands = queue_record(&graphics);
        FOR_EACH_THING(it)
        {
            record_draw(commands, it);
        }
        queue_submit(&graphics, commands);
        assert_ok(stow_frame_end(context, frame));
        advance(&graphics, stw_excess(stow_sim_get_pending(rig.sim, graphics.handle), lag));
    }
}
