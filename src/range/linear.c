/* The ring and the bump allocator. */
#include "base/bits.h"
#include "base/host.h"

#include <stowage/range.h>

/* Places a range at or after `start` and before `end`, without overflow. */
static bool place_after(uint64_t start, uint64_t end, uint64_t size, uint64_t alignment,
                        uint64_t *offset)
{
    const uint64_t past = alignment > 1 ? start % alignment : 0;
    const uint64_t padding = past ? alignment - past : 0;
    if (start > end || !stw_range_fits(padding, size, end - start))
        return false;
    *offset = start + padding;
    return true;
}

stow_result stow_ring_allocate(stow_ring *ring, uint64_t size, uint64_t alignment, uint64_t *offset)
{
    if (!size)
        return stw_refuse_unlogged("a range's size is zero");
    const uint64_t used = ring->head - ring->tail;
    /* An empty ring starts over, so that it can serve a range of its whole capacity. */
    const uint64_t cursor = used ? ring->cursor : 0;

    uint64_t start = 0;
    const uint64_t skipped = place_after(cursor, ring->capacity, size, alignment, &start)
                                 ? start - cursor
                                 : ring->capacity - cursor;
    if (!stw_range_fits(skipped, size, ring->capacity - used))
        return STOW_ERROR_NO_SPACE;
    ring->head += skipped + size;
    ring->cursor = start + size;
    *offset = start;
    return STOW_OK;
}

void stow_ring_release(stow_ring *ring, uint64_t mark)
{
    if (mark - ring->tail <= ring->head - ring->tail)
        ring->tail = mark;
}

stow_result stow_bump_allocate(stow_bump *bump, uint64_t size, uint64_t alignment, uint64_t *offset)
{
    if (!size)
        return stw_refuse_unlogged("a range's size is zero");
    if (!place_after(bump->used, bump->capacity, size, alignment, offset))
        return STOW_ERROR_NO_SPACE;
    bump->used = *offset + size;
    return STOW_OK;
}
