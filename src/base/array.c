#include "base/array.h"

#include <string.h>

bool stw_array_grow(const stow_host *host, void *items, size_t *capacity, size_t wanted,
                    size_t item_size)
{
    if (wanted > SIZE_MAX / 2 / item_size)
        return false;
    size_t grown = *capacity ? *capacity : 4;
    while (grown < wanted)
        grown *= 2;
    void *fresh = stw_alloc(host, grown * item_size);
    if (!fresh)
        return false;

    void *old;
    memcpy(&old, items, sizeof old);
    if (old)
        memcpy(fresh, old, *capacity * item_size);
    stw_release(host, old, *capacity * item_size);
    memcpy(items, &fresh, sizeof fresh);
    *capacity = grown;
    return true;
}
