#include "base/clock.h"

#ifdef _WIN32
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

void stw_sleep_ns(uint64_t duration)
{
    Sleep((DWORD)((duration + STW_NS_PER_MS - 1) / STW_NS_PER_MS));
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
