#ifndef STW_BASE_CLOCK_H
#define STW_BASE_CLOCK_H

#include <stdint.h>

#define STW_NS_PER_MS UINT64_C(1000000)
#define STW_NS_PER_SECOND UINT64_C(1000000000)

/* Monotonic time from an arbitrary start. */
uint64_t stw_now_ns(void);

/* Monotonic milliseconds, a few behind, and several times cheaper to read. */
uint64_t stw_coarse_now_ms(void);

/* Sleeps for at least this long. A short nap is never rounded up to a tick of Windows' timer. */
void stw_sleep_ns(uint64_t duration);

#endif
