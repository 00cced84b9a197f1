/* A stow_pipelines for each round, which all workers share, and whose file the next round loads. */
#ifndef TESTS_SOAK_PIPELINES_H
#define TESTS_SOAK_PIPELINES_H

#include "base/file.h"
#include "soak/worker.h"

typedef struct shared_pipelines {
    stow_pipelines *object;
    char shader_path[STW_PATH_SIZE];
    /* The first constant in use, which differs from round to round, so that the cache grows. */
    uint32_t first_constant;
    /* The frame data's layout, or the bindless table's. */
    stow_set_layout first_set;
    stow_render_pass pass;
    /* What the first thread to ask was given. */
    stw_atomic_u64 shader_ids[3];
    stw_atomic_u64 set_id;
    stw_atomic_u64 layout_ids[2];
    /* Pipelines that it has handed out, and that workers have built for themselves. */
    stw_atomic_u64 lookups;
    stw_atomic_u64 own_builds;
} shared_pipelines;

extern shared_pipelines pipelines;

/* As TRY and ASK, on the stow_pipelines. */
#define TRY_PIPELINES(name, ...)                                                                   \
    (judge(OP_##name, stow_##name(pipelines.object, __VA_ARGS__)) == STOW_OK)
#define ASK_PIPELINES(name, ...) (count(OP_##name), stow_##name(pipelines.object, __VA_ARGS__))

/* For the main thread, in calm weather. Closing needs an idle device, and no workers. */
void open_pipelines(void);
void close_pipelines(void);

/* lookups.c. A pass with one colour attachment, which is the caller's to destroy. */
stow_render_pass make_pass(void);

#endif
