/* Readbacks in pieces, of a buffer that is made for each and never changes. */
#include "soak/worker.h"

void stop_reading_pieces(worker *self)
{
    pending_pieces *pending = &self->pieces;
    MUST(readback_release, pending->reading.piece);
    MUST(readback_release, pending->reading.ahead);
    MUST(buffer_destroy, pending->reading.buffer.buffer);
    *pending = (pending_pieces){0};
}

static void start_reading(pending_pieces *pending)
{
    const stow_buffer_desc desc = {
        .size = some_size(15), .data = some_bytes(), .memory.category = 1 + below(CATEGORIES)};
    pending->bytes = desc.data;
    pending->reading.piece_size = 1 + desc.size / (1 + below(4));
    CALL(buffer_create, &desc, &pending->reading.buffer.buffer);
}

/* False while the present piece is on its way. */
static bool compare_piece(const pending_pieces *pending)
{
    const stow_readback_pieces *reading = &pending->reading;
    const void *data;
    size_t size;
    if (!TRY(readback_get_data, reading->piece, &data, &size))
        return false;
    require(size == reading->size && size <= reading->piece_size, "a piece has the wrong size");
    compare_bytes("a piece", BUFFER, data, pending->bytes + reading->offset, size);
    return true;
}

void read_next_piece(worker *self, item *unused)
{
    (void)unused;
    pending_pieces *pending = &self->pieces;
    stow_readback_pieces *reading = &pending->reading;
    if (!reading->buffer.buffer.id)
        start_reading(pending);
    if (!reading->buffer.buffer.id || (reading->piece.id && !compare_piece(pending)) ||
        !TRY(readback_next, reading) || reading->piece.id)
        return;
    require(reading->offset == reading->total, "a readback in pieces has ended early");
    stop_reading_pieces(self);
}
