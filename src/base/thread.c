#include "base/thread.h"

#include "base/clock.h"

#ifdef _WIN32
#include <process.h>
#include <windows.h>

void stw_mutex_init_ranked(stw_mutex *mutex, uint8_t rank)
{
    mutex->rank = rank;
    InitializeSRWLock((PSRWLOCK)&mutex->native);
}

void stw_mutex_destroy(stw_mutex *mutex)
{
    (void)mutex;
}

void stw_native_lock(stw_native_mutex *native)
{
    AcquireSRWLockExclusive((PSRWLOCK)native);
}

void stw_native_unlock(stw_native_mutex *native)
{
    ReleaseSRWLockExclusive((PSRWLOCK)native);
}

void stw_condition_init(stw_condition *condition)
{
    InitializeConditionVariable((PCONDITION_VARIABLE)&condition->native);
}

void stw_condition_destroy(stw_condition *condition)
{
    (void)condition;
}

void stw_condition_wait(stw_condition *condition, stw_mutex *mutex)
{
    SleepConditionVariableSRW((PCONDITION_VARIABLE)&condition->native, (PSRWLOCK)&mutex->native,
                              INFINITE, 0);
}

void stw_condition_wake_all(stw_condition *condition)
{
    WakeAllConditionVariable((PCONDITION_VARIABLE)&condition->native);
}

static unsigned __stdcall enter_thread(void *argument)
{
    stw_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

static bool start_native_thread(stw_thread *thread)
{
    thread->native = (void *)_beginthreadex(NULL, 0, enter_thread, thread, 0, NULL);
    return thread->native != NULL;
}

void stw_thread_join(stw_thread *thread)
{
    WaitForSingleObject(thread->native, INFINITE);
    CloseHandle(thread->native);
}

void stw_thread_lower_priority(void)
{
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_LOWEST);
}

static void yield_thread(void)
{
    SwitchToThread();
}

static void relax_processor(void)
{
    YieldProcessor();
}

#else
#include <sched.h>
#include <sys/resource.h>

void stw_mutex_init_ranked(stw_mutex *mutex, uint8_t rank)
{
    mutex->rank = rank;
    pthread_mutex_init(&mutex->native, NULL);
}

void stw_mutex_destroy(stw_mutex *mutex)
{
    pthread_mutex_destroy(&mutex->native);
}

static void relax_processor(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
    __asm__ volatile("yield");
#endif
}

/* Most sections are far shorter than a sleep and a wake, so a waiter first tries again for some
 * microseconds, as Windows's lock does by itself. */
void stw_native_lock(stw_native_mutex *native)
{
    enum {
        FIRST_PAUSES = 8,
        MOST_PAUSES = 256
    };
    for (uint32_t pauses = FIRST_PAUSES; pauses <= MOST_PAUSES; pauses *= 2) {
        if (pthread_mutex_trylock(native) == 0)
            return;
        for (uint32_t pause = 0; pause < pauses; pause++)
            relax_processor();
    }
    pthread_mutex_lock(native);
}

void stw_native_unlock(stw_native_mutex *native)
{
    pthread_mutex_unlock(native);
}

void stw_condition_init(stw_condition *condition)
{
    pthread_cond_init(&condition->native, NULL);
}

void stw_condition_destroy(stw_condition *condition)
{
    pthread_cond_destroy(&condition->native);
}

void stw_condition_wait(stw_condition *condition, stw_mutex *mutex)
{
    pthread_cond_wait(&condition->native, &mutex->native);
}

void stw_condition_wake_all(stw_condition *condition)
{
    pthread_cond_broadcast(&condition->native);
}

static void *enter_thread(void *argument)
{
    stw_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

static bool start_native_thread(stw_thread *thread)
{
    return pthread_create(&thread->native, NULL, enter_thread, thread) == 0;
}

void stw_thread_join(stw_thread *thread)
{
    pthread_join(thread->native, NULL);
}

void stw_thread_lower_priority(void)
{
#if defined(__APPLE__)
    pthread_set_qos_class_self_np(QOS_CLASS_UTILITY, 0);
#elif defined(__linux__)
    /* Linux keeps a nice value for each thread; on other systems this would slow the process. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 10);
#endif
}

static void yield_thread(void)
{
    sched_yield();
}
#endif

bool stw_thread_start(stw_thread *thread, void (*run)(void *argument), void *argument)
{
    thread->run = run;
    thread->argument = argument;
    return start_native_thread(thread);
}

void stw_spinlock_wait(stw_spinlock *lock)
{
    enum {
        SPINS = 22,
        YIELDS = 64,
        NAP_NS = 50000
    };
    for (uint32_t round = 0; stw_load(&lock->holder); round++) {
        if (round < SPINS)
            /* Each look takes the line from the holder, so looks grow rarer. */
            for (uint32_t pause = 0; pause <= round; pause++)
                relax_processor();
        else if (round < SPINS + YIELDS)
            yield_thread();
        else
            stw_sleep_ns(NAP_NS);
    }
}

/* The system's own handle passes to a new thread as soon as the old one has ended. */
uintptr_t stw_thread_identity(void)
{
    static STW_ATOMIC(uintptr_t) last;
    static STW_THREAD_LOCAL uintptr_t own;
    if (STW_UNLIKELY(!own))
        own = stw_fetch_add(&last, 1) + 1;
    return own;
}

/* A seat belongs to the address of a thread-local variable. Running threads cannot share that, and
 * the system gives an ended thread's storage to a later one. So nothing has to run when a thread
 * ends, which would be unsafe in a library that can be unloaded. */
static STW_NOINLINE uint32_t find_seat(uintptr_t address)
{
    static STW_ATOMIC(uintptr_t) owners[STW_OWNED_SEATS];
    for (uint32_t seat = 0; seat < STW_OWNED_SEATS; seat++) {
        uintptr_t owner = 0;
        if (stw_compare_exchange(&owners[seat], &owner, address) || owner == address)
            return seat;
    }
    return STW_OWNED_SEATS + (uint32_t)(stw_thread_identity() % (STW_SEATS - STW_OWNED_SEATS));
}

uint32_t stw_thread_seat(void)
{
    static STW_THREAD_LOCAL uint32_t seat_plus_one;
    if (STW_UNLIKELY(!seat_plus_one))
        seat_plus_one = find_seat((uintptr_t)&seat_plus_one) + 1;
    return seat_plus_one - 1;
}
