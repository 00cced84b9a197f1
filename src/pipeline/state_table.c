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
    stw_mutex_init(&table->drop_lock);
    stw_mutex_init_ranked(&table->lock, STW_LOCK_PIPELINE_TABLE);
    stw_condition_init(&table->settled);
}

static void free_removed(stw_state_table *table, const stow_host *host)
{
    while (table->removed) {
        stw_state_entry *entry = table->removed;
        table->removed = entry->next_removed;
        stw_release(host, entry, sizeof *entry + entry->size);
    }
}

void stw_state_table_release(stw_state_table *table, const stow_host *host)
{
    free_removed(table, host);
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
    stw_mutex_destroy(&table->drop_lock);
    stw_mutex_destroy(&table->lock);
    stw_condition_destroy(&table->settled);
}

/* The key's entry, which may have no handle, or NULL. Without the table's lock it may miss one that
 * a drop is putting in another slot. */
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

/* As find_or_add, once no other thread is building or dropping the entry's object. */
static stw_state_entry *find_settled(stw_state_table *table, const stow_host *host,
                                     const stw_state_key *key)
{
    stw_state_entry *entry = find_or_add(table, host, key);
    while (entry && entry->claimed) {
        stw_condition_wait(&table->settled, &table->lock);
        /* A drop may have freed it meanwhile. */
        entry = find_or_add(table, host, key);
    }
    return entry;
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

/* Adds to one of a seat's counters. A thread that owns its seat needs no atomic instruction. */
static void add_in_seat(uint32_t seat, stw_atomic_u64 *counter, int64_t amount)
{
    if (seat < STW_OWNED_SEATS)
        stw_store(counter, stw_load(counter) + (uint64_t)amount);
    else
        stw_fetch_add(counter, (uint64_t)amount);
}

static void count_hit(stw_state_table *table, uint32_t seat)
{
    add_in_seat(seat, &table->seats[seat].hits, 1);
}

static stw_state_object search_without_lock(stw_state_table *table, uint32_t seat,
                                            const stw_state_key *key)
{
    stw_atomic_u64 *searches = &table->seats[seat].searches;
    /* Atomic even in an owned seat: try_free_removed sees this search, or it sees the drop. */
    stw_fetch_add(searches, 1);
    const stw_state_entry *entry = find_entry(table, key);
    const stw_state_object object = {entry, entry ? stw_load(&entry->handle) : 0};
    add_in_seat(seat, searches, -1);
    return object;
}

/* Frees the removed entries once each seat has been seen with no search. A thread may have been
 * preempted in one, so this waits only as long as a search takes, and a later call goes on from
 * that seat. True if none is left. */
static bool try_free_removed(stw_state_table *table, const stow_host *host)
{
    enum {
        SPINS = 100
    };
    /* Adding zero, unlike a load, orders the seat's next search after the entries' removal. */
    for (; table->removed && table->next_seat < STW_SEATS; table->next_seat++)
        for (uint32_t round = 0; stw_fetch_add(&table->seats[table->next_seat].searches, 0);
             round++)
            if (round == SPINS)
                return false;
    free_removed(table, host);
    table->next_seat = 0;
    return true;
}

static STW_NOINLINE stow_result get_with_lock(stw_state_table *table, const stow_host *host,
                                              const stw_state_key *key, stw_state_builder build,
                                              void *user, stw_state_object *object)
{
    stw_mutex_lock(&table->lock);
    stw_state_entry *entry = find_settled(table, host, key);
    if (entry) {
        *object = (stw_state_object){entry, stw_load(&entry->handle)};
        entry->claimed = !object->handle;
    }
    stw_mutex_unlock(&table->lock);
    if (!entry)
        return stw_fail_host_memory(host, "the pipeline state cache");
    if (object->handle) {
        count_hit(table, stw_thread_seat());
        return STOW_OK;
    }

    const stow_result result = build(user, entry, &object->handle);
    settle(table, entry, result == STOW_OK ? object->handle : 0);
    return result;
}

stow_result stw_state_table_get(stw_state_table *table, const stow_host *host,
                                const stw_state_key *key, stw_state_builder build, void *user,
                                stw_state_object *object)
{
    const uint32_t seat = stw_thread_seat();
    *object = search_without_lock(table, seat, key);
    if (!object->handle)
        return get_with_lock(table, host, key, build, user, object);
    count_hit(table, seat);
    return STOW_OK;
}

uint64_t stw_state_table_count_hits(const stw_state_table *table)
{
    uint64_t hits = 0;
    for (uint32_t seat = 0; seat < STW_SEATS; seat++)
        hits += stw_load(&table->seats[seat].hits);
    return hits;
}

/* Takes the entry's object out of the table, and claims the entry if it had one. */
static uint64_t take_object(stw_state_table *table, stw_state_entry *entry)
{
    stw_mutex_lock(&table->lock);
    while (entry->claimed)
        stw_condition_wait(&table->settled, &table->lock);
    const uint64_t handle = stw_load(&entry->handle);
    if (handle) {
        entry->claimed = true;
        stw_store(&entry->handle, 0);
        stw_fetch_sub(&table->object_count, 1);
    }
    stw_mutex_unlock(&table->lock);
    return handle;
}

/* Empties a slot, and inserts the rest of its run again, since searches stop at an empty one. */
static void remove_at(stw_state_index *index, size_t at)
{
    stw_store(&index->slots[at], NULL);
    for (;;) {
        at = (at + 1) & (index->capacity - 1);
        stw_state_entry *entry = stw_exchange(&index->slots[at], NULL);
        if (!entry)
            return;
        insert(index, entry);
    }
}

/* Moves the entries that neither have an object nor are getting one from the index to `removed`. */
static void remove_unused(stw_state_table *table)
{
    stw_mutex_lock(&table->lock);
    stw_state_index *index = stw_load(&table->index);
    for (size_t at = 0; index && at < index->capacity;) {
        stw_state_entry *entry = stw_load(&index->slots[at]);
        if (!entry || entry->claimed || stw_load(&entry->handle)) {
            at++;
            continue;
        }
        /* This may fill the slot with another entry, so it is looked at again. */
        remove_at(index, at);
        table->entry_count--;
        entry->next_removed = table->removed;
        table->removed = entry;
    }
    stw_mutex_unlock(&table->lock);
}

uint64_t stw_state_table_drop(stw_state_table *table, const stow_host *host,
                              const stw_state_dropper *dropper)
{
    uint64_t count = 0;
    stw_mutex_lock(&table->drop_lock);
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
    /* Entries that were removed later would have to wait for all seats anew. */
    if (try_free_removed(table, host)) {
        remove_unused(table);
        try_free_removed(table, host);
    }
    stw_mutex_unlock(&table->drop_lock);
    return count;
}
