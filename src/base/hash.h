/* xxHash, inlined so that the library needs only its header. */
#ifndef STW_BASE_HASH_H
#define STW_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* The analyser gets declarations only: xxHash's own code is not ours to analyse. */
#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

#if XXH_VERSION_NUMBER < 800
#error "Stowage needs xxHash 0.8 or later: XXH3 gave other values before."
#endif

/* The same on every platform and in every version, so it may be stored. */
static inline uint64_t stw_hash(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

#endif
