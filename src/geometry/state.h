/* The geometry module's data. A geometry arena is under its slot's lock, which comes before its
 * buffer's. It is held while copies are committed, and never across an allocation of device memory,
 * an upload or a callback. */
#ifndef STW_GEOMETRY_STATE_H
#define STW_GEOMETRY_STATE_H

#include "geometry/geometry.h"
#include "range/tlsf.h"
#include "resource/resource.h"

#include <stowage/geometry.h>
#include <stowage/range.h>

/* An arena's offsets are those of one TLSF region that is far larger than any buffer. So its last
 * hole, the tail, always fits, and is chosen only if no other does. */
#define STW_MESH_SPACE STOW_MAX_REGION_SIZE
#define STW_LARGEST_MESH STOW_GIB(256)

typedef struct stw_mesh {
    union {
        /* The table's, while it is free. */
        uint32_t next_free;
        /* The number, in its arena's `vacated`, of the place that it last moved out of. Until it
         * moves, that of one which has left the queue. */
        uint32_t left_behind;
    };
    /* Odd while its id is live. */
    uint32_t generation;
    /* Of its place, which starts with the padding that puts it at a multiple of its stride. */
    uint32_t node;
    uint32_t stride;
    uint32_t count;
    /* Calls that are using its offset without the lock. It keeps its place meanwhile, even if its
     * id ends. */
    uint32_t users;
    void *user_data;
} stw_mesh;

_Static_assert(sizeof(stw_mesh) <= 32, "destroying a mesh should touch one cache line");

/* A place that a mesh has left, and that the GPU may still read. */
typedef struct stw_vacated {
    uint32_t node;
    /* The low halves of the mesh's size and of the frame that it waits for. Only their differences
     * from other such numbers matter. */
    uint32_t size;
    uint32_t frame;
} stw_vacated;

/* Which vacated places a readback may still need. These are numbers in the arena's `vacated`. */
typedef struct stw_readback_guard {
    /* No readback needs the places before this one. */
    uint32_t first_needed;
    /* Those from there up to this one wait for `point`. Later ones have not been looked at. */
    uint32_t end;
    stw_transfer_point point;
} stw_readback_guard;

/* A long job that holds the arena's meshes, and the frame in which it took hold. */
typedef struct stw_long_job {
    stow_point point;
    uint64_t frame;
} stw_long_job;

/* One pass from the buffer's start that packs its meshes; see sweep.c. */
typedef struct stw_sweep {
    bool running;
    /* It was begun by stow_compact, whose next call may go on with it if that one cannot wait. */
    bool thorough;
    /* The last node of what is packed, or zero at the start. */
    uint32_t cursor;
    /* The bytes of the gaps that it has left behind. Zero where meshes never move. */
    VkDeviceSize skipped;
} stw_sweep;

/* How an arena's use has gone lately, by which its size is chosen. */
typedef struct stw_trend {
    /* Where the last place ended at the start of this spell of frames, and how far that rose in
     * each of the two spells before. */
    VkDeviceSize extent;
    VkDeviceSize rises[2];
    uint32_t frames;
    /* For how many frames it has been too large. */
    uint32_t oversized_frames;
    /* How often it has had to grow again after shrinking. */
    uint32_t regrets;
    bool has_shrunk;
} stw_trend;

typedef struct stw_geometry_arena {
    stw_slot slot;
    stw_tlsf ranges;
    stw_table mesh_table;
    /* Oldest first. It always has room for every mesh, so that destroying one cannot fail. */
    STW_QUEUE(stw_vacated) vacated;
    /* The number of its front. Vacated places are numbered in turn, and the numbers wrap. */
    uint32_t first_vacated;
    stw_readback_guard guard;
    /* Of the buffer, and of its successor if that is smaller: no place in use ends beyond this. */
    VkDeviceSize limit;
    /* The bytes of its meshes, and those of padding in all its places. */
    VkDeviceSize live;
    VkDeviceSize padding;
    uint64_t meshes;

    stow_buffer buffer;
    /* The buffer's custom pool, or null. */
    stow_pool pool;
    VkDeviceSize size;
    VkDeviceSize least_size;
    bool gpu_writes;
    /* With `gpu_writes`: the room to make for the meshes that were refused since it last could
     * grow, and the frame of the first of those. */
    VkDeviceSize refused;
    uint64_t first_refused_in;
    /* How often its handle has changed, and of how many of those stow_desc::moved has heard. */
    uint64_t handle_changes;
    uint64_t changes_heard;
    /* The buffer's next backing, which is being filled frame by frame; or NULL. */
    stw_buffer_backing *successor;
    /* The thread that is allocating a larger buffer for a new mesh, or zero. */
    uintptr_t grower;
    VkDeviceSize copied;
    /* Oldest first; see held.h. */
    STW_QUEUE(stw_long_job) long_jobs;
    stw_sweep sweep;
    /* With `gpu_writes`: the moves of which the tending thread is telling the caller, or NULL. */
    const struct stw_stretch *untold;
    stw_trend trend;
    void (*moved)(void *user, const stow_mesh_info *mesh);
    void *user;
} stw_geometry_arena;

typedef struct stw_geometry {
    stw_slots arenas;
    /* Set while a thread tends the arenas. It guards the rest. */
    stw_atomic_u32 busy;
    /* What has been copied beyond earlier frames' allowances. */
    VkDeviceSize debt;
    /* The main stream's batch that was open at the latest copy, or zero. */
    uint64_t last_copys_batch;
} stw_geometry;

/* How far its meshes would reach if they were packed. */
static inline VkDeviceSize stw_packed_size(const stw_geometry_arena *arena)
{
    return arena->live + arena->padding;
}

/* What one frame, or one round of stow_compact, may still do. */
typedef struct stw_turn {
    /* The number of that frame, or of the round's own. It is open. */
    uint64_t frame;
    VkDeviceSize bytes;
    uint64_t moves;
    /* Zero is none. */
    uint64_t deadline_ns;
    bool thorough;
    /* What it has copied. */
    VkDeviceSize spent;
} stw_turn;

/* A copy that is larger than a frame's whole allowance goes alone, and later frames pay for it. */
static inline bool stw_turn_affords(const stow_context *context, const stw_turn *turn,
                                    VkDeviceSize size)
{
    return size <= turn->bytes || turn->bytes == context->tuning.move_bytes_per_frame;
}

static inline void stw_turn_pay(stw_turn *turn, VkDeviceSize size)
{
    turn->bytes = stw_excess(turn->bytes, size);
    turn->spent += size;
}

/* A live arena, locked; or NULL, which is not reported. */
static inline stw_geometry_arena *stw_find_geometry_arena(stow_context *context, uint64_t id)
{
    stw_slot *slot = stw_slots_peek(&context->geometry->arenas, id);
    if (STW_UNLIKELY(!slot))
        return NULL;
    stw_spinlock_lock(&slot->lock);
    if (stw_slot_has_id(slot, id))
        return (stw_geometry_arena *)slot;
    stw_slot_unlock(slot);
    return NULL;
}

/* The same for whichever arena has this slot. */
static inline stw_geometry_arena *stw_find_nth_geometry_arena(stow_context *context, uint32_t index)
{
    const uint64_t id = stw_slot_id(stw_slots_at(&context->geometry->arenas, index));
    return id >> 32 & 1 ? stw_find_geometry_arena(context, id) : NULL;
}

static inline void stw_unlock_geometry_arena(stw_geometry_arena *arena)
{
    stw_slot_unlock(&arena->slot);
}

/* Reports an id that is not live, and returns STOW_ERROR_STALE_ID. */
stow_result stw_fail_stale_arena(stow_context *context, uint64_t id);

#endif
