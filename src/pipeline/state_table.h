/* Vulkan objects by the state that they were built from: a string of bytes, compared in full.
 *
 * Finding one takes no lock and writes nothing. For that, entries never move or leave, and an index
 * that has been outgrown is kept to the end; all of those together are smaller than the newest. */
#ifndef STW_PIPELINE_STATE_TABLE_H
#define STW_PIPELINE_STATE_TABLE_H

#include "base/host.h"
#include "base/thread.h"

typedef struct stw_state_key {
    const void *bytes;
    size_t size;
    uint64_t hash;
} stw_state_key;

typedef struct stw_state_entry {
    /* Zero until the object is built, and again if it is dropped. */
    stw_atomic_u64 handle;
    /* The builder's to set, before `handle` is. */
    uint64_t id;
    /* For a shader: its gets and loads, less its drops. Guarded by shader_entries_lock. */
    uint64_t holds;
    uint64_t hash;
    size_t size;
    /* A thread is building or dropping the object. Guarded by the table's lock. */
    bool claimed;
    uint64_t key[];
} stw_state_entry;

typedef struct stw_state_index stw_state_index;

typedef struct stw_state_table {
    STW_ATOMIC(stw_state_index *) index;
    /* Keeps what builders write off the line that every lookup reads. */
    char padding[STW_CACHE_LINE];
    stw_mutex lock;
    stw_condition settled;
    size_t entry_count;
    /* Entries that have a handle. */
    stw_atomic_u64 object_count;
} stw_state_table;

/* `table` is zero. */
void stw_state_table_init(stw_state_table *table);
/* Frees the entries, but not their objects. */
void stw_state_table_release(stw_state_table *table, const stow_host *host);

/* Makes the object for an entry. Runs with no lock held. */
typedef stow_result (*stw_state_builder)(void *user, stw_state_entry *entry, uint64_t *handle);

typedef struct stw_state_object {
    const stw_state_entry *entry;
    /* As the entry had it. The entry's own becomes zero if another thread drops the object. */
    uint64_t handle;
} stw_state_object;

/* Gives the key's entry with its object, which one thread builds while any others wait. If that
 * thread fails, the next tries for itself, so each failure has its own message. */
stow_result stw_state_table_get(stw_state_table *table, const stow_host *host,
                                const stw_state_key *key, stw_state_builder build, void *user,
                                stw_state_object *object);

/* Both callbacks run with no lock held. */
typedef struct stw_state_dropper {
    /* NULL selects every entry. */
    bool (*selects)(void *user, const stw_state_entry *entry);
    /* False leaves the object in the table. */
    bool (*destroy)(void *user, uint64_t handle);
    void *user;
} stw_state_dropper;

/* Destroys the selected objects, waiting for any that are being built, and returns how many. */
uint64_t stw_state_table_drop(stw_state_table *table, const stw_state_dropper *dropper);

#endif
