#include "defrag/candidates.h"

static stw_candidate *item(const stw_candidates *heap, uint64_t at)
{
    return stw_table_at(&heap->items, (uint32_t)at, sizeof(stw_candidate));
}

bool stw_candidates_push(stw_candidates *heap, const stow_host *host, stw_candidate candidate)
{
    if (heap->count == stw_table_end(&heap->items) &&
        !stw_table_add_page(&heap->items, host, sizeof candidate))
        return false;
    uint32_t at = heap->count++;
    for (; at > 0 && item(heap, (at - 1) / 2)->key > candidate.key; at = (at - 1) / 2)
        *item(heap, at) = *item(heap, (at - 1) / 2);
    *item(heap, at) = candidate;
    return true;
}

stw_candidate stw_candidates_first(const stw_candidates *heap)
{
    return *item(heap, 0);
}

void stw_candidates_pop(stw_candidates *heap)
{
    const stw_candidate last = *item(heap, --heap->count);
    uint64_t at = 0;
    for (uint64_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && item(heap, child + 1)->key < item(heap, child)->key;
        if (item(heap, child)->key >= last.key)
            break;
        *item(heap, at) = *item(heap, child);
    }
    *item(heap, at) = last;
}

void stw_candidates_release(stw_candidates *heap, const stow_host *host)
{
    stw_table_release(&heap->items, host, sizeof(stw_candidate));
    *heap = (stw_candidates){0};
}
