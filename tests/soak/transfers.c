/* Uploads, clears and readbacks, each mirrored in the shadow. */
#include "soak/frames.h"
#include "soak/layouts.h"
#include "soak/worker.h"

#include <stdlib.h>

/* The caller's own image can be acquired by the transfer that writes it. */
static bool takes_transfers(item *subject)
{
    if (subject->away && subject->kind == OWN_IMAGE)
        return is_settled(subject) && is_unread(subject);
    return subject->kind != RAW && may_write(subject);
}

enum {
    BURST = 20
};

/* Spreads the rows out, and returns them packed. */
static const uint8_t *add_pitch(worker *self, const patch *part, stow_upload_desc *desc)
{
    const size_t length = part->size / part->rows;
    desc->row_pitch = length + below(64);
    desc->size = desc->row_pitch * (part->rows - 1) + length;
    for (size_t row = 0; row < part->rows; row++)
        memcpy(self->scratch + row * length, (const uint8_t *)desc->data + row * desc->row_pitch,
               length);
    count(EVENT_pitched_uploads);
    return self->scratch;
}

static bool suits_background(item *subject, const stow_image_region *image)
{
    return !is_resource(subject) && (is_image(subject) ? !image->before.layout : subject->shared) &&
           is_idle(subject);
}

/* The same bytes as up to four pieces, last first, of which one may overlap the others. */
static stow_result upload_in_pieces(const stow_buffer_region *region, uint32_t size,
                                    const stow_upload_desc *desc, stow_ticket *ticket)
{
    const uint8_t *data = desc->data;
    const uint32_t first = below(size + 1);
    const uint32_t second = first + below(size - first + 1);
    const uint32_t again = below(size);
    const stow_buffer_piece pieces[] = {{second, data + second, size - second},
                                        {first, data + first, second - first},
                                        {0, data, first},
                                        {again, data + again, 1}};
    const stow_result result =
        CALL(upload_pieces, region, pieces, 3 + below(2), desc->flags, ticket);
    /* A failure may have written some. */
    *desc->progress = 1;
    return result;
}

/* Enough small uploads in a row for the later ones to join a run. An image's are of one box. */
static void upload_burst(item *subject)
{
    patch part = some_patch(subject, 1);
    for (uint32_t left = BURST + below(BURST); left; left--) {
        if (!is_image(subject)) {
            part = some_patch(subject, 1);
            part.size = 1 + below(part.size < 100 ? part.size : 100);
        }
        /* A larger one could fail halfway. */
        if (part.size > SMALLEST_RING / 64)
            return;
        const stow_image_region image = image_region(subject, &part);
        const stow_buffer_region buffer = buffer_region(subject, &part);
        const stow_upload_desc desc = {.data = some_bytes(), .size = part.size};
        stow_ticket ticket;
        if (is_image(subject) ? !TRY(upload_image, &image, &desc, &ticket)
                              : !TRY(upload_buffer, &buffer, &desc, &ticket))
            return;
        write_shadow(subject, &part, desc.data);
        note_written(subject, &part, &image);
        subject->ticket = ticket;
    }
}

void upload(worker *self, item *subject)
{
    if (!takes_transfers(subject))
        return;
    if (is_resource(subject) && subject->known && !subject->away && one_in(16)) {
        upload_burst(subject);
        return;
    }
    const patch part = !subject->known || subject->away || one_in(4) ? whole_patch(subject)
                                                                     : some_patch(subject, 1);
    const stow_image_region image = region_to_write(subject, &part);
    const stow_buffer_region buffer = buffer_region(subject, &part);
    uint64_t progress = 0;
    stow_upload_desc desc = {.data = some_bytes(), .size = part.size, .progress = &progress};
    const uint8_t *packed = part.rows && one_in(4) ? add_pitch(self, &part, &desc) : desc.data;
    desc.flags = some_upload_flags();
    if (desc.flags & STOW_UPLOAD_BACKGROUND && !suits_background(subject, &image))
        desc.flags &= ~(stow_upload_flags)STOW_UPLOAD_BACKGROUND;
    stow_ticket ticket;
    stow_result result = STOW_TRY_AGAIN;
    const bool in_pieces = !is_image(subject) && part.size <= SMALLEST_RING / 2 &&
                           !(desc.flags & STOW_UPLOAD_BACKGROUND) && one_in(3);
    if (in_pieces)
        result = upload_in_pieces(&buffer, part.size, &desc, &ticket);
    for (uint32_t attempt = 0; !in_pieces && attempt < 2 && result == STOW_TRY_AGAIN; attempt++)
        result = is_image(subject) ? CALL(upload_image, &image, &desc, &ticket)
                                   : CALL(upload_buffer, &buffer, &desc, &ticket);
    if (result != STOW_OK) {
        /* What has begun leaves the contents unknown. */
        if (progress)
            destroy_item(self, subject);
        return;
    }
    write_shadow(subject, &part, packed);
    note_written(subject, &part, &image);
    subject->ticket = ticket;
    if (is_image(subject) && subject->format->kind == COMPRESSED)
        count(EVENT_compressed_uploads);
    if (desc.flags & STOW_UPLOAD_BACKGROUND && !ASK(upload_ready, ticket)) {
        count(EVENT_foreign_in_background);
        subject->in_background = !is_image(subject);
    }
}

/* Mips that are made from one colour have that colour, however the device filters. */
static void clear_image(item *subject, const uint8_t *texel)
{
    const VkClearValue value = clear_value(subject, texel);
    const patch part =
        subject->volume || subject->away || one_in(2) ? whole_patch(subject) : some_layer(subject);
    stow_image_region region = region_to_write(subject, &part);
    const bool generates = part.whole && !subject->away && subject->mips - subject->first_mip > 1 &&
                           one_in(2) && can_blit(subject);
    region.mip_count = generates ? 1 : region.mip_count;
    stow_ticket ticket;
    if (!TRY(clear_image, &region, &value, &ticket))
        return;
    subject->ticket = ticket;
    fill_shadow(subject, &part, texel, subject->format->block_size);
    note_written(subject, &part, &region);
    if (!generates)
        return;
    /* The caller's own image still has its later mips in their old layouts. */
    region = image_region(subject, &part);
    if (TRY(generate_mips, &region, &ticket)) {
        subject->ticket = ticket;
        return;
    }
    subject->known = false;
    if (subject->kind == OWN_IMAGE)
        note_layout(subject, &part, VK_IMAGE_LAYOUT_UNDEFINED);
}

void clear(worker *self, item *subject)
{
    (void)self;
    if (!takes_transfers(subject))
        return;
    const uint8_t *pattern = some_bytes();
    if (is_image(subject)) {
        if (subject->format->kind != COMPRESSED)
            clear_image(subject, pattern);
        return;
    }
    const patch part = some_patch(subject, 4);
    const stow_buffer_region region = buffer_region(subject, &part);
    uint32_t word;
    memcpy(&word, pattern, sizeof word);
    stow_ticket ticket;
    if (part.size && TRY(clear_buffer, &region, word, &ticket)) {
        fill_shadow(subject, &part, pattern, sizeof word);
        subject->ticket = ticket;
    }
}

/* The caller's own handle is taken as described, so it must be so still. */
static bool is_as_reserved(const pending_reservation *open)
{
    const item *subject = open->subject;
    if (is_resource(subject))
        return true;
    return is_image(subject) ? layout_of(subject, &open->part) == open->layout
                             : subject->place.buffer == open->place.buffer &&
                                   subject->place.offset == open->place.offset;
}

static void end_reservation(worker *self)
{
    pending_reservation *open = &self->reserved;
    item *subject = open->subject;
    stow_ticket ticket;
    if (subject->serial != open->serial && !open->is_void) {
        EXPECT(STOW_ERROR_STALE_ID, reservation_commit, &open->reservation, NULL);
    } else if (open->is_void || one_in(8) || !may_write(subject) || !is_as_reserved(open)) {
        MUST(reservation_cancel, &open->reservation);
    } else if (TRY(reservation_commit, &open->reservation, &ticket)) {
        write_shadow(subject, &open->part, open->data);
        /* It has no ticket if its mip has been dropped meanwhile. */
        if (ticket.value)
            subject->ticket = ticket;
    }
    open->subject = NULL;
}

/* A reservation stays open until this step next comes up, so frames and moves pass meanwhile. */
void reserve_or_commit(worker *self, item *subject)
{
    pending_reservation *open = &self->reserved;
    if (open->subject) {
        end_reservation(self);
        return;
    }
    if (subject->kind == RAW || (subject->kind == OWN_IMAGE && !subject->known))
        return;
    const bool is_chain =
        is_image(subject) && is_resource(subject) && subject->format->kind != DEPTH && one_in(4);
    open->part = is_chain ? whole_patch(subject) : some_patch(subject, 1);
    if (open->part.size > SMALLEST_RING / 2)
        return;
    const stow_upload_flags flags = one_in(2) ? STOW_UPLOAD_NO_WAIT : 0;
    stow_image_region image = image_region(subject, &open->part);
    if (is_chain)
        image.mip_count = subject->mips - subject->first_mip;
    const stow_buffer_region buffer = buffer_region(subject, &open->part);
    if (is_image(subject) ? !TRY(reserve_image, &image, flags, &open->reservation)
                          : !TRY(reserve_buffer, &buffer, flags, &open->reservation))
        return;
    require(open->reservation.size == open->part.size, "a reservation has the wrong size");
    open->subject = subject;
    open->serial = subject->serial;
    open->is_void = false;
    open->layout = image.before.layout;
    open->place = subject->place;
    open->data = some_bytes();
    memcpy(open->reservation.data, open->data, open->part.size);
}

/* Compares and releases it if it has arrived, and otherwise releases it only if `gives_up`. */
static void collect_readback(pending_readback *pending, bool gives_up)
{
    const void *data;
    size_t size;
    const stow_result result = CALL(readback_get_data, pending->readback, &data, &size);
    if (result == STOW_TRY_AGAIN && !gives_up)
        return;
    if (result == STOW_OK) {
        require(size == pending->size, "a readback has the wrong size");
        if (device.sim && !is_lost())
            stow_sim_get_host_reads(device.sim, data, size);
        compare_bytes("a readback", pending->kind, data, pending->expected, size);
    }
    MUST(readback_release, pending->readback);
    free(pending->expected);
    pending->expected = NULL;
}

void read_back(worker *self, item *subject)
{
    pending_readback *pending = &self->readbacks[below(MOST_READBACKS)];
    if (pending->expected)
        collect_readback(pending, one_in(16));
    if (pending->expected || subject->kind == RAW || !subject->known || subject->away ||
        !is_settled(subject))
        return;
    const patch part = some_patch(subject, 1);
    const stow_image_region image = image_region(subject, &part);
    const stow_buffer_region buffer = buffer_region(subject, &part);
    const bool is_late = !ASK(upload_ready, subject->ticket);
    /* After so many like it, a small readback joins a run. */
    stow_readback earlier[BURST] = {0};
    const bool in_run = !is_image(subject) && is_resource(subject) && part.size < 1024 && one_in(4);
    for (size_t at = 0; in_run && at < BURST; at++)
        CALL(readback_buffer, &buffer, &earlier[at]);
    const bool asked = is_image(subject) ? TRY(readback_image, &image, &pending->readback)
                                         : TRY(readback_buffer, &buffer, &pending->readback);
    for (size_t at = 0; in_run && at < BURST; at++)
        MUST(readback_release, earlier[at]);
    if (!asked)
        return;
    subject->read_by_frame = stw_load(&frames.begun) + 1;
    subject->read_ticket = pending->readback.ticket;
    subject->read_is_late |= is_late;
    pending->kind = subject->kind;
    pending->size = part.size;
    pending->expected = malloc(part.size);
    require(pending->expected, "the machine is out of memory");
    read_shadow(subject, &part, pending->expected);
}

void read_back_push(worker *self, const stow_push *push, const uint8_t *data, uint32_t size)
{
    pending_readback *pending = &self->readbacks[below(MOST_READBACKS)];
    const stow_buffer_region region = {
        .handle = push->buffer, .offset = push->offset, .size = size};
    if (pending->expected || !TRY(readback_buffer, &region, &pending->readback))
        return;
    pending->kind = OWN_BUFFER;
    pending->size = size;
    pending->expected = malloc(size);
    require(pending->expected, "the machine is out of memory");
    memcpy(pending->expected, data, size);
}

void finish_transfers(worker *self)
{
    if (self->reserved.subject)
        end_reservation(self);
    for (uint32_t at = 0; at < MOST_READBACKS; at++)
        if (self->readbacks[at].expected)
            collect_readback(&self->readbacks[at], true);
}
