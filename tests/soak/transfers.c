/* Uploads, clears and readbacks, each mirrored in the shadow. */
#include "soak/frames.h"
#include "soak/worker.h"

#include <stdlib.h>

static bool takes_transfers(item *subject)
{
    return subject->kind != RAW && may_write(subject);
}

void upload(worker *self, item *subject)
{
    if (!takes_transfers(subject))
        return;
    const patch part = !subject->known || one_in(4) ? whole_patch(subject) : some_patch(subject, 1);
    uint64_t progress = 0;
    stow_upload_desc desc = {.data = some_bytes(), .size = part.size, .progress = &progress};
    desc.flags = one_in(2) ? STOW_UPLOAD_NO_WAIT : 0;
    stow_ticket ticket;
    stow_result result = STOW_TRY_AGAIN;
    for (uint32_t attempt = 0; attempt < 2 && result == STOW_TRY_AGAIN; attempt++) {
        if (is_image(subject)) {
            const stow_image_region region = image_region(subject, &part);
            result = CALL(upload_image, &region, &desc, &ticket);
        } else {
            const stow_buffer_region region = buffer_region(subject, &part);
            result = CALL(upload_buffer, &region, &desc, &ticket);
        }
    }
    if (result == STOW_OK) {
        write_shadow(subject, &part, desc.data);
        subject->ticket = ticket;
    } else if (progress) {
        /* The pieces that went have no ticket, so the host could never tell when it may write. */
        destroy_item(self, subject);
    }
}

static void fill_shadow(item *subject, const patch *part, const uint8_t *pattern, uint32_t period)
{
    for (uint32_t at = 0; at < part->size; at++)
        subject->shadow[part->offset + at] = pattern[at & (period - 1)];
    subject->known |= part->whole;
}

/* Mips that are made from one colour have that colour, however the device filters. */
static void clear_image(item *subject, const uint8_t *colour)
{
    VkClearValue value;
    for (uint32_t channel = 0; channel < 4; channel++)
        value.color.float32[channel] = (float)colour[channel] / 255;
    const patch whole = whole_patch(subject);
    const patch part = one_in(2) ? whole : some_layer(subject);
    stow_image_region region = image_region(subject, &part);
    region.extent = (VkExtent3D){0};
    const bool generates = part.whole && subject->mips - subject->first_mip > 1 && one_in(2);
    region.mip_count = generates ? 1 : region.mip_count;
    stow_ticket ticket;
    if (!TRY(clear_image, &region, &value, &ticket))
        return;
    subject->ticket = ticket;
    fill_shadow(subject, &part, colour, subject->channels);
    region = image_region(subject, &whole);
    if (generates && TRY(generate_mips, &region, &ticket))
        subject->ticket = ticket;
    else if (generates)
        subject->known = false;
    else if (one_in(4) && TRY(transition_image, &region, &ticket))
        look_up(subject);
}

void clear(worker *self, item *subject)
{
    (void)self;
    if (!takes_transfers(subject))
        return;
    const uint8_t *pattern = some_bytes();
    if (is_image(subject)) {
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

static void end_reservation(worker *self)
{
    pending_reservation *open = &self->reserved;
    item *subject = open->subject;
    stow_ticket ticket;
    open->subject = NULL;
    if (subject->serial != open->serial) {
        EXPECT(STOW_ERROR_STALE_ID, reservation_commit, &open->reservation, NULL);
    } else if (one_in(8) || !may_write(subject)) {
        MUST(reservation_cancel, &open->reservation);
    } else if (TRY(reservation_commit, &open->reservation, &ticket)) {
        write_shadow(subject, &open->part, open->data);
        subject->ticket = ticket;
    }
}

/* A reservation stays open until this step next comes up, so frames and moves pass meanwhile. */
void reserve_or_commit(worker *self, item *subject)
{
    pending_reservation *open = &self->reserved;
    if (open->subject) {
        end_reservation(self);
        return;
    }
    if (!is_resource(subject))
        return;
    open->part = some_patch(subject, 1);
    if (open->part.size > SMALLEST_RING / 2)
        return;
    const stow_upload_flags flags = one_in(2) ? STOW_UPLOAD_NO_WAIT : 0;
    const stow_image_region image = image_region(subject, &open->part);
    const stow_buffer_region buffer = buffer_region(subject, &open->part);
    if (is_image(subject) ? !TRY(reserve_image, &image, flags, &open->reservation)
                          : !TRY(reserve_buffer, &buffer, flags, &open->reservation))
        return;
    require(open->reservation.size == open->part.size, "a reservation has the wrong size");
    open->subject = subject;
    open->serial = subject->serial;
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
            stow_sim_host_reads(device.sim, data, size);
        compare_bytes("a readback", pending->kind, data, pending->expected, size);
    }
    while (!TRY(readback_release, pending->readback)) {
    }
    free(pending->expected);
    pending->expected = NULL;
}

void read_back(worker *self, item *subject)
{
    pending_readback *pending = &self->readbacks[below(MOST_READBACKS)];
    if (pending->expected)
        collect_readback(pending, one_in(16));
    if (pending->expected || subject->kind == RAW || !subject->known)
        return;
    const patch part = some_patch(subject, 1);
    const stow_image_region image = image_region(subject, &part);
    const stow_buffer_region buffer = buffer_region(subject, &part);
    const bool is_late = !ASK(upload_ready, subject->ticket);
    if (is_image(subject) ? !TRY(readback_image, &image, &pending->readback)
                          : !TRY(readback_buffer, &buffer, &pending->readback))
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

void finish_transfers(worker *self)
{
    if (self->reserved.subject)
        end_reservation(self);
    for (uint32_t at = 0; at < MOST_READBACKS; at++)
        if (self->readbacks[at].expected)
            collect_readback(&self->readbacks[at], true);
}
