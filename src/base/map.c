#include "base/map.h"

#include "base/clock.h"
#include "base/hash.h"

#include <string.h>

stw_map stw_map_salted(void)
{
    const uint64_t now = stw_now_ns();
    return (stw_map){.salt = stw_hash(&now, sizeof now)};
}

/* Ids tend to be given out in order. So runs of four keys, which fill a cache line, are hashed
 * together, and a large map misses the cache once for each run and not for each key. */
static size_t home_of(const stw_map *map, uint64_t key)
{
    const uint64_t run = (key / 4) ^ map->salt;
    return (size_t)(stw_hash(&run, sizeof run) + key % 4) & (map->capacity - 1);
}

/* The key's entry, or the empty one where it would go. */
static stw_map_entry *probe(const stw_map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].key && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static bool grow(stw_map *map, const stow_host *host)
{
    if (map->capacity > SIZE_MAX / 2 / sizeof(stw_map_entry))
        return false;
    stw_map grown = *map;
    grown.capacity = map->capacity ? map->capacity * 2 : 16;
    grown.entries = stw_alloc(host, grown.capacity * sizeof(stw_map_entry));
    if (!grown.entries)
        return false;
    for (size_t at = 0; at < map->capacity; at++)
        if (map->entries[at].key)
            *probe(&grown, map->entries[at].key) = map->entries[at];
    stw_map_release(map, host);
    *map = grown;
    return true;
}

uint64_t *stw_map_find(const stw_map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    stw_map_entry *entry = probe(map, key);
    return entry->key ? &entry->value : NULL;
}

bool stw_map_put(stw_map *map, const stow_host *host, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 2 && !stw_map_find(map, key) && !grow(map, host))
        return false;
    stw_map_entry *entry = probe(map, key);
    map->count += !entry->key;
    *entry = (stw_map_entry){key, value};
    return true;
}

bool stw_map_remove(stw_map *map, uint64_t key)
{
    if (!stw_map_find(map, key))
        return false;
    /* Later entries shift back into the hole, so that no tombstones pile up. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->entries);
    for (size_t at = (hole + 1) & mask; map->entries[at].key; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole] = (stw_map_entry){0};
    map->count--;
    return true;
}

void stw_map_release(stw_map *map, const stow_host *host)
{
    stw_release(host, map->entries, map->capacity * sizeof(stw_map_entry));
    *map = (stw_map){0};
}
