/* Copies from one item to another, and to a buffer of another size, each mirrored in the shadow. */
#include "base/bits.h"
#include "soak/frames.h"
#include "soak/layouts.h"
#include "soak/worker.h"

#include <stdlib.h>

enum {
    TRIES = 16
};

/* An image of the same format, or any buffer for a buffer; perhaps the target itself. Or NULL. */
static item *find_source(worker *self, item *target)
{
    for (uint32_t tries = 0; tries < TRIES; tries++) {
        item *source = one_in(TRIES) ? target : &self->items[below(ITEMS)];
        if (source->kind > RAW && source->format == target->format && source->known &&
            !source->away && is_settled(source))
            return source;
    }
    return NULL;
}

/* These two cut a patch down to the size of another, whose start stays where it is. */
static void fit_bytes(patch *part, const patch *other)
{
    part->size = part->size < other->size ? part->size : other->size;
}

static void fit_box(const texel_format *format, patch *part, const patch *other)
{
    part->is_subresource &= other->width >= part->width && other->height >= part->height;
    part->width = part->width < other->width ? part->width : other->width;
    part->height = part->height < other->height ? part->height : other->height;
    part->rows = part->height / format->block_height;
    part->size = part->rows * (part->width / format->block_width) * format->block_size;
}

static bool may_overlap(const patch *a, const patch *b)
{
    if (a->rows)
        return a->mip == b->mip && a->layer == b->layer && a->x < b->x + b->width &&
               b->x < a->x + a->width;
    return a->offset < b->offset + b->size && b->offset < a->offset + a->size;
}

/* False if the patches that came up cannot be made a pair. */
static bool choose_patches(const item *source, const item *target, patch *from, patch *to)
{
    *from = some_patch(source, 1);
    *to = some_patch(target, 1);
    const texel_format *format = target->format;
    if (!format) {
        fit_bytes(from, to);
        fit_bytes(to, from);
    } else {
        fit_box(format, from, to);
        fit_box(format, to, from);
        if (!target->known || source->volume != target->volume || to->width % format->block_width ||
            to->height % format->block_height || (options.validation && format->kind == COMPRESSED))
            return false;
    }
    return source != target || !may_overlap(from, to);
}

void copy(worker *self, item *subject)
{
    item *source = subject->kind == RAW ? NULL : find_source(self, subject);
    patch from;
    patch to;
    if (!source || !may_write(subject) || !choose_patches(source, subject, &from, &to))
        return;
    stow_ticket ticket;
    if (is_image(subject)) {
        const stow_image_region read = image_region(source, &from);
        const stow_image_region written = image_region(subject, &to);
        if (!TRY(copy_image, &read, &written, &ticket))
            return;
    } else {
        const stow_buffer_region read = buffer_region(source, &from);
        const stow_buffer_region written = buffer_region(subject, &to);
        if (!TRY(copy_buffer, &read, &written, &ticket))
            return;
    }
    read_shadow(source, &from, self->scratch);
    write_shadow(subject, &to, self->scratch);
    source->ticket = subject->ticket = ticket;
}

void resize(worker *self, item *subject)
{
    /* A reserved region may not fit another size. */
    if ((subject->kind != BUFFER && subject->kind != SLICE) || subject->exportable ||
        self->reserved.subject == subject || !may_write(subject))
        return;
    const uint32_t size = 1 + below((uint32_t)stw_min(2 * subject->size + 64, LARGEST_ITEM));
    /* Frames may overlap, or have the address table. */
    if (subject->gpu_writes)
        note_allowed(STOW_ERROR_INVALID_STATE);
    if (!TRY(buffer_resize, subject->buffer, size))
        return;
    const patch added = {.offset = subject->size,
                         .size = (uint32_t)stw_excess(size, subject->size)};
    subject->shadow = realloc(subject->shadow, size);
    require(subject->shadow, "the machine is out of memory");
    subject->size = size;
    subject->address = 0;
    if (added.size && subject->known) {
        const stow_buffer_region region = buffer_region(subject, &added);
        const stow_upload_desc desc = {.data = some_bytes()};
        note_upload_at_once(added.size);
        subject->known = TRY(upload_buffer, &region, &desc, NULL);
        write_shadow(subject, &added, desc.data);
    }
    look_up(subject);
}
