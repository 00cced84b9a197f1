#include "range/tlsf.h"

_Static_assert(sizeof(stw_tlsf_node) == 32, "a node's size is most of an allocation's host cost");

enum {
    BIN_COUNT = STW_TLSF_LEVELS * STW_TLSF_BINS_PER_LEVEL,
    REGION_LIMIT = 1 << (64 - STW_TLSF_OFFSET_BITS),
    /* Holes that fit, compared for the fullest region. */
    CANDIDATES = 2,
    /* Holes that do not fit, looked at before moving on to bins in which all do. */
    MISFITS = 8
};

static uint32_t bin_of(uint64_t size)
{
    /* The smallest sizes have no shift, and so a bin each. */
    const uint32_t shift = stw_highest_bit(size | STW_TLSF_BINS_PER_LEVEL) - STW_TLSF_BIN_BITS;
    return (shift << STW_TLSF_BIN_BITS) + (uint32_t)(size >> shift);
}

/* The first bin from `bin` on that has a hole, or BIN_COUNT. */
static inline uint32_t next_filled_bin(const stw_tlsf_index *index, uint32_t bin)
{
    if (bin >= BIN_COUNT)
        return BIN_COUNT;
    uint32_t level = bin / STW_TLSF_BINS_PER_LEVEL;
    uint32_t bins = index->bins[level] & (UINT32_MAX << bin % STW_TLSF_BINS_PER_LEVEL);
    if (!bins) {
        const uint64_t levels = index->levels & (UINT64_MAX << (level + 1));
        if (!levels)
            return BIN_COUNT;
        level = stw_lowest_bit(levels);
        bins = index->bins[level];
    }
    return level * STW_TLSF_BINS_PER_LEVEL + stw_lowest_bit(bins);
}

static stw_tlsf_index *index_for(const stw_tlsf *tlsf, stw_tlsf_access access)
{
    return access == STW_TLSF_SEALED ? NULL : tlsf->indices[access];
}

static bool prepare_index(stw_tlsf *tlsf, const stow_host *host, stw_tlsf_access access)
{
    if (access == STW_TLSF_SEALED || tlsf->indices[access])
        return true;
    tlsf->indices[access] = stw_alloc_aligned(host, sizeof(stw_tlsf_index), STW_CACHE_LINE);
    return tlsf->indices[access] != NULL;
}

/* Whether a bin has other holes cannot be predicted, so these two do not branch on it. A link that
 * is zero leads to the table's unused node 0, which they may write. */
static inline void list_hole(stw_tlsf *tlsf, stw_tlsf_index *index, uint32_t at,
                             stw_tlsf_node *hole)
{
    hole->previous_hole = 0;
    if (!index)
        return;
    const uint32_t bin = bin_of(hole->size);
    hole->next_hole = index->heads[bin];
    index->heads[bin] = at;
    stw_tlsf_node_at(tlsf, hole->next_hole)->previous_hole = at;
    index->bins[bin / STW_TLSF_BINS_PER_LEVEL] |= 1U << bin % STW_TLSF_BINS_PER_LEVEL;
    index->levels |= UINT64_C(1) << bin / STW_TLSF_BINS_PER_LEVEL;
}

static inline void unlist_hole(stw_tlsf *tlsf, stw_tlsf_index *index, const stw_tlsf_node *hole)
{
    if (!index)
        return;
    const uint32_t next = hole->next_hole;
    const uint32_t previous = hole->previous_hole;
    const uint32_t bin = bin_of(hole->size);
    const uint32_t level = bin / STW_TLSF_BINS_PER_LEVEL;
    uint32_t *const links[] = {&index->heads[bin], &stw_tlsf_node_at(tlsf, previous)->next_hole};
    *links[previous != 0] = next;
    stw_tlsf_node_at(tlsf, next)->previous_hole = previous;
    const uint32_t was_alone = !(next | previous);
    index->bins[level] &= ~(was_alone << bin % STW_TLSF_BINS_PER_LEVEL);
    index->levels &= ~((uint64_t)!index->bins[level] << level);
}

void stw_tlsf_release(stw_tlsf *tlsf, const stow_host *host)
{
    stw_table_release(&tlsf->nodes, host, sizeof(stw_tlsf_node));
    stw_table_release(&tlsf->regions, host, sizeof(stw_tlsf_region));
    for (size_t access = 0; access < STW_COUNT_OF(tlsf->indices); access++)
        stw_release(host, tlsf->indices[access], sizeof(stw_tlsf_index));
    *tlsf = (stw_tlsf){0};
}

uint32_t stw_tlsf_add_region(stw_tlsf *tlsf, const stow_host *host, uint64_t size,
                             stw_tlsf_access access, void *owner)
{
    if ((!tlsf->regions.free_count && stw_table_end(&tlsf->regions) >= REGION_LIMIT) ||
        !prepare_index(tlsf, host, access) ||
        !stw_table_reserve(&tlsf->regions, host, 1, sizeof(stw_tlsf_region)) ||
        !stw_table_reserve(&tlsf->nodes, host, 1, sizeof(stw_tlsf_node)))
        return 0;
    const uint32_t region = stw_table_take(&tlsf->regions, sizeof(stw_tlsf_region));
    const uint32_t at = stw_table_take(&tlsf->nodes, sizeof(stw_tlsf_node));
    *stw_tlsf_region_at(tlsf, region) =
        (stw_tlsf_region){.first_node = at, .access = access, .size = size, .owner = owner};
    stw_tlsf_node *hole = stw_tlsf_node_at(tlsf, at);
    *hole = (stw_tlsf_node){.address = (uint64_t)region << STW_TLSF_OFFSET_BITS, .size = size};
    list_hole(tlsf, index_for(tlsf, access), at, hole);
    tlsf->free += size;
    return region;
}

void stw_tlsf_remove_region(stw_tlsf *tlsf, uint32_t region)
{
    stw_tlsf_region *entry = stw_tlsf_region_at(tlsf, region);
    unlist_hole(tlsf, index_for(tlsf, entry->access), stw_tlsf_node_at(tlsf, entry->first_node));
    stw_table_put_back(&tlsf->nodes, entry->first_node, sizeof(stw_tlsf_node));
    tlsf->free -= entry->size;
    entry->size = 0;
    stw_table_put_back(&tlsf->regions, region, sizeof(stw_tlsf_region));
}

bool stw_tlsf_set_access(stw_tlsf *tlsf, const stow_host *host, uint32_t region,
                         stw_tlsf_access access)
{
    if (!prepare_index(tlsf, host, access))
        return false;
    stw_tlsf_region *entry = stw_tlsf_region_at(tlsf, region);
    for (uint32_t at = entry->first_node; at; at = stw_tlsf_node_at(tlsf, at)->after) {
        stw_tlsf_node *node = stw_tlsf_node_at(tlsf, at);
        if (node->previous_hole != STW_TLSF_IN_USE) {
            unlist_hole(tlsf, index_for(tlsf, entry->access), node);
            list_hole(tlsf, index_for(tlsf, access), at, node);
        }
    }
    entry->access = access;
    return true;
}

static uint64_t padding_before(const stw_tlsf_node *hole, uint64_t alignment)
{
    return (0 - stw_tlsf_offset_of(hole)) & (alignment - 1);
}

static uint64_t room_around(const stw_tlsf *tlsf, const stw_tlsf_node *hole)
{
    const stw_tlsf_region *region = stw_tlsf_region_at(tlsf, stw_tlsf_region_of(hole));
    return region->size - region->used;
}

/* The holes of one bin are about equal, so the one in the fullest region wins: emptier regions get
 * the chance to drain. */
static uint32_t best_in_bin(const stw_tlsf *tlsf, uint32_t head, const stw_tlsf_query *query,
                            uint64_t *misfits_left)
{
    uint32_t best = 0;
    const stw_tlsf_node *best_hole = NULL;
    uint32_t candidates = 0;
    for (uint32_t at = head; at && candidates < CANDIDATES;) {
        const stw_tlsf_node *hole = stw_tlsf_node_at(tlsf, at);
        if (stw_range_fits(padding_before(hole, query->alignment), query->size, hole->size)) {
            if (!best_hole || room_around(tlsf, hole) < room_around(tlsf, best_hole)) {
                best = at;
                best_hole = hole;
            }
            candidates++;
        } else if (!*misfits_left || !--*misfits_left) {
            break;
        }
        at = hole->next_hole;
    }
    return best;
}

uint32_t stw_tlsf_find(const stw_tlsf *tlsf, const stw_tlsf_query *query)
{
    const stw_tlsf_index *index = index_for(tlsf, query->access);
    if (!index || query->size >> STW_TLSF_OFFSET_BITS)
        return 0;
    /* Classic TLSF starts one bin up, and so never reuses a hole for the size that left it. */
    uint64_t misfits_left = query->thorough ? UINT64_MAX : MISFITS;
    uint32_t bin = next_filled_bin(index, bin_of(query->size));
    while (bin < BIN_COUNT) {
        const uint32_t hole = best_in_bin(tlsf, index->heads[bin], query, &misfits_left);
        if (hole)
            return hole;
        const uint32_t surely_fitting = bin_of(query->size + query->alignment - 1) + 1;
        bin = next_filled_bin(index, misfits_left ? bin + 1 : surely_fitting);
    }
    return 0;
}

uint32_t stw_tlsf_guess(const stw_tlsf *tlsf, uint64_t least, bool surely)
{
    const stw_tlsf_index *index = tlsf->indices[STW_TLSF_OPEN];
    const uint32_t bin = next_filled_bin(index, surely ? bin_of(least - 1) + 1 : bin_of(least));
    return bin < BIN_COUNT ? index->heads[bin] : 0;
}

uint32_t stw_tlsf_find_lowest(const stw_tlsf *tlsf, const stw_tlsf_query *query, uint64_t limit)
{
    uint32_t lowest = 0;
    for (size_t access = 0; access < STW_COUNT_OF(tlsf->indices); access++) {
        const stw_tlsf_index *index = tlsf->indices[access];
        uint32_t bin = index ? next_filled_bin(index, bin_of(query->size)) : BIN_COUNT;
        for (; bin < BIN_COUNT; bin = next_filled_bin(index, bin + 1)) {
            uint32_t at = index->heads[bin];
            for (uint32_t seen = 0; at && seen < MISFITS; seen++) {
                const stw_tlsf_node *hole = stw_tlsf_node_at(tlsf, at);
                if (hole->address < limit && stw_range_fits(padding_before(hole, query->alignment),
                                                            query->size, hole->size)) {
                    lowest = at;
                    limit = hole->address;
                }
                at = hole->next_hole;
            }
        }
    }
    return lowest;
}

uint32_t stw_tlsf_find_tail(const stw_tlsf *tlsf, const stw_tlsf_query *query)
{
    const uint32_t last_bin = bin_of(query->size + query->alignment - 1);
    for (size_t access = 0; access < STW_COUNT_OF(tlsf->indices); access++) {
        const stw_tlsf_index *index = tlsf->indices[access];
        uint32_t bin = index ? next_filled_bin(index, bin_of(query->size)) : BIN_COUNT;
        for (; bin < BIN_COUNT && bin <= last_bin; bin = next_filled_bin(index, bin + 1)) {
            for (uint32_t at = index->heads[bin]; at;) {
                const stw_tlsf_node *hole = stw_tlsf_node_at(tlsf, at);
                if (!hole->after &&
                    padding_before(hole, query->alignment) + query->size == hole->size)
                    return at;
                at = hole->next_hole;
            }
        }
    }
    return 0;
}

/* A hole is listed at the front of its bin, so the last hole is listed first. */
void stw_tlsf_sort_holes(stw_tlsf *tlsf)
{
    for (uint32_t region = stw_table_end(&tlsf->regions); region-- > 1;) {
        const stw_tlsf_region *entry = stw_tlsf_region_at(tlsf, region);
        if (!entry->size)
            continue;
        uint32_t at = entry->first_node;
        while (stw_tlsf_node_at(tlsf, at)->after)
            at = stw_tlsf_node_at(tlsf, at)->after;
        for (; at; at = stw_tlsf_node_at(tlsf, at)->before) {
            stw_tlsf_node *node = stw_tlsf_node_at(tlsf, at);
            if (node->previous_hole == STW_TLSF_IN_USE)
                continue;
            unlist_hole(tlsf, index_for(tlsf, entry->access), node);
            list_hole(tlsf, index_for(tlsf, entry->access), at, node);
        }
    }
}

/* Cuts a node in two at `size`, and returns the second part. A node must have been reserved. */
static inline uint32_t split(stw_tlsf *tlsf, uint32_t at, stw_tlsf_node *node, uint64_t size)
{
    const uint32_t rest = stw_table_take(&tlsf->nodes, sizeof(stw_tlsf_node));
    *stw_tlsf_node_at(tlsf, rest) = (stw_tlsf_node){.before = at,
                                                    .after = node->after,
                                                    .address = node->address + size,
                                                    .size = node->size - size};
    if (node->after)
        stw_tlsf_node_at(tlsf, node->after)->before = rest;
    node->after = rest;
    node->size = size;
    return rest;
}

uint32_t stw_tlsf_carve(stw_tlsf *tlsf, const stow_host *host, uint32_t hole,
                        const stw_tlsf_query *query)
{
    if (!stw_table_reserve(&tlsf->nodes, host, 2, sizeof(stw_tlsf_node)))
        return 0;
    uint32_t at = hole;
    stw_tlsf_node *node = stw_tlsf_node_at(tlsf, at);
    stw_tlsf_region *region = stw_tlsf_region_at(tlsf, stw_tlsf_region_of(node));
    stw_tlsf_index *index = index_for(tlsf, region->access);
    unlist_hole(tlsf, index, node);

    const uint64_t size = query->size;
    uint64_t padding = padding_before(node, query->alignment);
    if (query->at_end)
        padding += stw_align_down(node->size - padding - size, query->alignment);
    if (padding) {
        at = split(tlsf, hole, node, padding);
        list_hole(tlsf, index, hole, node);
        node = stw_tlsf_node_at(tlsf, at);
    }
    if (node->size > size) {
        const uint32_t rest = split(tlsf, at, node, size);
        list_hole(tlsf, index, rest, stw_tlsf_node_at(tlsf, rest));
    }
    node->previous_hole = STW_TLSF_IN_USE;
    region->used += size;
    tlsf->free -= size;
    return at;
}

/* The lower node survives, so a region's first node never changes. */
static inline void absorb_next(stw_tlsf *tlsf, uint32_t at, stw_tlsf_node *node)
{
    const uint32_t absorbed = node->after;
    const stw_tlsf_node *next = stw_tlsf_node_at(tlsf, absorbed);
    node->size += next->size;
    node->after = next->after;
    if (node->after)
        stw_tlsf_node_at(tlsf, node->after)->before = at;
    stw_table_put_back(&tlsf->nodes, absorbed, sizeof(stw_tlsf_node));
}

static inline bool is_hole(const stw_tlsf *tlsf, uint32_t at)
{
    return at && stw_tlsf_node_at(tlsf, at)->previous_hole != STW_TLSF_IN_USE;
}

uint32_t stw_tlsf_free(stw_tlsf *tlsf, uint32_t node)
{
    uint32_t at = node;
    stw_tlsf_node *hole = stw_tlsf_node_at(tlsf, at);
    const uint32_t region = stw_tlsf_region_of(hole);
    stw_tlsf_region *entry = stw_tlsf_region_at(tlsf, region);
    stw_tlsf_index *index = index_for(tlsf, entry->access);
    entry->used -= hole->size;
    tlsf->free += hole->size;

    if (is_hole(tlsf, hole->after)) {
        unlist_hole(tlsf, index, stw_tlsf_node_at(tlsf, hole->after));
        absorb_next(tlsf, at, hole);
    }
    if (is_hole(tlsf, hole->before)) {
        at = hole->before;
        hole = stw_tlsf_node_at(tlsf, at);
        unlist_hole(tlsf, index, hole);
        absorb_next(tlsf, at, hole);
    }
    list_hole(tlsf, index, at, hole);
    return region;
}

static const char *check_region(const stw_tlsf *tlsf, uint32_t region, uint64_t holes[])
{
    const stw_tlsf_region *entry = stw_tlsf_region_at(tlsf, region);
    uint64_t offset = 0;
    uint64_t used = 0;
    uint32_t before = 0;
    for (uint32_t at = entry->first_node; at; before = at, at = stw_tlsf_node_at(tlsf, at)->after) {
        const stw_tlsf_node *node = stw_tlsf_node_at(tlsf, at);
        if (node->before != before || stw_tlsf_region_of(node) != region ||
            stw_tlsf_offset_of(node) != offset || !node->size)
            return "a region's ranges do not follow one another";
        if (is_hole(tlsf, at) && is_hole(tlsf, before))
            return "two adjacent holes were not merged";
        if (is_hole(tlsf, at))
            holes[entry->access]++;
        else
            used += node->size;
        offset += node->size;
    }
    return offset == entry->size && used == entry->used ? NULL : "a region's sums are wrong";
}

static const char *check_index(const stw_tlsf *tlsf, const stw_tlsf_index *index, uint64_t holes)
{
    for (uint32_t bin = 0; index && bin < BIN_COUNT; bin++) {
        if ((next_filled_bin(index, bin) == bin) != (index->heads[bin] != 0))
            return "the bitmap disagrees with a bin";
        uint32_t previous = 0;
        for (uint32_t at = index->heads[bin]; at; holes--) {
            const stw_tlsf_node *hole = stw_tlsf_node_at(tlsf, at);
            if (!holes || hole->previous_hole != previous || bin_of(hole->size) != bin)
                return "a bin lists something that is not one of its holes";
            previous = at;
            at = hole->next_hole;
        }
    }
    return holes ? "a hole is in no bin" : NULL;
}

const char *stw_tlsf_check(const stw_tlsf *tlsf)
{
    uint64_t holes[STW_TLSF_SEALED + 1] = {0};
    const char *fault = NULL;
    for (uint32_t region = 1; !fault && region < stw_table_end(&tlsf->regions); region++)
        if (stw_tlsf_region_at(tlsf, region)->size)
            fault = check_region(tlsf, region, holes);
    for (size_t access = 0; !fault && access < STW_COUNT_OF(tlsf->indices); access++)
        fault = check_index(tlsf, tlsf->indices[access], holes[access]);
    return fault;
}
