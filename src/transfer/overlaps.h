/* Which of a batch's writes to parts of buffers and images must follow which. */
#ifndef STW_TRANSFER_OVERLAPS_H
#define STW_TRANSFER_OVERLAPS_H

#include "base/map.h"
#include "transfer/group_map.h"
#include "transfer/op.h"
#include "transfer/sort.h"

/* All zero at first. It keeps its memory from one batch to the next. */
typedef struct stw_overlaps {
    /* Two for each op, for its target and the source of a move or copy: the place in `boxes` plus
     * one, or zero for what overlaps nothing. */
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
    /* The ops that are patches, image by image. */
    STW_ARRAY(stw_keyed) patches;
} stw_overlaps;

/* Starts over with these ops, of which none has a group yet. False when out of host memory. */
bool stw_find_overlaps(stw_overlaps *overlaps, const stow_host *host, const stw_op_list *ops);
/* For a write to a buffer or a patch of an image: the first group from `group` on that follows
 * every such op that it overlaps and that has been given its group. Two reads may overlap. */
uint32_t stw_first_clear_group(const stw_overlaps *overlaps, size_t op, uint32_t group);
void stw_give_group(stw_overlaps *overlaps, size_t op, uint32_t group);
void stw_overlaps_release(stw_overlaps *overlaps, const stow_host *host);

#endif
