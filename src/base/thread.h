/* Threads and locks. None of the locks is recursive. */
#ifndef STW_BASE_THREAD_H
#define STW_BASE_THREAD_H

#include "base/assert.h"
#include "base/atomic.h"
#include "base/compiler.h"

#ifdef _WIN32
/* SRWLOCK and CONDITION_VARIABLE are one pointer each; this keeps windows.h out of every file. */
typedef void *stw_native_mutex;
typedef void *stw_native_condition;
typedef void *stw_native_thread;
#else
#include <pthread.h>
typedef pthread_mutex_t stw_native_mutex;
typedef pthread_cond_t stw_native_condition;
typedef pthread_t stw_native_thread;
#endif

typedef struct stw_mutex {
    stw_native_mutex native;
    /* Its place in the lock order, or zero if it is outside that order. */
    uint8_t rank;
} stw_mutex;

void stw_mutex_init_ranked(stw_mutex *mutex, uint8_t rank);
void stw_mutex_destroy(stw_mutex *mutex);
void stw_native_lock(stw_native_mutex *native);
void stw_native_unlock(stw_native_mutex *native);

static inline void stw_mutex_init(stw_mutex *mutex)
{
    stw_mutex_init_ranked(mutex, 0);
}

static inline void stw_mutex_lock(stw_mutex *mutex)
{
    STW_NOTE_LOCK(mutex);
    stw_native_lock(&mutex->native);
}

static inline void stw_mutex_unlock(stw_mutex *mutex)
{
    STW_NOTE_UNLOCK(mutex);
    stw_native_unlock(&mutex->native);
}

typedef struct stw_condition {
    stw_native_condition native;
} stw_condition;

void stw_condition_init(stw_condition *condition);
void stw_condition_destroy(stw_condition *condition);
/* May wake for no reason: call it in a loop. */
void stw_condition_wait(stw_condition *condition, stw_mutex *mutex);
void stw_condition_wake_all(stw_condition *condition);

typedef struct stw_thread {
    stw_native_thread native;
    void (*run)(void *argument);
    void *argument;
} stw_thread;

/* `thread` must stay in place until it is joined. False if the system refuses. */
bool stw_thread_start(stw_thread *thread, void (*run)(void *argument), void *argument);
void stw_thread_join(stw_thread *thread);
/* Makes the calling thread give way to the program's others, for the rest of its life. */
void stw_thread_lower_priority(void);
/* Differs between any two threads, ended ones included, and is never zero. */
uintptr_t stw_thread_identity(void);

/* A seat is an index into data that is kept for each thread. It passes from a thread that has ended
 * to a later one, so short-lived threads do not each leave a cache behind. */
enum {
    /* No two running threads have the same seat below this. The seats above are shared. */
    STW_OWNED_SEATS = 32,
    STW_SEATS = 2 * STW_OWNED_SEATS
};

/* The same for the thread's whole life. */
uint32_t stw_thread_seat(void);

/* A lock for sections of tens of nanoseconds: one atomic instruction to take, a plain store to
 * release. A waiter spins briefly, then yields, then sleeps, so a holder of lower priority still
 * gets to run. All zero is unlocked. */
typedef struct stw_spinlock {
    stw_atomic_u32 holder;
    /* As a mutex's. */
    uint8_t rank;
} stw_spinlock;

/* Takes the lock, marking it with `tag` (not zero), and returns 0; or returns the holder's tag. */
static inline uint32_t stw_spinlock_try(stw_spinlock *lock, uint32_t tag)
{
    uint32_t holder = 0;
    if (stw_compare_exchange(&lock->holder, &holder, tag))
        STW_NOTE_LOCK(lock);
    return holder;
}

/* Returns once the lock has been seen free, without taking it. */
void stw_spinlock_wait(stw_spinlock *lock);

static inline void stw_spinlock_lock(stw_spinlock *lock)
{
    while (STW_UNLIKELY(stw_spinlock_try(lock, 1)))
        stw_spinlock_wait(lock);
}

static inline void stw_spinlock_unlock(stw_spinlock *lock)
{
    STW_NOTE_UNLOCK(lock);
    stw_store(&lock->holder, 0);
}

#endif
