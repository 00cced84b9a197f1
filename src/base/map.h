/* A hash map from 64-bit keys (not zero) to 64-bit values. All zero is empty. */
#ifndef STW_BASE_MAP_H
#define STW_BASE_MAP_H

#include "base/host.h"

typedef struct stw_map_entry {
    uint64_t key;
    uint64_t value;
} stw_map_entry;

/* To visit everything, go through `capacity` entries and skip those whose key is zero. */
typedef struct stw_map {
    stw_map_entry *entries;
    size_t count;
    size_t capacity;
    uint64_t salt;
} stw_map;

/* An empty map for keys that come from a file, which could otherwise choose them to collide and
 * take quadratic time. The order of its entries differs from run to run. */
stw_map stw_map_salted(void);

/* The key's value, valid until the map changes, or NULL. */
uint64_t *stw_map_find(const stw_map *map, uint64_t key);
/* Adds or replaces. False when out of memory. */
bool stw_map_put(stw_map *map, const stow_host *host, uint64_t key, uint64_t value);
/* False if the key was absent. */
bool stw_map_remove(stw_map *map, uint64_t key);
void stw_map_release(stw_map *map, const stow_host *host);

/* A search in a map whose keys come from hashes of things that the caller compares. Start it with
 * `key` as the hash. Once it has ended, `key` is free for the thing that was not found. */
typedef struct stw_map_search {
    uint64_t key;
    uint64_t value;
} stw_map_search;

/* Sets `value` to the next one that may be the thing's, or gives false if there is none. A thing
 * whose key is taken has the next odd one, so only the latest to be added may be removed. */
static inline bool stw_map_next_candidate(const stw_map *map, stw_map_search *search)
{
    search->key = (search->key + 1) | 1;
    const uint64_t *value = stw_map_find(map, search->key);
    if (value)
        search->value = *value;
    return value != NULL;
}

#endif
