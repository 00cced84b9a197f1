#include "pipeline/state_table.h"

#include <string.h>

/* Open addressing, at most half full. */
struct stw_state_index {
    stw_state_index *outgrown;
    size_t capacity;
    STW_ATOMIC(stw_state_entry *) slots[];
};

enum {
    FIRST_CAPACITY = 32
};

static size_t index_size(size_t capacity)
{
    return sizeof(stw_state_index) + capacity * sizeof(STW_ATOMIC(stw_state_entry *));
}

void stw_state_table_init(stw_state_table *table)
{
    stw_mutex_init(&table->lock);
    stw_condition_init(&table->settled);
}

void stw_state_table_release(stw_state_table *table, const stow_host *host)
{
    stw_state_index *index = stw_load(&table->index);
    for (size_t i = 0; index && i < index->capacity; i++) {
        stw_state_entry *entry = stw_load(&index->slots[i]);
        if (entry)
            stw_release(host, entry, sizeof *entry + entry->size);
    }
    while (index) {
        stw_state_index *outgrown = index->outgrown;
        stw_release(host, index, index_size(index->capacity));
        index = outgrown;
    }
    stw_mutex_destroy(&table->lock);
    stw_condition_destroy(&table->settled);
}

/* The key's entry, which may have no handle, or NULL. */
static stw_state_entry *find_entry(stw_state_table *table, const stw_state_key *key)
{
    stw_state_index *index = stw_load(&table->index);
    if (!index)
        return NULL;
    for (size_t at = (size_t)key->hash;; at++) {
        stw_state_entry *entry = stw_load(&index->slots[at & (index->capacity - 1)]);
        if (!entry || (entry->hash == key->hash && entry->size == key->size &&
                       memcmp(entry->key, key->bytes, key->size) == 0))
            return entry;
    }
}

static void insert(stw_state_index *index, stw_state_entry *entry)
{
    size_t at = (size_t)entry->hash & (index->capacity - 1);
    while (stw_load(&index->slots[at]))
        at = (at + 1) & (index->capacity - 1);
    stw_store(&index->slots[at], entry);
}

/* The index, with room for one more, or NULL. */
static stw_state_index *reserve(stw_state_table *table, const stow_host *host)
{
    stw_state_index *old = stw_load(&table->index);
    if (old && table->entry_count < old->capacity / 2)
        return old;
    const size_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
    stw_state_index *index = stw_alloc(host, index_size(capacity));
    if (!index)
        return NULL;
    index->outgrown = old;
    index->capacity = capacity;
    for (size_t i = 0; old && i < old->capacity; i++) {
        stw_state_entry *entry = stw_load(&old->slots[i]);
        if (entry)
            insert(index, entry);
    }
    stw_store(&table->index, index);
    return index;
}

static stw_state_entry *find_or_add(stw_state_table *table, const stow_host *host,
                                    const stw_state_key *key)
{
    stw_state_entry *entry = find_entry(table, key);
    if (entry)
        return entry;
    stw_state_index *index = reserve(table, host);
    entry = index ? stw_alloc(host, sizeof *entry + key->size) : NULL;
    if (!entry)
        return NULL;
    entry->hash = key->hash;
    entry->size = key->size;
    memcpy(entry->key, key->bytes, key->size);
    insert(index, entry);
    table->entry_count++;
    return entry;
}

stow_result stw_state_table_get(stw_state_table *table, const stow_host *host,
                                const stw_state_key *key, stw_state_builder build, void *user,
                                const stw_state_entry **entry)
{
    stw_state_entry *found = find_entry(table, key);
    *entry = found;
    if (found && stw_load(&found->handle))
        return STOW_OK;

    stw_mutex_lock(&table->lock);
    *entry = found = find_or_add(table, host, key);
    while (found && found->claimed)
        stw_condition_wait(&table->settled, &table->lock);
    const bool ours = found && !stw_load(&found->handle);
    if (ours)
        found->claimed = true;
    stw_mutex_unlock(&table->lock);
    if (!ours)
        return found ? STOW_OK : stw_fail_host_memory(host, "the pipeline state cache");

    uint64_t handle = 0;
    const stow_result result = build(user, found, &handle);

    stw_mutex_lock(&table->lock);
    if (result == STOW_OK) {
        stw_store(&found->handle, handle);
        stw_fetch_add(&table->object_count, 1);
    }
    found->claimed = false;
    stw_condition_wake_all(&table->settled);
    stw_mutex_unlock(&table->lock);
    return result;
}

uint64_t stw_state_table_drop(stw_state_table *table, stw_state_dropper drop, void *user)
{
    uint64_t count = 0;
    stw_mutex_lock(&table->lock);
    stw_state_index *index = stw_load(&table->index);
    for (size_t i = 0; index && i < index->capacity; i++) {
        stw_state_entry *entry = stw_load(&index->slots[i]);
        const uint64_t handle = entry ? stw_load(&entry->handle) : 0;
        if (handle && drop(user, entry, handle)) {
            stw_store(&entry->handle, 0);
            count++;
        }
    }
    stw_fetch_sub(&table->object_count, count);
    stw_mutex_unlock(&table->lock);
    return count;
}
