/* xxHash, inlined so that the library needs only its header. */
#ifndef STW_BASE_HASH_H
#define STW_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __clang_analyzer__
/* Declarations only: xxHash's own code is not ours to analyse. */
#include <xxhash.h>
#else
#define XXH_INLINE_ALL
#include <xxhash.h>
#endif

#if XXH_VERSION_NUMBER < 800
#error "Stowage needs xxHash 0.8 or later: XXH3 gave other values before."
#endif

/* The same on every platform and in every version, so it may be stored. */
static inline uint64_t stw_hash(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

#endif
