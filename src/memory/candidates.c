#include "memory/candidates.h"

bool stw_candidates_push(stw_candidates *heap, const stow_host *host, stw_candidate candidate)
{
    if (!stw_array_reserve(host, heap, 1))
        return false;
    size_t at = heap->count++;
    for (; at > 0 && heap->items[(at - 1) / 2].key > candidate.key; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = candidate;
    return true;
}

void stw_candidates_pop(stw_candidates *heap)
{
    const stw_candidate last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && heap->items[child + 1].key < heap->items[child].key;
        if (heap->items[child].key >= last.key)
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
}
