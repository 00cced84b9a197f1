/* Integer arithmetic on sizes and offsets. */
#ifndef STW_BASE_BITS_H
#define STW_BASE_BITS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef _MSC_VER
#include <intrin.h>
#endif

/* The index of the lowest set bit. `value` is not zero. */
static inline uint32_t stw_lowest_bit(uint64_t value)
{
#ifdef _MSC_VER
    unsigned long index;
    if (_BitScanForward(&index, (uint32_t)value))
        return index;
    _BitScanForward(&index, (uint32_t)(value >> 32));
    return index + 32;
#else
    return (uint32_t)__builtin_ctzll(value);
#endif
}

/* The index of the highest set bit. `value` is not zero. */
static inline uint32_t stw_highest_bit(uint64_t value)
{
#ifdef _MSC_VER
    unsigned long index;
    if (_BitScanReverse(&index, (uint32_t)(value >> 32)))
        return index + 32;
    _BitScanReverse(&index, (uint32_t)value);
    return index;
#else
    return 63U - (uint32_t)__builtin_clzll(value);
#endif
}

static inline uint32_t stw_count_bits(uint64_t value)
{
    uint32_t count = 0;
    for (; value; value &= value - 1)
        count++;
    return count;
}

static inline bool stw_is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* `alignment` is a power of two. */
static inline uint64_t stw_align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}

static inline uint64_t stw_align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

/* Like stw_align_up for any positive `multiple`, such as a 12-byte texel. */
static inline uint64_t stw_round_up(uint64_t value, uint64_t multiple)
{
    if (!(multiple & (multiple - 1)))
        return stw_align_up(value, multiple);
    return (value + multiple - 1) / multiple * multiple;
}

/* The least common multiple of two small positive numbers. */
static inline uint64_t stw_common_multiple(uint64_t a, uint64_t b)
{
    uint64_t divisor = a;
    for (uint64_t rest = b; rest;) {
        const uint64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return a / divisor * b;
}

static inline uint64_t stw_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t stw_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `a - b`, or zero where that would be negative. */
static inline uint64_t stw_excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Resolves a descriptor's field, in which zero asks for the default. */
static inline uint64_t stw_or_default(uint64_t value, uint64_t fallback)
{
    return value ? value : fallback;
}

static inline uint32_t stw_or_default32(uint32_t value, uint32_t fallback)
{
    return value ? value : fallback;
}

/* Whether [offset, offset + size) lies within [0, total), without overflow. */
static inline bool stw_range_fits(uint64_t offset, uint64_t size, uint64_t total)
{
    return offset <= total && size <= total - offset;
}

#endif
