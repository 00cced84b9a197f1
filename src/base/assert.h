/* Assertions of Stowage's own invariants and of the lock order. They are on where STW_ASSERTIONS is
 * defined, as in debug builds and the soak, and a failed one aborts. Otherwise they cost nothing.
 * A caller's mistake is never asserted: it gets an error. */
#ifndef STW_BASE_ASSERT_H
#define STW_BASE_ASSERT_H

#include <stdbool.h>
#include <stdint.h>

#ifdef STW_ASSERTIONS
#define STW_ASSERT(condition)                                                                      \
    ((condition) ? (void)0 : stw_assertion_failed(__FILE__, __LINE__, #condition))
#define STW_NOTE_LOCK(lock) stw_note_lock(lock, (lock)->rank)
#define STW_NOTE_UNLOCK(lock) stw_note_unlock(lock, (lock)->rank)
#else
/* The static analyser is to see the conditions as uses, and as true. */
#ifdef __clang_analyzer__
#define STW_ASSERT(condition) ((condition) ? (void)0 : __builtin_unreachable())
#else
#define STW_ASSERT(condition) ((void)sizeof(!(condition)))
#endif
#define STW_NOTE_LOCK(lock) ((void)0)
#define STW_NOTE_UNLOCK(lock) ((void)0)
#endif

/* `lock` is the address of a mutex or spinlock that has a rank. */
#define STW_ASSERT_HELD(lock) STW_ASSERT(stw_is_held(lock))
#define STW_ASSERT_NO_LOCKS() STW_ASSERT(stw_highest_rank_held() == 0)

_Noreturn void stw_assertion_failed(const char *file, int line, const char *condition);

/* These four keep, and answer from, the calling thread's list of the ranked locks that it holds.
 * Taking one below the highest rank in that list fails an assertion. */
void stw_note_lock(const void *lock, uint8_t rank);
void stw_note_unlock(const void *lock, uint8_t rank);
bool stw_is_held(const void *lock);
uint8_t stw_highest_rank_held(void);

#endif
