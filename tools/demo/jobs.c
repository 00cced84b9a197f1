#include "demo/jobs.h"

#include "base/clock.h"
#include "cli/output.h"

#define NAP_NS (STW_NS_PER_MS / 10)
#define LOADING_FRAME_NS (16 * STW_NS_PER_MS)

static const stow_host heap = {0};

/* Valid while the lock is held. */
static demo_job *job_numbered(demo_jobs *jobs, size_t number)
{
    return &jobs->queue.items[jobs->queue.first + number - jobs->adopted];
}

static void work(void *argument)
{
    demo_jobs *jobs = argument;
    stw_mutex_lock(&jobs->lock);
    while (!jobs->stopping) {
        if (jobs->started == jobs->adopted + stw_queue_length(&jobs->queue)) {
            stw_condition_wait(&jobs->posted, &jobs->lock);
            continue;
        }
        const size_t number = jobs->started++;
        const demo_job taken = *job_numbered(jobs, number);
        stw_mutex_unlock(&jobs->lock);
        taken.work(jobs->engine, taken.subject);
        stw_mutex_lock(&jobs->lock);
        job_numbered(jobs, number)->done = true;
    }
    stw_mutex_unlock(&jobs->lock);
}

void jobs_start(demo_jobs *jobs, demo_engine *engine)
{
    *jobs = (demo_jobs){.engine = engine};
    stw_mutex_init(&jobs->lock);
    stw_condition_init(&jobs->posted);
    while (jobs->thread_count < STW_COUNT_OF(jobs->threads) &&
           stw_thread_start(&jobs->threads[jobs->thread_count], work, jobs))
        jobs->thread_count++;
    cli_need_memory(jobs->thread_count > 0);
}

void jobs_post(demo_jobs *jobs, demo_job job)
{
    stw_mutex_lock(&jobs->lock);
    cli_need_memory(stw_array_push(&heap, &jobs->queue, job));
    stw_condition_wake_all(&jobs->posted);
    stw_mutex_unlock(&jobs->lock);
}

/* Copies the oldest job if it is due, and removes it if it is done too. */
static bool take_due(demo_jobs *jobs, uint32_t frame, demo_job *oldest)
{
    stw_mutex_lock(&jobs->lock);
    const demo_job *front = stw_queue_front(&jobs->queue);
    const bool due = front && front->due_frame <= frame;
    if (due)
        *oldest = *front;
    if (due && oldest->done) {
        stw_queue_pop(&jobs->queue);
        jobs->adopted++;
    }
    stw_mutex_unlock(&jobs->lock);
    return due;
}

void jobs_adopt(demo_jobs *jobs, uint32_t frame, bool loading)
{
    cli_progress progress = loading ? cli_progress_begin() : (cli_progress){0};
    uint64_t last_frame_ns = stw_now_ns();
    for (demo_job oldest; take_due(jobs, frame, &oldest);) {
        if (oldest.done) {
            if (oldest.adopt)
                oldest.adopt(jobs->engine, oldest.subject);
        } else if (stw_load(&jobs->engine->frame_wanted) ||
                   (loading && stw_now_ns() - last_frame_ns > LOADING_FRAME_NS)) {
            engine_idle_frame(jobs->engine);
            last_frame_ns = stw_now_ns();
        } else {
            stw_sleep_ns(loading ? 10 * NAP_NS : NAP_NS);
        }
        if (cli_progress_due(&progress))
            cli_progress_show(&progress, "loading: %zu to go", stw_queue_length(&jobs->queue));
    }
    cli_progress_end(&progress);
}

void jobs_stop(demo_jobs *jobs)
{
    jobs_adopt(jobs, UINT32_MAX, false);
    stw_mutex_lock(&jobs->lock);
    jobs->stopping = true;
    stw_condition_wake_all(&jobs->posted);
    stw_mutex_unlock(&jobs->lock);
    for (uint32_t at = 0; at < jobs->thread_count; at++)
        stw_thread_join(&jobs->threads[at]);
    stw_array_release(&heap, &jobs->queue);
    stw_condition_destroy(&jobs->posted);
    stw_mutex_destroy(&jobs->lock);
}
