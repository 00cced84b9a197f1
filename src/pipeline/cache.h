/* The VkPipelineCache and its file.
 *
 * A merge needs its destination to itself, and waiting for that would stall every creating thread
 * behind the slowest, or for good behind a caller who keeps the handle. So nobody waits. `early`
 * serves until the file is loaded into `main`, and `main` from then on; the first to come when
 * neither is in use merges them. Until then a save writes the two side by side. */
#ifndef STW_PIPELINE_CACHE_H
#define STW_PIPELINE_CACHE_H

#include "base/thread.h"
#include "pipeline/cache_path.h"

typedef struct stw_cache_slot {
    VkPipelineCache handle;
    uint64_t users;
    /* The size that the driver gave for it when it held nothing that the file lacks. */
    size_t stored_size;
} stw_cache_slot;

typedef enum stw_cache_file_state {
    /* To be written once a cache has grown. */
    STW_CACHE_FILE_CURRENT,
    /* Absent, or unread for a reason that may pass: to be written once a cache has been used. */
    STW_CACHE_FILE_UNKNOWN,
    /* To be written in any case. */
    STW_CACHE_FILE_WRONG
} stw_cache_file_state;

typedef struct stw_pipeline_cache {
    const stw_pipeline_driver *driver;
    stw_cache_owner owner;
    stw_cache_path path;
    uint64_t size_cap;
    /* The caller chose `size_cap`. */
    bool cap_is_given;
    size_t empty_size;

    /* What the loader reads, and then releases. */
    stw_file_contents file;
    stw_cache_parts file_parts;
    stw_thread loader;
    bool has_loader;

    /* Held through a whole save, and taken before `lock`. */
    stw_mutex save_lock;
    /* Guards the rest. */
    stw_mutex lock;
    stw_cache_slot early;
    /* Has no handle while the file is loading. */
    stw_cache_slot main;
    stw_cache_file_state file_state;
    bool used;
    /* These two are of the file that the driver took, and zero after a cold start. */
    uint64_t bytes_loaded;
    uint64_t loaded_growth;
    uint64_t saves;
} stw_pipeline_cache;

/* `cache` is zero, and stays in place. After a failure there is nothing to close. */
stow_result stw_pipeline_cache_open(stw_pipeline_cache *cache, const stw_pipeline_driver *driver,
                                    const stow_pipelines_desc *desc);
/* Waits for the loader, and saves. */
void stw_pipeline_cache_close(stw_pipeline_cache *cache);

VkPipelineCache stw_pipeline_cache_acquire(stw_pipeline_cache *cache);
/* False if `handle` is not held. */
bool stw_pipeline_cache_release(stw_pipeline_cache *cache, VkPipelineCache handle);

stow_result stw_pipeline_cache_save(stw_pipeline_cache *cache);
/* Fills in the fields about the file. */
void stw_pipeline_cache_get_stats(stw_pipeline_cache *cache, stow_pipelines_stats *stats);

/* The size past which a file with this `largest_growth` is not loaded. */
uint64_t stw_pipeline_cache_limit(const stw_pipeline_cache *cache, uint64_t largest_growth);
/* Reads the file if it is within its limit, and otherwise fails with OVER_LIMIT. */
bool stw_pipeline_cache_read(const stw_pipeline_cache *cache, stw_file_contents *contents,
                             stw_file_error *error);

/* For cache_save.c; both need `lock` held. The first merges if it is time; the second gives NULL
 * for a handle that is not ours. */
void stw_pipeline_cache_merge_if_idle(stw_pipeline_cache *cache);
stw_cache_slot *stw_pipeline_cache_slot(stw_pipeline_cache *cache, VkPipelineCache handle);

#endif
