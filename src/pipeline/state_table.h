/* Vulkan objects by the state that they were built from: a string of bytes, compared in full.
 *
 * Finding one takes no lock, and writes only a line of the thread's own. Entries never move, and a
 * dropped one is freed once the searches that may have met it have ended. An index that has been
 * outgrown is kept to the end; all of those together are smaller than the newest. */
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
    /* Zero until the object is built, and while it is being dropped. */
    stw_atomic_u64 handle;
    /* The builder's to set, before `handle` is. */
    uint64_t id;
    /* For a shader: its gets and loads, less its drops. Guarded by shader_entries_lock. */
    uint64_t holds;
    uint64_t hash;
    size_t size;
    /* A thread is building or dropping the object. Guarded by the table's lock. */
    bool claimed;
    /* Links the entries that a drop has taken out of the index. */
    struct stw_state_entry *next_removed;
    uint64_t key[];
} stw_state_entry;

typedef struct stw_state_index stw_state_index;

/* What the threads of one seat write; see stw_thread_seat. */
typedef struct stw_state_seat {
    /* Searches without the lock that are under way. */
    _Alignas(STW_CACHE_LINE) stw_atomic_u64 searches;
    stw_atomic_u64 hits;
} stw_state_seat;

typedef struct stw_state_table {
    stw_state_seat seats[STW_SEATS];
    STW_ATOMIC(stw_state_index *) index;
    /* Keeps what builders write off the line that every lookup reads. */
    char padding[STW_CACHE_LINE];
    /* Held through a whole drop, which reads entries that another would free. Taken first. */
    stw_mutex drop_lock;
    /* Entries that have left the index, which a search in `next_seat` or a later seat may still
     * hold. Guarded by `drop_lock`. */
    stw_state_entry *removed;
    uint32_t next_seat;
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
    /* Valid until the object is dropped. */
    const stw_state_entry *entry;
    uint64_t handle;
} stw_state_object;

/* Gives the key's entry with its object, which one thread builds while any others wait. If that
 * thread fails, the next tries for itself, so each failure has its own message. */
stow_result stw_state_table_get(stw_state_table *table, const stow_host *host,
                                const stw_state_key *key, stw_state_builder build, void *user,
                                stw_state_object *object);

/* How many gets have given an object that they did not build. */
uint64_t stw_state_table_count_hits(const stw_state_table *table);

/* Both callbacks run with only `drop_lock` held. */
typedef struct stw_state_dropper {
    /* NULL selects every entry. */
    bool (*selects)(void *user, const stw_state_entry *entry);
    /* False leaves the object in the table. */
    bool (*destroy)(void *user, uint64_t handle);
    void *user;
} stw_state_dropper;

/* Destroys the selected objects, waiting for any that are being built, and returns how many. Then
 * frees every entry that has no object, or leaves that to a later drop if a search is stalled. */
uint64_t stw_state_table_drop(stw_state_table *table, const stow_host *host,
                              const stw_state_dropper *dropper);

#endif
