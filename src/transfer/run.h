/* A run is many small transfers that share one op and one chunk of mapped memory.
 *
 * Its op is committed while the run is still empty, and pieces then join under the run's own lock,
 * with no transfer lock. So a piece takes effect at the place of that op, ahead of ops that were
 * committed since. That keeps the order of the calls as long as none of those touches the piece's
 * backing: each backing knows the place of its latest op, and a piece joins no run before that. An
 * op on a handle of the caller's could touch anything, so it closes all runs, as does a flush. */
#ifndef STW_TRANSFER_RUN_H
#define STW_TRANSFER_RUN_H

#include "transfer/op.h"

/* The place of a backing whose writes need ops of their own: they go to the background, are
 * repeated on older versions, or may be seen through other resources. */
#define STW_AFTER_ALL_RUNS UINT64_MAX

enum {
    /* Threads beyond this many share lanes. */
    STW_LANES = 32
};

typedef struct stw_patch_box {
    uint16_t x;
    uint16_t y;
    uint16_t width;
    uint16_t height;
} stw_patch_box;

typedef struct stw_run_piece {
    union {
        /* In the VkBuffer that is written or read. */
        VkDeviceSize offset;
        stw_patch_box box;
    } at;
    /* Where its bytes lie in the chunk. */
    uint32_t in_chunk;
    uint16_t size;
    /* Which of the run's targets, for an upload to a buffer. */
    uint16_t target;
} stw_run_piece;

typedef struct stw_piece_span {
    uint32_t first;
    uint32_t end;
} stw_piece_span;

/* A buffer that some successive pieces write. */
typedef struct stw_run_target {
    stw_backing *backing;
    VkBuffer handle;
    VkDeviceSize shader_reach;
    uint32_t generation;
    bool host_reads;
} stw_run_target;

/* A run is reused but never freed, so a stale pointer to one can be locked. While it is open its
 * lock guards it, and afterwards it belongs to its op. */
typedef struct stw_run {
    stw_spinlock lock;
    /* Of its op among all that have been committed, from one. Zero unless it is open. */
    uint64_t place;
    uint64_t ticket;
    /* The lane or backing that it was opened for. */
    const void *owner;

    char *chunk;
    uint32_t capacity;
    /* Some of what is used only aligns pieces. */
    uint32_t used;
    uint32_t padding_bytes;
    STW_ARRAY(stw_run_piece) pieces;
    /* Only where the op is STW_OP_UPLOAD_PIECES. Any other has one backing, as usual. */
    STW_ARRAY(stw_run_target) targets;
    /* As an op's. */
    bool fresh;
    /* It was opened between a flush of the caller's and its submit. */
    bool missed_flush;
    /* Some piece is not the first transfer of its backing, so it may overwrite something. */
    bool rewrites;
    /* Its chunk is staging. */
    bool stages;
    /* Otherwise it is this, which a run of readbacks copies into. */
    stw_buffer_backing *readback_memory;
    /* Scratch for a flush: the number of its first piece; see overlaps.h. */
    uint32_t first_item;

    /* The rest is under the transfer lock. In the list of open, closed or spare runs. */
    stw_link link;
    /* stw_runs::releases when its targets were last known to be live. */
    uint64_t releases_seen;
    /* Keeps the next run off these cache lines. */
    char padding[STW_CACHE_LINE];
} stw_run;

/* One thread's runs of one kind. Threads that share a lane may lose counts, which only size runs.
 */
typedef struct stw_lane {
    /* The last that was opened, which may be closed or another's by now; or NULL. */
    STW_ATOMIC(stw_run *) run;
    stw_piece_tally tally;
} stw_lane;

typedef struct stw_thread_lanes {
    _Alignas(STW_CACHE_LINE) stw_lane uploads;
    /* For buffers that name a queue other than the main one. Each run has one of them. */
    stw_lane side_uploads;
    stw_lane readbacks;
    /* The id of the buffer whose readbacks that lane has counted. */
    stw_atomic_u64 read_buffer;
} stw_thread_lanes;

/* The lanes and `flushes` are read with no lock, and the rest is under the transfer lock. */
typedef struct stw_runs {
    stw_thread_lanes lanes[STW_LANES];
    stw_atomic_u32 flushes;
    /* The place of the latest op. */
    uint64_t places;
    stw_link open;
    stw_link closed;
    /* The most recently used first. */
    stw_link spare;
    uint64_t last_taken_ms;
    /* Counts the backings released under that lock, as all are that a run may have. */
    uint64_t releases;
} stw_runs;

enum {
    /* Fewer pieces than this are not worth a run. */
    STW_LEAST_RUN_PIECES = 16,
    STW_MOST_RUN_PIECES = 4096,
    /* A longer piece takes longer to copy than to commit. */
    STW_LONGEST_RUN_PIECE = 16384
};

static inline stw_thread_lanes *stw_own_lanes(stw_runs *runs)
{
    return &runs->lanes[stw_thread_seat() % STW_LANES];
}

static inline void stw_add_to_tally(stw_piece_tally *tally, size_t pieces, size_t bytes)
{
    stw_store(&tally->pieces, stw_load(&tally->pieces) + (uint32_t)pieces);
    stw_store(&tally->bytes, stw_load(&tally->bytes) + (uint32_t)bytes);
}

static inline void stw_clear_tally(stw_piece_tally *tally)
{
    stw_store(&tally->pieces, 0);
    stw_store(&tally->bytes, 0);
}

/* The backing's id is locked. */
static inline bool stw_may_join_runs(const stw_backing *backing)
{
    return backing->place != STW_AFTER_ALL_RUNS && !backing->shares_memory && !backing->lease;
}

/* The largest chunk of staging, where no piece of it is to be over `piece_limit`. */
static inline VkDeviceSize stw_chunk_limit(VkDeviceSize piece_limit)
{
    return stw_align_down(stw_min(piece_limit, STOW_KIB(256)), 16);
}

/* The chunk for a run after so many small pieces, of at most `limit` bytes and a multiple of 16; or
 * zero while too few come between two flushes. It is at most twice what has been counted, so runs
 * that are cut short cannot waste more than that. */
VkDeviceSize stw_chunk_size_for(stow_context *context, stw_piece_tally *tally, VkDeviceSize limit);

/* The run, locked, if it is open and was opened for `owner`; or NULL. `run` may be NULL. */
static inline stw_run *stw_lock_run_of(stw_run *run, const void *owner)
{
    if (!run)
        return NULL;
    stw_spinlock_lock(&run->lock);
    if (run->place && run->owner == owner)
        return run;
    stw_spinlock_unlock(&run->lock);
    return NULL;
}

/* Adds a piece to a locked run, with `padded_size` bytes of the chunk. NULL if that is full, or
 * when out of host memory. */
static inline stw_run_piece *stw_add_piece(const stow_host *host, stw_run *run, size_t size,
                                           size_t padded_size)
{
    if (padded_size > run->capacity - run->used || run->pieces.count == STW_MOST_RUN_PIECES ||
        !stw_array_reserve(host, &run->pieces, 1))
        return NULL;
    stw_run_piece *piece = &run->pieces.items[run->pieces.count++];
    *piece = (stw_run_piece){.in_chunk = run->used, .size = (uint16_t)size};
    run->used += (uint32_t)padded_size;
    run->padding_bytes += (uint32_t)(padded_size - size);
    return piece;
}

static inline stw_backing_ref stw_target_backing(const stw_run_target *target)
{
    return (stw_backing_ref){target->backing, target->generation};
}

/* What an empty or closed run adds to the backlog's weight; see backlog.h. A piece that may
 * overwrite another counts for the time that it takes to prune, so that few pile up for one call.
 */
static inline VkDeviceSize stw_run_weight(const stw_run *run)
{
    const VkDeviceSize least_piece_weight = 1024;
    return stw_max(run->capacity, run->rewrites ? run->pieces.count * least_piece_weight : 0);
}

/* One patch of a run, as the op that it would otherwise be. */
stw_op stw_op_of_patch(const stw_op *op, size_t nth);

void stw_runs_init(stw_runs *runs);
void stw_runs_destroy(stw_runs *runs, const stow_host *host);

/* These take the transfer lock.
 *
 * An empty run that is not open yet, or NULL when out of host memory. It is to follow `outgrown`,
 * which is closed if it is still open for `owner`, and may be NULL. */
stw_run *stw_take_run(stow_context *context, const void *owner, stw_run *outgrown);
/* For one that was taken and never committed. */
void stw_abandon_run(stow_context *context, stw_run *run);
/* Frees the lists of a spare run, if none has been needed for empty_block_milliseconds. */
void stw_age_runs(stow_context *context);

/* The transfer lock is held for the rest.
 *
 * Lets pieces join the run of an op that has just been committed, at the latest place. */
void stw_open_run(stow_context *context, const stw_op *op, uint64_t ticket);
/* A closed run of uploads with the same pieces and targets, or NULL when out of host memory. Each
 * target must then be taken out of one of the two. */
stw_run *stw_copy_run(stow_context *context, const stw_run *run);
/* After this no piece joins any run that has been committed so far. */
void stw_close_runs(stow_context *context);
/* Closes the run that has a backing's latest op, if that is open. */
void stw_close_run_of(stow_context *context, const stw_backing *backing);
/* Of the runs that are open. The others' have been counted. */
void stw_count_open_runs(stow_context *context, uint64_t *staged, uint64_t *read_back);

/* For a closed run: shares out its op's weight in the backlog among its targets. */
void stw_weigh_targets(stow_context *context, const stw_run *run);
/* Undoes that, and notes the batch that has taken them; zero for none. */
void stw_unweigh_targets(const stw_run *run, uint64_t flushed_batch);
/* Removes the pieces whose backings have been released, and any whose size has been set to zero. */
void stw_drop_dead_pieces(const stw_runs *runs, stw_run *run, bool some_are_empty);
/* For a closed run that is not weighed: keeps only the targets that have pieces, and gives up the
 * room of those that were dropped. Without host memory, nothing changes. */
void stw_shrink_run_lists(const stow_host *host, stw_run *run);
/* For a closed run whose op has ended. */
void stw_release_run(stow_context *context, stw_run *run);

#endif
