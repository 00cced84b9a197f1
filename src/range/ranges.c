/* The public face of the TLSF and slabs, with checked ids. */
#include "range/slab.h"
#include "range/tlsf.h"

#include <inttypes.h>
#include <stowage/range.h>

typedef struct record {
    /* A slab's index, or else a TLSF node's. */
    uint32_t place;
    /* Odd while the range lives. */
    uint32_t generation;
    /* Both zero outside a slab, where the node has the size. */
    uint32_t size_in_slot;
    uint32_t slot;
} record;

struct stow_ranges {
    stow_host host;
    uint64_t slab_limit;
    stw_tlsf tlsf;
    stw_table records;
    stw_table slabs;
    /* NULL without a slab limit. */
    stw_slab_bin *bins;
    stow_ranges_usage usage;
};

stow_result stow_ranges_create_versioned(uint32_t header_version, const stow_ranges_desc *desc,
                                         stow_ranges **ranges)
{
    static const stow_ranges_desc defaults = {0};
    desc = desc ? desc : &defaults;
    *ranges = NULL;
    const stow_host *host = &desc->host;
    stow_result result = stw_host_check(host, header_version);
    if (result != STOW_OK)
        return result;
    if (desc->slab_limit > STW_SLAB_LIMIT)
        return stw_fail(host, STOW_ERROR_OVER_LIMIT, "slab_limit is over 256 KiB");

    stow_ranges *made = stw_alloc(host, sizeof *made);
    if (!made)
        return stw_fail_host_memory(host, "a range allocator");
    made->host = *host;
    made->slab_limit = desc->slab_limit;
    if (made->slab_limit) {
        made->bins = stw_alloc(host, STW_SLAB_CLASSES * sizeof *made->bins);
        if (made->bins)
            stw_slab_bins_init(made->bins);
        else
            result = stw_fail_host_memory(host, "a range allocator");
    }
    uint32_t region;
    if (result == STOW_OK && desc->size)
        result = stow_ranges_add_region(made, desc->size, &region);
    if (result == STOW_OK)
        *ranges = made;
    else
        stow_ranges_destroy(made);
    return result;
}

void stow_ranges_destroy(stow_ranges *ranges)
{
    if (!ranges)
        return;
    const stow_host host = ranges->host;
    stw_tlsf_release(&ranges->tlsf, &host);
    stw_table_release(&ranges->records, &host, sizeof(record));
    stw_table_release(&ranges->slabs, &host, sizeof(stw_slab));
    stw_release(&host, ranges->bins, STW_SLAB_CLASSES * sizeof *ranges->bins);
    stw_release(&host, ranges, sizeof *ranges);
}

stow_result stow_ranges_add_region(stow_ranges *ranges, uint64_t size, uint32_t *region)
{
    *region = 0;
    if (!size)
        return stw_fail(&ranges->host, STOW_ERROR_INVALID_ARGUMENT, "a region's size is zero");
    if (size > STOW_MAX_REGION_SIZE)
        return stw_fail(&ranges->host, STOW_ERROR_OVER_LIMIT,
                        "a region of %" PRIu64 " is over STOW_MAX_REGION_SIZE", size);
    *region = stw_tlsf_add_region(&ranges->tlsf, &ranges->host, size, STW_TLSF_OPEN, NULL);
    if (!*region)
        return stw_fail_host_memory(&ranges->host, "a region, or there are a million already");
    ranges->usage.capacity += size;
    return STOW_OK;
}

stow_result stow_ranges_remove_region(stow_ranges *ranges, uint32_t region)
{
    const stw_tlsf_region *entry = region < stw_table_end(&ranges->tlsf.regions)
                                       ? stw_tlsf_region_at(&ranges->tlsf, region)
                                       : NULL;
    if (!entry || !entry->size)
        return stw_fail(&ranges->host, STOW_ERROR_STALE_ID, "there is no region %u", region);
    if (entry->used)
        return stw_fail(&ranges->host, STOW_ERROR_INVALID_STATE, "region %u is not empty", region);
    ranges->usage.capacity -= entry->size;
    stw_tlsf_remove_region(&ranges->tlsf, region);
    return STOW_OK;
}

static stow_result take_node(stow_ranges *ranges, uint32_t hole, const stw_tlsf_query *query,
                             uint32_t *node)
{
    *node = stw_tlsf_carve(&ranges->tlsf, &ranges->host, hole, query);
    return *node ? STOW_OK : STOW_ERROR_OUT_OF_HOST_MEMORY;
}

static stow_result take_slot(stw_slab *slab, uint64_t size, record *taken)
{
    taken->place = slab->index;
    taken->size_in_slot = (uint32_t)size;
    taken->slot = stw_slab_take_slot(slab);
    return STOW_OK;
}

static stow_result place(stow_ranges *ranges, stw_tlsf_query query, record *taken)
{
    const uint64_t rounded = stw_align_up(query.size, query.alignment);
    stw_slab_bin *bin = stw_max(query.size, rounded) <= ranges->slab_limit
                            ? &ranges->bins[stw_slab_class_of(rounded)]
                            : NULL;
    stw_slab *slab = bin ? stw_slab_first_open(bin) : NULL;
    if (slab && !(slab->offset & (query.alignment - 1)))
        return take_slot(slab, query.size, taken);

    uint32_t hole = stw_tlsf_find(&ranges->tlsf, &query);
    query.thorough = true;
    hole = hole ? hole : stw_tlsf_find(&ranges->tlsf, &query);
    if (!hole)
        return STOW_ERROR_NO_SPACE;
    const stw_tlsf_query span = bin && !slab
                                    ? stw_slab_query(bin, stw_tlsf_node_at(&ranges->tlsf, hole),
                                                     query.alignment, STW_SLAB_DEFAULT_SIZE)
                                    : (stw_tlsf_query){0};
    if (!span.size)
        return take_node(ranges, hole, &query, &taken->place);

    uint32_t node;
    if (!stw_table_reserve(&ranges->slabs, &ranges->host, 1, sizeof(stw_slab)) ||
        take_node(ranges, hole, &span, &node) != STOW_OK)
        return STOW_ERROR_OUT_OF_HOST_MEMORY;
    const uint64_t offset = stw_tlsf_offset_of(stw_tlsf_node_at(&ranges->tlsf, node));
    return take_slot(stw_slab_add(&ranges->slabs, bin, span.size, offset, NULL, node), query.size,
                     taken);
}

static stow_range describe(const stow_ranges *ranges, stow_range_id id, const record *entry)
{
    const stw_slab *slab = entry->size_in_slot ? stw_slab_at(&ranges->slabs, entry->place) : NULL;
    const stw_tlsf_node *node = stw_tlsf_node_at(&ranges->tlsf, slab ? slab->node : entry->place);
    return (stow_range){
        .id = id,
        .offset = slab ? stw_slab_slot_offset(slab, entry->slot) : stw_tlsf_offset_of(node),
        .size = slab ? entry->size_in_slot : node->size,
        .region = stw_tlsf_region_of(node),
    };
}

stow_result stow_ranges_allocate(stow_ranges *ranges, uint64_t size, uint64_t alignment,
                                 stow_range *range)
{
    *range = (stow_range){0};
    const stw_tlsf_query query = {.size = size, .alignment = stw_or_default(alignment, 1)};
    if (!size)
        return stw_fail(&ranges->host, STOW_ERROR_INVALID_ARGUMENT, "a range's size is zero");
    if (!stw_is_power_of_two(query.alignment))
        return stw_fail(&ranges->host, STOW_ERROR_INVALID_ARGUMENT,
                        "a range needs a power-of-two alignment, not %" PRIu64, alignment);

    record taken = {0};
    const stow_result result = stw_table_reserve(&ranges->records, &ranges->host, 1, sizeof(record))
                                   ? place(ranges, query, &taken)
                                   : STOW_ERROR_OUT_OF_HOST_MEMORY;
    if (result == STOW_ERROR_OUT_OF_HOST_MEMORY)
        return stw_fail_host_memory(&ranges->host, "a range");
    if (result != STOW_OK)
        return result;

    const uint32_t index = stw_table_take(&ranges->records, sizeof(record));
    record *entry = stw_table_at(&ranges->records, index, sizeof(record));
    taken.generation = entry->generation + 1;
    *entry = taken;
    ranges->usage.allocations++;
    ranges->usage.live += size;
    *range = describe(ranges, (stow_range_id){(uint64_t)taken.generation << 32 | index}, entry);
    return STOW_OK;
}

static record *find_record(const stow_ranges *ranges, stow_range_id id)
{
    const uint32_t index = (uint32_t)id.id;
    record *entry = index < stw_table_end(&ranges->records)
                        ? stw_table_at(&ranges->records, index, sizeof(record))
                        : NULL;
    if (entry && entry->generation == id.id >> 32 && entry->generation % 2)
        return entry;
    (void)stw_fail(&ranges->host, STOW_ERROR_STALE_ID, "range %#" PRIx64 " is not live", id.id);
    return NULL;
}

stow_result stow_ranges_free(stow_ranges *ranges, stow_range_id id)
{
    if (!id.id)
        return STOW_OK;
    record *entry = find_record(ranges, id);
    if (!entry)
        return STOW_ERROR_STALE_ID;
    ranges->usage.allocations--;
    ranges->usage.live -= describe(ranges, id, entry).size;
    if (entry->size_in_slot) {
        stw_slab *slab = stw_slab_at(&ranges->slabs, entry->place);
        stw_slab_free_slot(slab, entry->slot);
        if (stw_slab_is_empty(slab)) {
            stw_tlsf_free(&ranges->tlsf, slab->node);
            stw_slab_retire(&ranges->slabs, slab);
        }
    } else {
        stw_tlsf_free(&ranges->tlsf, entry->place);
    }
    entry->generation++;
    stw_table_put_back(&ranges->records, (uint32_t)id.id, sizeof(record));
    return STOW_OK;
}

stow_result stow_ranges_get_info(const stow_ranges *ranges, stow_range_id id, stow_range *range)
{
    const record *entry = find_record(ranges, id);
    *range = entry ? describe(ranges, id, entry) : (stow_range){0};
    return entry ? STOW_OK : STOW_ERROR_STALE_ID;
}

void stow_ranges_get_usage(const stow_ranges *ranges, stow_ranges_usage *usage)
{
    *usage = ranges->usage;
    usage->free = ranges->tlsf.free;
}
