/* Allocators of offsets, for sub-allocating anything: a buffer, a descriptor heap, an atlas row.
 * They need no Vulkan and never touch the memory they describe. Each object is for one thread at a
 * time. */
#ifndef STOWAGE_RANGE_H
#define STOWAGE_RANGE_H

#include <stowage/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* General ranges, freed in any order: best fit (TLSF) across any number of regions, with
 * size-class slabs in front if asked for. */
typedef struct stow_ranges stow_ranges;

#define STOW_MAX_REGION_SIZE ((UINT64_C(1) << 44) - 1)

typedef struct stow_ranges_desc {
    stow_host host;
    /* If not zero, the size of a first region, whose number is 1. */
    uint64_t size;
    /* Requests up to this size, at most 256 KiB, come from slabs: faster, but rounded up to a
     * multiple of 16 and by up to a sixteenth. Zero uses none. */
    uint64_t slab_limit;
} stow_ranges_desc;

typedef struct stow_range_id {
    uint64_t id;
} stow_range_id;

typedef struct stow_range {
    stow_range_id id;
    uint64_t offset;
    /* As asked for. */
    uint64_t size;
    uint32_t region;
} stow_range;

typedef struct stow_ranges_usage {
    uint64_t allocations;
    /* The sum of the regions. */
    uint64_t capacity;
    /* The sizes asked for. */
    uint64_t live;
    /* Outside all ranges and slabs. */
    uint64_t free;
} stow_ranges_usage;

/* The part of stow_ranges_create that is not inline. */
STOW_API stow_result stow_ranges_create_versioned(uint32_t header_version,
                                                  const stow_ranges_desc *desc,
                                                  stow_ranges **ranges);

/* The object is the caller's until stow_ranges_destroy. `desc` is copied, and may be NULL.
 * Errors: INVALID_ARGUMENT, OVER_LIMIT, OUT_OF_HOST_MEMORY. */
static inline stow_result stow_ranges_create(const stow_ranges_desc *desc, stow_ranges **ranges)
{
    return stow_ranges_create_versioned(STOW_HEADER_VERSION, desc, ranges);
}

/* Live ranges go with it. Accepts NULL. */
STOW_API void stow_ranges_destroy(stow_ranges *ranges);

/* Adds the offsets [0, size) of one more region. Up to a million regions.
 * Errors: INVALID_ARGUMENT, OVER_LIMIT, OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_ranges_add_region(stow_ranges *ranges, uint64_t size, uint32_t *region);
/* Errors: STALE_ID, INVALID_STATE (it is not empty). */
STOW_API stow_result stow_ranges_remove_region(stow_ranges *ranges, uint32_t region);

/* `alignment` is a power of two, or zero for none. Takes constant time unless space is so short
 * that every hole of about the right size must be tried. Errors: NO_SPACE (only when no hole
 * fits), INVALID_ARGUMENT, OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_ranges_allocate(stow_ranges *ranges, uint64_t size, uint64_t alignment,
                                          stow_range *range);
/* A null id does nothing. Errors: STALE_ID. */
STOW_API stow_result stow_ranges_free(stow_ranges *ranges, stow_range_id id);
/* Errors: STALE_ID. */
STOW_API stow_result stow_ranges_get_info(const stow_ranges *ranges, stow_range_id id,
                                          stow_range *range);
STOW_API void stow_ranges_get_usage(const stow_ranges *ranges, stow_ranges_usage *usage);

/* Ranges freed in the order they were made. Start with `{.capacity = n}`, n at most
 * STOW_MAX_REGION_SIZE. `head` and `tail` count bytes since the start and may wrap around. */
typedef struct stow_ring {
    uint64_t capacity;
    uint64_t head;
    uint64_t tail;
    /* Where the next range would begin. */
    uint64_t cursor;
} stow_ring;

/* A range never straddles the end. `alignment` is any number, such as 12; zero is none. Afterwards
 * `ring->head` is the mark that frees this range and all before it.
 * Errors: NO_SPACE, INVALID_ARGUMENT (a zero size). */
STOW_API stow_result stow_ring_allocate(stow_ring *ring, uint64_t size, uint64_t alignment,
                                        uint64_t *offset);
/* Frees up to a mark. One that was already passed does nothing. */
STOW_API void stow_ring_release(stow_ring *ring, uint64_t mark);

/* Ranges freed all at once. Start with `{.capacity = n}`; to free, set `used` to zero or to a
 * value that it had before. */
typedef struct stow_bump {
    uint64_t capacity;
    uint64_t used;
} stow_bump;

/* `alignment` is any number; zero is none. Errors: NO_SPACE, INVALID_ARGUMENT (a zero size). */
STOW_API stow_result stow_bump_allocate(stow_bump *bump, uint64_t size, uint64_t alignment,
                                        uint64_t *offset);

/* A range whose lifetime is known in advance, such as a render target's within a frame. */
typedef struct stow_pack_item {
    /* An item of size zero takes no room, and gets offset zero. */
    uint64_t size;
    /* A power of two, or zero for none. */
    uint64_t alignment;
    /* Both inclusive, in any unit, such as the number of a pass. */
    uint32_t first_use;
    uint32_t last_use;
    /* Written by stow_pack, and never read. */
    uint64_t offset;
} stow_pack_item;

#define STOW_MAX_PACK_ITEMS (UINT32_C(1) << 20)

/* Gives each item an offset, so that no two with a use in common share a byte. `*total` is where
 * the highest one ends, which a bounded search brings close to the most that is live at once. The
 * same items in the same order get the same offsets on every platform. `host` gives the scratch
 * memory and the log, and may be NULL. On failure nothing is written. Any thread.
 * Errors: INVALID_ARGUMENT (an alignment, or a lifetime that ends before it begins), OVER_LIMIT
 * (the count, or a total that would reach UINT64_MAX), OUT_OF_HOST_MEMORY. */
STOW_API stow_result stow_pack(const stow_host *host, stow_pack_item *items, uint32_t count,
                               uint64_t *total);

#ifdef __cplusplus
}
#endif
#endif
