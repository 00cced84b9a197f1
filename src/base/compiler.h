/* Compiler extensions, each with one spelling. */
#ifndef STW_BASE_COMPILER_H
#define STW_BASE_COMPILER_H

#ifdef _MSC_VER
#define STW_NOINLINE __declspec(noinline)
#define STW_ALWAYS_INLINE __forceinline
#define STW_THREAD_LOCAL __declspec(thread)
#define STW_UNLIKELY(condition) (condition)
#define STW_PREFETCH(address) ((void)(address))
#define STW_UNROLLED
#define STW_PRINTF(format_at, first_at)
#else
#define STW_NOINLINE __attribute__((noinline))
#define STW_ALWAYS_INLINE inline __attribute__((always_inline))
#define STW_THREAD_LOCAL _Thread_local
#define STW_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define STW_PREFETCH(address) __builtin_prefetch(address)
#define STW_UNROLLED _Pragma("GCC unroll 32")
#ifdef __MINGW32__
/* To GCC, `printf` here means that of the old msvcrt.dll, which has no %zu. */
#include <stdio.h>
#define STW_PRINTF_STYLE __MINGW_PRINTF_FORMAT
#else
#define STW_PRINTF_STYLE printf
#endif
#define STW_PRINTF(format_at, first_at)                                                            \
    __attribute__((format(STW_PRINTF_STYLE, format_at, first_at)))
#endif

/* Data written by different threads is kept this far apart. Twice a cache line, because x86
 * prefetches lines in pairs and Apple's lines are this long. */
#define STW_CACHE_LINE 128

#define STW_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
