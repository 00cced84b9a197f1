/* Sorts a batch's commands into barrier groups. Nothing in a group touches what anything else in it
 * does, and one barrier stands before each group and after the last. So a batch needs as many
 * barriers as its longest chain of dependent commands, however many resources it has. */
#ifndef STW_TRANSFER_PLAN_H
#define STW_TRANSFER_PLAN_H

#include "base/map.h"
#include "transfer/overlaps.h"

typedef struct stw_command {
    uint32_t op;
    /* The mip that a blit writes. */
    uint32_t mip;
    /* Of a run: the pieces that this command takes, which are all for one VkBuffer or image. */
    stw_piece_span pieces;
    uint32_t group;
    /* Equal for copies that may share a command or dispatch, and zero for other commands. */
    uint64_t source_key;
    uint64_t target_key;
} stw_command;

typedef struct stw_barrier_group {
    /* Its layout changes, in `barriers`. */
    uint32_t first_barrier;
    uint32_t barrier_count;
} stw_barrier_group;

typedef struct stw_layout_change {
    VkImageMemoryBarrier2 barrier;
    uint32_t group;
} stw_layout_change;

/* One mip of one layer. */
typedef struct stw_subresource_state {
    VkImageLayout layout;
    VkImageLayout final_layout;
    /* Of its last command, plus one; zero for none. */
    uint32_t group_end;
    /* While `patched`, its latest commands are uploads to parts of it. The first of them set the
     * layout, in this group. */
    uint32_t first_patch_group;
    bool patched;
    bool known;
    bool settled;
} stw_subresource_state;

typedef struct stw_image_track {
    stw_image_facts facts;
    size_t first_subresource;
} stw_image_track;

typedef STW_ARRAY(VkImageMemoryBarrier2) stw_barrier_list;

/* All zero at first. It keeps its memory from one batch to the next. */
typedef struct stw_plan {
    /* The last has only barriers. */
    STW_ARRAY(stw_barrier_group) groups;
    STW_ARRAY(stw_command) commands;
    /* The commands' indices in the order of recording, with their groups for keys. */
    STW_ARRAY(stw_keyed) order;
    stw_barrier_list barriers;
    /* Ownership transfers, before and after everything else. */
    stw_barrier_list acquires;
    stw_barrier_list releases;
    /* Some target may be in use by earlier commands. */
    bool in_use;
    /* What makes writes visible to the host, for each buffer that it may read; and whether it may
     * read an image too. */
    STW_ARRAY(VkBufferMemoryBarrier2) host_barriers;
    bool host_reads_image;
    /* Patches that the kernel would have taken if it had been there. */
    size_t missed_patches;

    STW_ARRAY(stw_layout_change) changes;
    stw_map image_numbers;
    /* The handles in `host_barriers`. */
    stw_map host_read_buffers;
    STW_ARRAY(stw_image_track) images;
    STW_ARRAY(stw_subresource_state) subresources;
    stw_overlaps overlaps;
} stw_plan;

/* The ops' states are resolved, and `family` will run them. False when out of host memory. */
bool stw_plan_ops(stw_plan *plan, stow_context *context, const stw_op_list *ops, uint32_t family,
                  bool has_kernel);
void stw_plan_release(stw_plan *plan, const stow_host *host);

#endif
