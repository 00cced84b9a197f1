/* The host's own reads and writes, made only while the GPU leaves an item alone. */
#include "soak/worker.h"

static bool is_reachable(item *subject)
{
    if (is_resource(subject) ? !subject->host_visible
                             : !subject->memory.mapped || is_image(subject))
        return false;
    look_up(subject);
    return is_idle(subject);
}

/* Gives the bytes, invalidated, since a flush writes back whole atoms. */
static bool open_span(const item *subject, const patch *part, stow_span *span)
{
    const VkDeviceSize offset = subject->inset + part->offset;
    if (!is_resource(subject))
        *span = (stow_span){(uint8_t *)subject->memory.mapped + offset,
                            part->size,
                            {subject->memory.allocation, offset, part->size}};
    else if (!TRY(buffer_map, subject->buffer, part->offset, part->size, span))
        return false;
    return TRY(invalidate_mapped, &span->range, 1);
}

void write_mapped(worker *self, item *subject)
{
    (void)self;
    if (!is_reachable(subject))
        return;
    const patch part = subject->known ? some_patch(subject, 1) : whole_patch(subject);
    const uint8_t *data = some_bytes();
    stow_span span;
    if (is_resource(subject) && !one_in(4)) {
        if (TRY(buffer_write, subject->buffer, part.offset, data, part.size))
            write_shadow(subject, &part, data);
    } else if (open_span(subject, &part, &span)) {
        memcpy(span.data, data, part.size);
        while (!TRY(flush_mapped, &span.range, 1)) {
        }
        write_shadow(subject, &part, data);
    }
}

void read_mapped(worker *self, item *subject)
{
    if (!subject->known || !is_reachable(subject))
        return;
    const patch part = some_patch(subject, 1);
    const uint8_t *expected = subject->shadow + part.offset;
    stow_span span;
    if (is_resource(subject) && !one_in(4)) {
        if (TRY(buffer_read, subject->buffer, part.offset, self->scratch, part.size))
            compare_bytes("stow_buffer_read", subject->kind, self->scratch, expected, part.size);
    } else if (open_span(subject, &part, &span)) {
        compare_bytes("the mapping", subject->kind, span.data, expected, part.size);
    }
}
