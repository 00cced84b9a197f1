/* The module's data, and what its files offer each other.
 *
 * A bottom level that is to be compacted goes through these steps:
 *
 *   waiting    It has a job, which holds its inputs, and no memory.
 *   building   It has its original, which counts against the batch size. The job is committed.
 *   measured   The job is complete, and has given the compacted size.
 *   compacted  A copy into new storage is committed. When the GPU is done with the original, that
 *              is destroyed and makes room in the batch.
 *
 * A structure departs with its last reference: its id ends, and its memory counts as about to be
 * freed. Its jobs stay for as long as its last frame may submit commands that need them, and
 * it ends only once each of them is dropped or submitted.
 *
 * One lock guards everything, and is held unless a comment says otherwise. It is given up around
 * each allocation of device memory, since the evict callback may call the module. A thread that
 * gives it up keeps a reference to the structure that it works on. Where that work is Stowage's own
 * idea, the caller may destroy the structure and its pool meanwhile, so it claims the pool too. */
#ifndef STW_ACCEL_STATE_H
#define STW_ACCEL_STATE_H

#include "accel/accel.h"
#include "transfer/transfer.h"

/* A VkBuffer with its memory: that of a structure, of scratch, or of a top level's instances. */
typedef struct stw_accel_storage {
    /* Holds the allocation. */
    stw_deferred deferred;
    /* In the scratch pool, or among the replaced. */
    stw_link link;
    VkBuffer buffer;
    /* Null unless it holds a structure. */
    VkAccelerationStructureKHR handle;
    /* The structure's if there is one, and otherwise the buffer's. */
    VkDeviceAddress address;
    VkDeviceSize size;
    void *mapped;
    /* Of the latest job that uses it. It does not change once the storage is retired. */
    uint64_t ticket;
    /* The total that has counted `size` until the storage is destroyed. May be NULL. */
    stw_atomic_u64 *tally;
    /* Of a structure: the latest wave of a recording that used it. */
    uint64_t wave;
    /* Of scratch: it has been used since the pool last aged. */
    bool used;
    /* Of instances: the jobs that have them, and the top level if it keeps them. */
    uint32_t users;
} stw_accel_storage;

/* What a refit must repeat of a geometry. It has no padding. */
typedef struct stw_geometry_shape {
    VkGeometryTypeKHR type;
    VkGeometryFlagsKHR flags;
    uint32_t primitive_count;
    VkFormat vertex_format;
    uint32_t max_vertex;
    VkIndexType index_type;
    VkBool32 has_transform;
} stw_geometry_shape;

/* Compacted sizes are written here. Each query is used once, and the pool goes with its last user.
 */
typedef struct stw_size_queries {
    VkQueryPool pool;
    uint32_t taken;
    uint32_t users;
} stw_size_queries;

/* One build, refit or copy, from its description until the GPU has completed it. */
typedef struct stw_accel_job {
    stw_link link;
    /* Among its structure's jobs, or linked to itself. */
    stw_link sibling_link;
    /* The structure, or NULL once that has ended. */
    struct stw_accel *owner;
    uint64_t ticket;
    /* The target's ticket before this job's. */
    uint64_t earlier_ticket;
    stw_accel_storage *target;

    /* Only a copy has these. */
    stw_accel_storage *source;
    VkCopyAccelerationStructureModeKHR copy_mode;

    /* The rest is for builds and refits. The arrays lie behind the job, in one host allocation. */
    VkAccelerationStructureBuildGeometryInfoKHR info;
    VkAccelerationStructureGeometryKHR *geometries;
    VkAccelerationStructureBuildRangeInfoKHR *ranges;
    uint32_t *primitive_counts;
    /* The backings of its inputs, among whose holders it is. */
    stw_backing **inputs;
    uint32_t input_count;
    /* The latest background batch that had an input when the job was described. */
    uint64_t awaited_batch;
    /* Some input is given by address. */
    bool reads_foreign;
    /* Some input is in a geometry arena. From the frame in which the job was asked for, which is
     * zero until then, it is among the arenas' readers. */
    bool reads_arena;
    uint64_t frame;
    stw_link reader_link;
    /* A top level's instances, among whose users the job is. */
    stw_accel_storage *instances;
    /* Jobs of one round have separate ranges of scratch. */
    uint64_t scratch_round;
    VkDeviceSize scratch_size;
    stw_accel_storage *scratch;
    /* NULL unless its compacted size is wanted. */
    stw_size_queries *queries;
    uint32_t query;
} stw_accel_job;

typedef struct stw_accel stw_accel;

/* A top level's instances, each of which has a reference to its structure. */
typedef struct stw_instance_list {
    /* Each has a stw_accel pointer, or zero, for its accelerationStructureReference. */
    VkAccelerationStructureInstanceKHR *items;
    uint32_t count;
} stw_instance_list;

struct stw_accel {
    /* Its own lock is not used. It is live for as long as there are references. */
    stw_slot slot;
    /* In one of the module's lists, or linked to itself. */
    stw_link link;
    /* From its id until that is destroyed, from instances, and from threads at work on it. */
    uint64_t references;
    bool destroyed;
    /* Once it departs: its place among the departing, the frame in which it began to, the latest
     * ticket of a build that may read it, and how often the departing top levels have it. */
    stw_link departure_link;
    uint64_t last_frame;
    uint64_t last_ticket;
    uint64_t departing_instances;
    /* Its id was destroyed while others had references; see stw_begin_lingering. */
    bool lingers;
    VkAccelerationStructureTypeKHR type;
    VkBuildAccelerationStructureFlagsKHR flags;
    /* With its own copy of the name. */
    stow_allocation_desc memory;
    void *user_data;
    VkDeviceSize built_size;

    /* Exactly one of these three is set, except while a thread is starting the build, and in one
     * that was destroyed as it waited. */
    stw_accel_job *waiting_job;
    stw_accel_storage *storage;
    stow_result failure;
    /* Its committed jobs, oldest first. */
    stw_link jobs;

    /* It waits for room in the batch. */
    bool takes_turns;
    /* Zero until it is measured. */
    VkDeviceSize compacted_size;
    bool compacted;
    /* The caller has had its handle or address. */
    bool exposed;
    /* It has been in a top level. */
    bool instanced;
    /* The module's count of changes when a bottom level last got an address, or when a top level
     * was last known to have all addresses. */
    uint64_t version;
    /* The module's count of refits at a bottom level's latest one, or a top level's latest build.
     */
    uint64_t refit_version;

    /* Of a bottom level that allows updates. */
    stw_geometry_shape *shapes;
    uint32_t shape_count;

    /* Of a top level: the instances that its storage has room for, and those that it has. */
    uint32_t max_instances;
    stw_instance_list instances;
    /* Those as its latest build reads them, if any can be refitted. Otherwise NULL. */
    stw_accel_storage *written_instances;
    /* Its own, so that no bottom level's build holds up a frame's instances. */
    stw_accel_storage *scratch;
};

/* Buffers that bottom levels' builds share. The builds of one flush take ranges in turn, and start
 * again from the first buffer, behind a barrier, when the cap allows no further one. */
typedef struct stw_scratch_pool {
    stw_link buffers;
    /* With the buffers that are being made, or that wait to be destroyed. */
    stw_atomic_u64 held;
    VkDeviceSize peak;
    bool cap_is_callers;
    /* What a build that waits for room needs of the next buffer, whoever makes that; or zero. */
    VkDeviceSize promised_size;
    /* Where the next range may start. NULL is the first buffer. */
    stw_accel_storage *cursor;
    VkDeviceSize cursor_offset;
    uint64_t round;
    /* The batch that was open at the latest request, and the bytes asked for in it. */
    uint64_t batch;
    VkDeviceSize demand;
    /* When the pool last aged, and one batch's highest demand since. */
    uint32_t aged_at_frame;
    uint64_t aged_at_ms;
    VkDeviceSize peak_demand;
} stw_scratch_pool;

typedef struct stw_accels {
    /* Set by the first structure. It may be read unlocked. */
    stw_atomic_u32 in_use;
    VkPhysicalDeviceAccelerationStructurePropertiesKHR limits;
    void (*moved)(void *user, const stow_moved *moved);

    stw_mutex lock;
    stw_slots structures;
    /* Of structures, oldest first. The arriving wait for background uploads, which is no reason to
     * hold up others, and only then join those that wait for their turn or for memory. */
    stw_link arriving;
    stw_link waiting;
    stw_link measured;
    /* Measured ones that could not be compacted in their turn, and have left the batch. */
    stw_link postponed;
    /* With the departing ones that their last frame may trace. */
    stw_link top_levels;
    /* By `departure_link`, oldest first, so that a top level comes before its structures. */
    stw_link departing;
    /* Committed jobs, in the order of their tickets. */
    stw_link jobs;
    uint64_t latest_ticket;
    /* No job with a higher ticket is overwritten by its structure's next one. */
    uint64_t latest_overwritten;
    /* Of the latest copy. It may be read unlocked. */
    stw_atomic_u64 latest_copy;

    /* The jobs that read geometry arenas, oldest first; and the first one's frame, or zero, which
     * may be read unlocked. */
    stw_link arena_readers;
    stw_atomic_u64 oldest_reader_frame;

    /* The bytes of originals: those that are yet to be compacted, and those that have been. */
    stw_atomic_u64 batch_bytes;
    stw_atomic_u64 leaving_bytes;
    /* How often in a row the first waiting build has been refused memory with an empty batch, and
     * how far the GPU had come at the latest time. */
    uint32_t refusals;
    uint64_t progress_at_refusal;
    /* A compaction waits for memory, which new builds must leave to it. */
    bool compaction_is_starved;
    /* What an outsize compaction has taken from later frames' allowances. */
    VkDeviceSize compaction_debt;
    /* The pool that gives the next query, or NULL; and the jobs that have one. */
    stw_size_queries *queries;
    uint64_t measuring;

    /* Counts the refits; and its value when all top levels had been rebuilt after them. */
    uint64_t refits;
    uint64_t refits_applied;
    /* Counts instanced structures' new addresses; and its value when all top levels had them. */
    uint64_t changes;
    uint64_t changes_applied;
    /* The latest attempt at that found no memory. */
    bool top_levels_are_stuck;
    /* Storage that top levels may still point to. */
    stw_link replaced;

    stw_scratch_pool scratch;

    /* A recording's own. */
    uint64_t wave;
    STW_ARRAY(VkAccelerationStructureBuildGeometryInfoKHR) wave_infos;
    STW_ARRAY(const VkAccelerationStructureBuildRangeInfoKHR *) wave_ranges;
    STW_ARRAY(VkAccelerationStructureKHR) queried;

    /* With the arriving. */
    uint64_t waiting_count;
    VkDeviceSize structure_bytes;
    VkDeviceSize saved_bytes;
} stw_accels;

/* The module, or NULL if it has never had a structure. No lock is needed. */
static inline stw_accels *stw_accels_in_use(const stow_context *context)
{
    return context->accels && stw_load(&context->accels->in_use) ? context->accels : NULL;
}

static inline void stw_lock_accels(stow_context *context)
{
    stw_mutex_lock(&context->accels->lock);
}

static inline void stw_unlock_accels(stow_context *context)
{
    stw_mutex_unlock(&context->accels->lock);
}

/* The structure with this id, even if it is destroyed and only references keep it; or NULL. */
static inline stw_accel *stw_find_accel(const stw_accels *accels, uint64_t id)
{
    stw_slot *slot = stw_slots_peek(&accels->structures, id);
    return slot && stw_slot_has_id(slot, id) ? (stw_accel *)slot : NULL;
}

/* The first structure of a list, or NULL. */
static inline stw_accel *stw_first_accel(const stw_link *list)
{
    return stw_list_is_empty(list) ? NULL : STW_OWNER_OF(list->next, stw_accel, link);
}

/* Takes a structure out of its list, if it is in one. */
static inline void stw_unlist_accel(stw_accel *accel)
{
    stw_list_remove(&accel->link);
    stw_list_init(&accel->link);
}

static inline stw_accel *stw_instanced_accel(const VkAccelerationStructureInstanceKHR *instance)
{
    return (stw_accel *)(uintptr_t)instance->accelerationStructureReference;
}

static inline bool stw_is_top_level(const stw_accel *accel)
{
    return accel->type == VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR;
}

/* True if a bottom level keeps its storage: the caller has the address and cannot hear of another,
 * or has destroyed it and perhaps its pool. */
static inline bool stw_is_accel_pinned(const stw_accels *accels, const stw_accel *accel)
{
    return accel->lingers || (accel->exposed && !accels->moved);
}

/* Logs an error that begins with the structure's name, and yields `result`. */
#define stw_fail_accel(context, name, result, format, ...)                                         \
    stw_fail(&(context)->host, result, "acceleration structure \"%.200s\"" format,                 \
             stw_name_or_unnamed(name), __VA_ARGS__)

/* ---- storage.c ---- */

typedef enum stw_storage_use {
    STW_STORAGE_BOTTOM_LEVEL,
    /* A bottom level until it is compacted. */
    STW_STORAGE_ORIGINAL,
    STW_STORAGE_TOP_LEVEL,
    STW_STORAGE_SCRATCH,
    STW_STORAGE_INSTANCES
} stw_storage_use;

/* The lock is given up meanwhile. On failure `*storage` is NULL. */
stow_result stw_storage_create(stow_context *context, stw_storage_use use, VkDeviceSize size,
                               const stow_allocation_desc *memory, stw_intent intent,
                               stw_accel_storage **storage);
/* For a bottom level at a move's destination, which the storage does not own yet. NULL on failure.
 */
stw_accel_storage *stw_storage_create_at(stow_context *context, const stw_accel *accel,
                                         const stow_allocation_info *place);
/* Counts the storage in `tally`, which may be NULL, and no longer in its earlier one. */
void stw_storage_count_in(stw_accel_storage *storage, stw_atomic_u64 *tally);
/* Destroys it once its jobs are complete and, if the caller's commands may use it, the current
 * frame. Accepts NULL. */
void stw_storage_retire(stow_context *context, stw_accel_storage *storage, bool is_visible);
/* Ends one of the `users` of a top level's instances. Accepts NULL. */
void stw_storage_let_go(stow_context *context, stw_accel_storage *instances);

/* ---- scratch.c ---- */

/* The size of a buffer that holds this much scratch, however its address is aligned. */
VkDeviceSize stw_scratch_buffer_size(const stow_context *context, VkDeviceSize size);
/* The first address from `offset` on at which scratch may start. */
VkDeviceAddress stw_scratch_start(const stow_context *context, const stw_accel_storage *buffer,
                                  VkDeviceSize offset);
/* Refuses a build that needs more than a cap of the caller's. No lock is needed. */
stow_result stw_check_scratch_size(stow_context *context, const char *name, VkDeviceSize size);
/* Gives a job its `scratch_size` bytes. The lock may be given up meanwhile, and then stays held
 * until the job is committed. STOW_TRY_AGAIN rather than exceed a cap of the caller's or, with
 * `may_wait`, the default one. */
stow_result stw_take_scratch(stow_context *context, stw_accel_job *job, stw_intent intent,
                             bool may_wait);
/* Retires the buffers that have long been unused, or far too large. */
void stw_age_scratch(stow_context *context);
void stw_retire_all_scratch(stow_context *context);

/* ---- jobs.c ---- */

/* With room for so many geometries. NULL when out of host memory. No lock is needed. */
stw_accel_job *stw_job_create(stow_context *context, uint32_t geometry_count);
/* Gives up a job that is in no list, with all that it holds. Accepts NULL. */
void stw_job_destroy(stow_context *context, stw_accel_job *job);
/* Keeps geometry arenas from reusing what a job that has just been described reads there. */
void stw_job_guard_arenas(stow_context *context, stw_accel_job *job);
/* Has the job write its target's compacted size. */
stow_result stw_job_ask_for_size(stow_context *context, stw_accel_job *job);
/* Queues a job whose target is the structure's storage. It takes the place of an unflushed one
 * whose result it would overwrite. */
void stw_job_commit(stow_context *context, stw_accel *accel, stw_accel_job *job);
/* Drops the overwritten jobs that cancelled flushes have given back. `last_closed` is from
 * stw_last_closed_batch. */
void stw_drop_overwritten_jobs(stow_context *context, uint64_t last_closed);
/* For a structure that is departing. Drops the jobs that are in no flush. False, with none dropped,
 * while one is in a flush that may yet be taken back. */
bool stw_cancel_jobs(stow_context *context, stw_accel *accel, uint64_t last_closed);
/* Gives a structure's jobs to `heir`, or with NULL leaves them to complete alone. */
void stw_pass_on_jobs(stw_accel *accel, stw_accel *heir);
/* Ends the jobs that are complete, and lists the structures that they have measured. */
void stw_retire_jobs(stow_context *context);

/* ---- recording.c ---- */

/* context->record_jobs. It takes the lock itself. */
stow_result stw_record_accel_jobs(stow_context *context, VkCommandBuffer commands, uint64_t after,
                                  uint64_t last);

/* ---- geometry.c, for which the lock is not held ---- */

/* Checks a bottom level's geometries, and makes a job that holds their inputs. On failure `*job`
 * is NULL. The job has yet to get its flags and mode. */
stow_result stw_describe_geometries(stow_context *context, const char *name,
                                    const stow_accel_geometry *geometries, uint32_t count,
                                    stw_accel_job **job);
stw_geometry_shape stw_shape_of(const stw_accel_job *job, uint32_t geometry);
/* Asks the driver for a job's sizes, sets its `scratch_size`, and returns the structure's. The lock
 * may be held. */
VkDeviceSize stw_measure_job(stow_context *context, stw_accel_job *job);

/* ---- structure.c ---- */

/* A structure with one reference, no id yet and nothing else; or NULL when out of host memory. It
 * copies the name. */
stw_accel *stw_accel_create(stow_context *context, const stow_allocation_desc *memory);
/* Takes the lock and finds a live id; or reports the stale id, and the lock is then not held. */
stw_accel *stw_lock_accel(stow_context *context, stow_accel id);
/* Gives up one reference. With the last one the structure departs, and any other leaves of a
 * destroyed one only what top levels may be showing. */
void stw_accel_drop(stow_context *context, stw_accel *accel);
/* Ends the departing structures that nothing needs any more; or all, for the context's end. */
void stw_end_departures(stow_context *context, bool regardless);
/* Gives up a list with its references. */
void stw_drop_instances(stow_context *context, stw_instance_list *instances);
/* Makes `storage` the structure's, and returns the earlier one. Either may be NULL. */
stw_accel_storage *stw_accel_set_storage(stw_accels *accels, stw_accel *accel,
                                         stw_accel_storage *storage);
/* Reports the error that ended a waiting build, if one did. */
stow_result stw_report_failed_build(stow_context *context, const stw_accel *accel);
/* Calls stow_desc::moved if the caller has the old address. The lock is given up for that. */
void stw_tell_of_accel_move(stow_context *context, const stw_accel *accel, stow_move_reason reason);
/* Lets the planner move a bottom level's storage. */
void stw_accel_let_move(stow_context *context, const stw_accel *accel);

/* ---- top_level.c ---- */

/* Gives a new top level its storage and its first, empty build. The lock is given up meanwhile. */
stow_result stw_start_top_level(stow_context *context, stw_accel *top, uint32_t max_instances);
/* Rebuilds those whose structures have new addresses, and then retires the replaced storage. The
 * lock may be given up meanwhile. */
void stw_refresh_top_levels(stow_context *context);
/* Rebuilds those whose structures have been refitted. It needs no device memory, and keeps the
 * lock. */
stow_result stw_follow_refits(stow_context *context);

#endif
