/* Two-level segregated fit (Masmano, Ripoll, Crespo and Real, 2004) over many regions, with all
 * metadata in host tables. All zero is an empty allocator. Not thread-safe. */
#ifndef STW_RANGE_TLSF_H
#define STW_RANGE_TLSF_H

#include "base/bits.h"
#include "base/table.h"

enum {
    STW_TLSF_OFFSET_BITS = 44,
    STW_TLSF_BIN_BITS = 5,
    STW_TLSF_BINS_PER_LEVEL = 1 << STW_TLSF_BIN_BITS,
    STW_TLSF_LEVELS = STW_TLSF_OFFSET_BITS - STW_TLSF_BIN_BITS + 1
};

/* Which searches see a region's holes. */
typedef enum stw_tlsf_access {
    STW_TLSF_OPEN,
    /* Only searches for closed regions. */
    STW_TLSF_CLOSED,
    /* None. */
    STW_TLSF_SEALED
} stw_tlsf_access;

/* A hole or an allocated range. Links are node indices, and zero is none. */
typedef struct stw_tlsf_node {
    /* Its owner's to use while the range is allocated. */
    uint32_t next_hole;
    /* STW_TLSF_IN_USE for an allocated range. */
    uint32_t previous_hole;
    uint32_t before;
    uint32_t after;
    /* The region above STW_TLSF_OFFSET_BITS and the offset below, to keep a node in 32 bytes. */
    uint64_t address;
    uint64_t size;
} stw_tlsf_node;

#define STW_TLSF_IN_USE UINT32_MAX

typedef struct stw_tlsf_region {
    uint32_t first_node;
    stw_tlsf_access access;
    /* Zero once removed. */
    uint64_t size;
    uint64_t used;
    void *owner;
} stw_tlsf_region;

typedef struct stw_tlsf_index {
    uint64_t levels;
    uint32_t bins[STW_TLSF_LEVELS];
    uint32_t heads[STW_TLSF_LEVELS * STW_TLSF_BINS_PER_LEVEL];
} stw_tlsf_index;

typedef struct stw_tlsf {
    stw_table nodes;
    stw_table regions;
    /* In the holes of all regions. */
    uint64_t free;
    /* By access; each is made when first needed. */
    stw_tlsf_index *indices[STW_TLSF_SEALED];
} stw_tlsf;

typedef struct stw_tlsf_query {
    uint64_t size;
    /* A power of two. */
    uint64_t alignment;
    stw_tlsf_access access;
    /* Tries every hole that might fit, not just a few. */
    bool thorough;
    /* Carves from the hole's end, not its start. */
    bool at_end;
} stw_tlsf_query;

void stw_tlsf_release(stw_tlsf *tlsf, const stow_host *host);

/* Returns the region's number, or zero when out of host memory or of numbers. */
uint32_t stw_tlsf_add_region(stw_tlsf *tlsf, const stow_host *host, uint64_t size,
                             stw_tlsf_access access, void *owner);
/* The region must be empty. */
void stw_tlsf_remove_region(stw_tlsf *tlsf, uint32_t region);
/* Takes time in proportion to the region's nodes. False when out of host memory. */
bool stw_tlsf_set_access(stw_tlsf *tlsf, const stow_host *host, uint32_t region,
                         stw_tlsf_access access);

/* The best hole for the query, or zero. */
uint32_t stw_tlsf_find(const stw_tlsf *tlsf, const stw_tlsf_query *query);
/* A hole in an open region that may well fit `least` bytes, found with no look at any node: the
 * newest of about that size, or else of the next larger size. Zero if there is none. With `surely`
 * it is of a size at which all fit. */
uint32_t stw_tlsf_guess(const stw_tlsf *tlsf, uint64_t least, bool surely);
/* The lowest hole for the query whose address is under `limit`, or zero, in open and closed regions
 * alike. It looks at the first few holes of each size, so stw_tlsf_sort_holes should come first. */
uint32_t stw_tlsf_find_lowest(const stw_tlsf *tlsf, const stw_tlsf_query *query, uint64_t limit);
/* A hole whose aligned part is exactly the query's size and ends its region, or zero, in open and
 * closed regions alike. */
uint32_t stw_tlsf_find_tail(const stw_tlsf *tlsf, const stw_tlsf_query *query);
/* Lists the holes of each size by address. Takes time in proportion to all nodes. */
void stw_tlsf_sort_holes(stw_tlsf *tlsf);
/* Allocates from a hole that fits, and returns the range's node, or zero when out of memory. */
uint32_t stw_tlsf_carve(stw_tlsf *tlsf, const stow_host *host, uint32_t hole,
                        const stw_tlsf_query *query);
/* Returns the region in which the range lay. */
uint32_t stw_tlsf_free(stw_tlsf *tlsf, uint32_t node);

/* A power of two that is larger than every hole that is not sealed, as its exponent; 0 for none. */
static inline uint32_t stw_tlsf_hole_bound(const stw_tlsf *tlsf)
{
    const stw_tlsf_index *open = tlsf->indices[STW_TLSF_OPEN];
    const stw_tlsf_index *closed = tlsf->indices[STW_TLSF_CLOSED];
    const uint64_t levels = (open ? open->levels : 0) | (closed ? closed->levels : 0);
    return levels ? stw_highest_bit(levels) + STW_TLSF_BIN_BITS : 0;
}

/* Walks every structure, and returns what is wrong, or NULL. */
const char *stw_tlsf_check(const stw_tlsf *tlsf);

static inline stw_tlsf_node *stw_tlsf_node_at(const stw_tlsf *tlsf, uint32_t node)
{
    return stw_table_at(&tlsf->nodes, node, sizeof(stw_tlsf_node));
}

static inline stw_tlsf_region *stw_tlsf_region_at(const stw_tlsf *tlsf, uint32_t region)
{
    return stw_table_at(&tlsf->regions, region, sizeof(stw_tlsf_region));
}

static inline uint64_t stw_tlsf_offset_of(const stw_tlsf_node *node)
{
    return node->address & ((UINT64_C(1) << STW_TLSF_OFFSET_BITS) - 1);
}

static inline uint32_t stw_tlsf_region_of(const stw_tlsf_node *node)
{
    return (uint32_t)(node->address >> STW_TLSF_OFFSET_BITS);
}

#endif
