/* cmocka, with what it needs included first, and a seeded random sequence. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/compiler.h"
#include "base/hash.h"

#include <stdlib.h>
#include <stowage/base.h>

#ifdef __clang_analyzer__
/* The analyser cannot see that a failed cmocka assertion does not return. */
#undef assert_true
#undef assert_non_null
#undef assert_int_equal
#define assert_true(condition) ((condition) ? (void)0 : abort())
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_int_equal(a, b) assert_true((uint64_t)(a) == (uint64_t)(b))
#endif

#define assert_result(call, expected)                                                              \
    assert_string_equal(stow_result_string(call), stow_result_string(expected))
#define assert_ok(call) assert_result(call, STOW_OK)

/* `*state` is any seed, and advances. */
static inline uint64_t random_next(uint64_t *state)
{
    *state = stw_hash(state, sizeof *state);
    return *state;
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}

/* From 1 to 2^bits, with every doubling equally likely, as real sizes are. */
static inline uint64_t random_size(uint64_t *state, uint32_t bits)
{
    const uint64_t bound = UINT64_C(1) << random_below(state, bits + 1);
    return 1 + random_below(state, bound);
}

#endif
