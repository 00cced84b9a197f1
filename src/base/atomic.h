/* Atomics. Loads acquire, stores release, and read-modify-writes do both. */
#ifndef STW_BASE_ATOMIC_H
#define STW_BASE_ATOMIC_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef _Atomic(uint8_t) stw_atomic_u8;
typedef _Atomic(uint32_t) stw_atomic_u32;
typedef _Atomic(uint64_t) stw_atomic_u64;
#define STW_ATOMIC(type) _Atomic(type)

#define stw_load(object) atomic_load_explicit(object, memory_order_acquire)
#define stw_store(object, value) atomic_store_explicit(object, value, memory_order_release)
/* These return the value from before. */
#define stw_fetch_or(object, value) atomic_fetch_or_explicit(object, value, memory_order_acq_rel)
#define stw_fetch_and(object, value) atomic_fetch_and_explicit(object, value, memory_order_acq_rel)
#define stw_fetch_add(object, value) atomic_fetch_add_explicit(object, value, memory_order_acq_rel)
#define stw_fetch_sub(object, value) atomic_fetch_sub_explicit(object, value, memory_order_acq_rel)
#define stw_exchange(object, value) atomic_exchange_explicit(object, value, memory_order_acq_rel)
/* On failure `*expected` receives what was found. */
#define stw_compare_exchange(object, expected, value)                                              \
    atomic_compare_exchange_strong_explicit(object, expected, value, memory_order_acq_rel,         \
                                            memory_order_acquire)

#endif
