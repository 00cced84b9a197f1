/* Creating, moving and destroying items. */
#include "soak/chains.h"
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
    made->user_data = desc.user_data;
    made->name = desc.name = one_in(8) ? kind_name(made->kind) : NULL;
    desc.priority = one_in(16) ? 0.25F : 0;
    if (!is_image(made))
        desc.domain = domains[below(STW_COUNT_OF(domains))];
    if (!is_slice && one_in(128))
        desc.flags |= STOW_ALLOCATION_PREFER_DEDICATED;
    if (episode.plan.squeezed && one_in(32))
        desc.flags |= one_in(2) ? STOW_ALLOCATION_WITHIN_BUDGET : STOW_ALLOCATION_NO_GROWTH;
    /* Whoever plans moves gets everybody's, so only one thread has any. */
    if (is_resource(made) ? one_in(3) : self->index == 0 && made->kind < OWN_BUFFER)
        desc.flags |= STOW_ALLOCATION_MOVABLE;

    made->in_own_pool = made->kind == RAW && self->pool.id && one_in(4);
    made->exportable = episode.export_pool.id &&
                       (made->kind == OWN_BUFFER ? one_in(3) : made->kind == BUFFER && one_in(32));
    made->in_export_pool = made->exportable && made->kind == OWN_BUFFER && !one_in(3);
    if (made->in_export_pool) {
        desc = (stow_allocation_desc){.category = desc.category,
                                      .pool = episode.export_pool,
                                      .name = desc.name,
                                      .user_data = desc.user_data};
    } else if (made->exportable) {
        desc.export_handle_types = SHARED_HANDLE_TYPE;
    } else if (made->in_own_pool || (!is_slice && one_in(12))) {
        desc.pool = made->in_own_pool ? self->pool : episode.pool;
        desc.domain = STOW_DOMAIN_GENERAL;
    } else if (one_in(6)) {
        self->group += one_in(16);
        desc.group = self->group;
    }
    made->host_visible = desc.domain >= STOW_DOMAIN_UNIFORM;
    return desc;
}

stow_upload_flags some_upload_flags(void)
{
    const stow_upload_flags flags = one_in(3) ? STOW_UPLOAD_BACKGROUND : 0;
    if (one_in(2))
        return flags | STOW_UPLOAD_NO_WAIT;
    note_patient_upload();
    return flags;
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
        made->shared = made->gpu_writes = true;
        return created;
    }
    memory->tiling = one_in(4) ? STOW_TILING_UNKNOWN : STOW_TILING_LINEAR;
    if (!TRY(allocate, &needed, memory, &made->memory))
        return false;
    claim(made, needed.alignment);
    return true;
}

void note_first_contents(item *made, const uint8_t *data, stow_upload_flags flags)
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
    made->shared = true;
    made->main_only = one_in(3);
    desc.queues = made->main_only ? STOW_QUEUE_MAIN : 0;
    made->gpu_writes = one_in(4);
    if (!made->gpu_writes)
        desc.usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT;
    else if (device.desc.features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS && !made->exportable)
        desc.usage = one_in(2) ? STOW_SLICE_USAGE | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0;
    desc.bindless = device.desc.features & STOW_FEATURE_BUFFER_DEVICE_ADDRESS &&
                    !made->gpu_writes && !made->exportable && one_in(2);
    chain_links links;
    if (!made->gpu_writes && !made->exportable && !memory->pool.id)
        extend_buffer(&desc, &links);
    desc.data = one_in(4) ? NULL : some_bytes();
    desc.upload_flags = some_upload_flags();
    note_upload_at_once(made->size);
    if (made->kind == SLICE ? !TRY(slice_create, &desc, &made->buffer)
                            : !TRY(buffer_create, &desc, &made->buffer))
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
    static const item_kind kinds[] = {RAW,        RAW,        RAW,       RAW_SLICE, RAW_SLICE,
                                      OWN_BUFFER, OWN_BUFFER, BUFFER,    BUFFER,    SLICE,
                                      SLICE,      SLICE,      TEXTURE,   TEXTURE,   TEXTURE,
                                      TARGET,     IMAGE,      OWN_IMAGE, OWN_IMAGE};
    *empty = (item){.kind = kinds[below(STW_COUNT_OF(kinds))],
                    .serial = ++self->last_serial,
                    .moved = &self->moved[empty - self->items]};
    stw_store(empty->moved, true);
    stw_store(&self->host_copied[empty - self->items], false);
    stow_allocation_desc memory = some_memory(self, empty);
    /* Large enough to spread over several blocks, so that there are moves to plan. */
    if (empty->kind == RAW && memory.flags & STOW_ALLOCATION_MOVABLE &&
        memory.domain < STOW_DOMAIN_UNIFORM && one_in(2))
        make_shadow(empty, 16384 + below(32768));
    else if (!is_image(empty))
        make_shadow(empty, some_byte_count());
    const bool created = is_image(empty)             ? create_image(self, empty, &memory)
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

void destroy_item(worker *self, item *subject)
{
    const bool twice = one_in(64);
    if (subject->kind == OWN_BUFFER || subject->kind == OWN_IMAGE) {
        destroy_own(subject);
    } else if (is_image(subject)) {
        MUST(image_destroy, subject->image);
        if (twice)
            EXPECT(STOW_ERROR_STALE_ID, image_destroy, subject->image);
    } else if (is_resource(subject)) {
        MUST(buffer_destroy, subject->buffer);
        if (twice)
            EXPECT(STOW_ERROR_STALE_ID, buffer_destroy, subject->buffer);
    } else if (subject->kind == RAW_SLICE) {
        free_when_done(subject->memory.allocation);
    } else {
        release_claim(subject);
        MUST(free, subject->memory.allocation);
        if (twice)
            EXPECT(STOW_ERROR_STALE_ID, free, subject->memory.allocation);
    }
    if (self->reserved.subject == subject && !is_resource(subject))
        self->reserved.is_void = true;
    self->live--;
    self->in_pool -= subject->in_own_pool;
    forget(subject);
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
    item *subject =
        &self->items[(size_t)((char *)move->user_data - (char *)self->moved) / sizeof *self->moved];
    require(subject->memory.allocation.id == move->source.allocation.id &&
                subject->user_data == move->user_data,
            "a move is planned for the wrong allocation");
    if (one_in(4)) {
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
