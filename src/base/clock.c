#include "base/clock.h"

#ifdef _WIN32
#include <stdbool.h>
#include <windows.h>

uint64_t stw_now_ns(void)
{
    LARGE_INTEGER counter;
    LARGE_INTEGER frequency;
    QueryPerformanceCounter(&counter);
    QueryPerformanceFrequency(&frequency);
    const uint64_t ticks = (uint64_t)counter.QuadPart;
    const uint64_t rate = (uint64_t)frequency.QuadPart;
    return ticks / rate * STW_NS_PER_SECOND + ticks % rate * STW_NS_PER_SECOND / rate;
}

uint64_t stw_coarse_now_ms(void)
{
    return GetTickCount64();
}

/* Older SDKs lack the name. */
#ifndef CREATE_WAITABLE_TIMER_HIGH_RESOLUTION
#define CREATE_WAITABLE_TIMER_HIGH_RESOLUTION 0x2
#endif

/* False if there is no such timer, as before Windows 10 version 1803. */
static bool wait_on_precise_timer(uint64_t duration)
{
    const HANDLE timer =
        CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    if (!timer)
        return false;
    /* Negative is from now, in units of 100 ns. */
    const LARGE_INTEGER due = {.QuadPart = -(LONGLONG)((duration + 99) / 100)};
    const bool waited = SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE) &&
                        WaitForSingleObject(timer, INFINITE) == WAIT_OBJECT_0;
    CloseHandle(timer);
    return waited;
}

/* Sleep and every other timeout end on a tick of the system's timer, which is up to 15.6 ms away.
 * So only a wait that is longer than a tick may use Sleep. Any other has a precise timer, or else
 * gives the processor away until its time is up. */
void stw_sleep_ns(uint64_t duration)
{
    const uint64_t tick = 16 * STW_NS_PER_MS;
    const uint64_t start = stw_now_ns();
    for (uint64_t slept = 0; slept < duration; slept = stw_now_ns() - start) {
        const uint64_t left = duration - slept;
        if (left > tick)
            Sleep((DWORD)(left / STW_NS_PER_MS));
        else if (!wait_on_precise_timer(left))
            SwitchToThread();
    }
}

#else
#include <errno.h>
#include <time.h>

uint64_t stw_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * STW_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t stw_coarse_now_ms(void)
{
#ifdef CLOCK_MONOTONIC_COARSE
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / STW_NS_PER_MS;
#else
    return stw_now_ns() / STW_NS_PER_MS;
#endif
}

void stw_sleep_ns(uint64_t duration)
{
    struct timespec left = {.tv_sec = (time_t)(duration / STW_NS_PER_SECOND),
                            .tv_nsec = (long)(duration % STW_NS_PER_SECOND)};
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}
#endif
