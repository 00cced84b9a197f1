#include "range/slab.h"

enum {
    MOST_SLOTS = 64,
    FEWEST_SLOTS = 2,
    /* Below this, a slab's metadata would outweigh the bytes that a smaller one saves. */
    SMALLEST_SLAB = 8 << 10,
    GROWTH_DIVISOR = 16,
    /* Covers buffers on every device and small images on most, and leaves slivers under 1 KiB. */
    USUAL_ALIGNMENT = 1 << 10
};

void stw_slab_bins_init(stw_slab_bin bins[STW_SLAB_CLASSES])
{
    for (uint32_t size = 0, at = 0; at < STW_SLAB_CLASSES; at++) {
        const uint32_t doubling = at >> STW_SLAB_CLASS_BITS;
        size += 1U << (STW_SLAB_GRAIN_BITS + (doubling ? doubling - 1 : 0));
        bins[at] = (stw_slab_bin){.slot_size = size};
        stw_list_init(&bins[at].open);
    }
}

stw_tlsf_query stw_slab_query(const stw_slab_bin *bin, const stw_tlsf_node *hole,
                              uint64_t alignment, uint64_t largest_slab)
{
    /* Aligned for this request, and for what the class's next ones will likely need. */
    const uint64_t natural = UINT64_C(1) << stw_lowest_bit(bin->slot_size);
    stw_tlsf_query query = {.alignment = stw_max(alignment, stw_min(natural, USUAL_ALIGNMENT))};
    const uint64_t offset = stw_tlsf_offset_of(hole);
    const uint64_t room = stw_excess(offset + hole->size, stw_align_up(offset, query.alignment));
    if (room < (uint64_t)FEWEST_SLOTS * bin->slot_size)
        return query;

    const uint64_t wanted = stw_max(bin->slots / GROWTH_DIVISOR, SMALLEST_SLAB / bin->slot_size);
    const uint64_t allowed = stw_min(stw_min(largest_slab, room) / bin->slot_size, MOST_SLOTS);
    query.size = stw_max(stw_min(wanted, allowed), FEWEST_SLOTS) * bin->slot_size;
    return query;
}

stw_slab *stw_slab_add(stw_table *slabs, stw_slab_bin *bin, uint64_t size, uint64_t offset,
                       void *owner, uint32_t node)
{
    const uint32_t slot_count = (uint32_t)(size / bin->slot_size);
    const uint32_t index = stw_table_take(slabs, sizeof(stw_slab));
    stw_slab *slab = stw_slab_at(slabs, index);
    *slab = (stw_slab){.index = index,
                       .slot_size = bin->slot_size,
                       .free_slots = UINT64_MAX >> (64 - slot_count),
                       .offset = offset,
                       .bin = bin,
                       .owner = owner,
                       .node = node,
                       .slot_count = (uint16_t)slot_count,
                       .size_class = (uint16_t)stw_slab_class_of(bin->slot_size)};
    stw_list_push_front(&bin->open, &slab->link);
    bin->slots += slot_count;
    return slab;
}

void stw_slab_retire(stw_table *slabs, stw_slab *slab)
{
    stw_list_remove(&slab->link);
    slab->bin->slots -= slab->slot_count;
    slab->slot_count = 0;
    stw_table_put_back(slabs, slab->index, sizeof(stw_slab));
}
