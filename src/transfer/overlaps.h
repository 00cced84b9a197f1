/* Which of a batch's writes to parts of buffers and images must follow which.
 *
 * These know a batch by its items: first its ops, and then the pieces of each run. */
#ifndef STW_TRANSFER_OVERLAPS_H
#define STW_TRANSFER_OVERLAPS_H

#include "base/map.h"
#include "transfer/group_map.h"
#include "transfer/run.h"
#include "transfer/sieve.h"
#include "transfer/sort.h"

/* A write to part of an image, and its place in `box_numbers`. */
typedef struct stw_boxed_side {
    stw_box box;
    uint32_t side;
} stw_boxed_side;

/* All zero at first. It keeps its memory from one batch to the next. */
typedef struct stw_overlaps {
    /* Two for each item, for its target and the source of a move or copy: the place in `boxes` plus
     * one, or zero for what overlaps nothing. They are not set while there are no boxes. */
    STW_ARRAY(uint32_t) box_numbers;
    STW_ARRAY(stw_box) boxes;
    /* The same boxes twice, with the groups of writes and with those of reads. The second is built
     * only if some box is read. */
    stw_group_map writes;
    stw_group_map reads;
    /* Buffers and images are numbered as they appear. */
    stw_map handle_numbers;
    STW_ARRAY(uint64_t) handles;
    STW_ARRAY(stw_keyed) ranges;
    /* Those of uploads to buffers. */
    STW_ARRAY(const stw_run *) runs;
    STW_ARRAY(stw_boxed_side) patch_boxes;
    stw_sieve sieve;
    /* The ops that are patches or runs of them, sorted by a key for their image, mip and layer. */
    STW_ARRAY(stw_keyed) patches;
} stw_overlaps;

/* Starts over with these ops, of which none has a group yet. False when out of host memory. */
bool stw_find_overlaps(stw_overlaps *overlaps, const stow_host *host, const stw_op_list *ops);
/* True if the item's write overlaps nothing. */
static inline bool stw_is_clear_of_all(const stw_overlaps *overlaps, size_t item)
{
    return !overlaps->boxes.count || !overlaps->box_numbers.items[2 * item];
}

/* For a write to a buffer or a patch of an image: the first group from `group` on that follows
 * every such item that it overlaps and that has been given its group. Two reads may overlap. */
uint32_t stw_first_clear_group(const stw_overlaps *overlaps, size_t item, uint32_t group);
void stw_give_group(stw_overlaps *overlaps, size_t item, uint32_t group);
void stw_overlaps_release(stw_overlaps *overlaps, const stow_host *host);

#endif
