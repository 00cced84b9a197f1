#include "pipeline/state_table.h"

#include "context.h"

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
    stw_mutex_init_ranked(&table->lock, STW_LOCK_PIPELINE_TABLE);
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

/* The index, with space for one more, or NULL. */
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
    STW_ASSERT_HELD(&table->lock);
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

/* Waits until no other thread is building or dropping the entry's object, and returns its handle.
 */
static uint64_t await_settled(stw_state_table *table, stw_state_entry *entry)
{
    STW_ASSERT_HELD(&table->lock);
    while (entry->claimed)
        stw_condition_wait(&table->settled, &table->lock);
    return stw_load(&entry->handle);
}

/* Ends this thread's claim, and leaves the entry with this handle, which may be zero. */
static void settle(stw_state_table *table, stw_state_entry *entry, uint64_t handle)
{
    stw_mutex_lock(&table->lock);
    STW_ASSERT(entry->claimed && !stw_load(&entry->handle));
    stw_store(&entry->handle, handle);
    stw_fetch_add(&table->object_count, handle != 0);
    entry->claimed = false;
    stw_condition_wake_all(&table->settled);
    stw_mutex_unlock(&table->lock);
}

stow_result stw_state_table_get(stw_state_table *table, const stow_host *host,
                                const stw_state_key *key, stw_state_builder build, void *user,
                                stw_state_object *object)
{
    stw_state_entry *entry = find_entry(table, key);
    *object = (stw_state_object){entry, entry ? stw_load(&entry->handle) : 0};
    if (object->handle)
        return STOW_OK;

    stw_mutex_lock(&table->lock);
    entry = find_or_add(table, host, key);
    if (entry) {
        *object = (stw_state_object){entry, await_settled(table, entry)};
        entry->claimed = !object->handle;
    }
    stw_mutex_unlock(&table->lock);
    if (!entry)
        return stw_fail_host_memory(host, "the pipeline state cache");
    if (object->handle)
        return STOW_OK;

    const stow_result result = build(user, entry, &object->handle);
    settle(table, entry, result == STOW_OK ? object->handle : 0);
    return result;
}

/* Takes the entry's object out of the table, and claims the entry if it had one. */
static uint64_t take_object(stw_state_table *table, stw_state_entry *entry)
{
    stw_mutex_lock(&table->lock);
    const uint64_t handle = await_settled(table, entry);
    if (handle) {
        entry->claimed = true;
        stw_store(&entry->handle, 0);
        stw_fetch_sub(&table->object_count, 1);
    }
    stw_mutex_unlock(&table->lock);
    return handle;
}

uint64_t stw_state_table_drop(stw_state_table *table, const stw_state_dropper *dropper)
{
    uint64_t count = 0;
    stw_state_index *index = stw_load(&table->index);
    for (size_t i = 0; index && i < index->capacity; i++) {
        stw_state_entry *entry = stw_load(&index->slots[i]);
        if (!entry || (dropper->selects && !dropper->selects(dropper->user, entry)))
            continue;
        const uint64_t handle = take_object(table, entry);
        if (!handle)
            continue;
        const bool destroyed = dropper->destroy(dropper->user, handle);
        settle(table, entry, destroyed ? 0 : handle);
        count += destroyed;
    }
    return count;
}
