/* What workers have the open frame do with their items and with frame data. */
#include "base/bits.h"
#include "base/hash.h"
#include "soak/chains.h"
#include "soak/layouts.h"
#include "soak/side_queue.h"
#include "soak/uses.h"

enum {
    MOST_EARLY_DRAWS = 24
};

recorder *begin_use(const worker *self, item *subject)
{
    /* The soak's own commands on the two queues are kept apart by waiting. */
    if (subject->kind == RAW || !subject->known || subject->away || !is_settled(subject) ||
        subject->side_frame > stw_load(&frames.retired) || !ASK(upload_ready, subject->ticket))
        return NULL;
    recorder *pen = take_recorder(self);
    /* Handles are looked up only when Stowage has said that they changed. */
    if (pen && stw_exchange(subject->moved, false))
        look_up(subject);
    return pen;
}

void end_use(recorder *pen, item *subject, const use *added)
{
    if (added) {
        subject->read_by_frame = stw_max(subject->read_by_frame, pen->number);
        subject->last_use = pen->frame.done;
        if (added->on_the_side)
            subject->side_frame = pen->number;
        if (!is_resource(subject))
            ASK(check_use, subject->memory.allocation, pen->frame.done);
    }
    put_recorder(pen);
}

static stow_sim_use bytes_of(const item *subject, const patch *part)
{
    return (stow_sim_use){.buffer = subject->place.buffer,
                          .offset = subject->place.offset + part->offset,
                          .size = part->size};
}

static use *read_buffer(const recorder *pen, const item *subject)
{
    patch part = some_patch(subject, 1);
    part.size = (uint32_t)stw_min(part.size, LONGEST_READ);
    return add_use(pen,
                   (use){.kind = READ_BUFFER,
                         .what = kind_name(subject->kind),
                         .access = bytes_of(subject, &part)},
                   subject->shadow + part.offset, part.size);
}

/* A count of one could mean one slice, in a volume whose slices can be viewed as layers. */
static uint32_t barrier_layers(const item *subject, uint32_t count)
{
    return subject->volume && subject->format->format == CHAINED_FORMAT &&
                   subject->kind != OWN_IMAGE && has_chains()
               ? VK_REMAINING_ARRAY_LAYERS
               : count;
}

static VkImageSubresourceRange whole_range(const item *subject)
{
    return (VkImageSubresourceRange){
        aspect_of(subject), 0, subject->mips - subject->first_mip, 0,
        barrier_layers(subject, subject->volume ? 1 : subject->layers)};
}

static use *read_image(const recorder *pen, const item *subject, const patch *part)
{
    const VkImageSubresourceLayers layer = {aspect_of(subject), part->mip - subject->first_mip,
                                            subject->volume ? 0 : part->layer, 1};
    const use read = {.kind = READ_IMAGE,
                      .what = kind_name(subject->kind),
                      .access = {.image = subject->image_handle,
                                 .range = {layer.aspectMask, layer.mipLevel, 1,
                                           layer.baseArrayLayer, barrier_layers(subject, 1)},
                                 .layout = layout_of(subject, part)},
                      .whole = whole_range(subject),
                      .after.layout = layout_of(subject, part),
                      .copy = {.imageSubresource = layer,
                               .imageOffset.z = subject->volume ? (int32_t)part->layer : 0,
                               .imageExtent = {part->width, part->height, 1}}};
    return add_use(pen, read, subject->shadow + part->offset, part->size);
}

static use *sample_image(const recorder *pen, const item *subject, VkImageLayout layout)
{
    use sample = {
        .kind = USE_IN_DRAW, .what = "view", .access = {.view = subject->view, .layout = layout}};
    if (episode.bindless && !episode.plan.frameless && subject->kind != IMAGE &&
        pen->number > subject->relaid_in_frame && !one_in(3)) {
        sample.access = (stow_sim_use){.element_count = 1};
        if (!TRY(bindless_get_index, subject->image, &sample.access.first_element) ||
            !TRY(bindless_get_set, pen->frame, &sample.access.set))
            return NULL;
    }
    return add_use(pen, sample, NULL, 0);
}

static use *use_image(const recorder *pen, const item *subject)
{
    const patch part = some_layer(subject);
    const VkImageLayout layout = layout_of(subject, &part);
    if (is_resource(subject) && shaders_read(layout) && !one_in(device.sim ? 6 : 2))
        return sample_image(pen, subject, layout);
    return part.size <= LONGEST_READ ? read_image(pen, subject, &part) : NULL;
}

void use_item(worker *self, item *subject)
{
    recorder *pen = begin_use(self, subject);
    if (pen)
        end_use(pen, subject,
                is_image(subject) ? use_image(pen, subject) : read_buffer(pen, subject));
}

/* A read whose bytes the main worker has yet to upload. */
typedef struct early_draw {
    item *subject;
    use *read;
    /* Where in the shadow it reads. */
    uint32_t offset;
} early_draw;

static early_draw early_draws[MOST_EARLY_DRAWS];
static uint32_t early_draw_count;
static uint64_t early_draws_frame;

static void draw_early(worker *self, item *subject)
{
    recorder *pen = is_resource(subject) && may_write(subject) ? begin_use(self, subject) : NULL;
    if (!pen)
        return;
    early_draw draw = {.subject = subject};
    if (is_image(subject)) {
        const patch part = some_layer(subject);
        draw.read = part.size <= LONGEST_READ ? read_image(pen, subject, &part) : NULL;
        draw.offset = part.offset;
    } else {
        draw.read = read_buffer(pen, subject);
        draw.offset = (uint32_t)(draw.read->access.offset - subject->place.offset);
    }
    if (draw.read)
        early_draws[early_draw_count++] = draw;
    early_draws_frame = pen->number;
    put_recorder(pen);
}

void draw_ahead_of_uploads(worker *self)
{
    const uint32_t first = below(ITEMS);
    for (uint32_t nth = 0; nth < ITEMS && early_draw_count < MOST_EARLY_DRAWS; nth++)
        draw_early(self, &self->items[(first + nth) % ITEMS]);
}

/* A write that fails part of the way leaves nothing to compare with. */
void upload_for_earlier_draws(worker *self)
{
    for (; early_draw_count; early_draw_count--) {
        const early_draw *draw = &early_draws[early_draw_count - 1];
        item *subject = draw->subject;
        if (stw_load(subject->moved))
            count(EVENT_uploads_after_moves);
        (one_in(4) ? clear : upload)(self, subject);
        draw->read->is_unjudged = !subject->known;
        if (subject->known)
            draw->read->expected_hash = stw_hash(subject->shadow + draw->offset, draw->read->size);
        subject->read_by_frame = stw_max(subject->read_by_frame, early_draws_frame);
    }
}

static use *fill_buffer(const recorder *pen, item *subject)
{
    const patch part = some_patch(subject, 4);
    if (!part.size)
        return NULL;
    const uint8_t *word = some_bytes();
    use *fill =
        add_use(pen, (use){.kind = FILL_BUFFER, .what = "fill", .access = bytes_of(subject, &part)},
                NULL, 0);
    memcpy(&fill->value, word, sizeof(uint32_t));
    fill_shadow(subject, &part, word, sizeof(uint32_t));
    subject->changed_by_frame = pen->number;
    return fill;
}

/* As rendering would, it leaves the image in another layout. */
static use *clear_image(const recorder *pen, item *subject)
{
    const patch whole = whole_patch(subject);
    if (subject->format->kind >= DEPTH)
        return NULL;
    const uint8_t *texel = some_bytes();
    const use clear = {.kind = CLEAR_IMAGE,
                       .access = {.image = subject->image_handle,
                                  .range = whole_range(subject),
                                  .layout = layout_of(subject, &whole)},
                       .value = clear_value(subject, texel),
                       .after.layout = some_layout(),
                       .image = subject->image};
    fill_shadow(subject, &whole, texel, subject->format->block_size);
    note_layout(subject, &whole, clear.after.layout);
    subject->changed_by_frame = pen->number;
    return add_use(pen, clear, NULL, 0);
}

/* Stowage leaves a layer in a layout of the caller's choice, and the frame puts it back to rest. */
static use *read_out_of_rest(const recorder *pen, item *subject)
{
    const patch part = some_layer(subject);
    if (!is_resource(subject) || !part.is_subresource || part.size > LONGEST_READ ||
        subject->format->kind == COMPRESSED)
        return NULL;
    const uint8_t *texel = some_bytes();
    const VkClearValue value = clear_value(subject, texel);
    stow_image_region region = image_region(subject, &part);
    region.after.layout = some_layout();
    stow_ticket ticket;
    if (!TRY(clear_image, &region, &value, &ticket))
        return NULL;
    subject->ticket = ticket;
    subject->changed_by_frame = pen->number;
    fill_shadow(subject, &part, texel, subject->format->block_size);
    use *read = read_image(pen, subject, &part);
    read->access.layout = region.after.layout;
    return read;
}

void draw_to_item(worker *self, item *subject)
{
    const bool applies = subject->gpu_writes || (is_image(subject) && one_in(2));
    recorder *pen = applies && may_write(subject) ? begin_use(self, subject) : NULL;
    if (!pen)
        return;
    const use *added = !pen->firm                          ? NULL
                       : !is_image(subject)                ? fill_buffer(pen, subject)
                       : subject->gpu_writes && !one_in(4) ? clear_image(pen, subject)
                                                           : read_out_of_rest(pen, subject);
    if (added)
        count(EVENT_frame_writes);
    end_use(pen, subject, added);
}

static bool needs_new_owner(const item *subject)
{
    return !subject->shared && device.side.family != device.desc.queue_family;
}

static use *read_image_on_the_side(const recorder *pen, item *subject)
{
    const patch part = some_layer(subject);
    const patch whole = whole_patch(subject);
    const stow_image_state away = on_the_side(layout_of(subject, &whole));
    if (part.size > LONGEST_READ || subject->format->kind == DEPTH || !away.layout)
        return NULL;
    if (!needs_new_owner(subject))
        return read_image(pen, subject, &part);
    /* What the GPU cannot write may move under an open frame, whose barriers would then miss it. */
    const giver by = subject->gpu_writes && one_in(2) ? THE_FRAME : STOWAGE;
    stow_image_region region = image_region(subject, &whole);
    region.after = away;
    stow_ticket ticket = subject->ticket;
    if (by == STOWAGE && !TRY(transition_image, &region, &ticket))
        return NULL;
    subject->ticket = ticket;
    subject->away = true;
    use *read = read_image(pen, subject, &part);
    read->giver = by;
    read->after = away;
    if (by == THE_FRAME)
        read->image = subject->image;
    return read;
}

static use *use_buffer_on_the_side(const recorder *pen, item *subject)
{
    if (needs_new_owner(subject))
        return NULL;
    return subject->gpu_writes && side_is_waited_for() ? fill_buffer(pen, subject)
                                                       : read_buffer(pen, subject);
}

void use_on_the_side(worker *self, item *subject)
{
    /* Moves change layouts, and the caller cannot hold them back for a queue without a semaphore.
     */
    if (subject->main_only || (is_image(subject) && !side_is_waited_for()))
        return;
    /* Without frames, what is destroyed waits for one submit, and that is the main queue's. */
    if (episode.plan.frameless)
        return;
    recorder *pen = may_write(subject) ? begin_use(self, subject) : NULL;
    if (!pen)
        return;
    use *added = !pen->firm          ? NULL
                 : is_image(subject) ? read_image_on_the_side(pen, subject)
                                     : use_buffer_on_the_side(pen, subject);
    if (added) {
        added->on_the_side = true;
        count(added->size ? EVENT_side_reads : EVENT_side_writes);
    }
    end_use(pen, subject, added);
}

static bool push_somehow(recorder *pen, const uint8_t *data, uint32_t size, stow_push *push)
{
    if (one_in(8))
        return TRY(frame_push, pen->frame, episode.binding, data, size, push);
    if (!one_in(4))
        return judge(OP_writer_push, stow_writer_push(&pen->writer, data, size, push)) == STOW_OK;
    const uint32_t alignment = some_size(6);
    if (one_in(2) ? !TRY(frame_reserve, pen->frame, episode.binding, size, alignment, push)
                  : judge(OP_writer_reserve,
                          stow_writer_reserve(&pen->writer, size, alignment, push)) != STOW_OK)
        return false;
    require(push->offset % alignment == 0, "frame data is not aligned as asked");
    memcpy(push->data, data, size);
    return true;
}

void push_frame_data(worker *self, item *unused)
{
    (void)unused;
    /* That fault recycles the heap too soon as well, which could be seen before any free. */
    recorder *pen =
        options.plant == PLANT_EARLY_FREE || episode.plan.frameless ? NULL : take_recorder(self);
    if (!pen)
        return;
    const uint8_t *data = some_bytes();
    const uint32_t size = some_size(one_in(32) ? 14 : 8);
    stow_push push;
    if (push_somehow(pen, data, size, &push)) {
        const stow_sim_use bytes = {.buffer = push.buffer, .offset = push.offset, .size = size};
        add_use(pen,
                (use){.kind = READ_BUFFER,
                      .what = "frame data",
                      .access = bytes,
                      .on_the_side = pen->firm && one_in(8)},
                data, size);
        if (push.set && one_in(8))
            add_object(pen, VK_OBJECT_TYPE_DESCRIPTOR_SET, STOW_HANDLE(push.set));
        if (one_in(8))
            read_back_push(self, &push, data, size);
    }
    put_recorder(pen);
}
