/* Work for other threads, whose results are taken up on a fixed frame. What a frame shows therefore
 * never depends on the threads' timing. */
#ifndef TOOLS_DEMO_JOBS_H
#define TOOLS_DEMO_JOBS_H

#include "base/array.h"
#include "demo/engine.h"

typedef struct demo_job {
    /* On a worker. */
    void (*work)(demo_engine *engine, void *subject);
    /* On the main thread, between frames, in the order of posting. May be NULL. */
    void (*adopt)(demo_engine *engine, void *subject);
    void *subject;
    uint32_t due_frame;
    bool done;
} demo_job;

/* Must stay in place while started. Only the main thread calls these. */
typedef struct demo_jobs {
    demo_engine *engine;
    stw_thread threads[4];
    uint32_t thread_count;
    stw_mutex lock;
    stw_condition posted;
    STW_QUEUE(demo_job) queue;
    /* Counts of jobs since the start. */
    size_t started;
    size_t adopted;
    bool stopping;
} demo_jobs;

void jobs_start(demo_jobs *jobs, demo_engine *engine);
void jobs_post(demo_jobs *jobs, demo_job job);
/* Adopts those due by this frame, and waits for any that are late. While `loading`, frames that
 * draw nothing go by meanwhile. */
void jobs_adopt(demo_jobs *jobs, uint32_t frame, bool loading);
/* Adopts all that are left. */
void jobs_stop(demo_jobs *jobs);

#endif
