/* Creating, reshaping, moving and destroying items. */
#include "soak/worker.h"

#include <stdlib.h>

static uint32_t some_byte_count(void)
{
    return one_in(256) ? 1 + below(LARGEST_ITEM) : one_in(4) ? 1 + below(16384) : some_size(12);
}

static stow_allocation_desc some_memory(worker *self, item *made)
{
    static const stow_domain domains[] = {
        STOW_DOMAIN_GENERAL,  STOW_DOMAIN_GEOMETRY, STOW_DOMAIN_GEOMETRY, STOW_DOMAIN_GEOMETRY,
        STOW_DOMAIN_GEOMETRY, STOW_DOMAIN_UNIFORM,  STOW_DOMAIN_STAGING,  STOW_DOMAIN_READBACK};
    const bool is_slice = made->kind == SLICE || made->kind == RAW_SLICE;
    stow_allocation_desc desc = {.category = 1 + below(CATEGORIES), .user_data = made->moved};
    desc.name = one_in(8) ? kind_name(made->kind) : NULL;
    desc.priority = one_in(16) ? 0.25F : 0;
    if (!is_image(made))
        desc.domain = domains[below(STW_COUNT_OF(domains))];
    if (!is_slice && one_in(128))
        desc.flags |= STOW_ALLOCATION_PREFER_DEDICATED;
    if (episode.plan.squeezed && one_in(32))
        desc.flags |= one_in(2) ? STOW_ALLOCATION_WITHIN_BUDGET : STOW_ALLOCATION_NO_GROWTH;
    /* Whoever plans moves gets everybody's, so only one thread has any. */
    if (is_resource(made) ? one_in(8) : self->index == 0 && made->kind != OWN_BUFFER)
        desc.flags |= STOW_ALLOCATION_MOVABLE;

    made->in_own_pool = made->kind == RAW && self->pool.id && one_in(4);
    if (made->in_own_pool || (!is_slice && one_in(12))) {
        desc.pool = made->in_own_pool ? self->pool : episode.pool;
        desc.domain = STOW_DOMAIN_GENERAL;
    } else if (one_in(6)) {
        self->group += one_in(16);
        desc.group = self->group;
    }
    made->host_visible = desc.domain >= STOW_DOMAIN_UNIFORM;
    return desc;
}

static stow_upload_flags some_upload_flags(void)
{
    const stow_upload_flags flags = one_in(3) ? STOW_UPLOAD_BACKGROUND : 0;
    return flags | (one_in(2) ? STOW_UPLOAD_NO_WAIT : 0);
}

/* Lets the simulated device judge a placement that no resource is bound to. */
static void claim(item *subject, VkDeviceSize alignment)
{
    const stow_allocation_info *at = &subject->memory;
    if (device.sim)
        subject->claim = stow_sim_claim(
            device.sim, &(stow_sim_range){at->memory, at->offset, at->size, alignment, false});
}

static void release_claim(const item *subject)
{
    if (device.sim)
        stow_sim_release(device.sim, subject->claim);
}

static void place_slice(item *subject)
{
    subject->place = (VkDescriptorBufferInfo){subject->memory.buffer, subject->memory.offset, 0};
}

static bool create_raw(item *made, stow_allocation_desc *memory)
{
    const VkMemoryRequirements needed = {made->size, 1U << below(11), UINT32_MAX};
    if (made->kind == RAW_SLICE) {
        const bool created = TRY(allocate_slice, made->size, 0, memory, &made->memory);
        place_slice(made);
        return created;
    }
    memory->tiling = one_in(4) ? STOW_TILING_UNKNOWN : STOW_TILING_LINEAR;
    if (!TRY(allocate, &needed, memory, &made->memory))
        return false;
    claim(made, needed.alignment);
    return true;
}

static bool create_own_buffer(item *made, const stow_allocation_desc *memory)
{
    check_vk(vk.CreateBuffer(
        device.handle,
        INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = made->size, .usage = STOW_SLICE_USAGE),
        NULL, &made->place.buffer));
    if (TRY(allocate_for_buffer, made->place.buffer, memory, &made->memory))
        return true;
    vk.DestroyBuffer(device.handle, made->place.buffer, NULL);
    return false;
}

static void note_first_contents(item *made, const uint8_t *data, stow_upload_flags flags)
{
    const patch whole = whole_patch(made);
    if (data)
        write_shadow(made, &whole, data);
    if (flags & STOW_UPLOAD_BACKGROUND) {
        look_up(made);
        if (!ASK(upload_ready, made->ticket))
            count(EVENT_background_uploads);
    }
}

static bool create_buffer(item *made, const stow_allocation_desc *memory)
{
    stow_buffer_desc desc = {.size = made->size, .memory = *memory};
    desc.usage =
        one_in(8) ? 0 : VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
    desc.data = one_in(4) ? NULL : some_bytes();
    desc.upload_flags = some_upload_flags();
    note_upload_at_once(made->size);
    if (made->kind == SLICE ? !TRY(slice_create, &desc, &made->buffer)
                            : !TRY(buffer_create, &desc, &made->buffer))
        return false;
    note_first_contents(made, desc.data, desc.upload_flags);
    return true;
}

static bool create_image(item *made, const stow_allocation_desc *memory)
{
    static const VkFormat formats[] = {VK_FORMAT_R8_UNORM, VK_FORMAT_R8G8_UNORM,
                                       VK_FORMAT_R8G8B8A8_UNORM};
    const uint32_t format = below(STW_COUNT_OF(formats));
    const uint32_t longest_side = one_in(64) ? 160 : 32;
    made->channels = 1U << format;
    made->width = 1 + below(longest_side);
    made->height = 1 + below(longest_side);
    made->layers = one_in(4) ? 1 + below(3) : 1;
    made->mips = 1;
    while (made->kind == TEXTURE && (made->width | made->height) >> made->mips && !one_in(3))
        made->mips++;
    made->first_mip = one_in(4) ? below(made->mips) : 0;
    make_shadow(made, mip_offset(made, made->mips));

    stow_texture_desc desc = {.image = {.format = formats[format],
                                        .width = made->width,
                                        .height = made->height,
                                        .layer_count = made->layers,
                                        .mip_count = made->mips,
                                        .layout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
                                        .memory = *memory},
                              .first_mip = made->first_mip};
    desc.image.concurrent = one_in(8);
    if (made->kind == TARGET)
        return TRY(target_create, &desc.image, &made->image);
    desc.data = one_in(8) ? NULL : some_bytes();
    desc.size = desc.data ? whole_patch(made).size : 0;
    desc.upload_flags = some_upload_flags();
    desc.sampler.filter = (stow_filter)below(3);
    desc.bindless = episode.bindless && one_in(2);
    note_upload_at_once(desc.size);
    if (!TRY(texture_create, &desc, &made->image))
        return false;
    note_first_contents(made, desc.data, desc.upload_flags);
    return true;
}

static void forget(item *subject)
{
    free(subject->shadow);
    *subject = (item){0};
}

void create_item(worker *self, item *empty)
{
    static const item_kind kinds[] = {RAW,     RAW,     RAW,     RAW,   RAW_SLICE, RAW_SLICE,
                                      BUFFER,  BUFFER,  SLICE,   SLICE, SLICE,     OWN_BUFFER,
                                      TEXTURE, TEXTURE, TEXTURE, TARGET};
    *empty = (item){.kind = kinds[below(STW_COUNT_OF(kinds))],
                    .serial = ++self->last_serial,
                    .moved = &self->moved[empty - self->items]};
    stw_store(empty->moved, true);
    stow_allocation_desc memory = some_memory(self, empty);
    if (!is_image(empty))
        make_shadow(empty, some_byte_count());
    const bool created = is_image(empty)             ? create_image(empty, &memory)
                         : is_resource(empty)        ? create_buffer(empty, &memory)
                         : empty->kind == OWN_BUFFER ? create_own_buffer(empty, &memory)
                                                     : create_raw(empty, &memory);
    if (!created) {
        forget(empty);
        return;
    }
    self->live++;
    self->in_pool += empty->in_own_pool;
}

static void on_destroyed(void *user)
{
    (void)user;
    stw_fetch_sub(&episode.callbacks_owed, 1);
}

static void free_when_done(stow_allocation allocation)
{
    while (!TRY(defer_free, allocation)) {
    }
}

static void destroy_own_buffer(const item *subject)
{
    const stow_defer_desc desc = {.type = VK_OBJECT_TYPE_BUFFER,
                                  .handle = STOW_HANDLE(subject->place.buffer),
                                  .allocation = subject->memory.allocation,
                                  .callback = on_destroyed};
    stw_fetch_add(&episode.callbacks_owed, 1);
    while (!TRY(defer, &desc)) {
    }
}

void destroy_item(worker *self, item *subject)
{
    const bool twice = one_in(64);
    if (is_image(subject)) {
        MUST(image_destroy, subject->image);
        if (twice)
            EXPECT(STOW_ERROR_STALE_ID, image_destroy, subject->image);
    } else if (is_resource(subject)) {
        MUST(buffer_destroy, subject->buffer);
        if (twice)
            EXPECT(STOW_ERROR_STALE_ID, buffer_destroy, subject->buffer);
    } else if (subject->kind == OWN_BUFFER) {
        destroy_own_buffer(subject);
    } else if (subject->kind == RAW_SLICE) {
        free_when_done(subject->memory.allocation);
    } else {
        release_claim(subject);
        MUST(free, subject->memory.allocation);
        if (twice)
            EXPECT(STOW_ERROR_STALE_ID, free, subject->memory.allocation);
    }
    self->live--;
    self->in_pool -= subject->in_own_pool;
    forget(subject);
}

static void resize_target(item *subject)
{
    const uint32_t width = 1 + below(48);
    const uint32_t height = 1 + below(48);
    if (!TRY(image_resize, subject->image, width, height))
        return;
    subject->width = width;
    subject->height = height;
    make_shadow(subject, mip_offset(subject, 1));
}

static void stream_mips(item *subject)
{
    const uint32_t first = below(subject->mips);
    const bool adds = first < subject->first_mip;
    const uint32_t offset = mip_offset(subject, first);
    const stow_upload_desc top = {.data = some_bytes(),
                                  .size = mip_offset(subject, subject->first_mip) - offset,
                                  .flags = STOW_UPLOAD_NO_WAIT};
    note_upload_at_once(adds ? top.size : 0);
    if (!TRY(texture_set_first_mip, subject->image, first, adds ? &top : NULL))
        return;
    if (adds)
        memcpy(subject->shadow + offset, top.data, top.size);
    subject->first_mip = first;
}

void reshape_image(worker *self, item *subject)
{
    if (!is_image(subject) || self->reserved.subject == subject || !may_write(subject))
        return;
    if (subject->kind == TARGET)
        resize_target(subject);
    else
        stream_mips(subject);
    look_up(subject);
}

void renew_pool(worker *self, item *unused)
{
    (void)unused;
    if (self->in_pool) {
        stow_usage usage;
        MUST(pool_get_usage, self->pool, &usage);
        require(usage.allocations == self->in_pool, "a pool miscounts its allocations");
        EXPECT(STOW_ERROR_INVALID_STATE, pool_destroy, self->pool);
        return;
    }
    MUST(pool_destroy, self->pool);
    stow_pool_desc desc = {.domain = (stow_domain)below(STOW_DOMAIN_COUNT)};
    desc.block_size = one_in(2) ? STOW_KIB(64) : 0;
    desc.min_size = one_in(4) ? STOW_KIB(64) : 0;
    desc.max_size = episode.plan.squeezed && one_in(2) ? STOW_KIB(256) : 0;
    desc.min_alignment = 1U << below(10);
    CALL(pool_create, &desc, &self->pool);
}

/* The contents are not copied, but written afresh later. */
static void carry_out(worker *self, const stow_move *move)
{
    item *subject = &self->items[(stw_atomic_u32 *)move->user_data - self->moved];
    require(subject->memory.allocation.id == move->source.allocation.id,
            "a move is planned for the wrong allocation");
    if (one_in(8)) {
        MUST(move_decline, move);
        return;
    }
    MUST(move_commit, move);
    MUST(allocation_get_info, move->source.allocation, &subject->memory);
    require(subject->memory.memory == move->destination.memory &&
                subject->memory.offset == move->destination.offset,
            "a committed move is not at its destination");
    subject->known = false;
    if (subject->kind == RAW_SLICE) {
        place_slice(subject);
        free_when_done(move->destination.allocation);
        return;
    }
    release_claim(subject);
    claim(subject, 1);
    MUST(free, move->destination.allocation);
}

void move_own_allocations(worker *self, item *unused)
{
    (void)unused;
    if (self->index)
        return;
    stow_move moves[8];
    uint32_t move_count = 0;
    CALL(plan_moves, &(stow_moves_desc){.thorough = one_in(2)}, moves, STW_COUNT_OF(moves),
         &move_count);
    for (uint32_t at = 0; at < move_count; at++)
        carry_out(self, &moves[at]);
}
